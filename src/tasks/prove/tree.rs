//! A union of boxes, kept as a tree so that the search can halve it.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::bounds::width;
use super::unary::Range;

/// A box, and the two parts that hold all of the region within it, unless it is all region.
/// This is a k-d tree of the boxes.
pub(super) struct Tree {
    pub sides: Vec<Range>,
    /// How many boxes of the region it holds.
    pub boxes: usize,
    pub halves: Option<Box<[Tree; 2]>>,
}

pub(super) fn bounding(rows: &[&[f32]]) -> Vec<Range> {
    let ends = |axis: usize| {
        rows.iter().fold([f64::MAX, f64::MIN], |[low, high], row| {
            [low.min(row[axis].into()), high.max(row[axis].into())]
        })
    };
    (0..rows[0].len()).map(ends).collect()
}

/// Moves each face out, and rounds outwards so that the box is never too small.
pub(super) fn grown(sides: Vec<Range>, by: impl Fn(Range) -> f64) -> Vec<Range> {
    let grow = |side: Range| {
        if by(side) == 0.0 {
            side
        } else {
            [
                (side[0] - by(side)).next_down(),
                (side[1] + by(side)).next_up(),
            ]
        }
    };
    sides.into_iter().map(grow).collect()
}

impl Tree {
    pub fn leaf(sides: Vec<Range>) -> Self {
        Self {
            sides,
            boxes: 1,
            halves: None,
        }
    }

    pub fn of_balls(rows: &mut [&[f32]], radius: f64) -> Self {
        let sides = bounding(rows);
        let boxes = rows.len();
        let widest = (0..sides.len())
            .max_by(|&a, &b| width(sides[a]).total_cmp(&width(sides[b])))
            .filter(|&axis| width(sides[axis]) > 0.0);
        let halves = widest.map(|axis| {
            rows.select_nth_unstable_by(boxes / 2, |a, b| a[axis].total_cmp(&b[axis]));
            Box::new(
                <[_; 2]>::from(rows.split_at_mut(boxes / 2))
                    .map(|half| Self::of_balls(half, radius)),
            )
        });
        Self {
            sides: grown(sides, |_| radius),
            boxes,
            halves,
        }
    }

    fn distance(&self, point: &[f64]) -> f64 {
        self.sides
            .iter()
            .zip(point)
            .map(|([low, high], x)| (low - x).max(x - high).max(0.0).powi(2))
            .sum()
    }

    /// A box of the region that is near the point.
    pub fn near(&self, point: &[f64]) -> &Self {
        self.halves.as_deref().map_or(self, |[a, b]| {
            if a.distance(point) <= b.distance(point) {
                a
            } else {
                b
            }
            .near(point)
        })
    }

    /// A point that is uniform in the box.
    pub fn sample(&self, random: &mut ChaCha8Rng) -> Vec<f64> {
        self.sides
            .iter()
            .map(|&side| side[0] + random.random::<f64>() * width(side))
            .collect()
    }

    /// The box that the bits of `choice` lead to.
    pub fn pick(&self, choice: u64) -> &Self {
        self.halves.as_ref().map_or(self, |halves| {
            halves[(choice & 1) as usize].pick(choice >> 1)
        })
    }
}
