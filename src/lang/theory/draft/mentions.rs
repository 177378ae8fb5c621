//! Every place where a theory names a relation, a sort, a pattern, a rule or a file.

use crate::lang::syntax::ast::{
    Claim, Exclusive, Expected, Expr, Extent, Item, Name, Operand, OperandKind, Pattern,
    PatternBody, Shape, Signature, Statement,
};
use crate::lang::syntax::lexical::spell;
use crate::lang::syntax::{Source, Span, parse_formula};
use crate::lang::theory::Notation;

/// Names of different kinds never clash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Or a definition.
    Relation,
    Sort,
    Pattern,
    /// Of the pattern whose name is here.
    Parameter(Span),
    /// A sentence or a group.
    Rule,
    Test,
    Import,
}

pub(crate) enum Role {
    /// With the declaration as a theory would write it.
    Declares(String),
    /// A relation with so many arguments.
    Atom(usize),
    /// A pattern, with the line that applies it to one subject.
    Applied(String),
    Other,
}

pub(crate) struct Mention {
    pub kind: Kind,
    pub name: String,
    pub span: Span,
    pub role: Role,
}

impl Mention {
    pub fn declaration(&self) -> Option<&str> {
        match &self.role {
            Role::Declares(text) => Some(text),
            _ => None,
        }
    }
}

pub(super) fn find(items: &[Item], sources: &[Source]) -> Vec<Mention> {
    let signatures = items.iter().flat_map(|item| match item {
        Item::Relations(signatures) => &signatures[..],
        _ => &[],
    });
    let numbers = signatures
        .filter(|signature| signature.number)
        .flat_map(names_of);
    let mut walk = Walk {
        sources,
        numbers: numbers.map(|name| name.text.as_str()).collect(),
        pattern: None,
        variables: Vec::new(),
        found: Vec::new(),
    };

    items.iter().for_each(|item| walk.item(item));
    walk.found
}

fn names_of(signature: &Signature) -> impl Iterator<Item = &Name> {
    std::iter::once(&signature.name).chain(&signature.aliases)
}

fn spelled(names: &[Name]) -> Vec<String> {
    names
        .iter()
        .map(|name| spell(&name.text).into_owned())
        .collect()
}

fn signature_text(signature: &Signature) -> String {
    let keyword = match signature {
        Signature { number: true, .. } => "number",
        Signature { given: true, .. } => "given",
        _ => "relation",
    };
    let name = spell(&signature.name.text);
    let shape = match &signature.shape {
        Shape::Arity(arity) => format!("{name}/{arity}"),
        Shape::Sorts(sorts) => Notation::applied(&name, &spelled(sorts)),
    };
    let aliases = spelled(&signature.aliases).into_iter();
    aliases.fold(format!("{keyword} {shape}"), |text, alias| {
        format!("{text} as {alias}")
    })
}

fn sort_text(name: &Name, extent: Option<&Extent>) -> String {
    const MOST_OBJECTS: usize = 20;
    let name = spell(&name.text);
    match extent {
        None => format!("sort {name}"),
        Some(Extent::Range(low, high)) => format!("sort {name} = {low}..{high}"),
        Some(Extent::Open) => format!("sort {name} = 0.."),
        Some(Extent::Listed(objects)) => {
            let (shown, rest) = objects.split_at(objects.len().min(MOST_OBJECTS));
            let more = if rest.is_empty() { "" } else { ", …" };
            format!("sort {name} = {{{}{more}}}", spelled(shown).join(", "))
        }
    }
}

struct Walk<'a> {
    sources: &'a [Source],
    /// The names of `number` relations. One without arguments looks like a variable.
    numbers: Vec<&'a str>,
    /// Within a pattern, the place of its name, and its parameters.
    pattern: Option<(Span, Vec<String>)>,
    /// The variables that are bound here.
    variables: Vec<String>,
    found: Vec<Mention>,
}

impl Walk<'_> {
    fn add(&mut self, kind: Kind, name: &Name, role: Role) {
        self.found.push(Mention {
            kind,
            name: name.text.clone(),
            span: name.span,
            role,
        });
    }

    fn add_all<'n>(&mut self, kind: Kind, names: impl IntoIterator<Item = &'n Name>) {
        for name in names {
            self.add(kind, name, Role::Other);
        }
    }

    /// Within a pattern, a parameter hides the relation of its name.
    fn relation(&mut self, name: &Name, role: Role) {
        let kind = match &self.pattern {
            Some((pattern, parameters)) if parameters.contains(&name.text) => {
                Kind::Parameter(*pattern)
            }
            _ => Kind::Relation,
        };
        self.add(kind, name, role);
    }

    fn item(&mut self, item: &Item) {
        match item {
            Item::Theory(_) => {}
            Item::Import(names) => self.add_all(Kind::Import, names),
            Item::Sorts(sorts) => {
                for (name, extent) in sorts {
                    self.add(
                        Kind::Sort,
                        name,
                        Role::Declares(sort_text(name, extent.as_ref())),
                    );
                }
            }
            Item::Relations(signatures) => signatures.iter().for_each(|own| self.signature(own)),
            Item::Exclusive(outcomes, parent) => {
                let relations = match outcomes {
                    Exclusive::Relations(relations) => &relations[..],
                    Exclusive::Argument { relation, .. } => std::slice::from_ref(relation),
                };
                self.add_all(Kind::Relation, relations.iter().chain(parent));
            }
            Item::Mirror(relation, mirror) => {
                self.add_all(Kind::Relation, std::iter::once(relation).chain(mirror))
            }
            Item::Definition(definition) => {
                self.add(
                    Kind::Relation,
                    &definition.name,
                    Role::Declares(definition.text.clone()),
                );
                self.binding(&definition.parameters, [&definition.body]);
            }
            Item::Expectation(test) => {
                self.add(Kind::Test, &test.name, Role::Other);
                self.expected(&test.expected);
            }
            Item::Pattern(pattern) => self.pattern(pattern),
            Item::Group(name, _, statements) => {
                self.add(
                    Kind::Rule,
                    name,
                    Role::Declares(format!("group {}", spell(&name.text))),
                );
                statements
                    .iter()
                    .for_each(|statement| self.statement(statement));
            }
            Item::Statement(statement) => self.statement(statement),
        }
    }

    fn signature(&mut self, signature: &Signature) {
        for name in names_of(signature) {
            self.add(
                Kind::Relation,
                name,
                Role::Declares(signature_text(signature)),
            );
        }
        if let Shape::Sorts(sorts) = &signature.shape {
            self.add_all(Kind::Sort, sorts);
        }
    }

    fn expected(&mut self, expected: &Expected) {
        match expected {
            Expected::World(atoms, rules) => {
                self.add_all(Kind::Rule, rules);
                for (relation, fact) in atoms {
                    self.relation(relation, Role::Atom(fact.objects.len()));
                }
            }
            &Expected::Entails(_, span) => {
                for item in parse_formula(&self.sources[span.file].text, span) {
                    if let Item::Statement(Statement::Sentence { formula, .. }) = item {
                        self.formula(&formula);
                    }
                }
            }
            Expected::Models(_) => {}
        }
    }

    fn pattern(&mut self, pattern: &Pattern) {
        self.add(
            Kind::Pattern,
            &pattern.name,
            Role::Declares(pattern.text.clone()),
        );
        for parameter in &pattern.parameters {
            self.add(
                Kind::Parameter(pattern.name.span),
                parameter,
                Role::Declares(pattern.text.clone()),
            );
        }

        let parameters = pattern.parameters.iter().map(|name| name.text.clone());
        self.pattern = Some((pattern.name.span, parameters.collect()));
        match &pattern.body {
            PatternBody::Formula(formula) => self.formula(formula),
            PatternBody::Block(statements) => statements.iter().for_each(|own| self.statement(own)),
        }
        self.pattern = None;
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Sentence {
                name,
                formula,
                text,
                ..
            } => {
                // In a pattern it is only a part of the names that the sentences get.
                if self.pattern.is_none() {
                    self.add(
                        Kind::Rule,
                        name,
                        Role::Declares(format!("{}: {text}", spell(&name.text))),
                    );
                }
                self.formula(formula);
            }
            Statement::Claim(claim) => self.claim(claim),
        }
    }

    fn claim(&mut self, claim: &Claim) {
        if let Some(label) = &claim.label {
            self.add(
                Kind::Rule,
                label,
                Role::Declares(spell(&label.text).into_owned()),
            );
        }
        for subject in &claim.subjects {
            self.relation(subject, Role::Other);
        }

        for (pattern, others) in &claim.properties {
            let property = Notation::applied(&spell(&pattern.text), &spelled(others));
            let line = format!("{} is {property}", spell(&claim.subjects[0].text));
            self.add(Kind::Pattern, pattern, Role::Applied(line));
            others
                .iter()
                .for_each(|other| self.relation(other, Role::Other));
        }
    }

    fn binding<const N: usize>(&mut self, binders: &[(Name, Option<Name>)], scope: [&Expr; N]) {
        let outer = self.variables.len();
        for (variable, sort) in binders {
            self.variables.push(variable.text.clone());
            self.add_all(Kind::Sort, sort);
        }
        scope.into_iter().for_each(|formula| self.formula(formula));
        self.variables.truncate(outer);
    }

    fn formula(&mut self, formula: &Expr) {
        match formula {
            Expr::Const(_) => {}
            Expr::Atom(name, args) | Expr::Closure(name, args) => self.applied(name, args),
            Expr::Compare(_, sides) => sides.iter().for_each(|side| self.operand(side)),
            Expr::Not(part) => self.formula(part),
            Expr::Join(_, parts) | Expr::Count(_, parts) | Expr::Table(parts, _) => {
                parts.iter().for_each(|part| self.formula(part))
            }
            Expr::Quantified(own) => self.binding(&own.binders, [&own.guard, &own.body]),
        }
    }

    fn applied(&mut self, name: &Name, args: &[Operand]) {
        self.relation(name, Role::Atom(args.len()));
        args.iter().for_each(|arg| self.operand(arg));
    }

    fn operand(&mut self, operand: &Operand) {
        match &operand.form {
            OperandKind::Name(name) => {
                let is_number = self.numbers.contains(&name.text.as_str());
                if is_number && !name.quoted && !self.variables.contains(&name.text) {
                    self.relation(name, Role::Atom(0));
                }
            }
            OperandKind::Literal(_) => {}
            OperandKind::Call(name, args) => self.applied(name, args),
            OperandKind::Binary(_, sides) => sides.iter().for_each(|side| self.operand(side)),
        }
    }
}
