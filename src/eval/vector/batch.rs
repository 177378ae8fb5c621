//! Assignments of objects to a kernel's variables, one to a lane.

use crate::eval::kernel::{Arg, Kernel, Site};
use crate::logic::Chance;

pub(crate) const LANES: usize = 128;

pub(crate) struct Batch {
    /// By variable. Lanes from `len` on hold leftovers.
    pub columns: Vec<[u32; LANES]>,
    pub len: usize,
    /// Set if this variable counts up along the lanes and the others stand still.
    pub run: Option<usize>,
    /// For a kernel with a folded quantifier: that leaf's chance and crisp value in each lane.
    pub folded: Vec<(Chance, bool)>,
}

impl Batch {
    pub fn new(kernel: &Kernel) -> Self {
        Self { columns: vec![[0; LANES]; kernel.sizes.len()], len: 0, run: None, folded: Vec::new() }
    }

    /// `len` lanes that begin at `first`, and along which `variable` counts up.
    #[inline]
    pub fn set_run(&mut self, first: &[u32], variable: usize, len: usize) {
        for (index, (column, &object)) in self.columns.iter_mut().zip(first).enumerate() {
            if index == variable {
                column.iter_mut().zip(object..).for_each(|(lane, object)| *lane = object);
            } else if self.run != Some(variable) || column[0] != object {
                column.fill(object);
            }
        }
        (self.len, self.run) = (len, Some(variable));
    }

    /// Adds a lane, and says whether the batch is now full.
    #[inline]
    pub fn push(&mut self, objects: impl IntoIterator<Item = u32>) -> bool {
        self.columns.iter_mut().zip(objects).for_each(|(column, object)| column[self.len] = object);
        (self.len, self.run) = (self.len + 1, None);
        self.len == LANES
    }

    #[inline]
    pub fn object(&self, kernel: &Kernel, arg: Arg, lane: usize) -> u32 {
        match arg {
            Arg::Variable(variable) => self.columns[variable][lane],
            Arg::Object(object) => object,
            Arg::Other { sort, mut object } => {
                // The kernel numbered the bound objects from 0. If this one is really bound, it takes that number.
                let bound = &kernel.bound[sort];
                while let Some(place) = bound.iter().position(|&arg| self.object(kernel, arg, lane) == object) {
                    // Where a mask drops the lane the bound objects may repeat, but the first match still ends it.
                    object = place as u32;
                }
                object
            }
        }
    }

    pub fn args(&self, kernel: &Kernel, site: &Site, lane: usize) -> Vec<u32> {
        site.args.iter().map(|&arg| self.object(kernel, arg, lane)).collect()
    }

    /// The objects of the sentence's leading variables.
    pub fn grounding(&self, kernel: &Kernel, lane: usize) -> Vec<u32> {
        kernel.leading.iter().map(|&arg| self.object(kernel, arg, lane)).collect()
    }
}
