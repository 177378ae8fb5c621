//! The parts of a report, as HTML and as Markdown.

use maud::{Markup, html};

use super::claims::{Claim, Verdict};

use crate::front::page::data_url;

/// A table whose first column names the rows. In a cell, a second line is a lesser one.
pub struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// Whether the cells are words, which wrap, and not numbers.
    pub wordy: bool,
}

impl Table {
    pub fn new(header: impl IntoIterator<Item = impl ToString>) -> Self {
        Self {
            header: header.into_iter().map(|title| title.to_string()).collect(),
            rows: Vec::new(),
            wordy: false,
        }
    }

    pub fn row(&mut self, name: impl ToString, cells: impl IntoIterator<Item = String>) {
        self.rows
            .push([name.to_string()].into_iter().chain(cells).collect());
    }
}

pub struct Figure {
    pub file: &'static str,
    /// What it shows, for those who cannot see it.
    pub alt: &'static str,
    pub svg: String,
}

pub enum Block<'a> {
    Heading(&'static str),
    Text(String),
    Claim(&'a Claim),
    Table(Table),
    Figure(Figure),
}

pub fn html(blocks: &[Block<'_>]) -> Markup {
    let cell = |text: &str| match text.split_once('\n') {
        Some((first, second)) => html! { (first) br; small { (second) } },
        None => html! { (text) },
    };
    let class = |verdict: &Verdict| match verdict {
        Verdict::Reproduced => "good",
        Verdict::NotReproduced => "bad",
        Verdict::Unclear => "open",
    };
    html! {
        @for block in blocks {
            @match block {
                Block::Heading(text) => h2 { (text) },
                Block::Text(text) => p.prose { (text) },
                Block::Claim(Claim { claim, verdict, evidence, rule, .. }) => section.claim.prose {
                    h3 { (claim) " " em class=(class(verdict)) { (verdict.to_string()) } }
                    ul { @for line in evidence { li { (line) } } }
                    p.hint { (rule) }
                },
                Block::Table(Table { header, rows, wordy }) => div class=(if *wordy { "wordy" } else { "numbers" }) {
                    table {
                        thead { tr { @for title in header { th { (cell(title)) } } } }
                        tbody { @for row in rows { tr { th { (cell(&row[0])) } @for text in &row[1..] { td { (cell(text)) } } } } }
                    }
                },
                // As an image, a figure that was found in a folder can run nothing.
                Block::Figure(Figure { alt, svg, .. }) => div.plot { img alt=(alt) src=(data_url("svg+xml", svg.as_bytes())); },
            }
            "\n"
        }
    }
}

/// No block holds users' text, so nothing needs escaping.
pub fn markdown(title: &str, blocks: &[Block<'_>]) -> String {
    let mut out = format!("# {title}\n");
    let line = |cells: &Vec<String>| format!("| {} |\n", cells.join(" | ").replace('\n', "<br>"));
    for block in blocks {
        out.push('\n');
        out += &match block {
            Block::Heading(text) => format!("## {text}\n"),
            Block::Text(text) => format!("{text}\n"),
            Block::Claim(Claim {
                claim,
                verdict,
                evidence,
                rule,
                ..
            }) => {
                format!(
                    "### {claim}: {verdict}\n\n- {}\n\n*{rule}*\n",
                    evidence.join("\n- ")
                )
            }
            Block::Table(Table { header, rows, .. }) => {
                format!(
                    "{}|{}\n{}",
                    line(header),
                    "---|".repeat(header.len()),
                    rows.iter().map(line).collect::<String>()
                )
            }
            Block::Figure(Figure { file, alt, .. }) => format!("![{alt}]({file})\n"),
        };
    }
    out
}
