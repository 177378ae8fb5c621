//! Theories whose models are linear orders, whatever their relations are called and however their
//! rules are written.
//!
//! The atoms about one pair of objects have a few allowed states, half of which put the first
//! object ahead. A theory is an order if its models are just the choices of a state for each pair
//! that make no cycle. A universal theory holds of a world if it holds of each few objects, so
//! trying every choice on that many settles it.

use crate::base::{Chance, Clock, Wide};
use crate::data::instance::{GroundAtom, Instance};
use crate::engine::suits_subsets;
use crate::ground::Grounder;
use crate::lang::theory::{Sentence, Term};
use crate::logic::orders::{ORDER_LIMIT, Tournament, cheapest_order};
use crate::query::each_tuple;

/// The most relations, the most variables of a sentence, and the most worlds that are tried.
const RELATION_LIMIT: usize = 4;
const WIDTH_LIMIT: usize = 5;
const WORLD_LIMIT: f64 = 1e5;

/// The values of the atoms about one object or one pair, as bits.
type State = usize;

/// Gives each atom's chance.
type Chances<'c> = &'c dyn Fn(GroundAtom) -> Chance;

/// It holds no beliefs, and so serves any of one shape.
pub(crate) struct Linear {
    pub size: usize,
    relations: Vec<usize>,
    /// By relation of the theory, its categorical variable.
    categoricals: Vec<Option<usize>>,
    /// The relations whose atoms about a single object are not skipped.
    looped: Vec<usize>,
    /// The allowed states of one object, and those of a pair whose first object is ahead.
    alone: Vec<State>,
    ahead: Vec<State>,
}

impl Linear {
    /// `None` if the sentences are not an order, or if another method is expected to be quicker.
    pub fn new<'a>(
        instance: &'a Instance<'a>,
        sentences: &[&'a Sentence],
        clock: &Clock,
    ) -> Option<Self> {
        Self::recognise(instance, sentences, |size| {
            size <= ORDER_LIMIT && suits_subsets(size, clock.left().as_secs_f64())
        })
    }

    pub fn recognise<'a>(
        instance: &'a Instance<'a>,
        sentences: &[&'a Sentence],
        suits: impl Fn(usize) -> bool,
    ) -> Option<Self> {
        let (theory, sort) = (instance.theory, sentences.first()?.variables.first()?.sort);
        let (size, width) = (
            instance.size(sort),
            sentences.iter().map(|sentence| sentence.leading).max()?,
        );
        let is_universal = |sentence: &&Sentence| {
            let terms = [sentence.guard.terms(), sentence.body.terms()].concat();
            sentence.variables.len() == sentence.leading
                && sentence
                    .variables
                    .iter()
                    .all(|variable| variable.sort == sort)
                && terms.iter().all(|term| matches!(term, Term::Variable(_)))
        };
        let fits = (3..=WIDTH_LIMIT).contains(&width) && size >= width && suits(size);
        (fits && sentences.iter().all(is_universal)).then_some(())?;
        let read = sentences
            .iter()
            .flat_map(|sentence| sentence.atoms())
            .flat_map(|atom| theory.family(atom.relation));
        let relations: Vec<usize> = read
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect();
        let listed = |relation: usize, a: usize, b: usize| {
            instance.belief(relation, &[a as u32, b as u32]).is_some()
        };
        let is_even = |&relation: &usize| {
            let signature = &theory.relations[relation];
            !signature.given
                && !signature.is_hidden()
                && signature.sorts == [sort, sort]
                && theory.outcome_position(relation).is_none()
                && (0..size).all(|a| {
                    (0..size).all(|b| {
                        listed(relation, a, b)
                            == (a != b || listed(theory.family(relation)[0], 0, 0))
                    })
                })
        };
        (relations.len() <= RELATION_LIMIT && relations.iter().all(is_even)).then_some(())?;
        let looped = relations
            .iter()
            .copied()
            .filter(|&relation| listed(relation, 0, 0))
            .collect();
        let mut linear = Self {
            size,
            relations,
            categoricals: (0..theory.relations().len())
                .map(|own| theory.categorical_of(own))
                .collect(),
            looped,
            alone: Vec::new(),
            ahead: Vec::new(),
        };
        linear
            .find_states(instance, sentences, width)
            .map(|()| linear)
    }

    /// Fails unless the models on `width` objects are the orders.
    fn find_states<'a>(
        &mut self,
        instance: &'a Instance<'a>,
        sentences: &[&'a Sentence],
        width: usize,
    ) -> Option<()> {
        let mut grounder = Grounder::new(instance);
        grounder.fold_certain = false;
        let mut roots = Vec::new();
        for size in 0..=width {
            let mut parts = Vec::new();
            for sentence in sentences {
                let ground = |objects: &[u32]| {
                    grounder
                        .ground(sentence, objects)
                        .map(|root| parts.extend(root))
                        .map(|()| true)
                };
                each_tuple(&vec![size; sentence.leading], ground).ok()?;
            }
            roots.push(grounder.prop.and(parts));
        }
        // `state(a, b)` is that of a pair with a ≤ b.
        let holds = |size: usize, state: &dyn Fn(usize, usize) -> State| {
            grounder.prop.evaluate(roots[size], |var| {
                let (atom, args) = (grounder.atoms()[var], instance.args(grounder.atoms()[var]));
                let (a, b) = (args[0].min(args[1]) as usize, args[0].max(args[1]) as usize);
                self.atoms(a, b)
                    .iter()
                    .position(|&known| known == atom)
                    .is_some_and(|bit| state(a, b) >> bit & 1 == 1)
            })
        };
        let alone: Vec<State> = self
            .states(0, 0)
            .filter(|&state| holds(1, &|_, _| state))
            .collect();
        let allows = |pair: State, a: State, b: State| {
            holds(2, &|i, j| if i != j { pair } else { [a, b][i] })
        };
        let pairs: Vec<State> = self
            .states(0, 1)
            .filter(|&pair| {
                alone
                    .iter()
                    .any(|&a| alone.iter().any(|&b| allows(pair, a, b)))
            })
            .collect();
        let (&some, &single) = (pairs.first()?, alone.first()?);
        // With one state on the first two sides of a triangle, just those that point the same way
        // may close it.
        let closes = |state: State| holds(3, &|a, b| [single, some, state][b - a]);
        let (ahead, behind): (Vec<State>, Vec<State>) =
            pairs.iter().partition(|&&state| closes(state));
        (ahead.len() == behind.len()
            && ahead
                .iter()
                .all(|&state| behind.contains(&self.reversed(state))))
        .then_some(())?;

        let cells: Vec<(usize, usize)> = (0..width)
            .flat_map(|a| (a..width).map(move |b| (a, b)))
            .collect();
        let choices: Vec<usize> = cells
            .iter()
            .map(|(a, b)| if a == b { alone.len() } else { pairs.len() })
            .collect();
        (choices.iter().map(|&count| count as f64).product::<f64>() <= WORLD_LIMIT).then_some(())?;
        let agrees = each_tuple(&choices, |chosen| {
            let state = |a: usize, b: usize| {
                let choice = cells
                    .iter()
                    .position(|&cell| cell == (a, b))
                    .map_or(0, |cell| chosen[cell] as usize);
                if a == b { alone[choice] } else { pairs[choice] }
            };
            // A tournament is an order just when no two objects have as many wins.
            let wins = |a: usize| {
                (0..width)
                    .filter(|&b| a != b && ahead.contains(&state(a.min(b), a.max(b))) == (a < b))
                    .count()
            };
            Ok(holds(width, &state)
                == ((0..width).fold(0, |seen, a| seen | 1 << wins(a)) == (1 << width) - 1))
        });
        agrees
            .ok()?
            .then(|| (self.alone, self.ahead) = (alone, ahead))
    }

    /// The atoms about one object, or those of a pair: first in its order, then in the other.
    pub fn atoms(&self, a: usize, b: usize) -> Vec<GroundAtom> {
        let atom = |a: usize, b: usize| {
            let offset = (a * self.size + b) as u64;
            move |&relation: &usize| GroundAtom { relation, offset }
        };
        match a == b {
            true => self.looped.iter().map(atom(a, a)).collect(),
            false => self
                .relations
                .iter()
                .map(atom(a, b))
                .chain(self.relations.iter().map(atom(b, a)))
                .collect(),
        }
    }

    fn reversed(&self, state: State) -> State {
        let count = self.relations.len();
        state >> count | (state & ((1 << count) - 1)) << count
    }

    /// Every state in which each draw has one outcome.
    fn states(&self, a: usize, b: usize) -> impl Iterator<Item = State> + use<> {
        let keys: Vec<_> = self
            .atoms(a, b)
            .into_iter()
            .map(|atom| self.categoricals[atom.relation].map(|own| (own, atom.offset)))
            .collect();
        (0..1 << keys.len()).filter(move |state| {
            keys.iter().flatten().all(|key| {
                (0..keys.len())
                    .filter(|&bit| keys[bit] == Some(*key) && state >> bit & 1 == 1)
                    .count()
                    == 1
            })
        })
    }

    /// The chance that the atoms about an object or a pair are in one of the states that `keep`
    /// takes.
    fn mass(&self, chances: Chances<'_>, a: usize, b: usize, keep: impl Fn(State) -> bool) -> Wide {
        let atoms = self.atoms(a, b);
        let factor = |state: State, (bit, &atom): (usize, &GroundAtom)| match state >> bit & 1 {
            1 => chances(atom).p,
            _ if self.categoricals[atom.relation].is_some() => Wide::ONE,
            _ => chances(atom).q,
        };
        let of_state = |state: State| {
            atoms
                .iter()
                .enumerate()
                .fold(Wide::ONE, |product, atom| product * factor(state, atom))
        };
        self.states(a, b)
            .filter(|&state| keep(state))
            .fold(Wide::ZERO, |sum, state| sum + of_state(state))
    }

    pub fn cells(&self) -> impl Iterator<Item = (usize, usize)> + use<'_> {
        (0..self.size).flat_map(|a| (a..self.size).map(move |b| (a, b)))
    }

    /// The states in which `a` is ahead of `b`, or those allowed to it alone.
    pub fn leading(&self, a: usize, b: usize) -> &[State] {
        if a == b { &self.alone } else { &self.ahead }
    }

    /// The chance that each object and each pair is in an allowed state, and the tournament that is
    /// then drawn.
    fn split(&self, chances: Chances<'_>) -> (Chance, Option<Tournament>) {
        let allowed = self.cells().fold(Chance::TRUE, |all, (a, b)| {
            let is_allowed = |state: State| {
                self.leading(a, b).contains(&state)
                    || a != b && self.ahead.contains(&self.reversed(state))
            };
            all.and(Chance {
                p: self.mass(chances, a, b, is_allowed),
                q: self.mass(chances, a, b, |state| !is_allowed(state)),
            })
        });
        let ahead = |a: usize, b: usize| {
            self.mass(chances, a, b, |state| self.leading(a, b).contains(&state))
        };
        (
            allowed,
            (!allowed.p.is_zero()).then(|| {
                Tournament::new(self.size, |a, b| {
                    Chance::from_odds(ahead(a, b), ahead(b, a))
                })
            }),
        )
    }

    /// Every atom that the order speaks of, ascending.
    pub fn all_atoms(&self) -> Vec<GroundAtom> {
        self.cells()
            .flat_map(|(a, b)| self.atoms(a, b))
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    /// Γ and ε. `None` if the time runs out, as with the other answers.
    pub fn chance(&self, chances: Chances<'_>, clock: &Clock) -> Option<Chance> {
        let (allowed, tournament) = self.split(chances);
        tournament.map_or(Some(Chance::FALSE), |tournament| {
            Some(allowed.and(tournament.is_order(clock)?))
        })
    }

    /// Each atom's probability given the theory; none at all if that has probability 0.
    pub fn marginals(&self, chances: Chances<'_>, clock: &Clock) -> Option<Vec<(GroundAtom, f64)>> {
        let Some(tournament) = self.split(chances).1 else {
            return Some(Vec::new());
        };
        let (flows, mut marginals) = (tournament.flows(clock)?, Vec::new());
        let total = flows[1] + flows[self.size];
        for (a, b) in self.cells().take_while(|_| !total.is_zero()) {
            let given = |a: usize, b: usize, atom: GroundAtom| {
                let bit = self
                    .atoms(a, b)
                    .iter()
                    .position(|&known| known == atom)
                    .unwrap_or(0);
                let mass = |needed: State| {
                    self.mass(chances, a, b, |state| {
                        self.leading(a, b).contains(&state) && state & needed == needed
                    })
                };
                let flow = if a == b {
                    total
                } else {
                    flows[a * self.size + b]
                };
                if flow.is_zero() {
                    0.0
                } else {
                    (flow / total * mass(1 << bit) / mass(0)).to_f64()
                }
            };
            let marginal = |atom| {
                (
                    atom,
                    (given(a, b, atom) + if a == b { 0.0 } else { given(b, a, atom) }).min(1.0),
                )
            };
            marginals.extend(self.atoms(a, b).into_iter().map(marginal));
        }
        Some(marginals)
    }

    /// The atoms that the cheapest model flips, ascending, and its cost. `price` gives an atom's
    /// likelier value and the cost of the other.
    pub fn cheapest(
        &self,
        price: impl Fn(GroundAtom) -> (bool, f64),
        clock: &Clock,
    ) -> Option<(Vec<GroundAtom>, f64)> {
        let best = |a: usize, b: usize| {
            let flips = |&state: &State| {
                let flipped = (0..)
                    .zip(self.atoms(a, b))
                    .filter(|&(bit, atom)| price(atom).0 != (state >> bit & 1 == 1));
                let flips: Vec<GroundAtom> = flipped.map(|(_, atom)| atom).collect();
                let cost: f64 = flips.iter().map(|&atom| price(atom).1).sum();
                (flips, cost)
            };
            self.leading(a, b)
                .iter()
                .map(flips)
                .min_by(|x, y| x.1.total_cmp(&y.1))
                .unwrap_or_default()
        };
        let (order, _) = cheapest_order(self.size, |a, b| best(a, b).1, clock)?;
        let (flips, costs): (Vec<Vec<GroundAtom>>, Vec<f64>) =
            self.cells().map(|(a, b)| best(order[a], order[b])).unzip();
        let mut flips = flips.concat();
        flips.sort_unstable();
        Some((flips, costs.iter().sum()))
    }
}
