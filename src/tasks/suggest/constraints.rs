//! Functional relations, exclusions between relations, and the rules among labels.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use smallvec::smallvec;
use statrs::distribution::{DiscreteCDF, Poisson};
use statrs::function::factorial::ln_binomial;

use super::Miner;
use super::candidate::{Body, Candidate, Claim, Counts};
use super::graph::{Graph, Link};
use crate::Result;

/// The chance of any exclusion being suggested where there is none. It is shared among the pairs
/// (Bonferroni).
const LEVEL: f64 = 0.05;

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

    /// Whether two things meet far less often than they would by chance.
    fn is_rare(&self, met: u64, expected: f64) -> bool {
        met as f64 <= (1.0 - self.options.min_confidence).min(0.5) * expected
    }

    /// By chance, a relation would join two objects in proportion to how many facts of it each has.
    pub(super) fn exclusions(&self, graph: &Graph) -> Result<Vec<Candidate>> {
        let (relations, tests) = (
            &self.known.relations,
            (self.known.relations.len() as f64).powi(2),
        );
        let degrees: Vec<Vec<(Link, usize)>> = (0..graph.size() as u32)
            .into_par_iter()
            .map(|x| graph.degrees(x).collect())
            .collect();
        let of_relation = |(relation, (_, facts)): (usize, &(String, Vec<[u32; 2]>))| {
            self.clock.poll()?;
            let (mut premises, mut others) =
                ([0; 2], FxHashMap::<Link, (f64, [u64; 2])>::default());
            for &[x, y] in facts {
                premises[self.side(x)] += 1;
                graph
                    .links(x, y)
                    .iter()
                    .for_each(|&link| others.entry(link).or_default().1[self.side(x)] += 1);
                for &(link, from) in degrees[x as usize].iter().filter(|_| self.side(x) == 0) {
                    if let Ok(place) =
                        degrees[y as usize].binary_search_by_key(&(link ^ 1), |degree| degree.0)
                    {
                        let rate = (from * degrees[y as usize][place].1) as f64
                            / relations[link as usize / 2].1.len() as f64;
                        others.entry(link).or_default().0 -= (-rate).exp_m1();
                    }
                }
            }
            // The smaller relation is the premise, since it shows an overlap more.
            let is_larger = |link: Link| {
                (relations[link as usize / 2].1.len(), link as usize) > (facts.len(), 2 * relation)
            };
            let is_sure = |met: u64, expected: f64| {
                Poisson::new(expected).is_ok_and(|chance| chance.cdf(met) * tests < LEVEL)
            };
            let found = others.into_iter().filter(|&(link, (expected, met))| {
                is_larger(link) && self.is_rare(met[0], expected) && is_sure(met[0], expected)
            });
            let candidate = |(link, (expected, met)): (Link, (f64, [u64; 2]))| Candidate {
                claim: Claim::Exclusion(2 * relation as Link, link),
                counts: [0, 1].map(|side| Counts {
                    premises: premises[side],
                    support: premises[side] - met[side],
                }),
                head: None,
                reach: expected,
            };
            Ok(found.map(candidate).collect())
        };
        Ok(relations
            .par_iter()
            .enumerate()
            .map(of_relation)
            .collect::<Result<Vec<Vec<Candidate>>>>()?
            .into_iter()
            .flatten()
            .collect())
    }

    pub(super) fn among_labels(&self) -> Result<Vec<Candidate>> {
        let (labels, mut of_object) = (&self.known.labels, vec![Vec::new(); self.known.size()]);
        labels.iter().enumerate().for_each(|(label, (_, objects))| {
            objects
                .iter()
                .for_each(|&x| of_object[x as usize].push(label as u32))
        });
        let count = |objects: &[u32]| {
            [0, 1].map(|side| objects.iter().filter(|&&x| self.side(x) == side).count() as u64)
        };
        let (all, sizes) = (
            count(&self.known.examples)[0],
            Vec::from_iter(labels.iter().map(|(_, objects)| count(objects))),
        );
        let (link, tests) = (
            |label: usize| 2 * (self.known.relations.len() + label) as Link,
            (labels.len() * labels.len().saturating_sub(1) / 2) as f64,
        );
        let of_label = |a: usize| {
            self.clock.poll()?;
            let (mut met, mut found) = (vec![[0u64; 2]; labels.len()], Vec::new());
            for &x in &labels[a].1 {
                of_object[x as usize]
                    .iter()
                    .for_each(|&b| met[b as usize][self.side(x)] += 1);
            }
            for (b, met) in met
                .into_iter()
                .enumerate()
                .filter(|&(b, _)| b != a && sizes[a][0] >= self.options.min_support)
            {
                let (own, other) = (sizes[a], sizes[b][0]);
                let expected = own[0] as f64 * other as f64 / all as f64;
                let counts = |support: [u64; 2]| {
                    [0, 1].map(|side| Counts {
                        premises: own[side],
                        support: support[side],
                    })
                };
                // Everything implies a label that is nearly always there. The premise must make it
                // likelier.
                if met[0] as f64 > expected {
                    let claim = Claim::Horn(Body::Path(smallvec![link(a)]), link(b));
                    found.push(Candidate {
                        claim,
                        counts: counts(met),
                        head: Some((other, own[0])),
                        reach: met[0] as f64 / other as f64,
                    });
                } else if (other, b) > (own[0], a)
                    && self.is_rare(met[0], expected)
                    && chance_of_few(all, own[0], other, met[0]) * tests < LEVEL
                {
                    let counts = counts([0, 1].map(|side| own[side] - met[side]));
                    found.push(Candidate {
                        claim: Claim::Exclusion(link(a), link(b)),
                        counts,
                        head: None,
                        reach: expected,
                    });
                }
            }
            found.retain(|candidate| self.is_good(candidate));
            Ok(found)
        };
        Ok((0..labels.len())
            .into_par_iter()
            .map(of_label)
            .collect::<Result<Vec<Vec<Candidate>>>>()?
            .into_iter()
            .flatten()
            .collect())
    }
}
