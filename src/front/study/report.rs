//! Puts the report together, and writes it with its figures and tables.

use std::path::PathBuf;

use super::claims::{Claim, Verdict, judge};
use super::design::{Arm, Decoder, RESCALING};
use super::document::{self, Block, Figure, Table};
use super::folder::Folder;
use super::readings::Readings;
use super::results::Results;
use super::row::Row;
use super::tuning::{self, Tuning};
use super::{figures, paper, pictures, tables};
use crate::base::option;
use crate::base::text::thousands;
use crate::front::page;
use crate::{Error, Result};

pub const PAGE: &str = "report.html";
const MARKDOWN: &str = "report.md";
const COMPARATOR: &str = "comparator.svg";
const RECONSTRUCTIONS: &str = "reconstructions.svg";

/// Writes the tables, the figures and the report to `folder`. Models, pictures and tuning are taken
/// from it, or else from those of `others` that are folders.
pub fn publish(results: &Results, folder: &Folder, others: &[PathBuf]) -> Result<Vec<Claim>> {
    let Some(first) = results.grid().chain(results.rows()).next() else {
        return Err(Error::usage(format!(
            "{}: there are no results to report",
            folder.0.display()
        ))
        .help(format!(
            "run the study first, or give {} the folders or tables that have its rows",
            option("merge")
        )));
    };

    let folders: Vec<_> = [&folder.0]
        .into_iter()
        .chain(others)
        .filter(|path| path.is_dir())
        .cloned()
        .map(Folder)
        .collect();

    let tunings = folders
        .iter()
        .map(Folder::tuning)
        .collect::<Result<Vec<_>>>()?;
    let chose = |tuning: &Tuning| {
        results.rows().all(|row| {
            tuning
                .recipe(row.cell.decoder)
                .is_ok_and(|r| r == row.recipe)
        })
    };
    let tuning = tunings.into_iter().flatten().find(chose);

    let pairs = pictures::examples(results, &folders)?;
    let found = |name| {
        folders
            .iter()
            .find_map(|folder| std::fs::read_to_string(folder.0.join(name)).ok())
    };
    let comparator = pictures::comparator(&pairs)?.or_else(|| found(COMPARATOR));
    let reconstructions = match found(RECONSTRUCTIONS) {
        Some(fuller) if pairs.len() < results.decoders().len().max(1) => Some(fuller),
        _ => pictures::reconstructions(&pairs)?,
    };

    let claims = judge(results);
    let mut report = Report(Vec::new());
    report.introduction(results, first, &claims);
    report.claims(results, &claims);

    if !results.decoders().is_empty() {
        report.grid(results);
    }
    report.models(comparator, reconstructions);
    report.readings(results);
    report.warm_up(results);
    report.arms(results);
    report.method(results, first, tuning.as_ref())?;

    folder.save_tables(results)?;
    tuning
        .iter()
        .try_for_each(|tuning| folder.save_tuning(tuning))?;
    for block in &report.0 {
        if let Block::Figure(figure) = block {
            folder.write(figure.file, &figure.svg)?;
        }
    }

    let verdict = headline(results, &claims);
    folder.write(MARKDOWN, &document::markdown(&verdict.headline, &report.0))?;
    folder.write(
        PAGE,
        &page::document(
            "study",
            "ordinality",
            &verdict,
            &document::html(&report.0),
            page::LOSS,
        ),
    )?;
    Ok(claims)
}

fn headline(results: &Results, claims: &[Claim]) -> page::Verdict {
    let count = |verdict| {
        claims
            .iter()
            .filter(|claim| claim.verdict == verdict)
            .count()
    };
    let mut figures = vec![(results.grid().count().to_string(), "zero-shot runs")];
    let headline = if results.whole().is_some() {
        let counts = [
            Verdict::Reproduced,
            Verdict::NotReproduced,
            Verdict::Unclear,
        ]
        .map(|one| (count(one), one));
        let parts: Vec<_> = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, one)| format!("{count} {one}"))
            .collect();
        format!("The paper's five claims: {}", parts.join(", "))
    } else {
        "Too few runs to judge the paper's claims".to_owned()
    };
    figures.push((results.decoders().len().to_string(), "of 5 decoders"));
    figures.push((results.betas().len().to_string(), "of 4 values of β"));
    figures.push((
        results.seeds().len().to_string(),
        if results.seeds().len() == 1 {
            "seed"
        } else {
            "seeds"
        },
    ));
    page::Verdict {
        good: None,
        headline,
        figures,
    }
}

struct Report<'a>(Vec<Block<'a>>);

impl<'a> Report<'a> {
    fn section(&mut self, heading: &'static str, text: impl Into<String>) {
        self.0.push(Block::Heading(heading));
        self.text(text);
    }

    fn text(&mut self, text: impl Into<String>) {
        self.0.push(Block::Text(text.into()));
    }

    fn table(&mut self, table: Table) {
        self.0.push(Block::Table(table));
    }

    fn figure(&mut self, file: &'static str, alt: &'static str, svg: String) {
        self.0.push(Block::Figure(Figure { file, alt, svg }));
    }

    fn introduction(&mut self, results: &Results, first: &Row, claims: &[Claim]) {
        let design = first.design;
        let [source, target] =
            [design.source_steps, design.target_steps].map(|steps| thousands(steps as u128));
        if results.whole().is_some() {
            self.text(
                "A model learns five relations between handwritten digits: greater, equal, less, \
                 one more and one less. The part that judges a pair, its decoder, is then frozen \
                 and used on pictures of stacked blocks, where only \"one more\" is taught. Five \
                 kinds of decoder are compared. DC is built to compare along one axis, NN is a \
                 small neural network, and NTN, HolE and TransR come from knowledge graphs. \
                 Accuracy runs from 0.5 for chance to 1, and brackets hold 95% intervals.",
            );
            self.table(tables::verdicts(claims));
            self.0.push(Block::Heading("The experiment"));
        }
        self.text(format!(
            "The experiment of \"Formalizing Consistency and Coherence of Representation \
             Learning\" (Strömfelt, Dickens, d'Avila Garcez and Russo, NeurIPS 2022), at the \
             preset {}. Five ordinal relations are learned on MNIST, in at most {source} steps. \
             Their decoders are frozen, and a new encoder learns BlockStacks at {size}×{size} \
             from isSuccessor alone, in at most {target} steps. The other four relations are held \
             out. {reading}",
            design.preset,
            size = design.size(first.cell.arm),
            reading = paper::reading(first.cell.arm),
        ));
    }

    fn claims(&mut self, results: &Results, claims: &'a [Claim]) {
        if results.whole().is_some() {
            self.section(
                "The claims",
                "A verdict is about these settings: the last section lists how they differ from \
                 the paper's. Brackets hold 95% intervals, and a thing is clearly so if it holds \
                 throughout its interval. Those of differences are Welch's. Those of ρ are about \
                 these five decoders, and not decoders in general.",
            );
            let missing: Vec<_> = results.missing().iter().map(ToString::to_string).collect();
            if !missing.is_empty() {
                self.text(format!(
                    "The grid lacks {}. The verdicts leave out those seeds, and the rest of the \
                     report does not.",
                    missing.join(", ")
                ));
            }
            self.0.extend(claims.iter().map(Block::Claim));
        } else {
            self.text(
                "A verdict needs every decoder at every β, with three seeds or more: the preset \
                 cpu has those. Each mean below is over the runs that there are.",
            );
        }
    }

    fn readings(&mut self, results: &Results) {
        let Some(readings) = Readings::of(results) else {
            return;
        };
        self.section(
            "The readings of λ",
            format!(
                "Sum takes the paper's λ of 0.01 as the weight of the sum over a batch's pairs, \
                 and mean as that of their mean. Rescaled is mean with the reconstruction divided \
                 by {RESCALING}. Each reading has its own seeds. The sections above are of the \
                 reading {}.",
                results.reading.reading()
            ),
        );
        self.table(readings.accuracy());
        self.table(readings.verdicts());

        self.text("The paper's Table 1, with the best β in brackets.");
        self.table(readings.coherence());
        self.text("The paper's Table 4.");
        self.table(readings.spearman());
        self.text(
            "The factor is the geometric mean, over the twenty single losses, of the larger of a \
             loss and the paper's over the smaller. A loss under 0.01 counts as 0.01. The \
             difference is the mean over the twelve correlations.",
        );
        self.table(readings.distances());
    }

    fn warm_up(&mut self, results: &Results) {
        if let Some(table) = tables::warm_up(results) {
            self.section(
                "With and without the warm-up",
                "In a warm-up, which the paper lacks, the transfer first learns from true pairs \
                 alone. Here each decoder's sources at β = 1 and 8 are transferred both ways, at \
                 its tuned rate and with λ on a sum. A cell has the held-out accuracy with its \
                 standard deviation over runs, and the guide's beneath. The change is paired.",
            );
            self.table(table);
        }
    }

    fn grid(&mut self, results: &Results) {
        self.section(
            "Accuracy (the paper's Figure 2)",
            "On class-balanced pairs of test images, so that chance is 0.5. A bar is the mean \
             over seeds, and its line runs from the lowest seed to the highest. In tables, ± \
             gives the standard deviation over seeds. Where no β is named, each seed is first \
             averaged over β.",
        );
        self.figure(
            "accuracy.svg",
            "Bars of accuracy in both domains, by relation and by β",
            figures::accuracy(results),
        );
        self.table(tables::accuracy(results));
        if results.decoders().contains(&Decoder::Dc) {
            self.text(
                "DC's guide can teach a held-out relation only on an axis that both read. Each \
                 cell has the weight that all five masks have in common, and then the held-out \
                 accuracy.",
            );
            self.table(tables::masks(results));
        }

        self.section(
            "Consistency (Figures 3 and 4)",
            "Losses by the paper's Equations 23 and 24, in three regions of latent space. Lower \
             is better. The scale is logarithmic, and a loss under 0.001 is drawn at 0.001. Con-A \
             is across relations; the Con-I losses are transitivity, asymmetry and reflexivity.",
        );
        self.figure(
            "con-a.svg",
            "Bars of Con-A by decoder, region and β",
            figures::consistency(results, &[0]),
        );
        let individual = figures::consistency(results, &[1, 2, 3]);
        self.figure(
            "con-i.svg",
            "Bars of the three Con-I losses by decoder, region and β",
            individual,
        );

        self.section(
            "Coherence (Table 1)",
            "The larger of a run's losses on the two domains' data, at the β whose mean is \
             lowest, which is in brackets. The aggregate is the sum of the four, at one β.",
        );
        self.table(tables::coherence(results));

        self.section(
            "What predicts transfer (Table 4)",
            "Spearman's ρ between a loss on MNIST and the held-out accuracy on BlockStacks, over \
             all runs. Ties share their mean rank. An interval is from a bootstrap that draws a \
             decoder and a β with all their seeds, and \"seeds\" gives the range of ρ within \
             single seeds.",
        );
        self.table(tables::spearman(
            results,
            |row| &row.source,
            Some(paper::SPEARMAN),
        ));
        self.figure(
            "predictors.svg",
            "Held-out accuracy against source accuracy and Con-A",
            figures::predictors(results),
        );
        self.text(
            "The same for the losses on BlockStacks, which are known only after the transfer but \
             need no labels.",
        );
        self.table(tables::spearman(results, |row| &row.target, None));
    }

    fn models(&mut self, comparator: Option<String>, reconstructions: Option<String>) {
        if let Some(svg) = comparator {
            self.section(
                "What DC learned (Figure 6)",
                "The belief in each relation as two points move apart along the axis that \
                 isSuccessor reads most.",
            );
            self.figure(
                COMPARATOR,
                "DC's five beliefs as curves, and both domains' ranks along its axis",
                svg,
            );
        }
        if let Some(svg) = reconstructions {
            self.section(
                "Reconstructions",
                "From the first seed of each decoder, at its largest β.",
            );
            self.figure(
                RECONSTRUCTIONS,
                "Reconstructed digits and stacks of blocks, for each decoder",
                svg,
            );
        }
    }

    fn arms(&mut self, results: &Results) {
        if results.arm(Arm::Large).next().is_some() {
            self.section(
                "At 128×128",
                "Runs with λ on a sum, repeated with the paper's size of image and its five \
                 convolutions. The target loss is the sum of the four losses on BlockStacks' data.",
            );
            self.table(tables::against_the_grid(results, Arm::Large));
        }
        if results.arm(Arm::Theory).next().is_some() {
            self.section(
                "Past the paper: training with the theory",
                "Runs with λ on a sum, repeated with the loss of the theory ordinality on \
                 each target batch added at a weight of 1, which is not tuned. For every decoder \
                 it waits 300 steps, or a quarter of the run if that is less. It reads no label, \
                 but it consults the held-out decoders. So these runs are not zero-shot, and \
                 nothing above counts them. The change is paired by seed. Coherence cannot fall \
                 below the source's loss, so the sum of the four losses on BlockStacks' data \
                 stands beside it.",
            );
            self.table(tables::against_the_grid(results, Arm::Theory));
        }
    }

    fn method(&mut self, results: &Results, first: &Row, tuning: Option<&Tuning>) -> Result<()> {
        if let Some(trials) = tuning {
            self.section(
                "Tuning",
                format!(
                    "Every decoder had the same trials, at β = {}, with λ on a sum and with a seed \
                     of their own. A cell has the guides' accuracy on the validation split, and a \
                     tick marks the choice. No held-out relation and no test image has a part in \
                     it.{}",
                    tuning::BETA,
                    if *trials == Tuning::shipped()? {
                        " These are the published trials, from the preset cpu."
                    } else {
                        ""
                    }
                ),
            );
            self.table(tables::tuning(trials));
        }
        self.section(
            "Departures from the paper",
            "Its authors' code and images were not available.",
        );
        let rows = paper::departures(results, first)?;
        self.table(Table {
            rows,
            wordy: true,
            ..Table::new(["What", "The paper", "Here"])
        });
        Ok(())
    }
}
