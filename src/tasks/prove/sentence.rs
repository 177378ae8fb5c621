//! The proof of one sentence: a search for each way in which its variables can coincide.

use std::collections::BinaryHeap;
use std::sync::Arc;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::objective::{Objective, read};
use super::search::{Candidate, Cell, Search};
use super::space::Tree;
use super::{AtomBelief, ProveOptions, SentenceProof, Verdict};
use crate::base::Clock;
use crate::base::text::{printable, thousands};
use crate::data::instance::{Access, Instance};
use crate::ground::Grounder;
use crate::lang::theory::Origin;
use crate::onnx::network::{Form, Network};
use crate::onnx::trace::Tracer;
use crate::{Belief, Error, Result, Sentence, Theory, from_fn};

/// Six variables can coincide in 203 ways, and seven in 877.
const MOST_VARIABLES: usize = 6;
/// The most terms in all the networks of one sentence.
const MOST_TERMS: usize = 20_000_000;
/// The most numbers that the open cells of one sentence hold.
const MOST_HELD: usize = 20_000_000;

/// What all sentences share.
pub(super) struct Setting<'a> {
    pub options: &'a ProveOptions,
    /// By relation and by sort, for those that are read.
    pub tracers: FxHashMap<usize, Tracer<'a>>,
    pub trees: FxHashMap<usize, Tree>,
    pub runtime: Arc<rten::ThreadPool>,
}

/// Why a sentence's worst case is not one of finitely many functions of points; if so.
pub(super) fn obstacle(theory: &Theory, sentence: &Sentence) -> Option<String> {
    let formulas = [&sentence.guard, &sentence.body];
    let of_relation = |relation: usize| {
        let own = &theory.relations[relation];
        match own.origin {
            Origin::Coin(_) | Origin::Enforced(_) | Origin::OpenTest(_) | Origin::Aliases(_) | Origin::Listed(_) => {
                None
            }
            Origin::Paths(_) => Some("its closure has no bound over all domains".to_owned()),
            Origin::Test(_) => Some("it compares numbers, which are not points of the region".to_owned()),
            _ if own.given => {
                Some(format!("it reads the facts of `{}`, which the points do not settle", printable(own.name())))
            }
            _ if own.parent.is_some() || theory.outcome_position(relation).is_some() => {
                Some(format!("the draw of `{}` is over objects, or under another relation", printable(own.name())))
            }
            _ => None,
        }
    };
    if formulas.iter().any(|formula| formula.has_quantifier()) {
        Some("its inner quantifier has no bound over all domains".to_owned())
    } else if sentence.variables.len() > MOST_VARIABLES {
        Some(format!("it has more than the limit of {MOST_VARIABLES} variables"))
    } else if formulas.iter().flat_map(|formula| formula.terms()).any(|term| term.variable().is_none())
        || sentence.variables.iter().any(|variable| theory.members[variable.sort].is_some())
    {
        Some("it names objects, which are not points of the region".to_owned())
    } else {
        formulas.iter().flat_map(|formula| formula.atoms()).find_map(|atom| of_relation(atom.relation))
    }
}

/// Each way to give the variables objects, up to renaming.
fn patterns(sentence: &Sentence) -> Vec<Vec<u32>> {
    sentence.variables.iter().fold(vec![Vec::new()], |patterns, variable| {
        let grow = |pattern: Vec<u32>| {
            let new = pattern.iter().max().map_or(0, |last| last + 1);
            let fits = |object: &u32| {
                pattern.iter().zip(&sentence.variables).all(|(own, other)| own != object || other.sort == variable.sort)
            };
            Vec::from_iter((0..=new).rev().filter(fits).map(|object| [&pattern[..], &[object]].concat()))
        };
        patterns.into_iter().flat_map(grow).collect()
    })
}

struct Case<'a> {
    /// By variable.
    objects: Vec<u32>,
    /// The atoms that the decoder is asked for.
    atoms: Vec<(usize, Vec<usize>)>,
    search: Search<'a>,
}

struct Open<'a>(usize, Cell<'a>);

impl Ord for Open<'_> {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.1.bound.total_cmp(&other.1.bound).then(self.1.depth.cmp(&other.1.depth))
    }
}

impl PartialOrd for Open<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Open<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Open<'_> {}

pub(super) struct Prover<'a> {
    setting: &'a Setting<'a>,
    /// With this sentence alone.
    theory: &'a Theory,
    cases: Vec<Case<'a>>,
    open: BinaryHeap<Open<'a>>,
    /// The largest bound of a cell that is done with, or that cannot be split.
    closed: f64,
    /// The largest ln q of a point that the real model has been run on.
    height: f64,
    rounds: u64,
    proof: SentenceProof,
}

impl<'a> Prover<'a> {
    pub fn new(setting: &'a Setting<'a>, theory: &'a Theory, clock: &Clock) -> Result<Self> {
        let (sentence, options) = (&theory.sentences[0], setting.options);
        let blank = from_fn(sentence.variables.len().max(1), |_, _| Belief::from_logit(0.0));
        let (instance, mut cases, mut terms) = (Instance::new(theory, &blank, Access::Tabulate)?, Vec::new(), 0);
        for objects in patterns(sentence) {
            let (mut grounder, mut network, mut trees) = (Grounder::new(&instance), Network::default(), Vec::new());
            let Some(root) = grounder.ground(sentence, &objects)? else { continue };
            for (&object, variable) in objects.iter().zip(&sentence.variables) {
                trees.extend((object as usize == trees.len()).then(|| &setting.trees[&variable.sort]));
            }
            let points: Vec<Vec<Form>> =
                trees.iter().map(|tree| tree.sides.iter().map(|_| network.input()).collect()).collect();
            let (mut outputs, mut atoms) = (FxHashMap::default(), Vec::new());
            for atom in read(&instance, &grounder) {
                let args: Vec<usize> = instance.args(atom).iter().map(|&object| object as usize).collect();
                let arguments: Vec<&[Form]> = args.iter().map(|&object| &points[object][..]).collect();
                outputs.insert(atom, setting.tracers[&atom.relation].trace(&mut network, &arguments, clock)?);
                atoms.push((atom.relation, args));
                if terms + network.terms > MOST_TERMS {
                    return Err(Error::limit(format!(
                        "`{}` has more than the limit of {} terms for a proof",
                        printable(&sentence.name),
                        thousands(MOST_TERMS as u128)
                    ))
                    .help("leave it out with --only, or sample the region with `check --region`"));
                }
            }
            terms += network.terms;
            if let Some(objective) =
                Objective::new(network, &outputs, options.logits, &instance, (&mut grounder, sentence, root))?
            {
                // The margin covers the rounding of this logarithm, and of the exponential that undoes it.
                cases.push(Case {
                    objects,
                    atoms,
                    search: Search { objective, trees, enough: options.epsilon.ln() - 1e-11 },
                });
            }
        }
        let (proof, none) = (SentenceProof::open(sentence, None), f64::NEG_INFINITY);
        Ok(Self { setting, theory, cases, open: BinaryHeap::new(), closed: none, height: none, rounds: 0, proof })
    }

    fn is_refuted(&self) -> bool {
        self.proof.worst_q_bounds[0] > self.setting.options.epsilon
    }

    pub fn is_done(&self) -> bool {
        let held = self.open.peek().map(|Open(case, cell)| {
            self.open.len() * (self.cases[*case].search.objective.inputs + 2 * cell.depth + 16)
        });
        self.rounds > 0 && (self.is_refuted() || held.is_none_or(|held| held > MOST_HELD))
    }

    /// Climbs from new points, and splits the cells with the largest bounds.
    pub fn advance(&mut self, clock: &Clock) -> Result<()> {
        let (cases, rounds) = (&self.cases, self.rounds);
        let restart = |number: usize| {
            let (case, mut random) = (number % cases.len(), ChaCha8Rng::seed_from_u64(rounds << 32 | number as u64));
            (number < cases.len() || !clock.expired()).then(|| (case, cases[case].search.restart(&mut random)))
        };
        let mut found: Vec<_> =
            (0..cases.len() * if rounds == 0 { 8 } else { 1 }).into_par_iter().filter_map(restart).collect();
        found.sort_by(|a, b| b.1.0.total_cmp(&a.1.0));
        found.into_iter().try_for_each(|(case, candidate)| self.offer(case, candidate))?;
        // Once the sentence is refuted, its upper bound gets only a moment.
        let clock = &if self.is_refuted() { clock.share(0.002) } else { clock.share(1.0) };
        let done: Vec<_> = if rounds == 0 {
            let whole = |(number, case): (usize, &Case<'a>)| {
                let (cell, found) = case.search.whole(clock);
                (number, Ok(vec![cell]), found)
            };
            self.cases.par_iter().enumerate().map(whole).collect()
        } else {
            let batch: Vec<Open<'a>> =
                std::iter::from_fn(|| self.open.pop()).take(16 * rayon::current_num_threads()).collect();
            let split = |Open(case, cell): Open<'a>| {
                let (halves, found) = self.cases[case].search.split(&cell, clock);
                (case, halves.ok_or(cell.bound), found)
            };
            batch.into_par_iter().with_max_len(1).map(split).collect()
        };
        self.rounds += 1;
        for (number, (case, cells, found)) in done.into_iter().enumerate() {
            self.closed = self.closed.max(*cells.as_ref().err().unwrap_or(&f64::NEG_INFINITY));
            let search = &self.cases[case].search;
            for cell in cells.unwrap_or_default() {
                self.proof.cells += 1;
                if cell.bound > search.enough {
                    self.open.push(Open(case, cell))
                } else {
                    self.closed = self.closed.max(cell.bound)
                }
            }
            let Some((height, point)) = found.filter(|found| number == 0 || found.0 > self.height) else { continue };
            let climbed =
                if height.is_finite() { search.candidate(&point, &search.trees, 60) } else { (height, Vec::new()) };
            self.offer(case, if climbed.0 > height { climbed } else { (height, point) })?;
        }
        Ok(())
    }

    /// Runs a point that beats the best so far through the real model, and scores it as `check` would.
    fn offer(&mut self, case: usize, (height, point): Candidate) -> Result<()> {
        if height <= self.height && self.proof.witness.is_some() {
            return Ok(());
        }
        let (Case { objects, atoms, search }, sentence, logits) =
            (&self.cases[case], &self.theory.sentences[0], self.setting.options.logits);
        let (mut rest, mut numbers) = (&point[..], FxHashMap::default());
        let points: Vec<&[f64]> = search.trees.iter().flat_map(|tree| rest.split_off(..tree.sides.len())).collect();
        let show = |relation: usize, args: &[usize]| {
            let name = |&object: &usize| {
                objects.iter().position(|&own| own as usize == object).map_or("", |at| &sentence.variables[at].name)
            };
            format!("{}({})", self.theory.relations[relation].name(), Vec::from_iter(args.iter().map(name)).join(", "))
        };
        for (relation, args) in atoms {
            let output = self.setting.tracers[relation].output;
            let arguments: Vec<Vec<f32>> =
                args.iter().map(|&object| points[object].iter().map(|&x| x as f32).collect()).collect();
            let number = output.file.run(&[output.place], &arguments, 1, &self.setting.runtime)?[0][0];
            output.accept(number, logits, || format!("{} at {arguments:?}", show(*relation, args)))?;
            let belief = match f64::from(number) {
                number if logits => Belief::from_logit(number),
                number if self.theory.draw_of(*relation).is_some() => Belief::from_logit(number.ln()),
                number => Belief::from_probability(number),
            };
            numbers.insert((self.theory.relations[*relation].name(), &args[..]), belief);
        }
        let structure =
            from_fn(objects.len(), |name, args| numbers.get(&(name, args)).copied().unwrap_or(Belief::from_logit(0.0)));
        let instance = Instance::new(self.theory, &structure, Access::Tabulate)?;
        let mut grounder = Grounder::new(&instance);
        let Some(root) = grounder.ground(sentence, objects)? else { return Ok(()) };
        // It counts only as far as the model over the reals agrees, since the upper bound speaks of that.
        let q = grounder.chance(sentence, root)?.q.to_f64().min(height.exp());
        self.height = if height == f64::INFINITY { self.height } else { height };
        if height < f64::INFINITY && (q > self.proof.worst_q_bounds[0] || self.proof.witness.is_none()) {
            let belief = |(relation, args): &(usize, Vec<usize>)| {
                let own = instance.belief(*relation, &Vec::from_iter(args.iter().map(|&object| object as u32)));
                AtomBelief { atom: show(*relation, args), belief: own.map_or(0.5, Belief::probability) }
            };
            let named = sentence.variables.iter().map(|variable| variable.name.clone()).zip(objects);
            let names_of =
                |object: usize| Vec::from_iter(named.clone().filter(|own| *own.1 as usize == object).map(|own| own.0));
            self.proof.worst_q_bounds[0] = q;
            self.proof.beliefs = atoms.iter().map(belief).collect();
            self.proof.coinciding = (0..points.len()).map(names_of).filter(|names| names.len() > 1).collect();
            self.proof.witness = Some(named.map(|(name, &object)| (name, points[object as usize].to_vec())).collect());
        }
        Ok(())
    }

    pub fn finish(self) -> SentenceProof {
        let bound = self.open.peek().map_or(self.closed, |open| open.1.bound.max(self.closed));
        let high =
            if bound == f64::NEG_INFINITY { 0.0 } else { (bound.exp() * (1.0 + 1e-12)).clamp(f64::MIN_POSITIVE, 1.0) };
        let verdict = match self.is_refuted() {
            true => Verdict::Refuted,
            false if high <= self.setting.options.epsilon => Verdict::Proved,
            false => Verdict::Unknown,
        };
        let low = self.proof.worst_q_bounds[0];
        SentenceProof { verdict, worst_q_bounds: [low, high.max(low)], ..self.proof }
    }
}
