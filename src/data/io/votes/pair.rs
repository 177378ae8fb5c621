//! The verdicts of one judge on one pair of answers to one question.

use std::cmp::Ordering;

/// A verdict, for the answer that was shown first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    Win,
    Tie,
    Loss,
}

/// The verdicts in one order, for the answer that was shown first.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub won: u32,
    pub tied: u32,
    pub lost: u32,
}

impl Tally {
    pub fn add(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Win => self.won += 1,
            Outcome::Tie => self.tied += 1,
            Outcome::Loss => self.lost += 1,
        }
    }

    pub fn total(self) -> u32 {
        self.won + self.tied + self.lost
    }

    /// Wins less losses.
    pub fn lead(self) -> i64 {
        i64::from(self.won) - i64::from(self.lost)
    }
}

/// A *side* is 0 or 1, an index into `answers`.
#[derive(Clone, Copy)]
pub(crate) struct Pair {
    pub question: u32,
    /// Ascending. They are the same where an answer was compared with itself.
    pub answers: [u32; 2],
    /// By the side that was shown first.
    pub orders: [Tally; 2],
}

impl Pair {
    pub fn verdicts(&self) -> u32 {
        self.orders[0].total() + self.orders[1].total()
    }

    pub fn ties(&self) -> u32 {
        self.orders[0].tied + self.orders[1].tied
    }

    /// How many verdicts a side won, in either order.
    pub fn wins(&self, side: usize) -> u32 {
        self.orders[side].won + self.orders[1 - side].lost
    }

    /// Whether its answers differ.
    pub fn is_proper(&self) -> bool {
        self.answers[0] != self.answers[1]
    }

    pub fn has_both_orders(&self) -> bool {
        self.orders.iter().all(|tally| tally.total() > 0)
    }

    pub fn changes_with_order(&self) -> bool {
        self.has_both_orders() && self.orders[0].lead().signum() != -self.orders[1].lead().signum()
    }

    /// The side that beats the other, by the mean verdict of each order.
    pub fn winner(&self) -> Option<usize> {
        // The means are compared over a common denominator, which keeps equality exact.
        let scaled = |side: usize| {
            self.orders[side].lead() * i64::from(self.orders[1 - side].total().max(1))
        };
        match scaled(0).cmp(&scaled(1)) {
            Ordering::Greater => Some(0),
            Ordering::Equal => None,
            Ordering::Less => Some(1),
        }
    }
}
