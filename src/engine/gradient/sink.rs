//! Collects derivatives by coins, and turns them into derivatives by stored atoms.

use crate::base::Wide;
use crate::data::instance::{GroundAtom, Instance};
use crate::engine::kernel::{Kernel, Leaf, Site};
use crate::engine::vector::{Batch, LANES, Real, line};

/// By relation, one number for each stored atom, in the order of its table's entries.
pub(crate) type Derivatives = Vec<Vec<f64>>;

/// Contributions to evenly spaced entries of one table.
struct Span {
    relation: usize,
    first: usize,
    step: usize,
    len: usize,
}

pub(super) struct Sink<'a> {
    instance: &'a Instance<'a>,
    spans: Vec<Span>,
    slopes: Vec<f64>,
}

impl<'a> Sink<'a> {
    pub fn new(instance: &'a Instance<'a>) -> Self {
        Self {
            instance,
            spans: Vec::new(),
            slopes: Vec::new(),
        }
    }

    pub fn drain_into(&mut self, weight: f64, sums: &mut Derivatives) {
        let mut rest = &self.slopes[..];
        for Span {
            relation,
            first,
            step,
            len,
        } in self.spans.drain(..)
        {
            let slopes = rest.split_off(..len).unwrap_or_default();
            let sums = &mut sums[relation][first..];
            match step {
                1 => sums
                    .iter_mut()
                    .zip(slopes)
                    .for_each(|(sum, slope)| *sum += weight * slope),
                _ => slopes
                    .iter()
                    .enumerate()
                    .for_each(|(lane, slope)| sums[lane * step] += weight * slope),
            }
        }
        self.slopes.clear();
    }

    /// An atom that its table does not list takes nothing.
    pub fn push(&mut self, GroundAtom { relation, offset }: GroundAtom, slope: f64) {
        let table = &self.instance.tables[relation];
        let place = match table.sparse() {
            Some(sparse) => sparse.find(
                (offset / (table.cells() / table.shape.first().map_or(1, |&rows| rows as u64)))
                    as u32,
                offset,
            ),
            None => Some(offset as usize),
        };
        if let Some(first) = place {
            self.spans.push(Span {
                relation,
                first,
                step: 1,
                len: 1,
            });
            self.slopes.push(slope);
        }
    }

    /// The derivative by the logit of an atom that is its own coin.
    pub fn push_coin(&mut self, atom: GroundAtom, slope: f64) {
        match self.instance.theory.categorical_of(atom.relation) {
            _ if slope == 0.0 => {}
            Some(_) => self.push_draw(&[atom], &[slope]),
            None => self.push(atom, slope),
        }
    }

    /// The derivatives by the logits of the stick-breaking coins of some outcomes of one
    /// categorical variable.
    ///
    /// Coin t has the logit ln w(t) − ln rest(t), where rest(t) is the weight of the later outcomes
    /// and of those that are not mentioned. So each coin's derivative is taken back from those, in
    /// proportion to their weights.
    pub fn push_draw(&mut self, mentioned: &[GroundAtom], slopes: &[f64]) {
        if slopes.iter().all(|&slope| slope == 0.0) {
            return;
        }
        let instance = self.instance;
        let mut sorted = mentioned.to_vec();
        sorted.sort_unstable();
        let others = instance
            .outcomes(mentioned[0])
            .into_iter()
            .filter(|atom| sorted.binary_search(atom).is_err());
        let weigh = |atom: GroundAtom| (atom, instance.chance_of(atom).p);
        let outcomes: Vec<(GroundAtom, Wide)> =
            mentioned.iter().copied().chain(others).map(weigh).collect();
        let mut rests = vec![Wide::ZERO; outcomes.len() + 1];
        (0..outcomes.len())
            .rev()
            .for_each(|place| rests[place] = rests[place + 1] + outcomes[place].1);
        let mut owed = 0.0;
        for (place, &(atom, weight)) in outcomes
            .iter()
            .enumerate()
            .take_while(|&(place, _)| !rests[place].is_zero())
        {
            let own = slopes.get(place).copied().unwrap_or(0.0);
            self.push(atom, own - owed * (weight / rests[place]).to_f64());
            owed = owed * (rests[place + 1] / rests[place]).to_f64() + own;
        }
    }

    /// The derivatives by one atom leaf in every lane.
    #[inline]
    pub fn push_site<T: Real>(
        &mut self,
        kernel: &Kernel,
        batch: &Batch,
        site: &Site,
        slopes: &[T; LANES],
    ) {
        let instance = self.instance;
        let relation = site.relation;
        let slopes = &slopes[..batch.len];
        let table = &instance.tables[relation];
        let plain = table.sparse().is_none() && instance.likeliest[relation].is_none();
        match line(table, kernel, batch, site).filter(|_| plain) {
            _ if instance.theory.relations[relation].given => {}
            Some((first, step)) => {
                self.spans.push(Span {
                    relation,
                    first,
                    step,
                    len: batch.len,
                });
                self.slopes.extend(slopes.iter().map(|slope| slope.wide()));
            }
            None => {
                let mut offsets = [0; LANES];
                crate::engine::vector::offsets(table, kernel, batch, site, &mut offsets);
                offsets.iter().zip(slopes).for_each(|(&offset, slope)| {
                    self.push_coin(GroundAtom { relation, offset }, slope.wide())
                });
            }
        }
    }

    /// The derivatives by all the leaves in one lane.
    pub fn push_lane(&mut self, kernel: &Kernel, batch: &Batch, lane: usize, slopes: &[f64]) {
        let mut coins: Vec<Vec<f64>> = kernel
            .categoricals
            .iter()
            .map(|outcomes| vec![0.0; outcomes.len()])
            .collect();
        for (leaf, &slope) in kernel
            .leaves
            .iter()
            .zip(slopes)
            .filter(|&(_, &slope)| slope != 0.0)
        {
            match *leaf {
                Leaf::Atom(ref site) => self.push_coin(
                    self.instance
                        .atom(site.relation, &batch.args(kernel, site, lane)),
                    slope,
                ),
                Leaf::Coin { categorical, place } => coins[categorical][place] = slope,
                Leaf::Listed(_) | Leaf::Same(..) | Leaf::Folded => {}
            }
        }
        for (categorical, slopes) in coins.iter().enumerate() {
            self.push_draw(
                &kernel.outcomes(self.instance, categorical, batch, lane),
                slopes,
            );
        }
    }
}
