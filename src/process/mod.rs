//! Owning a child process and its whole tree.

mod cargo;
mod command;
mod exit;
#[cfg(unix)]
mod group;
mod interruption;
#[cfg(windows)]
mod job;
mod lines;
mod rustc;
mod terminal;
mod tree;

pub use cargo::{cargo, cargo_words};
pub use command::{command, keep_toolchain_in, output, output_after};
pub use exit::{Ending, Exit};
pub use interruption::{Interruption, announce_interruption, is_interrupted};
pub use lines::{Lines, MAX_LINE};
pub use rustc::ask_rustc;
pub use terminal::{allow_prompts, is_terminal_lent};
pub use tree::Tree;
