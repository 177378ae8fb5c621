//! Writes a kernel's formulas as sums of terms x·z·y, each factor a function of one side's leaves.
//!
//! In a decision diagram that tests X's leaves first and Y's last, the nodes at which a side ends
//! are all that the later sides need to know of it. So each path through the two cuts is a term.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use crate::engine::kernel::Kernel;
use crate::engine::vector::Tape;
use crate::logic::{Bdd, Circuit, Edge, compile_in_order};

const TERM_LIMIT: usize = 64;
const STEP_LIMIT: usize = 20_000;

/// The planes of X, Z and Y whose product is a term.
pub(crate) type Term = [usize; 3];

pub(crate) enum Factorisation {
    /// It cannot fail.
    Tautology,
    /// It fails with probability x·z·y. Plane 0 of each side is the factor and plane 1 its
    /// complement.
    Product,
    Sum {
        holds: Vec<Term>,
        fails: Vec<Term>,
    },
}

/// The factors of one side. Each output is a plane.
pub(crate) struct Side {
    pub circuit: Circuit,
    pub soft: Tape,
    pub crisp: Tape,
    pub backward: OnceLock<Tape>,
}

impl Side {
    pub fn planes(&self) -> usize {
        self.soft.outputs.len()
    }
}

pub(super) struct Factors {
    pub form: Factorisation,
    /// X, Z and Y.
    pub sides: [Side; 3],
    pub counts: [Vec<Term>; 3],
}

impl Factors {
    /// `leaves` are those of X, Z and Y. `None` if there would be too many terms.
    pub fn new(kernel: &Kernel, leaves: &[Vec<usize>; 3]) -> Option<Self> {
        // With the sides in this order, two cuts through the diagram part it into factors.
        let order = leaves.iter().flatten().map(|&leaf| leaf as u32).collect();
        let (bdd, roots) = compile_in_order(
            &kernel.prop,
            &[kernel.fails, kernel.counted, kernel.premise],
            order,
            STEP_LIMIT,
            None,
        )
        .ok()?;
        let mut cutter = Cutter {
            bdd,
            cuts: [
                leaves[0].len() as u32,
                (leaves[0].len() + leaves[1].len()) as u32,
            ],
        };

        let mut soft = Planes::default();
        let mut crisp = Planes::default();
        let fails = cutter.terms(roots[0])?;
        let form = match fails[..] {
            [] => Factorisation::Tautology,
            [term] => {
                // Each factor has its complement beside it, so that p needs no subtraction.
                soft.0 = term.map(|factor| vec![factor, !factor]);
                Factorisation::Product
            }
            _ => Factorisation::Sum {
                holds: soft.add(cutter.terms(!roots[0])?),
                fails: soft.add(fails.clone()),
            },
        };

        let counts = [
            crisp.add(fails),
            crisp.add(cutter.terms(roots[1])?),
            crisp.add(cutter.terms(roots[2])?),
        ];

        // A tape is told whether the soft values are wanted, and whether the crisp ones.
        let sides = [0, 1, 2].map(|side| {
            let tape = |circuit: &Circuit, want: (bool, bool)| {
                Tape::new(circuit, &vec![want; circuit.roots.len()], true)
            };
            let [circuit, bits] =
                [&soft, &crisp].map(|planes| Circuit::new(&cutter.bdd, &planes.0[side]));
            Side {
                soft: tape(&circuit, (true, false)),
                crisp: tape(&bits, (false, true)),
                circuit,
                backward: OnceLock::new(),
            }
        });
        Some(Self {
            form,
            sides,
            counts,
        })
    }
}

/// The distinct factors of each side.
#[derive(Default)]
struct Planes([Vec<Edge>; 3]);

impl Planes {
    fn add(&mut self, terms: Vec<[Edge; 3]>) -> Vec<Term> {
        let mut plane = |side: usize, factor: Edge| {
            let planes = &mut self.0[side];
            planes
                .iter()
                .position(|&known| known == factor)
                .unwrap_or_else(|| {
                    planes.push(factor);
                    planes.len() - 1
                })
        };
        terms
            .into_iter()
            .map(|term| [0, 1, 2].map(|side| plane(side, term[side])))
            .collect()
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
            terms.extend(
                self.cut(rest, self.cuts[1])?
                    .into_iter()
                    .map(|(z, y)| [x, z, y]),
            );
        }
        (terms.len() <= TERM_LIMIT).then_some(terms)
    }

    /// Each function other than false that `f` becomes at `level`, after the condition under which
    /// it does.
    fn cut(&mut self, f: Edge, level: u32) -> Option<Vec<(Edge, Edge)>> {
        let mut open = vec![f];
        let mut seen = rustc_hash::FxHashSet::default();
        let mut ends = Vec::new();
        while let Some(edge) = open.pop() {
            match self
                .bdd
                .split(edge)
                .filter(|_| self.bdd.level(edge) < level)
            {
                _ if edge == Edge::FALSE || !seen.insert(edge) => {}
                Some((_, high, low)) => open.extend([low, high]),
                None => ends.push(edge),
            }
        }
        let region = |end: Edge| (self.region(f, level, end, &mut FxHashMap::default()), end);
        (ends.len() <= TERM_LIMIT).then(|| ends.into_iter().map(region).collect())
    }

    fn region(
        &mut self,
        f: Edge,
        level: u32,
        end: Edge,
        known: &mut FxHashMap<Edge, Edge>,
    ) -> Edge {
        let Some((_, high, low)) = self.bdd.split(f).filter(|_| self.bdd.level(f) < level) else {
            return Edge::FALSE.flip(f == end);
        };
        if let Some(&region) = known.get(&f) {
            return region;
        }
        let high = self.region(high, level, end, known);
        let low = self.region(low, level, end, known);
        let region = self.bdd.decide(self.bdd.level(f), high, low);
        known.insert(f, region);
        region
    }
}
