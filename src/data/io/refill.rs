//! Puts new beliefs into a [table that was kept](KeptTable).

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::kept::{Cells, KeptTable, Last};
use super::out_column::OutColumn;
use crate::data::structure::{Args, Table};
use crate::{Beliefs, Theory};

/// The table's columns with new beliefs.
pub(super) struct Refilled {
    pub columns: Vec<OutColumn>,
    /// By part, whether some of its atoms have no cell.
    pub partial: Vec<bool>,
}

/// One structure, and the rows that it was read from.
struct Part<'a> {
    key: &'a str,
    theory: &'a Theory,
    beliefs: &'a Beliefs<'a>,
    rows: Vec<usize>,
    /// By sort, the object that each name stands for.
    objects: Vec<FxHashMap<String, u32>>,
}

impl<'a> Part<'a> {
    fn new(key: &'a str, theory: &'a Theory, beliefs: &'a Beliefs<'a>, rows: Vec<usize>) -> Self {
        let of_sort = |sort: &String| {
            let domain = &beliefs.domains[sort];
            (0..domain.len())
                .map(|object| (domain.name(object).into_owned(), object as u32))
                .collect()
        };
        Self {
            key,
            theory,
            beliefs,
            rows,
            objects: theory.sorts.iter().map(of_sort).collect(),
        }
    }

    /// `7.0` may be the object `7`.
    fn object(&self, sort: usize, name: &str) -> Option<u32> {
        let objects = &self.objects[sort];
        objects
            .get(name)
            .or_else(|| objects.get(name.strip_suffix(".0")?))
            .copied()
    }

    fn table(&self, relation: usize) -> Option<&'a Table<'a>> {
        self.beliefs
            .tables
            .get(self.theory.relations[relation].name())
    }

    /// The relations that it has, each with its table.
    fn tables(&self) -> impl Iterator<Item = (usize, &'a Table<'a>)> {
        (0..self.theory.relations().len()).filter_map(|own| Some((own, self.table(own)?)))
    }

    /// Whether a reader must be told what the atoms without a cell stand for.
    fn is_partial(&self, cells_of: impl Fn(usize) -> u64) -> bool {
        self.tables().any(|(relation, table)| {
            let is_given = self.theory.relations[relation].given;
            table.skips() || !is_given && table.is_sparse() && table.cells() > cells_of(relation)
        })
    }
}

impl KeptTable {
    /// With `whole`, a long table that has nothing but atoms gains every atom that it lacks. `None`
    /// if the beliefs have an atom that the table has no place for.
    pub(super) fn refilled(
        &self,
        theory: &Theory,
        structures: &[(&str, &Beliefs<'_>)],
        whole: bool,
    ) -> Option<Refilled> {
        let mut rows = FxHashMap::<&str, Vec<usize>>::default();
        for row in 0..self.rows {
            let key = self
                .key_column
                .map_or("", |own| self.columns[own].text(row));
            rows.entry(key).or_default().push(row);
        }
        if rows.len() != structures.len() {
            return None;
        }

        let mut columns = self.columns.clone();
        let mut partial = Vec::new();
        for &(key, beliefs) in structures {
            let part = Part::new(key, theory, beliefs, rows.remove(key)?);
            partial.push(match &self.cells {
                Cells::Wide(labels) => self.fill_wide(&part, labels, &mut columns)?,
                Cells::Long { .. } => {
                    self.fill_long(&part, whole && !self.has_spare_columns, &mut columns)?
                }
            });
        }
        Some(Refilled { columns, partial })
    }

    /// The objects in a row's argument columns that are not empty.
    fn objects_of_row(&self, part: &Part<'_>, row: usize, sorts: &[usize]) -> Option<Args> {
        let names = self
            .args
            .iter()
            .map(|column| column.as_ref().map(|own| own.text(row)));
        let object = |(name, &sort): (Option<&str>, &usize)| match name {
            Some(name) => part.object(sort, name),
            None => Some(row as u32),
        };
        names
            .filter(|name| *name != Some(""))
            .zip(sorts)
            .map(object)
            .collect()
    }

    /// Gives whether atoms are left out.
    fn fill_wide(
        &self,
        part: &Part<'_>,
        labels: &[Option<(usize, Last)>],
        columns: &mut [OutColumn],
    ) -> Option<bool> {
        let theory = part.theory;
        let mut room = vec![0; theory.relations.len()];
        for (relation, _) in labels.iter().flatten() {
            room[*relation] += part.rows.len();
        }
        let fits = |(relation, table): (usize, &Table<'_>)| {
            theory.relations[relation].given || table.stored() <= room[relation]
        };
        part.tables().all(fits).then_some(())?;

        // The rows' objects are looked up once for all the relations that have the same sorts.
        let row_sorts = |relation: usize| &theory.relations[relation].sorts[..self.args.len()];
        let mut tuples = FxHashMap::<&[usize], Vec<Args>>::default();
        for sorts in labels.iter().flatten().map(|label| row_sorts(label.0)) {
            if !tuples.contains_key(sorts) {
                let of_row = |&row: &usize| self.objects_of_row(part, row, sorts);
                tuples.insert(sorts, part.rows.iter().map(of_row).collect::<Option<_>>()?);
            }
        }

        let fill = |(label, cells): (&Option<(usize, Last)>, &mut OutColumn)| {
            let (Some((relation, last)), OutColumn::Numbers(values)) = (label, cells) else {
                return Some(());
            };
            let Some(table) = part.table(*relation) else {
                return Some(());
            };

            let last = match last {
                Last::None => None,
                Last::Named(name) => {
                    Some(part.object(*theory.relations[*relation].sorts.last()?, name)?)
                }
                Last::Place(place) => Some(*place),
            };
            for (&row, args) in part.rows.iter().zip(&tuples[row_sorts(*relation)]) {
                values[row] = table.raw(&args.iter().copied().chain(last).collect::<Args>());
            }
            Some(())
        };
        labels.par_iter().zip(columns).try_for_each(fill)?;
        Some(part.is_partial(|relation| room[relation] as u64))
    }

    /// Gives whether atoms are left out.
    fn fill_long(&self, part: &Part<'_>, whole: bool, columns: &mut [OutColumn]) -> Option<bool> {
        let Cells::Long {
            score, relations, ..
        } = &self.cells
        else {
            return None;
        };
        let OutColumn::Numbers(values) = &mut columns[*score] else {
            return None;
        };

        let mut listed = vec![FxHashSet::default(); part.theory.relations.len()];
        for &row in &part.rows {
            let Some((relation, table)) =
                relations[row].and_then(|own| Some((own, part.table(own)?)))
            else {
                continue;
            };
            let args = self.objects_of_row(part, row, &part.theory.relations[relation].sorts)?;
            // A skipped atom stays as it was.
            if let Some(belief) = table.belief(&args) {
                values[row] = belief.value;
            }
            listed[relation].insert(table.offset(&args));
        }

        for (relation, table) in part.tables() {
            let own = &part.theory.relations[relation];
            let aliases = part.beliefs.mirrored.get(own.name());
            let offsets: Vec<u64> = if whole && !table.skips() && !own.given {
                (0..table.cells()).collect()
            } else {
                let differs = |&(_, value): &(u64, f64)| !table.is_sparse() || value != table.fill;
                table
                    .entries()
                    .filter(differs)
                    .map(|entry| entry.0)
                    .collect()
            };

            for offset in offsets {
                let is_alias = aliases.is_some_and(|own| own.binary_search(&offset).is_ok());
                if listed[relation].insert(offset) && (whole || !is_alias) {
                    self.append(part, relation, &table.args(offset), columns)?;
                }
            }
        }
        Some(part.is_partial(|relation| listed[relation].len() as u64))
    }

    /// Adds a row for an atom, with nothing in the columns that do not say which it is.
    fn append(
        &self,
        part: &Part<'_>,
        relation: usize,
        args: &[u32],
        columns: &mut [OutColumn],
    ) -> Option<()> {
        let Cells::Long {
            score,
            relations,
            relation_column,
            arg_columns,
        } = &self.cells
        else {
            return None;
        };
        let own = &part.theory.relations[relation];
        let has_place = relation_column.is_some() || relations[0] == Some(relation);
        (has_place && args.len() <= arg_columns.len()).then_some(())?;

        let mut cells = vec![String::new(); columns.len()];
        for ((&column, &sort), &arg) in arg_columns.iter().zip(&own.sorts).zip(args) {
            let domain = &part.beliefs.domains[&part.theory.sorts[sort]];
            cells[column] = domain.name(arg as usize).into_owned();
        }
        for (column, text) in [(relation_column, own.name()), (&self.key_column, part.key)] {
            if let Some(column) = *column {
                cells[column] = text.to_owned();
            }
        }

        let belief = part.table(relation)?.raw(args);
        for (place, (column, cell)) in columns.iter_mut().zip(cells).enumerate() {
            column.push(cell, if place == *score { belief } else { f64::NAN });
        }
        Some(())
    }
}
