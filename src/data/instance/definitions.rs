//! The tables of the definitions that are relations.
//!
//! As for a closure, one table lists the atoms that can hold, and the crisp table those that count
//! as true. A belief of 0.5 in the first means only "not known", and the grounder must look at the
//! body. Both come from one pass in Kleene's three-valued logic, in the order of the recursion.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Instance;
use crate::base::text::{printable, thousands};
use crate::data::structure::{Args, Number, Table};
use crate::lang::theory::{
    Atom, Definition, Formula, NEARLY_EVEN, Order, Origin, Quantified, Quantifier, Recursion,
    Sentence, Term, Value,
};
use crate::{Error, Result, Scale};

/// The most atoms that are evaluated, and the most that their bodies mention in all.
const ATOM_LIMIT: u64 = 30_000_000;
const STEP_LIMIT: f64 = 1e9;

/// What is known of a formula.
#[derive(Clone, Copy)]
struct Status {
    /// Its value when beliefs are rounded.
    holds: bool,
    /// Whether it has that value in every world.
    is_certain: bool,
    /// Whether it mentions a skipped atom.
    is_skipped: bool,
}

impl Status {
    fn known(holds: bool) -> Self {
        Self {
            holds,
            is_certain: true,
            is_skipped: false,
        }
    }

    fn flip(self, negate: bool) -> Self {
        Self {
            holds: self.holds != negate,
            ..self
        }
    }
}

/// The statuses of a formula's parts, summed.
#[derive(Default)]
struct Counts {
    held: usize,
    surely: usize,
    possibly: usize,
    is_skipped: bool,
}

impl Counts {
    fn add(&mut self, part: Status) {
        self.held += usize::from(part.holds);
        self.surely += usize::from(part.holds && part.is_certain);
        self.possibly += usize::from(part.holds || !part.is_certain);
        self.is_skipped |= part.is_skipped;
    }

    /// That the number of true parts is in a range.
    fn between(&self, (least, most): (usize, usize)) -> Status {
        let is_sure = least <= self.surely && self.possibly <= most;
        let is_impossible = self.possibly < least || most < self.surely;
        Status {
            holds: (least..=most).contains(&self.held),
            is_certain: is_sure || is_impossible,
            is_skipped: self.is_skipped,
        }
    }

    /// Of a formula that is known only if all its parts are.
    fn deciding(&self, holds: bool) -> Status {
        Status {
            holds,
            is_certain: self.surely == self.possibly,
            is_skipped: self.is_skipped,
        }
    }
}

struct Evaluator<'a> {
    instance: &'a Instance<'a>,
    relation: usize,
    sentence: &'a Sentence,
    /// By variable, the equation that gives its one object, for a quantifier such as `exists n where i - 1 = n`.
    computed: FxHashMap<usize, (&'a Atom, Number)>,
    /// By offset, the relation's own atoms, as far as the recursion has got.
    own: Vec<Status>,
}

impl<'a> Evaluator<'a> {
    fn new(instance: &'a Instance<'a>, relation: usize, sentence: &'a Sentence) -> Self {
        let mut computed = FxHashMap::default();
        sentence.body.walk(&mut |part| {
            if let Formula::Quantified(inner) = part
                && let Some(object) = sole_instance(instance, inner)
            {
                computed.insert(inner.variables[0], object);
            }
        });
        Self {
            instance,
            relation,
            sentence,
            computed,
            own: Vec::new(),
        }
    }

    fn sizes(&self, inner: &Quantified) -> Vec<usize> {
        let size = |&variable: &usize| self.instance.size(self.sentence.variables[variable].sort);
        inner.variables.iter().map(size).collect()
    }

    /// How many atoms one evaluation of the formula may read.
    fn steps(&self, formula: &Formula) -> f64 {
        let within: f64 = formula.parts().iter().map(|part| self.steps(part)).sum();
        match formula {
            Formula::Quantified(inner) if !self.computed.contains_key(&inner.variables[0]) => {
                let sizes = self.sizes(inner).into_iter();
                within * sizes.map(|size| size as f64).product::<f64>()
            }
            _ => within.max(1.0),
        }
    }

    fn at(&self, offset: u64) -> Status {
        let mut objects = self.instance.tables[self.relation].args(offset);
        objects.resize(self.sentence.variables.len(), 0);
        self.status(&self.sentence.body, &mut objects)
    }

    fn args(&self, atom: &Atom, objects: &[u32]) -> Args {
        let object = |term: &Term| term.object(objects, &self.instance.constants);
        atom.args.iter().map(object).collect()
    }

    fn status(&self, formula: &Formula, objects: &mut [u32]) -> Status {
        let constants = &self.instance.constants;
        let mut counted = |parts: &[Formula], negate: bool| {
            let mut counts = Counts::default();
            for part in parts {
                counts.add(self.status(part, objects).flip(negate));
            }
            counts
        };

        match formula {
            Formula::And(parts) => counted(parts, true).between((0, 0)),
            Formula::Or(parts) => counted(parts, false).between((1, usize::MAX)),
            Formula::Count(count, parts) => counted(parts, false).between(count.range()),
            Formula::Xor(parts) => {
                let counts = counted(parts, false);
                counts.deciding(counts.held % 2 == 1)
            }
            Formula::Table { columns, rows } => {
                let counts = counted(columns, false);
                let row = columns.iter().map(|own| self.status(own, objects).holds);
                counts.deciding(rows.contains(&row.collect()))
            }
            Formula::Implies(a, b) | Formula::Iff(a, b) => {
                let mut counts = Counts::default();
                counts.add(self.status(a, objects).flip(true));
                counts.add(self.status(b, objects));
                let most = if matches!(formula, Formula::Iff(..)) {
                    1
                } else {
                    2
                };
                counts.between((1, most))
            }
            Formula::Not(part) => self.status(part, objects).flip(true),
            Formula::Const(truth) => Status::known(*truth),
            Formula::Equal(a, b) => {
                Status::known(a.object(objects, constants) == b.object(objects, constants))
            }
            Formula::Atom(atom) => self.atom(atom.relation, &self.args(atom, objects)),
            Formula::Quantified(inner) => self.quantified(inner, objects),
        }
    }

    fn atom(&self, relation: usize, args: &[u32]) -> Status {
        let instance = self.instance;
        if relation == self.relation {
            return self.own[instance.tables[relation].offset(args) as usize];
        }

        let belief = instance.belief(relation, args);
        Status {
            holds: instance.holds(relation, args),
            is_certain: belief.is_some_and(|belief| belief.certain().is_some()),
            is_skipped: belief.is_none(),
        }
    }

    /// A `forall` counts its counterexamples.
    fn quantified(&self, inner: &Quantified, objects: &mut [u32]) -> Status {
        let is_universal = inner.quantifier == Quantifier::Forall;
        let mut counts = Counts::default();
        let first = inner.variables[0];

        let mut add = |objects: &mut [u32]| {
            if self.status(&inner.guard, objects).holds {
                counts.add(self.status(&inner.body, objects).flip(is_universal));
            }
        };

        if let Some((equation, number)) = self.computed.get(&first) {
            let [object] = number.at::<1>(self.args(equation, objects).as_chunks().0);
            if object >= 0.0 {
                objects[first] = object as u32;
                add(objects);
            }
            return counts.between(inner.quantifier.range());
        }

        let sizes = self.sizes(inner);
        for mut tuple in 0..sizes.iter().product() {
            for (&variable, &size) in inner.variables.iter().zip(&sizes) {
                objects[variable] = (tuple % size) as u32;
                tuple /= size;
            }
            add(objects);
        }
        counts.between(inner.quantifier.range())
    }

    /// Every atom, each after those that it reads.
    fn in_order(mut self, recursion: Recursion) -> Vec<(u64, Status)> {
        let table = &self.instance.tables[self.relation];
        let sort = self.sentence.variables[recursion.position].sort;
        let values = self.instance.values(sort);
        let stage = |&offset: &u64| {
            let value = values[table.args(offset)[recursion.position] as usize] as i64;
            if recursion.descends { value } else { -value }
        };
        let mut offsets = Vec::from_iter(0..table.cells());
        offsets.sort_by_cached_key(stage);

        self.own = vec![Status::known(false); offsets.len()];
        for offset in offsets {
            self.own[offset as usize] = self.at(offset);
        }
        (0..).zip(self.own).collect()
    }

    /// The offsets of the only atoms at which a formula over sparse data can hold, if its own atoms
    /// show them. They spare the edges of a closure a visit to every pair.
    fn support(&self, formula: &Formula) -> Option<Vec<u64>> {
        match formula {
            Formula::Atom(atom) => self.listed(atom, |table| table.certain_fill() == Some(false)),
            Formula::And(parts) => {
                let supports = parts.iter().filter_map(|part| self.support(part));
                supports.min_by_key(Vec::len)
            }
            Formula::Or(parts) => {
                let supports = parts.iter().map(|part| self.support(part));
                Some(supports.collect::<Option<Vec<_>>>()?.concat())
            }
            _ => None,
        }
    }

    /// The offsets at which the atom is listed, if it has every parameter and its table is of a kind.
    fn listed(&self, atom: &Atom, kind: fn(&Table<'_>) -> bool) -> Option<Vec<u64>> {
        let table = Some(&self.instance.tables[atom.relation]).filter(|table| kind(table))?;
        let place = |own| atom.args.iter().position(|&arg| arg == Term::Variable(own));
        let places: Vec<usize> = (0..self.sentence.leading)
            .map(place)
            .collect::<Option<_>>()?;

        let own = |(offset, _)| {
            let args = table.args(offset);
            let own: Args = places.iter().map(|&place| args[place]).collect();
            self.instance.tables[self.relation].offset(&own)
        };
        Some(table.entries().map(own).collect())
    }

    /// The atoms outside which all are false or, with `skips`, all are skipped.
    fn candidates(&self, skips: bool) -> Option<Vec<u64>> {
        let body = &self.sentence.body;
        let mut offsets = if skips {
            body.leaves().into_iter().find_map(|leaf| match leaf {
                Formula::Atom(atom) => self.listed(atom, |table| table.skips()),
                _ => None,
            })?
        } else {
            self.support(body)?
        };
        offsets.sort_unstable();
        offsets.dedup();
        Some(offsets)
    }

    fn check_size(&self, atoms: u64) -> Result<()> {
        if atoms <= ATOM_LIMIT && atoms as f64 * self.steps(&self.sentence.body) <= STEP_LIMIT {
            return Ok(());
        }
        let message = format!(
            "the definition of `{}` passes the size limit of {} atoms, or {} steps to evaluate them",
            printable(&self.sentence.name),
            thousands(ATOM_LIMIT.into()),
            thousands(STEP_LIMIT as u128),
        );
        Err(Error::limit(message)
            .at(&self.sentence.origin)
            .help("give it fewer parameters and quantifiers, or use fewer objects"))
    }
}

/// The equation that a quantifier's guard begins with, and from its arguments the object of the one
/// variable.
fn sole_instance<'q>(instance: &Instance<'_>, inner: &'q Quantified) -> Option<(&'q Atom, Number)> {
    let first = match &inner.guard {
        Formula::And(parts) => parts.first()?,
        guard => guard,
    };
    let (&[variable], Formula::Atom(guard)) = (&inner.variables[..], first) else {
        return None;
    };
    let relation = &instance.theory.relations[guard.relation];
    let Origin::Test(test) = &relation.origin else {
        return None;
    };

    let is_own = |&arg: &Term| arg == Term::Variable(variable);
    let place = guard.args.iter().position(is_own)?;
    let side = test
        .sides
        .iter()
        .position(|own| *own == Value::Object(place))?;
    let other = &test.sides[1 - side];
    (test.order == Order::Equal && !other.places().contains(&place)).then(|| {
        (
            guard,
            instance.object(other, &relation.sorts, relation.sorts[place]),
        )
    })
}

impl Instance<'_> {
    /// Fills in the tables of a definition.
    pub(super) fn define(&mut self, relation: usize, definition: &Definition) -> Result<()> {
        let shape = self.tables[relation].shape.clone();
        let inputs = definition.sentence.atoms();
        let skips = inputs
            .iter()
            .any(|atom| atom.relation != relation && self.tables[atom.relation].skips());
        let mut atoms = self.statuses(relation, definition, skips)?;
        atoms.retain(|(_, status)| !status.is_skipped);

        let held = atoms.iter().filter(|(_, status)| status.holds);
        let held = Table::of_facts(shape.clone(), held.map(|own| own.0).collect(), 1.0);
        self.indexes[relation] = Default::default();
        if self.theory.relations[relation].given {
            self.tables[relation] = held;
            return Ok(());
        }

        let belief = |status: Status| {
            if status.is_certain {
                f64::from(status.holds)
            } else {
                0.5
            }
        };
        let entries = atoms.into_iter().map(|(at, status)| (at, belief(status)));
        let (offsets, values) = entries.filter(|entry| skips || entry.1 > 0.0).unzip();
        self.tables[relation] = Table {
            fill: if skips { f64::NAN } else { 0.0 },
            ..Table::listed(shape, offsets, values, Scale::Probability)
        };
        self.likeliest[relation] = Some(held);
        Ok(())
    }

    /// By ascending offset. The atoms left out are false or, with `skips`, skipped.
    fn statuses(
        &self,
        relation: usize,
        definition: &Definition,
        skips: bool,
    ) -> Result<Vec<(u64, Status)>> {
        let evaluator = Evaluator::new(self, relation, &definition.sentence);
        let cells = self.tables[relation].cells();
        if let Some(recursion) = definition.recursion {
            evaluator.check_size(cells)?;
            return Ok(evaluator.in_order(recursion));
        }

        let candidates = evaluator.candidates(skips);
        evaluator.check_size(candidates.as_ref().map_or(cells, |own| own.len() as u64))?;
        let offsets = candidates.unwrap_or_else(|| (0..cells).collect());
        let status = |offset| (offset, evaluator.at(offset));
        Ok(offsets.into_par_iter().map(status).collect())
    }

    /// Gives the auxiliary relations that [stand for definitions](crate::Theory::without_definitions)
    /// of `original` their tables. Each atom is free, and starts out at its crisp value.
    pub(super) fn free_definitions(&mut self, original: &Instance<'_>) {
        for relation in 0..original.tables.len() {
            if original.open_definition(relation).is_none()
                || self.theory.definition(relation).is_some()
            {
                continue;
            }

            let table = &original.tables[relation];
            let entry = |(offset, _)| {
                let holds = original.holds(relation, &table.args(offset));
                (offset, if holds { -NEARLY_EVEN } else { NEARLY_EVEN })
            };
            let (offsets, values) = table.entries().map(entry).unzip();
            self.tables[relation] = Table {
                fill: if table.skips() { f64::NAN } else { NEARLY_EVEN },
                ..Table::listed(table.shape.clone(), offsets, values, Scale::Logit)
            };
            self.likeliest[relation] = None;
        }
    }
}

impl<'a> Instance<'a> {
    /// The relation's definition, if its atoms depend on beliefs.
    pub fn open_definition(&self, relation: usize) -> Option<&'a Definition> {
        self.theory
            .definition(relation)
            .filter(|_| self.likeliest[relation].is_some())
    }

    /// Whether the sentence has an atom of a closure or a definition that depends on beliefs.
    pub fn reads_derived(&self, sentence: &Sentence) -> bool {
        sentence.atoms().iter().any(|atom| {
            self.open_paths(atom.relation).is_some()
                || self.open_definition(atom.relation).is_some()
        })
    }

    /// After the beliefs have changed.
    pub(super) fn derive_again(&mut self) -> Result<()> {
        for relation in self.theory.relations().len()..self.tables.len() {
            if let Some(definition) = self.open_definition(relation) {
                self.define(relation, definition)?;
            } else if let Some(paths) = self.paths.get(&relation) {
                self.trace(relation, paths.of)?;
            }
        }
        Ok(())
    }

    /// The same beliefs, as if just the derived atoms that count as true were certain to be.
    pub fn with_crisp_derived(&self) -> Instance<'_> {
        let mut instance = self.view(self.theory, self.constants.clone());
        instance.paths.clear();

        for (relation, table) in self.tables.iter().enumerate() {
            if !self.paths.contains_key(&relation) && self.open_definition(relation).is_none() {
                continue;
            }
            instance.likeliest[relation] = None;
            instance.tables[relation] = if table.skips() {
                let crisp = |(at, _)| (at, f64::from(self.holds(relation, &table.args(at))));
                let (offsets, values) = table.entries().map(crisp).unzip();
                Table {
                    fill: f64::NAN,
                    ..Table::listed(table.shape.clone(), offsets, values, Scale::Probability)
                }
            } else {
                self.crisp(relation).borrowed()
            };
        }
        instance
    }
}
