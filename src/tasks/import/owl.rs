//! OWL 2 and RDFS, from the triples that the W3C's mapping gives their axioms.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::axioms::{CHARACTERISTICS, Class, Role};
use super::draft::Draft;
use crate::data::io::rdf::{Triples, short};
use crate::lang::theory::{Count, Quantifier};

const VOCABULARIES: [&str; 3] = [
    "http://www.w3.org/2002/07/owl#",
    "http://www.w3.org/2000/01/rdf-schema#",
    "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
];
const DATATYPES: &str = "http://www.w3.org/2001/XMLSchema#";
const SWRL: &str = "http://www.w3.org/2003/11/swrl#";
const ALTERNATIVE_ID: &str = "http://www.geneontology.org/formats/oboInOwl#hasAlternativeId";

/// In the order of the [`CHARACTERISTICS`].
const KINDS: [&str; 7] = [
    "TransitiveProperty",
    "SymmetricProperty",
    "AsymmetricProperty",
    "ReflexiveProperty",
    "IrreflexiveProperty",
    "FunctionalProperty",
    "InverseFunctionalProperty",
];
/// Types that say what a thing is, and nothing about the world.
const DECLARATIONS: [&str; 15] = [
    "Class",
    "Ontology",
    "ObjectProperty",
    "DatatypeProperty",
    "AnnotationProperty",
    "NamedIndividual",
    "Restriction",
    "Axiom",
    "Annotation",
    "Property",
    "List",
    "Datatype",
    "Thing",
    "DeprecatedClass",
    "DeprecatedProperty",
];
/// Predicates that make a class of other classes, or of individuals.
const CONSTRUCTORS: [&str; 4] = ["intersectionOf", "unionOf", "complementOf", "oneOf"];
/// Predicates that belong to an expression or a list. The axiom that uses it answers for them.
const PARTS: [&str; 22] = [
    "first",
    "rest",
    "onProperty",
    "onClass",
    "onDataRange",
    "onDatatype",
    "withRestrictions",
    "someValuesFrom",
    "allValuesFrom",
    "hasValue",
    "hasSelf",
    "cardinality",
    "minCardinality",
    "maxCardinality",
    "qualifiedCardinality",
    "minQualifiedCardinality",
    "maxQualifiedCardinality",
    "members",
    "distinctMembers",
    "annotatedSource",
    "annotatedProperty",
    "annotatedTarget",
];
const ANNOTATIONS: [&str; 8] = [
    "label",
    "comment",
    "seeAlso",
    "isDefinedBy",
    "deprecated",
    "versionInfo",
    "versionIRI",
    "priorVersion",
];

/// Blank nodes can be shared or cyclic, so an expression may be far larger than its triples.
const DEPTH_LIMIT: usize = 30;
const SIZE_LIMIT: usize = 20_000;

/// An axiom's translation, or the kind under which it is counted.
type Outcome<T> = Result<T, &'static str>;
const MALFORMED: &str = "malformed or oversized axiom";
const ANNOTATION: &str = "annotation";
const INDIVIDUAL: &str = "axiom that names an individual or a value";

type Objects = SmallVec<[u32; 2]>;

struct Ontology<'a> {
    graph: &'a Triples,
    /// By subject and a predicate of the vocabularies, the objects.
    values: FxHashMap<(u32, &'a str), Objects>,
    /// Each subject with its types of the vocabularies.
    types: FxHashSet<(u32, &'a str)>,
    draft: &'a mut Draft,
    /// How many more parts the present axiom may have.
    room: usize,
}

/// A term's name within OWL, RDFS or RDF.
fn word(graph: &Triples, term: u32) -> Option<&str> {
    VOCABULARIES
        .iter()
        .find_map(|vocabulary| graph.get(term).strip_prefix(vocabulary))
}

pub(super) fn read(graph: &Triples, draft: &mut Draft) {
    // A graph is a set, so a triple that is written twice counts once.
    let mut seen = FxHashSet::default();
    let triples: Vec<[u32; 3]> = graph
        .all
        .iter()
        .copied()
        .filter(|&triple| seen.insert(triple))
        .collect();

    let mut values = FxHashMap::<_, Objects>::default();
    let mut types = FxHashSet::default();
    let mut labels = FxHashMap::default();
    for &[subject, predicate, object] in &triples {
        match (word(graph, predicate), graph.literal(object)) {
            (Some("type"), _) => types.extend(word(graph, object).map(|kind| (subject, kind))),
            (Some("label"), Some((text, language))) => {
                let label = (
                    language.starts_with('@') && !language.starts_with("@en"),
                    text,
                );
                let best = labels
                    .entry(graph.get(subject))
                    .or_insert_with(|| label.clone());
                *best = label.min(best.clone());
            }
            (Some(predicate), _) => values.entry((subject, predicate)).or_default().push(object),
            _ => {}
        }
    }

    let mut ontology = Ontology {
        graph,
        values,
        types,
        draft,
        room: 0,
    };
    for triple in triples {
        ontology.room = SIZE_LIMIT;
        if let Err(kind) = ontology.statement(triple) {
            let shown = triple.map(|term| {
                if graph.is_blank(term) {
                    "[…]".to_owned()
                } else if graph.literal(term).is_some() {
                    "\"…\"".to_owned()
                } else {
                    short(graph.get(term))
                }
            });
            ontology.draft.skip(kind, shown.join(" "));
        }
    }
    draft
        .symbols
        .iter_mut()
        .for_each(|symbol| symbol.label = labels.get(&*symbol.whole).map(|label| label.1.clone()));
}

impl Ontology<'_> {
    fn values(&self, subject: u32, predicate: &'static str) -> Objects {
        self.values
            .get(&(subject, predicate))
            .cloned()
            .unwrap_or_default()
    }

    /// The object, if there is just one.
    fn value(&self, subject: u32, predicate: &'static str) -> Option<u32> {
        match self.values.get(&(subject, predicate))?[..] {
            [object] => Some(object),
            _ => None,
        }
    }

    /// Counts one more part of the present axiom.
    fn spend(&mut self) -> Outcome<()> {
        self.room = self.room.checked_sub(1).ok_or(MALFORMED)?;
        Ok(())
    }

    fn symbol(&mut self, term: u32, arity: usize) -> Outcome<usize> {
        let iri = self.graph.get(term);
        if iri.starts_with('"') {
            Err(MALFORMED)
        } else {
            Ok(self.draft.symbol(iri, &short(iri), arity))
        }
    }

    fn list<T>(
        &mut self,
        mut node: u32,
        mut item: impl FnMut(&mut Self, u32) -> Outcome<T>,
    ) -> Outcome<Vec<T>> {
        let mut items = Vec::new();
        while word(self.graph, node) != Some("nil") {
            self.spend()?;
            items.push(item(self, self.value(node, "first").ok_or(MALFORMED)?)?);
            node = self.value(node, "rest").ok_or(MALFORMED)?;
        }
        Ok(items)
    }

    fn role(&mut self, term: u32) -> Outcome<Role> {
        let inverse = self.graph.is_blank(term);
        let term = if inverse {
            self.value(term, "inverseOf")
                .filter(|&of| !self.graph.is_blank(of))
                .ok_or(MALFORMED)?
        } else {
            term
        };
        if self.types.contains(&(term, "AnnotationProperty")) {
            return Err(ANNOTATION);
        } else if word(self.graph, term).is_some() {
            return Err("axiom about a built-in property");
        }
        Ok(Role {
            symbol: self.symbol(term, 2)?,
            inverse,
        })
    }

    fn class(&mut self, term: u32) -> Outcome<Class> {
        self.nested(term, 0)
    }

    fn nested(&mut self, term: u32, depth: usize) -> Outcome<Class> {
        let datatype = "axiom about a datatype";
        match word(self.graph, term) {
            Some("Thing" | "Resource") => Ok(Class::Const(true)),
            Some("Nothing") => Ok(Class::Const(false)),
            Some(
                "Literal" | "PlainLiteral" | "langString" | "XMLLiteral" | "real" | "rational",
            ) => Err(datatype),
            _ if self.graph.get(term).starts_with(DATATYPES)
                || self.types.contains(&(term, "Datatype")) =>
            {
                Err(datatype)
            }
            _ if self.graph.is_blank(term) => self.expression(term, depth),
            _ => self.symbol(term, 1).map(Class::Named),
        }
    }

    /// A blank node may have several descriptions, as both a least and a greatest count. All hold.
    fn expression(&mut self, term: u32, depth: usize) -> Outcome<Class> {
        if depth >= DEPTH_LIMIT {
            return Err(MALFORMED);
        } else if !self.values(term, "hasValue").is_empty() {
            return Err(INDIVIDUAL);
        }

        let mut parts = Vec::new();
        for constructor in CONSTRUCTORS {
            for object in self.values(term, constructor) {
                parts.push(self.constructed(constructor, object, depth)?);
            }
        }
        for property in self.values(term, "onProperty") {
            let role = self.role(property)?;
            parts.extend(self.restrictions(term, role, depth)?);
        }

        match parts.len() {
            0 => Err(MALFORMED),
            1 => Ok(parts.remove(0)),
            _ => Ok(Class::And(parts)),
        }
    }

    /// The class that one of the [`CONSTRUCTORS`] makes of its object.
    fn constructed(&mut self, constructor: &str, object: u32, depth: usize) -> Outcome<Class> {
        self.spend()?;
        let inner = |own: &mut Self, term: u32| own.nested(term, depth + 1);
        match constructor {
            "intersectionOf" => self.list(object, inner).map(Class::And),
            "unionOf" => self.list(object, inner).map(Class::Or),
            "complementOf" => Ok(Class::Not(Box::new(inner(self, object)?))),
            _ => Err(INDIVIDUAL),
        }
    }

    /// All that the node `term` says of `role`.
    fn restrictions(&mut self, term: u32, role: Role, depth: usize) -> Outcome<Vec<Class>> {
        let mut bounds: Vec<(Quantifier, Option<u32>)> = Vec::new();
        for (predicate, quantifier) in [
            ("someValuesFrom", Quantifier::Exists),
            ("allValuesFrom", Quantifier::Forall),
        ] {
            bounds.extend(
                self.values(term, predicate)
                    .into_iter()
                    .map(|filler| (quantifier, Some(filler))),
            );
        }
        bounds.extend(self.cardinalities(term)?);

        let mut parts = Vec::new();
        for (quantifier, filler) in bounds {
            self.spend()?;
            let filler = filler.map_or(Ok(Class::Const(true)), |filler| {
                self.nested(filler, depth + 1)
            })?;
            parts.push(Class::Restriction(quantifier, role, Box::new(filler)));
        }
        for flag in self.values(term, "hasSelf") {
            let is_true = self
                .graph
                .literal(flag)
                .is_some_and(|(text, _)| ["true", "1"].contains(&text.trim()));
            parts.push(is_true.then_some(Class::Loop(role)).ok_or(MALFORMED)?);
        }

        if parts.is_empty() {
            Err(MALFORMED)
        } else {
            Ok(parts)
        }
    }

    /// Each count of the node `term`, with the class of what it counts if there is one.
    fn cardinalities(&self, term: u32) -> Outcome<Vec<(Quantifier, Option<u32>)>> {
        let filler = match [
            self.values(term, "onClass"),
            self.values(term, "onDataRange"),
        ]
        .concat()[..]
        {
            [] => None,
            [filler] => Some(filler),
            _ => return Err(MALFORMED),
        };
        let kinds = [
            (
                "cardinality",
                "qualifiedCardinality",
                Count::Exactly as fn(usize) -> Count,
            ),
            ("minCardinality", "minQualifiedCardinality", Count::AtLeast),
            ("maxCardinality", "maxQualifiedCardinality", Count::AtMost),
        ];
        // Drafts of OWL 2 had no qualified counts, and put `onClass` beside the plain ones.
        let has_qualified = kinds
            .iter()
            .any(|(_, qualified, _)| !self.values(term, qualified).is_empty());
        let plain_filler = filler.filter(|_| !has_qualified);

        let mut bounds = Vec::new();
        for (plain, qualified, count) in kinds {
            for (predicate, filler) in [(plain, plain_filler), (qualified, filler)] {
                for literal in self.values(term, predicate) {
                    let number = self
                        .graph
                        .literal(literal)
                        .and_then(|(text, _)| text.trim().parse::<u32>().ok());
                    bounds.push((
                        Quantifier::Counting(count(number.ok_or(MALFORMED)? as usize)),
                        filler,
                    ));
                }
            }
        }
        Ok(bounds)
    }

    fn statement(&mut self, [subject, predicate, object]: [u32; 3]) -> Outcome<()> {
        if self.graph.get(predicate) == ALTERNATIVE_ID && self.types.contains(&(subject, "Class")) {
            let (id, _) = self.graph.literal(object).ok_or(ANNOTATION)?;
            let class = self.symbol(subject, 1)?;
            self.draft.alias(class, &id);
            return Ok(());
        }

        let is_blank = self.graph.is_blank(subject);
        let Some(name) = word(self.graph, predicate) else {
            let is_fact = ["ObjectProperty", "DatatypeProperty"]
                .iter()
                .any(|kind| self.types.contains(&(predicate, kind)));
            let is_part = [SWRL, DATATYPES]
                .iter()
                .any(|start| self.graph.get(predicate).starts_with(start));
            return if is_part {
                Ok(())
            } else {
                Err(if is_fact {
                    "fact about an individual"
                } else {
                    ANNOTATION
                })
            };
        };
        match name {
            "type" => return self.typed(subject, object),
            "subClassOf" | "equivalentClass" | "disjointWith" => {
                let mut sides = [self.class(subject)?, self.class(object)?];
                match name {
                    "subClassOf" => self.draft.subclass(&sides[0], &sides[1]),
                    "disjointWith" => self.draft.disjoint(&sides),
                    _ => {
                        sides.rotate_left(usize::from(is_blank));
                        self.draft.equivalent(&sides[0], &sides[1]);
                    }
                }
            }
            "inverseOf" if is_blank => _ = self.value(subject, "inverseOf").ok_or(MALFORMED)?,
            _ if is_blank && (CONSTRUCTORS.contains(&name) || name == "datatypeComplementOf") => {}
            // OWL 1 put an expression straight on a named class.
            _ if CONSTRUCTORS.contains(&name) => {
                let named = self.class(subject)?;
                let meaning = self.constructed(name, object, 0)?;
                self.draft.equivalent(&named, &meaning);
            }
            "disjointUnionOf" => {
                let (whole, parts) = (self.class(subject)?, self.list(object, Self::class)?);
                self.draft.disjoint(&parts);
                self.draft.equivalent(&whole, &Class::Or(parts));
            }
            "domain" | "range" => {
                let (role, class) = (self.role(subject)?, self.class(object)?);
                if name == "domain" {
                    self.draft.domain(role, &class)
                } else {
                    self.draft.range(role, &class)
                }
            }
            "subPropertyOf" | "equivalentProperty" | "inverseOf" | "propertyDisjointWith" => {
                let (a, b) = (self.role(subject)?, self.role(object)?);
                match name {
                    "subPropertyOf" => self.draft.subrole(&[a], b),
                    "equivalentProperty" => self.draft.same_role(a, b),
                    "inverseOf" => self.draft.same_role(a, b.inverted()),
                    _ => self.draft.disjoint_roles(&[a, b]),
                }
            }
            "propertyChainAxiom" => {
                let (above, chain) = (self.role(subject)?, self.list(object, Self::role)?);
                (1..DEPTH_LIMIT)
                    .contains(&chain.len())
                    .then(|| self.draft.subrole(&chain, above))
                    .ok_or(MALFORMED)?;
            }
            "imports" => return Err("import, which is not fetched"),
            "sameAs" | "differentFrom" => return Err("fact about an individual"),
            "hasKey" => return Err("key"),
            "label" => {}
            _ if is_blank && PARTS.contains(&name) => {}
            _ if ANNOTATIONS.contains(&name) => return Err(ANNOTATION),
            _ => return Err("other statement of OWL"),
        }
        Ok(())
    }

    fn typed(&mut self, subject: u32, kind: u32) -> Outcome<()> {
        let members = self.value(subject, "members").ok_or(MALFORMED);
        match (
            word(self.graph, kind),
            self.graph.get(kind).strip_prefix(SWRL),
        ) {
            (Some(kind), _) if DECLARATIONS.contains(&kind) => {}
            (Some("AllDisjointClasses"), _) => {
                let classes = self.list(members?, Self::class)?;
                self.draft.disjoint(&classes);
            }
            (Some("AllDisjointProperties"), _) => {
                let roles = self.list(members?, Self::role)?;
                self.draft.disjoint_roles(&roles);
            }
            (Some("AllDifferent" | "NegativePropertyAssertion"), _) | (None, None) => {
                return Err("fact about an individual");
            }
            (Some(kind), _) => {
                let place = KINDS
                    .iter()
                    .position(|known| *known == kind)
                    .ok_or("other statement of OWL")?;
                let role = self.role(subject)?;
                self.draft.characteristic(role, CHARACTERISTICS[place]);
            }
            (None, Some("Imp")) => return Err("SWRL rule"),
            (None, Some(_)) => {}
        }
        Ok(())
    }
}
