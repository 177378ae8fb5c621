//! Lines above or below the curves that bend both ways: GELU and its kin, sine, cosine and the
//! step. As in [`unary`](super::unary), `sign` is 1 for above and −1 for below.

use std::f64::consts::{PI, SQRT_2, TAU};

use super::unary::{Range, slope, value, widened};
use crate::onnx::network::UnaryOp;

/// Beyond this, multiples of π are too inexact to find the crests of a sine.
const LARGEST_ANGLE: f64 = 1e6;

/// The ends of the one range on which the curve is convex. It is concave elsewhere.
fn convex_part(op: UnaryOp) -> Option<Range> {
    let inflection = match op {
        UnaryOp::Erf => return Some([f64::NEG_INFINITY, 0.0]),
        UnaryOp::Mish => return Some([-2.256_376_396_360_793, 1.490_571_179_485_428_4]),
        UnaryOp::HardSwish => 3.0,
        UnaryOp::Gelu => SQRT_2,
        UnaryOp::GeluTanh => 1.418_504_008_790_828,
        UnaryOp::Silu => 2.399_357_280_515_467_5,
        _ => return None,
    };
    Some([-inflection, inflection])
}

/// `None` for a curve that is not of this module.
pub(super) fn is_convex_at(op: UnaryOp, x: f64) -> Option<bool> {
    match op {
        UnaryOp::Sin | UnaryOp::Cos => Some(value(op, x) < 0.0),
        _ => convex_part(op).map(|[from, to]| (from..=to).contains(&x)),
    }
}

/// The offset of a line with this slope. `None` for a curve that is not of this module.
pub(super) fn offset(op: UnaryOp, range: Range, slope: f64, sign: f64) -> Option<f64> {
    let [low, high] = range;
    let excess = |x: f64, y: f64| sign * (y - slope * x);
    let at_ends = excess(low, value(op, low)).max(excess(high, value(op, high)));

    let within = match op {
        UnaryOp::Step if slope == 0.0 => return Some(sign * at_ends),
        UnaryOp::Step if low <= 0.0 && 0.0 < high => sign.max(0.0),
        UnaryOp::Step => at_ends,
        UnaryOp::Sin | UnaryOp::Cos if low.abs().max(high.abs()) > LARGEST_ANGLE => {
            excess(low, sign).max(excess(high, sign))
        }
        UnaryOp::Sin | UnaryOp::Cos => outermost_tangents(op, range, slope)
            .map(|x| excess(x, value(op, x)))
            .fold(at_ends, f64::max),
        _ => {
            // Where the curve bends away from the line, the extreme is at an end of that piece.
            let [from, to] = convex_part(op)?.map(|end| end.clamp(low, high));
            let pieces: &[Range] = if sign > 0.0 {
                &[[low, from], [to, high]]
            } else {
                &[[from, to]]
            };
            pieces
                .iter()
                .map(|&piece| summit(op, piece, slope, sign))
                .fold(at_ends, f64::max)
        }
    };

    let size = 1.0 + (1.0 + slope.abs()) * (low.abs() + high.abs());
    Some(widened(sign * at_ends.max(within), 4.0 * size, sign))
}

/// The first and the last points of a range at which a sine or cosine has this slope, rising and
/// falling. Between them, the height above a line changes evenly from one period to the next.
fn outermost_tangents(op: UnaryOp, [low, high]: Range, slope: f64) -> impl Iterator<Item = f64> {
    let phases = match op {
        UnaryOp::Sin => [slope.acos(), -slope.acos()],
        _ => [-slope.asin(), PI + slope.asin()],
    };
    let outermost = move |phase: f64| {
        [((low - phase) / TAU).ceil(), ((high - phase) / TAU).floor()]
            .map(|turns| phase + turns * TAU)
    };
    phases
        .into_iter()
        .flat_map(outermost)
        .filter(move |x| (low..=high).contains(x))
}

/// No less than the largest excess over a line, on a piece where that excess is concave.
fn summit(op: UnaryOp, [mut before, mut after]: Range, line: f64, sign: f64) -> f64 {
    let excess = |x: f64| sign * (value(op, x) - line * x);
    let rise = |x: f64| sign * (slope(op, x) - line);
    if before == after || rise(before) <= 0.0 {
        return excess(before);
    } else if rise(after) >= 0.0 {
        return excess(after);
    }

    for _ in 0..14 {
        let middle = before.midpoint(after);
        if rise(middle) > 0.0 {
            before = middle;
        } else {
            after = middle;
        }
    }
    // The summit is between the two, and below the tangent at either.
    excess(before) + rise(before) * (after - before)
}

/// By side, the slopes of the hull near the start, the middle and the end of a range, from samples.
/// `None` if the curve bends only one way there, so that its hull is known exactly.
pub(super) fn lines(op: UnaryOp, [low, high]: Range) -> Option<[[f64; 3]; 2]> {
    const SAMPLES: usize = 10;
    let half_turns = |x: f64| (x / PI + if op == UnaryOp::Cos { 0.5 } else { 0.0 }).floor();
    let bends_both_ways = match op {
        UnaryOp::Step => low <= 0.0 && 0.0 < high,
        UnaryOp::Sin | UnaryOp::Cos => half_turns(low) != half_turns(high),
        _ => convex_part(op)?.iter().any(|&end| low < end && end < high),
    };
    let step = (high - low) / (SAMPLES - 1) as f64;
    if !bends_both_ways {
        return None;
    } else if step < 1e-9 {
        return Some([[slope(op, low); 3]; 2]);
    }

    let heights: [f64; SAMPLES] = std::array::from_fn(|at| value(op, low + at as f64 * step));
    let slope_over = |gap: usize, sign: f64| {
        // Of the chords that span the gap after a sample, the hull is the outermost.
        let mut outermost = (f64::NEG_INFINITY, 0.0);
        for first in 0..=gap {
            for last in gap + 1..SAMPLES {
                let rise = (heights[last] - heights[first]) / (last - first) as f64;
                let height = sign * (heights[first] + rise * ((gap - first) as f64 + 0.5));
                if height > outermost.0 {
                    outermost = (height, rise / step);
                }
            }
        }
        outermost.1
    };
    Some([-1.0, 1.0].map(|sign| [1, 4, 7].map(|gap| slope_over(gap, sign))))
}
