//! `congruo suggest`, against counts by brute force and against AMIE's.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Desk, noise, root};

const EVERYTHING: [&str; 6] = [
    "--min-support",
    "1",
    "--min-confidence",
    "0",
    "--all",
    "--json",
];

fn rules(output: &Value) -> BTreeMap<String, Value> {
    output["rules"]
        .as_array()
        .unwrap()
        .iter()
        .map(|rule| (rule["text"].as_str().unwrap().to_owned(), rule.clone()))
        .collect()
}

fn texts(desk: &Desk, args: &[&str]) -> Vec<String> {
    rules(&desk.run(&[&["suggest", "--json"], args].concat()).json())
        .into_keys()
        .collect()
}

/// A relation between two variables, of which x is 0 and y is 1.
type Atom = (usize, usize, usize);

fn bodies() -> Vec<Vec<Atom>> {
    let links = |a, b| [(0, a, b), (0, b, a), (1, a, b), (1, b, a)];
    let mut all = Vec::new();
    for (place, first) in links(0, 1).into_iter().enumerate() {
        all.push(vec![first]);
        all.extend(
            links(0, 1)[place + 1..]
                .iter()
                .map(|&second| vec![first, second]),
        );
    }
    for first in links(0, 2) {
        all.extend(links(2, 1).map(|second| vec![first, second]));
        all.extend(
            links(2, 3)
                .into_iter()
                .flat_map(|second| links(3, 1).map(|third| vec![first, second, third])),
        );
    }
    all
}

#[test]
fn every_horn_rule_is_found_with_its_counts() {
    const N: usize = 7;
    for seed in 0..5 {
        let holds = |r: usize, a: usize, b: usize| {
            noise(&[seed, r, a, b]) < 0.08 + 0.25 * f64::from(a == r)
        };
        let facts: Vec<Atom> = (0..2 * N * N)
            .map(|k| (k / N / N, k / N % N, k % N))
            .filter(|&(r, a, b)| holds(r, a, b))
            .collect();
        let file: String = facts
            .iter()
            .map(|(r, a, b)| format!("e{a}\tr{r}\te{b}\n"))
            .collect();
        let desk = Desk::with(&[("facts.tsv", &file)]);
        let run = |more: &[&str]| {
            rules(
                &desk
                    .run(
                        &[
                            &["suggest", "facts.tsv", "--max-atoms", "4"],
                            &EVERYTHING[..],
                            more,
                        ]
                        .concat(),
                    )
                    .json(),
            )
        };
        let (mut found, split) = (run(&[]), run(&["--holdout", "30%"]));
        found.retain(|text, _| !text.contains('!') && !text.contains('='));
        let shown = |&(r, a, b): &Atom| format!("r{r}({}, {})", &"xyzw"[a..=a], &"xyzw"[b..=b]);
        for (body, head) in bodies()
            .into_iter()
            .flat_map(|body| [(body.clone(), 0), (body, 1)])
        {
            let assignments =
                (0..N.pow(4)).map(|k| [k % N, k / N % N, k / N / N % N, k / N / N / N]);
            let pairs: BTreeSet<_> = assignments
                .filter(|o| body.iter().all(|&(r, a, b)| holds(r, o[a], o[b])))
                .map(|o| [o[0], o[1]])
                .collect();
            let support = pairs
                .iter()
                .filter(|pair| holds(head, pair[0], pair[1]))
                .count();
            if support == 0 || body.contains(&(head, 0, 1)) {
                continue;
            }
            let text = format!(
                "{} -> {}",
                Vec::from_iter(body.iter().map(shown)).join(" & "),
                shown(&(head, 0, 1))
            );
            let rule = found.remove(&text).expect(&text);
            assert_eq!(
                [&rule["premises"], &rule["support"]],
                [pairs.len(), support],
                "{text}"
            );
            let own = || facts.iter().filter(|fact| fact.0 == head);
            let sides: [BTreeSet<usize>; 2] = [
                own().map(|fact| fact.1).collect(),
                own().map(|fact| fact.2).collect(),
            ];
            let side = usize::from(sides[1].len() > sides[0].len());
            assert_eq!(
                rule["pca_confidence"],
                support as f64
                    / pairs
                        .iter()
                        .filter(|pair| sides[side].contains(&pair[side]))
                        .count() as f64
            );
            assert_eq!(rule["head_coverage"], support as f64 / own().count() as f64);
            for (part, key) in split
                .get(&text)
                .into_iter()
                .flat_map(|part| [(part, "premises"), (part, "support")])
            {
                assert_eq!(
                    rule[key],
                    part[key].as_u64().unwrap() + part["holdout"][key].as_u64().unwrap()
                );
            }
        }
        assert_eq!(found, BTreeMap::new());
    }
}

#[test]
fn the_rules_of_three_atoms_have_amies_counts() {
    let folder = root().join("../shared/data/kg/codex-m");
    if !folder.exists() && std::env::var_os("CI").is_none() {
        return eprintln!("skipped: {} is missing", folder.display());
    }
    let table = std::fs::read_to_string(folder.join("amie-rules.tsv")).unwrap();
    let triples = folder.join("triples.txt.gz").display().to_string();
    let found = rules(
        &Desk::with(&[])
            .run(&[
                "suggest",
                &triples,
                "--min-support",
                "1",
                "--min-confidence",
                "0.005",
                "--all",
                "--json",
            ])
            .json(),
    );
    let rows: Vec<Vec<&str>> = table
        .lines()
        .map(|line| line.split('\t').collect())
        .filter(|row: &Vec<_>| row[8] == "2")
        .collect();
    assert_eq!(rows.len(), 31);
    for row in rows {
        let names: Vec<&str> = row[0]
            .split_whitespace()
            .filter(|word| word.starts_with('P'))
            .collect();
        let rule = &found[&format!(
            "{}(x, z) & {}(z, y) -> {}(x, y)",
            names[0], names[1], names[2]
        )];
        for (key, column) in [
            ("head_coverage", 1),
            ("confidence", 2),
            ("pca_confidence", 3),
            ("support", 4),
            ("premises", 5),
        ] {
            assert!(
                (rule[key].as_f64().unwrap() - row[column].parse::<f64>().unwrap()).abs() < 1e-8,
                "{key} of {rule}"
            );
        }
    }
}

#[test]
fn rules_that_follow_are_left_out_and_the_rest_hold() {
    let mut file = "Subject;Predicate;Object\n".to_owned();
    for (a, b) in (0..30).flat_map(|a| (0..a).map(move |b| (a, b))) {
        file += &format!("n{a};above;n{b}\nn{b};is below;n{a}\n");
    }
    let desk = Desk::with(&[("order.csv", &file)]);
    let expected = [
        r#""is below"(y, x) -> above(x, y)"#,
        r#"above(x, y) -> !above(y, x)"#,
        "above(x, z) & above(z, y) -> above(x, y)",
        r#"above(y, x) -> "is below"(x, y)"#,
    ];
    assert_eq!(texts(&desk, &["order.csv"]), expected);
    assert!(texts(&desk, &["order.csv", "--all"]).len() > 12);
    desk.run(&["suggest", "order.csv", "--out", "found.thy"]);
    assert_eq!(
        desk.run(&[
            "check",
            "found.thy",
            "order.csv",
            "--missing",
            "0",
            "--max-violations",
            "0",
            "--strict"
        ])
        .status,
        0
    );
}

#[test]
fn a_chain_that_follows_from_a_functional_rule_is_left_out() {
    let file: String = (1..=12)
        .map(|n| format!("land{n}\tcapital\ttown{n}\n"))
        .collect();
    let desk = Desk::with(&[("facts.tsv", &file)]);

    let expected = [
        "capital(x, y) & capital(x, z) -> y = z",
        "capital(y, x) & capital(z, x) -> y = z",
    ];
    assert_eq!(texts(&desk, &["facts.tsv", "--max-atoms", "4"]), expected);
    assert_eq!(
        texts(&desk, &["facts.tsv", "--max-atoms", "4", "--all"]).len(),
        3
    );
}

#[test]
fn facts_are_the_same_in_every_layout() {
    let suggested = |header: &str, row: &dyn Fn(usize) -> String| {
        let rows: String = (0..20).map(row).collect();
        texts(
            &Desk::with(&[("facts", &format!("{header}{rows}"))]),
            &["facts"],
        )
    };

    let plain = suggested("", &|n| format!("p{n}\tweds\tp{}\n", n ^ 1));
    assert!(plain.contains(&"weds(y, x) -> weds(x, y)".to_owned()));
    assert_eq!(
        suggested("", &|n| format!("{n}\tp{n}\tweds\tp{}\n", n ^ 1)),
        plain
    );
    assert_eq!(
        suggested("", &|n| format!("{n}\t{n}\tweds\t{}\n", n ^ 1)),
        plain
    );
    assert_eq!(
        suggested("", &|n| format!("<p{n}>\tweds\t<p{}> .\n", n ^ 1)),
        plain
    );
    assert_eq!(
        suggested("id,head,relation,tail\n", &|n| format!(
            "{n},p{n},weds,p{}\n",
            n ^ 1
        )),
        plain
    );

    let scored = suggested("", &|n| {
        format!("a{n}\tdog\t0.9\na{n}\tpet\t0.8\nb{n}\tdog\t0.1\nb{n}\tpet\t0.2\n")
    });
    assert_eq!(scored, ["dog(x) -> pet(x)", "pet(x) -> dog(x)"]);
}

#[test]
fn labels_give_their_hierarchy_and_no_exclusion_by_chance() {
    let mut file =
        "Labels of my images\nimage,dog,cat,mammal,bird,animal,rare,scarce,size\n".to_owned();
    for row in 0..2000 {
        let (kind, chance) = (row % 8, [row % 161 == 0, row % 161 == 1]);
        let cells = [
            kind == 0,
            kind == 1,
            kind < 3,
            kind == 3,
            kind < 5,
            chance[0],
            chance[1],
        ];
        file += &format!(
            "{row}.jpg,{},{}\n",
            cells.map(|cell| u8::from(cell).to_string()).join(","),
            row + 2
        );
    }
    let expected = [
        "bird(x) -> !mammal(x)",
        "bird(x) -> animal(x)",
        "cat(x) -> !dog(x)",
        "cat(x) -> mammal(x)",
        "dog(x) -> mammal(x)",
        "mammal(x) -> animal(x)",
    ];
    assert_eq!(
        texts(&Desk::with(&[("labels.csv", &file)]), &["labels.csv"]),
        expected
    );
}

#[test]
fn a_function_is_found_in_turtle_and_check_reads_that_too() {
    let people =
        (0..40).map(|n| format!(":p{n} a :Person, :Agent ; :mother :p{} .\n", 100 + n / 2));
    let file = format!(
        "@prefix : <http://example.org/> .\n:firm a :Agent .\n:rock a :Stone .\n{}",
        people.collect::<String>()
    );
    let desk = Desk::with(&[("people.ttl", &file)]);
    let found = texts(&desk, &["people.ttl"]);
    assert_eq!(
        found,
        [
            "Agent(x) -> Person(x)",
            "Person(x) -> Agent(x)",
            "mother(x, y) & mother(x, z) -> y = z"
        ]
    );
    let check = desk
        .run(&["check", &found[0], "people.ttl", "--missing", "0", "--json"])
        .json();
    assert_eq!(check["sentences"][0]["violations"], 1);
    assert_eq!(check["sentences"][0]["worst"][0]["bindings"]["x"], "firm");
}

#[test]
fn bad_input_is_refused() {
    let desk = Desk::with(&[
        ("pairs.csv", "a,b\nc,d\n"),
        (
            "scores.csv",
            "head,relation,tail,score\na,r,b,0.5\na,r,c,7\n",
        ),
        ("gap.csv", "a,r,b\nc,r,\n"),
        (
            "weights.csv",
            "My graph\nhead,relation,tail,weight\na,r,b,0.1\n",
        ),
    ]);
    desk.run(&["suggest", "weights.csv"])
        .refused(&["`weight`", "for a title"]);
    desk.run(&["suggest", "pairs.csv"])
        .refused(&["pairs.csv", "no header"]);
    desk.run(&["suggest", "scores.csv"])
        .refused(&["scores.csv", "line 3", "--logits"]);
    let slip = Desk::with(&[
        ("a.csv", &format!("dog,cat\n{}NaN,1\n", "0,1\n".repeat(9))),
        ("b.csv", "head,relation,tail\n"),
    ]);
    slip.run(&["suggest", "a.csv"])
        .refused(&["line 11", "`dog`"]);
    slip.run(&["suggest", "b.csv"]).refused(&["no rows"]);
    desk.run(&["suggest", "gap.csv"])
        .refused(&["`r`", "one argument"]);
    desk.run(&["suggest", "scores.csv", "--max-atoms", "9"])
        .refused(&["--max-atoms"]);
    assert!(
        desk.run(&["suggest", "scores.csv", "--logits"])
            .stderr
            .contains("no rule has a support of 10")
    );
}

/// Twenty couples, with a row for each spouse.
fn couples(header: &str, row: impl Fn(String, String) -> String) -> Desk {
    let rows: String = (0..40)
        .map(|n| row(format!("p{n}"), format!("p{}", n ^ 1)))
        .collect();
    Desk::with(&[("weds.csv", &format!("{header}{rows}"))])
}

fn with_options(desk: &Desk, options: &str) -> Vec<String> {
    let args: Vec<&str> = options.split_whitespace().collect();
    texts(desk, &[&["weds.csv"], &args[..]].concat())
}

#[test]
fn the_options_for_tables_work_as_in_check() {
    let plain = with_options(&couples("", |a, b| format!("{a},weds,{b}\n")), "");
    assert!(plain.contains(&"weds(y, x) -> weds(x, y)".to_owned()));

    // In each row, A and B stand for the spouses.
    let cases = [
        ("u,note,relation,v\n", "A,x,weds,B\n", "--args u,v"),
        ("", "weds,A,B\n", "--args 2,3"),
        (
            "h,relation,t,w\n",
            "A,weds,B,0.9\nA,weds,z,0.1\n",
            "--value w",
        ),
        (
            "h;relation;t;w\n",
            "A;weds;B;0,900\nA;weds;z;0,1\n",
            "--value w",
        ),
        ("u,v,w\n", "A,B,0.9\nA,z,0.1\n", "--args u,v --value w"),
        ("u,v,weds\n", "A,B,3\nA,z,-3\n", "--args u,v --logits"),
        ("", "A,P26,B\nA,P1,z\n", "--map P26=weds,P1=skip"),
        (
            "u,v,said\n",
            "A,B,yes\nA,z,no\n",
            "--outcome said --map yes=weds,no=skip",
        ),
        (
            "h,relation,t,part\n",
            "A,weds,B,a\nA,weds,z,b\n",
            "--where part=a",
        ),
        ("", "A,weds,B,a\nA,weds,z,b\n", "--where 4=a"),
        (
            "h,relation,t,p\n",
            "A,weds,B,1\nA,weds,z,0.6\nA,weds,z,0\n",
            "--repeats mean",
        ),
        (
            "h,relation,t,p\n",
            "A,weds,B,0.6\nA,weds,B,0\n",
            "--repeats max",
        ),
    ];
    for (header, rows, options) in cases {
        let desk = couples(header, |a, b| rows.replace('A', &a).replace('B', &b));
        assert_eq!(with_options(&desk, options), plain, "{options}");
    }
}

#[test]
fn labels_are_chosen_renamed_and_combined() {
    let rows: String = (0..40)
        .map(|n| format!("i{n},a,{0},{0}\ni{n},b,1,\n", n % 2))
        .collect();
    let desk = Desk::with(&[("weds.csv", &format!("id,part,dog,pet\n{rows}"))]);

    assert_eq!(
        with_options(&desk, "--where part=a --map dog=hound"),
        ["hound(x) -> pet(x)", "pet(x) -> hound(x)"]
    );
    assert_eq!(with_options(&desk, "--repeats mean").len(), 2);
    assert_eq!(with_options(&desk, ""), ["pet(x) -> dog(x)"]);
}

#[test]
fn no_option_for_tables_is_ignored() {
    let desk = couples("h,relation,t,p\n", |a, b| {
        format!("{a},weds,{b},1\n{a},weds,{b},0\n")
    });
    let run = |options: &[&str]| desk.run(&[&["suggest", "weds.csv"], options].concat());

    run(&[]).refused(&["duplicate rows disagree", "--repeats"]);
    for option in ["--args", "--value", "--outcome"] {
        run(&[option, "other"]).refused(&["no column `other`"]);
    }
    run(&["--where", "other=1"]).refused(&["no column `other`"]);
    run(&["--where", "p=7"]).refused(&["`p`"]);

    let renamed = run(&["--repeats", "max", "--map", "wed=x"]);
    assert!(renamed.stderr.contains("no `wed` to rename"));
}
