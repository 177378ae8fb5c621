//! A kernel with its circuit, ready to run.

use std::sync::OnceLock;

use super::kernel::{Arg, Kernel, Leaf};
use super::vector::Tape;
use super::{Engine, cost};
use crate::data::instance::Instance;
use crate::logic::{Circuit, Effort, compile};

/// The circuit's outputs.
pub(crate) const HOLDS: usize = 0;
pub(crate) const FAILS: usize = 1;
pub(crate) const COUNTED: usize = 2;
pub(crate) const PREMISE: usize = 3;

/// The most uncertain leaves whose rounding errors in single precision stay within the promised
/// accuracy.
const SINGLE_DEPTH: usize = 48;

pub(crate) struct Compiled {
    pub kernel: Kernel,
    pub circuit: Circuit,
    pub tape: Tape,
    /// The tape that is run backwards, once a gradient has been asked for.
    pub backward: OnceLock<Tape>,
    /// Whether single precision is accurate enough, short of underflow.
    pub shallow: bool,
}

impl Compiled {
    /// `None` if no variable order gives a circuit within the limit. `uses` is about how often it
    /// will run.
    pub fn new(engine: &Engine<'_>, kernel: Kernel, uses: f64) -> Option<Self> {
        let roots = [!kernel.fails, kernel.fails, kernel.counted, kernel.premise];
        // Atoms about one unbound object stay together.
        let rank = |var: usize| {
            let site = match kernel.leaves[var] {
                Leaf::Coin { categorical, place } => Some(&kernel.categoricals[categorical][place]),
                ref leaf => kernel.sites(leaf).first(),
            };
            (
                site.and_then(|site| {
                    site.args
                        .iter()
                        .find(|arg| matches!(arg, Arg::Other { .. }))
                }),
                site,
            )
        };
        let effort = Effort {
            smallest: uses * engine.tuning.runs > 3e4,
            clock: Some(engine.clock),
            ..Effort::ANY
        };
        let (bdd, edges) = compile(&kernel.prop, &roots, rank, effort).ok()?;
        let circuit = Circuit::new(&bdd, &edges);
        let tape = Tape::new(
            &circuit,
            &[(true, false), (true, true), (false, true), (false, true)],
            true,
        );
        Some(Self {
            shallow: is_shallow(engine.instance, &kernel),
            kernel,
            circuit,
            tape,
            backward: OnceLock::new(),
        })
    }

    /// About how long one assignment takes.
    pub fn seconds(&self, instance: &Instance<'_>) -> f64 {
        cost::of_tape(instance, &self.kernel, &self.tape)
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
