//! A sentence as a scan evaluates it, for tables of given scales.

use std::sync::OnceLock;

use pulp::Arch;

use super::program::Program;
use super::routine::{Avx512, Routine};
use super::sums::Outputs;
use super::symmetry::Symmetry;
use crate::engine::compiled::{FAILS, HOLDS, PREMISE};
use crate::engine::vector::Lanes;
use crate::logic::Circuit;

pub(super) struct Code {
    /// By leaf, whether its table holds logits.
    pub logits: Vec<bool>,
    /// Its roots say whether the sentence fails, and whether its premise holds. With a symmetry, a
    /// third says whether the premise holds for the objects in the other order.
    pub crisp: Circuit,
    /// By [`Outputs`]. With both, p comes first.
    pub programs: [Program; 3],
    /// By outputs, by whether the precision is single, and by whether they count.
    routines: [[[OnceLock<Option<Routine>>; 2]; 2]; 3],
}

impl Code {
    /// For a kernel's circuit.
    pub fn new(circuit: &Circuit, logits: Vec<bool>, symmetry: Option<&Symmetry>) -> Self {
        let [holds, fails] = [HOLDS, FAILS].map(|root| circuit.roots[root]);
        let roots = [&[fails][..], &[holds], &[holds, fails]];
        let mut crisp = circuit.with_roots(&[FAILS, PREMISE]);
        if let Some(symmetry) = symmetry {
            crisp = symmetry.with_image_of_last_root(&crisp);
        }

        Self {
            programs: roots.map(|roots| Program::new(circuit, roots, &logits)),
            crisp,
            logits,
            routines: Default::default(),
        }
    }

    /// It is written when it is first asked for.
    pub fn routine<T: Lanes>(
        &self,
        arch: Arch,
        outputs: Outputs,
        with_counts: bool,
    ) -> Option<&Routine> {
        let proof = Avx512::of(arch)?;
        let by_counts = &self.routines[outputs as usize][usize::from(T::SINGLE)];
        let write = || Routine::new::<T>(proof, self, outputs, with_counts);
        by_counts[usize::from(with_counts)]
            .get_or_init(write)
            .as_ref()
    }
}
