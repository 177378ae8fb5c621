//! The decoders that a proof is about. A trace is compared with the runtime before it is trusted.

use std::collections::BTreeMap;
use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::climb::snap;
use super::objective::Objective;
use super::space::Space;
use super::tree::Tree;
use super::{ProveOptions, scope};
use crate::base::Clock;
use crate::base::text::printable;
use crate::lang::theory::Origin;
use crate::onnx::network::{AffineExpr, Network};
use crate::onnx::trace::Tracer;
use crate::onnx::{Decoder, Output, Runner, Tuples, accept, lone_thread};
use crate::{Error, ErrorKind, Relation, Result, Theory};

/// How many tuples each decoder is compared on.
const SAMPLE_SIZE: usize = 64;

/// A decoder that can only be run, as a Python function can.
pub(crate) trait Callable: Send + Sync {
    /// How many numbers the point of an argument has.
    fn width(&self, argument: usize) -> usize;

    /// Why it has no bounds.
    fn obstacle(&self) -> &str;

    /// A number for each tuple.
    fn run(&self, tuples: &Tuples) -> Result<Vec<f64>>;

    /// For one tuple, the slope by each number of its points, if the decoder knows them.
    fn gradient(&self, tuple: &Tuples) -> Result<Option<Vec<f64>>>;
}

/// By the name of the relation.
pub(crate) type Callables = BTreeMap<String, Box<dyn Callable>>;

/// What all sentences share.
pub(super) struct Setting<'a> {
    pub options: &'a ProveOptions,
    /// By relation, for those that are read.
    pub decoders: BTreeMap<usize, RelationDecoder<'a>>,
    /// By sort.
    pub regions: BTreeMap<usize, Tree>,
    /// By sort, the `number` relations that name the axes of its points, if any do.
    pub columns: BTreeMap<usize, Vec<usize>>,
    runtime: Arc<rten::ThreadPool>,
}

#[derive(Clone, Copy)]
enum Model<'a> {
    Graph(&'a Output),
    Callable(&'a dyn Callable),
}

pub(super) struct RelationDecoder<'a> {
    pub relation: &'a Relation,
    model: Model<'a>,
    /// With the place of its output; or why it has no bounds.
    tracer: Result<(Tracer<'a>, usize), String>,
}

/// A failure to trace stands only in the way of a proof, but a request to stop ends all.
pub(super) fn as_obstacle(error: Error) -> Result<String> {
    match error.kind() {
        ErrorKind::Interrupted => Err(error),
        _ => Ok(error
            .to_string()
            .lines()
            .next()
            .unwrap_or_default()
            .to_owned()),
    }
}

impl RelationDecoder<'_> {
    pub fn is_traced(&self) -> bool {
        self.tracer.is_ok()
    }

    pub fn trace(
        &self,
        network: &mut Network,
        arguments: &[&[AffineExpr]],
        clock: &Clock,
    ) -> Result<AffineExpr> {
        let (tracer, output) = self.tracer.as_ref().map_err(Error::data)?;
        tracer.trace(*output, network, arguments, clock)
    }

    /// The output as a function of one point in each region.
    pub fn trace_alone(&self, regions: &[&Tree], clock: &Clock) -> Result<(Network, AffineExpr)> {
        let mut network = Network::default();
        let points = Vec::from_iter(
            regions
                .iter()
                .map(|region| network.inputs(region.sides.len())),
        );
        let output = self.trace(
            &mut network,
            &Vec::from_iter(points.iter().map(Vec::as_slice)),
            clock,
        )?;
        Ok((network, output))
    }

    /// Fails if the trace departs from the runtime's `numbers` on a sample of the regions.
    fn compare(
        &self,
        regions: &[&Tree],
        sample: &Tuples,
        numbers: &[f64],
        clock: &Clock,
    ) -> Result<()> {
        let (network, expr) = self.trace_alone(regions, clock)?;
        let traced = Objective::new(&network, &expr);
        let name = printable(self.relation.name());

        for (row, &number) in numbers.iter().enumerate() {
            let point = Vec::from_iter(sample.points(row).concat().into_iter().map(f64::from));
            let exact = traced.at(&point);
            // The trace merges linear steps, whose rounding the estimate therefore leaves out.
            let tolerance = traced.single_precision_error(&point) + 1e-4 * (1.0 + exact.abs());
            if exact.is_nan() {
                return Err(Error::data(format!(
                    "a branch that the decoder of `{name}` discards is undefined in places"
                )));
            } else if (number - exact).abs() > tolerance {
                return Err(Error::data(format!(
                    "the decoder of `{name}` gives {} where it would give {exact} in real arithmetic, \
                     as when large numbers cancel",
                    number as f32
                )));
            }
        }
        Ok(())
    }
}

impl<'a> Setting<'a> {
    /// Each of `theories` has one sentence, and all have the same relations.
    pub fn new(
        theories: &'a [Theory],
        decoder: &'a Decoder,
        callables: &'a Callables,
        space: &Space,
        options: &'a ProveOptions,
        clock: &Clock,
    ) -> Result<Self> {
        let mut setting = Self {
            options,
            decoders: BTreeMap::new(),
            regions: BTreeMap::new(),
            columns: BTreeMap::new(),
            runtime: lone_thread(),
        };
        for theory in theories {
            let relations = theory.relations().iter().zip(theory.used_relations());
            for (id, (relation, is_used)) in relations.enumerate() {
                let is_decoded = is_used && relation.origin == Origin::Data && !relation.number;
                if !is_decoded || setting.decoders.contains_key(&id) {
                    continue;
                }
                let model = match callables.get(relation.name()) {
                    Some(callable) => Model::Callable(&**callable),
                    None => Model::Graph(decoder.output(relation)?),
                };
                for (argument, &sort) in relation.sorts.iter().enumerate() {
                    let width = match model {
                        Model::Graph(output) => output.file.inputs[argument].width,
                        Model::Callable(callable) => Some(callable.width(argument)),
                    };
                    setting.add_region(theory, sort, width, space)?;
                }
                setting.add_decoder(id, relation, model, clock)?;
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

    /// `width` is the one that a decoder asks for, if it says.
    fn add_region(
        &mut self,
        theory: &Theory,
        sort: usize,
        width: Option<usize>,
        space: &Space,
    ) -> Result<()> {
        if self.regions.contains_key(&sort) {
            return Ok(());
        }
        let columns = scope::columns(theory, sort);
        let relations = Vec::from_iter(columns.iter().map(|&id| &theory.relations[id]));
        let region = space.tree(&theory.sorts[sort], width, &relations)?;
        if region.halves.is_none() && region.sides.len() == columns.len() {
            self.columns.insert(sort, columns);
        }
        self.regions.insert(sort, region);
        Ok(())
    }

    /// Refuses a decoder that `check` would refuse on a sample of the region, and traces any other
    /// if it can.
    fn add_decoder(
        &mut self,
        id: usize,
        relation: &'a Relation,
        model: Model<'a>,
        clock: &Clock,
    ) -> Result<()> {
        let regions = self.regions_of(relation);
        let sample = sample_tuples(&regions);
        let tracer = match model {
            Model::Callable(callable) => Err(callable.obstacle().to_owned()),
            Model::Graph(&Output {
                ref file, place, ..
            }) => {
                Runner::new(file, &[place], sample.select(0..sample.len()))?
                    .run(&sample, &self.runtime)?;
                match Tracer::new(file, &[place]) {
                    Ok(tracer) => Ok((tracer, place)),
                    Err(error) => Err(as_obstacle(error)?),
                }
            }
        };

        let mut decoder = RelationDecoder {
            relation,
            model,
            tracer,
        };
        let numbers = self.run_decoder(&decoder, &sample)?;
        if let Err(error) = decoder.compare(&regions, &sample, &numbers, clock) {
            decoder.tracer = Err(as_obstacle(error)?);
        }
        self.decoders.insert(id, decoder);
        Ok(())
    }

    /// By argument.
    pub fn regions_of(&self, relation: &Relation) -> Vec<&Tree> {
        relation
            .sorts
            .iter()
            .map(|sort| &self.regions[sort])
            .collect()
    }

    /// The axis that a `number` relation names, if it names one.
    pub fn column(&self, relation: usize) -> Option<usize> {
        let position = |columns: &Vec<usize>| columns.iter().position(|&own| own == relation);
        self.columns.values().find_map(position)
    }

    /// The model's number for each tuple, if all are beliefs.
    pub fn run(&self, relation: usize, tuples: &Tuples) -> Result<Vec<f64>> {
        self.run_decoder(&self.decoders[&relation], tuples)
    }

    fn run_decoder(&self, decoder: &RelationDecoder<'_>, tuples: &Tuples) -> Result<Vec<f64>> {
        let atom = |row| format!("{}({:?})", decoder.relation.name(), tuples.points(row));
        let logits = self.options.logits;
        match decoder.model {
            Model::Graph(output) => {
                let numbers = output
                    .file
                    .run(&[output.place], tuples, &self.runtime)?
                    .concat();
                for (row, &number) in numbers.iter().enumerate() {
                    output.accept(number, logits, || atom(row))?;
                }
                Ok(numbers.into_iter().map(f64::from).collect())
            }
            Model::Callable(callable) => {
                let numbers = callable.run(tuples)?;
                for (row, &number) in numbers.iter().enumerate() {
                    accept(number, logits, || {
                        format!("the decoder gives {number} for {}", atom(row))
                    })?;
                }
                Ok(numbers)
            }
        }
    }

    /// As [`Callable::gradient`].
    pub fn gradient(&self, relation: usize, tuple: &Tuples) -> Result<Option<Vec<f64>>> {
        match self.decoders[&relation].model {
            Model::Graph(_) => Ok(None),
            Model::Callable(callable) => callable.gradient(tuple),
        }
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
