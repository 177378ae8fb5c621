//! The classes of a repaired equivalence, as a table of objects and their clusters.

use std::path::Path;

use petgraph::unionfind::UnionFind;

use super::ValueType;
use super::out_column::OutColumn;
use super::provenance::refuse_input;
use super::save::{Format, Revised, write_table};
use crate::base::option;
use crate::base::text::listed;
use crate::data::structure::Table;
use crate::{Error, Result};

impl Revised {
    /// Each object with the number of its cluster, if just one relation here is an equivalence.
    /// The clusters count from 0, in the order of their first objects.
    pub fn clusters(&self) -> Result<Vec<(String, usize)>> {
        let mut found = Vec::new();
        for relation in self.theory.relations().iter().filter(|own| !own.given) {
            if let (&[a, b], Some(table)) = (
                &relation.sorts[..],
                self.beliefs.tables.get(relation.name()),
            ) && a == b
            {
                found.extend(classes(table).map(|classes| (relation.name(), a, classes)));
            }
        }

        let [(_, sort, classes)] = &found[..] else {
            let names: Vec<&str> = found.iter().map(|own| own.0).collect();
            return Err(match names[..] {
                [] => Error::usage(
                    "no repaired relation is an equivalence, so there are no clusters",
                )
                .help("use the theory `clustering`, or add a rule such as `same is equivalence`"),
                _ => Error::usage(format!("{} are each an equivalence", listed(&names)))
                    .help(format!("choose the rules of one with {}", option("only"))),
            });
        };
        let domain = &self.beliefs.domains[&self.theory.sorts[*sort]];
        let named = |(object, &class): (usize, &usize)| (domain.name(object).into_owned(), class);
        Ok(classes.iter().enumerate().map(named).collect())
    }

    /// Writes the [clusters](Self::clusters) of each part, with the parts' keys in a first column
    /// if that is named `by`.
    pub fn save_clusters(
        parts: &[(&str, &Self)],
        by: Option<&str>,
        path: impl AsRef<Path>,
    ) -> Result<()> {
        let path = path.as_ref();
        if matches!(Format::of(path)?, Format::Npz) {
            let error = Error::usage("clusters are a table, and not arrays");
            return Err(error
                .at(path.display())
                .help("write a .csv or .parquet file"));
        }

        let mut keys = Vec::new();
        let mut objects = Vec::new();
        let mut clusters = Vec::new();
        for (number, (_, part)) in (0..).zip(parts) {
            refuse_input(path, &part.beliefs.files)?;
            for (object, cluster) in part.clusters()? {
                keys.push(number);
                objects.push(object);
                clusters.push(cluster as f64);
            }
        }

        let key_names = parts.iter().map(|part| part.0.to_owned()).collect();
        let codes = (0..objects.len() as u32).collect();
        let mut columns = Vec::from_iter(by.map(|_| OutColumn::Coded(key_names, keys)));
        columns.extend([
            OutColumn::Coded(objects, codes),
            OutColumn::Numbers(clusters),
        ]);
        let header: Vec<String> = by
            .into_iter()
            .chain(["object", "cluster"])
            .map(str::to_owned)
            .collect();
        let mut types = vec![ValueType::Other; columns.len() - 1];
        types.push(ValueType::Integer);
        write_table(path, Some(&header), &columns, &types)
    }
}

/// Each object's class. `None` unless the table is an equivalence, apart from atoms that it skips.
fn classes(table: &Table<'_>) -> Option<Vec<usize>> {
    let size = table.shape[0];
    let ends = |offset: u64| [offset as usize / size, offset as usize % size];
    let true_pairs = || {
        table
            .entries()
            .filter(|entry| entry.1 == 1.0)
            .map(|entry| ends(entry.0))
    };
    let fills_true = table.is_sparse() && table.fill == 1.0;

    let mut sets = UnionFind::new(size);
    true_pairs().for_each(|[a, b]| _ = sets.union(a, b));
    (1..size)
        .filter(|_| fills_true)
        .for_each(|object| _ = sets.union(0, object));

    let mut numbers = vec![None; size];
    let mut sizes: Vec<usize> = Vec::new();
    let mut class_of = |root: usize| {
        let class = *numbers[root].get_or_insert(sizes.len());
        sizes.resize(sizes.len().max(class + 1), 0);
        sizes[class] += 1;
        class
    };
    let classes: Vec<usize> = sets
        .into_labeling()
        .into_iter()
        .map(&mut class_of)
        .collect();

    let agrees = |(offset, value): (u64, f64)| {
        let [a, b] = ends(offset);
        value == f64::from(classes[a] == classes[b])
    };
    let is_complete =
        || true_pairs().count() == sizes.iter().map(|size| size * size).sum::<usize>();
    (table.entries().all(agrees) && (table.skips() || fills_true || is_complete()))
        .then_some(classes)
}
