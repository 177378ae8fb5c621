//! The files of a study.

use std::fs;
use std::path::{Path, PathBuf};

use super::design::Arm;
use super::results::Results;
use super::row::Row;
use super::tuning::Tuning;
use crate::base::text::printable;
use crate::data::io::write_atomically;
use crate::{Error, Result};

const CELLS: &str = "cells";
const MODELS: &str = "models";
const TUNING: &str = "tuning.csv";

/// By [`Arm`].
const TABLES: [&str; 7] = [
    "runs.csv",
    "with-theory.csv",
    "large.csv",
    "confirm.csv",
    "switched.csv",
    "mean.csv",
    "rescaled.csv",
];

#[derive(Clone)]
pub struct Folder(pub PathBuf);

impl Folder {
    pub fn model(&self, name: &str) -> PathBuf {
        self.0.join(MODELS).join(format!("{name}.safetensors"))
    }

    /// Makes the folders that training writes to.
    pub fn prepare(&self) -> Result<()> {
        [CELLS, MODELS]
            .iter()
            .try_for_each(|name| create(&self.0.join(name)))
    }

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        create(&self.0)?;
        write_atomically(&self.0.join(name), |out| out.write_all(text.as_bytes()))
    }

    /// Each cell has a file of its own, so that several processes can share a folder.
    pub fn save(&self, row: &Row) -> Result<()> {
        self.write(&format!("{CELLS}/{}.csv", row.cell), &Row::table([row]))
    }

    pub fn save_tables(&self, results: &Results) -> Result<()> {
        let tables = Arm::ALL
            .iter()
            .zip(TABLES)
            .map(|(&arm, name)| (name, Row::table(results.arm(arm))));
        tables
            .filter(|(_, table)| !table.is_empty())
            .try_for_each(|(name, table)| self.write(name, &table))
    }

    pub fn save_tuning(&self, tuning: &Tuning) -> Result<()> {
        self.write(TUNING, &tuning.table())
    }

    pub fn tuning(&self) -> Result<Option<Tuning>> {
        Some(self.0.join(TUNING))
            .filter(|path| path.exists())
            .map(|path| Tuning::read(&path))
            .transpose()
    }

    /// The files that hold its rows: the tables, and the cells.
    fn files(&self) -> Result<Vec<PathBuf>> {
        let cells = self.0.join(CELLS);
        let mut files = Vec::new();
        if cells.is_dir() {
            let listed = cells
                .read_dir()
                .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
            files = listed.map_err(|cause| Error::io(&cells, &cause))?;
            let is_hidden = |path: &Path| {
                path.file_name()
                    .is_some_and(|name| name.to_string_lossy().starts_with('.'))
            };
            files.retain(|path: &PathBuf| {
                path.extension().is_some_and(|ending| ending == "csv") && !is_hidden(path)
            });
            files.sort();
        }
        files.extend(
            TABLES
                .iter()
                .map(|name| self.0.join(name))
                .filter(|path| path.exists()),
        );
        Ok(files)
    }

    /// Its rows, and those of other folders or tables.
    pub fn results(&self, others: &[PathBuf]) -> Result<Results> {
        let mut files = self.files()?;
        let mut results = Results::default();
        for other in others {
            let more = if other.is_dir() {
                Self(other.clone()).files()?
            } else {
                vec![other.clone()]
            };
            if more.is_empty() {
                return Err(Error::usage(format!(
                    "{}: there is no runs.csv or {CELLS} here",
                    other.display()
                ))
                .help("give a folder that `congruo study` wrote, or a table from one"));
            }
            files.extend(more);
        }
        for file in files {
            let origin = printable(&file.to_string_lossy());
            Row::read(&file)?
                .into_iter()
                .try_for_each(|row| results.add(row, &origin))?;
        }
        Ok(results)
    }
}

fn create(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)
        .map_err(|cause| Error::io(folder, &cause).help("name a folder that you can write to"))
}
