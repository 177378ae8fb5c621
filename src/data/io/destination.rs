//! Where a run may write. Every destination is checked here before the run reads anything.

use std::fs::{self, File};
use std::io::Read;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use super::input::origin;
use super::provenance::{refuse_input, resolved};
use super::save::Format;
use crate::base::folder_of;
use crate::{Error, Result};

/// How much of an existing file is read to tell what it holds.
const HEAD_BYTES: u64 = 4096;

/// What is written to a [`Destination`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    Json,
    Junit,
    Markdown,
    Page,
    Theory,
    Dimacs,
    /// A table or arrays, in the [`Format`] that the file's extension names.
    Beliefs,
    Tensor,
    #[cfg(feature = "neural")]
    Checkpoint,
    /// A file that must have this extension.
    #[cfg(feature = "neural")]
    Export(&'static str),
}

/// A file that a run will write.
#[derive(Clone, Debug)]
pub(crate) struct Destination {
    pub path: PathBuf,
    pub content: Content,
}

impl Deref for Destination {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}

impl AsRef<Path> for Destination {
    fn as_ref(&self) -> &Path {
        &self.path
    }
}

impl Content {
    /// Whether an existing file holds the same kind of thing, so that replacing it is likely meant.
    ///
    /// Data can be JSON or XML too, so for those the extension proves nothing.
    fn matches(self, extension: &str, head: &str) -> bool {
        match self {
            Self::Json => head.contains("format\": 1") || head.contains("format\":1"),
            Self::Junit => head.contains("<testsuite"),
            Self::Markdown => {
                matches!(extension, "md" | "markdown") || head.starts_with("### Congruo")
            }
            Self::Page => {
                matches!(extension, "html" | "htm") || head.starts_with("<!DOCTYPE html>")
            }
            Self::Theory => {
                let openings = ["# Imported from", "# Rules that the facts obey"];
                matches!(extension, "thy" | "congruo")
                    || openings.iter().any(|opening| head.starts_with(opening))
            }
            Self::Dimacs => head.lines().any(|line| line.starts_with("c t wmc")),
            Self::Tensor => extension == "npy" || head.contains("NUMPY"),
            #[cfg(feature = "neural")]
            Self::Checkpoint => extension == "safetensors" || head.contains("__metadata__"),
            // Their extensions have been checked.
            #[cfg(feature = "neural")]
            Self::Export(_) => true,
            Self::Beliefs => true,
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Json => "a JSON report",
            Self::Junit => "a JUnit report",
            Self::Markdown => "a Markdown summary",
            Self::Page => "an HTML page",
            Self::Theory => "a theory",
            Self::Dimacs => "a weighted DIMACS export",
            Self::Beliefs => "a file of beliefs",
            Self::Tensor => "an array",
            #[cfg(feature = "neural")]
            Self::Checkpoint => "a checkpoint",
            #[cfg(feature = "neural")]
            Self::Export(_) => "an export",
        }
    }
}

impl Destination {
    fn extension(&self) -> String {
        self.path
            .extension()
            .unwrap_or_default()
            .to_string_lossy()
            .to_ascii_lowercase()
    }

    /// Catches a slip in the name before a long search, and not after it.
    fn check_name(&self) -> Result<()> {
        #[cfg(feature = "neural")]
        if let Content::Export(wanted) = self.content
            && self.extension() != wanted
        {
            let error = Error::usage("cannot export to this file").at(origin(self));
            return Err(error.help(format!("give a name that ends in .{wanted}")));
        }
        if self.content != Content::Beliefs {
            return Ok(());
        }

        Format::of(self)?;
        let folder = folder_of(self);
        if !folder.is_dir() {
            let error = Error::usage(format!("there is no folder {}", origin(folder)));
            return Err(error.at(origin(self)).help("make the folder first"));
        }
        Ok(())
    }

    /// An option whose value was forgotten takes the next argument, which is often the data.
    fn check_existing_content(&self) -> Result<()> {
        let mut head = Vec::new();
        // A file that cannot be read is left for the write to report.
        _ = File::open(self).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head));

        if head.is_empty()
            || self
                .content
                .matches(&self.extension(), &String::from_utf8_lossy(&head))
        {
            return Ok(());
        }
        let message = format!(
            "the file exists and is not {}, so it is not replaced",
            self.content.noun()
        );
        Err(Error::usage(message)
            .at(origin(self))
            .help("if it is an input, give the output a name of its own; if not, remove it first"))
    }
}

/// Refuses a destination that is an input, another destination, or a file of another kind.
pub(crate) fn check_destinations(destinations: &[Destination], inputs: &[PathBuf]) -> Result<()> {
    let mut taken = Vec::new();
    for destination in destinations {
        refuse_input(destination, inputs)?;
        destination.check_name()?;

        // Nothing is lost in a device or a pipe, such as /dev/stdout.
        if fs::metadata(destination).is_ok_and(|metadata| !metadata.is_file()) {
            continue;
        }

        let file = resolved(destination);
        if taken.contains(&file) {
            let error = Error::usage("two outputs name the same file").at(origin(destination));
            return Err(error.help("give each a file of its own"));
        }
        taken.push(file);
        destination.check_existing_content()?;
    }
    Ok(())
}
