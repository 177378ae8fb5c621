//! `define`: formulas with names. A use is resolved as its body, with the parameters bound to the
//! arguments, unless the definition must be [a relation](super::derived).

use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashMap;

use super::errors::{Result, distinct, twice};
use super::signature::Signature;
use crate::base::text::counted;
use crate::lang::syntax::Diagnostic;
use crate::lang::syntax::ast::{Definition, Item, Name};

pub(super) type Definitions<'a> = FxHashMap<&'a str, &'a Definition>;

/// Refuses what is wrong with a definition whether or not it is used.
pub(super) fn declare<'a>(items: &'a [Item], signature: &Signature) -> Result<Definitions<'a>> {
    let all: Vec<&Definition> = items
        .iter()
        .filter_map(|item| match item {
            Item::Definition(definition) => Some(definition),
            _ => None,
        })
        .collect();

    let places = places_by_name(&all, signature)?;
    check_uses(&all, &places, signature)?;
    Ok(places
        .into_iter()
        .map(|(name, place)| (name, all[place]))
        .collect())
}

/// Refuses a name that another definition or a relation has.
fn places_by_name<'a>(
    all: &[&'a Definition],
    signature: &Signature,
) -> Result<FxHashMap<&'a str, usize>> {
    let mut places = FxHashMap::<&str, usize>::default();
    for (place, &definition) in all.iter().enumerate() {
        let name = &definition.name;
        distinct(
            "parameter",
            definition.parameters.iter().map(|(name, _)| name),
        )?;

        // Two files may define a name alike.
        if let Some(first) = places.insert(&name.text, place).map(|first| all[first])
            && (first.name.span.file == name.span.file || first.text != definition.text)
        {
            return Err(twice("name", name, first.name.span));
        }
        if let Some(relation) = signature.find(name) {
            return Err(twice("name", name, signature.entries[relation].span));
        }
    }
    Ok(places)
}

pub(super) fn check_arity(name: &Name, definition: &Definition, args: usize) -> Result<()> {
    let takes = definition.parameters.len();
    if args == takes {
        return Ok(());
    }
    let takes = counted(takes, "argument");
    let message = format!("`{}` takes {takes}, not {args}", name.text);
    Err(Diagnostic::new(name.span, message).also(definition.name.span, "defined here"))
}

pub(super) fn uses_itself(definition: &Definition) -> bool {
    let mut found = false;
    definition
        .body
        .each_name(&mut |name| found |= name.text == definition.name.text);
    found
}

/// Refuses definitions that use each other, or a relation that is not declared.
fn check_uses(
    all: &[&Definition],
    places: &FxHashMap<&str, usize>,
    signature: &Signature,
) -> Result<()> {
    let mut uses = DiGraph::<(), ()>::new();
    let nodes: Vec<NodeIndex> = all.iter().map(|_| uses.add_node(())).collect();
    let mut unknown = None;
    for (definition, &user) in all.iter().zip(&nodes) {
        definition.body.each_name(&mut |name| {
            if let Some(&used) = places.get(&*name.text) {
                if nodes[used] != user {
                    uses.add_edge(user, nodes[used], ());
                }
            } else if unknown.is_none() && signature.lacks(name) {
                unknown = Some(name);
            }
        });
    }

    if let Err(cycle) = petgraph::algo::toposort(&uses, None) {
        let name = &all[cycle.node_id().index()].name;
        let message = format!(
            "the definition of `{}` uses itself through another",
            name.text
        );
        return Err(Diagnostic::new(name.span, message)
            .help("make them one definition, with an argument that says which is meant"));
    }
    match unknown {
        Some(name) => Err(signature.unknown(name)),
        None => Ok(()),
    }
}
