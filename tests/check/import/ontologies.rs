//! Forms of OWL and OBO whose meaning is easily lost.

use super::{PREFIXES, of, rules};
use crate::Desk;

pub const GO: &str = "format-version: 1.2\n\n[Term]\nid: GO:0000001\nname: root\n\n[Term]\nid: \
                      GO:0000002\nname: child\nalt_id: GO:0000092\nis_a: GO:0000001\n";

const HEADERS: &str = r#"format-version: 1.4
owl-axioms: Prefix(owl:=<http://www.w3.org/2002/07/owl#>)\n\nOntology(\nDisjointClasses(<X_1> <X_2>)\n)
treat-xrefs-as-equivalent: Y

[Term]
id: X:1
xref: Y:1
relationship: lacks X:2
relationship: part_of X:3 {comment="check!", gci_relation="part_of", gci_filler="X:4"} ! A remark

[Term]
id: X:5
is_a: owl:Nothing

[Term]
id: X:6
intersection_of: X:1
intersection_of: X:2

[Term]
id: X:6
intersection_of: X:3
intersection_of: X:4

[Term]
id: X:7
intersection_of: X:1
intersection_of: lacks X:2

[Typedef]
id: lacks
is_class_level: true
"#;

#[test]
fn every_line_of_obo_is_translated_or_counted() {
    let desk = Desk::with(&[("a.obo", HEADERS)]);
    let expected = [
        "!X_5(x)",
        "X_1(x) & (exists y. part_of(x, y) & X_4(y)) -> (exists y. part_of(x, y) & X_3(y))",
        "X_6(x) <-> X_1(x) & X_2(x) & X_3(x) & X_4(x)",
    ];
    assert_eq!(Vec::from_iter(rules(&desk, &["a.obo"])), expected);

    let text = desk.run(&["import", "a.obo"]).stdout;
    for count in [
        "header owl-axioms (1)",
        "header treat-xrefs-as-equivalent (1)",
        "class-level relationship (3)",
    ] {
        assert!(text.contains(count), "{text}");
    }
}

#[test]
fn a_broken_line_of_obo_is_not_read_as_another() {
    let lines = [
        "relationship: X:2",
        "is_a: part_of X:2",
        "relationship: r X:2 {cardinality=\"two\"}",
        "is_a: X:2 {gci_filler=\"X:3\"}",
    ];
    for line in lines {
        Desk::with(&[("a.obo", &format!("[Term]\nid: X:1\n{line}\n"))])
            .run(&["import", "a.obo"])
            .refused(&["line 3"]);
    }
}

#[test]
fn every_description_of_a_class_counts() {
    let text = format!(
        "{PREFIXES}:C owl:intersectionOf (:A :B) ; owl:unionOf (:D :E) . :F owl:complementOf :G, \
         :H .
         :K rdfs:subClassOf [ a owl:Restriction; owl:onProperty :p; owl:minCardinality 1; \
         owl:maxCardinality 2 ] .
         :L rdfs:subClassOf [ owl:onProperty :p; owl:hasSelf false ] ."
    );
    let expected = [
        "C(x) <-> A(x) & B(x)",
        "C(x) <-> D(x) | E(x)",
        "F(x) <-> !G(x)",
        "F(x) <-> !H(x)",
        "K(x) -> (exists atleast 1 y. p(x, y)) & (exists atmost 2 y. p(x, y))",
    ];
    assert_eq!(of("a.ttl", &text, &[]), expected);
}

#[test]
fn literals_are_one_object_just_if_their_values_are() {
    let objects = [
        (r#"30, "030"^^xsd:integer, 3e1, 30.0"#, 0),
        ("1.5, 1.50", 0),
        (r#"true, "1"^^xsd:boolean"#, 0),
        (r#""chat"@en, "chat"@EN"#, 0),
        (r#""chat"@en, "chat"@fr"#, 1),
        (r#"30, "30""#, 1),
        ("9007199254740993, 9007199254740992", 1),
    ];
    for (values, violations) in objects {
        let desk = Desk::with(&[("a.ttl", &format!("{PREFIXES}:a :p {values} ."))]);
        let found = desk
            .run(&[
                "check",
                "p is functional",
                "a.ttl",
                "--missing",
                "0",
                "--json",
            ])
            .json();
        assert_eq!(found["sentences"][0]["violations"], violations, "{values}");
    }
}

#[test]
fn an_entity_may_have_single_quotes() {
    let text = r#"<?xml version="1.0"?><!DOCTYPE rdf:RDF [ <!ENTITY e 'http://e.org/#'> <!ENTITY q '"'> <!ENTITY a "it's"> ]>
        <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:rdfs="http://www.w3.org/2000/01/rdf-schema#">
        <rdfs:Class rdf:about="&e;A"><rdfs:subClassOf rdf:resource="&e;B"/></rdfs:Class></rdf:RDF>"#;
    assert_eq!(of("a.rdf", text, &[]), ["A(x) -> B(x)"]);
}

#[test]
fn a_cafa_submission_is_read() {
    let submission = "AUTHOR Team\nMODEL 1\nKEYWORDS homolog, machine \
                      learning.\np1\tGO:0000002\t0.90\np1\tGO:0000001\t0.20\nEND\n";
    for text in [
        submission.to_owned(),
        submission.replace('\t', " "),
        submission.replace('\n', "\r\n"),
    ] {
        let desk = Desk::with(&[("go.obo", GO), ("pred.txt", &text)]);
        desk.run(&["import", "go.obo", "--out", "t.thy"]);
        let found = desk.run(&["check", "t.thy", "pred.txt", "--json"]).json();
        assert_eq!(
            [
                &found["sentences"][0]["groundings"],
                &found["sentences"][0]["violations"]
            ],
            [1, 1]
        );
    }
}

#[test]
fn a_term_goes_by_its_alternative_identifiers_too() {
    let owl = format!(
        "{PREFIXES}@prefix obo: <http://purl.obolibrary.org/obo/> .
         obo:GO_0000002 a owl:Class \
         ; rdfs:subClassOf obo:GO_0000001 ;
             <http://www.geneontology.org/formats/oboInOwl#hasAlternativeId> \
         \"GO:0000092\" ."
    );
    let scores =
        "p1\tGO:0000092\t0.9\np1\tGO:0000001\t0.2\np2\tGO:0000002\t0.8\np2\tGO:0000001\t0.9\n";
    let desk = Desk::with(&[("go.obo", GO), ("go.ttl", &owl), ("pred.tsv", scores)]);

    for source in [
        &["go.obo"][..],
        &["go.ttl"],
        &["go.obo", "--for", "pred.tsv"],
    ] {
        desk.run(&[&["import", "--out", "t.thy"], source].concat());
        let found = desk.run(&["check", "t.thy", "pred.tsv", "--json"]).json();
        assert_eq!(
            [
                &found["sentences"][0]["groundings"],
                &found["sentences"][0]["violations"]
            ],
            [2, 1]
        );
    }

    let printed = congruo::Theory::parse(&desk.read("t.thy"))
        .unwrap()
        .to_string();
    assert!(
        printed.contains(r#""GO:0000002"/1 as "GO:0000092" as GO_0000002"#),
        "{printed}"
    );
}

#[test]
fn an_identifier_of_two_terms_is_neithers() {
    let text = format!(
        "{GO}\n[Term]\nid: GO:0000003\nalt_id: GO:0000092\nalt_id: GO:0000001\nis_a: GO:0000001\n"
    );
    let theory = Desk::with(&[("go.obo", &text)])
        .run(&["import", "go.obo"])
        .stdout;
    assert!(
        theory.contains("identifier of several terms (3)") && !theory.contains("GO:0000092"),
        "{theory}"
    );
}
