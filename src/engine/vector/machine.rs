//! Runs a tape on a batch.

use pulp::Arch;

use super::load::{Loader, Target};
use super::{Batch, LANES, Op, Real, Tape, vectorised};
use crate::data::instance::Instance;
use crate::engine::kernel::Kernel;

/// One value for each lane, on a cache line's edge.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(crate) struct Row<T>(pub [T; LANES]);

pub(crate) struct Machine<T> {
    arch: Arch,
    /// Whether gates give the least probability that any dependence between the leaves allows
    /// (Fréchet's bound) and not the one under independence.
    pub least: bool,
    /// By slot.
    pub soft: Vec<Row<T>>,
    /// By slot: 0 or 1, when beliefs of 0.5 or more count as true.
    pub crisp: Vec<Row<u8>>,
    loader: Box<Loader>,
}

impl<T: Real> Machine<T> {
    pub fn new(arch: Arch) -> Self {
        let soft = vec![Row([T::ZERO; LANES]), Row([T::ONE; LANES])];
        let crisp = vec![Row([0; LANES]), Row([1; LANES])];
        Self {
            arch,
            least: false,
            soft,
            crisp,
            loader: Box::new(Loader::new()),
        }
    }

    pub fn soft(&self, tape: &Tape, output: usize) -> &[T; LANES] {
        &self.soft[tape.outputs[output] as usize].0
    }

    pub fn crisp(&self, tape: &Tape, output: usize) -> &[u8; LANES] {
        &self.crisp[tape.outputs[output] as usize].0
    }

    #[inline(never)]
    pub fn run(&mut self, instance: &Instance<'_>, kernel: &Kernel, tape: &Tape, batch: &Batch) {
        if self.soft.len() < tape.slots {
            self.soft.resize(tape.slots, Row([T::ZERO; LANES]));
            self.crisp.resize(tape.slots, Row([0; LANES]));
        }
        self.loader.forget();
        vectorised!(self.arch, |FUSED| self
            .interpret::<FUSED>(instance, kernel, tape, batch));
    }

    #[inline(always)]
    fn interpret<const FUSED: bool>(
        &mut self,
        instance: &Instance<'_>,
        kernel: &Kernel,
        tape: &Tape,
        batch: &Batch,
    ) {
        for &op in &tape.ops {
            match op {
                Op::Load {
                    leaf,
                    belief,
                    disbelief,
                    soft,
                    crisp,
                } => {
                    let slots = [belief as usize, disbelief as usize];
                    let [p, q] = self
                        .soft
                        .get_disjoint_mut(slots)
                        .expect("a leaf has two slots");
                    let [holds, fails] = self
                        .crisp
                        .get_disjoint_mut(slots)
                        .expect("a leaf has two slots");

                    let target = Target {
                        soft: soft.then_some((&mut p.0, &mut q.0)),
                        holds: &mut holds.0,
                    };
                    self.loader
                        .load::<T, FUSED>(instance, kernel, batch, leaf as usize, target);
                    if crisp {
                        negate(&mut fails.0, &holds.0);
                    }
                }
                Op::Gate {
                    out,
                    belief,
                    disbelief,
                    high,
                    low,
                    soft,
                    crisp,
                } => {
                    let inputs = [belief, disbelief, high, low];
                    if soft {
                        let (out, [b, d, h, l]) = operands(&mut self.soft, out, inputs);
                        // A branch in slot 0 or 1 is that constant, which saves a multiplication.
                        match (high, low) {
                            _ if self.least => least(out, b, d, h, l),
                            (_, 0) => scale::<T, FUSED>(out, b, h, None),
                            (0, _) => scale::<T, FUSED>(out, d, l, None),
                            (_, 1) => scale::<T, FUSED>(out, b, h, Some(d)),
                            (1, _) => scale::<T, FUSED>(out, d, l, Some(b)),
                            _ => mix::<T, FUSED>(out, b, d, h, l),
                        }
                    }

                    if crisp {
                        let (out, [b, d, h, l]) = operands(&mut self.crisp, out, inputs);
                        choose(out, b, d, h, l);
                    }
                }
            }
        }
    }
}

type Lanes<T> = [T; LANES];

/// No input shares the output's slot.
#[inline(always)]
fn operands<T>(rows: &mut [Row<T>], out: u32, inputs: [u32; 4]) -> (&mut Lanes<T>, [&Lanes<T>; 4]) {
    let (before, rest) = rows.split_at_mut(out as usize);
    let (out, after) = rest
        .split_first_mut()
        .expect("the machine has the tape's slots");
    let before = &*before;
    let after = &*after;
    let row = |slot: u32| {
        &before
            .get(slot as usize)
            .unwrap_or_else(|| &after[slot as usize - before.len() - 1])
            .0
    };
    (
        &mut out.0,
        [
            row(inputs[0]),
            row(inputs[1]),
            row(inputs[2]),
            row(inputs[3]),
        ],
    )
}

// These take their rows as separate arguments, which tells the compiler that they do not overlap.

#[inline(always)]
fn mix<T: Real, const FUSED: bool>(
    out: &mut Lanes<T>,
    b: &Lanes<T>,
    d: &Lanes<T>,
    high: &Lanes<T>,
    low: &Lanes<T>,
) {
    for lane in 0..LANES {
        out[lane] = b[lane].madd::<FUSED>(high[lane], d[lane] * low[lane]);
    }
}

/// A gate with a constant branch, which need not be read.
#[inline(always)]
fn scale<T: Real, const FUSED: bool>(
    out: &mut Lanes<T>,
    weight: &Lanes<T>,
    branch: &Lanes<T>,
    term: Option<&Lanes<T>>,
) {
    for lane in 0..LANES {
        out[lane] = match term {
            Some(term) => weight[lane].madd::<FUSED>(branch[lane], term[lane]),
            None => weight[lane] * branch[lane],
        };
    }
}

#[inline(always)]
fn least<T: Real>(out: &mut Lanes<T>, b: &Lanes<T>, d: &Lanes<T>, high: &Lanes<T>, low: &Lanes<T>) {
    for lane in 0..LANES {
        let b = b[lane];
        let d = d[lane];
        let high = high[lane];
        let low = low[lane];
        let when_true = if high == T::ONE { b } else { high - d };
        let when_false = if low == T::ONE { d } else { low - b };
        out[lane] = when_true.larger(T::ZERO) + when_false.larger(T::ZERO);
    }
}

#[inline(always)]
fn choose(out: &mut Lanes<u8>, b: &Lanes<u8>, d: &Lanes<u8>, high: &Lanes<u8>, low: &Lanes<u8>) {
    for lane in 0..LANES {
        out[lane] = b[lane] & high[lane] | d[lane] & low[lane];
    }
}

#[inline(always)]
fn negate(out: &mut Lanes<u8>, of: &Lanes<u8>) {
    for lane in 0..LANES {
        out[lane] = of[lane] ^ 1;
    }
}
