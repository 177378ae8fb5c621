//! What it costs to flip an atom: how much log-probability the world loses by it.

use rustc_hash::FxHashMap;

use crate::Belief;
use crate::data::instance::{GroundAtom, Instance};

/// Costs are capped here, so that their sums and squares stay finite.
const DEAREST: f64 = 1e100;

pub(crate) struct Prices<'a> {
    pub instance: &'a Instance<'a>,
    /// The cost of overruling a belief of exactly 0 or 1; infinite where that is not allowed.
    certainty: f64,
    /// For each categorical variable, the logarithm of its likeliest outcome's share.
    tops: FxHashMap<GroundAtom, f64>,
}

impl<'a> Prices<'a> {
    pub fn new(instance: &'a Instance<'a>) -> Self {
        let mut tops = FxHashMap::default();
        for (relation, table) in instance.likeliest.iter().enumerate() {
            for (offset, _) in table
                .iter()
                .flat_map(|table| table.entries())
                .filter(|&(_, mark)| mark == 1.0)
            {
                let atom = GroundAtom { relation, offset };
                tops.extend(
                    instance
                        .categorical_key(atom)
                        .map(|key| (key, belief(instance, atom).ln(true))),
                );
            }
        }
        Self {
            instance,
            certainty: f64::INFINITY,
            tops,
        }
    }

    /// Prices under which a certain belief can be overruled, for a hundred times the cost of any
    /// other flip. `None` if no belief is certain.
    pub fn overruling(self) -> Option<Self> {
        let Instance { theory, tables, .. } = self.instance;
        let used = theory.used_relations();
        let (mut any_certain, mut strongest) = (false, 1f64);
        for table in (0..tables.len())
            .filter(|&r| used[r] && !theory.relations[r].given)
            .map(|r| &tables[r])
        {
            for value in table
                .entries()
                .map(|(_, value)| value)
                .chain([table.fill])
                .filter(|value| !value.is_nan())
            {
                match (Belief {
                    value,
                    scale: table.scale,
                })
                .logit()
                .abs()
                {
                    f64::INFINITY => any_certain = true,
                    logit => strongest = strongest.max(logit.min(DEAREST)),
                }
            }
        }
        any_certain.then_some(Self {
            certainty: 100.0 * strongest,
            ..self
        })
    }

    /// The same prices, for the same beliefs under another theory.
    pub fn under<'b>(&self, instance: &'b Instance<'b>) -> Prices<'b> {
        Prices {
            instance,
            certainty: self.certainty,
            tops: self.tops.clone(),
        }
    }

    pub fn keeps_certain(&self) -> bool {
        self.certainty.is_infinite()
    }

    /// The atom's likelier value, and the cost of the other. A categorical variable pays at the
    /// outcome that becomes true.
    pub fn of(&self, atom: GroundAtom) -> (bool, f64) {
        self.at(atom, &self.instance.args(atom))
    }

    /// The same, where the atom's arguments are at hand.
    #[inline]
    pub fn at(&self, atom: GroundAtom, args: &[u32]) -> (bool, f64) {
        let instance = self.instance;
        let belief = instance.belief(atom.relation, args).unwrap_or(false.into());
        let (likelier, cost) = match instance.categorical_key(atom) {
            None => (belief.holds(), belief.logit().abs()),
            Some(key) => (
                instance.holds(atom.relation, args),
                self.tops.get(&key).unwrap_or(&0.0) - belief.ln(true),
            ),
        };
        (
            likelier,
            if cost.is_infinite() {
                self.certainty
            } else {
                cost.clamp(0.0, DEAREST)
            },
        )
    }
}

/// The atom's belief; 0 if it is skipped.
pub(crate) fn belief(instance: &Instance<'_>, atom: GroundAtom) -> Belief {
    instance.belief_of(atom).unwrap_or(false.into())
}
