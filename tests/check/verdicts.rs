//! Inputs on which a verdict could easily be false.

use std::fmt::Write;

use super::{Desk, assert_close};

const RULE: &str = "dog(x) -> animal(x)";

#[test]
fn a_checkpoint_is_not_better_for_lacking_the_violating_row() {
    let desk = Desk::with(&[
        (
            "old.csv",
            "id,dog,animal\na,0.9,0.1\nb,0.9,0.9\nc,0.1,0.9\n",
        ),
        ("fewer.csv", "id,dog,animal\nb,0.9,0.9\nc,0.1,0.9\n"),
        (
            "others.csv",
            "id,dog,animal\nb,0.9,0.9\nc,0.1,0.9\nd,0.1,0.9\n",
        ),
        ("blank.csv", "id,dog,animal\na,0.9,\nb,0.9,0.9\nc,0.1,0.9\n"),
        (
            "more.csv",
            "id,dog,animal\nd,0.1,0.9\nc,0.1,0.9\nb,0.9,0.9\na,0.9,0.9\n",
        ),
    ]);
    let compare = |new: &str, flags: &[&str]| {
        desk.run(
            &[
                &["compare", RULE, "old.csv", new, "--missing", "skip"],
                flags,
            ]
            .concat(),
        )
    };

    for new in ["fewer.csv", "others.csv", "blank.csv"] {
        for flags in [&[][..], &["--cluster", "objects"]] {
            let output = compare(new, flags);
            assert_eq!(output.status, 1, "{new}: {}", output.stdout);
            assert!(
                output
                    .stdout
                    .contains("only 66.67% of the reference's atoms"),
                "{}",
                output.stdout
            );
        }
        assert_eq!(compare(new, &["--min-coverage", "60%"]).status, 0);
    }
    assert_eq!(compare("more.csv", &[]).status, 0);
}

#[test]
fn violations_decide_where_either_loss_is_infinite() {
    let desk = Desk::with(&[
        ("one.csv", "id,dog,animal\na,1,0\nb,0.1,0.9\nc,0.1,0.9\n"),
        (
            "three.csv",
            "id,dog,animal\na,0.9,0.1\nb,0.9,0.1\nc,0.9,0.1\n",
        ),
    ]);
    assert_eq!(
        desk.run(&["compare", RULE, "one.csv", "three.csv"]).status,
        1
    );

    let report = desk
        .run(&["compare", RULE, "three.csv", "one.csv", "--json"])
        .json();
    assert_eq!(
        (&report["gate"]["outcome"], &report["better"][0]["sentence"]),
        (&"passed".into(), &"rule".into())
    );
}

#[test]
fn a_model_that_is_only_less_sure_is_not_worse() {
    // Enough people that the unavoidable violation is not found by default.
    for people in [2, 2000] {
        let table = |approved: &dyn Fn(f64) -> f64| {
            (0..people).fold(
                "id,income,debt,approved\n".to_owned(),
                |mut table, person| {
                    let belief = approved(f64::from(person) / f64::from(people - 1));
                    writeln!(table, "p{person},{person},0,{belief}").unwrap();
                    table
                },
            )
        };
        let inverted = table(&|rank| 0.2 - 0.15 * rank);
        let unsure = table(&|rank| 0.5 + 0.05 * rank);
        let desk = Desk::with(&[("inverted.csv", &inverted), ("unsure.csv", &unsure)]);

        let output = desk.run(&["compare", "monotonicity", "inverted.csv", "unsure.csv"]);
        assert_eq!(output.status, 0, "{}{}", output.stdout, output.stderr);
        assert!(output.stdout.contains("is nowhere worse"));
    }
}

#[test]
fn coverage_counts_the_skipped_edges_of_a_closure() {
    let desk = Desk::with(&[("edges.csv", "relation,a,b,p\nR,a,b,0.9\nR,b,c,0.9\n")]);
    let output = desk.run(&[
        "check",
        "R is acyclic",
        "edges.csv",
        "--missing",
        "skip",
        "--min-coverage",
        "0.5",
        "--json",
    ]);
    assert_eq!(output.status, 1);
    assert_close(
        output.json()["gate"]["trials"][0]["found"]
            .as_f64()
            .unwrap(),
        2.0 / 9.0,
    );
}

#[test]
fn a_gate_refuses_probabilities_that_are_called_logits() {
    let desk = Desk::with(&[
        ("pets.csv", "id,dog,animal\na,0.9,0.1\n"),
        ("logits.csv", "id,dog,animal\na,0.9,0.1\nb,-2,3\n"),
        ("stated.csv", "relation,id,logit\ndog,a,0.9\nanimal,a,0.1\n"),
    ]);
    for gate in [
        ["check", "--max-violations", "0"],
        ["weight", "--epsilon", "0.5"],
    ] {
        let run = |rest: &[&str]| desk.run(&[&gate[..], &[RULE], rest].concat());
        assert_eq!(run(&["pets.csv"]).status, 1);
        run(&["pets.csv", "--logits"]).refused(&["from 0 to 1", "leave out --logits"]);
        assert_eq!(
            [
                run(&["logits.csv", "--logits"]).status,
                run(&["stated.csv"]).status
            ],
            [0, 0]
        );
    }
}

#[test]
fn lint_calls_a_theory_of_numbers_satisfiable_only_with_numbers_that_satisfy_it() {
    let lint = |rules: &str| {
        Desk::with(&[]).run(&["lint", &format!("number a/1, b/1  {rules}"), "--json"])
    };

    let clash = lint("high: a(x) > 5  low: 3 > a(x)");
    assert_eq!(
        (clash.status, &clash.json()["clash"]),
        (1, &serde_json::json!(["high", "low"]))
    );
    assert_eq!(lint("up: a(x) > b(x)  down: a(x) < b(x)").status, 1);
    assert_eq!(lint("square: a(x) * a(x) < 0").status, 3);

    let band = lint("high: a(x) > 5  low: a(x) < 7").json();
    assert_eq!(band["satisfiable"], true);
    for atom in band["example"].as_array().unwrap() {
        let value: f64 = atom
            .as_str()
            .unwrap()
            .split(" = ")
            .nth(1)
            .unwrap()
            .parse()
            .unwrap();
        assert!(5.0 < value && value < 7.0, "{atom}");
    }
}

#[test]
fn nothing_follows_from_a_theory_without_a_model() {
    let desk = Desk::with(&[(
        "void.thy",
        "yes: p(x)\nno: !p(x)\ntest anything: entails q(x)\n",
    )]);
    desk.run(&["entails", "void.thy", "q(x)"])
        .refused(&["has no solution"]);
    desk.run(&["test", "void.thy"])
        .refused(&["void.thy:3", "has no solution"]);
    desk.run(&[
        "entails",
        "number a/1  high: a(x) > 5  low: a(x) < 3",
        "a(x) = 0",
    ])
    .refused(&["has no solution"]);
    assert_eq!(
        desk.run(&[
            "entails",
            "number a/1  square: a(x) * a(x) < 0",
            "a(x) * a(x) < 1"
        ])
        .status,
        3
    );

    // A theory may need more objects than one.
    assert_eq!(
        desk.run(&[
            "entails",
            "two: exists x, y. x != y & p(x)",
            "exists x. p(x)"
        ])
        .status,
        0
    );
    assert_eq!(
        desk.run(&["entails", "number a/1  high: a(x) > 5", "a(x) >= 3"])
            .status,
        0
    );
}

#[test]
fn a_bare_name_is_the_object_that_its_sort_lists() {
    let declarations = "sort Image  sort C = {cat, dog}  relation barks(Image), cls(Image, C)";
    let desk = Desk::with(&[(
        "pets.csv",
        "relation,x,c,p\nbarks,a,,1\ncls,a,dog,0.8\ncls,a,cat,0.1\n",
    )]);
    for (rule, groundings, loss) in [
        ("r: barks(x) -> cls(x, dog)", 1, -0.8f64.ln()),
        (
            "define is_dog(x): cls(x, dog)  r: forall x. barks(x) -> is_dog(x)",
            1,
            -0.8f64.ln(),
        ),
        (
            "r: forall dog. barks(x) -> cls(x, dog)",
            2,
            -0.08f64.ln() / 2.0,
        ),
        ("r: barks(dog) -> cls(dog, \"dog\")", 1, -0.8f64.ln()),
    ] {
        let report = desk
            .run(&[
                "check",
                &format!("{declarations}  {rule}"),
                "pets.csv",
                "--json",
            ])
            .json();
        assert_eq!(report["sentences"][0]["groundings"], groundings, "{rule}");
        assert_close(report["loss"].as_f64().unwrap(), loss);
    }
}

#[test]
fn numbers_that_break_a_rule_are_blamed_and_shown() {
    let theory =
        "number age/1  relation adult/1  sane: age(x) >= 0  grown: adult(x) -> age(x) >= 18";
    let desk = Desk::with(&[("people.csv", "id,age,adult\nann,30,0.9\nbo,-4,0.8\n")]);
    for flags in [
        &["--out", "fixed.csv"][..],
        &["--soft"],
        &["--conditioned", "given.csv"],
    ] {
        let output = desk.run(&[&["repair", theory, "people.csv"], flags].concat());
        output.refused(&[
            "the data's known facts and numbers break `sane`",
            "age(bo) = -4",
        ]);
    }

    let report = desk.run(&["check", theory, "people.csv", "--json"]).json();
    assert_eq!(
        report["sentences"][1]["worst"][0]["numbers"]["age(bo)"],
        -4.0
    );
    assert!(
        !report["warnings"]
            .to_string()
            .contains("theory is at fault")
    );
    assert!(
        desk.run(&["check", theory, "people.csv"])
            .stdout
            .contains("age(bo) = -4")
    );

    let absurd = "number age/1  relation adult/1  both: age(x) > 1 & age(x) < 0  grown: adult(x)";
    desk.run(&["repair", absurd, "people.csv", "--soft"])
        .refused(&["the theory is at fault"]);
}

#[test]
fn no_logit_is_written_beside_probabilities() {
    let desk = Desk::with(&[
        (
            "pets.csv",
            "id,dog,animal,cat,legs\na,2.5,-1.5,-2.0,4\nb,-1,3,0.5,2\n",
        ),
        ("prices.csv", "id,dog,animal,price\na,2.5,-1.5,12.5\n"),
    ]);
    let soften = |theory: &str, file: &str| {
        desk.run(&[
            "repair", theory, file, "--args", "id", "--logits", "--soft", "--out", "out.csv",
        ])
    };

    assert!(
        soften(RULE, "pets.csv")
            .stderr
            .contains("took `cat` for logits")
    );
    let written = desk.read("out.csv");
    let row: Vec<&str> = written.lines().nth(1).unwrap().split(',').collect();
    assert_close(row[3].parse().unwrap(), 1.0 / (1.0 + 2f64.exp()));
    assert_eq!(row[4], "4");

    soften(RULE, "prices.csv").refused(&["`price`", "with `number`"]);
    assert_eq!(
        soften(
            &format!("relation dog/1, animal/1  number price/1  r: {RULE}"),
            "prices.csv"
        )
        .status,
        0
    );
    assert!(desk.read("out.csv").ends_with(",12.5\n"));
}

#[test]
fn a_row_that_is_left_incoherent_fails_the_run() {
    let desk = Desk::with(&[("pets.csv", "id,dog,animal\na,1,0\nb,0.9,0.2\n")]);
    for flags in [
        &["--soft", "--out", "out.csv"][..],
        &["--conditioned", "out.csv"],
    ] {
        assert_eq!(
            desk.run(&[&["repair", RULE, "pets.csv"], flags].concat())
                .status,
            1
        );
        assert!(
            desk.read("out.csv")
                .starts_with("id,dog,animal\na,1,0\nb,0.")
        );
    }
}

#[test]
fn out_of_time_a_projection_is_as_near_as_conditioning_and_says_what_is_left() {
    let theory = "one: exactly(1, p(x), q(x), r(x))  link: p(x) -> s(x)";
    let beliefs = [0.6, 0.5, 0.3, 0.4];
    let desk = Desk::with(&[(
        "rows.csv",
        "part,id,p,q,r,s\nu,a,0.6,0.5,0.3,0.4\nv,a,0.6,0.5,0.3,0.4\n",
    )]);
    let run = |flags: &[&str]| {
        desk.run(
            &[
                &["repair", theory, "rows.csv", "--by", "part", "--json"],
                flags,
            ]
            .concat(),
        )
    };

    assert_eq!(run(&["--conditioned", "given.csv", "--long"]).status, 0);
    let given = desk.read("given.csv");
    let conditioned = given
        .lines()
        .skip(1)
        .map(|line| line.rsplit(',').next().unwrap().parse::<f64>().unwrap());
    let divergence =
        |(m, b): (f64, &f64)| m * (m / b).ln() + (1.0 - m) * ((1.0 - m) / (1.0 - b)).ln();
    let easy: f64 = conditioned
        .zip(beliefs.iter().cycle())
        .map(divergence)
        .sum();

    let report = run(&["--soft", "--budget", "1e-9"]).json();
    assert!(
        report["divergence"].as_f64().unwrap() <= easy + 1e-9,
        "{report} against {easy}"
    );
    assert_eq!(report["parts"]["u"]["unfinished"], serde_json::json!(["a"]));
    assert_eq!(
        run(&["--soft", "--budget", "inf"]).json()["parts"]["u"]["unfinished"],
        serde_json::json!([])
    );
}

#[test]
fn the_advice_on_unlisted_children_works() {
    let theory =
        "relation animal/1, dog/1, cat/1  exclusive dog, cat under animal  r: dog(x) -> animal(x)";
    let desk = Desk::with(&[
        (
            "top.csv",
            "relation,id,logit\nanimal,a,2\ndog,a,1\nanimal,b,-9\nanimal,c,1\ncat,c,0\ndog,c,0\n",
        ),
        (
            "bare.csv",
            "relation,id,logit\nanimal,a,2\ndog,a,1\ncat,a,0\nanimal,b,3\n",
        ),
    ]);
    let check = |flags: &[&str]| desk.run(&[&["check", theory], flags].concat());

    for flags in [&["top.csv"][..], &["top.csv", "--missing", "skip"]] {
        let output = check(flags);
        output.refused(&["--missing 0"]);
        assert!(
            !output.stderr.contains("--missing skip"),
            "{}",
            output.stderr
        );
    }
    assert_eq!(check(&["top.csv", "--missing", "0"]).status, 0);
    check(&["bare.csv", "--missing", "0"]).refused(&["animal(b)", "list the outcomes"]);
}

#[test]
fn an_error_keeps_the_notes_on_reading() {
    let desk = Desk::with(&[(
        "pets.csv",
        "Results of the run\n\nid,dog,animal\na,0.9,\nb,0.2,0.3\n",
    )]);
    for command in [
        &["check"][..],
        &["explain"],
        &["weight"],
        &["repair", "--soft"],
    ] {
        desk.run(&[command, &[RULE, "pets.csv"]].concat())
            .refused(&["animal(a) is missing", "for a title"]);
    }
}
