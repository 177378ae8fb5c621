//! An error keeps the notes on how the files were read.

use crate::{Case, THEORY, pairs, table};

const TITLED: &str = "My run\nann\tG\tbo\t0.5\n";
const NOTES: [&str; 2] = [
    "data.csv: read without a header",
    "data.csv: took what stands above line 2 for a title",
];

#[track_caller]
fn fails_with_notes(case: Case, fault: &str) {
    case.fails(&[fault, NOTES[0], NOTES[1]]);
    assert_eq!(
        case.atoms().matches(NOTES[0]).count(),
        1,
        "{}",
        case.atoms()
    );
}

#[test]
fn at_every_stage() {
    let with_row = |row: &str| table(THEORY, format!("{TITLED}bo\tG\tbo\t0.5\n{row}\n"));

    fails_with_notes(with_row("bo\tG\tann\t0.2x"), "is not a number");
    fails_with_notes(with_row("bo\tG\tann\t7"), "[0, 1]");
    fails_with_notes(with_row("ann\tG\tbo\t0.25"), "rows disagree");
    fails_with_notes(
        with_row("").file("more.csv", ""),
        "more.csv: the file is empty",
    );
    fails_with_notes(
        with_row("").with(|options| options.filter = pairs("9=a")),
        "no column `9`",
    );
}
