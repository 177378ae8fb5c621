//! The options that say how to read data.

use super::Named;
use super::decoder::RegionArgs;
use super::values::{Setting, count, missing, pair, probability};
use crate::base::option;
use crate::data::io::{self, ReadOptions, Repeats, Source};
use crate::{Beliefs, Error, Missing, Result, Theory};

/// For any file.
#[derive(clap::Args)]
#[command(next_help_heading = "Reading the data")]
pub(crate) struct FileArgs {
    /// The encoding of text files, such as windows-1252 [default: UTF-8, or marked UTF-16]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,

    /// Refuse a compressed file that inflates to more bytes than this
    #[arg(long, value_name = "BYTES", value_parser = count, default_value_t = ReadOptions::default().max_inflated)]
    max_inflated: u64,
}

impl FileArgs {
    pub fn options(&self) -> ReadOptions {
        ReadOptions {
            encoding: self.encoding.clone(),
            max_inflated: self.max_inflated,
            ..ReadOptions::default()
        }
    }
}

/// For the rows of any table or log.
#[derive(clap::Args)]
#[command(next_help_heading = "Reading the data")]
pub(crate) struct RowArgs {
    /// Read only the rows that have this value in this column
    #[arg(long = "where", value_name = "COLUMN=VALUE", value_parser = pair)]
    pub filter: Vec<(String, String)>,
}

/// For any table, with or without a theory.
#[derive(clap::Args)]
#[command(next_help_heading = "Reading the data")]
pub(crate) struct TableArgs {
    /// The numbers are logits, not probabilities
    #[arg(long)]
    pub logits: bool,

    /// The columns that hold the arguments, in order; `row` numbers the rows
    #[arg(long, value_name = "COLUMN,...", value_delimiter = ',')]
    args: Vec<String>,

    /// The column that holds the beliefs
    #[arg(long, value_name = "COLUMN")]
    value: Option<String>,

    /// The column that holds a verdict
    #[arg(long, value_name = "COLUMN")]
    outcome: Option<String>,

    /// The relation that a verdict, a column or a name in the data stands for
    #[arg(long, value_name = "NAME=RELATION,...", value_delimiter = ',', value_parser = pair)]
    map: Vec<(String, String)>,

    #[command(flatten)]
    rows: RowArgs,

    /// Combine rows that give one atom different beliefs
    #[arg(long, value_name = "HOW")]
    repeats: Option<Combination>,

    #[command(flatten)]
    files: FileArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Combination {
    Mean,
    Max,
}

impl TableArgs {
    pub fn options(&self) -> ReadOptions {
        ReadOptions {
            logits: self.logits,
            args: self.args.clone(),
            value: self.value.clone(),
            outcome: self.outcome.clone(),
            map: self.map.clone(),
            filter: self.rows.filter.clone(),
            repeats: match self.repeats {
                Some(Combination::Mean) => Repeats::Mean,
                Some(Combination::Max) => Repeats::Max,
                None => Repeats::Error,
            },
            ..self.files.options()
        }
    }
}

/// For the beliefs in a theory's relations.
#[derive(clap::Args)]
#[command(next_help_heading = "Reading the data")]
pub(crate) struct ReadRequest {
    #[command(flatten)]
    pub tables: TableArgs,

    /// Give the atoms that a table does not list this probability, or `skip` the groundings that
    /// mention them. A relation that is named here has its own, and may be absent
    #[arg(long, value_name = "[NAME=]P|skip", value_parser = missing)]
    missing: Vec<Setting<Missing>>,

    /// Take the objects from the theory's relations, or from all that the data has
    #[arg(long, value_name = "WHICH", default_value = "theory")]
    domain: ObjectsOf,

    /// Keep every listed belief this far from 0 and 1, for models that saturate
    #[arg(long, value_name = "M", value_parser = probability)]
    clamp: Option<f64>,

    /// The data is a pairwise judge's log, as `audit` reads it, and gives the relations of the
    /// theory `judging`
    #[arg(long)]
    votes: bool,

    /// In a judge's log, the column that names the question
    #[arg(long, value_name = "COLUMN", requires = "votes")]
    question: Option<String>,

    #[command(flatten)]
    pub region: RegionArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum ObjectsOf {
    Theory,
    All,
}

/// What a front end knows of the data beyond the options.
#[derive(Default)]
pub(crate) struct Layout<'a> {
    /// The labels of the columns of a matrix that does not name them.
    pub labels: Vec<String>,
    /// The column for each of whose values there is a structure.
    pub by: Option<&'a str>,
    /// Whether the beliefs will be written back in the form of their table.
    pub keep_wide: bool,
}

impl ReadRequest {
    /// At least one structure, from files, frames or a checkpoint. Without `by` there is just one.
    pub fn run(
        &self,
        theory: &Theory,
        sources: Vec<Source<'_>>,
        layout: Layout<'_>,
    ) -> Result<Vec<Named<'static>>> {
        #[cfg(feature = "neural")]
        if layout.by.is_none()
            && let Some(beliefs) = self.region.read_checkpoint(theory, &sources)?
        {
            return Ok(vec![(String::new(), self.clamped(beliefs))]);
        }
        if self.region.leaves_data() {
            let cure = format!(
                "leave out {}, or give digits-dc, digits-nn, a file from `congruo train`, or a \
                 MODEL.onnx",
                option("region")
            );
            return Err(Error::usage(
                "only a checkpoint has regions, or a decoder with embeddings",
            )
            .help(cure));
        }
        self.read_tables(theory, sources, layout)
    }

    /// As [`Self::run`], for data that is no checkpoint.
    pub fn read_tables(
        &self,
        theory: &Theory,
        sources: Vec<Source<'_>>,
        layout: Layout<'_>,
    ) -> Result<Vec<Named<'static>>> {
        let options = ReadOptions {
            labels: layout.labels,
            keep_wide: layout.keep_wide,
            ..self.options()?
        };
        let structures = io::read_sources(theory, sources, &options, layout.by)?;
        Ok(structures
            .into_iter()
            .map(|(key, beliefs)| (key, self.clamped(beliefs)))
            .collect())
    }

    pub fn clamped(&self, beliefs: Beliefs<'static>) -> Beliefs<'static> {
        match self.clamp {
            Some(margin) => beliefs.clamp(margin),
            None => beliefs,
        }
    }

    pub fn options(&self) -> Result<ReadOptions> {
        for (place, setting) in self.missing.iter().enumerate() {
            if self.missing[..place]
                .iter()
                .any(|earlier| earlier.name == setting.name)
            {
                let message = format!("{} is given twice for the same atoms", option("missing"));
                return Err(Error::usage(message).help("keep one"));
            }
        }

        Ok(ReadOptions {
            missing: Setting::for_all(&self.missing).unwrap_or(Missing::Error),
            missing_for: Setting::by_name(&self.missing),
            all_objects: self.domain == ObjectsOf::All,
            votes: self.votes,
            question: self.question.clone(),
            ..self.tables.options()
        })
    }
}
