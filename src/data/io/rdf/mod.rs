//! RDF, as Turtle, N-Triples or RDF/XML. Nothing that a file refers to is fetched.

mod literal;
mod xml;

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;

use oxrdfio::{RdfFormat, RdfParser};
use rustc_hash::{FxHashMap, FxHashSet};

use super::frame::{Column, Frame};
use super::input::whole_text;
use super::names::{EMPTY, Names};
use crate::base::text::printable;
use crate::{Error, Result};
use literal::Value;

pub(crate) const TYPE: &str = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type";

#[derive(Clone, Copy)]
pub(crate) enum Syntax {
    /// N-Triples is a part of it.
    Turtle,
    Xml,
}

impl Syntax {
    /// What a file's name says. Some files called `.owl` are Turtle, so the text has the last word.
    pub fn of_name(path: &Path) -> Option<Self> {
        let name = path.to_string_lossy().to_lowercase();
        match name.trim_end_matches(".gz").rsplit_once('.')?.1 {
            "ttl" | "nt" => Some(Self::Turtle),
            "rdf" | "owl" | "rdfs" => Some(Self::Xml),
            _ => None,
        }
    }

    pub fn of_text(text: &str) -> Option<Self> {
        let first = text
            .lines()
            .map(str::trim)
            .find(|line| !line.is_empty() && !line.starts_with('#'))?;
        let starts = |words: &[&str]| {
            words.iter().any(|word| {
                first
                    .get(..word.len())
                    .is_some_and(|start| start.eq_ignore_ascii_case(word))
            })
        };
        if starts(&["<?xml", "<!doctype", "<!--", "<rdf:rdf"]) {
            Some(Self::Xml)
        } else {
            let is_triple = starts(&["<http", "<urn:", "_:"]) && first.ends_with(['.', ';']);
            (is_triple || starts(&["@prefix", "@base", "prefix ", "base <"]))
                .then_some(Self::Turtle)
        }
    }
}

/// A graph whose terms are numbered. An IRI is its own text, a blank node starts with `_:`, and a
/// literal with `"`.
pub(crate) struct Triples {
    terms: Names,
    pub all: Vec<[u32; 3]>,
}

/// The end of an IRI, which names it within its vocabulary. The OBO Foundry's are spelt as in OBO
/// files, `GO:0008150`.
pub(crate) fn short(iri: &str) -> String {
    let end = iri
        .trim_end_matches(['/', '#'])
        .rsplit(['#', '/'])
        .next()
        .filter(|end| !end.is_empty())
        .unwrap_or(iri);
    match iri.strip_prefix("http://purl.obolibrary.org/obo/") == Some(end) {
        true => end.replacen('_', ":", 1),
        false => end.to_owned(),
    }
}

/// An IRI without its `<` and `>`. Any other term stays as it is.
fn without_brackets(term: &str) -> &str {
    term.strip_prefix('<')
        .and_then(|term| term.strip_suffix('>'))
        .unwrap_or(term)
}

impl Triples {
    pub(super) fn read(text: &mut dyn Read, syntax: Syntax) -> Result<Self> {
        Self::parse(&whole_text(text)?, syntax)
    }

    pub fn parse(text: &str, syntax: Syntax) -> Result<Self> {
        let (format, text) = match Syntax::of_text(text).unwrap_or(syntax) {
            Syntax::Turtle => (RdfFormat::Turtle, Cow::Borrowed(text)),
            Syntax::Xml => (RdfFormat::RdfXml, Cow::Owned(xml::prepare(text)?)),
        };
        let parser = RdfParser::from_format(format)
            .lenient()
            .with_base_iri("file:///")
            .expect("it is an IRI");

        let mut graph = Self {
            terms: Names::new(),
            all: Vec::new(),
        };
        for quad in parser.for_slice(text.as_bytes()) {
            let quad = quad.map_err(|cause| graph.invalid(format, &cause.to_string()))?;
            let terms = [
                quad.subject.to_string(),
                quad.predicate.to_string(),
                quad.object.to_string(),
            ];
            let triple = terms.map(|term| graph.terms.add(without_brackets(&term).as_bytes()));
            graph.all.push(triple);
        }
        Ok(graph)
    }

    /// The error for text that breaks off after the triples so far.
    fn invalid(&self, format: RdfFormat, cause: &str) -> Error {
        let after = self.all.last().map_or(String::new(), |last| {
            format!(", after a statement about {}", printable(self.get(last[0])))
        });
        let cause = printable(&cause.chars().take(300).collect::<String>());
        Error::data(format!(
            "this is not valid {}{after}: {cause}",
            format.name()
        ))
        .help("mend it, or save it again as Turtle or RDF/XML")
    }

    pub fn get(&self, term: u32) -> &str {
        self.terms.get(term)
    }

    pub fn is_blank(&self, term: u32) -> bool {
        self.get(term).starts_with("_:")
    }

    /// A literal's text, and its language or type as written after it.
    pub fn literal(&self, term: u32) -> Option<(String, &str)> {
        let (text, tail) = self.get(term).strip_prefix('"')?.rsplit_once('"')?;
        // N-Triples escapes a string as JSON does.
        Some((
            serde_json::from_str(&format!("\"{text}\"")).unwrap_or_else(|_| text.to_owned()),
            tail,
        ))
    }

    /// A name for each of `terms`. Two have the same name only if they stand for the same thing.
    fn names(
        &self,
        terms: impl Iterator<Item = u32>,
        wanted: impl Fn(&str) -> bool,
    ) -> FxHashMap<u32, String> {
        let distinct: FxHashSet<u32> = terms.collect();
        let (literals, resources): (Vec<u32>, Vec<u32>) = distinct
            .into_iter()
            .partition(|&term| self.get(term).starts_with('"'));

        let mut names = self.resource_names(&resources, wanted);
        names.extend(self.literal_names(&literals));
        names
    }

    /// The end of each IRI, or all of it if two end alike or it is `wanted` whole.
    fn resource_names(
        &self,
        terms: &[u32],
        wanted: impl Fn(&str) -> bool,
    ) -> FxHashMap<u32, String> {
        let name = |iri: &str| {
            if wanted(iri) {
                iri.to_owned()
            } else {
                short(iri)
            }
        };
        let mut names: FxHashMap<u32, String> = terms
            .iter()
            .map(|&term| (term, name(self.get(term))))
            .collect();

        let mut uses = FxHashMap::<String, usize>::default();
        for name in names.values() {
            *uses.entry(name.clone()).or_default() += 1;
        }
        for (&term, name) in names.iter_mut().filter(|(_, name)| uses[*name] > 1) {
            self.get(term).clone_into(name);
        }
        names
    }

    /// Each literal's value, with its datatype if a value of another type is written alike.
    fn literal_names(&self, terms: &[u32]) -> Vec<(u32, String)> {
        let value = |&term: &u32| {
            self.literal(term)
                .map(|(text, suffix)| (term, Value::new(&text, suffix)))
        };
        let values: Vec<(u32, Value)> = terms.iter().filter_map(value).collect();

        let mut datatypes = FxHashMap::<&str, FxHashSet<&str>>::default();
        for (_, value) in &values {
            datatypes
                .entry(&value.name)
                .or_default()
                .insert(&value.datatype);
        }
        let name = |Value { name, datatype }: &Value| match datatypes[name.as_str()].len() {
            1 => name.clone(),
            _ => format!("{name}{datatype}"),
        };
        values
            .iter()
            .map(|(term, value)| (*term, name(value)))
            .collect()
    }

    /// A table of atoms. `a rdf:type C` is `C(a)`, unless the types are wanted as a relation of
    /// their own. `number` counts the graphs that are read together, from 1.
    pub(super) fn frame(
        &self,
        origin: &str,
        number: usize,
        is_relation: impl Fn(&str) -> bool,
    ) -> Result<Frame> {
        if self.all.is_empty() {
            return Err(
                Error::data("the file has no triples").help("look at the step that wrote it")
            );
        }

        let as_classes = !is_relation("type") && !is_relation(TYPE);
        let atom = |&[a, relation, b]: &[u32; 3]| match as_classes && self.get(relation) == TYPE {
            true => [b, a, EMPTY],
            false => [relation, a, b],
        };
        let atoms: Vec<[u32; 3]> = self.all.iter().map(atom).collect();

        let relations = self.names(atoms.iter().map(|atom| atom[0]), is_relation);
        let mut objects = self.names(
            atoms
                .iter()
                .flat_map(|atom| [atom[1], atom[2]])
                .filter(|&term| term != EMPTY),
            |_| false,
        );
        // A blank node's label means nothing outside its file.
        for (&term, name) in &mut objects {
            if number > 1 && self.is_blank(term) {
                *name = format!("{name}@{number}");
            }
        }

        let mut frame = Frame::new(origin, atoms.len() as u32);
        frame.sheet.unit = "triple";
        for (place, (header, names)) in [
            ("relation", &relations),
            ("arg1", &objects),
            ("arg2", &objects),
        ]
        .into_iter()
        .enumerate()
        {
            let cell = |atom: &[u32; 3]| {
                names
                    .get(&atom[place])
                    .map_or(EMPTY, |name| frame.sheet.names.add_text(name.as_bytes()))
            };
            let column = Column::Names(atoms.iter().map(cell).collect());
            frame.push(header, column);
        }
        Ok(frame)
    }
}
