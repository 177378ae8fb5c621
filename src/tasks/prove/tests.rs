//! Every bound is attacked by samples and by climbing, through the real runtime and a formula
//! written out by hand.

use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::bounds::Constraint;
use super::objective::Objective;
use super::{Proof, ProveOptions, Space, Verdict, prove, unary};
use crate::Theory;
use crate::onnx::network::UnaryOp;
use crate::onnx::write::Writer;
use crate::onnx::{Decoder, Embeddings, File, Tuples, lone_thread};
use crate::testing::ticks::ticking;

/// Every cell that any test makes is sampled, at its corners and within, since a wrong bound may
/// hide behind a right verdict.
pub fn audit(objective: &Objective, inputs: &[[f64; 2]], constraints: &[Constraint], bound: f64) {
    let mut random = ChaCha8Rng::seed_from_u64(bound.to_bits());
    for _ in 0..40 {
        let point: Vec<f64> = inputs
            .iter()
            .map(|[low, high]| {
                (low + (high - low) * random.random_range(-0.3..1.3)).clamp(*low, *high)
            })
            .collect();
        let values = objective.values(&point);
        let is_met = |own: &Constraint| {
            (own.range[0]..=own.range[1])
                .contains(&objective.nodes[own.node].args()[own.slot].at(&values))
        };
        assert!(
            !constraints.iter().all(is_met) || objective.root.at(&values) <= bound,
            "{point:?} passes {bound}"
        );
    }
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
        monitor: None,
    };
    prove(&Theory::parse(theory).unwrap(), decoder, space, &options).unwrap()
}

/// A proof over the unit box that may look at the clock only so often, and so may end undecided.
fn run_briefly(theory: &str, decoder: &Decoder, epsilon: f64, logits: bool) -> Proof {
    const LOOKS: u32 = 2_000;
    let tick = Duration::from_micros(100);
    let theory = Theory::parse(theory).unwrap();

    ticking(tick, |monitor| {
        let options = ProveOptions {
            epsilon,
            logits,
            budget: LOOKS * tick,
            monitor: Some(monitor),
        };
        prove(&theory, decoder, &Space::Box(-1.0, 1.0), &options).unwrap()
    })
}

#[test]
fn a_line_of_any_slope_stays_on_its_side() {
    use UnaryOp::*;
    let mut random = ChaCha8Rng::seed_from_u64(0);
    for curve in [
        DivideBy(3.0),
        Relu,
        Abs,
        Square,
        Sqrt,
        Reciprocal,
        Exp,
        Ln,
        Sigmoid,
        Softplus,
    ]
    .repeat(400)
    {
        let low = random.random_range(-1.0..1.0) * 10f64.powf(random.random_range(-2.0..2.0));
        let range = [low, low + 10f64.powf(random.random_range(-6.0..2.0))];
        let Some(image) = unary::image(curve, range) else {
            assert!(matches!(curve, Sqrt | Reciprocal | Ln) && low < 0.0);
            continue;
        };
        let mut inside = || random.random_range(range[0]..=range[1]);
        let slope = unary::slope(curve, inside());
        let [below, above] = [-1.0, 1.0].map(|side| unary::offset(curve, range, slope, side));
        for x in (0..200).map(|_| inside()).chain(range) {
            let y = unary::value(curve, x);
            assert!(
                (below..=above).contains(&(y - slope * x)) && (image[0]..=image[1]).contains(&y),
                "{curve:?} at {x}"
            );
        }
    }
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
