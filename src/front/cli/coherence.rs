//! `congruo coherence`.

use std::fmt::Write;

use super::args::TheoryArgs;
use super::data::DataArgs;
use super::gate::{further, reporting_errors};
use super::output::{LongOutputArgs, Table, rows_shown, warn};
use super::weight::verdict;
use super::{Status, context};
use crate::Result;
use crate::base::text::{figure, printable, range, thousands};
use crate::front::request::weight::CoherenceRequest;
use crate::gate::Figure;
use crate::weight::{Coherence, Weakest};

/// Find how consistent a model stays across domains: the proxy and the true ε of the weakest
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    theory: TheoryArgs,

    /// The beliefs on each domain: one file or folder for each
    #[arg(required = true)]
    data: Vec<String>,

    #[command(flatten)]
    request: CoherenceRequest,

    #[command(flatten)]
    reading: DataArgs,

    #[command(flatten)]
    output: LongOutputArgs,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    reporting_errors(&args.request.gate, &args.theory.theory, || {
        let theories = args.theory.load()?;
        let domains = args
            .reading
            .read_each(&theories, &args.data, args.request.by.as_deref())?;
        let domains: Vec<_> = domains.collect::<Result<_>>()?;
        let found = args
            .request
            .run(&theories.chosen, &domains, &context(&args.theory.theory))?;

        args.output.emit(&found, || {
            render(&found, args.request.counting.epsilon, args.output.all)
        })?;
        warn_of_domains(&found);
        Ok(found.gate.as_ref().into())
    })
}

fn warn_of_domains(found: &Coherence) {
    for ((name, check), weight) in found
        .names
        .iter()
        .zip(&found.structures)
        .zip(&found.overall.weights)
    {
        let placed = |message: &String| format!("{name}: {message}");
        let further = weight
            .warnings
            .iter()
            .filter(|warning| !check.warnings.contains(warning));
        let warnings: Vec<String> = check.warnings.iter().chain(further).map(placed).collect();
        warn(
            &check.notes.iter().map(placed).collect::<Vec<_>>(),
            &warnings,
        );
    }
}

fn render(found: &Coherence, threshold: Option<f64>, all: bool) -> String {
    let Coherence { overall, names, .. } = found;
    let by_truth = |figures: &Weakest| figures.weakest.map_or("not known", |index| &names[index]);
    let (loss, proxy) = (figure(overall.loss), figure(overall.proxy_epsilon));
    let mut out = format!(
        "loss {loss}, proxy ε {proxy}, weakest: {}\n",
        printable(&names[overall.weakest_by_proxy])
    );
    let kind = if overall.epsilon.is_some() {
        "exact"
    } else {
        "bounded"
    };
    _ = writeln!(
        out,
        "true ε {} ({kind}), weakest: {}",
        range(overall.epsilon_bounds),
        printable(by_truth(overall))
    );
    out +=
        &(verdict(found.verdict, threshold) + &further(found.gate.as_ref(), Figure::Epsilon, all));

    let mut domains = Table::new(&["domain", "loss", "proxy ε", "true ε", "ln Γ"], 1);
    for ((name, check), weight) in names.iter().zip(&found.structures).zip(&overall.weights) {
        let [epsilon, ln_weight] = [weight.epsilon_bounds, weight.ln_weight_bounds].map(range);
        domains.row([
            name.clone(),
            figure(check.loss),
            figure(check.proxy_epsilon),
            epsilon,
            ln_weight,
        ]);
    }
    let mut groups = Table::new(
        &[
            "group",
            "weakest by proxy",
            "by true ε",
            "loss",
            "proxy ε",
            "true ε",
        ],
        3,
    );
    let (mut shown, mut rest): (Vec<_>, _) = (found.groups.iter().collect(), String::new());
    let most = rows_shown(shown.len(), all);
    if most < shown.len() {
        rest = format!(
            "These are the weakest {} of {} groups; --all prints every one.\n",
            most,
            thousands(shown.len() as u128)
        );
        shown.sort_by(|a, b| b.coherence.loss.total_cmp(&a.coherence.loss));
        shown.truncate(most);
    }
    for group in shown {
        let figures = &group.coherence;
        let [loss, proxy] = [figures.loss, figures.proxy_epsilon].map(figure);
        let by_proxy = &names[figures.weakest_by_proxy];
        groups.row([
            &group.name,
            by_proxy,
            by_truth(figures),
            &loss,
            &proxy,
            &range(figures.epsilon_bounds),
        ]);
    }
    format!("{out}\n{domains}\n{groups}{rest}")
}
