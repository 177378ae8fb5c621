//! Which relations some data holds, for a theory that is yet to be written.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::declared::{Declarations, relation_for};
use super::roles::{AtomColumns, Told, find_all};
use super::table::{self, FactReader};
use crate::data::io::archive::Archive;
use crate::data::io::arrays::{LABELS, names_in};
use crate::data::io::columns::{Columns, Context, alike, is_absent};
use crate::data::io::frame::{Column, Frame, Kind};
use crate::data::io::input::{origin, stem};
use crate::data::io::names::{EMPTY, quoted};
use crate::data::io::open::{Contents, Opener, TableFile, files_in, split_source};
use crate::data::io::rdf::short;
use crate::data::io::tensor::Tensor;
use crate::data::io::{ReadOptions, Source, read_list};
use crate::{DEFAULT_SORT, Error, Result};

/// The names that the theory may use. They tell how a table is laid out, as a theory's do.
pub(crate) trait Vocabulary {
    fn has_relation(&self, name: &str, arity: usize) -> bool;
    /// Whether it fits a relation, and not several.
    fn names_one_relation(&self, name: &str) -> bool;
    fn has_object(&self, name: &str) -> bool;
}

/// A relation or label of the data.
pub(crate) struct Held {
    pub name: String,
    pub arity: usize,
    /// Those of its objects that the vocabulary has. `None` where the data does not name them.
    pub objects: Option<BTreeSet<String>>,
}

/// Finds the relations of any source that `check` reads, or of a list of labels.
pub(crate) struct Signature<'a> {
    vocabulary: &'a dyn Vocabulary,
    context: Context<'a>,
    opener: Opener<'a>,
    notes: &'a mut Vec<String>,
    /// The columns that the options name, and that no table has had so far.
    unmet: Vec<&'a str>,
}

impl Signature<'_> {
    /// The relations of the `sources`, by the names that the options' map gives them.
    pub fn of(
        sources: Vec<Source<'_>>,
        vocabulary: &dyn Vocabulary,
        options: &ReadOptions,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Held>> {
        let no_relations = Declarations::none()?;
        let context = no_relations.context(options);
        let named = options.required_columns();
        let mut signature = Signature {
            vocabulary,
            context,
            opener: Opener::new(options),
            notes,
            unmet: named.chain(context.selectors()).collect(),
        };

        let mut held = Vec::new();
        for source in sources {
            held.extend(signature.read(source)?);
        }
        if let Some(name) = signature.unmet.first() {
            let message = format!("no table of the data has a column {}", quoted(name));
            return Err(Error::data(message).help("name it as its header does"));
        }

        let mut unmapped: Vec<String> = options.map.iter().map(|(from, _)| from.clone()).collect();
        unmapped.retain(|from| !held.iter().any(|own| alike(from, &own.name)));
        notes.extend(table::unmapped_note(&unmapped));

        let renamed = |own: Held| {
            let name = relation_for(context, &own.name)?.to_owned();
            Some(Held { name, ..own })
        };
        Ok(held.into_iter().filter_map(renamed).collect())
    }

    fn read(&mut self, source: Source<'_>) -> Result<Vec<Held>> {
        match source {
            Source::Path(source) => {
                let (name, path) = split_source(source);
                let held = match name {
                    Some(DEFAULT_SORT) => Ok(Vec::new()),
                    None if path.is_dir() => self.of_folder(path),
                    _ => self.of_file(name, path),
                };
                held.map_err(|error| error.at(origin(path)))
            }
            #[cfg(feature = "python")]
            Source::Frame(frame, _) => self.of_table(*frame, None),
        }
    }

    fn of_folder(&mut self, path: &Path) -> Result<Vec<Held>> {
        let mut held = Vec::new();
        for file in &files_in(path)? {
            let name = stem(file);
            if LABELS.contains(&name.as_str()) {
                held.extend(labels(read_list(file, self.context.options)?));
            } else if self.arity(&name).is_some() {
                held.extend(
                    self.of_file(None, file)
                        .map_err(|error| error.at(origin(file)))?,
                );
            }
        }
        Ok(held)
    }

    /// `name` is the one in `NAME=FILE`.
    fn of_file(&mut self, name: Option<&str>, path: &Path) -> Result<Vec<Held>> {
        if let Some(name) = name {
            return Ok(vec![self.of_named_file(name, path)?]);
        }

        match self.opener.open(path)?.contents()? {
            Contents::Array(tensor) => self.of_array(tensor, path),
            Contents::Archive(mut archive) => self.of_archive(&mut *archive, path),
            Contents::Table(table) => self.of_table_or_list(table, path),
        }
    }

    /// The name tells all, so the file is read only if the options may name its columns.
    fn of_named_file(&mut self, name: &str, path: &Path) -> Result<Held> {
        let options = self.context.options;
        let names_columns = options.columns().next().is_some() || !options.filter.is_empty();
        let file = self.opener.open(path)?;
        let contents = (names_columns && file.is_table()).then(|| file.contents());
        let Some(Contents::Table(table)) = contents.transpose()? else {
            return Ok(self.whole_file(name, None));
        };

        let frame = FactReader::new(self.context).read(table, self.notes)?;
        let frame = self.chosen_rows(frame)?;
        let preview = frame.preview();
        let told = Told::new(self.context, &table::columns_of(&preview))?;
        Ok(self.of_one_relation(name, &frame, &told))
    }

    fn of_array(&self, tensor: Tensor, path: &Path) -> Result<Vec<Held>> {
        if self.arity(&stem(path)).is_some() {
            return Ok(vec![self.whole_file(&stem(path), None)]);
        }
        Ok(labels(names_in(tensor)?))
    }

    fn of_archive(&mut self, archive: &mut dyn Archive, path: &Path) -> Result<Vec<Held>> {
        let names = archive.names();
        // The column of beliefs may be an array: the labels' matrix.
        if let Some(value) = self
            .context
            .options
            .value
            .as_ref()
            .filter(|value| names.contains(value))
        {
            self.unmet.retain(|name| name != value);
        }
        let objects = match names.iter().position(|name| name == DEFAULT_SORT) {
            Some(entry) => {
                Some(self.known_objects(names_in(archive.read(entry)?)?.iter().map(String::as_str)))
            }
            None => None,
        };

        let has_labels = names.iter().any(|name| LABELS.contains(&name.as_str()));
        let mut held = Vec::new();
        for (entry, name) in names
            .iter()
            .enumerate()
            .filter(|(_, name)| *name != DEFAULT_SORT)
        {
            let Some(shape) = archive.shape(entry) else {
                continue;
            };
            if LABELS.contains(&name.as_str()) && shape.len() == 1 {
                held.extend(labels(names_in(archive.read(entry)?)?));
            } else if has_labels && shape.len() == 2 && self.arity(name).is_none() {
                // It is the labels' matrix, and no relation of its own.
                continue;
            } else {
                // A network with one output leaves an axis of length 1.
                let has_spare_axis =
                    shape.last() == Some(&1) && !self.has_relation(name, shape.len());
                let arity = shape.len() - usize::from(has_spare_axis);
                held.push(Held {
                    name: name.clone(),
                    arity,
                    objects: objects.clone(),
                });
            }
        }

        // The arrays of a sparse matrix are its parts, and the file's name tells its relation.
        let is_one_relation = self.count_known(&held) == 0 && self.arity(&stem(path)).is_some();
        Ok(if is_one_relation {
            vec![self.whole_file(&stem(path), objects)]
        } else {
            held
        })
    }

    /// A list of names may look like a narrow table. The reading that finds more of them wins.
    fn of_table_or_list(&mut self, table: TableFile<'_>, path: &Path) -> Result<Vec<Held>> {
        // An IRI is needed whole where its end fits several relations.
        let wanted_whole = |iri: &str| {
            self.vocabulary.names_one_relation(iri)
                && !self.vocabulary.names_one_relation(&short(iri))
        };
        let mut notes = Vec::new();
        let reader = FactReader {
            context: self.context,
            is_wanted_whole: &wanted_whole,
        };
        let frame = reader.read(table, &mut notes);

        let is_narrow = frame
            .as_ref()
            .is_ok_and(|frame| frame.rows.columns.len() < 3);
        let has_named_column = frame
            .as_ref()
            .is_ok_and(|frame| self.has_named_column(frame));
        let in_table = frame.and_then(|frame| self.of_table(frame, Some(&stem(path))));
        let found = in_table.as_ref().map_or(0, |held| self.count_known(held));

        // A pipe can be read only once.
        if path.is_file()
            && !has_named_column
            && (is_narrow || found == 0)
            && let Ok(in_list) = read_list(path, self.context.options).map(labels)
            && self.count_known(&in_list) >= found.max(1)
        {
            return Ok(in_list);
        }
        self.notes.extend(notes);
        in_table
    }

    fn has_named_column(&self, frame: &Frame) -> bool {
        let preview = frame.preview();
        let columns = table::columns_of(&preview);
        let mut named = self
            .context
            .options
            .columns()
            .chain(self.context.selectors());
        named.any(|name| columns.find(name).is_some())
    }

    fn chosen_rows(&mut self, mut frame: Frame) -> Result<Frame> {
        frame.convert(&vec![Kind::Names; frame.rows.columns.len()])?;

        let preview = frame.preview();
        let columns = table::columns_of(&preview);
        self.unmet.retain(|name| find_all(&columns, name).is_err());
        table::chosen_rows(self.context, frame)
    }

    fn of_table(&mut self, frame: Frame, file_name: Option<&str>) -> Result<Vec<Held>> {
        let frame = self.chosen_rows(frame)?;
        let preview = frame.preview();
        let columns = table::columns_of(&preview);
        let told = Told::new(self.context, &columns)?;

        if let Some(verdicts) = AtomColumns::of_verdicts(self.context, &columns, &told) {
            return Ok(self.of_verdicts(&frame, &verdicts));
        }
        if let Some(atoms) = AtomColumns::by_header(&columns, &told) {
            return Ok(self.of_atoms(&frame, &atoms));
        }

        let in_header = self.of_header(&frame, &columns, &told);
        let file_name = file_name.filter(|name| self.arity(name).is_some());
        if let Some(name) = file_name.filter(|_| self.count_known(&in_header) < 2) {
            return Ok(vec![self.of_one_relation(name, &frame, &told)]);
        }
        if self.count_known(&in_header) > 0 {
            return Ok(in_header);
        }

        // Only the names matter, so any number will do for a belief.
        let atoms = self
            .best_known(&columns, &told)
            .or_else(|| AtomColumns::by_elimination(&columns, &told))
            .or_else(|| AtomColumns::by_place(&columns, &told, true));
        Ok(match atoms {
            Some(atoms) => self.of_atoms(&frame, &atoms),
            None if columns.headed => in_header,
            // A list of labels that came through a pipe.
            None => {
                let cells = frame.rows.columns.first().map_or(&[][..], Column::ids);
                labels(cells.iter().map(|&id| frame.sheet.names.get(id).to_owned()))
            }
        })
    }

    /// The layout under which most of the first rows are atoms of the vocabulary, if any are.
    fn best_known(&self, columns: &Columns<'_>, told: &Told) -> Option<AtomColumns> {
        let count = |atoms: &AtomColumns| {
            let is_known = |row: &&&[String]| {
                let arity = atoms
                    .args
                    .iter()
                    .filter(|&&column| !row[column].is_empty())
                    .count();
                self.has_relation(&row[atoms.relation], arity)
            };
            columns.rows.iter().filter(is_known).count()
        };
        let layouts = told
            .free
            .iter()
            .map(|&column| AtomColumns::around(column, columns, told, true));
        layouts
            .filter(|atoms| count(atoms) > 0)
            .max_by_key(|atoms| (count(atoms), atoms.relation == 1))
    }

    fn of_atoms(&self, frame: &Frame, atoms: &AtomColumns) -> Vec<Held> {
        let names = &frame.sheet.names;
        let is_known: Vec<bool> = (0..names.len() as u32)
            .map(|id| self.vocabulary.has_object(names.get(id)))
            .collect();

        let mut objects_of: BTreeMap<(u32, usize), BTreeSet<u32>> = BTreeMap::new();
        for (row, &relation) in frame.rows.columns[atoms.relation].ids().iter().enumerate() {
            let args = atoms
                .args
                .iter()
                .map(|&column| frame.rows.columns[column].ids()[row])
                .filter(|&id| id != EMPTY);
            let objects = objects_of
                .entry((relation, args.clone().count()))
                .or_default();
            objects.extend(args.filter(|&id| is_known[id as usize]));
        }

        let mut held: Vec<Held> = Vec::new();
        for ((relation, arity), ids) in objects_of {
            let objects = ids.into_iter().map(|id| names.get(id).to_owned()).collect();
            held.push(Held {
                name: names.get(relation).to_owned(),
                arity,
                objects: Some(objects),
            });
        }
        held.sort_by(|a, b| a.name.cmp(&b.name));
        held
    }

    fn of_verdicts(&self, frame: &Frame, verdicts: &AtomColumns) -> Vec<Held> {
        let mut held = self.of_atoms(frame, verdicts);
        held.retain(|own| !is_absent(&own.name) || self.context.mapped(&own.name).is_some());

        // Without a column of objects, each row is one.
        for own in &mut held {
            own.arity = verdicts.args.len().max(1);
        }
        held
    }

    /// A table of one relation, whose header may name objects as its cells do.
    fn of_one_relation(&self, name: &str, frame: &Frame, told: &Told) -> Held {
        let Some(args) = &told.args else {
            let header = frame.sheet.header.iter().map(String::as_str);
            let mut objects = self.known_objects(header);
            objects.extend(self.objects_in(frame, 0..frame.rows.columns.len()));
            return self.whole_file(name, Some(objects));
        };

        Held {
            name: name.to_owned(),
            arity: args.len().max(1),
            objects: Some(self.objects_in(frame, args.iter().copied())),
        }
    }

    /// The relations of a table that has a column for each. They all take the same arguments.
    fn of_header(&self, frame: &Frame, columns: &Columns<'_>, told: &Told) -> Vec<Held> {
        let labels = told.label_columns(columns);
        let known = |arity: usize| {
            labels
                .iter()
                .filter(|&&column| self.has_relation(columns.header[column], arity))
                .count()
        };
        let arity = match &told.args {
            Some(args) => args.len().max(1),
            None if known(2) > known(1) => 2,
            None => 1,
        };

        let nominal = (0..columns.width())
            .filter(|&column| columns.is_nominal(column) && !columns.is_binary(column));
        let objects = match &told.args {
            Some(args) => self.objects_in(frame, args.iter().copied()),
            None => self.objects_in(frame, nominal),
        };
        let held = |&column: &usize| Held {
            name: columns.header[column].to_owned(),
            arity,
            objects: Some(objects.clone()),
        };
        labels.iter().map(held).collect()
    }

    /// The one relation that a file holds.
    fn whole_file(&self, name: &str, objects: Option<BTreeSet<String>>) -> Held {
        Held {
            name: name.to_owned(),
            arity: self.arity(name).unwrap_or(2),
            objects,
        }
    }

    /// Whether the vocabulary has the relation that a name in the data stands for.
    fn has_relation(&self, name: &str, arity: usize) -> bool {
        relation_for(self.context, name)
            .is_some_and(|name| self.vocabulary.has_relation(name, arity))
    }

    fn objects_in(&self, frame: &Frame, columns: impl Iterator<Item = usize>) -> BTreeSet<String> {
        let names = &frame.sheet.names;
        let ids: BTreeSet<u32> = columns
            .flat_map(|column| frame.rows.columns[column].ids())
            .copied()
            .collect();
        self.known_objects(ids.into_iter().map(|id| names.get(id)))
    }

    fn arity(&self, name: &str) -> Option<usize> {
        [2, 1]
            .into_iter()
            .find(|&arity| self.has_relation(name, arity))
    }

    fn count_known(&self, held: &[Held]) -> usize {
        held.iter()
            .filter(|held| self.has_relation(&held.name, held.arity))
            .count()
    }

    fn known_objects<'n>(&self, names: impl Iterator<Item = &'n str>) -> BTreeSet<String> {
        names
            .filter(|name| self.vocabulary.has_object(name))
            .map(str::to_owned)
            .collect()
    }
}

fn labels(names: impl IntoIterator<Item = String>) -> Vec<Held> {
    names
        .into_iter()
        .map(|name| Held {
            name,
            arity: 1,
            objects: None,
        })
        .collect()
}
