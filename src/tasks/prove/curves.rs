//! Lines that are certain to lie above or below a curve.
//!
//! A slope may be chosen in any way. What makes a line sound is its offset, which is the extreme of the curve less the
//! slope, taken over the ends and the points where that slope is met, and then widened for rounding.

use crate::onnx::network::Curve;

pub(super) type Range = [f64; 2];

/// Some thirty times the rounding of one operation, or of one call to `exp` or `ln`.
const ROUNDING: f64 = 16.0 * f64::EPSILON;

/// `value`, moved towards `side` by more than the rounding of numbers of this size.
pub(super) fn widened(value: f64, size: f64, side: f64) -> f64 {
    value + side * (ROUNDING * size + f64::MIN_POSITIVE)
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

pub(super) fn value(curve: Curve, x: f64) -> f64 {
    match curve {
        Curve::Over(divisor) => x / divisor,
        Curve::Relu => x.max(0.0),
        Curve::Abs => x.abs(),
        Curve::Square => x * x,
        Curve::Sqrt => x.sqrt(),
        Curve::Reciprocal => x.recip(),
        Curve::Exp => x.exp(),
        Curve::Ln => x.ln(),
        Curve::Sigmoid => sigmoid(x),
        Curve::Softplus => x.max(0.0) + (-x.abs()).exp().ln_1p(),
    }
}

pub(super) fn slope(curve: Curve, x: f64) -> f64 {
    match curve {
        Curve::Over(divisor) => divisor.recip(),
        Curve::Relu => f64::from(x > 0.0),
        Curve::Abs => x.signum(),
        Curve::Square => 2.0 * x,
        Curve::Sqrt => 0.5 / x.sqrt().max(1e-9),
        Curve::Reciprocal => -(x * x).recip(),
        Curve::Exp => x.exp(),
        Curve::Ln => x.recip(),
        Curve::Sigmoid => sigmoid(x) * sigmoid(-x),
        Curve::Softplus => sigmoid(x),
    }
}

/// Up to its sign, the point where the curve has this slope, or its corner. NaN if there is none.
fn turn(curve: Curve, slope: f64) -> f64 {
    match curve {
        Curve::Over(_) | Curve::Relu | Curve::Abs => 0.0,
        Curve::Square => slope / 2.0,
        Curve::Sqrt => 0.25 / (slope * slope),
        Curve::Reciprocal => (-slope.recip()).sqrt(),
        Curve::Exp => slope.ln(),
        Curve::Ln => slope.recip(),
        Curve::Sigmoid => 2.0 * (1.0 - 4.0 * slope).max(0.0).sqrt().ln_1p() - (4.0 * slope).ln(),
        Curve::Softplus => slope.ln() - (-slope).ln_1p(),
    }
}

/// The offset of a line with this slope that lies on `side` of the curve, which is 1 for above and −1 for below.
pub(super) fn offset(curve: Curve, [low, high]: Range, slope: f64, side: f64) -> f64 {
    let turn = turn(curve, slope);
    let excess = |x: f64| {
        let y = value(curve, x);
        side * widened(y - slope * x, y.abs() + (slope * x).abs(), side)
    };
    let all = [low, high, turn, -turn].into_iter().filter(|x| (low..=high).contains(x)).map(excess);
    side * all.fold(f64::MIN, |most, own| if own.is_nan() { f64::INFINITY } else { most.max(own) })
}

/// All that the curve takes on a range; `None` if it may be undefined or overflow there.
pub(super) fn image(curve: Curve, range: Range) -> Option<Range> {
    let [low, high] = [-1.0, 1.0].map(|side| offset(curve, range, 0.0, side));
    let is_defined = curve != Curve::Reciprocal || range[0] > 0.0 || range[1] < 0.0;
    let low = if matches!(curve, Curve::Over(_) | Curve::Reciprocal | Curve::Ln) || !low.is_finite() {
        low
    } else {
        low.max(0.0)
    };
    (is_defined && low.is_finite() && high.is_finite()).then_some([low, high])
}

/// The hull on `side`: the range where it is the curve itself, which may be empty, and its slope elsewhere.
pub(super) fn hull(curve: Curve, [low, high]: Range, side: f64) -> (Range, f64) {
    let chord = |a: f64, b: f64| {
        if b - a > 1e-9 * (a.abs() + b.abs()) {
            (value(curve, b) - value(curve, a)) / (b - a)
        } else {
            slope(curve, a.midpoint(b))
        }
    };
    let is_convex = match curve {
        Curve::Sigmoid if low < 0.0 && 0.0 < high => {
            // The tangent that passes through the far end, which symmetry lets us seek for the upper side.
            let (far, mut near, mut end) = if side > 0.0 { (low, 0.0, high) } else { (-high, 0.0, -low) };
            end = end.min(60.0);
            for _ in 0..14 {
                let middle = f64::midpoint(near, end);
                *(if slope(curve, middle) > chord(far, middle) { &mut near } else { &mut end }) = middle;
            }
            return (if side > 0.0 { [end, high] } else { [low, -end] }, chord(far, end));
        }
        Curve::Sigmoid => high <= 0.0,
        Curve::Reciprocal => low > 0.0,
        Curve::Sqrt | Curve::Ln => false,
        _ => true,
    };
    (if is_convex == (side < 0.0) { [low, high] } else { [1.0, 0.0] }, chord(low, high))
}
