//! `cargo fmt --check`: code that rustfmt would write differently.

mod checker;
mod diff;
mod slips;

pub use checker::Fmt;
pub use slips::diagnostics;
