//! How often judges prefer the same answer.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::Agreement;
use super::rates::{Share, rate};
use crate::data::io::votes::{Judge, Log, Pair};

/// The most judges that are held against each other: those with the most pairs.
const JUDGE_LIMIT: usize = 50;

pub(super) fn between(log: &Log, notes: &mut Vec<String>) -> Vec<Agreement> {
    let mut chosen = Vec::from_iter(0..log.judges.len());
    if chosen.len() > JUDGE_LIMIT {
        notes.push(format!(
            "agreement is given among the {JUDGE_LIMIT} judges with the most pairs"
        ));
        chosen.sort_by_key(|&judge| Reverse(log.judges[judge].pairs.len()));
        chosen.truncate(JUDGE_LIMIT);
        chosen.sort_unstable();
    }

    let mut couples = Vec::new();
    for (place, &one) in chosen.iter().enumerate() {
        couples.extend(
            chosen[place + 1..]
                .iter()
                .map(|&other| [&log.judges[one], &log.judges[other]]),
        );
    }
    couples
        .into_par_iter()
        .filter_map(|judges| of_two(log, judges))
        .collect()
}

fn of_two(log: &Log, judges: [&Judge; 2]) -> Option<Agreement> {
    let shared = shared_pairs(judges);
    if shared.is_empty() {
        return None;
    }

    let share = |[one, other]: &[&Pair; 2]| {
        let agree = one.winner() == other.winner();
        Share {
            question: one.question,
            count: agree.into(),
            of: 1,
        }
    };
    let decided = shared
        .iter()
        .filter(|pairs| pairs.iter().all(|pair| pair.winner().is_some()));
    Some(Agreement {
        judges: judges.map(|judge| judge.name.clone()),
        pairs: rate(log, shared.iter().map(share)),
        without_ties: rate(log, decided.map(share)),
    })
}

/// The pairs that both judged, by a merge of their sorted lists.
fn shared_pairs([one, other]: [&Judge; 2]) -> Vec<[&Pair; 2]> {
    let key = |pair: &Pair| (pair.question, pair.answers);
    let mut others = other.pairs.iter().peekable();
    let mut shared = Vec::new();

    for pair in one.pairs.iter().filter(|pair| pair.is_proper()) {
        while others.next_if(|other| key(other) < key(pair)).is_some() {}
        if let Some(same) = others.next_if(|other| key(other) == key(pair)) {
            shared.push([pair, same]);
        }
    }
    shared
}
