//! One belief, kept on the scale that it came in so that no precision is lost.

/// How numbers stand for beliefs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scale {
    /// A number in [0, 1].
    #[default]
    Probability,
    /// ln(belief / disbelief). Infinities are certainties.
    Logit,
}

impl Scale {
    /// The least number that counts as true.
    #[inline]
    pub(crate) fn threshold(self) -> f64 {
        match self {
            Self::Probability => 0.5,
            Self::Logit => 0.0,
        }
    }

    pub(crate) fn admits(self, value: f64) -> bool {
        match self {
            Self::Probability => (0.0..=1.0).contains(&value),
            Self::Logit => !value.is_nan(),
        }
    }
}

/// How strongly a model believes one ground atom.
///
/// Give a logit where the model has one: a probability cannot tell 1 − 1e-20 from 1.
#[derive(Clone, Copy, Debug)]
pub struct Belief {
    pub(crate) value: f64,
    pub(crate) scale: Scale,
}

impl Belief {
    /// A belief from a number in [0, 1]. Any other number is an error when the belief is read.
    pub fn from_probability(probability: f64) -> Self {
        Self {
            value: probability,
            scale: Scale::Probability,
        }
    }

    /// A belief from the input of a sigmoid.
    pub fn from_logit(logit: f64) -> Self {
        Self {
            value: logit,
            scale: Scale::Logit,
        }
    }

    /// The value of an atom of a `number` relation.
    pub fn from_number(number: f64) -> Self {
        Self::from_logit(number)
    }

    /// The probability that the atom is true.
    pub fn probability(self) -> f64 {
        match self.scale {
            Scale::Probability => self.value,
            Scale::Logit => 1.0 / (1.0 + (-self.value).exp()),
        }
    }

    /// ln(belief / disbelief).
    pub fn logit(self) -> f64 {
        match self.scale {
            Scale::Probability => (self.value / (1.0 - self.value)).ln(),
            Scale::Logit => self.value,
        }
    }

    /// The logarithm of the probability that the atom has the value `truth`.
    pub fn ln(self, truth: bool) -> f64 {
        match (self.scale, truth) {
            (Scale::Probability, true) => self.value.ln(),
            (Scale::Probability, false) => (-self.value).ln_1p(),
            (Scale::Logit, _) => {
                let logit = if truth { self.value } else { -self.value };
                logit.min(0.0) - (-logit.abs()).exp().ln_1p()
            }
        }
    }

    /// The number that stands for this belief on `scale`.
    pub(crate) fn on(self, scale: Scale) -> f64 {
        match scale {
            Scale::Probability => self.probability(),
            Scale::Logit => self.logit(),
        }
    }

    /// Whether the belief is 0.5 or more.
    pub(crate) fn holds(self) -> bool {
        self.value >= self.scale.threshold()
    }

    /// The atom's value, if the belief is exactly 0 or 1.
    pub(crate) fn certain(self) -> Option<bool> {
        let certain = match self.scale {
            Scale::Probability => self.value == 0.0 || self.value == 1.0,
            Scale::Logit => self.value.is_infinite(),
        };
        certain.then(|| self.holds())
    }
}

impl From<bool> for Belief {
    fn from(truth: bool) -> Self {
        Self::from_probability(f64::from(u8::from(truth)))
    }
}

/// What an atom that a table does not list stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Missing {
    /// It is an error.
    #[default]
    Error,
    /// It has this probability.
    Probability(f64),
    /// Groundings that mention it are dropped.
    Skip,
}
