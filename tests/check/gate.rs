//! Gates: their limits, their reports, and the refusal to pass on no evidence.

use super::{Desk, Output, mnist, root};

const RULE: &str = "dog(x) -> animal(x)";
const PETS: &str = "image,dog,animal\na,0.99,0.01\n";
/// `dog` holds in four rows, and `animal` fails in one of them. The last row is skipped.
const ROWS: &str = "image,dog,animal\na,0.9,0.1\nb,0.9,0.9\nc,0.9,0.9\nd,0.9,0.9\ne,0.1,0.1\nf,0.\
                    1,0.1\ng,0.1,0.1\nh,0.9,\n";

fn run(desk: &Desk, command: &str, theory: &str, flags: &str) -> Output {
    desk.run(
        &[command, theory]
            .into_iter()
            .chain(flags.split(' '))
            .collect::<Vec<_>>(),
    )
}

fn totals(output: &Output) -> [u64; 3] {
    let json = output.json();
    ["groundings", "skipped", "violations"].map(|key| {
        json["sentences"]
            .as_array()
            .unwrap()
            .iter()
            .map(|sentence| sentence[key].as_u64().unwrap())
            .sum()
    })
}

#[test]
fn a_misspelling_stops_every_gate() {
    let desk = Desk::with(&[
        ("pets.csv", PETS),
        ("header.csv", "image,dgo,animal\na,0.99,0.01\n"),
        ("hard.csv", "dgo,animal\n1,0\n"),
        ("atoms.csv", "relation,x,p\nDog,a,0.99\nanimal,a,0.01\n"),
        (
            "facts.csv",
            "relation,x,y,p\ncolleage,a,b,1\nknows,a,b,0.01\n",
        ),
        ("dogs.csv", "id,p\na,0.99\n"),
        ("animal.csv", "id,p\na,0.01\n"),
    ]);
    let polite =
        "relation knows/2 given colleague/2 polite: forall a, b where colleague(a, b). knows(a, b)";
    for (theory, data, names) in [
        ("dgo(x) -> animal(x)", "pets.csv", ["`dgo`", "`dog`"]),
        (RULE, "header.csv", ["`dog`", "`dgo`"]),
        (RULE, "hard.csv", ["`dog`", "`dgo`"]),
        (RULE, "atoms.csv", ["`dog`", "`Dog`"]),
        (RULE, "dogs=dogs.csv animal.csv", ["`dog`", "`dogs`"]),
        (polite, "facts.csv", ["`colleague`", "`colleage`"]),
        (
            "hound(x) -> animal(x)",
            "pets.csv --map dog=huond",
            ["`hound`", "`huond`"],
        ),
        (
            "hound(x) -> animal(x)",
            "pets.csv --map dgo=hound",
            ["--map", "`dgo`"],
        ),
    ] {
        for (command, gate) in [
            ("check", "--epsilon 0.05"),
            ("check", "--max-violations 0"),
            ("weight", "--epsilon 0.05"),
        ] {
            run(
                &desk,
                command,
                theory,
                &format!("{data} --missing 0 {gate}"),
            )
            .refused(&names);
        }
        assert_eq!(
            run(&desk, "check", theory, &format!("{data} --missing 0")).status,
            0,
            "it is no gate without a limit"
        );
    }
    for (command, gate) in [("compare", ""), ("coherence", " --epsilon 1")] {
        for data in ["pets.csv header.csv", "header.csv pets.csv"] {
            run(&desk, command, RULE, &format!("{data} --missing 0{gate}"))
                .refused(&["header.csv", "`dgo`"]);
        }
    }
    // The cures: a map that only one of the files needs, or saying that the relation may be absent.
    assert_eq!(
        run(&desk, "compare", RULE, "pets.csv header.csv --map dgo=dog").status,
        0
    );
    let excused = run(
        &desk,
        "check",
        RULE,
        "header.csv --missing dog=0 --epsilon 0.05",
    );
    assert!(
        excused.status == 0 && excused.stdout.contains("nothing tested `rule`"),
        "{}",
        excused.stdout
    );
}

#[test]
fn a_gate_that_skipped_everything_has_no_verdict() {
    let parts = "part,image,dog,animal\nx,a,0.1,0.9\ny,a,0.9,\n";
    let desk = Desk::with(&[
        ("half.csv", "image,dog,animal\na,0.9,\nb,,0.1\n"),
        ("pets.csv", PETS),
        ("parts.csv", parts),
    ]);
    for theory in [RULE, "dog(x) -> exists y. animal(y)"] {
        for command in ["check", "weight"] {
            run(
                &desk,
                command,
                theory,
                "half.csv --missing skip --epsilon 0.5",
            )
            .refused(&["every grounding was skipped"]);
        }
    }
    run(
        &desk,
        "check",
        RULE,
        "half.csv --missing skip --sample 10 --epsilon 0.5",
    )
    .refused(&["skipped"]);
    run(
        &desk,
        "coherence",
        RULE,
        "pets.csv half.csv --missing skip --epsilon 1",
    )
    .refused(&["half.csv", "skipped"]);
    run(&desk, "compare", RULE, "half.csv pets.csv --missing skip")
        .refused(&["half.csv", "skipped"]);
    run(
        &desk,
        "check",
        RULE,
        "parts.csv --by part --missing skip --epsilon 0.5",
    )
    .refused(&["part y", "skipped"]);
    let other = "a: dog(x) -> animal(x) b: cat(x) -> pet(x)";
    run(
        &desk,
        "check",
        other,
        "pets.csv --only b --missing 0 --epsilon 0.5",
    )
    .refused(&["no atom"]);

    assert_eq!(
        run(
            &desk,
            "check",
            RULE,
            "half.csv --missing skip --shard 1/1 --report one.json"
        )
        .status,
        0
    );
    desk.run(&["merge", "one.json", "--epsilon", "0.5"])
        .refused(&["every grounding was skipped"]);
}

#[test]
fn the_verdict_names_what_nothing_tested_and_strict_refuses_it() {
    let desk = Desk::with(&[
        ("rows.csv", ROWS),
        ("both.csv", "id,dog,animal\na,0.9,0.9\nb,0.1,0.1\n"),
    ]);
    let theory = "a: dog(x) -> animal(x) b: cat(x) -> animal(x)";
    for command in ["check", "weight"] {
        let output = run(
            &desk,
            command,
            theory,
            "rows.csv --missing skip --epsilon 1",
        );
        assert!(
            output.status == 0 && output.stdout.contains("nothing tested `b`"),
            "{}",
            output.stdout
        );
        run(
            &desk,
            command,
            theory,
            "rows.csv --missing skip --epsilon 1 --strict",
        )
        .refused(&["`cat`", "--strict"]);
        run(
            &desk,
            command,
            theory,
            "rows.csv --missing skip --missing cat=skip --strict",
        )
        .refused(&["`b`", "--strict"]);
        run(
            &desk,
            command,
            "forall x, y. dog(x) -> animal(x)",
            "both.csv --strict",
        )
        .refused(&["never used"]);
        assert_eq!(
            run(&desk, command, RULE, "both.csv --strict --epsilon 1").status,
            0
        );
    }
}

#[test]
fn a_header_over_verdicts_is_not_data() {
    let arena = "model_a,model_b,winner\nx,y,model_a\ny,x,model_a\nx,z,tie\nz,x,tie\n";
    for (text, map, expected) in [
        ("left,right,winner\nx,y,win\ny,x,win\n", "", [4, 0, 2]),
        ("one,two,result\nx,y,win\ny,x,win\n", "", [4, 0, 2]),
        ("x,y,win\ny,x,win\n", "", [4, 0, 2]),
        (
            "Votes\n\nLeft;Right;Winner\nx;y;WIN\ny;x;Win\n",
            "",
            [4, 0, 2],
        ),
        (arena, " --map model_a=win,model_b=lose", [8, 28, 2]),
        (
            &arena.replace("winner", "choice"),
            " --map model_a=win,model_b=lose",
            [8, 28, 2],
        ),
        // The pairs of z have no verdict, and count among the skipped.
        (
            "left,right,winner\nx,z,N/A\nx,y,win\ny,x,win\nz,x,\n",
            "",
            [4, 32, 2],
        ),
    ] {
        let output = run(
            &Desk::with(&[("v.csv", text)]),
            "check",
            "preference",
            &format!("v.csv --missing skip --epsilon 0.01 --json{map}"),
        );
        assert_eq!((totals(&output), output.status), (expected, 1), "{text}");
        assert_eq!(
            output.stderr.contains("2 rows without a verdict"),
            text.contains("N/A")
        );
    }
    let desk = Desk::with(&[("v.csv", "left,right,winner\nx,y,win\ny,x,wni\n")]);
    for theory in ["preference", "win(a, b) -> !win(b, a)"] {
        run(&desk, "check", theory, "v.csv --missing skip").refused(&["line 3", "`wni`", "`win`"]);
    }
}

#[test]
fn each_limit_is_kept_up_to_its_value() {
    let desk = Desk::with(&[("rows.csv", ROWS)]);
    let status = |command: &str, theory: &str, flags: &str| {
        run(
            &desk,
            command,
            theory,
            &format!("rows.csv --missing skip {flags}"),
        )
        .status
    };
    for (limit, kept, passed) in [
        ("max_violations", "1", "0"),
        ("max_broken", "25%", "0.249"),
        ("min_coverage", "0.875", "0.876"),
    ] {
        let flag = format!("--{}", limit.replace('_', "-"));
        for (command, more) in [
            ("check", ""),
            ("weight", ""),
            ("compare", " rows.csv"),
            ("coherence", " rows.csv"),
        ] {
            assert_eq!(
                [kept, passed].map(|value| status(command, RULE, &format!("{flag} {value}{more}"))),
                [0, 1],
                "{command} {flag}"
            );
            // A sentence's own limit comes before the flag, and before its group's.
            let own = |own, other| {
                status(
                    command,
                    &format!("group g [{limit} {other}] {{ r [{limit} {own}]: {RULE} }}"),
                    &format!("{flag} {other}{more}"),
                )
            };
            assert_eq!(
                [own(kept, passed), own(passed, kept)],
                [0, 1],
                "{command} {limit}"
            );
        }
        assert_eq!(
            status(
                "check",
                &format!("group g [{limit} {passed}] {{ r: {RULE} }}"),
                "--json"
            ),
            1
        );
    }
    // The mean of -ln p is (1.6607 + 6 × 0.0943) / 7, so the proxy ε is 0.27245.
    assert_eq!(
        ["0.2725", "0.2724"].map(|most| status(
            "check",
            &format!("r [max_epsilon {most}]: {RULE}"),
            "--json"
        )),
        [0, 1]
    );
    // Without a premise the share is of all seven.
    assert_eq!(
        ["0.143", "0.142"].map(|most| status(
            "check",
            "!dog(x) | animal(x)",
            &format!("--max-broken {most}")
        )),
        [0, 1]
    );
}

#[test]
fn limits_survive_printing_and_sharding() {
    let theory = congruo::Theory::parse(
        "G is asymmetric [max_violations 3] t [max_broken 5%, min_coverage 1]: G is transitive",
    )
    .unwrap();
    let text = theory.to_string();
    assert!(
        text.contains("G_asymmetric [max_violations 3]: ")
            && text.contains("t [max_broken 0.05, min_coverage 1]: "),
        "{text}"
    );
    let desk = Desk::with(&[("t.thy", &text)]);
    let data = format!("{} --logits", mnist("nn.npz"));
    for shard in [1, 2] {
        assert_eq!(
            run(
                &desk,
                "check",
                "t.thy",
                &format!("{data} --shard {shard}/2 --report {shard}.json")
            )
            .status,
            0
        );
    }
    let (merged, whole) = (
        desk.run(&["merge", "1.json", "2.json", "--json"]),
        run(&desk, "check", "t.thy", &format!("{data} --json")),
    );
    assert_eq!(
        (merged.status, &merged.json()["gate"]),
        (1, &whole.json()["gate"])
    );
    run(&desk, "check", "t.thy", &format!("{data} --joint")).refused(&["attributes"]);
}

#[test]
fn a_premise_that_holds_nearly_everywhere_is_counted() {
    // Among 3,000 objects, R holds of 3,000 pairs. S(x, x + 1) is as good as R, and R(0, 1) is only
    // 0.2.
    let rows: String = (0..3000)
        .map(|x| {
            format!(
                "R,{x},{},{}\n",
                (x + 1) % 3000,
                if x == 0 { 0.2 } else { 0.9 }
            )
        })
        .collect();
    let desk = Desk::with(&[(
        "g.csv",
        &format!("relation,x,y,p\n{rows}S,0,1,0.9\nS,0,2,0.9\nS,1,2,0.9\n"),
    )]);
    let json = run(
        &desk,
        "check",
        "!R(x, y) -> !S(x, y)",
        "g.csv --missing 0 --max-broken 0 --json",
    )
    .json();
    assert_eq!(json["sentences"][0]["premise"]["holds"], 9_000_000 - 2999);
    assert_eq!(json["gate"]["trials"][0]["found"], 2.0 / (9e6 - 2999.0));
}

#[test]
fn a_sample_decides_a_limit_only_outside_its_interval() {
    let rows: String = (0..2000)
        .map(|row| format!("{row},0.9,{}\n", if row % 10 == 0 { 0.1 } else { 0.9 }))
        .collect();
    let desk = Desk::with(&[("rows.csv", &format!("id,dog,animal\n{rows}"))]);
    let status = |flags: &str| {
        run(
            &desk,
            "check",
            RULE,
            &format!("rows.csv --sample 500 {flags}"),
        )
        .status
    };
    assert_eq!(
        ["0.02", "0.1", "0.3"].map(|most| status(&format!("--max-broken {most}"))),
        [1, 3, 0]
    );
    assert_eq!(
        ["40", "200", "600"].map(|most| status(&format!("--max-violations {most}"))),
        [1, 3, 0]
    );
    assert_eq!(
        run(
            &desk,
            "check",
            "animal(x) -> dog(x)",
            "rows.csv --sample 500 --max-violations 0"
        )
        .status,
        3
    );
}

#[test]
fn a_rule_that_is_always_broken_fails_its_share() {
    let data = root().join("../shared/data/kg/family/facts.tsv");
    if !data.exists() && std::env::var_os("CI").is_none() {
        return eprintln!("skipped: {} is missing", data.display());
    }
    let flags = format!("{} --missing 0 --clamp 1e-7 --epsilon 0.01", data.display());
    let (desk, rule) = (Desk::with(&[]), "husband(x,y) -> father(y,x)");
    assert_eq!(run(&desk, "check", rule, &flags).status, 0);
    let output = run(&desk, "check", rule, &format!("{flags} --max-broken 0.5"));
    assert!(
        output.status == 1 && output.stdout.contains("broken in 100%"),
        "{}",
        output.stdout
    );
}

#[test]
fn missing_is_set_for_each_relation() {
    let desk = Desk::with(&[("d.csv", "id,dog,animal\na,0.9,\nb,,0.1\nc,0.9,0.9\n")]);
    let found = |flags: &str| totals(&run(&desk, "check", RULE, &format!("d.csv --json {flags}")));
    assert_eq!(found("--missing skip --missing animal=0"), [2, 1, 1]);
    assert_eq!(found("--missing dog=1 --missing animal=skip"), [2, 1, 1]);
    assert_eq!(found("--missing 0 --missing dog=0.7"), [3, 0, 2]);
    run(&desk, "check", RULE, "d.csv --missing dog=0").refused(&["animal(a) is missing"]);
    run(&desk, "check", RULE, "d.csv --missing 0 --missing dgo=0")
        .refused(&["`dgo`", "did you mean `dog`"]);
    let repaired = run(
        &desk,
        "repair",
        RULE,
        "d.csv --missing skip --missing animal=0 --out r.csv",
    );
    assert_eq!(repaired.status, 0, "{}", repaired.stderr);
    assert_eq!(
        totals(&run(&desk, "check", RULE, "r.csv --missing skip --json")),
        [2, 1, 0]
    );
}

#[test]
fn objects_of_other_relations_are_noted_or_taken_in() {
    let desk = Desk::with(&[
        (
            "g.tsv",
            "ann\tlikes\tup\nbo\tknows\tann\nann\trates\tit\ncy\trates\tup\n",
        ),
        ("far.tsv", "x\tnear\ty\nann\tlikes\tup\n"),
    ]);
    let output = run(
        &desk,
        "check",
        "exists y. likes(x, y)",
        "g.tsv --missing 0 --json",
    );
    assert!(
        totals(&output) == [2, 0, 1] && output.stderr.contains("3 objects"),
        "{}",
        output.stderr
    );
    assert_eq!(
        totals(&run(
            &desk,
            "check",
            "exists y. likes(x, y)",
            "g.tsv --missing 0 --json --domain all"
        )),
        [5, 0, 4]
    );
    let sorted = "sort Person, Film relation likes(Person, Film) r: likes(p, f)";
    let desk_of = |text: &str| Desk::with(&[("g.tsv", text)]);
    let known = desk_of("ann\tlikes\tup\nann\trates\tit\ncy\trates\tup\nbo\trates\tup\n");
    assert_eq!(
        totals(&run(
            &known,
            "check",
            sorted,
            "g.tsv --missing 0 --json --domain all"
        )),
        [6, 0, 5]
    );
    run(&desk, "check", sorted, "far.tsv --missing 0 --domain all")
        .refused(&["sort of `x`", "`near`"]);
}

#[test]
fn reports_hold_the_verdict_and_keep_names_as_text() {
    let desk = Desk::with(&[("rows.csv", ROWS)]);
    let theory =
        "\"<a>|*&\": dog(x) -> animal(x) idle: cat(x) -> animal(x) fine: animal(x) -> dog(x)";
    let flags = "rows.csv --missing skip --missing cat=0 --junit j.xml --markdown s.md";
    assert_eq!(
        run(
            &desk,
            "check",
            theory,
            &format!("{flags} --max-violations 0")
        )
        .status,
        1
    );
    let (xml, summary) = (desk.read("j.xml"), desk.read("s.md"));
    assert!(
        xml.contains(r#"tests="3" failures="1" errors="0" skipped="1""#)
            && xml.contains("&lt;a&gt;|*&amp;"),
        "{xml}"
    );
    assert!(
        summary.contains("**Failed")
            && summary.contains(r"| &lt;a&gt;\|\*&amp; | 0.3181 | 1 | 7 | 1 | 25.00% |"),
        "{summary}"
    );
    assert!(!xml.contains("<a>") && !summary.contains("<a>"));
    // A run without a verdict leaves no report of an earlier one.
    run(
        &desk,
        "check",
        "dgo(x) -> animal(x)",
        "rows.csv --missing 0 --epsilon 1 --junit j.xml --markdown s.md",
    )
    .refused(&[]);
    assert!(
        desk.read("j.xml").contains(r#"errors="1""#) && desk.read("s.md").contains("No verdict")
    );
    run(&desk, "check", theory, flags).refused(&["needs a limit"]);
}

#[test]
fn a_limit_on_incoherence_sees_what_rounding_hides() {
    let rule = "number age/1 relation risky/1 rises: age(a) < age(b) & risky(a) -> risky(b)";
    let desk = Desk::with(&[
        ("rule.thy", rule),
        (
            "either.thy",
            "number age/1 relation risky/1 r [max_incoherent 12]: risky(a) <-> risky(b)",
        ),
        (
            "people.csv",
            "person,age,risky\na,20,0.3\nb,30,0.2\nc,40,0.1\nd,50,0.3\n",
        ),
    ]);
    let run = |most: &str| {
        desk.run(&[
            "check",
            "rule.thy",
            "people.csv",
            "--json",
            "--unavoidable=false",
            "--max-incoherent",
            most,
        ])
    };
    let sentence = &run("3").json()["sentences"][0];
    assert_eq!(
        (
            sentence["violations"].as_u64(),
            sentence["incoherent"].as_u64()
        ),
        (Some(0), Some(3))
    );
    assert_eq!((run("3").status, run("2").status), (0, 1));

    // A lower bound cannot pass the gate, and a sample has no count.
    assert_eq!(desk.run(&["check", "either.thy", "people.csv"]).status, 3);
    let sampled = ["check", "either.thy", "people.csv", "--sample", "5"];
    desk.run(&sampled)
        .refused(&["incoherent groundings", "not counted"]);
}
