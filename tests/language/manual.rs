//! The examples and tables of docs/language.md.

use congruo::{Beliefs, CheckOptions, ShippedTheory, Theory, check};

use crate::{assert_prints_back, folder, names, parse};

const MANUAL: &str = include_str!("../../docs/language.md");

fn blocks(language: &str) -> Vec<&'static str> {
    MANUAL
        .split("```")
        .filter_map(|block| block.strip_prefix(language))
        .collect()
}

#[test]
fn examples_parse_without_warnings_and_name_what_they_say() {
    assert!(blocks("thy").len() >= 7);
    for text in blocks("thy") {
        let theory = parse(text);
        assert!(theory.warnings().is_empty(), "{:?}", theory.warnings());
        assert_prints_back(&theory);
        let comments = text
            .lines()
            .filter_map(|line| line.split_once('#'))
            .flat_map(|(_, text)| text.split([' ', ',']));
        for name in comments.filter(|word| word.contains('_')) {
            assert!(names(&theory).contains(&name), "{name}");
        }
    }
    let theory = Theory::load(folder(&[("t", blocks("cnf")[0])]).path().join("t")).unwrap();
    assert!(MANUAL.contains(&format!("`clause_2: {}`", theory.sentences()[1].text())));
}

#[test]
fn every_pattern_and_shipped_theory_is_listed_as_it_is() {
    for line in include_str!("../../theories/patterns.thy")
        .lines()
        .filter_map(|line| line.strip_prefix("pattern "))
    {
        let (name, rest) = line.split_once('(').unwrap();
        let usage = if rest.starts_with("R, S") {
            format!("{name}(S)")
        } else {
            name.to_owned()
        };
        let theory = parse(&format!("R is {usage}"));
        let meaning = match theory.sentences() {
            [only] => format!("`{}`", only.text().replace('|', "\\|")),
            _ => names(&theory).join(", ").replace("R_", ""),
        };
        assert!(
            MANUAL.contains(&format!("| `{usage}` | {meaning} |")),
            "{usage}: {meaning}"
        );
    }
    for shipped in ShippedTheory::all() {
        assert!(MANUAL.contains(&format!("\n| `{}` | ", shipped.name())));
    }
}

#[test]
fn a_draw_has_exactly_one_outcome() {
    let beliefs = [("win", 0.5), ("tie", 0.3), ("lose", 0.2)]
        .into_iter()
        .fold(Beliefs::new(), |beliefs, (name, p)| {
            beliefs.probabilities(name, &[1, 1], vec![p; 1])
        });
    for (declaration, expected) in [("", 0.47), ("exclusive win, tie, lose", 1.0)] {
        let theory = parse(&format!(
            "{declaration} s: exactly(1, win(a,b), tie(a,b), lose(a,b))"
        ));
        let probability = (-check(&theory, &beliefs, &CheckOptions::default())
            .unwrap()
            .loss)
            .exp();
        assert!((probability - expected).abs() < 1e-6, "{probability}");
    }
}
