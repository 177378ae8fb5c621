//! The operators that only move numbers about, and the reading of constants.

use ndarray::{ArrayD, Axis, IxDyn, Slice};
use rten_onnx::onnx::{AttributeProto, DataType, NodeProto, TensorProto};

use super::network::Form;

#[derive(Clone)]
pub(super) struct Tensor {
    pub forms: ArrayD<Form>,
    /// Whether it holds integers, as a shape does.
    pub whole: bool,
}

impl Tensor {
    pub fn of(shape: &[usize], numbers: impl IntoIterator<Item = f64>, whole: bool) -> Option<Self> {
        Some(Self { forms: ArrayD::from_shape_vec(shape, numbers.into_iter().map(Form::of).collect()).ok()?, whole })
    }

    pub fn read(proto: &TensorProto) -> Option<Self> {
        fn raw<const N: usize>(proto: &TensorProto, number: impl Fn([u8; N]) -> f64) -> Vec<f64> {
            proto
                .raw_data
                .iter()
                .flat_map(|bytes| Vec::from_iter(bytes.borrow().as_chunks().0.iter().copied().map(&number)))
                .collect()
        }
        let (raw, whole) = match proto.data_type? {
            DataType::FLOAT => (raw(proto, |bytes| f32::from_le_bytes(bytes).into()), false),
            DataType::INT64 => (raw(proto, |bytes| i64::from_le_bytes(bytes) as f64), true),
            DataType::INT32 => (raw(proto, |bytes| i32::from_le_bytes(bytes).into()), true),
            _ => return None,
        };
        let floats = proto.float_data.iter().map(|&number| f64::from(number));
        let integers = proto
            .int64_data
            .iter()
            .map(|&number| number as f64)
            .chain(proto.int32_data.iter().map(|&number| number.into()));
        Self::of(
            &Vec::from_iter(proto.dims.iter().map(|&size| size as usize)),
            raw.into_iter().chain(floats).chain(integers),
            whole,
        )
    }

    pub fn integers(&self) -> Option<Vec<i64>> {
        self.forms.iter().map(|form| Some(form.known()? as i64)).collect()
    }
}

/// One node with its inputs. A method gives `None` for a use of it that is not covered.
pub(super) struct Step<'a> {
    pub node: &'a NodeProto,
    pub inputs: Vec<Option<&'a Tensor>>,
    pub opset: i64,
}

pub(super) fn axis(place: i64, rank: usize) -> Option<usize> {
    usize::try_from(if place < 0 { place + rank as i64 } else { place }).ok().filter(|&place| place < rank)
}

pub(super) fn reshaped(forms: &ArrayD<Form>, shape: &[usize]) -> Option<ArrayD<Form>> {
    ArrayD::from_shape_vec(shape, forms.iter().cloned().collect()).ok()
}

/// The shape that both broadcast to.
pub(super) fn joint(a: &[usize], b: &[usize]) -> Vec<usize> {
    let size = |shape: &[usize], back: usize| shape.len().checked_sub(back).map_or(1, |at| shape[at]);
    (1..=a.len().max(b.len()))
        .rev()
        .map(|back| if size(a, back) == 1 { size(b, back) } else { size(a, back) })
        .collect()
}

impl Step<'_> {
    pub fn input(&self, place: usize) -> Option<&Tensor> {
        *self.inputs.get(place)?
    }

    pub fn attribute(&self, name: &str) -> Option<&AttributeProto> {
        self.node.attribute.iter().find(|own| own.name.as_deref() == Some(name))
    }

    pub fn integer(&self, name: &str, default: i64) -> i64 {
        self.attribute(name).map_or(default, |own| own.i.unwrap_or(0))
    }

    pub fn real(&self, name: &str, default: f32) -> f64 {
        self.attribute(name).map_or(default, |own| own.f.unwrap_or(0.0)).into()
    }

    /// A list that is an attribute in older sets of operators, and an input in newer ones. It is empty if absent.
    pub fn list(&self, name: &str, place: usize) -> Option<Vec<i64>> {
        self.input(place).map_or_else(
            || Some(self.attribute(name).map(|own| own.ints.clone()).unwrap_or_default()),
            Tensor::integers,
        )
    }

    pub fn moved(&self, kind: &str) -> Option<Vec<Tensor>> {
        if kind == "Constant" {
            let own = self.node.attribute.first()?;
            return Some(vec![match own.name.as_deref()? {
                "value" => Tensor::read(own.t.as_ref()?),
                "value_float" => Tensor::of(&[], [own.f.unwrap_or(0.0).into()], false),
                "value_floats" => {
                    Tensor::of(&[own.floats.len()], own.floats.iter().map(|&number| number.into()), false)
                }
                "value_int" => Tensor::of(&[], [own.i.unwrap_or(0) as f64], true),
                "value_ints" => Tensor::of(&[own.ints.len()], own.ints.iter().map(|&number| number as f64), true),
                _ => None,
            }?]);
        }
        let Tensor { forms, whole } = self.input(0)?;
        let (mut shape, rank) = (forms.shape().to_vec(), forms.ndim());
        let sizes = |place| Some(Vec::from_iter(self.input(place)?.integers()?.into_iter().map(|size| size as usize)));
        let forms = match kind {
            "Identity" => forms.clone(),
            "Dropout" if self.input(2).is_none() => forms.clone(),
            "Cast" if self.integer("to", 0) == i64::from(DataType::FLOAT.0) => {
                return Some(vec![Tensor { forms: forms.clone(), whole: false }]);
            }
            "Cast"
                if *whole
                    && [DataType::INT64, DataType::INT32].iter().any(|to| self.integer("to", 0) == i64::from(to.0)) =>
            {
                forms.clone()
            }
            "Shape" => {
                let [start, end] =
                    [("start", 0), ("end", i64::MAX)].map(|(name, default)| clamped(self.integer(name, default), rank));
                return Some(vec![Tensor::of(
                    &[end.checked_sub(start)?],
                    shape[start..end].iter().map(|&size| size as f64),
                    true,
                )?]);
            }
            "ConstantOfShape" => {
                let fill = self
                    .attribute("value")
                    .map_or(Tensor::of(&[], [0.0], false), |own| Tensor::read(own.t.as_ref()?))?;
                return Some(vec![Tensor { forms: ArrayD::from_elem(sizes(0)?, fill.forms.first()?.clone()), ..fill }]);
            }
            "Expand" => forms.broadcast(joint(&shape, &sizes(1)?))?.to_owned(),
            "Reshape" => {
                let asked = self.input(1)?.integers()?;
                let size = |(at, &size): (usize, &i64)| {
                    if size == 0 { shape.get(at).copied() } else { Some(size.max(1) as usize) }
                };
                let mut new: Vec<usize> = asked.iter().enumerate().map(size).collect::<Option<_>>()?;
                let rest = forms.len().checked_div(new.iter().product())?;
                asked.iter().zip(&mut new).filter(|(size, _)| **size < 0).for_each(|(_, size)| *size = rest);
                reshaped(forms, &new)?
            }
            "Flatten" => {
                let (before, after) = shape.split_at(clamped(self.integer("axis", 1), rank));
                reshaped(forms, &[before.iter().product(), after.iter().product()])?
            }
            "Squeeze" => {
                let axes: Vec<usize> =
                    self.list("axes", 1)?.into_iter().map(|own| axis(own, rank)).collect::<Option<_>>()?;
                let kept = (0..rank).filter(|&at| if axes.is_empty() { shape[at] != 1 } else { !axes.contains(&at) });
                reshaped(forms, &Vec::from_iter(kept.map(|at| shape[at])))?
            }
            "Unsqueeze" => {
                let asked = self.list("axes", 1)?;
                let mut axes: Vec<usize> =
                    asked.iter().map(|&own| axis(own, rank + asked.len())).collect::<Option<_>>()?;
                axes.sort_unstable();
                axes.into_iter().for_each(|at| shape.insert(at.min(shape.len()), 1));
                reshaped(forms, &shape)?
            }
            "Transpose" => match self.attribute("perm") {
                Some(order) => forms
                    .clone()
                    .permuted_axes(order.ints.iter().map(|&own| axis(own, rank)).collect::<Option<Vec<_>>>()?),
                None => forms.t().to_owned(),
            },
            "Concat" => {
                let parts: Vec<_> = self.inputs.iter().flatten().map(|part| part.forms.view()).collect();
                ndarray::concatenate(Axis(axis(self.integer("axis", 0), rank)?), &parts).ok()?
            }
            "Gather" => {
                let (along, places) = (axis(self.integer("axis", 0), rank)?, self.input(1)?);
                let taken: Vec<usize> =
                    places.integers()?.into_iter().map(|own| axis(own, shape[along])).collect::<Option<_>>()?;
                shape.splice(along..=along, places.forms.shape().iter().copied());
                reshaped(&forms.select(Axis(along), &taken), &shape)?
            }
            "Slice" => {
                let (mut view, axes, steps) = (forms.view(), self.list("axes", 3)?, self.list("steps", 4)?);
                for (at, (start, end)) in self.list("starts", 1)?.into_iter().zip(self.list("ends", 2)?).enumerate() {
                    let (along, step) =
                        (axis(axes.get(at).copied().unwrap_or(at as i64), rank)?, steps.get(at).copied().unwrap_or(1));
                    let [start, end] = [start, end].map(|place| clamped(place, shape[along]));
                    view.slice_axis_inplace(
                        Axis(along),
                        Slice::from(start..end.max(start)).step_by((step > 0).then_some(step)? as isize),
                    );
                }
                view.to_owned()
            }
            "Split" => {
                let (along, mut lengths, mut start) = (axis(self.integer("axis", 0), rank)?, self.list("split", 1)?, 0);
                if lengths.is_empty() {
                    lengths = vec![shape[along].div_ceil(self.node.output.len()) as i64; self.node.output.len()];
                }
                let piece = |length: i64| {
                    let end = (start + length as usize).min(shape[along]);
                    Tensor {
                        forms: forms
                            .slice_axis(Axis(along), (std::mem::replace(&mut start, end)..end).into())
                            .to_owned(),
                        whole: *whole,
                    }
                };
                return Some(lengths.into_iter().map(piece).collect());
            }
            "Where" => {
                let (yes, no) = (self.input(1)?, self.input(2)?);
                let all = IxDyn(&joint(&joint(&shape, yes.forms.shape()), no.forms.shape()));
                let [test, a, b] = [forms, &yes.forms, &no.forms].map(|forms| forms.broadcast(all.clone()));
                let (test, a, b) = (test?, a?, b?);
                let chosen = test
                    .iter()
                    .zip(a.iter().zip(&b))
                    .map(|(test, (a, b))| Some(if test.known()? == 0.0 { b } else { a }.clone()));
                return Some(vec![Tensor {
                    forms: ArrayD::from_shape_vec(all, chosen.collect::<Option<_>>()?).ok()?,
                    whole: yes.whole,
                }]);
            }
            _ => return None,
        };
        Some(vec![Tensor { forms, whole: *whole }])
    }
}

/// A place from either end, kept within `0..=size`.
fn clamped(place: i64, size: usize) -> usize {
    (if place < 0 { place.saturating_add(size as i64) } else { place }).clamp(0, size as i64) as usize
}
