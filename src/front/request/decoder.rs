//! Decoders as data: their ONNX files, and the region of latent space that they are asked about.

use std::path::{Path, PathBuf};

use crate::base::option;
use crate::data::structure::Domain;
use crate::onnx::{Decoder, Embeddings, Rows};
use crate::regions::{Region, RegionOptions, sample};
use crate::{Error, Result};

#[derive(clap::Args)]
#[command(next_help_heading = "Reading a checkpoint or an ONNX decoder")]
pub(crate) struct RegionArgs {
    /// Where the objects come from: data (the embeddings, or test images), interpolation or
    /// extrapolation [default: data]
    #[arg(long, value_name = "REGION")]
    region: Option<Region>,

    /// How many objects to draw [default: 300; 60 for a checkpoint's triples; an ONNX decoder's
    /// data has them all]
    #[arg(long, value_name = "N")]
    pub points: Option<usize>,

    /// How far extrapolation goes past the embeddings' bounding box, in widths of the box [default:
    /// 0.5]
    #[arg(long, value_name = "WIDTHS")]
    reach: Option<f64>,

    /// Seed the draw [default: 0]
    #[arg(long, value_name = "S")]
    region_seed: Option<u64>,
}

impl RegionArgs {
    pub fn options(&self) -> Result<RegionOptions> {
        if self.reach.is_some() && self.region != Some(Region::Extrapolation) {
            let error = Error::usage(format!("{} is only for extrapolation", option("reach")));
            return Err(error.help(format!("add {}", option("region").of("extrapolation"))));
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
            let points = sample(
                &Vec::from_iter(rows.values.iter().map(|&value| f64::from(value))),
                rows.width,
                &options,
            )?;
            let names = points.rows().map(|chosen| {
                Domain::Named(
                    chosen
                        .iter()
                        .map(|&row| rows.objects.name(row).into_owned())
                        .collect(),
                )
            });
            *rows = Rows::new(
                points.values().iter().map(|&value| value as f32).collect(),
                rows.width,
            )?;
            names.into_iter().for_each(|names| rows.objects = names);
        }
        Ok(embeddings)
    }
}

/// A decoder's file, with the relation that its only output stands for unless its outputs are
/// named.
pub(crate) struct DecoderFile {
    pub relation: Option<String>,
    pub path: PathBuf,
}

pub(crate) fn is_onnx(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| ending.eq_ignore_ascii_case("onnx"))
}

pub(crate) fn load(files: &[DecoderFile]) -> Result<Decoder> {
    let mut all = Decoder::default();
    for DecoderFile { relation, path } in files {
        all = all.and(match relation {
            Some(relation) => Decoder::load_as(relation, path)?,
            None => Decoder::load(path)?,
        });
    }
    Ok(all)
}
