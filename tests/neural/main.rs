//! Regions of latent space, and the neural backend.

#[cfg(all(feature = "neural", feature = "cli"))]
mod commands;
#[cfg(feature = "neural")]
mod consistency;
#[cfg(feature = "neural")]
mod data;
#[cfg(feature = "neural")]
mod decoders;
#[cfg(all(feature = "neural", feature = "cli"))]
mod facts;
#[cfg(all(feature = "neural", feature = "cli"))]
mod published;
mod regions;
#[cfg(all(feature = "neural", feature = "cli"))]
mod study;
#[cfg(feature = "neural")]
mod training;
