//! `congruo weight` and `congruo coherence`, as a user runs them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::assert_near;

struct Outcome {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Outcome {
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("{}{}", self.stdout, self.stderr))
    }
}

fn case(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/cases")
        .join(name)
}

fn congruo(folder: &Path, args: &[&str]) -> Outcome {
    let output = Command::new(env!("CARGO_BIN_EXE_congruo"))
        .current_dir(folder)
        .args(args)
        .output()
        .unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Outcome {
        status: output.status.code().unwrap(),
        stdout,
        stderr,
    }
}

/// A folder with a table of `G` for each size, every belief 0.5.
fn coin_flips(sizes: &[usize]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for size in sizes {
        let rows: String = (0..size * size)
            .map(|cell| format!("G,o{},o{},0.5\n", cell / size, cell % size))
            .collect();
        fs::write(
            folder.path().join(format!("{size}.csv")),
            format!("relation,a,b,p\n{rows}"),
        )
        .unwrap();
    }
    fs::write(folder.path().join("t.thy"), crate::TRANSITIVE).unwrap();
    folder
}

#[test]
fn reference_cases() {
    let mut runs = 0;
    for folder in fs::read_dir(case(""))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir())
    {
        let listed: Vec<Value> =
            serde_json::from_slice(&fs::read(folder.join("case.json")).unwrap()).unwrap();
        for run in listed.iter().filter(|run| run["args"][0] == "weight") {
            let args: Vec<&str> = run["args"]
                .as_array()
                .unwrap()
                .iter()
                .map(|arg| arg.as_str().unwrap())
                .collect();
            let found = congruo(
                &folder,
                &[&args[..], &["--json", "--budget", "inf"]].concat(),
            )
            .json();
            for (key, expected) in run["expect"].as_object().unwrap() {
                match expected.as_f64() {
                    Some(expected) => assert_near(found[key].as_f64().unwrap(), expected),
                    None => assert_eq!(&found[key], expected, "{}", folder.display()),
                }
            }
            runs += 1;
        }
    }
    assert!(runs >= 17, "{runs}");
}

#[test]
fn the_gate_sets_the_exit_status() {
    let folder = coin_flips(&[3, 20]);
    let gate = |data, epsilon, budget| {
        let outcome = congruo(
            folder.path(),
            &[
                "weight",
                "t.thy",
                data,
                "--epsilon",
                epsilon,
                "--budget",
                budget,
            ],
        );
        (outcome.status, outcome.stdout)
    };
    let proved = "exact: true ε 0.6660, ln Γ -1.097\nMethod: a junction tree.\nproved: the true ε is at most 0.7\n";
    assert_eq!(gate("3.csv", "0.7", "inf"), (0, proved.to_owned()));
    assert_eq!(gate("3.csv", "0.6", "inf").0, 1);
    assert_eq!(gate("20.csv", "0.6", "1e-9").0, 3);
    assert_eq!(
        (
            gate("3.csv", "1.5", "1").0,
            gate("3.csv", "0.5", "-1").0,
            gate("3.csv", "0.5", "nan").0
        ),
        (2, 2, 2)
    );
}

#[test]
fn bounds_leave_the_exact_fields_null() {
    let found = congruo(
        coin_flips(&[20]).path(),
        &["weight", "t.thy", "20.csv", "--budget", "1e-9", "--json"],
    )
    .json();
    assert_eq!(
        (&found["format"], &found["method"]),
        (&1.into(), &"bounded".into())
    );
    assert_eq!(
        (found.get("ln_weight"), found.get("epsilon")),
        (Some(&Value::Null), Some(&Value::Null))
    );
}

#[test]
fn a_weight_of_zero_says_whose_fault_it_is() {
    let warnings = |name| congruo(&case(name), &["weight", "theory.thy", "beliefs.csv"]).stderr;
    assert!(warnings("bracketed-contradiction").contains("the theory is at fault"));
    assert!(!warnings("certain").contains("the theory is at fault"));
}

#[test]
fn the_export_names_its_atoms() {
    let folder = coin_flips(&[2]);
    assert_eq!(
        congruo(
            folder.path(),
            &["weight", "t.thy", "2.csv", "--dimacs", "t.cnf"]
        )
        .status,
        0
    );
    let text = fs::read_to_string(folder.path().join("t.cnf")).unwrap();
    assert!(
        text.starts_with("c t wmc\np cnf 4 2\n") && text.contains(" G(o1, o0)\n"),
        "{text}"
    );
}

#[test]
fn coherence_takes_the_weakest_domain() {
    let folder = coin_flips(&[2, 3]);
    let found = congruo(
        folder.path(),
        &["coherence", "t.thy", "2.csv", "3.csv", "--json"],
    )
    .json();
    let checked = congruo(folder.path(), &["check", "t.thy", "3.csv", "--json"]).json();
    assert_eq!(
        (&found["loss"], &found["structures"][1]),
        (&checked["loss"], &checked)
    );
    assert_eq!(
        (&found["weakest"], &found["groups"][0]["name"]),
        (&1.into(), &"transitive".into())
    );
    assert_near(found["epsilon"].as_f64().unwrap(), 341.0 / 512.0);
    let gated = congruo(
        folder.path(),
        &["coherence", "t.thy", "2.csv", "3.csv", "--epsilon", "0.5"],
    );
    assert!(
        gated.status == 1
            && gated
                .stdout
                .contains("true ε 0.6660 (exact), weakest: 3.csv"),
        "{}",
        gated.stdout
    );
    assert_eq!(
        congruo(folder.path(), &["coherence", "t.thy", "2.csv"]).status,
        2
    );
}
