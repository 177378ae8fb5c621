//! Decoders as data: ONNX files among the sources, their embeddings, and the region of latent space.

use std::path::Path;

use crate::data::structure::Domain;
use crate::onnx::{Decoder, Embeddings, Rows};
use crate::tasks::regions::{Region, RegionOptions, sample};
use crate::{Error, Result};

#[derive(clap::Args)]
#[command(next_help_heading = "Reading a checkpoint or an ONNX decoder")]
pub(super) struct RegionArgs {
    /// Where the objects come from: data (the embeddings, or test images), interpolation or extrapolation [default: data]
    #[arg(long, value_name = "REGION")]
    region: Option<Region>,

    /// How many objects to draw [default: 300; 60 for a checkpoint's triples; an ONNX decoder's data has them all]
    #[arg(long, value_name = "N")]
    pub points: Option<usize>,

    /// How far extrapolation goes past the embeddings' bounding box, in widths of the box [default: 0.5]
    #[arg(long, value_name = "WIDTHS")]
    reach: Option<f64>,

    /// Seed the draw [default: 0]
    #[arg(long, value_name = "S")]
    region_seed: Option<u64>,
}

impl RegionArgs {
    pub fn options(&self) -> Result<RegionOptions> {
        if self.reach.is_some() && self.region != Some(Region::Extrapolation) {
            return Err(Error::usage("--reach is only for extrapolation").help("add --region extrapolation"));
        }
        let defaults = RegionOptions::default();
        Ok(RegionOptions {
            region: self.region.unwrap_or(defaults.region),
            points: self.points.unwrap_or(defaults.points),
            reach: self.reach.unwrap_or(defaults.reach),
            seed: self.region_seed.unwrap_or(defaults.seed),
        })
    }

    pub fn leaves_data(&self) -> bool {
        self.region.is_some_and(|region| region != Region::Data)
    }

    /// Whether the objects are other than all the embeddings.
    pub fn draws(&self) -> bool {
        self.leaves_data() || self.points.is_some()
    }

    pub fn draw(&self, mut embeddings: Embeddings) -> Result<Embeddings> {
        let options = self.options()?;
        for rows in embeddings.sorts.values_mut().filter(|_| self.draws()) {
            let points =
                sample(&Vec::from_iter(rows.values.iter().map(|&value| f64::from(value))), rows.width, &options)?;
            let names = points
                .rows()
                .map(|chosen| Domain::Named(chosen.iter().map(|&row| rows.objects.name(row).into_owned()).collect()));
            *rows = Rows::new(points.values().iter().map(|&value| value as f32).collect(), rows.width)?;
            names.into_iter().for_each(|names| rows.objects = names);
        }
        Ok(embeddings)
    }
}

/// The name before `=`, unless the whole is a file's own name.
fn named(source: &str) -> Option<(&str, &str)> {
    source.split_once('=').filter(|_| !Path::new(source).exists())
}

pub(super) fn is_onnx(source: &str) -> bool {
    Path::new(source).extension().is_some_and(|ending| ending.eq_ignore_ascii_case("onnx"))
}

pub(super) fn load<'a>(mut sources: impl Iterator<Item = &'a String>) -> Result<Decoder> {
    sources.try_fold(Decoder::default(), |all, source| {
        Ok(all.and(named(source).map_or_else(|| Decoder::load(source), |(name, path)| Decoder::load_as(name, path))?))
    })
}

pub(super) fn embeddings(sources: &[String], sorts: &[String]) -> Result<Embeddings> {
    sources.iter().try_fold(Embeddings::default(), |all, source| {
        let (sort, path) = named(source).unwrap_or((crate::DEFAULT_SORT, source));
        if all.sorts.contains_key(sort) || sort != crate::DEFAULT_SORT && !sorts.iter().any(|own| own == sort) {
            return Err(Error::usage("these embeddings are for no sort, or for one that has others")
                .help(format!(
                    "give one file for all, or SORT=FILE for each of {}",
                    crate::base::text::printable(&sorts.join(", "))
                ))
                .at(path));
        }
        Ok(all.with_sort(sort, Embeddings::read(path)?))
    })
}
