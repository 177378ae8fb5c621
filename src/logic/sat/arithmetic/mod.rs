//! Linear arithmetic over the reals, as a theory for the SAT solver.
//!
//! Each comparison becomes a literal that bounds one variable, and the simplex method decides
//! whether the bounds that the solver has chosen can hold together (Dutertre and de Moura, "A Fast
//! Linear-Arithmetic Solver for DPLL(T)", 2006). All numbers are exact fractions.

mod bounds;
mod delta;
mod linear;
mod simplex;
#[cfg(test)]
mod tests;
mod witness;

pub(crate) use bounds::{Arithmetic, Bounds};
pub(crate) use linear::{Linear, Rational, decimal};
