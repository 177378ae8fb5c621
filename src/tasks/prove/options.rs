//! How a proof is sought.

use std::sync::Arc;
use std::time::Duration;

use crate::Monitor;

/// What [`prove`] asks, and for how long.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProveOptions {
    /// The most that the probability q of breaking a sentence may be, at any grounding; 0.05 by
    /// default.
    pub epsilon: f64,
    /// Whether `epsilon` limits a clause's unavoidable violation, and not q. That leaves out what
    /// doubt alone explains.
    pub unavoidable: bool,
    /// Whether the decoder gives logits, and not probabilities.
    pub logits: bool,
    /// The time for all the sentences together; 30 seconds by default.
    pub budget: Duration,
    /// May stop the work.
    pub monitor: Option<Arc<dyn Monitor>>,
}

impl Default for ProveOptions {
    fn default() -> Self {
        Self {
            epsilon: 0.05,
            unavoidable: false,
            logits: false,
            budget: Duration::from_secs(30),
            monitor: None,
        }
    }
}
