//! The search in whole numbers: how many models there are, and models drawn with equal chances.

use num_bigint::BigUint;
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::components::search;
use super::search::{Measure, Search};
use super::{Grounded, Residuals, ground};
use crate::base::{Chance, Clock};
use crate::data::instance::{GroundAtom, Instance};

/// A share of the worlds of fair coins: a whole number over two to a power.
#[derive(Clone)]
pub(crate) struct Share(pub BigUint, pub usize);

impl Share {
    pub fn times(self, other: &Self) -> Self {
        Self(self.0 * &other.0, self.1 + other.1)
    }

    fn over(&self, power: usize) -> BigUint {
        &self.0 << (power - self.1)
    }
}

impl Measure for Share {
    type Store = ();

    fn certain(truth: bool) -> Self {
        Self(truth.into(), 0)
    }
    fn is_impossible(&self) -> bool {
        self.0 == BigUint::ZERO
    }
    fn and_coin(self, _: u32, _: Chance, _: bool, (): &mut ()) -> Self {
        Self(self.0, self.1 + 1)
    }
    fn and(self, other: &Self, (): &mut ()) -> Self {
        self.times(other)
    }
    fn either(_: u32, _: Chance, [low, high]: [Self; 2], (): &mut ()) -> Self {
        let power = low.1.max(high.1);
        Self(low.over(power) + high.over(power), power + 1)
    }
}

/// True with the second side's share of the two, to one part in 2^128.
fn pick([low, high]: &[Share; 2], random: &mut ChaCha8Rng) -> bool {
    let [low, high] = [low, high].map(|side| side.over(low.1.max(high.1)));
    let total = &low + high;
    let bytes = total.bits() as usize / 8 + 17;
    BigUint::from_bytes_le(&(0..bytes).map(|_| random.random()).collect::<Vec<u8>>()) % total >= low
}

/// The models' share of the worlds. It draws `draws` of them: `set` takes the number of a draw, an atom
/// and its value there. An atom that is not set is free.
///
/// The instance must have even odds. `None` if the time or the memory runs out.
pub(crate) fn models(
    instance: &Instance<'_>,
    draws: usize,
    random: &mut ChaCha8Rng,
    clock: &Clock,
    mut set: impl FnMut(usize, GroundAtom, bool),
) -> Option<Share> {
    let sentences = Vec::from_iter(&instance.theory.sentences);
    let (network, atoms) = match ground(instance, &sentences, clock) {
        Grounded::Whole { network, atoms, .. } => (network, atoms),
        Grounded::Impossible => return Some(Share::certain(false)),
        Grounded::Part(_) => return None,
    };

    let components = network.components();
    let mut residuals = Residuals::new();
    let mut share = Share::certain(true);
    for constraints in (0..components.len() as u32).map(|component| components.get(component)) {
        let part = network.subset(constraints);
        let then = |search: &mut Search<'_, Share>, found: Share| {
            for draw in (0..draws).filter(|_| !found.is_impossible()) {
                let values = search.draw(&mut |sides| pick(sides, random))?;
                let coins = constraints
                    .iter()
                    .flat_map(|&constraint| network.scopes.get(constraint));
                for (&coin, &own) in coins.zip(&part.scopes.items) {
                    if let Some(value) = values[own as usize] {
                        set(draw, atoms[coin as usize], value);
                    }
                }
            }
            Some(found)
        };

        let found = search(&part, usize::MAX, &mut residuals, clock, then);
        share = share.times(&found.filter(|_| !clock.expired())?);
        if share.is_impossible() {
            break;
        }
    }
    Some(share)
}
