//! The tables of the report.

use super::claims::Claim;
use super::design::{Arm, Cell, Decoder, grid};
use super::document::Table;
use super::numbers::{estimate, interval, signed};
use super::paper;
use super::results::Results;
use super::row::{LOSSES, REGIONS, Row, Scores};
use super::statistics::{contrast, deviation, mean};
use super::tuning::{DOMAINS, Tuning, candidates};

pub const NONE: &str = "–";

/// The mean over seeds, with their standard deviation.
fn spread(values: &[f64], places: usize) -> String {
    match (values, deviation(values)) {
        ([], _) => NONE.into(),
        (_, None) => format!("{:.places$}", mean(values)),
        (_, Some(deviation)) => format!("{:.places$} ± {deviation:.places$}", mean(values)),
    }
}

pub fn verdicts(claims: &[Claim]) -> Table {
    let mut table = Table {
        wordy: true,
        ..Table::new(["The paper claims that", "Verdict", "What we measure"])
    };
    claims.iter().for_each(|claim| {
        table.row(
            claim.plainly,
            [claim.verdict.to_string(), claim.effect.clone()],
        )
    });
    table
}

/// The transfers that were made both with and without the warm-up, if there are any.
pub fn warm_up(results: &Results) -> Option<Table> {
    let mut table = Table::new(["Decoder", "Runs", "Without", "With", "Change"]);
    for decoder in Decoder::ALL {
        let pairs = without_and_with_warm_up(results, decoder);
        if pairs.is_empty() {
            continue;
        }

        let side = |at: usize| {
            let [held_out, guide] = [Row::held_out, Row::guide]
                .map(|measure| Vec::from_iter(pairs.iter().map(|pair| measure(pair[at]))));
            format!("{}\nguide {}", spread(&held_out, 3), spread(&guide, 3))
        };
        let changes = pairs
            .iter()
            .map(|[without, with]| with.held_out() - without.held_out());
        let change =
            contrast(&[(1.0, changes.collect())]).map_or(NONE.into(), |change| estimate(change, 3));
        table.row(
            decoder.title(),
            [pairs.len().to_string(), side(0), side(1), change],
        );
    }
    (!table.rows.is_empty()).then_some(table)
}

fn without_and_with_warm_up<'a>(results: &'a Results, decoder: Decoder) -> Vec<[&'a Row; 2]> {
    let pair = |switched: &'a Row| {
        let tuned = results.get(Cell {
            arm: Arm::Confirm,
            ..switched.cell
        })?;
        Some(if tuned.recipe.warm_up > 0 {
            [switched, tuned]
        } else {
            [tuned, switched]
        })
    };
    results
        .arm(Arm::Switched)
        .filter(|row| row.cell.decoder == decoder)
        .filter_map(pair)
        .collect()
}

pub fn accuracy(results: &Results) -> Table {
    let betas = results.betas();
    let titles = ["Decoder", "Source", "Guide", "Held out"].map(String::from);
    let mut table = Table::new(
        titles
            .into_iter()
            .chain(betas.iter().map(|beta| format!("at β = {beta}"))),
    );
    for decoder in results.decoders() {
        let overall = [Row::source_accuracy, Row::guide, Row::held_out]
            .map(|measure| results.by_seed(decoder, measure));
        let each = betas
            .iter()
            .map(|&beta| results.values(decoder, beta, Row::held_out));
        table.row(
            decoder.title(),
            overall
                .into_iter()
                .chain(each)
                .map(|values| spread(&values, 3)),
        );
    }
    table
}

/// A row of the paper's Table 1: the aggregate and then each loss, at the β where its mean is least.
pub fn least_losses(results: &Results, decoder: Decoder) -> Vec<(usize, Vec<f64>)> {
    let each = (0..LOSSES.len()).map(|loss| results.least(decoder, |row| row.coherence(loss)));
    let aggregate = results.least(decoder, Row::aggregate);
    [aggregate].into_iter().chain(each).flatten().collect()
}

/// The paper's Table 1.
pub fn coherence(results: &Results) -> Table {
    let mut table = Table::new(
        ["Decoder", "Aggregate"]
            .into_iter()
            .chain(LOSSES.map(|(_, title)| title)),
    );
    for decoder in results.decoders() {
        let found = least_losses(results, decoder).into_iter();
        let cell = |((beta, values), (paper, paper_beta)): ((usize, Vec<f64>), (f64, usize))| {
            format!(
                "{} ({beta})\npaper {paper:.2} ({paper_beta})",
                spread(&values, 3)
            )
        };
        table.row(
            decoder.title(),
            found.zip(paper::coherence(decoder)).map(cell),
        );
    }
    table
}

/// The paper's Table 4, from the losses in one domain.
pub fn spearman(
    results: &Results,
    domain: fn(&Row) -> &Scores,
    paper: Option<[[f64; 4]; 3]>,
) -> Table {
    let mut table = Table::new(["Region"].into_iter().chain(LOSSES.map(|(_, title)| title)));
    for (at, region) in REGIONS.iter().enumerate() {
        let cell = |loss: usize| {
            let found = results.predicts(|row| domain(row).losses[at][loss]);
            let mut first = vec![found.map_or(NONE.into(), |found| signed(found.value, 2))];
            first.extend(
                found
                    .and_then(|found| found.interval)
                    .map(|ends| interval(ends, 2)),
            );
            let mut second =
                Vec::from_iter(paper.map(|paper| format!("paper {}", signed(paper[at][loss], 2))));
            let seeds = found.and_then(|found| found.seeds);
            second.extend(
                seeds.map(|[low, high]| format!("seeds {} to {}", signed(low, 2), signed(high, 2))),
            );
            format!("{}\n{}", first.join(" "), second.join("; "))
                .trim_end()
                .to_owned()
        };
        table.row(region, (0..LOSSES.len()).map(cell));
    }
    table
}

/// Every run of DC, with how far its masks agree.
pub fn masks(results: &Results) -> Table {
    let seeds = results.seeds();
    let mut table = Table::new(
        ["DC at".to_owned()]
            .into_iter()
            .chain(seeds.iter().map(|seed| format!("Seed {seed}"))),
    );
    for beta in results.betas() {
        let cell = |&seed: &usize| {
            let row = results.get(Cell {
                arm: results.reading,
                decoder: Decoder::Dc,
                beta,
                seed,
            })?;
            Some(format!(
                "{:.2} → {:.3}",
                row.mask_agreement?,
                row.held_out()
            ))
        };
        table.row(
            format!("β = {beta}"),
            seeds.iter().map(|seed| cell(seed).unwrap_or(NONE.into())),
        );
    }
    table
}

/// A single change has no interval.
fn mean_change(changes: Vec<f64>) -> String {
    let first = changes.first().copied();
    match contrast(&[(1.0, changes)]) {
        Some(change) => format!(
            "{}\n{}",
            signed(change.value, 3),
            interval([change.low, change.high], 3)
        ),
        None => first.map_or(NONE.into(), |change| signed(change, 3)),
    }
}

/// An arm beside the runs of the grid that have the same source models.
pub fn against_the_grid(results: &Results, arm: Arm) -> Table {
    let mut table = Table::new([
        "Decoder",
        "Runs",
        "Guide",
        "Held out",
        "Its change",
        "Aggregate coherence",
        "Target loss",
    ]);
    for (decoder, beta) in grid() {
        let own: Vec<_> = results
            .arm(arm)
            .filter(|row| (row.cell.decoder, row.cell.beta) == (decoder, beta))
            .collect();
        if own.is_empty() {
            continue;
        }

        let twin = |row: &Row| {
            results.get(Cell {
                arm: Arm::Grid,
                ..row.cell
            })
        };
        let plain: Vec<_> = own.iter().filter_map(|row| twin(row)).collect();
        let both = |measure: fn(&Row) -> f64, places| {
            let [own, plain] =
                [&own, &plain].map(|rows| rows.iter().copied().map(measure).collect::<Vec<_>>());
            format!("{}\ngrid {}", spread(&own, places), spread(&plain, places))
        };

        let changes: Vec<f64> = own
            .iter()
            .filter_map(|row| Some(row.held_out() - twin(row)?.held_out()))
            .collect();
        let change = mean_change(changes);
        let coherence = both(Row::aggregate, 2);
        let target = both(|row| row.target.losses[0].iter().sum(), 2);
        table.row(
            format!("{} at β = {beta}", decoder.title()),
            [
                own.len().to_string(),
                both(Row::guide, 3),
                both(Row::held_out, 3),
                change,
                coherence,
                target,
            ],
        );
    }
    table
}

pub fn tuning(tuning: &Tuning) -> Table {
    let tried = DOMAINS
        .iter()
        .flat_map(|&domain| candidates(domain).into_iter().map(move |one| (domain, one)));
    let tried: Vec<_> = tried.collect();
    let title = |&(domain, (rate, warm_up)): &(&str, (f64, usize))| {
        format!(
            "{domain}\nrate {rate}{}",
            if warm_up > 0 { ", warm-up" } else { "" }
        )
    };
    let mut table = Table::new(
        ["Decoder".to_owned()]
            .into_iter()
            .chain(tried.iter().map(title)),
    );
    for decoder in Decoder::ALL {
        let cell = |&(domain, settings): &(&str, (f64, usize))| {
            let trial = tuning.0.iter().find(|t| {
                (t.decoder, t.domain, (t.rate, t.warm_up)) == (decoder, domain, settings)
            })?;
            let chosen = tuning.best(decoder, domain).is_ok_and(|best| best == trial);
            Some(format!(
                "{}{:.4}",
                if chosen { "✓ " } else { "" },
                trial.validation
            ))
        };
        table.row(
            decoder.title(),
            tried.iter().map(|one| cell(one).unwrap_or(NONE.into())),
        );
    }
    table
}
