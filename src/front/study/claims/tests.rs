//! The verdicts on made-up worlds, where the truth is known.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::super::design::{Arm, Cell, Preset, Recipe, grid};
use super::super::row::Scores;
use super::Verdict::{NotReproduced, Reproduced, Unclear};
use super::*;

/// A world gives each cell a held-out accuracy, a source accuracy and a loss.
fn rows(cells: Vec<Cell>, noise: f64, world: impl Fn(Decoder, f64) -> [f64; 3]) -> Vec<Row> {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let row = |cell: Cell| {
        let [held_out, source, loss] =
            world(cell.decoder, cell.beta as f64).map(|x| x + noise * rng.random::<f64>());
        let scores = |accuracy| Scores {
            validation: 1.0,
            accuracy: [accuracy; 5],
            losses: [[loss; 4]; 3],
        };
        Row {
            cell,
            design: Preset::Cpu.design(),
            recipe: Recipe::UNTUNED,
            digits: String::new(),
            mask_agreement: None,
            source: scores(source),
            target: scores(held_out),
        }
    };
    cells.into_iter().map(row).collect()
}

fn whole_grid(seeds: usize) -> Vec<Cell> {
    grid()
        .flat_map(|(decoder, beta)| {
            (0..seeds).map(move |seed| Cell {
                arm: Arm::Grid,
                decoder,
                beta,
                seed,
            })
        })
        .collect()
}

fn judged(rows: Vec<Row>) -> Vec<Verdict> {
    let mut results = Results::default();
    rows.into_iter()
        .for_each(|row| results.add(row, "").unwrap());
    judge(&results.leading())
        .iter()
        .map(|claim| claim.verdict)
        .collect()
}

fn verdicts(seeds: usize, noise: f64, world: impl Fn(Decoder, f64) -> [f64; 3]) -> Vec<Verdict> {
    judged(rows(whole_grid(seeds), noise, world))
}

fn as_in_the_paper(decoder: Decoder, beta: f64) -> [f64; 3] {
    let held_out = if decoder == Decoder::Dc {
        0.98
    } else {
        0.5 + 0.02 * beta + 0.03 * decoder as usize as f64
    };
    [held_out, 0.9, 1.0 - held_out]
}

#[test]
fn the_papers_world_is_reproduced() {
    assert_eq!(verdicts(5, 0.005, as_in_the_paper), [Reproduced; 5]);
}

fn the_opposite(decoder: Decoder, beta: f64) -> [f64; 3] {
    match decoder {
        Decoder::Dc => [0.5 + 0.02 * beta, 0.5 + 0.02 * beta, 0.5],
        Decoder::Nn => [0.8, 0.8, 0.1],
        _ => [0.9 + 0.02 * decoder as usize as f64; 3],
    }
}

#[test]
fn the_opposite_world_is_not() {
    assert_eq!(verdicts(3, 0.005, the_opposite), [NotReproduced; 5]);
}

#[test]
fn a_source_accuracy_that_points_the_wrong_way_does_not_predict() {
    let world = |decoder, beta| {
        let [held_out, _, loss] = as_in_the_paper(decoder, beta);
        [held_out, loss, loss]
    };
    assert_eq!(verdicts(3, 0.005, world)[3], Reproduced);
}

#[test]
fn noise_and_too_few_seeds_decide_nothing() {
    assert_eq!(verdicts(3, 0.4, |_, _| [0.5; 3])[..3], [Unclear; 3]);
    assert_eq!(verdicts(3, 0.0, |_, _| [0.5; 3])[3..], [Unclear; 2]);
    assert_eq!(verdicts(2, 0.005, as_in_the_paper), [Unclear; 5]);
}

#[test]
fn only_a_whole_grid_under_another_reading_takes_the_lead() {
    let sum = rows(whole_grid(5), 0.005, as_in_the_paper);
    let cells = whole_grid(3).into_iter().map(|cell| Cell {
        arm: Arm::Rescaled,
        ..cell
    });
    let rescaled = rows(cells.collect(), 0.005, the_opposite);

    assert_eq!(judged([&sum[..], &rescaled].concat()), [NotReproduced; 5]);
    assert_eq!(judged([&sum[..], &rescaled[1..]].concat()), [Reproduced; 5]);
}
