//! Refuses work that would take too long, before it starts.

use super::{Engine, Plan};
use crate::base::option;
use crate::base::text::{duration, printable, rough};
use crate::{Error, Result, Workload};

impl Engine<'_> {
    /// Refuses work of more than `limit` seconds, and tells the monitor of any other.
    pub fn announce(&self, plans: &[&[Plan]], core_seconds: f64, limit: f64) -> Result<()> {
        refuse_past(
            plans,
            core_seconds,
            limit,
            &format!("estimate the loss with {}", option("sample").of(1_000_000)),
        )?;
        let groundings = plans
            .iter()
            .copied()
            .flatten()
            .map(|plan| plan.visits)
            .sum();
        self.clock.announce(Workload {
            groundings,
            core_seconds,
        });
        Ok(())
    }
}

/// An error that names the longest of the plans, if `seconds` pass `limit`.
pub(crate) fn refuse_past(plans: &[&[Plan]], seconds: f64, limit: f64, advice: &str) -> Result<()> {
    let longest = plans
        .iter()
        .copied()
        .flatten()
        .max_by(|a, b| a.seconds().total_cmp(&b.seconds()));
    let Some(plan) = longest.filter(|_| seconds > limit) else {
        return Ok(());
    };
    let name = printable(&plan.sentence.name);
    let visits = rough(plan.visits);
    Err(Error::limit(format!(
        "`{name}` has {visits} groundings to visit: the work would take one core about {}, past \
         the limit of {}",
        duration(seconds),
        duration(limit)
    ))
    .help(format!(
        "{advice}; or allow more with {}",
        option("limit").of("SECONDS")
    )))
}
