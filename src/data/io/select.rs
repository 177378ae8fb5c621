//! Choosing rows by `--where`, and dealing them into structures by `--by`.

use std::collections::BTreeMap;

use super::arrays::Arrays;
use super::assemble::assemble;
use super::columns::{Context, alike};
use super::frame::{Column, Frame, Kind, Rows, Sheet};
use super::layout::{Argument, Form, Layout};
use super::listing::Lister;
use super::names::{EMPTY, natural_order, quoted, some_of};
use super::notes::placed;
use super::source::Loader;
use crate::{Beliefs, Error, Result};

/// One table's chosen rows.
pub(super) struct Chosen {
    pub sheet: Sheet,
    pub layout: Layout,
    /// The verdicts of the whole file, so that every part has the same outcomes.
    pub verdicts: Vec<u32>,
}

/// A table's rows by the value of the column that splits them, or for every part if it has no such
/// column.
pub(super) enum Parts {
    Split(BTreeMap<String, Rows>),
    Shared(Rows),
}

impl Loader<'_> {
    /// The structures by the value of the context's `by` column; without one, the one structure.
    pub fn finish(mut self) -> Result<Vec<(String, Beliefs<'static>)>> {
        let notes_so_far = self.notes();
        let noted = |error: Error| error.noting(&notes_so_far);
        self.check_columns_exist().map_err(noted)?;
        let (unused, unmapped) = self.unused_names();
        let Self {
            context,
            mut arrays,
            tables,
            wide,
        } = self;
        let form = wide
            .filter(|_| tables.len() == 1 && arrays.tables.is_empty())
            .map(std::sync::Arc::new);
        if !context.options.labels.is_empty()
            && !arrays.labelled
            && !tables.iter().any(|(_, layout)| layout.labelled)
        {
            arrays.notes.push(
                "the labels were not used: the data has no matrix whose columns lack names"
                    .to_owned(),
            );
        }
        let choose = |(frame, layout): (Frame, Layout)| {
            let origin = frame.sheet.origin.clone();
            choose(context, frame, layout).map_err(|error| noted(error.at(origin)))
        };
        let (tables, mut parts): (Vec<Chosen>, Vec<Parts>) =
            tables.into_iter().map(choose).collect::<Result<_>>()?;
        let keys = parts.iter().flat_map(|parts| {
            if let Parts::Split(parts) = parts {
                Some(parts.keys())
            } else {
                None
            }
        });
        let keys: Vec<&str> = keys
            .flatten()
            .map(String::as_str)
            .chain(context.by.is_none().then_some(""))
            .collect();
        let mut keys: Vec<String> = natural_order(&keys)
            .iter()
            .map(|&place| keys[place as usize].to_owned())
            .collect();
        keys.dedup();
        if keys.is_empty() {
            return Err(noted(Error::data("there are no rows to split")));
        }
        let count = keys.len();
        let build = |(place, key): (usize, String)| {
            let last = place + 1 == count;
            let (mut arrays, mut listings, mut strays) =
                (take_or_clone(&mut arrays, last), Vec::new(), Vec::new());
            let within = |error: Error| {
                context.by.map_or(error.clone(), |by| {
                    error.at(format!("{} {}", quoted(by), quoted(&key)))
                })
            };
            for (
                Chosen {
                    sheet,
                    layout,
                    verdicts,
                },
                parts,
            ) in tables.iter().zip(&mut parts)
            {
                let rows = match parts {
                    Parts::Split(parts) => parts.remove(&key),
                    Parts::Shared(rows) => Some(take_or_clone(rows, last)),
                };
                let (Some(rows), mut notes) = (rows, layout.notes.clone()) else {
                    continue;
                };
                let listed = Lister {
                    context,
                    sheet,
                    layout,
                    notes: &mut notes,
                    strays: &mut strays,
                }
                .list(rows, verdicts);
                arrays.notes.extend(placed(&sheet.origin, &notes));
                listings
                    .extend(listed.map_err(|error| error.at(&sheet.origin).noting(&arrays.notes))?);
            }
            // With --missing, nothing at all would pass for a perfect score.
            let no_rows = listings.iter().all(|listing| listing.values.is_empty());
            if no_rows
                && arrays.tables.is_empty()
                && context.theory.used_relations().contains(&true)
            {
                let names: Vec<&str> = context
                    .theory
                    .relations()
                    .iter()
                    .map(|relation| relation.name())
                    .collect();
                let error = Error::data(format!("the data has no beliefs for {}", some_of(&names)))
                    .help("use the theory's names, or rename with --map NAME=RELATION");
                return Err(within(error).noting(&arrays.notes));
            }
            let beliefs = assemble(context, arrays, listings, &strays).map_err(within)?;
            Ok((
                key,
                Beliefs {
                    unused: unused.clone(),
                    unmapped: unmapped.clone(),
                    form: form.clone(),
                    ..beliefs
                },
            ))
        };
        keys.into_iter().enumerate().map(build).collect()
    }

    /// The names in the data that might have stood for a relation, as the map leaves them, and the
    /// names in the map that the data does not have. A gate looks for misspellings among them.
    pub fn unused_names(&mut self) -> (Vec<String>, Vec<String>) {
        let (
            context,
            Arrays {
                offered, others, ..
            },
        ) = (self.context, &mut self.arrays);
        for (Frame { sheet, rows, .. }, layout) in &self.tables {
            if let Form::Atoms { relation: key, .. } | Form::Verdicts { outcome: key } = layout.form
            {
                offered.extend(
                    rows.distinct(key, &sheet.names)
                        .into_iter()
                        .map(|id| sheet.names.get(id).to_owned()),
                );
            }
            for (column, name) in sheet
                .header
                .iter()
                .enumerate()
                .filter(|(_, name)| !name.is_empty())
            {
                // A misspelt label of noughts and ones may have been taken for the examples' names.
                let is_id = matches!(layout.form, Form::Wide(_))
                    && layout.args == [Argument::Column(column)];
                let is_unread = matches!(layout.kinds.get(column), Some(Kind::Unread));
                if is_unread || is_id && name.len() > 2 {
                    &mut *offered
                } else {
                    &mut *others
                }
                .push(name.clone());
            }
            offered.extend(context.labels.iter().filter(|_| layout.labelled).cloned());
        }
        let keys = context.options.map.iter().map(|(from, _)| from);
        let unmapped = keys
            .filter(|from| !offered.iter().chain(&*others).any(|name| alike(from, name)))
            .cloned()
            .collect();
        let strangers = context.options.map.iter().map(|(_, to)| to.clone());
        let unused = std::mem::take(offered)
            .into_iter()
            .filter(|name| context.mapped(name).is_none())
            .chain(strangers)
            .collect();
        others.clear();
        (unused, unmapped)
    }

    /// A column that the user names must be in some table, though not in all.
    pub fn check_columns_exist(&self) -> Result<()> {
        let in_some = |fault: &dyn Fn(&Layout) -> Option<&Error>| match self.tables.first() {
            Some((frame, first))
                if self
                    .tables
                    .iter()
                    .all(|(_, layout)| fault(layout).is_some()) =>
            {
                fault(first).map_or(Ok(()), |error| Err(error.clone().at(&frame.sheet.origin)))
            }
            _ => Ok(()),
        };
        in_some(&|layout| layout.unmatched.as_ref())?;
        for (place, _) in self.context.selectors().enumerate() {
            in_some(&|layout| layout.selectors[place].as_ref().err())?;
        }
        let options = self.context.options;
        let named = self.context.selectors().chain(
            options
                .args
                .iter()
                .chain(&options.outcome)
                .map(String::as_str),
        );
        match { named }.next().filter(|_| self.tables.is_empty()) {
            Some(name) => Err(Error::usage(format!(
                "there is no column {}: the data has no table",
                quoted(name)
            ))),
            None => Ok(()),
        }
    }
}

fn take_or_clone<T: Clone + Default>(item: &mut T, take: bool) -> T {
    if take {
        std::mem::take(item)
    } else {
        item.clone()
    }
}

pub(super) fn choose(
    context: Context<'_>,
    mut frame: Frame,
    mut layout: Layout,
) -> Result<(Chosen, Parts)> {
    let mut selectors = layout
        .selectors
        .iter()
        .map(|column| column.as_ref().ok().copied());
    let by = context.by.and_then(|_| selectors.next().flatten());
    let mut filters: BTreeMap<usize, Vec<&str>> = BTreeMap::new();
    for (column, (_, value)) in selectors.zip(&context.options.filter) {
        column
            .into_iter()
            .for_each(|column| filters.entry(column).or_default().push(value));
    }
    // A row keeps the number that it has in the file.
    if layout.args == [Argument::Row] && (by.is_some() || !filters.is_empty()) {
        layout.args = vec![Argument::Column(frame.rows.columns.len())];
        let mut numbers =
            Column::Numbers((0..frame.rows.lines.len()).map(|row| row as f64).collect());
        numbers.make_names(&mut frame.sheet.names);
        frame.push("row", numbers);
    }
    if matches!(layout.form, Form::Atoms { .. }) {
        restore_whole_numbers(&mut frame, &mut layout);
    }
    let Frame {
        sheet, mut rows, ..
    } = frame;
    let names = &sheet.names;
    let verdicts = if let Form::Verdicts { outcome } = layout.form {
        rows.distinct(outcome, names)
    } else {
        Vec::new()
    };
    for (column, values) in filters {
        let (present, mut dropped) = (rows.distinct(column, names), vec![1; names.len()]);
        for value in values {
            let exact = present.iter().any(|&id| names.get(id) == value);
            let same = |id: &&u32| {
                if exact {
                    names.get(**id) == value
                } else {
                    alike(names.get(**id), value)
                }
            };
            if present
                .iter()
                .filter(same)
                .map(|&id| dropped[id as usize] = 0)
                .count()
                == 0
            {
                let mut present: Vec<&str> = present.iter().map(|&id| names.get(id)).collect();
                present.sort_unstable();
                return Err(Error::data(format!(
                    "no row has {} in {}",
                    quoted(value),
                    sheet.column(column)
                ))
                .help(format!("it holds {}", some_of(&present))));
            }
        }
        rows = rows.deal(column, &dropped, 1).swap_remove(0);
    }
    let parts = match by {
        None => Parts::Shared(rows),
        Some(column) => {
            if let Some(row) = rows.columns[column]
                .ids()
                .iter()
                .position(|&id| id == EMPTY)
            {
                return Err(Error::data(format!(
                    "{}: the cell is empty",
                    sheet.cell(rows.lines[row], column)
                ))
                .help("every row needs a value to be split by"));
            }
            let (keys, mut part_of) = (rows.distinct(column, names), vec![0; names.len()]);
            (0..)
                .zip(&keys)
                .for_each(|(part, &id)| part_of[id as usize] = part);
            let parts = rows.deal(column, &part_of, keys.len());
            Parts::Split(
                keys.iter()
                    .map(|&id| names.get(id).to_owned())
                    .zip(parts)
                    .collect(),
            )
        }
    };
    Ok((
        Chosen {
            sheet,
            layout,
            verdicts,
        },
        parts,
    ))
}

/// pandas writes the object `7` as `7.0` in a column that has empty cells, and as `7` in the column
/// beside it.
fn restore_whole_numbers(Frame { sheet, rows, .. }: &mut Frame, layout: &mut Layout) {
    let columns = layout.args.iter().filter_map(|arg| {
        if let Argument::Column(c) = arg {
            Some(*c)
        } else {
            None
        }
    });
    let columns: Vec<usize> = columns.collect();
    let Some((&first, others)) = columns.split_first() else {
        return;
    };
    for &column in others {
        let all = |column: usize, suffix: &str| {
            let whole = |name: &str| {
                name.strip_suffix(suffix)
                    .is_some_and(|digits| digits.parse::<i64>().is_ok())
            };
            rows.columns[column]
                .ids()
                .iter()
                .all(|&id| id == EMPTY || whole(sheet.names.get(id)))
        };
        let ids = rows.columns[column].ids();
        if all(column, ".0")
            && ids.contains(&EMPTY)
            && ids.iter().any(|&id| id != EMPTY)
            && all(first, "")
        {
            let whole = |&id: &u32| {
                let name = sheet.names.get(id).trim_end_matches(".0").to_owned();
                sheet.names.add(name.as_bytes())
            };
            rows.columns[column] = Column::Names(ids.iter().map(whole).collect());
            layout.notes.push(format!(
                "read names such as 7.0 in {} as whole numbers",
                sheet.column(column)
            ));
        }
    }
}
