//! Named arrays of weights, and Adam.
//!
//! The weights live outside candle, where a step is one loop and a checkpoint is a plain copy.

use std::collections::BTreeMap;

use candle_core::backprop::GradStore;
use candle_core::{Device, Result, Tensor, Var};
use rayon::prelude::*;

/// What the names of the relations' weights start with.
pub(super) const RELATIONS: &str = "relations.";

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Array {
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
}

impl Array {
    pub fn tensor(&self, device: &Device) -> Result<Tensor> {
        Tensor::from_slice(&self.values, self.shape.as_slice(), device)
    }
}

pub(super) type Weights = BTreeMap<String, Array>;
pub(super) type Tensors = BTreeMap<String, Tensor>;

/// The weights as tensors. Only those that `learns` picks get a gradient.
///
/// The autoencoder's go to `device`. The relations' stay on the CPU, since their ops are many and
/// each is too small to be worth a launch on a GPU.
pub(super) fn tensors(
    weights: &Weights,
    device: &Device,
    learns: impl Fn(&str) -> bool,
) -> Result<Tensors> {
    let tensor = |(name, array): (&String, &Array)| {
        let device = if name.starts_with(RELATIONS) {
            &Device::Cpu
        } else {
            device
        };
        let tensor = match learns(name) {
            true => Var::from_slice(&array.values, array.shape.as_slice(), device)?.into_inner(),
            false => array.tensor(device)?,
        };
        Ok((name.clone(), tensor))
    };
    weights.iter().map(tensor).collect()
}

/// Takes the weights whose names start with `prefix` out of `weights`, and the prefix off their
/// names.
pub(super) fn split_off(weights: &mut Weights, prefix: &str) -> Weights {
    let names: Vec<_> = weights
        .keys()
        .filter(|name| name.starts_with(prefix))
        .cloned()
        .collect();
    names
        .iter()
        .filter_map(|name| Some((name[prefix.len()..].to_owned(), weights.remove(name)?)))
        .collect()
}

/// Step number `step`, from 1, of Kingma and Ba's Adam on every variable among `tensors`.
///
/// `moments` holds the running means of each gradient, then those of its square.
pub(super) fn adam(
    (weights, moments): (&mut Weights, &mut Weights),
    (tensors, gradients): (&Tensors, &[GradStore]),
    step: usize,
    rate: impl Fn(&str) -> f64,
) -> Result<()> {
    const DECAYS: [f32; 2] = [0.9, 0.999];
    const PIECE: usize = 1 << 14;
    let [first_bias, second_bias] = DECAYS.map(|decay| 1.0 - decay.powf(step as f32));
    // The moments of a dead unit would decay into denormals, which are slow.
    let flush = |value: f32| if value.abs() < 1e-30 { 0.0 } else { value };

    for (name, array) in weights {
        let found = gradients.iter().find_map(|store| store.get(&tensors[name]));
        let Some(gradient) = found.filter(|_| tensors[name].is_variable()) else {
            continue;
        };
        let gradient = gradient.flatten_all()?.to_vec1::<f32>()?;

        let count = array.values.len();
        let zeros = || Array {
            shape: vec![2, count],
            values: vec![0.0; 2 * count],
        };
        let (means, squares) = moments
            .entry(name.clone())
            .or_insert_with(zeros)
            .values
            .split_at_mut(count);

        let rate = rate(name) as f32 * second_bias.sqrt() / first_bias;
        let arrays = (
            array.values.par_chunks_mut(PIECE),
            gradient.par_chunks(PIECE),
            means.par_chunks_mut(PIECE),
            squares.par_chunks_mut(PIECE),
        );
        arrays
            .into_par_iter()
            .for_each(|(weights, gradient, means, squares)| {
                for (((weight, gradient), mean), square) in
                    weights.iter_mut().zip(gradient).zip(means).zip(squares)
                {
                    *mean = flush(DECAYS[0] * *mean + (1.0 - DECAYS[0]) * gradient);
                    *square = flush(DECAYS[1] * *square + (1.0 - DECAYS[1]) * gradient * gradient);
                    *weight -= rate * *mean / (square.sqrt() + 1e-8);
                }
            });
    }
    Ok(())
}
