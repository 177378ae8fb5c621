//! `congruo compare`.

use std::fmt::Write;

use super::args::TheoryArgs;
use super::data::DataArgs;
use super::gate::{further, reporting_errors};
use super::output::{LongOutputArgs, Table, warn_of};
use super::scores::ROWS;
use super::{Status, context};
use crate::base::text::{figure, listed, printable, thousands};
use crate::front::request::compare::CompareRequest;
use crate::gate::{Figure, Outcome};
use crate::{Comparison, Difference, Result};

/// Compare models on one theory, sentence by sentence, and fail if any got worse than the first
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    theory: TheoryArgs,

    /// One file or folder for each model, the reference first
    #[arg(required = true)]
    data: Vec<String>,

    #[command(flatten)]
    request: CompareRequest,

    #[command(flatten)]
    reading: DataArgs,

    #[command(flatten)]
    output: LongOutputArgs,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    reporting_errors(&args.request.gate, &args.theory.theory, || {
        let theories = args.theory.load()?;
        let models = args
            .reading
            .read_each(&theories, &args.data, args.request.by.as_deref())?;
        let found = args
            .request
            .run(&theories.chosen, models, &context(&args.theory.theory))?;

        args.output
            .emit(&found, || render(&found, args.output.all))?;
        for (name, check) in found.models.iter().zip(&found.checks) {
            warn_of(name, check);
        }
        Ok(Some(&found.gate).into())
    })
}

fn render(comparison: &Comparison, all: bool) -> String {
    let Comparison {
        models,
        checks,
        worse,
        better,
        ..
    } = comparison;
    let is_undecided = |name: &String| {
        let mut trials = comparison.gate.trials.iter();
        trials.any(|trial| {
            trial.outcome == Outcome::Undecided && trial.structure.as_ref() == Some(name)
        })
    };
    let mut out = String::new();
    for (model, name) in models.iter().enumerate().skip(1) {
        let names = |list: &[Difference]| {
            list.iter()
                .filter(|d| d.model == model)
                .map(|d| d.sentence.clone())
                .collect::<Vec<_>>()
        };
        let (worse, better) = (names(worse), names(better));
        let verdict = match worse.len() {
            0 if is_undecided(name) => "may be worse".to_owned(),
            0 => "is nowhere worse".to_owned(),
            _ => format!(
                "is WORSE in {}",
                listed(&worse.iter().map(String::as_str).collect::<Vec<_>>())
            ),
        };
        _ = writeln!(
            out,
            "against {}, {} {verdict}, and better in {} of {}",
            printable(&models[0]),
            printable(name),
            better.len(),
            checks[0].sentences.len()
        );
    }
    if !comparison.paired.is_empty() {
        return format!(
            "{out}{}\n{}",
            further(Some(&comparison.gate), Figure::Change, all),
            super::slices::paired(comparison, all)
        );
    }
    out += &further(Some(&comparison.gate), Figure::Loss, all);
    let marked = worse
        .iter()
        .map(|d| (d, "worse"))
        .chain(better.iter().map(|d| (d, "better")));
    let marks: rustc_hash::FxHashMap<_, _> = marked
        .map(|(d, mark)| ((d.model, d.sentence.as_str()), mark))
        .collect();
    let mark = |model: usize, place: usize| {
        marks
            .get(&(model, checks[0].sentences[place].name.as_str()))
            .copied()
            .unwrap_or("")
    };
    let (mut places, mut rest): (Vec<usize>, _) =
        ((0..checks[0].sentences.len()).collect(), String::new());
    if !all && places.len() > ROWS.0 {
        rest = format!(
            "These are {} of {} sentences, the worse ones first; --all prints every one.\n",
            ROWS.1,
            thousands(places.len() as u128)
        );
        places = checks[checks.len() - 1].ranked();
        places.sort_by_key(|&place| {
            std::cmp::Reverse((1..checks.len()).map(|model| mark(model, place)).max())
        });
        places.truncate(ROWS.1);
    }
    let header = models
        .iter()
        .flat_map(|name| [name.as_str(), "violations", ""]);
    let mut table = Table::new(
        &["loss of"].into_iter().chain(header).collect::<Vec<_>>(),
        1,
    );
    for place in places {
        let cells = checks.iter().enumerate().flat_map(|(model, check)| {
            [
                figure(check.sentences[place].loss),
                thousands(check.sentences[place].violations),
                mark(model, place).to_owned(),
            ]
        });
        table.row(
            [checks[0].sentences[place].name.clone()]
                .into_iter()
                .chain(cells),
        );
    }
    table.row(
        ["the theory".to_owned()].into_iter().chain(
            checks
                .iter()
                .flat_map(|check| [figure(check.loss), String::new(), String::new()]),
        ),
    );
    format!("{out}\n{table}{rest}")
}
