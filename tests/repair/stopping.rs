//! A stop is never lost, and a budget that runs out still gives a model where a plain one exists.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use congruo::lint::{LintOptions, lint};
use congruo::repair::{RepairOptions, condition, repair};
use congruo::{
    Belief, CheckOptions, ErrorKind, Monitor, Result, SoftStructure, Theory, check, from_fn,
};

/// Asks to stop at just one of its calls.
#[derive(Debug)]
struct Once {
    at: usize,
    calls: AtomicUsize,
}

impl Monitor for Once {
    fn interrupted(&self) -> bool {
        self.calls.fetch_add(1, Ordering::Relaxed) == self.at
    }
}

fn assert_stops(work: impl Fn(Option<Arc<dyn Monitor>>) -> Result<()>) {
    let run = |at: usize| {
        let monitor = Arc::new(Once {
            at,
            calls: AtomicUsize::new(0),
        });
        (
            work(Some(monitor.clone())).map_err(|error| error.kind()),
            monitor.calls.load(Ordering::Relaxed),
        )
    };
    let (_, calls) = run(usize::MAX);
    assert!(calls > 0);
    for at in (0..calls).step_by(calls.div_ceil(40)).chain([calls - 1]) {
        let (outcome, calls) = run(at);
        assert!(
            calls <= at || outcome == Err(ErrorKind::Interrupted),
            "call {at}: {outcome:?}"
        );
    }
}

fn beliefs(size: usize) -> impl SoftStructure {
    from_fn(size, |name, args| {
        Belief::from_logit(args.iter().fold(name.len() as f64, |sum, &arg| {
            (7.3 * sum + arg as f64).sin() * 3.0
        }))
    })
}

#[test]
fn a_stop_is_heard_whenever_it_comes() {
    for text in [
        "G is total_order",
        "A(x) -> Bb(x) xor Ccc(x)",
        "a: G(x, x)  b: !G(x, x)",
    ] {
        let theory = Theory::parse(text).unwrap();
        let options = |monitor| {
            let mut options = RepairOptions::default();
            options.monitor = monitor;
            options
        };
        let size = if text.starts_with('A') { 40 } else { 4 };
        assert_stops(|monitor| repair(&theory, &beliefs(size), &options(monitor)).map(drop));
        assert_stops(|monitor| condition(&theory, &beliefs(size), &options(monitor)).map(drop));
        assert_stops(|monitor| {
            let mut options = LintOptions::default();
            options.monitor = monitor;
            lint(&theory, &options).map(drop)
        });
    }
}

#[test]
fn with_no_time_at_all_a_uniform_model_is_still_found() {
    let mut options = RepairOptions::default();
    options.budget = Duration::ZERO;
    for text in [
        "a: G(x, y) -> exists z. G(y, z) & G(z, x)  b: G is transitive",
        "a: exists y. G(x, y)  b: G(x, y) -> !H(\"0\", y)  c: G is symmetric",
        "a: A(x) -> Bb(x)  b: atmost(1, Bb(x), Ccc(x))",
        "sort I, C relation cls(I, C) exclusive c in cls(x, c) same: cls(x, c) -> cls(y, c)  not: \
         !cls(x, \"0\")",
    ] {
        let theory = Theory::parse(text).unwrap();
        let repaired = repair(&theory, &beliefs(40), &options).unwrap();
        assert_eq!(
            check(&theory, repaired.world.beliefs(), &CheckOptions::default())
                .unwrap()
                .loss,
            0.0,
            "{text}"
        );
        assert!(repaired.flips > 0 && repaired.ln_probability <= repaired.ln_probability_bounds[1]);
    }
}
