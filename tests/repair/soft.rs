//! The nearest coherent beliefs and the exact loss, against a list of every model.

use std::time::Duration;

use congruo::repair::{Projection, condition, posterior, project};
use congruo::{Beliefs, ErrorKind, GradientOptions, Program, SoftStructure, Theory};
use proptest::collection::vec;
use proptest::prelude::*;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::brute::{Formula, config, formula, place, theory_text};
use crate::repair::TOTAL_ORDER;
use crate::ticks::ticking;
use crate::unlimited;

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// How far `point` is from the hull of `models`, by pairwise Frank–Wolfe steps.
fn distance(models: &[Vec<f64>], point: &[f64]) -> f64 {
    let (mut shares, mut off) = (
        vec![0.0; models.len()],
        Vec::from_iter(models[0].iter().zip(point).map(|(a, b)| a - b)),
    );
    shares[0] = 1.0;
    for _ in 0..20_000 {
        let slope =
            |a: &usize, b: &usize| dot(&models[*a], &off).total_cmp(&dot(&models[*b], &off));
        let (to, from) = (
            (0..models.len()).min_by(slope).unwrap(),
            (0..models.len())
                .filter(|&m| shares[m] > 0.0)
                .max_by(slope)
                .unwrap(),
        );
        let way: Vec<f64> = models[to]
            .iter()
            .zip(&models[from])
            .map(|(a, b)| a - b)
            .collect();
        if to == from || dot(&off, &off) < 1e-10 {
            break;
        }
        let step = (-dot(&way, &off) / dot(&way, &way)).min(shares[from]);
        (shares[to], shares[from]) = (shares[to] + step, shares[from] - step);
        off.iter_mut()
            .zip(&way)
            .for_each(|(off, way)| *off += step * way);
    }
    dot(&off, &off).sqrt()
}

/// The new beliefs `m` lie among the models, and no direction towards a model lowers the
/// divergence.
fn assert_nearest(models: &[Vec<f64>], p: &[f64], m: &[f64], found: &Projection) {
    let part = |m: f64, p: f64| if m > 0.0 { m * (m / p).ln() } else { 0.0 };
    let divergence = |m: &[f64]| {
        m.iter()
            .zip(p)
            .map(|(&m, &p)| part(m, p) + part(1.0 - m, 1.0 - p))
            .sum::<f64>()
    };
    assert!(distance(models, m) < 1e-4, "{m:?} is not coherent");
    assert!(
        (divergence(m) - found.divergence).abs() < 1e-7 && found.gap < 1e-5,
        "{found:?}"
    );
    for (model, step) in models
        .iter()
        .flat_map(|model| [1e-4, 1e-2].map(|step| (model, step)))
    {
        let moved: Vec<f64> = m
            .iter()
            .zip(model)
            .map(|(m, to)| m + step * (to - m))
            .collect();
        assert!(
            divergence(&moved) > found.divergence - found.gap - 1e-9,
            "{m:?} is not the nearest to {p:?}"
        );
    }
}

fn compare(sentences: &[Formula], p: &[f64], facts: u64, padded: bool) {
    let (soft, facts) = (place(2, "F", &[]), facts % 16);
    let padding = "\npadding: forall a, b, c, d, e, f, g, h, i, j, k, l. A(a) -> A(a)";
    let theory =
        Theory::parse(&(theory_text(sentences) + if padded { padding } else { "" })).unwrap();
    let bits = |world: u64, count: usize| {
        Vec::from_iter((0..count).map(|atom| (world >> atom & 1) as f64))
    };
    let beliefs = Beliefs::new()
        .probabilities("R", &[2, 2], &p[..4])
        .probabilities("A", &[2], &p[4..6])
        .probabilities("rain", &[], &p[6..])
        .probabilities("F", &[2, 2], bits(facts, 4));
    let is_model = |world: &u64| sentences.iter().all(|f| f.always(2, world | facts << soft));
    let models: Vec<Vec<f64>> = (0..1 << soft)
        .filter(is_model)
        .map(|world| bits(world, soft))
        .collect();
    let found = project(&theory, &beliefs, &unlimited());
    if models.is_empty() {
        return assert!(found.map_or_else(
            |error| crate::brute::says_unsatisfiable(&error),
            |found| !found.impossible.is_empty()
        ));
    }
    let (found, used) = (found.unwrap(), |name: &str| {
        theory_text(sentences)
            .lines()
            .any(|line| line.contains(':') && line.contains(name))
    });
    let atoms = (0..4).map(|pair| ("R", vec![pair / 2, pair % 2])).chain([
        ("A", vec![0]),
        ("A", vec![1]),
        ("rain", vec![]),
    ]);
    let m: Vec<f64> = atoms
        .zip(p)
        .map(|((name, args), &p)| {
            if used(name) {
                found.revised.beliefs().belief(name, &args).probability()
            } else {
                p
            }
        })
        .collect();
    assert_nearest(&models, p, &m, &found);
    if padded {
        return;
    }
    let mut options = GradientOptions::default();
    options.exact = true;
    let exact = Program::compile(&theory, &beliefs, &options)
        .unwrap()
        .gradient(&beliefs)
        .unwrap();
    let chance = |model: &Vec<f64>| {
        model
            .iter()
            .zip(p)
            .map(|(is, p)| is * p + (1.0 - is) * (1.0 - p))
            .product::<f64>()
    };
    let all: f64 = models.iter().map(chance).sum();
    assert!((exact.loss + all.ln()).abs() < 1e-9);
    for (atom, slope) in exact.relations.get("R").into_iter().flatten().enumerate() {
        let given = models
            .iter()
            .map(|model| model[atom] * chance(model))
            .sum::<f64>()
            / all;
        assert!((slope - (p[atom] - given)).abs() < 1e-9);
    }
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn random_theories(sentences in vec(formula(), 1..4), p in vec(0.001..0.999, 7), facts: u64) {
        compare(&sentences, &p, facts, false);
    }

    #[test]
    fn hierarchies(edges in vec((0..6usize, 0..6usize), 1..8), p in vec(0.001..0.999, 6)) {
        let rules: String = edges.iter().enumerate().map(|(rule, (a, b))| format!("r{rule}: l{a} -> l{b}\n")).collect();
        let theory = Theory::parse(&(rules + "all: l0 | l1 | l2 | l3 | l4 | l5 | !l0")).unwrap();
        let beliefs = (0..6).fold(Beliefs::new(), |beliefs, label| beliefs.probabilities(&format!("l{label}"), &[], vec![p[label]]));
        let worlds = (0..64).map(|world| Vec::from_iter((0..6).map(|label| f64::from(world >> label & 1))));
        let models: Vec<Vec<f64>> = worlds.filter(|world| edges.iter().all(|&(a, b)| world[a] <= world[b])).collect();
        let found = project(&theory, &beliefs, &unlimited()).unwrap();
        let m: Vec<f64> = (0..6).map(|label| found.revised.beliefs().belief(&format!("l{label}"), &[]).probability()).collect();
        assert_nearest(&models, &p, &m, &found);
        prop_assert_eq!(project(&theory, found.revised.beliefs(), &unlimited()).unwrap().moved, 0);
    }
}

proptest! {
    #![proptest_config(config(30))]

    #[test]
    fn random_theories_that_are_not_grounded(sentences in vec(formula(), 1..4), p in vec(0.001..0.999, 7), facts: u64) {
        compare(&sentences, &p, facts, true);
    }
}

fn uniform(seed: u64, count: usize) -> Vec<f64> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    (0..count)
        .map(|_| random.random_range(0.01..0.99))
        .collect()
}

#[test]
fn total_orders() {
    let ranks = (0..256usize).map(|code| [0, 2, 4, 6].map(|shift| code >> shift & 3));
    let models: Vec<Vec<f64>> = ranks
        .filter(|rank| (0..4).all(|place| rank.contains(&place)))
        .map(|rank| {
            (0..16)
                .map(|pair| f64::from(rank[pair / 4] > rank[pair % 4]))
                .collect()
        })
        .collect();
    for p in (0..10).map(|seed| uniform(seed, 16)) {
        let beliefs = Beliefs::new().probabilities("G", &[4, 4], &p[..]);
        let found = project(&Theory::parse(TOTAL_ORDER).unwrap(), &beliefs, &unlimited()).unwrap();
        let m: Vec<f64> = (0..16)
            .map(|pair| {
                found
                    .revised
                    .beliefs()
                    .belief("G", &[pair / 4, pair % 4])
                    .probability()
            })
            .collect();
        assert_nearest(&models, &p, &m, &found);
    }
}

fn scalars(beliefs: &[(&str, f64)]) -> Beliefs<'static> {
    beliefs.iter().fold(Beliefs::new(), |all, &(name, p)| {
        all.probabilities(name, &[], vec![p])
    })
}

#[test]
fn forecasts_that_do_not_add_up() {
    let theory = Theory::parse("sum: either <-> P | only_Q\napart: !(P & only_Q)").unwrap();
    let (beliefs, mut options) = (
        scalars(&[("P", 0.01), ("only_Q", 0.95), ("either", 0.02)]),
        unlimited(),
    );
    assert!((project(&theory, &beliefs, &options).unwrap().divergence - 2.06).abs() < 0.005);
    let coherent = scalars(&[("P", 0.25), ("only_Q", 0.5), ("either", 0.75)]);
    assert_eq!(project(&theory, &coherent, &options).unwrap().moved, 0);
    options.pinned = vec!["P".to_owned(), "only_Q".to_owned()];
    let found = project(&theory, &beliefs, &options).unwrap();
    assert!(
        found.moved == 1 && (found.moves[0].to - 0.96).abs() < 1e-5,
        "{found:?}"
    );
    options.pinned.push("either".to_owned());
    assert!(
        project(&theory, &beliefs, &options)
            .unwrap_err()
            .to_string()
            .contains("pinned")
    );
}

#[test]
fn a_draw_moves_as_one() {
    let theory = Theory::parse(
        "relation cat/0, dog/0, fish/0, furry/0\nexclusive cat, dog, fish\nfur: furry <-> cat | \
         dog",
    )
    .unwrap();
    let beliefs = scalars(&[("cat", 0.6), ("dog", 0.2), ("fish", 0.2), ("furry", 0.2)]);
    let found = project(&theory, &beliefs, &unlimited()).unwrap();
    for (name, expected) in [
        ("cat", 0.375),
        ("dog", 0.125),
        ("fish", 0.5),
        ("furry", 0.5),
    ] {
        assert!(
            (found.revised.beliefs().belief(name, &[]).probability() - expected).abs() < 1e-5,
            "{found:?}"
        );
    }
}

#[test]
fn estimates_cover_the_counted_marginals() {
    // Each clause has its atoms far apart, so that no circuit is small.
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let mut literal = || {
        format!(
            "{}v{}",
            ["", "!"][random.random_range(0..2)],
            random.random_range(0..150)
        )
    };
    let rules: String = (0..200)
        .map(|rule| format!("r{rule}: {}\n", [(); 6].map(|()| literal()).join(" | ")))
        .collect();
    // This part is joined to the rest by a clause that always holds, so its marginals are known.
    let theory = Theory::parse(&(rules + "own: a -> b\ntie: !a | b | v0")).unwrap();
    let names: Vec<&str> = theory
        .relations()
        .iter()
        .map(|relation| relation.name())
        .collect();
    let beliefs = scalars(&Vec::from_iter(names.iter().map(|&name| (name, 0.5))));

    let within_a_second = |monitor| {
        let mut options = unlimited();
        options.budget = Duration::from_secs(1);
        options.monitor = Some(monitor);
        options
    };
    let counted = ticking(Duration::from_millis(1), |monitor| {
        condition(&theory, &beliefs, &within_a_second(monitor))
    });
    assert_eq!(counted.unwrap_err().kind(), ErrorKind::Limit);

    let found = ticking(Duration::from_micros(200), |monitor| {
        posterior(&theory, &beliefs, &within_a_second(monitor)).unwrap()
    });
    for (name, truth) in [("a", 1.0 / 3.0), ("b", 2.0 / 3.0)] {
        let own = found.estimated.iter().find(|own| own.atom == name).unwrap();
        let width = own.interval[1] - own.interval[0];
        assert!(width < 0.2, "{own:?}");
        assert!((own.probability - truth).abs() < width, "{own:?}");
    }
}

const FILL: f64 = 0.001;

/// A path of two edges, and so many `pairs` that stand alone.
fn sparse_edges(theory: &Theory, pairs: usize) -> Beliefs<'static> {
    let mut text = String::from("relation,arg1,arg2,p\nR,a,b,0.9\nR,b,c,0.8\n");
    for pair in 0..pairs {
        text += &format!("R,from{pair},to{pair},0.7\n");
    }
    let file = tempfile::Builder::new().suffix(".csv").tempfile().unwrap();
    std::fs::write(&file, text).unwrap();
    let mut reading = congruo::io::ReadOptions::default();
    reading.missing = congruo::Missing::Probability(FILL);
    congruo::io::read(theory, &[file.path().to_str().unwrap()], &reading).unwrap()
}

#[test]
fn an_error_names_the_budget_unless_more_time_would_not_help() {
    let error = |rule: &str, budget: Duration| {
        let theory = Theory::parse(rule).unwrap();
        let mut options = unlimited();
        options.budget = budget;
        let found = project(&theory, &sparse_edges(&theory, 3000), &options);
        found.unwrap_err().to_string()
    };
    assert!(error("R is transitive", Duration::ZERO).contains("within the budget"));
    assert!(error("R(x, y) & R(y, z) -> !R(x, z)", Duration::MAX).contains("30,000,000"));
}

#[test]
fn sparse_beliefs_stay_sparse_and_become_coherent() {
    let theory = Theory::parse("R is transitive").unwrap();
    let beliefs = sparse_edges(&theory, 60);
    let found = project(&theory, &beliefs, &unlimited()).unwrap();

    // The three atoms by themselves.
    let alone = Beliefs::new()
        .probabilities("ab", &[], vec![0.9])
        .probabilities("bc", &[], vec![0.8])
        .probabilities("ac", &[], vec![FILL]);
    let least = project(
        &Theory::parse("ab & bc -> ac").unwrap(),
        &alone,
        &unlimited(),
    )
    .unwrap()
    .divergence;
    assert_eq!(found.moved, 3);
    assert!(
        (least..least + 0.01).contains(&found.divergence),
        "{found:?}"
    );
    assert!(
        (found.divergence - found.gap - least).abs() < 1e-5,
        "{found:?}"
    );

    let mut options = congruo::CheckOptions::default();
    options.unavoidable = Some(true);
    let checked = congruo::check(&theory, found.revised.beliefs(), &options).unwrap();
    assert_eq!(checked.sentences[0].incoherent, Some(0));
}

#[test]
fn a_first_pass_that_would_outlast_the_budget_is_refused() {
    let theory = Theory::parse("R is strict_order").unwrap();
    let beliefs = congruo::Beliefs::new().probabilities("R", &[1500, 1500], vec![0.6; 2_250_000]);
    let mut options = unlimited();
    options.budget = Duration::from_millis(1);
    let error = project(&theory, &beliefs, &options)
        .unwrap_err()
        .to_string();
    assert!(error.contains("2,250,000 beliefs"), "{error}");
}
