//! Which labels of a hierarchy exclude each other.
//!
//! Two children of a label do, unless some label is below both: that one could then never hold.

use std::collections::{BTreeMap, BTreeSet};

use super::edge::Edge;
use crate::base::text::{counted, printable};
use crate::tasks::import::axioms::Class;
use crate::tasks::import::draft::Draft;

/// By label, its parents.
type Parents = Vec<Vec<usize>>;
/// By parent, some of its children. The roots are the children of `None`.
type Families = BTreeMap<Option<usize>, Vec<usize>>;

pub(super) fn exclude(edges: &[Edge], draft: &mut Draft) {
    let parents = nearest_parents(edges, draft.symbols.len());
    let overlaps = overlaps(&parents);

    for siblings in families(0..parents.len(), &parents).values() {
        exclude_within(siblings, &overlaps, draft);
    }

    if let Some(pair) = overlaps.first() {
        let [first, second] = pair.map(|label| printable(&draft.symbols[label].name));
        let count = counted(overlaps.len(), "pair");
        draft.notes.push(format!(
            "{count} of siblings may hold together, since a label is below both; the \
             first is `{first}` and `{second}`"
        ));
    }
}

/// The transitive reduction: a parent that is also above another parent is left out.
fn nearest_parents(edges: &[Edge], count: usize) -> Parents {
    let mut parents = vec![Vec::new(); count];
    for edge in edges {
        parents[edge.child].push(edge.parent);
    }

    for label in 0..count {
        if parents[label].len() > 1 {
            let farther = ancestors(&parents[label], &parents);
            parents[label].retain(|parent| !farther.contains(parent));
        }
    }
    parents
}

/// Every label that is above any of these.
fn ancestors(labels: &[usize], parents: &Parents) -> BTreeSet<usize> {
    let mut found = BTreeSet::new();
    let mut open = labels.to_vec();
    while let Some(label) = open.pop() {
        open.extend(
            parents[label]
                .iter()
                .filter(|&&parent| found.insert(parent)),
        );
    }
    found
}

fn families(labels: impl IntoIterator<Item = usize>, parents: &Parents) -> Families {
    let mut families = Families::new();
    for label in labels {
        if parents[label].is_empty() {
            families.entry(None).or_default().push(label);
        }
        for &parent in &parents[label] {
            families.entry(Some(parent)).or_default().push(label);
        }
    }
    families
}

/// The pairs of siblings that have a label below both, each in ascending order.
fn overlaps(parents: &Parents) -> BTreeSet<[usize; 2]> {
    let mut pairs = BTreeSet::new();
    // Paths down from two siblings first meet at a label with several parents.
    for label in (0..parents.len()).filter(|&label| parents[label].len() > 1) {
        for siblings in families(ancestors(&[label], parents), parents).values() {
            pairs.extend(pairs_of(siblings));
        }
    }
    pairs
}

fn pairs_of(labels: &[usize]) -> impl Iterator<Item = [usize; 2]> {
    (0..labels.len()).flat_map(move |first| {
        labels[first + 1..]
            .iter()
            .map(move |&second| [labels[first], second])
    })
}

/// `siblings` are in ascending order.
fn exclude_within(siblings: &[usize], overlaps: &BTreeSet<[usize; 2]>, draft: &mut Draft) {
    let is_sibling = |label: &usize| siblings.binary_search(label).is_ok();
    let pairs = siblings
        .iter()
        .flat_map(|&label| overlaps.range([label, 0]..[label + 1, 0]));
    let overlapping: BTreeSet<usize> = pairs
        .filter(|pair| is_sibling(&pair[1]))
        .flatten()
        .copied()
        .collect();

    // The overlapping siblings count as one against the others, which keeps the rule short.
    let others = siblings.iter().filter(|label| !overlapping.contains(label));
    let mut classes: Vec<Class> = others.map(|&label| Class::Named(label)).collect();
    if !overlapping.is_empty() {
        classes.push(Class::Or(
            overlapping
                .iter()
                .map(|&label| Class::Named(label))
                .collect(),
        ));
    }
    draft.disjoint(&classes);

    for pair in pairs_of(&Vec::from_iter(overlapping)).filter(|pair| !overlaps.contains(pair)) {
        draft.disjoint(&pair.map(Class::Named));
    }
}
