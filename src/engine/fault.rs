//! Who is to blame where no beliefs could satisfy a theory: its rules, or the data's known values.

use super::questions::Questions;
use super::{Engine, Plan, Query, Setup, WorldSearch, describe, find_world};
use crate::base::Clock;
use crate::base::option;
use crate::base::text::{counted, printable};
use crate::data::instance::{Blank, Instance};
use crate::lang::theory::Sentence;
use crate::{Error, Theory};

/// How many groundings are tried in all, and how many literals they may come to.
const GROUNDINGS: f64 = 20_000.0;
const LITERALS: usize = 1_000_000;

/// The most objects of a sort on which rules are tried without the data's known values.
const FEW_OBJECTS: usize = 6;

/// Why no world on an instance's objects and known values satisfies the theory.
pub(crate) enum Fault {
    Theory(String),
    /// Other facts or numbers might have let the rules hold.
    Data(String),
}

impl Fault {
    pub fn into_message(self) -> String {
        let (Self::Theory(message) | Self::Data(message)) = self;
        message
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let only = option("only");
        match fault {
            Fault::Theory(message) => Self::theory(message).help(format!(
                "`congruo lint` examines a theory by itself, and {only} leaves sentences out"
            )),
            Fault::Data(message) => Self::data(message).help(format!(
                "only beliefs can change: correct the data, or leave the rule out with {only}; \
                 `congruo check` lists the violations"
            )),
        }
    }
}

/// `None` if some world satisfies the theory, or if that is not known before the clock runs out.
pub(crate) fn find_fault(instance: &Instance<'_>, clock: &Clock) -> Option<Fault> {
    let theory = instance.theory;
    let is_about_data = |sentence: &&Sentence| {
        sentence.strength() == 1.0
            && theory.beliefs_read(sentence).is_empty()
            && theory.reads_known_data(sentence)
    };
    let mut about_data = theory.sentences.iter().filter(is_about_data);
    if let Some((sentence, violation)) =
        about_data.find_map(|rule| Some((rule, first_violation(instance, rule, clock)?)))
        && !clash_on_any_data(instance, std::slice::from_ref(sentence), clock)
    {
        return Some(Fault::Data(violation));
    }

    let sentences: Vec<Sentence> = find_clash(instance, clock)?
        .into_iter()
        .map(|number| theory.sentences[number].clone())
        .collect();
    let names: Vec<String> = sentences
        .iter()
        .map(|sentence| format!("`{}`", printable(&sentence.name)))
        .collect();
    let clash = match names.split_last()? {
        (last, []) => format!("{last} cannot hold"),
        (last, others) => format!("{} and {last} cannot hold together", others.join(", ")),
    };
    Some(if clash_on_any_data(instance, &sentences, clock) {
        Fault::Theory(format!(
            "the theory is at fault, not the model: on these objects, {clash}, whatever the \
             beliefs"
        ))
    } else {
        Fault::Data(format!(
            "with the data's known facts and numbers, {clash}, whatever the beliefs"
        ))
    })
}

/// In words, for a sentence that reads no beliefs.
fn first_violation(instance: &Instance<'_>, sentence: &Sentence, clock: &Clock) -> Option<String> {
    let engine = Engine {
        witnesses: 1,
        ..Engine::new(instance, clock)
    };
    let plan = Plan::new(&engine, sentence).ok()?;
    let tally = plan
        .run(&engine)
        .ok()
        .filter(|tally| tally.totals.violations > 0)?;
    let witness = describe(&engine, &plan.sentence, &tally.worst.items.first()?.1).ok()??;

    let mut message = format!(
        "the data's known facts and numbers break `{}` in {}",
        sentence.name,
        counted(tally.totals.violations, "grounding")
    );
    if !witness.bindings.is_empty() {
        message += &format!(", such as {}", witness.place());
    }
    if !witness.numbers.is_empty() {
        message += &format!(
            ", where {}",
            witness.values().collect::<Vec<_>>().join(", ")
        );
    }
    Some(printable(&message))
}

/// Whether sentences that cannot hold on the instance are known not to hold on other data either.
fn clash_on_any_data(instance: &Instance<'_>, sentences: &[Sentence], clock: &Clock) -> bool {
    if !sentences
        .iter()
        .any(|sentence| instance.theory.reads_known_data(sentence))
    {
        return true;
    }

    let theory = Theory {
        sentences: sentences.to_vec(),
        ..instance.theory.clone()
    };
    let Ok(blank) = Blank::new(&theory, None) else {
        return false;
    };
    let size = |sort: usize| instance.size(sort).min(FEW_OBJECTS).max(blank.least(sort));
    let sizes: Vec<usize> = (0..theory.sorts.len()).map(size).collect();
    let query = Query::solution_of(0..sentences.len());
    matches!(
        find_world(&theory, &blank, &sizes, &[query], clock),
        Ok(WorldSearch::NoWorld)
    )
}

/// The numbers of a few hard rules that cannot hold together on the instance.
///
/// On large domains only the groundings over the first few objects are tried. If they clash, so
/// does the whole.
fn find_clash(instance: &Instance<'_>, clock: &Clock) -> Option<Vec<usize>> {
    let sentences = &instance.theory.sentences;
    let share = (GROUNDINGS / sentences.len() as f64).max(8.0);

    // Which paths can exist depends on the beliefs.
    let is_hard = |sentence: &Sentence| {
        sentence.strength() == 1.0 && !instance.theory.reads_derived(sentence)
    };
    let all: Vec<usize> = (0..sentences.len())
        .filter(|&number| is_hard(&sentences[number]))
        .collect();
    // A handful of objects first: most clashes show there, and a refutation is far easier to find.
    [64.0, share].into_iter().find_map(|groundings| {
        let sizes = |sentence: &Sentence| first_objects(instance.sizes(sentence), groundings);
        let setup = Setup {
            sizes: Some(&sizes),
            literal_limit: LITERALS,
            ..Setup::default()
        };
        let mut questions = Questions::new(instance, &all, setup, clock).ok()?.ok()?;

        if questions.possible(&all, None).ok()? {
            return None;
        }
        Some(questions.shrink(&all, None).0)
    })
}

/// `sizes`, the largest cut down until they make at most `groundings`.
fn first_objects(mut sizes: Vec<usize>, groundings: f64) -> Vec<usize> {
    while sizes.iter().map(|&size| size as f64).product::<f64>() > groundings {
        if let Some(largest) = sizes.iter_mut().max() {
            *largest -= (*largest / 8).max(1);
        }
    }
    sizes
}
