//! Lists every grounding that some facts could admit, by form.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::comparisons::Collector;
use super::form::{Forms, Source};
use super::templates::Templates;
use super::tuples::{Guarded, TupleRule, conjuncts, reads_constant_data};
use super::{Batched, Layout, Term, Unsuited};
use crate::data::instance::{GroundAtom, Instance};
use crate::engine::Engine;
use crate::ground::{Column, Expander, Reader};
use crate::lang::theory::{Atom, Formula, Origin, Quantified, Sentence};
use crate::logic::{Lit, Prop};
use crate::query::{Catalog, Instances, ListedJoin, Wanted, cubes};
use crate::{Error, ErrorKind, Result};

/// Past this many groundings, a sentence that a tile can take is quicker there.
const TILED_FROM: f64 = 100_000.0;
/// Marks the slot of a mask until the comparisons before it have been counted.
const MASK: u32 = 1 << 31;

pub(super) struct Lister<'a> {
    engine: &'a Engine<'a>,
    forms: &'a Forms,
    reader: Symbolic<'a>,
    prop: Prop,
    terms: Vec<Term>,
    /// Each term's number, by its form's key.
    numbers: FxHashMap<Vec<u32>, usize>,
    key: Vec<u32>,
    fixed_counts: Vec<f64>,
    tuple_rules: Vec<TupleRule>,
    is_relistable: bool,
}

impl<'a> Lister<'a> {
    pub fn new(engine: &'a Engine<'a>, layout: &'a Layout, forms: &'a Forms) -> Self {
        let instance = engine.instance;
        let relations = 0..instance.theory.relations.len();
        Self {
            engine,
            forms,
            reader: Symbolic {
                instance,
                layout,
                columns: engine.columns,
                varies: relations.map(|own| layout.varies(instance, own)).collect(),
                sentence: None,
                listings: FxHashMap::default(),
                comparisons: BTreeMap::new(),
                compared: 0,
                mentions: 0,
                refusal: Unsuited::TooLarge,
                leaves: Leaves::default(),
            },
            prop: Prop::default(),
            terms: Vec::new(),
            numbers: FxHashMap::default(),
            key: Vec::new(),
            fixed_counts: vec![0.0; instance.theory.sentences.len()],
            tuple_rules: Vec::new(),
            is_relistable: true,
        }
    }

    /// Lists a sentence's groundings. False, with none listed, if they are plainly too many.
    pub fn add(&mut self, number: usize, sentence: &'a Sentence) -> Result<Result<bool, Unsuited>> {
        let instance = self.engine.instance;
        let catalog = Catalog::new(instance);
        let joins = self.joins(&catalog, sentence);
        let groundings: f64 = joins.iter().map(|join| join.estimate(&catalog).found).sum();
        let layout = self.reader.layout;
        let is_too_large = self.is_too_large(sentence, groundings);
        let guarded = Guarded::new(instance, layout, sentence).filter(|_| !is_too_large);
        self.is_relistable &= guarded.is_some() || !reads_constant_data(instance, layout, sentence);
        if is_too_large {
            return Ok(Ok(false));
        }

        self.reader.sentence = Some(sentence);
        self.reader.listings.clear();
        let outcome = match guarded {
            Some(guarded) => self.add_tuple_rule(number, &guarded),
            None => self.list_joined(number, sentence, &catalog, &joins),
        };
        match outcome {
            Ok(()) => Ok(Ok(true)),
            Err(error) if error.kind() != ErrorKind::Limit => Err(error),
            Err(_) => self.engine.poll().map(|()| Err(self.reader.refusal)),
        }
    }

    fn add_tuple_rule(&mut self, number: usize, guarded: &Guarded) -> Result<()> {
        let instance = self.engine.instance;
        let expand = |objects: &[u32]| {
            let term = self.ground(&guarded.rest, objects)?;
            let form = term.map(|(term, _)| Arc::clone(&self.terms[term].form));
            Ok(form.map(|form| (form, self.reader.leaves.slots.clone())))
        };
        let rule = TupleRule::new(instance, number, guarded, expand)?;

        let tuples = instance.tables[guarded.relation].stored();
        self.reader.spend(tuples.saturating_mul(rule.mentions()))?;
        self.tuple_rules.push(rule);
        Ok(())
    }

    fn list_joined(
        &mut self,
        number: usize,
        sentence: &Sentence,
        catalog: &Catalog<'_>,
        joins: &[ListedJoin],
    ) -> Result<()> {
        let Symbolic {
            instance, layout, ..
        } = self.reader;
        let mut templates = Templates::new(instance, layout, sentence, &self.reader.varies);
        for join in joins {
            let mut outcome = Ok(());
            join.each(catalog, &mut vec![0; sentence.leading], |objects| {
                outcome = self.list(number, sentence, objects, templates.as_mut());
                outcome.is_ok()
            });
            outcome?;
        }
        Ok(())
    }

    /// They find the assignments that pass the part of the guard which no input can change.
    fn joins(&self, catalog: &Catalog<'_>, sentence: &Sentence) -> Vec<ListedJoin> {
        let fixed = conjuncts(&sentence.guard)
            .into_iter()
            .filter(|part| !self.reader.reads_inputs(part));
        let guarded = Sentence {
            guard: Formula::all(fixed.cloned().collect()),
            body: Formula::Const(false),
            ..sentence.clone()
        };

        let sizes = catalog.instance.sizes(sentence);
        let variables: Vec<usize> = (0..sentence.leading).collect();
        let cubes = cubes(catalog, &guarded, Wanted::Guarded).unwrap_or_else(|| vec![Vec::new()]);
        let join = |cube| ListedJoin::new(catalog, &sizes, cube, &variables);
        cubes.into_iter().map(join).collect()
    }

    fn is_too_large(&self, sentence: &Sentence, groundings: f64) -> bool {
        let Symbolic {
            instance, layout, ..
        } = self.reader;
        let mut has_guard = false;
        sentence.body.walk(&mut |part| {
            has_guard |= matches!(part, Formula::Quantified(inner) if inner.guard != Formula::Const(true));
        });
        // An inner guard may leave few instances.
        let each = if has_guard {
            sentence.body.atoms().len() as f64
        } else {
            instance.mentions(sentence, &sentence.body)
        };

        let is_categorical = |atom: &&Atom| instance.theory.categorical_of(atom.relation).is_some();
        let suits_tiles = sentence.leading >= 3
            && groundings > TILED_FROM.max(instance.assignments(sentence) / 2.0)
            && !layout.is_masked
            && !sentence.atoms().iter().any(is_categorical);
        suits_tiles
            || groundings * each.max(1.0) > layout.limit.saturating_sub(self.reader.mentions) as f64
    }

    fn list(
        &mut self,
        number: usize,
        sentence: &Sentence,
        objects: &[u32],
        templates: Option<&mut Templates<'_>>,
    ) -> Result<()> {
        if let Some(templates) = &templates {
            if !templates.admits(objects) {
                return self.reader.spend(1);
            }
            if let Some(template) = templates.get(objects) {
                let term = &mut self.terms[template.term];
                let spent = 1 + term.form.leaves;
                self.fixed_counts[number] += term.add(number, template.slots(objects));
                return self.reader.spend(spent);
            }
        }

        let Some((term, has_rivals)) = self.ground(sentence, objects)? else {
            return Ok(());
        };
        let slots = &self.reader.leaves.slots;
        self.fixed_counts[number] += self.terms[term].add(number, slots.iter().copied());
        if let Some(templates) = templates.filter(|_| !has_rivals) {
            templates.learn(objects, term, slots);
        }
        Ok(())
    }

    /// The grounding's term, and whether it reads several outcomes of one categorical variable. `None`
    /// if the guard fails.
    fn ground(&mut self, sentence: &Sentence, objects: &[u32]) -> Result<Option<(usize, bool)>> {
        let constants = &self.engine.instance.constants;
        self.prop.clear();
        self.reader.leaves.clear();
        self.reader.spend(1)?;

        let mut expander = Expander::new(
            sentence,
            objects,
            constants,
            &mut self.prop,
            &mut self.reader,
        );
        let guard = expander.expand(&sentence.guard)?;
        if guard == Lit::FALSE {
            return Ok(None);
        }
        let body = expander.expand(&sentence.body)?;

        let mut conditions = std::mem::take(&mut self.reader.leaves.unmasked);
        conditions.push(guard);
        let counted = self.prop.and(conditions);
        let categoricals = self.reader.complete_categoricals(&mut self.prop)?;
        let source = Source {
            prop: &mut self.prop,
            counted,
            body,
            is_crisp: &self.reader.leaves.is_crisp,
            categoricals: &categoricals,
            strength: sentence.strength(),
        };

        source.write_key(&mut self.key);
        if !self.numbers.contains_key(&self.key) {
            self.engine.poll()?;
            let form = self.forms.get(&self.key, source, self.engine.clock);
            self.numbers.insert(self.key.clone(), self.terms.len());
            self.terms.push(Term {
                form: form.ok_or_else(given_up)?,
                slots: Vec::new(),
                sentences: Vec::new(),
            });
        }

        Ok(Some((self.numbers[&self.key], !categoricals.is_empty())))
    }

    /// The program so far, without its boxes, its list of inputs and the terms of its tuples.
    pub fn finish(self) -> Batched {
        let Symbolic {
            instance, layout, ..
        } = self.reader;
        let mask_start = layout.logits + layout.facts + self.reader.compared as usize;
        let mut terms = self.terms;
        terms.retain(|term| !term.sentences.is_empty());
        let mut tuple_rules = self.tuple_rules;
        let bases = tuple_rules.iter_mut().flat_map(TupleRule::bases);
        for slot in terms
            .iter_mut()
            .flat_map(|term| &mut term.slots)
            .chain(bases)
        {
            if *slot >= MASK {
                *slot = *slot - MASK + mask_start as u32;
            }
        }

        let comparisons = self.reader.comparisons.into_values();
        Batched {
            layout: layout.clone(),
            sigmoids: Vec::new(),
            softmaxes: Vec::new(),
            truths: Vec::new(),
            comparisons: comparisons.map(|collector| collector.found).collect(),
            mask_start,
            fixed_terms: terms.len(),
            terms,
            tuple_rules: tuple_rules.into(),
            is_relistable: self.is_relistable,
            boxes: Vec::new(),
            weights: instance.theory.weights(),
            fixed_counts: self.fixed_counts,
        }
    }
}

impl Term {
    /// Lists a grounding unless it cannot matter. Gives its [fixed count](super::Form::fixed_count).
    fn add(&mut self, sentence: usize, slots: impl Iterator<Item = u32>) -> f64 {
        if self.form.can_matter() {
            self.slots.extend(slots);
            self.sentences.push(sentence as u32);
        }
        self.form.fixed_count()
    }
}

/// Ends the listing. Its caller gives [`Symbolic::refusal`] in its place.
fn given_up() -> Error {
    Error::limit("the groundings cannot be listed")
}

/// The leaves of the grounding in hand.
#[derive(Default)]
struct Leaves {
    slots: Vec<u32>,
    is_crisp: Vec<bool>,
    numbers: FxHashMap<(u32, Column), usize>,
    /// The leaves that are outcomes, each after its categorical variable.
    outcomes: Vec<((GroundAtom, Column), usize)>,
    /// What must hold for the mask not to drop the grounding.
    unmasked: Vec<Lit>,
}

impl Leaves {
    fn clear(&mut self) {
        self.slots.clear();
        self.is_crisp.clear();
        self.numbers.clear();
        self.outcomes.clear();
        self.unmasked.clear();
    }

    fn number(&mut self, slot: u32, column: Column, is_crisp: bool) -> usize {
        *self.numbers.entry((slot, column)).or_insert_with(|| {
            self.slots.push(slot);
            self.is_crisp.push(is_crisp);
            self.slots.len() - 1
        })
    }

    fn crisp(&mut self, prop: &mut Prop, slot: u32) -> Lit {
        prop.var(self.number(slot, Column::default(), true))
    }
}

/// Reads the inputs as leaves, and the other facts as constants.
struct Symbolic<'a> {
    instance: &'a Instance<'a>,
    layout: &'a Layout,
    columns: bool,
    /// By relation, whether it depends on the inputs.
    varies: Vec<bool>,
    sentence: Option<&'a Sentence>,
    /// By a quantifier's first variable, the join that finds its instances, if there is one.
    listings: FxHashMap<usize, Option<Instances>>,
    /// By relation.
    comparisons: BTreeMap<usize, Collector>,
    /// How many atoms those have.
    compared: u32,
    /// The work so far, as [`Layout::limit`] counts it.
    mentions: usize,
    /// Why the listing was given up, if it is.
    refusal: Unsuited,
    leaves: Leaves,
}

impl Symbolic<'_> {
    fn reads_inputs(&self, formula: &Formula) -> bool {
        formula
            .atoms()
            .iter()
            .any(|atom| self.varies[atom.relation])
    }

    fn spend(&mut self, mentions: usize) -> Result<()> {
        // The limit decided on an estimate, so the count itself has room to spare.
        if self.mentions.saturating_add(mentions) > 2 * self.layout.limit {
            return Err(given_up());
        }
        self.mentions += mentions;
        Ok(())
    }

    fn refuse(&mut self, reason: Unsuited) -> Error {
        self.refusal = reason;
        given_up()
    }

    fn comparison(&mut self, prop: &mut Prop, relation: usize, args: &[u32]) -> Result<Lit> {
        let own = &self.instance.theory.relations[relation];
        let Origin::Test(test) = &own.origin else {
            return Err(self.refuse(Unsuited::Closure));
        };
        let collector = match self.comparisons.entry(relation) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                match Collector::new(self.instance, self.layout, test, &own.sorts) {
                    Ok(collector) => entry.insert(collector),
                    Err(reason) => return Err(self.refuse(reason)),
                }
            }
        };

        let first = (self.layout.logits + self.layout.facts) as u32;
        let place = collector.place(self.instance, args, &mut self.compared);
        Ok(place.map_or(Lit::FALSE, |place| self.leaves.crisp(prop, first + place)))
    }

    /// For each categorical variable of which several outcomes were read, the leaves of all its
    /// outcomes. Those that were not read become leaves too.
    fn complete_categoricals(&mut self, prop: &mut Prop) -> Result<Vec<Vec<usize>>> {
        let mut read = std::mem::take(&mut self.leaves.outcomes);
        read.sort_unstable();

        let mut categoricals = Vec::new();
        for own in read.chunk_by(|a, b| a.0 == b.0).filter(|own| own.len() > 1) {
            // Under `columns` one outcome may have several leaves, which are independent of the first.
            let mut by_slot = FxHashMap::default();
            for &(_, leaf) in own {
                by_slot.entry(self.leaves.slots[leaf]).or_insert(leaf);
            }
            if by_slot.len() < 2 {
                continue;
            }

            let outcomes = self.instance.outcomes(own[0].0.0);
            self.spend(outcomes.len() - by_slot.len())?;
            let mut leaves = Vec::new();
            for slot in outcomes
                .into_iter()
                .filter_map(|atom| self.layout.slot(self.instance, atom))
            {
                leaves.push(by_slot.get(&slot).copied().unwrap_or_else(|| {
                    self.leaves.slots.push(slot);
                    self.leaves.is_crisp.push(false);
                    self.leaves.slots.len() - 1
                }));
            }
            leaves.sort_unstable();
            categoricals.push(leaves);
        }

        if let Some(last) = self.leaves.slots.len().checked_sub(1) {
            prop.var(last);
        }
        categoricals.sort_unstable();
        self.leaves.outcomes = read;
        Ok(categoricals)
    }
}

impl Reader for Symbolic<'_> {
    fn atom(&mut self, prop: &mut Prop, atom: &Atom, args: &[u32], guards: &[Lit]) -> Result<Lit> {
        let instance = self.instance;
        if !self.varies[atom.relation] {
            return Ok(Lit::from(instance.holds(atom.relation, args)));
        }
        self.spend(1)?;

        let ground = instance.atom(atom.relation, args);
        let Some(slot) = self.layout.slot(instance, ground) else {
            return self.comparison(prop, atom.relation, args);
        };
        if instance.theory.relations[atom.relation].given {
            return Ok(self.leaves.crisp(prop, slot));
        }

        let sentence = self.sentence.filter(|_| self.columns);
        let column = sentence.map_or_else(Column::default, |own| Column::of(atom, own));
        let owner = instance
            .categorical_key(ground)
            .map(|key| (key, column.of_categorical(instance.theory, atom.relation)));
        let known = self.leaves.slots.len();
        let leaf = self.leaves.number(slot, column, false);
        self.leaves
            .outcomes
            .extend(owner.filter(|_| leaf == known).map(|owner| (owner, leaf)));

        if self.layout.is_masked {
            let is_kept = self.leaves.crisp(prop, MASK + slot);
            let is_mentioned = prop.and(guards.to_vec());
            self.leaves
                .unmasked
                .push(prop.implies(is_mentioned, is_kept));
        }
        Ok(prop.var(leaf))
    }

    fn instances(
        &mut self,
        quantified: &Quantified,
        objects: &[Option<u32>],
    ) -> Result<Option<Vec<u32>>> {
        let first = quantified.variables[0];
        if !self.listings.contains_key(&first) {
            let sentence = self
                .sentence
                .filter(|_| !self.reads_inputs(&quantified.guard));
            let is_bound = |variable: usize| objects[variable].is_some();
            let listing = sentence
                .and_then(|own| Instances::new(self.instance, own, quantified, false, is_bound));
            self.listings.insert(first, listing);
        }
        let Some(listing) = &self.listings[&first] else {
            let sentence = self.sentence.expect("a sentence is being listed");
            let size = |&variable: &usize| self.size(sentence.variables[variable].sort);
            let sizes = quantified.variables.iter().map(size);
            // An instance that its guard rules out costs little.
            self.spend(sizes.fold(1, usize::saturating_mul) / 8)?;
            return Ok(None);
        };

        let mut bound = Vec::from_iter(objects.iter().map(|object| object.unwrap_or(0)));
        let found = listing.find(
            self.instance,
            &quantified.variables,
            &mut bound,
            self.layout.limit,
        );
        found.map(Some).ok_or_else(given_up)
    }

    fn size(&self, sort: usize) -> usize {
        self.instance.size(sort)
    }

    fn reads_all(&self) -> bool {
        self.layout.is_masked
    }
}
