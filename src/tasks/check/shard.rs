//! A part of a check's work, and the merging of parts. A whole check is the merge of its one shard.

use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

use super::gate::Limits;
use super::report::Basis;
use super::{Baseline, Check, CheckOptions, GroupCheck, Premise, SentenceCheck, Unavoidable};
use crate::Witness;
use crate::base::json;
use crate::base::text::printable;
use crate::base::{epsilon, option};
use crate::data::instance::{Evidence, Instance};
use crate::engine::{Spread, Totals};
use crate::{Error, Result};

/// The version of a stored shard.
const SHARD_FORMAT: u32 = 1;

/// The result of one part of a check: see [`check_shard`](crate::check_shard) and [`merge`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shard {
    shard_format: u32,
    index: u64,
    count: u64,
    /// Of the theory, the data, the options and the way in which the work was cut.
    fingerprint: String,
    witnesses: usize,
    sampled: bool,
    pub(super) parts: Vec<Part>,
    /// Set if the loss is infinite and the theory has no model.
    pub(super) fault: Option<String>,
    #[serde(default)]
    pub(super) evidence: Evidence,
    #[serde(skip)]
    pub(super) scope: Option<std::sync::Arc<crate::data::instance::Scope>>,
    pub(super) warnings: Vec<String>,
    pub(super) notes: Vec<String>,
}

/// What one shard knows of one sentence. Figures that are not sums are known to the first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Part {
    pub name: String,
    pub group: String,
    pub text: String,
    /// By task.
    pub sums: Vec<(u64, Totals)>,
    pub found: Vec<Found>,
    pub has_premise: bool,
    /// The groundings there would be if none were skipped.
    pub guarded: Option<u128>,
    /// How many groundings the sums stand for, if they are of a sample.
    pub sample: Option<(u128, Spread)>,
    pub unavoidable: Option<Unavoidable>,
    pub baseline: Option<Baseline>,
    #[serde(default)]
    pub basis: Basis,
    /// In how many groundings the premise holds, where the sums do not tell.
    #[serde(default)]
    pub premises: Option<u128>,
    /// The 95% interval of the sum of the losses, if paths were estimated.
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        serialize_with = "json::optional_interval",
        deserialize_with = "read_interval"
    )]
    pub interval: Option<[f64; 2]>,
}

fn read_interval<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<[f64; 2]>, D::Error> {
    #[derive(Deserialize)]
    struct End(#[serde(deserialize_with = "json::read_real")] f64);
    Ok(Some(
        <[End; 2]>::deserialize(deserializer)?.map(|end| end.0),
    ))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Found {
    /// The loss by which it was chosen.
    #[serde(serialize_with = "json::real", deserialize_with = "json::read_real")]
    pub rank: f64,
    pub objects: Vec<u32>,
    pub witness: Witness,
}

impl Shard {
    pub(super) fn new(
        instance: &Instance<'_>,
        options: &CheckOptions,
        (index, count): (u64, u64),
        tasks: &[usize],
    ) -> Self {
        Self {
            shard_format: SHARD_FORMAT,
            index,
            count,
            fingerprint: if count > 1 {
                fingerprint(instance, options, tasks)
            } else {
                String::new()
            },
            witnesses: options.witnesses,
            sampled: options.sample.is_some(),
            parts: Vec::new(),
            fault: None,
            evidence: Evidence::default(),
            scope: None,
            warnings: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// The shard as JSON, which [`Self::from_json`] reads back to the last bit.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a shard has only string keys")
    }

    /// Reads what [`Self::to_json`] wrote.
    pub fn from_json(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            shard_format: u32,
        }
        let damaged = |error: serde_json::Error| {
            Error::data(format!(
                "this is not a whole shard: {}",
                printable(&error.to_string())
            ))
            .help("make it again with `congruo check --shard I/N`")
        };
        match serde_json::from_str::<Version>(text)
            .map_err(damaged)?
            .shard_format
        {
            SHARD_FORMAT => serde_json::from_str(text).map_err(damaged),
            later => Err(Error::data(format!(
                "the shard has format {later}, which is newer than this Congruo"
            ))
            .help("upgrade Congruo")),
        }
    }
}

fn fingerprint(instance: &Instance<'_>, options: &CheckOptions, tasks: &[usize]) -> String {
    let mut hasher = rustc_hash::FxHasher::default();
    (
        env!("CARGO_PKG_VERSION"),
        options.columns,
        options.witnesses,
        options.unavoidable,
        options.baseline,
        options.seed,
        tasks,
    )
        .hash(&mut hasher);
    for sentence in &instance.theory.sentences {
        (
            &sentence.name,
            &sentence.group,
            &sentence.guard,
            &sentence.body,
        )
            .hash(&mut hasher);
    }
    let attributes: Vec<_> = instance
        .theory
        .sentences
        .iter()
        .map(|sentence| sentence.attributes)
        .collect();
    format!(
        "{attributes:?} {:?}",
        &instance.theory.relations[instance.theory.relations().len()..]
    )
    .hash(&mut hasher);
    for domain in &instance.domains {
        (0..domain.len()).for_each(|object| domain.name(object).hash(&mut hasher));
    }
    for table in &instance.tables {
        (table.fill.to_bits(), table.scale.threshold().to_bits()).hash(&mut hasher);
        table
            .entries()
            .for_each(|(offset, value)| (offset, value.to_bits()).hash(&mut hasher));
    }
    format!("{:016x}", hasher.finish())
}

/// Puts all the shards of a check together, in any order. The result is that of
/// [`check`](crate::check()) to the last bit, if the machines have the same vector instructions. A
/// shard that comes twice counts once.
pub fn merge(shards: impl IntoIterator<Item = Shard>) -> Result<Check> {
    merged(shards)?.gated(&Limits::default())
}

/// As [`merge`], before any gate.
pub(super) fn merged(shards: impl IntoIterator<Item = Shard>) -> Result<Check> {
    let mut shards: Vec<Shard> = shards.into_iter().collect();
    shards.sort_by_key(|shard| shard.index);
    let Some(first) = shards.first() else {
        return Err(Error::usage("there are no shards to merge"));
    };
    let identity = |shard: &Shard| (shard.count, shard.fingerprint.clone(), shard.parts.len());
    if let Some(other) = shards
        .iter()
        .find(|shard| identity(shard) != identity(first) || shard.index >= shard.count)
    {
        let (a, b) = (first.index.saturating_add(1), other.index.saturating_add(1));
        return Err(Error::data(format!(
            "shards {a}/{} and {b}/{} are of different checks",
            first.count, other.count
        ))
        .help("run every shard with the same theory, data, options and version of Congruo"));
    }
    let count = first.count;
    shards.dedup_by_key(|shard| shard.index);
    if let Some(lost) = (0..count).find(|&index| {
        shards
            .get(index as usize)
            .is_none_or(|shard| shard.index != index)
    }) {
        return Err(
            Error::data(format!("shard {}/{count} is missing", lost + 1)).help(format!(
                "run it with {}",
                option("shard").of(format!("{}/{count}", lost + 1))
            )),
        );
    }
    let mut whole = shards.remove(0);
    for shard in shards {
        whole.fault = whole.fault.or(shard.fault);
        for (part, more) in whole.parts.iter_mut().zip(shard.parts) {
            part.sums.extend(more.sums);
            part.interval = part.interval.or(more.interval);
            part.found.extend(more.found);
        }
    }
    Ok(report(whole))
}

fn report(whole: Shard) -> Check {
    let Shard {
        parts,
        fault,
        evidence,
        scope,
        mut warnings,
        notes,
        witnesses,
        sampled,
        ..
    } = whole;
    let (sentences, spreads): (Vec<SentenceCheck>, Vec<Doubt>) = parts
        .into_iter()
        .map(|part| sentence(part, witnesses, sampled))
        .unzip();
    warnings.extend(super::warnings::of_sentences(&sentences, fault));
    let mut members: Vec<Vec<usize>> = Vec::new();
    let mut places = rustc_hash::FxHashMap::default();
    for (index, sentence) in sentences.iter().enumerate() {
        let place = *places.entry(&sentence.group).or_insert(members.len());
        members.resize(members.len().max(place + 1), Vec::new());
        members[place].push(index);
    }
    let mut whole = Doubt::default();
    let group = |members: &Vec<usize>| {
        let own = |&member: &usize| sentences[member].basis.attributes.weight.unwrap_or(1.0);
        let (total, first, mut doubt) = (
            members.iter().map(own).sum::<f64>(),
            &sentences[members[0]],
            Doubt::default(),
        );
        let loss = members
            .iter()
            .map(|member| own(member) * sentences[*member].loss)
            .sum::<f64>()
            / total;
        members
            .iter()
            .for_each(|member| doubt.add(spreads[*member], own(member) / total));
        let weight = first.basis.attributes.group_weight.unwrap_or(1.0);
        whole.add(doubt, weight);
        GroupCheck {
            name: first.group.clone(),
            weight,
            loss,
            loss_interval: doubt.interval(loss),
            proxy_epsilon: epsilon(loss),
        }
    };
    let mut check = Check::new(
        members.iter().map(group).collect(),
        sentences,
        warnings,
        notes,
    );
    check.loss_interval = whole.interval(check.loss);
    check.evidence = evidence;
    check.scope = scope;
    check
}

/// How unsure a loss is.
#[derive(Clone, Copy, Default)]
struct Doubt {
    /// From a sample of groundings.
    spread: Option<Spread>,
    /// From random worlds: how far the loss may be below its estimate, and above.
    margins: Option<[f64; 2]>,
}

impl Doubt {
    fn add(&mut self, other: Self, weight: f64) {
        other
            .spread
            .into_iter()
            .for_each(|spread| self.spread.get_or_insert_default().add(spread, weight));
        other.margins.into_iter().for_each(|margins| {
            self.margins
                .get_or_insert_default()
                .iter_mut()
                .zip(margins)
                .for_each(|(sum, margin)| *sum += weight * margin)
        });
    }

    fn interval(self, loss: f64) -> Option<[f64; 2]> {
        let [low, high] = self
            .spread
            .map(|spread| spread.interval(loss))
            .or(self.margins.map(|_| [loss; 2]))?;
        let [below, above] = self.margins.unwrap_or_default();
        Some([(low - below).max(0.0), high + above])
    }
}

fn sentence(mut part: Part, witnesses: usize, sampled: bool) -> (SentenceCheck, Doubt) {
    let mut totals = Totals::in_order(part.sums);
    totals.premises = part.premises.unwrap_or(totals.premises);
    let (groundings, spread) = part
        .sample
        .unwrap_or((totals.groundings, Spread::default()));
    let scale = groundings as f64 / totals.groundings.max(1) as f64;
    let scaled = |count: u128| {
        if part.sample.is_some() {
            (count as f64 * scale).round() as u128
        } else {
            count
        }
    };
    let loss = totals.loss_sum / totals.groundings.max(1) as f64;
    let margins = part.interval.map(|ends| {
        ends.map(|end| (end - totals.loss_sum).abs() / totals.groundings.max(1) as f64)
    });
    let doubt = Doubt {
        spread: sampled.then_some(spread),
        margins,
    };
    part.found.sort_by(|a, b| {
        b.rank
            .total_cmp(&a.rank)
            .then_with(|| a.objects.cmp(&b.objects))
    });
    part.found.truncate(witnesses);
    part.found.sort_by(|a, b| {
        b.witness
            .loss
            .total_cmp(&a.witness.loss)
            .then_with(|| a.objects.cmp(&b.objects))
    });
    let violation_rate =
        (totals.premises > 0).then(|| totals.violations as f64 / totals.premises as f64);
    let sentence = SentenceCheck {
        name: part.name,
        group: part.group,
        text: part.text,
        groundings,
        skipped: part
            .guarded
            .map_or(0, |guarded| guarded.saturating_sub(groundings)),
        sampled: part.sample.map(|_| totals.groundings as u64),
        loss,
        loss_interval: doubt.interval(loss),
        proxy_epsilon: epsilon(loss),
        expected_violations: totals.expected_violations
            * if part.sample.is_some() { scale } else { 1.0 },
        violations: scaled(totals.violations),
        premise: part.has_premise.then(|| Premise {
            holds: scaled(totals.premises),
            violation_rate,
        }),
        // The bound is a difference, and leaves a rounding error where beliefs such as 0.7 and 0.3
        // just meet.
        unavoidable: part.unavoidable.map(|bound| Unavoidable {
            violations: if bound.violations < 1e-12 * totals.expected_violations {
                0.0
            } else {
                bound.violations
            },
            ..bound
        }),
        basis: Basis {
            violated: totals.violations,
            applied: totals.premises,
            ..part.basis
        },
        baseline: part.baseline,
        sliced: None,
        worst: part.found.into_iter().map(|found| found.witness).collect(),
    };
    (sentence, doubt)
}
