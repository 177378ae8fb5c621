//! From the rows of a table to each relation's listed atoms.

use std::sync::Arc;

use super::columns::Context;
use super::frame::{Rows, Sheet};
use super::layout::{Argument, Form, Layout, Score};
use super::names::{EMPTY, quoted, some_of};
use super::number::is_blank;
use crate::base::option;
use crate::base::text::counted;
use crate::{Error, Result, Scale};

/// One argument of every atom of a [`Listing`].
#[derive(Clone)]
pub(super) enum Objects {
    /// Each row's name, and the column that it stands in.
    Named(Arc<Vec<u32>>, usize),
    /// One name for all rows.
    Same(u32),
    /// Each row's number.
    Rows,
    /// One object for all rows, by its number, and how many there are.
    Place(u32, usize),
}

/// Atoms of one relation from one table, in the order of its rows. A blank value lists no atom.
pub(super) struct Listing<'a> {
    pub relation: usize,
    pub sheet: &'a Sheet,
    pub lines: Arc<Vec<u32>>,
    pub args: Vec<Objects>,
    pub values: Vec<f64>,
    pub scale: Scale,
}

/// Names at the arguments of rows that were left out.
pub(super) struct Strays<'a> {
    pub sheet: &'a Sheet,
    /// The relation, if they are all of one and at one position.
    pub relation: Option<u32>,
    pub ids: Vec<u32>,
}

/// Reads the rows of one table.
pub(super) struct Lister<'a, 'b> {
    pub context: Context<'b>,
    pub sheet: &'a Sheet,
    pub layout: &'b Layout,
    pub notes: &'b mut Vec<String>,
    pub strays: &'b mut Vec<Strays<'a>>,
}

impl<'a> Lister<'a, '_> {
    /// `verdicts` are all those of the file, which may be more than those of `rows`.
    pub fn list(&mut self, mut rows: Rows, verdicts: &[u32]) -> Result<Vec<Listing<'a>>> {
        match &self.layout.form {
            &Form::Atoms {
                relation_column,
                score,
            } => self.atoms(rows, relation_column, score),
            &Form::Verdicts { outcome } => self.verdicts(rows, outcome, verdicts),
            Form::Wide(relations) => {
                let (lines, args) = self.shared(&mut rows)?;
                let list = |&(relation, score)| {
                    self.listing(relation, &lines, args.clone(), &mut rows, score)
                };
                relations.iter().map(list).collect()
            }
            &Form::Matrix {
                relation,
                ref scores,
                named,
            } => {
                let (lines, mut args) = self.shared(&mut rows)?;
                // Without an index, the rows of a square matrix are the objects of its header.
                let sorts = &self.context.theory.relations[relation].sorts;
                if named
                    && matches!(args[0], Objects::Rows)
                    && sorts[0] == sorts[1]
                    && lines.len() == scores.len()
                {
                    args[0] = Objects::Named(
                        Arc::new(
                            scores
                                .iter()
                                .map(|score| self.sheet.heads[score.column])
                                .collect(),
                        ),
                        0,
                    );
                }
                let list = |(place, &score): (usize, &Score)| {
                    let last = match self.sheet.heads[score.column] {
                        _ if !named => Objects::Place(place as u32, scores.len()),
                        EMPTY => {
                            return Err(Error::data(format!(
                                "{} has no name",
                                self.sheet.column(score.column)
                            )));
                        }

                        name => Objects::Same(name),
                    };
                    self.listing(
                        relation,
                        &lines,
                        vec![args[0].clone(), last],
                        &mut rows,
                        Some(score),
                    )
                };
                scores.iter().enumerate().map(list).collect()
            }
        }
    }

    /// Takes the lines and the arguments out of `rows`.
    pub fn shared(&self, rows: &mut Rows) -> Result<(Arc<Vec<u32>>, Vec<Objects>)> {
        let args = self
            .layout
            .args
            .iter()
            .map(|&arg| self.objects(rows, arg))
            .collect::<Result<_>>()?;
        Ok((Arc::new(std::mem::take(&mut rows.lines)), args))
    }

    fn objects(&self, rows: &mut Rows, arg: Argument) -> Result<Objects> {
        let Argument::Column(column) = arg else {
            return Ok(Objects::Rows);
        };
        let ids = std::mem::take(&mut rows.columns[column]).into_ids();
        match ids.iter().position(|&id| id == EMPTY) {
            Some(row) => Err(Error::data(format!(
                "{}: the cell is empty",
                self.sheet.cell(rows.lines[row], column)
            ))
            .help("every argument needs the name of an object")),
            None => Ok(Objects::Named(Arc::new(ids), column)),
        }
    }

    fn listing(
        &self,
        relation: usize,
        lines: &Arc<Vec<u32>>,
        args: Vec<Objects>,
        rows: &mut Rows,
        score: Option<Score>,
    ) -> Result<Listing<'a>> {
        let (values, scale) = match score {
            Some(score) => (
                self.values(relation, lines, rows, score)?,
                self.context.scale(relation, score.scale),
            ),
            None if self.context.theory.relations[relation].number => {
                let name = self.context.shown(relation);
                let help = format!("call it `value`, or name it with {}", option("value"));
                return Err(Error::data(format!("no column holds the values of {name}")).help(help));
            }
            None => (vec![1.0; lines.len()], Scale::Probability),
        };
        Ok(Listing {
            relation,
            sheet: self.sheet,
            lines: lines.clone(),
            args,
            values,
            scale,
        })
    }

    /// Takes a column of numbers out of `rows`, if the relation admits them all.
    fn values(
        &self,
        relation: usize,
        lines: &[u32],
        rows: &mut Rows,
        score: Score,
    ) -> Result<Vec<f64>> {
        let mut values = std::mem::take(&mut rows.columns[score.column]).into_numbers();
        let declaration = &self.context.theory.relations[relation];
        let is_crisp = declaration.given && !declaration.number;
        if is_crisp && score.scale == Scale::Logit {
            for value in values.iter_mut().filter(|value| value.is_infinite()) {
                *value = f64::from(*value > 0.0);
            }
        }

        // An empty cell lists no atom, unless its row has nothing else to say.
        let may_be_blank = !matches!(self.layout.form, Form::Atoms { .. });
        let scale = self.context.scale(relation, score.scale);
        let fits = |value: f64| {
            let is_admitted = if is_crisp {
                value == 0.0 || value == 1.0
            } else {
                scale.admits(value)
            };
            is_admitted || may_be_blank && is_blank(value)
        };
        match values.iter().position(|&value| !fits(value)) {
            Some(row) => Err(self
                .bad_value(relation, values[row])
                .at(self.sheet.cell(lines[row], score.column))),
            None => Ok(values),
        }
    }

    fn bad_value(&self, relation: usize, value: f64) -> Error {
        let declaration = &self.context.theory.relations[relation];
        let name = self.context.shown(relation);

        if declaration.number {
            Error::data(format!("{name} has no value"))
                .help("a `number` needs one for every object")
        } else if is_blank(value) {
            Error::data(format!("the belief in {name} is empty")).help(format!(
                "fill it in, or remove the row and pass {}",
                option("missing")
            ))
        } else if value.is_nan() {
            Error::data(format!("the belief in {name} is NaN"))
                .help("a belief must be a number: look for a fault in the model")
        } else if declaration.given {
            Error::data(format!(
                "{name} is {value}, but a `given` relation is 0 or 1"
            ))
            .help("declare it with `relation` if it holds beliefs")
        } else {
            Error::data(format!(
                "the belief in {name} is {value}, but a probability lies in [0, 1]"
            ))
            .help(format!(
                "for logits, pass {}, or rename the column `p` to `logit`; a percentage \
                 needs its % sign",
                option("logits")
            ))
        }
    }

    fn atoms(
        &mut self,
        rows: Rows,
        column: usize,
        score: Option<Score>,
    ) -> Result<Vec<Listing<'a>>> {
        if let Some(row) = rows.columns[column]
            .ids()
            .iter()
            .position(|&id| id == EMPTY)
        {
            return Err(Error::data(format!(
                "{}: the row names no relation",
                self.sheet.cell(rows.lines[row], column)
            )));
        }

        let names = &self.sheet.names;
        let mut ignored = Vec::new();
        let mut relation_of = vec![u32::MAX; names.len()];
        for id in rows.distinct(column, names) {
            match self.context.relation(names.get(id)) {
                Some(relation) => relation_of[id as usize] = relation as u32,
                None => ignored.push(names.get(id)),
            }
        }
        if !ignored.is_empty() {
            self.leave_out(&rows, column, |id| relation_of[id as usize] == u32::MAX);
        }
        self.notes.extend(ignored_note(self.context, ignored));

        let parts = rows.deal(column, &relation_of, self.context.theory.relations.len());
        let list = |(relation, mut rows): (usize, Rows)| {
            let args = self.filled_arguments(relation, &rows, score.is_some())?;
            let args = args
                .into_iter()
                .map(|arg| self.objects(&mut rows, arg))
                .collect::<Result<_>>()?;
            self.listing(
                relation,
                &Arc::new(std::mem::take(&mut rows.lines)),
                args,
                &mut rows,
                score,
            )
        };
        parts
            .into_iter()
            .enumerate()
            .filter(|(_, rows)| !rows.lines.is_empty())
            .map(list)
            .collect()
    }

    pub fn argument_columns(&self) -> impl Iterator<Item = usize> + use<'_> {
        self.layout.args.iter().filter_map(|arg| {
            if let Argument::Column(column) = arg {
                Some(*column)
            } else {
                None
            }
        })
    }

    /// Notes the objects of the rows that are left out for their name in the column `key`.
    pub fn leave_out(&mut self, rows: &Rows, key: usize, is_left_out: impl Fn(u32) -> bool) {
        let sheet = self.sheet;
        let Context {
            theory, options, ..
        } = self.context;
        let cells = |column: usize| {
            let cells = rows.columns[key]
                .ids()
                .iter()
                .copied()
                .zip(rows.columns[column].ids().iter().copied());
            cells.filter(|&(key, id)| is_left_out(key) && id != EMPTY)
        };

        for column in self.argument_columns().collect::<Vec<_>>() {
            // Only to choose a sort for them need the relations be told apart.
            if options.all_objects && theory.sorts.len() > 1 {
                let mut cells: Vec<(u32, u32)> = cells(column).collect();
                cells.sort_unstable();
                cells.dedup();
                let strays = |cells: &[(u32, u32)]| Strays {
                    sheet,
                    relation: Some(cells[0].0),
                    ids: cells.iter().map(|cell| cell.1).collect(),
                };
                self.strays
                    .extend(cells.chunk_by(|a, b| a.0 == b.0).map(strays));
            } else {
                let mut seen = vec![false; sheet.names.len()];
                let ids = cells(column)
                    .map(|(_, id)| id)
                    .filter(|&id| !std::mem::replace(&mut seen[id as usize], true))
                    .collect();
                self.strays.push(Strays {
                    sheet,
                    relation: None,
                    ids,
                });
            }
        }
    }

    /// The columns in which the rows of one relation have their arguments. The others must be
    /// empty.
    fn filled_arguments(
        &self,
        relation: usize,
        rows: &Rows,
        scored: bool,
    ) -> Result<Vec<Argument>> {
        let ids = |arg: &Argument| {
            arg.column()
                .map_or(&[][..], |column| rows.columns[column].ids())
        };
        let is_filled =
            |arg: &Argument, row: usize| ids(arg).get(row).is_some_and(|&id| id != EMPTY);
        let (filled, empty): (Vec<Argument>, Vec<_>) =
            self.layout.args.iter().partition(|arg| is_filled(arg, 0));

        let first_filled = |arg: &Argument| ids(arg).iter().position(|&id| id != EMPTY);
        let bad_row = if filled.len() == self.context.arity(relation) {
            empty.iter().filter_map(first_filled).min()
        } else {
            Some(0)
        };
        let Some(row) = bad_row else {
            return Ok(filled);
        };

        let found = self.layout.args.iter().filter(|arg| is_filled(arg, row));
        let found: Vec<&str> = found
            .map(|arg| self.sheet.names.get(ids(arg)[row]))
            .collect();
        Err(self
            .wrong_arguments(relation, &found, scored)
            .at(self.sheet.row(rows.lines[row])))
    }

    /// The error for a row that has the objects `found`.
    fn wrong_arguments(&self, relation: usize, found: &[&str], scored: bool) -> Error {
        let arity = self.context.arity(relation);
        let what = match found.len() {
            0 => "none".to_owned(),
            count if count == arity => "them in other columns than the rows above".to_owned(),
            count => format!("{count}: {}", some_of(found)),
        };
        let help = match (found.len() > arity, scored) {
            (true, false) => format!(
                "call the column of beliefs `p` or `logit`, or name it with {}",
                option("value")
            ),
            (true, true) => format!(
                "name the columns that hold the arguments with {}",
                option("args")
            ),
            (false, _) => "give each argument a column, in order".to_owned(),
        };

        let name = self.context.shown(relation);
        let arguments = counted(arity, "argument");
        Error::data(format!("{name} takes {arguments}, but the row has {what}")).help(help)
    }
}

/// The note on what the data has and the theory does not.
pub(super) fn ignored_note(context: Context<'_>, mut names: Vec<&str>) -> Option<String> {
    names.sort_unstable();
    let slip = names
        .iter()
        .take(1000)
        .find_map(|name| Some((name, context.relation_like(name)?)));
    let slip = slip
        .map(|(name, relation)| format!(" ({} is not {})", quoted(name), context.shown(relation)));
    let note = format!(
        "ignored {}, which the theory does not have{}",
        some_of(&names),
        slip.unwrap_or_default()
    );
    (!names.is_empty()).then_some(note)
}
