//! Telling how a table lays out its beliefs. Where it could be read in two ways, it is refused.

use super::columns::{Columns, Context, HEAD, ID, LOGIT, OUTCOME, PROBABILITY, RELATION, SCORE, TAIL, only};
use super::frame::{Kind, Preview};
use super::names::{fold, quoted, some_of};
use super::number::number_in;
use super::{ReadOptions, Repeats};
use crate::theory::Draw;
use crate::{Error, Result, Scale};

/// A column of beliefs.
#[derive(Clone, Copy)]
pub(super) struct Score {
    pub column: usize,
    pub scale: Scale,
}

/// Without a [`Score`], a row is a fact.
pub(super) enum Form {
    /// A row for each atom, with its relation in a column.
    Atoms { relation: usize, score: Option<Score> },
    /// A row for each tuple, with a column that tells which relation holds of it.
    Verdicts { outcome: usize },
    /// A row for each tuple and a column for each relation.
    Wide(Vec<(usize, Option<Score>)>),
    /// One relation, with a column for each object at its last argument.
    Matrix { relation: usize, scores: Vec<Score> },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Argument {
    Column(usize),
    /// The row's number, from 0.
    Row,
}

pub(super) struct Layout {
    pub form: Form,
    pub args: Vec<Argument>,
    pub headed: bool,
    pub kinds: Vec<Kind>,
    /// Where each of the context's selectors is, or why it is not there.
    pub selectors: Vec<Result<usize>>,
    /// Why the columns that the options name were not used, if they were not.
    pub unmatched: Option<Error>,
    pub notes: Vec<String>,
}

/// Which relation a table is of, as far as its source tells.
#[derive(Clone, Copy)]
pub(super) enum Target {
    /// By `NAME=file`.
    Named(usize),
    /// By the file's name, unless the table says otherwise.
    Likely(usize),
    Unknown,
}

impl Layout {
    pub fn detect(context: Context<'_>, preview: &Preview, target: Target) -> Result<Self> {
        let options = context.options;
        let by_number = options.columns().next().is_some()
            && options.columns().all(|name| name == "row" || name.parse::<usize>().is_ok())
            && options.columns().any(|name| name != "row");
        let columns = Columns::new(preview, preview.headed || !by_number && looks_headed(context, preview, target));
        let mut named = options.columns().filter(|&name| name != "row").map(|name| columns.require(name)).peekable();
        let absent = named.peek().cloned().and_then(Result::err).filter(|_| named.all(|found| found.is_err()));
        let Some(absent) = absent else { return Detector::new(context, columns).layout(target) };
        // The columns may be those of another file, while this one explains itself.
        let options = ReadOptions { args: Vec::new(), value: None, outcome: None, ..options.clone() };
        let layout = Detector::new(Context { options: &options, ..context }, columns).layout(target);
        Ok(Self { unmatched: Some(absent.clone()), ..layout.map_err(|_| absent)? })
    }
}

/// Whether the first row is a header, when none of its words makes that sure.
fn looks_headed(context: Context<'_>, preview: &Preview, target: Target) -> bool {
    let (first, columns) = (&preview.first, Columns::new(preview, true));
    let word_above_numbers = |c: usize| !first[c].is_empty() && number_in(&first[c]).is_none() && columns.is_numeric(c);
    let is_triple = first.len() >= 3 && first.iter().any(|cell| context.theory.relation_named(cell).is_some());
    let known = |name: &String| {
        [RELATION, HEAD, TAIL, ID, OUTCOME, &["arg1", "arg2", "arg3"]]
            .iter()
            .any(|words| words.contains(&name.as_str()))
            || context.theory.sorts.iter().any(|sort| fold(sort) == *name)
    };
    let all_relations = columns.header.iter().all(|name| context.relation_like(name).is_some());
    first[0].is_empty() && !columns.is_void(0)
        || context.options.columns().chain(context.selectors()).any(|name| columns.find(name).is_some())
        || !(is_triple && matches!(target, Target::Unknown)) && (0..columns.width()).any(word_above_numbers)
        || !is_triple
            && (columns.folded.iter().all(known) || columns.keyword(&["relation", "verdict", "outcome"]).is_some())
        || all_relations
        || preview.rows.is_empty() && !is_triple && matches!(target, Target::Unknown)
}

struct Detector<'a> {
    context: Context<'a>,
    columns: Columns<'a>,
    /// Whether each column has a role.
    taken: Vec<bool>,
    notes: Vec<String>,
}

impl<'a> Detector<'a> {
    fn new(context: Context<'a>, columns: Columns<'a>) -> Self {
        let mut taken: Vec<bool> = (0..columns.width()).map(|column| columns.is_void(column)).collect();
        context.selectors().filter_map(|name| columns.find(name)).for_each(|column| taken[column] = true);
        Self { context, columns, taken, notes: Vec::new() }
    }

    fn layout(mut self, target: Target) -> Result<Layout> {
        let (form, args) = self.form(target)?;
        let mut kinds = vec![Kind::Unread; self.columns.width()];
        let selectors: Vec<_> = self.context.selectors().map(|name| self.columns.require(name)).collect();
        let (key, scores): (_, Vec<Score>) = match &form {
            Form::Atoms { relation, score } => (Some(*relation), score.iter().copied().collect()),
            Form::Verdicts { outcome } => (Some(*outcome), Vec::new()),
            Form::Wide(relations) => (None, relations.iter().filter_map(|relation| relation.1).collect()),
            Form::Matrix { scores, .. } => (None, scores.clone()),
        };
        let mut roles: Vec<(usize, Kind)> = scores.iter().map(|s| (s.column, Kind::Numbers(s.scale))).collect();
        let arguments = args.iter().filter_map(|arg| if let Argument::Column(c) = arg { Some(*c) } else { None });
        roles.extend(arguments.chain(key).map(|column| (column, Kind::Names)));
        for (column, kind) in roles {
            let chooses_rows = selectors.iter().flatten().any(|&selector| selector == column);
            if !matches!(std::mem::replace(&mut kinds[column], kind), Kind::Unread)
                || chooses_rows && matches!(kind, Kind::Numbers(_))
            {
                return Err(Error::usage(format!("column {} is given two roles", self.columns.listed(&[column])))
                    .help("name each column once in --args, --value and --outcome"));
            }
            let name = self.columns.header[column];
            if !name.is_empty() && self.columns.header.iter().filter(|&&other| other == name).count() > 1 {
                return Err(Error::data(format!("two columns are called {}", quoted(name))).help("rename one"));
            }
        }
        selectors.iter().flatten().for_each(|&column| kinds[column] = Kind::Names);
        let ignored: Vec<usize> = self.free().into_iter().filter(|&c| matches!(kinds[c], Kind::Unread)).collect();
        if !ignored.is_empty() {
            self.notes.push(format!("ignored the column(s) {}", self.columns.listed(&ignored)));
        }
        Ok(Layout { form, args, headed: self.columns.headed, kinds, selectors, unmatched: None, notes: self.notes })
    }

    /// The columns without a role, but for the index that pandas adds.
    fn free(&self) -> Vec<usize> {
        (0..self.columns.width()).filter(|&column| !self.taken[column] && !self.columns.is_index(column)).collect()
    }

    fn take(&mut self, column: usize) -> usize {
        self.taken[column] = true;
        column
    }

    fn form(&mut self, target: Target) -> Result<(Form, Vec<Argument>)> {
        let Context { options, theory, .. } = self.context;
        let args = self.named_args()?;
        if let Some(name) = &options.outcome {
            let outcome = self.columns.require(name)?;
            return self.verdicts(outcome, args);
        }
        let labelled = |&column: &usize| {
            let name = self.columns.header[column];
            let fits = self.columns.is_numeric(column) || self.columns.cells(column).next().is_none();
            self.context.relation_like(name).is_some() && (fits || theory.relation_named(name).is_some())
        };
        let relation = self.columns.keyword(RELATION).filter(|&column| {
            !self.taken[column] && !(labelled(&column) && self.columns.is_numeric(column))
                || self.columns.folded[column] == "relation" && theory.relation_named("relation").is_none()
        });
        let labels: Vec<usize> = self.free().into_iter().filter(labelled).collect();
        let outcome = self.columns.keyword(OUTCOME).filter(|&column| !self.taken[column]);
        match (target, relation, outcome) {
            (Target::Named(relation), None, _) => self.one_relation(relation, args),
            (Target::Named(relation), Some(_), _) => {
                let name = self.context.shown(relation);
                Err(Error::usage(format!("the table is given as {name}, but has a column of relations"))
                    .help("give the file without NAME="))
            }
            (_, Some(relation), _) => self.atoms(relation, args),
            (Target::Likely(relation), ..) if labels.len() < 2 && !labels.iter().any(|&c| self.is_of(c, relation)) => {
                self.one_relation(relation, args)
            }
            _ if !labels.is_empty() && options.value.is_none() => self.wide(&labels, args),
            (.., Some(outcome)) => self.verdicts(outcome, args),
            _ if !self.columns.headed && !options.labels.is_empty() => self.bare_labels(),
            _ => self.unnamed(args),
        }
    }

    fn is_of(&self, column: usize, relation: usize) -> bool {
        self.context.relation_like(self.columns.header[column]) == Some(relation)
    }

    fn named_args(&mut self) -> Result<Option<Vec<Argument>>> {
        let names = &self.context.options.args;
        let mut argument = |name: &String| match self.columns.require(name) {
            Err(_) if name == "row" && names.len() == 1 => Ok(Argument::Row),
            column => Ok(Argument::Column(self.take(column?))),
        };
        let args: Vec<Argument> = names.iter().map(&mut argument).collect::<Result<_>>()?;
        Ok((!args.is_empty()).then_some(args))
    }

    /// The column of beliefs in a table that has one.
    fn score(&mut self) -> Result<Option<Score>> {
        let keyword = |words: &[&str]| self.columns.keyword(words).filter(|&column| !self.taken[column]);
        let column = match (&self.context.options.value, keyword(PROBABILITY), keyword(LOGIT)) {
            (Some(name), ..) => Some(self.columns.require(name)?),
            // The format's own names come first, so that an argument may be called `belief`.
            (None, Some(p), Some(logit)) => {
                match (self.columns.folded[p] == "p", self.columns.folded[logit] == "logit") {
                    (true, false) => Some(p),
                    (false, true) => Some(logit),
                    _ => {
                        let message = format!("both {} may hold the beliefs", self.columns.listed(&[p, logit]));
                        return Err(
                            Error::data(message).help("choose one with --value, and name the arguments with --args")
                        );
                    }
                }
            }
            (None, p, logit) => p.or(logit).or_else(|| keyword(SCORE).filter(|&c| self.columns.is_numeric(c))),
        };
        Ok(column.map(|column| self.scored(column)))
    }

    fn scored(&mut self, column: usize) -> Score {
        Score { column: self.take(column), scale: self.columns.scale(column, self.context.options) }
    }

    fn atoms(&mut self, relation: usize, args: Option<Vec<Argument>>) -> Result<(Form, Vec<Argument>)> {
        self.take(relation);
        let form = |score| Form::Atoms { relation, score };
        let score = self.score()?;
        if let Some(args) = args {
            if args.contains(&Argument::Row) {
                return Err(Error::usage("a table of atoms cannot have `row` as an argument"));
            }
            return Ok((form(score), args));
        }
        let mut free = self.free();
        let most = self.context.theory.relations.iter().map(|relation| relation.sorts.len()).max().unwrap_or(0);
        // What `reset_index` leaves.
        if free.len() > most && self.columns.keyword(&["index"]) == Some(0) && self.columns.is_integral(0) {
            free.retain(|&column| column != 0);
        }
        if let (Some(head), Some(tail), 0..=2) = (self.columns.keyword(HEAD), self.columns.keyword(TAIL), most) {
            free.retain(|&column| column != head && column != tail && self.columns.is_numeric(column));
            if score.is_none() && !free.is_empty() {
                return Err(Error::data(format!("it is unclear whether {} holds beliefs", self.columns.listed(&free)))
                    .help("name the column of beliefs with --value; if every row is a fact, give --args alone"));
            }
            free = vec![head, tail];
        }
        let number = |&column: &usize| self.columns.folded[column].strip_prefix("arg")?.parse::<u32>().ok();
        if free.iter().map(number).collect::<Option<Vec<_>>>().is_some_and(|numbers| !numbers.is_sorted()) {
            return Err(Error::data(format!("the columns {} are out of order", self.columns.listed(&free)))
                .help("arguments are read from left to right: give their order with --args"));
        }
        Ok((form(score), free.into_iter().map(Argument::Column).collect()))
    }

    fn verdicts(&mut self, outcome: usize, args: Option<Vec<Argument>>) -> Result<(Form, Vec<Argument>)> {
        self.take(outcome);
        let Context { theory, options, .. } = self.context;
        let mapped = options.map.iter().find_map(|(_, name)| theory.relation_named(name));
        let Some(relation) = mapped.or_else(|| self.columns.cells(outcome).find_map(|v| self.context.relation_like(v)))
        else {
            let mut verdicts: Vec<&str> = self.columns.cells(outcome).collect();
            verdicts.sort_unstable();
            verdicts.dedup();
            let names: Vec<&str> = theory.relations.iter().map(|relation| relation.name()).collect();
            let (verdicts, names) = (some_of(&verdicts), some_of(&names));
            return Err(Error::data(format!("none of the verdicts {verdicts} stands for a relation of the theory"))
                .help(format!("say which does with --map VERDICT=RELATION; the theory has {names}")));
        };
        Ok((Form::Verdicts { outcome }, self.arguments(relation, args)?))
    }

    fn wide(&mut self, labels: &[usize], args: Option<Vec<Argument>>) -> Result<(Form, Vec<Argument>)> {
        let mut relations: Vec<(usize, Option<Score>)> = Vec::new();
        for &column in labels {
            let name = self.columns.header[column];
            let Some(relation) = self.context.relation_like(name) else { continue };
            let exact = |&other: &usize| self.context.relation(self.columns.header[other]) == Some(relation);
            if !exact(&column) && labels.iter().any(exact) {
                continue;
            }
            let (first, earlier) = (relations.first(), relations.iter().find(|known| known.0 == relation));
            if let Some((_, Some(earlier))) = earlier {
                let (both, name) = (self.columns.listed(&[earlier.column, column]), self.context.shown(relation));
                return Err(Error::data(format!("the columns {both} both hold {name}")).help("remove one"));
            }
            if let Some(&(first, _)) = first.filter(|first| self.context.arity(first.0) != self.context.arity(relation))
            {
                let (first, second) = (self.context.shown(first), self.context.shown(relation));
                return Err(Error::data(format!("{first} and {second} take different numbers of arguments"))
                    .help("the relations of one table share its arguments: give each kind a file of its own"));
            }
            let scale = self.context.scale(relation, self.context.options.scale());
            relations.push((relation, Some(Score { column: self.take(column), scale })));
        }
        let args = self.arguments(relations[0].0, args)?;
        Ok((Form::Wide(relations), args))
    }

    /// The columns that hold the arguments of `relation`, once those of the beliefs are taken.
    fn arguments(&mut self, relation: usize, named: Option<Vec<Argument>>) -> Result<Vec<Argument>> {
        let (arity, columns, sorts) = (self.context.arity(relation), &self.columns, &self.context.theory.sorts);
        let fault = |what: String| {
            let row = if arity == 1 { ", or --args row to number the rows" } else { "" };
            Error::data(format!("{} takes {arity} argument(s), but {what}", self.context.shown(relation)))
                .help(format!("name the columns that hold them, in order, with --args{row}"))
        };
        match named {
            Some(named) if named.len() == arity => return Ok(named),
            Some(named) => return Err(fault(format!("--args names {}", named.len()))),
            None => {}
        }
        let mut free = self.free();
        if arity != 1 && free.len() == arity {
            return Ok(free.into_iter().map(Argument::Column).collect());
        }
        let called =
            |&c: &usize| ID.contains(&&*columns.folded[c]) || sorts.iter().any(|s| fold(s) == columns.folded[c]);
        let id = only(free.iter().copied().filter(called)).filter(|_| arity == 1);
        // A column of noughts and ones is a label that the theory does not have.
        let is_label = |c: usize| {
            let repeats = self.context.options.repeats != Repeats::Error || self.context.selectors().next().is_some();
            arity == 1
                && !repeats
                && columns.cells(c).count() > 2
                && columns.cells(c).all(|cell| cell == "0" || cell == "1")
        };
        free.retain(|&column| id.map_or(columns.is_nominal(column) && !is_label(column), |id| id == column));
        let index = (0..columns.width()).filter(|&column| !self.taken[column] && columns.is_index(column));
        match (arity, free.as_slice()) {
            (1, []) => Ok(vec![{ index }.next_back().map_or(Argument::Row, Argument::Column)]),
            (_, []) if index.clone().count() == arity => Ok(index.map(Argument::Column).collect()),
            _ if free.len() == arity => Ok(free.into_iter().map(Argument::Column).collect()),
            _ => Err(fault(format!("the columns that may hold them are {}", columns.listed(&free)))),
        }
    }

    /// A table of one relation: tuples with or without a belief, or a matrix.
    fn one_relation(&mut self, relation: usize, args: Option<Vec<Argument>>) -> Result<(Form, Vec<Argument>)> {
        let (arity, free, name) = (self.context.arity(relation), self.free(), self.context.shown(relation));
        if arity == 2 && args.is_none() && self.context.options.value.is_none() && self.is_matrix()? {
            return Ok(self.matrix(relation));
        }
        let mut score = self.score()?;
        let numeric = self.free().into_iter().filter(|&column| self.columns.is_numeric(column));
        let spare = if args.is_some() { only(numeric) } else { numeric.last().filter(|&c| Some(&c) == free.last()) };
        let has_room =
            args.is_some() || free.len() > arity || arity == 1 && spare.is_some_and(|c| !self.columns.is_integral(c));
        if let Some(column) = spare.filter(|_| score.is_none() && has_room) {
            score = Some(self.scored(column));
        }
        if score.is_none() && !self.columns.headed && args.is_none() {
            if arity == 1 && spare.is_some_and(|c| self.columns.cells(c).all(|cell| cell == "0" || cell == "1")) {
                return Err(Error::data(format!("it is unclear whether the numbers are objects or beliefs of {name}"))
                    .help("add the header `id` for objects, or `p` for beliefs"));
            }
            self.notes.push("read the first row as a fact; if it is a header, name its columns with --args".to_owned());
        }
        let score = score.map(|score| Score { scale: self.context.scale(relation, score.scale), ..score });
        Ok((Form::Wide(vec![(relation, score)]), self.arguments(relation, args)?))
    }

    /// Whether every column but the first holds beliefs.
    fn is_matrix(&self) -> Result<bool> {
        let (columns, free) = (&self.columns, self.free());
        let beliefs = |&column: &usize| columns.is_numeric(column) || columns.cells(column).next().is_none();
        let keyword = [PROBABILITY, LOGIT, SCORE].iter().any(|words| columns.keyword(words).is_some());
        if free.is_empty() || !free[1..].iter().all(beliefs) || keyword && !self.is_square() {
            return Ok(false);
        }
        let pairs = (2..=3).contains(&free.len()) && free[..2].iter().all(|&column| columns.is_nominal(column));
        if pairs && !columns.headed && columns.rows.len() == free.len() && free.iter().all(|&c| columns.is_integral(c))
        {
            return Err(Error::data("it is unclear whether the table is a matrix or a list of pairs")
                .help("put names on both edges of a matrix; for pairs, give --args 1,2"));
        }
        Ok(self.is_square() || !pairs && free[1..].iter().chain(free.last()).all(beliefs))
    }

    /// Whether the first column has the header's names.
    fn is_square(&self) -> bool {
        let first = (0..self.columns.width()).find(|&column| !self.taken[column]).unwrap_or(0);
        let mut names = self.columns.cells(first).peekable();
        names.peek().is_some() && names.all(|name| self.columns.header[first + 1..].contains(&name))
    }

    fn matrix(&mut self, relation: usize) -> (Form, Vec<Argument>) {
        let (columns, mut free) = (&self.columns, self.free());
        let index = (0..columns.width()).rfind(|&column| !self.taken[column] && columns.is_index(column));
        let names_rows =
            columns.headed && columns.is_nominal(free[0]) && (index.is_none() || !columns.is_numeric(free[0]));
        let rows =
            if names_rows || !columns.is_numeric(free[0]) && index.is_none() { Some(free.remove(0)) } else { index };
        let scale = self.context.scale(relation, self.context.options.scale());
        let scores = free.into_iter().map(|column| Score { column, scale }).collect();
        (Form::Matrix { relation, scores }, vec![rows.map_or(Argument::Row, Argument::Column)])
    }

    /// Numbers alone, whose columns the options name.
    fn bare_labels(&mut self) -> Result<(Form, Vec<Argument>)> {
        let (labels, free) = (&self.context.options.labels, self.free());
        if labels.len() != free.len() {
            return Err(Error::data(format!(
                "the table has {} columns, but there are {} labels",
                free.len(),
                labels.len()
            )));
        }
        free.iter().zip(labels).for_each(|(&column, label)| self.columns.header[column] = label);
        let known: Vec<usize> =
            free.into_iter().filter(|&c| self.context.relation_like(self.columns.header[c]).is_some()).collect();
        if known.is_empty() {
            return Err(Error::data(format!("none of the labels {} is a relation of the theory", some_of(labels))));
        }
        self.wide(&known, Some(vec![Argument::Row]))
    }

    /// A table whose header, if it has one, names no relation: triples, or the beliefs of the theory's only relation.
    fn unnamed(&mut self, args: Option<Vec<Argument>>) -> Result<(Form, Vec<Argument>)> {
        let (Context { theory, options, .. }, columns, free) = (self.context, &self.columns, self.free());
        let known = |column: usize| columns.cells(column).filter(|name| self.context.relation(name).is_some()).count();
        // The middle column wins a tie, and stands in where the first rows have none of the theory's relations.
        let keyed = free.iter().copied().max_by_key(|&column| (known(column), column == 1)).filter(|&column| {
            let words = free.len() > 2 && column == 1 && !columns.is_numeric(1);
            known(column) > 0 || words && !columns.headed && free.len() <= 4
        });
        if let Some(relation) = keyed {
            self.take(relation);
            let last = self.free().last().copied().filter(|&last| self.columns.is_numeric(last));
            let most = theory.relations.iter().map(|relation| relation.sorts.len()).max().unwrap_or(0);
            let scored = |&last: &usize| {
                args.is_some() || free.len() > most + 1 && free.len() > 3 || !self.columns.is_integral(last)
            };
            let last = last.filter(scored);
            let score = self.score()?.or_else(|| last.map(|last| self.scored(last)));
            let args = args.unwrap_or_else(|| self.free().into_iter().map(Argument::Column).collect());
            return Ok((Form::Atoms { relation, score }, args));
        }
        let beliefs = (0..theory.relations.len()).filter(|&relation| !theory.relations[relation].given);
        let softmax = |r: usize| theory.draws.contains(&Draw::Argument { relation: r, position: 1 });
        let has_score =
            options.value.is_some() || [PROBABILITY, LOGIT, SCORE].iter().any(|w| columns.keyword(w).is_some());
        match only(beliefs) {
            Some(relation) if columns.headed && (self.is_square() || softmax(relation) || has_score) => {
                self.one_relation(relation, args)
            }
            _ => Err(self.unknown()),
        }
    }

    fn unknown(&self) -> Error {
        let all: Vec<usize> = (0..self.columns.width()).collect();
        let names: Vec<&str> = self.context.theory.relations.iter().map(|relation| relation.name()).collect();
        let columns = match self.columns.headed {
            true => format!("its columns are {}", self.columns.listed(&all)),
            false => format!("it has no header, and starts with {}", some_of(self.columns.rows[0])),
        };
        Error::data(format!("the table names none of the relations {}: {columns}", some_of(&names))).help(
            "give it a column `relation`, or a column for each relation; for a table of one relation, write \
             NAME=FILE; for verdicts, pass --outcome and --map; for a matrix of labels, --labels",
        )
    }
}
