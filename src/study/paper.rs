//! What the paper reports, and where a study departs from it.

use super::design::{Arm, Decoder, Preset};
use super::results::Results;
use super::row::Row;
use crate::Result;
use crate::regions::RegionOptions;
use crate::text::thousands;

/// Its Table 1: the aggregate and then each loss, with its best β.
pub fn coherence(decoder: Decoder) -> [(f64, usize); 5] {
    match decoder {
        Decoder::Dc => [(0.53, 1), (0.29, 1), (0.11, 1), (0.04, 1), (0.09, 1)],
        Decoder::Nn => [(1.71, 8), (0.82, 8), (0.44, 12), (0.18, 4), (0.05, 4)],
        Decoder::Ntn => [(4.11, 8), (1.92, 8), (1.50, 12), (0.22, 12), (0.09, 12)],
        Decoder::Hole => [(12.12, 1), (6.61, 8), (4.30, 1), (0.52, 12), (0.08, 8)],
        Decoder::Transr => [(2.51, 8), (1.02, 12), (0.71, 12), (0.18, 4), (0.55, 8)],
    }
}

/// Its Table 4, by region and then by loss.
pub const SPEARMAN: [[f64; 4]; 3] =
    [[0.2530, -0.4451, -0.4655, 0.2307], [-0.7655, -0.7479, -0.7120, -0.4233], [-0.6005, -0.6586, -0.6140, -0.4895]];

/// Rows of what differs or is left open, what the paper has, and what the study has.
pub fn departures(results: &Results, first: &Row) -> Result<Vec<[String; 3]>> {
    let (design, cell) = (first.design, super::Cell { arm: Arm::Grid, ..first.cell });
    let (source, target) = (design.source(cell, first.recipe), design.target(cell, first.recipe)?);
    let count = |number: usize| thousands(number as u128);
    let (size, reach) = (design.size(Arm::Grid), RegionOptions::default().reach);
    let warmed: Vec<_> = (results.decoders().into_iter())
        .filter(|&decoder| results.rows().any(|row| row.cell.decoder == decoder && row.recipe.warm_up > 0))
        .map(Decoder::title)
        .collect();
    let mut rows = Vec::new();
    let mut add = |differs: bool, what: &str, paper: &str, here: String| {
        rows.extend(differs.then(|| [what.to_owned(), paper.to_owned(), here]));
    };
    let steps = [design.source_steps, design.target_steps];
    add(
        steps != [300_000; 2],
        "Steps",
        "up to 300,000, with early stopping",
        format!("at most {} in the source and {} in the target", count(steps[0]), count(steps[1])),
    );
    add(size != 128, "Target images", "128×128", format!("{size}×{size}, with four convolutions in place of five"));
    add(
        true,
        "BlockStacks",
        "12,000 images from CLEVR's renderer",
        format!("{} images from Congruo's renderer, after the paper's description", count(design.count)),
    );
    add(
        design.preset != Preset::Paper,
        "Pairs for each image (R)",
        "1 in the source, 3 in the target",
        format!("{} and {}", source.ratio, target.ratio),
    );
    add(
        true,
        "The relation loss",
        "λ = 1,000 and 0.01; a sum or a mean is not said",
        format!("λ = {} and {:.2} on the mean over a batch's pairs", count(source.lambda as usize), target.lambda),
    );
    add(
        !warmed.is_empty(),
        "Warm-up on true pairs",
        "none",
        format!("where the tuning chose it: {}", warmed.join(", ")),
    );
    add(
        true,
        "The optimiser",
        "not given",
        format!("Adam on batches of {}; ten times the rate for the decoders; a linear fall at the end", source.batch),
    );
    add(true, "Inputs", "not given", "the encoder sees each image less the mean image, over one deviation".into());
    add(true, "First weights", "not given", "DC's masks start equal, which helps them to agree".into());
    add(
        true,
        "Validation",
        "a score that is not defined",
        "the guides' accuracy; a twentieth of MNIST's training set is kept for it".into(),
    );
    add(
        true,
        "Regions",
        "the test set; draws whose number and reach are not given",
        format!("{} points each; extrapolation goes {reach} of the box's width past each face", count(design.points)),
    );
    add(true, "Seeds", "not given", format!("{}, with no restarts", results.seeds().len()));
    Ok(rows)
}
