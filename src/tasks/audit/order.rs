//! The order that overturns the fewest verdicts (Kemeny's).
//!
//! Only answers whose majorities make a cycle need a search. A few are ordered exactly, and more
//! by insertion moves. Answers go by their places in the ranking, which is where the search starts.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::graph::{membership, strong_components};
use super::ranking::Ranking;
use super::rates::{Share, rate};
use super::{Auditor, ConsistentOrder};
use crate::base::Clock;
use crate::data::io::votes::Pair;
use crate::logic::orders::cheapest_order;

/// The most answers that are ordered exactly.
const EXACT_LIMIT: usize = 20;

/// By how many verdicts an answer leads a rival. It is negative if the rival leads, and never 0.
#[derive(Clone, Copy)]
struct Margin {
    rival: usize,
    lead: i64,
}

pub(super) fn fewest_overturned(
    Auditor {
        log, judge, clock, ..
    }: Auditor<'_>,
    ranking: &Ranking,
) -> ConsistentOrder {
    let ranked: Vec<u32> = ranking
        .standings
        .iter()
        .map(|standing| standing.answer)
        .collect();
    let margins = margins(
        &judge.pairs,
        &places(&ranked, log.answers.len()),
        ranked.len(),
    );

    let mut answers = Vec::with_capacity(ranked.len());
    let mut optimal = true;
    for members in components_in_order(&margins) {
        let inner = margins_within(&members, &margins);
        let exact = exact_order(&inner, clock);
        optimal &= exact.is_some();

        let order = exact.unwrap_or_else(|| insertion_search(&inner, clock));
        answers.extend(
            order
                .into_iter()
                .map(|member| ranked[members[member] as usize]),
        );
    }

    let places = places(&answers, log.answers.len());
    let overturned = judge
        .pairs
        .iter()
        .filter(|pair| pair.is_proper())
        .map(|pair| {
            let [a, b] = pair.answers.map(|answer| places[answer as usize]);
            let lower = usize::from(a < b);
            Share {
                question: pair.question,
                count: pair.wins(lower).into(),
                of: (pair.wins(0) + pair.wins(1)).into(),
            }
        });
    let answers = answers
        .into_iter()
        .map(|answer| log.answers[answer as usize].clone())
        .collect();
    ConsistentOrder {
        answers,
        overturned: rate(log, overturned),
        optimal,
    }
}

/// By answer, its place in the order.
fn places(order: &[u32], answer_count: usize) -> Vec<usize> {
    let mut places = vec![0; answer_count];
    for (place, &answer) in order.iter().enumerate() {
        places[answer as usize] = place;
    }
    places
}

/// By place, the margins over all the questions.
fn margins(pairs: &[Pair], places: &[usize], size: usize) -> Vec<Vec<Margin>> {
    let mut leads: FxHashMap<[u32; 2], i64> = FxHashMap::default();
    for pair in pairs.iter().filter(|pair| pair.is_proper()) {
        *leads.entry(pair.answers).or_default() +=
            i64::from(pair.wins(0)) - i64::from(pair.wins(1));
    }

    let mut margins = vec![Vec::new(); size];
    for (answers, lead) in leads.into_iter().filter(|&(_, lead)| lead != 0) {
        let [a, b] = answers.map(|answer| places[answer as usize]);
        margins[a].push(Margin { rival: b, lead });
        margins[b].push(Margin {
            rival: a,
            lead: -lead,
        });
    }
    margins
}

/// The margins among `members`, with each numbered by its place among them.
fn margins_within(members: &[u32], margins: &[Vec<Margin>]) -> Vec<Vec<Margin>> {
    let numbers: FxHashMap<u32, usize> = members.iter().copied().zip(0..).collect();
    let renumber = |margin: &Margin| {
        Some(Margin {
            rival: *numbers.get(&(margin.rival as u32))?,
            ..*margin
        })
    };
    members
        .iter()
        .map(|&member| {
            margins[member as usize]
                .iter()
                .filter_map(renumber)
                .collect()
        })
        .collect()
}

/// The strongly connected components of the majorities, each before those that it beats. Where
/// that leaves a choice, the ranking decides.
fn components_in_order(margins: &[Vec<Margin>]) -> Vec<Vec<u32>> {
    let mut majorities = Vec::new();
    for (winner, own) in (0..).zip(margins) {
        majorities.extend(
            own.iter()
                .filter(|margin| margin.lead > 0)
                .map(|margin| [winner, margin.rival as u32]),
        );
    }
    let mut components = strong_components(margins.len(), majorities.iter().copied());
    let component_of = membership(&components);

    let mut successors = vec![Vec::new(); components.len()];
    let mut in_degrees = vec![0; components.len()];
    for majority in majorities {
        let [winner, loser] = majority.map(|place| component_of[place as usize]);
        if winner != loser {
            successors[winner].push(loser);
            in_degrees[loser] += 1;
        }
    }

    // Kahn's topological sort. A component waits in the heap as its best place.
    let sources = (0..components.len()).filter(|&component| in_degrees[component] == 0);
    let mut ready: BinaryHeap<_> = sources
        .map(|component| Reverse(components[component][0]))
        .collect();
    let mut sorted = Vec::with_capacity(components.len());
    while let Some(Reverse(place)) = ready.pop() {
        let component = component_of[place as usize];
        sorted.push(std::mem::take(&mut components[component]));
        for &successor in &successors[component] {
            in_degrees[successor] -= 1;
            if in_degrees[successor] == 0 {
                ready.push(Reverse(components[successor][0]));
            }
        }
    }
    sorted
}

/// `None` if there are too many answers, or the work was stopped.
fn exact_order(margins: &[Vec<Margin>], clock: &Clock) -> Option<Vec<usize>> {
    if margins.len() > EXACT_LIMIT {
        return None;
    }
    let cost_of_before = |earlier: usize, later: usize| {
        let margin = margins[later].iter().find(|margin| margin.rival == earlier);
        margin.map_or(0.0, |margin| margin.lead.max(0) as f64)
    };
    cheapest_order(margins.len(), cost_of_before, clock).map(|(order, _)| order)
}

/// Moves each answer to its best place until none gains by it.
///
/// Positions are real numbers, so that a move shifts nobody else and costs only a sort of the
/// answer's rivals. They are made whole again after each pass.
fn insertion_search(margins: &[Vec<Margin>], clock: &Clock) -> Vec<usize> {
    let mut order = Vec::from_iter(0..margins.len());
    let mut positions = vec![0.0; margins.len()];
    // By answer, the last pass in which it or a rival moved. Later passes move ever fewer answers,
    // and one whose surroundings have stood for a whole pass still has its best place.
    let mut disturbed = vec![0; margins.len()];

    for pass in (0..).take_while(|_| !clock.expired()) {
        for (place, &answer) in order.iter().enumerate() {
            positions[answer] = place as f64;
        }
        let mut moved = false;
        for &answer in &order {
            if disturbed[answer] + 1 < pass {
                continue;
            }
            if let Some(position) = better_position(positions[answer], &margins[answer], &positions)
            {
                positions[answer] = position;
                moved = true;
                disturbed[answer] = pass;
                for margin in &margins[answer] {
                    disturbed[margin.rival] = pass;
                }
            }
        }
        if !moved {
            break;
        }
        order.sort_by(|&a, &b| positions[a].total_cmp(&positions[b]));
    }
    order
}

/// The best position between two of an answer's rivals, if it overturns fewer than the present one.
fn better_position(present: f64, margins: &[Margin], positions: &[f64]) -> Option<f64> {
    let mut rivals: Vec<(f64, i64)> = margins
        .iter()
        .map(|margin| (positions[margin.rival], margin.lead))
        .collect();
    rivals.sort_by(|a, b| a.0.total_cmp(&b.0));

    // A position's cost, against standing first, is the answer's lead over the rivals before it.
    let mut least: i64 = rivals
        .iter()
        .filter(|&&(position, _)| position < present)
        .map(|(_, lead)| lead)
        .sum();
    let mut best = None;
    let mut cost = 0;
    let mut previous = rivals.first()?.0 - 2.0;
    let end = rivals.last()?.0 + 2.0;

    for (position, lead) in rivals.into_iter().chain([(end, 0)]) {
        let between = previous.midpoint(position);
        // Two rivals may share a position, and then there is no room between them.
        if cost < least && previous < between && between < position {
            least = cost;
            best = Some(between);
        }
        cost += lead;
        previous = position;
    }
    best
}
