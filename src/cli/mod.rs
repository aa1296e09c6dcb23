//! The command line: parses a request, calls the engine, and prints the answer.

mod args;
mod check;
mod commands;
mod output;
mod spinner;

pub use args::{Command, parse};
pub use commands::run;
pub use output::{exit_of_hook, exit_of_server, print_to_stderr};
