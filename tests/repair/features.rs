//! Weight, repair and conditioning against a visit to every world, on random theories that cross
//! recursion, closures, skipped atoms, soft rules, a categorical variable under a parent, and a table
//! of several structures.
#![cfg(feature = "testing")]

use congruo::repair::{condition, repair};
use congruo::testing::plain_groundings;
use congruo::weight::weight;
use congruo::{Belief, Beliefs, Missing, SoftStructure, Theory, from_fn, io};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::brute::config;
use crate::{unlimited, unlimited_weight};

const DECLARATIONS: &str = "
    sort P = 0..2
    relation U(P), R(P, P), wet/0, rain/0, snow/0
    exclusive rain, snow under wet
    define odd(i): U(i) xor odd(i - 1)
    define run(i): U(i) & (i = 2 | R(i, i + 1) & run(i + 1))
    define step(a, b): R(a, b) & !U(b)
    every: (U(x) | !U(x)) & (R(x, y) | !R(x, y)) & (rain | !rain)
";
const LEAVES: &[&str] = &[
    "U(x)",
    "U(y)",
    "R(x, y)",
    "rain",
    "snow",
    "wet",
    "x < y",
    "odd(x)",
    "odd(y + 1)",
    "run(x)",
    "R+(x, y)",
    "R+(x, x)",
    "step+(x, y)",
];
/// The atoms that have beliefs, but for the weather's.
const ATOMS: [(&str, &[usize]); 6] = [
    ("U", &[0]),
    ("U", &[1]),
    ("U", &[2]),
    ("R", &[0, 1]),
    ("R", &[1, 2]),
    ("R", &[2, 0]),
];
const WEATHER: [&str; 3] = ["wet", "rain", "snow"];

fn rule() -> impl Strategy<Value = String> {
    let leaf = || select(LEAVES);
    let joint = || select(&["|", "->", "-> !", "| !", "xor"][..]);
    let strength = select(&["", "", "[strength 0.7]"][..]);
    (strength, leaf(), leaf(), joint(), leaf()).prop_map(|(strength, p, q, joint, r)| {
        format!("{strength}: {p} & {q} -> ({r} {joint} U(y))")
    })
}

/// A bit for each of [`ATOMS`], and whether it is dry (0), rains (1) or snows (2).
#[derive(Clone, Copy)]
struct World(usize, usize);

impl World {
    /// `None` for an unlisted atom.
    fn truth(self, relation: &str, args: &[usize]) -> Option<bool> {
        match relation {
            "wet" => Some(self.1 > 0),
            // The plain interpreter takes these as the chances given that it is wet.
            "rain" => Some(self.1 != 2),
            "snow" => Some(self.1 == 2),
            _ => ATOMS
                .iter()
                .position(|&atom| atom == (relation, args))
                .map(|bit| self.0 >> bit & 1 == 1),
        }
    }

    fn probability(self, p: &[f64]) -> f64 {
        let coin = |bit: usize| {
            if self.0 >> bit & 1 == 1 {
                p[bit]
            } else {
                1.0 - p[bit]
            }
        };
        let weather = [1.0 - p[6], p[6] * p[7], p[6] * (1.0 - p[7])];
        (0..ATOMS.len()).map(coin).product::<f64>() * weather[self.1]
    }

    /// What the broken groundings multiply its probability by.
    fn factor(self, theory: &Theory, unlisted: f64) -> f64 {
        let structure = from_fn(3, |relation, args| {
            Belief::from_probability(self.truth(relation, args).map_or(unlisted, f64::from))
        });
        let of = |(number, sentence): (usize, &congruo::Sentence)| {
            let groundings = plain_groundings(theory, &structure, number);
            let broken = groundings.iter().filter(|own| own.violated).count();
            (1.0 - sentence.strength()).powi(broken as i32)
        };
        theory
            .sentences()
            .iter()
            .enumerate()
            .skip(1)
            .map(of)
            .product()
    }
}

/// One structure for each list of probabilities, from a table in which their rows take turns.
fn read(theory: &Theory, runs: &[Vec<f64>], missing: Missing) -> Vec<(String, Beliefs<'static>)> {
    let mut text = String::from("run,relation,arg1,arg2,p\n");
    for (place, (relation, args)) in ATOMS.iter().enumerate() {
        let second = args.get(1).map_or(String::new(), usize::to_string);
        for (run, p) in runs.iter().enumerate() {
            text += &format!("{run},{relation},{},{second},{}\n", args[0], p[place]);
        }
    }
    for (run, p) in runs.iter().enumerate() {
        for (relation, p) in WEATHER.iter().zip([p[6], p[6] * p[7], p[6] * (1.0 - p[7])]) {
            text += &format!("{run},{relation},,,{p}\n");
        }
    }

    let file = tempfile::Builder::new().suffix(".csv").tempfile().unwrap();
    std::fs::write(&file, text).unwrap();
    let mut options = io::ReadOptions::default();
    options.missing = missing;
    io::read_split(theory, &[file.path().to_str().unwrap()], &options, "run").unwrap()
}

proptest! {
    #![proptest_config(config(40))]

    #[test]
    fn every_task_agrees_with_every_world(rules in vec(rule(), 1..3), runs in vec(vec(0.05..0.95, 8), 1..4), chosen: prop::sample::Index, skips: bool) {
        let rules = rules.iter().enumerate().map(|(number, rule)| format!("r{number} {rule}\n"));
        let text = DECLARATIONS.to_owned() + &rules.collect::<String>();
        let theory = Theory::parse(&text).unwrap();
        let (missing, unlisted) = if skips { (Missing::Skip, f64::NAN) } else { (Missing::Probability(0.0), 0.0) };
        let chosen = chosen.index(runs.len());
        let (_, beliefs) = read(&theory, &runs, missing).swap_remove(chosen);
        let p = &runs[chosen];

        let worlds = (0..1 << ATOMS.len()).flat_map(|bits| [0, 1, 2].map(|weather| World(bits, weather)));
        let weighed = Vec::from_iter(worlds.map(|own| (own, own.probability(p) * own.factor(&theory, unlisted))));
        let total: f64 = weighed.iter().map(|own| own.1).sum();
        let ln_weight = weight(&theory, &beliefs, &unlimited_weight()).unwrap().ln_weight.unwrap();
        prop_assert!((ln_weight.exp() - total).abs() < 1e-9, "{ln_weight} for {total}: {text}");
        if total == 0.0 {
            return Ok(());
        }

        let best = weighed.iter().map(|own| own.1).fold(0.0, f64::max);
        let repaired = repair(&theory, &beliefs, &unlimited()).unwrap();
        prop_assert!(repaired.optimal && (repaired.ln_probability - best.ln()).abs() < 1e-7, "{text}");

        let given = condition(&theory, &beliefs, &unlimited()).unwrap();
        for (relation, args) in ATOMS {
            let holding = weighed.iter().filter(|own| own.0.truth(relation, args) == Some(true));
            let expected = holding.map(|own| own.1).sum::<f64>() / total;
            let found = given.beliefs().belief(relation, args).probability();
            prop_assert!((found - expected).abs() < 1e-9, "{relation}{args:?}: {text}");
        }
    }
}
