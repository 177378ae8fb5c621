//! What users ask for. A task reaches another only through the public API.

pub mod audit;
pub(crate) mod check;
pub(crate) mod compare;
pub mod entails;
pub mod expectations;
pub mod explain;
pub mod import;
pub mod lint;
pub mod models;
pub mod needed;
pub(crate) mod program;
#[cfg(feature = "onnx")]
pub mod prove;
pub mod regions;
pub mod repair;
pub mod suggest;
pub(crate) mod support;
pub(crate) mod truth;
pub mod weight;
