//! Settles a sort's objects, and which of them each name in a sheet is.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use unicode_normalization::UnicodeNormalization;

use crate::base::text::{closest, may_head_list, printable};
use crate::data::io::columns::Context;
use crate::data::io::frame::Sheet;
use crate::data::io::listing::{Listing, Objects};
use crate::data::io::names::{natural_order, quoted};
use crate::data::structure::{Domain, Table};
use crate::lang::theory::Members;
use crate::{Error, Result, Theory};

const UNSEEN: u32 = u32::MAX;

pub(super) struct Sort<'a> {
    /// `None` where only the arrays tell of it.
    pub domain: Option<Domain>,
    /// Whether its objects are just those that the tables mention.
    pub is_open: bool,
    pub note: Option<String>,
    /// For each sheet, the object that each of its names is.
    numberings: Vec<(&'a Sheet, Vec<u32>)>,
}

/// An argument of this sort in one listing.
type Use<'l, 'a> = (&'l Listing<'a>, &'l Objects);

impl<'a> Sort<'a> {
    /// A sort's objects are the `named` ones; or the theory's; or as many as the arrays have; or
    /// else those that the tables mention, and `more`.
    pub fn new(
        context: Context<'_>,
        sort: usize,
        mut named: Option<Vec<String>>,
        arrays: &BTreeMap<usize, Table<'_>>,
        listings: &[Listing<'a>],
        more: &[&str],
    ) -> Result<Self> {
        let theory = context.theory;
        let name = &theory.sorts[sort];
        let uses = uses_of(theory, sort, listings);
        let axis = axis_length(theory, sort, arrays);

        // Each name that a sheet mentions, and the slot that is to have its object.
        let mut numberings = mentioned(&uses);
        let mut names: Vec<&str> = Vec::new();
        let mut slots: Vec<&mut u32> = Vec::new();
        for (sheet, objects) in &mut numberings {
            for (id, object) in (0..).zip(objects).filter(|(_, object)| **object != UNSEEN) {
                names.push(sheet.names.get(id));
                slots.push(object);
            }
        }

        let size = axis.or_else(|| uses.iter().find_map(unnamed_size));
        let note = named
            .as_mut()
            .and_then(|list| drop_header(list, name, size, &names));
        let declared = theory.members[sort].as_ref();
        let named = named
            .map(Domain::Named)
            .or_else(|| declared.map(Domain::from));
        if uses.is_empty() && more.is_empty() {
            return Ok(Self {
                is_open: named.is_none() && axis.is_none(),
                domain: named,
                note,
                numberings: Vec::new(),
            });
        }

        names.extend(more);
        // A column of whole numbers that has passed through floating point.
        if theory.range(sort).is_some() || theory.is_open_range(sort) {
            for name in &mut names {
                *name = name.strip_suffix(".0").unwrap_or(name);
            }
        }

        let closed = with_unnamed(name, named.or(axis.map(Domain::Numbered)), &uses)?;
        let is_open = closed.is_none();
        let closed = match closed {
            None if theory.is_open_range(sort) => Some(open_range(name, &names)?),
            closed => closed,
        };
        let domain = match closed {
            Some(domain) => {
                look_up(&domain, &names, slots).map_err(|unknown| {
                    stranger(name, &domain, unknown, &uses, declared.is_some())
                })?;
                domain
            }
            None => gather(&names, slots),
        };
        Ok(Self {
            domain: Some(domain),
            is_open,
            note,
            numberings,
        })
    }

    /// The object that each of the sheet's names is.
    pub fn numbering(&self, sheet: &Sheet) -> &[u32] {
        self.numberings
            .iter()
            .find(|(known, _)| std::ptr::eq(*known, sheet))
            .map_or(&[], |(_, objects)| objects)
    }

    /// A note if two objects are probably one, spelled in two ways. Larger domains are not typed by
    /// hand.
    pub fn lookalikes(&self) -> Option<String> {
        let Some(domain @ Domain::Named(names)) = &self.domain else {
            return None;
        };
        let plain = |name: &str| {
            name.trim_end_matches('.')
                .nfkc()
                .collect::<String>()
                .to_lowercase()
        };
        let mut seen = FxHashMap::default();
        let mut names = names.iter().filter(|_| domain.len() <= 10_000);
        let (first, second) =
            names.find_map(|name| Some((seen.insert(plain(name), name)?, name)))?;
        Some(format!(
            "{} and {} look alike, but are two objects",
            quoted(first),
            quoted(second)
        ))
    }
}

/// The whole numbers from 0 to the largest of `names`.
fn open_range(sort: &str, names: &[&str]) -> Result<Domain> {
    let members = Members::up_to_largest(names.iter().copied()).map_err(|name| {
        Error::data(format!(
            "{} is no object of `{}`, which is an open range",
            quoted(name),
            printable(sort)
        ))
        .help("give whole numbers from 0 to 999,999, or check the order of the columns")
    })?;
    Ok(Domain::from(&members))
}

/// How many objects a table has that are just its rows or columns.
fn unnamed_size(&(listing, objects): &Use<'_, '_>) -> Option<usize> {
    match *objects {
        Objects::Rows => Some(listing.lines.len()),
        Objects::Place(_, size) => Some(size),
        Objects::Named(..) | Objects::Same(_) => None,
    }
}

/// The domain, made or checked by the tables whose objects are just their rows or columns.
fn with_unnamed(
    sort: &str,
    mut domain: Option<Domain>,
    uses: &[Use<'_, '_>],
) -> Result<Option<Domain>> {
    for (listing, size) in uses
        .iter()
        .filter_map(|used| Some((used.0, unnamed_size(used)?)))
    {
        let expected = domain.get_or_insert(Domain::Numbered(size)).len();
        if expected != size {
            let message = format!(
                "{}: the table has {size} unnamed objects, but {} has {expected}",
                listing.sheet.origin,
                quoted(sort)
            );
            return Err(
                Error::data(message).help("add a column `id`, or declare a sort for each set")
            );
        }
    }
    Ok(domain)
}

/// For each sheet, a slot for each of its names: [`UNSEEN`] unless the name is used in this sort.
fn mentioned<'a>(uses: &[Use<'_, 'a>]) -> Vec<(&'a Sheet, Vec<u32>)> {
    let mut numberings: Vec<(&Sheet, Vec<u32>)> = Vec::new();
    for (which, &(&Listing { sheet, .. }, objects)) in uses.iter().enumerate() {
        // The labels of a wide table share one column of names, which need be read only once.
        let is_read = |ids| {
            uses[which.saturating_sub(4)..which].iter().any(
                |(_, other)| matches!(other, Objects::Named(others, _) if Arc::ptr_eq(others, ids)),
            )
        };
        let ids = match objects {
            Objects::Named(ids, _) if !is_read(ids) => &ids[..],
            Objects::Same(id) => std::slice::from_ref(id),
            _ => continue,
        };
        let known = numberings
            .iter()
            .position(|(known, _)| std::ptr::eq(*known, sheet));
        let place = known.unwrap_or_else(|| {
            numberings.push((sheet, vec![UNSEEN; sheet.names.len()]));
            numberings.len() - 1
        });
        ids.iter()
            .for_each(|&id| numberings[place].1[id as usize] = 0);
    }
    numberings
}

/// Puts each name's object in its slot. Fails with the first name that the domain lacks.
fn look_up<'n>(domain: &Domain, names: &[&'n str], slots: Vec<&mut u32>) -> Result<(), &'n str> {
    let known: FxHashMap<&str, usize> = match domain {
        Domain::Named(known) => known.iter().map(String::as_str).zip(0..).collect(),
        Domain::Numbered(_) => FxHashMap::default(),
    };
    for (&name, slot) in names.iter().zip(slots) {
        *slot = if known.is_empty() {
            domain.find(name)
        } else {
            known.get(name).copied()
        }
        .ok_or(name)? as u32;
    }
    Ok(())
}

/// The domain of the distinct names, in natural order. Puts each name's object in its slot, if it
/// has one.
fn gather(names: &[&str], mut slots: Vec<&mut u32>) -> Domain {
    let mut sorted: Vec<String> = Vec::with_capacity(names.len());
    for place in natural_order(names) {
        if sorted
            .last()
            .is_none_or(|last| last != names[place as usize])
        {
            sorted.push(names[place as usize].to_owned());
        }
        if let Some(slot) = slots.get_mut(place as usize) {
            **slot = sorted.len() as u32 - 1;
        }
    }
    Domain::Named(sorted)
}

/// The error for a name in a table that is not among the objects that the arrays have.
fn stranger(
    sort: &str,
    domain: &Domain,
    name: &str,
    uses: &[Use<'_, '_>],
    is_declared: bool,
) -> Error {
    let sort = printable(sort);
    let help = match domain {
        Domain::Named(names) => match closest(name, names.iter().map(String::as_str)) {
            Some(near) => format!("did you mean {}?", quoted(near)),
            None if is_declared => "add it to the sort in the theory".to_owned(),
            None => "add it to the list of names".to_owned(),
        },
        Domain::Numbered(size) if is_declared => {
            format!(
                "the theory gives it the whole numbers from 0 to {}",
                size - 1
            )
        }
        Domain::Numbered(_) => {
            format!("the other data numbers its objects from 0: name them with {sort}=FILE")
        }
    };

    let message = format!(
        "{} is not one of the {} objects of `{sort}`",
        quoted(name),
        domain.len()
    );
    let place = first_mention(name, uses).unwrap_or_default();
    Error::data(message).at(place).help(help)
}

/// The file and cell where a name first stands.
fn first_mention(name: &str, uses: &[Use<'_, '_>]) -> Option<String> {
    uses.iter()
        .find_map(|&(Listing { sheet, lines, .. }, objects)| match objects {
            Objects::Named(ids, column) => {
                let row = ids.iter().position(|&id| sheet.names.get(id) == name)?;
                Some(format!(
                    "{}: {}",
                    sheet.origin,
                    sheet.cell(lines[row], *column)
                ))
            }
            Objects::Same(id) if sheet.names.get(*id) == name => Some(sheet.origin.clone()),
            _ => None,
        })
}

fn uses_of<'l, 'a>(theory: &Theory, sort: usize, listings: &'l [Listing<'a>]) -> Vec<Use<'l, 'a>> {
    let mut uses = Vec::new();
    for listing in listings {
        let args = listing
            .args
            .iter()
            .zip(&theory.relations[listing.relation].sorts);
        uses.extend(
            args.filter(|&(_, &own)| own == sort)
                .map(|(objects, _)| (listing, objects)),
        );
    }
    uses
}

/// The length of the first axis of this sort that an array has.
fn axis_length(theory: &Theory, sort: usize, arrays: &BTreeMap<usize, Table<'_>>) -> Option<usize> {
    let mut axes = arrays
        .iter()
        .flat_map(|(&relation, table)| theory.relations[relation].sorts.iter().zip(&table.shape));
    axes.find(|&(&own, _)| own == sort)
        .map(|(_, &length)| length)
}

/// Removes the first name of a list if it is a header, and gives a note that says so. `size` is the
/// sort's, if that is known, and `mentioned` has the names that the tables use.
fn drop_header(
    list: &mut Vec<String>,
    sort: &str,
    size: Option<usize>,
    mentioned: &[&str],
) -> Option<String> {
    let first = list.first()?;
    let is_word = may_head_list(first) && list.get(1).is_none_or(|next| next != "1")
        || first.eq_ignore_ascii_case(sort);
    let is_spare = match size {
        Some(size) => size + 1 == list.len(),
        None => first != "0" && !mentioned.contains(&first.as_str()),
    };

    (is_word && is_spare).then(|| {
        let header = quoted(&list.remove(0));
        format!(
            "took {header} for the header of the names of {}",
            quoted(sort)
        )
    })
}
