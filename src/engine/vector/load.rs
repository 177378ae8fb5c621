//! Reads a leaf's beliefs for every lane of a batch.

use super::{Batch, LANES, Real};
use crate::data::instance::Instance;
use crate::engine::kernel::{Arg, Kernel, Leaf, Site};

use crate::data::structure::{Store, Table};
use crate::{Belief, Scale, Values};

/// Where a leaf's belief, disbelief and crisp value go.
pub(super) struct Target<'a, T> {
    pub soft: Option<(&'a mut [T; LANES], &'a mut [T; LANES])>,
    pub holds: &'a mut [u8; LANES],
}

#[repr(align(64))]
pub(super) struct Loader {
    singles: [f32; LANES],
    doubles: [f64; LANES],
    offsets: [u64; LANES],
    /// By categorical variable.
    sticks: Vec<Stick>,
}

/// The coins of one categorical variable.
#[derive(Default)]
struct Stick {
    /// Whether they are those of the batch in hand.
    is_ready: bool,
    /// Each coin's chance, and that of its complement.
    coins: Vec<[[f64; LANES]; 2]>,
}

impl Loader {
    pub fn new() -> Self {
        Self {
            singles: [0.0; LANES],
            doubles: [0.0; LANES],
            offsets: [0; LANES],
            sticks: Vec::new(),
        }
    }

    /// Call it before each batch.
    pub fn forget(&mut self) {
        for stick in &mut self.sticks {
            stick.is_ready = false;
        }
    }

    #[inline(always)]
    pub fn load<T: Real, const FUSED: bool>(
        &mut self,
        instance: &Instance<'_>,
        kernel: &Kernel,
        batch: &Batch,
        leaf: usize,
        mut target: Target<'_, T>,
    ) {
        match kernel.leaves[leaf] {
            Leaf::Atom(ref site) => {
                let table = &instance.tables[site.relation];
                match &table.store {
                    Store::Dense(Values::F32(values)) if T::SINGLE => {
                        let raw = self.singles(values, table, kernel, batch, site);
                        convert::<f32, T, FUSED>(raw, table.scale, &mut target);
                    }
                    _ => convert::<f64, T, FUSED>(
                        self.doubles(table, kernel, batch, site),
                        table.scale,
                        &mut target,
                    ),
                }
                self.mark(instance, kernel, batch, site, target.holds);
            }
            Leaf::Listed(ref site) => {
                self.fetch(
                    &instance.tables[site.relation],
                    kernel,
                    batch,
                    site,
                    f64::NAN,
                );
                target
                    .holds
                    .iter_mut()
                    .zip(&self.doubles)
                    .for_each(|(holds, raw)| *holds = u8::from(!raw.is_nan()));
                certain(target);
            }
            Leaf::Same(variable, other) => {
                let lanes = target.holds.iter_mut().zip(&batch.columns[variable]);
                if let Arg::Variable(other) = other {
                    lanes
                        .zip(&batch.columns[other])
                        .for_each(|((holds, a), b)| *holds = u8::from(a == b));
                } else {
                    let object = batch.object(kernel, other, 0);
                    lanes.for_each(|(holds, &a)| *holds = u8::from(a == object));
                }
                certain(target);
            }
            Leaf::Coin { categorical, place } => {
                let [p, q] = self.coin::<FUSED>(instance, kernel, batch, categorical, place);
                if let Some((belief, disbelief)) = &mut target.soft {
                    for lane in 0..LANES {
                        belief[lane] = T::of(p[lane]);
                        disbelief[lane] = T::of(q[lane]);
                    }
                }

                let site = &kernel.categoricals[categorical][place];
                self.mark(instance, kernel, batch, site, target.holds);
            }
            Leaf::Folded => self.load_folded::<T, FUSED>(batch, target),
        }
    }

    /// The p and q of one coin. A categorical variable's stick is broken once for each batch.
    #[inline(always)]
    fn coin<const FUSED: bool>(
        &mut self,
        instance: &Instance<'_>,
        kernel: &Kernel,
        batch: &Batch,
        categorical: usize,
        place: usize,
    ) -> &[[f64; LANES]; 2] {
        if self.sticks.len() <= categorical {
            self.sticks.resize_with(categorical + 1, Stick::default);
        }
        if !self.sticks[categorical].is_ready {
            let coins = self.break_stick::<FUSED>(instance, kernel, batch, categorical);
            self.sticks[categorical] = Stick {
                is_ready: true,
                coins,
            };
        }
        &self.sticks[categorical].coins[place]
    }

    /// A folded quantifier, whose p is e^−loss.
    #[inline(always)]
    fn load_folded<T: Real, const FUSED: bool>(&mut self, batch: &Batch, target: Target<'_, T>) {
        for (lane, &(loss, holds)) in batch.folded.iter().enumerate() {
            self.doubles[lane] = loss;
            target.holds[lane] = u8::from(holds);
        }
        let Some((belief, disbelief)) = target.soft else {
            return;
        };

        for (lane, &loss) in self.doubles.iter().enumerate() {
            let p = loss.exp_neg_abs::<FUSED>();
            // For a small loss 1 − p would cancel, and two terms of its series are enough.
            let q = if loss < 1e-5 {
                loss - loss * loss / 2.0
            } else {
                1.0 - p
            };
            belief[lane] = T::of(p);
            disbelief[lane] = T::of(q);
        }
    }

    /// For an outcome of a categorical variable, sets `holds` where it is the likeliest.
    #[inline(always)]
    fn mark(
        &mut self,
        instance: &Instance<'_>,
        kernel: &Kernel,
        batch: &Batch,
        site: &Site,
        holds: &mut [u8; LANES],
    ) {
        if let Some(likeliest) = &instance.likeliest[site.relation] {
            let marks = self.doubles(likeliest, kernel, batch, site);
            holds
                .iter_mut()
                .zip(marks)
                .for_each(|(holds, &mark)| *holds = u8::from(mark == 1.0));
        }
    }

    /// The coins of a categorical variable in every lane, as [`Instance::sticks`] gives them in
    /// one.
    #[inline(always)]
    fn break_stick<const FUSED: bool>(
        &mut self,
        instance: &Instance<'_>,
        kernel: &Kernel,
        batch: &Batch,
        categorical: usize,
    ) -> Vec<[[f64; LANES]; 2]> {
        let sites = &kernel.categoricals[categorical];
        let mut coins = std::mem::take(&mut self.sticks[categorical].coins);
        coins.resize(sites.len(), [[0.0; LANES]; 2]);

        // The likeliest outcome that is mentioned, its complement, and the sum of the others.
        let mut top = [0.0; LANES];
        let mut rest = [1.0; LANES];
        let mut others = [0.0; LANES];
        for (site, [shares, _]) in sites.iter().zip(&mut coins) {
            let logits = self.doubles(&instance.tables[site.relation], kernel, batch, site);
            for lane in 0..LANES {
                let (p, q) = logits[lane].sigmoid::<FUSED>();
                others[lane] += p.smaller(top[lane]);
                rest[lane] = if p > top[lane] { q } else { rest[lane] };
                top[lane] = p.larger(top[lane]);
                shares[lane] = p;
            }
        }

        // `rest` becomes the chance of the outcomes that are not mentioned. That takes a subtraction.
        let all = sites.len() == instance.outcome_count(sites[0].relation);
        let cancels: Vec<usize> = (0..batch.len)
            .filter(|&lane| !all && others[lane] > 0.999 * rest[lane])
            .collect();
        (0..LANES).for_each(|lane| {
            rest[lane] = if all {
                0.0
            } else {
                (rest[lane] - others[lane]).larger(0.0)
            }
        });

        // A coin is its outcome's share of what the earlier ones leave.
        for [p, q] in coins.iter_mut().rev() {
            for lane in 0..LANES {
                let total = rest[lane] + p[lane];
                let unit = 1.0 / total.larger(f64::MIN_POSITIVE);
                (p[lane], q[lane]) = if total < f64::MIN_POSITIVE {
                    (0.0, 1.0)
                } else {
                    (p[lane] * unit, rest[lane] * unit)
                };
                rest[lane] = total;
            }
        }

        // Where the subtraction cancelled, the lane is done again the slow way.
        for lane in cancels {
            let outcomes = kernel.outcomes(instance, categorical, batch, lane);
            for ([p, q], coin) in coins.iter_mut().zip(instance.sticks(&outcomes)) {
                p[lane] = coin.p.to_f64();
                q[lane] = coin.q.to_f64();
            }
        }
        coins
    }

    #[inline(always)]
    fn singles<'a>(
        &'a mut self,
        values: &'a [f32],
        table: &Table<'_>,
        kernel: &Kernel,
        batch: &Batch,
        site: &Site,
    ) -> &'a [f32; LANES] {
        let line = line(table, kernel, batch, site);
        if let Some(whole) = contiguous(values, line, batch) {
            return whole;
        }
        gather(
            values,
            line,
            &mut self.offsets,
            (table, kernel, batch, site),
            &mut self.singles,
            |value| value,
        );
        &self.singles
    }

    /// Skipped atoms read as false: a mask drops their lanes, and it could not drop a NaN.
    #[inline(always)]
    fn doubles<'a>(
        &'a mut self,
        table: &'a Table<'_>,
        kernel: &Kernel,
        batch: &Batch,
        site: &Site,
    ) -> &'a [f64; LANES] {
        match &table.store {
            Store::Dense(Values::F64(values)) => {
                let line = line(table, kernel, batch, site);
                if let Some(whole) = contiguous(values, line, batch) {
                    return whole;
                }
                gather(
                    values,
                    line,
                    &mut self.offsets,
                    (table, kernel, batch, site),
                    &mut self.doubles,
                    |value| value,
                );
            }
            Store::Dense(Values::F32(values)) => {
                let line = line(table, kernel, batch, site);
                gather(
                    values,
                    line,
                    &mut self.offsets,
                    (table, kernel, batch, site),
                    &mut self.doubles,
                    f64::from,
                );
            }
            Store::Computed(comparison) => {
                let column = |&arg: &Arg| match arg {
                    Arg::Variable(variable) => batch.columns[variable],
                    _ => std::array::from_fn(|lane| {
                        batch.object(kernel, arg, lane.min(batch.len.saturating_sub(1)))
                    }),
                };

                let columns: smallvec::SmallVec<[_; 3]> = site.args.iter().map(column).collect();
                self.doubles = comparison.at(&columns);
            }
            _ => {
                let unlisted = if table.skips() {
                    Belief::from(false).on(table.scale)
                } else {
                    table.fill
                };
                self.fetch(table, kernel, batch, site, unlisted);
            }
        }
        &self.doubles
    }

    /// Looks up the atoms of a sparse table.
    #[inline(always)]
    fn fetch(&mut self, table: &Table<'_>, kernel: &Kernel, batch: &Batch, site: &Site, fill: f64) {
        let sparse = table
            .sparse()
            .expect("kernels read only stored tables, and only sparse ones lack atoms");
        offsets(table, kernel, batch, site, &mut self.offsets);
        let mut firsts = [0; LANES];
        match site.args.first() {
            Some(&Arg::Variable(variable)) => firsts = batch.columns[variable],
            Some(&arg) => {
                (0..batch.len).for_each(|lane| firsts[lane] = batch.object(kernel, arg, lane))
            }
            None => {}
        }
        sparse.find_all(&firsts[..batch.len], &self.offsets, fill, &mut self.doubles);
    }
}

/// The first offset and the step, if the lanes' atoms are evenly spaced in the table.
#[inline(always)]
pub(crate) fn line(
    table: &Table<'_>,
    kernel: &Kernel,
    batch: &Batch,
    site: &Site,
) -> Option<(usize, usize)> {
    let run = batch.run?;
    let mut start = 0;
    let mut step = 0;
    for (&arg, &size) in site.args.iter().zip(&table.shape) {
        if let Arg::Other { sort, object } = arg {
            let moving = batch.columns[run][0]..=batch.columns[run][batch.len - 1];
            let varies = |&bound: &Arg| match bound {
                Arg::Variable(variable) if variable == run => moving.contains(&object),
                bound => batch.object(kernel, bound, 0) == object,
            };
            if kernel.bound[sort].iter().any(varies) {
                return None;
            }
        }
        start = start * size + batch.object(kernel, arg, 0) as usize;
        step = step * size + usize::from(arg == Arg::Variable(run));
    }
    Some((start, step))
}

/// The lanes past the batch's length then hold the table's next numbers, which are harmless.
#[inline(always)]
fn contiguous<'a, V>(
    values: &'a [V],
    line: Option<(usize, usize)>,
    batch: &Batch,
) -> Option<&'a [V; LANES]> {
    line.filter(|&(_, step)| step == 1 && batch.len > 0)
        .and_then(|(start, _)| values[start..].first_chunk())
}

#[inline(always)]
fn gather<V: Copy, R: Copy>(
    values: &[V],
    line: Option<(usize, usize)>,
    scratch: &mut [u64; LANES],
    (table, kernel, batch, site): (&Table<'_>, &Kernel, &Batch, &Site),
    raw: &mut [R; LANES],
    widen: impl Fn(V) -> R,
) {
    let lanes = raw[..batch.len].iter_mut();
    match line {
        Some((start, 0)) => raw.fill(widen(values[start])),
        Some((start, 1)) => lanes
            .zip(&values[start..])
            .for_each(|(raw, &value)| *raw = widen(value)),
        Some((start, step)) => lanes
            .enumerate()
            .for_each(|(lane, raw)| *raw = widen(values[start + lane * step])),
        None => {
            offsets(table, kernel, batch, site, scratch);
            lanes
                .zip(scratch.iter())
                .for_each(|(raw, &offset)| *raw = widen(values[offset as usize]));
        }
    }
}

/// Each lane's row-major offset.
#[inline(always)]
pub(crate) fn offsets(
    table: &Table<'_>,
    kernel: &Kernel,
    batch: &Batch,
    site: &Site,
    offsets: &mut [u64; LANES],
) {
    let offsets = &mut offsets[..batch.len];
    offsets.fill(0);
    let mut stride = 1u64;
    for (&arg, &size) in site.args.iter().zip(&table.shape).rev() {
        let lanes = offsets.iter_mut();
        match arg {
            Arg::Variable(v) => lanes
                .zip(&batch.columns[v])
                .for_each(|(sum, &object)| *sum += stride * u64::from(object)),
            _ => lanes.enumerate().for_each(|(lane, sum)| {
                *sum += stride * u64::from(batch.object(kernel, arg, lane))
            }),
        }
        stride *= size as u64;
    }
}

#[inline(always)]
fn convert<R: Real, T: Real, const FUSED: bool>(
    raw: &[R; LANES],
    scale: Scale,
    target: &mut Target<'_, T>,
) {
    let threshold = R::of(scale.threshold());
    for (holds, &raw) in target.holds.iter_mut().zip(raw) {
        *holds = u8::from(raw >= threshold);
    }
    let Some((belief, disbelief)) = &mut target.soft else {
        return;
    };
    match scale {
        Scale::Probability => {
            for lane in 0..LANES {
                (belief[lane], disbelief[lane]) =
                    (T::of(raw[lane].wide()), T::of((R::ONE - raw[lane]).wide()));
            }
        }
        Scale::Logit => {
            for lane in 0..LANES {
                let (p, q) = raw[lane].sigmoid::<FUSED>();
                (belief[lane], disbelief[lane]) = (T::of(p.wide()), T::of(q.wide()));
            }
        }
    }
}

#[inline(always)]
fn certain<T: Real>(target: Target<'_, T>) {
    let Some((belief, disbelief)) = target.soft else {
        return;
    };
    for lane in 0..LANES {
        (belief[lane], disbelief[lane]) = if target.holds[lane] == 1 {
            (T::ONE, T::ZERO)
        } else {
            (T::ZERO, T::ONE)
        };
    }
}
