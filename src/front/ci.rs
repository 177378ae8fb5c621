//! A gate's verdict for CI systems: JUnit XML, and a summary in Markdown.

use std::fmt::Write;
use std::path::Path;

use maud::{PreEscaped, html};

use super::judges;
use super::page::visible;
use crate::base::option;
use crate::base::text::{figure, percent, printable, range, thousands};
use crate::data::io::write_atomically;
use crate::gate::{Gate, Outcome, Trial};
use crate::weight::Weight;
use crate::{Check, Error, Result};

/// The most findings, structures, rules of each, and warnings that a summary lists.
const SHOWN: usize = 20;

/// Where the reports go.
pub(crate) struct Reports<'a> {
    pub junit: Option<&'a Path>,
    pub markdown: Option<&'a Path>,
}

/// What a run found.
pub(crate) struct Findings<'a> {
    pub gate: Option<&'a Gate>,
    /// A line on the result, for a run that has no check to show.
    pub figures: Option<String>,
    /// Each with its name, which is empty if it is alone.
    pub checks: Vec<(&'a str, &'a Check)>,
    /// A table of its own, with its header.
    pub table: judges::Rows,
    pub warnings: &'a [String],
}

impl<'a> Findings<'a> {
    pub fn of(
        gate: Option<&'a Gate>,
        checks: impl IntoIterator<Item = (&'a str, &'a Check)>,
    ) -> Self {
        Self {
            gate,
            figures: None,
            checks: checks.into_iter().collect(),
            table: Vec::new(),
            warnings: &[],
        }
    }

    pub fn of_weight(weight: &'a Weight) -> Self {
        let figures = format!(
            "The true ε is {}, and ln Γ is {}.",
            range(weight.epsilon_bounds),
            range(weight.ln_weight_bounds)
        );
        Self {
            figures: Some(figures),
            warnings: &weight.warnings,
            ..Self::of(weight.gate.as_ref(), [])
        }
    }

    pub fn of_audit(audit: &'a crate::audit::Audit) -> Self {
        let (figures, table) = (
            Some(judges::headline(audit)),
            judges::overview(audit, SHOWN),
        );
        Self {
            figures,
            table,
            warnings: &audit.warnings,
            ..Self::of(audit.gate.as_ref(), [])
        }
    }

    pub fn of_several(gate: Option<&'a Gate>, names: &'a [String], checks: &'a [Check]) -> Self {
        Self::of(gate, names.iter().map(String::as_str).zip(checks))
    }
}

impl Reports<'_> {
    pub fn write(&self, title: &str, findings: &Findings<'_>) -> Result<()> {
        if self.junit.is_some() && findings.gate.is_none() {
            let examples = [option("max-violations").of(0), option("epsilon").of(0.01)];
            let cure = format!("give one, such as {} or {}", examples[0], examples[1]);
            return Err(Error::usage("a JUnit report needs a limit to pass or fail").help(cure));
        }
        let cases = || findings.gate.map_or(Vec::new(), |gate| cases(title, gate));
        self.save(|| junit(title, &cases()), || markdown(title, findings))
    }

    /// For a run that gave no verdict. Its own error matters more than one in writing this.
    pub fn write_error(&self, title: &str, message: &str) {
        let message = visible(message);
        let case = Case {
            class: printable(title),
            name: "the run gives a verdict".to_owned(),
            end: End::Error(message.clone()),
        };
        let summary = || {
            format!(
                "### Congruo: {}\n\n**No verdict**\n\n    {}\n",
                text(title),
                message.replace('\n', "\n    ")
            )
        };
        _ = self.save(|| junit(title, &[case]), summary);
    }

    fn save(
        &self,
        junit: impl FnOnce() -> String,
        markdown: impl FnOnce() -> String,
    ) -> Result<()> {
        let save = |path: &Path, text: String| {
            write_atomically(path, |file| file.write_all(text.as_bytes()))
        };
        if let Some(path) = self.junit {
            save(path, junit())?;
        }
        if let Some(path) = self.markdown {
            save(path, markdown())?;
        }
        Ok(())
    }
}

struct Case {
    class: String,
    name: String,
    end: End,
}

enum End {
    Passed,
    Failure(String),
    Error(String),
    Skipped,
}

/// A test for each limit. One that nothing tested is skipped, and not passed.
fn cases(title: &str, gate: &Gate) -> Vec<Case> {
    let class = |structure: &Option<String>| printable(structure.as_deref().unwrap_or(title));
    let key = |structure: &Option<String>, sentence: &str| (structure.clone(), sentence.to_owned());
    let untested: rustc_hash::FxHashSet<_> = gate
        .untested
        .iter()
        .map(|u| key(&u.structure, &u.sentence))
        .collect();

    let mut limited = rustc_hash::FxHashSet::default();
    let case = |trial: &Trial| {
        let key = trial
            .sentence
            .as_ref()
            .map(|sentence| key(&trial.structure, sentence));
        let end = match trial.outcome {
            Outcome::Failed => End::Failure(trial.finding()),
            Outcome::Undecided => End::Error(trial.finding()),
            Outcome::Passed if key.as_ref().is_some_and(|key| untested.contains(key)) => {
                End::Skipped
            }
            Outcome::Passed => End::Passed,
        };
        limited.extend(key);
        Case {
            class: class(&trial.structure),
            name: trial.claim(),
            end,
        }
    };
    let mut cases: Vec<Case> = gate.trials.iter().map(case).collect();

    // A sentence that has no limit still shows, as skipped, if nothing tested it.
    for untested in gate
        .untested
        .iter()
        .filter(|u| !limited.contains(&key(&u.structure, &u.sentence)))
    {
        let name = format!("`{}` is tested", printable(&untested.sentence));
        cases.push(Case {
            class: class(&untested.structure),
            name,
            end: End::Skipped,
        });
    }
    cases
}

fn junit(title: &str, cases: &[Case]) -> String {
    let count = |kind: fn(&End) -> bool| cases.iter().filter(|case| kind(&case.end)).count();
    let (failures, errors) = (
        count(|end| matches!(end, End::Failure(_))),
        count(|end| matches!(end, End::Error(_))),
    );
    let skipped = count(|end| matches!(end, End::Skipped));
    let document = html! {
        (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
        testsuites name="congruo" tests=(cases.len()) failures=(failures) errors=(errors) {
            testsuite name=(printable(title)) tests=(cases.len()) failures=(failures) errors=(errors) skipped=(skipped) {
                @for Case { class, name, end } in cases {
                    "\n"
                    testcase classname=(class) name=(name) {
                        @match end {
                            End::Passed => {}
                            End::Failure(message) => failure message=(message) { (message) },
                            End::Error(message) => error message=(message) { (message) },
                            End::Skipped => skipped message="nothing in the data tests it" {},
                        }
                    }
                }
                "\n"
            }
        }
    };
    document.into_string() + "\n"
}

/// Users' text as Markdown that shows just that text.
fn text(text: &str) -> String {
    let mut out = String::new();
    for c in printable(text).chars() {
        match c {
            '<' => out += "&lt;",
            '>' => out += "&gt;",
            '&' => out += "&amp;",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' | '@' | '!' => {
                out.extend(['\\', c])
            }
            _ => out.push(c),
        }
    }
    // Backticks in messages only quote names, and an address must not become a link.
    out.replace("\\`", "'")
        .replace("://", "\\://")
        .replace("www.", "www\\.")
}

fn markdown(title: &str, findings: &Findings<'_>) -> String {
    let mut out = format!("### Congruo: {}\n", text(title));
    if let Some(gate) = findings.gate {
        _ = writeln!(out, "\n**{}**", text(&gate.headline()));
        out += &bullets(gate.details(SHOWN));
    }
    if let Some(figures) = &findings.figures {
        _ = writeln!(out, "\n{}", text(figures));
    }

    for (place, row) in findings.table.iter().enumerate() {
        let cells: Vec<String> = row.iter().map(|cell| text(cell)).collect();
        let line = cells.join(" | ");
        _ = match place {
            0 => writeln!(out, "\n| {line} |\n|---|{}", "--:|".repeat(row.len() - 1)),
            _ => writeln!(out, "| {line} |"),
        };
    }

    for (name, check) in findings.checks.iter().take(SHOWN) {
        if !name.is_empty() {
            _ = writeln!(out, "\n#### {}", text(name));
        }
        out += &check_summary(check);
    }
    let hidden = findings.checks.len().saturating_sub(SHOWN);
    if hidden > 0 {
        _ = writeln!(out, "\n{hidden} more are in the JSON report.");
    }
    out + &warning_bullets(findings.warnings)
}

/// The loss, a table of the worst rules, and the warnings.
fn check_summary(check: &Check) -> String {
    let mut out = format!(
        "\nThe loss is {}, and the proxy ε {}.\n\n",
        figure(check.loss),
        text(&figure(check.proxy_epsilon))
    );

    out += "| Rule | Loss | Violations | Groundings | Skipped | Broken where it applies |\n";
    out += "|---|--:|--:|--:|--:|--:|\n";
    for place in check.ranked().into_iter().take(SHOWN) {
        let sentence = &check.sentences[place];
        let counts = [sentence.violations, sentence.groundings, sentence.skipped].map(thousands);
        let broken = sentence.premise.and_then(|premise| premise.violation_rate);
        _ = writeln!(
            out,
            "| {} | {} | {} | {} |",
            text(&sentence.name),
            figure(sentence.loss),
            counts.join(" | "),
            text(&broken.map_or(String::new(), percent))
        );
    }

    if check.sentences.len() > SHOWN {
        let count = thousands(check.sentences.len() as u128);
        _ = writeln!(out, "\nThese are the worst {SHOWN} of {count} rules.");
    }
    out + &warning_bullets(&check.warnings)
}

fn warning_bullets(warnings: &[String]) -> String {
    let shown = warnings.iter().take(SHOWN);
    bullets(shown.map(|warning| format!("Warning: {warning}")).collect())
}

fn bullets(lines: Vec<String>) -> String {
    if lines.is_empty() {
        return String::new();
    }
    let items: String = lines
        .iter()
        .map(|line| format!("- {}\n", text(line)))
        .collect();
    format!("\n{items}")
}
