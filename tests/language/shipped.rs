//! Each shipped theory holds in a true model, and each of its sentences fails in a broken one.

use std::collections::BTreeSet;

use congruo::{Belief, CheckOptions, ShippedTheory, Theory, check, from_fn};

use crate::names;

type Model = fn(&str, &[usize]) -> bool;

/// The sentences that fail where `holds` gives the true atoms.
fn failing(
    theory: &Theory,
    size: usize,
    holds: impl Fn(&str, &[usize]) -> bool + Sync,
) -> Vec<String> {
    let structure = from_fn(size, |relation, objects| {
        Belief::from_probability(holds(relation, objects).into())
    });
    let report = check(theory, &structure, &CheckOptions::default()).unwrap();
    let failing: Vec<String> = report
        .sentences
        .iter()
        .filter(|s| s.violations > 0)
        .map(|s| s.name.clone())
        .collect();
    assert_eq!(
        report.loss,
        if failing.is_empty() {
            0.0
        } else {
            f64::INFINITY
        }
    );
    failing
}

fn numbers(relation: &str, o: &[usize]) -> bool {
    match relation {
        "G" => o[0] > o[1],
        "E" => o[0] == o[1],
        "L" => o[0] < o[1],
        "S" => o[0] == o[1] + 1,
        _ => o[0] + 1 == o[1],
    }
}

fn ranking(relation: &str, o: &[usize]) -> bool {
    relation == ["lose", "tie", "win"][((o[0] / 3).cmp(&(o[1] / 3)) as isize + 1) as usize]
}

/// Even people are men. 0 and 1 have the children 2 to 5; 2 and 7 have 8 and 9; 6 and 3 have 10 and
/// 11.
fn family(relation: &str, o: &[usize]) -> bool {
    let parents = |child| match child {
        2..=5 => Some([0, 1]),
        8 | 9 => Some([2, 7]),
        10 | 11 => Some([6, 3]),
        _ => None,
    };
    let parent = |x, y| parents(y).is_some_and(|pair| pair.contains(&x));
    let sibling = |x, y| x != y && parents(x).is_some() && parents(x) == parents(y);
    let elder = |x, y| (0..12).any(|z| sibling(x, z) && parent(z, y));
    let (x, y) = (o[0], o[1]);
    let male = matches!(
        relation,
        "father" | "son" | "husband" | "brother" | "uncle" | "nephew"
    );
    male == (x % 2 == 0)
        && match relation {
            "father" | "mother" => parent(x, y),
            "son" | "daughter" => parent(y, x),
            "husband" | "wife" => x != y && (0..12).any(|z| parent(x, z) && parent(y, z)),
            "brother" | "sister" => sibling(x, y),
            "uncle" | "aunt" => elder(x, y),
            _ => elder(y, x),
        }
}

fn true_model(theory: &str) -> (usize, Model) {
    match theory {
        "ordinality" | "ordinality_full" | "ordinality_defined" => (6, numbers),
        "equivalence" | "clustering" | "categories" => (7, |relation, o| {
            (o[0] % 3 == o[1] % 3) == (relation == "same")
        }),
        "partial_order" => (8, |_, o| o[0] != o[1] && o[0] & o[1] == o[0]),
        "total_order" => (6, |_, o| o[0] < o[1]),
        "preference" | "preference_mirrored" => (9, ranking),
        "preference_by_question" => (9, |relation, o| {
            ranking(relation, &[(o[0] + o[1]) % 9, (o[0] + o[2]) % 9])
        }),
        "judging" => (5, |relation, o| match relation {
            "pair" | "both" | "lose" => o[1] < o[2],
            "win" | "beats" => o[1] > o[2],
            _ => (relation == "decided") == (o[0] % 2 == 0),
        }),
        "taxonomy" => (8, |relation, o| {
            o[0] & o[1] == o[1] && (o[0] != o[1] || relation == "instance_of")
        }),
        "kinship" => (12, family),
        "cyclic_order" => (5, |_, o| {
            o[0] != o[1] && (5 + o[1] - o[0]) % 5 < (5 + o[2] - o[0]) % 5
        }),
        "betweenness" => (5, |_, o| o[0].min(o[2]) < o[1] && o[1] < o[0].max(o[2])),
        _ => panic!("{theory} has no model here"),
    }
}

#[test]
fn true_models_pass_and_every_sentence_catches_a_broken_one() {
    // The later ones have sorts or numbers of their own, and their tests and docs/examples.md try
    // them.
    for shipped in ShippedTheory::all()
        .iter()
        .take_while(|shipped| shipped.name() != "intervals")
    {
        let (theory, (size, holds)) = (shipped.theory(), true_model(shipped.name()));
        assert_eq!(failing(&theory, size, holds), [""; 0], "{}", shipped.name());
        let mut caught = BTreeSet::new();
        for seed in 0..6 {
            // Answers for the wrong objects now and then, which keeps a draw's outcomes exclusive.
            let confused = |relation: &str, objects: &[usize]| {
                let salt = if shipped.name().starts_with("preference") {
                    0
                } else {
                    relation.bytes().map(usize::from).sum()
                };
                let hash = objects.iter().fold(seed + salt, |hash, object| {
                    (hash * 7919 + object * 104_729) % 1009
                });
                match hash % 3 {
                    0 if salt > 0 => !holds(relation, objects),
                    0 => holds(
                        relation,
                        &[
                            &objects[..objects.len() - 2],
                            &[hash / 3 % size, objects[objects.len() - 1]],
                        ]
                        .concat(),
                    ),
                    _ => holds(relation, objects),
                }
            };
            caught.extend(failing(&theory, size, confused));
        }
        assert_eq!(
            caught,
            names(&theory).into_iter().map(str::to_owned).collect(),
            "{}",
            shipped.name()
        );
    }
}

#[test]
fn a_partial_order_is_not_total() {
    let (size, holds) = true_model("partial_order");
    assert_eq!(
        failing(&Theory::resolve("total_order").unwrap(), size, holds),
        ["before_connected"]
    );
}

#[test]
fn ordinality_has_the_sentences_of_the_reference_case() {
    let sentences = |theory: Theory| theory.to_string().split_once("\n\n").unwrap().1.to_owned();
    let reference = Theory::load("tests/cases/mnist-ordinality/theory.thy").unwrap();
    assert_eq!(
        sentences(Theory::resolve("ordinality").unwrap()),
        sentences(reference)
    );
}

#[test]
fn each_has_its_name_a_summary_and_no_warning() {
    for shipped in ShippedTheory::all() {
        assert_eq!(shipped.theory().name(), Some(shipped.name()));
        assert!(shipped.source().starts_with("# ") && shipped.summary().len() > 20);
        assert_eq!(shipped.theory().warnings(), [""; 0]);
    }
    // The folder also holds the standard patterns.
    assert_eq!(
        std::fs::read_dir("theories").unwrap().count(),
        ShippedTheory::all().len() + 1
    );
}

#[test]
fn each_passes_its_own_tests() {
    for shipped in ShippedTheory::all() {
        let found = congruo::expectations::test(&shipped.theory(), &Default::default()).unwrap();
        assert!(
            found.passed == Some(true) && found.tests.len() > 1,
            "{}: {:#?}",
            shipped.name(),
            found.tests
        );
        crate::assert_prints_back(&shipped.theory());
    }
}
