//! `congruo coherence`.

use std::fmt::Write;

use super::Status;
use super::args::TheoryArgs;
use super::check::ScoringArgs;
use super::data::DataArgs;
use super::gate::{GateArgs, further};
use super::output::{OutputArgs, Table, warn, write};
use super::scores::ROWS;
use super::weight::{CountingArgs, verdict};
use crate::base::text::{figure, printable, range, thousands};
use crate::data::io::{Content, Destination};
use crate::front::ci::{Findings, Reports};
use crate::front::page;
use crate::gate::{Figure, Limits};
use crate::tasks::weight::{Coherence, CoherenceOptions, Weakest, coherence};
use crate::{Beliefs, Error, Result, SoftStructure};

/// Find how consistent a model stays across domains: the proxy and the true ε of the weakest
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    theory: TheoryArgs,

    /// The beliefs on each domain: one file or folder for each
    #[arg(required = true)]
    data: Vec<String>,

    /// Take one domain for each value of this column, and not for each file
    #[arg(long, value_name = "COLUMN")]
    by: Option<String>,

    #[command(flatten)]
    counting: CountingArgs,

    #[command(flatten)]
    gate: GateArgs,
    #[command(flatten)]
    scoring: ScoringArgs,

    #[command(flatten)]
    reading: DataArgs,

    #[command(flatten)]
    output: OutputArgs,

    /// Also write a page that works offline
    #[arg(long, value_name = "FILE", value_parser = Content::Page)]
    html: Option<Destination>,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    args.gate.run(&args.theory.theory, |reports| weigh(args, reports))
}

fn weigh(args: &Args, reports: &Reports) -> Result<Status> {
    let theories = args.scoring.load(&args.theory)?;
    let (chosen, limits) = (&theories.chosen, args.gate.limits(None));
    let read = |source: &String| Ok((source.clone(), args.reading.read(&theories, std::slice::from_ref(source))?));
    let domains: Vec<(String, Beliefs<'_>)> = match &args.by {
        Some(column) => args.reading.read_split(&theories, &args.data, column)?,
        None if args.data.len() < 2 => {
            return Err(Error::usage("coherence needs two or more structures")
                .help("give one DATA for each domain, or split a table with --by COLUMN"));
        }
        None => args.data.iter().map(read).collect::<Result<_>>()?,
    };
    let structures: Vec<_> =
        domains.iter().map(|(name, beliefs)| (name.as_str(), beliefs as &dyn SoftStructure)).collect();
    let check = args.scoring.options(limits);
    let found = coherence(
        chosen,
        &structures,
        &CoherenceOptions { weight: args.counting.options(check.seed, Limits::default()), check },
    )?;
    reports.write(&args.theory.theory, &Findings::of_several(found.gate.as_ref(), &found.names, &found.structures))?;
    if let Some(path) = &args.html {
        let draw = |((_, beliefs), check): (&(String, Beliefs<'_>), _)| {
            page::Pictures::new(chosen, beliefs, check, &args.scoring.options(limits))
        };
        let pictures = domains.iter().zip(&found.structures).map(draw).collect::<Result<Vec<_>>>()?;
        write(path, &html(&args.theory.theory, &found, &pictures))?;
    }
    args.output.emit(&found, || render(&found, args.counting.epsilon, args.gate.all))?;
    for ((name, check), weight) in found.names.iter().zip(&found.structures).zip(&found.overall.weights) {
        let placed = |message: &String| format!("{name}: {message}");
        let warnings = check.warnings.iter().chain(weight.warnings.iter().filter(|own| !check.warnings.contains(own)));
        warn(&check.notes.iter().map(placed).collect::<Vec<_>>(), &warnings.map(placed).collect::<Vec<_>>());
    }
    Ok(found.gate.as_ref().into())
}

fn html(theory: &str, found: &Coherence, pictures: &[page::Pictures]) -> String {
    let Coherence { overall, names, structures, .. } = found;
    let headline = match &found.gate {
        Some(gate) => gate.headline(),
        None => format!("The weakest domain by the proxy is {}", names[overall.weakest_by_proxy]),
    };
    let mut figures = vec![
        (figure(overall.loss), "largest loss"),
        (figure(overall.proxy_epsilon), "proxy ε"),
        (range(overall.epsilon_bounds), "true ε"),
    ];
    figures.extend(overall.weakest.map(|index| (names[index].clone(), "weakest by true ε")));
    let parts: Vec<_> = names
        .iter()
        .zip(structures)
        .zip(pictures)
        .map(|((name, check), pictures)| (name.as_str(), check, pictures))
        .collect();
    let good = found.gate.as_ref().and_then(|gate| gate.outcome.passed());
    page::several(
        "coherence",
        theory,
        &page::Verdict { good, headline, figures },
        found.gate.as_ref(),
        &parts,
        [&[], &[]],
    )
}

fn render(found: &Coherence, threshold: Option<f64>, all: bool) -> String {
    let Coherence { overall, names, .. } = found;
    let by_truth = |figures: &Weakest| figures.weakest.map_or("not known", |index| &names[index]);
    let (loss, proxy) = (figure(overall.loss), figure(overall.proxy_epsilon));
    let mut out = format!("loss {loss}, proxy ε {proxy}, weakest: {}\n", printable(&names[overall.weakest_by_proxy]));
    let kind = if overall.epsilon.is_some() { "exact" } else { "bounded" };
    _ = writeln!(out, "true ε {} ({kind}), weakest: {}", range(overall.epsilon_bounds), printable(by_truth(overall)));
    out += &(verdict(found.verdict, threshold) + &further(found.gate.as_ref(), Figure::Epsilon, all));

    let mut domains = Table::new(&["domain", "loss", "proxy ε", "true ε", "ln Γ"], 1);
    for ((name, check), weight) in names.iter().zip(&found.structures).zip(&overall.weights) {
        let [epsilon, ln_weight] = [weight.epsilon_bounds, weight.ln_weight_bounds].map(range);
        domains.row([name.clone(), figure(check.loss), figure(check.proxy_epsilon), epsilon, ln_weight]);
    }
    let mut groups = Table::new(&["group", "weakest by proxy", "by true ε", "loss", "proxy ε", "true ε"], 3);
    let (mut shown, mut rest): (Vec<_>, _) = (found.groups.iter().collect(), String::new());
    if !all && shown.len() > ROWS.0 {
        rest = format!(
            "These are the weakest {} of {} groups; --all prints every one.\n",
            ROWS.1,
            thousands(shown.len() as u128)
        );
        shown.sort_by(|a, b| b.coherence.loss.total_cmp(&a.coherence.loss));
        shown.truncate(ROWS.1);
    }
    for group in shown {
        let figures = &group.coherence;
        let [loss, proxy] = [figures.loss, figures.proxy_epsilon].map(figure);
        let by_proxy = &names[figures.weakest_by_proxy];
        groups.row([&group.name, by_proxy, by_truth(figures), &loss, &proxy, &range(figures.epsilon_bounds)]);
    }
    format!("{out}\n{domains}\n{groups}{rest}")
}
