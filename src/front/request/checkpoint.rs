//! A checkpoint as data.

use std::path::Path;

use super::decoder::RegionArgs;
use crate::data::io::Source;
use crate::neural::Model;
use crate::regions::RegionOptions;
use crate::{Beliefs, DEFAULT_SORT, Error, Result, Theory};

impl RegionArgs {
    /// Relations of three arguments get fewer points, unless the user says how many.
    pub fn options_for(&self, model: &Model) -> Result<RegionOptions> {
        let (options, has_triples) = (
            self.options()?,
            model.relations().any(|(_, arity)| arity > 2),
        );
        Ok(RegionOptions {
            points: if has_triples && self.points.is_none() {
                60
            } else {
                options.points
            },
            ..options
        })
    }

    /// The beliefs of the checkpoint among `sources`, if there is one.
    pub(super) fn read_checkpoint(
        &self,
        theory: &Theory,
        sources: &[Source<'_>],
    ) -> Result<Option<Beliefs<'static>>> {
        let Some(path) = sources
            .iter()
            .filter_map(Source::path)
            .map(Path::new)
            .find(|path| is_checkpoint(path))
        else {
            return Ok(None);
        };
        if sources.len() > 1 {
            return Err(Error::usage(format!(
                "{}: a checkpoint is a whole set of beliefs",
                path.display()
            ))
            .help("give it alone, or compare several with `congruo coherence`"));
        }

        let model = load(path)?;
        let mut all = model.beliefs(&self.options_for(&model)?)?;
        let mut beliefs = Beliefs {
            states_scale: true,
            ..Beliefs::new()
        };
        for relation in theory.relations() {
            // A relation that the model lacks is reported like one that any other data lacks.
            if let Some(table) = model
                .name_of(relation)
                .and_then(|name| all.tables.get(name))
            {
                beliefs
                    .tables
                    .insert(relation.name().to_owned(), table.clone());
            }
        }

        if let Some(objects) = all.domains.remove(DEFAULT_SORT) {
            beliefs.domains = theory
                .sorts()
                .iter()
                .map(|sort| (sort.clone(), objects.clone()))
                .collect();
        }
        Ok(Some(beliefs))
    }
}

/// The shipped model that `path` names, unless there is such a file.
fn shipped_name(path: &Path) -> Option<&str> {
    path.to_str()
        .filter(|name| Model::SHIPPED.contains(name) && !path.exists())
}

pub(crate) fn is_checkpoint(path: &Path) -> bool {
    Model::is_checkpoint(path) || shipped_name(path).is_some()
}

/// A checkpoint, or a shipped model.
pub(crate) fn load(path: &Path) -> Result<Model> {
    shipped_name(path).map_or_else(|| Model::load(path), Model::shipped)
}
