//! `lint` and `repair`, against brute force and on real predictions.

mod brute;
mod lint;
mod mirrors;
mod orders;
mod random;
mod repair;
mod soft;
mod stopping;
