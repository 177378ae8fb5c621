//! Opening a table without a theory.

use std::path::Path;

use crate::data::io::columns::{
    Columns, Context, HEAD, LOGIT, OUTCOME, PROBABILITY, RELATION, SCORE, TAIL,
};
use crate::data::io::delimited::Delimited;
use crate::data::io::frame::{Frame, Kind, Preview};
use crate::data::io::input::{Format, Input, origin};
use crate::data::io::layout::{Form, Layout};
use crate::data::io::names::{fold, some_of};
use crate::data::io::notes::placed;
use crate::data::io::number::number_in;
use crate::data::io::rdf::{Syntax, Triples};
use crate::data::io::select::{Parts, choose};
use crate::data::io::{json, read_text};
use crate::{Error, Result};

/// Reads a table of any format. In RDF, the relations that are `wanted_whole` keep their IRIs.
pub(super) fn open(
    path: &Path,
    context: Context<'_>,
    wanted_whole: impl Fn(&str) -> bool,
    notes: &mut Vec<String>,
) -> Result<Frame> {
    let options = context.options;
    let origin = origin(path);
    if let Some(syntax) = Syntax::of_name(path) {
        return Triples::parse(&read_text(path, options, notes)?, syntax)?
            .frame(&origin, wanted_whole);
    }

    let input = Input::open(path, options)?;
    match input.format()? {
        format @ (Format::Json | Format::Text) => {
            let mut text = input.text();
            let frame = if format == Format::Json {
                json::read(&mut text, &origin, None)
            } else {
                read_delimited(&mut text, context, &origin, notes)
            };
            notes.extend(placed(&origin, &text.note(options.encoding.is_some())));
            frame
        }
        #[cfg(feature = "parquet")]
        Format::Parquet => {
            let lists: Vec<String> = options.columns().chain(["args"]).map(Into::into).collect();
            crate::data::io::parquet::Parquet::open(input.bytes()?, options.max_inflated)?
                .frame(&origin, &lists)
        }
        _ => Err(Error::data("this is not a table").help(
            "give triples, or a column for each label, as CSV, JSON Lines, Parquet or Turtle",
        )),
    }
}

fn read_delimited(
    text: &mut (dyn std::io::Read + Send),
    context: Context<'_>,
    origin: &str,
    notes: &mut Vec<String>,
) -> Result<Frame> {
    let is_header =
        |row: &[String], below: &[String]| context.is_header(row, below) || is_header(row, below);
    let table = Delimited::open_mixed(text, &is_header, &is_unary_fact)?;
    notes.extend(placed(origin, &table.title_note()));

    let headed = has_header(context, &table.preview);
    let kinds = vec![Kind::Names; table.preview.first.len()];
    table.load(origin, headed, &kinds)
}

/// The table with only the rows that the options choose. Its cells must all be names.
pub(super) fn chosen_rows(context: Context<'_>, frame: Frame) -> Result<Frame> {
    let preview = frame.preview();
    let columns = columns_of(&preview);
    let selectors = context.selectors().map(|name| columns.require(name));
    let layout = Layout {
        form: Form::Wide(Vec::new()),
        args: Vec::new(),
        headed: columns.headed,
        kinds: Vec::new(),
        selectors: selectors.collect(),
        unmatched: None,
        notes: Vec::new(),
        is_whole: true,
        labelled: false,
    };

    let unread = frame.unread.clone();
    let (chosen, Parts::Shared(rows)) = choose(context, frame, layout)? else {
        unreachable!("no column splits a table that is read without a theory");
    };
    Ok(Frame {
        sheet: chosen.sheet,
        rows,
        unread,
    })
}

/// What to say of the names in the map that the data does not have.
pub(super) fn unmapped_note(names: &[String]) -> Option<String> {
    (!names.is_empty()).then(|| format!("the data has no {} to rename", some_of(names)))
}

/// Whether a row surely names the columns of atoms, or those of labels.
fn is_header(row: &[String], below: &[String]) -> bool {
    let folded: Vec<String> = row.iter().map(|cell| fold(cell)).collect();
    let has = |words: &[&str]| folded.iter().any(|cell| words.contains(&cell.as_str()));
    let is_label =
        |(name, cell): &(&String, &String)| number_in(name).is_none() && number_in(cell).is_some();
    let is_triple = row.len() == 3 && below.get(1).is_some_and(|cell| number_in(cell).is_none());

    has(RELATION) && (has(HEAD) && has(TAIL) || has(&["arg1"]) || has(PROBABILITY) || has(LOGIT))
        || !is_triple
            && row.iter().zip(below).filter(is_label).count() > 1
            && below
                .iter()
                .skip(1)
                .any(|cell| number_in(cell).is_some_and(|value| value <= 1.0))
}

/// Whether a row is an object, a label and an empty cell, as such a fact is among triples.
fn is_unary_fact(row: &[String]) -> bool {
    matches!(row, [object, label, tail] if !object.is_empty() && !label.is_empty() && tail.is_empty())
}

fn has_header(context: Context<'_>, preview: &Preview) -> bool {
    let columns = Columns::new(preview, true);
    let is_word_above_numbers =
        |&column: &usize| number_in(columns.header[column]).is_none() && columns.is_numeric(column);
    // The tails of triples may be words in some rows and numbers in others.
    let is_no_tail = |column: usize| {
        columns.width() != 3
            || belief_column(&columns) == Some(column)
            || is_fractions(&columns, column)
    };

    // A lone `r` is more often a relation's name than a header.
    let has_relation_word = columns.keyword(&RELATION[..RELATION.len() - 1]).is_some();
    // `winner` may as well be the tail of a triple.
    let has_verdict_word = columns.keyword(OUTCOME).is_some_and(|column| {
        columns
            .cells(column)
            .any(|cell| context.mapped(cell).is_some())
    });
    let has_named_column = context
        .options
        .columns()
        .chain(context.selectors())
        .any(|name| name.parse::<usize>().is_err() && columns.find(name).is_some());

    preview.headed
        || has_relation_word
        || has_verdict_word
        || has_named_column
        || (1..columns.width())
            .filter(is_word_above_numbers)
            .any(is_no_tail)
}

/// Whether the column holds probabilities, not all of them 0 or 1.
pub(super) fn is_fractions(columns: &Columns<'_>, column: usize) -> bool {
    let is_probability =
        |cell: &str| number_in(cell).is_some_and(|value| (0.0..=1.0).contains(&value));
    columns.cells(column).all(is_probability) && !columns.is_integral(column)
}

/// The column whose header says that it holds beliefs.
pub(super) fn belief_column(columns: &Columns<'_>) -> Option<usize> {
    [PROBABILITY, LOGIT, SCORE]
        .into_iter()
        .find_map(|words| columns.keyword(words))
}

/// The columns of a frame's preview.
pub(super) fn columns_of(preview: &Preview) -> Columns<'_> {
    Columns::new(preview, preview.first.iter().any(|name| !name.is_empty()))
}

/// The columns that are neither empty nor an index.
pub(super) fn filled(columns: &Columns<'_>) -> Vec<usize> {
    let is_index =
        |column: usize| columns.is_index(column) || column == 0 && columns.may_count_rows();
    (0..columns.width())
        .filter(|&column| !is_index(column) && !columns.is_void(column))
        .collect()
}
