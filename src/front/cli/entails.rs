//! `congruo entails`.

use std::fmt::Write;

use super::Status;
use super::args::{TheoryArgs, duration, seconds};
use super::data::GivenArgs;
use super::lint::domains;
use super::output::{OutputArgs, warn};
use crate::Result;
use crate::base::text::printable;
use crate::data::io::{Content, Destination};

use crate::entails::{Entailment, EntailsOptions, entails};

/// The most atoms of a counterexample that are printed, except in JSON.
const SHOWN: usize = 60;

/// Ask whether a claim follows from a theory, and get a smallest counterexample if it does not
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    theory: TheoryArgs,
    /// Another theory, or a rule in quotes. It may use the first one's declarations
    claim: String,
    /// Try up to this many objects in each sort that the theory leaves open
    #[arg(long, value_name = "N", default_value_t = EntailsOptions::default().size)]
    size: usize,
    /// Also ask whether the theory follows from the claim
    #[arg(long)]
    equivalent: bool,
    /// Write the counterexample to this .csv or .npz file, which `check` reads
    #[arg(long, value_name = "FILE", value_parser = Content::Beliefs)]
    out: Option<Destination>,
    /// Give up after this long, with exit status 3
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value_t = EntailsOptions::default().budget.as_secs_f64())]
    budget: f64,
    #[command(flatten)]
    given: GivenArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let theories = args.theory.load()?;
    let (claim, facts) = (theories.whole.claim(&args.claim)?, args.given.read(&theories.whole)?);
    let options = EntailsOptions {
        size: args.size,
        equivalent: args.equivalent,
        facts,
        budget: duration(args.budget),
        monitor: None,
    };
    let found = entails(&theories.chosen, &claim, &options)?;
    found.counterexample.as_ref().zip(args.out.as_ref()).map(|(example, path)| example.world.save(path)).transpose()?;
    args.output.emit(&found, || text(&found, args.equivalent))?;
    warn(&found.notes, &[theories.chosen.warnings(), claim.warnings()].concat());
    Ok(found.holds.into())
}

fn text(found: &Entailment, equivalent: bool) -> String {
    let (size, verdict) = (found.size, if equivalent { "The two are equivalent" } else { "The claim holds" });
    let Some(example) = &found.counterexample else {
        return match found.holds {
            Some(_) if found.every_size => format!(
                "{verdict} at every finite size: a counterexample would contain one of the sizes that were tried.\n"
            ),
            Some(_) => {
                format!("{verdict} up to size {size}. Larger domains were not tried, and may hold a counterexample.\n")
            }
            None if size == 0 => "Undecided.\n".to_owned(),
            None => format!("Undecided. There is no counterexample up to size {size}.\n"),
        };
    };
    let (goal, model) = if example.reversed { ("theory", "claim") } else { ("claim", "theory") };
    let mut text = format!(
        "The {goal} does not follow from the {model}. This model, on {}, breaks `{}`:\n",
        domains(&example.sizes),
        printable(&example.breaks)
    );
    let atoms = || example.numbers.iter().chain(&example.true_atoms);
    atoms().take(SHOWN).for_each(|atom| _ = writeln!(text, "  {}", printable(&atom.to_string())));
    text + &match atoms().count() {
        count if count > SHOWN => format!("  and {} more; --json lists all\n", count - SHOWN),
        _ if example.true_atoms.is_empty() => "  every atom is false\n".to_owned(),
        _ => "  every other atom is false\n".to_owned(),
    }
}
