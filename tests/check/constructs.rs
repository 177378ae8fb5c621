//! Arithmetic, definitions, weights, strengths, closures and nested draws, against plainer ways to
//! say the same.

use congruo::repair::{condition, repair};
use congruo::weight::weight;
use congruo::{Belief, Beliefs, Check, SoftStructure, Theory, check, from_fn};

use super::{Desk, assert_close, noise};

fn parse(text: &str) -> Theory {
    Theory::parse(text).unwrap_or_else(|error| panic!("{error}"))
}

fn checked(text: &str, structure: &dyn SoftStructure) -> Check {
    check(&parse(text), structure, &Default::default()).unwrap()
}

fn random(size: usize) -> impl SoftStructure {
    from_fn(size, |name, objects| {
        Belief::from_logit(
            6.0 * noise(&[&[name.bytes().map(usize::from).sum()], objects].concat()) - 3.0,
        )
    })
}

#[test]
fn each_construct_means_what_its_long_form_does() {
    let plus: Vec<String> = (0..9)
        .map(|pair| format!("({}, {}, {})", pair / 3, pair % 3, pair / 3 + pair % 3))
        .collect();
    let head = format!(
        "sort A, D = 0..2, T = 0..4 relation P(A), R(A, A), d(A, D), s(A, A, T) given plus(D, D, \
         T) = {{{}}}\n",
        plus.join(", ")
    );
    for (short, long) in [
        (
            "r: d(x, a) & d(y, b) -> s(x, y, a + b)",
            "r: forall a, b, t, x, y where plus(a, b, t). d(x, a) & d(y, b) -> s(x, y, t)",
        ),
        (
            "r: d(x, a) -> d(x, a + 1)",
            "r: d(x, a) -> a = 0 & d(x, 1) | a = 1 & d(x, 2)",
        ),
        ("r: P(x) -> d(x, 7)", "r: !P(x)"),
        (
            "r: forall a: D, t: T, x where t = a. s(x, x, t)",
            "r: forall a: D, x. s(x, x, a)",
        ),
        (
            "r: forall a, x where -a div 2 = -1 & -a mod 3 = 2. d(x, a)",
            "r: d(x, 1)",
        ),
        (
            "define up(x): exists y. R(x, y) r: P(y) -> up(y)",
            "r: P(y) -> exists z. R(y, z)",
        ),
        ("define all(x): forall y. R(x, y) r: all(y)", "r: R(y, z)"),
        (
            "r: distinct(x, y, z) -> R(x, y) | R(y, z)",
            "r: x != y & x != z & y != z -> R(x, y) | R(y, z)",
        ),
    ] {
        let (short, printed) = (
            head.clone() + short,
            parse(&(head.clone() + short)).to_string(),
        );
        let [a, b, c] = [short.clone(), head.clone() + long, printed]
            .map(|text| checked(&text, &random(3)).sentences.remove(0));
        for other in [b, c] {
            assert_eq!(
                (a.groundings, a.violations),
                (other.groundings, other.violations),
                "{short}"
            );
            assert_close(a.loss, other.loss);
        }
    }
}

#[test]
fn the_new_words_are_still_names() {
    let theory = parse(
        "define: define(x) -> weight(x) & number(x)  test is reflexive  number: distinct(a, b) -> \
         a = b  mod is symmetric",
    );
    let names: Vec<&str> = theory
        .relations()
        .iter()
        .map(|relation| relation.name())
        .collect();
    assert_eq!(
        names,
        ["define", "weight", "number", "test", "distinct", "mod"]
    );
}

#[test]
fn weights_change_only_the_sums() {
    let text = "a [weight 2]: P(x)  group g [weight 0.5] { b [weight 3]: Q(x)  c: !Q(x) }";
    let (found, printed) = (
        checked(text, &random(4)),
        checked(&parse(text).to_string(), &random(4)),
    );
    let [a, b, c] = [0, 1, 2].map(|sentence| found.sentences[sentence].loss);
    assert_close(a, checked("a: P(x)", &random(4)).loss);
    assert_close(found.groups[1].loss, (3.0 * b + c) / 4.0);
    for loss in [
        found.loss,
        printed.loss,
        congruo::gradient(&parse(text), &random(4), &Default::default())
            .unwrap()
            .loss,
    ] {
        assert_close(loss, 2.0 * a + 0.5 * (3.0 * b + c) / 4.0);
    }
    assert!(found.gate.is_none());
}

/// Every world over one relation of three objects, with its probability times what the tendencies
/// leave of it.
fn weighted_worlds(theory: &Theory, beliefs: &[f64]) -> Vec<f64> {
    let of = |world: usize| {
        let values: Vec<f64> = (0..9).map(|atom| (world >> atom & 1) as f64).collect();
        let chance: f64 = values
            .iter()
            .zip(beliefs)
            .map(|(value, belief)| 1.0 - (value - belief).abs())
            .product();
        let found = check(
            theory,
            &Beliefs::new()
                .probabilities("R", &[3, 3], values)
                .clamp(0.1),
            &Default::default(),
        )
        .unwrap();
        theory
            .sentences()
            .iter()
            .zip(found.sentences)
            .fold(chance, |mass, (rule, found)| {
                mass * (1.0 - rule.strength()).powi(found.violations as i32)
            })
    };
    (0..512).map(of).collect()
}

#[test]
fn weight_repair_and_conditioning_honour_strengths_and_paths() {
    let rules = [
        "R is transitive [strength 0.7]  R is irreflexive",
        "R is acyclic",
        "s [strength 0.9]: R(x, y) -> R+(y, x)  R is asymmetric",
        "R is serial  R is acyclic [strength 0.3]",
    ];
    for (seed, theory) in rules.map(parse).iter().enumerate() {
        let values: Vec<f64> = (0..9).map(|atom| noise(&[seed, atom]).sqrt()).collect();
        let (worlds, beliefs) = (
            weighted_worlds(theory, &values),
            Beliefs::new().probabilities("R", &[3, 3], values),
        );
        let total: f64 = worlds.iter().sum();
        assert_close(
            weight(theory, &beliefs, &Default::default())
                .unwrap()
                .ln_weight
                .unwrap(),
            total.ln(),
        );
        let repaired = repair(theory, &beliefs, &Default::default()).unwrap();
        assert!(repaired.optimal);
        assert_close(
            repaired.ln_probability,
            worlds.iter().copied().fold(0.0, f64::max).ln(),
        );
        let given = condition(theory, &beliefs, &Default::default()).unwrap();
        let holding: f64 = worlds
            .iter()
            .enumerate()
            .filter(|(world, _)| world >> 1 & 1 == 1)
            .map(|(_, mass)| mass)
            .sum();
        assert_close(
            given.beliefs().belief("R", &[0, 1]).probability(),
            holding / total,
        );
    }
}

#[test]
fn a_cycle_has_the_product_of_its_edges_and_is_shown() {
    let desk = Desk::with(&[("g.csv", "relation,a,b,p\nR,a,b,0.9\nR,b,c,0.8\nR,c,a,0.7\n")]);
    let run = |command| {
        desk.run(&[command, "R is acyclic", "g.csv", "--missing", "0", "--json"])
            .json()
    };
    assert_close(run("weight")["epsilon"].as_f64().unwrap(), 0.504);
    let found = &run("check")["sentences"][0];
    assert_close(found["loss"].as_f64().unwrap(), -(1.0f64 - 0.504).ln());
    assert_eq!(
        (found["violations"].as_u64(), found.get("loss_interval")),
        (Some(3), None)
    );
    let from_a = found["worst"]
        .as_array()
        .unwrap()
        .iter()
        .find(|worst| worst["bindings"]["i"] == "a")
        .unwrap();
    assert_eq!(
        Vec::from_iter(from_a["atoms"].as_object().unwrap().keys()),
        ["R(a, b)", "R(b, c)", "R(c, a)"]
    );
}

#[test]
fn paths_without_a_small_circuit_are_estimated_and_say_so() {
    let dense = from_fn(30, |_, pair| {
        Belief::from_probability(if pair[1] == (pair[0] + 1) % 4 {
            0.6
        } else {
            0.01
        })
    });
    let found = checked("R is acyclic", &dense);
    let [low, high] = found.loss_interval.unwrap();
    assert!(
        found.sentences[0].violations == 4
            && low < found.loss
            && found.loss < high
            && found.notes[0].contains("estimate")
    );
    assert!(found.sentences[0].worst[0].violated);
    let forward = from_fn(300, |_, pair| {
        Belief::from_probability(if pair[0] < pair[1] { 0.7 } else { 0.0 })
    });
    assert_eq!(
        Some(checked("R is acyclic", &forward)).map(|found| (found.loss, found.loss_interval)),
        Some((0.0, None))
    );
}

#[test]
fn a_draw_under_a_parent_sums_to_it() {
    let theory = |rule: &str| {
        format!(
            "relation animal/0, dog/0, cat/0, barks/0 exclusive dog, cat under animal r: {rule}"
        )
    };
    let beliefs = |dog: f64| {
        [("animal", 0.6), ("dog", dog), ("cat", 0.25), ("barks", 0.1)]
            .into_iter()
            .fold(Beliefs::new(), |all, (name, p)| {
                all.probabilities(name, &[], vec![p])
            })
    };
    for (rule, p) in [
        ("dog", 0.35),
        ("dog -> animal", 1.0),
        ("!(dog | cat)", 0.4),
        ("animal <-> dog xor cat", 1.0),
        ("dog -> barks", 1.0 - 0.35 * 0.9),
    ] {
        assert_close(checked(&theory(rule), &beliefs(0.35)).proxy_weight, p);
    }
    // No animal, at 0.4, is likelier than a dog or a cat.
    let rule = parse(&theory("dog -> barks"));
    let repaired = repair(&rule, &beliefs(0.35), &Default::default()).unwrap();
    assert_close(repaired.ln_probability, (0.4f64 * 0.9).ln());
    assert_eq!(
        Vec::from_iter(repaired.flipped.iter().map(|flip| &*flip.relation)),
        ["animal", "dog"]
    );
    let given = condition(&rule, &beliefs(0.35), &Default::default()).unwrap();
    assert_close(
        given.beliefs().belief("dog", &[]).probability(),
        0.035 / (1.0 - 0.315),
    );
    assert!(
        check(&rule, &beliefs(0.75), &Default::default())
            .unwrap_err()
            .to_string()
            .contains("but animal is 0.6")
    );
}

#[test]
fn comparisons_of_many_objects_count_as_a_double_loop_does() {
    let (size, age, risk) = (
        700,
        |person: usize| (noise(&[person]) * 90.0).floor(),
        |person: usize| noise(&[person, 1]),
    );
    let beliefs = Beliefs::new()
        .numbers("age", &[size], Vec::from_iter((0..size).map(age)))
        .probabilities("risky", &[size], Vec::from_iter((0..size).map(risk)));
    type Guard = (&'static str, fn(f64, f64) -> bool);
    let guards: [Guard; 4] = [
        ("age(a) + 5 <= age(b)", |a, b| a + 5.0 <= b),
        ("age(a) = age(b)", |a, b| a == b),
        ("age(a) > age(b) + 80", |a, b| a > b + 80.0),
        ("abs(age(a) - age(b)) < 30", |a, b| (a - b).abs() < 30.0),
    ];
    for (guard, passes) in guards {
        let found = checked(
            &format!(
                "number age/1 relation risky/1 r: forall a, b where {guard}. risky(a) -> risky(b)"
            ),
            &beliefs,
        );
        let pairs = || {
            (0..size * size)
                .map(|pair| (pair / size, pair % size))
                .filter(|&(a, b)| passes(age(a), age(b)))
        };
        let loss: f64 = pairs()
            .filter(|(a, b)| a != b)
            .map(|(a, b)| -(1.0 - risk(a) * (1.0 - risk(b))).ln())
            .sum();
        assert_eq!(
            found.sentences[0].groundings,
            pairs().count() as u128,
            "{guard}"
        );
        assert_close(found.loss, loss / pairs().count() as f64);
    }
}

#[test]
fn numbers_are_read_like_any_relation_and_must_all_be_there() {
    let theory = "sort P, C = {red, green} number age(P) relation risky(P) r: forall a, b where \
                  age(a) < age(b). risky(a) -> risky(b)";
    let desk = Desk::with(&[
        ("t.congruo", theory),
        ("wide.csv", "id,age,risky\nann,30,0.9\nbo,41.5,0.2\n"),
        (
            "atoms.csv",
            "relation,arg1,p\nage,ann,30\nage,bo,41.5\nrisky,ann,0.9\nrisky,bo,0.2\n",
        ),
        ("gap.csv", "id,age,risky\nann,30,0.9\nbo,,0.2\n"),
    ]);
    for file in ["wide.csv", "atoms.csv"] {
        assert_close(
            desk.run(&["check", "t.congruo", file, "--json"]).json()["proxy_epsilon"]
                .as_f64()
                .unwrap(),
            0.72,
        );
    }
    desk.run(&["check", "t.congruo", "gap.csv", "--missing", "0"])
        .refused(&["age(bo) is missing"]);
    assert_eq!(
        desk.run(&["repair", "t.congruo", "atoms.csv", "--out", "out.csv"])
            .status,
        0
    );
    assert_eq!(
        desk.run(&["check", "t.congruo", "out.csv", "--json"])
            .json()["sentences"][0]["groundings"],
        1
    );
}

#[test]
fn an_open_range_ends_where_each_part_does() {
    let theory = "sort Position = 0.. relation B(Position), E(Position) ends: B(i) -> E(i + 1)
        test \"a last B dangles\": breaks ends { B(2) }
        test closed: allows { B(1), E(2) }
        test count [size 2]: models 6
        test \"not at every length\": not entails !B(3)";
    let table = "text,position,B,E\nshort,0,0.1,0.1\nshort,1,0.9,0.1\nlong,0,0.1,0.1\nlong,1,0.9,0.1\nlong,2,0.1,0.9\n";
    let desk = Desk::with(&[
        ("t.thy", theory),
        ("d.csv", table),
        ("bad.csv", "position,B,E\n0,0.1,0.1\n-1,0.1,0.1\n"),
    ]);

    let repaired = desk
        .run(&[
            "repair", "t.thy", "d.csv", "--by", "text", "--out", "o.csv", "--json",
        ])
        .json();
    let flips = ["short", "long"].map(|text| repaired["parts"][text]["flips"].as_u64());
    assert_eq!(flips, [Some(1), Some(0)]);

    let tested = desk.run(&["test", "t.thy"]);
    assert_eq!(tested.status, 0, "{}{}", tested.stdout, tested.stderr);
    desk.run(&["check", "t.thy", "bad.csv"])
        .refused(&["-1", "open range"]);
    desk.run(&["lint", "sort P = 1.. r: A(i)"])
        .refused(&["begins at 0"]);
}
