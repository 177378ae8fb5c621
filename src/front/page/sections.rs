//! The tables and lists of a page.

use maud::{Markup, html};

use super::{Changes, Pictures, visible};
use crate::base::text::{amount, belief, figure, percent, thousands};
use crate::gate::Gate;
use crate::tasks::explain::Culprit;
use crate::{Check, Difference, SentenceCheck};

/// Of a larger theory, only the rules with the most loss are listed.
const RULES_SHOWN: usize = 60;

/// How many rules have their worst groundings listed, and how many of those lists start open.
const WITNESSED: usize = 20;
const OPEN: usize = 3;

/// A rule's text is cut after this many characters.
const TEXT_SHOWN: usize = 600;

fn rule(sentence: &SentenceCheck) -> Markup {
    let text: String = sentence.text.chars().take(TEXT_SHOWN).collect();
    html! {
        th scope="row" {
            (visible(&sentence.name))
            @if sentence.group != sentence.name { " " small { (visible(&sentence.group)) } }
            code { (visible(&text)) @if text.len() < sentence.text.len() { " …" } }
        }
    }
}

fn left_out(check: &Check) -> Markup {
    let more = check.sentences.len().saturating_sub(RULES_SHOWN) as u128;
    html! { @if more > 0 { p.hint { (thousands(more)) " further rules are left out here; the JSON report has them all." } } }
}

/// What a gate has to say beyond its headline.
pub(super) fn limits(gate: Option<&Gate>) -> Markup {
    let details = gate.map_or(Vec::new(), |gate| gate.details(WITNESSED));
    html! { @for line in details { p.warning { (visible(&line)) } } }
}

/// Everything about one check, with smaller headings if it is `nested` in a page of several.
pub(super) fn details(check: &Check, pictures: &Pictures, nested: bool) -> Markup {
    let heading = |title: &str| html! { @if nested { h3 { (title) } } @else { h2 { (title) } } };
    let ranked = check
        .ranked()
        .into_iter()
        .map(|place| &check.sentences[place]);
    let witnessed: Vec<_> = ranked
        .filter(|sentence| !sentence.worst.is_empty())
        .take(WITNESSED)
        .collect();
    html! {
        @for message in check.warnings.iter().chain(&check.notes).take(12) { p.warning { (visible(message)) } }
        (heading("Rules"))
        (rules(check))
        @if !pictures.maps.is_empty() { (heading("Beliefs and blame")) (pictures.html()) }
        @if let Some(blame) = pictures.blame.as_ref().filter(|blame| !blame.relations.is_empty()) {
            (heading("What carries the loss"))
            div.blame {
                (culprits("Relations", &blame.relations))
                (culprits("Objects", &blame.objects))
                (culprits("Atoms", &blame.atoms))
            }
        }
        @for note in &pictures.notes { p.hint { (visible(note)) } }
        @if !witnessed.is_empty() { (heading("Worst groundings")) }
        @for (rank, sentence) in witnessed.iter().enumerate() { (worst(sentence, rank < OPEN)) }
    }
}

fn bar(share: f64) -> Markup {
    html! { i.bar { i style=(format!("width:{:.1}%", 100.0 * share.clamp(0.0, 1.0))) {} } }
}

fn rules(check: &Check) -> Markup {
    type Cell = fn(&SentenceCheck) -> Option<String>;
    let columns: [(&str, Cell); 9] = [
        ("95% interval", |s| {
            s.loss_interval
                .map(|[low, high]| format!("{} to {}", figure(low), figure(high)))
        }),
        ("Shuffled", |s| {
            s.baseline.map(|baseline| figure(baseline.loss))
        }),
        ("Violations", |s| Some(thousands(s.violations))),
        ("Groundings", |s| Some(thousands(s.groundings))),
        ("Skipped", |s| (s.skipped > 0).then(|| thousands(s.skipped))),
        ("Premise holds", |s| {
            s.premise.map(|premise| thousands(premise.holds))
        }),
        ("Then violated", |s| s.premise?.violation_rate.map(percent)),
        ("Expected violations", |s| {
            Some(amount(s.expected_violations))
        }),
        ("Unavoidable", SentenceCheck::shown_unavoidable),
    ];

    // The worst rules are shown, in the theory's order, under the columns that any of them fills.
    let mut places = check.ranked();
    places.truncate(RULES_SHOWN);
    places.sort_unstable();
    let shown = || places.iter().map(|&place| &check.sentences[place]);
    let columns: Vec<_> = columns
        .into_iter()
        .filter(|(_, cell)| shown().any(|sentence| cell(sentence).is_some()))
        .collect();
    let largest = shown()
        .map(|sentence| sentence.loss)
        .filter(|loss| loss.is_finite())
        .fold(f64::MIN_POSITIVE, f64::max);

    html! {
        div.scroll { table {
            thead { tr { th { "Rule" } th { "Loss" } @for (title, _) in &columns { th { (title) } } } }
            tbody { @for sentence in shown() { tr {
                (rule(sentence))
                td { (figure(sentence.loss)) (bar(sentence.loss / largest)) }
                @for (_, cell) in &columns { td { (cell(sentence).unwrap_or_default()) } }
            } } }
        } }
        (left_out(check))
    }
}

fn culprits(title: &str, culprits: &[Culprit]) -> Markup {
    html! {
        @if let Some(first) = culprits.first() { table {
            thead { tr { th { (title) } th { "Blame" } } }
            tbody { @for culprit in culprits { tr {
                th scope="row" { (visible(&culprit.name)) @if let Some(p) = culprit.belief { " " small { (belief(p)) } } }
                td { (percent(culprit.share)) (bar(culprit.share / first.share)) }
            } } }
        } }
    }
}

fn worst(sentence: &SentenceCheck, open: bool) -> Markup {
    html! {
        details open[open] {
            summary { (visible(&sentence.name)) }
            table.worst { tbody { @for witness in sentence.worst.iter().take(20) {
                @let (atoms, more) = witness.shown();
                tr {
                    td { "p = " (belief(witness.probability)) }
                    td {
                        (visible(&witness.place()))
                        div {
                            @for value in witness.values() {
                                span { (visible(&value)) }
                            }
                            @for (atom, p) in atoms {
                                span class=(if *p >= 0.5 { "yes" } else { "no" }) { (visible(atom)) " " b { (belief(*p)) } }
                            }
                            @if more > 0 { small { "and " (thousands(more as u128)) " more" } }
                        }
                    }
                }
            } } }
        }
    }
}

/// Each rule's loss and violations in each structure.
pub(super) fn side_by_side(
    parts: &[(&str, &Check, &Pictures)],
    Changes { worse, better }: Changes<'_>,
) -> Markup {
    let Some((_, first, _)) = parts.first() else {
        return html! {};
    };
    let mut places = first.ranked();
    places.sort_by_cached_key(|&place| {
        !worse
            .iter()
            .any(|difference| difference.sentence == first.sentences[place].name)
    });
    places.truncate(RULES_SHOWN);
    places.sort_unstable();
    let cell = |model: usize, sentence: &SentenceCheck| {
        let among = |list: &[Difference]| {
            list.iter()
                .any(|d| d.model == model && d.sentence == sentence.name)
        };
        html! { td {
            @if among(worse) { em.bad { "worse" } " " } @else if among(better) { em.good { "better" } " " }
            (figure(sentence.loss)) br; small { (thousands(sentence.violations)) " violated" }
        } }
    };
    html! {
        h2 { "Loss by rule" }
        div.scroll { table {
            thead { tr { th { "Rule" } @for (name, ..) in parts { th { (visible(name)) } } } }
            tbody { @for place in places { tr {
                (rule(&first.sentences[place]))
                @for (model, (_, check, _)) in parts.iter().enumerate() { (cell(model, &check.sentences[place])) }
            } } }
            tfoot { tr { th scope="row" { "The theory" } @for (_, check, _) in parts { td { (figure(check.loss)) } } } }
        } }
        (left_out(first))
    }
}
