//! A kernel with its circuit, ready to run.

use super::kernel::{Arg, Kernel, Leaf};
use super::vector::{Op, Program};
use crate::instance::Instance;
use crate::logic::{Circuit, Effort, compile};

/// The circuit's outputs.
pub(crate) const HOLDS: usize = 0;
pub(crate) const FAILS: usize = 1;
pub(crate) const COUNTED: usize = 2;
pub(crate) const PREMISE: usize = 3;

/// The most uncertain leaves whose rounding errors in single precision stay within the promised accuracy.
const SINGLE_DEPTH: usize = 48;

pub(crate) struct Compiled {
    pub kernel: Kernel,
    pub circuit: Circuit,
    pub program: Program,
    /// Whether single precision is accurate enough, short of underflow.
    pub shallow: bool,
}

impl Compiled {
    /// `None` if no variable order gives a circuit within the limit. `uses` is about how often it will run.
    pub fn new(instance: &Instance<'_>, kernel: Kernel, uses: f64) -> Option<Self> {
        let roots = [!kernel.fails, kernel.fails, kernel.counted, kernel.premise];
        // Atoms about one unbound object stay together.
        let rank = |var: usize| {
            let site = match kernel.leaves[var] {
                Leaf::Coin { draw, place } => Some(&kernel.draws[draw][place]),
                ref leaf => kernel.sites(leaf).first(),
            };
            (site.and_then(|site| site.args.iter().find(|arg| matches!(arg, Arg::Other { .. }))), site)
        };
        let effort = if uses > 3e4 { Effort::Smallest } else { Effort::Any };
        let (bdd, edges) = compile(&kernel.prop, &roots, rank, effort).ok()?;
        let circuit = Circuit::new(&bdd, &edges, kernel.leaves.len());
        let program = Program::new(&circuit, &[(true, false), (true, true), (false, true), (false, true)], true);
        Some(Self { shallow: is_shallow(instance, &kernel), kernel, circuit, program })
    }

    /// About how long one assignment takes.
    pub fn seconds(&self, instance: &Instance<'_>) -> f64 {
        2e-9 + self.program.ops.iter().map(|op| op_seconds(instance, &self.kernel, op)).sum::<f64>()
    }
}

fn is_shallow(instance: &Instance<'_>, kernel: &Kernel) -> bool {
    let uncertain = |leaf: &&Leaf| match leaf {
        Leaf::Atom(site) => !instance.theory.relations[site.relation].given,
        Leaf::Coin { .. } | Leaf::Folded => true,
        Leaf::Listed(_) | Leaf::Same(..) => false,
    };
    kernel.leaves.iter().filter(uncertain).count() <= SINGLE_DEPTH
}

fn op_seconds(instance: &Instance<'_>, kernel: &Kernel, op: &Op) -> f64 {
    match *op {
        Op::Gate { .. } => 1e-10,
        Op::Load { leaf, .. } => leaf_seconds(instance, &kernel.leaves[leaf as usize]),
    }
}

/// About how long it takes to load a leaf for one assignment.
pub(crate) fn leaf_seconds(instance: &Instance<'_>, leaf: &Leaf) -> f64 {
    match leaf {
        Leaf::Atom(site) | Leaf::Listed(site) if instance.tables[site.relation].sparse().is_some() => 15e-9,
        Leaf::Atom(_) | Leaf::Listed(_) => 1.5e-9,
        Leaf::Same(..) => 2e-10,
        Leaf::Coin { .. } | Leaf::Folded => 2e-7,
    }
}
