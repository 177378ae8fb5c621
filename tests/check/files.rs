//! No run may damage a file that it was not meant to replace.

use super::Desk;

const RULE: &str = "dog(x) -> animal(x)";
const PETS: &str = "image,dog,animal\na,0.9,0.2\nb,0.1,0.8\n";

const FILES: [(&str, &str); 9] = [
    ("pets.csv", PETS),
    ("other.csv", PETS),
    (
        "pets.json",
        r#"[{"image": "a", "dog": 0.9, "animal": 0.2}]"#,
    ),
    ("facts.tsv", "a\tlikes\tb\nb\tlikes\ta\n"),
    ("tree.csv", "parent,child\nanimal,dog\n"),
    ("rules.thy", "dogs: dog(x) -> animal(x)\n"),
    ("whole.thy", "import \"rules.thy\"\n"),
    ("clauses.cnf", "c t wmc\np cnf 2 1\n-1 2 0\n"),
    (
        "log.csv",
        "model_a,model_b,winner\nx,y,model_a\ny,x,model_b\n",
    ),
];

/// Runs a command line, with RULE for the rule, and requires a refusal that leaves every file
/// whole.
#[track_caller]
fn refused(line: &str, cause: &str) {
    let desk = Desk::with(&FILES);
    let args: Vec<&str> = line
        .split(' ')
        .map(|word| if word == "RULE" { RULE } else { word })
        .collect();
    desk.run(&args).refused(&[cause]);
    FILES
        .iter()
        .for_each(|(name, text)| assert_eq!(desk.read(name), *text, "{line}"));
}

#[test]
fn no_output_replaces_an_input() {
    for line in [
        "suggest facts.tsv --out facts.tsv",
        "suggest facts.tsv --report ./facts.tsv",
        "import tree.csv --out tree.csv",
        "import tree.csv --for pets.csv --out pets.csv",
        "check RULE pets.csv --html pets.csv",
        "check RULE pets.json --report pets.json",
        "check rules.thy pets.csv --markdown rules.thy",
        "check RULE pets.csv --max-violations 0 --junit pets.csv",
        "check RULE dog=pets.csv animal=other.csv --report other.csv",
        "compare RULE pets.csv other.csv --html other.csv",
        "coherence RULE pets.csv other.csv --html other.csv",
        "weight clauses.cnf pets.csv --dimacs clauses.cnf",
        "repair RULE pets.csv --out pets.csv",
        "repair RULE pets.csv --conditioned pets.csv",
        "repair RULE pets.csv --labels other.csv --out other.csv",
        "entails RULE RULE --given pets.csv --out pets.csv",
        "table rules.thy --size 2 --tensor rules.thy",
        "audit log.csv --html log.csv",
    ] {
        refused(line, "would replace this input");
    }
}

#[test]
fn a_forgotten_value_does_not_take_the_data_for_the_output() {
    for line in [
        "check RULE --markdown pets.csv absent.csv",
        "check RULE --markdown pets.csv other.csv",
        "check RULE --max-violations 0 --junit pets.csv absent.csv",
        "check RULE --report pets.json other.csv",
        "check RULE --html pets.csv other.csv",
        "weight RULE --dimacs pets.csv other.csv",
        "suggest --out pets.csv facts.tsv",
        "check whole.thy pets.csv --report rules.thy",
    ] {
        refused(line, "so it is not replaced");
    }
}

#[test]
fn two_outputs_cannot_name_one_file() {
    refused(
        "check RULE pets.csv --html new.txt --report ./new.txt",
        "two outputs name the same file",
    );
    refused(
        "repair RULE pets.csv --out new.csv --conditioned new.csv",
        "two outputs name the same file",
    );
}

#[test]
#[cfg(unix)]
fn an_input_is_known_through_a_link_and_in_a_folder() {
    let desk = Desk::with(&[("pets.csv", PETS)]);
    let path = |name: &str| desk.0.path().join(name);
    std::os::unix::fs::symlink("pets.csv", path("link.csv")).unwrap();
    desk.run(&["repair", RULE, "pets.csv", "--out", "link.csv"])
        .refused(&["would replace this input"]);

    std::fs::create_dir(path("all")).unwrap();
    for name in ["all/dog.csv", "all/animal.csv"] {
        std::fs::write(path(name), "image,p\na,0.9\n").unwrap();
    }
    desk.run(&["repair", RULE, "all", "--out", "all/dog.csv"])
        .refused(&["would replace this input"]);
    for _ in 0..2 {
        assert_eq!(
            desk.run(&["repair", RULE, "all", "--out", "all/fixed.csv"])
                .status,
            0
        );
    }
}

#[test]
fn a_run_replaces_its_own_earlier_outputs_whatever_their_names() {
    let desk = Desk::with(&FILES);
    for line in [
        "check rules.thy pets.csv --max-violations 9 --html a --report b --junit c --markdown d",
        "check rules.thy pets.csv --shard 1/2 --report e",
        "weight rules.thy pets.csv --dimacs f --report b",
        "suggest facts.tsv --out g --report b",
        "import tree.csv --out g --report b",
        "table rules.thy --size 2 --tensor h --report b",
        "lint rules.thy --report b",
        "audit log.csv --html a --report b",
    ] {
        for _ in 0..2 {
            let output = desk.run(&line.split(' ').collect::<Vec<_>>());
            assert_eq!(output.status, 0, "{line}: {}", output.stderr);
        }
    }
}

#[test]
fn drawn_models_replace_those_of_an_earlier_run_and_nothing_else() {
    let desk = Desk::with(&[("model-7.csv", PETS)]);
    let draw =
        |count: &str, folder: &str| desk.run(&["models", RULE, "--draw", count, "--out", folder]);
    assert_eq!(
        [draw("12", "drawn").status, draw("2", "drawn").status],
        [0, 0]
    );

    let entries = std::fs::read_dir(desk.0.path().join("drawn")).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, ["model-1.csv", "model-2.csv"]);

    draw("2", ".").refused(&["model-7.csv", "not a drawn solution"]);
    assert_eq!(desk.read("model-7.csv"), PETS);
}

#[test]
fn a_name_like_a_formula_is_written_as_text_and_reads_back() {
    let desk = Desk::with(&[(
        "pets.csv",
        "image,dog,animal,=note\n=1+1,0.9,0.2,@x\n-1,0.1,0.8,y\n",
    )]);
    assert_eq!(
        desk.run(&[
            "repair", RULE, "pets.csv", "--args", "image", "--out", "wide.csv"
        ])
        .status,
        0
    );
    assert_eq!(
        desk.read("wide.csv"),
        "image,dog,animal,'=note\n'=1+1,1,1,'@x\n-1,0,1,y\n"
    );

    assert_eq!(
        desk.run(&[
            "repair", RULE, "pets.csv", "--args", "image", "--long", "--out", "long.csv"
        ])
        .status,
        0
    );
    assert!(desk.read("long.csv").contains("dog,'=1+1,1\n"));
    for data in [&["wide.csv", "--args", "image"][..], &["long.csv"]] {
        let report = desk
            .run(&[&["check", "!dog(x)", "--json"], data].concat())
            .json();
        assert_eq!(report["sentences"][0]["worst"][0]["bindings"]["x"], "=1+1");
    }
}
