//! DIMACS CNF files and their labels.

use std::path::Path;

use congruo::{Belief, CheckOptions, Relation, Result, Theory, check, from_fn};

use crate::{assert_fails, assert_prints_back, folder, parse, structure};

const CNF: &str = "p cnf 3 2\n-1 -2 0\n3 0\n";

fn load(cnf: &str, labels: Option<&str>) -> Result<Theory> {
    let folder = folder(&[("rules", cnf), ("labels", labels.unwrap_or(""))]);
    Theory::load_dimacs(
        folder.path().join("rules"),
        labels.map(|_| folder.path().join("labels")).as_deref(),
    )
}

fn labels(theory: &Theory) -> Vec<&str> {
    theory.relations().iter().map(Relation::name).collect()
}

#[test]
fn clauses_become_sentences_about_one_example() {
    let by_hand = parse("clause_1: !Car(x) | !Bus(x)  clause_2: \"Red light\"(x)");
    let comments = "c 3 labels and 2 clauses\nc 1 Car\nc var 2 Bus\nc 3 Red light\n";
    for body in [
        CNF,
        "p  cnf\t3 2\r\n-1\r\nc note\r\n-2 0 3",
        "P CNF 3 2\n -1 -2 0\n\n+3 0\n%\n0\n",
    ] {
        let folder = folder(&[("rules.txt", format!("{comments}{body}"))]);
        assert_eq!(
            structure(&Theory::load(folder.path().join("rules.txt")).unwrap()),
            structure(&by_hand)
        );
    }
    assert_eq!(
        load("p cnf 1 1\n0", None).unwrap().sentences()[0].text(),
        "false"
    );
}

#[test]
fn labels_files_come_in_many_forms() {
    let forms = [
        "Car\nBus\nRed light\n",
        "label\r\nCar\r\nBus\r\n\r\n\"Red light\"",
        "var\tlabel\n1\tCar\n2\tBus\n3\tRed light\n",
        "\u{feff}\"3\";\"Red light\"\n\"1\";\"Car\"\n;\n\"2\";\"Bus\"\n",
        ",name\n0,Car\n1,Bus\n2,Red light\n",
        "label,var,kind\nCar,1,agent\nBus,2,\"agent, big\"\nRed light,3,\n",
        "1: Car\n2: Bus\n3: Red light\n",
    ];
    for form in forms {
        assert_eq!(
            labels(&load(CNF, Some(form)).unwrap()),
            ["Car", "Bus", "Red light"],
            "{form}"
        );
    }
}

#[test]
fn unnamed_variables_go_by_their_number() {
    let theory = load(&format!("c 2 x1\nc 3 variables in all\n{CNF}"), None).unwrap();
    assert_eq!(labels(&theory), ["x1_", "x1", "x3"]);
    assert!(theory.warnings()[0].contains("2 variables have no name"));
}

#[test]
fn faults_are_placed() {
    assert_fails(load("1 2 0", None), "expected a DIMACS header");
    assert_fails(load("", None), "expected a DIMACS header");
    assert_fails(
        load("p cnf 99999999999 1\n1 0", None),
        "size limit of 1,000,000",
    );
    assert_fails(load("p cnf 2 1\n1 -3 0", None), "there is no variable 3");
    assert_fails(load("p cnf 2 1\n1 x 0", None), "rules:2:3");
    assert_fails(
        load("p cnf 2 2\n1 2\n-1 -2", None),
        "this clause has no end",
    );
    assert_fails(load("p cnf 2 0", None), "no sentences");
    assert_fails(load(CNF, Some("a\nb")), "2 labels for 3 variables");
    assert_fails(load(CNF, Some("1,a\nNA,b\n3,c")), "the line for variable 2");
    assert_fails(load(CNF, Some("a\nb\na")), "two variables are called `a`");
    assert_fails(
        load(CNF, Some("1 a\n2 b\n2 c")),
        "variable 2 is named twice",
    );
    assert_fails(load(CNF, Some("1 a\n2 b\n4 c")), "there is no variable 4");
}

#[test]
fn road_r_reads_as_its_authors_wrote_it_out() {
    let data = Path::new("../shared/data/road-r");
    if !data.exists() && std::env::var_os("CI").is_none() {
        return eprintln!("skipped: {} is absent", data.display());
    }
    let theory = Theory::load_dimacs(
        data.join("requirements_dimacs.txt"),
        Some(&data.join("labels.tsv")),
    )
    .unwrap();
    let readable = std::fs::read_to_string(data.join("requirements_readable.txt")).unwrap();
    let clauses: Vec<&str> = readable
        .rsplit("\"\"\"")
        .next()
        .unwrap()
        .trim()
        .lines()
        .map(str::trim)
        .collect();
    let ours = theory.sentences().iter().map(|s| {
        s.text()
            .replace("(x)", "")
            .replace(" | ", " ")
            .replace('!', "not ")
    });
    assert_eq!(ours.collect::<Vec<_>>(), clauses);
    assert_eq!((theory.relations().len(), clauses.len()), (41, 243));
    let joint = theory.joint().unwrap();
    assert_prints_back(&joint);
    let coins = from_fn(1, |_, _| Belief::from_probability(0.5));
    let share = (-check(&joint, &coins, &CheckOptions::default())
        .unwrap()
        .loss)
        .exp();
    assert!(
        (share * 2f64.powi(41) / 4_985_868.0 - 1.0).abs() < 1e-5,
        "the published number of models"
    );
}
