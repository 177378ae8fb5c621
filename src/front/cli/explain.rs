//! `congruo explain`.

use std::fmt::Write;

use super::args::TheoryArgs;
use super::data::DataArgs;
use super::output::{OutputArgs, Table, warn};
use super::scores::{one_line, witnesses};
use super::{Status, context};
use crate::Result;
use crate::base::text::{belief, figure, percent, printable, thousands};
use crate::explain::{Culprit, Explanation, SentenceExplanation};
use crate::front::request::check::ExplainRequest;

/// Of a whole theory, this many sentences are shown in full.
const SENTENCES_SHOWN: usize = 3;

/// Truth tables with more columns are shown as lists of their true atoms.
const COLUMNS_SHOWN: usize = 8;

/// Say what carries the loss, how each rule fails, and which one belief to change first
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    theory: TheoryArgs,

    /// The beliefs, as for `check`
    #[arg(required = true)]
    data: Vec<String>,

    #[command(flatten)]
    request: ExplainRequest,

    #[command(flatten)]
    reading: DataArgs,

    #[command(flatten)]
    output: OutputArgs,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let theories = args.theory.load()?;
    let beliefs = args.reading.read(&theories, &args.data)?;
    let explanation =
        args.request
            .run(&theories.chosen, &beliefs, &context(&args.theory.theory))?;

    args.output.emit(&explanation, || render(&explanation))?;
    warn(&explanation.notes, theories.chosen.warnings());
    Ok(Status::Done)
}

fn render(explanation: &Explanation) -> String {
    let scope = explanation.object.as_ref().map_or(String::new(), |name| {
        format!(" over the groundings that bind {}", printable(name))
    });
    let mut out = format!("loss {}{scope}\n", figure(explanation.loss));
    if let Some(change) = &explanation.best_change {
        let (atom, from, to) = (
            printable(&change.atom),
            belief(change.from),
            belief(change.to),
        );
        _ = writeln!(
            out,
            "best single change: {atom} from {from} to {to} lowers it by {}",
            figure(change.gain)
        );
    }
    let blame = &explanation.blame;
    for (title, culprits) in [
        ("relation", &blame.relations),
        ("object", &blame.objects),
        ("atom", &blame.atoms),
    ] {
        let mut table = Table::new(&[title, "belief", "blame"], 1);
        let row = |culprit: &Culprit| {
            [
                culprit.name.clone(),
                culprit.belief.map_or(String::new(), belief),
                percent(culprit.share),
            ]
        };
        culprits.iter().for_each(|culprit| table.row(row(culprit)));
        if !culprits.is_empty() {
            _ = write!(out, "\n{table}");
        }
    }
    let mut sentences: Vec<&SentenceExplanation> = explanation
        .sentences
        .iter()
        .filter(|sentence| sentence.loss > 0.0)
        .collect();
    sentences.sort_by(|a, b| b.loss.total_cmp(&a.loss));
    sentences
        .iter()
        .take(SENTENCES_SHOWN)
        .for_each(|shown| out += &sentence(shown));
    if sentences.len() > SENTENCES_SHOWN {
        _ = writeln!(
            out,
            "\nand {} more with some loss: see one with --only NAME",
            sentences.len() - SENTENCES_SHOWN
        );
    }
    out
}

fn sentence(sentence: &SentenceExplanation) -> String {
    let (violations, groundings) = (
        thousands(sentence.violations),
        thousands(sentence.groundings),
    );
    let mut out = format!(
        "\n{}: {}\n",
        printable(&sentence.name),
        one_line(&sentence.text)
    );
    _ = writeln!(
        out,
        "loss {}, {violations} violated of {groundings} groundings",
        figure(sentence.loss)
    );
    let wide = sentence.columns.len() > COLUMNS_SHOWN;
    let columns: Vec<&str> = if wide {
        vec!["true, and all else false"]
    } else {
        sentence.columns.iter().map(String::as_str).collect()
    };
    let mut table = Table::new(
        &[&columns[..], &["expected violations", "share"]].concat(),
        columns.len(),
    );
    for row in &sentence.rows {
        let truths = row
            .values
            .chars()
            .zip(&sentence.columns)
            .filter(|&(value, _)| value == 'T')
            .map(|(_, column)| column.as_str());
        let cells = if wide {
            vec![truths.collect::<Vec<_>>().join(", ")]
        } else {
            row.values.chars().map(String::from).collect()
        };
        table.row(
            cells
                .into_iter()
                .chain([figure(row.expected_violations), percent(row.share)]),
        );
    }
    if !sentence.rows.is_empty() {
        table
            .to_string()
            .lines()
            .for_each(|line| _ = writeln!(out, "  {line}"));
    }
    out + "worst groundings:\n" + &witnesses(&sentence.worst)
}
