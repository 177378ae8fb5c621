//! The counting search kept as a circuit (Huang and Darwiche, 2007), so that whatever it can weigh has
//! marginals and a gradient too.
//!
//! The circuit is over the search's [coins](super::coins). A path leaves out the coins that do not
//! matter on it, whose two chances sum to 1.

use super::components::search;
use super::grounding::ground_with_values;
use super::residual::Residuals;
use super::search::{Measure, Search};
use crate::base::{Chance, Clock, Doubled, Wide};
use crate::data::instance::Instance;
use crate::infer::Value;
use crate::infer::factors::SumProduct;

/// The most numbers in a circuit.
const SIZE_LIMIT: usize = 1 << 24;
/// The value that weighs 1. Those of the coins follow, each false and then true.
const UNIT: u32 = 0;
/// A difference that is less than this share of its terms is a rounding error.
const ROUNDING: f64 = 1e-28;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Node(u32);

fn value_of(coin: u32, truth: bool) -> u32 {
    1 + 2 * coin + u32::from(truth)
}

impl Measure for Node {
    type Store = SumProduct;

    fn certain(truth: bool) -> Self {
        Self([SumProduct::ZERO, SumProduct::ONE][usize::from(truth)])
    }
    fn is_impossible(&self) -> bool {
        self.0 == SumProduct::ZERO
    }
    fn is_full(circuit: &SumProduct) -> bool {
        circuit.size() > SIZE_LIMIT
    }
    fn and_coin(self, coin: u32, _: Chance, value: bool, circuit: &mut SumProduct) -> Self {
        match self.0 {
            SumProduct::ZERO => self,
            rest => Self(circuit.push(&[value_of(coin, value), rest], 1)),
        }
    }
    fn and(self, other: &Self, circuit: &mut SumProduct) -> Self {
        match [self.0, other.0] {
            [SumProduct::ZERO, _] | [_, SumProduct::ONE] => self,
            [_, SumProduct::ZERO] | [SumProduct::ONE, _] => *other,
            [one, other] => Self(circuit.push(&[UNIT, one, other], 2)),
        }
    }
    fn either(coin: u32, _: Chance, [low, high]: [Self; 2], circuit: &mut SumProduct) -> Self {
        if low == high {
            return low;
        }
        let terms = [value_of(coin, false), low.0, value_of(coin, true), high.0];
        Self(circuit.push(&terms, 1))
    }
}

pub(crate) struct Trace {
    pub circuit: SumProduct,
    /// Each variable's values, in the order of its coins. The last value has no coin.
    pub variables: Vec<Vec<Value>>,
}

impl Trace {
    /// With `keeps_certain`, a belief of 0 or 1 is a fact. `None` if the search takes more than so many
    /// `steps`, or the time or the memory runs out.
    pub fn new(
        instance: &Instance<'_>,
        keeps_certain: bool,
        steps: usize,
        clock: &Clock,
    ) -> Option<Self> {
        let (mut network, variables) = ground_with_values(instance, keeps_certain, clock)?;
        if !keeps_certain {
            network.chances.fill(Chance::from_logit(0.0));
        }

        let keep = |search: &mut Search<'_, Node>, root: Node| {
            Some(std::mem::take(&mut search.store).rooted_at(root.0))
        };
        let circuit = search(&network, steps, &mut Residuals::new(), clock, keep)?;
        Some(Self { circuit, variables })
    }

    /// The weight of the solutions. `priors` has each variable's probabilities, end to end.
    pub fn weight(&self, priors: &[Wide]) -> Wide {
        self.circuit.weight(&weights(&self.coins(priors)))
    }

    /// That weight, to twice the digits.
    pub fn doubled_weight(&self, priors: &[Wide]) -> Doubled {
        self.circuit.weight(&doubled_weights(&self.coins(priors)))
    }

    /// Each value's probability among the solutions. `None` if their weight is 0.
    ///
    /// It is the prior with the [gain](Self::gains), which may all but cancel. So both have twice the
    /// digits here.
    pub fn posteriors(&self, priors: &[Wide]) -> Option<Vec<f64>> {
        let weights = doubled_weights(&self.coins(priors));
        let (weight, derivatives) = self.circuit.derivatives(&weights);
        let total = Some(weight.rounded()).filter(|total| !total.is_zero())?;
        // What the theory rules out must not be left a rounding error from 0.
        let share = |part: Doubled, terms: Wide| match part.rounded() {
            part if part < terms * Wide::new(ROUNDING) => 0.0,
            part => (part / total).to_f64().min(1.0),
        };

        let sides = weights[1..].as_chunks().0.iter();
        let mut coins = sides.zip(derivatives[1..].as_chunks().0);
        let mut posteriors = Vec::with_capacity(priors.len());
        for values in &self.variables {
            // The weight of the solutions with a value that is still to come, and the size of its terms.
            let mut left = weight;
            let mut terms = total;
            for (&[q, p], &[no, yes]) in coins.by_ref().take(values.len() - 1) {
                let own = p * q * (yes - no);
                posteriors.push(share(left * p + own, terms * p.rounded()));
                left = left * q - own;
                terms = terms * q.rounded() + left.rounded();
            }
            posteriors.push(share(left, terms));
        }
        Some(posteriors)
    }

    /// The weight, and by how much each value is likelier among the solutions than its prior says.
    /// `None` if the weight is 0.
    pub fn gains(&self, priors: &[Wide]) -> Option<(Wide, Vec<f64>)> {
        let coins = self.coins(priors);
        let (weight, flows) = self.circuit.marginals(&weights(&coins))?;
        let mut flows = flows[1..].as_chunks().0.iter().zip(&coins);

        // A gain is the derivative of ln Γ by the value's logit.
        let mut gains = Vec::with_capacity(priors.len());
        for values in &self.variables {
            // What the earlier coins pass on to the values that are left.
            let mut left = 0.0;
            for (&[no, yes], coin) in flows.by_ref().take(values.len() - 1) {
                let [q, p] = [coin.q, coin.p].map(Wide::to_f64);
                let own = yes * q - no * p;
                gains.push(left * p + own);
                left = left * q - own;
            }
            gains.push(left);
        }
        Some((weight, gains))
    }

    /// A coin is true if its value is taken, given that no earlier one is.
    fn coins(&self, mut priors: &[Wide]) -> Vec<Chance> {
        let mut coins = Vec::new();
        for values in &self.variables {
            let (own, others) = priors.split_at(values.len());
            priors = others;

            let first = coins.len();
            let mut later = own[own.len() - 1];
            for &prior in own.iter().rev().skip(1) {
                coins.push(Chance::from_odds(prior, later));
                later = later + prior;
            }
            coins[first..].reverse();
        }
        coins
    }
}

/// By value of the circuit.
fn weights(coins: &[Chance]) -> Vec<Wide> {
    let sides = coins.iter().flat_map(|coin| [coin.q, coin.p]);
    [Wide::ONE].into_iter().chain(sides).collect()
}

fn doubled_weights(coins: &[Chance]) -> Vec<Doubled> {
    let sides = coins.iter().copied().flat_map(Doubled::sides);
    [Doubled::ONE].into_iter().chain(sides).collect()
}
