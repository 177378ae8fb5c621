//! A judge's verdicts as the relations that the theory `judging` describes.

use super::{Judge, Log, Pair};
use crate::data::io::names::{quoted, some_of};
use crate::data::structure::{Domain, Table, cells};
use crate::{Beliefs, Error, Result, Scale, Theory};

/// A relation's value for a pair with one of its answers first; none where it says nothing.
type Reading = fn(&Pair, usize) -> Option<bool>;

const OF_PAIRS: [(&str, Reading); 6] = [
    ("pair", |_, first| (first == 0).then_some(true)),
    ("both", |pair, first| (first == 0).then(|| pair.has_both_orders())),
    ("win", |pair, first| (pair.verdicts(first) > 0).then(|| pair.lead(first) > 0)),
    ("tie", |pair, first| (pair.verdicts(first) > 0).then(|| pair.lead(first) == 0)),
    ("lose", |pair, first| (pair.verdicts(first) > 0).then(|| pair.lead(first) < 0)),
    ("beats", |pair, first| Some(pair.winner() == Some(first))),
];
const OF_VERDICTS: [(&str, [bool; 3]); 2] = [("decided", [true, false, true]), ("first_won", [true, false, false])];

impl Log {
    /// The relations that the theory has. Unless they are `named`, the objects go by their numbers.
    pub fn beliefs(&self, judge: &Judge, theory: &Theory, named: bool) -> Result<Beliefs<'static>> {
        let (mut beliefs, used) = (Beliefs::new(), theory.used_relations());
        let domain =
            |names: &[String]| if named { Domain::Named(names.to_vec()) } else { Domain::Numbered(names.len()) };
        for (relation, _) in theory
            .relations()
            .iter()
            .zip(used)
            .filter(|(relation, used)| *used && relation.origin == crate::lang::theory::Origin::Data)
        {
            let is_called = |name: &str| relation.names.iter().any(|own| own == name);
            let sorts: Vec<&String> = relation.sorts.iter().map(|&sort| &theory.sorts[sort]).collect();
            let misfit = |wanted: &str| {
                Err(Error::data(format!("in a judge's log, {} takes {wanted}", quoted(relation.name())))
                    .help("see the shipped theory `judging`"))
            };
            let table = if let Some((_, reading)) = OF_PAIRS.iter().find(|(name, _)| is_called(name)) {
                match sorts[..] {
                    [question, a, b] if a == b && question != a => {
                        _ = beliefs.domains.entry(question.clone()).or_insert_with(|| domain(&self.questions))
                    }
                    [a, b] if a == b && self.questions.len() == 1 => {}
                    _ => return misfit("a question, and two answers of another sort"),
                }
                beliefs.domains.entry(sorts[1].clone()).or_insert_with(|| domain(&self.answers));
                self.of_pairs(judge, *reading, sorts.len(), relation.given)?
            } else if let Some((_, values)) = OF_VERDICTS.iter().find(|(name, _)| is_called(name)) {
                if sorts.len() != 1 {
                    return misfit("one verdict");
                }
                let counts =
                    judge.pairs.iter().flat_map(|pair| pair.counts).flat_map(|counts| counts.into_iter().zip(values));
                let values: Vec<f64> =
                    counts.flat_map(|(count, &value)| std::iter::repeat_n(f64::from(value), count as usize)).collect();
                Table::listed(vec![values.len()], (0..values.len() as u64).collect(), values, Scale::Probability)
            } else {
                let known: Vec<&str> =
                    OF_PAIRS.iter().map(|known| known.0).chain(OF_VERDICTS.map(|known| known.0)).collect();
                return Err(Error::data(format!("a judge's log has no relation {}", quoted(relation.name())))
                    .help(format!("it has {}", some_of(&known))));
            };
            beliefs.tables.insert(relation.name().to_owned(), table);
        }
        Ok(beliefs)
    }

    fn of_pairs(&self, judge: &Judge, reading: Reading, arity: usize, given: bool) -> Result<Table<'static>> {
        let shape = [self.questions.len(), self.answers.len(), self.answers.len()][3 - arity..].to_vec();
        cells(&shape).ok_or_else(|| {
            Error::limit("the questions and pairs of answers pass the size limit of 2^64")
                .help("name each answer by its model")
        })?;
        let size = self.answers.len() as u64;
        let mut entries = Vec::new();
        for pairs in judge.pairs.chunk_by(|a, b| a.question == b.question) {
            let start = entries.len();
            for (pair, first) in pairs.iter().filter(|pair| pair.is_proper()).flat_map(|pair| [(pair, 0), (pair, 1)]) {
                let offset = (u64::from(pair.question) * size + u64::from(pair.answers[first])) * size
                    + u64::from(pair.answers[1 - first]);
                entries.extend(
                    reading(pair, first).filter(|&value| value || !given).map(|value| (offset, f64::from(value))),
                );
            }
            entries[start..].sort_unstable_by_key(|&(offset, _)| offset);
        }
        let (offsets, values) = entries.into_iter().unzip();
        Ok(Table::listed(shape, offsets, values, Scale::Probability))
    }
}
