//! Patterns: rules with relations as parameters, applied by `G is transitive`.

use rustc_hash::FxHashMap;

use super::formulas::{Substitution, substitute};
use super::{Resolver, Result, distinct, twice};
use crate::Sentence;
use crate::lang::syntax::Diagnostic;
use crate::lang::syntax::ast::{Claim, Item, Name, Pattern, PatternBody, Statement};

/// The number of the source that holds the standard patterns.
pub(in crate::lang::theory) const STANDARD: usize = 1;

/// How many patterns may be in use inside one another, and how many parameters one may have.
const PATTERN_LIMIT: usize = 32;

pub(super) struct Patterns<'a> {
    standard: FxHashMap<&'a str, &'a Pattern>,
    own: FxHashMap<&'a str, &'a Pattern>,
    /// Those being expanded, outermost first.
    active: Vec<&'a Name>,
}

impl<'a> Patterns<'a> {
    pub fn declare(items: &'a [Item]) -> Result<Self> {
        let mut patterns = Self {
            standard: FxHashMap::default(),
            own: FxHashMap::default(),
            active: Vec::new(),
        };
        for item in items {
            let Item::Pattern(
                pattern @ Pattern {
                    name, parameters, ..
                },
            ) = item
            else {
                continue;
            };
            distinct("parameter", parameters)?;
            if !(1..=PATTERN_LIMIT).contains(&parameters.len()) {
                return Err(Diagnostic::new(
                    name.span,
                    format!("a pattern takes from 1 to {PATTERN_LIMIT} relations"),
                ));
            }
            let known = if name.span.file == STANDARD {
                &mut patterns.standard
            } else {
                &mut patterns.own
            };
            // Two files may define a pattern alike.
            if let Some(first) = known.insert(&name.text, pattern).filter(|first| {
                first.name.span.file == name.span.file || first.text != pattern.text
            }) {
                return Err(twice("pattern", name, first.name.span));
            }
        }
        Ok(patterns)
    }

    /// A theory's own pattern hides a standard one, except from the other standard ones.
    fn find(&self, name: &Name) -> Result<&'a Pattern> {
        let own = self
            .own
            .get(&*name.text)
            .filter(|_| name.span.file != STANDARD);
        own.or(self.standard.get(&*name.text))
            .copied()
            .ok_or_else(|| {
                let mut known: Vec<&str> = self
                    .own
                    .keys()
                    .chain(self.standard.keys())
                    .copied()
                    .collect();
                known.sort_unstable();
                Diagnostic::new(name.span, format!("unknown pattern `{}`", name.text))
                    .help(format!(
                        "define it, as in `pattern {}(R): R(x, y) -> R(y, y)`",
                        name.text
                    ))
                    .suggest(&name.text, known)
            })
    }
}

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
                let outermost = self.patterns.active.is_empty();
                self.apply(property, relations.collect(), made)
                    .map_err(|error| {
                        if outermost {
                            error.also(property.span, "in this pattern")
                        } else {
                            error
                        }
                    })?;
                for (name, sentence) in &mut made[first..] {
                    name.span = property.span;
                    sentence.attributes = claim.attributes.or(sentence.attributes);
                    sentence.origin = self.sources[property.span.file].place(property.span.start);
                }
            }
        }
        Ok(())
    }

    fn apply(
        &mut self,
        property: &Name,
        relations: Vec<Name>,
        made: &mut Vec<(Name, Sentence)>,
    ) -> Result<()> {
        let Pattern {
            name,
            parameters,
            body,
            ..
        } = self.patterns.find(property)?;
        if parameters.len() != relations.len() {
            let others = parameters[1..]
                .iter()
                .map(|name| &*name.text)
                .collect::<Vec<_>>()
                .join(", ");
            let others = if others.is_empty() {
                others
            } else {
                format!("({others})")
            };
            let message = format!(
                "`{}` takes {} relation(s), not {}",
                name.text,
                parameters.len(),
                relations.len()
            );
            let usage = format!("write `{} is {}{others}`", relations[0].text, name.text);
            return Err(Diagnostic::new(property.span, message).help(usage));
        } else if self
            .patterns
            .active
            .iter()
            .any(|active| active.span == name.span)
        {
            return Err(Diagnostic::new(
                property.span,
                format!("the pattern `{}` uses itself", name.text),
            ));
        } else if self.patterns.active.len() >= PATTERN_LIMIT {
            return Err(Diagnostic::limit(
                property.span,
                format!("patterns pass the nesting limit of {PATTERN_LIMIT}"),
            ));
        }
        self.grow(
            relations
                .iter()
                .map(|relation| 4 + relation.text.len() / 16)
                .sum(),
            property.span,
        )?;
        let substitution: Vec<_> = parameters
            .iter()
            .map(|parameter| &*parameter.text)
            .zip(relations)
            .collect();
        let make = |resolver: &mut Self, rule: &Name, attributes, formula, made: &mut Vec<_>| {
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
            resolver.grow(8 + name.text.len() / 16, name.span)?;
            let sentence = resolver.sentence(&name, formula, &substitution)?;
            made.push((
                name,
                Sentence {
                    attributes,
                    ..sentence
                },
            ));
            Ok(())
        };
        self.patterns.active.push(name);
        match body {
            PatternBody::Formula(formula) => make(self, name, Default::default(), formula, made)?,
            PatternBody::Block(statements) => {
                statements
                    .iter()
                    .try_for_each(|statement| match statement {
                        Statement::Sentence {
                            name,
                            attributes,
                            formula,
                            ..
                        } => make(self, name, *attributes, formula, made),
                        Statement::Claim(Claim {
                            label: Some(label), ..
                        }) => Err(Diagnostic::new(
                            label.span,
                            "inside a pattern, a line with `is` has no name",
                        )
                        .help("remove it")),
                        Statement::Claim(claim) => self.expand(claim, &substitution, made),
                    })?
            }
        }
        self.patterns.active.pop();
        Ok(())
    }
}
