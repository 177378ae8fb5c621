//! Counts by object, paired comparisons, mirrors, and repair by parts.

use serde_json::json;

use super::{Desk, noise};

#[cfg(feature = "testing")]
proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 300, rng_seed: proptest::test_runner::RngSeed::Fixed(17), failure_persistence: None, ..Default::default() })]

    #[test]
    fn slices_are_those_of_the_plain_interpreter((theory, beliefs) in cases()) {
        let mut options = congruo::CheckOptions::default();
        options.cluster = Some("A".to_owned());
        // Counts the premises wherever there are any.
        options.limits.max_broken = Some(1.0);
        proptest::prop_assume!(congruo::check(&theory, &beliefs, &options).is_ok());
        let (report, text) = (congruo::check(&theory, &beliefs, &options).unwrap(), theory.to_string());
        let plain = congruo::testing::plain_groundings(&theory, &beliefs, 0);
        let applies = |grounding: &&congruo::testing::PlainGrounding| grounding.premise || report.sentences[0].premise.is_none();
        let of_object = |object: usize| {
            let own: Vec<_> = plain.iter().filter(applies).filter(|grounding| grounding.objects[1..].contains(&object)).collect();
            (!own.is_empty()).then(|| (object.to_string(), own.iter().filter(|grounding| grounding.violated).count() as u64, own.len() as u64))
        };
        let found = report.sentences[0].sliced.as_ref().unwrap().slices.iter().map(|slice| (slice.object.clone(), slice.violations, slice.applies));
        proptest::prop_assert_eq!(found.collect::<Vec<_>>(), (0..2).filter_map(of_object).collect::<Vec<_>>(), "{}", text);
    }
}

#[cfg(feature = "testing")]
fn cases() -> impl proptest::strategy::Strategy<Value = (congruo::Theory, congruo::Beliefs<'static>)>
{
    use congruo::testing::{SIGNATURE, formulas, sparse_structures};
    use proptest::prelude::*;
    formulas(true).prop_flat_map(|body| {
        let rule = format!(
            "{SIGNATURE}rule: forall u: B, x: A, y: A, z: A where x != y | K(x, z). {body}"
        );
        let theory = congruo::Theory::parse(&rule).unwrap();
        (Just(theory.clone()), sparse_structures(&theory, &[2, 2]))
    })
}

/// For each question, ten rows in which `A` holds with the chance `applies`, and `B` then fails
/// with the chance `fails`.
fn model(seed: usize, applies: f64, fails: impl Fn(usize) -> f64) -> String {
    let row = |n: usize| {
        format!(
            "q{},{},{},{}\n",
            n / 10,
            n % 10,
            u8::from(noise(&[seed, n]) < applies),
            u8::from(noise(&[seed, n, 1]) >= fails(n / 10))
        )
    };
    "q,x,A,B\n".to_owned() + &(0..600).map(row).collect::<String>()
}

const RULE: &str = "sort Q, X relation A(Q, X), B(Q, X) r: A(q, x) -> B(q, x)";

fn status(old: &str, new: &str, flags: &[&str]) -> i32 {
    Desk::with(&[("old", old), ("new", new)])
        .run(&[&["compare", RULE, "old", "new"], flags].concat())
        .status
}

#[test]
fn a_paired_comparison_goes_by_the_broken_share_and_its_noise() {
    // It has more violations only because the rule applies more often.
    let (seldom, often) = (model(1, 0.2, |_| 0.3), model(2, 1.0, |_| 0.1));
    assert_eq!(
        [
            status(&seldom, &often, &[]),
            status(&seldom, &often, &["--cluster", "Q"]),
            status(&often, &seldom, &["--cluster", "Q"])
        ],
        [1, 0, 1]
    );
    assert_eq!(
        status(&often, &seldom, &["--cluster", "Q", "--tolerance", "5"]),
        0
    );
    // Equal models, each wholly wrong on its own few questions, seldom differ. Thirty runs expect
    // less than one failure.
    let patchy = |seed: usize| {
        model(seed, 1.0, |question| {
            f64::from(noise(&[seed, question, 2]) < 0.3)
        })
    };
    assert!(
        (0..30)
            .map(|seed| status(
                &patchy(2 * seed),
                &patchy(2 * seed + 1),
                &["--cluster", "Q"]
            ))
            .sum::<i32>()
            <= 2
    );
    // Hard questions are hard for both, and pairing sees past that.
    let graded = |more: f64| model(5, 1.0, |question| (question % 2) as f64 * 0.8 + more);
    assert_eq!(status(&graded(0.0), &graded(0.04), &["--cluster", "Q"]), 1);
}

#[test]
fn a_mirror_lets_one_order_stand_for_both() {
    let desk = Desk::with(&[
        ("cycle.csv", "x,y,win\ny,z,win\nz,x,win\n"),
        ("both.csv", "x,y,win\ny,x,win\nx,z,tie\n"),
    ]);
    let violations = |file: &str| {
        let json = desk
            .run(&[
                "check",
                "preference_mirrored",
                file,
                "--missing",
                "skip",
                "--json",
            ])
            .json();
        json["sentences"]
            .as_array()
            .unwrap()
            .iter()
            .map(|sentence| sentence["violations"].as_u64().unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        [violations("cycle.csv"), violations("both.csv")],
        [[0, 0, 3, 0, 0, 0], [2, 0, 0, 0, 0, 0]]
    );
    let theory = "sort P, F relation likes(P, F), liked(F, P) mirror likes, liked r: liked(f, p)";
    let desk = Desk::with(&[("likes.csv", "p,f,prob\nann,up,0.25\n")]);
    assert_eq!(
        desk.run(&[
            "check",
            theory,
            "likes.csv",
            "--args",
            "p,f",
            "--value",
            "prob",
            "--json"
        ])
        .json()["sentences"][0]["expected_violations"],
        0.75
    );
    desk.run(&[
        "lint",
        &theory
            .replace("liked(F, P)", "liked(P, F)")
            .replace("(f, p)", "(p, f)"),
    ])
    .refused(&["cannot be the mirror"]);
    desk.run(&["lint", "mirror a, b mirror a, c r: a(x, y)"])
        .refused(&["two mirrors"]);
    assert_eq!(
        congruo::Theory::parse("mirror is symmetric  m: mirror(x, x)")
            .unwrap()
            .sentences()
            .len(),
        2
    );
}

#[test]
fn each_part_is_repaired_by_itself_into_one_table() {
    let desk = Desk::with(&[(
        "d.csv",
        "judge,x,y,G\na,1,2,0.9\na,2,1,0.6\nb,1,2,0.7\nb,2,1,0.8\nc,5,6,0.9\nc,6,5,0.1\n",
    )]);
    let args = [
        "G is asymmetric",
        "d.csv",
        "--by",
        "judge",
        "--missing",
        "0",
        "--json",
    ];
    let found = desk
        .run(
            &[
                &["repair", "--out", "r.csv", "--conditioned", "c.csv"],
                &args[..],
            ]
            .concat(),
        )
        .json();
    assert_eq!(
        json!([
            found["flips"],
            found["optimal"],
            found["parts"]["b"]["flipped"][0]["objects"]
        ]),
        json!([2, true, ["1", "2"]])
    );
    assert!(
        desk.read("r.csv")
            .starts_with("judge,x,y,G\na,1,2,1\na,2,1,0\nb,1,2,0\n")
            && desk.read("c.csv").contains("\nc,5,6,0.89")
    );
    assert_eq!(
        desk.run(&[
            "check",
            "G is asymmetric",
            "r.csv",
            "--by",
            "judge",
            "--max-violations",
            "0"
        ])
        .status,
        0
    );
    let summary = desk.run(&[&["check"], &args[..6]].concat()).stdout;
    assert!(
        summary.lines().last().unwrap().starts_with("c ") && summary.contains("broken\nb "),
        "{summary}"
    );
}
