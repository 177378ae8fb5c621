//! The command, the language server, the Python package's native half, and the pages and the study that they show.

mod ci;
pub mod cli;
mod judges;
#[cfg(feature = "lsp")]
mod lsp;
mod page;
#[cfg(feature = "python")]
mod python;
mod request;
#[cfg(feature = "neural")]
mod study;
mod words;
