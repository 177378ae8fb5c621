//! Questions about a theory alone: `lint`, `entails`, `models` and `test`.
//!
//! `facts` fix the `given` and `number` relations that they have.

use std::path::PathBuf;

use super::Context;
use super::drawn::write_models;
use super::values::{Seconds, Setting, size};
use crate::data::io::{Content, Destination};
use crate::entails::{Entailment, EntailsOptions, entails};
use crate::expectations::{TestOptions, Tests, test};
use crate::gate::Limits;
use crate::lint::{Lint, LintOptions, lint};
use crate::models::{Models, ModelsOptions, models};
use crate::{Beliefs, Result, Theory};

type Facts = Option<Beliefs<'static>>;

#[derive(clap::Args)]
pub(crate) struct LintRequest {
    /// How many objects every sort has, or one sort. There may be several [default: 3]
    #[arg(long, value_name = "[SORT=]N", value_parser = size)]
    size: Vec<Setting<usize>>,

    /// Name the relations that these leave undetermined, and what else to observe
    #[arg(long, value_name = "RELATION,...", value_delimiter = ',')]
    pub observed: Vec<String>,

    /// Stop after this long, and report what is known
    #[arg(long, value_name = "SECONDS", default_value_t = LintOptions::default().budget.into())]
    budget: Seconds,

    /// Make an error of any warning
    #[arg(long)]
    strict: bool,
}

impl LintRequest {
    pub fn run(&self, theory: &Theory, facts: Facts, context: &Context) -> Result<Lint> {
        let options = LintOptions {
            size: Setting::for_all(&self.size).unwrap_or(LintOptions::default().size),
            sizes: Setting::by_name(&self.size),
            facts,
            observed: Some(self.observed.clone()).filter(|names| !names.is_empty()),
            budget: self.budget.duration(),
            monitor: context.monitor.clone(),
        };
        let found = lint(theory, &options)?;
        Limits {
            strict: self.strict,
            ..Limits::default()
        }
        .allow(&found.warnings)?;
        Ok(found)
    }
}

#[derive(clap::Args)]
pub(crate) struct EntailsRequest {
    /// Try up to this many objects in each sort that the theory leaves open
    #[arg(long, value_name = "N", default_value_t = EntailsOptions::default().size)]
    size: usize,

    /// Also ask whether the theory follows from the claim
    #[arg(long)]
    pub equivalent: bool,

    /// Write the counterexample to this .csv, .parquet or .npz file, which `check` reads
    #[arg(long, value_name = "FILE", value_parser = Content::Beliefs)]
    out: Option<Destination>,

    /// Leave the question undecided after this long
    #[arg(long, value_name = "SECONDS", default_value_t = EntailsOptions::default().budget.into())]
    budget: Seconds,
}

impl EntailsRequest {
    pub fn run(
        &self,
        theory: &Theory,
        claim: &Theory,
        facts: Facts,
        context: &Context,
    ) -> Result<Entailment> {
        let options = EntailsOptions {
            size: self.size,
            equivalent: self.equivalent,
            facts,
            budget: self.budget.duration(),
            monitor: context.monitor.clone(),
        };
        let found = entails(theory, claim, &options)?;
        if let Some((example, path)) = found.counterexample.as_ref().zip(self.out.as_ref()) {
            example.world.save(path)?;
        }
        Ok(found)
    }
}

#[derive(clap::Args)]
pub(crate) struct ModelsRequest {
    /// How many objects every open sort has, or one sort. There may be several [default: 3]
    #[arg(long, value_name = "[SORT=]N", value_parser = size)]
    size: Vec<Setting<usize>>,

    /// Draw this many solutions at random, with replacement. Their chances are equal if they can be counted
    #[arg(long, value_name = "K")]
    pub draw: Option<usize>,

    /// Write each to a file in this folder: model-1.csv, model-2.csv and so on. They replace those
    /// of an earlier run
    #[arg(long, value_name = "FOLDER", requires = "draw")]
    pub out: Option<PathBuf>,

    /// Seed the drawing
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,

    /// Give up after this long
    #[arg(long, value_name = "SECONDS", default_value_t = ModelsOptions::default().budget.into())]
    budget: Seconds,
}

impl ModelsRequest {
    pub fn run(&self, theory: &Theory, facts: Facts, context: &Context) -> Result<Models> {
        let inputs = facts
            .as_ref()
            .map_or(Vec::new(), |facts| facts.files.clone());
        let options = ModelsOptions {
            size: Setting::for_all(&self.size).unwrap_or(ModelsOptions::default().size),
            sizes: Setting::by_name(&self.size),
            facts,
            draw: self.draw.unwrap_or(0),
            seed: self.seed,
            budget: self.budget.duration(),
            monitor: context.monitor.clone(),
        };
        let found = models(theory, &options)?;
        if let Some(folder) = self.out.as_ref().filter(|_| !found.drawn.is_empty()) {
            write_models(&found.drawn, folder, &inputs)?;
        }
        Ok(found)
    }
}

#[derive(clap::Args)]
pub(crate) struct TestRequest {
    /// Run just the tests whose names contain this
    filter: Option<String>,

    /// Leave a test undecided after this long
    #[arg(long, value_name = "SECONDS", default_value_t = TestOptions::default().budget.into())]
    budget: Seconds,
}

impl TestRequest {
    pub fn run(&self, theory: &Theory, context: &Context) -> Result<Tests> {
        let options = TestOptions {
            filter: self.filter.clone().unwrap_or_default(),
            budget: self.budget.duration(),
            monitor: context.monitor.clone(),
        };
        test(theory, &options)
    }
}
