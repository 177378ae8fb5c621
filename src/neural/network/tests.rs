//! The custom ops against candle's own in double precision, and against finite differences of
//! those.

use candle_core::{DType, Var};
use rand::{RngExt, SeedableRng};

use super::*;
use crate::neural::stable::ln_add;

fn uniform(
    rows: usize,
    columns: usize,
    range: std::ops::Range<f32>,
    rng: &mut ChaCha8Rng,
) -> Result<Tensor> {
    let values = (0..rows * columns)
        .map(|_| rng.random_range(range.clone()))
        .collect();
    Tensor::from_vec(values, (rows, columns), &Device::Cpu)
}

fn doubles(tensor: &Tensor) -> Result<Vec<f64>> {
    tensor.to_dtype(DType::F64)?.flatten_all()?.to_vec1()
}

/// A stack by candle's own convolutions.
fn plain_stack(stack: &Stack, input: &Tensor, parameters: &Tensor) -> Result<Tensor> {
    let count = input.dim(0)?;
    let first = stack.layers[0].input();
    let mut images = input
        .reshape((count, first.side, first.side, first.channels))?
        .permute((0, 3, 1, 2))?;
    for (layer, span) in stack.spans() {
        let weights = parameters.narrow(0, span.start, layer.weight_count())?;
        let weights = weights.reshape((
            layer.kernel,
            layer.kernel,
            layer.fine.channels,
            layer.coarse.channels,
        ))?;
        let input = images.contiguous()?;
        let weights = weights.permute((3, 2, 0, 1))?.contiguous()?;
        let sums = if layer.transposed {
            input.conv_transpose2d(&weights, layer.padding, 0, Layer::STRIDE, 1)?
        } else {
            input.conv2d(&weights, layer.padding, Layer::STRIDE, 1, 1)?
        };
        let biases = parameters.narrow(
            0,
            span.start + layer.weight_count(),
            layer.output().channels,
        )?;
        images = sums.broadcast_add(&biases.reshape((1, (), 1, 1))?)?;
        if layer.relu {
            images = images.relu()?;
        }
    }
    images.permute((0, 2, 3, 1))?.flatten_from(1)
}

fn plain_cross_entropy(logits: &Tensor, pixels: &Tensor) -> Result<Tensor> {
    (ln_add(logits, &logits.zeros_like()?)? - (logits * pixels)?)?.sum_all()
}

/// Compares the value of `fast`, and its gradient along random directions, with `plain` and its
/// differences.
fn gradient_check(
    at: &Tensor,
    fast: impl Fn(&Tensor) -> Result<Tensor>,
    plain: impl Fn(&Tensor) -> Result<Tensor>,
    rng: &mut ChaCha8Rng,
) -> Result<()> {
    let var = Var::from_tensor(at)?;
    let wide = Var::from_tensor(&at.to_dtype(DType::F64)?)?;
    let value = fast(&var)?;
    let expected = plain(&wide)?;
    let [got, want] = [doubles(&value)?[0], doubles(&expected)?[0]];
    assert!(
        (got - want).abs() < 1e-4 * (1.0 + want.abs()),
        "value {got}, not {want}"
    );

    let gradient = doubles(value.backward()?.get(&var).unwrap())?;
    let portable = doubles(expected.backward()?.get(&wide).unwrap())?;
    let norm = portable
        .iter()
        .map(|slope| slope * slope)
        .sum::<f64>()
        .sqrt();
    assert!(
        norm > 0.0
            && gradient
                .iter()
                .zip(&portable)
                .all(|(got, want)| (got - want).abs() < 1e-5 * norm)
    );
    for _ in 0..2 {
        let direction = uniform(1, at.elem_count(), -1.0..1.0, rng)?
            .reshape(at.shape())?
            .to_dtype(DType::F64)?;
        let moved = |step: f64| plain(&(wide.detach() + (&direction * step)?)?)?.to_scalar::<f64>();
        let want = (moved(1e-8)? - moved(-1e-8)?) / 2e-8;
        let got: f64 = gradient
            .iter()
            .zip(doubles(&direction)?)
            .map(|(slope, step)| slope * step)
            .sum();
        assert!((got - want).abs() < 1e-3 * norm, "slope {got}, not {want}");
    }
    Ok(())
}

#[test]
fn stacks_have_the_right_values_and_gradients() -> Result<()> {
    let rng = &mut ChaCha8Rng::seed_from_u64(1);
    let colour = Layer::convolution(
        Grid {
            side: 10,
            channels: 3,
        },
        21,
        4,
    );
    let odd = [colour, colour.transpose(false)];
    let mut stacks = Autoencoder::new(28, 1).stacks.to_vec();
    stacks.push(Stack::new(odd.to_vec(), 2));
    for mut stack in stacks {
        // Three images make a whole piece and a short one.
        stack.piece = 2;
        let input = uniform(3, stack.layers[0].input().len(), -1.0..1.0, rng)?;
        let jitter = uniform(1, stack.parameter_count(), -0.02..0.02, rng)?.squeeze(0)?;
        let parameters = (Tensor::new(stack.initial(rng), &Device::Cpu)? + jitter)?;
        let mix = uniform(
            3,
            stack.layers.last().unwrap().output().len(),
            -1.0..1.0,
            rng,
        )?;
        let plain = |x: &Tensor, w: &Tensor| {
            let output = plain_stack(&stack, &x.to_dtype(DType::F64)?, &w.to_dtype(DType::F64)?)?;
            (output * mix.to_dtype(DType::F64)?)?.sum_all()
        };
        let device_layers = stack.on_device(&Device::Cpu)?;
        for as_on_a_gpu in [false, true] {
            let fast = |x: &Tensor, w: &Tensor| {
                let output = match as_on_a_gpu {
                    true => gpu::apply(device_layers, x, w)?,
                    false => stack.apply(x, w)?,
                };
                (output * &mix)?.sum_all()
            };
            gradient_check(
                &input,
                |x| fast(x, &parameters),
                |x| plain(x, &parameters),
                rng,
            )?;
            gradient_check(&parameters, |w| fast(&input, w), |w| plain(&input, w), rng)?;
        }
    }
    Ok(())
}

#[test]
fn cross_entropy_has_the_right_value_and_gradient() -> Result<()> {
    let rng = &mut ChaCha8Rng::seed_from_u64(2);
    for (count, size) in [(3, 1e-30), (17_001, 4.0), (100, 200.0)] {
        let logits = uniform(1, count, -size..size, rng)?;
        let pixels = uniform(1, count, 0.0..1.0, rng)?;
        let plain = |x: &Tensor| plain_cross_entropy(x, &pixels.to_dtype(DType::F64)?)? * 0.5;
        for fast in [entropy::cross_entropy, gpu::cross_entropy] {
            gradient_check(&logits, |x| fast(x, &pixels)? * 0.5, plain, rng)?;
        }
    }
    Ok(())
}

#[test]
fn every_instruction_set_gives_the_same_product() {
    fn run(simd: impl pulp::Simd) -> Vec<f32> {
        let numbers: Vec<f32> = (0..200 * 53).map(|at| (at % 7) as f32 - 3.0).collect();
        let (rows, depth): (Vec<_>, Vec<_>) =
            ((0..11).collect(), (0..200).map(|at| 3 * at).collect());
        let left = &numbers;
        let right = &numbers;
        let mut out = vec![1.0; 63];
        simd.vectorize(product::Product {
            left,
            rows: &rows,
            depth: &depth,
            right,
            width: 53,
            out: &mut out,
            targets: &rows,
        });
        out
    }
    let number = |at: usize| (at % 7) as f32 - 3.0;
    let mut expected = vec![1.0; 63];
    for (row, column, step) in (0..11 * 53 * 200).map(|at| (at % 11, at / 11 % 53, at / (11 * 53)))
    {
        expected[row + column] += number(row + 3 * step) * number(step * 53 + column);
    }
    assert_eq!(run(pulp::Scalar::new()), expected);
    #[cfg(target_arch = "x86_64")]
    for product in [
        pulp::x86::V3::try_new().map(run),
        pulp::x86::V4::try_new().map(run),
    ]
    .into_iter()
    .flatten()
    {
        assert_eq!(product, expected);
    }
}

#[test]
fn the_networks_narrow_as_table_2_has_it() {
    for (side, convolutions, features) in [(28, 4, 576), (64, 4, 512), (128, 5, 512)] {
        let [down, dense, ..] = Autoencoder::new(side, 3).stacks;
        assert_eq!(
            (down.layers.len(), dense.layers[0].input().len()),
            (convolutions, features)
        );
    }
}
