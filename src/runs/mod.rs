//! Runs a job's plan in a workspace.
//!
//! A caller takes a [`Ticket`] from the [`Scheduler`], which starts a run or joins one. The run's
//! task is `execute`: it passes through the plan's `steps` until the files have held still, and
//! makes one [`Outcome`] of their outputs. The other files are ways to get an outcome sooner
//! (`last_failure`, `early`, `watch`) or for other text than the files have (`in_mirror`).
//!
//! A plan is *repeatable* if all its checkers only look at the code, so that running it again or
//! unasked does no harm. The tests and cargo-deny are not. An outcome is *settled* if no source
//! changed during the last pass through the steps.

mod early;
mod execute;
mod in_mirror;
mod last_failure;
mod outcome;
mod scheduler;
mod steps;
mod watch;

pub use early::{EditScope, answer_so_far, early_answer};
pub use in_mirror::{check_mirror, check_unsaved};
pub use last_failure::last_failure;
pub use outcome::Outcome;
pub use scheduler::{Scheduler, Ticket, keep_alive_time};
pub use watch::{Update, Watch, WatchMode};
