//! Property-tests a theory of one's own: `cargo run --example property_test --features testing`.

use congruo::testing::{crisp_structures, plain_groundings, structures};
use congruo::{CheckOptions, Theory, check};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let theory = Theory::parse(
        "asymmetric:  older(x, y) -> !older(y, x)
         irreflexive: !older(x, x)",
    )?;
    let options = CheckOptions::default();

    // Each grounding is what the definitions say: the evaluator agrees with a sum over worlds.
    TestRunner::deterministic().run(&structures(&theory, &[4]), |beliefs| {
        let expected: f64 = plain_groundings(&theory, &beliefs, 0)
            .iter()
            .map(|grounding| grounding.failure)
            .sum();
        let found = check(&theory, &beliefs, &options)?.sentences[0].expected_violations;
        prop_assert!((found - expected).abs() <= 1e-5 * expected + 1e-30);
        Ok(())
    })?;
    println!("the evaluator agrees with the plain interpreter");

    // A claim about the theory itself: in any world, asymmetry fails at least where irreflexivity
    // does.
    TestRunner::deterministic().run(&crisp_structures(&theory, &[4]), |world| {
        let report = check(&theory, &world, &options)?;
        prop_assert!(report.sentences[0].violations >= report.sentences[1].violations);
        Ok(())
    })?;
    println!("asymmetry covers irreflexivity");
    Ok(())
}
