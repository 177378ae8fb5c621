//! How many solutions a theory has, and solutions drawn at random.

use std::sync::Arc;
use std::time::Duration;

use serde::{Serialize, Serializer};

use crate::base::text::{listed, printable, thousands};
use crate::base::{Clock, json, option};
use crate::data::instance::{Access, Blank, GroundAtom, Instance};
use crate::infer::{draw_unevenly, solutions};
use crate::io::Revised;
use crate::lang::theory::Origin;
use crate::{Beliefs, Error, Monitor, Result, Theory};

/// The most atoms that the drawn solutions may have in all.
const DRAWN_LIMIT: usize = 200_000_000;

/// The share of the budget that counting may take, if draws could be made without it.
const COUNTING_SHARE: f64 = 0.75;

/// How [`models`] works.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModelsOptions {
    /// How many objects each sort has, unless the theory or the facts give them; 3 by default.
    pub size: usize,
    /// Sorts that have another size, by name.
    pub sizes: Vec<(String, usize)>,
    /// Fixes the `given` and `number` relations that it has. The other `given` ones range over all
    /// their values.
    pub facts: Option<Beliefs<'static>>,
    /// How many models to draw, with replacement and with equal chances.
    pub draw: usize,
    /// Seeds the draws.
    pub seed: u64,
    /// How long to try; a minute by default.
    pub budget: Duration,
    /// Can stop the work.
    pub monitor: Option<Arc<dyn Monitor>>,
}

impl Default for ModelsOptions {
    fn default() -> Self {
        Self {
            size: 3,
            sizes: Vec::new(),
            facts: None,
            draw: 0,
            seed: 0,
            budget: Duration::from_secs(60),
            monitor: None,
        }
    }
}

/// What [`models`] found.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Models {
    format: u32,
    /// The exact number of models, in decimal digits. It is empty, and null in JSON, if they could be
    /// drawn but not counted. A note then says whether the draws have equal chances.
    #[serde(serialize_with = "unless_empty")]
    #[cfg_attr(feature = "python", schemars(with = "Option<u128>"))]
    pub count: String,
    /// Each sort, and how many objects it had.
    #[serde(serialize_with = "json::pairs")]
    #[cfg_attr(feature = "python", schemars(with = "json::Object<usize>"))]
    pub sizes: Vec<(String, usize)>,
    /// The models that were drawn; none if there is none.
    #[serde(skip)]
    pub drawn: Vec<Revised>,
    /// What was left out or assumed.
    pub notes: Vec<String>,
}

fn unless_empty<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    Some(text)
        .filter(|text| !text.is_empty())
        .serialize(serializer)
}

/// Counts the worlds over all the theory's relations that obey its hard rules. It is an error if
/// the budget does not suffice, unless some are to be drawn and that can be done without a count.
///
/// ```
/// use congruo::Theory;
/// use congruo::models::{ModelsOptions, models};
///
/// let mut options = ModelsOptions::default();
/// options.size = 4;
/// assert_eq!(models(&Theory::parse("edge is acyclic")?, &options)?.count, "543");
/// # Ok::<(), congruo::Error>(())
/// ```
pub fn models(theory: &Theory, options: &ModelsOptions) -> Result<Models> {
    let clock = Clock::new(&options.monitor).lasting(options.budget);
    let hard_rules = theory.hard_rules();
    let blank = Blank::new(
        &hard_rules.without_categoricals(|_| true),
        options.facts.as_ref(),
    )?;
    refuse_open_comparisons(&blank)?;
    let sizes = blank.sizes(options.size, &options.sizes)?;
    check_sizes_as_asked(&blank, &sizes, options)?;

    let relations = blank.theory.relations();
    let mut wanted = vec![true; relations.len()];
    for number in blank.open_numbers() {
        wanted[number] = false;
    }
    let beliefs = blank.beliefs(&sizes, &wanted)?;
    let instance = Instance::new(&blank.theory, &beliefs, Access::Tabulate)?;

    let open: Vec<usize> = (0..relations.len())
        .filter(|&index| !relations[index].given && relations[index].origin == Origin::Data)
        .collect();
    let atoms_of = |&relation: &usize| {
        (0..instance.tables[relation].cells()).map(move |offset| GroundAtom { relation, offset })
    };
    let atoms: Vec<GroundAtom> = open.iter().flat_map(atoms_of).collect();
    check_drawn_size(options.draw, atoms.len())?;

    let counting = clock.share(if options.draw > 0 {
        COUNTING_SHARE
    } else {
        1.0
    });
    let found = solutions(&instance, &atoms, (options.draw, options.seed), &counting);
    clock.poll()?;
    let note_if_uncounted = match found {
        Some(_) => "the solutions could not be counted, but the draws are uniform",
        None => "the solutions could not be counted, so the draws are not uniform",
    };
    let (count, worlds) = match found {
        Some(found) => {
            let count = found.count().map(|count| count.to_string());
            (count.unwrap_or_default(), found.worlds())
        }
        None if options.draw == 0 => return Err(uncounted(&clock)),
        None => match draw_unevenly(&instance, &atoms, options.draw, options.seed, &clock)? {
            Ok(worlds) if worlds.is_empty() => ("0".to_owned(), worlds),
            Ok(worlds) => (String::new(), worlds),
            Err(_) => return clock.poll().and(Err(uncounted(&clock))),
        },
    };

    let revised = |world: &Vec<GroundAtom>| Revised {
        theory: theory.clone(),
        beliefs: blank.world(&beliefs, world, &[]),
    };
    let notes = [
        note_on_unread(&blank.theory, &open),
        theory.note_on_soft_rules(),
        count.is_empty().then(|| note_if_uncounted.to_owned()),
    ];
    Ok(Models {
        format: json::FORMAT,
        count,
        sizes: theory.sorts.iter().cloned().zip(sizes).collect(),
        drawn: worlds.iter().map(revised).collect(),
        notes: notes.into_iter().flatten().collect(),
    })
}

fn refuse_open_comparisons(blank: &Blank<'_>) -> Result<()> {
    if !blank.theory.has_open_comparisons() {
        return Ok(());
    }

    let message = "the rules compare values that nothing fixes, so the solutions cannot be counted";
    Err(Error::usage(message).help(format!(
        "list the `number` and `given` relations that they read in the theory, or pass them with \
         {}",
        option("given")
    )))
}

/// Named objects may have made a sort larger, and a count at another size would mislead.
fn check_sizes_as_asked(blank: &Blank<'_>, sizes: &[usize], options: &ModelsOptions) -> Result<()> {
    for sort in blank.open_sorts() {
        let name = &blank.theory.sorts[sort];
        let own = options.sizes.iter().rfind(|(other, _)| other == name);
        let asked = own.map_or(options.size, |&(_, size)| size);

        if sizes[sort] > asked {
            let message = format!(
                "the theory names {} objects of `{}`, which is more than the size",
                sizes[sort],
                printable(name)
            );
            return Err(Error::usage(message).help(format!("give a larger {}", option("size"))));
        }
    }
    Ok(())
}

fn check_drawn_size(solutions: usize, atoms: usize) -> Result<()> {
    // Even a solution with few atoms takes some room.
    if solutions.saturating_mul(atoms + 100) > DRAWN_LIMIT {
        let limit = thousands(DRAWN_LIMIT as u128);
        let message = format!("the drawn solutions would pass the limit of {limit} atoms");
        return Err(Error::limit(message).help("draw fewer"));
    }
    Ok(())
}

/// Why the counter gave up.
fn uncounted(clock: &Clock) -> Error {
    let size = option("size");
    if clock.expired() {
        Error::limit("the solutions could not be counted within the budget").help(format!(
            "give a smaller {size}, or a larger {}",
            option("budget")
        ))
    } else {
        Error::limit("the theory is too large to count at this size")
            .help(format!("give a smaller {size}"))
    }
}

fn note_on_unread(theory: &Theory, open: &[usize]) -> Option<String> {
    let used = theory.used_relations();
    let unread: Vec<&str> = open
        .iter()
        .filter(|&&index| !used[index])
        .map(|&index| theory.relations[index].name())
        .collect();
    (!unread.is_empty()).then(|| {
        format!(
            "no hard rule reads {}, so each atom there doubles the count",
            listed(&unread)
        )
    })
}
