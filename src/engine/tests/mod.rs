//! Every method, instruction set and precision against the plain interpreter.

mod constructs;
mod folds;
mod long;
mod saturated;
mod scans;

use std::cell::Cell;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use pulp::Arch;

use super::{Engine, Method, Plan, Tally, Tuning};
use crate::base::Clock;
use crate::data::instance::{Access, Instance};
use crate::data::structure::Store;
use crate::testing::{
    PlainGrounding, SIGNATURE, plain_groundings, sparse_structures, structures, theories,
};
use crate::{Beliefs, Scale, Theory};

const WITNESSES: usize = 4;

type Case = (Theory, Beliefs<'static>);

const METHODS: [Method; 9] = [
    Method::Direct,
    Method::Background,
    Method::Join,
    Method::Classes,
    Method::Hub,
    Method::Stream,
    Method::Tile,
    Method::Fold,
    Method::Scan,
];

thread_local! {
    /// By method, how often this thread's test has forced it and seen it do some of the work.
    static RAN: Cell<[u64; METHODS.len()]> = const { Cell::new([0; METHODS.len()]) };
}

static CLOCK: std::sync::LazyLock<Clock> = std::sync::LazyLock::new(Clock::default);

/// A forced method is passed over where it does not apply, so each of `methods` must be seen to run
/// in many cases.
fn run(
    cases: u32,
    methods: &[Method],
    strategy: impl Strategy<Value = Case>,
    test: impl Fn(&Theory, &Beliefs<'_>),
) {
    let cases = std::env::var("CONGRUO_MORE_CASES")
        .map_or(cases, |times| cases * times.parse::<u32>().unwrap());
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..Config::default()
    };
    let result =
        TestRunner::new(config).run(&strategy.prop_map(Shown), |Shown((theory, beliefs))| {
            test(&theory, &beliefs);
            Ok(())
        });
    result.unwrap_or_else(|error| panic!("{error}"));
    let ran = RAN.take();
    for &method in methods {
        assert!(
            ran[method as usize] >= u64::from(cases / 20).max(3),
            "{method:?} ran in {} of {cases} cases",
            ran[method as usize]
        );
    }
}

struct Shown(Case);

impl std::fmt::Debug for Shown {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{} on {:?}, {:?}",
            self.0.0.sentences[0].text, self.0.1, self.0.1.missing
        )
    }
}

fn with_beliefs(
    theories: impl Strategy<Value = (Theory, Vec<usize>)>,
) -> impl Strategy<Value = Case> {
    theories.prop_flat_map(|(theory, sizes)| {
        let beliefs =
            prop_oneof![2 => structures(&theory, &sizes), 1 => sparse_structures(&theory, &sizes)];
        (Just(theory), beliefs)
    })
}

/// Few enough atoms in a grounding for worlds to be enumerated.
fn small(theory: &Theory, beliefs: &Beliefs<'_>) -> bool {
    let instance = Instance::new(theory, beliefs, Access::Tabulate).unwrap();
    instance.mentions(&theory.sentences[0], &theory.sentences[0].body) <= 9.0
}

fn random_cases() -> impl Strategy<Value = Case> {
    let sizes = (1..5usize, 1..4usize).prop_map(|(a, b)| vec![a, b]);
    with_beliefs((any::<bool>().prop_flat_map(theories), sizes))
        .prop_filter("too many atoms", |(theory, beliefs)| small(theory, beliefs))
}

fn rules(
    signature: &'static str,
    rules: &'static [&str],
    sizes: &'static [&[usize]],
) -> impl Strategy<Value = Case> {
    let theory = prop::sample::select(rules)
        .prop_map(move |rule| Theory::parse(&format!("{signature}rule: {rule}")).unwrap());
    with_beliefs((
        theory,
        prop::sample::select(sizes).prop_map(<[usize]>::to_vec),
    ))
}

/// Sizes past every edge: a vector, a strip, a batch, a block and a cell.
fn ragged_cases() -> impl Strategy<Value = Case> {
    let bodies = &[
        "F(a, b) & G(b, c) -> H(a, c)",
        "F(a, b) & G(b, c) <-> I(c, a)",
        "forall a, b, c where K(b, c). F(a, b) | !G(b, c) | !H(a, c)",
        "G(b, c) xor H(a, c) xor I(c, a)",
    ];
    let sizes: &[&[usize]] = &[
        &[2, 37, 33],
        &[34, 5, 17],
        &[2, 3, 131],
        &[2, 515, 3],
        &[3, 2, 515],
        &[65, 2, 49],
    ];
    rules(
        "sort A, B, C\nrelation F(A, B), G(B, C), H(A, C), I(C, A)\ngiven K(B, C)\n",
        bodies,
        sizes,
    )
}

/// Sparse graphs, under rules whose joins have long rows and many unlisted atoms.
fn graph_cases() -> impl Strategy<Value = Case> {
    let bodies = [
        "R(x, y) & R(y, z) -> R(x, z)",
        "R(x, y) & R(x, z) -> y = z",
        "R(x, y) & S(z, y) & U(z) -> S(x, z) | !U(x)",
        "forall x, y, z where x != z. R(x, y) & K(y, z) -> (U(x) <-> U(z))",
        "R(x, y) & S(y, z) -> (R(z, y) xor S(x, z) xor U(y))",
        "R(x, y) & R(y, z) & R(z, x) -> U(x)",
        "forall x, y. R(x, y) | R(y, x) | x = y",
        "(exists z. R(x, z) & S(z, y)) -> R(x, y)",
        "forall x. exists atmost 1 z. R(x, z)",
        "U(x) <-> exists exactly 2 z where z != x. R(z, x)",
        "R(x, y) -> forall z. R(x, z) | R(y, z)",
    ];
    let theory = prop::sample::select(bodies.to_vec())
        .prop_map(|rule| Theory::parse(&format!("{SIGNATURE}rule: {rule}")).unwrap());
    (theory, 3..6usize).prop_flat_map(|(theory, size)| {
        (Just(theory.clone()), sparse_structures(&theory, &[size, 1]))
    })
}

pub(super) fn arches() -> Vec<Arch> {
    #[cfg(target_arch = "x86_64")]
    let between = pulp::x86::V3::try_new().map(Arch::V3);
    #[cfg(not(target_arch = "x86_64"))]
    let between = None;
    [Arch::Scalar, Arch::new()]
        .into_iter()
        .chain(between)
        .collect()
}

fn tunings() -> Vec<Tuning> {
    let forced = |method| Tuning {
        method: Some(method),
        ..Tuning::default()
    };
    let mut all = vec![
        Tuning::default(),
        forced(Method::Direct),
        forced(Method::Join),
        forced(Method::Background),
        forced(Method::Classes),
        forced(Method::Hub),
        Tuning {
            single: Some(true),
            ..forced(Method::Join)
        },
        Tuning {
            plain: true,
            ..forced(Method::Stream)
        },
    ];
    all.extend(arches().into_iter().map(|arch| Tuning {
        arch,
        ..forced(Method::Scan)
    }));
    for (arch, single) in arches()
        .into_iter()
        .flat_map(|arch| [(arch, Some(false)), (arch, Some(true))])
    {
        all.extend(
            [Method::Stream, Method::Tile, Method::Fold].map(|method| Tuning {
                arch,
                single,
                ..forced(method)
            }),
        );
    }
    all
}

fn engine<'a>(instance: &'a Instance<'a>, tuning: Tuning) -> Engine<'a> {
    Engine {
        witnesses: WITNESSES,
        tuning,
        ..Engine::new(instance, &CLOCK)
    }
}

fn tally(engine: &Engine<'_>) -> (Tally, bool) {
    let plan = Plan::new(engine, &engine.instance.theory.sentences[0]).unwrap();
    (note(engine, plan.run(engine).unwrap()), plan.sees_premises)
}

fn note(engine: &Engine<'_>, tally: Tally) -> Tally {
    let mut ran = RAN.get();
    engine
        .tuning
        .method
        .iter()
        .for_each(|&method| ran[method as usize] += u64::from(tally.methods >> method as u8 & 1));
    RAN.set(ran);
    tally
}

/// The plain plan, once its method has been noted.
fn plain_plan(engine: &Engine<'_>) -> Plan {
    let plan = engine.plans().unwrap().remove(0);
    note(engine, plan.run(engine).unwrap());
    plan
}

#[track_caller]
fn assert_close(found: f64, expected: f64, tuning: Tuning) {
    assert!(
        found == expected || (found - expected).abs() <= 4e-6 * expected.abs() + 1e-32,
        "{found:e} is not {expected:e} under {tuning:?}"
    );
}

fn agrees_with_plain(theory: &Theory, beliefs: &Beliefs<'_>) {
    agrees_under(theory, beliefs, tunings());
}

fn agrees_under(theory: &Theory, beliefs: &Beliefs<'_>, tunings: Vec<Tuning>) {
    let mut plain = plain_groundings(theory, beliefs, 0);
    plain.sort_by(|a, b| b.loss.total_cmp(&a.loss));
    let count = |keep: fn(&PlainGrounding) -> bool| {
        plain.iter().filter(|grounding| keep(grounding)).count() as u128
    };
    let instance = Instance::new(theory, beliefs, Access::Tabulate).unwrap();
    for tuning in tunings {
        let (Tally { totals, worst, .. }, sees_premises) = tally(&engine(&instance, tuning));
        assert_eq!(
            (totals.groundings, totals.violations),
            (plain.len() as u128, count(|g| g.violated)),
            "{tuning:?}"
        );
        assert!(
            !sees_premises || totals.premises == count(|g| g.premise),
            "{tuning:?}"
        );
        assert_close(
            totals.loss_sum,
            plain.iter().map(|grounding| grounding.loss).sum(),
            tuning,
        );
        assert_close(
            totals.expected_violations,
            plain.iter().map(|grounding| grounding.failure).sum(),
            tuning,
        );
        for (rank, expected) in plain
            .iter()
            .take(WITNESSES)
            .enumerate()
            .filter(|(_, expected)| expected.loss > 1e-30)
        {
            let objects: Vec<usize> = worst.items[rank]
                .1
                .iter()
                .take(theory.sentences[0].leading)
                .map(|&object| object as usize)
                .collect();
            assert_close(
                plain
                    .iter()
                    .find(|grounding| grounding.objects == objects)
                    .unwrap()
                    .loss,
                expected.loss,
                tuning,
            );
        }
    }
}

#[test]
fn random_sentences_agree_with_the_plain_interpreter() {
    run(
        400,
        &[
            Method::Direct,
            Method::Join,
            Method::Classes,
            Method::Stream,
            Method::Tile,
            Method::Fold,
        ],
        random_cases(),
        agrees_with_plain,
    );
}

#[test]
fn a_logit_just_below_zero_counts_as_false() {
    let theory = Theory::parse("rule: A(x)").unwrap();
    let beliefs = Beliefs::new().logits("A", &[2], vec![-1e-17, 0.0]);
    assert_eq!(
        plain_groundings(&theory, &beliefs, 0)
            .iter()
            .map(|grounding| grounding.violated)
            .collect::<Vec<_>>(),
        [true, false]
    );
    agrees_with_plain(&theory, &beliefs);
}

#[test]
fn ragged_sizes_agree_with_the_plain_interpreter() {
    run(
        40,
        &[Method::Stream, Method::Tile, Method::Scan],
        ragged_cases(),
        agrees_with_plain,
    );
}

#[test]
fn sparse_graphs_agree_with_the_plain_interpreter() {
    run(
        200,
        &[
            Method::Direct,
            Method::Join,
            Method::Background,
            Method::Classes,
            Method::Hub,
        ],
        graph_cases(),
        agrees_with_plain,
    );
}

#[test]
fn long_quantifiers_agree_with_the_grounder() {
    let bodies = &[
        "forall x. exists z. R(x, z)",
        "R(x, y) -> exists z. R(x, z) & R(z, y)",
        "(forall z where z != x. S(z, x) <-> R(y, z)) xor U(y)",
        "U(x) -> exists exactly 2 z. R(z, x) & !R(x, z)",
        "M(x, u) <-> exists z where K(x, z). M(z, u)",
    ];
    run(
        20,
        &[Method::Stream, Method::Fold, Method::Scan],
        rules(SIGNATURE, bodies, &[&[9, 2], &[17, 50]]),
        |theory, beliefs| {
            let instance = Instance::new(theory, beliefs, Access::Tabulate).unwrap();
            let expected = tally(&engine(&instance, tunings()[1])).0.totals;
            for tuning in tunings() {
                let found = tally(&engine(&instance, tuning)).0.totals;
                assert_eq!(
                    (found.groundings, found.violations),
                    (expected.groundings, expected.violations),
                    "{tuning:?}"
                );
                assert_close(found.loss_sum, expected.loss_sum, tuning);
                assert_close(
                    found.expected_violations,
                    expected.expected_violations,
                    tuning,
                );
            }
        },
    );
}

#[test]
fn columns_agree_with_the_grounder() {
    run(
        150,
        &[Method::Direct, Method::Join, Method::Stream],
        random_cases(),
        |theory, beliefs| {
            let instance = Instance::new(theory, beliefs, Access::Tabulate).unwrap();
            let loss = |tuning| {
                tally(&Engine {
                    columns: true,
                    ..engine(&instance, tuning)
                })
                .0
                .totals
                .loss_sum
            };
            let expected = loss(tunings()[1]);
            tunings()
                .into_iter()
                .for_each(|tuning| assert_close(loss(tuning), expected, tuning));
        },
    );
}

/// The slope along a fixed direction, by central differences of the plain interpreter's loss.
fn gradient_agrees_with_differences(theory: &Theory, beliefs: &Beliefs<'_>) {
    const STEP: f64 = 1e-4;
    let direction =
        |relation: usize, place: usize| ((relation * 31 + place * 7) % 11) as f64 / 5.0 - 1.0;
    let moved = |step: f64| {
        let mut moved = beliefs.clone();
        for (name, table) in &mut moved.tables {
            let relation = theory.relation_named(name).unwrap();
            if theory.relations[relation].number {
                continue;
            }
            let shift = |(place, (_, value)): (usize, (u64, f64))| {
                let logit = crate::Belief {
                    value,
                    scale: table.scale,
                }
                .logit()
                    + step * direction(relation, place);
                crate::Belief::from_logit(logit).on(table.scale)
            };
            let values: Vec<f64> = table.entries().enumerate().map(shift).collect();
            match &mut table.store {
                Store::Sparse(sparse) => sparse.to_mut().values = values,
                store => *store = Store::Dense(values.into()),
            }
        }
        let plain = plain_groundings(theory, &moved, 0);
        plain.iter().map(|grounding| grounding.loss).sum::<f64>() / plain.len().max(1) as f64
    };
    let above = moved(STEP);
    let below = moved(-STEP);
    let instance = Instance::new(theory, beliefs, Access::Tabulate).unwrap();
    for tuning in tunings() {
        let engine = engine(&instance, tuning).plain();
        let (_, derivatives) = engine
            .differentiate(&[plain_plan(&engine)], &[1.0])
            .unwrap();
        let terms = derivatives
            .iter()
            .enumerate()
            .flat_map(|(relation, slopes)| {
                (0..)
                    .zip(slopes)
                    .map(move |(place, slope)| slope * direction(relation, place))
            });
        let (slope, size) = terms.fold((0.0, 0.0), |(sum, size), term: f64| {
            (sum + term, size + term.abs())
        });
        assert!(slope.is_finite());
        let expected = (above - below) / (2.0 * STEP);
        let probabilities = beliefs
            .tables
            .values()
            .any(|table| table.scale == Scale::Probability);
        let slack = 1e-5 * size
            + if probabilities { 1e-7 } else { 1e-8 } * above.min(1.0)
            + 1e-10 * above
            + 1e-30;
        assert!(
            !above.is_finite() || (slope - expected).abs() <= slack,
            "{slope:e} is not {expected:e} under {tuning:?}"
        );
    }
}

#[test]
fn gradients_agree_with_finite_differences() {
    run(
        200,
        &[
            Method::Direct,
            Method::Join,
            Method::Classes,
            Method::Stream,
        ],
        random_cases(),
        gradient_agrees_with_differences,
    );
    run(
        12,
        &[Method::Tile],
        ragged_cases(),
        gradient_agrees_with_differences,
    );
    run(
        60,
        &[Method::Background, Method::Classes],
        graph_cases(),
        gradient_agrees_with_differences,
    );
}

#[test]
fn the_unavoidable_violation_lies_between_the_certain_and_the_expected_ones() {
    let certain_cases = Cell::new(0);
    run(
        150,
        &[
            Method::Direct,
            Method::Join,
            Method::Classes,
            Method::Stream,
        ],
        random_cases(),
        |theory, beliefs| {
            let instance = Instance::new(theory, beliefs, Access::Tabulate).unwrap();
            let plain = plain_groundings(theory, beliefs, 0);
            let expected: f64 = plain.iter().map(|grounding| grounding.failure).sum();
            let certain = plain
                .iter()
                .filter(|grounding| grounding.loss == f64::INFINITY)
                .count() as f64;
            certain_cases.set(certain_cases.get() + u32::from(certain > 0.0));
            for tuning in tunings() {
                let engine = engine(&instance, tuning).plain();
                let bound = plain_plan(&engine).unavoidable(&engine).unwrap().sum;
                let allowed = certain * (1.0 - 1e-9)..=expected * (1.0 + 1e-9) + 1e-12;
                assert!(
                    allowed.contains(&bound),
                    "{bound} is outside {allowed:?} under {tuning:?}"
                );
            }
        },
    );
    assert!(certain_cases.get() > 10, "a bound of 0 would have passed");
}

#[test]
fn the_unavoidable_violation_of_a_clause_is_one_minus_its_literals() {
    run(
        30,
        &[
            Method::Direct,
            Method::Join,
            Method::Classes,
            Method::Stream,
            Method::Tile,
        ],
        rules(
            SIGNATURE,
            &["R(x, y) & R(y, z) -> R(x, z)"],
            &[&[5, 1], &[18, 1]],
        ),
        |theory, beliefs| {
            let instance = Instance::new(theory, beliefs, Access::Tabulate).unwrap();
            let belief = |a: usize, b: usize| {
                crate::SoftStructure::belief(beliefs, "R", &[a, b]).probability()
            };
            let bound = |grounding: &PlainGrounding| match grounding.objects[..] {
                [x, y, z] if x != y && y != z => {
                    (belief(x, y) + belief(y, z) - belief(x, z) - 1.0).max(0.0)
                }
                _ => 0.0,
            };
            let groundings = plain_groundings(theory, beliefs, 0);
            let bounds: Vec<f64> = groundings.iter().map(bound).collect();
            let expected: f64 = bounds.iter().sum();
            let incoherent = bounds.iter().filter(|&&bound| bound > 1e-6).count();
            for tuning in tunings() {
                let engine = engine(&instance, tuning).plain();
                let excess = plain_plan(&engine).unavoidable(&engine).unwrap();
                assert_eq!(excess.incoherent, incoherent as u128, "under {tuning:?}");
                let worst = bounds.iter().copied().filter(|&bound| bound > 1e-6);
                let first = excess.worst.items.first();
                assert_eq!(first.is_some(), incoherent > 0, "under {tuning:?}");
                if let (Some(worst), Some((found, objects))) = (worst.reduce(f64::max), first) {
                    let is_it = |own: &crate::testing::PlainGrounding| {
                        own.objects
                            .iter()
                            .zip(objects)
                            .all(|(&a, &b)| a == b as usize)
                    };
                    let named = bounds[groundings.iter().position(is_it).unwrap()];
                    assert!(
                        (found - worst).abs() + (named - worst).abs() < 1e-9,
                        "under {tuning:?}"
                    );
                }
                let found = excess.sum;
                assert!(
                    (found - expected).abs() < 1e-9,
                    "{found} is not {expected} under {tuning:?}"
                );
            }
        },
    );
}
