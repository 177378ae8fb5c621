//! Which columns of a table hold what, where no theory tells.

use crate::base::option;
use crate::data::io::columns::{
    Columns, Context, HEAD, ID, LOGIT, OUTCOME, PROBABILITY, RELATION, SCORE, TAIL, only,
};
use crate::data::io::number::number_in;
use crate::{Error, Result};

/// The roles that the options give to a table's columns.
pub(super) struct Told {
    /// Empty if the rows' numbers are the argument.
    pub args: Option<Vec<usize>>,
    pub value: Option<usize>,
    pub outcome: Option<usize>,
    /// The filled columns that the options do not name.
    pub free: Vec<usize>,
    /// Why the options' columns were not used: they may be those of another table.
    pub unmatched: Option<Error>,
}

impl Told {
    pub fn new(context: Context<'_>, columns: &Columns<'_>) -> Result<Self> {
        let options = context.options;
        let selectors: Vec<usize> = context
            .selectors()
            .filter_map(|name| columns.find(name))
            .collect();
        let mut told = Self {
            args: None,
            value: None,
            outcome: None,
            free: filled(columns),
            unmatched: None,
        };
        let middle = middle_of_triples(columns, &told.free).filter(|_| options.args.is_empty());
        told.free
            .retain(|&column| !selectors.contains(&column) || Some(column) == middle);

        let named: Vec<&str> = options.required_columns().collect();
        if let Some(first) = named.first()
            && named.iter().all(|name| find_all(columns, name).is_err())
        {
            told.unmatched = columns.require(first).err();
            return Ok(told);
        }

        let require = |name: &Option<String>| name.as_deref().map(|name| columns.require(name));
        told.value = require(&options.value).transpose()?;
        told.outcome = require(&options.outcome).transpose()?;
        told.args = match &options.args[..] {
            [] => None,
            [name] if name == "row" && columns.find(name).is_none() => Some(Vec::new()),
            names => {
                let found = names.iter().map(|name| find_all(columns, name));
                Some(found.collect::<Result<Vec<_>>>()?.concat())
            }
        };

        let args = told.args.iter().flatten();
        let taken: Vec<&usize> = args.chain(&told.value).chain(&told.outcome).collect();
        told.free.retain(|column| !taken.contains(&column));
        Ok(told)
    }

    pub fn belief(&self, columns: &Columns<'_>) -> Option<usize> {
        self.value
            .or_else(|| belief_column(columns).filter(|column| self.free.contains(column)))
    }

    /// The free columns, but for that of the beliefs: those that may name objects, and the others.
    pub fn names_and_numbers(&self, columns: &Columns<'_>) -> (Vec<usize>, Vec<usize>) {
        let belief = self.belief(columns);
        let others = self.free.iter().filter(|&&column| Some(column) != belief);
        others.partition(|&&column| columns.is_nominal(column) && !columns.is_binary(column))
    }

    /// The columns that may each hold a label. There are none beside a column of beliefs that the
    /// options name.
    pub fn label_columns(&self, columns: &Columns<'_>) -> Vec<usize> {
        let is_label = |&column: &usize| {
            self.value.is_none()
                && !columns.header[column].is_empty()
                && columns.is_numeric(column)
                && !ID.contains(&columns.folded[column].as_str())
        };
        self.free.iter().copied().filter(is_label).collect()
    }
}

/// The column of relations in triples without a header. It keeps that role if it chooses rows too.
fn middle_of_triples(columns: &Columns<'_>, filled: &[usize]) -> Option<usize> {
    let is_belief = |column: usize| is_fractions(columns, column) || columns.is_binary(column);
    match *filled {
        _ if columns.headed => None,
        [_, middle, _] => Some(middle),
        [_, middle, _, last] if is_belief(last) => Some(middle),
        _ => None,
    }
}

/// The column called `name`, or those that a list of that name has become.
pub(super) fn find_all(columns: &Columns<'_>, name: &str) -> Result<Vec<usize>> {
    columns.require(name).map(|one| vec![one]).or_else(|error| {
        let items: Vec<usize> = (1..)
            .map_while(|item| columns.find(&format!("{name}{item}")))
            .collect();
        if columns.headed && !items.is_empty() {
            Ok(items)
        } else {
            Err(error)
        }
    })
}

/// The roles of the columns in a table with a row for each atom, or for each verdict.
pub(super) struct AtomColumns {
    /// The column of relations, or of verdicts.
    pub relation: usize,
    pub args: Vec<usize>,
    pub belief: Option<usize>,
    pub ignored: Vec<usize>,
}

impl AtomColumns {
    /// By a column of verdicts. A header's word for one counts if the table has no labels, or the
    /// map has one of its verdicts.
    pub fn of_verdicts(context: Context<'_>, columns: &Columns<'_>, told: &Told) -> Option<Self> {
        let holds_verdicts = |&column: &usize| {
            let is_mapped = |cell: &str| context.mapped(cell).is_some();
            told.free.contains(&column)
                && told.value.is_none()
                && columns.keyword(RELATION).is_none()
                && (told.label_columns(columns).is_empty() || columns.cells(column).any(is_mapped))
        };
        let outcome = told
            .outcome
            .or_else(|| columns.keyword(OUTCOME).filter(holds_verdicts))?;

        let names_objects = |&column: &usize| column != outcome && columns.is_nominal(column);
        let guess = || told.free.iter().copied().filter(names_objects).collect();
        Some(Self {
            relation: outcome,
            args: told.args.clone().unwrap_or_else(guess),
            belief: None,
            ignored: Vec::new(),
        })
    }

    /// By a header that names the column of relations.
    pub fn by_header(columns: &Columns<'_>, told: &Told) -> Option<Self> {
        let relation = columns
            .keyword(RELATION)
            .filter(|column| !told.args.iter().flatten().any(|arg| arg == column))
            .filter(|&column| !columns.is_numeric(column) || filled(columns).len() <= 4)?;
        let belief = told.belief(columns);

        let mut others = told.free.clone();
        others.retain(|&column| column != relation && Some(column) != belief);
        let args = match (&told.args, columns.end(HEAD), columns.end(TAIL)) {
            (Some(args), ..) => args.clone(),
            (None, Some(head), Some(tail)) => vec![head, tail],
            _ => {
                let is_spare = |column: usize| others.len() > 2 && columns.is_row_number(column);
                others.iter().copied().filter(|&c| !is_spare(c)).collect()
            }
        };

        others.retain(|column| !args.contains(column));
        Some(Self {
            relation,
            args,
            belief,
            ignored: others,
        })
    }

    /// Where the options name the arguments, and just one column of words is left.
    pub fn by_elimination(columns: &Columns<'_>, told: &Told) -> Option<Self> {
        let args = told.args.clone().filter(|args| !args.is_empty())?;
        let belief = told.belief(columns);
        if belief.is_none() && !told.label_columns(columns).is_empty() {
            return None;
        }

        let mut others = told.free.clone();
        others.retain(|&column| Some(column) != belief);
        let words = others.iter().copied().filter(|&c| !columns.is_numeric(c));
        let numbered = only(others.iter().copied()).filter(|_| !columns.headed);
        let relation = only(words).or(numbered)?;

        others.retain(|&column| column != relation);
        let belief = belief.or_else(|| others.pop());
        Some(Self {
            relation,
            args,
            belief,
            ignored: others,
        })
    }

    /// By the places of the columns, where the relation follows the first argument.
    pub fn by_place(columns: &Columns<'_>, told: &Told, logits: bool) -> Option<Self> {
        let free = &told.free;
        let relation = match free.len() {
            _ if columns.headed || told.args.is_some() => return None,
            _ if columns.seems_to_start_with_id(free, logits) => free[2],
            3 | 4 => free[1],
            2 if told.value.is_some() => free[1],
            _ => return None,
        };
        Some(Self::around(relation, columns, told, logits))
    }

    /// With the relations in a given column.
    pub fn around(relation: usize, columns: &Columns<'_>, told: &Told, logits: bool) -> Self {
        let mut args = told.free.clone();
        let has_id = columns.may_start_with_id(&args, logits) && args[2] == relation;
        let ignored = if has_id {
            vec![args.remove(0)]
        } else {
            Vec::new()
        };
        args.retain(|&column| column != relation);

        let last_is_belief = match args[..] {
            [] | [_] => false,
            [first, last] => {
                let is_logits = logits && columns.is_numeric(last) && !columns.is_integral(last);
                is_logits
                    || is_fractions(columns, last)
                    || columns.is_binary(last) && !columns.is_numeric(first)
            }
            _ => true,
        };
        let last = args.last().copied().filter(|_| last_is_belief);
        let belief = told.belief(columns).or(last);
        args.retain(|&column| Some(column) != belief);

        Self {
            relation,
            args: told.args.clone().unwrap_or(args),
            belief,
            ignored,
        }
    }
}

/// Whether the column holds probabilities, not all of them 0 or 1.
pub(super) fn is_fractions(columns: &Columns<'_>, column: usize) -> bool {
    let is_probability =
        |cell: &str| number_in(cell).is_some_and(|value| (0.0..=1.0).contains(&value));
    columns.cells(column).all(is_probability) && !columns.is_integral(column)
}

/// The column whose header says that it holds beliefs.
pub(super) fn belief_column(columns: &Columns<'_>) -> Option<usize> {
    [PROBABILITY, LOGIT, SCORE]
        .into_iter()
        .find_map(|words| columns.keyword(words))
}

/// The columns that are neither empty nor an index.
fn filled(columns: &Columns<'_>) -> Vec<usize> {
    let is_index =
        |column: usize| columns.is_index(column) || column == 0 && columns.may_count_rows();
    (0..columns.width())
        .filter(|&column| !is_index(column) && !columns.is_void(column))
        .collect()
}

pub(super) fn check_arity(columns: &Columns<'_>, args: &[usize]) -> Result<()> {
    if args.len() <= 2 {
        return Ok(());
    }

    let message = format!(
        "a fact has one or two arguments, but the columns that may hold them are {}",
        columns.listed(args)
    );
    Err(Error::data(message).help(format!("name one or two with {}", option("args"))))
}
