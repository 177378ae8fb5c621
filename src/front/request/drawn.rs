//! Writes the solutions that `models` draws, a file for each.

use std::fs;
use std::path::{Path, PathBuf};

use crate::data::io::{Revised, origin, refuse_input};
use crate::{Error, Result};

/// Leaves the folder with these solutions, and none of an earlier run.
pub(super) fn write_models(models: &[Revised], folder: &Path, inputs: &[PathBuf]) -> Result<()> {
    fs::create_dir_all(folder).map_err(|cause| Error::io(folder, &cause))?;
    let earlier = earlier_models(folder)?;
    for path in &earlier {
        refuse_input(path, inputs)?;
    }

    let width = models.len().to_string().len();
    let path = |number: usize| folder.join(format!("model-{number:0width$}.csv"));
    let written: Vec<PathBuf> = (1..=models.len()).map(path).collect();
    for (model, path) in models.iter().zip(&written) {
        model.save(path)?;
    }

    for stale in earlier
        .iter()
        .filter(|path| written.binary_search(path).is_err())
    {
        fs::remove_file(stale).map_err(|cause| Error::io(stale, &cause))?;
    }
    Ok(())
}

/// The files of the folder that are named like a solution. It is an error if one holds something else.
fn earlier_models(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).map_err(|cause| Error::io(folder, &cause))? {
        let path = entry.map_err(|cause| Error::io(folder, &cause))?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let number = name
            .strip_prefix("model-")
            .and_then(|rest| rest.strip_suffix(".csv"));
        if number.is_none_or(|number| number.parse::<u64>().is_err()) {
            continue;
        }

        if !fs::read(&path).is_ok_and(|bytes| is_drawn_model(&bytes)) {
            let error = Error::usage("this file is not a drawn solution, so it is not replaced")
                .at(origin(&path));
            return Err(error.help("name another folder, or move the file"));
        }
        found.push(path);
    }
    Ok(found)
}

/// Whether the text is a table of atoms as Congruo writes it, with no belief between 0 and 1.
fn is_drawn_model(text: &[u8]) -> bool {
    let mut table = csv::Reader::from_reader(text);
    let is_own_column = |name: &str| matches!(name, "relation" | "p") || name.starts_with("arg");
    let has_own_header = table
        .headers()
        .is_ok_and(|header| header.iter().all(is_own_column));

    // Not only 0 and 1 pass, since the values of a `number` relation are in the same column.
    let is_doubt = |cell: &str| {
        cell.parse()
            .is_ok_and(|belief: f64| 0.0 < belief && belief < 1.0)
    };
    let is_certain = |row: csv::StringRecord| !row.iter().next_back().is_some_and(is_doubt);
    has_own_header && table.records().all(|row| row.is_ok_and(is_certain))
}
