//! Owning a child process and its whole tree.

mod command;
mod exit;
mod lines;
mod tree;

pub use command::{command, output, output_after};
pub use exit::Exit;
pub use lines::{Lines, MAX_LINE};
pub use tree::Tree;
