//! The Boolean function of a constraint, which all groundings of one form share.

use crate::logic::{Bdd, Chance, Edge};

pub(super) const FALSE: u32 = 0;
pub(super) const TRUE: u32 = 1;

/// A node of a decision diagram. It tests the coin at `position` of a constraint's scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Decision {
    pub position: u32,
    /// The nodes that follow if the coin is false and if it is true.
    pub next: [u32; 2],
}

/// The nodes [`FALSE`] and [`TRUE`].
pub(super) const LEAVES: [Decision; 2] =
    [Decision { position: u32::MAX, next: [FALSE; 2] }, Decision { position: u32::MAX, next: [TRUE; 2] }];

/// The chance that two independent events both happen.
#[inline]
pub(super) fn both(a: Chance, b: Chance) -> Chance {
    Chance { p: a.p * b.p, q: a.q + a.p * b.q }
}

/// The chance of `high` if `coin` is true, and of `low` if not.
#[inline]
pub(super) fn branch(coin: Chance, high: Chance, low: Chance) -> Chance {
    Chance { p: coin.p * high.p + coin.q * low.p, q: coin.p * high.q + coin.q * low.q }
}

/// The chance that `coin` has `value`.
#[inline]
pub(super) fn lands(coin: Chance, value: bool) -> Chance {
    if value { coin } else { !coin }
}

/// A reduced decision diagram that tests positions in ascending order. Children come first, and the root last.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Shape {
    pub nodes: Vec<Decision>,
}

impl Shape {
    /// The shape of `root`, which must not be constant, and the variable at each position.
    pub fn new(bdd: &Bdd, root: Edge) -> (Self, Vec<u32>) {
        const UNSEEN: u32 = u32::MAX;
        let mut numbers = vec![UNSEEN; 2 * bdd.len()];
        (numbers[Edge::FALSE.index()], numbers[Edge::TRUE.index()]) = (FALSE, TRUE);
        let (mut nodes, mut levels, mut open) = (LEAVES.to_vec(), Vec::new(), vec![root]);
        while let Some(&edge) = open.last() {
            let Some((var, high, low)) = bdd.split(edge).filter(|_| numbers[edge.index()] == UNSEEN) else {
                open.pop();
                continue;
            };
            let next = [numbers[low.index()], numbers[high.index()]];
            if next.contains(&UNSEEN) {
                open.extend([low, high]);
            } else {
                numbers[edge.index()] = nodes.len() as u32;
                nodes.push(Decision { position: bdd.level(edge), next });
                levels.push((bdd.level(edge), var));
            }
        }
        levels.sort_unstable();
        levels.dedup();
        for node in &mut nodes[2..] {
            node.position = levels.partition_point(|&(level, _)| level < node.position) as u32;
        }
        (Self { nodes }, levels.into_iter().map(|(_, var)| var).collect())
    }

    pub fn root(&self) -> u32 {
        self.nodes.len() as u32 - 1
    }

    /// The chance that the function holds. `values` is left with that of every node.
    pub fn chance(&self, coin: impl Fn(usize) -> Chance, values: &mut Vec<Chance>) -> Chance {
        values.clear();
        values.extend([Chance::FALSE, Chance::TRUE]);
        for &Decision { position, next: [low, high] } in &self.nodes[2..] {
            values.push(branch(coin(position as usize), values[high as usize], values[low as usize]));
        }
        values[values.len() - 1]
    }

    #[inline]
    pub fn holds(&self, value: impl Fn(usize) -> bool) -> bool {
        let mut node = self.root();
        while node > TRUE {
            let Decision { position, next } = self.nodes[node as usize];
            node = next[usize::from(value(position as usize))];
        }
        node == TRUE
    }

    /// Whether some values of the positions that have none make the function false.
    pub fn can_fail(&self, value: impl Fn(usize) -> Option<bool>, fails: &mut Vec<bool>) -> bool {
        fails.clear();
        fails.extend([true, false]);
        for &Decision { position, next } in &self.nodes[2..] {
            let [low, high] = next.map(|node| fails[node as usize]);
            fails.push(value(position as usize).map_or(low || high, |value| if value { high } else { low }));
        }
        fails[fails.len() - 1]
    }
}
