//! Checks of a theory itself, with no data.
