//! Generated theories print back, and no text makes a reader panic.

use congruo::{ShippedTheory, Theory};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use crate::{assert_prints_back, folder, parse};

const SIGNATURE: &str = "sort A, B  relation P(A), R(A, B) as table, \"not\"  given K(A, A)";

const PIECES: &[&str] = &[
    "(",
    ")",
    "{",
    "}",
    ",",
    ".",
    ":",
    ";",
    "!",
    "&",
    "|",
    "->",
    "<->",
    "=",
    "\"",
    "\\",
    "#",
    "\n",
    "\r",
    "\t",
    " ",
    "/",
    "0",
    "1",
    "-1",
    "99999999999999999999",
    "forall ",
    "exists ",
    " where ",
    " is ",
    " in ",
    " as ",
    "group ",
    "sort ",
    "given ",
    "pattern ",
    "exclusive ",
    "table",
    "exactly",
    "not ",
    "x",
    "G",
    "TF",
    "∀",
    "é",
    "漢",
    "\u{301}",
    "\u{200d}",
    "\u{1b}",
    "\u{feff}",
    "\u{2028}",
    "😀",
    "\\u{",
    "c ",
    "%",
];

/// Fully bracketed, so that the printer has to decide which brackets matter.
fn formula() -> impl Strategy<Value = String> {
    let leaves = &[
        "P(x)",
        "P(y)",
        "R(x, b)",
        "table(\"o\", \"o\")",
        "\"not\"",
        "true",
        "false",
        "(K(x, y) & x != y)",
    ];
    select(leaves)
        .prop_map(str::to_owned)
        .prop_recursive(5, 24, 3, |part| {
            let heads = &[
                "!",
                "forall x: A.",
                "exists b: B.",
                "exists atleast 2 x: A, y: A where K(x, y) | x = \"o\".",
            ];
            prop_oneof![
                (select(heads), part.clone()).prop_map(|(head, part)| format!("({head} {part})")),
                (
                    select(&[" & ", " | ", " xor ", " -> ", " <-> "]),
                    vec(part.clone(), 2..4)
                )
                    .prop_map(|(connective, parts)| format!("({})", parts.join(connective))),
                (
                    select(&["exactly", "atmost", "atleast"]),
                    vec(part.clone(), 1..3)
                )
                    .prop_map(|(bound, parts)| format!("{bound}(1, {})", parts.join(", "))),
                (part.clone(), part).prop_map(|(a, b)| format!("table({a}, {b}) {{ TF, FF }}")),
            ]
        })
}

fn edits() -> impl Strategy<Value = Vec<(Index, usize, &'static str)>> {
    vec((any::<Index>(), 0..6usize, select(PIECES)), 1..5)
}

/// `text` with some characters cut at each place, and a piece put there.
fn mutated(text: &str, edits: &[(Index, usize, &str)]) -> String {
    let mut chars: Vec<char> = text.chars().collect();
    for (place, cut, piece) in edits {
        let start = place.index(chars.len() + 1);
        chars.splice(start..chars.len().min(start + cut), piece.chars());
    }
    chars.into_iter().collect()
}

/// Either a theory that prints back, or a message that is safe to show.
fn assert_sound(result: congruo::Result<Theory>) {
    match result {
        Ok(theory) => assert_eq!(parse(&theory.to_string()).to_string(), theory.to_string()),
        Err(error) => assert!(
            error
                .to_string()
                .chars()
                .all(|c| c == '\n' || !c.is_control()),
            "{error:?}"
        ),
    }
}

fn config() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn generated_theories_print_back(first in formula(), second in formula()) {
        let theory = parse(&format!("{SIGNATURE} s: {first} group g {{ t: {second} }}"));
        assert_prints_back(&theory);
        assert_prints_back(&theory.joint().unwrap());
    }

    #[test]
    fn arbitrary_bytes_never_panic(bytes in vec(any::<u8>(), 0..80), name in select(&["t.thy", "t.cnf"])) {
        assert_sound(Theory::parse(&String::from_utf8_lossy(&bytes)));
        assert_sound(Theory::load(folder(&[(name, bytes)]).path().join(name)));
    }

    #[test]
    fn strings_of_tokens_never_panic(pieces in vec(select(PIECES), 0..120)) {
        for start in (0..pieces.len()).step_by(10) {
            assert_sound(Theory::parse(&pieces[start..].concat()));
        }
    }

    #[test]
    fn mutated_theories_never_panic(rule in formula(), edits in edits()) {
        let generated = format!("{SIGNATURE} s: {rule}");
        for text in ShippedTheory::all().iter().map(|shipped| -> &str { shipped.source() }).chain([&*generated]) {
            assert_sound(Theory::parse(&mutated(text, &edits)));
        }
    }

    #[test]
    fn mutated_dimacs_never_panics(edits in edits()) {
        let (cnf, labels) = ("c 1 Car\nc 2 Bus\np cnf 3 2\n-1 -2 0\n1 2 -3 0\n", "var,label\n1,Car\n2,Bus\n3,Red\n");
        let (bad_cnf, bad_labels) = (mutated(cnf, &edits), mutated(labels, &edits));
        let folder = folder(&[("cnf", cnf), ("bad.cnf", &bad_cnf), ("labels", &bad_labels)]);
        assert_sound(Theory::load(folder.path().join("bad.cnf")));
        assert_sound(Theory::load_dimacs(folder.path().join("cnf"), Some(&folder.path().join("labels"))));
    }
}
