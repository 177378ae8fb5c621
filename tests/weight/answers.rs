//! Precision, bounds, verdicts and interruption, on cases whose answer is known in closed form.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use congruo::weight::{
    CoherenceOptions, Method, Verdict, Weight, WeightOptions, coherence, weight,
};
use congruo::{Belief, ErrorKind, Monitor, SoftStructure, Theory, from_fn};

use crate::ticks::ticking;
use crate::{TRANSITIVE, assert_near, unlimited};

fn run(text: &str, structure: &dyn SoftStructure, epsilon: Option<f64>) -> Weight {
    let mut options = unlimited();
    options.epsilon = epsilon;
    weight(&Theory::parse(text).unwrap(), structure, &options).unwrap()
}

/// A run that may look at the clock so many times.
fn run_within(
    looks: u32,
    text: &str,
    structure: &dyn SoftStructure,
    epsilon: Option<f64>,
) -> Weight {
    let tick = Duration::from_micros(100);
    ticking(tick, |monitor| {
        let mut options = WeightOptions::default();
        options.budget = looks * tick;
        options.epsilon = epsilon;
        options.monitor = Some(monitor);
        weight(&Theory::parse(text).unwrap(), structure, &options).unwrap()
    })
}

fn uniform(size: usize, probability: f64) -> impl SoftStructure {
    from_fn(size, move |_, _| Belief::from_probability(probability))
}

/// Believes in the order of the objects' numbers.
fn ordered(size: usize, logit: f64) -> impl SoftStructure {
    from_fn(size, move |_, pair| {
        Belief::from_logit(if pair[0] > pair[1] { logit } else { -logit })
    })
}

#[test]
fn pairs_are_exact_at_scale() {
    let found = run("asymmetric: G(i,j) -> !G(j,i)", &uniform(600, 0.3), None);
    assert_near(
        found.ln_weight.unwrap(),
        600.0 * 0.7f64.ln() + 300.0 * 599.0 * 0.91f64.ln(),
    );
}

#[test]
fn groundings_that_share_no_atom_are_exact_at_scale() {
    let found = run(
        "serial: forall i. exists j. G(i,j)",
        &uniform(400, 0.01),
        None,
    );
    assert!(
        (found.ln_weight.unwrap() / (400.0 * (1.0 - 0.99f64.powi(400)).ln()) - 1.0).abs() < 1e-5,
        "{found:?}"
    );
}

#[test]
fn certain_beliefs_are_exact_at_scale() {
    let found = run(TRANSITIVE, &ordered(300, f64::INFINITY), Some(0.0));
    assert_eq!(
        (found.epsilon, found.verdict),
        (Some(0.0), Some(Verdict::Proved))
    );
}

#[test]
fn a_deep_search_stays_within_the_stack() {
    for size in [500, 1500] {
        let found = run_within(
            2_000,
            "some: exists i. A(i)\nthen: A(i) -> B(i)",
            &uniform(size, 0.001),
            None,
        );
        let truth = ((1.0 - 0.001 * 0.999f64).powi(size as i32) - 0.999f64.powi(size as i32)).ln();
        let [low, high] = found.ln_weight_bounds;
        assert!(
            low <= truth + 1e-7 && truth - 1e-7 <= high,
            "{truth} {found:?}"
        );
    }
}

#[test]
fn a_tiny_epsilon_is_not_rounded_away() {
    // Each flip of one atom breaks the order, unless it is between neighbours or on the diagonal.
    let found = run(TRANSITIVE, &ordered(6, 50.0), None);
    assert_near(found.epsilon.unwrap(), 25.0 * (-50f64).exp());
    let beyond_f64 = run(TRANSITIVE, &ordered(4, 10_000.0), Some(0.0));
    assert_eq!(
        (beyond_f64.epsilon, beyond_f64.verdict),
        (Some(0.0), Some(Verdict::Refuted))
    );
}

#[test]
fn confident_beliefs_get_sharp_bounds_and_an_estimate() {
    let found = run_within(20_000, TRANSITIVE, &ordered(30, 25.0), Some(1e-7));
    let first_order = 29.0 * 29.0 * (-25f64).exp();
    assert_eq!(
        (found.method, found.epsilon, found.verdict),
        (Method::Bounded, None, Some(Verdict::Proved))
    );
    let [low, high] = found.epsilon_bounds.map(|end| end / first_order);
    assert!(
        0.999 < low && low < 1.00001 && 0.99999 < high && high < 1.1,
        "{found:?}"
    );
    assert!(
        (found.estimate.unwrap().epsilon / first_order - 1.0).abs() < 0.1,
        "{found:?}"
    );
}

#[test]
fn bounds_hold_under_any_budget() {
    // There are 7,307,450,299,510,288 transitive relations on ten objects.
    let truth = 7_307_450_299_510_288f64.ln() - 100.0 * 2f64.ln();
    for looks in [0, 20, 200, 2_000] {
        let [low, high] = run_within(looks, TRANSITIVE, &uniform(10, 0.5), None).ln_weight_bounds;
        assert!(low <= truth && truth <= high, "{low} {high}");
    }
}

#[test]
fn the_gate_is_decided_by_what_is_certain() {
    let verdict = |epsilon| run(TRANSITIVE, &uniform(3, 0.5), Some(epsilon)).verdict;
    assert_eq!(verdict(341.0 / 512.0), Some(Verdict::Proved));
    assert_eq!(verdict(0.66), Some(Verdict::Refuted));

    let unstarted = run_within(0, TRANSITIVE, &uniform(20, 0.5), Some(0.5));
    assert_eq!(unstarted.verdict, Some(Verdict::Undecided));
}

#[test]
fn threads_do_not_change_the_bytes() {
    let structure = from_fn(6, |_, args| {
        Belief::from_logit(
            args.iter()
                .fold(0.3, |sum, &a| (sum * 7.1 + a as f64).sin()),
        )
    });
    for text in ["t: W(q,i,j) & W(q,j,k) -> W(q,i,k)", "a: G(i,j) -> !G(j,i)"] {
        let json = |threads| {
            let pool = rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .build()
                .unwrap();
            pool.install(|| serde_json::to_string(&run(text, &structure, None)).unwrap())
        };
        assert_eq!(json(1), json(3));
    }
}

#[test]
fn a_monitor_that_asks_once_stops_the_work() {
    #[derive(Debug, Default)]
    struct Once(AtomicUsize);

    impl Monitor for Once {
        fn interrupted(&self) -> bool {
            self.0.fetch_add(1, Ordering::Relaxed) == 50
        }
    }

    let mut options = unlimited();
    options.monitor = Some(Arc::new(Once::default()));
    let error = weight(
        &Theory::parse(TRANSITIVE).unwrap(),
        &uniform(12, 0.5),
        &options,
    )
    .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Interrupted);
}

#[test]
fn the_proxy_and_the_truth_can_name_different_structures() {
    let theory = Theory::parse("all: A(i)\nnone: !B(i)").unwrap();
    let beliefs = |size, a: f64| {
        from_fn(size, move |name, _| {
            Belief::from_probability(if name == "A" { a } else { 0.0 })
        })
    };
    let (few, many) = (beliefs(2, 0.8), beliefs(20, 0.9));
    let mut options = CoherenceOptions::default();
    options.weight = unlimited();

    let found = coherence(&theory, &[("few", &few), ("many", &many)], &options).unwrap();
    assert_eq!(
        (found.overall.weakest_by_proxy, found.overall.weakest),
        (0, Some(1))
    );
    assert!((found.overall.proxy_epsilon - 0.2).abs() < 1e-6);
    assert_near(found.overall.epsilon.unwrap(), 1.0 - 0.9f64.powi(20));
    let groups: Vec<_> = found
        .groups
        .iter()
        .map(|group| (group.name.as_str(), group.coherence.epsilon))
        .collect();
    assert_eq!(
        groups,
        [("all", found.overall.epsilon), ("none", Some(0.0))]
    );
    let alone = coherence(&theory, &[("few", &few)], &CoherenceOptions::default());
    assert_eq!(alone.unwrap_err().kind(), ErrorKind::Usage);
}
