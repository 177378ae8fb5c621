//! "A path leads from a to b", as a formula over the edges that can exist.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::data::instance::Paths;
use crate::logic::{Lit, Prop};

/// The most edges that are looked at, and the most objects and steps in the formula, whose readers
/// recurse.
const EDGE_LIMIT: usize = 200_000;
const OBJECT_LIMIT: usize = 400;
const STEP_LIMIT: usize = 200_000;

/// `None` if it would be too large. `edge` gives the formula of an edge.
pub(super) fn path(
    prop: &mut Prop,
    paths: &Paths,
    [from, to]: [u32; 2],
    mut edge: impl FnMut(&mut Prop, [u32; 2]) -> Option<Lit>,
) -> Option<Lit> {
    let component = |object: u32| paths.possible.component[object as usize];
    let into = edges_into(paths, from, to)?;
    let mut between = objects_between(&into, from, to)?;
    between.sort_by_key(|&object| (std::cmp::Reverse(component(object)), object));

    // By object, the formula of "a path leads here", as far as the rounds have got.
    let mut reached: FxHashMap<u32, Lit> =
        between.iter().map(|&object| (object, Lit::FALSE)).collect();
    reached.insert(from, Lit::TRUE);
    let mut steps = 0;
    let mut arrives = |object: u32, reached: &FxHashMap<u32, Lit>| {
        let mut ways = Vec::new();
        for &before in into.get(&object).into_iter().flatten() {
            steps += 1;
            if steps > STEP_LIMIT {
                return None;
            }
            let step = edge(prop, [before, object])?;
            ways.push(prop.and(vec![reached[&before], step]));
        }
        Some(prop.or(ways))
    };

    // Bellman and Ford's rounds, within one strongly connected component after another.
    for objects in between.chunk_by(|&a, &b| component(a) == component(b)) {
        for _ in objects {
            let round: Vec<Lit> = objects
                .iter()
                .map(|&object| arrives(object, &reached))
                .collect::<Option<_>>()?;
            reached.extend(objects.iter().copied().zip(round));
        }
    }
    arrives(to, &reached)
}

/// By object, where the edges come from that a path from `from` to `to` might take into it.
fn edges_into(paths: &Paths, from: u32, to: u32) -> Option<FxHashMap<u32, Vec<u32>>> {
    let graph = &paths.possible;
    let component = |object: u32| graph.component[object as usize];
    let mut into = FxHashMap::<u32, Vec<u32>>::default();
    let mut open = vec![from];
    let mut edges = 0;

    while let Some(object) = open.pop() {
        edges += graph.next(object).len();
        if edges > EDGE_LIMIT {
            return None;
        }

        for &next in graph.next(object) {
            // No edge leads to a component with a higher number.
            let is_past_the_end = component(next) < component(to);
            // A shortest path neither returns to its start nor goes on from its end.
            let turns_back = next != to && (next == from || next == object);
            if is_past_the_end || turns_back {
                continue;
            }
            if next != to && !into.contains_key(&next) {
                open.push(next);
            }
            into.entry(next).or_default().push(object);
        }
    }
    Some(into)
}

/// The objects from which those edges lead on to `to`, without the two ends.
fn objects_between(into: &FxHashMap<u32, Vec<u32>>, from: u32, to: u32) -> Option<Vec<u32>> {
    let mut seen = FxHashSet::from_iter([from, to]);
    let mut between = Vec::new();
    let mut open = vec![to];
    while let Some(object) = open.pop() {
        for &before in into.get(&object).into_iter().flatten() {
            if seen.insert(before) {
                between.push(before);
                open.push(before);
            }
        }
        if between.len() >= OBJECT_LIMIT {
            return None;
        }
    }
    Some(between)
}
