//! Rules that make a label rise, or fall, with a number: perhaps only among objects that agree on
//! other numbers.

use std::cmp::Ordering;

use super::{has_constants, holds_in};
use crate::data::instance::{GroundAtom, Instance};
use crate::lang::theory::{Atom, Origin, Sentence, Value};
use crate::query::each_tuple;

/// The most numbers that a rule may compare.
const KEY_LIMIT: usize = 4;
const ORDERS: [Ordering; 3] = [Ordering::Less, Ordering::Equal, Ordering::Greater];

/// How an atom stands to the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Link {
    /// It begins a chain.
    First,
    Above,
    Tied,
}

pub(crate) struct Monotone {
    /// Chain after chain. An atom must be true if an earlier one that it does not tie with is.
    atoms: Vec<(GroundAtom, Link)>,
    /// Whether atoms that tie may differ.
    pub is_strict: bool,
}

/// A comparison of one number of two objects.
struct Compared {
    relation: usize,
    key: usize,
    /// The place of the left side's object among the arguments.
    left: usize,
    allows: [bool; 3],
}

/// What a sentence reads.
struct Reading {
    label: usize,
    /// Each number that is compared, of the object at place 0.
    keys: Vec<Value>,
    comparisons: Vec<Compared>,
}

impl Reading {
    fn new(instance: &Instance<'_>, sentence: &Sentence) -> Option<Self> {
        let theory = instance.theory;
        let sort = sentence.variables.first()?.sort;
        let mut label = None;
        let mut keys = Vec::new();
        let mut comparisons = Vec::new();

        for &Atom { relation, .. } in sentence.atoms() {
            let own = &theory.relations[relation];
            let Origin::Test(test) = &own.origin else {
                let is_label = !own.given && !own.is_hidden() && own.sorts == [sort];
                (is_label && *label.get_or_insert(relation) == relation).then_some(())?;
                continue;
            };

            let [(left, key), (right, other)] = [
                of_one_object(&test.sides[0])?,
                of_one_object(&test.sides[1])?,
            ];
            (own.sorts == [sort, sort] && left != right && key == other).then_some(())?;
            if !keys.contains(&other) {
                keys.push(other);
            }
            comparisons.push(Compared {
                relation,
                key: keys.iter().position(|known| *known == key)?,
                left,
                allows: test.order.allows(),
            });
        }

        let label = label
            .filter(|&own| theory.categorical_of(own).is_none() && !instance.tables[own].skips())?;
        (1..=KEY_LIMIT).contains(&keys.len()).then_some(Self {
            label,
            keys,
            comparisons,
        })
    }

    /// Whether two objects may have these labels, where the first's keys stand so to the second's.
    fn allows(&self, sentence: &Sentence, orders: &[Ordering], labels: [bool; 2]) -> Option<bool> {
        let truth = |atom: &Atom, args: &[u32]| {
            let Some(own) = self
                .comparisons
                .iter()
                .find(|own| own.relation == atom.relation)
            else {
                return labels[args[0] as usize];
            };
            let order = match (args[own.left], args[1 - own.left]) {
                (0, 1) => orders[own.key],
                (1, 0) => orders[own.key].reverse(),
                _ => Ordering::Equal,
            };
            own.allows[(order as i8 + 1) as usize]
        };
        let groundings = [[0, 0], [0, 1], [1, 0], [1, 1]].into_iter();
        groundings
            .map(|objects| holds_in(sentence, &objects, 2, truth))
            .try_fold(true, |all, own| Some(all & own?))
    }

    /// The key along which the label rises, how the key of a premise stands to that of its
    /// conclusion, and whether ties are free.
    fn direction(&self, sentence: &Sentence) -> Option<(usize, Ordering, bool)> {
        // For each way in which the keys can stand, whether the first's label implies the second's.
        let mut implied: Vec<(Vec<Ordering>, bool)> = Vec::new();
        let visit = |choice: &[u32]| {
            let orders: Vec<Ordering> = choice.iter().map(|&own| ORDERS[own as usize]).collect();
            let allows = |labels| self.allows(sentence, &orders, labels) == Some(true);
            let allows_equal_labels = allows([false, false]) && allows([true, true]);
            let implies = !allows([true, false]);
            implied.push((orders, implies));
            Ok(allows_equal_labels)
        };
        each_tuple(&vec![3; self.keys.len()], visit)
            .ok()?
            .then_some(())?;

        let ways = [Ordering::Less, Ordering::Greater]
            .into_iter()
            .flat_map(|own| [(own, true), (own, false)]);
        let mut candidates = ways.flat_map(|(own, is_strict)| {
            (0..self.keys.len()).map(move |key| (key, own, is_strict))
        });
        candidates.find(|&(key, direction, is_strict)| {
            implied.iter().all(|(orders, implies)| {
                let agree = (0..orders.len()).all(|other| other == key || orders[other].is_eq());
                *implies
                    == (agree && (orders[key] == direction || orders[key].is_eq() && !is_strict))
            })
        })
    }
}

/// The place of the one object that a side reads, and the side with that place as 0.
fn of_one_object(side: &Value) -> Option<(usize, Value)> {
    let places = side.places();
    let place = places
        .first()
        .filter(|&first| places.iter().all(|other| other == first))?;
    let mut key = side.clone();
    key.transform(&mut |part| {
        if let Value::Object(own) = part {
            *own = 0;
        }
    });
    Some((*place, key))
}

impl Monotone {
    pub fn new(instance: &Instance<'_>, sentence: &Sentence) -> Option<Self> {
        let is_of_pairs = matches!(&sentence.variables[..], [a, b] if a.sort == b.sort);
        (is_of_pairs && sentence.leading == 2 && !has_constants(sentence)).then_some(())?;
        let reading = Reading::new(instance, sentence)?;
        let (rising, direction, is_strict) = reading.direction(sentence)?;

        // By object, the keys that it must agree on, and last the one that orders it.
        let sort = sentence.variables[0].sort;
        let mut numbers: Vec<_> = reading
            .keys
            .iter()
            .map(|key| instance.number(key, &[sort]))
            .collect();
        numbers[rising..].rotate_left(1);
        let last = numbers.len() - 1;
        let keys_of = |object: u32| {
            let mut keys: smallvec::SmallVec<[f64; KEY_LIMIT]> =
                numbers.iter().map(|own| own.at(&[[object]])[0]).collect();
            keys[last] *= -f64::from(direction as i8);
            keys.iter()
                .all(|key| !key.is_nan())
                .then_some((keys, object))
        };
        let mut sorted: Vec<_> = (0..instance.size(sort) as u32)
            .map(keys_of)
            .collect::<Option<_>>()?;
        sorted.sort_by(|a, b| a.0.partial_cmp(&b.0).unwrap_or(Ordering::Equal));

        let linked =
            |(place, (keys, object)): (usize, &(smallvec::SmallVec<[f64; KEY_LIMIT]>, u32))| {
                let link = match place.checked_sub(1).map(|before| &sorted[before].0) {
                    Some(before) if before == keys => Link::Tied,
                    Some(before) if before[..last] == keys[..last] => Link::Above,
                    _ => Link::First,
                };
                (instance.atom(reading.label, &[*object]), link)
            };
        Some(Self {
            atoms: sorted.iter().enumerate().map(linked).collect(),
            is_strict,
        })
    }

    pub fn chains(&self) -> impl Iterator<Item = &[(GroundAtom, Link)]> {
        self.atoms.chunk_by(|_, later| later.1 != Link::First)
    }

    /// Each chain's sets of atoms that tie, the lowest first.
    pub fn levels(&self) -> impl Iterator<Item = Vec<Vec<GroundAtom>>> {
        self.chains().map(|chain| {
            let levels = chain.chunk_by(|_, later| later.1 == Link::Tied);
            levels
                .map(|level| level.iter().map(|own| own.0).collect())
                .collect()
        })
    }

    /// Whether the rule holds when beliefs of 0.5 or more count as true.
    pub fn holds(&self, instance: &Instance<'_>) -> bool {
        let is_true = |atom: &&GroundAtom| instance.holds(atom.relation, &instance.args(**atom));
        self.levels().all(|levels| {
            let counts = levels
                .iter()
                .map(|level| (level.iter().filter(is_true).count(), level.len()));
            let mut from_first_true = counts.skip_while(|&(held, _)| held == 0);
            let first_is_fine = from_first_true
                .next()
                .is_none_or(|(held, all)| self.is_strict || held == all);
            first_is_fine && from_first_true.all(|(held, all)| held == all)
        })
    }
}
