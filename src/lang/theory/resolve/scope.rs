//! The variables of one sentence, while it is being resolved.

use super::errors::Result;
use super::resolver::Resolver;
use super::sorts::Slot;
use crate::lang::syntax::ast::Name;
use crate::lang::syntax::{Diagnostic, Span};
use crate::lang::theory::{Term, Value};

/// How many variables may have a value at once. Grounding recurses once for each.
pub(in crate::lang::theory) const VARIABLE_LIMIT: usize = 64;

/// A pattern's parameters, each with the relation that it stands for.
pub(super) type Substitution<'a> = [(&'a str, Name)];

pub(super) fn substitute<'a>(substitution: &'a Substitution, name: &'a Name) -> &'a Name {
    substitution
        .iter()
        .find(|(parameter, _)| *parameter == name.text)
        .map_or(name, |(_, relation)| relation)
}

pub(super) struct Local {
    pub name: Name,
    pub slot: Slot,
    pub used: bool,
    /// Whether it comes from a definition or a computed argument, and so must give way to another
    /// of its name.
    pub made: bool,
}

pub(super) struct Scope<'a, 'r: 'a> {
    pub resolver: &'a mut Resolver<'r>,
    pub substitution: &'a Substitution<'a>,
    /// Where to report a fault that has no place of its own.
    pub span: Span,
    pub locals: Vec<Local>,
    /// The quantified variables in scope, innermost last.
    pub bound: Vec<usize>,
    pub free: Vec<usize>,
    pub in_guard: bool,
    pub mentions: Vec<Mention>,
    /// Pairs of mentions whose sorts must still be matched.
    pub equalities: Vec<[usize; 2]>,
    pub frame: Option<Frame<'a>>,
    pub depth: usize,
    /// In the body of a [derived](super::derived) relation, how many locals are its parameters.
    pub parameters: usize,
}

/// An object as it is written. Until a comparison is made, [`Value::Object`] is an index into the
/// scope's mentions.
pub(super) struct Mention {
    pub term: Term,
    pub slot: Slot,
    pub name: Name,
}

/// The definition whose body is being resolved.
pub(super) struct Frame<'a> {
    pub name: &'a Name,
    pub parameters: Vec<(&'a str, Value)>,
    /// How many of the quantified variables in scope are outside it, and so out of its sight.
    pub outside: usize,
}

impl<'a, 'r> Scope<'a, 'r> {
    pub fn new(
        resolver: &'a mut Resolver<'r>,
        substitution: &'a Substitution<'a>,
        span: Span,
    ) -> Self {
        Self {
            resolver,
            substitution,
            span,
            locals: Vec::new(),
            bound: Vec::new(),
            free: Vec::new(),
            in_guard: false,
            mentions: Vec::new(),
            equalities: Vec::new(),
            frame: None,
            depth: 0,
            parameters: 0,
        }
    }

    pub(super) fn declare(&mut self, name: &Name, sort: Option<&Name>) -> Result<usize> {
        if self.bound.len() + self.free.len() >= VARIABLE_LIMIT {
            return Err(Diagnostic::limit(
                name.span,
                format!("more than the limit of {VARIABLE_LIMIT} variables"),
            ));
        }
        self.resolver.grow(1 + name.text.len() / 16, self.span)?;
        let slot = match sort {
            Some(sort) => self.resolver.sorts.named(sort)?,
            None => self.resolver.sorts.open(name.span),
        };
        self.locals.push(Local {
            name: name.clone(),
            slot,
            used: false,
            made: self.frame.is_some(),
        });
        Ok(self.locals.len() - 1)
    }

    /// A variable that no formula names, of the sort of `slot`; and its own slot.
    pub(super) fn make_variable(&mut self, name: &Name, slot: Slot) -> Result<(usize, Slot)> {
        let slot = self.resolver.sorts.alike(name, slot)?;
        self.locals.push(Local {
            name: name.clone(),
            slot,
            used: true,
            made: true,
        });
        Ok((self.locals.len() - 1, slot))
    }
}
