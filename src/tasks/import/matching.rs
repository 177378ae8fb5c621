//! Fitting a theory to some data: its names become the data's, and what the data lacks goes.

use rustc_hash::{FxHashMap, FxHashSet};

use super::draft::{Constant, Draft, Rule};
use super::{focus, print};
use crate::base::option;
use crate::base::text::{counted, listed, printable, thousands};
use crate::data::io::facts::{Held, Signature, Vocabulary};
use crate::data::io::{ReadOptions, Source};
use crate::lang::theory::Term;
use crate::lang::theory::naming::word;
use crate::{Error, Result};

/// The ways in which a name in the data may fit a symbol, from the surest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Way {
    Whole,
    Name,
    LooseName,
    Label,
    /// As sure as a name, but it leaves the symbol its own.
    Alias,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    One(usize),
    Several,
}

/// A name without its case and punctuation, but for the signs that tell `C++` and `C#` from `C`.
fn loose(name: &str) -> String {
    word(&name.replace('+', " plus ").replace('#', " sharp ")).to_lowercase()
}

/// How data may write a constant: triples keep the brackets of an IRI, and CSV drops quotes.
fn spellings(Constant { name, whole }: &Constant) -> [String; 4] {
    [
        name.clone(),
        whole.clone(),
        format!("<{whole}>"),
        whole.trim_matches(['"', '<', '>']).to_owned(),
    ]
}

/// The names of a draft.
struct Index {
    /// By way, key and arity.
    symbols: FxHashMap<(Way, String, usize), Fit>,
    objects: FxHashSet<String>,
}

impl Index {
    fn new(draft: &Draft) -> Self {
        let mut symbols = FxHashMap::default();
        for (place, symbol) in draft.symbols.iter().enumerate() {
            let mut keys = vec![
                (Way::Whole, symbol.whole.clone()),
                (Way::Whole, format!("<{}>", symbol.whole)),
                (Way::Name, symbol.name.clone()),
                (Way::LooseName, loose(&symbol.name)),
            ];
            keys.extend(
                symbol
                    .label
                    .as_deref()
                    .map(|label| (Way::Label, loose(label))),
            );
            keys.extend(
                symbol
                    .aliases
                    .iter()
                    .map(|alias| (Way::Alias, alias.clone())),
            );

            for (way, key) in keys {
                symbols
                    .entry((way, key, symbol.arity))
                    .and_modify(|fit| *fit = Fit::Several)
                    .or_insert(Fit::One(place));
            }
        }
        Self {
            symbols,
            objects: draft.constants.iter().flat_map(spellings).collect(),
        }
    }

    fn find(&self, name: &str, arity: usize) -> Option<(Way, Fit)> {
        let keys = [
            (Way::Whole, name.to_owned()),
            (Way::Name, name.to_owned()),
            (Way::Alias, name.to_owned()),
            (Way::LooseName, loose(name)),
            (Way::Label, loose(name)),
        ];
        keys.into_iter()
            .find_map(|(way, key)| Some((way, *self.symbols.get(&(way, key, arity))?)))
    }
}

impl Vocabulary for Index {
    fn has_relation(&self, name: &str, arity: usize) -> bool {
        self.find(name, arity).is_some()
    }

    fn names_one_relation(&self, name: &str) -> bool {
        [1, 2]
            .into_iter()
            .any(|arity| matches!(self.find(name, arity), Some((_, Fit::One(_)))))
    }

    fn has_object(&self, name: &str) -> bool {
        self.objects.contains(name)
    }
}

/// By symbol, where the data holds it.
type Matches<'a> = FxHashMap<usize, Vec<&'a Held>>;

/// Keeps only rules that can be checked on the `data`.
pub(super) fn restrict(
    draft: &mut Draft,
    data: Vec<Source<'_>>,
    options: &ReadOptions,
) -> Result<()> {
    let index = Index::new(draft);
    let held = Signature::of(data, &index, options, &mut draft.notes)?;

    let all_rules = draft.rules.len();
    let matches = adopt_names(draft, &index, &held);
    let kept: Vec<bool> = (0..draft.symbols.len())
        .map(|symbol| matches.contains_key(&symbol))
        .collect();
    focus::keep(draft, &kept);
    print::tidy(draft);
    drop_absent_objects(draft, &matches);

    let strangers = held
        .iter()
        .filter(|held| !index.has_relation(&held.name, held.arity));
    let mut strangers: Vec<&str> = strangers.map(|held| held.name.as_str()).collect();
    strangers.sort_unstable();
    strangers.dedup();
    if !strangers.is_empty() {
        draft
            .notes
            .push(format!("the source does not have {}", listed(&strangers)));
    }
    if draft.rules.is_empty() {
        return Err(
            Error::data("no rule is about the relations and labels of the data alone")
                .help(format!("leave out {} to see them all", option("for"))),
        );
    }

    draft.notes.push(format!(
        "kept {} about the data, from {} in all",
        counted(draft.rules.len(), "rule"),
        thousands(all_rules as u128)
    ));
    Ok(())
}

/// Gives each symbol that the data has the name by which the data calls it.
fn adopt_names<'a>(draft: &mut Draft, index: &Index, held: &'a [Held]) -> Matches<'a> {
    let mut fits: Vec<((Way, Fit), &Held)> = held
        .iter()
        .filter_map(|held| Some((index.find(&held.name, held.arity)?, held)))
        .collect();
    // Where two names fit one symbol, the surer takes it.
    fits.sort_by_key(|(fit, _)| *fit);

    let mut matches = Matches::default();
    for ((way, fit), held) in fits {
        match fit {
            Fit::One(place) if way == Way::Alias => matches.entry(place).or_default().push(held),
            Fit::One(place) if !matches.contains_key(&place) => {
                let symbol = &mut draft.symbols[place];
                let old = std::mem::replace(&mut symbol.name, held.name.clone());
                symbol.label = symbol
                    .label
                    .take()
                    .filter(|label| loose(label) != loose(&held.name))
                    .or(Some(old));
                matches.insert(place, vec![held]);
            }
            Fit::One(place) if draft.symbols[place].name == held.name => {
                matches.entry(place).or_default().push(held)
            }
            _ => draft.warnings.push(format!(
                "`{}` does not fit just one class or property, so it is left out; call it by its \
                 whole name",
                printable(&held.name)
            )),
        }
    }
    matches
}

fn constants(rule: &Rule) -> impl Iterator<Item = usize> + use<> {
    rule.body.terms().into_iter().filter_map(|term| {
        if let Term::Constant(constant) = term {
            Some(constant)
        } else {
            None
        }
    })
}

/// Drops the rules that name an object which the data lacks, and spells the others' as it does.
fn drop_absent_objects(draft: &mut Draft, matches: &Matches<'_>) {
    let before = draft.rules.len();

    // Only the theory's relations give objects, so one rule's loss may take another's object away.
    while let Some(objects) = objects_of_rules(draft, matches) {
        let mut is_present = Vec::new();
        for constant in &mut draft.constants {
            let spelling = spellings(constant)
                .into_iter()
                .find(|spelling| objects.contains(spelling.as_str()));
            is_present.push(spelling.is_some());
            if let Some(spelling) = spelling {
                constant.name = spelling;
            }
        }

        let count = draft.rules.len();
        draft
            .rules
            .retain(|rule| constants(rule).all(|constant| is_present[constant]));
        if draft.rules.len() == count {
            break;
        }
    }

    if draft.rules.len() < before {
        let count = counted(before - draft.rules.len(), "rule");
        draft.notes.push(format!(
            "left out {count} about an object which the data does not have"
        ));
    }
}

/// The objects of the relations that the rules use. `None` if some data names none.
fn objects_of_rules<'a>(draft: &Draft, matches: &Matches<'a>) -> Option<FxHashSet<&'a str>> {
    let mut objects = FxHashSet::default();
    for &held in draft
        .used()
        .iter()
        .filter_map(|symbol| matches.get(symbol))
        .flatten()
    {
        objects.extend(held.objects.as_ref()?.iter().map(String::as_str));
    }
    Some(objects)
}
