use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use congruo::io::{ReadOptions, read};
use congruo::repair::{Repair, RepairOptions, Revised, condition, repair};
use congruo::{Beliefs, CheckOptions, ErrorKind, Missing, Monitor, SoftStructure, Theory, check};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::ticks::ticking;
use crate::unlimited;

pub const TOTAL_ORDER: &str = "transitive: G(i,j) & G(j,k) -> G(i,k);  irreflexive: !G(i,i);
    total: forall i, j where i != j. G(i,j) xor G(j,i)";

fn logits(seed: u64, count: usize) -> Vec<f64> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    (0..count).map(|_| random.random_range(-3.0..3.0)).collect()
}

fn ln_sigmoid(logit: f64) -> f64 {
    -(-logit).exp().ln_1p()
}

fn spent() -> RepairOptions {
    let mut options = RepairOptions::default();
    options.budget = Duration::ZERO;
    options
}

/// A repair that may look at the clock so many times.
fn repair_within(looks: u32, theory: &Theory, beliefs: &Beliefs<'_>) -> Repair {
    let tick = Duration::from_micros(100);
    ticking(tick, |monitor| {
        let mut options = RepairOptions::default();
        options.budget = looks * tick;
        options.monitor = Some(monitor);
        repair(theory, beliefs, &options).unwrap()
    })
}

fn proved(theory: &Theory, beliefs: &Beliefs<'_>) -> Repair {
    let repaired = repair(theory, beliefs, &unlimited()).unwrap();
    assert!(repaired.optimal);
    assert_eq!(violations(theory, repaired.world.beliefs()), 0);
    repaired
}

fn violations(theory: &Theory, beliefs: &Beliefs<'_>) -> u128 {
    check(theory, beliefs, &CheckOptions::default())
        .unwrap()
        .sentences
        .iter()
        .map(|s| s.violations)
        .sum()
}

fn load(theory: &Theory, path: &Path, missing: Missing) -> Beliefs<'static> {
    let mut options = ReadOptions::default();
    (options.missing, options.logits) = (missing, path.starts_with("tests"));
    read(theory, &[path.to_str().unwrap()], &options).unwrap()
}

fn table(theory: &Theory, text: &str, missing: Missing) -> Beliefs<'static> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in.csv"), text).unwrap();
    load(theory, &folder.path().join("in.csv"), missing)
}

fn saved(theory: &Theory, revised: &Revised, name: &str) -> (Beliefs<'static>, Missing) {
    let folder = tempfile::tempdir().unwrap();
    let missing = revised.save(folder.path().join(name)).unwrap();
    (load(theory, &folder.path().join(name), missing), missing)
}

fn flipped(repaired: &Repair) -> Vec<String> {
    repaired
        .flipped
        .iter()
        .map(|flip| format!("{}({})", flip.relation, flip.objects.join(",")))
        .collect()
}

#[track_caller]
fn assert_close(found: f64, truth: f64) {
    assert!(
        (found - truth).abs() <= 1e-9 * truth.abs(),
        "{found} is not {truth}"
    );
}

/// The total orders' log-probabilities merged by `merge`, by dynamic programming over the set of
/// greatest objects.
fn over_orders(n: usize, g: &[f64], merge: fn(f64, f64) -> f64) -> f64 {
    let mut top = vec![(0..n).map(|i| ln_sigmoid(-g[i * n + i])).sum::<f64>()];
    for set in 1..1usize << n {
        let members = || (0..n).filter(move |i| set >> i & 1 == 1);
        let below = |i: usize, j: usize| {
            if i == j {
                0.0
            } else {
                ln_sigmoid(g[j * n + i]) + ln_sigmoid(-g[i * n + j])
            }
        };
        let least = |i: usize| top[set ^ 1 << i] + members().map(|j| below(i, j)).sum::<f64>();
        top.push(members().map(least).reduce(merge).unwrap());
    }
    top[top.len() - 1]
}

#[test]
fn total_orders_are_proved_optimal() {
    let theory = Theory::parse(TOTAL_ORDER).unwrap();
    for (seed, n) in (0..40).map(|seed| (seed, 5 + seed as usize % 10)) {
        // Equal costs take a path of their own.
        let g: Vec<f64> = logits(seed, n * n)
            .iter()
            .map(|&g| if seed % 3 == 0 { f64::signum(g) } else { g })
            .collect();
        let repaired = proved(&theory, &Beliefs::new().logits("G", &[n, n], &g[..]));
        assert_close(repaired.ln_probability, over_orders(n, &g, f64::max));
    }
}

#[test]
fn total_orders_are_conditioned() {
    let (theory, n) = (Theory::parse(TOTAL_ORDER).unwrap(), 9);
    let mut g = logits(1, n * n);
    let given = condition(
        &theory,
        &Beliefs::new().logits("G", &[n, n], &g[..]),
        &unlimited(),
    )
    .unwrap();
    let add = |a: f64, b: f64| (a.exp() + b.exp()).ln();
    let all = over_orders(n, &g, add) - ln_sigmoid(std::mem::replace(&mut g[1], f64::INFINITY));
    assert_close(
        given.beliefs().belief("G", &[0, 1]).probability(),
        (over_orders(n, &g, add) - all).exp(),
    );
}

#[test]
fn a_hard_problem_gets_a_model_and_a_bound() {
    let (theory, n) = (Theory::parse(TOTAL_ORDER).unwrap(), 40);
    let repaired = repair_within(
        2_000,
        &theory,
        &Beliefs::new().logits("G", &[n, n], logits(0, n * n)),
    );
    assert_eq!(violations(&theory, repaired.world.beliefs()), 0);
    let [least, most] = repaired.ln_probability_bounds;
    assert!(
        least == repaired.ln_probability && least <= most && repaired.optimal == (least == most)
    );
}

#[test]
fn universal_theories_get_a_model_in_no_time() {
    for name in [
        "total_order",
        "partial_order",
        "equivalence",
        "ordinality",
        "betweenness",
        "cyclic_order",
    ] {
        let theory = Theory::resolve(name).unwrap();
        let beliefs =
            theory
                .relations()
                .iter()
                .zip(0..)
                .fold(Beliefs::new(), |beliefs, (relation, seed)| {
                    let shape = vec![9; relation.sorts().len()];
                    beliefs.logits(
                        relation.name(),
                        &shape,
                        logits(seed, shape.iter().product()),
                    )
                });
        let repaired = repair(&theory, &beliefs, &spent()).unwrap();
        assert!(
            !repaired.optimal && violations(&theory, repaired.world.beliefs()) == 0,
            "{name}"
        );
    }
}

#[test]
fn a_defined_relation_follows_its_order() {
    let text = format!("{TOTAL_ORDER}; next: S(i,j) <-> G(i,j) & !(exists k. G(i,k) & G(k,j))");
    let (theory, n) = (Theory::parse(&text).unwrap(), 30);
    let beliefs = Beliefs::new()
        .logits("G", &[n, n], logits(6, n * n))
        .logits("S", &[n, n], logits(7, n * n));
    let world = repair_within(30_000, &theory, &beliefs).world;
    let steps: f64 = (0..n * n)
        .map(|pair| {
            world
                .beliefs()
                .belief("S", &[pair / n, pair % n])
                .probability()
        })
        .sum();
    assert_eq!(steps, 29.0);
}

#[test]
fn a_permutation_is_a_best_assignment() {
    let theory = "row: forall a. exists exactly 1 b. M(a, b);  column: forall b. exists exactly 1 \
                  a. M(a, b)";
    let (n, m) = (12, logits(2, 144));
    let mut best = vec![m.iter().map(|&m| ln_sigmoid(-m)).sum::<f64>()];
    for set in 1..1usize << n {
        let row = set.count_ones() as usize - 1;
        let last = (0..n)
            .filter(|b| set >> b & 1 == 1)
            .map(|b| best[set ^ 1 << b] + m[row * n + b]);
        best.push(last.fold(f64::MIN, f64::max));
    }
    let repaired = proved(
        &Theory::parse(theory).unwrap(),
        &Beliefs::new().logits("M", &[n, n], m),
    );
    assert_close(repaired.ln_probability, best[best.len() - 1]);
}

/// With many rows one diagram serves them all; with few, each is searched.
#[test]
fn rows_with_a_draw_agree_with_brute_force() {
    let text = "sort X, C  relation class(X, C), odd(X)  exclusive c in class(x, c)
        parity: odd(x) <-> class(x, \"1\") | class(x, \"3\");  never: !class(x, \"0\")";
    let theory = Theory::parse(text).unwrap();
    for rows in [3, 50] {
        let (class, odd) = (logits(3, rows * 5), logits(4, rows));
        let beliefs = Beliefs::new()
            .logits("class", &[rows, 5], &class[..])
            .logits("odd", &[rows], &odd[..]);
        let given = condition(&theory, &beliefs, &unlimited()).unwrap();
        let mut best = 0.0;
        for (row, class) in class.chunks(5).enumerate() {
            let total: f64 = class.iter().map(|logit| logit.exp()).sum();
            let p = |c: usize| {
                (class[c] + ln_sigmoid(if c % 2 == 1 { odd[row] } else { -odd[row] })).exp() / total
            };
            best += (1..5).map(p).fold(0.0, f64::max).ln();
            let all: f64 = (1..5).map(p).sum();
            assert_close(
                given.beliefs().belief("class", &[row, 4]).probability(),
                p(4) / all,
            );
            assert_close(
                given.beliefs().belief("odd", &[row]).probability(),
                (p(1) + p(3)) / all,
            );
        }
        assert_close(proved(&theory, &beliefs).ln_probability, best);
    }
}

#[test]
fn a_verdict_changes_to_another_outcome() {
    let theory =
        "relation win/2, tie/2, lose/2  exclusive win, tie, lose  swap: win(a, b) <-> lose(b, a)";
    let theory = Theory::parse(theory).unwrap();
    let beliefs = Beliefs::new()
        .probabilities("win", &[2, 2], vec![0.0, 0.7, 0.5, 0.0])
        .probabilities("tie", &[2, 2], vec![1.0, 0.2, 0.2, 1.0])
        .probabilities("lose", &[2, 2], vec![0.0, 0.1, 0.3, 0.0]);
    let repaired = proved(&theory, &beliefs);
    assert_eq!(flipped(&repaired), ["win(1,0)", "lose(1,0)"]);
    assert_close(repaired.ln_probability, 0.21f64.ln());
}

/// `a0 … a1999`, in chains of four.
fn chains(p: f64) -> String {
    let link = |i: usize| format!("isa,a{i},a{},{p}\n", i + 1);
    "relation,x,y,p\n".to_owned()
        + &(0..2000)
            .filter(|i| i % 4 < 3)
            .map(link)
            .collect::<String>()
}

#[test]
fn a_sparse_graph_gains_or_loses_edges() {
    let theory = Theory::parse("transitive: isa(x,y) & isa(y,z) -> isa(x,z)").unwrap();
    let closed = proved(
        &theory,
        &table(&theory, &chains(1.0), Missing::Probability(0.01)),
    );
    assert!(closed.flips == 1500 && closed.flipped.iter().all(|flip| flip.value));
    assert_close(
        closed.ln_probability,
        1500.0 * 0.01f64.ln() + (4e6 - 3000.0) * 0.99f64.ln(),
    );
    let (world, missing) = saved(&theory, &closed.world, "out.csv");
    assert_eq!(
        (violations(&theory, &world), missing),
        (0, Missing::Probability(0.0))
    );

    let cut = proved(
        &theory,
        &table(&theory, &chains(0.9), Missing::Probability(0.0)),
    );
    assert!(cut.flips == 500 && cut.flipped.iter().all(|flip| !flip.value));
    let overruled = proved(
        &theory,
        &table(&theory, &chains(1.0), Missing::Probability(0.0)),
    );
    assert_eq!(
        (overruled.flips, overruled.ln_probability),
        (500, f64::NEG_INFINITY)
    );
}

#[test]
fn skipped_atoms_stay_out() {
    let theory = Theory::parse("mutual: knows(a, b) <-> knows(b, a)").unwrap();
    let text = "relation,a,b,p\nknows,ann,bo,0.9\nknows,bo,ann,0.4\nknows,ann,cy,0.8\n";
    let repaired = proved(&theory, &table(&theory, text, Missing::Skip));
    assert_eq!(flipped(&repaired), ["knows(bo,ann)"]);
    assert_close(repaired.ln_probability, (0.9f64 * 0.4 * 0.8).ln());
    assert_eq!(saved(&theory, &repaired.world, "out.csv").1, Missing::Skip);
    assert_eq!(
        repaired.world.save("out.npz").unwrap_err().kind(),
        ErrorKind::Usage
    );
}

#[test]
fn saved_files_read_back() {
    let theory =
        "sort P, F  relation likes(P, F), rain/0  given fan(P)  s: fan(p) & rain -> likes(p, f)";
    let theory = Theory::parse(theory).unwrap();
    let beliefs = Beliefs::new()
        .objects("P", ["a, \"b\"", "c\nd"])
        .objects("F", ["é"])
        .probabilities("likes", &[2, 1], vec![0.4, 0.1])
        .probabilities("rain", &[], vec![0.9])
        .probabilities("fan", &[2], vec![1.0, 0.0]);
    let given = condition(&theory, &beliefs, &unlimited()).unwrap();
    for name in ["out.csv", "out.npz"] {
        for (revised, likes) in [
            (&proved(&theory, &beliefs).world, 1.0),
            (&given, 0.4 / 0.46),
        ] {
            let (back, missing) = saved(&theory, revised, name);
            assert_eq!(
                (back.names("P"), missing),
                (beliefs.names("P"), Missing::Error)
            );
            assert_close(back.belief("likes", &[0, 0]).probability(), likes);
        }
    }
}

#[test]
fn failures_say_why() {
    #[derive(Debug)]
    struct Stop;
    impl Monitor for Stop {
        fn interrupted(&self) -> bool {
            true
        }
    }
    let beliefs = Beliefs::new().logits("G", &[200, 200], logits(5, 40_000));
    let run = |text: &str, options| {
        repair(&Theory::parse(text).unwrap(), &beliefs, &options).unwrap_err()
    };
    let clash = run(
        &format!("{TOTAL_ORDER}; loop: G(\"0\", \"0\")"),
        unlimited(),
    );
    assert!(
        clash
            .to_string()
            .contains("`irreflexive` and `loop` cannot hold together"),
        "{clash}"
    );
    assert_eq!(
        run("s: forall a. exists exactly 1 b. G(a, b)", spent()).kind(),
        ErrorKind::Limit
    );
    let mut options = unlimited();
    options.monitor = Some(Arc::new(Stop));
    assert_eq!(run(TOTAL_ORDER, options).kind(), ErrorKind::Interrupted);
}

#[test]
fn mnist_predictions_are_repaired() {
    let folder = Path::new("tests/cases/mnist-ordinality");
    let theory = Theory::load(folder.join("theory.thy")).unwrap();
    // The optima that HiGHS finds, in benches/repair.py.
    for (file, optimum) in [("dc.npz", -9872.899643894), ("nn.npz", -2385.828901013)] {
        assert_close(
            proved(&theory, &load(&theory, &folder.join(file), Missing::Error)).ln_probability,
            optimum,
        );
    }
}
