//! Counts the assignments that satisfy a condition, without visiting them all.
//!
//! Variables that no fact links are counted apart and multiplied. A negative fact that would link them is removed by
//! inclusion and exclusion, so `a != b` and `!colleague(a, b)` cost no more than their opposites.

use petgraph::unionfind::UnionFind;
use rayon::prelude::*;

use super::condition::{Cube, Fact};
use super::join::Join;
use crate::eval::{Engine, STEP_SECONDS};
use crate::instance::Instance;
use crate::theory::Term;
use crate::{Error, Result};

/// Past this many terms of inclusion and exclusion, counting is given up.
const TERM_LIMIT: usize = 50_000;

/// A signed sum of products.
pub(crate) struct Counter<'a> {
    terms: Vec<Product<'a>>,
    pub seconds: f64,
}

struct Product<'a> {
    negative: bool,
    factor: u128,
    joins: Vec<Join<'a>>,
}

impl<'a> Counter<'a> {
    /// The cubes must be disjoint, and the product of `sizes` must fit.
    pub fn new(instance: &'a Instance<'a>, sizes: &[usize], cubes: Vec<Cube>) -> Option<Self> {
        let mut terms = Vec::new();
        let variables: Vec<usize> = (0..sizes.len()).collect();
        let mut open: Vec<_> = cubes.into_iter().map(|cube| (false, cube, variables.clone())).collect();
        while let Some((negative, mut cube, mut variables)) = open.pop() {
            if !merge_equal(&mut cube, &mut variables) {
                continue;
            }
            let mut parts = UnionFind::new(sizes.len());
            let mut joined = vec![false; sizes.len()];
            for linked in cube.iter().filter(|literal| literal.1).map(|literal| literal.0.variables()) {
                linked.iter().for_each(|&variable| (_, joined[variable]) = (parts.union(linked[0], variable), true));
            }
            let is_filter = |linked: Vec<usize>| linked.iter().all(|&v| joined[v] && parts.equiv(v, linked[0]));
            if let Some(place) = cube.iter().position(|(fact, _)| !is_filter(fact.variables())) {
                let (fact, _) = cube.remove(place);
                open.push((!negative, [&cube[..], &[(fact, true)]].concat(), variables.clone()));
                open.push((negative, cube, variables));
                continue;
            }
            let factor = variables
                .iter()
                .filter(|&&variable| !joined[variable])
                .map(|&variable| sizes[variable] as u128)
                .product();
            let mut joins = Vec::new();
            let part = |fact: &Fact| fact.variables().first().map(|&variable| parts.find(variable));
            while let Some(first) = cube.first().map(|(fact, _)| part(fact)) {
                joins.push(Join::new(
                    instance,
                    sizes,
                    cube.extract_if(.., |(fact, _)| part(fact) == first).collect(),
                    &[],
                ));
            }
            terms.push(Product { negative, factor, joins });
            if terms.len() > TERM_LIMIT {
                return None;
            }
        }
        let seconds = terms.iter().flat_map(|term| &term.joins).map(|join| join.estimate().1 * STEP_SECONDS).sum();
        Some(Self { terms, seconds })
    }

    pub fn count(&self, engine: &Engine<'_>) -> Result<u128> {
        let mut total = 0u128;
        for Product { negative, factor, joins } in &self.terms {
            let product =
                joins.iter().try_fold(*factor, |product, join| Ok::<_, Error>(product * size(engine, join)?))?;
            // A partial sum may be negative, but the whole fits.
            total = if *negative { total.wrapping_sub(product) } else { total.wrapping_add(product) };
        }
        Ok(total)
    }
}

fn size(engine: &Engine<'_>, join: &Join<'_>) -> Result<u128> {
    const CHUNK: u64 = 256;
    let width = join.width();
    let chunk = |chunk: u64| {
        engine.poll()?;
        let mut found = 0;
        let mut count = |_: &[u32]| {
            found += 1;
            Ok::<_, Error>(())
        };
        join.each(chunk * CHUNK..width.min((chunk + 1) * CHUNK), &mut count)?;
        Ok(found)
    };
    (0..width.div_ceil(CHUNK)).into_par_iter().map(chunk).sum()
}

/// Replaces each variable that must equal another term by that term. False if the cube then contradicts itself.
fn merge_equal(cube: &mut Cube, variables: &mut Vec<usize>) -> bool {
    let equation = |literal: &(Fact, bool)| match *literal {
        (Fact::Same(Term::Variable(variable), term) | Fact::Same(term, Term::Variable(variable)), true) => {
            Some((variable, term))
        }
        _ => None,
    };
    while let Some((place, (variable, term))) =
        cube.iter().enumerate().find_map(|(place, l)| Some((place, equation(l)?)))
    {
        cube.remove(place);
        if term == Term::Variable(variable) {
            continue;
        }
        variables.retain(|&other| other != variable);
        for (fact, _) in cube.iter_mut() {
            let terms: Vec<&mut Term> = match fact {
                Fact::Listed(atom) => atom.args.iter_mut().collect(),
                Fact::Same(a, b) => vec![a, b],
            };
            terms.into_iter().filter(|old| **old == Term::Variable(variable)).for_each(|old| *old = term);
        }
    }
    !cube.iter().any(|(fact, value)| !value && matches!(fact, Fact::Same(a, b) if a == b))
}
