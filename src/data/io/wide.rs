//! A table with a column for each label, kept to be written again with new beliefs.

use rustc_hash::FxHashMap;

use super::columns::Context;
use super::frame::{Column, Frame, Kind};
use super::layout::{Argument, Form, Layout};
use super::names::EMPTY;
use super::out_column::OutColumn;
use crate::base::option;
use crate::base::text::{listed, printable};
use crate::data::structure::Domain;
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

    pub(super) fn new(
        context: Context<'_>,
        Frame { sheet, rows, .. }: &Frame,
        layout: &Layout,
    ) -> Self {
        let text = |ids: &[u32]| {
            ids.iter()
                .map(|&id| sheet.names.get(id).to_owned())
                .collect::<Vec<_>>()
        };
        let of_column = |arg: &Argument| {
            if let Argument::Column(column) = *arg {
                Some(text(rows.columns[column].ids()))
            } else {
                None
            }
        };
        let (mut labels, mut args) = (
            vec![None; rows.columns.len()],
            Vec::from_iter(layout.args.iter().map(of_column)),
        );
        match &layout.form {
            Form::Wide(relations) => relations.iter().for_each(|&(relation, score)| {
                score
                    .into_iter()
                    .for_each(|score| labels[score.column] = Some((relation, Last::None)))
            }),
            &Form::Matrix {
                relation,
                ref scores,
                named,
            } => {
                let (sorts, heads) = (
                    &context.theory.relations[relation].sorts,
                    Vec::from_iter(
                        scores
                            .iter()
                            .map(|score| sheet.heads.get(score.column).copied().unwrap_or(EMPTY)),
                    ),
                );
                if named
                    && args[0].is_none()
                    && sorts[0] == sorts[1]
                    && rows.lines.len() == scores.len()
                {
                    args[0] = Some(text(&heads));
                }
                for ((score, name), place) in scores.iter().zip(text(&heads)).zip(0..) {
                    labels[score.column] = Some((
                        relation,
                        if named {
                            Last::Named(name)
                        } else {
                            Last::Place(place)
                        },
                    ));
                }
            }
            _ => {}
        }
        let cells =
            |((column, kind), label): ((&Column, &Kind), &Option<(usize, Last)>)| match column {
                Column::Numbers(values)
                    if matches!(kind, Kind::Numbers(Scale::Logit))
                        && label
                            .as_ref()
                            .is_some_and(|label| !context.theory.relations[label.0].given) =>
                {
                    OutColumn::Numbers(
                        values
                            .iter()
                            .map(|&logit| Belief::from_logit(logit).probability())
                            .collect(),
                    )
                }
                Column::Numbers(values) => OutColumn::Numbers(values.clone()),
                column => OutColumn::Text(
                    text(column.ids())
                        .into_iter()
                        .chain(std::iter::repeat(String::new()))
                        .take(rows.lines.len())
                        .collect(),
                ),
            };
        let columns: Vec<OutColumn> = rows
            .columns
            .iter()
            .zip(&layout.kinds)
            .zip(&labels)
            .map(cells)
            .collect();
        let header = layout
            .headed
            .then(|| sheet.header.iter().take(columns.len()).cloned().collect());
        let mut table = Self {
            header,
            columns,
            labels,
            args,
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
        use rayon::prelude::*;
        let places = |domain: &Domain| {
            (0..domain.len())
                .map(|object| (domain.name(object).into_owned(), object as u32))
                .collect()
        };
        let places: Vec<FxHashMap<String, u32>> = theory
            .sorts
            .iter()
            .map(|sort| places(&beliefs.domains[sort]))
            .collect();
        let object = |sort: usize, name: &str| {
            places[sort]
                .get(name)
                .or_else(|| places[sort].get(name.strip_suffix(".0")?))
                .copied()
        };
        let (mut objects, mut covered) = (
            FxHashMap::<&[usize], Vec<Vec<u32>>>::default(),
            vec![0; theory.relations.len()],
        );
        for (label, cells) in self.labels.iter().zip(&self.columns) {
            let Some(&(relation, _)) = label.as_ref() else {
                continue;
            };
            let (sorts, rows) = (
                &theory.relations[relation].sorts[..self.args.len()],
                cells.len(),
            );
            let of_row = |row: usize| {
                self.args
                    .iter()
                    .zip(sorts)
                    .map(|(names, &sort)| {
                        names
                            .as_ref()
                            .map_or(Some(row as u32), |names| object(sort, &names[row]))
                    })
                    .collect()
            };
            if !objects.contains_key(sorts) {
                objects.insert(sorts, (0..rows).map(of_row).collect::<Option<_>>()?);
            }
            covered[relation] += rows;
        }
        let fits = |(relation, &covered): (&crate::Relation, &usize)| {
            relation.given
                || beliefs
                    .tables
                    .get(relation.name())
                    .is_none_or(|table| table.stored() <= covered)
        };
        theory
            .relations()
            .iter()
            .zip(&covered)
            .all(fits)
            .then_some(())?;
        let fill = |(label, cells): (&Option<(usize, Last)>, &OutColumn)| {
            let table = label
                .as_ref()
                .and_then(|(relation, _)| beliefs.tables.get(theory.relations[*relation].name()));
            let (Some((relation, last)), Some(table)) = (label, table) else {
                return Some(cells.clone());
            };
            let sorts = &theory.relations[*relation].sorts;
            let last = match last {
                Last::None => None,
                Last::Named(name) => Some(object(sorts[sorts.len() - 1], name)?),
                Last::Place(place) => Some(*place),
            };
            let value = |args: &Vec<u32>| {
                table.raw(
                    &args
                        .iter()
                        .copied()
                        .chain(last)
                        .collect::<crate::data::structure::Args>(),
                )
            };
            Some(OutColumn::Numbers(
                objects[&sorts[..self.args.len()]]
                    .iter()
                    .map(value)
                    .collect(),
            ))
        };
        self.labels
            .par_iter()
            .zip(&self.columns)
            .map(fill)
            .collect()
    }
}
