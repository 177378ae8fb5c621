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
use super::chebyshev::{Chebyshev, Workspace};
use super::lanes::{LANES, Lanes};
use super::laplacian::Laplacian;
use super::rows::SparseRows;
use crate::Result;
use crate::base::Clock;
use crate::base::statistics::student;

/// The most players whose variances are exact.
pub(super) const EXACT_LIMIT: usize = 2000;
/// With so many columns a standard error is off by at most about 1 / √(2 · 512), which is 3%.
const SKETCH_COLUMNS: usize = 512;
/// The sketch is shared between threads in so many parts.
const SKETCH_PARTS: usize = 16;
const EXACT_ACCURACY: f64 = 1e-11;
/// A solve errs by at most this, which is small beside the sketch's own error.
pub(super) const SKETCH_ACCURACY: f64 = 5e-3;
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

/// A sparse matrix with a row for each player. Each column lists its players and their values.
type Columns = SparseRows<(u32, f64)>;

/// A column that adds `variance` to the gap between two players.
fn gap_column([a, b]: [u32; 2], variance: f64) -> [(u32, f64); 2] {
    [(a, variance.sqrt()), (b, -variance.sqrt())]
}

/// What one thread needs for its solves.
struct Buffers {
    /// By player.
    right_sides: Vec<Lanes>,
    workspace: Workspace,
}

pub(super) struct Sandwich<'a> {
    information: Laplacian,
    solver: Chebyshev,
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
        let solver = Chebyshev::new(&information);
        let (gradients, cluster_counts) = cluster_gradients(matches, observations, scores);
        Self {
            information,
            solver,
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

    fn buffers(&self) -> Buffers {
        Buffers {
            right_sides: vec![Lanes::default(); self.order.len()],
            workspace: self.solver.workspace(),
        }
    }

    /// The robust moments, and the variances that the model alone gives: the diagonal of H⁺.
    fn exact(&self) -> Result<(Vec<Moments>, Vec<f64>)> {
        // Blocks overlap by one player, so that each player shares a block with the next.
        let starts: Vec<usize> = (0..self.order.len()).step_by(LANES - 1).collect();
        let blocks: Vec<_> = starts
            .into_par_iter()
            .map_init(
                || self.buffers(),
                |buffers, start| self.exact_block(start, buffers),
            )
            .collect::<Result<_>>()?;
        Ok(blocks.into_iter().flatten().unzip())
    }

    fn exact_block(&self, start: usize, buffers: &mut Buffers) -> Result<Vec<(Moments, f64)>> {
        self.clock.poll()?;
        let players = &self.order[start..self.order.len().min(start + LANES)];
        let units = &mut buffers.right_sides;
        units.fill(Lanes::default());
        for (lane, &player) in players.iter().enumerate() {
            units[player].0[lane] = 1.0;
        }
        let inverse = self
            .solver
            .solve(units, EXACT_ACCURACY, &mut buffers.workspace);

        let mut moments = [Moments::default(); LANES - 1];
        for cluster in self.gradients.iter() {
            // How far this cluster moves each of the block's scores.
            let mut influence = Lanes::default();
            for &(player, slope) in cluster {
                influence += inverse[player as usize] * slope;
            }
            let Lanes(influence) = influence;
            for (lane, moments) in moments.iter_mut().enumerate() {
                moments.variance += influence[lane] * influence[lane];
                moments.covariance_with_next += influence[lane] * influence[lane + 1];
            }
        }

        let modelled = players
            .iter()
            .enumerate()
            .map(|(lane, &player)| inverse[player].0[lane]);
        Ok(moments.into_iter().zip(modelled).collect())
    }

    /// Estimates the diagonal of H⁺. It is a sandwich too, since H = B Bᵀ with a column for each
    /// edge.
    fn sketch_modelled(&self, seed: u64) -> Result<Vec<f64>> {
        let mut edges = Columns::new();
        for edge in &self.information.edges {
            edges.push(gap_column(edge.ends, edge.weight));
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
        let mut sums = vec![Moments::default(); self.order.len()];
        for &(player, value) in columns.entries() {
            let degree = self.information.diagonal[player as usize];
            sums[player as usize].variance += (value / degree).powi(2);
        }

        // Adding the parts in order keeps the result the same at any number of threads.
        let parts = (0..SKETCH_PARTS).into_par_iter().map_init(
            || self.buffers(),
            |buffers, part| self.sketch_part(columns, part, seed, buffers),
        );
        for part in parts.collect::<Result<Vec<_>>>()? {
            for (sum, term) in sums.iter_mut().zip(part) {
                sum.variance += term.variance;
                sum.covariance_with_next += term.covariance_with_next;
            }
        }

        let of_player = |&player: &usize| Moments {
            variance: sums[player].variance.max(0.0),
            ..sums[player]
        };
        Ok(self.order.iter().map(of_player).collect())
    }

    /// By player, what some of the sketch's columns add to the moments, less their part of the
    /// control.
    fn sketch_part(
        &self,
        columns: &Columns,
        part: usize,
        seed: u64,
        buffers: &mut Buffers,
    ) -> Result<Vec<Moments>> {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        random.set_stream(part as u64);
        let mut next_players = vec![None; self.order.len()];
        for two in self.order.windows(2) {
            next_players[two[0]] = Some(two[1]);
        }

        let mut sums = vec![Moments::default(); self.order.len()];
        for first in (part * LANES..SKETCH_COLUMNS).step_by(SKETCH_PARTS * LANES) {
            self.clock.poll()?;
            let sketched = &mut buffers.right_sides;
            count_sketch(columns, first, &mut random, sketched);
            let influence = self
                .solver
                .solve(sketched, SKETCH_ACCURACY, &mut buffers.workspace);

            for (player, sum) in sums.iter_mut().enumerate() {
                let own = influence[player];
                let control = sketched[player] * self.information.diagonal[player].recip();
                sum.variance += own.dot(own) - control.dot(control);
                if let Some(next) = next_players[player] {
                    sum.covariance_with_next += own.dot(influence[next]);
                }
            }
        }
        Ok(sums)
    }
}

/// Fills `sketched` with the sketch's columns from `first` on. The given columns are dealt round
/// the sketch's, each with a random sign.
fn count_sketch(columns: &Columns, first: usize, random: &mut ChaCha8Rng, sketched: &mut [Lanes]) {
    sketched.fill(Lanes::default());
    for start in (first..columns.len()).step_by(SKETCH_COLUMNS) {
        for (lane, index) in (start..columns.len()).take(LANES).enumerate() {
            let sign = if random.random() { 1.0 } else { -1.0 };
            for &(player, value) in &columns[index] {
                sketched[player as usize].0[lane] += sign * value;
            }
        }
    }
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

    let mut gradients = Columns::new();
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
            gradients.push(gap_column(game.players, squares));
        }
    }
    (gradients, cluster_counts)
}
