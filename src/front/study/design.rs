//! Which runs a study has, and with which settings.

use std::fmt;

use clap::ValueEnum;

use crate::neural::{Consistency, Settings, TrainOptions};
use crate::{Result, Theory};

/// The weights of the KL divergence in the source domain.
pub const BETAS: [usize; 4] = [1, 4, 8, 12];

/// The β of the arms that have only one: the best for most decoders in the paper.
const USUAL_BETA: usize = 8;

/// Every decoder with every β.
pub fn grid() -> impl Iterator<Item = (Decoder, usize)> {
    Decoder::ALL
        .into_iter()
        .flat_map(|decoder| BETAS.map(|beta| (decoder, beta)))
}

/// The seeds of the readings of λ in the preset `cpu`. No setting or rule was chosen with them.
const FRESH_SEEDS: [usize; 3] = [20, 21, 22];

/// The paper's λ in the target domain.
const PAPERS_LAMBDA: f64 = 0.01;

/// The arm `rescaled` divides the reconstruction by this. Adam ignores the scale of a loss, so it
/// multiplies β and λ in its place.
pub const RESCALING: f64 = 1000.0;

/// Every decoder at a low β and at the usual one. The grid has the seeds before these.
fn survey(arm: Arm) -> Vec<Cell> {
    let at = |(beta, seed)| {
        Decoder::ALL.map(|decoder| Cell {
            arm,
            decoder,
            beta,
            seed,
        })
    };
    [(1, 3), (8, 4)].into_iter().flat_map(at).collect()
}

/// The survey, and more seeds of the two decoders that come closest to each other.
fn repeats() -> Vec<Cell> {
    let mut cells = survey(Arm::Confirm);
    for (decoder, beta, seeds) in [
        (Decoder::Dc, 1, 5..12),
        (Decoder::Dc, 8, 12..13),
        (Decoder::Nn, 12, 5..13),
    ] {
        cells.extend(seeds.map(|seed| Cell {
            arm: Arm::Confirm,
            decoder,
            beta,
            seed,
        }));
    }
    cells
}

pub fn ordinality() -> Result<Theory> {
    // By import, so that a file of this name in the current folder cannot stand in for it.
    Theory::parse("import ordinality")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Decoder {
    Dc,
    Nn,
    Ntn,
    Hole,
    Transr,
}

impl Decoder {
    pub const ALL: [Self; 5] = [Self::Dc, Self::Nn, Self::Ntn, Self::Hole, Self::Transr];

    /// As the paper writes it.
    pub fn title(self) -> &'static str {
        ["DC", "NN", "NTN", "HolE", "TransR"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Arm {
    /// The paper's zero-shot transfer, with its λ on the sum over a batch's pairs
    Grid,
    /// The transfer with the theory's loss added
    Theory,
    /// The zero-shot transfer at 128×128
    Large,
    /// Some cells of the grid at further seeds, above all of DC and NN
    Confirm,
    /// A part of those, with the warm-up off where tuning chose it, and on where it did not
    Switched,
    /// The grid with the paper's λ on the mean over a batch's pairs
    Mean,
    /// The same with the reconstruction weighed down, so that a short run learns its guide
    Rescaled,
}

impl Arm {
    pub const ALL: [Self; 7] = [
        Self::Grid,
        Self::Theory,
        Self::Large,
        Self::Confirm,
        Self::Switched,
        Self::Mean,
        Self::Rescaled,
    ];

    /// The arms that run the whole grid, each under one reading of the paper's λ. A report judges
    /// the first that it has.
    pub const READINGS: [Self; 3] = [Self::Rescaled, Self::Mean, Self::Grid];

    /// How it reads λ, in a word.
    pub fn reading(self) -> &'static str {
        match self {
            Self::Mean => "mean",
            Self::Rescaled => "rescaled",
            _ => "sum",
        }
    }

    /// Its cells, if they are fixed in advance.
    pub fn planned(self) -> Option<Vec<Cell>> {
        match self {
            Self::Confirm => Some(repeats()),
            Self::Switched => Some(survey(self)),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Preset {
    /// Two values of β, one seed and short runs: a few minutes on two cores
    Quick,
    /// The whole grid with three seeds, and the arms theory and large: about 90 minutes on two
    /// cores
    Cpu,
    /// The paper's settings with five seeds: up to 300,000 steps at 128×128, or some 30 core-hours
    /// a cell
    Paper,
}

macro_rules! display_as_typed {
    ($($kind:ty),*) => {$(
        impl fmt::Display for $kind {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.to_possible_value().map_or(Ok(()), |value| f.pad(value.get_name()))
            }
        }
    )*};
}
display_as_typed!(Decoder, Arm, Preset);

/// One transfer, and the training before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cell {
    pub arm: Arm,
    pub decoder: Decoder,
    pub beta: usize,
    pub seed: usize,
}

impl Cell {
    /// The name of its source model, which the arms share.
    pub fn source(&self) -> String {
        format!(
            "source-{}-beta{}-seed{}",
            self.decoder, self.beta, self.seed
        )
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}-{}-beta{}-seed{}",
            self.arm, self.decoder, self.beta, self.seed
        )
    }
}

/// The settings that all the runs of a study share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Design {
    pub preset: Preset,
    pub source_steps: usize,
    pub target_steps: usize,
    /// How many BlockStacks images are rendered.
    pub count: usize,
    /// How many points of each region are scored.
    pub points: usize,
}

/// The settings that are tuned for each decoder.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Recipe {
    pub source_rate: f64,
    pub target_rate: f64,
    pub warm_up: usize,
}

impl Recipe {
    /// The paper has no warm-up, and does not give its rates: these are Adam's usual one.
    pub const UNTUNED: Self = Self {
        source_rate: 1e-3,
        target_rate: 1e-3,
        warm_up: 0,
    };
}

impl Preset {
    pub fn design(self) -> Design {
        let (source_steps, target_steps) = match self {
            Self::Quick => (600, 400),
            Self::Cpu => (2000, 1000),
            Self::Paper => (300_000, 300_000),
        };
        Design {
            preset: self,
            source_steps,
            target_steps,
            count: 12_000,
            points: 300,
        }
    }

    pub fn arms(self) -> &'static [Arm] {
        if self == Self::Cpu {
            &[Arm::Grid, Arm::Theory, Arm::Large]
        } else {
            &[Arm::Grid]
        }
    }

    /// The decoders, values of β and seeds of an arm.
    pub fn axes(self, arm: Arm) -> (&'static [Decoder], &'static [usize], &'static [usize]) {
        let seeds: &[usize] = match self {
            Self::Quick => &[0],
            Self::Cpu => &[0, 1, 2],
            Self::Paper => &[0, 1, 2, 3, 4],
        };
        match (arm, self) {
            (Arm::Grid | Arm::Mean | Arm::Rescaled, Self::Quick) => {
                (&Decoder::ALL, &[1, USUAL_BETA], seeds)
            }
            (Arm::Mean | Arm::Rescaled, Self::Cpu) => (&Decoder::ALL, &BETAS, &FRESH_SEEDS),
            (Arm::Grid | Arm::Mean | Arm::Rescaled | Arm::Confirm | Arm::Switched, _) => {
                (&Decoder::ALL, &BETAS, seeds)
            }
            (Arm::Theory, _) => (&Decoder::ALL, &[USUAL_BETA], seeds),
            (Arm::Large, _) => (&[Decoder::Dc, Decoder::Nn], &[USUAL_BETA], &[0]),
        }
    }
}

impl Design {
    /// The side of the BlockStacks images.
    pub fn size(&self, arm: Arm) -> usize {
        if arm == Arm::Large || self.preset == Preset::Paper {
            128
        } else {
            64
        }
    }

    /// No run is restarted, as in the paper: a restart would drop a seed for the decoders that
    /// fail.
    pub fn source(&self, cell: Cell, recipe: Recipe) -> Settings {
        let defaults = TrainOptions::default().settings;
        Settings {
            beta: cell.beta as f64,
            seed: cell.seed as u64,
            steps: self.source_steps,
            learning_rate: recipe.source_rate,
            ratio: if self.preset == Preset::Paper {
                1.0
            } else {
                defaults.ratio
            },
            restarts: 0,
            ..defaults
        }
    }

    pub fn target(&self, cell: Cell, recipe: Recipe) -> Result<Settings> {
        let defaults = TrainOptions::target().settings;
        let (ratio, on_a_sum) = match self.preset {
            Preset::Paper => (3.0, PAPERS_LAMBDA * 3.0 * defaults.batch as f64),
            _ => (defaults.ratio, defaults.lambda),
        };
        // `Settings::lambda` always weighs a mean.
        let (lambda, beta) = match cell.arm {
            Arm::Mean => (PAPERS_LAMBDA, defaults.beta),
            Arm::Rescaled => (PAPERS_LAMBDA * RESCALING, defaults.beta * RESCALING),
            _ => (on_a_sum, defaults.beta),
        };

        Ok(Settings {
            beta,
            seed: cell.seed as u64,
            steps: self.target_steps,
            learning_rate: recipe.target_rate,
            warm_up: match (cell.arm, recipe.warm_up) {
                (Arm::Switched, 0) => defaults.warm_up,
                (Arm::Switched, _) => 0,
                (_, tuned) => tuned,
            },
            ratio,
            lambda,
            restarts: 0,
            consistency: if cell.arm == Arm::Theory {
                Some(Consistency::new(&ordinality()?))
            } else {
                None
            },
            ..defaults
        })
    }
}
