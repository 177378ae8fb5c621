//! Regions of latent space, for any embeddings and any decoder.
//!
//! A decoder can be consistent on the embeddings of its data and inconsistent just beside them.
//! [`sample`] draws points from a region, and [`Points::structure`] joins them to a decoder.
//!
//! ```
//! use congruo::regions::{Region, RegionOptions, sample};
//! use congruo::{Belief, SoftStructure};
//!
//! let embeddings = [0.0, 1.0, 2.0, 0.5, 4.0, 0.0]; // three objects, two numbers each
//! let mut options = RegionOptions::default();
//! options.region = Region::Interpolation;
//! options.points = 50;
//! let points = sample(&embeddings, 2, &options)?;
//! let greater = points.structure(|_relation, z| Belief::from_logit(z[0][0] - z[1][0]));
//! assert_eq!(greater.size(congruo::DEFAULT_SORT), 50);
//! # Ok::<(), congruo::Error>(())
//! ```

use std::fmt;
use std::str::FromStr;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::base::text::printable;
use crate::{Belief, Error, Result, SoftStructure, from_fn};

/// The most numbers that a sample may hold: 2 GiB of them.
const MOST_NUMBERS: usize = 1 << 28;

/// Where in latent space the objects of a structure come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Region {
    /// The embeddings themselves.
    #[default]
    Data,
    /// A Gaussian with the embeddings' mean and variance on each axis.
    Interpolation,
    /// Uniform in a shell around the embeddings' bounding box, strictly outside it.
    Extrapolation,
}

impl Region {
    /// Every region, nearest to the data first.
    pub const ALL: &[Self] = &[Self::Data, Self::Interpolation, Self::Extrapolation];
}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Data => "data",
            Self::Interpolation => "interpolation",
            Self::Extrapolation => "extrapolation",
        })
    }
}

impl FromStr for Region {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|region| region.to_string() == name)
            .ok_or_else(|| {
                Error::usage(format!("there is no region called `{}`", printable(name)))
                    .help("choose data, interpolation or extrapolation")
            })
    }
}

/// What [`sample`] draws.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RegionOptions {
    /// Where to draw from.
    pub region: Region,
    /// How many points to draw; 300 by default. [`Region::Data`] gives no more than there are
    /// embeddings.
    pub points: usize,
    /// How far extrapolation goes past each face of the bounding box, in widths of the box; 0.5 by
    /// default.
    pub reach: f64,
    /// The same seed gives the same points.
    pub seed: u64,
}

impl Default for RegionOptions {
    fn default() -> Self {
        Self {
            region: Region::Data,
            points: 300,
            reach: 0.5,
            seed: 0,
        }
    }
}

/// Points of latent space.
#[derive(Clone, Debug, PartialEq)]
pub struct Points {
    width: usize,
    values: Vec<f64>,
    rows: Option<Vec<usize>>,
}

impl Points {
    /// How many points there are; at least one.
    pub fn count(&self) -> usize {
        self.values.len() / self.width
    }

    /// How many numbers each point has.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The points, one after another.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// For [`Region::Data`], which embeddings were chosen, in rising order.
    pub fn rows(&self) -> Option<&[usize]> {
        self.rows.as_deref()
    }

    /// The soft-structure whose objects are these points. `decoder` gets a relation's name and its
    /// arguments.
    pub fn structure(
        &self,
        decoder: impl Fn(&str, &[&[f64]]) -> Belief + Sync,
    ) -> impl SoftStructure {
        from_fn(self.count(), move |relation, objects| {
            let arguments: Vec<_> = objects
                .iter()
                .map(|at| &self.values[at * self.width..][..self.width])
                .collect();
            decoder(relation, &arguments)
        })
    }
}

/// Draws points from a region around `embeddings`, a row-major array with `width` numbers for each
/// object.
pub fn sample(embeddings: &[f64], width: usize, options: &RegionOptions) -> Result<Points> {
    if embeddings.is_empty() || !embeddings.len().is_multiple_of(width) {
        return Err(Error::data(format!(
            "{} numbers do not make embeddings of width {width}",
            embeddings.len()
        ))
        .help("give at least one embedding, and the same width for all"));
    }
    if let Some(at) = embeddings.iter().position(|value| !value.is_finite()) {
        return Err(
            Error::data(format!("embedding {} holds {}", at / width, embeddings[at]))
                .help("embeddings must be finite"),
        );
    }
    if options.points == 0 {
        return Err(Error::usage("a region needs at least one point"));
    }
    if options.region != Region::Data && options.points > MOST_NUMBERS / width {
        return Err(
            Error::limit(format!("{} points are too many to hold", options.points))
                .help(format!("ask for at most {}", MOST_NUMBERS / width)),
        );
    }

    let mut rng = ChaCha8Rng::seed_from_u64(options.seed);
    let mut rows = None;
    let values = match options.region {
        Region::Data => {
            let chosen = rows.insert((0..embeddings.len() / width).collect::<Vec<_>>());
            chosen.shuffle(&mut rng);
            chosen.truncate(options.points);
            chosen.sort_unstable();
            chosen
                .iter()
                .flat_map(|row| &embeddings[row * width..][..width])
                .copied()
                .collect()
        }
        Region::Interpolation => interpolate(embeddings, width, options.points, &mut rng),
        Region::Extrapolation => extrapolate(embeddings, width, options, &mut rng)?,
    };

    if values.iter().any(|value| !value.is_finite()) {
        return Err(Error::data("the region is too wide for double precision")
            .help("scale the embeddings down"));
    }
    Ok(Points {
        width,
        values,
        rows,
    })
}

fn axis(embeddings: &[f64], width: usize, axis: usize) -> impl Iterator<Item = f64> {
    embeddings.iter().skip(axis).step_by(width).copied()
}

fn interpolate(embeddings: &[f64], width: usize, points: usize, rng: &mut ChaCha8Rng) -> Vec<f64> {
    let count = (embeddings.len() / width) as f64;
    let moments: Vec<_> = (0..width)
        .map(|at| {
            let mean = axis(embeddings, width, at).sum::<f64>() / count;
            let variance = axis(embeddings, width, at)
                .map(|value| (value - mean).powi(2))
                .sum::<f64>()
                / count;
            (mean, variance.sqrt())
        })
        .collect();
    moments
        .iter()
        .cycle()
        .take(points * width)
        .map(|(mean, deviation)| mean + deviation * normal(rng))
        .collect()
}

/// Draws the first axis on which a point leaves the box, then the rest given that. Rejection would
/// take for ever at a small reach.
fn extrapolate(
    embeddings: &[f64],
    width: usize,
    options: &RegionOptions,
    rng: &mut ChaCha8Rng,
) -> Result<Vec<f64>> {
    let reach = options.reach;
    if !(reach > 0.0 && reach.is_finite()) {
        return Err(Error::usage(format!("the reach is {reach}"))
            .help("give a positive number, such as 0.5"));
    }

    let ends = |at| {
        axis(embeddings, width, at).fold((f64::MAX, f64::MIN), |(a, b), x| (a.min(x), b.max(x)))
    };
    let sides: Vec<_> = (0..width).map(ends).collect();
    let wide: Vec<_> = (0..width).filter(|&at| sides[at].0 < sides[at].1).collect();
    if wide.is_empty() {
        return Err(Error::data(
            "the embeddings are all one point, so their bounding box has no width",
        )
        .help("extrapolation needs two different embeddings"));
    }

    let ln_inside = -(2.0 * reach).ln_1p();
    let some_outside = -(wide.len() as f64 * ln_inside).exp_m1();

    let mut values = Vec::with_capacity(options.points * width);
    for _ in 0..options.points {
        let first = (-rng.random::<f64>() * some_outside).ln_1p() / ln_inside;
        let first = wide[(first as usize).min(wide.len() - 1)];
        for (at, &(low, high)) in sides.iter().enumerate() {
            let span = high - low;
            let share = rng.random::<f64>();
            values.push(match at.cmp(&first) {
                std::cmp::Ordering::Less => low + share * span,
                std::cmp::Ordering::Equal if rng.random() => {
                    (high + share * reach * span).max(high.next_up())
                }
                std::cmp::Ordering::Equal => (low - share * reach * span).min(low.next_down()),
                std::cmp::Ordering::Greater => low + (share * (1.0 + 2.0 * reach) - reach) * span,
            });
        }
    }
    Ok(values)
}

/// A draw from the standard normal, by Box and Muller's transform.
pub(crate) fn normal(rng: &mut ChaCha8Rng) -> f64 {
    let radius = (-2.0 * (-rng.random::<f64>()).ln_1p()).sqrt();
    radius * (std::f64::consts::TAU * rng.random::<f64>()).cos()
}
