//! The paper's five claims, each judged by a fixed rule.

use std::fmt;

use serde::Serialize;

use super::design::Decoder;
use super::numbers::{estimate, interval, signed};
use super::paper;
use super::results::{LEAST_SEEDS, Results};
use super::row::{LOSSES, Row};
use super::statistics::{Estimate, contrast, extremes, mean, permutation_test};

/// A difference in held-out accuracy that matters.
const MARGIN: f64 = 0.05;

/// A rank correlation beyond this predicts.
const STRONG: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Reproduced,
    NotReproduced,
    Unclear,
}

impl Verdict {
    fn of(holds: bool, fails: bool) -> Self {
        match (holds, fails) {
            (true, _) => Self::Reproduced,
            (_, true) => Self::NotReproduced,
            _ => Self::Unclear,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["reproduced", "not reproduced", "unclear"][*self as usize])
    }
}

#[derive(Debug, Serialize)]
pub struct Claim {
    pub claim: &'static str,
    /// The claim for a reader who does not know the paper.
    #[serde(skip)]
    pub plainly: &'static str,
    pub verdict: Verdict,
    /// The effect that decides the verdict, with its interval.
    pub effect: String,
    pub evidence: Vec<String>,
    pub rule: String,
}

struct Finding {
    verdict: Verdict,
    effect: String,
    evidence: Vec<String>,
}

/// A claim of the paper, and how it is judged.
struct Criterion {
    claim: &'static str,
    plainly: &'static str,
    /// Gives `None` if a measure does not vary.
    find: fn(&Results) -> Option<Finding>,
    rule: String,
}

impl Finding {
    fn unclear(reason: String) -> Self {
        Self {
            verdict: Verdict::Unclear,
            effect: reason.clone(),
            evidence: vec![reason],
        }
    }
}

pub fn judge(results: &Results) -> Vec<Claim> {
    let whole = results.whole();

    let judged = |criterion: Criterion| {
        let finding = match &whole {
            Some(grid) => (criterion.find)(grid).unwrap_or_else(|| {
                Finding::unclear("A measure is the same in every run.".to_owned())
            }),
            None => Finding::unclear(format!(
                "A verdict needs the whole grid, with at least {LEAST_SEEDS} seeds."
            )),
        };

        Claim {
            claim: criterion.claim,
            plainly: criterion.plainly,
            verdict: finding.verdict,
            effect: finding.effect,
            evidence: finding.evidence,
            rule: criterion.rule,
        }
    };
    criteria().map(judged).into()
}

fn criteria() -> [Criterion; 5] {
    [
        Criterion {
            claim: "DC transfers best",
            plainly: "DC is the most accurate on the four relations that are never taught on the \
                      blocks",
            find: transfers_best,
            rule: "It holds if DC's lead in held-out accuracy is clearly above 0 against every \
                   other decoder, where each seed gives one mean over β. It fails if one lead is \
                   clearly below 0."
                .to_owned(),
        },
        Criterion {
            claim: "DC is the most coherent",
            plainly: "DC's beliefs break the rules of order least, in the worse of the two \
                      domains",
            find: most_coherent,
            rule: "It holds if every other decoder's aggregate loss is clearly above DC's, each \
                   at its best β and by the ratio of geometric means. It fails if one is clearly \
                   below."
                .to_owned(),
        },
        Criterion {
            claim: "DC alone is insensitive to β",
            plainly: "DC, and no other decoder, does equally well however hard the embeddings of \
                      digits are compressed (β)",
            find: alone_insensitive,
            rule: format!(
                "A decoder is sensitive if β moves its mean held-out accuracy by over \
                 {MARGIN}, with p < 0.05 in a permutation test. It is insensitive if the gap \
                 between any two values of β is clearly under {MARGIN}. The claim fails if DC \
                 is sensitive or another is insensitive."
            ),
        },
        Criterion {
            claim: "Source accuracy does not predict transfer",
            plainly: "Accuracy on the digits does not tell which model will do well on the \
                      blocks",
            find: accuracy_misleads,
            rule: format!(
                "It holds if Spearman's ρ is clearly below {STRONG}, and fails if it is \
                 clearly above."
            ),
        },
        Criterion {
            claim: "Consistency under interpolation predicts transfer, with ρ near −0.75",
            plainly: "How far a model breaks the rules at points between the digits' embeddings \
                      does tell, and strongly",
            find: interpolation_predicts,
            rule: format!(
                "It holds if, for each of the three losses that the paper singles out, ρ is \
                 clearly below −{STRONG} and its interval reaches the paper's. It fails if \
                 all three are clearly weaker than the paper's."
            ),
        },
    ]
}

const RIVALS: &[Decoder] = Decoder::ALL.split_at(1).1;

/// The verdict on DC's being ahead of every rival, where `level` is a tie. Also the rival that may
/// be nearest.
fn ahead(leads: &[Estimate], level: f64) -> Option<(Verdict, Decoder, Estimate)> {
    let (&rival, &least) = RIVALS
        .iter()
        .zip(leads)
        .min_by(|a, b| a.1.low.total_cmp(&b.1.low))?;
    Some((
        Verdict::of(
            least.low > level,
            leads.iter().any(|lead| lead.high < level),
        ),
        rival,
        least,
    ))
}

fn difference(first: Vec<f64>, second: Vec<f64>) -> Option<Estimate> {
    contrast(&[(1.0, first), (-1.0, second)])
}

fn transfers_best(results: &Results) -> Option<Finding> {
    // The runs of one seed start from the same weights, so they count as one.
    let seeds = |decoder| results.by_seed(decoder, Row::held_out);
    let overall = |decoder| mean(&seeds(decoder));

    let mut leads = Vec::new();
    let mut evidence = vec![format!(
        "DC has a mean held-out accuracy of {:.3}.",
        overall(Decoder::Dc)
    )];
    for &rival in RIVALS {
        let lead = difference(seeds(Decoder::Dc), seeds(rival))?;
        evidence.push(format!(
            "{} has {:.3}: DC's lead is {}.",
            rival.title(),
            overall(rival),
            estimate(lead, 3)
        ));
        leads.push(lead);
    }

    let (verdict, rival, lead) = ahead(&leads, 0.0)?;
    let effect = format!(
        "DC's least certain lead is {}, over {}.",
        estimate(lead, 3),
        rival.title()
    );
    Some(Finding {
        verdict,
        effect,
        evidence,
    })
}

fn most_coherent(results: &Results) -> Option<Finding> {
    let logs = |losses: &[f64]| {
        losses
            .iter()
            .map(|loss| loss.max(f64::MIN_POSITIVE).ln())
            .collect()
    };
    let times =
        |theirs: &[f64], own: &[f64]| Some(difference(logs(theirs), logs(own))?.map(f64::exp));
    let in_paper = |rival| paper::coherence(rival)[0].0 / paper::coherence(Decoder::Dc)[0].0;

    let (beta, own) = results.least(Decoder::Dc, Row::aggregate)?;
    let mut ratios = Vec::new();

    let mut evidence = vec![format!(
        "DC has an aggregate loss of {:.2} at β = {beta}.",
        mean(&own)
    )];
    for &rival in RIVALS {
        let (beta, losses) = results.least(rival, Row::aggregate)?;
        let ratio = times(&losses, &own)?;
        evidence.push(format!(
            "{} has {:.2} at β = {beta}. Its geometric mean is {} times DC's.",
            rival.title(),
            mean(&losses),
            estimate(ratio, 2)
        ));
        ratios.push(ratio);
    }

    let (verdict, rival, ratio) = ahead(&ratios, 1.0)?;
    let effect = format!(
        "{}'s loss is {} times DC's, by geometric means. The paper has {:.1}.",
        rival.title(),
        estimate(ratio, 2),
        in_paper(rival)
    );
    Some(Finding {
        verdict,
        effect,
        evidence,
    })
}

/// Whether β moves a decoder's held-out accuracy.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sensitivity {
    Sensitive,
    Insensitive,
    Undecided,
}

/// How β bears on one decoder.
struct BetaEffect {
    sensitivity: Sensitivity,
    /// The held-out accuracy at its best β, less that at its worst.
    widest_gap: Estimate,
    evidence: String,
}

fn beta_effect(results: &Results, decoder: Decoder) -> Option<BetaEffect> {
    let betas = results.betas();
    let accuracies: Vec<Vec<f64>> = betas
        .iter()
        .map(|&beta| results.values(decoder, beta, Row::held_out))
        .collect();
    let p = permutation_test(&accuracies);

    let mut ranked: Vec<_> = betas.iter().zip(accuracies).collect();
    ranked.sort_by(|a, b| mean(&a.1).total_cmp(&mean(&b.1)));
    let worst = ranked.first()?;
    let best = ranked.last()?;
    let widest_gap = difference(best.1.clone(), worst.1.clone())?;

    let mut gaps_are_narrow = true;
    for (place, (_, better)) in ranked.iter().enumerate() {
        for (_, worse) in &ranked[..place] {
            gaps_are_narrow &= difference(better.clone(), worse.clone())?.high < MARGIN;
        }
    }

    let (sensitivity, word) = if widest_gap.value > MARGIN && p < 0.05 {
        (Sensitivity::Sensitive, "sensitive")
    } else if gaps_are_narrow {
        (Sensitivity::Insensitive, "insensitive")
    } else {
        (Sensitivity::Undecided, "undecided")
    };
    let [from, to] =
        [worst, best].map(|(beta, values)| format!("{:.3} at β = {beta}", mean(values)));
    let title = decoder.title();
    Some(BetaEffect {
        sensitivity,
        widest_gap,
        evidence: format!("{title} is {word}: from {from} to {to}, p = {p:.4}."),
    })
}

fn alone_insensitive(results: &Results) -> Option<Finding> {
    let effects: Vec<BetaEffect> = Decoder::ALL
        .into_iter()
        .map(|decoder| beta_effect(results, decoder))
        .collect::<Option<_>>()?;
    let (own, others) = effects.split_first()?;
    let others_that_are = |kind| {
        others
            .iter()
            .filter(|other| other.sensitivity == kind)
            .count()
    };

    let steady_rivals = others_that_are(Sensitivity::Insensitive);
    let fails = own.sensitivity == Sensitivity::Sensitive || steady_rivals > 0;
    let holds = own.sensitivity == Sensitivity::Insensitive
        && others_that_are(Sensitivity::Sensitive) == others.len();

    let effect = format!(
        "DC's best β leads its worst by {}. Insensitive among the other four: {steady_rivals}.",
        estimate(own.widest_gap, 3)
    );
    Some(Finding {
        verdict: Verdict::of(holds, fails),
        effect,
        evidence: effects.into_iter().map(|effect| effect.evidence).collect(),
    })
}

/// How well a measure predicts the held-out accuracy: in words, and as an estimate.
fn prediction(results: &Results, measure: impl Fn(&Row) -> f64) -> Option<(String, Estimate)> {
    let found = results.predicts(&measure)?;
    let [low, high] = found.interval?;
    let mut text = format!(
        "ρ = {} {}",
        signed(found.value, 2),
        interval([low, high], 2)
    );
    // Five decoders are few, and one of them may carry the whole correlation.
    let without = |decoder| {
        Some((
            decoder,
            results
                .only(|cell| cell.decoder != decoder)
                .predicts(&measure)?
                .value,
        ))
    };
    let shift = |(_, value): &(Decoder, f64)| (value - found.value).abs();
    if let Some((decoder, value)) = Decoder::ALL
        .into_iter()
        .filter_map(without)
        .max_by(|a, b| shift(a).total_cmp(&shift(b)))
    {
        text += &format!(
            ", and {} without {}, which moves it most",
            signed(value, 2),
            decoder.title()
        );
    }
    Some((
        text,
        Estimate {
            value: found.value,
            low,
            high,
        },
    ))
}

fn accuracy_misleads(results: &Results) -> Option<Finding> {
    let (text, rho) = prediction(results, Row::source_accuracy)?;
    let range = |measure: fn(&Row) -> f64| extremes(results.grid().map(measure));
    let [least, most] = range(Row::source_accuracy);
    let [worst, best] = range(Row::held_out);
    let evidence = vec![
        format!("Source accuracy against held-out accuracy: {text}."),
        format!(
            "Source accuracy runs from {least:.3} to {most:.3}, and held-out accuracy from \
             {worst:.3} to {best:.3}."
        ),
    ];
    let effect = format!("The rank correlation is {}.", estimate(rho, 2));
    Some(Finding {
        verdict: Verdict::of(rho.high < STRONG, rho.low > STRONG),
        effect,
        evidence,
    })
}

fn interpolation_predicts(results: &Results) -> Option<Finding> {
    let mut holds = true;
    let mut fails = true;
    let mut evidence = Vec::new();
    let mut effect = None;
    for (loss, paper) in paper::SPEARMAN[1].into_iter().enumerate().take(3) {
        let measure = |row: &Row| row.source.losses[1][loss];
        let (text, rho) = prediction(results, measure)?;
        let in_paper = format!("The paper has {}.", signed(paper, 2));
        holds &= rho.high < -STRONG && rho.low <= paper;
        fails &= rho.low > paper;

        evidence.push(format!("{}: {text}. {in_paper}", LOSSES[loss].1));
        effect.get_or_insert(format!(
            "The rank correlation is {}. {in_paper}",
            estimate(rho, 2)
        ));
    }
    Some(Finding {
        verdict: Verdict::of(holds, fails),
        effect: effect?,
        evidence,
    })
}

#[cfg(test)]
mod tests;
