//! The number of a theory's models in whole digits, and models drawn with equal chances.

use num_bigint::BigUint;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::components::search;
use super::search::{Measure, Search};
use super::{Grounded, Linear, Residuals, ground};
use crate::base::{Chance, Clock};
use crate::data::instance::{GroundAtom, Instance};

/// A share of the worlds of fair coins: a whole number over two to a power.
#[derive(Clone)]
struct Share(BigUint, usize);

impl Share {
    fn over(&self, power: usize) -> BigUint {
        &self.0 << (power - self.1)
    }
}

impl Measure for Share {
    fn certain(truth: bool) -> Self {
        Self(truth.into(), 0)
    }
    fn is_impossible(&self) -> bool {
        self.0 == BigUint::ZERO
    }
    fn coin(_: Chance, _: bool) -> Self {
        Self(true.into(), 1)
    }
    fn and(self, other: &Self) -> Self {
        Self(self.0 * &other.0, self.1 + other.1)
    }
    fn either(_: Chance, [low, high]: [Self; 2]) -> Self {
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

/// The number of models over `atoms`, which must ascend, and the true atoms of `draws` of them.
///
/// The instance must have even odds and no draw. `None` if the time or the memory runs out.
pub(crate) fn models(
    instance: &Instance<'_>,
    atoms: &[GroundAtom],
    (draws, seed): (usize, u64),
    clock: &Clock,
) -> Option<(BigUint, Vec<Vec<GroundAtom>>)> {
    let (sentences, mut random) = (
        Vec::from_iter(&instance.theory.sentences),
        ChaCha8Rng::seed_from_u64(seed),
    );
    // Every atom is a fair coin, until a constraint says otherwise.
    let mut worlds: Vec<Vec<bool>> = (0..draws)
        .map(|_| atoms.iter().map(|_| random.random()).collect())
        .collect();
    let place = |atom: GroundAtom| {
        atoms
            .binary_search(&atom)
            .expect("a constraint reads only open atoms")
    };
    let mut share = Share::certain(true);
    if let Some(linear) = Linear::recognise(instance, &sentences, |size| size >= 6) {
        let mut order: Vec<usize> = (0..linear.size).collect();
        share.0 = (1..=linear.size).product();
        for (a, b) in linear.cells() {
            share = share.and(&Share(
                linear.leading(a, b).len().into(),
                linear.atoms(a, b).len(),
            ));
        }
        for world in &mut worlds {
            order.shuffle(&mut random);
            for (a, b) in linear.cells() {
                let state = linear.leading(a, b).choose(&mut random)?;
                linear
                    .atoms(order[a], order[b])
                    .into_iter()
                    .enumerate()
                    .for_each(|(bit, atom)| world[place(atom)] = state >> bit & 1 == 1);
            }
        }
    } else {
        let (network, named) = match ground(instance, &sentences, clock) {
            Grounded::Whole { network, atoms, .. } => (network, atoms),
            Grounded::Impossible => return Some((BigUint::ZERO, Vec::new())),
            Grounded::Part(_) => return None,
        };
        let (components, mut residuals) = (network.components(), Residuals::new());
        for constraints in (0..components.len() as u32).map(|component| components.get(component)) {
            let part = network.subset(constraints);
            let then = |search: &mut Search<'_, Share>, found: Share| {
                for world in worlds.iter_mut().filter(|_| !found.is_impossible()) {
                    let values = search.draw(&mut |sides| pick(sides, &mut random))?;
                    let coins = constraints
                        .iter()
                        .flat_map(|&constraint| network.scopes.get(constraint))
                        .zip(&part.scopes.items);
                    for (&coin, value) in
                        coins.filter_map(|(coin, &own)| Some((coin, values[own as usize]?)))
                    {
                        world[place(named[coin as usize])] = value;
                    }
                }
                Some(found)
            };
            share = share.and(
                &search(&part, usize::MAX, &mut residuals, clock, then)
                    .filter(|_| !clock.expired())?,
            );
            if share.is_impossible() {
                return Some((BigUint::ZERO, Vec::new()));
            }
        }
    }
    let true_atoms = |world: Vec<bool>| {
        atoms
            .iter()
            .zip(world)
            .filter(|pair| pair.1)
            .map(|pair| *pair.0)
            .collect()
    };
    Some((
        share.0 << atoms.len() >> share.1,
        worlds.into_iter().map(true_atoms).collect(),
    ))
}
