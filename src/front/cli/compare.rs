//! `congruo compare`.

use std::fmt::Write;

use super::Status;
use super::args::TheoryArgs;
use super::check::ScoringArgs;
use super::data::DataArgs;
use super::gate::{GateArgs, further};
use super::output::{OutputArgs, Table, warn_of, write};
use super::scores::ROWS;
use crate::base::text::{figure, listed, printable, thousands};
use crate::data::io::{Content, Destination};
use crate::front::ci::{Findings, Reports};
use crate::front::page;
use crate::gate::{Figure, Outcome};
use crate::tasks::compare::Contest;
use crate::{Comparison, Difference, Result};

/// Compare models on one theory, sentence by sentence; exit with 1 if any got worse than the first
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    theory: TheoryArgs,

    /// One file or folder for each model, the reference first
    #[arg(required = true)]
    data: Vec<String>,

    /// Take the models from the values of this column of one table
    #[arg(long, value_name = "COLUMN")]
    by: Option<String>,

    /// Let a sentence's loss grow by this share, such as 0.05, before it counts as worse
    #[arg(long, value_name = "SHARE", default_value_t = 0.0)]
    tolerance: f64,

    #[command(flatten)]
    gate: GateArgs,
    #[command(flatten)]
    scoring: ScoringArgs,

    #[command(flatten)]
    reading: DataArgs,

    #[command(flatten)]
    output: OutputArgs,

    /// Also write a page that works offline
    #[arg(long, value_name = "FILE", value_parser = Content::Page)]
    html: Option<Destination>,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    args.gate.run(&args.theory.theory, |reports| compare(args, reports))
}

fn compare(args: &Args, reports: &Reports) -> Result<Status> {
    let theories = args.scoring.load(&args.theory)?;
    let options = args.scoring.options(args.gate.limits(None));
    let mut contest = Contest::new(&theories.chosen, &options, args.tolerance);
    let mut pictures = Vec::new();
    let mut score = |name: String, beliefs: crate::Beliefs<'static>| {
        contest.enter(name, beliefs, |beliefs, check| {
            if args.html.is_some() {
                pictures.push(page::Pictures::new(&theories.chosen, beliefs, check, &options)?);
            }
            Ok(())
        })
    };
    match &args.by {
        Some(by) => args
            .reading
            .read_split(&theories, &args.data, by)?
            .into_iter()
            .try_for_each(|(name, beliefs)| score(name, beliefs))?,
        None => args.data.iter().try_for_each(|source| {
            score(source.clone(), args.reading.read(&theories, std::slice::from_ref(source))?)
        })?,
    }
    let comparison = contest.finish()?;
    let gate = Some(&comparison.gate);
    reports.write(&args.theory.theory, &Findings::of_several(gate, &comparison.models, &comparison.checks))?;
    if let Some(path) = &args.html {
        write(path, &page::comparison(&args.theory.theory, &comparison, &pictures))?;
    }
    args.output.emit(&comparison, || render(&comparison, args.gate.all))?;
    comparison.models.iter().zip(&comparison.checks).for_each(|(name, check)| warn_of(name, check));
    Ok(gate.into())
}

fn render(comparison: &Comparison, all: bool) -> String {
    let Comparison { models, checks, worse, better, .. } = comparison;
    let is_undecided = |name: &String| {
        let mut trials = comparison.gate.trials.iter();
        trials.any(|trial| trial.outcome == Outcome::Undecided && trial.structure.as_ref() == Some(name))
    };
    let mut out = String::new();
    for (model, name) in models.iter().enumerate().skip(1) {
        let names = |list: &[Difference]| {
            list.iter().filter(|d| d.model == model).map(|d| d.sentence.clone()).collect::<Vec<_>>()
        };
        let (worse, better) = (names(worse), names(better));
        let verdict = match worse.len() {
            0 if is_undecided(name) => "may be worse".to_owned(),
            0 => "is nowhere worse".to_owned(),
            _ => format!("is WORSE in {}", listed(&worse.iter().map(String::as_str).collect::<Vec<_>>())),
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
    let marked = worse.iter().map(|d| (d, "worse")).chain(better.iter().map(|d| (d, "better")));
    let marks: rustc_hash::FxHashMap<_, _> = marked.map(|(d, mark)| ((d.model, d.sentence.as_str()), mark)).collect();
    let mark = |model: usize, place: usize| {
        marks.get(&(model, checks[0].sentences[place].name.as_str())).copied().unwrap_or("")
    };
    let (mut places, mut rest): (Vec<usize>, _) = ((0..checks[0].sentences.len()).collect(), String::new());
    if !all && places.len() > ROWS.0 {
        rest = format!(
            "These are {} of {} sentences, the worse ones first; --all prints every one.\n",
            ROWS.1,
            thousands(places.len() as u128)
        );
        places = checks[checks.len() - 1].ranked();
        places.sort_by_key(|&place| std::cmp::Reverse((1..checks.len()).map(|model| mark(model, place)).max()));
        places.truncate(ROWS.1);
    }
    let header = models.iter().flat_map(|name| [name.as_str(), "violations", ""]);
    let mut table = Table::new(&["loss of"].into_iter().chain(header).collect::<Vec<_>>(), 1);
    for place in places {
        let cells = checks.iter().enumerate().flat_map(|(model, check)| {
            [
                figure(check.sentences[place].loss),
                thousands(check.sentences[place].violations),
                mark(model, place).to_owned(),
            ]
        });
        table.row([checks[0].sentences[place].name.clone()].into_iter().chain(cells));
    }
    table.row(
        ["the theory".to_owned()]
            .into_iter()
            .chain(checks.iter().flat_map(|check| [figure(check.loss), String::new(), String::new()])),
    );
    format!("{out}\n{table}{rest}")
}
