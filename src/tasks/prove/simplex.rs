//! The least upper bound that all the nodes' hulls give together: a linear programme, maximised by
//! the dual simplex method.
//!
//! Constraints are found as they are violated, from the root downwards, so a bound that needs only
//! the last layers never looks at the first. The tableau is not trusted. It yields multipliers, and
//! any multipliers give a sound bound (Neumaier and Shcherbina, 2004).

use super::bounds::{Bounds, SIGNS, size, width};
use super::unary::Range;
use crate::base::Clock;
use crate::onnx::network::AffineExpr;

/// Each cost is changed by about this much over its variable's range, which breaks ties. Like the
/// tolerances below, it bears on how tight a bound is, and never on whether it is sound.
const PERTURBATION: f64 = 1e-8;

/// `own` times a node plus `slopes` times its arguments is at most `limit`.
#[derive(Clone, Copy)]
struct Cut {
    node: usize,
    own: f64,
    slopes: [f64; 2],
    limit: f64,
}

/// A constraint that is tight. Its slack is a variable of the tableau.
#[derive(Clone, Copy)]
enum Active {
    /// A node stands at the end of its range with this sign.
    End(usize, f64),
    Cut(Cut),
}

enum Row {
    /// The node is at an end, in this column.
    Column(usize),
    /// How the node changes with each slack.
    Slopes(Vec<f64>),
}

#[derive(Default)]
pub(super) struct Solution {
    /// Minus infinity if no point meets the constraints.
    pub bound: f64,
    pub values: Vec<f64>,
    /// By node, how much the bound would fall if its hull and its range were a unit nearer.
    pub sensitivities: Vec<f64>,
}

struct Tableau<'a> {
    bounds: &'a Bounds<'a>,
    columns: Vec<Active>,
    /// How large each slack can be.
    spans: Vec<f64>,
    /// How the objective changes with each slack. None is positive.
    costs: Vec<f64>,
    rows: Vec<Row>,
    values: Vec<f64>,
}

/// A violated constraint, before the plane of a hull is worked out, which is slow.
enum Violated {
    Known(Active),
    Hull {
        node: usize,
        at: [f64; 2],
        side: usize,
    },
}

/// The constraint that is violated by the largest share of its range, of those seen so far.
#[derive(Default)]
struct MostViolated {
    constraint: Option<Violated>,
    excess: f64,
    share: f64,
}

impl MostViolated {
    fn offer(&mut self, excess: f64, range: Range, constraint: Violated) {
        let tolerance = (1e-7 * width(range)).min(1e-5) + 1e-11 * size(range) + 1e-100;
        let share = excess / width(range).max(1e-300);
        if excess > tolerance && share > self.share {
            *self = Self {
                constraint: Some(constraint),
                excess,
                share,
            };
        }
    }
}

/// Stops early once the bound is below `target`.
pub(super) fn solve(bounds: &Bounds<'_>, target: f64, clock: &Clock) -> Solution {
    let objective = bounds.objective;
    let count = objective.nodes.len();
    let mut tableau = Tableau::new(bounds);
    let mut level = 0;

    // Any stop is sound, so the steps are limited in place of a rule against cycling.
    for step in 1..20 * count + 200 {
        // The nudges may have kept the point a little short of the optimum, hence the margin.
        let is_low_enough =
            objective.root.at(&tableau.values) < target - 4.0 * PERTURBATION * count as f64;
        if is_low_enough || step % 32 == 0 && clock.expired() {
            break;
        }

        // `levels` has the first node of each stage, from the root down. A stage's hulls are let in
        // once those above it are met.
        let Some((violated, excess)) =
            tableau.violated(objective.levels.get(level).copied().unwrap_or(0))
        else {
            level += 1;
            if level >= objective.levels.len() {
                break;
            }
            continue;
        };

        let (row, span) = tableau.row(violated);
        match tableau.ratio_test(&row, excess, span) {
            Some((entering, flipped)) => {
                tableau.pivot(violated, excess, row, span, entering, &flipped)
            }
            None if tableau.is_infeasible(violated, &row) => {
                return Solution {
                    bound: f64::NEG_INFINITY,
                    values: tableau.values,
                    sensitivities: vec![0.0; count],
                };
            }
            None => break,
        }
    }
    tableau.certify(&objective.root, tableau.cuts(&tableau.costs, -1.0))
}

impl<'a> Tableau<'a> {
    /// Starts with each node at the end of its range that the objective prefers.
    fn new(bounds: &'a Bounds<'a>) -> Self {
        let mut costs = vec![0.0; bounds.nodes.len()];
        bounds
            .objective
            .root
            .terms
            .iter()
            .for_each(|&(node, factor)| costs[node as usize] += factor);

        let spans: Vec<f64> = bounds
            .nodes
            .iter()
            .map(|known| width(known.value))
            .collect();
        let sides: Vec<usize> = costs.iter().map(|&cost| usize::from(cost > 0.0)).collect();

        // Multiples of the golden ratio make all the perturbations differ.
        let nudge = |node: usize| {
            PERTURBATION * (0.5 + (node as f64 * 0.618_033_988_749_895).fract())
                / spans[node].max(1e-3)
        };

        Self {
            bounds,
            columns: sides
                .iter()
                .enumerate()
                .map(|(node, &side)| Active::End(node, SIGNS[side]))
                .collect(),
            costs: costs
                .iter()
                .enumerate()
                .map(|(node, cost)| -cost.abs() - nudge(node))
                .collect(),
            rows: (0..costs.len()).map(Row::Column).collect(),
            values: bounds
                .nodes
                .iter()
                .zip(sides)
                .map(|(known, side)| known.value[side])
                .collect(),
            spans,
        }
    }

    /// The most violated constraint, and its excess. Hulls count only from the node `first` on.
    fn violated(&self, first: usize) -> Option<(Active, f64)> {
        let mut worst = MostViolated::default();
        for (node, (known, &value)) in self.bounds.nodes.iter().zip(&self.values).enumerate() {
            let side = usize::from(value > known.value[1]);
            let end = Active::End(node, SIGNS[side]);
            worst.offer(
                SIGNS[side] * (value - known.value[side]),
                known.value,
                Violated::Known(end),
            );
            if node >= first.max(self.bounds.objective.inputs) {
                self.offer_cuts(node, &mut worst);
            }
        }

        Some(match worst.constraint? {
            Violated::Known(constraint) => (constraint, worst.excess),
            Violated::Hull { node, at, side } => self.hull_cut(node, at, side),
        })
    }

    /// Offers the ranges of a node's arguments, and its hulls if the arguments are within them.
    fn offer_cuts(&self, node: usize, worst: &mut MostViolated) {
        let kind = &self.bounds.objective.nodes[node];
        let known = &self.bounds.nodes[node];

        let mut at = [0.0; 2];
        let mut is_inside = true;
        for (slot, arg) in kind.args().iter().enumerate() {
            let range = known.args[slot];
            let value = arg.at(&self.values);
            at[slot] = value.clamp(range[0], range[1]);
            is_inside &= (value - at[slot]).abs() <= 1e-4 * width(range);

            let side = usize::from(value > range[1]);
            let mut cut = Cut {
                node,
                own: 0.0,
                slopes: [0.0; 2],
                limit: SIGNS[side] * range[side],
            };
            cut.slopes[slot] = SIGNS[side];
            worst.offer(
                SIGNS[side] * (value - range[side]),
                range,
                Violated::Known(Active::Cut(cut)),
            );
        }

        for side in (0..2).filter(|_| is_inside) {
            let excess = SIGNS[side] * (self.values[node] - known.hull_at(kind, at, side));
            worst.offer(excess, known.value, Violated::Hull { node, at, side });
        }
    }

    /// The plane of a hull as a cut, and its excess.
    fn hull_cut(&self, node: usize, at: [f64; 2], side: usize) -> (Active, f64) {
        let kind = &self.bounds.objective.nodes[node];
        let plane = self.bounds.nodes[node].plane(kind, at, side);
        let sign = SIGNS[side];
        let cut = Cut {
            node,
            own: sign,
            slopes: plane.slopes.map(|slope| -sign * slope),
            limit: sign * plane.offset,
        };

        let args: f64 = kind
            .args()
            .iter()
            .zip(cut.slopes)
            .map(|(arg, slope)| slope * arg.at(&self.values))
            .sum();
        (
            Active::Cut(cut),
            (sign * self.values[node] + args - cut.limit).max(0.0),
        )
    }

    /// The nodes of a cut's left side, with their coefficients.
    fn terms(&self, cut: Cut) -> impl Iterator<Item = (usize, f64)> + use<'a> {
        let args = self.bounds.objective.nodes[cut.node]
            .args()
            .iter()
            .zip(cut.slopes)
            .filter(|(_, slope)| *slope != 0.0);
        args.flat_map(|(arg, slope)| {
            arg.terms
                .iter()
                .map(move |&(node, factor)| (node as usize, slope * factor))
        })
        .chain([(cut.node, cut.own)])
    }

    /// How the left side of a constraint changes with each slack, and by how much it can vary.
    fn row(&self, tight: Active) -> (Vec<f64>, f64) {
        let mut row = vec![0.0; self.columns.len()];
        let mut span = 0.0;
        let mut add = |(node, factor): (usize, f64)| {
            span += factor.abs() * width(self.bounds.nodes[node].value);
            match &self.rows[node] {
                Row::Slopes(slopes) => row
                    .iter_mut()
                    .zip(slopes)
                    .for_each(|(sum, slope)| *sum += factor * slope),
                &Row::Column(column) => {
                    if let Active::End(_, sign) = self.columns[column] {
                        row[column] -= factor * sign;
                    }
                }
            }
        };
        match tight {
            Active::End(node, sign) => add((node, sign)),
            Active::Cut(cut) => self.terms(cut).for_each(add),
        }
        (row, span)
    }

    /// The bound-flipping ratio test: the column that gives way to a violated constraint, and those
    /// whose nodes would reach their other ends first. `None` if no slack reduces the excess. If all of
    /// them together fall short, the last gives way even so, and a later step finds the violation.
    fn ratio_test(&self, row: &[f64], mut excess: f64, span: f64) -> Option<(usize, Vec<usize>)> {
        let useful =
            (0..row.len()).filter(|&column| -row[column] * self.spans[column] > 1e-11 * span);
        let mut ratios: Vec<(f64, usize)> = useful
            .map(|column| (self.costs[column] / row[column], column))
            .collect();

        let mut flipped = Vec::new();
        loop {
            let least = (0..ratios.len()).min_by(|&a, &b| ratios[a].0.total_cmp(&ratios[b].0))?;
            let (_, column) = ratios.swap_remove(least);
            excess += row[column] * self.spans[column];
            if excess <= 0.0 || ratios.is_empty() || matches!(self.columns[column], Active::Cut(_))
            {
                return Some((column, flipped));
            }
            flipped.push(column);
        }
    }

    /// Moves the node of a column to the other end of its range. Its cost turns positive, until the
    /// pivot that follows.
    fn flip(&mut self, column: usize) {
        let Active::End(node, sign) = self.columns[column] else {
            return;
        };
        let sign = -sign;
        self.columns[column] = Active::End(node, sign);
        self.values[node] = self.bounds.nodes[node].value[usize::from(sign > 0.0)];
        self.costs[column] = -self.costs[column];

        for (row, value) in self.rows.iter_mut().zip(&mut self.values) {
            if let Row::Slopes(slopes) = row {
                *value += slopes[column] * self.spans[column];
                slopes[column] = -slopes[column];
            }
        }
    }

    /// Makes a violated constraint tight, in place of that of the column `entering`.
    fn pivot(
        &mut self,
        tight: Active,
        mut excess: f64,
        mut row: Vec<f64>,
        span: f64,
        entering: usize,
        flipped: &[usize],
    ) {
        for &column in flipped {
            self.flip(column);
            excess += row[column] * self.spans[column];
            row[column] = -row[column];
        }
        if let Active::End(node, sign) = self.columns[entering] {
            let mut slopes = vec![0.0; row.len()];
            slopes[entering] = -sign;
            self.rows[node] = Row::Slopes(slopes);
        }

        // The new slack is s = −excess − Σ row[j]·s[j], so the one that it replaces is
        // −(excess + s + Σ of the others) / divisor. With a 1 in `row` for s, one loop substitutes that
        // into a row of the tableau. It gives the change in the row's value.
        let divisor = std::mem::replace(&mut row[entering], 1.0);
        let eliminate = |slopes: &mut [f64]| {
            let scale = std::mem::take(&mut slopes[entering]) / divisor;
            if scale != 0.0 {
                slopes
                    .iter_mut()
                    .zip(&row)
                    .for_each(|(slope, entry)| *slope -= scale * entry);
            }
            -scale * excess
        };
        for (other, value) in self.rows.iter_mut().zip(&mut self.values) {
            if let Row::Slopes(slopes) = other {
                *value += eliminate(slopes);
            }
        }
        eliminate(&mut self.costs);
        // Only rounding can make a cost positive.
        self.costs.iter_mut().for_each(|cost| *cost = cost.min(0.0));

        if let Active::End(node, sign) = tight {
            self.rows[node] = Row::Column(entering);
            self.values[node] = self.bounds.nodes[node].value[usize::from(sign > 0.0)];
        }
        self.columns[entering] = tight;
        self.spans[entering] = span;
    }

    /// Whether the row of a constraint that no slack can mend is a Farkas certificate.
    fn is_infeasible(&self, violated: Active, row: &[f64]) -> bool {
        let own_cut = if let Active::Cut(cut) = violated {
            Some((cut, 1.0))
        } else {
            None
        };
        self.certify(&AffineExpr::default(), self.cuts(row, 1.0).chain(own_cut))
            .bound
            < 0.0
    }

    /// The tight cuts that have a positive multiplier, which is `sign` times their entry in `row`.
    fn cuts(&self, row: &[f64], sign: f64) -> impl Iterator<Item = (Cut, f64)> {
        self.columns
            .iter()
            .zip(row)
            .filter_map(move |(tight, entry)| match tight {
                Active::Cut(cut) if sign * entry > 0.0 => Some((*cut, sign * entry)),
                _ => None,
            })
    }

    /// The Lagrangian bound: the most that `expr`, plus these multiples of the cuts' slacks, can be
    /// within the nodes' ranges.
    fn certify(&self, expr: &AffineExpr, cuts: impl Iterator<Item = (Cut, f64)>) -> Solution {
        let Bounds {
            objective, nodes, ..
        } = self.bounds;
        let mut factors = vec![0.0; nodes.len()];
        let mut sensitivities = vec![0.0; nodes.len()];
        let mut sum = expr.constant;
        for &(node, factor) in &expr.terms {
            factors[node as usize] += factor;
        }

        // The size and the number of the summands bound the rounding. `mass` is the sum of their
        // magnitudes, and each addition errs by at most an epsilon of that.
        let mut mass = self.bounds.interval(expr).1;
        let mut summands = 0;
        for (cut, multiplier) in cuts {
            let known = &nodes[cut.node];
            let args = objective.nodes[cut.node].args().iter().zip(cut.slopes);
            sum +=
                multiplier * args.fold(cut.limit, |rest, (arg, slope)| rest - slope * arg.constant);

            let sizes = cut
                .slopes
                .iter()
                .zip(known.masses)
                .map(|(slope, mass)| slope.abs() * mass);
            mass += multiplier
                * (cut.limit.abs() + cut.own.abs() * size(known.value) + sizes.sum::<f64>());
            sensitivities[cut.node] += multiplier * cut.own.abs();
            for (node, factor) in self.terms(cut) {
                factors[node] -= multiplier * factor;
                summands += 1;
            }
        }

        for ((factor, known), sensitivity) in factors.into_iter().zip(nodes).zip(&mut sensitivities)
        {
            sum += factor * known.value[usize::from(factor > 0.0)];
            *sensitivity += factor.abs();
        }
        let bound = sum + mass * (2.0 * objective.rounding + summands as f64 * f64::EPSILON);
        let bound = if bound.is_finite() {
            bound
        } else {
            f64::INFINITY
        };
        Solution {
            bound,
            values: self.values.clone(),
            sensitivities,
        }
    }
}
