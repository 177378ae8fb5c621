//! Runs the `test` lines of a theory.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use crate::base::text::listed;
use crate::base::{Clock, json};
use crate::data::instance::{Access, Instance};
use crate::data::structure::{Domain, Table, cells};
use crate::engine::Engine;
use crate::entails::{EntailsOptions, entails};
use crate::lang::theory::{Expectation, Expected, Members, Origin, WorldAtom};
use crate::models::{ModelsOptions, models};
use crate::{Beliefs, Error, ErrorKind, Missing, Monitor, Result, Scale, Theory};

/// How [`test()`] works.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TestOptions {
    /// Run just the tests whose names contain this.
    pub filter: String,
    /// How long each test may take; a minute by default.
    pub budget: Duration,
    /// Can stop the work.
    pub monitor: Option<Arc<dyn Monitor>>,
}

impl Default for TestOptions {
    fn default() -> Self {
        Self {
            filter: String::new(),
            budget: Duration::from_secs(60),
            monitor: None,
        }
    }
}

/// How a theory's tests came out.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "python", schemars(rename = "Outcomes"))]
#[non_exhaustive]
pub struct Tests {
    format: u32,
    /// Whether all passed. It is `None` if none failed, but some could not be decided.
    pub passed: Option<bool>,
    /// In the file's order.
    pub tests: Vec<Test>,
}

/// How one test came out.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "python", schemars(rename = "Outcome"))]
#[non_exhaustive]
pub struct Test {
    /// Its name.
    pub name: String,
    /// `file:line`.
    pub place: String,
    /// `None` if it could not be decided.
    pub passed: Option<bool>,
    /// What was found, in words.
    pub found: String,
}

/// Runs the tests that are written in the theory's own file. It is an error if there is none.
///
/// ```
/// use congruo::Theory;
/// use congruo::expectations::{TestOptions, test};
///
/// let theory = Theory::parse("beats is asymmetric  test mutual: breaks beats_asymmetric { beats(a, b), beats(b, a) }")?;
/// assert_eq!(test(&theory, &TestOptions::default())?.passed, Some(true));
/// # Ok::<(), congruo::Error>(())
/// ```
pub fn test(theory: &Theory, options: &TestOptions) -> Result<Tests> {
    let run = |test: &Expectation| {
        let (passed, found) = outcome(theory, test, options)?;
        Ok(Test {
            name: test.name.clone(),
            place: test.origin.clone(),
            passed,
            found,
        })
    };
    let tests = theory
        .expectations
        .iter()
        .filter(|test| test.name.contains(&options.filter))
        .map(run)
        .collect::<Result<Vec<_>>>()?;

    if theory.expectations.is_empty() {
        return Err(Error::theory("the theory has no tests").help(
            "write one beside the rules: `test chain: allows { before(a, b), before(b, c), \
             before(a, c) }`",
        ));
    } else if tests.is_empty() {
        let names: Vec<&str> = theory
            .expectations
            .iter()
            .map(|test| test.name.as_str())
            .collect();
        return Err(
            Error::usage("no test has such a name").help(format!("there are {}", listed(&names)))
        );
    }

    // One failure fails the whole. Short of that, one undecided test leaves it undecided.
    let passed = [Some(false), None]
        .into_iter()
        .find(|&worst| tests.iter().any(|test| test.passed == worst))
        .unwrap_or(Some(true));
    Ok(Tests {
        format: json::FORMAT,
        passed,
        tests,
    })
}

/// Whether the test passed, if that could be told, and what was found in words.
fn outcome(
    theory: &Theory,
    test: &Expectation,
    options: &TestOptions,
) -> Result<(Option<bool>, String)> {
    let placed = |error: Error| error.at(&test.origin);
    match &test.expected {
        Expected::World(atoms, rules) => {
            let whole = theory.without_categoricals(|_| true);
            let world = world(&whole, atoms);
            let instance = Instance::new(&whole, &world, Access::Tabulate).map_err(placed)?;
            test_world(&instance, rules, &Clock::new(&options.monitor))
        }
        Expected::Entails(wanted, excerpt) => {
            let claim = excerpt.claim(theory)?;
            test_entailment(theory, &claim, *wanted, test.size, options).map_err(placed)
        }
        Expected::Models(wanted) => test_count(theory, wanted, test.size, options).map_err(placed),
    }
}

/// The world must break each of `rules`. If there are none, it must break no hard rule.
fn test_world(
    instance: &Instance<'_>,
    rules: &[String],
    clock: &Clock,
) -> Result<(Option<bool>, String)> {
    let mut broken = Vec::new();
    for sentence in &instance.theory.sentences {
        let matters = sentence.strength() == 1.0 || !rules.is_empty();
        if matters && Engine::new(instance, clock).violations(sentence)? > 0 {
            broken.push(sentence);
        }
    }

    let is_broken = |rule: &String| {
        broken
            .iter()
            .any(|sentence| sentence.name == *rule || sentence.group == *rule)
    };
    let passed = rules.is_empty() == broken.is_empty() && rules.iter().all(is_broken);

    let names: Vec<&str> = broken.iter().map(|sentence| sentence.name()).collect();
    let words = if names.is_empty() {
        "it is a solution".to_owned()
    } else {
        format!("it breaks {}", listed(&names))
    };
    Ok((Some(passed), words))
}

fn test_entailment(
    theory: &Theory,
    claim: &Theory,
    wanted: bool,
    size: Option<usize>,
    options: &TestOptions,
) -> Result<(Option<bool>, String)> {
    let defaults = EntailsOptions::default();
    let size = size.unwrap_or(defaults.size);
    let options = EntailsOptions {
        size,
        budget: options.budget,
        monitor: options.monitor.clone(),
        ..defaults
    };
    let found = entails(theory, claim, &options)?;

    let words = match (found.holds, found.counterexample) {
        (_, Some(example)) => {
            let facts = example.true_atoms.iter().chain(&example.numbers);
            let facts: Vec<String> = facts.map(ToString::to_string).collect();
            format!(
                "it fails in {{ {} }}, of size {}",
                facts.join(", "),
                example.size
            )
        }
        (None, _) => found.notes.join("; "),
        _ if found.every_size => "it follows at every size".to_owned(),
        _ => format!("it follows up to size {size}"),
    };
    Ok((found.holds.map(|holds| holds == wanted), words))
}

/// `wanted` is in decimal digits. A count that passes a limit leaves the test undecided.
fn test_count(
    theory: &Theory,
    wanted: &str,
    size: Option<usize>,
    options: &TestOptions,
) -> Result<(Option<bool>, String)> {
    let options = ModelsOptions {
        size: size.unwrap_or(1),
        budget: options.budget,
        monitor: options.monitor.clone(),
        ..ModelsOptions::default()
    };

    match models(theory, &options) {
        Ok(found) => {
            let passed = found.count.trim_start_matches('0') == wanted.trim_start_matches('0');
            Ok((Some(passed), format!("there are {}", found.count)))
        }
        Err(error) if error.kind() == ErrorKind::Limit => {
            // The lines after the first advise options that a test does not have.
            let text = error.to_string();
            Ok((None, text.lines().next().unwrap_or_default().to_owned()))
        }
        Err(error) => Err(error),
    }
}

/// The objects are those that the theory or the atoms name, and an atom that is not listed is
/// false.
fn world(theory: &Theory, atoms: &[WorldAtom]) -> Beliefs<'static> {
    let mut objects = theory.named_objects();
    for (objects, members) in objects.iter_mut().zip(&theory.members) {
        if let Some(members) = members {
            *objects = members.names();
        }
    }

    for &sort in &theory.open_ranges {
        let mentions = atoms
            .iter()
            .flat_map(|(relation, names, _)| names.iter().zip(&theory.relations[*relation].sorts));
        let names = mentions
            .filter(|own| *own.1 == sort)
            .map(|own| own.0)
            .chain(&objects[sort]);
        if let Ok(range) = Members::up_to_largest(names.map(String::as_str)) {
            objects[sort] = range.names();
        }
    }

    // By relation, the arguments and the value of each atom. All are numbered before any offset is
    // found, as they may add objects.
    let mut entries = vec![Vec::new(); theory.relations.len()];
    for (relation, names, value) in atoms {
        let args: Vec<usize> = names
            .iter()
            .zip(&theory.relations[*relation].sorts)
            .map(|(name, &sort)| find_or_add(&mut objects[sort], name))
            .collect();
        entries[*relation].push((args, *value));
    }

    let mut world = Beliefs::new().missing(Missing::Probability(0.0));
    for (relation, entries) in theory.relations().iter().zip(entries) {
        let shape: Vec<usize> = relation
            .sorts
            .iter()
            .map(|&sort| objects[sort].len())
            .collect();
        // A relation past the limit on atoms is refused when the world is bound.
        if relation.origin == Origin::Data && cells(&shape).is_some() {
            world
                .tables
                .insert(relation.name().to_owned(), listed_table(shape, &entries));
        }
    }

    let domains = objects.into_iter().map(Domain::Named);
    world.domains = theory.sorts.iter().cloned().zip(domains).collect();
    world
}

fn find_or_add(objects: &mut Vec<String>, name: &str) -> usize {
    objects
        .iter()
        .position(|known| known == name)
        .unwrap_or_else(|| {
            objects.push(name.to_owned());
            objects.len() - 1
        })
}

/// Of two values for one atom, the later counts.
fn listed_table(shape: Vec<usize>, entries: &[(Vec<usize>, f64)]) -> Table<'static> {
    let offset = |args: &[usize]| {
        args.iter().zip(&shape).fold(0u64, |offset, (&arg, &size)| {
            offset * size as u64 + arg as u64
        })
    };
    let by_offset: BTreeMap<u64, f64> = entries
        .iter()
        .map(|(args, value)| (offset(args), *value))
        .collect();

    let (offsets, values) = by_offset.into_iter().unzip();
    Table::listed(shape, offsets, values, Scale::Probability)
}
