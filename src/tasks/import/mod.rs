//! Theories from ontologies, hierarchies of labels, mined rules and TPTP.
//!
//! ```no_run
//! use congruo::import::{ImportOptions, import};
//!
//! let imported = import("pizza.owl", &ImportOptions::default())?;
//! println!("{} rules, and {} kinds of statement left out", imported.theory()?.sentences().len(), imported.skipped.len());
//! # Ok::<(), congruo::Error>(())
//! ```

mod axioms;
mod draft;
mod focus;
mod hierarchy;
mod mined;
mod obo;
mod owl;
mod print;
mod simplify;
mod tptp;

use std::path::Path;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::base::json;
use crate::base::text::{listed, printable, thousands};
use crate::data::io::rdf::{Syntax, Triples};
use crate::data::io::{self, ReadOptions, Source, facts};
use crate::lang::syntax::TEXT_LIMIT;
use crate::lang::theory::naming::word;
use crate::{Error, Result, Theory};
use draft::Draft;

const CLOSED: &str =
    "The axioms are read over a closed, finite domain: the objects are those of the data, each with one name.";
const STRENGTHS: &str = "Each rule has its confidence as its strength.";

/// How to [`import`] a file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// Keep only what the source says about the relations and labels of these tables, or lists of labels.
    pub for_data: Vec<String>,
    /// In a hierarchy, at most one of the children of a label holds, and at most one root.
    pub exclusive_siblings: bool,
    /// Leave out the mined rules of a lower confidence.
    pub min_confidence: f64,
    /// Of these, `encoding` and `max_inflated` apply.
    pub reading: ReadOptions,
}

/// A theory made from another format. It serialises as `congruo import --json` prints it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Imported {
    format: u32,
    /// The text of a `.thy` file.
    pub text: String,
    /// How many sentences it has.
    pub rules: usize,
    /// What has no translation, by kind.
    pub skipped: Vec<Skipped>,
    /// What may not be meant.
    pub warnings: Vec<String>,
    /// What was left out or assumed.
    pub notes: Vec<String>,
}

/// The statements of one kind that were not translated.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Skipped {
    /// Such as `SWRL rule`.
    pub kind: String,
    /// Each statement in short, or its line.
    pub items: Vec<String>,
}

impl Imported {
    /// The text, parsed.
    pub fn theory(&self) -> Result<Theory> {
        Theory::parse(&self.text)
    }
}

/// Translates a file, whose format is told from its text. `docs/import.md` lists them.
pub fn import(path: impl AsRef<Path>, options: &ImportOptions) -> Result<Imported> {
    Imported::new(path.as_ref(), options.for_data.iter().map(|path| Source::Path(path)).collect(), options)
}

impl Imported {
    pub(crate) fn new(path: &Path, data: Vec<Source<'_>>, options: &ImportOptions) -> Result<Self> {
        if !(0.0..=1.0).contains(&options.min_confidence) {
            return Err(Error::usage("--min-confidence is no share").help("give a number in [0, 1]"));
        }
        let (mut draft, mut notes, place) = (Draft::default(), Vec::new(), io::origin(path));
        let sorted = io::read_text(path, &options.reading)
            .and_then(|text| read(path, &text, options, &mut draft))
            .map_err(|error| error.at(&place))?;
        print::tidy(&mut draft);
        let whole = draft.rules.len();
        if whole == 0 {
            let kinds: Vec<&str> = draft.skipped.keys().map(String::as_str).collect();
            let help = if kinds.is_empty() {
                "it may hold only names".to_owned()
            } else {
                format!("what it has is of the kind(s) {}", listed(&kinds))
            };
            return Err(Error::data("nothing in it can be stated as a rule").at(place).help(help));
        }
        if !data.is_empty() {
            let names = data
                .into_iter()
                .map(|source| facts::signature(source, &options.reading))
                .collect::<Result<Vec<_>>>()?
                .concat();
            let (kept, strangers) = find(&mut draft, &names);
            focus::keep(&mut draft, &kept);
            print::tidy(&mut draft);
            let unknown = format!("the source does not have {}", listed(&strangers));
            if draft.rules.is_empty() {
                let help = if strangers.is_empty() { "leave out --for to see them all".to_owned() } else { unknown };
                return Err(Error::data("no rule is about the relations and labels of the data alone")
                    .at(place)
                    .help(help));
            }
            notes.push(format!(
                "{} rule(s) bear on the data, from {} in all",
                thousands(draft.rules.len() as u128),
                thousands(whole as u128)
            ));
            notes.extend((!strangers.is_empty()).then_some(unknown));
        }
        let text = print::text(
            &draft,
            &path.file_name().filter(|name| *name != "-").map_or(place, |name| name.to_string_lossy().into_owned()),
            sorted,
        );
        let Draft { rules, skipped, mut warnings, .. } = draft;
        warnings.extend((text.len() > TEXT_LIMIT).then(|| {
            format!(
                "the theory passes the size limit of {} MiB; --for keeps the part that your data needs",
                TEXT_LIMIT >> 20
            )
        }));
        let skipped = skipped.into_iter().map(|(kind, items)| Skipped { kind, items }).collect();
        Ok(Self { format: json::FORMAT, text, rules: rules.len(), skipped, warnings, notes })
    }
}

/// Reads any format, and says whether its rules come in no order.
fn read(path: &Path, text: &str, options: &ImportOptions, draft: &mut Draft) -> Result<bool> {
    let has = |test: fn(&str) -> bool| text.lines().take(2000).map(str::trim).any(test);
    let only = |flag: &str, given: bool, what: &str| {
        if given { Err(Error::usage(format!("{flag} is only for {what}")).help("leave it out")) } else { Ok(()) }
    };
    let is_mined =
        (has(mined::is_amie) || has(mined::is_anyburl)) && !has(tptp::starts) && Syntax::of_text(text).is_none();
    only("--min-confidence", options.min_confidence > 0.0 && !is_mined, "the rules of AMIE and AnyBURL")?;
    let not_hierarchy = || only("--exclusive-siblings", options.exclusive_siblings, "a hierarchy of labels");
    if has(|line| ["Prefix(", "Ontology(", "Prefix: ", "<Ontology "].iter().any(|start| line.starts_with(start)))
        && !text.contains("<rdf:RDF")
    {
        return Err(Error::data("this is OWL in a syntax that is not RDF")
            .help("save it as Turtle or RDF/XML, as `robot convert` and Protégé do"));
    } else if let Some(syntax) = Syntax::of_text(text).or(Syntax::of_name(path)) {
        not_hierarchy()?;
        draft.preamble.push(CLOSED);
        owl::read(&Triples::parse(text, syntax)?, draft);
    } else if has(|line| line == "[Term]" || line == "[Typedef]" || line.starts_with("format-version:")) {
        not_hierarchy()?;
        draft.preamble.push(CLOSED);
        obo::read(text, draft)?;
    } else if has(tptp::starts) {
        draft.preamble.push(CLOSED);
        return not_hierarchy().and_then(|()| tptp::read(text, draft)).map(|()| false);
    } else if is_mined {
        draft.preamble.push(STRENGTHS);
        return not_hierarchy().and_then(|()| mined::read(text, options.min_confidence, draft)).map(|()| false);
    } else {
        let links = match text.trim_start().starts_with(['{', '[']) {
            true => hierarchy::json(text, draft)?,
            false => match hierarchy::table(text, draft)? {
                Some(links) => links,
                None if has(|line| line.contains(['/', '>'])) && !has(|line| line.contains('\t')) => {
                    hierarchy::paths(text, draft)
                }
                None => {
                    return Err(Error::data("this is no ontology, hierarchy or file of rules that can be told")
                        .help("a table needs a header that says which column is the `parent` and which the `child`; to find rules in facts, use `congruo suggest`"));
                }
            },
        };
        hierarchy::state(links, options.exclusive_siblings, draft)?;
    }
    Ok(true)
}

/// Which symbols the data has, and the names that are none. A symbol takes the name by which the data calls it.
fn find<'a>(draft: &mut Draft, names: &'a [(String, usize)]) -> (Vec<bool>, Vec<&'a str>) {
    let loose = |name: &str| word(name).to_lowercase();
    // From the surest way to match to the least. A name that fits two symbols in one way fits none.
    let mut ways = [(); 4].map(|()| FxHashMap::<(String, usize), Option<usize>>::default());
    for (place, symbol) in draft.symbols.iter().enumerate() {
        let keys = [
            Some(symbol.whole.clone()),
            Some(symbol.name.clone()),
            Some(loose(&symbol.name)),
            symbol.label.as_deref().map(loose),
        ];
        for (way, key) in ways.iter_mut().zip(keys) {
            key.into_iter().for_each(|key| {
                _ = way.entry((key, symbol.arity)).and_modify(|known| *known = None).or_insert(Some(place))
            });
        }
    }
    let (mut kept, mut strangers) = (vec![false; draft.symbols.len()], Vec::new());
    for (name, arity) in names {
        let keys = [name.clone(), name.clone(), loose(name), loose(name)];
        match ways.iter().zip(keys).find_map(|(way, key)| way.get(&(key, *arity))) {
            Some(&Some(place)) if !kept[place] || draft.symbols[place].name == *name => {
                let symbol = &mut draft.symbols[place];
                let old = std::mem::replace(&mut symbol.name, name.clone());
                symbol.label = symbol.label.take().filter(|label| loose(label) != loose(name)).or(Some(old));
                kept[place] = true;
            }
            None => strangers.push(name.as_str()),
            _ => draft.warnings.push(format!(
                "`{}` does not fit just one class or property, so it is left out; call it by its whole name",
                printable(name)
            )),
        }
    }
    (kept, strangers)
}
