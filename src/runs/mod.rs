//! Runs a plan of steps for a workspace: starting, joining, replacing, watching and keeping runs.

mod conclude;
mod execute;
mod file_events;
mod outcome;
mod run;
mod scheduler;
mod spans;
mod ticket;
mod unchecked;
mod watch;

pub use outcome::Outcome;
pub use scheduler::Scheduler;
pub use ticket::{check, check_with_filter};
pub use watch::{Update, Watch};
