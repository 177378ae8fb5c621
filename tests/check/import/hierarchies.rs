//! Hierarchies of labels: no edge is lost, and none is made up.

use congruo::{Belief, CheckOptions, Theory, check, from_fn};

use super::of;
use crate::{Desk, noise};

fn refused(name: &str, text: &str, parts: &[&str]) {
    Desk::with(&[(name, text)])
        .run(&["import", name])
        .refused(parts);
}

#[test]
fn na_is_a_label_where_it_has_a_place_of_its_own() {
    assert_eq!(
        of("a.csv", "parent,child\nworld,NA\nNA,Canada\n", &[]),
        ["Canada(x) -> NA(x)", "NA(x) -> world(x)"]
    );
    assert_eq!(
        of("a.csv", "parent,child\nNA,animal\nanimal,dog\n", &[]),
        ["dog(x) -> animal(x)"]
    );

    refused(
        "a.csv",
        "parent,child\nNA,Canada\nEU,France\n",
        &["`NA`", "unclear"],
    );
    refused(
        "a.csv",
        "parent,child\nanimal,dog\nanimal,cat\ndog,NA\ncat,NA\n",
        &["`NA`", "unclear"],
    );
    let cured = "parent,child\n,NA\nNA,Canada\nEU,France\n";
    assert_eq!(
        of("a.csv", cured, &[]),
        ["Canada(x) -> NA(x)", "France(x) -> EU(x)"]
    );
}

#[test]
fn parents_may_go_by_name_or_by_identifier() {
    assert_eq!(
        of("a.csv", "id,name,parent\n1,animal,\n2,dog,animal\n", &[]),
        ["dog(x) -> animal(x)"]
    );

    let desk = Desk::with(&[
        ("a.csv", "label,id,parent_id\nanimal,1,\ndog,2,1\n"),
        ("labels.txt", "dog\nanimal\n"),
    ]);
    assert_eq!(
        Vec::from_iter(super::rules(&desk, &["a.csv", "--for", "labels.txt"])),
        ["dog(x) -> animal(x)"]
    );
}

#[test]
fn a_redundant_edge_makes_no_siblings() {
    let table = "parent,child\nanimal,dog\nanimal,mammal\nmammal,dog\nanimal,bird\n";
    let steps = "animal > dog\nanimal > mammal\nmammal > dog\nanimal > bird\n";
    let json = r#"{"animal": {"dog": {}, "mammal": ["dog"], "bird": {}}}"#;
    let paths = "animal > dog\nanimal > mammal > dog\nanimal > bird\n";
    let expected = [
        "bird(x) -> !mammal(x)",
        "bird(x) -> animal(x)",
        "dog(x) -> animal(x)",
        "dog(x) -> mammal(x)",
        "mammal(x) -> animal(x)",
    ];
    for text in [table, steps, json, paths] {
        assert_eq!(
            of("a.txt", text, &["--exclusive-siblings"]),
            expected,
            "{text}"
        );
    }

    for name in ["other", "01"] {
        let theory = Desk::with(&[("a.txt", &format!("top/{name}\ntop/mid/{name}"))])
            .run(&["import", "a.txt"])
            .stdout;
        assert!(
            theory.contains(&format!("\"top/{name}\""))
                && theory.contains(&format!("\"top/mid/{name}\""))
        );
    }
}

#[test]
fn exclusive_siblings_allow_each_label_and_forbid_each_unrelated_pair() {
    const N: usize = 7;
    for seed in 0..12 {
        let is_edge = |parent: usize, child: usize| {
            parent < child && (noise(&[seed, parent, child]) < 0.25 || parent == 0)
        };
        let edges = (0..N * N)
            .map(|k| (k / N, k % N))
            .filter(|&(parent, child)| is_edge(parent, child));
        let rows: String = edges
            .map(|(parent, child)| format!("c{parent},c{child}\n"))
            .collect();
        let desk = Desk::with(&[("a.csv", &format!("parent,child\n{rows}"))]);
        let theory = Theory::parse(
            &desk
                .run(&["import", "a.csv", "--exclusive-siblings"])
                .stdout,
        )
        .unwrap();

        // As bits, each label with all that is above it.
        let mut upward = [0u32; N];
        for child in 0..N {
            upward[child] = (0..child)
                .filter(|&p| is_edge(p, child))
                .fold(1 << child, |set, p| set | upward[p]);
        }
        let allows = |set: u32| {
            let world = from_fn(1, |name, _| {
                Belief::from_probability((set >> name[1..].parse::<u32>().unwrap() & 1).into())
            });
            check(&theory, &world, &CheckOptions::default())
                .unwrap()
                .loss
                == 0.0
        };

        assert!(upward.into_iter().all(allows), "{rows}");
        let tops: Vec<usize> = (1..N)
            .filter(|&label| upward[label].count_ones() == 2)
            .collect();
        for pair in tops
            .iter()
            .flat_map(|a| tops.iter().map(move |b| 1 | 1 << a | 1 << b))
        {
            assert_eq!(
                allows(pair),
                upward.iter().any(|set| set & pair == pair),
                "{rows}"
            );
        }
    }
}

#[test]
fn nodes_may_refer_to_each_other() {
    let forms = [
        r#"[{"id":"/m/a","name":"Animal","child_ids":["/m/b"]},{"id":"/m/b","name":"Dog","child_ids":[]}]"#,
        r#"[{"id":2,"name":"Dog","parent_id":1},{"id":1,"name":"Animal","parent_id":-1}]"#,
        r#"[{"id":"b","name":"Dog","parent":"a"},{"id":"a","name":"Animal","parent":null}]"#,
        r#"[{"id":7,"name":"Dog","supercategory":"Animal"}]"#,
        r#"{"id":0,"name":"Animal","children":[{"id":0,"name":"Dog"}]}"#,
    ];
    for text in forms {
        assert_eq!(of("a.json", text, &[]), ["Dog(x) -> Animal(x)"], "{text}");
    }

    let desk = Desk::with(&[("a.json", r#"{"name":"a","note":"old","children":["b"]}"#)]);
    assert!(
        desk.run(&["import", "a.json"])
            .stdout
            .contains("Not translated: key note (1)")
    );
}

#[test]
fn json_of_another_kind_gives_no_rules() {
    let graphs = r#"{"graphs":[{"id":"zoo","nodes":[{"id":"T:1"},{"id":"T:2"}],"edges":[{"sub":"T:2","pred":"is_a","obj":"T:1"}]}]}"#;
    refused("a.json", graphs, &["OBO Graphs", ".obo"]);
    refused(
        "a.json",
        r#"{"categories":[{"name":"dog"}]}"#,
        &["`categories`", "unclear"],
    );
    refused(
        "a.json",
        r#"{"version":"2","animal":["dog"]}"#,
        &["`version`", "unclear"],
    );
    refused(
        "a.json",
        r#"[{"id":1,"name":"a","parent":5}]"#,
        &["5", "not a label"],
    );
}

#[test]
fn other_text_with_slashes_is_not_paths() {
    let texts = [
        "// My labels\n[{\"id\": \"/m/a\"}]\n",
        "dog -> animal\n",
        "<labels><dog/></labels>\n",
        "term,broader\nhttp://e.org/dog,http://e.org/animal\n",
        "Abba\nAC/DC\nBlur\nCream\nDevo\n",
    ];
    for text in texts {
        refused("a.txt", text, &["no ontology, hierarchy"]);
    }
}
