//! Drives the parsers and the formats with no cargo: from recordings, and from the fuzzer.

mod fuzz;
#[cfg(test)]
mod snapshots;

pub use fuzz::fuzz;
