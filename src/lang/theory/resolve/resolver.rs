//! What is known of a theory while its items are being resolved.

use rustc_hash::FxHashMap;

use super::definitions::{self, Definitions};
use super::derived::Derived;
use super::errors::{Result, twice};
use super::patterns::Patterns;
use super::signature::Signature;
use super::sorts::{Slot, Sorts};
use crate::base::text::{printable, thousands};
use crate::lang::syntax::ast::{Item, Name};
use crate::lang::syntax::{Diagnostic, Source, Span};
use crate::lang::theory::{Constant, Relation, Sentence, Variable};

/// How many names, atoms, operators and table cells a theory may have once its patterns are
/// expanded.
const SIZE_LIMIT: usize = 5_000_000;

/// Until the end, when all the others are known, hidden relations are numbered from here.
pub(super) const HIDDEN: usize = usize::MAX / 2;

/// Until then too, the relation of a definition within its own body.
pub(super) const ITSELF: usize = usize::MAX;

/// A name without quotes that no quantifier binds, and how it was read.
pub(super) struct BareName {
    pub name: Name,
    pub slot: Slot,
    pub is_object: bool,
}

/// Until [`Resolver::finish`], the `sort` of each variable and constant is a [`Slot`].
pub(super) struct Resolver<'a> {
    pub sources: &'a [Source],
    pub sorts: Sorts,
    pub signature: Signature,
    pub patterns: Patterns<'a>,
    pub definitions: Definitions<'a>,
    /// The definitions that have become relations.
    pub derived: FxHashMap<&'a str, Derived>,
    /// For a parameter of such a one, a slot whose sort it takes if no use gives it one.
    pub fallback_sorts: Vec<(Name, Slot, Slot)>,
    /// One for each occurrence, as with the next three.
    pub constants: Vec<(Constant, Span)>,
    pub hidden: Vec<Relation>,
    /// The slots that must be of whole numbers, and why.
    pub numbers: Vec<(Slot, Span, NumberUse)>,
    /// The relations whose closures are read.
    pub closures: Vec<(usize, Span)>,
    pub sentences: Vec<Sentence>,
    pub sentence_names: FxHashMap<String, Span>,
    group_names: FxHashMap<String, Span>,
    pub warnings: Vec<(Span, String)>,
    /// The errors in sentences that it has gone past, and how many it may.
    pub passed_errors: Vec<Diagnostic>,
    pub tolerance: usize,
    pub words: Vec<(String, Variable)>,
    pub bare_names: Vec<BareName>,
    size: usize,
}

impl<'a> Resolver<'a> {
    /// Reads the declarations among the items.
    pub fn declare(items: &'a [Item], sources: &'a [Source]) -> Result<Self> {
        let mut sorts = Sorts::declare(items)?;
        let signature = Signature::declare(items, &mut sorts)?;

        Ok(Self {
            sources,
            definitions: definitions::declare(items, &signature)?,
            signature,
            derived: FxHashMap::default(),
            fallback_sorts: Vec::new(),
            hidden: Vec::new(),
            numbers: Vec::new(),
            closures: Vec::new(),
            sorts,
            patterns: Patterns::declare(items)?,
            constants: Vec::new(),
            sentences: Vec::new(),
            sentence_names: FxHashMap::default(),
            group_names: FxHashMap::default(),
            warnings: Vec::new(),
            passed_errors: Vec::new(),
            tolerance: 0,
            words: Vec::new(),
            bare_names: Vec::new(),
            size: 0,
        })
    }

    /// A relation, hidden or not.
    pub fn relation(&self, relation: usize) -> &Relation {
        match relation.checked_sub(HIDDEN) {
            Some(occurrence) => &self.hidden[occurrence],
            None => &self.signature.entries[relation].relation,
        }
    }

    pub fn warn(&mut self, span: Span, warning: &str) {
        self.warnings.push((span, printable(warning)));
    }

    /// Goes past an error in a sentence, while it may. Sentences do not depend on each other.
    pub fn tolerate(&mut self, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(error) if self.passed_errors.len() < self.tolerance => {
                self.passed_errors.push(error);
                self.patterns.leave_all();
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// Charges the size limit. A name costs one for every 16 bytes.
    pub fn grow(&mut self, by: usize, span: Span) -> Result<()> {
        self.size += by;
        if self.size <= SIZE_LIMIT {
            return Ok(());
        }
        let limit = thousands(SIZE_LIMIT as u128);
        Err(Diagnostic::limit(
            span,
            format!("with its patterns expanded, the theory passes the size limit of {limit}"),
        ))
    }

    pub fn open_group(&mut self, name: &Name) -> Result<()> {
        let known = self.group_names.insert(name.text.clone(), name.span);
        match known.or_else(|| self.sentence_names.get(&name.text).copied()) {
            Some(first) => Err(twice("name", name, first)),
            None => Ok(()),
        }
    }

    pub fn add(&mut self, mut sentence: Sentence, name: &Name, group: Option<&Name>) -> Result<()> {
        // A sentence may have the name of its own group, but not of another.
        let namesake = self
            .group_names
            .get(&name.text)
            .filter(|_| group.is_none_or(|group| group.text != name.text));
        if let Some(first) = self
            .sentence_names
            .insert(name.text.clone(), name.span)
            .or(namesake.copied())
        {
            return Err(twice("name", name, first));
        }

        // A sentence outside any group is a group of its own.
        if group.is_none() {
            sentence.attributes.group_weight = sentence.attributes.weight;
        }
        let group = group.unwrap_or(name).text.clone();
        self.grow(group.len() / 16, name.span)?;
        self.sentences.push(Sentence {
            name: name.text.clone(),
            group,
            ..sentence
        });
        Ok(())
    }
}

/// Why a sort must be of whole numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NumberUse {
    /// One of its objects is used as a number, as `x` is in `x + 1`.
    Operand,
    /// A number names one of its objects, as in `P(x + 1)`.
    Argument,
}
