//! The arguments that name a theory.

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
    /// The file that names a matrix's columns, unless a DIMACS theory has taken its variables from
    /// it.
    pub labels: Option<PathBuf>,
}

impl TheoryArgs {
    pub fn load(&self) -> Result<Theories> {
        let whole = match (Theory::resolve(&self.theory)?, &self.labels) {
            (theory, Some(labels)) if theory.is_dimacs => {
                Theory::load_dimacs(&self.theory, Some(labels))?
            }
            (theory, Some(labels)) => std::fs::metadata(labels)
                .map(|_| theory)
                .map_err(|cause| Error::io(labels, &cause))?,
            (theory, None) => theory,
        };
        let chosen = if self.only.is_empty() {
            whole.clone()
        } else {
            whole.only(&self.only)?
        };
        Ok(Theories {
            labels: self.labels.clone().filter(|_| !whole.is_dimacs),
            whole,
            chosen,
        })
    }
}
