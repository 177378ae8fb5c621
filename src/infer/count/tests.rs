//! Orders by subsets, against the general search.

use super::{Grounded, Linear, count, ground};
use crate::base::Clock;
use crate::data::instance::{Access, Instance};
use crate::{Belief, Theory, from_fn};

/// Whether the theory is taken for an order. If it is, Γ and ε must be those of the search.
fn is_order(theory: &str, size: usize, logit: impl Fn(&str, &[usize]) -> f64 + Sync) -> bool {
    let (theory, beliefs) = (
        Theory::parse(theory).unwrap(),
        from_fn(size, |name, at| Belief::from_logit(logit(name, at))),
    );
    let (instance, clock) = (
        Instance::new(&theory, &beliefs, Access::Tabulate).unwrap(),
        Clock::new(&None),
    );
    let sentences = Vec::from_iter(&theory.sentences);
    let Some(linear) = Linear::recognise(&instance, &sentences, |_| true) else {
        return false;
    };
    let Grounded::Whole { network, .. } = ground(&instance, &sentences, &clock) else {
        panic!("it is small")
    };
    let (found, truth) = (
        linear
            .chance(&|atom| instance.chance_of(atom), &clock)
            .unwrap(),
        count(&network, &clock).exact().unwrap(),
    );
    for (found, truth) in [(found.p, truth.p), (found.q, truth.q)] {
        assert!(
            (found.ln() - truth.ln()).abs() < 1e-8,
            "{theory}: e^{} is not e^{}",
            found.ln(),
            truth.ln()
        );
    }
    true
}

fn noisy(name: &str, at: &[usize]) -> f64 {
    at.iter().fold(
        name.len() + usize::from(name.as_bytes()[0]),
        |hash, object| (hash * 7919 + object * 104_729 + 5) % 1009,
    ) as f64
        / 170.0
        - 3.0
}

#[test]
fn an_order_is_known_by_its_meaning() {
    for theory in [
        "G is strict_total_order",
        "le is total_order",
        "a: forall p, q where p != q. R(p, q) xor R(q, p)  b: forall p, q, r where p != q & q != \
         r & p != r. !(R(p, q) & R(q, r) & R(r, p))",
        "G is strict_total_order, inverse_of(L)",
        "import preference  no_ties: forall a, b where a != b. !tie(a, b)",
        "G is strict_total_order  long: G(a, b) & G(b, c) & G(c, d) -> G(a, d)",
        "G is strict_total_order  sure: far(a, b) -> G(a, b)",
    ] {
        assert!(is_order(theory, 5, noisy), "{theory}");
    }
}

#[test]
fn a_theory_that_is_nearly_an_order_is_not_one() {
    for theory in [
        "G is strict_order",
        "G is transitive, total",
        "import preference",
        "G is asymmetric, connected  idle: G(a, b) & G(b, c) -> G(a, b)",
        "G is strict_total_order  short: !(G(a, b) & G(b, c) & G(c, d))",
        "G is strict_total_order  spreads: far(a, b) & G(b, c) -> far(a, c)",
        "G is strict_total_order  first: !G(a, \"0\")",
        "G is transitive, antisymmetric, connected  down: G(a, b) & G(a, a) -> G(b, b)",
    ] {
        assert!(!is_order(theory, 5, noisy), "{theory}");
    }
}

#[test]
fn a_tiny_epsilon_keeps_its_digits() {
    // Neighbours may change places for nothing, so ε is far below the chance that any atom is
    // wrong.
    let theory = "a: forall p, q where p != q. R(p, q) xor R(q, p)  R is transitive";
    for scale in [3.0, 30.0, 3000.0] {
        let logit = |_: &str, at: &[usize]| {
            if at[0] == at[1] {
                -1e4
            } else {
                scale * (at[0] as f64 - at[1] as f64)
            }
        };
        assert!(is_order(theory, 6, logit));
        let drawn = |name: &str, at: &[usize]| if name == "win" { logit(name, at) } else { 0.0 };
        let one_order = "exclusive win, lose  a: forall a, b where a != b. win(a, b) <-> lose(b, \
                         a)  win is transitive";
        assert!(is_order(one_order, 6, drawn));
    }
}
