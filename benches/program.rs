//! The fixed cost of a call: a compiled `Program` on tiny and on small inputs, beside compiling
//! afresh.

use std::hint::black_box;
use std::time::{Duration, Instant};

use congruo::{Beliefs, GradientOptions, Program, Result, Theory, gradient};

/// The median, in microseconds.
fn time<T>(work: impl Fn() -> Result<T>) -> Result<f64> {
    let (mut times, start) = (Vec::new(), Instant::now());
    while start.elapsed() < Duration::from_millis(500) {
        let before = Instant::now();
        black_box(work()?);
        times.push(before.elapsed());
    }
    times.sort();
    Ok(times[times.len() / 2].as_secs_f64() * 1e6)
}

fn row(title: &str, theory: &Theory, size: usize) -> Result<()> {
    let beliefs =
        theory
            .relations()
            .iter()
            .zip(1..)
            .fold(Beliefs::new(), |beliefs, (relation, seed)| {
                let shape = vec![size; relation.sorts().len()];
                let logits: Vec<f32> = (0..shape.iter().product())
                    .map(|at: usize| ((at * seed + seed) as f32).sin())
                    .collect();
                beliefs.logits(relation.name(), &shape, logits)
            });
    let options = GradientOptions::default();
    let program = Program::compile(theory, &beliefs, &options)?;
    let (loss, both) = (
        time(|| program.loss(&beliefs))?,
        time(|| program.gradient(&beliefs))?,
    );
    let afresh = time(|| gradient(theory, &beliefs, &options))?;
    println!(
        "| {title} | {size} | {loss:.0} | {both:.0} | {afresh:.0} | {:.1} |",
        afresh / both
    );
    Ok(())
}

fn main() -> Result<()> {
    println!(
        "| Theory | Objects | Loss, µs | With gradient, µs | Compiled afresh, µs | Ratio \
         |\n|---|---|---|---|---|---|"
    );
    let tree: String = (1..41)
        .map(|label| format!("up{label}: L{label}(x) -> L{}(x)\n", (label - 1) / 3))
        .collect();
    for (title, theory, sizes) in [
        (
            "One implication",
            Theory::parse("dog(x) -> animal(x)")?,
            [1, 256],
        ),
        ("Transitivity", Theory::parse("G is transitive")?, [3, 16]),
        (
            "40 implications, jointly",
            Theory::parse(&tree)?.joint()?,
            [1, 256],
        ),
        ("40 implications, apart", Theory::parse(&tree)?, [1, 256]),
    ] {
        sizes
            .into_iter()
            .try_for_each(|size| row(title, &theory, size))?;
    }
    Ok(())
}
