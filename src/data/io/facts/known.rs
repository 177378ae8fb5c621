//! The facts in some tables. They are read as `check` reads beliefs, for the relations that a
//! survey of the tables finds. But they stay lists: `check` indexes each relation by every object,
//! which a graph of thousands of relations cannot afford.

use std::collections::BTreeMap;
use std::path::Path;

use super::declared::Declarations;
use super::survey::{Survey, Surveyed};
use super::table;
use crate::base::option;
use crate::base::text::printable;
use crate::data::io::assemble::atoms::combine;
use crate::data::io::columns::Context;
use crate::data::io::frame::Frame;
use crate::data::io::input::origin;
use crate::data::io::input::stem;
use crate::data::io::layout::Layout;
use crate::data::io::listing::{Lister, Listing, Objects};
use crate::data::io::names::{EMPTY, Names};
use crate::data::io::notes::placed;
use crate::data::io::number::is_blank;
use crate::data::io::select::{Parts, choose};
use crate::data::io::source::Loader;
use crate::data::io::{ReadOptions, Source};
use crate::{Belief, Error, Result, Scale};

/// What is true, by relation. Every list is ascending and has no repeats.
pub(crate) struct Known {
    objects: Names,
    /// The objects that could have had a label.
    pub examples: Vec<u32>,
    /// Both in the order of their names.
    pub labels: Vec<(String, Vec<u32>)>,
    pub relations: Vec<(String, Vec<[u32; 2]>)>,
    pub notes: Vec<String>,
}

/// The rows of one relation, from all the tables.
struct Listed {
    /// Each row's [packed](pack) arguments, and its belief.
    rows: Vec<(u64, f64)>,
    scale: Scale,
    origins: Vec<String>,
}

impl Known {
    pub fn read<'a>(
        sources: impl IntoIterator<Item = Source<'a>>,
        options: &ReadOptions,
    ) -> Result<Self> {
        let mut known = Self {
            objects: Names::new(),
            examples: Vec::new(),
            labels: Vec::new(),
            relations: Vec::new(),
            notes: Vec::new(),
        };
        known
            .add_sources(sources, options)
            .map_err(|error| error.noting(&known.notes))?;

        known.labels.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        known.relations.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        known.examples.sort_unstable();
        known.examples.dedup();
        Ok(known)
    }

    /// One more than the highest object.
    pub fn size(&self) -> usize {
        self.objects.len()
    }

    pub fn name(&self, object: u32) -> &str {
        self.objects.get(object)
    }

    fn add_sources<'a>(
        &mut self,
        sources: impl IntoIterator<Item = Source<'a>>,
        options: &ReadOptions,
    ) -> Result<()> {
        let no_relations = Declarations::none()?;
        let context = no_relations.context(options);
        let mut survey = Survey::default();
        let tables: Vec<Surveyed> = sources
            .into_iter()
            .map(|source| open(source, context, &mut survey, &mut self.notes))
            .collect::<Result<_>>()?;

        let declarations = Declarations::new(&survey.arities)?;
        let context = declarations.context(options);
        let mut loader = lay_out(context, tables)?;
        loader.check_columns_exist()?;
        let (_, unmapped) = loader.unused_names();
        self.notes.extend(table::unmapped_note(&unmapped));

        let mut by_relation = BTreeMap::new();
        for (frame, layout) in loader.tables {
            let origin = frame.sheet.origin.clone();
            self.list(context, frame, layout, &mut by_relation)
                .map_err(|error| error.at(origin))?;
        }
        for (relation, listed) in by_relation {
            self.add_relation(context, relation, listed)?;
        }
        Ok(())
    }

    /// Adds the chosen rows of a table to those of their relations.
    fn list(
        &mut self,
        context: Context<'_>,
        frame: Frame,
        layout: Layout,
        by_relation: &mut BTreeMap<usize, Listed>,
    ) -> Result<()> {
        let (chosen, Parts::Shared(rows)) = choose(context, frame, layout)? else {
            unreachable!("no column splits a table that is read without a theory");
        };

        let mut notes = chosen.layout.notes.clone();
        let listings = Lister {
            context,
            sheet: &chosen.sheet,
            layout: &chosen.layout,
            notes: &mut notes,
            strays: &mut Vec::new(),
        }
        .list(rows, &chosen.verdicts);
        self.notes.extend(placed(&chosen.sheet.origin, &notes));

        let objects = self.objects.merge(&chosen.sheet.names);
        for listing in listings? {
            let listed = by_relation.entry(listing.relation).or_insert(Listed {
                rows: Vec::new(),
                scale: listing.scale,
                origins: Vec::new(),
            });

            let object = |place: usize, row: usize| match listing.args.get(place) {
                Some(Objects::Named(ids, _)) => objects[ids[row] as usize],
                Some(&Objects::Same(id)) => objects[id as usize],
                Some(Objects::Rows) => self.objects.add(format!("row {row}").as_bytes()),
                Some(Objects::Place(column, _)) => {
                    self.objects.add(format!("row {column}").as_bytes())
                }
                None => EMPTY,
            };
            listed.add(&listing, object);
        }
        Ok(())
    }

    /// Keeps the atoms that are likelier than not.
    fn add_relation(
        &mut self,
        context: Context<'_>,
        relation: usize,
        mut listed: Listed,
    ) -> Result<()> {
        let name = context.theory.relations()[relation].name();
        let is_label = context.arity(relation) == 1;

        let mut facts = Vec::new();
        listed.rows.sort_unstable_by_key(|row| row.0);
        for repeats in listed.rows.chunk_by_mut(|a, b| a.0 == b.0) {
            let args = unpack(repeats[0].0);
            let belief = combine(repeats, context.options.repeats).ok_or_else(|| {
                self.clash(name, &args[..context.arity(relation)])
                    .at(listed.origins.join(", "))
            })?;

            if is_label {
                self.examples.push(args[0]);
            }
            if belief > listed.scale.threshold() {
                facts.push(args);
            }
        }

        if is_label {
            let objects = facts.iter().map(|args| args[0]).collect();
            self.labels.push((name.to_owned(), objects));
        } else if !facts.is_empty() {
            self.relations.push((name.to_owned(), facts));
        }
        Ok(())
    }

    fn clash(&self, relation: &str, args: &[u32]) -> Error {
        let names: Vec<&str> = args.iter().map(|&object| self.name(object)).collect();
        let atom = printable(&format!("{relation}({})", names.join(", ")));
        Error::data(format!("duplicate rows disagree on {atom}")).help(format!(
            "remove one, or combine them with {}; if a column tells them apart, use {}",
            option("repeats").of("mean"),
            option("where")
        ))
    }
}

impl Listed {
    /// `object` gives the object at a place of the arguments, in a row.
    fn add(&mut self, listing: &Listing<'_>, mut object: impl FnMut(usize, usize) -> u32) {
        // A logit can stand for any probability, but not the other way round.
        let logit = |probability: f64| Belief::from_probability(probability).logit();
        if self.scale != listing.scale && listing.scale == Scale::Logit {
            self.rows.iter_mut().for_each(|row| row.1 = logit(row.1));
            self.scale = Scale::Logit;
        }

        let same_scale = self.scale == listing.scale;
        for (row, &value) in listing.values.iter().enumerate() {
            if !is_blank(value) {
                let args = pack([object(0, row), object(1, row)]);
                self.rows
                    .push((args, if same_scale { value } else { logit(value) }));
            }
        }

        if self.origins.last() != Some(&listing.sheet.origin) {
            self.origins.push(listing.sheet.origin.clone());
        }
    }
}

/// Two objects as one number, which sorts as they do.
fn pack([first, second]: [u32; 2]) -> u64 {
    u64::from(first) << 32 | u64::from(second)
}

fn unpack(args: u64) -> [u32; 2] {
    [(args >> 32) as u32, args as u32]
}

fn lay_out(context: Context<'_>, tables: Vec<Surveyed>) -> Result<Loader<'_>> {
    let mut loader = Loader {
        context,
        arrays: Default::default(),
        tables: Vec::new(),
        wide: None,
    };
    for mut table in tables {
        let layout = table
            .lay_out(context)
            .map_err(|error| error.at(&table.frame.sheet.origin))?;
        loader.tables.push((table.frame, layout));
    }
    Ok(loader)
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
