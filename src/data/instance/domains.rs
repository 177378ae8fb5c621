//! Each sort's objects, from the theory and from a soft-structure.

use std::borrow::Cow;

use super::tables::{find, placed, shown};
use crate::base::text::{counted, printable};
use crate::data::structure::{Domain, Store, Table, cells};
use crate::lang::theory::Members;
use crate::{Beliefs, Error, Relation, Result, SoftStructure, Theory};

/// The objects of a sort that the theory gives. The data may name them in another order.
fn fitted<'a>(
    sort: &str,
    members: &Members,
    named: Option<Cow<'a, Domain>>,
) -> Result<Cow<'a, Domain>> {
    let Some(Domain::Named(names)) = named.as_deref() else {
        return Ok(Cow::Owned(members.into()));
    };
    let own = members.names();
    let mut listed = names.iter().collect::<rustc_hash::FxHashSet<_>>();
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

/// The objects of an open range, if the data names them, must be all the numbers up to some end.
fn check_open_ranges(theory: &Theory, domains: &[Cow<'_, Domain>]) -> Result<()> {
    theory.open_ranges.iter().try_for_each(|&sort| {
        let members = Members::Range(0, domains[sort].len() as i64 - 1);
        fitted(
            &theory.sorts[sort],
            &members,
            Some(Cow::Borrowed(&domains[sort])),
        )
        .map(drop)
    })
}

/// A sort's objects, and what gave them, for an error to name.
struct Settled<'a> {
    domain: Cow<'a, Domain>,
    source: String,
}

/// Each sort's objects: the theory's, the named ones, or as many as the arrays have. All the arrays
/// must agree.
pub(super) fn array_domains<'a>(
    theory: &Theory,
    beliefs: &'a Beliefs<'a>,
) -> Result<Vec<Cow<'a, Domain>>> {
    let mut sorts: Vec<Option<Settled<'a>>> = (0..theory.sorts.len())
        .map(|sort| declared(theory, beliefs, sort))
        .collect::<Result<_>>()?;

    for relation in theory.relations() {
        if let Some(table) = find(relation, beliefs)? {
            check_shape(relation, table)?;
            settle_axes(theory, relation, table, &mut sorts)?;
        }
    }

    let no_objects = || Cow::Owned(Domain::Numbered(0));
    let domains = Vec::from_iter(
        sorts
            .into_iter()
            .map(|sort| sort.map_or_else(no_objects, |settled| settled.domain)),
    );
    check_open_ranges(theory, &domains).map(|()| domains)
}

/// A sort's objects, if the theory lists them or the data names them.
fn declared<'a>(
    theory: &Theory,
    beliefs: &'a Beliefs<'a>,
    sort: usize,
) -> Result<Option<Settled<'a>>> {
    let name = &theory.sorts[sort];
    // Data that names no sort fits a theory that has just one.
    let default = beliefs
        .domains
        .get(crate::DEFAULT_SORT)
        .filter(|_| theory.sorts.len() == 1);
    let named = beliefs.domains.get(name).or(default).map(Cow::Borrowed);

    Ok(match &theory.members[sort] {
        Some(members) => Some(Settled {
            domain: fitted(name, members, named)?,
            source: "the theory".to_owned(),
        }),
        None => named.map(|domain| Settled {
            domain,
            source: "the list of names".to_owned(),
        }),
    })
}

fn check_shape(relation: &Relation, table: &Table<'_>) -> Result<()> {
    if table.shape.len() != relation.sorts.len() {
        let conflict = format!(
            "the theory gives it {}",
            counted(relation.sorts.len(), "argument")
        );
        return Err(shape_error(relation, table, &conflict)
            .help("an array has one axis for each argument, in order"));
    }

    if let Store::Dense(values) = &table.store
        && cells(&table.shape) != Some(values.len() as u64)
    {
        let conflict = format!("{} numbers", values.len());
        return Err(shape_error(relation, table, &conflict).help("give one number for each atom"));
    }
    Ok(())
}

/// Each axis gives its sort a size, or must agree with the one that it has.
fn settle_axes(
    theory: &Theory,
    relation: &Relation,
    table: &Table<'_>,
    sorts: &mut [Option<Settled<'_>>],
) -> Result<()> {
    for (axis, (&sort, &size)) in relation.sorts.iter().zip(&table.shape).enumerate() {
        let Settled { domain, source } = sorts[sort].get_or_insert_with(|| Settled {
            domain: Cow::Owned(Domain::Numbered(size)),
            source: format!("axis {axis} of `{}`", shown(relation)),
        });

        if domain.len() != size {
            let conflict = format!(
                "{source} gives `{}` a size of {}",
                theory.sorts[sort],
                domain.len()
            );
            return Err(shape_error(relation, table, &conflict).help(
                "axes follow the arguments; if they range over different sets, declare a sort for \
                 each",
            ));
        }
    }
    Ok(())
}

fn shape_error(relation: &Relation, table: &Table<'_>, conflict: &str) -> Error {
    let message = format!(
        "`{}` has shape {:?}, but {conflict}",
        shown(relation),
        table.shape
    );
    placed(Error::data(message), table)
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
    let domains: Vec<_> = theory
        .sorts
        .iter()
        .zip(&theory.members)
        .map(domain)
        .collect::<Result<_>>()?;
    check_open_ranges(theory, &domains).map(|()| domains)
}
