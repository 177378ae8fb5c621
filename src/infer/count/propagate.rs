//! A partial world, with the values that its constraints force and a trail to undo them by.

use super::network::{Network, Readers};
use super::residual::{NODE_LIMIT, Residuals, WIDTH_LIMIT};
use crate::base::Meter;
use crate::logic::Circuit;

/// A point to go back to.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mark {
    pub assigned: usize,
    changes: usize,
}

pub(crate) struct Propagator<'a> {
    pub network: &'a Network,
    readers: &'a Readers,
    pub residuals: &'a mut Residuals,
    pub meter: Meter<'a>,
    /// Each constraint's residual.
    pub states: Vec<u32>,
    pub values: Vec<Option<bool>>,
    /// The coins that have values, in the order that they got them.
    pub assigned: Vec<u32>,
    /// Constraints, and the residuals that they had before.
    changes: Vec<(u32, u32)>,
}

impl<'a> Propagator<'a> {
    /// `None`, here and below, if a limit on time or size is passed.
    pub fn new(
        network: &'a Network,
        readers: &'a Readers,
        residuals: &'a mut Residuals,
        mut meter: Meter<'a>,
    ) -> Option<Self> {
        let whole = |constraint: u32| {
            let is_small = network.scopes.get(constraint).len() <= WIDTH_LIMIT
                && network.shape(constraint).nodes.len() <= NODE_LIMIT;
            meter
                .spend(1)
                .filter(|()| is_small && !residuals.is_full())?;
            Some(residuals.whole(network, constraint))
        };
        let states = network.constraints().map(whole).collect::<Option<_>>()?;
        let values = vec![None; network.coins()];
        Some(Self {
            network,
            readers,
            residuals,
            meter,
            states,
            values,
            assigned: Vec::new(),
            changes: Vec::new(),
        })
    }

    /// Sets the coins that are certain or forced from the start. False if they clash.
    pub fn start(&mut self) -> Option<bool> {
        for coin in 0..self.network.coins() as u32 {
            if let Some(value) = self.network.certain(coin) {
                self.values[coin as usize] = Some(value);
                self.assigned.push(coin);
            }
        }
        self.network
            .constraints()
            .for_each(|constraint| self.force(constraint));
        self.propagate(0)
    }

    /// Sets a coin and all that follows. False if a constraint fails.
    #[inline]
    pub fn assign(&mut self, coin: u32, value: bool) -> Option<bool> {
        self.values[coin as usize] = Some(value);
        self.assigned.push(coin);
        self.propagate(self.assigned.len() - 1)
    }

    #[inline]
    fn force(&mut self, constraint: u32) {
        for &code in self.residuals.forced(self.states[constraint as usize]) {
            let coin = self.network.scopes.get(constraint)[code as usize / 2];
            if self.values[coin as usize].is_none() {
                self.values[coin as usize] = Some(code % 2 == 1);
                self.assigned.push(coin);
            }
        }
    }

    fn propagate(&mut self, mut next: usize) -> Option<bool> {
        while let Some(&coin) = self.assigned.get(next) {
            let (value, readers) = (
                self.values[coin as usize] == Some(true),
                self.readers.get(coin),
            );
            self.meter.spend(readers.len())?;
            for &(constraint, position) in readers {
                let before = self.states[constraint as usize];
                if before == Circuit::TRUE {
                    continue;
                }
                let after = self.residuals.step(before, position, value);
                if self.residuals.work > 1 << 14 {
                    // This work depends on what was met before, so it must not count towards a
                    // search's allowance.
                    self.residuals.work = 0;
                    self.meter.look().filter(|()| !self.residuals.is_full())?;
                }
                if after == Circuit::FALSE {
                    return Some(false);
                }
                self.changes.push((constraint, before));
                self.states[constraint as usize] = after;
                if after != Circuit::TRUE {
                    self.force(constraint);
                }
            }
            next += 1;
        }
        Some(true)
    }

    pub fn mark(&self) -> Mark {
        Mark {
            assigned: self.assigned.len(),
            changes: self.changes.len(),
        }
    }

    #[inline]
    pub fn undo(&mut self, mark: Mark) {
        self.assigned
            .drain(mark.assigned..)
            .for_each(|coin| self.values[coin as usize] = None);
        for (constraint, before) in self.changes.drain(mark.changes..).rev() {
            self.states[constraint as usize] = before;
        }
    }
}
