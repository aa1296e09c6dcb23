//! Shortens what a program printed to the lines that tell why it failed.

mod cut;
mod differences;
mod rank;

pub use cut::{Digests, Room};
