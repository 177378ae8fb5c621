//! Values for the `number` relations that nothing fixes.
//!
//! Where the arithmetic is not linear, the solver's numbers may not bear out its world. Numbers are
//! then drawn, from those that the rules mention and their neighbours, and it is asked again.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::data::instance::Blank;
use crate::data::structure::Store;
use crate::lang::theory::{Origin, Value};
use crate::{Beliefs, Theory};

pub(super) const TRIES: u64 = 200;

/// The relations of `beliefs` that are fixed, with the numbers of one try among them.
pub(super) fn drawn<'a>(
    theory: &Theory,
    blank: &Blank<'_>,
    beliefs: &Beliefs<'a>,
    attempt: u64,
) -> Beliefs<'a> {
    let pool = mentioned_numbers(theory);
    let mut random = ChaCha8Rng::seed_from_u64(attempt);

    let mut facts = beliefs.clone();
    facts.tables.retain(|name, _| {
        blank
            .theory
            .relation_named(name)
            .is_some_and(|relation| blank.theory.relations[relation].given)
    });

    // The first tries have the plainest numbers: few terms, and only the first steps.
    let steps = [0.0, 1.0, 2.0, -1.0, 0.5, 3.0, -0.5];
    let steps = &steps[..(2 + attempt as usize / 10).min(steps.len())];
    let terms = 1 + attempt / 50;
    let mut value = || {
        let sum: f64 = (0..terms).filter_map(|_| pool.choose(&mut random)).sum();
        (sum + steps[random.random_range(0..steps.len())]).clamp(f64::MIN, f64::MAX)
    };

    for relation in blank.open_numbers() {
        let Some(table) = facts.tables.get_mut(theory.relations[relation].name()) else {
            continue;
        };
        let values: Vec<f64> = (0..table.cells()).map(|_| value()).collect();
        table.store = Store::Dense(values.into());
    }
    facts
}

/// Zero, and every literal in the theory's comparisons.
fn mentioned_numbers(theory: &Theory) -> Vec<f64> {
    let mut numbers = vec![0.0];
    for relation in &theory.relations {
        let Origin::Test(test) = &relation.origin else {
            continue;
        };
        for side in &test.sides {
            side.walk(&mut |part| {
                if let Value::Literal(value) = *part {
                    numbers.push(value);
                }
            });
        }
    }
    numbers
}
