//! The maximum likelihood of Bradley and Terry's model, in which a beats b with the odds
//! exp(score a − score b).
//!
//! Newton's method finds it. The Hessian is a Laplacian of the graph of comparisons, so each step
//! takes time that follows the number of pairs that were compared.

use super::conjugate_gradients::solve_in_series;
use super::laplacian::{Edge, Laplacian};
use super::preconditioner::Preconditioner;

const MOST_STEPS: usize = 500;
/// Each Newton step need only be solved roughly, since the next one corrects it.
const STEP_TOLERANCE: f64 = 1e-4;
/// Keeps the graph connected where a win is certain to machine precision.
const LEAST_VARIANCE: f64 = 1e-14;

/// All the verdicts on two players. A tie is half a win for each.
#[derive(Clone, Copy)]
pub(super) struct Match {
    pub players: [u32; 2],
    pub wins: [f64; 2],
}

/// The verdicts of one cluster on one match. Different clusters are independent.
#[derive(Clone, Copy)]
pub(super) struct Observation {
    pub cluster: u32,
    /// An index into the matches.
    pub game: u32,
    pub wins: [f32; 2],
}

impl Match {
    /// The chance that the first player wins.
    pub fn chance(&self, scores: &[f64]) -> f64 {
        1.0 / (1.0 + (-self.gap(scores)).exp())
    }

    fn gap(&self, scores: &[f64]) -> f64 {
        scores[self.players[0] as usize] - scores[self.players[1] as usize]
    }

    fn games(&self) -> f64 {
        self.wins[0] + self.wins[1]
    }
}

/// Improves `scores` until no step passes `tolerance`. The maximum must exist, unless a `ridge`
/// penalty holds the scores back.
pub(super) fn fit(matches: &[Match], scores: &mut [f64], ridge: f64, tolerance: f64) {
    // Far from the maximum a whole step may overshoot, so no gap moves by more than this.
    let mut trust_radius = 1.0;
    let mut step = vec![0.0; scores.len()];
    let mut preconditioner = Preconditioner::Jacobi;

    for _ in 0..MOST_STEPS {
        let (gradient, information) = derivatives(matches, scores, ridge);
        let overshot = gradient
            .iter()
            .zip(&step)
            .map(|(slope, step)| slope * step)
            .sum::<f64>()
            < 0.0;
        if overshot && trust_radius > 0.1 {
            trust_radius *= 0.8;
        }

        step = solve_in_series(&information, &mut preconditioner, &gradient, STEP_TOLERANCE);
        let largest_move = matches
            .iter()
            .map(|game| game.gap(&step).abs())
            .fold(0.0, f64::max);
        let share = (trust_radius / largest_move).min(1.0);
        for (score, step) in scores.iter_mut().zip(&step) {
            *score += share * step;
        }

        if largest_move < tolerance {
            return;
        }
    }
}

/// The log likelihood's gradient, and its negated Hessian: the Fisher information.
pub(super) fn derivatives(matches: &[Match], scores: &[f64], ridge: f64) -> (Vec<f64>, Laplacian) {
    let mut gradient: Vec<f64> = scores.iter().map(|score| -ridge * score).collect();
    let mut edges = Vec::with_capacity(matches.len());

    for game in matches {
        let chance = game.chance(scores);
        let residual = game.wins[0] - game.games() * chance;
        gradient[game.players[0] as usize] += residual;
        gradient[game.players[1] as usize] -= residual;

        let variance = (chance * (1.0 - chance)).max(LEAST_VARIANCE);
        edges.push(Edge {
            ends: game.players,
            weight: game.games() * variance,
        });
    }
    (gradient, Laplacian::new(scores.len(), edges, ridge))
}
