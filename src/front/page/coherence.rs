//! The page of `coherence`.

use super::{Changes, Pictures, Verdict, several};
use crate::base::text::{figure, range};
use crate::weight::Coherence;

pub(crate) fn coherence(theory: &str, found: &Coherence, pictures: &[Pictures]) -> String {
    let Coherence {
        overall,
        names,
        structures,
        ..
    } = found;

    let headline = match &found.gate {
        Some(gate) => gate.headline(),
        None => format!(
            "The weakest domain by the proxy is {}",
            names[overall.weakest_by_proxy]
        ),
    };
    let mut figures = vec![
        (figure(overall.loss), "largest loss"),
        (figure(overall.proxy_epsilon), "proxy ε"),
        (range(overall.epsilon_bounds), "true ε"),
    ];
    figures.extend(
        overall
            .weakest
            .map(|index| (names[index].clone(), "weakest by true ε")),
    );
    let good = found.gate.as_ref().and_then(|gate| gate.outcome.passed());
    let verdict = Verdict {
        good,
        headline,
        figures,
    };

    let parts: Vec<_> = names
        .iter()
        .zip(structures)
        .zip(pictures)
        .map(|((name, check), pictures)| (name.as_str(), check, pictures))
        .collect();
    several(
        "coherence",
        theory,
        &verdict,
        found.gate.as_ref(),
        &parts,
        Changes::default(),
    )
}
