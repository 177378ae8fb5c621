//! The beliefs of one relation.

use std::borrow::Cow;

use rayon::prelude::*;

use super::{Belief, Scale, SoftStructure};

/// An atom's objects.
pub(crate) type Args = smallvec::SmallVec<[u32; 4]>;

/// Row-major numbers, owned or borrowed, in the precision that they came in.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Values<'a> {
    /// Single precision.
    F32(Cow<'a, [f32]>),
    /// Double precision.
    F64(Cow<'a, [f64]>),
}

macro_rules! values_from {
    ($variant:ident, $float:ty) => {
        impl From<Vec<$float>> for Values<'_> {
            fn from(values: Vec<$float>) -> Self {
                Self::$variant(Cow::Owned(values))
            }
        }

        impl<'a> From<&'a [$float]> for Values<'a> {
            fn from(values: &'a [$float]) -> Self {
                Self::$variant(Cow::Borrowed(values))
            }
        }
    };
}
values_from!(F32, f32);
values_from!(F64, f64);

impl Values<'_> {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::F32(values) => values.len(),
            Self::F64(values) => values.len(),
        }
    }

    #[inline]
    pub(crate) fn get(&self, offset: usize) -> f64 {
        match self {
            Self::F32(values) => f64::from(values[offset]),
            Self::F64(values) => values[offset],
        }
    }
}

/// Listed atoms in compressed rows: grouped by first argument, and sorted within each group.
#[derive(Clone, Debug)]
pub(crate) struct Sparse {
    /// Where each first argument's atoms begin, and one entry more for the end.
    pub starts: Vec<usize>,
    /// Row-major offsets, ascending.
    pub offsets: Vec<u64>,
    pub values: Vec<f64>,
}

impl Sparse {
    /// `offsets` must ascend strictly, and lie within `shape`.
    pub fn new(shape: &[usize], offsets: Vec<u64>, values: Vec<f64>) -> Self {
        let rows = shape.first().copied().unwrap_or(1);
        let width: u64 = shape.iter().skip(1).map(|&size| size as u64).product();
        let mut next = 0;
        let starts = (0..=rows as u64)
            .map(|row| {
                next += offsets[next..]
                    .iter()
                    .take_while(|&&offset| offset < row * width)
                    .count();
                next
            })
            .collect();
        Self {
            starts,
            offsets,
            values,
        }
    }

    /// The place in `offsets` and `values` of the atom whose first argument is `first`.
    #[inline]
    pub fn find(&self, first: u32, offset: u64) -> Option<usize> {
        let start = self.starts[first as usize];
        let end = self.starts[first as usize + 1];
        let row = &self.offsets[start..end];
        // Halving without branches, which would be mispredicted half the time.
        let mut place = 0;
        let mut len = row.len();
        while len > 1 {
            let middle = place + len / 2;
            place = std::hint::select_unpredictable(row[middle] <= offset, middle, place);
            len -= len / 2;
        }
        (row.get(place) == Some(&offset)).then_some(start + place)
    }

    /// Sets `found` to the numbers of many atoms, or to `fill`. It is quickest on the output of a
    /// join, in which an atom is often the last one again, or the next in its row.
    pub fn find_all(&self, firsts: &[u32], offsets: &[u64], fill: f64, found: &mut [f64]) {
        // Reading both ends of every row first lets the cache misses overlap.
        let mut touched = 0;
        let mut last = u32::MAX;
        for &first in firsts
            .iter()
            .filter(|&&first| std::mem::replace(&mut last, first) != first)
        {
            for place in [
                self.starts[first as usize],
                self.starts[first as usize + 1].wrapping_sub(1),
            ] {
                touched ^= self
                    .offsets
                    .get(place)
                    .map_or(0, |offset| offset ^ self.values[place].to_bits());
            }
        }
        std::hint::black_box(touched);
        let offsets = &offsets[..firsts.len()];
        let mut lane = 0;
        while let Some(&offset) = offsets.get(lane) {
            let start = lane;
            let mut place = self.find(firsts[lane], offset);
            found[lane] = place.map_or(fill, |place| self.values[place]);
            lane += 1;
            while offsets.get(lane) == Some(&offset) {
                (found[lane], lane) = (found[start], lane + 1);
            }
            while let Some(next) = place.map(|place| place + 1).filter(|&next| {
                lane < offsets.len() && self.offsets.get(next) == Some(&offsets[lane])
            }) {
                (found[lane], lane, place) = (self.values[next], lane + 1, Some(next));
            }
        }
    }
}

#[derive(Clone)]
pub(crate) enum Store<'a> {
    Dense(Values<'a>),
    Sparse(Cow<'a, Sparse>),
    /// Asked atom by atom, and read as logits: for decoders too large to tabulate.
    Lazy(&'a dyn SoftStructure, &'a str),
    /// Facts that are too many to list.
    Computed(std::sync::Arc<super::Comparison>),
}

/// The beliefs of one relation. The product of `shape` fits in a `u64`.
#[derive(Clone)]
pub(crate) struct Table<'a> {
    pub shape: Vec<usize>,
    pub store: Store<'a>,
    pub scale: Scale,
    /// The number that an unlisted atom has, on `scale`. NaN where its groundings are skipped.
    pub fill: f64,
    /// Where the numbers came from, for messages; empty if from memory.
    pub origin: String,
}

impl<'a> Table<'a> {
    pub fn new(shape: Vec<usize>, store: Store<'a>, scale: Scale) -> Self {
        Self {
            shape,
            store,
            scale,
            fill: f64::NAN,
            origin: String::new(),
        }
    }

    /// A table of the atoms at `offsets`, which must ascend strictly. It is dense if they are all
    /// there.
    pub fn listed(shape: Vec<usize>, offsets: Vec<u64>, values: Vec<f64>, scale: Scale) -> Self {
        let store = if cells(&shape) == Some(offsets.len() as u64) {
            Store::Dense(values.into())
        } else {
            Store::Sparse(Cow::Owned(Sparse::new(&shape, offsets, values)))
        };
        Self::new(shape, store, scale)
    }

    /// A table in which the atoms at `offsets`, which must ascend strictly, have this probability,
    /// and the others 0.
    pub fn of_facts(shape: Vec<usize>, offsets: Vec<u64>, probability: f64) -> Self {
        let values = vec![probability; offsets.len()];
        let store = Store::Sparse(Cow::Owned(Sparse::new(&shape, offsets, values)));
        Self {
            fill: 0.0,
            ..Self::new(shape, store, Scale::Probability)
        }
    }

    /// A copy of the numbers that are stored.
    pub fn owned(&self) -> Table<'static> {
        let store = match self.sparse() {
            Some(sparse) => Store::Sparse(Cow::Owned(sparse.clone())),
            None => Store::Dense(
                self.entries()
                    .map(|(_, value)| value)
                    .collect::<Vec<f64>>()
                    .into(),
            ),
        };
        Table {
            shape: self.shape.clone(),
            store,
            scale: self.scale,
            fill: self.fill,
            origin: self.origin.clone(),
        }
    }

    /// The same table without a copy of its numbers.
    pub fn borrowed(&self) -> Table<'_> {
        let store = match &self.store {
            Store::Dense(Values::F32(values)) => Store::Dense(values.as_ref().into()),
            Store::Dense(Values::F64(values)) => Store::Dense(values.as_ref().into()),
            Store::Sparse(sparse) => Store::Sparse(Cow::Borrowed(sparse.as_ref())),
            Store::Lazy(structure, name) => Store::Lazy(*structure, name),
            Store::Computed(comparison) => Store::Computed(comparison.clone()),
        };
        Table {
            shape: self.shape.clone(),
            store,
            scale: self.scale,
            fill: self.fill,
            origin: self.origin.clone(),
        }
    }

    /// The number of atoms, listed or not.
    pub fn cells(&self) -> u64 {
        cells(&self.shape).unwrap_or(u64::MAX)
    }

    #[inline]
    pub fn offset(&self, args: &[u32]) -> u64 {
        args.iter()
            .zip(&self.shape)
            .fold(0, |offset, (&arg, &size)| {
                offset * size as u64 + u64::from(arg)
            })
    }

    /// The inverse of [`Self::offset`].
    #[inline]
    pub fn args(&self, mut offset: u64) -> Args {
        let mut args = smallvec::smallvec![0; self.shape.len()];
        for (arg, &size) in args.iter_mut().zip(&self.shape).rev() {
            *arg = (offset % size as u64) as u32;
            offset /= size as u64;
        }
        args
    }

    /// Moves on to the arguments at the next offset.
    #[inline]
    pub fn advance(&self, args: &mut [u32]) {
        for (arg, &size) in args.iter_mut().zip(&self.shape).rev() {
            *arg += 1;
            if (*arg as usize) < size {
                return;
            }
            *arg = 0;
        }
    }

    /// The atom's number on this table's scale.
    #[inline]
    pub fn raw(&self, args: &[u32]) -> f64 {
        match &self.store {
            Store::Dense(values) => values.get(self.offset(args) as usize),
            Store::Sparse(sparse) => sparse
                .find(args.first().copied().unwrap_or(0), self.offset(args))
                .map_or(self.fill, |place| sparse.values[place]),
            Store::Lazy(structure, name) => {
                let objects: Vec<usize> = args.iter().map(|&arg| arg as usize).collect();
                structure.belief(name, &objects).logit()
            }
            Store::Computed(comparison) => comparison.at::<1>(args.as_chunks().0)[0],
        }
    }

    /// What one of this table's numbers means, on its scale.
    #[inline]
    pub fn as_belief(&self, value: f64) -> Belief {
        Belief {
            value,
            scale: self.scale,
        }
    }

    /// The atom's belief; `None` if groundings that mention it are skipped.
    #[inline]
    pub fn belief(&self, args: &[u32]) -> Option<Belief> {
        self.unless_skipped(self.raw(args))
    }

    #[inline]
    pub fn unless_skipped(&self, value: f64) -> Option<Belief> {
        (!value.is_nan()).then(|| self.as_belief(value))
    }

    #[inline]
    pub fn sparse(&self) -> Option<&Sparse> {
        match &self.store {
            Store::Sparse(sparse) => Some(sparse),
            _ => None,
        }
    }

    /// Whether the atom at `offset` has a number of its own.
    pub fn lists(&self, offset: u64) -> bool {
        self.sparse()
            .is_none_or(|sparse| sparse.offsets.binary_search(&offset).is_ok())
    }

    /// Whether it is a decoder that was not tabulated. Only the grounder can read one.
    pub fn is_lazy(&self) -> bool {
        matches!(self.store, Store::Lazy(..))
    }

    pub fn is_computed(&self) -> bool {
        matches!(self.store, Store::Computed(_))
    }

    pub fn is_sparse(&self) -> bool {
        self.sparse().is_some()
    }

    /// Whether some atom is unlisted, and drops the groundings that mention it.
    pub fn skips(&self) -> bool {
        self.sparse().is_some() && self.fill.is_nan()
    }

    /// The value of every unlisted atom, if there are some and it is certain.
    pub fn certain_fill(&self) -> Option<bool> {
        self.sparse().and(
            Belief {
                value: self.fill,
                scale: self.scale,
            }
            .certain(),
        )
    }

    /// Whether every stored number lies from `least` to `most`, and if `open`, below `most`. NaN
    /// does not.
    pub fn within(&self, least: f32, most: f32, open: bool) -> bool {
        fn all<T: PartialOrd + Copy + Sync>(values: &[T], least: T, most: T, open: bool) -> bool {
            // Counted, with no early exit within a chunk, so that the loop is vectorised.
            let arch = pulp::Arch::new();
            values.par_chunks(1 << 15).all(|chunk| {
                let inside = arch.dispatch(
                    #[inline(always)]
                    || match open {
                        true => chunk
                            .iter()
                            .map(|&value| u32::from((value >= least) & (value < most)))
                            .sum::<u32>(),
                        false => chunk
                            .iter()
                            .map(|&value| u32::from((value >= least) & (value <= most)))
                            .sum(),
                    },
                );
                inside as usize == chunk.len()
            })
        }
        match &self.store {
            Store::Dense(Values::F32(values)) => all(values, least, most, open),
            Store::Dense(Values::F64(values)) => all(values, least.into(), most.into(), open),
            Store::Sparse(sparse) => all(&sparse.values, least.into(), most.into(), open),
            Store::Lazy(..) => true,
            Store::Computed(_) => least <= 0.0 && (most > 1.0 || most == 1.0 && !open),
        }
    }

    /// How many numbers it holds.
    pub fn stored(&self) -> usize {
        match &self.store {
            Store::Dense(values) => values.len(),
            Store::Sparse(sparse) => sparse.values.len(),
            Store::Lazy(..) | Store::Computed(_) => 0,
        }
    }

    /// The offset and number of each atom that is stored, in ascending order.
    pub fn entries(&self) -> impl Iterator<Item = (u64, f64)> + '_ {
        (0..self.stored()).map(
            #[inline(always)]
            |place| match &self.store {
                Store::Dense(values) => (place as u64, values.get(place)),
                Store::Sparse(sparse) => (sparse.offsets[place], sparse.values[place]),
                Store::Lazy(..) | Store::Computed(_) => unreachable!("such a table stores nothing"),
            },
        )
    }
}

/// The product of `shape`, if it fits.
pub(crate) fn cells(shape: &[usize]) -> Option<u64> {
    shape
        .iter()
        .try_fold(1u64, |product, &size| product.checked_mul(size as u64))
}
