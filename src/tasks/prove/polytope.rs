//! A box of inputs that half-spaces have been cut from, and the largest value of a linear function
//! on it.
//!
//! A split of one node also confines every node that reads the inputs in much the same way, but
//! only if their bounds are taken over this polytope and not the box. These programmes are tiny and
//! very many. As in [`simplex`](super::simplex), the tableau only yields multipliers, and the bound
//! that they give is computed afresh.

use std::sync::Arc;

use super::bounds::{size, width};
use super::unary::Range;

/// The points at which the inputs, times `slopes`, sum to at most `limit`.
pub(super) struct Halfspace {
    pub slopes: Vec<f64>,
    pub limit: f64,
}

struct Cut {
    halfspace: Arc<Halfspace>,
    /// How much its left side varies over the box.
    span: f64,
    /// The sum of the sizes of its terms.
    mass: f64,
}

#[derive(Default)]
pub(super) struct Polytope {
    pub sides: Vec<Range>,
    cuts: Vec<Cut>,
    /// Where the last function was largest.
    pub optimum: Vec<f64>,
    tableau: Tableau,
}

/// The variables are the inputs, and then the left sides of the cuts.
#[derive(Default)]
struct Tableau {
    /// By column, its variable, and whether that is at its upper end.
    columns: Vec<(usize, bool)>,
    /// By column, the value of its variable.
    values: Vec<f64>,
    /// By row, its variable.
    rows: Vec<usize>,
    /// Each row's variable in terms of the columns', and last the function that is maximised.
    entries: Vec<f64>,
    /// The columns that can mend a row, each with its ratio.
    ratios: Vec<(f64, usize)>,
    /// By input, what is left of its coefficient in a certificate.
    reduced: Vec<f64>,
}

pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Polytope {
    pub fn new(sides: Vec<Range>) -> Self {
        Self {
            sides,
            ..Self::default()
        }
    }

    pub fn is_box(&self) -> bool {
        self.cuts.is_empty()
    }

    /// Whether the half-space cuts anything from the box. If not, it is left out.
    pub fn cut(&mut self, halfspace: &Arc<Halfspace>) -> bool {
        let [mut most, mut span, mut mass] = [0.0, 0.0, halfspace.limit.abs()];
        for (&slope, &side) in halfspace.slopes.iter().zip(&self.sides) {
            most += slope * side[usize::from(slope > 0.0)];
            span += slope.abs() * width(side);
            mass += slope.abs() * size(side);
        }

        let matters = most > halfspace.limit && mass.is_finite();
        if matters {
            self.cuts.push(Cut {
                halfspace: halfspace.clone(),
                span,
                mass,
            });
        }
        matters
    }

    /// The least box round it. `None` if it is empty.
    pub fn bounding_box(&mut self) -> Option<Vec<Range>> {
        let mut sides = self.sides.clone();
        let mut direction = vec![0.0; sides.len()];
        for (axis, side) in sides.iter_mut().enumerate() {
            direction[axis] = -1.0;
            side[0] = side[0].max(-self.maximise(&direction));
            direction[axis] = 1.0;
            side[1] = side[1].min(self.maximise(&direction));
            direction[axis] = 0.0;
        }
        sides.iter().all(|[low, high]| low <= high).then_some(sides)
    }

    /// No point has a larger sum of the inputs times `slopes`. It is −∞ if there is no point.
    pub fn maximise(&mut self, slopes: &[f64]) -> f64 {
        let corner = slopes.iter().zip(&self.sides);
        self.optimum.clear();
        self.optimum
            .extend(corner.map(|(&slope, side)| side[usize::from(slope > 0.0)]));
        let is_met = |cut: &Cut| dot(&cut.halfspace.slopes, &self.optimum) <= cut.halfspace.limit;

        let mut tableau = std::mem::take(&mut self.tableau);
        let bound = if self.cuts.iter().all(is_met) {
            self.certify(slopes, [].into_iter(), &mut tableau.reduced)
        } else {
            self.solve(slopes, &mut tableau)
        };
        self.tableau = tableau;
        bound
    }

    fn range_of(&self, variable: usize) -> Range {
        match variable.checked_sub(self.sides.len()) {
            None => self.sides[variable],
            Some(cut) => [f64::NEG_INFINITY, self.cuts[cut].halfspace.limit],
        }
    }

    fn span_of(&self, variable: usize) -> f64 {
        match variable.checked_sub(self.sides.len()) {
            None => width(self.sides[variable]),
            Some(cut) => self.cuts[cut].span,
        }
    }

    /// The dual simplex method, from the best corner of the box.
    fn solve(&mut self, slopes: &[f64], tableau: &mut Tableau) -> f64 {
        let inputs = self.sides.len();
        tableau.start(slopes, &self.cuts);
        let mut reduced = std::mem::take(&mut tableau.reduced);

        // Any stop is sound, so the steps are limited in place of a rule against cycling.
        for _ in 0..3 * self.cuts.len() + 8 {
            let Some((row, sign, excess)) = self.most_violated(tableau) else {
                break;
            };
            if let Some(column) = self.ratio_test(tableau, row, sign, excess) {
                tableau.pivot(row, column, sign > 0.0);
                continue;
            }

            // Nothing mends the row, so it should be a Farkas certificate.
            let own = tableau.rows[row].checked_sub(inputs).map(|cut| (cut, 1.0));
            let multipliers = tableau.multipliers(row, -sign).chain(own);
            if self.certify(&vec![0.0; inputs], multipliers, &mut reduced) < 0.0 {
                return f64::NEG_INFINITY;
            }
            break;
        }

        let of_columns = tableau
            .columns
            .iter()
            .map(|own| own.0)
            .zip(tableau.values.iter().copied());
        let of_rows = tableau.rows.iter().enumerate();
        let of_rows = of_rows.map(|(row, &own)| (own, dot(tableau.row(row), &tableau.values)));
        for (input, value) in of_columns.chain(of_rows).filter(|own| own.0 < inputs) {
            self.optimum[input] = value.max(self.sides[input][0]).min(self.sides[input][1]);
        }
        let bound = self.certify(
            slopes,
            tableau.multipliers(self.cuts.len(), 1.0),
            &mut reduced,
        );
        tableau.reduced = reduced;
        bound
    }

    /// The row that is furthest out of its range, the direction in which it is, and how far.
    fn most_violated(&self, tableau: &mut Tableau) -> Option<(usize, f64, f64)> {
        let end = |&(variable, is_up): &(usize, bool)| self.range_of(variable)[usize::from(is_up)];
        tableau.values.clear();
        tableau.values.extend(tableau.columns.iter().map(end));

        let mut worst = None;
        let mut worst_share = 1e-9;
        for (row, &variable) in tableau.rows.iter().enumerate() {
            let value = dot(tableau.row(row), &tableau.values);
            let [low, high] = self.range_of(variable);
            let excess = (value - high).max(low - value);
            let share = excess / (self.span_of(variable) + 1e-6 * value.abs());
            if share > worst_share {
                worst_share = share;
                worst = Some((row, if value > high { 1.0 } else { -1.0 }, excess));
            }
        }
        worst
    }

    /// The column that gives way to a violated row. Inputs that give way sooner, but not enough, go
    /// to their other ends.
    fn ratio_test(
        &self,
        tableau: &mut Tableau,
        row: usize,
        sign: f64,
        mut excess: f64,
    ) -> Option<usize> {
        let Tableau {
            columns,
            entries,
            ratios,
            ..
        } = tableau;
        let own = &entries[row * columns.len()..][..columns.len()];
        let costs = &entries[entries.len() - columns.len()..];

        ratios.clear();
        for (column, &(variable, is_up)) in columns.iter().enumerate() {
            let relief = own[column] * if is_up { sign } else { -sign };
            if relief * self.span_of(variable) > 1e-10 * excess {
                ratios.push((costs[column].abs() / relief, column));
            }
        }
        ratios.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));

        for &(_, column) in ratios.iter() {
            excess -= own[column].abs() * width(self.range_of(columns[column].0));
            if excess <= 0.0 {
                return Some(column);
            }
            columns[column].1 ^= true;
        }
        None
    }

    /// The Lagrangian bound: the most that the function, plus these multiples of the cuts' slacks,
    /// can be in the box.
    fn certify(
        &self,
        slopes: &[f64],
        multipliers: impl Iterator<Item = (usize, f64)>,
        reduced: &mut Vec<f64>,
    ) -> f64 {
        reduced.clear();
        reduced.extend_from_slice(slopes);
        let [mut sum, mut mass] = [0.0; 2];
        for (cut, multiplier) in multipliers.filter(|own| own.1 > 0.0) {
            let cut = &self.cuts[cut];
            sum += multiplier * cut.halfspace.limit;
            mass += multiplier * cut.mass;
            for (rest, slope) in reduced.iter_mut().zip(&cut.halfspace.slopes) {
                *rest -= multiplier * slope;
            }
        }
        for ((&rest, slope), &side) in reduced.iter().zip(slopes).zip(&self.sides) {
            sum += rest * side[usize::from(rest > 0.0)];
            mass += slope.abs() * size(side);
        }

        let summands = self.sides.len() + 2 * self.cuts.len() + 4;
        let bound = sum + mass * summands as f64 * f64::EPSILON;
        if bound.is_finite() {
            bound
        } else {
            f64::INFINITY
        }
    }
}

impl Tableau {
    fn start(&mut self, slopes: &[f64], cuts: &[Cut]) {
        self.columns.clear();
        self.columns
            .extend(slopes.iter().map(|&slope| slope > 0.0).enumerate());
        self.rows.clear();
        self.rows.extend(slopes.len()..slopes.len() + cuts.len());
        self.entries.clear();
        for cut in cuts {
            self.entries.extend_from_slice(&cut.halfspace.slopes);
        }
        self.entries.extend_from_slice(slopes);
    }

    fn row(&self, row: usize) -> &[f64] {
        &self.entries[row * self.columns.len()..][..self.columns.len()]
    }

    /// The cuts that are tight, each with `sign` times its entry in a row.
    fn multipliers(&self, row: usize, sign: f64) -> impl Iterator<Item = (usize, f64)> {
        let inputs = self.columns.len();
        let entries = self.columns.iter().zip(self.row(row));
        entries.filter_map(move |(own, entry)| Some((own.0.checked_sub(inputs)?, sign * entry)))
    }

    /// Exchanges the variables of a row and a column. The first goes to an end of its range.
    fn pivot(&mut self, row: usize, column: usize, is_up: bool) {
        let width = self.columns.len();
        let (before, rest) = self.entries.split_at_mut(row * width);
        let (own, after) = rest.split_at_mut(width);

        let scale = -std::mem::replace(&mut own[column], -1.0).recip();
        own.iter_mut().for_each(|entry| *entry *= scale);
        for other in before
            .chunks_exact_mut(width)
            .chain(after.chunks_exact_mut(width))
        {
            let factor = std::mem::take(&mut other[column]);
            other
                .iter_mut()
                .zip(&*own)
                .for_each(|(entry, own)| *entry += factor * own);
        }

        let leaving = std::mem::replace(&mut self.rows[row], self.columns[column].0);
        self.columns[column] = (leaving, is_up);
    }
}
