//! Finds the groundings that a world violates, by joins over its true atoms.
//!
//! After a change only the groundings that read a changed atom are visited, as in semi-naive
//! Datalog evaluation.

use std::cell::Cell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::world::{Layout, World};
use crate::base::Clock;
use crate::data::instance::GroundAtom;
use crate::lang::theory::{Atom, Formula, Quantifier, Sentence, Term};
use crate::query::{Analysis, Facts, Inner, Join, Reading, Row};

/// How many steps pass between two looks at the clock, and the work that one step counts as.
const STRIDE: u32 = 1024;
const STEP_WORK: u64 = 20;

/// Disjoint joins that between them find all that is looked for.
type Joins = Vec<Join<(usize, usize)>>;

/// Which groundings to look at.
pub(super) enum Seeds {
    All,
    /// Those that assign this sort and object to some variable.
    Object(usize, u32),
    /// Those that read one of these atoms.
    Atoms(Vec<GroundAtom>),
}

impl Seeds {
    /// Takes in the groundings that read `atom`.
    pub fn add(&mut self, atom: GroundAtom) {
        match self {
            Self::Atoms(atoms) => atoms.push(atom),
            Self::All | Self::Object(..) => *self = Self::All,
        }
    }
}

pub(super) struct Scanner<'a> {
    /// A world that is scanned must have been made from it.
    pub layout: Layout<'a>,
    sentences: Vec<Searches>,
}

/// The joins of one sentence.
struct Searches {
    /// By the leading variables that are bound already: those that find where it fails.
    failures: FxHashMap<Vec<usize>, Joins>,
    /// By a quantifier's first variable: those that find the instances that matter to it.
    instances: FxHashMap<usize, Joins>,
}

/// The leading variables that an atom binds, ascending.
fn bound_by(sentence: &Sentence, atom: &Atom) -> Vec<usize> {
    (0..sentence.leading)
        .filter(|&variable| atom.args.contains(&Term::Variable(variable)))
        .collect()
}

impl Searches {
    fn new(layout: &Layout<'_>, sentence: &Sentence) -> Self {
        let mut analysis = Analysis::new(&|_| Reading::Exact, Inner::Unknown);
        let fails = vec![
            analysis.possible(&sentence.guard)[1],
            analysis.possible(&sentence.body)[0],
        ];
        let fails = analysis.prop.and(fails);
        let (ways, mut failures, mut instances) = (
            analysis.ways(fails),
            FxHashMap::default(),
            FxHashMap::default(),
        );
        let atoms = sentence
            .body
            .atoms()
            .into_iter()
            .map(|atom| bound_by(sentence, atom));
        for bound in atoms
            .chain((0..sentence.leading).map(|variable| vec![variable]))
            .chain([Vec::new()])
        {
            let open: Vec<usize> = (0..sentence.leading)
                .filter(|variable| !bound.contains(variable))
                .collect();
            failures.entry(bound).or_insert_with(|| {
                ways.iter()
                    .map(|way| Join::new(layout, way.clone(), &open))
                    .collect()
            });
        }
        sentence.body.walk(&mut |formula| {
            if let Formula::Quantified(inner) = formula {
                let matters = analysis.matters(inner);
                let joins = analysis
                    .ways(matters)
                    .into_iter()
                    .map(|way| Join::new(layout, way, &inner.variables));
                instances.insert(inner.variables[0], joins.collect());
            }
        });
        Self {
            failures,
            instances,
        }
    }
}

impl<'a> Scanner<'a> {
    pub fn new(layout: Layout<'a>) -> Self {
        Self {
            sentences: layout
                .instance
                .theory
                .sentences
                .iter()
                .map(|sentence| Searches::new(&layout, sentence))
                .collect(),
            layout,
        }
    }

    /// Visits each violated grounding of a sentence once, among those whose objects are below their
    /// sorts' `limits`. Returns false if `visit` did, or if time ran out. Skipped atoms count as
    /// false here.
    pub fn violations(
        &self,
        index: usize,
        world: &World<'_>,
        limits: &[usize],
        seeds: &Seeds,
        clock: &Clock,
        visit: &mut dyn FnMut(&[u32]) -> bool,
    ) -> bool {
        let (instance, searches) = (world.instance, &self.sentences[index]);
        let sentence = &instance.theory.sentences[index];
        let size = |(v, sort): (usize, usize)| {
            if v < sentence.leading {
                limits[sort]
            } else {
                instance.size(sort)
            }
        };
        let sizes: Vec<usize> = sentence
            .variables
            .iter()
            .map(|variable| variable.sort)
            .enumerate()
            .map(size)
            .collect();
        let scan = Scan {
            world,
            searches,
            sizes: &sizes,
            clock,
            steps: Cell::new(0),
            stopped: Cell::new(false),
        };
        let mut seen = FxHashSet::default();
        let mut check = |objects: &mut [u32]| {
            let violated =
                scan.holds(&sentence.guard, objects) && !scan.holds(&sentence.body, objects);
            let grounding = &objects[..sentence.leading];
            !scan.stopped.get()
                && (!violated || !seen.insert(grounding.to_vec()) || visit(grounding))
        };
        let whole = scan
            .starts(sentence, seeds)
            .into_iter()
            .all(|(bound, mut objects)| {
                scan.go_on()
                    && searches.failures[&bound]
                        .iter()
                        .all(|join| join.each(&scan, &sizes, &mut objects, &mut check))
            });
        clock.spend(u64::from(scan.steps.get() + 1) * STEP_WORK);
        whole
    }
}

/// One sentence in one world.
struct Scan<'a> {
    world: &'a World<'a>,
    searches: &'a Searches,
    /// How many objects each variable ranges over.
    sizes: &'a [usize],
    clock: &'a Clock,
    steps: Cell<u32>,
    stopped: Cell<bool>,
}

impl Facts<(usize, usize)> for Scan<'_> {
    #[inline]
    fn row<'a>(&'a self, index: &'a (usize, usize), key: u64) -> Row<'a> {
        self.world.row(index, key)
    }

    #[inline]
    fn contains(&self, relation: usize, _first: u32, offset: u64) -> bool {
        self.world.holds(GroundAtom { relation, offset })
    }

    #[inline]
    fn go_on(&self) -> bool {
        self.steps.set((self.steps.get() + 1) % STRIDE);
        if self.steps.get() == 0 {
            self.clock.spend(u64::from(STRIDE) * STEP_WORK);
            self.stopped.set(self.stopped.get() || self.clock.expired());
        }
        !self.stopped.get()
    }
}

impl Scan<'_> {
    /// Partial assignments that cover the seeds' groundings: the variables that are bound, and all
    /// the objects.
    fn starts(&self, sentence: &Sentence, seeds: &Seeds) -> Vec<(Vec<usize>, Vec<u32>)> {
        let (instance, blank) = (self.world.instance, vec![0; self.sizes.len()]);
        let mut starts = Vec::new();
        match *seeds {
            Seeds::All => starts.push((Vec::new(), blank)),
            Seeds::Object(sort, object) => {
                for variable in (0..sentence.leading)
                    .filter(|&variable| sentence.variables[variable].sort == sort)
                {
                    starts.push((
                        vec![variable],
                        [&blank[..variable], &[object], &blank[variable + 1..]].concat(),
                    ));
                }
            }
            Seeds::Atoms(ref atoms) => {
                for written in sentence.body.atoms() {
                    for &atom in atoms
                        .iter()
                        .filter(|atom| atom.relation == written.relation)
                    {
                        let (args, mut objects) = (instance.args(atom), blank.clone());
                        let places = || written.args.iter().zip(&args);
                        places().for_each(|(term, &arg)| {
                            term.variable()
                                .into_iter()
                                .for_each(|variable| objects[variable] = arg)
                        });
                        let in_range = |(&object, &size): (&u32, &usize)| (object as usize) < size;
                        if places()
                            .all(|(term, &arg)| term.object(&objects, &instance.constants) == arg)
                            && objects
                                .iter()
                                .zip(self.sizes)
                                .take(sentence.leading)
                                .all(in_range)
                        {
                            objects[sentence.leading..].fill(0);
                            starts.push((bound_by(sentence, written), objects));
                        }
                    }
                }
                starts.sort_unstable();
                starts.dedup();
            }
        }
        starts
    }

    /// Meaningless once the search is stopped.
    fn holds(&self, formula: &Formula, objects: &mut [u32]) -> bool {
        let (instance, within) = (
            self.world.instance,
            |(least, most): (usize, usize), count: usize| (least..=most).contains(&count),
        );
        match formula {
            Formula::Const(truth) => *truth,
            &Formula::Atom(Atom { relation, ref args }) => {
                let places = args.iter().zip(&instance.tables[relation].shape);
                let offset = places.fold(0, |offset, (term, &size)| {
                    offset * size as u64 + u64::from(term.object(objects, &instance.constants))
                });
                self.world.holds(GroundAtom { relation, offset })
            }
            Formula::Equal(a, b) => {
                a.object(objects, &instance.constants) == b.object(objects, &instance.constants)
            }
            Formula::Not(part) => !self.holds(part, objects),
            Formula::And(parts) => parts.iter().all(|part| self.holds(part, objects)),
            Formula::Or(parts) => parts.iter().any(|part| self.holds(part, objects)),
            Formula::Xor(parts) => parts
                .iter()
                .fold(false, |odd, part| odd != self.holds(part, objects)),
            Formula::Implies(a, b) => !self.holds(a, objects) || self.holds(b, objects),
            Formula::Iff(a, b) => self.holds(a, objects) == self.holds(b, objects),
            Formula::Count(count, parts) => within(
                count.range(),
                parts
                    .iter()
                    .filter(|part| self.holds(part, objects))
                    .count(),
            ),
            Formula::Table { columns, rows } => rows.contains(
                &columns
                    .iter()
                    .map(|column| self.holds(column, objects))
                    .collect(),
            ),
            Formula::Quantified(inner) => {
                // A `forall` counts its counterexamples.
                let (wanted, (least, most)) = (
                    inner.quantifier != Quantifier::Forall,
                    inner.quantifier.range(),
                );
                let (enough, mut count) = (if most == usize::MAX { least } else { most + 1 }, 0);
                let mut add = |objects: &mut [u32]| {
                    count += usize::from(
                        self.holds(&inner.guard, objects)
                            && self.holds(&inner.body, objects) == wanted,
                    );
                    count < enough
                };
                self.searches.instances[&inner.variables[0]]
                    .iter()
                    .all(|join| join.each(self, self.sizes, objects, &mut add));
                within((least, most), count)
            }
        }
    }
}
