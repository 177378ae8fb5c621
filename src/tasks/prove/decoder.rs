//! The decoders that a proof is about, each compared with the runtime before it is trusted.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::ProveOptions;
use super::objective::Objective;
use super::search::snap;
use super::space::{Space, Tree};
use crate::base::text::printable;
use crate::base::{Clock, option};
use crate::lang::theory::Origin;
use crate::onnx::network::{AffineExpr, Network};
use crate::onnx::trace::Tracer;
use crate::onnx::{Decoder, Output, Runner, Tuples, lone_thread};
use crate::{Error, Relation, Result, Theory};

/// How many tuples each decoder is compared on.
const SAMPLE_SIZE: usize = 64;

/// What all sentences share.
pub(super) struct Setting<'a> {
    pub options: &'a ProveOptions,
    /// By relation, for those that are read.
    pub decoders: BTreeMap<usize, TracedDecoder<'a>>,
    /// By sort.
    pub regions: BTreeMap<usize, Tree>,
    runtime: Arc<rten::ThreadPool>,
}

pub(super) struct TracedDecoder<'a> {
    /// The relation's place in the theory.
    pub id: usize,
    pub relation: &'a Relation,
    output: &'a Output,
    tracer: Tracer<'a>,
}

impl TracedDecoder<'_> {
    pub fn trace(
        &self,
        network: &mut Network,
        arguments: &[&[AffineExpr]],
        clock: &Clock,
    ) -> Result<AffineExpr> {
        self.tracer
            .trace(self.output.place, network, arguments, clock)
    }

    /// The output as a function of one point in each region.
    pub fn trace_alone(&self, regions: &[&Tree], clock: &Clock) -> Result<(Network, AffineExpr)> {
        let mut network = Network::default();
        let points: Vec<_> = regions
            .iter()
            .map(|region| network.inputs(region.sides.len()))
            .collect();
        let output = self.trace(
            &mut network,
            &Vec::from_iter(points.iter().map(Vec::as_slice)),
            clock,
        )?;
        Ok((network, output))
    }
}

impl<'a> Setting<'a> {
    /// Each of `theories` has one sentence, and all have the same relations.
    pub fn new(
        theories: &'a [Theory],
        decoder: &'a Decoder,
        space: &Space,
        options: &'a ProveOptions,
        clock: &Clock,
    ) -> Result<Self> {
        let mut setting = Self {
            options,
            decoders: BTreeMap::new(),
            regions: BTreeMap::new(),
            runtime: lone_thread(),
        };
        for theory in theories {
            for (id, (relation, is_used)) in theory
                .relations()
                .iter()
                .zip(theory.used_relations())
                .enumerate()
            {
                if !is_used || relation.origin != Origin::Data || setting.decoders.contains_key(&id)
                {
                    continue;
                }
                let output = decoder.output(relation)?;
                for (&sort, input) in relation.sorts.iter().zip(&output.file.inputs) {
                    if let Entry::Vacant(entry) = setting.regions.entry(sort) {
                        entry.insert(space.tree(&theory.sorts[sort], input.width)?);
                    }
                }
                let traced = setting.trace_and_compare(id, relation, output, clock)?;
                setting.decoders.insert(id, traced);
            }
        }

        // A variable that no atom reads has a point of no width.
        for variable in theories
            .iter()
            .flat_map(|theory| &theory.sentences[0].variables)
        {
            setting
                .regions
                .entry(variable.sort)
                .or_insert(Tree::leaf(Vec::new()));
        }
        Ok(setting)
    }

    /// By argument.
    pub fn regions_of(&self, relation: &Relation) -> Vec<&Tree> {
        relation
            .sorts
            .iter()
            .map(|sort| &self.regions[sort])
            .collect()
    }

    /// The runtime's number for one tuple, if that is a belief. `atom` names the tuple.
    pub fn run(
        &self,
        decoder: &TracedDecoder<'_>,
        points: &[&[f64]],
        atom: impl FnOnce() -> String,
    ) -> Result<f64> {
        let tuple = Tuples::new(
            points
                .iter()
                .map(|point| point.iter().map(|&x| x as f32).collect())
                .collect(),
            1,
        );
        let output = decoder.output;
        let number = output.file.run(&[output.place], &tuple, &self.runtime)?[0][0];
        output.accept(number, self.options.logits, || {
            format!("{} at {:?}", atom(), tuple.points(0))
        })?;
        Ok(number.into())
    }

    /// Refuses a decoder whose trace departs from the runtime on a sample of the region.
    fn trace_and_compare(
        &self,
        id: usize,
        relation: &'a Relation,
        output: &'a Output,
        clock: &Clock,
    ) -> Result<TracedDecoder<'a>> {
        let regions = self.regions_of(relation);
        let sample = sample_tuples(&regions);
        let runner = Runner::new(
            &output.file,
            &[output.place],
            sample.select(0..sample.len()),
        )?;
        let numbers = runner.run(&sample, &self.runtime)?.concat();
        let atom = |row| format!("{}({:?})", relation.name(), sample.points(row));
        for (row, &number) in numbers.iter().enumerate() {
            output.accept(number, self.options.logits, || atom(row))?;
        }

        let decoder = TracedDecoder {
            id,
            relation,
            output,
            tracer: Tracer::new(&output.file, &[output.place])?,
        };
        let (network, expr) = decoder.trace_alone(&regions, clock)?;
        let traced = Objective::new(&network, &expr);
        for (row, &number) in numbers.iter().enumerate() {
            let point: Vec<f64> = sample
                .points(row)
                .concat()
                .into_iter()
                .map(f64::from)
                .collect();
            let exact = traced.at(&point);
            // The trace merges linear steps, whose rounding the estimate therefore leaves out.
            let tolerance = traced.single_precision_error(&point) + 1e-4 * (1.0 + exact.abs());
            if (f64::from(number) - exact).abs() > tolerance {
                let what = format!(
                    "the model gives {number} for {}, but {exact} in real arithmetic",
                    atom(row)
                );
                return Err(Error::data(printable(&what))
                    .help(format!(
                        "a proof would not describe this model; look for large numbers \
                         that cancel, or sample the region with `check` and {}",
                        option("region")
                    ))
                    .at(&output.file.origin));
            }
        }
        Ok(decoder)
    }
}

/// Random tuples of the region, with some in its corners and some whose points coincide.
fn sample_tuples(regions: &[&Tree]) -> Tuples {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let mut matrices = vec![Vec::new(); regions.len()];

    for row in 0..SAMPLE_SIZE {
        let in_corner = row % 4 == 1;
        let shared_seed = (row % 8 == 2).then(|| random.random());
        for (region, matrix) in regions.iter().zip(&mut matrices) {
            let mut random =
                ChaCha8Rng::seed_from_u64(shared_seed.unwrap_or_else(|| random.random()));
            let leaf = region.pick(random.random());
            for (x, &side) in leaf.sample(&mut random).into_iter().zip(&leaf.sides) {
                let x = if in_corner {
                    side[usize::from(random.random::<bool>())]
                } else {
                    x
                };
                matrix.push(snap(x, side) as f32);
            }
        }
    }
    Tuples::new(matrices, SAMPLE_SIZE)
}
