//! Implications alone. Beliefs are then coherent just when none is above one that it implies, and
//! the nearest are the least-squares isotonic regression of the logits.

use std::collections::BinaryHeap;

use petgraph::graph::DiGraph;

use super::term::{Nearest, Term, bound, total};
use crate::base::Clock;
use crate::logic::sat::Constraints;

/// The logit that stands for a certainty.
const CERTAIN: f64 = 1e40;

pub(super) struct Implications {
    /// Each premise and its conclusion, a variable's premises before its conclusions.
    edges: Vec<[usize; 2]>,
    /// Whether no variable has two conclusions, or else two premises. `None` if some have each.
    converges: Option<bool>,
}

/// A number that sorts as a float does.
fn key(value: f64) -> i64 {
    let bits = value.to_bits() as i64;
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

impl Implications {
    /// `None` unless the constraints are implications without a cycle.
    pub fn new(constraints: &Constraints) -> Option<Self> {
        let edge = |(literals, least): (&[crate::logic::sat::Literal], usize)| match *literals {
            [a, b] if least == 1 && a.value() != b.value() => Some(if b.value() {
                [a.var(), b.var()]
            } else {
                [b.var(), a.var()]
            }),
            _ => None,
        };
        let mut edges: Vec<[usize; 2]> = constraints.iter().map(edge).collect::<Option<_>>()?;
        let graph = DiGraph::<(), ()>::from_edges(edges.iter().map(|&[a, b]| (a as u32, b as u32)));
        let mut ranks = vec![0; constraints.vars()];
        petgraph::algo::toposort(&graph, None)
            .ok()?
            .into_iter()
            .enumerate()
            .for_each(|(rank, node)| ranks[node.index()] = rank);
        edges.sort_unstable_by_key(|&[premise, conclusion]| (ranks[premise], conclusion));
        edges.dedup();
        let is_single = |end: usize| {
            let mut seen = vec![false; ranks.len()];
            edges
                .iter()
                .all(|edge| !std::mem::replace(&mut seen[edge[end]], true))
        };
        Some(Self {
            converges: [true, false]
                .into_iter()
                .find(|&converges| is_single(usize::from(!converges))),
            edges,
        })
    }

    /// From the edges of some chains, each in its order.
    pub fn of_chains(edges: Vec<[usize; 2]>) -> Self {
        Self {
            edges,
            converges: Some(true),
        }
    }

    pub fn nearest(&self, terms: &[Term], clock: &Clock) -> Nearest {
        let priors: Vec<f64> = terms
            .iter()
            .map(|term| term.prior.clamp(-CERTAIN, CERTAIN))
            .collect();
        let beliefs = |logits: &[f64]| {
            terms
                .iter()
                .zip(logits)
                .zip(&priors)
                .map(|((term, &logit), &prior)| {
                    if logit == prior {
                        term.belief
                    } else {
                        term.unlink(logit).0
                    }
                })
                .collect::<Vec<f64>>()
        };
        let logits = match self.converges {
            Some(true) => pooled(&priors, terms, self.edges.iter().copied()),
            Some(false) => {
                let negated =
                    |logits: &[f64]| logits.iter().map(|logit| -logit).collect::<Vec<f64>>();
                negated(&pooled(
                    &negated(&priors),
                    terms,
                    self.edges.iter().rev().map(|&[a, b]| [b, a]),
                ))
            }
            None => return self.by_edges(terms, &priors, beliefs, clock),
        };
        Nearest {
            beliefs: beliefs(&logits),
            bound: f64::INFINITY,
        }
    }

    /// Hildreth's method, which evens out one edge at a time. What flows along the edges is a set
    /// of stakes on which no model loses.
    fn by_edges(
        &self,
        terms: &[Term],
        priors: &[f64],
        beliefs: impl Fn(&[f64]) -> Vec<f64>,
        clock: &Clock,
    ) -> Nearest {
        let (mut logits, mut flows) = (priors.to_vec(), vec![0.0; self.edges.len()]);
        let lightness: Vec<f64> = terms
            .iter()
            .map(|term| {
                if term.certain().is_some() {
                    0.0
                } else {
                    1.0 / term.weight
                }
            })
            .collect();
        // What a certainty forces is all but certain, and that much flow is enough to say so.
        logits
            .iter_mut()
            .zip(terms)
            .filter(|(_, term)| term.certain().is_some())
            .for_each(|(logit, _)| *logit = logit.clamp(-750.0, 750.0));
        loop {
            for _ in 0..32 {
                for (&[a, b], flow) in self
                    .edges
                    .iter()
                    .zip(&mut flows)
                    .filter(|([a, b], _)| lightness[*a] + lightness[*b] > 0.0)
                {
                    let more =
                        (1.5 * (logits[a] - logits[b]) / (lightness[a] + lightness[b])).max(-*flow);
                    (*flow, logits[a], logits[b]) = (
                        *flow + more,
                        logits[a] - more * lightness[a],
                        logits[b] + more * lightness[b],
                    );
                }
            }
            let (mut stakes, mut ordered) = (vec![0.0; terms.len()], logits.clone());
            self.edges.iter().zip(&flows).for_each(|(&[a, b], flow)| {
                (stakes[a], stakes[b]) = (stakes[a] - flow, stakes[b] + flow)
            });
            self.edges
                .iter()
                .rev()
                .filter(|[_, b]| logits[*b] < -700.0)
                .for_each(|&[a, b]| ordered[a] = ordered[a].min(ordered[b]));
            self.edges
                .iter()
                .for_each(|&[a, b]| ordered[b] = ordered[b].max(ordered[a]));
            let paid = |(stake, term): (&f64, &Term)| {
                term.certain().map_or(0.0, |value| stake * f64::from(value))
            };
            let least = -stakes.iter().zip(terms).map(paid).sum::<f64>();
            let (open, stakes): (Vec<Term>, Vec<f64>) = terms
                .iter()
                .zip(stakes)
                .filter(|(term, _)| term.certain().is_none())
                .unzip();
            let found = Nearest {
                beliefs: beliefs(&ordered),
                bound: bound(&open, &stakes, least),
            };
            let divergence = total(terms, &found.beliefs);
            if divergence - found.bound <= 1e2 * super::newton::TOLERANCE * (1.0 + divergence)
                || found.bound > 700.0 * terms.len() as f64
                || clock.expired()
            {
                return found;
            }
        }
    }
}

/// Pools adjacent violators in a forest. `edges` lead from children to parents, the leaves' first.
fn pooled(
    priors: &[f64],
    terms: &[Term],
    edges: impl DoubleEndedIterator<Item = [usize; 2]> + Clone,
) -> Vec<f64> {
    // For the top of each block: its mean and weight, and the blocks just below it, by their means.
    let (mut means, mut weights) = (
        priors.to_vec(),
        Vec::from_iter(terms.iter().map(|term| term.weight)),
    );
    let (mut below, mut is_pooled, mut is_root) = (
        vec![BinaryHeap::<(i64, usize)>::new(); priors.len()],
        vec![false; priors.len()],
        vec![true; priors.len()],
    );
    edges.clone().for_each(|[child, _]| is_root[child] = false);
    let roots = (0..priors.len())
        .filter(|&node| is_root[node])
        .map(|root| (root, None));
    for (node, parent) in edges
        .clone()
        .map(|[child, parent]| (child, Some(parent)))
        .chain(roots)
    {
        while let Some(&(_, child)) = below[node]
            .peek()
            .filter(|&&(_, child)| means[child] > means[node])
        {
            below[node].pop();
            means[node] +=
                (means[child] - means[node]) * (weights[child] / (weights[node] + weights[child]));
            (weights[node], is_pooled[child]) = (weights[node] + weights[child], true);
            let mut theirs = std::mem::take(&mut below[child]);
            below[node].append(&mut theirs);
        }
        parent
            .into_iter()
            .for_each(|parent| below[parent].push((key(means[node]), node)));
    }
    edges
        .rev()
        .filter(|&[child, _]| is_pooled[child])
        .for_each(|[child, parent]| means[child] = means[parent]);
    means
}
