//! What the bounds and the estimate both need to know of a network that could not be counted.

use bitvec::vec::BitVec;
use rayon::prelude::*;

use crate::base::Clock;
use crate::base::Wide;
use crate::infer::count::{Network, Readers};

/// A value for every coin.
pub(super) type World = BitVec;

pub(super) struct Survey<'a> {
    pub network: &'a Network,
    pub readers: Readers,
    /// The chance that each constraint fails, in units of the largest such chance.
    pub risks: Vec<f64>,
    pub unit: Wide,
    /// Each coin's likelier value; false on a tie.
    pub likeliest: World,
    /// The constraints that fail in that world, ascending.
    pub failing: Vec<u32>,
}

impl<'a> Survey<'a> {
    /// `None` if the time runs out.
    pub fn new(network: &'a Network, clock: &Clock) -> Option<Self> {
        let in_time = || (!clock.expired()).then_some(());
        in_time()?;
        let each = || network.constraints().into_par_iter();
        let chances: Vec<Wide> = each()
            .map_init(Vec::new, |values, c| network.chance(c, values).q)
            .collect();
        let unit = chances
            .iter()
            .fold(Wide::ZERO, |most, &q| if q > most { q } else { most });
        let unit = if unit.is_zero() { Wide::ONE } else { unit };
        let risks = chances.into_iter().map(|q| (q / unit).to_f64()).collect();
        in_time()?;
        let likeliest: World = network
            .chances
            .iter()
            .map(|chance| chance.p > chance.q)
            .collect();
        let failing = each()
            .filter(|&constraint| !network.holds(constraint, |coin| likeliest[coin]))
            .collect();
        in_time()?;
        Some(Self {
            network,
            readers: network.readers(),
            risks,
            unit,
            likeliest,
            failing,
        })
    }

    /// The expected number of constraints that fail.
    pub fn total_risk(&self) -> f64 {
        (Wide::new(self.risks.iter().sum()) * self.unit).to_f64()
    }
}
