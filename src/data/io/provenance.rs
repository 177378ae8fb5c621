//! The files that a run reads, so that none of them is written over.

use std::path::{Path, PathBuf};

use super::input::{origin, stem};
use crate::base::folder_of;
use crate::{Error, Result, Theory};

/// Refuses to write to one of the `inputs`, by whatever name or link it is reached.
pub(crate) fn refuse_input(output: &Path, inputs: &[PathBuf]) -> Result<()> {
    let file = resolved(output);
    if output.is_file() && inputs.iter().any(|input| resolved(input) == file) {
        let error = Error::usage("the output would replace this input").at(origin(output));
        return Err(error.help("write it to another file"));
    }
    Ok(())
}

/// The paths that a source of data may stand for: itself, the file of `NAME=file`, or standard
/// input, which the shell may have opened on a file.
pub(crate) fn source_paths(source: &str) -> Vec<PathBuf> {
    let named = source.split_once('=').map(|(_, path)| path);
    let paths = std::iter::once(source).chain(named);
    paths
        .map(|path| PathBuf::from(if path == "-" { "/dev/stdin" } else { path }))
        .collect()
}

/// One name for each file, whether or not it exists yet.
pub(super) fn resolved(path: &Path) -> PathBuf {
    let in_folder = || Some(folder_of(path).canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize()
        .ok()
        .or_else(in_folder)
        .unwrap_or_else(|| path.to_owned())
}

/// The files that a source gives beliefs from, by names that outlast a change of directory.
///
/// Of a folder they are the files that are named after something in the theory, and the arrays.
pub(super) fn source_files(theory: &Theory, source: &str) -> Vec<PathBuf> {
    let is_read = |file: &PathBuf| {
        let name = stem(file).to_lowercase();
        let relations = theory
            .relations()
            .iter()
            .flat_map(|relation| relation.names());
        let mut names = relations
            .chain(theory.sorts())
            .map(String::as_str)
            .chain(["objects", "labels"]);
        names.any(|known| known.to_lowercase() == name)
            || file.extension().is_some_and(|end| end == "npy")
    };

    let mut files = Vec::new();
    for path in source_paths(source) {
        match path.read_dir() {
            Ok(entries) => {
                files.extend(entries.flatten().map(|entry| entry.path()).filter(is_read))
            }
            Err(_) => files.push(path),
        }
    }
    files
        .iter()
        .filter_map(|file| file.canonicalize().ok())
        .collect()
}
