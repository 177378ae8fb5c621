//! Whether the observed relations determine the others.
//!
//! This is Padoa's method. The theory is stated twice, over two copies of each relation of beliefs.
//! A relation is undetermined if the copies can agree on the observed relations and differ on it.

use serde::Serialize;

use crate::base::text::{closest, listed, printable};
use crate::base::{Clock, StopReason, json};
use crate::data::instance::{Access, Blank, Instance};
use crate::engine::{Finder, Query, WorldSearch, sizes_at_level};
use crate::lang::theory::{Formula, Sentence};
use crate::{Beliefs, Error, Result, Theory};

/// The theory stays grounded at each choice of sizes. Seven sorts of up to three objects pass.
const MOST_SIZES: f64 = 2500.0;

/// Two solutions on the same objects that agree on what is observed, and differ on a relation.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Ambiguity {
    /// The relation that is undetermined.
    pub relation: String,
    /// Each sort, and how many objects it has. No smaller size that was tried has such a pair.
    #[serde(serialize_with = "json::pairs")]
    #[cfg_attr(feature = "python", schemars(with = "json::Object<usize>"))]
    pub sizes: Vec<(String, usize)>,
    /// The atoms that are true in both, and the numbers.
    pub both: Vec<String>,
    /// The atoms that are true only in the first.
    pub first: Vec<String>,
    /// The atoms that are true only in the second.
    pub second: Vec<String>,
}

/// What was found, as far as there was time.
#[derive(Default)]
pub(super) struct Determinacy {
    pub ambiguities: Vec<Ambiguity>,
    /// More relations to observe, which settle all the rest. None of them can be left out.
    pub also_observe: Option<Vec<String>>,
    /// Why some question got no answer.
    pub obstacle: Option<String>,
}

/// The relations that `names` stand for.
pub(super) fn relations_named(theory: &Theory, names: &[String]) -> Result<Vec<usize>> {
    let all = || {
        theory
            .relations()
            .iter()
            .flat_map(|relation| relation.names())
            .map(String::as_str)
    };
    let unknown = |name: &str| {
        let help = match closest(name, all()) {
            Some(meant) => format!("did you mean `{}`?", printable(meant)),
            None => format!("it has {}", listed(&Vec::from_iter(all()))),
        };
        Error::usage(format!(
            "the theory has no relation `{}` to observe",
            printable(name)
        ))
        .help(help)
    };
    names
        .iter()
        .map(|name| theory.relation_named(name).ok_or_else(|| unknown(name)))
        .collect()
}

/// Both copies of the theory, and after their rules a sentence for each relation of beliefs, which
/// says that its copies agree.
struct Doubled {
    theory: Theory,
    rules: usize,
    /// Each relation of beliefs, and its copy.
    twins: Vec<[usize; 2]>,
}

impl Doubled {
    fn new(theory: &Theory) -> Result<Self> {
        let mut copy = Theory {
            by_name: Default::default(),
            ..theory.clone()
        };
        let mut twins = Vec::new();
        let visible = theory.relations().len();
        for (index, relation) in copy.relations[..visible].iter_mut().enumerate() {
            if !relation.given {
                let mut name = relation.name().to_owned();
                // No two copies get one name, since each keeps its original's number.
                name += &format!(" {index}");
                while theory.relation_named(&name).is_some() {
                    name += "'";
                }
                relation.names = vec![name];
                twins.push([index, visible + twins.len()]);
            }
        }

        let (mut whole, sides) = theory.merged(&copy)?;
        whole.sentences = sides.concat();
        let rules = whole.sentences.len();
        for twin in &twins {
            let relation = &theory.relations[twin[0]];
            let [first, second] =
                twin.map(|own| Box::new(Formula::atom(own, 0..relation.sorts.len())));
            let agree = Formula::Iff(first, second);
            whole.sentences.push(Sentence::made(
                relation.name().to_owned(),
                &relation.sorts,
                0,
                agree,
            ));
        }
        Ok(Self {
            theory: whole,
            rules,
            twins,
        })
    }

    fn name(&self, twin: usize) -> &str {
        self.theory.relations[self.twins[twin][0]].name()
    }

    fn ambiguity(&self, twin: usize, world: &Beliefs<'_>) -> Result<Ambiguity> {
        let instance = Instance::new(&self.theory, world, Access::Tabulate)?;
        let sizes = instance.domains.iter().map(|domain| domain.len());
        let mut found = Ambiguity {
            relation: self.name(twin).to_owned(),
            sizes: self.theory.sorts.iter().cloned().zip(sizes).collect(),
            both: Vec::new(),
            first: Vec::new(),
            second: Vec::new(),
        };

        for (index, relation) in self.theory.relations().iter().enumerate() {
            if relation.given && world.tables.contains_key(relation.name()) {
                found.both.extend(instance.show_facts(index));
            }
        }
        for &[first, second] in &self.twins {
            let table = &instance.tables[first];
            for args in (0..table.cells()).map(|offset| table.args(offset)) {
                let list = match [first, second].map(|own| instance.holds(own, &args)) {
                    [true, true] => &mut found.both,
                    [true, false] => &mut found.first,
                    [false, true] => &mut found.second,
                    [false, false] => continue,
                };
                list.push(instance.show(first, &args));
            }
        }
        Ok(found)
    }
}

enum Answer {
    Determined,
    Undetermined(Box<Beliefs<'static>>),
    Unknown,
}

/// Asks about the twins of a doubled theory, by their places.
struct Inquiry<'a> {
    doubled: &'a Doubled,
    /// From the smallest size up.
    finders: Vec<Finder<'a>>,
    obstacle: Option<String>,
}

impl Inquiry<'_> {
    fn ask(&mut self, observed: &[usize], twin: usize) -> Result<Answer> {
        let rules = self.doubled.rules;
        let query = Query {
            held: (0..rules)
                .chain(observed.iter().map(|own| rules + own))
                .collect(),
            broken: Some(rules + twin),
        };

        let mut answer = Answer::Determined;
        for finder in &mut self.finders {
            let obstacle = match finder.find(std::slice::from_ref(&query))? {
                WorldSearch::NoWorld => continue,
                WorldSearch::Found(pair) => return Ok(Answer::Undetermined(Box::new(pair.world))),
                WorldSearch::Unconfirmed(reason) => reason.to_string(),
                WorldSearch::Stopped(StopReason::OutOfTime) => "the budget ran out".to_owned(),
                WorldSearch::Stopped(StopReason::TooLarge) => "the size is too large".to_owned(),
            };
            self.obstacle.get_or_insert(obstacle);
            answer = Answer::Unknown;
        }
        Ok(answer)
    }

    fn determines(&mut self, observed: &[usize], twin: usize) -> Result<bool> {
        Ok(matches!(self.ask(observed, twin)?, Answer::Determined))
    }

    /// One of the `open` twins that settles the others, or else a minimal set of them.
    fn enough(&mut self, observed: &[usize], open: &[usize]) -> Result<Vec<usize>> {
        'candidates: for &candidate in open {
            let seen = [observed, &[candidate]].concat();
            for &other in open.iter().filter(|&&other| other != candidate) {
                if !self.determines(&seen, other)? {
                    continue 'candidates;
                }
            }
            return Ok(vec![candidate]);
        }

        // What the rest of the set determines can go, as the set then still settles all that it did.
        let mut kept = open.to_vec();
        for &candidate in open.iter().rev() {
            let rest = Vec::from_iter(kept.iter().copied().filter(|&other| other != candidate));
            if self.determines(&[observed, &rest].concat(), candidate)? {
                kept = rest;
            }
        }
        Ok(kept)
    }
}

/// Every choice of sizes up to `most`, from the smallest. `None` if they are too many.
fn all_sizes(blank: &Blank<'_>, most: &[usize]) -> Option<Vec<Vec<usize>>> {
    let least = Vec::from_iter((0..most.len()).map(|sort| blank.least(sort)));
    let count: f64 = least
        .iter()
        .zip(most)
        .map(|(least, most)| (most - least + 1) as f64)
        .product();
    if count > MOST_SIZES {
        return None;
    }

    let largest = blank.open_sorts().into_iter().map(|sort| most[sort]).max();
    let levels = (1..=largest.unwrap_or(1)).map(|level| sizes_at_level(&least, most, level));
    Some(levels.collect::<Option<Vec<_>>>()?.concat())
}

/// Tries every size up to `sizes`.
pub(super) fn examine(
    theory: &Theory,
    observed: &[usize],
    facts: Option<&Beliefs<'static>>,
    sizes: &[usize],
    clock: &Clock,
) -> Result<Determinacy> {
    let doubled = Doubled::new(theory)?;
    let blank = Blank::new(&doubled.theory, facts)?;
    let Some(levels) = all_sizes(&blank, sizes) else {
        let obstacle = Some("the sorts have too many sizes to try".to_owned());
        return Ok(Determinacy {
            obstacle,
            ..Determinacy::default()
        });
    };

    let finders = levels
        .iter()
        .map(|sizes| Finder::new(&doubled.theory, &blank, sizes, clock));
    let mut inquiry = Inquiry {
        doubled: &doubled,
        finders: finders.collect::<Result<_>>()?,
        obstacle: None,
    };
    let (seen, unseen): (Vec<usize>, Vec<usize>) =
        (0..doubled.twins.len()).partition(|&twin| observed.contains(&doubled.twins[twin][0]));

    let mut found = Determinacy::default();
    let mut open = Vec::new();
    for twin in unseen {
        if let Answer::Undetermined(world) = inquiry.ask(&seen, twin)? {
            found.ambiguities.push(doubled.ambiguity(twin, &world)?);
            open.push(twin);
        }
    }

    if inquiry.obstacle.is_none() {
        let enough = inquiry.enough(&seen, &open)?;
        let names = enough.into_iter().map(|twin| doubled.name(twin).to_owned());
        found.also_observe = inquiry.obstacle.is_none().then(|| names.collect());
    }
    found.obstacle = inquiry.obstacle;
    Ok(found)
}
