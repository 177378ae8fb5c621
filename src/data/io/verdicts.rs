//! From a column of verdicts to the atoms of each outcome.

use super::columns::{Context, is_absent};
use super::frame::Rows;
use super::listing::{Lister, Listing};
use super::names::{EMPTY, quoted, some_of};
use super::number::BLANK;
use crate::base::option;
use crate::base::text::{counted, plural};
use crate::{Error, Missing, Result, Scale};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    /// It makes this relation true of the row's tuple, and the other outcomes false.
    Outcome(usize),
    /// It makes every outcome false.
    Other,
    /// None was given.
    Absent,
    /// The map says to leave its rows out.
    Skipped,
}

impl<'a> Lister<'a, '_> {
    /// `verdicts` are all those of the file, which may be more than those of `rows`.
    pub fn verdicts(
        &mut self,
        mut rows: Rows,
        column: usize,
        verdicts: &[u32],
    ) -> Result<Vec<Listing<'a>>> {
        let (context, sheet) = (self.context, self.sheet);
        let mut meaning = vec![Verdict::Other; sheet.names.len()];
        for (&id, name) in verdicts.iter().map(|id| (id, sheet.names.get(*id))) {
            meaning[id as usize] = match context.relation_like(name) {
                Some(relation) => Verdict::Outcome(relation),
                None if context.mapped(name) == Some("skip") => Verdict::Skipped,
                None if is_absent(name) => Verdict::Absent,
                None => Verdict::Other,
            };
        }
        let outcomes = self.outcomes(verdicts, &meaning)?;
        self.check_others(&rows, column, &meaning, &outcomes)?;

        // Where groundings are skipped, those of a row without a verdict count among them. So its
        // objects must stay.
        let skips = outcomes
            .iter()
            .all(|&relation| context.missing(relation) == Missing::Skip);
        let ids = rows.columns[column].ids();
        let absent = || (0..ids.len()).filter(|&row| meaning[ids[row] as usize] == Verdict::Absent);
        let has_objects = |row: usize| {
            self.argument_columns()
                .all(|column| rows.columns[column].ids()[row] != EMPTY)
        };
        let stay = skips && absent().all(has_objects);
        let skipped = ids
            .iter()
            .filter(|&&id| meaning[id as usize] == Verdict::Skipped)
            .count();
        if let Some(first) = absent().next() {
            let count = counted(absent().count(), "row");
            let first = sheet.row(rows.lines[first]);
            self.notes.push(format!(
                "left out {count} without a verdict, of {}; the first is {first}",
                ids.len()
            ));
        }
        self.notes.extend((skipped > 0).then(|| {
            format!(
                "left out {} whose verdict is mapped to skip",
                counted(skipped, "row")
            )
        }));
        let is_dropped = |verdict: &Verdict| {
            *verdict == Verdict::Skipped || *verdict == Verdict::Absent && !stay
        };
        if meaning.iter().any(is_dropped) {
            self.leave_out(&rows, column, |id| is_dropped(&meaning[id as usize]));
            let parts: Vec<u32> = meaning
                .iter()
                .map(|verdict| is_dropped(verdict).into())
                .collect();
            rows = rows.deal(column, &parts, 1).swap_remove(0);
        }

        let ids = std::mem::take(&mut rows.columns[column]).into_ids();
        let (lines, args) = self.shared(&mut rows)?;
        let list = |relation: usize| {
            if context.arity(relation) != args.len() {
                let name = context.shown(relation);
                let arguments = counted(args.len(), "argument");
                return Err(Error::data(format!(
                    "{name} is an outcome, but does not take {arguments}"
                )));
            }
            let value = |&id: &u32| match meaning[id as usize] {
                Verdict::Absent => BLANK,
                verdict => f64::from(verdict == Verdict::Outcome(relation)),
            };
            let (lines, args, values) =
                (lines.clone(), args.clone(), ids.iter().map(value).collect());
            Ok(Listing {
                relation,
                sheet,
                lines,
                args,
                values,
                scale: Scale::Probability,
            })
        };
        outcomes.into_iter().map(list).collect()
    }

    /// The relations that the verdicts or the map name, and those that share a draw with one.
    fn outcomes(&self, verdicts: &[u32], meaning: &[Verdict]) -> Result<Vec<usize>> {
        let Context {
            theory, options, ..
        } = self.context;
        let outcome = |&id: &u32| {
            if let Verdict::Outcome(relation) = meaning[id as usize] {
                Some(relation)
            } else {
                None
            }
        };
        if !verdicts.is_empty() && verdicts.iter().all(|id| outcome(id).is_none()) {
            let verdicts: Vec<&str> = verdicts
                .iter()
                .map(|&id| self.sheet.names.get(id))
                .collect();
            return Err(Error::data(format!(
                "{} has none of the verdicts {}",
                option("map"),
                some_of(&verdicts)
            )));
        }
        let mapped = options
            .map
            .iter()
            .filter_map(|(_, name)| theory.relation_named(name));
        let mut outcomes: Vec<usize> = verdicts
            .iter()
            .filter_map(outcome)
            .chain(mapped)
            .flat_map(|r| theory.family(r))
            .collect();
        outcomes.sort_unstable();
        outcomes.dedup();
        Ok(outcomes)
    }

    /// A verdict that is no outcome is an error if it looks like a misspelt one, or if one outcome
    /// must hold.
    fn check_others(
        &mut self,
        rows: &Rows,
        column: usize,
        meaning: &[Verdict],
        outcomes: &[usize],
    ) -> Result<()> {
        let context = self.context;
        let names = &self.sheet.names;
        let exclusive = outcomes
            .iter()
            .any(|&relation| context.theory.categorical_of(relation).is_some());

        let mut seen = vec![false; names.len()];
        let mut others = Vec::new();
        for (&id, &line) in rows.columns[column].ids().iter().zip(&rows.lines) {
            if meaning[id as usize] != Verdict::Other
                || std::mem::replace(&mut seen[id as usize], true)
            {
                continue;
            }

            // Looking for a misspelling is slow, and so many verdicts are free text.
            let verdict = names.get(id);
            let meant = (others.len() < 1000)
                .then(|| context.misspelt(verdict, self.layout.args.len()))
                .flatten();
            check_other(verdict, meant, exclusive)
                .map_err(|error| error.at(self.sheet.cell(line, column)))?;
            others.push(verdict);
        }

        others.sort_unstable();
        self.notes.extend((!others.is_empty()).then(|| {
            format!(
                "no relation of the theory is made true by the {} {}",
                plural(others.len(), "verdict"),
                some_of(&others)
            )
        }));
        Ok(())
    }
}

/// `meant` is the outcome that the verdict looks like, if there is one.
fn check_other(verdict: &str, meant: Option<&str>, exclusive: bool) -> Result<()> {
    let verdict = quoted(verdict);
    let meant = meant.map(quoted);

    if exclusive {
        let cure = format!(
            "map it with {}, or leave its rows out with {}",
            option("map").pair("VERDICT", "RELATION"),
            option("map").pair("VERDICT", "skip")
        );
        let help = match meant {
            Some(meant) => format!("did you mean {meant}? If not, {cure}"),
            None => cure,
        };
        let message = format!("the verdict {verdict} is none of the exclusive outcomes");
        return Err(Error::data(message).help(help));
    }

    let Some(meant) = meant else { return Ok(()) };
    let message = format!("the verdict {verdict} looks like a misspelling of {meant}");
    Err(Error::data(message).help(format!(
        "correct it; if it makes every outcome false, pass {}",
        option("map").pair(verdict.trim_matches('`'), "other")
    )))
}
