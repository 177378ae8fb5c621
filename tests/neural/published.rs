//! The published study: its report follows from its rows, and faults in those rows are found.

use std::fs;
use std::path::{Path, PathBuf};

use crate::commands::{json, refuse, succeed, workplace};
use crate::study::{Row, assert_same_files, files, number, rows};

fn published() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/study")
}

#[test]
fn mistakes_are_explained() {
    let folder = workplace();
    let (folder, table) = (
        folder.path(),
        fs::read_to_string(published().join("runs.csv")).unwrap(),
    );
    let first = &rows(&published().join("runs.csv"))[0];
    let altered = |name: &str, column: &str, value: &str| {
        let mut row = first.clone();
        row.insert(column.into(), value.into());
        let [header, cells] = [
            row.keys().cloned().collect::<Vec<_>>(),
            row.into_values().collect(),
        ];
        fs::write(
            folder.join(name),
            format!("{}\n{}\n", header.join(","), cells.join(",")),
        )
        .unwrap();
    };
    altered("nan", "source_data_con_a", "NaN");
    altered("over", "target_accuracy_G", "1.5");
    altered("other", "target_accuracy_G", "0.123");
    altered("longer", "target_steps", "7");
    altered("faster", "source_learning_rate", "0.5");
    altered("dotted", "source_steps", "2.000");
    altered("later", "format", "2");
    altered("script", "decoder", "<script>");
    fs::write(folder.join("all"), &table).unwrap();
    fs::write(folder.join("cut"), &table[..table.len() - 200]).unwrap();
    fs::write(folder.join("short"), "decoder,beta\ndc,1\n").unwrap();
    succeed(folder, "study --merge all --out done");
    for (line, message) in [
        (
            "study --merge nan",
            "nan: line 2, column `source_data_con_a`",
        ),
        ("study --merge over", "not a number from 0 to 1"),
        (
            "study --merge all other",
            "different numbers for grid-dc-beta1-seed0",
        ),
        ("study --merge all longer", "`target_steps` is 7 here"),
        (
            "study --merge all faster",
            "`source_learning_rate` is 0.5 here",
        ),
        (
            "study --merge dotted",
            "not a whole number without separators",
        ),
        (
            "study --merge later",
            "the version of Congruo that wrote it",
        ),
        ("study --merge script", "one of dc, nn, ntn, hole, transr"),
        ("study --merge cut", "line 61"),
        ("study --merge short", "no column `format`"),
        ("study --merge source", "source: "),
        ("study --merge idx", "no runs.csv"),
        ("study --merge", "no results to report"),
        ("study --merge all --preset cpu", "cannot be used with"),
        ("study --beta 2", "choose 1, 4, 8 or 12"),
        ("study --mnist idx --count 3", "neighbouring labels"),
        (
            "study --mnist idx --out done",
            "`preset` is quick here, but cpu",
        ),
        (
            "study --mnist idx --out done --preset cpu --seed 3",
            "`digits` is sha256:",
        ),
        (
            "study --mnist idx --count 64 --out all",
            "a folder that you can write to",
        ),
    ] {
        refuse(folder, line, message);
    }
    assert!(!folder.join("study").exists());
}

#[test]
fn the_published_report_is_what_its_rows_give() {
    let folder = workplace();
    fs::create_dir(folder.path().join("rows")).unwrap();
    for (name, text) in files(&published()) {
        if name.ends_with(".csv")
            || ["comparator.svg", "reconstructions.svg"].contains(&name.as_str())
        {
            fs::write(folder.path().join("rows").join(name), text).unwrap();
        }
    }
    succeed(folder.path(), "study --merge rows");
    assert_same_files(&published(), &folder.path().join("study"));
}

#[test]
fn the_published_tables_agree_with_plain_arithmetic() {
    let (runs, report) = (
        rows(&published().join("rescaled.csv")),
        files(&published())["report.md"].replace('−', "-"),
    );
    let column = |name: &str| runs.iter().map(|row| number(row, name)).collect::<Vec<_>>();
    let cell = |section: &str, name: &str, at: usize| {
        let mut lines = report.split(section).nth(1).unwrap().lines();
        lines
            .find(|line| line.starts_with(&format!("| {name} |")))
            .unwrap()
            .split(" | ")
            .nth(at + 1)
            .unwrap()
    };
    let losses = ["con_a", "con_i_t", "con_i_a", "con_i_r"];

    // Spearman's ρ is also the correlation of how many values each one beats, less how many beat
    // it.
    let wins = |all: Vec<f64>| {
        all.iter()
            .map(|a| all.iter().map(|b| f64::from(a.total_cmp(b) as i8)).sum())
            .collect()
    };
    let dot = |a: &Vec<f64>, b: &Vec<f64>| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    for region in ["data", "interpolation", "extrapolation"] {
        for (at, loss) in losses.iter().enumerate() {
            let (a, b) = (
                wins(column(&format!("source_{region}_{loss}"))),
                wins(column("held_out")),
            );
            let rho = dot(&a, &b) / (dot(&a, &a) * dot(&b, &b)).sqrt();
            let shown: f64 = cell("(Table 4)", region, at)
                .split(' ')
                .next()
                .unwrap()
                .parse()
                .unwrap();
            assert!((shown - rho).abs() <= 0.005, "{region} {loss}: {rho}");
        }
    }

    // Each reading of λ is shown from its own runs.
    for (reading, table) in [("rescaled", "rescaled.csv"), ("sum", "runs.csv")] {
        let runs = rows(&published().join(table));
        let [a, b] = ["source_interpolation_con_a", "held_out"]
            .map(|name| wins(runs.iter().map(|row| number(row, name)).collect()));
        let rho = dot(&a, &b) / (dot(&a, &a) * dot(&b, &b)).sqrt();
        let shown = cell(
            "The paper's Table 4.",
            &format!("interpolation, {reading}"),
            0,
        );
        assert_eq!(shown, format!("{rho:.2}"));
    }

    let larger = |row: &Row, loss| {
        number(row, &format!("source_data_{loss}")).max(number(row, &format!("target_data_{loss}")))
    };
    for decoder in ["DC", "NN", "NTN", "HolE", "TransR"] {
        for (at, summed) in [&losses[..]]
            .into_iter()
            .chain(losses.chunks(1))
            .enumerate()
        {
            let mean = |beta: &'static str| {
                let own = runs
                    .iter()
                    .filter(|row| row["decoder"] == decoder.to_lowercase() && row["beta"] == beta);
                let sums: Vec<f64> = own
                    .map(|row| summed.iter().map(|loss| larger(row, loss)).sum())
                    .collect();
                (sums.iter().sum::<f64>() / sums.len() as f64, beta)
            };
            let (least, beta) = ["1", "4", "8", "12"]
                .map(mean)
                .into_iter()
                .min_by(|a, b| a.0.total_cmp(&b.0))
                .unwrap();
            let shown = cell("(Table 1)", decoder, at);
            assert!(
                shown.starts_with(&format!("{least:.3} ±"))
                    && shown.contains(&format!("({beta})<br>")),
                "{shown}"
            );
        }
    }
}

#[test]
fn a_seed_that_is_partly_done_leaves_the_verdicts_standing() {
    let (folder, table) = (
        workplace(),
        fs::read_to_string(published().join("runs.csv")).unwrap(),
    );
    let extra = table
        .lines()
        .nth(1)
        .unwrap()
        .replacen("dc,1,0,", "dc,1,9,", 1);
    let claims = |name: &str, text: String| {
        fs::write(folder.path().join(name), text).unwrap();
        json(
            folder.path(),
            &format!("study --merge {name} --out {name}-out"),
        )["claims"]
            .clone()
    };
    assert_eq!(
        claims("more", format!("{table}{extra}\n")),
        claims("all", table.clone())
    );
    assert!(
        files(&folder.path().join("more-out"))["report.md"].contains("lacks grid-dc-beta4-seed9, ")
    );
    let fewer = claims(
        "fewer",
        table.trim_end().rsplit_once('\n').unwrap().0.into(),
    );
    assert!(
        fewer
            .as_array()
            .unwrap()
            .iter()
            .all(|claim| claim["verdict"] == "unclear")
    );
}
