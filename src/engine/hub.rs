//! Sums the long rows of a join without visiting them.
//!
//! Where many paths meet in one object, the join's last variable goes through the same long row
//! again and again. Its objects are the hub's spokes. A grounding's probability is then (1 − y)·A +
//! y·B, where y depends only on the spoke, and A and B only on the path. Spokes whose y lie within
//! a factor of two share a bucket, and the sum of −ln p over a bucket is a short series in the
//! moments of y. The few spokes that an atom or an equality ties to the path itself are taken out
//! of their buckets and visited.

use std::f64::consts::LN_2;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use super::kernel::{Kernel, Leaf};
use super::route::{Kernels, Router};
use super::score::Scorer;
use super::vector::Batch;
use super::{Engine, Method, Tally};
use crate::Belief;
use crate::base::{Chance, Wide};
use crate::lang::theory::{Formula, Sentence, Term};
use crate::logic::{Circuit, Decision, compile_in_order};
use crate::query::{Catalog, Cube, Estimate, Fact, ListedJoin};

/// Each term of the series is at most a third of the last, so the rest is below 1e-9 of the first.
const TERMS: usize = 16;
/// The most steps to compile the circuit, which is evaluated for every path.
const STEP_LIMIT: usize = 2_000;

pub(crate) struct Hub {
    /// The last variable, and the others that its row depends on.
    tail: usize,
    keys: Vec<usize>,
    spokes: ListedJoin,
    /// Each finds the objects that one atom or equality ties to a path.
    ties: Vec<ListedJoin>,
    /// Of the groundings that fail, are counted, and have their premise hold. The path's leaves
    /// come last.
    circuit: Circuit,
    roles: Vec<Role>,
    /// The shortest row that is summed.
    least: usize,
}

/// What a leaf of the kernel reads.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Spoke,
    /// Both sides. Unless they are tied, it has this chance and this crisp value.
    Tie(Chance, bool),
    Path,
}

/// The rows that have been sorted into buckets, by the objects of the keys. All the tasks of a job
/// share them.
#[derive(Default)]
pub(crate) struct Hubs(Mutex<FxHashMap<Vec<u32>, Arc<OnceLock<Spokes>>>>);

#[derive(Default)]
struct Spokes {
    buckets: Vec<Bucket>,
    /// By object, ascending: its bucket and its offset δ.
    places: Vec<(u32, u32, f64)>,
    /// Those whose probability is not of this form.
    others: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Kind {
    /// The nodes for A and for B, and those that the crisp values lead to from each root.
    soft: [u32; 2],
    crisp: [u32; 3],
    /// y is 1.5 × 2^`exponent` × (1 + δ), where |δ| ≤ 1/3; or 0 if there is none.
    exponent: Option<i64>,
}

struct Bucket {
    kind: Kind,
    /// y at δ = 0.
    centre: Wide,
    /// Σ δ^k, from k = 0.
    moments: [f64; TERMS + 1],
    /// Each δ with its object, ascending.
    members: Vec<(f64, u32)>,
}

impl Hub {
    /// `None` unless every leaf that reads both the last variable and the path is unlisted or false
    /// nearly always.
    pub fn new(
        engine: &Engine<'_>,
        catalog: &Catalog<'_>,
        sentence: &Sentence,
        kernels: &Kernels,
        join: &ListedJoin,
        cube: &Cube,
    ) -> Option<Self> {
        let kernel = &kernels.compiled[0].kernel;
        let sizes = &join.sizes;
        let tail = *join.join.order().last()?;

        // The tail, and the variables that share a listed atom with it.
        let has_tail = |fact: &Fact| fact.variables().contains(&tail);
        let held = cube.iter().filter(|(fact, value)| *value && has_tail(fact));
        let mut near: Vec<usize> = held.flat_map(|(fact, _)| fact.variables()).collect();
        near.sort_unstable();
        near.dedup();

        let equates = cube
            .iter()
            .any(|(fact, value)| *value && matches!(fact, Fact::Same(..)));
        let is_general = kernel.sizes.len() == sentence.leading && kernel.categoricals.is_empty();
        let has_two_sides = (1..sentence.leading).contains(&near.len());
        if !is_general || equates || sentence.body.has_quantifier() || !has_two_sides {
            return None;
        }

        let roles: Vec<Role> = kernel
            .leaves
            .iter()
            .map(|leaf| role(engine, kernel, leaf, tail, &near))
            .collect::<Option<_>>()?;
        let mut order: Vec<u32> = (0..roles.len() as u32).collect();
        order.sort_by_key(|&leaf| roles[leaf as usize] == Role::Path);
        let (bdd, roots) = compile_in_order(
            &kernel.prop,
            &[kernel.fails, kernel.counted, kernel.premise],
            order,
            STEP_LIMIT,
            None,
        )
        .ok()?;

        let own = cube
            .iter()
            .filter(|(fact, _)| has_tail(fact) && fact.is_within(&near))
            .cloned()
            .collect();
        let atoms = [sentence.guard.leaves(), sentence.body.leaves()]
            .concat()
            .into_iter()
            .filter_map(|leaf| match leaf {
                Formula::Atom(atom) => {
                    Some(Fact::Holds(atom.clone())).filter(|fact| !fact.is_within(&near))
                }
                _ => None,
            });
        let equalities = kernels
            .patterns
            .pairs()
            .into_iter()
            .map(|(a, b)| Fact::Same(a, b));
        let ties = atoms
            .chain(equalities)
            .filter(has_tail)
            .map(|fact| ListedJoin::new(catalog, sizes, vec![(fact, true)], &[tail]));
        Some(Self {
            tail,
            keys: near
                .iter()
                .copied()
                .filter(|&variable| variable != tail)
                .collect(),
            spokes: ListedJoin::new(catalog, sizes, own, &[tail]),
            ties: ties.collect(),
            circuit: Circuit::new(&bdd, &roots),
            roles,
            least: if engine.tuning.method.is_some() {
                1
            } else {
                Estimate::LONG
            },
        })
    }

    /// Scores the groundings under some of the join's first choices.
    pub fn score(
        &self,
        catalog: &Catalog<'_>,
        join: &ListedJoin,
        hubs: &Hubs,
        units: Range<u64>,
        router: &mut Router<'_, Scorer<'_>>,
    ) {
        let kernels = router.kernels.expect("a hub is planned from the kernels");
        let kernel = &kernels.compiled[0].kernel;
        let last = join.depth() - 1;
        let mut tied = Vec::new();
        let mut reader = Reader {
            hub: self,
            catalog,
            kernel,
            batch: Batch::new(kernel),
            leaves: Vec::new(),
        };
        let is_tail = |&(a, b): &(Term, Term)| [a, b].contains(&Term::Variable(self.tail));
        let rivals: Vec<_> = kernels
            .patterns
            .pairs()
            .into_iter()
            .filter(|pair| !is_tail(pair))
            .collect();

        join.each_prefix(catalog, last, units, |objects| {
            if !self.is_worth_summing(catalog, &rivals, objects) {
                let whole_row = 0..usize::MAX;
                return join.each_run(catalog, last, whole_row, objects, &mut |objects, run| {
                    match run {
                        Some((variable, row)) => router.push_run(objects, variable, row),
                        None => router.push(objects, None),
                    }
                });
            }

            let row = hubs.row(
                self.keys
                    .iter()
                    .map(|&variable| objects[variable])
                    .collect(),
            );
            let spokes = row.get_or_init(|| reader.spokes(objects));

            tied.clone_from(&spokes.others);
            for tie in &self.ties {
                tie.gather(catalog, objects, self.tail, &mut tied);
            }
            tied.sort_unstable();
            tied.dedup();

            // The series takes all but the tied spokes, which are visited.
            reader.sum(spokes, &tied, objects, &mut router.visitor.tally);
            router.tick(64)
                && tied.iter().all(|&object| {
                    objects[self.tail] = object;
                    !join.join.accepts(catalog, last, objects) || router.push(objects, None)
                })
        });
    }

    /// Whether the path's row is long and has few ties. Its `rivals` must differ too, since the
    /// circuit is that of the pattern in which all do.
    #[inline]
    fn is_worth_summing(
        &self,
        catalog: &Catalog<'_>,
        rivals: &[(Term, Term)],
        objects: &[u32],
    ) -> bool {
        let row = self.spokes.reach(catalog, 0, objects);
        let constants = &catalog.instance.constants;
        let differ =
            |&(a, b): &(Term, Term)| a.object(objects, constants) != b.object(objects, constants);
        if row < self.least || !rivals.iter().all(differ) {
            return false;
        }

        let ties = self.ties.iter().map(|tie| tie.reach(catalog, 0, objects));
        self.least == 1 || 4 * ties.sum::<usize>() < row
    }
}

impl Hubs {
    /// The row is filled outside the lock, so that tasks wait only for a row that they need.
    fn row(&self, key: Vec<u32>) -> Arc<OnceLock<Spokes>> {
        let mut rows = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        rows.entry(key).or_default().clone()
    }
}

fn role(
    engine: &Engine<'_>,
    kernel: &Kernel,
    leaf: &Leaf,
    tail: usize,
    near: &[usize],
) -> Option<Role> {
    let reads = kernel.reads(leaf)?;
    match leaf {
        _ if !reads.contains(&tail) => Some(Role::Path),
        Leaf::Same(..) => Some(Role::Tie(Chance::FALSE, false)),
        _ if reads.iter().all(|variable| near.contains(variable)) => Some(Role::Spoke),
        Leaf::Atom(site) | Leaf::Listed(site) => {
            let table =
                Some(&engine.instance.tables[site.relation]).filter(|table| table.is_sparse())?;
            let fill = if table.skips() {
                false.into()
            } else {
                Belief {
                    value: table.fill,
                    scale: table.scale,
                }
            };
            Some(Role::Tie(fill.into(), fill.holds()))
        }
        Leaf::Coin { .. } | Leaf::Folded => None,
    }
}

/// Evaluates one side of the circuit at a time.
struct Reader<'a> {
    hub: &'a Hub,
    catalog: &'a Catalog<'a>,
    kernel: &'a Kernel,
    batch: Batch,
    /// Each leaf's chance and crisp value.
    leaves: Vec<(Chance, bool)>,
}

impl Reader<'_> {
    fn read(&mut self, side: Role, objects: &[u32]) {
        let instance = self.catalog.instance;
        let kernel = self.kernel;
        self.batch.clear();
        self.batch.push(objects);
        self.leaves.clear();
        self.leaves
            .extend(
                kernel
                    .leaves
                    .iter()
                    .zip(&self.hub.roles)
                    .map(|(leaf, &role)| match role {
                        Role::Tie(chance, holds) => (chance, holds),
                        _ if role != side => (Chance::FALSE, false),
                        _ => kernel.read(instance, leaf, &self.batch, 0),
                    }),
            );
    }

    /// Whether the node tests a leaf that is not the path's.
    fn is_above(&self, node: u32) -> bool {
        node > Circuit::TRUE
            && self.hub.roles[self.hub.circuit.nodes[node as usize].var as usize] != Role::Path
    }

    /// The spoke's kind and δ. `None` if it leads to more than two nodes of the path's.
    fn classify(&mut self, objects: &[u32]) -> Option<(Kind, f64)> {
        self.read(Role::Spoke, objects);
        let Circuit { nodes, roots } = &self.hub.circuit;
        let crisp = [0, 1, 2].map(|root| {
            let mut node = roots[root];
            while self.is_above(node) {
                node = nodes[node as usize].next
                    [usize::from(self.leaves[nodes[node as usize].var as usize].1)];
            }
            node
        });

        let mut reached = vec![(roots[0], Wide::ONE)];
        // Parents have the larger numbers, so all that reaches a node has arrived when it is taken.
        while let Some(place) = (0..reached.len())
            .filter(|&at| self.is_above(reached[at].0))
            .max_by_key(|&at| reached[at].0)
        {
            let (node, weight) = reached.swap_remove(place);
            let Decision { var, next } = nodes[node as usize];
            let Chance { p, q } = self.leaves[var as usize].0;
            for (child, share) in next
                .into_iter()
                .zip([q, p])
                .filter(|(_, share)| !share.is_zero())
            {
                match reached.iter_mut().find(|known| known.0 == child) {
                    Some(known) => known.1 = known.1 + weight * share,
                    None => reached.push((child, weight * share)),
                }
            }
        }

        match reached[..] {
            [(only, _)] => {
                let kind = Kind {
                    soft: [only; 2],
                    crisp,
                    exponent: None,
                };
                Some((kind, 0.0))
            }
            [one, other] => {
                // y is the smaller of the two weights.
                let [(a, _), (b, y)] = if one.1 > other.1 {
                    [one, other]
                } else {
                    [other, one]
                };
                let exponent = (y.ln() / LN_2).floor().min(-2.0);
                let exponent = (exponent > -1e6).then_some(exponent as i64)?;

                let kind = Kind {
                    soft: [a, b],
                    crisp,
                    exponent: Some(exponent),
                };
                Some((kind, (y / centre(exponent)).to_f64() - 1.0))
            }
            _ => None,
        }
    }

    /// Sorts a path's row into buckets.
    fn spokes(&mut self, objects: &mut [u32]) -> Spokes {
        let hub = self.hub;
        let mut spokes = Spokes::default();
        let mut numbers = FxHashMap::default();
        hub.spokes.each(self.catalog, objects, |objects| {
            let object = objects[hub.tail];
            let Some((kind, offset)) = self.classify(objects) else {
                spokes.others.push(object);
                return true;
            };
            let number = *numbers.entry(kind).or_insert_with(|| {
                let centre = kind.exponent.map_or(Wide::ZERO, centre);
                spokes.buckets.push(Bucket {
                    kind,
                    centre,
                    moments: [0.0; TERMS + 1],
                    members: Vec::new(),
                });
                spokes.buckets.len() - 1
            });
            add_powers(&mut spokes.buckets[number].moments, offset, 1.0);
            spokes.buckets[number].members.push((offset, object));
            spokes.places.push((object, number as u32, offset));
            true
        });
        spokes
            .buckets
            .iter_mut()
            .for_each(|bucket| bucket.members.sort_by(|a, b| a.0.total_cmp(&b.0)));
        spokes
    }

    /// Adds the groundings of one path with every spoke that is not `tied`.
    fn sum(&mut self, spokes: &Spokes, tied: &[u32], objects: &mut [u32], tally: &mut Tally) {
        self.read(Role::Path, objects);
        let step = |var: usize, [low, high]: [(Chance, bool); 2]| {
            let (coin, holds) = self.leaves[var];
            (
                coin.choose(high.0, low.0),
                if holds { high.1 } else { low.1 },
            )
        };
        let mut values = Vec::new();
        self.hub.circuit.walk(
            [(Chance::FALSE, false), (Chance::TRUE, true)],
            &mut values,
            step,
        );

        let place = |object: &u32| {
            spokes
                .places
                .binary_search_by_key(object, |place| place.0)
                .ok()
                .map(|at| spokes.places[at])
        };
        let mut taken: Vec<_> = tied.iter().filter_map(place).collect();
        taken.sort_by_key(|&(_, bucket, _)| std::cmp::Reverse(bucket));

        for (bucket, number) in spokes.buckets.iter().zip(0..) {
            let mut moments = bucket.moments;
            while let Some((.., offset)) = taken.pop_if(|place| place.1 == number) {
                add_powers(&mut moments, offset, -1.0);
            }
            if moments[0] == 0.0 {
                continue;
            }

            let [a, b] = bucket.kind.soft.map(|node| !values[node as usize].0);
            let at = |offset: f64| {
                let y = bucket.centre * Wide::new(1.0 + offset);
                Chance {
                    p: y,
                    q: Wide::new(1.0 - y.to_f64()),
                }
                .choose(b, a)
            };
            let middle = at(0.0);
            let totals = &mut tally.totals;
            // p is middle.p × (1 + slope × δ). The difference is taken on the side where it does
            // not cancel.
            let share = |part: Wide| {
                if middle.p.is_zero() {
                    0.0
                } else {
                    (part * bucket.centre / middle.p).to_f64()
                }
            };
            let slope = if middle.q < middle.p {
                share(a.q) - share(b.q)
            } else {
                share(b.p) - share(a.p)
            };

            let series = (1..=TERMS)
                .rev()
                .fold(0.0, |rest, k| -slope * (moments[k] / k as f64 + rest));
            totals.loss_sum += moments[0] * middle.loss() + series;
            totals.expected_violations +=
                moments[0] * middle.q.to_f64() - slope * middle.p.to_f64() * moments[1];

            let [violations, groundings, premises] = bucket
                .kind
                .crisp
                .map(|node| u128::from(values[node as usize].1) * moments[0] as u128);
            totals.violations += violations;
            totals.groundings += groundings;
            totals.premises += premises;
            tally.mark(Method::Hub);

            // The loss is monotonic in δ, so the worst spokes are at one end of the bucket.
            let members = &bucket.members;
            for rank in 0..members.len() {
                let (offset, object) = members[if slope < 0.0 {
                    members.len() - 1 - rank
                } else {
                    rank
                }];
                let loss = at(offset).loss();
                if loss <= tally.worst.threshold() {
                    break;
                } else if tied.binary_search(&object).is_err() {
                    objects[self.hub.tail] = object;
                    tally.worst.offer(loss, || objects.to_vec());
                }
            }
        }
    }
}

fn centre(exponent: i64) -> Wide {
    Wide::exp(exponent as f64 * LN_2) * Wide::new(1.5)
}

fn add_powers(moments: &mut [f64], offset: f64, sign: f64) {
    moments.iter_mut().fold(sign, |power, moment| {
        *moment += power;
        power * offset
    });
}
