//! Every kind of error in a theory's text, against a snapshot. `BLESS=1` writes the snapshot again.

use congruo::Theory;

const SNAPSHOT: &str = "tests/language/errors.txt";

#[test]
fn messages_match_the_snapshot() {
    let snapshot = std::fs::read_to_string(SNAPSHOT)
        .unwrap()
        .replace("\r\n", "\n");
    let mut actual = String::new();
    for case in snapshot.split("=====\n").skip(1) {
        let text = case.split("\n-----\n").next().unwrap().trim_end();
        let message = Theory::parse(text).expect_err(text);
        actual += &format!("=====\n{text}\n-----\n{message}\n");
    }
    if std::env::var_os("BLESS").is_some() {
        return std::fs::write(SNAPSHOT, actual).unwrap();
    }
    for (actual, expected) in actual.split("=====\n").zip(snapshot.split("=====\n")) {
        assert!(
            actual == expected,
            "{actual}\nbut the snapshot has\n{expected}"
        );
    }
}

#[test]
fn quoted_text_cannot_steer_a_terminal() {
    for text in [
        "s: a \u{1b}[31m",
        "relation a\ns: \"\u{1b}]0;\u{7}\u{202e}\" # \u{9b}2J",
        "s: \u{202e}",
    ] {
        let message = Theory::parse(text).unwrap_err().to_string();
        assert!(
            message
                .chars()
                .all(|c| c == '\n' || !(c.is_control() || c == '\u{202e}')),
            "{message:?}"
        );
    }
}

#[test]
fn a_long_line_is_quoted_around_the_fault() {
    let half = "é(x) & ".repeat(5_000);
    let message = Theory::parse(&format!("s: {half}? & {half}a"))
        .unwrap_err()
        .to_string();
    assert!(
        message.len() < 600 && message.contains("<theory>:1:35004") && message.contains("& ? &"),
        "{message}"
    );
}
