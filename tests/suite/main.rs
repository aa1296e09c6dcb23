//! The real binary against the real cargo and rust-analyzer. `scripts/test` provides the latter.

mod advice;
mod bridge;
mod cases;
mod causes;
mod cli;
mod compatibility;
mod fix;
mod formats;
mod hook;
mod limits;
mod log;
mod lsp;
mod mcp;
mod random_steps;
mod runs;
mod saved;
mod support;
mod test_runs;
mod truth;
