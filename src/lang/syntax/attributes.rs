//! What stands in square brackets after the name of a sentence or group.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How much one sentence counts, and the limits that a gate holds it to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Attributes {
    pub max_violations: Option<f64>,
    pub max_broken: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_incoherent: Option<f64>,
    pub max_epsilon: Option<f64>,
    pub min_coverage: Option<f64>,
    /// Among the sentences of its group.
    pub weight: Option<f64>,
    /// The chance that a grounding is enforced.
    pub strength: Option<f64>,
    /// Of its group, in the theory loss. It is written as the group's `weight`.
    pub group_weight: Option<f64>,
}

/// Which numbers an attribute takes, as a test and in words.
pub(super) type Range = (fn(f64) -> bool, &'static str);

const COUNT: Range = (
    |value| value >= 0.0 && value.fract() == 0.0,
    "a whole number of 0 or more",
);
const SHARE: Range = (
    |value| (0.0..=1.0).contains(&value),
    "a share from 0 to 1, such as 0.05 or 5%",
);

const WEIGHT: Range = (
    |value| (1e-100..=1e100).contains(&value),
    "a number above 0, such as 2 or 0.5",
);
const STRENGTH: Range = (
    |value| (1e-100..=1.0).contains(&value),
    "a number above 0 and at most 1, such as 0.9 or 90%",
);

impl Attributes {
    pub(super) fn slots(&mut self) -> [(&'static str, Range, &mut Option<f64>); 7] {
        [
            ("weight", WEIGHT, &mut self.weight),
            ("strength", STRENGTH, &mut self.strength),
            ("max_violations", COUNT, &mut self.max_violations),
            ("max_broken", SHARE, &mut self.max_broken),
            ("max_incoherent", COUNT, &mut self.max_incoherent),
            ("max_epsilon", SHARE, &mut self.max_epsilon),
            ("min_coverage", SHARE, &mut self.min_coverage),
        ]
    }

    /// These, and those of `outer` where these say nothing.
    pub fn or(mut self, mut outer: Self) -> Self {
        self.slots()
            .into_iter()
            .zip(outer.slots())
            .for_each(|((.., own), (.., outer))| *own = own.or(*outer));
        self
    }

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    /// Whether it sets any limit.
    pub fn has_limits(self) -> bool {
        !Self {
            weight: None,
            strength: None,
            group_weight: None,
            ..self
        }
        .is_empty()
    }
}

/// With a space before the bracket, or nothing if there are none.
impl fmt::Display for Attributes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let written =
            |(name, _, value): (_, _, &mut Option<f64>)| Some(format!("{name} {}", (*value)?));
        let written: Vec<String> = { *self }.slots().into_iter().filter_map(written).collect();
        if written.is_empty() {
            Ok(())
        } else {
            write!(f, " [{}]", written.join(", "))
        }
    }
}
