//! `cargo test`, and reading libtest's text.

mod checker;
mod failure;
mod libtest;
mod output;
mod places;
mod tally;

pub use checker::Tests;
pub use output::TestOutput;
