//! `congruo lint`.

use super::args::TheoryArgs;
use super::data::GivenArgs;
use super::output::{LongOutputArgs, warn};
use super::{Status, context};
use crate::Result;
use crate::base::text::{printable, thousands};
use crate::front::request::questions::LintRequest;
use crate::front::words::domains;
use crate::lint::{Ambiguity, Lint};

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
    // Silence about the observed relations must not pass for an answer.
    let is_unanswered = !args.request.observed.is_empty() && found.undetermined.is_none();
    Ok(found
        .satisfiable
        .filter(|&satisfiable| !satisfiable || !is_unanswered)
        .into())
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

    list("never true", &found.never_true);
    list("never false", &found.never_false);
    list("unused relations", &found.unused_relations);
    match found.example.as_deref() {
        None => {}
        Some([]) => list("one solution", &["every atom is false".to_owned()]),
        Some(atoms) => list("true in one solution", atoms),
    }

    lines.extend(determinacy(found, most));
    if !found.complete {
        lines.push(
            "The budget ran out, so there may be more to find: raise --budget or lower --size."
                .to_owned(),
        );
    }
    lines.push("These are facts about the size tried. Try others with --size.".to_owned());
    lines
}

/// What the observed relations leave open, if any were named.
fn determinacy(found: &Lint, most: usize) -> Vec<String> {
    let Some(undetermined) = &found.undetermined else {
        return Vec::new();
    };
    if undetermined.is_empty() {
        return vec!["The observed relations determine all the others.".to_owned()];
    }

    let mut lines = vec!["The observed relations do not determine the others.".to_owned()];
    lines.extend(listed("undetermined", undetermined, most));
    lines.extend(listed(
        "enough to observe too",
        found.also_observe.as_deref().unwrap_or_default(),
        most,
    ));

    // One pair often shows several relations.
    let mut shown: Vec<(&Ambiguity, Vec<&str>)> = Vec::new();
    for pair in &found.ambiguities {
        let is_same = |other: &Ambiguity| {
            (&other.sizes, &other.both, &other.first, &other.second)
                == (&pair.sizes, &pair.both, &pair.first, &pair.second)
        };
        match shown.iter_mut().find(|(other, _)| is_same(other)) {
            Some((_, relations)) => relations.push(&pair.relation),
            None => shown.push((pair, vec![&pair.relation])),
        }
    }
    for (pair, relations) in shown.into_iter().take(most) {
        lines.push(format!(
            "Two solutions on {} differ on {}:",
            domains(&pair.sizes),
            relations.join(", ")
        ));
        lines.extend(listed("true in both", &pair.both, most));
        lines.extend(listed("only in one", &pair.first, most));
        let title = if pair.first.is_empty() {
            "only in one"
        } else {
            "only in the other"
        };
        lines.extend(listed(title, &pair.second, most));
    }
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
