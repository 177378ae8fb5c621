//! Which columns of a log hold what.

use super::Judges;
use super::games::LISTS;
use crate::base::option;
use crate::data::io::ReadOptions;
use crate::data::io::names::{fold, quoted, some_of};
use crate::{Error, Result};

// Folded headers. Within a list, the first one that a table has wins.
const SIDES: &[[&str; 2]] = &[
    ["model_a", "model_b"],
    ["model_1", "model_2"],
    SHUFFLED_SIDES,
    ["left", "right"],
    ["first", "second"],
    ["system_a", "system_b"],
    ["answer_a", "answer_b"],
    ["response_a", "response_b"],
    ["a", "b"],
];
/// AlpacaEval shuffles each pair before its judge sees it, and logs the order that it began with.
const SHUFFLED_SIDES: [&str; 2] = ["generator_1", "generator_2"];
/// Arena-Hard shows the baseline first in the first game. Elsewhere these names say nothing of
/// the order, and `uid` may well be a user.
const GAME_SIDES: [&str; 2] = ["baseline", "model"];
const GAME_QUESTION: &str = "uid";

const VERDICT: &[&str] = &[
    "winner",
    "verdict",
    "outcome",
    "preference",
    "result",
    "choice",
];
/// A benchmark keeps its gold answers under this name, and so it is the last resort.
const LABEL: &str = "label";
const OTHER_VERDICT: &[&str] = &["score", "decision", "prediction", "judgment", "judgement"];
const BOTH_ORDERS: [&str; 2] = ["g1_winner", "g2_winner"];
const ONE_HOT: [&str; 3] = ["winner_model_a", "winner_tie", "winner_model_b"];

const QUESTION: &[&str] = &[
    "question_id",
    "question",
    "qid",
    "prompt_id",
    "query_id",
    "instruction",
    "prompt",
    "query",
];
const TURN: &str = "turn";
/// MT-Bench's `judge` is a list of a model and its prompt.
const JUDGE: &[&str] = &["judge", "judge1", "annotator", "evaluator"];

pub(super) enum Verdicts {
    One(usize),
    /// In the row's order, and then in the other. Both name the winner by its place in the row.
    BothOrders([usize; 2]),
    /// In the row's order, and then perhaps in the other. Each names the winner by where it was
    /// shown.
    Games(Vec<usize>),
    /// Whether the first wins, they tie, and the second wins.
    OneHot([usize; 3]),
}

pub(super) struct Roles {
    pub sides: [usize; 2],
    pub verdicts: Verdicts,
    pub question: Option<usize>,
    pub turn: Option<usize>,
    pub judge: Option<usize>,
    /// One for each of the options' filters.
    pub filters: Vec<usize>,
    /// Whether the judge saw the answers in the order of `sides`.
    pub order_is_logged: bool,
    /// What was assumed.
    pub notes: Vec<String>,
}

/// Whether a column of this name may have a role. The others hold whole conversations, and need
/// not be read.
pub(super) fn may_have_role(name: &str, options: &ReadOptions, judges: Judges<'_>) -> bool {
    let name = fold(name);
    let lists = LISTS.map(|(list, _)| list);
    let known = [
        SIDES.as_flattened(),
        &GAME_SIDES,
        VERDICT,
        OTHER_VERDICT,
        &BOTH_ORDERS,
        &ONE_HOT,
        &lists,
        QUESTION,
        JUDGE,
        &[GAME_QUESTION, LABEL, TURN],
    ];
    let filtered = options.filter.iter().map(|(column, _)| column.as_str());
    let mut named = options
        .columns()
        .chain(options.question.as_deref())
        .chain(judges.column())
        .chain(filtered);
    known.iter().any(|words| words.contains(&&*name)) || named.any(|own| fold(own) == name)
}

impl Roles {
    /// `unread` are the table's other columns, whose cells are neither text nor numbers.
    pub fn find(
        header: &[String],
        unread: &[String],
        options: &ReadOptions,
        judges: Judges<'_>,
    ) -> Result<Self> {
        let header = Header {
            names: header,
            folded: header.iter().map(|name| fold(name)).collect(),
            unread,
        };
        let mut notes = Vec::new();

        let has_games = header.games().is_some();
        let sides = header.sides(&options.args, has_games)?;
        let verdicts = match &options.outcome {
            Some(name) => Verdicts::One(header.require(name)?),
            None => header.verdicts(&mut notes)?,
        };
        let question = match &options.question {
            Some(name) => Some(header.require(name)?),
            None => header
                .any(QUESTION)
                .or(header.find(GAME_QUESTION).filter(|_| has_games)),
        };
        let judge = match judges.column() {
            Some(name) => Some(header.require(name)?),
            None => header.any(JUDGE),
        };
        let filters = options
            .filter
            .iter()
            .map(|(column, _)| header.require(column))
            .collect::<Result<_>>()?;

        let order_is_logged = !SHUFFLED_SIDES.contains(&header.folded[sides[0]].as_str());
        if !order_is_logged {
            let note = "AlpacaEval shuffles each pair before its judge sees it, so position bias \
                        is not tested";
            notes.push(note.to_owned());
        }

        let turn = header.find(TURN);
        let roles = Self {
            sides,
            verdicts,
            question,
            turn,
            judge,
            filters,
            order_is_logged,
            notes,
        };
        roles
            .columns()
            .into_iter()
            .try_for_each(|column| header.check_unique(column))?;
        Ok(roles)
    }

    pub fn columns(&self) -> Vec<usize> {
        let verdicts = match &self.verdicts {
            Verdicts::One(column) => std::slice::from_ref(column),
            Verdicts::BothOrders(columns) => columns,
            Verdicts::Games(columns) => columns,
            Verdicts::OneHot(columns) => columns,
        };
        let others = [self.question, self.turn, self.judge].into_iter().flatten();
        self.sides
            .iter()
            .chain(verdicts)
            .chain(&self.filters)
            .copied()
            .chain(others)
            .collect()
    }
}

struct Header<'a> {
    names: &'a [String],
    folded: Vec<String>,
    unread: &'a [String],
}

impl Header<'_> {
    fn find(&self, name: &str) -> Option<usize> {
        let name = fold(name);
        self.folded.iter().position(|known| *known == name)
    }

    fn any(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|name| self.find(name))
    }

    fn all<const N: usize>(&self, names: [&str; N]) -> Option<[usize; N]> {
        let columns: Vec<usize> = names.iter().filter_map(|name| self.find(name)).collect();
        columns.try_into().ok()
    }

    fn require(&self, name: &str) -> Result<usize> {
        self.find(name)
            .ok_or_else(|| self.lacks(&format!("column {}", quoted(name)), "correct the name"))
    }

    fn lacks(&self, what: &str, cure: &str) -> Error {
        Error::data(format!(
            "the log has no {what}: its columns are {}",
            some_of(self.names)
        ))
        .help(cure)
    }

    fn check_unique(&self, column: usize) -> Result<()> {
        if self
            .folded
            .iter()
            .filter(|&name| *name == self.folded[column])
            .count()
            > 1
        {
            return Err(Error::data(format!(
                "two columns are called {}",
                quoted(&self.names[column])
            ))
            .help("rename one"));
        }
        Ok(())
    }

    fn sides(&self, named: &[String], has_games: bool) -> Result<[usize; 2]> {
        match named {
            [first, second] => Ok([self.require(first)?, self.require(second)?]),
            [] => {
                let usual = SIDES.iter().find_map(|&names| self.all(names));
                usual
                    .or(self.all(GAME_SIDES).filter(|_| has_games))
                    .ok_or_else(|| {
                        let cure = format!(
                            "call them `left` and `right`, or name them with {}",
                            option("args").of("FIRST,SECOND")
                        );
                        self.lacks("columns for the two answers", &cure)
                    })
            }
            _ => Err(Error::usage(format!(
                "{} must name the two answers' columns",
                option("args")
            ))
            .help(format!("give the question's with {}", option("question")))),
        }
    }

    /// The columns that a list of games has become.
    fn games(&self) -> Option<Vec<usize>> {
        let columns = |list: &str| {
            (1..)
                .map_while(|place| self.find(&format!("{list}{place}")))
                .collect::<Vec<_>>()
        };
        LISTS
            .iter()
            .map(|(list, _)| columns(list))
            .find(|columns| !columns.is_empty())
    }

    fn verdicts(&self, notes: &mut Vec<String>) -> Result<Verdicts> {
        if let Some(columns) = self.all(BOTH_ORDERS) {
            return Ok(Verdicts::BothOrders(columns));
        } else if let Some(columns) = self.all(ONE_HOT) {
            return Ok(Verdicts::OneHot(columns));
        } else if let Some(column) = self.any(VERDICT) {
            return Ok(Verdicts::One(column));
        }

        if let Some(columns) = self.games() {
            if columns.len() > 2 {
                let error = Error::data(
                    "a row has more than two games, so the order of their answers is unknown",
                );
                return Err(error.help(
                    "write a row for each verdict, with the columns `left`, `right` and `winner`",
                ));
            }
            return Ok(Verdicts::Games(columns));
        }
        if let Some(list) = self
            .unread
            .iter()
            .find(|name| LISTS.iter().any(|(list, _)| name.starts_with(list)))
        {
            let error = Error::data(format!(
                "the verdicts in {} cannot be read from this format",
                quoted(list)
            ));
            return Err(error.help(format!(
                "give the log as JSON Lines, or name another column with {}",
                option("outcome")
            )));
        }
        self.label_or_other(notes).map(Verdicts::One)
    }

    /// Gold labels would pass any audit, so `label` is never taken in silence.
    fn label_or_other(&self, notes: &mut Vec<String>) -> Result<usize> {
        match (self.find(LABEL), self.any(OTHER_VERDICT)) {
            (Some(label), Some(other)) => {
                let [label, other] = [label, other].map(|column| quoted(&self.names[column]));
                let error = Error::data(format!(
                    "either {label} or {other} may hold the judge's verdicts"
                ));
                Err(error.help(format!(
                    "name the judge's column, and not that of the gold labels, with {}",
                    option("outcome")
                )))
            }
            (Some(label), None) => {
                notes.push(format!(
                    "took {} for the judge's verdicts; if it holds gold labels, name the judge's \
                     column as the outcome",
                    quoted(&self.names[label])
                ));
                Ok(label)
            }
            (None, Some(other)) => Ok(other),
            (None, None) => Err(self.lacks(
                "column of verdicts",
                &format!("call it `winner`, or name it with {}", option("outcome")),
            )),
        }
    }
}
