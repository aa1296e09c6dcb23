//! The flags of the two servers.

use std::path::PathBuf;

use clap::Args;

use super::flags::BudgetFlags;
use super::format::AgentFormat;

#[derive(Args, Debug)]
pub struct McpOptions {
    /// Serve this folder and what is below it [default: the start folder, its git repository and worktrees]
    #[arg(long = "workspace", value_name = "DIR")]
    pub workspaces: Vec<PathBuf>,
    /// Hide this tool
    #[arg(long = "disable-tool", value_name = "NAME")]
    pub disabled_tools: Vec<String>,
    /// Ask rust-analyzer about what cargo could not reach, unless a call says otherwise
    #[arg(long)]
    pub analyzer: bool,
    /// Once a workspace has been checked, check it again in the background whenever it changes
    #[arg(long)]
    pub watch: bool,
    /// Answer `running` when a call takes longer than this
    #[arg(long, value_name = "SECONDS", default_value_t = 45.0)]
    pub wait: f64,
    /// Serve streamable HTTP at /mcp on this loopback address, with the bearer token in CARGO_DIAG_TOKEN
    #[arg(long, value_name = "ADDR")]
    pub http: Option<String>,
    /// How the tools answer
    #[arg(long, value_enum, default_value_t)]
    pub format: AgentFormat,
    /// Let cargo update Cargo.lock
    #[arg(long)]
    pub no_locked: bool,
    #[command(flatten)]
    pub budget: BudgetFlags,
}

#[derive(Args, Debug)]
pub struct LspOptions {
    /// Be the only Rust server: run rust-analyzer, and merge its diagnostics with cargo's
    #[arg(long)]
    pub analyzer: bool,
    /// At most N marks
    #[arg(long, value_name = "N", default_value_t = 1_000)]
    pub max_diagnostics: usize,
    /// Some clients add this, and it is the only transport.
    #[arg(long, hide = true)]
    stdio: bool,
}
