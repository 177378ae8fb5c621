//! The page of a proof, which draws each witness.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::{data_url, document, visible};
use crate::Result;
use crate::base::text::belief;
use crate::prove::{Proof, SentenceProof, Verdict};

/// Gives the PNG image that a point stands for, if the model can draw.
pub(crate) type Drawn = dyn Fn(&[f64]) -> Result<Option<Vec<u8>>>;

pub(crate) fn is_good(verdict: Verdict) -> Option<bool> {
    (verdict != Verdict::Unknown).then_some(verdict == Verdict::Proved)
}

pub(crate) fn headline(proof: &Proof) -> String {
    let count = |verdict| {
        proof
            .sentences
            .iter()
            .filter(|own| own.verdict == verdict)
            .count()
    };
    let [proved, unknown, refuted] =
        [Verdict::Proved, Verdict::Unknown, Verdict::Refuted].map(count);
    format!(
        "At ε = {}: {proved} proved, {refuted} refuted, {unknown} unknown",
        proof.epsilon
    )
}

/// Whether ε limits the unavoidable violation.
pub(crate) fn has_unavoidable(proof: &Proof) -> bool {
    proof
        .sentences
        .iter()
        .any(|own| own.worst_unavoidable_bounds.is_some())
}

/// For each list of columns that a witness's points have, a heading and a row for each such point.
pub(crate) fn named_rows(sentence: &SentenceProof) -> Vec<Vec<Vec<String>>> {
    let mut tables: BTreeMap<&[String], Vec<Vec<String>>> = BTreeMap::new();
    for (name, point) in sentence.witness.iter().flatten() {
        if let Some(columns) = sentence.columns.get(name) {
            let heading = || vec![[&[String::new()], &columns[..]].concat()];
            let numbers = point.iter().map(|&x| (x as f32).to_string());
            let row = [name.clone()].into_iter().chain(numbers).collect();
            tables.entry(columns).or_insert_with(heading).push(row);
        }
    }
    tables.into_values().collect()
}

/// A witness's other points, by variable.
pub(crate) fn unnamed_points(
    sentence: &SentenceProof,
) -> impl Iterator<Item = (&String, &Vec<f64>)> + Clone {
    let points = sentence.witness.iter().flatten();
    points.filter(|(name, _)| !sentence.columns.contains_key(*name))
}

/// Those on q, and then any on the unavoidable violation.
pub(crate) fn bounds(sentence: &SentenceProof) -> impl Iterator<Item = String> {
    let pairs = [sentence.worst_q_bounds].into_iter();
    pairs
        .chain(sentence.worst_unavoidable_bounds)
        .flat_map(rounded)
}

/// To four digits, rounded outwards so that they are still bounds.
fn rounded([low, high]: [f64; 2]) -> [String; 2] {
    [(low, f64::floor as fn(f64) -> f64), (high, f64::ceil)].map(|(bound, round)| match bound {
        ..1e-300 => if bound > 0.0 && bound == high {
            "1e-300"
        } else {
            "0"
        }
        .to_owned(),
        1e-3.. => format!("{:.4}", round(bound * 1e4) / 1e4),
        _ => {
            let unit = 10f64.powf(bound.log10().floor() - 2.0);
            format!("{:.2e}", round(bound / unit) * unit)
        }
    })
}

/// A bar for each axis, up from the middle for a positive number.
fn bars(point: &[f64], largest: f64) -> Markup {
    html! {
        svg viewBox=(format!("0 -1 {} 2", point.len())) preserveAspectRatio="none" width="168" height="72" role="img" {
            rect x="0" y="-1" width=(point.len()) height="2" fill="var(--tint)" {}
            @for (axis, x) in point.iter().enumerate() {
                rect x=(axis as f64 + 0.1) y=((-x / largest).min(0.0)) width="0.8" height=(x.abs() / largest) fill="var(--bar)" {
                    title { "axis " (axis) ": " (x) }
                }
            }
        }
    }
}

fn witness(sentence: &SentenceProof, draw: &Drawn) -> Result<Markup> {
    let points = unnamed_points(sentence);
    let has_bars = points.clone().next().is_some();
    let largest = points
        .clone()
        .flat_map(|(_, point)| point)
        .fold(1e-30, |most: f64, x| most.max(x.abs()));
    let images = points
        .clone()
        .map(|(_, point)| draw(point))
        .collect::<Result<Vec<_>>>()?;
    Ok(html! {
        h2 { (visible(&sentence.name)) }
        p { code { (visible(&sentence.text)) } }
        p.worst {
            @for names in &sentence.coinciding { span { (visible(&names.join(" = "))) } }
            @for own in &sentence.beliefs { span.yes[own.belief >= 0.5] { (visible(&own.atom)) " " b { (belief(own.belief)) } } }
        }
        @for rows in named_rows(sentence) {
            div.scroll { table {
                thead { tr { @for name in &rows[0] { th { (visible(name)) } } } }
                tbody { @for row in &rows[1..] { tr { th { (visible(&row[0])) } @for number in &row[1..] { td { (number) } } } } }
            } }
        }
        div.maps {
            @for ((name, point), image) in points.zip(images) {
                figure {
                    figcaption { b { (visible(name)) } }
                    div { (bars(point, largest)) }
                    @if let Some(image) = image { img src=(data_url("png", &image)) alt="The image that the model draws for this point"; }
                }
            }
        }
        @if has_bars { p.hint { "Each bar is one axis of a point. The longest is " (format!("{largest:.3}")) "." } }
    })
}

pub(crate) fn page(theory: &str, proof: &Proof, draw: &Drawn) -> Result<String> {
    let refuted = proof
        .sentences
        .iter()
        .filter(|own| own.verdict == Verdict::Refuted);
    let witnesses = refuted
        .map(|own| witness(own, draw))
        .collect::<Result<Vec<_>>>()?;
    let body = html! {
        div.scroll { table {
            thead { tr {
                th { "Sentence" } th { "Verdict" } th { "Worst q is at least" } th { "and at most" }
                @if has_unavoidable(proof) { th { "Unavoidable is at least" } th { "and at most" } }
            } }
            tbody { @for own in &proof.sentences { tr {
                th { (visible(&own.name)) code { (visible(&own.text)) } @if let Some(why) = &own.obstacle { small { "Left unknown: " (visible(why)) "." } } }
                td { em class=(["good", "open", "bad"][own.verdict as usize]) { (own.verdict) } }
                @for bound in bounds(own) { td { (bound) } }
            } } }
        } }
        @for witness in witnesses { (witness) }
    };
    let verdict = super::Verdict {
        good: is_good(proof.verdict),
        headline: headline(proof),
        figures: Vec::new(),
    };
    Ok(document(
        "prove",
        theory,
        &verdict,
        &body,
        &format!(
            "q is the probability that a rule fails at one grounding. Proved means that no grounding \
             in the region has {} above ε.",
            if has_unavoidable(proof) {
                "an unavoidable violation"
            } else {
                "a q"
            }
        ),
    ))
}
