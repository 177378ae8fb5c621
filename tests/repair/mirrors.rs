//! An unlisted atom and its mirror are one variable, in every task. The oracle lists the worlds.

use std::fmt::Write;

use congruo::io::{self, ReadOptions};
use congruo::repair::{posterior, project, repair};
use congruo::weight::weight;
use congruo::{Beliefs, CheckOptions, Missing, SoftStructure, Theory, check};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{unlimited, unlimited_weight};

const OBJECTS: usize = 3;
const UNLISTED: f64 = 0.3;

/// Says whether an atom is true: its relation's number, and its two objects.
type World<'a> = &'a dyn Fn(usize, usize, usize) -> bool;

struct Case {
    theory: &'static str,
    /// The last mirrors the first.
    relations: &'static [&'static str],
    holds: fn(World<'_>, [usize; 3]) -> bool,
}

const CASES: [Case; 3] = [
    Case {
        theory: "mirror R  rule: R(x, y) & R(y, z) -> R(x, z)",
        relations: &["R"],
        holds: |is, [x, y, z]| !(is(0, x, y) && is(0, y, z)) || is(0, x, z),
    },
    Case {
        theory: "mirror R, S  rule: R(x, y) & S(z, y) -> R(x, z) xor S(x, y)",
        relations: &["R", "S"],
        holds: |is, [x, y, z]| !(is(0, x, y) && is(1, z, y)) || is(0, x, z) != is(1, x, y),
    },
    Case {
        theory: "mirror R  rule: R(y, x) & R(z, z) -> exists w. R(x, w) & !R(w, z)",
        relations: &["R"],
        holds: |is, [x, y, z]| {
            !(is(0, y, x) && is(0, z, z)) || (0..OBJECTS).any(|w| is(0, x, w) && !is(0, w, z))
        },
    },
];

/// A random table, and the variable of each atom by its relation and objects.
struct Drawn {
    table: String,
    variables: Vec<[[usize; OBJECTS]; OBJECTS]>,
    beliefs: Vec<f64>,
}

fn draw(case: &Case, seed: u64) -> Drawn {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mirror = case.relations.len() - 1;
    let mut drawn = Drawn {
        table: "relation,a,b,p\n".to_owned(),
        variables: vec![[[0; OBJECTS]; OBJECTS]; case.relations.len()],
        beliefs: Vec::new(),
    };

    for (a, b) in pairs().filter(|&(a, b)| mirror == 1 || a <= b) {
        let sides = [(0, a, b), (mirror, b, a)];
        let listed: &[usize] = match random.random_range(0..7) {
            // Every object must be named somewhere.
            _ if a == b => &[0],
            0 | 1 => &[0],
            2 | 3 => &[1],
            4 => &[0, 1],
            _ => &[],
        };

        sides
            .iter()
            .for_each(|&(relation, a, b)| drawn.variables[relation][a][b] = drawn.beliefs.len());
        drawn.beliefs.extend(listed.is_empty().then_some(UNLISTED));
        for (relation, a, b) in listed.iter().map(|&side| sides[side]) {
            let belief = random.random_range(0.02..0.98);
            writeln!(drawn.table, "{},{a},{b},{belief}", case.relations[relation]).unwrap();
            drawn.variables[relation][a][b] = drawn.beliefs.len();
            drawn.beliefs.push(belief);
        }
    }
    drawn
}

fn pairs() -> impl Iterator<Item = (usize, usize)> {
    (0..OBJECTS).flat_map(|a| (0..OBJECTS).map(move |b| (a, b)))
}

fn read(theory: &Theory, table: &str, missing: Missing) -> Beliefs<'static> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("beliefs.csv");
    std::fs::write(&path, table).unwrap();

    let mut options = ReadOptions::default();
    options.missing = missing;
    io::read(theory, &[path.to_str().unwrap()], &options).unwrap()
}

#[track_caller]
fn assert_close(found: f64, expected: f64, what: &str) {
    assert!(
        (found - expected).abs() <= 1e-6 * (1.0 + expected.abs()),
        "{what}: {found} is not {expected}"
    );
}

#[test]
fn every_task_agrees_with_the_listed_worlds() {
    for (case, seed) in CASES
        .iter()
        .flat_map(|case| (0..8).map(move |seed| (case, seed)))
    {
        let Drawn {
            table,
            variables,
            beliefs: chances,
        } = draw(case, seed);
        let groundings: Vec<[usize; 3]> = pairs()
            .flat_map(|(x, y)| (0..OBJECTS).map(move |z| [x, y, z]))
            .collect();

        let mut holding = vec![0.0; groundings.len()];
        let mut marginals = vec![0.0; chances.len()];
        let mut total = 0.0;
        let mut best = 0f64;
        for bits in 0..1u32 << chances.len() {
            let is_true = |variable: usize| bits >> variable & 1 == 1;
            let chance: f64 = chances
                .iter()
                .enumerate()
                .map(|(v, p)| if is_true(v) { *p } else { 1.0 - p })
                .product();
            let holds = groundings
                .iter()
                .map(|&objects| (case.holds)(&|r, a, b| is_true(variables[r][a][b]), objects));

            let mut is_model = true;
            for (sum, holds) in holding.iter_mut().zip(holds) {
                *sum += chance * f64::from(holds);
                is_model &= holds;
            }
            if is_model {
                total += chance;
                best = best.max(chance);
                marginals
                    .iter_mut()
                    .enumerate()
                    .for_each(|(v, sum)| *sum += chance * f64::from(is_true(v)));
            }
        }

        let what = format!("{}\n{table}", case.theory);
        let theory = Theory::parse(case.theory).unwrap();
        let beliefs = read(&theory, &table, Missing::Probability(UNLISTED));
        let options = unlimited();

        let loss = -holding.iter().map(|p| p.ln()).sum::<f64>() / groundings.len() as f64;
        assert_close(
            check(&theory, &beliefs, &CheckOptions::default())
                .unwrap()
                .loss,
            loss,
            &what,
        );
        let weighed = weight(&theory, &beliefs, &unlimited_weight()).unwrap();
        assert_close(weighed.ln_weight.unwrap(), total.ln(), &what);

        let repaired = repair(&theory, &beliefs, &options).unwrap();
        assert_close(repaired.ln_probability, best.ln(), &what);
        let conditioned = posterior(&theory, &beliefs, &options).unwrap().revised;
        let projected = project(&theory, &beliefs, &options).unwrap().revised;

        for (relation, name) in case.relations.iter().enumerate() {
            for (a, b) in pairs() {
                let variable = variables[relation][a][b];
                let found = conditioned.beliefs().belief(name, &[a, b]).probability();
                assert_close(found, marginals[variable] / total, &what);

                let mirror = case.relations.len() - 1 - relation;
                for revised in [&repaired.world, &projected]
                    .into_iter()
                    .filter(|_| variables[mirror][b][a] == variable)
                {
                    let belief = |name, objects: [usize; 2]| {
                        revised.beliefs().belief(name, &objects).probability()
                    };
                    assert_close(
                        belief(name, [a, b]),
                        belief(case.relations[mirror], [b, a]),
                        &what,
                    );
                }
            }
        }
    }
}

#[test]
fn a_mirrored_verdict_counts_once_and_cannot_go_both_ways() {
    let theory = Theory::parse(
        "relation win/2, tie/2, lose/2  exclusive win, tie, lose  mirror win, lose  mirror tie
        chain: forall a, b, c where distinct(a, b, c). win(a, b) & win(b, c) -> win(a, c)",
    )
    .unwrap();
    let mut table = "relation,a,b,p\n".to_owned();
    for (pair, [win, tie, lose]) in [
        ("a,b", [0.9, 0.05, 0.05]),
        ("b,c", [0.8, 0.1, 0.1]),
        ("a,c", [0.3, 0.1, 0.6]),
    ] {
        write!(
            table,
            "win,{pair},{win}\ntie,{pair},{tie}\nlose,{pair},{lose}\n"
        )
        .unwrap();
    }

    let repaired = repair(&theory, &read(&theory, &table, Missing::Skip), &unlimited()).unwrap();
    assert_close(
        repaired.ln_probability,
        (0.9f64 * 0.8 * 0.3).ln(),
        "each verdict counts once",
    );
    let world = repaired.world.beliefs();
    assert_eq!(
        [[0, 2], [2, 0]].map(|pair| world.belief("lose", &pair).probability()),
        [0.0, 1.0]
    );
    assert_eq!(repaired.flips, 2);
}

#[test]
fn pairs_in_one_order_under_a_symmetric_rule_are_refused_with_a_cure_that_works() {
    let table = "relation,left,right,p\nsame,a,b,0.99\nsame,b,c,0.99\nsame,a,c,0.99\n";
    let options = unlimited();
    for missing in [
        Missing::Probability(0.0),
        Missing::Probability(0.001),
        Missing::Skip,
    ] {
        for text in [
            "import equivalence",
            "same is transitive  reworded: !same(y, x) | same(x, y)",
        ] {
            let theory = Theory::parse(text).unwrap();
            let beliefs = read(&theory, table, missing);
            let errors = [
                repair(&theory, &beliefs, &options).unwrap_err(),
                project(&theory, &beliefs, &options).unwrap_err(),
                posterior(&theory, &beliefs, &options).unwrap_err(),
            ];
            assert!(
                errors
                    .iter()
                    .all(|error| error.to_string().contains("add `mirror same`")),
                "{errors:?}"
            );

            let reflexive = if errors[0].to_string().contains("`same is reflexive`") {
                "same is reflexive"
            } else {
                ""
            };
            let theory = Theory::parse(&format!("{text}  mirror same  {reflexive}")).unwrap();
            let world = repair(&theory, &read(&theory, table, missing), &options)
                .unwrap()
                .world;
            assert!(
                pairs().filter(|(a, b)| a != b).all(|(a, b)| world
                    .beliefs()
                    .belief("same", &[a, b])
                    .probability()
                    == 1.0)
            );
        }
    }

    let order = Theory::parse("same is transitive, asymmetric").unwrap();
    assert_eq!(
        repair(
            &order,
            &read(&order, table, Missing::Probability(0.0)),
            &options
        )
        .unwrap()
        .flips,
        0
    );
}

#[test]
fn a_skipped_edge_is_absent_from_the_paths_that_a_rule_asks_for() {
    let theory = Theory::parse("R(x, y) -> R+(y, y)").unwrap();
    let beliefs = read(
        &theory,
        "relation,a,b,p\nR,u,u,0\nR,v,u,0.4\nR,v,v,0.5\n",
        Missing::Skip,
    );
    let options = unlimited();

    // Nothing leads back to u, so R(v, u) must be false.
    assert_close(
        project(&theory, &beliefs, &options).unwrap().divergence,
        -0.6f64.ln(),
        "the divergence",
    );
    assert_close(
        repair(&theory, &beliefs, &options).unwrap().ln_probability,
        0.3f64.ln(),
        "the best world",
    );
}
