//! Orders, perhaps with ties, changed by taking an object out and drawing a new place for it.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::anneal::Landscape;

/// A place whose gain is this many temperatures below the best is never drawn.
const REACH: f64 = 10.0;

pub(super) struct Orders {
    /// By pair, what is gained if the first is ahead and not behind.
    ahead: Vec<f64>,
    /// What is gained if they tie, and the first is not ahead. Empty if ties are not allowed.
    tied: Vec<f64>,
    order: Vec<u32>,
    /// By place in the order, whether its object ties with the one before.
    joins: Vec<bool>,
    /// The gain of each choice for the object in hand. Choice `2i` puts it alone before place `i`,
    /// and `2i + 1` with the objects that tie from there. Without ties, choice `i` is the first.
    gains: Vec<f64>,
    drawable: Vec<(usize, f64)>,
}

impl Orders {
    /// The objects by their Borda scores.
    pub fn new(ahead: Vec<f64>, tied: Vec<f64>, objects: usize) -> Self {
        let scores: Vec<f64> = ahead.chunks(objects).map(|row| row.iter().sum()).collect();
        let mut order: Vec<u32> = (0..objects as u32).collect();
        order.sort_by(|&a, &b| scores[b as usize].total_cmp(&scores[a as usize]));
        Self {
            ahead,
            tied,
            order,
            joins: vec![false; objects],
            gains: Vec::new(),
            drawable: Vec::new(),
        }
    }

    /// Takes the object out, and gives the choice that would put it back.
    fn take(&mut self, object: usize) -> usize {
        let place = self
            .order
            .iter()
            .position(|&own| own as usize == object)
            .unwrap_or(0);
        self.order.remove(place);
        if self.tied.is_empty() {
            return place;
        }

        let joined_earlier = self.joins.remove(place);
        if joined_earlier {
            return 2 * self.joins[..place]
                .iter()
                .rposition(|&joins| !joins)
                .unwrap_or(0)
                + 1;
        }
        let joined_later = self.joins.get_mut(place).is_some_and(std::mem::take);
        2 * place + usize::from(joined_later)
    }

    /// Sets the gains of the choices, against that of putting the object first. Gives the largest.
    fn weigh(&mut self, object: usize) -> f64 {
        let objects = self.order.len() + 1;
        let ahead = &self.ahead[object * objects..][..objects];
        let mut gain = 0.0;
        self.gains.clear();

        if self.tied.is_empty() {
            let mut best = 0.0;
            self.gains.push(0.0);
            self.gains.extend(self.order.iter().map(|&other| {
                gain -= ahead[other as usize];
                best = if gain > best { gain } else { best };
                gain
            }));
            return best;
        }

        let tied = &self.tied[object * objects..][..objects];
        let mut level = 0;
        for (&other, &joins) in self.order.iter().zip(&self.joins) {
            if !joins {
                level = self.gains.len() + 1;
            }
            self.gains
                .extend([if joins { f64::NEG_INFINITY } else { gain }; 2]);
            self.gains[level] += tied[other as usize];
            gain -= ahead[other as usize];
        }
        self.gains.push(gain);
        self.gains.iter().copied().fold(f64::MIN, f64::max)
    }

    /// A choice, with a chance in proportion to the exponential of its gain over the temperature.
    fn draw(&mut self, best: f64, temperature: f64, random: &mut ChaCha8Rng) -> usize {
        let least = best - REACH * temperature;
        let coldness = 1.0 / temperature.max(f64::MIN_POSITIVE);
        let mut total = 0.0;
        self.drawable.clear();
        for (choice, &gain) in self.gains.iter().enumerate().filter(|own| *own.1 >= least) {
            total += f64::from((((gain - best) * coldness) as f32).exp());
            self.drawable.push((choice, total));
        }

        let drawn = total * random.random::<f64>();
        let place = self.drawable.partition_point(|own| own.1 <= drawn);
        self.drawable[place.min(self.drawable.len() - 1)].0
    }
}

impl Landscape for Orders {
    fn len(&self) -> usize {
        self.order.len()
    }

    fn step(&mut self, object: usize, temperature: f64, random: &mut ChaCha8Rng) -> f64 {
        let old = self.take(object);
        let best = self.weigh(object);
        let new = self.draw(best, temperature, random);

        if self.tied.is_empty() {
            self.order.insert(new, object as u32);
        } else {
            let place = new.div_ceil(2);
            self.order.insert(place, object as u32);
            self.joins.insert(place, new % 2 == 1);
        }
        self.gains[new] - self.gains[old]
    }

    fn labels(&self) -> Vec<u32> {
        let mut ranks = vec![0; self.order.len()];
        let mut rank = 0;
        for (&object, &joins) in self.order.iter().zip(&self.joins) {
            rank += u32::from(!joins);
            ranks[object as usize] = rank;
        }
        ranks
    }
}
