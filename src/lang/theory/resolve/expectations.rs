//! A theory's `test` lines.

use super::errors::{Result, distinct};
use super::facts::{agree, read};
use super::resolver::Resolver;
use crate::lang::syntax::Diagnostic;
use crate::lang::syntax::ast::{self, Fact, Item, Name};
use crate::lang::theory::expectation::Excerpt;
use crate::lang::theory::{Expectation, Expected, Origin, WorldAtom};

impl Resolver<'_> {
    /// The tests of the main file. It runs after the sentences.
    pub(super) fn expectations(&self, items: &[Item]) -> Result<Vec<Expectation>> {
        let tests = || {
            items
                .iter()
                .filter_map(|item| {
                    if let Item::Expectation(test) = item {
                        Some(test)
                    } else {
                        None
                    }
                })
                .filter(|test| test.name.span.file == 0)
        };
        distinct("test", tests().map(|test| &test.name))?;
        tests().map(|test| self.expectation(test)).collect()
    }

    fn expectation(&self, test: &ast::Expectation) -> Result<Expectation> {
        self.check_size(test)?;
        let ast::Expectation {
            ref name,
            size,
            ref expected,
        } = *test;

        let expected = match expected {
            ast::Expected::World(atoms, rules) => Expected::World(
                self.world(atoms)?,
                rules
                    .iter()
                    .map(|rule| self.rule(rule))
                    .collect::<Result<_>>()?,
            ),
            &ast::Expected::Entails(follows, span) => Expected::Entails(
                follows,
                Excerpt::new(&self.sources[0], span.start, span.end),
            ),
            ast::Expected::Models(count) => Expected::Models(count.clone()),
        };
        Ok(Expectation {
            name: name.text.clone(),
            origin: self.sources[0].place(name.span.start),
            size,
            expected,
        })
    }

    /// Refuses a size that the test cannot use, and the lack of one that it needs.
    fn check_size(&self, test: &ast::Expectation) -> Result<()> {
        let name = &test.name;
        let refuse =
            |message: &str, help: &str| Err(Diagnostic::new(name.span, message).help(help));
        match (&test.expected, test.size) {
            (_, Some(0)) => refuse("a sort cannot be empty", "give a size of 1 or more"),
            (ast::Expected::World(..), Some(_)) => refuse(
                "a world has just the objects that it names",
                "remove the size, and name another object in a false atom: `!P(c)`",
            ),
            (ast::Expected::Models(_), None) if self.sorts.members.contains(&None) => refuse(
                "a count of solutions needs a size",
                &format!("write `test {} [size 3]: models …`", name.text),
            ),
            _ => Ok(()),
        }
    }

    fn rule(&self, name: &Name) -> Result<String> {
        let known = || {
            self.sentences
                .iter()
                .flat_map(|sentence| [sentence.name(), sentence.group()])
        };
        let unknown = || {
            Diagnostic::new(
                name.span,
                format!("the theory has no sentence or group called `{}`", name.text),
            )
            .suggest(&name.text, known())
        };
        known()
            .find(|known| *known == name.text)
            .map(str::to_owned)
            .ok_or_else(unknown)
    }

    fn world(&self, written: &[(Name, Fact)]) -> Result<Vec<WorldAtom>> {
        let atom = |(name, fact): &(Name, Fact)| {
            let index = self
                .signature
                .find(name)
                .ok_or_else(|| self.signature.unknown(name))?;
            let entry = &self.signature.entries[index];
            if entry.relation.origin != Origin::Data {
                return Err(Diagnostic::new(
                    name.span,
                    format!("the theory already lists the facts of `{}`", name.text),
                )
                .also(entry.span, "here")
                .help("remove them from this world"));
            }
            read(&entry.relation, fact, &self.sorts).map(|(objects, value)| (index, objects, value))
        };
        let atoms = written.iter().map(atom).collect::<Result<Vec<_>>>()?;
        agree(
            atoms
                .iter()
                .zip(written)
                .map(|((relation, objects, value), (_, fact))| {
                    ((relation, objects), *value, fact.span)
                }),
        )?;
        Ok(atoms)
    }
}
