//! Copies a band of a transposed atom, so that its lanes lie side by side.

use pulp::Arch;

use crate::engine::vector::{CACHE_LINE, Real, prefetch};

/// How many lanes ahead the band is asked for.
const AHEAD: usize = 16;

/// Some rows of an array, whose lanes are far apart.
pub(super) struct Band<'a, T> {
    pub values: &'a [T],
    /// The steps in `values` from lane to lane, and from row to row.
    pub across: usize,
    pub down: usize,
    pub rows: usize,
    pub len: usize,
}

type Square<T, const SIDE: usize> = [[T; SIDE]; SIDE];

impl<T: Real> Band<'_, T> {
    /// The rows of `copy` are `pitch` apart.
    pub fn transpose(&self, arch: Arch, copy: &mut [T], pitch: usize) {
        let side = match self.down {
            1 => self.rows.min(self.len),
            _ => 0,
        };
        match (arch, side) {
            #[cfg(target_arch = "x86_64")]
            (Arch::V4(simd), 16..) if T::SINGLE => x86::by_16(simd, self, copy, pitch),
            #[cfg(target_arch = "x86_64")]
            (Arch::V4(simd), 8..) if T::SINGLE => x86::by_8(*simd, self, copy, pitch),
            #[cfg(target_arch = "x86_64")]
            (Arch::V3(simd), 8..) if T::SINGLE => x86::by_8(simd, self, copy, pitch),
            (_, 8..) => self.by_squares(copy, pitch, transposed::<T, 8>),
            _ => self.one_by_one(copy, pitch),
        }
    }

    fn one_by_one(&self, copy: &mut [T], pitch: usize) {
        for row in 0..self.rows {
            let values = self.values[row * self.down..].iter().step_by(self.across);
            for (own, &value) in copy[row * pitch..][..self.len].iter_mut().zip(values) {
                *own = value;
            }
        }
    }

    /// The band must be at least a square in size. The last squares overlap those before them.
    #[inline(always)]
    fn by_squares<const SIDE: usize>(
        &self,
        copy: &mut [T],
        pitch: usize,
        transposed: impl Fn(Square<T, SIDE>) -> Square<T, SIDE>,
    ) {
        let Self {
            across, rows, len, ..
        } = *self;
        let lane_bytes = across * size_of::<T>();
        let ask = |address: usize| {
            for lane in AHEAD..AHEAD + SIDE {
                prefetch(address + lane * lane_bytes);
            }
        };

        for across_squares in 0..len.div_ceil(SIDE) {
            let lane = (across_squares * SIDE).min(len - SIDE);
            let values = &self.values[lane * across..];
            // A column seldom begins on a line's edge, so it ends in one more line.
            ask(values.as_ptr().addr());

            for down_squares in 0..rows.div_ceil(SIDE) {
                let row = (down_squares * SIDE).min(rows - SIDE);
                if (down_squares * SIDE * size_of::<T>()).is_multiple_of(CACHE_LINE) {
                    ask(values[row..].as_ptr().addr() + CACHE_LINE - 1);
                }
                let square = transposed(load(&values[row..], across));
                store(&mut copy[row * pitch + lane..], pitch, square);
            }
        }
    }
}

/// Whether `len` numbers hold a square whose lines are `pitch` apart.
#[inline(always)]
fn holds_square(len: usize, side: usize, pitch: usize) -> bool {
    pitch.saturating_mul(side - 1).saturating_add(side) <= len
}

/// It checks the bounds once, since a check for each line costs as much as the shuffles do.
#[allow(unsafe_code)]
#[inline(always)]
fn load<T: Real, const SIDE: usize>(values: &[T], pitch: usize) -> Square<T, SIDE> {
    assert!(holds_square(values.len(), SIDE, pitch));
    let mut square = [[T::ZERO; SIDE]; SIDE];
    for (number, line) in square.iter_mut().enumerate() {
        // SAFETY: no line ends after the last, which the assertion found within the slice.
        line.copy_from_slice(unsafe {
            values.get_unchecked(number * pitch..number * pitch + SIDE)
        });
    }
    square
}

#[allow(unsafe_code)]
#[inline(always)]
fn store<T: Real, const SIDE: usize>(values: &mut [T], pitch: usize, square: Square<T, SIDE>) {
    assert!(holds_square(values.len(), SIDE, pitch));
    for (number, line) in square.iter().enumerate() {
        // SAFETY: as in `load`.
        unsafe { values.get_unchecked_mut(number * pitch..number * pitch + SIDE) }
            .copy_from_slice(line);
    }
}

#[inline(always)]
fn transposed<T: Copy, const SIDE: usize>(square: Square<T, SIDE>) -> Square<T, SIDE> {
    std::array::from_fn(|row| std::array::from_fn(|lane| square[lane][row]))
}

/// For numbers of four bytes.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{__m256, __m512, __m512i};

    use bytemuck::cast;
    use pulp::x86::{V3, V4};

    use super::{Band, Real, Square};

    /// See [`once`](crate::engine::once) for why the bound is there.
    #[inline(always)]
    fn as_once(body: impl FnOnce()) -> impl FnOnce() {
        body
    }

    pub(super) fn by_16<T: Real>(simd: V4, band: &Band<'_, T>, copy: &mut [T], pitch: usize) {
        simd.vectorize(as_once(
            #[inline(always)]
            || {
                band.by_squares(
                    copy,
                    pitch,
                    #[inline(always)]
                    |square: Square<T, 16>| cast(transposed_16(simd, cast(square))),
                )
            },
        ));
    }

    pub(super) fn by_8<T: Real>(simd: V3, band: &Band<'_, T>, copy: &mut [T], pitch: usize) {
        simd.vectorize(as_once(
            #[inline(always)]
            || {
                band.by_squares(
                    copy,
                    pitch,
                    #[inline(always)]
                    |square: Square<T, 8>| cast(transposed_8(simd, cast(square))),
                )
            },
        ));
    }

    /// Four perfect shuffles of all the numbers.
    #[inline(always)]
    fn transposed_16(simd: V4, square: [__m512; 16]) -> [__m512; 16] {
        const LOW: [u32; 16] = [0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23];
        const HIGH: [u32; 16] = [8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31];
        let halves: [__m512i; 2] = [cast(LOW), cast(HIGH)];

        let mut lines = square;
        for _ in 0..4 {
            let before = lines;
            for (number, line) in lines.iter_mut().enumerate() {
                let [a, b] = [before[number / 2], before[number / 2 + 8]];
                *line = simd
                    .avx512f
                    ._mm512_permutex2var_ps(a, halves[number % 2], b);
            }
        }
        lines
    }

    /// Each half of a vector is shuffled by itself, so the square is taken as four smaller ones.
    #[inline(always)]
    fn transposed_8(simd: V3, square: [[[f32; 4]; 2]; 8]) -> [[__m256; 4]; 2] {
        let avx = simd.avx;
        let mut lines = [[avx._mm256_setzero_ps(); 4]; 2];
        for (half, lines) in lines.iter_mut().enumerate() {
            for (lane, line) in lines.iter_mut().enumerate() {
                *line = cast([square[lane][half], square[lane + 4][half]]);
            }

            let [a, b, c, d] = *lines;
            let low = [avx._mm256_unpacklo_ps(a, b), avx._mm256_unpacklo_ps(c, d)];
            let high = [avx._mm256_unpackhi_ps(a, b), avx._mm256_unpackhi_ps(c, d)];
            *lines = [
                avx._mm256_shuffle_ps::<0x44>(low[0], low[1]),
                avx._mm256_shuffle_ps::<0xee>(low[0], low[1]),
                avx._mm256_shuffle_ps::<0x44>(high[0], high[1]),
                avx._mm256_shuffle_ps::<0xee>(high[0], high[1]),
            ];
        }
        lines
    }
}

#[test]
fn every_way_transposes_every_size() {
    let values = Vec::from_iter((0..5000u16).map(f32::from));

    for arch in crate::engine::tests::arches() {
        for [rows, len, down] in [
            [32, 50, 1],
            [17, 16, 1],
            [9, 41, 1],
            [7, 20, 1],
            [16, 16, 2],
        ] {
            let band = Band {
                values: &values,
                across: 70,
                down,
                rows,
                len,
            };
            let mut copy = vec![-1.0; rows * len];
            band.transpose(arch, &mut copy, len);

            let expected =
                (0..rows * len).map(|place| values[place % len * 70 + place / len * down]);
            assert_eq!(copy, Vec::from_iter(expected), "{arch:?}, {rows} by {len}");
        }
    }
}
