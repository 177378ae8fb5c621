//! The ground theory: constraints over independent coins.

use std::sync::Arc;

use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;

use crate::base::Chance;
use crate::logic::Circuit;

/// The first arguments of a coin's atom; `u32::MAX` where it has fewer.
pub(crate) type Objects = [u32; 3];

/// Lists of numbers, end to end.
#[derive(Clone, Debug)]
pub(crate) struct Lists<T> {
    starts: Vec<u32>,
    pub items: Vec<T>,
}

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Self {
            starts: vec![0],
            items: Vec::new(),
        }
    }
}

impl<T: Copy + Default> Lists<T> {
    /// A counting sort of `(list, item)` pairs into `len` lists.
    pub fn grouped(len: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        let mut starts = vec![0; len + 1];
        pairs
            .clone()
            .for_each(|(list, _)| starts[list as usize + 1] += 1);
        (1..=len).for_each(|list| starts[list] += starts[list - 1]);
        let (mut next, mut items) = (starts.clone(), vec![T::default(); starts[len] as usize]);
        pairs.for_each(|(list, item)| {
            items[next[list as usize] as usize] = item;
            next[list as usize] += 1;
        });
        Self { starts, items }
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn push(&mut self, items: impl IntoIterator<Item = T>) {
        self.items.extend(items);
        self.starts.push(self.items.len() as u32);
    }

    #[inline]
    pub fn get(&self, list: u32) -> &[T] {
        &self.items[self.starts[list as usize] as usize..self.starts[list as usize + 1] as usize]
    }
}

/// For each coin, the constraints that read it and its position in each.
pub(crate) type Readers = Lists<(u32, u32)>;

#[derive(Clone, Debug, Default)]
pub(crate) struct Network {
    /// The function of each form of constraint, over the positions of a scope.
    pub shapes: Arc<Vec<Circuit>>,
    /// By coin.
    pub chances: Vec<Chance>,
    pub objects: Vec<Objects>,
    /// By constraint: its index into `shapes`, and the coin at each position.
    pub kinds: Vec<u32>,
    pub scopes: Lists<u32>,
}

impl Network {
    pub fn coins(&self) -> usize {
        self.chances.len()
    }

    pub fn constraints(&self) -> std::ops::Range<u32> {
        0..self.kinds.len() as u32
    }

    #[inline]
    pub fn shape(&self, constraint: u32) -> &Circuit {
        &self.shapes[self.kinds[constraint as usize] as usize]
    }

    /// The coin's value, if it is certain.
    pub fn certain(&self, coin: u32) -> Option<bool> {
        let Chance { p, q } = self.chances[coin as usize];
        (p.is_zero() || q.is_zero()).then_some(q.is_zero())
    }

    /// The chance that one constraint holds. `values` is left with that of every node of its shape.
    pub fn chance(&self, constraint: u32, values: &mut Vec<Chance>) -> Chance {
        let scope = self.scopes.get(constraint);
        self.shape(constraint)
            .chance(|position| self.chances[scope[position] as usize], values)
    }

    #[inline]
    pub fn holds(&self, constraint: u32, value: impl Fn(usize) -> bool) -> bool {
        let scope = self.scopes.get(constraint);
        self.shape(constraint)
            .holds(|position| value(scope[position] as usize))
    }

    pub fn readers(&self) -> Readers {
        let reads = |c: u32| {
            self.scopes
                .get(c)
                .iter()
                .zip(0..)
                .map(move |(&coin, position)| (coin, (c, position)))
        };
        Lists::grouped(self.coins(), self.constraints().flat_map(reads))
    }

    /// The constraints, in sets that share no uncertain coin.
    pub fn components(&self) -> Lists<u32> {
        let uncertain: Vec<bool> = (0..self.coins() as u32)
            .map(|coin| self.certain(coin).is_none())
            .collect();
        let open = |c: u32| {
            self.scopes
                .get(c)
                .iter()
                .copied()
                .filter(|&coin| uncertain[coin as usize])
        };
        let mut sets = UnionFind::<u32>::new(self.coins());
        for constraint in self.constraints() {
            open(constraint).reduce(|first, other| {
                sets.union(first, other);
                first
            });
        }
        let (roots, mut numbers, mut count) = (sets.into_labeling(), vec![None; self.coins()], 0);
        let mut label = |constraint: u32| {
            let coin = open(constraint)
                .next()
                .unwrap_or(self.scopes.get(constraint)[0]);
            *numbers[roots[coin as usize] as usize].get_or_insert_with(|| (count, count += 1).0)
        };
        let labels: Vec<u32> = self.constraints().map(&mut label).collect();
        Lists::grouped(count as usize, labels.iter().copied().zip(0..))
    }

    /// Just these constraints and their coins, numbered anew.
    pub fn subset(&self, constraints: &[u32]) -> Self {
        self.subset_with(constraints, |coin| self.chances[coin])
    }

    /// As [`Self::subset`], with other chances for the coins.
    pub fn subset_with(&self, constraints: &[u32], chance: impl Fn(usize) -> Chance) -> Self {
        let mut part = Self {
            shapes: Arc::clone(&self.shapes),
            ..Self::default()
        };
        let mut numbers = FxHashMap::default();
        for &constraint in constraints {
            part.kinds.push(self.kinds[constraint as usize]);
            part.scopes
                .push(self.scopes.get(constraint).iter().map(|&coin| {
                    *numbers.entry(coin).or_insert_with(|| {
                        part.chances.push(chance(coin as usize));
                        part.objects.push(self.objects[coin as usize]);
                        part.chances.len() as u32 - 1
                    })
                }));
        }
        part
    }
}
