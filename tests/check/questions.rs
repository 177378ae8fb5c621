//! `entails`, `models`, `test`, and `lint` with facts.

use std::collections::BTreeMap;

use congruo::models::{ModelsOptions, models};
use congruo::{CheckOptions, Theory, check};
use num_bigint::BigUint;

use super::Desk;

#[test]
fn counts_are_the_known_ones() {
    for (theory, size, count) in [
        ("partial_order", "6", "130023"),
        ("R is acyclic", "5", "29281"),
        ("mini_sudoku", "1", "288"),
        ("total_order", "25", "15511210043330985984000000"),
        (
            "R is symmetric, irreflexive",
            "20",
            "1569275433846670190958947355801916604025588861116008628224",
        ),
        (
            "given K/1 relation P/1, spare/0 s: forall x where K(x). P(x)",
            "3",
            "54",
        ),
        (
            "relation a/1, b/1, c/1 exclusive b, c under a s: b(x) -> a(x)",
            "2",
            "9",
        ),
        ("s: P(x) & !P(x)", "2", "0"),
    ] {
        assert_eq!(
            Desk::with(&[])
                .run(&["models", theory, "--size", size, "--json"])
                .json()["count"],
            count,
            "{theory}"
        );
    }
}

#[test]
fn drawn_models_are_models_and_equally_likely() {
    for (theory, size, count) in [
        ("partial_order", 3, 19),
        ("total_order", 6, 720),
        ("R is function", 3, 27),
    ] {
        let (theory, mut options, mut seen) = (
            Theory::resolve(theory).unwrap(),
            ModelsOptions::default(),
            BTreeMap::new(),
        );
        (options.size, options.draw) = (size, 30 * count);
        for model in models(&theory, &options).unwrap().drawn {
            seen.entry(format!("{:?}", model.beliefs()))
                .or_insert_with(|| {
                    (
                        congruo::check(&theory, model.beliefs(), &Default::default())
                            .unwrap()
                            .loss,
                        0.0,
                    )
                })
                .1 += 1.0f64;
        }
        let chi_square: f64 = seen
            .values()
            .map(|(_, times)| (times - 30.0).powi(2) / 30.0)
            .sum();
        assert!(
            seen.len() == count
                && seen.values().all(|(loss, _)| *loss == 0.0)
                && chi_square < count as f64 + 4.0 * (2.0 * count as f64).sqrt()
        );
    }
}

#[test]
fn a_counterexample_is_smallest_and_check_reads_it() {
    let desk = Desk::with(&[]);
    let asked = desk.run(&[
        "entails",
        "R is asymmetric, serial",
        "R is transitive",
        "--out",
        "world.csv",
        "--json",
    ]);
    assert_eq!(
        (asked.status, &asked.json()["counterexample"]["size"]),
        (1, &3.into())
    );
    let status = |theory| {
        desk.run(&["check", theory, "world.csv", "--max-violations", "0"])
            .status
    };
    assert_eq!(
        [status("R is asymmetric, serial"), status("R is transitive")],
        [0, 1]
    );
}

#[test]
fn holding_is_up_to_a_size_unless_that_settles_all() {
    let desk = Desk::with(&[("k.csv", "relation,a,p\nK,ann,1\nK,bo,1\n")]);
    let ask = |args: &[&str]| {
        Some(desk.run(&[&["entails", "--json"], args].concat()).json())
            .map(|found| (found["holds"].as_bool(), found["every_size"] == true))
            .unwrap()
    };
    let few = "exists atmost 3 x. P(x)";
    assert_eq!(ask(&["P(x)", few, "--size", "3"]), (Some(true), false));
    assert_eq!(ask(&["P(x)", few, "--size", "4"]), (Some(false), false));
    assert_eq!(
        ask(&["R is function, injective", "R is surjective"]),
        (Some(true), false)
    );
    assert_eq!(
        ask(&[
            "partial_order",
            "before is irreflexive, transitive",
            "--equivalent"
        ]),
        (Some(true), true)
    );
    assert_eq!(
        ask(&["total_order", "partial_order", "--equivalent"]),
        (Some(false), false)
    );
    let guarded = "given K/1 relation P/1 s: forall x where K(x). P(x)";
    assert_eq!(ask(&[guarded, "P(x)"]), (Some(false), false));
    assert_eq!(
        ask(&[guarded, "P(x)", "--given", "k.csv"]),
        (Some(true), true)
    );
    assert_eq!(
        ask(&[
            "number n/1 relation P/1 s: n(x) > 1 -> P(x)",
            "n(x) > 2 -> P(x)"
        ]),
        (Some(true), true)
    );
    assert_eq!(
        ask(&[
            "number n/1 relation P/1 s: n(x) > 1 -> P(x)",
            "2 * n(x) > 4 -> P(x)"
        ]),
        (Some(true), true)
    );
    assert_eq!(
        ask(&[
            "number n/1 relation P/1 s: n(x) > 20 -> P(x)",
            "n(x) > 10 -> P(x)"
        ]),
        (Some(false), false)
    );
}

#[test]
fn tests_fail_as_a_runner_does() {
    let rules = "R is asymmetric\ntest good: allows { R(a, b) }\n";
    let failing = [
        "allows { R(a, a) }",
        "breaks R_asymmetric { R(a, b) }",
        "entails R(x, y)",
        "not entails !R(x, x)",
    ];
    for test in failing
        .map(|test| format!("test bad: {test}"))
        .into_iter()
        .chain(["test bad [size 2]: models 4".to_owned()])
    {
        let found = Desk::with(&[("t.thy", &format!("{rules}{test}"))]).run(&["test", "t.thy"]);
        assert!(
            found.status == 1
                && found.stdout.contains("FAILED     bad (t.thy:3)")
                && found.stdout.contains("1 passed, 1 failed"),
            "{}",
            found.stdout
        );
    }
    let desk = Desk::with(&[
        ("none.thy", "R is asymmetric"),
        (
            "typo.thy",
            "relation R/2\nR is asymmetric\ntest t: entails !Q(x, x)",
        ),
    ]);
    desk.run(&["test", "none.thy"]).refused(&["no tests"]);
    desk.run(&["test", "typo.thy"])
        .refused(&["typo.thy:3:18", "unknown relation `Q`"]);
}

#[test]
fn lint_finds_a_guard_that_no_fact_may_meet() {
    let desk = Desk::with(&[
        (
            "t.thy",
            "given peer/2 relation v/1 s: forall a, b where peer(a,b). v(a) & !v(a)",
        ),
        ("peer.csv", "a,b\nann,bo\n"),
    ]);
    assert_eq!(
        desk.run(&["lint", "t.thy", "--json"]).json()["never_apply"][0],
        "s"
    );
    assert_eq!(
        desk.run(&["lint", "t.thy", "--given", "peer.csv"]).status,
        1
    );
}

#[test]
fn a_long_count_is_counted_and_drawn_from_beside_an_order() {
    let rules = "sort A, B relation U(A), G(B, B) few: exists exactly 100 x. U(x) \
                 order: G is strict_total_order";
    let theory = Theory::parse(rules).unwrap();
    let mut options = ModelsOptions::default();
    options.sizes = vec![("A".to_owned(), 5000), ("B".to_owned(), 30)];
    options.draw = 2;
    let found = models(&theory, &options).unwrap();

    let product = |factors: std::ops::RangeInclusive<u32>| factors.product::<BigUint>();
    let expected = product(4901..=5000) / product(1..=100) * product(1..=30);
    assert_eq!(found.count, expected.to_string());
    assert!(found.notes.is_empty() && found.drawn.len() == 2);
    for drawn in &found.drawn {
        let report = check(&theory, drawn.beliefs(), &CheckOptions::default()).unwrap();
        assert_eq!(report.loss, 0.0);
    }
}

#[test]
fn solutions_are_drawn_where_they_cannot_be_counted() {
    let desk = Desk::with(&[]);
    let draw = [
        "--size", "16", "--draw", "2", "--budget", "8", "--out", "orders",
    ];
    let done = desk.run(&[&["models", "partial_order", "--json"][..], &draw].concat());
    assert!(done.json()["count"].is_null() && done.stderr.contains("not uniform"));
    assert_ne!(
        desk.read("orders/model-1.csv"),
        desk.read("orders/model-2.csv")
    );
    let checked = desk.run(&["check", "partial_order", "orders/model-2.csv", "--json"]);
    assert_eq!(checked.json()["loss"], 0.0);
}
