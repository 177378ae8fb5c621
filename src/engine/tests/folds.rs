//! Tiled folds, on rows that are longer than a panel.

use super::scans::{assert_same, drawn};
use super::*;

#[test]
fn tiled_folds_agree_with_batches() {
    let rules = [
        "forall x, y. F(x, y) -> exists z. G(x, z) & G(y, z)",
        "forall x, y where x != y. F(x, y) | forall z. G(x, z) -> H(y, z)",
    ];
    let folding = |arch: Arch, single: bool| Tuning {
        method: Some(Method::Fold),
        single: Some(single),
        arch,
        ..Tuning::default()
    };

    for (seed, rule) in (0..10).zip(rules.iter().cycle()) {
        let text = format!("sort A, B relation F(A, A), G(A, B), H(A, B)\nrule: {rule}");
        let theory = Theory::parse(&text).unwrap();
        let beliefs = drawn(&theory, [35, 530], seed as usize / 2, seed / 2);
        let instance = Instance::new(&theory, &beliefs, Access::Tabulate).unwrap();

        // With scalar instructions a forced fold goes by batches.
        let expected = tally(&engine(&instance, folding(Arch::Scalar, false))).0;
        for tuning in arches().into_iter().map(|arch| folding(arch, true)) {
            assert_same(&tally(&engine(&instance, tuning)).0, &expected, tuning);
        }
    }
    assert!(RAN.take()[Method::Fold as usize] >= 20);
}
