//! The commands of the neural backend.

mod blockstacks;
mod device;
mod export;
mod run;
mod study;
mod train;
mod transfer;

use super::Status;
use crate::Result;
use crate::front::request::checkpoint::load;
use crate::front::request::decoder::RegionArgs;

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
