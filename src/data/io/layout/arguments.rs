//! Which columns hold a relation's arguments, and in what order.

use super::{Argument, Detector};
use crate::base::option;
use crate::base::text::counted;
use crate::data::io::columns::{HEAD, ID, TAIL, only};
use crate::data::io::names::fold;
use crate::data::io::options::Repeats;
use crate::{Error, Result};

impl Detector<'_> {
    /// The columns that hold the arguments of `relation`, once those of the beliefs are taken.
    pub(super) fn arguments(
        &mut self,
        relation: usize,
        named: Option<Vec<Argument>>,
    ) -> Result<Vec<Argument>> {
        let arity = self.context.arity(relation);
        let columns = &self.columns;
        let sorts = &self.context.theory.sorts;
        let fault = |what: String| {
            let row = if arity == 1 {
                format!(", or {} to number the rows", option("args").of("row"))
            } else {
                String::new()
            };
            Error::data(format!(
                "{} takes {}, but {what}",
                self.context.shown(relation),
                counted(arity, "argument")
            ))
            .help(format!(
                "name the columns that hold them, in order, with {}{row}",
                option("args")
            ))
        };

        match named {
            Some(named) if named.len() == arity => return Ok(named),
            Some(named) => return Err(fault(format!("{} names {}", option("args"), named.len()))),
            None => {}
        }
        let mut free = self.free();
        if arity != 1 && free.len() == arity {
            return self.in_order(relation, free);
        }

        let called = |&c: &usize| {
            ID.contains(&&*columns.folded[c]) || sorts.iter().any(|s| fold(s) == columns.folded[c])
        };
        let id = only(free.iter().copied().filter(called)).filter(|_| arity == 1);

        // Noughts and ones are a label that the theory does not have, and classes name no example.
        let has_names = free
            .iter()
            .any(|&c| columns.is_nominal(c) && !columns.is_binary(c) && !columns.is_class(c));
        let is_label = |c: usize| {
            let repeats = self.context.options.repeats != Repeats::Error
                || self.context.selectors().next().is_some();
            let is_hard = columns.is_binary(c) && (columns.cells(c).count() > 2 || has_names);
            arity == 1 && !repeats && (is_hard || columns.is_class(c))
        };
        free.retain(|&column| {
            id.map_or(columns.is_nominal(column) && !is_label(column), |id| {
                id == column
            })
        });
        let index =
            (0..columns.width()).filter(|&column| !self.taken[column] && columns.is_index(column));
        match (arity, free.as_slice()) {
            (1, []) => Ok(vec![
                { index }
                    .next_back()
                    .map_or(Argument::Row, Argument::Column),
            ]),
            (_, []) if index.clone().count() == arity => Ok(index.map(Argument::Column).collect()),
            _ if free.len() == arity => self.in_order(relation, free),
            _ => Err(fault(format!(
                "the columns that may hold them are {}",
                columns.listed(&free)
            ))),
        }
    }

    /// Arguments are read from left to right, unless their columns are called `head` and `tail` or
    /// the like, or after their sorts.
    fn in_order(&mut self, relation: usize, mut free: Vec<usize>) -> Result<Vec<Argument>> {
        let (theory, names) = (self.context.theory, &self.columns.folded);
        let called = |words: &[&str]| {
            only(
                free.iter()
                    .copied()
                    .filter(|&c| words.contains(&names[c].split('.').next().unwrap_or_default())),
            )
        };
        let by_sort = theory.relations[relation]
            .sorts
            .iter()
            .map(|&sort| called(&[&fold(&theory.sorts[sort])]));
        let ends =
            |(first, second): (&[&str], &[&str])| Some(vec![called(first)?, called(second)?]);
        let by_end = [
            (HEAD, TAIL),
            (&["left"], &["right"]),
            (&["first"], &["second"]),
            (&["model_a"], &["model_b"]),
        ]
        .into_iter()
        .find_map(ends);
        let is_order = |order: &Vec<usize>| {
            order.len() == free.len() && free.iter().all(|column| order.contains(column))
        };
        if let Some(order) = by_sort
            .collect::<Option<Vec<_>>>()
            .filter(is_order)
            .or(by_end.filter(is_order))
            .filter(|order| *order != free)
        {
            free = order;
            self.notes.push(format!(
                "took the arguments in the order {}",
                self.columns.listed(&free)
            ));
        }
        self.numbered_in_order(free)
    }

    /// The 1 of a column called `arg1`.
    pub(super) fn argument_number(&self, column: usize) -> Option<u32> {
        self.columns.folded[column]
            .strip_prefix("arg")?
            .parse()
            .ok()
    }

    pub(super) fn numbered_in_order(&self, free: Vec<usize>) -> Result<Vec<Argument>> {
        if free
            .iter()
            .map(|&column| self.argument_number(column))
            .collect::<Option<Vec<_>>>()
            .is_some_and(|numbers| !numbers.is_sorted())
        {
            return Err(Error::data(format!(
                "the columns {} are out of order",
                self.columns.listed(&free)
            ))
            .help(format!(
                "arguments are read from left to right: give their order with {}",
                option("args")
            )));
        }
        Ok(free.into_iter().map(Argument::Column).collect())
    }
}
