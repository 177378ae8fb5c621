//! Holds each judge to the limits.

use super::{AuditOptions, JudgeAudit};
use crate::base::option;
use crate::base::text::printable;
use crate::gate::{Figure, Gate, Outcome, Trial};
use crate::{Error, Rate, Result};

/// Fewer rounds have no 2.5% tails to speak of.
const BOOTSTRAP_ROUNDS: std::ops::RangeInclusive<usize> = 100..=100_000;

impl AuditOptions {
    pub(super) fn validate(&self) -> Result<()> {
        let shares = [
            ("max-swaps", self.max_swaps),
            ("max-cycles", self.max_cycles),
            ("max-bias", self.max_bias),
        ];
        for (flag, share) in shares {
            if share.is_some_and(|share| !(0.0..=1.0).contains(&share)) {
                return Err(
                    Error::usage(format!("--{flag} is no share")).help("give a number in [0, 1]")
                );
            }
        }
        if self.limits.epsilon.is_some() {
            return Err(Error::usage("an audit has no ε").help("limit its swaps or its cycles"));
        }
        if self.limits.max_incoherent.is_some() {
            let error = Error::usage("an audit counts no incoherent groundings");
            return Err(error.help("limit its swaps or its cycles"));
        }
        if self.bootstrap > 0 && !BOOTSTRAP_ROUNDS.contains(&self.bootstrap) {
            let error = Error::usage(format!("{} is {}", option("bootstrap"), self.bootstrap));
            return Err(error.help("give from 100 to 100,000 rounds"));
        }
        self.limits.validate()
    }
}

/// `None` if there is no limit.
pub(super) fn gate(judges: &[JudgeAudit], options: &AuditOptions) -> Result<Option<Gate>> {
    let mut gate = Gate::default();
    for judge in judges {
        let own = of_judge(judge, options).map_err(|error| error.at(printable(&judge.name)))?;
        gate.include(&judge.name, own);
    }
    Ok(Some(gate).filter(|gate| !gate.trials.is_empty()))
}

/// A rule that a judge can break.
struct Rule {
    name: &'static str,
    broken: Rate,
    own_limit: Option<f64>,
    why_untested: &'static str,
}

fn of_judge(judge: &JudgeAudit, options: &AuditOptions) -> Result<Gate> {
    let swaps = Rule {
        name: "swaps",
        broken: judge.swaps,
        own_limit: options.max_swaps,
        why_untested: "no pair was judged in both orders",
    };
    let cycles = Rule {
        name: "cycles",
        broken: judge.cycles,
        own_limit: options.max_cycles,
        why_untested: "no three answers to one question had all their pairs judged",
    };

    let mut gate = Gate::default();
    let limits = options.limits;
    let has_shared_limit = limits.max_broken.is_some() || limits.max_violations.is_some();
    // A limit on both rules can pass on the evidence of one, unless the gate is strict.
    let needs_both = limits.strict || judge.swaps.of + judge.cycles.of == 0;

    for Rule {
        name,
        broken,
        own_limit,
        why_untested,
    } in [swaps, cycles]
    {
        if broken.of == 0 {
            if own_limit.is_some() || has_shared_limit && needs_both {
                return Err(no_evidence(why_untested));
            } else if has_shared_limit {
                gate.push_untested(name);
            }
        }
        if let Some(most) = limits.max_violations {
            gate.push(at_most(
                Some(name),
                Figure::Violations,
                most as f64,
                broken.count as f64,
            ));
        }
        if let Some(most) = own_limit.or(limits.max_broken) {
            gate.push(at_most(
                Some(name),
                Figure::Broken,
                most,
                broken.share().unwrap_or(0.0),
            ));
        }
    }

    if let Some(most) = options.max_bias {
        gate.push(at_most(None, Figure::Bias, most, bias(judge)?));
    }
    if let Some(least) = limits.min_coverage {
        let found = judge.verdicts as f64 / (judge.verdicts + judge.failed) as f64;
        gate.push(Trial::new(
            Some("verdicts"),
            Figure::Coverage,
            least,
            found,
            Outcome::at_most([-found; 2], -least),
        ));
    }
    Ok(gate)
}

/// How far the first position's share of the wins is from a half.
fn bias(judge: &JudgeAudit) -> Result<f64> {
    let Rate { count, of, .. } = judge.position_bias;
    if judge.first_wins.of == 0 {
        Err(no_evidence("no verdict has a winner"))
    } else if of == 0 {
        Err(no_evidence(
            "the log does not show a winner with the answers in varied orders",
        ))
    } else {
        // One division of whole numbers, so that a bias just at the limit passes.
        Ok((2 * count).abs_diff(of) as f64 / (2 * of) as f64)
    }
}

fn at_most(rule: Option<&str>, figure: Figure, limit: f64, found: f64) -> Trial {
    Trial::new(
        rule,
        figure,
        limit,
        found,
        Outcome::at_most([found; 2], limit),
    )
}

fn no_evidence(why: &str) -> Error {
    Error::data(format!("{why}, so there is no evidence to pass on"))
        .help("ask for those verdicts, or leave out the limit")
}
