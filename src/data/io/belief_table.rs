//! Reading a table of beliefs in a theory's relations.

use super::columns::Context;
use super::delimited::Delimited;
use super::frame::{Column, Frame, Kind};
use super::kept::KeptTable;
use super::layout::{Layout, Target};
use super::names::some_of;
use super::notes::placed;
use super::open::TableReader;
use crate::base::option;
use crate::base::text::plural;
use crate::{Error, Result};

pub(super) struct BeliefReader<'a> {
    pub context: Context<'a>,
    pub target: Target,
}

/// A table whose columns are of the kinds that its layout gives them.
pub(super) struct BeliefTable {
    pub frame: Frame,
    pub layout: Layout,
    /// All of it, if it is to be written again.
    pub wide: Option<KeptTable>,
}

impl TableReader for BeliefReader<'_> {
    type Output = BeliefTable;

    fn is_header(&self, row: &[String], below: &[String]) -> bool {
        self.context.is_header(row, below)
    }

    fn is_data(&self, row: &[String]) -> bool {
        self.context.is_atom(row)
    }

    fn is_relation(&self, name: &str) -> bool {
        self.context.relation(name).is_some()
    }

    #[cfg(feature = "parquet")]
    fn lacks_columns(&self, frame: &Frame) -> bool {
        !self.layout_of(frame).is_ok_and(|layout| layout.is_whole)
    }

    fn take_text(&mut self, table: Delimited<'_>, origin: &str) -> Result<BeliefTable> {
        let title = table.title_note();
        let mut layout = Layout::detect(self.context, &table.preview, self.target)
            .map_err(|error| error.noting(&placed(origin, &title)))?;
        layout.notes.extend(title);

        let is_kept = KeptTable::is_wanted(self.context, &layout);
        let kind = |&kind: &Kind| match kind {
            Kind::Unread if is_kept => Kind::Names,
            kind => kind,
        };
        let kinds: Vec<Kind> = layout.kinds.iter().map(kind).collect();
        let frame = table
            .load(origin, layout.headed, &kinds)
            .map_err(|error| error.noting(&placed(origin, &layout.notes)))?;

        Ok(BeliefTable {
            wide: is_kept.then(|| KeptTable::new(self.context, &frame, &layout)),
            frame,
            layout,
        })
    }

    fn take_frame(&mut self, mut frame: Frame) -> Result<BeliefTable> {
        let layout = self.layout_of(&frame);
        if !frame.unread.is_empty() && !layout.as_ref().is_ok_and(|layout| layout.is_whole) {
            return Err(needs_unread_columns(layout.err(), &frame.unread));
        }

        let mut layout = layout?;
        if !frame.unread.is_empty() {
            let columns = plural(frame.unread.len(), "column");
            let unread = some_of(&frame.unread);
            layout
                .notes
                .push(format!("ignored the nested {columns} {unread}"));
        }

        // Converting drops the columns without a role, which a table that is kept gets back.
        let is_kept = KeptTable::is_wanted(self.context, &layout);
        let originals = is_kept.then(|| frame.rows.columns.clone());
        frame
            .convert(&layout.kinds)
            .map_err(|error| error.noting(&placed(&frame.sheet.origin, &layout.notes)))?;
        for (column, original) in frame
            .rows
            .columns
            .iter_mut()
            .zip(originals.unwrap_or_default())
        {
            if matches!(column, Column::Unread) {
                *column = original;
            }
        }

        Ok(BeliefTable {
            wide: is_kept.then(|| KeptTable::new(self.context, &frame, &layout)),
            frame,
            layout,
        })
    }
}

impl BeliefReader<'_> {
    fn layout_of(&self, frame: &Frame) -> Result<Layout> {
        if frame.rows.columns.is_empty() {
            return Err(Error::data("the table has no column of text or numbers"));
        }

        // An option may name a list, which has become a column for each item.
        let header = &frame.sheet.header;
        let columns = |name: &String| match items_of(name, header) {
            items if items.is_empty() => vec![name.clone()],
            items => items,
        };
        let mut options = self.context.options.clone();
        options.args = options.args.iter().flat_map(columns).collect();
        options
            .value
            .take_if(|name| !items_of(name, header).is_empty());

        let context = Context {
            options: &options,
            ..self.context
        };
        Layout::detect(context, &frame.preview(), self.target)
    }
}

/// The columns `list1`, `list2`, …, unless one is called `list` itself.
fn items_of(list: &String, header: &[String]) -> Vec<String> {
    (1..)
        .map(|item| format!("{list}{item}"))
        .take_while(|item| !header.contains(list) && header.contains(item))
        .collect()
}

/// The error for a table that makes no sense without the columns that could not be read.
fn needs_unread_columns(cause: Option<Error>, unread: &[String]) -> Error {
    let error = cause.unwrap_or_else(|| Error::data("the table lacks arguments"));
    let columns = plural(unread.len(), "column");
    let unread = some_of(unread);
    error.help(format!(
        "the {columns} {unread} may hold lists, or a type that is not read: name a list with {} \
         or {}, and cast any other column to text",
        option("args"),
        option("value")
    ))
}
