//! Cargo's diagnostics as compact records, for coding agents, editors and people.
//!
//! This library exists for the tests and the fuzzer. It is no public API, and changes without notice.
#![doc(hidden)]

mod analyzer;
mod api;
mod baseline;
mod cfgs;
mod checkers;
mod cli;
mod diagnostic;
mod engine;
mod enrich;
mod explain;
mod file_lock;
mod fix;
pub mod harness;
mod hook;
mod json_report;
mod log;
mod lsp;
mod mcp;
mod options;
mod process;
mod program;
mod refactor;
mod report;
mod runs;
mod session;
mod syntax;
mod tasks;
#[cfg(test)]
mod testing;
mod text;
mod workspace;

pub use program::main;
