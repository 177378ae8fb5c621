//! Facts bound to a dataset: the tuples of a training step, and those that a split is scored on.
//!
//! A fact about classes holds of their images in any split. A fact about files belongs to the
//! latest of their splits.

use std::collections::BTreeMap;

use candle_core::Device;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustc_hash::FxHashMap;

use super::network::embed;
use super::relations::{Head, Scorer};
use super::weights::Weights;
use super::{Dataset, Facts};
use crate::base::text::printable;
use crate::{Error, Result};

/// A relation is scored on so many true tuples, and as many false ones.
const SCORED: usize = 5000;

/// An image: its split, and its number there.
type Image = (usize, usize);

enum Object {
    /// By split, its images.
    Class([Vec<usize>; 3]),
    File(Image),
}

/// A relation's true tuples and its false ones.
type Balanced<T> = [Vec<T>; 2];
type BySplit<'a> = [Balanced<&'a [u32]>; 3];

pub(super) struct Supervision<'a> {
    data: &'a Dataset,
    objects: Vec<Object>,
    /// By rank, the object that is that class.
    classes: FxHashMap<u32, u32>,
    /// Each relation that has facts, whether it is a guide, and its facts by split.
    relations: Vec<(&'a Head, bool, BySplit<'a>)>,
}

/// The class or the image that each of the facts' objects is, and by rank the object of each class.
fn find_objects(names: &[String], data: &Dataset) -> Result<(Vec<Object>, FxHashMap<u32, u32>)> {
    let mut members: FxHashMap<u32, [Vec<usize>; 3]> = FxHashMap::default();
    let mut files: FxHashMap<&str, Image> = FxHashMap::default();
    for (split, images) in data.splits().into_iter().enumerate() {
        for (image, &rank) in images.ranks().iter().enumerate() {
            members.entry(rank).or_default()[split].push(image);
        }
        for (image, name) in images.names.iter().enumerate() {
            files.insert(name, (split, image));
        }
    }

    // 3 and 3.0 are one label.
    let plain = |name: &str| {
        name.parse::<f64>()
            .map_or_else(|_| name.to_owned(), |number| number.to_string())
    };
    let labels: FxHashMap<String, u32> = members
        .keys()
        .map(|&rank| (plain(&data.label(rank)), rank))
        .collect();

    let mut objects = Vec::new();
    let mut classes = FxHashMap::default();
    for name in names {
        let unclear = |what: &str| {
            let name = printable(name);
            Error::data(format!(
                "the facts speak of `{name}`, which is {what} of the images"
            ))
            .help("write each object as the images' labels.csv does")
        };
        match (labels.get(&plain(name)), files.get(name.as_str())) {
            (Some(&rank), None) => {
                classes.insert(rank, objects.len() as u32);
                objects.push(Object::Class(members[&rank].clone()));
            }
            (None, Some(&image)) => objects.push(Object::File(image)),
            (Some(_), Some(_)) => return Err(unclear("both a label and a file")),
            (None, None) => return Err(unclear("neither a label nor a file")),
        }
    }
    Ok((objects, classes))
}

/// A tuple belongs to the latest split of its files, so that no test image is trained on. Each of
/// its classes must have images there.
fn belongs(tuple: &[u32], objects: &[Object], split: usize) -> bool {
    let mut objects = tuple.iter().map(|&object| &objects[object as usize]);
    let splits = objects.clone().map(|object| match object {
        Object::File((own, _)) => *own,
        Object::Class(_) => split,
    });
    splits.max() == Some(split)
        && objects
            .all(|object| !matches!(object, Object::Class(images) if images[split].is_empty()))
}

impl<'a> Supervision<'a> {
    pub fn new(facts: &'a Facts, heads: &'a [Head], data: &'a Dataset) -> Result<Self> {
        let (objects, classes) = find_objects(&facts.objects, data)?;

        let mut relations = Vec::new();
        for (name, tuples) in &facts.relations {
            let Some(head) = heads.iter().find(|head| head.name == *name) else {
                return Err(Error::usage(format!(
                    "the model has no relation `{}`",
                    printable(name)
                )));
            };
            let splits = [0, 1, 2].map(|split| {
                tuples.each_ref().map(|own| {
                    Vec::from_iter(
                        own.chunks(head.arity)
                            .filter(|tuple| belongs(tuple, &objects, split)),
                    )
                })
            });
            relations.push((head, facts.signature.guides.contains(name), splits));
        }

        for (split, name) in ["training", "validation"].into_iter().enumerate() {
            let is_guided = relations.iter().any(|(_, is_guide, splits)| {
                *is_guide && splits[split].iter().all(|own| !own.is_empty())
            });
            if !is_guided {
                let message =
                    format!("no guide has both a true and a false fact about the {name} images");
                return Err(Error::data(message).help("give more facts, or more images"));
            }
        }

        Ok(Self {
            data,
            objects,
            classes,
            relations,
        })
    }

    fn image(&self, object: u32, split: usize, rng: &mut ChaCha8Rng) -> Image {
        match &self.objects[object as usize] {
            Object::Class(images) => (
                split,
                images[split][rng.random_range(0..images[split].len())],
            ),
            &Object::File(image) => image,
        }
    }

    /// The images of a step, and each guide's tuples of places among them. The first half of the
    /// images are drawn at random, with or without facts. The rest are those that the facts need,
    /// which also ends the drawing of new ones.
    pub fn batch(
        &self,
        size: usize,
        tuples: f64,
        rng: &mut ChaCha8Rng,
    ) -> (Vec<usize>, Vec<(&'a Head, Balanced<u32>)>) {
        let (train, mut places) = (&self.data.train, FxHashMap::<u32, Vec<u32>>::default());
        let mut chosen: Vec<usize> = (0..size / 2)
            .map(|_| rng.random_range(0..train.count()))
            .collect();
        for (place, &image) in chosen.iter().enumerate() {
            self.classes
                .get(&train.ranks()[image])
                .into_iter()
                .for_each(|&object| places.entry(object).or_default().push(place as u32));
        }
        let guides = Vec::from_iter(self.relations.iter().filter(|own| own.1));
        let mut drawn = Vec::from_iter(guides.iter().map(|own| (own.0, Balanced::default())));
        for round in 0..(tuples / (2 * guides.len()) as f64).ceil() as usize {
            for (facts, drawn) in guides
                .iter()
                .zip(&mut drawn)
                .flat_map(|(own, drawn)| own.2[0].iter().zip(&mut drawn.1))
            {
                let Some(tuple) = facts.get(rng.random_range(0..facts.len().max(1))) else {
                    continue;
                };
                if round > 0
                    && chosen.len()
                        + tuple
                            .iter()
                            .filter(|object| !places.contains_key(object))
                            .count()
                        > size.max(chosen.len())
                {
                    continue;
                }
                for &object in *tuple {
                    let own = places.entry(object).or_default();
                    if own.is_empty()
                        || chosen.len() < size
                            && matches!(self.objects[object as usize], Object::Class(_))
                    {
                        own.push(chosen.len() as u32);
                        chosen.push(self.image(object, 0, rng).1);
                    }
                    drawn.push(own[rng.random_range(0..own.len())]);
                }
            }
        }
        chosen.resize_with(chosen.len().max(size), || {
            rng.random_range(0..train.count())
        });
        (chosen, drawn)
    }

    /// By name, the accuracy on a split of each relation that has both kinds of fact there. The
    /// tuples are always the same.
    pub fn accuracy(
        &self,
        split: usize,
        only_guides: bool,
        weights: &Weights,
        device: &Device,
    ) -> Result<BTreeMap<String, f64>> {
        let (mut asked, mut places) = (Vec::new(), BTreeMap::<Image, u32>::new());
        for (number, (head, is_guide, splits)) in self.relations.iter().enumerate() {
            if only_guides && !is_guide || splits[split].iter().any(Vec::is_empty) {
                continue;
            }
            let rng = &mut ChaCha8Rng::seed_from_u64(number as u64);
            for (truth, facts) in [true, false].into_iter().zip(&splits[split]) {
                let count = if facts.len() > SCORED {
                    SCORED
                } else {
                    SCORED.next_multiple_of(facts.len())
                };
                let tuples = Vec::from_iter((0..count).map(|at| {
                    facts[if facts.len() > SCORED {
                        rng.random_range(0..facts.len())
                    } else {
                        at % facts.len()
                    }]
                }));
                let images = Vec::from_iter(
                    tuples
                        .concat()
                        .into_iter()
                        .map(|object| self.image(object, split, rng)),
                );
                places.extend(images.iter().map(|&image| (image, 0)));
                asked.push((head, truth, images));
            }
        }
        places
            .values_mut()
            .zip(0..)
            .for_each(|(place, number)| *place = number);
        let mut points = Vec::new();
        for (split, images) in self.data.splits().into_iter().enumerate() {
            points.extend(embed(
                weights,
                &images.select(
                    places
                        .keys()
                        .filter(|image| image.0 == split)
                        .map(|image| image.1),
                ),
                device,
            )?);
        }
        let mut found = BTreeMap::new();
        for (head, truth, images) in asked {
            let logits = Scorer::new(weights, &points)?.logits(
                head,
                images.len() / head.arity,
                |at, place| places[&images[at * head.arity + place]],
            )?;
            let right = logits
                .iter()
                .filter(|&&logit| if truth { logit >= 0.0 } else { logit < 0.0 })
                .count();
            *found.entry(head.name.clone()).or_default() +=
                0.5 * right as f64 / logits.len() as f64;
        }
        Ok(found)
    }
}
