//! Implications and exclusions between labels.

use rayon::prelude::*;
use smallvec::smallvec;
use statrs::function::factorial::ln_binomial;

use super::candidate::{Body, Candidate, Claim, Counts};
use super::graph::Link;
use super::miner::{Miner, SIGNIFICANCE};
use crate::Result;

/// How the labels are spread over the examples.
struct Census {
    /// By object, its labels.
    labels_of: Vec<Vec<u32>>,
    /// By label and side, how many objects have it.
    sizes: Vec<[u64; 2]>,
    /// How many examples rules are found from.
    examples: u64,
}

impl Miner<'_> {
    pub(super) fn among_labels(&self) -> Result<Vec<Candidate>> {
        let census = self.census();
        let found: Vec<Vec<Candidate>> = (0..self.known.labels.len())
            .into_par_iter()
            .map(|premise| self.rules_from(premise, &census))
            .collect::<Result<_>>()?;
        Ok(found.into_iter().flatten().collect())
    }

    fn census(&self) -> Census {
        let mut labels_of = vec![Vec::new(); self.known.size()];
        let mut sizes = Vec::new();
        for (label, (_, objects)) in (0..).zip(&self.known.labels) {
            for &x in objects {
                labels_of[x as usize].push(label);
            }
            sizes.push(self.count_by_side(objects.iter().copied()));
        }

        Census {
            labels_of,
            sizes,
            examples: self.count_by_side(self.known.examples.iter().copied())[0],
        }
    }

    /// The good rules that have this label as their premise.
    fn rules_from(&self, premise: usize, census: &Census) -> Result<Vec<Candidate>> {
        self.clock.poll()?;
        if census.sizes[premise][0] < self.options.min_support {
            return Ok(Vec::new());
        }

        let mut met = vec![[0; 2]; census.sizes.len()];
        for &x in &self.known.labels[premise].1 {
            for &other in &census.labels_of[x as usize] {
                met[other as usize][self.side(x)] += 1;
            }
        }

        Ok((0..met.len())
            .filter(|&other| other != premise)
            .filter_map(|other| self.rule_between(premise, other, met[other], census))
            .filter(|candidate| self.is_good(candidate))
            .collect())
    }

    /// `met` counts the objects that have both labels, by side.
    fn rule_between(
        &self,
        premise: usize,
        other: usize,
        met: [u64; 2],
        census: &Census,
    ) -> Option<Candidate> {
        let link = |label: usize| 2 * (self.known.relations.len() + label) as Link;
        let premises = census.sizes[premise];
        let other_size = census.sizes[other][0];
        let expected = premises[0] as f64 * other_size as f64 / census.examples as f64;

        // Everything implies a label that is nearly always there. The premise must make it likelier.
        if met[0] as f64 > expected {
            return Some(Candidate {
                claim: Claim::Horn(Body::Path(smallvec![link(premise)]), link(other)),
                counts: Counts::by_side(premises, met),
                head: Some((other_size, premises[0])),
                reach: met[0] as f64 / other_size as f64,
            });
        }

        // The rarer label is the premise, since it shows an overlap more.
        let is_rarer = (premises[0], premise) < (other_size, other);
        let tests = (census.sizes.len() * (census.sizes.len() - 1) / 2) as f64;
        let excludes = is_rarer
            && self.is_rare(met[0], expected)
            && chance_of_few(census.examples, premises[0], other_size, met[0]) * tests
                < SIGNIFICANCE;
        excludes.then(|| Candidate {
            claim: Claim::Exclusion(link(premise), link(other)),
            counts: Counts::all_but(premises, met),
            head: None,
            reach: expected,
        })
    }
}

/// A bound on the chance that labels of `a` and `b` among `all` examples meet in at most `both`,
/// which is below the mean.
///
/// It is the hypergeometric tail, whose terms fall at least as fast as its last two do.
fn chance_of_few(all: u64, a: u64, b: u64, both: u64) -> f64 {
    let last = (ln_binomial(b, both) + ln_binomial(all - b, a - both) - ln_binomial(all, a)).exp();
    let fall =
        both as f64 * (all + both - a - b) as f64 / ((a - both + 1) as f64 * (b - both + 1) as f64);
    if fall < 1.0 { last / (1.0 - fall) } else { 1.0 }
}
