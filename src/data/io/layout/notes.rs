//! What the user is told of how a table was read.

use super::{Argument, Detector, Form, Score};
use crate::base::text::plural;
use crate::data::io::frame::Kind;

impl Detector<'_> {
    pub(super) fn note_ignored(&mut self, kinds: &[Kind]) {
        let mut ignored = self.free();
        ignored.retain(|&column| matches!(kinds[column], Kind::Unread));
        if !ignored.is_empty() {
            let columns = plural(ignored.len(), "column");
            let names = self.columns.listed(&ignored);
            self.notes.push(format!("ignored the {columns} {names}"));
        }
    }

    /// How the table is read, in one line.
    pub(super) fn reading(&self, form: &Form, args: &[Argument]) -> String {
        let named = |columns: &[usize]| match (self.columns.listed(columns), columns.len()) {
            (names, _) if self.columns.headed => names,
            (numbers, count) => format!("{} {}", plural(count, "column"), numbers.replace('`', "")),
        };
        let columns: Vec<usize> = args.iter().filter_map(Argument::column).collect();
        let objects = if columns.is_empty() {
            "the rows numbered from 0".to_owned()
        } else {
            format!("the objects in {}", named(&columns))
        };
        let beliefs = |score: Option<Score>| {
            score.map_or("each row a fact".to_owned(), |score| {
                format!("the belief in {}", named(&[score.column]))
            })
        };

        let is_facts = matches!(form, Form::Wide(relations) if relations[0].1.is_none());
        let form = match form {
            Form::Atoms {
                relation_column: relation,
                score,
            } => {
                format!(
                    "atoms, with the relation in {}, {objects} and {}",
                    named(&[*relation]),
                    beliefs(*score)
                )
            }
            Form::Verdicts { outcome } => {
                format!("verdicts in {}, with {objects}", named(&[*outcome]))
            }
            Form::Wide(relations) => match relations[..] {
                [(relation, score)] => {
                    format!(
                        "{}, with {objects} and {}",
                        self.context.shown(relation),
                        beliefs(score)
                    )
                }
                _ => format!("a column for each relation, with {objects}"),
            },
            Form::Matrix {
                relation, scores, ..
            } => {
                format!(
                    "a matrix of {} with {} columns, and {objects}",
                    self.context.shown(*relation),
                    scores.len()
                )
            }
        };

        let cure = if is_facts {
            "; if the first row is a header, say which columns hold the arguments"
        } else {
            ""
        };
        match self.columns.headed {
            true => format!("read as a header over {form}"),
            false => format!("read without a header, as {form}{cure}"),
        }
    }
}
