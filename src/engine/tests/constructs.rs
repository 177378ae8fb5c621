//! Arithmetic, definitions, closures, strengths and draws under a parent, in random sentences.

use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::lang::theory::Origin;

const DECLARATIONS: &str = "
    sort A, D = 0..2, T = -1..3, C = {red, green}
    relation U(A), R(A, A), digit(A, D), total(A, T), hue(A, C), dog(A), cat(A)
    given K(A, A), next(D, D) = {(0, 1), (1, 2)}
    number age(A), gap(A, A), cost(D) = {0: 2, 1: 0.5, 2: -1}, bar = {(): 1}
    exclusive d in digit(x, d)
    exclusive dog, cat under U
    define older(x, y): age(x) > age(y) + 0.5
    define loved(y): exists x where older(y, x). R(x, y)
    define odd(x, d: D): digit(x, d) xor odd(x, d - 1) & U(x)
    define later(x, t: T): exists s where s > t. total(x, s) & !later(x, s) & t < 1
    define even(d: D): !even(d - 1)
    define tied(x, y): R(x, y) & !U(y) | K(y, x)
    define fed(x, d: D): tied+(x, \"0\") & d = 0 | fed(x, d - 1) & U(x)
    define kin(x, y): K(x, y) | K(y, x)
";

const KNOWN: &[&str] = &[
    "older(x, y)",
    "age(x) = age(y)",
    "abs(age(x) - age(y)) <= bar",
    "gap(x, y) * 2 != a",
    "a < b",
    "a + b = 2",
    "cost(a + 1) < age(x)",
    "(a - 2) div b = -1",
    "gap(y, x) mod b >= 1",
    "next+(a, b)",
    "next(a, b - 1)",
    "K+(x, y)",
    "!K+(x, x)",
    "distinct(x, y, \"0\")",
    "age(x) > 1",
    "even(a + b)",
    "kin+(x, y)",
];

const BELIEVED: &[&str] = &[
    "U(x)",
    "R(x, y)",
    "digit(x, a)",
    "digit(y, b)",
    "total(x, a + b - 1)",
    "total(y, a * b)",
    "total(x, b)",
    "digit(x, a + 1)",
    "digit(y, age(x))",
    "digit(x, 2)",
    "hue(x, \"red\")",
    "dog(x)",
    "cat(y)",
    "loved(x)",
    "R+(x, y)",
    "R+(x, x)",
    "odd(x, a)",
    "odd(y, b + 1)",
    "later(y, a - 1)",
    "tied+(x, y)",
    "fed(y, a)",
];

fn cases() -> impl Strategy<Value = Case> {
    let leaf = || prop_oneof![3 => select(BELIEVED), 1 => select(KNOWN)];
    let joint = || select(&["&", "|", "->", "<->", "& !", "-> !"][..]);
    let parts = (
        select(&["", "", "[strength 0.9]", "[strength 0.2]"][..]),
        prop::option::of(select(KNOWN)),
        (leaf(), joint(), leaf(), joint(), leaf()),
    );
    let theory = parts.prop_map(|(attributes, guard, (p, one, q, two, r))| {
        let text = format!(
            "{DECLARATIONS}rule {attributes}: forall x: A, y: A, a: D, b: D where {}. {p} {one} \
             {q} {two} {r}",
            guard.unwrap_or("true")
        );
        Theory::parse(&text).unwrap_or_else(|error| panic!("{error}"))
    });
    // The plain interpreter goes through every value of every edge of a closure.
    let sized = theory.prop_flat_map(|theory| {
        let most = if theory.reads_derived(&theory.sentences[0]) {
            2usize
        } else {
            3
        };
        (Just(theory), (1..=most).prop_map(|size| vec![size]))
    });
    with_beliefs(sized)
}

#[test]
fn they_agree_with_the_plain_interpreter() {
    run(
        250,
        &[Method::Direct, Method::Join, Method::Stream, Method::Tile],
        cases(),
        agrees_with_plain,
    );
}

#[test]
fn paths_on_three_objects_agree_with_the_plain_interpreter() {
    let bodies = &[
        "!R+(x, x)",
        "R(x, y) -> !R+(y, x)",
        "exists y. R+(x, y) & !R(x, y)",
        "R+(x, y) xor R+(y, x)",
    ];
    run(
        30,
        &[Method::Direct],
        rules("", bodies, &[&[3]]),
        agrees_with_plain,
    );
}

#[test]
fn their_gradients_agree_with_finite_differences() {
    let finite = cases().prop_filter("logits", |(_, beliefs)| {
        beliefs
            .tables
            .values()
            .all(|table| table.sparse().is_none())
    });
    run(60, &[], finite, gradient_agrees_with_differences);
}

#[test]
fn a_comparison_that_is_computed_gives_what_one_that_is_listed_does() {
    run(120, &[], cases(), |theory, beliefs| {
        let listed = Instance::new(theory, beliefs, Access::Tabulate).unwrap();
        let mut computed = listed.view(theory, listed.constants.clone());
        for ((table, relation), used) in computed
            .tables
            .iter_mut()
            .zip(&theory.relations)
            .zip(theory.used_relations())
        {
            if let Origin::Test(test) = &relation.origin
                && used
            {
                table.store = Store::Computed(listed.comparison(test, &relation.sorts).into());
            }
        }
        let expected = tally(&engine(&listed, Tuning::default())).0.totals;
        for tuning in tunings() {
            let found = tally(&engine(&computed, tuning)).0.totals;
            assert_eq!(
                (found.groundings, found.violations),
                (expected.groundings, expected.violations),
                "{tuning:?}"
            );
            assert_close(found.loss_sum, expected.loss_sum, tuning);
        }
    });
}

#[test]
fn estimates_of_paths_cover_the_exact_loss_and_follow_its_gradient() {
    for rule in [
        "R is acyclic",
        "s [strength 0.8]: forall x, y where x != y. R+(x, y) -> U(y)",
        "define step(x, y): R(x, y) & !U(x)\n step is acyclic",
        "sort P = 0..3 relation R(P, P), U(P)\n define odd(i): R(i, i) xor odd(i - 1)\n s: odd(i) -> U(i)",
    ] {
        let theory = Theory::parse(rule).unwrap();
        let logits = |count: usize| {
            (0..count)
                .map(|atom| (atom * 7 % 5) as f64 * 0.6 - 2.5)
                .collect::<Vec<_>>()
        };
        let beliefs = Beliefs::new()
            .logits("R", &[4, 4], logits(16))
            .logits("U", &[4], logits(4));
        let instance = Instance::new(&theory, &beliefs, Access::Tabulate).unwrap();
        let engines = [None, Some(Method::Worlds)].map(|method| {
            engine(
                &instance,
                Tuning {
                    method,
                    plain: true,
                    ..Tuning::default()
                },
            )
        });
        let [exact, estimate] = engines.each_ref().map(|engine| {
            Plan::new(engine, &theory.sentences[0])
                .unwrap()
                .run(engine)
                .unwrap()
        });
        let [low, high] = estimate.interval.unwrap();
        assert!(
            exact.interval.is_none()
                && (low..high).contains(&exact.totals.loss_sum)
                && high < 1.5 * low,
            "{rule}"
        );
        assert_eq!(
            (estimate.totals.violations, estimate.totals.premises),
            (exact.totals.violations, exact.totals.premises)
        );
        let [exact, estimate] = engines.map(|engine| {
            engine
                .differentiate(&engine.plans().unwrap(), &[1.0])
                .unwrap()
                .1
                .concat()
        });
        let (error, size) = exact.iter().zip(&estimate).fold((0.0, 0.0), |sum, (a, b)| {
            (sum.0 + (a - b).powi(2), sum.1 + a * a)
        });
        assert!(
            error < 0.03 * size,
            "{rule}: {estimate:?} against {exact:?}"
        );
    }
}
