//! The BlockStacks data set of Appendix B, made from a seed.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::folder::{LABELS, SPLITS, split_at};
use super::render::{Camera, Scene};
use super::{Dataset, Images, check_side, png};
use crate::base::{Clock, Monitor};
use crate::{Error, Result, io};

/// CLEVR's colours.
const COLOURS: [(&str, [u8; 3]); 8] = [
    ("red", [173, 35, 35]),
    ("gray", [87, 87, 87]),
    ("blue", [42, 75, 215]),
    ("green", [29, 105, 20]),
    ("brown", [129, 74, 25]),
    ("purple", [129, 38, 192]),
    ("cyan", [41, 208, 208]),
    ("yellow", [255, 238, 51]),
];

/// The side of the images that are written as files.
const FILE_SIDE: usize = 200;
const MOST_IMAGES: usize = 200_000;

/// Pictures of a stack of one to ten cubes, of which one is red. An image's rank is the height of
/// its red cube.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BlockStacks {
    /// How many images there are, 12,000 by default. They are split 6 to 1 to 1, in order.
    pub count: usize,
    /// The same seed gives the same images.
    pub seed: u64,
    /// Follows the rendering.
    pub monitor: Option<Arc<dyn Monitor>>,
}

impl Default for BlockStacks {
    fn default() -> Self {
        Self {
            count: 12_000,
            seed: 0,
            monitor: None,
        }
    }
}

/// What generates one image.
struct Factors {
    place: [f32; 2],
    red: usize,
    /// From the ground up, as places in [`COLOURS`].
    colours: Vec<usize>,
}

impl BlockStacks {
    /// Renders the images at `side`, in memory.
    pub fn dataset(&self, side: usize) -> Result<Dataset> {
        check_side(side)?;
        self.check()?;
        let camera = Camera::new(side);
        let split = |split| {
            let chosen = (0..self.count).filter(|&image| split_at(image, self.count) == split);
            let factors: Vec<_> = chosen.map(|image| self.factors(image)).collect();
            let mut pixels = vec![0; factors.len() * side * side * 3];
            let images = pixels.par_chunks_mut(side * side * 3).zip(&factors);
            images.try_for_each(|(pixels, factors)| {
                self.render(&camera, factors)
                    .map(|image| pixels.copy_from_slice(&image))
            })?;
            Images::new(
                side,
                3,
                pixels,
                factors.iter().map(|factors| factors.red as u32).collect(),
            )
        };
        Dataset::new(split(0)?, split(1)?, split(2)?)
    }

    /// Writes the images as PNGs of 200×200, then a `labels.csv` with their splits and all their
    /// generating factors, and a `sheet.png` of the first few. [`Dataset::folder`] reads the
    /// result.
    pub fn write(&self, folder: &Path) -> Result<()> {
        self.check()?;
        for split in SPLITS.map(|split| folder.join(split)) {
            fs::create_dir_all(&split).map_err(|cause| Error::io(&split, &cause))?;
        }

        let camera = Camera::new(FILE_SIDE);
        let write = |image| {
            let factors = self.factors(image);
            let split = SPLITS[split_at(image, self.count)];
            let file = format!("{split}/{image:05}.png");
            let picture = png(&[&self.render(&camera, &factors)?], FILE_SIDE, 1)?;
            // Waiting for the disk after each of thousands of files would take longer than
            // rendering them.
            let path = folder.join(&file);
            let draft = folder.join(format!("{file}.tmp"));
            let written = fs::write(&draft, picture).and_then(|()| fs::rename(&draft, &path));
            written.map_err(|cause| Error::io(&path, &cause))?;

            let Factors {
                place: [x, y],
                red,
                colours,
            } = factors;
            let names: Vec<_> = colours.iter().map(|&colour| COLOURS[colour].0).collect();
            Ok(format!(
                "{file},{red},{split},{},{x},{y},{}\n",
                names.len(),
                names.join(" ")
            ))
        };
        let lines: String = (0..self.count)
            .into_par_iter()
            .map(write)
            .collect::<Result<_>>()?;

        let first: Vec<_> = (0..self.count.min(12))
            .map(|image| camera.render(&self.factors(image).scene()))
            .collect();
        let first: Vec<_> = first.iter().map(Vec::as_slice).collect();
        let sheet = png(&first, FILE_SIDE, self.count.min(4))?;
        io::write_atomically(&folder.join("sheet.png"), |out| out.write_all(&sheet))?;

        // The labels come last, so a folder that has them is whole.
        io::write_atomically(&folder.join(LABELS), |out| {
            write!(out, "file,label,split,height,x,y,colours\n{lines}")
        })
    }

    fn check(&self) -> Result<()> {
        if (1..=MOST_IMAGES).contains(&self.count) {
            return Ok(());
        }
        Err(Error::usage(format!("cannot make {} images", self.count))
            .help(format!("ask for 1 to {MOST_IMAGES}")))
    }

    fn factors(&self, image: usize) -> Factors {
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
        rng.set_stream(image as u64);
        let height = rng.random_range(1..=Scene::TALLEST);
        let red = rng.random_range(0..height);
        let colours = (0..height)
            .map(|at| {
                if at == red {
                    0
                } else {
                    rng.random_range(1..COLOURS.len())
                }
            })
            .collect();
        Factors {
            place: [(); 2].map(|()| rng.random_range(-Scene::REACH..Scene::REACH)),
            red,
            colours,
        }
    }

    fn render(&self, camera: &Camera, factors: &Factors) -> Result<Vec<u8>> {
        Clock::new(&self.monitor).poll()?;
        if let Some(monitor) = &self.monitor {
            monitor.advance(1.0 / self.count as f64);
        }
        Ok(camera.render(&factors.scene()))
    }
}

impl Factors {
    fn scene(&self) -> Scene {
        Scene {
            place: self.place,
            colours: self
                .colours
                .iter()
                .map(|&colour| COLOURS[colour].1)
                .collect(),
        }
    }
}
