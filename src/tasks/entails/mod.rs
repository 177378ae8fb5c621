//! Whether a claim follows from a theory, on domains up to a size.

mod sizes;

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use sizes::Sizes;

use crate::base::{Clock, StopReason, json, option};
use crate::data::instance::{Access, Blank, Instance};
use crate::engine::{Finder, Inexact, Query, WorldSearch};
use crate::io::Revised;
use crate::{Beliefs, Error, Monitor, Result, Theory};

/// How [`entails`] works.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EntailsOptions {
    /// The most objects of each sort that the theory and the facts leave open; 6 by default.
    pub size: usize,
    /// Also ask whether the theory follows from the claim.
    pub equivalent: bool,
    /// Fixes the `given` and `number` relations that it has. The others range over all their
    /// values.
    pub facts: Option<Beliefs<'static>>,
    /// How long to try; a minute by default.
    pub budget: Duration,
    /// Can stop the work.
    pub monitor: Option<Arc<dyn Monitor>>,
}

impl Default for EntailsOptions {
    fn default() -> Self {
        Self {
            size: 6,
            equivalent: false,
            facts: None,
            budget: Duration::from_secs(60),
            monitor: None,
        }
    }
}

/// What [`entails`] found.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Entailment {
    format: u32,
    /// Whether the claim holds in every model up to the size that was asked; `None` if that could
    /// not be told.
    pub holds: Option<bool>,
    /// A smallest model of the theory that breaks the claim.
    pub counterexample: Option<Counterexample>,
    /// There is no counterexample with at most this many objects in each open sort.
    pub size: usize,
    /// Whether it holds on finite domains of every size, because a larger counterexample would
    /// contain a small one.
    pub every_size: bool,
    /// What was left out or assumed, and why there is no answer if there is none.
    pub notes: Vec<String>,
}

/// A world that shows that a claim does not follow.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Counterexample {
    /// The most objects that an open sort has in it.
    pub size: usize,
    /// Each sort, and how many objects it has.
    #[serde(serialize_with = "json::pairs")]
    #[cfg_attr(feature = "python", schemars(with = "json::Object<usize>"))]
    pub sizes: Vec<(String, usize)>,
    /// A sentence that it breaks.
    pub breaks: String,
    /// Whether it is instead a model of the claim that breaks the theory; see
    /// [`EntailsOptions::equivalent`].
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
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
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
        f.write_str(&crate::lang::theory::Notation::applied(
            &self.relation,
            &self.args,
        ))?;
        self.value.map_or(Ok(()), |value| write!(f, " = {value}"))
    }
}

/// The theory and the claim as one, and the questions about its sentences.
struct Inquiry<'a> {
    whole: &'a Theory,
    blank: &'a Blank<'a>,
    /// How many of the sentences, the first, are the theory's.
    premises: usize,
    /// One for each sentence that should follow.
    queries: Vec<Query>,
    clock: &'a Clock,
}

/// Whether the theory itself is known to have a solution.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Solvable {
    NotYet,
    /// The solver has one, but no numbers were found to bear it out.
    Unconfirmed(Inexact),
    Yes,
}

/// Whether every model of the hard rules of `theory` is one of `claim`, which [`Theory::claim`]
/// reads.
///
/// It is an error if the theory has no model at any size that is tried, as everything would follow.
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
        return Err(Error::usage(format!("{} is 0", option("size")))
            .help("give every sort at least one object"));
    } else if claim.hard_rules().sentences.is_empty() {
        return Err(
            Error::theory("the claim has no hard rule, so there is nothing to ask")
                .help("remove its strengths"),
        );
    }

    let (whole, [premises, goals]) = theory.hard_rules().merged(&claim.hard_rules())?;
    let own = 0..premises.len();
    let claimed = premises.len()..premises.len() + goals.len();
    let whole = Theory {
        sentences: [premises, goals].concat(),
        ..whole
    };
    let blank = Blank::new(&whole, options.facts.as_ref())?;

    let mut directions = vec![[own.clone(), claimed.clone()]];
    if options.equivalent {
        directions.push([claimed, own.clone()]);
    }
    let queries = directions.iter().flat_map(|[held, goals]| {
        let held: Arc<[usize]> = held.clone().collect();
        goals.clone().map(move |goal| Query {
            held: held.clone(),
            broken: Some(goal),
        })
    });
    let inquiry = Inquiry {
        whole: &whole,
        blank: &blank,
        premises: own.end,
        queries: queries.collect(),
        clock: &clock,
    };

    let mut found = inquiry.run(&Sizes::new(&blank, &directions), options.size)?;
    found.notes.splice(
        0..0,
        [theory, claim]
            .into_iter()
            .filter_map(Theory::note_on_soft_rules),
    );
    Ok(found)
}

impl Entailment {
    /// Withdraws the answer. Only the first reason is noted.
    fn leave_open(&mut self, reason: String) {
        if self.holds.take().is_some() {
            self.notes.push(reason);
        }
    }

    /// The answer, when no size up to `most` has shown a counterexample. If any size has one, some
    /// size up to `settling` does.
    fn concluded(mut self, solvable: Solvable, most: usize, settling: usize) -> Result<Self> {
        match solvable {
            _ if self.holds.is_none() => {}
            Solvable::Yes => {
                self.size = most;
                self.every_size = settling <= most;
            }
            Solvable::Unconfirmed(reason) => self.leave_open(format!(
                "no numbers were found that satisfy the theory, since {reason}; from a theory \
                 without a solution everything follows, so give them as facts"
            )),
            Solvable::NotYet => {
                let message = format!(
                    "the theory has no solution up to size {most}, so every claim would follow"
                );
                return Err(Error::theory(message).help(format!(
                    "`congruo lint` names the sentences that clash; if it needs more objects, \
                     raise {}",
                    option("size")
                )));
            }
        }
        Ok(self)
    }
}

impl Inquiry<'_> {
    /// Tries ever larger domains, with up to `most` objects in each open sort.
    fn run(&self, sizes: &Sizes, most: usize) -> Result<Entailment> {
        let mut found = Entailment {
            format: json::FORMAT,
            holds: Some(true),
            counterexample: None,
            size: 0,
            every_size: false,
            notes: Vec::new(),
        };
        let mut solvable = Solvable::NotYet;

        for level in 1..=most.min(sizes.settling) {
            let Some(all) = sizes.at_level(level) else {
                return Ok(given_up(found, level, StopReason::OutOfTime));
            };

            for sizes in &all {
                let mut finder = Finder::new(self.whole, self.blank, sizes, self.clock)?;
                match self.search(&mut finder, &self.queries)? {
                    WorldSearch::NoWorld => {}
                    WorldSearch::Found(example) => {
                        let query = &self.queries[example.query];
                        found.counterexample = Some(self.counterexample(example.world, query)?);
                        found.holds = Some(false);
                        return Ok(found);
                    }
                    WorldSearch::Unconfirmed(reason) => found.leave_open(format!(
                        "at size {level}, no numbers were found for a counterexample, and none \
                         were ruled out, since {reason}: give them as facts"
                    )),
                    WorldSearch::Stopped(reason) => return Ok(given_up(found, level, reason)),
                }

                // That there is no counterexample means something only if there is a solution.
                if solvable != Solvable::Yes && found.holds.is_some() {
                    let any_solution = Query::solution_of(0..self.premises);
                    match self.search(&mut finder, &[any_solution])? {
                        WorldSearch::NoWorld => {}
                        WorldSearch::Found(_) => solvable = Solvable::Yes,
                        WorldSearch::Unconfirmed(reason) => {
                            solvable = Solvable::Unconfirmed(reason)
                        }
                        WorldSearch::Stopped(reason) => return Ok(given_up(found, level, reason)),
                    }
                }
            }
            found.size += usize::from(found.holds.is_some());
        }

        found.concluded(solvable, most, sizes.settling)
    }

    fn search(&self, finder: &mut Finder<'_>, queries: &[Query]) -> Result<WorldSearch> {
        let search = finder.find(queries);
        self.clock.poll().and(search)
    }

    fn counterexample(&self, world: Beliefs<'static>, query: &Query) -> Result<Counterexample> {
        let theory = self.whole;
        let instance = Instance::new(theory, &world, Access::Tabulate)?;

        let facts = facts(&instance, &world);
        let (numbers, true_atoms) = facts.into_iter().partition(|fact| fact.value.is_some());

        let open_sizes = self
            .blank
            .open_sorts()
            .into_iter()
            .map(|sort| instance.size(sort));
        let sizes = instance.domains.iter().map(|domain| domain.len());
        let goal = query.broken.expect("every query of an inquiry has a goal");
        Ok(Counterexample {
            size: open_sizes.max().unwrap_or(0),
            sizes: theory.sorts.iter().cloned().zip(sizes).collect(),
            breaks: theory.sentences[goal].name.clone(),
            reversed: goal < self.premises,
            true_atoms,
            numbers,
            world: Revised {
                theory: theory.clone(),
                beliefs: world.clone(),
            },
        })
    }
}

/// The true atoms and the numbers of the relations that `world` has. `instance` is bound to it.
fn facts(instance: &Instance<'_>, world: &Beliefs<'_>) -> Vec<Fact> {
    let mut facts = Vec::new();
    for (index, relation) in instance.theory.relations().iter().enumerate() {
        if !world.tables.contains_key(relation.name()) {
            continue;
        }

        let table = &instance.tables[index];
        for (offset, value) in table.entries() {
            if relation.number || table.as_belief(value).holds() {
                facts.push(Fact {
                    relation: relation.name().to_owned(),
                    args: instance.names(index, &table.args(offset)),
                    value: relation.number.then_some(value),
                });
            }
        }
    }
    facts
}

/// Leaves the question open, since the search at size `level` stopped.
fn given_up(mut found: Entailment, level: usize, reason: StopReason) -> Entailment {
    let why = match reason {
        StopReason::OutOfTime => "needs a larger budget",
        StopReason::TooLarge => "is too large to try",
    };
    found.notes.push(format!("size {level} {why}"));
    Entailment {
        holds: None,
        ..found
    }
}
