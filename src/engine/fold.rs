//! An inner `forall` or `exists` whose instances are independent, taken as one leaf.
//!
//! If every uncertain atom under the quantifier mentions its variable, then the instances at
//! objects that are not bound share no atom with each other or with the rest. The chance that none
//! of them changes the quantifier's value is a product, whose logarithm is just the loss of a
//! sentence with one more variable.

use std::ops::Range;

use super::compiled::Compiled;
use super::kernel::{Kernel, Part};
use super::pattern::{Pattern, Patterns};
use super::scan::Scan;
use super::score::Scorer;
use super::stream::Stream;
use super::tally::{Tally, Worst};
use super::tile::{Shared, Tiling};
use super::vector::{Batch, LANES};
use super::{Engine, Method, Visitor, cost};
use crate::Result;

use crate::lang::theory::{Quantified, Sentence};

pub(crate) struct Fold {
    outer: Compiled,
    inner: Compiled,
    order: Order,
    pub seconds: f64,
}

enum Order {
    /// The inner variable down the rows.
    Tiled(Box<Tiling>),
    /// The inner variable along the lanes, over arrays.
    Scanned(Box<Scan>),
    /// The inner variable along the lanes, for each grounding in turn.
    Streamed(Stream),
}

impl Order {
    /// With about how long the inner kernel then takes.
    fn cheapest(engine: &Engine<'_>, outer: &Compiled, inner: &Compiled) -> (Self, f64) {
        let Engine {
            instance, tuning, ..
        } = *engine;
        let variable = outer.kernel.sizes.len();
        let mut order = Self::Streamed(Stream::new(&outer.kernel));
        let mut seconds = inner.kernel.volume() * inner.seconds(instance)
            + outer.kernel.volume() * cost::FOLD_START;

        if let Some(scan) = Scan::new(engine, inner, Some(variable))
            && tuning.prefers(Method::Scan, scan.seconds, seconds)
        {
            seconds = scan.seconds;
            order = Self::Scanned(Box::new(scan));
        }

        // Where a fold is forced, its tiles are too, unless the instructions are scalar.
        let forced = match tuning.method {
            Some(Method::Fold) => Some(!matches!(tuning.arch, pulp::Arch::Scalar)),
            Some(Method::Scan) => Some(false),
            _ => None,
        };
        if let Some(tiling) = Tiling::new(instance, &inner.kernel, Some(variable))
            && forced.unwrap_or(2.0 * tiling.seconds < seconds)
        {
            seconds = 2.0 * tiling.seconds;
            order = Self::Tiled(Box::new(tiling));
        }
        (order, seconds)
    }
}

impl Fold {
    pub fn new(
        engine: &Engine<'_>,
        sentence: &Sentence,
        patterns: &Patterns,
        pattern: &Pattern,
        quantified: &Quantified,
    ) -> Option<Self> {
        let instance = engine.instance;
        let compile = |part: Part<'_>| {
            let kernel = Kernel::new(engine, sentence, patterns, pattern, part).ok()?;
            let uses = kernel.volume();
            Compiled::new(engine, kernel, uses)
        };
        let outer = compile(Part::Outer)?;
        let inner = compile(Part::Inner(quantified))?;
        let (order, seconds) = Order::cheapest(engine, &outer, &inner);
        let seconds = seconds + outer.kernel.volume() * outer.seconds(instance);
        Some(Self {
            outer,
            inner,
            order,
            seconds,
        })
    }

    pub fn scan(&self) -> Option<&Scan> {
        match &self.order {
            Order::Scanned(scan) => Some(scan),
            Order::Tiled(_) | Order::Streamed(_) => None,
        }
    }

    pub fn units(&self) -> u64 {
        match &self.order {
            Order::Tiled(tiling) => tiling.blocks(),
            Order::Scanned(scan) => scan.bands(),
            Order::Streamed(stream) => stream.batches(),
        }
    }

    pub fn prepare(&self, engine: &Engine<'_>, single: bool) -> Shared {
        match &self.order {
            Order::Tiled(tiling) => tiling.prepare(engine, &self.inner, single),
            Order::Scanned(_) | Order::Streamed(_) => Shared::default(),
        }
    }

    /// The inner loss becomes an exponent, so its absolute error counts. Only a tiling and a scan
    /// try it in single precision.
    pub fn tally(
        &self,
        engine: &Engine<'_>,
        sentence: &Sentence,
        z: &Shared,
        units: Range<u64>,
    ) -> Result<Tally> {
        let mut outer = Scorer::new(engine, sentence);
        let mut inner = Scorer::new(engine, sentence);
        inner.tally.worst = Worst::new(0);
        let kernel = &self.outer.kernel;
        let mut batch = Batch::new(kernel);

        // Each way `batch.folded` gets each lane's inner loss, and whether it holds crisply.
        match &self.order {
            Order::Tiled(tiling) => tiling.by_lane(
                engine,
                &mut inner,
                (&self.inner, z),
                units,
                |objects, losses, violated| {
                    let mut objects = objects.to_vec();
                    for (first, losses) in (0..).step_by(LANES).zip(losses.chunks(LANES)) {
                        objects[tiling.lane] = first as u32;
                        batch.set_run(&objects, tiling.lane, losses.len());

                        batch.folded.clear();
                        batch
                            .folded
                            .extend((first..).zip(losses).map(|(lane, &loss)| {
                                (loss, violated[lane / 64] >> (lane % 64) & 1 == 0)
                            }));
                        outer.batch(&self.outer, &batch)?;
                    }
                    Ok(())
                },
            )?,
            Order::Scanned(scan) => scan.by_row(engine, sentence, &self.inner, units, |rows| {
                batch.clear();
                batch.folded.clear();
                for (objects, totals) in rows {
                    batch.push(objects);
                    batch.folded.push((totals.loss_sum, totals.violations == 0));
                }
                outer.batch(&self.outer, &batch)
            })?,
            Order::Streamed(stream) => stream.each(kernel, units, |plain| {
                // The inner kernel has the outer one's variables, and then the quantifier's.
                let variable = kernel.sizes.len();
                let size = self.inner.kernel.sizes[variable];

                batch.columns.clone_from(&plain.columns);
                batch.len = plain.len;
                batch.run = plain.run;

                batch.folded.clear();
                for lane in 0..batch.len {
                    engine.poll()?;
                    let objects: Vec<u32> = batch
                        .columns
                        .iter()
                        .map(|column| column[lane])
                        .chain([0])
                        .collect();
                    let totals = inner.along(&self.inner, &objects, variable, 0..size)?;
                    batch.folded.push((totals.loss_sum, totals.violations == 0));
                }
                outer.batch(&self.outer, &batch)
            })?,
        }
        if self.scan().is_some() {
            outer.tally.mark(Method::Scan);
        }
        Ok(outer.tally)
    }
}
