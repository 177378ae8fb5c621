//! The three kinds of repair: the likeliest solution, the nearest coherent beliefs, and beliefs
//! given the theory.

use std::path::{Path, PathBuf};

use super::values::Seconds;
use super::{Context, Named};
use crate::data::io::{self, Content, Destination, ReadOptions};
use crate::repair::{Anytime, Graded, Posterior, Projection, Repair, RepairOptions, Revised};
use crate::repair::{posterior, project, repair_listing, share_budget};
use crate::{Beliefs, Error, Missing, Result, Theory};

#[derive(clap::Args)]
pub(crate) struct RepairRequest {
    /// Write the result to this .csv, .parquet or .npz file
    #[arg(long, value_name = "FILE", value_parser = Content::Beliefs)]
    pub out: Option<Destination>,

    /// Write a plain table of atoms, and not the table that the data came as
    #[arg(long)]
    pub long: bool,

    /// Score the beliefs before and after against the true values in this file, which lists some
    /// atoms with 0 or 1
    #[arg(long, value_name = "FILE")]
    gold: Option<PathBuf>,

    /// Search this long at most, then give the best answer found
    #[arg(long, value_name = "SECONDS", default_value_t = RepairOptions::default().budget.into())]
    budget: Seconds,
}

#[derive(clap::Args)]
pub(crate) struct SolutionArgs {
    /// Write each object and its cluster to this .csv or .parquet file, for a theory of an
    /// equivalence
    #[arg(long, value_name = "FILE", value_parser = Content::Beliefs)]
    pub clusters: Option<Destination>,
}

#[derive(clap::Args)]
pub(crate) struct ProjectionArgs {
    /// In the nearest coherent beliefs, keep those of this relation, or of an atom such as
    /// 'likes(ann, bo)'. There may be several
    #[arg(long, value_name = "NAME")]
    pub pin: Vec<String>,

    /// In coherent beliefs, lower nothing: raise each conclusion to its premises, as a parent to its
    /// children
    #[arg(long)]
    pub upward: bool,
}

#[derive(clap::Args)]
pub(crate) struct ConditioningArgs {
    /// Seed the estimates of probabilities given the theory
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
}

/// The beliefs to repair: one structure, or one for each value of the column `by`.
pub(crate) struct Structures<'a> {
    pub by: Option<&'a str>,
    pub parts: &'a [Named<'a>],
}

/// The report on each structure, by its name.
pub(crate) struct Revision<T> {
    pub parts: Vec<(String, T)>,
    /// What the file that was written must be read with, if it leaves atoms out.
    pub missing: Missing,
}

/// A report that comes with new beliefs.
pub(crate) trait Revises: Anytime {
    fn revised(&self) -> &Revised;

    fn notes(&mut self) -> &mut Vec<String>;

    fn gold(&mut self) -> &mut Vec<Graded>;
}

impl RepairRequest {
    /// The report names at most `listed` of the atoms that changed.
    pub fn repair(
        &self,
        theory: &Theory,
        data: &Structures<'_>,
        solution: &SolutionArgs,
        listed: usize,
        context: &Context,
    ) -> Result<Revision<Repair>> {
        let solve = |beliefs: &Beliefs<'_>, options: &RepairOptions| {
            let repaired = repair_listing(theory, beliefs, options, listed)?;
            // Nothing is written if there are no clusters.
            if solution.clusters.is_some() {
                repaired.world.clusters()?;
            }
            Ok(repaired)
        };
        let found = self.revise(
            theory,
            data,
            &self.options(context),
            solve,
            self.out.as_deref(),
        )?;

        if let Some(path) = &solution.clusters {
            let worlds = found
                .parts
                .iter()
                .map(|(key, part)| (key.as_str(), &part.world));
            Revised::save_clusters(&Vec::from_iter(worlds), data.by, path)?;
        }
        Ok(found)
    }

    pub fn project(
        &self,
        theory: &Theory,
        data: &Structures<'_>,
        projection: &ProjectionArgs,
        context: &Context,
    ) -> Result<Revision<Projection>> {
        let options = RepairOptions {
            pinned: projection.pin.clone(),
            upward: projection.upward,
            ..self.options(context)
        };
        self.revise(
            theory,
            data,
            &options,
            |beliefs, options| project(theory, beliefs, options),
            self.out.as_deref(),
        )
    }

    /// It writes to `out`, since the command can give this beside another kind of repair.
    pub fn condition(
        &self,
        theory: &Theory,
        data: &Structures<'_>,
        conditioning: &ConditioningArgs,
        out: Option<&Path>,
        context: &Context,
    ) -> Result<Revision<Posterior>> {
        let options = RepairOptions {
            seed: conditioning.seed,
            ..self.options(context)
        };
        self.revise(
            theory,
            data,
            &options,
            |beliefs, options| posterior(theory, beliefs, options),
            out,
        )
    }

    /// As [`Self::condition`], but an error where the probabilities cannot be counted exactly.
    #[cfg(feature = "python")]
    pub fn condition_exactly(
        &self,
        theory: &Theory,
        beliefs: &Beliefs<'_>,
        context: &Context,
    ) -> Result<Revised> {
        if self.gold.is_some() {
            return Err(
                Error::usage("`condition` gives no report to hold the scores")
                    .help("use `posterior`"),
            );
        }
        let revised = crate::repair::condition(theory, beliefs, &self.options(context))?;
        if let Some(path) = &self.out {
            revised.save(path)?;
        }
        Ok(revised)
    }

    fn options(&self, context: &Context) -> RepairOptions {
        RepairOptions {
            budget: self.budget.duration(),
            monitor: context.monitor.clone(),
            ..RepairOptions::default()
        }
    }

    /// The true values for each value of the column `by`. They are read before any long search.
    fn read_gold(&self, theory: &Theory, by: Option<&str>) -> Result<Vec<Named<'static>>> {
        let Some(path) = &self.gold else {
            return Ok(Vec::new());
        };
        let sources = [path.to_string_lossy()];
        let options = ReadOptions {
            missing: Missing::Skip,
            ..ReadOptions::default()
        };
        match by {
            Some(by) => io::read_split(theory, &sources, &options, by),
            None => Ok(vec![(String::new(), io::read(theory, &sources, &options)?)]),
        }
    }

    fn grade<T: Revises>(
        &self,
        data: &Structures<'_>,
        gold: &[Named<'_>],
        parts: &mut [(String, T)],
    ) -> Result<()> {
        let Some(path) = &self.gold else {
            return Ok(());
        };
        for ((key, part), (_, original)) in parts.iter_mut().zip(data.parts) {
            if let Some((_, own)) = gold.iter().find(|own| own.0 == *key) {
                *part.gold() = part
                    .revised()
                    .graded(original, own)
                    .map_err(|error| error.at(path.display()))?;
            }
        }

        if parts.iter_mut().all(|(_, part)| part.gold().is_empty()) {
            return Err(Error::data("no true value is of an atom that has a belief")
                .at(path.display())
                .help("name the relations and the objects as the data does"));
        }
        Ok(())
    }

    /// Solves every structure within the one budget, and writes them all to `out`.
    fn revise<T: Revises>(
        &self,
        theory: &Theory,
        data: &Structures<'_>,
        options: &RepairOptions,
        solve: impl Fn(&Beliefs<'_>, &RepairOptions) -> Result<T>,
        out: Option<&Path>,
    ) -> Result<Revision<T>> {
        let solve_part = |index: usize, options: &RepairOptions| {
            let (key, beliefs) = &data.parts[index];
            solve(beliefs, options).map_err(|error| match data.by {
                Some(by) => error.at(format!("{by} {key}")),
                None => error,
            })
        };
        let gold = self.read_gold(theory, data.by)?;
        let found = share_budget(data.parts.len(), options, solve_part)?;
        let mut parts: Vec<(String, T)> = data
            .parts
            .iter()
            .map(|(key, _)| key.clone())
            .zip(found)
            .collect();
        self.grade(data, &gold, &mut parts)?;

        let missing = match (out, data.by) {
            (None, _) => Missing::Error,
            (Some(path), Some(by)) => {
                let revised: Vec<_> = parts
                    .iter()
                    .map(|(key, part)| (key.as_str(), part.revised()))
                    .collect();
                Revised::save_split(&revised, by, path)?
            }
            (Some(path), None) => {
                let only = &mut parts[0].1;
                let note = only.revised().note_on_form();
                only.notes().extend(note);
                only.revised().save(path)?
            }
        };
        Ok(Revision { parts, missing })
    }
}

impl Revises for Repair {
    fn revised(&self) -> &Revised {
        &self.world
    }

    fn notes(&mut self) -> &mut Vec<String> {
        &mut self.notes
    }

    fn gold(&mut self) -> &mut Vec<Graded> {
        &mut self.gold
    }
}

impl Revises for Projection {
    fn revised(&self) -> &Revised {
        &self.revised
    }

    fn notes(&mut self) -> &mut Vec<String> {
        &mut self.notes
    }

    fn gold(&mut self) -> &mut Vec<Graded> {
        &mut self.gold
    }
}

impl Revises for Posterior {
    fn revised(&self) -> &Revised {
        &self.revised
    }

    fn notes(&mut self) -> &mut Vec<String> {
        &mut self.notes
    }

    fn gold(&mut self) -> &mut Vec<Graded> {
        &mut self.gold
    }
}
