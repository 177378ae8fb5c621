//! Each sort's objects, from the theory and from a soft-structure.

use std::borrow::Cow;

use super::bind::{find, placed, shown};
use crate::base::text::{counted, printable};
use crate::data::structure::{Domain, Store, cells};
use crate::lang::theory::Members;
use crate::{Beliefs, Error, Result, SoftStructure, Theory};

/// The objects of a sort that the theory gives. The data may name them in another order.
fn fitted<'a>(
    sort: &str,
    members: &Members,
    named: Option<Cow<'a, Domain>>,
) -> Result<Cow<'a, Domain>> {
    let Some(Domain::Named(names)) = named.as_deref() else {
        return Ok(Cow::Owned(members.into()));
    };
    let (own, mut listed) = (
        members.names(),
        names.iter().collect::<rustc_hash::FxHashSet<_>>(),
    );
    let fault = match own.iter().find(|name| !listed.remove(name)) {
        Some(absent) => format!("lack \"{absent}\""),
        None => match names.iter().find(|name| listed.contains(name)) {
            Some(extra) => format!("include \"{extra}\""),
            None => return Ok(named.expect("it has names")),
        },
    };
    Err(Error::data(printable(&format!(
        "the data's objects of `{sort}` {fault}, unlike the theory's"
    )))
    .help("name the same objects, or leave the names out"))
}

/// Each sort's objects: the theory's, the named ones, or as many as the arrays have. All the arrays
/// must agree.
pub(super) fn array_domains<'a>(
    theory: &Theory,
    beliefs: &'a Beliefs<'a>,
) -> Result<Vec<Cow<'a, Domain>>> {
    let named = |(sort, members): (&String, &Option<Members>)| {
        let only = || {
            beliefs
                .domains
                .get(crate::DEFAULT_SORT)
                .filter(|_| theory.sorts.len() == 1)
        };
        let named = beliefs.domains.get(sort).or_else(only).map(Cow::Borrowed);
        Ok(match members {
            Some(members) => Some((fitted(sort, members, named)?, "the theory".to_owned())),
            None => named.map(|domain| (domain, "the list of names".to_owned())),
        })
    };
    let mut domains: Vec<Option<(Cow<Domain>, String)>> = theory
        .sorts
        .iter()
        .zip(&theory.members)
        .map(named)
        .collect::<Result<_>>()?;
    for relation in theory.relations() {
        let Some(table) = find(relation, beliefs)? else {
            continue;
        };
        let fault = |what: String, help: &str| {
            let message = format!(
                "`{}` has shape {:?}, but {what}",
                shown(relation),
                table.shape
            );
            Err(placed(Error::data(message).help(help), table))
        };
        if table.shape.len() != relation.sorts.len() {
            let what = format!(
                "the theory gives it {}",
                counted(relation.sorts.len(), "argument")
            );
            return fault(what, "an array has one axis for each argument, in order");
        }
        if let Store::Dense(values) = &table.store
            && cells(&table.shape) != Some(values.len() as u64)
        {
            return fault(
                format!("{} numbers", values.len()),
                "give one number for each atom",
            );
        }
        for (axis, (&sort, &size)) in relation.sorts.iter().zip(&table.shape).enumerate() {
            let first = || {
                (
                    Cow::Owned(Domain::Numbered(size)),
                    format!("axis {axis} of `{}`", shown(relation)),
                )
            };
            let (domain, source) = domains[sort].get_or_insert_with(first);
            if domain.len() != size {
                let what = format!(
                    "{source} gives `{}` a size of {}",
                    theory.sorts[sort],
                    domain.len()
                );
                return fault(
                    what,
                    "axes follow the arguments; if they range over different sets, declare a sort \
                     for each",
                );
            }
        }
    }
    Ok(domains
        .into_iter()
        .map(|domain| domain.map_or(Cow::Owned(Domain::Numbered(0)), |(domain, _)| domain))
        .collect())
}

pub(super) fn decoder_domains(
    theory: &Theory,
    structure: &dyn SoftStructure,
) -> Result<Vec<Cow<'static, Domain>>> {
    let domain =
        |(sort, members): (&String, &Option<Members>)| match (members, structure.names(sort)) {
            (Some(members), names) => fitted(
                sort,
                members,
                names.map(|names| Cow::Owned(Domain::Named(names))),
            ),
            (None, None) => Ok(Cow::Owned(Domain::Numbered(structure.size(sort)))),
            (None, Some(names)) if names.len() == structure.size(sort) => {
                Ok(Cow::Owned(Domain::Named(names)))
            }
            (None, Some(names)) => Err(Error::data(format!(
                "sort `{sort}` has {} objects but {} names",
                structure.size(sort),
                names.len()
            ))),
        };
    theory
        .sorts
        .iter()
        .zip(&theory.members)
        .map(domain)
        .collect()
}
