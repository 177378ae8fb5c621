//! Any theory's relations, learned from facts; and models as ONNX.

use std::fs;
use std::path::Path;

use congruo::SoftStructure;
use congruo::neural::{LATENT, Model};
use congruo::onnx::{DecodeOptions, Decoder, Embeddings};

use crate::commands::{json, refuse, succeed, workplace};
use crate::data::bars;

const THEORY: &str = "relation long/1, longer/2, between/3
    order: longer(a, b) -> !longer(b, a)
    middle: between(a, b, c) -> longer(b, a) & longer(c, b)
    ends: longer(a, b) & long(b) -> long(a)";

/// All that is true of bars with these names and lengths, and all that is false.
fn write_facts(folder: &Path, objects: &[(String, usize)]) {
    let mut rows = vec!["relation,a,b,c,p".to_owned()];
    for (a, x) in objects {
        rows.push(format!("long,{a},,,{}", u8::from(*x > 1)));
        for (b, y) in objects {
            rows.push(format!("longer,{a},{b},,{}", u8::from(x > y)));
            rows.extend(
                objects
                    .iter()
                    .take(4)
                    .map(|(c, z)| format!("between,{a},{b},{c},{}", u8::from(x < y && y < z))),
            );
        }
    }
    fs::write(folder.join("facts.csv"), rows.join("\n")).unwrap();
    fs::write(folder.join("bars.thy"), THEORY).unwrap();
}

fn classes() -> Vec<(String, usize)> {
    (0..4).map(|length| (length.to_string(), length)).collect()
}

#[test]
fn every_decoder_learns_every_arity_and_is_the_same_as_onnx() {
    let folder = workplace();
    let folder = folder.path();
    write_facts(folder, &classes());
    for name in [
        "dc",
        "nn",
        "ntn:2",
        "transr",
        "hole",
        "rotation",
        "cycle",
        "partition",
    ] {
        let report = json(
            folder,
            &format!(
                "train --decoder {name} --mnist idx --theory bars.thy --facts facts.csv --steps 6 \
                 --batch 8 --out m"
            ),
        );
        assert!(
            report["accuracy"]
                .as_object()
                .unwrap()
                .keys()
                .eq(["long", "longer", "between"])
        );
        succeed(folder, "export m --decoders m.onnx");
        let (model, mut options) = (
            Model::load(&folder.join("m")).unwrap(),
            DecodeOptions::default(),
        );
        let points: Vec<f32> = (0..3 * LATENT).map(|at| (at as f32 * 1.7).sin()).collect();
        options.logits = true;
        let (theory, embeddings) = (
            model.theory().unwrap(),
            Embeddings::new(points.clone(), LATENT).unwrap(),
        );
        let logits = Decoder::load(folder.join("m.onnx"))
            .unwrap()
            .beliefs(&theory, &embeddings, &options)
            .unwrap();
        let chances = model
            .decoder(&theory)
            .unwrap()
            .beliefs(&theory, &embeddings, &DecodeOptions::default())
            .unwrap();
        for (relation, arity) in model.relations() {
            for (at, logit) in model
                .logits_of(
                    relation,
                    &Vec::from_iter(points.iter().map(|&x| f64::from(x))),
                )
                .unwrap()
                .into_iter()
                .enumerate()
            {
                let args = &[at / 9, at / 3 % 3, at % 3][3 - arity..];
                for found in
                    [&logits, &chances].map(|beliefs| beliefs.belief(relation, args).probability())
                {
                    assert!(
                        (found - 1.0 / (1.0 + (-logit).exp())).abs() < 1e-5,
                        "{name}: {relation}{args:?}"
                    );
                }
            }
        }
        assert_eq!(
            json(folder, "check bars.thy m --points 5")["sentences"][1]["groundings"],
            125
        );
        assert_eq!(
            json(folder, "prove bars.thy m --epsilon 1 --only order")["verdict"],
            "proved"
        );
    }
}

#[test]
fn facts_about_files_guide_a_transfer_and_held_out_ones_play_no_part() {
    let folder = workplace();
    let folder = folder.path();
    write_facts(folder, &classes());
    let source = json(
        folder,
        "train --decoder nn --mnist idx --theory bars.thy --facts facts.csv --steps 150 --batch \
         16 --out source",
    );
    assert!(
        source["accuracy"]
            .as_object()
            .unwrap()
            .values()
            .all(|own| own.as_f64().unwrap() > 0.9),
        "{source}"
    );
    fs::create_dir(folder.join("own")).unwrap();
    let files = Vec::from_iter((0..40).map(|image| (format!("{image}.png"), image % 4)));
    for ((name, _), pixels) in files.iter().zip(bars(40, false).0.chunks(784)) {
        image::save_buffer(
            folder.join("own").join(name),
            pixels,
            28,
            28,
            image::ColorType::L8,
        )
        .unwrap();
    }
    write_facts(folder, &files);
    let transfer = "transfer source --images own --size 28 --facts facts.csv --guide longer \
                    --steps 100 --batch 16 --out";
    let found = json(folder, &format!("{transfer} first"));
    assert!(
        found["accuracy"]["longer"].as_f64().unwrap() > 0.8
            && found["relations"][0]["guide"] == false,
        "{found}"
    );
    let text = fs::read_to_string(folder.join("facts.csv")).unwrap();
    fs::write(
        folder.join("facts.csv"),
        Vec::from_iter(text.lines().filter(|row| !row.starts_with("between"))).join("\n"),
    )
    .unwrap();
    assert!(json(folder, &format!("{transfer} second"))["accuracy"]["between"].is_null());
    let [first, second] = ["first", "second"].map(|name| Model::load(&folder.join(name)).unwrap());
    assert_eq!(first.embeddings(), second.embeddings());

    refuse(
        folder,
        "transfer source --images own --size 28 --facts facts.csv --guide between --out m",
        "has no facts",
    );
    refuse(
        folder,
        "transfer source --mnist idx --facts facts.csv --out m",
        "neither a label nor a file",
    );
    refuse(folder, "transfer source --mnist idx --out m", "--facts");
    refuse(
        folder,
        "train --mnist idx --facts facts.csv --out m",
        "--theory",
    );
}

#[test]
fn the_encoder_is_the_same_as_onnx() {
    let model = &crate::training::SOURCE;
    let runtime = rten::Model::load(model.encoder_as_onnx().unwrap()).unwrap();
    let pixels = Vec::from_iter(
        model
            .samples()
            .pixels(0)
            .iter()
            .map(|&pixel| f32::from(pixel) / 255.0),
    );
    let found = runtime
        .run_one(
            rten::ValueView::from_shape([1, 28, 28, 1], &pixels)
                .unwrap()
                .into(),
            None,
        )
        .unwrap();
    let (shape, found) = found.into_shape_vec::<f32, 2>().unwrap();
    assert!(
        shape == [1, LATENT]
            && found
                .iter()
                .zip(model.embeddings())
                .all(|(&a, b)| (f64::from(a) - b).abs() < 1e-4)
    );
}
