//! Runs a plan of steps for a workspace: starting, joining, replacing and watching runs.

mod conclude;
mod early;
mod execute;
mod file_events;
mod last_failure;
mod outcome;
mod run;
mod scheduler;
mod spans;
mod stale_lock;
mod steps;
mod ticket;
mod unchecked;
mod unsaved;
mod watch;

pub use early::{EditScope, early_answer};
pub use outcome::Outcome;
pub use scheduler::Scheduler;
pub use steps::check_mirror;
pub use ticket::{check, check_with_filter, expiry, last_failure};
pub use unsaved::check_unsaved;
pub use watch::{Update, Watch, WatchMode};
