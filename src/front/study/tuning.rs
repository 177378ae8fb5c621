//! The search for each decoder's recipe. All get the same trials, which are judged on the guides'
//! validation accuracy.

use std::fmt::Write;
use std::path::Path;

use super::design::{Decoder, Recipe};
use super::row::{FORMAT, check_format};
use crate::base::option;
use crate::data::io::cells::{self, Cells};
use crate::{Error, Result};

/// The trials have a β from the middle of the grid, and a seed of their own.
pub const BETA: usize = 4;
pub const SEED: usize = 100;

/// A trial of the target domain takes at most so many steps.
pub const TARGET_STEPS: usize = 800;

const RATES: [f64; 2] = [1e-3, 3e-3];
const WARM_UPS: [usize; 2] = [0, 300];

pub const DOMAINS: [&str; 2] = ["source", "target"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trial {
    pub decoder: Decoder,
    pub domain: &'static str,
    pub rate: f64,
    pub warm_up: usize,
    pub validation: f64,
}

/// The rates and warm-ups that are tried in a domain.
pub fn candidates(domain: &str) -> Vec<(f64, usize)> {
    let warm_ups = if domain == "source" {
        &WARM_UPS[..1]
    } else {
        &WARM_UPS
    };
    RATES
        .iter()
        .flat_map(|&rate| warm_ups.iter().map(move |&warm_up| (rate, warm_up)))
        .collect()
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tuning(pub Vec<Trial>);

impl Tuning {
    /// The search of the published study.
    pub fn shipped() -> Result<Self> {
        cells::read_text(
            include_str!("../../../docs/study/tuning.csv"),
            "decoder",
            parse,
        )
        .map(Self)
    }

    pub fn read(path: &Path) -> Result<Self> {
        let tuning = Self(cells::read(path, "decoder", parse)?);
        Decoder::ALL
            .iter()
            .try_for_each(|&one| tuning.recipe(one).map(drop))
            .map_err(|error| error.at(path.display()))?;
        Ok(tuning)
    }

    /// The best trial, or the first of several that tie.
    pub fn best(&self, decoder: Decoder, domain: &str) -> Result<&Trial> {
        let trials = self
            .0
            .iter()
            .filter(|trial| (trial.decoder, trial.domain) == (decoder, domain));
        trials
            .reduce(|best, trial| {
                if trial.validation > best.validation {
                    trial
                } else {
                    best
                }
            })
            .ok_or_else(|| {
                Error::data(format!("{decoder} has no trial in the {domain} domain"))
                    .help(format!("remove the file, or pass {}", option("tune")))
            })
    }

    pub fn recipe(&self, decoder: Decoder) -> Result<Recipe> {
        let source = self.best(decoder, "source")?;
        let target = self.best(decoder, "target")?;
        Ok(Recipe {
            source_rate: source.rate,
            target_rate: target.rate,
            warm_up: target.warm_up,
        })
    }

    pub fn table(&self) -> String {
        let mut text = "decoder,domain,learning_rate,warm_up,validation,format\n".to_owned();
        for Trial {
            decoder,
            domain,
            rate,
            warm_up,
            validation,
        } in &self.0
        {
            _ = writeln!(
                text,
                "{decoder},{domain},{rate},{warm_up},{validation},{FORMAT}"
            );
        }
        text
    }
}

fn parse(cells: &Cells<'_>) -> Result<Trial> {
    check_format(cells)?;
    Ok(Trial {
        decoder: cells.choice("decoder", &Decoder::ALL)?,
        domain: cells.choice("domain", &DOMAINS)?,
        rate: cells.number("learning_rate", 1.0)?,
        warm_up: cells.whole("warm_up")?,
        validation: cells.number("validation", 1.0)?,
    })
}
