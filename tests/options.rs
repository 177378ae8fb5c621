//! The library names an option as data, so that the command and Python can each spell it.

mod source_tree;

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use source_tree::sources;

/// These print command lines for the user to run.
const PRINT_COMMANDS: [&str; 3] = ["front/cli", "front/study", "tasks/audit/report.rs"];

/// Each line of the source that is neither a comment nor a test, with its file.
fn code() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut lines = Vec::new();
    for path in sources(&root) {
        let file = path.strip_prefix(&root).unwrap().display().to_string();
        if file.contains("tests") {
            continue;
        }
        let text = std::fs::read_to_string(&path).unwrap();
        let before_tests = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let code = before_tests
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"));
        lines.extend(code.map(|line| (file.clone(), line.to_owned())));
    }
    lines
}

/// The names of the `--flags` in a text.
fn flags(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_lowercase() && c != '-')
        .filter_map(|word| word.strip_prefix("--"))
        .filter(|name| name.starts_with(|c: char| c.is_ascii_lowercase()))
}

fn help(args: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_congruo"))
        .args(args)
        .arg("--help")
        .output()
        .unwrap();
    String::from_utf8(output.stdout).unwrap()
}

/// The flags of every command.
fn known_flags() -> BTreeSet<String> {
    let overview = help(&[]);
    let commands = overview
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| name.starts_with(|c: char| c.is_ascii_lowercase()));
    let helps: String = commands.map(|name| help(&[name])).collect();

    helps
        .lines()
        .filter(|line| line.trim_start().starts_with('-'))
        .filter_map(|line| flags(line).next())
        .map(str::to_owned)
        .collect()
}

#[test]
fn the_library_spells_no_flag() {
    let known = known_flags();
    assert!(known.contains("missing"));

    let spelled: Vec<(String, String)> = code()
        .into_iter()
        .filter(|(file, _)| !PRINT_COMMANDS.iter().any(|place| file.starts_with(place)))
        .filter(|(_, line)| !line.contains("`congruo "))
        .filter(|(_, line)| flags(line).any(|name| known.contains(name)))
        .collect();
    assert!(spelled.is_empty(), "{spelled:#?}");
}

#[test]
fn every_option_that_an_error_names_exists() {
    let known = known_flags();
    let code = code();
    let named: BTreeSet<&str> = code
        .iter()
        .flat_map(|(_, line)| line.split("option(\"").skip(1))
        .filter_map(|rest| rest.split('"').next())
        .collect();
    assert!(named.contains("missing"));

    let unknown: Vec<&str> = named
        .into_iter()
        .filter(|&name| !known.contains(name))
        .collect();
    assert!(unknown.is_empty(), "{unknown:?}");
}
