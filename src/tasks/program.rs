//! The theory loss as a training loss, compiled once and run at every step.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::base::Clock;
use crate::data::instance::{Access, Instance, Shape};
use crate::data::structure::Store;
use crate::engine::{Engine, Plan, Sums};
use crate::infer::{Effort, Exact};
use crate::{Monitor, Result, SoftStructure, Theory, Values};

/// How many shapes a program keeps its plans for.
const SHAPES: usize = 8;
/// About how often a program is run.
const RUNS: f64 = 1e5;

/// How to find a [`gradient`], or to compile a [`Program`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct GradientOptions {
    /// As [`CheckOptions::columns`](crate::CheckOptions::columns).
    pub columns: bool,
    /// Take the exact loss −ln Γ in place of the proxy L. It needs a small circuit for each part of
    /// the ground theory.
    pub exact: bool,
    /// May stop the work.
    pub monitor: Option<Arc<dyn Monitor>>,
}

/// The theory loss L, and its derivatives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Gradient {
    /// The weighted sum of the groups' losses, or −ln Γ if the loss is
    /// [exact](GradientOptions::exact).
    pub loss: f64,
    /// By [`Relation::name`](crate::Relation::name), ∂L/∂logit for each stored atom in row-major
    /// order. For the outcomes of a draw it is by the inputs of the softmax. `given` and unused
    /// relations are left out.
    pub relations: BTreeMap<String, Vec<f64>>,
}

/// The theory loss and its exact gradient, in memory the size of the beliefs.
///
/// It is finite for all finite logits. A grounding of probability 0 adds nothing to it. Arrays in
/// double precision are worked on in double precision throughout, as a check by finite differences
/// needs.
///
/// ```
/// use congruo::{Beliefs, GradientOptions, Theory, gradient};
///
/// let theory = Theory::parse("reflexive: R(x, x)")?;
/// let beliefs = Beliefs::new().logits("R", &[2, 2], vec![0.0; 4]);
/// let found = gradient(&theory, &beliefs, &GradientOptions::default())?;
/// assert_eq!(found.relations["R"], [-0.25, 0.0, 0.0, -0.25]);
/// # Ok::<(), congruo::Error>(())
/// ```
pub fn gradient(
    theory: &Theory,
    structure: &dyn SoftStructure,
    options: &GradientOptions,
) -> Result<Gradient> {
    Program {
        runs: 1.0,
        ..Program::new(theory, options)
    }
    .gradient(structure)
}

/// A theory compiled for beliefs of one shape, to be run on many.
///
/// A shape is the size of each sort, the objects that constants name, the `given` facts, and which
/// atoms a sparse relation lists. Beliefs of another shape are no error: they are compiled for when
/// they first come, and the last eight shapes are kept.
///
/// ```
/// use congruo::{Beliefs, GradientOptions, Program, Theory};
///
/// let theory = Theory::parse("dog(x) -> animal(x)")?;
/// let batch = |dog: f64| Beliefs::new().logits("dog", &[1], vec![dog]).logits("animal", &[1], vec![0.0]);
/// let program = Program::compile(&theory, &batch(0.0), &GradientOptions::default())?;
/// assert!(program.loss(&batch(2.0))? > program.loss(&batch(-2.0))?);
/// assert!(program.gradient(&batch(2.0))?.relations["animal"][0] < 0.0);
/// # Ok::<(), congruo::Error>(())
/// ```
pub struct Program {
    theory: Theory,
    options: GradientOptions,
    weights: Vec<f64>,
    runs: f64,
    /// The relations that have derivatives.
    learned: Vec<bool>,
    /// The latest last.
    shapes: Mutex<Vec<Arc<Plans>>>,
}

struct Plans {
    shape: Shape,
    /// A plan for each sentence: for the loss alone, and for the gradient, which has fewer methods
    /// to choose from.
    made: [OnceLock<Vec<Plan>>; 2],
    exact: OnceLock<Exact>,
}

impl std::fmt::Debug for Program {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Program")
            .field("theory", &self.theory)
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}

impl Program {
    /// Compiles the loss of `theory` for beliefs shaped like `example`. The gradient is compiled at
    /// its first call.
    pub fn compile(
        theory: &Theory,
        example: &dyn SoftStructure,
        options: &GradientOptions,
    ) -> Result<Self> {
        let program = Self::new(theory, options);
        if options.exact {
            program.loss(example).map(drop)
        } else {
            let check = |engine: &Engine<'_>, _: &[Plan]| engine.instance.check_remaining();
            program.run(example, &options.monitor, false, check)
        }?;
        Ok(program)
    }

    pub(crate) fn new(theory: &Theory, options: &GradientOptions) -> Self {
        let learned = theory
            .relations()
            .iter()
            .zip(theory.used_relations())
            .map(|(relation, used)| used && !relation.given)
            .collect();
        Self {
            theory: theory.clone(),
            options: options.clone(),
            weights: theory.weights(),
            runs: RUNS,
            learned,
            shapes: Mutex::default(),
        }
    }

    /// The theory loss, as [`Check::loss`](crate::Check::loss) has it.
    pub fn loss(&self, structure: &dyn SoftStructure) -> Result<f64> {
        Ok(self.evaluate(structure, &self.options.monitor, false)?.loss)
    }

    /// The theory loss and its derivatives, as [`gradient`] gives them.
    pub fn gradient(&self, structure: &dyn SoftStructure) -> Result<Gradient> {
        self.evaluate(structure, &self.options.monitor, true)
    }

    /// The loss, and its `derivatives` if they are wanted, under a monitor of the caller's.
    pub(crate) fn evaluate(
        &self,
        structure: &dyn SoftStructure,
        monitor: &Option<Arc<dyn Monitor>>,
        derivatives: bool,
    ) -> Result<Gradient> {
        let proxy = |engine: &Engine<'_>, plans: &[Plan]| {
            if derivatives {
                return engine.differentiate(plans, &self.weights);
            }
            let partials = engine.run(plans, |_, _| true)?.into_iter();
            let losses = partials
                .zip(&self.weights)
                .map(|(partial, weight)| weight * partial.into_tally().totals.loss());
            Ok((losses.sum::<f64>() + 0.0, Vec::new()))
        };
        let (loss, sums) = if self.options.exact {
            self.exact(structure, monitor, derivatives)
        } else {
            self.run(structure, monitor, derivatives, proxy)
        }?;

        let relations = self
            .theory
            .relations
            .iter()
            .zip(sums)
            .zip(&self.learned)
            .filter(|(_, learned)| **learned);
        Ok(Gradient {
            loss,
            relations: relations
                .map(|((relation, slopes), _)| (relation.name().to_owned(), slopes))
                .collect(),
        })
    }

    fn exact(
        &self,
        structure: &dyn SoftStructure,
        monitor: &Option<Arc<dyn Monitor>>,
        derivatives: bool,
    ) -> Result<(f64, Vec<Vec<f64>>)> {
        if self.options.columns {
            return Err(crate::Error::usage("the exact loss has no form by columns")
                .help("leave out one of the two"));
        }
        let instance = Instance::new(&self.theory, structure, Access::Tabulate)?;
        let plans = self.plans_for(&instance);
        if plans.exact.get().is_none() {
            let resolved = instance.with_aliases_resolved(std::borrow::Cow::Borrowed(&self.theory));
            _ = plans.exact.set(Exact::new(
                &instance.under(&resolved)?,
                Effort::Exact,
                &Clock::new(monitor),
            )?);
        }

        let exact = plans.exact.wait();
        let (losses, slopes) = exact.evaluate(
            &exact.logits(&instance),
            1,
            derivatives,
            std::time::Duration::ZERO,
        )?;
        Ok((
            losses[0],
            exact
                .starts
                .windows(2)
                .filter(|_| derivatives)
                .map(|ends| slopes[ends[0]..ends[1]].to_vec())
                .collect(),
        ))
    }

    fn run<T>(
        &self,
        structure: &dyn SoftStructure,
        monitor: &Option<Arc<dyn Monitor>>,
        derivatives: bool,
        work: impl FnOnce(&Engine<'_>, &[Plan]) -> Result<T>,
    ) -> Result<T> {
        let access = if derivatives {
            Access::Tabulate
        } else {
            Access::Unchecked
        };
        let instance = Instance::new(&self.theory, structure, access)?;
        let clock = Clock::new(monitor);
        let mut engine = Engine {
            columns: self.options.columns,
            sums: Sums::Soft,
            ..Engine::new(&instance, &clock)
        };
        engine.tuning.plain = derivatives;
        engine.tuning.runs = self.runs;

        // Single precision is used only for beliefs that came in it.
        let mut tables = structure
            .as_beliefs()
            .into_iter()
            .flat_map(|beliefs| beliefs.tables.values());
        if derivatives && !tables.any(|table| matches!(table.store, Store::Dense(Values::F32(_)))) {
            engine.tuning.single = Some(false);
        }

        let plans = self.plans_for(&instance);
        let made = &plans.made[usize::from(derivatives)];
        // Not under a lock: planning may wait for the pool, whose threads may be waiting to get
        // here.
        if made.get().is_none() {
            _ = made.set(engine.plans()?);
        }
        work(&engine, made.wait())
    }

    fn plans_for(&self, instance: &Instance<'_>) -> Arc<Plans> {
        let mut shapes = self.shapes.lock().unwrap_or_else(PoisonError::into_inner);
        let plans = match shapes.iter().rposition(|plans| plans.shape.fits(instance)) {
            Some(place) => shapes.remove(place),
            None => Arc::new(Plans {
                shape: Shape::of(instance),
                made: Default::default(),
                exact: OnceLock::new(),
            }),
        };

        let surplus = (shapes.len() + 1).saturating_sub(SHAPES);
        shapes.drain(..surplus);
        shapes.push(plans.clone());
        plans
    }
}
