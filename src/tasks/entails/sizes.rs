//! Which sizes of the domains to try, and when they settle all the others.

use std::ops::Range;

use crate::data::instance::Blank;
use crate::lang::theory::Sentence;
use crate::query::each_tuple;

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

    /// See [`at_level`].
    pub fn at_level(&self, level: usize) -> Option<Vec<Vec<usize>>> {
        at_level(&self.least, &self.most, level)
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

/// The sizes from `least` to `most` that are allowed with `level` objects at most and were not with
/// one fewer, the smallest in all first. `None` if they are too many to try.
fn at_level(least: &[usize], most: &[usize], level: usize) -> Option<Vec<Vec<usize>>> {
    const LIMIT: usize = 1 << 20;
    let top = |level: usize| {
        least
            .iter()
            .zip(most)
            .map(move |(&least, &most)| most.min(level).max(least))
    };
    let (widths, mut all): (Vec<usize>, Vec<Vec<usize>>) = (
        top(level)
            .zip(least)
            .map(|(top, least)| top - least + 1)
            .collect(),
        Vec::new(),
    );
    _ = each_tuple(&widths, |steps| {
        let sizes: Vec<usize> = steps
            .iter()
            .zip(least)
            .map(|(&step, least)| least + step as usize)
            .collect();
        if level == 1
            || sizes
                .iter()
                .zip(top(level - 1))
                .any(|(&size, top)| size > top)
        {
            all.push(sizes);
        }
        Ok(all.len() < LIMIT)
    });
    all.sort_by_key(|sizes| sizes.iter().sum::<usize>());
    (all.len() < LIMIT).then_some(all)
}
