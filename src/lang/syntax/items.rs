//! From the parser's pairs to declarations and statements.

use super::ast::{
    Claim, Definition, Exclusive, Item, Name, Pattern, PatternBody, Shape, Signature, Statement,
};
use super::{Attributes, Diagnostic, Pair, Rule, Span, lexical};

/// The name of a rule that was given none.
const BARE_NAME: &str = "rule";

pub(super) struct Reader<'a> {
    pub text: &'a str,
    pub file: usize,
}

/// The first child of `pair` that is a `rule`.
pub(super) fn child<'a>(pair: &Pair<'a>, rule: Rule) -> Option<Pair<'a>> {
    children(pair, rule).next()
}

pub(super) fn children<'a>(
    pair: &Pair<'a>,
    rule: Rule,
) -> impl Iterator<Item = Pair<'a>> + use<'a> {
    pair.clone()
        .into_inner()
        .filter(move |child| child.as_rule() == rule)
}

impl Reader<'_> {
    pub fn span(&self, start: usize, end: usize) -> Span {
        Span {
            file: self.file,
            start,
            end,
        }
    }

    /// Up to the last token: the parser's own span takes in the blanks and comments after it.
    pub fn span_of(&self, pair: &Pair) -> Span {
        let mut last = pair.clone();
        while let Some(inner) = last.clone().into_inner().next_back() {
            last = inner;
        }
        self.span(pair.as_span().start(), last.as_span().end())
    }

    /// The names among the children of `pair`.
    pub fn names(&self, pair: &Pair) -> Vec<Name> {
        pair.clone()
            .into_inner()
            .filter_map(|child| self.name_of(&child))
            .collect()
    }

    /// The name that `pair` is, if it is one. Among objects, a whole number is a name.
    pub fn name_of(&self, pair: &Pair) -> Option<Name> {
        let (text, quoted) = match pair.as_rule() {
            Rule::word | Rule::whole => (pair.as_str().to_owned(), false),
            Rule::string => (lexical::unquote(pair.as_str()), true),
            _ => return None,
        };
        Some(Name {
            text,
            quoted,
            span: self.span(pair.as_span().start(), pair.as_span().end()),
        })
    }

    /// The text of `pair` on one line, without comments.
    fn written(&self, pair: &Pair) -> String {
        let span = self.span_of(pair);
        lexical::one_line(&self.text[span.start..span.end])
    }

    /// The first name among the children of `pair`, and the second if there is one.
    pub fn name(&self, pair: &Pair) -> (Name, Option<Name>) {
        let mut names = self.names(pair).into_iter();
        (
            names.next().expect("the grammar requires a name"),
            names.next(),
        )
    }

    pub fn arguments(&self, pair: &Pair) -> Vec<Name> {
        child(pair, Rule::arguments).map_or_else(Vec::new, |arguments| self.names(&arguments))
    }

    pub fn number(&self, pair: &Pair) -> Result<usize, Diagnostic> {
        let too_large = |_| {
            Diagnostic::limit(
                self.span_of(pair),
                format!("a number past the limit of {}", u32::MAX),
            )
        };
        Ok(pair.as_str().parse::<u32>().map_err(too_large)? as usize)
    }

    pub fn items<'a>(
        &self,
        pairs: impl Iterator<Item = Pair<'a>>,
    ) -> Result<Vec<Item>, Diagnostic> {
        pairs
            .filter(|pair| !matches!(pair.as_rule(), Rule::stop | Rule::EOI))
            .map(|pair| self.item(&pair))
            .collect()
    }

    fn item(&self, pair: &Pair) -> Result<Item, Diagnostic> {
        Ok(match pair.as_rule() {
            Rule::theory => Item::Theory(self.name(pair).0),
            Rule::import => Item::Import(self.names(pair)),
            Rule::sorts => Item::Sorts(
                children(pair, Rule::sort)
                    .map(|sort| self.sort(&sort))
                    .collect::<Result<_, _>>()?,
            ),
            Rule::relations => {
                let given = child(pair, Rule::kw_relation).is_none();
                let number = child(pair, Rule::kw_number).is_some();
                let signatures = children(pair, Rule::signature)
                    .map(|pair| self.signature(&pair, given, number));
                Item::Relations(signatures.collect::<Result<_, _>>()?)
            }
            Rule::exclusive => self.exclusive(pair),
            Rule::definition => Item::Definition(self.definition(pair)?),
            Rule::expectation => Item::Expectation(self.expectation(pair)?),
            Rule::mirror => Item::Mirror(self.name(pair).0, self.name(pair).1),
            Rule::pattern => Item::Pattern(self.pattern(pair)?),
            Rule::group => {
                Item::Group(self.name(pair).0, self.attributes(pair)?, self.block(pair)?)
            }
            Rule::formula => {
                // A formula by itself is a sentence with no name.
                let name = Name {
                    text: BARE_NAME.to_owned(),
                    quoted: false,
                    span: self.span_of(pair),
                };
                Item::Statement(self.sentence(name, Attributes::default(), pair.clone())?)
            }
            _ => Item::Statement(self.statement(pair)?),
        })
    }

    fn exclusive(&self, pair: &Pair) -> Item {
        let outcomes = match (self.name(pair), child(pair, Rule::kw_in)) {
            ((outcome, Some(relation)), Some(_)) => Exclusive::Argument {
                outcome,
                relation,
                args: self.arguments(pair),
            },
            _ => Exclusive::Relations(self.names(pair)),
        };
        let parent = child(pair, Rule::parent).map(|parent| self.name(&parent).0);
        Item::Exclusive(outcomes, parent)
    }

    fn definition(&self, pair: &Pair) -> Result<Definition, Diagnostic> {
        let parameters = children(pair, Rule::binder).map(|binder| self.name(&binder));
        let body = child(pair, Rule::formula).expect("the grammar requires a body");
        Ok(Definition {
            name: self.name(pair).0,
            parameters: parameters.collect(),
            body: self.formula(body)?,
            text: self.written(pair),
        })
    }

    fn pattern(&self, pair: &Pair) -> Result<Pattern, Diagnostic> {
        let body = match child(pair, Rule::formula) {
            Some(formula) => PatternBody::Formula(self.formula(formula)?),
            None => PatternBody::Block(self.block(pair)?),
        };
        Ok(Pattern {
            name: self.name(pair).0,
            parameters: self.arguments(pair),
            body,
            text: self.written(pair),
        })
    }

    fn signature(&self, pair: &Pair, given: bool, number: bool) -> Result<Signature, Diagnostic> {
        let mut aliases = self.names(pair);
        let name = aliases.remove(0);
        let shape = match child(pair, Rule::number) {
            Some(number) => Shape::Arity(self.number(&number)?),
            None if child(pair, Rule::arguments).is_some() => Shape::Sorts(self.arguments(pair)),
            None => Shape::Arity(0),
        };
        let facts = child(pair, Rule::facts)
            .map(|facts| {
                children(&facts, Rule::fact)
                    .map(|fact| self.fact(&fact))
                    .collect()
            })
            .transpose()?;
        let belief = child(pair, Rule::unlisted).and_then(|own| child(&own, Rule::decimal));
        Ok(Signature {
            name,
            aliases,
            shape,
            given,
            number,
            facts,
            missing: belief.map(|own| self.decimal(&own)).transpose()?,
        })
    }

    fn block(&self, owner: &Pair) -> Result<Vec<Statement>, Diagnostic> {
        children(owner, Rule::block)
            .flat_map(Pair::into_inner)
            .filter(|pair| matches!(pair.as_rule(), Rule::sentence | Rule::claim))
            .map(|pair| self.statement(&pair))
            .collect()
    }

    fn statement(&self, pair: &Pair) -> Result<Statement, Diagnostic> {
        if let Some(formula) = child(pair, Rule::formula) {
            return self.sentence(self.name(pair).0, self.attributes(pair)?, formula);
        }
        Ok(Statement::Claim(Claim {
            label: self.names(pair).pop(),
            attributes: self.attributes(pair)?,
            subjects: children(pair, Rule::subjects)
                .flat_map(|pair| self.names(&pair))
                .collect(),
            properties: children(pair, Rule::property)
                .map(|pair| (self.name(&pair).0, self.arguments(&pair)))
                .collect(),
        }))
    }

    fn sentence(
        &self,
        name: Name,
        attributes: Attributes,
        formula: Pair,
    ) -> Result<Statement, Diagnostic> {
        let text = self.written(&formula);
        Ok(Statement::Sentence {
            name,
            attributes,
            formula: self.formula(formula)?,
            text,
        })
    }
}

impl Reader<'_> {
    pub fn attributes(&self, owner: &Pair) -> Result<Attributes, Diagnostic> {
        let mut attributes = Attributes::default();
        for list in children(owner, Rule::attributes) {
            for pair in children(&list, Rule::attribute) {
                self.set_attribute(&pair, &mut attributes)?;
            }
        }
        Ok(attributes)
    }

    fn set_attribute(&self, pair: &Pair, attributes: &mut Attributes) -> Result<(), Diagnostic> {
        let name = self.name(pair).0;
        let slots = attributes.slots();
        let known: Vec<&str> = slots.iter().map(|slot| slot.0).collect();
        let Some((_, (fits, range), slot)) = slots.into_iter().find(|slot| slot.0 == name.text)
        else {
            let message = format!("unknown attribute `{}`", name.text);
            return Err(Diagnostic::new(name.span, message)
                .help(format!("there are {}", known.join(", ")))
                .suggest(&name.text, known));
        };

        // A percentage is read as an exponent, so that it is rounded only once.
        let amount = child(pair, Rule::amount).expect("the grammar requires it");
        let digits = amount.as_str().replace('_', "").replace('%', "e-2");
        let Some(value) = digits.parse().ok().filter(|&value| fits(value)) else {
            let message = format!("`{}` takes {range}", name.text);
            return Err(Diagnostic::new(self.span_of(&amount), message));
        };

        if slot.replace(value).is_some() {
            let message = format!("`{}` is given twice", name.text);
            return Err(Diagnostic::new(name.span, message).help("keep one"));
        }
        Ok(())
    }
}
