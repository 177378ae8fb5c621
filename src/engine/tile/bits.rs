//! Crisp counts over a tiling, 64 groundings to a word.

use rayon::prelude::*;

use super::{Tiling, factor::Term, walker::Walker};
use crate::engine::Engine;
use crate::engine::kernel::Kernel;
use crate::engine::vector::{LANES, Tape, vectorised};

/// Z's crisp planes, by shared assignment, row and plane.
pub(super) struct Bits {
    words: Vec<u64>,
    /// How many bits each of those has set.
    ones: Vec<u32>,
}

/// Planes are whole blocks of so many words, so that their loops have no remainder.
const WORDS: usize = 4;

/// Words in one plane along a variable.
fn words(size: usize) -> usize {
    size.div_ceil(64).next_multiple_of(WORDS)
}

/// Fills `planes` with a tape's crisp outputs along a variable. Spare bits are 0.
fn fill(
    walker: &mut Walker<'_, f32>,
    tape: &Tape,
    objects: &mut [u32],
    (variable, size): (usize, usize),
    planes: &mut [u64],
) {
    for first in (0..size).step_by(LANES) {
        let len = walker.run(tape, objects, variable, first);
        for (plane, words) in planes.chunks_mut(words(size)).enumerate() {
            // The product gathers the lowest bits of eight bytes in its top byte.
            let gather = |bytes: &[u8; 8]| {
                (u64::from_le_bytes(*bytes).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
            };
            let (eights, _) = walker.machine.crisp(tape, plane).as_chunks::<8>();
            let bits = u128::from_le_bytes(std::array::from_fn(|byte| gather(&eights[byte])))
                & u128::MAX >> (LANES - len);
            (words[first / 64], words[first / 64 + 1]) = (bits as u64, (bits >> 64) as u64);
        }
    }
}

impl Bits {
    pub fn new(engine: &Engine<'_>, kernel: &Kernel, tiling: &Tiling) -> Self {
        const ROWS: usize = 64;
        let width = words(tiling.lanes());
        let planes = tiling.z.crisp.outputs.len();
        let mut words =
            vec![0; tiling.assignments(&tiling.shared) as usize * tiling.rows() * planes * width];
        words
            .par_chunks_mut((ROWS * planes * width).max(1))
            .enumerate()
            .for_each(|(chunk, words)| {
                let mut walker = Walker::new(engine, kernel);
                for (number, planes) in (chunk * ROWS..).zip(words.chunks_mut(planes * width)) {
                    let mut objects = tiling.shared_objects(number / tiling.rows());
                    objects[tiling.row] = (number % tiling.rows()) as u32;
                    fill(
                        &mut walker,
                        &tiling.z.crisp,
                        &mut objects,
                        (tiling.lane, tiling.lanes()),
                        planes,
                    );
                }
            });
        Self {
            ones: words
                .chunks(width)
                .map(|plane| plane.iter().map(|word| word.count_ones()).sum())
                .collect(),
            words,
        }
    }
}

/// X's and Y's crisp planes for one outer assignment.
pub(super) struct Counting<'a> {
    engine: &'a Engine<'a>,
    tiling: &'a Tiling,
    z: &'a Bits,
    walker: Walker<'a, f32>,
    x: Vec<u64>,
    y: Vec<u64>,
    /// The number of Z's first plane for this assignment.
    base: usize,
}

impl<'a> Counting<'a> {
    pub fn new(
        engine: &'a Engine<'a>,
        kernel: &'a Kernel,
        tiling: &'a Tiling,
        z: &'a Bits,
    ) -> Self {
        let x = vec![0; tiling.x.crisp.outputs.len() * words(tiling.rows())];
        let y = vec![0; tiling.y.crisp.outputs.len() * words(tiling.lanes())];
        Self {
            engine,
            tiling,
            z,
            walker: Walker::new(engine, kernel),
            x,
            y,
            base: 0,
        }
    }

    pub fn prepare(&mut self, shared: usize, objects: &[u32]) {
        let tiling = self.tiling;
        let mut objects = objects.to_vec();
        fill(
            &mut self.walker,
            &tiling.x.crisp,
            &mut objects,
            (tiling.row, tiling.rows()),
            &mut self.x,
        );
        fill(
            &mut self.walker,
            &tiling.y.crisp,
            &mut objects,
            (tiling.lane, tiling.lanes()),
            &mut self.y,
        );
        self.base = shared * tiling.rows() * tiling.z.crisp.outputs.len();
    }

    /// Calls `visit` with the number of Z's plane in each row where the term's x holds.
    #[inline(always)]
    fn each_row(&self, [x, z, _]: Term, mut visit: impl FnMut(usize)) {
        let height = words(self.tiling.rows());
        let planes = self.tiling.z.crisp.outputs.len();
        for (place, mut word) in self.x[x * height..][..height].iter().copied().enumerate() {
            while word != 0 {
                visit(self.base + (place * 64 + word.trailing_zeros() as usize) * planes + z);
                word &= word - 1;
            }
        }
    }

    /// In how many rows and lanes one of the terms holds.
    pub fn count(&self, terms: &[Term]) -> u128 {
        vectorised!(self.engine.tuning.arch, |_FUSED| {
            let mut total = 0;
            for &term in terms {
                total += u128::from(self.count_term(term));
            }
            total
        })
    }

    #[inline(always)]
    fn count_term(&self, term: Term) -> u64 {
        let lanes = self.tiling.lanes();
        let width = words(self.tiling.lanes());
        let y = &self.y[term[2] * width..][..width];
        let z = |plane: usize| &self.z.words[plane * width..][..width];
        let spare = |place: usize| {
            u64::MAX
                .checked_shl(lanes.saturating_sub(place * 64).min(64) as u32)
                .unwrap_or(0)
        };
        // Where y only masks a lane or two, it is quicker to count what it takes away.
        let mut gaps = (0..width).filter(|&place| y[place] | spare(place) != u64::MAX);
        let few = [gaps.next(), gaps.next(), gaps.next()];
        let mut total = 0;
        if few[2].is_none() {
            self.each_row(
                term,
                #[inline(always)]
                |plane| {
                    total += u64::from(self.z.ones[plane]);
                    for &place in few[..2].iter().flatten() {
                        total -= u64::from((z(plane)[place] & !y[place]).count_ones());
                    }
                },
            );
        } else {
            // They are added across only at the end, since rows are short.
            let mut sums = [0; WORDS];
            self.each_row(
                term,
                #[inline(always)]
                |plane| {
                    let blocks = z(plane).as_chunks::<WORDS>().0.iter();
                    for (z, y) in blocks.zip(y.as_chunks::<WORDS>().0) {
                        for word in 0..WORDS {
                            sums[word] += u64::from((z[word] & y[word]).count_ones());
                        }
                    }
                },
            );
            total = sums.iter().sum();
        }
        total
    }

    /// The lanes in which one of the terms holds for some row, as bits.
    pub fn any(&self, terms: &[Term]) -> Vec<u64> {
        let width = words(self.tiling.lanes());
        let mut found = vec![0; width];
        vectorised!(self.engine.tuning.arch, |_FUSED| {
            for &term in terms {
                // Y is the same in every row, so it is applied once.
                let mut some_row = vec![0; width];
                self.each_row(
                    term,
                    #[inline(always)]
                    |plane| {
                        let z = &self.z.words[plane * width..][..width];
                        let blocks = some_row.as_chunks_mut::<WORDS>().0.iter_mut();
                        for (any, z) in blocks.zip(z.as_chunks::<WORDS>().0) {
                            *any = std::array::from_fn(|word| any[word] | z[word]);
                        }
                    },
                );

                let y = &self.y[term[2] * width..];
                for ((found, any), y) in found.iter_mut().zip(some_row).zip(y) {
                    *found |= any & y;
                }
            }
        });
        found
    }
}
