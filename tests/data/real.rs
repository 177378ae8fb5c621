//! The command on real files, against their published values.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::arrays::floats;
use crate::{Case, TABLE, THEORY, gzip, shared};

/// The JSON of `congruo check` on these sources, with `flags` split at spaces.
fn check(theory: &str, sources: &[String], flags: &str, stdin: &[u8]) -> Value {
    let mut command = Command::new(env!("CARGO_BIN_EXE_congruo"));
    command
        .args(["check", "--json", theory])
        .args(sources)
        .args(flags.split_whitespace());
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(stdin).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

fn files(folder: &str, names: &str) -> Vec<String> {
    let folder = shared(folder);
    names
        .split(' ')
        .map(|name| folder.join(name).display().to_string())
        .collect()
}

/// A sentence's violations and groundings.
fn counts(check: &Value, sentence: usize) -> [u64; 2] {
    ["violations", "groundings"].map(|key| check["sentences"][sentence][key].as_u64().unwrap())
}

#[test]
fn standard_input_is_read_as_a_file_is() {
    let case = Case::new(THEORY).file("data.csv", TABLE);
    let from_file = check("G(x, y) -> A(x)", &case.sources, "", b"");
    assert_eq!(counts(&from_file, 0), [1, 4]);
    assert_eq!(
        check(
            "G(x, y) -> A(x)",
            &["-".to_owned()],
            "",
            &gzip(TABLE.as_bytes())
        ),
        from_file
    );
}

#[test]
#[ignore = "needs ../shared/data/kg/family"]
fn no_family_has_a_fathers_brother_who_is_no_uncle() {
    let files = files("kg/family", "facts.tsv train.tsv valid.tsv test.tsv");
    let check = check("kinship", &files, "--only fathers_brother --missing 0", b"");
    assert_eq!(counts(&check, 0), [0, 3007u64.pow(3)]);
    assert_eq!(check["sentences"][0]["premise"]["holds"], 2167);
}

#[test]
#[ignore = "needs ../shared/data/kg/umls and kg/nations"]
fn graphs_have_their_known_entities() {
    for (folder, entities) in [("kg/umls", 135), ("kg/nations", 14)] {
        let files = files(folder, "train.tsv valid.tsv test.tsv");
        let text: String = files
            .iter()
            .map(|file| std::fs::read_to_string(file).unwrap())
            .collect();
        let relations: std::collections::BTreeSet<_> = text
            .lines()
            .filter_map(|row| row.split('\t').nth(1))
            .collect();
        let rule: Vec<String> = relations
            .iter()
            .map(|name| format!("\"{name}\"(x, x)"))
            .collect();
        assert_eq!(
            counts(&check(&rule.join(" | "), &files, "--missing 0", b""), 0)[1],
            entities
        );
    }
}

#[test]
#[ignore = "needs ../shared/data/judges"]
fn gpt4_contradicts_itself_as_often_as_is_known() {
    let files = files("judges", "judgments.csv");
    let theory = "sort Question, Answer  relation W(Question, Answer, Answer)
        asymmetric: W(q, a, b) -> !W(q, b, a)
        transitive: forall q, a, b, c where a != b & b != c & a != c. W(q, a, b) & W(q, b, c) -> \
                  W(q, a, c)";
    let case = Case::new(theory).file("judge.thy", theory);
    let flags = "--args question_id,first,second --outcome score --map 1=W --missing skip";
    let alone = check(
        &case.sources[0],
        &files,
        &format!("{flags} --where judge=gpt4"),
        b"",
    );
    assert_eq!(
        [counts(&alone, 0), counts(&alone, 1)],
        [[226, 1600], [82, 4800]]
    );
    let split = check(
        &case.sources[0],
        &files,
        &format!("{flags} --by judge --repeats mean"),
        b"",
    );
    assert_eq!(split["parts"]["gpt4"]["sentences"], alone["sentences"]);
    assert_eq!(split["parts"].as_object().unwrap().len(), 6);
}

/// With every belief 0.5, the clauses hold with the probability of their models among all 2^41
/// worlds.
#[test]
#[ignore = "needs ../shared/data/road-r"]
fn road_r_has_its_known_number_of_models() {
    let files = files("road-r", "requirements_dimacs.txt labels.tsv");
    let labels = congruo::io::read_names(files[1].as_ref()).unwrap();
    let named = format!("--joint --labels {}", files[1]);
    let text = format!("{}\n{}\n", labels.join(","), ["0.5"; 41].join(","));
    let matrix = floats("2, 41", &[0.5; 82]);
    for (bytes, flags) in [
        (text.as_bytes(), &*named),
        (&matrix, &named),
        (&matrix, "--joint"),
    ] {
        let weight = check(&files[0], &["-".to_owned()], flags, bytes)["proxy_weight"]
            .as_f64()
            .unwrap();
        assert!(
            (weight * 2f64.powi(41) / 4_985_868.0 - 1.0).abs() < 1e-5,
            "{weight}"
        );
    }
}
