//! Runs a scan's tasks, each stretch in the cheapest way that is accurate for it.

use std::ops::Range;

use super::Scan;
use super::lines::Lines;
use super::stretch::{Code, Outputs, STRETCH, Stretch, Summer, Sums};
use crate::Result;
use crate::data::structure::{Store, Values};
use crate::engine::Engine;
use crate::engine::compiled::Compiled;
use crate::engine::score::{SINGLE_FROM, Scorer};
use crate::engine::tally::{Tally, Totals, Worst};
use crate::engine::vector::Lanes;
use crate::lang::theory::Sentence;

/// A row's loss L enters a fold as e^−L, so between these it is its absolute error that counts.
const EXPONENTS: Range<f64> = 1.0..80.0;
/// Up to this loss that error is small enough, if no one grounding has much of the loss.
const SMALL_EXPONENT: f64 = 8.0;

/// What some groundings come to, and the loss of the worst.
#[derive(Clone, Copy, Default)]
struct Scored {
    totals: Totals,
    worst: f64,
}

/// Sums stretches in the precision of the data.
trait Sweeper {
    fn prepare_band(&mut self, first: &[u32], rows: usize, len: usize);

    /// `None` if it takes more care than this precision has.
    fn sum(&mut self, first: &[u32], row: usize, len: usize, gaps: &[usize]) -> Option<Sums>;
}

struct Vectors<'a, T> {
    engine: &'a Engine<'a>,
    code: Code,
    lines: Lines<'a, T>,
    summer: Summer<T>,
    /// Those that suited the last stretch.
    outputs: Outputs,
}

impl<T: Lanes> Sweeper for Vectors<'_, T> {
    fn prepare_band(&mut self, first: &[u32], rows: usize, len: usize) {
        self.lines.prepare_band(first, rows, len);
    }

    fn sum(&mut self, first: &[u32], row: usize, len: usize, gaps: &[usize]) -> Option<Sums> {
        let lines = &self.lines.row(first, row, len);
        let stretch = Stretch { lines, len, gaps };
        let arch = self.engine.tuning.arch;
        let with_counts = self.engine.sums != crate::engine::Sums::Soft;

        // Outputs that prove too few are followed by those that seem to suit, and then by both.
        for attempt in 0..3 {
            let sums = self
                .summer
                .sum(arch, &self.code, &stretch, self.outputs, with_counts);
            let suited = sums.suited.filter(|_| sums.is_in_range)?;
            if sums.is_accurate {
                // Both are kept once they were needed, as a change of mind costs a second pass.
                if self.outputs == Outputs::Fails {
                    self.outputs = suited;
                }
                return Some(sums);
            }
            self.outputs = if attempt == 0 { suited } else { Outputs::Both };
        }
        None
    }
}

/// One task's state.
struct Scanner<'a> {
    engine: &'a Engine<'a>,
    scan: &'a Scan,
    compiled: &'a Compiled,
    /// `None` if the tables differ in precision.
    sweeper: Option<Box<dyn Sweeper + 'a>>,
    /// A sweep that fails is time lost, so only a few in a row may.
    failures: usize,
    scorer: Scorer<'a>,
    gaps: Vec<usize>,
}

impl<'a> Scanner<'a> {
    const MOST_FAILURES: usize = 4;

    fn new(
        engine: &'a Engine<'a>,
        sentence: &'a Sentence,
        scan: &'a Scan,
        compiled: &'a Compiled,
    ) -> Self {
        let mut singles = Vec::new();
        let mut doubles = Vec::new();
        for leaf in &scan.leaves {
            match &engine.instance.tables[leaf.relation].store {
                Store::Dense(Values::F32(values)) => singles.push(&values[..]),
                Store::Dense(Values::F64(values)) => doubles.push(&values[..]),
                _ => unreachable!("a scan is planned for arrays"),
            }
        }

        Self {
            engine,
            scan,
            compiled,
            sweeper: Self::sweeper(engine, scan, singles)
                .or_else(|| Self::sweeper(engine, scan, doubles)),
            failures: 0,
            scorer: Scorer::new(engine, sentence),
            gaps: Vec::new(),
        }
    }

    fn sweeper<T: Lanes>(
        engine: &'a Engine<'a>,
        scan: &'a Scan,
        tables: Vec<&'a [T]>,
    ) -> Option<Box<dyn Sweeper + 'a>> {
        (tables.len() == scan.leaves.len()).then_some(())?;
        let code = scan.code(engine.instance);
        Some(Box::new(Vectors {
            engine,
            summer: Summer::new(&code),
            code,
            lines: Lines::new(scan, tables),
            outputs: Outputs::Fails,
        }))
    }

    /// Scores the stretches of one unit. `visit` gets each one's row in the band and first objects.
    /// Sums of q that are below `least` are not trusted.
    fn unit(
        &mut self,
        unit: u64,
        least: f64,
        mut visit: impl FnMut(usize, &[u32], Scored),
    ) -> Result<()> {
        self.engine.poll()?;
        let scan = self.scan;
        let (mut objects, rows) = scan.band(unit / scan.spans());
        let span = scan.span(unit % scan.spans());
        objects[scan.lane] = span.start as u32;
        if let Some(sweeper) = &mut self.sweeper {
            sweeper.prepare_band(&objects, rows, span.len());
        }

        for row in 0..rows {
            if scan.find_gaps(&objects, span.len(), &mut self.gaps) {
                let scored = match self.sweep(&objects, row, span.len(), least) {
                    Some(scored) => scored,
                    None => self.one_by_one(&objects, span.clone())?,
                };
                visit(row, &objects, scored);
            }
            if let Some(&variable) = scan.others.first() {
                objects[variable] += 1;
            }
        }
        Ok(())
    }

    fn sweep(&mut self, first: &[u32], row: usize, len: usize, least: f64) -> Option<Scored> {
        let sums = self.sweeper.as_mut()?.sum(first, row, len, &self.gaps);
        let sums = sums.filter(|sums| sums.failures >= least);
        self.failures = if sums.is_some() { 0 } else { self.failures + 1 };
        if self.failures == Self::MOST_FAILURES {
            self.sweeper = None;
        }

        let sums = sums?;
        let [violations, premises] = sums.counts.map(u128::from);
        let totals = Totals {
            groundings: (len - self.gaps.len()) as u128,
            loss_sum: sums.loss,
            loss_squares: 0.0,
            expected_violations: sums.failures,
            violations,
            premises,
        };
        Some(Scored {
            totals,
            worst: sums.worst,
        })
    }

    /// By the interpreter, which does not check the numbers as it reads them.
    fn one_by_one(&mut self, objects: &[u32], lanes: Range<usize>) -> Result<Scored> {
        self.engine.instance.check_remaining()?;
        self.scorer.tally.worst = Worst::new(self.engine.witnesses.min(1));
        let totals = self
            .scorer
            .along(self.compiled, objects, self.scan.lane, lanes)?;
        let worst = self.scorer.tally.worst.items.first();
        Ok(Scored {
            totals,
            worst: worst.map_or(0.0, |worst| worst.0),
        })
    }
}

impl Scan {
    /// In place of the worst groundings the tally has the worst stretches, each by its first
    /// objects; see [`Self::witnesses`].
    pub fn tally(
        &self,
        engine: &Engine<'_>,
        sentence: &Sentence,
        compiled: &Compiled,
        units: Range<u64>,
    ) -> Result<Tally> {
        let mut scanner = Scanner::new(engine, sentence, self, compiled);
        let mut tally = Tally::new(engine.witnesses);
        for unit in units {
            let least = SINGLE_FROM - tally.totals.expected_violations;
            scanner.unit(unit, least, |_, first, scored| {
                tally.totals += scored.totals;
                tally.worst.offer(scored.worst, || first.to_vec());
            })?;
        }
        Ok(tally)
    }

    /// The worst groundings, which lie in the worst stretches.
    pub fn witnesses(
        &self,
        engine: &Engine<'_>,
        sentence: &Sentence,
        compiled: &Compiled,
        stretches: Worst<Vec<u32>>,
    ) -> Result<Worst<Vec<u32>>> {
        let mut scorer = Scorer::new(engine, sentence);
        for (_, first) in stretches.items {
            let lanes = self.span(u64::from(first[self.lane]) / STRETCH as u64);
            scorer.along(compiled, &first, self.lane, lanes)?;
        }
        Ok(scorer.tally.worst)
    }

    /// Calls `visit` for each of some bands, with each row's objects and totals. Their losses are
    /// accurate enough to be exponents.
    pub fn by_row(
        &self,
        engine: &Engine<'_>,
        sentence: &Sentence,
        compiled: &Compiled,
        bands: Range<u64>,
        mut visit: impl FnMut(&[(Vec<u32>, Totals)]) -> Result<()>,
    ) -> Result<()> {
        let mut scanner = Scanner::new(engine, sentence, self, compiled);
        for band in bands {
            let (first, rows) = self.band(band);
            let mut sums = vec![Scored::default(); rows];
            for unit in band * self.spans()..(band + 1) * self.spans() {
                scanner.unit(unit, SINGLE_FROM, |row, _, scored| {
                    sums[row].totals += scored.totals;
                    sums[row].worst = sums[row].worst.max(scored.worst);
                })?;
            }

            let mut found = Vec::with_capacity(rows);
            for (row, Scored { mut totals, worst }) in sums.into_iter().enumerate() {
                let mut objects = first.clone();
                if let Some(&variable) = self.others.first() {
                    objects[variable] += row as u32;
                }
                let is_mild = totals.loss_sum <= SMALL_EXPONENT && worst <= 1.0;
                if EXPONENTS.contains(&totals.loss_sum) && !is_mild {
                    let lanes = 0..self.sizes[self.lane];
                    totals = scanner.one_by_one(&objects, lanes)?.totals;
                }
                found.push((objects, totals));
            }
            visit(&found)?;
        }
        Ok(())
    }
}
