//! Choosing the rows that pass the filter, and splitting them into parts by a column.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::arrays::{Arrays, UNUSED_LABELS};
use super::assemble::assemble;
use super::columns::{Context, alike};
use super::filter::passing_names;
use super::frame::{Column, Frame, Kind, Rows, Sheet};
use super::layout::{Argument, Form, Layout};
use super::listing::Lister;
use super::names::{EMPTY, natural_order, quoted, some_of};
use super::notes::placed;
use super::source::Loader;
use crate::base::option;
use crate::{Beliefs, Error, Result};

/// One table's chosen rows.
pub(super) struct ChosenTable {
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

impl Parts {
    /// The rows of the part `key`, if it has any. The last part need not copy the shared ones.
    fn take(&mut self, key: &str, is_last: bool) -> Option<Rows> {
        match self {
            Self::Split(parts) => parts.remove(key),
            Self::Shared(rows) => Some(take_or_clone(rows, is_last)),
        }
    }
}

impl Loader<'_> {
    /// The structures by the value of the context's `by` column; without one, the one structure.
    pub fn finish(mut self) -> Result<Vec<(String, Beliefs<'static>)>> {
        let notes_so_far = self.notes();
        let noted = |error: Error| error.noting(&notes_so_far);
        self.check_columns_exist().map_err(noted)?;
        self.note_unused_labels();
        let (unused, unmapped) = self.unused_names();

        // A table can be written back only if it is all of the data.
        let is_alone = self.tables.len() == 1 && self.arrays.tables.is_empty();
        let wide = self.wide.filter(|_| is_alone).map(Arc::new);

        let context = self.context;
        let mut tables = Vec::new();
        let mut parts = Vec::new();
        for (frame, layout) in self.tables {
            let origin = frame.sheet.origin.clone();
            let (table, rows) =
                choose(context, frame, layout).map_err(|error| noted(error.at(origin)))?;
            tables.push(table);
            parts.push(rows);
        }

        let keys = part_keys(context, &parts).map_err(noted)?;
        let mut structures = Vec::new();
        for (place, key) in keys.iter().enumerate() {
            let is_last = place + 1 == keys.len();
            let arrays = take_or_clone(&mut self.arrays, is_last);
            let rows = parts.iter_mut().map(|parts| parts.take(key, is_last));

            let beliefs = Beliefs {
                unused: unused.clone(),
                unmapped: unmapped.clone(),
                form: wide.clone(),
                ..assemble_part(context, key, arrays, tables.iter().zip(rows))?
            };
            structures.push((key.clone(), beliefs));
        }
        Ok(structures)
    }

    fn note_unused_labels(&mut self) {
        let were_used =
            self.arrays.labelled || self.tables.iter().any(|(_, layout)| layout.labelled);
        if !self.context.options.labels.is_empty() && !were_used {
            self.arrays.notes.push(UNUSED_LABELS.to_owned());
        }
    }

    /// The names in the data that might have stood for a relation, as the map leaves them, and the
    /// names in the map that the data does not have. A gate looks for misspellings among them.
    pub fn unused_names(&mut self) -> (Vec<String>, Vec<String>) {
        let context = self.context;
        let Arrays {
            offered, others, ..
        } = &mut self.arrays;
        for (Frame { sheet, rows, .. }, layout) in &self.tables {
            if let Some(key) = layout.form.relation_column() {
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
                    offered.push(name.clone());
                } else {
                    others.push(name.clone());
                }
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

/// The values that the tables are split by, in natural order. Data that is not split has one part,
/// whose key is empty.
fn part_keys(context: Context<'_>, parts: &[Parts]) -> Result<Vec<String>> {
    if context.by.is_none() {
        return Ok(vec![String::new()]);
    }

    let mut keys: Vec<&str> = Vec::new();
    for parts in parts {
        if let Parts::Split(parts) = parts {
            keys.extend(parts.keys().map(String::as_str));
        }
    }
    if keys.is_empty() {
        return Err(Error::data("there are no rows to split"));
    }

    let mut sorted: Vec<String> = natural_order(&keys)
        .iter()
        .map(|&place| keys[place as usize].to_owned())
        .collect();
    sorted.dedup();
    Ok(sorted)
}

/// The beliefs of the part `key`, from the arrays and from its rows of each table.
fn assemble_part<'a>(
    context: Context<'a>,
    key: &str,
    mut arrays: Arrays,
    tables: impl Iterator<Item = (&'a ChosenTable, Option<Rows>)>,
) -> Result<Beliefs<'static>> {
    let mut listings = Vec::new();
    let mut strays = Vec::new();
    for (table, rows) in tables {
        let Some(rows) = rows else { continue };
        let origin = &table.sheet.origin;
        let mut notes = table.layout.notes.clone();
        let listed = Lister {
            context,
            sheet: &table.sheet,
            layout: &table.layout,
            notes: &mut notes,
            strays: &mut strays,
        }
        .list(rows, &table.verdicts);

        arrays.notes.extend(placed(origin, &notes));
        listings.extend(listed.map_err(|error| error.at(origin).noting(&arrays.notes))?);
    }

    let in_part = |error: Error| match context.by {
        Some(by) => error.at(format!("{} {}", quoted(by), quoted(key))),
        None => error,
    };

    // With a belief for missing atoms, nothing at all would pass for a perfect score.
    let no_rows = listings.iter().all(|listing| listing.values.is_empty());
    if no_rows && arrays.tables.is_empty() && context.theory.used_relations().contains(&true) {
        return Err(in_part(no_beliefs(context)).noting(&arrays.notes));
    }
    assemble(context, arrays, listings, &strays).map_err(in_part)
}

fn no_beliefs(context: Context<'_>) -> Error {
    let relations = context.theory.relations();
    let names: Vec<&str> = relations.iter().map(|relation| relation.name()).collect();
    Error::data(format!("the data has no beliefs for {}", some_of(&names))).help(format!(
        "use the theory's names, or rename with {}",
        option("map").pair("NAME", "RELATION")
    ))
}

/// Filters one table's rows, and splits those that are left.
pub(super) fn choose(
    context: Context<'_>,
    mut frame: Frame,
    mut layout: Layout,
) -> Result<(ChosenTable, Parts)> {
    // The column to split by comes first among the selectors, and then those of the filters.
    let mut selectors = layout
        .selectors
        .iter()
        .map(|column| column.as_ref().ok().copied());
    let by = context.by.and_then(|_| selectors.next().flatten());
    let mut filters: BTreeMap<usize, Vec<&str>> = BTreeMap::new();
    for (column, (_, value)) in selectors.zip(&context.options.filter) {
        if let Some(column) = column {
            filters.entry(column).or_default().push(value);
        }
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
    let verdicts = match layout.form {
        Form::Verdicts { outcome } => rows.distinct(outcome, &sheet.names),
        _ => Vec::new(),
    };
    for (column, values) in filters {
        rows = filter(&sheet, rows, column, &values)?;
    }

    let parts = match by {
        Some(column) => Parts::Split(split(&sheet, rows, column)?),
        None => Parts::Shared(rows),
    };
    Ok((
        ChosenTable {
            sheet,
            layout,
            verdicts,
        },
        parts,
    ))
}

/// The rows that have one of `values` in `column`. Each value must be in some row.
fn filter(sheet: &Sheet, rows: Rows, column: usize, values: &[&str]) -> Result<Rows> {
    // Only part 0 is dealt, so the rows of part 1 are dropped.
    let passes = passing_names(sheet, &rows, column, values)?;
    let part_of: Vec<u32> = passes
        .into_iter()
        .map(|passes| u32::from(!passes))
        .collect();
    Ok(rows.deal(column, &part_of, 1).swap_remove(0))
}

/// The rows by their value in `column`.
fn split(sheet: &Sheet, rows: Rows, column: usize) -> Result<BTreeMap<String, Rows>> {
    if let Some(row) = rows.columns[column]
        .ids()
        .iter()
        .position(|&id| id == EMPTY)
    {
        let cell = sheet.cell(rows.lines[row], column);
        return Err(Error::data(format!("{cell}: the cell is empty"))
            .help("every row needs a value to be split by"));
    }

    let ids = rows.distinct(column, &sheet.names);
    let mut part_of = vec![0; sheet.names.len()];
    for (part, &id) in (0..).zip(&ids) {
        part_of[id as usize] = part;
    }

    let keys = ids.iter().map(|&id| sheet.names.get(id).to_owned());
    Ok(keys.zip(rows.deal(column, &part_of, ids.len())).collect())
}

/// pandas writes the object `7` as `7.0` in a column that has empty cells, and as `7` in the column
/// beside it.
fn restore_whole_numbers(Frame { sheet, rows, .. }: &mut Frame, layout: &mut Layout) {
    let columns: Vec<usize> = layout.args.iter().filter_map(Argument::column).collect();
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
