//! Several models on one theory, sentence by sentence.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::base::json;
use crate::base::statistics::{p_value, student};
use crate::base::text::printable;
use crate::gate::{Figure, Gate, Limits, Outcome, Trial};
use crate::{Check, Error, Result, SentenceCheck, Sliced};

/// Losses that differ by less than this share are equal, as far as their accuracy tells.
const ACCURACY: f64 = 2e-5;

/// What [`compare`] finds. It serialises as `congruo compare --json` prints it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Comparison {
    format: u32,
    /// The models' names. The first is the reference.
    pub models: Vec<String>,
    /// The sentences in which a later model is worse than the reference.
    pub worse: Vec<Difference>,
    /// Those in which it is better.
    pub better: Vec<Difference>,
    /// The test of each sentence in each later model, if the checks were
    /// [clustered](crate::CheckOptions::cluster).
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paired: Vec<Paired>,
    /// Whether no later model is worse, and each keeps its limits.
    pub gate: Gate,
    /// Each model's check.
    pub checks: Vec<Check>,
}

/// One sentence in which a model differs from the reference.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Difference {
    /// The model's place in [`Comparison::models`].
    pub model: usize,
    /// The sentence's name.
    pub sentence: String,
    /// The reference's loss.
    #[serde(serialize_with = "json::real")]
    pub from: f64,
    /// The model's loss.
    #[serde(serialize_with = "json::real")]
    pub to: f64,
}

/// The change in the share of a sentence's groundings that are broken, from the reference to a
/// later model.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Paired {
    /// The model's place in [`Comparison::models`].
    pub model: usize,
    /// The sentence's name.
    pub sentence: String,
    /// The reference's share; 0 if the sentence never applies.
    pub from: f64,
    /// The model's.
    pub to: f64,
    /// The 95% interval of `to` − `from`, with the two models paired on each object.
    pub interval: [f64; 2],
    /// The chance of a change so far past the tolerance if there is none, times the number of
    /// tests.
    pub p_value: f64,
}

impl Paired {
    /// A paired t-test, which is one of `tests`.
    fn new(
        model: usize,
        sentence: &str,
        sides: [&Sliced; 2],
        tolerance: f64,
        tests: usize,
    ) -> Self {
        let [from, to] = sides.map(|side| side.broken.share().unwrap_or(0.0));
        let mut paired = Self {
            model,
            sentence: sentence.to_owned(),
            from,
            to,
            interval: [-1.0, 1.0],
            p_value: 1.0,
        };

        // One object tells nothing of the variance.
        if sides.iter().all(|side| side.slices.len() > 1) {
            let (error, freedom) = standard_error(sides, [from, to]);
            paired.interval = [-1.0, 1.0]
                .map(|sign| (to - from + sign * student(freedom) * error).clamp(-1.0, 1.0));

            let excess = ((to - from).abs() - tolerance * from.min(to)).max(0.0);
            // Bonferroni's correction.
            paired.p_value = (p_value(excess / error, freedom) * tests as f64).min(1.0);
        }
        paired
    }
}

/// The standard error of the difference of the two broken `shares`, and its degrees of freedom.
/// Each object's influence on the difference gives its variance.
fn standard_error(sides: [&Sliced; 2], shares: [f64; 2]) -> (f64, f64) {
    let mut influences: BTreeMap<&str, f64> = BTreeMap::new();
    for (side, share, sign) in [(sides[0], shares[0], -1.0), (sides[1], shares[1], 1.0)] {
        for slice in &side.slices {
            let residual = slice.violations as f64 - share * slice.applies as f64;
            *influences.entry(&slice.object).or_default() +=
                sign * (residual / side.broken.of as f64);
        }
    }

    let freedom = influences.len() as f64 - 1.0;
    let squares: f64 = influences
        .values()
        .map(|influence| influence * influence)
        .sum();
    let error = (squares * (freedom + 1.0) / freedom).sqrt();

    // Objects that are all alike do not show that there is no noise: one more violation would be
    // some.
    let least = 0.5 / sides[0].broken.of.min(sides[1].broken.of) as f64;
    (error.max(least), freedom)
}

/// Compares each later check with the first.
///
/// A sentence is worse if its loss grew by more than the share `tolerance`; for samples, if the
/// intervals are that far apart. There are three exceptions:
///
/// - Where either loss is infinite, the share of violated groundings decides.
/// - A model whose violations did not rise and whose unavoidable violation fell is less sure, and
///   not worse. The verdict is undecided if that matters and the checks do not have the
///   [unavoidable violation](crate::CheckOptions::unavoidable).
/// - A model that lacks some of the reference's atoms, or all a sentence's groundings, is worse,
///   since what it lacks was not checked.
///
/// Checks that were [clustered](crate::CheckOptions::cluster) are judged by their broken shares,
/// and not by their losses. A sentence is then worse only if its [`Paired::p_value`] is below 0.05.
///
/// A comparison is a [gate](crate::gate), so a model that gives no evidence is an error.
pub fn compare(checks: Vec<(String, Check)>, tolerance: f64) -> Result<Comparison> {
    Comparison::new(checks, tolerance, &Limits::default())
}

impl Comparison {
    /// As [`compare`], with the later models also held to `limits`. The reference is not on trial.
    pub fn new(checks: Vec<(String, Check)>, tolerance: f64, limits: &Limits) -> Result<Self> {
        limits.validate()?;
        let (models, mut checks): (Vec<String>, Vec<Check>) = checks.into_iter().unzip();
        Check::share_map(&mut checks);

        let Some((reference, later)) = checks.split_first().filter(|(_, later)| !later.is_empty())
        else {
            return Err(Error::usage("a comparison needs two models or more"));
        };
        if !(0.0..f64::INFINITY).contains(&tolerance) {
            return Err(Error::usage(format!("the tolerance is {tolerance}"))
                .help("give a share of 0 or more, such as 0.05"));
        }
        reference
            .admit(limits)
            .map_err(|error| error.at(printable(&models[0])))?;

        let mut comparison = Self {
            format: json::FORMAT,
            models,
            worse: Vec::new(),
            better: Vec::new(),
            paired: Vec::new(),
            gate: Gate::default(),
            checks: Vec::new(),
        };
        for (model, check) in (1..).zip(later) {
            comparison.add(model, reference, check, tolerance, limits)?;
        }
        Ok(Self {
            checks,
            ..comparison
        })
    }

    /// Judges the `check` of the later model with this place.
    fn add(
        &mut self,
        model: usize,
        reference: &Check,
        check: &Check,
        tolerance: f64,
        limits: &Limits,
    ) -> Result<()> {
        let [old_rules, new_rules] =
            [reference, check].map(|check| check.sentences.iter().map(SentenceCheck::identity));
        if !old_rules.eq(new_rules) {
            return Err(Error::usage("the checks are of different theories")
                .help("check every model against the same one"));
        }

        let mut gate = check
            .judge(limits)
            .map_err(|error| error.at(printable(&self.models[model])))?;
        let tests = (self.models.len() - 1) * reference.sentences.len();
        let scopes = reference.scope.as_ref().zip(check.scope.as_ref());
        let shares = scopes.map(|(reference, later)| reference.shares_in(later));

        for (old, new) in reference.sentences.iter().zip(&check.sentences) {
            let sides = old.sliced.as_ref().zip(new.sliced.as_ref());
            let test =
                sides.map(|sides| Paired::new(model, &new.name, sides.into(), tolerance, tests));
            let (mut trial, is_better) = match &test {
                Some(test) => test.judge(),
                None => judge(old, new, tolerance),
            };
            // A sentence that lost all its groundings has a loss of 0 that says nothing.
            if old.groundings > 0 && new.groundings == 0 {
                trial.outcome = Outcome::Failed;
            }

            let overlap = judge_overlap(old, new, shares.as_deref(), limits);
            let mut is_worse = false;
            for trial in std::iter::once(trial).chain(overlap) {
                is_worse |= trial.outcome == Outcome::Failed;
                gate.push(trial);
            }

            let difference = Difference {
                model,
                sentence: new.name.clone(),
                from: old.loss,
                to: new.loss,
            };
            if is_worse {
                self.worse.push(difference);
            } else if is_better {
                self.better.push(difference);
            }
            self.paired.extend(test);
        }

        self.gate.include(&self.models[model], gate);
        Ok(())
    }
}

impl SentenceCheck {
    fn identity(&self) -> (&str, &str) {
        (&self.name, &self.text)
    }
}

impl Paired {
    /// The trial, and whether the later model is better.
    fn judge(&self) -> (Trial, bool) {
        let is_significant = self.p_value < 0.05;
        let outcome = failed_if(is_significant && self.to > self.from);
        let trial = Trial::new(
            Some(&self.sentence),
            Figure::Change,
            self.from,
            self.to,
            outcome,
        );
        (trial, is_significant && self.to < self.from)
    }
}

fn failed_if(is_worse: bool) -> Outcome {
    if is_worse {
        Outcome::Failed
    } else {
        Outcome::Passed
    }
}

/// The trial of one sentence, and whether the later model is better.
fn judge(old: &SentenceCheck, new: &SentenceCheck, tolerance: f64) -> (Trial, bool) {
    let name = Some(new.name.as_str());
    if old.loss.is_infinite() || new.loss.is_infinite() {
        let exceeds = |a: &SentenceCheck, b: &SentenceCheck| {
            a.violated_share()[0] > b.violated_share()[1] * (1.0 + tolerance)
        };
        let trial = Trial::new(
            name,
            Figure::Violated,
            violated(old),
            violated(new),
            failed_if(exceeds(new, old)),
        );
        return (trial, exceeds(old, new));
    }

    let outcome = match loss_exceeds(new, old, tolerance).then(|| is_only_less_sure(old, new)) {
        None | Some(Some(true)) => Outcome::Passed,
        Some(Some(false)) => Outcome::Failed,
        Some(None) => Outcome::Undecided,
    };
    let is_better = loss_exceeds(old, new, tolerance);
    (
        Trial::new(name, Figure::Loss, old.loss, new.loss, outcome),
        is_better,
    )
}

/// The share of the sentence's groundings that are violated, or its estimate.
fn violated(sentence: &SentenceCheck) -> f64 {
    sentence.violations as f64 / sentence.groundings.max(1) as f64
}

fn loss_exceeds(a: &SentenceCheck, b: &SentenceCheck, tolerance: f64) -> bool {
    let least = a.loss_interval.map_or(a.loss, |[low, _]| low);
    let most = b.loss_interval.map_or(b.loss, |[_, high]| high);
    least > most * (1.0 + tolerance.max(ACCURACY))
}

/// Whether the violations did not rise and the unavoidable violation fell, if that is known.
fn is_only_less_sure(old: &SentenceCheck, new: &SentenceCheck) -> Option<bool> {
    if violated(new) > violated(old) {
        return Some(false);
    }

    // What beliefs in single precision round by is no fall.
    let noise = |sentence: &SentenceCheck| {
        1e-6 * sentence.expected_violations / sentence.groundings.max(1) as f64
    };
    let mean = |sentence: &SentenceCheck| {
        Some(sentence.unavoidable?.violations / sentence.groundings.max(1) as f64)
    };
    let before = mean(old)?;
    Some(before > noise(old) && mean(new)? < before * (1.0 - ACCURACY) - noise(old))
}

/// A trial of how much of what the reference was checked on is left, unless all of it is.
///
/// `shares` are by relation. Checks that were merged from stored shards have only their counts.
fn judge_overlap(
    old: &SentenceCheck,
    new: &SentenceCheck,
    shares: Option<&[f64]>,
    limits: &Limits,
) -> Option<Trial> {
    let overlap = match shares {
        Some(shares) => old
            .relations()
            .iter()
            .filter_map(|&relation| shares.get(relation).copied())
            .fold(1.0, f64::min),
        None => new.groundings as f64 / old.groundings as f64,
    };
    let least = new.min_coverage(limits).unwrap_or(1.0);
    (overlap < 1.0).then(|| {
        Trial::new(
            Some(&new.name),
            Figure::Overlap,
            least,
            overlap,
            failed_if(overlap < least),
        )
    })
}

/// Scores the models of a comparison one after another, the reference first.
#[cfg(feature = "cli")]
pub(crate) struct Contest<'a> {
    theory: &'a crate::Theory,
    options: &'a crate::CheckOptions,
    tolerance: f64,
    /// Kept in case a later model calls for its unavoidable violation.
    reference: Option<crate::Beliefs<'a>>,
    checks: Vec<(String, Check)>,
}

#[cfg(feature = "cli")]
impl<'a> Contest<'a> {
    pub fn new(
        theory: &'a crate::Theory,
        options: &'a crate::CheckOptions,
        tolerance: f64,
    ) -> Self {
        Self {
            theory,
            options,
            tolerance,
            reference: None,
            checks: Vec::new(),
        }
    }

    /// Scores a model, and lets `inspect` see it with its check.
    pub fn enter(
        &mut self,
        name: String,
        beliefs: crate::Beliefs<'a>,
        inspect: impl FnOnce(&crate::Beliefs<'a>, &Check) -> Result<()>,
    ) -> Result<()> {
        let mut check = Check::ungated(self.theory, &beliefs, self.options)
            .map_err(|error| error.at(printable(&name)))?;
        if let Some(reference) = &self.reference
            && self.options.sample.is_none()
            && self.options.cluster.is_none()
        {
            let pairs = self.checks[0]
                .1
                .sentences
                .iter_mut()
                .zip(&mut check.sentences);
            for (place, (old, new)) in pairs.enumerate() {
                // That takes a second pass, so it is found only where the verdict turns on it.
                for side in 0..2 {
                    if judge(old, new, self.tolerance).0.outcome == Outcome::Undecided {
                        let (sentence, beliefs) = if side == 0 {
                            (&mut *old, reference)
                        } else {
                            (&mut *new, &beliefs)
                        };
                        find_unavoidable(self.theory, place, beliefs, self.options, sentence)?;
                    }
                }
            }
        }

        inspect(&beliefs, &check)?;
        self.checks.push((name, check));
        self.reference.get_or_insert(beliefs);
        Ok(())
    }

    pub fn finish(self) -> Result<Comparison> {
        Comparison::new(self.checks, self.tolerance, &self.options.limits)
    }
}

/// Adds the unavoidable violation to the check of the sentence at `place`, if it has none.
#[cfg(feature = "cli")]
fn find_unavoidable(
    theory: &crate::Theory,
    place: usize,
    beliefs: &crate::Beliefs<'_>,
    options: &crate::CheckOptions,
    sentence: &mut SentenceCheck,
) -> Result<()> {
    if sentence.unavoidable.is_some() {
        return Ok(());
    }

    let alone = crate::Theory {
        sentences: vec![theory.sentences[place].clone()],
        ..theory.clone()
    };
    let options = crate::CheckOptions {
        unavoidable: Some(true),
        witnesses: 0,
        baseline: false,
        ..options.clone()
    };
    match Check::ungated(&alone, beliefs, &options) {
        Ok(check) => sentence.unavoidable = check.sentences[0].unavoidable,
        // The verdict then stays undecided.
        Err(error) if error.kind() == crate::ErrorKind::Limit => {}
        Err(error) => return Err(error),
    }
    Ok(())
}
