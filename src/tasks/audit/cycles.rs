//! Cycles of any length within each question. A pair lies on one if its answers are in the same
//! strongly connected component.

use std::cmp::Reverse;
use std::collections::VecDeque;

use petgraph::unionfind::UnionFind;
use rayon::prelude::*;

use super::graph::{membership, strong_components};
use super::rates::{Share, rate};
use super::{Auditor, Circles, Question};
use crate::data::io::votes::{Log, Pair};

/// How many questions are shown.
const WORST: usize = 5;
/// From how many answers a shortest cycle is looked for.
const STARTS: usize = 50;

pub(super) struct Cycles {
    pub report: Circles,
    /// For each of the judge's pairs, whether it lies on a cycle.
    pub on_cycle: Vec<bool>,
}

/// A question that has a cycle.
struct Cyclic<'a> {
    pairs: &'a [Pair],
    cyclic_triangles: u64,
    pairs_on_cycles: usize,
}

/// `triangles` has, by question, the number of cyclic triangles and of all triangles.
pub(super) fn find(Auditor { log, judge, .. }: Auditor<'_>, triangles: &[[u64; 2]]) -> Cycles {
    let questions: Vec<&[Pair]> = judge.questions().collect();
    let examined: Vec<Option<Vec<bool>>> = questions
        .par_iter()
        .map(|pairs| pairs_on_cycles(pairs))
        .collect();

    let mut on_cycle = Vec::with_capacity(judge.pairs.len());
    let mut shares = Vec::new();
    let mut cyclic = Vec::new();
    for (pairs, flags) in questions.into_iter().zip(examined) {
        let Some(flags) = flags else {
            on_cycle.extend(std::iter::repeat_n(false, pairs.len()));
            continue;
        };
        let question = pairs[0].question;
        let pairs_on_cycles = flags.iter().filter(|&&flag| flag).count();
        shares.push(Share {
            question,
            count: (pairs_on_cycles > 0).into(),
            of: 1,
        });
        if pairs_on_cycles > 0 {
            cyclic.push(Cyclic {
                pairs,
                cyclic_triangles: triangles[question as usize][0],
                pairs_on_cycles,
            });
        }
        on_cycle.extend(flags);
    }

    cyclic.sort_by_key(|question| Reverse((question.cyclic_triangles, question.pairs_on_cycles)));
    let report = Circles {
        questions: rate(log, shares.into_iter()),
        longer: cyclic
            .iter()
            .filter(|question| question.cyclic_triangles == 0)
            .count() as u64,
        worst: cyclic
            .iter()
            .take(WORST)
            .map(|question| question.report(log))
            .collect(),
    };
    Cycles { report, on_cycle }
}

impl Cyclic<'_> {
    fn report(&self, log: &Log) -> Question {
        let cycle = Graph::new(self.pairs).short_cycle();
        Question {
            question: log.questions[self.pairs[0].question as usize].clone(),
            cycles: self.cyclic_triangles,
            cycle: cycle
                .into_iter()
                .map(|answer| log.answers[answer as usize].clone())
                .collect(),
        }
    }
}

/// `None` if no verdicts on these pairs could have made a cycle.
fn pairs_on_cycles(pairs: &[Pair]) -> Option<Vec<bool>> {
    if pairs.len() < 3 {
        return None;
    }
    let graph = Graph::new(pairs);
    (!graph.is_forest()).then(|| graph.edges_on_cycles())
}

/// One question's answers, with an edge for each pair.
struct Graph {
    /// By vertex, ascending.
    answers: Vec<u32>,
    edges: Vec<Edge>,
}

#[derive(Clone, Copy)]
struct Edge {
    /// The winner is first, if there is one.
    ends: [u32; 2],
    has_winner: bool,
}

impl Graph {
    fn new(pairs: &[Pair]) -> Self {
        let mut answers: Vec<u32> = pairs.iter().flat_map(|pair| pair.answers).collect();
        answers.sort_unstable();
        answers.dedup();

        let edge = |pair: &Pair| {
            let mut ends = pair
                .answers
                .map(|answer| answers.partition_point(|&other| other < answer) as u32);
            let winner = pair.winner().filter(|_| pair.is_proper());
            ends.swap(0, winner.unwrap_or(0));
            Edge {
                ends,
                has_winner: winner.is_some(),
            }
        };
        let edges = pairs.iter().map(edge).collect();
        Self { answers, edges }
    }

    fn is_forest(&self) -> bool {
        let mut trees = UnionFind::new(self.answers.len());
        self.edges
            .iter()
            .all(|&Edge { ends: [a, b], .. }| a == b || trees.union(a, b))
    }

    fn wins(&self) -> impl DoubleEndedIterator<Item = [u32; 2]> {
        self.edges
            .iter()
            .filter(|edge| edge.has_winner)
            .map(|edge| edge.ends)
    }

    fn edges_on_cycles(&self) -> Vec<bool> {
        let component = membership(&strong_components(self.answers.len(), self.wins()));
        let is_on_cycle =
            |&Edge {
                 ends: [a, b],
                 has_winner,
             }: &Edge| has_winner && component[a as usize] == component[b as usize];
        self.edges.iter().map(is_on_cycle).collect()
    }

    /// The answers of a shortest cycle through one of the first few vertices that are on any.
    fn short_cycle(&self) -> Vec<u32> {
        let mut beaten_by = vec![Vec::new(); self.answers.len()];
        for [winner, loser] in self.wins().rev() {
            beaten_by[loser as usize].push(winner as usize);
        }

        let components = strong_components(self.answers.len(), self.wins());
        let mut starts: Vec<u32> = components
            .into_iter()
            .filter(|members| members.len() > 1)
            .flatten()
            .collect();
        starts.sort_unstable();

        let cycles = starts
            .into_iter()
            .take(STARTS)
            .filter_map(|start| cycle_through(start as usize, &beaten_by));
        let shortest = cycles.min_by_key(Vec::len).unwrap_or_default();
        shortest
            .into_iter()
            .map(|vertex| self.answers[vertex])
            .collect()
    }
}

/// A breadth-first search. It goes backwards, so that following `next` goes the way of the wins.
fn cycle_through(start: usize, beaten_by: &[Vec<usize>]) -> Option<Vec<usize>> {
    let mut next = vec![None; beaten_by.len()];
    let mut queue = VecDeque::from([start]);
    while next[start].is_none() {
        let loser = queue.pop_front()?;
        for &winner in &beaten_by[loser] {
            if next[winner].is_none() {
                next[winner] = Some(loser);
                queue.push_back(winner);
            }
        }
    }
    Some(
        std::iter::successors(Some(start), |&vertex| {
            next[vertex].filter(|&vertex| vertex != start)
        })
        .collect(),
    )
}
