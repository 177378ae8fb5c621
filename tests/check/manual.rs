//! The commands that the README and the manual show print what they say.
//!
//! In a `console` block, a line that starts with `$ ` is run, and the lines after it must be its
//! output, where `…` stands for any number of lines. A block marked `file=NAME` is saved under that
//! name.

use std::process::Command;

use super::{Desk, root};

fn matches(expected: &[&str], found: &[&str]) -> bool {
    match expected.split_first() {
        Some((&"…", rest)) => (0..=found.len()).any(|skipped| matches(rest, &found[skipped..])),
        Some((line, rest)) => found.first() == Some(line) && matches(rest, &found[1..]),
        None => found.is_empty(),
    }
}

fn follow(page: &str) {
    let (text, desk) = (
        std::fs::read_to_string(root().join(page)).unwrap(),
        Desk::with(&[]),
    );
    std::os::unix::fs::symlink(root().join("examples"), desk.0.path().join("examples")).unwrap();
    let judgments = root().join("../shared/data/judges/judgments.csv");
    std::os::unix::fs::symlink(&judgments, desk.0.path().join("judgments.csv")).unwrap();
    let binary = std::path::Path::new(env!("CARGO_BIN_EXE_congruo"));
    let path = format!(
        "{}:{}",
        binary.parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let mut commands = 0;
    for (info, block) in text
        .split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.split_once('\n'))
    {
        if let Some((_, name)) = info.split_once(" file=") {
            std::fs::write(desk.0.path().join(name), block).unwrap();
        }
        for step in format!("\n{block}")
            .split("\n$ ")
            .skip(1)
            .filter(|_| info == "console")
        {
            let lines: Vec<&str> = step.trim_end().lines().collect();
            if lines[0].contains("judgments.csv")
                && !judgments.exists()
                && std::env::var_os("CI").is_none()
            {
                eprintln!("skipped: {} is missing", judgments.display());
                continue;
            }
            let script = format!("exec 2>&1; {}", lines[0]);
            let output = Command::new("sh")
                .args(["-c", &script])
                .current_dir(desk.0.path())
                .env("PATH", &path)
                .output()
                .unwrap();
            let found = String::from_utf8(output.stdout).unwrap();
            assert!(
                matches(&lines[1..], &found.lines().collect::<Vec<_>>()),
                "{page}: `{}` printed\n{found}",
                lines[0]
            );
            commands += 1;
        }
    }
    assert!(commands > 0, "{page} has no commands");
}

#[test]
fn the_readme_is_true() {
    follow("README.md");
}

#[test]
fn the_tutorial_is_true() {
    follow("docs/tutorial.md");
}

#[test]
fn the_page_on_diagnosis_is_true() {
    follow("docs/diagnosis.md");
}

#[test]
fn the_recipes_are_true() {
    follow("docs/recipes.md");
}

#[test]
fn the_page_on_audits_is_true() {
    follow("docs/audit.md");
}

#[test]
fn the_page_on_importing_is_true() {
    follow("docs/import.md");
}

#[test]
fn the_page_on_gates_is_true() {
    follow("docs/gates.md");
}

#[test]
fn the_pages_on_the_theory_itself_are_true() {
    follow("docs/questions.md");
    follow("docs/examples.md");
}
