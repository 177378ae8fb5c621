//! The proof that a decoder never falls from one tuple to another, from the signs of its slopes.
//!
//! Two copies of a network that are bounded apart leave a gap wherever their points are close, and
//! splitting would have to cover all such pairs. But a box has the whole segment between two points.
//! So if each input moves one way, and the slope by it has that sign all over the box, the output
//! cannot fall. That is a search over one point, and intervals alone settle it for a network that
//! is monotone by construction.

use super::bounds::width;
use super::case::Atom;
use super::comparisons::Placement;
use super::decoder::Setting;
use super::frontier::{Decision, Frontier};
use super::objective::Objective;
use super::search::Search;
use crate::Result;
use crate::base::Clock;
use crate::onnx::network::{AffineExpr, Network, Node, UnaryOp};

/// How far an output may fall even so, which allows for rounding.
const SLACK: f64 = 1.0 / (1u64 << 30) as f64;
/// The search for one proof ends after so many cells, even with no limit on time.
const MOST_CELLS: u64 = 50_000;

/// Rewrites `high` in a way that shows it to be at least `low`. Where it [is](never_falls), the
/// value is the same.
pub(super) fn at_least(network: &mut Network, low: &AffineExpr, high: &AffineExpr) -> AffineExpr {
    let floor = network.minus(low, &AffineExpr::constant(SLACK));
    network.max(high, &floor)
}

/// Whether the output for `second`, or if `of_logit` its logit, is sure to be at least that for
/// `first` less the slack, wherever the guards hold.
pub(super) fn never_falls(
    setting: &Setting<'_>,
    placement: &Placement<'_>,
    [first, second]: [&Atom; 2],
    of_logit: bool,
    clock: &Clock,
) -> Result<bool> {
    let inputs =
        |atom: &Atom| Vec::from_iter(atom.objects.iter().flat_map(|&own| &placement.points[own]));
    let stays_below = |a: &AffineExpr, b: &AffineExpr| {
        if let (Some(a), Some(b)) = (a.as_constant(), b.as_constant()) {
            return a <= b;
        }
        let gap = Network::default().minus(a, b);
        let says_so =
            |excess: &AffineExpr| excess.terms == gap.terms && excess.constant >= gap.constant;
        a == b || placement.excesses.iter().any(says_so)
    };
    // By input, whether it may go down, and whether it may go up.
    let pairs = inputs(first).into_iter().zip(inputs(second));
    let moves =
        Vec::from_iter(pairs.map(|(from, to)| [!stays_below(from, to), !stays_below(to, from)]));
    if first.relation != second.relation || moves.iter().all(|[down, up]| down == up) {
        return Ok(false);
    }

    let decoder = &setting.decoders[&first.relation];
    let regions = setting.regions_of(decoder.relation);
    let (mut network, output) = decoder.trace_alone(&regions, clock)?;
    let level = if of_logit {
        network.logit(&output)
    } else {
        Some(output)
    };
    let are_boxes = regions.iter().all(|region| region.halves.is_none());
    let Some(slopes) = level
        .filter(|_| are_boxes)
        .and_then(|level| slopes(&mut network, &level))
    else {
        return Ok(false);
    };

    let sides = regions.iter().flat_map(|region| &region.sides);
    let mut searches = Vec::new();
    for ((slope, [down, up]), &side) in slopes.iter().zip(&moves).zip(sides) {
        let target = 0.5 * SLACK / (moves.len() as f64 * width(side));
        for (fall, is_possible) in [(slope.clone(), down), (slope.negated(), up)] {
            if *is_possible && target.is_finite() {
                searches.push(Search::over(
                    &regions,
                    Objective::new(&network, &fall),
                    target,
                ));
            }
        }
    }

    let decision = Frontier::new(searches).decide(MOST_CELLS, clock);
    Ok(matches!(decision, Decision::Within))
}

/// By input, the slope of `output`, by reverse-mode differentiation. Each has a bound only where
/// `output` is defined and continuous. `None` if an operator's slope has no exact form.
pub(super) fn slopes(network: &mut Network, output: &AffineExpr) -> Option<Vec<AffineExpr>> {
    let count = network.nodes.len();
    let mut parts: Vec<Vec<(f64, AffineExpr)>> = vec![Vec::new(); count];
    let spread = |parts: &mut [Vec<(f64, AffineExpr)>], expr: &AffineExpr, adjoint: &AffineExpr| {
        for &(node, factor) in &expr.terms {
            parts[node as usize].push((factor, adjoint.clone()));
        }
    };
    spread(&mut parts, output, &AffineExpr::constant(1.0));

    let mut needed = Vec::new();
    let mut slopes = Vec::new();
    for at in (0..count).rev() {
        let own = std::mem::take(&mut parts[at]);
        let adjoint = network.combine(&Vec::from_iter(
            own.iter().map(|(factor, part)| (*factor, part)),
        ));
        let node = network.nodes[at].clone();
        if node.is_partial() && !own.is_empty() {
            needed.push(at as u32);
        }

        match node {
            Node::Input => slopes.push(adjoint),
            _ if own.is_empty() => {}
            // A step is constant on a box if its argument is never 0 there, and has no jump itself.
            Node::Unary(UnaryOp::Step, [x]) => {
                needed.extend(network.unary(UnaryOp::Reciprocal, &x).as_node());
                spread(&mut parts, &x, &AffineExpr::default());
            }
            Node::Unary(op, [x]) => {
                let slope = slope(network, op, &x, &AffineExpr::node(at as u32))?;
                spread(&mut parts, &x, &times(network, &adjoint, &slope));
            }
            Node::Product([a, b]) => {
                spread(&mut parts, &a, &times(network, &adjoint, &b));
                spread(&mut parts, &b, &times(network, &adjoint, &a));
            }
        }
    }

    slopes.reverse();
    for slope in &mut slopes {
        slope.terms.extend(needed.iter().map(|&node| (node, 0.0)));
    }
    Some(slopes)
}

/// A product with a node of its own, if its factors are long, so that sums of such stay short.
fn times(network: &mut Network, a: &AffineExpr, b: &AffineExpr) -> AffineExpr {
    let product = network.times(a, b);
    if product.terms.len() > 1 {
        network.unary(UnaryOp::DivideBy(1.0), &product)
    } else {
        product
    }
}

/// The slope of y = op(x). At a corner it is that of one side, which no integral notices.
fn slope(network: &mut Network, op: UnaryOp, x: &AffineExpr, y: &AffineExpr) -> Option<AffineExpr> {
    let one = AffineExpr::constant(1.0);
    Some(match op {
        UnaryOp::DivideBy(divisor) => network.divide(&one, &AffineExpr::constant(divisor)),
        UnaryOp::Relu => network.unary(UnaryOp::Step, x),
        UnaryOp::Abs => {
            let step = network.unary(UnaryOp::Step, x);
            network.combine(&[(2.0, &step), (-1.0, &one)])
        }
        UnaryOp::Square => network.combine(&[(2.0, x)]),
        UnaryOp::Sqrt => network.divide(&AffineExpr::constant(0.5), y),
        UnaryOp::Reciprocal => network.unary(UnaryOp::Square, y).negated(),
        UnaryOp::Exp => y.clone(),
        UnaryOp::Ln => network.divide(&one, x),
        UnaryOp::Sigmoid => {
            let complement = network.unary(UnaryOp::Sigmoid, &x.negated());
            network.times(y, &complement)
        }
        UnaryOp::Softplus => network.unary(UnaryOp::Sigmoid, x),
        UnaryOp::Power(exponent) => {
            let ratio = network.divide(y, x);
            network.combine(&[(exponent, &ratio)])
        }
        UnaryOp::Elu => {
            let below = network.min(x, &AffineExpr::default());
            network.unary(UnaryOp::Exp, &below)
        }
        UnaryOp::Silu => {
            let gate = network.unary(UnaryOp::Sigmoid, x);
            let complement = network.minus(&one, &gate);
            let rest = network.times(y, &complement);
            network.plus(&gate, &rest)
        }
        UnaryOp::Mish => {
            // The gate t = tanh(softplus x) has the slope (1 − t²) σ(x).
            let soft = network.unary(UnaryOp::Softplus, x);
            let gate = network.tanh(&soft);
            let square = network.unary(UnaryOp::Square, &gate);
            let complement = network.minus(&one, &square);
            let silu = network.unary(UnaryOp::Silu, x);
            let rest = network.times(&silu, &complement);
            network.plus(&gate, &rest)
        }
        UnaryOp::HardSwish => {
            // Between −3 and 3 it is (x + 1.5) / 3.
            let [start, level, end] =
                [3.0, 1.5, -3.0].map(|shift| network.plus(x, &AffineExpr::constant(shift)));
            let [has_started, has_ended] =
                [start, end].map(|own| network.unary(UnaryOp::Step, &own));
            let is_between = network.minus(&has_started, &has_ended);
            let between = network.divide(&level, &AffineExpr::constant(3.0));
            let rest = network.times(&is_between, &between);
            network.plus(&has_ended, &rest)
        }
        UnaryOp::Sin => network.unary(UnaryOp::Cos, x),
        UnaryOp::Cos => network.unary(UnaryOp::Sin, x).negated(),
        UnaryOp::Step | UnaryOp::Gelu | UnaryOp::GeluTanh | UnaryOp::Erf => return None,
    })
}
