//! The facts in some tables. They are read as `check` reads beliefs, for the relations that a
//! survey of the tables finds.

use std::borrow::Cow;
use std::path::Path;

use super::declared::Declarations;
use super::survey::{Survey, Surveyed};
use super::table;
use crate::data::io::columns::Context;
use crate::data::io::input::origin;
use crate::data::io::source::{Loader, stem};
use crate::data::io::{ReadOptions, Source};
use crate::data::structure::{Domain, Table};
use crate::{Beliefs, Result};

/// What is true, by relation. Every list is ascending and has no repeats.
pub(crate) struct Known {
    objects: Domain,
    /// The objects that could have had a label.
    pub examples: Vec<u32>,
    /// Both in the order of their names.
    pub labels: Vec<(String, Vec<u32>)>,
    pub relations: Vec<(String, Vec<[u32; 2]>)>,
    pub notes: Vec<String>,
}

impl Known {
    pub fn read<'a>(
        sources: impl IntoIterator<Item = Source<'a>>,
        options: &ReadOptions,
    ) -> Result<Self> {
        let mut notes = Vec::new();
        let mut beliefs =
            read_beliefs(sources, options, &mut notes).map_err(|error| error.noting(&notes))?;

        notes.append(&mut beliefs.notes);
        notes.extend(table::unmapped_note(&beliefs.unmapped));
        Ok(Self::new(beliefs, notes))
    }

    fn new(mut beliefs: Beliefs<'_>, notes: Vec<String>) -> Self {
        let objects = beliefs.domains.pop_first().map(|(_, domain)| domain);
        let objects = objects.unwrap_or(Domain::Numbered(0));
        let size = objects.len() as u64;

        let mut is_example = vec![false; objects.len()];
        let mut labels = Vec::new();
        let mut relations = Vec::new();
        for (name, table) in beliefs.tables {
            if table.shape.len() == 1 {
                for (object, _) in table.entries() {
                    is_example[object as usize] = true;
                }
                labels.push((name, facts(&table).map(|object| object as u32).collect()));
            } else {
                let pair = |offset: u64| [(offset / size) as u32, (offset % size) as u32];
                let pairs: Vec<[u32; 2]> = facts(&table).map(pair).collect();
                if !pairs.is_empty() {
                    relations.push((name, pairs));
                }
            }
        }

        Self {
            examples: (0..size as u32)
                .filter(|&object| is_example[object as usize])
                .collect(),
            objects,
            labels,
            relations,
            notes,
        }
    }

    /// One more than the highest object.
    pub fn size(&self) -> usize {
        self.objects.len()
    }

    pub fn name(&self, object: u32) -> Cow<'_, str> {
        self.objects.name(object as usize)
    }
}

/// The offsets of the atoms that are likelier than not.
fn facts<'a>(table: &'a Table<'_>) -> impl Iterator<Item = u64> + 'a {
    let threshold = table.scale.threshold();
    table
        .entries()
        .filter(move |&(_, belief)| belief > threshold)
        .map(|(offset, _)| offset)
}

fn read_beliefs<'a>(
    sources: impl IntoIterator<Item = Source<'a>>,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Result<Beliefs<'static>> {
    let no_relations = Declarations::none()?;
    let mut survey = Survey::default();
    let tables: Vec<Surveyed> = sources
        .into_iter()
        .map(|source| open(source, no_relations.context(options), &mut survey, notes))
        .collect::<Result<_>>()?;

    let declarations = Declarations::new(&survey.arities)?;
    let mut loader = Loader {
        context: declarations.context(options),
        arrays: Default::default(),
        tables: Vec::new(),
        wide: None,
    };
    for mut table in tables {
        let layout = table
            .lay_out(loader.context)
            .map_err(|error| error.at(&table.frame.sheet.origin))?;
        loader.tables.push((table.frame, layout));
    }

    let (_, beliefs) = loader.finish()?.swap_remove(0);
    Ok(beliefs)
}

fn open(
    source: Source<'_>,
    context: Context<'_>,
    survey: &mut Survey,
    notes: &mut Vec<String>,
) -> Result<Surveyed> {
    match source {
        Source::Path(path) => {
            let path = Path::new(path);
            table::open(path, context, |_| false, notes)
                .and_then(|frame| survey.add(context, frame, Some(&stem(path))))
                .map_err(|error| error.at(origin(path)))
        }
        #[cfg(feature = "python")]
        Source::Frame(frame, _) => {
            let origin = frame.sheet.origin.clone();
            survey
                .add(context, *frame, None)
                .map_err(|error| error.at(origin))
        }
    }
}
