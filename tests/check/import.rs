//! `congruo import` and `congruo tptp`. The Python tests hold OWL's meaning against a reasoner.

mod for_data;
mod hierarchies;
mod miners;
mod ontologies;

use std::collections::BTreeSet;

use congruo::{Belief, CheckOptions, Theory, check, from_fn};

use super::{Desk, noise, root};

const PREFIXES: &str =
    "@prefix : <http://example.org/zoo#> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: \
     <http://www.w3.org/2000/01/rdf-schema#> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> \
     .\n";

/// The rules of the theory, without their names and comments. It must parse.
#[track_caller]
fn rules(desk: &Desk, args: &[&str]) -> BTreeSet<String> {
    let found = desk.run(&[&["import", "--json"], args].concat()).json();
    let text = found["text"].as_str().unwrap();
    let theory = Theory::parse(text).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(
        (&found["rules"], theory.warnings()),
        (&theory.sentences().len().into(), &[][..])
    );
    let lines = text
        .rsplit("\n\n")
        .next()
        .unwrap()
        .lines()
        .map(|line| line.split("  #").next().unwrap());
    lines
        .map(|line| {
            line.split_once(": ")
                .map_or(line, |(_, rule)| rule)
                .to_owned()
        })
        .collect()
}

fn of(name: &str, text: &str, flags: &[&str]) -> Vec<String> {
    rules(&Desk::with(&[(name, text)]), &[&[name], flags].concat())
        .into_iter()
        .collect()
}

#[test]
fn each_kind_of_axiom_has_its_rule() {
    let restriction = |rest: &str| format!(":A rdfs:subClassOf [ owl:onProperty :r ; {rest} ]");
    let cases = [
        (
            ":A owl:equivalentClass [ owl:intersectionOf (:B [ owl:complementOf :C ]) ]".to_owned(),
            "A(x) <-> B(x) & !C(x)",
        ),
        (
            ":B owl:disjointWith :A . :A owl:disjointWith :B".to_owned(),
            "A(x) -> !B(x)",
        ),
        (
            "[] a owl:AllDisjointClasses ; owl:members (:C :A :B)".to_owned(),
            "atmost(1, A(x), B(x), C(x))",
        ),
        (
            ":r rdfs:range [ owl:unionOf (:A :B) ]".to_owned(),
            "r(x, y) -> A(y) | B(y)",
        ),
        (
            ":r a owl:InverseFunctionalProperty".to_owned(),
            "r is injective",
        ),
        (
            "[ owl:inverseOf :r ] a owl:FunctionalProperty".to_owned(),
            "r is injective",
        ),
        (":s owl:inverseOf :r".to_owned(), "r is inverse_of(s)"),
        (
            ":r owl:propertyChainAxiom (:s [ owl:inverseOf :t ])".to_owned(),
            "s(x, y) & t(z, y) -> r(x, z)",
        ),
        (":A rdfs:subClassOf owl:Nothing".to_owned(), "!A(x)"),
        (":or a owl:SymmetricProperty".to_owned(), "_or is symmetric"),
        (
            ":r rdfs:domain [ owl:onProperty :s ; owl:someValuesFrom :A ]".to_owned(),
            "r(x, y) -> (exists z. s(x, z) & A(z))",
        ),
        (
            restriction("owl:someValuesFrom owl:Thing"),
            "A(x) -> (exists y. r(x, y))",
        ),
        (
            restriction("owl:allValuesFrom :B"),
            "A(x) & r(x, y) -> B(y)",
        ),
        (
            restriction("owl:maxQualifiedCardinality 2 ; owl:onClass :B"),
            "A(x) -> (exists atmost 2 y. r(x, y) & B(y))",
        ),
        (
            restriction("owl:cardinality \"1\"^^xsd:nonNegativeInteger"),
            "A(x) -> (exists exactly 1 y. r(x, y))",
        ),
    ];
    for (axiom, rule) in cases {
        assert_eq!(of("zoo.ttl", &format!("{PREFIXES}{axiom} ."), &[]), [rule]);
    }
}

#[test]
fn what_has_no_translation_is_counted_and_listed() {
    let text = format!(
        "{PREFIXES}:A rdfs:subClassOf :B, [ owl:onProperty :r ; owl:hasValue :a ], _:loop ; \
         rdfs:label \"two\\nlines\" ; owl:hasKey (:r) .
         _:loop owl:complementOf _:loop . :age rdfs:range xsd:integer . <urn:zoo> owl:imports \
         <urn:other> . :a a :A ."
    );
    let desk = Desk::with(&[("zoo.ttl", &text)]);
    assert_eq!(rules(&desk, &["zoo.ttl"]).len(), 1);
    let output = desk.run(&["import", "zoo.ttl", "--list-skipped"]);
    assert_eq!(output.stderr.lines().count(), 6, "{}", output.stderr);
    assert!(
        output
            .stderr
            .contains("import, which is not fetched: urn:zoo imports urn:other")
    );
    assert!(
        output.stdout.contains("# Not translated: key (1)")
            && output.stdout.contains("closed, finite domain")
    );
}

#[test]
fn classes_that_end_alike_stay_apart_in_the_theory_and_the_data() {
    let ontology = format!("{PREFIXES}:A rdfs:subClassOf <http://example.org/other/A> .");
    let desk = Desk::with(&[
        ("zoo.ttl", &ontology),
        (
            "facts.ttl",
            &format!("{PREFIXES}:a a :A . :b a :A, <http://example.org/other/A> ."),
        ),
    ]);
    desk.run(&["import", "zoo.ttl", "--out", "zoo.thy"]);
    assert_eq!(
        desk.run(&["check", "zoo.thy", "facts.ttl", "--missing", "0", "--json"])
            .json()["sentences"][0]["violations"],
        1
    );
}

#[test]
fn entities_are_expanded_but_not_without_end() {
    let page = |entities: &str| {
        format!(
            r#"<?xml version="1.0" encoding="ISO-8859-1"?><!DOCTYPE rdf:RDF [<!ENTITY e0 "http://example.org/">{entities}]>
        <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:rdfs="http://www.w3.org/2000/01/rdf-schema#">
        <rdf:Description rdf:about="&e0;A"><rdfs:subClassOf rdf:resource="&e0;B"/></rdf:Description></rdf:RDF>"#
        )
    };
    assert_eq!(of("zoo.owl", &page(""), &[]), ["A(x) -> B(x)"]);
    let laughs: String = (1..12)
        .map(|n| format!("<!ENTITY e{n} \"{}\">", format!("&e{};", n - 1).repeat(10)))
        .collect();
    Desk::with(&[("zoo.owl", &page(&laughs))])
        .run(&["import", "zoo.owl"])
        .refused(&["zoo.owl", "entities"]);
}

#[test]
fn the_relation_ontologys_two_forms_agree() {
    let folder = root().join("../shared/data/ontologies");
    if !folder.exists() && std::env::var_os("CI").is_none() {
        return eprintln!("skipped: {} is missing", folder.display());
    }
    let [owl, obo, pizza] = ["ro.owl.gz", "ro.obo.gz", "pizza.owl"]
        .map(|name| rules(&Desk::with(&[]), &[folder.join(name).to_str().unwrap()]));
    let text = Desk::with(&[])
        .run(&["import", folder.join("ro.owl.gz").to_str().unwrap()])
        .stdout;
    assert_eq!(
        owl.iter()
            .filter(|rule| rule.ends_with(" is transitive"))
            .count(),
        45
    );
    assert_eq!(
        Theory::parse(&text)
            .unwrap()
            .sentences()
            .iter()
            .filter(|own| own.name().contains("_chain"))
            .count(),
        160
    );
    assert!(obo.len() > 1200);
    assert_eq!(Vec::from_iter(obo.difference(&owl)), [""; 0]);
    assert!(pizza.contains(
        "CheeseyPizza(x) <-> Pizza(x) & (exists y. hasTopping(x, y) & CheeseTopping(y))"
    ));
}

#[test]
fn a_hierarchy_is_the_same_in_every_form() {
    let forms = [
        (
            "a.csv",
            "My labels\nChild;Parent\nanimal;\ndog;animal\n\nbarn owl;bird\nbird;animal\nplant;\n",
        ),
        ("a.txt", "animal/dog\r\nanimal/bird/barn owl\r\nplant\r\n"),
        ("a.txt", "animal/dog\ranimal/bird/barn owl\rplant\r"),
        (
            "a.txt",
            "# Version 3\nanimal > dog\nanimal > bird > barn owl\nplant",
        ),
        (
            "a.json",
            r#"{"animal": {"dog": {}, "bird": ["barn owl"]}, "plant": null}"#,
        ),
        (
            "a.json",
            r#"[{"name": "animal", "children": ["dog", {"name": "bird", "children": [{"name": "barn owl"}]}]}, "plant"]"#,
        ),
    ];
    for (name, text) in forms {
        let expected = [
            "animal(x) -> !plant(x)",
            "barn_owl(x) -> bird(x)",
            "bird(x) -> !dog(x)",
            "bird(x) -> animal(x)",
            "dog(x) -> animal(x)",
        ];
        assert_eq!(
            of(name, text, &["--exclusive-siblings"]),
            expected,
            "{text}"
        );
    }
    assert!(
        Desk::with(&[("a.txt", "animal/dog\nAnimal/cat")])
            .run(&["import", "a.txt"])
            .stderr
            .contains("different labels")
    );
    assert_eq!(
        of("a.txt", "a/other\nb/other", &[]),
        ["other(x) -> a(x)", "other_2(x) -> b(x)"]
    );
    Desk::with(&[("a.json", r#"{"dog": "animal"}"#)])
        .run(&["import", "a.json"])
        .refused(&["a.json", "unclear"]);
    Desk::with(&[("a.csv", "dog,animal\ncat,animal\n")])
        .run(&["import", "a.csv"])
        .refused(&["a.csv", "`parent`"]);
    Desk::with(&[("a.csv", "parent,child\na,b\nb,a\n")])
        .run(&["import", "a.csv"])
        .refused(&["a.csv", "cycle"]);
}

#[test]
fn what_follows_through_the_classes_left_out_is_kept() {
    let ontology = format!(
        "{PREFIXES}:Dog rdfs:subClassOf :Mammal . :Mammal rdfs:subClassOf :C7 . :C7 rdfs:label \
         \"animal\" . :Owl rdfs:subClassOf :Bird .
         :Bird rdfs:subClassOf :C7, [ owl:onProperty :has ; owl:someValuesFrom :Owl ] ; \
         owl:disjointWith :Mammal .
         :feeds rdfs:subPropertyOf :tends . :tends rdfs:range :Mammal ."
    );
    let desk = Desk::with(&[
        ("zoo.ttl", &ontology),
        (
            "scores.csv",
            "image,dog,Owl,animal,rock\na.jpg,0.9,0.8,0.1,0.3\n",
        ),
        ("facts.tsv", "a\tfeeds\tb\n"),
    ]);
    let expected = [
        "Owl(x) -> !dog(x)",
        "Owl(x) -> animal(x)",
        "dog(x) -> animal(x)",
        "feeds(x, y) -> animal(y)",
    ];
    assert_eq!(
        Vec::from_iter(rules(
            &desk,
            &["zoo.ttl", "--for", "scores.csv", "--for", "facts.tsv"]
        )),
        expected
    );
    assert!(
        desk.run(&[
            "import",
            "zoo.ttl",
            "--for",
            "scores.csv",
            "--out",
            "zoo.thy"
        ])
        .stderr
        .contains("does not have `rock`")
    );
    assert_eq!(
        desk.run(&["check", "zoo.thy", "scores.csv", "--max-violations", "0"])
            .status,
        1
    );
}

#[test]
fn the_data_may_be_a_list_of_labels_or_arrays() {
    let ontology = format!(
        "{PREFIXES}:S rdfs:subPropertyOf :near . :near rdfs:subPropertyOf :G . :A rdfs:subClassOf \
         :B . :B rdfs:subClassOf :C ."
    );
    let desk = Desk::with(&[("zoo.ttl", &ontology), ("labels.txt", "A\nC\n")]);
    assert_eq!(
        Vec::from_iter(rules(
            &desk,
            &[
                "zoo.ttl",
                "--for",
                "labels.txt",
                "--for",
                &super::mnist("nn.npz")
            ]
        )),
        ["A(x) -> C(x)", "S(x, y) -> G(x, y)"]
    );
}

#[test]
fn tptp_is_read_but_for_functions_and_conjectures() {
    let text = "% A comment\nfof(a, axiom, ! [X] : (man(X) => ? [Y] : ('is mother'(Y, X) & Y != \
                eve))).\n/* ) */ cnf(b, axiom, ~ p(X) | q(X, Y)).
        fof(c, axiom, ! [X] : p(f(X))). fof(d, conjecture, p(a)). include('other.ax').";
    assert_eq!(
        of("a.p", text, &[]),
        [
            "!p(x) | q(x, y)",
            "man(x) -> (exists y. is_mother(y, x) & y != \"eve\")"
        ]
    );
    Desk::with(&[("a.p", "\nfof(a, axiom, p(X) => ).")])
        .run(&["import", "a.p"])
        .refused(&["a.p", "line 2"]);
}

#[test]
fn a_theory_means_the_same_after_tptp() {
    let sentences = [
        "exists exactly 2 y. R(x, y)",
        "exists atmost 3 x, y. R(x, y) & x != y",
        "exists x. exactly(2, P(x), Q(x), R(x, x), rain, !P(x) & Q(x))",
        "exists x. P(x) xor Q(x) xor rain",
        "table(P(x), Q(x)) { TF, FF, TT }",
        "forall x, y where x != y. R(x, y) -> !R(y, x)",
    ];
    for sentence in sentences {
        let theory = Theory::parse(sentence).unwrap();
        let desk = Desk::with(&[("a.p", &theory.to_tptp().unwrap())]);
        let again = Theory::parse(&desk.run(&["import", "a.p"]).stdout).unwrap();
        let verdicts = (0..60).map(|seed| {
            let world = from_fn(3, |name, objects| {
                Belief::from_probability(
                    (noise(&[&[seed, name.as_bytes()[0].into()], objects].concat()) < 0.55).into(),
                )
            });
            let [before, after] = [&theory, &again].map(|theory| {
                check(theory, &world, &CheckOptions::default())
                    .unwrap()
                    .loss
                    == 0.0
            });
            assert_eq!(before, after, "{sentence}");
            before
        });
        assert_eq!(verdicts.collect::<BTreeSet<_>>().len(), 2, "{sentence}");
    }
    let sorted =
        Theory::parse("sort A, B\nrelation c(A, B)\nexclusive b in c(a, b)\nr: c(\"a\", b)")
            .unwrap()
            .to_tptp()
            .unwrap();
    assert!(
        sorted.contains("! [X1] : ('B'(X1) => c(\"a\", X1))")
            && sorted.contains("fof(draw")
            && sorted.contains("'A'(\"a\")"),
        "{sorted}"
    );
}
