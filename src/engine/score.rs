//! Adds groundings to a tally, each in the cheapest arithmetic that is accurate for it.
//!
//! Single precision is used once the sums are large enough to dwarf its underflow, and given up at
//! the first p that underflows. Where double precision underflows too, the lane is evaluated alone
//! with an unbounded exponent.

use std::ops::Range;

use super::compiled::{COUNTED, Compiled, FAILS, HOLDS, PREMISE};
use super::kernel::Leaf;
use super::tally::{Tally, Totals};
use super::vector::{Batch, LANES, Machine, Real, Row, Tape, reduce, vectorised};
use super::{Engine, Method, Visitor};
use crate::Result;
use crate::ground::Grounder;
use crate::lang::theory::Sentence;

/// A sum of q beside which all that single precision can flush to zero is nothing.
pub(crate) const SINGLE_FROM: f64 = 1e-18;

/// With more nodes than this, one grounding takes long enough to look at the clock.
const LONG_GROUNDING: usize = 256;

pub(crate) struct Scorer<'a> {
    pub tally: Tally,
    /// Whether single precision may be tried.
    pub single: bool,
    /// Whether to keep [`Totals::loss_squares`].
    pub squares: bool,
    engine: &'a Engine<'a>,
    sentence: &'a Sentence,
    singles: Machine<f32>,
    doubles: Machine<f64>,
    grounder: Grounder<'a>,
}

impl<'a> Scorer<'a> {
    pub fn new(engine: &'a Engine<'a>, sentence: &'a Sentence) -> Self {
        let arch = engine.tuning.arch;
        let singles = Machine::new(arch);
        let doubles = Machine::new(arch);
        let grounder = engine.grounder();
        Self {
            tally: Tally::new(engine.witnesses),
            single: false,
            squares: false,
            engine,
            sentence,
            singles,
            doubles,
            grounder,
        }
    }

    /// The totals of the assignments that differ from `objects` only in `variable`. They replace
    /// the tally's.
    pub fn along(
        &mut self,
        compiled: &Compiled,
        objects: &[u32],
        variable: usize,
        range: Range<usize>,
    ) -> Result<Totals> {
        self.tally.totals = Totals::default();
        let mut batch = Batch::new(&compiled.kernel);
        let mut objects = objects.to_vec();
        for first in range.clone().step_by(LANES) {
            objects[variable] = first as u32;
            batch.set_run(&objects, variable, LANES.min(range.end - first));
            self.batch(compiled, &batch)?;
        }
        Ok(self.tally.totals)
    }

    /// The loss of a lane whose p underflowed.
    fn exact_loss(&mut self, compiled: &Compiled, batch: &Batch, lane: usize) -> Result<f64> {
        let Compiled {
            kernel, circuit, ..
        } = compiled;
        if !kernel.leaves.contains(&Leaf::Folded) {
            let chances = kernel.chances(self.engine.instance, batch, lane);
            return Ok(circuit.chance(|leaf| chances[leaf], &mut Vec::new()).loss());
        }
        // The folded leaf may itself have underflowed.
        self.grounder.clear();
        let root = self
            .grounder
            .ground(self.sentence, &batch.grounding(kernel, lane))?;
        root.map_or(Ok(0.0), |root| {
            Ok(self.grounder.chance(self.sentence, root)?.loss())
        })
    }

    fn add<T: Real>(&mut self, scores: &Scores<T>, compiled: &Compiled, batch: &Batch) {
        self.tally.totals += scores.totals;
        let losses = &scores.losses.0[..batch.len];
        if self.squares {
            self.tally.totals.loss_squares +=
                losses.iter().map(|loss| loss.wide().powi(2)).sum::<f64>();
        }
        if scores.largest.wide() > self.tally.worst.threshold() {
            for (lane, loss) in losses.iter().enumerate() {
                self.tally
                    .worst
                    .offer(loss.wide(), || batch.grounding(&compiled.kernel, lane));
            }
        }
    }

    fn add_one(&mut self, loss: f64, weight: f64, objects: impl FnOnce() -> Vec<u32>) {
        self.tally.totals.loss_sum += weight * loss;
        self.tally.totals.loss_squares += if self.squares { loss * loss } else { 0.0 };
        self.tally.worst.offer(loss, objects);
    }
}

impl Visitor for Scorer<'_> {
    fn batch(&mut self, compiled: &Compiled, batch: &Batch) -> Result<()> {
        let engine = self.engine;
        // Each lane's loss is needed only for a witness, a sample or a weight.
        let bar = (!self.squares && batch.weights.is_empty()).then(|| self.tally.worst.threshold());

        if self.single
            && compiled.shallow
            && batch.weights.is_empty()
            && self.tally.totals.expected_violations > SINGLE_FROM
        {
            let Some(scores) = Scores::new(
                engine,
                &mut self.singles,
                compiled,
                batch,
                bar,
                &mut self.tally.totals,
            ) else {
                return Ok(());
            };
            if !scores.underflow || self.tally.is_settled() {
                self.add(&scores, compiled, batch);
                return Ok(());
            }
            // Some p underflowed, so this batch and all later ones take double precision.
            self.single = false;
        }

        let Some(scores) = Scores::new(
            engine,
            &mut self.doubles,
            compiled,
            batch,
            bar,
            &mut self.tally.totals,
        ) else {
            return Ok(());
        };
        self.add(&scores, compiled, batch);

        // What underflowed even there is scored alone, with an unbounded exponent.
        for lane in (0..batch.len).take_while(|_| scores.underflow) {
            if self.doubles.soft(&compiled.tape, HOLDS)[lane] < f64::FLOOR
                && !self.tally.is_settled()
            {
                engine.poll()?;
                let loss = self.exact_loss(compiled, batch, lane)?;
                self.add_one(loss, batch.weight(lane), || {
                    batch.grounding(&compiled.kernel, lane)
                });
            }
        }
        Ok(())
    }

    fn single(&mut self, objects: &[u32], weight: u128) -> Result<()> {
        let grounder = &mut self.grounder;
        let sentence = self.sentence;
        grounder.clear();
        let Some(root) = grounder.ground(sentence, objects)? else {
            return Ok(());
        };
        if grounder.prop.nodes().len() > LONG_GROUNDING {
            self.engine.poll()?;
        }
        if grounder.lumped() > 0 {
            self.tally.mark(Method::Background);
        }
        let totals = &mut self.tally.totals;
        totals.groundings += weight;
        totals.violations += weight * u128::from(!grounder.holds(root));
        if let Some(premise) = sentence.premise() {
            let premise = grounder.ground_part(sentence, premise, objects)?;
            totals.premises +=
                weight * u128::from(premise.is_some_and(|premise| grounder.holds(premise)));
        }
        let chance = grounder.chance(sentence, root)?;
        totals.expected_violations += weight as f64 * chance.q.to_f64();
        self.add_one(chance.loss(), weight as f64, || objects.to_vec());
        Ok(())
    }
}

/// A batch's losses and their sums. Lanes whose p underflowed have no loss here.
struct Scores<T> {
    losses: Row<T>,
    largest: T,
    underflow: bool,
    totals: Totals,
}

impl<T: Real> Scores<T> {
    /// `None` if nothing underflowed and no loss passes `bar`: the batch has then been added to
    /// `totals`.
    fn new(
        engine: &Engine<'_>,
        machine: &mut Machine<T>,
        compiled: &Compiled,
        batch: &Batch,
        bar: Option<f64>,
        totals: &mut Totals,
    ) -> Option<Self> {
        machine.run(engine.instance, &compiled.kernel, &compiled.tape, batch);
        if let Some(bar) = bar
            && let Some(sums) = vectorised!(engine.tuning.arch, |FUSED| Self::sum::<FUSED>(
                machine,
                &compiled.tape,
                batch.len,
                bar
            ))
        {
            *totals += sums;
            return None;
        }

        let mut scores = vectorised!(engine.tuning.arch, |FUSED| Self::read::<FUSED>(
            machine, compiled, batch.len
        ));
        if !batch.weights.is_empty() {
            scores.totals = scores.weighted_totals(machine, &compiled.tape, batch);
        }
        Some(scores)
    }

    /// The totals of a batch in which each lane stands for many groundings.
    fn weighted_totals(&self, machine: &Machine<T>, tape: &Tape, batch: &Batch) -> Totals {
        let sum = |values: &[T]| {
            values[..batch.len]
                .iter()
                .zip(&batch.weights)
                .map(|(value, &weight)| value.wide() * weight as f64)
                .sum()
        };
        let count = |output: usize| {
            machine
                .crisp(tape, output)
                .iter()
                .zip(&batch.weights)
                .map(|(&bit, weight)| u128::from(bit) * weight)
                .sum()
        };

        Totals {
            groundings: count(COUNTED),
            loss_sum: sum(&self.losses.0),
            loss_squares: 0.0,
            expected_violations: sum(machine.soft(tape, FAILS)),
            violations: count(FAILS),
            premises: count(PREMISE),
        }
    }

    /// The totals with one logarithm for several lanes, as in a tile.
    #[inline(always)]
    fn sum<const FUSED: bool>(
        machine: &Machine<T>,
        tape: &Tape,
        len: usize,
        bar: f64,
    ) -> Option<Totals> {
        const STEP: usize = 16;
        (len == LANES).then_some(())?;
        let p = machine.soft(tape, HOLDS).as_chunks::<STEP>().0;
        let q = machine.soft(tape, FAILS).as_chunks::<STEP>().0;
        let mut all_hold = p[0];
        let mut some_fails = q[0];
        let mut least = p[0];
        let mut most = q[0];
        let mut sum = q[0];
        for (p, q) in p[1..].iter().zip(&q[1..]) {
            for lane in 0..STEP {
                some_fails[lane] = all_hold[lane].madd::<FUSED>(q[lane], some_fails[lane]);
                (all_hold[lane], sum[lane]) = (all_hold[lane] * p[lane], sum[lane] + q[lane]);
                (least[lane], most[lane]) =
                    (least[lane].smaller(p[lane]), most[lane].larger(q[lane]));
            }
        }
        let mut losses = [T::ZERO; STEP];
        let mut doubtful = false;
        for lane in 0..STEP {
            losses[lane] = T::loss::<FUSED>(all_hold[lane], T::ZERO, some_fails[lane]);
            doubtful |= all_hold[lane] < T::FLOOR;
        }
        for lane in (0..STEP).take(if bar < f64::INFINITY { STEP } else { 0 }) {
            doubtful |= T::loss::<FUSED>(least[lane], T::ZERO, most[lane]) > T::of(bar);
        }
        let loss_sum = reduce(&losses, |a, b| a + b).wide();
        let expected_violations = reduce(&sum, |a, b| a + b).wide();
        (!doubtful).then_some(Totals {
            loss_sum,
            expected_violations,
            ..Self::counts(machine, tape, LANES)
        })
    }

    #[inline(always)]
    fn counts(machine: &Machine<T>, tape: &Tape, len: usize) -> Totals {
        let count =
            |output: usize| u128::from(machine.crisp(tape, output)[..len].iter().sum::<u8>());
        Totals {
            groundings: count(COUNTED),
            violations: count(FAILS),
            premises: count(PREMISE),
            ..Totals::default()
        }
    }

    #[inline(always)]
    fn read<const FUSED: bool>(
        machine: &Machine<T>,
        Compiled { tape, .. }: &Compiled,
        len: usize,
    ) -> Self {
        let p = machine.soft(tape, HOLDS);
        let mut q = Row(*machine.soft(tape, FAILS));
        q.0[len..].fill(T::ZERO);
        let mut losses = Row([T::ZERO; LANES]);
        let mut underflow = false;
        for (lane, &p) in p.iter().enumerate() {
            let lost = (p < T::FLOOR) & (q.0[lane] > T::ZERO);
            underflow |= lost;
            let loss = T::loss::<FUSED>(p, T::ZERO, q.0[lane]);
            losses.0[lane] = if lost { T::ZERO } else { loss };
        }
        let loss_sum = reduce(&losses.0, |a, b| a + b).wide();
        let expected_violations = reduce(&q.0, |a, b| a + b).wide();
        let totals = Totals {
            loss_sum,
            expected_violations,
            ..Self::counts(machine, tape, len)
        };
        Self {
            largest: reduce(&losses.0, T::larger),
            losses,
            underflow,
            totals,
        }
    }
}
