//! The real binary against the real cargo and rust-analyzer. `scripts/test` provides the latter.

mod advice;
mod bridge;
mod cases;
mod causes;
mod cli;
mod compatibility;
mod dependencies;
mod enough;
mod explain;
mod fix;
mod formats;
mod hook;
mod limits;
mod log;
mod lsp;
mod mcp;
mod random_steps;
mod renames;
mod runs;
mod saved;
mod support;
mod test_runs;
mod text;
mod truth;
