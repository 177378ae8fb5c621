//! The groundings that a scan sums together, as a line of numbers for each leaf.

/// The most groundings in a stretch.
pub(super) const STRETCH: usize = 16_384;

pub(super) struct Stretch<'a, T> {
    /// By leaf, its numbers. They go on to the end of the last step.
    pub lines: &'a [&'a [T]],
    pub len: usize,
    /// The places that are no groundings, ascending.
    pub gaps: &'a [usize],
}

impl<T> Stretch<'_, T> {
    /// Its first `len` groundings, or all.
    pub fn first(&self, len: usize) -> Self {
        Self {
            lines: self.lines,
            len: self.len.min(len),
            gaps: &self.gaps[..self.gaps.len() - self.gaps_from(len).len()],
        }
    }

    /// The first place from `start` on that is no grounding.
    #[inline(always)]
    pub fn first_blank(&self, start: usize) -> usize {
        self.gaps_from(start).first().copied().unwrap_or(self.len)
    }

    #[inline(always)]
    fn gaps_from(&self, start: usize) -> &[usize] {
        &self.gaps[self.gaps.partition_point(|&gap| gap < start)..]
    }

    /// Sets those `lanes` that are no groundings. The first is at the place `start`.
    #[inline(never)]
    pub fn blank(&self, lanes: &mut [T], start: usize, nothing: T)
    where
        T: Copy,
    {
        let end = (self.len - start).min(lanes.len());
        lanes[end..].fill(nothing);
        for &gap in self.gaps_from(start) {
            match lanes.get_mut(gap - start) {
                Some(lane) => *lane = nothing,
                None => break,
            }
        }
    }
}
