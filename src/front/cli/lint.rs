//! `congruo lint`.

use super::Status;
use super::args::{Size, TheoryArgs, duration, seconds, size, sizes};
use super::data::GivenArgs;
use super::output::{OutputArgs, warn};
use crate::Result;
use crate::base::text::{printable, thousands};
use crate::gate::Limits;
use crate::tasks::lint::{Lint, LintOptions, lint};

/// The most items of one list that are printed, except in JSON.
const SHOWN: usize = 20;

/// Examine a theory with no data: whether it can hold, which sentences add nothing, and how many models it has
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    theory: TheoryArgs,

    /// Give every sort N objects, or with SORT=N one sort (repeat it for several) [default: 3]
    #[arg(long, value_name = "[SORT=]N", value_parser = size)]
    size: Vec<Size>,

    /// Stop after this long, and report what is known
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value_t = LintOptions::default().budget.as_secs_f64())]
    budget: f64,

    /// Exit with 2 on any warning
    #[arg(long)]
    strict: bool,
    /// List everything that is found, however large the theory
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    given: GivenArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let (theories, (size, sizes)) = (args.theory.load()?, sizes(&args.size));
    let (size, facts) = (size.unwrap_or(LintOptions::default().size), args.given.read(&theories.whole)?);
    let found =
        lint(&theories.chosen, &LintOptions { size, sizes, facts, budget: duration(args.budget), monitor: None })?;
    Limits { strict: args.strict, ..Limits::default() }.allow(&found.warnings)?;
    warn(&found.notes, &found.warnings);
    args.output.emit(&found, || {
        lines(&found, if args.all { usize::MAX } else { SHOWN }).iter().map(|line| printable(line) + "\n").collect()
    })?;
    Ok(found.satisfiable.into())
}

/// The domains, in words.
pub(super) fn domains(sizes: &[(String, usize)]) -> String {
    match sizes {
        [(_, 1)] => "1 object".to_owned(),
        [(_, size)] => format!("{size} objects"),
        sizes => {
            sizes.iter().map(|(sort, size)| format!("{size} of {}", printable(sort))).collect::<Vec<_>>().join(", ")
        }
    }
}

fn lines(found: &Lint, most: usize) -> Vec<String> {
    let sizes = domains(&found.sizes);
    let mut lines = vec![match found.satisfiable {
        Some(true) => format!("Satisfiable on {sizes}, {}.", models(found)),
        Some(false) => format!("Unsatisfiable on {sizes}."),
        None => format!("Undecided on {sizes}."),
    }];
    let mut list = |title: &str, items: &[String]| {
        if !items.is_empty() {
            let more = if items.len() > most {
                format!(", and {} more (see --all)", items.len() - most)
            } else {
                String::new()
            };
            lines.push(format!("  {title}: {}{more}", items[..items.len().min(most)].join(", ")));
        }
    };
    list(if found.clash.len() == 1 { "cannot hold" } else { "cannot hold together" }, &found.clash);
    list("sizes that have a model", &found.satisfiable_at.iter().map(usize::to_string).collect::<Vec<_>>());
    list("no model meets the guard of", &found.never_apply);
    list("always true", &found.tautologies);
    for redundant in found.redundant.iter().take(most) {
        list(&format!("{} follows from", redundant.name), &redundant.follows_from);
    }
    list(
        "so do, from others",
        &found.redundant.iter().skip(most).map(|redundant| redundant.name.clone()).collect::<Vec<_>>(),
    );
    list("unused relations", &found.unused_relations);
    match found.example.as_deref() {
        None => {}
        Some([]) => list("one model", &["every atom is false".to_owned()]),
        Some(atoms) => list("true in one model", atoms),
    }
    if !found.complete {
        lines.push("The budget ran out, so there may be more to find: raise --budget or lower --size.".to_owned());
    }
    lines.push("These are facts about the size tried. Try others with --size.".to_owned());
    lines
}

fn models(found: &Lint) -> String {
    match (found.models, found.ln_models) {
        (Some(1), _) => "with 1 model".to_owned(),
        (Some(models), _) => format!("with {} models", thousands(models.into())),
        (None, Some(ln)) => {
            let digits = ln / std::f64::consts::LN_10;
            format!("with about {:.3}e{} models", 10f64.powf(digits.fract()), digits.trunc())
        }
        (None, None) => "but the models were not counted".to_owned(),
    }
}
