//! The parser that pest derives from the grammar.

#[derive(pest_derive::Parser)]
#[grammar = "../grammar/theory.pest"]
pub(super) struct Grammar;

pub(super) type Pair<'a> = pest::iterators::Pair<'a, Rule>;
