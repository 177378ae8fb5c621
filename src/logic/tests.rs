use super::*;

fn chance_of(prop: &Prop, root: Lit, chances: &[Chance]) -> Chance {
    let (bdd, edges) = compile(prop, &[root, !root], |var| var, Effort::Smallest).unwrap();
    let circuit = Circuit::new(&bdd, &edges, prop.vars());
    circuit.chance(&circuit.evaluate(chances))
}

fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() <= 1e-11 * expected.abs(), "{found} is not {expected}");
}

#[test]
fn every_function_of_three_variables_has_the_weight_of_its_rows() {
    let beliefs = [0.2, 0.7, 0.9];
    let chances = beliefs.map(|p| Chance { p: Wide::new(p), q: Wide::new(1.0 - p) });
    for function in 0..256 {
        let mut prop = Prop::default();
        let vars = [0, 1, 2].map(|var| prop.var(var));
        let rows = || (0..8).filter(move |row| function >> row & 1 == 1);
        let terms = rows().map(|row| prop.and((0..3).map(|v| vars[v].flip(row >> v & 1 == 0)).collect())).collect();
        let root = prop.or(terms);
        let weight = |row: usize| (0..3).map(|v| [1.0 - beliefs[v], beliefs[v]][row >> v & 1]).product::<f64>();
        assert_close(chance_of(&prop, root, &chances).p.to_f64(), rows().map(weight).sum());
        for row in 0..8 {
            assert_eq!(prop.evaluate(root, |var| row >> var & 1 == 1), function >> row & 1 == 1);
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
            assert_close(chance_of(&prop, root, &[Chance::from_logit(0.0); 6]).p.to_f64() * 64.0, expected);
        }
    }
}

#[test]
fn long_formulas_neither_underflow_nor_overflow_the_stack() {
    let mut prop = Prop::default();
    let vars: Vec<Lit> = (0..100_000).map(|var| prop.var(var)).collect();
    let (first, second) = (prop.and(vars[..50_000].to_vec()), prop.and(vars[50_000..].to_vec()));
    let root = prop.and(vec![first, second]);
    assert_close(chance_of(&prop, root, &vec![Chance::from_logit(-10_000.0); 100_000]).loss(), 1e9);
}

#[test]
fn a_loss_keeps_its_precision_at_both_ends() {
    assert_close(Chance::from_logit(50.0).loss(), (-50f64).exp());
    assert_close(Chance::from_logit(-1e30).loss(), 1e30);
    assert_close(Wide::new(1e-320).ln(), 1e-320f64.ln());
    assert_eq!(Chance::from_logit(f64::NEG_INFINITY).loss(), f64::INFINITY);
    assert_eq!(Chance::from_logit(f64::INFINITY).loss(), 0.0);
}
