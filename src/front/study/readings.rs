//! The grid under each reading of the paper's λ, beside the paper.

use super::claims::judge;
use super::design::Decoder;
use super::document::Table;
use super::numbers::signed;
use super::paper;
use super::results::Results;
use super::row::{LOSSES, REGIONS, Row};
use super::statistics::mean;
use super::tables::{NONE, least_losses};

/// The paper gives its losses to two places, so a ratio means nothing below this.
const LEAST_LOSS: f64 = 0.01;

/// Grids that differ in the reading, and in their seeds.
pub struct Readings {
    /// Each at the seeds at which it is whole.
    whole: Vec<Results>,
    /// Those too that have only some of the cells.
    all: Vec<Results>,
}

/// An empty table with a column for each reading.
fn by_reading(corner: &'static str, readings: &[Results]) -> Table {
    let names = readings.iter().map(|one| one.reading.reading());
    Table::new([corner].into_iter().chain(names))
}

impl Readings {
    /// There is nothing to compare unless several readings are whole.
    pub fn of(results: &Results) -> Option<Self> {
        let all = results.readings();
        let whole = Vec::from_iter(all.iter().filter_map(Results::whole));
        (whole.len() > 1).then_some(Self { whole, all })
    }

    pub fn verdicts(&self) -> Table {
        let mut table = Table {
            wordy: true,
            ..by_reading("Claim", &self.whole)
        };
        let claims = Vec::from_iter(self.whole.iter().map(judge));
        for (at, first) in claims[0].iter().enumerate() {
            let cells = claims
                .iter()
                .map(|own| format!("{}\n{}", own[at].verdict, own[at].effect));
            table.row(first.claim, cells);
        }
        table
    }

    pub fn accuracy(&self) -> Table {
        let mut table = by_reading("Held out", &self.all);
        for decoder in Decoder::ALL {
            let cell = |one: &Results| {
                if !one.decoders().contains(&decoder) {
                    return NONE.to_owned();
                }
                let [held_out, guide] =
                    [Row::held_out, Row::guide].map(|measure| mean(&one.by_seed(decoder, measure)));
                format!("{held_out:.3}\nguide {guide:.3}")
            };
            table.row(decoder.title(), self.all.iter().map(cell));
        }

        let runs = |one: &Results| one.grid().count().to_string();
        table.row("Runs", self.all.iter().map(runs));
        table
    }

    /// The paper's Table 1.
    pub fn coherence(&self) -> Table {
        let losses = LOSSES.map(|(_, title)| title);
        let mut table = Table::new(["Decoder", "Aggregate"].into_iter().chain(losses));
        let cell = |(loss, beta): (f64, usize)| format!("{loss:.2} ({beta})");
        for decoder in Decoder::ALL {
            let title = decoder.title();
            table.row(
                format!("{title}, paper"),
                paper::coherence(decoder).map(cell),
            );
            for one in &self.whole {
                let found = least_losses(one, decoder).into_iter();
                let cells = found.map(|(beta, values)| cell((mean(&values), beta)));
                table.row(format!("{title}, {}", one.reading.reading()), cells);
            }
        }
        table
    }

    /// The paper's Table 4.
    pub fn spearman(&self) -> Table {
        let mut table = Table::new(["Region"].into_iter().chain(LOSSES.map(|(_, title)| title)));
        let cell = |rho: Option<f64>| rho.map_or(NONE.into(), |rho| signed(rho, 2));
        for (at, region) in REGIONS.iter().enumerate() {
            table.row(
                format!("{region}, paper"),
                paper::SPEARMAN[at].map(Some).map(cell),
            );
            for one in &self.whole {
                let cells = (0..LOSSES.len()).map(|loss| cell(rho(one, at, loss)));
                table.row(format!("{region}, {}", one.reading.reading()), cells);
            }
        }
        table
    }

    /// How far each reading lies from those two tables.
    pub fn distances(&self) -> Table {
        let mut table = by_reading("Distance from the paper", &self.whole);
        let factor = |one| format!("{:.2}", typical_factor(one));
        table.row("Table 1, as a factor", self.whole.iter().map(factor));
        let gap = |one| typical_gap(one).map_or(NONE.into(), |gap| format!("{gap:.2}"));
        table.row("Table 4, as a difference of ρ", self.whole.iter().map(gap));
        table
    }
}

fn rho(results: &Results, region: usize, loss: usize) -> Option<f64> {
    let found = results.predicts(|row| row.source.losses[region][loss]);
    found.map(|found| found.value)
}

/// The geometric mean of the factors between the losses of Table 1 and the paper's. The aggregates
/// are left out, as they are sums of the rest.
fn typical_factor(results: &Results) -> f64 {
    let mut logs = Vec::new();
    for decoder in Decoder::ALL {
        let pairs = least_losses(results, decoder)
            .into_iter()
            .zip(paper::coherence(decoder));
        for ((_, values), (in_paper, _)) in pairs.skip(1) {
            logs.push((mean(&values).max(LEAST_LOSS) / in_paper).ln().abs());
        }
    }
    mean(&logs).exp()
}

/// The mean distance between the correlations of Table 4 and the paper's.
fn typical_gap(results: &Results) -> Option<f64> {
    let mut gaps = Vec::new();
    for (region, row) in paper::SPEARMAN.iter().enumerate() {
        for (loss, in_paper) in row.iter().enumerate() {
            gaps.push((rho(results, region, loss)? - in_paper).abs());
        }
    }
    Some(mean(&gaps))
}
