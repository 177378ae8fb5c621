//! The intervals cover, on simulated judges whose verdicts depend on each other within a question.

mod dense;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;
use crate::data::io::votes::{Outcome, Tally};
use crate::regions::normal;

const SCORES: [f64; 4] = [0.9, 0.2, -0.3, -0.8];

/// Each question has its own liking for each answer and for the first position, both with this
/// `spread`.
fn simulate(questions: usize, spread: f64, seed: u64) -> Log {
    let (mut random, mut pairs) = (ChaCha8Rng::seed_from_u64(seed), Vec::new());
    for question in 0..questions as u32 {
        let (scores, bias) = (
            SCORES.map(|score| score + spread * normal(&mut random)),
            0.4 + spread * normal(&mut random),
        );
        for answers in (0..4).flat_map(|a| (a + 1..4).map(move |b| [a, b])) {
            let orders = [0, 1].map(|first| {
                let lead =
                    scores[answers[first] as usize] - scores[answers[1 - first] as usize] + bias;
                let mut tally = Tally::default();
                tally.add(if random.random_bool(0.1) {
                    Outcome::Tie
                } else if random.random_bool(1.0 / (1.0 + lead.exp())) {
                    Outcome::Loss
                } else {
                    Outcome::Win
                });
                tally
            });
            pairs.push(Pair {
                question,
                answers,
                orders,
            });
        }
    }
    let names = |count: usize| (0..count).map(|name| name.to_string()).collect();
    let judge = Judge {
        pairs,
        ..Judge::new(String::new())
    };
    Log {
        judges: vec![judge],
        answers: names(4),
        questions: names(questions),
        clusters: (0..questions as u32).collect(),
        notes: Vec::new(),
    }
}

/// The first wins, swaps, cycles and the score of the first answer, each with its interval.
fn figures(log: &Log, bootstrap: usize) -> [(f64, [f64; 2]); 4] {
    let judge = Audit::of(
        log,
        &[],
        &AuditOptions {
            bootstrap,
            ..Default::default()
        },
    )
    .unwrap()
    .judges
    .remove(0);
    let [first, swaps, cycles] = [judge.first_wins, judge.swaps, judge.cycles]
        .map(|rate| (rate.share().unwrap(), rate.interval));
    let best = judge
        .ranking
        .iter()
        .find(|ranked| ranked.name == "0")
        .unwrap();
    [first, swaps, cycles, (best.score.unwrap(), best.interval)]
}

/// How often each interval holds the value that a very long log has.
fn coverage(
    questions: usize,
    spread: f64,
    bootstrap: usize,
    (runs, long): (u64, usize),
) -> [f64; 4] {
    let truth = figures(&simulate(long, spread, u64::MAX), 0);
    let all: Vec<_> = (0..runs)
        .into_par_iter()
        .map(|seed| figures(&simulate(questions, spread, seed), bootstrap))
        .collect();
    let covers = |which: usize| {
        all.iter()
            .filter(|found| (found[which].1[0]..=found[which].1[1]).contains(&truth[which].0))
            .count()
    };
    [0, 1, 2, 3].map(|which| covers(which) as f64 / runs as f64)
}

#[test]
fn intervals_cover_and_are_not_idly_wide() {
    let found = coverage(60, 1.5, 0, (300, 20_000));
    assert!(
        found.iter().all(|share| (0.91..=0.995).contains(share)),
        "{found:?}"
    );
}

#[test]
#[ignore = "takes minutes; it makes the table in docs/audit.md"]
fn table_of_coverage() {
    for (questions, spread) in [(10, 1.5), (30, 1.5), (80, 0.0), (80, 1.5), (500, 1.5)] {
        let [plain, resampled] =
            [0, 1000].map(|rounds| coverage(questions, spread, rounds, (2000, 500_000)));
        let cells: Vec<String> = plain
            .iter()
            .chain(&resampled[3..])
            .map(|share| format!("{:.1}%", 100.0 * share))
            .collect();
        println!(
            "| {questions} | {} | {} |",
            if spread > 0.0 { "Strong" } else { "None" },
            cells.join(" | ")
        );
    }
}
