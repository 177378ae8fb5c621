//! The commands of the neural backend.

mod blockstacks;
mod export;
mod region;
mod run;
mod study;
mod train;
mod transfer;

use std::path::Path;

use super::Status;
use super::decoder::RegionArgs;
use crate::Result;
use crate::neural::Model;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    Train(train::Args),
    Transfer(transfer::Args),
    Study(study::Args),
    Blockstacks(blockstacks::Args),
    Export(export::Args),
}

impl Command {
    pub fn run(&self) -> Result<Status> {
        match self {
            Self::Train(args) => train::run(args),
            Self::Transfer(args) => transfer::run(args),
            Self::Study(args) => study::run(args),
            Self::Blockstacks(args) => blockstacks::run(args),
            Self::Export(args) => export::run(args),
        }?;
        Ok(Status::Done)
    }
}

/// The shipped model that `path` names, unless there is such a file.
fn shipped_name(path: &Path) -> Option<&str> {
    path.to_str().filter(|name| Model::SHIPPED.contains(name) && !path.exists())
}

pub(super) fn is_checkpoint(path: &Path) -> bool {
    Model::is_checkpoint(path) || shipped_name(path).is_some()
}

/// A checkpoint, or a shipped model.
pub(super) fn load(path: &Path) -> Result<Model> {
    shipped_name(path).map_or_else(|| Model::load(path), Model::shipped)
}
