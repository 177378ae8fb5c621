//! Trains and measures cells side by side. A model that is in the folder is not trained again.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Instant;

use super::design::{Arm, Cell, Decoder, Design, Preset, Recipe};
use super::folder::Folder;
use super::results::Results;
use super::row::{Row, Scores, rounded};
use super::tuning::{self, DOMAINS, Trial, Tuning};
use crate::base::{option, thread_pool};
use crate::neural::candle::Device;
use crate::neural::{
    BlockStacks, Dataset, Model, Progress, Settings, TrainOptions, decoder, train, transfer,
};
use crate::{Error, Result};

pub enum Event<'a> {
    /// A network took a step.
    Step,
    Tried(&'a Trial),
    /// A cell was saved, after so many seconds.
    Done(&'a Row, f64),
    Failed(Cell, &'a Error),
}

pub struct Runner<'a> {
    folder: &'a Folder,
    design: Design,
    digits: Dataset,
    fingerprint: String,
    /// By their side, rendered when they are first needed.
    stacks: BTreeMap<usize, OnceLock<Result<Dataset>>>,
    /// A lock for each model, since cells of several arms may want one source at once.
    claims: Mutex<BTreeMap<String, Arc<Mutex<()>>>>,
    /// Each model opens the device anew, since threads cannot share a handle of cuBLAS.
    open_device: &'a (dyn Fn() -> Result<Device> + Sync),
    listen: &'a (dyn Fn(Event<'_>) + Sync),
}

impl<'a> Runner<'a> {
    pub fn new(
        folder: &'a Folder,
        design: Design,
        digits: Dataset,
        open_device: &'a (dyn Fn() -> Result<Device> + Sync),
        listen: &'a (dyn Fn(Event<'_>) + Sync),
    ) -> Self {
        let stacks = Arm::ALL
            .iter()
            .map(|&arm| (design.size(arm), OnceLock::new()))
            .collect();
        Self {
            folder,
            design,
            fingerprint: digits.fingerprint(),
            digits,
            stacks,
            claims: Mutex::default(),
            open_device,
            listen,
        }
    }

    /// Runs cells whose settings must fit those of `done`, and gives how many failed. A failure
    /// stops no other cell.
    pub fn run(&self, cells: &[Cell], done: &Results, search: bool) -> Result<usize> {
        done.admit(&self.design, Some(&self.fingerprint), None)?;
        // Too few images are better found out before the first source is trained.
        cells
            .first()
            .map(|cell| self.stacks(cell.arm))
            .transpose()?;
        self.folder.prepare()?;
        let tuning = match (search, self.design.preset) {
            (true, _) => Some(self.tune()?),
            (false, Preset::Paper) => self.folder.tuning()?,
            (false, _) => Some(self.folder.tuning()?.map_or_else(Tuning::shipped, Ok)?),
        };
        let recipe = |decoder| {
            tuning
                .as_ref()
                .map_or(Ok(Recipe::UNTUNED), |tuning| tuning.recipe(decoder))
        };
        for decoder in Decoder::ALL {
            done.admit(&self.design, None, Some((decoder, recipe(decoder)?)))?;
        }
        tuning
            .iter()
            .try_for_each(|tuning| self.folder.save_tuning(tuning))?;
        let saved = side_by_side(cells, |&cell| {
            let start = Instant::now();
            let row = recipe(cell.decoder).and_then(|recipe| self.measure(cell, recipe));
            let saved = row.and_then(|row| self.folder.save(&row).map(|()| row));
            (self.listen)(match &saved {
                Ok(row) => Event::Done(row, start.elapsed().as_secs_f64()),
                Err(error) => Event::Failed(cell, error),
            });
            saved.is_ok()
        })?;
        Ok(saved.iter().filter(|&&saved| !saved).count())
    }

    fn measure(&self, cell: Cell, recipe: Recipe) -> Result<Row> {
        let source = self.model(&cell.source(), cell, self.design.source(cell, recipe), None)?;
        let target = self.model(
            &cell.to_string(),
            cell,
            self.design.target(cell, recipe)?,
            Some(&source),
        )?;
        Ok(Row {
            cell,
            design: self.design,
            recipe,
            digits: self.fingerprint.clone(),
            mask_agreement: source
                .report()
                .masks
                .as_ref()
                .map(|masks| rounded(masks.agreement.min(1.0))),
            source: Scores::measure(&source, self.design.points, cell.seed)?,
            target: Scores::measure(&target, self.design.points, cell.seed)?,
        })
    }

    /// Tries each rate in the source domain, and then each rate and warm-up in the target under the
    /// best source.
    fn tune(&self) -> Result<Tuning> {
        let by_decoder = side_by_side(&Decoder::ALL, |&decoder| self.tune_decoder(decoder))?;
        let trials = by_decoder.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(Tuning(trials.concat()))
    }

    fn tune_decoder(&self, decoder: Decoder) -> Result<Vec<Trial>> {
        let design = Design {
            target_steps: self.design.target_steps.min(tuning::TARGET_STEPS),
            ..self.design
        };
        let cell = Cell {
            arm: Arm::Grid,
            decoder,
            beta: tuning::BETA,
            seed: tuning::SEED,
        };

        let mut tuning = Tuning(Vec::new());
        let mut source = None;
        for domain in DOMAINS {
            let mut best = None;
            for (number, (rate, warm_up)) in (1..).zip(tuning::candidates(domain)) {
                let recipe = Recipe {
                    source_rate: rate,
                    target_rate: rate,
                    warm_up,
                };
                let settings = match source {
                    Some(_) => design.target(cell, recipe)?,
                    None => design.source(cell, recipe),
                };
                let name = format!("tuning-{decoder}-{domain}-{number}");
                let model = self.model(&name, cell, settings, source.as_ref())?;

                let trial = Trial {
                    decoder,
                    domain,
                    rate,
                    warm_up,
                    validation: rounded(model.report().validation),
                };
                (self.listen)(Event::Tried(&trial));
                tuning.0.push(trial);
                if *tuning.best(decoder, domain)? == trial {
                    best = Some(model);
                }
            }
            source = best;
        }
        Ok(tuning.0)
    }

    fn stacks(&self, arm: Arm) -> Result<&Dataset> {
        let size = self.design.size(arm);
        let render = || {
            BlockStacks {
                count: self.design.count,
                ..BlockStacks::default()
            }
            .dataset(size)
        };
        self.stacks[&size]
            .get_or_init(render)
            .as_ref()
            .map_err(Error::clone)
    }

    /// The model called `name`: a transfer of `source`, or else a source itself.
    fn model(
        &self,
        name: &str,
        cell: Cell,
        settings: Settings,
        source: Option<&Model>,
    ) -> Result<Model> {
        // Cells may share a source. One of them trains it, while the others wait here.
        let claim = self
            .claims
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(name.into())
            .or_default()
            .clone();
        let _claim = claim.lock();

        let path = self.folder.model(name);
        let data = source.map_or(Ok(&self.digits), |_| self.stacks(cell.arm))?;
        if path.exists() {
            let (model, [.., test]) = (Model::load(&path)?, data.splits());
            let report = model.report();
            let same_run = report.settings == settings
                && report.decoder == cell.decoder.to_string()
                && report.source.as_ref() == source.map(|source| &source.report().settings);
            // A shareable copy has no image to compare.
            let same_image =
                !model.samples().ranks().is_empty() && model.samples().pixels(0) == test.pixels(0);
            if same_run && same_image && model.ranks() == test.ranks() {
                return Ok(model);
            }
            return Err(Error::usage(format!(
                "{}: this model has other settings or images",
                path.display()
            ))
            .help(format!(
                "remove it, or name another folder with {}",
                option("out")
            )));
        }

        let state = path.with_extension("safetensors.partial");
        let options = TrainOptions {
            settings,
            state: Some(state.clone()),
            device: (self.open_device)()?,
            ..TrainOptions::default()
        };
        let progress = |_: &Progress| (self.listen)(Event::Step);
        let model = match source {
            Some(source) => transfer(source, data, &options, progress)?,
            None => train(
                data,
                decoder(&cell.decoder.to_string())?,
                &options,
                progress,
            )?,
        };

        model.save(&path)?;
        // A short run leaves no state.
        _ = std::fs::remove_file(state);
        Ok(model)
    }
}

/// Works through the items in order, with one for each thread of the current pool at a time.
///
/// Each worker has a pool of its own. In a shared one, a step that waits for its pieces could take
/// up a whole other item, and hold its own for minutes.
fn side_by_side<T: Sync, R: Send + Sync>(
    items: &[T],
    work: impl Fn(&T) -> R + Sync,
) -> Result<Vec<R>> {
    let threads = rayon::current_num_threads();
    let next = AtomicUsize::new(0);
    let workers = threads.min(items.len());
    let pools = (0..workers)
        .map(|_| thread_pool(threads / workers))
        .collect::<Result<Vec<_>>>()?;
    let results: Vec<OnceLock<R>> = items.iter().map(|_| OnceLock::new()).collect();
    let drain = || {
        while let Some(at) =
            Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&at| at < items.len())
        {
            results[at].get_or_init(|| work(&items[at]));
        }
    };
    std::thread::scope(|scope| {
        pools
            .iter()
            .for_each(|pool| _ = scope.spawn(|| pool.install(drain)))
    });
    Ok(results
        .into_iter()
        .filter_map(OnceLock::into_inner)
        .collect())
}
