//! Which relations a table of facts holds, so that it can be read as if a theory declared them.

use std::collections::BTreeSet;

use super::declared::{Arities, relation_for};
use super::roles::{AtomColumns, Told, check_arity};
use super::table;
use crate::base::option;
use crate::base::text::counted;
use crate::data::io::columns::{Columns, Context, is_absent};
use crate::data::io::frame::{Column, Frame, Kind};
use crate::data::io::layout::{Form, Layout, Target};
use crate::data::io::lists::fitted;
use crate::data::io::names::{EMPTY, quoted, some_of};
use crate::data::io::number::{Notation, has_decimal_comma, is_blank, number_in};
use crate::data::io::{ReadOptions, Repeats};
use crate::{Error, Result, Scale};

/// The header of the column that is added where each row is an example.
const ROW_NAMES: &str = "(row)";

/// What the tables so far have.
#[derive(Default)]
pub(super) struct Survey {
    pub arities: Arities,
    /// How many rows are examples of their own.
    numbered_rows: usize,
    /// Whether the options' labels have named any columns.
    pub used_labels: bool,
}

/// A table, with options that name the columns whose roles were found.
pub(super) struct Surveyed {
    pub frame: Frame,
    options: ReadOptions,
    /// The relation of a table that names none.
    sole_relation: Option<String>,
    unmatched: Option<Error>,
}

/// How a table holds its facts.
enum Contents {
    Atoms(AtomColumns),
    Verdicts(AtomColumns),
    /// A column for each label.
    Labels(Vec<usize>),
    /// The tuples of one relation, each with its belief.
    OneRelation {
        args: Vec<usize>,
        value: usize,
    },
}

impl Survey {
    /// `file_name` names the relation of a table that names none.
    pub fn add(
        &mut self,
        context: Context<'_>,
        mut frame: Frame,
        file_name: Option<&str>,
    ) -> Result<Surveyed> {
        frame.convert(&vec![Kind::Names; frame.rows.columns.len()])?;
        if frame.rows.lines.is_empty() {
            return Err(Error::data("the table has no rows").help("look at the step that wrote it"));
        }

        self.used_labels |= name_columns(&mut frame, &context.options.labels);

        let preview = frame.preview();
        let columns = table::columns_of(&preview);
        let told = Told::new(context, &columns)?;
        let contents = Contents::find(context, &frame, &columns, &told)
            .map_err(|error| told.unmatched.clone().unwrap_or(error))?;
        if !columns.headed {
            number_columns(&mut frame, &contents);
        }

        let header = frame.sheet.header.clone();
        let names = |columns: &[usize]| columns.iter().map(|&c| header[c].clone()).collect();
        let mut options = ReadOptions {
            args: names(told.args.as_deref().unwrap_or_default()),
            value: None,
            outcome: None,
            ..context.options.clone()
        };
        if !columns.headed {
            // The column of relations no longer goes by its number.
            for (name, _) in &mut options.filter {
                if let Some(column) = columns.find(name) {
                    name.clone_from(&header[column]);
                }
            }
        }

        let mut sole_relation = None;
        match &contents {
            Contents::Atoms(atoms) => {
                check_beliefs_are_clear(atoms, &columns, &told)?;
                self.add_atoms(context, &frame, &columns, atoms)?;
                options.args = names(&atoms.args);
                options.value = atoms.belief.map(|column| header[column].clone());
            }
            Contents::Verdicts(verdicts) => {
                self.add_verdicts(context, &frame, &columns, verdicts)?;
                options.args = names(&verdicts.args);
                options.value = told.value.map(|column| header[column].clone());
                options.outcome = Some(header[verdicts.relation].clone());
            }
            Contents::Labels(labels) => {
                check_arity(&columns, told.args.as_deref().unwrap_or_default())?;
                for &column in labels {
                    self.declare(context, &header[column], options.args.len().max(1))?;
                }
            }
            &Contents::OneRelation { ref args, value } => {
                check_arity(&columns, args)?;
                let name = file_name.unwrap_or(&header[value]);
                self.declare(context, name, args.len().max(1))?;
                options.args = names(args);
                sole_relation = Some(name.to_owned());
                options.value = Some(header[value].clone());
            }
        }

        // Rows are examples of their own, unless the repeats of an identifier are to be combined.
        let combines_rows = told.args.is_none() && options.repeats != Repeats::Error;
        if options.args.is_empty() && !combines_rows && !matches!(contents, Contents::Atoms(_)) {
            self.number_rows(&mut frame);
            options.args = vec![ROW_NAMES.to_owned()];
        }
        Ok(Surveyed {
            frame,
            options,
            sole_relation,
            unmatched: told.unmatched,
        })
    }

    fn add_atoms(
        &mut self,
        context: Context<'_>,
        frame: &Frame,
        columns: &Columns<'_>,
        atoms: &AtomColumns,
    ) -> Result<()> {
        check_arity(columns, &atoms.args)?;

        let ids = |column: usize| frame.rows.columns[column].ids();
        let mut kinds = BTreeSet::new();
        for (row, &relation) in ids(atoms.relation).iter().enumerate() {
            let filled = atoms.args.iter().filter(|&&arg| ids(arg)[row] != EMPTY);
            kinds.insert((relation, filled.count().max(1)));
        }

        // A row without a relation is refused when it is read.
        for (relation, arity) in kinds.into_iter().filter(|&(id, _)| id != EMPTY) {
            self.declare(context, frame.sheet.names.get(relation), arity)?;
        }
        Ok(())
    }

    fn add_verdicts(
        &mut self,
        context: Context<'_>,
        frame: &Frame,
        columns: &Columns<'_>,
        verdicts: &AtomColumns,
    ) -> Result<()> {
        check_arity(columns, &verdicts.args)?;

        let names = &frame.sheet.names;
        for id in frame.rows.distinct(verdicts.relation, names) {
            let verdict = names.get(id);
            if !is_absent(verdict) || context.mapped(verdict).is_some() {
                self.declare(context, verdict, verdicts.args.len().max(1))?;
            }
        }
        Ok(())
    }

    pub fn declare(&mut self, context: Context<'_>, name: &str, arity: usize) -> Result<()> {
        let Some(relation) = relation_for(context, name) else {
            return Ok(());
        };
        if *self.arities.entry(relation.to_owned()).or_insert(arity) == arity {
            return Ok(());
        }

        let message = format!(
            "{} has one argument in some rows, and two in others",
            quoted(relation)
        );
        Err(Error::data(message).help("fill in the empty cells"))
    }

    /// Names each row by its number among the rows of all the tables.
    fn number_rows(&mut self, frame: &mut Frame) {
        let first = self.numbered_rows;
        self.numbered_rows += frame.rows.lines.len();

        let ids = (first..self.numbered_rows)
            .map(|row| frame.sheet.names.add(format!("row {row}").as_bytes()))
            .collect();
        frame.push(ROW_NAMES, Column::Names(ids));
    }
}

impl Contents {
    fn find(
        context: Context<'_>,
        frame: &Frame,
        columns: &Columns<'_>,
        told: &Told,
    ) -> Result<Self> {
        if let Some(verdicts) = AtomColumns::of_verdicts(context, columns, told) {
            return Ok(Self::Verdicts(verdicts));
        }
        if let Some(atoms) = AtomColumns::by_header(columns, told)
            .or_else(|| AtomColumns::by_elimination(columns, told))
            .or_else(|| AtomColumns::by_place(columns, told, context.options.logits))
        {
            return Ok(Self::Atoms(atoms));
        }

        if let Some(tuples) = Self::one_relation(columns, told) {
            return Ok(tuples);
        }

        match told.value {
            Some(_) => Err(Error::data("it is unclear which columns hold the objects")
                .help(format!("name them, in order, with {}", option("args")))),
            None if columns.headed => Self::labels(context, frame, columns, told),
            None if told.args.is_some() => Err(Error::data(
                "it is unclear which column holds the relations",
            )
            .help("add a header, and call that column `relation`")),
            None => {
                let width = counted(told.free.len(), "column");
                Err(Error::data(format!("the table has {width} and no header")).help(
                    "give head, relation and tail in each row; or a header, and a column for each \
                     label; or, for one relation, write NAME=FILE",
                ))
            }
        }
    }

    /// Where the options name the columns, or the table has nothing but objects and a belief.
    fn one_relation(columns: &Columns<'_>, told: &Told) -> Option<Self> {
        if let (Some(args), Some(value)) = (told.args.clone(), told.value) {
            return Some(Self::OneRelation { args, value });
        }

        let value = told
            .belief(columns)
            .filter(|&column| columns.is_numeric(column))?;
        let (names, numbers) = told.names_and_numbers(columns);
        let args = told.args.clone().unwrap_or(names);
        (numbers.is_empty() && (1..=2).contains(&args.len()))
            .then_some(Self::OneRelation { args, value })
    }

    fn labels(
        context: Context<'_>,
        frame: &Frame,
        columns: &Columns<'_>,
        told: &Told,
    ) -> Result<Self> {
        let mut labels = told.label_columns(columns);
        labels.retain(|&column| holds_beliefs(frame, columns, column, context.options.scale()));
        if !labels.is_empty() {
            return Ok(Self::Labels(labels));
        }

        let message = format!(
            "the table has no column `relation`, and none of {} holds a label",
            columns.listed(&told.free)
        );
        Err(Error::data(message).help(format!(
            "a label's cells are 0, 1 or a probability; for logits, pass {}; for verdicts, {}; \
             for one relation, write NAME=FILE",
            option("logits"),
            option("outcome").of("COLUMN")
        )))
    }
}

impl Surveyed {
    /// Lays the table out as `check` would, and reads its numbers.
    pub fn lay_out(&mut self, context: Context<'_>) -> Result<Layout> {
        let context = Context {
            options: &self.options,
            ..context
        };
        let target = self
            .sole_relation
            .as_ref()
            .and_then(|name| context.relation(name))
            .map_or(Target::Unknown, Target::Named);
        let mut layout = Layout::detect(context, &self.frame.preview(), target)?;
        layout.unmatched = self.unmatched.take();

        if !self.frame.unread.is_empty() {
            let unread = some_of(&self.frame.unread);
            layout.notes.push(format!("ignored the nested {unread}"));
        }
        if self.read_numbers(&layout)? {
            layout
                .notes
                .push("took the empty cells to be false".to_owned());
        }
        Ok(layout)
    }

    /// Tells whether any cell of beliefs was empty.
    fn read_numbers(&mut self, layout: &Layout) -> Result<bool> {
        // An empty cell of a label lists no atom, and a row of such cells would be no example.
        let fills_blanks =
            matches!(layout.form, Form::Atoms { .. }) || self.options.args == [ROW_NAMES];
        let Frame { sheet, rows, .. } = &mut self.frame;
        let mut has_blanks = false;

        for (place, (column, &kind)) in rows.columns.iter_mut().zip(&layout.kinds).enumerate() {
            let Kind::Numbers(scale) = kind else {
                continue;
            };
            let mut cells = column.ids().iter().map(|&id| sheet.names.get(id));
            let comma = cells.any(has_decimal_comma);
            let notation = Notation { scale, comma };

            let mut values = Vec::with_capacity(rows.lines.len());
            for (&id, &line) in column.ids().iter().zip(&rows.lines) {
                let value = notation
                    .parse(sheet.names.bytes(id))
                    .map_err(|error| error.at(sheet.cell(line, place)))?;
                has_blanks |= is_blank(value);
                values.push(match scale {
                    _ if !(fills_blanks && is_blank(value)) => value,
                    Scale::Probability => 0.0,
                    Scale::Logit => f64::NEG_INFINITY,
                });
            }
            *column = Column::Numbers(values);
        }

        self.frame.convert(&layout.kinds)?;
        Ok(has_blanks)
    }
}

/// Puts the labels above a matrix whose header is absent or only counts its columns, and tells
/// whether it did. A column of examples may come first.
fn name_columns(frame: &mut Frame, labels: &[String]) -> bool {
    let preview = frame.preview();
    let columns = table::columns_of(&preview);
    let width = columns.width();
    let unnamed = if columns.headed {
        columns.counted().columns
    } else {
        let has_examples = fitted(labels, width).len() != width;
        usize::from(has_examples)..width
    };

    let labels = fitted(labels, unnamed.len());
    let fits = !labels.is_empty()
        && labels.len() == unnamed.len()
        && unnamed.clone().all(|column| columns.is_numeric(column));
    if fits {
        frame.sheet.header[unnamed].clone_from_slice(labels);
    }
    fits
}

/// Gives a table without a header the one that the options imply, and names its relations' column.
fn number_columns(frame: &mut Frame, contents: &Contents) {
    for (column, name) in frame.sheet.header.iter_mut().enumerate() {
        let is_void = frame.rows.columns[column]
            .ids()
            .iter()
            .all(|&id| id == EMPTY);
        *name = match contents {
            Contents::Atoms(atoms) if atoms.relation == column => "relation".to_owned(),
            _ if is_void => String::new(),
            _ => (column + 1).to_string(),
        };
    }
}

/// A column of mostly other numbers, such as sizes, is no label. In a label, one such number is a
/// slip, which is refused when the column is read.
fn holds_beliefs(frame: &Frame, columns: &Columns<'_>, column: usize, scale: Scale) -> bool {
    let comma = columns.cells(column).any(has_decimal_comma);
    let is_belief = |&id: &u32| {
        let value = Notation { scale, comma }.parse(frame.sheet.names.bytes(id));
        value.is_ok_and(|value| is_blank(value) || scale.admits(value))
    };
    let probabilities = columns
        .cells(column)
        .filter_map(number_in)
        .filter(|value| (0.0..=1.0).contains(value));

    2 * probabilities.count() > columns.cells(column).count().max(4)
        || frame.rows.columns[column].ids().iter().all(is_belief)
}

/// Refuses a table that does not say whether all its rows are facts.
fn check_beliefs_are_clear(atoms: &AtomColumns, columns: &Columns<'_>, told: &Told) -> Result<()> {
    if !columns.headed || atoms.belief.is_some() || told.args.is_some() {
        return Ok(());
    }

    let may_hold_beliefs = |&column: &usize| {
        columns.is_numeric(column)
            && !columns.is_row_number(column)
            && !columns.folded[column].ends_with("_id")
            && (!columns.is_integral(column) || columns.is_binary(column))
    };
    let Some(column) = atoms.ignored.iter().copied().find(may_hold_beliefs) else {
        return Ok(());
    };

    let name = columns.listed(&[column]);
    Err(
        Error::data(format!("it is unclear whether {name} holds beliefs")).help(format!(
            "name the column of beliefs with {}; if every row is a fact, give {} alone",
            option("value"),
            option("args")
        )),
    )
}
