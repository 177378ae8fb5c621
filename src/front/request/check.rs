//! `check` and `explain`.

use std::borrow::Cow;

use serde::Serialize;

use super::gate::GateArgs;
use super::values::{Seconds, count, probability};
use super::{Context, Named, write_text};
use crate::base::json;
use crate::data::io::{Content, Destination};
use crate::explain::{ExplainOptions, Explanation, explain};
use crate::front::ci::Findings;
use crate::front::page::{self, Pictures};
use crate::gate::{Gate, Limits};
use crate::{Beliefs, Check, CheckOptions, Result, Shard, SoftStructure, Theory};

#[derive(clap::Args)]
#[command(next_help_heading = "Scoring")]
pub(crate) struct ScoringArgs {
    /// Treat atoms that are written differently as independent, as the paper's equations do
    #[arg(long)]
    columns: bool,

    /// Conjoin the sentences on their variable names, and score that one sentence
    #[arg(long)]
    joint: bool,

    /// Estimate from this many random groundings of each sentence, with 95% intervals
    #[arg(long, value_name = "N", value_parser = count)]
    pub sample: Option<u64>,

    /// Seed the sample and the baseline
    #[arg(long, value_name = "S", default_value_t = 0)]
    pub seed: u64,

    /// Report this many of each sentence's worst groundings [default: 5 in JSON, and fewer in text]
    #[arg(long, value_name = "N")]
    pub worst: Option<u32>,

    /// Find the violation that no dependence between atoms could avoid [default: if that is quick]
    #[arg(long, value_name = "WHETHER", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", hide_possible_values = true)]
    unavoidable: Option<bool>,

    /// Also score the same beliefs, shuffled among their atoms
    #[arg(long, conflicts_with = "sample")]
    baseline: bool,

    /// Give the share of this sort's objects that have a violation, with an interval. A comparison
    /// then tests whether that share rose
    #[arg(long, value_name = "SORT", conflicts_with = "sample")]
    cluster: Option<String>,

    /// Refuse work that is expected to take one core longer than this
    #[arg(long, value_name = "SECONDS", default_value_t = Seconds(CheckOptions::default().limit))]
    limit: Seconds,
}

impl ScoringArgs {
    /// The sentences to score.
    pub fn theory<'t>(&self, theory: &'t Theory) -> Result<Cow<'t, Theory>> {
        conjoined_if(self.joint, theory)
    }

    pub fn options(&self, limits: Limits, context: &Context) -> CheckOptions {
        CheckOptions {
            columns: self.columns,
            sample: self.sample,
            seed: self.seed,
            witnesses: self
                .worst
                .map_or(CheckOptions::default().witnesses, |worst| worst as usize),
            unavoidable: self.unavoidable,
            baseline: self.baseline,
            limit: self.limit.0,
            cluster: self.cluster.clone(),
            limits,
            monitor: context.monitor.clone(),
        }
    }
}

fn conjoined_if(joint: bool, theory: &Theory) -> Result<Cow<'_, Theory>> {
    Ok(if joint {
        Cow::Owned(theory.joint()?)
    } else {
        Cow::Borrowed(theory)
    })
}

#[derive(clap::Args)]
pub(crate) struct CheckRequest {
    /// Fail unless the proxy ε, 1 − exp(−loss), is at most this. A sample may leave that undecided
    #[arg(long, value_name = "E", value_parser = probability)]
    epsilon: Option<f64>,

    /// Also write a page that works offline. It needs every atom, even for a sample
    #[arg(long, value_name = "FILE", value_parser = Content::Page, help_heading = "Output")]
    html: Option<Destination>,

    #[command(flatten)]
    pub gate: GateArgs,

    #[command(flatten)]
    pub scoring: ScoringArgs,
}

/// The report of a check for each value of a column.
#[derive(Serialize)]
pub(crate) struct SplitCheck {
    format: u32,
    pub by: String,
    #[serde(serialize_with = "json::pairs")]
    pub parts: Vec<(String, Check)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<Gate>,
}

impl CheckRequest {
    fn options(&self, context: &Context) -> CheckOptions {
        self.scoring
            .options(self.gate.limits(self.epsilon), context)
    }

    pub fn run(&self, theory: &Theory, beliefs: &Beliefs<'_>, context: &Context) -> Result<Check> {
        let check = self.conclude(self.score(theory, beliefs, context)?, context)?;
        if let Some(path) = &self.html {
            let pictures = Pictures::new(
                &*self.scoring.theory(theory)?,
                beliefs,
                &check,
                &self.options(context),
            )?;
            write_text(path, &page::check(&context.title, &check, &pictures))?;
        }
        Ok(check)
    }

    /// The size of the sample, if a decoder need be asked only for the atoms that it draws. The
    /// front end then calls [`Self::score`] until it has them all, and [`Self::conclude`] once.
    pub fn lazy_sample(&self) -> Option<u64> {
        self.scoring.sample.filter(|_| self.html.is_none())
    }

    pub fn score(
        &self,
        theory: &Theory,
        structure: &dyn SoftStructure,
        context: &Context,
    ) -> Result<Check> {
        Check::ungated(
            &*self.scoring.theory(theory)?,
            structure,
            &self.options(context),
        )
    }

    /// Decides the gate, and writes its reports.
    pub fn conclude(&self, check: Check, context: &Context) -> Result<Check> {
        let check = check.gated(&self.gate.limits(self.epsilon))?;
        self.gate
            .report(context, &Findings::of(check.gate.as_ref(), [("", &check)]))?;
        Ok(check)
    }

    /// Part `index`, from 0, of `count`.
    pub fn shard(
        &self,
        theory: &Theory,
        beliefs: &Beliefs<'_>,
        index: u64,
        count: u64,
        context: &Context,
    ) -> Result<Shard> {
        crate::check_shard(
            &*self.scoring.theory(theory)?,
            beliefs,
            &self.options(context),
            index,
            count,
        )
    }

    /// Checks the structure of each value of the column `by`. Each must keep the limits.
    pub fn run_split(
        &self,
        theory: &Theory,
        by: &str,
        structures: Vec<Named<'_>>,
        context: &Context,
    ) -> Result<SplitCheck> {
        let theory = &*self.scoring.theory(theory)?;
        let options = self.options(context);

        let mut split = SplitCheck {
            format: json::FORMAT,
            by: by.to_owned(),
            parts: Vec::new(),
            gate: None,
        };
        let mut pictures = Vec::new();
        for (key, beliefs) in structures {
            let name = format!("{by} {key}");
            let check =
                crate::check(theory, &beliefs, &options).map_err(|error| error.at(&name))?;
            if self.html.is_some() {
                let drawn = Pictures::new(theory, &beliefs, &check, &options);
                pictures.push(drawn.map_err(|error| error.at(&name))?);
            }
            if let Some(gate) = &check.gate {
                split
                    .gate
                    .get_or_insert_default()
                    .include(&name, gate.clone());
            }
            split.parts.push((key, check));
        }

        let checks = split.parts.iter().map(|(key, check)| (key.as_str(), check));
        self.gate
            .report(context, &Findings::of(split.gate.as_ref(), checks))?;
        if let Some(path) = &self.html {
            write_text(path, &split.page(&context.title, &pictures))?;
        }
        Ok(split)
    }
}

impl SplitCheck {
    fn page(&self, title: &str, pictures: &[Pictures]) -> String {
        let parts = self
            .parts
            .iter()
            .zip(pictures)
            .map(|((key, check), pictures)| (key.as_str(), check, pictures));
        page::split(
            title,
            &self.by,
            self.gate.as_ref(),
            &parts.collect::<Vec<_>>(),
        )
    }
}

#[derive(clap::Args)]
pub(crate) struct ExplainRequest {
    /// Look only at the groundings that bind this object
    #[arg(long, value_name = "NAME")]
    object: Option<String>,

    /// Show this many of each kind of thing
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    top: u32,

    /// Conjoin the sentences on their variable names first
    #[arg(long)]
    joint: bool,

    /// Refuse work that is expected to take one core longer than this
    #[arg(long, value_name = "SECONDS", default_value_t = Seconds(ExplainOptions::default().limit))]
    limit: Seconds,
}

impl ExplainRequest {
    pub fn run(
        &self,
        theory: &Theory,
        beliefs: &Beliefs<'_>,
        context: &Context,
    ) -> Result<Explanation> {
        let options = ExplainOptions {
            object: self.object.clone(),
            top: self.top as usize,
            limit: self.limit.0,
            monitor: context.monitor.clone(),
        };
        explain(&*conjoined_if(self.joint, theory)?, beliefs, &options)
    }
}
