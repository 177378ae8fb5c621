//! Random solutions where they cannot be counted. Their chances are not equal.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::Result;
use crate::base::{Clock, StopReason};
use crate::data::instance::{GroundAtom, Instance};
use crate::engine::{Questions, Setup};

/// The true atoms of `count` solutions over `atoms`, which must ascend; none if there is no solution.
/// For each, the SAT solver starts from another random world.
pub(crate) fn draw_unevenly(
    instance: &Instance<'_>,
    atoms: &[GroundAtom],
    count: usize,
    seed: u64,
    clock: &Clock,
) -> Result<Result<Vec<Vec<GroundAtom>>, StopReason>> {
    let sentences = Vec::from_iter(0..instance.theory.sentences.len());
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut worlds = Vec::new();

    while worlds.len() < count {
        // Fair coins would close nearly every transitive relation into the full one.
        let density = (atoms.len().max(2) as f64).powf(-random.random::<f64>());
        let start = Vec::from_iter(
            atoms
                .iter()
                .copied()
                .filter(|_| random.random_bool(density)),
        );
        let setup = Setup {
            extra_atoms: atoms,
            start: Some(&start),
            ..Setup::default()
        };

        let world =
            Questions::new(instance, &sentences, setup, clock)?.and_then(|mut questions| {
                let is_possible = questions.possible(&sentences, None)?;
                Ok(is_possible.then(|| questions.world()))
            });
        match world {
            Ok(Some(world)) => worlds.push(world),
            Ok(None) => break,
            Err(reason) => return Ok(Err(reason)),
        }
    }
    Ok(Ok(worlds))
}
