//! Finds the files that a request reads and writes, so that none need list its own.
//!
//! An option is an output if its `value_parser` is a [`Content`]. An argument may be an input if
//! it is positional, or the name of its value says that it is a path.

use std::ffi::OsStr;
use std::path::PathBuf;

use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Arg, ArgMatches, Command};

use crate::Result;
use crate::data::io::{Content, Destination, check_destinations, source_paths};

const PATH_VALUE_NAMES: [&str; 3] = ["FILE", "DATA", "THEORY"];

impl TypedValueParser for Content {
    type Value = Destination;

    fn parse_ref(
        &self,
        command: &Command,
        arg: Option<&Arg>,
        value: &OsStr,
    ) -> Result<Destination, clap::Error> {
        let path = PathBufValueParser::new().parse_ref(command, arg, value)?;
        Ok(Destination {
            path,
            content: *self,
        })
    }
}

/// Refuses a request that would write over one of its inputs, or over an unrelated file.
///
/// `inputs` are those that are not among its arguments.
pub(crate) fn check(
    command: &Command,
    matches: &ArgMatches,
    mut inputs: Vec<PathBuf>,
) -> Result<()> {
    let mut destinations = Vec::new();
    for arg in command.get_arguments() {
        let id = arg.get_id().as_str();
        if let Ok(Some(values)) = matches.try_get_many::<Destination>(id) {
            destinations.extend(values.cloned());
        } else if may_be_path(arg) {
            inputs.extend(matches.get_raw(id).into_iter().flatten().flat_map(paths));
        }
    }
    check_destinations(&destinations, &inputs)
}

fn may_be_path(arg: &Arg) -> bool {
    let names = arg.get_value_names().unwrap_or_default();
    let says_path = |name: &str| PATH_VALUE_NAMES.iter().any(|word| name.contains(word));
    arg.is_positional() || names.iter().any(|name| says_path(name))
}

fn paths(value: &OsStr) -> Vec<PathBuf> {
    value
        .to_str()
        .map_or_else(|| vec![value.into()], source_paths)
}
