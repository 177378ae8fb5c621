//! How well a soft-structure supports one labelled structure: the paper's Equation 3.

use crate::base::text::printable;
use crate::data::instance::{Access, Instance};
use crate::{Error, Result, SoftStructure, Theory};

/// The logarithm of the probability that the random world of `structure` is the one that `labels`
/// describes.
///
/// It runs over the atoms of the relations that the theory's sentences read, other than `given`
/// ones. In `labels`, a belief of 0.5 or more counts as true. Atoms that either side skips are left
/// out. A categorical variable counts once, by its labelled outcome.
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

    for (sort, name) in theory.sorts.iter().enumerate() {
        let ours = &soft.domains[sort];
        let theirs = &labelled.domains[sort];
        let are_named = structure.names(name).is_some() && labels.names(name).is_some();
        if ours.len() != theirs.len() || are_named && ours != theirs {
            let message = format!(
                "the beliefs and the labels have different objects in `{}`",
                printable(name)
            );
            return Err(Error::data(message).help("give both the same objects, in the same order"));
        }
    }

    let mut total = 0.0;
    for (index, relation) in theory.relations().iter().enumerate() {
        if !relation.given {
            let [listed, unlisted] = relation_support(&soft, &labelled, index);
            total += listed;
            total += unlisted;
        }
    }
    Ok(total)
}

/// The logarithm of the support from a relation's atoms: those that either side lists, and the
/// others.
fn relation_support(soft: &Instance<'_>, labelled: &Instance<'_>, relation: usize) -> [f64; 2] {
    let table = &soft.tables[relation];
    let labels = &labelled.tables[relation];
    let term = |offset: u64| {
        let args = table.args(offset);
        let truth = labelled.is_true(labelled.atom(relation, &args));
        let counts = labels.belief(&args).is_some()
            && (truth || soft.theory.categorical_of(relation).is_none());
        table
            .belief(&args)
            .filter(|_| counts)
            .map_or(0.0, |belief| belief.ln(truth))
    };

    let Some((ours, theirs)) = table.sparse().zip(labels.sparse()) else {
        return [(0..table.cells()).map(term).sum(), 0.0];
    };
    let mut listed = [&ours.offsets[..], &theirs.offsets].concat();
    listed.sort_unstable();
    listed.dedup();

    // The atoms that neither lists are all alike, so the first stands for them.
    let first_gap = listed
        .iter()
        .zip(0..)
        .take_while(|&(&offset, place)| offset == place)
        .count();
    let of_unlisted = match table.cells() - listed.len() as u64 {
        0 => 0.0,
        unlisted => unlisted as f64 * term(first_gap as u64),
    };
    [listed.into_iter().map(term).sum(), of_unlisted]
}
