//! The nearest coherent beliefs: the marginals of some distribution over the theory's models.

mod corral;
mod descent;
mod isotonic;
mod mixing;
mod newton;
mod oracles;
mod projector;
mod relaxed;
mod structured;
mod term;

use serde::Serialize;

use super::{RepairOptions, Revised, as_plain, bind, exhausted, no_model};
use crate::base::text::listed;
use crate::base::{Clock, json, option};
use crate::data::instance::GroundAtom;
use crate::engine::Worst;
use crate::infer::Inference;
use crate::infer::optimise::Failure;
use crate::{Result, SoftStructure, Theory};
use projector::{Moved, Projector};

/// How many of the beliefs that moved furthest are reported.
const MOVES: usize = 20;

/// Coherent beliefs, and how far they are from the given ones.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Projection {
    format: u32,
    /// The Kullback–Leibler divergence of the new beliefs from the old, summed over the atoms.
    pub divergence: f64,
    /// The least divergence is certainly no more than this below.
    pub gap: f64,
    /// How many beliefs moved.
    pub moved: usize,
    /// Those that moved furthest.
    pub moves: Vec<Move>,
    /// If the theory constrains each object of a sort by itself: those whose beliefs moved, the
    /// most divergent first.
    pub rows: Vec<Divergence>,
    /// The same for the sets of atoms that the rules tie together. Each goes by its first atom.
    pub components: Vec<Divergence>,
    /// The rows, or else components, that facts, or certain or pinned beliefs, leave without
    /// coherent ones. They are as they were, and are no part of the divergence.
    pub impossible: Vec<String>,
    /// The rows, or else components, whose search ended early. Their beliefs are coherent, but
    /// nearer ones may exist.
    pub unfinished: Vec<String>,
    /// How they were found.
    pub inference: Inference,
    /// The scores against true values, if those were given.
    pub gold: Vec<super::Graded>,
    /// What was left out or assumed.
    pub notes: Vec<String>,
    /// The new beliefs.
    #[serde(skip)]
    pub revised: Revised,
}

/// The divergence of some of the atoms.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Divergence {
    /// A row's object, or a component's first atom.
    pub name: String,
    /// Their part of [`Projection::divergence`].
    pub divergence: f64,
    /// Their part of [`Projection::gap`].
    pub gap: f64,
}

/// A belief that moved. As a bet, it wins ln(to / from) if the atom is true, and ln((1 − to) / (1 −
/// from)) if not.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Move {
    /// As reports write it.
    pub atom: String,
    /// The old belief.
    pub from: f64,
    /// The new one.
    pub to: f64,
    /// Whether it is an outcome of a categorical variable, whose bet is settled only if it is true.
    pub is_outcome: bool,
}

/// The coherent beliefs that are nearest to those of `structure`, or the best that it can find
/// within the budget.
///
/// ```
/// use congruo::repair::{RepairOptions, project};
/// use congruo::{Beliefs, SoftStructure, Theory};
///
/// let beliefs = Beliefs::new().probabilities("dog", &[], vec![0.8]).probabilities("animal", &[], vec![0.2]);
/// let found = project(&Theory::parse("dog -> animal")?, &beliefs, &RepairOptions::default())?;
/// assert!((found.revised.beliefs().belief("dog", &[]).probability() - 0.5).abs() < 1e-9);
/// # Ok::<(), congruo::Error>(())
/// ```
pub fn project(
    theory: &Theory,
    structure: &dyn SoftStructure,
    options: &RepairOptions,
) -> Result<Projection> {
    let clock = Clock::new(&options.monitor).lasting(options.budget);
    let original = bind(theory, structure, &clock)?;
    let projector = Projector::new(&original, &options.pinned)?;
    let plain = as_plain(&original, &theory.hard_rules());
    let instance = original.under(&plain)?;

    let (outcomes, split, inference) = projector.project(&instance, &clock)?;
    clock.poll()?;
    if outcomes
        .iter()
        .any(|outcome| matches!(outcome, Err(Failure::Exhausted)))
    {
        return Err(exhausted("no solution of the theory was found", &clock));
    } else if !outcomes.is_empty() && outcomes.iter().all(Result::is_err) {
        return Err(no_model(
            &instance,
            &clock,
            &format!(
                "no coherent beliefs keep those that are pinned, or are exactly 0 or 1; {} \
                 frees the listed ones, and a {} between 0 and 1 the others",
                option("clamp"),
                option("missing")
            ),
        )
        .noting(&original.notes));
    }
    let (mut rows, mut components, mut impossible, mut changes) =
        (Vec::<Divergence>::new(), Vec::new(), Vec::new(), Vec::new());
    let show = |atom: GroundAtom| original.show(atom.relation, &original.args(atom));
    let mut unfinished = Vec::new();
    for (part, outcome) in outcomes.into_iter().enumerate() {
        let is_finished = outcome.as_ref().is_ok_and(Moved::is_finished);
        let name = || split.name(&instance, part);
        let Ok(Moved {
            first,
            divergence,
            gap,
            changes: own,
        }) = outcome
        else {
            impossible.push(name());
            continue;
        };
        let Some(first) = first.filter(|_| !own.is_empty()) else {
            continue;
        };
        if !is_finished {
            unfinished.push(
                Some(name())
                    .filter(|name| !name.is_empty())
                    .unwrap_or_else(|| show(first)),
            );
        }
        components.push(Divergence {
            name: show(first),
            divergence,
            gap,
        });
        changes.extend(own);
        match split.has_rows().then(name) {
            Some(name) if rows.last().is_none_or(|row| row.name != name) => rows.push(Divergence {
                name,
                divergence,
                gap,
            }),
            _ => rows.last_mut().into_iter().for_each(|row| {
                (row.divergence, row.gap) = (row.divergence + divergence, row.gap + gap)
            }),
        }
    }
    impossible.dedup();
    unfinished.dedup();
    let (divergence, gap) = components.iter().fold((0.0, 0.0), |sum, own| {
        (sum.0 + own.divergence, sum.1 + own.gap)
    });
    [&mut rows, &mut components]
        .into_iter()
        .for_each(|list| list.sort_by(|a, b| b.divergence.total_cmp(&a.divergence)));
    let mut furthest = Worst::new(MOVES);
    changes.iter().enumerate().for_each(|(place, &(atom, to))| {
        furthest.offer((to - original.marginal(atom)).abs(), || place)
    });
    let moves = furthest
        .items
        .iter()
        .map(|&(_, place)| changes[place])
        .map(|(atom, to)| Move {
            atom: show(atom),
            from: original.marginal(atom),
            to,
            is_outcome: projector.relations[atom.relation].1,
        })
        .collect();
    let names: Vec<&str> = impossible.iter().map(String::as_str).collect();
    let kept = (!names.is_empty()).then(|| {
        format!(
            "the theory has no solution at {} that keeps the facts and the pinned or certain \
             beliefs, so nothing moved there",
            listed(&names)
        )
    });
    let cut_short = (!unfinished.is_empty()).then(|| {
        let names = listed(&unfinished.iter().map(String::as_str).collect::<Vec<_>>());
        format!(
            "the search did not finish at {names}: those beliefs are coherent, but a larger \
             budget may find nearer ones"
        )
    });
    let notes = original
        .remarks()
        .into_iter()
        .chain(kept)
        .chain(cut_short)
        .chain(theory.note_on_soft_rules())
        .collect();
    let (moved, revised) = (
        changes.len(),
        Revised {
            theory: theory.clone(),
            beliefs: original.revised(changes),
        },
    );
    Ok(Projection {
        format: json::FORMAT,
        divergence,
        gap,
        moved,
        moves,
        rows,
        components,
        impossible,
        unfinished,
        inference,
        gold: Vec::new(),
        notes,
        revised,
    })
}
