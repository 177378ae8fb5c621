//! The same comparison at length. `benches/differential` runs it.

use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use rayon::prelude::*;

use super::*;

/// Theories from one seed.
const ROUND: u64 = 1000;

#[test]
#[ignore = "takes many minutes"]
fn many_theories_agree_with_the_plain_interpreter() {
    let number = |name: &str, default: u64| {
        std::env::var(name).map_or(default, |value| value.parse().unwrap())
    };
    let first = number("FIRST_SEED", 0);
    let rounds = number("THEORIES", 1_000_000).div_ceil(ROUND);
    // Each worker has a pool of its own, so that a thread that waits within one round cannot take
    // up another.
    let pool = || {
        rayon::ThreadPoolBuilder::new()
            .num_threads(1)
            .stack_size(16 << 20)
            .build()
            .unwrap()
    };
    let rounds: Vec<_> = (first..first + rounds)
        .into_par_iter()
        .map(|seed| {
            std::thread::spawn(move || pool().install(|| round(seed)))
                .join()
                .unwrap()
        })
        .collect();
    let total = |count: &dyn Fn(&Round) -> u64| rounds.iter().map(count).sum::<u64>();
    println!("theories: {}", rounds.len() as u64 * ROUND);
    for (place, path) in ["sparse", "skip", "draw"].into_iter().enumerate() {
        println!(
            "with a {path} table: {}",
            total(&|round| round.paths[place])
        );
    }
    for method in METHODS {
        let ran = total(&|round| round.ran[method as usize]);
        println!("{method:?} ran: {ran}");
        assert!(ran > 0);
    }
    assert_eq!(total(&|round| round.disagreements), 0, "disagreements");
}

#[derive(Default)]
struct Round {
    ran: [u64; METHODS.len()],
    paths: [u64; 3],
    disagreements: u64,
}

fn round(seed: u64) -> Round {
    let mut runner = TestRunner::new(Config {
        rng_seed: RngSeed::Fixed(seed),
        max_local_rejects: u32::MAX,
        ..Config::default()
    });
    let cases = prop_oneof![9 => random_cases(), 1 => graph_cases()];
    let arches = arches();
    let mut round = Round::default();
    for number in 0..ROUND as usize {
        let (theory, beliefs) = cases.new_tree(&mut runner).unwrap().current();
        let instance = Instance::new(&theory, &beliefs, Access::Tabulate).unwrap();
        let sentence = &theory.sentences[0];
        let draws = sentence
            .atoms()
            .iter()
            .any(|atom| theory.categorical_of(atom.relation).is_some());
        let paths = [
            instance.reads(sentence, |table| table.is_sparse()),
            instance.reads(sentence, |table| table.skips()),
            draws,
        ];
        round
            .paths
            .iter_mut()
            .zip(paths)
            .for_each(|(count, taken)| *count += u64::from(taken));
        // Every method meets every theory; the instruction sets and precisions take turns.
        let arch = arches[number % arches.len()];
        let single = Some((number / arches.len()).is_multiple_of(2));
        let tunings = METHODS
            .map(Some)
            .into_iter()
            .chain([None])
            .map(|method| Tuning {
                arch,
                method,
                single,
                ..Tuning::default()
            });
        if std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            agrees_under(&theory, &beliefs, tunings.collect())
        }))
        .is_err()
        {
            println!(
                "seed {seed}, theory {number}: {:?}",
                Shown((theory.clone(), beliefs.clone()))
            );
            round.disagreements += 1;
        }
    }
    Round {
        ran: RAN.take(),
        ..round
    }
}
