//! Runs the listed groundings forwards and backwards, 32 lanes at a time.
//!
//! The lanes are as many items of a large batch, or groundings of one item. `W` is the
//! number of items.

use std::array::from_fn;

use pulp::Arch;
use rayon::prelude::*;

use super::weights::{BLOCK, Weights};
use super::{Batched, Diagram, Term};
use crate::engine::vector::{Real, vectorised};

const LANES: usize = 32;
type Lanes<T> = [T; LANES];

/// About how many edges, counted in each vector of lanes, are worth a thread of their own.
const THREAD_EDGES: usize = 1 << 15;
/// Into how many parts the groundings are cut at most. Each has its own sums, and the cut does not
/// depend on the threads, so neither does the result.
const MOST_PARTS: usize = 4;

/// The most leaves of a form that is evaluated in single precision.
const SINGLE_LEAVES: usize = 256;

/// By item, a row of each.
pub(crate) struct Inputs<'a, T> {
    pub logits: &'a [T],
    /// Or one row for all.
    pub facts: &'a [f64],
    pub mask: Option<&'a [bool]>,
}

impl Batched {
    /// Whether so many items are so little work that other threads would only delay it.
    pub fn is_brief(&self, items: usize) -> bool {
        (self.edges() + self.slots()) * items < 2 * THREAD_EDGES * LANES
    }

    fn edges(&self) -> usize {
        let of = |term: &Term| term.sentences.len() * (term.form.body.edges.len() + 8);
        self.terms.iter().map(of).sum()
    }

    /// Sets each item's loss, and its derivatives by the logits unless `slopes` is empty.
    ///
    /// Returns false if an input is not valid, or a probability is too small for double precision.
    /// A plan must then take the batch.
    pub fn evaluate<T: Real>(
        &self,
        arch: Arch,
        inputs: &Inputs<'_, T>,
        losses: &mut [f64],
        slopes: &mut [T],
    ) -> bool {
        // Rounding errors grow with the length of a circuit.
        let is_shallow = self
            .terms
            .iter()
            .all(|term| term.form.leaves <= SINGLE_LEAVES);
        T::SINGLE && is_shallow && self.in_precision::<T, f32>(arch, inputs, losses, slopes)
            || self.in_precision::<T, f64>(arch, inputs, losses, slopes)
    }

    fn in_precision<I: Real, T: Real>(
        &self,
        arch: Arch,
        inputs: &Inputs<'_, I>,
        losses: &mut [f64],
        slopes: &mut [I],
    ) -> bool {
        if losses.len() >= LANES / 4 {
            self.by_chunks::<I, T, LANES>(arch, inputs, losses, slopes)
        } else {
            self.by_chunks::<I, T, 1>(arch, inputs, losses, slopes)
        }
    }

    fn by_chunks<I: Real, T: Real, const W: usize>(
        &self,
        arch: Arch,
        inputs: &Inputs<'_, I>,
        losses: &mut [f64],
        slopes: &mut [I],
    ) -> bool {
        let is_brief = self.is_brief(losses.len());
        let is_split = !is_brief && losses.len() <= W;
        let parts = (self.edges() * W / (LANES * THREAD_EDGES)).clamp(1, MOST_PARTS);
        let parts = if is_split { parts } else { 1 };

        let count = losses.len().div_ceil(W);
        let mut slopes = slopes.chunks_mut((W * self.layout.logits).max(1));
        let mut chunks: Vec<_> = (0..)
            .step_by(W)
            .zip(losses.chunks_mut(W))
            .map(|(first, losses)| (first, losses, slopes.next().unwrap_or_default()))
            .collect();
        let run = |chunks: &mut [(usize, &mut [f64], &mut [I])]| {
            let mut worker = Worker::<T, W>::new(self, arch, parts);
            chunks
                .iter_mut()
                .all(|(first, losses, slopes)| worker.chunk(inputs, *first, losses, slopes))
        };

        if is_brief {
            run(&mut chunks)
        } else {
            let each = count.div_ceil(rayon::current_num_threads());
            chunks.par_chunks_mut(each).all(run)
        }
    }
}

/// The memory in which one thread takes chunk after chunk of items.
struct Worker<'a, T, const W: usize> {
    batched: &'a Batched,
    arch: Arch,
    weights: Weights<T, W>,
    /// By sentence: how many groundings it has, and then the weight of each in the loss.
    scales: Vec<[T; W]>,
    /// By term and vector of its groundings, 1 where they count. Empty for a term that always does.
    counted: Vec<Vec<Lanes<T>>>,
    parts: Vec<Part<T, W>>,
}

/// What a share of the groundings comes to.
struct Part<T, const W: usize> {
    /// By slot of a logit, the derivative by its belief. A hub's is a sum of too many terms for single
    /// precision.
    slopes: Vec<[f64; W]>,
    losses: Lanes<f64>,
    underflowed: bool,
    rows: Rows<T>,
}

impl<'a, T: Real, const W: usize> Worker<'a, T, W> {
    fn new(batched: &'a Batched, arch: Arch, parts: usize) -> Self {
        let part = |_| Part {
            slopes: Vec::new(),
            losses: [0.0; LANES],
            underflowed: false,
            rows: Rows::new(batched),
        };
        Self {
            batched,
            arch,
            weights: Weights::new(batched),
            scales: Vec::new(),
            counted: vec![Vec::new(); batched.terms.len()],
            parts: (0..parts).map(part).collect(),
        }
    }

    fn chunk<I: Real>(
        &mut self,
        inputs: &Inputs<'_, I>,
        first: usize,
        losses: &mut [f64],
        slopes: &mut [I],
    ) -> bool {
        let Self { batched, arch, .. } = *self;
        // Spare lanes repeat the last item.
        let items = from_fn(|lane| first + lane.min(losses.len() - 1));
        if !vectorised!(arch, |FUSED| self
            .weights
            .load::<I, FUSED>(batched, inputs, items))
        {
            return false;
        }
        self.count();
        self.score(!slopes.is_empty());

        losses.fill(0.0);
        for part in &self.parts {
            for (lane, own) in part.losses.iter().enumerate() {
                if let Some(loss) = losses.get_mut(lane % W) {
                    *loss += own;
                }
            }
        }
        if !slopes.is_empty() {
            vectorised!(arch, |_FUSED| self.write_slopes(slopes));
        }
        self.parts.iter().all(|part| !part.underflowed)
    }

    /// Finds which groundings the facts and the mask admit, and so the weight of each.
    fn count(&mut self) {
        let batched = self.batched;
        self.scales.clear();
        self.scales
            .extend(batched.fixed_counts.iter().map(|&count| [T::of(count); W]));

        let rows = &mut self.parts[0].rows;
        for (term, counted) in batched.terms.iter().zip(&mut self.counted) {
            counted.clear();
            let diagram = &term.form.counted;
            if diagram.constant().is_some() {
                continue;
            }
            vectorised!(self.arch, |FUSED| {
                for vector in 0..vectors::<W>(term) {
                    let groundings = Groundings::<W>::new(term, vector);
                    rows.forwards::<W, FUSED>(diagram, &groundings, &self.weights);
                    let own = rows.nodes[diagram.roots[0] as usize];
                    for (&sentence, own) in groundings.sentences.iter().zip(own.as_chunks::<W>().0)
                    {
                        let counts = &mut self.scales[sentence as usize];
                        *counts = from_fn(|lane| counts[lane] + own[lane]);
                    }
                    counted.push(own);
                }
            });
        }

        for (scales, weight) in self.scales.iter_mut().zip(&batched.weights) {
            *scales = scales.map(|count| T::of(*weight) / count.larger(T::ONE));
        }
    }

    fn score(&mut self, derivatives: bool) {
        let mut parts = std::mem::take(&mut self.parts);
        let count = parts.len();
        let run = |(number, part): (usize, &mut Part<T, W>)| {
            part.losses = [0.0; LANES];
            part.slopes.clear();
            part.slopes.resize(
                self.batched.layout.logits * usize::from(derivatives),
                [0.0; W],
            );

            for (term, counted) in self.batched.terms.iter().zip(&self.counted) {
                let all = vectors::<W>(term) * usize::from(term.form.body.constant() != Some(true));
                vectorised!(self.arch, |FUSED| {
                    for vector in all * number / count..all * (number + 1) / count {
                        let groundings = Groundings::new(term, vector);
                        let scales = groundings.scales(&self.scales, counted.get(vector));
                        part.add::<FUSED>(&groundings, &self.weights, scales);
                    }
                });
            }
        };
        match &mut parts[..] {
            [only] => run((0, only)),
            all => all.par_iter_mut().enumerate().for_each(run),
        }
        self.parts = parts;
    }

    #[inline(always)]
    fn write_slopes<I: Real>(&mut self, slopes: &mut [I]) {
        let (first, others) = self.parts.split_first_mut().expect("there is a part");
        for other in others {
            let sums = first.slopes.as_flattened_mut().iter_mut();
            sums.zip(other.slopes.as_flattened())
                .for_each(|(sum, &own)| *sum += own);
        }
        self.weights.go_back(self.batched, &first.slopes);

        let width = self.batched.layout.logits;
        for (start, by_slot) in (0..).step_by(BLOCK).zip(self.weights.logits.chunks(BLOCK)) {
            for (lane, row) in slopes.chunks_mut(width).enumerate().take(W) {
                for (slope, own) in row[start..].iter_mut().zip(by_slot) {
                    *slope = I::of(own[lane].wide());
                }
            }
        }
    }
}

fn vectors<const W: usize>(term: &Term) -> usize {
    term.sentences.len().div_ceil(LANES / W)
}

/// The groundings in one vector of lanes. The last vector of a term may have lanes to spare.
struct Groundings<'a, const W: usize> {
    term: &'a Term,
    slots: &'a [u32],
    sentences: &'a [u32],
}

impl<'a, const W: usize> Groundings<'a, W> {
    #[inline(always)]
    fn new(term: &'a Term, vector: usize) -> Self {
        let first = vector * (LANES / W);
        let len = (LANES / W).min(term.sentences.len() - first);
        Self {
            term,
            slots: &term.slots[first * term.form.leaves..][..len * term.form.leaves],
            sentences: &term.sentences[first..][..len],
        }
    }

    /// One leaf's slot in each.
    #[inline(always)]
    fn slots_of(&self, leaf: u32) -> impl Iterator<Item = usize> {
        let slots = self.slots[leaf as usize..]
            .iter()
            .step_by(self.term.form.leaves);
        slots.map(|&slot| slot as usize)
    }

    /// The weight of each lane in the loss.
    #[inline(always)]
    fn scales<T: Real>(&self, by_sentence: &[[T; W]], counted: Option<&Lanes<T>>) -> Lanes<T> {
        let mut scales = [T::ZERO; LANES];
        for (own, &sentence) in scales.as_chunks_mut().0.iter_mut().zip(self.sentences) {
            *own = by_sentence[sentence as usize];
        }
        counted.map_or(scales, |counted| {
            from_fn(|lane| scales[lane] * counted[lane])
        })
    }
}

impl<T: Real, const W: usize> Part<T, W> {
    #[inline(always)]
    fn add<const FUSED: bool>(
        &mut self,
        groundings: &Groundings<'_, W>,
        weights: &Weights<T, W>,
        scales: Lanes<T>,
    ) {
        let form = &*groundings.term.form;
        let strength = T::of(form.strength);
        let waived = T::of(1.0 - form.strength);
        self.rows
            .forwards::<W, FUSED>(&form.body, groundings, weights);
        let roots = [form.body.roots[0] as usize, form.body.roots[1] as usize];
        let [holds, fails] = roots.map(|root| self.rows.nodes[root]);

        // The derivatives of the larger of p and q would nearly cancel, so each lane goes back
        // through the smaller.
        let mut seeds = [[T::ZERO; LANES]; 2];
        let mut losses = [T::ZERO; LANES];
        let mut underflowed = false;
        for lane in 0..LANES {
            let counts = scales[lane] > T::ZERO;
            let p = if counts {
                waived + strength * holds[lane]
            } else {
                T::ONE
            };
            let q = if counts {
                strength * fails[lane]
            } else {
                T::ZERO
            };
            underflowed |= p < T::FLOOR;
            losses[lane] = scales[lane] * T::loss::<FUSED>(p, T::ZERO, q);

            let slope = scales[lane] * strength / p;
            seeds[0][lane] = if holds[lane] < T::of(0.5) {
                -slope
            } else {
                T::ZERO
            };
            seeds[1][lane] = if holds[lane] < T::of(0.5) {
                T::ZERO
            } else {
                slope
            };
        }
        // In the loop above, these wider sums would halve the lanes of all its work.
        for (sum, own) in self.losses.iter_mut().zip(losses) {
            *sum += own.wide();
        }
        self.underflowed |= underflowed;
        if self.slopes.is_empty() || form.body.constant().is_some() {
            return;
        }

        self.rows.backwards::<FUSED>(&form.body, roots, seeds);
        for &leaf in &form.body.leaves {
            let [yes, no] = &self.rows.by_weight[leaf as usize];
            let net: Lanes<T> = from_fn(|lane| yes[lane] - no[lane]);
            for (slot, own) in groundings.slots_of(leaf).zip(net.as_chunks::<W>().0) {
                // The slots past the logits have no derivative.
                if let Some(slopes) = self.slopes.get_mut(slot) {
                    *slopes = from_fn(|lane| slopes[lane] + own[lane].wide());
                }
            }
        }
    }
}

/// A diagram's values, and the derivatives by them.
struct Rows<T> {
    /// By leaf, the belief and the disbelief.
    weights: Vec<[Lanes<T>; 2]>,
    nodes: Vec<Lanes<T>>,
    by_weight: Vec<[Lanes<T>; 2]>,
    by_node: Vec<Lanes<T>>,
}

impl<T: Real> Rows<T> {
    fn new(batched: &Batched) -> Self {
        let forms = batched.terms.iter().map(|term| &term.form);
        let leaves = forms.clone().map(|form| form.leaves).max().unwrap_or(0);
        let sizes = forms.map(|form| form.body.nodes().max(form.counted.nodes()));
        let mut nodes = vec![[T::ZERO; LANES]; sizes.max().unwrap_or(2)];
        nodes[1] = [T::ONE; LANES];
        Self {
            weights: vec![[[T::ZERO; LANES]; 2]; leaves],
            by_weight: vec![[[T::ZERO; LANES]; 2]; leaves],
            by_node: nodes.clone(),
            nodes,
        }
    }

    #[inline(always)]
    fn forwards<const W: usize, const FUSED: bool>(
        &mut self,
        diagram: &Diagram,
        groundings: &Groundings<'_, W>,
        table: &Weights<T, W>,
    ) {
        let disbeliefs = &table.disbeliefs[..table.beliefs.len()];
        for &leaf in &diagram.leaves {
            let [yes, no] = &mut self.weights[leaf as usize];
            let lanes = yes.as_chunks_mut().0.iter_mut().zip(no.as_chunks_mut().0);
            for ((yes, no), slot) in lanes.zip(groundings.slots_of(leaf)) {
                *yes = table.beliefs[slot];
                *no = disbeliefs[slot];
            }
        }

        let weights = self.weights.as_flattened();
        for node in 2..diagram.nodes() {
            let mut sum = [T::ZERO; LANES];
            for &[weight, next] in diagram.edges_of(node) {
                sum = multiply_add::<T, FUSED>(
                    &weights[weight as usize],
                    &self.nodes[next as usize],
                    &sum,
                );
            }
            self.nodes[node] = sum;
        }
    }

    /// From the derivatives by two roots to those by the weights.
    #[inline(always)]
    fn backwards<const FUSED: bool>(
        &mut self,
        diagram: &Diagram,
        roots: [usize; 2],
        seeds: [Lanes<T>; 2],
    ) {
        for &leaf in &diagram.leaves {
            self.by_weight[leaf as usize] = [[T::ZERO; LANES]; 2];
        }
        self.by_node[roots[0]] = seeds[0];
        self.by_node[roots[1]] = seeds[1];

        let weights = self.weights.as_flattened();
        let by_weight = self.by_weight.as_flattened_mut();
        for node in (2..diagram.nodes()).rev() {
            // Taking a derivative leaves its row clear for the next groundings.
            let own = std::mem::replace(&mut self.by_node[node], [T::ZERO; LANES]);
            for &[weight, next] in diagram.edges_of(node) {
                let [weight, next] = [weight as usize, next as usize];
                by_weight[weight] =
                    multiply_add::<T, FUSED>(&own, &self.nodes[next], &by_weight[weight]);
                if next > 1 {
                    self.by_node[next] =
                        multiply_add::<T, FUSED>(&own, &weights[weight], &self.by_node[next]);
                }
            }
        }
    }
}

#[inline(always)]
fn multiply_add<T: Real, const FUSED: bool>(a: &Lanes<T>, b: &Lanes<T>, c: &Lanes<T>) -> Lanes<T> {
    let mut sum = *c;
    for lane in 0..LANES {
        sum[lane] = a[lane].madd::<FUSED>(b[lane], sum[lane]);
    }
    sum
}
