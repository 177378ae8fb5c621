//! The search for the cheapest model, from both sides.
//!
//! Cutting planes on the whole problem raise the lower bound, and often end in a proof. Until they
//! do, a model is built, by ranking the objects or by admitting them one at a time, and improved by
//! large neighbourhood search: the atoms about a few objects are solved afresh while the rest stand
//! still. The two sides take turns, each twice as long as the last. Meanwhile a spare core
//! [wanders](super::wander) over the whole problem.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::branch::{Effort, Failure, TOLERANCE};
use super::prices::Prices;
use super::ranked::{is_plain, ranked_model};
use super::relaxation::{Cut, Relaxation, Scope};
use super::scan::{Scanner, Seeds};
use super::wander::wander;
use super::world::{Layout, World};
use crate::Result;
use crate::base::Clock;
use crate::data::instance::GroundAtom;

/// The work of the first turn: about a tenth of a second.
const FIRST_TURN: u64 = 30_000_000;
/// Admitting objects is all or nothing, so its first try is longer.
const FIRST_ADMISSION: u64 = 16 * FIRST_TURN;
/// The work that branching may take within one neighbourhood.
const NEIGHBOURHOOD_WORK: u64 = 1_000_000;
/// A theory whose groundings mention no more atoms than this in all is grounded whole.
const EAGER_LIMIT: f64 = 100_000.0;

/// How long past the deadline a first model may still be looked for, since a poor one is better
/// than none.
const GRACE: Duration = Duration::from_millis(500);

/// A sort, and one of its objects.
type Object = (usize, u32);

/// A model, as the atoms in which it differs from the likeliest world.
#[derive(Debug)]
pub(crate) struct Found {
    /// Ascending.
    pub flips: Vec<GroundAtom>,
    /// How much cheaper a model might be; `None` if this one is proved optimal.
    pub gap: Option<f64>,
}

impl Found {
    pub(super) fn new(world: &World<'_>, gap: Option<f64>) -> Self {
        Self {
            flips: world.flips.keys().copied().collect(),
            gap,
        }
    }
}

struct Search<'a> {
    prices: &'a Prices<'a>,
    scanner: &'a Scanner<'a>,
    clock: &'a Clock,
    sizes: Vec<usize>,
    /// Every object, those of small sorts first.
    objects: Vec<Object>,
    /// How many objects a neighbourhood has, how many have been tried, and how many in a row in
    /// vain.
    width: usize,
    tried: usize,
    fruitless: usize,
    random: ChaCha8Rng,
    /// No model costs less.
    bound: f64,
}

pub(crate) fn search(prices: &Prices<'_>, clock: &Clock) -> Result<Result<Found, Failure>> {
    let has_ended = AtomicBool::new(false);
    let cut = || {
        let outcome = by_cutting(prices, clock);
        has_ended.store(true, Ordering::Relaxed);
        outcome
    };
    let is_over = || has_ended.load(Ordering::Relaxed) || clock.expired();
    let beside = || {
        prices
            .keeps_certain()
            .then(|| wander(prices, &is_over, clock))?
    };
    let (outcome, other) = rayon::join(cut, beside);
    let (found, bound) = outcome?;

    // What is proved does not depend on how far the other side had got.
    let cost = match &found {
        Ok(Found { gap: Some(gap), .. }) => bound + gap,
        Err(Failure::Exhausted) => f64::INFINITY,
        _ => return Ok(found),
    };
    let Some(other) = other else {
        return Ok(found);
    };

    let other_cost: f64 = other.iter().map(|flip| flip.1).sum();
    if other_cost >= cost {
        return Ok(found);
    }
    Ok(Ok(Found {
        flips: other.into_iter().map(|flip| flip.0).collect(),
        gap: Some((other_cost - bound).max(0.0)),
    }))
}

/// It also gives the bound from which the gap is measured.
fn by_cutting(prices: &Prices<'_>, clock: &Clock) -> Result<(Result<Found, Failure>, f64)> {
    let instance = prices.instance;
    let scanner = Scanner::new(Layout::new(instance));
    let sizes: Vec<usize> = instance.domains.iter().map(|domain| domain.len()).collect();
    let mut sorts: Vec<usize> = (0..sizes.len()).collect();
    sorts.sort_by_key(|&sort| sizes[sort]);
    let objects = sorts
        .iter()
        .flat_map(|&sort| (0..sizes[sort] as u32).map(move |object| (sort, object)))
        .collect();
    let random = ChaCha8Rng::seed_from_u64(0);
    let mut search = Search {
        prices,
        scanner: &scanner,
        clock,
        sizes,
        objects,
        width: 1,
        tried: 0,
        fruitless: 0,
        random,
        bound: 0.0,
    };
    let found = search.run()?;
    Ok((found, search.bound))
}

pub(crate) type PricedFlips = Vec<(GroundAtom, f64)>;

/// Cutting planes alone, for a caller that has a good model. Gives the flips of the best model, each
/// with its cost; and a cost that none is below, unless that model is proved optimal.
pub(crate) fn prove(
    prices: &Prices<'_>,
    mut best: PricedFlips,
    clock: &Clock,
) -> Result<(PricedFlips, Option<f64>)> {
    let instance = prices.instance;
    let mut cost: f64 = best.iter().map(|flip| flip.1).sum();
    if cost == 0.0 || clock.expired() {
        return Ok((best, Some(0.0).filter(|_| cost > 0.0)));
    }

    let scanner = Scanner::new(Layout::new(instance));
    let sizes: Vec<usize> = instance.domains.iter().map(|domain| domain.len()).collect();
    let everything = Scope {
        limits: &sizes,
        free: &|_| true,
    };
    let mut world = World::new(&scanner.layout, Vec::new());
    let mut whole = Relaxation::new(prices, &scanner, clock, Seeds::All);

    let mut turn = FIRST_TURN;
    while cost - whole.bound() > TOLERANCE * cost {
        let outcome = match whole.cut(&mut world, &everything)? {
            Cut::Model => {
                if world.cost() < cost {
                    cost = world.cost();
                    best = world.flips.clone().into_iter().collect();
                }
                if whole.is_optimal() {
                    break;
                }
                turn = turn.saturating_add(turn / 2);
                whole.solve(&mut world, Effort::Branch(turn))
            }
            Cut::Changed => Ok(()),
            Cut::Failed(failure) => Err(failure),
        };
        whole.journal.clear();
        if outcome.is_err() {
            return Ok((best, Some(whole.bound())));
        }
    }
    Ok((best, None))
}

fn keep_better<'a>(best: &mut Option<World<'a>>, model: &World<'a>) {
    if best.as_ref().is_none_or(|best| model.cost() < best.cost()) {
        *best = Some(model.clone());
    }
}

impl<'a> Search<'a> {
    fn relaxation(&self, unchecked: Seeds) -> Relaxation<'a> {
        Relaxation::new(self.prices, self.scanner, self.clock, unchecked)
    }

    fn run(&mut self) -> Result<Result<Found, Failure>> {
        let (clock, sizes) = (self.clock, self.sizes.clone());
        let everything = Scope {
            limits: &sizes,
            free: &|_| true,
        };
        let mut world = World::new(&self.scanner.layout, Vec::new());
        let mut whole = self.relaxation(Seeds::All);
        if self.prices.instance.ground_size() <= EAGER_LIMIT {
            whole.add_all()?;
        }
        let found = |world: &World<'_>, gap| Ok(Ok(Found::new(world, gap)));
        let (mut best, mut turn, mut admitted_with, mut exhausted) = (None, FIRST_TURN, 0, false);
        loop {
            let end = clock.spent().saturating_add(turn);
            while !exhausted && clock.spent() < end {
                let outcome = match whole.cut(&mut world, &everything)? {
                    Cut::Model if whole.is_optimal() => return found(&world, None),
                    Cut::Model => {
                        keep_better(&mut best, &world);
                        whole.solve(&mut world, Effort::Branch(turn))
                    }
                    Cut::Changed => Ok(()),
                    Cut::Failed(failure) => Err(failure),
                };
                whole.journal.clear();
                match outcome {
                    Err(Failure::Impossible) => return Ok(Err(Failure::Impossible)),
                    outcome => exhausted = outcome.is_err(),
                }
            }
            self.bound = whole.bound();
            if best.is_none() && turn == FIRST_TURN {
                match self.rank_objects()? {
                    // With no time left to improve it, it need not be indexed.
                    Some(flips) if clock.expired() => {
                        let gap =
                            Some(flips.iter().map(|flip| flip.1).sum::<f64>() - whole.bound());
                        return Ok(Ok(Found {
                            flips: flips.into_iter().map(|flip| flip.0).collect(),
                            gap,
                        }));
                    }
                    flips => best = flips.map(|flips| World::new(&self.scanner.layout, flips)),
                }
            }
            // The relaxed world gets nearer to the optimum with every turn, and so makes a better
            // start.
            let work = best
                .as_ref()
                .map_or(u64::MAX, |_| turn.max(FIRST_ADMISSION));
            if !clock.expired() && (best.is_none() || work > admitted_with) {
                admitted_with = turn.max(FIRST_ADMISSION);
                if let Some(model) = self.admit_objects(world.clone(), work)? {
                    keep_better(&mut best, &model);
                }
            }
            match &mut best {
                Some(best) => {
                    self.improve(best, turn)?;
                    let gap = best.cost() - whole.bound();
                    if gap <= TOLERANCE * best.cost() {
                        return found(best, None);
                    } else if clock.expired() {
                        return found(best, Some(gap));
                    }
                }
                None if exhausted => return Ok(Err(Failure::Exhausted)),
                None => {}
            }
            turn = turn.saturating_mul(2);
        }
    }

    /// Whether `atom` is free in the neighbourhood of `objects`. A draw is free or not as a whole,
    /// and an atom that is about no object always is.
    fn is_about(&self, atom: GroundAtom, objects: &[Object]) -> bool {
        let theory = self.prices.instance.theory;
        let outcome = theory.outcome_position(atom.relation);
        let (mut rest, mut about_none) = (atom.offset, true);
        for (position, &sort) in theory.relations[atom.relation]
            .sorts
            .iter()
            .enumerate()
            .rev()
        {
            let object = (rest % self.sizes[sort] as u64) as u32;
            rest /= self.sizes[sort] as u64;
            if outcome != Some(position) {
                if objects.contains(&(sort, object)) {
                    return true;
                }
                about_none = false;
            }
        }
        about_none
    }

    /// A ranked model of the plain sentences. If there are others, such as a definition of
    /// successor from an order, the relations that the plain ones join stand still and the rest are
    /// solved for.
    fn rank_objects(&self) -> Result<Option<Vec<(GroundAtom, f64)>>> {
        let (instance, theory) = (self.prices.instance, self.prices.instance.theory);
        let plain: Vec<_> = theory
            .sentences
            .iter()
            .filter(|sentence| is_plain(instance, sentence))
            .collect();
        let mut joined = vec![false; theory.relations.len()];
        for sentence in &plain {
            sentence
                .atoms()
                .iter()
                .for_each(|atom| joined[atom.relation] |= sentence.leading > atom.args.len());
        }
        if plain.len() == theory.sentences.len() {
            return ranked_model(
                self.prices,
                &plain,
                &self.clock.lasting(self.clock.left().max(GRACE)),
            );
        } else if !joined.contains(&true) || self.clock.expired() {
            return Ok(None);
        }
        let Some(flips) =
            ranked_model(self.prices, &plain, self.clock)?.filter(|_| !self.clock.expired())
        else {
            return Ok(None);
        };
        let mut world = World::new(&self.scanner.layout, flips);
        let scope = Scope {
            limits: &self.sizes,
            free: &|atom| !joined[atom.relation],
        };
        let end = self.clock.spent().saturating_add(FIRST_ADMISSION);
        Ok(self
            .settle(&mut world, Seeds::All, &scope, end)?
            .then(|| world.flips.into_iter().collect()))
    }

    /// Whether cutting makes `world` a model within `scope` before the work done reaches `end`.
    fn settle(
        &self,
        world: &mut World<'a>,
        unchecked: Seeds,
        scope: &Scope<'_>,
        end: u64,
    ) -> Result<bool> {
        let mut relaxation = self.relaxation(unchecked);
        loop {
            match relaxation.cut(world, scope)? {
                Cut::Changed if self.clock.spent() < end => {}
                cut => return Ok(cut == Cut::Model),
            }
        }
    }

    /// Makes a model of `world` by admitting one object at a time, and changing only the atoms
    /// about it. `None` if that meets a dead end, or takes more than `work`.
    fn admit_objects(&self, mut world: World<'a>, work: u64) -> Result<Option<World<'a>>> {
        let end = self.clock.spent().saturating_add(work);
        let mut limits = vec![0; self.sizes.len()];
        // First come the sentences without leading variables, for which every atom is free.
        for object in [None]
            .into_iter()
            .chain(self.objects.iter().copied().map(Some))
        {
            let seeds = object.map_or(Seeds::All, |(sort, object)| {
                limits[sort] += 1;
                Seeds::Object(sort, object)
            });
            let free = |atom| object.is_none_or(|object| self.is_about(atom, &[object]));
            if !self.settle(
                &mut world,
                seeds,
                &Scope {
                    limits: &limits,
                    free: &free,
                },
                end,
            )? {
                return Ok(None);
            }
        }
        Ok(Some(world))
    }

    /// Tries neighbourhoods for about `work`: each object in turn, then ever larger random sets of
    /// them.
    fn improve(&mut self, model: &mut World<'a>, work: u64) -> Result<()> {
        let (end, count) = (self.clock.spent().saturating_add(work), self.objects.len());
        while count > 0 && self.clock.spent() < end && !self.clock.expired() {
            let mut objects = vec![self.objects[self.tried % count]];
            objects
                .extend((1..self.width).map(|_| self.objects[self.random.random_range(0..count)]));
            self.tried += 1;
            self.fruitless = if self.solve_afresh(model, &objects)? {
                0
            } else {
                self.fruitless + 1
            };
            if self.fruitless >= count {
                self.fruitless = 0;
                self.width = if 4 * self.width > count {
                    1
                } else {
                    2 * self.width
                };
            }
        }
        Ok(())
    }

    /// Changes the atoms about `objects` if that gives a cheaper model, and says whether it did.
    fn solve_afresh(&self, model: &mut World<'a>, objects: &[Object]) -> Result<bool> {
        let free = |atom| self.is_about(atom, objects);
        let undone: Vec<(GroundAtom, f64)> = model
            .flips
            .iter()
            .map(|(&a, &c)| (a, c))
            .filter(|f| free(f.0))
            .collect();
        self.clock.spend(100 + 10 * model.flips.len() as u64);
        let target = undone.iter().map(|&(_, cost)| cost).sum::<f64>() * (1.0 - TOLERANCE);
        if target == 0.0 {
            return Ok(false);
        }
        undone
            .iter()
            .for_each(|&(atom, cost)| model.toggle(atom, cost));
        let mut relaxation =
            self.relaxation(Seeds::Atoms(undone.iter().map(|&(atom, _)| atom).collect()));
        let cost = |model: &World<'_>| {
            model
                .flips
                .iter()
                .filter(|f| free(*f.0))
                .map(|f| f.1)
                .sum::<f64>()
        };
        let mut branched = false;
        while relaxation.bound() < target {
            match relaxation.cut(
                model,
                &Scope {
                    limits: &self.sizes,
                    free: &free,
                },
            )? {
                Cut::Model if cost(model) < target => return Ok(true),
                Cut::Model if !std::mem::replace(&mut branched, true) => {
                    if relaxation
                        .solve(model, Effort::Branch(NEIGHBOURHOOD_WORK))
                        .is_err()
                    {
                        break;
                    }
                }
                Cut::Changed => {}
                _ => break,
            }
        }
        undone
            .iter()
            .chain(&relaxation.journal)
            .for_each(|&(atom, cost)| model.toggle(atom, cost));
        Ok(false)
    }
}
