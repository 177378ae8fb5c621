//! Which of the forms a table has, and the columns of those whose header names their roles.

use super::{Argument, Detector, Form, Score, Target, header, max_arity};
use crate::base::option;
use crate::data::io::columns::{HEAD, LOGIT, OUTCOME, PROBABILITY, RELATION, SCORE, TAIL};
use crate::data::io::lists::fitted;
use crate::data::io::names::some_of;
use crate::{Error, Result};

impl Detector<'_> {
    /// The first form that fits, with the surest evidence first.
    pub(super) fn form(&mut self, target: Target) -> Result<(Form, Vec<Argument>)> {
        let options = self.context.options;
        let args = self.named_args()?;

        if let Some(name) = &options.outcome {
            let outcome = self.columns.require(name)?;
            self.check_only_verdicts(target)?;
            return self.verdicts(outcome, args);
        }

        // `relation,x,y,p`, or `knows=FILE`.
        match (target, self.relation_column()) {
            (Target::Named(relation), None) => return self.one_relation(relation, args),
            (Target::Named(relation), Some(_)) => {
                return Err(self.names_its_relations(relation, "relations"));
            }
            (_, Some(column)) => return self.atoms(column, args),
            (_, None) => {}
        }

        // `x,y,p` in knows.csv. But `id,cat` or `id,dog,pet` in cat.csv is read by its header.
        let belief_columns = self.columns_named_after_relations();
        if let Target::Likely(relation) = target
            && belief_columns.len() < 2
            && !belief_columns
                .iter()
                .any(|&column| self.is_of(column, relation))
        {
            return self.one_relation(relation, args);
        }

        // Verdicts that the map has come before columns that are named after relations, since they
        // may be the names of those columns, as in `model_a,model_b,winner`. Others come after.
        let outcome = self.free_keyword(OUTCOME);
        let is_wide = !belief_columns.is_empty() && options.value.is_none();
        let is_mapped = |column: usize| {
            let mut verdicts = self.columns.cells(column);
            verdicts.any(|verdict| self.context.mapped(verdict).is_some())
        };
        match outcome {
            Some(outcome) if !is_wide || is_mapped(outcome) => self.verdicts(outcome, args),
            _ if is_wide => self.wide(&belief_columns, args),
            _ if self.takes_labels() => self.bare_labels(args),
            _ => self.unnamed(args),
        }
    }

    /// Verdicts tell both the relation and the belief, so nothing else may.
    fn check_only_verdicts(&self, target: Target) -> Result<()> {
        if let Target::Named(relation) = target {
            return Err(self.names_its_relations(relation, "verdicts"));
        }

        let value = self.context.options.value.as_ref();
        if value.is_some_and(|name| self.columns.find(name).is_some()) {
            let message = "the table is given both a column of verdicts and one of beliefs";
            let help = format!("leave out {} or {}", option("outcome"), option("value"));
            return Err(Error::usage(message).help(help));
        }
        Ok(())
    }

    /// The error for `NAME=file`, where a column of `what` tells each row's relation.
    fn names_its_relations(&self, relation: usize, what: &str) -> Error {
        let name = self.context.shown(relation);
        Error::usage(format!(
            "the table is given as {name}, but has a column of {what}"
        ))
        .help("give the file on its own, without NAME=")
    }

    /// The column that is called by one of `words`, unless it has a role.
    fn free_keyword(&self, words: &[&str]) -> Option<usize> {
        self.columns
            .keyword(words)
            .filter(|&column| !self.taken[column])
    }

    /// The column of relations' names. One of the words for it is `r`, which may as well be a label
    /// or an object on the edge of a matrix. So a column of numbers counts only if some are mapped
    /// to relations, and so does an `r` that stands beside an `l`.
    fn relation_column(&self) -> Option<usize> {
        self.free_keyword(RELATION).filter(|&column| {
            let mut cells = self.columns.cells(column);
            let is_right = self.columns.keyword(&["r"]) == Some(column)
                && self.columns.keyword(&["l"]).is_some();
            !(is_right || self.columns.is_numeric(column))
                || cells.any(|name| self.context.relation(name).is_some())
        })
    }

    /// The columns of a wide table's beliefs. Only a relation's very name counts above words.
    fn columns_named_after_relations(&self) -> Vec<usize> {
        // The header of a square matrix has objects, whatever they are called.
        if self.is_square() {
            return Vec::new();
        }

        let names_relation = |&column: &usize| {
            let name = self.columns.header[column];
            self.context.relation_like(name).is_some()
                && (self.holds_numbers(column)
                    || self.context.theory.relation_named(name).is_some())
        };
        self.free().into_iter().filter(names_relation).collect()
    }

    /// Whether there are labels, and the columns have no names of their own.
    fn takes_labels(&self) -> bool {
        !self.context.labels.is_empty() && (!self.columns.headed || self.counts_labels())
    }

    /// Whether the header only counts the columns that the labels name, as `0,1,2` or `p0,p1,p2`.
    fn counts_labels(&self) -> bool {
        let count = self.columns.counted().columns.len();
        header::is_numbered(&self.columns.header, &self.columns)
            || count > 1 && fitted(self.context.labels, count).len() == count
    }

    fn is_of(&self, column: usize, relation: usize) -> bool {
        self.context.relation_like(self.columns.header[column]) == Some(relation)
    }

    /// The arguments that the options name. A lone `row` is the row's number, unless a column is
    /// called so.
    fn named_args(&mut self) -> Result<Option<Vec<Argument>>> {
        let names = &self.context.options.args;
        let mut argument = |name: &String| match self.columns.require(name) {
            Err(_) if name == "row" && names.len() == 1 => Ok(Argument::Row),
            column => Ok(Argument::Column(self.take(column?))),
        };
        let args: Vec<Argument> = names.iter().map(&mut argument).collect::<Result<_>>()?;
        Ok((!args.is_empty()).then_some(args))
    }

    /// The column of beliefs in a table that has one.
    pub(super) fn score(&mut self) -> Result<Option<Score>> {
        let probability = self.free_keyword(PROBABILITY);
        let logit = self.free_keyword(LOGIT);
        let column = match (&self.context.options.value, probability, logit) {
            (Some(name), ..) => Some(self.columns.require(name)?),
            (None, Some(probability), Some(logit)) => Some(self.either(probability, logit)?),
            (None, None, None) => self
                .free_keyword(SCORE)
                .filter(|&column| self.columns.is_numeric(column)),
            (None, ..) => probability.or(logit),
        };
        Ok(column.map(|column| self.scored(column)))
    }

    /// The format's own names come first, so that an argument may be called `belief`.
    fn either(&self, probability: usize, logit: usize) -> Result<usize> {
        let names = &self.columns.folded;
        match (names[probability] == "p", names[logit] == "logit") {
            (true, false) => Ok(probability),
            (false, true) => Ok(logit),
            _ => {
                let both = self.columns.listed(&[probability, logit]);
                Err(
                    Error::data(format!("both {both} may hold the beliefs")).help(format!(
                        "choose one with {}, and name the arguments with {}",
                        option("value"),
                        option("args")
                    )),
                )
            }
        }
    }

    pub(super) fn scored(&mut self, column: usize) -> Score {
        Score {
            column: self.take(column),
            scale: self.columns.scale(column, self.context.options),
        }
    }

    pub(super) fn atoms(
        &mut self,
        relation_column: usize,
        args: Option<Vec<Argument>>,
    ) -> Result<(Form, Vec<Argument>)> {
        self.take(relation_column);
        let score = self.score()?;
        let args = match args {
            Some(args) if args.contains(&Argument::Row) => {
                return Err(Error::usage(
                    "a table of atoms cannot have `row` as an argument",
                ));
            }
            Some(args) => args,
            None => self.arguments_of_atoms(score.is_some())?,
        };
        Ok((
            Form::Atoms {
                relation_column,
                score,
            },
            args,
        ))
    }

    /// All the columns that are left, unless their names pick out some.
    fn arguments_of_atoms(&mut self, has_score: bool) -> Result<Vec<Argument>> {
        let max_arity = max_arity(self.context);
        let mut free = self.free();

        // `free` lacks the index that pandas writes without a name. One that is called `index`, `id`
        // or the like may be an argument, and so goes only if there is a column too many.
        let was_index = self.columns.keyword(&["index"]) == Some(0) && self.columns.is_integral(0);
        if free.len() > max_arity && (was_index || self.columns.is_row_number(0)) {
            free.retain(|&column| column != 0);
        }

        // The triples of a knowledge graph. An end that also chooses rows is still an argument.
        if let (Some(head), Some(tail)) = (self.columns.end(HEAD), self.columns.end(TAIL))
            && max_arity <= 2
        {
            free.retain(|&column| column != head && column != tail);
            if !has_score {
                self.check_no_beliefs_among(&free)?;
            }

            free = vec![head, tail];
            if tail < head {
                let order = self.columns.listed(&free);
                self.notes
                    .push(format!("took the arguments in the order {order}"));
            }
        }

        // Beside enough of `arg1`, `arg2`, … the others are remarks, unless one may hold the beliefs.
        let is_numbered = |column: &usize| self.argument_number(*column).is_some();
        if has_score && free.iter().copied().filter(is_numbered).count() >= max_arity.max(1) {
            free.retain(is_numbered);
        }
        self.numbered_in_order(free)
    }

    /// Refuses to take every row for a fact if one of the `spare` columns holds numbers.
    fn check_no_beliefs_among(&self, spare: &[usize]) -> Result<()> {
        let mut numeric = spare.to_vec();
        numeric.retain(|&column| self.columns.is_numeric(column));
        if numeric.is_empty() {
            return Ok(());
        }

        let names = self.columns.listed(&numeric);
        Err(
            Error::data(format!("it is unclear whether {names} holds beliefs")).help(format!(
                "name the column of beliefs with {}; if every row is a fact, give {} alone",
                option("value"),
                option("args")
            )),
        )
    }

    pub(super) fn verdicts(
        &mut self,
        outcome: usize,
        args: Option<Vec<Argument>>,
    ) -> Result<(Form, Vec<Argument>)> {
        self.take(outcome);
        let context = self.context;

        // Any of the outcomes tells the arguments. The map may have entries for other tables too,
        // so it is the last resort.
        let verdicts = || self.columns.cells(outcome);
        let in_map = |(_, name): &(String, String)| context.theory.relation_named(name);
        let relation = verdicts()
            .find_map(|verdict| context.theory.relation_named(context.mapped(verdict)?))
            .or_else(|| verdicts().find_map(|verdict| context.relation_like(verdict)))
            .or_else(|| context.options.map.iter().find_map(in_map))
            .ok_or_else(|| self.unknown_verdicts(outcome))?;
        Ok((Form::Verdicts { outcome }, self.arguments(relation, args)?))
    }

    fn unknown_verdicts(&self, outcome: usize) -> Error {
        let mut verdicts: Vec<&str> = self.columns.cells(outcome).collect();
        verdicts.sort_unstable();
        verdicts.dedup();
        let relations = self.context.theory.relations();
        let names: Vec<&str> = relations.iter().map(|relation| relation.name()).collect();

        let verdicts = some_of(&verdicts);
        Error::data(format!(
            "none of the verdicts {verdicts} stands for a relation of the theory"
        ))
        .help(format!(
            "say which does with {}; the theory has {}",
            option("map").pair("VERDICT", "RELATION"),
            some_of(&names)
        ))
    }

    pub(super) fn wide(
        &mut self,
        belief_columns: &[usize],
        args: Option<Vec<Argument>>,
    ) -> Result<(Form, Vec<Argument>)> {
        let mut relations: Vec<(usize, Option<Score>)> = Vec::new();
        let mut column_of = vec![None; self.context.theory.relations().len()];
        for &column in belief_columns {
            let name = self.columns.header[column];
            let Some(relation) = self.context.relation_like(name) else {
                continue;
            };

            // Of `cat` and `Cat`, the one that is spelt as in the theory is read.
            let exact = |&other: &usize| {
                self.context.relation(self.columns.header[other]) == Some(relation)
            };
            if !exact(&column) && belief_columns.iter().any(exact) {
                continue;
            }

            if let Some(earlier) = column_of[relation].replace(column) {
                let both = self.columns.listed(&[earlier, column]);
                let name = self.context.shown(relation);
                return Err(
                    Error::data(format!("the columns {both} both hold {name}")).help("remove one")
                );
            }
            if let Some(&(first, _)) = relations
                .first()
                .filter(|first| self.context.arity(first.0) != self.context.arity(relation))
            {
                let (first, second) = (self.context.shown(first), self.context.shown(relation));
                return Err(Error::data(format!(
                    "{first} and {second} take different numbers of arguments"
                ))
                .help(
                    "the relations of one table share its arguments: give each kind a file of its \
                     own",
                ));
            }

            // The header is a relation's name, and so cannot tell the scale as `p` or `logit` does.
            let scale = self.context.scale(relation, self.context.options.scale());
            relations.push((
                relation,
                Some(Score {
                    column: self.take(column),
                    scale,
                }),
            ));
        }

        let guessed = args.is_none();
        let args = self.arguments(relations[0].0, args)?;
        if let (true, &[Argument::Column(column)]) = (guessed, &args[..])
            && self.columns.has_repeats(column)
            && self.context.selectors().next().is_none()
        {
            let name = self.columns.listed(&[column]);
            self.notes.push(format!(
                "rows with the same {name} are one example; the argument `row` keeps them apart"
            ));
        }
        Ok((Form::Wide(relations), args))
    }
}
