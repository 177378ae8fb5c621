//! What the header and the first rows tell of a table's columns.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::frame::Preview;
use super::names::{fold, quoted, some_of};
use super::number::{Notation, number_in};
use super::options::ReadOptions;
use crate::base::text::{Spelling, closest};
use crate::{Error, Missing, Result, Scale, Theory};

// Folded headers that have a meaning. Within a list, the first one that a table has wins.
pub(super) const RELATION: &[&str] = &[
    "relation",
    "relation_label",
    "relation_name",
    "predicate",
    "rel",
    "r",
];
pub(super) const HEAD: &[&str] = &["head", "head_label", "subject", "h"];
pub(super) const TAIL: &[&str] = &["tail", "tail_label", "object", "t"];
pub(super) const PROBABILITY: &[&str] =
    &["p", "probability", "prob", "belief", "match_probability"];
pub(super) const LOGIT: &[&str] = &["logit", "logits"];
/// Probabilities, or logits if the options say so.
pub(super) const SCORE: &[&str] = &["score", "confidence", "value"];
pub(super) const OUTCOME: &[&str] = &["outcome", "verdict", "winner"];
pub(super) const ID: &[&str] = &["id", "example", "object", "name"];
const ROW_NUMBER: &[&str] = &[
    "index",
    "id",
    "row",
    "n",
    "no",
    "nr",
    "#",
    "fact_id",
    "factid",
    "triple_id",
];
/// Columns that tell an example's class or part of the data, and so do not name it.
const CLASS: &[&str] = &[
    "gold", "label", "class", "category", "target", "truth", "y", "y_true", "split", "fold",
];

/// What the user has said of the data.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub theory: &'a Theory,
    pub options: &'a ReadOptions,
    /// The column that the structures are split by.
    pub by: Option<&'a str>,
    /// The columns of a matrix that does not name them.
    pub labels: &'a [String],
    /// The relations by their folded names; none for a name that two share.
    pub folded: &'a FxHashMap<String, Option<usize>>,
}

impl<'a> Context<'a> {
    /// The columns that choose rows, and so are not arguments.
    pub fn selectors(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.by.into_iter().chain(
            self.options
                .filter
                .iter()
                .map(|(column, _)| column.as_str()),
        )
    }

    /// What the map turns `name` into. `1.0` is `1`, and case counts only where it tells entries
    /// apart.
    pub fn mapped(&self, name: &str) -> Option<&'a str> {
        let find =
            |same: &dyn Fn(&str) -> bool| self.options.map.iter().find(|(from, _)| same(from));
        find(&|from| from == name)
            .or_else(|| find(&|from| alike(from, name)))
            .map(|(_, to)| to.as_str())
    }

    /// The relation that `name` is, or is mapped to.
    pub fn relation(&self, name: &str) -> Option<usize> {
        self.theory
            .relation_named(self.mapped(name).unwrap_or(name))
    }

    /// As [`Self::relation`], or else the one relation that `name` spells in another case.
    pub fn relation_like(&self, name: &str) -> Option<usize> {
        self.relation(name)
            .or_else(|| *self.folded.get(&fold(self.mapped(name).unwrap_or(name)))?)
    }

    /// What a relation's unlisted atoms stand for.
    pub fn missing(&self, relation: usize) -> Missing {
        let own = self
            .options
            .missing_for
            .iter()
            .find(|(name, _)| self.theory.relations[relation].names.contains(name));
        let plain = self
            .options
            .missing
            .or_declared(&self.theory.relations[relation]);
        own.map_or(plain, |&(_, missing)| missing)
    }

    pub fn arity(&self, relation: usize) -> usize {
        self.theory.relations[relation].sorts.len()
    }

    /// A relation's name, for a message.
    pub fn shown(&self, relation: usize) -> String {
        quoted(self.theory.relations[relation].name())
    }

    /// The scale of a relation's numbers, where those of beliefs are on `scale`. A `number` may be
    /// any real, as a logit may.
    pub fn scale(&self, relation: usize, scale: Scale) -> Scale {
        let relation = &self.theory.relations[relation];
        if relation.number {
            Scale::Logit
        } else if relation.given {
            Scale::Probability
        } else {
            scale
        }
    }

    /// Whether `row`, which stands above `below`, can only be a header.
    pub fn is_header(&self, row: &[String], below: &[String]) -> bool {
        let folded: Vec<String> = row
            .iter()
            .map(|cell| fold(cell.trim_start_matches("# ")))
            .collect();
        let has = |words: &[&str]| folded.iter().any(|cell| words.contains(&cell.as_str()));
        let mut named = self
            .options
            .columns()
            .filter(|&name| name != "row" && name.parse::<usize>().is_err())
            .peekable();
        let above_number = |(name, cell): (&String, &String)| {
            number_in(cell).is_some()
                && number_in(name).is_none()
                && self.relation_like(name).is_some()
        };
        let has_value = has(PROBABILITY) || has(LOGIT) || has(SCORE);
        named.peek().is_some() && named.all(|name| folded.contains(&fold(name)))
            || has(RELATION) && (has_value || has(HEAD) && has(TAIL) || has(&["arg1"]))
            || row.iter().zip(below).any(above_number)
            || folded
                .iter()
                .zip(row)
                .zip(below)
                .any(|((folded, name), cell)| self.heads_verdicts(folded, name, cell))
    }

    /// Whether `row` has a relation's name and just as many other cells as it has arguments.
    pub fn is_atom(&self, row: &[String]) -> bool {
        let filled = row.iter().filter(|cell| !cell.is_empty()).count();
        let mut relations = row.iter().filter_map(|cell| self.relation(cell));
        relations.any(|relation| self.arity(relation) + 1 == filled)
    }

    /// Whether a cell is a word for verdicts and stands above one.
    pub fn heads_verdicts(&self, folded: &str, name: &str, below: &str) -> bool {
        OUTCOME.contains(&folded)
            && self.relation_like(name).is_none()
            && self.relation_like(below).is_some()
    }

    /// The outcome, or the name in the map, that a verdict looks like a misspelling of.
    pub fn misspelt(&self, verdict: &str, arity: usize) -> Option<&'a str> {
        let relations = self
            .theory
            .relations()
            .iter()
            .filter(|relation| relation.sorts.len() == arity);
        let keys = self
            .options
            .map
            .iter()
            .map(|(from, _)| from)
            .filter(|_| self.mapped(verdict).is_none());
        let (verdict, spelling) = self
            .mapped(verdict)
            .map_or((verdict, Spelling::of(verdict)), |to| {
                (to, Spelling::of(to))
            });
        // Classes such as `cat` and `car` stand side by side.
        let is_other_word = |name: &str| {
            name.len() == 3
                && verdict.len() == 3
                && name
                    .bytes()
                    .zip(verdict.bytes())
                    .filter(|(a, b)| a != b)
                    .count()
                    == 1
        };
        let mut known = relations.flat_map(|relation| &relation.names).chain(keys);
        known
            .find(|name| Spelling::of(name).resembles(&spelling) && !is_other_word(name))
            .map(String::as_str)
    }
}

/// For [`Context::folded`].
pub(super) fn folded_names(theory: &Theory) -> FxHashMap<String, Option<usize>> {
    let mut folded = FxHashMap::default();
    for (relation, own) in theory.relations().iter().enumerate() {
        own.names.iter().for_each(|name| {
            _ = folded
                .entry(fold(name))
                .or_insert(Some(relation))
                .take_if(|known| *known != relation)
        });
    }
    folded
}

/// Whether a verdict says that there is none. `none` may be one: that neither is better.
pub(super) fn is_absent(verdict: &str) -> bool {
    ["", "na", "n/a", "#n/a", "<na>", "nan", "null"].contains(&&*fold(verdict))
}

/// Whether two cells differ only in case, or in how a number is written.
pub(super) fn alike(a: &str, b: &str) -> bool {
    fold(a) == fold(b) || a.parse::<f64>().is_ok_and(|a| b.parse() == Ok(a))
}

/// The one item, if there is just one.
pub(super) fn only<T>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    items.next().filter(|_| items.next().is_none())
}

/// Columns such as `column_0`, `column_1`, ….
#[derive(Default)]
pub(super) struct Counted<'a> {
    pub columns: Range<usize>,
    /// What their names start with.
    pub stem: &'a str,
}

/// The start of a table, with its first row taken as a header or as data.
pub(super) struct Columns<'a> {
    pub headed: bool,
    /// All empty if there is no header.
    pub header: Vec<&'a str>,
    pub folded: Vec<String>,
    pub rows: Vec<&'a [String]>,
    /// Whether the first column is taken to count the rows; see [`Self::may_count_rows`].
    pub counts_rows: bool,
}

impl<'a> Columns<'a> {
    pub fn new(preview: &'a Preview, headed: bool) -> Self {
        let header: Vec<&str> = preview
            .first
            .iter()
            .map(|name| if headed { name } else { "" })
            .collect();
        let rows = [&preview.first]
            .into_iter()
            .filter(|_| !headed)
            .chain(&preview.rows)
            .map(Vec::as_slice)
            .collect();
        let mut columns = Self {
            headed,
            folded: header.iter().map(|name| fold(name)).collect(),
            header,
            rows,
            counts_rows: false,
        };
        // Spreadsheets add separators at the end of every row.
        while columns.width() > 1 && columns.is_void(columns.width() - 1) {
            columns.header.pop();
            columns.folded.pop();
        }
        columns
    }

    pub fn width(&self) -> usize {
        self.header.len()
    }

    /// The cells of a column that are not empty.
    pub fn cells(&self, column: usize) -> impl Iterator<Item = &'a str> + '_ {
        self.rows
            .iter()
            .filter_map(move |row| row.get(column))
            .map(String::as_str)
            .filter(|cell| !cell.is_empty())
    }

    /// Whether a column has neither a name nor cells.
    pub fn is_void(&self, column: usize) -> bool {
        self.header[column].is_empty() && self.cells(column).next().is_none()
    }

    /// Whether this is the index that pandas adds.
    pub fn is_index(&self, column: usize) -> bool {
        let (name, leading) = (
            self.folded[column].as_str(),
            (0..column).all(|before| self.is_void(before)),
        );
        self.headed
            && (name.is_empty() && leading
                || name.starts_with("unnamed:_")
                || name.starts_with("__index_level")
                || self.counts_rows && column == 0)
    }

    /// Whether the first column may be what Polars' `with_row_index` or pandas' `reset_index` adds.
    pub fn may_count_rows(&self) -> bool {
        let numbers: Option<Vec<u64>> = self.cells(0).map(|cell| cell.parse().ok()).collect();
        ["index", "row_nr", "level_0"].contains(&&*self.folded[0])
            && numbers.is_some_and(|numbers| numbers.is_sorted_by(|a, b| a < b))
    }

    /// Whether the column comes first, and its name and cells say that it numbers the rows.
    pub fn is_row_number(&self, column: usize) -> bool {
        column == 0
            && ROW_NUMBER.contains(&&*self.folded[0])
            && self.is_integral(0)
            && !self.has_repeats(0)
    }

    /// Whether these columns can be a row's identifier, a triple and perhaps its belief.
    pub fn may_start_with_id(&self, columns: &[usize], logits: bool) -> bool {
        let is_tail = |id: usize, last: usize| {
            let is_whole = self.is_integral(last) && !self.is_binary(last);
            // Whole numbers may be logits too, but then the first column would not count the rows.
            !self.is_numeric(last) || is_whole && (!logits || self.counts_up(id))
        };
        match *columns {
            [id, _, _, last] => !self.has_repeats(id) && is_tail(id, last),
            [id, _, _, _, belief] => !self.has_repeats(id) && self.is_numeric(belief),
            _ => false,
        }
    }

    /// Whether they also look so where no relation's name is known: relations are the fewer.
    pub fn seems_to_start_with_id(&self, columns: &[usize], logits: bool) -> bool {
        self.may_start_with_id(columns, logits)
            && !self.is_numeric(columns[2])
            && self.count_distinct(columns[2]) <= self.count_distinct(columns[1])
    }

    /// Whether the column holds several whole numbers, each one more than the last.
    fn counts_up(&self, column: usize) -> bool {
        let numbers: Option<Vec<u64>> = self.cells(column).map(|cell| cell.parse().ok()).collect();
        numbers.is_some_and(|numbers| {
            numbers.len() > 2 && numbers.is_sorted_by(|a, b| b.checked_sub(*a) == Some(1))
        })
    }

    fn count_distinct(&self, column: usize) -> usize {
        self.cells(column).collect::<FxHashSet<_>>().len()
    }

    pub fn has_repeats(&self, column: usize) -> bool {
        self.count_distinct(column) < self.cells(column).count()
    }

    /// Whether the column tells the classes of examples, and so is not their names.
    pub fn is_class(&self, column: usize) -> bool {
        CLASS.contains(&&*self.folded[column]) && self.has_repeats(column)
    }

    /// Whether every cell is 0 or 1.
    pub fn is_binary(&self, column: usize) -> bool {
        self.cells(column).all(|cell| cell == "0" || cell == "1")
    }

    /// The longest run of columns whose names only count them. It may be empty.
    pub fn counted(&self) -> Counted<'_> {
        let run = |start: usize| {
            let stem = self.folded[start]
                .strip_suffix(['0', '1'])
                .filter(|stem| !stem.ends_with(|c: char| c.is_ascii_digit()))?;
            let numbers = usize::from(self.folded[start].ends_with('1'))..;
            let count = self.folded[start..]
                .iter()
                .zip(numbers)
                .take_while(|(name, number)| {
                    name.strip_prefix(stem)
                        .is_some_and(|digits| digits.parse() == Ok(*number))
                })
                .count();
            Some(Counted {
                columns: start..start + count,
                stem,
            })
        };
        (0..self.width())
            .filter_map(run)
            .max_by_key(|run| run.columns.len())
            .unwrap_or_default()
    }

    /// Whether most cells are numbers, so that one slip is reported as a slip.
    pub fn is_numeric(&self, column: usize) -> bool {
        let numbers = self
            .cells(column)
            .filter(|cell| Notation::default().parse(cell.as_bytes()).is_ok())
            .count();
        2 * numbers > self.cells(column).count()
    }

    pub fn is_integral(&self, column: usize) -> bool {
        self.cells(column).all(|cell| cell.parse::<i128>().is_ok())
    }

    /// Whether the cells could be names of objects: words or whole numbers.
    pub fn is_nominal(&self, column: usize) -> bool {
        self.cells(column).next().is_some()
            && (self.is_integral(column) || !self.is_numeric(column))
    }

    pub fn keyword(&self, words: &[&str]) -> Option<usize> {
        words
            .iter()
            .find_map(|word| self.folded.iter().position(|name| name == word))
    }

    /// As [`Self::keyword`], or else the one field of a struct that is called so.
    pub fn end(&self, words: &[&str]) -> Option<usize> {
        let is_field = |&column: &usize| {
            self.folded[column]
                .split_once('.')
                .is_some_and(|(outer, _)| words.contains(&outer))
        };
        self.keyword(words)
            .or_else(|| only((0..self.width()).filter(is_field)))
    }

    /// The column that the user calls `name`.
    pub fn find(&self, name: &str) -> Option<usize> {
        if !self.headed {
            return name
                .parse::<usize>()
                .ok()?
                .checked_sub(1)
                .filter(|&column| column < self.width());
        }
        self.header
            .iter()
            .position(|&known| known == name)
            .or_else(|| self.keyword(&[&fold(name)]))
    }

    pub fn require(&self, name: &str) -> Result<usize> {
        self.find(name).ok_or_else(|| {
            let help = match closest(
                name,
                self.header.iter().copied().filter(|name| !name.is_empty()),
            ) {
                Some(near) => format!("did you mean {}?", quoted(near)),
                None if self.headed => format!("its columns are {}", some_of(&self.header)),
                None => format!(
                    "it has no header, so its columns are called 1 to {}",
                    self.width()
                ),
            };
            Error::data(format!("the table has no column {}", quoted(name))).help(help)
        })
    }

    /// The names of some columns, for a message.
    pub fn listed(&self, columns: &[usize]) -> String {
        let name = |&c: &usize| {
            if self.header[c].is_empty() {
                (c + 1).to_string()
            } else {
                self.header[c].to_owned()
            }
        };
        if columns.is_empty() {
            "none".to_owned()
        } else {
            some_of(&columns.iter().map(name).collect::<Vec<_>>())
        }
    }

    /// The scale that a column's name gives it.
    pub fn scale(&self, column: usize, options: &ReadOptions) -> Scale {
        match self.folded[column].as_str() {
            name if PROBABILITY.contains(&name) => Scale::Probability,
            name if LOGIT.contains(&name) => Scale::Logit,
            _ => options.scale(),
        }
    }
}
