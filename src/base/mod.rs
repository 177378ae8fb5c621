//! What every layer needs: the error, the clock, numbers that cannot underflow, and text for
//! messages.

#[cfg(any(feature = "lsp", all(feature = "cli", feature = "neural")))]
mod cache;
mod clock;
mod doubled;
pub(crate) mod encoding;
pub(crate) mod error;
pub(crate) mod json;
mod option;
mod path;
pub(crate) mod statistics;
pub(crate) mod text;
#[cfg(feature = "cli")]
mod threads;
mod wide;

#[cfg(any(feature = "lsp", all(feature = "cli", feature = "neural")))]
pub(crate) use cache::cache_folder;
pub(crate) use clock::{Clock, Meter, StopReason};
pub use clock::{Monitor, Workload};
pub(crate) use doubled::Doubled;
pub use option::NamedOption;
pub(crate) use option::option;
pub(crate) use path::folder_of;
#[cfg(feature = "cli")]
pub(crate) use threads::thread_pool;
pub(crate) use wide::{Chance, Wide, epsilon};
