//! `compare`.

use super::check::ScoringArgs;
use super::gate::GateArgs;
use super::{Context, Named, write_text};
use crate::data::io::{Content, Destination};
use crate::front::ci::Findings;
use crate::front::page::{self, Pictures};
use crate::tasks::compare::Contest;
use crate::{Comparison, Result, Theory};

#[derive(clap::Args)]
pub(crate) struct CompareRequest {
    /// Take the models from the values of this column of one table
    #[arg(long, value_name = "COLUMN")]
    pub by: Option<String>,

    /// Let a sentence's loss grow by this share, such as 0.05, before it counts as worse
    #[arg(long, value_name = "SHARE", default_value_t = 0.0)]
    tolerance: f64,

    /// Also write a page that works offline
    #[arg(long, value_name = "FILE", value_parser = Content::Page, help_heading = "Output")]
    html: Option<Destination>,

    #[command(flatten)]
    pub gate: GateArgs,

    #[command(flatten)]
    scoring: ScoringArgs,
}

impl CompareRequest {
    /// The first model is the reference. No more than two are held at once.
    pub fn run<'a>(
        &self,
        theory: &Theory,
        models: impl Iterator<Item = Result<Named<'a>>>,
        context: &Context,
    ) -> Result<Comparison> {
        let theory = &*self.scoring.theory(theory)?;
        let options = self.scoring.options(self.gate.limits(None), context);

        let mut contest = Contest::new(theory, &options, self.tolerance);
        let mut pictures = Vec::new();
        for model in models {
            let (name, beliefs) = model?;
            contest.enter(name, beliefs, |beliefs, check| {
                if self.html.is_some() {
                    pictures.push(Pictures::new(theory, beliefs, check, &options)?);
                }
                Ok(())
            })?;
        }
        let found = contest.finish()?;

        self.gate.report(
            context,
            &Findings::of_several(Some(&found.gate), &found.models, &found.checks),
        )?;
        if let Some(path) = &self.html {
            write_text(path, &page::comparison(&context.title, &found, &pictures))?;
        }
        Ok(found)
    }
}
