//! Patterns of equal variables.
//!
//! Which atoms of a grounding coincide depends only on which of its objects are equal. So the
//! groundings fall into a few patterns, each with one formula. Only terms whose equality can matter
//! are told apart.

use petgraph::unionfind::UnionFind;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::data::instance::Instance;
use crate::lang::theory::{Atom, Formula, Sentence, Term};

/// Past this many patterns, a sentence is grounded one assignment at a time.
const PATTERN_LIMIT: usize = 25_000;

/// For each leading variable, the first term that it equals: a constant, an earlier variable, or
/// itself.
pub(crate) type Pattern = Vec<Term>;

pub(crate) struct Patterns {
    /// For each leading variable, the constants and then the earlier variables that it must be told
    /// apart from.
    pub rivals: Vec<Vec<Term>>,
    /// The constants that the sentence mentions.
    pub constants: Vec<usize>,
    /// The first is the one in which all differ, if the domains allow that.
    pub all: Vec<Pattern>,
    /// The rivals that are variables, and those that are objects, each after its variable.
    variable_pairs: Vec<(usize, usize)>,
    object_pairs: Vec<(usize, u32)>,
    numbers: FxHashMap<Pattern, usize>,
}

impl Patterns {
    pub fn new(instance: &Instance<'_>, sentence: &Sentence) -> Option<Self> {
        let (rivals, constants) = rivals(instance, sentence);
        let all = enumerate(instance, sentence, &rivals)?;
        let numbers = all.iter().cloned().zip(0..).collect();

        let mut variable_pairs = Vec::new();
        let mut object_pairs = Vec::new();
        for (variable, rivals) in rivals.iter().enumerate() {
            for &rival in rivals {
                match rival {
                    Term::Variable(other) => variable_pairs.push((variable, other)),
                    Term::Constant(constant) => {
                        object_pairs.push((variable, instance.constants[constant]))
                    }
                }
            }
        }

        Some(Self {
            rivals,
            constants,
            all,
            variable_pairs,
            object_pairs,
            numbers,
        })
    }

    /// Whether a grounding has the first pattern, as nearly all do.
    #[inline(always)]
    pub fn all_differ(&self, objects: &[u32]) -> bool {
        let mut differ = true;
        for &(a, b) in &self.variable_pairs {
            differ &= objects[a] != objects[b];
        }
        for &(variable, object) in &self.object_pairs {
            differ &= objects[variable] != object;
        }
        differ
    }

    /// How many objects from the start of `row` give a grounding of the first pattern as
    /// `variable`, if the first does.
    #[inline]
    pub fn differing(&self, objects: &[u32], variable: usize, row: &[u32]) -> usize {
        let mut len = row.len();
        let mut avoid = |object: u32| {
            len = row[..len]
                .iter()
                .position(|&other| other == object)
                .unwrap_or(len)
        };
        self.variable_pairs
            .iter()
            .filter(|&&(a, b)| a == variable || b == variable)
            .for_each(|&(a, b)| avoid(objects[a + b - variable]));
        self.object_pairs
            .iter()
            .filter(|&&(own, _)| own == variable)
            .for_each(|&(_, object)| avoid(object));
        len
    }

    /// The pairs of terms that are told apart.
    pub fn pairs(&self) -> Vec<(Term, Term)> {
        let of = |variable: usize| {
            self.rivals[variable]
                .iter()
                .map(move |&rival| (Term::Variable(variable), rival))
        };
        (0..self.rivals.len()).flat_map(of).collect()
    }

    /// The number of a grounding's pattern.
    #[inline]
    pub fn find(&self, objects: &[u32], constants: &[u32], scratch: &mut Pattern) -> usize {
        scratch.clear();
        for (variable, rivals) in self.rivals.iter().enumerate() {
            let equal = rivals
                .iter()
                .find(|term| term.object(objects, constants) == objects[variable]);
            scratch.push(equal.copied().unwrap_or(Term::Variable(variable)));
        }
        let among_few = self
            .all
            .iter()
            .take(8)
            .position(|pattern| pattern == scratch);
        among_few.unwrap_or_else(|| self.numbers[scratch])
    }
}

fn rivals(instance: &Instance<'_>, sentence: &Sentence) -> (Vec<Vec<Term>>, Vec<usize>) {
    let theory = instance.theory;
    let variables = sentence.variables.len();
    let node = |term: Term| match term {
        Term::Variable(variable) => variable,
        Term::Constant(constant) => variables + constant,
    };

    // Terms are put in one class if it matters whether their objects are equal.
    let mut classes = UnionFind::new(variables + theory.constants.len());
    let mut terms: Vec<Term> = (0..variables).map(Term::Variable).collect();
    // The first soft atom of each relation or draw. Any other may coincide with it, place by place.
    let mut firsts: FxHashMap<usize, &Atom> = FxHashMap::default();
    for formula in [&sentence.guard, &sentence.body] {
        formula.walk(&mut |part| match part {
            Formula::Equal(a, b) => {
                terms.extend([a, b]);
                classes.union(node(*a), node(*b));
            }
            Formula::Atom(atom) => {
                terms.extend(&atom.args);
                if !theory.relations[atom.relation].given {
                    let first = firsts
                        .entry(theory.family(atom.relation)[0])
                        .or_insert(atom);
                    for (&a, &b) in first.args.iter().zip(&atom.args) {
                        classes.union(node(a), node(b));
                    }
                }
            }
            _ => {}
        });
    }
    let mut seen = FxHashSet::default();
    terms.retain(|&term| seen.insert(term));

    let sort = |term: Term| match term {
        Term::Variable(variable) => sentence.variables[variable].sort,
        Term::Constant(constant) => theory.constants[constant].sort,
    };

    // An inner variable meets every object of its sort, so it matters how many of those are bound.
    for inner in sentence.leading..variables {
        for &term in terms
            .iter()
            .filter(|&&term| sort(term) == sentence.variables[inner].sort)
        {
            classes.union(inner, node(term));
        }
    }

    // `terms` has the variables first, and after them the constants that are mentioned.
    let constants = &terms[variables..];
    let rivals = (0..sentence.leading).map(|variable| {
        let earlier = constants.iter().chain(&terms[..variable]).copied();
        earlier
            .filter(|&term| classes.equiv(variable, node(term)))
            .collect()
    });
    let numbers = constants.iter().map(|&term| node(term) - variables);
    (rivals.collect(), numbers.collect())
}

/// Every pattern, built up one variable at a time. `None` past [`PATTERN_LIMIT`].
fn enumerate(
    instance: &Instance<'_>,
    sentence: &Sentence,
    rivals: &[Vec<Term>],
) -> Option<Vec<Pattern>> {
    let mut all: Vec<Pattern> = vec![Vec::new()];
    for (variable, rivals) in rivals.iter().enumerate() {
        let size = instance.size(sentence.variables[variable].sort);
        let mut longer = Vec::new();
        for pattern in &all {
            // The variable has the object of a rival, which goes by the first term that has it, or a
            // fresh one if the sort has any left.
            let is_first =
                |&term: &Term| !matches!(term, Term::Variable(other) if pattern[other] != term);
            let taken: Vec<Term> = rivals.iter().copied().filter(is_first).collect();
            let fresh = (taken.len() < size).then_some(Term::Variable(variable));

            for term in fresh.into_iter().chain(taken) {
                longer.push([&pattern[..], &[term]].concat());
            }
            if longer.len() > PATTERN_LIMIT {
                return None;
            }
        }
        all = longer;
    }
    Some(all)
}
