//! Sizes that no table or loop over groundings could reach, against closed forms; and samples.

use congruo::{Belief, Beliefs, CheckOptions, ErrorKind, Theory, check, from_fn};

use super::{Desk, TRANSITIVE, assert_close, noise};

#[test]
fn quantifiers_over_thousands_of_objects_are_exact() {
    let (n, b) = (5000.0, 1e-4f64);
    let beliefs = Beliefs::new().probabilities("R", &[20, 5000], vec![b; 100_000]);
    let theory = "sort A, B relation R(A, B) some: exists y. R(x, y) one: exists exactly 1 y. \
                  R(x, y) all: forall x. true & forall y. R(x, y)";
    let report = check(
        &Theory::parse(theory).unwrap(),
        &beliefs,
        &CheckOptions::default(),
    )
    .unwrap();
    assert_close(report.sentences[0].loss, -(1.0 - (1.0 - b).powf(n)).ln());
    assert_close(
        report.sentences[1].loss,
        -(n * b * (1.0 - b).powf(n - 1.0)).ln(),
    );
    assert_close(report.sentences[2].loss, -n * b.ln());
}

#[test]
fn rounding_does_not_build_up_where_every_belief_is_the_same() {
    let (theory, n) = (Theory::parse(TRANSITIVE).unwrap(), 160.0);
    for b in [0.1f32, 0.2871, 0.5, 0.83, 0.999_999, 1e-9] {
        let beliefs = Beliefs::new().probabilities("G", &[160, 160], vec![b; 160 * 160]);
        let q = f64::from(b).powi(2) * (1.0 - f64::from(b));
        let report = check(&theory, &beliefs, &CheckOptions::default()).unwrap();
        assert_close(report.loss, -(-q).ln_1p() * (n - 1.0) * (n - 1.0) / (n * n));
    }
}

#[test]
fn a_sentence_without_a_small_circuit_is_refused_by_name() {
    let theory = Theory::parse("tangle: rain | forall i, j, k. G(i,j) & G(j,k) -> G(i,k)").unwrap();
    let error = check(
        &theory,
        &from_fn(14, |_, _| Belief::from_probability(0.5)),
        &CheckOptions::default(),
    )
    .unwrap_err();
    assert!(
        error.kind() == ErrorKind::Limit && error.to_string().contains("`tangle`"),
        "{error}"
    );
}

#[test]
fn a_long_chain_has_its_closed_form_among_a_quadrillion_groundings() {
    let n = 100_000u64;
    let rows: String = (1..n)
        .map(|next| format!("e{}\tG\te{next}\t0.9\n", next - 1))
        .collect();
    let desk = Desk::with(&[("chain.tsv", &rows)]);
    let guarded = "forall i, j, k where i != j & j != k & i != k. G(i,j) & G(j,k) -> G(i,k)";
    for (rule, groundings) in [(TRANSITIVE, n * n * n), (guarded, n * (n - 1) * (n - 2))] {
        let sentence = &desk
            .run(&["check", rule, "chain.tsv", "--missing", "0", "--json"])
            .json()["sentences"][0];
        assert_eq!(
            (
                sentence["groundings"].as_u64(),
                sentence["violations"].as_u64()
            ),
            (Some(groundings), Some(n - 2))
        );
        assert_close(
            sentence["loss"].as_f64().unwrap(),
            -(0.19f64).ln() * (n - 2) as f64 / groundings as f64,
        );
    }
}

#[test]
fn a_sample_under_a_rare_guard_is_exact_and_under_a_common_one_counts_its_groundings() {
    let desk = Desk::with(&[]);
    let run = |guard: &str| {
        let rule = format!("forall i, j where {guard}. G(i,j) -> !G(j,i)");
        desk.run(&[
            "check",
            &rule,
            &super::mnist("nn.npz"),
            "--logits",
            "--sample",
            "500",
            "--json",
        ])
        .json()["sentences"][0]
            .clone()
    };
    let (rare, common) = (run("i = j"), run("i != j"));
    assert_eq!(
        (
            &rare["groundings"],
            rare.get("sampled"),
            &rare["loss_interval"][0]
        ),
        (&150.into(), None, &rare["loss"])
    );
    assert_eq!(
        (&common["groundings"], &common["sampled"]),
        (&(150 * 149).into(), &500.into())
    );
}

/// How many of 100 seeds' intervals hold the exact loss, and the widest as a share of it.
fn coverage(rate: f64, size: u64) -> (usize, f64) {
    let logit = |cell: usize| {
        (4.0 + 10.0 * noise(&[cell, 1])) * if noise(&[cell]) < rate { -1.0 } else { 2.0 }
    };
    let beliefs = Beliefs::new().logits(
        "G",
        &[300, 300],
        (0..90_000).map(logit).collect::<Vec<f64>>(),
    );
    let (theory, mut options) = (
        Theory::parse("rule: G(i, j)").unwrap(),
        CheckOptions::default(),
    );
    let exact = check(&theory, &beliefs, &options).unwrap().loss;
    options.sample = Some(size);
    let intervals: Vec<[f64; 2]> = (0..100)
        .map(|seed| {
            options.seed = seed;
            check(&theory, &beliefs, &options)
                .unwrap()
                .loss_interval
                .unwrap()
        })
        .collect();
    let covered = intervals
        .iter()
        .filter(|[low, high]| (*low..=*high).contains(&exact))
        .count();
    (
        covered,
        intervals
            .iter()
            .map(|[low, high]| (high - low) / exact)
            .fold(0.0, f64::max),
    )
}

#[test]
fn intervals_cover_rare_violations_and_are_narrow_for_common_ones() {
    for rate in [1e-4, 1e-3, 1e-2] {
        assert!(coverage(rate, 1000).0 >= 90, "{rate}");
    }
    let (covered, widest) = coverage(1e-2, 20_000);
    assert!(covered >= 90 && widest < 0.5, "{covered}, {widest}");
}

#[test]
fn a_decoder_too_large_to_tabulate_is_sampled_and_never_gets_an_empty_interval() {
    let (theory, mut options) = (Theory::parse(TRANSITIVE).unwrap(), CheckOptions::default());
    let soft = from_fn(1_000_000, |_, pair| {
        Belief::from_logit(if pair[0] > pair[1] { 50.0 } else { -50.0 })
    });
    assert!(
        check(&theory, &soft, &options)
            .unwrap_err()
            .to_string()
            .contains("--sample")
    );
    options.sample = Some(2000);
    let report = check(&theory, &soft, &options).unwrap();
    assert_eq!(
        (
            report.sentences[0].groundings,
            report.sentences[0].violations
        ),
        (10u128.pow(18), 0)
    );
    assert!(report.loss < 1e-20 && (0.01..1.0).contains(&report.loss_interval.unwrap()[1]));
    let hard = check(
        &theory,
        &from_fn(1_000_000, |_, pair| Belief::from(pair[0] > pair[1])),
        &options,
    )
    .unwrap();
    assert_eq!(hard.loss_interval, Some([0.0, f64::INFINITY]));
}
