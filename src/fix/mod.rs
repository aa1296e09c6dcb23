//! Applies fixes, and keeps only those that a check confirms.
//!
//! `fixer` takes a request and runs the `rounds`. In each, `choose` picks the fixes, `files` writes
//! them while the `journal` holds the old texts, and `verify` judges the next check.

mod choose;
mod files;
mod fixer;
mod journal;
mod rounds;
mod verify;

pub use files::NewTexts;
pub use fixer::{FixSummary, Fixer, SkippedFix, Transaction, job_for_fixing, job_for_test_fixes};
pub use journal::interrupted_fix;
