//! Expands a first-order formula over finite domains.

use crate::base::Clock;
use crate::base::text::{printable, thousands};
use crate::lang::theory::{Atom, Formula, Quantified, Quantifier, Sentence, Term, Theory};
use crate::logic::{Lit, Prop, STEP_LIMIT};
use crate::query::each_tuple;
use crate::{Error, Result};

/// The most atoms that one grounding may mention once its inner quantifiers are expanded.
pub(crate) const ATOM_LIMIT: usize = 5_000_000;
const VISITS_BETWEEN_LOOKS: usize = 1 << 15;

/// An error soon after the `clock` has expired. `visits` counts the calls, from 1.
#[inline]
pub(super) fn look_now_and_then(clock: Option<&Clock>, visits: usize) -> Result<()> {
    match clock {
        Some(clock) if visits.is_multiple_of(VISITS_BETWEEN_LOOKS) => clock.in_time(),
        _ => Ok(()),
    }
}

/// The refusal of a sentence that cannot be compiled.
pub(crate) fn too_large(sentence: &Sentence) -> Error {
    Error::limit(format!(
        "sentence `{}` passes the size limit for an exact circuit ({} atoms in one grounding, or \
         {} steps to compile)",
        printable(&sentence.name),
        thousands(ATOM_LIMIT as u128),
        thousands(STEP_LIMIT as u128),
    ))
    .at(&sentence.origin)
    .help(
        "move inner `forall`s to the front, split it into several sentences, or use fewer objects",
    )
}

/// What makes two occurrences of a ground atom different columns under `--columns`: the leading
/// variable, if any, that was written at each position. Empty when coinciding atoms are one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Column(pub Vec<Option<usize>>);

impl Column {
    /// Sets the `k`th coin of a lump apart from the atom that it borrows. No variable has such a number.
    pub fn of_lump(k: usize) -> Self {
        Self(vec![Some(usize::MAX - k)])
    }

    pub fn of(atom: &Atom, sentence: &Sentence) -> Self {
        let written = |term: &Term| match *term {
            Term::Variable(variable) if variable < sentence.leading => Some(variable),
            _ => None,
        };
        Self(atom.args.iter().map(written).collect())
    }

    /// The same without the argument that picks an outcome, so that a categorical variable's
    /// outcomes share it.
    pub fn of_categorical(&self, theory: &Theory, relation: usize) -> Self {
        let mut written = self.0.clone();
        if let Some(position) = theory
            .outcome_position(relation)
            .filter(|&position| position < written.len())
        {
            written[position] = None;
        }
        Self(written)
    }
}

/// Says what atoms stand for.
pub(crate) trait Reader {
    /// The formula for `atom` at `args`. `guards` are those of the inner quantifiers around it.
    fn atom(&mut self, prop: &mut Prop, atom: &Atom, args: &[u32], guards: &[Lit]) -> Result<Lit>;

    /// The instances that the quantifier must range over, end to end. Those that cannot change its
    /// value may be left out. `None` for all of them.
    fn instances(
        &mut self,
        _quantified: &Quantified,
        _objects: &[Option<u32>],
    ) -> Result<Option<Vec<u32>>> {
        Ok(None)
    }

    /// How many objects a variable of this sort ranges over.
    fn size(&self, sort: usize) -> usize;

    /// Makes the parts of a quantifier's expansion stand also for the instances that were left out,
    /// if they do not yet.
    fn complete(
        &mut self,
        _prop: &mut Prop,
        _quantified: &Quantified,
        _parts: &mut Vec<Lit>,
    ) -> Result<()> {
        Ok(())
    }

    /// Whether atoms must be read even where the formula's value is already known.
    fn reads_all(&self) -> bool;
}

pub(crate) struct Expander<'a, R> {
    sentence: &'a Sentence,
    constants: &'a [u32],
    prop: &'a mut Prop,
    reader: &'a mut R,
    /// The object of each variable that is bound.
    pub objects: Vec<Option<u32>>,
    /// It may stop a long expansion.
    pub clock: Option<&'a Clock>,
    guards: Vec<Lit>,
    args: Vec<u32>,
    visits: usize,
}

impl<'a, R: Reader> Expander<'a, R> {
    pub fn new(
        sentence: &'a Sentence,
        leading: &[u32],
        constants: &'a [u32],
        prop: &'a mut Prop,
        reader: &'a mut R,
    ) -> Self {
        let objects = (0..sentence.variables.len())
            .map(|variable| leading.get(variable).copied())
            .collect();
        Self {
            sentence,
            constants,
            prop,
            reader,
            objects,
            clock: None,
            guards: Vec::new(),
            args: Vec::new(),
            visits: 0,
        }
    }

    fn object(&self, term: Term) -> u32 {
        match term {
            Term::Variable(variable) => {
                self.objects[variable].expect("a variable is used only where it is bound")
            }
            Term::Constant(constant) => self.constants[constant],
        }
    }

    fn visit(&mut self) -> Result<()> {
        self.visits += 1;
        if self.visits > 2 * ATOM_LIMIT || self.prop.vars() > ATOM_LIMIT {
            return Err(too_large(self.sentence));
        }
        look_now_and_then(self.clock, self.visits)
    }

    pub fn expand(&mut self, formula: &Formula) -> Result<Lit> {
        Ok(match formula {
            Formula::Const(truth) => Lit::from(*truth),
            Formula::Equal(a, b) => Lit::from(self.object(*a) == self.object(*b)),
            Formula::Atom(atom) => {
                self.visit()?;
                self.args.clear();
                for &term in &atom.args {
                    self.args.push(self.object(term));
                }
                self.reader
                    .atom(self.prop, atom, &self.args, &self.guards)?
            }
            Formula::Not(part) => !self.expand(part)?,
            Formula::And(parts) => self.conjoin(parts.iter().map(|part| (part, false)))?,
            Formula::Or(parts) => !self.conjoin(parts.iter().map(|part| (part, true)))?,
            Formula::Implies(a, b) => !self.conjoin([(&**a, false), (&**b, true)].into_iter())?,
            Formula::Iff(a, b) => {
                let (a, b) = (self.expand(a)?, self.expand(b)?);
                !self.prop.xor(a, b)
            }
            Formula::Xor(parts) => self
                .each(parts)?
                .into_iter()
                .rfold(Lit::FALSE, |odd, part| self.prop.xor(part, odd)),
            Formula::Count(count, parts) => {
                let parts = self.each(parts)?;
                self.prop.count(count.range(), parts)
            }
            Formula::Table { columns, rows } => self.table(columns, rows)?,
            Formula::Quantified(quantified) => self.quantify(quantified)?,
        })
    }

    /// Some row gives the value of every column.
    fn table(&mut self, columns: &[Formula], rows: &[Vec<bool>]) -> Result<Lit> {
        let columns = self.each(columns)?;
        let mut matches = Vec::new();
        for row in rows {
            let cells = columns
                .iter()
                .zip(row)
                .map(|(column, &value)| column.flip(!value));
            matches.push(self.prop.and(cells.collect()));
        }
        Ok(self.prop.or(matches))
    }

    fn quantify(&mut self, quantified: &Quantified) -> Result<Lit> {
        let mut parts = self.instances(quantified)?;
        self.reader.complete(self.prop, quantified, &mut parts)?;
        Ok(match quantified.quantifier {
            Quantifier::Forall => self.prop.and(parts),
            Quantifier::Exists => self.prop.or(parts),
            Quantifier::Counting(count) => self.prop.count(count.range(), parts),
        })
    }

    fn each(&mut self, parts: &[Formula]) -> Result<Vec<Lit>> {
        parts.iter().map(|part| self.expand(part)).collect()
    }

    /// The conjunction of the parts, each negated if it is paired with `true`.
    fn conjoin<'f>(&mut self, parts: impl Iterator<Item = (&'f Formula, bool)>) -> Result<Lit> {
        let mut lits = Vec::with_capacity(parts.size_hint().0);
        for (part, negate) in parts {
            match self.expand(part)?.flip(negate) {
                Lit::FALSE if !self.reader.reads_all() => return Ok(Lit::FALSE),
                lit => lits.push(lit),
            }
        }
        Ok(self.prop.and(lits))
    }

    /// One part of a quantifier's expansion, for the objects now bound.
    pub fn instance(&mut self, quantified: &Quantified) -> Result<Lit> {
        let universal = quantified.quantifier == Quantifier::Forall;
        let guard = self.expand(&quantified.guard)?;
        if guard == Lit::FALSE {
            return Ok(Lit::from(universal));
        }
        self.guards.push(guard);
        let body = self.expand(&quantified.body)?;
        self.guards.pop();
        Ok(if guard == Lit::TRUE {
            body
        } else {
            self.prop
                .and(vec![guard, body.flip(universal)])
                .flip(universal)
        })
    }

    fn instances(&mut self, quantified: &Quantified) -> Result<Vec<Lit>> {
        let variables = &quantified.variables;
        let mut parts = Vec::new();
        let listed = self.reader.instances(quantified, &self.objects)?;
        let sizes = listed.is_none().then(|| {
            variables
                .iter()
                .map(|&v| self.reader.size(self.sentence.variables[v].sort))
                .collect::<Vec<_>>()
        });
        let mut add = |tuple: &[u32]| {
            self.visit()?;
            variables
                .iter()
                .zip(tuple)
                .for_each(|(&variable, &object)| self.objects[variable] = Some(object));
            parts.push(self.instance(quantified)?);
            Ok(true)
        };
        match sizes {
            Some(sizes) => _ = each_tuple(&sizes, add)?,
            None => listed
                .unwrap_or_default()
                .chunks(variables.len())
                .try_for_each(|tuple| add(tuple).map(drop))?,
        }
        variables
            .iter()
            .for_each(|&variable| self.objects[variable] = None);
        Ok(parts)
    }
}

/// `roots` rewritten so that each group of variables, the outcomes of one categorical variable,
/// become independent coins: an outcome is true when its coin is the group's first true one.
///
/// A group should list its outcomes from the last that a diagram tests to the first. Each outcome
/// is then one node on top of those before it, and a quantifier over a categorical variable
/// compiles in linear time.
pub(crate) fn break_sticks(prop: &mut Prop, roots: &[Lit], groups: &[Vec<usize>]) -> Vec<Lit> {
    if groups.iter().all(|group| group.len() < 2) {
        return roots.to_vec();
    }
    let mut replacements: Vec<Lit> = (0..prop.vars()).map(|var| prop.var(var)).collect();
    for group in groups {
        let mut none_yet = Lit::TRUE;
        for &var in group {
            let coin = prop.var(var);
            replacements[var] = prop.and(vec![coin, none_yet]);
            none_yet = prop.and(vec![!coin, none_yet]);
        }
    }
    prop.substitute(roots, &replacements)
}
