//! A soft-structure held in memory.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use super::table::{Store, Table, Values, cells};
use super::{Belief, Missing, Scale, SoftStructure};
use crate::Relation;
use crate::lang::theory::Members;

/// The objects of one sort.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Domain {
    /// Objects called `0`, `1`, ….
    Numbered(usize),
    Named(Vec<String>),
}

impl From<&Members> for Domain {
    fn from(members: &Members) -> Self {
        if let Members::Range(0, _) = members {
            Self::Numbered(members.len())
        } else {
            Self::Named(members.names())
        }
    }
}

impl Missing {
    /// What the theory says of the relation's unlisted atoms, if this says nothing.
    pub(crate) fn or_declared(self, relation: &Relation) -> Self {
        match (self, relation.missing) {
            (Self::Error, Some(belief)) => Self::Probability(belief),
            _ => self,
        }
    }
}

impl Domain {
    pub fn len(&self) -> usize {
        match self {
            Self::Numbered(size) => *size,
            Self::Named(names) => names.len(),
        }
    }

    pub fn name(&self, object: usize) -> Cow<'_, str> {
        match self {
            Self::Numbered(_) => object.to_string().into(),
            Self::Named(names) => names[object].as_str().into(),
        }
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        match self {
            Self::Numbered(size) => name.parse().ok().filter(|object| object < size),
            Self::Named(names) => names.iter().position(|known| known == name),
        }
    }
}

/// Arrays of beliefs by relation name: the [`SoftStructure`] that the evaluator reads without a
/// copy.
///
/// Shapes and numbers are checked against the theory when it is scored.
///
/// ```
/// use congruo::Beliefs;
///
/// let beliefs = Beliefs::new()
///     .objects("objects", ["ann", "bo"])
///     .probabilities("knows", &[2, 2], vec![1.0, 0.9, 0.2, 1.0]);
/// ```
#[derive(Clone, Default)]
pub struct Beliefs<'a> {
    /// By sort name. A sort without an entry takes its size from the arrays.
    pub(crate) domains: BTreeMap<String, Domain>,
    /// By any of the relation's names. The outcomes of a categorical variable are not yet
    /// normalised.
    pub(crate) tables: BTreeMap<String, Table<'a>>,
    pub(crate) missing: Missing,
    /// The relations that are set apart from `missing`, by any of their names.
    pub(crate) missing_for: BTreeMap<String, Missing>,
    /// The names in the data that might have stood for relations. Those of the theory's own do no
    /// harm here.
    pub(crate) unused: Vec<String>,
    /// What the reader was told to rename, and did not meet.
    pub(crate) unmapped: Vec<String>,
    /// By mirrored relation, the ascending offsets of the atoms that stand for their mirrors.
    pub(crate) mirrored: BTreeMap<String, Vec<u64>>,
    /// Whether the data itself says which of its numbers are logits, and not an option.
    pub(crate) states_scale: bool,
    /// The files that they were read from. Revised beliefs are never saved over one.
    pub(crate) files: Vec<std::path::PathBuf>,
    pub(crate) clamp: Option<f64>,
    /// What reading left out or assumed.
    pub(crate) notes: Vec<String>,
    /// The table that they were read from, if it was
    /// [kept](crate::io::ReadOptions::keep_wide).
    pub(crate) form: Option<std::sync::Arc<crate::data::io::KeptTable>>,
}

impl<'a> Beliefs<'a> {
    /// A structure with no relations yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the objects of a sort. A theory without sorts has one,
    /// [`DEFAULT_SORT`](crate::DEFAULT_SORT).
    #[must_use]
    pub fn objects(
        mut self,
        sort: &str,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.domains.insert(
            sort.to_owned(),
            Domain::Named(names.into_iter().map(Into::into).collect()),
        );
        self
    }

    /// Sets a relation from a row-major array of probabilities, with one axis for each argument.
    #[must_use]
    pub fn probabilities(
        self,
        relation: &str,
        shape: &[usize],
        values: impl Into<Values<'a>>,
    ) -> Self {
        self.array(relation, shape, values.into(), Scale::Probability)
    }

    /// Sets a relation from a row-major array of logits, with one axis for each argument.
    #[must_use]
    pub fn logits(self, relation: &str, shape: &[usize], values: impl Into<Values<'a>>) -> Self {
        self.array(relation, shape, values.into(), Scale::Logit)
    }

    /// Sets a `number` relation from a row-major array, with one axis for each argument.
    #[must_use]
    pub fn numbers(self, relation: &str, shape: &[usize], values: impl Into<Values<'a>>) -> Self {
        self.logits(relation, shape, values)
    }

    pub(crate) fn array(
        mut self,
        relation: &str,
        shape: &[usize],
        values: Values<'a>,
        scale: Scale,
    ) -> Self {
        self.tables.insert(
            relation.to_owned(),
            Table::new(shape.to_vec(), Store::Dense(values), scale),
        );
        self
    }

    /// Says what the atoms that a table does not list stand for.
    #[must_use]
    pub fn missing(mut self, missing: Missing) -> Self {
        self.missing = missing;
        self
    }

    /// Sets one relation apart from [`Self::missing`], and says that the data may have no atom of
    /// it.
    #[must_use]
    pub fn missing_for(mut self, relation: &str, missing: Missing) -> Self {
        self.missing_for.insert(relation.to_owned(), missing);
        self
    }

    /// What was said of this relation alone.
    pub(crate) fn set_apart(&self, relation: &Relation) -> Option<Missing> {
        relation
            .names
            .iter()
            .find_map(|name| self.missing_for.get(name).copied())
    }

    pub(crate) fn missing_of(&self, relation: &Relation) -> Missing {
        self.set_apart(relation)
            .unwrap_or(self.missing.or_declared(relation))
    }

    /// Keeps every listed belief within `[margin, 1 − margin]`, for models that saturate.
    #[must_use]
    pub fn clamp(mut self, margin: f64) -> Self {
        self.clamp = Some(margin);
        self
    }

    /// What reading the data left out or assumed.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}

impl SoftStructure for Beliefs<'_> {
    /// The size of a sort whose objects are named; else the length of the arrays' first axis.
    fn size(&self, sort: &str) -> usize {
        let first_axis = || {
            self.tables
                .values()
                .find_map(|table| table.shape.first().copied())
        };
        self.domains
            .get(sort)
            .map(Domain::len)
            .or_else(first_axis)
            .unwrap_or(0)
    }

    /// The number as it was given; NaN for an atom that there is none for.
    fn belief(&self, relation: &str, objects: &[usize]) -> Belief {
        let listed = self.tables.get(relation).and_then(|table| {
            let whole = match &table.store {
                Store::Dense(values) => cells(&table.shape) == Some(values.len() as u64),
                _ => true,
            };
            let inside = objects.len() == table.shape.len()
                && objects.iter().zip(&table.shape).all(|(a, n)| a < n);
            let args: Vec<u32> = objects.iter().map(|&object| object as u32).collect();
            (whole && inside).then(|| table.belief(&args)).flatten()
        });
        listed.unwrap_or(Belief::from_probability(
            match *self.missing_for.get(relation).unwrap_or(&self.missing) {
                Missing::Probability(probability) => probability,
                Missing::Error | Missing::Skip => f64::NAN,
            },
        ))
    }

    fn names(&self, sort: &str) -> Option<Vec<String>> {
        match self.domains.get(sort)? {
            Domain::Named(names) => Some(names.clone()),
            Domain::Numbered(_) => None,
        }
    }

    fn as_beliefs(&self) -> Option<&Beliefs<'_>> {
        Some(self)
    }
}

impl fmt::Debug for Beliefs<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut map = f.debug_map();
        for (name, table) in &self.tables {
            map.entry(
                name,
                &(
                    &table.shape,
                    table.scale,
                    table.entries().take(64).collect::<Vec<_>>(),
                ),
            );
        }
        map.finish()
    }
}
