//! Sentences that are guarded by one large fact, as a rule along a graph's edges is.
//!
//! If the rest of such a sentence cannot tell the fact's objects apart, every tuple brings the same
//! groundings, whose slots are affine in its objects. Those are found once, on stand-in objects. So
//! the tuples are inputs too: another graph needs no formula, and not even an instance.

use std::sync::Arc;

use super::{Form, Layout, Term};
use crate::Result;
use crate::data::instance::Instance;
use crate::lang::theory::{self, Atom, Formula, Origin, Sentence};
use crate::query::each_tuple;

/// The most arguments of the fact.
const ARITY: usize = 3;
/// The most assignments to the sentence's other variables.
const OTHER_LIMIT: usize = 4096;

/// The objects at the fact's arguments, and 0 past them.
type Tuple = [u32; ARITY];
/// A grounding's form, and its slots.
type Expanded = (Arc<Form>, Vec<u32>);

/// A sentence, taken apart.
pub(super) struct Guarded {
    pub relation: usize,
    /// The fact's arguments.
    variables: Vec<usize>,
    /// The sentence without that guard.
    pub rest: Sentence,
}

/// A slot, as a function of a tuple.
#[derive(Clone, Copy)]
struct Affine {
    base: u32,
    strides: Tuple,
}

/// The groundings of one form that a tuple brings.
struct Share {
    form: Arc<Form>,
    groundings: usize,
    slots: Vec<Affine>,
}

/// What a tuple brings, if its objects coincide in one way.
#[derive(Default)]
struct Bundle {
    shares: Vec<Share>,
    /// How many groundings count whatever the inputs are.
    fixed_count: f64,
}

pub(super) struct TupleRule {
    pub sentence: usize,
    pub relation: usize,
    sizes: Vec<usize>,
    sorts: Vec<usize>,
    /// By [pattern](Self::pattern).
    bundles: [Option<Bundle>; 8],
}

impl Guarded {
    /// `None` unless the sentence is of this kind.
    pub fn new(instance: &Instance<'_>, layout: &Layout, sentence: &Sentence) -> Option<Self> {
        let mut guards = conjuncts(&sentence.guard);
        let is_fact = |guard: &&Formula| match guard {
            Formula::Atom(atom) => is_listed_fact(instance, layout, atom.relation),
            _ => false,
        };
        let Formula::Atom(fact) = guards.remove(guards.iter().position(is_fact)?) else {
            return None;
        };

        let variables = fact.args.iter().map(|term| term.variable());
        let guarded = Self {
            relation: fact.relation,
            variables: variables.collect::<Option<_>>()?,
            rest: Sentence {
                guard: Formula::all(guards.into_iter().cloned().collect()),
                ..sentence.clone()
            },
        };
        (guarded.has_few_stand_ins(instance) && guarded.is_blind(instance, layout))
            .then_some(guarded)
    }

    fn has_few_stand_ins(&self, instance: &Instance<'_>) -> bool {
        let variables = &self.variables;
        let is_new = |place: usize| !variables[..place].contains(&variables[place]);
        let others = self
            .other_sizes(instance)
            .into_iter()
            .fold(1, usize::saturating_mul);

        (1..=ARITY).contains(&variables.len())
            && (0..variables.len()).all(is_new)
            && instance.tables[self.relation]
                .shape
                .iter()
                .all(|&size| size >= 2 * ARITY)
            && others <= OTHER_LIMIT
    }

    /// Whether the rest treats all objects of the fact's sorts alike, and reads no other listed fact.
    fn is_blind(&self, instance: &Instance<'_>, layout: &Layout) -> bool {
        let theory = instance.theory;
        let sorts = &theory.relations[self.relation].sorts;
        let is_own = |term: &theory::Term| {
            term.variable()
                .is_some_and(|own| self.variables.contains(&own))
        };

        let mut variables = self.rest.variables.iter().enumerate();
        let has_other_variable = variables
            .any(|(number, own)| sorts.contains(&own.sort) && !self.variables.contains(&number));
        let names_object = |term: theory::Term| match term {
            theory::Term::Constant(own) => sorts.contains(&theory.constants[own].sort),
            theory::Term::Variable(_) => false,
        };
        let terms = [self.rest.guard.terms(), self.rest.body.terms()].concat();

        let is_affine = |atom: &&Atom| match layout.starts.get(atom.relation) {
            Some(Some(_)) => theory
                .outcome_position(atom.relation)
                .is_none_or(|position| !is_own(&atom.args[position])),
            _ => !layout.varies(instance, atom.relation) && !atom.args.iter().any(is_own),
        };
        !has_other_variable
            && !terms.into_iter().any(names_object)
            && self.rest.atoms().iter().all(is_affine)
            && !reads_constant_data(instance, layout, &self.rest)
    }

    /// Those of all the leading variables: the tuple's at the fact's arguments, and else `others`.
    fn objects(&self, tuple: Tuple, others: &[u32]) -> Vec<u32> {
        let mut objects = others.to_vec();
        for (&variable, object) in self.variables.iter().zip(tuple) {
            objects[variable] = object;
        }
        objects
    }

    /// Those of the leading variables, with 1 for the fact's arguments.
    fn other_sizes(&self, instance: &Instance<'_>) -> Vec<usize> {
        let mut sizes = instance.sizes(&self.rest);
        self.variables
            .iter()
            .for_each(|&variable| sizes[variable] = 1);
        sizes
    }
}

impl TupleRule {
    /// `expand` grounds the rest of the sentence, and gives `None` if its guard fails.
    pub fn new(
        instance: &Instance<'_>,
        sentence: usize,
        guarded: &Guarded,
        mut expand: impl FnMut(&[u32]) -> Result<Option<Expanded>>,
    ) -> Result<Self> {
        let relation = guarded.relation;
        let mut rule = Self {
            sentence,
            relation,
            sizes: instance.tables[relation].shape.clone(),
            sorts: instance.theory.relations[relation].sorts.clone(),
            bundles: Default::default(),
        };

        // These choices meet every way in which the arguments can coincide.
        let others = guarded.other_sizes(instance);
        each_tuple(&[1, 2, 3][..rule.sizes.len()], |classes| {
            // Stand-ins are even, so that each can move on by one and meet no other.
            let tuple = std::array::from_fn(|place| 2 * classes.get(place).unwrap_or(&0));
            let pattern = rule.pattern(tuple);
            if rule.bundles[pattern].is_none() {
                rule.bundles[pattern] = Some(rule.bundle(guarded, &others, tuple, &mut expand)?);
            }
            Ok(true)
        })?;
        Ok(rule)
    }

    /// The groundings at a stand-in `tuple`, as the other variables range over these `sizes`.
    fn bundle(
        &self,
        guarded: &Guarded,
        sizes: &[usize],
        tuple: Tuple,
        expand: &mut impl FnMut(&[u32]) -> Result<Option<Expanded>>,
    ) -> Result<Bundle> {
        let mut bundle = Bundle::default();
        each_tuple(sizes, |others| {
            let expand_at = |tuple: Tuple| expand(&guarded.objects(tuple, others));
            if let Some((form, slots)) = self.affine(tuple, expand_at)? {
                bundle.add(form, slots);
            }
            Ok(true)
        })?;
        Ok(bundle)
    }

    /// A grounding's form and slots. A stride is how far a slot moves when one object does.
    fn affine(
        &self,
        tuple: Tuple,
        mut expand: impl FnMut(Tuple) -> Result<Option<Expanded>>,
    ) -> Result<Option<(Arc<Form>, Vec<Affine>)>> {
        let Some((form, slots)) = expand(tuple)? else {
            return Ok(None);
        };
        let constant = |&base: &u32| Affine {
            base,
            strides: [0; ARITY],
        };
        let mut affine = Vec::from_iter(slots.iter().map(constant));

        let is_first =
            |&place: &usize| !(0..place).any(|earlier| self.coincide(tuple, earlier, place));
        for place in (0..self.sizes.len()).filter(is_first) {
            let moved =
                std::array::from_fn(|own| tuple[own] + u32::from(self.coincide(tuple, own, place)));
            let (_, moved) = expand(moved)?.expect("the rest cannot tell the objects apart");
            for ((own, slot), moved) in affine.iter_mut().zip(&slots).zip(moved) {
                own.strides[place] = moved - slot;
                own.base -= own.strides[place] * tuple[place];
            }
        }
        Ok(Some((form, affine)))
    }

    /// Each slot at the tuple whose objects are all 0.
    pub fn bases(&mut self) -> impl Iterator<Item = &mut u32> {
        let shares = self
            .bundles
            .iter_mut()
            .flatten()
            .flat_map(|own| &mut own.shares);
        shares
            .flat_map(|own| &mut own.slots)
            .map(|slot| &mut slot.base)
    }

    /// Whether two arguments are one object.
    #[inline]
    fn coincide(&self, tuple: Tuple, a: usize, b: usize) -> bool {
        tuple[a] == tuple[b] && a.max(b) < self.sorts.len() && self.sorts[a] == self.sorts[b]
    }

    /// A bit for each two arguments that coincide.
    #[inline]
    fn pattern(&self, tuple: Tuple) -> usize {
        let bit = |a: usize, b: usize| usize::from(self.coincide(tuple, a, b));
        bit(0, 1) | bit(0, 2) << 1 | bit(1, 2) << 2
    }

    /// The most atoms that a tuple's groundings mention.
    pub fn mentions(&self) -> usize {
        let of = |bundle: &Bundle| bundle.shares.iter().map(|own| own.slots.len()).sum();
        self.bundles.iter().flatten().map(of).max().unwrap_or(0)
    }

    /// Adds the terms for the fact's true atoms at these `offsets`. Gives the sentence's fixed count.
    pub fn list(&self, offsets: &[u64], terms: &mut Vec<Term>) -> f64 {
        let mut by_pattern: [Vec<Tuple>; 8] = Default::default();
        by_pattern[0].reserve(offsets.len());
        for &offset in offsets {
            let tuple = self.tuple(offset);
            by_pattern[self.pattern(tuple)].push(tuple);
        }

        let mut fixed_count = 0.0;
        for (bundle, tuples) in self.bundles.iter().zip(&by_pattern) {
            let Some(bundle) = bundle.as_ref().filter(|_| !tuples.is_empty()) else {
                continue;
            };
            fixed_count += bundle.fixed_count * tuples.len() as f64;
            terms.extend(bundle.shares.iter().map(|share| Term {
                form: Arc::clone(&share.form),
                slots: share.slots_at(tuples),
                sentences: vec![self.sentence as u32; share.groundings * tuples.len()],
            }));
        }
        fixed_count
    }

    #[inline]
    fn tuple(&self, mut offset: u64) -> Tuple {
        let mut tuple = [0; ARITY];
        for (object, &size) in tuple.iter_mut().zip(&self.sizes).skip(1).rev() {
            *object = (offset % size as u64) as u32;
            offset /= size as u64;
        }
        tuple[0] = offset as u32;
        tuple
    }
}

impl Bundle {
    fn add(&mut self, form: Arc<Form>, slots: Vec<Affine>) {
        self.fixed_count += form.fixed_count();
        if !form.can_matter() {
            return;
        }

        match self
            .shares
            .iter_mut()
            .find(|own| Arc::ptr_eq(&own.form, &form))
        {
            Some(share) => {
                share.groundings += 1;
                share.slots.extend(slots);
            }
            None => self.shares.push(Share {
                form,
                groundings: 1,
                slots,
            }),
        }
    }
}

impl Share {
    fn slots_at(&self, tuples: &[Tuple]) -> Vec<u32> {
        let mut slots = Vec::with_capacity(self.slots.len() * tuples.len());
        for &[a, b, c] in tuples {
            let at = |&Affine { base, strides }: &Affine| {
                base + strides[0] * a + strides[1] * b + strides[2] * c
            };
            slots.extend(self.slots.iter().map(at));
        }
        slots
    }
}

pub(super) fn conjuncts(formula: &Formula) -> Vec<&Formula> {
    match formula {
        Formula::And(parts) => parts.iter().flat_map(conjuncts).collect(),
        _ => vec![formula],
    }
}

/// Whether the sentence depends on facts or numbers of the data that are not inputs.
pub(super) fn reads_constant_data(
    instance: &Instance<'_>,
    layout: &Layout,
    sentence: &Sentence,
) -> bool {
    sentence.atoms().iter().any(|atom| {
        let mut read = instance
            .theory
            .all_inputs(atom.relation)
            .into_iter()
            .chain([atom.relation]);
        read.any(|relation| is_constant_data(instance, layout, relation))
    })
}

fn is_constant_data(instance: &Instance<'_>, layout: &Layout, relation: usize) -> bool {
    let own = &instance.theory.relations[relation];
    own.given && own.origin == Origin::Data && !layout.varies(instance, relation)
}

fn is_listed_fact(instance: &Instance<'_>, layout: &Layout, relation: usize) -> bool {
    is_constant_data(instance, layout, relation)
        && instance.tables[relation].certain_fill() == Some(false)
}
