//! What comparisons of one unknown number with constants say of each other.
//!
//! To the SAT solver `a(x) > 5` and `a(x) < 3` are two free atoms. These clauses tell it that they
//! exclude each other, and that `a(x) > 5` implies `a(x) > 3`. It knows no other arithmetic.

use std::collections::BTreeMap;

use crate::data::instance::Instance;
use crate::ground::Clauses;
use crate::lang::theory::{Origin, Test, Value};
use crate::logic::sat::Literal;

/// The clauses grow with the square of a term's thresholds, so further ones are left free.
const MOST_THRESHOLDS: usize = 256;

/// A comparison of a term with a constant.
struct Threshold {
    literal: Literal,
    constant: f64,
    /// Whether it holds where the term is below the constant, equal to it, and above it.
    allows: [bool; 3],
}

impl Threshold {
    /// With the term that is compared. `None` unless just one side is a constant.
    fn of(test: &Test, literal: Literal) -> Option<(&Value, Self)> {
        let mut allows = test.order.allows();
        let (term, constant) = match &test.sides {
            [term, Value::Literal(constant)] => (term, *constant),
            [Value::Literal(constant), term] => {
                allows.reverse();
                (term, *constant)
            }
            _ => return None,
        };
        Some((
            term,
            Self {
                literal,
                constant,
                allows,
            },
        ))
    }

    /// Whether it holds just below `point` (side 0), at it (1), or just above it (2).
    fn holds_near(&self, point: f64, side: usize) -> bool {
        match point.total_cmp(&self.constant) {
            _ if point == self.constant => self.allows[side],
            std::cmp::Ordering::Less => self.allows[0],
            _ => self.allows[2],
        }
    }
}

/// Adds a clause against each pair of truth values that no number gives to two thresholds.
pub(super) fn relate_thresholds(instance: &Instance<'_>, ground: &mut Clauses<'_>) {
    // Numbers cannot be ordered as keys, but the text of a term can.
    let mut by_term: BTreeMap<_, (bool, Vec<Threshold>)> = BTreeMap::new();
    for &(atom, var) in &ground.atoms {
        let relation = &instance.theory.relations[atom.relation];
        let Origin::OpenTest(test) = &relation.origin else {
            continue;
        };
        let Some((term, threshold)) = Threshold::of(test, Literal::new(var, true)) else {
            continue;
        };

        let key = (format!("{term:?}"), &relation.sorts, atom.offset);
        let group = by_term.entry(key).or_insert_with(|| {
            (
                always_has_value(instance, term, &relation.sorts),
                Vec::new(),
            )
        });
        group.1.push(threshold);
    }

    for (has_value, thresholds) in by_term.values() {
        for (place, a) in thresholds.iter().enumerate().take(MOST_THRESHOLDS) {
            for b in &thresholds[..place] {
                for [a_holds, b_holds] in impossible_pairs(a, b, *has_value) {
                    ground
                        .constraints
                        .require(1, [a.literal.flip(a_holds), b.literal.flip(b_holds)]);
                }
            }
        }
    }
}

fn impossible_pairs(
    a: &Threshold,
    b: &Threshold,
    has_value: bool,
) -> impl Iterator<Item = [bool; 2]> {
    // Neither changes its truth except at one of the two constants.
    let places = [a.constant, b.constant]
        .into_iter()
        .flat_map(|point| (0..3).map(move |side| (point, side)));
    let mut possible: Vec<[bool; 2]> = places
        .map(|(point, side)| [a.holds_near(point, side), b.holds_near(point, side)])
        .collect();
    if !has_value {
        // Every comparison of a term without a value is false.
        possible.push([false, false]);
    }

    let all = [[false, false], [false, true], [true, false], [true, true]];
    all.into_iter().filter(move |pair| !possible.contains(pair))
}

/// A division may be by 0, and a computed argument may lie outside its sort.
fn always_has_value(instance: &Instance<'_>, term: &Value, sorts: &[usize]) -> bool {
    let Value::Read(relation, args) = term else {
        return false;
    };
    let wanted = &instance.theory.relations[*relation].sorts;
    args.iter()
        .zip(wanted)
        .all(|(arg, &sort)| matches!(*arg, Value::Object(place) if sorts[place] == sort))
}
