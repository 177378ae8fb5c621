//! Sentences with too many groundings to list. Each pattern of equal variables is a box of
//! assignments, over which a framework broadcasts its arrays block by block.

use std::sync::Arc;

use super::form::Source;
use super::{Batched, Form, Forms};
use crate::data::instance::GroundAtom;
use crate::engine::Engine;
use crate::engine::kernel::{Arg, Kernel, Leaf, Part, Site};
use crate::engine::pattern::Patterns;
use crate::lang::theory::Sentence;
use crate::logic::Lit;

/// The most patterns, and the most atoms that one of their groundings may mention.
const PATTERN_LIMIT: usize = 64;
const MENTION_LIMIT: f64 = 4096.0;

#[derive(Clone)]
pub(crate) struct BoxTerm {
    pub form: Arc<Form>,
    pub sentence: usize,
    /// By variable.
    pub sizes: Vec<usize>,
    /// By leaf, its slot: a constant, and a multiple of each variable's object.
    pub slots: Vec<(usize, Vec<usize>)>,
    /// The assignments that are left out: where two variables are equal, and where a variable is an
    /// object.
    pub unequal: Vec<(usize, usize)>,
    pub avoided: Vec<(usize, u32)>,
}

impl Batched {
    /// `None` if the sentence reads something that is no input, or has no small circuit.
    pub(super) fn add_boxes(
        &mut self,
        engine: &Engine<'_>,
        forms: &Forms,
        number: usize,
        sentence: &Sentence,
    ) -> Option<()> {
        let instance = engine.instance;
        let patterns = Patterns::new(instance, sentence)?;
        // Which atoms a quantifier mentions, and so which masks count, may depend on its guard.
        let suits = patterns.all.len() <= PATTERN_LIMIT
            && instance.mentions(sentence, &sentence.body) <= MENTION_LIMIT
            && !(self.layout.is_masked && sentence.body.has_quantifier());
        suits.then_some(())?;

        for pattern in &patterns.all {
            let kernel = Kernel::new(engine, sentence, &patterns, pattern, Part::Whole).ok()?;
            let term = self.box_of(engine, forms, kernel, (number, sentence))?;
            let is_counted = term.form.counted.constant();
            if is_counted == Some(true) {
                self.fixed_counts[number] += term.assignments();
            }

            let can_fail = term.form.body.constant() != Some(true);
            if is_counted.is_none_or(|is_counted| is_counted && can_fail)
                && term.assignments() > 0.0
            {
                self.boxes.push(term);
            }
        }
        Some(())
    }

    fn box_of(
        &self,
        engine: &Engine<'_>,
        forms: &Forms,
        mut kernel: Kernel,
        (number, sentence): (usize, &Sentence),
    ) -> Option<BoxTerm> {
        let mut slots = Vec::new();
        let mut is_crisp = Vec::new();
        let mut unequal = Vec::new();
        let mut avoided = Vec::new();
        for leaf in &kernel.leaves {
            let mut slot = (0, vec![0; kernel.sizes.len()]);
            match *leaf {
                Leaf::Atom(ref site) => slot = self.strided(engine, &kernel, site)?,
                Leaf::Same(variable, Arg::Variable(other)) => unequal.push((variable, other)),
                Leaf::Same(variable, Arg::Object(object)) => avoided.push((variable, object)),
                _ => return None,
            }
            is_crisp.push(!matches!(leaf, Leaf::Atom(_)) || slot.0 >= self.layout.logits);
            slots.push(slot);
        }

        // The assignments at which a `Same` holds are left out, so the form may take it as false.
        let replace = |(var, leaf): (usize, &Leaf)| match leaf {
            Leaf::Same(..) => Lit::FALSE,
            _ => kernel.prop.var(var),
        };
        let replacements: Vec<Lit> = kernel.leaves.iter().enumerate().map(replace).collect();
        let mut prop = kernel.prop;
        let roots = prop.substitute(&[kernel.counted, kernel.fails], &replacements);

        let mut conditions = vec![roots[0]];
        for leaf in (0..slots.len()).filter(|_| self.layout.is_masked) {
            if !is_crisp[leaf] {
                conditions.push(prop.var(slots.len()));
                slots.push((self.mask_start + slots[leaf].0, slots[leaf].1.clone()));
                is_crisp.push(true);
            }
        }

        let source = Source {
            counted: prop.and(conditions),
            body: !roots[1],
            prop: &mut prop,
            is_crisp: &is_crisp,
            categoricals: &[],
            strength: sentence.strength(),
        };
        let mut key = Vec::new();
        source.write_key(&mut key);
        Some(BoxTerm {
            form: forms.get(&key, source, engine.clock)?,
            sentence: number,
            sizes: kernel.sizes,
            slots,
            unequal,
            avoided,
        })
    }

    fn strided(
        &self,
        engine: &Engine<'_>,
        kernel: &Kernel,
        site: &Site,
    ) -> Option<(usize, Vec<usize>)> {
        let (first, strides) =
            kernel.strides(site, &engine.instance.tables[site.relation].shape)?;
        let atom = GroundAtom {
            relation: site.relation,
            offset: first as u64,
        };
        Some((self.layout.slot(engine.instance, atom)? as usize, strides))
    }
}

impl BoxTerm {
    /// How many are not left out. A variable's rivals are earlier ones, and all differ.
    fn assignments(&self) -> f64 {
        let choices = |(variable, &size): (usize, &usize)| {
            let variables = self.unequal.iter().filter(|pair| pair.0 == variable);
            let objects = self.avoided.iter().filter(|pair| pair.0 == variable);
            size.saturating_sub(variables.count() + objects.count()) as f64
        };
        self.sizes.iter().enumerate().map(choices).product()
    }
}
