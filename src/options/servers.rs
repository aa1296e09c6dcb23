//! The flags that set a budget, and those of the two servers.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::Budget;

#[derive(Args, Debug)]
#[command(about = None, long_about = None, next_help_heading = "Budget")]
pub struct BudgetFlags {
    /// At most N records; 0 gives the verdict and the counts alone [default: 20]
    #[arg(long, value_name = "N")]
    max_diagnostics: Option<usize>,
    /// At most N bytes of JSON, 1000 or more [default: 10000, unless --max-diagnostics is given]
    #[arg(long, value_name = "N")]
    max_bytes: Option<usize>,
    /// Lift both limits
    #[arg(long)]
    no_limit: bool,
}

impl BudgetFlags {
    pub fn resolve(&self, default: Budget) -> Result<Budget> {
        let base = if self.no_limit { Budget::UNLIMITED } else { default };
        // Whoever asks for so many records wants them all.
        base.with(self.max_diagnostics, self.max_bytes.or(self.max_diagnostics.map(|_| usize::MAX)))
    }

    /// A server's calls go to a model, so its byte limit never lapses unasked.
    pub fn resolve_for_server(&self) -> Result<Budget> {
        let base = if self.no_limit { Budget::UNLIMITED } else { Budget::DEFAULT };
        base.with(self.max_diagnostics, self.max_bytes)
    }
}

#[derive(Args, Debug)]
#[command(about = None, long_about = None)]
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
    /// Let cargo update Cargo.lock
    #[arg(long)]
    pub no_locked: bool,
    #[command(flatten)]
    pub budget: BudgetFlags,
}

#[derive(Args, Debug)]
#[command(about = None, long_about = None)]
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
