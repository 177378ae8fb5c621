//! What is measured of one cell, and its form as a line of CSV.

use std::path::Path;

use clap::ValueEnum;

use super::design::{Arm, BETAS, Cell, Decoder, Design, Preset, Recipe, ordinality};
use super::statistics::mean;
use crate::data::io::cells::{self, Cells};
use crate::neural::{Model, Ordinal};
use crate::tasks::regions::{Region, RegionOptions};
use crate::{CheckOptions, Error, Result, check};

/// The version of the study's tables.
pub const FORMAT: usize = 1;

/// The groups of the theory `ordinality`, each with the paper's name for it.
pub const LOSSES: [(&str, &str); 4] = [
    ("con_a", "Con-A"),
    ("con_i_t", "Con-I-T"),
    ("con_i_a", "Con-I-A"),
    ("con_i_r", "Con-I-R"),
];

pub const REGIONS: [Region; 3] = [Region::Data, Region::Interpolation, Region::Extrapolation];

/// How a model does in its own domain.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scores {
    pub validation: f64,
    /// By [`Ordinal`].
    pub accuracy: [f64; 5],
    /// By [`REGIONS`], then by [`LOSSES`].
    pub losses: [[f64; 4]; 3],
}

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub cell: Cell,
    pub design: Design,
    pub recipe: Recipe,
    /// A fingerprint of the source domain's images.
    pub digits: String,
    pub mask_agreement: Option<f64>,
    pub source: Scores,
    pub target: Scores,
}

/// Seven figures are more than the engine promises, and they pass through a spreadsheet unchanged.
pub fn rounded(value: f64) -> f64 {
    format!("{value:.6e}").parse().unwrap_or(value)
}

impl Scores {
    /// As `congruo check ordinality MODEL --columns --region REGION --region-seed SEED` finds them.
    pub fn measure(model: &Model, points: usize, seed: usize) -> Result<Self> {
        let theory = ordinality()?;
        let report = model.report();
        let options = CheckOptions {
            columns: true,
            unavoidable: Some(false),
            ..CheckOptions::default()
        };
        let mut losses = [[0.0; 4]; 3];
        for (losses, region) in losses.iter_mut().zip(REGIONS) {
            let region = RegionOptions {
                region,
                points,
                seed: seed as u64,
                ..RegionOptions::default()
            };
            let found = check(&theory, &model.beliefs(&region)?, &options)?;
            if !found.loss.is_finite() {
                return Err(Error::data(format!(
                    "the loss in the {} region is infinite",
                    region.region
                )));
            }
            for (loss, (name, _)) in losses.iter_mut().zip(LOSSES) {
                let group = found.groups.iter().find(|group| group.name == name);
                *loss = rounded(
                    group
                        .expect("the shipped theory has the paper's four groups")
                        .loss,
                );
            }
        }
        let accuracy = Ordinal::ALL.map(|relation| rounded(report.accuracy[&relation]));
        Ok(Self {
            validation: rounded(report.validation),
            accuracy,
            losses,
        })
    }

    /// Each number with its column, and the most that it can be.
    fn columns(&mut self, domain: &str) -> Vec<(String, f64, &mut f64)> {
        let mut columns = vec![(format!("{domain}_validation"), 1.0, &mut self.validation)];
        for (relation, accuracy) in Ordinal::ALL.iter().zip(&mut self.accuracy) {
            columns.push((format!("{domain}_accuracy_{relation}"), 1.0, accuracy));
        }
        for (region, losses) in REGIONS.iter().zip(&mut self.losses) {
            for ((name, _), loss) in LOSSES.iter().zip(losses) {
                columns.push((format!("{domain}_{region}_{name}"), f64::INFINITY, loss));
            }
        }
        columns
    }

    fn read(cells: &Cells<'_>, domain: &str) -> Result<Self> {
        let mut scores = Self::default();
        for (column, most, value) in scores.columns(domain) {
            *value = cells.number(&column, most)?;
        }
        Ok(scores)
    }
}

impl Row {
    /// The mean accuracy of the five relations in the source domain.
    pub fn source_accuracy(&self) -> f64 {
        rounded(mean(&self.source.accuracy))
    }

    /// The accuracy in the target domain of the one relation that guides the transfer.
    pub fn guide(&self) -> f64 {
        self.target.accuracy[Ordinal::S as usize]
    }

    /// The mean accuracy there of the other four: the paper's PRT performance. It is rounded so
    /// that equal means tie.
    pub fn held_out(&self) -> f64 {
        rounded((self.target.accuracy.iter().sum::<f64>() - self.guide()) / 4.0)
    }

    /// The larger of a loss's values on the two domains' data (Definition 3.3).
    pub fn coherence(&self, loss: usize) -> f64 {
        self.source.losses[0][loss].max(self.target.losses[0][loss])
    }

    /// The sum of the four coherences.
    pub fn aggregate(&self) -> f64 {
        (0..LOSSES.len()).map(|loss| self.coherence(loss)).sum()
    }

    /// The settings that must be alike in any two rows, and then those that must be alike for one
    /// decoder.
    pub fn settings(
        design: &Design,
        digits: &str,
        recipe: Option<&Recipe>,
    ) -> Vec<(&'static str, String)> {
        let mut settings = vec![
            ("preset", design.preset.to_string()),
            ("source_steps", design.source_steps.to_string()),
            ("target_steps", design.target_steps.to_string()),
            ("count", design.count.to_string()),
            ("points", design.points.to_string()),
            ("digits", digits.to_owned()),
        ];
        if let Some(recipe) = recipe {
            settings.push(("source_learning_rate", recipe.source_rate.to_string()));
            settings.push(("target_learning_rate", recipe.target_rate.to_string()));
            settings.push(("warm_up", recipe.warm_up.to_string()));
        }
        settings
    }

    fn fields(&self) -> Vec<(String, String)> {
        let Cell {
            arm,
            decoder,
            beta,
            seed,
        } = self.cell;
        let first = [
            ("decoder", decoder.to_string()),
            ("beta", beta.to_string()),
            ("seed", seed.to_string()),
            ("held_out", self.held_out().to_string()),
            (
                "mask_agreement",
                self.mask_agreement
                    .map_or(String::new(), |share| format!("{share:?}")),
            ),
        ];
        let mut fields = Vec::from(first.map(|(name, text)| (name.to_owned(), text)));

        for (domain, scores) in [("source", &self.source), ("target", &self.target)] {
            fields.extend(
                scores
                    .clone()
                    .columns(domain)
                    .into_iter()
                    .map(|(name, _, value)| (name, format!("{value:?}"))),
            );
        }

        let last = [
            ("arm", arm.to_string()),
            ("size", self.design.size(arm).to_string()),
        ]
        .into_iter()
        .chain(Self::settings(
            &self.design,
            &self.digits,
            Some(&self.recipe),
        ))
        .chain([("format", FORMAT.to_string())]);
        fields.extend(last.map(|(name, text)| (name.to_owned(), text)));
        fields
    }

    /// A table of one or more rows. No field can hold a comma or a quote.
    pub fn table<'a>(rows: impl IntoIterator<Item = &'a Self>) -> String {
        let mut text = String::new();
        for row in rows {
            let (names, values): (Vec<_>, Vec<_>) = row.fields().into_iter().unzip();
            if text.is_empty() {
                text = names.join(",") + "\n";
            }
            text += &(values.join(",") + "\n");
        }
        text
    }

    pub fn read(path: &Path) -> Result<Vec<Self>> {
        cells::read(path, "decoder", Self::parse)
    }

    fn parse(cells: &Cells<'_>) -> Result<Self> {
        check_format(cells)?;
        let digits = cells.text("digits")?.to_lowercase();
        if !digits
            .strip_prefix("sha256:")
            .is_some_and(|hex| hex.bytes().all(|digit| digit.is_ascii_hexdigit()))
        {
            return Err(cells.fault("digits", "a fingerprint such as `sha256:0123abcd`"));
        }
        let beta = Some(cells.whole("beta")?).filter(|beta| BETAS.contains(beta));
        let has_masks = !cells.text("mask_agreement")?.is_empty();
        Ok(Self {
            cell: Cell {
                arm: cells.choice("arm", &Arm::ALL)?,
                decoder: cells.choice("decoder", &Decoder::ALL)?,
                beta: beta.ok_or_else(|| cells.fault("beta", "1, 4, 8 or 12"))?,
                seed: cells.whole("seed")?,
            },
            design: Design {
                preset: cells.choice("preset", Preset::value_variants())?,
                source_steps: cells.whole("source_steps")?,
                target_steps: cells.whole("target_steps")?,
                count: cells.whole("count")?,
                points: cells.whole("points")?,
            },
            recipe: Recipe {
                source_rate: cells.number("source_learning_rate", 1.0)?,
                target_rate: cells.number("target_learning_rate", 1.0)?,
                warm_up: cells.whole("warm_up")?,
            },
            digits,
            mask_agreement: has_masks
                .then(|| cells.number("mask_agreement", 1.0))
                .transpose()?,
            source: Scores::read(cells, "source")?,
            target: Scores::read(cells, "target")?,
        })
    }
}

pub fn check_format(cells: &Cells<'_>) -> Result<()> {
    if cells.whole("format")? == FORMAT {
        return Ok(());
    }
    Err(cells
        .fault("format", &FORMAT.to_string())
        .help("read it with the version of Congruo that wrote it"))
}
