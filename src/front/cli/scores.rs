//! A check as text.

use std::fmt::Write;

use rustc_hash::FxHashMap;

use super::gate::verdict;
use super::output::{Table, rows_shown};
use super::slices::clustered;
use crate::base::text::{amount, belief, figure, percent, printable, thousands};
use crate::{Check, Incoherent, SentenceCheck, Witness};

/// Without `--worst`, the table is followed by a few witnesses of a few sentences.
const SENTENCES_WITNESSED: usize = 3;
const WITNESSES_EACH: usize = 3;

/// Lists of atoms are wrapped at about this column.
const WIDTH: usize = 112;

/// A rule is cut after this many characters.
const LONGEST_RULE: usize = 120;

/// The verdict, the table, and the worst groundings: `worst` of each sentence, or by default a few
/// of a few.
pub(super) fn render(check: &Check, worst: Option<u32>, all: bool) -> String {
    let mut out = headline(check) + &verdict(check.gate.as_ref(), all);

    let count = check.sentences.len();
    let shown = rows_shown(count, all);
    let mut sentences: Vec<&SentenceCheck> = check.sentences.iter().collect();
    if shown == count {
        _ = write!(out, "\n{}", grouped_table(check));
    } else {
        let violated = sentences.iter().filter(|own| own.violations > 0).count();
        let places = check.ranked().into_iter().take(shown);
        sentences = places.map(|place| &check.sentences[place]).collect();
        _ = writeln!(
            out,
            "\n{}These are the worst {shown} of {} sentences, of which {} are violated; --all \
             prints every one.",
            flat_table(check, &sentences),
            thousands(count as u128),
            thousands(violated as u128),
        );
    }

    out + &clustered(&sentences, all) + &worst_groundings(sentences, worst)
}

fn headline(check: &Check) -> String {
    let total = |count: fn(&SentenceCheck) -> u128| thousands(check.total(count));
    // Only a sample has an interval.
    let (about, margin) = match check.loss_interval {
        Some(ends) => ("about ", format!(" (95%: {})", interval(Some(ends)))),
        None => ("", String::new()),
    };

    format!(
        "loss {}{margin}, proxy ε {}\ngroundings: {} scored, {} skipped, {about}{} violated\n",
        figure(check.loss),
        figure(check.proxy_epsilon),
        total(|sentence| sentence.groundings),
        total(|sentence| sentence.skipped),
        total(|sentence| sentence.violations),
    )
}

fn worst_groundings(mut sentences: Vec<&SentenceCheck>, asked: Option<u32>) -> String {
    let each = asked.map_or(WITNESSES_EACH, |asked| asked as usize);
    sentences.retain(|sentence| each > 0 && !sentence.worst.is_empty());
    if asked.is_none() {
        sentences.sort_by(|a, b| b.worst[0].loss.total_cmp(&a.worst[0].loss));
        sentences.truncate(SENTENCES_WITNESSED);
    }

    let mut out = String::new();
    for sentence in sentences {
        let name = printable(&sentence.name);
        _ = writeln!(out, "\nworst of {name}: {}", one_line(&sentence.text));
        out += &witnesses(&sentence.worst[..each.min(sentence.worst.len())]);
        out += &most_incoherent(sentence, each);
    }
    out
}

/// They are news only where the rounded answers hide some of the contradictions.
fn hides_incoherence(sentence: &SentenceCheck) -> bool {
    sentence
        .incoherent
        .is_some_and(|count| count > sentence.violations)
}

/// Left out if they are all among the worst that are shown.
fn most_incoherent(sentence: &SentenceCheck, count: usize) -> String {
    let shown = &sentence.worst[..count.min(sentence.worst.len())];
    let is_new = |own: &Incoherent| {
        shown
            .iter()
            .all(|worst| worst.bindings != own.witness.bindings)
    };
    if !hides_incoherence(sentence) || !sentence.most_incoherent.iter().take(count).any(is_new) {
        return String::new();
    }

    let mut out = format!("most incoherent of {}:\n", printable(&sentence.name));
    for own in sentence.most_incoherent.iter().take(count) {
        out += &witness(&format!("off by {}", figure(own.off_by)), &own.witness);
    }
    out
}

fn interval(ends: Option<[f64; 2]>) -> String {
    ends.map_or(String::new(), |[low, high]| {
        format!("{} to {}", figure(low), figure(high))
    })
}

/// A column that is empty in every row is not printed.
const HEADER: [&str; 13] = [
    "",
    "loss",
    "95% interval",
    "shuffled",
    "proxy ε",
    "violations",
    "groundings",
    "skipped",
    "premises",
    "broken",
    "expected",
    "unavoidable",
    "incoherent",
];

fn row(sentence: &SentenceCheck, indent: &str, show_skipped: bool) -> [String; HEADER.len()] {
    let about = if sentence.sampled.is_some() { "~" } else { "" };
    let shuffled = sentence.baseline.map(|baseline| figure(baseline.loss));
    let skipped = show_skipped.then(|| thousands(sentence.skipped));
    let premises = sentence.premise.map(|premise| thousands(premise.holds));
    let broken = sentence.premise.and_then(|premise| premise.violation_rate);
    let incoherent = sentence.incoherent.filter(|_| hides_incoherence(sentence));

    [
        format!("{indent}{}", sentence.name),
        figure(sentence.loss),
        interval(sentence.loss_interval),
        shuffled.unwrap_or_default(),
        figure(sentence.proxy_epsilon),
        format!("{about}{}", thousands(sentence.violations)),
        thousands(sentence.groundings),
        skipped.unwrap_or_default(),
        premises.unwrap_or_default(),
        broken.map(percent).unwrap_or_default(),
        amount(sentence.expected_violations),
        sentence.shown_unavoidable().unwrap_or_default(),
        incoherent.map(thousands).unwrap_or_default(),
    ]
}

fn skips_any(check: &Check) -> bool {
    check.sentences.iter().any(|sentence| sentence.skipped > 0)
}

fn flat_table(check: &Check, sentences: &[&SentenceCheck]) -> Table {
    let show_skipped = skips_any(check);
    let mut table = Table::new(&HEADER, 1);
    for sentence in sentences {
        table.row(row(sentence, "", show_skipped));
    }
    table
}

/// Every sentence, under its group.
fn grouped_table(check: &Check) -> Table {
    let mut members: FxHashMap<&str, Vec<&SentenceCheck>> = FxHashMap::default();
    for sentence in &check.sentences {
        members.entry(&sentence.group).or_default().push(sentence);
    }

    let show_skipped = skips_any(check);
    let mut table = Table::new(&HEADER, 1);
    for group in &check.groups {
        match &members[group.name.as_str()][..] {
            [only] if only.name == group.name => table.row(row(only, "", show_skipped)),
            members => {
                table.row([
                    group.name.clone(),
                    figure(group.loss),
                    interval(group.loss_interval),
                    String::new(),
                    figure(group.proxy_epsilon),
                ]);
                for sentence in members {
                    table.row(row(sentence, "  ", show_skipped));
                }
            }
        }
    }
    table
}

/// A rule on one line of bounded length.
pub(super) fn one_line(text: &str) -> String {
    let words: Vec<&str> = text.split_whitespace().collect();
    let line = printable(&words.join(" "));
    match line.char_indices().nth(LONGEST_RULE) {
        Some((end, _)) => format!("{} …", &line[..end]),
        None => line,
    }
}

pub(super) fn witnesses(witnesses: &[Witness]) -> String {
    let lines = |own: &Witness| witness(&format!("p = {}", probability(own)), own);
    witnesses.iter().map(lines).collect()
}

fn witness(figure: &str, witness: &Witness) -> String {
    let place = if witness.bindings.is_empty() {
        String::new()
    } else {
        format!(" at {}", printable(&witness.place()))
    };

    let mut out = format!("  {figure}{place}\n");
    for line in wrapped(evidence(witness)) {
        _ = writeln!(out, "{line}");
    }
    out
}

/// Near 0 and 1 it is written by way of the loss, which keeps its digits there.
fn probability(witness: &Witness) -> String {
    match witness.loss {
        loss if loss > 700.0 && loss.is_finite() => format!("e^-{}", figure(loss)),
        loss if loss < 1e-4 => format!("1 - {}", figure(loss)),
        _ => belief(witness.probability),
    }
}

/// The numbers and the beliefs that a grounding reads.
fn evidence(witness: &Witness) -> Vec<String> {
    let (atoms, hidden) = witness.shown();
    let mut items = Vec::from_iter(witness.values());
    items.extend(
        atoms
            .iter()
            .map(|(atom, p)| format!("{atom} {}", belief(*p))),
    );
    if hidden > 0 {
        items.push(format!("and {} more", thousands(hidden as u128)));
    }
    items
}

fn wrapped(items: Vec<String>) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for item in items.iter().map(|item| printable(item)) {
        match lines.last_mut() {
            Some(line) if line.len() + item.len() < WIDTH => *line += &format!("   {item}"),
            _ => lines.push(format!("      {item}")),
        }
    }
    lines
}
