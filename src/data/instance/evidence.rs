//! Whether the data speaks of the theory's relations at all. A gate must not pass where it does
//! not.

use serde::{Deserialize, Serialize};

use super::tables::find;
use crate::base::option;
use crate::base::text::{Spelling, listed, printable};
use crate::data::structure::Table;
use crate::lang::theory::Origin;
use crate::{Beliefs, Error, Relation, Result, Scale, SoftStructure, Theory};

/// From this many numbers, one relation tells its scale whatever the others hold.
const TELLING_COUNT: usize = 16;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Evidence {
    /// Whether the data has no atom of the relations that the sentences read, known facts aside.
    no_atoms: bool,
    /// Those of which it has none, unless the user said that they may be absent.
    absent: Vec<String>,
    /// One of those, and a name in the data that looks like it.
    misspelt: Option<(String, String)>,
    /// Those whose numbers were to be read as logits, but are plainly probabilities.
    #[serde(default)]
    not_logits: Vec<String>,
    /// What was to be renamed, and is not in the data.
    pub unmapped: Vec<String>,
}

impl Evidence {
    /// A decoder answers for every atom, so only stored beliefs can lack any.
    pub fn new(theory: &Theory, structure: &dyn SoftStructure) -> Self {
        let Some(beliefs) = structure.as_beliefs() else {
            return Self::default();
        };

        let read = theory
            .relations
            .iter()
            .zip(theory.used_relations())
            .filter(|(relation, used)| *used && relation.origin == Origin::Data)
            .map(|(relation, _)| relation);
        let has_atoms = |relation: &&Relation| {
            let table = find(relation, beliefs).ok().flatten();
            table.is_some_and(|table| table.stored() > 0)
        };
        let (present, mut absent): (Vec<_>, Vec<_>) = read.partition(has_atoms);
        let has_nothing = present.is_empty() && !absent.is_empty();

        absent.retain(|relation| beliefs.set_apart(relation).is_none());
        let has_only_facts = present.iter().all(|relation| relation.given)
            && absent.iter().any(|relation| !relation.given);

        Self {
            no_atoms: has_nothing || has_only_facts,
            absent: absent
                .iter()
                .map(|relation| relation.name().to_owned())
                .collect(),
            misspelt: misspelling(&absent, theory, beliefs),
            not_logits: probabilities_as_logits(&present, beliefs),
            unmapped: beliefs.unmapped.clone(),
        }
    }

    /// Fails, with the cause, if a gate would rest on nothing.
    pub fn suffices(&self, strict: bool) -> Result<()> {
        let shown =
            |names: &[String]| listed(&names.iter().map(String::as_str).collect::<Vec<_>>());

        if let Some((relation, other)) = &self.misspelt {
            return Err(misspelling_error(&printable(relation), &printable(other)));
        }

        if !self.unmapped.is_empty() {
            let map = option("map");
            let fault = format!(
                "{map} names {}, which the data does not have",
                shown(&self.unmapped)
            );
            return Err(
                Error::data(fault).help(format!("correct the name, or leave it out of {map}"))
            );
        }

        if self.no_atoms {
            let fault = "the data has no atom of the relations that the rules read, so there is \
                         no evidence to pass on";
            let map = option("map").pair("NAME", "RELATION");
            return Err(
                Error::data(fault).help(format!("use the theory's names, or rename with {map}"))
            );
        }

        if !self.not_logits.is_empty() {
            let fault = format!(
                "every number of {} lies from 0 to 1, as probabilities do; as logits, all would \
                 count as true",
                shown(&self.not_logits)
            );
            return Err(Error::data(fault).help(format!(
                "leave out {}; if they are logits, call their column `logit`, or give their \
                 sigmoids",
                option("logits")
            )));
        }

        if strict && let Some(first) = self.absent.first() {
            let fault = format!(
                "the data has no atom of {}, and {} is set",
                shown(&self.absent),
                option("strict")
            );
            let missing = option("missing").pair(printable(first), 0);
            return Err(Error::data(fault).help(format!(
                "add them, or say that it may be absent with {missing}"
            )));
        }
        Ok(())
    }
}

/// A name of one of the `absent` relations, and one in the data that looks like it.
fn misspelling(
    absent: &[&Relation],
    theory: &Theory,
    beliefs: &Beliefs<'_>,
) -> Option<(String, String)> {
    if absent.is_empty() {
        return None;
    }

    let unknown: Vec<(&String, Spelling)> = beliefs
        .tables
        .keys()
        .chain(&beliefs.unused)
        .filter(|name| theory.relation_named(name).is_none())
        .map(|name| (name, Spelling::of(name)))
        .collect();
    absent
        .iter()
        .flat_map(|relation| &relation.names)
        .find_map(|name| {
            let spelling = Spelling::of(name);
            let &(other, _) = unknown
                .iter()
                .find(|(_, other)| other.resembles(&spelling))?;
            Some((name.clone(), other.clone()))
        })
}

fn misspelling_error(relation: &str, other: &str) -> Error {
    let fault = format!(
        "the data has no atom of `{relation}`, but has `{other}`, which looks like a misspelling \
         of it"
    );
    Error::data(fault).help(format!(
        "correct one, or pass {}; if they do differ, pass {}",
        option("map").pair(other, relation),
        option("missing").pair(relation, 0)
    ))
}

/// The names of the relations that hold probabilities, though they were said to hold logits.
fn probabilities_as_logits(relations: &[&Relation], beliefs: &Beliefs<'_>) -> Vec<String> {
    let with_table =
        |relation: &&Relation| Some((relation.name().to_owned(), find(relation, beliefs).ok()??));
    let logits: Vec<(String, &Table<'_>)> = relations
        .iter()
        .filter(|relation| !relation.given && !beliefs.states_scale)
        .filter_map(with_table)
        .filter(|(_, table)| table.scale == Scale::Logit)
        .collect();

    let in_unit_range = |table: &Table<'_>| table.within(0.0, 1.0, false);
    let all_in_range = logits.iter().all(|(_, table)| in_unit_range(table));
    // Logits that are all 0 are even odds, as an untrained model gives.
    let is_suspect = |table: &Table<'_>| {
        (all_in_range || table.stored() >= TELLING_COUNT && in_unit_range(table))
            && !table.within(0.0, 0.0, false)
    };
    logits
        .into_iter()
        .filter(|(_, table)| is_suspect(table))
        .map(|(name, _)| name)
        .collect()
}
