//! The cargo command, running it, and reading all that it says into diagnostics.

mod command;
mod convert;
mod coverage;
mod ledger;
mod libtest;
mod linker;
mod panic;
pub mod reader;
mod run;
pub mod saved;
pub mod stderr;
mod test_failure;
pub mod test_output;
mod test_tally;
mod units;
mod wire;

pub use command::Invocation;
pub use run::{Finished, Live, Progress, run};
