//! A table that is said to hold one relation. Once its arity is found, it is read as `check` reads
//! it: as tuples with or without a belief, or as a matrix.

use super::declared::{Arities, Declarations};
use super::roles::{AtomColumns, Told, check_arity};
use super::table::{FactReader, has_header};
use crate::Result;
use crate::data::io::belief_table::{BeliefReader, BeliefTable};
use crate::data::io::columns::{Columns, Context};
use crate::data::io::delimited::Delimited;
use crate::data::io::frame::Frame;
use crate::data::io::layout::Target;
use crate::data::io::open::TableReader;

pub(super) struct OneRelationReader<'a> {
    pub context: Context<'a>,
    pub name: &'a str,
}

pub(super) struct OneRelation {
    pub arity: usize,
    /// Laid out for a theory of this relation alone.
    pub table: BeliefTable,
}

impl TableReader for OneRelationReader<'_> {
    type Output = OneRelation;

    fn is_header(&self, row: &[String], below: &[String]) -> bool {
        FactReader::new(self.context).is_header(row, below)
    }

    fn take_text(&mut self, table: Delimited<'_>, origin: &str) -> Result<OneRelation> {
        let headed = has_header(self.context, &table.preview);
        let arity = self.arity(&Columns::new(&table.preview, headed))?;
        self.read(arity, |reader| reader.take_text(table, origin))
    }

    fn take_frame(&mut self, frame: Frame) -> Result<OneRelation> {
        let arity = self.arity(&Columns::new(&frame.preview(), true))?;
        self.read(arity, |reader| reader.take_frame(frame))
    }
}

impl OneRelationReader<'_> {
    fn arity(&self, columns: &Columns<'_>) -> Result<usize> {
        let told = Told::new(self.context, columns)?;
        if let Some(args) = &told.args {
            check_arity(columns, args)?;
            return Ok(args.len().max(1));
        }

        let (names, numbers) = told.names_and_numbers(columns);
        let is_matrix = told.belief(columns).is_none() && numbers.len() > 1;
        // The reader says what is wrong with a column of relations, whatever the arity.
        if is_matrix || AtomColumns::by_header(columns, &told).is_some() {
            return Ok(2);
        }
        check_arity(columns, &names)?;
        Ok(names.len().max(1))
    }

    fn read(
        &self,
        arity: usize,
        take: impl FnOnce(&mut BeliefReader<'_>) -> Result<BeliefTable>,
    ) -> Result<OneRelation> {
        let declarations = Declarations::new(&Arities::from([(self.name.to_owned(), arity)]))?;
        let table = take(&mut BeliefReader {
            context: declarations.context(self.context.options),
            target: Target::Named(0),
        })?;
        Ok(OneRelation { arity, table })
    }
}
