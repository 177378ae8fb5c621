//! Counts a stretch's violations and premises, on bits.

use pulp::Simd;

use super::code::Code;
use super::machine::{Aligned, Machine, VECTORS};
use super::stretch::{STRETCH, Stretch};
use crate::engine::vector::Lanes;
use crate::logic::Circuit;

/// The bytes of a row, which has a bit for each grounding of a stretch.
pub(super) const ROW_BYTES: usize = STRETCH / 8;
/// A row is used in blocks of so many bytes, which hold the widest vector.
const BLOCK: usize = 64;

pub(super) type Row = [u8; ROW_BYTES];

/// Where in a row each grounding has its bit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BitOrder {
    Plain,
    /// A portable comparison leaves its answer in the lane of its number. So each of so many `lanes`
    /// gathers one bit from each vector of several steps, and no bit has to move across lanes.
    ByLane {
        lanes: usize,
    },
}

pub(super) struct Truths<T> {
    /// A row for each leaf, and then one for each node of the crisp circuit. That of its true end
    /// marks the groundings, so no other bit of a node is ever set.
    rows: Aligned<T>,
    leaves: usize,
    /// By step of a word, the bit of each vector.
    bits: Vec<[T; VECTORS]>,
    /// The groundings of a stretch of that length, if it has no gaps.
    whole: (usize, BitOrder, Vec<u8>),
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
        let leaves = code.logits.len();
        let rows = leaves + code.crisp.nodes.len();

        Self {
            rows: Aligned::new(rows * ROW_BYTES / size_of::<T>()),
            leaves,
            bits: (0..Self::STEPS).map(bits_of).collect(),
            whole: (0, BitOrder::Plain, Vec::new()),
        }
    }

    #[inline(always)]
    pub fn rows(&mut self) -> &mut [Row] {
        bytemuck::cast_slice_mut::<T, u8>(&mut self.rows)
            .as_chunks_mut()
            .0
    }

    /// The number of the row that marks the groundings, among so many `leaves`.
    pub fn groundings_row(leaves: usize) -> usize {
        leaves + Circuit::TRUE as usize
    }

    /// Notes, by lane, which atoms of a step count as true. The steps must come in order.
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
    fn locate(order: BitOrder, place: usize) -> (usize, u8) {
        let BitOrder::ByLane { lanes } = order else {
            return (place / 8, 1 << (place % 8));
        };
        let step = place / lanes / VECTORS;
        let lane = step / Self::STEPS * lanes + place % lanes;
        let byte = lane * Self::STEPS + step % Self::STEPS;
        (byte, 1 << (place / lanes % VECTORS))
    }

    #[inline(always)]
    pub fn mark_groundings(&mut self, stretch: &Stretch<'_, T>, order: BitOrder) {
        if (self.whole.0, self.whole.1) != (stretch.len, order) {
            // Only the last block has to be set bit by bit.
            let mut whole = vec![0; stretch.len.div_ceil(8 * BLOCK) * BLOCK];
            let full_bytes = stretch.len / (8 * BLOCK) * BLOCK;
            whole[..full_bytes].fill(u8::MAX);
            for place in 8 * full_bytes..stretch.len {
                let (byte, bit) = Self::locate(order, place);
                whole[byte] |= bit;
            }
            self.whole = (stretch.len, order, whole);
        }

        let rows = bytemuck::cast_slice_mut::<T, u8>(&mut self.rows);
        let row = &mut rows[Self::groundings_row(self.leaves) * ROW_BYTES..];
        row[..self.whole.2.len()].copy_from_slice(&self.whole.2);
        for &gap in stretch.gaps {
            let (byte, bit) = Self::locate(order, gap);
            row[byte] &= !bit;
        }
    }

    /// How many of the groundings that were marked make each root of `crisp` true.
    #[inline(always)]
    pub fn count(&mut self, crisp: &Circuit) -> [u32; 3] {
        let (leaves, used) = (self.leaves, self.whole.2.len());
        let (leaves, nodes) = self.rows().split_at_mut(leaves);
        for (node, decision) in crisp.nodes.iter().enumerate().skip(2) {
            let (earlier, own) = nodes.split_at_mut(node);
            let [low, high] = decision.next.map(|next| &earlier[next as usize]);
            choose(
                &mut own[0][..used],
                &leaves[decision.var as usize],
                high,
                low,
            );
        }

        let mut counts = [0; 3];
        for (count, &root) in counts.iter_mut().zip(&crisp.roots) {
            for word in nodes[root as usize][..used].as_chunks().0 {
                *count += u64::from_ne_bytes(*word).count_ones();
            }
        }
        counts
    }
}

#[inline(always)]
fn choose(out: &mut [u8], truths: &Row, high: &Row, low: &Row) {
    let [truths, high, low] = [truths, high, low].map(|row| row.as_chunks::<BLOCK>().0);
    for (block, out) in out.as_chunks_mut::<BLOCK>().0.iter_mut().enumerate() {
        let [truths, high, low] = [truths[block], high[block], low[block]];
        for place in 0..BLOCK {
            out[place] = truths[place] & high[place] | !truths[place] & low[place];
        }
    }
}
