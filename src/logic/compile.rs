//! From a formula to a decision diagram, under whichever variable order works.
//!
//! A diagram's size depends on the order, exponentially. Three are tried, first with a small budget and then with
//! the whole: the order of writing, which is linear for formulas that read each atom once; the caller's, which keeps
//! atoms about one object together; and FORCE (Aloul, Markov and Sakallah, 2003), which suits sets of clauses.

use super::{Bdd, Edge, Lit, Node, Prop, TooLarge};

/// The most steps that one order may take, beyond a few for each connective.
pub(crate) const STEP_LIMIT: usize = 2_000_000;

/// How hard to look for a small diagram.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    /// It will be evaluated once.
    Any,
    /// It will be evaluated many times.
    Smallest,
}

/// Diagrams for `roots`. Variables with a smaller `rank` are suggested to come first.
pub(crate) fn compile<K: Ord>(
    prop: &Prop,
    roots: &[Lit],
    rank: impl Fn(usize) -> K,
    effort: Effort,
) -> Result<(Bdd, Vec<Edge>), TooLarge> {
    compile_within(prop, roots, rank, effort, &[STEP_LIMIT / 16, STEP_LIMIT])
}

/// As [`compile`], with the budgets of steps to try in turn.
pub(crate) fn compile_within<K: Ord>(
    prop: &Prop,
    roots: &[Lit],
    rank: impl Fn(usize) -> K,
    effort: Effort,
    budgets: &[usize],
) -> Result<(Bdd, Vec<Edge>), TooLarge> {
    let nodes = prop.postorder(roots);
    let written: Vec<u32> = nodes
        .iter()
        .filter_map(|&node| if let Node::Var(var) = prop.nodes()[node] { Some(var) } else { None })
        .collect();
    let linear = 4 * nodes.iter().map(|&node| prop.nodes()[node].parts().len()).sum::<usize>();
    let order = |choice: usize| {
        let mut order = written.clone();
        match choice {
            0 => {}
            1 => order.sort_by_key(|&var| rank(var as usize)),
            _ => force(prop, &nodes, &mut order),
        }
        order
    };
    // For a long formula a small budget would cost nearly as much as the last.
    for &budget in budgets.iter().filter(|&budget| Some(budget) == budgets.last() || linear < 4 * budget) {
        let mut built = (0..3).filter_map(|choice| build(prop, &nodes, roots, order(choice), linear + budget).ok());
        let best = match effort {
            Effort::Smallest if budget < STEP_LIMIT && written.len() < 10_000 => {
                built.min_by_key(|(bdd, edges)| super::Circuit::new(bdd, edges, prop.vars()).gates.len())
            }
            _ => built.next(),
        };
        if let Some(best) = best {
            return Ok(best);
        }
    }
    Err(TooLarge)
}

/// Diagrams for `roots` under one order, which must list every variable that they read.
pub(crate) fn compile_in_order(
    prop: &Prop,
    roots: &[Lit],
    order: Vec<u32>,
    budget: usize,
) -> Result<(Bdd, Vec<Edge>), TooLarge> {
    build(prop, &prop.postorder(roots), roots, order, budget)
}

fn build(
    prop: &Prop,
    nodes: &[usize],
    roots: &[Lit],
    order: Vec<u32>,
    budget: usize,
) -> Result<(Bdd, Vec<Edge>), TooLarge> {
    let mut levels = vec![0; prop.vars()];
    for (level, &var) in order.iter().enumerate() {
        levels[var as usize] = level as u32;
    }
    let mut bdd = Bdd::new(order, budget);
    let mut built = vec![Edge::TRUE; prop.nodes().len()];
    let mut parts = Vec::new();
    for &index in nodes {
        let node = &prop.nodes()[index];
        parts.clear();
        parts.extend(node.parts().iter().map(|part| built[part.node()].flip(part.is_negated())));
        // Deepest first: each further part then goes on top, and what is below is not copied.
        parts.sort_by_key(|&part| std::cmp::Reverse(bdd.level(part)));
        built[index] = match *node {
            Node::True => Edge::TRUE,
            Node::Var(var) => bdd.decide(levels[var as usize], Edge::TRUE, Edge::FALSE),
            Node::And(_) => parts.iter().try_fold(Edge::TRUE, |all, &part| bdd.ite(part, all, Edge::FALSE))?,
            Node::Xor(_) => bdd.ite(parts[1], !parts[0], parts[0])?,
            Node::Count { least, most, .. } => count(&mut bdd, &parts, least, most)?,
        };
    }
    Ok((bdd, roots.iter().map(|root| built[root.node()].flip(root.is_negated())).collect()))
}

/// A sequential counter: `rest[held]` says whether the parts taken so far bring `held` earlier ones into range.
fn count(bdd: &mut Bdd, parts: &[Edge], least: usize, most: usize) -> Result<Edge, TooLarge> {
    let settled = if most == parts.len() { least } else { most + 1 };
    let mut rest: Vec<Edge> = (0..=settled).map(|held| Edge::FALSE.flip((least..=most).contains(&held))).collect();
    for (taken, &part) in parts.iter().enumerate() {
        for held in least.saturating_sub(taken + 1)..settled.min(parts.len() - taken) {
            rest[held] = bdd.ite(part, rest[held + 1], rest[held])?;
        }
    }
    Ok(rest[0])
}

/// Moves each node towards the centres of the connectives that it takes part in, a few times over.
fn force(prop: &Prop, nodes: &[usize], order: &mut [u32]) {
    let mut place = vec![0.0; prop.nodes().len()];
    let mut sorted = nodes.to_vec();
    for _ in 0..(2_000_000 / nodes.len().max(1)).clamp(1, 30) {
        sorted.iter().enumerate().for_each(|(position, &node)| place[node] = position as f64);
        let mut pull = vec![(0.0, 0.0); place.len()];
        for &node in nodes {
            let parts = prop.nodes()[node].parts();
            let members = || parts.iter().map(|part| part.node()).chain([node]);
            let weight = 1.0 / (parts.len() + 1) as f64;
            let centre = members().map(|member| place[member]).sum::<f64>() * weight;
            for member in members() {
                pull[member] = (pull[member].0 + centre * weight, pull[member].1 + weight);
            }
        }
        sorted.sort_by(|&a, &b| (pull[a].0 / pull[a].1).total_cmp(&(pull[b].0 / pull[b].1)));
    }
    let vars = sorted.iter().filter_map(|&node| if let Node::Var(var) = prop.nodes()[node] { Some(var) } else { None });
    order.iter_mut().zip(vars).for_each(|(slot, var)| *slot = var);
}
