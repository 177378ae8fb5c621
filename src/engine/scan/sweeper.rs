//! Sums stretches in the precision of the data, from the fewest outputs that are accurate for them.

use std::sync::Arc;

use super::Scan;
use super::code::Code;
use super::layout::Place;
use super::lines::Lines;
use super::stretch::Stretch;
use super::summer::Summer;
use super::sums::{Outputs, Sums};
use crate::data::structure::{Store, Values};
use crate::engine::vector::Lanes;
use crate::engine::{self, Engine, Method};

/// So many groundings choose the outputs for a task's first stretch.
const PROBE: usize = 1024;

pub(super) trait Sweeper {
    fn prepare(&mut self, unit: &Place);

    /// For a stretch that begins at this `row` of that unit. `None` if it takes more care than this
    /// precision has.
    fn sum(&mut self, place: &Place, row: usize, gaps: &[usize]) -> Option<Sums>;
}

/// `None` if the tables differ in precision.
pub(super) fn sweeper<'a>(engine: &'a Engine<'a>, scan: &'a Scan) -> Option<Box<dyn Sweeper + 'a>> {
    let mut singles = Vec::new();
    let mut doubles = Vec::new();
    for leaf in &scan.leaves {
        match &engine.instance.tables[leaf.relation].store {
            Store::Dense(Values::F32(values)) => singles.push(&values[..]),
            Store::Dense(Values::F64(values)) => doubles.push(&values[..]),
            _ => unreachable!("a scan is planned for arrays"),
        }
    }

    match (singles.is_empty(), doubles.is_empty()) {
        (_, true) => Some(Box::new(Vectors::new(engine, scan, singles))),
        (true, _) => Some(Box::new(Vectors::new(engine, scan, doubles))),
        _ => None,
    }
}

struct Vectors<'a, T> {
    lines: Lines<'a, T>,
    evaluator: Evaluator<'a, T>,
    /// Those that suited the last stretch.
    outputs: Option<Outputs>,
}

impl<'a, T: Lanes> Vectors<'a, T> {
    fn new(engine: &'a Engine<'a>, scan: &'a Scan, tables: Vec<&'a [T]>) -> Self {
        let code = scan.code(engine.instance);
        let evaluator = Evaluator {
            engine,
            summer: Summer::new(&code),
            code,
            wants_routine: scan.pieces() > 1 || engine.tuning.method == Some(Method::Scan),
        };
        Self {
            lines: Lines::new(scan, tables),
            evaluator,
            outputs: None,
        }
    }
}

impl<T: Lanes> Sweeper for Vectors<'_, T> {
    fn prepare(&mut self, unit: &Place) {
        self.lines.prepare(self.evaluator.engine.tuning.arch, unit);
    }

    fn sum(&mut self, place: &Place, row: usize, gaps: &[usize]) -> Option<Sums> {
        let stretch = Stretch {
            lines: &self.lines.stretch(place, row),
            len: place.rows * place.len,
            gaps,
        };
        let evaluator = &mut self.evaluator;
        let mut outputs = *self
            .outputs
            .get_or_insert_with(|| evaluator.probe(&stretch));

        // Outputs that prove too few are followed by those that seem to suit, and then by both.
        for attempt in 0..3 {
            let sums = evaluator.sum(&stretch, outputs);
            let suited = sums.suited.filter(|_| sums.is_in_range)?;
            if sums.is_accurate {
                // Both are kept once they were needed, as a change of mind costs a second pass.
                self.outputs = Some(match outputs {
                    Outputs::Fails => suited,
                    kept => kept,
                });
                return Some(sums);
            }
            outputs = if attempt == 0 { suited } else { Outputs::Both };
        }
        None
    }
}

struct Evaluator<'a, T> {
    engine: &'a Engine<'a>,
    code: Arc<Code>,
    summer: Summer<T>,
    /// Whether the scan is long enough to repay a routine.
    wants_routine: bool,
}

impl<T: Lanes> Evaluator<'_, T> {
    /// The outputs to try first. A wrong guess on a short stretch costs little.
    fn probe(&mut self, stretch: &Stretch<'_, T>) -> Outputs {
        if stretch.len <= 4 * PROBE {
            return Outputs::Fails;
        }
        let arch = self.engine.tuning.arch;
        let start = stretch.first(PROBE);
        let sums = self
            .summer
            .interpret(arch, &self.code, &start, Outputs::Fails, false);
        sums.suited.unwrap_or(Outputs::Fails)
    }

    fn sum(&mut self, stretch: &Stretch<'_, T>, outputs: Outputs) -> Sums {
        let arch = self.engine.tuning.arch;
        let code = &*self.code;
        let with_counts = self.engine.sums != engine::Sums::Soft;
        if self.wants_routine
            && let Some(routine) = code.routine::<T>(arch, outputs, with_counts)
        {
            return self.summer.execute(arch, code, stretch, routine);
        }
        self.summer
            .interpret(arch, code, stretch, outputs, with_counts)
    }
}
