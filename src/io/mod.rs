//! Reading beliefs from files.
