//! Writes a routine: a loop over steps, around a loop over a step's vectors.

use std::marker::PhantomData;
use std::ops::Range;

use super::assembler::Arithmetic::{
    AddProduct, Least, Minus, MostBits, Plus, ScaleAndAdd, SubtractProduct, Times,
};
use super::assembler::{Address, Assembler, General, Mask, Vector};
use super::{KEPT, Kept, Routine, STEP_BYTES, VECTOR_BYTES};
use crate::engine::scan::code::Code;
use crate::engine::scan::prefetch::distance;
use crate::engine::scan::program::{Op, Program};
use crate::engine::scan::sums::{Outputs, Run};
use crate::engine::scan::truths::{ROW_BYTES, Truths};
use crate::engine::vector::Lanes;

/// The arguments, in the order of the System V convention. The offset and its end count bytes along
/// a line. The bits and the run move on with the offset.
const LINES: General = General::Rdi;
const OFFSET: General = General::Rsi;
const END: General = General::Rdx;
const STATE: General = General::Rcx;
const BITS: General = General::R8;
const RUN: General = General::R9;
const LINE: General = General::Rax;

const ZERO: Vector = Vector(Kept::Zero as u8);
const ONE: Vector = Vector(Kept::One as u8);
const HALF: Vector = Vector(Kept::Half as u8);
const VECTORS: Vector = Vector(Kept::Vectors as u8);
const FAILURES: Vector = Vector(Kept::Failures as u8);
const MOST_Q: Vector = Vector(Kept::MostQ as u8);
const LEAST_P: Vector = Vector(Kept::LeastP as u8);
const MOST_BITS: Vector = Vector(Kept::MostBits as u8);

/// The program's accumulator, and three sums over a step.
const A: Vector = Vector(KEPT as u8);
const ALL_HOLD: Vector = Vector(A.0 + 1);
const SOME_FAILS: Vector = Vector(A.0 + 2);
const STEP_SUM: Vector = Vector(A.0 + 3);
const SCRATCH: Vector = Vector(A.0 + 4);
const FREE: Range<u8> = SCRATCH.0 + 1..32;

const GROUNDINGS: Mask = Mask(1);
const TRUTHS: Mask = Mask(2);

/// `None` if the registers are too few.
pub(super) fn translate<T: Lanes>(
    code: &Code,
    outputs: Outputs,
    with_counts: bool,
) -> Option<Vec<u8>> {
    let program = &code.programs[outputs as usize];
    let mut translator = Translator::<T>::new(program, code.logits.len());
    let in_state = |kept: usize| STATE.plus(kept * size_of::<[T; 16]>());

    for kept in 0..KEPT {
        translator.out.load(Vector(kept as u8), in_state(kept));
    }
    let each_step = translator.out.bytes.len();
    translator.begin_step();

    let each_vector = translator.out.bytes.len();
    translator.evaluate(program, with_counts)?;
    translator.combine(outputs, translator.slots[program.kept]?);
    translator.out.add(BITS, Routine::lanes::<T>() / 8);
    translator.out.add(OFFSET, VECTOR_BYTES);
    translator
        .out
        .repeat_until_multiple(each_vector, OFFSET, STEP_BYTES);

    translator.end_step(outputs);
    translator.out.repeat_until_equal(each_step, OFFSET, END);
    for kept in 0..KEPT {
        translator.out.store(in_state(kept), Vector(kept as u8));
    }
    translator.out.ret();
    Some(translator.out.bytes)
}

struct Translator<T> {
    out: Assembler,
    /// The registers of the leaves and of the slots, once they have one.
    leaves: Vec<Option<Vector>>,
    slots: Vec<Option<Vector>>,
    free: Vec<Vector>,
    precision: PhantomData<T>,
}

impl<T: Lanes> Translator<T> {
    fn new(program: &Program, leaves: usize) -> Self {
        let mut slots = vec![None; program.slots];
        slots[..2].copy_from_slice(&[Some(ZERO), Some(ONE)]);
        Self {
            out: Assembler::new(!T::SINGLE),
            leaves: vec![None; leaves],
            slots,
            free: FREE.map(Vector).collect(),
            precision: PhantomData,
        }
    }

    fn begin_step(&mut self) {
        self.out.copy(ALL_HOLD, ONE);
        self.out.copy(SOME_FAILS, ZERO);
        self.out.copy(STEP_SUM, ZERO);
    }

    /// Runs the program on one vector.
    fn evaluate(&mut self, program: &Program, with_counts: bool) -> Option<()> {
        for leaf in 0..self.leaves.len() {
            let is_read = program.ops.iter().any(|op| op.leaf() == Some(leaf));
            let register = if is_read { self.free.pop()? } else { SCRATCH };
            self.load_leaf(leaf, register);
            if is_read {
                self.leaves[leaf] = Some(register);
                self.out.compute(MostBits, MOST_BITS, MOST_BITS, register);
            }
            if with_counts {
                self.out.compare(TRUTHS, register, HALF);
                self.out.store_mask(BITS.plus(leaf * ROW_BYTES), TRUTHS);
            }
        }

        for (done, &op) in program.ops.iter().enumerate() {
            self.instruction(op)?;
            self.release(op, &program.ops[done + 1..], program.kept);
        }
        Some(())
    }

    fn load_leaf(&mut self, leaf: usize, register: Vector) {
        let ahead = |offset: usize| Address {
            base: LINE,
            index: Some(OFFSET),
            offset,
        };
        self.out
            .load_pointer(LINE, LINES.plus(leaf * size_of::<usize>()));
        self.out.load(register, ahead(0));
        self.out.prefetch(ahead(distance(self.leaves.len())));
    }

    fn instruction(&mut self, op: Op) -> Option<()> {
        let b = op.leaf().map_or(Some(SCRATCH), |leaf| self.leaves[leaf])?;
        let x = op.slot().map_or(Some(SCRATCH), |slot| self.slots[slot])?;
        let out = &mut self.out;
        match op {
            Op::Load(_) => out.copy(A, x),
            Op::Store(slot) => out.copy(*self.slots[usize::from(slot)].insert(self.free.pop()?), A),
            Op::Belief { .. } => out.copy(A, b),
            Op::Disbelief { .. } => out.compute(Minus, A, ONE, b),
            Op::And { .. } => out.compute(Times, A, A, b),
            Op::AndNot { .. } => out.compute(SubtractProduct, A, A, b),
            Op::Or { .. } => {
                out.compute(Minus, SCRATCH, ONE, b);
                out.compute(ScaleAndAdd, A, SCRATCH, b);
            }
            Op::OrNot { .. } => {
                out.compute(Minus, SCRATCH, ONE, b);
                out.compute(ScaleAndAdd, A, b, SCRATCH);
            }
            Op::If { .. } => {
                out.copy(SCRATCH, x);
                out.compute(SubtractProduct, SCRATCH, x, b);
                out.compute(ScaleAndAdd, A, b, SCRATCH);
            }
            Op::Unless { .. } => {
                out.compute(SubtractProduct, A, A, b);
                out.compute(AddProduct, A, x, b);
            }
            Op::Times(_) | Op::TimesPlus(..) | Op::Mix(..) => unreachable!("these are on logits"),
        }
        Some(())
    }

    /// Frees the registers that `op` was the last to read. The constants and the `kept` slot stay.
    fn release(&mut self, op: Op, later: &[Op], kept: usize) {
        if let Some(leaf) = op.leaf()
            && later.iter().all(|own| own.leaf() != Some(leaf))
        {
            self.free.extend(self.leaves[leaf].take());
        }
        if let Some(slot) = op.slot().filter(|&slot| slot > 1 && slot != kept)
            && later.iter().all(|own| own.slot() != Some(slot))
        {
            self.free.extend(self.slots[slot].take());
        }
    }

    /// Adds one vector to the step. With both outputs, p is in the register `kept`.
    fn combine(&mut self, outputs: Outputs, kept: Vector) {
        let row = Truths::<T>::groundings_row(self.leaves.len());
        let out = &mut self.out;
        out.load_mask(GROUNDINGS, BITS.plus(row * ROW_BYTES));

        if outputs != Outputs::Holds {
            out.select(A, GROUNDINGS, A, ZERO);
            out.compute(AddProduct, SOME_FAILS, ALL_HOLD, A);
            out.compute(MostBits, MOST_Q, MOST_Q, A);
        }
        if outputs == Outputs::Fails {
            out.compute(SubtractProduct, ALL_HOLD, ALL_HOLD, A);
        } else {
            let (holds, p) = if outputs == Outputs::Both {
                (kept, SCRATCH)
            } else {
                (A, A)
            };
            out.select(p, GROUNDINGS, holds, ONE);
            out.compute(Times, ALL_HOLD, ALL_HOLD, p);
            out.compute(Least, LEAST_P, LEAST_P, p);
        }
        out.compute(Plus, STEP_SUM, STEP_SUM, A);
    }

    fn end_step(&mut self, outputs: Outputs) {
        let out = &mut self.out;
        if outputs == Outputs::Holds {
            out.compute(Minus, STEP_SUM, VECTORS, STEP_SUM);
            out.copy(SOME_FAILS, ONE);
        }
        out.compute(Plus, FAILURES, FAILURES, STEP_SUM);
        out.store(RUN.plus(0), ALL_HOLD);
        out.store(RUN.plus(Run::<T>::ROOM * size_of::<T>()), SOME_FAILS);
        out.add(RUN, VECTOR_BYTES);
    }
}
