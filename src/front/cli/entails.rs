//! `congruo entails`.

use std::fmt::Write;

use super::args::TheoryArgs;
use super::data::GivenArgs;
use super::output::{OutputArgs, warn};
use super::{Status, context};
use crate::base::text::printable;
use crate::entails::{Counterexample, Entailment};
use crate::front::request::questions::EntailsRequest;
use crate::front::words::domains;
use crate::{Relation, Result};

/// The most atoms of a counterexample that are printed, except in JSON.
const SHOWN: usize = 60;

/// Ask whether a claim follows from a theory, and get a smallest counterexample if it does not
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    theory: TheoryArgs,

    /// Another theory, or a rule in quotes. It may use the first one's declarations
    claim: String,

    #[command(flatten)]
    request: EntailsRequest,

    #[command(flatten)]
    given: GivenArgs,

    #[command(flatten)]
    output: OutputArgs,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let theories = args.theory.load()?;
    let claim = theories.whole.claim(&args.claim)?;
    let facts = args.given.read(&theories.whole)?;
    let found = args.request.run(
        &theories.chosen,
        &claim,
        facts,
        &context(&args.theory.theory),
    )?;

    args.output
        .emit(&found, || text(&found, args.request.equivalent))?;
    warn(
        &found.notes,
        &[theories.chosen.warnings(), claim.warnings()].concat(),
    );
    Ok(found.holds.into())
}

fn text(found: &Entailment, equivalent: bool) -> String {
    if let Some(example) = &found.counterexample {
        return refutation(example);
    }

    let size = found.size;
    let verdict = if equivalent {
        "The two are equivalent"
    } else {
        "The claim holds"
    };
    match found.holds {
        Some(_) if found.every_size => format!(
            "{verdict} at every finite size: a counterexample would contain one of the sizes that \
             were tried.\n"
        ),
        Some(_) => format!(
            "{verdict} up to size {size}. Larger domains were not tried, and may hold a \
             counterexample.\n"
        ),
        None if size == 0 => "Undecided.\n".to_owned(),
        None => format!("Undecided. There is no counterexample up to size {size}.\n"),
    }
}

fn refutation(example: &Counterexample) -> String {
    let (goal, premises) = if example.reversed {
        ("theory", "claim")
    } else {
        ("claim", "theory")
    };
    let mut text = format!(
        "The {goal} does not follow from the {premises}. This solution, on {}, breaks `{}`:\n",
        domains(&example.sizes),
        printable(&example.breaks)
    );

    let atoms = example.numbers.iter().chain(&example.true_atoms);
    for atom in atoms.clone().take(SHOWN) {
        _ = writeln!(text, "  {}", printable(&atom.to_string()));
    }
    let mut relations = example.world.theory.relations().iter();
    let has_only_numbers = relations.all(Relation::is_number);
    text + &match atoms.count() {
        count if count > SHOWN => format!("  and {} more; --json lists all\n", count - SHOWN),
        _ if has_only_numbers => String::new(),
        _ if example.true_atoms.is_empty() => "  every atom is false\n".to_owned(),
        _ => "  every other atom is false\n".to_owned(),
    }
}
