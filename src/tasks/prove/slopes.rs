//! Lowers the bound on the objective by tilting the nodes' planes, as α-CROWN does (Xu et al., 2021).
//!
//! Each step finds the point at which the linear bound is largest, and tilts every plane towards the
//! one that is tightest there. That approaches the [linear programme](super::simplex) for a small
//! part of its cost.

use super::bounds::{Bounds, LinearBound};
use super::simplex::Solution;

/// More steps lower a bound too little to be worth their time.
const STEPS: usize = 8;

/// The best linear bound that was met, and what it gives. Stops once that is at most `target`.
pub(super) fn optimise(bounds: &mut Bounds<'_>, target: f64) -> (LinearBound, Solution) {
    let objective = bounds.objective;
    let mut best = (LinearBound::default(), Solution::default());
    let mut values = vec![0.0; objective.nodes.len()];

    for step in 0..STEPS {
        let linear = bounds.root_bound();
        let bound = linear.most(&mut bounds.polytope);
        values[..objective.inputs].copy_from_slice(&bounds.polytope.optimum);

        let share = 1.0 / (step + 2) as f64;
        for place in 0..bounds.live.len() {
            let node = bounds.live[place].node;
            let args = bounds.args_at(&bounds.live[place], &values);
            let factor = bounds.factors[node];
            let side = usize::from(factor > 0.0);

            let known = &mut bounds.nodes[node];
            values[node] = known.planes[side].at(args);
            if factor != 0.0 && !known.is_flat() {
                let at =
                    [0, 1].map(|slot| args[slot].max(known.args[slot][0]).min(known.args[slot][1]));
                known.tilt(&objective.nodes[node], at, side, share);
            }
        }

        if step == 0 || bound < best.1.bound {
            let sensitivities = bounds.factors.iter().map(|factor| factor.abs()).collect();
            best = (
                linear,
                Solution {
                    bound,
                    values: values.clone(),
                    sensitivities,
                },
            );
        }
        if bound <= target {
            break;
        }
    }
    best
}
