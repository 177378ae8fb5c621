//! How well a soft-structure supports one labelled structure: the paper's Equation 3.

use crate::base::text::printable;
use crate::data::instance::{Access, Instance};
use crate::{Error, Result, SoftStructure, Theory};

/// The logarithm of the probability that the random world of `structure` is the one that `labels`
/// describes.
///
/// It runs over the atoms of the relations that the theory's sentences read, other than `given`
/// ones. In `labels`, a belief of 0.5 or more counts as true. Atoms that either side skips are left
/// out. A draw counts once, by its labelled outcome.
///
/// ```
/// use congruo::{Beliefs, Theory, log_support};
///
/// let theory = Theory::parse("some: exists x. red(x)")?;
/// let beliefs = Beliefs::new().probabilities("red", &[2], vec![0.9, 0.2]);
/// let labels = Beliefs::new().probabilities("red", &[2], vec![1.0, 0.0]);
/// assert!((log_support(&theory, &beliefs, &labels)? - (0.9f64 * 0.8).ln()).abs() < 1e-12);
/// # Ok::<(), congruo::Error>(())
/// ```
pub fn log_support(
    theory: &Theory,
    structure: &dyn SoftStructure,
    labels: &dyn SoftStructure,
) -> Result<f64> {
    let soft = Instance::new(theory, structure, Access::Tabulate)?;
    let labelled = Instance::new(theory, labels, Access::Tabulate)?;
    for (sort, (ours, theirs)) in theory
        .sorts
        .iter()
        .zip(soft.domains.iter().zip(&labelled.domains))
    {
        let named = [structure, labels]
            .iter()
            .all(|side| side.names(sort).is_some());
        if ours.len() != theirs.len() || named && ours != theirs {
            return Err(Error::data(format!(
                "the beliefs and the labels have different objects in `{}`",
                printable(sort)
            ))
            .help("give both the same objects, in the same order"));
        }
    }
    let mut total = 0.0;
    for relation in
        (0..theory.relations().len()).filter(|&relation| !theory.relations[relation].given)
    {
        let table = &soft.tables[relation];
        let truths = &labelled.tables[relation];
        let term = |args: &[u32]| {
            let truth = labelled.is_true(labelled.atom(relation, args));
            let belief = table.belief(args).filter(|_| truths.belief(args).is_some());
            belief
                .filter(|_| truth || theory.categorical_of(relation).is_none())
                .map_or(0.0, |belief| belief.ln(truth))
        };
        let Some((ours, theirs)) = table.sparse().zip(truths.sparse()) else {
            total += (0..table.cells())
                .map(|offset| term(&table.args(offset)))
                .sum::<f64>();
            continue;
        };
        let mut listed = [&ours.offsets[..], &theirs.offsets].concat();
        listed.sort_unstable();
        listed.dedup();
        total += listed
            .iter()
            .map(|&offset| term(&table.args(offset)))
            .sum::<f64>();
        // The atoms that neither lists are all alike.
        let unlisted = table.cells() - listed.len() as u64;
        if unlisted > 0 {
            let first = listed
                .iter()
                .zip(0..)
                .take_while(|&(&offset, place)| offset == place)
                .count();
            total += unlisted as f64 * term(&table.args(first as u64));
        }
    }
    Ok(total)
}
