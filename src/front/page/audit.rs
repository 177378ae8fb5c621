//! The page of an audit.

use maud::{Markup, html};

use super::{Verdict, document, sections, visible};
use crate::audit::{Audit, JudgeAudit, Ranked};
use crate::base::text::{percent, thousands};
use crate::front::judges::{self, Rows};

/// The most judges, places of a ranking, and couples of judges that are shown.
const SHOWN: usize = 60;

const FOOTER: &str = "Intervals are at 95%, and take the verdicts on one question to be \
                      dependent. Scores are Bradley–Terry's: a lead of 1 is odds of e to 1.";

fn verdict(audit: &Audit) -> Verdict {
    let sum = |count: fn(&JudgeAudit) -> u64| {
        thousands(audit.judges.iter().map(count).sum::<u64>().into())
    };
    let mut figures = vec![
        (sum(|judge| judge.verdicts), "verdicts"),
        (sum(|judge| judge.failed), "failed"),
    ];
    if let [judge] = &audit.judges[..] {
        figures.extend(
            judge
                .position_bias
                .share()
                .map(|share| (percent(share), "won by the first position")),
        );
        figures.extend(
            judge
                .ranking
                .first()
                .map(|best| (best.name.clone(), "ranked first")),
        );
    }

    let (good, headline) = match &audit.gate {
        Some(gate) => (gate.outcome.passed(), gate.headline()),
        None => (judges::is_sound(audit), judges::headline(audit)),
    };
    Verdict {
        good,
        headline,
        figures,
    }
}

pub(crate) fn audit(title: &str, audit: &Audit) -> String {
    let body = html! {
        (sections::limits(audit.gate.as_ref()))
        @for message in audit.warnings.iter().chain(&audit.notes).take(12) { p.warning { (visible(message)) } }
        @if let [judge] = &audit.judges[..] { (one(judge)) } @else {
            h2 { "The judges" }
            (table(&judges::overview(audit, SHOWN), None))
            @for (place, judge) in audit.judges.iter().take(SHOWN).enumerate() {
                details.part open[place == 0] { summary { h2 { (visible(&judge.name)) } } (one(judge)) }
            }
        }
        @if !audit.agreement.is_empty() { h2 { "Agreement" } (table(&judges::agreement(audit, SHOWN), None)) }
    };
    document("audit", title, &verdict(audit), &body, FOOTER)
}

/// Columns that are empty below the header are left out. Each row may end in a picture.
fn table(rows: &Rows, pictures: Option<Vec<Markup>>) -> Markup {
    let used: Vec<usize> = (1..rows[0].len())
        .filter(|&column| rows[1..].iter().any(|row| !row[column].is_empty()))
        .collect();
    html! {
        div.numbers { table {
            thead { tr { th { (rows[0][0]) } @for &column in &used { th { (rows[0][column]) } } @if pictures.is_some() { th {} } } }
            tbody { @for (place, row) in rows[1..].iter().enumerate() { tr {
                th.lesser[row[0].starts_with("  ")] scope="row" { (visible(&row[0])) }
                @for &column in &used { td { (visible(&row[column])) } }
                @if let Some(pictures) = &pictures { td.drawn { (pictures[place]) } }
            } } }
        } }
    }
}

/// Each score as a dot on its interval, all on one scale.
fn whiskers(ranking: &[Ranked]) -> Vec<Markup> {
    let ends = ranking
        .iter()
        .flat_map(|ranked| ranked.interval.into_iter().chain(ranked.score))
        .filter(|end| end.is_finite());
    let [low, high] = ends.fold([-0.1f64, 0.1], |[low, high], end| {
        [low.min(end), high.max(end)]
    });
    let at = |value: f64| 100.0 * ((value - low) / (high - low)).clamp(0.0, 1.0);
    let draw = |ranked: &Ranked| {
        html! {
            @if let Some(score) = ranked.score.filter(|score| score.is_finite()) {
                @let [left, right] = ranked.interval.map(at);
                div.whisker { i style=(format!("left:{left:.1}%;width:{:.1}%", right - left)) {} b style=(format!("left:{:.1}%", at(score))) {} }
            }
        }
    };
    ranking.iter().map(draw).collect()
}

fn one(judge: &JudgeAudit) -> Markup {
    html! {
        p.hint { (judges::counts(judge)) }
        h3 { "Consistency" }
        (table(&judges::rates(judge), None))
        ul { @for line in judges::circles(judge) { li { (visible(&line)) } } }
        h3 { "Ranking" }
        (table(&judges::ranking(judge, SHOWN), Some(whiskers(&judge.ranking[..judge.ranking.len().min(SHOWN)]))))
        ul { @for line in judges::remarks(judge, SHOWN) { li { (visible(&line)) } } }
        @if let Some(commands) = &judge.commands { p.hint { "The counts come from " code { (visible(&commands.all)) } } }
    }
}
