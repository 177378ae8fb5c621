//! Tells the padding of sequences from other atoms that have no belief.

use super::Instance;
use crate::base::option;

impl Instance<'_> {
    /// The cure for an atom without a belief, if it seems to lie past the end of a sequence: along a
    /// sort of whole numbers, the atoms before it have beliefs, and none after it does.
    pub(super) fn advice_on_padding(&self, relation: usize, offset: u64) -> Option<String> {
        let table = &self.tables[relation];
        let sorts = &self.theory.relations[relation].sorts;
        let args = table.args(offset);

        let ends_here = |position: usize| {
            let has_belief = |object: usize| {
                let mut args = args.clone();
                args[position] = object as u32;
                table.lists(table.offset(&args)) && table.belief(&args).is_some()
            };
            let end = args[position] as usize;
            end > 0 && (0..table.shape[position]).all(|object| has_belief(object) == (object < end))
        };
        let is_position = |&position: &usize| {
            let sort = sorts[position];
            (self.theory.is_open_range(sort) || self.theory.range(sort).is_some())
                && self.theory.outcome_position(relation) != Some(position)
        };
        let position = (1..sorts.len())
            .filter(is_position)
            .find(|&own| ends_here(own))?;

        let [item, along] = [0, position].map(|own| &self.theory.sorts[sorts[own]]);
        Some(format!(
            "if the sequences differ in length, declare `sort {along} = 0..`, take the argument \
             `{item}` out of the theory, and split the table with {}, or in Python pass `lengths=`",
            option("by")
        ))
    }
}
