//! `congruo lint`.

use super::args::TheoryArgs;
use super::data::GivenArgs;
use super::output::{LongOutputArgs, warn};
use super::{Status, context};
use crate::Result;
use crate::base::text::{printable, thousands};
use crate::front::request::questions::LintRequest;
use crate::lint::Lint;

/// The most items of one list that are printed, except in JSON.
const SHOWN: usize = 20;

/// Examine a theory with no data: whether it can hold, and which sentences add nothing
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    theory: TheoryArgs,

    #[command(flatten)]
    request: LintRequest,

    #[command(flatten)]
    given: GivenArgs,

    #[command(flatten)]
    output: LongOutputArgs,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let theories = args.theory.load()?;
    let facts = args.given.read(&theories.whole)?;
    let found = args
        .request
        .run(&theories.chosen, facts, &context(&args.theory.theory))?;

    warn(&found.notes, &found.warnings);
    let most = if args.output.all { usize::MAX } else { SHOWN };
    args.output.emit(&found, || {
        lines(&found, most)
            .iter()
            .map(|line| printable(line) + "\n")
            .collect()
    })?;
    Ok(found.satisfiable.into())
}

/// The domains, in words.
pub(super) fn domains(sizes: &[(String, usize)]) -> String {
    match sizes {
        [(_, 1)] => "1 object".to_owned(),
        [(_, size)] => format!("{size} objects"),
        sizes => sizes
            .iter()
            .map(|(sort, size)| format!("{size} of {}", printable(sort)))
            .collect::<Vec<_>>()
            .join(", "),
    }
}

fn lines(found: &Lint, most: usize) -> Vec<String> {
    let sizes = domains(&found.sizes);
    let mut lines = vec![match found.satisfiable {
        Some(true) => format!("Satisfiable on {sizes}, {}.", solutions(found)),
        Some(false) => format!("Unsatisfiable on {sizes}."),
        None => format!("Undecided on {sizes}."),
    }];
    let mut list = |title: &str, items: &[String]| lines.extend(listed(title, items, most));

    match found.clash.len() {
        1 => list("cannot hold", &found.clash),
        _ => list("cannot hold together", &found.clash),
    }
    let sizes: Vec<String> = found.satisfiable_at.iter().map(usize::to_string).collect();
    list("sizes that have a solution", &sizes);
    list("no solution meets the guard of", &found.never_apply);
    list("always true", &found.tautologies);

    let (explained, rest) = found.redundant.split_at(most.min(found.redundant.len()));
    for redundant in explained {
        let title = format!("{} follows from", redundant.name);
        list(&title, &redundant.follows_from);
    }
    let rest: Vec<String> = rest.iter().map(|rule| rule.name.clone()).collect();
    list("so do, from others", &rest);

    list("unused relations", &found.unused_relations);
    match found.example.as_deref() {
        None => {}
        Some([]) => list("one solution", &["every atom is false".to_owned()]),
        Some(atoms) => list("true in one solution", atoms),
    }

    if !found.complete {
        lines.push(
            "The budget ran out, so there may be more to find: raise --budget or lower --size."
                .to_owned(),
        );
    }
    lines.push("These are facts about the size tried. Try others with --size.".to_owned());
    lines
}

/// A line with the first `most` items, if there are any.
fn listed(title: &str, items: &[String], most: usize) -> Option<String> {
    let (shown, hidden) = items.split_at(most.min(items.len()));
    let more = match hidden.len() {
        0 => String::new(),
        count => format!(", and {count} more (see --all)"),
    };
    (!items.is_empty()).then(|| format!("  {title}: {}{more}", shown.join(", ")))
}

fn solutions(found: &Lint) -> String {
    match (found.models, found.ln_models) {
        (Some(1), _) => "with 1 solution".to_owned(),
        (Some(models), _) => format!("with {} solutions", thousands(models.into())),
        (None, Some(ln)) => {
            let digits = ln / std::f64::consts::LN_10;
            format!(
                "with about {:.3}e{} solutions",
                10f64.powf(digits.fract()),
                digits.trunc()
            )
        }
        (None, None) => "but the solutions were not counted".to_owned(),
    }
}
