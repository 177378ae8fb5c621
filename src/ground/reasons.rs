//! The few atoms that decide a formula, when beliefs of 0.5 or more count as true.
//!
//! One false part decides a conjunction, and one instance an `exists`. Where several would do, the
//! one that is believed most firmly is taken. Where all are needed, those that come nearest to
//! deciding otherwise are first.

use smallvec::{SmallVec, smallvec};

use crate::data::instance::{GroundAtom, Instance};
use crate::data::structure::Args;
use crate::lang::theory::{Definition, Formula, Quantified, Quantifier, Sentence, Term};
use crate::query::{Instances, each_tuple};

/// The most instances of quantifiers that are looked at.
const INSTANCE_LIMIT: usize = 200_000;

pub(crate) struct Reason {
    holds: bool,
    /// How far the least firm of its beliefs is from 0.5.
    firmness: f64,
    /// The first of its atoms, and how many more it has.
    pub atoms: SmallVec<[GroundAtom; 1]>,
    pub more: usize,
}

impl Reason {
    fn plain(holds: bool) -> Self {
        Self {
            holds,
            firmness: 0.5,
            atoms: SmallVec::new(),
            more: 0,
        }
    }

    fn flip(self, negate: bool) -> Self {
        Self {
            holds: self.holds != negate,
            ..self
        }
    }
}

/// Why the body has its value under `objects`, with at most `most` atoms. `None` if that would take
/// long.
pub(crate) fn reason(
    instance: &Instance<'_>,
    sentence: &Sentence,
    objects: &[u32],
    most: usize,
) -> Option<Reason> {
    let objects = (0..sentence.variables.len())
        .map(|variable| objects.get(variable).copied().unwrap_or(0))
        .collect();
    let bound = (0..sentence.variables.len())
        .map(|variable| variable < sentence.leading)
        .collect();
    Reasoner {
        instance,
        sentence,
        objects,
        bound,
        most,
        left: INSTANCE_LIMIT,
    }
    .of(&sentence.body)
}

struct Reasoner<'a> {
    instance: &'a Instance<'a>,
    sentence: &'a Sentence,
    objects: Vec<u32>,
    bound: Vec<bool>,
    most: usize,
    left: usize,
}

impl Reasoner<'_> {
    fn of(&mut self, formula: &Formula) -> Option<Reason> {
        let Self { instance, .. } = *self;
        let object = |term: &Term| term.object(&self.objects, &instance.constants);

        Some(match formula {
            Formula::Const(truth) => Reason::plain(*truth),
            Formula::Equal(a, b) => Reason::plain(object(a) == object(b)),
            Formula::Atom(atom) => {
                let args: Args = atom.args.iter().map(object).collect();
                self.atom(atom.relation, &args)?
            }
            Formula::Not(part) => self.of(part)?.flip(true),
            Formula::And(parts) => {
                let opposites = parts.iter().map(|part| Some(self.of(part)?.flip(true)));
                let opposites = opposites.collect::<Option<_>>()?;
                self.count((0, 0), opposites)
            }
            Formula::Or(parts) => {
                let parts = self.each(parts)?;
                self.count((1, usize::MAX), parts)
            }
            Formula::Implies(premise, conclusion) => {
                let parts = vec![self.of(premise)?.flip(true), self.of(conclusion)?];
                self.count((1, usize::MAX), parts)
            }
            Formula::Count(count, parts) => {
                let parts = self.each(parts)?;
                self.count(count.range(), parts)
            }
            Formula::Iff(a, b) => {
                let parts = vec![self.of(a)?, self.of(b)?];
                self.all(parts[0].holds == parts[1].holds, parts)
            }
            Formula::Xor(parts) => {
                let parts = self.each(parts)?;
                let is_odd = parts.iter().fold(false, |odd, part| odd ^ part.holds);
                self.all(is_odd, parts)
            }
            Formula::Table { columns, rows } => {
                let parts = self.each(columns)?;
                let values = Vec::from_iter(parts.iter().map(|part| part.holds));
                self.all(rows.contains(&values), parts)
            }
            Formula::Quantified(quantified) => {
                let parts = self.instances(quantified)?;
                self.count(quantified.quantifier.range(), parts)
            }
        })
    }

    fn each(&mut self, formulas: &[Formula]) -> Option<Vec<Reason>> {
        formulas.iter().map(|formula| self.of(formula)).collect()
    }

    /// The reason for an atom of a closure is the edges of one path. `None` if it is skipped.
    fn atom(&self, relation: usize, args: &[u32]) -> Option<Reason> {
        let instance = self.instance;
        if let Some(paths) = instance.paths.get(&relation) {
            let edges = paths
                .crisp
                .path(args[0], args[args.len() - 1])
                .unwrap_or_default();
            let shown = edges.iter().take(self.most);
            let steps: Vec<Reason> = shown.filter_map(|ends| self.atom(paths.of, ends)).collect();
            let hidden = edges.len() - steps.len();
            let whole = self.all(!edges.is_empty(), steps);
            return Some(Reason {
                firmness: 0.5,
                more: whole.more + hidden,
                ..whole
            });
        }
        // Of a recursion, just the last step is shown.
        if let Some(Definition { sentence, .. }) = instance.open_definition(relation)
            && !std::ptr::eq(sentence, self.sentence)
        {
            return reason(instance, sentence, args, self.most);
        }
        if instance.theory.relations[relation].is_hidden() {
            return Some(Reason::plain(instance.holds(relation, args)));
        }

        let firmness = (instance.belief(relation, args)?.probability() - 0.5).abs();
        let holds = instance.holds(relation, args);
        let atoms = smallvec![instance.atom(relation, args)];
        Some(Reason {
            holds,
            firmness,
            atoms,
            more: 0,
        })
    }

    /// Each instance, true if it is one that the quantifier counts.
    fn instances(&mut self, quantified: &Quantified) -> Option<Vec<Reason>> {
        let variables = &quantified.variables;
        let tuples = self.tuples(quantified)?;
        self.left = self.left.checked_sub(tuples.len() / variables.len())?;

        for &variable in variables {
            self.bound[variable] = true;
        }
        let mut parts = Vec::with_capacity(tuples.len() / variables.len());
        for tuple in tuples.chunks(variables.len()) {
            for (&variable, &object) in variables.iter().zip(tuple) {
                self.objects[variable] = object;
            }
            if self.of(&quantified.guard)?.holds {
                let body = self.of(&quantified.body)?;
                parts.push(body.flip(quantified.quantifier == Quantifier::Forall));
            }
        }
        for &variable in variables {
            self.bound[variable] = false;
        }
        Some(parts)
    }

    /// The objects of the instances that are worth showing, one tuple after another.
    fn tuples(&self, quantified: &Quantified) -> Option<Vec<u32>> {
        let instance = self.instance;
        let variables = &quantified.variables;
        let sizes: Vec<usize> = variables
            .iter()
            .map(|&v| instance.size(self.sentence.variables[v].sort))
            .collect();
        let joins = Instances::new(instance, self.sentence, quantified, true, |variable| {
            self.bound[variable]
        });
        let mut tuples = match &joins {
            Some(joins) => joins.find(instance, variables, &mut self.objects.clone(), self.left)?,
            None => Vec::new(),
        };

        // Where no instance is listed, a few of the others show what is lacking.
        if tuples.is_empty() {
            let room = if joins.is_some() { 3 } else { self.left + 1 } * variables.len();
            _ = each_tuple(&sizes, |tuple| {
                tuples.extend(tuple);
                Ok(tuples.len() < room)
            });
        }
        Some(tuples)
    }

    /// Why the number of true parts is within the range, or is not.
    fn count(&self, (least, most): (usize, usize), parts: Vec<Reason>) -> Reason {
        let mut no = parts;
        let mut yes = Vec::from_iter(no.extract_if(.., |part| part.holds));
        let count = yes.len();
        let is_long = yes.len() + no.len() > self.most;
        let needed = match () {
            () if count > most => Some(most + 1),
            () => Some(least).filter(|_| count >= least && most == usize::MAX),
        };
        if let Some(needed) = needed {
            yes.sort_by(|a, b| b.firmness.total_cmp(&a.firmness));
            yes.truncate(needed);
            no.clear();
        } else if is_long {
            // The bits of numbers that are not negative have their order.
            no.sort_by_cached_key(|part| part.firmness.to_bits());
        }
        no.splice(..0, yes);
        self.all((least..=most).contains(&count), no)
    }

    /// A reason that needs every part. Each has some of the room, so that a long one hides no
    /// other.
    fn all(&self, holds: bool, parts: Vec<Reason>) -> Reason {
        let mut whole = Reason::plain(holds);
        let mut others = parts.len().min(self.most);
        for part in parts {
            others = others.saturating_sub(1);
            let room = self.most - others;
            (whole.firmness, whole.more) =
                (whole.firmness.min(part.firmness), whole.more + part.more);
            for atom in part.atoms {
                match whole.atoms.contains(&atom) {
                    false if whole.atoms.len() < room => whole.atoms.push(atom),
                    known => whole.more += usize::from(!known),
                }
            }
        }
        whole
    }
}
