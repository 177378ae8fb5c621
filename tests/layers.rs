//! Imports go one way: a layer names only itself and those below it, and no task reaches inside
//! another.

mod source_tree;

use std::path::Path;

use source_tree::sources;

const LAYERS: [&str; 12] = [
    "base", "logic", "lang", "data", "query", "ground", "engine", "infer", "onnx", "tasks",
    "neural", "front",
];

/// The paths that a `use` tree, or a plain path, at the start of `tokens` stands for.
fn expand(tokens: &mut &[String], mut path: Vec<String>, found: &mut Vec<Vec<String>>) {
    let first = tokens.split_off_first().unwrap();
    if first == "{" {
        while tokens[0] != "}" {
            expand(tokens, path.clone(), found);
            *tokens = &tokens[tokens
                .iter()
                .position(|token| token == "," || token == "}")
                .unwrap()..];
            *tokens = &tokens[usize::from(tokens[0] == ",")..];
        }
        *tokens = &tokens[1..];
        return;
    }
    if first == "super" {
        _ = path.pop()
    } else {
        path.push(first.clone())
    }
    if tokens.len() > 2 && tokens[0] == ":" && tokens[1] == ":" {
        *tokens = &tokens[2..];
        expand(tokens, path, found);
    } else {
        found.push(path);
    }
}

/// Every path within the crate that the code of a module names, from the root.
fn named(module: &[String], code: &str, starts: &[&str]) -> Vec<Vec<String>> {
    let code: String = code
        .lines()
        .flat_map(|line| [line.split("//").next().unwrap(), " "])
        .collect();
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let spaced: String = code
        .chars()
        .map(|c| {
            if is_word(c) {
                c.to_string()
            } else {
                format!(" {c} ")
            }
        })
        .collect();
    let (tokens, mut found): (Vec<String>, _) = (
        spaced.split_whitespace().map(str::to_owned).collect(),
        Vec::new(),
    );
    for at in (1..tokens.len() - 3)
        .filter(|&at| tokens[at - 1] != ":" || tokens[at - 2] != ":")
        .filter(|&at| tokens[at + 1] == ":")
    {
        match tokens[at].as_str() {
            "crate" => expand(&mut &tokens[at + 3..], Vec::new(), &mut found),
            "super" => expand(&mut &tokens[at..], module.to_vec(), &mut found),
            start if starts.contains(&start) => expand(&mut &tokens[at..], Vec::new(), &mut found),
            _ => {}
        }
    }
    found
}

/// Why `module` may not name `path`. `exports` are the paths that the root gives under their last
/// names.
fn fault(module: &[String], path: &[String], exports: &[Vec<String>]) -> Option<String> {
    let layer = |path: &[String]| {
        LAYERS
            .iter()
            .position(|layer| path.first().is_some_and(|first| first == layer))
    };
    let home = exports
        .iter()
        .find(|export| export.last() == path.first())
        .map_or(path, Vec::as_slice);
    let upwards = layer(home) > layer(module);
    let sideways = module[0] == "tasks"
        && path.len() > 1
        && path[0] == "tasks"
        && module.len() > 1
        && path[1] != module[1];
    (upwards || sideways).then(|| format!("{} names {}", module.join("::"), path.join("::")))
}

fn exports() -> Vec<Vec<String>> {
    named(&[], include_str!("../src/lib.rs"), &LAYERS)
}

#[test]
fn no_layer_imports_from_one_above_it() {
    let (root, exports, mut faults) = (
        Path::new(env!("CARGO_MANIFEST_DIR")).join("src"),
        exports(),
        Vec::new(),
    );
    for file in LAYERS.iter().flat_map(|layer| sources(&root.join(layer))) {
        let relative = file.strip_prefix(&root).unwrap().with_extension("");
        let module: Vec<String> = relative
            .iter()
            .map(|part| part.to_string_lossy().into())
            .filter(|part| part != "mod")
            .collect();
        let paths = named(
            &module,
            &format!("; ; {}", std::fs::read_to_string(&file).unwrap()),
            &[],
        );
        faults.extend(
            paths
                .iter()
                .filter_map(|path| fault(&module, path, &exports)),
        );
    }
    assert_eq!(faults, Vec::<String>::new());
    let outside = sources(&root).into_iter().filter(|file| {
        !LAYERS
            .iter()
            .chain(&["testing"])
            .any(|layer| file.starts_with(root.join(layer)))
    });
    assert_eq!(
        outside.count(),
        2,
        "only lib.rs and main.rs belong to no layer"
    );
}

#[test]
fn a_wrong_import_is_seen_however_it_is_written() {
    let faults = |module: [&str; 2], code: &str| {
        let module = module.map(str::to_owned);
        named(&module, &format!("; ; {code} ; ;"), &[])
            .iter()
            .filter_map(|path| fault(&module, path, &exports()))
            .count()
    };
    assert_eq!(
        faults(
            ["data", "io"],
            "use crate::{Error, base::{Clock, Wide}, Theory};"
        ),
        0
    );
    assert_eq!(
        faults(
            ["data", "io"],
            "use crate::{Error, engine::{Engine, Plan}, Theory};"
        ),
        2
    );
    assert_eq!(
        faults(["data", "io"], "let x = super::super::query::cubes(y);"),
        1
    );
    assert_eq!(
        faults(["engine", "plan"], "use crate::{CheckOptions, lint};"),
        2
    );
    assert_eq!(
        faults(
            ["tasks", "lint"],
            "use crate::tasks::weight::measure; use crate::check;"
        ),
        1
    );
}
