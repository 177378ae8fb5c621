//! From a decoder and embeddings to beliefs: all of them, or those that a sample meets.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use rten::ThreadPool;

use super::embeddings::Rows;
use super::file::lone_thread;
use super::fused::Fused;
use super::{Decoder, Embeddings, Output, Runner, Tuples};
use crate::base::text::{printable, thousands};
use crate::base::{Clock, option};
use crate::data::structure::{Recorder, Store, Table, cells};
use crate::lang::theory::Origin;
use crate::{Beliefs, Error, Monitor, Relation, Result, Scale, SoftStructure, Theory, Workload};

/// So many tuples keep a layer's numbers in the cache.
const BATCH_SIZE: usize = 1024;
/// From this many tuples, [fusing](Fused) a decoder repays the work of tracing it.
const FUSED_FROM: usize = 1 << 16;
/// The most atoms of one relation that are computed.
const MOST_ATOMS: u64 = 1 << 29;

/// How to read a decoder's outputs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DecodeOptions<'a> {
    /// Whether they are logits, and not probabilities.
    pub logits: bool,
    /// The relations that have no decoder, such as `given` ones. Its objects are in the order of
    /// the embeddings.
    pub facts: Beliefs<'a>,
    /// Hears of progress, and may stop the work.
    pub monitor: Option<Arc<dyn Monitor>>,
}

impl DecodeOptions<'_> {
    fn scale(&self) -> Scale {
        if self.logits {
            Scale::Logit
        } else {
            Scale::Probability
        }
    }
}

/// Relations with the same sorts from one graph, which one pass gives.
struct Pass<'a> {
    relations: Vec<(&'a Relation, &'a Output)>,
    rows: Vec<&'a Rows>,
}

/// The place of a batch's first atom, and by relation where its numbers go.
type Batch<'a> = (usize, Vec<&'a mut [f32]>);

impl Pass<'_> {
    fn shape(&self) -> Vec<usize> {
        self.rows.iter().map(|rows| rows.objects.len()).collect()
    }

    /// The points of the atoms at these row-major offsets.
    fn tuples(&self, offsets: impl ExactSizeIterator<Item = u64>) -> Tuples {
        let count = offsets.len();
        let mut matrices: Vec<Vec<f32>> = self
            .rows
            .iter()
            .map(|rows| Vec::with_capacity(count * rows.width))
            .collect();
        for mut offset in offsets {
            for (rows, matrix) in self.rows.iter().zip(&mut matrices).rev() {
                let size = rows.objects.len() as u64;
                matrix.extend_from_slice(rows.row((offset % size) as usize));
                offset /= size;
            }
        }
        Tuples::new(matrices, count)
    }

    fn show_atom(&self, relation: &Relation, mut offset: u64) -> String {
        let mut names = Vec::new();
        for rows in self.rows.iter().rev() {
            let size = rows.objects.len() as u64;
            names.insert(0, rows.objects.name((offset % size) as usize));
            offset /= size;
        }
        format!("{}({})", relation.name(), names.join(", "))
    }

    /// Those of the relations among the file's outputs.
    fn places(&self) -> Vec<usize> {
        let outputs = self.relations.iter().map(|(_, output)| output.place);
        outputs.collect()
    }

    /// By relation, the numbers of all `count` atoms.
    fn run_whole(&self, count: usize, options: &DecodeOptions<'_>) -> Result<Vec<Vec<f32>>> {
        match self.run_fused(count, options)? {
            Some(columns) => Ok(columns),
            None => self.run(count, |at| at as u64, options),
        }
    }

    /// `None` if the decoder does not suit, gives a number that is no belief, or does not agree
    /// with the runtime on a sample, as where its sums cancel.
    fn run_fused(
        &self,
        count: usize,
        options: &DecodeOptions<'_>,
    ) -> Result<Option<Vec<Vec<f32>>>> {
        let file = &self.relations[0].1.file;
        let places = self.places();
        let clock = Clock::new(&options.monitor);
        let fused = (count >= FUSED_FROM).then(|| Fused::new(file, &places, &self.rows, &clock));
        let Some(fused) = fused.flatten() else {
            return clock.poll().map(|()| None);
        };

        let sample = self.tuples(Runner::sample_places(count).map(|at| at as u64));
        let expected = file.run(&places, &sample, &lone_thread())?;
        clock.announce(Workload {
            groundings: count as f64,
            core_seconds: count as f64 * fused.seconds_each(),
        });
        let columns = fused.run(pulp::Arch::new(), &clock)?;

        let is_sound = |(column, expected): (&Vec<f32>, &Vec<f32>)| {
            let scale = expected.iter().fold(0.0, |most, own| own.abs().max(most));
            let mut pairs = Runner::sample_places(count).zip(expected);
            let table = Table::new(
                vec![count],
                Store::Dense(column[..].into()),
                options.scale(),
            );
            let [least, most] = if options.logits {
                [f32::MIN, f32::MAX]
            } else {
                [0.0, 1.0]
            };
            table.within(least, most, false)
                && pairs.all(|(at, own)| (column[at] - own).abs() <= 4e-6 * scale)
        };
        Ok(columns
            .iter()
            .zip(&expected)
            .all(is_sound)
            .then_some(columns))
    }

    /// By relation, the numbers of `count` atoms. `offset` says which atom comes at each place.
    fn run(
        &self,
        count: usize,
        offset: impl Fn(usize) -> u64 + Sync,
        options: &DecodeOptions<'_>,
    ) -> Result<Vec<Vec<f32>>> {
        let places = self.places();
        let sample = self.tuples(Runner::sample_places(count).map(&offset));
        let runner = Runner::new(&self.relations[0].1.file, &places, sample)?;

        // A short trial tells the monitor how long the whole will take.
        let trial = self.tuples((0..count.min(BATCH_SIZE / 4)).map(&offset));
        let pool = lone_thread();
        let start = Instant::now();
        runner.run(&trial, &pool)?;
        let core_seconds = start.elapsed().as_secs_f64() * count as f64 / trial.len() as f64;
        let clock = Clock::new(&options.monitor);
        clock.announce(Workload {
            groundings: count as f64,
            core_seconds,
        });

        let mut columns = vec![vec![0.0; count]; places.len()];
        fill_in_parallel(&mut columns, |(first, pieces), pool| {
            clock.poll()?;
            let tuples = self.tuples((first..first + pieces[0].len()).map(&offset));
            let results = runner.run(&tuples, pool)?;

            for ((piece, numbers), (relation, output)) in
                pieces.into_iter().zip(results).zip(&self.relations)
            {
                for (at, &number) in (first..).zip(&numbers) {
                    output.accept(number, options.logits, || {
                        self.show_atom(relation, offset(at))
                    })?;
                }
                piece.copy_from_slice(&numbers);
            }
            clock.advance(tuples.len() as f64 / count as f64);
            Ok(())
        })?;
        Ok(columns)
    }
}

/// Hands batches of `columns` to workers, each with a runtime thread of its own. An error stops
/// all.
fn fill_in_parallel(
    columns: &mut [Vec<f32>],
    fill: impl Fn(Batch<'_>, &Arc<ThreadPool>) -> Result<()> + Sync,
) -> Result<()> {
    let count = columns[0].len();
    let mut pieces: Vec<_> = columns
        .iter_mut()
        .map(|column| column.chunks_mut(BATCH_SIZE))
        .collect();
    let batches = (0..count).step_by(BATCH_SIZE).map(|first| {
        (
            first,
            Vec::from_iter(pieces.iter_mut().flat_map(Iterator::next)),
        )
    });
    let queue = Mutex::new(Some(batches));
    let lock_queue = || queue.lock().unwrap_or_else(PoisonError::into_inner);
    let next_batch = || lock_queue().as_mut()?.next();

    let work = || {
        let pool = lone_thread();
        // Within the runtime's own thread, a batch costs no handover.
        let outcome =
            pool.run(|| std::iter::from_fn(next_batch).try_for_each(|batch| fill(batch, &pool)));
        outcome.inspect_err(|_| *lock_queue() = None)
    };
    std::thread::scope(|scope| {
        let threads = rayon::current_num_threads().min(count.div_ceil(BATCH_SIZE));
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| {
            worker
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })
}

impl Decoder {
    /// The beliefs in every atom of the relations that `theory` uses.
    pub fn beliefs<'a>(
        &self,
        theory: &Theory,
        embeddings: &Embeddings,
        options: &DecodeOptions<'a>,
    ) -> Result<Beliefs<'a>> {
        let (passes, mut beliefs) = self.plan(theory, embeddings, options)?;
        for pass in passes {
            let shape = pass.shape();
            let count = cells(&shape)
                .filter(|&count| count <= MOST_ATOMS)
                .ok_or_else(|| {
                    Error::limit(format!(
                        "`{}` has more atoms than the size limit of {} for a decoder",
                        printable(pass.relations[0].0.name()),
                        thousands(MOST_ATOMS.into())
                    ))
                    .help(format!(
                        "estimate the loss with `check` and {}, or take fewer objects with {}",
                        option("sample").of("N"),
                        option("points")
                    ))
                })?;
            for ((relation, _), values) in pass
                .relations
                .iter()
                .zip(pass.run_whole(count as usize, options)?)
            {
                beliefs = beliefs.array(relation.name(), &shape, values.into(), options.scale());
            }
        }
        Ok(beliefs)
    }

    /// Does sampled work, such as a [`check`](crate::check) with a `sample`, and computes only the
    /// atoms that it reads.
    ///
    /// `work` is called until it has met no new atom, so it must draw the same groundings each
    /// time.
    pub fn sampled<T>(
        &self,
        theory: &Theory,
        embeddings: &Embeddings,
        options: &DecodeOptions<'_>,
        work: impl Fn(&dyn SoftStructure) -> Result<T>,
    ) -> Result<T> {
        let (passes, stored) = self.plan(theory, embeddings, options)?;
        // Each relation wants atoms of its own, so each gets a pass of its own.
        let alone: Vec<Pass<'_>> = passes
            .iter()
            .flat_map(|pass| {
                pass.relations.iter().map(|&own| Pass {
                    relations: vec![own],
                    rows: pass.rows.clone(),
                })
            })
            .collect();
        let shapes = alone
            .iter()
            .map(|pass| (pass.relations[0].0.name().to_owned(), pass.shape()))
            .collect();
        let mut recorder = Recorder::new(theory, stored, shapes, options.scale())?;

        loop {
            let outcome = work(&recorder)?;
            let wanted = recorder.wanted()?;
            if wanted.is_empty() {
                return Ok(outcome);
            }

            for (name, offsets) in wanted {
                for pass in alone
                    .iter()
                    .filter(|pass| pass.relations[0].0.name() == name)
                {
                    let values = pass.run(offsets.len(), |at| offsets[at], options)?.concat();
                    recorder.learn(
                        &name,
                        offsets
                            .iter()
                            .copied()
                            .zip(values.into_iter().map(f64::from)),
                    );
                }
            }
        }
    }

    /// The passes, and the facts with the objects of the embeddings.
    fn plan<'a, 'b>(
        &'a self,
        theory: &'a Theory,
        embeddings: &'a Embeddings,
        options: &DecodeOptions<'b>,
    ) -> Result<(Vec<Pass<'a>>, Beliefs<'b>)> {
        let mut passes = Vec::<Pass<'_>>::new();
        let mut beliefs = options.facts.clone();

        for (relation, is_used) in theory.relations().iter().zip(theory.used_relations()) {
            if !is_used
                || relation.origin != Origin::Data
                || !self.decodes(relation, &options.facts)?
            {
                continue;
            }
            let output = self.output(relation)?;
            let rows = relation
                .sorts
                .iter()
                .map(|&sort| add_objects(&mut beliefs, &theory.sorts[sort], embeddings));
            let rows = rows.collect::<Result<_>>()?;

            let is_like = |pass: &&mut Pass<'_>| {
                Arc::ptr_eq(&pass.relations[0].1.file, &output.file)
                    && pass.relations[0].0.sorts == relation.sorts
            };
            match passes.iter_mut().find(is_like) {
                Some(pass) => pass.relations.push((relation, output)),
                None => passes.push(Pass {
                    relations: vec![(relation, output)],
                    rows,
                }),
            }
        }
        Ok((passes, beliefs))
    }

    /// Whether a relation comes from the decoder, and not from the facts.
    fn decodes(&self, relation: &Relation, facts: &Beliefs<'_>) -> Result<bool> {
        let is_stored = relation
            .names
            .iter()
            .any(|name| facts.tables.contains_key(name));
        let fault = match (is_stored, relation.given) {
            (false, false) => return Ok(true),
            (false, true) => "is `given`, and no data has it",
            (true, false) if self.has(relation) => "is both in the data and in the model",
            (true, _) => return Ok(false),
        };
        Err(
            Error::data(format!("`{}` {fault}", printable(relation.name())))
                .help("give each relation once: facts as data, and beliefs as data or as a model"),
        )
    }
}

/// The embeddings of a sort, whose objects become those of `beliefs` unless the facts name them.
fn add_objects<'a>(
    beliefs: &mut Beliefs<'_>,
    sort: &str,
    embeddings: &'a Embeddings,
) -> Result<&'a Rows> {
    let rows = embeddings.of(sort)?;
    let objects = beliefs
        .domains
        .entry(sort.to_owned())
        .or_insert_with(|| rows.objects.clone());
    if objects.len() != rows.objects.len() {
        return Err(Error::data(format!(
            "`{}` has {} objects, but there are {} embeddings",
            printable(sort),
            objects.len(),
            rows.objects.len()
        ))
        .help("give a row for each object"));
    }
    Ok(rows)
}
