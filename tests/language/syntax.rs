//! What well-formed theories mean.

use congruo::{Sentence, ShippedTheory, Theory};

use crate::{assert_fails, assert_prints_back, names, parse, structure};

#[track_caller]
fn assert_same(one: &str, other: &str) {
    assert!(
        structure(&parse(one)) == structure(&parse(other)),
        "{}\n{}",
        parse(one),
        parse(other)
    );
}

#[test]
fn reference_and_shipped_theories_print_back() {
    let cases = std::fs::read_dir("tests/cases")
        .unwrap()
        .map(|case| case.unwrap().path().join("theory.thy"));
    let cases: Vec<Theory> = cases
        .filter(|path| path.exists())
        .map(|path| Theory::load(path).unwrap())
        .collect();
    assert!(cases.len() > 40);
    cases
        .into_iter()
        .chain(ShippedTheory::all().iter().map(ShippedTheory::theory))
        .for_each(|t| assert_prints_back(&t));
}

#[test]
fn each_connective_binds_tighter_than_those_after_it() {
    let connectives = ["&", "xor", "|", "->", "<->"];
    for (place, tight) in connectives.iter().enumerate() {
        assert_same(&format!("!a {tight} b"), &format!("(!a) {tight} b"));
        for loose in &connectives[place + 1..] {
            let (plain, wrong) = (
                format!("a {tight} b {loose} c"),
                format!("a {tight} (b {loose} c)"),
            );
            assert_same(&plain, &format!("(a {tight} b) {loose} c"));
            assert_same(
                &format!("a {loose} b {tight} c"),
                &format!("a {loose} (b {tight} c)"),
            );
            assert_ne!(structure(&parse(&plain)), structure(&parse(&wrong)));
        }
    }
    assert_same("a -> b -> c", "a -> (b -> c)");
    assert_same("a <-> b <-> c", "(a <-> b) <-> c");
    assert_same("!x = y", "x != y");
}

#[test]
fn quantifiers_reach_as_far_right_as_they_can() {
    assert_same(
        "a & exists x. P(x) | b <-> c",
        "a & (exists x. ((P(x) | b) <-> c))",
    );
    assert_same("!forall x. P(x) & a", "!(forall x. (P(x) & a))");
}

#[test]
fn leading_variables_are_the_free_ones_and_those_of_the_first_foralls() {
    assert_same("R(i, j)", "forall i, j. R(i, j)");
    assert_same("(forall i. ((forall j. R(i, j))))", "forall i, j. R(i, j)");
    assert_same(
        "forall i where i != k. forall j where i != j. R(i, j)",
        "forall i, j, k where i != k & i != j. R(i, j)",
    );
    assert_same("forall x. forall x. P(x)", "forall x, x'. P(x')");
}

#[test]
fn words_and_symbols_are_other_spellings() {
    let plain = "forall x. exists y where x != y. !P(x) & !P(y) | true xor false -> a <-> b";
    assert_same("∀x. ∃y where x ≠ y. ¬P(x) ∧ ¬P(y) ∨ ⊤ ⊕ ⊥ → a ↔ b", plain);
    assert_same(
        "forall x. exists y where x != y. not P(x) and ~P(y) or true ⊻ false ⇒ a ⇔ b.",
        plain,
    );
    assert_same("s: a. t: b; u: c v: d", "s: a\nt: b\nu: c\nv: d");
    assert_same("cafe\u{301}(x)", "caf\u{e9}(x)");
}

#[test]
fn keywords_may_be_names() {
    let words = "table group is are sort relation given theory import pattern exclusive as in \
                 where and or xor exactly atmost forall exists true nothing order android";
    for word in words.split_whitespace() {
        let text = format!(
            "relation {word}/2\n{word} is symmetric\n{word}: {word}(x, y) and {word}(y, y)"
        );
        let theory = parse(&text);
        assert_eq!(theory.relations()[0].name(), word);
        assert_eq!(names(&theory), [&format!("{word}_symmetric"), word]);
        assert_prints_back(&theory);
        assert_eq!(
            names(&parse(&format!("first: a\n{word}: b"))),
            ["first", word]
        );
        assert_eq!(
            parse(&format!("{word}(x) -> P(x)")).relations()[0].name(),
            word
        );
    }
}

#[test]
fn quoted_names_hold_any_text() {
    let theory = parse(
        r#"sort "a sort" relation "a \"b\" # (\\"("a sort"), "not"  "rule 1": "a \"b\" # (\\"("\u{1b}\n") | "not""#,
    );
    assert_eq!(theory.relations()[0].name(), r#"a "b" # (\"#);
    assert!(theory.to_string().contains(r#"("\u{1b}\\n")"#));
    assert_prints_back(&theory);
}

#[test]
fn the_text_of_a_sentence_is_one_line_without_comments() {
    let theory = parse("s: P(x)  # why\n  -> Q(\"a  #b\") # more\n\nt: rain # last");
    assert_eq!(
        theory
            .sentences()
            .iter()
            .map(Sentence::text)
            .collect::<Vec<_>>(),
        ["P(x) -> Q(\"a  #b\")", "rain"]
    );
}

#[test]
fn sorts_are_inferred_through_equality_and_undeclared_relations() {
    let theory = parse("sort A, B  s: R(u, v) & u = w  t: forall x: B, y: A. R(x, y)");
    assert_eq!(theory.relations()[0].sorts(), [1, 0]);
    assert!(theory.to_string().contains("s: forall u: B, v: A, w: B."));
}

#[test]
fn patterns_expand_to_named_sentences() {
    assert_same(
        "G is transitive and asymmetric",
        "G_transitive: G(i,j) & G(j,k) -> G(i,k)  G_asymmetric: G(i,j) -> !G(j,i)",
    );
    assert_same(
        "all: G, L are reflexive",
        "group all { G_reflexive: G(i,i) L_reflexive: L(i,i) }",
    );
    assert_same("one: G is reflexive", "one: G(i,i)");
    assert_same("S is inverse_of(R)", "S_inverse_of_R: S(i,j) <-> R(j,i)");
    assert_same(
        "G is p  pattern p(R) { R is reflexive  own: R(x, x) | a }",
        "G_reflexive: G(i,i)  G_own: G(x,x) | a",
    );
    assert_same("G is reflexive, L is reflexive", "G, L are reflexive");
}

#[test]
fn a_pattern_of_ones_own_leaves_the_standard_ones_whole() {
    let theory = parse("pattern reflexive(R): !R(x, x)  G is reflexive  L is preorder");
    assert_eq!(theory.sentences()[0].text(), "forall x. !G(x, x)");
    assert_eq!(theory.sentences()[1].text(), "forall i. L(i, i)");
}

#[test]
fn draws_give_inferred_relations_their_arguments() {
    let theory =
        parse("exclusive win, tie, lose  exclusive c in class(x, c)  s: win(a, b) -> lose(b, a)");
    assert!(theory.to_string().contains(
        "relation tie/2\nrelation class/2\nexclusive win, tie, lose\nexclusive x in class(_, x)"
    ));
    assert_prints_back(&theory);
}

#[test]
fn likely_slips_get_a_warning() {
    let warning = |text| parse(text).warnings().join("\n");
    assert!(
        warning("\ns: forall x, y. P(x)")
            .starts_with("<theory>:2: in `s`, the variable `y` is never used")
    );
    assert!(warning("forall f. likes(ann, f)").contains("a constant needs quotes"));
    assert!(warning("(exists x. P(x)) -> Q(x)").contains("outside its quantifier"));
    assert!(warning("group g {}").contains("is empty"));
    assert_eq!(warning("forall x, y where x != y. P(x)"), "");
}

#[test]
fn only_selects_sentences_and_groups_and_keeps_the_signature() {
    let theory = Theory::resolve("ordinality").unwrap();
    let some = theory
        .only(&["con_i_r", "L_transitive", "E_reflexive"])
        .unwrap();
    assert_eq!(names(&some), ["L_transitive", "E_reflexive"]);
    assert_eq!(some.relations(), theory.relations());
    assert_eq!(names(&theory.only(&[] as &[&str]).unwrap()), names(&theory));
    assert_fails(
        theory.only(&["G_transitiv"]),
        "did you mean `G_transitive`?",
    );
    assert_fails(
        theory.only(&["everything"]),
        "it has con_a, con_i_t, con_i_a, con_i_r",
    );
}

#[test]
fn joint_shares_leading_variables_and_keeps_inner_ones_apart() {
    let theory = parse("s: exists j. R(i, j)  t: forall j, i where i != j. exists k. R(j, k)");
    let by_hand = parse("joint: forall i, j. (exists j. R(i, j)) & (i != j -> exists k. R(j, k))");
    assert_eq!(structure(&theory.joint().unwrap()), structure(&by_hand));
    let sorted = parse("sort A, B  relation P(A), Q(B)  s: P(x)  t: Q(x)");
    assert_fails(
        sorted.joint(),
        "`x` has the sort `A` in `s` (<theory>:1) but `B` in `t`",
    );
}
