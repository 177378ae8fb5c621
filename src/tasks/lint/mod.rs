//! Checks of a theory itself, with no data: can it hold, and does every sentence earn its place?
//!
//! Each finding is a fact about domains of the size tried, and may not hold for others.

mod nearby;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use nearby::{Answer, Nearby};

use crate::base::Wide;
use crate::base::json;
use crate::base::text::printable;
use crate::base::{Clock, StopReason, option};
use crate::data::instance::{Access, Blank, GroundAtom, Instance};
use crate::engine::count::exact;
use crate::engine::{Query, Questions, WorldSearch, find_world};
use crate::lang::theory::{Formula, Origin, Sentence};
use crate::{Beliefs, Error, Monitor, Result, Theory};

const LITERAL_LIMIT: usize = Questions::LITERAL_LIMIT;
/// Counts are made in floating point. Below this, rounding them gives the exact number.
const EXACT_COUNTS: f64 = 1e12;
/// With more sentences than this, a question about one is first put to those near it.
const FEW_SENTENCES: usize = 32;
/// The sizes that are tried when the one asked for has no solution.
const OTHER_SIZES: std::ops::RangeInclusive<usize> = 1..=6;

/// How [`lint`] works.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LintOptions {
    /// How many objects each sort has; 3 by default. A sort with more constants has just those.
    pub size: usize,
    /// Sorts that have another size, by name.
    pub sizes: Vec<(String, usize)>,
    /// Fixes the `given` and `number` relations that it has, and the objects of their sorts.
    pub facts: Option<Beliefs<'static>>,
    /// How long to try; ten seconds by default.
    pub budget: Duration,
    /// Can stop the work.
    pub monitor: Option<Arc<dyn Monitor>>,
}

impl Default for LintOptions {
    fn default() -> Self {
        Self {
            size: 3,
            sizes: Vec::new(),
            facts: None,
            budget: Duration::from_secs(10),
            monitor: None,
        }
    }
}

/// What [`lint`] found. Constants name distinct objects, and `given` relations that are not fixed
/// may hold any facts.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Lint {
    format: u32,
    /// Each sort, and how many objects it had.
    #[serde(serialize_with = "json::pairs")]
    #[cfg_attr(feature = "python", schemars(with = "json::Object<usize>"))]
    pub sizes: Vec<(String, usize)>,
    /// Whether some world satisfies every sentence; `None` if the budget ran out first, or if no
    /// numbers were found that do and none were ruled out.
    pub satisfiable: Option<bool>,
    /// If none does: sentences that cannot hold together, though they can without any one of them.
    pub clash: Vec<String>,
    /// If none does: the sizes from 1 to 6 at which a model was found, with every sort that large.
    pub satisfiable_at: Vec<usize>,
    /// The sentences that hold in every world.
    pub tautologies: Vec<String>,
    /// The other sentences that follow from the rest. Any one of them can go, but maybe not all.
    pub redundant: Vec<Redundant>,
    /// The sentences whose guards no model can meet: one `given` fact that passes would leave the
    /// theory without a model.
    pub never_apply: Vec<String>,
    /// The relations that no sentence reads.
    pub unused_relations: Vec<String>,
    /// How many models there are over the relations in use, if they were counted and are fewer than
    /// 10^12.
    pub models: Option<u64>,
    /// The natural logarithm of that number, however large, if they were counted.
    #[serde(serialize_with = "json::optional_real")]
    pub ln_models: Option<f64>,
    /// The true atoms of one model.
    pub example: Option<Vec<String>>,
    /// False if the budget ran out before every sentence was examined: then there may be more to
    /// find.
    pub complete: bool,
    /// The theory's own [warnings](Theory::warnings).
    pub warnings: Vec<String>,
    /// What was left out or assumed.
    pub notes: Vec<String>,
}

/// A sentence that adds nothing to the others.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Redundant {
    /// Its name.
    pub name: String,
    /// A minimal set of other sentences that imply it.
    pub follows_from: Vec<String>,
}

/// Examines `theory` on small domains.
///
/// ```
/// use congruo::Theory;
/// use congruo::lint::{LintOptions, lint};
///
/// let theory = Theory::parse("transitive: G(i,j) & G(j,k) -> G(i,k)")?;
/// assert_eq!(lint(&theory, &LintOptions::default())?.models, Some(171));
/// # Ok::<(), congruo::Error>(())
/// ```
pub fn lint(theory: &Theory, options: &LintOptions) -> Result<Lint> {
    let clock = Clock::new(&options.monitor).lasting(options.budget);
    let hard_rules = theory
        .hard_rules()
        .without_nested_categoricals()
        .into_owned();
    let blank = Blank::new(&hard_rules, options.facts.as_ref())?;
    let sizes = blank.sizes(options.size, &options.sizes)?;
    let beliefs = blank.beliefs(&sizes, &hard_rules.used_relations())?;
    let instance = Instance::new(&blank.theory, &beliefs, Access::Tabulate)?;
    let atoms = instance.open_atoms();

    let mut found = before_solving(theory, &blank, &instance);
    solve(&instance, &atoms, &clock, &mut found)?;
    if blank.is_loose() && found.satisfiable == Some(true) {
        confirm_with_numbers(&hard_rules, &blank, &sizes, &clock, &mut found)?;
    }
    clock.poll()?;

    match found.satisfiable {
        Some(true) => {
            let idle = never_applying(&hard_rules, &instance, &clock)?;
            found.complete &= idle.is_some();
            found.never_apply = idle.unwrap_or_default();
            for name in &found.never_apply {
                let name = printable(name);
                found
                    .warnings
                    .push(format!("`{name}` can hold only if no fact meets its guard"));
            }

            if !blank.is_loose() {
                count(&instance, &atoms, &clock, &mut found);
            }
        }
        Some(false) => {
            found.models = Some(0);
            found.ln_models = Some(f64::NEG_INFINITY);
            found.satisfiable_at = OTHER_SIZES
                .filter(|&size| has_solution(&hard_rules, &blank, size, &clock))
                .collect();
        }
        None => {}
    }

    clock.poll()?;
    Ok(found)
}

/// What can be told without a solver.
fn before_solving(theory: &Theory, blank: &Blank<'_>, instance: &Instance<'_>) -> Lint {
    let sizes = instance.domains.iter().map(|domain| domain.len());
    let unused = theory
        .relations()
        .iter()
        .zip(theory.used_relations())
        .filter(|(_, used)| !used)
        .map(|(relation, _)| relation.name().to_owned());
    let loose = blank.is_loose().then(|| {
        "of numbers that nothing fixes, only comparisons with constants are understood, so more \
         may clash or follow: give them as facts"
            .to_owned()
    });

    Lint {
        format: json::FORMAT,
        sizes: theory.sorts.iter().cloned().zip(sizes).collect(),
        unused_relations: unused.collect(),
        warnings: theory.warnings.clone(),
        notes: loose
            .into_iter()
            .chain(theory.note_on_soft_rules())
            .collect(),
        ..Lint::default()
    }
}

/// Grounds the theory and [examines](examine) it, as far as there is time.
fn solve(
    instance: &Instance<'_>,
    atoms: &[GroundAtom],
    clock: &Clock,
    found: &mut Lint,
) -> Result<()> {
    let all = Vec::from_iter(0..instance.theory.sentences.len());
    // A large theory is examined from a solution with few true atoms, which a change seldom
    // disturbs far.
    let start = (all.len() > FEW_SENTENCES).then_some(&[][..]);
    let sizes = |sentence: &Sentence| instance.sizes(sentence);

    match Questions::new(instance, &all, sizes, (atoms, start), LITERAL_LIMIT, clock)? {
        Ok(mut questions) => {
            found.complete = examine(instance, &mut questions, clock, found) == Some(true);
            Ok(())
        }
        Err(StopReason::OutOfTime) => Ok(()),
        Err(StopReason::TooLarge) => Err(too_large()),
    }
}

fn too_large() -> Error {
    Error::limit("the theory is too large to lint at this size")
        .help(format!("give a smaller {}", option("size")))
}

/// The sentences whose guards read open facts and can be met, but not in a solution. `None` if
/// the time runs out.
fn never_applying(
    written: &Theory,
    instance: &Instance<'_>,
    clock: &Clock,
) -> Result<Option<Vec<String>>> {
    // After the theory's sentences come probes, each of which says that one guard is never met.
    let mut theory = instance.theory.clone();
    for (written, opened) in written.sentences.iter().zip(&instance.theory.sentences) {
        if written.guard != opened.guard {
            theory.sentences.push(Sentence {
                body: Formula::negated(written.guard.clone()),
                ..opened.clone()
            });
        }
    }
    let all = Vec::from_iter(0..theory.sentences.len());
    let (own, probes) = all.split_at(written.sentences.len());
    if probes.is_empty() {
        return Ok(Some(Vec::new()));
    }

    let view = instance.view(&theory, instance.constants.clone());
    let sizes = |sentence: &Sentence| view.sizes(sentence);
    let questions = Questions::new(&view, &all, sizes, (&[], None), LITERAL_LIMIT, clock)?;

    let names = questions.and_then(|mut questions| {
        let mut names = Vec::new();
        for &probe in probes {
            if !questions.possible(own, Some(probe))? && questions.possible(&[], Some(probe))? {
                names.push(theory.sentences[probe].name.clone());
            }
        }
        Ok(names)
    });
    match names {
        Ok(names) => Ok(Some(names)),
        Err(StopReason::OutOfTime) => Ok(None),
        Err(StopReason::TooLarge) => Err(too_large()),
    }
}

/// Fills in what the SAT solver can tell. Anything but `Some(true)` means that time ran out.
fn examine(
    instance: &Instance<'_>,
    questions: &mut Questions<'_>,
    clock: &Clock,
    found: &mut Lint,
) -> Option<bool> {
    let theory = instance.theory;
    let all: Vec<usize> = (0..theory.sentences.len()).collect();
    let satisfiable = questions.possible(&all, None).ok()?;
    found.satisfiable = Some(satisfiable);

    let clash_is_minimal = if satisfiable {
        let example = questions
            .world()
            .into_iter()
            .filter(|&atom| !theory.relations[atom.relation].is_hidden())
            .map(|atom| instance.show(atom.relation, &instance.args(atom)));
        found.example = Some(example.collect());
        true
    } else {
        let (clash, is_minimal) = questions.shrink(&all, None);
        found.clash = clash
            .into_iter()
            .map(|sentence| theory.sentences[sentence].name.clone())
            .collect();
        is_minimal
    };

    let premises_are_minimal = find_redundant(instance, questions, clock, found)?;
    Some(clash_is_minimal && premises_are_minimal)
}

/// Fills in the tautologies, and the sentences that follow from others. Gives whether every set of
/// premises was shrunk to a minimal one, and `None` if the solver gave up.
fn find_redundant(
    instance: &Instance<'_>,
    questions: &mut Questions<'_>,
    clock: &Clock,
    found: &mut Lint,
) -> Option<bool> {
    let sentences = &instance.theory.sentences;
    let name = |sentence: usize| sentences[sentence].name.clone();
    let satisfiable = found.satisfiable == Some(true);
    let nearby = if satisfiable && sentences.len() > FEW_SENTENCES {
        Some(Nearby::new(instance, questions.world()).ok()?)
    } else {
        None
    };

    let mut all_minimal = true;
    for sentence in 0..sentences.len() {
        let answer = match &nearby {
            Some(nearby) => nearby.ask(sentence, clock).ok()?,
            None => Answer::Unknown,
        };
        let (premises, is_minimal) = match answer {
            Answer::Needed => continue,
            Answer::Follows(mut near, others) => near.shrink(&others, Some(sentence)),
            Answer::Unknown if !questions.possible(&[], Some(sentence)).ok()? => (Vec::new(), true),
            // Everything follows from sentences that clash.
            Answer::Unknown if !satisfiable => continue,
            Answer::Unknown => {
                let others: Vec<usize> = (0..sentences.len())
                    .filter(|&other| other != sentence)
                    .collect();
                if questions.possible(&others, Some(sentence)).ok()? {
                    continue;
                }
                questions.shrink(&others, Some(sentence))
            }
        };
        all_minimal &= is_minimal;

        if premises.is_empty() {
            found.tautologies.push(name(sentence));
        } else {
            let follows_from = BTreeSet::from_iter(premises)
                .into_iter()
                .map(name)
                .collect();
            found.redundant.push(Redundant {
                name: name(sentence),
                follows_from,
            });
        }
    }
    Some(all_minimal)
}

/// At even odds, the model weight is the share of the worlds that are models.
fn count(instance: &Instance<'_>, atoms: &[GroundAtom], clock: &Clock, found: &mut Lint) {
    // A categorical variable counts once, at its first outcome.
    let choices = |atom: GroundAtom| {
        instance.categorical_key(atom).map_or(2, |key| {
            if key == atom {
                instance.outcome_count(atom.relation)
            } else {
                1
            }
        })
    };
    if let Some(share) = exact(instance, clock) {
        let models = atoms.iter().fold(share.p, |count, &atom| {
            count * Wide::new(choices(atom) as f64)
        });
        found.models = (models.to_f64() < EXACT_COUNTS).then(|| models.to_f64().round() as u64);
        found.ln_models = Some(
            found
                .models
                .map_or(models.ln(), |models| (models as f64).ln()),
        );
    }
}

/// The solver's solution takes comparisons as free atoms. It stands only if some numbers bear it
/// out.
fn confirm_with_numbers(
    theory: &Theory,
    blank: &Blank<'_>,
    sizes: &[usize],
    clock: &Clock,
    found: &mut Lint,
) -> Result<()> {
    let query = Query {
        held: 0..theory.sentences.len(),
        broken: None,
    };
    let WorldSearch::Found(model) = find_world(theory, blank, sizes, &[query], clock)? else {
        found.satisfiable = None;
        found.example = None;
        found.complete &= !clock.expired();
        found.notes.push(
            "no numbers were found that satisfy the theory, and none were ruled out".to_owned(),
        );
        return Ok(());
    };

    let instance = Instance::new(theory, &model.world, Access::Tabulate)?;
    let mut example = Vec::new();
    for (index, relation) in theory.relations().iter().enumerate() {
        let table = &instance.tables[index];
        for (offset, value) in table.entries().filter(|_| relation.origin == Origin::Data) {
            let args = table.args(offset);
            if relation.number {
                example.push(format!("{} = {value}", instance.show(index, &args)));
            } else if instance.holds(index, &args) {
                example.push(instance.show(index, &args));
            }
        }
    }
    found.example = Some(example);
    Ok(())
}

/// Whether a solution was found with `size` objects in every open sort.
fn has_solution(theory: &Theory, blank: &Blank<'_>, size: usize, clock: &Clock) -> bool {
    let Ok(sizes) = blank.sizes(size, &[]) else {
        return false;
    };
    // Constants may have made every sort larger than was asked.
    let is_as_asked = blank
        .open_sorts()
        .into_iter()
        .any(|sort| sizes[sort] == size);
    let query = Query {
        held: 0..theory.sentences.len(),
        broken: None,
    };
    is_as_asked
        && matches!(
            find_world(theory, blank, &sizes, &[query], clock),
            Ok(WorldSearch::Found(_))
        )
}
