//! The pieces of a bound, each by itself.

use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::dot;
use crate::base::Clock;
use crate::onnx::network::{Network, UnaryOp};
use crate::tasks::prove::objective::Objective;
use crate::tasks::prove::polytope::{Halfspace, Polytope};
use crate::tasks::prove::search::Search;
use crate::tasks::prove::tree::Tree;
use crate::tasks::prove::{monotone, unary};

const CURVES: [UnaryOp; 23] = {
    use UnaryOp::*;
    [
        DivideBy(3.0),
        Relu,
        Abs,
        Square,
        Sqrt,
        Reciprocal,
        Exp,
        Ln,
        Sigmoid,
        Softplus,
        Step,
        Power(0.4),
        Power(2.5),
        Power(-0.7),
        Elu,
        Silu,
        Mish,
        HardSwish,
        Gelu,
        GeluTanh,
        Erf,
        Sin,
        Cos,
    ]
};

#[test]
fn a_line_of_any_slope_stays_on_its_side() {
    use UnaryOp::{Ln, Power, Reciprocal, Sqrt};
    let mut random = ChaCha8Rng::seed_from_u64(0);
    for curve in CURVES.repeat(400) {
        let low = random.random_range(-1.0..1.0) * 10f64.powf(random.random_range(-2.0..2.0));
        let narrowest = if random.random() { -6.0 } else { 0.0 };
        let range = [low, low + 10f64.powf(random.random_range(narrowest..2.0))];
        let Some(image) = unary::image(curve, range) else {
            assert!(matches!(curve, Sqrt | Reciprocal | Ln | Power(_)) && low < 0.0);
            continue;
        };

        // A tangent is the hardest case, so the point where it touches is among those tried.
        let any_slope = random
            .random::<bool>()
            .then(|| random.random_range(-1.5..1.5));
        let mut inside = || random.random_range(range[0]..=range[1]);
        let touched = inside();
        let slope = any_slope.unwrap_or(unary::slope(curve, touched));
        let [below, above] = [-1.0, 1.0].map(|side| unary::offset(curve, range, slope, side));

        let corners = [0.0, 1e-300].map(|x: f64| x.clamp(range[0], range[1]));
        for x in (0..200)
            .map(|_| inside())
            .chain(range)
            .chain(corners)
            .chain([touched])
        {
            let y = unary::value(curve, x);
            assert!(
                (below..=above).contains(&(y - slope * x)) && (image[0]..=image[1]).contains(&y),
                "{curve:?} at {x}"
            );
        }
    }
}

#[test]
fn slopes_agree_with_differences() {
    for (curve, x) in CURVES
        .into_iter()
        .flat_map(|curve| [-2.7, -0.3, 0.6, 3.1].map(|x| (curve, x)))
    {
        let difference = (unary::value(curve, x + 1e-6) - unary::value(curve, x - 1e-6)) / 2e-6;
        let is_near = |slope: f64| difference.is_nan() || (slope - difference).abs() < 1e-6;
        assert!(is_near(unary::slope(curve, x)), "{curve:?} at {x}");

        let mut network = Network::default();
        let input = network.inputs(1).remove(0);
        let output = network.unary(curve, &input);
        if let Some(slopes) = monotone::slopes(&mut network, &output) {
            assert!(
                is_near(Objective::new(&network, &slopes[0]).at(&[x])),
                "{curve:?} at {x}"
            );
        }
    }
}

#[test]
fn a_polygon_has_its_maximum_at_a_corner() {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    for _ in 0..2000 {
        let mut line = || [(); 3].map(|()| random.random_range(-1.0..1.0));
        let [a, b, _] = line();
        let mut edges = vec![line(), line(), line()];
        let mut polygon = Polytope::new(vec![[-1.0, 1.0]; 2]);
        for &[a, b, limit] in &edges {
            polygon.cut(&Arc::new(Halfspace {
                slopes: vec![a, b],
                limit,
            }));
        }

        edges.extend([
            [1.0, 0.0, 1.0],
            [-1.0, 0.0, 1.0],
            [0.0, 1.0, 1.0],
            [0.0, -1.0, 1.0],
        ]);
        let meet = |[a, b, c]: [f64; 3], [d, e, f]: [f64; 3]| {
            [c * e - b * f, a * f - c * d].map(|own| own / (a * e - b * d))
        };
        let corners = edges
            .iter()
            .flat_map(|&one| edges.iter().map(move |&other| meet(one, other)));
        let inside = corners.filter(|corner| {
            edges
                .iter()
                .all(|edge| dot(edge, corner) <= edge[2] + 1e-12)
        });
        let best = inside
            .map(|[x, y]| a * x + b * y)
            .fold(f64::NEG_INFINITY, f64::max);

        let bound = polygon.maximise(&[a, b]);
        assert!(
            bound == best || (best - 1e-11..best + 1e-6).contains(&bound),
            "{bound} for {best}"
        );
    }
}

#[test]
fn no_point_is_set_aside_where_the_objective_may_be_undefined() {
    let constraints = |low: f64| {
        let mut network = Network::default();
        let x = network.inputs(1).remove(0);
        let logit = network.unary(UnaryOp::Ln, &x);
        let root = network.ln_sigmoid(&logit);

        let region = Tree::leaf(vec![[low, 4.0]]);
        let search = Search::over(&[&region], Objective::new(&network, &root), -0.5);
        let start = search.start(&Clock::default());
        start.cells[0].part.constraints.len()
    };
    assert_eq!([0.5, -0.5].map(constraints), [1, 0]);
}
