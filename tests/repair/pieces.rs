//! A theory of independent relations gets, for each, what that would get alone.

use congruo::repair::{condition, project, repair};
use congruo::weight::weight;
use congruo::{Beliefs, GradientOptions, Inference, SoftStructure, Theory, gradient};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{unlimited, unlimited_weight};

/// No general method counts the orders of so many.
const SIZE: usize = 12;
const PIECES: [&str; 3] = [
    "R is strict_total_order",
    "S is strict_total_order",
    "T is asymmetric",
];

fn beliefs() -> Beliefs<'static> {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    ["R", "S", "T"].iter().fold(Beliefs::new(), |all, name| {
        let logits = (0..SIZE * SIZE).map(|_| random.random_range(-2.0..2.0));
        all.logits(name, &[SIZE, SIZE], logits.collect::<Vec<f64>>())
    })
}

/// The answer for the whole, after checking that its `number` is the sum of those of the pieces.
#[track_caller]
fn adds_up<T>(pieces: &[&str], ask: impl Fn(&Theory) -> T, number: impl Fn(&T) -> f64) -> T {
    let ask = |text: &str| ask(&Theory::parse(text).unwrap());
    let whole = ask(&pieces.join("\n"));
    let sum: f64 = pieces.iter().map(|piece| number(&ask(piece))).sum();
    assert!(
        (number(&whole) - sum).abs() <= 1e-7 * sum.abs(),
        "{} is not {sum}",
        number(&whole)
    );
    whole
}

#[test]
fn their_weights_multiply() {
    let ask = |theory: &Theory| weight(theory, &beliefs(), &unlimited_weight()).unwrap();
    let ln_weight = |found: &congruo::weight::Weight| found.ln_weight.unwrap();
    assert_eq!(
        adds_up(&PIECES, ask, ln_weight).inference,
        Some(Inference::Mixed)
    );
    assert_eq!(
        adds_up(&PIECES[..2], ask, ln_weight).inference,
        Some(Inference::Subsets)
    );
}

#[test]
fn each_is_repaired_and_projected_by_its_own_method() {
    let pieces = [
        "R is strict_total_order",
        "S is equivalence",
        "T is functional, injective",
    ];
    let ask = |theory: &Theory| repair(theory, &beliefs(), &unlimited()).unwrap();
    let repaired = adds_up(&pieces, ask, |found| found.ln_probability);
    assert!(repaired.optimal);
    assert_eq!(repaired.inference, Inference::Mixed);

    let ask = |theory: &Theory| project(theory, &beliefs(), &unlimited()).unwrap();
    let projected = adds_up(&PIECES, ask, |found| found.divergence);
    assert!(projected.gap < 1e-5);
    assert_eq!(projected.inference, Inference::Mixed);
}

#[test]
fn the_exact_loss_has_the_conditioned_beliefs_in_its_gradient() {
    let beliefs = beliefs();
    let mut options = GradientOptions::default();
    options.exact = true;
    let ask = |theory: &Theory| gradient(theory, &beliefs, &options).unwrap();
    let found = adds_up(&PIECES, ask, |found| found.loss);

    let theory = Theory::parse(&PIECES.join("\n")).unwrap();
    let conditioned = condition(&theory, &beliefs, &unlimited()).unwrap();
    for (name, slopes) in &found.relations {
        for (place, slope) in slopes.iter().enumerate() {
            let atom = [place / SIZE, place % SIZE];
            let marginal = conditioned.beliefs().belief(name, &atom).probability();
            let expected = beliefs.belief(name, &atom).probability() - marginal;
            assert!((slope - expected).abs() < 1e-9, "{name}{atom:?}");
        }
    }
}

#[test]
fn a_piece_without_coherent_beliefs_is_named_and_the_other_still_moves() {
    let theory = Theory::parse("R, S are strict_total_order").unwrap();
    let beliefs = beliefs().probabilities("R", &[SIZE, SIZE], vec![1.0; SIZE * SIZE]);
    let alone = Theory::parse("S is strict_total_order").unwrap();

    let [found, expected] =
        [theory, alone].map(|own| project(&own, &beliefs, &unlimited()).unwrap());
    assert_eq!(found.impossible, ["R_asymmetric"]);
    assert!((found.divergence - expected.divergence).abs() < 1e-6);
}
