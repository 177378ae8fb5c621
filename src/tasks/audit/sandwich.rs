//! How sure Bradley–Terry scores are, when the verdicts within a cluster depend on each other.
//!
//! The cluster-robust ("sandwich") covariance is H⁺ G Gᵀ H⁺, where H is the Fisher information
//! and G has a column for each cluster: its part of the gradient. Only the variances are needed,
//! and the covariances of neighbours in the ranking, so no matrix is ever formed.
//!
//! The exact values take one solve in H for each player. Past [`EXACT_LIMIT`] players, G is
//! compressed to a fixed number of columns by a count sketch, with one solve for each (as Spielman
//! and Srivastava find effective resistances). So the time is linear in the number of verdicts.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::bradley_terry::{Match, Observation, derivatives};
use super::cholesky::add_scaled;
use super::laplacian::{Laplacian, Preconditioner};
use crate::Result;
use crate::base::Clock;
use crate::base::statistics::student;

/// The most players whose variances are exact.
pub(super) const EXACT_LIMIT: usize = 2000;
/// With so many columns a standard error is off by at most about 1 / √(2 · 512), which is 3%.
const SKETCH_COLUMNS: usize = 512;
/// How many systems are solved side by side.
const BLOCK: usize = 16;
const EXACT_TOLERANCE: f64 = 1e-9;
const SKETCH_TOLERANCE: f64 = 1e-4;
/// A player in fewer clusters than this shows too little spread to be surer than the model says.
const FEW_CLUSTERS: usize = 30;

#[derive(Clone, Copy, Debug)]
pub(super) enum Method {
    Exact,
    Sketch { seed: u64 },
}

/// How sure one score is.
#[derive(Clone, Copy)]
pub(super) struct Uncertainty {
    /// How far its 95% interval reaches on each side.
    pub half_width: f64,
    /// The standard error of its lead over the next player. The last has none.
    pub error_of_lead: Option<f64>,
}

/// Second moments of one player's score.
#[derive(Clone, Copy, Default)]
struct Moments {
    variance: f64,
    covariance_with_next: f64,
}

/// A sparse matrix with a row for each player.
#[derive(Default)]
struct Columns {
    /// Rows and their values.
    entries: Vec<(u32, f64)>,
    /// Where each column's entries end.
    ends: Vec<usize>,
}

impl Columns {
    fn push(&mut self, entries: impl IntoIterator<Item = (u32, f64)>) {
        self.entries.extend(entries);
        self.ends.push(self.entries.len());
    }

    /// A column that adds `variance` to the gap between two players.
    fn push_gap(&mut self, [a, b]: [u32; 2], variance: f64) {
        self.push([(a, variance.sqrt()), (b, -variance.sqrt())]);
    }

    fn len(&self) -> usize {
        self.ends.len()
    }

    fn column(&self, index: usize) -> &[(u32, f64)] {
        let start = index
            .checked_sub(1)
            .map_or(0, |previous| self.ends[previous]);
        &self.entries[start..self.ends[index]]
    }
}

pub(super) struct Sandwich<'a> {
    information: Laplacian,
    preconditioner: Preconditioner,
    /// G, or a narrower matrix with the same G Gᵀ.
    gradients: Columns,
    /// By player, the number of clusters that it is in.
    cluster_counts: Vec<usize>,
    /// The players, best first. Results are in this order.
    order: &'a [usize],
    clock: &'a Clock,
}

impl<'a> Sandwich<'a> {
    /// `observations` are in the order of their clusters.
    pub fn new(
        matches: &[Match],
        observations: &[Observation],
        scores: &[f64],
        order: &'a [usize],
        clock: &'a Clock,
    ) -> Self {
        let (_, information) = derivatives(matches, scores, 0.0);
        let preconditioner = information.preconditioner();
        let (gradients, cluster_counts) = cluster_gradients(matches, observations, scores);
        Self {
            information,
            preconditioner,
            gradients,
            cluster_counts,
            order,
            clock,
        }
    }

    pub fn uncertainties(&self, method: Method) -> Result<Vec<Uncertainty>> {
        let (robust, modelled) = match method {
            Method::Exact => self.exact()?,
            Method::Sketch { seed } => (
                self.sketch(&self.gradients, seed)?,
                self.sketch_modelled(seed)?,
            ),
        };

        let variance = |place: usize| {
            let clusters = self.cluster_counts[self.order[place]];
            let corrected = robust[place].variance * clusters as f64 / (clusters - 1).max(1) as f64;
            if clusters < FEW_CLUSTERS {
                corrected.max(modelled[place])
            } else {
                corrected
            }
        };
        // A quantile is slow to find, and many players have the same number of clusters.
        let mut quantiles = FxHashMap::default();
        let uncertainty = |place: usize| {
            let half_width = match self.cluster_counts[self.order[place]] {
                ..2 => f64::INFINITY,
                count => {
                    *quantiles
                        .entry(count)
                        .or_insert_with(|| student((count - 1) as f64))
                        * variance(place).sqrt()
                }
            };
            let error_of_lead = (place + 1 < self.order.len()).then(|| {
                let of_gap = variance(place) + variance(place + 1)
                    - 2.0 * robust[place].covariance_with_next;
                of_gap.max(0.0).sqrt()
            });
            Uncertainty {
                half_width,
                error_of_lead,
            }
        };
        Ok((0..self.order.len()).map(uncertainty).collect())
    }

    /// The robust moments, and the variances that the model alone gives: the diagonal of H⁺.
    fn exact(&self) -> Result<(Vec<Moments>, Vec<f64>)> {
        // Blocks overlap by one player, so that each player shares a block with the next.
        let starts: Vec<usize> = (0..self.order.len()).step_by(BLOCK - 1).collect();
        let blocks: Vec<_> = starts
            .into_par_iter()
            .map(|start| self.exact_block(start))
            .collect::<Result<_>>()?;
        Ok(blocks.into_iter().flatten().unzip())
    }

    fn exact_block(&self, start: usize) -> Result<Vec<(Moments, f64)>> {
        self.clock.poll()?;
        let players = &self.order[start..self.order.len().min(start + BLOCK)];
        let mut units = vec![[0.0; BLOCK]; self.order.len()];
        for (system, &player) in players.iter().enumerate() {
            units[player][system] = 1.0;
        }
        let inverse = self
            .information
            .solve(&self.preconditioner, &units, EXACT_TOLERANCE)
            .values;

        let mut moments = [Moments::default(); BLOCK - 1];
        for cluster in 0..self.gradients.len() {
            // How far this cluster moves each of the block's scores.
            let mut influence = [0.0; BLOCK];
            for &(player, slope) in self.gradients.column(cluster) {
                add_scaled(&mut influence, slope, &inverse[player as usize]);
            }
            for (system, moments) in moments.iter_mut().enumerate() {
                moments.variance += influence[system] * influence[system];
                moments.covariance_with_next += influence[system] * influence[system + 1];
            }
        }

        let modelled = players
            .iter()
            .enumerate()
            .map(|(system, &player)| inverse[player][system]);
        Ok(moments.into_iter().zip(modelled).collect())
    }

    /// Estimates the diagonal of H⁺. It is a sandwich too, since H = B Bᵀ with a column for each
    /// edge.
    fn sketch_modelled(&self, seed: u64) -> Result<Vec<f64>> {
        let mut edges = Columns::default();
        for edge in self.information.edges() {
            edges.push_gap(edge.ends, edge.weight);
        }
        Ok(self
            .sketch(&edges, seed)?
            .iter()
            .map(|moments| moments.variance)
            .collect())
    }

    /// Estimates the moments in H⁺ C Cᵀ H⁺, for the matrix C of these columns.
    ///
    /// Most of a score's variance comes from the player's own verdicts. That part is known exactly,
    /// with the diagonal of H in place of H, and serves as a control variate.
    fn sketch(&self, columns: &Columns, seed: u64) -> Result<Vec<Moments>> {
        let mut own_squares = vec![0.0; self.order.len()];
        for &(player, value) in &columns.entries {
            own_squares[player as usize] += value * value;
        }
        let control = |&player: &usize| {
            let variance = own_squares[player] / self.information.diagonal()[player].powi(2);
            Moments {
                variance,
                covariance_with_next: 0.0,
            }
        };
        let mut sums: Vec<Moments> = self.order.iter().map(control).collect();

        // Adding the blocks in order keeps the result the same at any number of threads.
        let blocks = (0..SKETCH_COLUMNS / BLOCK)
            .into_par_iter()
            .map(|block| self.sketch_block(columns, block, seed));
        for block in blocks.collect::<Result<Vec<_>>>()? {
            for (sum, part) in sums.iter_mut().zip(block) {
                sum.variance += part.variance;
                sum.covariance_with_next += part.covariance_with_next;
            }
        }
        for sum in &mut sums {
            sum.variance = sum.variance.max(0.0);
        }
        Ok(sums)
    }

    /// What one block of the sketch's columns adds to the moments, less its part of the control.
    fn sketch_block(&self, columns: &Columns, block: usize, seed: u64) -> Result<Vec<Moments>> {
        self.clock.poll()?;
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        random.set_stream(block as u64);

        // The columns are dealt round the sketch's, each with a random sign.
        let mut sketched = vec![[0.0; BLOCK]; self.order.len()];
        for (system, first) in (block * BLOCK..(block + 1) * BLOCK).enumerate() {
            for index in (first..columns.len()).step_by(SKETCH_COLUMNS) {
                let sign = if random.random() { 1.0 } else { -1.0 };
                for &(player, value) in columns.column(index) {
                    sketched[player as usize][system] += sign * value;
                }
            }
        }
        let influence = self
            .information
            .solve(&self.preconditioner, &sketched, SKETCH_TOLERANCE)
            .values;

        let moments = |(place, &player): (usize, &usize)| {
            let control = dot(&sketched[player], &sketched[player])
                / self.information.diagonal()[player].powi(2);
            let next = self.order.get(place + 1);
            Moments {
                variance: dot(&influence[player], &influence[player]) - control,
                covariance_with_next: next
                    .map_or(0.0, |&next| dot(&influence[player], &influence[next])),
            }
        };
        Ok(self.order.iter().enumerate().map(moments).collect())
    }
}

fn dot(a: &[f64; BLOCK], b: &[f64; BLOCK]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Each cluster's part of the gradient, and by player the number of clusters that it is in.
fn cluster_gradients(
    matches: &[Match],
    observations: &[Observation],
    scores: &[f64],
) -> (Columns, Vec<usize>) {
    let chances: Vec<f64> = matches.iter().map(|game| game.chance(scores)).collect();
    let residual = |observation: &Observation| {
        let [won, lost] = observation.wins.map(f64::from);
        won - (won + lost) * chances[observation.game as usize]
    };

    let mut gradients = Columns::default();
    let mut cluster_counts = vec![0; scores.len()];
    // An arena has a million clusters of one verdict. Those on one match can share a column.
    let mut lone_squares = vec![0.0; matches.len()];
    let mut slopes: Vec<Option<f64>> = vec![None; scores.len()];
    let mut players = Vec::new();

    for cluster in observations.chunk_by(|a, b| a.cluster == b.cluster) {
        if let [lone] = cluster {
            lone_squares[lone.game as usize] += residual(lone).powi(2);
            for player in matches[lone.game as usize].players {
                cluster_counts[player as usize] += 1;
            }
            continue;
        }
        for observation in cluster {
            for (player, sign) in matches[observation.game as usize]
                .players
                .into_iter()
                .zip([1.0, -1.0])
            {
                let slope = slopes[player as usize].get_or_insert_with(|| {
                    players.push(player);
                    cluster_counts[player as usize] += 1;
                    0.0
                });
                *slope += sign * residual(observation);
            }
        }
        gradients.push(
            players
                .drain(..)
                .filter_map(|player| Some((player, slopes[player as usize].take()?))),
        );
    }

    for (game, squares) in matches.iter().zip(lone_squares) {
        if squares > 0.0 {
            gradients.push_gap(game.players, squares);
        }
    }
    (gradients, cluster_counts)
}
