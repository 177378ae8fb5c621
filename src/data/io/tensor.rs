//! The elements of an array, as `.npy` and safetensors files store them.

use std::io::Read;

use bytemuck::Pod;
use half::{bf16, f16};

use super::input::unreadable;
use super::names::clean;
use crate::base::text::thousands;
use crate::data::structure::cells;
use crate::{Error, Result, Values};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Element {
    Bool,
    Signed,
    Unsigned,
    Float,
    BrainFloat,
    /// Bytes, padded with zeros.
    Bytes,
    /// UTF-32, padded with zeros.
    Unicode,
}

/// What a header says of its array.
#[derive(Clone)]
pub(super) struct Header {
    pub element: Element,
    /// Bytes per element, never 0.
    pub width: usize,
    pub big_endian: bool,
    pub fortran: bool,
    pub shape: Vec<usize>,
}

pub(super) enum Tensor {
    Numbers {
        shape: Vec<usize>,
        values: Values<'static>,
        boolean: bool,
    },
    Names(Vec<String>),
}

impl Header {
    /// The number of elements, if they fill the `available` bytes.
    fn count(&self, available: u64) -> Result<usize> {
        let promised = cells(&self.shape).and_then(|count| count.checked_mul(self.width as u64));
        if promised != Some(available) {
            let promised = promised.map_or("over 2^64".to_owned(), |bytes| thousands(bytes.into()));
            let (shape, held) = (&self.shape, thousands(available.into()));
            let message = format!(
                "the header promises {promised} bytes for shape {shape:?}, but the file holds \
                 {held}"
            );
            return Err(
                Error::data(message).help("the file was cut short or added to: save it again")
            );
        }

        // An array without elements costs no bytes, however long its other axes are.
        if available == 0 && self.shape.iter().any(|&size| size > 1 << 24) {
            return Err(Error::data(format!(
                "the array has shape {:?}, and so is empty",
                self.shape
            )));
        }
        Ok((available / self.width as u64) as usize)
    }

    /// Reads the elements from `data`, which has `available` bytes.
    pub fn read(&self, data: &mut dyn Read, available: u64) -> Result<Tensor> {
        let count = self.count(available)?;

        let values: Values = match (self.element, self.width) {
            (Element::Bytes | Element::Unicode, _) => return self.names(data, count),
            (Element::Float, 4) => self.arranged(self.stored::<f32>(data, count)?).into(),
            (Element::Float, 8) => self.arranged(self.stored::<f64>(data, count)?).into(),
            (Element::Float, 2) => self
                .words(data, count, |bits| f16::from_bits(bits).to_f32())?
                .into(),
            (Element::BrainFloat, 2) => self
                .words(data, count, |bits| bf16::from_bits(bits).to_f32())?
                .into(),
            (Element::Bool, 1) => self.words(data, count, |x: u8| f32::from(x.min(1)))?.into(),
            (Element::Unsigned, 1) => self.words::<u8, _>(data, count, f32::from)?.into(),
            (Element::Unsigned, 2) => self.words::<u16, _>(data, count, f32::from)?.into(),
            (Element::Unsigned, 4) => self.words::<u32, _>(data, count, f64::from)?.into(),
            (Element::Unsigned, 8) => self.words(data, count, |x: u64| x as f64)?.into(),
            (Element::Signed, 1) => self.words::<i8, _>(data, count, f32::from)?.into(),
            (Element::Signed, 2) => self.words::<i16, _>(data, count, f32::from)?.into(),
            (Element::Signed, 4) => self.words::<i32, _>(data, count, f64::from)?.into(),
            (Element::Signed, 8) => self.words(data, count, |x: i64| x as f64)?.into(),
            (_, width) => return Err(unknown_type(&format!("numbers of {width} bytes"))),
        };
        Ok(Tensor::Numbers {
            shape: self.shape.clone(),
            values,
            boolean: self.element == Element::Bool,
        })
    }

    /// The elements in row-major order.
    fn words<T: Pod, U: Copy>(
        &self,
        data: &mut dyn Read,
        count: usize,
        convert: impl Fn(T) -> U,
    ) -> Result<Vec<U>> {
        Ok(self.arranged(self.stored(data, count)?.into_iter().map(convert).collect()))
    }

    fn arranged<T: Copy>(&self, words: Vec<T>) -> Vec<T> {
        if self.fortran && self.shape.len() > 1 {
            row_major(words, &self.shape)
        } else {
            words
        }
    }

    fn stored<T: Pod>(&self, data: &mut dyn Read, count: usize) -> Result<Vec<T>> {
        let mut words: Vec<T> = super::pages::zeroed(count).ok_or_else(|| {
            Error::limit(format!(
                "an array of shape {:?} does not fit in memory",
                self.shape
            ))
        })?;
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut words);
        data.read_exact(bytes).map_err(unreadable)?;
        if self.big_endian != cfg!(target_endian = "big") {
            bytes
                .chunks_exact_mut(size_of::<T>())
                .for_each(<[u8]>::reverse);
        }
        Ok(words)
    }

    fn names(&self, data: &mut dyn Read, count: usize) -> Result<Tensor> {
        if self.shape.iter().filter(|&&size| size != 1).count() > 1 {
            return Err(
                Error::data(format!("an array of text has shape {:?}", self.shape))
                    .help("names go in an array of one axis, and beliefs in an array of numbers"),
            );
        }
        let name = |bytes: &[u8]| clean(bytes).trim_end_matches('\0').trim_end().to_owned();
        Ok(Tensor::Names(if self.element == Element::Bytes {
            self.stored::<u8>(data, count * self.width)?
                .chunks(self.width)
                .map(name)
                .collect()
        } else {
            let letter =
                |&point: &u32| char::from_u32(point).unwrap_or(char::REPLACEMENT_CHARACTER);
            let text =
                |points: &[u32]| name(points.iter().map(letter).collect::<String>().as_bytes());
            self.stored::<u32>(data, count * self.width / 4)?
                .chunks(self.width / 4)
                .map(text)
                .collect()
        }))
    }
}

pub(super) fn unknown_type(what: &str) -> Error {
    Error::data(format!("the array holds {what}, which cannot be beliefs"))
        .help("save floats, integers or booleans, such as array.astype(\"float32\")")
}

/// From the order in which the first axis varies fastest to that in which the last does.
fn row_major<T: Copy>(fortran: Vec<T>, shape: &[usize]) -> Vec<T> {
    if fortran.is_empty() {
        return fortran;
    }
    let strides: Vec<usize> = (0..shape.len())
        .map(|axis| shape[..axis].iter().product())
        .collect();
    let (mut index, mut from) = (vec![0; shape.len()], 0);
    let next = |_| {
        let value = fortran[from];
        for axis in (0..shape.len()).rev() {
            index[axis] += 1;
            from += strides[axis];
            if index[axis] < shape[axis] {
                break;
            }
            index[axis] = 0;
            from -= strides[axis] * shape[axis];
        }
        value
    };
    (0..fortran.len()).map(next).collect()
}
