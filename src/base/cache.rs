//! The folder for files that Congruo can fetch or write again.

use std::env;
use std::path::PathBuf;

/// `CONGRUO_CACHE`, or else a folder in the user's own cache.
pub(crate) fn cache_folder() -> Option<PathBuf> {
    let variable = |name| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let system = match env::consts::OS {
        "windows" => variable("LOCALAPPDATA"),
        "macos" => env::home_dir().map(|home| home.join("Library/Caches")),
        _ => variable("XDG_CACHE_HOME").or_else(|| env::home_dir().map(|home| home.join(".cache"))),
    };
    variable("CONGRUO_CACHE").or(system.map(|cache| cache.join("congruo")))
}
