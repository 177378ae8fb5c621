//! The crate's one error type.

use std::fmt;

use super::option::{NamedOption, spelled};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The theory is malformed.
    Theory,
    /// The beliefs are malformed, or do not fit the theory.
    Data,
    /// The options make no sense together.
    Usage,
    /// The work would pass a stated limit.
    Limit,
    /// A file could not be read or written.
    Io,
    /// A [`Monitor`](crate::Monitor) asked to stop.
    Interrupted,
}

/// What went wrong, where, and what to do about it.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    help: Option<String>,
    notes: Vec<String>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            help: None,
            notes: Vec::new(),
        }
    }

    pub(crate) fn theory(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Theory, message)
    }

    pub(crate) fn data(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Data, message)
    }

    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub(crate) fn limit(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Limit, message)
    }

    pub(crate) fn io(path: &std::path::Path, cause: &std::io::Error) -> Self {
        Self::new(ErrorKind::Io, format!("{}: {cause}", path.display()))
    }

    pub(crate) fn interrupted() -> Self {
        Self::new(ErrorKind::Interrupted, "interrupted")
    }

    /// Adds the cure.
    pub(crate) fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Puts a place, such as a file name, before the message.
    pub(crate) fn at(mut self, place: impl fmt::Display) -> Self {
        self.message = format!("{place}: {}", self.message);
        self
    }

    /// Adds the notes on how the data was read, which often tell the cause.
    pub(crate) fn noting(mut self, notes: &[String]) -> Self {
        const MOST_NOTES: usize = 20;
        for note in notes {
            if self.notes.len() < MOST_NOTES && !self.notes.contains(note) {
                self.notes.push(note.clone());
            }
        }
        self
    }

    /// Whose fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The options that it names, in order.
    pub fn options(&self) -> Vec<NamedOption> {
        let mut options = Vec::new();
        self.spelled(|option| {
            options.push(option.clone());
            String::new()
        });
        options
    }

    /// The whole message, with each option as `spell` writes it. `Display` writes them as flags.
    pub fn spelled(&self, mut spell: impl FnMut(&NamedOption) -> String) -> String {
        let mut text = self.message.clone();
        if let Some(help) = &self.help {
            text += &format!("\n  help: {help}");
        }
        for note in &self.notes {
            text += &format!("\n  note: {note}");
        }
        spelled(&text, &mut spell)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spelled(NamedOption::flag))
    }
}

impl std::error::Error for Error {}
