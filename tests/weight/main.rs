//! The model weight and coherence, through the library and the commands.

mod answers;
#[cfg(feature = "cli")]
mod commands;
mod counts;
#[path = "../../src/testing/ticks.rs"]
mod ticks;

use std::time::Duration;

use congruo::Monitor;
use congruo::weight::WeightOptions;

const TRANSITIVE: &str = "transitive: G(i,j) & G(j,k) -> G(i,k)\n";

#[track_caller]
fn assert_near(found: f64, expected: f64) {
    assert!(
        found == expected || (found - expected).abs() <= 1e-7 * expected.abs(),
        "{found} is not {expected}"
    );
}

/// Options with no budget, so that the answer does not depend on the machine's speed.
fn unlimited() -> WeightOptions {
    let mut options = WeightOptions::default();
    options.budget = Duration::MAX;
    options
}
