//! `congruo prove`.

use super::args::TheoryArgs;
use super::data::{decoder_file, read_embeddings};
use super::output::{OutputArgs, Table, warn};
use super::{Status, context};
use crate::Result;
use crate::base::text::{belief, printable};
use crate::front::page::proof::{self, bounds, has_unavoidable, headline, named_rows};
use crate::front::request::prove::ProveRequest;
use crate::prove::{Callables, Proof, SentenceProof, Verdict};

/// The witnesses of so many refuted sentences are printed.
const SHOWN_WITNESSES: usize = 3;
/// So many numbers of each point are printed.
const SHOWN_AXES: usize = 10;

/// Prove that a decoder keeps the rules at every point of a region, or find points where it does
/// not
#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 proved, 1 refuted, 2 bad input or usage, 3 unknown.")]
pub(super) struct Args {
    #[command(flatten)]
    theory: TheoryArgs,

    /// ONNX files, NAME=FILE.onnx for one relation, or a checkpoint
    #[arg(required = true)]
    model: Vec<String>,

    /// The region is the box round these embeddings [default for a checkpoint: its own]
    #[arg(long, value_name = "[SORT=]FILE")]
    embeddings: Vec<String>,

    #[command(flatten)]
    request: ProveRequest,

    #[command(flatten)]
    output: OutputArgs,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let theory = args.theory.load()?.chosen;
    let files: Vec<_> = args
        .model
        .iter()
        .map(|source| decoder_file(source))
        .collect();
    let embeddings = match &args.embeddings[..] {
        [] => None,
        sources => Some(read_embeddings(sources, theory.sorts())?),
    };
    warn(&[], theory.warnings());

    let found = args.request.run(
        &theory,
        &files,
        &Callables::new(),
        embeddings,
        &context(&args.theory.theory),
    )?;
    args.output.emit(&found, || text(&found))?;
    Ok(proof::is_good(found.verdict).into())
}

fn text(found: &Proof) -> String {
    let headings = [
        "sentence",
        "verdict",
        "worst q at least",
        "at most",
        "unavoidable at least",
        "at most",
    ];
    let mut table = Table::new(&headings[..if has_unavoidable(found) { 6 } else { 4 }], 2);
    for sentence in &found.sentences {
        let verdict = [sentence.name.clone(), sentence.verdict.to_string()];
        table.row(verdict.into_iter().chain(bounds(sentence)));
    }
    let mut text = format!("{}.\n\n{table}", headline(found));

    for sentence in &found.sentences {
        if let Some(obstacle) = &sentence.obstacle {
            let name = printable(&sentence.name);
            text += &format!("`{name}` is left unknown: {obstacle}.\n");
        }
    }

    let refuted = (found.sentences.iter()).filter(|sentence| sentence.verdict == Verdict::Refuted);
    text.extend(refuted.take(SHOWN_WITNESSES).map(witness));
    text
}

/// The beliefs that break a sentence, and the points at which the decoder has them.
fn witness(sentence: &SentenceProof) -> String {
    let equalities = sentence.coinciding.iter().map(|names| names.join(" = "));
    let beliefs =
        (sentence.beliefs.iter()).map(|own| format!("{} {}", own.atom, belief(own.belief)));
    let evidence = Vec::from_iter(equalities.chain(beliefs)).join(", ");
    let mut text = format!(
        "\n{} breaks with {}\n",
        printable(&sentence.name),
        printable(&evidence)
    );

    for rows in named_rows(sentence) {
        let mut table = Table::new(&Vec::from_iter(rows[0].iter().map(String::as_str)), 1);
        rows[1..]
            .iter()
            .for_each(|row| table.row(row.iter().cloned()));
        text += &table.to_string();
    }
    for (name, point) in proof::unnamed_points(sentence) {
        let mut numbers: Vec<String> = (point.iter().take(SHOWN_AXES))
            .map(|x| format!("{x:.4}"))
            .collect();
        if point.len() > SHOWN_AXES {
            numbers.push("…".to_owned());
        }
        text += &format!("  {} = [{}]\n", printable(name), numbers.join(", "));
    }
    text
}
