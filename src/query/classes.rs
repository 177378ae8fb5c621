//! A background with exceptions: groundings that differ only in unlisted atoms have the same value.
//!
//! A cube is split by which further atoms are listed and which objects are equal. In each class
//! some variables are live: they stand in a listed or a dense atom. The rest meet only the
//! background, so they are counted, and one grounding stands for all. The counts are whole numbers
//! and every term is positive, so nothing cancels.

use super::{Catalog, Cube, Fact};
use crate::lang::theory::{Formula, Sentence, Term};

/// Past this many classes of one cube, it is left whole.
const CLASS_LIMIT: usize = 256;

pub(crate) struct Class {
    /// The variables that the value depends on, and the facts about them alone.
    pub live: Vec<usize>,
    pub cube: Cube,
    /// The other variables, and the facts that speak of them.
    pub idle: Vec<usize>,
    pub rest: Cube,
}

impl Class {
    pub fn whole(sentence: &Sentence, cube: Cube) -> Self {
        Self {
            live: (0..sentence.leading).collect(),
            cube,
            idle: Vec::new(),
            rest: Vec::new(),
        }
    }
}

/// Disjoint classes whose union is `cube`. `rivals` are the pairs of terms whose equality makes
/// atoms coincide.
pub(crate) fn classes(
    catalog: &Catalog<'_>,
    sentence: &Sentence,
    cube: &Cube,
    rivals: &[(Term, Term)],
) -> Option<Vec<Class>> {
    let (always, splits) = dependences(catalog, sentence, rivals);
    let mut waiting = vec![cube.clone()];
    let mut classes = Vec::new();

    while let Some(cube) = waiting.pop() {
        let decided = |fact: &Fact| {
            cube.iter()
                .find(|(known, _)| is_same_fact(known, fact))
                .map(|&(_, value)| value)
        };
        // A variable is live if the value always depends on it, or it stands in a fact that holds.
        let woken = splits
            .iter()
            .filter(|(fact, _)| decided(fact) == Some(true))
            .flat_map(|(_, reads)| reads.clone());
        let held = cube
            .iter()
            .filter(|(_, value)| *value)
            .flat_map(|(fact, _)| fact.variables());
        let awake: Vec<usize> = woken.chain(held).chain(always.iter().copied()).collect();
        let (live, idle): (Vec<usize>, Vec<usize>) =
            (0..sentence.leading).partition(|variable| awake.contains(variable));

        // A fact that is still undecided could wake an idle variable, so the cube is split by it.
        let undecided = splits.iter().find(|(fact, reads)| {
            reads.iter().any(|v| idle.contains(v)) && decided(fact).is_none()
        });
        match undecided {
            Some((fact, _)) => waiting
                .extend([false, true].map(|value| [&cube[..], &[(fact.clone(), value)]].concat())),
            None => {
                let (cube, rest) = cube
                    .into_iter()
                    .partition(|(fact, _)| fact.is_within(&live));
                classes.push(Class {
                    live,
                    cube,
                    idle,
                    rest,
                });
            }
        }
        if classes.len() + waiting.len() > CLASS_LIMIT {
            return None;
        }
    }

    // With no idle variable anywhere, the split would save nothing.
    classes
        .iter()
        .any(|class| !class.idle.is_empty())
        .then_some(classes)
}

fn is_same_fact(one: &Fact, other: &Fact) -> bool {
    one == other || matches!((one, other), (Fact::Same(a, b), Fact::Same(c, d)) if (a, b) == (d, c))
}

/// The leading variables that the value always depends on; and facts, each with those that it then
/// depends on too.
fn dependences(
    catalog: &Catalog<'_>,
    sentence: &Sentence,
    rivals: &[(Term, Term)],
) -> (Vec<usize>, Vec<(Fact, Vec<usize>)>) {
    let mut always = Vec::new();
    let mut splits = Vec::new();
    let mut doubtful = false;
    let quantified = sentence.body.has_quantifier();

    for leaf in [sentence.guard.leaves(), sentence.body.leaves()].concat() {
        let fact = match leaf {
            Formula::Atom(atom) => {
                let table = &catalog.instance.tables[atom.relation];
                let uncertain = !table.skips() && table.certain_fill().is_none();
                doubtful |= uncertain && table.is_sparse();
                // An uncertain atom might coincide with one under a quantifier, which no equality
                // here would show.
                (table.is_sparse() && !(uncertain && quantified)).then(|| Fact::Holds(atom.clone()))
            }
            Formula::Equal(a, b) => Some(Fact::Same(*a, *b)),
            Formula::Quantified(inner) => catalog.derived_atom(inner).map(Fact::Holds),
            _ => unreachable!("a leaf is an atom, an equality or a quantifier"),
        };

        let reads = leaf
            .terms()
            .into_iter()
            .filter_map(Term::variable)
            .filter(|&variable| variable < sentence.leading);
        match fact {
            Some(Fact::Same(a, b)) if a == b => {}
            Some(fact) => splits.push((fact, reads.collect())),
            None => always.extend(reads),
        }
    }

    // Two unlisted atoms that are uncertain are alike, yet it matters whether they are one atom.
    let equalities = rivals
        .iter()
        .filter(|_| doubtful)
        .map(|&(a, b)| Fact::Same(a, b));
    splits.extend(equalities.map(|fact| (fact.clone(), fact.variables())));
    (always, splits)
}
