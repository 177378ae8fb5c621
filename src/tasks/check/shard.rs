//! A part of a check's work, and the merging of parts. A whole check is the merge of its one shard.

use std::hash::{Hash, Hasher};
use std::ops::Range;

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
    /// Set if the loss is infinite and the theory has no solution.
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
    pub found: Vec<RankedWitness>,
    pub has_premise: bool,
    /// The groundings there would be if none were skipped.
    pub guarded: Option<u128>,
    /// How many groundings the sums stand for, if they are of a sample.
    pub sample: Option<(u128, Spread)>,
    pub unavoidable: Option<Unavoidable>,
    #[serde(default)]
    pub incoherent: Option<u128>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub most_incoherent: Vec<super::Incoherent>,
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
pub(super) struct RankedWitness {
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
        tasks: &[Vec<Range<u64>>],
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

    pub(super) fn has_infinite_loss(&self) -> bool {
        let mut sums = self.parts.iter().flat_map(|part| &part.sums);
        sums.any(|(_, totals)| totals.loss_sum == f64::INFINITY)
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

/// `tasks` has those of each sentence. Builds that cut the work differently must not merge.
fn fingerprint(
    instance: &Instance<'_>,
    options: &CheckOptions,
    tasks: &[Vec<Range<u64>>],
) -> String {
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
    // These hold floats, which cannot be hashed, but their text can.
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
    check_same_run(&shards)?;
    shards.dedup_by_key(|shard| shard.index);
    check_none_missing(&shards)?;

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

/// Fails unless there are shards, and all are of one check.
fn check_same_run(shards: &[Shard]) -> Result<()> {
    let Some(first) = shards.first() else {
        return Err(Error::usage("there are no shards to merge"));
    };

    let identity = |shard: &Shard| (shard.count, shard.fingerprint.clone(), shard.parts.len());
    let is_foreign =
        |shard: &&Shard| identity(shard) != identity(first) || shard.index >= shard.count;
    let Some(other) = shards.iter().find(is_foreign) else {
        return Ok(());
    };

    let [first, other] =
        [first, other].map(|shard| format!("{}/{}", shard.index.saturating_add(1), shard.count));
    Err(Error::data(format!(
        "shards {first} and {other} are of different checks"
    ))
    .help("run every shard with the same theory, data, options and version of Congruo"))
}

/// `shards` are one or more, in order and without repeats.
fn check_none_missing(shards: &[Shard]) -> Result<()> {
    let count = shards[0].count;
    let is_missing = |&index: &u64| {
        shards
            .get(index as usize)
            .is_none_or(|shard| shard.index != index)
    };
    let Some(index) = (0..count).find(is_missing) else {
        return Ok(());
    };

    let name = format!("{}/{count}", index + 1);
    Err(Error::data(format!("shard {name} is missing"))
        .help(format!("run it with {}", option("shard").of(name))))
}

/// The check whose sums are all in `whole`.
fn report(whole: Shard) -> Check {
    let (sentences, doubts): (Vec<SentenceCheck>, Vec<Doubt>) = whole
        .parts
        .into_iter()
        .map(|part| sentence(part, whole.witnesses, whole.sampled))
        .unzip();
    let mut warnings = whole.warnings;
    warnings.extend(super::warnings::of_sentences(&sentences, whole.fault));

    let mut groups = Vec::new();
    let mut theory_doubt = Doubt::default();
    for members in members_by_group(&sentences) {
        let (group, doubt) = group(&members, &sentences, &doubts);
        theory_doubt.add(doubt, group.weight);
        groups.push(group);
    }

    let mut check = Check::new(groups, sentences, warnings, whole.notes);
    check.loss_interval = theory_doubt.interval(check.loss);
    check.evidence = whole.evidence;
    check.scope = whole.scope;
    check
}

/// The places of each group's sentences, with the groups in the order of their first.
fn members_by_group(sentences: &[SentenceCheck]) -> Vec<Vec<usize>> {
    let mut members: Vec<Vec<usize>> = Vec::new();
    let mut places = rustc_hash::FxHashMap::default();
    for (index, sentence) in sentences.iter().enumerate() {
        let place = *places.entry(&sentence.group).or_insert_with(|| {
            members.push(Vec::new());
            members.len() - 1
        });
        members[place].push(index);
    }
    members
}

/// A group's loss is the weighted mean of its `members`' losses.
fn group(members: &[usize], sentences: &[SentenceCheck], doubts: &[Doubt]) -> (GroupCheck, Doubt) {
    let weight = |member: usize| sentences[member].basis.attributes.weight.unwrap_or(1.0);
    let total: f64 = members.iter().map(|&member| weight(member)).sum();
    let weighted: f64 = members
        .iter()
        .map(|&member| weight(member) * sentences[member].loss)
        .sum();
    let loss = weighted / total;

    let mut doubt = Doubt::default();
    for &member in members {
        doubt.add(doubts[member], weight(member) / total);
    }

    let first = &sentences[members[0]];
    let group = GroupCheck {
        name: first.group.clone(),
        weight: first.basis.attributes.group_weight.unwrap_or(1.0),
        loss,
        loss_interval: doubt.interval(loss),
        proxy_epsilon: epsilon(loss),
    };
    (group, doubt)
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
        if let Some(spread) = other.spread {
            self.spread.get_or_insert_default().add(spread, weight);
        }
        if let Some([below, above]) = other.margins {
            let sums = self.margins.get_or_insert_default();
            sums[0] += weight * below;
            sums[1] += weight * above;
        }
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

fn sentence(part: Part, witnesses: usize, sampled: bool) -> (SentenceCheck, Doubt) {
    let mut totals = Totals::in_order(part.sums);
    totals.premises = part.premises.unwrap_or(totals.premises);
    let scored = totals.groundings.max(1) as f64;
    let loss = totals.loss_sum / scored;

    // The counts of a sample are scaled up to all the groundings.
    let (groundings, spread) = part
        .sample
        .unwrap_or((totals.groundings, Spread::default()));
    let scale = part.sample.map(|_| groundings as f64 / scored);
    let scaled = |count: u128| scale.map_or(count, |scale| (count as f64 * scale).round() as u128);

    let margin = |end: f64| (end - totals.loss_sum).abs() / scored;
    let doubt = Doubt {
        spread: sampled.then_some(spread),
        margins: part.interval.map(|ends| ends.map(margin)),
    };
    let premise = Premise {
        holds: scaled(totals.premises),
        violation_rate: (totals.premises > 0)
            .then(|| totals.violations as f64 / totals.premises as f64),
    };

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
        expected_violations: totals.expected_violations * scale.unwrap_or(1.0),
        violations: scaled(totals.violations),
        premise: part.has_premise.then_some(premise),
        unavoidable: part
            .unavoidable
            .map(|bound| without_rounding_error(bound, totals.expected_violations)),
        incoherent: part.incoherent,
        most_incoherent: part.most_incoherent,
        basis: Basis {
            violated: totals.violations,
            applied: totals.premises,
            ..part.basis
        },
        baseline: part.baseline,
        sliced: None,
        worst: worst_witnesses(part.found, witnesses),
    };
    (sentence, doubt)
}

/// The bound is a difference, and leaves a rounding error where beliefs such as 0.7 and 0.3 just
/// meet.
fn without_rounding_error(mut bound: Unavoidable, expected_violations: f64) -> Unavoidable {
    if bound.violations < 1e-12 * expected_violations {
        bound.violations = 0.0;
    }
    bound
}

/// They are chosen by the ranks that the shards chose by, so that sharding changes nothing, and
/// then put in the order of the losses that are shown.
fn worst_witnesses(mut found: Vec<RankedWitness>, count: usize) -> Vec<Witness> {
    found.sort_by(|a, b| {
        b.rank
            .total_cmp(&a.rank)
            .then_with(|| a.objects.cmp(&b.objects))
    });
    found.truncate(count);

    found.sort_by(|a, b| {
        b.witness
            .loss
            .total_cmp(&a.witness.loss)
            .then_with(|| a.objects.cmp(&b.objects))
    });
    found.into_iter().map(|ranked| ranked.witness).collect()
}
