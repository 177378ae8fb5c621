//! Lines that are certain to lie above or below the graph of a unary operator.
//!
//! A slope may be chosen in any way. What makes a line sound is its offset, which is the extreme of
//! the curve less the slope, taken over the ends and the points where that slope is met, and then
//! widened for rounding. Throughout, `sign` is 1 for above and −1 for below.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use super::waves;
use crate::onnx::network::UnaryOp;

pub(super) type Range = [f64; 2];

/// Some thirty times the rounding of one operation, or of one call to `exp` or `ln`.
const ROUNDING: f64 = 16.0 * f64::EPSILON;

/// `value`, moved towards `sign` by more than the rounding of numbers of this size.
pub(super) fn widened(value: f64, size: f64, sign: f64) -> f64 {
    value + sign * (ROUNDING * size + f64::MIN_POSITIVE)
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

/// The standard normal distribution function.
fn normal(x: f64) -> f64 {
    0.5 * libm::erfc(-x * FRAC_1_SQRT_2)
}

/// The logit of the gate in GELU's approximation by tanh, and its slope. Beyond ±30 the gate is 0
/// or 1 to the last digit.
fn gelu_gate(x: f64) -> [f64; 2] {
    const CUBIC: f64 = 0.044_715;
    let scale = 2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
    let x = x.clamp(-30.0, 30.0);
    [x + CUBIC * x * x * x, 1.0 + 3.0 * CUBIC * x * x].map(|own| scale * own)
}

pub(super) fn value(op: UnaryOp, x: f64) -> f64 {
    match op {
        UnaryOp::DivideBy(divisor) => x / divisor,
        UnaryOp::Relu => x.max(0.0),
        UnaryOp::Abs => x.abs(),
        UnaryOp::Square => x * x,
        UnaryOp::Sqrt => x.sqrt(),
        UnaryOp::Reciprocal => x.recip(),
        UnaryOp::Exp => x.exp(),
        UnaryOp::Ln => x.ln(),
        UnaryOp::Sigmoid => sigmoid(x),
        UnaryOp::Softplus => x.max(0.0) + (-x.abs()).exp().ln_1p(),
        UnaryOp::Step => f64::from(x > 0.0),
        UnaryOp::Power(_) if x < 0.0 => f64::NAN,
        UnaryOp::Power(exponent) => x.powf(exponent),
        UnaryOp::Elu => x.max(0.0) + x.min(0.0).exp_m1(),
        UnaryOp::Silu => x * sigmoid(x),
        UnaryOp::Mish => x * value(UnaryOp::Softplus, x).tanh(),
        UnaryOp::HardSwish => x * ((x + 3.0) / 6.0).clamp(0.0, 1.0),
        UnaryOp::Gelu => x * normal(x),
        UnaryOp::GeluTanh => x * sigmoid(gelu_gate(x)[0]),
        UnaryOp::Erf => libm::erf(x),
        UnaryOp::Sin => x.sin(),
        UnaryOp::Cos => x.cos(),
    }
}

pub(super) fn slope(op: UnaryOp, x: f64) -> f64 {
    match op {
        UnaryOp::DivideBy(divisor) => divisor.recip(),
        UnaryOp::Relu => f64::from(x > 0.0),
        UnaryOp::Abs => x.signum(),
        UnaryOp::Square => 2.0 * x,
        UnaryOp::Sqrt => 0.5 / x.sqrt().max(1e-9),
        UnaryOp::Reciprocal => -(x * x).recip(),
        UnaryOp::Exp => x.exp(),
        UnaryOp::Ln => x.recip(),
        UnaryOp::Sigmoid => sigmoid(x) * sigmoid(-x),
        UnaryOp::Softplus => sigmoid(x),
        UnaryOp::Step => 0.0,
        UnaryOp::Power(exponent) => exponent * x.max(1e-18).powf(exponent - 1.0),
        UnaryOp::Elu => x.min(0.0).exp(),
        UnaryOp::Silu => sigmoid(x) * (1.0 + x * sigmoid(-x)),
        UnaryOp::Mish => {
            let soft = value(UnaryOp::Softplus, x);
            soft.tanh() + x * sigmoid(x) / soft.min(300.0).cosh().powi(2)
        }
        // At each corner it is the parabola's, which the search for a summit relies on.
        UnaryOp::HardSwish if x.abs() <= 3.0 => (x + 1.5) / 3.0,
        UnaryOp::HardSwish => f64::from(x > 0.0),
        UnaryOp::Gelu => {
            normal(x) + x * (-0.5 * x * x).exp() * 0.5 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2
        }
        UnaryOp::GeluTanh => {
            let [logit, steepness] = gelu_gate(x);
            sigmoid(logit) * (1.0 + x * sigmoid(-logit) * steepness)
        }
        UnaryOp::Erf => FRAC_2_SQRT_PI * (-x * x).exp(),
        UnaryOp::Sin => x.cos(),
        UnaryOp::Cos => -x.sin(),
    }
}

/// Up to its sign, the point where the curve has this slope, or its corner. NaN if there is none.
fn tangent_point(op: UnaryOp, slope: f64) -> f64 {
    match op {
        UnaryOp::Square => slope / 2.0,
        UnaryOp::Sqrt => 0.25 / (slope * slope),
        UnaryOp::Reciprocal => (-slope.recip()).sqrt(),
        UnaryOp::Exp | UnaryOp::Elu => slope.ln(),
        UnaryOp::Power(exponent) => (slope / exponent).powf((exponent - 1.0).recip()),
        UnaryOp::Ln => slope.recip(),
        UnaryOp::Sigmoid => 2.0 * (1.0 - 4.0 * slope).max(0.0).sqrt().ln_1p() - (4.0 * slope).ln(),
        UnaryOp::Softplus => slope.ln() - (-slope).ln_1p(),
        _ => 0.0,
    }
}

/// The offset of a line with this slope that lies on one side of the curve.
pub(super) fn offset(op: UnaryOp, [low, high]: Range, slope: f64, sign: f64) -> f64 {
    if let Some(offset) = waves::offset(op, [low, high], slope, sign) {
        return offset;
    }
    // Nothing is rounded here, and so a ReLU that is off is exactly 0.
    if op == UnaryOp::Relu && (slope == 0.0 || slope == 1.0) {
        let [first, last] = [low, high].map(|x| sign * (x.max(0.0) - slope * x));
        return sign * first.max(last);
    }

    let tangent = tangent_point(op, slope);
    let excess = |x: f64| {
        let y = value(op, x);
        sign * widened(y - slope * x, y.abs() + (slope * x).abs(), sign)
    };
    let all = [low, high, tangent, -tangent]
        .into_iter()
        .filter(|x| (low..=high).contains(x))
        .map(excess);
    sign * all.fold(f64::MIN, |most, own| {
        if own.is_nan() {
            f64::INFINITY
        } else {
            most.max(own)
        }
    })
}

/// All that the curve takes on a range; `None` if it may be undefined or overflow there.
pub(super) fn image(op: UnaryOp, range: Range) -> Option<Range> {
    use UnaryOp::{Abs, Exp, Power, Reciprocal, Sigmoid, Softplus, Sqrt, Square};
    let [low, high] = [-1.0, 1.0].map(|sign| offset(op, range, 0.0, sign));
    let is_defined = op != Reciprocal || range[0] > 0.0 || range[1] < 0.0;
    // Rounding outwards must not make a root or a logarithm of the result undefined.
    let may_be_negative = match op {
        Abs | Square | Sqrt | Exp | Sigmoid | Softplus | Power(_) => false,
        UnaryOp::DivideBy(divisor) => range[0] < 0.0 || divisor < 0.0,
        _ => true,
    };
    let low = if may_be_negative || !low.is_finite() {
        low
    } else {
        low.max(0.0)
    };
    (is_defined && low.is_finite() && high.is_finite()).then_some([low, high])
}

/// One side of the convex hull of a curve: the curve itself on a range, and a chord elsewhere.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Hull {
    on_curve: Option<Range>,
    pub chord_slope: f64,
}

impl Hull {
    pub fn touches(self, x: f64) -> bool {
        self.on_curve
            .is_some_and(|[from, to]| (from..=to).contains(&x))
    }
}

fn chord_slope(op: UnaryOp, a: f64, b: f64) -> f64 {
    let would_cancel = b - a <= 1e-9 * (a.abs() + b.abs());
    if would_cancel {
        slope(op, a.midpoint(b))
    } else {
        (value(op, b) - value(op, a)) / (b - a)
    }
}

/// For a curve that has no [inflection within the range](waves::lines), or a sigmoid.
pub(super) fn hull(op: UnaryOp, [low, high]: Range, sign: f64) -> Hull {
    let is_convex = match op {
        UnaryOp::Sigmoid if low < 0.0 && 0.0 < high => return sigmoid_hull([low, high], sign),
        UnaryOp::Sigmoid => high <= 0.0,
        UnaryOp::Reciprocal => low > 0.0,
        UnaryOp::Sqrt | UnaryOp::Ln => false,
        UnaryOp::Power(exponent) => !(0.0..1.0).contains(&exponent),
        _ => waves::is_convex_at(op, low.midpoint(high)).unwrap_or(true),
    };
    Hull {
        on_curve: (is_convex == (sign < 0.0)).then_some([low, high]),
        chord_slope: chord_slope(op, low, high),
    }
}

/// Across the sigmoid's inflection, the chord is the tangent that passes through the far end.
fn sigmoid_hull([low, high]: Range, sign: f64) -> Hull {
    // By symmetry, the lower side is the upper side of the mirrored range.
    let [far, end] = if sign > 0.0 {
        [low, high]
    } else {
        [-high, -low]
    };

    // Bisection. Any slope is sound, so a few steps are enough.
    let mut before = 0.0;
    let mut after = end.min(60.0);
    for _ in 0..14 {
        let middle = f64::midpoint(before, after);
        if slope(UnaryOp::Sigmoid, middle) > chord_slope(UnaryOp::Sigmoid, far, middle) {
            before = middle;
        } else {
            after = middle;
        }
    }

    let on_curve = if sign > 0.0 {
        [after, high]
    } else {
        [low, -after]
    };
    Hull {
        on_curve: Some(on_curve),
        chord_slope: chord_slope(UnaryOp::Sigmoid, far, after),
    }
}
