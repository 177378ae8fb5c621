//! "A path leads from a to b", as a formula over the edges that can exist.

use rustc_hash::FxHashMap;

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
    let graph = &paths.possible;
    let component = |object: u32| paths.possible.component[object as usize];
    // A shortest path neither returns to its start nor goes on from its end.
    let (mut into, mut open, mut edges) = (FxHashMap::<u32, Vec<u32>>::default(), vec![from], 0);
    while let Some(object) = open.pop() {
        edges = Some(edges + graph.next(object).len()).filter(|&edges| edges <= EDGE_LIMIT)?;
        for &next in graph.next(object).iter().filter(|&&next| {
            component(next) >= component(to) && (next == to || next != from && next != object)
        }) {
            open.extend(Some(next).filter(|next| *next != to && !into.contains_key(next)));
            into.entry(next).or_default().push(object);
        }
    }
    let mut between = vec![to];
    let mut reached = FxHashMap::from_iter([(from, Lit::TRUE)]);
    for place in 0.. {
        let Some(object) = between.get(place).filter(|_| place <= OBJECT_LIMIT) else {
            break;
        };
        between.extend(into.get(object).into_iter().flatten().filter(|&&before| {
            !reached.contains_key(&before) && reached.insert(before, Lit::FALSE).is_none()
        }));
    }
    (between.len() <= OBJECT_LIMIT).then_some(())?;
    between[1..].sort_by_key(|&object| (std::cmp::Reverse(component(object)), object));
    let mut steps = 0;
    let mut arrives = |object: u32, reached: &FxHashMap<u32, Lit>| {
        let mut ways = Vec::new();
        for &before in into.get(&object).into_iter().flatten() {
            steps = Some(steps + 1).filter(|&steps| steps <= STEP_LIMIT)?;
            let step = edge(prop, [before, object])?;
            ways.push(prop.and(vec![reached[&before], step]));
        }
        Some(prop.or(ways))
    };
    // Bellman and Ford's rounds, within one strongly connected component after another.
    for objects in between[1..].chunk_by(|&a, &b| component(a) == component(b)) {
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
