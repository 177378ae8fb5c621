//! Which sizes of the domains to try, and when they settle all the others.

use std::ops::Range;

use crate::data::instance::Blank;
use crate::engine::sizes_at_level;
use crate::lang::theory::Sentence;

/// By sort, the fewest and the most objects that are worth trying.
pub(super) struct Sizes {
    least: Vec<usize>,
    most: Vec<usize>,
    /// The level that settles every larger one; `usize::MAX` if none is known to.
    pub settling: usize,
}

impl Sizes {
    /// Each direction has the numbers of the sentences that are assumed, and of its goals.
    pub fn new(blank: &Blank<'_>, directions: &[[Range<usize>; 2]]) -> Self {
        let sentences = &blank.theory.sentences;
        let open = blank.open_sorts();
        let least: Vec<usize> = (0..blank.theory.sorts.len())
            .map(|sort| blank.least(sort))
            .collect();

        let bounds: Option<Vec<Vec<usize>>> = directions
            .iter()
            .map(|[premises, goals]| {
                enough(
                    blank,
                    &sentences[premises.clone()],
                    &sentences[goals.clone()],
                )
            })
            .collect();
        let is_quantified = |sort: usize| {
            sentences
                .iter()
                .flat_map(|sentence| &sentence.variables)
                .any(|variable| variable.sort == sort)
        };
        let most = |sort: usize| match &bounds {
            Some(bounds) => bounds.iter().map(|sizes| sizes[sort]).max().unwrap_or(0),
            None if open.contains(&sort) && is_quantified(sort) => usize::MAX,
            None => least[sort],
        };
        let most: Vec<usize> = (0..least.len()).map(most).collect();

        let growing = open.iter().filter(|&&sort| most[sort] > least[sort]);
        let settling = growing.map(|&sort| most[sort]).max().unwrap_or(1);
        Self {
            least,
            most,
            settling,
        }
    }

    /// See [`sizes_at_level`].
    pub fn at_level(&self, level: usize) -> Option<Vec<Vec<usize>>> {
        sizes_at_level(&self.least, &self.most, level)
    }
}

/// By sort, a size that the smallest counterexample does not pass, if one is known.
///
/// If the premises and the failure of a goal survive the loss of objects, as universal sentences
/// do, then the objects that break the goal, with those that have names, are a counterexample by
/// themselves (Bernays and Schönfinkel).
fn enough(blank: &Blank<'_>, premises: &[Sentence], goals: &[Sentence]) -> Option<Vec<usize>> {
    let open = blank.open_sorts();
    let named = blank.theory.named_objects();
    let all = |sentences: &[Sentence], truth: bool| {
        sentences
            .iter()
            .all(|sentence| blank.theory.survives_removal(&open, sentence, truth))
    };
    (all(premises, true) && all(goals, false)).then_some(())?;
    let bound = |sort: usize| {
        goals
            .iter()
            .map(|goal| {
                goal.variables[..goal.leading]
                    .iter()
                    .filter(|variable| variable.sort == sort)
                    .count()
            })
            .max()
            .unwrap_or(0)
    };
    Some(
        (0..named.len())
            .map(|sort| {
                blank.least(sort).max(if open.contains(&sort) {
                    named[sort].len() + bound(sort)
                } else {
                    0
                })
            })
            .collect(),
    )
}
