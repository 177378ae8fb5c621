//! Groundings as constraints over one variable for each atom.

use rustc_hash::FxHashMap;

use super::Grounder;
use crate::Result;
use crate::data::instance::{GroundAtom, Instance};
use crate::lang::theory::Sentence;
use crate::logic::sat::{Constraints, Encoder, Literal};

/// Says which atoms have a value already.
pub(crate) type Known<'k> = &'k dyn Fn(GroundAtom) -> Option<bool>;

pub(crate) struct Clauses<'a> {
    pub constraints: Constraints,
    /// Each atom that has a variable, with that variable, oldest first. Other variables stand for
    /// subformulas.
    pub atoms: Vec<(GroundAtom, usize)>,
    instance: &'a Instance<'a>,
    grounder: Grounder<'a>,
    encoder: Encoder,
    literals: FxHashMap<GroundAtom, Literal>,
    /// The literal of each of the grounder's variables.
    local: Vec<Literal>,
}

impl<'a> Clauses<'a> {
    /// With `keep_certain`, a belief of exactly 0 or 1 is a fact like a `given` one.
    pub fn new(instance: &'a Instance<'a>, keep_certain: bool) -> Self {
        let mut grounder = Grounder::new(instance);
        grounder.fold_certain = keep_certain;
        let (constraints, encoder, literals) = Default::default();
        Self {
            constraints,
            atoms: Vec::new(),
            instance,
            grounder,
            encoder,
            literals,
            local: Vec::new(),
        }
    }

    /// Requires `sentence` to hold of `objects`. False if they are not one of its groundings.
    pub fn require(
        &mut self,
        sentence: &'a Sentence,
        objects: &[u32],
        known: Known<'_>,
    ) -> Result<bool> {
        self.grounder.clear();
        let Some(root) = self.grounder.ground(sentence, objects)? else {
            return Ok(false);
        };
        self.number_atoms(known);
        self.encoder.require(
            &self.grounder.prop,
            root,
            &self.local,
            &mut self.constraints,
        );
        Ok(true)
    }

    /// A literal that holds just when `sentence` does of `objects`, if they are one of its
    /// groundings.
    pub fn define(&mut self, sentence: &'a Sentence, objects: &[u32]) -> Result<Option<Literal>> {
        self.grounder.clear();
        let Some(root) = self.grounder.ground(sentence, objects)? else {
            return Ok(None);
        };
        self.number_atoms(&|_| None);
        Ok(Some(self.encoder.define(
            &self.grounder.prop,
            root,
            &self.local,
            &mut self.constraints,
        )))
    }

    fn number_atoms(&mut self, known: Known<'_>) {
        self.local.clear();
        for var in 0..self.grounder.atoms().len() {
            let literal = self.literal(self.grounder.atoms()[var], known);
            self.local.push(literal);
        }
    }

    /// The atom's literal. The first outcome of a categorical variable to be met brings the others
    /// with it.
    pub fn literal(&mut self, atom: GroundAtom, known: Known<'_>) -> Literal {
        if let Some(&literal) = self.literals.get(&atom) {
            return literal;
        }
        let outcomes = possible_outcomes(self.instance, atom, self.grounder.fold_certain);
        if outcomes.is_empty() {
            return self.fresh(atom, known);
        }
        let outcomes: Vec<Literal> = outcomes
            .into_iter()
            .map(|outcome| self.fresh(outcome, known))
            .collect();
        self.constraints.require_between(1, 1, &outcomes);
        self.literals[&atom]
    }

    fn fresh(&mut self, atom: GroundAtom, known: Known<'_>) -> Literal {
        let literal = self.constraints.fresh(known(atom));
        self.literals.insert(atom, literal);
        self.atoms.push((atom, literal.var()));
        literal
    }
}

/// The outcomes of `atom`'s categorical variable, without the skipped ones, nor with `keep_certain`
/// those of belief 0.
fn possible_outcomes(
    instance: &Instance<'_>,
    atom: GroundAtom,
    keep_certain: bool,
) -> Vec<GroundAtom> {
    let mut outcomes = instance.outcomes(atom);
    outcomes.retain(|&outcome| {
        let belief = instance.belief(outcome.relation, &instance.args(outcome));
        belief.is_some_and(|belief| !keep_certain || belief.certain() != Some(false))
    });
    outcomes
}
