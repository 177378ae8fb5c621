//! What the paper reports, and where a study departs from it.

use std::collections::{BTreeMap, BTreeSet};

use super::design::{Decoder, Preset, Recipe};
use super::results::Results;
use super::row::Row;
use crate::Result;
use crate::base::text::{figure, thousands};
use crate::tasks::regions::RegionOptions;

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
pub const SPEARMAN: [[f64; 4]; 3] = [
    [0.2530, -0.4451, -0.4655, 0.2307],
    [-0.7655, -0.7479, -0.7120, -0.4233],
    [-0.6005, -0.6586, -0.6140, -0.4895],
];

/// Rows of what differs or is left open, what the paper has, and what the study has.
pub fn departures(results: &Results, first: &Row) -> Result<Vec<Vec<String>>> {
    let design = first.design;
    let size = first.design.size(first.cell.arm);
    let source = design.source(first.cell, first.recipe);
    let target = design.target(first.cell, first.recipe)?;
    let count = |number: usize| thousands(number as u128);
    let recipes: BTreeMap<_, _> = results
        .rows()
        .map(|row| (row.cell.decoder, row.recipe))
        .collect();
    let each = |describe: &dyn Fn(&Recipe) -> Option<String>| {
        let parts = recipes
            .iter()
            .filter_map(|(decoder, one)| Some(format!("{} {}", decoder.title(), describe(one)?)));
        parts.collect::<Vec<_>>().join(", ")
    };
    let rates = each(&|recipe| Some(format!("{} and {}", recipe.source_rate, recipe.target_rate)));
    let warm_ups = each(&|one| {
        (one.warm_up > 0).then(|| format!("{} steps", one.warm_up.min(design.target_steps / 4)))
    });
    let first_round = results
        .rows()
        .filter(|row| row.cell.arm.planned().is_none());
    let seeds: BTreeSet<_> = first_round.map(|row| row.cell.seed).collect();
    let steps = [design.source_steps, design.target_steps];
    let is_adapted = design.preset != Preset::Paper;

    let mut rows = Vec::new();
    let mut add = |differs: bool, what: &str, paper: &str, here: &str| {
        rows.extend(differs.then(|| [what, paper, here].map(String::from).to_vec()));
    };
    let here = format!(
        "at most {} in the source and {} in the target",
        count(steps[0]),
        count(steps[1])
    );
    add(
        steps != [300_000; 2],
        "Steps",
        "up to 300,000, with early stopping",
        &here,
    );
    add(
        size != 128,
        "Target images",
        "128×128",
        &format!("{size}×{size}, with four convolutions in place of five"),
    );
    let here = format!(
        "{} images from Congruo's renderer, after the paper's description",
        count(design.count)
    );
    add(
        true,
        "BlockStacks",
        "12,000 images from CLEVR's renderer",
        &here,
    );
    let here = "32 channels throughout and a hidden layer of 256, from the part that is legible \
                in our copy";
    add(true, "The target's network", "its Table 2", here);
    let here = format!("{} and {}", source.ratio, target.ratio);
    add(
        is_adapted,
        "Pairs for each image (R)",
        "1 in the source, 3 in the target",
        &here,
    );
    let here = format!(
        "{} on the mean over a batch's pairs. On their sum it would weigh far more against β",
        count(source.lambda as usize)
    );
    add(true, "λ in the source", "1,000, on a sum or a mean", &here);
    let here = format!(
        "{} on the mean, which is about 0.01 on the sum",
        figure(target.lambda)
    );
    add(true, "λ in the target", "0.01, on a sum or a mean", &here);
    add(
        !warm_ups.is_empty(),
        "A warm-up on true pairs",
        "none",
        &warm_ups,
    );
    add(
        true,
        "Learning rates, in source and target",
        "not given",
        &rates,
    );
    let here = format!(
        "Adam on batches of {}; ten times the rate for decoders; a linear fall at the end",
        source.batch
    );
    add(true, "The optimiser", "not given", &here);
    add(
        true,
        "Inputs",
        "not given",
        "the encoder sees each image less the mean image, over one deviation",
    );
    add(
        true,
        "First weights",
        "not given",
        "DC's masks start equal, which helps them to agree",
    );
    let here = "those that are not tuned were chosen on DC, with its held-out accuracy in view, \
                which may favour it";
    add(true, "The choice of settings", "not given", here);
    let here = "the guides' accuracy, whose best weights are kept; a twentieth of MNIST's \
                training set is set aside";
    add(true, "Validation", "a score that is not defined", here);
    let reach = RegionOptions::default().reach;
    let here = format!(
        "{} points each; extrapolation goes {reach} box widths past each face",
        count(design.points)
    );
    add(
        true,
        "Regions",
        "the test set, and draws whose number and reach are not given",
        &here,
    );
    add(
        true,
        "Table 4",
        "over decoders and β; whether over seeds is not said",
        "over single runs",
    );
    add(
        !seeds.is_empty(),
        "Seeds",
        "not given",
        &format!("{}, with no restarts", seeds.len()),
    );
    Ok(rows)
}
