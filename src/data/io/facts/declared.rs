//! A theory of declarations alone, with which the readers of `check` take any table.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::data::io::ReadOptions;
use crate::data::io::columns::{Context, folded_names};
use crate::lang::syntax::lexical::quote;
use crate::{Result, Theory};

/// The number of arguments of each relation, by its name.
pub(super) type Arities = BTreeMap<String, usize>;

pub(super) struct Declarations {
    theory: Theory,
    folded: FxHashMap<String, Option<usize>>,
}

impl Declarations {
    pub fn new(arities: &Arities) -> Result<Self> {
        let text: String = arities
            .iter()
            .map(|(name, arity)| format!("relation {}/{arity}\n", quote(name)))
            .collect();
        let theory = Theory::parse(&text)?;

        Ok(Self {
            folded: folded_names(&theory),
            theory,
        })
    }

    /// For the time before the relations are known.
    pub fn none() -> Result<Self> {
        Self::new(&Arities::new())
    }

    pub fn context<'a>(&'a self, options: &'a ReadOptions) -> Context<'a> {
        Context {
            theory: &self.theory,
            options,
            by: None,
            labels: &[],
            folded: &self.folded,
        }
    }
}

/// The relation that a name in the data stands for, unless the map says to skip it.
pub(super) fn relation_for<'a>(context: Context<'a>, name: &'a str) -> Option<&'a str> {
    match context.mapped(name) {
        Some("skip") => None,
        mapped => Some(mapped.unwrap_or(name)),
    }
}

/// The relation that a name in the data was declared as, unless the map says to skip it.
pub(super) fn declared(context: Context<'_>, name: &str) -> Option<usize> {
    context.theory.relation_named(relation_for(context, name)?)
}
