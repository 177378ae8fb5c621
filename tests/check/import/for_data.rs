//! A theory from `--for DATA` runs on that data.

use super::PREFIXES;
use super::ontologies::GO;
use crate::Desk;

/// The violations of each rule that the `source` has for the `data`, on that data.
#[track_caller]
fn violations(desk: &Desk, source: &str, data: &str) -> Vec<u64> {
    violations_with(desk, source, data, &[])
}

/// The same, where both commands have these `options`.
#[track_caller]
fn violations_with(desk: &Desk, source: &str, data: &str, options: &[&str]) -> Vec<u64> {
    let import = ["import", source, "--for", data, "--out", "t.thy"];
    let imported = desk.run(&[&import, options].concat());
    assert_eq!(imported.status, 0, "{options:?}: {}", imported.stderr);

    let check = ["check", "t.thy", data, "--missing", "0", "--json"];
    let found = desk.run(&[&check, options].concat()).json();
    found["sentences"]
        .as_array()
        .unwrap()
        .iter()
        .map(|sentence| sentence["violations"].as_u64().unwrap())
        .collect()
}

#[test]
fn labels_in_every_layout() {
    let tables = [
        "p1\tGO:0000002\t0.9\np1\tGO:0000001\t0.2\n",
        "p1\tGO:0000002\t1\np1\tGO:0000001\t0\n",
        "p1\tGO:0000002\np2\tGO:0000001\n",
        "protein,term,score\np1,GO:0000002,0.9\np1,GO:0000001,0.2\n",
        "AUTHOR Team\nMODEL 1\np1\tGO:0000002\t0.90\np1\tGO:0000001\t0.20\nEND\n",
        "relation,x,p\nGO_0000002,p1,0.9\nGO_0000001,p1,0.2\n",
        "protein,Child,root,other\np1,1,0,1\n",
        r#"{"id": "p1", "child": 0.9, "root": 0.2}"#,
    ];
    for text in tables {
        assert_eq!(
            violations(
                &Desk::with(&[("go.obo", GO), ("data", text)]),
                "go.obo",
                "data"
            ),
            [1],
            "{text}"
        );
    }
}

#[test]
fn relations_in_every_layout() {
    let ontology = format!("{PREFIXES}:knows a owl:SymmetricProperty .");
    let files = [
        ("data", "data", "1\ta\tknows\tb\n2\tb\tlikes\tc\n"),
        ("data", "data", "a,b,knows\n"),
        ("data", "data", "left,right,knows\na,b,0.9\n"),
        ("data", "knows=data", "a,b\n"),
        ("knows.csv", "knows.csv", "source,target\na,b\n"),
        ("knows.csv", ".", ",a,b\na,0,1\nb,0,0\n"),
    ];
    for (name, source, text) in files {
        let desk = Desk::with(&[("o.ttl", &ontology), (name, text)]);
        assert_eq!(violations(&desk, "o.ttl", source), [1], "{text}");
    }
}

#[test]
fn a_rule_about_an_absent_object_is_left_out() {
    // The third rule's object is only in rows of `visits`, and the rule with `visits` goes.
    let rules = "?a  lives  <http://e.org/Rome>   => ?a  speaks  it\t0.5\t0.8\n?a  visits  Oslo   \
                 => ?a  speaks  no\t0.5\t0.8\n?a  lives  Oslo   => ?a  speaks  it\t0.5\t0.8\n";
    let facts = "ann\tlives\t<http://e.org/Rome>\nbo\tspeaks\tit\nbo\tvisits\tOslo\n";
    let desk = Desk::with(&[("rules.tsv", rules), ("facts.tsv", facts)]);

    assert_eq!(violations(&desk, "rules.tsv", "facts.tsv"), [1]);
    assert!(
        desk.run(&["import", "rules.tsv", "--for", "facts.tsv"])
            .stderr
            .contains("left out 2 rules")
    );
}

#[test]
fn no_rule_is_derived_from_uncertain_ones() {
    let rules = "?a  p  ?b   => ?a  q  ?b\t0.5\t0.6\n?a  q  ?b   => ?a  r  ?b\t0.5\t0.1\n";
    let desk = Desk::with(&[("rules.tsv", rules), ("facts.tsv", "a\tp\tb\na\tr\tc\n")]);
    desk.run(&["import", "rules.tsv", "--for", "facts.tsv"])
        .refused(&["no rule"]);
}

#[test]
fn a_matrix_of_labels_is_no_relation() {
    let data = crate::root()
        .join("tests/data/fixtures/labelled.npz")
        .display()
        .to_string();
    let desk = Desk::with(&[("a.csv", "parent,child\nB,A\n")]);

    assert_eq!(violations(&desk, "a.csv", &data), [0]);
    assert!(
        desk.run(&["import", "a.csv", "--for", &data])
            .stderr
            .contains("does not have `other`\n")
    );
}

#[test]
fn signs_tell_labels_apart() {
    let desk = Desk::with(&[
        ("a.csv", "parent,child\ncode,C\n"),
        ("labels.txt", "C#\ncode\n"),
    ]);
    desk.run(&["import", "a.csv", "--for", "labels.txt"])
        .refused(&["no rule", "does not have `C#`"]);
}

#[test]
fn the_options_for_tables_work_as_in_check() {
    let ontology =
        format!("{PREFIXES}:knows a owl:SymmetricProperty . :likes a owl:SymmetricProperty .");
    let cases = [
        ("data", "u,note,relation,v\na,x,knows,b\n", "--args u,v"),
        ("data", "u,relation,v,w\na,knows,b,0.9\n", "--value w"),
        ("data", "a,P1,b\na,likes,b\n", "--map P1=knows,likes=skip"),
        ("data", "u,v,P1\na,b,1\n", "--map P1=knows"),
        (
            "data",
            "u,v,said\na,b,yes\n",
            "--outcome said --map yes=knows",
        ),
        (
            "data",
            "h,relation,t,part\na,knows,b,x\na,likes,b,y\n",
            "--where part=x",
        ),
        ("knows=data", "u,v,part\na,b,x\nb,a,y\n", "--where part=x"),
    ];
    for (source, text, options) in cases {
        let desk = Desk::with(&[("o.ttl", &ontology), ("data", text)]);
        let options: Vec<&str> = options.split(' ').collect();
        assert_eq!(
            violations_with(&desk, "o.ttl", source, &options),
            [1],
            "{text}"
        );
    }
}

#[test]
fn no_option_for_tables_is_ignored() {
    let desk = Desk::with(&[
        ("a.csv", "parent,child\nB,A\n"),
        ("data", "id,A,B\nx,1,0\n"),
    ]);
    let run = |options: &[&str]| desk.run(&[&["import", "a.csv"], options].concat());

    run(&["--map", "A=B"]).refused(&["--map", "--for"]);
    run(&["--for", "data", "--logits"]).refused(&["--logits", "reads none"]);
    run(&["--for", "data", "--repeats", "max"]).refused(&["--repeats", "reads none"]);
    run(&["--for", "data", "--value", "other"]).refused(&["column `other`"]);
    run(&["--for", "data", "--where", "other=1"]).refused(&["column `other`"]);
    run(&["--for", "data", "--where", "id=y"]).refused(&["no row has `y`"]);
}
