//! One theory for a batch of sequences that are padded to one length.

use super::merge::renumber;
use super::{
    Categorical, Formula, Operator, Origin, Relation, Sentence, Term, Theory, Value, Variable,
};
use crate::base::text::printable;
use crate::{Error, Result};

/// `name`, with primes until it is not taken.
fn unused_name(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut name = name.to_owned();
    while is_taken(&name) {
        name.push('\'');
    }
    name
}

impl Theory {
    /// The theory with one more relation, its last: the facts that say which positions of the open
    /// range are present. It has the groundings that this one has on just those positions, if they
    /// come first.
    pub(crate) fn with_lengths(&self) -> Result<Self> {
        let sort = self.padded_sort()?;
        let present = self.relations().len();
        let name = unused_name("present", |name| self.relation_named(name).is_some());
        let mut theory = Self {
            relations: self.relations().to_vec(),
            by_name: Default::default(),
            ..self.clone()
        };
        theory.relations.push(Relation {
            given: true,
            ..Relation::new(name, vec![sort])
        });

        // The hidden relations make room for it.
        let sorts = Vec::from_iter(0..self.sorts.len());
        let constants = Vec::from_iter(0..self.constants.len());
        let mut relations = Vec::from_iter(0..present);
        theory.add_hidden(self, &sorts, &constants, &mut relations);

        for sentence in &mut theory.sentences {
            renumber(sentence, &sorts, &constants, &relations);
            guard_inner_positions(sentence, sort, present);
            let leading = Vec::from_iter(0..sentence.leading);
            conjoin(
                &mut sentence.guard,
                presence(&sentence.variables, &leading, sort, present),
            );
        }
        for relation in &mut theory.relations {
            match &mut relation.origin {
                Origin::Defined(definition) => {
                    let sentence = &mut definition.sentence;
                    guard_inner_positions(sentence, sort, present);
                    // A closure reads its edges everywhere, with no variable of the sentence.
                    if relation.sorts == [sort, sort] {
                        conjoin(
                            &mut sentence.body,
                            presence(&sentence.variables, &[0, 1], sort, present),
                        );
                    }
                }
                Origin::Test(test) => {
                    for side in &mut test.sides {
                        side.transform(&mut |value| self.guard_reads(value, sort, present));
                    }
                }
                _ => {}
            }
        }
        Ok(theory)
    }

    fn padded_sort(&self) -> Result<usize> {
        let [sort] = self.open_ranges[..] else {
            return Err(Error::usage("lengths need a theory with one open range")
                .help("declare `sort Position = 0..`"));
        };

        let mut positions = self.constants.iter().filter(|own| own.sort == sort);
        match positions.find(|own| own.name != "0") {
            Some(constant) => {
                let name = printable(&constant.name);
                Err(
                    Error::usage(format!("a sequence may have no position \"{name}\""))
                        .help("write it without quotes, so that an atom past the end is false"),
                )
            }
            None => Ok(sort),
        }
    }

    /// A number at a computed position past the end has no value, as after a division by 0.
    fn guard_reads(&self, value: &mut Value, sort: usize, present: usize) {
        let Value::Read(relation, args) = value else {
            return;
        };
        let Some(relation) = self.relations().get(*relation).filter(|own| own.number) else {
            return;
        };

        for (arg, _) in args
            .iter_mut()
            .zip(&relation.sorts)
            .filter(|own| *own.1 == sort)
        {
            let is_present = Value::Read(present, vec![arg.clone()]);
            *arg = Value::Binary(Operator::Div, Box::new([arg.clone(), is_present]));
        }
    }

    /// Whether the relation's atoms at the padding must be false for [`Self::with_lengths`] to be
    /// right: no guard reaches the rivals of an outcome, or the edges of a path.
    pub(crate) fn reads_padding(&self, relation: usize) -> bool {
        let own = &self.relations[relation];
        let is_edge = |other: &Relation| other.origin == Origin::Paths(relation);
        let outcome = self.outcome_position(relation).map(|at| own.sorts[at]);
        self.relations.iter().any(is_edge) || outcome.is_some_and(|sort| self.is_open_range(sort))
    }

    /// The theory of a batch: one more sort, its last, whose objects are structures of this theory.
    /// It is the first argument of every relation that the data gives.
    pub(crate) fn with_items(&self) -> Result<Self> {
        let mut theory = self.clone();
        let sort = self.sorts.len();
        let is_taken = |name: &str| self.sorts.iter().any(|own| own == name);
        theory.sorts.push(unused_name("Item", is_taken));
        theory.members.push(None);
        theory.expectations.clear();

        let varies = self.varying_by_item()?;
        for (relation, _) in theory
            .relations
            .iter_mut()
            .zip(&varies)
            .filter(|own| *own.1)
        {
            relation.sorts.insert(0, sort);
            match &mut relation.origin {
                Origin::Test(test) => {
                    for side in &mut test.sides {
                        side.transform(&mut |value| match value {
                            Value::Object(place) => *place += 1,
                            Value::Read(read, args) if varies[*read] => {
                                args.insert(0, Value::Object(0))
                            }
                            _ => {}
                        });
                    }
                }
                Origin::Defined(definition) => {
                    add_item(&mut definition.sentence, sort, &varies);
                    if let Some(recursion) = &mut definition.recursion {
                        recursion.position += 1;
                    }
                }
                _ => {}
            }
        }

        for sentence in &mut theory.sentences {
            add_item(sentence, sort, &varies);
        }
        for categorical in &mut theory.categoricals {
            if let Categorical::Argument { position, .. } = categorical {
                *position += 1;
            }
        }
        Ok(theory)
    }

    /// By relation, whether each item of a batch has its own.
    fn varying_by_item(&self) -> Result<Vec<bool>> {
        let used = self.used_relations();
        let mut varies = Vec::new();
        for (index, relation) in self.relations.iter().enumerate() {
            let inputs = relation.inputs();
            let reads_data = inputs.iter().any(|&input| input != index && varies[input]);
            varies.push(match relation.origin {
                Origin::Data | Origin::Aliases(_) => true,
                Origin::Paths(_) if reads_data && used[index] => {
                    return Err(Error::usage(
                        "a batch of sequences cannot be joined under a closure",
                    )
                    .help("give each sequence by itself"));
                }
                Origin::Paths(_) => false,
                _ => reads_data,
            });
        }
        Ok(varies)
    }
}

/// That those of the `chosen` variables that are positions are present.
fn presence(variables: &[Variable], chosen: &[usize], sort: usize, present: usize) -> Vec<Formula> {
    let positions = chosen.iter().filter(|&&own| variables[own].sort == sort);
    positions
        .map(|&own| Formula::atom(present, [own]))
        .collect()
}

fn conjoin(formula: &mut Formula, more: Vec<Formula>) {
    let mut parts = match formula.take() {
        Formula::Const(true) => Vec::new(),
        Formula::And(parts) => parts,
        only => vec![only],
    };
    parts.extend(more);
    *formula = Formula::all(parts);
}

fn guard_inner_positions(sentence: &mut Sentence, sort: usize, present: usize) {
    sentence.body.transform(&mut |part| {
        if let Formula::Quantified(inner) = part {
            conjoin(
                &mut inner.guard,
                presence(&sentence.variables, &inner.variables, sort, present),
            );
        }
    });
}

/// Gives the sentence a first variable of `sort`, and passes it to each relation that `varies`.
fn add_item(sentence: &mut Sentence, sort: usize, varies: &[bool]) {
    let places = Vec::from_iter(1..=sentence.variables.len());
    for formula in [&mut sentence.guard, &mut sentence.body] {
        formula.renumber(&places);
        formula.transform(&mut |part| match part {
            Formula::Atom(atom) if varies[atom.relation] => atom.args.insert(0, Term::Variable(0)),
            _ => {}
        });
    }

    let is_taken = |name: &str| sentence.variables.iter().any(|own| own.name == name);
    let name = unused_name("item", is_taken);
    sentence.variables.insert(0, Variable { name, sort });
    sentence.leading += 1;
}
