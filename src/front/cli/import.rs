//! `congruo import`, and `congruo tptp` for the other way.

use std::path::PathBuf;

use super::Status;
use super::args::TheoryArgs;
use super::data::sources;
use super::output::{OutputArgs, complain, print, warn};
use crate::Result;
use crate::base::text::thousands;
use crate::front::request::rules::ImportRequest;

/// Print a theory made from an ontology, a hierarchy of labels, a miner's rules or TPTP
#[derive(clap::Args)]
pub(super) struct Args {
    /// OWL or RDFS (Turtle, RDF/XML, N-Triples), OBO, a parent,child table, paths, nested JSON,
    /// AMIE, AnyBURL or TPTP
    file: PathBuf,
    /// Keep only what it says about the relations and labels of this table, .npz file or list
    /// (repeat it for several)
    #[arg(long = "for", value_name = "DATA")]
    for_data: Vec<String>,
    /// List each statement that has no translation, and do not only count them
    #[arg(long)]
    list_skipped: bool,

    #[command(flatten)]
    request: ImportRequest,

    #[command(flatten)]
    output: OutputArgs,
}

/// Print a theory as TPTP axioms, for a prover
#[derive(clap::Args)]
pub(super) struct TptpArgs {
    #[command(flatten)]
    theory: TheoryArgs,

    /// Add this claim for the prover to prove: a theory, or a rule in quotes
    #[arg(long, value_name = "THEORY")]
    conjecture: Option<String>,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let found = args.request.run(&args.file, sources(&args.for_data))?;
    args.output
        .emit_theory(&found, &found.text, args.request.out.is_some())?;

    let counts: Vec<String> = found
        .skipped
        .iter()
        .map(|own| format!("{} ({})", own.kind, thousands(own.items.len() as u128)))
        .collect();
    if args.list_skipped {
        found.skipped.iter().for_each(|own| {
            own.items
                .iter()
                .for_each(|item| complain("not translated", &format!("{}: {item}", own.kind)))
        });
    } else if !counts.is_empty() {
        complain(
            "note",
            &format!(
                "not translated: {}. --list-skipped names each",
                counts.join("; ")
            ),
        );
    }
    warn(&found.notes, &found.warnings);
    Ok(Status::Done)
}

pub(super) fn tptp(args: &TptpArgs) -> Result<Status> {
    let theories = args.theory.load()?;
    print(&match &args.conjecture {
        Some(claim) => theories
            .chosen
            .to_tptp_with_conjecture(&theories.whole.claim(claim)?)?,
        None => theories.chosen.to_tptp()?,
    })?;
    Ok(Status::Done)
}
