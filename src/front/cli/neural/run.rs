//! What `train` and `transfer` share: their settings, their progress and their report.

use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use signal_hook::consts::SIGINT;
use signal_hook::flag;

use super::device::DeviceArgs;
use crate::base::folder_of;
use crate::base::text::{printable, thousands};
use crate::data::io::{Content, Destination};
use crate::front::cli::output::{OutputArgs, Table, complain, warn};
use crate::neural::{
    Consistency, Dataset, Facts, Images, Model, Progress, Report, Settings, TrainOptions,
};
use crate::{Error, ErrorKind, Monitor, Result, Theory};

/// Masks with less in common than this are worth a warning.
const AGREEING: f64 = 0.8;

#[derive(clap::Args)]
pub(super) struct RunArgs {
    /// Write the checkpoint here. A run that was stopped goes on from FILE.partial
    #[arg(long, value_name = "FILE", value_parser = Content::Checkpoint)]
    pub out: Destination,

    /// Learn a theory's own relations from this table of atoms about the images' labels or files
    /// (repeat it for several)
    #[arg(long, value_name = "FILE")]
    facts: Vec<String>,

    #[command(flatten)]
    settings: SettingsArgs,

    #[command(flatten)]
    consistency: ConsistencyArgs,

    #[command(flatten)]
    device: DeviceArgs,

    #[command(flatten)]
    output: OutputArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Training")]
struct SettingsArgs {
    /// The most steps to take
    #[arg(long, value_name = "N")]
    steps: Option<usize>,

    /// Seed the weights, the batches and the noise [default: 0]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,

    /// The weight of the KL divergence
    #[arg(long, value_name = "B")]
    beta: Option<f64>,

    /// The weight of the relation loss
    #[arg(long, value_name = "L")]
    lambda: Option<f64>,

    /// Draw this many pairs for each image of a batch
    #[arg(long, value_name = "R")]
    ratio: Option<f64>,

    /// Learn from the true pairs alone for this many steps
    #[arg(long, value_name = "N")]
    warm_up: Option<usize>,

    /// The images in a batch [default: 64]
    #[arg(long, value_name = "N")]
    batch: Option<usize>,

    /// Adam's rate [default: 0.001]
    #[arg(long, value_name = "RATE")]
    learning_rate: Option<f64>,

    /// Stop after this many epochs without a better validation score
    #[arg(long, value_name = "EPOCHS")]
    patience: Option<usize>,

    /// Start afresh if the validation score is under 0.8 after this many steps [default: 1000]
    #[arg(long, value_name = "N")]
    trial: Option<usize>,

    /// Start afresh at most this often [default: 2]
    #[arg(long, value_name = "N")]
    restarts: Option<usize>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Training with a theory")]
struct ConsistencyArgs {
    /// Add this theory's loss on each batch, which needs no labels: a .thy file, a shipped name, or
    /// a rule in quotes
    #[arg(long, value_name = "THEORY")]
    theory: Option<String>,

    /// The weight of that loss [default: 1]
    #[arg(long, value_name = "W", requires = "theory")]
    theory_weight: Option<f64>,

    /// Bring it in after this many steps [default: 300]
    #[arg(long, value_name = "N", requires = "theory")]
    theory_delay: Option<usize>,

    /// Ground the theory on at most this many images of a batch [default: 64, or 12 with triples]
    #[arg(long, value_name = "N", requires = "theory")]
    theory_objects: Option<usize>,
}

impl ConsistencyArgs {
    fn load(&self) -> Result<Option<Consistency>> {
        let Some(theory) = &self.theory else {
            return Ok(None);
        };
        let theory = Theory::resolve(theory)?;
        warn(&[], theory.warnings());
        let defaults = Consistency::new(&theory);
        Ok(Some(Consistency {
            weight: self.theory_weight.unwrap_or(defaults.weight),
            delay: self.theory_delay.unwrap_or(defaults.delay),
            objects: self.theory_objects.unwrap_or(defaults.objects),
            ..defaults
        }))
    }
}

impl SettingsArgs {
    fn over(&self, defaults: Settings) -> Settings {
        Settings {
            steps: self.steps.unwrap_or(defaults.steps),
            seed: self.seed.unwrap_or(defaults.seed),
            beta: self.beta.unwrap_or(defaults.beta),
            lambda: self.lambda.unwrap_or(defaults.lambda),
            ratio: self.ratio.unwrap_or(defaults.ratio),
            warm_up: self.warm_up.unwrap_or(defaults.warm_up),
            batch: self.batch.unwrap_or(defaults.batch),
            learning_rate: self.learning_rate.unwrap_or(defaults.learning_rate),
            patience: self.patience.unwrap_or(defaults.patience),
            trial: self.trial.unwrap_or(defaults.trial),
            restarts: self.restarts.unwrap_or(defaults.restarts),
            ..defaults
        }
    }
}

impl RunArgs {
    /// Finds what faults it can before any long work.
    pub fn options(&self, defaults: TrainOptions) -> Result<TrainOptions> {
        let settings = Settings {
            consistency: self.consistency.load()?,
            ..self.settings.over(defaults.settings)
        };
        settings.check()?;

        if self.out.is_dir() || !folder_of(&self.out).is_dir() {
            let message = format!("{}: cannot write a checkpoint here", self.out.display());
            return Err(Error::usage(message).help("name a file in a folder that exists"));
        }

        let mut state = self.out.path.clone().into_os_string();
        state.push(".partial");
        // There is no place for a file beside a device such as /dev/null.
        let state = (self.out.is_file() || !self.out.exists()).then(|| state.into());
        Ok(TrainOptions {
            settings,
            facts: None,
            device: self.device.open()?,
            state,
            monitor: None,
        })
    }

    /// The facts, if there are any, about the relations of `source` or else of `--theory`.
    pub fn facts(&self, source: Option<&Model>) -> Result<Option<Facts>> {
        let theory = match (source, &self.consistency.theory) {
            _ if self.facts.is_empty() => return Ok(None),
            (Some(source), _) => source.theory()?,
            (None, Some(theory)) => Theory::resolve(theory)?,
            (None, None) => {
                return Err(
                    Error::usage("--facts needs the theory that declares their relations")
                        .help("add --theory THEORY"),
                );
            }
        };
        Facts::read(&theory, &self.facts)
            .inspect(|facts| warn(facts.notes(), &[]))
            .map(Some)
    }

    /// Shows the progress of `fit`, saves its model and prints the report.
    pub fn follow(
        &self,
        options: TrainOptions,
        fit: impl FnOnce(&TrainOptions, &mut dyn FnMut(&Progress)) -> Result<Model>,
    ) -> Result<()> {
        let options = TrainOptions {
            monitor: Some(Arc::new(CtrlC::listen())),
            ..options
        };
        let mut bar = TrainingBar::new(options.settings.steps);
        let model = fit(&options, &mut |progress| bar.show(progress));
        drop(bar);

        let model = model.map_err(|error| match (error.kind(), &options.state) {
            (ErrorKind::Interrupted, Some(state)) => error.help(printable(&format!(
                "the run is saved in {}: repeat the command to go on",
                state.display()
            ))),
            _ => error,
        })?;
        model.save(&self.out)?;
        if let Some(state) = options.state.as_ref().filter(|state| state.exists()) {
            std::fs::remove_file(state).map_err(|cause| Error::io(state, &cause))?;
        }
        self.print(model.report())
    }

    fn print(&self, report: &Report) -> Result<()> {
        if let Some(masks) = &report.masks
            && masks.agreement < AGREEING
        {
            complain(
                "warning",
                "the relations read different axes, so some may not transfer: more steps or a \
                 larger --beta in `congruo train` bring them together",
            );
        }

        if report.relations.is_empty() {
            return self.output.emit(report, || render(report));
        }
        // A theory's own relations are listed under the same key as the ordinal ones.
        let accuracies = report
            .relations
            .iter()
            .map(|own| (own.name.clone(), own.accuracy));
        let mut json = serde_json::json!(report);
        json["accuracy"] = accuracies.collect();
        self.output.emit(&json, || render(report))
    }
}

/// A progress bar, or notes where there is no terminal. It is cleared when it is dropped.
struct TrainingBar {
    bar: ProgressBar,
    steps: usize,
    /// How many restarts there had been at the last step that was shown.
    restarts: Option<usize>,
}

impl TrainingBar {
    fn new(steps: usize) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} step {pos} of {len}, {eta} left{msg}");
        let bar = ProgressBar::new(steps as u64)
            .with_style(style.expect("the template is valid"))
            .with_finish(ProgressFinish::AndClear);
        Self {
            bar,
            steps,
            restarts: None,
        }
    }

    fn note(&self, text: &str) {
        self.bar.suspend(|| complain("note", text));
    }

    fn show(&mut self, progress: &Progress) {
        let step = progress.step;
        self.bar.set_position(step as u64);
        match self.restarts.replace(progress.restarts) {
            None if step > 1 => self.note(&format!("going on from step {}", step - 1)),
            Some(before) if before < progress.restarts => {
                self.note("validation is under 0.8: starting afresh");
            }
            _ => {}
        }

        if let Some(validation) = progress.validation {
            let scores = format!(", loss {:.1}, validation {validation:.3}", progress.loss);
            if self.bar.is_hidden() {
                self.note(&format!("step {step} of {}{scores}", self.steps));
            }
            self.bar.set_message(scores);
        }
    }
}

/// The first Ctrl-C lets the step end and the run be saved. A second ends the process at once.
#[derive(Debug)]
struct CtrlC(Arc<AtomicBool>);

impl CtrlC {
    fn listen() -> Self {
        let heard = Arc::new(AtomicBool::new(false));
        // Without the handlers, Ctrl-C only loses the last few seconds.
        _ = flag::register_conditional_default(SIGINT, heard.clone())
            .and_then(|_| flag::register(SIGINT, heard.clone()));
        Self(heard)
    }
}

impl Monitor for CtrlC {
    fn interrupted(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

fn accuracies(report: &Report) -> Table {
    let mut table = Table::new(&["relation", "role", "accuracy", "axis"], 2);
    for own in &report.relations {
        let accuracy = own.accuracy.map_or("no test facts".to_owned(), |accuracy| {
            format!("{accuracy:.3}")
        });
        table.row([
            own.name.as_str(),
            if own.guide { "guide" } else { "held out" },
            &accuracy,
        ]);
    }
    for (relation, accuracy) in &report.accuracy {
        let role = match (report.held_out, report.settings.guides.contains(relation)) {
            (None, _) => "",
            (Some(_), true) => "guide",
            (Some(_), false) => "held out",
        };
        let axis = report
            .masks
            .as_ref()
            .and_then(|masks| masks.axes.get(relation));
        let axis = axis.map_or(String::new(), usize::to_string);
        table.row([
            format!("{relation} {}", relation.long_name()),
            role.into(),
            format!("{accuracy:.3}"),
            axis,
        ]);
    }
    table
}

fn render(report: &Report) -> String {
    let mut text = format!("{}\n", accuracies(report));
    if let Some(mean) = report.held_out {
        let caveat = report
            .settings
            .consistency
            .as_ref()
            .map_or("", |_| ", trained with a theory and so not zero-shot");
        _ = writeln!(text, "held-out mean {mean:.3}{caveat}");
    }
    if let Some(masks) = &report.masks {
        _ = writeln!(text, "mask agreement {:.2}", masks.agreement);
    }
    let count = |steps: usize| thousands(steps as u128);
    for attempt in &report.restarts {
        _ = writeln!(
            text,
            "gave up an attempt after {} steps (validation {:.3})",
            count(attempt.steps),
            attempt.validation
        );
    }
    _ = writeln!(
        text,
        "kept step {} of {} (validation {:.3})",
        count(report.best_step),
        count(report.steps),
        report.validation
    );
    text
}

pub(super) fn folder(path: &Path, side: usize, options: &TrainOptions) -> Result<Dataset> {
    if options.facts.is_some() {
        Dataset::any_folder(path, side)
    } else {
        Dataset::folder(path, side)
    }
}

pub(super) fn side(text: &str) -> Result<usize, &'static str> {
    text.parse()
        .ok()
        .filter(|side| Images::SIDES.contains(side))
        .ok_or("choose 28, 64 or 128")
}
