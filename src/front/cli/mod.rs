//! The `congruo` command: one file for each subcommand. Nothing else in the crate prints.

mod args;
mod audit;
mod check;
mod coherence;
mod compare;
mod data;
mod entails;
mod explain;
mod gate;
mod gold;
mod import;
mod lint;
mod merge;
mod models;
#[cfg(feature = "neural")]
mod neural;
mod output;
mod overview;
mod progress;
mod prove;
mod repair;
mod scores;
mod slices;
mod soft;
mod suggest;
mod table;
mod test;
mod theories;
mod weight;

use std::ffi::OsString;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::base::thread_pool;
use crate::front::request::{Context, files};
use crate::{ErrorKind, Result};

/// How a command that ran to its end came out.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Done = 0,
    /// The gate is refuted, or the theory has no solution.
    Failed = 1,
    Undecided = 3,
}

impl From<Option<bool>> for Status {
    fn from(verdict: Option<bool>) -> Self {
        verdict.map_or(Self::Undecided, |good| {
            if good { Self::Done } else { Self::Failed }
        })
    }
}

const BAD_INPUT: u8 = 2;
const INTERRUPTED: u8 = 130;
const HELP_WIDTH: usize = 110;

/// Measure how consistent a model's beliefs are with rules of first-order logic.
#[derive(Parser)]
#[command(name = "congruo", bin_name = "congruo", version)]
#[command(max_term_width = HELP_WIDTH, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Use this many threads [default: one for each core]
    #[arg(long, global = true, value_name = "N", help_heading = "Resources")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

const AFTER_HELP: &str = "\
Examples:
  congruo check ordinality predictions.npz --logits
  congruo check 'isa is transitive' triples.tsv --missing 0

Exit status: 0 done, 1 the gate failed, 2 bad input or usage, 3 the gate could not be decided.";

#[derive(Subcommand)]
enum Command {
    Check(check::Args),
    Audit(audit::Args),
    Explain(explain::Args),
    Compare(compare::Args),
    Weight(weight::Args),
    Coherence(coherence::Args),
    Repair(repair::Args),
    Prove(prove::Args),
    Import(import::Args),
    Suggest(suggest::Args),
    Lint(lint::Args),
    Entails(entails::Args),
    Models(models::Args),
    Test(test::Args),
    Table(table::Args),
    Theories(theories::Args),
    Tptp(import::TptpArgs),
    /// Run the language server that editors start, on standard input and output
    #[cfg(feature = "lsp")]
    Lsp {
        /// Accepted because some editors pass it
        #[arg(long, hide = true)]
        stdio: bool,
    },
    Merge(merge::Args),
    #[cfg(feature = "neural")]
    #[command(flatten)]
    Neural(neural::Command),
    /// Print a completion script for a shell
    Completions {
        /// The shell that will read it
        shell: clap_complete::Shell,
    },
}

impl Command {
    fn run(self) -> Result<Status> {
        match self {
            Self::Check(args) => check::run(&args),
            Self::Audit(args) => audit::run(&args),
            Self::Explain(args) => explain::run(&args),
            Self::Compare(args) => compare::run(&args),
            Self::Weight(args) => weight::run(&args),
            Self::Coherence(args) => coherence::run(&args),
            Self::Repair(args) => repair::run(&args),
            Self::Prove(args) => prove::run(&args),
            Self::Import(args) => import::run(&args),
            Self::Suggest(args) => suggest::run(&args),
            Self::Tptp(args) => import::tptp(&args),
            Self::Lint(args) => lint::run(&args),
            Self::Entails(args) => entails::run(&args),
            Self::Models(args) => models::run(&args),
            Self::Test(args) => test::run(&args),
            Self::Table(args) => table::run(&args),
            Self::Theories(args) => theories::run(&args),
            #[cfg(feature = "lsp")]
            Self::Lsp { .. } => super::lsp::serve().map(|was_shut_down| Some(was_shut_down).into()),
            Self::Merge(args) => merge::run(&args),
            #[cfg(feature = "neural")]
            Self::Neural(command) => command.run(),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "congruo", &mut script);
                output::print(&String::from_utf8_lossy(&script))?;
                Ok(Status::Done)
            }
        }
    }
}

/// Its progress bar is cleared when it is dropped, which must come before anything is printed.
fn context(title: &str) -> Context {
    Context {
        title: title.to_owned(),
        monitor: progress::monitor(),
    }
}

/// Every command with its options.
pub(super) fn definition() -> clap::Command {
    overview::grouped(Cli::command())
}

fn command_name(args: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> Option<String> {
    Some(
        Cli::command()
            .try_get_matches_from(args)
            .ok()?
            .subcommand_name()?
            .to_owned(),
    )
}

/// The variables that a command which trains should be started with, and that are not set.
///
/// Only the environment reaches candle's threads. Its pool spins, and the cells of a study would
/// queue for it. Without a count for rayon, which is given its own default here, candle reads
/// /proc/cpuinfo at every matrix product.
#[doc(hidden)]
pub fn environment(
    args: impl IntoIterator<Item = impl Into<OsString> + Clone>,
) -> Vec<(&'static str, String)> {
    if !matches!(
        command_name(args).as_deref(),
        Some("study" | "train" | "transfer")
    ) {
        return Vec::new();
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let wanted = [("CANDLE_NUM_THREADS", 1), ("RAYON_NUM_THREADS", cores)].into_iter();
    wanted
        .filter(|(name, _)| std::env::var_os(name).is_none())
        .map(|(name, count)| (name, count.to_string()))
        .collect()
}

/// Runs the command line, whose first item is the program's name, and gives its exit status.
pub fn run(args: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    let mut definition = definition();
    let parsed = definition
        .try_get_matches_from_mut(args)
        .and_then(|matches| Ok((Cli::from_arg_matches(&matches)?, matches)));
    let (cli, matches) = match parsed {
        Ok(parsed) => parsed,
        Err(error) => {
            _ = error.print();
            return if error.use_stderr() { BAD_INPUT } else { 0 };
        }
    };

    let (name, matches) = matches.subcommand().expect("a subcommand is required");
    let definition = definition
        .find_subcommand(name)
        .expect("the subcommand has just been parsed");
    let outcome = files::check(definition, matches, Vec::new())
        .and_then(|()| thread_pool(cli.threads.map_or(0, usize::from)))
        .and_then(|pool| pool.install(|| cli.command.run()));
    match outcome {
        Ok(status) => status as u8,
        Err(error) => {
            output::complain("error", &error.to_string());
            if error.kind() == ErrorKind::Interrupted {
                INTERRUPTED
            } else {
                BAD_INPUT
            }
        }
    }
}
