//! The type that a column had in a Parquet file or a data frame.

/// Reading turns every cell into a name or a float. This is kept beside them, so that a table can
/// be written back with the types that it came in.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(not(feature = "parquet"), allow(dead_code))]
pub(crate) enum ValueType {
    /// Floats, or any column of a source without types.
    #[default]
    Other,
    Text,
    Boolean,
    Integer,
    Date,
    Timestamp,
}
