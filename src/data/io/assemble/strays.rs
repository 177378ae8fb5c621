//! Objects that the data mentions only in rows that are left out, such as those of relations that
//! the theory lacks.

use rustc_hash::FxHashSet;

use super::objects::Sort;
use crate::base::option;
use crate::base::text::{counted, listed};
use crate::data::io::columns::{Context, only};
use crate::data::io::listing::Strays;
use crate::data::io::names::quoted;
use crate::data::structure::Domain;
use crate::{Error, Result};

/// Tells which sorts have an object of some name.
struct Members<'a>(Vec<(Option<&'a Domain>, FxHashSet<&'a str>)>);

impl<'a> Members<'a> {
    fn new(sorts: &'a [Sort<'_>], strays: &[Strays<'_>]) -> Self {
        let names = |domain: Option<&'a Domain>| match domain {
            Some(Domain::Named(names)) if !strays.is_empty() => {
                names.iter().map(String::as_str).collect()
            }
            _ => FxHashSet::default(),
        };
        Self(
            sorts
                .iter()
                .map(|sort| (sort.domain.as_ref(), names(sort.domain.as_ref())))
                .collect(),
        )
    }

    fn has(&self, sort: usize, name: &str) -> bool {
        match &self.0[sort] {
            (Some(domain @ Domain::Numbered(_)), _) => domain.find(name).is_some(),
            (_, names) => names.contains(name),
        }
    }

    fn is_new(&self, name: &str) -> bool {
        (0..self.0.len()).all(|sort| !self.has(sort, name))
    }
}

fn names<'a, 's>(strays: &'a Strays<'s>) -> impl Iterator<Item = &'s str> + 'a {
    strays.ids.iter().map(|&id| strays.sheet.names.get(id))
}

pub(super) fn note(sorts: &[Sort<'_>], strays: &[Strays<'_>]) -> Option<String> {
    let members = Members::new(sorts, strays);
    let mut left: Vec<&str> = strays
        .iter()
        .flat_map(names)
        .filter(|name| members.is_new(name))
        .collect();
    left.sort_unstable();
    left.dedup();
    let objects = counted(left.len(), "object");
    let some = listed(&left);
    (!left.is_empty())
        .then(|| format!("left out {objects} that only ignored rows mention ({some})"))
}

/// The objects that each sort gains. Among several sorts, one argument of a relation joins the sort
/// that it overlaps.
pub(super) fn by_sort<'s>(
    context: Context<'_>,
    sorts: &[Sort<'_>],
    strays: &[Strays<'s>],
) -> Result<Vec<Vec<&'s str>>> {
    let (members, mut more) = (Members::new(sorts, strays), vec![Vec::new(); sorts.len()]);
    for strays in strays {
        let Some(new) = names(strays).find(|name| members.is_new(name)) else {
            continue;
        };
        let overlaps =
            |&sort: &usize| sorts.len() == 1 || names(strays).any(|name| members.has(sort, name));
        let Some(sort) = only((0..sorts.len()).filter(overlaps)) else {
            let relation = quoted(strays.relation.map_or("", |id| strays.sheet.names.get(id)));
            return Err(Error::data(format!(
                "{} cannot tell the sort of {}, an object of {relation}",
                option("domain").of("all"),
                quoted(new)
            ))
            .at(&strays.sheet.origin)
            .help("declare the relation in the theory; no sentence need use it"));
        };
        if !sorts[sort].is_open {
            let sort = quoted(&context.theory.sorts[sort]);
            return Err(Error::data(format!(
                "{} cannot add {} to {sort}, whose objects are fixed by arrays or a list",
                option("domain").of("all"),
                quoted(new)
            ))
            .at(&strays.sheet.origin)
            .help(format!(
                "add it there, or leave out {}",
                option("domain").of("all")
            )));
        }
        more[sort].extend(names(strays));
    }
    Ok(more)
}
