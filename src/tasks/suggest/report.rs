//! The rules that were found, as figures and as a theory.

use std::fmt::Write;

use serde::Serialize;

use super::candidate::{Body, Candidate, Claim};
use super::graph::Link;
use crate::base::text::{percent, thousands};
use crate::data::io::facts::Known;
use crate::lang::syntax::lexical::spell;
use crate::lang::theory::naming::{Taken, word};
use crate::{Result, Theory};

/// The rules that some facts obey. It serialises as `congruo suggest --json` prints it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Suggestions {
    pub(super) format: u32,
    /// The most confident first.
    pub rules: Vec<Suggestion>,
    /// The same as the text of a `.thy` file.
    pub text: String,
    /// What was left out or assumed.
    pub notes: Vec<String>,
}

/// One rule, with its counts on the objects that were not held out.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Suggestion {
    /// The name of its sentence.
    pub name: String,
    /// Its formula.
    pub text: String,
    /// The distinct pairs x, y of which its premise holds. For a functional relation, or for
    /// labels, the objects x.
    pub premises: u64,
    /// Those of them of which the whole rule holds.
    pub support: u64,
    /// The support over the premises.
    pub confidence: f64,
    /// The support over the facts of the conclusion's relation; none if the conclusion is no atom.
    pub head_coverage: Option<f64>,
    /// The confidence without the pairs of which that relation knows nothing, on its more
    /// functional side.
    pub pca_confidence: Option<f64>,
    /// The counts on the objects that were held out, if any were.
    pub holdout: Option<Holdout>,
}

/// A rule's counts on objects that played no part in choosing it.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Holdout {
    /// As [`Suggestion::premises`].
    pub premises: u64,
    /// As [`Suggestion::support`].
    pub support: u64,
    /// None without premises.
    pub confidence: Option<f64>,
}

impl Suggestions {
    /// The text, parsed.
    pub fn theory(&self) -> Result<Theory> {
        Theory::parse(&self.text)
    }
}

/// A claim's name and its formula.
fn words(known: &Known, claim: &Claim) -> (String, String) {
    // A link is twice its relation's number, plus 1 if it is read backwards. Labels follow relations.
    let label = |link: Link| (link as usize / 2).checked_sub(known.relations.len());
    let name = |link: Link| {
        label(link).map_or_else(
            || &known.relations[link as usize / 2].0,
            |label| &known.labels[label].0,
        )
    };
    let atom = |link: Link, ends: [usize; 2]| {
        let [a, b] = [0, 1].map(|side| ["x", "y", "z", "w"][ends[side ^ (link as usize % 2)]]);
        if label(link).is_some() {
            format!("{}(x)", spell(name(link)))
        } else {
            format!("{}({a}, {b})", spell(name(link)))
        }
    };

    match *claim {
        Claim::Functional(link) => {
            let kind = if link % 2 == 0 {
                "functional"
            } else {
                "injective"
            };
            (
                format!("{} {kind}", name(link)),
                format!("{} & {} -> y = z", atom(link, [0, 1]), atom(link, [0, 2])),
            )
        }
        Claim::Exclusion(a, b) => {
            let title = if a ^ 1 == b {
                format!("{} asymmetric", name(a))
            } else {
                format!("{} excludes {}", name(a), name(b))
            };
            (
                title,
                format!("{} -> !{}", atom(a, [0, 1]), atom(b, [0, 1])),
            )
        }
        Claim::Horn(ref body, head) => {
            let title = match (body, body.links()) {
                (_, &[link]) if link ^ 1 == head => "symmetric".to_owned(),
                (Body::Path(_), &[a, b]) if a == head && b == head => "transitive".to_owned(),
                (_, links) => {
                    format!(
                        "from {}",
                        Vec::from_iter(links.iter().map(|&link| name(link).as_str())).join(" ")
                    )
                }
            };
            let premise =
                Vec::from_iter(body.atoms().map(|(link, ends)| atom(link, ends))).join(" & ");
            (
                format!("{} {title}", name(head)),
                format!("{premise} -> {}", atom(head, [0, 1])),
            )
        }
    }
}

pub(super) fn rules(known: &Known, found: &[Candidate], held_out: bool) -> Vec<Suggestion> {
    let mut taken = Taken::default();
    let rule = |Candidate {
                    claim,
                    counts: [own, held],
                    head,
                    ..
                }: &Candidate| {
        let ((name, text), share) = (words(known, claim), |of: u64| {
            own.support as f64 / of as f64
        });
        Suggestion {
            name: taken.fresh(&word(&name)),
            text,
            premises: own.premises,
            support: own.support,
            confidence: share(own.premises),
            head_coverage: head.map(|(facts, _)| share(facts)),
            pca_confidence: head.map(|(_, premises)| share(premises)),
            holdout: held_out.then_some(Holdout {
                premises: held.premises,
                support: held.support,
                confidence: held.confidence(),
            }),
        }
    };
    found.iter().map(rule).collect()
}

pub(super) fn text(rules: &[Suggestion]) -> String {
    let mut out = "# Rules that the facts obey, each with its confidence and its support out of \
                   its premises.\n# Keep those that must hold: a rule may be true of these facts \
                   by accident.\n\n"
        .to_owned();
    let counts = |support: u64, premises: u64| match premises {
        0 => "no premise".to_owned(),
        _ => format!(
            "{}, {} of {}",
            percent(support as f64 / premises as f64),
            thousands(support.into()),
            thousands(premises.into())
        ),
    };
    for rule in rules {
        let held = rule
            .holdout
            .map(|held| format!("; held out: {}", counts(held.support, held.premises)));
        _ = writeln!(
            out,
            "{}: {}  # {}{}",
            rule.name,
            rule.text,
            counts(rule.support, rule.premises),
            held.unwrap_or_default()
        );
    }
    out
}
