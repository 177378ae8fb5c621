//! Moving every span of a tree, so that a piece of text is parsed once wherever it stands.

use super::ast::{
    Claim, Exclusive, Expected, Expr, Extent, Fact, Item, Name, Operand, OperandKind, PatternBody,
    Shape, Signature, Statement,
};
use super::{Diagnostic, Span};

/// Where a parsed text stands in its file.
#[derive(Clone, Copy)]
pub(super) struct Placement {
    pub target: Span,
    /// How many bytes were put before it for the parser.
    pub prefix: usize,
}

pub(super) trait Relocate {
    fn relocate(&mut self, to: Placement);
}

/// Moves each of the listed parts.
macro_rules! relocate {
    ($to:ident; $($part:expr),+) => {{
        $($part.relocate($to);)+
    }};
}

impl Relocate for Span {
    fn relocate(&mut self, Placement { target, prefix }: Placement) {
        let moved = |at: usize| (target.start + at.saturating_sub(prefix)).min(target.end);
        *self = Self {
            file: target.file,
            start: moved(self.start),
            end: moved(self.end),
        };
    }
}

impl<T: Relocate> Relocate for Vec<T> {
    fn relocate(&mut self, to: Placement) {
        self.iter_mut().for_each(|part| part.relocate(to));
    }
}

impl<T: Relocate> Relocate for Option<T> {
    fn relocate(&mut self, to: Placement) {
        self.iter_mut().for_each(|part| part.relocate(to));
    }
}

impl<A: Relocate, B: Relocate> Relocate for (A, B) {
    fn relocate(&mut self, to: Placement) {
        relocate!(to; self.0, self.1);
    }
}

impl Relocate for Diagnostic {
    fn relocate(&mut self, to: Placement) {
        for (span, _) in self.labels.iter_mut().chain(self.meant.as_deref_mut()) {
            span.relocate(to);
        }
    }
}

impl Relocate for Name {
    fn relocate(&mut self, to: Placement) {
        self.span.relocate(to);
    }
}

impl Relocate for Item {
    fn relocate(&mut self, to: Placement) {
        match self {
            Self::Theory(name) => name.relocate(to),
            Self::Import(names) => names.relocate(to),
            Self::Sorts(sorts) => sorts.relocate(to),
            Self::Relations(signatures) => signatures.relocate(to),
            Self::Exclusive(outcomes, parent) => relocate!(to; outcomes, parent),
            Self::Definition(own) => relocate!(to; own.name, own.parameters, own.body),
            Self::Expectation(test) => relocate!(to; test.name, test.expected),
            Self::Mirror(relation, mirror) => relocate!(to; relation, mirror),
            Self::Pattern(own) => relocate!(to; own.name, own.parameters, own.body),
            Self::Group(name, _, statements) => relocate!(to; name, statements),
            Self::Statement(statement) => statement.relocate(to),
        }
    }
}

impl Relocate for Extent {
    fn relocate(&mut self, to: Placement) {
        match self {
            Self::Range(..) | Self::Open => {}
            Self::Listed(objects) => objects.relocate(to),
        }
    }
}

impl Relocate for Signature {
    fn relocate(&mut self, to: Placement) {
        relocate!(to; self.name, self.aliases, self.facts);
        if let Shape::Sorts(sorts) = &mut self.shape {
            sorts.relocate(to);
        }
    }
}

impl Relocate for Fact {
    fn relocate(&mut self, to: Placement) {
        relocate!(to; self.objects, self.span);
    }
}

impl Relocate for Exclusive {
    fn relocate(&mut self, to: Placement) {
        match self {
            Self::Relations(relations) => relations.relocate(to),
            Self::Argument {
                outcome,
                relation,
                args,
            } => relocate!(to; outcome, relation, args),
        }
    }
}

impl Relocate for Expected {
    fn relocate(&mut self, to: Placement) {
        match self {
            Self::World(atoms, rules) => relocate!(to; atoms, rules),
            Self::Entails(_, formula) => formula.relocate(to),
            Self::Models(_) => {}
        }
    }
}

impl Relocate for PatternBody {
    fn relocate(&mut self, to: Placement) {
        match self {
            Self::Formula(formula) => formula.relocate(to),
            Self::Block(statements) => statements.relocate(to),
        }
    }
}

impl Relocate for Statement {
    fn relocate(&mut self, to: Placement) {
        match self {
            Self::Sentence { name, formula, .. } => relocate!(to; name, formula),
            Self::Claim(Claim {
                label,
                subjects,
                properties,
                ..
            }) => relocate!(to; label, subjects, properties),
        }
    }
}

impl Relocate for Expr {
    fn relocate(&mut self, to: Placement) {
        match self {
            Self::Const(_) => {}
            Self::Atom(name, args) | Self::Closure(name, args) => relocate!(to; name, args),
            Self::Compare(_, sides) => relocate!(to; sides[0], sides[1]),
            Self::Not(part) => part.relocate(to),
            Self::Join(_, parts) | Self::Count(_, parts) | Self::Table(parts, _) => {
                parts.relocate(to)
            }
            Self::Quantified(own) => relocate!(to; own.keyword, own.binders, own.guard, own.body),
        }
    }
}

impl Relocate for Operand {
    fn relocate(&mut self, to: Placement) {
        self.span.relocate(to);
        match &mut self.form {
            OperandKind::Name(name) => name.relocate(to),
            OperandKind::Literal(_) => {}
            OperandKind::Call(name, args) => relocate!(to; name, args),
            OperandKind::Binary(_, sides) => relocate!(to; sides[0], sides[1]),
        }
    }
}
