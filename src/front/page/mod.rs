//! Reports as single HTML pages: no script, nothing fetched, and every name escaped.

mod audit;
mod coherence;
mod heat;
mod order;
pub(crate) mod proof;
mod sections;

pub(crate) use audit::audit;
use base64::Engine;
pub(crate) use coherence::coherence;
pub(crate) use heat::Pictures;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::base::text::{figure, listed, printable, thousands};
use crate::gate::{Gate, Outcome};
use crate::{Check, Comparison, Difference};

/// Users' text with the characters that cannot be seen spelt out. The templates escape the rest.
pub(crate) fn visible(text: &str) -> String {
    text.lines()
        .map(|line| printable(&line.replace('\t', "  ")))
        .collect::<Vec<_>>()
        .join("\n")
}

/// An image as a URL, so that the page fetches nothing.
pub(crate) fn data_url(kind: &str, bytes: &[u8]) -> String {
    format!(
        "data:image/{kind};base64,{}",
        base64::engine::general_purpose::STANDARD.encode(bytes)
    )
}

/// What the first lines of a page say.
pub(crate) struct Verdict {
    /// Whether all is well; none if that is not for the page to say.
    pub good: Option<bool>,
    pub headline: String,
    /// Figures, each with its label.
    pub figures: Vec<(String, &'static str)>,
}

/// The footer of a page about losses.
pub(crate) const LOSS: &str = "The loss is the mean of −ln p over a rule's groundings, where p is \
                               the probability that the rule holds there. A grounding is violated \
                               if it is false when beliefs of 0.5 or more count as true.";

pub(crate) fn document(
    command: &str,
    theory: &str,
    verdict: &Verdict,
    body: &Markup,
    footer: &str,
) -> String {
    let class = verdict
        .good
        .map_or("open", |good| if good { "good" } else { "bad" });
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy"
                    content="default-src 'none'; img-src data:; style-src 'unsafe-inline'";
                title { "Congruo " (command) ": " (visible(theory)) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body { main {
                header class=(class) {
                    p { "Congruo " (command) " · " code { (visible(theory)) } }
                    h1 { (visible(&verdict.headline)) }
                    div.figures { @for (value, label) in &verdict.figures { div { b { (visible(value)) } (label) } } }
                }
                (body)
                footer {
                    (footer) " "
                    "Congruo " (env!("CARGO_PKG_VERSION")) "."
                }
            } }
        }
    };
    page.into_string() + "\n"
}

/// The page of one check.
pub(crate) fn check(theory: &str, check: &Check, pictures: &Pictures) -> String {
    let body = html! { (sections::limits(check.gate.as_ref())) (sections::details(check, pictures, false)) };
    document("check", theory, &verdict_of_check(check), &body, LOSS)
}

fn verdict_of_check(check: &Check) -> Verdict {
    let broken = check
        .sentences
        .iter()
        .filter(|sentence| sentence.violations > 0)
        .count();
    let groundings = check.total(|s| s.groundings);
    let skipped = check.total(|s| s.skipped);
    let sampled = check.sentences.iter().any(|s| s.sampled.is_some());

    let gate = check
        .gate
        .as_ref()
        .map(|gate| (gate.outcome.passed(), gate.headline()));
    let (good, headline) = gate.unwrap_or_else(|| match (broken, check.sentences.len()) {
        _ if groundings == 0 => (None, "There was nothing to check".into()),
        (0, _) if sampled => (None, "No violation was drawn".into()),
        (0, _) => (Some(true), "No rule is violated".into()),
        (1, 1) => (Some(false), "The rule is violated".into()),
        (1, all) => (Some(false), format!("1 of {all} rules is violated")),
        (broken, all) => (Some(false), format!("{broken} of {all} rules are violated")),
    });

    let mut figures = vec![(figure(check.loss), "loss")];
    figures.extend(check.loss_interval.map(|[low, high]| {
        (
            format!("{} to {}", figure(low), figure(high)),
            "95% interval",
        )
    }));
    figures.push((figure(check.proxy_epsilon), "proxy ε"));
    figures.push((
        thousands(check.total(|s| s.violations)),
        if sampled {
            "violations, estimated"
        } else {
            "violations"
        },
    ));
    figures.push((thousands(groundings), "groundings"));
    figures.extend((skipped > 0).then(|| (thousands(skipped), "skipped")));

    Verdict {
        good,
        headline,
        figures,
    }
}

/// The page of a check for each value of the column `by`.
pub(crate) fn split(
    theory: &str,
    by: &str,
    gate: Option<&Gate>,
    parts: &[(&str, &Check, &Pictures)],
) -> String {
    let outcomes: Vec<Option<bool>> = parts
        .iter()
        .map(|(_, check, _)| verdict_of_check(check).good)
        .collect();
    let violated = outcomes.iter().filter(|&&good| good == Some(false)).count();

    let (good, headline) = match gate {
        Some(gate) => (gate.outcome.passed(), gate.headline()),
        // A sample, or a part with nothing to check, does not show that the rules hold.
        None if violated == 0 && outcomes.contains(&None) => (
            None,
            format!("No violation was found for any value of {by}"),
        ),
        None => (
            Some(violated == 0),
            format!(
                "Rules are violated for {violated} of {} values of {by}",
                parts.len()
            ),
        ),
    };
    let verdict = Verdict {
        good,
        headline,
        figures: Vec::new(),
    };
    several("check", theory, &verdict, gate, parts, Changes::default())
}

/// The cells of a comparison that differ from the first structure's.
#[derive(Clone, Copy, Default)]
struct Changes<'a> {
    worse: &'a [Difference],
    better: &'a [Difference],
}

/// The page of several structures: a table of them side by side, then each in full.
fn several(
    command: &str,
    theory: &str,
    verdict: &Verdict,
    gate: Option<&Gate>,
    parts: &[(&str, &Check, &Pictures)],
    changes: Changes<'_>,
) -> String {
    let body = html! {
        (sections::limits(gate))
        (sections::side_by_side(parts, changes))
        @for (name, check, pictures) in parts {
            details.part { summary { h2 { (visible(name)) } } (sections::details(check, pictures, true)) }
        }
    };
    document(command, theory, verdict, &body, LOSS)
}

pub(crate) fn comparison(theory: &str, comparison: &Comparison, pictures: &[Pictures]) -> String {
    let Comparison {
        models,
        checks,
        worse,
        better,
        gate,
        ..
    } = comparison;

    let mut culprits: Vec<&str> = worse
        .iter()
        .map(|difference| models[difference.model].as_str())
        .collect();
    culprits.dedup();
    let headline = match culprits.len() {
        0 if gate.outcome != Outcome::Passed => gate.headline(),
        0 => format!("No rule is worse than in {}", models[0]),
        _ => format!(
            "Some rules are worse in {} than in {}",
            listed(&culprits).replace('`', ""),
            models[0]
        ),
    };
    let figures = vec![
        (worse.len().to_string(), "worse"),
        (better.len().to_string(), "better"),
    ];
    let verdict = Verdict {
        good: gate.outcome.passed(),
        headline,
        figures,
    };

    let parts: Vec<_> = models
        .iter()
        .zip(checks)
        .zip(pictures)
        .map(|((name, check), pictures)| (name.as_str(), check, pictures))
        .collect();
    several(
        "compare",
        theory,
        &verdict,
        Some(gate),
        &parts,
        Changes { worse, better },
    )
}
