//! All that tells apart the groundings of a sentence without inner quantifiers: which of its
//! objects and variables coincide, which atoms are fixed, and which outcomes it reads.

use rustc_hash::FxHashSet;

use super::concrete::Fixed;
use super::variables::{Indicator, Meaning, Variables};
use crate::lang::theory::{Atom, Formula, Sentence, Term};

/// Finding the atoms that coincide is quadratic, so a longer sentence has no outline.
const ATOM_LIMIT: usize = 256;
/// Stands in the place of a fixed atom.
const NO_INDICATOR: Indicator = Indicator {
    variable: u32::MAX,
    value: 0,
};

pub(super) struct Outline<'a> {
    atoms: Vec<&'a Atom>,
    equalities: Vec<[Term; 2]>,
    /// Equal for groundings that have the same formula.
    pub key: Vec<u32>,
    /// By atom.
    pub indicators: Vec<Indicator>,
    args: Vec<u32>,
}

impl<'a> Outline<'a> {
    pub fn new(sentence: &'a Sentence) -> Option<Self> {
        if sentence.leading == 0
            || sentence.body.has_quantifier()
            || sentence.guard.has_quantifier()
        {
            return None;
        }

        let mut atoms = sentence.atoms();
        let mut seen = FxHashSet::default();
        atoms.retain(|&atom| seen.insert(atom));

        let mut equalities = Vec::new();
        for formula in [&sentence.guard, &sentence.body] {
            formula.walk(&mut |part| {
                if let Formula::Equal(a, b) = *part {
                    equalities.push([a, b]);
                }
            });
        }

        (atoms.len() <= ATOM_LIMIT).then(|| Self {
            atoms,
            equalities,
            key: Vec::new(),
            indicators: Vec::new(),
            args: Vec::new(),
        })
    }

    /// Sets the key and the indicators to those of one grounding.
    #[inline]
    pub fn read(&mut self, variables: &mut Variables<'_>, objects: &[u32], constants: &[u32]) {
        let object = |term: &Term| term.object(objects, constants);
        let are_equal = |[a, b]: &[Term; 2]| u32::from(object(a) == object(b));
        self.key.clear();
        self.key.extend(self.equalities.iter().map(are_equal));
        self.indicators.clear();

        for atom in &self.atoms {
            self.args.clear();
            self.args.extend(atom.args.iter().map(object));

            let indicator = match variables.meaning(atom.relation, &self.args) {
                Meaning::Open(indicator) => indicator,
                Meaning::Fixed(fixed) => {
                    self.key.push(match fixed {
                        Fixed::Certain(truth) => u32::from(truth),
                        Fixed::Skipped => 2,
                    });
                    self.indicators.push(NO_INDICATOR);
                    continue;
                }
            };

            let mut earlier = self.indicators.iter();
            let twin = earlier.position(|own| own.variable == indicator.variable);
            let twin = twin.unwrap_or(self.indicators.len()) as u32;
            let outcomes = variables.outcomes(indicator.variable);
            self.key.push(3 + 2 * twin + u32::from(outcomes > 0));
            if outcomes > 0 {
                self.key.extend([indicator.value, outcomes]);
            }
            self.indicators.push(indicator);
        }
    }
}
