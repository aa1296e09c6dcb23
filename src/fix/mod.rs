//! Choosing edits, writing them safely, and keeping those that a check confirms.

mod candidate;
mod choose;
mod files;
mod lock_file;
mod repair;
mod splice;
mod summary;
mod verify;

pub use repair::Fixer;
pub use summary::FixSummary;
