//! The theory language, DIMACS and the shipped theories, through the public API.

mod dimacs;
mod errors;
mod files;
mod limits;
mod manual;
mod random;
mod shipped;
mod syntax;

use std::fmt::Debug;

use congruo::{Sentence, Theory};
use tempfile::TempDir;

#[track_caller]
fn parse(text: &str) -> Theory {
    Theory::parse(text).unwrap_or_else(|error| panic!("{error}"))
}

fn names(theory: &Theory) -> Vec<&str> {
    theory.sentences().iter().map(Sentence::name).collect()
}

/// Everything in a theory but how and where it was written.
fn structure(theory: &Theory) -> Vec<String> {
    let all = format!("{theory:#?}");
    let lines = all
        .lines()
        .map(str::trim)
        .take_while(|line| !line.starts_with("warnings:"));
    lines
        .filter(|line| !line.starts_with("text:") && !line.starts_with("origin:"))
        .map(str::to_owned)
        .collect()
}

#[track_caller]
fn assert_prints_back(theory: &Theory) {
    assert!(
        structure(&parse(&theory.to_string())) == structure(theory),
        "{theory}"
    );
}

#[track_caller]
fn assert_fails(result: congruo::Result<impl Debug>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "no `{words}` in: {message}");
}

/// A folder that holds `files`.
fn folder(files: &[(&str, impl AsRef<[u8]>)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    folder
}
