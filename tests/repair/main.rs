//! `lint` and `repair`, against brute force and on real predictions.

mod brute;
mod contradictions;
mod features;
mod lint;
mod mirrors;
mod orders;
mod pieces;
mod random;
mod repair;
mod soft;
mod stopping;
#[path = "../../src/testing/ticks.rs"]
mod ticks;

use std::time::Duration;

use congruo::Monitor;
use congruo::repair::RepairOptions;
use congruo::weight::WeightOptions;

/// Options with no budget, so that the answer does not depend on the machine's speed.
fn unlimited() -> RepairOptions {
    let mut options = RepairOptions::default();
    options.budget = Duration::MAX;
    options
}

fn unlimited_weight() -> WeightOptions {
    let mut options = WeightOptions::default();
    options.budget = Duration::MAX;
    options
}
