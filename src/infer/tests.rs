//! Each method by itself, against a plain enumeration of every world.

use std::cell::Cell;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::contradictions::Contradictions;
use super::count::Trace;
use super::count_loss::CountLoss;
use super::marginals::Marginals;
use super::optimise::{Found, Prices, search, wander};
use super::read_once::{Extent, ReadOnce};
use super::special::{Assignment, Pairwise};
use super::{
    Effort, Exact, Inference, JunctionTrees, Monotone, Reach, Weighed, best_solution, weigh,
};
use crate::base::Clock;
use crate::data::instance::{Access, GroundAtom, Instance};
use crate::testing::plain_groundings;
use crate::testing::ticks::ticking;
use crate::{Beliefs, Theory};

/// Logits, facts and numbers for every relation, on sorts of these sizes.
fn drawn(theory: &Theory, sizes: &[usize], seed: u64, spread: f64) -> Beliefs<'static> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut beliefs = Beliefs::new();
    for (sort, &size) in sizes
        .iter()
        .enumerate()
        .filter(|own| theory.members[own.0].is_none())
    {
        beliefs = beliefs.objects(
            &theory.sorts[sort],
            (0..size).map(|object| object.to_string()),
        );
    }
    for relation in theory.relations() {
        let shape: Vec<usize> = relation.sorts.iter().map(|&sort| sizes[sort]).collect();
        let draw = |_| match (relation.number, relation.given) {
            (true, _) => f64::from(random.random_range(0..3)),
            (_, true) => f64::from(random.random_bool(0.3)),
            _ => spread * random.random_range(-1.0..1.0),
        };
        let values: Vec<f64> = (0..shape.iter().product::<usize>()).map(draw).collect();
        beliefs = match relation.given && !relation.number {
            true => beliefs.probabilities(relation.name(), &shape, values),
            false => beliefs.logits(relation.name(), &shape, values),
        };
    }
    beliefs
}

/// Every world, as its probability, its true atoms and whether it is a solution.
fn worlds(
    instance: &Instance<'_>,
    beliefs: &Beliefs<'static>,
) -> Vec<(f64, Vec<GroundAtom>, bool)> {
    let theory = instance.theory;
    let open: Vec<usize> = (0..theory.relations().len())
        .filter(|&own| !theory.relations[own].given)
        .collect();
    let mut worlds = vec![(1.0, Vec::new())];
    for &relation in &open {
        for offset in 0..instance.tables[relation].cells() {
            let atom = GroundAtom { relation, offset };
            let chance = |atom: GroundAtom| instance.chance(atom.relation, &instance.args(atom));
            let choices: Vec<_> = match instance.categorical_key(atom) {
                None => vec![(chance(atom).q, None), (chance(atom).p, Some(atom))],
                Some(key) if key == atom => instance
                    .outcomes(atom)
                    .iter()
                    .map(|&own| (chance(own).p, Some(own)))
                    .collect(),
                Some(_) => continue,
            };
            let longer = |(p, atoms): &(f64, Vec<GroundAtom>)| {
                let each = choices
                    .iter()
                    .map(|(own, atom)| (p * own.to_f64(), [&atoms[..], atom.as_slice()].concat()));
                each.collect::<Vec<_>>()
            };
            worlds = worlds.iter().flat_map(longer).collect();
        }
    }

    let judged = |(p, atoms): (f64, Vec<GroundAtom>)| {
        let mut crisp = beliefs.clone();
        for &relation in &open {
            let table = &instance.tables[relation];
            let values = (0..table.cells())
                .map(|offset| f64::from(atoms.contains(&GroundAtom { relation, offset })));
            crisp = crisp.probabilities(
                theory.relations[relation].name(),
                &table.shape,
                Vec::from_iter(values),
            );
        }
        let holds = |sentence| {
            plain_groundings(theory, &crisp, sentence)
                .iter()
                .all(|own| !own.violated)
        };
        let is_solution = (0..theory.sentences.len()).all(holds);
        (p, atoms, is_solution)
    };
    worlds.into_iter().map(judged).collect()
}

fn cost(prices: &Prices<'_>, found: &Found) -> f64 {
    found.flips.iter().map(|&atom| prices.of(atom).1).sum()
}

#[track_caller]
fn assert_close(found: f64, expected: f64, text: &str) {
    assert!(
        (found - expected).abs() <= 1e-9 * expected.abs() + 1e-300,
        "{found} is not {expected}: {text}"
    );
}

const TAGS: &str = "sort S, P = 0..2, T = 0..2 relation tag(S, P, T) exclusive t in tag(s, i, t)\n";
const PEOPLE: &str = "relation risky/1, old/1 number age/1, town/1 given knows/2\n";

#[test]
fn counts_agree_with_every_world() {
    let cases = [
        ("exists atmost 2 a. risky(a) & !old(a)", true),
        ("!(exists exactly 2 a. risky(a) xor old(a))", true),
        (
            "(exists atleast 3 a. risky(a)) -> exists exactly 1 b. old(b)",
            true,
        ),
        (
            "r: exists atmost 1 a where age(a) < 2. risky(a) s: exists a. old(a)",
            true,
        ),
        (
            "r: exists atmost 2 a. risky(a) s: old(a) -> risky(a)",
            false,
        ),
        ("exists atmost 2 a, b. risky(a) & old(b)", false),
    ];
    let clock = Clock::default();
    for (seed, (rules, is_read_once)) in (0..12).zip(cases.iter().cycle()) {
        let label = if rules.starts_with("r:") { "" } else { "r: " };
        let theory = Theory::parse(&format!("{PEOPLE} {label}{rules}")).unwrap();
        let beliefs = drawn(&theory, &[4], seed, [2.0, 40.0][seed as usize / 6]);
        let instance = Instance::new(&theory, &beliefs, Access::Tabulate).unwrap();
        let sentences = Vec::from_iter(&theory.sentences);
        let counts = ReadOnce::new(&instance, &sentences, Extent::Any).unwrap();
        assert_eq!(counts.chance(&clock).is_some(), *is_read_once, "{rules}");
        let Some((chance, true)) = counts.chance(&clock) else {
            continue;
        };

        let (solutions, others): (Vec<_>, Vec<_>) = worlds(&instance, &beliefs)
            .into_iter()
            .partition(|own| own.2);
        let weight: f64 = solutions.iter().map(|own| own.0).sum();
        assert_close(chance.p.to_f64(), weight, rules);
        assert_close(
            chance.q.to_f64(),
            others.iter().map(|own| own.0).sum(),
            rules,
        );
        for (atom, found) in counts.marginals(&clock).unwrap() {
            let with_atom = solutions.iter().filter(|own| own.1.contains(&atom));
            assert_close(
                found,
                with_atom.map(|own| own.0).sum::<f64>() / weight,
                rules,
            );
        }
    }
}

#[test]
fn the_counts_that_there_was_time_for_bound_the_weight() {
    let theory = Theory::parse("forall x. exists atmost 70 y. R(x, y)").unwrap();
    let beliefs = drawn(&theory, &[300], 0, 1.0);
    let instance = Instance::new(&theory, &beliefs, Access::Tabulate).unwrap();
    let sentences = Vec::from_iter(&theory.sentences);
    let within = |looks: u32| {
        let tick = Duration::from_millis(1);
        ticking(tick, |monitor| {
            let clock = Clock::new(&Some(monitor)).lasting(looks * tick);
            weigh(&instance, &sentences, &clock)
        })
    };

    let (Weighed::AtMost(part, _), Weighed::Exact(all, _)) = (within(150), within(10_000)) else {
        panic!("the budget makes no difference");
    };
    assert!((0.2..0.5).contains(&(part.loss() / all.loss())));
}

#[test]
fn the_loss_of_counts_is_that_of_a_circuit() {
    let text = format!(
        "{PEOPLE} relation R/2, S/2 r: forall a. exists atmost 1 b where knows(a, b) | a = b. R(a, b) xor S(a, b)"
    );
    let theory = Theory::parse(&text).unwrap();
    let beliefs = drawn(&theory, &[9], 0, 8.0);
    let instance = Instance::new(&theory, &beliefs, Access::Tabulate).unwrap();
    let clock = Clock::default();
    let exact = Exact::new(&instance, Effort::Exact, &clock).unwrap();
    let mut logits = exact.logits(&instance);
    logits[exact.inputs() - 1] = f64::NEG_INFINITY;

    let sentences = Vec::from_iter(&theory.sentences);
    let slot = |atom: GroundAtom| (exact.starts[atom.relation] as u64 + atom.offset) as u32;
    let counts = CountLoss::new(
        &ReadOnce::new(&instance, &sentences, Extent::Any).unwrap(),
        slot,
        &clock,
    )
    .unwrap();
    let found = counts.evaluate(&logits, &[], 1, true).unwrap();
    let expected = exact.evaluate(&logits, 1, true, Duration::MAX).unwrap();

    assert_close(found.0[0], expected.0[0], "the loss");
    assert!(expected.1.iter().any(|slope| slope.abs() > 0.1));
    for (found, expected) in found.1.iter().zip(&expected.1) {
        assert!((found - expected).abs() < 1e-9, "{found} is not {expected}");
    }
}

#[test]
fn a_long_count_keeps_its_method_beside_another_rule() {
    let text =
        format!("{PEOPLE} r: exists atmost 60 a. risky(a) s: old(a) & knows(a, b) -> old(b)");
    let theory = Theory::parse(&text).unwrap();
    let beliefs = drawn(&theory, &[300], 0, 2.0);
    let instance = Instance::new(&theory, &beliefs, Access::Tabulate).unwrap();
    let sentences = Vec::from_iter(&theory.sentences);
    let clock = Clock::default();

    let Weighed::Apart(pieces) = weigh(&instance, &sentences, &clock) else {
        panic!("the count is not set apart");
    };
    let found = weigh(&pieces.instances(&instance)[0], &sentences[..1], &clock);
    assert!(matches!(found, Weighed::Exact(_, Inference::Counts)));
}

/// With Q summed out, P is a count that reads no atom twice.
#[test]
fn a_long_count_beside_a_rule_for_each_object_has_a_junction_tree() {
    const SIZE: usize = 700;
    let count = "a: exists atmost 300 x. P(x)";
    let theory = Theory::parse(&format!("{count} b: P(x) -> Q(x)")).unwrap();
    let logits = Vec::from_iter((0..SIZE).map(|place| 1.0 + (place as f64).sin()));
    let beliefs = |logits: Vec<f64>| Beliefs::new().logits("P", &[SIZE], logits);
    let both = beliefs(logits.clone()).probabilities("Q", &[SIZE], vec![0.5; SIZE]);
    let instance = Instance::new(&theory, &both, Access::Tabulate).unwrap();
    let clock = Clock::default();
    let Weighed::Exact(found, Inference::JunctionTree) =
        weigh(&instance, &Vec::from_iter(&theory.sentences), &clock)
    else {
        panic!("it has no junction tree");
    };

    let theory = Theory::parse(count).unwrap();
    let given_b = beliefs(logits.iter().map(|logit| logit + 0.5f64.ln()).collect());
    let instance = Instance::new(&theory, &given_b, Access::Tabulate).unwrap();
    let Weighed::Exact(of_count, Inference::Counts) =
        weigh(&instance, &[&theory.sentences[0]], &clock)
    else {
        panic!("the count is not weighed by itself");
    };
    let of_b = logits
        .iter()
        .map(|logit| -(-0.5 / (1.0 + (-logit).exp())).ln_1p());
    assert!(of_count.loss() > 10.0);
    assert_close(found.loss(), of_count.loss() + of_b.sum::<f64>(), count);
}

#[test]
fn circuits_agree_with_every_world() {
    let cases: [(String, &[usize]); 9] = [
        (
            format!("{TAGS} r: tag(s, i, 2) -> tag(s, i - 1, 1) | tag(s, i - 1, 2)"),
            &[2, 3, 3],
        ),
        (
            format!("{TAGS} r: exists atmost 2 s, i. tag(s, i, 1) | tag(s, i, 0) & !tag(s, 0, 2)"),
            &[2, 3, 3],
        ),
        (
            format!("{TAGS} r: forall s, t. exists exactly 1 i. tag(s, i, t)"),
            &[2, 3, 3],
        ),
        (
            format!(
                "{PEOPLE} r: forall a, b where age(a) < age(b). risky(a) -> risky(b) s: old(a) -> risky(a)"
            ),
            &[5],
        ),
        (
            format!(
                "{PEOPLE} r: town(a) = town(b) & age(b) >= age(a) & risky(b) -> risky(a) s: exists a. old(a)"
            ),
            &[5],
        ),
        (
            format!("{PEOPLE} r: forall a, b where knows(a, b). risky(a) xor old(b)"),
            &[5],
        ),
        (
            format!("{PEOPLE} r: exists exactly 3 a. risky(a) <-> old(a)"),
            &[5],
        ),
        ("R is transitive".to_owned(), &[3]),
        (
            "exclusive W, L relation W/2, L/2 r: forall a, b where a != b. W(a, b) <-> L(b, a)"
                .to_owned(),
            &[3],
        ),
    ];
    let clock = Clock::default();
    for (seed, (text, sizes)) in (0..18).step_by(2).zip(cases.iter().cycle().step_by(2)) {
        let theory = Theory::parse(text).unwrap();
        let beliefs = drawn(&theory, sizes, seed, [2.0, 40.0][seed as usize / 9]);
        let instance = Instance::new(&theory, &beliefs, Access::Tabulate).unwrap();
        let worlds = worlds(&instance, &beliefs);
        let weight = |keep: &dyn Fn(&[GroundAtom], bool) -> bool| -> f64 {
            worlds
                .iter()
                .filter(|own| keep(&own.1, own.2))
                .map(|own| own.0)
                .sum()
        };
        let likeliest = |only_solutions: bool| {
            worlds
                .iter()
                .filter(|own| own.2 || !only_solutions)
                .map(|own| own.0)
                .fold(0.0, f64::max)
        };

        let total = weight(&|_, holds| holds);
        let trace = Trace::new(&instance, seed % 4 == 0, usize::MAX, &clock);
        let traced = trace.and_then(|trace| {
            let values = trace.variables.concat();
            let priors = Vec::from_iter(values.iter().map(|value| value.weight(&instance)));
            let (found, gains) = trace.gains(&priors)?;
            let posteriors = trace.posteriors(&priors)?;
            for (place, value) in values.iter().enumerate() {
                if let Some(atom) = value.atom() {
                    let expected = weight(&|atoms, holds| holds && atoms.contains(&atom)) / total;
                    let by_gain = priors[place].to_f64() + gains[place];
                    assert!((by_gain - expected).abs() < 1e-9, "{text}");
                    let error = (posteriors[place] - expected).abs();
                    assert!(error <= 1e-9 * expected + expected.min(1e-28), "{text}");
                }
            }
            Some(found.to_f64())
        });
        assert_close(traced.unwrap_or(0.0), total, text);

        for reach in [Reach::Narrow, Reach::OnlySearched] {
            let sentences = Vec::from_iter(&theory.sentences);
            let trees = JunctionTrees::new(&instance, &sentences, true, reach, &clock).unwrap();
            assert!(trees.is_whole, "{text}");
            if reach == Reach::Narrow {
                let chance = trees.chance(&instance, &clock).unwrap();
                assert_close(chance.p.to_f64(), total, text);
                assert_close(chance.q.to_f64(), weight(&|_, holds| !holds), text);
            }

            let prices = Prices::new(&instance);
            let Ok(found) = trees.cheapest(&prices, &clock) else {
                assert_eq!(total, 0.0, "{text}");
                continue;
            };
            assert_close(
                (-cost(&prices, &found)).exp(),
                likeliest(true) / likeliest(false),
                text,
            );
            for (atom, marginal) in trees
                .marginals(&instance, &clock)
                .unwrap()
                .into_iter()
                .flatten()
                .flatten()
            {
                assert_close(
                    marginal,
                    weight(&|atoms, holds| holds && atoms.contains(&atom)) / total,
                    text,
                );
            }
        }
    }
}

#[test]
fn a_tiny_epsilon_keeps_its_digits() {
    let theory =
        Theory::parse("sort P = 0..49 relation on(P) r: forall i where i > 0. on(i - 1) -> on(i)")
            .unwrap();
    let beliefs = Beliefs::new().logits("on", &[50], vec![-60.0; 50]);
    let instance = Instance::new(&theory, &beliefs, Access::Tabulate).unwrap();
    let clock = Clock::default();
    let trees = JunctionTrees::new(
        &instance,
        &[&theory.sentences[0]],
        true,
        Reach::Narrow,
        &clock,
    )
    .unwrap();
    assert_close(
        trees.chance(&instance, &clock).unwrap().q.to_f64(),
        49.0 * (-60f64).exp(),
        "a chain",
    );
}

#[test]
fn a_tiny_exact_loss_keeps_its_digits() {
    let cases: [(String, &[usize]); 3] = [
        (
            format!("{TAGS} r: tag(s, i, 2) -> tag(s, i - 1, 1) | tag(s, i - 1, 2)"),
            &[2, 3, 3],
        ),
        (
            format!("{PEOPLE} r: (exists a. risky(a) xor old(a)) -> forall b. old(b)"),
            &[4],
        ),
        ("R is strict_order".to_owned(), &[3]),
    ];
    let clock = Clock::default();
    for (text, sizes) in cases {
        // The first outcome and the false atoms are a solution.
        let theory = Theory::parse(&text).unwrap();
        let mut beliefs = drawn(&theory, sizes, 0, 1.0);
        for relation in theory.relations().iter().filter(|own| !own.given) {
            let shape = Vec::from_iter(relation.sorts.iter().map(|&sort| sizes[sort]));
            let logit = |place: usize| match place % 3 {
                0 if shape.len() == 3 => 0.3,
                _ => -44.0 - (place as f64).sin(),
            };
            let logits = Vec::from_iter((0..shape.iter().product()).map(logit));
            beliefs = beliefs.logits(relation.name(), &shape, logits);
        }
        let instance = Instance::new(&theory, &beliefs, Access::Tabulate).unwrap();
        let failures = worlds(&instance, &beliefs).into_iter().filter(|own| !own.2);
        let expected: f64 = failures.map(|own| own.0).sum();
        assert!((1e-20..1e-17).contains(&expected), "{text}");

        for effort in [Effort::Exact, Effort::Shallow] {
            let exact = Exact::new(&instance, effort, &clock).unwrap();
            assert_eq!(exact.trees.is_some(), effort == Effort::Shallow);
            let found = exact.evaluate(&exact.logits(&instance), 1, true, Duration::MAX);
            assert_close(found.unwrap().0[0], expected, &text);
        }

        let trace = Trace::new(&instance, false, usize::MAX, &clock).unwrap();
        let values = trace.variables.iter().flatten();
        let priors = Vec::from_iter(values.map(|value| value.weight(&instance)));
        assert_close(trace.doubled_weight(&priors).loss(), expected, &text);
    }
}

#[test]
fn a_contradiction_that_takes_a_search_is_found_and_lifted() {
    let text = "sort A, C = 0..2 relation F(A), P(A), Q(A), has(A, C) exclusive c in has(a, c)
                r: F(a) -> (P(a) xor Q(a))
                s: has(a, 0) -> (P(a) <-> Q(a))";
    let theory = Theory::parse(text).unwrap();
    let never = f64::NEG_INFINITY;
    let beliefs = drawn(&theory, &[2, 3], 0, 1.0)
        .probabilities("F", &[2], vec![1.0, 1.0])
        .logits("has", &[2, 3], vec![0.2, never, 0.1, 3.0, never, never]);
    let instance = Instance::new(&theory, &beliefs, Access::Tabulate).unwrap();
    let clock = Clock::default();
    let find = |instance: &Instance<'_>| Contradictions::find(instance, &clock).unwrap();

    let found = find(&instance).unwrap();
    let lifted = found.lifted(&instance);
    let lifted = Instance::new(&theory, &lifted, Access::Tabulate).unwrap();
    assert!(find(&lifted).is_none());
    for outcome in 0..3 {
        let chance = |own: &Instance<'_>, row: u32| own.chance(3, &[row, outcome]).p.to_f64();
        assert_close(chance(&lifted, 0), chance(&instance, 0), "the first row");
        assert_close(chance(&lifted, 1), 1.0 / 3.0, "the second row");
    }

    let others = found.set_aside(Marginals::exact(Vec::new(), Inference::Search));
    assert_eq!(others.impossible, ["1"]);
}

/// The general search is the reference here, and the tests of `repair` hold it to brute force.
#[test]
fn special_methods_agree_with_the_general_search() {
    use Inference::{Clustering, Ordering};
    let links = "sort A, B relation L(A, B) given no(A, B)\n";
    let cases: [(String, &[usize], Inference); 12] = [
        ("R is equivalence".into(), &[7], Clustering),
        ("a: !D(x, x) b: D(x, y) <-> D(y, x) c: D(x, z) -> D(x, y) | D(y, z)".into(), &[7], Clustering),
        ("relation R/2 number source/1 R is equivalence s: R(a, b) & a != b -> source(a) != source(b)".into(), &[7], Clustering),
        ("R is strict_total_order".into(), &[24], Ordering),
        ("a: R(x, y) | R(y, x) b: R(x, y) & R(y, z) -> R(x, z)".into(), &[7], Ordering),
        ("R is strict_total_order f: R(\"3\", \"1\") & R(\"0\", \"4\")".into(), &[8], Ordering),
        ("R is asymmetric n: !R(x, y) & !R(y, z) -> !R(x, z)".into(), &[7], Ordering),
        ("L is function, injective".into(), &[9], Inference::Assignment),
        (format!("{links} L is functional, injective"), &[9, 5], Inference::Assignment),
        (format!("{links} a: forall b. exists exactly 1 a. L(a, b) b: forall a. exists atmost 1 b. L(a, b)"), &[8, 5], Inference::Assignment),
        (format!("{links} L is functional, injective s: no(a, b) -> !L(a, b)"), &[5, 8], Inference::Assignment),
        (format!("{links} exclusive b in L(a, b) L is injective"), &[5, 8], Inference::Assignment),
    ];
    for (seed, (text, sizes, expected)) in (0..36).zip(cases.iter().cycle()) {
        let theory = Theory::parse(text).unwrap();
        let mut beliefs = drawn(&theory, sizes, seed, 3.0);
        if sizes[0] > 20 {
            // Nearly an order already, so that the proof is short.
            let noisy = |at: usize| {
                (at / 24) as f64 - (at % 24) as f64 + 6.0 * (at as f64 * 1.7 + seed as f64).sin()
            };
            beliefs = beliefs.logits("R", &[24, 24], Vec::from_iter((0..576).map(noisy)));
        }
        let instance = Instance::new(&theory, &beliefs, Access::Tabulate).unwrap();
        let prices = Prices::new(&instance);
        let clock = Clock::default().lasting(Duration::from_secs(20));

        let (found, inference) = best_solution(&prices, &clock).unwrap();
        let (found, reference) = (found.unwrap(), search(&prices, &clock).unwrap().unwrap());
        assert_eq!(
            (inference, found.gap, reference.gap),
            (*expected, None, None),
            "{text}"
        );
        assert_close(cost(&prices, &found), cost(&prices, &reference), text);

        // The annealer must get there by itself too, and not only the proof.
        if let Some(pairwise) = Pairwise::new(&prices, &clock) {
            assert_close(pairwise.annealed_cost(6), cost(&prices, &reference), text);
        }
    }
}

#[test]
fn near_misses_are_not_taken_for_special_theories() {
    let clock = Clock::default();
    for text in [
        "R is transitive, symmetric",
        "R is strict_order",
        "R is equivalence few: forall a. exists atmost 2 b. R(a, b)",
        "R is strict_total_order s: R(\"0\", \"1\") -> R(\"2\", \"3\")",
        "R is functional",
        "R is functional, injective, symmetric",
        "R is injective two: forall a. exists atmost 2 b. R(a, b)",
        "R is injective odd: forall a. (exists atmost 1 b. R(a, b)) | forall c. R(a, c)",
    ] {
        let theory = Theory::parse(text).unwrap();
        let beliefs = drawn(&theory, &[12], 0, 1.0);
        let instance = Instance::new(&theory, &beliefs, Access::Tabulate).unwrap();
        assert!(
            Pairwise::new(&Prices::new(&instance), &clock).is_none(),
            "{text}"
        );
        assert!(Assignment::new(&instance, &clock).is_none(), "{text}");
    }

    for rule in [
        "age(a) + 1 < age(b) & risky(a) -> risky(b)",
        "age(a) < age(b) & town(a) < town(b) & risky(a) -> risky(b)",
        "age(a) < age(b) & risky(a) -> old(b)",
        "age(a) < age(b) -> risky(a) | risky(b)",
        "age(a) < town(b) & risky(a) -> risky(b)",
    ] {
        let theory = Theory::parse(&format!("{PEOPLE} r: {rule}")).unwrap();
        let beliefs = drawn(&theory, &[4], 0, 1.0);
        let instance = Instance::new(&theory, &beliefs, Access::Tabulate).unwrap();
        assert!(
            Monotone::new(&instance, &theory.sentences[0]).is_none(),
            "{rule}"
        );
    }
}

#[test]
fn a_monotone_rule_is_checked_in_one_pass() {
    let rules = [
        "age(a) < age(b)",
        "age(a) >= age(b)",
        "!(age(b) <= age(a)) & town(b) = town(a)",
    ];
    let mut held = 0;
    for (seed, rule) in (0..150).zip(rules.iter().cycle()) {
        let theory = Theory::parse(&format!("{PEOPLE} r: {rule} & risky(a) -> risky(b)")).unwrap();
        let beliefs = drawn(&theory, &[4], seed, 1.0);
        let instance = Instance::new(&theory, &beliefs, Access::Tabulate).unwrap();
        let holds = plain_groundings(&theory, &beliefs, 0)
            .iter()
            .all(|own| !own.violated);
        assert_eq!(
            Monotone::new(&instance, &theory.sentences[0])
                .unwrap()
                .holds(&instance),
            holds
        );
        held += usize::from(holds);
    }
    assert!((20..130).contains(&held));
}

#[test]
fn local_search_on_the_whole_theory_finds_the_likeliest_solution() {
    let colours = "sort N, C = 0..2 relation has(N, C) given edge(N, N) exclusive c in has(n, c)
                   r: a != b & edge(a, b) & has(a, c) -> !has(b, c)";
    let cases: [(&str, &[usize]); 3] = [
        (colours, &[5, 3]),
        ("R is strict_order", &[3]),
        ("r: forall a. exists exactly 1 b. R(a, b) xor R(b, b)", &[3]),
    ];

    for (seed, (text, sizes)) in (0..9).zip(cases.into_iter().cycle()) {
        let theory = Theory::parse(text).unwrap();
        let beliefs = drawn(&theory, sizes, seed, 3.0);
        let instance = Instance::new(&theory, &beliefs, Access::Tabulate).unwrap();
        let worlds = worlds(&instance, &beliefs);
        let likeliest = |only_solutions: bool| {
            let among = worlds.iter().filter(|world| world.2 || !only_solutions);
            among.map(|world| world.0).fold(0.0, f64::max)
        };

        let looks = Cell::new(0);
        let is_over = || looks.replace(looks.get() + 1) > 500;
        let flips = wander(&Prices::new(&instance), &is_over, &Clock::default());
        let cost = flips.map_or(f64::INFINITY, |own| own.iter().map(|flip| flip.1).sum());
        assert_close((-cost).exp(), likeliest(true) / likeliest(false), text);
    }
}
