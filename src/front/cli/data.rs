//! The flags that say how to read data.

use super::args::{Theories, count, probability};
use crate::data::io::{self, ReadOptions, Repeats};
use crate::{Beliefs, Error, Missing, Result};

#[derive(clap::Args)]
#[command(next_help_heading = "Reading the data")]
pub(super) struct DataArgs {
    /// The numbers are logits, not probabilities
    #[arg(long)]
    logits: bool,

    /// Give atoms that a table does not list this probability, or `skip` the groundings that mention them; with NAME=,
    /// for one relation, which may then be absent (repeat it for several)
    #[arg(long, value_name = "[NAME=]P|skip", value_parser = missing)]
    missing: Vec<(Option<String>, Missing)>,
    /// Take the objects from the theory's relations, or from all that the data has
    #[arg(long, value_name = "WHICH", value_parser = ["theory", "all"], default_value = "theory")]
    domain: String,
    /// Keep every listed belief within [M, 1 - M], for models that saturate
    #[arg(long, value_name = "M", value_parser = probability)]
    clamp: Option<f64>,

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

    /// Read only the rows that have this value in this column
    #[arg(long = "where", value_name = "COLUMN=VALUE", value_parser = pair)]
    filter: Vec<(String, String)>,

    /// Combine rows that give one atom different beliefs
    #[arg(long, value_name = "HOW", value_parser = ["mean", "max"])]
    repeats: Option<String>,

    /// Refuse a compressed file that inflates to more bytes than this
    #[arg(long, value_name = "BYTES", value_parser = count, default_value_t = ReadOptions::default().max_inflated)]
    max_inflated: u64,

    /// The data is a pairwise judge's log, as `audit` reads it, and gives the relations of the theory `judging`
    #[arg(long)]
    votes: bool,
    /// With --votes, the column that names the question
    #[arg(long, value_name = "COLUMN", requires = "votes")]
    question: Option<String>,
    /// The encoding of text files, such as shift_jis [default: UTF-8, UTF-16 or Windows-1252]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    #[arg(skip)]
    pub keep_wide: bool,
    #[cfg(feature = "neural")]
    #[command(flatten)]
    region: super::neural::RegionArgs,
}

/// The flags of the commands that read files without a theory.
#[derive(clap::Args)]
#[command(next_help_heading = "Reading the files")]
pub(super) struct FileArgs {
    /// The encoding of text files, such as shift_jis [default: UTF-8, UTF-16 or Windows-1252]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// Refuse a compressed file that inflates to more bytes than this
    #[arg(long, value_name = "BYTES", value_parser = count, default_value_t = ReadOptions::default().max_inflated)]
    max_inflated: u64,
}

/// The known facts of the commands that ask about a theory alone.
#[derive(clap::Args)]
pub(super) struct GivenArgs {
    /// Fix the `given` and `number` relations that this data has, and the objects of their sorts (repeat it for several)
    #[arg(long, value_name = "DATA")]
    given: Vec<String>,
    #[command(flatten)]
    files: FileArgs,
}

impl GivenArgs {
    pub fn read(&self, theory: &crate::Theory) -> Result<Option<Beliefs<'static>>> {
        let facts =
            (!self.given.is_empty()).then(|| io::read(theory, &self.given, &self.files.options())).transpose()?;
        facts.iter().for_each(|facts| super::output::warn(facts.notes(), &[]));
        Ok(facts)
    }
}

impl FileArgs {
    pub fn options(&self) -> ReadOptions {
        ReadOptions { encoding: self.encoding.clone(), max_inflated: self.max_inflated, ..Default::default() }
    }
}

impl DataArgs {
    /// One soft-structure from all the sources.
    pub fn read(&self, theories: &Theories, sources: &[String]) -> Result<Beliefs<'static>> {
        #[cfg(feature = "neural")]
        if let Some(beliefs) = self.region.read(&theories.whole, sources)? {
            return Ok(self.clamped(beliefs));
        }
        Ok(self.clamped(io::read(&theories.whole, sources, &self.options(theories)?)?))
    }

    /// One soft-structure for each value of a column.
    pub fn read_split(
        &self,
        theories: &Theories,
        sources: &[String],
        by: &str,
    ) -> Result<Vec<(String, Beliefs<'static>)>> {
        let parts = io::read_split(&theories.whole, sources, &self.options(theories)?, by)?;
        Ok(parts.into_iter().map(|(key, beliefs)| (key, self.clamped(beliefs))).collect())
    }

    fn clamped(&self, beliefs: Beliefs<'static>) -> Beliefs<'static> {
        self.clamp.into_iter().fold(beliefs, Beliefs::clamp)
    }

    fn options(&self, theories: &Theories) -> Result<ReadOptions> {
        let twice = |(place, (name, _)): (usize, &(Option<String>, _))| {
            self.missing[..place].iter().any(|other| other.0 == *name)
        };
        if self.missing.iter().enumerate().any(twice) {
            return Err(Error::usage("--missing is given twice for the same atoms").help("keep one"));
        }
        let options = ReadOptions {
            logits: self.logits,
            missing: self.missing.iter().find(|(name, _)| name.is_none()).map_or(Missing::Error, |plain| plain.1),
            missing_for: self.missing.iter().filter_map(|(name, missing)| Some((name.clone()?, *missing))).collect(),
            all_objects: self.domain == "all",
            args: self.args.clone(),
            value: self.value.clone(),
            outcome: self.outcome.clone(),
            map: self.map.clone(),
            filter: self.filter.clone(),
            repeats: match self.repeats.as_deref() {
                Some("mean") => Repeats::Mean,
                Some(_) => Repeats::Max,
                None => Repeats::Error,
            },
            labels: Vec::new(),
            max_inflated: self.max_inflated,
            encoding: self.encoding.clone(),
            votes: self.votes,
            question: self.question.clone(),
            keep_wide: self.keep_wide,
        };
        let labels = theories.labels.as_deref().map_or(Ok(Vec::new()), |path| io::read_list(path, &options))?;
        Ok(ReadOptions { labels, ..options })
    }
}

fn missing(text: &str) -> Result<(Option<String>, Missing), &'static str> {
    let (name, text) = text.rsplit_once('=').map_or((None, text), |(name, text)| (Some(name.to_owned()), text));
    match text {
        "skip" => Ok((name, Missing::Skip)),
        _ => probability(text)
            .map(|p| (name, Missing::Probability(p)))
            .map_err(|_| "give a probability from 0 to 1, or `skip`"),
    }
}

pub(super) fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(a, b)| (a.to_owned(), b.to_owned())).ok_or("join the two parts with `=`")
}
