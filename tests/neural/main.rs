//! Regions of latent space, and the neural backend.

mod regions;
