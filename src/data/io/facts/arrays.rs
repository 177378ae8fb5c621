//! The facts in arrays. With no theory to say, every array of numbers is a relation, and its axes
//! are its arguments.

use std::collections::BTreeSet;

use crate::base::option;
use crate::data::io::ReadOptions;
use crate::data::io::archive::Archive;
use crate::data::io::arrays::{LABELS, misfit, names_in};
use crate::data::io::columns::only;
use crate::data::io::lists::fitted;
use crate::data::io::names::{quoted, some_of};
use crate::data::io::sparse::{self, Stored};
use crate::data::io::tensor::Tensor;
use crate::{DEFAULT_SORT, Error, Result, Scale};

/// The true atoms of an array.
pub(super) struct ArrayFacts {
    pub name: String,
    pub origin: String,
    /// Of one axis or two.
    pub shape: Vec<usize>,
    /// Row-major, and ascending.
    offsets: Vec<u64>,
}

/// The arrays and the lists of names of all the sources.
#[derive(Default)]
pub(super) struct FactArrays {
    pub relations: Vec<ArrayFacts>,
    /// Lists of objects, each with what it is called.
    lists: Vec<(String, Vec<String>)>,
    /// Whether the options' labels have named any columns.
    pub used_labels: bool,
    pub notes: Vec<String>,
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

    let mut arrays = Vec::new();
    for (entry, name) in archive.names().into_iter().enumerate() {
        let tensor = archive
            .read(entry)
            .map_err(|error| error.at(format!("array {}", quoted(&name))))?;
        arrays.push((name, Array::Dense(tensor)));
    }
    Ok(arrays)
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

    /// The offsets of the beliefs that are likelier than not.
    fn true_offsets(&self, options: &ReadOptions) -> Result<Vec<u64>> {
        let (entries, is_boolean): (Box<dyn Iterator<Item = (u64, f64)>>, bool) = match self {
            Self::Dense(Tensor::Numbers {
                values, boolean, ..
            }) => {
                let entry = |offset: usize| (offset as u64, values.get(offset));
                (Box::new((0..values.len()).map(entry)), *boolean)
            }
            Self::Sparse(matrix) => (Box::new(matrix.entries.iter().copied()), matrix.boolean),
            Self::Dense(Tensor::Names(_)) => return Err(Error::data("it holds text, not beliefs")),
        };
        let scale = if is_boolean {
            Scale::Probability
        } else {
            options.scale()
        };

        let mut offsets = Vec::new();
        for (offset, value) in entries {
            if !scale.admits(value) {
                let error = Error::data(format!("element {offset} is {value}, which is no belief"));
                return Err(error.help(format!(
                    "for logits, pass {}; leave out an array of other numbers with {}",
                    option("logits"),
                    option("map").pair("ARRAY", "skip")
                )));
            }
            if value > scale.threshold() {
                offsets.push(offset);
            }
        }
        Ok(offsets)
    }
}

impl ArrayFacts {
    /// Each fact's place along each axis. An array of one axis has 0 for the second.
    pub fn indices(&self) -> impl Iterator<Item = [usize; 2]> {
        let width = self.shape.get(1).map_or(1, |&width| width as u64);
        let index = move |offset: &u64| [(offset / width) as usize, (offset % width) as usize];
        self.offsets.iter().map(index)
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

        for (place, (name, array)) in numbers.iter().enumerate() {
            if Some(place) == matrix {
                self.add_labels(labels, array, origin, options)
            } else {
                self.add_relation(name, array, origin, options)
            }
            .map_err(|error| error.at(format!("array {}", quoted(name))))?;
        }
        Ok(())
    }

    /// Adds `NAME=FILE`: the file's only array of numbers, or else the one that is called so.
    pub fn add_named(
        &mut self,
        name: &str,
        mut arrays: Vec<(String, Array)>,
        origin: &str,
        options: &ReadOptions,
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

        let chosen = only(&arrays).or_else(|| arrays.iter().find(|(own, _)| own == name));
        match chosen {
            Some((_, array)) => self.add_relation(name, array, origin, options),
            None if arrays.is_empty() => Ok(()),
            None => {
                let count = arrays.len();
                let message = format!(
                    "the file has {count} arrays, and none is called {}",
                    quoted(name)
                );
                Err(Error::usage(message).help("give the file without NAME="))
            }
        }
    }

    fn add_relation(
        &mut self,
        name: &str,
        array: &Array,
        origin: &str,
        options: &ReadOptions,
    ) -> Result<()> {
        // A network with one output leaves an axis of length 1, and older SciPy has no vectors.
        let mut shape = array.shape().unwrap_or_default().to_vec();
        if shape.len() > 1 && shape.last() == Some(&1) {
            shape.pop();
        } else if matches!(array, Array::Sparse(_)) && shape.len() == 2 && shape[0] == 1 {
            shape.remove(0);
        }

        if !(1..=2).contains(&shape.len()) {
            self.notes.push(format!(
                "{origin}: ignored {}, of shape {shape:?}: a fact has one or two arguments",
                quoted(name)
            ));
            return Ok(());
        }
        self.relations.push(ArrayFacts {
            name: name.to_owned(),
            origin: origin.to_owned(),
            shape,
            offsets: array.true_offsets(options)?,
        });
        Ok(())
    }

    /// Adds each column of a matrix as a relation of one argument.
    fn add_labels(
        &mut self,
        labels: &[String],
        matrix: &Array,
        origin: &str,
        options: &ReadOptions,
    ) -> Result<()> {
        let shape = matrix.shape().unwrap_or_default();
        let width = shape[1] as u64;
        let mut columns = vec![Vec::new(); shape[1]];
        for offset in matrix.true_offsets(options)? {
            columns[(offset % width) as usize].push(offset / width);
        }

        for (label, offsets) in fitted(labels, shape[1]).iter().zip(columns) {
            self.relations.push(ArrayFacts {
                name: label.clone(),
                origin: origin.to_owned(),
                shape: vec![shape[0]],
                offsets,
            });
        }
        Ok(())
    }

    /// The lengths of all the axes. Those of one length are taken to be of one sort.
    pub fn lengths(&self) -> BTreeSet<usize> {
        let shapes = self.relations.iter().map(|facts| &facts.shape);
        shapes.flatten().copied().collect()
    }

    /// The names of the objects along an axis: those of the list that is as long, or else numbers.
    pub fn objects(&self, length: usize) -> Result<Vec<String>> {
        let fits = |(_, names): &&(String, Vec<String>)| fitted(names, length).len() == length;
        let lists: Vec<_> = self.lists.iter().filter(fits).collect();

        match lists[..] {
            [(_, names)] => Ok(fitted(names, length).to_vec()),
            [] if !self.lists.is_empty() => Err(Error::data(format!(
                "an array has an axis of length {length}, but no list has so many names"
            ))
            .help("give a list of names for each sort of object, or for none")),
            [] if self.lengths().len() == 1 => Ok((0..length).map(|n| n.to_string()).collect()),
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

/// Which of the arrays has a column for each label, if there are labels and any matrix.
fn labels_matrix(
    arrays: &[(String, Array)],
    labels: &[String],
    options: &ReadOptions,
) -> Result<Option<usize>> {
    let width = |place: usize| match arrays[place].1.shape() {
        Some(&[_, width]) => Some(width),
        _ => None,
    };
    let is_chosen = |place: usize| {
        options
            .value
            .as_ref()
            .is_none_or(|name| *name == arrays[place].0)
    };
    let matrices: Vec<usize> = (0..arrays.len())
        .filter(|&place| width(place).is_some() && is_chosen(place))
        .collect();
    if labels.is_empty() || matrices.is_empty() {
        return Ok(None);
    }

    let fits =
        |&place: &usize| width(place).is_some_and(|width| fitted(labels, width).len() == width);
    let fitting: Vec<usize> = matrices.iter().copied().filter(fits).collect();
    match fitting[..] {
        [matrix] => Ok(Some(matrix)),
        [] => {
            let shape = arrays[matrices[0]].1.shape().unwrap_or_default();
            Err(misfit(labels, &format!("the matrix has shape {shape:?}")))
        }
        _ => {
            let names: Vec<&String> = fitting.iter().map(|&place| &arrays[place].0).collect();
            let message = format!("any of {} may hold the labels' beliefs", some_of(&names));
            Err(Error::data(message).help(format!("choose one with {}", option("value"))))
        }
    }
}
