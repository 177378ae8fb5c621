//! The flags that say how to read data.

use super::args::{Theories, count, probability};
use super::decoder::{self, RegionArgs};
use crate::base::text::printable;
use crate::data::io::{self, ReadOptions, Repeats};
use crate::data::structure::Domain;
use crate::onnx::{DecodeOptions, Decoder, Embeddings};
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
    /// The points that an ONNX decoder reads: an .npy matrix with a row for each object (with SORT=, repeat it for each)
    #[arg(long, value_name = "[SORT=]FILE")]
    embeddings: Vec<String>,
    #[command(flatten)]
    region: RegionArgs,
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
    pub fn paths(&self) -> Vec<std::path::PathBuf> {
        self.given.iter().flat_map(|source| io::source_paths(source)).collect()
    }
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
        if let Some((decoder, embeddings, options)) = self.decoder(theories, sources)? {
            return decoder.beliefs(&theories.chosen, &embeddings, &options);
        }
        #[cfg(feature = "neural")]
        if let Some(beliefs) = self.region.read(&theories.whole, sources)? {
            return Ok(self.clamped(beliefs));
        }
        if self.region.leaves_data() {
            return Err(Error::usage(format!(
                "{}: only a checkpoint has regions, or an ONNX decoder",
                printable(&sources.join(", "))
            ))
            .help("leave out --region, or give digits-dc, digits-nn, a file from `congruo train`, or a MODEL.onnx"));
        }
        Ok(self.clamped(io::read(&theories.whole, sources, &self.options(theories)?)?))
    }

    /// The ONNX decoders among the sources, if there are any, with all that they need.
    pub fn decoder(
        &self,
        theories: &Theories,
        sources: &[String],
    ) -> Result<Option<(Decoder, Embeddings, DecodeOptions<'static>)>> {
        let (models, others): (Vec<&String>, Vec<&String>) =
            sources.iter().partition(|source| decoder::is_onnx(source));
        let Some(first) = models.first() else { return Ok(None) };
        if self.embeddings.is_empty() {
            return Err(Error::usage("a decoder needs the points of its objects")
                .help("add --embeddings FILE.npy")
                .at(first));
        } else if self.region.draws() && !others.is_empty() {
            return Err(Error::usage("the other data says nothing of points that are drawn")
                .help("leave out --region and --points, or that data"));
        }
        let embeddings = self.region.draw(decoder::embeddings(&self.embeddings, theories.whole.sorts())?)?;
        let facts = if others.is_empty() {
            Beliefs::new()
        } else {
            io::read(&theories.whole, &others, &self.options(theories)?)?
        };
        // A table puts its objects in an order of its own, unless a list of names is given.
        for (sort, objects) in facts.domains.iter().filter(|(_, objects)| matches!(objects, Domain::Named(_))) {
            let is_listed = others.iter().any(|source| {
                source.split_once('=').is_some_and(|(name, _)| name == sort || name == crate::DEFAULT_SORT)
            });
            let differs =
                |own: &Domain| own.len() != objects.len() || (0..own.len()).any(|at| own.name(at) != objects.name(at));
            if embeddings
                .of(sort)
                .is_ok_and(|rows| differs(&rows.objects) && (!is_listed || matches!(rows.objects, Domain::Named(_))))
            {
                let sort = printable(sort);
                return Err(Error::data(format!("nothing says which embedding belongs to which object of `{sort}`"))
                    .help(format!("add {sort}=names.txt, with the names in the order of the embeddings")));
            }
        }
        let options =
            DecodeOptions { logits: self.logits, facts: self.clamped(facts), monitor: super::progress::monitor() };
        Ok(Some((decoder::load(models.into_iter())?, embeddings, options)))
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
