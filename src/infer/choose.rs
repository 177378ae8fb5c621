//! The one place that chooses a method for each question.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

use super::contradictions::Contradictions;
use super::count::{Linear, Sets};
use super::marginals::Marginals;
use super::optimise::{Failure, Found, Prices, Rows, search};
use super::read_once::{Extent, ReadOnce, Stop};
use super::solutions::Solutions;
use super::special::{Assignment, Monotone, Pairwise};
use super::{ConstraintForm, JunctionTrees, Parts, Pieces, Reach, in_turns};
use crate::Result;
use crate::base::{Chance, Clock, StopReason};
use crate::data::instance::{Access, GroundAtom, Instance};
use crate::lang::theory::Sentence;

/// The most literals of a hard part that projection keeps. Past this there is time for few passes
/// over them, and a search that grounds only what it violates comes nearer.
const HARD_PART_LIMIT: usize = 16_000_000;

/// How a question about a whole theory was answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Inference {
    /// A circuit for each row, or for each set of objects that share no atom with the others.
    Circuits,
    /// The distribution of a count, where no atom is read twice.
    Counts,
    /// Dynamic programming over the subsets of a linear order.
    Subsets,
    /// Variable elimination, where the treewidth is small.
    JunctionTree,
    /// Pooling adjacent violators of a monotone rule.
    Isotonic,
    /// Shortest augmenting paths, for one-to-one links.
    Assignment,
    /// Annealing over clusterings, beside cutting planes for the bound.
    Clustering,
    /// Annealing over orders, beside cutting planes for the bound.
    Ordering,
    /// Merging and annealing on a sparse graph of pairs, with a packing of cycles for the bound.
    Multicut,
    /// Each conclusion is raised to its premises, and nothing falls.
    Upward,
    /// A search that uses no special structure.
    Search,
    /// Several of these, each on relations of its own.
    Mixed,
}

impl Inference {
    /// For independent pieces that had these methods.
    pub(crate) fn of_pieces(methods: &[Self]) -> Self {
        match methods {
            [first, others @ ..] if others.iter().all(|own| own == first) => *first,
            _ => Self::Mixed,
        }
    }
}

impl fmt::Display for Inference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Circuits => "a circuit for each independent part",
            Self::Counts => "the distribution of a count",
            Self::Subsets => "a pass over the subsets of an order",
            Self::JunctionTree => "a junction tree",
            Self::Isotonic => "isotonic regression",
            Self::Assignment => "shortest augmenting paths",
            Self::Clustering => "annealing over clusterings, and cutting planes",
            Self::Ordering => "annealing over orders, and cutting planes",
            Self::Multicut => "merging and annealing on the graph of listed pairs",
            Self::Upward => "raising each conclusion to its premises",
            Self::Search => "general search",
            Self::Mixed => "several, each on relations of its own",
        })
    }
}

/// What the structure of a theory tells of its weight.
pub(crate) enum Weighed {
    Exact(Chance, Inference),
    /// The chance of those independent parts that there was time for.
    AtMost(Chance, Inference),
    /// The chance of the parts that have junction trees. The others are left to a search.
    Partly(Chance, JunctionTrees),
    /// Each is to be weighed by itself.
    Apart(Pieces),
    Unstructured,
}

/// Whether the instance's theory is an order whose subsets there is time for.
fn is_short_order(instance: &Instance<'_>, clock: &Clock) -> bool {
    let sentences = Vec::from_iter(&instance.theory.sentences);
    Linear::new(instance, &sentences, &clock.share(0.4)).is_some()
}

/// Whether it has a long count, and reads no atom twice.
fn is_long_count(instance: &Instance<'_>, clock: &Clock) -> bool {
    ReadOnce::suits(instance, Extent::Long, true, &clock.share(0.2))
}

/// The pieces that have a method of their own for the weight and the marginals.
fn pieces_to_sum(
    instance: &Instance<'_>,
    sentences: &[&Sentence],
    clock: &Clock,
) -> Option<Pieces> {
    let is_special = |own: &Instance<'_>| is_short_order(own, clock) || is_long_count(own, clock);
    Pieces::new(instance, sentences, is_special)
}

/// Whether it is a clustering or an order of any size.
fn is_pairwise(instance: &Instance<'_>, clock: &Clock) -> bool {
    Pairwise::new(&Prices::new(instance), &clock.share(0.1)).is_some()
}

/// The sentences' aliases must be resolved.
pub(crate) fn weigh(instance: &Instance<'_>, sentences: &[&Sentence], clock: &Clock) -> Weighed {
    if let Some(sets) = Sets::new(instance, sentences, clock) {
        return match sets.count(&clock.share(0.85)) {
            (chance, true) => Weighed::Exact(chance, Inference::Circuits),
            (part, false) => Weighed::AtMost(part, Inference::Circuits),
        };
    }

    let counts = ReadOnce::new(instance, sentences, Extent::Long);
    match counts.and_then(|counts| counts.chance(&clock.share(0.8))) {
        Some((chance, true)) => return Weighed::Exact(chance, Inference::Counts),
        Some((part, false)) => return Weighed::AtMost(part, Inference::Counts),
        None => {}
    }

    if let Some(pieces) = pieces_to_sum(instance, sentences, clock) {
        return Weighed::Apart(pieces);
    }

    let summing = clock.share(0.9);
    let order = Linear::new(instance, sentences, &summing);
    if let Some(chance) =
        order.and_then(|order| order.chance(&|atom| instance.chance_of(atom), &summing))
    {
        return Weighed::Exact(chance, Inference::Subsets);
    }

    let trees = JunctionTrees::new(instance, sentences, true, Reach::Narrow, &clock.share(0.4));
    let found = trees.and_then(|trees| Some((trees.chance(instance, &clock.share(0.8))?, trees)));
    if let Some((chance, trees)) = &found
        && (trees.is_whole || chance.p.is_zero())
    {
        return Weighed::Exact(*chance, Inference::JunctionTree);
    }

    let counts = ReadOnce::new(instance, sentences, Extent::Any);
    if let Some((chance, true)) = counts.and_then(|counts| counts.chance(&clock.share(0.2))) {
        return Weighed::Exact(chance, Inference::Counts);
    }

    match found {
        Some((chance, trees)) if trees.len() > 0 => Weighed::Partly(chance, trees),
        _ => Weighed::Unstructured,
    }
}

type Conditioned = Result<Result<Marginals, Failure>, StopReason>;

/// Each atom's probability given the instance's theory, which must have no soft rule, nested
/// categorical variable or alias. With a `seed`, what cannot be counted is sampled, and a part that
/// cannot hold does not stop the others.
pub(crate) fn marginals(
    instance: &Instance<'_>,
    seed: Option<u64>,
    clock: &Clock,
) -> Result<Conditioned> {
    // The contradictions that propagation shows are found at once, and then all the others.
    let rounds = if seed.is_some() { 2 } else { 0 };
    marginals_of_possible_parts(instance, seed, rounds, clock)
}

/// It looks for contradictions at most so many `rounds`.
fn marginals_of_possible_parts(
    instance: &Instance<'_>,
    seed: Option<u64>,
    rounds: usize,
    clock: &Clock,
) -> Result<Conditioned> {
    let found = marginals_of_all(instance, seed, clock)?;
    if rounds > 0
        && matches!(found, Ok(Err(Failure::Impossible)))
        && let Some(contradictions) = Contradictions::find(instance, clock)?
    {
        let beliefs = contradictions.lifted(instance);
        let lifted = Instance::new(instance.theory, &beliefs, Access::Tabulate)?;
        let found = marginals_of_possible_parts(&lifted, seed, rounds - 1, clock)?;
        return Ok(found.map(|own| own.map(|own| contradictions.set_aside(own))));
    }
    Ok(found)
}

/// It may fail for the sake of one part that cannot hold.
fn marginals_of_all(
    instance: &Instance<'_>,
    seed: Option<u64>,
    clock: &Clock,
) -> Result<Conditioned> {
    let sentences = Vec::from_iter(&instance.theory.sentences);
    if let Some(found) = marginals_of_counts(instance, Extent::Long, &clock.share(0.8)) {
        return Ok(Ok(found));
    }
    if let Some(pieces) = pieces_to_sum(instance, &sentences, clock) {
        return marginals_of_pieces(instance, &pieces, seed, clock);
    }

    if let Some(order) = Linear::new(instance, &sentences, clock) {
        return Ok(Ok(
            match order.marginals(&|atom| instance.chance_of(atom), clock) {
                Some(found) if found.is_empty() => Err(Failure::Impossible),
                Some(found) => Ok(Marginals::exact(found, Inference::Subsets)),
                None => Err(Failure::Exhausted),
            },
        ));
    }

    let trees = JunctionTrees::new(
        instance,
        &sentences,
        true,
        Reach::Searched,
        &clock.share(0.3),
    );
    let trees = trees.filter(|trees| trees.is_whole && !trees.is_contradictory);
    if let Some(found) = trees.and_then(|trees| Marginals::of_trees(instance, &trees, clock)) {
        return Ok(Ok(found));
    }

    if let Some(found) = marginals_of_counts(instance, Extent::Any, &clock.share(0.2)) {
        return Ok(Ok(found));
    }
    let is_count = |own: &Instance<'_>| ReadOnce::suits(own, Extent::Any, true, &clock.share(0.1));
    if let Some(pieces) = Pieces::new(instance, &sentences, is_count) {
        return marginals_of_pieces(instance, &pieces, seed, clock);
    }

    match Parts::new(instance, true, clock)? {
        Ok(parts) => Marginals::of_parts(instance, &parts, seed, clock).map(Ok),
        Err(reason) => Ok(Err(reason)),
    }
}

fn marginals_of_counts(
    instance: &Instance<'_>,
    extent: Extent,
    clock: &Clock,
) -> Option<Result<Marginals, Failure>> {
    let sentences = Vec::from_iter(&instance.theory.sentences);
    match ReadOnce::new(instance, &sentences, extent)?.marginals(clock) {
        Ok(found) => Some(Ok(Marginals::exact(found, Inference::Counts))),
        Err(Stop::Impossible) => Some(Err(Failure::Impossible)),
        Err(Stop::Unsuited | Stop::PastLimit) => None,
    }
}

fn marginals_of_pieces(
    instance: &Instance<'_>,
    pieces: &Pieces,
    seed: Option<u64>,
    clock: &Clock,
) -> Result<Conditioned> {
    let mut found = Vec::new();
    for (piece, clock) in in_turns(pieces.instances(instance).iter(), clock) {
        match marginals_of_all(piece, seed, &clock)? {
            Ok(Ok(own)) => found.push(own),
            failed => return Ok(failed),
        }
    }
    Ok(Ok(Ok(Marginals::of_pieces(found))))
}

/// Counts the solutions over `atoms`, which must ascend, and draws some with equal chances. The
/// instance must have even odds and no categorical variable. `None` if the time or the memory runs out.
pub(crate) fn solutions<'a>(
    instance: &Instance<'_>,
    atoms: &'a [GroundAtom],
    (draws, seed): (usize, u64),
    clock: &Clock,
) -> Option<Solutions<'a>> {
    // The search is as quick for a smaller order.
    let as_order = |own: &Instance<'_>| {
        let sentences = Vec::from_iter(&own.theory.sentences);
        Linear::recognise(own, &sentences, |size| size >= 6)
    };
    let is_count = |own: &Instance<'_>| ReadOnce::suits(own, Extent::Wide, true, clock);
    let is_special = |own: &Instance<'_>| as_order(own).is_some() || is_count(own);
    let sentences = Vec::from_iter(&instance.theory.sentences);
    let pieces = Pieces::new(instance, &sentences, is_special);
    let apart = pieces.as_ref().map(|pieces| pieces.instances(instance));
    let instances = apart.as_deref().unwrap_or(std::slice::from_ref(instance));

    let mut found = Solutions::new(atoms, draws, seed);
    // The rest goes first, since a long count can be drawn from even if there is no time to sum it.
    for piece in instances.iter().rev() {
        let sentences = Vec::from_iter(&piece.theory.sentences);
        let counts =
            ReadOnce::new(piece, &sentences, Extent::Wide).filter(|own| own.holds(true, clock));
        if let Some(order) = as_order(piece) {
            found.add_order(&order)?;
        } else if let Some(counts) = counts {
            found.add_counts(&counts, clock)?;
        } else {
            found.add_by_search(piece, clock)?;
        }
        if found.are_none() {
            break;
        }
    }
    Some(found)
}

/// The cheapest solution of the instance's theory, or the best that there is time for. The theory
/// must have no soft rule, closure of beliefs, nested categorical variable or alias.
pub(crate) fn best_solution(
    prices: &Prices<'_>,
    clock: &Clock,
) -> Result<(Result<Found, Failure>, Inference)> {
    let instance = prices.instance;
    let sentences = Vec::from_iter(&instance.theory.sentences);

    if let Some(rows) = Rows::new(instance, &clock.share(0.5))? {
        return Ok((rows.repair(prices, clock), Inference::Circuits));
    }

    let is_special = |own: &Instance<'_>| {
        is_short_order(own, clock)
            || prices.keeps_certain()
                && (Assignment::new(own, &clock.share(0.1)).is_some() || is_pairwise(own, clock))
    };
    if let Some(pieces) = Pieces::new(instance, &sentences, is_special) {
        return best_of_pieces(prices, &pieces, clock);
    }

    let order = Linear::new(instance, &sentences, clock);
    match order.and_then(|order| order.cheapest(|atom| prices.of(atom), &clock.share(0.5))) {
        Some((_, f64::INFINITY)) => return Ok((Err(Failure::Impossible), Inference::Subsets)),
        Some((flips, _)) => return Ok((Ok(Found { flips, gap: None }), Inference::Subsets)),
        None => {}
    }

    // These take a certain belief as a fact, so they cannot overrule one.
    if prices.keeps_certain() {
        let links = Assignment::new(instance, &clock.share(0.3));
        if let Some(found) = links.and_then(|links| links.cheapest(prices, &clock.share(0.8))) {
            return Ok((found, Inference::Assignment));
        }
        if let Some(pairwise) = Pairwise::new(prices, &clock.share(0.5))
            && let Some(found) = pairwise.cheapest(clock)?
        {
            return Ok((Ok(found), pairwise.inference()));
        }
    }

    if Extent::Vast.is_reached(instance, &sentences) {
        return Ok((search(prices, clock)?, Inference::Search));
    }

    let building = clock.share(0.2);
    let keeps = prices.keeps_certain();
    let trees = JunctionTrees::of_violated_rows(instance, keeps, &building)
        .or_else(|| JunctionTrees::new(instance, &sentences, keeps, Reach::Narrow, &building));
    if let Some(trees) = trees.filter(|trees| trees.is_whole) {
        return Ok((trees.cheapest(prices, clock), Inference::JunctionTree));
    }
    Ok((search(prices, clock)?, Inference::Search))
}

fn best_of_pieces(
    prices: &Prices<'_>,
    pieces: &Pieces,
    clock: &Clock,
) -> Result<(Result<Found, Failure>, Inference)> {
    let mut all = Found {
        flips: Vec::new(),
        gap: None,
    };
    let mut methods = Vec::new();

    // The rest goes first. It is often easy, and then hands its time on to the annealing.
    for (piece, clock) in in_turns(pieces.instances(prices.instance).iter().rev(), clock) {
        let (found, method) = best_solution(&prices.under(piece), &clock)?;
        let Ok(Found { flips, gap }) = found else {
            return Ok((found, method));
        };
        all.flips.extend(flips);
        all.gap = all.gap.into_iter().chain(gap).reduce(|sum, gap| sum + gap);
        methods.push(method);
    }

    all.flips.sort_unstable();
    Ok((Ok(all), Inference::of_pieces(&methods)))
}

/// `None` if the theory is to be projected whole. It is as for [`best_solution`].
pub(crate) fn pieces_to_project(instance: &Instance<'_>, clock: &Clock) -> Option<Pieces> {
    let is_special = |own: &Instance<'_>| {
        let is_monotone =
            matches!(&own.theory.sentences[..], [only] if Monotone::new(own, only).is_some());
        is_monotone || is_short_order(own, clock) || is_pairwise(own, clock)
    };
    Pieces::new(
        instance,
        &Vec::from_iter(&instance.theory.sentences),
        is_special,
    )
}

/// The structure by which the nearest coherent beliefs are found.
pub(crate) enum Projectable<'a> {
    Impossible,
    Monotone(Monotone),
    Order(Linear),
    Trees(JunctionTrees),
    /// Independent parts. A clustering or an order guides those that have no circuit.
    Parts(Parts, Option<Pairwise<'a>>),
    /// It is too large to ground.
    Whole(Option<Pairwise<'a>>),
}

/// The theory is as for [`best_solution`]. `is_easy` says whether parts of a form are solved to the
/// last digit without a junction tree. A small problem gets its structure found however short the
/// budget, within about `grace`, since every good answer rests on that.
pub(crate) fn projectable<'a>(
    prices: &'a Prices<'a>,
    is_easy: impl Fn(&ConstraintForm) -> bool,
    grace: Duration,
    clock: &Clock,
) -> Result<Projectable<'a>> {
    let instance = prices.instance;
    let sentences = Vec::from_iter(&instance.theory.sentences);
    if let [only] = sentences[..]
        && let Some(monotone) = Monotone::new(instance, only)
    {
        return Ok(Projectable::Monotone(monotone));
    }

    let recognising = clock.share(0.002).at_least(grace / 10);
    if let Some(order) = Linear::new(instance, &sentences, &recognising) {
        return Ok(Projectable::Order(order));
    }

    let parts = Parts::new(instance, true, &clock.share(0.3).at_least(grace))?.ok();
    if parts.as_ref().is_some_and(|parts| parts.contradictory) {
        return Ok(Projectable::Impossible);
    }

    let are_easy = parts
        .as_ref()
        .is_some_and(|parts| parts.forms.iter().all(&is_easy));
    if !are_easy
        && !Extent::Vast.is_reached(instance, &sentences)
        && let Some(trees) =
            JunctionTrees::new(instance, &sentences, true, Reach::Narrow, &clock.share(0.3))
        && trees.is_whole
        && !trees.is_contradictory
    {
        return Ok(Projectable::Trees(trees));
    }

    let pairwise = Pairwise::new(prices, &clock.share(0.2).at_least(grace));
    let is_vast =
        |form: &ConstraintForm| form.constraints.size() > HARD_PART_LIMIT && !is_easy(form);
    Ok(match parts {
        Some(parts) if pairwise.is_none() && parts.forms.iter().any(is_vast) => {
            Projectable::Whole(None)
        }
        Some(parts) => Projectable::Parts(parts, pairwise),
        None => Projectable::Whole(pairwise),
    })
}
