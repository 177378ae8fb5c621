//! The points that stand for objects.

use std::collections::BTreeMap;
use std::path::Path;

use crate::base::option;
use crate::base::text::printable;
use crate::data::structure::Domain;
use crate::{DEFAULT_SORT, Error, Result, Theory, io};

/// A row of numbers for each object. They serve every sort that has none of its own.
#[derive(Clone, Debug, Default)]
pub struct Embeddings {
    pub(crate) sorts: BTreeMap<String, Rows>,
}

#[derive(Clone, Debug)]
pub(crate) struct Rows {
    pub width: usize,
    pub values: Vec<f32>,
    pub objects: Domain,
}

impl Rows {
    pub fn new(values: Vec<f32>, width: usize) -> Result<Self> {
        if values.is_empty() || !values.len().is_multiple_of(width) {
            return Err(Error::data(format!(
                "{} numbers do not make embeddings of width {width}",
                values.len()
            ))
            .help("give at least one embedding, and the same width for all"));
        }
        if let Some(at) = values.iter().position(|value| !value.is_finite()) {
            return Err(
                Error::data(format!("embedding {} holds {}", at / width, values[at]))
                    .help("embeddings must be finite in single precision"),
            );
        }
        Ok(Self {
            width,
            objects: Domain::Numbered(values.len() / width),
            values,
        })
    }

    pub fn row(&self, object: usize) -> &[f32] {
        &self.values[object * self.width..][..self.width]
    }
}

impl Embeddings {
    /// From a row-major array with `width` numbers for each object.
    pub fn new(values: Vec<f32>, width: usize) -> Result<Self> {
        Ok(Self {
            sorts: [(DEFAULT_SORT.to_owned(), Rows::new(values, width)?)].into(),
        })
    }

    /// Reads an `.npy` matrix; or an `.npz` file with the matrix `embeddings`, and perhaps the
    /// names `objects`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let shown = path.display();
        let fault = || {
            Error::data("these are no embeddings")
                .help(
                    "give an .npy matrix with a row for each object, or an .npz file with one \
                     called `embeddings`",
                )
                .at(&shown)
        };

        let source = match path.extension().map(|ending| ending.to_ascii_lowercase()) {
            Some(ending) if ending == "npy" => format!("embeddings={shown}"),
            Some(ending) if ending == "npz" => shown.to_string(),
            _ => return Err(fault()),
        };

        // The readers of arrays serve a theory, so the matrix is read as a relation.
        let theory = Theory::parse("relation embeddings/2\nany: embeddings(object, axis)")?;
        let mut read = io::read(
            &theory,
            &[source],
            &io::ReadOptions {
                logits: true,
                ..Default::default()
            },
        )?;
        let table = read
            .tables
            .remove("embeddings")
            .filter(|table| table.shape.len() == 2)
            .ok_or_else(fault)?;
        let mut rows = Rows::new(
            table.entries().map(|(_, value)| value as f32).collect(),
            table.shape[1],
        )
        .map_err(|error| error.at(&shown))?;

        if let Some(names @ Domain::Named(_)) = read.domains.remove(DEFAULT_SORT) {
            if names.len() != rows.objects.len() {
                return Err(Error::data(format!(
                    "there are {} names for {} embeddings",
                    names.len(),
                    rows.objects.len()
                ))
                .help("give one for each")
                .at(&shown));
            }
            rows.objects = names;
        }
        Ok(Self {
            sorts: [(DEFAULT_SORT.to_owned(), rows)].into(),
        })
    }

    /// The same, with those of `own` for the objects of `sort`.
    #[must_use]
    pub fn with_sort(mut self, sort: &str, mut own: Self) -> Self {
        self.sorts.extend(
            own.sorts
                .remove(DEFAULT_SORT)
                .map(|rows| (sort.to_owned(), rows)),
        );
        self
    }

    pub(crate) fn of(&self, sort: &str) -> Result<&Rows> {
        self.sorts
            .get(sort)
            .or_else(|| self.sorts.get(DEFAULT_SORT))
            .ok_or_else(|| {
                let sort = printable(sort);
                Error::usage(format!("the objects of `{sort}` have no embeddings")).help(format!(
                    "add {}",
                    option("embeddings").pair(sort, "FILE.npy")
                ))
            })
    }
}
