//! A gate's verdict in words.

use std::fmt;

use super::{Figure, Gate, Outcome, Trial};
use crate::base::text::{counted, figure, listed, percent, printable, thousands};

impl Trial {
    /// The limit, such as "the proxy ε is at most 0.01" or "`swap` has at most 3 violations".
    pub(crate) fn claim(&self) -> String {
        let limit = self.limit;
        let share = share(limit);
        let name = self.subject();
        let of = self.of_subject();

        match self.figure {
            Figure::ProxyEpsilon => format!("the proxy ε{of} is at most {limit}"),
            Figure::Epsilon => format!("the true ε is at most {limit}"),
            Figure::Violations => {
                format!("{name} has at most {}", counted(limit as u128, "violation"))
            }
            Figure::Incoherent => format!(
                "{name} has at most {}",
                counted(limit as u128, "incoherent grounding")
            ),
            Figure::Broken => {
                format!("{name} is broken in at most {share} of the cases where it applies")
            }
            Figure::Coverage => format!("at least {share} of the groundings{of} are scored"),
            Figure::Overlap => {
                format!("{name} has beliefs in at least {share} of the reference's atoms")
            }
            Figure::Loss | Figure::Change | Figure::Violated => {
                format!("{name} is no worse than in the reference")
            }
            Figure::Bias => {
                format!("the first position's share of the wins is within {share} of a half")
            }
        }
    }

    /// What was found, where the limit is not known to be kept.
    pub(crate) fn finding(&self) -> String {
        let claim = self.claim();
        let finding = match (self.outcome, self.figure) {
            (Outcome::Passed, _) => claim,
            (Outcome::Undecided, Figure::Epsilon) => {
                format!("a larger budget may tell whether {claim}")
            }
            (Outcome::Undecided, Figure::Loss) => {
                format!(
                    "it takes the unavoidable violation, from all the groundings, to tell whether \
                     {claim}"
                )
            }
            (Outcome::Undecided, Figure::Incoherent) => format!(
                "{} is no clause of free atoms, so its count of incoherent groundings is only a lower bound",
                self.subject()
            ),
            (Outcome::Undecided, _) => format!("draw more groundings to tell whether {claim}"),
            _ => self.failure(),
        };

        match &self.structure {
            Some(name) => format!("in {}, {finding}", printable(name)),
            None => finding,
        }
    }

    /// How the figure passes its limit.
    fn failure(&self) -> String {
        let Self { found, limit, .. } = *self;
        let share_found = percent(found);

        match self.figure {
            Figure::ProxyEpsilon | Figure::Epsilon => self.above(),
            Figure::Violations => {
                self.beside_limit(format!("has {}", counted(found as u128, "violation")))
            }
            Figure::Incoherent => self.beside_limit(format!(
                "has {}",
                counted(found as u128, "incoherent grounding")
            )),
            Figure::Broken => self.beside_limit(format!(
                "is broken in {share_found} of the cases where it applies"
            )),
            Figure::Coverage => {
                self.beside_limit(format!("has only {share_found} of its groundings scored"))
            }
            Figure::Overlap => {
                let finding = format!("has beliefs in only {share_found} of the reference's atoms");
                format!(
                    "{}, unless a minimum coverage is set",
                    self.beside_limit(finding)
                )
            }
            Figure::Change | Figure::Violated => format!(
                "{} got worse, from {} broken to {share_found}",
                self.subject(),
                percent(limit)
            ),
            Figure::Bias => format!(
                "the first position's share of the wins is {share_found} from a half; the limit is {}",
                share(limit)
            ),
            Figure::Loss => format!(
                "{} got worse, from a loss of {} to {}",
                self.subject(),
                figure(limit),
                figure(found)
            ),
        }
    }

    fn subject(&self) -> String {
        format!(
            "`{}`",
            printable(self.sentence.as_deref().unwrap_or_default())
        )
    }

    fn above(&self) -> String {
        let kind = if self.figure == Figure::Epsilon {
            "true"
        } else {
            "proxy"
        };
        format!("the {kind} ε{} is above {}", self.of_subject(), self.limit)
    }

    /// " of `name`", or nothing if the limit is on the whole theory.
    fn of_subject(&self) -> String {
        match self.sentence {
            Some(_) => format!(" of {}", self.subject()),
            None => String::new(),
        }
    }

    fn beside_limit(&self, what: String) -> String {
        let limit = if matches!(self.figure, Figure::Violations | Figure::Incoherent) {
            thousands(self.limit as u128)
        } else {
            share(self.limit)
        };
        format!("{} {what}; the limit is {limit}", self.subject())
    }
}

/// A limit as a percentage, with the digits that it was given with.
fn share(limit: f64) -> String {
    format!("{}%", (limit * 1e12).round() / 1e10)
}

impl Gate {
    /// The trials that gave the gate its outcome.
    fn deciding(&self) -> Vec<&Trial> {
        self.trials
            .iter()
            .filter(|trial| trial.outcome == self.outcome)
            .collect()
    }

    pub(crate) fn headline(&self) -> String {
        let deciding = self.deciding();
        let all = thousands(self.trials.len() as u128);
        let some = thousands(deciding.len() as u128);
        match (&deciding[..], self.outcome) {
            ([only], outcome) => format!("{outcome:?}: {}", only.finding()),
            (_, Outcome::Passed) => format!("Passed: all {all} limits are kept"),
            (_, Outcome::Undecided) => {
                format!("Undecided: {some} of {all} limits may or may not be kept")
            }
            (_, Outcome::Failed) => format!("Failed: {some} of {all} limits are not kept"),
        }
    }

    /// What the headline leaves out: the first `most` findings, and what nothing tested.
    pub(crate) fn details(&self, most: usize) -> Vec<String> {
        let mut deciding = self.deciding();
        if deciding.len() == 1 || self.outcome == Outcome::Passed {
            deciding.clear();
        }
        let mut lines: Vec<String> = deciding
            .iter()
            .take(most)
            .map(|trial| trial.finding())
            .collect();
        lines.extend(
            (deciding.len() > most)
                .then(|| format!("and {} more", thousands((deciding.len() - most) as u128))),
        );
        lines.extend(self.left_untested(most));
        lines
    }

    /// A line for each of the first `most` structures that has sentences that nothing tested.
    pub(crate) fn left_untested(&self, most: usize) -> Vec<String> {
        let line = |part: &[super::Untested]| {
            let names: Vec<&str> = part
                .iter()
                .map(|untested| untested.sentence.as_str())
                .collect();
            let place = part[0]
                .structure
                .as_ref()
                .map_or(String::new(), |name| format!(" in {}", printable(name)));
            let shown = match names.len() <= most {
                true => names
                    .iter()
                    .map(|name| format!("`{}`", printable(name)))
                    .collect::<Vec<_>>()
                    .join(", "),
                false => listed(&names),
            };
            format!("nothing tested {shown}{place}")
        };
        self.untested
            .chunk_by(|a, b| a.structure == b.structure)
            .take(most)
            .map(line)
            .collect()
    }
}

/// The verdict, with a line for each of the first ten limits that are not kept. `{:#}` gives them
/// all.
impl fmt::Display for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let details = self.details(if f.alternate() { usize::MAX } else { 10 });
        f.write_str(&self.headline())?;
        details.iter().try_for_each(|line| write!(f, "\n  {line}"))
    }
}
