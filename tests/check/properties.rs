//! What must not change a result, over random theories and structures.

use congruo::testing::{SIGNATURE, crisp_structures, formulas, plain_groundings, structures};
use congruo::{Belief, Beliefs, CheckOptions, SoftStructure, Theory, TruthTable, check};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::assert_close;

const SIZES: [usize; 2] = [3, 2];

fn theory(body: &str) -> Theory {
    Theory::parse(&format!(
        "{SIGNATURE}rule: forall x: A, y: A, z: A, u: B. true & ({body})"
    ))
    .unwrap()
}

fn figures(theory: &Theory, structure: &dyn SoftStructure) -> (f64, u128) {
    let report = check(theory, structure, &CheckOptions::default()).unwrap();
    (report.loss, report.sentences[0].violations)
}

#[track_caller]
fn assert_same(found: (f64, u128), expected: (f64, u128)) {
    assert_close(found.0, expected.0);
    assert_eq!(found.1, expected.1);
}

/// Two formulas, and beliefs for the relations of both.
fn pairs(
    quantifiers: bool,
    crisp: bool,
) -> impl Strategy<Value = (String, String, Beliefs<'static>)> {
    (formulas(quantifiers), formulas(false)).prop_flat_map(move |(a, b)| {
        let both = theory(&format!("{a} & {b}"));
        (
            Just(a),
            Just(b),
            if crisp {
                crisp_structures(&both, &SIZES)
            } else {
                structures(&both, &SIZES)
            },
        )
    })
}

/// The same structure with each sort's objects in reverse order.
struct Reversed<'a>(&'a Theory, &'a Beliefs<'a>);

impl SoftStructure for Reversed<'_> {
    fn size(&self, sort: &str) -> usize {
        self.1.size(sort)
    }

    fn belief(&self, relation: &str, objects: &[usize]) -> Belief {
        let sorts = self
            .0
            .relations()
            .iter()
            .find(|known| known.name() == relation)
            .unwrap()
            .sorts();
        self.1.belief(
            relation,
            &objects
                .iter()
                .zip(sorts)
                .map(|(object, &sort)| SIZES[sort] - 1 - object)
                .collect::<Vec<_>>(),
        )
    }

    fn names(&self, sort: &str) -> Option<Vec<String>> {
        self.1
            .names(sort)
            .map(|names| names.into_iter().rev().collect())
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn renaming_objects_and_printing_change_nothing((a, _, beliefs) in pairs(true, false)) {
        let theory = theory(&a);
        assert_same(figures(&theory, &Reversed(&theory, &beliefs)), figures(&theory, &beliefs));
        assert_same(figures(&Theory::parse(&theory.to_string()).unwrap(), &beliefs), figures(&theory, &beliefs));
    }

    #[test]
    fn equivalent_bodies_score_alike((a, b, beliefs) in pairs(true, false)) {
        let expected = figures(&theory(&format!("{a} -> {b}")), &beliefs);
        for rewrite in ["!$b -> !$a", "!($a & !$b)", "atleast(1, !$a, $b)", "table($a, $b) { FF, FT, TT }", "($a & $b) <-> $a"] {
            assert_same(figures(&theory(&rewrite.replace("$a", &a).replace("$b", &b)), &beliefs), expected);
        }
    }

    #[test]
    fn a_true_model_has_loss_zero_and_any_other_an_infinite_one((a, _, world) in pairs(false, true)) {
        let theory = theory(&a);
        let broken = plain_groundings(&theory, &world, 0).iter().filter(|grounding| grounding.violated).count() as u128;
        prop_assert_eq!(figures(&theory, &world), (if broken == 0 { 0.0 } else { f64::INFINITY }, broken));
    }

    /// The paper's Equations 23 and 24, summed over the tensor, are what `columns` computes.
    #[test]
    fn the_ground_tensor_agrees_with_direct_evaluation(
        (a, _, beliefs) in pairs(false, false).prop_filter("independent atoms over variables", |(a, ..)| !["=", "\"", "win", "tie", "class"].iter().any(|word| a.contains(word)))
    ) {
        let theory = theory(&a);
        let table = TruthTable::new(&theory, "rule").unwrap();
        let tensor = table.ground(&SIZES).unwrap();
        let [slices, rows, width] = tensor.shape();
        let mut expected = 0.0;
        for slice in 0..slices {
            let bindings = tensor.bindings(slice);
            let belief = |column: &String| {
                let mut words = column.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
                let relation = words.next().unwrap();
                beliefs.belief(relation, &words.map(|word| bindings.iter().find(|b| b.0 == word).unwrap().1).collect::<Vec<_>>())
            };
            let beliefs: Vec<Belief> = table.columns().iter().map(belief).collect();
            let weight = |row| beliefs.iter().enumerate().map(|(column, b)| b.ln(tensor.get(slice, row, column))).sum::<f64>().exp();
            expected += (0..rows).filter(|&row| !tensor.get(slice, row, width - 1)).map(weight).sum::<f64>();
        }
        let mut options = CheckOptions::default();
        options.columns = true;
        assert_close(check(&theory, &beliefs, &options).unwrap().sentences[0].expected_violations, expected);
    }
}
