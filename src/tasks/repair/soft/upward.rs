//! The least beliefs, none below the given ones, in which each conclusion is as likely as the least
//! likely of its premises. In a hierarchy that raises a parent to its children.
//!
//! Rounded at any threshold they are a solution, so they are coherent. They are the widest paths
//! through the ground Horn clauses, found in Dijkstra's order (Knuth, 1977).

use std::collections::BinaryHeap;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::super::exhausted;
use crate::base::text::{printable, thousands};
use crate::base::{Clock, option};
use crate::data::instance::{Access, GroundAtom, Instance};
use crate::ground::Grounder;
use crate::lang::theory::Sentence;
use crate::logic::{Lit, Node, Prop};
use crate::query::separate::Separator;
use crate::query::{each_candidate, each_tuple};
use crate::{Error, Result};

/// The most clauses of one grounding, and of all.
const GROUNDING_LIMIT: usize = 100_000;
const CLAUSE_LIMIT: usize = 30_000_000;
/// The most assignments that are visited where every row of a table is gone through.
const ROWS_LIMIT: f64 = 2e8;

type Changes = Vec<(GroundAtom, f64)>;
/// Variables, each with the value that satisfies the clause.
type Clause = Vec<(usize, bool)>;

/// Ground Horn clauses, each with one conclusion.
#[derive(Default)]
struct Horn {
    atoms: Vec<GroundAtom>,
    numbers: FxHashMap<GroundAtom, usize>,
    /// By atom, the clauses that have it as a premise.
    uses: Vec<Vec<usize>>,
    /// By clause.
    premises: Vec<u32>,
    conclusions: Vec<usize>,
}

/// The formula in conjunctive normal form. `None` if that is long, or it has a parity or a count.
fn clauses(prop: &Prop, lit: Lit) -> Option<Vec<Clause>> {
    match (&prop.nodes()[lit.node()], lit.is_negated()) {
        (Node::True, false) => Some(Vec::new()),
        (Node::True, true) => Some(vec![Vec::new()]),
        (&Node::Var(var), is_negated) => Some(vec![vec![(var as usize, !is_negated)]]),
        (Node::And(parts), false) => {
            let each = parts.iter().map(|&part| clauses(prop, part));
            Some(each.collect::<Option<Vec<_>>>()?.concat())
        }
        (Node::And(parts), true) => parts.iter().try_fold(vec![Vec::new()], |all, &part| {
            disjunction(&all, &clauses(prop, !part)?)
        }),
        // An equivalence is two implications.
        (&Node::Xor([a, b]), is_negated) => {
            let b = b.flip(is_negated);
            let either = |a: Lit, b: Lit| disjunction(&clauses(prop, a)?, &clauses(prop, b)?);
            Some([either(a, b)?, either(!a, !b)?].concat())
        }
        (Node::Count { .. }, _) => None,
    }
}

/// The clauses that say that all of `left` hold, or all of `right`. `None` if they are too many.
fn disjunction(left: &[Clause], right: &[Clause]) -> Option<Vec<Clause>> {
    let joined = |a: &Clause| Vec::from_iter(right.iter().map(|b| [&a[..], b].concat()));
    (left.len() * right.len() <= GROUNDING_LIMIT).then(|| left.iter().flat_map(joined).collect())
}

fn in_time(clock: &Clock) -> Result<()> {
    clock.poll()?;
    if clock.expired() {
        return Err(exhausted("the beliefs could not all be raised", clock));
    }
    Ok(())
}

fn not_horn(sentence: &Sentence) -> Error {
    let name = printable(&sentence.name);
    Error::theory(format!("`{name}` does not say which one belief to raise"))
        .at(&sentence.origin)
        .help(format!(
            "{} takes rules such as `a & b -> c`, with no negation, choice or `exclusive`; leave \
             the others out with {}",
            option("upward"),
            option("only")
        ))
}

impl Horn {
    /// With `rows`, just those of the first row.
    fn ground<'a>(
        instance: &'a Instance<'a>,
        rows: Option<&Separator>,
        clock: &Clock,
    ) -> Result<Self> {
        let mut horn = Self::default();
        let mut grounder = Grounder::new(instance);
        grounder.fold_certain = false;

        for (number, sentence) in instance.theory.sentences.iter().enumerate() {
            let mut add = |objects: &[u32]| {
                in_time(clock)?;
                grounder.clear();
                if let Some(root) = grounder.ground(sentence, objects)? {
                    let clauses = clauses(&grounder.prop, root);
                    for clause in clauses.ok_or_else(|| not_horn(sentence))? {
                        horn.add(clause, grounder.atoms())
                            .ok_or_else(|| not_horn(sentence))?;
                    }
                }
                horn.check_size().map(|()| true)
            };

            let mut outcome = Ok(true);
            if let Some(rows) = rows {
                let mut sizes = instance.sizes(sentence);
                sizes[rows.variables[number]] = 1;
                outcome = each_tuple(&sizes, add);
            } else {
                each_candidate(instance, sentence, &mut |objects| {
                    outcome = add(objects);
                    outcome.is_ok()
                });
            }
            outcome?;
        }
        Ok(horn)
    }

    fn check_size(&self) -> Result<()> {
        if self.conclusions.len() <= CLAUSE_LIMIT {
            return Ok(());
        }
        let limit = thousands(CLAUSE_LIMIT as u128);
        Err(Error::limit(format!(
            "the rules pass the limit of {limit} ground clauses"
        ))
        .help("give fewer objects"))
    }

    fn number(&mut self, atom: GroundAtom) -> usize {
        *self.numbers.entry(atom).or_insert_with(|| {
            self.atoms.push(atom);
            self.uses.push(Vec::new());
            self.atoms.len() - 1
        })
    }

    /// `None` unless the clause has one conclusion, or always holds.
    fn add(&mut self, mut clause: Clause, atoms: &[GroundAtom]) -> Option<()> {
        clause.sort_unstable();
        clause.dedup();
        if clause.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            return Some(());
        }

        let (conclusions, premises): (Clause, Clause) = clause.iter().partition(|own| own.1);
        let [(conclusion, _)] = conclusions[..] else {
            return None;
        };
        for &(premise, _) in &premises {
            let premise = self.number(atoms[premise]);
            self.uses[premise].push(self.conclusions.len());
        }
        let conclusion = self.number(atoms[conclusion]);
        self.conclusions.push(conclusion);
        self.premises.push(premises.len() as u32);
        Some(())
    }

    /// The beliefs that rise, among the atoms that `placed` puts in place of these.
    fn raise(&self, instance: &Instance<'_>, placed: impl Fn(GroundAtom) -> GroundAtom) -> Changes {
        let given: Vec<f64> = self
            .atoms
            .iter()
            .map(|&atom| instance.marginal(placed(atom)))
            .collect();
        let mut beliefs = given.clone();
        for (&conclusion, _) in self
            .conclusions
            .iter()
            .zip(&self.premises)
            .filter(|own| *own.1 == 0)
        {
            beliefs[conclusion] = 1.0;
        }

        // The bits of numbers that are not negative are in their order.
        let key = |atom: usize, belief: f64| (belief.abs().to_bits(), atom);
        let premises = (0..beliefs.len()).filter(|&atom| !self.uses[atom].is_empty());
        let mut queue: BinaryHeap<_> = premises.map(|atom| key(atom, beliefs[atom])).collect();
        let mut waiting = self.premises.clone();
        while let Some(entry @ (_, atom)) = queue.pop() {
            let belief = beliefs[atom];
            if entry != key(atom, belief) {
                continue;
            }

            // The last premise to be settled is the least likely.
            for &clause in &self.uses[atom] {
                waiting[clause] -= 1;
                let conclusion = self.conclusions[clause];
                if waiting[clause] == 0 && beliefs[conclusion] < belief {
                    beliefs[conclusion] = belief;
                    queue.push(key(conclusion, belief));
                }
            }
        }

        let risen = (0..beliefs.len()).filter(|&atom| beliefs[atom] > given[atom]);
        risen
            .map(|atom| (placed(self.atoms[atom]), beliefs[atom]))
            .collect()
    }
}

/// The new beliefs of the atoms that rise. The theory must have only hard rules. Over sparse
/// data it gives up the round that would bring the changes past `most`, unless that is the first.
pub(super) fn raise(instance: &Instance<'_>, most: usize, clock: &Clock) -> Result<Changes> {
    let theory = instance.theory;
    for sentence in &theory.sentences {
        let mut beliefs = theory.beliefs_read(sentence).into_iter();
        if beliefs.any(|own| theory.categorical_of(own).is_some()) || theory.reads_derived(sentence)
        {
            return Err(not_horn(sentence));
        }
    }

    let assignments = theory.sentences.iter().map(|own| instance.assignments(own));
    let is_small = assignments.sum::<f64>() <= ROWS_LIMIT;
    match Separator::find(instance).filter(|_| is_small && theory.mirrors.is_empty()) {
        Some(rows) => by_rows(instance, &rows, clock),
        None => in_rounds(instance, most, clock),
    }
}

/// All rows have the same clauses.
fn by_rows(instance: &Instance<'_>, rows: &Separator, clock: &Clock) -> Result<Changes> {
    let count = instance.size(rows.sort) as u64;
    if count == 0 {
        return Ok(Vec::new());
    }
    let horn = Horn::ground(instance, Some(rows), clock)?;
    let strides = rows.strides(instance);

    let of_row = |row: u64| {
        let placed = |atom: GroundAtom| GroundAtom {
            offset: atom.offset + row * strides[atom.relation],
            ..atom
        };
        in_time(clock).map(|()| horn.raise(instance, placed))
    };
    let changes: Vec<Changes> = (0..count)
        .into_par_iter()
        .map(of_row)
        .collect::<Result<_>>()?;
    Ok(changes.concat())
}

/// A grounding with an unlisted premise of 0 is left out, until that premise has risen.
fn in_rounds(instance: &Instance<'_>, most: usize, clock: &Clock) -> Result<Changes> {
    let theory = instance.theory;
    let mut all = FxHashMap::default();
    let mut changes = Horn::ground(instance, None, clock)?.raise(instance, |atom| atom);

    while !changes.is_empty() && (all.is_empty() || all.len() + changes.len() <= most) {
        all.extend(changes);
        let beliefs = instance.revised(all.iter().map(|(&atom, &to)| (atom, to)).collect());
        let raised = Instance::new(theory, &beliefs, Access::Tabulate)?;
        changes = Horn::ground(&raised, None, clock)?.raise(&raised, |atom| atom);
    }

    let mut all = Vec::from_iter(all);
    all.sort_unstable_by_key(|change| change.0);
    Ok(all)
}
