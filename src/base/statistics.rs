//! 95% intervals for shares, and Student's t.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

/// Past this many degrees of freedom t is normal to three figures, and the library's inverse may
/// not converge.
const NORMAL_FROM: f64 = 2000.0;

/// The 97.5% point of Student's t.
pub(crate) fn student(freedom: f64) -> f64 {
    match freedom {
        NORMAL_FROM.. => Normal::standard().inverse_cdf(0.975),
        _ => StudentsT::new(0.0, 1.0, freedom).map_or(f64::INFINITY, |t| t.inverse_cdf(0.975)),
    }
}

/// The chance of a t as far from 0, on either side.
pub(crate) fn p_value(t: f64, freedom: f64) -> f64 {
    StudentsT::new(0.0, 1.0, freedom.min(NORMAL_FROM))
        .map_or(1.0, |student| 2.0 * student.sf(t.abs().min(1e100)))
}

/// Wilson's interval for a share of independent trials.
pub(crate) fn wilson(count: f64, of: f64) -> [f64; 2] {
    let z = student(f64::INFINITY);
    let (centre, reach) = (
        count + z * z / 2.0,
        z * (count * (of - count) / of + z * z / 4.0).sqrt(),
    );
    let ends = [centre - reach, centre + reach].map(|end| end / (of + z * z));
    [
        if count == 0.0 { 0.0 } else { ends[0] },
        if count == of { 1.0 } else { ends[1] },
    ]
}

/// The interval for a share whose trials depend on each other within clusters, each given as its
/// count and its trials.
///
/// It is Korn and Graubard's idea (1998): the spread between clusters says how many independent
/// trials they are worth. A share of 0 or 1 has no spread, so each cluster then counts as one.
pub(crate) fn clustered(
    [count, of]: [u64; 2],
    clusters: impl Iterator<Item = [u64; 2]>,
) -> [f64; 2] {
    let (share, of) = (count as f64 / of as f64, of as f64);
    let (mut number, mut squares, mut sizes) = (0.0, 0.0, 0.0);
    for [count, of] in clusters
        .filter(|cluster| cluster[1] > 0)
        .map(|cluster| cluster.map(|n| n as f64))
    {
        (number, squares, sizes) = (
            number + 1.0,
            squares + (count - share * of).powi(2),
            sizes + of * of,
        );
    }
    if number < 2.0 {
        return [0.0, 1.0];
    }
    let worth = match share * (1.0 - share) {
        0.0 => of * of / sizes,
        spread => (spread * of * of / (squares * number / (number - 1.0))).min(of),
    };
    let worth = worth * (student(of - 1.0) / student(number - 1.0)).powi(2);
    wilson(share * worth, worth)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn student_falls_towards_the_normal() {
        let points: Vec<f64> = (2..4100)
            .map(|half| student(f64::from(half) / 2.0))
            .collect();
        assert!(points.is_sorted_by(|a, b| a >= b) && (points[0] - 12.7062).abs() < 1e-4);
        assert!((p_value(student(7.0), 7.0) - 0.05).abs() < 1e-9);
    }

    #[test]
    fn the_interval_is_wilsons() {
        // By scipy.stats.binomtest(k, n).proportion_ci(method="wilson").
        for (count, of, expected) in [
            (0.0, 100.0, [0.000000e+00, 3.699350e-02]),
            (7.0, 20.0, [1.811918e-01, 5.671457e-01]),
            (3.0, 1000000.0, [1.020271e-06, 8.821150e-06]),
        ] {
            let found = wilson(count, of);
            assert!(
                found
                    .iter()
                    .zip(expected)
                    .all(|(a, b)| (a - b).abs() <= 1e-4 * b),
                "{found:?}"
            );
        }
    }
}
