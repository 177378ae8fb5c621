//! From the inputs of `W` items to the belief and disbelief of every slot, and the way back.

use std::array::from_fn;

use super::run::Inputs;
use super::{Batched, Softmax};
use crate::engine::vector::Real;

/// How many slots go from rows to lanes, or back, at a time, so that both stay in the cache.
pub(super) const BLOCK: usize = 64;

/// The slots of `W` items, side by side.
pub(super) struct Weights<T, const W: usize> {
    /// By slot, the belief and the disbelief.
    pub beliefs: Vec<[T; W]>,
    pub disbeliefs: Vec<[T; W]>,
    /// The logits on the way in, and the derivatives by them on the way out.
    pub logits: Vec<[T; W]>,
    facts: Vec<[f64; W]>,
    /// By outcome, in the order of one softmax's slots: its logit less the largest, and e to that.
    shifted: Vec<[T; W]>,
    powers: Vec<[T; W]>,
}

impl<T: Real, const W: usize> Weights<T, W> {
    pub fn new(batched: &Batched) -> Self {
        let rows = |len: usize| vec![[T::ZERO; W]; len];
        Self {
            beliefs: rows(batched.slots()),
            disbeliefs: rows(batched.slots()),
            logits: rows(batched.layout.logits),
            facts: vec![[0.0; W]; batched.layout.facts],
            shifted: Vec::new(),
            powers: Vec::new(),
        }
    }

    /// Reads these items. False if some number is not one that the program can take.
    #[inline(always)]
    pub fn load<I: Real, const FUSED: bool>(
        &mut self,
        batched: &Batched,
        inputs: &Inputs<'_, I>,
        items: [usize; W],
    ) -> bool {
        let width = batched.layout.logits;
        for (start, block) in (0..).step_by(BLOCK).zip(self.logits.chunks_mut(BLOCK)) {
            for (lane, item) in items.into_iter().enumerate() {
                for (logits, own) in block.iter_mut().zip(&inputs.logits[item * width + start..]) {
                    logits[lane] = T::of(own.wide());
                }
            }
        }
        if let Some(mask) = inputs.mask {
            let rows = items.map(|item| &mask[item * width..][..width]);
            for slot in 0..width {
                let kept = rows.map(|row| row[slot]);
                self.set_crisp(batched.mask_start + slot, kept);
                // An outcome that is masked takes no share of its softmax.
                let logits = &mut self.logits[slot];
                *logits = from_fn(|lane| {
                    if kept[lane] {
                        logits[lane]
                    } else {
                        T::of(f64::NEG_INFINITY)
                    }
                });
            }
        }

        let mut is_sound = self.load_facts(batched, inputs.facts, items);
        for run in &batched.sigmoids {
            let logits = self.logits[run.clone()].as_flattened();
            let beliefs = self.beliefs[run.clone()].as_flattened_mut();
            let disbeliefs = self.disbeliefs[run.clone()].as_flattened_mut();
            is_sound &= sigmoids::<T, FUSED>(logits, beliefs, disbeliefs);
        }
        for softmax in &batched.softmaxes {
            is_sound &= self.normalise::<FUSED>(batched, softmax);
        }
        is_sound
    }

    #[inline(always)]
    fn set_crisp(&mut self, slot: usize, truths: [bool; W]) {
        self.beliefs[slot] = truths.map(|truth| if truth { T::ONE } else { T::ZERO });
        self.disbeliefs[slot] = truths.map(|truth| if truth { T::ZERO } else { T::ONE });
    }

    #[inline(always)]
    fn load_facts(&mut self, batched: &Batched, facts: &[f64], items: [usize; W]) -> bool {
        let layout = &batched.layout;
        // One row serves the whole batch.
        let step = if facts.len() == layout.facts {
            0
        } else {
            layout.facts
        };
        for (place, own) in self.facts.iter_mut().enumerate() {
            *own = items.map(|item| facts[item * step + place]);
        }

        let mut is_sound = self
            .facts
            .as_flattened()
            .iter()
            .all(|fact| fact.is_finite());
        for place in batched.truths.iter().cloned().flatten() {
            let own = self.facts[place];
            is_sound &= own.iter().all(|&fact| fact == 0.0 || fact == 1.0);
            self.set_crisp(layout.logits + place, own.map(|fact| fact == 1.0));
        }

        let facts = std::mem::take(&mut self.facts);
        for comparisons in &batched.comparisons {
            comparisons.evaluate(&facts, |place, holds| {
                self.set_crisp(layout.logits + layout.facts + place as usize, holds);
            });
        }
        self.facts = facts;
        is_sound
    }

    /// False if some variable has a NaN, an infinite logit, or no outcome that is possible.
    #[inline(always)]
    fn normalise<const FUSED: bool>(&mut self, batched: &Batched, softmax: &Softmax) -> bool {
        let width = softmax.outcomes;
        let least = T::of(if T::SINGLE { f32::MIN.into() } else { f64::MIN });
        self.shifted.resize(softmax.slots.len(), [T::ZERO; W]);
        self.powers.resize(softmax.slots.len(), [T::ZERO; W]);

        let mut is_sound = true;
        for (slots, shifted) in softmax
            .slots
            .chunks(width)
            .zip(self.shifted.chunks_mut(width))
        {
            let mut top = [least; W];
            for (&slot, own) in slots.iter().zip(shifted.iter_mut()) {
                *own = self.logits[slot as usize];
                top = from_fn(|lane| own[lane].larger(top[lane]));
            }
            for own in shifted {
                *own = from_fn(|lane| own[lane] - top[lane]);
            }

            for lane in (0..W).filter(|&lane| top[lane] == least) {
                let mask = |&slot: &u32| self.beliefs[batched.mask_start + slot as usize][lane];
                is_sound &=
                    batched.layout.is_masked && slots.iter().map(mask).all(|kept| kept == T::ZERO);
            }
        }
        is_sound &=
            exponentials::<T, FUSED>(self.shifted.as_flattened(), self.powers.as_flattened_mut());

        for (slots, powers) in softmax.slots.chunks(width).zip(self.powers.chunks(width)) {
            // The rivals of the likeliest outcome are summed apart, so that its disbelief keeps its
            // digits. Any other disbelief is at least a half.
            let mut small = [T::ZERO; W];
            let mut ones = [T::ZERO; W];
            for own in powers {
                for lane in 0..W {
                    small[lane] = small[lane]
                        + if own[lane] < T::ONE {
                            own[lane]
                        } else {
                            T::ZERO
                        };
                    ones[lane] = ones[lane] + if own[lane] < T::ONE { T::ZERO } else { T::ONE };
                }
            }
            let unit: [T; W] = from_fn(|lane| T::ONE / (ones[lane] + small[lane]).larger(T::ONE));
            for (&slot, own) in slots.iter().zip(powers) {
                let rivals = |lane: usize| (ones[lane] - own[lane]) + small[lane];
                self.beliefs[slot as usize] = from_fn(|lane| own[lane] * unit[lane]);
                self.disbeliefs[slot as usize] = from_fn(|lane| rivals(lane) * unit[lane]);
            }
        }
        is_sound
    }

    /// Sets `logits` to the derivatives by them, from those by each slot's belief as its disbelief
    /// falls with it.
    #[inline(always)]
    pub fn go_back(&mut self, batched: &Batched, slopes: &[[f64; W]]) {
        let slope_of = |slot: usize| -> [T; W] { from_fn(|lane| T::of(slopes[slot][lane])) };
        self.logits.fill([T::ZERO; W]);
        for run in &batched.sigmoids {
            let [p, q] =
                [&self.beliefs[..], &self.disbeliefs].map(|rows| rows[run.clone()].as_flattened());
            let slopes = slopes[run.clone()].as_flattened();
            let by_logits = self.logits[run.clone()].as_flattened_mut();
            for (((by_logit, &p), &q), &slope) in by_logits.iter_mut().zip(p).zip(q).zip(slopes) {
                *by_logit = T::of(slope) * p * q;
            }
        }

        let variables = batched.softmaxes.iter();
        for slots in variables.flat_map(|softmax| softmax.slots.chunks(softmax.outcomes)) {
            // As in `normalise`, an outcome that is likelier than not is kept apart from the others.
            let mut likely = [T::ZERO; W];
            let mut others = [T::ZERO; W];
            for &slot in slots {
                let [p, slope] = [self.beliefs[slot as usize], slope_of(slot as usize)];
                for lane in 0..W {
                    let own = p[lane] * slope[lane];
                    likely[lane] = likely[lane] + if p[lane] > T::of(0.5) { own } else { T::ZERO };
                    others[lane] = others[lane] + if p[lane] > T::of(0.5) { T::ZERO } else { own };
                }
            }
            for slot in slots.iter().map(|&slot| slot as usize) {
                let [p, q, slope] = [self.beliefs[slot], self.disbeliefs[slot], slope_of(slot)];
                self.logits[slot] = from_fn(|lane| {
                    let back = if p[lane] > T::of(0.5) {
                        T::ZERO
                    } else {
                        likely[lane] - p[lane] * slope[lane]
                    };
                    p[lane] * (q[lane] * slope[lane] - others[lane] - back)
                });
            }
        }
    }
}

// These take their rows as separate arguments, which tells the compiler that they do not overlap.
// Each returns whether no number is NaN.

#[inline(always)]
fn sigmoids<T: Real, const FUSED: bool>(
    logits: &[T],
    beliefs: &mut [T],
    disbeliefs: &mut [T],
) -> bool {
    let mut has_nan = false;
    for ((logit, belief), disbelief) in logits.iter().zip(beliefs).zip(disbeliefs) {
        has_nan |= logit.partial_cmp(logit).is_none();
        (*belief, *disbelief) = logit.sigmoid::<FUSED>();
    }
    !has_nan
}

#[inline(always)]
fn exponentials<T: Real, const FUSED: bool>(exponents: &[T], powers: &mut [T]) -> bool {
    let mut has_nan = false;
    for (exponent, power) in exponents.iter().zip(powers) {
        has_nan |= exponent.partial_cmp(exponent).is_none();
        *power = exponent.exp_neg_abs::<FUSED>();
    }
    !has_nan
}
