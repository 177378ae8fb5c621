//! A hierarchy as lines such as `animal/dog` or `animal > dog`.
//!
//! Labels of one name under different parents are different, as `a/other` and `b/other` are.

use rustc_hash::{FxHashMap, FxHashSet};

use super::edge::Edge;
use crate::base::text::printable;
use crate::tasks::import::draft::Draft;

/// The starts of names for what is left over at a level, which differs from level to level.
const LEFTOVERS: [&str; 6] = [
    "other",
    "misc",
    "general",
    "unknown",
    "unspecified",
    "unclassified",
];

/// Signs of other formats that have a `/` or a `>`: tables, JSON, XML, IRIs and arrows.
const FOREIGN: [&str; 8] = ["\t", "{", "\":", "</", "/>", "://", "->", "=>"];

/// The labels from a root down.
type Path<'a> = [&'a str];

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// Whether the text is paths. A flat list has a separator in few of its names, as in `AC/DC`.
pub(super) fn is_likely(text: &str) -> bool {
    let with_separator = lines(text).filter(|line| line.contains(['/', '>'])).count();
    let is_foreign = lines(text).any(|line| FOREIGN.iter().any(|sign| line.contains(sign)));
    with_separator > 0 && 4 * with_separator >= lines(text).count() && !is_foreign
}

pub(super) fn read(text: &str, draft: &mut Draft) -> Vec<Edge> {
    let joint = if lines(text).any(|line| line.contains(" > "))
        || !lines(text).any(|line| line.contains('/'))
    {
        " > "
    } else {
        "/"
    };
    let paths: Vec<Vec<&str>> = lines(text)
        .map(|line| {
            line.split(joint.trim())
                .map(str::trim)
                .filter(|name| !name.is_empty())
                .collect()
        })
        .collect();

    let is_edge_list = joint != "/" && is_edge_list(&paths);
    let shortcuts = if is_edge_list {
        FxHashMap::default()
    } else {
        shortcuts(&paths)
    };

    let mut edges = Vec::new();
    for path in &paths {
        let mut parent = None;
        for (level, name) in path.iter().enumerate() {
            let start = &path[..=level];
            let whole = if is_edge_list {
                &path[level..=level]
            } else {
                shortcuts.get(start).copied().unwrap_or(start)
            };

            let child = draft.symbol(&whole.join(joint), name, 1);
            edges.extend(parent.replace(child).map(|parent| Edge { child, parent }));
        }
    }

    let mut merged: Vec<[String; 2]> = shortcuts
        .iter()
        .map(|(short, long)| [short.join(joint), long.join(joint)])
        .collect();
    merged.sort_unstable();
    let note = |[short, long]: &[String; 2]| {
        format!(
            "took `{}` and `{}` for one label",
            printable(short),
            printable(long)
        )
    };
    draft.notes.extend(merged.iter().map(note));
    edges
}

/// Whether each line is one step, and some start where others end: `animal > bird`, `bird > owl`.
fn is_edge_list(paths: &[Vec<&str>]) -> bool {
    let steps = || {
        paths
            .iter()
            .filter(|path| path.len() == 2 && path[0] != path[1])
    };
    let children: FxHashSet<&str> = steps().map(|path| path[1]).collect();
    paths.iter().all(|path| path.len() <= 2)
        && steps().any(|path| children.contains(path[0]) && path[0].parse::<u64>().is_err())
}

/// The paths that skip levels on the way to a label, each with the full path: `animal > dog` beside
/// `animal > mammal > dog`. A name that also stands anywhere else is not one label.
fn shortcuts<'a>(paths: &'a [Vec<&'a str>]) -> FxHashMap<&'a Path<'a>, &'a Path<'a>> {
    let mut places = FxHashMap::<&str, FxHashSet<&Path<'_>>>::default();
    let mut has_children = FxHashSet::default();
    for path in paths {
        for (level, name) in path.iter().enumerate() {
            places.entry(name).or_default().insert(&path[..=level]);
            has_children.insert(&path[..level]);
        }
    }

    let mut shortcuts = FxHashMap::default();
    for (name, places) in places.into_iter().filter(|(_, places)| places.len() > 1) {
        let mut places = Vec::from_iter(places);
        places.sort_unstable_by_key(|path| path.len());
        let Some((&full, others)) = places.split_last() else {
            continue;
        };

        let is_shortcut = |path: &&Path<'_>| {
            path.len() > 1
                && path.len() < full.len()
                && full.starts_with(&path[..path.len() - 1])
                && !has_children.contains(path)
        };
        let is_leftover = LEFTOVERS
            .iter()
            .any(|start| name.to_lowercase().starts_with(start));
        if !is_leftover && !is_code(name) && others.iter().all(is_shortcut) {
            shortcuts.extend(others.iter().map(|&path| (path, full)));
        }
    }
    shortcuts
}

/// Whether a name only counts the children of its parent, as those of `01/03/01` do.
fn is_code(name: &str) -> bool {
    name.len() == 1 || name.bytes().all(|byte| byte.is_ascii_digit())
}
