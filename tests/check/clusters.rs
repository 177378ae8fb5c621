//! From a matcher's scored pairs to clusters, and scores against true values.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;

use super::Desk;

const PAIRS: &str =
    "left,right,p\nann,anne,0.9\nanne,annie,0.8\nannie,bo,0.6\nann,bo,0.05\ncy,di,0.2\n";

/// Every partition of so many objects, as labels.
fn partitions(size: usize) -> Vec<Vec<usize>> {
    let longer = |labels: &Vec<usize>| {
        let fresh = labels.iter().max().map_or(0, |most| most + 1);
        Vec::from_iter((0..=fresh).map(|label| [&labels[..], &[label]].concat()))
    };
    (0..size).fold(vec![Vec::new()], |all, _| {
        all.iter().flat_map(longer).collect()
    })
}

#[test]
fn an_unlisted_pair_neither_joins_nor_parts() {
    let desk = Desk::with(&[("pairs.csv", PAIRS)]);
    let found = desk
        .run(&[
            "repair",
            "clustering",
            "pairs.csv",
            "--clusters",
            "c.csv",
            "--json",
        ])
        .json();
    assert_eq!(
        desk.read("c.csv"),
        "object,cluster\nann,0\nanne,0\nannie,0\nbo,1\ncy,2\ndi,3\n"
    );
    assert_eq!(
        (&found["flips"], &found["optimal"]),
        (&json!(1), &json!(true))
    );

    // Ten of the 15 pairs are unlisted, and so are the six objects with themselves.
    let listed = f64::ln(0.9 * 0.8 * 0.4 * 0.95 * 0.8);
    assert!(
        (found["ln_probability"].as_f64().unwrap() - listed - 16.0 * f64::ln(0.5)).abs() < 1e-9,
        "{found}"
    );
}

#[test]
fn columns_called_l_and_r_are_a_pair() {
    let desk = Desk::with(&[
        ("long.csv", PAIRS),
        ("short.csv", &PAIRS.replace("left,right", "l,r")),
    ]);
    let loss = |file| desk.run(&["check", "clustering", file, "--json"]).json()["loss"].clone();
    assert_eq!(loss("short.csv"), loss("long.csv"));
}

#[test]
fn clusters_are_the_best_partition_under_side_rules() {
    const SIZE: usize = 8;
    let rules = "import clustering number source/1 given checked/2
        one: same(a, b) & a != b -> source(a) != source(b)
        kept: checked(a, b) -> same(a, b)
        never: !same(\"1\", \"2\")";
    for seed in 0..12 {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let all = (0..SIZE).flat_map(|a| (a + 1..SIZE).map(move |b| (a, b)));
        let mut edges: Vec<_> = all
            .map(|(a, b)| (a, b, random.random_range(-2.0..3.0f64)))
            .collect();
        edges.retain(|&(a, b, _)| b == a + 1 || random.random_bool(0.6));

        let has_rules = seed % 2 == 1;
        let mut table = "relation,a,b,logit\n".to_owned();
        table.extend(
            edges
                .iter()
                .map(|(a, b, logit)| format!("same,{a},{b},{logit}\n")),
        );
        let sources = String::from_iter((0..SIZE).map(|own| format!("{own},{}\n", own % 5)));
        let desk = Desk::with(&[
            ("pairs.csv", &table),
            ("rules.thy", rules),
            ("sources.csv", &format!("record,source\n{sources}")),
            ("checked.csv", "relation,a,b,p\nchecked,0,7,1\n"),
        ]);
        let inputs: &[&str] = match has_rules {
            true => &["rules.thy", "pairs.csv", "sources.csv", "checked.csv"],
            false => &["clustering", "pairs.csv"],
        };
        let found = desk
            .run(&[&["repair", "--clusters", "c.csv", "--json"], inputs].concat())
            .json();
        assert_eq!(
            (&found["inference"], &found["optimal"]),
            (&json!("multicut"), &json!(true))
        );

        let gain = |labels: &[usize]| {
            let obeys = labels[0] == labels[7]
                && labels[1] != labels[2]
                && (0..3).all(|own| labels[own] != labels[own + 5]);
            let within = edges.iter().filter(|edge| labels[edge.0] == labels[edge.1]);
            if obeys || !has_rules {
                within.map(|edge| edge.2).sum()
            } else {
                f64::MIN
            }
        };
        let mut labels = [0; SIZE];
        for (object, cluster) in desk
            .read("c.csv")
            .lines()
            .skip(1)
            .filter_map(|line| line.split_once(','))
        {
            labels[object.parse::<usize>().unwrap()] = cluster.parse().unwrap();
        }
        let best = partitions(SIZE)
            .iter()
            .map(|own| gain(own))
            .fold(f64::MIN, f64::max);
        assert!((gain(&labels) - best).abs() < 1e-9, "seed {seed}");
    }
}

#[test]
fn there_are_no_clusters_without_an_equivalence() {
    let desk = Desk::with(&[("pairs.csv", PAIRS)]);
    let args = [
        "repair",
        "same is asymmetric",
        "pairs.csv",
        "--missing",
        "0",
        "--clusters",
        "c.csv",
        "--out",
        "o.csv",
    ];
    desk.run(&args)
        .refused(&["no repaired relation is an equivalence"]);
    assert!(!desk.0.path().join("o.csv").exists());
}

#[test]
fn true_values_score_a_repair_before_and_after() {
    let desk = Desk::with(&[
        (
            "pets.csv",
            "image,dog,animal\nrex,0.9,0.2\ntom,0.1,0.8\nbox,0.6,0.1\n",
        ),
        (
            "gold.csv",
            "image,dog,animal\nbox,0,0\nrex,1,1\nstray,1,1\n",
        ),
        ("other.csv", "image,dog,animal\nstray,1,1\n"),
        ("soft.csv", "image,dog,animal\nrex,0.7,1\n"),
    ]);
    let run = |gold: &str| {
        desk.run(&[
            "repair",
            "dog(x) -> animal(x)",
            "pets.csv",
            "--out",
            "o.csv",
            "--json",
            "--gold",
            gold,
        ])
    };
    run("other.csv").refused(&["other.csv", "no true value"]);
    run("soft.csv").refused(&["soft.csv", "0.7"]);

    let found = run("gold.csv").json();
    let dog = &found["gold"][0];
    assert_eq!(
        (&dog["relation"], &dog["atoms"]),
        (&json!("dog"), &json!(2))
    );
    assert_eq!(
        dog["after"],
        json!({"accuracy": 1.0, "f1": 1.0, "brier": 0.0})
    );
    for (score, expected) in [("accuracy", 0.5), ("f1", 2.0 / 3.0), ("brier", 0.185)] {
        assert!(
            (dog["before"][score].as_f64().unwrap() - expected).abs() < 1e-9,
            "{dog}"
        );
    }
    assert_eq!(found["gold"][1]["before"]["f1"], 0.0);
}

#[test]
fn a_true_outcome_makes_its_rivals_false() {
    let desk = Desk::with(&[
        (
            "t.thy",
            "sort I, C relation cls(I, C) exclusive c in cls(i, c) r: !cls(i, \"z\")",
        ),
        (
            "d.csv",
            "i,c,p\nu,x,0.3\nu,y,0.2\nu,z,0.5\nv,x,0.1\nv,y,0.8\nv,z,0.1\n",
        ),
        ("gold.csv", "i,c,p\nu,x,1\nv,y,1\n"),
    ]);
    let found = desk
        .run(&[
            "repair", "t.thy", "d.csv", "--out", "o.csv", "--gold", "gold.csv", "--json",
        ])
        .json();
    let scores = &found["gold"][0];
    assert_eq!(
        (&scores["atoms"], &scores["before"]["f1"]),
        (&json!(6), &json!(0.5))
    );
}
