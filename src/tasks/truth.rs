//! A sentence's truth table, and the paper's ground tensor.

use bitvec::prelude::*;

use crate::base::text::printable;
use crate::lang::theory::columns::{columns, evaluate};
use crate::lang::theory::show;
use crate::{Error, Result, Theory};

/// The most columns of a truth table.
const COLUMN_LIMIT: usize = 24;

/// Which assignments to a sentence's atoms satisfy it.
///
/// The columns are its distinct atoms as written. An equality, and an inner quantifier with all
/// that it covers, is one column too. The guard counts as a premise. Row 0 has every column false,
/// and the last column changes fastest.
///
/// ```
/// use congruo::{Theory, TruthTable};
///
/// let theory = Theory::parse("asymmetric: G(i, j) -> !G(j, i)")?;
/// let table = TruthTable::new(&theory, "asymmetric")?;
/// assert_eq!(table.columns(), ["G(i, j)", "G(j, i)"]);
/// assert_eq!(table.valid_rows().collect::<Vec<_>>(), [0, 1, 2]);
/// # Ok::<(), congruo::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TruthTable {
    columns: Vec<String>,
    /// The name and the sort of each leading variable.
    variables: Vec<(String, usize)>,
    valid: BitVec<u64>,
}

impl TruthTable {
    /// The table of the sentence called `name`. It fails past 24 columns; [`check`](crate::check())
    /// needs no table.
    pub fn new(theory: &Theory, name: &str) -> Result<Self> {
        let sentence = theory
            .sentences
            .iter()
            .find(|sentence| sentence.name == name);
        let sentence = sentence.ok_or_else(|| {
            Error::usage(format!("the theory has no sentence `{}`", printable(name)))
        })?;
        let columns =
            columns(&[&sentence.guard, &sentence.body], COLUMN_LIMIT).ok_or_else(|| {
                Error::limit(format!(
                    "sentence `{}` passes the size limit of {COLUMN_LIMIT} atoms for a truth table",
                    printable(name)
                ))
                .help("`check` still scores it exactly, through a compiled circuit")
            })?;

        // The rows are evaluated 64 at a time. One that fails the guard is valid.
        let rows = 1usize << columns.len();
        let word = |word: usize| {
            let bits = |column: usize| {
                (0..64).fold(0, |bits, row| {
                    bits | u64::from(cell(columns.len(), word * 64 + row, column)) << row
                })
            };
            let values: Vec<u64> = (0..columns.len()).map(bits).collect();
            !evaluate(&sentence.guard, &columns, &values)
                | evaluate(&sentence.body, &columns, &values)
        };
        let mut valid = BitVec::from_vec((0..rows.div_ceil(64)).map(word).collect());
        valid.truncate(rows);

        Ok(Self {
            columns: columns
                .iter()
                .map(|column| show(theory, sentence, column))
                .collect(),
            variables: sentence.variables[..sentence.leading]
                .iter()
                .map(|variable| (variable.name.clone(), variable.sort))
                .collect(),
            valid,
        })
    }

    /// The l columns, as a theory would write them.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// 2^l.
    pub fn rows(&self) -> usize {
        self.valid.len()
    }

    /// A column's value in a row.
    pub fn value(&self, row: usize, column: usize) -> bool {
        assert!(
            row < self.rows() && column < self.columns.len(),
            "no cell ({row}, {column}) in the table"
        );
        cell(self.columns.len(), row, column)
    }

    /// Whether a row satisfies the sentence.
    pub fn is_valid(&self, row: usize) -> bool {
        self.valid[row]
    }

    /// The rows that do, ascending.
    pub fn valid_rows(&self) -> impl Iterator<Item = usize> + '_ {
        self.valid.iter_ones()
    }

    /// The ground tensor over domains of these `sizes`, one for each of [`Theory::sorts`].
    pub fn ground(&self, sizes: &[usize]) -> Result<GroundTensor<'_>> {
        let sizes: Option<Vec<usize>> = self
            .variables
            .iter()
            .map(|&(_, sort)| sizes.get(sort).copied())
            .collect();
        let sizes =
            sizes.ok_or_else(|| Error::usage("the ground tensor needs a size for every sort"))?;
        let groundings = sizes
            .iter()
            .try_fold(1usize, |product, &size| product.checked_mul(size));
        let groundings = groundings.ok_or_else(|| {
            Error::limit("the ground tensor passes the size limit of 2^64 slices")
        })?;
        Ok(GroundTensor {
            table: self,
            sizes,
            groundings,
        })
    }
}

/// The tensor of shape K × 2^l × (l + 1) of the paper's Appendix: a copy of the truth table for
/// each assignment to the leading variables, with a last column that says whether the row is valid.
/// It is a view, and stores nothing.
#[derive(Clone, Debug)]
pub struct GroundTensor<'a> {
    table: &'a TruthTable,
    sizes: Vec<usize>,
    groundings: usize,
}

impl GroundTensor<'_> {
    /// `[K, 2^l, l + 1]`.
    pub fn shape(&self) -> [usize; 3] {
        [
            self.groundings,
            self.table.rows(),
            self.table.columns.len() + 1,
        ]
    }

    /// One entry. It panics outside the shape.
    pub fn get(&self, slice: usize, row: usize, column: usize) -> bool {
        assert!(slice < self.groundings, "no slice {slice} in the tensor");
        if column == self.table.columns.len() {
            self.table.is_valid(row)
        } else {
            self.table.value(row, column)
        }
    }

    /// Each leading variable's name and object in a slice. The last variable changes fastest.
    pub fn bindings(&self, mut slice: usize) -> Vec<(&str, usize)> {
        assert!(slice < self.groundings, "no slice {slice} in the tensor");
        let mut bindings: Vec<(&str, usize)> = self
            .table
            .variables
            .iter()
            .map(|(name, _)| (name.as_str(), 0))
            .collect();
        for (binding, size) in bindings.iter_mut().zip(&self.sizes).rev() {
            (binding.1, slice) = (slice % size, slice / size);
        }
        bindings
    }
}

fn cell(columns: usize, row: usize, column: usize) -> bool {
    row >> (columns - 1 - column) & 1 == 1
}
