//! Grounds sentences on an instance's own objects, with known atoms folded away.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{Column, Expander, Reader, break_sticks, too_large};
use crate::instance::{GroundAtom, Instance};
use crate::logic::{Chance, Circuit, Effort, Lit, Prop, compile};
use crate::structure::Store;
use crate::text::printable;
use crate::theory::{Atom, Formula, Quantified, Quantifier, Sentence, Term};
use crate::{Error, Result};

/// Builds ground formulas in one arena. Variable `v` of `prop` stands for `atoms()[v]`.
pub(crate) struct Grounder<'a> {
    pub prop: Prop,
    /// Whether beliefs of exactly 0 or 1 become constants. `given` atoms always do. On at first.
    pub fold_certain: bool,
    /// Whether atoms that are written differently stay apart. Off at first.
    pub columns: bool,
    instance: &'a Instance<'a>,
    any_skips: bool,
    vars: Vars,
}

#[derive(Default)]
struct Vars {
    atoms: Vec<GroundAtom>,
    columns: Vec<Column>,
    /// The object of the first inner variable in each atom, which keeps atoms about one object together.
    ranks: Vec<Option<u32>>,
    numbers: FxHashMap<(GroundAtom, Column), usize>,
}

impl Vars {
    fn number(&mut self, atom: GroundAtom, column: Column, rank: impl FnOnce() -> Option<u32>) -> usize {
        *self.numbers.entry((atom, column)).or_insert_with_key(|(_, column)| {
            self.atoms.push(atom);
            self.columns.push(column.clone());
            self.ranks.push(rank());
            self.atoms.len() - 1
        })
    }
}

impl<'a> Grounder<'a> {
    pub fn new(instance: &'a Instance<'a>) -> Self {
        let any_skips = instance.tables.iter().any(|table| table.skips());
        Self { prop: Prop::default(), fold_certain: true, columns: false, instance, any_skips, vars: Vars::default() }
    }

    pub fn atoms(&self) -> &[GroundAtom] {
        &self.vars.atoms
    }

    /// The variable of a ground atom, whether or not a formula mentions it.
    pub fn variable(&mut self, atom: GroundAtom) -> Lit {
        self.prop.var(self.vars.number(atom, Column::default(), || None))
    }

    /// Forgets all formulas and variables.
    pub fn clear(&mut self) {
        self.prop.clear();
        self.vars.atoms.clear();
        self.vars.columns.clear();
        self.vars.ranks.clear();
        self.vars.numbers.clear();
    }

    /// The body under `objects`, one for each leading variable. `None` if that is not a grounding: the guard fails,
    /// or a skipped atom is mentioned. The outcomes of a draw are plain variables here.
    pub fn ground(&mut self, sentence: &Sentence, objects: &[u32]) -> Result<Option<Lit>> {
        self.ground_part(sentence, &sentence.body, objects)
    }

    /// As [`Self::ground`], for a part of the body that has no free inner variable.
    pub fn ground_part(&mut self, sentence: &Sentence, part: &Formula, objects: &[u32]) -> Result<Option<Lit>> {
        let Self { instance, fold_certain, columns, any_skips, .. } = *self;
        let mut reader =
            Concrete { instance, sentence, fold_certain, columns, any_skips, vars: &mut self.vars, skipped: false };
        let mut expander = Expander::new(sentence, objects, &instance.constants, &mut self.prop, &mut reader);
        if expander.expand(&sentence.guard)? != Lit::TRUE {
            return Ok(None);
        }
        let body = expander.expand(part)?;
        Ok((!reader.skipped).then_some(body))
    }

    /// The variables that are outcomes of draws, one list for each draw.
    pub fn draws(&self) -> Vec<Vec<usize>> {
        let mut draws: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (var, &atom) in self.vars.atoms.iter().enumerate() {
            if let Some(key) = self.instance.draw_key(atom) {
                let column = self.vars.columns[var].of_draw(self.instance.theory, atom.relation);
                draws.entry((key, column)).or_default().push(var);
            }
        }
        // Under `--columns` one outcome may stand in several columns. They are independent of the first.
        for vars in draws.values_mut().filter(|_| self.columns) {
            let mut seen = rustc_hash::FxHashSet::default();
            vars.retain(|&var| seen.insert(self.vars.atoms[var]));
        }
        draws.into_values().collect()
    }

    /// `roots` over independent coins, and each variable's chance. Call it once, when all formulas are grounded.
    pub fn independent(&mut self, roots: &[Lit]) -> (Vec<Lit>, Vec<Chance>) {
        let (instance, atoms, draws) = (self.instance, &self.vars.atoms, self.draws());
        let mut chances: Vec<Chance> = atoms.iter().map(|&a| instance.chance(a.relation, &instance.args(a))).collect();
        for vars in &draws {
            let outcomes: Vec<GroundAtom> = vars.iter().map(|&var| atoms[var]).collect();
            vars.iter().zip(instance.sticks(&outcomes)).for_each(|(&var, coin)| chances[var] = coin);
        }
        (break_sticks(&mut self.prop, roots, &draws), chances)
    }

    /// The circuit whose outputs are `root` and its negation, and the chances of its variables.
    pub fn circuit(&mut self, sentence: &Sentence, root: Lit) -> Result<(Circuit, Vec<Chance>)> {
        let (roots, chances) = self.independent(&[root, !root]);
        let rank = |var: usize| (self.vars.ranks[var], self.vars.atoms[var]);
        let (bdd, edges) = compile(&self.prop, &roots, rank, Effort::Any).map_err(|_| too_large(sentence))?;
        Ok((Circuit::new(&bdd, &edges, self.prop.vars()), chances))
    }

    /// The chance that `root` holds.
    pub fn chance(&mut self, sentence: &Sentence, root: Lit) -> Result<Chance> {
        if let Some(truth) = root.constant() {
            return Ok(if truth { Chance::TRUE } else { Chance::FALSE });
        }
        let (circuit, chances) = self.circuit(sentence, root)?;
        Ok(circuit.chance(&circuit.evaluate(&chances)))
    }

    /// Whether `root`, as [`Self::ground`] gave it, holds when beliefs of 0.5 or more count as true.
    pub fn holds(&self, root: Lit) -> bool {
        let atoms = &self.vars.atoms;
        self.prop.evaluate(root, |var| self.instance.holds(atoms[var].relation, &self.instance.args(atoms[var])))
    }
}

struct Concrete<'a> {
    instance: &'a Instance<'a>,
    sentence: &'a Sentence,
    fold_certain: bool,
    columns: bool,
    any_skips: bool,
    vars: &'a mut Vars,
    skipped: bool,
}

impl Reader for Concrete<'_> {
    fn atom(&mut self, prop: &mut Prop, atom: &Atom, args: &[u32], _guards: &[Lit]) -> Result<Lit> {
        let given = self.instance.theory.relations[atom.relation].given;
        let belief = self.instance.belief(atom.relation, args).filter(|belief| !given || belief.certain().is_some());
        let Some(belief) = belief else {
            if matches!(self.instance.tables[atom.relation].store, Store::Lazy(..)) {
                let atom = printable(&self.instance.show(atom.relation, args));
                return Err(Error::data(format!("the decoder's belief in {atom} is not valid")).help(
                    "give a logit or a probability in [0, 1]; a `given` atom is 0 or 1, and a draw's outcomes sum to 1",
                ));
            }
            self.skipped = true;
            return Ok(Lit::FALSE);
        };
        if let Some(truth) = belief.certain().filter(|_| given || self.fold_certain) {
            return Ok(Lit::from(truth));
        }
        let ground = self.instance.atom(atom.relation, args);
        let column = if self.columns { Column::of(atom, self.sentence) } else { Column::default() };
        let inner = |term: &Term| matches!(*term, Term::Variable(variable) if variable >= self.sentence.leading);
        Ok(prop
            .var(self.vars.number(ground, column, || atom.args.iter().position(inner).map(|position| args[position]))))
    }

    fn range(&mut self, quantified: &Quantified, variable: usize, objects: &[Option<u32>]) -> Vec<u32> {
        let instance = self.instance;
        let with_body = self.fold_certain && !self.any_skips;
        let Some(atom) = anchor(instance, quantified, variable, with_body, |other| objects[other].is_some()) else {
            return (0..instance.size(self.sentence.variables[variable].sort) as u32).collect();
        };
        let known = |term: &Term| match *term {
            Term::Variable(other) => objects[other],
            Term::Constant(constant) => Some(instance.constants[constant]),
        };
        let tuples = match atom.args.iter().enumerate().find_map(|(position, term)| Some((position, known(term)?))) {
            Some((position, object)) => instance.index(atom.relation, position).with(object),
            None => instance.index(atom.relation, 0).all(),
        };
        let wanted = atom.args.iter().position(|&term| term == Term::Variable(variable)).unwrap_or(0);
        let fits = |tuple: &&[u32]| atom.args.iter().zip(*tuple).all(|(t, &arg)| known(t).is_none_or(|o| o == arg));
        let mut range: Vec<u32> = tuples.chunks(atom.args.len()).filter(fits).map(|tuple| tuple[wanted]).collect();
        range.sort_unstable();
        range.dedup();
        range
    }

    fn reads_all(&self) -> bool {
        self.any_skips || !self.fold_certain
    }
}

/// A sparse atom about `variable` that must be listed for an object to matter to the quantifier: in the guard, or
/// if `with_body` in the body too. One that has an argument already `bound` is preferred.
fn anchor<'f>(
    instance: &Instance<'_>,
    quantified: &'f Quantified,
    variable: usize,
    with_body: bool,
    bound: impl Fn(usize) -> bool,
) -> Option<&'f Atom> {
    fn required<'f>(formula: &'f Formula, value: bool, found: &mut Vec<&'f Atom>) {
        match (formula, value) {
            (Formula::Atom(atom), true) => found.push(atom),
            (Formula::Not(part), _) => required(part, !value, found),
            (Formula::And(parts), true) | (Formula::Or(parts), false) => {
                parts.iter().for_each(|part| required(part, value, found));
            }
            (Formula::Implies(a, b), false) => {
                required(a, true, found);
                required(b, false, found);
            }
            (Formula::Quantified(inner), _)
                if inner.quantifier == if value { Quantifier::Exists } else { Quantifier::Forall } =>
            {
                required(&inner.guard, true, found);
                required(&inner.body, value, found);
            }
            _ => {}
        }
    }
    let mut found = Vec::new();
    required(&quantified.guard, true, &mut found);
    if with_body {
        required(&quantified.body, quantified.quantifier != Quantifier::Forall, &mut found);
    }
    let known = |term: &Term| match *term {
        Term::Variable(other) => bound(other),
        Term::Constant(_) => true,
    };
    found
        .into_iter()
        .filter(|atom| atom.args.contains(&Term::Variable(variable)))
        .filter(|atom| instance.tables[atom.relation].certain_fill() == Some(false))
        .max_by_key(|atom| atom.args.iter().any(known))
}
