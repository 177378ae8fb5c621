//! A table of beliefs, kept to be [written again](super::refill) with new ones.

use super::ValueType;
use super::columns::{Context, LOGIT};
use super::frame::{Column, Frame, Kind, Sheet};
use super::layout::{Argument, Form, Layout, Score};
use super::names::{EMPTY, fold};
use super::out_column::OutColumn;
use crate::base::option;
use crate::base::text::{listed, printable};
use crate::{Belief, Error, Result, Scale, Theory};

/// The object at the last argument of a matrix's column.
#[derive(Clone)]
pub(super) enum Last {
    None,
    Named(String),
    Place(u32),
}

/// Which cells hold which relation's beliefs.
pub(super) enum Cells {
    /// By column, its relation.
    Wide(Vec<Option<(usize, Last)>>),
    /// A row for each atom.
    Long {
        score: usize,
        /// By row. `None` for a relation that the theory does not have.
        relations: Vec<Option<usize>>,
        relation_column: Option<usize>,
        arg_columns: Vec<usize>,
    },
}

pub(crate) struct KeptTable {
    /// `None` if the table has no header.
    pub(super) header: Option<Vec<String>>,
    /// As they were read, with logits as probabilities.
    pub(super) columns: Vec<OutColumn>,
    pub(super) types: Vec<ValueType>,
    pub(super) rows: usize,
    pub(super) cells: Cells,
    /// By argument, the names in its column. `None` where the rows are the objects.
    pub(super) args: Vec<Option<OutColumn>>,
    /// The column that splits it into structures.
    pub(super) key_column: Option<usize>,
    /// Whether it has columns that reading does not need.
    pub(super) has_spare_columns: bool,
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

impl KeptTable {
    pub(super) fn is_wanted(context: Context<'_>, layout: &Layout) -> bool {
        let has_beliefs = layout
            .kinds
            .iter()
            .any(|kind| matches!(kind, Kind::Numbers(_)));
        // The rows of a part are numbered anew, and those that a filter drops are not repaired.
        let may_split = context.by.is_none() || !layout.args.contains(&Argument::Row);
        context.options.keep_wide
            && has_beliefs
            && !matches!(layout.form, Form::Verdicts { .. })
            && context.options.filter.is_empty()
            && may_split
    }

    pub(super) fn new(context: Context<'_>, frame: &Frame, layout: &Layout) -> Self {
        let Frame { sheet, rows, .. } = frame;
        let cells = Cells::new(context, frame, layout);
        let holds_beliefs = |relation: Option<usize>| {
            relation.is_none_or(|own| !context.theory.relations[own].given)
        };

        let mut columns: Vec<OutColumn> = rows
            .columns
            .iter()
            .map(|own| out_column(frame, own))
            .collect();
        let mut header: Vec<String> = sheet.header.iter().take(columns.len()).cloned().collect();
        for (place, kind) in layout.kinds.iter().enumerate().take(columns.len()) {
            let (Kind::Numbers(Scale::Logit), OutColumn::Numbers(values)) =
                (kind, &mut columns[place])
            else {
                continue;
            };
            for (row, value) in values.iter_mut().enumerate() {
                if holds_beliefs(cells.relation(row, place)) {
                    *value = Belief::from_logit(*value).probability();
                }
            }
            // Under this name the probabilities would be read as logits again.
            if layout.headed && LOGIT.contains(&fold(&header[place]).as_str()) {
                header[place] = "p".to_owned();
            }
        }

        let mut table = Self {
            header: layout.headed.then_some(header),
            columns,
            types: sheet.types.clone(),
            rows: rows.lines.len(),
            args: names_by_argument(context.theory, frame, layout),
            key_column: layout
                .selectors
                .first()
                .and_then(|own| own.as_ref().ok().copied()),
            has_spare_columns: layout.kinds.iter().any(|kind| matches!(kind, Kind::Unread)),
            cells,
            converted: Vec::new(),
            doubtful: Vec::new(),
        };
        // Only a wide table has labels beside those of the theory.
        if context.options.logits && matches!(table.cells, Cells::Wide(_)) {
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
            .enumerate()
            .all(|(place, column)| self.cells.relation(0, place).is_none() || is_whole(column));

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
}

impl Cells {
    fn new(context: Context<'_>, frame: &Frame, layout: &Layout) -> Self {
        let long = |score: Score, relations, relation_column| Self::Long {
            score: score.column,
            relations,
            relation_column,
            arg_columns: layout.args.iter().filter_map(Argument::column).collect(),
        };

        match &layout.form {
            &Form::Atoms {
                relation_column,
                score: Some(score),
            } => {
                let names = &frame.sheet.names;
                let mut known = rustc_hash::FxHashMap::default();
                let relation = |&id: &u32| {
                    *known
                        .entry(id)
                        .or_insert_with(|| context.relation(names.get(id)))
                };
                let relations = frame.rows.columns[relation_column]
                    .ids()
                    .iter()
                    .map(relation);
                long(score, relations.collect(), Some(relation_column))
            }
            Form::Wide(relations) => match relations[..] {
                [(relation, Some(score))] if context.arity(relation) > 1 => {
                    long(score, vec![Some(relation); frame.rows.lines.len()], None)
                }
                _ => Self::Wide(labels_by_column(frame, &layout.form)),
            },
            form => Self::Wide(labels_by_column(frame, form)),
        }
    }

    /// The relation of the belief in a cell, if it holds one and the theory has that.
    fn relation(&self, row: usize, column: usize) -> Option<usize> {
        match self {
            Self::Wide(labels) => labels[column].as_ref().map(|label| label.0),
            Self::Long {
                score, relations, ..
            } => relations[row].filter(|_| column == *score),
        }
    }
}

/// As [`Cells::Wide`].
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

/// As [`KeptTable::args`].
fn names_by_argument(theory: &Theory, frame: &Frame, layout: &Layout) -> Vec<Option<OutColumn>> {
    let Frame { sheet, rows, .. } = frame;
    let names = |arg: &Argument| Some(out_column(frame, &rows.columns[arg.column()?]));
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
        let names = scores.iter().map(|score| object_above(sheet, score));
        args[0] = Some(OutColumn::Text(names.collect()));
    }
    args
}

/// The name in the header of a matrix's column.
fn object_above(sheet: &Sheet, score: &Score) -> String {
    let id = sheet.heads.get(score.column).copied().unwrap_or(EMPTY);
    sheet.names.get(id).to_owned()
}

fn out_column(frame: &Frame, column: &Column) -> OutColumn {
    match column {
        Column::Numbers(values) => OutColumn::Numbers(values.clone()),
        Column::Names(ids) => {
            let mut names = Vec::new();
            let mut codes = rustc_hash::FxHashMap::default();
            let code = |&id: &u32| {
                *codes.entry(id).or_insert_with(|| {
                    names.push(frame.sheet.names.get(id).to_owned());
                    names.len() as u32 - 1
                })
            };
            let codes = ids.iter().map(code).collect();
            OutColumn::Coded(names, codes)
        }
        Column::Unread => OutColumn::Text(vec![String::new(); frame.rows.lines.len()]),
    }
}
