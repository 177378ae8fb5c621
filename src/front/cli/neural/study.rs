//! `congruo study`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use clap::builder::RangedU64ValueParser;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use super::device::DeviceArgs;
use super::train::cached_mnist;
use crate::base::json;
use crate::base::text::{duration, printable};
use crate::front::cli::output::{OutputArgs, Table, complain};
use crate::front::study::{
    self, Arm, BETAS, Cell, Claim, Decoder, Design, Event, Folder, PAGE, Preset, Results, Runner,
};
use crate::neural::Dataset;
use crate::{Error, Result};

/// Run the paper's experiment, and write a report that judges its claims
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  congruo study --out first-look
  congruo study --preset cpu --out study
  congruo study --preset cpu --arm grid --decoder dc --beta 8 --seed 1 --out part
  congruo study --preset cpu --arm rescaled --out study
  congruo study --merge part other-part --out study

Cells run side by side, one for each thread. Repeat a command that was stopped, and it goes on.")]
pub(in crate::cli) struct Args {
    /// The folder for the rows, the models and the report
    #[arg(long, value_name = "DIR", default_value = "study")]
    out: PathBuf,

    /// Train nothing: add the rows of these folders or tables to those in DIR, and write the report
    /// again
    #[arg(long, value_name = "PATH", num_args = 0.., conflicts_with = "RunArgs")]
    merge: Option<Vec<PathBuf>>,

    #[command(flatten)]
    run: RunArgs,

    #[command(flatten)]
    device: DeviceArgs,

    #[command(flatten)]
    output: OutputArgs,
}

#[derive(clap::Args)]
struct RunArgs {
    /// How much to run
    #[arg(long, value_enum, default_value_t = Preset::Quick)]
    preset: Preset,

    /// A folder with the four IDX files of MNIST [default: download it once]
    #[arg(long, value_name = "DIR")]
    mnist: Option<PathBuf>,

    /// First search for each decoder's rates and warm-up, in place of taking those of the published
    /// search
    #[arg(long)]
    tune: bool,

    /// Train nothing: list the cells, and which are done
    #[arg(long)]
    list: bool,

    /// Run these arms, in place of the preset's
    #[arg(long, value_name = "ARM,...", value_enum, value_delimiter = ',', help_heading = CELLS)]
    arm: Vec<Arm>,

    /// Run these decoders
    #[arg(long, value_name = "NAME,...", value_enum, value_delimiter = ',', help_heading = CELLS)]
    decoder: Vec<Decoder>,

    /// Run these values of β, of 1, 4, 8 and 12
    #[arg(long, value_name = "B,...", value_parser = beta, value_delimiter = ',', help_heading = CELLS)]
    beta: Vec<usize>,

    /// Run these seeds
    #[arg(long, value_name = "S,...", value_parser = within(0, 1_000_000), value_delimiter = ',', help_heading = CELLS)]
    seed: Vec<usize>,

    /// The most steps on MNIST
    #[arg(long, value_name = "N", value_parser = within(1, 1_000_000_000), help_heading = SETTINGS)]
    source_steps: Option<usize>,

    /// The most steps on BlockStacks
    #[arg(long, value_name = "N", value_parser = within(1, 1_000_000_000), help_heading = SETTINGS)]
    target_steps: Option<usize>,

    /// Render this many BlockStacks images [default: 12000]
    #[arg(long, value_name = "N", help_heading = SETTINGS)]
    count: Option<usize>,

    /// Score this many points of each region [default: 300]
    #[arg(long, value_name = "N", value_parser = within(1, 5000), help_heading = SETTINGS)]
    points: Option<usize>,
}

const CELLS: &str = "Choosing cells";
const SETTINGS: &str = "Changing the preset";

fn beta(text: &str) -> Result<usize, &'static str> {
    text.parse()
        .ok()
        .filter(|beta| BETAS.contains(beta))
        .ok_or("choose 1, 4, 8 or 12")
}

fn within(least: u64, most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(least..=most)
}

impl RunArgs {
    fn design(&self) -> Design {
        let preset = self.preset.design();
        Design {
            source_steps: self.source_steps.unwrap_or(preset.source_steps),
            target_steps: self.target_steps.unwrap_or(preset.target_steps),
            count: self.count.unwrap_or(preset.count),
            points: self.points.unwrap_or(preset.points),
            ..preset
        }
    }

    /// Seed by seed within an arm, so that a study cut short still covers the grid.
    fn cells(&self) -> Vec<Cell> {
        fn chosen<T: Copy + Ord>(asked: &[T], preset: &[T]) -> BTreeSet<T> {
            if asked.is_empty() { preset } else { asked }
                .iter()
                .copied()
                .collect()
        }
        let mut cells = Vec::new();
        for arm in chosen(&self.arm, self.preset.arms()) {
            if let Some(planned) = arm.planned() {
                let allows = |asked: &[usize], own| asked.is_empty() || asked.contains(&own);
                cells.extend(planned.into_iter().filter(|cell| {
                    chosen(&self.decoder, &Decoder::ALL).contains(&cell.decoder)
                        && allows(&self.beta, cell.beta)
                        && allows(&self.seed, cell.seed)
                }));
                continue;
            }
            let (decoders, betas, seeds) = self.preset.axes(arm);
            // Unless an arm is named, the choices narrow the other arms and never widen them.
            let widens = arm == Arm::Grid || !self.arm.is_empty();
            for seed in chosen(&self.seed, seeds) {
                for beta in chosen(&self.beta, betas) {
                    let fits = |decoder: &Decoder| {
                        decoders.contains(decoder) && betas.contains(&beta) && seeds.contains(&seed)
                    };
                    let kept = chosen(&self.decoder, decoders)
                        .into_iter()
                        .filter(|decoder| widens || fits(decoder));
                    cells.extend(kept.map(|decoder| Cell {
                        arm,
                        decoder,
                        beta,
                        seed,
                    }));
                }
            }
        }
        cells
    }
}

#[derive(Serialize)]
struct Listing {
    format: u32,
    cells: Vec<Listed>,
}

#[derive(Serialize)]
struct Listed {
    arm: String,
    decoder: String,
    beta: usize,
    seed: usize,
    done: bool,
}

#[derive(Serialize)]
struct Summary {
    format: u32,
    runs: usize,
    page: String,
    claims: Vec<Claim>,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let folder = Folder(args.out.clone());
    let others = args.merge.as_deref().unwrap_or_default();
    let mut results = folder.results(others)?;

    let mut failed = 0;
    if args.merge.is_none() {
        results.admit(&args.run.design(), None, None)?;
        if args.run.list {
            return list(args, &results);
        }
        failed = train(&args.run, &args.device, &folder, &results)?;
        results = folder.results(&[])?;
    }

    if failed == 0 || results.rows().next().is_some() {
        let results = results.leading();
        let claims = study::publish(&results, &folder, others)?;
        let page = args.out.join(PAGE).to_string_lossy().into_owned();
        let summary = Summary {
            format: json::FORMAT,
            runs: results.rows().count(),
            page,
            claims,
        };
        args.output.emit(&summary, || render(&results, &summary))?;
    }
    match failed {
        0 => Ok(()),
        _ => Err(Error::usage(format!(
            "{failed} of the cells failed, and the report lacks them"
        ))
        .help("mend the faults above, and repeat the command")),
    }
}

fn list(args: &Args, results: &Results) -> Result<()> {
    let listed = |cell @ Cell {
                      arm,
                      decoder,
                      beta,
                      seed,
                  }| Listed {
        arm: arm.to_string(),
        decoder: decoder.to_string(),
        beta,
        seed,
        done: results.get(cell).is_some(),
    };
    let listing = Listing {
        format: json::FORMAT,
        cells: args.run.cells().into_iter().map(listed).collect(),
    };
    args.output.emit(&listing, || {
        let mut table = Table::new(&["arm", "decoder", "beta", "seed", "state"], 5);
        for Listed {
            arm,
            decoder,
            beta,
            seed,
            done,
        } in &listing.cells
        {
            table.row([
                arm.as_str(),
                decoder,
                &beta.to_string(),
                &seed.to_string(),
                if *done { "done" } else { "to do" },
            ]);
        }
        table.to_string()
    })
}

/// Runs the cells that are still to do, and gives how many failed.
fn train(args: &RunArgs, device: &DeviceArgs, folder: &Folder, done: &Results) -> Result<usize> {
    let design = args.design();
    let mut cells = args.cells();
    let all = cells.len();
    cells.retain(|&cell| done.get(cell).is_none());
    if cells.is_empty() && !args.tune {
        return Ok(0);
    }
    // A device that is not there is one error, and not one for each cell.
    device.open()?;
    let digits = Dataset::idx(&args.mnist.clone().map_or_else(cached_mnist, Ok)?)?;
    complain(
        "note",
        &format!(
            "cells to run at the preset {}: {} of {all}",
            design.preset,
            cells.len()
        ),
    );

    let style = ProgressStyle::with_template("{wide_bar} {pos} of {len} cells, {elapsed}{msg}");
    let bar =
        ProgressBar::new(cells.len() as u64).with_style(style.expect("the template is valid"));
    let bar = bar.with_finish(ProgressFinish::AndClear);

    let steps = AtomicUsize::new(0);
    let finished = AtomicUsize::new(0);
    let say = |kind, text: String| bar.suspend(|| complain(kind, &text));
    let count = || {
        bar.inc(1);
        format!(
            "{} of {}",
            finished.fetch_add(1, Ordering::Relaxed) + 1,
            cells.len()
        )
    };
    let listen = |event: Event<'_>| match event {
        Event::Step => bar.set_message(format!(
            ", {} steps",
            steps.fetch_add(1, Ordering::Relaxed) + 1
        )),
        Event::Tried(trial) => {
            let settings = format!("rate {}, warm-up {}", trial.rate, trial.warm_up);
            say(
                "note",
                format!(
                    "{} {}, {settings}: validation {:.4}",
                    trial.decoder, trial.domain, trial.validation
                ),
            );
        }
        Event::Done(row, seconds) => {
            say(
                "note",
                format!(
                    "{}, {}: held out {:.3}, in {}",
                    count(),
                    row.cell,
                    row.held_out(),
                    duration(seconds)
                ),
            );
        }
        Event::Failed(cell, error) => say("error", format!("{}, {cell}: {error}", count())),
    };
    Runner::new(folder, design, digits, &|| device.open(), &listen).run(&cells, done, args.tune)
}

fn render(results: &Results, summary: &Summary) -> String {
    let accuracy = study::accuracy(results);
    let mut table = Table::new(
        &accuracy
            .header
            .iter()
            .map(String::as_str)
            .collect::<Vec<_>>(),
        1,
    );
    accuracy.rows.iter().for_each(|row| table.row(row));
    let mut claims = Table::new(&["Claim", "Verdict"], 2);
    summary
        .claims
        .iter()
        .for_each(|claim| claims.row([claim.claim.to_owned(), claim.verdict.to_string()]));
    let claims = if results.whole().is_some() {
        claims.to_string()
    } else {
        summary.claims[0].evidence.join(" ") + "\n"
    };
    format!(
        "{}\n\n{claims}\nThe report is {}\n",
        table.to_string().trim_end(),
        printable(&summary.page)
    )
    .trim_start()
    .into()
}
