//! What an audit finds.

use serde::Serialize;

use crate::Rate;
use crate::base::json;
use crate::data::io::ReadOptions;
use crate::data::io::votes::Judge;
use crate::gate::Gate;

/// The audit of every judge in a log. It serialises as `congruo audit --json` prints it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Audit {
    pub(super) format: u32,
    /// In the natural order of their names.
    pub judges: Vec<JudgeAudit>,
    /// For each two judges that judged some of the same pairs.
    pub agreement: Vec<Agreement>,
    /// The verdict, if the options set any limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<Gate>,
    /// Those of all the judges, each after its name.
    pub warnings: Vec<String>,
    /// What reading the log left out or assumed.
    pub notes: Vec<String>,
}

/// One judge of an [`Audit`]. Every interval is at 95%, and takes the verdicts on one question to
/// be dependent.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct JudgeAudit {
    /// The judge's name.
    pub name: String,
    /// How many verdicts it gave.
    pub verdicts: u64,
    /// How many of those are ties.
    pub ties: u64,
    /// How many more are missing, or say that it failed.
    pub failed: u64,
    /// On how many questions it gave any.
    pub questions: usize,
    /// The verdicts won by the answer shown first, among those that are not ties. It
    /// depends on which answers were put first, as well as on the judge.
    pub first_wins: Rate,
    /// The first position's share of the wins where the log shows the order and this varied, so
    /// that a fair judge has a half. It is `first_wins` if the order looks shuffled. Otherwise the
    /// two orders of each pair have equal weight. It is out of 0 if the log cannot show a bias.
    pub position_bias: Rate,
    /// The pairs whose verdict changes with their order, among those judged in both.
    pub swaps: Rate,
    /// Which way those go.
    pub directions: Directions,
    /// The cycles among the sets of three answers whose pairs were all judged.
    pub cycles: Rate,
    /// The questions that have cycles of any length.
    pub circles: Circles,
    /// The answers, best first.
    pub ranking: Vec<Ranked>,
    /// How many verdicts are on a pair that changes with its order, or lies on a cycle.
    pub inconsistent: u64,
    /// The order that agrees best with the verdicts.
    pub order: ConsistentOrder,
    /// The comparisons that would tell most.
    pub next: Vec<Next>,
    /// The commands whose `violations` and `groundings` are the counts above; none for a data
    /// frame.
    #[cfg_attr(feature = "python", schemars(with = "Option<json::Object<String>>"))]
    pub commands: Option<Commands>,
    /// Why some scores are not finite.
    pub warnings: Vec<String>,
}

/// The pairs that change with their order, by direction. Both rates are of all the pairs judged in
/// both orders.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Directions {
    /// Whichever answer is shown first wins.
    pub first: Rate,
    /// Whichever is shown second wins.
    pub second: Rate,
    /// How many are a tie in one order, and not in the other.
    pub with_tie: u64,
}

/// The questions on which a judge goes round in a circle.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Circles {
    /// Those that have a cycle of any length, among those whose judged pairs could make one.
    pub questions: Rate,
    /// How many of them have no cycle of three.
    pub longer: u64,
    /// The few with the most cyclic triangles, or else with the most answers on cycles.
    pub worst: Vec<Question>,
}

/// A question that has a cycle.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Question {
    /// Its name, which is empty in a log without questions.
    pub question: String,
    /// How many of its triangles are cycles.
    pub cycles: u64,
    /// A short cycle: each answer beats the next, and the last beats the first.
    pub cycle: Vec<String>,
}

/// One answer, or the model that gave it, in a ranking.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Ranked {
    /// Its name.
    pub name: String,
    /// The Bradley–Terry score, in natural logarithms with mean 0. It is infinite for an answer
    /// that is never beaten by the others or never beats them, and none if the verdicts do not
    /// place it.
    #[serde(serialize_with = "json::optional_real")]
    pub score: Option<f64>,
    /// The score's interval.
    #[serde(serialize_with = "json::interval")]
    pub interval: [f64; 2],
    /// Which piece of the graph of comparisons it is in, from 0. Scores of different pieces cannot
    /// be compared.
    pub piece: usize,
    /// How many verdicts it took part in.
    pub verdicts: u64,
    /// Its place, from 1, once the inconsistent verdicts are dropped; none if it is then in no
    /// verdict.
    pub place_if_consistent: Option<usize>,
}

/// The order of the answers that overturns the fewest verdicts, over all the questions.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ConsistentOrder {
    /// Best first.
    pub answers: Vec<String>,
    /// The verdicts won by the answer that it puts lower, among those that are not ties.
    pub overturned: Rate,
    /// Whether it is proved that no order overturns fewer.
    pub optimal: bool,
}

/// A comparison that is worth asking.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Next {
    /// The answer to show first.
    pub first: String,
    /// The other.
    pub second: String,
    /// Why.
    pub reason: String,
}

/// How often two judges prefer the same answer.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Agreement {
    /// Their names.
    pub judges: [String; 2],
    /// The pairs of answers to one question on which they agree, among those that both judged. A
    /// tie agrees with a tie.
    pub pairs: Rate,
    /// The same, among the pairs that neither finds even.
    pub without_ties: Rate,
}

/// The `check` command for each count.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Commands {
    /// For all the counts at once.
    pub all: String,
    /// For [`JudgeAudit::first_wins`].
    pub first_wins: String,
    /// For [`JudgeAudit::swaps`].
    pub swaps: String,
    /// For [`JudgeAudit::cycles`].
    pub cycles: String,
}

impl Commands {
    pub(super) fn new(
        judge: &Judge,
        files: &[Option<String>],
        reading: &ReadOptions,
    ) -> Option<Self> {
        let mut words = Vec::new();
        for &source in &judge.sources {
            words.push(for_shell(files.get(source)?.as_deref()?));
        }
        words.push("--votes".to_owned());
        for (flag, value) in reading_flags(judge, reading) {
            // After a space, such a value would be taken for a flag.
            let separator = if value.starts_with('-') { '=' } else { ' ' };
            words.push(format!("{flag}{separator}{}", for_shell(&value)));
        }

        let all = format!("congruo check judging {}", words.join(" "));
        let [first_wins, swaps, cycles] =
            ["first_wins", "swaps", "cycles"].map(|rule| format!("{all} --only {rule}"));
        Some(Self {
            all,
            first_wins,
            swaps,
            cycles,
        })
    }
}

/// The flags, with their values, under which `check` reads just this judge's verdicts.
fn reading_flags(judge: &Judge, reading: &ReadOptions) -> Vec<(&'static str, String)> {
    let mut flags = Vec::new();
    for (column, value) in &reading.filter {
        // Filters on one column are alternatives, and would let other judges in.
        if !judge
            .column
            .as_ref()
            .is_some_and(|own| own.eq_ignore_ascii_case(column))
        {
            flags.push(("--where", format!("{column}={value}")));
        }
    }
    if let Some(column) = &judge.column {
        flags.push(("--where", format!("{column}={}", judge.name)));
    }

    flags.extend(
        reading
            .map
            .iter()
            .map(|(verdict, meaning)| ("--map", format!("{verdict}={meaning}"))),
    );
    if !reading.args.is_empty() {
        flags.push(("--args", reading.args.join(",")));
    }
    for (flag, value) in [
        ("--question", &reading.question),
        ("--outcome", &reading.outcome),
        ("--encoding", &reading.encoding),
    ] {
        flags.extend(value.clone().map(|value| (flag, value)));
    }
    flags
}

fn for_shell(word: &str) -> String {
    let is_plain = word
        .chars()
        .all(|c| c.is_alphanumeric() || "_-+=.,/:@".contains(c));
    if is_plain {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
