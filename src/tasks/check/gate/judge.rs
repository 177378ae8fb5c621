//! Holds a check to its limits.

use super::{Figure, Gate, Limits, Outcome, Trial};
use crate::base::epsilon;
use crate::base::statistics::wilson;
use crate::base::text::printable;
use crate::lang::theory::Attributes;
use crate::{Check, Error, Result, SentenceCheck};

impl Check {
    /// The same check, with its [`gate`](Self::gate) decided under `limits` and the sentences' own.
    ///
    /// It is an error if there is a limit but no evidence: every grounding was skipped, the data
    /// has no atom of the theory's relations, or it has one of them only under what looks like a
    /// misspelling.
    pub fn gated(mut self, limits: &Limits) -> Result<Self> {
        limits.validate()?;
        let is_gate = limits.epsilon.is_some()
            || self
                .sentences
                .iter()
                .any(|s| s.basis.attributes.or(limits.for_sentences()).has_limits());
        let gate = (is_gate || limits.strict)
            .then(|| self.judge(limits))
            .transpose()?;
        self.gate = gate.filter(|_| is_gate);
        Ok(self)
    }

    /// As a gate, whether or not any limit applies.
    pub(crate) fn judge(&self, limits: &Limits) -> Result<Gate> {
        self.admit(limits)?;
        let mut gate = Gate::default();
        if let Some(most) = limits.epsilon {
            let outcome = Outcome::at_most(
                self.loss_interval.unwrap_or([self.loss; 2]).map(epsilon),
                most,
            );
            gate.push(Trial::new(
                None,
                Figure::ProxyEpsilon,
                most,
                self.proxy_epsilon,
                outcome,
            ));
        }
        for sentence in &self.sentences {
            sentence.judge(
                sentence.basis.attributes.or(limits.for_sentences()),
                &mut gate,
            )?;
            if sentence.groundings == 0 || sentence.is_idle() {
                gate.push_untested(&sentence.name);
            }
        }
        Ok(gate)
    }

    /// Fails if a gate cannot rest on this check.
    pub(crate) fn admit(&self, limits: &Limits) -> Result<()> {
        // The notes on reading often tell why a gate has no evidence.
        self.check_evidence(limits)
            .map_err(|error| error.noting(&self.notes))
    }

    fn check_evidence(&self, limits: &Limits) -> Result<()> {
        self.evidence.suffices(limits.strict)?;
        let lost = |sentence: &SentenceCheck| sentence.skipped > 0 || sentence.basis.uncounted;
        if self
            .sentences
            .iter()
            .all(|sentence| sentence.groundings == 0)
            && self.sentences.iter().any(lost)
        {
            return Err(Gate::all_skipped());
        }
        limits.allow(&self.warnings)
    }

    /// One renaming serves all the structures of a run, so each of its names need be in only one.
    pub(crate) fn share_map(checks: &mut [Self]) {
        let mut nowhere = checks
            .first()
            .map_or(Vec::new(), |first| first.evidence.unmapped.clone());
        nowhere.retain(|name| {
            checks
                .iter()
                .all(|check| check.evidence.unmapped.contains(name))
        });
        checks
            .iter_mut()
            .for_each(|check| check.evidence.unmapped.clone_from(&nowhere));
    }
}

impl SentenceCheck {
    /// Whether it has groundings, but its premise is known to hold in none.
    pub(in crate::tasks::check) fn is_idle(&self) -> bool {
        self.groundings > 0
            && self.sampled.is_none()
            && self.premise.is_some_and(|premise| premise.holds == 0)
    }

    fn judge(&self, limits: Attributes, gate: &mut Gate) -> Result<()> {
        if let Some(most) = limits.max_violations {
            gate.push(self.judge_violations(most));
        }
        if let Some(most) = limits.max_broken {
            gate.push(self.judge_broken(most)?);
        }
        if let Some(most) = limits.max_incoherent {
            gate.push(self.judge_incoherent(most)?);
        }
        if let Some(most) = limits.max_epsilon {
            let ends = self.loss_interval.unwrap_or([self.loss; 2]).map(epsilon);
            let outcome = Outcome::at_most(ends, most);
            gate.push(self.trial(Figure::ProxyEpsilon, most, self.proxy_epsilon, outcome));
        }
        if let Some(least) = limits.min_coverage {
            gate.push(self.judge_coverage(least)?);
        }
        Ok(())
    }

    fn judge_violations(&self, most: f64) -> Trial {
        let found = self.violations as f64;
        let ends = match self.sampled {
            Some(drawn) => wilson(self.basis.violated as f64, drawn as f64)
                .map(|share| share * self.groundings as f64),
            None => [found; 2],
        };
        self.trial(
            Figure::Violations,
            most,
            found,
            Outcome::at_most(ends, most),
        )
    }

    /// Where the count is only a lower bound, it can fail the limit but not pass it.
    fn judge_incoherent(&self, most: f64) -> Result<Trial> {
        let Some((found, bound)) = self.incoherent.zip(self.unavoidable) else {
            return Err(self
                .uncounted("the incoherent groundings")
                .help("give the limit to a check of every grounding, or write it in the theory"));
        };
        let highest = if bound.exact { found } else { self.groundings };
        let outcome = Outcome::at_most([found as f64, highest as f64], most);
        Ok(self.trial(Figure::Incoherent, most, found as f64, outcome))
    }

    fn judge_broken(&self, most: f64) -> Result<Trial> {
        // With no violation the share is 0, however many premises hold.
        if self.premise.is_none() && !self.basis.unconditional && self.violations > 0 {
            return Err(self
                .uncounted("the premises")
                .help("give the limit to the check itself, or write it in the theory"));
        }

        let violated = self.basis.violated as f64;
        let applied = match self.premise {
            Some(_) => self.basis.applied as f64,
            None => self.scored(),
        };
        let outcome = Outcome::at_most(self.share_interval(violated, applied), most);
        Ok(self.trial(Figure::Broken, most, violated / applied.max(1.0), outcome))
    }

    fn judge_coverage(&self, least: f64) -> Result<Trial> {
        if self.basis.uncounted {
            return Err(self
                .uncounted("the skipped groundings")
                .help("simplify its guard, or give it no limit on coverage"));
        }

        let groundings = self.groundings as f64;
        let found = match self.skipped {
            0 => 1.0,
            skipped => groundings / (groundings + skipped as f64),
        };
        let [low, high] = if self.basis.estimated {
            self.share_interval(self.scored(), (self.scored() / found).round())
        } else {
            [found; 2]
        };

        // A closure skips edges, and not groundings.
        let listed_edges = self.basis.listed_edges.unwrap_or(1.0);
        let [found, low, high] = [found, low, high].map(|share| share.min(listed_edges));
        // A least value is a most for the negation.
        let outcome = Outcome::at_most([-high, -low], -least);
        Ok(self.trial(Figure::Coverage, least, found, outcome))
    }

    /// How many groundings were scored, which in a sample are not all.
    fn scored(&self) -> f64 {
        self.sampled
            .map_or(self.groundings as f64, |drawn| drawn as f64)
    }

    /// Where a share of the scored groundings puts that of them all.
    fn share_interval(&self, count: f64, of: f64) -> [f64; 2] {
        match self.sampled {
            Some(_) => wilson(count, of),
            None => [count / of.max(1.0); 2],
        }
    }

    fn trial(&self, figure: Figure, limit: f64, found: f64, outcome: Outcome) -> Trial {
        Trial::new(Some(&self.name), figure, limit, found, outcome)
    }

    fn uncounted(&self, what: &str) -> Error {
        Error::limit(format!(
            "{what} of `{}` were not counted",
            printable(&self.name)
        ))
    }
}
