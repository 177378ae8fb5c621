//! The reference values in `tests/cases`, which come from a brute-force evaluator in 60-digit
//! arithmetic.

use serde_json::Value;

use super::{root, run_in};

fn assert_contains(found: &Value, expected: &Value, place: &str) {
    match (found, expected) {
        (_, Value::Object(fields)) => fields.iter().for_each(|(key, value)| {
            assert_contains(&found[key], value, &format!("{place}.{key}"))
        }),
        (Value::Array(found), Value::Array(expected)) => {
            assert!(
                found.len() == expected.len()
                    || place.ends_with("worst") && found.len() > expected.len(),
                "{place}"
            );
            found
                .iter()
                .zip(expected)
                .enumerate()
                .for_each(|(n, (a, b))| assert_contains(a, b, &format!("{place}[{n}]")));
        }
        (Value::Number(a), Value::Number(b)) if b.is_f64() => {
            let (a, b) = (a.as_f64().unwrap(), b.as_f64().unwrap());
            assert!(
                (a - b).abs() <= 1e-5 * b.abs() + 1e-30,
                "{place}: {a:e} is not {b:e}"
            );
        }
        _ => assert_eq!(found, expected, "{place}"),
    }
}

#[test]
fn every_reference_check_gives_its_values_at_any_thread_count() {
    let mut runs = 0;
    for folder in std::fs::read_dir(root().join("tests/cases"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let cases: Vec<Value> =
            serde_json::from_slice(&std::fs::read(folder.join("case.json")).unwrap()).unwrap();
        for case in cases.iter().filter(|case| case["args"][0] == "check") {
            let args: Vec<&str> = case["args"]
                .as_array()
                .unwrap()
                .iter()
                .map(|arg| arg.as_str().unwrap())
                .collect();
            let with = |threads: &str| {
                run_in(
                    &folder,
                    &[&args[..], &["--json", "--threads", threads]].concat(),
                )
            };
            let (one, several) = (with("1"), with("5"));
            assert_contains(
                &one.json(),
                &case["expect"],
                &format!("{} {args:?}", folder.display()),
            );
            assert_eq!(one.stdout, several.stdout, "{}", folder.display());
            runs += 1;
        }
    }
    assert_eq!(runs, 54);
}
