//! Beliefs: structures that hold them, readers for files, and the instance that binds them to a
//! theory.

pub(crate) mod instance;
pub mod io;
pub(crate) mod structure;
