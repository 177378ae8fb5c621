//! Lines such as `G is transitive`, which become the sentences of their patterns.

use super::errors::Result;
use super::resolver::Resolver;
use super::scope::{Substitution, substitute};
use crate::Sentence;
use crate::lang::syntax::Diagnostic;
use crate::lang::syntax::ast::{Claim, Expr, Name, PatternBody, Statement};

impl Resolver<'_> {
    /// Adds the sentences of a claim. Its label names the one sentence, or else the group of them.
    pub(super) fn claim(&mut self, claim: &Claim, group: Option<&Name>) -> Result<()> {
        let mut made = Vec::new();
        self.expand(claim, &[], &mut made)?;

        let group = match (&claim.label, &mut made[..], group) {
            (None, ..) => group,
            (Some(label), [(name, _)], _) => {
                *name = label.clone();
                group
            }
            (Some(label), _, None) => {
                self.open_group(label)?;
                made.iter_mut().for_each(|(_, sentence)| {
                    sentence.attributes.group_weight = claim.attributes.weight
                });
                Some(label)
            }
            (Some(label), _, Some(_)) => {
                return Err(Diagnostic::new(
                    label.span,
                    "this names several sentences, but groups do not nest",
                )
                .help("remove the name, or move the line out of the group"));
            }
        };
        made.into_iter()
            .try_for_each(|(name, sentence)| self.add(sentence, &name, group))
    }

    fn expand(
        &mut self,
        claim: &Claim,
        outer: &Substitution,
        made: &mut Vec<(Name, Sentence)>,
    ) -> Result<()> {
        for subject in &claim.subjects {
            for (property, others) in &claim.properties {
                let relations = std::iter::once(subject)
                    .chain(others)
                    .map(|name| substitute(outer, name).clone());
                let first = made.len();
                let outermost = !self.patterns.is_expanding();
                self.apply(property, relations.collect(), made)
                    .map_err(|error| {
                        if outermost {
                            error.also(property.span, "in this pattern")
                        } else {
                            error
                        }
                    })?;

                // Messages point to the claim, and not into the pattern.
                for (name, sentence) in &mut made[first..] {
                    name.span = property.span;
                    sentence.attributes = claim.attributes.or(sentence.attributes);
                    sentence.origin = self.sources[property.span.file].place(property.span.start);
                }
            }
        }
        Ok(())
    }

    /// Adds to `made` the sentences of one pattern, with `relations` for its parameters.
    fn apply(
        &mut self,
        property: &Name,
        relations: Vec<Name>,
        made: &mut Vec<(Name, Sentence)>,
    ) -> Result<()> {
        let pattern = self.patterns.enter(property, &relations)?;
        let size = relations
            .iter()
            .map(|relation| 4 + relation.text.len() / 16);
        self.grow(size.sum(), property.span)?;

        let parameters = pattern.parameters.iter().map(|parameter| &*parameter.text);
        let substitution: Vec<_> = parameters.zip(relations).collect();
        match &pattern.body {
            PatternBody::Formula(formula) => {
                made.push(self.instantiate(property, &pattern.name, formula, &substitution)?);
            }
            PatternBody::Block(statements) => {
                for statement in statements {
                    self.apply_line(property, statement, &substitution, made)?;
                }
            }
        }

        self.patterns.leave();
        Ok(())
    }

    fn apply_line(
        &mut self,
        property: &Name,
        statement: &Statement,
        substitution: &Substitution,
        made: &mut Vec<(Name, Sentence)>,
    ) -> Result<()> {
        match statement {
            Statement::Sentence {
                name,
                attributes,
                formula,
                ..
            } => {
                let (name, mut sentence) =
                    self.instantiate(property, name, formula, substitution)?;
                sentence.attributes = *attributes;
                made.push((name, sentence));
                Ok(())
            }
            Statement::Claim(Claim {
                label: Some(label), ..
            }) => {
                let message = "inside a pattern, a line with `is` has no name";
                Err(Diagnostic::new(label.span, message).help("remove it"))
            }
            Statement::Claim(claim) => self.expand(claim, substitution, made),
        }
    }

    /// One rule of a pattern. Its name is the first relation's, its own, and the other relations'.
    fn instantiate(
        &mut self,
        property: &Name,
        rule: &Name,
        formula: &Expr,
        substitution: &Substitution,
    ) -> Result<(Name, Sentence)> {
        let mut words: Vec<&str> = substitution
            .iter()
            .map(|(_, relation)| &*relation.text)
            .collect();
        words.insert(1, &rule.text);
        let name = Name {
            text: words.join("_"),
            quoted: false,
            span: property.span,
        };

        self.grow(8 + name.text.len() / 16, name.span)?;
        let sentence = self.sentence(&name, formula, substitution)?;
        Ok((name, sentence))
    }
}
