//! The real binary against the real cargo, git, rust-analyzer and other tools.
//!
//! Plain `cargo test` leaves this target out. `scripts/test` installs those programs and runs it.
//! A test whose program is missing fails.

#![expect(clippy::too_many_lines, reason = "a test may be one long table")]
#![expect(
    clippy::needless_pass_by_value,
    reason = "helpers take `json!` literals"
)]

mod advice;
#[cfg(target_os = "linux")]
mod analyzer_pool;
mod api_index;
mod asking_again;
mod background;
mod baseline;
mod bridge;
mod cases;
mod causes;
mod cfgs;
mod cli;
mod compatibility;
mod dependencies;
mod doctests;
mod early;
mod editing;
mod enough;
mod excerpts;
mod expand;
mod explain;
mod fix;
mod fix_safety;
mod flags;
mod folding;
mod formats;
mod git_gate;
mod growth;
mod guide;
mod help;
mod hook;
mod hosts;
mod limits;
mod live;
mod log;
mod lsp;
mod manifest_marks;
mod matrix;
mod mcp;
mod mirror;
mod nextest;
mod platforms;
mod projects;
mod random_steps;
mod ready;
mod rename;
mod renames;
mod rewrite;
mod runs;
mod saved;
#[cfg(unix)]
mod sccache;
mod stops;
mod support;
mod test_causes;
mod test_fixes;
mod test_hangs;
mod test_inputs;
mod test_runs;
mod test_selection;
mod text;
mod tools;
mod truth;
mod unchecked_cfgs;
mod unlinked_baselines;
mod upgrades;
mod uses;
mod warm_worktrees;
mod worktrees;
