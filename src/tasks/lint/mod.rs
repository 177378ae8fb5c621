//! Checks of a theory itself, with no data: can it hold, and does every sentence earn its place?
//!
//! Each finding is a fact about domains of the size tried, and may not hold for others.

mod nearby;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use nearby::{Answer, Nearby};

use crate::base::Clock;
use crate::base::Wide;
use crate::base::json;
use crate::base::text::printable;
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
/// The sizes that are tried when the one asked for has no model.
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
    let laws = theory
        .hard_rules()
        .without_nested_categoricals()
        .into_owned();
    let blank = Blank::new(&laws, options.facts.as_ref())?;
    let sizes = blank.sizes(options.size, &options.sizes)?;
    let beliefs = blank.beliefs(&sizes, &laws.used_relations())?;
    let instance = Instance::new(&blank.theory, &beliefs, Access::Tabulate)?;
    let unused = theory
        .relations()
        .iter()
        .zip(theory.used_relations())
        .filter(|(_, used)| !used);
    let loose = blank.is_loose().then(|| {
        "of numbers that nothing fixes, only comparisons with constants are understood, so more \
         may clash or follow: fix them with --given"
            .to_owned()
    });
    let mut found = Lint {
        format: json::FORMAT,
        sizes: theory
            .sorts
            .iter()
            .cloned()
            .zip(instance.domains.iter().map(|domain| domain.len()))
            .collect(),
        unused_relations: unused
            .map(|(relation, _)| relation.name().to_owned())
            .collect(),
        warnings: theory.warnings.clone(),
        notes: loose
            .into_iter()
            .chain(theory.note_on_soft_rules())
            .collect(),
        ..Lint::default()
    };
    let (atoms, all) = (
        instance.open_atoms(),
        Vec::from_iter(0..laws.sentences.len()),
    );
    // A large theory is examined from a model with few true atoms, which a change seldom disturbs
    // far.
    let start = (all.len() > FEW_SENTENCES).then_some(&[][..]);
    match Questions::new(
        &instance,
        &all,
        |sentence| instance.sizes(sentence),
        (&atoms, start),
        LITERAL_LIMIT,
        &clock,
    )? {
        Some(mut questions) => {
            found.complete = examine(&instance, &mut questions, &clock, &mut found) == Some(true)
        }
        None if clock.expired() => {}
        None => {
            return Err(Error::limit("the theory is too large to lint at this size")
                .help("give a smaller --size"));
        }
    }
    if blank.is_loose() && found.satisfiable == Some(true) {
        confirm_with_numbers(&laws, &blank, &sizes, &clock, &mut found)?;
    }
    clock.poll()?;
    match found.satisfiable {
        Some(true) => {
            let idle = never_applying(&laws, &instance, &clock)?;
            found.complete &= idle.is_some();
            found.never_apply = idle.unwrap_or_default();
            found.warnings.extend(found.never_apply.iter().map(|name| {
                format!(
                    "`{}` can hold only if no fact meets its guard",
                    printable(name)
                )
            }));
            if !blank.is_loose() {
                count(&instance, &atoms, &clock, &mut found);
            }
        }
        Some(false) => {
            (found.models, found.ln_models) = (Some(0), Some(f64::NEG_INFINITY));
            found.satisfiable_at = OTHER_SIZES
                .filter(|&size| has_model(&laws, &blank, size, &clock))
                .collect();
        }
        None => {}
    }
    clock.poll()?;
    Ok(found)
}

/// The sentences whose guards read open facts and can be met, but not in a model. `None` if the
/// time runs out.
fn never_applying(
    written: &Theory,
    instance: &Instance<'_>,
    clock: &Clock,
) -> Result<Option<Vec<String>>> {
    let (mut theory, count) = (instance.theory.clone(), written.sentences.len());
    let opened = written
        .sentences
        .iter()
        .zip(&instance.theory.sentences)
        .filter(|(written, opened)| written.guard != opened.guard);
    theory
        .sentences
        .extend(opened.map(|(written, opened)| Sentence {
            body: Formula::negated(written.guard.clone()),
            ..opened.clone()
        }));
    let (view, all) = (
        instance.view(&theory, instance.constants.clone()),
        Vec::from_iter(0..theory.sentences.len()),
    );
    if all.len() == count {
        return Ok(Some(Vec::new()));
    }
    let questions = Questions::new(
        &view,
        &all,
        |sentence| view.sizes(sentence),
        (&[], None),
        LITERAL_LIMIT,
        clock,
    )?;
    Ok(questions.and_then(|mut questions| {
        let mut never = |unmet: usize| {
            Some(
                (!questions.possible(&all[..count], Some(unmet))?
                    && questions.possible(&[], Some(unmet))?)
                .then(|| theory.sentences[unmet].name.clone()),
            )
        };
        (count..all.len())
            .map(&mut never)
            .collect::<Option<Vec<_>>>()
            .map(|names| names.into_iter().flatten().collect())
    }))
}

/// Fills in what the SAT solver can tell. Anything but `Some(true)` means that time ran out.
fn examine(
    instance: &Instance<'_>,
    questions: &mut Questions<'_>,
    clock: &Clock,
    found: &mut Lint,
) -> Option<bool> {
    let name = |sentence: usize| instance.theory.sentences[sentence].name.clone();
    let all: Vec<usize> = (0..instance.theory.sentences.len()).collect();
    let satisfiable = questions.possible(&all, None)?;
    found.satisfiable = Some(satisfiable);
    let mut minimal = true;
    if satisfiable {
        let show = |atom: GroundAtom| instance.show(atom.relation, &instance.args(atom));
        found.example = Some(
            questions
                .world()
                .into_iter()
                .filter(|&atom| !instance.theory.relations[atom.relation].is_hidden())
                .map(show)
                .collect(),
        );
    } else {
        let clash;
        (clash, minimal) = questions.shrink(&all, None);
        found.clash = clash.into_iter().map(name).collect();
    }
    let is_large = satisfiable && all.len() > FEW_SENTENCES;
    let nearby = is_large
        .then(|| Nearby::new(instance, questions.world()))
        .transpose()
        .ok()?;
    for &sentence in &all {
        let (premises, fewest) = match nearby
            .as_ref()
            .map_or(Ok(Answer::Unknown), |nearby| nearby.ask(sentence, clock))
            .ok()?
        {
            Answer::Needed => continue,
            Answer::Follows(mut near, others) => near.shrink(&others, Some(sentence)),
            Answer::Unknown if !questions.possible(&[], Some(sentence))? => (Vec::new(), true),
            Answer::Unknown => {
                let others: Vec<usize> = all
                    .iter()
                    .copied()
                    .filter(|&other| other != sentence)
                    .collect();
                if !satisfiable || questions.possible(&others, Some(sentence))? {
                    continue;
                }
                questions.shrink(&others, Some(sentence))
            }
        };
        minimal &= fewest;
        if premises.is_empty() {
            found.tautologies.push(name(sentence));
        } else {
            let follows_from = premises
                .into_iter()
                .collect::<BTreeSet<_>>()
                .into_iter()
                .map(name)
                .collect();
            found.redundant.push(Redundant {
                name: name(sentence),
                follows_from,
            });
        }
    }
    Some(minimal)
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

/// The solver's model takes comparisons as free atoms. It stands only if some numbers bear it out.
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

/// Whether a model was found with `size` objects in every open sort.
fn has_model(theory: &Theory, blank: &Blank<'_>, size: usize, clock: &Clock) -> bool {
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
