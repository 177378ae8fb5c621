//! The sparse scores and intervals, against the textbook formulas on dense matrices.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::base::Clock;
use crate::base::statistics::student;
use crate::tasks::audit::bradley_terry::{Match, Observation, derivatives, fit};
use crate::tasks::audit::chebyshev::choose_preconditioner;
use crate::tasks::audit::preconditioner::Preconditioner;
use crate::tasks::audit::sandwich::{Method, Sandwich, Uncertainty};

type Matrix = Vec<Vec<f64>>;

/// Each match has one verdict, and each `cluster_size` matches in a row are a cluster.
struct Tournament {
    size: usize,
    matches: Vec<Match>,
    cluster_size: usize,
}

impl Tournament {
    /// Each player meets five of the next `reach` players. A chain of ties keeps the scores finite.
    fn new(size: usize, reach: usize, cluster_size: usize) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(size as u64);
        let mut matches = Vec::new();
        for player in 0..size - 1 {
            matches.push(Match {
                players: [player as u32, player as u32 + 1],
                wins: [0.5; 2],
            });
            for _ in 0..5 {
                let rival = (player + random.random_range(1..=reach)) % size;
                let won = f64::from(random.random_bool(if player % 2 == 0 { 0.7 } else { 0.3 }));
                if rival > player || reach == size - 1 {
                    matches.push(Match {
                        players: [player as u32, rival as u32],
                        wins: [won, 1.0 - won],
                    });
                }
            }
        }
        Self {
            size,
            matches,
            cluster_size,
        }
    }

    /// Groups in which anyone meets anyone, joined in a chain by a single match each.
    fn of_groups(count: usize, group_size: usize) -> Self {
        let group = Self::new(group_size, group_size - 1, 1);
        let mut matches = Vec::new();
        for first in (0..count).map(|index| (index * group_size) as u32) {
            matches.extend(group.matches.iter().map(|game| Match {
                players: game.players.map(|player| first + player),
                wins: game.wins,
            }));
            if first > 0 {
                matches.push(Match {
                    players: [first - 1, first],
                    wins: [0.5; 2],
                });
            }
        }
        Self {
            size: count * group_size,
            matches,
            cluster_size: 1,
        }
    }

    fn preconditioner(&self) -> Preconditioner {
        let (_, information) = derivatives(&self.matches, &self.sparse_scores(), 0.0);
        choose_preconditioner(&information).0
    }

    fn sparse_scores(&self) -> Vec<f64> {
        let mut scores = vec![0.0; self.size];
        fit(&self.matches, &mut scores, 0.0, 1e-9);
        scores
    }

    fn sparse_uncertainties(&self, scores: &[f64], method: Method) -> Vec<Uncertainty> {
        let observe = |(index, game): (usize, &Match)| Observation {
            cluster: (index / self.cluster_size) as u32,
            game: index as u32,
            wins: game.wins.map(|wins| wins as f32),
        };
        let observations: Vec<Observation> = self.matches.iter().enumerate().map(observe).collect();
        let order = Vec::from_iter(0..self.size);
        Sandwich::new(
            &self.matches,
            &observations,
            scores,
            &order,
            &Clock::new(&None),
        )
        .uncertainties(method)
        .unwrap()
    }

    /// The pseudo-inverse of the information.
    fn bread(&self, scores: &[f64]) -> Matrix {
        let constant = 1.0 / self.size as f64;
        let mut information = vec![vec![constant; self.size]; self.size];
        for game in &self.matches {
            let [a, b] = game.players.map(|player| player as usize);
            let weight = sigmoid(scores[a] - scores[b]) * sigmoid(scores[b] - scores[a]);
            information[a][a] += weight;
            information[b][b] += weight;
            information[a][b] -= weight;
            information[b][a] -= weight;
        }
        inverse(information)
            .iter()
            .map(|row| row.iter().map(|cell| cell - constant).collect())
            .collect()
    }

    /// How far a Newton step on these matches' residuals moves each score.
    fn influence(&self, matches: &[Match], scores: &[f64], bread: &Matrix) -> Vec<f64> {
        let mut moves = vec![0.0; self.size];
        for game in matches {
            let [a, b] = game.players.map(|player| player as usize);
            let residual = game.wins[0] - sigmoid(scores[a] - scores[b]);
            for (moved, row) in moves.iter_mut().zip(bread) {
                *moved += residual * (row[a] - row[b]);
            }
        }
        moves
    }

    /// By player, the half width of its interval and the error of its lead. It also checks that
    /// the scores are the maximum, from which Newton's method does not move.
    fn dense_uncertainties(&self, scores: &[f64]) -> Vec<[f64; 2]> {
        let bread = self.bread(scores);
        assert!(
            self.influence(&self.matches, scores, &bread)
                .iter()
                .all(|step| step.abs() < 1e-8)
        );
        assert!(scores.iter().sum::<f64>().abs() < 1e-8);

        let clusters = self.matches.chunks(self.cluster_size);
        let influences: Matrix = clusters
            .clone()
            .map(|cluster| self.influence(cluster, scores, &bread))
            .collect();
        let covariance = |a: usize, b: usize| {
            influences
                .iter()
                .map(|moves| moves[a] * moves[b])
                .sum::<f64>()
        };
        let count = |player: usize| {
            let has_player = |cluster: &&[Match]| {
                cluster
                    .iter()
                    .any(|game| game.players.contains(&(player as u32)))
            };
            clusters.clone().filter(has_player).count() as f64
        };
        let variance = |player: usize| {
            let count = count(player);
            let floor = if count < 30.0 {
                bread[player][player]
            } else {
                0.0
            };
            (covariance(player, player) * count / (count - 1.0).max(1.0)).max(floor)
        };

        let uncertainty = |player: usize| {
            let of_gap =
                variance(player) + variance(player + 1) - 2.0 * covariance(player, player + 1);
            [
                student(count(player) - 1.0) * variance(player).sqrt(),
                of_gap.sqrt(),
            ]
        };
        (0..self.size - 1).map(uncertainty).collect()
    }

    /// The relative errors in the half widths, and in the errors of the leads.
    fn errors(&self, method: Method) -> [Vec<f64>; 2] {
        let scores = self.sparse_scores();
        let mut errors = [Vec::new(), Vec::new()];
        for (found, expected) in self
            .sparse_uncertainties(&scores, method)
            .iter()
            .zip(self.dense_uncertainties(&scores))
        {
            for (which, found) in [found.half_width, found.error_of_lead.unwrap()]
                .into_iter()
                .enumerate()
            {
                errors[which].push(if found == expected[which] {
                    0.0
                } else {
                    (found / expected[which] - 1.0).abs()
                });
            }
        }
        errors
    }
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

/// Gauss and Jordan's elimination. A positive definite matrix needs no pivoting.
fn inverse(mut matrix: Matrix) -> Matrix {
    for pivot in 0..matrix.len() {
        let scale = 1.0 / std::mem::replace(&mut matrix[pivot][pivot], 1.0);
        let pivot_row: Vec<f64> = matrix[pivot].iter().map(|cell| cell * scale).collect();
        for row in &mut matrix {
            let factor = std::mem::take(&mut row[pivot]);
            for (cell, own) in row.iter_mut().zip(&pivot_row) {
                *cell -= factor * own;
            }
        }
        matrix[pivot] = pivot_row;
    }
    matrix
}

#[test]
fn the_exact_method_is_the_dense_sandwich() {
    for (size, reach, cluster_size) in [
        (3, 2, 1),
        (16, 15, 4),
        (31, 30, 25),
        (120, 119, 1),
        (120, 119, 7),
        (200, 2, 3),
    ] {
        let errors = Tournament::new(size, reach, cluster_size)
            .errors(Method::Exact)
            .concat();
        assert!(
            errors.iter().all(|&error| error < 1e-6),
            "{size} players: {errors:?}"
        );
    }
}

#[test]
fn the_sketch_is_within_a_few_percent_of_the_dense_sandwich() {
    for (size, reach, cluster_size) in [(250, 249, 1), (250, 249, 2), (250, 2, 1)] {
        let [widths, _] =
            Tournament::new(size, reach, cluster_size).errors(Method::Sketch { seed: 0 });
        let mean = widths.iter().sum::<f64>() / widths.len() as f64;
        assert!(
            mean < 0.04 && widths.iter().all(|&error| error < 0.12),
            "reach {reach}: {widths:?}"
        );
    }
}

#[test]
fn groups_that_seldom_meet_get_the_dense_sandwich_too() {
    let tournament = Tournament::of_groups(2, 125);
    let errors = tournament.errors(Method::Exact).concat();
    assert!(errors.iter().all(|&error| error < 1e-6), "{errors:?}");

    let [widths, _] = tournament.errors(Method::Sketch { seed: 0 });
    assert!(widths.iter().all(|&error| error < 0.12), "{widths:?}");
}

#[test]
fn each_shape_of_tournament_gets_its_preconditioner() {
    let at_random = Tournament::new(200, 199, 1).preconditioner();
    assert!(matches!(at_random, Preconditioner::Jacobi));

    let in_groups = Tournament::of_groups(2, 125).preconditioner();
    assert!(matches!(in_groups, Preconditioner::TwoLevel(_)));

    let in_a_chain = Tournament::new(200, 2, 1).preconditioner();
    assert!(matches!(in_a_chain, Preconditioner::Cholesky(_)));
}
