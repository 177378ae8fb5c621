//! `suggest`, `audit` and `import --for` read the files that `check` reads.

use std::io::Write;

use serde_json::Value;

use super::{Desk, root};

/// The same table in each way that it may be saved.
fn saved_forms(header: &[&str], rows: &[Vec<String>]) -> Vec<(&'static str, Vec<u8>)> {
    let delimited = |separator: &str| {
        let lines = rows.iter().map(|row| row.join(separator) + "\n");
        header.join(separator) + "\n" + &lines.collect::<String>()
    };
    let record = |row: &Vec<String>| {
        let cell = |text: &String| {
            text.parse::<f64>()
                .map_or(text.as_str().into(), Value::from)
        };
        Value::from_iter(header.iter().copied().zip(row.iter().map(cell)))
    };
    let lines: String = rows
        .iter()
        .map(|row| format!("{}\n", record(row)))
        .collect();

    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    zipped.write_all(delimited(",").as_bytes()).unwrap();
    let marked = format!("\u{feff}{}", delimited("\t"));

    vec![
        ("plain.csv", delimited(",").into()),
        ("semicolons.csv", delimited(";").into()),
        (
            "titled.csv",
            format!("Exported results\n\n{}", delimited(",")).into(),
        ),
        (
            "wide.tsv",
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ),
        ("zipped.csv.gz", zipped.finish().unwrap()),
        (
            "records.json",
            Value::from_iter(rows.iter().map(record)).to_string().into(),
        ),
        ("lines.jsonl", lines.into()),
    ]
}

/// Runs `line` with each form as its last argument, and returns the part of the JSON that all share.
#[track_caller]
fn same_for_all(desk: &Desk, line: &[&str], forms: Vec<(&str, Vec<u8>)>, pointer: &str) -> Value {
    let mut first = None;
    for (name, bytes) in forms {
        std::fs::write(desk.0.path().join(name), bytes).unwrap();
        let report = desk.run(&[line, &[name, "--json"]].concat()).json();
        let part = report.pointer(pointer).unwrap().clone();
        assert_eq!(first.get_or_insert(part.clone()), &part, "{name}");
    }
    first.unwrap()
}

fn row(cells: [&str; 3]) -> Vec<String> {
    cells.map(str::to_owned).into()
}

#[test]
fn a_table_of_labels_means_the_same_however_it_is_saved() {
    let rows: Vec<_> = (0..40)
        .map(|n| {
            row([
                &format!("e{n}"),
                ["0.9", "0.1", "0.2"][n % 3],
                ["0.8", "0.7", "0.3"][n % 3],
            ])
        })
        .collect();
    let forms = || saved_forms(&["id", "dog", "pet"], &rows);
    let desk = Desk::with(&[("tree.csv", "parent,child\npet,dog\npet,cat\n")]);

    let violations = same_for_all(
        &desk,
        &["check", "pet(x) -> dog(x)"],
        forms(),
        "/sentences/0/violations",
    );
    assert_eq!(violations, 13);

    let rules = same_for_all(&desk, &["suggest"], forms(), "/rules");
    assert_eq!(rules[0]["text"], "dog(x) -> pet(x)");

    let kept = same_for_all(&desk, &["import", "tree.csv", "--for"], forms(), "/rules");
    assert_eq!(kept, 1);
}

#[test]
fn a_log_means_the_same_however_it_is_saved() {
    let rows = [
        ["p", "q", "p"],
        ["q", "r", "q"],
        ["r", "p", "r"],
        ["q", "p", "p"],
    ]
    .map(row);
    let forms = saved_forms(&["left", "right", "winner"], &rows);
    let ranking = same_for_all(&Desk::with(&[]), &["audit"], forms, "/judges/0/ranking");
    assert_eq!(ranking[0]["name"], "p");
}

#[test]
fn arrays_and_parquet_hold_the_same_facts() {
    let fixtures = root().join("tests/data/fixtures");
    let read = |name| (name, std::fs::read(fixtures.join(name)).unwrap());
    let forms = ["none.parquet", "bfloat16.safetensors"].map(read).into();

    // The one fact of G is G(zoë, ann).
    let line = ["suggest", "--min-support", "1", "--all"];
    let rules = same_for_all(&Desk::with(&[]), &line, forms, "/rules");
    let texts: Vec<&Value> = rules
        .as_array()
        .unwrap()
        .iter()
        .map(|rule| &rule["text"])
        .collect();
    assert!(
        texts.contains(&&"G(x, y) & G(x, z) -> y = z".into()),
        "{texts:?}"
    );
}

#[test]
fn blank_nodes_of_two_graphs_stay_apart() {
    let desk = Desk::with(&[
        (
            "one.ttl",
            "_:b <http://example.org/owns> <http://example.org/car> .\n",
        ),
        (
            "two.ttl",
            "_:b <http://example.org/owns> <http://example.org/van> .\n",
        ),
    ]);
    let rule = "owns(x, y) & owns(x, z) -> y = z";
    let report = desk
        .run(&[
            "check",
            rule,
            "one.ttl",
            "two.ttl",
            "--missing",
            "0",
            "--json",
        ])
        .json();
    assert_eq!(report["sentences"][0]["violations"], 0);
}
