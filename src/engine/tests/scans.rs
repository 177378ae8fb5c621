//! Scans, at sizes past a step, a band and a stretch, and on numbers that need each set of outputs.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;

const RULES: [&str; 7] = [
    "table(F(a, b), G(a, b), H(a, b)) { TFF, FTF, FFT, TTT }",
    "F(a, b) & I(b, a) -> G(a, b) | U(a)",
    "atmost(1, F(a, b), I(b, a), V(b))",
    "F(a, b) xor G(a, \"1\") xor H(a, b)",
    "V(b) -> V(\"0\")",
    "forall a. U(a) -> exists b. F(a, b) & !G(a, b)",
    "forall b. exists a. F(a, b)",
];
const RELATIONS: &str = "sort A, B relation F(A, B), G(A, B), H(A, B), I(B, A), U(A), V(B)\n";

fn scanning() -> Vec<Tuning> {
    let is_scan = |tuning: &Tuning| matches!(tuning.method, None | Some(Method::Scan));
    tunings().into_iter().filter(is_scan).collect()
}

/// Logits that are spread about a centre, of which a few are far on the other side.
pub(super) fn drawn(
    theory: &Theory,
    sizes: [usize; 2],
    style: usize,
    seed: u64,
) -> Beliefs<'static> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let (centre, spread, outliers) = [
        (0.0, 3.0, 0.0),
        (-7.0, 2.0, 0.0),
        (-9.0, 3.0, 0.02),
        (0.0, 60.0, 0.0),
        (-50.0, 5.0, 0.0),
        (-330.0, 10.0, 0.4),
        (0.0, 600.0, 0.0),
    ][style];

    let mut beliefs = Beliefs::new();
    for (sort, size) in theory.sorts.iter().zip(sizes) {
        beliefs = beliefs.objects(sort, (0..size).map(|object| object.to_string()));
    }
    for relation in theory.relations() {
        let shape: Vec<usize> = relation.sorts.iter().map(|&sort| sizes[sort]).collect();
        let logits = (0..shape.iter().product()).map(|_: usize| {
            let logit: f64 = centre + spread * random.random_range(-1.0..1.0);
            if random.random_bool(outliers) {
                -logit
            } else {
                logit
            }
        });
        let scale = [Scale::Logit, Scale::Probability][seed as usize % 2];
        let numbers = logits.map(|logit| crate::Belief::from_logit(logit).on(scale));
        let values = match seed % 3 {
            0 => numbers.collect::<Vec<f64>>().into(),
            _ => Vec::from_iter(numbers.map(|number| number as f32)).into(),
        };
        beliefs = beliefs.array(relation.name(), &shape, values, scale);
    }
    beliefs
}

#[test]
fn scans_agree_with_the_plain_interpreter() {
    let mut seed = 0;
    for rule in &RULES[..5] {
        let theory = Theory::parse(&format!("{RELATIONS}rule: {rule}")).unwrap();
        for (style, sizes) in [[19, 67], [3, 300], [1, 140], [70, 9], [5, 129]]
            .into_iter()
            .enumerate()
        {
            seed += 1;
            // Each rule meets the styles at other sizes.
            let style = (style + (seed as usize - 1) / 5) % 5;
            agrees_under(&theory, &drawn(&theory, sizes, style, seed), scanning());
        }
    }
    assert!(RAN.take()[Method::Scan as usize] >= 50);
}

/// The plain interpreter would take minutes here. Batches are held to it elsewhere, and share no
/// loop with scans.
#[test]
fn scans_of_many_stretches_agree_with_batches() {
    let with_gaps = [
        "forall a, b where b != \"1\". F(a, b) -> U(a) | V(b)",
        "F(a, b) & V(b) -> I(\"0\", a)",
        "F(a, b) & U(a) -> F(\"1\", b)",
    ];
    let batches = Tuning {
        method: Some(Method::Stream),
        single: Some(false),
        ..Tuning::default()
    };

    let mut seed = 0;
    for rule in RULES[..4].iter().chain(&with_gaps) {
        let theory = Theory::parse(&format!("{RELATIONS}rule: {rule}")).unwrap();
        for sizes in [[2, 16_500], [35, 1100], [6000, 6]] {
            seed += 1;
            let beliefs = drawn(&theory, sizes, seed as usize % 5, seed + seed / 3);
            let instance = Instance::new(&theory, &beliefs, Access::Tabulate).unwrap();
            let expected = tally(&engine(&instance, batches)).0;
            for tuning in scanning() {
                assert_same(&tally(&engine(&instance, tuning)).0, &expected, tuning);
            }
        }
    }
    assert!(RAN.take()[Method::Scan as usize] >= 42);
}

#[track_caller]
pub(super) fn assert_same(found: &Tally, expected: &Tally, tuning: Tuning) {
    let counts = |Tally { totals, worst, .. }: &Tally| {
        (
            totals.groundings,
            totals.violations,
            totals.premises,
            worst.items.len(),
        )
    };
    assert_eq!(counts(found), counts(expected), "{tuning:?}");

    let sums = |Tally { totals, worst, .. }: &Tally| {
        let witnesses = worst.items.iter().map(|item| item.0);
        Vec::from_iter(witnesses.chain([totals.loss_sum, totals.expected_violations]))
    };
    for (found, expected) in sums(found).into_iter().zip(sums(expected)) {
        assert_close(found, expected, tuning);
    }
}

#[test]
fn scans_leave_out_the_diagonal() {
    for (seed, rule) in (0..12).zip(
        ["R(x, y) -> !R(y, x)", "R(x, y) <-> R(\"3\", x) | R(y, y)"]
            .iter()
            .cycle(),
    ) {
        let theory = Theory::parse(rule).unwrap();
        let beliefs = drawn(&theory, [67, 0], seed as usize % 5, seed / 2);
        agrees_under(&theory, &beliefs, scanning());
    }
    assert!(RAN.take()[Method::Scan as usize] >= 24);
}

/// The last two only look symmetric.
const SYMMETRIC: [&str; 6] = [
    "R(x, y) -> !R(y, x)",
    "R(x, y) & U(x) -> !R(y, x) | !U(y)",
    "sort A, B relation T(B, A, A) rule: T(p, x, y) xor T(p, y, x)",
    "sort A, B relation T(A, B, A) rule: T(x, p, y) | T(y, p, x)",
    "R(x, y) -> R(y, x)",
    "R(x, y) & U(x) -> !R(y, x) | U(y)",
];

#[test]
fn halved_rows_agree_with_the_plain_interpreter() {
    for (seed, rule) in (0..18).zip(SYMMETRIC.iter().cycle()) {
        let theory = Theory::parse(rule).unwrap();
        let sizes = [[33, 2], [1, 3], [38, 1]][seed as usize / 6];
        let beliefs = drawn(&theory, sizes, seed as usize % 5, seed + seed / 6);
        agrees_under(&theory, &beliefs, scanning());
    }
    assert!(RAN.take()[Method::Scan as usize] >= 24);
}

#[test]
fn a_symmetric_sentence_visits_each_pair_once() {
    let tasks = |rule: &str| {
        let theory = Theory::parse(rule).unwrap();
        let beliefs = Beliefs::new().probabilities("R", &[2048, 2048], vec![0f32; 1 << 22]);
        let instance = Instance::new(&theory, &beliefs, Access::Unchecked).unwrap();
        let engine = engine(&instance, Tuning::default());
        let plan = Plan::new(&engine, &theory.sentences[0]).unwrap();
        plan.jobs.iter().map(|job| job.tasks(&engine).len()).max()
    };
    assert_eq!([SYMMETRIC[0], SYMMETRIC[4]].map(tasks), [Some(8), Some(16)]);
}

/// The rows are longer than a span, and the worst pair lies in the second.
#[test]
fn halved_rows_of_several_spans_agree_with_batches() {
    const SIZE: usize = 4130;
    let theory = Theory::parse(SYMMETRIC[0]).unwrap();
    let mut values = Vec::from_iter((0..SIZE * SIZE).map(|place| (place % 9973) as f32 / 11e3));
    values[70 * SIZE + 4100] = 0.99;
    values[4100 * SIZE + 70] = 0.98;
    let beliefs = Beliefs::new().probabilities("R", &[SIZE, SIZE], values);
    let instance = Instance::new(&theory, &beliefs, Access::Tabulate).unwrap();

    let [found, expected] = [Method::Scan, Method::Stream].map(|method| {
        let tuning = Tuning {
            method: Some(method),
            ..Tuning::default()
        };
        tally(&engine(&instance, tuning)).0
    });
    assert_same(&found, &expected, Tuning::default());
    let mut worst = Vec::from_iter(found.worst.items[..2].iter().map(|own| &own.1[..]));
    worst.sort();
    assert_eq!(worst, [[70, 4100], [4100, 70]]);
}

#[test]
fn scanned_folds_agree_with_the_grounder() {
    for (seed, rule) in (0..30).zip(RULES[5..].iter().cycle()) {
        let theory = Theory::parse(&format!("{RELATIONS}rule: {rule}")).unwrap();
        let sizes = [[37, 70], [3, 4300], [130, 5]][seed as usize / 2 % 3];
        let beliefs = drawn(&theory, sizes, seed as usize % 5, seed / 3);
        let instance = Instance::new(&theory, &beliefs, Access::Tabulate).unwrap();

        let expected = tally(&engine(&instance, tunings()[1])).0.totals;
        for tuning in scanning() {
            let found = tally(&engine(&instance, tuning)).0.totals;
            assert_eq!(found.violations, expected.violations);
            assert_close(found.loss_sum, expected.loss_sum, tuning);
        }
    }
    assert!(RAN.take()[Method::Scan as usize] >= 60);
}

#[test]
fn minus_zero_is_a_probability() {
    let theory = Theory::parse("rule: R(x, y) -> S(x, y)").unwrap();
    let values: Vec<f32> = (0..400).map(|place| [0.3, -0.0, 0.9][place % 3]).collect();
    let beliefs = Beliefs::new()
        .probabilities("R", &[20, 20], values)
        .probabilities("S", &[20, 20], vec![0.8f32; 400]);
    agrees_under(&theory, &beliefs, scanning());
}
