//! Data read without a theory: the facts that rules are found in, and the names that rules may
//! be about.

mod arrays;
mod declared;
mod known;
mod one_relation;
mod roles;
mod signature;
mod sources;
mod survey;
mod table;
mod text;

pub(crate) use known::Known;
pub(crate) use signature::{Held, Signature, Vocabulary};
pub(crate) use text::TextTable;
