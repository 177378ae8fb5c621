//! The rows of one study, which are known to fit together.

use std::collections::{BTreeMap, BTreeSet};

use super::design::{Arm, BETAS, Cell, Decoder, Design, Recipe, grid};
use super::row::Row;
use super::statistics::{Correlation, correlation, mean};
use crate::base::option;
use crate::{Error, Result};

/// A claim is judged only on a whole grid with at least so many seeds.
pub const LEAST_SEEDS: usize = 3;

#[derive(Clone)]
pub struct Results {
    /// Each row with the file that it is from.
    rows: BTreeMap<Cell, (Row, String)>,
    /// Which of [`Arm::READINGS`] is meant by "the grid".
    pub reading: Arm,
}

impl Default for Results {
    fn default() -> Self {
        Self {
            rows: BTreeMap::new(),
            reading: Arm::Grid,
        }
    }
}

impl Results {
    pub fn add(&mut self, row: Row, origin: &str) -> Result<()> {
        self.admit(
            &row.design,
            Some(&row.digits),
            Some((row.cell.decoder, row.recipe)),
        )
        .map_err(|e| e.at(origin))?;
        match self.rows.get(&row.cell) {
            Some((known, other)) if *known != row => Err(Error::data(format!(
                "{origin} and {other} give different numbers for {}",
                row.cell
            ))
            .help("different processors train to different weights: remove one of the two rows")),
            _ => Ok(_ = self.rows.insert(row.cell, (row, origin.to_owned()))),
        }
    }

    /// An error unless a run with these settings belongs with the rows so far.
    pub fn admit(
        &self,
        design: &Design,
        digits: Option<&str>,
        recipe: Option<(Decoder, Recipe)>,
    ) -> Result<()> {
        let kin = self
            .rows
            .values()
            .find(|(row, _)| recipe.is_some_and(|(decoder, _)| decoder == row.cell.decoder));
        let Some((row, origin)) = kin.or(self.rows.values().next()) else {
            return Ok(());
        };
        let new = Row::settings(
            design,
            digits.unwrap_or(&row.digits),
            recipe.as_ref().map(|(_, recipe)| recipe),
        );
        let old = Row::settings(&row.design, &row.digits, kin.map(|_| &row.recipe));
        match new.iter().zip(&old).find(|(new, old)| new != old) {
            Some(((name, new), (_, old))) => Err(Error::usage(format!(
                "`{name}` is {new} here, but {old} for {} in {origin}",
                row.cell
            ))
            .help(format!(
                "these are two studies: give them the same settings, or a folder each with {}",
                option("out")
            ))),
            None => Ok(()),
        }
    }

    pub fn get(&self, cell: Cell) -> Option<&Row> {
        self.rows.get(&cell).map(|(row, _)| row)
    }

    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.rows.values().map(|(row, _)| row)
    }

    pub fn arm(&self, arm: Arm) -> impl Iterator<Item = &Row> {
        self.rows().filter(move |row| row.cell.arm == arm)
    }

    pub fn grid(&self) -> impl Iterator<Item = &Row> {
        self.arm(self.reading)
    }

    /// The decoders that the grid has.
    pub fn decoders(&self) -> BTreeSet<Decoder> {
        self.grid().map(|row| row.cell.decoder).collect()
    }

    pub fn betas(&self) -> BTreeSet<usize> {
        self.grid().map(|row| row.cell.beta).collect()
    }

    pub fn seeds(&self) -> BTreeSet<usize> {
        self.grid().map(|row| row.cell.seed).collect()
    }

    /// The rows of some cells.
    pub fn only(&self, keep: impl Fn(&Cell) -> bool) -> Self {
        let mut kept = self.clone();
        kept.rows.retain(|cell, _| keep(cell));
        kept
    }

    /// The same rows, under each reading of λ that has any.
    pub fn readings(&self) -> Vec<Self> {
        let under = |reading| Self {
            reading,
            ..self.clone()
        };
        let all = Arm::READINGS.into_iter().map(under);
        all.filter(|results| results.grid().next().is_some())
            .collect()
    }

    /// The same rows, under the first reading that can be judged, or else the first that has any.
    pub fn leading(&self) -> Self {
        let readings = self.readings();
        let whole = readings.iter().find(|results| results.whole().is_some());
        whole.or(readings.first()).unwrap_or(self).clone()
    }

    /// The cells that the whole grid lacks, at the seeds that it has.
    pub fn missing(&self) -> Vec<Cell> {
        let cells = |seed| {
            grid().map(move |(decoder, beta)| Cell {
                arm: self.reading,
                decoder,
                beta,
                seed,
            })
        };
        self.seeds()
            .into_iter()
            .flat_map(cells)
            .filter(|&cell| self.get(cell).is_none())
            .collect()
    }

    /// The seeds at which the grid is whole, if they are enough to judge a claim on.
    pub fn whole(&self) -> Option<Self> {
        let partial: BTreeSet<usize> = self.missing().iter().map(|cell| cell.seed).collect();
        Some(self.only(|cell| !partial.contains(&cell.seed)))
            .filter(|whole| whole.seeds().len() >= LEAST_SEEDS)
    }

    fn of(&self, decoder: Decoder) -> impl Iterator<Item = &Row> {
        self.grid().filter(move |row| row.cell.decoder == decoder)
    }

    /// A measure at each seed of one setting of the grid.
    pub fn values(&self, decoder: Decoder, beta: usize, measure: impl Fn(&Row) -> f64) -> Vec<f64> {
        self.of(decoder)
            .filter(|row| row.cell.beta == beta)
            .map(measure)
            .collect()
    }

    /// For each seed, a measure's mean over β.
    pub fn by_seed(&self, decoder: Decoder, measure: impl Fn(&Row) -> f64) -> Vec<f64> {
        let each = |seed| {
            self.of(decoder)
                .filter(|row| row.cell.seed == seed)
                .map(&measure)
                .collect::<Vec<_>>()
        };
        self.seeds()
            .into_iter()
            .map(each)
            .filter(|values| !values.is_empty())
            .map(|values| mean(&values))
            .collect()
    }

    /// The β at which a loss has its lowest mean, and its values there.
    pub fn least(&self, decoder: Decoder, loss: impl Fn(&Row) -> f64) -> Option<(usize, Vec<f64>)> {
        let all = BETAS
            .into_iter()
            .map(|beta| (beta, self.values(decoder, beta, &loss)));
        all.filter(|(_, values)| !values.is_empty())
            .min_by(|a, b| mean(&a.1).total_cmp(&mean(&b.1)))
    }

    /// The rank correlation over the grid of a measure with the held-out accuracy.
    pub fn predicts(&self, measure: impl Fn(&Row) -> f64) -> Option<Correlation> {
        let mut settings = BTreeMap::<_, Vec<_>>::new();
        for row in self.grid() {
            let Cell {
                decoder,
                beta,
                seed,
                ..
            } = row.cell;
            settings
                .entry((decoder, beta))
                .or_default()
                .push((seed, [measure(row), row.held_out()]));
        }
        correlation(&settings.into_values().collect::<Vec<_>>())
    }
}
