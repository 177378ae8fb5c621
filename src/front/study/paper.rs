//! What the paper reports, and where a study departs from it.

use std::collections::BTreeMap;

use super::design::{Arm, Decoder, Preset, RESCALING, Recipe};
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

/// How an arm reads the paper's λ, for one who has not met the question.
pub fn reading(arm: Arm) -> String {
    let choice = match arm {
        Arm::Mean => "Here it weighs the mean.".to_owned(),
        Arm::Rescaled => format!(
            "Here it weighs the mean, and the reconstruction is divided by {RESCALING} so that \
             short runs learn the guide."
        ),
        _ => "Here it weighs the sum.".to_owned(),
    };
    format!(
        "The paper weighs the guide's loss by λ, and does not say whether that is the sum or the \
         mean over a batch's pairs. {choice}"
    )
}

/// Rows of what differs or is left open, what the paper has, and what the study has.
#[derive(Default)]
struct Departures(Vec<Vec<String>>);

pub fn departures(results: &Results, first: &Row) -> Result<Vec<Vec<String>>> {
    let mut departures = Departures::default();
    departures.sizes(first);
    departures.loss(first)?;
    departures.training(results, first);
    departures.measures(results, first);
    Ok(departures.0)
}

fn count(number: usize) -> String {
    thousands(number as u128)
}

impl Departures {
    fn add(&mut self, what: &str, paper: &str, here: impl Into<String>) {
        self.0.push(vec![what.into(), paper.into(), here.into()]);
    }

    fn sizes(&mut self, first: &Row) {
        let design = first.design;
        let steps = [design.source_steps, design.target_steps];
        if steps != [300_000; 2] {
            let [source, target] = steps.map(count);
            let here = format!("at most {source} in the source and {target} in the target");
            self.add("Steps", "up to 300,000, with early stopping", here);
        }

        let size = design.size(first.cell.arm);
        if size != 128 {
            let here = format!("{size}×{size}, with four convolutions in place of five");
            self.add("Target images", "128×128", here);
        }

        let images = count(design.count);
        let here =
            format!("{images} images from Congruo's renderer, after the paper's description");
        self.add("BlockStacks", "12,000 images from CLEVR's renderer", here);

        let here = "32 channels throughout and a hidden layer of 256, from the part that is \
                    legible in our copy";
        self.add("The target's network", "its Table 2", here);
    }

    fn loss(&mut self, first: &Row) -> Result<()> {
        let source = first.design.source(first.cell, first.recipe);
        let target = first.design.target(first.cell, first.recipe)?;
        if first.design.preset != Preset::Paper {
            let paper = "1 in the source, 3 in the target";
            let here = format!("{} and {}", source.ratio, target.ratio);
            self.add("Pairs for each image (R)", paper, here);
        }

        let here = format!(
            "{} on the mean over a batch's pairs. On their sum it would weigh far more against β",
            count(source.lambda as usize)
        );
        self.add("λ in the source", "1,000, on a sum or a mean", here);

        let here = match first.cell.arm {
            Arm::Mean | Arm::Rescaled => "0.01 on the mean".to_owned(),
            _ => format!(
                "{} on the mean, which is about 0.01 on the sum",
                figure(target.lambda)
            ),
        };
        self.add("λ in the target", "0.01, on a sum or a mean", here);

        if first.cell.arm == Arm::Rescaled {
            let paper = "divided by √(height · width · channels)";
            let here = format!("divided by {RESCALING} times that");
            self.add("The target's reconstruction", paper, here);
        }
        Ok(())
    }

    fn training(&mut self, results: &Results, first: &Row) {
        let recipes: BTreeMap<_, _> = results
            .rows()
            .map(|row| (row.cell.decoder, row.recipe))
            .collect();
        let each = |describe: &dyn Fn(&Recipe) -> Option<String>| {
            let parts = recipes.iter().filter_map(|(decoder, one)| {
                Some(format!("{} {}", decoder.title(), describe(one)?))
            });
            parts.collect::<Vec<_>>().join(", ")
        };

        let longest = first.design.target_steps / 4;
        let warm_ups =
            each(&|one| (one.warm_up > 0).then(|| format!("{} steps", one.warm_up.min(longest))));
        if !warm_ups.is_empty() {
            self.add("A warm-up on true pairs", "none", warm_ups);
        }

        let rates = each(&|one| Some(format!("{} and {}", one.source_rate, one.target_rate)));
        self.add("Learning rates, in source and target", "not given", rates);

        let here = format!(
            "Adam on batches of {}; ten times the rate for decoders; a linear fall at the end",
            first.design.source(first.cell, first.recipe).batch
        );
        self.add("The optimiser", "not given", here);

        let here = "the encoder sees each image less the mean image, over one deviation";
        self.add("Inputs", "not given", here);
        let here = "DC's masks start equal, which helps them to agree";
        self.add("First weights", "not given", here);
        let here = "those that are not tuned were chosen on DC, with its held-out accuracy in \
                    view, which may favour it";
        self.add("The choice of settings", "not given", here);
    }

    fn measures(&mut self, results: &Results, first: &Row) {
        let here = "the guides' accuracy, whose best weights are kept; a twentieth of MNIST's \
                    training set is set aside";
        self.add("Validation", "a score that is not defined", here);

        let paper = "the test set, and samples whose number and reach are not given";
        let here = format!(
            "{} points each; extrapolation goes {} box widths past each face",
            count(first.design.points),
            RegionOptions::default().reach
        );
        self.add("Regions", paper, here);

        let paper = "over decoders and β; whether over seeds is not said";
        self.add("Table 4", paper, "over single runs");

        let seeds = results.seeds().len();
        if seeds > 0 {
            self.add("Seeds", "not given", format!("{seeds}, with no restarts"));
        }
    }
}
