//! From arrays and listed atoms to one soft-structure: first each sort's [objects], then each
//! relation's [atoms].

pub(super) mod atoms;
pub(super) mod mirrors;
mod objects;
mod strays;

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::arrays::{Arrays, twice};
use super::columns::Context;
use super::listing::{Listing, Strays};

use crate::{Beliefs, Missing, Result};
use atoms::Assembler;
use objects::Sort;

pub(super) fn assemble(
    context: Context<'_>,
    mut arrays: Arrays,
    listings: Vec<Listing<'_>>,
    strays: &[Strays<'_>],
) -> Result<Beliefs<'static>> {
    let mut notes = std::mem::take(&mut arrays.notes);
    match build(context, arrays, listings, strays, &mut notes) {
        Ok(beliefs) => Ok(Beliefs { notes, ..beliefs }),
        Err(error) => Err(error.noting(&notes)),
    }
}

fn build(
    context: Context<'_>,
    arrays: Arrays,
    listings: Vec<Listing<'_>>,
    strays: &[Strays<'_>],
    notes: &mut Vec<String>,
) -> Result<Beliefs<'static>> {
    let theory = context.theory;
    let Arrays {
        mut tables,
        mut objects,
        sparse,
        ..
    } = arrays;
    let mut sort = |sort: usize| {
        Sort::new(
            context,
            sort,
            objects.remove(&sort).map(|(names, _)| names),
            &tables,
            &listings,
            &[],
        )
    };
    let mut sorts: Vec<Sort> = (0..theory.sorts.len())
        .map(&mut sort)
        .collect::<Result<_>>()?;
    if context.options.all_objects {
        for (sort, more) in strays::by_sort(context, &sorts, strays)?
            .iter()
            .enumerate()
            .filter(|(_, more)| !more.is_empty())
        {
            sorts[sort] = Sort::new(context, sort, None, &tables, &listings, more)?;
        }
    } else {
        notes.extend(strays::note(&sorts, strays));
    }
    let assembler = Assembler { context, sorts };
    notes.extend(assembler.sorts.iter().filter_map(|sort| sort.note.clone()));
    notes.extend(assembler.sorts.iter().filter_map(Sort::lookalikes));

    let mut by_relation: BTreeMap<usize, Vec<Listing>> = BTreeMap::new();
    for listing in listings {
        if let Some(array) = tables.get(&listing.relation) {
            return Err(twice(
                context,
                listing.relation,
                &array.origin,
                &listing.sheet.origin,
            ));
        }
        by_relation
            .entry(listing.relation)
            .or_default()
            .push(listing);
    }
    let built: Vec<_> = by_relation
        .into_par_iter()
        .map(|(r, listings)| Ok((r, assembler.table(listings)?)))
        .collect();
    tables.extend(built.into_iter().collect::<Result<Vec<_>>>()?);

    let domains = theory
        .sorts
        .iter()
        .zip(assembler.sorts.into_iter().map(|sort| sort.domain));
    let zeros = sparse
        .into_iter()
        .filter(|&relation| context.missing(relation) == Missing::Error);
    let zeros = zeros.map(|relation| {
        (
            theory.relations[relation].name().to_owned(),
            Missing::Probability(0.0),
        )
    });
    Ok(Beliefs {
        domains: domains
            .filter_map(|(sort, domain)| Some((sort.clone(), domain?)))
            .collect(),
        tables: tables
            .into_iter()
            .map(|(r, table)| (theory.relations[r].name().to_owned(), table))
            .collect(),
        missing: context.options.missing,
        missing_for: zeros
            .chain(context.options.missing_for.iter().cloned())
            .collect(),
        ..Beliefs::new()
    })
}
