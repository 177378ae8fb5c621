//! Reading data: every format and layout, as people save them, and damaged.

mod arrays;
mod encodings;
mod fuzz;
mod layouts;
mod notes;
#[cfg(feature = "cli")]
mod real;
mod tables;

use std::io::Write;
use std::path::{Path, PathBuf};

use congruo::io::{self, ReadOptions};
use congruo::{Beliefs, SoftStructure, Theory};

const THEORY: &str = "relation G/2, A/1  rule: G(x, y) -> A(x)";
/// What the fixtures and most tables here hold, as [`atoms`] writes it.
const ATOMS: &str =
    "G(ann,ann)=0.5 G(ann,zoë)=0.25 G(zoë,ann)=1 G(zoë,zoë)=0.125 A(ann)=0.75 A(zoë)=0";
const TABLE: &str = "\
relation,x,y,p
G,ann,ann,0.5
G,ann,zoë,0.25
G,zoë,ann,1
G,zoë,zoë,0.125
A,ann,,0.75
A,zoë,,0
";

/// A folder of public data that is not in the repository. Only CI must have it.
fn shared(folder: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../shared/data")
        .join(folder);
    if !path.exists() && std::env::var_os("CI").is_none() {
        eprintln!("skipped: {} is missing", path.display());
        return None;
    }
    assert!(path.exists(), "{} is missing", path.display());
    Some(path)
}

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("tests/data/fixtures")
            .join(name),
    )
    .unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Every listed atom with its probability, in the order of the theory and of the domains.
fn atoms(theory: &Theory, beliefs: &Beliefs<'_>) -> String {
    let mut out = Vec::new();
    for relation in theory.relations() {
        let mut tuples = vec![(Vec::new(), Vec::new())];
        for &sort in relation.sorts() {
            let sort = &theory.sorts()[sort];
            let names = beliefs
                .names(sort)
                .unwrap_or_else(|| (0..beliefs.size(sort)).map(|n| n.to_string()).collect());
            let longer = |(objects, shown): &(Vec<usize>, Vec<String>)| {
                let with = |(object, name): (usize, &String)| {
                    (
                        [&objects[..], &[object]].concat(),
                        [&shown[..], std::slice::from_ref(name)].concat(),
                    )
                };
                names.iter().enumerate().map(with).collect::<Vec<_>>()
            };
            tuples = tuples.iter().flat_map(longer).collect();
        }
        for (objects, names) in tuples {
            let probability = beliefs.belief(relation.name(), &objects).probability();
            if !probability.is_nan() {
                out.push(format!(
                    "{}({})={probability}",
                    relation.name(),
                    names.join(",")
                ));
            }
        }
    }
    out.join(" ")
}

/// Files in a scratch folder, and how to read them.
struct Case {
    folder: tempfile::TempDir,
    theory: Theory,
    sources: Vec<String>,
    options: ReadOptions,
}

impl Case {
    fn new(theory: &str) -> Self {
        let (folder, theory) = (tempfile::tempdir().unwrap(), Theory::parse(theory).unwrap());
        Self {
            folder,
            theory,
            sources: Vec::new(),
            options: ReadOptions::default(),
        }
    }

    /// Adds a source, which is a file's name or `NAME=` before one.
    fn file(mut self, source: &str, bytes: impl AsRef<[u8]>) -> Self {
        let (prefix, name) = source.split_at(source.find('=').map_or(0, |place| place + 1));
        let path = self.folder.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        self.sources.push(format!("{prefix}{}", path.display()));
        self
    }

    fn with(mut self, change: impl FnOnce(&mut ReadOptions)) -> Self {
        change(&mut self.options);
        self
    }

    fn read(&self) -> congruo::Result<Beliefs<'static>> {
        io::read(&self.theory, &self.sources, &self.options)
    }

    /// The atoms, or else the error.
    fn atoms(&self) -> String {
        self.read().map_or_else(
            |error| error.to_string(),
            |beliefs| atoms(&self.theory, &beliefs),
        )
    }

    #[track_caller]
    fn fails(&self, parts: &[&str]) {
        let error = self.read().expect_err("it should be refused").to_string();
        assert!(
            parts.iter().all(|part| error.contains(part)),
            "{parts:?} are not all in: {error}"
        );
    }
}

fn table(theory: &str, text: impl AsRef<[u8]>) -> Case {
    Case::new(theory).file("data.csv", text)
}

fn list(items: &str) -> Vec<String> {
    items.split(',').map(str::to_owned).collect()
}

fn pairs(items: &str) -> Vec<(String, String)> {
    items
        .split(',')
        .filter_map(|item| item.split_once('='))
        .map(|(a, b)| (a.to_owned(), b.to_owned()))
        .collect()
}
