//! What stands beside the loss: the unavoidable violation, premises, the baseline, and `explain`.

use congruo::explain::{ExplainOptions, explain};
use congruo::{Belief, Beliefs, Check, CheckOptions, Theory, check, from_fn, log_support};

use super::{Desk, TRANSITIVE, assert_close, noise};

const SIZE: usize = 12;

fn checked(
    theory: &str,
    beliefs: &dyn congruo::SoftStructure,
    change: impl FnOnce(&mut CheckOptions),
) -> Check {
    let mut options = CheckOptions::default();
    change(&mut options);
    check(&Theory::parse(theory).unwrap(), beliefs, &options).unwrap()
}

/// A confident order with some noise, in which G(9, 2) is confidently wrong.
fn flawed() -> Vec<f64> {
    let logit = |(i, j): (usize, usize)| if i > j && (i, j) != (9, 2) { 5.0 } else { -5.0 } + noise(&[i, j]);
    (0..SIZE * SIZE)
        .map(|cell| logit((cell / SIZE, cell % SIZE)))
        .collect()
}

fn order(logits: Vec<f64>) -> Beliefs<'static> {
    Beliefs::new().logits("G", &[SIZE, SIZE], logits)
}

#[test]
fn doubt_is_not_contradiction() {
    let unavoidable = |theory: &str, beliefs: &dyn congruo::SoftStructure| {
        checked(theory, beliefs, |_| {}).sentences[0]
            .unavoidable
            .unwrap()
    };
    assert_eq!(
        unavoidable(
            TRANSITIVE,
            &from_fn(5, |_, _| Belief::from_probability(0.5))
        )
        .violations,
        0.0
    );
    let beliefs = Beliefs::new()
        .probabilities("a", &[], vec![0.9])
        .probabilities("b", &[], vec![0.9])
        .probabilities("c", &[], vec![0.1]);
    let (clause, other) = (
        unavoidable("rule: a & b -> c", &beliefs),
        unavoidable("rule: a <-> c", &beliefs),
    );
    assert_close(clause.violations, 0.7);
    assert_close(other.violations, 0.8);
    assert!(clause.exact && !other.exact);
}

#[test]
fn believing_nothing_earns_warnings() {
    let report = checked(
        TRANSITIVE,
        &from_fn(4, |_, _| Belief::from_probability(0.01)),
        |_| {},
    );
    assert_eq!(
        report.sentences[0]
            .premise
            .map(|premise| (premise.holds, premise.violation_rate)),
        Some((0, None))
    );
    assert!(
        report.warnings[0].contains("every atom of `G` counts as false")
            && report.warnings[1].contains("premise never holds")
    );
}

#[test]
fn shuffling_destroys_an_order_and_leaves_independent_rules_alone() {
    let report = checked(
        &format!("{TRANSITIVE} each: G(i, j)"),
        &order(flawed()),
        |options| options.baseline = true,
    );
    let [transitive, each] = [0, 1].map(|n| {
        (
            report.sentences[n].loss,
            report.sentences[n].baseline.unwrap().loss,
        )
    });
    assert!(transitive.1 > 10.0 * transitive.0);
    assert_close(each.1, each.0);
    assert_eq!(
        (
            report.sentences[0].violations,
            report.sentences[0].premise.unwrap().holds
        ),
        (6, 220 - 2 - 2)
    );
}

#[test]
fn blame_finds_the_planted_fault_and_its_change_is_worth_what_it_says() {
    let theory = Theory::parse(TRANSITIVE).unwrap();
    let found = explain(&theory, &order(flawed()), &ExplainOptions::default()).unwrap();
    assert_eq!(found.blame.atoms[0].name, "G(9, 2)");
    assert!(
        found.blame.objects[..2]
            .iter()
            .all(|object| ["2", "9"].contains(&object.name.as_str()))
    );
    assert_close(found.blame.relations[0].share, 1.0);
    let change = found.best_change.unwrap();
    let mut mended = flawed();
    mended[9 * SIZE + 2] = Belief::from_probability(change.to).logit();
    assert_eq!(change.atom, "G(9, 2)");
    assert_close(
        found.loss - checked(TRANSITIVE, &order(mended), |_| {}).loss,
        change.gain,
    );
}

#[test]
fn hard_labels_are_blamed_too() {
    let hard = from_fn(SIZE, |_, pair| {
        Belief::from(pair[0] > pair[1] && pair != [9, 2])
    });
    let values: Vec<f64> = (0..SIZE * SIZE)
        .map(|n| congruo::SoftStructure::belief(&hard, "G", &[n / SIZE, n % SIZE]).probability())
        .collect();
    let (theory, arrays) = (
        Theory::parse(TRANSITIVE).unwrap(),
        Beliefs::new().probabilities("G", &[SIZE, SIZE], values),
    );
    for structure in [&arrays as &dyn congruo::SoftStructure, &hard] {
        let found = explain(&theory, structure, &ExplainOptions::default()).unwrap();
        assert_eq!(
            (found.loss, found.blame.atoms[0].name.as_str()),
            (f64::INFINITY, "G(9, 2)")
        );
    }
}

#[test]
fn an_object_has_its_own_groundings_and_rows_share_the_violating_mass() {
    let mut options = ExplainOptions::default();
    options.object = Some("9".into());
    let theory = Theory::parse(&format!("{TRANSITIVE} one_way: G(i, j) xor G(j, i)")).unwrap();
    let found = explain(&theory, &order(flawed()), &options).unwrap();
    assert_eq!(
        (found.sentences[0].groundings, found.sentences[1].groundings),
        (12 * 12 * 12 - 11 * 11 * 11, 23)
    );
    assert!(
        found.sentences[0]
            .worst
            .iter()
            .all(|witness| witness.bindings.iter().any(|(_, object)| object == "9"))
    );
    let rows = &found.sentences[1].rows;
    assert_eq!(
        (rows[0].values.as_str(), rows[1].values.as_str()),
        ("FF", "TT")
    );
    assert_close(rows[0].share + rows[1].share, 1.0);
}

#[test]
fn the_support_of_a_draw_is_its_labelled_outcome() {
    let theory =
        Theory::parse("relation win/1, lose/1 exclusive win, lose rule: win(x) | lose(x)").unwrap();
    let of = |win: Vec<f64>| {
        Beliefs::new()
            .probabilities(
                "lose",
                &[2],
                win.iter().map(|p| 1.0 - p).collect::<Vec<_>>(),
            )
            .probabilities("win", &[2], win)
    };
    assert_close(
        log_support(&theory, &of(vec![0.7, 0.4]), &of(vec![1.0, 0.0])).unwrap(),
        (0.7f64 * 0.6).ln(),
    );
}

#[test]
fn a_page_draws_a_relation_between_two_sorts_that_has_no_true_atom() {
    let theory = "sort Person\nsort Film\nrelation likes(Person, Film)\nnever: likes(p, f) -> !likes(p, f)\n";
    let rows = "relation,x,y,p\nlikes,ann,a,0.1\nlikes,ann,b,0.2\nlikes,ann,c,0.3\n";
    let desk = Desk::with(&[("films.thy", theory), ("films.csv", rows)]);

    let output = desk.run(&["check", "films.thy", "films.csv", "--html", "page.html"]);
    assert_eq!(output.status, 0, "{}", output.stderr);
    assert!(desk.read("page.html").contains("<img"));
}

#[test]
fn a_sample_of_each_part_does_not_show_that_the_rules_hold() {
    let rows = "run,id,dog,pet\na,1,0.9,0.9\nb,1,0.1,0.9\n";
    let desk = Desk::with(&[("pets.csv", rows)]);
    let page = |more: &[&str]| {
        let line = ["check", "dog(x) -> pet(x)", "pets.csv", "--by", "run"];
        desk.run(&[&line[..], &["--html", "page.html"], more].concat());
        desk.read("page.html")
    };

    assert!(page(&[]).contains("Rules are violated for 0 of 2 values of run"));
    assert!(page(&["--sample", "5"]).contains("No violation was found for any value of run"));
}
