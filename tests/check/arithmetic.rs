//! Questions about theories whose numbers are unknown, and about symmetric ones.

use serde_json::json;

use super::Desk;

const METRIC: &str = "number d/2
    zero: d(a, a) = 0
    positive: a != b -> d(a, b) > 0
    symmetric: d(a, b) = d(b, a)
    triangle: d(a, c) <= d(a, b) + d(b, c)";

#[test]
fn linear_claims_are_decided() {
    let desk = Desk::with(&[]);
    let declarations = "sort Thing, Digit = 0..2  number a(Thing), b(Thing), cost(Digit)
        number rate(Digit) = {0: 1, 1: 2.5, 2: 4}  given known(Digit)  relation P(Thing)";
    for (rules, claim, holds) in [
        ("r: a(x) > 5", "a(x) > 3", true),
        ("r: a(x) > 3", "a(x) > 5", false),
        ("r: a(x) >= 5", "a(x) > 5", false),
        ("r: a(x) >= 5  s: a(x) != 5", "a(x) > 5", true),
        ("r: a(x) > 0.1  s: a(x) < 0.2", "a(x) = 0", false),
        (
            "r: a(x) < b(x)  s: b(x) <= a(x) + 1",
            "abs(a(x) - b(x)) <= 1",
            true,
        ),
        (
            "r: a(x) < b(x)  s: b(x) <= a(x) + 1",
            "abs(a(x) - b(x)) < 1",
            false,
        ),
        (
            "r: P(x) -> a(x) > 2 * b(x)  s: b(x) >= 1",
            "P(x) -> a(x) > 2",
            true,
        ),
        ("r: 3 * a(x) = 1", "a(x) > 0.4", false),
        // A constant is the decimal that was written.
        ("r: a(x) >= 0.3", "10 * a(x) >= 3", true),
        ("r: a(x) >= 0.1", "10 * a(x) > 1", false),
        ("r: a(x) + b(x) = 1", "a(x) = 0.2 -> b(x) != 0.8", false),
        // Known numbers are coefficients like any other.
        ("r: a(x) > 1", "rate(n) * a(x) > n", true),
        ("r: a(x) > 1", "rate(n) * a(x) > n + 2", false),
        // Past its sort a term has no value, and the comparison is false.
        (
            "r: n < 2 -> cost(n) < cost(n + 1)",
            "cost(0) < cost(2)",
            true,
        ),
        (
            "r: n < 2 -> cost(n) < cost(n + 1)",
            "cost(n) < cost(n + 1)",
            false,
        ),
        (
            "r: forall n where known(n + 1). cost(n) > 0",
            "known(1) -> cost(0) > 0",
            true,
        ),
        (
            "r: forall n where known(n + 1). cost(n) > 0",
            "known(0) -> cost(0) > 0",
            false,
        ),
        ("r: a(x) > 0", "a(x) mod 2 < 2", true),
        ("r: a(x) * b(x) > 2", "b(x) * a(x) > 1", true),
    ] {
        let theory = format!("{declarations}  {rules}");
        let found = desk.run(&["entails", &theory, claim, "--json"]).json();
        assert_eq!(found["holds"], holds, "{rules} against {claim}: {found}");
    }
}

#[test]
fn a_metric_need_not_be_an_ultrametric() {
    let claim = "d(a, c) <= d(a, b) | d(a, c) <= d(b, c)";
    let desk = Desk::with(&[("metric.thy", METRIC)]);
    let found = desk
        .run(&[
            "entails",
            "metric.thy",
            claim,
            "--out",
            "points.csv",
            "--json",
        ])
        .json();
    assert_eq!(found["counterexample"]["size"], 3);
    assert_eq!(
        found["counterexample"]["numbers"].as_array().unwrap().len(),
        9
    );

    let gate = |theory: &str| {
        desk.run(&["check", theory, "points.csv", "--max-violations", "0"])
            .status
    };
    assert_eq!(gate("metric.thy"), 0);
    assert_eq!(gate(&format!("number d/2  ultra: {claim}")), 1);

    let reversed = "abs(d(a, b) - d(b, c)) <= d(a, c)";
    assert_eq!(
        desk.run(&["entails", "metric.thy", reversed, "--json"])
            .json()["every_size"],
        true
    );
}

#[test]
fn a_product_of_unknowns_is_undecided_and_says_so() {
    let theory = "number a/1, b/1  large: a(x) > 1 & b(x) > 1";
    let found = Desk::with(&[]).run(&["entails", theory, "a(x) * b(x) > 1"]);
    assert_eq!(found.status, 3);
    assert!(
        found.stderr.contains("a product of two unknown numbers"),
        "{}",
        found.stderr
    );
}

#[test]
fn lint_sees_what_follows_by_arithmetic() {
    let theory = format!("{METRIC}  not_negative: d(a, b) >= 0  plain: d(a, b) + 1 > d(a, b)");
    let found = Desk::with(&[]).run(&["lint", &theory, "--json"]).json();
    assert_eq!(found["tautologies"], json!(["plain"]));
    assert_eq!(found["redundant"][0]["name"], "not_negative");
    assert_eq!(found["notes"], json!([]));
}

#[test]
fn tptp_has_typed_numbers_and_a_conjecture() {
    let desk = Desk::with(&[]);
    let typed = desk.run(&[
        "tptp",
        "number a/1  high: a(x) > 5",
        "--conjecture",
        "2 * a(x) >= 3",
    ]);
    assert_eq!(
        typed.stdout,
        "tff(number, type, a: $i > $real).\n\
         tff(high, axiom, ! [X1] : $greater(a(X1), 5.0)).\n\
         tff(claim, conjecture, ! [X1] : $greatereq($product(2.0, a(X1)), 3.0)).\n"
    );
    desk.run(&["tptp", "R is acyclic"])
        .refused(&["closure", "--only"]);
}

#[test]
fn objects_that_have_names_or_sorts_of_their_own_are_not_interchanged() {
    let desk = Desk::with(&[]);
    for (theory, claim, size) in [
        ("r: P(\"ann\") & P(\"bob\")", "P(x)", 3),
        ("r: P(\"ann\") & P(\"bob\") & !P(\"cy\")", "P(x)", 3),
        (
            "sort A, B  relation R(A, B)  r: forall a. exists b. R(a, b)",
            "R(a, b) & R(c, d) -> R(a, d)",
            2,
        ),
        ("sort N = 0..3  relation P(N)  r: n != 3 -> P(n)", "P(n)", 0),
        (
            "R is strict_total_order",
            "!(R(d, c) & R(c, b) & R(b, a))",
            4,
        ),
    ] {
        let found = desk.run(&["entails", theory, claim, "--json"]).json();
        assert_eq!(found["counterexample"]["size"], size, "{theory}");
    }
}

#[test]
fn numbers_that_the_theory_lists_fix_their_objects() {
    let theory =
        "number price/1 = {tea: 2.5, cake: 4}  relation cheap/1  r: price(x) < 3 -> cheap(x)";
    let desk = Desk::with(&[]);
    assert_eq!(desk.run(&["lint", theory, "--json"]).json()["models"], 2);
    assert_eq!(
        desk.run(&["entails", theory, "price(x) < 4 -> cheap(x)"])
            .status,
        0
    );
}
