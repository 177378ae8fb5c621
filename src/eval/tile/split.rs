//! Chooses a kernel's row and lane variables, and factors its formulas by side.

use rustc_hash::FxHashMap;

use super::{BLOCK, WIDTH};
use crate::eval::compiled::leaf_seconds;
use crate::eval::kernel::{Arg, Kernel, Leaf};
use crate::eval::stream::assign;
use crate::eval::vector::{Batch, LANES, Machine, Program, Real};
use crate::instance::Instance;
use crate::logic::{Bdd, Circuit, Edge, compile_in_order};

const LEAF_LIMIT: usize = 256;
const TERM_LIMIT: usize = 64;

/// The most entries of Z beyond twice the largest table, so that memory stays in proportion to the data.
const SHARED_LIMIT: f64 = 3e7;

/// The planes of X, Z and Y whose product is a term.
pub(crate) type Term = [usize; 3];

pub(crate) enum Shape {
    /// It cannot fail.
    Tautology,
    /// It fails with probability x·z·y. Plane 0 of each side is the factor and plane 1 its complement.
    Product,
    Sum {
        holds: Vec<Term>,
        fails: Vec<Term>,
    },
}

/// The factors of one side. Each output is a plane.
pub(crate) struct Side {
    pub circuit: Circuit,
    pub soft: Program,
    pub crisp: Program,
}

pub(crate) struct Tiling {
    pub row: usize,
    pub lane: usize,
    /// The other variables that Z reads, and those that it does not.
    pub shared: Vec<usize>,
    pub outer: Vec<usize>,
    pub sizes: Vec<usize>,
    pub x: Side,
    pub z: Side,
    pub y: Side,
    pub shape: Shape,
    /// Disjoint crisp terms for the groundings that are violated, counted, and have their premise hold.
    pub counts: [Vec<Term>; 3],
    /// About how long it all takes.
    pub seconds: f64,
}

impl Tiling {
    /// The cheapest tiling, with `row` down the rows if one is given.
    pub fn new(instance: &Instance<'_>, kernel: &Kernel, row: Option<usize>) -> Option<Self> {
        let variables = kernel.sizes.len();
        let reads: Vec<Vec<usize>> =
            kernel.leaves.iter().take(LEAF_LIMIT).map(|leaf| reads(kernel, leaf)).collect::<Option<_>>()?;
        if variables < 3 || reads.len() < kernel.leaves.len() {
            return None;
        }
        let pairs = (0..variables).flat_map(|row| (0..variables).map(move |lane| (row, lane)));
        let pairs = pairs.filter(|&(r, lane)| r != lane && row.is_none_or(|row| row == r));
        pairs
            .filter_map(|(row, lane)| Self::with(instance, kernel, &reads, row, lane))
            .min_by(|a, b| a.seconds.total_cmp(&b.seconds))
    }

    fn with(instance: &Instance<'_>, kernel: &Kernel, reads: &[Vec<usize>], row: usize, lane: usize) -> Option<Self> {
        let side =
            |leaf: usize| if !reads[leaf].contains(&lane) { 0 } else { 2 - usize::from(reads[leaf].contains(&row)) };
        let leaves = |wanted: usize| (0..reads.len()).filter(move |&leaf| side(leaf) == wanted);
        let (shared, outer): (Vec<usize>, Vec<usize>) = (0..kernel.sizes.len())
            .rev()
            .filter(|&variable| variable != row && variable != lane)
            .partition(|variable| leaves(1).any(|leaf| reads[leaf].contains(variable)));
        let size = |variable: usize| kernel.sizes[variable] as f64;
        let reuse: f64 = outer.iter().map(|&variable| size(variable)).product();
        let largest = instance.tables.iter().map(|table| table.entries().size_hint().0).max().unwrap_or(0);
        if outer.is_empty() || kernel.volume() / reuse > SHARED_LIMIT + 2.0 * largest as f64 {
            return None;
        }

        let order = (0..3).flat_map(leaves).map(|leaf| leaf as u32).collect();
        let (bdd, roots) =
            compile_in_order(&kernel.prop, &[kernel.fails, kernel.counted, kernel.premise], order, 20_000).ok()?;
        let cuts = [leaves(0).count() as u32, (reads.len() - leaves(2).count()) as u32];
        let mut cutter = Cutter { bdd, cuts };
        let (mut soft, mut crisp) = (Planes::default(), Planes::default());
        let fails = cutter.terms(roots[0])?;
        let shape = match fails[..] {
            [] => Shape::Tautology,
            [term] => {
                soft.0 = term.map(|factor| vec![factor, !factor]);
                Shape::Product
            }
            _ => Shape::Sum { holds: soft.add(cutter.terms(!roots[0])?), fails: soft.add(fails.clone()) },
        };
        let counts = [crisp.add(fails), crisp.add(cutter.terms(roots[1])?), crisp.add(cutter.terms(roots[2])?)];
        let [x, z, y] = [0, 1, 2].map(|side| {
            let program = |planes: &[Edge], want: (bool, bool)| {
                let circuit = Circuit::new(&cutter.bdd, planes, reads.len());
                (Program::new(&circuit, &vec![want; planes.len()], true), circuit)
            };
            let (soft, circuit) = program(&soft.0[side], (true, false));
            Side { circuit, soft, crisp: program(&crisp.0[side], (false, true)).0 }
        });

        let each = match &shape {
            Shape::Tautology => 1e-11,
            Shape::Product => 1.5e-10,
            Shape::Sum { holds, fails } => 1.5e-10 + 6e-11 * (holds.len() + fails.len()) as f64,
        };
        let padding = kernel.sizes[lane].next_multiple_of(WIDTH) as f64 / size(lane);
        let prepare = |side: usize, along: usize| {
            // A leaf that runs across its table's rows is slower to read.
            let across = |leaf: usize| {
                kernel
                    .sites(&kernel.leaves[leaf])
                    .iter()
                    .any(|site| site.args.iter().rev().skip(1).any(|&arg| arg == Arg::Variable(along)))
            };
            let cost =
                |leaf: usize| leaf_seconds(instance, &kernel.leaves[leaf]) * if across(leaf) { 2.0 } else { 1.0 };
            (2e-9 + leaves(side).map(cost).sum::<f64>()) * kernel.sizes[along].next_multiple_of(LANES) as f64
                / size(along)
        };
        let sides = prepare(0, row) / size(lane) + prepare(1, lane) / reuse + (prepare(2, lane) + 2e-9) / size(row);
        let seconds = kernel.volume() * (each * padding + sides);
        Some(Self { row, lane, shared, outer, sizes: kernel.sizes.clone(), x, z, y, shape, counts, seconds })
    }

    pub fn rows(&self) -> usize {
        self.sizes[self.row]
    }

    pub fn lanes(&self) -> usize {
        self.sizes[self.lane]
    }

    pub fn assignments(&self, variables: &[usize]) -> u64 {
        variables.iter().fold(1, |product: u64, &variable| product.saturating_mul(self.sizes[variable] as u64))
    }

    /// How many blocks there are.
    pub fn blocks(&self) -> u64 {
        self.assignments(&self.shared).saturating_mul(self.assignments(&self.outer).div_ceil(BLOCK as u64))
    }

    /// The number of a block's assignment to the shared variables, and its assignments to all but row and lane.
    pub fn block(&self, number: u64) -> (usize, Vec<Vec<u32>>) {
        let outers = self.assignments(&self.outer);
        let per_shared = outers.div_ceil(BLOCK as u64);
        let (shared, first) = (number / per_shared, number % per_shared * BLOCK as u64);
        let objects = |outer: u64| {
            let mut objects = self.shared_objects(shared as usize);
            assign(&mut objects, &self.outer, &self.sizes, outer);
            objects
        };
        (shared as usize, (first..outers.min(first + BLOCK as u64)).map(objects).collect())
    }

    pub fn shared_objects(&self, shared: usize) -> Vec<u32> {
        let mut objects = vec![0; self.sizes.len()];
        assign(&mut objects, &self.shared, &self.sizes, shared as u64);
        objects
    }
}

impl Side {
    pub fn planes(&self) -> usize {
        self.soft.outputs.len()
    }
}

/// Runs a side's program along one variable.
pub(crate) struct Walker<'a, T> {
    instance: &'a Instance<'a>,
    kernel: &'a Kernel,
    pub machine: Machine<T>,
    pub batch: Batch,
}

impl<'a, T: Real> Walker<'a, T> {
    pub fn new(engine: &crate::eval::Engine<'a>, kernel: &'a Kernel) -> Self {
        Self { instance: engine.instance, kernel, machine: Machine::new(engine.tuning.arch), batch: Batch::new(kernel) }
    }

    /// Evaluates the batch that begins at object `first` of `variable`, and gives its length.
    pub fn run(&mut self, program: &Program, objects: &mut [u32], variable: usize, first: usize) -> usize {
        objects[variable] = first as u32;
        self.batch.set_run(objects, variable, LANES.min(self.kernel.sizes[variable] - first));
        self.machine.run(self.instance, self.kernel, program, &self.batch);
        self.batch.len
    }
}

/// The variables that a leaf reads. `None` if it may read any.
fn reads(kernel: &Kernel, leaf: &Leaf) -> Option<Vec<usize>> {
    let args: Vec<Arg> = match *leaf {
        Leaf::Same(variable, other) => vec![Arg::Variable(variable), other],
        Leaf::Folded => return None,
        _ => kernel.sites(leaf).iter().flat_map(|site| site.args.iter().copied()).collect(),
    };
    let variables =
        args.iter().filter_map(|&arg| if let Arg::Variable(variable) = arg { Some(variable) } else { None });
    (!args.iter().any(|arg| matches!(arg, Arg::Other { .. }))).then(|| variables.collect())
}

/// The distinct factors of each side.
#[derive(Default)]
struct Planes([Vec<Edge>; 3]);

impl Planes {
    fn add(&mut self, terms: Vec<[Edge; 3]>) -> Vec<Term> {
        let mut plane = |side: usize, factor: Edge| {
            let planes = &mut self.0[side];
            planes.iter().position(|&known| known == factor).unwrap_or_else(|| {
                planes.push(factor);
                planes.len() - 1
            })
        };
        terms.into_iter().map(|term| [0, 1, 2].map(|side| plane(side, term[side]))).collect()
    }
}

/// A diagram whose levels are those of X, then Z, then Y.
struct Cutter {
    bdd: Bdd,
    /// The first levels of Z and of Y.
    cuts: [u32; 2],
}

impl Cutter {
    /// Disjoint terms whose sum is `f`.
    fn terms(&mut self, f: Edge) -> Option<Vec<[Edge; 3]>> {
        let mut terms = Vec::new();
        for (x, rest) in self.cut(f, self.cuts[0])? {
            terms.extend(self.cut(rest, self.cuts[1])?.into_iter().map(|(z, y)| [x, z, y]));
        }
        (terms.len() <= TERM_LIMIT).then_some(terms)
    }

    /// Each function other than false that `f` becomes at `level`, after the condition under which it does.
    fn cut(&mut self, f: Edge, level: u32) -> Option<Vec<(Edge, Edge)>> {
        let (mut open, mut seen, mut ends) = (vec![f], rustc_hash::FxHashSet::default(), Vec::new());
        while let Some(edge) = open.pop() {
            match self.bdd.split(edge).filter(|_| self.bdd.level(edge) < level) {
                _ if edge == Edge::FALSE || !seen.insert(edge) => {}
                Some((_, high, low)) => open.extend([low, high]),
                None => ends.push(edge),
            }
        }
        let region = |end: Edge| (self.region(f, level, end, &mut FxHashMap::default()), end);
        (ends.len() <= TERM_LIMIT).then(|| ends.into_iter().map(region).collect())
    }

    fn region(&mut self, f: Edge, level: u32, end: Edge, known: &mut FxHashMap<Edge, Edge>) -> Edge {
        let Some((_, high, low)) = self.bdd.split(f).filter(|_| self.bdd.level(f) < level) else {
            return Edge::FALSE.flip(f == end);
        };
        if let Some(&region) = known.get(&f) {
            return region;
        }
        let (high, low) = (self.region(high, level, end, known), self.region(low, level, end, known));
        let region = self.bdd.decide(self.bdd.level(f), high, low);
        known.insert(f, region);
        region
    }
}
