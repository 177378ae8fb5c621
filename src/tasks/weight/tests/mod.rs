//! Each way to an answer on its own, since on small domains `weight` would only ever count.

mod oracle;

use crate::infer::count::{by_object, by_separator, count};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::bounds::{Bounds, Sums};
use super::survey::Survey;
use super::*;
use crate::base::Chance;
use crate::base::{Clock, Meter};
use crate::infer::count::Network;
use crate::infer::count::Propagator;
use crate::infer::count::Residuals;
use crate::infer::count::Search;
use crate::infer::count::Sets;
use crate::infer::count::{Grounded, ground};
use crate::{Belief, Sentence, from_fn};
use oracle::{Case, case};

fn unhurried() -> Clock {
    Clock::default()
}

fn bind(case: &Case) -> (Instance<'_>, Vec<&Sentence>) {
    (
        Instance::new(&case.theory, &case.beliefs, Access::Tabulate).unwrap(),
        case.theory.sentences.iter().collect(),
    )
}

/// The ground theory and its degree; `None` if it is plainly impossible.
fn network(instance: &Instance<'_>) -> Option<(Network, u32)> {
    match ground(
        instance,
        &instance.theory.sentences.iter().collect::<Vec<_>>(),
        &unhurried(),
    ) {
        Grounded::Whole {
            network, degree, ..
        } => Some((network, degree)),
        Grounded::Impossible => None,
        Grounded::Part(_) => panic!("a small theory fits"),
    }
}

fn assert_equal(found: Chance, case: &Case) {
    for (found, truth) in [found.p.to_f64(), found.q.to_f64()]
        .into_iter()
        .zip(case.truth)
    {
        assert!(
            (found - truth).abs() <= 1e-7 * truth,
            "{found} is not {truth}\n{}{:?}",
            case.text,
            case.beliefs
        );
    }
}

fn assert_contains(bounds: Bounds, case: &Case) {
    let loss = Chance {
        p: Wide::new(case.truth[0]),
        q: Wide::new(case.truth[1]),
    }
    .loss();
    let contains = bounds.low <= loss * (1.0 + 1e-7) && loss * (1.0 - 1e-7) <= bounds.high;
    assert!(
        contains,
        "{loss} is outside {bounds:?}\n{}{:?}",
        case.text, case.beliefs
    );
}

/// The weighted count of a DIMACS file, by trying both values of each variable in turn.
fn count_dimacs(text: &str) -> f64 {
    fn count(clauses: &[Vec<i32>], weights: &[[f64; 2]], var: i32) -> f64 {
        let Some((pair, rest)) = weights.split_first() else {
            return 1.0;
        };
        let side = |(literal, weight): (i32, &f64)| {
            let open = clauses.iter().filter(|clause| !clause.contains(&literal));
            let left: Vec<Vec<i32>> = open
                .map(|c| c.iter().copied().filter(|&l| l != -literal).collect())
                .collect();
            if left.iter().any(Vec::is_empty) {
                0.0
            } else {
                weight * count(&left, rest, var + 1)
            }
        };
        [var, -var].into_iter().zip(pair).map(side).sum()
    }
    let (mut clauses, mut weights, mut declared) = (Vec::new(), Vec::new(), 0);
    for words in text.lines().map(|line| line.split(' ').collect::<Vec<_>>()) {
        match words[..] {
            ["p", "cnf", vars, count] => {
                (weights, declared) = (
                    vec![[0.0; 2]; vars.parse().unwrap()],
                    count.parse().unwrap(),
                )
            }
            ["c", "p", "weight", literal, weight, "0"] => {
                let literal: i32 = literal.parse().unwrap();
                weights[literal.unsigned_abs() as usize - 1][usize::from(literal < 0)] =
                    weight.parse().unwrap();
            }
            ["c", ..] => {}
            _ => clauses.push(
                words[..words.len() - 1]
                    .iter()
                    .map(|word| word.parse().unwrap())
                    .collect(),
            ),
        }
    }
    assert_eq!(clauses.len(), declared);
    count(&clauses, &weights, 1)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400, rng_seed: RngSeed::Fixed(4), failure_persistence: None, max_shrink_iters: 0, ..Default::default()
    })]

    #[test]
    fn every_counter_equals_brute_force(seed: u64) {
        let (case, clock) = (case(seed), unhurried());
        let (instance, sentences) = bind(&case);
        if let Some(stream) = Sets::new(&instance, &sentences, &unhurried()) {
            assert_equal(stream.count(&clock).0, &case);
        }
        let Some((network, _)) = network(&instance) else {
            assert_equal(Chance::FALSE, &case);
            return Ok(());
        };
        assert_equal(count(&network, &clock).exact().unwrap(), &case);
        let (readers, mut residuals) = (network.readers(), Residuals::new());
        let (ranks, _) = by_separator(&network, &mut Meter::new(&clock)).unwrap();
        let mut search = Search::new(Propagator::new(&network, &readers, &mut residuals, Meter::new(&clock)).unwrap());
        // The cache of a run that was cut short must serve the next.
        let by_object = by_object(&network);
        search.run(&by_object, 200);
        assert_equal(search.run(&ranks, usize::MAX).unwrap(), &case);
    }

    #[test]
    fn every_bound_contains_brute_force(seed: u64) {
        let (case, clock) = (case(seed), unhurried());
        let (instance, sentences) = bind(&case);
        let sums = Sums::new(&instance, &sentences, &clock).unwrap();
        assert_contains(sums.bounds(f64::INFINITY), &case);
        sums.exact.into_iter().for_each(|chance| assert_equal(chance, &case));
        let Some((network, degree)) = network(&instance) else { return Ok(()) };
        let bounds = sums.bounds(degree.into());
        assert_contains(bounds, &case);
        prop_assert!((-bounds.high).exp() >= case.promised[0] - 1e-4 && (-bounds.low).exp() <= case.promised[1] + 1e-4);
        assert_contains(tighten::tighten(&Survey::new(&network, &clock).unwrap(), true, &clock), &case);
    }

    #[test]
    fn the_export_has_the_same_weight(seed: u64) {
        let case = case(seed);
        let found = count_dimacs(&Dimacs::new(&case.theory, &case.beliefs, None).unwrap().to_string());
        prop_assert!((found - case.truth[0]).abs() <= 1e-7 * found, "{found} is not {}\n{}", case.truth[0], case.text);
    }
}

#[test]
fn intervals_cover_brute_force() {
    let (mut covered, mut runs) = (0, 0);
    for seed in 0..300 {
        let (case, clock) = (case(seed), unhurried());
        let Some((network, _)) = network(&bind(&case).0).filter(|(network, _)| network.coins() > 0)
        else {
            continue;
        };
        if network.kinds.is_empty() {
            continue;
        }
        let found =
            estimate::estimate(&Survey::new(&network, &clock).unwrap(), seed, &clock).unwrap();
        let truth = case.truth[1];
        assert!(
            (found.epsilon - truth).abs() <= 0.03 * truth,
            "{found:?} is far from {truth}\n{}",
            case.text
        );
        covered += usize::from(
            found.interval[0] * (1.0 - 1e-7) <= truth && truth <= found.interval[1] * (1.0 + 1e-7),
        );
        runs += 1;
    }
    assert!(
        runs > 100 && covered * 100 >= runs * 92,
        "{covered} of {runs}"
    );
}

#[test]
fn the_estimate_without_grounding_is_near_brute_force() {
    let mut runs = 0;
    for seed in 0..600 {
        let (case, clock) = (case(seed), unhurried());
        let (instance, sentences) = bind(&case);
        if case.truth[1] < 0.3
            || !Sums::new(&instance, &sentences, &clock)
                .unwrap()
                .likeliest_holds
        {
            continue;
        }
        let Some(found) = lifted::estimate(&instance, &sentences, seed, &clock) else {
            continue;
        };
        assert!(
            (found.epsilon / case.truth[1] - 1.0).abs() < 0.03,
            "{found:?} {:?}\n{}",
            case.truth,
            case.text
        );
        runs += 1;
    }
    assert!(runs >= 5, "{runs}");
    // Each flip of one atom breaks an order, unless it is between neighbours or on the diagonal.
    let theory = Theory::parse("t: G(i,j) & G(j,k) -> G(i,k)").unwrap();
    let order = from_fn(6, |_, pair| {
        Belief::from_logit(if pair[0] > pair[1] { 40.0 } else { -40.0 })
    });
    let instance = Instance::new(&theory, &order, Access::Tabulate).unwrap();
    let found = lifted::estimate(&instance, &[&theory.sentences[0]], 0, &unhurried()).unwrap();
    assert!(
        (found.epsilon / (25.0 * (-40f64).exp()) - 1.0).abs() < 0.03,
        "{found:?}"
    );
}

#[test]
fn the_degree_of_transitivity_is_exact() {
    let structure = from_fn(500, |_, _| Belief::from_probability(0.5));
    for (guard, expected) in [
        ("", 3.0 * 500.0 - 2.0),
        ("where i != j & j != k & i != k", 3.0 * 498.0),
    ] {
        let theory = Theory::parse(&format!(
            "t: forall i, j, k {guard}. G(i,j) & G(j,k) -> G(i,k)"
        ))
        .unwrap();
        let instance = Instance::new(&theory, &structure, Access::Lazy).unwrap();
        assert_eq!(degree::degree(&instance, &[&theory.sentences[0]]), expected);
    }
}

#[test]
fn larger_blocks_reach_the_exact_value() {
    let theory = Theory::parse("t: G(i,j) & G(j,k) -> G(i,k)").unwrap();
    let structure = from_fn(5, |_, _| Belief::from_probability(0.5));
    let (network, _) =
        network(&Instance::new(&theory, &structure, Access::Tabulate).unwrap()).unwrap();
    let bounds = tighten::tighten(
        &Survey::new(&network, &unhurried()).unwrap(),
        true,
        &unhurried(),
    );
    let truth = (2f64.powi(25) / 154_303.0).ln();
    assert!(
        (bounds.low - truth).abs() < 1e-9 && (bounds.high - truth).abs() < 1e-9,
        "{bounds:?}"
    );
}
