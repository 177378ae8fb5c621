//! `congruo study`, at a size that takes seconds.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crate::commands::{json, refuse, succeed, workplace};

const TINY: &str = "study --mnist idx --source-steps 2 --target-steps 1 --count 64 --points 6";

pub type Row = BTreeMap<String, String>;

pub fn rows(path: &Path) -> Vec<Row> {
    let text = fs::read_to_string(path).unwrap();
    let mut lines = text
        .lines()
        .map(|line| line.split(',').map(String::from).collect::<Vec<_>>());
    let header = lines.next().unwrap();
    lines
        .map(|cells| header.iter().cloned().zip(cells).collect())
        .collect()
}

pub fn number(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap()
}

/// The plain files of a folder.
pub fn files(folder: &Path) -> BTreeMap<String, String> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_file());
    paths
        .map(|path| {
            (
                path.file_name().unwrap().to_str().unwrap().into(),
                fs::read_to_string(path).unwrap(),
            )
        })
        .collect()
}

pub fn assert_same_files(a: &Path, b: &Path) {
    let (a, b) = (files(a), files(b));
    assert!(a.keys().eq(b.keys()), "{:?} and {:?}", a.keys(), b.keys());
    a.iter()
        .for_each(|(name, text)| assert!(*text == b[name], "{name} differs"));
}

#[test]
fn a_row_holds_what_the_single_commands_find() {
    let folder = workplace();
    let folder = folder.path();
    succeed(
        folder,
        &format!("{TINY} --decoder hole --beta 4 --seed 7 --arm grid,theory"),
    );
    for (table, theory) in [
        ("runs.csv", ""),
        ("with-theory.csv", " --theory ordinality"),
    ] {
        let [row] = &rows(&folder.join("study").join(table))[..] else {
            panic!("{table} must have one row")
        };
        assert_eq!(
            [&row["decoder"], &row["beta"], &row["seed"]],
            ["hole", "4", "7"]
        );
        let lines = [
            (
                "source",
                "train --decoder hole --mnist idx --beta 4 --steps 2".to_owned(),
            ),
            (
                "target",
                format!(
                    "transfer source --count 64 --steps 1 --warm-up {}{theory}",
                    row["warm_up"]
                ),
            ),
        ];
        for (domain, line) in lines {
            let rate = &row[&format!("{domain}_learning_rate")];
            let report = json(
                folder,
                &format!("{line} --seed 7 --learning-rate {rate} --out {domain}"),
            );
            for (relation, accuracy) in report["accuracy"].as_object().unwrap() {
                assert_eq!(
                    *accuracy,
                    number(row, &format!("{domain}_accuracy_{relation}"))
                );
            }
            assert!(
                report["held_out"]
                    .as_f64()
                    .is_none_or(|mean| (mean - number(row, "held_out")).abs() < 1e-6)
            );
            for region in ["data", "interpolation", "extrapolation"] {
                let line = format!(
                    "check ordinality {domain} --columns --region {region} --points 6 \
                     --region-seed 7"
                );
                for group in json(folder, &line)["groups"].as_array().unwrap() {
                    let kept = number(
                        row,
                        &format!("{domain}_{region}_{}", group["name"].as_str().unwrap()),
                    );
                    assert!(
                        (kept / group["loss"].as_f64().unwrap() - 1.0).abs() < 1e-6,
                        "{line}: {group}"
                    );
                }
            }
        }
    }
}

#[test]
fn parts_merge_to_the_whole_and_finished_work_is_not_repeated() {
    let folder = workplace();
    let (folder, tiny) = (folder.path(), format!("{TINY} --beta 1"));
    succeed(
        folder,
        &format!("{tiny} --decoder dc,nn --out whole --threads 2"),
    );
    succeed(folder, &format!("{tiny} --decoder nn --out b --threads 1"));
    succeed(folder, &format!("{tiny} --decoder dc --out a"));
    assert_eq!(
        json(folder, "study --merge b a a/runs.csv --out merged")["runs"],
        2
    );
    assert_same_files(&folder.join("whole"), &folder.join("merged"));
    assert!(files(&folder.join("whole"))["report.md"].starts_with("# Too few runs to judge"));

    let listed = json(
        folder,
        &format!("{tiny} --decoder dc,ntn --out merged --list"),
    );
    assert_eq!(
        [&listed["cells"][0]["done"], &listed["cells"][1]["done"]],
        [true, false]
    );
    // With nothing to do, not even the images are read.
    succeed(
        folder,
        &format!(
            "{} --decoder dc,nn --out merged",
            tiny.replace("idx", "absent")
        ),
    );
    assert!(!folder.join("merged/models").exists());

    // A cell that lost its row is measured again from its models.
    let (model, cell) = (
        folder.join("a/models/grid-dc-beta1-seed0.safetensors"),
        "cells/grid-dc-beta1-seed0.csv",
    );
    let written = || fs::metadata(&model).unwrap().modified().unwrap();
    let before = written();
    [cell, "runs.csv"]
        .iter()
        .for_each(|name| fs::remove_file(folder.join("a").join(name)).unwrap());
    succeed(folder, &format!("{tiny} --decoder dc --out a"));
    assert_eq!(
        (written(), rows(&folder.join("a").join(cell))),
        (before, rows(&folder.join("whole").join(cell)))
    );

    // A cell that fails does not take the others with it.
    fs::copy(
        folder.join("source"),
        folder.join("a/models/source-nn-beta1-seed0.safetensors"),
    )
    .unwrap();
    refuse(
        folder,
        &format!("{tiny} --decoder nn,ntn --out a"),
        "other settings",
    );
    assert!(
        rows(&folder.join("a/runs.csv"))
            .iter()
            .map(|row| &row["decoder"])
            .eq(["dc", "ntn"])
    );
}

#[test]
fn a_shareable_copy_is_not_taken_for_a_cells_model() {
    let folder = workplace();
    let (folder, line) = (folder.path(), format!("{TINY} --decoder hole --beta 1"));
    // With the test labels in order, the copy has the same ranks as the model.
    let labels = folder.join("idx/t10k-labels-idx1-ubyte");
    let mut bytes = fs::read(&labels).unwrap();
    bytes[8..].sort_unstable();
    fs::write(labels, bytes).unwrap();
    succeed(folder, &line);
    fs::create_dir_all(folder.join("other/models")).unwrap();
    let model = "models/source-hole-beta1-seed0.safetensors";
    succeed(
        folder,
        &format!("export study/{model} --shareable other/{model}"),
    );
    refuse(
        folder,
        &format!("{line} --out other"),
        "other settings or images",
    );
}

#[test]
fn every_decoder_gets_the_same_trials_and_runs_with_its_best() {
    let folder = workplace();
    succeed(
        folder.path(),
        &format!("{TINY} --tune --decoder ntn --beta 1"),
    );
    let (trials, row) = (
        rows(&folder.path().join("study/tuning.csv")),
        &rows(&folder.path().join("study/runs.csv"))[0],
    );
    let tried = |decoder: &'static str| {
        trials
            .iter()
            .filter(move |trial| trial["decoder"] == decoder)
    };
    let settings =
        |trial: &Row| ["domain", "learning_rate", "warm_up"].map(|column| trial[column].clone());
    for decoder in ["nn", "ntn", "hole", "transr"] {
        assert!(
            tried(decoder).count() == 6
                && tried(decoder).map(settings).eq(tried("dc").map(settings))
        );
    }
    for domain in ["source", "target"] {
        let own = tried("ntn").filter(|trial| trial["domain"] == domain).rev();
        let best = own
            .max_by(|a, b| number(a, "validation").total_cmp(&number(b, "validation")))
            .unwrap();
        assert_eq!(
            row[&format!("{domain}_learning_rate")],
            best["learning_rate"]
        );
    }
}

#[test]
fn the_presets_have_their_cells() {
    let folder = workplace();
    for (flags, count) in [
        ("--preset quick", 10),
        ("--preset cpu", 60 + 15 + 2),
        ("--preset paper", 100),
        ("--preset cpu --arm rescaled,mean", 60 + 60),
        ("--preset cpu --arm confirm,switched", 26 + 10),
        ("--preset cpu --arm confirm --decoder dc --beta 8", 2),
        ("--preset cpu --decoder hole --seed 0", 4 + 1),
        ("--preset cpu --beta 1 --seed 9", 5),
        ("--preset cpu --arm large --decoder hole --beta 1,4", 2),
    ] {
        assert_eq!(
            json(folder.path(), &format!("study --list {flags}"))["cells"]
                .as_array()
                .unwrap()
                .len(),
            count
        );
    }
}

#[test]
fn a_switched_cell_differs_from_its_twin_in_the_warm_up_alone() {
    let folder = workplace();
    succeed(
        folder.path(),
        &format!("{TINY} --arm confirm,switched --decoder nn,hole --seed 3"),
    );
    for (decoder, tuned) in [("nn", 300), ("hole", 0)] {
        let [mut twin, switched] = ["confirm", "switched"].map(|arm| {
            let path = folder.path().join(format!(
                "study/models/{arm}-{decoder}-beta1-seed3.safetensors"
            ));
            congruo::neural::Model::load(&path)
                .unwrap()
                .report()
                .settings
                .clone()
        });
        assert_eq!(twin.warm_up, tuned);
        twin.warm_up = 300 - tuned;
        assert_eq!(twin, switched);
    }
    assert!(files(&folder.path().join("study"))["report.md"].contains("| HolE | 1 |"));
}
