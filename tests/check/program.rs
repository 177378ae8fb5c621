//! A program that is compiled once gives what a fresh `check` gives, whatever it has been run on
//! before.

use congruo::io::{ReadOptions, read};
use congruo::{Beliefs, CheckOptions, GradientOptions, Missing, Program, Theory, check, gradient};

use super::{assert_close, noise};

fn assert_fresh(program: &Program, theory: &Theory, beliefs: &Beliefs<'_>) {
    assert_close(
        program.loss(beliefs).unwrap(),
        check(theory, beliefs, &CheckOptions::default())
            .unwrap()
            .loss,
    );
    let (found, fresh) = (
        program.gradient(beliefs).unwrap(),
        gradient(theory, beliefs, &GradientOptions::default()).unwrap(),
    );
    assert_eq!(found.relations["R"].len(), fresh.relations["R"].len());
    found.relations["R"]
        .iter()
        .zip(&fresh.relations["R"])
        .for_each(|(found, fresh)| assert!((found - fresh).abs() < 1e-12));
}

#[test]
fn numbers_sizes_facts_and_constants_may_all_change() {
    let theory = "relation R/2 given K/2 near: forall x, y where K(x, y). R(x, y) -> exists z. \
                  R(y, z)  first: R(\"0\", x) -> !R(x, x)";
    let theory = Theory::parse(theory).unwrap();
    let beliefs = |step: usize| {
        let size = 3 + step / 4 % 3;
        let numbers = |seed: usize| (0..size * size).map(move |at| noise(&[seed, at]));
        Beliefs::new()
            .objects(
                "objects",
                (0..size).map(|object| ((object + step / 12) % size).to_string()),
            )
            .probabilities("R", &[size; 2], numbers(step).collect::<Vec<_>>())
            .probabilities(
                "K",
                &[size; 2],
                numbers(100 + step / 2 % 2)
                    .map(f64::round)
                    .collect::<Vec<_>>(),
            )
    };
    let program = Program::compile(&theory, &beliefs(0), &GradientOptions::default()).unwrap();
    (0..30)
        .chain(0..4)
        .for_each(|step| assert_fresh(&program, &theory, &beliefs(step)));
    let wrong = beliefs(0).probabilities("R", &[3, 3], vec![f64::NAN; 9]);
    assert!(
        program
            .loss(&wrong)
            .unwrap_err()
            .to_string()
            .contains("NaN")
    );
}

#[test]
fn so_may_the_listed_atoms_and_the_belief_in_the_others() {
    let (theory, folder) = (
        Theory::parse("R is transitive, functional").unwrap(),
        tempfile::tempdir().unwrap(),
    );
    let beliefs = |stride: usize, missing: Missing| {
        let (path, mut options) = (folder.path().join("graph.tsv"), ReadOptions::default());
        let rows = (0..200).map(|edge| {
            format!(
                "e{}\tR\te{}\t{}\n",
                edge / 2,
                (edge / 2 + 1 + edge % 2 * stride) % 100,
                noise(&[edge])
            )
        });
        std::fs::write(&path, rows.collect::<String>()).unwrap();
        options.missing = missing;
        read(&theory, &[path.to_str().unwrap()], &options).unwrap()
    };
    let program = Program::compile(
        &theory,
        &beliefs(1, Missing::Skip),
        &GradientOptions::default(),
    )
    .unwrap();
    for missing in [
        Missing::Skip,
        Missing::Probability(0.0),
        Missing::Probability(0.01),
        Missing::Probability(0.6),
    ] {
        [1, 7]
            .into_iter()
            .for_each(|stride| assert_fresh(&program, &theory, &beliefs(stride, missing)));
    }
}

#[test]
fn a_bad_number_is_found_wherever_it_lies() {
    // With so many objects, the scan of a symmetric sentence visits each pair once.
    const N: usize = 577;
    let rules = [
        "R(x, y) -> !R(y, x)",
        "forall x. exists y. R(y, x)",
        "R(x, \"0\") -> R(x, x)",
        "R(x, y) -> true",
        "R(x, y) & R(y, z) -> R(x, z)",
    ];
    for rule in rules {
        let theory = Theory::parse(rule).unwrap();
        for (place, bad) in [
            (0, f32::NAN),
            (7 * N + 7, 1.5),
            (N * N - 2, -0.1),
            (N * N - 1, 2.0),
            (4321, f32::NAN),
        ] {
            let mut values = vec![0.001; N * N];
            values[place] = bad;
            let as_logits = Beliefs::new().logits("R", &[N, N], values.clone());
            let beliefs = Beliefs::new().probabilities("R", &[N, N], values);

            let atom = format!("R({}, {}) is", place / N, place % N);
            let error = check(&theory, &beliefs, &CheckOptions::default()).unwrap_err();
            assert!(error.to_string().contains(&atom), "{rule}: {error}");
            let example = Beliefs::new().probabilities("R", &[N, N], vec![0.5f32; N * N]);
            let program = Program::compile(&theory, &example, &GradientOptions::default()).unwrap();
            assert!(program.loss(&beliefs).is_err(), "{rule}");
            assert!(!bad.is_nan() || program.loss(&as_logits).is_err(), "{rule}");
        }
    }
}
