//! The model weight and coherence, through the library and the commands.

mod answers;
#[cfg(feature = "cli")]
mod commands;
mod counts;

const TRANSITIVE: &str = "transitive: G(i,j) & G(j,k) -> G(i,k)\n";

#[track_caller]
fn assert_near(found: f64, expected: f64) {
    assert!(
        found == expected || (found - expected).abs() <= 1e-7 * expected.abs(),
        "{found} is not {expected}"
    );
}
