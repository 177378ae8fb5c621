//! All that a plan knows of an instance: everything but the stored numbers.

use super::Instance;
use crate::Scale;

pub(crate) struct Shape {
    sizes: Vec<usize>,
    constants: Vec<u32>,
    /// By relation, if it is sparse.
    listings: Vec<Option<Listing>>,
    /// The closures that are open.
    open: Vec<usize>,
}

fn open(instance: &Instance<'_>) -> Vec<usize> {
    (instance.theory.relations().len()..instance.tables.len())
        .filter(|&relation| instance.open_paths(relation).is_some())
        .collect()
}

struct Listing {
    offsets: Vec<u64>,
    /// The bits of the unlisted atoms' number, which may be NaN, and its scale.
    fill: (u64, Scale),
}

impl Shape {
    pub fn of(instance: &Instance<'_>) -> Self {
        let listings = instance.tables.iter().map(|table| {
            table.sparse().map(|sparse| Listing {
                offsets: sparse.offsets.clone(),
                fill: (table.fill.to_bits(), table.scale),
            })
        });
        let sizes = instance.domains.iter().map(|domain| domain.len()).collect();
        Self {
            sizes,
            constants: instance.constants.clone(),
            listings: listings.collect(),
            open: open(instance),
        }
    }

    /// Whether an instance of the same theory has this shape.
    pub fn fits(&self, instance: &Instance<'_>) -> bool {
        self.sizes
            .iter()
            .zip(&instance.domains)
            .all(|(&size, domain)| size == domain.len())
            && self.constants == instance.constants
            && self.open == open(instance)
            && self
                .listings
                .iter()
                .zip(&instance.tables)
                .all(|(listing, table)| {
                    listing
                        .as_ref()
                        .map(|listing| (listing.fill, &listing.offsets))
                        == table
                            .sparse()
                            .map(|sparse| ((table.fill.to_bits(), table.scale), &sparse.offsets))
                })
    }
}
