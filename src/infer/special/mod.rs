//! Theories that have an algorithm of their own.
//!
//! Each is recognised by evaluating its sentences on a few objects, so it does not matter what the
//! relations are called, or how the rules are worded.

mod anneal;
mod assignment;
mod clusters;
mod linkage;
mod monotone;
mod multicut;
mod orders;
mod pairwise;

pub(super) use assignment::Assignment;
pub(crate) use linkage::Linkage;
pub(super) use monotone::Link;
pub(crate) use monotone::Monotone;
pub(crate) use pairwise::Pairwise;

use crate::Result;
use crate::ground::{Expander, Reader};
use crate::lang::theory::{Atom, Sentence};
use crate::logic::{Lit, Prop};

/// Whether a sentence without constants holds of `objects`, in a world in which every sort has
/// `size` objects and `truth` gives the atoms.
fn holds_in(
    sentence: &Sentence,
    objects: &[u32],
    size: usize,
    truth: impl Fn(&Atom, &[u32]) -> bool,
) -> Option<bool> {
    struct World<F>(usize, F);

    impl<F: Fn(&Atom, &[u32]) -> bool> Reader for World<F> {
        fn atom(&mut self, _: &mut Prop, atom: &Atom, args: &[u32], _: &[Lit]) -> Result<Lit> {
            Ok(Lit::from(self.1(atom, args)))
        }

        fn size(&self, _sort: usize) -> usize {
            self.0
        }

        fn reads_all(&self) -> bool {
            false
        }
    }

    let mut prop = Prop::default();
    let mut world = World(size, truth);
    let mut expander = Expander::new(sentence, objects, &[], &mut prop, &mut world);
    let is_grounding = expander.expand(&sentence.guard).ok()?.constant()?;
    Some(!is_grounding || expander.expand(&sentence.body).ok()?.constant()?)
}

fn has_constants(sentence: &Sentence) -> bool {
    let terms = [sentence.guard.terms(), sentence.body.terms()].concat();
    terms.iter().any(|term| term.variable().is_none())
}
