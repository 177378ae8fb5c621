//! Writes a world, or revised beliefs, as data that `check` reads.

use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;

use super::ValueType;
use super::formula::as_text;
use super::out_column::OutColumn;
use super::provenance::refuse_input;
use super::write::{Array, write_atomically, write_npz};
use crate::base::option;
use crate::base::text::{printable, thousands};
use crate::data::structure::{Domain, Table};
use crate::{Beliefs, Error, Missing, Relation, Result, Theory};

/// Up to this many atoms in all, a CSV file lists the ones that the input left out too.
const WHOLE_CSV: u64 = 1_000_000;
/// The most unlisted atoms that are spelled out to make arrays.
const WHOLE_ARRAYS: u64 = 1 << 27;

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Csv,
    Npz,
    #[cfg(feature = "parquet")]
    Parquet,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self> {
        match path
            .extension()
            .map(|extension| extension.to_ascii_lowercase())
        {
            Some(extension) if extension == "csv" => Ok(Self::Csv),
            Some(extension) if extension == "npz" => Ok(Self::Npz),
            #[cfg(feature = "parquet")]
            Some(extension) if extension == "parquet" => Ok(Self::Parquet),
            _ => Err(Error::usage("the name does not say what format to write")
                .at(printable(&path.display().to_string()))
                .help("end it in .csv or .npz, or in .parquet")),
        }
    }
}

/// New beliefs for the relations that a theory uses.
#[derive(Clone, Debug)]
pub struct Revised {
    pub(crate) theory: Theory,
    pub(crate) beliefs: Beliefs<'static>,
}

impl Revised {
    /// The beliefs, to read or to check.
    pub fn beliefs(&self) -> &Beliefs<'static> {
        &self.beliefs
    }

    /// Writes them as a table or as arrays, as `path` ends in `.csv`, `.parquet` or `.npz`. The
    /// table is one of atoms, unless the beliefs came from one that was
    /// [kept](super::ReadOptions::keep_wide).
    ///
    /// Returns what the file must be read with: [`Missing::Error`] if it lists every atom, as it
    /// does unless the relations are large and sparse, or have skipped atoms.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<Missing> {
        refuse_input(path.as_ref(), &self.beliefs.files)?;
        let partial = save(&self.theory, &self.beliefs, path.as_ref())?;
        Ok(if partial {
            self.beliefs.missing
        } else {
            Missing::Error
        })
    }

    /// Writes several as one table, with their keys in a column called `by`, for
    /// [`read_split`](crate::io::read_split).
    ///
    /// Returns what [`Self::save`] does, for the first that leaves atoms out.
    pub fn save_split(
        parts: &[(&str, &Self)],
        by: &str,
        path: impl AsRef<Path>,
    ) -> Result<Missing> {
        parts
            .iter()
            .try_for_each(|(_, part)| refuse_input(path.as_ref(), &part.beliefs.files))?;
        let partial = save_split(parts, by, path.as_ref())?;
        Ok(parts
            .iter()
            .zip(partial)
            .find(|(_, partial)| *partial)
            .map_or(Missing::Error, |((_, part), _)| part.beliefs.missing))
    }

    /// What the user should know of the table that they are saved in.
    #[cfg(feature = "cli")]
    pub(crate) fn note_on_form(&self) -> Option<String> {
        self.beliefs.form.as_ref()?.note()
    }

    /// The relations whose unlisted atoms stand for something other than what [`Self::save`]
    /// returns.
    pub fn missing_for(&self) -> impl Iterator<Item = (&str, Missing)> {
        self.beliefs
            .missing_for
            .iter()
            .map(|(name, &missing)| (name.as_str(), missing))
    }
}

type Tables<'a> = Vec<(&'a Relation, &'a Table<'a>)>;

fn contents<'a>(theory: &'a Theory, beliefs: &'a Beliefs<'_>) -> (Tables<'a>, Vec<&'a Domain>) {
    let tables = theory
        .relations()
        .iter()
        .filter_map(|r| Some((r, beliefs.tables.get(r.name())?)))
        .collect();
    (
        tables,
        theory
            .sorts
            .iter()
            .map(|sort| &beliefs.domains[sort])
            .collect(),
    )
}

/// How many atoms the sparse relations have, listed or not.
fn spelled_out(tables: &Tables<'_>) -> u64 {
    tables
        .iter()
        .filter(|(_, table)| table.sparse().is_some())
        .fold(0, |sum, (_, table)| sum.saturating_add(table.cells()))
}

/// Writes several structures as one table, with their keys in a first column called `by`.
///
/// Returns, for each, whether some of its atoms are left out.
fn save_split(parts: &[(&str, &Revised)], by: &str, path: &Path) -> Result<Vec<bool>> {
    if matches!(Format::of(path)?, Format::Npz) {
        return Err(Error::usage("arrays cannot hold several structures")
            .at(path.display())
            .help("write a .csv file"));
    }
    let contents: Vec<_> = parts
        .iter()
        .map(|(_, part)| contents(&part.theory, &part.beliefs))
        .collect();
    let whole = contents.iter().fold(0u64, |sum, (tables, _)| {
        sum.saturating_add(spelled_out(tables))
    }) <= WHOLE_CSV;

    let structures = Vec::from_iter(parts.iter().map(|(key, part)| (*key, &part.beliefs)));
    if let Some((_, first)) = parts.first()
        && let Some(partial) = save_as_kept(&first.theory, &structures, whole, path)?
    {
        return Ok(partial);
    }

    let mut listing = Listing::new(
        Some(by),
        contents.first().map_or(&Vec::new(), |(tables, _)| tables),
    );
    parts
        .iter()
        .zip(&contents)
        .for_each(|((key, _), (tables, domains))| listing.add(Some(key), tables, domains, whole));
    listing.write(path)?;
    Ok(contents
        .iter()
        .map(|(tables, _)| is_partial(tables, whole))
        .collect())
}

fn is_partial(tables: &Tables<'_>, whole: bool) -> bool {
    tables.iter().any(|(relation, table)| {
        table.skips() || !whole && table.sparse().is_some() && !relation.given
    })
}

/// Returns whether the file leaves out some atoms, so that a reader must fill them in.
fn save(theory: &Theory, beliefs: &Beliefs<'_>, path: &Path) -> Result<bool> {
    let (tables, domains) = contents(theory, beliefs);

    let spelled_out = spelled_out(&tables);
    let skips = tables.iter().any(|(_, table)| table.skips());
    let refuse = |why: String| {
        Err(Error::usage(why)
            .at(path.display())
            .help("write a .csv file"))
    };
    match Format::of(path)? {
        Format::Npz if skips => refuse(format!(
            "an array cannot leave out the atoms that {} drops",
            option("missing").of("skip")
        )),
        Format::Npz if spelled_out > WHOLE_ARRAYS => refuse(format!(
            "as arrays, these sparse relations would take {} numbers",
            thousands(spelled_out.into())
        )),
        Format::Npz => {
            let mut arrays: Vec<(&str, Array)> = tables
                .iter()
                .map(|&(r, table)| (r.name(), array(table)))
                .collect();
            for (sort, domain) in theory.sorts.iter().zip(domains) {
                if let Domain::Named(names) = domain {
                    arrays.push((sort, Array::Names(names)));
                }
            }
            write_atomically(path, |out| write_npz(out, &arrays))?;
            Ok(false)
        }
        _ => {
            let whole = spelled_out <= WHOLE_CSV;
            if let Some(partial) = save_as_kept(theory, &[("", beliefs)], whole, path)? {
                return Ok(partial[0]);
            }
            let mut listing = Listing::new(None, &tables);
            listing.add(None, &tables, &domains, whole);
            listing.write(path).map(|()| is_partial(&tables, whole))
        }
    }
}

/// Writes the table that the structures were read from, if it was kept and has room for them.
/// Returns, for each, whether some of its atoms are left out.
fn save_as_kept(
    theory: &Theory,
    structures: &[(&str, &Beliefs<'_>)],
    whole: bool,
    path: &Path,
) -> Result<Option<Vec<bool>>> {
    let Some(kept) = &structures[0].1.form else {
        return Ok(None);
    };
    let is_shared = |own: &(&str, &Beliefs<'_>)| {
        own.1
            .form
            .as_ref()
            .is_some_and(|form| Arc::ptr_eq(form, kept))
    };
    let refilled = structures
        .iter()
        .all(is_shared)
        .then(|| kept.refilled(theory, structures, whole));
    let Some(refilled) = refilled.flatten() else {
        return Ok(None);
    };

    kept.check_scales()
        .map_err(|error| error.at(path.display()))?;
    write_table(path, kept.header.as_deref(), &refilled.columns, &kept.types)?;
    Ok(Some(refilled.partial))
}

/// Single precision, where that loses nothing.
fn array<'a>(table: &'a Table<'_>) -> Array<'a> {
    fn dense<T: Clone>(table: &Table<'_>, convert: impl Fn(f64) -> T) -> Vec<T> {
        let mut values = vec![convert(table.fill); table.cells() as usize];
        table
            .entries()
            .for_each(|(offset, value)| values[offset as usize] = convert(value));
        values
    }
    let mut numbers = table.entries().map(|(_, value)| value).chain([table.fill]);
    if numbers.all(|value| value.is_nan() || f64::from(value as f32) == value) {
        Array::Numbers(&table.shape, dense(table, |value| value as f32).into())
    } else {
        Array::Numbers(&table.shape, dense(table, |value| value).into())
    }
}

/// Only Parquet keeps `types`, which are those of the first columns.
pub(super) fn write_table(
    path: &Path,
    header: Option<&[String]>,
    columns: &[OutColumn],
    #[cfg_attr(not(feature = "parquet"), allow(unused_variables))] types: &[ValueType],
) -> Result<()> {
    #[cfg(feature = "parquet")]
    if let Format::Parquet = Format::of(path)? {
        let names: Vec<String> = header.map_or_else(
            || (0..columns.len()).map(|place| place.to_string()).collect(),
            <[_]>::to_vec,
        );
        return write_atomically(path, |out| {
            out.write_all(
                &super::parquet::write::encode(&names, columns, types).map_err(io::Error::other)?,
            )
        });
    }
    write_atomically(path, |out| write_csv(out, header, columns))
}

/// Blocks of rows are formatted in parallel, a few at a time.
fn write_csv(
    out: &mut dyn Write,
    header: Option<&[String]>,
    columns: &[OutColumn],
) -> io::Result<()> {
    const CELLS_IN_BLOCK: usize = 1 << 16;
    const BLOCKS_AT_ONCE: usize = 64;

    if let Some(header) = header {
        csv::Writer::from_writer(&mut *out)
            .write_record(header.iter().map(|name| as_text(name).into_owned()))?;
    }

    let rows = columns.iter().map(OutColumn::len).max().unwrap_or(0);
    let block_rows = CELLS_IN_BLOCK.div_ceil(columns.len().max(1));
    let starts: Vec<usize> = (0..rows).step_by(block_rows).collect();
    for starts in starts.chunks(BLOCKS_AT_ONCE) {
        let block = |&start: &usize| csv_lines(columns, start..rows.min(start + block_rows));
        let texts = starts
            .par_iter()
            .map(block)
            .collect::<io::Result<Vec<_>>>()?;
        texts.iter().try_for_each(|text| out.write_all(text))?;
    }
    Ok(())
}

fn csv_lines(columns: &[OutColumn], rows: Range<usize>) -> io::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let mut cell = Vec::new();
    for row in rows {
        for cells in columns {
            cell.clear();
            match cells {
                OutColumn::Numbers(values) if values[row].fract() == 0.0 => {
                    write!(cell, "{}", values[row])?
                }
                OutColumn::Numbers(values) if !values[row].is_nan() => {
                    write!(cell, "{:?}", values[row])?
                }
                cells => cell.extend(as_text(cells.text(row)).bytes()),
            }
            writer.write_field(&cell)?;
        }
        writer.write_record(None::<&[u8]>)?;
    }
    writer.into_inner().map_err(csv::IntoInnerError::into_error)
}

/// A table of atoms, column by column.
struct Listing {
    header: Vec<String>,
    names: Vec<String>,
    codes: Vec<Vec<u32>>,
    values: Vec<f64>,
}

impl Listing {
    fn new(by: Option<&str>, tables: &Tables<'_>) -> Self {
        let args = (1..=tables
            .iter()
            .map(|(relation, _)| relation.sorts.len())
            .max()
            .unwrap_or(0))
            .map(|position| format!("arg{position}"));
        let header: Vec<String> = by
            .into_iter()
            .chain(["relation"])
            .map(str::to_owned)
            .chain(args)
            .chain(["p".to_owned()])
            .collect();
        Self {
            codes: vec![Vec::new(); header.len() - 1],
            header,
            names: vec![String::new()],
            values: Vec::new(),
        }
    }

    fn write(self, path: &Path) -> Result<()> {
        let columns = self
            .codes
            .into_iter()
            .map(|codes| OutColumn::Coded(self.names.clone(), codes));
        write_table(
            path,
            Some(&self.header),
            &columns
                .chain([OutColumn::Numbers(self.values)])
                .collect::<Vec<_>>(),
            &[],
        )
    }

    fn add(&mut self, key: Option<&str>, tables: &Tables<'_>, domains: &[&Domain], whole: bool) {
        let mut code = |name: &str| {
            self.names.push(name.to_owned());
            self.names.len() as u32 - 1
        };
        let objects: Vec<Vec<u32>> = domains
            .iter()
            .map(|domain| {
                (0..domain.len())
                    .map(|object| code(&domain.name(object)))
                    .collect()
            })
            .collect();
        let key = key.map(&mut code);
        let relations: Vec<u32> = tables
            .iter()
            .map(|(relation, _)| code(relation.name()))
            .collect();

        let mut row = |place: usize, args: &[u32], value: f64| {
            let args = args
                .iter()
                .zip(&tables[place].0.sorts)
                .map(|(&arg, &sort)| objects[sort][arg as usize]);
            // Code 0 is the empty cell, for the arguments that this relation lacks.
            let codes = key
                .into_iter()
                .chain([relations[place]])
                .chain(args)
                .chain(std::iter::repeat(0));
            for (column, code) in self.codes.iter_mut().zip(codes) {
                column.push(code);
            }
            self.values.push(value);
        };

        let mut seen: Vec<Vec<bool>> = domains
            .iter()
            .map(|domain| vec![false; domain.len()])
            .collect();
        for (place, &(relation, table)) in tables.iter().enumerate() {
            let offsets: Box<dyn Iterator<Item = u64>> = match table.sparse() {
                Some(sparse) if !whole || table.skips() => Box::new(sparse.offsets.iter().copied()),
                _ => Box::new(0..table.cells()),
            };
            for args in offsets.map(|offset| table.args(offset)) {
                relation
                    .sorts
                    .iter()
                    .zip(&args)
                    .for_each(|(&sort, &arg)| seen[sort][arg as usize] = true);
                row(place, &args, table.raw(&args));
            }
        }

        // A table's domain is the objects that it mentions, so each must have a row.
        for (place, &(relation, table)) in tables
            .iter()
            .enumerate()
            .filter(|(_, (_, table))| !table.skips() && table.cells() > 0)
        {
            for (position, &sort) in relation.sorts.iter().enumerate() {
                for object in 0..seen[sort].len() {
                    if !std::mem::replace(&mut seen[sort][object], true) {
                        let mut args = vec![0; relation.sorts.len()];
                        args[position] = object as u32;
                        row(place, &args, table.raw(&args));
                    }
                }
            }
        }
    }
}
