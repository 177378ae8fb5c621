//! Hierarchies of labels: a table of parents and children, paths, or nested JSON.

mod edge;
mod json;
mod paths;
mod siblings;
mod table;

use std::collections::BTreeMap;

use petgraph::prelude::DiGraph;

use super::axioms::Class;
use super::draft::Draft;
use crate::base::text::printable;
use crate::lang::theory::naming::word;
use crate::{Error, Result};
use edge::Edge;

/// Each label implies its parents. If siblings are `exclusive`, at most one of them holds.
pub(super) fn read(text: &str, exclusive: bool, draft: &mut Draft) -> Result<()> {
    let mut edges = edges(text, draft)?;
    edges.sort_unstable();
    edges.dedup();
    check_acyclic(&edges, draft)?;
    warn_of_respelling(draft);

    for edge in &edges {
        draft.subclass(&Class::Named(edge.child), &Class::Named(edge.parent));
    }
    if exclusive {
        siblings::exclude(&edges, draft);
    }
    Ok(())
}

fn edges(text: &str, draft: &mut Draft) -> Result<Vec<Edge>> {
    if text.trim_start().starts_with(['{', '[']) {
        return json::read(text, draft);
    }
    if let Some(edges) = table::read(text, draft)? {
        return Ok(edges);
    }

    if paths::is_likely(text) {
        return Ok(paths::read(text, draft));
    }
    Err(
        Error::data("this is no ontology, hierarchy or file of rules that can be told").help(
            "a table needs a header that says which column is the `parent` and which the `child`; \
             to find rules in facts, use `congruo suggest`",
        ),
    )
}

fn check_acyclic(edges: &[Edge], draft: &Draft) -> Result<()> {
    let graph =
        DiGraph::<(), (), usize>::from_edges(edges.iter().map(|edge| (edge.child, edge.parent)));
    let Err(cycle) = petgraph::algo::toposort(&graph, None) else {
        return Ok(());
    };

    let name = printable(&draft.symbols[cycle.node_id().index()].name);
    Err(Error::data(format!(
        "`{name}` is above itself, or beside a cycle in the hierarchy"
    ))
    .help("give a label and its child different names"))
}

fn warn_of_respelling(draft: &mut Draft) {
    let mut spellings = BTreeMap::new();
    for symbol in &draft.symbols {
        if let Some(earlier) = spellings.insert(word(&symbol.whole).to_lowercase(), &symbol.whole) {
            let [first, second] = [earlier, &symbol.whole].map(|name| printable(name));
            return draft.warnings.push(format!(
                "`{first}` and `{second}` are taken to be different labels"
            ));
        }
    }
}
