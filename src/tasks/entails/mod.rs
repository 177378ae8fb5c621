//! Whether a claim follows from a theory, on domains up to a size.

mod numbers;
mod sizes;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use crate::base::{Clock, json};
use crate::data::instance::{Access, Blank, Instance};
use crate::engine::{Engine, Questions};
use crate::io::Revised;
use crate::{Belief, Beliefs, Error, ErrorKind, Monitor, Result, Theory};

/// How [`entails`] works.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EntailsOptions {
    /// The most objects of each sort that the theory and the facts leave open; 6 by default.
    pub size: usize,
    /// Also ask whether the theory follows from the claim.
    pub equivalent: bool,
    /// Fixes the `given` and `number` relations that it has. The others range over all their values.
    pub facts: Option<Beliefs<'static>>,
    /// How long to try; a minute by default.
    pub budget: Duration,
    /// Can stop the work.
    pub monitor: Option<Arc<dyn Monitor>>,
}

impl Default for EntailsOptions {
    fn default() -> Self {
        Self { size: 6, equivalent: false, facts: None, budget: Duration::from_secs(60), monitor: None }
    }
}

/// What [`entails`] found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Entailment {
    format: u32,
    /// Whether the claim holds in every model up to the size that was asked; `None` if that could not be told.
    pub holds: Option<bool>,
    /// A smallest model of the theory that breaks the claim.
    pub counterexample: Option<Counterexample>,
    /// There is no counterexample with at most this many objects in each open sort.
    pub size: usize,
    /// Whether it holds on finite domains of every size, because a larger counterexample would contain a small one.
    pub every_size: bool,
    /// What was left out or assumed, and why there is no answer if there is none.
    pub notes: Vec<String>,
}

/// A world that shows that a claim does not follow.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Counterexample {
    /// The most objects that an open sort has in it.
    pub size: usize,
    /// Each sort, and how many objects it has.
    #[serde(serialize_with = "json::pairs")]
    pub sizes: Vec<(String, usize)>,
    /// A sentence that it breaks.
    pub breaks: String,
    /// Whether it is instead a model of the claim that breaks the theory; see [`EntailsOptions::equivalent`].
    pub reversed: bool,
    /// All its other atoms are false.
    pub true_atoms: Vec<Fact>,
    /// The atoms of its `number` relations.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub numbers: Vec<Fact>,
    /// The same as data.
    #[serde(skip)]
    pub world: Revised,
}

/// An atom of a [`Counterexample`]. It displays as a theory's test would write it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Fact {
    /// The relation's name.
    pub relation: String,
    /// The names of its objects.
    pub args: Vec<String>,
    /// Its number, if the relation is of numbers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<f64>,
}

impl std::fmt::Display for Fact {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&crate::lang::theory::Notation::applied(&self.relation, &self.args))?;
        self.value.map_or(Ok(()), |value| write!(f, " = {value}"))
    }
}

/// The sentences that are assumed, and those that should follow.
type Direction = [Range<usize>; 2];

enum Outcome {
    Holds,
    Fails(Box<Counterexample>),
    /// The solver has a counterexample, but no numbers were found that bear it out.
    Unfounded,
    /// The time or the memory ran out.
    Unknown,
}

/// The theory and the claim as one, and the questions about its sentences.
struct Inquiry<'a> {
    whole: &'a Theory,
    directions: &'a [Direction],
    open: Vec<usize>,
    clock: &'a Clock,
}

/// Whether every model of the laws of `theory` is one of `claim`, which [`Theory::claim`] reads.
///
/// ```
/// use congruo::Theory;
/// use congruo::entails::{EntailsOptions, entails};
///
/// let theory = Theory::parse("before is transitive, irreflexive")?;
/// let asked = |claim| entails(&theory, &theory.claim(claim)?, &EntailsOptions::default());
/// assert!(asked("before is asymmetric")?.every_size);
/// assert_eq!(asked("before is connected")?.counterexample.unwrap().size, 2);
/// # Ok::<(), congruo::Error>(())
/// ```
pub fn entails(theory: &Theory, claim: &Theory, options: &EntailsOptions) -> Result<Entailment> {
    let clock = Clock::new(&options.monitor).lasting(options.budget);
    if options.size == 0 {
        return Err(Error::usage("--size is 0").help("give every sort at least one object"));
    } else if claim.laws().sentences.is_empty() {
        return Err(Error::theory("the claim has no law, so there is nothing to ask").help("remove its strengths"));
    }
    let (whole, [premises, goals]) = theory.laws().merged(&claim.laws())?;
    let (own, claimed) = (0..premises.len(), premises.len()..premises.len() + goals.len());
    let whole = Theory { sentences: [premises, goals].concat(), ..whole };
    let directions = &[[own.clone(), claimed.clone()], [claimed, own]][..1 + usize::from(options.equivalent)];
    let blank = Blank::new(&whole, options.facts.as_ref())?;
    let (sentences, inquiry) =
        (&blank.theory.sentences, Inquiry { whole: &whole, directions, open: blank.open_sorts(), clock: &clock });
    let enough: Option<Vec<Vec<usize>>> = directions
        .iter()
        .map(|[premises, goals]| sizes::enough(&blank, &sentences[premises.clone()], &sentences[goals.clone()]))
        .collect();
    let least: Vec<usize> = (0..whole.sorts.len()).map(|sort| blank.least(sort)).collect();
    let most = |sort: usize| match &enough {
        Some(enough) => enough.iter().map(|sizes| sizes[sort]).max().unwrap_or(0),
        None if inquiry.open.contains(&sort)
            && sentences.iter().flat_map(|sentence| &sentence.variables).any(|variable| variable.sort == sort) =>
        {
            usize::MAX
        }
        None => least[sort],
    };
    let most: Vec<usize> = (0..least.len()).map(most).collect();
    let settling =
        inquiry.open.iter().map(|&sort| if most[sort] > least[sort] { most[sort] } else { 1 }).max().unwrap_or(1);
    let notes = [theory, claim].into_iter().filter_map(Theory::note_on_tendencies).collect();
    let mut found =
        Entailment { format: json::FORMAT, holds: Some(true), counterexample: None, size: 0, every_size: false, notes };
    for level in 1..=options.size.min(settling) {
        let all = sizes::at_level(&least, &most, level);
        let outcomes = all
            .iter()
            .flatten()
            .map(|sizes| inquiry.at(&blank, sizes))
            .chain(all.is_none().then_some(Ok(Outcome::Unknown)));
        for outcome in outcomes {
            match clock.poll().and(outcome)? {
                Outcome::Holds => {}
                Outcome::Fails(example) => return Ok(Entailment { holds: Some(false), counterexample: Some(*example), ..found }),
                Outcome::Unfounded if found.holds.take().is_none() => {}
                Outcome::Unfounded => found.notes.push(format!("at size {level}, no numbers were found for a counterexample, and none were ruled out: fix them with --given")),
                Outcome::Unknown => {
                    found.notes.push(format!("size {level} {}", if clock.expired() { "needs a larger --budget" } else { "is too large to try" }));
                    return Ok(Entailment { holds: None, ..found });
                }
            }
        }
        found.size += usize::from(found.holds.is_some());
    }
    if found.holds.is_some() {
        (found.size, found.every_size) = (options.size, settling <= options.size);
    }
    Ok(found)
}

impl Inquiry<'_> {
    fn at(&self, blank: &Blank<'_>, sizes: &[usize]) -> Result<Outcome> {
        let beliefs = match blank.beliefs(sizes, &self.whole.used_relations()) {
            Err(error) if error.kind() == ErrorKind::Limit => return Ok(Outcome::Unknown),
            beliefs => beliefs?,
        };
        let outcome = self.solve(blank, &beliefs)?;
        let has_numbers =
            blank.open_numbers().any(|relation| beliefs.tables.contains_key(self.whole.relations[relation].name()));
        for attempt in (0..numbers::TRIES).take_while(|_| has_numbers && matches!(outcome, Outcome::Unfounded)) {
            let facts = numbers::drawn(self.whole, blank, &beliefs, attempt);
            let fixed = Blank::new(self.whole, Some(&facts))?;
            if let found @ (Outcome::Fails(_) | Outcome::Unknown) =
                self.solve(&fixed, &fixed.beliefs(sizes, &self.whole.used_relations())?)?
            {
                return Ok(found);
            }
        }
        Ok(outcome)
    }

    fn solve(&self, blank: &Blank<'_>, beliefs: &Beliefs<'_>) -> Result<Outcome> {
        let (instance, all) =
            (Instance::new(&blank.theory, beliefs, Access::Tabulate)?, Vec::from_iter(0..blank.theory.sentences.len()));
        let questions = match Questions::new(
            &instance,
            &all,
            |sentence| instance.sizes(sentence),
            (&[], Some(&[])),
            Questions::LITERAL_LIMIT,
            self.clock,
        ) {
            Err(error) if error.kind() == ErrorKind::Limit => None,
            questions => questions?,
        };
        let (Some(mut questions), mut outcome) = (questions, Outcome::Holds) else { return Ok(Outcome::Unknown) };
        for (reversed, [premises, goals]) in [false, true].into_iter().zip(self.directions) {
            for goal in goals.clone() {
                match questions.possible(&all[premises.clone()], Some(goal)) {
                    None => return Ok(Outcome::Unknown),
                    Some(false) => {}
                    Some(true) => match self.confirmed(
                        blank.world(beliefs, &questions.world()),
                        premises.clone(),
                        goal,
                        reversed,
                    )? {
                        Some(example) => return Ok(Outcome::Fails(Box::new(example))),
                        None => outcome = Outcome::Unfounded,
                    },
                }
            }
        }
        Ok(outcome)
    }

    /// The world as a counterexample, if the evaluator agrees with the solver that it is one.
    fn confirmed(
        &self,
        world: Beliefs<'static>,
        premises: Range<usize>,
        goal: usize,
        reversed: bool,
    ) -> Result<Option<Counterexample>> {
        let (theory, clock) = (self.whole, self.clock.lasting(Duration::MAX));
        let instance = Instance::new(theory, &world, Access::Tabulate)?;
        for number in premises.chain([goal]) {
            if (Engine::new(&instance, &clock).violations(&theory.sentences[number])? > 0) != (number == goal) {
                return Ok(None);
            }
        }
        let mut facts = Vec::new();
        for (index, relation) in
            theory.relations().iter().enumerate().filter(|(_, relation)| world.tables.contains_key(relation.name()))
        {
            let table = &instance.tables[index];
            let entries =
                table.entries().filter(|&(_, value)| relation.number || Belief { value, scale: table.scale }.holds());
            facts.extend(entries.map(|(offset, value)| Fact {
                relation: relation.name().to_owned(),
                args: instance.names(index, &table.args(offset)),
                value: relation.number.then_some(value),
            }));
        }
        let (numbers, true_atoms) = facts.into_iter().partition(|fact| fact.value.is_some());
        let sizes: Vec<(String, usize)> =
            theory.sorts.iter().cloned().zip(instance.domains.iter().map(|domain| domain.len())).collect();
        let size = self.open.iter().map(|&sort| sizes[sort].1).max().unwrap_or(0);
        let breaks = theory.sentences[goal].name.clone();
        Ok(Some(Counterexample {
            size,
            sizes,
            breaks,
            reversed,
            true_atoms,
            numbers,
            world: Revised { theory: theory.clone(), beliefs: world.clone() },
        }))
    }
}
