//! Whether a table's first row is a header, where none of its words makes that sure.

use super::Target;
use super::unlabelled::UNNAMED;
use crate::data::io::columns::{
    Columns, Context, HEAD, ID, OUTCOME, RELATION, TAIL, is_absent, only,
};
use crate::data::io::frame::Preview;
use crate::data::io::names::fold;
use crate::data::io::number::number_in;

/// What lists of edges call their two columns, in either order.
const ENDS: [[&str; 2]; 9] = [
    ["source", "target"],
    ["src", "dst"],
    ["from", "to"],
    ["parent", "child"],
    ["left", "right"],
    ["first", "second"],
    ["id1", "id2"],
    ["node1", "node2"],
    ["entity1", "entity2"],
];

pub(super) fn is_likely(context: Context<'_>, preview: &Preview, target: Target) -> bool {
    let first = &preview.first;
    let columns = Columns::new(preview, true);
    let is_unnamed = matches!(target, Target::Unknown);
    // An atom may have a word where the rows below have numbers, or an object called `head`.
    let is_triple = first.len() >= 3 && first.iter().any(|cell| context.relation(cell).is_some());

    let mut named = context.options.columns().chain(context.selectors());
    let is_word_above_numbers = |column: usize| {
        !first[column].is_empty()
            && number_in(&first[column]).is_none()
            && columns.is_numeric(column)
    };
    let is_alone = preview.rows.is_empty();

    named.any(|name| columns.find(name).is_some())
        || heads_index(context, first, &columns)
        || !(is_triple && is_unnamed) && (0..columns.width()).any(is_word_above_numbers)
        || !is_triple && names_roles(context, &columns)
        || names_relations(context, &columns)
        || heads_edges(&columns)
        || is_unnamed && heads_verdicts(context, &columns)
        || counts_columns(&columns)
        || is_alone && is_unnamed && !is_triple
}

/// Whether it starts as the header of a data frame with an index does.
fn heads_index(context: Context<'_>, first: &[String], columns: &Columns<'_>) -> bool {
    // Where triples follow their identifiers, as in YAGO, some have none.
    let lacks_id = first.len() == 4
        && context.relation(&first[2]).is_some()
        && columns.is_nominal(2)
        && !columns.is_numeric(2);

    first[0].is_empty() && !columns.is_void(0) && !lacks_id
        || columns.folded[0] == "level_0"
        || columns.may_count_rows() && columns.width() > 1
}

/// Whether every cell is a word for a role or a sort, or one is a word that no object would be.
fn names_roles(context: Context<'_>, columns: &Columns<'_>) -> bool {
    let roles = [RELATION, HEAD, TAIL, ID, OUTCOME, &["arg1", "arg2", "arg3"]];
    let is_known = |name: &String| {
        roles.iter().any(|words| words.contains(&name.as_str()))
            || context.theory.sorts.iter().any(|sort| fold(sort) == *name)
    };
    columns.folded.iter().all(is_known)
        || columns
            .keyword(&["relation", "verdict", "outcome"])
            .is_some()
}

/// Whether every cell is a relation, or several are and no row follows.
fn names_relations(context: Context<'_>, columns: &Columns<'_>) -> bool {
    let names = || columns.header.iter();
    names().all(|name| context.relation_like(name).is_some())
        || columns.rows.is_empty()
            && names()
                .filter(|name| context.relation(name).is_some())
                .count()
                > 1
}

/// Whether it is what a library calls unnamed columns of numbers, such as `column_0,column_1`.
fn counts_columns(columns: &Columns<'_>) -> bool {
    let counted = columns.counted();
    counted.columns.len() == columns.width()
        && UNNAMED[1..].contains(&counted.stem)
        && (0..columns.width()).all(|column| columns.is_numeric(column))
}

/// Whether the first row has the usual words for an edge's ends, and no other row has either.
fn heads_edges(columns: &Columns<'_>) -> bool {
    let [first, second] = &columns.folded[..] else {
        return false;
    };
    let recurs = |column: usize| {
        columns
            .cells(column)
            .any(|cell| columns.header.contains(&cell))
    };
    ENDS.iter()
        .any(|ends| *ends == [first, second] || *ends == [second, first])
        && !recurs(0)
        && !recurs(1)
}

/// Whether the header is pandas' default, `0,1,2,…`, perhaps after an index. A mere `0,1` may be a
/// row of hard labels.
pub(super) fn is_numbered(header: &[impl AsRef<str>], columns: &Columns<'_>) -> bool {
    let start = usize::from(header.first().is_some_and(|name| name.as_ref().is_empty()));
    let counts = header[start..]
        .iter()
        .enumerate()
        .all(|(place, name)| name.as_ref() == place.to_string());
    counts
        && (header.len() > 2
            || start == 1
            || (0..header.len()).any(|column| !columns.is_integral(column)))
}

/// Whether it is pandas' default header over a matrix, of labels or of one relation.
pub(super) fn is_pandas_default(context: Context<'_>, preview: &Preview, target: Target) -> bool {
    let (columns, relations) = (Columns::new(preview, true), context.theory.relations());
    let relation = match target {
        Target::Named(relation) | Target::Likely(relation) => Some(relation),
        Target::Unknown => {
            only((0..relations.len()).filter(|&relation| !relations[relation].given))
        }
    };
    let (height, width) = (columns.rows.len(), columns.width());
    // `0,1,2` may be a pair with its logit, and `0,1` the first row of a square matrix.
    let is_pair = context.options.logits
        && width == 3
        && columns.is_integral(0)
        && columns.is_integral(1)
        && !(height == 3 && columns.is_integral(2));
    let is_matrix = relation.is_some_and(|relation| context.arity(relation) == 2)
        && !is_pair
        && (width > 2 || width == 2 && height > 1);
    (is_matrix || !context.labels.is_empty()) && is_numbered(&columns.header, &columns)
}

/// Whether it has a word above a column of verdicts. Read as data, its row would be of a relation
/// that no other has.
fn heads_verdicts(context: Context<'_>, columns: &Columns<'_>) -> bool {
    let is_known = |cell: &str| context.relation_like(cell).is_some();
    let is_named = |column: usize| {
        columns.cells(column).any(|cell| {
            context.heads_verdicts(&columns.folded[column], columns.header[column], cell)
        })
    };
    let (last, name) = (columns.width() - 1, columns.header[columns.width() - 1]);
    let is_word = !is_known(name)
        && !is_absent(name)
        && context.misspelt(name, last).is_none()
        && context.mapped(name).is_none();
    let recurs = |column: usize| {
        columns
            .cells(column)
            .any(|cell| cell == columns.header[column])
    };
    (0..=last).any(is_named)
        || is_word
            && columns.cells(last).any(is_known)
            && !(0..=last).any(recurs)
            && !columns
                .cells(last.min(1))
                .any(|cell| last > 1 && context.theory.relation_named(cell).is_some())
}
