//! Failed doctests. Rustdoc compiles a copy of each, so the places that it names must be found again in the source.

mod blocks;
mod diagnose;
mod rendered;

pub use blocks::count as count_blocks;
pub use diagnose::{diagnostics, place, unable_to_run};
