//! Closed Horn rules, with the counts of AMIE (Galárraga and others, 2013).
//!
//! A rule's support is a count of short cycles in the graph, so one join finds it for all rules at
//! once. Premises can be far more, and are counted only for the bodies with enough support, and
//! only until no rule could be confident enough.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::candidate::{Body, Candidate, Claim, Counts};
use super::graph::{Graph, Link, NEAR};
use super::miner::Miner;
use crate::base::option;
use crate::base::text::thousands;
use crate::query::Join;
use crate::{Error, Result};

/// The most different rules that have any support. Each takes about 100 bytes.
const CANDIDATE_LIMIT: usize = 20_000_000;
/// The most steps of the search for support: about an hour of one core.
const STEP_LIMIT: f64 = 1e11;

/// By body and head, on the objects that rules are found from and on those held out.
type Supports = FxHashMap<(Body, Link), [u64; 2]>;

impl Miner<'_> {
    pub(super) fn horn(&self, graph: &Graph) -> Result<Vec<Candidate>> {
        let mut supports = Vec::from_iter(
            self.supports(graph)?
                .into_iter()
                .filter(|(_, support)| support[0] >= self.options.min_support),
        );
        supports.sort_unstable();

        let sizes: Vec<u64> = self
            .known
            .relations
            .iter()
            .map(|(_, facts)| facts.iter().filter(|fact| self.side(fact[0]) == 0).count() as u64)
            .collect();

        // The rules with one body share the count of its premises.
        let of_body = |marks: &mut Marks, rules: &[((Body, Link), [u64; 2])]| {
            self.clock.poll()?;
            let ((body, _), _) = &rules[0];
            let heads = Vec::from_iter(rules.iter().map(|&((_, head), _)| head));
            // With more premises than this, no head could be confident enough.
            let best_support = rules.iter().map(|(_, support)| support[0]).max();
            let most = best_support.unwrap_or(0) as f64 / self.options.min_confidence;
            let Some((premises, known)) = self.premises(graph, body, &heads, most + 1.0, marks)
            else {
                return Ok(Vec::new());
            };

            let candidate =
                |(((_, head), support), known): (&((Body, Link), [u64; 2]), u64)| Candidate {
                    claim: Claim::Horn(body.clone(), *head),
                    counts: Counts::by_side(premises, *support),
                    head: Some((sizes[*head as usize / 2], known)),
                    reach: support[0] as f64 / sizes[*head as usize / 2] as f64,
                };
            Ok(rules.iter().zip(known).map(candidate).collect())
        };

        // A few bodies take most of the time, so each is handed out by itself.
        let found = supports
            .chunk_by(|a, b| a.0.0 == b.0.0)
            .par_bridge()
            .map_init(|| Marks::new(graph.size()), of_body);
        Ok(found
            .collect::<Result<Vec<Vec<Candidate>>>>()?
            .into_iter()
            .flatten()
            .collect())
    }

    /// Refuses a search that would take too long, by the steps that its joins would take.
    fn afford(&self, graph: &Graph) -> Result<()> {
        let degree = |x: u32| graph.neighbours(x).len() as f64;
        let of_fact = |&[x, y]: &[u32; 2]| {
            let (near, far) = if degree(x) <= degree(y) {
                (x, y)
            } else {
                (y, x)
            };
            graph
                .neighbours(near)
                .iter()
                .map(|&z| degree(z).min(degree(far)))
                .sum::<f64>()
        };
        let steps = || {
            self.known
                .relations
                .par_iter()
                .flat_map(|(_, facts)| facts)
                .map(of_fact)
                .sum::<f64>()
        };
        match self.options.max_atoms > 3 && steps() > STEP_LIMIT {
            true => Err(Error::limit(
                "rules of four atoms would take more than an hour of one core on this graph",
            )
            .help(format!("give {}", option("max-atoms").of(3)))),
            false => Ok(()),
        }
    }

    fn supports(&self, graph: &Graph) -> Result<Supports> {
        self.afford(graph)?;
        let inner = |length: usize| {
            graph.join(
                Body::Path(smallvec![NEAR; length]).atoms(),
                &Vec::from_iter(2..=length),
            )
        };
        let joins: Vec<_> = (2..self.options.max_atoms)
            .map(|length| (length, inner(length)))
            .collect();

        let count_from = |mut supports: Supports, x: u32| {
            let mut bodies = Vec::new();
            for same in graph.neighbours(x).chunk_by(PartialEq::eq) {
                let y = same[0];
                // An odd link is a relation read backwards. The pair (y, x) has it for a head.
                let links = graph.links(x, y);
                let heads = || links.iter().filter(|&link| link % 2 == 0);
                if heads().next().is_none() {
                    continue;
                }
                self.clock.poll()?;

                self.bodies_between(graph, &joins, [x, y], &mut bodies);
                for body in &bodies {
                    for &head in heads() {
                        if body.atoms().all(|atom| atom != (head, [0, 1])) {
                            supports.entry((body.clone(), head)).or_default()[self.side(x)] += 1;
                        }
                    }
                }
            }
            within_limit(supports)
        };

        // Each thread takes every so many objects, so that there are few tables to merge.
        let threads = rayon::current_num_threads();
        let share = |first: usize| {
            (first as u32..graph.size() as u32)
                .step_by(threads)
                .try_fold(Supports::default(), count_from)
        };
        (0..threads)
            .into_par_iter()
            .map(share)
            .try_reduce_with(merged)
            .unwrap_or_else(|| Ok(Supports::default()))
    }

    /// Fills `bodies` with those that hold of x and y, each once. `joins` find the paths of each length.
    fn bodies_between(
        &self,
        graph: &Graph,
        joins: &[(usize, Join<Link>)],
        [x, y]: [u32; 2],
        bodies: &mut Vec<Body>,
    ) {
        let links = graph.links(x, y);
        bodies.clear();
        bodies.extend(links.iter().map(|&link| Body::Path(smallvec![link])));
        if self.options.max_atoms > 2 {
            for (place, &a) in links.iter().enumerate() {
                bodies.extend(links[place + 1..].iter().map(|&b| Body::Both([a, b])));
            }
        }

        // The join starts from the end that has fewer neighbours.
        let turned = graph.neighbours(x).len() > graph.neighbours(y).len();
        for (length, join) in joins {
            let mut objects = if turned { [y, x, 0, 0] } else { [x, y, 0, 0] };
            join.each(graph, &[graph.size(); 4], &mut objects, &mut |objects| {
                let mut stops: SmallVec<[u32; 4]> = objects[2..=*length].into();
                if turned {
                    stops.reverse();
                }
                stops.push(y);
                spell_out(graph, x, &stops, &mut SmallVec::new(), bodies);
                true
            });
        }

        bodies.sort_unstable();
        bodies.dedup();
    }

    /// The distinct pairs of which the body holds, by side; and for each head, those of which it
    /// knows something on its more functional side. `None` once they are more than `most`.
    pub(super) fn premises(
        &self,
        graph: &Graph,
        body: &Body,
        heads: &[Link],
        most: f64,
        marks: &mut Marks,
    ) -> Option<([u64; 2], Vec<u64>)> {
        let last = if let Body::Path(links) = body {
            links.len()
        } else {
            1
        };
        let join = graph.join(body.atoms(), &Vec::from_iter(1..=last));

        // The pairs on side 0 are counted by their starts here, and by their ends in `marks`.
        let mut premises = [0; 2];
        let mut starts = Vec::new();
        let mut ends = Vec::new();
        for &x in &graph.subjects[body.links()[0] as usize] {
            let counted = u32::from(self.side(x) == 0);
            let mut pairs = 0;
            join.each(
                graph,
                &[graph.size(); 4],
                &mut [x, 0, 0, 0],
                &mut |objects| {
                    let (last, count) = &mut marks.0[objects[1] as usize];
                    if *last != x {
                        ends.extend((*last == Marks::NONE).then_some(objects[1]));
                        *last = x;
                        *count += counted;
                        pairs += 1;
                    }
                    true
                },
            );
            premises[self.side(x)] += pairs;
            starts.extend((pairs > 0 && counted > 0).then_some((x, pairs)));
            if premises[0] as f64 > most {
                break;
            }
        }

        // Reading a mark clears it for the next body.
        let pairs_at = |y: u32| {
            let (_, count) = std::mem::replace(&mut marks.0[y as usize], (Marks::NONE, 0));
            (y, u64::from(count))
        };
        let sides = [starts, ends.into_iter().map(pairs_at).collect()];

        let known = |&head: &Link| {
            let side = usize::from(
                graph.subjects[head as usize].len() < graph.subjects[head as usize + 1].len(),
            );
            sides[side]
                .iter()
                .filter(|own| !graph.targets(own.0, head + side as Link).is_empty())
                .map(|own| own.1)
                .sum()
        };
        (premises[0] as f64 <= most).then(|| (premises, heads.iter().map(known).collect()))
    }
}

/// For each object y, the last x that a body led to it from, and from how many it has.
pub(super) struct Marks(Vec<(u32, u32)>);

impl Marks {
    const NONE: u32 = u32::MAX;

    pub fn new(size: usize) -> Self {
        Self(vec![(Self::NONE, 0); size])
    }
}

/// Adds every path of links that goes on from `here` through the `stops`.
fn spell_out(
    graph: &Graph,
    here: u32,
    stops: &[u32],
    path: &mut SmallVec<[Link; 3]>,
    bodies: &mut Vec<Body>,
) {
    let Some((&next, stops)) = stops.split_first() else {
        return bodies.push(Body::Path(path.clone()));
    };
    for &link in graph.links(here, next) {
        path.push(link);
        spell_out(graph, next, stops, path, bodies);
        path.pop();
    }
}

fn merged(mut all: Supports, more: Supports) -> Result<Supports> {
    for (rule, counts) in more {
        for (sum, count) in all.entry(rule).or_default().iter_mut().zip(counts) {
            *sum += count;
        }
    }
    within_limit(all)
}

fn within_limit(supports: Supports) -> Result<Supports> {
    if supports.len() <= CANDIDATE_LIMIT {
        return Ok(supports);
    }
    let limit = thousands(CANDIDATE_LIMIT as u128);
    Err(
        Error::limit(format!("more than {limit} rules have some support")).help(format!(
            "give a lower {}, or fewer relations",
            option("max-atoms")
        )),
    )
}
