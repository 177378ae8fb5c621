//! Parquet files as tables. A struct is a column for each field, and a list, if it is wanted, one
//! for each item.

mod decimal;
mod file;
mod lz4;
mod pandas;
mod values;
pub(super) mod write;

use std::panic::{AssertUnwindSafe, catch_unwind};

use parquet::schema::types::ColumnDescriptor;

use super::frame::{Column, Frame};
use super::input::{damaged, too_inflated};
use super::names::{EMPTY, quoted};
use super::number::BLANK;
use crate::Result;
use file::File;
use pandas::Footer;

pub(super) struct Parquet(File);

/// The decoders index by what the file says, and some of them panic where it lies.
fn guarded<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read))
        .unwrap_or_else(|_| Err(damaged("its pages cannot be decoded")))
}

impl Parquet {
    pub fn open(bytes: Vec<u8>, limit: u64) -> Result<Self> {
        guarded(|| File::open(bytes, limit).map(Self))
    }

    fn columns(&self) -> impl Iterator<Item = &ColumnDescriptor> {
        self.0
            .metadata
            .file_metadata()
            .schema_descr()
            .columns()
            .iter()
            .map(|column| &**column)
    }

    /// The names of the lists of plain values.
    pub fn lists(&self) -> Vec<String> {
        self.columns()
            .zip(self.names())
            .filter(|(column, _)| is_list(column))
            .map(|(_, name)| name)
            .collect()
    }

    /// A field goes by its own name, unless another has that too: then both have their whole paths.
    fn names(&self) -> Vec<String> {
        let paths: Vec<&[String]> = self.columns().map(path).collect();
        let mut counts = rustc_hash::FxHashMap::<_, usize>::default();
        paths
            .iter()
            .for_each(|path| *counts.entry(path.last()).or_default() += 1);
        let name = |path: &&[String]| {
            path[if counts[&path.last()] > 1 {
                0
            } else {
                path.len().saturating_sub(1)
            }..]
                .join(".")
        };
        paths.iter().map(name).collect()
    }

    /// The table, with the `lists` of these names. An embedding would cost far more to read than
    /// all the rest.
    pub fn frame(&self, origin: &str, lists: &[String]) -> Result<Frame> {
        guarded(|| {
            let (mut frame, footer) = (
                Frame::new(origin, self.0.rows),
                Footer::read(&self.0.metadata)?,
            );
            let mut columns: Vec<_> = self.columns().zip(self.names()).enumerate().collect();
            columns.sort_by_key(|(_, (column, _))| footer.place(column.path().parts()));
            footer.add_range(&mut frame);
            for (place, (column, name)) in columns {
                let (name, mut starts) = (footer.name(name), Vec::new());
                let is_wanted =
                    column.max_rep_level() == 0 || is_list(column) && lists.contains(&name);
                let cells = is_wanted
                    .then(|| values::read(&self.0, place, &mut starts, &mut frame.sheet.names));
                match cells
                    .transpose()
                    .map_err(|error| error.at(format!("column {}", quoted(&name))))?
                    .flatten()
                {
                    None => frame.unread.push(name),
                    Some(cells) if column.max_rep_level() == 0 => {
                        frame.push(&name, cells);
                        frame.set_last_type(values::type_of(column));
                    }
                    Some(cells) => self.push_items(&mut frame, &name, &cells, starts)?,
                }
            }
            frame.unread.dedup();
            Ok(frame)
        })
    }

    /// Adds the columns `name1`, `name2`, ….
    fn push_items(
        &self,
        frame: &mut Frame,
        name: &str,
        cells: &Column,
        mut starts: Vec<usize>,
    ) -> Result<()> {
        fn nth<T: Copy>(cells: &[T], starts: &[usize], item: usize, empty: T) -> Vec<T> {
            starts
                .windows(2)
                .map(|row| cells[row[0]..row[1]].get(item).copied().unwrap_or(empty))
                .collect()
        }
        starts.push(if let Column::Numbers(values) = cells {
            values.len()
        } else {
            cells.ids().len()
        });
        let width = starts
            .windows(2)
            .map(|row| row[1] - row[0])
            .max()
            .unwrap_or(0);
        // Each column also costs its name and its place, however few the rows.
        if (width as u64).saturating_mul(u64::from(self.0.rows) + 1000) > self.0.limit / 8 {
            return Err(too_inflated(self.0.limit));
        }
        for item in 0..width {
            let column = match cells {
                Column::Numbers(values) => Column::Numbers(nth(values, &starts, item, BLANK)),
                _ => Column::Names(nth(cells.ids(), &starts, item, EMPTY)),
            };
            frame.push(&format!("{name}{}", item + 1), column);
        }
        Ok(())
    }
}

/// A column's path, up to the first list that it is in.
fn path(column: &ColumnDescriptor) -> &[String] {
    let parts = column.path().parts();
    let is_level = |&at: &usize| {
        column.max_rep_level() > 0 && ["list", "bag", "key_value"].contains(&&*parts[at])
    };
    &parts[..(1..parts.len()).find(is_level).unwrap_or(parts.len())]
}

fn is_list(column: &ColumnDescriptor) -> bool {
    let (parts, outer) = (column.path().parts(), path(column).len());
    column.max_rep_level() == 1
        && (parts.len() == 1 || parts.len() == outer + 2 && parts[outer] != "key_value")
}
