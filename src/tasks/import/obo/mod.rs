//! The OBO format, with the meaning that version 1.4 of its specification gives it in OWL.

mod syntax;

use rustc_hash::FxHashSet;

use super::axioms::{CHARACTERISTICS, Class, Role};
use super::draft::Draft;
use crate::Result;
use crate::data::io::rdf::short;
use crate::lang::theory::{Count, Quantifier};
use syntax::{Document, Line, Stanza};

/// In the order of the [`CHARACTERISTICS`].
const FLAGS: [&str; 7] = [
    "is_transitive",
    "is_symmetric",
    "is_asymmetric",
    "is_reflexive",
    "is_irreflexive",
    "is_functional",
    "is_inverse_functional",
];
const ANNOTATIONS: [&str; 15] = [
    "def",
    "comment",
    "synonym",
    "xref",
    "subset",
    "namespace",
    "property_value",
    "created_by",
    "creation_date",
    "is_obsolete",
    "replaced_by",
    "consider",
    "is_metadata_tag",
    "is_class_level",
    "is_anonymous",
];

/// The tags of the header that say nothing about the terms.
const HEADER_ANNOTATIONS: [&str; 11] = [
    "data-version",
    "date",
    "saved-by",
    "auto-generated-by",
    "subsetdef",
    "synonymtypedef",
    "default-namespace",
    "namespace-id-rule",
    "remark",
    "ontology",
    "property_value",
];

const ANNOTATION: &str = "annotation";
/// A class-level relation leads to the term itself, as an individual, and not to its members.
const CLASS_LEVEL: &str = "class-level relationship";

pub(super) fn read(text: &str, draft: &mut Draft) -> Result<()> {
    let Document { header, stanzas } = Document::parse(text)?;
    let flagged = |flag: &str| {
        stanzas
            .iter()
            .filter(|stanza| stanza.is(flag))
            .map(|stanza| stanza.id)
            .collect()
    };
    let mut translator = Translator {
        draft,
        metadata: flagged("is_metadata_tag"),
        class_level: flagged("is_class_level"),
        prefixes: Vec::new(),
    };

    header
        .iter()
        .try_for_each(|line| translator.of_header(line))?;
    stanzas
        .iter()
        .try_for_each(|stanza| translator.of_stanza(stanza))
}

struct Translator<'a, 'b> {
    draft: &'b mut Draft,
    /// The relations that only annotate.
    metadata: FxHashSet<&'a str>,
    class_level: FxHashSet<&'a str>,
    /// Each with the start of the IRIs that it stands for.
    prefixes: Vec<[&'a str; 2]>,
}

impl<'a> Translator<'a, '_> {
    fn of_header(&mut self, line: &Line<'a>) -> Result<()> {
        let place = format!("line {}: {}", line.number, line.tag);
        match line.tag {
            "format-version" => {}
            "idspace" => self
                .prefixes
                .push(*line.words().first_chunk().ok_or_else(|| line.malformed())?),
            "import" => self
                .draft
                .skip("import, which is not fetched", line.text.to_owned()),
            tag if HEADER_ANNOTATIONS.contains(&tag) => self.draft.skip(ANNOTATION, place),
            tag => self.draft.skip(&format!("header {tag}"), place),
        }
        Ok(())
    }

    fn of_stanza(&mut self, stanza: &Stanza<'_>) -> Result<()> {
        let arity = match stanza.kind {
            "Term" => 1,
            "Typedef" => 2,
            kind => {
                let kind = if kind == "Instance" {
                    "fact about an individual"
                } else {
                    &format!("stanza {kind}")
                };
                self.draft.skip(
                    kind,
                    format!("line {}: {}", stanza.lines[0].number, stanza.id),
                );
                return Ok(());
            }
        };

        let own = self.symbol(stanza.id, arity);
        for line in &stanza.lines {
            match line.tag {
                "id" => {}
                "alt_id" => self
                    .draft
                    .alias(own, line.words().first().ok_or_else(|| line.malformed())?),
                "name" => self.draft.symbols[own].label = Some(line.text.to_owned()),
                tag if ANNOTATIONS.contains(&tag) || self.metadata.contains(stanza.id) => {
                    self.skip(ANNOTATION, stanza, line)
                }
                "intersection_of" | "union_of" if arity == 1 => {}
                _ => self.of_line(stanza, line)?,
            }
        }

        if arity == 1 {
            self.define(stanza, "intersection_of", Class::And)?;
            self.define(stanza, "union_of", Class::Or)?;
        }
        Ok(())
    }

    fn of_line(&mut self, stanza: &Stanza<'_>, line: &Line<'_>) -> Result<()> {
        if let Some(kind) = self.obstacle(stanza, line) {
            self.skip(kind, stanza, line);
            return Ok(());
        }

        let is_translated = if stanza.kind == "Term" {
            self.of_term(stanza.id, line)?
        } else {
            let own = self.role(stanza.id);
            self.of_relation(own, line)?
        };
        if !is_translated {
            self.skip(&format!("tag {}", line.tag), stanza, line);
        }
        Ok(())
    }

    fn skip(&mut self, kind: &str, stanza: &Stanza<'_>, line: &Line<'_>) {
        self.draft.skip(
            kind,
            format!("line {}: {} {}", line.number, stanza.id, line.tag),
        );
    }

    /// The kind under which a line is counted, if a relation in it rules out a translation.
    fn obstacle(&self, stanza: &Stanza<'_>, line: &Line<'_>) -> Option<&'static str> {
        let mut ids = line.words();
        ids.extend(line.qualifier("gci_relation"));

        if ids.iter().any(|id| self.metadata.contains(id)) {
            Some(ANNOTATION)
        } else if stanza.kind == "Term" && ids.iter().any(|id| self.class_level.contains(id)) {
            Some(CLASS_LEVEL)
        } else {
            None
        }
    }

    /// The lines of one `tag` define the term together. Without one, the rest say too much.
    fn define(
        &mut self,
        stanza: &Stanza<'_>,
        tag: &str,
        join: fn(Vec<Class>) -> Class,
    ) -> Result<()> {
        let lines: Vec<&Line<'_>> = stanza.lines.iter().filter(|line| line.tag == tag).collect();

        if let Some(kind) = lines.iter().find_map(|line| self.obstacle(stanza, line)) {
            lines.iter().for_each(|line| self.skip(kind, stanza, line));
        } else if !lines.is_empty() {
            let parts = lines
                .iter()
                .map(|line| self.class(line))
                .collect::<Result<_>>()?;
            let own = self.named(stanza.id);
            self.draft.equivalent(&own, &join(parts));
        }
        Ok(())
    }

    fn symbol(&mut self, id: &str, arity: usize) -> usize {
        let expand = |[prefix, start]: &[&str; 2]| {
            Some(format!(
                "{start}{}",
                id.strip_prefix(prefix)?.strip_prefix(':')?
            ))
        };
        let iri = self
            .prefixes
            .iter()
            .find_map(expand)
            .or_else(|| id.contains("://").then(|| id.to_owned()));
        self.draft
            .symbol(id, &iri.map_or(id.to_owned(), |iri| short(&iri)), arity)
    }

    fn role(&mut self, id: &str) -> Role {
        Role::named(self.symbol(id, 2))
    }

    fn named(&mut self, id: &str) -> Class {
        match id
            .strip_prefix("owl:")
            .or(id.strip_prefix("http://www.w3.org/2002/07/owl#"))
        {
            Some("Thing") => Class::Const(true),
            Some("Nothing") => Class::Const(false),
            _ => Class::Named(self.symbol(id, 1)),
        }
    }

    /// A class, or a relation and the class of its filler.
    fn class(&mut self, line: &Line<'_>) -> Result<Class> {
        match line.words()[..] {
            [id] if line.tag != "relationship" => Ok(self.named(id)),
            [role, filler] if ["relationship", "intersection_of"].contains(&line.tag) => {
                let role = self.role(role);
                let filler = self.named(filler);
                let restriction =
                    |quantifier| Class::Restriction(quantifier, role, Box::new(filler.clone()));

                let mut parts: Vec<Class> =
                    quantifiers(line)?.into_iter().map(restriction).collect();
                Ok(if parts.len() == 1 {
                    parts.remove(0)
                } else {
                    Class::And(parts)
                })
            }
            _ => Err(line.malformed()),
        }
    }

    /// Whether the line has a translation.
    fn of_term(&mut self, id: &str, line: &Line<'_>) -> Result<bool> {
        if !["is_a", "relationship", "equivalent_to", "disjoint_from"].contains(&line.tag) {
            return Ok(false);
        }

        let own = match (line.qualifier("gci_relation"), line.qualifier("gci_filler")) {
            (None, None) => self.named(id),
            // A general axiom holds only of the members that stand in some relation.
            (Some(role), Some(filler)) => {
                let condition = Class::Restriction(
                    Quantifier::Exists,
                    self.role(role),
                    Box::new(self.named(filler)),
                );
                Class::And(vec![self.named(id), condition])
            }
            _ => return Err(line.fault("has only one of `gci_relation` and `gci_filler`")),
        };

        let other = self.class(line)?;
        match line.tag {
            "equivalent_to" => self.draft.equivalent(&own, &other),
            "disjoint_from" => self.draft.disjoint(&[own, other]),
            _ => self.draft.subclass(&own, &other),
        }
        Ok(true)
    }

    /// Whether the line has a translation.
    fn of_relation(&mut self, own: Role, line: &Line<'_>) -> Result<bool> {
        if let Some(place) = FLAGS.iter().position(|flag| *flag == line.tag) {
            if line.words() == ["true"] {
                self.draft.characteristic(own, CHARACTERISTICS[place]);
            }
            return Ok(true);
        }

        match (line.tag, &line.words()[..]) {
            ("domain" | "range", _) => {
                let class = self.class(line)?;
                if line.tag == "domain" {
                    self.draft.domain(own, &class)
                } else {
                    self.draft.range(own, &class)
                }
            }
            (
                tag @ ("is_a" | "inverse_of" | "equivalent_to" | "disjoint_from"
                | "transitive_over"),
                words,
            ) => {
                let [other] = words else {
                    return Err(line.malformed());
                };
                let other = self.role(other);
                match tag {
                    "is_a" => self.draft.subrole(&[own], other),
                    "inverse_of" => self.draft.same_role(own, other.inverted()),
                    "equivalent_to" => self.draft.same_role(own, other),
                    "disjoint_from" => self.draft.disjoint_roles(&[own, other]),
                    _ => self.draft.subrole(&[own, other], own),
                }
            }
            ("holds_over_chain" | "equivalent_to_chain", words)
                if (2..30).contains(&words.len()) =>
            {
                let chain: Vec<Role> = words.iter().map(|id| self.role(id)).collect();
                self.draft.subrole(&chain, own);
                if line.tag == "equivalent_to_chain" {
                    self.draft
                        .skip("converse of a chain", format!("line {}", line.number));
                }
            }
            ("holds_over_chain" | "equivalent_to_chain", _) => return Err(line.malformed()),
            _ => return Ok(false),
        }
        Ok(true)
    }
}

/// How many fillers a relationship asks for: some, unless its qualifiers say otherwise.
fn quantifiers(line: &Line<'_>) -> Result<Vec<Quantifier>> {
    let counts = [
        ("cardinality", Count::Exactly as fn(usize) -> Count),
        ("minCardinality", Count::AtLeast),
        ("maxCardinality", Count::AtMost),
    ];
    let mut quantifiers = Vec::new();
    for (name, count) in counts {
        let Some(value) = line.qualifier(name) else {
            continue;
        };
        let number: u32 = value
            .parse()
            .map_err(|_| line.fault(&format!("has a `{name}` that is no whole number")))?;
        quantifiers.push(Quantifier::Counting(count(number as usize)));
    }

    let [only, some] = ["all_only", "all_some"].map(|name| line.qualifier(name) == Some("true"));
    if some || !only && quantifiers.is_empty() {
        quantifiers.push(Quantifier::Exists);
    }
    if only {
        quantifiers.push(Quantifier::Forall);
    }
    Ok(quantifiers)
}
