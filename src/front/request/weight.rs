//! `weight` and `coherence`.

use super::check::ScoringArgs;
use super::gate::GateArgs;
use super::values::{Seconds, probability};
use super::{Context, Named, write_text};
use crate::base::option;
use crate::data::io::{Content, Destination, write_atomically};
use crate::front::ci::Findings;
use crate::front::page::{self, Pictures};
use crate::gate::Limits;
use crate::weight::{
    Coherence, CoherenceOptions, Dimacs, Weight, WeightOptions, coherence, weight,
};
use crate::{Beliefs, Error, Result, SoftStructure, Theory};

#[derive(clap::Args)]
pub(crate) struct CountingArgs {
    /// Fail if the true ε is above this. Too small a budget may leave that undecided
    #[arg(long, value_name = "E", value_parser = probability)]
    pub epsilon: Option<f64>,

    /// Settle for bounds on the true ε if it cannot be counted in this time
    #[arg(long, value_name = "SECONDS", default_value_t = WeightOptions::default().budget.into())]
    budget: Seconds,
}

impl CountingArgs {
    fn options(&self, seed: u64, limits: Limits, context: &Context) -> WeightOptions {
        let monitor = context.monitor.clone();
        WeightOptions {
            budget: self.budget.duration(),
            epsilon: self.epsilon,
            limits,
            seed,
            monitor,
        }
    }
}

#[derive(clap::Args)]
pub(crate) struct WeightRequest {
    #[command(flatten)]
    pub counting: CountingArgs,

    /// Seed the estimate
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,

    /// Also write the ground theory and its weights to a file, as weighted DIMACS
    #[arg(long, value_name = "FILE", value_parser = Content::Dimacs, help_heading = "Output")]
    dimacs: Option<Destination>,

    #[command(flatten)]
    pub gate: GateArgs,
}

impl WeightRequest {
    pub fn run(&self, theory: &Theory, beliefs: &Beliefs<'_>, context: &Context) -> Result<Weight> {
        if let Some(path) = &self.dimacs {
            let dimacs = Dimacs::new(theory, beliefs, context.monitor.clone())?;
            write_atomically(path, |file| write!(file, "{dimacs}"))?;
        }

        let found = weight(
            theory,
            beliefs,
            &self
                .counting
                .options(self.seed, self.gate.limits(None), context),
        )?;
        self.gate.report(context, &Findings::of_weight(&found))?;
        Ok(found)
    }
}

#[derive(clap::Args)]
pub(crate) struct CoherenceRequest {
    /// Take one domain for each value of this column of one table
    #[arg(long, value_name = "COLUMN")]
    pub by: Option<String>,

    #[command(flatten)]
    pub counting: CountingArgs,

    /// Also write a page that works offline
    #[arg(long, value_name = "FILE", value_parser = Content::Page, help_heading = "Output")]
    html: Option<Destination>,

    #[command(flatten)]
    pub gate: GateArgs,

    #[command(flatten)]
    scoring: ScoringArgs,
}

impl CoherenceRequest {
    pub fn run(
        &self,
        theory: &Theory,
        domains: &[Named<'_>],
        context: &Context,
    ) -> Result<Coherence> {
        if domains.len() < 2 && self.by.is_none() {
            let cure = format!(
                "give the data of each, or split a table with {}",
                option("by").of("COLUMN")
            );
            return Err(Error::usage("coherence needs two or more domains").help(cure));
        }

        let theory = &*self.scoring.theory(theory)?;
        let options = CoherenceOptions {
            check: self.scoring.options(self.gate.limits(None), context),
            weight: self
                .counting
                .options(self.scoring.seed, Limits::default(), context),
        };
        let structures: Vec<(&str, &dyn SoftStructure)> = domains
            .iter()
            .map(|(name, beliefs)| (name.as_str(), beliefs as _))
            .collect();
        let found = coherence(theory, &structures, &options)?;

        self.gate.report(
            context,
            &Findings::of_several(found.gate.as_ref(), &found.names, &found.structures),
        )?;
        if let Some(path) = &self.html {
            let pictures: Vec<Pictures> = domains
                .iter()
                .zip(&found.structures)
                .map(|((_, beliefs), check)| Pictures::new(theory, beliefs, check, &options.check))
                .collect::<Result<_>>()?;
            write_text(path, &page::coherence(&context.title, &found, &pictures))?;
        }
        Ok(found)
    }
}
