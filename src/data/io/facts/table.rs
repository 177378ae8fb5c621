//! Reading a table without a theory.

use super::roles::{belief_column, is_fractions};
use crate::Result;
use crate::data::io::columns::{
    Columns, Context, HEAD, LOGIT, OUTCOME, PROBABILITY, RELATION, TAIL,
};
use crate::data::io::delimited::Delimited;
use crate::data::io::frame::{Frame, Kind, Preview};
use crate::data::io::layout::{Form, Layout};
use crate::data::io::names::{fold, some_of};
use crate::data::io::notes::placed;
use crate::data::io::number::number_in;
use crate::data::io::open::{TableFile, TableReader};
use crate::data::io::select::{Parts, choose};

/// Reads every column, since their roles are not known yet.
pub(super) struct FactReader<'a> {
    pub context: Context<'a>,
    /// In RDF, the relations that keep their whole IRIs.
    pub is_wanted_whole: &'a dyn Fn(&str) -> bool,
}

impl<'a> FactReader<'a> {
    pub fn new(context: Context<'a>) -> Self {
        Self {
            context,
            is_wanted_whole: &|_| false,
        }
    }

    pub fn read(mut self, table: TableFile<'_>, notes: &mut Vec<String>) -> Result<Frame> {
        let (frame, title_note) = table.read(&mut self, notes)?;
        notes.extend(placed(&frame.sheet.origin, &title_note));
        Ok(frame)
    }
}

impl TableReader for FactReader<'_> {
    /// The table, and the note on its title.
    type Output = (Frame, Option<String>);

    fn is_header(&self, row: &[String], below: &[String]) -> bool {
        self.context.is_header(row, below) || is_header(row, below)
    }

    fn is_data(&self, row: &[String]) -> bool {
        is_unary_fact(row)
    }

    fn is_relation(&self, name: &str) -> bool {
        (self.is_wanted_whole)(name)
    }

    /// Atoms that have no column for any argument.
    #[cfg(feature = "parquet")]
    fn lacks_columns(&self, frame: &Frame) -> bool {
        use super::roles::{AtomColumns, Told};

        let preview = frame.preview();
        let columns = columns_of(&preview);
        columns.keyword(RELATION).is_some()
            && Told::new(self.context, &columns)
                .ok()
                .and_then(|told| AtomColumns::by_header(&columns, &told))
                .is_some_and(|atoms| atoms.args.is_empty())
    }

    fn take_text(&mut self, table: Delimited<'_>, origin: &str) -> Result<Self::Output> {
        let title_note = table.title_note();
        let headed = has_header(self.context, &table.preview);
        let kinds = vec![Kind::Names; table.preview.first.len()];
        let frame = table
            .load(origin, headed, &kinds)
            .map_err(|error| error.noting(&placed(origin, &title_note)))?;
        Ok((frame, title_note))
    }

    fn take_frame(&mut self, frame: Frame) -> Result<Self::Output> {
        Ok((frame, None))
    }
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

pub(super) fn has_header(context: Context<'_>, preview: &Preview) -> bool {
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

/// The columns of a frame's preview.
pub(super) fn columns_of(preview: &Preview) -> Columns<'_> {
    Columns::new(preview, preview.first.iter().any(|name| !name.is_empty()))
}
