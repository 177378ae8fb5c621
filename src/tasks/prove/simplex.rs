//! The best bound that all the nodes' hulls give together: a linear programme, by the dual simplex method.
//!
//! Constraints are found as they are violated, from the root downwards, so a bound that needs only the last layers
//! never looks at the first. The tableau is not trusted. It yields multipliers, and any multipliers give a sound bound
//! (Neumaier and Shcherbina, 2004).

use super::bounds::{Bounds, SIDES, size, width};
use crate::base::Clock;
use crate::onnx::network::Form;

/// Each cost is changed by about this much over its variable's range, which breaks ties.
const NUDGE: f64 = 1e-8;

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
enum Tight {
    /// A node stands at the end of its range on this side.
    End(usize, f64),
    Cut(Cut),
}

enum Row {
    /// The node is at an end, in this column.
    Column(usize),
    /// How the node changes with each slack.
    Slopes(Vec<f64>),
}

pub(super) struct Solution {
    /// Minus infinity if no point meets the constraints.
    pub bound: f64,
    pub values: Vec<f64>,
    /// By node, how much the bound would fall if its hull were a unit nearer.
    pub stakes: Vec<f64>,
}

struct Tableau<'a> {
    bounds: &'a Bounds<'a>,
    columns: Vec<Tight>,
    /// How large each slack can be.
    spans: Vec<f64>,
    /// How the objective changes with each slack. None is positive.
    costs: Vec<f64>,
    rows: Vec<Row>,
    values: Vec<f64>,
}

/// Stops early once the bound is below `enough`.
pub(super) fn solve(bounds: &Bounds<'_>, enough: f64, clock: &Clock) -> Solution {
    let (objective, mut tableau, mut level) = (bounds.objective, Tableau::new(bounds), 0);
    let count = objective.nodes.len();
    for step in 1..20 * count + 200 {
        if objective.root.at(&tableau.values) < enough - 4.0 * NUDGE * count as f64 || step % 32 == 0 && clock.expired()
        {
            break;
        }
        let Some((violated, excess)) = tableau.violated(objective.levels.get(level).copied().unwrap_or(0)) else {
            level += 1;
            if level >= objective.levels.len() {
                break;
            }
            continue;
        };
        let (row, span) = tableau.row(violated);
        if let Err(row) = tableau.pivot(violated, excess, row, span) {
            let own = if let Tight::Cut(cut) = violated { Some((cut, 1.0)) } else { None };
            if tableau.certify(&Form::default(), tableau.cuts(&row, 1.0).chain(own)).bound < 0.0 {
                return Solution { bound: f64::NEG_INFINITY, values: tableau.values, stakes: vec![0.0; count] };
            }
            break;
        }
    }
    tableau.certify(&objective.root, tableau.cuts(&tableau.costs, -1.0))
}

impl<'a> Tableau<'a> {
    fn new(bounds: &'a Bounds<'a>) -> Self {
        let mut costs = vec![0.0; bounds.known.len()];
        bounds.objective.root.terms.iter().for_each(|&(node, factor)| costs[node as usize] += factor);
        let spans: Vec<f64> = bounds.known.iter().map(|known| width(known.value)).collect();
        let sides: Vec<usize> = costs.iter().map(|&cost| usize::from(cost > 0.0)).collect();
        let nudge = |node: usize| NUDGE * (0.5 + (node as f64 * 0.618_033_988_749_895).fract()) / spans[node].max(1e-3);
        Self {
            bounds,
            columns: sides.iter().enumerate().map(|(node, &side)| Tight::End(node, SIDES[side])).collect(),
            costs: costs.iter().enumerate().map(|(node, cost)| -cost.abs() - nudge(node)).collect(),
            rows: (0..costs.len()).map(Row::Column).collect(),
            values: bounds.known.iter().zip(sides).map(|(known, side)| known.value[side]).collect(),
            spans,
        }
    }

    /// Among the nodes from `first` on, the constraint that is broken by the largest share of its range, and by how much.
    fn violated(&self, first: usize) -> Option<(Tight, f64)> {
        enum Found {
            Ready(Tight),
            Hull(usize, [f64; 2], usize),
        }
        let mut worst = (0.0, 0.0, None);
        let mut offer = |excess: f64, range, found: Found| {
            let share = excess / width(range).max(1e-300);
            if excess > (1e-7 * width(range)).min(1e-5) + 1e-11 * size(range) + 1e-100 && share > worst.0 {
                worst = (share, excess, Some(found));
            }
        };
        for (node, (known, &value)) in self.bounds.known.iter().zip(&self.values).enumerate() {
            let side = usize::from(value > known.value[1]);
            offer(SIDES[side] * (value - known.value[side]), known.value, Found::Ready(Tight::End(node, SIDES[side])));
            let kind = &self.bounds.objective.nodes[node];
            if node < first.max(self.bounds.objective.inputs) {
                continue;
            }
            let (mut at, mut inside) = ([0.0; 2], [0.0; 2]);
            for (slot, arg) in kind.args().iter().enumerate() {
                let (range, mut slopes) = (known.args[slot], [0.0; 2]);
                at[slot] = arg.at(&self.values);
                let side = usize::from(at[slot] > range[1]);
                (slopes[slot], inside[slot]) = (SIDES[side], at[slot].clamp(range[0], range[1]));
                let cut = Cut { node, own: 0.0, slopes, limit: SIDES[side] * range[side] };
                offer(SIDES[side] * (at[slot] - range[side]), range, Found::Ready(Tight::Cut(cut)));
            }
            let is_inside = (0..2).all(|slot| (at[slot] - inside[slot]).abs() <= 1e-4 * width(known.args[slot]));
            for side in (0..2).filter(|_| is_inside) {
                offer(
                    SIDES[side] * (value - known.hull_at(kind, inside, side)),
                    known.value,
                    Found::Hull(node, inside, side),
                );
            }
        }
        Some(match worst.2? {
            Found::Ready(tight) => (tight, worst.1),
            Found::Hull(node, at, side) => {
                let kind = &self.bounds.objective.nodes[node];
                let (plane, own) = (self.bounds.known[node].plane(kind, at, side), SIDES[side]);
                let cut = Cut { node, own, slopes: plane.slopes.map(|slope| -own * slope), limit: own * plane.offset };
                let args: f64 =
                    kind.args().iter().zip(cut.slopes).map(|(arg, slope)| slope * arg.at(&self.values)).sum();
                (Tight::Cut(cut), (own * self.values[node] + args - cut.limit).max(0.0))
            }
        })
    }

    fn terms(&self, cut: Cut) -> impl Iterator<Item = (usize, f64)> + use<'a> {
        let args =
            self.bounds.objective.nodes[cut.node].args().iter().zip(cut.slopes).filter(|(_, slope)| *slope != 0.0);
        args.flat_map(|(arg, slope)| arg.terms.iter().map(move |&(node, factor)| (node as usize, slope * factor)))
            .chain([(cut.node, cut.own)])
    }

    /// How the left side of a constraint changes with each slack, and by how much it can vary.
    fn row(&self, tight: Tight) -> (Vec<f64>, f64) {
        let (mut row, mut span) = (vec![0.0; self.columns.len()], 0.0);
        let mut add = |(node, factor): (usize, f64)| {
            span += factor.abs() * width(self.bounds.known[node].value);
            match &self.rows[node] {
                Row::Slopes(slopes) => row.iter_mut().zip(slopes).for_each(|(sum, slope)| *sum += factor * slope),
                &Row::Column(column) => {
                    if let Tight::End(_, side) = self.columns[column] {
                        row[column] -= factor * side;
                    }
                }
            }
        };
        match tight {
            Tight::End(node, side) => add((node, side)),
            Tight::Cut(cut) => self.terms(cut).for_each(add),
        }
        (row, span)
    }

    /// Makes a violated constraint tight. If no slack can mend it, its row comes back.
    fn pivot(&mut self, tight: Tight, mut excess: f64, mut row: Vec<f64>, span: f64) -> Result<(), Vec<f64>> {
        let useful = (0..row.len()).filter(|&column| -row[column] * self.spans[column] > 1e-11 * span);
        let mut ratios: Vec<(f64, usize)> = useful.map(|column| (self.costs[column] / row[column], column)).collect();
        let (mut flipped, mut left) = (Vec::new(), excess);
        // A node that would reach its other end first just moves there.
        let entering = loop {
            let Some(least) = (0..ratios.len()).min_by(|&a, &b| ratios[a].0.total_cmp(&ratios[b].0)) else {
                return Err(row);
            };
            let column = ratios.swap_remove(least).1;
            left += row[column] * self.spans[column];
            if left <= 0.0 || ratios.is_empty() || matches!(self.columns[column], Tight::Cut(_)) {
                break column;
            }
            flipped.push(column);
        };
        for column in flipped {
            let (Tight::End(node, side), span) = (self.columns[column], self.spans[column]) else { continue };
            (self.columns[column], self.values[node]) =
                (Tight::End(node, -side), self.bounds.known[node].value[usize::from(side < 0.0)]);
            excess += row[column] * span;
            (row[column], self.costs[column]) = (-row[column], -self.costs[column]);
            for (own, value) in self.rows.iter_mut().zip(&mut self.values) {
                if let Row::Slopes(slopes) = own {
                    *value += slopes[column] * span;
                    slopes[column] = -slopes[column];
                }
            }
        }
        if let Tight::End(node, side) = self.columns[entering] {
            self.rows[node] =
                Row::Slopes((0..row.len()).map(|column| if column == entering { -side } else { 0.0 }).collect());
        }
        let divisor = std::mem::replace(&mut row[entering], 1.0);
        let update = |slopes: &mut [f64]| {
            let scale = std::mem::take(&mut slopes[entering]) / divisor;
            if scale != 0.0 {
                slopes.iter_mut().zip(&row).for_each(|(slope, own)| *slope -= scale * own);
            }
            -scale * excess
        };
        for (own, value) in self.rows.iter_mut().zip(&mut self.values) {
            if let Row::Slopes(slopes) = own {
                *value += update(slopes);
            }
        }
        update(&mut self.costs);
        self.costs.iter_mut().for_each(|cost| *cost = cost.min(0.0));
        if let Tight::End(node, side) = tight {
            (self.rows[node], self.values[node]) =
                (Row::Column(entering), self.bounds.known[node].value[usize::from(side > 0.0)]);
        }
        (self.columns[entering], self.spans[entering]) = (tight, span);
        Ok(())
    }

    /// The tight cuts that have a positive multiplier, which is `sign` times their entry in `row`.
    fn cuts(&self, row: &[f64], sign: f64) -> impl Iterator<Item = (Cut, f64)> {
        self.columns.iter().zip(row).filter_map(move |(tight, entry)| match tight {
            Tight::Cut(cut) if sign * entry > 0.0 => Some((*cut, sign * entry)),
            _ => None,
        })
    }

    /// The most that `form`, plus these multiples of the cuts' slacks, can be within the nodes' ranges.
    fn certify(&self, form: &Form, cuts: impl Iterator<Item = (Cut, f64)>) -> Solution {
        let Bounds { objective, known, .. } = self.bounds;
        let (mut factors, mut stakes) = (vec![0.0; known.len()], vec![0.0; known.len()]);
        let (mut sum, mut mass, mut parts) = (form.constant, self.bounds.mass(form), 0);
        form.terms.iter().for_each(|&(node, factor)| factors[node as usize] += factor);
        for (cut, multiplier) in cuts {
            let (own, args) = (&known[cut.node], objective.nodes[cut.node].args());
            sum += multiplier
                * args.iter().zip(cut.slopes).fold(cut.limit, |rest, (arg, slope)| rest - slope * arg.constant);
            let sizes = cut.slopes.iter().zip(own.masses).map(|(slope, mass)| slope.abs() * mass);
            mass += multiplier * (cut.limit.abs() + cut.own.abs() * size(own.value) + sizes.sum::<f64>());
            stakes[cut.node] += multiplier * cut.own.abs();
            self.terms(cut).for_each(|(node, factor)| {
                factors[node] -= multiplier * factor;
                parts += 1;
            });
        }
        for ((factor, known), stake) in factors.into_iter().zip(known).zip(&mut stakes) {
            sum += factor * known.value[usize::from(factor > 0.0)];
            *stake += factor.abs();
        }
        let bound = sum + mass * (2.0 * objective.rounding + parts as f64 * f64::EPSILON);
        Solution { bound: if bound.is_finite() { bound } else { f64::INFINITY }, values: self.values.clone(), stakes }
    }
}
