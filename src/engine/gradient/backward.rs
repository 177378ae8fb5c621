//! A tape run backwards.

use std::sync::OnceLock;

use pulp::Arch;

use super::sink::Sink;
use crate::engine::Engine;
use crate::engine::kernel::{Kernel, Leaf};
use crate::engine::vector::{Batch, LANES, Machine, Op, Real, Row, Tape, vectorised};
use crate::logic::Circuit;

pub(super) struct Backward<T> {
    pub machine: Machine<T>,
    arch: Arch,
    /// By slot. All are 0 between runs.
    adjoints: Vec<Row<T>>,
}

/// The tape of a circuit whose first two outputs are a function and its negation, made once.
pub(super) fn tape<'a>(made: &'a OnceLock<Tape>, circuit: &Circuit) -> &'a Tape {
    made.get_or_init(|| {
        Tape::new(
            circuit,
            &[(true, false), (true, false), (false, false), (false, false)],
            false,
        )
    })
}

impl<T: Real> Backward<T> {
    pub fn new(engine: &Engine<'_>) -> Self {
        Self {
            machine: Machine::new(engine.tuning.arch),
            arch: engine.tuning.arch,
            adjoints: Vec::new(),
        }
    }

    /// Given the derivative by the first output in each lane, passes on those by the leaves'
    /// logits. The machine must just have run the tape.
    pub fn run(
        &mut self,
        kernel: &Kernel,
        tape: &Tape,
        batch: &Batch,
        seeds: &[T; LANES],
        sink: &mut Sink<'_>,
    ) {
        self.adjoints
            .resize(self.adjoints.len().max(tape.slots), Row([T::ZERO; LANES]));
        let mut coins: Vec<(usize, [T; LANES])> = Vec::new();
        vectorised!(self.arch, |FUSED| self
            .sweep::<FUSED>(kernel, tape, batch, seeds, sink, &mut coins));
        for lane in (0..batch.len).take_while(|_| !coins.is_empty()) {
            let mut slopes = vec![0.0; kernel.leaves.len()];
            coins
                .iter()
                .for_each(|(leaf, values)| slopes[*leaf] = values[lane].wide());
            sink.push_lane(kernel, batch, lane, &slopes);
        }
    }

    #[inline(always)]
    fn sweep<const FUSED: bool>(
        &mut self,
        kernel: &Kernel,
        tape: &Tape,
        batch: &Batch,
        seeds: &[T; LANES],
        sink: &mut Sink<'_>,
        coins: &mut Vec<(usize, [T; LANES])>,
    ) {
        self.seed_outputs(tape, seeds);

        let values = &self.machine.soft;
        let adjoints = &mut self.adjoints;
        for &op in tape.ops.iter().rev() {
            match op {
                Op::Gate {
                    out,
                    belief,
                    disbelief,
                    high,
                    low,
                    ..
                } => {
                    // Taking an adjoint leaves its slot clear for the next batch.
                    let adjoint =
                        std::mem::replace(&mut adjoints[out as usize], Row([T::ZERO; LANES]));
                    for (weight, branch) in [
                        (belief as usize, high as usize),
                        (disbelief as usize, low as usize),
                    ] {
                        // A constant branch needs no adjoint, and a false one adds nothing to its weight's.
                        if branch != Circuit::FALSE as usize {
                            accumulate::<T, FUSED>(
                                &mut adjoints[weight].0,
                                &adjoint.0,
                                &values[branch].0,
                            );
                        }
                        if branch > Circuit::TRUE as usize {
                            accumulate::<T, FUSED>(
                                &mut adjoints[branch].0,
                                &adjoint.0,
                                &values[weight].0,
                            );
                        }
                    }
                }
                Op::Load {
                    leaf,
                    belief,
                    disbelief,
                    ..
                } => {
                    let belief = belief as usize;
                    let disbelief = disbelief as usize;
                    let mut slopes =
                        std::mem::replace(&mut adjoints[belief], Row([T::ZERO; LANES]));
                    let against =
                        std::mem::replace(&mut adjoints[disbelief], Row([T::ZERO; LANES]));

                    // By the logit: dp = p·q, and dq = −p·q.
                    for lane in 0..LANES {
                        slopes.0[lane] = (slopes.0[lane] - against.0[lane])
                            * values[belief].0[lane]
                            * values[disbelief].0[lane];
                    }

                    match &kernel.leaves[leaf as usize] {
                        Leaf::Atom(site) => sink.push_site(kernel, batch, site, &slopes.0),
                        Leaf::Coin { .. } => coins.push((leaf as usize, slopes.0)),
                        Leaf::Listed(_) | Leaf::Same(..) | Leaf::Folded => {}
                    }
                }
            }
        }
    }

    /// The derivatives of the larger of p and q would nearly cancel, so each lane goes back through
    /// the smaller.
    #[inline(always)]
    fn seed_outputs(&mut self, tape: &Tape, seeds: &[T; LANES]) {
        let values = &self.machine.soft;
        let outputs = [tape.outputs[0] as usize, tape.outputs[1] as usize];
        for (output, negated) in outputs.into_iter().zip([false, true]) {
            for (lane, &seed) in seeds.iter().enumerate() {
                let is_smaller = (values[outputs[0]].0[lane] < T::of(0.5)) != negated;
                let signed = if negated { -seed } else { seed };
                self.adjoints[output].0[lane] = if is_smaller { signed } else { T::ZERO };
            }
        }
    }
}

#[inline(always)]
fn accumulate<T: Real, const FUSED: bool>(sums: &mut [T; LANES], a: &[T; LANES], b: &[T; LANES]) {
    for lane in 0..LANES {
        sums[lane] = a[lane].madd::<FUSED>(b[lane], sums[lane]);
    }
}
