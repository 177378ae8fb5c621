//! `import` and `suggest`, which make a theory.

use std::path::{Path, PathBuf};

use super::reading::TableArgs;
use super::values::{count, share};
use super::{Context, write_text};
use crate::Result;
use crate::data::io::{Content, Destination, Source, read_list};
use crate::import::{ImportOptions, Imported};
use crate::suggest::{SuggestOptions, Suggestions};

#[derive(clap::Args)]
pub(crate) struct ImportRequest {
    /// In a hierarchy, let at most one of a label's children hold, and at most one root
    #[arg(long, alias = "exclusive")]
    exclusive_siblings: bool,

    /// Leave out the mined rules of a lower confidence
    #[arg(long, value_name = "SHARE", value_parser = share)]
    min_confidence: Option<f64>,

    /// Write the theory to this file
    #[arg(long, value_name = "FILE", value_parser = Content::Theory, help_heading = "Output")]
    pub out: Option<Destination>,

    #[command(flatten)]
    tables: TableArgs,
}

impl ImportRequest {
    /// With `data`, only what bears on its relations and labels is kept.
    pub fn run(&self, file: &Path, data: Vec<Source<'_>>) -> Result<Imported> {
        let options = ImportOptions {
            for_data: Vec::new(),
            exclusive_siblings: self.exclusive_siblings,
            min_confidence: self.min_confidence.unwrap_or(0.0),
            reading: self.tables.options(),
        };
        let found = Imported::new(file, data, &options)?;
        if let Some(path) = &self.out {
            write_text(path, &found.text)?;
        }
        Ok(found)
    }
}

#[derive(clap::Args)]
pub(crate) struct SuggestRequest {
    /// Keep the rules that hold in at least so many cases
    #[arg(long, value_name = "N", value_parser = count, default_value_t = SuggestOptions::default().min_support)]
    min_support: u64,

    /// Keep the rules that hold in at least this share of the cases where they apply
    #[arg(long, value_name = "SHARE", value_parser = share)]
    #[arg(default_value_t = SuggestOptions::default().min_confidence)]
    min_confidence: f64,

    /// The most atoms of a Horn rule, its conclusion among them: 2, 3 or 4
    #[arg(long, value_name = "N", default_value_t = SuggestOptions::default().max_atoms)]
    max_atoms: usize,

    /// Find the rules without this share of the objects, and give each rule's confidence on those
    /// [without a value: 20%]
    #[arg(long, value_name = "SHARE", value_parser = share, num_args = 0..=1, default_missing_value = "0.2")]
    holdout: Option<f64>,

    /// Seed the choice of the objects that are held out
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,

    /// Keep the rules that follow from better ones, too
    #[arg(long)]
    all: bool,

    /// Write the theory to this file
    #[arg(long, value_name = "FILE", value_parser = Content::Theory, help_heading = "Output")]
    pub out: Option<Destination>,

    #[command(flatten)]
    tables: TableArgs,

    /// The names of the columns of a matrix that does not name them
    #[arg(long, value_name = "FILE", help_heading = "Reading the data")]
    labels: Option<PathBuf>,
}

impl SuggestRequest {
    pub fn run(&self, facts: Vec<Source<'_>>, context: &Context) -> Result<Suggestions> {
        let mut reading = self.tables.options();
        if let Some(path) = &self.labels {
            reading.labels = read_list(path, &reading)?;
        }

        let options = SuggestOptions {
            min_support: self.min_support,
            min_confidence: self.min_confidence,
            max_atoms: self.max_atoms,
            holdout: self.holdout.unwrap_or(0.0),
            seed: self.seed,
            all: self.all,
            reading,
            monitor: context.monitor.clone(),
        };
        let found = Suggestions::new(facts, &options)?;
        if let Some(path) = &self.out {
            write_text(path, &found.text)?;
        }
        Ok(found)
    }
}
