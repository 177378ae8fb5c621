//! Mirrored atoms. One that the data does not list is an *alias*: the same variable as its mirror.
//!
//! A hidden relation marks the aliases of each mirrored relation. The grounder looks at it, and
//! for every other method a sentence is [rewritten](Instance::resolve_aliases) to read the mirror
//! where the marker holds. The belief that an alias has in its own table is then never used.

use std::borrow::Cow;
use std::sync::Arc;

use super::tables::{find, shown};
use super::{GroundAtom, Instance};
use crate::data::structure::{Args, Comparison, Number, Store, Table};
use crate::lang::theory::{Atom, Formula, Operator, Order, Origin, Sentence};
use crate::{Beliefs, Error, Missing, Result, Scale, Theory};

/// A relation that has aliases.
#[derive(Clone, Copy)]
pub(crate) struct Aliased {
    /// The relation of their mirrors.
    mirror: usize,
    /// The hidden relation that holds of their arguments.
    marker: usize,
}

fn swap_last_two<T>(args: &mut [T]) {
    if let [.., a, b] = args {
        std::mem::swap(a, b);
    }
}

impl Instance<'_> {
    /// Fills in the markers of the relations whose mirrors are in use too.
    pub(super) fn mark_aliases(&mut self, beliefs: &Beliefs<'_>, used: &[bool]) -> Result<()> {
        let theory = self.theory;
        let was_read = |relation: usize| {
            beliefs
                .mirrored
                .contains_key(theory.relations[relation].name())
        };
        for [relation, mirror] in theory.mirror_directions() {
            let marks = |hidden: &crate::Relation| hidden.origin == Origin::Aliases(relation);
            let Some(marker) = theory.relations.iter().position(marks) else {
                continue;
            };
            if !(used[relation] && used[mirror] && (was_read(relation) || was_read(mirror))) {
                continue;
            }

            let listed = self.listed_aliases(beliefs, relation, mirror)?;
            self.tables[marker] = if self.has_unlisted_pairs(beliefs, relation, mirror)? {
                self.computed_marker(beliefs, relation, mirror, &listed)?
            } else if listed.is_empty() {
                continue;
            } else {
                Table::of_facts(self.tables[relation].shape.clone(), listed, 1.0)
            };
            self.aliased.resize(theory.relations().len(), None);
            self.aliased[relation] = Some(Aliased { mirror, marker });
        }
        Ok(())
    }

    /// The offsets of the aliases among the atoms that have a belief of their own or a copy.
    fn listed_aliases(
        &self,
        beliefs: &Beliefs<'_>,
        relation: usize,
        mirror: usize,
    ) -> Result<Vec<u64>> {
        let theory = self.theory;
        let copies = |relation: usize| {
            beliefs
                .mirrored
                .get(theory.relations[relation].name())
                .into_iter()
                .flatten()
        };
        let mut aliases: Vec<u64> = copies(relation).copied().collect();

        match (
            theory.categorical_of(relation),
            theory.categorical_of(mirror),
        ) {
            // An outcome excludes its rivals, so it stays the variable even where it is the copy.
            (Some(_), None) => aliases.clear(),
            (None, Some(_)) => {
                let mirrored = |&offset: &u64| {
                    self.mirrored(
                        GroundAtom {
                            relation: mirror,
                            offset,
                        },
                        relation,
                    )
                    .offset
                };
                aliases.extend(copies(mirror).map(mirrored));
                aliases.sort_unstable();
                aliases.dedup();
            }
            (Some(_), Some(_))
                if !aliases.is_empty() && self.is_exclusive_over_swapped_argument(relation) =>
            {
                let [name, other] = [relation, mirror].map(|index| shown(&theory.relations[index]));
                let message = format!(
                    "`{name}` and its mirror `{other}` are exclusive over different arguments, so \
                     an unlisted atom of one cannot be an atom of the other"
                );
                return Err(Error::data(message)
                    .help("list both relations, or declare only one `exclusive`"));
            }
            _ => {}
        }
        Ok(aliases)
    }

    fn is_exclusive_over_swapped_argument(&self, relation: usize) -> bool {
        let arity = self.theory.relations[relation].sorts.len();
        self.theory
            .outcome_position(relation)
            .is_some_and(|position| position + 2 >= arity)
    }

    /// Whether some pairs are listed in neither order, and share one uncertain belief.
    fn has_unlisted_pairs(
        &self,
        beliefs: &Beliefs<'_>,
        relation: usize,
        mirror: usize,
    ) -> Result<bool> {
        let theory = self.theory;
        let [own, other] =
            [relation, mirror].map(|index| beliefs.missing_of(&theory.relations[index]));
        let is_uncertain =
            matches!(own, Missing::Probability(belief) if 0.0 < belief && belief < 1.0);
        let is_sparse = find(&theory.relations[relation], beliefs)?.is_none_or(Table::is_sparse);
        let are_alike = theory.categorical_of(relation).is_some()
            == theory.categorical_of(mirror).is_some()
            && !self.is_exclusive_over_swapped_argument(relation);
        Ok(is_uncertain && own == other && is_sparse && are_alike)
    }

    /// A marker that also holds of one atom of each pair that is listed in neither order: the one
    /// whose objects descend. Those are too many to list.
    fn computed_marker(
        &self,
        beliefs: &Beliefs<'_>,
        relation: usize,
        mirror: usize,
        aliases: &[u64],
    ) -> Result<Table<'static>> {
        let theory = self.theory;
        let shape = self.tables[relation].shape.clone();

        // An infinite term settles the comparison for the listed atoms, whatever their objects.
        let mut offsets = aliases.to_vec();
        for member in theory.family(relation) {
            let table = find(&theory.relations[member], beliefs)?;
            offsets.extend(
                table
                    .into_iter()
                    .flat_map(Table::entries)
                    .map(|(offset, _)| offset),
            );
        }
        offsets.sort_unstable();
        offsets.dedup();
        let sign = |offset: &u64| {
            if aliases.binary_search(offset).is_ok() {
                1.0
            } else {
                -1.0
            }
        };
        let terms = offsets
            .iter()
            .map(|offset| sign(offset) * f64::INFINITY)
            .collect();

        // On the diagonal the later relation is the alias, unless the two exclude each other.
        let rank = |relation: usize| theory.categorical_of(relation).unwrap_or(relation);
        let fill = if rank(relation) > rank(mirror) {
            0.5
        } else {
            0.0
        };
        let settled = Table {
            fill,
            ..Table::listed(shape.clone(), offsets, terms, Scale::Logit)
        };

        let object = |place: usize| {
            Number::Of(
                place,
                (0..shape[place]).map(|object| object as f64).collect(),
            )
        };
        let term = Number::Read(settled, (0..shape.len()).map(object).collect());
        let left = Number::Binary(Operator::Plus, Box::new([term, object(shape.len() - 2)]));
        let comparison = Comparison {
            allows: Order::Greater.allows(),
            sides: [left, object(shape.len() - 1)],
        };
        Ok(Table::new(
            shape,
            Store::Computed(Arc::new(comparison)),
            Scale::Probability,
        ))
    }

    fn aliased(&self, relation: usize) -> Option<Aliased> {
        self.aliased.get(relation).copied().flatten()
    }

    /// The atom of the relation `mirror` that has `atom`'s last two arguments swapped.
    fn mirrored(&self, atom: GroundAtom, mirror: usize) -> GroundAtom {
        let mut args = self.args(atom);
        swap_last_two(&mut args);
        self.atom(mirror, &args)
    }

    /// The relation and arguments of the atom that an alias stands for. `None` for any other atom.
    #[inline]
    pub fn alias_of(&self, relation: usize, args: &[u32]) -> Option<(usize, Args)> {
        let Aliased { mirror, marker } = self.aliased(relation)?;
        (self.tables[marker].raw(args) == 1.0).then(|| {
            let mut args = Args::from_slice(args);
            swap_last_two(&mut args);
            (mirror, args)
        })
    }

    /// The atom itself, or the one that it is an alias of.
    pub fn canonical(&self, atom: GroundAtom) -> GroundAtom {
        let original = self
            .aliased(atom.relation)
            .and_then(|_| self.alias_of(atom.relation, &self.args(atom)));
        original.map_or(atom, |(relation, args)| self.atom(relation, &args))
    }

    pub fn is_alias(&self, atom: GroundAtom) -> bool {
        self.canonical(atom) != atom
    }

    /// The alias that stands for `atom`, if it has one.
    pub fn alias(&self, atom: GroundAtom) -> Option<GroundAtom> {
        if self.aliased.is_empty() {
            return None;
        }
        let [_, mirror] = self
            .theory
            .mirror_directions()
            .find(|pair| pair[0] == atom.relation)?;
        self.aliased(mirror)?;
        Some(self.mirrored(atom, mirror)).filter(|&mirrored| self.is_alias(mirrored))
    }

    /// The aliases among the atoms that `table` lists for this relation.
    pub fn aliases_in<'t>(
        &'t self,
        relation: usize,
        table: &'t Table<'_>,
    ) -> impl Iterator<Item = GroundAtom> + 't {
        let entries = self
            .aliased(relation)
            .into_iter()
            .flat_map(|_| table.entries());
        entries
            .map(move |(offset, _)| GroundAtom { relation, offset })
            .filter(|&atom| self.is_alias(atom))
    }

    /// Records in `beliefs`, which were made from these, the atoms that are still aliases.
    pub fn record_aliases(&self, beliefs: &mut Beliefs<'_>) {
        for relation in (0..self.aliased.len()).filter(|&relation| self.aliased(relation).is_some())
        {
            let name = self.theory.relations[relation].name();
            let aliases = beliefs
                .tables
                .get(name)
                .into_iter()
                .flat_map(|table| self.aliases_in(relation, table));
            beliefs
                .mirrored
                .insert(name.to_owned(), aliases.map(|atom| atom.offset).collect());
        }
    }

    /// How many variables the atoms that `table` does not list come to, an alias and its mirror
    /// being half of one each. The table must list both or neither.
    pub fn unlisted_variables(&self, relation: usize, table: &Table<'_>) -> f64 {
        let unlisted = (table.cells() - table.stored() as u64) as f64;
        match self
            .aliased(relation)
            .filter(|aliased| self.tables[aliased.marker].is_computed())
        {
            None => unlisted,
            Some(Aliased { mirror, .. }) if mirror != relation => unlisted / 2.0,
            Some(_) => {
                // An atom on the diagonal is its own mirror.
                let is_diagonal =
                    |offset: u64| matches!(table.args(offset)[..], [.., a, b] if a == b);
                let listed = table
                    .entries()
                    .filter(|&(offset, _)| is_diagonal(offset))
                    .count();
                let diagonal = table.cells() / table.shape[table.shape.len() - 1] as u64;
                (unlisted + (diagonal - listed as u64) as f64) / 2.0
            }
        }
    }

    /// The sentence with each atom that may be an alias as "if it is one, its mirror, else itself".
    pub fn resolve_aliases(&self, mut sentence: Sentence) -> Sentence {
        let is_marker = |atom: &&Atom| {
            matches!(
                self.theory.relations[atom.relation].origin,
                Origin::Aliases(_)
            )
        };
        if self.aliased.is_empty() || sentence.body.atoms().iter().any(is_marker) {
            return sentence;
        }

        sentence.body.transform(&mut |part| {
            let Formula::Atom(atom) = part else { return };
            let Some(Aliased { mirror, marker }) = self.aliased(atom.relation) else {
                return;
            };
            let mut mirrored = Atom {
                relation: mirror,
                ..atom.clone()
            };
            swap_last_two(&mut mirrored.args);
            if mirrored == *atom {
                return;
            }

            let is_alias = Formula::Atom(Atom {
                relation: marker,
                ..atom.clone()
            });
            let own = Formula::And(vec![is_alias.clone().negated(), part.take()]);
            *part = Formula::Or(vec![
                Formula::And(vec![is_alias, Formula::Atom(mirrored)]),
                own,
            ]);
        });
        sentence
    }

    /// The same for every sentence of this instance's theory, or of one that was made from it.
    pub fn with_aliases_resolved<'t>(&self, mut theory: Cow<'t, Theory>) -> Cow<'t, Theory> {
        if !self.aliased.is_empty() {
            let view = self.view(&theory, self.constants.clone());
            let sentences = theory
                .sentences
                .iter()
                .map(|sentence| view.resolve_aliases(sentence.clone()))
                .collect();
            theory.to_mut().sentences = sentences;
        }
        theory
    }
}
