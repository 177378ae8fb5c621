//! The order in which to unfold a recursive definition, found without recursion, since it may be as
//! deep as a sequence is long.

use rustc_hash::FxHashSet;

use super::{Grounder, Unfolding};
use crate::Result;
use crate::data::instance::{GroundAtom, Instance};

/// The atoms of its own relation that a defined atom depends on, each after those that its body
/// reads, and then the atom itself. The search stops at atoms that `is_done` takes. `None` if there
/// are more than `limit`.
pub(super) fn dependencies_first(
    instance: &Instance<'_>,
    atom: GroundAtom,
    fold_certain: bool,
    limit: usize,
    is_done: impl Fn(GroundAtom) -> bool,
) -> Result<Option<Vec<GroundAtom>>> {
    let definition = instance.open_definition(atom.relation);
    let Some(definition) = definition.filter(|own| own.recursion.is_some()) else {
        return Ok(Some(vec![atom]));
    };
    let mut grounder = Grounder::new(instance);
    grounder.fold_certain = fold_certain;
    grounder.unfolding = Unfolding::Nothing;

    // An atom is on the stack twice: to be entered, and under that to be listed.
    let mut stack = vec![(atom, false)];
    let mut entered = FxHashSet::default();
    let mut order = Vec::new();
    while let Some((next, is_finished)) = stack.pop() {
        if is_finished {
            order.push(next);
            continue;
        }
        if is_done(next) || !entered.insert(next) {
            continue;
        }
        if entered.len() > limit {
            return Ok(None);
        }

        grounder.clear();
        grounder.ground(&definition.sentence, &instance.args(next))?;
        let read = grounder.atoms().iter();
        stack.push((next, true));
        stack.extend(
            read.filter(|own| own.relation == atom.relation)
                .map(|&own| (own, false)),
        );
    }
    Ok(Some(order))
}
