//! Sweeps a tiling's blocks, each strip in the cheapest precision that is accurate for it.

use std::ops::Range;

use super::bits::{Bits, Counting};
use super::cells::{Cells, Sweep};
use super::pack::{Block, Panels, Shared};
use super::quick::Purpose;
use super::saturated::{ActiveRows, Leeway};
use super::sweep::Summary;
use super::{BLOCK, CELL, WIDTH, quick};
use super::{Factorisation, Tiling};
use crate::Result;
use crate::base::epsilon;
use crate::engine::compiled::Compiled;
use crate::engine::score::{SINGLE_FROM, Scorer};
use crate::engine::tally::{Tally, Totals, Worst};
use crate::engine::vector::{Lanes, vectorised};
use crate::engine::{Engine, Sums};
use crate::lang::theory::Sentence;

/// Witnesses with a larger loss are told apart by p, and the others by q.
const BY_P_FROM: f64 = 0.1;

/// Past this, q does not tell p well enough.
const NEAR_ONE: f64 = 0.999;
/// The most [doubt](Summary::doubt) in a quick sweep, as a multiple of the loss, that keeps the
/// promised accuracy.
const DOUBT: f64 = 16.0;
/// A lane's loss L enters a fold as e^−L. Between these, its absolute error is then what counts.
const EXPONENTS: Range<f64> = 1.0..80.0;

/// The share of a task's sum of q that the rows which it leaves out may have.
const NEGLIGIBLE: f64 = 1e-9;

/// One precision's buffers.
struct Tier<'a, T> {
    block: Block<'a, T>,
    cells: Box<Cells<T>>,
    active: ActiveRows<T>,
    /// In double precision, a clause's rows whose x is at most this may be left out.
    negligible: f64,
}

/// Where a strip of cells is.
struct Place<'a> {
    number: u64,
    shared: usize,
    assignments: &'a [Vec<u32>],
    strip: usize,
    rows: Range<usize>,
}

impl Place<'_> {
    /// The objects of a cell's first row.
    fn objects(&self, tiling: &Tiling, cell: usize) -> Vec<u32> {
        let mut objects = self.assignments[cell / WIDTH].clone();
        (objects[tiling.row], objects[tiling.lane]) = (
            self.rows.start as u32,
            (self.strip * WIDTH + cell % WIDTH) as u32,
        );
        objects
    }
}

impl<'a, T: Lanes> Tier<'a, T> {
    fn new(engine: &Engine<'a>, compiled: &'a Compiled) -> Self {
        Self {
            block: Block::new(engine, &compiled.kernel),
            cells: Cells::new(),
            active: ActiveRows::new(),
            negligible: 0.0,
        }
    }

    fn sweep(
        &mut self,
        engine: &Engine<'_>,
        tiling: &Tiling,
        z: &Panels<T>,
        place: &Place<'_>,
        by_p: bool,
    ) -> Summary {
        self.block.prepare(tiling, place.number, place.assignments);
        if !T::SINGLE && matches!(tiling.form, Factorisation::Product) {
            let leeway = Leeway::new(self.negligible, by_p);
            self.active
                .update(tiling, &self.block, place.number, leeway);
        }

        let column = z.column(place.shared, place.strip);
        let sweep = Sweep {
            tiling,
            block: &self.block,
            column,
            strip: place.strip,
            rows: place.rows.clone(),
            by_p,
            active: &self.active,
        };
        self.cells.sweep(engine.tuning.arch, &sweep)
    }

    /// Offers each cell by the loss of its worst grounding.
    fn offer(
        &self,
        summary: &Summary,
        by_p: bool,
        tiling: &Tiling,
        place: &Place<'_>,
        worst: &mut Worst<Vec<u32>>,
    ) {
        // The margin keeps ties, which rounding would let through one after another, from being
        // looked at.
        let bounds = |worst: &Worst<Vec<u32>>| {
            let loss = worst.threshold() * (1.0 + 1e-9);
            (T::of((-loss).exp()), T::of(epsilon(loss)))
        };
        // Near 1 a q has lost its precision, so there cells are compared by p.
        let beats = |(p, q): (T, T), least: T, most: T| {
            if by_p || most > T::of(NEAR_ONE) {
                least < p
            } else {
                most > q
            }
        };

        // Most strips have no cell that is worse than the witnesses so far.
        let mut bound = bounds(worst);
        if by_p && !beats(bound, T::of(summary.least), T::ONE)
            || !by_p && T::of(summary.most) <= bound.1
        {
            return;
        }

        for cell in 0..place.assignments.len() * WIDTH {
            let least = self.cells.least.0[cell];
            let most = self.cells.most.0[cell];
            if beats(bound, least, most) && !Cells::underflowed(self.cells.floor.0[cell]) {
                let loss = if by_p || most > T::of(NEAR_ONE) {
                    -least.wide().ln()
                } else {
                    -(-most.wide()).ln_1p()
                };
                worst.offer(loss, || place.objects(tiling, cell));
                bound = bounds(worst);
            }
        }
    }

    fn underflowed(&self, place: &Place<'_>) -> impl Iterator<Item = usize> {
        (0..place.assignments.len() * WIDTH)
            .filter(|&cell| Cells::underflowed(self.cells.floor.0[cell]))
    }
}

impl Tier<'_, f32> {
    /// `None` if the form has too many terms, or some p is too near 0.
    fn sweep_quickly(
        &mut self,
        engine: &Engine<'_>,
        tiling: &Tiling,
        z: &Panels<f32>,
        place: &Place<'_>,
        purpose: Purpose,
    ) -> Option<Summary> {
        let terms = match &tiling.form {
            Factorisation::Sum { fails, .. } => {
                Some(&fails[..]).filter(|terms| terms.len() <= quick::TERMS)?
            }
            _ => &[[0; 3]],
        };
        self.block.prepare(tiling, place.number, place.assignments);
        let column = z.column(place.shared, place.strip);
        let sweep = Sweep {
            tiling,
            block: &self.block,
            column,
            strip: place.strip,
            rows: place.rows.clone(),
            by_p: false,
            active: &self.active,
        };
        Some(
            self.cells
                .sweep_quickly(engine.tuning.arch, &sweep, terms, purpose),
        )
        .filter(|summary| !summary.underflow && summary.most <= NEAR_ONE)
    }

    /// Adds each lane's loss over a block's rows, unless single precision is too coarse for one of
    /// them.
    fn fold(
        &mut self,
        engine: &Engine<'_>,
        tiling: &Tiling,
        z: &Panels<f32>,
        places: &[Place<'_>],
        losses: &mut [f64],
    ) -> Option<()> {
        let width = tiling.lanes().next_multiple_of(WIDTH);
        let mut doubts = vec![0.0; losses.len()];
        for place in places {
            engine.poll().ok()?;
            self.sweep_quickly(engine, tiling, z, place, Purpose::Fold)?;
            vectorised!(engine.tuning.arch, |FUSED| {
                for outer in 0..place.assignments.len().min(BLOCK) {
                    let first = outer * width + place.strip * WIDTH;
                    let losses = &mut losses[first..first + WIDTH];
                    let doubts = &mut doubts[first..first + WIDTH];
                    for lane in 0..WIDTH {
                        losses[lane] += f64::from(self.cells.loss.0[outer * WIDTH + lane]);
                        doubts[lane] += self.cells.doubt_by_loss::<FUSED>(outer * WIDTH + lane);
                    }
                }
            });
        }
        let is_sound = |(&loss, &doubt): (&f64, &f32)| {
            loss > SINGLE_FROM
                && f64::from(doubt) <= DOUBT * if EXPONENTS.contains(&loss) { 1.0 } else { loss }
        };
        losses
            .chunks(width)
            .zip(doubts.chunks(width))
            .all(|(losses, doubts)| losses[..tiling.lanes()].iter().zip(doubts).all(is_sound))
            .then_some(())
    }
}

impl Tiling {
    /// Packs Z. `single` says whether single precision may be tried.
    pub fn prepare(&self, engine: &Engine<'_>, compiled: &Compiled, single: bool) -> Shared {
        let shared = Shared::default();
        let kernel = &compiled.kernel;
        shared.bits.get_or_init(|| Bits::new(engine, kernel, self));
        match self.form {
            Factorisation::Tautology => {}
            _ if engine.sums == Sums::Crisp => {}
            _ if single && compiled.shallow => {
                _ = shared.singles.set(Panels::new(engine, kernel, self))
            }
            _ => _ = shared.doubles.set(Panels::new(engine, kernel, self)),
        }
        shared
    }

    fn doubles<'a>(
        &self,
        engine: &Engine<'a>,
        compiled: &'a Compiled,
        z: &'a Shared,
    ) -> (Tier<'a, f64>, &'a Panels<f64>) {
        let panels = z.late_doubles(engine, &compiled.kernel, self);
        (Tier::new(engine, compiled), panels)
    }

    fn places<'a>(
        &self,
        number: u64,
        shared: usize,
        assignments: &'a [Vec<u32>],
    ) -> impl Iterator<Item = Place<'a>> {
        let strips = if let Factorisation::Tautology = self.form {
            0
        } else {
            self.lanes().div_ceil(WIDTH)
        };
        let height = self.rows();
        (0..strips).flat_map(move |strip| {
            (0..height).step_by(CELL).map(move |row| Place {
                number,
                shared,
                assignments,
                strip,
                rows: row..height.min(row + CELL),
            })
        })
    }

    /// Scores one cell's groundings one by one, and gives their loss.
    fn rescan(&self, scorer: &mut Scorer<'_>, compiled: &Compiled, objects: &[u32]) -> Result<f64> {
        let first = objects[self.row] as usize;
        Ok(scorer
            .along(
                compiled,
                objects,
                self.row,
                first..self.rows().min(first + CELL),
            )?
            .loss_sum)
    }

    pub fn tally(
        &self,
        engine: &Engine<'_>,
        sentence: &Sentence,
        compiled: &Compiled,
        z: &Shared,
        blocks: Range<u64>,
    ) -> Result<Tally> {
        let kernel = &compiled.kernel;
        let mut counting =
            Counting::new(engine, kernel, self, z.bits.get().expect("it was prepared"));
        let mut singles = z
            .singles
            .get()
            .map(|panels| (Tier::<f32>::new(engine, compiled), panels));
        let mut doubles = None;
        let mut scorer = Scorer::new(engine, sentence);
        let mut totals = Totals::default();
        let mut cells = Worst::new(engine.witnesses);
        let mut underflowed = false;
        // A quick sweep that fails is time lost, so only a few may.
        let mut tries = 3;
        let volume =
            (blocks.end - blocks.start) as f64 * (BLOCK * self.rows() * self.lanes()) as f64;

        for number in blocks {
            let (shared, assignments) = self.block(number);
            for objects in &assignments {
                counting.prepare(shared, objects);
                totals.groundings += counting.count(&self.counts[1]);
                if engine.sums != Sums::Soft {
                    totals.violations += counting.count(&self.counts[0]);
                    totals.premises += counting.count(&self.counts[2]);
                }
            }
            engine.poll()?;

            for place in self
                .places(number, shared, &assignments)
                .take_while(|_| engine.sums != Sums::Crisp)
            {
                engine.poll()?;
                let by_p = cells.threshold() > BY_P_FROM;
                let settled = |totals: &Totals, scorer: &Scorer<'_>| {
                    totals.loss_sum == f64::INFINITY
                        && scorer.tally.worst.threshold() == f64::INFINITY
                };
                let is_settled = settled(&totals, &scorer);

                // Single precision is tried first, until it underflows or the sums prove too small.
                let too_small = doubles.is_some() && totals.expected_violations <= SINGLE_FROM;
                if let Some((tier, panels)) = singles
                    .as_mut()
                    .filter(|_| !underflowed && !too_small || is_settled)
                {
                    let quick = (tries > 0)
                        .then(|| tier.sweep_quickly(engine, self, panels, &place, Purpose::Tally))
                        .flatten();
                    let quick = quick.filter(|summary| summary.doubt <= DOUBT * summary.loss);
                    let by_p = by_p && quick.is_none();
                    tries -= i32::from(quick.is_none() && tries > 0);
                    let summary =
                        quick.unwrap_or_else(|| tier.sweep(engine, self, panels, &place, by_p));

                    underflowed |= summary.underflow;
                    if is_settled
                        || !summary.underflow
                            && totals.expected_violations + summary.sum > SINGLE_FROM
                    {
                        if !by_p && summary.most > NEAR_ONE {
                            tier.sweep(engine, self, panels, &place, true);
                        }
                        tier.offer(&summary, by_p, self, &place, &mut cells);
                        totals.loss_sum += summary.loss;
                        totals.expected_violations += summary.sum;
                        continue;
                    }
                }

                let (tier, panels) =
                    doubles.get_or_insert_with(|| self.doubles(engine, compiled, z));
                let harmless = NEGLIGIBLE * totals.expected_violations / volume;
                tier.negligible = harmless.min(epsilon(cells.threshold()));
                let summary = tier.sweep(engine, self, panels, &place, by_p);
                tier.offer(&summary, by_p, self, &place, &mut cells);
                totals.loss_sum += summary.loss;
                totals.expected_violations += summary.sum;

                // A cell that underflows even in double precision is scored grounding by grounding.
                for cell in tier.underflowed(&place).take_while(|_| summary.underflow) {
                    if !settled(&totals, &scorer) {
                        totals.loss_sum +=
                            self.rescan(&mut scorer, compiled, &place.objects(self, cell))?;
                    }
                }
            }
        }

        // The worst groundings lie in the worst cells.
        for (_, objects) in &cells.items {
            self.rescan(&mut scorer, compiled, objects)?;
        }
        Ok(Tally {
            totals,
            ..scorer.tally
        })
    }

    /// For each outer assignment of some blocks, calls `visit` with each lane's loss over all rows,
    /// and with bits for the lanes where some row is violated.
    pub fn by_lane(
        &self,
        engine: &Engine<'_>,
        scorer: &mut Scorer<'_>,
        (compiled, z): (&Compiled, &Shared),
        blocks: Range<u64>,
        mut visit: impl FnMut(&[u32], &[f64], &[u64]) -> Result<()>,
    ) -> Result<()> {
        let mut counting = Counting::new(
            engine,
            &compiled.kernel,
            self,
            z.bits.get().expect("it was prepared"),
        );
        let mut singles = z
            .singles
            .get()
            .map(|panels| (Tier::<f32>::new(engine, compiled), panels));
        let mut doubles = None;
        let width = self.lanes().next_multiple_of(WIDTH);
        for number in blocks {
            let (shared, assignments) = self.block(number);
            let mut losses = vec![0.0; assignments.len() * width];
            let mut places: Vec<_> = self
                .places(number, shared, &assignments)
                .take_while(|_| engine.sums != Sums::Crisp)
                .collect();
            if singles
                .as_mut()
                .and_then(|(tier, panels)| tier.fold(engine, self, panels, &places, &mut losses))
                .is_some()
            {
                places.clear();
            } else if singles.take().is_some() {
                losses.fill(0.0);
            }
            for place in places {
                engine.poll()?;
                let (tier, panels) =
                    doubles.get_or_insert_with(|| self.doubles(engine, compiled, z));
                let summary = tier.sweep(engine, self, panels, &place, true);
                for (sums, cells) in losses
                    .chunks_mut(width)
                    .zip(tier.cells.loss.0.chunks(WIDTH))
                {
                    sums[place.strip * WIDTH..]
                        .iter_mut()
                        .zip(cells)
                        .for_each(|(sum, loss)| *sum += loss);
                }
                for cell in tier.underflowed(&place).take_while(|_| summary.underflow) {
                    let sum =
                        &mut losses[cell / WIDTH * width + place.strip * WIDTH + cell % WIDTH];
                    if sum.is_finite() {
                        *sum += self.rescan(scorer, compiled, &place.objects(self, cell))?;
                    }
                }
            }

            for (objects, losses) in assignments.iter().zip(losses.chunks(width)) {
                let violated = if engine.sums == Sums::Soft {
                    vec![0; self.lanes().div_ceil(64)]
                } else {
                    counting.prepare(shared, objects);
                    counting.any(&self.counts[0])
                };
                visit(objects, &losses[..self.lanes()], &violated)?;
            }
        }
        Ok(())
    }
}
