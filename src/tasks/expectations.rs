//! Runs the `test` lines of a theory.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use crate::base::text::listed;
use crate::base::{Clock, json};
use crate::data::instance::{Access, Instance};
use crate::data::structure::{Domain, Table};
use crate::engine::Engine;
use crate::entails::{EntailsOptions, entails};
use crate::lang::theory::{Expectation, Expected, Origin, WorldAtom};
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

fn outcome(
    theory: &Theory,
    test: &Expectation,
    &TestOptions {
        budget,
        ref monitor,
        ..
    }: &TestOptions,
) -> Result<(Option<bool>, String)> {
    let (monitor, placed) = (monitor.clone(), |error: Error| error.at(&test.origin));
    Ok(match &test.expected {
        Expected::World(atoms, rules) => {
            let whole = theory.without_categoricals(|_| true);
            let world = world(&whole, atoms);
            let (instance, clock, mut broken) = (
                Instance::new(&whole, &world, Access::Tabulate).map_err(placed)?,
                Clock::new(&monitor),
                Vec::new(),
            );
            for sentence in whole
                .sentences
                .iter()
                .filter(|sentence| sentence.strength() == 1.0 || !rules.is_empty())
            {
                broken.extend(
                    (Engine::new(&instance, &clock).violations(sentence)? > 0).then_some(sentence),
                );
            }
            let is_broken = |rule: &String| {
                broken
                    .iter()
                    .any(|sentence| sentence.name == *rule || sentence.group == *rule)
            };
            let names: Vec<&str> = broken.iter().map(|sentence| sentence.name()).collect();
            let found = if names.is_empty() {
                "it is a solution".to_owned()
            } else {
                format!("it breaks {}", listed(&names))
            };
            (
                Some(rules.is_empty() == broken.is_empty() && rules.iter().all(is_broken)),
                found,
            )
        }
        Expected::Entails(wanted, excerpt) => {
            let size = test.size.unwrap_or(EntailsOptions::default().size);
            let found = entails(
                theory,
                &excerpt.claim(theory)?,
                &EntailsOptions {
                    size,
                    budget,
                    monitor,
                    ..EntailsOptions::default()
                },
            )
            .map_err(placed)?;
            let words = match (found.holds, found.counterexample) {
                (_, Some(example)) => format!(
                    "it fails in {{ {} }}, of size {}",
                    Vec::from_iter(
                        example
                            .true_atoms
                            .iter()
                            .chain(&example.numbers)
                            .map(ToString::to_string)
                    )
                    .join(", "),
                    example.size
                ),
                (None, _) => found.notes.join("; "),
                _ if found.every_size => "it follows at every size".to_owned(),
                _ => format!("it follows up to size {size}"),
            };
            (found.holds.map(|holds| holds == *wanted), words)
        }
        Expected::Models(wanted) => match models(
            theory,
            &ModelsOptions {
                size: test.size.unwrap_or(1),
                budget,
                monitor,
                ..ModelsOptions::default()
            },
        ) {
            Ok(found) => (
                Some(found.count.trim_start_matches('0') == wanted.trim_start_matches('0')),
                format!("there are {}", found.count),
            ),
            Err(error) if error.kind() == ErrorKind::Limit => (
                None,
                error
                    .to_string()
                    .lines()
                    .next()
                    .unwrap_or_default()
                    .to_owned(),
            ),
            Err(error) => return Err(placed(error)),
        },
    })
}

/// The objects are those that the theory or the atoms name, and an atom that is not listed is
/// false.
fn world(theory: &Theory, atoms: &[WorldAtom]) -> Beliefs<'static> {
    let (mut objects, mut world) = (
        theory.named_objects(),
        Beliefs::new().missing(Missing::Probability(0.0)),
    );
    objects
        .iter_mut()
        .zip(&theory.members)
        .for_each(|(objects, members)| {
            members
                .iter()
                .for_each(|members| *objects = members.names())
        });
    let mut number = |(name, &sort): (&String, &usize)| {
        let objects: &mut Vec<String> = &mut objects[sort];
        objects
            .iter()
            .position(|known| known == name)
            .unwrap_or_else(|| {
                objects.push(name.clone());
                objects.len() - 1
            })
    };
    let args: Vec<Vec<usize>> = atoms
        .iter()
        .map(|(relation, names, _)| {
            names
                .iter()
                .zip(&theory.relations[*relation].sorts)
                .map(&mut number)
                .collect()
        })
        .collect();
    for (index, relation) in theory
        .relations()
        .iter()
        .enumerate()
        .filter(|(_, relation)| relation.origin == Origin::Data)
    {
        let shape: Vec<usize> = relation
            .sorts
            .iter()
            .map(|&sort| objects[sort].len())
            .collect();
        let offset = |args: &[usize]| {
            args.iter().zip(&shape).fold(0u64, |offset, (&arg, &size)| {
                offset.wrapping_mul(size as u64).wrapping_add(arg as u64)
            })
        };
        let entries: BTreeMap<u64, f64> = atoms
            .iter()
            .zip(&args)
            .filter(|(atom, _)| atom.0 == index)
            .map(|(atom, args)| (offset(args), atom.2))
            .collect();
        let (offsets, values) = entries.into_iter().unzip();
        // A relation past the limit on atoms is refused when the world is bound.
        if crate::data::structure::cells(&shape).is_some() {
            world.tables.insert(
                relation.name().to_owned(),
                Table::listed(shape, offsets, values, Scale::Probability),
            );
        }
    }
    Beliefs {
        domains: theory
            .sorts
            .iter()
            .cloned()
            .zip(objects.into_iter().map(Domain::Named))
            .collect(),
        ..world
    }
}
