//! `exclusive` declarations.

use rustc_hash::FxHashMap;

use super::errors::{Result, distinct};
use super::resolver::Resolver;
use crate::lang::syntax::ast::{Exclusive, Item, Name};
use crate::lang::syntax::{Diagnostic, Span};
use crate::lang::theory::Categorical;

/// How many categorical variables may stand one under another.
const DEPTH_LIMIT: usize = 64;

/// Where each relation was declared to be an outcome.
type Declared = FxHashMap<usize, Span>;

impl Resolver<'_> {
    /// Runs after the sentences, which give inferred relations their arity.
    pub(super) fn categoricals(&mut self, items: &[Item]) -> Result<Vec<Categorical>> {
        let mut categoricals = Vec::new();
        let mut declared = Declared::default();
        for item in items {
            let Item::Exclusive(exclusive, parent) = item else {
                continue;
            };
            let (categorical, names) = match exclusive {
                Exclusive::Relations(names) => (self.among(names)?, &names[..]),
                Exclusive::Argument {
                    outcome,
                    relation,
                    args,
                } => (
                    self.along(outcome, relation, args)?,
                    std::slice::from_ref(relation),
                ),
            };

            for (&relation, name) in categorical.relations().iter().zip(names) {
                self.declare_outcome(relation, name, &mut declared)?;
            }
            if let Some(parent) = parent {
                self.stand_under(&categorical, parent)?;
            }
            categoricals.push(categorical);
        }

        self.check_nesting(&categoricals, &declared)?;
        categoricals.sort_by_key(|categorical| self.depth(categorical.relations()[0]));
        Ok(categoricals)
    }

    fn declare_outcome(&self, relation: usize, name: &Name, declared: &mut Declared) -> Result<()> {
        let entry = &self.signature.entries[relation];
        if entry.relation.given {
            let message = format!(
                "`{}` holds known facts, so it cannot be the outcome of a categorical variable",
                name.text
            );
            return Err(
                Diagnostic::new(name.span, message).also(entry.span, "declared `given` here")
            );
        }

        let Some(first) = declared.insert(relation, name.span) else {
            return Ok(());
        };
        Err(Diagnostic::new(name.span, format!("`{}` is an outcome twice", name.text))
            .also(first, "first here")
            .help("a relation belongs to one categorical variable; state other exclusions as sentences"))
    }

    /// How many relations this one stands under. In a cycle it is the limit.
    fn depth(&self, relation: usize) -> usize {
        let parent = |&relation: &usize| self.signature.entries[relation].relation.parent;
        std::iter::successors(parent(&relation), parent)
            .take(DEPTH_LIMIT)
            .count()
    }

    fn check_nesting(&self, categoricals: &[Categorical], declared: &Declared) -> Result<()> {
        let mut outcomes = categoricals
            .iter()
            .map(|categorical| categorical.relations()[0]);
        if let Some(outcome) = outcomes.find(|&outcome| self.depth(outcome) == DEPTH_LIMIT) {
            let message = format!(
                "this categorical variable stands under itself, or under more than the limit of \
                 {} others",
                DEPTH_LIMIT - 1
            );
            return Err(Diagnostic::new(declared[&outcome], message)
                .help("the relations after `under` must form a tree"));
        }

        match self
            .closures
            .iter()
            .find(|&&(relation, _)| self.depth(relation) > 0)
        {
            Some(&(_, span)) => Err(Diagnostic::new(
                span,
                "an outcome of a categorical variable that stands under another relation has \
                 no closure",
            )),
            None => Ok(()),
        }
    }

    fn stand_under(&mut self, categorical: &Categorical, name: &Name) -> Result<()> {
        let mut slots = self.signature.entries[categorical.relations()[0]]
            .relation
            .sorts
            .clone();
        if let Categorical::Argument { position, .. } = *categorical {
            slots.remove(position);
        }
        let parent = self.signature.apply(name, slots.len(), &mut self.sorts)?;
        let own = &self.signature.entries[parent].relation;
        if own.number
            || own
                .sorts
                .iter()
                .zip(&slots)
                .any(|(&a, &b)| self.sorts.unify(name, a, b).is_err())
        {
            return Err(Diagnostic::new(
                name.span,
                format!(
                    "this categorical variable cannot stand under `{}`",
                    name.text
                ),
            )
            .help(
                "the parent is a relation with the arguments of the outcomes, but for one that is \
                 drawn",
            ));
        }
        categorical
            .relations()
            .iter()
            .for_each(|&outcome| self.signature.entries[outcome].relation.parent = Some(parent));
        Ok(())
    }

    fn among(&mut self, names: &[Name]) -> Result<Categorical> {
        if let [only] = names {
            return Err(Diagnostic::new(
                only.span,
                "a categorical variable needs two or more outcomes",
            )
            .help(
                "write `exclusive win, tie, lose` for relations, or `exclusive c in class(x, \
                     c)` for an argument",
            ));
        }

        // An outcome that no sentence mentions takes its arguments from one that is known.
        let known = names
            .iter()
            .find_map(|name| Some((name, self.signature.find(name)?)));
        let (model_name, model) = known.ok_or_else(|| self.signature.unknown(&names[0]))?;
        let slots = self.signature.entries[model].relation.sorts.clone();

        let mut relations = Vec::new();
        for name in names {
            let unlike = || {
                Diagnostic::new(
                    name.span,
                    format!(
                        "`{}` and `{}` take different arguments",
                        model_name.text, name.text
                    ),
                )
                .also(model_name.span, "")
                .help(
                    "the outcomes of one categorical variable have the same sorts, in the \
                     same order",
                )
            };

            let relation = match self.signature.find(name) {
                Some(relation) => relation,
                None => self.signature.apply(name, slots.len(), &mut self.sorts)?,
            };
            let own = &self.signature.entries[relation].relation.sorts;
            if own.len() != slots.len()
                || own
                    .iter()
                    .zip(&slots)
                    .any(|(&a, &b)| self.sorts.unify(name, a, b).is_err())
            {
                return Err(unlike());
            }
            relations.push(relation);
        }
        Ok(Categorical::Relations(relations))
    }

    fn along(&mut self, outcome: &Name, relation: &Name, args: &[Name]) -> Result<Categorical> {
        distinct(
            "variable",
            args.iter()
                .filter(|arg| arg.text != "_" || outcome.text == "_"),
        )?;
        if let Some(constant) = args.iter().find(|arg| arg.quoted) {
            return Err(Diagnostic::new(
                constant.span,
                "a categorical variable covers a whole relation",
            )
            .help("write a variable here"));
        }
        let position = args
            .iter()
            .position(|arg| arg.text == outcome.text)
            .ok_or_else(|| {
                Diagnostic::new(
                    outcome.span,
                    format!(
                        "`{}` is not an argument of `{}`",
                        outcome.text, relation.text
                    ),
                )
                .help("name the argument that holds the outcome: `exclusive c in class(x, c)`")
            })?;
        Ok(Categorical::Argument {
            relation: self
                .signature
                .apply(relation, args.len(), &mut self.sorts)?,
            position,
        })
    }
}
