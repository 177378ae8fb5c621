//! Runs a scan's tasks, each stretch in the cheapest way that is accurate for it.

use std::ops::Range;

use super::Scan;
use super::layout::Place;
use super::sweeper::{Sweeper, sweeper};
use super::symmetry::Symmetry;
use crate::Result;
use crate::data::structure::Args;
use crate::engine::Engine;
use crate::engine::compiled::Compiled;
use crate::engine::score::{SINGLE_FROM, Scorer};
use crate::engine::tally::{Tally, Totals, Worst};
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
        Self {
            engine,
            scan,
            compiled,
            sweeper: sweeper(engine, scan),
            failures: 0,
            scorer: Scorer::new(engine, sentence),
            gaps: Vec::new(),
        }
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
        let layout = &self.scan.layout;
        let unit = layout.unit(unit);
        if let Some(sweeper) = self.sweeper.as_mut().filter(|_| unit.rows > 0) {
            sweeper.prepare(&unit);
        }

        for row in (0..unit.rows).step_by(layout.stretch_rows) {
            let place = layout.stretch(layout.below(&unit.first, row));
            if let Some(scored) = self.stretch(&place, row, least)? {
                visit(row, &place.first, scored);
            }
        }
        Ok(())
    }

    /// Scores any place that is no larger than a stretch.
    fn alone(&mut self, place: &Place) -> Result<Option<Scored>> {
        if let Some(sweeper) = &mut self.sweeper {
            sweeper.prepare(place);
        }
        self.stretch(place, 0, SINGLE_FROM)
    }

    /// For a place at this `row` of the one that was prepared. `None` if it has no grounding.
    fn stretch(&mut self, place: &Place, row: usize, least: f64) -> Result<Option<Scored>> {
        if !self.scan.find_gaps(place, &mut self.gaps) {
            return Ok(None);
        }
        match self.sweep(place, row, least) {
            Some(scored) => Ok(Some(scored)),
            None => self.one_by_one(place).map(Some),
        }
    }

    fn sweep(&mut self, place: &Place, row: usize, least: f64) -> Option<Scored> {
        let sums = self.sweeper.as_mut()?.sum(place, row, &self.gaps);
        let sums = sums.filter(|sums| sums.failures >= least);
        self.failures = if sums.is_some() { 0 } else { self.failures + 1 };
        if self.failures == Self::MOST_FAILURES {
            self.sweeper = None;
        }

        let sums = sums?;
        let [violations, premises, exchanged_premises] = sums.counts.map(u128::from);
        let mut totals = Totals {
            groundings: (place.rows * place.len - self.gaps.len()) as u128,
            loss_sum: sums.loss,
            loss_squares: 0.0,
            expected_violations: sums.failures,
            violations,
            premises,
        };
        if self.scan.symmetry.is_some() {
            totals += Totals {
                premises: exchanged_premises,
                ..totals
            };
        }
        Some(Scored {
            totals,
            worst: sums.worst,
        })
    }

    /// By the interpreter, which does not check the numbers as it reads them.
    fn one_by_one(&mut self, place: &Place) -> Result<Scored> {
        self.engine.instance.check_remaining()?;
        self.scorer.tally.worst = Worst::new(self.engine.witnesses.min(1));
        let totals = self
            .scan
            .interpret(&mut self.scorer, self.compiled, place)?;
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

    /// The worst groundings, which lie in the worst snippets of the worst stretches.
    pub fn witnesses(
        &self,
        engine: &Engine<'_>,
        sentence: &Sentence,
        compiled: &Compiled,
        stretches: Worst<Vec<u32>>,
    ) -> Result<Worst<Vec<u32>>> {
        if stretches.items.is_empty() {
            return Ok(stretches);
        }

        let mut scanner = Scanner::new(engine, sentence, self, compiled);
        let mut snippets = Worst::new(engine.witnesses);
        for (_, first) in stretches.items {
            engine.poll()?;
            for snippet in self.layout.snippets(self.layout.stretch(first.into())) {
                if let Some(scored) = scanner.alone(&snippet)? {
                    snippets.offer(scored.worst, || snippet);
                }
            }
        }

        let mut scorer = Scorer::new(engine, sentence);
        for (_, snippet) in snippets.items {
            self.interpret(&mut scorer, compiled, &snippet)?;
        }
        Ok(scorer.tally.worst)
    }

    /// The interpreter goes along the longer side of the place.
    fn interpret(
        &self,
        scorer: &mut Scorer<'_>,
        compiled: &Compiled,
        place: &Place,
    ) -> Result<Totals> {
        if let Some(symmetry) = &self.symmetry {
            return self.interpret_both_orders(symmetry, scorer, compiled, place);
        }

        let across = (Some(self.layout.lane), place.len);
        let down = (self.layout.down(), place.rows);
        let ((variable, len), (other, lines)) = match down {
            (Some(variable), rows) if rows > place.len => ((variable, rows), across),
            _ => ((self.layout.lane, place.len), down),
        };

        let start = place.first[variable] as usize;
        let mut objects = place.first.clone();
        let mut totals = Totals::default();
        for _ in 0..lines {
            totals += scorer.along(compiled, &objects, variable, start..start + len)?;
            if let Some(other) = other {
                objects[other] += 1;
            }
        }
        Ok(totals)
    }

    /// For a place in one halved row.
    fn interpret_both_orders(
        &self,
        symmetry: &Symmetry,
        scorer: &mut Scorer<'_>,
        compiled: &Compiled,
        place: &Place,
    ) -> Result<Totals> {
        let [lane, down] = symmetry.variables;
        let start = place.first[lane] as usize;
        let lanes = start + self.layout.lanes_to_diagonal(place)..start + place.len;
        let mut totals = scorer.along(compiled, &place.first, lane, lanes.clone())?;

        let mut exchanged = place.first.clone();
        exchanged.swap(lane, down);
        totals += scorer.along(compiled, &exchanged, down, lanes)?;
        Ok(totals)
    }

    /// Calls `visit` for each of some bands, with each row's objects and totals. Their losses are
    /// accurate enough to be exponents.
    pub fn by_row(
        &self,
        engine: &Engine<'_>,
        sentence: &Sentence,
        compiled: &Compiled,
        bands: Range<u64>,
        mut visit: impl FnMut(&[(Args, Totals)]) -> Result<()>,
    ) -> Result<()> {
        let mut scanner = Scanner::new(engine, sentence, self, compiled);
        let layout = &self.layout;
        for band in bands {
            let Place { first, rows, .. } = layout.unit(band * layout.spans());
            let mut sums = vec![Scored::default(); rows];
            for unit in band * layout.spans()..(band + 1) * layout.spans() {
                scanner.unit(unit, SINGLE_FROM, |row, _, scored| {
                    sums[row].totals += scored.totals;
                    sums[row].worst = sums[row].worst.max(scored.worst);
                })?;
            }

            let mut found = Vec::with_capacity(rows);
            for (row, Scored { mut totals, worst }) in sums.into_iter().enumerate() {
                let whole_row = Place {
                    first: layout.below(&first, row),
                    rows: 1,
                    len: layout.sizes[layout.lane],
                };
                let is_mild = totals.loss_sum <= SMALL_EXPONENT && worst <= 1.0;
                if EXPONENTS.contains(&totals.loss_sum) && !is_mild {
                    totals = scanner.one_by_one(&whole_row)?.totals;
                }
                found.push((whole_row.first, totals));
            }
            visit(&found)?;
        }
        Ok(())
    }
}
