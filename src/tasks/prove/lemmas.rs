//! A proof in pieces, for cases whose points have too many axes to be split together.
//!
//! A case's objective depends on its points only through a few [links](super::links). Some linear
//! cuts on those keep the objective within its target. A cut is a sum of functions of different
//! inputs, and a *lemma* bounds one such function by a search of its own. So a distance over 64 axes
//! takes 64 small searches, and three atoms of one network share the searches for its range.
//!
//! The cuts are chosen from samples, which bears on whether a proof is found and never on whether it
//! is sound: that rests on the searches alone.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rustc_hash::FxHashMap;
use typed_arena::Arena;

use super::frontier::{Decision, Frontier};
use super::links::Links;
use super::polytope::{Halfspace, dot};
use super::search::Search;
use super::tree::Tree;
use crate::base::Clock;

const MOST_CUTS: usize = 12;
/// How many climbs estimate the largest value of a lemma's function.
const CLIMBS: usize = 8;
/// The least slack that is tried. With less, the lemmas' searches would not end.
const LEAST_SLACK: f64 = 1e-3;

struct Lemma<'a> {
    search: Search<'a>,
    /// The largest value that was met, and the bound before any split.
    estimate: f64,
    ceiling: f64,
}

impl Lemma<'_> {
    /// `slack` is 0 at the estimate, and 1 at the ceiling.
    fn limit(&self, slack: f64) -> f64 {
        let rounding = 1e-9 * (1.0 + self.ceiling.abs());
        self.estimate + slack * (self.ceiling - self.estimate) + rounding
    }
}

/// The links times `direction` are the sum of the functions of these lemmas.
struct Cut {
    direction: Vec<f64>,
    lemmas: Vec<usize>,
}

/// Chooses the lemmas of a sentence's cases. Those that are alike are made once.
pub(super) struct Planner<'a> {
    regions: &'a Arena<Tree>,
    lemmas: Vec<Lemma<'a>>,
    by_key: FxHashMap<String, usize>,
    /// Each case that has a plan, and the lemmas that it needs.
    plans: Vec<(usize, Vec<usize>)>,
}

impl<'a> Planner<'a> {
    pub fn new(regions: &'a Arena<Tree>) -> Self {
        Self {
            regions,
            lemmas: Vec::new(),
            by_key: FxHashMap::default(),
            plans: Vec::new(),
        }
    }

    /// Looks for lemmas that keep a case within `target`. A point is known to reach `height`.
    pub fn plan(
        &mut self,
        case: usize,
        mut links: Links,
        [height, target]: [f64; 2],
        clock: &Clock,
    ) -> Option<()> {
        // The cuts aim below the target, which leaves the lemmas some slack.
        let level = (height + 0.3 * (target - height)).max(target - 1.0);
        let mut cuts: Vec<Cut> = Vec::new();
        while cuts.len() < MOST_CUTS
            && let Decision::Passes(values) = links.decide(&self.limits(&cuts, 0.0), level, clock)
        {
            let new = self.separate(&links, &values, clock)?;
            if new.is_empty() {
                break;
            }
            cuts.extend(new);
        }

        let mut suffices = |slack: f64| {
            let decision = links.decide(&self.limits(&cuts, slack), target, clock);
            matches!(decision, Decision::Within)
        };
        suffices(LEAST_SLACK).then_some(())?;
        let [mut slack, mut too_much] = [LEAST_SLACK, 1.2];
        for _ in 0..8 {
            let between = (slack * too_much).sqrt();
            if suffices(between) {
                slack = between;
            } else {
                too_much = between;
            }
        }

        let needed = Vec::from_iter(cuts.into_iter().flat_map(|cut| cut.lemmas));
        for &number in &needed {
            let lemma = &mut self.lemmas[number];
            lemma.search.target = lemma.search.target.min(lemma.limit(slack));
        }
        self.plans.push((case, needed));
        Some(())
    }

    /// What the cuts say if their lemmas hold with this slack, rounded upwards.
    fn limits(&self, cuts: &[Cut], slack: f64) -> Vec<Halfspace> {
        let halfspace = |cut: &Cut| {
            let limits = cut.lemmas.iter().map(|&own| self.lemmas[own].limit(slack));
            Halfspace {
                slopes: cut.direction.clone(),
                limit: limits.fold(0.0, |sum: f64, own| (sum + own).next_up()),
            }
        };
        cuts.iter().map(halfspace).collect()
    }

    /// Cuts that these values of the links break. Unless the links are separable, a cut that mixed
    /// them would be no easier than the case itself.
    fn separate(&mut self, links: &Links, values: &[f64], clock: &Clock) -> Option<Vec<Cut>> {
        let axis = |number: usize| {
            let mut direction = vec![0.0; links.len()];
            direction[number / 2] = [1.0, -1.0][number % 2];
            direction
        };
        let directions = if links.are_separable() {
            Vec::from_iter(links.separate(values))
        } else {
            (0..2 * links.len()).map(axis).collect()
        };

        let mut cuts = Vec::new();
        for direction in directions {
            let reach = dot(&direction, values);
            let cut = self.cut(links, direction, clock)?;
            // A link that reads no input has no lemma, and its box says all.
            let limit = self.limits(std::slice::from_ref(&cut), 0.0)[0].limit;
            if !cut.lemmas.is_empty() && reach > limit + 1e-6 {
                cuts.push(cut);
            }
        }
        Some(cuts)
    }

    /// `None` if a function has no finite bound, or the time is up.
    fn cut(&mut self, links: &Links, direction: Vec<f64>, clock: &Clock) -> Option<Cut> {
        let mut lemmas = Vec::new();
        for (objective, sides) in links.shares(&direction) {
            (!clock.expired()).then_some(())?;
            // The text of a number in this form reads back as the same number.
            let key = format!("{:?} {:?} {sides:?}", objective.nodes, objective.root);
            if let Some(&known) = self.by_key.get(&key) {
                lemmas.push(known);
                continue;
            }

            let region: &Tree = self.regions.alloc(Tree::leaf(sides));
            let mut search = Search::over(&[region], objective, f64::NEG_INFINITY);
            let start = search.start(clock);
            let mut random = ChaCha8Rng::seed_from_u64(0);
            let climbs = (0..CLIMBS).map(|_| search.restart(&mut random));
            let climbs = climbs.chain(start.candidate.map(|own| search.improve(own)));
            let estimate = climbs.map(|own| own.height).fold(f64::MIN, f64::max);
            let ceiling = start.cells[0].bound.max(estimate);
            ceiling.is_finite().then_some(())?;

            // It claims nothing until a plan needs it.
            search.target = f64::INFINITY;
            lemmas.push(self.lemmas.len());
            self.by_key.insert(key, self.lemmas.len());
            self.lemmas.push(Lemma {
                search,
                estimate,
                ceiling,
            });
        }
        Some(Cut { direction, lemmas })
    }

    pub fn finish(self) -> Lemmas<'a> {
        let mut searches = Vec::new();
        let mut places = Vec::new();
        for lemma in self.lemmas {
            places.push(searches.len());
            searches.extend(Some(lemma.search).filter(|own| own.target < f64::INFINITY));
        }

        let mut plans = self.plans;
        for lemma in plans.iter_mut().flat_map(|plan| &mut plan.1) {
            *lemma = places[*lemma];
        }
        Lemmas {
            frontier: Frontier::new(searches),
            plans,
        }
    }
}

/// The searches for the lemmas of one sentence.
pub(super) struct Lemmas<'a> {
    pub frontier: Frontier<'a>,
    /// Each case that may yet be proved so, and the searches that it needs.
    plans: Vec<(usize, Vec<usize>)>,
}

impl Lemmas<'_> {
    pub fn is_done(&self) -> bool {
        self.plans.is_empty() || self.frontier.is_exhausted()
    }

    /// One round, for the cases that are still `open`. Gives those that it has proved.
    pub fn advance(&mut self, open: &[bool], clock: &Clock) -> Vec<usize> {
        let mut is_false = vec![false; self.frontier.searches.len()];
        for (lemma, candidate) in self.frontier.branch(clock) {
            let target = self.frontier.searches[lemma].target;
            is_false[lemma] |= candidate.is_some_and(|own| own.height > target);
        }
        self.plans
            .retain(|(case, needed)| open[*case] && needed.iter().all(|&own| !is_false[own]));

        let unmet = self.frontier.unmet();
        let proved = self
            .plans
            .extract_if(.., |(_, needed)| needed.iter().all(|&own| !unmet[own]));
        let proved = proved.map(|plan| plan.0).collect();

        let mut is_needed = vec![false; unmet.len()];
        for &lemma in self.plans.iter().flat_map(|plan| &plan.1) {
            is_needed[lemma] = true;
        }
        self.frontier.abandon(|lemma| !is_needed[lemma]);
        proved
    }
}
