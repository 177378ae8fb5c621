//! `check` and the commands built on it, as a user runs them.

mod arithmetic;
mod audit;
mod cases;
mod cliffs;
mod clusters;
mod command;
mod constructs;
mod diagnosis;
mod files;
mod gate;
mod import;
#[cfg(unix)]
mod long;
mod manual;
mod observed;
mod opener;
mod output;
#[cfg(feature = "testing")]
mod program;
mod properties;
mod questions;
mod recursion;
mod scale;
mod slices;
mod suggest;
mod verdicts;
mod wide;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

const TRANSITIVE: &str = "transitive: G(i,j) & G(j,k) -> G(i,k)";

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).to_owned()
}

fn mnist(file: &str) -> String {
    root()
        .join("examples/mnist")
        .join(file)
        .display()
        .to_string()
}

struct Output {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Output {
    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("status {}: {}", self.status, self.stderr))
    }

    #[track_caller]
    fn refused(&self, parts: &[&str]) {
        assert_eq!(
            (self.status, self.stdout.as_str()),
            (2, ""),
            "{}",
            self.stderr
        );
        assert!(
            parts.iter().all(|part| self.stderr.contains(part)),
            "{parts:?} are not all in: {}",
            self.stderr
        );
    }
}

fn run_in(folder: &Path, args: &[&str]) -> Output {
    let output = Command::new(env!("CARGO_BIN_EXE_congruo"))
        .current_dir(folder)
        .args(args)
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Output {
        status: output.status.code().unwrap(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

/// A scratch folder to run commands in.
struct Desk(tempfile::TempDir);

impl Desk {
    fn with(files: &[(&str, &str)]) -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        files
            .iter()
            .for_each(|(name, text)| std::fs::write(desk.0.path().join(name), text).unwrap());
        desk
    }

    fn run(&self, args: &[&str]) -> Output {
        run_in(self.0.path(), args)
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }
}

#[track_caller]
fn assert_close(found: f64, expected: f64) {
    assert!(
        found == expected || (found - expected).abs() <= 1e-5 * expected.abs() + 1e-30,
        "{found:e} is not {expected:e}"
    );
}

/// A number that is uniform on (0, 1), and a function of `key` alone.
fn noise(key: &[usize]) -> f64 {
    let mix = |state: u64, &part: &usize| {
        let state = (state ^ part as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (state ^ state >> 29)
            .wrapping_mul(0xbf58_476d_1ce4_e5b9)
            .rotate_left(31)
    };
    ((key.iter().chain(&[1]).fold(7, mix) >> 12) as f64 + 0.5) / (1u64 << 52) as f64
}
