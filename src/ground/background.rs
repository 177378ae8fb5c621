//! The instances of a quantifier that read only unlisted atoms, taken together.
//!
//! Under `--missing 0.001`, nearly every instance of `exists atmost 1 j. R(i, j)` is like every
//! other, and independent of it. How many of them hold is then binomial, and a few coins say all
//! that the quantifier can tell of that number.

use crate::base::{Chance, Wide};
use crate::data::instance::Instance;
use crate::lang::theory::{Quantified, Sentence, Term};
use crate::query::separate::has_independent_instances;
use crate::query::{Catalog, Fact, ListedJoin};

pub(super) struct Background {
    variable: usize,
    size: usize,
    /// Each finds the objects at which one atom is listed.
    joins: Vec<ListedJoin>,
    /// The other terms of the variable's sort. Atoms about their objects may be met elsewhere in
    /// the sentence.
    bound: Vec<Term>,
}

impl Background {
    /// `None` unless the instances are independent, and read their objects only through sparse
    /// tables.
    pub fn new(
        instance: &Instance<'_>,
        sentence: &Sentence,
        quantified: &Quantified,
    ) -> Option<Self> {
        if !has_independent_instances(instance.theory, sentence, quantified) {
            return None;
        }
        let variable = quantified.variables[0];
        let catalog = Catalog::new(instance);
        let sizes: Vec<usize> = sentence
            .variables
            .iter()
            .map(|variable| instance.size(variable.sort))
            .collect();

        // An object stands out if some atom about it is listed.
        let mut joins = Vec::new();
        for atom in [quantified.guard.atoms(), quantified.body.atoms()].concat() {
            if !atom.args.contains(&Term::Variable(variable)) {
                continue;
            }
            if !instance.tables[atom.relation].is_sparse() {
                return None;
            }
            let cube = vec![(Fact::Holds(atom.clone()), true)];
            joins.push(ListedJoin::new(&catalog, &sizes, cube, &[variable]));
        }

        // So does one that another term of the sentence may stand for.
        let sort = |term: &Term| match *term {
            Term::Variable(variable) => sentence.variables[variable].sort,
            Term::Constant(constant) => instance.theory.constants[constant].sort,
        };
        let mut bound = sentence.body.terms();
        bound.retain(|term| {
            *term != Term::Variable(variable) && sort(term) == sentence.variables[variable].sort
        });

        Some(Self {
            variable,
            size: sizes[variable],
            joins,
            bound,
        })
    }

    /// The objects that stand out, ascending, and then one of the rest; and how many the rest are.
    /// `None` if they are fewer than `least`.
    pub fn split(
        &self,
        instance: &Instance<'_>,
        objects: &mut [u32],
        least: usize,
    ) -> Option<(Vec<u32>, usize)> {
        let mut found: Vec<u32> = self
            .bound
            .iter()
            .map(|term| term.object(objects, &instance.constants))
            .collect();
        for join in &self.joins {
            join.gather(&Catalog::new(instance), objects, self.variable, &mut found);
        }
        found.sort_unstable();
        found.dedup();
        let rest = Some(self.size - found.len()).filter(|&rest| rest >= least.max(1))?;
        found.push(
            found
                .iter()
                .zip(0..)
                .take_while(|&(&object, place)| object == place)
                .count() as u32,
        );
        Some((found, rest))
    }
}

/// Of `trials` independent events that each have this chance: for each k below `coins`, the chance
/// that more than k happen, given that k do.
pub(super) fn binomial_coins(event: Chance, trials: usize, coins: usize) -> Vec<Chance> {
    if event.q.is_zero() {
        return vec![Chance::TRUE; coins];
    }
    let next = |mass: Wide, k: usize| {
        mass * Wide::new((trials - k) as f64 / (k + 1) as f64) * event.p / event.q
    };
    let mut masses = Vec::new();
    let mut mass = Wide::exp(-(trials as f64) * (!event).loss());
    for k in 0..coins {
        masses.push(mass);
        mass = next(mass, k);
    }
    let head = masses
        .iter()
        .fold(Wide::ZERO, |sum, &mass| sum + mass)
        .to_f64();
    // Past the median the tail would cancel, but there its terms soon vanish.
    let mut tail = if head < 0.5 {
        Wide::new(1.0 - head)
    } else {
        Wide::ZERO
    };
    for k in (coins..=trials).take_while(|_| head >= 0.5) {
        if mass <= tail * Wide::new(1e-17) {
            break;
        }
        (tail, mass) = (tail + mass, next(mass, k));
    }
    let mut chances = vec![Chance::TRUE; coins];
    for (chance, &mass) in chances.iter_mut().zip(&masses).rev() {
        (*chance, tail) = (Chance::from_odds(tail, mass), tail + mass);
    }
    chances
}
