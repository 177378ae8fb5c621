//! From a decoder and embeddings to beliefs: all of them, or those that a sample meets.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use super::embeddings::Rows;
use super::file::lone_thread;
use super::{Decoder, Embeddings, Output};
use crate::base::Clock;
use crate::base::text::{printable, thousands};
use crate::data::structure::{Recorder, cells};
use crate::lang::theory::Origin;
use crate::{Beliefs, Error, Monitor, Relation, Result, Scale, SoftStructure, Theory, Workload};

/// So many tuples keep a layer's numbers in the cache.
const BATCH: usize = 1024;
/// The most atoms of one relation that are computed.
const MOST_ATOMS: u64 = 1 << 29;

/// How to read a decoder's outputs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DecodeOptions<'a> {
    /// Whether they are logits, and not probabilities.
    pub logits: bool,
    /// The relations that have no decoder, such as `given` ones. Its objects are in the order of the embeddings.
    pub facts: Beliefs<'a>,
    /// Hears of progress, and may stop the work.
    pub monitor: Option<Arc<dyn Monitor>>,
}

impl DecodeOptions<'_> {
    fn scale(&self) -> Scale {
        if self.logits { Scale::Logit } else { Scale::Probability }
    }
}

/// Relations with the same sorts from one graph, which one pass gives.
struct Pass<'a> {
    relations: Vec<(&'a Relation, &'a Output)>,
    rows: Vec<&'a Rows>,
}

impl Output {
    /// Refuses a number that is no belief. `atom` names its place.
    pub(crate) fn accept(&self, value: f32, logits: bool, atom: impl FnOnce() -> String) -> Result<()> {
        let help = match value {
            _ if value.is_nan() => {
                "look in the model for a division by zero, or a root or logarithm of a negative number"
            }
            _ if !logits && !(0.0..=1.0).contains(&value) => "if the model gives logits, pass --logits",
            _ => return Ok(()),
        };
        let what = format!("output `{}` is {value} for {}", self.file.outputs[self.place], atom());
        Err(Error::data(printable(&what)).help(help).at(&self.file.origin))
    }
}

impl Pass<'_> {
    fn shape(&self) -> Vec<usize> {
        self.rows.iter().map(|rows| rows.objects.len()).collect()
    }

    fn arguments(&self, offsets: impl ExactSizeIterator<Item = u64>, arguments: &mut Vec<Vec<f32>>) {
        arguments.resize(self.rows.len(), Vec::new());
        arguments.iter_mut().for_each(Vec::clear);
        for mut offset in offsets {
            for (rows, own) in self.rows.iter().zip(arguments.iter_mut()).rev() {
                let size = rows.objects.len() as u64;
                own.extend_from_slice(rows.row((offset % size) as usize));
                offset /= size;
            }
        }
    }

    fn show(&self, relation: &Relation, mut offset: u64) -> String {
        let mut names = Vec::new();
        for rows in self.rows.iter().rev() {
            names.insert(0, rows.objects.name((offset % rows.objects.len() as u64) as usize));
            offset /= rows.objects.len() as u64;
        }
        format!("{}({})", relation.name(), names.join(", "))
    }

    /// By relation, the numbers of `count` atoms.
    fn run(
        &self,
        count: usize,
        offset: impl Fn(usize) -> u64 + Sync,
        options: &DecodeOptions<'_>,
    ) -> Result<Vec<Vec<f32>>> {
        let (file, clock, mut sample) = (&self.relations[0].1.file, Clock::new(&options.monitor), Vec::new());
        let places: Vec<usize> = self.relations.iter().map(|(_, output)| output.place).collect();
        let probed = count.min(BATCH / 4);
        self.arguments((0..probed).map(|at| offset(at * (count / probed))), &mut sample);
        places.iter().try_for_each(|&place| file.probe(place, &sample, probed))?;
        let (pool, start) = (lone_thread(), Instant::now());
        file.run(&places, &sample, probed, &pool)?;
        let core_seconds = start.elapsed().as_secs_f64() * count as f64 / probed as f64;
        clock.announce(Workload { groundings: count as f64, core_seconds });

        let mut found = vec![vec![0.0; count]; places.len()];
        let mut pieces: Vec<_> = found.iter_mut().map(|values| values.chunks_mut(BATCH)).collect();
        let batches =
            (0..count).step_by(BATCH).map(|first| (first, Vec::from_iter(pieces.iter_mut().flat_map(Iterator::next))));
        let queue = Mutex::new(Some(batches));
        let take = || queue.lock().unwrap_or_else(PoisonError::into_inner);
        let work = || {
            let (pool, mut arguments) = (lone_thread(), Vec::new());
            // Within the runtime's own thread, a batch costs no handover.
            pool.run(|| {
                while let Some((first, pieces)) = { take().as_mut().and_then(Iterator::next) } {
                    let len = pieces[0].len();
                    clock.poll()?;
                    self.arguments((first..first + len).map(&offset), &mut arguments);
                    for ((piece, values), (relation, output)) in
                        pieces.into_iter().zip(file.run(&places, &arguments, len, &pool)?).zip(&self.relations)
                    {
                        (first..).zip(&values).try_for_each(|(at, &value)| {
                            output.accept(value, options.logits, || self.show(relation, offset(at)))
                        })?;
                        piece.copy_from_slice(&values);
                    }
                    clock.advance(len as f64 / count as f64);
                }
                Ok(())
            })
            .inspect_err(|_| *take() = None)
        };
        std::thread::scope(|scope| {
            let workers: Vec<_> =
                (0..rayon::current_num_threads().min(count.div_ceil(BATCH))).map(|_| scope.spawn(work)).collect();
            workers.into_iter().try_for_each(|worker| -> Result<()> {
                worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
        })?;
        Ok(found)
    }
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
            let count = cells(&shape).filter(|&count| count <= MOST_ATOMS).ok_or_else(|| {
                Error::limit(format!(
                    "`{}` has more atoms than the size limit of {} for a decoder",
                    printable(pass.relations[0].0.name()),
                    thousands(MOST_ATOMS.into())
                ))
                .help("estimate the loss with `check --sample N`, or take fewer objects with --points")
            })?;
            for ((relation, _), values) in
                pass.relations.iter().zip(pass.run(count as usize, |at| at as u64, options)?)
            {
                beliefs = beliefs.array(relation.name(), &shape, values.into(), options.scale());
            }
        }
        Ok(beliefs)
    }

    /// Does sampled work, such as a [`check`](crate::check) with a `sample`, and computes only the atoms that it reads.
    ///
    /// `work` is called until it has met no new atom, so it must draw the same groundings each time.
    pub fn sampled<T>(
        &self,
        theory: &Theory,
        embeddings: &Embeddings,
        options: &DecodeOptions<'_>,
        work: impl Fn(&dyn SoftStructure) -> Result<T>,
    ) -> Result<T> {
        let (passes, stored) = self.plan(theory, embeddings, options)?;
        let alone: Vec<Pass<'_>> = passes
            .iter()
            .flat_map(|pass| pass.relations.iter().map(|&own| Pass { relations: vec![own], rows: pass.rows.clone() }))
            .collect();
        let shapes = alone.iter().map(|pass| (pass.relations[0].0.name().to_owned(), pass.shape())).collect();
        let mut recorder = Recorder::new(theory, stored, shapes, options.scale())?;
        loop {
            let (found, wanted) = (work(&recorder)?, recorder.wanted()?);
            if wanted.is_empty() {
                return Ok(found);
            }
            for (name, offsets) in wanted {
                for pass in alone.iter().filter(|pass| pass.relations[0].0.name() == name) {
                    let values = pass.run(offsets.len(), |at| offsets[at], options)?.concat();
                    recorder.learn(&name, offsets.iter().copied().zip(values.into_iter().map(f64::from)));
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
        let (mut passes, mut beliefs, used) = (Vec::<Pass<'_>>::new(), options.facts.clone(), theory.used_relations());
        for relation in theory
            .relations()
            .iter()
            .zip(used)
            .filter(|&(relation, used)| used && relation.origin == Origin::Data)
            .map(|pair| pair.0)
        {
            let is_stored = relation.names.iter().any(|name| options.facts.tables.contains_key(name));
            if is_stored && (relation.given || !self.has(relation)) {
                continue;
            } else if is_stored || relation.given {
                let what =
                    if is_stored { "is both in the data and in the model" } else { "is `given`, and no data has it" };
                return Err(Error::data(format!("`{}` {what}", printable(relation.name())))
                    .help("give each relation once: facts as data, and beliefs as data or as a model"));
            }
            let (output, mut rows) = (self.output(relation)?, Vec::new());
            for sort in relation.sorts.iter().map(|&sort| &theory.sorts[sort]) {
                let own = embeddings.of(sort)?;
                let known = beliefs.domains.entry(sort.clone()).or_insert_with(|| own.objects.clone());
                if known.len() != own.objects.len() {
                    return Err(Error::data(format!(
                        "`{}` has {} objects, but there are {} embeddings",
                        printable(sort),
                        known.len(),
                        own.objects.len()
                    ))
                    .help("give a row for each object"));
                }
                rows.push(own);
            }
            let is_like = |pass: &&mut Pass<'_>| {
                Arc::ptr_eq(&pass.relations[0].1.file, &output.file) && pass.relations[0].0.sorts == relation.sorts
            };
            match passes.iter_mut().find(is_like) {
                Some(pass) => pass.relations.push((relation, output)),
                None => passes.push(Pass { relations: vec![(relation, output)], rows }),
            }
        }
        Ok((passes, beliefs))
    }
}
