//! Tables read without a theory: the facts that rules are found in, and the names that rules may
//! be about.

mod signature;
mod table;
mod text;

use std::path::Path;

use rustc_hash::FxHashMap;

use super::columns::{Columns, ID};
use super::frame::{Frame, Kind};
use super::input::origin;
use super::names::{EMPTY, Names, quoted, some_of};
use super::number::{Notation, is_blank, number_in};
use super::{ReadOptions, Source};
use crate::{Error, Result, Scale};
pub(crate) use signature::{Held, Signature, Vocabulary};
use table::AtomColumns;
pub(crate) use text::TextTable;

/// What is true, by relation. Every list is ascending and has no repeats.
pub(crate) struct Known {
    objects: Names,
    /// The objects that could have had a label.
    pub examples: Vec<u32>,
    /// Both in the order of their names.
    pub labels: Vec<(String, Vec<u32>)>,
    pub relations: Vec<(String, Vec<[u32; 2]>)>,
    pub notes: Vec<String>,
}

/// The facts so far. Those of one argument have [`EMPTY`] as their second.
struct Reader {
    objects: Names,
    examples: Vec<u32>,
    atoms: FxHashMap<String, Vec<[u32; 2]>>,
    /// Whether any cell of beliefs was empty.
    blank: bool,
    notes: Vec<String>,
}

impl Known {
    pub fn read<'a>(
        sources: impl IntoIterator<Item = Source<'a>>,
        options: &ReadOptions,
    ) -> Result<Self> {
        let mut reader = Reader {
            objects: Names::new(),
            examples: Vec::new(),
            atoms: FxHashMap::default(),
            blank: false,
            notes: Vec::new(),
        };
        for source in sources {
            reader
                .add_source(source, options)
                .map_err(|error| error.noting(&reader.notes))?;
        }
        let Reader {
            objects,
            mut examples,
            atoms,
            blank,
            mut notes,
        } = reader;
        notes.extend(blank.then(|| "took the empty cells to be false".to_owned()));
        examples.sort_unstable();
        examples.dedup();
        let (mut known, mut atoms) = (
            Self {
                objects,
                examples,
                labels: Vec::new(),
                relations: Vec::new(),
                notes,
            },
            Vec::from_iter(atoms),
        );
        atoms.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        for (name, mut facts) in atoms {
            facts.sort_unstable();
            facts.dedup();
            match facts.iter().filter(|fact| fact[1] == EMPTY).count() {
                count if count == facts.len() => known
                    .labels
                    .push((name, facts.iter().map(|fact| fact[0]).collect())),
                0 => known.relations.push((name, facts)),
                _ => {
                    let message = format!(
                        "{} has one argument in some rows, and two in others",
                        quoted(&name)
                    );
                    return Err(Error::data(message)
                        .help("fill in the empty cells")
                        .noting(&known.notes));
                }
            }
        }
        Ok(known)
    }

    /// One more than the highest object.
    pub fn size(&self) -> usize {
        self.objects.len()
    }

    pub fn name(&self, object: u32) -> &str {
        self.objects.get(object)
    }
}

/// Whether each cell of a column is true. An empty one is not, and sets `blank`.
/// An error gives the row that is neither.
fn truths(
    frame: &Frame,
    column: usize,
    scale: Scale,
    blank: &mut bool,
) -> Result<Vec<bool>, usize> {
    let mut seen = FxHashMap::default();
    let mut truth = |id: u32| {
        let value = Notation {
            scale,
            comma: false,
        }
        .parse(frame.sheet.names.bytes(id))
        .ok()
        .filter(|&value| is_blank(value) || scale.admits(value))?;
        *blank |= is_blank(value);
        Some(value > if scale == Scale::Logit { 0.0 } else { 0.5 })
    };
    let cells = frame.rows.columns[column].ids().iter().enumerate();
    cells
        .map(|(row, &id)| seen.entry(id).or_insert_with(|| truth(id)).ok_or(row))
        .collect()
}

/// Refuses a layout that does not say which rows are facts, and of what.
fn check_layout(atoms: &AtomColumns, columns: &Columns<'_>) -> Result<()> {
    if !(1..=2).contains(&atoms.args.len()) {
        let found = columns.listed(&atoms.args);
        return Err(Error::data(format!(
            "a fact has one or two arguments, but the columns that may hold them are {found}"
        ))
        .help("call two columns `head` and `tail`"));
    }

    let may_hold_beliefs = |&&column: &&usize| {
        columns.is_numeric(column)
            && !columns.is_row_number(column)
            && !columns.folded[column].ends_with("_id")
            && (!columns.is_integral(column) || columns.is_binary(column))
    };
    match atoms
        .ignored
        .iter()
        .filter(|_| columns.headed && atoms.belief.is_none())
        .find(may_hold_beliefs)
    {
        Some(&column) => Err(Error::data(format!(
            "it is unclear whether {} holds beliefs",
            columns.listed(&[column])
        ))
        .help("if it does, call it `p` or `logit`; if every row is a fact, remove it")),
        None => Ok(()),
    }
}

impl Reader {
    fn add_source(&mut self, source: Source<'_>, options: &ReadOptions) -> Result<()> {
        let mut frame = match source {
            Source::Path(path) => {
                let path = Path::new(path);
                table::open(path, options, |_| false, &mut self.notes)
                    .map_err(|error| error.at(origin(path)))?
            }
            #[cfg(feature = "python")]
            Source::Frame(frame, _) => *frame,
        };
        self.add(&mut frame, options)
            .map_err(|error| error.at(&frame.sheet.origin))
    }

    fn add(&mut self, frame: &mut Frame, options: &ReadOptions) -> Result<()> {
        frame.convert(&vec![Kind::Names; frame.rows.columns.len()])?;
        if frame.rows.lines.is_empty() {
            return Err(Error::data("the table has no rows").help("look at the step that wrote it"));
        }

        let preview = frame.preview();
        let columns = table::columns_of(&preview);
        let filled = table::filled(&columns);
        let atoms = match AtomColumns::by_header(&columns) {
            Some(atoms) => atoms,
            None if columns.headed => return self.add_labels(frame, &columns, &filled, options),
            None => AtomColumns::by_place(&columns, options.logits).ok_or_else(|| {
                Error::data(format!(
                    "the table has {} column(s) and no header",
                    filled.len()
                ))
                .help(
                    "give head, relation and tail in each row; or a header, and a column for each \
                     label",
                )
            })?,
        };

        check_layout(&atoms, &columns)?;
        if !atoms.ignored.is_empty() {
            self.notes.push(format!(
                "{}: ignored the column(s) {}",
                frame.sheet.origin,
                columns.listed(&atoms.ignored)
            ));
        }
        self.add_atoms(frame, &columns, atoms, options)
    }

    fn add_atoms(
        &mut self,
        frame: &Frame,
        columns: &Columns<'_>,
        atoms: AtomColumns,
        options: &ReadOptions,
    ) -> Result<()> {
        let AtomColumns {
            relation,
            args: arg_columns,
            belief,
            ..
        } = atoms;
        let at = |row: usize, column: usize| frame.sheet.cell(frame.rows.lines[row], column);
        let holds = belief.map(|column| {
            truths(
                frame,
                column,
                columns.scale(column, options),
                &mut self.blank,
            )
            .map_err(|row| {
                Error::data(format!("{}: this is not a probability", at(row, column)))
                    .help("for logits, pass --logits")
            })
        });
        let (holds, objects) = (holds.transpose()?, self.objects.merge(&frame.sheet.names));
        let (cell, mut facts) = (
            |column: usize, row: usize| frame.rows.columns[column].ids()[row],
            FxHashMap::<u32, Vec<_>>::default(),
        );
        for row in 0..frame.rows.lines.len() {
            if let Some(empty) = [relation, arg_columns[0]]
                .into_iter()
                .find(|&column| cell(column, row) == EMPTY)
            {
                return Err(
                    Error::data(format!("{}: the cell is empty", at(row, empty)))
                        .help("fill it in, or remove the row"),
                );
            }
            let args = [0, 1].map(|place| {
                arg_columns
                    .get(place)
                    .map_or(EMPTY, |&column| objects[cell(column, row) as usize])
            });
            self.examples.extend((args[1] == EMPTY).then_some(args[0]));
            facts.entry(cell(relation, row)).or_default().extend(
                holds
                    .as_ref()
                    .is_none_or(|holds| holds[row])
                    .then_some(args),
            );
        }
        facts.into_iter().for_each(|(name, facts)| {
            self.atoms
                .entry(frame.sheet.names.get(name).to_owned())
                .or_default()
                .extend(facts)
        });
        Ok(())
    }

    /// Each row is an example of its own, named by its number among all the rows.
    fn add_labels(
        &mut self,
        frame: &Frame,
        columns: &Columns<'_>,
        free: &[usize],
        options: &ReadOptions,
    ) -> Result<()> {
        let first = self.examples.len();
        let rows: Vec<u32> = (first..first + frame.rows.lines.len())
            .map(|row| self.objects.add(format!("row {row}").as_bytes()))
            .collect();
        let (mut ignored, mut names) = (Vec::new(), rustc_hash::FxHashSet::default());
        for &column in free {
            let name = columns.header[column];
            let is_label = columns.is_numeric(column)
                && !ID.contains(&&*columns.folded[column])
                && !name.is_empty();
            match truths(frame, column, options.scale(), &mut self.blank) {
                Ok(_) if is_label && !names.insert(name) => {
                    return Err(
                        Error::data(format!("two columns are called {}", quoted(name)))
                            .help("rename one"),
                    );
                }
                Ok(holds) if is_label => {
                    let facts = rows
                        .iter()
                        .zip(holds)
                        .filter(|(_, holds)| *holds)
                        .map(|(&row, _)| [row, EMPTY]);
                    self.atoms.entry(name.to_owned()).or_default().extend(facts);
                }
                // A column of mostly other numbers, such as sizes, is no label.
                // In a label, one such number is a slip.
                Err(row)
                    if is_label
                        && 2 * columns
                            .cells(column)
                            .filter_map(number_in)
                            .filter(|value| (0.0..=1.0).contains(value))
                            .count()
                            > columns.cells(column).count().max(4) =>
                {
                    return Err(Error::data(format!(
                        "{}: this is not a probability",
                        frame.sheet.cell(frame.rows.lines[row], column)
                    ))
                    .help("write 0, 1 or a number between; for logits, pass --logits"));
                }
                _ => ignored.push(name),
            }
        }
        if names.is_empty() {
            return Err(Error::data(format!(
                "the table has no column `relation`, and none of {} holds a label",
                some_of(&ignored)
            ))
            .help("a label's cells are 0, 1 or a probability; for logits, pass --logits"));
        }
        self.notes.extend((!ignored.is_empty()).then(|| {
            format!(
                "{}: ignored the column(s) {}",
                frame.sheet.origin,
                some_of(&ignored)
            )
        }));
        self.examples.extend(rows);
        Ok(())
    }
}
