//! Telling how a table lays out its beliefs, from its first rows, the theory and the options.
//!
//! [`Layout::detect`] settles whether there is a header. A `Detector` then gives each column at most
//! one role: `form` has the order in which the forms are tried, and `arguments` finds the objects
//! among the columns that are left. Where that order does not decide, the table is refused. Where
//! a role is a guess, a note says how the table was read.
//!
//! A *selector* is a column that chooses rows, by a filter or by splitting the table.
//!
//! A name in the data is looked up in one of three ways, of which each accepts more:
//! `Theory::relation_named` takes it as it is, [`Context::relation`] applies the options' map, and
//! [`Context::relation_like`] also overlooks case. None accepts a longer name, such as
//! `smokes_logit`.

mod arguments;
mod form;
mod header;
mod notes;
mod unlabelled;

use super::columns::{Columns, Context, RELATION};
use super::frame::{Kind, Preview};
use super::names::quoted;
use super::options::ReadOptions;
use crate::base::option;
use crate::{Error, Result, Scale};

/// A column of beliefs.
#[derive(Clone, Copy)]
pub(super) struct Score {
    pub column: usize,
    pub scale: Scale,
}

/// Without a [`Score`], a row is a fact. A `relation` is a place among the theory's, not a column.
pub(super) enum Form {
    /// A row for each atom, with its relation in a column.
    Atoms {
        relation_column: usize,
        score: Option<Score>,
    },
    /// A row for each tuple, with a column that tells which relation holds of it.
    Verdicts { outcome: usize },
    /// A row for each tuple, and each relation with its column. A table of one relation is the
    /// narrowest of these, and the only one that may have no column of beliefs.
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
            Self::Atoms {
                relation_column, ..
            } => Some(relation_column),
            Self::Verdicts { outcome } => Some(outcome),
            Self::Wide(_) | Self::Matrix { .. } => None,
        }
    }

    /// Makes a table of one relation hold another, of the same arity.
    pub fn set_sole_relation(&mut self, new: usize) {
        match self {
            Self::Wide(relations) => relations[0].0 = new,
            Self::Matrix { relation, .. } => *relation = new,
            Self::Atoms { .. } | Self::Verdicts { .. } => {}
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
        let headed = has_header(context, preview, target);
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
        let headed = headed || has_header(context, preview, target);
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
            Detector::new(context, columns, target).layout(target)
        };

        // A first column called `index` is taken to count the rows, unless the table then fails or
        // lacks an argument. Of just two columns it may be half of a pair, if the theory has pairs.
        let columns = Columns::new(preview, headed);
        let may_be_pairs = columns.width() <= 2 && max_arity(context) >= 2;
        if columns.may_count_rows()
            && !may_be_pairs
            && let Ok(layout) = read(true)
            && layout.is_whole
        {
            return Ok(layout);
        }
        read(false)
    }
}

fn has_header(context: Context<'_>, preview: &Preview, target: Target) -> bool {
    // Options that give columns by their numbers say that there is none, which outweighs a guess.
    let may_guess = !context.options.names_columns_by_number();
    preview.headed
        || header::is_pandas_default(context, preview, target)
        || (may_guess && header::is_likely(context, preview, target))
}

fn max_arity(context: Context<'_>) -> usize {
    let relations = context.theory.relations().iter();
    relations
        .map(|relation| relation.sorts.len())
        .max()
        .unwrap_or(0)
}

/// Whether a selector is the column of relations too: a filter asks for a relation's name in it,
/// and it is called so or is the middle of triples.
fn chooses_relations(context: Context<'_>, columns: &Columns<'_>, column: usize) -> bool {
    let asks_for_relation = |(name, value): &(String, String)| {
        columns.find(name) == Some(column) && context.relation_like(value).is_some()
    };
    let is_in_place = if columns.headed {
        columns.keyword(RELATION) == Some(column)
    } else {
        column == 1 && context.labels.is_empty()
    };
    is_in_place && context.options.filter.iter().any(asks_for_relation)
}

/// The error for the first column that the options name, if the table has none of them.
fn lacks_all_named(options: &ReadOptions, columns: &Columns<'_>) -> Option<Error> {
    let mut found = options.required_columns().map(|name| columns.require(name));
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
    /// As [`Layout::labelled`].
    labelled: bool,
}

impl<'a> Detector<'a> {
    fn new(context: Context<'a>, columns: Columns<'a>, target: Target) -> Self {
        let mut taken: Vec<bool> = (0..columns.width())
            .map(|column| columns.is_void(column))
            .collect();
        let may_have_relations = !matches!(target, Target::Named(_));
        for column in context.selectors().filter_map(|name| columns.find(name)) {
            taken[column] = !(may_have_relations && chooses_relations(context, &columns, column));
        }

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

    /// How each column is to be read. One that is read must have a name of its own. It has one
    /// role, except that a column of names may also choose rows.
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

        let mut kinds = vec![Kind::Unread; self.columns.width()];
        for (column, kind) in numbers.chain(names) {
            let selects_by_belief = matches!(kind, Kind::Numbers(_)) && selectors.contains(&column);
            if selects_by_belief || !matches!(kinds[column], Kind::Unread) {
                return Err(self.two_roles(column));
            }
            kinds[column] = kind;
        }

        for &column in selectors {
            kinds[column] = Kind::Names;
        }

        self.check_names_differ(&kinds)?;
        Ok(kinds)
    }

    fn check_names_differ(&self, kinds: &[Kind]) -> Result<()> {
        let mut columns_called = rustc_hash::FxHashMap::<&str, usize>::default();
        for name in &self.columns.header {
            *columns_called.entry(name).or_default() += 1;
        }

        for (name, kind) in self.columns.header.iter().zip(kinds) {
            if !matches!(kind, Kind::Unread) && !name.is_empty() && columns_called[name] > 1 {
                let message = format!("two columns are called {}", quoted(name));
                return Err(Error::data(message).help("rename one"));
            }
        }
        Ok(())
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
        let &Form::Atoms {
            relation_column, ..
        } = form
        else {
            return true;
        };
        self.columns
            .cells(relation_column)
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
}
