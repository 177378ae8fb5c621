//! Tables whose header names no relation: triples, pairs and matrices.

use rustc_hash::FxHashSet;

use super::{Argument, Detector, Form, Score};
use crate::base::option;
use crate::data::io::columns::{Context, Counted, LOGIT, PROBABILITY, SCORE, only};
use crate::data::io::lists::fitted;
use crate::data::io::names::some_of;
use crate::lang::theory::Categorical;
use crate::{Error, Result};

/// What the names start with that pandas, Polars, DuckDB and R give to the columns of a bare
/// matrix.
pub(super) const UNNAMED: [&str; 4] = ["", "column_", "column", "v"];

impl Detector<'_> {
    /// A table of one relation: tuples with or without a belief, or a matrix.
    pub(super) fn one_relation(
        &mut self,
        relation: usize,
        args: Option<Vec<Argument>>,
    ) -> Result<(Form, Vec<Argument>)> {
        let is_told = args.is_some() || self.context.options.value.is_some();
        if self.context.arity(relation) == 2 && !is_told && self.is_matrix()? {
            return Ok(self.matrix(relation));
        }

        let score = match self.score()? {
            Some(score) => Some(score),
            None if args.is_some() => only(self.free_numeric()).map(|column| self.scored(column)),
            None => self.last_as_score(relation)?,
        };
        let score = score.map(|score| Score {
            scale: self.context.scale(relation, score.scale),
            ..score
        });
        Ok((
            Form::Wide(vec![(relation, score)]),
            self.arguments(relation, args)?,
        ))
    }

    fn free_numeric(&self) -> Vec<usize> {
        let mut free = self.free();
        free.retain(|&column| self.columns.is_numeric(column));
        free
    }

    /// Takes the last column for the beliefs, if it has numbers and is not needed as an argument.
    fn last_as_score(&mut self, relation: usize) -> Result<Option<Score>> {
        let arity = self.context.arity(relation);
        let free = self.free();
        let Some(&last) = free.last().filter(|&&last| self.columns.is_numeric(last)) else {
            return Ok(None);
        };

        // The rows' numbers can be a sole argument, and fractions cannot.
        if free.len() > arity || arity == 1 && !self.columns.is_integral(last) {
            self.guessed = true;
            return Ok(Some(self.scored(last)));
        }
        if arity == 1 && !self.columns.headed && self.columns.is_binary(last) {
            let name = self.context.shown(relation);
            let message =
                format!("it is unclear whether the numbers are objects or beliefs of {name}");
            return Err(
                Error::data(message).help("add the header `id` for objects, or `p` for beliefs")
            );
        }
        Ok(None)
    }

    /// Whether every column but the first holds beliefs.
    fn is_matrix(&self) -> Result<bool> {
        let (columns, free) = (&self.columns, self.free());
        let beliefs = |&column: &usize| self.holds_numbers(column);
        let keyword = [PROBABILITY, LOGIT, SCORE]
            .iter()
            .any(|words| columns.keyword(words).is_some());
        if self.is_bare_matrix() {
            return Ok(true);
        }
        if free.is_empty() || !free[1..].iter().all(beliefs) || keyword && !self.is_square() {
            return Ok(false);
        }
        let pairs = (2..=3).contains(&free.len())
            && free[..2].iter().all(|&column| columns.is_nominal(column));
        if pairs
            && !columns.headed
            && columns.rows.len() == free.len()
            && free.iter().all(|&c| columns.is_integral(c))
        {
            return Err(Error::data(
                "it is unclear whether the table is a matrix or a list of pairs",
            )
            .help(format!(
                "put names on both edges of a matrix; for pairs, give {}",
                option("args").of("1,2")
            )));
        }
        Ok(self.is_square() || !pairs && free[1..].iter().chain(free.last()).all(beliefs))
    }

    /// Whether the header only counts the columns, and there are no others but an index.
    fn is_bare_matrix(&self) -> bool {
        let Counted { columns: run, stem } = self.columns.counted();
        let free = self.free();
        let from_zero = !stem.is_empty()
            || self
                .columns
                .folded
                .get(run.start)
                .is_some_and(|name| name == "0");
        free.len() > 1
            && run.eq(free.iter().copied())
            && UNNAMED.contains(&stem)
            && from_zero
            && free.iter().all(|&c| self.holds_numbers(c))
            && (free.len() > 3
                || stem.is_empty()
                || free.len() == self.columns.rows.len()
                || !free[..2].iter().all(|&c| self.columns.is_integral(c)))
    }

    pub(super) fn holds_numbers(&self, column: usize) -> bool {
        self.columns.is_numeric(column) || self.columns.cells(column).next().is_none()
    }

    /// Whether the first column has the header's names.
    pub(super) fn is_square(&self) -> bool {
        let first = (0..self.columns.width())
            .find(|&column| !self.taken[column])
            .unwrap_or(0);
        let across: FxHashSet<&str> = self.columns.header[first + 1..].iter().copied().collect();
        let down: FxHashSet<&str> = self.columns.cells(first).collect();
        !down.is_empty()
            && down.is_subset(&across)
            && (first + 1..self.columns.width()).all(|c| self.holds_numbers(c))
    }

    fn matrix(&mut self, relation: usize) -> (Form, Vec<Argument>) {
        let columns = &self.columns;
        let mut free = self.free();
        let index =
            (0..columns.width()).rfind(|&column| !self.taken[column] && columns.is_index(column));

        // The first column of a matrix of noughts and ones is not one of names.
        let is_bare = self.is_bare_matrix();
        let is_hard = columns
            .cells(free[0])
            .all(|cell| cell == "0" || cell == "1")
            && (columns.rows.len() > 2 || columns.rows.len() == free.len());
        let names_rows = !is_bare
            && !is_hard
            && columns.headed
            && columns.is_nominal(free[0])
            && (index.is_none() || !columns.is_numeric(free[0]));
        let rows = if names_rows || !columns.is_numeric(free[0]) && index.is_none() {
            Some(free.remove(0))
        } else {
            index
        };

        let scale = self.context.scale(relation, self.context.options.scale());
        let scores = free
            .into_iter()
            .map(|column| Score { column, scale })
            .collect();

        // A header that only counts the columns names no objects, unless the rows have such names.
        let named = columns.headed
            && !(is_bare
                && (rows.is_none()
                    || columns.counts_rows
                    || !columns.counted().stem.is_empty() && !self.is_square()));
        let rows = rows.filter(|_| named || !columns.counts_rows);
        self.guessed |= rows.is_none();
        (
            Form::Matrix {
                relation,
                scores,
                named,
            },
            vec![rows.map_or(Argument::Row, Argument::Column)],
        )
    }

    /// Numbers alone, whose columns the options name.
    pub(super) fn bare_labels(
        &mut self,
        args: Option<Vec<Argument>>,
    ) -> Result<(Form, Vec<Argument>)> {
        let counted = self.columns.counted().columns;
        let is_label = |&column: &usize| {
            if self.columns.headed {
                counted.contains(&column)
            } else {
                column > 0 || self.holds_numbers(column)
            }
        };
        let (label_columns, others): (Vec<usize>, Vec<usize>) =
            self.free().into_iter().partition(is_label);
        let args = args.or_else(|| others.is_empty().then(|| vec![Argument::Row]));

        let labels = fitted(self.context.labels, label_columns.len());
        if labels.len() != label_columns.len() {
            return Err(Error::data(format!(
                "the table has {} columns, but there are {} labels",
                label_columns.len(),
                labels.len()
            )));
        }
        self.labelled = true;
        for (&column, label) in label_columns.iter().zip(labels) {
            self.columns.header[column] = label;
        }

        let is_known = |&column: &usize| {
            self.context
                .relation_like(self.columns.header[column])
                .is_some()
        };
        let (known, unknown): (Vec<usize>, Vec<usize>) =
            label_columns.into_iter().partition(is_known);
        if known.is_empty() {
            return Err(Error::data(format!(
                "none of the labels {} is a relation of the theory",
                some_of(labels)
            )));
        }

        // A label that the theory does not have is no argument. It is freed to be noted as ignored.
        unknown.iter().for_each(|&column| self.taken[column] = true);
        let found = self.wide(&known, args);
        unknown
            .iter()
            .for_each(|&column| self.taken[column] = false);
        found
    }

    /// A table whose header, if it has one, names no relation: triples, or the beliefs of the
    /// theory's only relation.
    pub(super) fn unnamed(&mut self, args: Option<Vec<Argument>>) -> Result<(Form, Vec<Argument>)> {
        let has_id = args.is_none() && self.starts_with_id();
        if has_id {
            let id = self.take(self.free()[0]);
            self.notes.push(format!(
                "took column {} for the identifiers of the rows",
                id + 1
            ));
        }

        let (
            Context {
                theory, options, ..
            },
            columns,
            free,
        ) = (self.context, &self.columns, self.free());
        let known = |column: usize| {
            columns
                .cells(column)
                .filter(|name| self.context.relation(name).is_some())
                .count()
        };
        // The middle column wins a tie, and stands in where the first rows have none of the
        // theory's relations.
        let middle = if has_id { free[1] } else { 1 };
        let keyed = free
            .iter()
            .copied()
            .max_by_key(|&column| (known(column), column == middle))
            .filter(|&column| {
                let words = free.len() > 2 && column == middle && !columns.is_numeric(middle);
                known(column) > 0 || words && !columns.headed && free.len() <= 4
            });
        self.guessed = keyed.is_some() || self.is_bare_matrix();
        if let Some(outcome) =
            keyed.filter(|&column| Some(&column) == free.last() && self.holds_outcomes(column))
        {
            return self.verdicts(outcome, args);
        }
        let (columns, is_bare) = (&self.columns, self.is_bare_matrix());
        if let Some(relation) = keyed {
            self.take(relation);
            let last = self
                .free()
                .last()
                .copied()
                .filter(|&last| self.columns.is_numeric(last));
            let most = theory
                .relations()
                .iter()
                .map(|relation| relation.sorts.len())
                .max()
                .unwrap_or(0);
            let scored = |&last: &usize| {
                args.is_some()
                    || free.len() > most + 1 && free.len() > 3
                    || !self.columns.is_integral(last)
                    || self.has_spare_cell(relation, &free)
            };
            let last = last.filter(scored);
            let score = self.score()?.or_else(|| last.map(|last| self.scored(last)));
            let args =
                args.unwrap_or_else(|| self.free().into_iter().map(Argument::Column).collect());
            return Ok((
                Form::Atoms {
                    relation_column: relation,
                    score,
                },
                args,
            ));
        }
        let beliefs =
            (0..theory.relations().len()).filter(|&relation| !theory.relations[relation].given);
        let softmax = |r: usize| {
            theory.categoricals.contains(&Categorical::Argument {
                relation: r,
                position: 1,
            })
        };
        let has_score = options.value.is_some()
            || [PROBABILITY, LOGIT, SCORE]
                .iter()
                .any(|w| columns.keyword(w).is_some());
        let has_edge = free.len() > 1 && columns.is_index(0) && !columns.is_numeric(0);
        match only(beliefs) {
            Some(relation)
                if columns.headed
                    && (is_bare && self.context.arity(relation) == 2
                        || self.is_square()
                        || softmax(relation)
                        || has_score
                        || has_edge) =>
            {
                self.one_relation(relation, args)
            }
            _ => Err(self.unknown()),
        }
    }

    /// Whether each row is a triple after an identifier, such as its number.
    fn starts_with_id(&self) -> bool {
        let free = self.free();
        let logits = self.context.options.logits;
        if !self.columns.may_start_with_id(&free, logits) {
            return false;
        }

        let relations = |column: usize| {
            self.columns
                .cells(column)
                .filter_map(|name| self.context.relation(name))
        };
        match free
            .iter()
            .copied()
            .max_by_key(|&column| (relations(column).count(), column == free[2]))
        {
            Some(column) if relations(column).next().is_some() => {
                column == free[2]
                    && relations(column)
                        .map(|relation| self.context.arity(relation))
                        .max()
                        == Some(2)
            }
            _ => !self.columns.headed && self.columns.seems_to_start_with_id(&free, logits),
        }
    }

    /// Whether the rows of the theory's relations all have one cell more than their arguments need.
    fn has_spare_cell(&self, relation_column: usize, free: &[usize]) -> bool {
        let is_spare = |row: &&[String]| {
            let relation = self.context.relation(row.get(relation_column)?)?;
            let filled = free
                .iter()
                .filter(|&&column| row.get(column).is_some_and(|cell| !cell.is_empty()))
                .count();
            Some(filled == self.context.arity(relation) + 2)
        };
        let rows: Vec<bool> = self.columns.rows.iter().filter_map(is_spare).collect();
        !rows.is_empty() && !rows.contains(&false)
    }

    /// Whether a column tells which outcome of a categorical variable came true, and so that the
    /// others did not.
    fn holds_outcomes(&self, column: usize) -> bool {
        let theory = self.context.theory;
        let mut relations = self
            .columns
            .cells(column)
            .filter_map(|name| self.context.relation_like(name))
            .peekable();
        let Some(family) = relations
            .peek()
            .map(|&first| theory.family(first))
            .filter(|family| family.len() > 1)
        else {
            return false;
        };
        relations.all(|relation| family.contains(&relation))
            && (self.columns.headed || family.len() == theory.relations().len())
    }

    fn unknown(&self) -> Error {
        let all: Vec<usize> = (0..self.columns.width()).collect();
        let names: Vec<&str> = self
            .context
            .theory
            .relations()
            .iter()
            .map(|relation| relation.name())
            .collect();
        let columns = match self.columns.headed {
            true => format!("its columns are {}", self.columns.listed(&all)),
            false => format!(
                "it has no header, and starts with {}",
                some_of(self.columns.rows[0])
            ),
        };
        Error::data(format!(
            "the table names none of the relations {}: {columns}",
            some_of(&names)
        ))
        .help(format!(
            "give it a column `relation`, or a column for each relation; for a table of one \
             relation, write NAME=FILE; for verdicts, pass {} and {}; for a matrix of labels, {}",
            option("outcome"),
            option("map"),
            option("labels")
        ))
    }
}
