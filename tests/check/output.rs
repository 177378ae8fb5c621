//! What the commands print is short enough to read, and says what is meant.

use super::Desk;

#[test]
fn a_large_theory_shows_its_worst_rules() {
    let rules: String = (0..300)
        .map(|n| format!("r{n}: a{n}(x) -> b(x)\n"))
        .collect();
    let table = |worst: usize| {
        let (names, cells): (String, String) = (0..300)
            .map(|n| (format!(",a{n}"), if n == worst { ",0.99" } else { ",0.1" }))
            .unzip();
        format!("id,b{names}\nx,0.1{cells}\n")
    };
    let desk = Desk::with(&[
        ("t.thy", &rules),
        ("old.csv", &table(7)),
        ("new.csv", &table(277)),
    ]);
    for args in [
        &["check", "t.thy", "new.csv"][..],
        &["compare", "t.thy", "old.csv", "new.csv"],
        &["coherence", "t.thy", "old.csv", "new.csv"],
    ] {
        let (short, long) = (desk.run(args), desk.run(&[args, &["--all"]].concat()));
        assert!(
            short.stdout.lines().count() + short.stderr.lines().count() < 50,
            "{}{}",
            short.stdout,
            short.stderr
        );
        assert!(
            short.stdout.contains("\nr277 ")
                && short.stdout.contains("of 300")
                && !short.stdout.contains("\nr276 ")
        );
        assert!(long.stdout.contains("\nr276 "));
    }
}

#[test]
fn a_quantified_rule_shows_the_atoms_that_break_it() {
    let others: String = (0..200)
        .map(|n| format!("R,a,o{n},1\nS,o{n},o{n},1\n"))
        .collect();
    let sparse = format!(
        "relation,x,y,p\n{others}R,a,m,1\nS,m,b,0.9\nR,a,k,0.6\nS,k,b,0.9\nT,b,b,1\nU,a,b,1\n"
    );
    let desk = Desk::with(&[("g.csv", &sparse)]);
    for missing in ["0", "0.001"] {
        let shown = |rule: &str| {
            let text = desk
                .run(&["check", rule, "g.csv", "--missing", missing, "--worst", "1"])
                .stdout;
            let words = text
                .lines()
                .last()
                .unwrap()
                .split("   ")
                .filter_map(|atom| Some(atom.trim().rsplit_once(' ')?.0));
            words.collect::<Vec<_>>().join(" ")
        };
        assert_eq!(
            shown(r#"(exists z. R("a", z) & S(z, "b")) -> T("a", "b")"#),
            "R(a, m) S(m, b) T(a, b)"
        );
        assert_eq!(shown(r#"exists atmost 1 z. S(z, "b")"#), "S(k, b) S(m, b)");
        assert_eq!(
            shown(r#"U("a", "b") -> forall z. S(z, "b") -> T(z, z)"#),
            "U(a, b) S(k, b) T(k, k)"
        );
    }
}

#[test]
fn a_word_that_is_also_an_object_gets_a_warning() {
    let desk = Desk::with(&[("c.csv", "relation,x,c,p\nclass,x,cat,0.9\nclass,x,y,0.1\n")]);
    let warns = |rule: &str| {
        desk.run(&["check", rule, "c.csv", "--missing", "0"])
            .stderr
            .contains("is a variable")
    };
    assert!(warns("class(x, cat)"));
    assert!(
        !warns("class(x, \"cat\")")
            && !warns("class(x, y)")
            && !warns("forall x, cat. class(x, cat)")
    );
}

#[test]
fn a_negation_that_does_not_reach_its_variables_gets_a_warning() {
    let warns = |rule: &str| {
        congruo::Theory::parse(rule)
            .unwrap()
            .warnings()
            .iter()
            .any(|warning| warning.contains("`!` stands over"))
    };
    assert!(
        [
            "!(R(x, y) -> R(y, x))",
            "!parent(y, x) -> orphan(x)",
            "A(x) & !R(x, y) -> B(x)"
        ]
        .into_iter()
        .all(warns)
    );
    let meant = [
        "!R(x, x)",
        "!(cat(x) & dog(x))",
        "!A(x) -> B(x)",
        "R(x, y) & y != z -> !R(x, z)",
        "!forall x, y. R(x, y) -> R(y, x)",
    ];
    assert!(!meant.into_iter().any(warns));
}

#[test]
fn rounding_is_not_shown_as_a_result() {
    let rows: String = (0..30).map(|row| format!("{row},0.7,0.3\n")).collect();
    let desk = Desk::with(&[("d.csv", &format!("id,A,B\n{rows}"))]);
    for rule in ["A(x) | B(x)", "A(x) xor B(x)"] {
        let json = desk
            .run(&["check", rule, "d.csv", "--unavoidable", "--json"])
            .json();
        assert_eq!(json["sentences"][0]["unavoidable"]["violations"], 0.0);
    }
    let text = desk.run(&["weight", "A(x) xor B(x)", "d.csv"]).stdout;
    assert!(text.contains("true ε >0.9999,"), "{text}");
}

#[test]
fn a_tie_is_no_flip() {
    let desk = Desk::with(&[("d.csv", "id,A,B\na,0.5,0.1\nb,0.6,0.1\n")]);
    for (theory, flips) in [("A(x) -> B(x)", 1), ("!A(x)", 1), ("A(x) & B(x)", 2)] {
        assert_eq!(
            desk.run(&["repair", theory, "d.csv", "--out", "r.csv", "--json"])
                .json()["flips"],
            flips,
            "{theory}"
        );
    }
    let desk = Desk::with(&[("d.csv", "id,A,B,C\na,0.4,0.4,0.2\nb,0.5,0.3,0.2\n")]);
    assert_eq!(
        desk.run(&[
            "repair",
            "exclusive A, B, C r: !A(x)",
            "d.csv",
            "--out",
            "r.csv",
            "--json"
        ])
        .json()["flips"],
        2
    );
}
