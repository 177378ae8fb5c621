//! The nearest coherent beliefs: the marginals of some distribution over the theory's models.

mod annealing;
mod corral;
mod descent;
mod isotonic;
mod mixing;
mod newton;
mod oracles;
mod projector;
mod relaxed;
mod searched;
mod sparse;
mod structured;
mod term;
mod upward;
mod variables;

use std::time::Duration;

use serde::Serialize;

use super::{RepairOptions, Revised, as_plain, before_finishing, bind, exhausted, no_model};
use crate::base::text::listed;
use crate::base::{Clock, json, option};
use crate::data::instance::{GroundAtom, Instance};
use crate::engine::Worst;
use crate::infer::optimise::Failure;
use crate::infer::{Inference, in_turns, pieces_to_project};
use crate::{Error, Result, SoftStructure, Theory};
use projector::{Moved, Projector, Split};
use sparse::Sparse;

/// How many of the beliefs that moved furthest are reported.
const MOVES: usize = 20;
/// For each stored atom, about how long it takes to find its divergence and to rewrite it.
const FINISHING: Duration = Duration::from_nanos(250);

/// Coherent beliefs, and how far they are from the given ones.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Projection {
    format: u32,
    /// The Kullback–Leibler divergence of the new beliefs from the old, summed over the atoms.
    #[serde(serialize_with = "json::real")]
    pub divergence: f64,
    /// The least divergence is certainly no more than this below.
    #[serde(serialize_with = "json::real")]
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
/// within the budget. With [`RepairOptions::upward`], the least that are nowhere lower.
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
    if options.upward {
        return raised(&original, options, &clock);
    }

    // A long budget pays for the overtime, and only a short one is passed by it.
    let clock = before_finishing(&original, FINISHING, &clock)
        .sooner(newton::GRACE.min(options.budget / 6))
        .with_overtime(newton::GRACE);
    let hard = theory.hard_rules();
    if options.pinned.is_empty()
        && let Some(sparse) = Sparse::new(&original, &hard, &clock.share(0.5))?
        && let Some(found) = sparse.project(options, &clock)?
    {
        return Ok(found);
    }

    let projector = Projector::new(&original, &options.pinned)?;
    let plain = as_plain(&original, &hard);
    let instance = original.under(&plain)?;
    let pieces = pieces_to_project(&instance, &clock);
    let apart = pieces.as_ref().map(|pieces| pieces.instances(&instance));
    let instances = apart.as_deref().unwrap_or(std::slice::from_ref(&instance));

    // As in a repair, the rest goes first.
    let mut projected = Vec::new();
    let mut methods = Vec::new();
    for (piece, clock) in in_turns(instances.iter().rev(), &clock) {
        let (outcomes, split, method) = projector.project(piece, &clock)?;
        projected.push((piece.theory, outcomes, split));
        methods.push(method);
    }
    clock.poll()?;

    let outcomes = || projected.iter().flat_map(|(_, outcomes, _)| outcomes);
    if outcomes().any(|own| matches!(own, Err(Failure::Exhausted))) {
        return Err(exhausted("no solution of the theory was found", &clock));
    }
    if outcomes().next().is_some() && outcomes().all(Result::is_err) {
        let otherwise = format!(
            "no coherent beliefs keep those that are pinned, or are exactly 0 or 1; {} frees the \
             listed ones, and a {} between 0 and 1 the others",
            option("clamp"),
            option("missing")
        );
        return Err(no_model(&instance, &clock, &otherwise).noting(&original.notes));
    }

    let mut summary = Summary::default();
    for (piece, outcomes, split) in projected {
        let has_rows = apart.is_none() && split.has_rows();
        for (part, outcome) in outcomes.into_iter().enumerate() {
            let name = || split.name(&instance, part);
            match outcome {
                Ok(moved) => summary.add(&original, moved, name, has_rows),
                // A piece that was taken whole has no name but that of a sentence.
                Err(_) if matches!(split, Split::Whole) => {
                    summary.impossible.push(piece.sentences[0].name.clone())
                }
                Err(_) => summary.impossible.push(name()),
            }
        }
    }
    Ok(summary.report(&original, Inference::of_pieces(&methods)))
}

/// These beliefs are not the nearest, and nothing is known of how near those are.
fn raised(original: &Instance<'_>, options: &RepairOptions, clock: &Clock) -> Result<Projection> {
    if !options.pinned.is_empty() {
        let [pin, upward] = ["pin", "upward"].map(option);
        return Err(Error::usage(format!("{pin} does not go with {upward}")).help("leave one out"));
    }

    let hard = original.theory.hard_rules();
    let changes = upward::raise(&original.under(&hard)?, usize::MAX, clock)?;
    let divergence = Projector::new(original, &[])?.divergence(&changes);

    let summary = Summary {
        changes,
        ..Summary::default()
    };
    Ok(Projection {
        divergence,
        gap: divergence,
        ..summary.report(original, Inference::Upward)
    })
}

/// What became of all the parts.
#[derive(Default)]
struct Summary {
    rows: Vec<Divergence>,
    components: Vec<Divergence>,
    impossible: Vec<String>,
    unfinished: Vec<String>,
    changes: Vec<(GroundAtom, f64)>,
}

impl Summary {
    /// The parts of one row must come together.
    fn add(
        &mut self,
        original: &Instance<'_>,
        moved: Moved,
        name: impl Fn() -> String,
        is_row: bool,
    ) {
        let Some(first) = moved.first.filter(|_| !moved.changes.is_empty()) else {
            return;
        };
        let first = original.show(first.relation, &original.args(first));
        if !moved.is_finished() {
            let name = Some(name()).filter(|name| !name.is_empty());
            self.unfinished.push(name.unwrap_or_else(|| first.clone()));
        }

        let Moved {
            divergence, gap, ..
        } = moved;
        self.changes.extend(moved.changes);
        self.components.push(Divergence {
            name: first,
            divergence,
            gap,
        });
        if !is_row {
            return;
        }

        let name = name();
        match self.rows.last_mut() {
            Some(row) if row.name == name => {
                row.divergence += divergence;
                row.gap += gap;
            }
            _ => self.rows.push(Divergence {
                name,
                divergence,
                gap,
            }),
        }
    }

    fn report(mut self, original: &Instance<'_>, inference: Inference) -> Projection {
        let theory = original.theory;
        self.impossible.dedup();
        self.unfinished.dedup();
        let total =
            |of: fn(&Divergence) -> f64| self.components.iter().fold(0.0, |sum, own| sum + of(own));
        let divergence = total(|own| own.divergence);
        let gap = total(|own| own.gap);
        for list in [&mut self.rows, &mut self.components] {
            list.sort_by(|a, b| b.divergence.total_cmp(&a.divergence));
        }

        let mut notes = original.remarks();
        notes.extend(self.shortfalls());
        notes.extend(theory.note_on_soft_rules());
        Projection {
            format: json::FORMAT,
            divergence,
            gap,
            moved: self.changes.len(),
            moves: self.furthest_moves(original),
            rows: self.rows,
            components: self.components,
            impossible: self.impossible,
            unfinished: self.unfinished,
            inference,
            gold: Vec::new(),
            notes,
            revised: Revised {
                theory: theory.clone(),
                beliefs: original.revised(self.changes),
            },
        }
    }

    fn furthest_moves(&self, original: &Instance<'_>) -> Vec<Move> {
        let mut furthest = Worst::new(MOVES);
        for (place, &(atom, to)) in self.changes.iter().enumerate() {
            furthest.offer((to - original.marginal(atom)).abs(), || place);
        }

        let changes = furthest.items.iter().map(|&(_, place)| self.changes[place]);
        changes
            .map(|(atom, to)| Move {
                atom: original.show(atom.relation, &original.args(atom)),
                from: original.marginal(atom),
                to,
                is_outcome: original.theory.categorical_of(atom.relation).is_some(),
            })
            .collect()
    }

    /// Notes on the parts that were left, or not finished.
    fn shortfalls(&self) -> Vec<String> {
        let names =
            |names: &[String]| listed(&names.iter().map(String::as_str).collect::<Vec<_>>());
        let mut notes = Vec::new();
        if !self.impossible.is_empty() {
            notes.push(format!(
                "the theory has no solution at {} that keeps the facts and the pinned or certain \
                 beliefs, so nothing moved there",
                names(&self.impossible)
            ));
        }
        if !self.unfinished.is_empty() {
            notes.push(format!(
                "the search did not finish at {}: those beliefs are coherent, but a larger budget \
                 may find nearer ones",
                names(&self.unfinished)
            ));
        }
        notes
    }
}
