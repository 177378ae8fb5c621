//! How many models a theory has, and models drawn at random.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use crate::base::text::{listed, printable, thousands};
use crate::base::{Clock, json, option};
use crate::data::instance::{Access, Blank, GroundAtom, Instance};
use crate::engine::count;
use crate::io::Revised;
use crate::lang::theory::Origin;
use crate::{Beliefs, Error, Monitor, Result, Theory};

/// The most atoms that the drawn models may have in all.
const DRAWN_LIMIT: usize = 200_000_000;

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
    /// The exact number of models, in decimal digits.
    #[cfg_attr(feature = "python", schemars(with = "u128"))]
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

/// Counts the worlds over all the theory's relations that obey its hard rules. It is an error if
/// the budget does not suffice.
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
    let blank = Blank::new(
        &theory.hard_rules().without_categoricals(|_| true),
        options.facts.as_ref(),
    )?;
    let (relations, used) = (blank.theory.relations(), blank.theory.used_relations());
    if blank.is_loose() {
        let error = Error::usage(
            "the rules compare values that nothing fixes, so the solutions cannot be counted",
        );
        return Err(error.help(
            format!("list the `number` and `given` relations that they read in the theory, or pass them with {}", option("given")),
        ));
    }
    let sizes = blank.sizes(options.size, &options.sizes)?;
    let asked = |sort: usize| {
        options
            .sizes
            .iter()
            .rfind(|(name, _)| *name == theory.sorts[sort])
            .map_or(options.size, |own| own.1)
    };
    if let Some(sort) = blank
        .open_sorts()
        .into_iter()
        .find(|&sort| sizes[sort] > asked(sort))
    {
        let message = format!(
            "the theory names {} objects of `{}`, which is more than the size",
            sizes[sort],
            printable(&theory.sorts[sort])
        );
        return Err(Error::usage(message).help(format!("give a larger {}", option("size"))));
    }
    let wanted: Vec<bool> = (0..relations.len())
        .map(|index| !blank.open_numbers().any(|open| open == index))
        .collect();
    let beliefs = blank.beliefs(&sizes, &wanted)?;
    let instance = Instance::new(&blank.theory, &beliefs, Access::Tabulate)?;
    let open = (0..relations.len())
        .filter(|&index| !relations[index].given && relations[index].origin == Origin::Data);
    let of = |relation: usize| {
        (0..instance.tables[relation].cells()).map(move |offset| GroundAtom { relation, offset })
    };
    let atoms: Vec<GroundAtom> = open.clone().flat_map(of).collect();
    if options.draw.saturating_mul(atoms.len() + 100) > DRAWN_LIMIT {
        return Err(Error::limit(format!(
            "the drawn solutions would pass the limit of {} atoms",
            thousands(DRAWN_LIMIT as u128)
        ))
        .help("draw fewer"));
    }
    let found = count::models(&instance, &atoms, (options.draw, options.seed), &clock);
    clock.poll()?;
    let (count, worlds) = found.ok_or_else(|| match clock.expired() {
        true => Error::limit("the solutions could not be counted within the budget").help(format!(
            "give a smaller {}, or a larger {}",
            option("size"),
            option("budget")
        )),
        false => Error::limit("the theory is too large to count at this size")
            .help(format!("give a smaller {}", option("size"))),
    })?;
    let unused: Vec<&str> = open
        .filter(|&index| !used[index])
        .map(|index| relations[index].name())
        .collect();
    let unused = (!unused.is_empty()).then(|| {
        format!(
            "no hard rule reads {}, so each atom there doubles the count",
            listed(&unused)
        )
    });
    Ok(Models {
        format: json::FORMAT,
        count: count.to_string(),
        sizes: theory.sorts.iter().cloned().zip(sizes).collect(),
        drawn: worlds
            .iter()
            .map(|world| Revised {
                theory: theory.clone(),
                beliefs: blank.world(&beliefs, world),
            })
            .collect(),
        notes: unused
            .into_iter()
            .chain(theory.note_on_soft_rules())
            .collect(),
    })
}
