//! Patterns: rules with relations as parameters, applied by `G is transitive`.

use rustc_hash::FxHashMap;

use super::errors::{Result, distinct, twice};
use crate::base::text::counted;
use crate::lang::syntax::Diagnostic;
use crate::lang::syntax::ast::{Item, Name, Pattern};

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

    /// Begins to expand the pattern that `property` names, if it can be applied to `relations`.
    pub fn enter(&mut self, property: &Name, relations: &[Name]) -> Result<&'a Pattern> {
        let pattern = self.find(property)?;
        if pattern.parameters.len() != relations.len() {
            return Err(wrong_count(pattern, property, relations));
        }
        if self
            .active
            .iter()
            .any(|active| active.span == pattern.name.span)
        {
            let message = format!("the pattern `{}` uses itself", pattern.name.text);
            return Err(Diagnostic::new(property.span, message));
        }
        if self.active.len() >= PATTERN_LIMIT {
            let message = format!("patterns pass the nesting limit of {PATTERN_LIMIT}");
            return Err(Diagnostic::limit(property.span, message));
        }

        self.active.push(&pattern.name);
        Ok(pattern)
    }

    pub fn leave(&mut self) {
        self.active.pop();
    }

    pub fn leave_all(&mut self) {
        self.active.clear();
    }

    pub fn is_expanding(&self) -> bool {
        !self.active.is_empty()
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

fn wrong_count(pattern: &Pattern, property: &Name, relations: &[Name]) -> Diagnostic {
    let name = &pattern.name.text;
    let takes = counted(pattern.parameters.len(), "relation");
    let message = format!("`{name}` takes {takes}, not {}", relations.len());

    let mut usage = format!("{} is {name}", relations[0].text);
    let others: Vec<&str> = pattern.parameters[1..]
        .iter()
        .map(|other| &*other.text)
        .collect();
    if !others.is_empty() {
        usage += &format!("({})", others.join(", "));
    }
    Diagnostic::new(property.span, message).help(format!("write `{usage}`"))
}
