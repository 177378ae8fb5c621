//! The ground theory in parts that share no atom, with each form of part kept, and compiled, once.
//!
//! If every sentence has a [separator](Separator), as rules over an image's labels have, just one
//! row is grounded.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use crate::Result;
use crate::base::{Clock, StopReason};
use crate::data::instance::{GroundAtom, Instance};
use crate::ground::Clauses;
use crate::logic::Circuit;
use crate::logic::sat::{Components, Constraints, Literal};
use crate::query::separate::Separator;
use crate::query::{each_candidate, each_tuple};

/// The most steps that compiling one form may take.
const STEP_LIMIT: usize = 500_000;
/// The most atoms that the groundings of dense data may mention in all.
const GROUND_LIMIT: f64 = 1e8;

/// The constraints of some parts. A variable that is no atom has its value fixed by the atoms.
pub(crate) struct ConstraintForm {
    pub constraints: Constraints,
    circuits: OnceLock<Option<(Circuit, Option<Circuit>)>>,
}

impl ConstraintForm {
    fn circuits(&self, clock: &Clock) -> Option<&(Circuit, Option<Circuit>)> {
        // Not under the cell's lock: compiling may wait for the pool, whose threads may be waiting
        // to get here.
        if self.circuits.get().is_none() {
            _ = self
                .circuits
                .set(self.constraints.circuits(STEP_LIMIT, clock));
        }
        self.circuits.wait().as_ref()
    }

    /// `None` if there is no small one.
    pub fn circuit(&self, clock: &Clock) -> Option<&Circuit> {
        self.circuits(clock).map(|both| &both.0)
    }

    /// A circuit in which every path tests every variable.
    pub fn smooth(&self, clock: &Clock) -> Option<&Circuit> {
        self.circuits(clock)?.1.as_ref()
    }
}

/// For each variable of a form that is an atom: the first row's, and how far apart two rows' atoms
/// are.
type Placing = Vec<Option<(GroundAtom, u64)>>;

pub(crate) struct Parts {
    pub forms: Vec<ConstraintForm>,
    /// The parts of one row, each with its form.
    pieces: Vec<(usize, Placing)>,
    /// The sort whose objects are the rows, if there is one. If not, all is one row.
    pub sort: Option<usize>,
    pub rows: usize,
    /// Whether some grounding cannot hold.
    pub contradictory: bool,
}

impl Parts {
    /// With `keep_certain`, a belief of 0 or 1 may be taken as a fact.
    pub fn new(
        instance: &Instance<'_>,
        keep_certain: bool,
        clock: &Clock,
    ) -> Result<Result<Self, StopReason>> {
        if let Some(rows) = Self::of_rows(instance, GROUND_LIMIT, clock)? {
            return Ok(Ok(rows));
        }

        let is_sparse = instance.theory.sentences.iter().any(|sentence| {
            instance.reads(sentence, |table| {
                table.is_sparse() && (table.skips() || table.certain_fill().is_some())
            })
        });
        if !is_sparse && instance.ground_size() > GROUND_LIMIT {
            return Ok(Err(StopReason::TooLarge));
        }

        let mut ground = Clauses::new(instance, keep_certain).within(clock);
        let mut outcome = Ok(None);
        for sentence in &instance.theory.sentences {
            each_candidate(instance, sentence, &mut |objects| {
                outcome = ground
                    .require(sentence, objects, &|_| None)
                    .map(|_| clock.reason_to_stop(ground.constraints.is_full()));
                matches!(outcome, Ok(None))
            });
            match outcome {
                Ok(None) => {}
                Ok(Some(reason)) => return Ok(Err(reason)),
                Err(error) if error.kind() != crate::ErrorKind::Limit => return Err(error),
                Err(_) => return Ok(Err(StopReason::TooLarge)),
            }
        }

        // Without those facts, the part that is at fault can be told from the rest.
        if ground.constraints.contradictory && keep_certain && !is_sparse {
            return Self::new(instance, false, clock);
        }
        Ok(Ok(Self::split(&ground, |_| 0, None, 1)))
    }

    /// `None` unless the theory has a separator, and the groundings of a row mention at most
    /// `limit` atoms.
    pub fn of_rows(instance: &Instance<'_>, limit: f64, clock: &Clock) -> Result<Option<Self>> {
        let Some(separator) = Separator::find(instance) else {
            return Ok(None);
        };
        let sort = separator.sort;
        let rows = instance.size(sort);
        let mut ground = Clauses::new(instance, false);
        if rows == 0 || instance.ground_size() > limit * rows as f64 {
            return Ok(None);
        }
        for (sentence, &row) in instance.theory.sentences.iter().zip(&separator.variables) {
            let mut sizes = instance.sizes(sentence);
            sizes[row] = 1;
            let require = |objects: &[u32]| {
                ground
                    .require(sentence, objects, &|_| None)
                    .map(|_| !ground.constraints.is_full() && !clock.expired())
            };
            if !each_tuple(&sizes, require)? {
                return Ok(None);
            }
        }
        let strides = separator.strides(instance);
        Ok(Some(Self::split(
            &ground,
            |relation| strides[relation],
            Some(sort),
            rows,
        )))
    }

    fn split(
        ground: &Clauses<'_>,
        stride: impl Fn(usize) -> u64,
        sort: Option<usize>,
        rows: usize,
    ) -> Self {
        let all = &ground.constraints;
        let mut atoms = vec![None; all.vars()];
        for &(atom, var) in &ground.atoms {
            atoms[var] = Some((atom, stride(atom.relation)));
        }

        let components = Components::new(all, |_| true);
        let mut forms = Vec::new();
        let mut pieces = Vec::new();
        let mut numbers: FxHashMap<Vec<(Vec<Literal>, usize)>, usize> = FxHashMap::default();
        for component in &components.list {
            if component.constraints.is_empty() {
                continue;
            }

            // Each component numbers its variables afresh, so parts of one form have equal keys.
            let constraints = components.extract(component, all, |_| false);
            let key = constraints
                .iter()
                .map(|(literals, least)| (literals.to_vec(), least))
                .collect();
            let form = *numbers.entry(key).or_insert(forms.len());
            if form == forms.len() {
                forms.push(ConstraintForm {
                    constraints,
                    circuits: OnceLock::new(),
                });
            }

            let placing = component.vars.iter().map(|&var| atoms[var as usize]);
            pieces.push((form, placing.collect()));
        }

        Self {
            forms,
            pieces,
            sort,
            rows,
            contradictory: all.contradictory,
        }
    }

    pub fn len(&self) -> usize {
        self.rows * self.pieces.len()
    }

    pub fn row(&self, part: usize) -> usize {
        part / self.pieces.len()
    }

    /// The number of a part's form, and the atom, if any, that each of its variables stands for.
    pub fn get(&self, part: usize) -> (usize, Vec<Option<GroundAtom>>) {
        let (form, placing) = self.piece(part);
        let shift = |(atom, stride): (GroundAtom, u64)| GroundAtom {
            offset: atom.offset + self.row(part) as u64 * stride,
            ..atom
        };
        (
            *form,
            placing.iter().map(|placed| placed.map(shift)).collect(),
        )
    }

    pub fn form(&self, part: usize) -> usize {
        self.piece(part).0
    }

    fn piece(&self, part: usize) -> &(usize, Placing) {
        &self.pieces[part % self.pieces.len()]
    }

    /// What to call a part: by its row, or else by its first atom.
    pub fn name(&self, instance: &Instance<'_>, part: usize) -> String {
        let first = || {
            self.get(part)
                .1
                .into_iter()
                .flatten()
                .min()
                .map(|atom| instance.show(atom.relation, &instance.args(atom)))
        };
        self.sort
            .map(|sort| instance.domains[sort].name(self.row(part)).into_owned())
            .or_else(first)
            .unwrap_or_default()
    }
}
