//! `congruo table`.

use std::io::Write;
use std::path::Path;

use serde::Serialize;

use super::Status;
use super::args::TheoryArgs;
use super::output::{OutputArgs, Table};
use super::scores::one_line;
use crate::base::json;
use crate::base::text::{printable, thousands};
use crate::data::io::{Content, Destination};
use crate::data::io::{write_atomically, write_npy_header};
use crate::{Error, Result, Sentence, Theory, TruthTable};

/// The most rows that are printed, and the most entries of a tensor that is exported.
const ROW_LIMIT: usize = 1 << 16;
const TENSOR_LIMIT: f64 = (1u64 << 30) as f64;

/// Print each sentence's truth table, or export a ground tensor
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    theory: TheoryArgs,

    /// Print every row, not only the valid ones
    #[arg(long)]
    all: bool,

    /// Conjoin the sentences on their variable names first
    #[arg(long)]
    joint: bool,

    /// Write one sentence's ground tensor, K x 2^l x (l + 1), as a Boolean .npy file
    #[arg(long, value_name = "FILE", requires = "size", value_parser = Content::Tensor)]
    tensor: Option<Destination>,

    /// The number of objects in each sort, for the tensor
    #[arg(long, value_name = "N", requires = "tensor")]
    size: Option<usize>,

    #[command(flatten)]
    output: OutputArgs,
}

#[derive(Serialize)]
struct Tables<'a> {
    format: u32,
    sentences: Vec<Shown<'a>>,
}

#[derive(Serialize)]
struct Shown<'a> {
    name: &'a str,
    text: &'a str,
    columns: Vec<String>,
    /// Each as a string of `T` and `F`.
    valid: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    invalid: Option<Vec<String>>,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let theory = args.theory.load()?.chosen;
    let theory = if args.joint { theory.joint()? } else { theory };
    if let Some((path, size)) = args.tensor.as_ref().zip(args.size) {
        export(&theory, path, size)?;
    }

    let sentences = theory.sentences().iter();
    let tables = Tables {
        format: json::FORMAT,
        sentences: sentences
            .map(|sentence| tabulate(&theory, sentence, args.all))
            .collect::<Result<_>>()?,
    };
    args.output.emit(&tables, || {
        Vec::from_iter(tables.sentences.iter().map(render)).join("\n")
    })?;
    Ok(Status::Done)
}

/// The valid rows of a sentence's truth table, and with `all` the others too.
fn tabulate<'a>(theory: &Theory, sentence: &'a Sentence, all: bool) -> Result<Shown<'a>> {
    let table = TruthTable::new(theory, sentence.name())?;
    let printed = if all {
        table.rows()
    } else {
        table.valid_rows().count()
    };
    if printed > ROW_LIMIT {
        let message = format!(
            "the table of `{}` passes the size limit of {} printed rows",
            printable(sentence.name()),
            thousands(ROW_LIMIT as u128)
        );
        return Err(Error::limit(message).help("choose other sentences with --only"));
    }

    let letters = |row: usize| {
        (0..table.columns().len())
            .map(|column| if table.value(row, column) { 'T' } else { 'F' })
            .collect()
    };
    let rows = |valid: bool| {
        (0..table.rows())
            .rev()
            .filter(|&row| table.is_valid(row) == valid)
            .map(letters)
            .collect()
    };
    Ok(Shown {
        name: sentence.name(),
        text: sentence.text(),
        columns: table.columns().to_vec(),
        valid: rows(true),
        invalid: all.then(|| rows(false)),
    })
}

fn render(shown: &Shown<'_>) -> String {
    let heading = format!(
        "{}: {}\n{} of {} rows are valid\n",
        printable(shown.name),
        one_line(shown.text),
        thousands(shown.valid.len() as u128),
        thousands(1 << shown.columns.len()),
    );

    let valid = shown.valid.iter().map(|row| format!("{row}T"));
    let invalid = shown.invalid.iter().flatten().map(|row| format!("{row}F"));
    let mut rows: Vec<String> = valid.chain(invalid).collect();
    if rows.is_empty() {
        return heading;
    }
    rows.sort_by(|a, b| b.cmp(a));

    let mut header: Vec<&str> = shown.columns.iter().map(String::as_str).collect();
    header.push("valid");
    let mut table = Table::new(&header, header.len());
    for row in rows {
        table.row(row.chars().map(String::from));
    }
    format!("{heading}{table}")
}

fn export(theory: &Theory, path: &Path, size: usize) -> Result<()> {
    let [sentence] = theory.sentences() else {
        return Err(Error::usage("a ground tensor is of one sentence")
            .help("choose it with --only NAME, or pass --joint"));
    };
    let table = TruthTable::new(theory, sentence.name())?;
    let tensor = table.ground(&vec![size; theory.sorts().len()])?;
    let shape @ [slices, rows, columns] = tensor.shape();
    if shape.iter().map(|&size| size as f64).product::<f64>() > TENSOR_LIMIT {
        return Err(Error::limit(format!(
            "a tensor of {slices} x {rows} x {columns} passes the size limit of 2^30 entries"
        ))
        .help("pass a smaller --size"));
    }
    write_atomically(path, |file: &mut dyn Write| {
        write_npy_header(file, "|b1", &shape)?;
        (0..slices * rows).try_for_each(|line| {
            file.write_all(
                &(0..columns)
                    .map(|column| u8::from(tensor.get(line / rows, line % rows, column)))
                    .collect::<Vec<u8>>(),
            )
        })
    })
}
