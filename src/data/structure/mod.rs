//! Soft-structures: finite domains, and a belief for every ground atom.

mod belief;
mod beliefs;
mod comparison;
#[cfg(feature = "onnx")]
mod recorder;
mod table;

pub use belief::{Belief, Missing, Scale};
pub use beliefs::Beliefs;
pub(crate) use beliefs::Domain;
pub(crate) use comparison::{Comparison, Number};
#[cfg(feature = "onnx")]
pub(crate) use recorder::Recorder;
pub use table::Values;
pub(crate) use table::{Args, Sparse, Store, Table, cells};

/// Anything that gives beliefs to ground atoms: an array, a decoder over embeddings, a judge.
///
/// An exact run asks for each atom once. [`Beliefs`] and [`from_fn`] are ready-made ones.
pub trait SoftStructure: Sync {
    /// How many objects `sort` has. A theory without sorts has one,
    /// [`DEFAULT_SORT`](crate::DEFAULT_SORT).
    fn size(&self, sort: &str) -> usize;

    /// The belief in `relation(objects)`. A relation with two names is asked for by the one after
    /// `as`.
    ///
    /// For the outcomes of a draw, give their probabilities or the inputs of their softmax.
    fn belief(&self, relation: &str, objects: &[usize]) -> Belief;

    /// The names of `sort`'s objects, for reports and constants. Without them they are `0`, `1`, ….
    fn names(&self, _sort: &str) -> Option<Vec<String>> {
        None
    }

    /// The same beliefs as arrays, if they are held that way, which spares the evaluator a copy.
    fn as_beliefs(&self) -> Option<&Beliefs<'_>> {
        None
    }
}

/// A soft-structure from a closure, with `size` objects in every sort.
///
/// ```
/// use congruo::{Belief, from_fn};
///
/// let height = [1.2, 0.3, 2.0];
/// let taller = from_fn(3, |_, pair| Belief::from_logit(4.0 * (height[pair[0]] - height[pair[1]])));
/// ```
pub fn from_fn(
    size: usize,
    belief: impl Fn(&str, &[usize]) -> Belief + Sync,
) -> impl SoftStructure {
    struct Closure<F>(usize, F);

    impl<F: Fn(&str, &[usize]) -> Belief + Sync> SoftStructure for Closure<F> {
        fn size(&self, _sort: &str) -> usize {
            self.0
        }

        fn belief(&self, relation: &str, objects: &[usize]) -> Belief {
            (self.1)(relation, objects)
        }
    }

    Closure(size, belief)
}
