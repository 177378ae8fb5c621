//! The facts in some data. Tables are read as `check` reads beliefs, for the relations that a
//! survey of the tables finds. But they stay lists: `check` indexes each relation by every object,
//! which a graph of thousands of relations cannot afford.

use std::collections::{BTreeMap, BTreeSet};

use super::arrays::{FactArrays, true_offsets};
use super::declared::{Declarations, declared};
use super::sources::{Found, Sources};
use super::table;
use crate::base::option;
use crate::base::text::printable;
use crate::data::io::arrays::{UNUSED_LABELS, twice};
use crate::data::io::assemble::atoms::combine;
use crate::data::io::columns::Context;
use crate::data::io::frame::Frame;
use crate::data::io::layout::Layout;
use crate::data::io::listing::{Lister, Listing, Objects};
use crate::data::io::names::{EMPTY, Names};
use crate::data::io::notes::placed;
use crate::data::io::number::is_blank;
use crate::data::io::select::{Parts, choose};
use crate::data::io::source::Loader;
use crate::data::io::{ReadOptions, Source};
use crate::data::structure::Table;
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
        let mut found = survey(sources, options, &mut self.notes)?;
        let declarations = Declarations::new(&found.survey.arities)?;
        let context = declarations.context(options);

        let mut loader = lay_out(context, &mut found)?;
        loader.check_columns_exist()?;
        let (_, unmapped) = loader.unused_names();
        self.notes.extend(table::unmapped_note(&unmapped));

        let mut by_relation = BTreeMap::new();
        for (frame, layout) in loader.tables {
            let origin = frame.sheet.origin.clone();
            self.list(context, frame, layout, &mut by_relation)
                .map_err(|error| error.at(origin))?;
        }

        // An array holds all of its relation.
        for (&relation, array) in &loader.arrays.tables {
            if let Some(listed) = by_relation.get(&relation) {
                return Err(twice(
                    context,
                    relation,
                    &listed.origins.join(", "),
                    &array.origin,
                ));
            }
        }

        self.add_arrays(context, &loader.arrays.tables, &found.arrays)?;
        for (relation, listed) in by_relation {
            self.add_relation(context, relation, listed)?;
        }
        Ok(())
    }

    /// Axes of one length are taken to be of one sort, whose names are among the `lists`.
    fn add_arrays(
        &mut self,
        context: Context<'_>,
        arrays: &BTreeMap<usize, Table<'_>>,
        lists: &FactArrays,
    ) -> Result<()> {
        let shapes = arrays.values().map(|array| &array.shape);
        let lengths: BTreeSet<usize> = shapes.flatten().copied().collect();
        let mut axes: BTreeMap<usize, Vec<u32>> = BTreeMap::new();
        for &length in &lengths {
            let names = lists.objects(length, &lengths)?;
            let objects = names.iter().map(|name| self.objects.add(name.as_bytes()));
            axes.insert(length, objects.collect());
        }

        for (&relation, array) in arrays {
            let facts = facts_of(array, &axes)
                .map_err(|error| error.at(context.shown(relation)).at(&array.origin))?;
            self.keep(context, relation, facts);
        }

        for (length, objects) in axes {
            if arrays.values().any(|array| array.shape == [length]) {
                self.examples.extend(objects);
            }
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

        self.keep(context, relation, facts);
        Ok(())
    }

    fn keep(&mut self, context: Context<'_>, relation: usize, facts: Vec<[u32; 2]>) {
        let name = context.theory.relations()[relation].name().to_owned();
        if context.arity(relation) == 1 {
            let objects = facts.iter().map(|args| args[0]).collect();
            self.labels.push((name, objects));
        } else if !facts.is_empty() {
            self.relations.push((name, facts));
        }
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

/// An array's facts, in ascending order. `axes` has the objects along an axis of each length.
fn facts_of(array: &Table<'_>, axes: &BTreeMap<usize, Vec<u32>>) -> Result<Vec<[u32; 2]>> {
    let fact = |offset: u64| {
        let mut fact = [EMPTY; 2];
        for (axis, index) in array.args(offset).into_iter().enumerate() {
            fact[axis] = axes[&array.shape[axis]][index as usize];
        }
        fact
    };
    let mut facts: Vec<[u32; 2]> = true_offsets(array)?.into_iter().map(fact).collect();

    facts.sort_unstable();
    facts.dedup();
    Ok(facts)
}

/// Opens the sources, and finds their relations.
fn survey<'a>(
    sources: impl IntoIterator<Item = Source<'a>>,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Result<Found> {
    let no_relations = Declarations::none()?;
    let context = no_relations.context(options);
    let mut opened = Sources::new(context, notes);
    for source in sources {
        opened.add(source)?;
    }

    let mut found = opened.found;
    for (name, arity, origin) in found.arrays.relations() {
        found
            .survey
            .declare(context, name, arity)
            .map_err(|error| error.at(origin))?;
    }

    notes.append(&mut found.arrays.notes);
    if !options.labels.is_empty() && !found.arrays.used_labels && !found.survey.used_labels {
        notes.push(UNUSED_LABELS.to_owned());
    }
    Ok(found)
}

/// Takes the arrays and tables out of `found`, and lays them out for the context's relations.
fn lay_out<'a>(context: Context<'a>, found: &mut Found) -> Result<Loader<'a>> {
    let mut loader = Loader::new(context);
    loader.arrays.offered.append(&mut found.names);
    found.arrays.load(context, &mut loader.arrays)?;

    for mut table in found.tables.drain(..) {
        let layout = table
            .lay_out(context)
            .map_err(|error| error.at(&table.frame.sheet.origin))?;
        loader.tables.push((table.frame, layout));
    }
    for (name, mut table) in found.named_tables.drain(..) {
        if let Some(relation) = declared(context, &name) {
            table.layout.form.set_sole_relation(relation);
            loader.tables.push((table.frame, table.layout));
        }
    }
    Ok(loader)
}
