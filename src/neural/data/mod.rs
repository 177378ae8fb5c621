//! Images with ordinal ranks, and where they come from.

mod blockstacks;
mod folder;
mod idx;
mod render;

use std::fmt;
use std::path::Path;

use image::{ExtendedColorType, ImageEncoder, codecs::png::PngEncoder};
use sha2::{Digest, Sha256};

pub use self::blockstacks::BlockStacks;
pub use self::idx::{MNIST_URL, download_mnist};
use crate::{Error, Result, io};

/// Square images of one size, each with a rank: its label's place in the order, from 0.
#[derive(Clone, PartialEq, Eq)]
pub struct Images {
    side: usize,
    channels: usize,
    pixels: Vec<u8>,
    ranks: Vec<u32>,
    /// Empty for images known by their numbers.
    pub(super) names: Vec<String>,
}

impl Images {
    /// The sides that there are networks for.
    pub const SIDES: [usize; 3] = [28, 64, 128];

    /// Images from their bytes, ordered by image, row, column and channel. There are 1 or 3
    /// channels.
    pub fn new(side: usize, channels: usize, pixels: Vec<u8>, ranks: Vec<u32>) -> Result<Self> {
        check_side(side)?;
        if !matches!(channels, 1 | 3) || pixels.len() != ranks.len() * side * side * channels {
            let bytes = pixels.len();
            let count = ranks.len();
            return Err(Error::data(format!(
                "{bytes} bytes are not {count} images of {side}×{side}×{channels}"
            ))
            .help("give one rank for each image, and 1 or 3 channels"));
        }
        Ok(Self {
            side,
            channels,
            pixels,
            ranks,
            names: Vec::new(),
        })
    }

    /// Their width and height.
    pub fn side(&self) -> usize {
        self.side
    }

    /// 1 for grey, 3 for colour.
    pub fn channels(&self) -> usize {
        self.channels
    }

    /// The rank of each image.
    pub fn ranks(&self) -> &[u32] {
        &self.ranks
    }

    /// The bytes of one image. Panics if there is no such image.
    pub fn pixels(&self, image: usize) -> &[u8] {
        &self.pixels[image * self.bytes_each()..][..self.bytes_each()]
    }

    pub(super) fn all_pixels(&self) -> &[u8] {
        &self.pixels
    }

    pub(super) fn count(&self) -> usize {
        self.ranks.len()
    }

    fn bytes_each(&self) -> usize {
        self.side * self.side * self.channels
    }

    pub(super) fn select(&self, chosen: impl Iterator<Item = usize>) -> Self {
        let mut part = Self {
            pixels: Vec::new(),
            ranks: Vec::new(),
            names: Vec::new(),
            ..*self
        };
        for image in chosen {
            part.pixels.extend_from_slice(self.pixels(image));
            part.ranks.push(self.ranks[image]);
            part.names.extend(self.names.get(image).cloned());
        }
        part
    }

    /// The mean image, and the root mean square of the differences from it, on a scale of 0 to 1.
    pub(super) fn moments(&self) -> (Vec<f32>, f32) {
        let mut sums = vec![0u64; self.bytes_each()];
        let mut squares = 0u64;
        for image in self.pixels.chunks(self.bytes_each()) {
            sums.iter_mut()
                .zip(image)
                .for_each(|(sum, &pixel)| *sum += u64::from(pixel));
            squares += u64::from(
                image
                    .iter()
                    .map(|&pixel| u32::from(pixel).pow(2))
                    .sum::<u32>(),
            );
        }
        let mean = sums.iter().map(|&sum| sum as f64 / self.count() as f64);
        let variance = (squares as f64 / self.count() as f64
            - mean.clone().map(|mean| mean * mean).sum::<f64>())
            / self.bytes_each() as f64;
        (
            mean.map(|mean| mean as f32 / 255.0).collect(),
            variance.max(1.0).sqrt() as f32 / 255.0,
        )
    }

    /// Writes a PNG with one row for each of `rows`, which must be alike in size and number.
    pub fn write_sheet(rows: &[&Self], path: &Path) -> Result<()> {
        let shape = |images: &Self| (images.side, images.channels, images.count());
        let Some(first) = rows
            .first()
            .filter(|first| rows.iter().all(|row| shape(row) == shape(first)))
        else {
            return Err(Error::usage(
                "the rows of a sheet must have the same number of images, of one size",
            ));
        };
        let images: Vec<_> = rows
            .iter()
            .flat_map(|row| row.pixels.chunks(row.bytes_each()))
            .collect();
        let sheet = png(&images, first.side, first.count())?;
        io::write_atomically(path, |out| out.write_all(&sheet))
    }
}

impl fmt::Debug for Images {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} images of {side}×{side}×{}",
            self.count(),
            self.channels,
            side = self.side
        )
    }
}

fn check_side(side: usize) -> Result<()> {
    if Images::SIDES.contains(&side) {
        return Ok(());
    }
    Err(
        Error::usage(format!("there is no network for images of {side}×{side}"))
            .help("choose 28, 64 or 128"),
    )
}

/// Whole rows of `columns` square images as one PNG.
pub(crate) fn png(images: &[&[u8]], side: usize, columns: usize) -> Result<Vec<u8>> {
    let Some(line) = images.first().map(|image| image.len() / side) else {
        return Err(Error::usage("there are no images to write"));
    };
    let mut pixels = Vec::new();
    for row in images.chunks_exact(columns) {
        for y in 0..side {
            row.iter()
                .for_each(|image| pixels.extend_from_slice(&image[y * line..][..line]));
        }
    }
    let colour = if line == side {
        ExtendedColorType::L8
    } else {
        ExtendedColorType::Rgb8
    };
    let [width, height] = [columns, images.len() / columns].map(|count| (count * side) as u32);
    let mut file = Vec::new();
    let written = PngEncoder::new(&mut file).write_image(&pixels, width, height, colour);
    written
        .map(|()| file)
        .map_err(|cause| Error::data(format!("cannot make a PNG: {cause}")))
}

/// The images of a domain, in three splits.
#[derive(Clone, Debug)]
pub struct Dataset {
    pub(super) train: Images,
    pub(super) validation: Images,
    pub(super) test: Images,
    /// By rank. Empty where a label is its own rank.
    pub(super) labels: Vec<String>,
}

impl Dataset {
    /// Joins splits of one size of image. Each needs two neighbouring ranks, so that every relation
    /// holds somewhere.
    pub fn new(train: Images, validation: Images, test: Images) -> Result<Self> {
        let data = Self::unordered(train, validation, test)?;
        data.check_ranks().map(|()| data)
    }

    /// Joins splits for training on [`Facts`](super::Facts), to which a rank is just the name of a
    /// class.
    pub fn unordered(train: Images, validation: Images, test: Images) -> Result<Self> {
        for (name, split) in [
            ("training", &train),
            ("validation", &validation),
            ("test", &test),
        ] {
            if (split.side, split.channels) != (train.side, train.channels) {
                return Err(Error::data(format!(
                    "the {name} split has {split:?}, but the training split {train:?}"
                )));
            }
        }
        Ok(Self {
            train,
            validation,
            test,
            labels: Vec::new(),
        })
    }

    pub(super) fn label(&self, rank: u32) -> String {
        self.labels
            .get(rank as usize)
            .cloned()
            .unwrap_or_else(|| rank.to_string())
    }

    pub(super) fn check_ranks(&self) -> Result<()> {
        for (name, split) in ["training", "validation", "test"]
            .into_iter()
            .zip(self.splits())
        {
            let mut ranks = split.ranks.clone();
            ranks.sort_unstable();
            if !ranks.windows(2).any(|pair| pair[1] - pair[0] == 1) {
                let count = split.count();
                return Err(Error::data(format!(
                    "no two of the {count} {name} images have neighbouring labels"
                ))
                .help(
                    "isSuccessor must hold somewhere in each split: use more images, or fewer \
                     distinct labels",
                ));
            }
        }
        Ok(())
    }

    /// The training, validation and test images.
    pub fn splits(&self) -> [&Images; 3] {
        [&self.train, &self.validation, &self.test]
    }

    /// The start of the digest, for people to compare.
    #[cfg(feature = "cli")]
    pub(crate) fn fingerprint(&self) -> String {
        format!("sha256:{}", hex(&self.digest().finalize()[..4]))
    }

    /// Tells this data from any other.
    pub(super) fn digest(&self) -> Sha256 {
        let mut digest = Sha256::new();
        for split in self.splits() {
            digest.update(&split.pixels);
            split
                .ranks
                .iter()
                .for_each(|rank| digest.update(rank.to_le_bytes()));
        }
        digest
    }
}

pub(super) fn hex(digest: &[u8]) -> String {
    digest.iter().map(|byte| format!("{byte:02x}")).collect()
}
