//! Definitions that use themselves, and closures of definitions, against closed forms.

use congruo::repair::{RepairOptions, repair};
use congruo::weight::{WeightOptions, weight};
use congruo::{Beliefs, CheckOptions, Theory, check};

use super::{Desk, assert_close, noise};

const ADDITION: &str = "
    sort Position = 0.., Digit = 0..9
    relation A(Position, Digit), B(Position, Digit)
    number total(Position)
    exclusive d in A(i, d)
    exclusive d in B(i, d)
    define carry(i): i > 0 & exists a, b. A(i - 1, a) & B(i - 1, b) & (a + b > 9 | a + b = 9 & carry(i - 1))
    adds: A(i, a) & B(i, b) -> (a + b + 1) mod 10 = total(i) & carry(i) | (a + b) mod 10 = total(i) & !carry(i)
";

#[test]
fn a_carry_adds_no_factor_to_the_weight() {
    const PLACES: usize = 30;
    let digits = |number: usize| {
        let row = |place: usize| {
            let powers = Vec::from_iter((0..10).map(|digit| noise(&[number, place, digit]).exp()));
            let sum: f64 = powers.iter().sum();
            powers.into_iter().map(move |power| power / sum)
        };
        Vec::from_iter((0..PLACES).flat_map(row))
    };
    let [a, b] = [0, 1].map(digits);
    let total = Vec::from_iter((0..PLACES).map(|place| (place * 7 % 10) as f64));

    // By the carry, the sum over all ways to get here and the likeliest way.
    let mut sums = [1.0, 0.0];
    let mut bests = [1.0, 0.0];
    for place in 0..PLACES {
        let (mut next_sums, mut next_bests) = ([0.0; 2], [0.0f64; 2]);
        for (carry, x, y) in (0..200).map(|way| (way / 100, way / 10 % 10, way % 10)) {
            if ((x + y + carry) % 10) as f64 == total[place] {
                let both = a[10 * place + x] * b[10 * place + y];
                let out = (x + y + carry) / 10;
                next_sums[out] += sums[carry] * both;
                next_bests[out] = next_bests[out].max(bests[carry] * both);
            }
        }
        (sums, bests) = (next_sums, next_bests);
    }

    let theory = Theory::parse(ADDITION).unwrap();
    let beliefs = Beliefs::new()
        .probabilities("A", &[PLACES, 10], a)
        .probabilities("B", &[PLACES, 10], b)
        .numbers("total", &[PLACES], total);
    let weighed = weight(&theory, &beliefs, &WeightOptions::default()).unwrap();
    assert_close(weighed.ln_weight.unwrap(), (sums[0] + sums[1]).ln());
    let repaired = repair(&theory, &beliefs, &RepairOptions::default()).unwrap();
    assert_close(repaired.ln_probability, bests[0].max(bests[1]).ln());
}

#[test]
fn a_long_recursion_needs_no_deep_stack() {
    const LENGTH: usize = 5000;
    let text = "sort P = 0.. relation U(P)\n define odd(i): U(i) xor odd(i - 1)\n last: odd(4999)";
    let theory = Theory::parse(text).unwrap();
    let beliefs = Beliefs::new().probabilities("U", &[LENGTH], vec![1e-4; LENGTH]);
    let odd = (1.0 - (1.0f64 - 2e-4).powi(LENGTH as i32)) / 2.0;

    let found = check(&theory, &beliefs, &CheckOptions::default()).unwrap();
    let [low, high] = found.loss_interval.unwrap_or([found.loss; 2]);
    assert!((low - 1e-6..high + 1e-6).contains(&-odd.ln()), "{found:?}");
    assert_eq!(found.sentences[0].violations, 1);
    let weighed = weight(&theory, &beliefs, &WeightOptions::default()).unwrap();
    assert_close(weighed.ln_weight.unwrap(), odd.ln());
}

#[test]
fn the_closure_of_a_definition_shows_the_atoms_of_its_path() {
    let desk = Desk::with(&[
        (
            "kin.thy",
            "define parent(a, b): father(a, b) | mother(a, b)\nparent is acyclic",
        ),
        (
            "kin.csv",
            "relation,arg1,arg2,p\nfather,al,bo,0.9\nmother,bo,al,0.8\nmother,bo,cy,1\n",
        ),
    ]);
    let found = desk
        .run(&["check", "kin.thy", "kin.csv", "--missing", "0", "--json"])
        .json();
    let sentence = &found["sentences"][0];
    assert_eq!(sentence["violations"], 2);
    assert_close(
        found["loss"].as_f64().unwrap(),
        -2.0 * f64::ln(1.0 - 0.72) / 3.0,
    );
    let atoms = sentence["worst"][0]["atoms"].as_object().unwrap();
    assert_eq!(
        Vec::from_iter(atoms.keys().take(2)),
        ["father(al, bo)", "mother(bo, al)"]
    );
}

#[test]
fn claims_may_use_a_recursive_definition() {
    let text =
        "sort P = 0..3 relation U(P)\n define all(i): U(i) & (i = 0 | all(i - 1))\n top: all(3)";
    let desk = Desk::with(&[("all.thy", text)]);
    let status = |claim: &str| desk.run(&["entails", "all.thy", claim]).status;
    assert_eq!([status("U(1) & all(2)"), status("!all(2)")], [0, 1]);
}
