//! What the caller can say about its files.

use crate::{Missing, Scale};

/// What to do when rows give one atom different beliefs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Repeats {
    /// It is an error. Rows that agree count once.
    #[default]
    Error,
    /// Take the mean of the numbers as given. For verdicts this is each outcome's share of the
    /// votes.
    Mean,
    /// Take the largest.
    Max,
}

/// How to read data files. Columns go by name, or by number from 1 in a table without a header.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReadOptions {
    /// Numbers are logits, except under a header that says otherwise, such as `p`, and in `given`
    /// relations.
    pub logits: bool,
    /// What the atoms that a table does not list stand for.
    pub missing: Missing,
    /// The same for single relations, which the data then need not have.
    pub missing_for: Vec<(String, Missing)>,
    /// Take objects from every relation of a table of atoms, and not only from those that the
    /// theory has.
    pub all_objects: bool,
    /// The columns that hold the arguments, in order. `row` stands for the row's number.
    pub args: Vec<String>,
    /// The column that holds the beliefs, or the array that holds a matrix of labels.
    pub value: Option<String>,
    /// The column that holds a verdict.
    pub outcome: Option<String>,
    /// From a verdict, a column's name or a relation's name in the data, to the theory's relation.
    /// Rows whose verdict maps to `skip` are left out.
    pub map: Vec<(String, String)>,
    /// Only the rows that have these values in these columns are read. Values for one column are
    /// alternatives.
    pub filter: Vec<(String, String)>,
    /// What to do when rows disagree.
    pub repeats: Repeats,
    /// The labels of the columns of a matrix that does not name them. For DIMACS they default to
    /// its variables.
    pub labels: Vec<String>,
    /// The most bytes that one compressed file may inflate to: 2 GiB by default.
    pub max_inflated: u64,
    /// The encoding of text files, such as `shift_jis`. Without it they are UTF-8, or UTF-16 with
    /// a byte-order mark.
    pub encoding: Option<String>,
    /// The sources are a pairwise judge's log, as [`audit`](crate::audit) reads it, and give the
    /// relations of `judging`.
    pub votes: bool,
    /// In such a log, the column that names the question.
    pub question: Option<String>,
    /// If the data is one table, wide or long, keep it, so that
    /// [revised](super::Revised) beliefs are saved in its form, with its other columns.
    pub keep_wide: bool,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            logits: false,
            missing: Missing::Error,
            missing_for: Vec::new(),
            all_objects: false,
            args: Vec::new(),
            value: None,
            outcome: None,
            map: Vec::new(),
            filter: Vec::new(),
            repeats: Repeats::Error,
            labels: Vec::new(),
            max_inflated: 2 << 30,
            encoding: None,
            votes: false,
            question: None,
            keep_wide: false,
        }
    }
}

impl ReadOptions {
    /// The scale of numbers that do not say what they are.
    pub(super) fn scale(&self) -> Scale {
        if self.logits {
            Scale::Logit
        } else {
            Scale::Probability
        }
    }

    /// The columns that are named as arguments, belief or verdict.
    pub(super) fn columns(&self) -> impl Iterator<Item = &str> {
        self.args
            .iter()
            .chain(&self.value)
            .chain(&self.outcome)
            .map(String::as_str)
    }

    /// As [`Self::columns`], without `row`, which stands for the row's number unless a column is
    /// called so.
    pub(super) fn required_columns(&self) -> impl Iterator<Item = &str> {
        self.columns().filter(|&name| name != "row")
    }

    /// Whether the columns go by their numbers, as they must where there is no header.
    pub(super) fn names_columns_by_number(&self) -> bool {
        self.required_columns().next().is_some()
            && self
                .required_columns()
                .all(|name| name.parse::<usize>().is_ok())
    }
}
