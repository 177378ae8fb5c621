//! A checkpoint as data.

use std::path::Path;

use super::{RegionArgs, is_checkpoint, load};
use crate::neural::Ordinal;
use crate::{Beliefs, DEFAULT_SORT, Error, Result, Theory};

impl RegionArgs {
    /// The beliefs of the checkpoint among `sources`, if there is one.
    pub fn read(&self, theory: &Theory, sources: &[String]) -> Result<Option<Beliefs<'static>>> {
        let Some(path) = sources.iter().map(Path::new).find(|path| is_checkpoint(path)) else { return Ok(None) };
        if sources.len() > 1 {
            return Err(Error::usage(format!("{}: a checkpoint is a whole structure", path.display()))
                .help("give it alone, or compare several with `congruo coherence`"));
        }
        let mut all = load(path)?.beliefs(&self.options()?)?;
        let mut beliefs = Beliefs::new();
        for relation in theory.relations() {
            let known = Ordinal::of(relation);
            // A relation that the model lacks is reported like one that any other data lacks.
            if let Some(table) = known.and_then(|known| all.tables.get(&known.to_string())) {
                beliefs.tables.insert(relation.name().to_owned(), table.clone());
            }
        }
        if let Some(objects) = all.domains.remove(DEFAULT_SORT) {
            beliefs.domains = theory.sorts().iter().map(|sort| (sort.clone(), objects.clone())).collect();
        }
        Ok(Some(beliefs))
    }
}
