//! Simulated annealing, in rounds that grow longer, so that there is a good answer at any time.

use rand_chacha::ChaCha8Rng;

use crate::base::Clock;

/// The sweeps of the first round.
const FIRST_ROUND: usize = 24;
/// Outside these shares of moves that go uphill, little is decided, and the cooling is quicker.
const LIVELY: std::ops::Range<f64> = 0.002..0.6;
const HASTE: f64 = 6.0;

/// A labelling of some objects, which changes by moving one of them at a time.
pub(super) trait Landscape {
    fn len(&self) -> usize;

    /// Perhaps moves an object, and gives what that gained.
    fn step(&mut self, object: usize, temperature: f64, random: &mut ChaCha8Rng) -> f64;

    /// By object, its cluster or its rank.
    fn labels(&self) -> Vec<u32>;
}

pub(super) struct Annealer {
    pub landscape: Box<dyn Landscape + Send>,
    pub random: ChaCha8Rng,
    /// The temperatures at which a round begins and ends.
    pub range: [f64; 2],
    pub rounds: u32,
}

impl Annealer {
    /// Where the costs are about these in size: the range from where a move hardly depends on
    /// them, to where the smallest are decisive.
    pub fn range(gains: impl Iterator<Item = f64>, objects: usize) -> [f64; 2] {
        let sizes = gains.map(f64::abs).filter(|size| size.is_normal());
        let [count, squares, logs] = sizes.fold([0.0; 3], |[count, squares, logs], size| {
            [count + 1.0, squares + size * size, logs + size.ln()]
        });
        if count == 0.0 {
            return [1.0, 0.1];
        }
        [
            (squares / objects as f64).sqrt() / 2.0,
            (logs / count).exp() / 32.0,
        ]
    }

    /// One round, twice as long as the last unless the clock hurries it. It ends at a local optimum
    /// if there is time, or at once if it is `cancelled`.
    pub fn round(&mut self, clock: &Clock, cancelled: impl Fn() -> bool) -> Vec<u32> {
        let sweeps = (FIRST_ROUND << self.rounds.min(24)) as f64;
        self.rounds += 1;
        let [hot, cold] = self.range;
        let cooling = clock.share(0.95);
        let whole = cooling.left().as_secs_f64();

        // The clock is asked after about a millisecond's sweeps.
        let objects = self.landscape.len();
        let between = (1_000_000 / objects.pow(2)).clamp(1, sweeps as usize / FIRST_ROUND);
        let mut progress = 0.0;
        let mut left = whole;
        while progress < 1.0 && !cancelled() {
            let temperature = hot * (cold / hot).powf(progress);
            let uphill: usize = (0..between).map(|_| self.sweep(temperature).0).sum();

            let before = std::mem::replace(&mut left, cooling.left().as_secs_f64());
            let by_time = if cooling.expired() {
                1.0
            } else {
                (1.0 - progress) * (before - left) / before
            };
            let is_lively = LIVELY.contains(&(uphill as f64 / (between * objects) as f64));
            progress += by_time.max(between as f64 / sweeps) * if is_lively { 1.0 } else { HASTE };
        }

        while self.sweep(0.0).1 > 1e-9 * cold && !clock.expired() && !cancelled() {}
        self.landscape.labels()
    }

    /// Gives every object one step. Returns how many lost, and the most that one gained.
    fn sweep(&mut self, temperature: f64) -> (usize, f64) {
        let gains = (0..self.landscape.len())
            .map(|object| self.landscape.step(object, temperature, &mut self.random));
        let tiny = 1e-9 * self.range[1];
        gains.fold((0, 0.0), |(losers, most), gain| {
            (losers + usize::from(gain < -tiny), gain.max(most))
        })
    }
}
