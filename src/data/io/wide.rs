//! A table with a column for each label, kept to be written again with new beliefs.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::columns::Context;
use super::frame::{Column, Frame, Kind, Sheet};
use super::layout::{Argument, Form, Layout, Score};
use super::names::EMPTY;
use super::out_column::OutColumn;
use crate::base::option;
use crate::base::text::{listed, printable};
use crate::data::structure::Args;
use crate::{Belief, Beliefs, Error, Result, Scale, Theory};

/// The object at the last argument of a matrix's column.
#[derive(Clone)]
enum Last {
    None,
    Named(String),
    Place(u32),
}

pub(crate) struct WideTable {
    /// `None` if the table has no header.
    pub(super) header: Option<Vec<String>>,
    /// As they were read, with logits as probabilities.
    columns: Vec<OutColumn>,
    /// By column, the relation whose beliefs it holds.
    labels: Vec<Option<(usize, Last)>>,
    /// By argument, the names in its column. `None` where the rows are the objects.
    args: Vec<Option<Vec<String>>>,
    /// The columns outside the theory that were taken for logits, and are now probabilities.
    converted: Vec<String>,
    /// Those that may or may not be logits.
    doubtful: Vec<String>,
}

/// What a column outside the theory holds, in a table of logits.
enum Spare {
    /// Text, or counts and codes.
    Other,
    Logits(Vec<f64>),
    Doubtful,
}

impl Spare {
    /// `whole_logits` says that the theory's own logits are whole numbers, so that these may be
    /// too.
    fn of(cells: &OutColumn, whole_logits: bool) -> Self {
        let number = |row: usize| match cells {
            OutColumn::Numbers(values) => Some(values[row]),
            _ if cells.text(row).is_empty() => Some(f64::NAN),
            _ => cells.text(row).replace(',', ".").parse().ok(),
        };
        let Some(values) = (0..cells.len()).map(number).collect::<Option<Vec<f64>>>() else {
            return Self::Other;
        };

        let known = || values.iter().filter(|value| !value.is_nan());
        let may_be_logits = whole_logits || known().any(|value| value.fract() != 0.0);
        if may_be_logits && known().any(|&value| value < 0.0) {
            Self::Logits(values)
        } else if may_be_logits && known().any(|&value| value > 1.0) {
            Self::Doubtful
        } else {
            Self::Other
        }
    }
}

impl WideTable {
    pub(super) fn is_wanted(context: Context<'_>, layout: &Layout) -> bool {
        let is_wide = match &layout.form {
            Form::Wide(relations) => relations.len() > 1 || context.arity(relations[0].0) == 1,
            form => matches!(form, Form::Matrix { .. }),
        };
        let has_beliefs = layout
            .kinds
            .iter()
            .any(|kind| matches!(kind, Kind::Numbers(_)));
        context.options.keep_wide && is_wide && has_beliefs && context.selectors().next().is_none()
    }

    pub(super) fn new(context: Context<'_>, frame: &Frame, layout: &Layout) -> Self {
        let Frame { sheet, rows, .. } = frame;
        let labels = labels_by_column(frame, &layout.form);

        let mut columns = Vec::new();
        for ((column, kind), label) in rows.columns.iter().zip(&layout.kinds).zip(&labels) {
            let holds_logits = matches!(kind, Kind::Numbers(Scale::Logit))
                && label
                    .as_ref()
                    .is_some_and(|&(relation, _)| !context.theory.relations[relation].given);
            columns.push(out_column(frame, column, holds_logits));
        }

        let header = layout
            .headed
            .then(|| sheet.header.iter().take(columns.len()).cloned().collect());
        let mut table = Self {
            header,
            columns,
            labels,
            args: names_by_argument(context.theory, frame, layout),
            converted: Vec::new(),
            doubtful: Vec::new(),
        };
        if context.options.logits {
            table.convert_spare_logits(&rows.columns, layout);
        }
        table
    }

    /// Labels that the theory does not have are logits too, and must not stay beside probabilities.
    fn convert_spare_logits(&mut self, read: &[Column], layout: &Layout) {
        let is_whole = |column: &Column| match column {
            Column::Numbers(values) => values
                .iter()
                .all(|value| !value.is_finite() || value.fract() == 0.0),
            _ => true,
        };
        let whole_logits = read
            .iter()
            .zip(&self.labels)
            .all(|(column, label)| label.is_none() || is_whole(column));

        for place in
            (0..self.columns.len()).filter(|&place| matches!(layout.kinds[place], Kind::Unread))
        {
            let name = self
                .header
                .as_ref()
                .map_or((place + 1).to_string(), |header| header[place].clone());
            match Spare::of(&self.columns[place], whole_logits) {
                Spare::Other => {}
                Spare::Doubtful => self.doubtful.push(name),
                Spare::Logits(logits) => {
                    let beliefs = logits
                        .into_iter()
                        .map(|logit| Belief::from_logit(logit).probability());
                    self.columns[place] = OutColumn::Numbers(beliefs.collect());
                    self.converted.push(name);
                }
            }
        }
    }

    /// Fails if the table might be written with logits beside its probabilities.
    pub(super) fn check_scales(&self) -> Result<()> {
        let Some(first) = self.doubtful.first().map(|name| printable(name)) else {
            return Ok(());
        };
        let names = listed(&self.doubtful.iter().map(String::as_str).collect::<Vec<_>>());
        Err(Error::data(format!(
            "the beliefs are written as probabilities, but nothing says whether {names} should be"
        ))
        .help(format!(
            "declare `{first}` with `relation` if it holds logits, or with `number` if not; or \
             pass {} to write the theory's atoms alone",
            option("long")
        )))
    }

    #[cfg(feature = "cli")]
    pub(super) fn note(&self) -> Option<String> {
        let names: Vec<&str> = self.converted.iter().map(String::as_str).collect();
        (!names.is_empty()).then(|| {
            format!(
                "took {} for logits too, and wrote probabilities; a column that is declared a \
                 `number` is kept",
                listed(&names)
            )
        })
    }

    /// Its columns, with these beliefs. `None` if they have a relation or an atom that it has no
    /// place for.
    pub(super) fn filled(&self, theory: &Theory, beliefs: &Beliefs<'_>) -> Option<Vec<OutColumn>> {
        if !self.has_room(theory, beliefs) {
            return None;
        }

        // The rows' objects are looked up once for all the relations that have the same sorts.
        let index = ObjectIndex::new(theory, beliefs);
        let row_sorts = |relation: usize| &theory.relations[relation].sorts[..self.args.len()];
        let mut tuples = FxHashMap::<&[usize], Vec<Vec<u32>>>::default();
        for (relation, cells) in self.labelled_columns() {
            let sorts = row_sorts(relation);
            if !tuples.contains_key(sorts) {
                let of_row = |row: usize| self.objects_of_row(row, sorts, &index);
                tuples.insert(sorts, (0..cells.len()).map(of_row).collect::<Option<_>>()?);
            }
        }

        let fill = |(label, cells): (&Option<(usize, Last)>, &OutColumn)| {
            let table = label
                .as_ref()
                .and_then(|(relation, _)| beliefs.tables.get(theory.relations[*relation].name()));
            let (Some((relation, last)), Some(table)) = (label, table) else {
                return Some(cells.clone());
            };

            let last = match last {
                Last::None => None,
                Last::Named(name) => {
                    Some(index.find(*theory.relations[*relation].sorts.last()?, name)?)
                }
                Last::Place(place) => Some(*place),
            };
            let value =
                |args: &Vec<u32>| table.raw(&args.iter().copied().chain(last).collect::<Args>());
            Some(OutColumn::Numbers(
                tuples[row_sorts(*relation)].iter().map(value).collect(),
            ))
        };
        self.labels
            .par_iter()
            .zip(&self.columns)
            .map(fill)
            .collect()
    }

    /// The columns of beliefs, each with its relation.
    fn labelled_columns(&self) -> impl Iterator<Item = (usize, &OutColumn)> {
        let columns = self.labels.iter().zip(&self.columns);
        columns.filter_map(|(label, cells)| Some((label.as_ref()?.0, cells)))
    }

    /// Whether each relation has as many cells as the beliefs have atoms of it.
    fn has_room(&self, theory: &Theory, beliefs: &Beliefs<'_>) -> bool {
        let mut room = vec![0; theory.relations.len()];
        for (relation, cells) in self.labelled_columns() {
            room[relation] += cells.len();
        }

        theory.relations().iter().zip(room).all(|(relation, room)| {
            let table = beliefs.tables.get(relation.name());
            relation.given || table.is_none_or(|table| table.stored() <= room)
        })
    }

    fn objects_of_row(&self, row: usize, sorts: &[usize], index: &ObjectIndex) -> Option<Vec<u32>> {
        let object = |(names, &sort): (&Option<Vec<String>>, &usize)| match names {
            Some(names) => index.find(sort, &names[row]),
            None => Some(row as u32),
        };
        self.args.iter().zip(sorts).map(object).collect()
    }
}

/// By sort, the object that each name stands for.
struct ObjectIndex(Vec<FxHashMap<String, u32>>);

impl ObjectIndex {
    fn new(theory: &Theory, beliefs: &Beliefs<'_>) -> Self {
        let of_sort = |sort: &String| {
            let domain = &beliefs.domains[sort];
            (0..domain.len())
                .map(|object| (domain.name(object).into_owned(), object as u32))
                .collect()
        };
        Self(theory.sorts.iter().map(of_sort).collect())
    }

    /// `7.0` may be the object `7`.
    fn find(&self, sort: usize, name: &str) -> Option<u32> {
        let objects = &self.0[sort];
        objects
            .get(name)
            .or_else(|| objects.get(name.strip_suffix(".0")?))
            .copied()
    }
}

/// As [`WideTable::labels`].
fn labels_by_column(frame: &Frame, form: &Form) -> Vec<Option<(usize, Last)>> {
    let mut labels = vec![None; frame.rows.columns.len()];
    match form {
        Form::Wide(relations) => {
            for &(relation, score) in relations {
                if let Some(score) = score {
                    labels[score.column] = Some((relation, Last::None));
                }
            }
        }
        Form::Matrix {
            relation,
            scores,
            named,
        } => {
            for (place, score) in (0..).zip(scores) {
                let last = if *named {
                    Last::Named(object_above(&frame.sheet, score))
                } else {
                    Last::Place(place)
                };
                labels[score.column] = Some((*relation, last));
            }
        }
        Form::Atoms { .. } | Form::Verdicts { .. } => {}
    }
    labels
}

/// As [`WideTable::args`].
fn names_by_argument(theory: &Theory, frame: &Frame, layout: &Layout) -> Vec<Option<Vec<String>>> {
    let Frame { sheet, rows, .. } = frame;
    let names = |arg: &Argument| Some(texts(sheet, &rows.columns[arg.column()?]));
    let mut args: Vec<_> = layout.args.iter().map(names).collect();

    // The rows of a square matrix are called as its columns are, unless they have names.
    if let Form::Matrix {
        relation,
        scores,
        named: true,
    } = &layout.form
        && let sorts = &theory.relations[*relation].sorts
        && args[0].is_none()
        && sorts[0] == sorts[1]
        && rows.lines.len() == scores.len()
    {
        args[0] = Some(
            scores
                .iter()
                .map(|score| object_above(sheet, score))
                .collect(),
        );
    }
    args
}

/// The name in the header of a matrix's column.
fn object_above(sheet: &Sheet, score: &Score) -> String {
    let id = sheet.heads.get(score.column).copied().unwrap_or(EMPTY);
    sheet.names.get(id).to_owned()
}

fn texts(sheet: &Sheet, column: &Column) -> Vec<String> {
    column
        .ids()
        .iter()
        .map(|&id| sheet.names.get(id).to_owned())
        .collect()
}

fn out_column(frame: &Frame, column: &Column, holds_logits: bool) -> OutColumn {
    match column {
        Column::Numbers(logits) if holds_logits => {
            let probability = |&logit: &f64| Belief::from_logit(logit).probability();
            OutColumn::Numbers(logits.iter().map(probability).collect())
        }
        Column::Numbers(values) => OutColumn::Numbers(values.clone()),
        column => {
            // A column that was not read has no cells.
            let mut cells = texts(&frame.sheet, column);
            cells.resize(frame.rows.lines.len(), String::new());
            OutColumn::Text(cells)
        }
    }
}
