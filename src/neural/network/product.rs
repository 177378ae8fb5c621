//! The one kernel under every layer: a matrix product whose left operand is reached through tables
//! of offsets.
//!
//! An element of the left operand lies at the offset of its row plus the offset of its column. With
//! the corners of the windows as rows and the places within a window as columns, that is a
//! convolution with no im2col copy; with the two swapped, it is the gradient of the weights (after
//! Dukhan, "The indirect convolution algorithm", 2019).

use pulp::{Arch, Simd, WithSimd};

/// So many rows of the right operand stay in L1 while the rows of the left pass by.
const DEPTH_BLOCK: usize = 128;

/// A loop of up to eight turns, unrolled. One index that is not a constant would move the sums out
/// of the registers.
macro_rules! unrolled {
    ($index:ident < $count:ident => $body:block) => {
        unrolled!($index, $count, $body, 0 1 2 3 4 5 6 7)
    };
    ($index:ident, $count:ident, $body:block, $($turn:literal)*) => {
        $(if $turn < $count {
            let $index = $turn % $count;
            $body
        })*
    };
}

/// `out[targets[r] + j] += Σ_d left[rows[r] + depth[d]] · right[d · width + j]` for each `j <
/// width`.
///
/// Targets may overlap.
pub(super) struct Product<'a> {
    pub left: &'a [f32],
    pub rows: &'a [usize],
    pub depth: &'a [usize],
    pub right: &'a [f32],
    pub width: usize,
    pub out: &'a mut [f32],
    pub targets: &'a [usize],
}

impl Product<'_> {
    pub fn run(self) {
        Arch::new().dispatch(self);
    }

    /// Every row, for the `VECTORS` vectors of columns from `column`. The rows of `right` are
    /// `stride` apart.
    #[inline(always)]
    #[allow(
        unsafe_code,
        reason = "a bounds check for each load would halve the speed"
    )]
    fn strip<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        simd: S,
        right: &[f32],
        stride: usize,
        column: usize,
    ) {
        let lanes = S::F32_LANES;
        for (depth, right) in self
            .depth
            .chunks(DEPTH_BLOCK)
            .zip(right.chunks(DEPTH_BLOCK * stride))
        {
            assert!((depth.len() - 1) * stride + column + VECTORS * lanes <= right.len());
            for (rows, targets) in self.rows.chunks(ROWS).zip(self.targets.chunks(ROWS)) {
                // A short tile repeats its last row, and drops the repeats.
                let mut starts = [self.left; ROWS];
                for (row, start) in starts.iter_mut().enumerate() {
                    *start = &self.left[rows[row.min(rows.len() - 1)]..];
                }
                // Opaque, so that the compiler keeps a pointer for each row and does no arithmetic
                // in the loop.
                let starts = std::hint::black_box(starts);

                let mut sums = [[simd.splat_f32s(0.0); VECTORS]; ROWS];
                for (step, &offset) in depth.iter().enumerate() {
                    // SAFETY: the assertion above covers the last step's columns, and any bits are
                    // a vector.
                    let factors: [S::f32s; VECTORS] = unsafe {
                        right
                            .as_ptr()
                            .add(step * stride + column)
                            .cast::<[S::f32s; VECTORS]>()
                            .read_unaligned()
                    };
                    unrolled!(row < ROWS => {
                        // SAFETY: `with_simd` checked the largest row plus the largest offset.
                        let value = simd.splat_f32s(unsafe { *starts[row].as_ptr().add(offset) });
                        unrolled!(at < VECTORS => {
                            sums[row][at] = simd.mul_add_e_f32s(value, factors[at], sums[row][at]);
                        });
                    });
                }

                unrolled!(row < ROWS => {
                    if let Some(target) = targets.get(row) {
                        add(simd, &mut self.out[target + column..], sums[row]);
                    }
                });
            }
        }
    }

    #[inline(always)]
    fn strips<S: Simd, const ROWS: usize>(&mut self, simd: S) {
        let lanes = S::F32_LANES;
        let stride = self.width.next_multiple_of(S::F32_LANES);
        let mut widened = Vec::new();
        let right = if stride == self.width {
            self.right
        } else {
            widened.resize(self.depth.len() * stride, 0.0);
            for (wide, row) in widened
                .chunks_mut(stride)
                .zip(self.right.chunks(self.width))
            {
                wide[..self.width].copy_from_slice(row);
            }
            &widened
        };
        for column in (0..stride).step_by(2 * lanes) {
            if stride - column > lanes {
                self.strip::<S, ROWS, 2>(simd, right, stride, column);
            } else {
                self.strip::<S, ROWS, 1>(simd, right, stride, column);
            }
        }
    }
}

/// Adds whole vectors where there is room. Past the product's width they hold zeros, which change
/// nothing.
#[inline(always)]
fn add<S: Simd, const VECTORS: usize>(simd: S, out: &mut [f32], sums: [S::f32s; VECTORS]) {
    let Some(out) = out.get_mut(..VECTORS * S::F32_LANES) else {
        return add_short(out, bytemuck::cast_slice(&std::hint::black_box(sums)));
    };
    unrolled!(vector < VECTORS => {
        let out: &mut [u8] = bytemuck::cast_slice_mut(&mut out[vector * S::F32_LANES..][..S::F32_LANES]);
        out.copy_from_slice(bytemuck::bytes_of(&simd.add_f32s(bytemuck::pod_read_unaligned(out), sums[vector])));
    });
}

#[cold]
#[inline(never)]
fn add_short(out: &mut [f32], sums: &[f32]) {
    out.iter_mut().zip(sums).for_each(|(out, sum)| *out += sum);
}

impl WithSimd for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let largest = |offsets: &[usize]| {
            offsets
                .iter()
                .fold(0, |largest, &offset| offset.max(largest))
        };
        assert!(largest(self.rows) + largest(self.depth) < self.left.len());
        assert!(self.depth.len() * self.width <= self.right.len());
        // The sums must fit in the registers.
        if S::REGISTER_COUNT >= 32 {
            self.strips::<S, 8>(simd)
        } else {
            self.strips::<S, 6>(simd)
        }
    }
}
