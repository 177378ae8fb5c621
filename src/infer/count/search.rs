//! Exact weighted model counting by search, with components solved apart and cached (Sang and
//! others, 2004).
//!
//! Constraints stay whole, so a table or a counting quantifier needs no extra variables. Every
//! branch yields the chance that the constraints hold and the chance that one fails, both as sums
//! of products, so neither cancels. As in Ganak (Sharma and others, 2019), a component is known to
//! the cache by a hash, here of 123 bits.

use rustc_hash::FxHashMap;

use super::propagate::{Mark, Propagator};
use crate::base::Chance;
use crate::logic::Circuit;

/// The most components in the cache: a table of 400 MB.
const CACHE_LIMIT: usize = 7 << 20;
/// The deepest that the search goes, which keeps it within a thread's stack.
const DEPTH_LIMIT: usize = 1_200;
/// The most constraints that the components on the current path may list.
const LIST_LIMIT: usize = 16 << 20;

/// The low bits of a key hold the logarithm of the component's size, by which the cache is thinned.
type Key = [u64; 2];
const SIZE_BITS: u64 = 31;

/// Constraints that share coins, as a node of a union-find forest.
#[derive(Clone, Copy)]
struct Group {
    parent: u32,
    len: u32,
    hash: Key,
    /// Where its next constraint goes in `lists`; `None` if it is not to be listed.
    cursor: Option<u32>,
}

/// A component that is not in the cache.
#[derive(Clone, Copy)]
struct Component {
    start: usize,
    end: usize,
    key: Key,
}

/// What a search adds up: a probability, an exact share of the worlds, or a node of a circuit.
pub(crate) trait Measure: Clone {
    /// What the measures of one search share.
    type Store: Default;

    fn certain(truth: bool) -> Self;
    fn is_impossible(&self) -> bool;
    fn is_full(_: &Self::Store) -> bool {
        false
    }
    /// That also an independent coin, which has that `chance`, has this value.
    fn and_coin(self, coin: u32, chance: Chance, value: bool, store: &mut Self::Store) -> Self;
    /// Of two independent events.
    fn and(self, other: &Self, store: &mut Self::Store) -> Self;
    /// From what it is when a coin is false, and when it is true.
    fn either(coin: u32, chance: Chance, sides: [Self; 2], store: &mut Self::Store) -> Self;
}

impl Measure for Chance {
    type Store = ();

    fn certain(truth: bool) -> Self {
        Self::TRUE.of(truth)
    }
    fn is_impossible(&self) -> bool {
        self.p.is_zero()
    }
    fn and_coin(self, _: u32, chance: Chance, value: bool, (): &mut ()) -> Self {
        Self::and(self, chance.of(value))
    }
    fn and(self, other: &Self, (): &mut ()) -> Self {
        Self::and(self, *other)
    }
    fn either(_: u32, chance: Chance, [low, high]: [Self; 2], (): &mut ()) -> Self {
        chance.choose(high, low)
    }
}

pub(crate) struct Search<'a, M: Measure = Chance> {
    pub store: M::Store,
    world: Propagator<'a>,
    /// Each coin's place in the order of branching.
    ranks: &'a [u32],
    allowance: usize,
    cache: FxHashMap<Key, M>,
    lists: Vec<u32>,
    pending: Vec<Component>,
    groups: Vec<Group>,
    /// The open constraints of the split in hand, with their groups.
    members: Vec<(u32, u32)>,
    /// For each coin, `epoch` plus its group; less than `epoch` if this split has not met it.
    owners: Vec<u64>,
    epoch: u64,
}

#[inline]
fn hash(constraint: u32, state: u32) -> Key {
    let fold = |a: u64, b: u64| {
        let product = u128::from(a) * u128::from(b);
        product as u64 ^ (product >> 64) as u64
    };
    let mixed = fold(
        (u64::from(constraint) << 32 | u64::from(state)) ^ 0x243f_6a88_85a3_08d3,
        0x9e37_79b9_7f4a_7c15,
    );
    let other =
        (u64::from(state) << 32 | u64::from(constraint)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    [
        fold(mixed, other ^ 0x1319_8a2e_0370_7344),
        fold(mixed ^ 0xa409_3822_299f_31d0, other ^ 0x082e_fa98_ec4e_6c89),
    ]
}

impl Group {
    #[inline]
    fn add(&mut self, len: u32, hash: Key) {
        self.len += len;
        self.hash = [
            self.hash[0].wrapping_add(hash[0]),
            self.hash[1].wrapping_add(hash[1]),
        ];
    }
}

#[inline]
fn find(groups: &mut [Group], mut group: u32) -> u32 {
    while groups[group as usize].parent != group {
        let above = groups[groups[group as usize].parent as usize].parent;
        (groups[group as usize].parent, group) = (above, above);
    }
    group
}

impl<'a, M: Measure> Search<'a, M> {
    pub fn new(world: Propagator<'a>) -> Self {
        let owners = vec![0; world.network.coins()];
        let (cache, lists, pending, groups, members) = Default::default();
        Self {
            store: Default::default(),
            world,
            ranks: &[],
            allowance: 0,
            cache,
            lists,
            pending,
            groups,
            members,
            owners,
            epoch: 1,
        }
    }

    /// The chance that every constraint holds, if about `steps` more are enough. A later run keeps
    /// the cache.
    pub fn run(&mut self, ranks: &'a [u32], steps: usize) -> Option<M> {
        (self.ranks, self.allowance) = (ranks, self.world.meter.steps.saturating_add(steps));
        if self.restart()? {
            self.rest(0, 0, self.lists.len(), 0)
        } else {
            Some(M::certain(false))
        }
    }

    /// Whether the constraints survive what they force at the outset.
    fn restart(&mut self) -> Option<bool> {
        self.world.undo(Mark::default());
        self.pending.clear();
        self.lists.clear();
        self.lists.extend(self.world.network.constraints());
        self.world.start()
    }

    /// After a run that found models: one of them, with no value for the coins that do not matter
    /// in it. `pick` chooses a coin's value from the measure of each.
    pub fn draw(&mut self, pick: &mut dyn FnMut(&[M; 2]) -> bool) -> Option<&[Option<bool>]> {
        self.allowance = usize::MAX;
        self.restart()?;
        let mut open = vec![(0, self.lists.len())];
        while let Some((start, end)) = open.pop() {
            self.group(start, end);
            self.list(false);
            for component in std::mem::take(&mut self.pending) {
                let coin = self.choose(component.start, component.end);
                let value = pick(&self.sides(coin, component, 0)?);
                self.world.assign(coin, value)?;
                open.push((component.start, component.end));
            }
        }
        Some(&self.world.values)
    }

    /// The chance that the coins assigned from `forced` on have their values, and the listed
    /// constraints hold.
    fn rest(&mut self, forced: usize, start: usize, end: usize, depth: usize) -> Option<M> {
        let (listed, waiting) = (self.lists.len(), self.pending.len());
        self.world.meter.spend(end - start)?;
        self.group(start, end);
        let mut chance = self.list(true);
        for &coin in &self.world.assigned[forced..] {
            let value = self.world.values[coin as usize] == Some(true);
            let own = self.world.network.chances[coin as usize];
            chance = chance.and_coin(coin, own, value, &mut self.store);
        }
        for index in waiting..self.pending.len() {
            if !chance.is_impossible() {
                let own = self.count(self.pending[index], depth + 1)?;
                chance = chance.and(&own, &mut self.store);
            }
        }
        self.lists.truncate(listed);
        self.pending.truncate(waiting);
        Some(chance)
    }

    fn count(&mut self, component: Component, depth: usize) -> Option<M> {
        if self.world.meter.steps > self.allowance
            || depth > DEPTH_LIMIT
            || self.lists.len() > LIST_LIMIT
            || M::is_full(&self.store)
        {
            return None;
        }
        let coin = self.choose(component.start, component.end);
        let sides = self.sides(coin, component, depth)?;
        let own = self.world.network.chances[coin as usize];
        let chance = M::either(coin, own, sides, &mut self.store);
        if self.cache.len() >= CACHE_LIMIT {
            self.thin_cache();
        }
        self.cache.insert(component.key, chance.clone());
        Some(chance)
    }

    /// The measure of a component if the coin is false, and if it is true.
    #[inline]
    fn sides(
        &mut self,
        coin: u32,
        Component { start, end, .. }: Component,
        depth: usize,
    ) -> Option<[M; 2]> {
        let (mark, mut sides) = (self.world.mark(), [false; 2].map(M::certain));
        for value in [false, true] {
            if self.world.assign(coin, value)? {
                sides[usize::from(value)] = self.rest(mark.assigned + 1, start, end, depth)?;
            }
            self.world.undo(mark);
        }
        Some(sides)
    }

    fn choose(&self, start: usize, end: usize) -> u32 {
        let mut best = (u32::MAX, 0);
        for &constraint in &self.lists[start..end] {
            let scope = self.world.network.scopes.get(constraint);
            let support = self
                .world
                .residuals
                .support(self.world.states[constraint as usize]);
            // A constraint on its own is cheapest in the order of its diagram.
            for &position in if end - start == 1 {
                &support[..1]
            } else {
                support
            } {
                let coin = scope[position as usize];
                best = best.min((self.ranks[coin as usize], coin));
            }
        }
        best.1
    }

    /// Sorts the listed constraints that are still open into groups that share no coin.
    fn group(&mut self, start: usize, end: usize) {
        self.epoch += self.groups.len() as u64;
        self.groups.clear();
        self.members.clear();
        let Self {
            world,
            groups,
            owners,
            epoch,
            ..
        } = self;
        for &constraint in &self.lists[start..end] {
            let state = world.states[constraint as usize];
            if state == Circuit::TRUE {
                continue;
            }
            let (scope, support) = (
                world.network.scopes.get(constraint),
                world.residuals.support(state),
            );
            let mut own = u32::MAX;
            for &position in support {
                let Some(owner) = owners[scope[position as usize] as usize].checked_sub(*epoch)
                else {
                    continue;
                };
                let other = if owner as u32 == own {
                    own
                } else {
                    find(groups, owner as u32)
                };
                if own != u32::MAX && other != own {
                    let (kept, merged) = (own.min(other), own.max(other));
                    let Group { len, hash, .. } = groups[merged as usize];
                    groups[kept as usize].add(len, hash);
                    groups[merged as usize].parent = kept;
                }
                own = own.min(other);
            }
            if own == u32::MAX {
                own = groups.len() as u32;
                groups.push(Group {
                    parent: own,
                    len: 0,
                    hash: [0; 2],
                    cursor: None,
                });
            }
            support.iter().for_each(|&position| {
                owners[scope[position as usize] as usize] = *epoch + u64::from(own)
            });
            groups[own as usize].add(1, hash(constraint, state));
            self.members.push((constraint, own));
        }
    }

    /// The chance of the groups that are in the cache, if that is to be used. The others are listed
    /// and become pending.
    fn list(&mut self, cached: bool) -> M {
        let (mut chance, mut end) = (M::certain(true), self.lists.len());
        for (group, _) in self
            .groups
            .iter_mut()
            .zip(0..)
            .filter(|(group, index)| group.parent == *index)
        {
            let key = [
                group.hash[0] & !SIZE_BITS | u64::from(group.len.ilog2()),
                group.hash[1],
            ];
            if let Some(known) = self.cache.get(&key).filter(|_| cached) {
                chance = chance.and(known, &mut self.store);
            } else {
                self.pending.push(Component {
                    start: end,
                    end: end + group.len as usize,
                    key,
                });
                group.cursor = Some(end as u32);
                end += group.len as usize;
            }
        }
        if end > self.lists.len() {
            self.lists.resize(end, 0);
            for &(constraint, group) in &self.members {
                let group = find(&mut self.groups, group);
                if let Some(cursor) = &mut self.groups[group as usize].cursor {
                    self.lists[*cursor as usize] = constraint;
                    *cursor += 1;
                }
            }
        }
        chance
    }

    /// Keeps the largest components, which cost the most to count again, up to a quarter of the
    /// cache.
    #[cold]
    fn thin_cache(&mut self) {
        let mut counts = [0; SIZE_BITS as usize + 1];
        self.cache
            .keys()
            .for_each(|key| counts[(key[0] & SIZE_BITS) as usize] += 1);
        let least =
            (0..counts.len()).find(|&size| counts[size..].iter().sum::<usize>() <= CACHE_LIMIT / 4);
        let least = least.unwrap_or(counts.len()) as u64;
        let kept: Vec<_> = self
            .cache
            .drain()
            .filter(|(key, _)| key[0] & SIZE_BITS >= least)
            .collect();
        self.cache.extend(kept);
    }
}
