//! Telling how a table lays out its beliefs. Where it could be read in two ways, it is refused.

mod arguments;
mod header;
mod notes;
mod unlabelled;

use super::columns::{Columns, Context, HEAD, LOGIT, OUTCOME, PROBABILITY, RELATION, SCORE, TAIL};
use super::frame::{Kind, Preview};
use super::lists::fitted;
use super::names::{quoted, some_of};
use super::options::ReadOptions;
use crate::base::option;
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
    Atoms {
        relation: usize,
        score: Option<Score>,
    },
    /// A row for each tuple, with a column that tells which relation holds of it.
    Verdicts { outcome: usize },
    /// A row for each tuple and a column for each relation.
    Wide(Vec<(usize, Option<Score>)>),
    /// One relation, with a column for each object at its last argument.
    Matrix {
        relation: usize,
        scores: Vec<Score>,
        /// Whether the header names those objects.
        named: bool,
    },
}

impl Form {
    /// The columns of beliefs.
    fn scores(&self) -> Vec<Score> {
        match self {
            Self::Atoms { score, .. } => score.iter().copied().collect(),
            Self::Verdicts { .. } => Vec::new(),
            Self::Wide(relations) => relations.iter().filter_map(|&(_, score)| score).collect(),
            Self::Matrix { scores, .. } => scores.clone(),
        }
    }

    /// The column that tells each row's relation, by its name or by a verdict.
    pub fn relation_column(&self) -> Option<usize> {
        match *self {
            Self::Atoms { relation, .. } => Some(relation),
            Self::Verdicts { outcome } => Some(outcome),
            Self::Wide(_) | Self::Matrix { .. } => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Argument {
    Column(usize),
    /// The row's number, from 0.
    Row,
}

impl Argument {
    pub fn column(&self) -> Option<usize> {
        match *self {
            Self::Column(column) => Some(column),
            Self::Row => None,
        }
    }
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
    /// Whether it has a column for every argument of the relations in the first rows.
    pub is_whole: bool,
    /// Whether the options' labels name its columns.
    pub labelled: bool,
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
        let headed = preview.headed
            || header::is_default(context, preview, target)
            || !names_columns_by_number(context.options)
                && header::is_likely(context, preview, target);

        let Some(absent) = lacks_all_named(context.options, &Columns::new(preview, headed)) else {
            return Self::assign_roles(context, preview, headed, target);
        };

        // The columns may be those of another file, while this one explains itself.
        let options = ReadOptions {
            args: Vec::new(),
            value: None,
            outcome: None,
            ..context.options.clone()
        };
        let context = Context {
            options: &options,
            ..context
        };
        match Self::assign_roles(context, preview, headed, target) {
            Ok(layout) => Ok(Self {
                unmatched: Some(absent),
                ..layout
            }),
            Err(_) => Err(absent),
        }
    }

    fn assign_roles(
        context: Context<'_>,
        preview: &Preview,
        headed: bool,
        target: Target,
    ) -> Result<Self> {
        let read = |counts_rows| {
            let columns = Columns {
                counts_rows,
                ..Columns::new(preview, headed)
            };
            Detector::new(context, columns).layout(target)
        };

        // A column called `index` is an argument after all if the table needs one more.
        let columns = Columns::new(preview, headed);
        let relations = context.theory.relations();
        let is_unary = relations.iter().all(|relation| relation.sorts.len() < 2);
        if columns.may_count_rows()
            && (columns.width() > 2 || is_unary)
            && let Ok(layout) = read(true)
            && layout.is_whole
        {
            return Ok(layout);
        }
        read(false)
    }
}

/// The columns that the options name. `row` stands for the row's number, and is none of them.
fn named_columns(options: &ReadOptions) -> impl Iterator<Item = &str> {
    options.columns().filter(|&name| name != "row")
}

/// Whether the options go by the columns' numbers, as they must where there is no header.
fn names_columns_by_number(options: &ReadOptions) -> bool {
    named_columns(options).next().is_some()
        && named_columns(options).all(|name| name.parse::<usize>().is_ok())
}

/// The error for the first column that the options name, if the table has none of them.
fn lacks_all_named(options: &ReadOptions, columns: &Columns<'_>) -> Option<Error> {
    let mut found = named_columns(options).map(|name| columns.require(name));
    let first = found.next()?.err()?;
    found.all(|column| column.is_err()).then_some(first)
}

struct Detector<'a> {
    context: Context<'a>,
    columns: Columns<'a>,
    /// Whether each column has a role.
    taken: Vec<bool>,
    notes: Vec<String>,
    /// Whether a column got its role from its cells or its place, and not from its name.
    guessed: bool,
    labelled: bool,
}

impl<'a> Detector<'a> {
    fn new(context: Context<'a>, columns: Columns<'a>) -> Self {
        let mut taken: Vec<bool> = (0..columns.width())
            .map(|column| columns.is_void(column))
            .collect();
        context
            .selectors()
            .filter_map(|name| columns.find(name))
            .for_each(|column| taken[column] = true);
        Self {
            context,
            columns,
            taken,
            notes: Vec::new(),
            guessed: false,
            labelled: false,
        }
    }

    fn layout(mut self, target: Target) -> Result<Layout> {
        let (form, args) = self.form(target)?;
        let selectors: Vec<_> = self
            .context
            .selectors()
            .map(|name| self.columns.require(name))
            .collect();
        let selector_columns: Vec<usize> = selectors.iter().flatten().copied().collect();
        let kinds = self.kinds(&form, &args, &selector_columns)?;

        self.note_ignored(&kinds);
        let was_told = self.labelled || !self.context.options.args.is_empty();
        if self.guessed || !self.columns.headed && !was_told {
            self.notes.insert(0, self.reading(&form, &args));
        }

        Ok(Layout {
            is_whole: self.has_every_argument(&form, &args),
            form,
            args,
            headed: self.columns.headed,
            kinds,
            selectors,
            unmatched: None,
            notes: self.notes,
            labelled: self.labelled,
        })
    }

    /// How each column is to be read. One that is read must have one role, and a name of its own.
    fn kinds(&self, form: &Form, args: &[Argument], selectors: &[usize]) -> Result<Vec<Kind>> {
        let numbers = form
            .scores()
            .into_iter()
            .map(|score| (score.column, Kind::Numbers(score.scale)));
        let names = args
            .iter()
            .filter_map(Argument::column)
            .chain(form.relation_column())
            .map(|column| (column, Kind::Names));

        let mut columns_called = rustc_hash::FxHashMap::<&str, usize>::default();
        for name in &self.columns.header {
            *columns_called.entry(name).or_default() += 1;
        }

        let mut kinds = vec![Kind::Unread; self.columns.width()];
        for (column, kind) in numbers.chain(names) {
            // A column of names may also choose the rows, but not one of beliefs.
            let selects_by_belief = matches!(kind, Kind::Numbers(_)) && selectors.contains(&column);
            if selects_by_belief || !matches!(kinds[column], Kind::Unread) {
                return Err(self.two_roles(column));
            }

            let name = self.columns.header[column];
            if !name.is_empty() && columns_called[name] > 1 {
                return Err(
                    Error::data(format!("two columns are called {}", quoted(name)))
                        .help("rename one"),
                );
            }
            kinds[column] = kind;
        }

        for &column in selectors {
            kinds[column] = Kind::Names;
        }
        Ok(kinds)
    }

    fn two_roles(&self, column: usize) -> Error {
        let column = self.columns.listed(&[column]);
        Error::usage(format!("column {column} is given two roles")).help(format!(
            "name each column once in {}, {} and {}",
            option("args"),
            option("value"),
            option("outcome")
        ))
    }

    /// Whether there is a column for every argument of the relations in the first rows.
    fn has_every_argument(&self, form: &Form, args: &[Argument]) -> bool {
        let &Form::Atoms { relation, .. } = form else {
            return true;
        };
        self.columns
            .cells(relation)
            .filter_map(|name| self.context.relation(name))
            .all(|relation| self.context.arity(relation) <= args.len())
    }

    /// The columns without a role, but for the index that pandas adds.
    fn free(&self) -> Vec<usize> {
        (0..self.columns.width())
            .filter(|&column| !self.taken[column] && !self.columns.is_index(column))
            .collect()
    }

    fn take(&mut self, column: usize) -> usize {
        self.taken[column] = true;
        column
    }

    fn form(&mut self, target: Target) -> Result<(Form, Vec<Argument>)> {
        let Context {
            options, theory, ..
        } = self.context;
        let args = self.named_args()?;
        if let Some(name) = &options.outcome {
            let outcome = self.columns.require(name)?;
            return self.verdicts(outcome, args);
        }

        let labelled = |&column: &usize| {
            let name = self.columns.header[column];
            let fits = self.holds_numbers(column);
            self.context.relation_like(name).is_some()
                && (fits || theory.relation_named(name).is_some())
        };
        // A label, or an object on the edge of a matrix, may be called `r`.
        let relation = self.columns.keyword(RELATION).filter(|&column| {
            let known = self
                .columns
                .cells(column)
                .any(|name| self.context.relation(name).is_some());
            !self.taken[column] && (known || !self.columns.is_numeric(column))
        });
        let labels: Vec<usize> = if self.is_square() {
            Vec::new()
        } else {
            self.free().into_iter().filter(labelled).collect()
        };
        let outcome = self
            .columns
            .keyword(OUTCOME)
            .filter(|&column| !self.taken[column]);

        match (target, relation, outcome) {
            (Target::Named(relation), None, _) => self.one_relation(relation, args),
            (Target::Named(relation), Some(_), _) => {
                let name = self.context.shown(relation);
                Err(Error::usage(format!(
                    "the table is given as {name}, but has a column of relations"
                ))
                .help("give the file without NAME="))
            }
            (_, Some(relation), _) => self.atoms(relation, args),
            (Target::Likely(relation), ..)
                if labels.len() < 2 && !labels.iter().any(|&c| self.is_of(c, relation)) =>
            {
                self.one_relation(relation, args)
            }
            // The verdicts may be the names of columns, as in `model_a,model_b,winner`.
            (.., Some(outcome))
                if self
                    .columns
                    .cells(outcome)
                    .any(|cell| self.context.mapped(cell).is_some()) =>
            {
                self.verdicts(outcome, args)
            }
            _ if !labels.is_empty() && options.value.is_none() => self.wide(&labels, args),
            (.., Some(outcome)) => self.verdicts(outcome, args),
            _ if !self.context.labels.is_empty()
                && (!self.columns.headed || self.counts_labels()) =>
            {
                self.bare_labels(args)
            }
            _ => self.unnamed(args),
        }
    }

    /// Whether the header only counts the columns that the labels name.
    fn counts_labels(&self) -> bool {
        let count = self.columns.counted().0.len();
        header::is_numbered(&self.columns.header, &self.columns)
            || count > 1 && fitted(self.context.labels, count).len() == count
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
        let keyword = |words: &[&str]| {
            self.columns
                .keyword(words)
                .filter(|&column| !self.taken[column])
        };
        let column = match (
            &self.context.options.value,
            keyword(PROBABILITY),
            keyword(LOGIT),
        ) {
            (Some(name), ..) => Some(self.columns.require(name)?),
            // The format's own names come first, so that an argument may be called `belief`.
            (None, Some(p), Some(logit)) => {
                match (
                    self.columns.folded[p] == "p",
                    self.columns.folded[logit] == "logit",
                ) {
                    (true, false) => Some(p),
                    (false, true) => Some(logit),
                    _ => {
                        let message = format!(
                            "both {} may hold the beliefs",
                            self.columns.listed(&[p, logit])
                        );
                        return Err(Error::data(message).help(format!(
                            "choose one with {}, and name the arguments with {}",
                            option("value"),
                            option("args")
                        )));
                    }
                }
            }
            (None, p, logit) => p
                .or(logit)
                .or_else(|| keyword(SCORE).filter(|&c| self.columns.is_numeric(c))),
        };
        Ok(column.map(|column| self.scored(column)))
    }

    fn scored(&mut self, column: usize) -> Score {
        Score {
            column: self.take(column),
            scale: self.columns.scale(column, self.context.options),
        }
    }

    fn atoms(
        &mut self,
        relation: usize,
        args: Option<Vec<Argument>>,
    ) -> Result<(Form, Vec<Argument>)> {
        self.take(relation);
        let form = |score| Form::Atoms { relation, score };
        let score = self.score()?;
        if let Some(args) = args {
            if args.contains(&Argument::Row) {
                return Err(Error::usage(
                    "a table of atoms cannot have `row` as an argument",
                ));
            }
            return Ok((form(score), args));
        }

        let mut free = self.free();
        let most = self
            .context
            .theory
            .relations()
            .iter()
            .map(|relation| relation.sorts.len())
            .max()
            .unwrap_or(0);

        // What `reset_index` leaves.
        let was_index = self.columns.keyword(&["index"]) == Some(0) && self.columns.is_integral(0);
        if free.len() > most && (was_index || self.columns.is_row_number(0)) {
            free.retain(|&column| column != 0);
        }

        if let (Some(head), Some(tail), 0..=2) =
            (self.columns.end(HEAD), self.columns.end(TAIL), most)
        {
            free.retain(|&column| {
                column != head && column != tail && self.columns.is_numeric(column)
            });
            if score.is_none() && !free.is_empty() {
                return Err(Error::data(format!(
                    "it is unclear whether {} holds beliefs",
                    self.columns.listed(&free)
                ))
                .help(format!(
                    "name the column of beliefs with {}; if every row is a fact, give {} alone",
                    option("value"),
                    option("args")
                )));
            }
            free = vec![head, tail];
            if tail < head {
                self.notes.push(format!(
                    "took the arguments in the order {}",
                    self.columns.listed(&free)
                ));
            }
        }
        if free
            .iter()
            .filter_map(|&column| self.number(column))
            .count()
            >= most.max(1)
            && score.is_some()
        {
            free.retain(|&column| self.number(column).is_some());
        }
        Ok((form(score), self.numbered_in_order(free)?))
    }

    fn verdicts(
        &mut self,
        outcome: usize,
        args: Option<Vec<Argument>>,
    ) -> Result<(Form, Vec<Argument>)> {
        self.take(outcome);
        let Context {
            theory, options, ..
        } = self.context;
        let mapped = options
            .map
            .iter()
            .find_map(|(_, name)| theory.relation_named(name));
        let Some(relation) = mapped.or_else(|| {
            self.columns
                .cells(outcome)
                .find_map(|v| self.context.relation_like(v))
        }) else {
            let mut verdicts: Vec<&str> = self.columns.cells(outcome).collect();
            verdicts.sort_unstable();
            verdicts.dedup();
            let names: Vec<&str> = theory
                .relations()
                .iter()
                .map(|relation| relation.name())
                .collect();
            let verdicts = some_of(&verdicts);
            let names = some_of(&names);
            return Err(Error::data(format!(
                "none of the verdicts {verdicts} stands for a relation of the theory"
            ))
            .help(format!(
                "say which does with {}; the theory has {names}",
                option("map").pair("VERDICT", "RELATION")
            )));
        };
        Ok((Form::Verdicts { outcome }, self.arguments(relation, args)?))
    }

    fn wide(
        &mut self,
        labels: &[usize],
        args: Option<Vec<Argument>>,
    ) -> Result<(Form, Vec<Argument>)> {
        let mut relations: Vec<(usize, Option<Score>)> = Vec::new();
        let mut column_of = vec![None; self.context.theory.relations().len()];
        for &column in labels {
            let name = self.columns.header[column];
            let Some(relation) = self.context.relation_like(name) else {
                continue;
            };
            let exact = |&other: &usize| {
                self.context.relation(self.columns.header[other]) == Some(relation)
            };
            if !exact(&column) && labels.iter().any(exact) {
                continue;
            }

            if let Some(earlier) = column_of[relation].replace(column) {
                let both = self.columns.listed(&[earlier, column]);
                let name = self.context.shown(relation);
                return Err(
                    Error::data(format!("the columns {both} both hold {name}")).help("remove one")
                );
            }
            if let Some(&(first, _)) = relations
                .first()
                .filter(|first| self.context.arity(first.0) != self.context.arity(relation))
            {
                let (first, second) = (self.context.shown(first), self.context.shown(relation));
                return Err(Error::data(format!(
                    "{first} and {second} take different numbers of arguments"
                ))
                .help(
                    "the relations of one table share its arguments: give each kind a file of its \
                     own",
                ));
            }

            let scale = self.context.scale(relation, self.context.options.scale());
            relations.push((
                relation,
                Some(Score {
                    column: self.take(column),
                    scale,
                }),
            ));
        }

        let guessed = args.is_none();
        let args = self.arguments(relations[0].0, args)?;
        if let (true, &[Argument::Column(column)]) = (guessed, &args[..])
            && self.columns.has_repeats(column)
            && self.context.selectors().next().is_none()
        {
            let name = self.columns.listed(&[column]);
            self.notes.push(format!(
                "rows with the same {name} are one example; the argument `row` keeps them apart"
            ));
        }
        Ok((Form::Wide(relations), args))
    }
}
