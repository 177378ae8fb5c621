//! The commands of the neural backend.

mod blockstacks;
mod export;
mod region;
mod run;
mod train;
mod transfer;

pub(super) use self::region::RegionArgs;
use super::Status;
use crate::Result;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    Train(train::Args),
    Transfer(transfer::Args),
    Blockstacks(blockstacks::Args),
    Export(export::Args),
}

impl Command {
    pub fn run(&self) -> Result<Status> {
        match self {
            Self::Train(args) => train::run(args),
            Self::Transfer(args) => transfer::run(args),
            Self::Blockstacks(args) => blockstacks::run(args),
            Self::Export(args) => export::run(args),
        }?;
        Ok(Status::Done)
    }
}
