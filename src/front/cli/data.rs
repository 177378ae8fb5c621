//! The data of a command, from the paths on its command line.

use super::args::Theories;
use super::output::warn;
use super::progress;
use crate::base::text::printable;
use crate::data::io::{self, Source};
use crate::data::structure::Domain;
use crate::front::request::Named;
use crate::front::request::decoder::{self, DecoderFile};
use crate::front::request::reading::{FileArgs, Layout, ReadRequest};
use crate::onnx::{DecodeOptions, Decoder, Embeddings};
use crate::{Beliefs, DEFAULT_SORT, Error, Result, Theory};

#[derive(clap::Args)]
pub(super) struct DataArgs {
    #[command(flatten)]
    request: ReadRequest,

    /// The points that an ONNX decoder reads: an .npy matrix with a row for each object (with
    /// SORT=, repeat it for each)
    #[arg(long, value_name = "[SORT=]FILE")]
    embeddings: Vec<String>,
}

/// The known facts of the commands that ask about a theory alone.
#[derive(clap::Args)]
pub(super) struct GivenArgs {
    /// Fix the `given` and `number` relations that this data has, and the objects of their sorts
    /// (repeat it for several)
    #[arg(long, value_name = "DATA", help_heading = "Reading the data")]
    given: Vec<String>,

    #[command(flatten)]
    files: FileArgs,
}

/// ONNX decoders, with all that they need.
pub(super) struct Decoding {
    pub decoder: Decoder,
    pub embeddings: Embeddings,
    pub options: DecodeOptions<'static>,
}

pub(super) fn sources(paths: &[String]) -> Vec<Source<'_>> {
    paths.iter().map(|path| Source::Path(path)).collect()
}

impl GivenArgs {
    pub fn read(&self, theory: &Theory) -> Result<Option<Beliefs<'static>>> {
        if self.given.is_empty() {
            return Ok(None);
        }
        let facts = io::read(theory, &self.given, &self.files.options())?;
        warn(facts.notes(), &[]);
        Ok(Some(facts))
    }
}

impl DataArgs {
    /// One structure from all the paths.
    pub fn read(&self, theories: &Theories, paths: &[String]) -> Result<Beliefs<'static>> {
        Ok(self
            .read_as(theories, paths, Layout::default())?
            .swap_remove(0)
            .1)
    }

    /// One structure, or one for each value of the layout's column.
    pub fn read_as(
        &self,
        theories: &Theories,
        paths: &[String],
        layout: Layout<'_>,
    ) -> Result<Vec<Named<'static>>> {
        if layout.by.is_none()
            && let Some(Decoding {
                decoder,
                embeddings,
                options,
            }) = self.decoding(theories, paths)?
        {
            return Ok(vec![(
                String::new(),
                decoder.beliefs(&theories.chosen, &embeddings, &options)?,
            )]);
        }
        self.request.run(
            &theories.whole,
            sources(paths),
            Layout {
                labels: self.labels(theories)?,
                ..layout
            },
        )
    }

    /// A structure for each value of the column `by`, or else for each path, read when it is
    /// needed.
    pub fn read_each<'a>(
        &'a self,
        theories: &'a Theories,
        paths: &'a [String],
        by: Option<&str>,
    ) -> Result<Box<dyn Iterator<Item = Result<Named<'static>>> + 'a>> {
        if by.is_some() {
            let parts = self.read_as(
                theories,
                paths,
                Layout {
                    by,
                    ..Layout::default()
                },
            )?;
            return Ok(Box::new(parts.into_iter().map(Ok)));
        }
        let read = |path: &String| {
            Ok((
                path.clone(),
                self.read(theories, std::slice::from_ref(path))?,
            ))
        };
        Ok(Box::new(paths.iter().map(read)))
    }

    /// The ONNX decoders among the paths, if there are any. The other paths hold facts.
    pub fn decoding(&self, theories: &Theories, paths: &[String]) -> Result<Option<Decoding>> {
        let (models, others): (Vec<String>, Vec<String>) = paths
            .iter()
            .cloned()
            .partition(|path| decoder::is_onnx(path.as_ref()));
        let Some(first) = models.first() else {
            return Ok(None);
        };
        if self.embeddings.is_empty() {
            let error = Error::usage("a decoder needs the points of its objects").at(first);
            return Err(error.help("add --embeddings FILE.npy"));
        }
        if self.request.region.draws() && !others.is_empty() {
            let error = Error::usage("the other data says nothing of points that are drawn");
            return Err(error.help("leave out --region and --points, or that data"));
        }

        let embeddings = self
            .request
            .region
            .draw(read_embeddings(&self.embeddings, theories.whole.sorts())?)?;
        let facts = if others.is_empty() {
            self.request.clamped(Beliefs::new())
        } else {
            let layout = Layout {
                labels: self.labels(theories)?,
                ..Layout::default()
            };
            self.request
                .read_tables(&theories.whole, sources(&others), layout)?
                .swap_remove(0)
                .1
        };
        check_object_order(&facts, &embeddings, &others)?;

        let files: Vec<DecoderFile> = models.iter().map(|path| decoder_file(path)).collect();
        let options = DecodeOptions {
            logits: self.request.tables.logits,
            facts,
            monitor: progress::monitor(),
        };
        Ok(Some(Decoding {
            decoder: decoder::load(&files)?,
            embeddings,
            options,
        }))
    }

    fn labels(&self, theories: &Theories) -> Result<Vec<String>> {
        match &theories.labels {
            Some(path) => io::read_list(path, &self.request.options()?),
            None => Ok(Vec::new()),
        }
    }
}

/// A table puts its objects in an order of its own, unless one of the `paths` lists their names.
fn check_object_order(
    facts: &Beliefs<'_>,
    embeddings: &Embeddings,
    paths: &[String],
) -> Result<()> {
    for (sort, objects) in facts
        .domains
        .iter()
        .filter(|(_, objects)| matches!(objects, Domain::Named(_)))
    {
        let Ok(rows) = embeddings.of(sort) else {
            continue;
        };
        let lists_sort = |path: &String| {
            path.split_once('=')
                .is_some_and(|(name, _)| name == sort || name == DEFAULT_SORT)
        };
        let is_listed = paths.iter().any(lists_sort) && !matches!(rows.objects, Domain::Named(_));
        let is_same = rows.objects.len() == objects.len()
            && (0..objects.len()).all(|object| rows.objects.name(object) == objects.name(object));

        if !is_listed && !is_same {
            let sort = printable(sort);
            return Err(Error::data(format!(
                "nothing says which embedding belongs to which object of `{sort}`"
            ))
            .help(format!(
                "add {sort}=names.txt, with the names in the order of the embeddings"
            )));
        }
    }
    Ok(())
}

/// The name before `=` and the path after it, unless the whole is a file's own name.
fn named(source: &str) -> Option<(&str, &str)> {
    source
        .split_once('=')
        .filter(|_| !std::path::Path::new(source).exists())
}

/// From `FILE` or `NAME=FILE`.
pub(super) fn decoder_file(source: &str) -> DecoderFile {
    match named(source) {
        Some((relation, path)) => DecoderFile {
            relation: Some(relation.to_owned()),
            path: path.into(),
        },
        None => DecoderFile {
            relation: None,
            path: source.into(),
        },
    }
}

/// From `FILE` for all sorts, or `SORT=FILE` for each.
pub(super) fn read_embeddings(sources: &[String], sorts: &[String]) -> Result<Embeddings> {
    let mut all = Embeddings::default();
    for source in sources {
        let (sort, path) = named(source).unwrap_or((DEFAULT_SORT, source));
        let is_known = sort == DEFAULT_SORT || sorts.iter().any(|known| known == sort);
        if !is_known || all.sorts.contains_key(sort) {
            let error =
                Error::usage("these embeddings are for no sort, or for one that has others")
                    .at(path);
            let sorts = printable(&sorts.join(", "));
            return Err(error.help(format!(
                "give one file for all, or SORT=FILE for each of {sorts}"
            )));
        }
        all = all.with_sort(sort, Embeddings::read(path)?);
    }
    Ok(all)
}
