//! How many solutions a theory has, and some drawn with equal chances, piece by piece.

use num_bigint::BigUint;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::count::{Linear, Share, models};
use super::read_once::{ReadOnce, Stop};
use crate::base::Clock;
use crate::data::instance::{GroundAtom, Instance};

/// Those of the pieces so far, which share no atom.
pub(crate) struct Solutions<'a> {
    /// `None` if some piece could be drawn from, but not counted.
    share: Option<Share>,
    drawn: Drawn<'a>,
    random: ChaCha8Rng,
}

struct Drawn<'a> {
    atoms: &'a [GroundAtom],
    /// By draw and atom.
    values: Vec<Vec<bool>>,
}

impl Drawn<'_> {
    fn set(&mut self, draw: usize, atom: GroundAtom, value: bool) {
        let place = self.atoms.binary_search(&atom);
        self.values[draw][place.expect("a constraint reads only open atoms")] = value;
    }
}

impl<'a> Solutions<'a> {
    /// Every atom is a fair coin, until a piece says otherwise.
    pub(super) fn new(atoms: &'a [GroundAtom], draws: usize, seed: u64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let values = (0..draws)
            .map(|_| atoms.iter().map(|_| random.random()).collect())
            .collect();
        Self {
            share: Some(Share(true.into(), 0)),
            drawn: Drawn { atoms, values },
            random,
        }
    }

    pub fn are_none(&self) -> bool {
        self.share
            .as_ref()
            .is_some_and(|share| share.0 == BigUint::ZERO)
    }

    pub fn count(&self) -> Option<BigUint> {
        let Share(ways, power) = self.share.as_ref()?;
        Some(ways << self.drawn.atoms.len() >> power)
    }

    /// The true atoms of each draw; no draw if there is no solution.
    pub fn worlds(&self) -> Vec<Vec<GroundAtom>> {
        let true_atoms = |values: &Vec<bool>| {
            let pairs = self.drawn.atoms.iter().zip(values);
            pairs.filter(|own| *own.1).map(|own| *own.0).collect()
        };
        let draws = self.drawn.values.iter().filter(|_| !self.are_none());
        draws.map(true_atoms).collect()
    }

    fn multiply(&mut self, own: Share) {
        self.share = if own.0 == BigUint::ZERO {
            Some(own)
        } else {
            self.share.take().map(|share| share.times(&own))
        };
    }

    pub(super) fn add_order(&mut self, order: &Linear) -> Option<()> {
        self.multiply(Share((1..=order.size).product(), 0));
        for (a, b) in order.cells() {
            let states = order.leading(a, b).len();
            self.multiply(Share(states.into(), order.atoms(a, b).len()));
        }

        let mut objects = Vec::from_iter(0..order.size);
        for draw in 0..self.drawn.values.len() {
            objects.shuffle(&mut self.random);
            for (a, b) in order.cells() {
                let state = order.leading(a, b).choose(&mut self.random)?;
                let atoms = order.atoms(objects[a], objects[b]);
                for (bit, atom) in atoms.into_iter().enumerate() {
                    self.drawn.set(draw, atom, state >> bit & 1 == 1);
                }
            }
        }
        Some(())
    }

    pub(super) fn add_counts(&mut self, counts: &ReadOnce<'_>, clock: &Clock) -> Option<()> {
        let draws = self.drawn.values.len();
        // The draws need no count, so they keep some of the time.
        let counting = clock.share(if draws > 0 { 0.5 } else { 1.0 });

        counts
            .each_grounding(true, clock, |grounding, atoms| {
                let (prop, root) = (grounding.prop, grounding.root);
                match prop.read_once_ways(root, &counting) {
                    Some([no, yes]) => {
                        let variables = (no + &yes).bits() - 1;
                        self.multiply(Share(yes, variables as usize));
                    }
                    None if self.are_none() => {}
                    None => self.share = None,
                }

                let set = |var: usize, values: &[bool]| {
                    for (draw, &value) in values.iter().enumerate() {
                        self.drawn.set(draw, atoms[var], value);
                    }
                };
                let outcome = match draws {
                    0 => self.share.as_ref().map(drop),
                    _ => prop.read_once_draws(root, draws, &mut self.random, clock, set),
                };
                outcome.ok_or(Stop::PastLimit)
            })
            .ok()
    }

    pub(super) fn add_by_search(&mut self, piece: &Instance<'_>, clock: &Clock) -> Option<()> {
        let draws = self.drawn.values.len();
        let set = |draw, atom, value| self.drawn.set(draw, atom, value);
        let share = models(piece, draws, &mut self.random, clock, set)?;
        self.multiply(share);
        Some(())
    }
}
