//! Writes a world, or revised beliefs, as data that `check` reads.

use std::io::{self, Write};
use std::path::Path;

use super::write::{Array, write_atomically, write_npz};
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
}

impl Format {
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().map(|extension| extension.to_ascii_lowercase()) {
            Some(extension) if extension == "csv" => Ok(Self::Csv),
            Some(extension) if extension == "npz" => Ok(Self::Npz),
            _ => Err(Error::usage("the name does not say what format to write")
                .at(printable(&path.display().to_string()))
                .help("end it in .csv or .npz")),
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

    /// Writes them as an atom table or as arrays, as `path` ends in `.csv` or `.npz`.
    ///
    /// Returns what the file must be read with: [`Missing::Error`] if it lists every atom, as it does unless the
    /// relations are large and sparse, or have skipped atoms.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<Missing> {
        let partial = save(&self.theory, &self.beliefs, path.as_ref())?;
        Ok(if partial { self.beliefs.missing } else { Missing::Error })
    }

    /// Writes several as one `.csv` table, with their keys in a column called `by`, for [`read_split`](crate::io::read_split).
    ///
    /// Returns what [`Self::save`] does, for the first that leaves atoms out.
    pub fn save_split(parts: &[(&str, &Self)], by: &str, path: impl AsRef<Path>) -> Result<Missing> {
        let partial = save_split(parts, by, path.as_ref())?;
        Ok(parts
            .iter()
            .zip(partial)
            .find(|(_, partial)| *partial)
            .map_or(Missing::Error, |((_, part), _)| part.beliefs.missing))
    }

    /// The relations whose unlisted atoms stand for something other than what [`Self::save`] returns.
    pub fn missing_for(&self) -> impl Iterator<Item = (&str, Missing)> {
        self.beliefs.missing_for.iter().map(|(name, &missing)| (name.as_str(), missing))
    }
}

type Tables<'a> = Vec<(&'a Relation, &'a Table<'a>)>;

fn contents<'a>(theory: &'a Theory, beliefs: &'a Beliefs<'_>) -> (Tables<'a>, Vec<&'a Domain>) {
    let tables = theory.relations().iter().filter_map(|r| Some((r, beliefs.tables.get(r.name())?))).collect();
    (tables, theory.sorts.iter().map(|sort| &beliefs.domains[sort]).collect())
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
        return Err(Error::usage("arrays cannot hold several structures").at(path.display()).help("write a .csv file"));
    }
    let contents: Vec<_> = parts.iter().map(|(_, part)| contents(&part.theory, &part.beliefs)).collect();
    let whole = contents.iter().fold(0u64, |sum, (tables, _)| sum.saturating_add(spelled_out(tables))) <= WHOLE_CSV;
    write_atomically(path, |out| {
        let mut writer = begin_csv(out, Some(by), contents.first().map_or(&Vec::new(), |(tables, _)| tables))?;
        for ((key, _), (tables, domains)) in parts.iter().zip(&contents) {
            write_rows(&mut writer, Some(key), tables, domains, whole)?;
        }
        writer.flush()
    })?;
    Ok(contents.iter().map(|(tables, _)| is_partial(tables, whole)).collect())
}

fn is_partial(tables: &Tables<'_>, whole: bool) -> bool {
    tables.iter().any(|(relation, table)| table.skips() || !whole && table.sparse().is_some() && !relation.given)
}

/// Returns whether the file leaves out some atoms, so that it must be read with `--missing`.
fn save(theory: &Theory, beliefs: &Beliefs<'_>, path: &Path) -> Result<bool> {
    let (tables, domains) = contents(theory, beliefs);

    let spelled_out = spelled_out(&tables);
    let skips = tables.iter().any(|(_, table)| table.skips());
    let refuse = |why: String| Err(Error::usage(why).at(path.display()).help("write a .csv file"));
    match Format::of(path)? {
        Format::Csv => {
            let whole = spelled_out <= WHOLE_CSV;
            write_atomically(path, |out| {
                let mut writer = begin_csv(out, None, &tables)?;
                write_rows(&mut writer, None, &tables, &domains, whole).and_then(|()| writer.flush())
            })?;
            Ok(is_partial(&tables, whole))
        }
        Format::Npz if skips => refuse("an array cannot leave out the atoms that --missing skip drops".to_owned()),
        Format::Npz if spelled_out > WHOLE_ARRAYS => {
            refuse(format!("as arrays, these sparse relations would take {} numbers", thousands(spelled_out.into())))
        }
        Format::Npz => {
            let mut arrays: Vec<(&str, Array)> = tables.iter().map(|&(r, table)| (r.name(), array(table))).collect();
            for (sort, domain) in theory.sorts.iter().zip(domains) {
                if let Domain::Named(names) = domain {
                    arrays.push((sort, Array::Names(names)));
                }
            }
            write_atomically(path, |out| write_npz(out, &arrays))?;
            Ok(false)
        }
    }
}

/// Single precision, where that loses nothing.
fn array<'a>(table: &'a Table<'_>) -> Array<'a> {
    fn dense<T: Clone>(table: &Table<'_>, convert: impl Fn(f64) -> T) -> Vec<T> {
        let mut values = vec![convert(table.fill); table.cells() as usize];
        table.entries().for_each(|(offset, value)| values[offset as usize] = convert(value));
        values
    }
    let mut numbers = table.entries().map(|(_, value)| value).chain([table.fill]);
    if numbers.all(|value| value.is_nan() || f64::from(value as f32) == value) {
        Array::Numbers(&table.shape, dense(table, |value| value as f32).into())
    } else {
        Array::Numbers(&table.shape, dense(table, |value| value).into())
    }
}

type Writer<'a> = csv::Writer<&'a mut dyn Write>;

fn width(tables: &Tables<'_>) -> usize {
    tables.iter().map(|(relation, _)| relation.sorts.len()).max().unwrap_or(0)
}

fn begin_csv<'a>(out: &'a mut dyn Write, by: Option<&str>, tables: &Tables<'_>) -> io::Result<Writer<'a>> {
    let (mut writer, columns) =
        (csv::Writer::from_writer(out), (1..=width(tables)).map(|position| format!("arg{position}")));
    writer
        .write_record(by.into_iter().chain(["relation"]).map(str::to_owned).chain(columns).chain(["p".to_owned()]))?;
    Ok(writer)
}

fn write_rows(
    writer: &mut Writer<'_>,
    key: Option<&str>,
    tables: &Tables<'_>,
    domains: &[&Domain],
    whole: bool,
) -> io::Result<()> {
    let width = width(tables);
    let mut row = |relation: &Relation, args: &[u32], value: f64| {
        key.map(|key| writer.write_field(key)).transpose()?;
        writer.write_field(relation.name())?;
        for position in 0..width {
            let name = args.get(position).map(|&arg| domains[relation.sorts[position]].name(arg as usize));
            writer.write_field(name.as_deref().unwrap_or(""))?;
        }
        match value {
            0.0 => writer.write_record(["0"]),
            1.0 => writer.write_record(["1"]),
            _ => writer.write_record([format!("{value:?}")]),
        }
    };
    let mut seen: Vec<Vec<bool>> = domains.iter().map(|domain| vec![false; domain.len()]).collect();
    for &(relation, table) in tables {
        let offsets: Box<dyn Iterator<Item = u64>> = match table.sparse() {
            Some(sparse) if !whole || table.skips() => Box::new(sparse.offsets.iter().copied()),
            _ => Box::new(0..table.cells()),
        };
        for args in offsets.map(|offset| table.args(offset)) {
            relation.sorts.iter().zip(&args).for_each(|(&sort, &arg)| seen[sort][arg as usize] = true);
            row(relation, &args, table.raw(&args))?;
        }
    }
    // A table's domain is the objects that it mentions, so each must have a row.
    for &(relation, table) in tables.iter().filter(|(_, table)| !table.skips() && table.cells() > 0) {
        for (position, &sort) in relation.sorts.iter().enumerate() {
            for object in 0..seen[sort].len() {
                if !std::mem::replace(&mut seen[sort][object], true) {
                    let mut args = vec![0; relation.sorts.len()];
                    args[position] = object as u32;
                    row(relation, &args, table.raw(&args))?;
                }
            }
        }
    }
    Ok(())
}
