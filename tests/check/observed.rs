//! What `lint` says of relations: which are undetermined, and which have only one value.

use std::collections::BTreeMap;

use congruo::Theory;
use congruo::lint::{LintOptions, lint};
use serde_json::json;

use super::{Desk, noise};

const LABELS: [&str; 5] = ["A", "B", "C", "D", "E"];

/// By label, whether the clause has it, and with which sign.
type Clause = [Option<bool>; 5];

fn random_clause(seed: usize, number: usize) -> Clause {
    std::array::from_fn(|label| {
        let chance = noise(&[seed, number, label]);
        (chance < 0.45 || label == number % 5).then_some(noise(&[label, seed, number]) < 0.5)
    })
}

fn text(clauses: &[Clause]) -> String {
    let literal = |(sign, name): (&Option<bool>, &str)| {
        sign.map(|sign| format!("{}{name}(x)", if sign { "" } else { "!" }))
    };
    let sentence = |(number, clause): (usize, &Clause)| {
        format!(
            "c{number}: {}\n",
            Vec::from_iter(clause.iter().zip(LABELS).filter_map(literal)).join(" | ")
        )
    };
    let sentences = String::from_iter(clauses.iter().enumerate().map(sentence));
    format!("relation A/1, B/1, C/1, D/1, E/1\n{sentences}")
}

/// The labels on which two of the `solutions` differ, though they agree on the `observed`.
fn undetermined(solutions: &[u32], observed: u32) -> Vec<&'static str> {
    let mut first = BTreeMap::new();
    let differing = solutions.iter().fold(0, |all, &own| {
        all | (*first.entry(own & observed).or_insert(own) ^ own)
    });
    names(differing)
}

fn names(set: u32) -> Vec<&'static str> {
    (0..5)
        .filter(|label| set >> label & 1 == 1)
        .map(|label| LABELS[label])
        .collect()
}

#[test]
fn random_theories_of_labels_agree_with_their_listed_solutions() {
    let mut counts = [0; 3];
    for seed in 0..60 {
        let clauses = Vec::from_iter((0..5 + seed % 5).map(|number| random_clause(seed, number)));
        let obeys = |world: u32, clause: &Clause| {
            (0..5).any(|label| clause[label] == Some(world >> label & 1 == 1))
        };
        let solutions =
            Vec::from_iter((0..32).filter(|&world| clauses.iter().all(|own| obeys(world, own))));
        if solutions.is_empty() {
            continue;
        }

        // Past 32 sentences, each question is first put to those near it.
        let copies = if seed % 2 == 0 { 1 } else { 7 };
        let mut options = LintOptions::default();
        options.size = 2;
        options.budget = std::time::Duration::MAX;
        options.observed = Some(vec!["A".to_owned(), "B".to_owned()]);
        let found = lint(
            &Theory::parse(&text(&clauses.repeat(copies))).unwrap(),
            &options,
        )
        .unwrap();

        let open = undetermined(&solutions, 0b11);
        assert_eq!(found.undetermined.unwrap(), open, "seed {seed}");
        assert_eq!(
            found.never_true,
            names(!solutions.iter().fold(0, |all, own| all | own))
        );
        assert_eq!(
            found.never_false,
            names(solutions.iter().fold(31, |all, own| all & own))
        );

        let bit = |name: &String| 1 << LABELS.iter().position(|label| label == name).unwrap();
        let more: Vec<u32> = found.also_observe.unwrap().iter().map(bit).collect();
        let enough = 0b11 + more.iter().sum::<u32>();
        assert!(undetermined(&solutions, enough).is_empty());
        assert!(
            more.iter()
                .all(|one| !undetermined(&solutions, enough - one).is_empty())
        );

        counts[0] += usize::from(open.len() < 3);
        counts[1] += found.never_true.len();
        counts[2] += found.never_false.len();
    }
    assert!(counts.iter().all(|&count| count >= 5), "{counts:?}");
}

#[test]
fn the_successor_determines_the_order_only_with_a_closure() {
    let desk = Desk::with(&[]);
    let asked = |theory| {
        desk.run(&["lint", theory, "--observed", "S", "--json"])
            .json()
    };
    assert_eq!(
        asked("ordinality")["undetermined"],
        json!(["G", "E", "L", "P"])
    );
    assert_eq!(asked("ordinality_defined")["undetermined"], json!([]));

    let full = asked("ordinality_full");
    assert_eq!(full["undetermined"], json!(["G", "E", "L"]));
    let pair = &full["ambiguities"][0];
    assert_eq!(pair["sizes"]["objects"], 2);
    let differing = format!("{}{}", pair["first"], pair["second"]);
    assert!(
        differing.contains("G(") && !differing.contains("S("),
        "{pair}"
    );
}

#[test]
fn facts_numbers_and_categorical_variables_count_as_known() {
    let theory =
        "relation adult/1, win/1, tie/1, lose/1, copy/1, spare/1  given known/1  number age/1
        exclusive win, tie, lose
        grown: adult(x) <-> age(x) >= 18
        same: copy(x) <-> known(x) & win(x)";
    let desk = Desk::with(&[]);
    let found = desk
        .run(&["lint", theory, "--observed", "win,tie", "--json"])
        .json();
    assert_eq!(found["undetermined"], json!(["spare"]));

    desk.run(&["lint", theory, "--observed", "wim"])
        .refused(&["no relation `wim`", "did you mean `win`"]);
}

#[test]
fn sorts_are_tried_at_different_sizes() {
    let theory = "sort Person, Seat  relation sits(Person, Seat), taken(Seat)
        sits is function, injective
        r: sits(p, s) -> taken(s)";
    let found = Desk::with(&[])
        .run(&["lint", theory, "--observed", "sits", "--json"])
        .json();
    assert_eq!(
        found["ambiguities"][0]["sizes"],
        json!({"Person": 1, "Seat": 2})
    );
}
