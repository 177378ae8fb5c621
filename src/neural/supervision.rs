//! Facts bound to a dataset: the tuples of a training step, and those that a split is scored on.
//!
//! A fact about classes holds of their images in any split. A fact about files belongs to the
//! latest of their splits.

use std::collections::{BTreeMap, BTreeSet};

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
    relations: Vec<Supervised<'a>>,
}

/// A relation that has facts.
struct Supervised<'a> {
    head: &'a Head,
    is_guide: bool,
    facts: BySplit<'a>,
}

/// The training images of a step.
struct Batch {
    size: usize,
    images: Vec<usize>,
    /// By object, the places of its images.
    places: FxHashMap<u32, Vec<u32>>,
}

/// Tuples of images that are all true of a relation, or all false.
struct Questions<'a> {
    head: &'a Head,
    truth: bool,
    /// One tuple after another.
    images: Vec<Image>,
}

impl Supervised<'_> {
    fn has_both_kinds(&self, split: usize) -> bool {
        self.facts[split].iter().all(|tuples| !tuples.is_empty())
    }
}

impl Batch {
    fn has_room_for(&self, tuple: &[u32]) -> bool {
        let new = tuple
            .iter()
            .filter(|object| !self.places.contains_key(object));
        self.images.len() + new.count() <= self.size.max(self.images.len())
    }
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
            relations.push(Supervised {
                head,
                is_guide: facts.signature.guides.contains(name),
                facts: splits,
            });
        }

        for (split, name) in ["training", "validation"].into_iter().enumerate() {
            let is_guided = relations
                .iter()
                .any(|relation| relation.is_guide && relation.has_both_kinds(split));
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
        let mut batch = self.random_half(size, rng);
        let guides = Vec::from_iter(self.relations.iter().filter(|relation| relation.is_guide));
        let mut drawn =
            Vec::from_iter(guides.iter().map(|guide| (guide.head, Balanced::default())));

        // A round draws a true and a false fact of each guide. The first may overfill the batch, so
        // that no guide goes without.
        let rounds = (tuples / (2 * guides.len()) as f64).ceil() as usize;
        for round in 0..rounds {
            for (guide, (_, drawn)) in guides.iter().zip(&mut drawn) {
                for (facts, drawn) in guide.facts[0].iter().zip(drawn) {
                    let tuple = facts.get(rng.random_range(0..facts.len().max(1)));
                    if let Some(tuple) =
                        tuple.filter(|tuple| round == 0 || batch.has_room_for(tuple))
                    {
                        drawn.extend(
                            tuple
                                .iter()
                                .map(|&object| self.place(object, &mut batch, rng)),
                        );
                    }
                }
            }
        }

        let mut images = batch.images;
        images.resize_with(images.len().max(size), || {
            rng.random_range(0..self.data.train.count())
        });
        (images, drawn)
    }

    fn random_half(&self, size: usize, rng: &mut ChaCha8Rng) -> Batch {
        let train = &self.data.train;
        let images = Vec::from_iter((0..size / 2).map(|_| rng.random_range(0..train.count())));

        let mut places: FxHashMap<u32, Vec<u32>> = FxHashMap::default();
        for (place, &image) in (0..).zip(&images) {
            if let Some(&object) = self.classes.get(&train.ranks()[image]) {
                places.entry(object).or_default().push(place);
            }
        }
        Batch {
            size,
            images,
            places,
        }
    }

    /// The place of an image of `object`. A class gets another image while there is room.
    fn place(&self, object: u32, batch: &mut Batch, rng: &mut ChaCha8Rng) -> u32 {
        let places = batch.places.entry(object).or_default();
        let is_class = matches!(self.objects[object as usize], Object::Class(_));
        if places.is_empty() || (is_class && batch.images.len() < batch.size) {
            places.push(batch.images.len() as u32);
            batch.images.push(self.image(object, 0, rng).1);
        }
        places[rng.random_range(0..places.len())]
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
        let questions = self.questions(split, only_guides);

        // Each image is embedded once, however many tuples it is in.
        let images: BTreeSet<Image> = questions
            .iter()
            .flat_map(|own| own.images.iter().copied())
            .collect();
        let places: BTreeMap<Image, u32> = images.iter().copied().zip(0..).collect();
        let mut points = Vec::new();
        for (split, all) in self.data.splits().into_iter().enumerate() {
            let numbers = images
                .iter()
                .filter(|image| image.0 == split)
                .map(|image| image.1);
            points.extend(embed(weights, &all.select(numbers), device)?);
        }

        let mut found = BTreeMap::new();
        for Questions {
            head,
            truth,
            images,
        } in questions
        {
            let place =
                |tuple: usize, argument: usize| places[&images[tuple * head.arity + argument]];
            let logits =
                Scorer::new(weights, &points)?.logits(head, images.len() / head.arity, place)?;
            let right = logits
                .iter()
                .filter(|&&logit| if truth { logit >= 0.0 } else { logit < 0.0 })
                .count();
            *found.entry(head.name.clone()).or_default() +=
                0.5 * right as f64 / logits.len() as f64;
        }
        Ok(found)
    }

    fn questions(&self, split: usize, only_guides: bool) -> Vec<Questions<'a>> {
        let mut questions = Vec::new();
        for (number, relation) in self.relations.iter().enumerate() {
            if (only_guides && !relation.is_guide) || !relation.has_both_kinds(split) {
                continue;
            }

            let rng = &mut ChaCha8Rng::seed_from_u64(number as u64);
            for (truth, facts) in [true, false].into_iter().zip(&relation.facts[split]) {
                let objects = scored_tuples(facts, rng).concat().into_iter();
                questions.push(Questions {
                    head: relation.head,
                    truth,
                    images: objects
                        .map(|object| self.image(object, split, rng))
                        .collect(),
                });
            }
        }
        questions
    }
}

/// A sample of many facts, or else each fact equally often.
fn scored_tuples<'f>(facts: &[&'f [u32]], rng: &mut ChaCha8Rng) -> Vec<&'f [u32]> {
    if facts.len() > SCORED {
        (0..SCORED)
            .map(|_| facts[rng.random_range(0..facts.len())])
            .collect()
    } else {
        facts.repeat(SCORED.div_ceil(facts.len()))
    }
}
