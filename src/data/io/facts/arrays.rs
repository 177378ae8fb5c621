//! The facts in arrays. With no theory to say, every array of numbers is a relation, and its axes
//! are its arguments. Once those relations are declared, the arrays are read as `check` reads them.

use std::collections::BTreeSet;

use super::declared::declared;
use crate::base::option;
use crate::data::io::ReadOptions;
use crate::data::io::archive::{Archive, read_named};
use crate::data::io::arrays::{Arrays, LABELS, names_in, no_array_called, several_matrices};
use crate::data::io::columns::{Context, only};
use crate::data::io::lists::fitted;
use crate::data::io::names::{quoted, some_of};
use crate::data::io::sparse::{self, Stored};
use crate::data::io::tensor::Tensor;
use crate::data::structure::Table;
use crate::{DEFAULT_SORT, Error, Result};

/// The arrays and the lists of names of all the sources.
#[derive(Default)]
pub(super) struct FactArrays {
    surveyed: Vec<SurveyedArray>,
    /// Lists of objects, each with what it is called.
    lists: Vec<(String, Vec<String>)>,
    /// Whether the options' labels have named any columns.
    pub used_labels: bool,
    pub notes: Vec<String>,
}

/// An array that waits for its relations to be declared.
struct SurveyedArray {
    array: Array,
    holds: Holds,
    origin: String,
}

enum Holds {
    Relation {
        name: String,
        arity: usize,
    },
    /// A column for each of these.
    Labels(Vec<String>),
}

/// An array as it was read.
pub(super) enum Array {
    Dense(Tensor),
    Sparse(Stored),
}

/// Every array of an archive, with its name. A sparse matrix is called `file_name`.
pub(super) fn arrays_in(
    archive: &mut dyn Archive,
    file_name: &str,
) -> Result<Vec<(String, Array)>> {
    if let Some(matrix) = sparse::read(archive)? {
        return Ok(vec![(file_name.to_owned(), Array::Sparse(matrix))]);
    }

    let names = archive.names().into_iter().enumerate();
    names
        .map(|(entry, name)| Ok((name, Array::Dense(read_named(archive, entry)?))))
        .collect()
}

impl Array {
    /// `None` for text.
    fn shape(&self) -> Option<&[usize]> {
        match self {
            Self::Dense(Tensor::Numbers { shape, .. }) | Self::Sparse(Stored { shape, .. }) => {
                Some(shape)
            }
            Self::Dense(Tensor::Names(_)) => None,
        }
    }

    /// The number of columns, if it is a matrix.
    fn width(&self) -> Option<usize> {
        match self.shape()? {
            &[_, width] => Some(width),
            _ => None,
        }
    }

    /// A network with one output leaves an axis of length 1, and older SciPy has no vectors.
    fn arity(&self) -> usize {
        match (self, self.shape().unwrap_or_default()) {
            (Self::Sparse(_), [1, _]) => 1,
            (_, shape @ [_, .., 1]) => shape.len() - 1,
            (_, shape) => shape.len(),
        }
    }
}

impl SurveyedArray {
    fn load(self, context: Context<'_>, into: &mut Arrays) -> Result<()> {
        let origin = &self.origin;
        match (self.array, &self.holds) {
            (Array::Dense(matrix), Holds::Labels(labels)) => {
                into.add_labelled(context, labels, matrix, origin)
            }
            (Array::Sparse(matrix), Holds::Labels(labels)) => {
                into.add_sparse_labelled(context, labels, matrix, origin)
            }
            (array, Holds::Relation { name, .. }) => match (array, declared(context, name)) {
                (_, None) => Ok(()),
                (Array::Dense(tensor), Some(relation)) => {
                    into.add_relation(context, relation, tensor, origin)
                }
                (Array::Sparse(matrix), Some(relation)) => {
                    into.add_sparse(context, relation, matrix, origin)
                }
            },
        }
        .map_err(|error| error.at(origin))
    }
}

impl FactArrays {
    pub fn add_objects(&mut self, name: &str, list: Tensor) -> Result<()> {
        let names = names_in(list)?;
        if self.lists.iter().all(|(_, known)| *known != names) {
            self.lists.push((name.to_owned(), names));
        }
        Ok(())
    }

    /// Adds the arrays of one file or folder, among which a list of labels finds its matrix.
    /// `is_skipped` tells the arrays that are to be left out.
    pub fn add_group(
        &mut self,
        arrays: Vec<(String, Array)>,
        origin: &str,
        options: &ReadOptions,
        is_skipped: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let mut own_labels = None;
        let mut numbers = Vec::new();
        for (name, array) in arrays.into_iter().filter(|(name, _)| !is_skipped(name)) {
            match array {
                Array::Dense(Tensor::Names(names)) if LABELS.contains(&name.as_str()) => {
                    own_labels = Some(names);
                }
                Array::Dense(list) if name == DEFAULT_SORT || matches!(list, Tensor::Names(_)) => {
                    self.add_objects(&name, list)?;
                }
                array => numbers.push((name, array)),
            }
        }

        let labels = own_labels.as_ref().unwrap_or(&options.labels);
        let matrix = labels_matrix(&numbers, labels, options)?;
        self.used_labels |= matrix.is_some() && own_labels.is_none();

        for (place, (name, array)) in numbers.into_iter().enumerate() {
            match array.width() {
                Some(width) if Some(place) == matrix => self.surveyed.push(SurveyedArray {
                    array,
                    holds: Holds::Labels(fitted(labels, width).to_vec()),
                    origin: origin.to_owned(),
                }),
                _ => self.add_relation(name, array, origin),
            }
        }
        Ok(())
    }

    /// Adds `NAME=FILE`: the file's only array of numbers, or else the one that is called so.
    pub fn add_named(
        &mut self,
        name: &str,
        mut arrays: Vec<(String, Array)>,
        origin: &str,
    ) -> Result<()> {
        let is_list =
            |(own, array): &mut (String, Array)| own == DEFAULT_SORT || array.shape().is_none();
        for (own, list) in arrays.extract_if(.., is_list) {
            if let Array::Dense(list) = list
                && !LABELS.contains(&own.as_str())
            {
                self.add_objects(&own, list)?;
            }
        }

        if arrays.is_empty() {
            return Ok(());
        }

        let chosen = only(0..arrays.len())
            .or_else(|| arrays.iter().position(|(own, _)| own == name))
            .ok_or_else(|| no_array_called(&quoted(name), arrays.len()))?;
        let (_, array) = arrays.swap_remove(chosen);
        self.add_relation(name.to_owned(), array, origin);
        Ok(())
    }

    fn add_relation(&mut self, name: String, array: Array, origin: &str) {
        let arity = array.arity();
        if !(1..=2).contains(&arity) {
            self.notes.push(format!(
                "{origin}: ignored {}, of shape {:?}: a fact has one or two arguments",
                quoted(&name),
                array.shape().unwrap_or_default()
            ));
            return;
        }

        self.surveyed.push(SurveyedArray {
            array,
            holds: Holds::Relation { name, arity },
            origin: origin.to_owned(),
        });
    }

    /// The name, arity and origin of each relation.
    pub fn relations(&self) -> Vec<(&str, usize, &str)> {
        let mut relations = Vec::new();
        for SurveyedArray { holds, origin, .. } in &self.surveyed {
            match holds {
                Holds::Relation { name, arity } => relations.push((&**name, *arity, &**origin)),
                Holds::Labels(labels) => {
                    relations.extend(labels.iter().map(|label| (&**label, 1, &**origin)));
                }
            }
        }
        relations
    }

    /// Hands the arrays of numbers to the reader of `check`. The context must have their relations.
    pub fn load(&mut self, context: Context<'_>, into: &mut Arrays) -> Result<()> {
        self.surveyed
            .drain(..)
            .try_for_each(|array| array.load(context, into))
    }

    /// The names of the objects along an axis: those of the list that is as long, or else numbers.
    /// `lengths` has those of all the axes.
    pub fn objects(&self, length: usize, lengths: &BTreeSet<usize>) -> Result<Vec<String>> {
        let fits = |(_, names): &&(String, Vec<String>)| fitted(names, length).len() == length;
        let lists: Vec<_> = self.lists.iter().filter(fits).collect();

        match lists[..] {
            [(_, names)] => Ok(fitted(names, length).to_vec()),
            [] if !self.lists.is_empty() => Err(Error::data(format!(
                "an array has an axis of length {length}, but no list has so many names"
            ))
            .help("give a list of names for each sort of object, or for none")),
            [] if lengths.len() == 1 => Ok((0..length).map(|n| n.to_string()).collect()),
            // The first person is not the first film.
            [] => Ok((0..length).map(|n| format!("{n} of {length}")).collect()),
            _ => {
                let lists: Vec<&String> = lists.iter().map(|(name, _)| name).collect();
                Err(Error::data(format!(
                    "any of {} may name the objects of an axis of length {length}",
                    some_of(&lists)
                ))
                .help("give the facts as a table, whose rows name their objects"))
            }
        }
    }
}

/// Which of the arrays has a column for each label, if there are labels and any matrix. The others
/// may be relations of two arguments.
fn labels_matrix(
    arrays: &[(String, Array)],
    labels: &[String],
    options: &ReadOptions,
) -> Result<Option<usize>> {
    if labels.is_empty() {
        return Ok(None);
    }

    let is_candidate = |&place: &usize| {
        let (name, array) = &arrays[place];
        array.width().is_some() && options.value.as_ref().is_none_or(|value| value == name)
    };
    let fits = |&place: &usize| {
        let width = arrays[place].1.width();
        width.is_some_and(|width| fitted(labels, width).len() == width)
    };
    let mut candidates = (0..arrays.len()).filter(is_candidate);
    let fitting: Vec<usize> = candidates.clone().filter(fits).collect();

    match fitting[..] {
        [matrix] => Ok(Some(matrix)),
        // It is refused for its shape when it is read.
        [] => Ok(candidates.next()),
        _ => Err(several_matrices(
            fitting.iter().map(|&place| &arrays[place].0),
        )),
    }
}

/// The offsets of the beliefs that are likelier than not.
pub(super) fn true_offsets(table: &Table<'_>) -> Result<Vec<u64>> {
    let mut offsets = Vec::new();
    for (offset, value) in table.entries() {
        if !table.scale.admits(value) {
            let error = Error::data(format!("element {offset} is {value}, which is no belief"));
            return Err(error.help(format!(
                "for logits, pass {}; leave out an array of other numbers with {}",
                option("logits"),
                option("map").pair("ARRAY", "skip")
            )));
        }
        if value > table.scale.threshold() {
            offsets.push(offset);
        }
    }
    Ok(offsets)
}
