//! Counts the assignments that satisfy a condition, without visiting them all.
//!
//! Variables that no fact links are counted apart and multiplied. Negative facts are removed by
//! inclusion and exclusion, so `a != b` and `!colleague(a, b)` cost no more than their opposites.

use petgraph::unionfind::UnionFind;
use rayon::prelude::*;

use super::{Catalog, Cube, Fact, ListedJoin};
use crate::Result;
use crate::base::{Clock, StopReason};
use crate::lang::theory::Term;

/// Past this many terms of inclusion and exclusion, counting is given up.
const TERM_LIMIT: usize = 50_000;
/// With more negative facts than this, those that a join can test are left to it.
const FEW_NEGATIVES: usize = 6;

/// A signed sum of products.
pub(crate) struct Counter {
    terms: Vec<Product>,
    /// About how many steps [`Self::factors`] takes.
    pub steps: f64,
}

struct Product {
    negative: bool,
    factor: u128,
    /// The joins that read no bound variable, and those that do.
    closed: Vec<ListedJoin>,
    open: Vec<ListedJoin>,
}

/// The connected components into which a cube's positive facts link its free variables.
struct Links<'a> {
    free: &'a [usize],
    components: UnionFind<usize>,
    /// By variable, whether a positive fact reads it.
    joined: Vec<bool>,
}

impl<'a> Links<'a> {
    fn new(cube: &Cube, free: &'a [usize], variables: usize) -> Self {
        let mut links = Self {
            free,
            components: UnionFind::new(variables),
            joined: vec![false; variables],
        };
        for (fact, _) in cube.iter().filter(|(_, value)| *value) {
            let read = links.free_in(fact);
            for &variable in &read {
                links.components.union(read[0], variable);
                links.joined[variable] = true;
            }
        }
        links
    }

    fn free_in(&self, fact: &Fact) -> Vec<usize> {
        let variables = fact.variables().into_iter();
        variables
            .filter(|variable| self.free.contains(variable))
            .collect()
    }

    /// Whether one join binds them all.
    fn are_joined(&self, variables: &[usize]) -> bool {
        variables
            .iter()
            .all(|&variable| self.joined[variable] && self.components.equiv(variable, variables[0]))
    }

    /// `None` if the fact reads no free variable.
    fn component_of(&self, fact: &Fact) -> Option<usize> {
        self.free_in(fact)
            .first()
            .map(|&variable| self.components.find(variable))
    }
}

impl Product {
    /// A join for each component, times the sizes of the variables that no fact constrains.
    fn new(
        catalog: &Catalog<'_>,
        sizes: &[usize],
        mut cube: Cube,
        links: &Links<'_>,
        negative: bool,
    ) -> Self {
        let unconstrained = links
            .free
            .iter()
            .filter(|&&variable| !links.joined[variable]);
        let factor = unconstrained
            .map(|&variable| sizes[variable] as u128)
            .product();

        let mut closed = Vec::new();
        let mut open = Vec::new();
        while let Some(component) = cube.first().map(|(fact, _)| links.component_of(fact)) {
            let own: Cube = cube
                .extract_if(.., |(fact, _)| links.component_of(fact) == component)
                .collect();
            let is_member = |&variable: &usize| Some(links.components.find(variable)) == component;
            let members: Vec<usize> = links.free.iter().copied().filter(is_member).collect();

            let is_closed = own.iter().all(|(fact, _)| fact.is_within(&members));
            let join = ListedJoin::new(catalog, sizes, own, &members);
            if is_closed {
                closed.push(join);
            } else {
                open.push(join);
            }
        }

        open.sort_by_key(ListedJoin::depth);
        Self {
            negative,
            factor,
            closed,
            open,
        }
    }
}

impl Counter {
    /// Of the assignments to `variables`; any others in the cubes will be bound. The cubes must be
    /// disjoint, and the product of `sizes` must fit.
    pub fn new(
        catalog: &Catalog<'_>,
        sizes: &[usize],
        cubes: Vec<Cube>,
        variables: &[usize],
    ) -> Result<Self, StopReason> {
        let negatives = |cube: &Cube| cube.iter().filter(|(_, value)| !value).count();
        let expansion: usize = cubes.iter().map(|cube| 1 << negatives(cube).min(16)).sum();
        let few_negatives = expansion <= 1 << FEW_NEGATIVES;

        let mut terms = Vec::new();
        let mut waiting: Vec<_> = cubes
            .into_iter()
            .map(|cube| (false, cube, variables.to_vec()))
            .collect();
        while let Some((negative, mut cube, mut free)) = waiting.pop() {
            if !merge_equal(&mut cube, &mut free) {
                continue;
            }

            let links = Links::new(&cube, &free, sizes.len());
            let is_expanded = |fact: &Fact| {
                let read = links.free_in(fact);
                !read.is_empty() && (few_negatives || !links.are_joined(&read))
            };
            if let Some(place) = cube
                .iter()
                .position(|(fact, value)| !value && is_expanded(fact))
            {
                // #(rest & !fact) = #(rest) − #(rest & fact).
                let (fact, _) = cube.remove(place);
                let with_fact = [&cube[..], &[(fact, true)]].concat();
                waiting.push((!negative, with_fact, free.clone()));
                waiting.push((negative, cube, free));
                continue;
            }

            terms.push(Product::new(catalog, sizes, cube, &links, negative));
            if terms.len() > TERM_LIMIT {
                return Err(StopReason::TooLarge);
            }
        }

        let steps = terms
            .iter()
            .flat_map(|term| &term.closed)
            .map(|join| join.estimate(catalog).steps)
            .sum();
        Ok(Self { terms, steps })
    }

    /// How many joins [`Self::count_at`] may run.
    pub fn open_joins(&self) -> usize {
        self.terms.iter().map(|term| term.open.len()).sum()
    }

    /// The part of each term that does not depend on the bound variables.
    pub fn factors(&self, catalog: &Catalog<'_>, clock: &Clock) -> Result<Vec<u128>> {
        const CHUNK: usize = 256;
        let size = |join: &ListedJoin| -> Result<u128> {
            let chunk = |chunk: usize| {
                let window = chunk * CHUNK..(chunk + 1) * CHUNK;
                clock
                    .in_time()
                    .map(|()| join.count(catalog, window, &mut vec![0; join.sizes.len()]))
            };
            (0..(join.width(catalog) as usize).div_ceil(CHUNK))
                .into_par_iter()
                .with_min_len(16)
                .map(chunk)
                .sum()
        };
        self.terms
            .iter()
            .map(|term| {
                term.closed
                    .iter()
                    .try_fold(term.factor, |product, join| Ok(product * size(join)?))
            })
            .collect()
    }

    /// The count for these objects of the bound variables. The others are overwritten.
    pub fn count_at(&self, catalog: &Catalog<'_>, factors: &[u128], objects: &mut [u32]) -> u128 {
        self.terms
            .iter()
            .zip(factors)
            .fold(0, |total, (term, &factor)| {
                let times = |product: u128, join: &ListedJoin| {
                    if product == 0 {
                        0
                    } else {
                        product * join.count(catalog, 0..usize::MAX, objects)
                    }
                };
                let product = term.open.iter().fold(factor, times);
                // A partial sum may be negative, but the whole fits.
                if term.negative {
                    total.wrapping_sub(product)
                } else {
                    total.wrapping_add(product)
                }
            })
    }

    /// The count, where no variable is bound.
    pub fn count(&self, catalog: &Catalog<'_>, clock: &Clock) -> Result<u128> {
        Ok(self.count_at(catalog, &self.factors(catalog, clock)?, &mut []))
    }
}

/// Replaces each of `variables` that must equal another term by that term. False if the cube then
/// contradicts itself.
fn merge_equal(cube: &mut Cube, variables: &mut Vec<usize>) -> bool {
    let equation = |literal: &(Fact, bool), free: &[usize]| match *literal {
        (Fact::Same(Term::Variable(variable), term), true) if free.contains(&variable) => {
            Some((variable, term))
        }
        (Fact::Same(term, Term::Variable(variable)), true) if free.contains(&variable) => {
            Some((variable, term))
        }
        _ => None,
    };
    while let Some((place, (variable, term))) = cube
        .iter()
        .enumerate()
        .find_map(|(place, l)| Some((place, equation(l, variables)?)))
    {
        cube.remove(place);
        if term == Term::Variable(variable) {
            continue;
        }
        variables.retain(|&other| other != variable);
        for (fact, _) in cube.iter_mut() {
            let terms: Vec<&mut Term> = match fact {
                Fact::Holds(atom) => atom.args.iter_mut().collect(),
                Fact::Same(a, b) => vec![a, b],
            };
            terms
                .into_iter()
                .filter(|old| **old == Term::Variable(variable))
                .for_each(|old| *old = term);
        }
    }
    !cube
        .iter()
        .any(|(fact, value)| !value && matches!(fact, Fact::Same(a, b) if a == b))
}
