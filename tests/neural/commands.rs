//! The commands, run as a user would.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use congruo::neural::Model;
use serde_json::Value;
use tempfile::TempDir;

use crate::data::{serve, write_idx};
use crate::training::SOURCE;

/// A folder with the checkpoint `source`, and bars in `idx`.
pub fn workplace() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    write_idx(&folder.path().join("idx"), true);
    SOURCE.save(&folder.path().join("source")).unwrap();
    folder
}

/// Any download goes to a local server that has nothing.
fn run(folder: &Path, line: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_congruo"));
    command
        .env("CONGRUO_MNIST_URL", serve(1, |_| None))
        .env("CONGRUO_CACHE", folder.join("cache"));
    command
        .current_dir(folder)
        .args(line.split(' '))
        .output()
        .unwrap()
}

pub fn succeed(folder: &Path, line: &str) -> String {
    let output = run(folder, line);
    assert!(
        output.status.success(),
        "{line}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

pub fn refuse(folder: &Path, line: &str, message: &str) {
    let output = run(folder, line);
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(2) && stderr.contains(message),
        "{line}: {stderr}"
    );
}

pub fn json(folder: &Path, line: &str) -> Value {
    serde_json::from_str(&succeed(folder, &format!("{line} --json"))).unwrap()
}

#[test]
fn every_decoder_trains_and_reports() {
    let folder = workplace();
    for name in ["dc", "nn", "ntn", "transr", "hole"] {
        let report = json(
            folder.path(),
            &format!("train --decoder {name} --mnist idx --steps 2 --batch 8 --out m"),
        );
        assert_eq!(
            (&report["format"], &report["steps"], &report["decoder"]),
            (&1.into(), &2.into(), &name.into())
        );
        assert!(
            report["accuracy"]
                .as_object()
                .unwrap()
                .keys()
                .eq(["G", "E", "L", "S", "P"])
        );
        assert_eq!(report["masks"].is_object(), name == "dc");
    }
    assert!(!folder.path().join("m.partial").exists());
}

#[test]
fn any_domain_can_be_the_source_or_the_target() {
    let folder = workplace();
    let (folder, brief) = (folder.path(), "--steps 1 --batch 4 --out m");
    succeed(folder, "blockstacks --count 64 --out stacks");
    assert_eq!(
        json(folder, &format!("train --images stacks {brief}"))["image"],
        serde_json::json!([64, 64, 3])
    );
    assert_eq!(
        json(
            folder,
            &format!("transfer source --images stacks --size 28 {brief}")
        )["image"][2],
        1
    );
    assert_eq!(
        json(
            folder,
            &format!("transfer source --count 64 --size 128 {brief}")
        )["image"][0],
        128
    );
    let table = succeed(
        folder,
        &format!("transfer source --mnist idx --guide G,isEqual {brief}"),
    );
    assert_eq!(
        (
            table.matches("guide").count(),
            table.matches("held out").count()
        ),
        (2, 3)
    );
}

#[test]
fn a_checkpoint_scores_as_its_exported_beliefs_do() {
    let folder = workplace();
    let folder = folder.path();
    let losses = ["data", "interpolation", "extrapolation --reach 2"].map(|region| {
        let region = format!("--region {region} --points 12 --region-seed 4");
        succeed(folder, &format!("export source --beliefs b.npz {region}"));
        let loss = json(folder, &format!("check ordinality source {region}"))["loss"].clone();
        assert_eq!(
            loss,
            json(folder, "check ordinality b.npz --logits")["loss"]
        );
        loss.as_f64().unwrap()
    });
    assert!(losses[0] != losses[1] && losses[1] != losses[2]);
    assert_eq!(
        json(
            folder,
            "coherence ordinality source source --points 12 --region-seed 4"
        )["loss"],
        losses[0]
    );
    assert_eq!(
        json(folder, "weight ordinality source --points 2")["method"],
        "exact"
    );
    fs::write(
        folder.join("own.thy"),
        "sort Bar\nrelation isLess(Bar, Bar)\nnever: !isLess(a, a)",
    )
    .unwrap();
    assert_eq!(
        json(folder, "check own.thy source")["sentences"][0]["groundings"],
        40
    );

    succeed(
        folder,
        "export source --embeddings e.npz --reconstructions r.png",
    );
    assert_eq!(
        fs::read(folder.join("r.png")).unwrap()[16..24],
        [0, 0, 1, 24, 0, 0, 0, 56]
    );
    assert!(fs::metadata(folder.join("e.npz")).unwrap().len() > 40 * 11 * 8);
}

#[test]
fn a_checkpoint_keeps_the_whole_theory_that_it_was_trained_with() {
    let folder = workplace();
    let folder = folder.path();
    fs::write(
        folder.join("base.thy"),
        "sort Bar\nrelation isLess(Bar, Bar)\nnever: !isLess(a, a)",
    )
    .unwrap();
    fs::write(
        folder.join("own.thy"),
        "import \"base.thy\"\nisLess is transitive",
    )
    .unwrap();
    let line = "transfer source --mnist idx --steps 3 --batch 8 --out m --theory own.thy \
                --theory-weight 0.5";
    let kept = json(folder, line)["settings"]["consistency"].clone();
    assert!(
        kept["theory"].as_str().unwrap().contains("!isLess(a, a)") && kept["weight"] == 0.5,
        "{kept}"
    );
    assert!(succeed(folder, line).contains("not zero-shot"));
}

#[test]
fn a_shareable_copy_has_the_beliefs_and_no_images() {
    let folder = workplace();
    succeed(folder.path(), "export source --shareable copy.safetensors");
    let copy = Model::load(&folder.path().join("copy.safetensors")).unwrap();
    assert!(
        copy.samples().ranks().is_empty() && copy.ranks().is_sorted() && copy.ranks().len() == 40
    );
    let losses = ["source", "copy.safetensors"]
        .map(|name| json(folder.path(), &format!("check ordinality {name}")));
    let [whole, copied] = losses.map(|found| found["loss"].as_f64().unwrap());
    assert!((whole / copied - 1.0).abs() < 1e-6);
}

#[test]
fn the_shipped_models_show_the_papers_point() {
    let folder = workplace();
    let rise = |model: &str| {
        let line = |region| format!("check ordinality {model} --only con_a --region {region}");
        let [data, beside] = ["data", "interpolation"]
            .map(|region| json(folder.path(), &line(region))["loss"].clone());
        beside.as_f64().unwrap() / data.as_f64().unwrap()
    };
    assert!(rise("digits-dc") < 1.5 && rise("digits-nn") > 3.0);
    assert_eq!(
        json(
            folder.path(),
            "transfer digits-nn --mnist idx --steps 1 --batch 4 --out m"
        )["decoder"],
        "nn"
    );
    // A file of the user's comes first.
    fs::rename(
        folder.path().join("source"),
        folder.path().join("digits-nn"),
    )
    .unwrap();
    assert_eq!(
        json(folder.path(), "check ordinality digits-nn --only con_i_r")["sentences"][0]["groundings"],
        40
    );
}

#[test]
fn mistakes_are_explained() {
    let folder = workplace();
    let folder = folder.path();
    fs::write(
        folder.join("cut"),
        &fs::read(folder.join("source")).unwrap()[..9000],
    )
    .unwrap();
    fs::write(folder.join("labels.csv"), "mine").unwrap();
    for (line, message) in [
        ("train --out m", "the download failed"),
        (
            "train --mnist idx --decoder rescal --out m",
            "choose dc, nn",
        ),
        ("train --mnist idx --out absent/m", "a folder that exists"),
        ("train --mnist idx --steps 0 --out m", "steps is 0"),
        (
            "transfer source --guide Q --out m",
            "it has G, E, L, S and P",
        ),
        ("transfer source --out source", "would replace this input"),
        ("transfer source --count 3 --out m", "neighbouring labels"),
        ("transfer labels.csv --out m", "not a checkpoint"),
        ("blockstacks --out .", "already has a labels.csv"),
        ("export source --beliefs b.csv", "ends in .npz"),
        ("check ordinality cut", "cut: the checkpoint is damaged"),
        ("check ordinality source source", "a whole set of beliefs"),
        (
            "check ordinality source --reach 1",
            "only for extrapolation",
        ),
        (
            "check ordinality source --region interpolation --points 9000",
            "at most 5000",
        ),
        (
            "check ordinality labels.csv --region interpolation",
            "only a checkpoint",
        ),
        ("check knows(a,b) source", "knows"),
        (
            "export digits-dc --reconstructions r.png",
            "holds no images",
        ),
        (
            "train --mnist idx --out m --theory-weight 2",
            "--theory <THEORY>",
        ),
        (
            "train --mnist idx --out m --theory ordinality --theory-weight NaN",
            "weight is NaN",
        ),
        (
            "train --mnist idx --out m --theory ordinality --theory-objects 0",
            "objects is 0",
        ),
        (
            "train --mnist idx --out m --theory knows(a,b)",
            "cannot learn the theory's `knows`",
        ),
        (
            "train --mnist idx --out m --theory G(a)",
            "each of two arguments",
        ),
        (
            "train --mnist idx --out m --theory G(a,\"3\")",
            "no constants",
        ),
        (
            "train --mnist idx --out m --theory G(a,b)&!G(b,a)",
            "no beliefs can satisfy",
        ),
        (
            "train --mnist idx --out m --theory G(a,b)&G(c,d)&G(e,f)->G(g,h)",
            "fewer --theory-objects",
        ),
    ] {
        refuse(folder, line, message);
    }
    assert!(!folder.join("m").exists());
}

#[cfg(unix)]
#[test]
fn ctrl_c_saves_the_run_and_it_goes_on_to_the_same_bytes() {
    use std::io::{BufRead, BufReader, Read};

    let folder = workplace();
    let (folder, line) = (
        folder.path(),
        "train --mnist idx --steps 200 --batch 2 --ratio 1 --decoder hole --out",
    );
    let mut command = Command::new(env!("CARGO_BIN_EXE_congruo"));
    command
        .current_dir(folder)
        .args(line.split(' '))
        .arg("broken")
        .stderr(std::process::Stdio::piped());
    let mut child = command.spawn().unwrap();
    let (mut notes, mut said) = (BufReader::new(child.stderr.take().unwrap()), String::new());
    notes.read_line(&mut said).unwrap();
    assert!(said.contains("step 100 of 200"), "{said}");
    Command::new("sh")
        .args(["-c", &format!("kill -INT {}", child.id())])
        .status()
        .unwrap();
    notes.read_to_string(&mut said).unwrap();
    assert!(
        child.wait().unwrap().code() == Some(130) && said.contains("saved in broken.partial"),
        "{said}"
    );

    let again = run(folder, &format!("{line} broken"));
    assert!(String::from_utf8_lossy(&again.stderr).contains("going on from step 1"));
    succeed(folder, &format!("{line} whole"));
    assert!(fs::read(folder.join("broken")).unwrap() == fs::read(folder.join("whole")).unwrap());
}
