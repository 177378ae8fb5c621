//! Which arrays are relations, which are names, and which is a matrix of labels.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use rayon::prelude::*;

use super::archive::{Archive, read_named};
use super::columns::{Context, only};
use super::listing::ignored_note;
use super::lists::fitted;
use super::names::{quoted, some_of};
use super::notes::placed;
use super::sparse::Stored;
use super::tensor::Tensor;
use crate::base::option;
use crate::data::structure::{Store, Table};
use crate::{DEFAULT_SORT, Error, Result, Scale, Values};

/// What an array that names the columns of a matrix is called.
pub(super) const LABELS: &[&str] = &["labels", "label_names", "classes", "columns"];

pub(super) const UNUSED_LABELS: &str =
    "the labels were not used: the data has no matrix whose columns lack names";

/// What the sources have given whole.
#[derive(Clone, Default)]
pub(super) struct Arrays {
    /// By relation.
    pub tables: BTreeMap<usize, Table<'static>>,
    /// By sort: the names, and where they came from.
    pub objects: BTreeMap<usize, (Vec<String>, String)>,
    pub notes: Vec<String>,
    /// The names in the data that could have stood for relations, and the others that `map` may
    /// name.
    pub offered: Vec<String>,
    pub others: Vec<String>,
    /// Whether the options' labels have named any columns.
    pub labelled: bool,
    /// The relations from sparse matrices, whose unlisted atoms are 0 unless the options say
    /// otherwise.
    pub sparse: Vec<usize>,
}

impl Context<'_> {
    /// The sort whose objects an array of this name lists.
    ///
    /// Among several sorts, `objects` names those of the one sort that has no other array.
    pub fn sort(&self, name: &str, others: &[String]) -> Option<usize> {
        let sorts = &self.theory.sorts;
        let unnamed = || {
            only((0..sorts.len()).filter(|&sort| {
                !others.contains(&sorts[sort])
                    && (self.theory.members[sort].is_none() || sorts.len() == 1)
            }))
        };
        sorts
            .iter()
            .position(|sort| sort == name)
            .or_else(|| unnamed().filter(|_| name == DEFAULT_SORT))
    }
}

impl Arrays {
    pub fn add_relation(
        &mut self,
        context: Context<'_>,
        relation: usize,
        tensor: Tensor,
        origin: &str,
    ) -> Result<()> {
        let Tensor::Numbers {
            mut shape,
            values,
            boolean,
        } = tensor
        else {
            return Err(Error::data(format!(
                "{} holds text, not beliefs",
                context.shown(relation)
            )));
        };
        // A network with one output leaves an axis of length 1.
        if shape.len() == context.arity(relation) + 1 && shape.last() == Some(&1) {
            shape.pop();
        }
        let scale = if boolean {
            Scale::Probability
        } else {
            context.scale(relation, context.options.scale())
        };
        let table = Table::new(shape, Store::Dense(values), scale);
        self.add_table(context, relation, table, origin)
    }

    fn add_table(
        &mut self,
        context: Context<'_>,
        relation: usize,
        table: Table<'static>,
        origin: &str,
    ) -> Result<()> {
        let old = self.tables.insert(
            relation,
            Table {
                origin: origin.to_owned(),
                ..table
            },
        );
        old.map_or(Ok(()), |old| {
            Err(twice(context, relation, &old.origin, origin))
        })
    }

    pub fn add_sparse(
        &mut self,
        context: Context<'_>,
        relation: usize,
        stored: Stored,
        origin: &str,
    ) -> Result<()> {
        let Stored {
            mut shape,
            entries,
            boolean,
        } = stored;
        // Older SciPy has no vectors, only single rows and columns.
        if context.arity(relation) == 1 && shape.len() == 2 && shape.contains(&1) {
            shape = vec![shape[0] * shape[1]];
        }
        let scale = if boolean {
            Scale::Probability
        } else {
            context.scale(relation, context.options.scale())
        };
        // An entry that is not stored may be meant as a logit of 0, or as false.
        self.sparse
            .extend((scale == Scale::Probability).then_some(relation));
        let (offsets, values) = entries.into_iter().unzip();
        self.add_table(
            context,
            relation,
            Table::listed(shape, offsets, values, scale),
            origin,
        )
    }

    /// As [`Self::add_labelled`].
    pub fn add_sparse_labelled(
        &mut self,
        context: Context<'_>,
        labels: &[String],
        matrix: Stored,
        origin: &str,
    ) -> Result<()> {
        let labels = labels_of_columns(labels, &matrix.shape)?;
        let width = labels.len() as u64;
        let mut columns = vec![Vec::new(); labels.len()];
        for (offset, value) in matrix.entries {
            columns[(offset % width) as usize].push((offset / width, value));
        }

        let relations = self.relations_of(context, labels, origin);
        for (relation, entries) in relations.into_iter().zip(columns) {
            let Some(relation) = relation else { continue };
            let column = Stored {
                shape: vec![matrix.shape[0]],
                entries,
                boolean: matrix.boolean,
            };
            self.add_sparse(context, relation, column, origin)?;
        }
        Ok(())
    }

    /// The relation that each label names, with a note on those that name none.
    fn relations_of(
        &mut self,
        context: Context<'_>,
        labels: &[String],
        origin: &str,
    ) -> Vec<Option<usize>> {
        let relations: Vec<_> = labels
            .iter()
            .map(|label| context.relation_like(label))
            .collect();
        let ignored = labels
            .iter()
            .zip(&relations)
            .filter(|(_, relation)| relation.is_none())
            .map(|(label, _)| label.as_str());
        self.notes.extend(
            ignored_note(context, ignored.collect()).map(|note| format!("{origin}: {note}")),
        );
        self.offered.extend_from_slice(labels);
        self.labelled |= context.labels.ends_with(labels);
        relations
    }

    pub fn add_objects(
        &mut self,
        context: Context<'_>,
        sort: usize,
        tensor: Tensor,
        origin: &str,
    ) -> Result<()> {
        let names = names_in(tensor)?;
        match self.objects.entry(sort) {
            Entry::Vacant(entry) => drop(entry.insert((names, origin.to_owned()))),
            Entry::Occupied(entry) if entry.get().0 == names => {}
            Entry::Occupied(entry) => {
                let (sort, other) = (quoted(&context.theory.sorts[sort]), &entry.get().1);
                return Err(
                    Error::data(format!("the objects of {sort} are not those of {other}")).help(
                        "the files of one structure must list the same objects in the same order",
                    ),
                );
            }
        }
        Ok(())
    }

    pub fn add_archive(
        &mut self,
        context: Context<'_>,
        archive: &mut dyn Archive,
        origin: &str,
    ) -> Result<()> {
        let names = archive.names();
        let may_be_relation = |name: &&String| context.sort(name, &names).is_none();
        self.offered
            .extend(names.iter().filter(may_be_relation).cloned());

        let mut others = Vec::new();
        for (entry, name) in names.iter().enumerate() {
            match (context.relation(name), context.sort(name, &names)) {
                (None, None) => others.push(entry),
                (None, Some(sort)) => {
                    self.add_objects(context, sort, read_named(archive, entry)?, origin)?
                }
                // A relation may be called as a sort is.
                (Some(relation), sort) => match (read_named(archive, entry)?, sort) {
                    (list @ Tensor::Names(_), Some(sort)) => {
                        self.add_objects(context, sort, list, origin)?
                    }
                    (tensor, _) => self.add_relation(context, relation, tensor, origin)?,
                },
            }
        }

        let own_labels = self.take_labels(context, archive, &mut others)?;
        let labels = own_labels.as_deref().unwrap_or(context.labels);
        if labels
            .iter()
            .any(|label| context.relation_like(label).is_some())
            && let Some(matrix) = take_matrix(context, archive, &mut others)?
        {
            self.add_labelled(context, labels, matrix, origin)?;
        }

        let ignored = others.iter().map(|&entry| names[entry].as_str()).collect();
        self.notes
            .extend(placed(origin, &ignored_note(context, ignored)));
        Ok(())
    }

    /// Takes a list of labels out of `entries`, if a relation of one argument has no beliefs yet.
    fn take_labels(
        &self,
        context: Context<'_>,
        archive: &mut dyn Archive,
        entries: &mut Vec<usize>,
    ) -> Result<Option<Vec<String>>> {
        let names = archive.names();
        let is_list = |&entry: &usize| {
            LABELS.contains(&names[entry].as_str())
                && archive.shape(entry).is_some_and(|shape| shape.len() == 1)
        };
        let lacks_unary = (0..context.theory.relations().len())
            .any(|relation| context.arity(relation) == 1 && !self.tables.contains_key(&relation));

        if lacks_unary
            && let Some(place) = entries.iter().position(is_list)
            && let Tensor::Names(labels) = read_named(archive, entries[place])?
        {
            entries.remove(place);
            return Ok(Some(labels));
        }
        Ok(None)
    }

    /// Adds each column of a matrix as the unary relation that its label names.
    pub fn add_labelled(
        &mut self,
        context: Context<'_>,
        labels: &[String],
        matrix: Tensor,
        origin: &str,
    ) -> Result<()> {
        let Tensor::Numbers {
            shape,
            values,
            boolean,
        } = matrix
        else {
            return Err(misfit(labels, "the array holds text"));
        };
        let labels = labels_of_columns(labels, &shape)?;
        let columns: Vec<Values> = match values {
            Values::F32(values) => transposed(&values, labels.len())
                .into_iter()
                .map(Values::from)
                .collect(),
            Values::F64(values) => transposed(&values, labels.len())
                .into_iter()
                .map(Values::from)
                .collect(),
        };

        let relations = self.relations_of(context, labels, origin);
        for (relation, values) in relations.into_iter().zip(columns) {
            let Some(relation) = relation else { continue };
            let column = Tensor::Numbers {
                shape: vec![shape[0]],
                values,
                boolean,
            };
            self.add_relation(context, relation, column, origin)?;
        }
        Ok(())
    }
}

/// Takes the matrix of the labels' beliefs out of `entries`.
fn take_matrix(
    context: Context<'_>,
    archive: &mut dyn Archive,
    entries: &mut Vec<usize>,
) -> Result<Option<Tensor>> {
    let names = archive.names();
    let is_matrix = |entry: &mut usize| match &context.options.value {
        Some(name) => *name == names[*entry],
        None => archive.shape(*entry).is_some_and(|shape| shape.len() == 2),
    };
    let matrices: Vec<usize> = entries.extract_if(.., is_matrix).collect();

    match matrices[..] {
        [] => Ok(None),
        [matrix] => read_named(archive, matrix).map(Some),
        _ => Err(several_matrices(
            matrices.iter().map(|&entry| &names[entry]),
        )),
    }
}

/// The labels without any header, if a matrix of this shape has a column for each.
fn labels_of_columns<'a>(labels: &'a [String], shape: &[usize]) -> Result<&'a [String]> {
    let labels = fitted(labels, shape.last().copied().unwrap_or(0));
    match *shape {
        [_, width] if width == labels.len() => Ok(labels),
        _ => Err(misfit(labels, &format!("the matrix has shape {shape:?}"))),
    }
}

pub(super) fn several_matrices<'a>(names: impl Iterator<Item = &'a String>) -> Error {
    let names = some_of(&names.collect::<Vec<_>>());
    Error::data(format!("any of {names} may hold the labels' beliefs"))
        .help(format!("choose one with {}", option("value")))
}

/// The error for `NAME=FILE`, where the file has `count` arrays.
pub(super) fn no_array_called(name: &str, count: usize) -> Error {
    Error::usage(format!(
        "the file has {count} arrays, and none is called {name}"
    ))
    .help(format!(
        "give the file without NAME=, and rename an array with {}",
        option("map").pair("ARRAY", "RELATION")
    ))
}

fn misfit(labels: &[String], what: &str) -> Error {
    Error::data(format!("there are {} labels, but {what}", labels.len())).help(
        "the matrix has a row for each example and a column for each label; a header over the \
         labels is `label`",
    )
}

/// The names in an array of text, or of whole numbers.
pub(super) fn names_in(tensor: Tensor) -> Result<Vec<String>> {
    match tensor {
        Tensor::Names(names) => Ok(names),
        Tensor::Numbers { shape, values, .. } if shape.len() == 1 => {
            // A float cannot hold larger whole numbers.
            let name = |place| {
                Some(values.get(place))
                    .filter(|x| x.abs() < 9e15)
                    .map(|x| x.to_string())
            };
            (0..values.len())
                .map(name)
                .collect::<Option<_>>()
                .ok_or_else(|| {
                    Error::data("numbers that name objects must be below 9e15")
                        .help("save them as text: names.astype(str)")
                })
        }
        Tensor::Numbers { shape, .. } => Err(Error::data(format!(
            "an array of names has shape {shape:?}"
        ))
        .help("save them as np.asarray(names, dtype=str)")),
    }
}

/// The columns of a row-major matrix, copied in blocks of rows that stay in the cache.
fn transposed<T: Copy + Default + Send + Sync>(values: &[T], width: usize) -> Vec<Vec<T>> {
    const ROWS: usize = 1024;
    let mut columns: Vec<Vec<T>> = (0..width)
        .map(|_| vec![T::default(); values.len() / width])
        .collect();
    let mut blocks: Vec<(&[T], Vec<&mut [T]>)> = values
        .chunks(ROWS * width)
        .map(|rows| (rows, Vec::new()))
        .collect();
    for column in &mut columns {
        blocks
            .iter_mut()
            .zip(column.chunks_mut(ROWS))
            .for_each(|(block, part)| block.1.push(part));
    }
    blocks.into_par_iter().for_each(|(rows, parts)| {
        for (column, part) in parts.into_iter().enumerate() {
            part.iter_mut()
                .zip(rows.chunks_exact(width))
                .for_each(|(cell, row)| *cell = row[column]);
        }
    });
    columns
}

pub(super) fn twice(context: Context<'_>, relation: usize, first: &str, second: &str) -> Error {
    Error::data(format!(
        "{} is given twice: in {first} and in {second}",
        context.shown(relation)
    ))
    .help("keep one of the two; to compare structures, use `congruo coherence`")
}
