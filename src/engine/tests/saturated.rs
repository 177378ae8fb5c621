//! Tiles in double precision, on enough strips for their sweeps to become coarse.

use super::scans::{assert_same, drawn};
use super::*;

#[test]
fn saturated_tiles_agree_with_batches() {
    let theory =
        Theory::parse("sort A, B relation F(A, B), G(B, B) rule: F(a, b) & G(b, c) -> F(a, c)");
    let theory = theory.unwrap();
    let forced = |method: Method, arch: Arch| Tuning {
        method: Some(method),
        single: Some(false),
        arch,
        ..Tuning::default()
    };

    // Even seeds draw logits.
    for (style, seed) in [(0, 2), (2, 4), (3, 0), (3, 1), (4, 2), (5, 4), (6, 0)] {
        let beliefs = drawn(&theory, [35, 141], style, seed);
        let instance = Instance::new(&theory, &beliefs, Access::Tabulate).unwrap();

        let expected = tally(&engine(&instance, forced(Method::Stream, Arch::new()))).0;
        for tuning in arches().into_iter().map(|arch| forced(Method::Tile, arch)) {
            assert_same(&tally(&engine(&instance, tuning)).0, &expected, tuning);
        }
    }
    assert!(RAN.take()[Method::Tile as usize] >= 14);
}
