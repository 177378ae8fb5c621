//! Near coherent beliefs that stay sparse, where every unlisted atom has a small belief ε.
//!
//! It takes Horn rules that the world of all atoms obeys. That world gets the probability ε, which
//! accounts for the unlisted atoms. The rest goes to worlds of *active* atoms: those that are listed,
//! or that follow from them in a few steps. Leaving out every grounding that mentions another atom
//! bounds the divergence from below.

use super::projector::{ATOM_LIMIT, Projector};
use super::{Projection, RepairOptions, Summary, exhausted, project, upward};
use crate::base::Clock;
use crate::data::instance::{Access, GroundAtom, Instance};
use crate::engine::Engine;
use crate::{Beliefs, Missing, Result, Theory};

/// With fewer unlisted atoms, or a larger belief in them, they all may move.
const FEWEST_UNLISTED: u64 = 10_000;
const LARGEST_FILL: f64 = 0.01;

/// How many implied atoms there may be for each listed one, and besides.
const IMPLIED_EACH: usize = 3;
const IMPLIED_BESIDES: usize = 1000;

type Changes = Vec<(GroundAtom, f64)>;

pub(super) struct Sparse<'a> {
    original: &'a Instance<'a>,
    fill: f64,
    listed: Vec<GroundAtom>,
    /// The unlisted atoms that the listed ones imply, or the first of them.
    implied: Vec<GroundAtom>,
}

impl<'a> Sparse<'a> {
    /// `None` if the beliefs or the `hard` rules are of another kind.
    pub fn new(original: &'a Instance<'a>, hard: &Theory, clock: &Clock) -> Result<Option<Self>> {
        let Some(mut sparse) = Self::of_tables(original) else {
            return Ok(None);
        };
        let all_true = || sparse.listed.iter().map(|&atom| (atom, 1.0)).collect();

        let full = sparse.restated(all_true(), Missing::Probability(1.0));
        let full = Instance::new(hard, &full, Access::Tabulate)?;
        for sentence in &hard.sentences {
            if !matches!(Engine::new(&full, clock).violations(sentence), Ok(0)) {
                return sparse.declined(clock);
            }
        }

        let listed = sparse.restated(all_true(), Missing::Probability(0.0));
        let most = IMPLIED_EACH * sparse.listed.len() + IMPLIED_BESIDES;
        match upward::raise(
            &Instance::new(hard, &listed, Access::Tabulate)?,
            most,
            clock,
        ) {
            Ok(implied) => sparse.implied = implied.into_iter().map(|own| own.0).collect(),
            Err(_) => return sparse.declined(clock),
        }
        Ok(Some(sparse))
    }

    /// Leaves the beliefs to the dense methods. Where those would refuse them for their number, and
    /// only time was lacking here, the error names the budget.
    fn declined<T>(&self, clock: &Clock) -> Result<Option<T>> {
        clock.poll()?;
        let mut tables = self.original.tables.iter();
        if clock.expired() && tables.any(|table| table.cells() > ATOM_LIMIT) {
            return Err(exhausted("no coherent beliefs were found", clock));
        }
        Ok(None)
    }

    fn of_tables(original: &'a Instance<'a>) -> Option<Self> {
        let theory = original.theory;
        let used = theory.used_relations();
        let relations =
            (0..theory.relations().len()).filter(|&own| used[own] && !theory.relations[own].given);
        let tables = Vec::from_iter(relations.map(|own| (own, &original.tables[own])));

        let unlisted =
            |table: &crate::data::structure::Table<'_>| table.cells() - table.stored() as u64;
        let partial = tables.iter().filter(|own| unlisted(own.1) > 0);
        let fills =
            Vec::from_iter(partial.map(|(_, table)| table.as_belief(table.fill).probability()));
        let fill = *fills.first()?;
        let suits = fill > 0.0
            && fill <= LARGEST_FILL
            && fills.iter().all(|own| (own - fill).abs() <= 1e-12 * fill)
            && tables.iter().any(|own| unlisted(own.1) >= FEWEST_UNLISTED)
            && theory.mirrors.is_empty()
            && theory.categoricals.is_empty();
        suits.then_some(())?;

        let atoms = tables.iter().flat_map(|&(relation, table)| {
            table
                .entries()
                .map(move |(offset, _)| GroundAtom { relation, offset })
        });
        let listed = Vec::from_iter(atoms);
        // An atom that is surely false cannot be in the world of all atoms.
        listed
            .iter()
            .all(|&atom| original.marginal(atom) > 0.0)
            .then(|| Self {
                original,
                fill,
                listed,
                implied: Vec::new(),
            })
    }

    /// The beliefs with these changes, and another for the unlisted atoms.
    fn restated(&self, changes: Changes, unlisted: Missing) -> Beliefs<'static> {
        let mut beliefs = self.original.revised(changes);
        beliefs.missing = unlisted;
        beliefs.missing_for.clear();
        beliefs
    }

    /// The projection of the active atoms, with these changes to the listed ones.
    fn project_active(
        &self,
        mut changes: Changes,
        others: Missing,
        options: &RepairOptions,
        clock: &Clock,
    ) -> Result<Projection> {
        changes.extend(self.implied.iter().map(|&atom| (atom, self.fill)));
        let options = RepairOptions {
            budget: clock.left(),
            ..options.clone()
        };
        project(
            self.original.theory,
            &self.restated(changes, others),
            &options,
        )
    }

    /// `None` if certain beliefs need more atoms than the active ones.
    pub fn project(&self, options: &RepairOptions, clock: &Clock) -> Result<Option<Projection>> {
        let Self { original, fill, .. } = *self;
        // What each listed belief must be in the other worlds, for it to stay as it is.
        let rest = |&atom: &GroundAtom| {
            (
                atom,
                ((original.marginal(atom) - fill) / (1.0 - fill)).max(1e-3 * fill),
            )
        };
        let rests = self.listed.iter().map(rest).collect();
        let half = clock.share(0.5);
        let found = self.project_active(rests, Missing::Probability(0.0), options, &half);
        let Some(found) = found.ok().filter(|own| own.impossible.is_empty()) else {
            return self.declined(&half);
        };
        let others = Instance::new(original.theory, found.revised.beliefs(), Access::Tabulate)?;

        let active = self.listed.iter().chain(&self.implied);
        let mixed = active.map(|&atom| (atom, fill + (1.0 - fill) * others.marginal(atom)));
        let changes: Changes = mixed
            .filter(|&(atom, to)| (to - original.marginal(atom)).abs() > 1e-12)
            .collect();
        let divergence = Projector::new(original, &[])?.divergence(&changes);

        let mut least = 0.0;
        if found.moved > 0
            && let Ok(nearest) = self.project_active(Vec::new(), Missing::Skip, options, clock)
        {
            least = nearest.divergence - nearest.gap;
        }
        clock.poll()?;

        let summary = Summary {
            changes,
            unfinished: found.unfinished,
            ..Summary::default()
        };
        Ok(Some(Projection {
            divergence,
            gap: (divergence - least).max(0.0),
            ..summary.report(original, found.inference)
        }))
    }
}
