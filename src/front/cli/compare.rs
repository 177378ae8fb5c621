//! `congruo compare`.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::args::TheoryArgs;
use super::data::DataArgs;
use super::gate::{further, reporting_errors};
use super::output::{LongOutputArgs, Table, rows_shown, warn_of};
use super::{Status, context, slices};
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
    let verdicts: String = (1..comparison.models.len())
        .map(|model| verdict(comparison, model))
        .collect();

    let (tested, table) = if comparison.paired.is_empty() {
        (Figure::Loss, losses(comparison, all))
    } else {
        (Figure::Change, slices::paired(comparison, all))
    };
    let trials = further(Some(&comparison.gate), tested, all);
    format!("{verdicts}{trials}\n{table}")
}

/// One line on how a model fares against the reference.
fn verdict(comparison: &Comparison, model: usize) -> String {
    let name = &comparison.models[model];
    let is_own = |difference: &&Difference| difference.model == model;
    let worse: Vec<&str> = (comparison.worse.iter().filter(is_own))
        .map(|difference| difference.sentence.as_str())
        .collect();
    let better = comparison.better.iter().filter(is_own).count();
    let is_undecided =
        comparison.gate.trials.iter().any(|trial| {
            trial.outcome == Outcome::Undecided && trial.structure.as_ref() == Some(name)
        });

    let verdict = match worse.len() {
        0 if is_undecided => "may be worse".to_owned(),
        0 => "is nowhere worse".to_owned(),
        _ => format!("is WORSE in {}", listed(&worse)),
    };
    format!(
        "against {}, {} {verdict}, and better in {better} of {}\n",
        printable(&comparison.models[0]),
        printable(name),
        comparison.checks[0].sentences.len()
    )
}

/// The word "worse" or "better", by model and sentence.
fn marks(comparison: &Comparison) -> FxHashMap<(usize, &str), &'static str> {
    let mut marks = FxHashMap::default();
    for (differences, mark) in [(&comparison.worse, "worse"), (&comparison.better, "better")] {
        for difference in differences {
            marks.insert((difference.model, difference.sentence.as_str()), mark);
        }
    }
    marks
}

/// A row for each sentence, with three columns for each model.
fn losses(comparison: &Comparison, all: bool) -> String {
    let checks = &comparison.checks;
    let sentences = &checks[0].sentences;
    let marks = marks(comparison);
    let mark = |model: usize, place: usize| {
        let key = (model, sentences[place].name.as_str());
        marks.get(&key).copied().unwrap_or("")
    };

    let shown = rows_shown(sentences.len(), all);
    let mut places: Vec<usize> = (0..sentences.len()).collect();
    let mut rest = String::new();
    if shown < sentences.len() {
        // In the alphabet, "worse" is after "better", which is after no mark.
        places = checks[checks.len() - 1].ranked();
        places
            .sort_by_key(|&place| Reverse((1..checks.len()).map(|model| mark(model, place)).max()));
        places.truncate(shown);
        rest = format!(
            "These are {shown} of {} sentences, the worse ones first; --all prints every one.\n",
            thousands(sentences.len() as u128)
        );
    }

    let mut header = vec!["loss of"];
    for name in &comparison.models {
        header.extend([name, "violations", ""]);
    }
    let mut table = Table::new(&header, 1);
    for place in places {
        let mut row = vec![sentences[place].name.clone()];
        for (model, check) in checks.iter().enumerate() {
            row.push(figure(check.sentences[place].loss));
            row.push(thousands(check.sentences[place].violations));
            row.push(mark(model, place).to_owned());
        }
        table.row(row);
    }

    let mut totals = vec!["the theory".to_owned()];
    for check in checks {
        totals.extend([figure(check.loss), String::new(), String::new()]);
    }
    table.row(totals);
    format!("{table}{rest}")
}
