//! What is known of the relations of a theory, about classes of images or about single ones.

use serde::{Deserialize, Serialize};

use crate::base::text::{counted, listed, printable};
use crate::data::structure::{Domain, Table};
use crate::lang::theory::Origin;
use crate::{Error, Missing, Result, Theory, io};

/// The most atoms of one relation that are taken as false for not being listed.
const MOST_UNLISTED: u64 = 5_000_000;

/// The relations of a model that learned from [`Facts`]. A checkpoint carries it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Signature {
    /// The theory that declares them, with its imports written out.
    pub theory: String,
    /// Those whose facts are trained on and validated on.
    pub guides: Vec<String>,
}

/// Atoms that are known to be true or false. An object is a label, which stands for all its images,
/// or an image's file.
#[derive(Clone, Debug)]
pub struct Facts {
    pub(super) signature: Signature,
    pub(super) objects: Vec<String>,
    /// By relation: the objects of its true atoms and of its false ones, one tuple after another.
    pub(super) relations: Vec<(String, [Vec<u32>; 2])>,
    theory: Theory,
    notes: Vec<String>,
}

/// The name and arity of each relation that a model of `theory` learns.
pub(super) fn learned(theory: &Theory) -> Result<Vec<(String, usize)>> {
    let relations = theory
        .relations()
        .iter()
        .filter(|relation| relation.origin == Origin::Data && !relation.given);
    if theory.sorts().len() > 1 || theory.members.iter().any(Option::is_some) {
        return Err(
            Error::usage("the theory's objects must all be images").help("leave out its sorts")
        );
    } else if let Some(relation) = relations
        .clone()
        .find(|relation| !(1..=3).contains(&relation.sorts.len()))
    {
        return Err(Error::usage(format!(
            "`{}` has {} arguments",
            printable(relation.name()),
            relation.sorts.len()
        ))
        .help("a decoder takes one to three"));
    }
    Ok(relations
        .map(|relation| (relation.name().to_owned(), relation.sorts.len()))
        .collect())
}

/// The offsets of a relation's true atoms, and of its false ones.
fn true_and_false(
    table: &Table<'_>,
    name: &str,
    arity: usize,
    notes: &mut Vec<String>,
) -> Result<[Vec<u64>; 2]> {
    let shown = printable(name);
    let mut trues = Vec::new();
    let mut falses = Vec::new();
    for (offset, value) in table.entries() {
        if (value != 0.0 && value != 1.0) || table.shape.len() != arity {
            let objects = counted(table.shape.len(), "object");
            return Err(Error::data(format!("`{shown}` has {value} for {objects}"))
                .help(format!("a fact about it is 0 or 1, for {arity}")));
        }
        if value == 1.0 {
            trues.push(offset);
        } else {
            falses.push(offset);
        }
    }

    if falses.is_empty() && !trues.is_empty() {
        if table.cells() > MOST_UNLISTED {
            return Err(Error::limit(format!(
                "`{shown}` has no false fact, and too many atoms to take all others as false"
            ))
            .help("list some false ones, with 0"));
        }
        falses.extend((0..table.cells()).filter(|offset| trues.binary_search(offset).is_err()));
        notes.push(format!(
            "no fact of `{shown}` is false, so it is taken as false wherever it is not listed"
        ));
    }
    Ok([trues, falses])
}

impl Facts {
    /// Reads tables in any layout of [`io::read`]. What they do not list is unknown, except that a
    /// relation with no false atom at all is false wherever it is not listed. Every relation that
    /// has facts is a guide.
    pub fn read(theory: &Theory, sources: &[impl AsRef<str>]) -> Result<Self> {
        let names = learned(theory)?;
        let read = io::read(
            theory,
            sources,
            &io::ReadOptions {
                missing: Missing::Skip,
                ..Default::default()
            },
        )?;

        let mut relations = Vec::new();
        let mut notes = read.notes.clone();
        let mut size = 0;
        let origin = listed(&Vec::from_iter(sources.iter().map(AsRef::as_ref)));
        for (name, arity) in names {
            let relation = theory.relation_named(&name).map(|at| &theory.relations[at]);
            let Some(table) = relation
                .into_iter()
                .flat_map(|own| &own.names)
                .find_map(|name| read.tables.get(name))
            else {
                continue;
            };
            let offsets = true_and_false(table, &name, arity, &mut notes)
                .map_err(|error| error.at(&origin))?;
            size = table.shape.iter().copied().fold(size, usize::max);
            relations.push((
                name,
                offsets.map(|own| {
                    own.into_iter()
                        .flat_map(|offset| table.args(offset))
                        .collect::<Vec<u32>>()
                }),
            ));
        }

        relations.retain(|(_, tuples)| tuples.iter().any(|own| !own.is_empty()));
        if relations.is_empty() {
            return Err(
                Error::data("there is no fact about a relation of the theory")
                    .help("write rows such as `next,3,4,1`")
                    .at(&origin),
            );
        }

        let domain = read
            .domains
            .into_values()
            .next()
            .unwrap_or(Domain::Numbered(size));
        let objects = (0..domain.len())
            .map(|object| domain.name(object).into_owned())
            .collect();
        let signature = Signature {
            theory: theory.to_string(),
            guides: relations.iter().map(|(name, _)| name.clone()).collect(),
        };
        Ok(Self {
            signature,
            objects,
            relations,
            theory: theory.clone(),
            notes,
        })
    }

    /// Trains on these relations alone. The facts of the others are first looked at when the model
    /// is tested.
    pub fn guided_by(mut self, guides: &[impl AsRef<str>]) -> Result<Self> {
        let known = Vec::from_iter(self.relations.iter().map(|(name, _)| name.as_str()));
        let guide = |name: &str| {
            let own = self
                .theory
                .relation_named(name)
                .map(|at| self.theory.relations[at].name())
                .filter(|own| known.contains(own));
            own.map(str::to_owned).ok_or_else(|| {
                Error::usage(format!(
                    "`{}` has no facts, so it cannot guide",
                    printable(name)
                ))
                .help(format!("choose among {}", listed(&known)))
            })
        };
        self.signature.guides = guides
            .iter()
            .map(|name| guide(name.as_ref()))
            .collect::<Result<_>>()?;
        Ok(self)
    }

    /// What reading left out or assumed.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}
