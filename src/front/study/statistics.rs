//! Means, intervals and rank correlations of small samples. Every draw is seeded.

use std::collections::BTreeSet;

use rand::SeedableRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand_chacha::ChaCha8Rng;

use crate::base::statistics::student;

const RESAMPLES: usize = 2000;
const PERMUTATIONS: usize = 9999;

/// A bootstrap over fewer clusters than this says nothing.
const LEAST_CLUSTERS: usize = 10;

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The sample standard deviation, of two or more values.
pub fn deviation(values: &[f64]) -> Option<f64> {
    let centre = mean(values);
    let squares: f64 = values.iter().map(|value| (value - centre).powi(2)).sum();
    (values.len() > 1).then(|| (squares / (values.len() - 1) as f64).sqrt())
}

pub fn extremes(values: impl IntoIterator<Item = f64>) -> [f64; 2] {
    values
        .into_iter()
        .fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], x| {
            [low.min(x), high.max(x)]
        })
}

/// An estimate with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
    /// On another scale, by a rising function.
    pub fn map(self, rise: fn(f64) -> f64) -> Self {
        Self {
            value: rise(self.value),
            low: rise(self.low),
            high: rise(self.high),
        }
    }
}

/// A weighted sum of the means of independent samples, with Welch and Satterthwaite's interval.
/// Each sample needs two values.
pub fn contrast(terms: &[(f64, Vec<f64>)]) -> Option<Estimate> {
    let mut value = 0.0;
    let mut variance = 0.0;
    let mut doubt = 0.0;
    for (weight, sample) in terms {
        let count = sample.len() as f64;
        let deviation = deviation(sample)?;
        let share = (weight * deviation).powi(2) / count;
        value += weight * mean(sample);
        variance += share;
        doubt += share * share / (count - 1.0);
    }
    let reach = if doubt > 0.0 {
        student(variance * variance / doubt) * variance.sqrt()
    } else {
        0.0
    };
    Some(Estimate {
        value,
        low: value - reach,
        high: value + reach,
    })
}

/// The p-value of the samples' having one distribution, by permuting the values among them.
pub fn permutation_test(samples: &[Vec<f64>]) -> f64 {
    // With the total fixed, this orders the permutations as the F statistic does.
    let between = |mut pooled: &[f64]| -> f64 {
        let mut next = |count| {
            pooled
                .split_off(..count)
                .unwrap_or_default()
                .iter()
                .sum::<f64>()
        };
        samples
            .iter()
            .map(|sample| next(sample.len()).powi(2) / sample.len() as f64)
            .sum()
    };
    let mut pooled = samples.concat();
    let rng = &mut ChaCha8Rng::seed_from_u64(0);
    // A permutation within the samples changes nothing but the rounding.
    let observed = between(&pooled) * (1.0 - 1e-14);
    let as_far = (0..PERMUTATIONS).filter(|_| {
        pooled.shuffle(rng);
        between(&pooled) >= observed
    });
    (as_far.count() + 1) as f64 / (PERMUTATIONS + 1) as f64
}

/// Values that tie share the mean of their ranks.
fn ranks(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let rank = |value: &f64| {
        sorted.partition_point(|x| x < value) + sorted.partition_point(|x| x <= value) + 1
    };
    values
        .iter()
        .map(|value| rank(value) as f64 / 2.0)
        .collect()
}

/// Spearman's ρ: the correlation of the ranks. There is none if either side is constant.
pub fn spearman(pairs: impl Iterator<Item = [f64; 2]>) -> Option<f64> {
    let (firsts, seconds): (Vec<f64>, Vec<f64>) = pairs.map(<(f64, f64)>::from).unzip();
    let middle = (firsts.len() + 1) as f64 / 2.0;
    let mut sums = [0.0; 3];
    for (a, b) in ranks(&firsts).into_iter().zip(ranks(&seconds)) {
        let a = a - middle;
        let b = b - middle;
        sums = [sums[0] + a * b, sums[1] + a * a, sums[2] + b * b];
    }
    (sums[1] * sums[2] > 0.0).then(|| sums[0] / (sums[1] * sums[2]).sqrt())
}

#[derive(Clone, Copy, Debug)]
pub struct Correlation {
    pub value: f64,
    /// The middle 95% of a bootstrap.
    pub interval: Option<[f64; 2]>,
    /// The least and greatest ρ within one seed, if there are several.
    pub seeds: Option<[f64; 2]>,
}

/// Spearman's ρ of pairs that come in clusters, each pair with its seed. The runs of one setting
/// are alike, so the bootstrap draws whole clusters.
pub fn correlation(clusters: &[Vec<(usize, [f64; 2])>]) -> Option<Correlation> {
    let all = || clusters.iter().flatten();
    let value = spearman(all().map(|run| run.1))?;
    let seeds: BTreeSet<usize> = all().map(|run| run.0).collect();
    let within = |seed| spearman(all().filter(|run| run.0 == seed).map(|run| run.1));
    let seeds: Vec<f64> = seeds.into_iter().filter_map(within).collect();

    let rng = &mut ChaCha8Rng::seed_from_u64(0);
    let resample = |_| {
        spearman(
            clusters
                .iter()
                .filter_map(|_| clusters.choose(rng))
                .flatten()
                .map(|run| run.1),
        )
    };
    let mut drawn: Vec<f64> = (0..RESAMPLES).filter_map(resample).collect();
    drawn.sort_by(f64::total_cmp);
    let tail = drawn.len() / 40;
    let interval = (clusters.len() >= LEAST_CLUSTERS && tail > 0)
        .then(|| [drawn[tail], drawn[drawn.len() - 1 - tail]]);
    Some(Correlation {
        value,
        interval,
        seeds: (seeds.len() > 1).then(|| extremes(seeds)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn student_matches_the_printed_tables() {
        for (freedom, point) in [
            (1.0, 12.7062),
            (2.0, 4.3027),
            (4.0, 2.7764),
            (30.0, 2.0423),
            (1000.0, 1.9623),
        ] {
            assert!(
                (student(freedom) - point).abs() < 1e-4,
                "{freedom}: {}",
                student(freedom)
            );
        }
    }

    #[test]
    fn a_contrast_of_two_samples_is_welchs_interval() {
        // By scipy.stats.ttest_ind with equal_var=False.
        let found = contrast(&[
            (1.0, vec![0.9, 0.99, 0.7]),
            (-1.0, vec![0.5, 0.55, 0.52, 0.61]),
        ])
        .unwrap();
        assert!(
            (found.low + 0.018616).abs() < 1e-5 && (found.high - 0.655283).abs() < 1e-5,
            "{found:?}"
        );
        assert_eq!(
            contrast(&[(1.0, vec![2.0, 2.0])]),
            Some(Estimate {
                value: 2.0,
                low: 2.0,
                high: 2.0
            })
        );
        assert_eq!(contrast(&[(1.0, vec![2.0])]), None);
    }

    #[test]
    fn ties_share_their_ranks() {
        assert_eq!(ranks(&[5.0, 1.0, 5.0, 3.0, 5.0]), [4.0, 1.0, 4.0, 2.0, 4.0]);
        // The ranks are 1, 2.5, 2.5, 4 and 1.5, 1.5, 4, 3.
        let found = spearman([[1.0, 7.0], [2.0, 7.0], [2.0, 9.0], [3.0, 8.0]].into_iter());
        assert_eq!(found, Some(0.5));
        assert_eq!(spearman([[1.0, 7.0], [2.0, 7.0]].into_iter()), None);
    }

    #[test]
    fn a_permutation_test_counts_the_splits() {
        // Two of the twenty splits of six values are as far apart.
        assert!((permutation_test(&[vec![0.1, 0.2, 0.3], vec![0.7, 0.8, 0.9]]) - 0.1).abs() < 0.01);
        assert_eq!(permutation_test(&[vec![0.7; 3], vec![0.7; 3]]), 1.0);
    }

    #[test]
    fn copies_of_a_run_do_not_narrow_the_interval() {
        let pair = |at: usize| [at as f64, (at + at * 7 % 11) as f64];
        let clusters = |seeds| {
            (0..20)
                .map(|at| (0..seeds).map(|seed| (seed, pair(at))).collect())
                .collect::<Vec<_>>()
        };
        let [single, copied] = [1, 4].map(|seeds| correlation(&clusters(seeds)).unwrap());
        let ([low, high], [copied_low, copied_high]) =
            (single.interval.unwrap(), copied.interval.unwrap());
        assert!(low < single.value && single.value < high);
        assert!((low - copied_low).abs() + (high - copied_high).abs() < 1e-12);
        assert_eq!(
            (single.seeds, copied.seeds),
            (None, Some([single.value; 2]))
        );
    }
}
