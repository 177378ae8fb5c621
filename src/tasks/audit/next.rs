//! Which comparisons are worth asking next: those that join the graph, then those that settle the
//! closest places.

use super::components::Tier;
use super::ranking::{Ranking, Standing};
use super::{Auditor, Next};
use crate::base::statistics::student;
use crate::data::io::votes::Pair;

const SHOWN: usize = 5;

struct Candidate {
    /// The higher in the ranking, and the lower.
    answers: [u32; 2],
    reason: &'static str,
}

impl Candidate {
    fn new([higher, lower]: [&Standing; 2], reason: &'static str) -> Self {
        Self {
            answers: [higher.answer, lower.answer],
            reason,
        }
    }
}

pub(super) fn comparisons(auditor: Auditor<'_>, Ranking { standings }: &Ranking) -> Vec<Next> {
    let candidates = bridges(standings)
        .chain(unplaced(standings))
        .chain(close(standings));
    let mut chosen: Vec<Candidate> = candidates.take(SHOWN).collect();

    let is_one_sided = !auditor.judge.pairs.iter().any(Pair::has_both_orders);
    if is_one_sided
        && let Some(top) = neighbours(standings).next()
        && chosen
            .iter()
            .all(|candidate| candidate.answers[0] != top[0].answer)
    {
        chosen.truncate(SHOWN - 1);
        chosen.push(Candidate::new(
            top,
            "no question has had a pair in both orders",
        ));
    }
    chosen
        .iter()
        .map(|candidate| in_rarer_order(auditor, candidate))
        .collect()
}

/// The best answer of all, with the best of each other piece.
fn bridges(standings: &[Standing]) -> impl Iterator<Item = Candidate> {
    let other_pieces = standings.chunk_by(|a, b| a.piece == b.piece).skip(1);
    other_pieces.map(|piece| {
        Candidate::new(
            [&standings[0], &piece[0]],
            "no chain of comparisons joins them",
        )
    })
}

fn unplaced(standings: &[Standing]) -> impl Iterator<Item = Candidate> {
    neighbours(standings)
        .filter(|two| two.iter().any(|standing| standing.tier != Tier::Main))
        .map(|two| Candidate::new(two, "one of them has no finite score"))
}

/// The neighbours whose gap is not significant, the least certain first.
fn close(standings: &[Standing]) -> impl Iterator<Item = Candidate> {
    let critical = student(f64::INFINITY);
    let mut close = Vec::new();
    for [higher, lower] in neighbours(standings) {
        let Some(error) = higher.error_of_lead else {
            continue;
        };
        let z = (higher.score - lower.score) / error;
        if z < critical {
            close.push((
                z,
                Candidate::new([higher, lower], "their order is within the noise"),
            ));
        }
    }
    close.sort_by(|a, b| a.0.total_cmp(&b.0));
    close.into_iter().map(|(_, candidate)| candidate)
}

fn neighbours(standings: &[Standing]) -> impl Iterator<Item = [&Standing; 2]> {
    standings
        .windows(2)
        .map(|two| [&two[0], &two[1]])
        .filter(|[a, b]| a.piece == b.piece)
}

/// Asks for the order that has had fewer verdicts.
fn in_rarer_order(Auditor { log, judge, .. }: Auditor<'_>, candidate: &Candidate) -> Next {
    let mut answers = candidate.answers;
    answers.sort_unstable();

    let asked = |first: usize| {
        let pairs = judge.pairs.iter().filter(|pair| pair.answers == answers);
        pairs
            .map(|pair| u64::from(pair.orders[first].total()))
            .sum::<u64>()
    };
    let first = usize::from(asked(1) < asked(0));
    let [first, second] =
        [first, 1 - first].map(|side| log.answers[answers[side] as usize].clone());
    Next {
        first,
        second,
        reason: candidate.reason.to_owned(),
    }
}
