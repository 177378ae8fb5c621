//! A judge's verdicts as the relations that the theory `judging` describes.

use super::{Judge, Log, Outcome, Pair, Tally};
use crate::data::io::names::{quoted, some_of};
use crate::data::structure::{Domain, Table, cells};
use crate::lang::theory::Origin;
use crate::{Beliefs, Error, Result, Scale, Theory};

/// A relation's value for a pair with this side first; none where it says nothing.
type OfPair = fn(&Pair, usize) -> Option<bool>;
type OfVerdict = fn(Outcome) -> bool;

const OF_PAIRS: [(&str, OfPair); 6] = [
    ("pair", |_, first| (first == 0).then_some(true)),
    ("both", |pair, first| {
        (first == 0).then(|| pair.has_both_orders())
    }),
    ("win", |pair, first| lead(pair, first).map(|lead| lead > 0)),
    ("tie", |pair, first| lead(pair, first).map(|lead| lead == 0)),
    ("lose", |pair, first| lead(pair, first).map(|lead| lead < 0)),
    ("beats", |pair, first| Some(pair.winner() == Some(first))),
];
const OF_VERDICTS: [(&str, OfVerdict); 2] = [
    ("decided", |outcome| outcome != Outcome::Tie),
    ("first_won", |outcome| outcome == Outcome::Win),
];

/// None for an order that was not asked.
fn lead(pair: &Pair, first: usize) -> Option<i64> {
    let tally = pair.orders[first];
    (tally.total() > 0).then(|| tally.lead())
}

impl Log {
    /// The relations that the theory has. Unless they are `named`, the objects go by their numbers.
    pub fn beliefs(&self, judge: &Judge, theory: &Theory, named: bool) -> Result<Beliefs<'static>> {
        let mut beliefs = Beliefs::new();
        for (relation, is_used) in theory.relations().iter().zip(theory.used_relations()) {
            if !is_used || relation.origin != Origin::Data {
                continue;
            }
            let is_called = |name: &str| relation.names.iter().any(|own| own == name);
            let sorts: Vec<&String> = relation
                .sorts
                .iter()
                .map(|&sort| &theory.sorts[sort])
                .collect();

            let table = if let Some(&(_, value)) = OF_PAIRS.iter().find(|(name, _)| is_called(name))
            {
                match sorts[..] {
                    [question, a, b] if a == b && question != a => {
                        add_domain(&mut beliefs, question, &self.questions, named);
                    }
                    [a, b] if a == b && self.questions.len() == 1 => {}
                    _ => {
                        return Err(misfit(
                            relation.name(),
                            "a question, and two answers of another sort",
                        ));
                    }
                }
                add_domain(&mut beliefs, sorts[1], &self.answers, named);
                self.table_of_pairs(judge, value, sorts.len(), relation.given)?
            } else if let Some(&(_, value)) = OF_VERDICTS.iter().find(|(name, _)| is_called(name)) {
                if sorts.len() != 1 {
                    return Err(misfit(relation.name(), "one verdict"));
                }
                table_of_verdicts(judge, value)
            } else {
                return Err(unknown(relation.name()));
            };
            beliefs.tables.insert(relation.name().to_owned(), table);
        }
        Ok(beliefs)
    }

    /// A `given` relation is false where it is not listed, so it lists only its true atoms.
    fn table_of_pairs(
        &self,
        judge: &Judge,
        value: OfPair,
        arity: usize,
        given: bool,
    ) -> Result<Table<'static>> {
        let shape =
            [self.questions.len(), self.answers.len(), self.answers.len()][3 - arity..].to_vec();
        if cells(&shape).is_none() {
            let error =
                Error::limit("the questions and pairs of answers pass the size limit of 2^64");
            return Err(error.help("name each answer by its model"));
        }
        let size = self.answers.len() as u64;
        let offset = |pair: &Pair, first: usize| {
            let [a, b] = [first, 1 - first].map(|side| u64::from(pair.answers[side]));
            (u64::from(pair.question) * size + a) * size + b
        };

        let mut entries = Vec::new();
        for pairs in judge.questions() {
            let start = entries.len();
            for pair in pairs.iter().filter(|pair| pair.is_proper()) {
                for first in 0..2 {
                    if let Some(holds) = value(pair, first).filter(|&holds| holds || !given) {
                        entries.push((offset(pair, first), f64::from(holds)));
                    }
                }
            }
            entries[start..].sort_unstable_by_key(|&(offset, _)| offset);
        }
        let (offsets, values) = entries.into_iter().unzip();
        Ok(Table::listed(shape, offsets, values, Scale::Probability))
    }
}

fn table_of_verdicts(judge: &Judge, value: OfVerdict) -> Table<'static> {
    let mut values = Vec::new();
    for Tally { won, tied, lost } in judge.pairs.iter().flat_map(|pair| pair.orders) {
        for (count, outcome) in [
            (won, Outcome::Win),
            (tied, Outcome::Tie),
            (lost, Outcome::Loss),
        ] {
            values.extend(std::iter::repeat_n(
                f64::from(value(outcome)),
                count as usize,
            ));
        }
    }
    Table::listed(
        vec![values.len()],
        (0..values.len() as u64).collect(),
        values,
        Scale::Probability,
    )
}

fn add_domain(beliefs: &mut Beliefs<'_>, sort: &str, names: &[String], named: bool) {
    let domain = || {
        if named {
            Domain::Named(names.to_vec())
        } else {
            Domain::Numbered(names.len())
        }
    };
    beliefs
        .domains
        .entry(sort.to_owned())
        .or_insert_with(domain);
}

fn misfit(relation: &str, arguments: &str) -> Error {
    Error::data(format!(
        "in a judge's log, {} takes {arguments}",
        quoted(relation)
    ))
    .help("see the shipped theory `judging`")
}

fn unknown(relation: &str) -> Error {
    let known: Vec<&str> = OF_PAIRS
        .iter()
        .map(|known| known.0)
        .chain(OF_VERDICTS.map(|known| known.0))
        .collect();
    Error::data(format!(
        "a judge's log has no relation {}",
        quoted(relation)
    ))
    .help(format!("it has {}", some_of(&known)))
}
