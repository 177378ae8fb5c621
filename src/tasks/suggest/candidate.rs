//! A rule that the facts may obey, with its counts.

use smallvec::SmallVec;

use super::graph::Link;

/// The premise of a Horn rule about the pair x, y.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Body {
    /// These links lead from x to y, one after another.
    Path(SmallVec<[Link; 3]>),
    /// Each of two links leads from x to y.
    Both([Link; 2]),
}

impl Body {
    pub fn links(&self) -> &[Link] {
        match self {
            Self::Path(links) => links,
            Self::Both(links) => links,
        }
    }

    /// Each link with its two variables. x is 0 and y is 1.
    pub fn atoms(&self) -> impl Iterator<Item = (Link, [usize; 2])> {
        let (last, is_path) = (self.links().len() - 1, matches!(self, Self::Path(_)));
        self.links().iter().enumerate().map(move |(place, &link)| {
            (
                link,
                [
                    if is_path && place > 0 { place + 1 } else { 0 },
                    if is_path && place < last {
                        place + 2
                    } else {
                        1
                    },
                ],
            )
        })
    }
}

/// A label counts as a link from an object to itself, and is numbered after the relations.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Claim {
    Horn(Body, Link),
    /// The link leads from each object to at most one.
    Functional(Link),
    /// Where the first link leads from x to y, the second does not.
    Exclusion(Link, Link),
}

/// In how many cases a premise holds, and in how many of those its rule does.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub premises: u64,
    pub support: u64,
}

impl Counts {
    /// From figures on the objects that rules are found from, and on those held out.
    pub fn by_side(premises: [u64; 2], support: [u64; 2]) -> [Self; 2] {
        [0, 1].map(|side| Self {
            premises: premises[side],
            support: support[side],
        })
    }

    /// For an exclusion, which holds of the premises that are not `broken`.
    pub fn all_but(premises: [u64; 2], broken: [u64; 2]) -> [Self; 2] {
        Self::by_side(premises, [0, 1].map(|side| premises[side] - broken[side]))
    }

    pub fn confidence(self) -> Option<f64> {
        (self.premises > 0).then(|| self.support as f64 / self.premises as f64)
    }
}

pub(super) struct Candidate {
    pub claim: Claim,
    /// On the objects that rules are found from, then on those held out.
    pub counts: [Counts; 2],
    /// For a Horn rule, its head's facts, and the premises of which that relation knows something.
    pub head: Option<(u64, u64)>,
    /// Among rules of one confidence and length, the higher goes first, since the others may follow
    /// from it.
    pub reach: f64,
}
