//! `congruo theories`.

use super::Status;
use super::output::{Table, print};
use crate::base::text::{closest, printable};
use crate::{Error, Result, ShippedTheory};

/// List the shipped theories, or print one
#[derive(clap::Args)]
pub(super) struct Args {
    /// The theory to print
    name: Option<String>,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let shipped = ShippedTheory::all();
    let Some(name) = &args.name else {
        let mut table = Table::new(&["theory", "what it says"], 2);
        shipped
            .iter()
            .for_each(|theory| table.row([theory.name(), theory.summary()]));
        return print(&table.to_string()).map(|()| Status::Done);
    };
    let Some(theory) = shipped.iter().find(|theory| theory.name() == name) else {
        let near = closest(name, shipped.iter().map(|theory| theory.name()));
        let help = near.map_or("`congruo theories` lists them".to_owned(), |near| {
            format!("did you mean `{near}`?")
        });
        return Err(
            Error::usage(format!("no shipped theory is called `{}`", printable(name))).help(help),
        );
    };
    print(theory.source()).map(|()| Status::Done)
}
