//! A theory as written, before its names are resolved.

use super::{Attributes, Span};

#[derive(Clone, Debug)]
pub(crate) struct Name {
    pub text: String,
    /// As an argument, a quoted name is a constant; after `import`, a file.
    pub quoted: bool,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub(crate) enum Item {
    Theory(Name),
    Import(Vec<Name>),
    Sorts(Vec<(Name, Option<Extent>)>),
    Relations(Vec<Signature>),
    /// A draw, and the relation that it stands under.
    Exclusive(Exclusive, Option<Name>),
    Definition(Definition),
    Expectation(Expectation),
    /// A relation and its mirror, which may be itself.
    Mirror(Name, Option<Name>),
    Pattern(Pattern),
    Group(Name, Attributes, Vec<Statement>),
    Statement(Statement),
}

#[derive(Clone, Debug)]
pub(crate) struct Signature {
    pub name: Name,
    pub aliases: Vec<Name>,
    pub shape: Shape,
    pub given: bool,
    pub number: bool,
    /// The atoms that are written out, each with its number if it has one.
    pub facts: Option<Vec<Fact>>,
    /// The belief in its unlisted atoms.
    pub missing: Option<f64>,
}

/// The objects of a sort that needs no data.
#[derive(Clone, Debug)]
pub(crate) enum Extent {
    Range(i64, i64),
    /// `0..`, which the data ends.
    Open,
    Listed(Vec<Name>),
}

#[derive(Clone, Debug)]
pub(crate) struct Fact {
    pub objects: Vec<Name>,
    pub value: Option<f64>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub(crate) struct Definition {
    pub name: Name,
    /// Each with its sort, if one is written.
    pub parameters: Vec<(Name, Option<Name>)>,
    pub body: Expr,
    pub text: String,
}

#[derive(Clone, Debug)]
pub(crate) struct Expectation {
    pub name: Name,
    pub size: Option<usize>,
    pub expected: Expected,
}

#[derive(Clone, Debug)]
pub(crate) enum Expected {
    /// A world, and the rules that it must break. With none, it must be a model.
    World(Vec<(Name, Fact)>, Vec<Name>),
    /// Whether the formula at this place follows.
    Entails(bool, Span),
    /// The number of models, in digits.
    Models(String),
}

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Arity(usize),
    Sorts(Vec<Name>),
}

#[derive(Clone, Debug)]
pub(crate) enum Exclusive {
    Relations(Vec<Name>),
    Argument {
        outcome: Name,
        relation: Name,
        args: Vec<Name>,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    pub name: Name,
    pub parameters: Vec<Name>,
    pub body: PatternBody,
    pub text: String,
}

#[derive(Clone, Debug)]
pub(crate) enum PatternBody {
    Formula(Expr),
    Block(Vec<Statement>),
}

#[derive(Clone, Debug)]
pub(crate) enum Statement {
    Sentence {
        name: Name,
        attributes: Attributes,
        formula: Expr,
        text: String,
    },
    Claim(Claim),
}

/// `G, L are transitive, asymmetric`.
#[derive(Clone, Debug)]
pub(crate) struct Claim {
    pub label: Option<Name>,
    pub attributes: Attributes,
    pub subjects: Vec<Name>,
    /// Each pattern, with the relations that it takes after the subject.
    pub properties: Vec<(Name, Vec<Name>)>,
}

#[derive(Clone, Debug)]
pub(crate) enum Expr {
    Const(bool),
    Atom(Name, Vec<Operand>),
    /// `R+(a, b)`.
    Closure(Name, Vec<Operand>),
    Compare(Order, Box<[Operand; 2]>),
    Not(Box<Expr>),
    /// Two operands for `->` and `<->`, two or more for the others.
    Join(Connective, Vec<Expr>),
    Count(Count, Vec<Expr>),
    Table(Vec<Expr>, Vec<Vec<bool>>),
    Quantified(Box<Binding>),
}

impl Expr {
    /// Calls `visit` on the name of every atom.
    pub fn each_name<'a>(&'a self, visit: &mut impl FnMut(&'a Name)) {
        match self {
            Self::Const(_) | Self::Compare(..) => {}
            Self::Atom(name, _) | Self::Closure(name, _) => visit(name),
            Self::Not(part) => part.each_name(visit),
            Self::Join(_, parts) | Self::Count(_, parts) | Self::Table(parts, _) => {
                parts.iter().for_each(|part| part.each_name(visit))
            }
            Self::Quantified(binding) => [&binding.guard, &binding.body]
                .into_iter()
                .for_each(|part| part.each_name(visit)),
        }
    }
}

/// An argument, or a side of a comparison.
#[derive(Clone, Debug)]
pub(crate) struct Operand {
    pub form: OperandKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub(crate) enum OperandKind {
    Name(Name),
    Literal(f64),
    Call(Name, Vec<Operand>),
    Binary(Operator, Box<[Operand; 2]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Plus,
    Minus,
    Times,
    Div,
    Mod,
}

impl Operator {
    pub const ALL: [Self; 5] = [Self::Plus, Self::Minus, Self::Times, Self::Div, Self::Mod];

    pub fn symbol(self) -> &'static str {
        ["+", "-", "*", "div", "mod"][self as usize]
    }

    pub fn is_tight(self) -> bool {
        !matches!(self, Self::Plus | Self::Minus)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Order {
    pub const ALL: [Self; 6] = [
        Self::Equal,
        Self::Unequal,
        Self::Less,
        Self::AtMost,
        Self::Greater,
        Self::AtLeast,
    ];

    pub fn symbol(self) -> &'static str {
        ["=", "!=", "<", "<=", ">", ">="][self as usize]
    }

    /// Whether it holds where the left side is below the right, equal to it, and above it.
    pub fn allows(self) -> [bool; 3] {
        ['<', '=', '>'].map(|sign| {
            if self == Self::Unequal {
                sign != '='
            } else {
                self.symbol().contains(sign)
            }
        })
    }
}

/// From the loosest to the tightest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Connective {
    Iff,
    Implies,
    Or,
    Xor,
    And,
}

#[derive(Clone, Debug)]
pub(crate) struct Binding {
    pub quantifier: Quantifier,
    pub keyword: Span,
    /// Each variable, and its sort if one is written.
    pub binders: Vec<(Name, Option<Name>)>,
    pub guard: Expr,
    pub body: Expr,
}

/// How many of several things must hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Count {
    Exactly(usize),
    AtMost(usize),
    AtLeast(usize),
}

impl Count {
    /// The least and the greatest number allowed.
    pub fn range(self) -> (usize, usize) {
        match self {
            Self::Exactly(k) => (k, k),
            Self::AtMost(k) => (0, k),
            Self::AtLeast(k) => (k, usize::MAX),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Quantifier {
    Forall,
    Exists,
    /// Counts the tuples of all its variables together.
    Counting(Count),
}

impl Quantifier {
    /// How few and how many of its instances may matter. For a `forall` those are its
    /// counterexamples.
    pub fn range(self) -> (usize, usize) {
        match self {
            Self::Forall => (0, 0),
            Self::Exists => (1, usize::MAX),
            Self::Counting(count) => count.range(),
        }
    }
}
