//! `congruo audit`.

use std::fmt::Write;

use super::data::sources;
use super::gate::{reporting_errors, verdict};
use super::output::{LongOutputArgs, Table, warn};
use super::{Status, context};
use crate::Result;
use crate::audit::{Audit, JudgeAudit};
use crate::base::text::printable;
use crate::front::judges;
use crate::front::request::audit::AuditRequest;

/// Unless all are asked for, so many judges are shown in full, and so many places of a ranking.
const SHOWN: (usize, usize) = (8, 25);

/// Audit pairwise judges: position bias, cycles, the ranking that they imply, and their agreement
#[derive(clap::Args)]
pub(super) struct Args {
    /// Logs of verdicts: Chatbot Arena, MT-Bench, AlpacaEval, Arena-Hard, JudgeBench, or any table
    /// with columns such as left,right,winner. NAME=FILE names a file's judge
    #[arg(required = true)]
    files: Vec<String>,

    #[command(flatten)]
    request: AuditRequest,

    #[command(flatten)]
    output: LongOutputArgs,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let title = args.files.join(", ");
    reporting_errors(&args.request.gate, &title, || {
        let found = args.request.run(sources(&args.files), &context(&title))?;
        args.output
            .emit(&found, || render(&found, args.output.all))?;
        warn(&found.notes, &found.warnings);
        Ok(found.gate.as_ref().into())
    })
}

fn table(rows: judges::Rows, text_columns: usize) -> Table {
    let mut table = Table::new(
        &rows[0].iter().map(String::as_str).collect::<Vec<_>>(),
        text_columns,
    );
    rows[1..].iter().for_each(|row| table.row(row));
    table
}

fn render(audit: &Audit, all: bool) -> String {
    let (judges, places) = if all { (usize::MAX, usize::MAX) } else { SHOWN };
    let mut out = verdict(audit.gate.as_ref(), all) + &printable(&judges::headline(audit)) + "\n";
    if audit.judges.len() > 1 {
        _ = write!(
            out,
            "\n{}",
            table(judges::overview(audit, places.saturating_mul(2)), 1)
        );
    }
    if audit.judges.len() > judges {
        out += "\n--all prints each judge in full, and --where chooses one.\n";
        return out;
    }
    audit
        .judges
        .iter()
        .for_each(|judge| out += &one(judge, places));
    if !audit.agreement.is_empty() {
        _ = write!(
            out,
            "\n== Agreement ==\n{}",
            table(judges::agreement(audit, usize::MAX), 2)
        );
    }
    out
}

fn one(judge: &JudgeAudit, places: usize) -> String {
    let mut out = format!(
        "\n== {}: {} ==\n{}",
        printable(&judge.name),
        judges::counts(judge),
        table(judges::rates(judge), 1)
    );
    judges::circles(judge)
        .iter()
        .for_each(|line| _ = writeln!(out, "  {}", printable(line)));
    if !judge.ranking.is_empty() {
        _ = write!(out, "\n{}", table(judges::ranking(judge, places), 1));
    }
    judges::remarks(judge, places)
        .iter()
        .for_each(|line| _ = writeln!(out, "{}", printable(line)));
    judge.commands.iter().for_each(|commands| {
        _ = writeln!(out, "The counts come from: {}", printable(&commands.all))
    });
    out
}
