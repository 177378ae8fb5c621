//! Files as the protocol names them.

use std::path::{Path, PathBuf};

use lsp_types::Uri;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

/// `None` for what is not a file, such as a buffer that was never saved.
pub(super) fn to_path(uri: &Uri) -> Option<PathBuf> {
    let escaped = uri.as_str().strip_prefix("file://")?;
    let path = percent_decode_str(escaped).decode_utf8().ok()?;
    // A drive's letter comes after a slash.
    let path = if cfg!(windows) {
        path.trim_start_matches('/')
    } else {
        &path
    };
    Some(PathBuf::from(path))
}

pub(super) fn from_path(path: &Path) -> Option<Uri> {
    let mut path = path.to_str()?.to_owned();
    if cfg!(windows) {
        path = format!("/{}", path.trim_start_matches(r"\\?\").replace('\\', "/"));
    }
    format!("file://{}", utf8_percent_encode(&path, ESCAPED))
        .parse()
        .ok()
}
