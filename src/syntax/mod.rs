//! The concrete syntax of `.thy` files.
