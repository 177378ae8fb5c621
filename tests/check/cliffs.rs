//! Rules that a loop over their groundings would take minutes or days on, against closed forms.
//!
//! Nothing is timed. The limit on work makes a test fail if the plan is not a quick one.

use congruo::io::{ReadOptions, read};
use congruo::{Beliefs, CheckOptions, Missing, SentenceCheck, Theory, check};

use super::{assert_close, noise};

fn quickly(theory: &Theory, beliefs: &Beliefs<'_>) -> SentenceCheck {
    let mut options = CheckOptions::default();
    options.limit = 1.0;
    check(theory, beliefs, &options)
        .unwrap()
        .sentences
        .remove(0)
}

fn on_graph(rule: &str, edges: &[(usize, usize, f64)], missing: f64) -> SentenceCheck {
    let (theory, folder) = (Theory::parse(rule).unwrap(), tempfile::tempdir().unwrap());
    let path = folder.path().join("graph.tsv");
    std::fs::write(
        &path,
        edges
            .iter()
            .map(|(head, tail, p)| format!("e{head}\tR\te{tail}\t{p}\n"))
            .collect::<String>(),
    )
    .unwrap();
    let mut options = ReadOptions::default();
    options.missing = Missing::Probability(missing);
    quickly(
        &theory,
        &read(&theory, &[path.to_str().unwrap()], &options).unwrap(),
    )
}

const N: usize = 20_000;

fn ring() -> Vec<(usize, usize, f64)> {
    (0..N).map(|head| (head, (head + 1) % N, 0.75)).collect()
}

fn total_loss(found: &SentenceCheck) -> f64 {
    found.loss * found.groundings as f64
}

fn loss(q: f64) -> f64 {
    -(-q).ln_1p()
}

#[test]
fn an_inner_exists_on_a_sparse_graph_is_a_join() {
    for rule in [
        "(exists z. R(x,z) & R(z,y)) -> R(x,y)",
        "R(b,a) | forall c. R(c,a) -> !R(b,c)",
    ] {
        let found = on_graph(rule, &ring(), 0.0);
        assert_eq!(
            (found.groundings, found.violations),
            ((N * N) as u128, N as u128)
        );
        assert_close(total_loss(&found), N as f64 * loss(0.75 * 0.75));
    }
}

#[test]
fn unlisted_atoms_are_counted_and_not_visited() {
    let (n, b, p) = (N as f64, 0.001, 0.75);
    let total = on_graph("R is total", &ring(), 0.0);
    assert_eq!(
        (total.loss, total.violations, total.worst.len()),
        (f64::INFINITY, (N * N - 2 * N) as u128, 5)
    );

    // By which of the three atoms are listed, among the groundings with x != y and y != z.
    let transitive = on_graph("R is transitive", &ring(), b);
    let classes = [
        (n, p * p * (1.0 - b)),
        (2.0 * n * (n - 2.0), p * b * (1.0 - b)),
        (n * (n - 2.0), b * b * (1.0 - p)),
    ];
    let rest = n * (n - 1.0) * (n - 1.0) - classes.iter().map(|class| class.0).sum::<f64>();
    assert_close(
        total_loss(&transitive),
        classes
            .iter()
            .map(|&(count, q)| count * loss(q))
            .sum::<f64>()
            + rest * loss(b * b * (1.0 - b)),
    );
    assert_eq!(transitive.violations, N as u128);

    let none = (1.0 - b).powf(n - 1.0);
    assert_close(
        on_graph("R is functional", &ring(), b).loss,
        -(none + (1.0 - p) * none * (n - 1.0) * b / (1.0 - b)).ln(),
    );
    assert_close(
        on_graph("forall x. exists y. R(y, x)", &ring(), b).loss,
        loss((1.0 - p) * none),
    );
}

#[test]
fn the_pairs_through_a_hub_are_summed_without_being_visited() {
    const LEVELS: usize = 200;
    let belief = |level: usize| noise(&[level]).powi(1 + level as i32 % 7);
    let edges: Vec<_> = (1..=N)
        .flat_map(|rim| {
            [
                (0, rim, belief(rim % LEVELS)),
                (rim, 0, belief(rim % LEVELS)),
            ]
        })
        .collect();
    let (each, beliefs) = (
        (N / LEVELS) as f64,
        (0..LEVELS).map(belief).collect::<Vec<_>>(),
    );
    let pairs: f64 = beliefs
        .iter()
        .flat_map(|a| beliefs.iter().map(move |b| each * each * loss(a * b)))
        .sum();
    let same: f64 = beliefs.iter().map(|a| each * loss(a * a)).sum();
    let firm = (beliefs.iter().filter(|&&belief| belief >= 0.5).count() * N / LEVELS) as u128;
    let top = beliefs.iter().copied().fold(0.0, f64::max);
    for (rule, expected, violations) in [
        ("R is transitive", pairs + same, firm * firm + firm),
        ("R(x,y) & R(x,z) -> y = z", pairs - same, firm * firm - firm),
        (
            "a = c | !R(c,b) | !R(a,b)",
            pairs - same,
            firm * firm - firm,
        ),
    ] {
        let found = on_graph(rule, &edges, 0.0);
        assert_close(total_loss(&found), expected);
        assert_eq!(
            (found.violations, found.worst.len()),
            (violations, 5),
            "{rule}"
        );
        found
            .worst
            .iter()
            .for_each(|witness| assert_close(witness.loss, loss(top * top)));
    }
}

#[test]
fn a_quantifier_over_a_wide_softmax_is_a_sum() {
    let (rows, classes) = (4, 3000);
    let logits: Vec<f64> = (0..rows * classes).map(|at| 8.0 * noise(&[at])).collect();
    let shares = |row: &[f64]| {
        row.iter()
            .map(|logit| logit.exp() / row.iter().map(|other| other.exp()).sum::<f64>())
            .collect()
    };
    let shares: Vec<Vec<f64>> = logits.chunks(classes).map(shares).collect();
    let beliefs = Beliefs::new().logits("cls", &[rows, classes], logits);
    let on = |rule: &str| {
        quickly(
            &Theory::parse(&format!(
                "sort I, C relation cls(I, C) exclusive c in cls(x, c) rule: {rule}"
            ))
            .unwrap(),
            &beliefs,
        )
    };
    assert_eq!(on("exists exactly 1 c. cls(x, c)").loss, 0.0);
    let agree = |x: usize, y: usize| {
        if x == y {
            0.0
        } else {
            -shares[x]
                .iter()
                .zip(&shares[y])
                .map(|(a, b)| a * b)
                .sum::<f64>()
                .ln()
        }
    };
    assert_close(
        total_loss(&on("forall x, y. exists c. cls(x, c) & cls(y, c)")),
        (0..rows * rows).map(|at| agree(at / rows, at % rows)).sum(),
    );
}

#[test]
fn a_hierarchy_with_exclusive_siblings_is_one_small_circuit() {
    let (labels, width) = (585, 8);
    let children =
        |parent: usize| (width * parent + 1..=width * (parent + 1)).filter(|&child| child < labels);
    let mut text: String = (1..labels)
        .map(|child| format!("up{child}: L{child}(x) -> L{}(x)\n", (child - 1) / width))
        .collect();
    for parent in 0..labels / width {
        text += &format!(
            "apart{parent}: atmost(1, {})\n",
            children(parent)
                .map(|child| format!("L{child}(x)"))
                .collect::<Vec<_>>()
                .join(", ")
        );
    }
    let beliefs = (0..labels).fold(Beliefs::new(), |beliefs, label| {
        beliefs.probabilities(&format!("L{label}"), &[1], vec![noise(&[label])])
    });
    // A model is empty, or a path down from the root. These are the odds of the paths from each
    // label.
    let mut paths = vec![0.0; labels];
    for label in (0..labels).rev() {
        paths[label] = noise(&[label]) / (1.0 - noise(&[label]))
            * (1.0 + children(label).map(|child| paths[child]).sum::<f64>());
    }
    let expected = (0..labels).map(|label| loss(noise(&[label]))).sum::<f64>() - paths[0].ln_1p();
    assert_close(
        quickly(&Theory::parse(&text).unwrap().joint().unwrap(), &beliefs).loss,
        expected,
    );
}

#[test]
fn each_kind_of_sweep_agrees_with_a_loop() {
    const SIZE: usize = 150;
    // From beliefs that the quick sweep can take to ones so sure that it must give way.
    for spread in [1.0, 6.0, 30.0] {
        let logits: Vec<f32> = (0..SIZE * SIZE)
            .map(|at| (spread * (2.0 * noise(&[at]) - 1.0) - 2.0) as f32)
            .collect();
        let sigmoid = |sign: f64| {
            logits
                .iter()
                .map(|&logit| 1.0 / (1.0 + (-sign * f64::from(logit)).exp()))
                .collect::<Vec<_>>()
        };
        let (p, q, beliefs) = (
            sigmoid(1.0),
            sigmoid(-1.0),
            ["A", "B", "C"].iter().fold(Beliefs::new(), |all, name| {
                all.logits(name, &[SIZE; 2], &logits[..])
            }),
        );
        let (mut clause, mut same, mut some) = (0.0, 0.0, 0.0);
        for (x, z) in (0..SIZE * SIZE).map(|at| (at / SIZE, at % SIZE)) {
            let (c, mut none) = (x * SIZE + z, 1.0);
            for (a, b) in (0..SIZE).map(|y| (x * SIZE + y, y * SIZE + z)) {
                let (both, not_both) = (p[a] * p[b], q[a] + p[a] * q[b]);
                (clause, same, none) = (
                    clause - (not_both + both * p[c]).ln(),
                    same - (both * p[c] + not_both * q[c]).ln(),
                    none * not_both,
                );
            }
            some -= (p[c] + q[c] * none).ln();
        }
        for (rule, expected) in [
            ("A(x,y) & B(y,z) -> C(x,z)", clause),
            ("A(x,y) & B(y,z) <-> C(x,z)", same),
            ("(exists y. A(x,y) & B(y,z)) -> C(x,z)", some),
        ] {
            assert_close(
                total_loss(&quickly(&Theory::parse(rule).unwrap(), &beliefs)),
                expected,
            );
        }
    }
}
