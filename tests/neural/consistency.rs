//! The theory loss as a candle op, and training with it.

use congruo::neural::candle::{DType, Device, Tensor, Var};
use congruo::neural::{Consistency, Model, TrainOptions, decoder, theory_loss, train, transfer};
use congruo::regions::RegionOptions;
use congruo::{CheckOptions, GradientOptions, Theory, check};

use crate::training::{SOURCE, dataset, tiny};

fn numbers(tensor: &Tensor) -> Vec<f64> {
    tensor
        .flatten_all()
        .unwrap()
        .to_dtype(DType::F64)
        .unwrap()
        .to_vec1()
        .unwrap()
}

#[test]
fn the_op_agrees_with_the_rule_written_in_candle() {
    let theory =
        Theory::parse("relation isGreater/2 as G, L/2, unused/1\nrule: G(i, j) -> L(j, i)")
            .unwrap();
    for (dtype, tolerance) in [(DType::F64, 1e-10), (DType::F32, 1e-5)] {
        let wave = (Tensor::arange(0.0, 16.0, &Device::Cpu)
            .unwrap()
            .sin()
            .unwrap()
            * 3.0)
            .unwrap();
        let input =
            Var::from_tensor(&wave.reshape((4, 4)).unwrap().to_dtype(dtype).unwrap()).unwrap();
        // One of the two is a transposed view, and both depend on the input.
        let (greater, less) = (input.t().unwrap(), input.affine(-0.5, 0.3).unwrap());
        let logits = [
            ("unused", &input.sum(0).unwrap()),
            ("L", &less),
            ("G", &greater),
        ];
        let engine = theory_loss(&theory, &logits, &GradientOptions::default()).unwrap();
        assert_eq!((engine.dtype(), engine.rank()), (dtype, 0));

        let sigmoid = |x: &Tensor| {
            (x.neg().unwrap().exp().unwrap() + 1.0)
                .unwrap()
                .recip()
                .unwrap()
        };
        let broken = (sigmoid(&greater) * sigmoid(&less.t().unwrap().neg().unwrap())).unwrap();
        let plain = broken
            .affine(-1.0, 1.0)
            .unwrap()
            .log()
            .unwrap()
            .mean_all()
            .unwrap()
            .neg()
            .unwrap();
        let [engine, plain] = [engine, plain].map(|loss| {
            let slopes = loss.sqr().unwrap().backward().unwrap();
            [numbers(&loss), numbers(slopes.get(&input).unwrap())].concat()
        });
        assert!(
            engine
                .iter()
                .zip(&plain)
                .all(|(a, b)| (a - b).abs() < tolerance * b.abs().max(0.01)),
            "{engine:?}"
        );
    }
}

#[test]
fn the_op_explains_bad_logits() {
    let theory = Theory::parse("G is asymmetric").unwrap();
    let square = |value: f32| Tensor::full(value, (2, 2), &Device::Cpu).unwrap();
    let (zeros, nans) = (square(0.0), square(f32::NAN));
    for (logits, message) in [
        (vec![], "no logits"),
        (vec![("G", &zeros), ("G", &zeros)], "given twice"),
        (vec![("H", &zeros)], "G"),
        (vec![("G", &nans)], "NaN"),
    ] {
        let error = theory_loss(&theory, &logits, &GradientOptions::default())
            .unwrap_err()
            .to_string();
        assert!(error.contains(message), "{error}");
    }
}

fn with_theory(mut options: TrainOptions, theory: &Theory, weight: Option<f64>) -> TrainOptions {
    options.settings.consistency = weight.map(|weight| {
        let mut consistency = Consistency::new(theory);
        consistency.weight = weight;
        consistency
    });
    options
}

fn loss(theory: &Theory, model: &Model) -> f64 {
    check(
        theory,
        &model.beliefs(&RegionOptions::default()).unwrap(),
        &CheckOptions::default(),
    )
    .unwrap()
    .loss
}

#[test]
fn a_theory_steers_the_source_and_a_weight_of_zero_does_not() {
    let theory = Theory::resolve("ordinality").unwrap();
    let [plain, weightless, steered] = [None, Some(0.0), Some(1000.0)].map(|weight| {
        let options = with_theory(tiny(TrainOptions::default(), 20, 12), &theory, weight);
        train(&dataset(false), decoder("nn").unwrap(), &options, |_| {}).unwrap()
    });
    assert_eq!(plain.embeddings(), weightless.embeddings());
    assert!(loss(&theory, &steered) < 0.5 * loss(&theory, &plain));
}

#[test]
fn a_theory_waits_for_its_delay_even_without_a_warm_up() {
    let theory = Theory::resolve("ordinality").unwrap();
    let [plain, steered] = [None, Some(1.0)].map(|weight| {
        let (options, mut losses) = (
            with_theory(tiny(TrainOptions::default(), 8, 12), &theory, weight),
            Vec::new(),
        );
        assert_eq!(options.settings.warm_up, 0);
        train(
            &dataset(false),
            decoder("hole").unwrap(),
            &options,
            |progress| losses.push(progress.loss),
        )
        .unwrap();
        losses
    });
    assert!(steered[..2] == plain[..2] && steered[2] > plain[2]);
}

#[test]
fn a_theory_reaches_the_target_encoder_through_a_held_out_decoder() {
    // The labels say otherwise, so only the theory can make everything equal.
    let theory = Theory::parse("alike: E(i, j)").unwrap();
    let [plain, steered] = [None, Some(100.0)].map(|weight| {
        let options = with_theory(tiny(TrainOptions::target(), 30, 12), &theory, weight);
        transfer(&SOURCE, &dataset(true), &options, |_| {}).unwrap()
    });
    assert!(loss(&theory, &steered) < 0.5 * loss(&theory, &plain));
}
