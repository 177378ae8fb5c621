//! Repair and conditioning of random theories, against a visit to every world.

use congruo::repair::{condition, repair};
use congruo::{Beliefs, SoftStructure, Theory};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::brute::{Formula, config, formula, place, theory_text};
use crate::unlimited;

fn belief() -> impl Strategy<Value = f64> {
    prop_oneof![20 => 0.001..0.999, 2 => prop::sample::select(vec![0.0, 1.0, 0.5, 0.25, 1e-200])]
}

fn atoms(n: usize) -> Vec<(&'static str, Vec<usize>)> {
    let pairs = (0..n * n).map(|pair| ("R", vec![pair / n, pair % n]));
    pairs
        .chain((0..n).map(|object| ("A", vec![object])))
        .chain([("rain", Vec::new())])
        .collect()
}

/// With `padded`, a tautology of many groundings keeps the theory from being grounded whole.
fn compare(
    n: usize,
    sentences: &[Formula],
    p: &[f64],
    facts: u64,
    padded: bool,
) -> Result<(), TestCaseError> {
    let soft = place(n, "F", &[]);
    let padding = "\npadding: forall a, b, c, d, e, f, g, h, i, j, k. A(a) -> A(a)";
    let theory =
        Theory::parse(&(theory_text(sentences) + if padded { padding } else { "" })).unwrap();
    let facts = facts % (1 << (n * n));
    let beliefs = Beliefs::new()
        .probabilities("R", &[n, n], &p[..n * n])
        .probabilities("A", &[n], &p[n * n..soft - 1])
        .probabilities("rain", &[], &p[soft - 1..soft])
        .probabilities(
            "F",
            &[n, n],
            (0..n * n)
                .map(|pair| (facts >> pair & 1) as f64)
                .collect::<Vec<_>>(),
        );
    let is_model = |world: &u64| sentences.iter().all(|f| f.always(n, world | facts << soft));
    let ln = |world: u64| {
        (0..soft)
            .map(|a| {
                if world >> a & 1 == 1 {
                    p[a].ln()
                } else {
                    (-p[a]).ln_1p()
                }
            })
            .sum::<f64>()
    };
    let models: Vec<(u64, f64)> = (0..1 << soft)
        .filter(is_model)
        .map(|world| (world, ln(world)))
        .collect();
    let repaired = repair(&theory, &beliefs, &unlimited());
    let Some(best) = models.iter().map(|&(_, ln)| ln).reduce(f64::max) else {
        prop_assert!(crate::brute::says_unsatisfiable(&repaired.unwrap_err()));
        return Ok(());
    };
    let repaired = repaired.unwrap();
    let value = |(name, args): &(&str, Vec<usize>)| {
        repaired.world.beliefs().belief(name, args).probability() as u64
    };
    let world = atoms(n)
        .iter()
        .rev()
        .fold(0, |world, atom| world << 1 | value(atom));
    prop_assert!(repaired.optimal && is_model(&world));
    for found in [ln(world), repaired.ln_probability] {
        prop_assert!(
            found == best || (found - best).abs() < 1e-7,
            "{found} is not {best}"
        );
    }
    prop_assert_eq!(
        repaired.flips,
        (0..soft)
            .filter(|&a| p[a] != 0.5 && (world >> a & 1 == 1) != (p[a] > 0.5))
            .count()
    );
    if padded {
        return Ok(());
    }
    let given = condition(&theory, &beliefs, &unlimited());
    prop_assert_eq!(given.is_ok(), best.is_finite());
    let mass = |mask: u64| {
        models
            .iter()
            .filter(|m| m.0 & mask == mask)
            .map(|m| (m.1 - best).exp())
            .sum::<f64>()
    };
    for given in given.iter() {
        for (index, (name, args)) in atoms(n).iter().enumerate() {
            let (found, truth) = (
                given.beliefs().belief(name, args).probability(),
                mass(1 << index) / mass(0),
            );
            prop_assert!(
                (found - truth).abs() <= 1e-9 * truth + 1e-300,
                "{name}{args:?} is {found}, not {truth}"
            );
        }
    }
    Ok(())
}

proptest! {
    #![proptest_config(config(400))]

    #[test]
    fn two_objects(sentences in vec(formula(), 1..4), p in vec(belief(), 7), facts: u64) {
        compare(2, &sentences, &p, facts, false)?;
    }
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn three_objects(sentences in vec(formula(), 1..4), p in vec(belief(), 13), facts: u64) {
        compare(3, &sentences, &p, facts, false)?;
    }

    #[test]
    fn three_objects_grounded_lazily(sentences in vec(formula(), 1..4), p in vec(belief(), 13), facts: u64) {
        compare(3, &sentences, &p, facts, true)?;
    }
}
