//! The theory language, DIMACS and the shipped theories, through the public API.

mod syntax;
