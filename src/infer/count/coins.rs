//! The independent coins behind the ground theory's variables, numbered as they are needed.
//!
//! A categorical variable of k outcomes is k − 1 coins, by stick-breaking: an outcome is true when
//! its coin is the first true one, and the last outcome when none is.

use super::network::Objects;
use crate::base::Chance;
use crate::data::instance::{GroundAtom, Instance};
use crate::ground::{Variable, Variables};
use crate::infer::Value;

pub(super) struct Coins<'a> {
    instance: &'a Instance<'a>,
    /// By variable, its first coin. The others follow it.
    firsts: Vec<Option<u32>>,
    /// By coin.
    pub chances: Vec<Chance>,
    pub objects: Vec<Objects>,
    pub atoms: Vec<GroundAtom>,
}

impl<'a> Coins<'a> {
    pub fn new(instance: &'a Instance<'a>) -> Self {
        Self {
            instance,
            firsts: Vec::new(),
            chances: Vec::new(),
            objects: Vec::new(),
            atoms: Vec::new(),
        }
    }

    pub fn bytes(&self) -> usize {
        self.chances.len() * size_of::<(Chance, Objects, GroundAtom)>()
            + size_of_val(&self.firsts[..])
    }

    #[inline]
    pub fn first(&mut self, variables: &Variables<'_>, variable: u32) -> u32 {
        match self.firsts.get(variable as usize) {
            Some(&Some(first)) => first,
            _ => self.add(variables, variable),
        }
    }

    /// The values of each variable that has been met, in the order of the coins.
    pub fn values(&self, variables: &Variables<'_>) -> Vec<Vec<Value>> {
        let met = self.firsts.iter().zip(0..);
        let mut met = Vec::from_iter(met.filter_map(|(first, own)| Some(((*first)?, own))));
        met.sort_unstable();

        let of = |(_, variable): (u32, u32)| match variables.get(variable) {
            Variable::Bernoulli(atom) => vec![Value::Truth(atom, true), Value::Truth(atom, false)],
            Variable::Categorical(atoms) => atoms.iter().copied().map(Value::Outcome).collect(),
        };
        met.into_iter().map(of).collect()
    }

    fn add(&mut self, variables: &Variables<'_>, variable: u32) -> u32 {
        let instance = self.instance;
        let first = self.chances.len() as u32;
        self.firsts.resize(variables.len(), None);
        self.firsts[variable as usize] = Some(first);

        let atom = match variables.get(variable) {
            Variable::Bernoulli(atom) => {
                self.chances.push(instance.chance_of(atom));
                self.atoms.push(atom);
                atom
            }
            Variable::Categorical(outcomes) => {
                let coins = outcomes.len() - 1;
                self.chances.extend(&instance.sticks(outcomes)[..coins]);
                self.atoms.extend(&outcomes[..coins]);
                outcomes[0]
            }
        };

        let args = instance.args(atom);
        let objects =
            std::array::from_fn(|position| args.get(position).copied().unwrap_or(u32::MAX));
        self.objects.resize(self.chances.len(), objects);
        first
    }
}
