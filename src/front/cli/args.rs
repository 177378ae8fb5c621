//! Arguments that several commands share.

use std::path::PathBuf;

use crate::{Error, Result, Theory};

#[derive(clap::Args)]
pub(super) struct TheoryArgs {
    /// A .thy or DIMACS file, the name of a shipped theory, or a rule in quotes
    pub theory: String,

    /// Use only this sentence or group (repeat it for several)
    #[arg(long, value_name = "NAME")]
    pub only: Vec<String>,

    /// A file that names the variables of a DIMACS theory, and the columns of a matrix of labels
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
}

/// A theory as the user named it, and the part of it that they chose.
pub(super) struct Theories {
    /// Data is read against this one, so that `--only` never changes a domain.
    pub whole: Theory,
    pub chosen: Theory,
    /// The file that names a matrix's columns, unless a DIMACS theory has taken its variables from it.
    pub labels: Option<PathBuf>,
}

impl TheoryArgs {
    pub fn load(&self) -> Result<Theories> {
        let whole = match (Theory::resolve(&self.theory)?, &self.labels) {
            (theory, Some(labels)) if theory.is_dimacs => Theory::load_dimacs(&self.theory, Some(labels))?,
            (theory, Some(labels)) => {
                std::fs::metadata(labels).map(|_| theory).map_err(|cause| Error::io(labels, &cause))?
            }
            (theory, None) => theory,
        };
        let chosen = if self.only.is_empty() { whole.clone() } else { whole.only(&self.only)? };
        Ok(Theories { labels: self.labels.clone().filter(|_| !whole.is_dimacs), whole, chosen })
    }
}

pub(super) fn probability(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|value| (0.0..=1.0).contains(value)).ok_or("give a number from 0 to 1")
}

/// A probability, or a percentage with its sign.
pub(super) fn share(text: &str) -> Result<f64, &'static str> {
    probability(&text.replace('%', "e-2")).map_err(|_| "give a share from 0 to 1, such as 0.05 or 5%")
}

pub(super) fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&value| value > 0.0).ok_or("give a number of seconds above 0")
}

/// A whole number, which may be written as `1e6` or `1_000_000`.
pub(super) fn count(text: &str) -> Result<u64, &'static str> {
    let text = text.replace('_', "");
    let rounded = || text.parse::<f64>().ok().filter(|value| value.fract() == 0.0 && (0.0..1e19).contains(value));
    text.parse().ok().or_else(|| rounded().map(|value| value as u64)).ok_or("give a whole number")
}

pub(super) fn duration(seconds: f64) -> std::time::Duration {
    std::time::Duration::try_from_secs_f64(seconds).unwrap_or(std::time::Duration::MAX)
}

/// `N` or `SORT=N`.
pub(super) type Size = (Option<String>, usize);

pub(super) fn size(text: &str) -> Result<Size, &'static str> {
    let (sort, size) = text.rsplit_once('=').map_or((None, text), |(sort, size)| (Some(sort.to_owned()), size));
    size.parse().ok().filter(|&size| size > 0).map(|size| (sort, size)).ok_or("give N or SORT=N, with N from 1 up")
}

/// The size of every sort, if one was given, and those of single sorts.
pub(super) fn sizes(all: &[Size]) -> (Option<usize>, Vec<(String, usize)>) {
    (
        all.iter().rfind(|size| size.0.is_none()).map(|size| size.1),
        all.iter().filter_map(|(sort, size)| Some((sort.clone()?, *size))).collect(),
    )
}
