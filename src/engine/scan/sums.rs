//! From the products of a stretch's steps to its sums, and whether those are accurate.
//!
//! Small losses need q, and large ones need p. Most stretches can do with one of the two, and take
//! the other as its complement.

use super::machine::Aligned;
use crate::engine::vector::{Real, reduce};

/// So many steps are summed in the data's precision, and the sums of those runs in double.
pub(super) const RUN: usize = 32;

/// From this mean of q on, p alone gives the loss and the sum of q.
const LIKELY_FAILURE: f64 = 0.125;
/// The most by which q alone may multiply the relative error of the loss.
const MOST_DOUBT: f64 = 12.0;
/// Past this loss, q does not tell p well enough to rank a grounding.
const NEAR_CERTAIN_FAILURE: f64 = 7.0;

/// Which outputs of the circuit are computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outputs {
    Fails,
    Holds,
    Both,
}

/// What a stretch comes to.
#[derive(Debug)]
pub(super) struct Sums {
    pub loss: f64,
    /// Σ q.
    pub failures: f64,
    /// The loss of the worst grounding.
    pub worst: f64,
    /// By root of the [crisp circuit](super::code::Code::crisp), if they were counted.
    pub counts: [u32; 3],
    /// Whether the outputs that were computed are enough for these sums.
    pub is_accurate: bool,
    /// The outputs that suit such a stretch. `None` if a product underflowed.
    pub suited: Option<Outputs>,
    /// Whether every number that the program read is surely in range.
    pub is_in_range: bool,
}

/// By step and lane, the chance that all the step's groundings hold, and that some fails.
pub(super) struct Run<T>(Aligned<T>);

impl<T: Real> Run<T> {
    /// The room for the products, which is also that for the unions.
    pub const ROOM: usize = 16 * RUN;

    pub fn new() -> Self {
        Self(Aligned::new(2 * Self::ROOM))
    }

    /// The products, and straight after them the unions.
    #[inline(always)]
    pub fn all(&mut self) -> &mut [T] {
        &mut self.0[..2 * Self::ROOM]
    }
}

/// What a stretch comes to, by lane.
pub(super) struct Lanewise<T> {
    losses: [f64; 16],
    /// Σ q.
    failures: [f64; 16],
    /// A bound on Σ q / p, which is how much a relative error in every q changes the loss.
    doubts: [T; 16],
    least_product: [T; 16],
    pub most_q: [T; 16],
    pub least_p: [T; 16],
    pub is_in_range: bool,
}

impl<T: Real> Lanewise<T> {
    #[inline(always)]
    pub fn new() -> Self {
        Self {
            losses: [0.0; 16],
            failures: [0.0; 16],
            doubts: [T::ZERO; 16],
            least_product: [T::ONE; 16],
            most_q: [T::ZERO; 16],
            least_p: [T::ONE; 16],
            is_in_range: false,
        }
    }

    /// Adds a run with `used` products, and with these sums of q.
    #[inline(always)]
    pub fn add<const FUSED: bool>(&mut self, run: &mut Run<T>, used: usize, failures: &[T; 16]) {
        let padded = used.next_multiple_of(16);
        let (products, unions) = run.all().split_at_mut(Run::<T>::ROOM);
        products[used..padded].fill(T::ONE);
        unions[used..padded].fill(T::ZERO);

        let products = products[..padded].as_chunks::<16>().0;
        let unions = unions[..padded].as_chunks::<16>().0;
        let mut losses = [T::ZERO; 16];
        let mut doubts = self.doubts;
        let mut least = self.least_product;
        for (products, unions) in products.iter().zip(unions) {
            for lane in 0..16 {
                let [product, union] = [products[lane], unions[lane]];
                losses[lane] = losses[lane] + T::loss::<FUSED>(product, T::ZERO, union);
                // The odds of a step's union are at least the sum of its groundings' odds.
                doubts[lane] = doubts[lane] + union / product;
                least[lane] = least[lane].smaller(product);
            }
        }

        self.doubts = doubts;
        self.least_product = least;
        for lane in 0..16 {
            self.losses[lane] += losses[lane].wide();
            self.failures[lane] += failures[lane].wide();
        }
    }

    /// The sums over `len` groundings, and whether the `outputs` were enough for them.
    #[inline(always)]
    pub fn judged(&self, outputs: Outputs, len: usize) -> Sums {
        let loss = reduce(&self.losses, |a, b| a + b);
        let failures = reduce(&self.failures, |a, b| a + b);
        let doubt = reduce(&self.doubts, |a, b| a + b).wide();
        let underflowed = reduce(&self.least_product, T::smaller) < T::FLOOR;

        let most_q = reduce(&self.most_q, T::larger);
        let least_p = reduce(&self.least_p, T::smaller);
        let (p, q) = match outputs {
            Outputs::Fails => ((T::ONE - most_q).larger(T::FLOOR), most_q),
            Outputs::Holds => (least_p, T::ONE - least_p),
            Outputs::Both => (least_p, most_q),
        };
        let worst = T::loss::<false>(p, T::ZERO, q).wide();

        let p_is_enough = failures >= LIKELY_FAILURE * len as f64;
        let q_is_enough = worst < NEAR_CERTAIN_FAILURE && doubt <= MOST_DOUBT * loss;
        let is_enough = match outputs {
            Outputs::Fails => q_is_enough,
            Outputs::Holds => p_is_enough,
            Outputs::Both => true,
        };
        let suited = match (p_is_enough, q_is_enough && !underflowed) {
            // One less q may be 0 where p is not.
            _ if underflowed && outputs != Outputs::Fails => None,
            (true, _) => Some(Outputs::Holds),
            (_, true) => Some(Outputs::Fails),
            _ => Some(Outputs::Both),
        };

        Sums {
            loss,
            failures,
            worst,
            counts: [0; 3],
            is_accurate: is_enough && !underflowed,
            suited,
            is_in_range: self.is_in_range,
        }
    }
}
