//! An audit in words and rows, for the terminal, the page and the summary alike.

use crate::Rate;
use crate::audit::{Audit, JudgeAudit, Ranked};
use crate::base::text::{counted, percent, thousands};

/// A header, and then the rows.
pub(crate) type Rows = Vec<Vec<String>>;

fn header(titles: &[&str]) -> Rows {
    vec![titles.iter().map(|&title| title.to_owned()).collect()]
}

fn count(number: u64) -> String {
    thousands(number.into())
}

fn out_of(rate: &Rate) -> String {
    rate.share().map_or("not tested".to_owned(), |share| {
        format!("{} of {}", percent(share), count(rate.of))
    })
}

/// Which position a judge clearly prefers.
fn favoured(judge: &JudgeAudit) -> Option<&'static str> {
    let [low, high] = judge.position_bias.interval;
    (low > 0.5)
        .then_some("first")
        .or((high < 0.5).then_some("second"))
}

/// Whether nothing is wrong; none if too little was asked to tell.
pub(crate) fn is_sound(audit: &Audit) -> Option<bool> {
    let is_flawed = |judge: &JudgeAudit| judge.swaps.count + judge.circles.questions.count > 0;
    let is_tested = |judge: &JudgeAudit| {
        [judge.position_bias, judge.swaps, judge.cycles]
            .iter()
            .all(|rate| rate.of > 0)
            && favoured(judge).is_none()
    };
    if audit.judges.iter().any(is_flawed) {
        Some(false)
    } else {
        audit.judges.iter().all(is_tested).then_some(true)
    }
}

pub(crate) fn headline(audit: &Audit) -> String {
    if let [judge] = &audit.judges[..] {
        let swaps = match (judge.swaps.share(), judge.swaps.count) {
            (None, _) => "No pair was asked in both orders".to_owned(),
            (_, 0) => "No verdict changes with the order".to_owned(),
            (Some(share), _) => format!("{} of pairs change with the order", percent(share)),
        };
        let cycles = match (judge.cycles.share(), judge.cycles.count) {
            (_, 0) if judge.circles.longer > 0 => "there are cycles of four or more".to_owned(),
            (None, _) => "no triangle is complete".to_owned(),
            (_, 0) => "there is no cycle".to_owned(),
            (Some(share), _) => format!("{} of triangles are cycles", percent(share)),
        };
        return format!("{swaps}, and {cycles}");
    }
    let how_many =
        |test: fn(&JudgeAudit) -> bool| audit.judges.iter().filter(|judge| test(judge)).count();
    let (biased, swapping) = (
        how_many(|judge| favoured(judge).is_some()),
        how_many(|judge| judge.swaps.count > 0),
    );
    let circling = how_many(|judge| judge.circles.questions.count > 0);
    format!(
        "Among {} judges there is position bias in {biased}, verdicts change with the order in \
         {swapping}, and there are cycles in {circling}",
        audit.judges.len()
    )
}

/// The first `most` judges side by side.
pub(crate) fn overview(audit: &Audit, most: usize) -> Rows {
    let mut rows = header(&[
        "judge",
        "verdicts",
        "failed",
        "first wins",
        "swaps",
        "cycles",
        "best",
    ]);
    for judge in audit.judges.iter().take(most) {
        let rates = [&judge.position_bias, &judge.swaps, &judge.cycles].map(out_of);
        let best = judge
            .ranking
            .first()
            .map_or(String::new(), |best| best.name.clone());
        rows.push(
            [
                judge.name.clone(),
                count(judge.verdicts),
                count(judge.failed),
            ]
            .into_iter()
            .chain(rates)
            .chain([best])
            .collect(),
        );
    }
    rows
}

pub(crate) fn counts(judge: &JudgeAudit) -> String {
    format!(
        "{} on {}, with {}; {} more failed",
        counted(judge.verdicts, "verdict"),
        counted(judge.questions, "question"),
        counted(judge.ties, "tie"),
        count(judge.failed)
    )
}

fn position_title(judge: &JudgeAudit) -> String {
    let mut title = "Wins for the first position".to_owned();
    if judge.position_bias.of == 0 {
        title += " (the log cannot show a bias)";
    } else if judge.position_bias.of < judge.first_wins.of {
        title += ", with the orders weighted equally";
    }
    if let Some(side) = favoured(judge) {
        title += &format!(" (it favours the {side})");
    }
    title
}

pub(crate) fn rates(judge: &JudgeAudit) -> Rows {
    let mut rows = header(&["", "count", "of", "share", "95% interval"]);
    let mut add = |title: &str, rate: &Rate| {
        rows.push(
            [title.to_owned(), count(rate.count), count(rate.of)]
                .into_iter()
                .chain(rate.cells())
                .collect(),
        )
    };
    add(&position_title(judge), &judge.position_bias);
    add("Pairs that change with the order", &judge.swaps);
    if judge.swaps.count > 0 {
        add("  the first wins both times", &judge.directions.first);
        add("  the second wins both times", &judge.directions.second);
    }
    add("Triangles that are cycles", &judge.cycles);
    add(
        "Questions with a cycle of any length",
        &judge.circles.questions,
    );
    rows
}

/// The worst questions, each with a cycle.
pub(crate) fn circles(judge: &JudgeAudit) -> Vec<String> {
    let line = |worst: &crate::audit::Question| {
        let name: String = worst.question.chars().take(60).collect();
        let place = if name.is_empty() {
            String::new()
        } else {
            format!("question {name}: ")
        };
        let more = if worst.cycles > 1 {
            format!(" ({} cyclic triangles)", count(worst.cycles))
        } else {
            String::new()
        };
        format!(
            "{place}{} > {}{more}",
            worst.cycle.join(" > "),
            worst.cycle[0]
        )
    };
    judge.circles.worst.iter().take(3).map(line).collect()
}

fn score(value: f64) -> String {
    if value.is_finite() {
        format!("{:+.3}", (value * 1e3).round() / 1e3 + 0.0)
    } else {
        format!("{value:+}")
    }
}

pub(crate) fn ranking(judge: &JudgeAudit, most: usize) -> Rows {
    let mut rows = header(&[
        "ranking",
        "score",
        "95% interval",
        "verdicts",
        "piece",
        "place if consistent",
    ]);
    let has_pieces = judge.ranking.last().is_some_and(|last| last.piece > 0);
    for (place, ranked) in (1..).zip(&judge.ranking).take(most) {
        rows.push(ranking_row(place, ranked, has_pieces));
    }
    rows
}

/// A cell that would say nothing new is empty.
fn ranking_row(place: usize, ranked: &Ranked, has_pieces: bool) -> Vec<String> {
    let [low, high] = ranked.interval;
    let interval = high
        .is_finite()
        .then(|| format!("{} to {}", score(low), score(high)));
    let piece = has_pieces.then(|| (ranked.piece + 1).to_string());
    let place_if_consistent = match ranked.place_if_consistent {
        None => "none".to_owned(),
        Some(same) if same == place => String::new(),
        Some(other) => other.to_string(),
    };

    vec![
        format!("{place}. {}", ranked.name),
        ranked.score.map_or("none".to_owned(), score),
        interval.unwrap_or_default(),
        count(ranked.verdicts),
        piece.unwrap_or_default(),
        place_if_consistent,
    ]
}

/// What follows a ranking of at `most` so many places.
pub(crate) fn remarks(judge: &JudgeAudit, most: usize) -> Vec<String> {
    let mut lines = Vec::new();
    if judge.ranking.len() > most {
        let all = count(judge.ranking.len() as u64);
        lines.push(format!("These are the first {most} of {all}."));
    }

    if judge.inconsistent > 0 {
        let moved = (1..)
            .zip(&judge.ranking)
            .filter(|(place, ranked)| ranked.place_if_consistent != Some(*place))
            .count();
        lines.push(format!(
            "Dropping the {} changes {}.",
            counted(judge.inconsistent, "inconsistent verdict"),
            counted(moved, "place")
        ));
    }

    if judge.order.overturned.of > 0 {
        lines.push(remark_on_order(judge, most));
    }
    for next in &judge.next {
        lines.push(format!(
            "Ask next: {} before {}, since {}.",
            next.first, next.second, next.reason
        ));
    }
    lines
}

fn remark_on_order(judge: &JudgeAudit, most: usize) -> String {
    let order = &judge.order;
    let kind = if order.optimal {
        "The order that overturns the fewest verdicts"
    } else {
        "The best order that was found"
    };

    let ranked = judge.ranking.iter().map(|ranked| &ranked.name);
    let answers = if order.answers.iter().eq(ranked) {
        "this ranking".to_owned()
    } else if order.answers.len() > most {
        order.answers[..most].join(" > ") + " > …"
    } else {
        order.answers.join(" > ")
    };
    format!(
        "{kind} is {answers}: it overturns {} of {}.",
        count(order.overturned.count),
        count(order.overturned.of)
    )
}

/// The first `most` couples of judges.
pub(crate) fn agreement(audit: &Audit, most: usize) -> Rows {
    let mut rows = header(&[
        "judge",
        "with",
        "agree",
        "95% interval",
        "without ties",
        "95% interval",
    ]);
    for couple in audit.agreement.iter().take(most) {
        let rates = [&couple.pairs, &couple.without_ties]
            .into_iter()
            .flat_map(|rate| [out_of(rate), rate.cells()[1].clone()]);
        rows.push(couple.judges.iter().cloned().chain(rates).collect());
    }
    rows
}
