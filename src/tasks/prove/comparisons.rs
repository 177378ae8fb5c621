//! Comparisons between the columns of points, as limits on where a search may go.

use super::case::Case;
use super::climb::{Guard, Pin, Terrain};
use super::decoder::Setting;
use super::objective::Objective;
use crate::lang::theory::{Operator, Test, Value};
use crate::onnx::network::{AffineExpr, Network, UnaryOp};

/// A comparison of some objects, and how it comes out.
#[derive(Clone)]
pub(super) struct Comparison {
    pub test: Test,
    objects: Vec<usize>,
    /// Whether the left side may be below the right, equal to it, and above it.
    allows: [bool; 3],
}

/// The points of a case's objects, as inputs of a network.
pub(super) struct Placement<'a> {
    /// By object. Columns that are equal are one input.
    pub points: Vec<Vec<AffineExpr>>,
    /// For each of the terrain's guards, what must be at most 0.
    pub excesses: Vec<AffineExpr>,
    pub terrain: Terrain<'a>,
}

impl Comparison {
    /// The ways in which a test can hold, or fail. Each allows one range of the sides' difference.
    pub fn ways(test: &Test, objects: &[usize], holds: bool) -> Vec<Self> {
        let ranges = match test.order.allows().map(|own| own == holds) {
            [true, false, true] => vec![[true, false, false], [false, false, true]],
            allows => vec![allows],
        };
        let way = |allows| Self {
            test: test.clone(),
            objects: objects.to_vec(),
            allows,
        };
        ranges.into_iter().map(way).collect()
    }

    /// The object and the axis of a value that is just a column.
    fn column(&self, value: &Value, setting: &Setting<'_>) -> Option<(usize, usize)> {
        let Value::Read(relation, args) = value else {
            return None;
        };
        let [Value::Object(place)] = args[..] else {
            return None;
        };
        Some((self.objects[place], setting.column(*relation)?))
    }

    fn value(
        &self,
        value: &Value,
        setting: &Setting<'_>,
        points: &[Vec<AffineExpr>],
        network: &mut Network,
    ) -> AffineExpr {
        if let Some((object, axis)) = self.column(value, setting) {
            return points[object][axis].clone();
        }
        let parts = Vec::from_iter(
            value
                .parts()
                .iter()
                .map(|part| self.value(part, setting, points, network)),
        );
        match (value, &parts[..]) {
            (&Value::Literal(number), _) => AffineExpr::constant(number),
            (Value::Absolute(_), [x]) => network.unary(UnaryOp::Abs, x),
            (Value::Binary(Operator::Plus, _), [a, b]) => network.plus(a, b),
            (Value::Binary(Operator::Minus, _), [a, b]) => network.minus(a, b),
            (Value::Binary(Operator::Times, _), [a, b]) => network.times(a, b),
            _ => unreachable!("a sentence with any other value has an obstacle"),
        }
    }

    /// If this equates a column with the same column of another object, or with a number in its
    /// range, puts the one in place of the other. A search would hardly ever meet an equation.
    fn substitute(&self, case: &Case, setting: &Setting<'_>, points: &mut [Vec<AffineExpr>]) {
        let [left, right] = &self.test.sides;
        for (own, other) in [(left, right), (right, left)] {
            let Some((object, axis)) = self.column(own, setting) else {
                continue;
            };
            let [low, high] = setting.regions[&case.sorts[object]].sides[axis];
            let new = match (other, self.column(other, setting)) {
                (&Value::Literal(number), _) if (low..=high).contains(&number) => {
                    AffineExpr::constant(number)
                }
                (_, Some((twin, same)))
                    if same == axis && case.sorts[twin] == case.sorts[object] =>
                {
                    points[twin][axis].clone()
                }
                _ => continue,
            };

            let old = points[object][axis].clone();
            if self.allows == [false, true, false] && old.as_node().is_some() {
                points
                    .iter_mut()
                    .flatten()
                    .filter(|own| **own == old)
                    .for_each(|own| *own = new.clone());
            }
        }
    }
}

impl<'a> Placement<'a> {
    /// `network` must be empty. `None` if it is plain that no points meet the case's comparisons.
    pub fn new(setting: &'a Setting<'a>, case: &Case, network: &mut Network) -> Option<Self> {
        let regions = Vec::from_iter(case.sorts.iter().map(|sort| &setting.regions[sort]));
        let mut points = Vec::from_iter(
            regions
                .iter()
                .map(|region| network.inputs(region.sides.len())),
        );
        for comparison in &case.comparisons {
            comparison.substitute(case, setting, &mut points);
        }
        let pin = |(input, expr): (usize, &AffineExpr)| match expr.as_node() {
            Some(other) => (other as usize != input).then_some((input, Pin::Input(other as usize))),
            None => Some((input, Pin::Number(expr.constant))),
        };
        let pins = points
            .iter()
            .flatten()
            .enumerate()
            .filter_map(pin)
            .collect();

        let mut excesses = Vec::new();
        let mut guards = Vec::new();
        for comparison in &case.comparisons {
            let sides = comparison.test.sides.each_ref();
            let [left, right] = sides.map(|side| comparison.value(side, setting, &points, network));
            let gap = network.minus(&left, &right);

            let [may_be_below, may_be_equal, may_be_above] = comparison.allows;
            for (excess, is_free) in [(gap.negated(), may_be_below), (gap, may_be_above)] {
                match excess.as_constant() {
                    _ if is_free => {}
                    Some(number) if number < 0.0 || number == 0.0 && may_be_equal => {}
                    Some(_) => return None,
                    None => {
                        guards.push(Guard {
                            excess: Objective::new(network, &excess),
                            is_strict: !may_be_equal,
                        });
                        excesses.push(excess);
                    }
                }
            }
        }
        Some(Self {
            points,
            excesses,
            terrain: Terrain {
                regions,
                guards,
                pins,
            },
        })
    }
}
