//! The ground theory as clauses and counts, over one Boolean variable for each atom.

use super::expand::look_now_and_then;
use super::{GroundTheory, Grounding, Indicator, Unfolding, Variable, Variables};
use crate::base::Clock;
use crate::data::instance::{GroundAtom, Instance};
use crate::lang::theory::Sentence;
use crate::logic::sat::{Constraints, Encoder, Literal};
use crate::logic::{Lit, Prop};
use crate::{ErrorKind, Result};

/// Says which atoms have a value already.
pub(crate) type Known<'k> = &'k dyn Fn(GroundAtom) -> Option<bool>;

pub(crate) struct Clauses<'a> {
    pub constraints: Constraints,
    /// Each atom that has a variable, with that variable, oldest first. Other variables stand for
    /// subformulas.
    pub atoms: Vec<(GroundAtom, usize)>,
    theory: GroundTheory<'a>,
    encoder: Encoder,
    /// By variable of the theory, the Boolean variable of its first atom. The others follow it.
    firsts: Vec<Option<u32>>,
    /// Those of the last grounding's indicators.
    literals: Vec<Literal>,
}

/// The part of [`Clauses`] that gives atoms their variables.
struct Numbering<'c> {
    constraints: &'c mut Constraints,
    atoms: &'c mut Vec<(GroundAtom, usize)>,
    firsts: &'c mut Vec<Option<u32>>,
    known: Known<'c>,
}

impl<'a> Clauses<'a> {
    /// With `keep_certain`, a belief of exactly 0 or 1 is a fact like a `given` one.
    pub fn new(instance: &'a Instance<'a>, keep_certain: bool) -> Self {
        Self {
            constraints: Constraints::default(),
            atoms: Vec::new(),
            theory: GroundTheory::new(instance, keep_certain, Unfolding::All),
            encoder: Encoder::default(),
            firsts: Vec::new(),
            literals: Vec::new(),
        }
    }

    /// For a caller that stops once the `clock` has expired. A long grounding is then left out.
    pub fn within(self, clock: &'a Clock) -> Self {
        Self {
            theory: self.theory.within(clock),
            ..self
        }
    }

    /// Requires `sentence` to hold of `objects`. False if they are not one of its groundings, or it
    /// was [left out](Self::within).
    pub fn require(
        &mut self,
        sentence: &'a Sentence,
        objects: &[u32],
        known: Known<'_>,
    ) -> Result<bool> {
        match self.encode(sentence, objects, known, Encoder::require) {
            Err(error) if error.kind() == ErrorKind::Interrupted => Ok(false),
            required => Ok(required?.is_some()),
        }
    }

    /// A literal that holds just when `sentence` does of `objects`, if they are one of its
    /// groundings.
    pub fn define(&mut self, sentence: &'a Sentence, objects: &[u32]) -> Result<Option<Literal>> {
        self.encode(sentence, objects, &|_| None, Encoder::define)
    }

    pub fn literal(&mut self, atom: GroundAtom) -> Literal {
        let indicator = self.theory.variables.indicator(atom);
        let mut numbering = Numbering {
            constraints: &mut self.constraints,
            atoms: &mut self.atoms,
            firsts: &mut self.firsts,
            known: &|_| None,
        };
        numbering.literal(&self.theory.variables, indicator)
    }

    fn encode<T>(
        &mut self,
        sentence: &'a Sentence,
        objects: &[u32],
        known: Known<'_>,
        encode: impl FnOnce(&mut Encoder, &Prop, Lit, &[Literal], &mut Constraints) -> T,
    ) -> Result<Option<T>> {
        let clock = self.theory.clock();
        let Some(grounding) = self.theory.ground(sentence, objects)? else {
            return Ok(None);
        };
        let Grounding {
            prop,
            root,
            variables,
            ..
        } = grounding;

        let mut numbering = Numbering {
            constraints: &mut self.constraints,
            atoms: &mut self.atoms,
            firsts: &mut self.firsts,
            known,
        };
        self.literals.clear();
        for &indicator in grounding.indicators {
            self.literals.push(numbering.literal(variables, indicator));
            look_now_and_then(clock, self.literals.len())?;
        }

        Ok(Some(encode(
            &mut self.encoder,
            prop,
            root,
            &self.literals,
            &mut self.constraints,
        )))
    }
}

impl Numbering<'_> {
    fn literal(&mut self, variables: &Variables<'_>, indicator: Indicator) -> Literal {
        let variable = variables.get(indicator.variable);
        self.firsts.resize(variables.len(), None);
        let first = match self.firsts[indicator.variable as usize] {
            Some(first) => first,
            None => self.add(variable),
        };
        self.firsts[indicator.variable as usize] = Some(first);

        let rank = match variable {
            Variable::Bernoulli(_) => 0,
            Variable::Categorical(_) => indicator.value,
        };
        Literal::new((first + rank) as usize, true)
    }

    /// Gives the first of the new Boolean variables.
    fn add(&mut self, variable: Variable<'_>) -> u32 {
        let first = self.constraints.vars() as u32;
        match variable {
            Variable::Bernoulli(atom) => _ = self.fresh(atom),
            Variable::Categorical(outcomes) => {
                let literals = Vec::from_iter(outcomes.iter().map(|&outcome| self.fresh(outcome)));
                self.constraints.require_between(1, 1, &literals);
            }
        }
        first
    }

    fn fresh(&mut self, atom: GroundAtom) -> Literal {
        let literal = self.constraints.fresh((self.known)(atom));
        self.atoms.push((atom, literal.var()));
        literal
    }
}

#[test]
fn a_long_grounding_is_left_out_once_the_time_is_up() {
    use crate::data::instance::Access;

    let theory = crate::Theory::parse("exists atmost 9 x, y. R(x, y)").unwrap();
    let beliefs = crate::Beliefs::new().probabilities("R", &[200, 200], vec![0.3; 40_000]);
    let instance = Instance::new(&theory, &beliefs, Access::Tabulate).unwrap();

    for (seconds, is_required) in [(0, false), (3600, true)] {
        let clock = Clock::default().lasting(std::time::Duration::from_secs(seconds));
        let mut clauses = Clauses::new(&instance, true).within(&clock);
        let found = clauses.require(&theory.sentences[0], &[], &|_| None);
        assert_eq!(found.unwrap(), is_required);
    }
}
