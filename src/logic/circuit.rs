//! The one circuit: a decision diagram laid out flat, children first.
//!
//! A node is `weight(false) × low + weight(true) × high` in some [`Semiring`], so one pass gives a
//! probability, the cost of the best model, or whether any model is left, and a pass back gives
//! marginals and gradients. Nothing is subtracted, so a result keeps its relative precision however
//! small it is.

use rustc_hash::FxHashMap;

use super::{Bdd, Edge};
use crate::base::{Chance, Doubled, Wide};

pub(crate) trait Semiring: Copy {
    const ZERO: Self;
    const ONE: Self;
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
}

/// The price of the cheapest way.
#[derive(Clone, Copy)]
struct Cost(f64);

macro_rules! semiring {
    ($name:ty: $zero:expr, $one:expr, |$a:ident, $b:ident| $plus:expr, $times:expr) => {
        impl Semiring for $name {
            const ZERO: Self = $zero;
            const ONE: Self = $one;

            #[inline]
            fn plus(self, $b: Self) -> Self {
                let $a = self;
                $plus
            }

            #[inline]
            fn times(self, $b: Self) -> Self {
                let $a = self;
                $times
            }
        }
    };
}

semiring!(Wide: Wide::ZERO, Wide::ONE, |a, b| a + b, a * b);
semiring!(Doubled: Doubled::ZERO, Doubled::ONE, |a, b| a + b, a * b);
semiring!(f64: 0.0, 1.0, |a, b| a + b, a * b);
semiring!(bool: false, true, |a, b| a | b, a & b);
semiring!(Cost: Cost(f64::INFINITY), Cost(0.0), |a, b| Cost(a.0.min(b.0)), Cost(a.0 + b.0));

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Decision {
    pub var: u32,
    /// The nodes that follow if the variable is false and if it is true.
    pub next: [u32; 2],
}

#[derive(Clone, Debug)]
pub(crate) struct Circuit {
    /// The two [`Self::ENDS`], and then each node after its children.
    pub nodes: Vec<Decision>,
    pub roots: Vec<u32>,
}

impl Circuit {
    pub const FALSE: u32 = 0;
    pub const TRUE: u32 = 1;
    pub const ENDS: [Decision; 2] = [
        Decision {
            var: u32::MAX,
            next: [Self::FALSE; 2],
        },
        Decision {
            var: u32::MAX,
            next: [Self::TRUE; 2],
        },
    ];

    pub fn new(bdd: &Bdd, roots: &[Edge]) -> Self {
        Self::labelled(bdd, roots, |_, var| var)
    }

    fn labelled(bdd: &Bdd, roots: &[Edge], mut label: impl FnMut(Edge, u32) -> u32) -> Self {
        const UNUSED: u32 = u32::MAX;
        let mut numbers = vec![UNUSED; 2 * bdd.len()];
        roots.iter().for_each(|root| numbers[root.index()] = 0);
        for index in (2..numbers.len()).rev() {
            if let Some((_, high, low)) = bdd
                .split(Edge::from_index(index))
                .filter(|_| numbers[index] != UNUSED)
            {
                (numbers[high.index()], numbers[low.index()]) = (0, 0);
            }
        }
        (numbers[Edge::FALSE.index()], numbers[Edge::TRUE.index()]) = (Self::FALSE, Self::TRUE);
        let mut nodes = Self::ENDS.to_vec();
        for edge in (2..numbers.len()).map(Edge::from_index) {
            if let Some((var, high, low)) =
                bdd.split(edge).filter(|_| numbers[edge.index()] != UNUSED)
            {
                nodes.push(Decision {
                    var: label(edge, var),
                    next: [low, high].map(|next| numbers[next.index()]),
                });
                numbers[edge.index()] = nodes.len() as u32 - 1;
            }
        }
        Self {
            nodes,
            roots: roots.iter().map(|root| numbers[root.index()]).collect(),
        }
    }

    /// With the variables that matter numbered from the top, and the original number of each.
    pub fn compact(bdd: &Bdd, root: Edge) -> (Self, Vec<u32>) {
        let mut levels = Vec::new();
        let mut circuit = Self::labelled(bdd, &[root], |edge, var| {
            levels.push((bdd.level(edge), var));
            bdd.level(edge)
        });
        levels.sort_unstable();
        levels.dedup();
        for node in &mut circuit.nodes[2..] {
            node.var = levels.partition_point(|&(level, _)| level < node.var) as u32;
        }
        (circuit, levels.into_iter().map(|(_, var)| var).collect())
    }

    /// With every path testing each of `vars` variables, as [`Self::flows`] needs to give
    /// marginals. `None` past `limit` nodes.
    pub fn smooth(bdd: &Bdd, root: Edge, vars: usize, limit: usize) -> Option<Self> {
        let mut untested = vec![true; vars];
        bdd.order()
            .iter()
            .for_each(|&var| untested[var as usize] = false);
        let order = bdd
            .order()
            .iter()
            .copied()
            .chain((0..vars as u32).filter(|&var| untested[var as usize]));

        // Layers are numbered from the top, and turned over at the end.
        let mut nodes = Vec::new();
        let mut layer = Vec::from_iter(Some(root).filter(|&root| root != Edge::FALSE));
        for var in order {
            let end = nodes.len() + layer.len();
            // A node of this layer is an edge of the diagram. One that does not test `var` is passed on
            // down both branches.
            let mut numbers = FxHashMap::default();
            for edge in std::mem::take(&mut layer) {
                let split = bdd.split(edge).filter(|&(tested, ..)| tested == var);
                let next = split
                    .map_or([edge; 2], |(_, high, low)| [low, high])
                    .map(|child| {
                        let add = || {
                            layer.push(child);
                            end + layer.len() - 1
                        };
                        (child != Edge::FALSE).then(|| *numbers.entry(child).or_insert_with(add))
                    });
                nodes.push((var, next));
            }
            if end >= limit {
                return None;
            }
        }

        let number =
            |node: Option<usize>| node.map_or(Self::FALSE, |node| (nodes.len() + 1 - node) as u32);
        let turned = nodes.iter().rev().map(|&(var, next)| Decision {
            var,
            next: next.map(number),
        });
        let root = number((root != Edge::FALSE).then_some(0));
        Some(Self {
            nodes: Self::ENDS.into_iter().chain(turned).collect(),
            roots: vec![root],
        })
    }

    /// With the variables renumbered, and false where they get no number.
    pub fn restricted(&self, number: impl Fn(usize) -> Option<u32>) -> Self {
        let mut nodes = Self::ENDS.to_vec();
        let mut known = FxHashMap::default();
        let mut places = vec![Self::FALSE, Self::TRUE];
        for &Decision { var, next } in &self.nodes[2..] {
            let next = next.map(|node| places[node as usize]);
            let var = number(var as usize).filter(|_| next[0] != next[1]);
            places.push(var.map_or(next[0], |var| {
                *known
                    .entry(Decision { var, next })
                    .or_insert_with_key(|&node| {
                        nodes.push(node);
                        nodes.len() as u32 - 1
                    })
            }));
        }

        let roots = self
            .roots
            .iter()
            .map(|&root| places[root as usize])
            .collect();
        Self { nodes, roots }
    }

    /// With just the roots at these places, and the nodes that they reach.
    pub fn with_roots(&self, places: &[usize]) -> Self {
        let mut is_reached = vec![false; self.nodes.len()];
        for &place in places {
            is_reached[self.roots[place] as usize] = true;
        }
        for node in (2..self.nodes.len()).rev() {
            for next in self.nodes[node].next {
                is_reached[next as usize] |= is_reached[node];
            }
        }

        let mut nodes = Self::ENDS.to_vec();
        let mut numbers = vec![Self::FALSE, Self::TRUE];
        for (node, &Decision { var, next }) in self.nodes.iter().enumerate().skip(2) {
            numbers.push(nodes.len() as u32);
            if is_reached[node] {
                let next = next.map(|next| numbers[next as usize]);
                nodes.push(Decision { var, next });
            }
        }
        let roots = places
            .iter()
            .map(|&place| numbers[self.roots[place] as usize]);
        Self {
            nodes,
            roots: roots.collect(),
        }
    }

    pub fn root(&self) -> u32 {
        self.roots[0]
    }

    /// Sets `values` to every node's, from those of false and true by `step(var, [low, high])`.
    /// Gives the first root's.
    #[inline]
    pub fn walk<T: Copy>(
        &self,
        ends: [T; 2],
        values: &mut Vec<T>,
        step: impl Fn(usize, [T; 2]) -> T,
    ) -> T {
        values.clear();
        values.extend(ends);
        for &Decision { var, next } in &self.nodes[2..] {
            values.push(step(var as usize, next.map(|node| values[node as usize])));
        }
        values[self.root() as usize]
    }

    /// The weight of the paths that end in `end`, given each variable's when false and when true.
    #[inline]
    pub fn fold<S: Semiring>(
        &self,
        end: bool,
        weights: impl Fn(usize) -> [S; 2],
        values: &mut Vec<S>,
    ) -> S {
        self.walk(
            if end {
                [S::ZERO, S::ONE]
            } else {
                [S::ONE, S::ZERO]
            },
            values,
            |var, [low, high]| {
                let [no, yes] = weights(var);
                no.times(low).plus(yes.times(high))
            },
        )
    }

    /// For each of `vars` variables, the weight of the paths to `end` on which it is false and on
    /// which it is true.
    pub fn flows<S: Semiring>(
        &self,
        end: bool,
        vars: usize,
        weights: impl Fn(usize) -> [S; 2],
    ) -> Vec<[S; 2]> {
        let mut below = Vec::new();
        let mut above = vec![S::ZERO; self.nodes.len()];
        let mut flows = vec![[S::ZERO; 2]; vars];
        self.fold(end, &weights, &mut below);
        above[self.root() as usize] = S::ONE;
        for (node, &Decision { var, next }) in self.nodes.iter().enumerate().skip(2).rev() {
            for ((flow, weight), child) in flows[var as usize]
                .iter_mut()
                .zip(weights(var as usize))
                .zip(next)
            {
                let arriving = above[node].times(weight);
                above[child as usize] = above[child as usize].plus(arriving);
                *flow = flow.plus(arriving.times(below[child as usize]));
            }
        }
        flows
    }

    /// Both folds at once, with no underflow.
    pub fn chance(&self, coin: impl Fn(usize) -> Chance, values: &mut Vec<Chance>) -> Chance {
        self.walk([Chance::FALSE, Chance::TRUE], values, |var, [low, high]| {
            coin(var).choose(high, low)
        })
    }

    #[inline]
    pub fn holds(&self, value: impl Fn(usize) -> bool) -> bool {
        let mut node = self.root();
        while node > Self::TRUE {
            let Decision { var, next } = self.nodes[node as usize];
            node = next[usize::from(value(var as usize))];
        }
        node == Self::TRUE
    }

    /// The derivative of −ln p by each coin's logit; zero where p is.
    ///
    /// It goes back through the smaller of p and q, since the derivatives of the larger nearly
    /// cancel.
    pub fn gradient(&self, coins: &[Chance]) -> Vec<f64> {
        let Chance { p, q } = self.chance(|var| coins[var], &mut Vec::new());
        if p.is_zero() {
            return vec![0.0; coins.len()];
        }
        let flows = self.flows(p < q, coins.len(), |var| [coins[var].q, coins[var].p]);
        let slope = |([no, yes], coin): ([Wide; 2], &Chance)| {
            (yes * coin.q / p).to_f64() - (no * coin.p / p).to_f64()
        };
        flows
            .into_iter()
            .zip(coins)
            .map(slope)
            .map(|slope| if p < q { -slope } else { slope })
            .collect()
    }

    /// The variables that the cheapest model flips, given each one's free value and the cost of the
    /// other. `None` if every model costs infinitely much.
    pub fn cheapest(&self, prices: &[(bool, f64)]) -> Option<Vec<usize>> {
        let costs = |var: usize| {
            [false, true].map(|value| {
                Cost(if value == prices[var].0 {
                    0.0
                } else {
                    prices[var].1
                })
            })
        };
        let mut rest = Vec::new();
        let mut node = self.root();
        let mut flips = Vec::new();
        self.fold(true, costs, &mut rest)
            .0
            .is_finite()
            .then_some(())?;
        while node > Self::TRUE {
            let Decision { var, next } = self.nodes[node as usize];
            let (free, cost) = prices[var as usize];
            let [kept, flipped] = [free, !free].map(|value| next[usize::from(value)]);
            let flip = rest[flipped as usize].0 + cost < rest[kept as usize].0;
            flips.extend(flip.then_some(var as usize));
            node = if flip { flipped } else { kept };
        }
        Some(flips)
    }
}
