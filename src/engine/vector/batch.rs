//! Assignments of objects to a kernel's variables, one to a lane.

use crate::data::structure::Args;
use crate::engine::kernel::{Arg, Kernel, Site};

pub(crate) const LANES: usize = 128;

pub(crate) struct Batch {
    /// By variable. Lanes from `len` on hold leftovers.
    pub columns: Vec<[u32; LANES]>,
    pub len: usize,
    /// Set if this variable counts up along the lanes and the others stand still.
    pub run: Option<usize>,
    /// For a kernel with a folded quantifier: the loss of that leaf and its crisp value in each
    /// lane.
    pub folded: Vec<(f64, bool)>,
    /// How many groundings each lane stands for; empty if each is one.
    pub weights: Vec<u128>,
}

impl Batch {
    pub fn new(kernel: &Kernel) -> Self {
        Self {
            columns: vec![[0; LANES]; kernel.sizes.len()],
            len: 0,
            run: None,
            folded: Vec::new(),
            weights: Vec::new(),
        }
    }

    pub fn clear(&mut self) {
        self.len = 0;
        self.weights.clear();
    }

    pub fn weight(&self, lane: usize) -> f64 {
        self.weights.get(lane).map_or(1.0, |&weight| weight as f64)
    }

    /// Adds a lane for each object of `row` as `variable`. They must fit.
    #[inline(always)]
    pub fn extend(&mut self, objects: &[u32], variable: usize, row: &[u32]) {
        for (index, column) in self.columns.iter_mut().enumerate() {
            match column[self.len..].first_chunk_mut::<16>() {
                _ if index == variable => column[self.len..][..row.len()].copy_from_slice(row),
                // Writing past the end of a short row is quicker than counting.
                Some(lanes) if row.len() <= 16 => *lanes = [objects[index]; 16],
                _ => column[self.len..][..row.len()].fill(objects[index]),
            }
        }
        (self.len, self.run) = (self.len + row.len(), None);
    }

    /// `len` lanes that begin at `first`, and along which `variable` counts up.
    #[inline]
    pub fn set_run(&mut self, first: &[u32], variable: usize, len: usize) {
        for (index, column) in self.columns.iter_mut().enumerate() {
            if index == variable {
                for (lane, object) in column.iter_mut().enumerate() {
                    *object = first[index] + lane as u32;
                }
            } else if self.run != Some(variable) || column[0] != first[index] {
                *column = [first[index]; LANES];
            }
        }
        (self.len, self.run) = (len, Some(variable));
    }

    /// Adds a lane.
    #[inline(always)]
    pub fn push(&mut self, objects: &[u32]) {
        for (variable, column) in self.columns.iter_mut().enumerate() {
            column[self.len] = objects[variable];
        }
        (self.len, self.run) = (self.len + 1, None);
    }

    #[inline(always)]
    pub fn object(&self, kernel: &Kernel, arg: Arg, lane: usize) -> u32 {
        match arg {
            Arg::Variable(variable) => self.columns[variable][lane],
            Arg::Object(object) => object,
            Arg::Other { sort, object } => self.unbound(kernel, sort, object, lane),
        }
    }

    /// The kernel numbered the bound objects from 0, so if its stand-in is really bound, it takes
    /// that number instead.
    fn unbound(&self, kernel: &Kernel, sort: usize, mut object: u32, lane: usize) -> u32 {
        // Where a mask drops the lane the bound objects may repeat, but no number is reached twice.
        while let Some(place) = kernel.bound[sort]
            .iter()
            .position(|&arg| self.object(kernel, arg, lane) == object)
        {
            object = place as u32;
        }
        object
    }

    pub fn args(&self, kernel: &Kernel, site: &Site, lane: usize) -> Args {
        site.args
            .iter()
            .map(|&arg| self.object(kernel, arg, lane))
            .collect()
    }

    /// The objects of the sentence's leading variables.
    pub fn grounding(&self, kernel: &Kernel, lane: usize) -> Vec<u32> {
        kernel
            .leading
            .iter()
            .map(|&arg| self.object(kernel, arg, lane))
            .collect()
    }
}
