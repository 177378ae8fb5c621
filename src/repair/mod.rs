//! The most probable world that satisfies a theory.
