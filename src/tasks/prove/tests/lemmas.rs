//! Proofs in pieces, on points with more axes than could be split together.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{decoder, run_briefly};
use crate::onnx::Decoder;
use crate::onnx::network::{AffineExpr, Network, UnaryOp};
use crate::onnx::write::Writer;
use crate::prove::Verdict;
use crate::tasks::prove::excerpt::Block;
use crate::tasks::prove::objective::Objective;

const WIDTH: usize = 12;

#[test]
fn the_shares_of_blocks_add_up_to_the_whole() {
    for seed in 0..100 {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut network = Network::default();
        let inputs = network.inputs(8);
        let mix = |network: &mut Network, parts: &[AffineExpr], random: &mut ChaCha8Rng| {
            let one = AffineExpr::constant(1.0);
            let parts = parts.iter().chain([&one]);
            let scaled = parts.map(|part| (random.random_range(-1.0..1.0), part));
            network.combine(&Vec::from_iter(scaled))
        };

        // Two sums over four pairs of inputs, with constants and linear nodes at every level.
        let sums = [UnaryOp::Relu, UnaryOp::Sin].map(|op| {
            let mut summands = vec![network.unary(UnaryOp::Exp, &AffineExpr::constant(0.3))];
            for pair in inputs.chunks(2) {
                let inner = mix(&mut network, pair, &mut random);
                let bent = network.unary(op, &inner);
                let third = network.divide(&inner, &AffineExpr::constant(3.0));
                summands.extend([network.times(&bent, &third), third, bent]);
            }
            let sum = mix(&mut network, &summands, &mut random);
            let mean = network.divide(&sum, &AffineExpr::constant(7.0));
            mix(&mut network, &[mean, sum], &mut random)
        });

        let point = Vec::from_iter((0..8).map(|_| random.random_range(-1.0..1.0)));
        let factors = [0.7, -1.3];
        let blocks = Block::split(&network, &sums, &[7, 0, 3, 2, 5, 1, 4, 6]);
        let share = |block: &Block| {
            let own = Vec::from_iter(block.inputs.iter().map(|&at| point[at as usize]));
            block.share(&network, &sums, &factors).at(&own)
        };
        let whole = |at: usize| factors[at] * Objective::new(&network, &sums[at]).at(&point);

        assert_eq!(blocks.len(), 4);
        let total: f64 = blocks.iter().map(share).sum();
        assert!((total - whole(0) - whole(1)).abs() < 1e-12, "seed {seed}");
    }
}

/// The logit is 1 less the squared excess of `b` over `a`, which keeps transitivity to a q of 0.288.
/// A narrow `spike` on the first axis adds to it.
fn excess(spike: f32) -> Decoder {
    decoder(WIDTH, |w: &Writer, a, b| {
        let number = |x: f32| w.floats(&[], &[x]);
        let over = w.apply("Relu", &[&w.apply("Sub", &[b, a])]);
        let far = |x: &str, centre: f32| w.apply("Abs", &[&w.apply("Sub", &[x, &number(centre)])]);
        let near = w.apply(
            "Sub",
            &[
                &number(1e-3),
                &w.apply("Add", &[&far(a, 0.31), &far(b, 0.07)]),
            ],
        );

        let mut heights = [0.0; WIDTH];
        heights[0] = 1e3 * spike;
        let bump = w.apply(
            "Mul",
            &[&w.apply("Relu", &[&near]), &w.floats(&[WIDTH], &heights)],
        );
        let terms = w.apply("Sub", &[&bump, &w.apply("Mul", &[&over, &over])]);
        let sum = w.apply("ReduceSum", &[&terms, &w.integers(&[1])]);
        vec![w.apply("Add", &[&sum, &number(1.0)])]
    })
}

#[test]
fn a_sum_over_many_axes_is_proved_axis_by_axis() {
    let verdict = |epsilon| run_briefly("G is transitive", &excess(0.0), epsilon, true).verdict;
    assert_eq!(
        [0.35, 0.28].map(verdict),
        [Verdict::Proved, Verdict::Refuted]
    );
}

#[test]
fn a_spike_that_the_samples_miss_spoils_the_lemmas() {
    // On the spike G(x, y) is all but sure, however far apart the other axes put x and z.
    let found = run_briefly("G is transitive", &excess(20.0), 0.35, true);
    assert_ne!(found.verdict, Verdict::Proved);
}
