//! The assignments that satisfy a cube, by nested loops over indexes.

use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::condition::{Cube, Fact};
use crate::instance::Instance;
use crate::theory::{Atom, Term};

/// The fewest and the most random descents that estimate a join's size (Knuth, 1975). A wide join gets more, since a
/// few hubs may hold most of it.
const PROBES: [u64; 2] = [64, 4096];

/// How many choices ahead the next index is read.
const AHEAD: usize = 32;

enum Step {
    /// Goes on only if the fact has this value.
    Test(Fact, bool),
    Copy(usize, Term),
    /// Every object of a variable's sort.
    Range(usize),
    /// The listed tuples that match the atom, through the index on `key`. `binds` marks the arguments that are new.
    Scan {
        atom: Atom,
        key: Option<usize>,
        binds: Vec<bool>,
    },
}

pub(crate) struct Join<'a> {
    instance: &'a Instance<'a>,
    sizes: Vec<usize>,
    steps: Vec<Step>,
    /// The first step that branches. Its choices can be shared out.
    first: Option<usize>,
}

impl<'a> Join<'a> {
    /// Binds `variables`, which must include those of the cube. `sizes` is by leading variable.
    pub fn new(instance: &'a Instance<'a>, sizes: &[usize], mut cube: Cube, variables: &[usize]) -> Self {
        let mut bound = vec![false; sizes.len()];
        let mut steps = Vec::new();
        loop {
            let known = |term: &Term| !matches!(*term, Term::Variable(variable) if !bound[variable]);
            let ready = cube.extract_if(.., |(fact, _)| fact.terms().iter().all(known));
            steps.extend(ready.map(|(fact, value)| Step::Test(fact, value)));
            let fan_out = |(fact, value): &(Fact, bool)| match fact {
                _ if !value => None,
                Fact::Same(a, b) => (known(a) || known(b)).then_some(-1.0),
                Fact::Listed(atom) => {
                    let table = &instance.tables[atom.relation];
                    let keys = atom.args.iter().zip(&table.shape).filter(|(term, _)| known(term));
                    let listed = table.sparse().map_or(0, |sparse| sparse.offsets.len());
                    Some(listed as f64 / keys.map(|(_, &size)| size.max(1) as f64).product::<f64>())
                }
            };
            let choices = cube.iter().enumerate().filter_map(|(place, literal)| Some((place, fan_out(literal)?)));
            let step = match choices.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(place, _)| cube.remove(place).0) {
                Some(Fact::Same(Term::Variable(new), old)) if !bound[new] => Step::Copy(new, old),
                Some(Fact::Same(old, Term::Variable(new))) => Step::Copy(new, old),
                Some(Fact::Same(..)) => unreachable!("one side is a variable that is not bound"),
                Some(Fact::Listed(atom)) => {
                    let shape = &instance.tables[atom.relation].shape;
                    let key = (0..shape.len())
                        .rev()
                        .filter(|&place| known(&atom.args[place]))
                        .max_by_key(|&place| shape[place]);
                    let binds = atom.args.iter().map(|&term| match term {
                        Term::Variable(variable) => !std::mem::replace(&mut bound[variable], true),
                        Term::Constant(_) => false,
                    });
                    Step::Scan { binds: binds.collect(), key, atom }
                }
                None => match variables.iter().find(|&&variable| !bound[variable]) {
                    Some(&variable) => Step::Range(variable),
                    None => break,
                },
            };
            if let Step::Copy(variable, _) | Step::Range(variable) = step {
                bound[variable] = true;
            }
            steps.push(step);
        }
        let first = steps.iter().position(|step| matches!(step, Step::Range(_) | Step::Scan { .. }));
        Self { instance, sizes: sizes.to_vec(), steps, first }
    }

    /// How many choices the first branching step has; 0 if a test before it fails.
    pub fn width(&self) -> u64 {
        let mut objects = vec![0; self.sizes.len()];
        for step in &self.steps[..self.first.unwrap_or(self.steps.len())] {
            if !self.take(step, &[], 0, &mut objects) {
                return 0;
            }
        }
        self.first.map_or(1, |first| self.choices(&self.steps[first], &objects).0 as u64)
    }

    /// Visits the assignments under some of the first step's choices, until `visit` fails.
    pub fn each<E>(&self, window: Range<u64>, visit: &mut impl FnMut(&[u32]) -> Result<(), E>) -> Result<(), E> {
        if window.is_empty() {
            return Ok(());
        }
        self.descend(0, window.start as usize..window.end as usize, &mut vec![0; self.sizes.len()], visit)
    }

    /// Estimates how many assignments there are, and how many steps it takes to find them.
    pub fn estimate(&self) -> (f64, f64) {
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let mut objects = vec![0; self.sizes.len()];
        let probes = if self.steps.iter().all(|step| matches!(step, Step::Range(_))) {
            1
        } else {
            (self.width() / 64).clamp(PROBES[0], PROBES[1])
        };
        let (mut found, mut steps) = (0.0, 0.0);
        for _ in 0..probes {
            let mut weight = 1.0 / probes as f64;
            for step in &self.steps {
                let (choices, tuples) = self.choices(step, &objects);
                weight *= choices as f64;
                steps += weight;
                if choices == 0 || !self.take(step, tuples, rng.random_range(0..choices), &mut objects) {
                    weight = 0.0;
                    break;
                }
            }
            found += weight;
        }
        (found, steps)
    }

    fn descend<E>(
        &self,
        depth: usize,
        window: Range<usize>,
        objects: &mut [u32],
        visit: &mut impl FnMut(&[u32]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut depth = depth;
        while let Some(step @ (Step::Test(..) | Step::Copy(..))) = self.steps.get(depth) {
            if !self.take(step, &[], 0, objects) {
                return Ok(());
            }
            depth += 1;
        }
        let Some(step) = self.steps.get(depth) else { return visit(objects) };
        let (choices, tuples) = self.choices(step, objects);
        let window = window.start..window.end.min(choices);
        for choice in window.clone() {
            if (choice - window.start).is_multiple_of(AHEAD) {
                self.touch(depth, tuples, choice..window.end.min(choice + AHEAD), objects);
            }
            if !self.take(step, tuples, choice, objects) {
                continue;
            }
            if depth + 1 == self.steps.len() {
                visit(objects)?
            } else {
                self.descend(depth + 1, 0..usize::MAX, objects, visit)?
            }
        }
        Ok(())
    }

    /// Reads the start of what the next scan will read after each of some choices, so that the cache misses overlap.
    #[inline(always)]
    fn touch(&self, depth: usize, tuples: &[u32], choices: Range<usize>, objects: &mut [u32]) {
        let next = self.steps[depth + 1..].iter().find(|step| matches!(step, Step::Scan { .. } | Step::Copy(..)));
        let Some(&Step::Scan { ref atom, key: Some(key), .. }) = next else { return };
        let (index, mut touched) = (self.instance.index(atom.relation, key), 0);
        for choice in choices {
            self.take(&self.steps[depth], tuples, choice, objects);
            touched ^= index.with(self.object(atom.args[key], objects)).first().unwrap_or(&0);
        }
        std::hint::black_box(touched);
    }

    #[inline(always)]
    fn object(&self, term: Term, objects: &[u32]) -> u32 {
        match term {
            Term::Variable(variable) => objects[variable],
            Term::Constant(constant) => self.instance.constants[constant],
        }
    }

    #[inline(always)]
    fn choices(&self, step: &Step, objects: &[u32]) -> (usize, &'a [u32]) {
        match *step {
            Step::Test(..) | Step::Copy(..) => (1, &[]),
            Step::Range(variable) => (self.sizes[variable], &[]),
            Step::Scan { ref atom, key, .. } => {
                let tuples = match key {
                    Some(key) => self.instance.index(atom.relation, key).with(self.object(atom.args[key], objects)),
                    None => self.instance.index(atom.relation, 0).all(),
                };
                (tuples.len() / atom.args.len(), tuples)
            }
        }
    }

    /// Makes one choice, and says whether it fits.
    #[inline(always)]
    fn take(&self, step: &Step, tuples: &[u32], choice: usize, objects: &mut [u32]) -> bool {
        match *step {
            Step::Test(Fact::Same(a, b), value) => {
                return (self.object(a, objects) == self.object(b, objects)) == value;
            }
            Step::Test(Fact::Listed(ref atom), value) => {
                let table = &self.instance.tables[atom.relation];
                let args = || atom.args.iter().map(|&term| self.object(term, objects));
                let offset =
                    args().zip(&table.shape).fold(0, |offset, (arg, &size)| offset * size as u64 + u64::from(arg));
                return table.sparse().and_then(|sparse| sparse.find(args().next().unwrap_or(0), offset)).is_some()
                    == value;
            }
            Step::Copy(variable, term) => objects[variable] = self.object(term, objects),
            Step::Range(variable) => objects[variable] = choice as u32,
            Step::Scan { ref atom, ref binds, .. } => {
                for (place, &term) in atom.args.iter().enumerate() {
                    let object = tuples[choice * binds.len() + place];
                    match term {
                        Term::Variable(variable) if binds[place] => objects[variable] = object,
                        _ if self.object(term, objects) != object => return false,
                        _ => {}
                    }
                }
            }
        }
        true
    }
}
