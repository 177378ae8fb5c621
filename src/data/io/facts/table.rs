//! Opening a table without a theory, and telling which of its columns hold atoms.

use std::path::Path;

use crate::data::io::columns::{Columns, HEAD, LOGIT, PROBABILITY, RELATION, SCORE, TAIL};
use crate::data::io::delimited::Delimited;
use crate::data::io::frame::{Frame, Kind, Preview};
use crate::data::io::input::{Format, Input, origin};
use crate::data::io::names::fold;
use crate::data::io::notes::placed;
use crate::data::io::number::number_in;
use crate::data::io::rdf::{Syntax, Triples};
use crate::data::io::{ReadOptions, json, read_text};
use crate::{Error, Result};

/// Reads a table of any format. In RDF, the relations that are `wanted_whole` keep their IRIs.
pub(super) fn open(
    path: &Path,
    options: &ReadOptions,
    wanted_whole: impl Fn(&str) -> bool,
    notes: &mut Vec<String>,
) -> Result<Frame> {
    let origin = origin(path);
    if let Some(syntax) = Syntax::of_name(path) {
        return Triples::parse(&read_text(path, options, notes)?, syntax)?
            .frame(&origin, wanted_whole);
    }

    let input = Input::open(path, options)?;
    match input.format()? {
        Format::Json => json::read(&mut input.text(), &origin, None),
        #[cfg(feature = "parquet")]
        Format::Parquet => {
            crate::data::io::parquet::Parquet::open(input.bytes()?, options.max_inflated)?
                .frame(&origin, &["args".to_owned()])
        }
        Format::Text => {
            let mut text = input.text();
            let table = Delimited::open_mixed(&mut text, &is_header, &is_unary_fact)?;
            notes.extend(placed(&origin, &table.title_note()));

            let headed = has_header(&table.preview);
            let kinds = vec![Kind::Names; table.preview.first.len()];
            let frame = table.load(&origin, headed, &kinds);
            notes.extend(placed(&origin, &text.note(options.encoding.is_some())));
            frame
        }
        _ => Err(Error::data("this is not a table").help(
            "give triples, or a column for each label, as CSV, JSON Lines, Parquet or Turtle",
        )),
    }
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

fn has_header(preview: &Preview) -> bool {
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
    preview.headed
        || has_relation_word
        || (1..columns.width())
            .filter(is_word_above_numbers)
            .any(is_no_tail)
}

/// Whether the column holds probabilities, not all of them 0 or 1.
fn is_fractions(columns: &Columns<'_>, column: usize) -> bool {
    let is_probability =
        |cell: &str| number_in(cell).is_some_and(|value| (0.0..=1.0).contains(&value));
    columns.cells(column).all(is_probability) && !columns.is_integral(column)
}

/// The column whose header says that it holds beliefs.
fn belief_column(columns: &Columns<'_>) -> Option<usize> {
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

/// The roles of the columns in a table with a row for each atom.
pub(super) struct AtomColumns {
    pub relation: usize,
    pub args: Vec<usize>,
    pub belief: Option<usize>,
    pub ignored: Vec<usize>,
}

impl AtomColumns {
    /// By a header that names the column of relations.
    pub fn by_header(columns: &Columns<'_>) -> Option<Self> {
        let filled = filled(columns);
        let relation = columns
            .keyword(RELATION)
            .filter(|&column| !columns.is_numeric(column) || filled.len() <= 4)?;
        let belief = belief_column(columns);

        let others = filled
            .into_iter()
            .filter(|&column| column != relation && Some(column) != belief);
        let (args, ignored) = match (columns.end(HEAD), columns.end(TAIL)) {
            (Some(head), Some(tail)) => (
                vec![head, tail],
                others
                    .filter(|&column| column != head && column != tail)
                    .collect(),
            ),
            _ if others.clone().count() > 2 => {
                others.partition(|&column| !columns.is_row_number(column))
            }
            _ => (others.collect(), Vec::new()),
        };
        Some(Self {
            relation,
            args,
            belief,
            ignored,
        })
    }

    /// By the places of the columns, where the relation follows the first argument.
    pub fn by_place(columns: &Columns<'_>, logits: bool) -> Option<Self> {
        let filled = filled(columns);
        let relation = match filled.len() {
            _ if columns.seems_to_start_with_id(&filled, logits) => filled[2],
            3 | 4 => filled[1],
            _ => return None,
        };
        Some(Self::around(relation, columns, logits))
    }

    /// With the relations in a given column.
    pub fn around(relation: usize, columns: &Columns<'_>, logits: bool) -> Self {
        let mut args = filled(columns);
        let has_id = columns.may_start_with_id(&args, logits) && args[2] == relation;
        let ignored = if has_id {
            vec![args.remove(0)]
        } else {
            Vec::new()
        };
        args.retain(|&column| column != relation);

        let last_is_belief = match args[..] {
            [] | [_] => false,
            [first, last] => {
                let is_logits = logits && columns.is_numeric(last) && !columns.is_integral(last);
                is_logits
                    || is_fractions(columns, last)
                    || columns.is_binary(last) && !columns.is_numeric(first)
            }
            _ => true,
        };
        let belief = belief_column(columns).or(args.last().copied().filter(|_| last_is_belief));
        args.retain(|&column| Some(column) != belief);
        Self {
            relation,
            args,
            belief,
            ignored,
        }
    }
}
