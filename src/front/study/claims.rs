//! The paper's five claims, each judged by a fixed rule.

use std::fmt;

use serde::Serialize;

use super::confirmation::Confirmation;
use super::design::{BEST_DC, BEST_NN, Decoder, WORST_DC};
use super::numbers::{estimate, interval, signed};
use super::paper;
use super::results::{LEAST_SEEDS, Results};
use super::row::{LOSSES, Row};
use super::statistics::{Estimate, contrast, extremes, mean, permutation_test, spearman};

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

type Second<'a> = Option<Confirmation<'a>>;

/// A claim of the paper, and how it is judged.
struct Criterion {
    claim: &'static str,
    plainly: &'static str,
    /// Gives `None` if a measure does not vary.
    find: fn(&Results, Second<'_>) -> Option<Finding>,
    rule: String,
    /// What the second round adds to the rule.
    second_rule: &'static str,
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
    let second = Confirmation::of(results);

    let judged = |criterion: Criterion| {
        let finding = match &whole {
            Some(grid) => (criterion.find)(grid, second).unwrap_or_else(|| {
                Finding::unclear("A measure is the same in every run.".to_owned())
            }),
            None => Finding::unclear(format!(
                "A verdict needs the whole grid, with at least {LEAST_SEEDS} seeds."
            )),
        };
        let rule = match second {
            Some(_) => format!("{} {}", criterion.rule, criterion.second_rule),
            None => criterion.rule,
        };

        Claim {
            claim: criterion.claim,
            plainly: criterion.plainly,
            verdict: finding.verdict,
            effect: finding.effect,
            evidence: finding.evidence,
            rule,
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
            second_rule: "Against NN, the second round decides, with each at the β that was its \
                          best in the grid.",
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
            second_rule: "Against NN, the second round decides, and the claim also fails if NN's \
                          ratio is clearly below the paper's and not clearly above 1.",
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
            second_rule: "It also fails if, in the second round, DC is clearly better at β = 8 \
                          than at β = 1.",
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
            second_rule: "The interval over seeds decides. That rule came with the second round, \
                          after these runs had been seen.",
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
            second_rule: "The grid decides.",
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

fn transfers_best(results: &Results, second: Second<'_>) -> Option<Finding> {
    // The runs of one seed start from the same weights, so they count as one.
    let seeds = |decoder| results.by_seed(decoder, Row::held_out);
    let overall = |decoder| mean(&seeds(decoder));

    let mut leads = Vec::new();
    let mut evidence = vec![format!(
        "DC has a mean held-out accuracy of {:.3}.",
        overall(Decoder::Dc)
    )];
    for &rival in RIVALS {
        let mut lead = difference(seeds(Decoder::Dc), seeds(rival))?;
        evidence.push(format!(
            "{} has {:.3}: DC's lead is {}.",
            rival.title(),
            overall(rival),
            estimate(lead, 3)
        ));
        if let (Decoder::Nn, Some(second)) = (rival, second) {
            let [own, theirs] =
                [BEST_DC, BEST_NN].map(|setting| second.values(setting, Row::held_out));
            let means = format!(
                "DC has {:.3} at β = 8, and NN {:.3} at β = 12",
                mean(&own),
                mean(&theirs)
            );
            lead = difference(own, theirs)?;
            evidence.push(format!(
                "In the second round {means}: DC's lead is {}.",
                estimate(lead, 3)
            ));
        }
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

fn most_coherent(results: &Results, second: Second<'_>) -> Option<Finding> {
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
    let mut falls_short = false;
    let mut evidence = vec![format!(
        "DC has an aggregate loss of {:.2} at β = {beta}.",
        mean(&own)
    )];
    for &rival in RIVALS {
        let (beta, losses) = results.least(rival, Row::aggregate)?;
        let mut ratio = times(&losses, &own)?;
        evidence.push(format!(
            "{} has {:.2} at β = {beta}: {} times DC's.",
            rival.title(),
            mean(&losses),
            estimate(ratio, 2)
        ));
        if let (Decoder::Nn, Some(second)) = (rival, second) {
            let [own, losses] =
                [BEST_DC, BEST_NN].map(|setting| second.values(setting, Row::aggregate));
            ratio = times(&losses, &own)?;
            falls_short = ratio.low <= 1.0 && ratio.high < in_paper(rival);
            evidence.push(format!(
                "In the second round DC has {:.2} at β = 8, and NN {:.2} at β = 12: {} times DC's.",
                mean(&own),
                mean(&losses),
                estimate(ratio, 2)
            ));
        }
        ratios.push(ratio);
    }

    let (verdict, rival, ratio) = ahead(&ratios, 1.0)?;
    let effect = format!(
        "{}'s loss is {} times DC's. The paper has {:.1}.",
        rival.title(),
        estimate(ratio, 2),
        in_paper(rival)
    );
    Some(Finding {
        verdict: if falls_short {
            Verdict::NotReproduced
        } else {
            verdict
        },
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

/// A decoder's sensitivity to β, and the evidence for it in words.
fn sensitivity(results: &Results, decoder: Decoder) -> Option<(Sensitivity, String)> {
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

    let mut gaps_are_narrow = true;
    for (place, (_, better)) in ranked.iter().enumerate() {
        for (_, worse) in &ranked[..place] {
            gaps_are_narrow &= difference(better.clone(), worse.clone())?.high < MARGIN;
        }
    }

    let (found, word) = if mean(&best.1) - mean(&worst.1) > MARGIN && p < 0.05 {
        (Sensitivity::Sensitive, "sensitive")
    } else if gaps_are_narrow {
        (Sensitivity::Insensitive, "insensitive")
    } else {
        (Sensitivity::Undecided, "undecided")
    };
    let [from, to] =
        [worst, best].map(|(beta, values)| format!("{:.3} at β = {beta}", mean(values)));
    let title = decoder.title();
    Some((
        found,
        format!("{title} is {word}: from {from} to {to}, p = {p:.4}."),
    ))
}

fn alone_insensitive(results: &Results, second: Second<'_>) -> Option<Finding> {
    let (sensitivities, mut evidence): (Vec<Sensitivity>, Vec<String>) = Decoder::ALL
        .into_iter()
        .map(|decoder| sensitivity(results, decoder))
        .collect::<Option<_>>()?;

    let [low, high] = [WORST_DC, BEST_DC].map(|setting @ (decoder, beta)| match second {
        Some(second) => second.values(setting, Row::held_out),
        None => results.values(decoder, beta, Row::held_out),
    });
    let means = format!(
        "from {:.3} at β = 1 to {:.3} at β = 8",
        mean(&low),
        mean(&high)
    );
    let gain = difference(high, low)?;
    evidence.extend(second.map(|_| {
        format!(
            "In the second round DC goes {means}: a gain of {}.",
            estimate(gain, 3)
        )
    }));

    let (&own, others) = sensitivities.split_first()?;
    let fails = own == Sensitivity::Sensitive
        || others.contains(&Sensitivity::Insensitive)
        || second.is_some() && gain.low > 0.0;
    let holds = !fails
        && own == Sensitivity::Insensitive
        && others.iter().all(|&other| other == Sensitivity::Sensitive);

    let effect = format!(
        "From β = 1 to β = 8, DC's accuracy gains {}.",
        estimate(gain, 3)
    );
    Some(Finding {
        verdict: Verdict::of(holds, fails),
        effect,
        evidence,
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

/// The same for these settings alone: each seed gives one ρ, and they are averaged by Fisher's z.
fn repeated(results: &Results, measure: impl Fn(&Row) -> f64) -> Option<(String, Estimate)> {
    let within = |seed| {
        spearman(
            results
                .arm(super::Arm::Grid)
                .filter(|row| row.cell.seed == seed)
                .map(|row| [measure(row), row.held_out()]),
        )
    };
    let each: Vec<f64> = results
        .seeds()
        .into_iter()
        .map(within)
        .collect::<Option<_>>()?;
    // A perfect correlation has no finite z.
    let found = contrast(&[(
        1.0,
        each.iter()
            .map(|rho| rho.clamp(-0.9999, 0.9999).atanh())
            .collect(),
    )])?
    .map(f64::tanh);
    let each = Vec::from_iter(each.into_iter().map(|rho| signed(rho, 2))).join(", ");
    Some((
        format!(
            "Within single seeds ρ is {each}, which makes {}.",
            estimate(found, 2)
        ),
        found,
    ))
}

fn accuracy_misleads(results: &Results, second: Second<'_>) -> Option<Finding> {
    let (text, mut rho) = prediction(results, Row::source_accuracy)?;
    let range = |measure: fn(&Row) -> f64| extremes(results.arm(super::Arm::Grid).map(measure));
    let ([least, most], [worst, best]) = (range(Row::source_accuracy), range(Row::held_out));
    let mut evidence = vec![
        format!("Source accuracy against held-out accuracy: {text}."),
        format!(
            "Source accuracy runs from {least:.3} to {most:.3}, and held-out accuracy from \
             {worst:.3} to {best:.3}."
        ),
    ];
    if let Some((text, found)) = second.and_then(|_| repeated(results, Row::source_accuracy)) {
        evidence.push(text);
        rho = found;
    }
    let effect = format!("The rank correlation is {}.", estimate(rho, 2));
    Some(Finding {
        verdict: Verdict::of(rho.high < STRONG, rho.low > STRONG),
        effect,
        evidence,
    })
}

fn interpolation_predicts(results: &Results, _: Second<'_>) -> Option<Finding> {
    let mut holds = true;
    let mut fails = true;
    let mut evidence = Vec::new();
    let mut effect = None;
    for (loss, paper) in paper::SPEARMAN[1].into_iter().enumerate().take(3) {
        let measure = |row: &Row| row.source.losses[1][loss];
        let ((text, rho), in_paper) = (
            prediction(results, measure)?,
            format!("The paper has {}.", signed(paper, 2)),
        );
        (holds, fails) = (
            holds && rho.high < -STRONG && rho.low <= paper,
            fails && rho.low > paper,
        );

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
