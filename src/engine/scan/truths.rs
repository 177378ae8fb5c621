//! Counts a stretch's violations and premises, on bits.
//!
//! A comparison leaves its answer in the lane of its number. So each lane of a *word* gathers one
//! bit from each vector of several steps, and no bit has to move across lanes.

use pulp::Simd;

use super::machine::{Machine, VECTORS};
use super::stretch::{Code, STRETCH, Stretch};
use crate::engine::vector::Lanes;
use crate::logic::Circuit;

/// The bytes of a row, which has a bit for each grounding of a stretch.
const ROW_BYTES: usize = STRETCH / 8;

pub(super) struct Truths<T> {
    /// A row for each leaf, and then one for each node of the crisp circuit.
    rows: Vec<T>,
    /// By step of a word, the bit of each vector.
    bits: Vec<[T; VECTORS]>,
    /// The groundings of a stretch of that length, if it has no gaps.
    whole: (usize, Vec<u8>),
}

impl<T: Lanes> Truths<T> {
    /// A step fills one byte of each lane.
    const STEPS: usize = size_of::<T>();

    pub fn new(code: &Code) -> Self {
        let bits_of = |step: usize| {
            std::array::from_fn(|vector| {
                let mut bit = T::ZERO;
                bytemuck::bytes_of_mut(&mut bit)[step] = 1 << vector;
                bit
            })
        };
        let rows = code.logits.len() + code.crisp.nodes.len();

        Self {
            rows: vec![T::ZERO; rows * ROW_BYTES / size_of::<T>()],
            bits: (0..Self::STEPS).map(bits_of).collect(),
            whole: (0, Vec::new()),
        }
    }

    /// Notes which atoms of a step count as true. The steps must come in order.
    #[inline(always)]
    pub fn record<S: Simd>(&mut self, machine: &Machine<'_, T, S>, logits: &[bool], step: usize) {
        let bits = &self.bits[step % Self::STEPS];
        let words = T::vectors_mut::<S>(&mut self.rows);
        let pitch = ROW_BYTES / size_of::<T::Vector<S>>();

        for (leaf, &is_logit) in logits.iter().enumerate() {
            let threshold = T::of(if is_logit { 0.0 } else { 0.5 });
            let truths = machine.truths(leaf, step, threshold, bits);
            let word = &mut words[leaf * pitch + step / Self::STEPS];
            *word = match step % Self::STEPS {
                0 => truths,
                _ => T::either(machine.simd, *word, truths),
            };
        }
    }

    /// The byte and the bit of a place in the stretch.
    #[inline(always)]
    fn locate<S: Simd>(place: usize) -> (usize, u8) {
        let count = T::count::<S>();
        let step = place / count / VECTORS;
        let lane = step / Self::STEPS * count + place % count;
        let byte = lane * Self::STEPS + step % Self::STEPS;
        (byte, 1 << (place / count % VECTORS))
    }

    /// How many of the groundings that were recorded make each root of `crisp` true.
    #[inline(always)]
    pub fn count<S: Simd>(&mut self, crisp: &Circuit, stretch: &Stretch<'_, T>) -> [u32; 2] {
        let (len, whole) = &mut self.whole;
        if *len != stretch.len {
            *len = stretch.len;
            *whole = vec![0; ROW_BYTES];

            // Only the last word has to be set bit by bit.
            let word = size_of::<T::Vector<S>>();
            let full_bytes = stretch.len / (8 * word) * word;
            whole[..full_bytes].fill(u8::MAX);
            for (byte, bit) in (8 * full_bytes..stretch.len).map(Self::locate::<S>) {
                whole[byte] |= bit;
            }
        }

        let rows = bytemuck::cast_slice_mut::<T, u8>(&mut self.rows);
        let rows = rows.as_chunks_mut::<ROW_BYTES>().0;
        let (leaves, nodes) = rows.split_at_mut(stretch.lines.len());

        // The row of the circuit's true end marks the groundings, so no other bit is ever set.
        let counted = &mut nodes[Circuit::TRUE as usize];
        counted.copy_from_slice(whole);
        for &gap in stretch.gaps {
            let (byte, bit) = Self::locate::<S>(gap);
            counted[byte] &= !bit;
        }

        for (node, decision) in crisp.nodes.iter().enumerate().skip(2) {
            let (earlier, own) = nodes.split_at_mut(node);
            let [low, high] = decision.next.map(|next| &earlier[next as usize]);
            choose(&mut own[0], &leaves[decision.var as usize], high, low);
        }

        let mut counts = [0; 2];
        for (count, &root) in counts.iter_mut().zip(&crisp.roots) {
            for word in nodes[root as usize].as_chunks().0 {
                *count += u64::from_ne_bytes(*word).count_ones();
            }
        }
        counts
    }
}

type Row = [u8; ROW_BYTES];

#[inline(always)]
fn choose(out: &mut Row, truths: &Row, high: &Row, low: &Row) {
    for place in 0..ROW_BYTES {
        out[place] = truths[place] & high[place] | !truths[place] & low[place];
    }
}
