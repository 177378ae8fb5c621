//! Checks of a theory itself, with no data: can it hold, and does every sentence earn its place?
//!
//! Each finding is a fact about domains of the size tried, and may not hold for others.

mod nearby;
mod observed;
mod probes;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use nearby::{Answer, Nearby};
pub use observed::Ambiguity;
use probes::Probe;

use crate::base::Wide;
use crate::base::json;
use crate::base::text::printable;
use crate::base::{Clock, StopReason, option};
use crate::data::instance::{Access, Blank, GroundAtom, Instance};
use crate::engine::{Query, Questions, Setup, WorldSearch, find_world};
use crate::infer::count::exact;
use crate::lang::theory::Origin;
use crate::{Beliefs, Error, Monitor, Result, Theory};

/// Counts are made in floating point. Below this, rounding them gives the exact number.
const EXACT_COUNTS: f64 = 1e12;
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
    /// The relations whose values will be known. With these, it asks which others they determine.
    pub observed: Option<Vec<String>>,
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
            observed: None,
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
    /// The relations in use that are false of all objects in every solution.
    pub never_true: Vec<String>,
    /// Those that are true of all objects in every solution.
    pub never_false: Vec<String>,
    /// If some relations are [observed](LintOptions::observed): those on which two solutions can
    /// differ though they agree on these, and on all facts and numbers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub undetermined: Option<Vec<String>>,
    /// A smallest such pair of solutions for each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ambiguities: Vec<Ambiguity>,
    /// More relations to observe, which would settle all the rest. None of them can be left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub also_observe: Option<Vec<String>>,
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
    let observed = options
        .observed
        .as_ref()
        .map(|names| observed::relations_named(theory, names));
    let observed = observed.transpose()?;

    let hard_rules = theory
        .hard_rules()
        .without_nested_categoricals()
        .into_owned();
    let blank = Blank::new(&hard_rules, options.facts.as_ref())?;
    let sizes = blank.sizes(options.size, &options.sizes)?;
    let beliefs = blank.beliefs(&sizes, &hard_rules.used_relations())?;
    let instance = Instance::new(&blank.theory, &beliefs, Access::Tabulate)?;
    let atoms = instance.open_atoms();
    let has_unknowns = blank.theory.has_open_comparisons();

    let mut found = before_solving(theory, &instance);
    let solution = solve(&instance, &blank, &atoms, &clock, &mut found)?;
    if has_unknowns && found.satisfiable == Some(true) {
        confirm_with_numbers(&hard_rules, &blank, &sizes, &clock, &mut found)?;
    }
    clock.poll()?;

    match found.satisfiable {
        Some(true) => {
            if let Some(observed) = &observed {
                let facts = options.facts.as_ref();
                found.add_determinacy(observed::examine(
                    &hard_rules,
                    observed,
                    facts,
                    &sizes,
                    &clock,
                )?);
            }
            found.add_probes(&probes::run(&hard_rules, &instance, &solution, &clock)?)?;
            if !has_unknowns {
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

impl Lint {
    fn add_determinacy(&mut self, found: observed::Determinacy) {
        let names = Vec::from_iter(found.ambiguities.iter().map(|pair| pair.relation.clone()));
        // An empty list would say that everything is determined.
        self.undetermined = (found.obstacle.is_none() || !names.is_empty()).then_some(names);
        self.ambiguities = found.ambiguities;
        self.also_observe = found.also_observe;

        if let Some(obstacle) = found.obstacle {
            self.complete = false;
            self.notes
                .push(format!("more relations may be undetermined: {obstacle}"));
        }
    }

    fn add_probes(&mut self, found: &probes::Findings) -> Result<()> {
        match found.stop {
            Some(StopReason::TooLarge) => return Err(too_large()),
            Some(StopReason::OutOfTime) => self.complete = false,
            None => {}
        }

        self.never_true = found.names(Probe::AlwaysFalse);
        self.never_false = found.names(Probe::AlwaysTrue);
        self.never_apply = found.names(Probe::GuardUnmet);
        for name in &self.never_apply {
            let name = printable(name);
            self.warnings
                .push(format!("`{name}` can hold only if no fact meets its guard"));
        }
        Ok(())
    }
}

/// What can be told without a solver.
fn before_solving(theory: &Theory, instance: &Instance<'_>) -> Lint {
    let sizes = instance.domains.iter().map(|domain| domain.len());
    let unused = theory
        .relations()
        .iter()
        .zip(theory.used_relations())
        .filter(|(_, used)| !used)
        .map(|(relation, _)| relation.name().to_owned());

    Lint {
        format: json::FORMAT,
        sizes: theory.sorts.iter().cloned().zip(sizes).collect(),
        unused_relations: unused.collect(),
        warnings: theory.warnings.clone(),
        notes: theory.note_on_soft_rules().into_iter().collect(),
        ..Lint::default()
    }
}

/// Grounds the theory and [examines](examine) it, as far as there is time. Gives the true atoms
/// of a solution, if it found one.
fn solve(
    instance: &Instance<'_>,
    blank: &Blank<'_>,
    atoms: &[GroundAtom],
    clock: &Clock,
    found: &mut Lint,
) -> Result<Vec<GroundAtom>> {
    let all = Vec::from_iter(0..instance.theory.sentences.len());
    let setup = Setup {
        extra_atoms: atoms,
        // A large theory is examined from a solution with few true atoms, which a change seldom
        // disturbs far.
        start: nearby::is_worthwhile(instance.theory).then_some(&[]),
        first_interchangeable: Some(&blank.first_interchangeable()),
        ..Setup::default()
    };
    let mut questions = match Questions::new(instance, &all, setup, clock)? {
        Ok(questions) => questions,
        Err(StopReason::OutOfTime) => return Ok(Vec::new()),
        Err(StopReason::TooLarge) => return Err(too_large()),
    };
    if let Some(reason) = questions.nonlinear {
        found.notes.push(format!(
            "{reason}, so more may clash or follow: give the numbers as facts"
        ));
    }

    found.satisfiable = questions.possible(&all, None).ok();
    let solution = match found.satisfiable {
        Some(true) => questions.world(),
        _ => Vec::new(),
    };
    found.complete = examine(instance, &mut questions, &solution, clock, found) == Some(true);
    Ok(solution)
}

fn too_large() -> Error {
    Error::limit("the theory is too large to lint at this size")
        .help(format!("give a smaller {}", option("size")))
}

/// Fills in the rest, just after the solver has said whether there is a solution. Anything but
/// `Some(true)` means that time ran out.
fn examine(
    instance: &Instance<'_>,
    questions: &mut Questions<'_>,
    solution: &[GroundAtom],
    clock: &Clock,
    found: &mut Lint,
) -> Option<bool> {
    let theory = instance.theory;
    let all: Vec<usize> = (0..theory.sentences.len()).collect();
    let clash_is_minimal = if found.satisfiable? {
        let example = solution
            .iter()
            .copied()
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

    let premises_are_minimal = find_redundant(instance, questions, solution, clock, found)?;
    Some(clash_is_minimal && premises_are_minimal)
}

/// Fills in the tautologies, and the sentences that follow from others. Gives whether every set of
/// premises was shrunk to a minimal one, and `None` if the solver gave up.
fn find_redundant(
    instance: &Instance<'_>,
    questions: &mut Questions<'_>,
    solution: &[GroundAtom],
    clock: &Clock,
    found: &mut Lint,
) -> Option<bool> {
    let sentences = &instance.theory.sentences;
    let name = |sentence: usize| sentences[sentence].name.clone();
    let satisfiable = found.satisfiable == Some(true);
    let nearby = if satisfiable && nearby::is_worthwhile(instance.theory) {
        Some(Nearby::new(instance, sentences.len(), solution.to_vec()).ok()?)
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

/// The solver's solution stands only if the evaluator agrees, with numbers in double precision.
fn confirm_with_numbers(
    theory: &Theory,
    blank: &Blank<'_>,
    sizes: &[usize],
    clock: &Clock,
    found: &mut Lint,
) -> Result<()> {
    let query = Query::solution_of(0..theory.sentences.len());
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
    let of_the_data = |&index: &usize| theory.relations[index].origin == Origin::Data;
    let relations = (0..theory.relations().len()).filter(of_the_data);
    found.example = Some(
        relations
            .flat_map(|index| instance.show_facts(index))
            .collect(),
    );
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
    let query = Query::solution_of(0..theory.sentences.len());
    is_as_asked
        && matches!(
            find_world(theory, blank, &sizes, &[query], clock),
            Ok(WorldSearch::Found(_))
        )
}
