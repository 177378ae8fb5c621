//! Rates whose intervals take the verdicts on one question to be dependent.

use crate::Rate;
use crate::data::io::votes::Log;

/// Part of a rate, from one question.
#[derive(Clone, Copy)]
pub(super) struct Share {
    pub question: u32,
    pub count: u64,
    pub of: u64,
}

/// The shares must be in the order of their questions.
pub(super) fn rate(log: &Log, shares: impl Iterator<Item = Share>) -> Rate {
    capped_rate(log, shares, u64::MAX)
}

/// As [`rate`], but a log of one question is worth no more than `most_trials` independent trials.
pub(super) fn capped_rate(
    log: &Log,
    shares: impl Iterator<Item = Share>,
    most_trials: u64,
) -> Rate {
    let mut clusters: Vec<[u64; 2]> = Vec::new();
    let mut current = None;
    for share in shares.filter(|share| share.of > 0) {
        let cluster = Some(log.clusters[share.question as usize]);
        match clusters.last_mut() {
            Some([count, of]) if cluster == current => {
                *count += share.count;
                *of += share.of;
            }
            _ => clusters.push([share.count, share.of]),
        }
        current = cluster;
    }

    let count = clusters.iter().map(|[count, _]| count).sum();
    let of = clusters.iter().map(|[_, of]| of).sum();
    if log.has_one_cluster() {
        Rate::independent([count, of], most_trials.min(of))
    } else {
        Rate::clustered([count, of], clusters.into_iter())
    }
}
