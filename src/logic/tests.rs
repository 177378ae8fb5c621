use super::*;
use crate::base::{Chance, Wide};

fn chance_of(prop: &Prop, root: Lit, chances: &[Chance]) -> Chance {
    let (bdd, edges) = compile(
        prop,
        &[root],
        |var| var,
        Effort {
            smallest: true,
            ..Effort::ANY
        },
    )
    .unwrap();
    Circuit::new(&bdd, &edges).chance(|var| chances[var], &mut Vec::new())
}

fn assert_close(found: f64, expected: f64) {
    assert!(
        (found - expected).abs() <= 1e-11 * expected.abs(),
        "{found} is not {expected}"
    );
}

#[test]
fn every_function_of_three_variables_has_the_weight_of_its_rows() {
    let beliefs = [0.2, 0.7, 0.9];
    let chances = beliefs.map(|p| Chance {
        p: Wide::new(p),
        q: Wide::new(1.0 - p),
    });
    for function in 0..256 {
        let mut prop = Prop::default();
        let vars = [0, 1, 2].map(|var| prop.var(var));
        let rows = || (0..8).filter(move |row| function >> row & 1 == 1);
        let terms = rows()
            .map(|row| prop.and((0..3).map(|v| vars[v].flip(row >> v & 1 == 0)).collect()))
            .collect();
        let root = prop.or(terms);
        let weight = |row: usize| {
            (0..3)
                .map(|v| [1.0 - beliefs[v], beliefs[v]][row >> v & 1])
                .product::<f64>()
        };
        assert_close(
            chance_of(&prop, root, &chances).p.to_f64(),
            rows().map(weight).sum(),
        );
        for row in 0..8 {
            assert_eq!(
                prop.evaluate(root, |var| row >> var & 1 == 1),
                function >> row & 1 == 1
            );
        }
    }
}

#[test]
fn counts_of_fair_coins_are_binomial() {
    let ways = [1.0, 6.0, 15.0, 20.0, 15.0, 6.0, 1.0];
    for least in 0..8 {
        for most in least..8 {
            let mut prop = Prop::default();
            let vars = (0..6).map(|var| prop.var(var)).collect();
            let root = prop.count((least, most), vars);
            let expected: f64 = ways.iter().take(most + 1).skip(least).sum();
            assert_close(
                chance_of(&prop, root, &[Chance::from_logit(0.0); 6])
                    .p
                    .to_f64()
                    * 64.0,
                expected,
            );
        }
    }
}

#[test]
fn long_formulas_neither_underflow_nor_overflow_the_stack() {
    let mut prop = Prop::default();
    let vars: Vec<Lit> = (0..100_000).map(|var| prop.var(var)).collect();
    let first = prop.and(vars[..50_000].to_vec());
    let second = prop.and(vars[50_000..].to_vec());
    let root = prop.and(vec![first, second]);
    assert_close(
        chance_of(&prop, root, &vec![Chance::from_logit(-10_000.0); 100_000]).loss(),
        1e9,
    );
}

#[test]
fn a_loss_keeps_its_precision_at_both_ends() {
    assert_close(Chance::from_logit(50.0).loss(), (-50f64).exp());
    assert_close(Chance::from_logit(-1e30).loss(), 1e30);
    assert_close(Wide::new(1e-320).ln(), 1e-320f64.ln());
    assert_eq!(Chance::from_logit(f64::NEG_INFINITY).loss(), f64::INFINITY);
    assert_eq!(Chance::from_logit(f64::INFINITY).loss(), 0.0);
}

#[test]
fn every_function_of_three_variables_has_the_marginals_and_the_cheapest_model_of_its_rows() {
    let weights = [[2.0, 3.0], [5.0, 7.0], [11.0, 13.0]];
    let prices = [(true, 1.0), (false, 2.0), (true, 4.0)];
    for function in 0..256 {
        let mut prop = Prop::default();
        let vars = [0, 1, 2].map(|var| prop.var(var));
        let rows = || (0..8usize).filter(move |row| function >> row & 1 == 1);
        let terms = rows()
            .map(|row| prop.and((0..3).map(|v| vars[v].flip(row >> v & 1 == 0)).collect()))
            .collect();
        let root = prop.or(terms);
        let (bdd, edges) = compile(&prop, &[root], |var| var, Effort::ANY).unwrap();
        let flows = Circuit::smooth(&bdd, edges[0], 3, 100)
            .unwrap()
            .flows(true, 3, |var| weights[var]);
        let weight = |row: usize| (0..3).map(|v| weights[v][row >> v & 1]).product::<f64>();
        for (var, value) in (0..3).flat_map(|var| [(var, 0), (var, 1)]) {
            assert_eq!(
                flows[var][value],
                rows()
                    .filter(|row| row >> var & 1 == value)
                    .map(weight)
                    .sum::<f64>()
            );
        }
        // The prices are powers of two, so the set of flips read as bits is its cost.
        let flips = Circuit::new(&bdd, &edges)
            .cheapest(&prices)
            .map(|flips| flips.iter().map(|var| 1 << var).sum());
        assert_eq!(flips, rows().map(|row| row ^ 0b101).min());
    }
}

#[test]
fn a_hierarchy_written_level_by_level_has_a_small_circuit() {
    let mut prop = Prop::default();
    let labels: Vec<Lit> = (0..3000).map(|var| prop.var(var)).collect();
    let rules = (1..3000)
        .map(|child| prop.implies(labels[child], labels[(child - 1) / 3]))
        .collect();
    let root = prop.and(rules);
    // The closed sets under a label are none, or it with any choice under each child.
    let mut closed = vec![Wide::ONE; 3000];
    for label in (0..3000).rev() {
        closed[label] = Wide::ONE
            + (3 * label + 1..3000.min(3 * label + 4)).fold(Wide::ONE, |all, c| all * closed[c]);
    }
    assert_close(
        chance_of(&prop, root, &[Chance::from_logit(0.0); 3000]).loss(),
        3000.0 * 2f64.ln() - closed[0].ln(),
    );
}

#[test]
fn only_a_formula_that_reads_each_variable_once_goes_without_a_circuit() {
    let mut prop = Prop::default();
    let chances = [-1.0, 0.5, 2.0].map(Chance::from_logit);
    let [a, b, c] = [0, 1, 2].map(|var| prop.var(var));
    let odd = prop.xor(a, !b);
    let once = prop.implies(odd, c);
    let twice = prop.and(vec![once, a]);
    assert_close(
        prop.read_once(once, |var| chances[var]).unwrap().loss(),
        chance_of(&prop, once, &chances).loss(),
    );
    assert_eq!(prop.read_once(twice, |var| chances[var]), None);
}

#[test]
fn influences_without_a_circuit_are_the_sizes_of_its_gradient() {
    let mut prop = Prop::default();
    let vars = Vec::from_iter((0..8).map(|var| prop.var(var)));
    let both = prop.and(vec![vars[0], !vars[1], vars[2]]);
    let either = prop.or(vec![vars[3], vars[4]]);
    let differ = prop.xor(either, !vars[5]);
    let some = prop.or(vec![both, differ, vars[6]]);

    let saturated = [f64::NEG_INFINITY, 1.0, 2.0, -800.0, -0.5, 0.7, -900.0, 0.0];
    for logits in [[0.3, -1.0, 2.0, 0.1, -2.0, 1.5, -3.0, 0.2], saturated] {
        let coins = logits.map(Chance::from_logit);
        for root in [some, !some] {
            let (bdd, edges) = compile(&prop, &[root], |var| var, Effort::ANY).unwrap();
            let expected = Circuit::new(&bdd, &edges).gradient(&coins);
            let (chance, found) = prop.read_once_influences(root, &coins).unwrap();

            assert_close(chance.loss(), chance_of(&prop, root, &coins).loss());
            for (found, expected) in found.into_iter().zip(expected) {
                assert!((found - expected.abs()).abs() < 1e-12, "{found}");
            }
        }
    }
}
