//! Theories whose solutions are clusterings, or orders with or without ties.
//!
//! The atoms about a pair of objects have a few allowed states, each of which plays a *role*: apart
//! or together, or else ahead, behind or tied. A universal sentence of three variables holds of a
//! world if it holds of each three objects, so trying every choice on three settles what it means.
//! Any other sentence must speak of one pair at a time, and so only rules out some of its roles.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::anneal::Annealer;
use super::clusters::Clusters;
use super::has_constants;
use super::orders::Orders;
use crate::Result;
use crate::base::Clock;
use crate::data::instance::{GroundAtom, Instance};
use crate::ground::Grounder;
use crate::infer::Inference;
use crate::infer::optimise::branch::TOLERANCE;
use crate::infer::optimise::{Found, Prices, prove};
use crate::lang::theory::Sentence;
use crate::logic::Lit;
use crate::query::{each_candidate, each_tuple};

const RELATION_LIMIT: usize = 3;
/// Every pair's costs are held, so the objects are at most these. The general search proves fewer
/// at once.
const OBJECTS: std::ops::RangeInclusive<usize> = 6..=4096;
/// How many rounds of annealing come before the search for a proof.
const FIRST_ROUNDS: usize = 3;

/// The values of the atoms about one object or one pair, as bits.
type State = usize;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Role 0 is apart, and 1 together.
    Clustering,
    /// In role 0 the first object is ahead, in 1 it is behind, and in 2 they tie.
    Order,
}

impl Kind {
    /// The role of two objects with these clusters or ranks.
    fn role(self, first: u32, second: u32) -> usize {
        match self {
            Self::Clustering => usize::from(first == second),
            Self::Order if first == second => 2,
            Self::Order => usize::from(first > second),
        }
    }
}

/// Where the atoms about objects and pairs lie.
#[derive(Clone)]
struct Cells<'a> {
    instance: &'a Instance<'a>,
    relations: Vec<usize>,
    /// Whether the atoms about a single object are there, and not skipped.
    has_loops: bool,
}

impl Cells<'_> {
    /// In the order of a state's bits.
    fn atoms(&self, a: u32, b: u32) -> impl Iterator<Item = GroundAtom> {
        let ways = if a == b {
            usize::from(self.has_loops)
        } else {
            2
        };
        let ends = [[a, b], [b, a]].into_iter().take(ways);
        ends.flat_map(move |ends| {
            self.relations
                .iter()
                .map(move |&own| self.instance.atom(own, &ends))
        })
    }

    /// The objects of an atom's cell, ascending, and its bit there.
    fn place(&self, atom: GroundAtom) -> ([u32; 2], usize) {
        let args = self.instance.args(atom);
        let bit = self.relations.partition_point(|&own| own < atom.relation);
        let way = usize::from(args[0] > args[1]);
        ([args[way], args[1 - way]], bit + way * self.relations.len())
    }

    /// Those in which each categorical variable has one outcome.
    fn states(&self, a: u32, b: u32) -> Vec<State> {
        let keys: Vec<_> = self
            .atoms(a, b)
            .map(|atom| self.instance.categorical_key(atom))
            .collect();
        let is_valid = |state: &State| {
            let held = |key| {
                (0..keys.len())
                    .filter(|&bit| keys[bit] == key && state >> bit & 1 == 1)
                    .count()
            };
            keys.iter().all(|&key| key.is_none() || held(key) == 1)
        };
        (0..1 << keys.len()).filter(is_valid).collect()
    }

    fn reversed(&self, state: State) -> State {
        let count = self.relations.len();
        state >> count | (state & ((1 << count) - 1)) << count
    }
}

#[derive(Clone)]
pub(crate) struct Pairwise<'a> {
    prices: &'a Prices<'a>,
    cells: Cells<'a>,
    size: usize,
    kind: Kind,
    /// The state of each role, and those that one object may have.
    roles: Vec<State>,
    alone: Vec<State>,
    /// By pair whose first object is the smaller, the cost of each role. For one object, the cost of
    /// each of its states.
    costs: Vec<[f64; 3]>,
}

impl<'a> Pairwise<'a> {
    pub fn new(prices: &'a Prices<'a>, clock: &Clock) -> Option<Self> {
        let instance = prices.instance;
        let (cells, sort) = cells_of(instance)?;
        let is_core = |sentence: &&Sentence| {
            sentence.variables.len() == sentence.leading
                && sentence.leading <= 3
                && sentence
                    .variables
                    .iter()
                    .all(|variable| variable.sort == sort)
                && sentence
                    .atoms()
                    .iter()
                    .all(|atom| cells.relations.contains(&atom.relation))
                && !has_constants(sentence)
        };
        let (core, side): (Vec<&Sentence>, Vec<&Sentence>) =
            instance.theory.sentences.iter().partition(is_core);
        let (kind, roles, alone) = Trial::new(&cells, &core)?.classify()?;

        let mut pairwise = Self {
            prices,
            cells,
            size: instance.size(sort),
            kind,
            roles,
            alone,
            costs: Vec::new(),
        };
        let row =
            |a: u32| (!clock.expired()).then(|| pairwise.costs_of_row(a, |atom| prices.of(atom)));
        let rows: Option<Vec<_>> = (0..pairwise.size as u32).into_par_iter().map(row).collect();
        pairwise.costs = rows?.concat();
        side.into_iter()
            .try_for_each(|sentence| pairwise.restrict(sentence, clock))?;
        Some(pairwise)
    }

    pub fn inference(&self) -> Inference {
        match self.kind {
            Kind::Clustering => Inference::Clustering,
            Kind::Order => Inference::Ordering,
        }
    }

    fn states_of(&self, a: u32, b: u32) -> &[State] {
        if a == b { &self.alone } else { &self.roles }
    }

    fn costs_of_row(&self, a: u32, price: impl Fn(GroundAtom) -> (bool, f64)) -> Vec<[f64; 3]> {
        let mut row = vec![[f64::INFINITY; 3]; self.size];
        for b in a..self.size as u32 {
            let priced: smallvec::SmallVec<[_; 6]> = self.cells.atoms(a, b).map(&price).collect();
            for (cost, state) in row[b as usize].iter_mut().zip(self.states_of(a, b)) {
                let flipped = priced
                    .iter()
                    .enumerate()
                    .filter(|(bit, own)| own.0 != (state >> bit & 1 == 1));
                *cost = flipped.map(|(_, own)| own.1).sum();
            }
        }
        row
    }

    /// Rules out the states that a sentence forbids. `None` if a conjunct of a grounding reads more
    /// than one cell.
    fn restrict(&mut self, sentence: &'a Sentence, clock: &Clock) -> Option<()> {
        let instance = self.cells.instance;
        let mut grounder = Grounder::new(instance);
        grounder.fold_certain = false;
        let mut visits = 0u32;
        let mut apply = |objects: &[u32]| {
            visits = visits.wrapping_add(1);
            (!visits.is_multiple_of(1024) || !clock.expired()).then_some(())?;
            grounder.clear();
            let Some(root) = grounder
                .ground(sentence, objects)
                .ok()?
                .filter(|&root| root != Lit::TRUE)
            else {
                return Some(());
            };

            let places: Vec<_> = grounder
                .atoms()
                .iter()
                .map(|&atom| self.cells.place(atom))
                .collect();
            let prop = &grounder.prop;
            for conjunct in prop.conjuncts(root) {
                let nodes = prop.postorder(&[conjunct]);
                let mut cells = nodes
                    .iter()
                    .filter_map(|&node| Some(places[prop.nodes()[node].var()?].0));
                let [a, b] = cells
                    .next()
                    .filter(|first| cells.all(|own| own == *first))?;
                for role in 0..self.states_of(a, b).len() {
                    let state = self.states_of(a, b)[role];
                    if !prop.evaluate(conjunct, |var| state >> places[var].1 & 1 == 1) {
                        self.costs[a as usize * self.size + b as usize][role] = f64::INFINITY;
                    }
                }
            }
            Some(())
        };

        let mut outcome = Some(());
        each_candidate(instance, sentence, &mut |objects| {
            outcome = apply(objects);
            outcome.is_some()
        });
        outcome
    }

    /// Each cell, with the place of its state under these labels and that state's cost.
    fn choices(&self, labels: &[u32]) -> impl Iterator<Item = ([u32; 2], usize, f64)> {
        let cells = (0..self.size).flat_map(|a| (a..self.size).map(move |b| (a, b)));
        cells.map(move |(a, b)| {
            let costs = self.costs[a * self.size + b];
            let role = match a == b {
                true => (0..3).fold(
                    0,
                    |best, own| if costs[own] < costs[best] { own } else { best },
                ),
                false => self.kind.role(labels[a], labels[b]),
            };
            ([a as u32, b as u32], role, costs[role])
        })
    }

    fn cost(&self, labels: &[u32]) -> f64 {
        self.choices(labels).map(|choice| choice.2).sum()
    }

    /// Ascending, each with its cost.
    fn flips(&self, labels: &[u32]) -> Vec<(GroundAtom, f64)> {
        let mut flips = Vec::new();
        for ([a, b], role, _) in self.choices(labels) {
            let state = self.states_of(a, b)[role];
            for (bit, atom) in self.cells.atoms(a, b).enumerate() {
                let args = self.cells.instance.args(atom);
                if self.cells.instance.holds(atom.relation, &args) != (state >> bit & 1 == 1) {
                    flips.push((atom, self.prices.at(atom, &args).1));
                }
            }
        }
        flips.par_sort_unstable_by_key(|flip| flip.0);
        flips
    }

    fn annealer(&self) -> Annealer {
        let size = self.size;
        let pairs = (0..size).flat_map(|a| &self.costs[a * size + a + 1..(a + 1) * size]);
        let finite = pairs
            .clone()
            .flatten()
            .copied()
            .filter(|cost| cost.is_finite());
        // A role that is ruled out costs more than one object can gain.
        let ruled_out = 4.0 * size as f64 * finite.fold(1.0, f64::max);

        // What the pair gains by the first role over the second, as the first of the two sees them.
        let gains = |roles: [usize; 2]| {
            let gain = |at: usize| {
                let [a, b] = [at / size, at % size];
                let turned = |role: usize| {
                    if a > b && self.kind == Kind::Order && role < 2 {
                        1 - role
                    } else {
                        role
                    }
                };
                let [first, second] = roles.map(|role| {
                    self.costs[a.min(b) * size + a.max(b)][turned(role)].min(ruled_out)
                });
                if a == b { 0.0 } else { second - first }
            };
            (0..size * size)
                .into_par_iter()
                .with_min_len(1 << 14)
                .map(gain)
                .collect::<Vec<f64>>()
        };

        Annealer {
            landscape: match (self.kind, self.roles.len()) {
                (Kind::Clustering, _) => Box::new(Clusters::new(gains([1, 0]), size)),
                (Kind::Order, 2) => Box::new(Orders::new(gains([0, 1]), Vec::new(), size)),
                (Kind::Order, _) => Box::new(Orders::new(gains([0, 1]), gains([2, 0]), size)),
            },
            random: ChaCha8Rng::seed_from_u64(0),
            range: Annealer::range(
                pairs.flat_map(|own| [own[0] - own[1], own[0] - own[2]]),
                size,
            ),
            rounds: 0,
        }
    }

    /// Every atom's value in a solution that is cheap at other prices, after just that `round` of
    /// annealing.
    pub fn cheap_under(
        &self,
        price: impl Fn(GroundAtom) -> (bool, f64) + Sync,
        seed: u64,
        round: u32,
        clock: &Clock,
    ) -> Option<Vec<(GroundAtom, bool)>> {
        let mut repriced = self.clone();
        let rows = repriced.costs.par_chunks_mut(self.size).enumerate();
        rows.with_min_len(64).for_each(|(a, row)| {
            let costs = self.costs_of_row(a as u32, &price);
            for (old, &new) in row.as_flattened_mut().iter_mut().zip(costs.as_flattened()) {
                // What was ruled out stays so.
                *old = if old.is_finite() { new } else { *old };
            }
        });

        let mut annealer = repriced.annealer();
        annealer.random = ChaCha8Rng::seed_from_u64(seed);
        annealer.rounds = round;
        let labels = annealer.round(clock, || false);

        let mut values = Vec::new();
        for ([a, b], role, cost) in repriced.choices(&labels) {
            cost.is_finite().then_some(())?;
            let state = self.states_of(a, b)[role];
            let atoms = self.cells.atoms(a, b).enumerate();
            values.extend(atoms.map(|(bit, atom)| (atom, state >> bit & 1 == 1)));
        }
        Some(values)
    }

    #[cfg(test)]
    pub fn annealed_cost(&self, rounds: usize) -> f64 {
        let mut annealer = self.annealer();
        let costs = (0..rounds).map(|_| self.cost(&annealer.round(&Clock::default(), || false)));
        costs.fold(f64::INFINITY, f64::min)
    }

    /// `None` if annealing finds no solution, as may happen where many roles are ruled out.
    pub fn cheapest(&self, clock: &Clock) -> Result<Option<Found>> {
        let mut annealer = self.annealer();
        let mut best = (f64::INFINITY, Vec::new());
        let mut round =
            |best: &mut (f64, Vec<u32>), clock: &Clock, cancelled: &dyn Fn() -> bool| {
                let labels = annealer.round(clock, cancelled);
                let cost = self.cost(&labels);
                if cost < best.0 {
                    *best = (cost, labels);
                }
            };

        // Turning the best labels into flips takes about as long as pricing the atoms did.
        let clock = &clock.sooner(std::time::Duration::from_nanos(40) * self.costs.len() as u32);
        let first = clock.share(0.3);
        for _ in (0..FIRST_ROUNDS).take_while(|&number| number == 0 || !first.expired()) {
            round(&mut best, &first, &|| false);
        }
        if best.0.is_infinite() {
            return clock.poll().map(|()| None);
        }

        // A proof starts from a solution that does not depend on the timing, and is what is given if
        // it ends. On one thread it cannot run beside the annealing, and so has half of the time.
        let start = self.flips(&best.1);
        let start_cost = best.0;
        let proving = clock.share(if rayon::current_num_threads() > 1 {
            0.9
        } else {
            0.5
        });
        let whole = clock.left();
        let is_proved = AtomicBool::new(false);
        let (proof, ()) = rayon::join(
            || {
                let proof = prove(self.prices, start, &proving);
                is_proved.store(!matches!(proof, Ok((_, Some(_)))), Ordering::Relaxed);
                proof
            },
            || {
                let cancelled = || is_proved.load(Ordering::Relaxed);
                while !cancelled() && !clock.expired() {
                    // Several long rounds do better than one that is longer still.
                    let longest = clock.lasting(whole.div_f64(3.0).min(clock.left()));
                    round(&mut best, &longest, &cancelled);
                }
            },
        );

        let (mut flips, bound) = proof?;
        let mut cost: f64 = flips.iter().map(|flip| flip.1).sum();
        if bound.is_some() && best.0 < cost.min(start_cost) {
            flips = self.flips(&best.1);
            cost = best.0;
        }
        Ok(Some(Found {
            flips: flips.into_iter().map(|flip| flip.0).collect(),
            gap: bound
                .map(|bound| cost - bound)
                .filter(|&gap| gap > TOLERANCE * cost),
        }))
    }
}

/// The cells and their sort, if all the beliefs that the theory reads are of pairs of one sort.
fn cells_of<'a>(instance: &'a Instance<'a>) -> Option<(Cells<'a>, usize)> {
    let theory = instance.theory;
    let atoms = theory.sentences.iter().flat_map(Sentence::atoms);
    let read = atoms.filter(|atom| !theory.relations[atom.relation].given);
    let relations: BTreeSet<usize> = read.flat_map(|atom| theory.family(atom.relation)).collect();
    let first = *relations.first()?;
    let sort = *theory.relations[first].sorts.first()?;
    let size = instance.size(sort);
    let has_loops = !instance.tables[first].skips();

    let suits = |&relation: &usize| {
        let table = &instance.tables[relation];
        let own = &theory.relations[relation];
        let lists_other_pairs = || {
            table.stored() == size * size - size
                && (0..size as u64).all(|a| !table.lists(a * size as u64 + a))
        };
        own.sorts == [sort, sort]
            && !own.is_hidden()
            && theory.outcome_position(relation).is_none()
            && if has_loops {
                !table.skips()
            } else {
                table.skips() && lists_other_pairs()
            }
    };
    (OBJECTS.contains(&size) && relations.len() <= RELATION_LIMIT && relations.iter().all(suits))
        .then(|| {
            let relations = relations.into_iter().collect();
            (
                Cells {
                    instance,
                    relations,
                    has_loops,
                },
                sort,
            )
        })
}

/// Some universal sentences, grounded on one object, on two and on three.
struct Trial<'a> {
    cells: &'a Cells<'a>,
    grounder: Grounder<'a>,
    roots: Vec<Lit>,
}

impl<'a> Trial<'a> {
    fn new(cells: &'a Cells<'a>, sentences: &[&'a Sentence]) -> Option<Self> {
        let mut grounder = Grounder::new(cells.instance);
        grounder.fold_certain = false;
        let mut roots = Vec::new();
        for size in 1..=3 {
            let mut parts = Vec::new();
            for sentence in sentences {
                let ground = |objects: &[u32]| {
                    parts.extend(grounder.ground(sentence, objects)?);
                    Ok(true)
                };
                each_tuple(&vec![size; sentence.leading], ground).ok()?;
            }
            roots.push(grounder.prop.and(parts));
        }
        Some(Self {
            cells,
            grounder,
            roots,
        })
    }

    /// `alone` has each object's state, and `pairs` those of (0, 1), (0, 2) and (1, 2).
    fn holds(&self, alone: &[State], pairs: &[State]) -> bool {
        self.grounder
            .prop
            .evaluate(self.roots[alone.len() - 1], |var| {
                let ([a, b], bit) = self.cells.place(self.grounder.atoms()[var]);
                let state = if a == b {
                    alone.get(a as usize)
                } else {
                    pairs.get((a + b - 1) as usize)
                };
                state.is_some_and(|state| state >> bit & 1 == 1)
            })
    }

    /// What the solutions are, the state of each role, and the states of one object.
    fn classify(&self) -> Option<(Kind, Vec<State>, Vec<State>)> {
        let mut alone = self.cells.states(0, 0);
        alone.retain(|&state| self.holds(&[state], &[]));
        (1..=3).contains(&alone.len()).then_some(())?;

        // A pair's states must not depend on those of its objects.
        let ends = alone
            .iter()
            .flat_map(|&a| alone.iter().map(move |&b| [a, b]));
        let mut pairs = Vec::new();
        for state in self.cells.states(0, 1) {
            let allowed = ends
                .clone()
                .filter(|ends| self.holds(ends, &[state]))
                .count();
            (allowed == 0 || allowed == alone.len().pow(2)).then_some(())?;
            pairs.extend((allowed > 0).then_some(state));
        }

        let (even, uneven): (Vec<State>, Vec<State>) = pairs
            .iter()
            .partition(|&&own| self.cells.reversed(own) == own);
        let candidates = match (&even[..], &uneven[..]) {
            (&[a, b], []) => vec![
                (Kind::Clustering, vec![a, b]),
                (Kind::Clustering, vec![b, a]),
            ],
            ([] | [_], [_, _]) => vec![(Kind::Order, [uneven, even].concat())],
            _ => return None,
        };
        let (kind, roles) = candidates
            .into_iter()
            .find(|(kind, roles)| self.allows_just(*kind, roles, &alone))?;
        Some((kind, roles, alone))
    }

    /// Whether three objects may have just the roles that some labels give them.
    fn allows_just(&self, kind: Kind, roles: &[State], alone: &[State]) -> bool {
        let labellings = (0..27).map(|labels| [labels / 9, labels / 3 % 3, labels % 3]);
        let wanted: Vec<[usize; 3]> = labellings
            .map(|[a, b, c]| [kind.role(a, b), kind.role(a, c), kind.role(b, c)])
            .collect();

        let sizes = [[alone.len(); 3], [roles.len(); 3]].concat();
        let agrees = |choice: &[u32]| {
            let played = [3, 4, 5].map(|place| choice[place] as usize);
            let alone = [0, 1, 2].map(|place| alone[choice[place] as usize]);
            Ok(self.holds(&alone, &played.map(|role| roles[role])) == wanted.contains(&played))
        };
        each_tuple(&sizes, agrees).unwrap_or(false)
    }
}
