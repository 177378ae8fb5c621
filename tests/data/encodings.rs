//! An encoding is declared, marked or UTF-8, and never guessed.

use crate::{ATOMS, Case, TABLE, THEORY, table};

fn declared(encoding: &str, bytes: impl AsRef<[u8]>) -> Case {
    table(THEORY, bytes).with(|options| options.encoding = Some(encoding.to_owned()))
}

#[test]
fn the_cure_for_a_legacy_encoding_works() {
    let bytes: Vec<u8> = TABLE.chars().map(|c| c as u8).collect();

    table(THEORY, &bytes).fails(&[
        "data.csv: line 3 is not valid UTF-8",
        "--encoding windows-1252",
    ]);
    assert_eq!(declared("windows-1252", &bytes).atoms(), ATOMS);
}

#[test]
fn the_cure_for_utf16_without_a_mark_works() {
    let bytes: Vec<u8> = TABLE.encode_utf16().flat_map(u16::to_le_bytes).collect();

    table(THEORY, &bytes).fails(&["data.csv", "--encoding utf-16le"]);
    assert_eq!(declared("utf-16le", &bytes).atoms(), ATOMS);
}

#[test]
fn a_mark_overrules_the_option_with_a_note() {
    let case = declared("shift_jis", format!("\u{feff}{TABLE}"));

    assert_eq!(case.atoms(), ATOMS);
    assert!(case.read().unwrap().notes()[0].contains("read as UTF-8"));
}

#[test]
fn bad_bytes_are_never_replaced() {
    table(THEORY, b"relation,p,x\nA,1,zo\xc3").fails(&["line 2 is not valid UTF-8"]);
    declared("shift_jis", b"relation,x,p\nA,\x81,1\n").fails(&["line 2 is not valid Shift_JIS"]);

    // The replacement character itself is text like any other.
    assert_eq!(
        table(THEORY, "relation,x,p\nA,\u{fffd},1\n").atoms(),
        "A(\u{fffd})=1"
    );
}

#[test]
fn a_character_may_lie_across_two_reads() {
    for padding in 0..4 {
        let name = "a".repeat(padding) + &"😀".repeat(40_000);
        let case = table(THEORY, format!("relation,x,p\nA,{name},1\n"));
        assert!(case.atoms() == format!("A({name})=1"), "{padding}");
    }
}
