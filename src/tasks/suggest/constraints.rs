//! Functional relations, and exclusions between relations.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use statrs::distribution::{DiscreteCDF, Poisson};

use super::candidate::{Candidate, Claim, Counts};
use super::graph::{Graph, Link};
use super::miner::{Miner, SIGNIFICANCE};
use crate::Result;

/// How many facts of each link start at an object, in the order of the links.
type Degrees = Vec<(Link, usize)>;

/// How often a link joins the pairs of some relation's facts.
#[derive(Default)]
struct Overlap {
    /// By chance, among the objects that rules are found from.
    expected: f64,
    /// By side.
    met: [u64; 2],
}

impl Miner<'_> {
    pub(super) fn functional(&self, graph: &Graph) -> Vec<Candidate> {
        let of_link = |(link, subjects): (Link, &Vec<u32>)| {
            let mut counts = [Counts::default(); 2];
            for &x in subjects {
                counts[self.side(x)].premises += 1;
                counts[self.side(x)].support += u64::from(graph.targets(x, link).len() == 1);
            }
            Candidate {
                claim: Claim::Functional(link),
                counts,
                head: None,
                reach: counts[0].support as f64,
            }
        };
        (0..).zip(&graph.subjects).map(of_link).collect()
    }

    pub(super) fn exclusions(&self, graph: &Graph) -> Result<Vec<Candidate>> {
        let degrees: Vec<Degrees> = (0..graph.size() as u32)
            .into_par_iter()
            .map(|x| graph.degrees(x).collect())
            .collect();

        let found: Vec<Vec<Candidate>> = (0..self.known.relations.len())
            .into_par_iter()
            .map(|relation| self.exclusions_of(relation, graph, &degrees))
            .collect::<Result<_>>()?;
        Ok(found.into_iter().flatten().collect())
    }

    /// The exclusions that have this relation as their premise.
    fn exclusions_of(
        &self,
        relation: usize,
        graph: &Graph,
        degrees: &[Degrees],
    ) -> Result<Vec<Candidate>> {
        self.clock.poll()?;
        let facts = &self.known.relations[relation].1;
        let own_link = 2 * relation as Link;
        let premises = self.count_by_side(facts.iter().map(|fact| fact[0]));
        let tests = (self.known.relations.len() as f64).powi(2);

        let mut found = Vec::new();
        for (link, Overlap { expected, met }) in self.overlaps(facts, graph, degrees) {
            // The smaller relation is the premise, since it shows an overlap more.
            let is_larger = (self.fact_count(link), link) > (facts.len(), own_link);
            let is_significant = || {
                Poisson::new(expected).is_ok_and(|chance| chance.cdf(met[0]) * tests < SIGNIFICANCE)
            };

            if is_larger && self.is_rare(met[0], expected) && is_significant() {
                found.push(Candidate {
                    claim: Claim::Exclusion(own_link, link),
                    counts: Counts::all_but(premises, met),
                    head: None,
                    reach: expected,
                });
            }
        }
        Ok(found)
    }

    /// By chance, a relation would join two objects in proportion to how many facts of it each has.
    fn overlaps(
        &self,
        facts: &[[u32; 2]],
        graph: &Graph,
        degrees: &[Degrees],
    ) -> FxHashMap<Link, Overlap> {
        let mut overlaps = FxHashMap::<Link, Overlap>::default();
        for &[x, y] in facts {
            let side = self.side(x);
            for &link in graph.links(x, y) {
                overlaps.entry(link).or_default().met[side] += 1;
            }
            if side != 0 {
                continue;
            }

            let at_y = &degrees[y as usize];
            for &(link, out_degree) in &degrees[x as usize] {
                let inverse = link ^ 1;
                let Ok(place) = at_y.binary_search_by_key(&inverse, |degree| degree.0) else {
                    continue;
                };
                let in_degree = at_y[place].1;
                let rate = (out_degree * in_degree) as f64 / self.fact_count(link) as f64;
                let at_least_one = -(-rate).exp_m1();
                overlaps.entry(link).or_default().expected += at_least_one;
            }
        }
        overlaps
    }

    fn fact_count(&self, link: Link) -> usize {
        self.known.relations[link as usize / 2].1.len()
    }
}
