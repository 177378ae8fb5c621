//! Orders on more objects than a search can count: weight, marginals and the best, against every
//! permutation.

use congruo::repair::{condition, repair};
use congruo::weight::weight;
use congruo::{Belief, SoftStructure, Theory, from_fn};

use crate::{unlimited, unlimited_weight};

const ORDER: &str = "later(x, y) & later(y, z) -> later(x, z); !later(x, x); forall x, y where x \
                     != y. later(x, y) | later(y, x)";

fn theory() -> Theory {
    Theory::parse(
        &ORDER
            .split("; ")
            .enumerate()
            .map(|(n, rule)| format!("r{n}: {rule}\n"))
            .collect::<String>(),
    )
    .unwrap()
}

fn permutations(size: usize) -> Vec<Vec<usize>> {
    let grow = |shorter: Vec<usize>| {
        (0..size).map(move |place| [&shorter[..place], &[size - 1], &shorter[place..]].concat())
    };
    if size == 0 {
        vec![Vec::new()]
    } else {
        permutations(size - 1).into_iter().flat_map(grow).collect()
    }
}

#[test]
fn eight_objects_agree_with_every_permutation() {
    const N: usize = 8;
    for (seed, certain) in [(1, false), (2, false), (3, true)] {
        let p = |a: usize, b: usize| match ((a * 31 + b * 17 + seed) * (a + 3 * b + 7 * seed) % 97)
            as f64
            / 98.0
            + 0.005
        {
            _ if certain && (a, b) == (2, 5) => 1.0,
            _ if certain && (a, b) == (5, 6) => 0.0,
            p => p,
        };
        let beliefs = from_fn(N, |_, at| Belief::from_probability(p(at[0], at[1])));
        let chance = |ranks: &[usize]| {
            (0..N * N)
                .map(|at| (at / N, at % N))
                .map(|(a, b)| {
                    if ranks[a] > ranks[b] {
                        p(a, b)
                    } else {
                        1.0 - p(a, b)
                    }
                })
                .product::<f64>()
        };
        let orders: Vec<(f64, Vec<usize>)> = permutations(N)
            .into_iter()
            .map(|ranks| (chance(&ranks), ranks))
            .collect();
        let (total, best) = orders.iter().fold((0.0, 0f64), |(sum, best), (own, _)| {
            (sum + own, best.max(*own))
        });
        assert!(
            (weight(&theory(), &beliefs, &unlimited_weight())
                .unwrap()
                .ln_weight
                .unwrap()
                - total.ln())
            .abs()
                < 1e-9
        );
        let repaired = repair(&theory(), &beliefs, &unlimited()).unwrap();
        assert!(repaired.optimal && (repaired.ln_probability - best.ln()).abs() < 1e-9);
        let given = condition(&theory(), &beliefs, &unlimited()).unwrap();
        for (a, b) in (0..N * N).map(|at| (at / N, at % N)) {
            let truth = orders
                .iter()
                .filter(|(_, ranks)| ranks[a] > ranks[b])
                .map(|(own, _)| own)
                .sum::<f64>()
                / total;
            assert!(
                (given.beliefs().belief("later", &[a, b]).probability() - truth).abs()
                    <= 1e-9 * truth,
                "{a} {b}"
            );
        }
    }
}

#[test]
fn coin_flips_on_sixteen_objects_give_each_order_alike() {
    let coins = from_fn(16, |_, _| Belief::from_probability(0.5));
    let expected = (1..=16).map(|k| f64::from(k).ln()).sum::<f64>() - 256.0 * 2f64.ln();
    assert!(
        (weight(&theory(), &coins, &unlimited_weight())
            .unwrap()
            .ln_weight
            .unwrap()
            - expected)
            .abs()
            < 1e-9
    );
    let given = condition(&theory(), &coins, &unlimited()).unwrap();
    assert!((given.beliefs().belief("later", &[3, 12]).probability() - 0.5).abs() < 1e-9);
}
