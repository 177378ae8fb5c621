//! A check as text.

use std::fmt::Write;

use super::gate::verdict;
use super::output::Table;

use crate::base::text::{amount, belief, figure, percent, printable, thousands};
use crate::{Check, SentenceCheck, Witness};

/// Unless `--worst` is given, the table is followed by this many groundings of this many sentences.
const SHOWN: (usize, usize) = (3, 3);

/// Lists of atoms are wrapped at about this column.
const WIDTH: usize = 112;

/// Of a theory with more sentences than the first, a table has the second, unless all are asked
/// for.
pub(super) const ROWS: (usize, usize) = (40, 20);

/// The verdict, the table, and the worst groundings: `worst` of each sentence, or by default a few
/// of a few.
pub(super) fn render(check: &Check, worst: Option<u32>, all: bool) -> String {
    let sum = |count: fn(&SentenceCheck) -> u128| {
        thousands(
            check
                .sentences
                .iter()
                .map(count)
                .fold(0, u128::saturating_add),
        )
    };
    let (about, interval) = check.loss_interval.map_or(("", String::new()), |ends| {
        ("about ", format!(" (95%: {})", interval(Some(ends))))
    });
    let mut out = format!(
        "loss {}{interval}, proxy ε {}\n",
        figure(check.loss),
        figure(check.proxy_epsilon)
    );
    _ = writeln!(
        out,
        "groundings: {} scored, {} skipped, {about}{} violated",
        sum(|s| s.groundings),
        sum(|s| s.skipped),
        sum(|s| s.violations)
    );
    out += &verdict(check.gate.as_ref(), all);
    let mut sentences: Vec<&SentenceCheck> = check.sentences.iter().collect();
    if all || sentences.len() <= ROWS.0 {
        _ = write!(out, "\n{}", table(check, None));
    } else {
        let [count, broken] = [
            sentences.len(),
            sentences.iter().filter(|s| s.violations > 0).count(),
        ]
        .map(|n| thousands(n as u128));
        sentences = check
            .ranked()
            .into_iter()
            .take(ROWS.1)
            .map(|place| &check.sentences[place])
            .collect();
        _ = write!(out, "\n{}", table(check, Some(&sentences)));
        _ = writeln!(
            out,
            "These are the worst {} of {count} sentences, of which {broken} are violated; --all \
             prints every one.",
            ROWS.1
        );
    }
    out += &super::slices::clustered(&sentences, all);
    sentences.retain(|sentence| !sentence.worst.is_empty() && worst != Some(0));
    if worst.is_none() {
        sentences.sort_by(|a, b| b.worst[0].loss.total_cmp(&a.worst[0].loss));
        sentences.truncate(SHOWN.0);
    }
    for sentence in sentences {
        _ = writeln!(
            out,
            "\nworst of {}: {}",
            printable(&sentence.name),
            one_line(&sentence.text)
        );
        out += &witnesses(
            &sentence.worst[..sentence
                .worst
                .len()
                .min(worst.map_or(SHOWN.1, |worst| worst as usize))],
        );
    }
    out
}

fn interval(ends: Option<[f64; 2]>) -> String {
    ends.map_or(String::new(), |[low, high]| {
        format!("{} to {}", figure(low), figure(high))
    })
}

/// The chosen sentences, or else all of them under their groups.
fn table(check: &Check, chosen: Option<&[&SentenceCheck]>) -> Table {
    let header = [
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
    ];
    let mut table = Table::new(&header, 1);
    let any_skipped = check.sentences.iter().any(|sentence| sentence.skipped > 0);
    let row = |sentence: &SentenceCheck, indent: &str| {
        [
            format!("{indent}{}", sentence.name),
            figure(sentence.loss),
            interval(sentence.loss_interval),
            sentence
                .baseline
                .map_or(String::new(), |baseline| figure(baseline.loss)),
            figure(sentence.proxy_epsilon),
            format!(
                "{}{}",
                if sentence.sampled.is_some() { "~" } else { "" },
                thousands(sentence.violations)
            ),
            thousands(sentence.groundings),
            if any_skipped {
                thousands(sentence.skipped)
            } else {
                String::new()
            },
            sentence
                .premise
                .map_or(String::new(), |premise| thousands(premise.holds)),
            sentence
                .premise
                .and_then(|premise| premise.violation_rate)
                .map_or(String::new(), percent),
            amount(sentence.expected_violations),
            sentence.shown_unavoidable().unwrap_or_default(),
        ]
    };
    if let Some(chosen) = chosen {
        chosen
            .iter()
            .for_each(|sentence| table.row(row(sentence, "")));
        return table;
    }
    let mut members: rustc_hash::FxHashMap<&str, Vec<&SentenceCheck>> = Default::default();
    check
        .sentences
        .iter()
        .for_each(|sentence| members.entry(&sentence.group).or_default().push(sentence));
    for group in &check.groups {
        let members = &members[group.name.as_str()];
        let alone = members.len() == 1 && members[0].name == group.name;
        if !alone {
            table.row([
                group.name.clone(),
                figure(group.loss),
                interval(group.loss_interval),
                String::new(),
                figure(group.proxy_epsilon),
            ]);
        }
        members
            .iter()
            .for_each(|sentence| table.row(row(sentence, if alone { "" } else { "  " })));
    }
    table
}

/// A rule on one line of bounded length.
pub(super) fn one_line(text: &str) -> String {
    let line = printable(&text.split_whitespace().collect::<Vec<_>>().join(" "));
    line.char_indices()
        .nth(120)
        .map_or_else(|| line.clone(), |(end, _)| format!("{} …", &line[..end]))
}

pub(super) fn witnesses(witnesses: &[Witness]) -> String {
    let mut out = String::new();
    for witness in witnesses {
        let (atoms, more) = witness.shown();
        let mut atoms: Vec<String> = atoms
            .iter()
            .map(|(atom, p)| format!("{atom} {}", belief(*p)))
            .collect();
        atoms.splice(0..0, witness.values());
        atoms.extend((more > 0).then(|| format!("and {} more", thousands(more as u128))));
        let p = match witness.loss {
            loss if loss > 700.0 && loss.is_finite() => format!("e^-{}", figure(loss)),
            loss if loss < 1e-4 => format!("1 - {}", figure(loss)),
            _ => belief(witness.probability),
        };
        let at = if witness.bindings.is_empty() {
            String::new()
        } else {
            format!(" at {}", printable(&witness.place()))
        };
        _ = writeln!(out, "  p = {p}{at}");
        let mut lines: Vec<String> = Vec::new();
        for atom in atoms.iter().map(|atom| printable(atom)) {
            match lines
                .last_mut()
                .filter(|line| line.len() + atom.len() < WIDTH)
            {
                Some(line) => *line += &format!("   {atom}"),
                None => lines.push(format!("      {atom}")),
            }
        }
        lines.iter().for_each(|line| _ = writeln!(out, "{line}"));
    }
    out
}
