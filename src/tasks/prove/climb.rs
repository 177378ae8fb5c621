//! The climb to a witness: projected gradient ascent, among the points that meet some guards.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::bounds::width;
use super::objective::Objective;
use super::tree::Tree;
use super::unary::Range;

/// The most steps of one climb.
pub(super) const CLIMB_STEPS: usize = 60;

/// What is climbed: a function of the objects' points, one after another.
pub(super) trait Landscape {
    fn height(&self, point: &[f64]) -> f64;

    /// It may look anywhere within `sides`.
    fn slopes(&self, point: &[f64], sides: &[Range]) -> Vec<f64>;
}

impl Landscape for Objective {
    fn height(&self, point: &[f64]) -> f64 {
        self.at(point)
    }

    fn slopes(&self, point: &[f64], _: &[Range]) -> Vec<f64> {
        self.gradient(point)
    }
}

/// A point of the region, with the objects' points one after another.
pub(super) struct Candidate {
    /// The objective there. It is infinite where that is undefined, so that the runtime is shown
    /// the point and can say what is wrong, and −∞ where a guard fails.
    pub height: f64,
    pub point: Vec<f64>,
}

/// A function of the inputs that must be at most 0.
#[derive(Clone)]
pub(super) struct Guard {
    pub excess: Objective,
    /// Whether it must be below 0.
    pub is_strict: bool,
}

/// The points that a search is about.
#[derive(Clone, Default)]
pub(super) struct Terrain<'a> {
    /// By object.
    pub regions: Vec<&'a Tree>,
    pub guards: Vec<Guard>,
    /// Inputs that nothing reads, since each equals another or a number.
    pub pins: Vec<(usize, Pin)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pin {
    Input(usize),
    Number(f64),
}

/// The nearest number in single precision within the range, since the model reads no others; if
/// there is one.
pub(super) fn snap(x: f64, [low, high]: Range) -> f64 {
    let nearest = x.max(low).min(high) as f32;
    let neighbours = [nearest, nearest.next_up(), nearest.next_down()].map(f64::from);
    neighbours
        .into_iter()
        .find(|x| (low..=high).contains(x))
        .unwrap_or(low)
}

/// Slopes in units of each side, with 0 where they point out through a face.
fn projected(slopes: Vec<f64>, point: &[f64], sides: &[Range]) -> Vec<f64> {
    let project = |((slope, &x), &side): ((f64, &f64), &Range)| {
        let is_on_face = x == snap(side[usize::from(slope > 0.0)], side);
        if is_on_face { 0.0 } else { slope * width(side) }
    };
    slopes
        .into_iter()
        .zip(point)
        .zip(sides)
        .map(project)
        .collect()
}

/// The point after a move by `scale` times each slope, in units of its side.
fn moved(point: &[f64], slopes: &[f64], scale: f64, sides: &[Range]) -> Vec<f64> {
    let moves = point.iter().zip(slopes).zip(sides);
    moves
        .map(|((x, slope), &side)| snap(x + scale * slope * width(side), side))
        .collect()
}

impl Guard {
    /// By how much it fails at a point, if it does.
    fn failure(&self, point: &[f64]) -> Option<f64> {
        let excess = self.excess.at(point);
        let holds = excess < 0.0 || excess == 0.0 && !self.is_strict;
        (!holds).then_some(excess)
    }
}

impl Terrain<'_> {
    /// By object, its part of a candidate's point.
    pub fn points<'b>(&self, mut point: &'b [f64]) -> Vec<&'b [f64]> {
        self.regions
            .iter()
            .flat_map(|region| point.split_off(..region.sides.len()))
            .collect()
    }

    /// A random point, and by object the box of its region that has it.
    pub fn sample(&self, random: &mut ChaCha8Rng) -> (Vec<f64>, Vec<&Tree>) {
        let boxes = Vec::from_iter(
            self.regions
                .iter()
                .map(|region| region.pick(random.random())),
        );
        (
            boxes.iter().flat_map(|leaf| leaf.sample(random)).collect(),
            boxes,
        )
    }

    /// The higher of a candidate, and the end of a climb from it.
    pub fn improve(&self, landscape: &impl Landscape, start: Candidate) -> Candidate {
        if !start.height.is_finite() {
            return start;
        }
        let end = self.climb(landscape, &start.point, &self.regions, CLIMB_STEPS);
        if end.height > start.height {
            end
        } else {
            start
        }
    }

    /// Climbs within the box of each of `regions` that is near the starting point.
    pub fn climb(
        &self,
        landscape: &impl Landscape,
        start: &[f64],
        regions: &[&Tree],
        steps: usize,
    ) -> Candidate {
        let mut sides: Vec<Range> = Vec::new();
        for region in regions {
            sides.extend(&region.near(&start[sides.len()..]).sides);
        }
        let visit = |mut point: Vec<f64>| {
            let is_allowed = self.settle(&mut point, &sides);
            let height = if is_allowed {
                landscape.height(&point)
            } else {
                f64::NEG_INFINITY
            };
            Candidate { height, point }
        };
        let mut best = visit(
            start
                .iter()
                .zip(&sides)
                .map(|(&x, &side)| snap(x, side))
                .collect(),
        );

        // The stride is the longest move along any axis, as a share of that axis.
        let mut stride = 0.1;
        let mut cached_slopes = None;
        for _ in 0..if best.height.is_finite() { steps } else { 0 } {
            let slopes: &Vec<f64> = cached_slopes.get_or_insert_with(|| {
                projected(landscape.slopes(&best.point, &sides), &best.point, &sides)
            });
            let steepest = slopes
                .iter()
                .fold(0.0, |most: f64, slope| most.max(slope.abs()));
            if !steepest.is_normal() || stride < 1e-9 {
                break;
            }

            let next = visit(moved(&best.point, slopes, stride / steepest, &sides));
            if next.height > best.height {
                best = next;
                stride = (2.0 * stride).min(1.0);
                cached_slopes = None;
            } else {
                stride /= 3.0;
            }
        }

        if best.height.is_nan() {
            best.height = f64::INFINITY;
        }
        best
    }

    /// Moves a point to where the guards hold, by Newton's steps on each in turn. Says if it got there.
    pub fn settle(&self, point: &mut Vec<f64>, sides: &[Range]) -> bool {
        for sweep in 0..12 {
            let mut is_settled = true;
            for guard in &self.guards {
                let Some(excess) = guard.failure(point) else {
                    continue;
                };
                is_settled = false;

                let downhill = guard
                    .excess
                    .gradient(point)
                    .iter()
                    .map(|slope| -slope)
                    .collect();
                let slopes = projected(downhill, point, sides);
                let norm = slopes.iter().map(|slope| slope * slope).sum::<f64>().sqrt();
                // After a first try at the boundary itself, it aims ever further inside.
                let margin = if sweep == 0 {
                    0.0
                } else {
                    1e-8 * 3f64.powi(sweep)
                };
                if norm.is_normal() {
                    *point = moved(point, &slopes, (excess / norm + margin) / norm, sides);
                }
            }

            if is_settled {
                for &(input, pin) in &self.pins {
                    point[input] = match pin {
                        Pin::Input(other) => point[other],
                        Pin::Number(number) => number,
                    };
                }
                return true;
            }
        }
        false
    }
}
