//! The proof of one sentence: a search for each of its cases.

use std::time::Duration;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use typed_arena::Arena;

use super::case::{Case, cases};
use super::climb::Candidate;
use super::decoder::{Setting, as_obstacle};
use super::frontier::Frontier;
use super::lemmas::{Lemmas, Planner};
use super::links::Links;
use super::measure::{MOST_TERMS, Measure, TracedCase};
use super::probe::Probe;
use super::tree::Tree;
use super::witness::witnessed;
use super::{SentenceProof, Verdict};
use crate::base::Clock;
use crate::base::text::belief;
use crate::data::instance::{Access, Instance};
use crate::{Belief, Result, Theory, from_fn};

/// Without bounds, a search ends after so many rounds that found nothing much worse.
const PATIENCE: u64 = 100;
/// Lemmas are tried once the plain search has taken this long.
const HEAD_START: Duration = Duration::from_millis(50);

pub(super) struct Prover<'a> {
    setting: &'a Setting<'a>,
    /// With this sentence alone.
    theory: &'a Theory,
    /// One for each of the frontier's searches, or else for each probe.
    cases: Vec<Case>,
    frontier: Frontier<'a>,
    /// `None` until they are planned. The arena keeps their regions.
    lemmas: Option<Lemmas<'a>>,
    regions: &'a Arena<Tree>,
    /// The time that the plain search has had, and that the lemmas have.
    spent: [Duration; 2],
    /// A bound on the objective of q, where ε limits the unavoidable violation.
    ln_q_bound: f64,
    /// Why the sentence has no bounds, if it has none.
    obstacle: Option<String>,
    probes: Vec<Probe<'a>>,
    rounds: u64,
    /// The last round in which the probes gained much.
    last_gain: u64,
    /// The largest objective of a point that the model has been run on.
    best_height: f64,
    proof: SentenceProof,
}

impl<'a> Prover<'a> {
    /// `clock` has the time for what is shown before the search.
    pub fn new(
        setting: &'a Setting<'a>,
        theory: &'a Theory,
        regions: &'a Arena<Tree>,
        clock: &Clock,
    ) -> Result<Self> {
        let sentence = &theory.sentences[0];
        let mut prover = Self {
            setting,
            theory,
            cases: Vec::new(),
            frontier: Frontier::new(Vec::new()),
            lemmas: None,
            regions,
            spent: Default::default(),
            ln_q_bound: 0.0,
            obstacle: None,
            probes: Vec::new(),
            rounds: 0,
            last_gain: 0,
            best_height: f64::NEG_INFINITY,
            proof: SentenceProof::open(sentence, setting.options, None),
        };

        let blank = from_fn(sentence.variables.len().max(1), |_, _| {
            Belief::from_logit(0.0)
        });
        let instance = Instance::new(theory, &blank, Access::Tabulate)?;
        match cases(setting, &instance)? {
            Err(obstacle) => prover.obstacle = Some(obstacle),
            Ok(cases) => {
                if let Err(error) = prover.trace(&cases, clock) {
                    prover.obstacle =
                        Some(format!("no witness was found, and {}", as_obstacle(error)?));
                    let probed = |case: Case| Some((Probe::new(setting, &case)?, case));
                    (prover.probes, prover.cases) = cases.into_iter().filter_map(probed).unzip();
                }
            }
        }
        Ok(prover)
    }

    /// Makes a search with bounds for each case that can fail.
    fn trace(&mut self, cases: &[Case], clock: &Clock) -> Result<()> {
        let options = self.setting.options;
        let mut searches = Vec::new();
        let mut searches_of_q = Vec::new();
        let mut terms_left = MOST_TERMS;
        for case in cases {
            let Some(mut traced) = TracedCase::new(self.setting, case, &mut terms_left, clock)?
            else {
                continue;
            };
            if let Some(search) = traced.search(Measure::of(options), options.epsilon) {
                searches.push(search);
                self.cases.push(case.clone());
            }
            if options.unavoidable {
                searches_of_q.extend(traced.search(Measure::Q, 0.0));
            }
        }
        self.frontier = Frontier::new(searches);

        let mut of_q = Frontier::new(searches_of_q);
        of_q.branch(clock);
        self.ln_q_bound = of_q.upper_bound();
        Ok(())
    }

    /// Whether its bounds rest on the decoder of this relation.
    pub fn relies_on(&self, relation: usize) -> bool {
        let mut atoms = self.cases.iter().flat_map(|case| &case.atoms);
        self.obstacle.is_none() && atoms.any(|atom| atom.relation == relation)
    }

    pub fn is_refuted(&self) -> bool {
        self.proof.judged_bounds()[0] > self.setting.options.epsilon
    }

    pub fn is_done(&self) -> bool {
        let is_probing = !self.probes.is_empty() && self.rounds < self.last_gain + PATIENCE;
        self.is_refuted() || self.frontier.is_exhausted() && !is_probing
    }

    /// A round of the plain search or of the lemmas, whichever has had less time.
    pub fn advance(&mut self, clock: &Clock) -> Result<()> {
        let start = clock.now();
        let has_lemmas =
            self.obstacle.is_none() && !self.lemmas.as_ref().is_some_and(Lemmas::is_done);
        self.frontier.takes_turns = has_lemmas;

        let is_for_lemmas = has_lemmas && self.spent[0] > self.spent[1] + HEAD_START;
        match &mut self.lemmas {
            _ if !is_for_lemmas => self.search(clock)?,
            None => self.lemmas = Some(self.plan_lemmas(&clock.share(0.5))?),
            Some(lemmas) => {
                for case in lemmas.advance(&self.frontier.unmet(), clock) {
                    self.frontier.settle(case);
                }
            }
        }
        self.spent[usize::from(is_for_lemmas)] += clock.now() - start;
        Ok(())
    }

    fn plan_lemmas(&self, clock: &Clock) -> Result<Lemmas<'a>> {
        let measure = Measure::of(self.setting.options);
        let mut planner = Planner::new(self.regions);
        let unmet = self.frontier.unmet();
        for case in (0..unmet.len()).filter(|&case| unmet[case]) {
            let mut terms_left = MOST_TERMS;
            let traced = TracedCase::new(self.setting, &self.cases[case], &mut terms_left, clock);
            // It has been traced before, so only the time can be lacking.
            let links = traced
                .ok()
                .flatten()
                .and_then(|own| Links::new(own, measure, clock));
            if let Some(links) = links {
                let target = self.frontier.searches[case].target;
                planner.plan(case, links, [self.best_height, target], clock);
            }
        }
        clock.poll().map(|()| planner.finish())
    }

    /// Climbs from new points, and splits the cells with the largest bounds.
    fn search(&mut self, clock: &Clock) -> Result<()> {
        self.probe(clock)?;
        for (case, candidate) in self.frontier.restart(clock) {
            self.offer(case, candidate)?;
        }

        // Once the sentence is refuted, its upper bound gets only a moment.
        let clock = clock.share(if self.is_refuted() { 0.002 } else { 1.0 });
        for (number, (case, candidate)) in self.frontier.branch(&clock).into_iter().enumerate() {
            // The first cell has the largest bound, so its point is worth a climb even if it is
            // low.
            if let Some(candidate) =
                candidate.filter(|candidate| number == 0 || candidate.height > self.best_height)
            {
                self.offer(case, self.frontier.searches[case].improve(candidate))?;
            }
        }
        Ok(())
    }

    /// One climb in each case that has no bounds.
    fn probe(&mut self, clock: &Clock) -> Result<()> {
        let mut random = ChaCha8Rng::seed_from_u64(self.rounds);
        self.rounds += 1;
        for case in 0..self.probes.len() {
            if case > 0 && clock.expired() {
                break;
            }
            if let Some(candidate) = self.probes[case].restart(&mut random)? {
                if candidate.height > self.best_height + 1e-3 {
                    self.last_gain = self.rounds;
                }
                self.offer(case, candidate)?;
            }
        }
        Ok(())
    }

    /// Runs a point that beats the best so far through the model, and keeps it if it is worse there.
    fn offer(&mut self, case: usize, candidate: Candidate) -> Result<()> {
        if candidate.height <= self.best_height {
            return Ok(());
        }
        if candidate.height < f64::INFINITY {
            self.best_height = candidate.height;
        }

        let terrain = match self.probes.get(case) {
            Some(probe) => &probe.terrain,
            None => &self.frontier.searches[case].terrain,
        };
        let points = terrain.points(&candidate.point);
        if let Some(proof) = witnessed(self.setting, self.theory, &self.cases[case], &points)?
            && (proof.judged_bounds()[0] > self.proof.judged_bounds()[0]
                || self.proof.witness.is_none())
        {
            self.proof = proof;
        }
        Ok(())
    }

    /// `doubt` says why a decoder that the sentence reads may give no belief somewhere.
    pub fn finish(self, doubt: Option<String>) -> SentenceProof {
        let options = self.setting.options;
        let low = self.proof.judged_bounds()[0];
        let bound = Measure::of(options).bound(self.frontier.upper_bound());
        let is_refuted = self.is_refuted();

        // The bound is for real arithmetic. If the runtime passes it by more than its last digits,
        // the bound does not describe the model that is really run.
        let excess = (low > 1.01 * bound + 1e-6).then(|| {
            let [low, bound] = [low, bound].map(belief);
            format!("in single precision its witness reaches {low}, above the bound of {bound} in real arithmetic")
        });
        let obstacle = self.obstacle.or(excess).or(doubt);
        let with_bound = |low: f64, bound: f64| {
            [
                low,
                if obstacle.is_some() {
                    1.0
                } else {
                    bound.max(low)
                },
            ]
        };
        let judged = with_bound(low, bound);

        let mut proof = self.proof;
        if options.unavoidable {
            proof.worst_unavoidable_bounds = Some(judged);
            proof.worst_q_bounds =
                with_bound(proof.worst_q_bounds[0], Measure::Q.bound(self.ln_q_bound));
        } else {
            proof.worst_q_bounds = judged;
        }

        proof.verdict = if is_refuted {
            Verdict::Refuted
        } else if obstacle.is_none() && judged[1] <= options.epsilon {
            Verdict::Proved
        } else {
            Verdict::Unknown
        };
        proof.cells = self.frontier.cells + self.lemmas.map_or(0, |own| own.frontier.cells);
        proof.obstacle = obstacle.filter(|_| proof.verdict == Verdict::Unknown);
        proof
    }
}
