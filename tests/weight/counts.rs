//! With every belief 0.5, Γ × 2^atoms is the number of models.

use congruo::weight::weight;
use congruo::{Belief, Theory, from_fn};

use crate::{TRANSITIVE, assert_near, unlimited};

const REFLEXIVE: &str = "reflexive: G(i,i)\n";
const SYMMETRIC: &str = "symmetric: G(i,j) -> G(j,i)\n";
const ASYMMETRIC: &str = "asymmetric: G(i,j) -> !G(j,i)\n";

fn ln_weight(text: &str, size: usize) -> f64 {
    let coin_flips = from_fn(size, |_, _| Belief::from_probability(0.5));
    let found = weight(&Theory::parse(text).unwrap(), &coin_flips, &unlimited()).unwrap();
    found.ln_weight.expect("an exact answer")
}

fn models(sentences: &[&str], size: usize) -> u64 {
    (ln_weight(&sentences.concat(), size).exp() * 2f64.powi((size * size) as i32)).round() as u64
}

fn sequence(sentences: &[&str], sizes: usize) -> Vec<u64> {
    (1..=sizes).map(|size| models(sentences, size)).collect()
}

#[test]
fn transitive_relations() {
    assert_eq!(
        sequence(&[TRANSITIVE], 6),
        [2, 13, 171, 3994, 154_303, 9_415_189]
    );
}

#[test]
fn partial_orders() {
    assert_eq!(
        sequence(&[TRANSITIVE, ASYMMETRIC], 6),
        [1, 3, 19, 219, 4231, 130_023]
    );
}

#[test]
fn total_orders() {
    let factorials: Vec<u64> = (1..=10).map(|size| (1..=size).product()).collect();
    assert_eq!(
        sequence(
            &[TRANSITIVE, ASYMMETRIC, "total: i != j -> G(i,j) | G(j,i)"],
            10
        ),
        factorials
    );
}

#[test]
fn equivalences() {
    assert_eq!(
        sequence(&[TRANSITIVE, REFLEXIVE, SYMMETRIC], 8),
        [1, 2, 5, 15, 52, 203, 877, 4140]
    );
}

#[test]
fn weak_orders() {
    assert_eq!(
        sequence(&[TRANSITIVE, "total: G(i,j) | G(j,i)"], 6),
        [1, 3, 13, 75, 541, 4683]
    );
}

#[test]
fn regular_graphs() {
    let regular = |degree: usize, size: usize| {
        models(
            &[
                SYMMETRIC,
                "simple: !G(i,i)\n",
                &format!("regular: forall i. exists exactly {degree} j. G(i,j)"),
            ],
            size,
        )
    };
    assert_eq!(
        [regular(2, 7), regular(3, 7), regular(4, 7), regular(3, 8)],
        [465, 0, 465, 19_355]
    );
}

#[test]
fn independent_atoms() {
    assert_near(ln_weight("all: A(i)", 2000), -1386.294361);
}

/// Far too many atoms for any order but one that cuts the path in halves.
#[test]
fn independent_sets_of_a_long_path() {
    const SIZE: usize = 1500;
    let theory = Theory::parse(
        "relation A/1\ngiven next/2\napart: forall i, j where next(i,j). !(A(i) & A(j))",
    );
    let path = from_fn(SIZE, |relation, objects| match relation {
        "next" => Belief::from(objects[0] + 1 == objects[1]),
        _ => Belief::from_probability(0.5),
    });
    let found = weight(&theory.unwrap(), &path, &unlimited()).unwrap();
    let ln_fibonacci = (SIZE + 2) as f64 * (0.5 + 1.25f64.sqrt()).ln() - 5f64.sqrt().ln();
    assert_near(
        found.ln_weight.unwrap(),
        ln_fibonacci - SIZE as f64 * 2f64.ln(),
    );
}

#[test]
fn road_r() {
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../shared/data/road-r/requirements_dimacs.txt"
    );
    let Ok(dimacs) = std::fs::read_to_string(path) else {
        assert!(std::env::var_os("CI").is_none(), "{path} is missing");
        return eprintln!("skipped: {path} is missing");
    };
    // One scene is searched, and many share a circuit.
    for scenes in [1, 100] {
        let literal = |word: &str| {
            format!(
                "{}(scene)",
                word.strip_prefix('-')
                    .map_or(format!("L{word}"), |w| format!("!L{w}"))
            )
        };
        let clause = |(index, line): (usize, &str)| {
            let literals: Vec<String> = line
                .split_whitespace()
                .filter(|&word| word != "0")
                .map(literal)
                .collect();
            format!("c{index}: {}\n", literals.join(" | "))
        };
        let text: String = dimacs
            .lines()
            .skip(1)
            .filter(|line| !line.trim().is_empty())
            .enumerate()
            .map(clause)
            .collect();
        assert_near(
            (ln_weight(&text, scenes) / scenes as f64).exp() * 2f64.powi(41),
            4_985_868.0,
        );
    }
}
