//! From a formula to a decision diagram, under whichever variable order works.
//!
//! A diagram's size depends on the order, exponentially. Four are tried with a small budget, and
//! the two that got furthest then have the whole. They are the order of writing, which is linear
//! for formulas that read each atom once; the caller's, which keeps atoms about one object
//! together; and the two of [`order`](super::order).

use rayon::prelude::*;

use super::{Bdd, Circuit, Edge, Lit, Node, Prop, TooLarge, order};
use crate::base::Clock;

/// The most steps that one order may take, beyond a few for each connective.
pub(crate) const STEP_LIMIT: usize = 2_000_000;

/// With this many variables, comparing the orders costs more than it saves.
const COMPARED_VARS: usize = 10_000;

/// How hard to look for a small diagram.
#[derive(Clone, Copy)]
pub(crate) struct Effort<'a> {
    /// Whether to compare the orders, as is worth it for a circuit that will be evaluated many
    /// times.
    pub smallest: bool,
    pub steps: usize,
    pub clock: Option<&'a Clock>,
}

impl Effort<'_> {
    pub const ANY: Self = Self {
        smallest: false,
        steps: STEP_LIMIT,
        clock: None,
    };
}

/// A way to order the variables.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Heuristic {
    Written,
    Ranked,
    Decomposition,
    Force,
}

impl Heuristic {
    /// In the order in which they are tried.
    const ALL: [Self; 4] = [
        Self::Written,
        Self::Ranked,
        Self::Decomposition,
        Self::Force,
    ];
}

struct Attempt {
    order: Vec<u32>,
    /// How many calls of [`Bdd::ite`] it began, if it ran out of budget. Every order makes about the
    /// same calls, at different costs in steps, so this measures how far it got.
    calls: usize,
}

/// Diagrams for `roots`. Variables with a smaller `rank` are suggested to come first.
pub(crate) fn compile<K: Ord>(
    prop: &Prop,
    roots: &[Lit],
    rank: impl Fn(usize) -> K,
    effort: Effort<'_>,
) -> Result<(Bdd, Vec<Edge>), TooLarge> {
    let nodes = prop.postorder(roots);
    let written = order::vars(prop, &nodes);
    // Even a diagram that stays small takes a few steps for each part of the formula.
    let linear = 4 * nodes
        .iter()
        .map(|&node| prop.nodes()[node].parts().len())
        .sum::<usize>();

    let propose = |heuristic: Heuristic| match heuristic {
        Heuristic::Written => Some(written.clone()),
        Heuristic::Ranked => {
            let mut ranked = written.clone();
            ranked.sort_by_cached_key(|&var| rank(var as usize));
            Some(ranked)
        }
        Heuristic::Decomposition => {
            order::by_decomposition(prop, &nodes, &effort.clock.cloned().unwrap_or_default())
        }
        Heuristic::Force => Some(order::by_force(prop, &nodes)),
    };
    let attempt = |order: &[u32], steps: usize| {
        let mut bdd = Bdd::new(order.to_vec(), linear + steps);
        // Only cheap calls may draw on the linear allowance. The costly ones share `steps`.
        bdd.surplus = steps;
        bdd.clock = effort.clock.cloned();
        build(prop, &nodes, roots, bdd)
    };
    let late = || effort.clock.is_some_and(Clock::expired);

    // First each order has a small budget.
    let small = effort.steps.min(STEP_LIMIT / 16);
    let mut built = Vec::new();
    let mut tried = Vec::<Attempt>::new();
    for heuristic in Heuristic::ALL {
        let wants_more = built.is_empty() || effort.smallest && written.len() < COMPARED_VARS;
        if !wants_more || heuristic != Heuristic::Written && late() {
            break;
        }
        let Some(order) = propose(heuristic) else {
            continue;
        };
        if tried.iter().any(|earlier| earlier.order == order) {
            continue;
        }

        let mut calls = 0;
        match attempt(&order, small) {
            Ok(diagram) => built.push(diagram),
            Err(TooLarge(reached)) => calls = reached,
        }
        tried.push(Attempt { order, calls });
    }

    if built.len() > 1 {
        built.sort_by_cached_key(|(bdd, edges)| Circuit::new(bdd, edges).nodes.len());
    } else if built.is_empty() && small < effort.steps && !late() {
        // The two that got furthest have the whole budget.
        tried.sort_by_key(|earlier| std::cmp::Reverse(earlier.calls));
        built = tried
            .par_iter()
            .take(2)
            .filter_map(|earlier| attempt(&earlier.order, effort.steps).ok())
            .collect();
    }
    // No caller asks how far the whole got. One with a clock can ask it whether time ran out.
    built.into_iter().next().ok_or(TooLarge(0))
}

/// Diagrams for `roots` under one order, which must list every variable that they read.
pub(crate) fn compile_in_order(
    prop: &Prop,
    roots: &[Lit],
    order: Vec<u32>,
    budget: usize,
    clock: Option<&Clock>,
) -> Result<(Bdd, Vec<Edge>), TooLarge> {
    let mut bdd = Bdd::new(order, budget);
    bdd.clock = clock.cloned();
    build(prop, &prop.postorder(roots), roots, bdd)
}

fn build(
    prop: &Prop,
    nodes: &[usize],
    roots: &[Lit],
    mut bdd: Bdd,
) -> Result<(Bdd, Vec<Edge>), TooLarge> {
    let mut levels = vec![0; prop.vars()];
    for (level, &var) in bdd.order().iter().enumerate() {
        levels[var as usize] = level as u32;
    }
    let mut built = vec![Edge::TRUE; prop.nodes().len()];
    let mut parts = Vec::new();
    for &index in nodes {
        let node = &prop.nodes()[index];
        parts.clear();
        parts.extend(
            node.parts()
                .iter()
                .map(|part| built[part.node()].flip(part.is_negated())),
        );
        // Deepest first: each further part then goes on top, and what is below is not copied.
        parts.sort_by_key(|&part| std::cmp::Reverse(bdd.level(part)));
        built[index] = match *node {
            Node::True => Edge::TRUE,
            Node::Var(var) => bdd.decide(levels[var as usize], Edge::TRUE, Edge::FALSE),
            Node::And(_) => conjoin(&mut bdd, &parts)?,
            Node::Xor(_) => bdd.ite(parts[1], !parts[0], parts[0])?,
            Node::Count { least, most, .. } => count(&mut bdd, &parts, least, most)?,
        };
    }
    Ok((
        bdd,
        roots
            .iter()
            .map(|root| built[root.node()].flip(root.is_negated()))
            .collect(),
    ))
}

/// Parts that begin at one level are conjoined first, so that the diagram below them is gone
/// through only once.
fn conjoin(bdd: &mut Bdd, parts: &[Edge]) -> Result<Edge, TooLarge> {
    let mut all = Edge::TRUE;
    let mut alike = Edge::TRUE;
    for (place, &part) in parts.iter().enumerate() {
        alike = bdd.ite(part, alike, Edge::FALSE)?;
        // A long run of such parts may blow up by itself, where the parts below would have kept it
        // small.
        if place % 16 == 15
            || parts
                .get(place + 1)
                .is_none_or(|&next| bdd.level(next) != bdd.level(part))
        {
            (all, alike) = (bdd.ite(alike, all, Edge::FALSE)?, Edge::TRUE);
        }
    }
    Ok(all)
}

/// A sequential counter. `rest[held]` says whether the count is in range, if `held` of the parts not
/// yet taken are true. `most` is at most the number of parts.
fn count(bdd: &mut Bdd, parts: &[Edge], least: usize, most: usize) -> Result<Edge, TooLarge> {
    // From this count on, more true parts cannot change the answer.
    let settled = if most == parts.len() { least } else { most + 1 };
    let mut rest: Vec<Edge> = (0..=settled)
        .map(|held| Edge::FALSE.flip((least..=most).contains(&held)))
        .collect();

    for (taken, &part) in parts.iter().enumerate() {
        // Smaller counts cannot reach `least`, and larger ones cannot occur. Going upwards,
        // `rest[held + 1]` is still that of the round before.
        for held in least.saturating_sub(taken + 1)..settled.min(parts.len() - taken) {
            rest[held] = bdd.ite(part, rest[held + 1], rest[held])?;
        }
    }
    Ok(rest[0])
}
