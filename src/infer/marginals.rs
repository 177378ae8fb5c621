//! Each atom's probability given that the theory holds, by each method that gives it.

use std::time::Duration;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::contradictions::Contradictions;
use super::count::{Trace, exact};
use super::optimise::Failure;
use super::{Inference, JunctionTrees, Parts, sampled};
use crate::Result;
use crate::base::{Chance, Clock, Wide};
use crate::data::instance::{Access, GroundAtom, Instance, Unchanged, rewrite};
use crate::logic::Circuit;

/// For each atom, about how long the least sample takes.
const SAMPLING_PASS: Duration = Duration::from_nanos(300);

type Probabilities = Result<Vec<(GroundAtom, f64)>, Failure>;

pub(crate) struct Marginals {
    pub probabilities: Vec<(GroundAtom, f64)>,
    /// The 95% intervals of the last so many of those, which are estimates.
    pub intervals: Vec<[f64; 2]>,
    /// The names of the parts that cannot hold.
    pub impossible: Vec<String>,
    pub inference: Inference,
}

impl Marginals {
    pub(super) fn exact(probabilities: Vec<(GroundAtom, f64)>, inference: Inference) -> Self {
        Self {
            probabilities,
            intervals: Vec::new(),
            impossible: Vec::new(),
            inference,
        }
    }

    pub(super) fn of_pieces(pieces: Vec<Self>) -> Self {
        let methods = Vec::from_iter(pieces.iter().map(|own| own.inference));
        let mut all = Self::exact(Vec::new(), Inference::of_pieces(&methods));
        let mut estimates = Vec::new();
        for mut own in pieces {
            let exact = own.probabilities.len() - own.intervals.len();
            estimates.extend(own.probabilities.drain(exact..));
            all.probabilities.extend(own.probabilities);
            all.intervals.extend(own.intervals);
            all.impossible.extend(own.impossible);
        }
        all.probabilities.extend(estimates);
        all
    }

    pub(super) fn without(mut self, is_dropped: impl Fn(GroundAtom) -> bool) -> Self {
        let exact = self.probabilities.len() - self.intervals.len();
        let estimates = self.probabilities[exact..].iter().zip(self.intervals);
        let kept = estimates.filter(|&(&(atom, _), _)| !is_dropped(atom));
        self.intervals = kept.map(|(_, interval)| interval).collect();
        self.probabilities.retain(|&(atom, _)| !is_dropped(atom));
        self
    }

    /// `None` if the time runs out.
    pub(super) fn of_trees(
        instance: &Instance<'_>,
        trees: &JunctionTrees,
        clock: &Clock,
    ) -> Option<Result<Self, Failure>> {
        let mut found = Self::exact(Vec::new(), Inference::JunctionTree);
        for (part, marginals) in trees.marginals(instance, clock)?.into_iter().enumerate() {
            match marginals {
                Some(marginals) => found.probabilities.extend(marginals),
                None => found.impossible.push(trees.name(instance, part)),
            }
        }
        Some(found.unless_all_impossible(trees.len()))
    }

    /// By a circuit for each part that has one, and else by counting. With a `seed`, what cannot be
    /// counted is sampled.
    pub(super) fn of_parts(
        instance: &Instance<'_>,
        parts: &Parts,
        seed: Option<u64>,
        clock: &Clock,
    ) -> Result<Result<Self, Failure>> {
        if parts.contradictory {
            return Ok(Err(Failure::Impossible));
        }
        let counting = clock.share(if seed.is_some() { 0.6 } else { 1.0 });
        for form in &parts.forms {
            form.smooth(&counting);
        }

        let of_part = |part: usize| {
            let (form, atoms) = parts.get(part);
            let circuit = parts.forms[form]
                .smooth(&counting)
                .filter(|_| !clock.expired());
            by_circuit(instance, circuit.ok_or(Failure::Exhausted)?, &atoms)
        };
        let outcomes: Vec<Probabilities> = (0..parts.len()).into_par_iter().map(of_part).collect();
        let mut found = Self::exact(Vec::new(), Inference::Circuits);
        let mut left = Vec::new();
        for (part, outcome) in outcomes.into_iter().enumerate() {
            match outcome {
                Ok(marginals) => found.probabilities.extend(marginals),
                Err(Failure::Impossible) => found.impossible.push(parts.name(instance, part)),
                Err(Failure::Exhausted) => left.push(part),
            }
        }

        // Neither a count that does not end nor a sample would tell.
        let is_contradicted = |&part: &usize| Contradictions::is_plain(instance, parts, part);
        if left.par_iter().any(is_contradicted) {
            return Ok(Err(Failure::Impossible));
        }

        let atoms = left.iter().flat_map(|&part| parts.get(part).1).flatten();
        let atoms = Vec::from_iter(atoms.filter(|&atom| is_shown(instance, atom)));
        if !atoms.is_empty() {
            found.inference = Inference::Search;
        }
        let outcome = match (by_counting(instance, &atoms, &counting)?, seed) {
            (Ok(counted), _) => {
                found.probabilities.extend(counted);
                Ok(())
            }
            (Err(failure @ Failure::Impossible), _) | (Err(failure), None) => Err(failure),
            (Err(Failure::Exhausted), Some(seed)) => {
                clock.afford("a first sample", atoms.len(), SAMPLING_PASS)?;
                let sampled = found.sample(instance, parts, &left, seed, clock);
                sampled.ok_or(Failure::Exhausted)
            }
        };
        Ok(outcome.and_then(|()| found.unless_all_impossible(parts.len())))
    }

    fn unless_all_impossible(mut self, parts: usize) -> Result<Self, Failure> {
        if parts > 0 && self.impossible.len() == parts {
            return Err(Failure::Impossible);
        }
        self.impossible.dedup();
        Ok(self)
    }

    /// Adds estimates for the `chosen` parts, which share the time.
    fn sample(
        &mut self,
        instance: &Instance<'_>,
        parts: &Parts,
        chosen: &[usize],
        seed: u64,
        clock: &Clock,
    ) -> Option<()> {
        for (done, &part) in chosen.iter().enumerate() {
            let (form, atoms) = parts.get(part);
            let share = clock.share(1.0 / (chosen.len() - done) as f64);
            let constraints = &parts.forms[form].constraints;
            let estimates =
                sampled::marginals(constraints, &weights(instance, &atoms), seed, &share)?;

            for (atom, (probability, interval)) in atoms.into_iter().zip(estimates) {
                if let Some(atom) = atom.filter(|&atom| is_shown(instance, atom)) {
                    self.probabilities.push((atom, probability));
                    self.intervals.push(interval);
                }
            }
        }
        Some(())
    }
}

fn is_shown(instance: &Instance<'_>, atom: GroundAtom) -> bool {
    !instance.theory.relations[atom.relation].is_hidden()
}

/// Each variable's weight when false and when true. `atoms` has the atom of each that is one.
fn weights(instance: &Instance<'_>, atoms: &[Option<GroundAtom>]) -> Vec<[Wide; 2]> {
    let of = |atom: GroundAtom| {
        let Chance { p, q } = instance.chance_of(atom);
        [
            if instance.theory.categorical_of(atom.relation).is_some() {
                Wide::ONE
            } else {
                q
            },
            p,
        ]
    };
    atoms
        .iter()
        .map(|atom| atom.map_or([Wide::ONE; 2], of))
        .collect()
}

fn by_circuit(
    instance: &Instance<'_>,
    circuit: &Circuit,
    atoms: &[Option<GroundAtom>],
) -> Probabilities {
    let weights = weights(instance, atoms);
    let marginals = circuit.flows(true, weights.len(), |var| weights[var]);
    if circuit.root() == Circuit::FALSE || marginals.iter().any(|&[no, yes]| (no + yes).is_zero()) {
        return Err(Failure::Impossible);
    }
    let share = |(atom, [no, yes]): (&Option<GroundAtom>, [Wide; 2])| {
        Some(((*atom)?, (yes / (no + yes)).to_f64()))
    };
    Ok(atoms.iter().zip(marginals).filter_map(share).collect())
}

/// `None` if the search does not end, or its trace is too large.
fn by_trace(instance: &Instance<'_>, atoms: &[GroundAtom], clock: &Clock) -> Option<Probabilities> {
    let trace = Trace::new(instance, true, usize::MAX, clock)?;
    let values = || trace.variables.iter().flatten();
    let priors = Vec::from_iter(values().map(|value| value.weight(instance)));
    let Some(posteriors) = trace.posteriors(&priors) else {
        return Some(Err(Failure::Impossible));
    };

    let posteriors: FxHashMap<GroundAtom, f64> = values()
        .zip(posteriors)
        .filter_map(|(value, posterior)| Some((value.atom()?, posterior)))
        .collect();
    let posterior = |&atom: &GroundAtom| {
        let prior = || instance.chance_of(atom).p.to_f64();
        (atom, posteriors.get(&atom).copied().unwrap_or_else(prior))
    };
    Some(Ok(atoms.iter().map(posterior).collect()))
}

/// By the counting search. If its trace cannot be kept, then by Bayes' rule with one count for each
/// atom.
fn by_counting(
    instance: &Instance<'_>,
    atoms: &[GroundAtom],
    clock: &Clock,
) -> Result<Probabilities> {
    if atoms.is_empty() {
        return Ok(Ok(Vec::new()));
    }
    if let Some(found) = by_trace(instance, atoms, &clock.share(0.7)) {
        return Ok(found);
    }

    let Some(all) = exact(instance, clock) else {
        return Ok(Err(Failure::Exhausted));
    };
    if all.p.is_zero() {
        return Ok(Err(Failure::Impossible));
    }
    let posterior = |&atom: &GroundAtom| {
        if clock.expired() {
            return Ok(Err(Failure::Exhausted));
        }
        let mut outcomes = instance.outcomes(atom);
        outcomes.retain(|&other| other != atom && instance.belief_of(other).is_some());
        let mut changes: Vec<_> = outcomes
            .into_iter()
            .map(|other| (other, 0.0))
            .chain([(atom, 1.0)])
            .collect();
        changes.sort_by_key(|&(atom, _)| atom);
        let certain = rewrite(instance, Unchanged::Precise, &changes);
        let given = exact(
            &Instance::new(instance.theory, &certain, Access::Tabulate)?,
            clock,
        );
        let prior = instance.chance_of(atom).p;
        Ok(given
            .map(|given| (atom, (prior * given.p / all.p).to_f64().min(1.0)))
            .ok_or(Failure::Exhausted))
    };
    atoms.par_iter().map(posterior).collect()
}
