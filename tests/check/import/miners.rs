//! The rule files of AMIE and AnyBURL.

use super::of;
use crate::Desk;

const AMIE_HEADER: &str =
    "Rule\tHead Coverage\tStandard Confidence\tPca Confidence\tSupport\tBody Size\n";

fn import(text: &str) -> crate::Output {
    Desk::with(&[("rules.txt", text)]).run(&["import", "rules.txt"])
}

#[test]
fn amies_log_and_weak_rules_are_left_out() {
    let text = "Loading files...\nRule\tHead Coverage\tStd Confidence\n?b  <has-child>  ?f  ?f  p  \
         <Rome>   => ?a  r  ?b\t0.1\t0,9\n?a p ?b => ?a r ?b\t0.1\t0.2\n";
    assert_eq!(
        of("a.tsv", text, &["--min-confidence", "50%"]),
        [r#"has_child(y, z) & p(z, "<Rome>") -> r(x, y)"#]
    );
}

#[test]
fn amies_notations_agree() {
    let rules = [
        "?a!=?b ?a  lives  New York  ?b  lives  New York   => ?a  knows  ?b",
        "?a!=?b lives(?a,New York) lives(?b,New York)  => knows(?a,?b)",
        "knows(?a,?b) <= lives(?a,New York), lives(?b,New York), differentFrom(?a,?b)",
    ];
    for rule in rules {
        let found = of(
            "a.tsv",
            &format!("{AMIE_HEADER}{rule}\t0.5\t0.8\t0.9\t8\t10\n"),
            &[],
        );
        let mut parts: Vec<&str> = found[0]
            .strip_suffix(" -> knows(x, y)")
            .unwrap()
            .split(" & ")
            .collect();
        parts.sort_unstable();
        assert_eq!(
            parts,
            [
                r#"lives(x, "New York")"#,
                r#"lives(y, "New York")"#,
                "x != y"
            ],
            "{rule}"
        );
    }
}

#[test]
fn the_pca_confidence_stands_in_for_one_that_amie_did_not_compute() {
    let rule = "?b  p  ?a   => ?a  p  ?b";
    let texts = [
        format!("{AMIE_HEADER}{rule}\t0.5\t-8.000000\t0.900000\t8\t-1\n"),
        format!("{rule}\t0.5\t-8,000000\t0,900000\t8\t-1\n"),
        format!("Rule\tHead Coverage\tPca Confidence\tSupport\n{rule}\t0.5\t0.9\t8\n"),
    ];
    for text in texts {
        let output = import(&text);
        assert!(
            output.stdout.contains("[strength 0.9]") && output.stderr.contains("PCA"),
            "{}",
            output.stderr
        );
    }

    assert!(
        import(&format!("{AMIE_HEADER}{rule}\t0.5\t0.8\t0.9\t8\t10\n"))
            .stdout
            .contains("[strength 0.8]")
    );
    import(&format!("{AMIE_HEADER}{rule}\t0.5\t-8\t-8\t8\t-1\n"))
        .refused(&["line 2", "confidence"]);
    import(&format!("{rule},0.5,0.8\n")).refused(&["line 1", "tabs"]);
}

#[test]
fn anyburls_terms_stand_for_different_entities() {
    let desk = Desk::with(&[
        (
            "rules.txt",
            "2\t2\t1.0\tsibling(X,Y) <= parent(A,X), parent(A,Y)\n",
        ),
        (
            "facts.tsv",
            "mum\tparent\tann\nmum\tparent\tbo\nann\tsibling\tbo\nbo\tsibling\tann\n",
        ),
        (
            "fewer.tsv",
            "mum\tparent\tann\nmum\tparent\tbo\nann\tsibling\tbo\n",
        ),
    ]);
    desk.run(&["import", "rules.txt", "--out", "t.thy"]);
    for (facts, violations) in [("facts.tsv", 0), ("fewer.tsv", 1)] {
        let found = desk
            .run(&["check", "t.thy", facts, "--missing", "0", "--json"])
            .json();
        assert_eq!(found["sentences"][0]["violations"], violations);
    }

    let text = "9\t7\t0.7\tr(X,Paris,_(Texas)) <= p(X,me_myself_i)\n9 7 0.7 s(X,me_myself_i) <= \
                in_(a)(A,X)\n9\t1\t0.1\tr(X,c) <= \n";
    let expected = [
        "in__a(y, x) & x != y -> s(x, x)",
        r#"p(x, x) & x != "Paris,_(Texas)" -> r(x, "Paris,_(Texas)")"#,
    ];
    assert_eq!(of("a.txt", text, &[]), expected);
}

#[test]
fn pyclauses_counts_give_the_confidence() {
    assert!(
        import("100\t73\t0.0\tp(X,Y) <= p(Y,X)\n")
            .stdout
            .contains("[strength 0.73]")
    );
}

#[test]
fn entities_that_end_alike_stay_apart() {
    let text = "?a  p  <http://a.org/x>   => ?a  q  <http://b.org/x>\t0.5\t0.8\n";
    assert_eq!(
        of("a.tsv", text, &[]),
        [r#"p(x, "http://a.org/x") -> q(x, "http://b.org/x")"#]
    );
}

#[test]
fn relations_with_iris_fit_the_miners_own_triples() {
    let desk = Desk::with(&[
        (
            "rules.tsv",
            "?b  <http://e.org/p>  ?a   => ?a  <http://e.org/p>  ?b\t0.5\t0.8\n",
        ),
        (
            "facts.tsv",
            "<http://e.org/a>\t<http://e.org/p>\t<http://e.org/b> .\n",
        ),
        (
            "facts.nt",
            "<http://e.org/a> <http://e.org/p> <http://e.org/b> .\n",
        ),
    ]);
    desk.run(&["import", "rules.tsv", "--out", "t.thy"]);
    for facts in ["facts.tsv", "facts.nt"] {
        let found = desk
            .run(&["check", "t.thy", facts, "--missing", "0", "--json"])
            .json();
        assert_eq!(found["sentences"][0]["violations"], 1);
    }
}
