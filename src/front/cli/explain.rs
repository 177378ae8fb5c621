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
    let mut out = headline(explanation);

    let blame = &explanation.blame;
    out += &culprits("relation", &blame.relations);
    out += &culprits("object", &blame.objects);
    out += &culprits("atom", &blame.atoms);

    let mut sentences: Vec<&SentenceExplanation> = explanation.sentences.iter().collect();
    sentences.retain(|sentence| sentence.loss > 0.0);
    sentences.sort_by(|a, b| b.loss.total_cmp(&a.loss));
    for shown in sentences.iter().take(SENTENCES_SHOWN) {
        out += &sentence(shown);
    }

    let hidden = sentences.len().saturating_sub(SENTENCES_SHOWN);
    if hidden > 0 {
        out += &format!("\nand {hidden} more with some loss: see one with --only NAME\n");
    }
    out
}

fn headline(explanation: &Explanation) -> String {
    let scope = match &explanation.object {
        Some(name) => format!(" over the groundings that bind {}", printable(name)),
        None => String::new(),
    };
    let mut out = format!("loss {}{scope}\n", figure(explanation.loss));

    if let Some(change) = &explanation.best_change {
        _ = writeln!(
            out,
            "best single change: {} from {} to {} lowers it by {}",
            printable(&change.atom),
            belief(change.from),
            belief(change.to),
            figure(change.gain)
        );
    }
    out
}

fn culprits(title: &str, culprits: &[Culprit]) -> String {
    if culprits.is_empty() {
        return String::new();
    }

    let mut table = Table::new(&[title, "belief", "blame"], 1);
    for culprit in culprits {
        let believed = culprit.belief.map_or(String::new(), belief);
        table.row([culprit.name.clone(), believed, percent(culprit.share)]);
    }
    format!("\n{table}")
}

fn sentence(sentence: &SentenceExplanation) -> String {
    let mut out = format!(
        "\n{}: {}\nloss {}, {} violated of {} groundings\n",
        printable(&sentence.name),
        one_line(&sentence.text),
        figure(sentence.loss),
        thousands(sentence.violations),
        thousands(sentence.groundings),
    );
    if !sentence.rows.is_empty() {
        for line in failing_rows(sentence).to_string().lines() {
            _ = writeln!(out, "  {line}");
        }
    }
    out + "worst groundings:\n" + &witnesses(&sentence.worst)
}

/// The rows of the sentence's truth table in which it fails.
fn failing_rows(sentence: &SentenceExplanation) -> Table {
    let is_wide = sentence.columns.len() > COLUMNS_SHOWN;
    let columns: Vec<&str> = if is_wide {
        vec!["true, and all else false"]
    } else {
        sentence.columns.iter().map(String::as_str).collect()
    };
    let header = [&columns[..], &["expected violations", "share"]].concat();

    let mut table = Table::new(&header, columns.len());
    for row in &sentence.rows {
        let mut cells: Vec<String> = if is_wide {
            let true_atoms: Vec<&str> = (row.values.chars().zip(&sentence.columns))
                .filter(|&(value, _)| value == 'T')
                .map(|(_, column)| column.as_str())
                .collect();
            vec![true_atoms.join(", ")]
        } else {
            row.values.chars().map(String::from).collect()
        };
        cells.extend([figure(row.expected_violations), percent(row.share)]);
        table.row(cells);
    }
    table
}
