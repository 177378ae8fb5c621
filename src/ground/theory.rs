//! The ground theory, as every method of inference sees it: [variables](super::variables), and
//! formulas over their values.
//!
//! Groundings are made on demand and are not kept. A search may need only those that it violates,
//! and a junction tree gives up as soon as the graph is crowded. Each method encodes them in its own
//! way: as tables, as decision diagrams, or as [clauses](super::Clauses).
//!
//! Groundings with one [outline](super::outline) share a *form*. Only the first is expanded, and a
//! method need encode only the first.

use rustc_hash::FxHashMap;

use super::expand::look_now_and_then;
use super::outline::Outline;
use super::variables::{Indicator, Variables};
use super::{Grounder, Unfolding};
use crate::Result;
use crate::base::Clock;
use crate::data::instance::{GroundAtom, Instance};
use crate::lang::theory::Sentence;
use crate::logic::{Lit, Prop};

/// The most nodes that the forms may have in all. Later groundings are expanded one by one.
const FORM_NODE_LIMIT: usize = 1 << 18;
/// With so many atoms in one grounding, hashing them would take longer than making arrays.
const LONG_GROUNDING: usize = 1 << 18;

/// One grounding. Variable `v` of `prop` is `indicators[v]`.
#[derive(Clone, Copy)]
pub(crate) struct Grounding<'g> {
    pub prop: &'g Prop,
    pub root: Lit,
    pub indicators: &'g [Indicator],
    pub variables: &'g Variables<'g>,
    /// Groundings with one number here differ only in their indicators' variables. Those still
    /// coincide in the same way, and have as many values.
    pub form: Option<usize>,
}

struct Form {
    prop: Prop,
    /// `None` for objects that are not a grounding.
    root: Option<Lit>,
    /// By variable of `prop`, its atom in the outline.
    atoms: Vec<usize>,
}

/// A sentence's outline, and the number of the form that goes with each key.
struct Outlined<'a> {
    outline: Outline<'a>,
    forms: FxHashMap<Vec<u32>, usize>,
}

pub(crate) struct GroundTheory<'a> {
    pub variables: Variables<'a>,
    instance: &'a Instance<'a>,
    grounder: Grounder<'a>,
    /// By the sentence's address.
    outlines: FxHashMap<usize, Option<Outlined<'a>>>,
    forms: Vec<Form>,
    form_nodes: usize,
    /// Those of the last grounding.
    indicators: Vec<Indicator>,
}

impl<'a> GroundTheory<'a> {
    /// With `keeps_certain`, a belief of exactly 0 or 1 is a fact like a `given` one.
    pub fn new(instance: &'a Instance<'a>, keeps_certain: bool, unfolding: Unfolding) -> Self {
        let mut grounder = Grounder::new(instance);
        grounder.fold_certain = keeps_certain;
        grounder.unfolding = unfolding;

        Self {
            variables: Variables::new(instance, keeps_certain),
            instance,
            grounder,
            outlines: FxHashMap::default(),
            forms: Vec::new(),
            form_nodes: 0,
            indicators: Vec::new(),
        }
    }

    /// For a caller that will ground the whole theory. It is slower to make, and quicker to use.
    pub fn whole(instance: &'a Instance<'a>, keeps_certain: bool) -> Self {
        let mut theory = Self::new(instance, keeps_certain, Unfolding::All);
        theory.variables.use_arrays();
        theory
    }

    /// A long grounding is then an error once the `clock` expires.
    pub fn within(mut self, clock: &'a Clock) -> Self {
        self.grounder.clock = Some(clock);
        self
    }

    pub(super) fn clock(&self) -> Option<&'a Clock> {
        self.grounder.clock
    }

    /// The memory that grows with the groundings.
    pub fn bytes(&self) -> usize {
        self.variables.bytes()
    }

    /// `None` if the objects are not a grounding.
    pub fn ground(
        &mut self,
        sentence: &'a Sentence,
        objects: &[u32],
    ) -> Result<Option<Grounding<'_>>> {
        let Some(number) = self.find_form(sentence, objects)? else {
            self.grounder.clear();
            let root = self.grounder.ground(sentence, objects)?;
            return root.map(|root| self.expanded(root)).transpose();
        };

        let form = &self.forms[number];
        Ok(form.root.map(|root| Grounding {
            prop: &form.prop,
            root,
            indicators: &self.indicators,
            variables: &self.variables,
            form: Some(number),
        }))
    }

    /// That a defined atom holds just when its `body` does. It serves where atoms are not unfolded.
    pub fn definition(
        &mut self,
        body: &'a Sentence,
        atom: GroundAtom,
    ) -> Result<Option<Grounding<'_>>> {
        self.grounder.clear();
        let Some(body) = self.grounder.ground(body, &self.instance.args(atom))? else {
            return Ok(None);
        };
        let head = self.grounder.variable(atom);
        let agrees = !self.grounder.prop.xor(body, head);
        self.expanded(agrees).map(Some)
    }

    /// The grounder's own formula.
    fn expanded(&mut self, root: Lit) -> Result<Grounding<'_>> {
        if self.grounder.atoms().len() >= LONG_GROUNDING {
            self.variables.use_arrays();
        }
        self.indicators.clear();
        for &atom in self.grounder.atoms() {
            self.indicators.push(self.variables.indicator(atom));
            look_now_and_then(self.grounder.clock, self.indicators.len())?;
        }

        Ok(Grounding {
            prop: &self.grounder.prop,
            root,
            indicators: &self.indicators,
            variables: &self.variables,
            form: None,
        })
    }

    /// The number of the grounding's form, if it can have one. It also sets the indicators.
    fn find_form(&mut self, sentence: &'a Sentence, objects: &[u32]) -> Result<Option<usize>> {
        let instance = self.instance;
        let address = std::ptr::from_ref(sentence).addr();
        let outlined = self.outlines.entry(address).or_insert_with(|| {
            let unfolds =
                self.grounder.unfolding == Unfolding::All && instance.reads_derived(sentence);
            Outline::new(sentence)
                .filter(|_| !unfolds)
                .map(|outline| Outlined {
                    outline,
                    forms: FxHashMap::default(),
                })
        });
        let Some(Outlined { outline, forms }) = outlined else {
            return Ok(None);
        };

        outline.read(&mut self.variables, objects, &instance.constants);
        let number = match forms.get(&outline.key) {
            Some(&number) => number,
            None if self.form_nodes > FORM_NODE_LIMIT => return Ok(None),
            None => {
                self.grounder.clear();
                let root = self.grounder.ground(sentence, objects)?;
                let form = Form::new(&self.grounder, root, outline, &mut self.variables);

                self.form_nodes += form.prop.nodes().len() + outline.key.len();
                forms.insert(outline.key.clone(), self.forms.len());
                self.forms.push(form);
                self.forms.len() - 1
            }
        };

        let atoms = self.forms[number].atoms.iter();
        self.indicators.clear();
        self.indicators
            .extend(atoms.map(|&atom| outline.indicators[atom]));
        Ok(Some(number))
    }
}

impl Form {
    /// From the grounding that `grounder` has expanded, and `outline` has read.
    fn new(
        grounder: &Grounder<'_>,
        root: Option<Lit>,
        outline: &Outline<'_>,
        variables: &mut Variables<'_>,
    ) -> Self {
        let place = |&atom: &GroundAtom| {
            let indicator = variables.indicator(atom);
            let place = outline.indicators.iter().position(|&own| own == indicator);
            place.expect("an outline reads every atom that its sentence does")
        };

        Self {
            prop: grounder.prop.clone(),
            root,
            atoms: grounder.atoms().iter().map(place).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::strategy::ValueTree;
    use proptest::test_runner::TestRunner;

    use super::GroundTheory;
    use crate::data::instance::{Access, Instance};
    use crate::ground::{Unfolding, Variable};
    use crate::testing::{plain_groundings, sparse_structures, structures, theories};

    #[test]
    fn groundings_that_share_a_form_agree_with_the_plain_interpreter() {
        let cases = theories(false).prop_flat_map(|theory| {
            let sizes = [4, 3];
            let beliefs = prop_oneof![
                structures(&theory, &sizes),
                sparse_structures(&theory, &sizes)
            ];
            (Just(theory), beliefs)
        });
        let mut runner = TestRunner::deterministic();
        let mut reused = 0;

        for case in 0..200 {
            let (theory, beliefs) = cases.new_tree(&mut runner).unwrap().current();
            let sentence = &theory.sentences[0];
            let instance = Instance::new(&theory, &beliefs, Access::Tabulate).unwrap();
            let mut ground = match case % 3 {
                0 => GroundTheory::whole(&instance, true),
                other => GroundTheory::new(&instance, other == 1, Unfolding::All),
            };

            for plain in plain_groundings(&theory, &beliefs, 0) {
                let objects = Vec::from_iter(plain.objects.iter().map(|&object| object as u32));
                let forms = ground.forms.len();
                let grounding = ground.ground(sentence, &objects).unwrap().unwrap();
                reused += usize::from(grounding.form.is_some_and(|form| form < forms));

                let holds = grounding.prop.evaluate(grounding.root, |var| {
                    let indicator = grounding.indicators[var];
                    let atom = match grounding.variables.get(indicator.variable) {
                        Variable::Bernoulli(atom) => atom,
                        Variable::Categorical(outcomes) => outcomes[indicator.value as usize],
                    };
                    instance.holds(atom.relation, &instance.args(atom))
                });
                assert_eq!(holds, !plain.violated, "{} at {objects:?}", sentence.text);
            }
        }
        assert!(reused > 1000, "{reused}");
    }
}
