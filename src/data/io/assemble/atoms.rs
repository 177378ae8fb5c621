//! Turns the rows that list a relation's atoms into its table.

use rayon::prelude::*;

use super::objects::Sort;
use crate::base::option;
use crate::base::text::printable;
use crate::data::io::columns::Context;
use crate::data::io::frame::Sheet;
use crate::data::io::listing::{Listing, Objects};
use crate::data::io::number::{BLANK, is_blank};
use crate::data::io::options::Repeats;
use crate::data::structure::{Domain, Store, Table, cells};
use crate::{Belief, Error, Result, Scale};

pub(super) struct Assembler<'a> {
    pub context: Context<'a>,
    pub sorts: Vec<Sort<'a>>,
}

impl Assembler<'_> {
    /// The table of one relation from all its listings.
    pub fn table(&self, mut listings: Vec<Listing<'_>>) -> Result<Table<'static>> {
        let relation = listings[0].relation;
        let sorts = &self.context.theory.relations[relation].sorts;
        let size = |&sort: &usize| self.sorts[sort].domain.as_ref().map_or(0, Domain::len);
        let shape: Vec<usize> = sorts.iter().map(size).collect();
        let cells = cells(&shape).ok_or_else(|| {
            let name = self.context.shown(relation);
            Error::limit(format!("{name} passes the size limit of 2^64 atoms"))
                .help("give its arguments smaller sorts")
        })?;

        let scale = convert_to_one_scale(&mut listings);
        let mut origins: Vec<&str> = listings
            .iter()
            .map(|listing| listing.sheet.origin.as_str())
            .collect();
        origins.dedup();
        let origin = origins.join(", ");

        let rows: usize = listings.iter().map(|listing| listing.values.len()).sum();
        let table = if rows as u64 == cells
            && let Some(values) = self.dense(&mut listings, &shape, rows)
        {
            Table::new(shape, Store::Dense(values.into()), scale)
        } else {
            let (offsets, values) = self.sorted(&listings, &shape, rows)?;
            Table::listed(shape, offsets, values, scale)
        };
        Ok(Table { origin, ..table })
    }

    /// The offsets of the atoms that the rows list, ascending, and one value for each.
    fn sorted(
        &self,
        listings: &[Listing<'_>],
        shape: &[usize],
        rows: usize,
    ) -> Result<(Vec<u64>, Vec<f64>)> {
        let mut atoms: Vec<(u64, f64)> = Vec::with_capacity(rows);
        for listing in listings {
            // Adding 0 turns −0 into 0, so that rows that agree are the same bits.
            let atom = |(offset, &value): (u64, &f64)| {
                (offset, if is_blank(value) { value } else { value + 0.0 })
            };
            atoms.par_extend(
                self.offsets(listing, shape)
                    .into_par_iter()
                    .zip(&listing.values)
                    .map(atom),
            );
        }
        if listings
            .iter()
            .any(|listing| listing.values.iter().any(|&value| is_blank(value)))
        {
            atoms.retain(|atom| !is_blank(atom.1));
        }
        atoms.par_sort_unstable_by_key(|atom| atom.0);
        let (mut offsets, mut values) = (
            Vec::with_capacity(atoms.len()),
            Vec::with_capacity(atoms.len()),
        );
        for repeats in atoms.chunk_by_mut(|a, b| a.0 == b.0) {
            let offset = repeats[0].0;
            offsets.push(offset);
            values.push(
                combine(repeats, self.context.options.repeats)
                    .ok_or_else(|| self.clash(listings, shape, offset))?,
            );
        }
        Ok((offsets, values))
    }

    /// The row-major offset of the atom of each row.
    fn offsets(&self, listing: &Listing<'_>, shape: &[usize]) -> Vec<u64> {
        const BLOCK: usize = 1 << 12;
        let sorts = &self.context.theory.relations[listing.relation].sorts;
        let mut offsets = vec![0; listing.lines.len()];
        // An argument at a time, in loops short enough for the cache misses to overlap.
        offsets
            .par_chunks_mut(BLOCK)
            .enumerate()
            .for_each(|(block, offsets)| {
                let mut objects = Vec::with_capacity(offsets.len());
                for ((arg, &sort), &size) in listing.args.iter().zip(sorts).zip(shape) {
                    let numbering = self.sorts[sort].numbering(listing.sheet);
                    let rows = block * BLOCK..block * BLOCK + offsets.len();
                    objects.clear();
                    match arg {
                        Objects::Named(ids, _) => {
                            objects.extend(ids[rows].iter().map(|&id| numbering[id as usize]))
                        }
                        Objects::Same(id) => objects.resize(rows.len(), numbering[*id as usize]),
                        Objects::Rows => objects.extend(rows.map(|row| row as u32)),
                        Objects::Place(place, _) => objects.resize(rows.len(), *place),
                    }
                    offsets
                        .iter_mut()
                        .zip(&objects)
                        .for_each(|(offset, &object)| {
                            *offset = *offset * size as u64 + u64::from(object)
                        });
                }
            });
        offsets
    }

    /// The values in row-major order, if the rows list each atom once. This spares a sort.
    fn dense(
        &self,
        listings: &mut [Listing<'_>],
        shape: &[usize],
        cells: usize,
    ) -> Option<Vec<f64>> {
        if listings
            .iter()
            .any(|listing| listing.values.iter().any(|&value| is_blank(value)))
        {
            return None;
        }
        if let [listing] = listings
            && matches!(listing.args[..], [Objects::Rows])
        {
            return Some(std::mem::take(&mut listing.values));
        }
        let mut values = vec![BLANK; cells];
        for listing in &*listings {
            self.offsets(listing, shape)
                .into_iter()
                .zip(&listing.values)
                .for_each(|(offset, &value)| values[offset as usize] = value);
        }
        // As many rows as atoms: if one was listed twice, another is still blank.
        (!values.iter().any(|&value| is_blank(value))).then_some(values)
    }

    /// The error for rows that disagree on the atom at `offset`.
    fn clash(&self, listings: &[Listing<'_>], shape: &[usize], offset: u64) -> Error {
        let mut rows: Vec<(&Sheet, u32, f64)> = Vec::new();
        for listing in listings {
            let offsets = self.offsets(listing, shape);
            let same = (0..listing.values.len())
                .filter(|&row| offsets[row] == offset && !is_blank(listing.values[row]));
            rows.extend(same.map(|row| (listing.sheet, listing.lines[row], listing.values[row])));
        }
        let (first, other) = (
            rows[0],
            *rows
                .iter()
                .find(|row| row.2 != rows[0].2)
                .unwrap_or(&rows[0]),
        );
        let relation = &self.context.theory.relations[listings[0].relation];
        let objects = Table::new(
            shape.to_vec(),
            Store::Dense(Vec::<f64>::new().into()),
            Scale::Logit,
        )
        .args(offset);
        let name = |(&sort, object): (&usize, u32)| {
            Some(self.sorts[sort].domain.as_ref()?.name(object as usize))
        };
        let names: Vec<_> = relation
            .sorts
            .iter()
            .zip(objects)
            .filter_map(name)
            .collect();
        let atom = printable(&format!("{}({})", relation.name(), names.join(", ")));
        let elsewhere = if std::ptr::eq(first.0, other.0) {
            String::new()
        } else {
            format!(" of {}", first.0.origin)
        };
        let message = format!(
            "{atom} is {}, but {} on {}{elsewhere}",
            other.2,
            first.2,
            first.0.row(first.1)
        );
        let mut cure = format!(
            "remove one, or combine them with {}; if a column tells them apart, use {} or {}",
            option("repeats").of("mean"),
            option("by"),
            option("where")
        );
        if shape.len() == 1 {
            let by_row = option("args").of("row");
            cure += &format!("; if each row is an example of its own, pass {by_row}");
        }

        Error::data(format!("duplicate rows disagree: {message}"))
            .at(format!("{}: {}", other.0.origin, other.0.row(other.1)))
            .help(cure)
    }
}

/// The one number for the rows of an atom, which does not depend on their order.
#[inline]
pub(in crate::data::io) fn combine(rows: &mut [(u64, f64)], repeats: Repeats) -> Option<f64> {
    if rows[1..].iter().all(|row| row.1 == rows[0].1) {
        return Some(rows[0].1);
    }
    rows.sort_unstable_by(|a, b| a.1.total_cmp(&b.1));
    match repeats {
        Repeats::Error => None,
        Repeats::Max => Some(rows[rows.len() - 1].1),
        Repeats::Mean => Some(rows.iter().map(|row| row.1).sum::<f64>() / rows.len() as f64)
            .filter(|x| !x.is_nan()),
    }
}

/// A logit can stand for any probability, but not the other way round.
fn convert_to_one_scale(listings: &mut [Listing<'_>]) -> Scale {
    if listings.iter().all(|listing| listing.scale != Scale::Logit) {
        return Scale::Probability;
    }

    for listing in listings
        .iter_mut()
        .filter(|listing| listing.scale != Scale::Logit)
    {
        let listed = listing.values.iter_mut().filter(|value| !is_blank(**value));
        listed.for_each(|value| *value = Belief::from_probability(*value).logit());
    }
    Scale::Logit
}
