//! A hierarchy as a table, with a row for each label and a parent of it.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::edge::Edge;
use crate::base::text::listed;
use crate::data::io::facts::TextTable;
use crate::tasks::import::draft::Draft;
use crate::{Error, Result};

// In each list, the earlier word is the likelier.
const CHILD: &[&str] = &[
    "child",
    "child_id",
    "child_label",
    "subclass",
    "hyponym",
    "label",
    "id",
    "name",
    "class",
];
const PARENT: &[&str] = &[
    "parent",
    "parent_id",
    "parent_label",
    "superclass",
    "hypernym",
    "is_a",
];
/// Columns that say in words what a child's identifier stands for.
const LABEL: &[&str] = &["name", "label", "child_label"];
/// What R, SQL and pandas write for an empty cell. Each may be a label too, as `NA` is Namibia.
const NULLS: [&str; 7] = ["NA", "NULL", "null", "None", "nan", "NaN", "\\N"];

/// `None` if the text has no such header.
pub(super) fn read(text: &str, draft: &mut Draft) -> Result<Option<Vec<Edge>>> {
    let Some(table) = TextTable::read(text, [CHILD, PARENT])? else {
        return Ok(None);
    };
    let [child, parent] = choose_columns(&table);
    let label = called(&table, LABEL).find(|&column| column != child);

    draft.notes.extend(table.title_note.clone());
    let is_ignored = |&column: &usize| ![Some(child), Some(parent), label].contains(&Some(column));
    let ignored: Vec<&str> = (0..table.header.len())
        .filter(is_ignored)
        .map(|column| &*table.header[column])
        .collect();
    let ignored: Vec<&str> = ignored
        .into_iter()
        .filter(|name| !name.is_empty())
        .collect();
    if !ignored.is_empty() {
        let noun = if ignored.len() == 1 {
            "column"
        } else {
            "columns"
        };
        draft
            .notes
            .push(format!("ignored the {noun} {}", listed(&ignored)));
    }

    let nulls = null_words(&table.columns[child], &table.columns[parent])?;
    draft.notes.extend(
        nulls
            .iter()
            .map(|null| format!("took the parent `{null}` to mean that a label has none")),
    );

    let mut edges = Vec::new();
    for (row, line) in table.lines.iter().enumerate() {
        match [&*table.columns[child][row], &*table.columns[parent][row]] {
            ["", ""] => {
                return Err(Error::data(format!("line {line}: the row names no label"))
                    .help("fill it in, or remove it"));
            }
            ["", root] => _ = draft.symbol(root, root, 1),
            [name, above] => {
                let child = draft.symbol(name, name, 1);
                let words = label
                    .map(|column| &table.columns[column][row])
                    .filter(|words| !words.is_empty());
                draft.symbols[child].label = words.cloned();
                if !above.is_empty() && above != name && !nulls.contains(&above) {
                    edges.push(Edge {
                        child,
                        parent: draft.symbol(above, above, 1),
                    });
                }
            }
        }
    }
    Ok(Some(edges))
}

fn called<'a>(table: &'a TextTable, words: &'a [&str]) -> impl Iterator<Item = usize> + 'a {
    words
        .iter()
        .filter_map(|word| table.header.iter().position(|name| name == word))
}

/// The columns of children and of parents. Among several, as in `id,name,parent`, the right two
/// are those that have most names in common.
fn choose_columns(table: &TextTable) -> [usize; 2] {
    let shared = |[child, parent]: [usize; 2]| {
        let children: FxHashSet<&String> = table.columns[child].iter().collect();
        table.columns[parent]
            .iter()
            .filter(|name| !name.is_empty() && children.contains(name))
            .count()
    };
    let pairs = called(table, PARENT)
        .flat_map(|parent| called(table, CHILD).map(move |child| [child, parent]));
    pairs
        .min_by_key(|&pair| Reverse(shared(pair)))
        .expect("the header has a word of each kind")
}

/// The words that stand for no parent in this table. One that is some row's child is a label.
fn null_words(children: &[String], parents: &[String]) -> Result<Vec<&'static str>> {
    let is_child: FxHashSet<&str> = children.iter().map(String::as_str).collect();
    let is_parent: FxHashSet<&str> = parents.iter().map(String::as_str).collect();
    let unclear = |null: &str| {
        Error::data(format!(
            "it is unclear whether `{null}` is a label or an empty cell"
        ))
        .help(
            "if it means nothing, empty the cell; if it is a label, give it one row as a child, \
             with its parent or an empty cell, or write the hierarchy as JSON",
        )
    };

    // Under several parents and above none, it may only say that those have no children.
    for null in NULLS.into_iter().filter(|null| !is_parent.contains(null)) {
        let above: FxHashSet<&String> = children
            .iter()
            .zip(parents)
            .filter(|row| row.0 == null)
            .map(|row| row.1)
            .collect();
        if above.len() > 1 {
            return Err(unclear(null));
        }
    }

    // A table that marks its roots marks them all, and in one way.
    let nulls: Vec<&str> = NULLS
        .into_iter()
        .filter(|null| is_parent.contains(null) && !is_child.contains(null))
        .collect();
    let has_other_roots = is_parent
        .iter()
        .any(|name| name.is_empty() || !is_child.contains(name) && !nulls.contains(name));
    match nulls.first() {
        Some(null) if has_other_roots => Err(unclear(null)),
        _ => Ok(nulls),
    }
}
