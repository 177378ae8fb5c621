//! A folder of images with a CSV of labels.

use std::path::Path;

use image::imageops::{FilterType, grayscale, resize};
use image::{ImageReader, ImageResult};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::{Dataset, Images, check_side};
use crate::base::option;
use crate::base::text::printable;
use crate::{Error, Result};

pub(super) const LABELS: &str = "labels.csv";
pub(super) const SPLITS: [&str; 3] = ["train", "validation", "test"];

/// The split of the image at a place among `count`: 6 to 1 to 1.
pub(super) fn split_at(place: usize, count: usize) -> usize {
    (place * 8 / count).saturating_sub(5)
}

struct Row {
    file: String,
    label: String,
    split: Option<usize>,
}

impl Dataset {
    /// Reads PNG and JPEG images, stretched to `side`: in grey at 28, in colour at 64 and 128.
    ///
    /// The folder's `labels.csv` has the columns `file` and `label`, a number. An image's rank is
    /// its label's place among the distinct labels. An optional column `split` says `train`,
    /// `validation` or `test`; without it a fixed shuffle divides the images 6 to 1 to 1.
    pub fn folder(folder: &Path, side: usize) -> Result<Self> {
        let data = Self::of_rows(folder, side, listed(folder, true)?)?;
        data.check_ranks()
            .map(|()| data)
            .map_err(|error| error.at(folder.join(LABELS).display()))
    }

    /// As [`Self::folder`], for training on [`Facts`](crate::neural::Facts): a label may be any
    /// text, or none.
    ///
    /// Without a `labels.csv` it takes the images of the folder and of its subfolders, whose names
    /// are the labels.
    pub fn any_folder(folder: &Path, side: usize) -> Result<Self> {
        let rows = if folder.join(LABELS).exists() {
            listed(folder, false)?
        } else {
            found(folder, "")?
        };
        if rows.is_empty() {
            return Err(Error::data("there are no images here")
                .help("name a folder of PNG or JPEG files")
                .at(folder.display()));
        }
        Self::of_rows(folder, side, rows)
    }

    fn of_rows(folder: &Path, side: usize, mut rows: Vec<Row>) -> Result<Self> {
        check_side(side)?;
        let mut shuffled: Vec<_> = (0..rows.len()).collect();
        shuffled.shuffle(&mut ChaCha8Rng::seed_from_u64(0));
        for (place, &row) in shuffled.iter().enumerate() {
            rows[row]
                .split
                .get_or_insert(split_at(place, shuffled.len()));
        }
        let number = |label: &str| label.parse().unwrap_or(f64::INFINITY);
        let order = |a: &String, b: &String| number(a).total_cmp(&number(b)).then_with(|| a.cmp(b));
        let mut labels: Vec<String> = rows.iter().map(|row| row.label.clone()).collect();
        labels.sort_by(order);
        labels.dedup();

        let channels = if side == 28 { 1 } else { 3 };
        let split = |split| -> Result<Images> {
            let rows: Vec<_> = rows.iter().filter(|row| row.split == Some(split)).collect();
            let images: Vec<_> = rows
                .par_iter()
                .map(|row| read(&folder.join(&row.file), side as u32, channels))
                .collect();
            let mut pixels = Vec::new();
            for (image, row) in images.into_iter().zip(&rows) {
                pixels.extend(image.map_err(|cause| {
                    Error::data(printable(&format!(
                        "{}: {cause}",
                        folder.join(&row.file).display()
                    )))
                    .help("labels.csv must name PNG or JPEG files, by their paths from its folder")
                })?);
            }
            let ranks = rows
                .iter()
                .map(|row| labels.partition_point(|label| order(label, &row.label).is_lt()) as u32)
                .collect();
            let names = rows.iter().map(|row| row.file.clone()).collect();
            Ok(Images {
                names,
                ..Images::new(side, channels, pixels, ranks)?
            })
        };
        let data = Self::unordered(split(0)?, split(1)?, split(2)?)?;
        Ok(Self { labels, ..data })
    }
}

fn listed(folder: &Path, numbered: bool) -> Result<Vec<Row>> {
    let table = folder.join(LABELS);
    let text = std::fs::read(&table).map_err(|cause| {
        Error::io(&table, &cause)
            .help("a folder of images needs a labels.csv with the columns `file` and `label`")
    })?;
    rows(&text, numbered).map_err(|error| error.at(table.display()))
}

/// The images in the subfolder `label`; or for no label, in the folder and in each of its
/// subfolders.
fn found(folder: &Path, label: &str) -> Result<Vec<Row>> {
    let names = std::fs::read_dir(folder.join(label)).and_then(|entries| {
        entries
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
            .collect()
    });
    let (mut names, mut rows): (Vec<String>, _) = (
        names.map_err(|cause| Error::io(&folder.join(label), &cause))?,
        Vec::new(),
    );
    names.sort();
    for name in names.into_iter().filter(|name| !name.starts_with('.')) {
        if label.is_empty() && folder.join(&name).is_dir() {
            rows.extend(found(folder, &name)?);
        } else if image::ImageFormat::from_path(&name).is_ok() {
            rows.push(Row {
                file: if label.is_empty() {
                    name
                } else {
                    format!("{label}/{name}")
                },
                label: label.to_owned(),
                split: None,
            });
        }
    }
    Ok(rows)
}

fn rows(text: &[u8], numbered: bool) -> Result<Vec<Row>> {
    let mut reader = csv::ReaderBuilder::new()
        .trim(csv::Trim::All)
        .from_reader(text);
    let malformed =
        |cause: csv::Error| Error::data(cause.to_string()).help("save it as UTF-8, with commas");

    let header = reader.headers().map_err(malformed)?.clone();
    let column = |name: &str| {
        header
            .iter()
            .position(|title| title.eq_ignore_ascii_case(name))
    };
    let (Some(file), Some(label), split) = (column("file"), column("label"), column("split"))
    else {
        return Err(
            Error::data("the columns `file` and `label` are not both there")
                .help("make the first line `file,label`, or `file,label,split`"),
        );
    };

    let mut seen = std::collections::HashSet::new();
    let row = |record: csv::Result<csv::StringRecord>| {
        let record = record.map_err(malformed)?;
        let fault = |column: usize, what: &str| {
            let line = record.position().map_or(0, csv::Position::line);
            Error::data(format!(
                "line {line}: `{}` {what}",
                printable(&record[column])
            ))
        };
        if !seen.insert(record[file].to_owned()) {
            return Err(fault(file, "is listed twice").help("give each image one line"));
        }

        let number = record[label]
            .parse()
            .ok()
            .filter(|label: &f64| label.is_finite());
        let known = |split| {
            let place = SPLITS
                .iter()
                .position(|name| name.eq_ignore_ascii_case(&record[split]));
            place.ok_or_else(|| {
                fault(split, "is not a split").help("write train, validation or test")
            })
        };
        Ok(Row {
            file: record[file].to_owned(),
            label: match number {
                Some(number) => (number + 0.0).to_string(),
                None if numbered => {
                    return Err(fault(label, "is not a number").help(format!(
                        "number the labels in their order, or train with {}",
                        option("facts")
                    )));
                }
                None => record[label].to_owned(),
            },
            split: split.map(known).transpose()?,
        })
    };
    reader.records().map(row).collect()
}

fn read(path: &Path, side: u32, channels: usize) -> ImageResult<Vec<u8>> {
    let image = ImageReader::open(path)?
        .with_guessed_format()?
        .decode()?
        .into_rgb8();
    let image = resize(&image, side, side, FilterType::Triangle);
    Ok(if channels == 1 {
        grayscale(&image).into_raw()
    } else {
        image.into_raw()
    })
}
