//! A theory as it is gathered from a source, with what could not be translated.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::lang::theory::{Formula, Term};

/// A class, property or label of the source.
pub(super) struct Symbol {
    /// What data calls it.
    pub name: String,
    /// What tells it from others of that name, such as its IRI.
    pub whole: String,
    pub arity: usize,
    pub label: Option<String>,
    /// What else data may call it, such as the identifiers of terms that were merged into it.
    pub aliases: Vec<String>,
}

/// An object that a rule names. Its fields are as a [`Symbol`]'s.
pub(super) struct Constant {
    pub name: String,
    pub whole: String,
}

/// What a sentence is called.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Title {
    /// After a symbol, with a word for the kind of rule.
    Of(usize, &'static str),
    /// As [`Self::Of`], where a pattern says the rule: its name, and its argument.
    Pattern(usize, &'static str, Option<usize>),
    Own(String),
}

/// Its relations are places among the symbols. Its free variables are for all objects.
pub(super) struct Rule {
    pub title: Title,
    pub body: Formula,
    /// A mined rule's confidence.
    pub strength: Option<f64>,
}

#[derive(Default)]
pub(super) struct Draft {
    pub symbols: Vec<Symbol>,
    places: FxHashMap<(String, usize), usize>,
    pub constants: Vec<Constant>,
    constant_places: FxHashMap<String, usize>,
    pub rules: Vec<Rule>,
    /// By kind, what was not translated.
    pub skipped: BTreeMap<String, Vec<String>>,
    /// What the reader of the theory should know.
    pub preamble: Vec<&'static str>,
    pub warnings: Vec<String>,
    /// How the source was read, and what was assumed.
    pub notes: Vec<String>,
}

impl Draft {
    pub fn symbol(&mut self, whole: &str, name: &str, arity: usize) -> usize {
        *self
            .places
            .entry((whole.to_owned(), arity))
            .or_insert_with(|| {
                self.symbols.push(Symbol {
                    name: name.to_owned(),
                    whole: whole.to_owned(),
                    arity,
                    label: None,
                    aliases: Vec::new(),
                });
                self.symbols.len() - 1
            })
    }

    pub fn constant(&mut self, whole: &str, name: &str) -> Term {
        Term::Constant(
            *self
                .constant_places
                .entry(whole.to_owned())
                .or_insert_with(|| {
                    self.constants.push(Constant {
                        name: name.to_owned(),
                        whole: whole.to_owned(),
                    });
                    self.constants.len() - 1
                }),
        )
    }

    pub fn add(&mut self, title: Title, body: Formula) {
        self.rules.push(Rule {
            title,
            body,
            strength: None,
        });
    }

    pub fn alias(&mut self, symbol: usize, alias: &str) {
        let symbol = &mut self.symbols[symbol];
        if symbol.name != alias && !symbol.aliases.iter().any(|known| known == alias) {
            symbol.aliases.push(alias.to_owned());
        }
    }

    /// The symbols that the rules mention.
    pub fn used(&self) -> FxHashSet<usize> {
        self.rules
            .iter()
            .flat_map(|rule| rule.body.atoms())
            .map(|atom| atom.relation)
            .collect()
    }

    /// Leaves out each alias that could also mean another symbol of the rules.
    pub fn drop_ambiguous_aliases(&mut self) {
        let mut used = Vec::from_iter(self.used());
        used.sort_unstable();

        let mut owners = FxHashMap::<String, usize>::default();
        for symbol in used.iter().map(|&symbol| &self.symbols[symbol]) {
            for name in symbol.aliases.iter().chain([&symbol.name]) {
                *owners.entry(name.clone()).or_default() += 1;
            }
        }

        for symbol in used {
            let aliases = std::mem::take(&mut self.symbols[symbol].aliases);
            for alias in aliases {
                match owners[&alias] {
                    1 => self.symbols[symbol].aliases.push(alias),
                    _ => self.skip("identifier of several terms", alias),
                }
            }
        }
    }

    pub fn skip(&mut self, kind: &str, what: String) {
        self.skipped.entry(kind.to_owned()).or_default().push(what);
    }
}
