//! Regions of latent space, and the neural backend.

#[cfg(all(feature = "neural", feature = "cli"))]
mod commands;
#[cfg(feature = "neural")]
mod data;
#[cfg(feature = "neural")]
mod decoders;
mod regions;
#[cfg(feature = "neural")]
mod training;
