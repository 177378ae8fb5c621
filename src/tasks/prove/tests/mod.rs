//! Every bound is attacked by samples and by climbing, through the real runtime and a formula
//! written out by hand.

mod lemmas;
mod relaxations;

use std::sync::Arc;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::bounds::{Constraint, Part};
use super::polytope::Halfspace;
use super::search::{Cell, Search};
use super::{Proof, ProveOptions, Space, Verdict, prove};
use crate::Theory;
use crate::onnx::write::Writer;
use crate::onnx::{Decoder, Embeddings, File, Tuples, lone_thread};
use crate::testing::ticks::ticking;

/// Every cell that any test makes is sampled, at its corners and within, since a wrong bound may
/// hide behind a right verdict. `before` is its part before it was examined.
pub fn audit(search: &Search<'_>, before: &Part, cell: &Cell<'_>) {
    let objective = &search.objective;
    let mut random =
        ChaCha8Rng::seed_from_u64(cell.bound.to_bits() ^ before.inputs[0][0].to_bits());
    for _ in 0..40 {
        let mut inside = |&[low, high]: &[f64; 2]| {
            (low + (high - low) * random.random_range(-0.3..1.3))
                .max(low)
                .min(high)
        };
        let point = Vec::from_iter(before.inputs.iter().map(&mut inside));
        let values = objective.values(&point);
        let is_met = |own: &Constraint| {
            (own.range[0]..=own.range[1])
                .contains(&objective.nodes[own.node].args()[own.slot].at(&values))
        };
        let is_within = |part: &Part| {
            part.inputs
                .iter()
                .zip(&point)
                .all(|([low, high], x)| low <= x && x <= high)
        };
        let height = objective.root.at(&values);
        if !is_within(before) || !before.constraints.iter().all(is_met) || height <= search.target {
            continue;
        }

        // Where the objective is undefined, nothing may be claimed.
        let is_bounded = height <= cell.bound || height.is_nan() && cell.bound >= search.ceiling;
        assert!(is_bounded, "{point:?} passes {}", cell.bound);
        let is_kept = |cut: &Arc<Halfspace>| dot(&cut.slopes, &point) <= cut.limit;
        assert!(
            is_within(&cell.part) && cell.part.cuts.iter().all(is_kept),
            "{point:?} was cut away"
        );
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn decoder(width: usize, outputs: impl FnOnce(&Writer, &str, &str) -> Vec<String>) -> Decoder {
    let w = Writer::default();
    let values = outputs(&w, &w.input("a", &[width]), &w.input("b", &[width]));
    ["G", "H", "K"]
        .into_iter()
        .zip(values)
        .for_each(|(name, value)| w.output(name, &[1], &value));
    Decoder::of(File::new(w.finish(), "test".to_owned()).unwrap())
}

fn run(theory: &str, decoder: &Decoder, space: &Space, epsilon: f64, logits: bool) -> Proof {
    let options = ProveOptions {
        epsilon,
        logits,
        budget: Duration::MAX,
        ..ProveOptions::default()
    };
    prove(&Theory::parse(theory).unwrap(), decoder, space, &options).unwrap()
}

/// A proof over the unit box that may look at the clock only so often, and so may end undecided.
fn run_briefly(theory: &str, decoder: &Decoder, epsilon: f64, logits: bool) -> Proof {
    let options = ProveOptions {
        epsilon,
        logits,
        ..ProveOptions::default()
    };
    run_briefly_with(theory, decoder, options)
}

fn run_briefly_with(theory: &str, decoder: &Decoder, options: ProveOptions) -> Proof {
    const LOOKS: u32 = 2_000;
    let tick = Duration::from_micros(100);
    let theory = Theory::parse(theory).unwrap();

    ticking(tick, |monitor| {
        let options = ProveOptions {
            budget: LOOKS * tick,
            monitor: Some(monitor),
            ..options
        };
        prove(&theory, decoder, &Space::Box(-1.0, 1.0), &options).unwrap()
    })
}

#[test]
fn the_manual_lists_the_bounded_operators() {
    let manual = include_str!("../../../../docs/proofs.md");
    let (_, rest) = manual.split_once("**Run and bounded:**").unwrap();
    let listed = rest
        .split("\n\n")
        .next()
        .unwrap()
        .split([' ', '\n', ',', '.']);
    assert_eq!(
        Vec::from_iter(listed.filter(|word| !word.is_empty())),
        crate::onnx::trace::BOUNDED
    );
}

fn layer(w: &Writer, x: &str, [from, to]: [usize; 2], random: &mut ChaCha8Rng) -> String {
    let mut numbers = |count| Vec::from_iter((0..count).map(|_| random.random_range(-1.5..1.5)));
    w.apply(
        "Gemm",
        &[
            x,
            &w.floats(&[from, to], &numbers(from * to)),
            &w.floats(&[to], &numbers(to)),
        ],
    )
}

fn network(w: &Writer, x: &str, width: usize, random: &mut ChaCha8Rng) -> String {
    let mut x = layer(w, x, [2 * width, 3], random);
    for _ in 0..random.random_range(1..3) {
        let other = layer(w, &x, [3, 3], random);
        let kinds = [
            "Relu",
            "Tanh",
            "Sigmoid",
            "Softmax",
            "LogSoftmax",
            "Abs",
            "LeakyRelu",
            "Softplus",
            "Mul",
            "Max",
            "Min",
            "Div",
            "ReduceL2",
            "LayerNormalization",
            "Gelu",
            "Elu",
            "Selu",
            "Celu",
            "Mish",
            "HardSwish",
            "Softsign",
            "Erf",
            "Sin",
            "Cos",
            "Silu",
            "Where",
            "Pow",
        ];

        x = match kinds[random.random_range(0..kinds.len())] {
            kind @ ("Mul" | "Max" | "Min") => w.apply(kind, &[&x, &other]),
            "Div" => w.apply(
                "Div",
                &[&x, &w.apply("Exp", &[&w.apply("Tanh", &[&other])])],
            ),
            "ReduceL2" => w.apply(
                "Sub",
                &[
                    &other,
                    &w.apply(
                        "Sqrt",
                        &[&w.apply(
                            "ReduceSum",
                            &[&w.apply("Mul", &[&x, &x]), &w.integers(&[1])],
                        )],
                    ),
                ],
            ),
            "LayerNormalization" => w.apply(
                "LayerNormalization",
                &[&x, &w.floats(&[3], &[1.0, 0.3, -2.0])],
            ),
            "Silu" => w.apply("Mul", &[&x, &w.apply("Sigmoid", &[&x])]),
            "Where" => {
                let order = ["Less", "GreaterOrEqual"][random.random_range(0..2)];
                w.apply(
                    "Where",
                    &[
                        &w.apply(order, &[&x, &other]),
                        &x,
                        &w.apply("Neg", &[&other]),
                    ],
                )
            }
            "Pow" => w.apply(
                "Pow",
                &[&w.apply("Abs", &[&x]), &w.floats(&[3], &[0.7, 1.3, 2.0])],
            ),
            kind => w.apply(kind, &[&x]),
        };
    }
    layer(w, &x, [3, 1], random)
}

/// A theory, and its q from the probabilities of `[G, H, K]` for a pair of variables and whether
/// these are one object.
type Rule = (
    &'static str,
    fn(&dyn Fn(usize, usize) -> [f64; 3], bool) -> f64,
);

const RULES: [Rule; 5] = [
    ("G(x, y) -> !G(y, x)", |p, same| {
        if same {
            p(0, 0)[0]
        } else {
            p(0, 1)[0] * p(1, 0)[0]
        }
    }),
    (
        "forall x, y where x != y. G(x, y) xor H(y, x)",
        |p, same| {
            if same {
                0.0
            } else {
                p(0, 1)[0] * p(1, 0)[1] + (1.0 - p(0, 1)[0]) * (1.0 - p(1, 0)[1])
            }
        },
    ),
    ("G(x, y) & G(y, z) -> G(x, z)", |p, _| {
        p(0, 1)[0] * p(1, 2)[0] * (1.0 - p(0, 2)[0])
    }),
    ("r [strength 0.6]: G(x, y) -> H(x, y)", |p, _| {
        0.6 * p(0, 1)[0] * (1.0 - p(0, 1)[1])
    }),
    (
        "relation G/2, H/2, K/2 exclusive G, H, K\nr: G(x, y) | H(x, y) -> K(y, x)",
        |p, same| {
            let last = |all: [f64; 3]| {
                all.map(|p| p / (1.0 - p))[2] / all.iter().map(|p| p / (1.0 - p)).sum::<f64>()
            };
            if same {
                1.0 - last(p(0, 0))
            } else {
                (1.0 - last(p(0, 1))) * (1.0 - last(p(1, 0)))
            }
        },
    ),
];

/// The largest q of dense samples, which are drawn ever closer to the best so far.
fn attack(
    decoder: &Decoder,
    width: usize,
    (_, q): Rule,
    logits: bool,
    random: &mut ChaCha8Rng,
) -> f64 {
    let pool = lone_thread();
    let mut best = (0.0, vec![0.0; 3 * width]);

    for spread in [2.0, 2.0, 1.0, 0.3, 0.1, 0.03, 0.01] {
        let mut near = |x: &f32| (x + random.random_range(-spread..spread)).clamp(-1.0, 1.0);
        let triples: Vec<Vec<f32>> = (0..300)
            .map(|_| best.1.iter().map(&mut near).collect())
            .collect();

        // Each triple of points gives nine ordered pairs.
        let side = |of: fn(usize) -> usize| {
            triples
                .iter()
                .flat_map(|own| {
                    (0..9).flat_map(move |pair| own[of(pair) * width..][..width].to_vec())
                })
                .collect()
        };
        let found = decoder.outputs[0]
            .file
            .run(
                &[0, 1, 2],
                &Tuples::new(vec![side(|pair| pair / 3), side(|pair| pair % 3)], 2700),
                &pool,
            )
            .unwrap();

        for (at, triple) in triples.into_iter().enumerate() {
            let number =
                |output: usize, a: usize, b: usize| f64::from(found[output][9 * at + 3 * a + b]);
            let p = |a, b| {
                [0, 1, 2].map(|output| {
                    if logits {
                        1.0 / (1.0 + (-number(output, a, b)).exp())
                    } else {
                        number(output, a, b)
                    }
                })
            };
            let own = q(&p, false).max(q(&p, true));
            best = if own > best.0 { (own, triple) } else { best };
        }
    }
    best.0
}

#[test]
fn no_attack_passes_a_bound() {
    let mut decided = 0;
    let cases = std::env::var("CONGRUO_PROOF_CASES").map_or(60, |cases| cases.parse().unwrap());
    for seed in 0..cases {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let rule = RULES[seed as usize % 5];
        let width = random.random_range(1..3);
        // The rule with a categorical variable is written for logits.
        let logits = seed % 5 == 4 || random.random();

        let decoder = decoder(width, |w, a, b| {
            let x = w.apply_with("Concat", &[a, b], &[("axis", &[1])]);
            let [own, gate, other, last] = [(); 4].map(|()| network(w, &x, width, random));
            let belief = |x: String| if logits { x } else { w.apply("Sigmoid", &[&x]) };
            vec![
                if logits {
                    own
                } else {
                    w.apply("Mul", &[&belief(own), &belief(gate)])
                },
                belief(other),
                belief(last),
            ]
        });

        let worst = attack(&decoder, width, rule, logits, random);
        for epsilon in [0.98 * worst, 1.02 * worst, 1.3 * worst].map(|epsilon| epsilon.min(0.999)) {
            let found = run_briefly(rule.0, &decoder, epsilon, logits);
            let [low, high] = found.sentences[0].worst_q_bounds;
            assert!(
                high >= worst * (1.0 - 1e-3) - 1e-6,
                "seed {seed}: {high} is below {worst}"
            );
            assert_eq!(low > epsilon, found.verdict == Verdict::Refuted);
            decided += u64::from(found.verdict != Verdict::Unknown);
        }
    }
    assert!(decided > cases, "only {decided} were decided");
}

#[test]
fn no_attack_passes_the_bound_of_a_deep_network() {
    for seed in 0..4 {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let decoder = decoder(1, |w, a, b| {
            let mut x = layer(
                w,
                &w.apply_with("Concat", &[a, b], &[("axis", &[1])]),
                [2, 16],
                random,
            );
            for width in [16, 16, 16, 1] {
                let hidden = w.apply(
                    ["Relu", "Gelu"][seed as usize % 2],
                    &[&w.apply("Mul", &[&x, &w.floats(&[], &[0.5])])],
                );
                x = layer(w, &hidden, [16, width], random);
            }
            vec![x; 3]
        });

        let worst = attack(&decoder, 1, RULES[0], true, random);
        let verdict = |epsilon| run_briefly(RULES[0].0, &decoder, epsilon, true).verdict;
        assert_eq!(
            [0.98 * worst, worst.midpoint(1.0)].map(verdict),
            [Verdict::Refuted, Verdict::Proved]
        );
    }
}

/// A premise on the two columns of two objects, and the same in Rust.
type Premise = (&'static str, fn([f32; 2], [f32; 2]) -> bool);

const PREMISES: [Premise; 6] = [
    ("u(a) <= u(b) & v(a) = v(b)", |a, b| {
        a[0] <= b[0] && a[1] == b[1]
    }),
    ("u(a) <= u(b) & v(a) >= v(b)", |a, b| {
        a[0] <= b[0] && a[1] >= b[1]
    }),
    ("u(a) < u(b)", |a, b| a[0] < b[0]),
    ("u(a) - 0.5 <= u(b) & v(a) = 0 & v(b) = 0", |a, b| {
        a[0] - 0.5 <= b[0] && a[1] == 0.0 && b[1] == 0.0
    }),
    ("(u(a) + 1 <= u(b) | v(a) > v(b)) & u(a) != v(b)", |a, b| {
        (a[0] + 1.0 <= b[0] || a[1] > b[1]) && a[0] != b[1]
    }),
    ("abs(u(a) - u(b)) <= 0.25 & v(a) * v(b) >= 0.5", |a, b| {
        (a[0] - b[0]).abs() <= 0.25 && a[1] * b[1] >= 0.5
    }),
];

#[test]
fn no_pair_on_a_grid_passes_a_bound_on_columns() {
    let grid =
        Vec::from_iter((0..17 * 17).map(|at| [at / 17, at % 17].map(|own| own as f32 / 8.0 - 1.0)));
    let mut proved = 0;
    for seed in 0..36 {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let (premise, holds) = PREMISES[seed as usize % 6];
        let unavoidable = seed % 12 < 6;

        // Two in three rise with the first column and fall with the second, or nearly do.
        let w = Writer::default();
        let x = w.input("x", &[2]);
        let line = w.apply("MatMul", &[&x, &w.floats(&[2, 1], &[3.0, -3.0])]);
        let bent = w.apply(
            "Mul",
            &[
                &network(&w, &x, 1, random),
                &w.floats(&[], &[[0.1, 0.5, 4.0][seed as usize / 12]]),
            ],
        );
        w.output("G", &[1], &w.apply("Add", &[&line, &bent]));
        let decoder = Decoder::of(File::new(w.finish(), "test".to_owned()).unwrap());

        let logits = decoder.outputs[0].file.run(
            &[0],
            &Tuples::new(vec![grid.concat()], grid.len()),
            &lone_thread(),
        );
        let beliefs = Vec::from_iter(
            logits.unwrap()[0]
                .iter()
                .map(|&own| 1.0 / (1.0 + f64::from(-own).exp())),
        );
        let rows = || grid.iter().zip(&beliefs);
        let pairs = rows()
            .flat_map(|a| rows().map(move |b| (a, b)))
            .filter(|(a, b)| holds(*a.0, *b.0));
        let violation = |((_, a), (_, b)): ((_, &f64), (_, &f64))| {
            if unavoidable { a - b } else { a * (1.0 - b) }
        };
        let worst = pairs.map(violation).fold(0.0, f64::max);

        for epsilon in [0.9 * worst + 1e-5, (1.2 * worst + 1e-3).min(1.0)] {
            let options = ProveOptions {
                epsilon,
                unavoidable,
                logits: true,
                ..ProveOptions::default()
            };
            let theory = format!("number u/1, v/1 relation G/1 r: {premise} & G(a) -> G(b)");
            let found = run_briefly_with(&theory, &decoder, options)
                .sentences
                .remove(0);
            assert!(
                found.judged_bounds()[1] >= worst - 1e-6,
                "seed {seed}: {found:?} is below {worst}"
            );

            let point =
                |name: &str| [0, 1].map(|axis| found.witness.as_ref().unwrap()[name][axis] as f32);
            assert!(
                found.verdict != Verdict::Refuted || holds(point("a"), point("b")),
                "seed {seed}: {found:?}"
            );
            proved += u32::from(found.verdict == Verdict::Proved);
        }
    }
    assert!(proved >= 30, "only {proved} were proved");
}

/// The logit is 20 times a difference of scores, less a margin of 5.
fn order(score: impl Fn(&Writer, &str) -> String) -> Decoder {
    decoder(5, |w, a, b| {
        let gap = w.apply(
            "Mul",
            &[
                &w.apply("Sub", &[&score(w, a), &score(w, b)]),
                &w.floats(&[], &[20.0]),
            ],
        );
        vec![w.apply("Sub", &[&gap, &w.floats(&[], &[5.0])])]
    })
}

#[test]
fn an_order_with_a_margin_is_proved() {
    let seeded = || ChaCha8Rng::seed_from_u64(1);
    let deep = |w: &Writer, x: &str| {
        layer(
            w,
            &w.apply("Tanh", &[&layer(w, x, [5, 32], &mut seeded())]),
            [32, 1],
            &mut seeded(),
        )
    };
    for decoder in [
        order(|w, x| layer(w, x, [5, 1], &mut seeded())),
        order(deep),
    ] {
        let verdict = |epsilon| {
            run(
                "G is asymmetric, transitive",
                &decoder,
                &Space::Box(-1.0, 1.0),
                epsilon,
                true,
            )
            .verdict
        };
        // The worst case is G(x, x), which is σ(−5).
        assert_eq!(
            [verdict(0.0068), verdict(0.0066)],
            [Verdict::Proved, Verdict::Refuted]
        );
    }
}

#[test]
fn tokens_may_share_an_axis_with_the_batch() {
    let proof = |shape: &[i64], axis: i64| {
        let decoder = decoder(2, |w, a, b| {
            // As attention does, it makes one matrix of [tokens, batch, width].
            let rows = w.apply(
                "Reshape",
                &[&w.apply("Sub", &[a, b]), &w.integers(&[-1, 2, 1])],
            );
            let tokens = w.apply_with("Transpose", &[&rows], &[("perm", &[1, 0, 2])]);
            let matrix = w.apply("Reshape", &[&tokens, &w.integers(&[-1, 1])]);
            let mapped = w.apply("Gemm", &[&matrix, &w.floats(&[1, 1], &[1e-9])]);
            let back = w.apply("Reshape", &[&mapped, &w.integers(shape)]);
            vec![w.apply_with(
                "ReduceSum",
                &[&back, &w.integers(&[axis])],
                &[("keepdims", &[0])],
            )]
        });
        run_briefly("G is asymmetric", &decoder, 0.6, true)
            .sentences
            .remove(0)
    };
    assert_eq!(proof(&[2, -1], 0).verdict, Verdict::Proved);
    assert!(
        proof(&[-1, 2], 1)
            .obstacle
            .unwrap()
            .contains("rest of its batch")
    );
}

#[test]
fn a_weighted_product_is_symmetric() {
    let decoder = decoder(5, |w, a, b| {
        let weighted = w.apply("Mul", &[a, &w.floats(&[5], &[0.3, -1.1, 2.7, 0.9, -0.2])]);
        vec![w.apply(
            "ReduceSum",
            &[&w.apply("Mul", &[&weighted, b]), &w.integers(&[1])],
        )]
    });
    let verdict = |epsilon| run_briefly("G is symmetric", &decoder, epsilon, true).verdict;
    assert_eq!(
        [0.26, 0.24].map(verdict),
        [Verdict::Proved, Verdict::Refuted]
    );
}

#[test]
fn a_spike_that_no_sample_meets_is_found() {
    let centre = [0.31, -0.72, 0.05, 0.64];
    // The spike has 1e-3 to each side on each of four axes, and so less than 1e-12 of the box.
    let decoder = decoder(2, |w, a, b| {
        let off = w.apply(
            "Sub",
            &[
                &w.apply_with("Concat", &[a, b], &[("axis", &[1])]),
                &w.floats(&[4], &centre),
            ],
        );
        let far = w.apply(
            "MatMul",
            &[&w.apply("Abs", &[&off]), &w.floats(&[4, 1], &[2e4; 4])],
        );
        vec![w.apply(
            "Sub",
            &[
                &w.apply("Relu", &[&w.apply("Sub", &[&w.floats(&[], &[20.0]), &far])]),
                &w.floats(&[], &[10.0]),
            ],
        )]
    });
    let found = run("!G(x, y)", &decoder, &Space::Box(-1.0, 1.0), 0.5, true);
    let witness = found.sentences[0].witness.as_ref().unwrap();
    assert_eq!(found.verdict, Verdict::Refuted);
    assert!(
        witness
            .values()
            .flatten()
            .zip(centre)
            .all(|(x, centre)| (x - f64::from(centre)).abs() < 1e-3)
    );

    let balls = |radius| {
        Space::Balls(
            Embeddings::new(vec![0.3, -0.7, 0.0, 0.0, 0.1, 0.6, 0.9, 0.9], 2).unwrap(),
            radius,
        )
    };
    let verdict = |space| run("!G(x, y)", &decoder, &space, 0.5, true).verdict;
    assert_eq!(
        [0.0, 0.04, 0.06].map(|radius| verdict(balls(radius))),
        [Verdict::Proved, Verdict::Proved, Verdict::Refuted]
    );
}

#[test]
fn what_has_no_bound_is_named_and_the_rest_is_proved() {
    let theory =
        "serial: forall x. exists y. G(x, y)\nstrict: !G(x, x)\ntrivial: G(x, y) -> G(x, y)";
    let found = run(
        theory,
        &order(|w, x| w.apply("MatMul", &[x, &w.floats(&[5, 1], &[1.0; 5])])),
        &Space::Box(0.0, 1.0),
        0.01,
        true,
    );
    assert!(
        found.sentences[0]
            .obstacle
            .as_ref()
            .unwrap()
            .contains("inner quantifier")
    );
    assert_eq!(
        (
            found.verdict,
            found.sentences[1].verdict,
            found.sentences[2].worst_q_bounds
        ),
        (Verdict::Unknown, Verdict::Proved, [0.0; 2])
    );
}
