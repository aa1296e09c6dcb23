//! The subcommands and their flags.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::options::{BudgetFlags, CargoArgs, LspOptions, McpOptions};

/// Cargo's diagnostics as compact, deduplicated records.
///
/// Exits with 0 if cargo passes, 1 if it fails, and 2 if no check could be made.
#[derive(Parser)]
#[command(
    name = "cargo-diag",
    bin_name = "cargo diag",
    version,
    args_conflicts_with_subcommands = true,
    args_override_self = true
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub check: CheckOptions,
}

#[derive(Subcommand)]
pub enum Command {
    #[command(skip)]
    Default(CheckOptions),
    /// Find compile errors and warnings (the default, unless Cargo.toml chooses clippy)
    Check(CheckOptions),
    /// Check, with clippy's lints
    Clippy(CheckOptions),
    /// Find rustdoc's errors and warnings
    Doc(CheckOptions),
    /// Check, and find what only code generation and linking find
    Build(CheckOptions),
    /// Run the tests and report those that fail
    Test {
        /// Run only the tests whose names contain one of these
        names: Vec<String>,
        #[command(flatten)]
        options: CheckOptions,
    },
    /// Explain an error code or a lint, offline
    Explain {
        /// Such as E0308, dead_code, clippy::ptr_arg or rustdoc::bare_urls
        code: String,
        /// The format of an error
        #[arg(long)]
        format: Option<Format>,
    },
    /// List the workspace's packages, targets and features as JSON
    Workspace {
        /// The Cargo.toml to start from
        #[arg(long, value_name = "PATH")]
        manifest_path: Option<PathBuf>,
        /// At most N bytes of JSON [default: 10000]
        #[arg(long, value_name = "N")]
        max_bytes: Option<usize>,
        /// The format of an error
        #[arg(long)]
        format: Option<Format>,
    },
    /// Serve coding agents over the Model Context Protocol
    Mcp(McpOptions),
    /// Serve editors over the Language Server Protocol
    Lsp(LspOptions),
    /// Answer an agent host's hook event on stdin
    Hook,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Human,
    Json,
    Github,
    Sarif,
}

#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct CheckOptions {
    /// [default: human on a terminal, else json]
    #[arg(long)]
    pub format: Option<Format>,
    /// Keep the records with this id, code, lint or level; an id also unfolds its record
    #[arg(long, value_name = "X")]
    pub only: Vec<String>,
    /// Keep the places in this file or folder
    #[arg(long = "file", value_name = "PATH")]
    pub files: Vec<PathBuf>,
    /// Keep all errors, and the warnings on lines changed since this git revision
    #[arg(long, value_name = "REV")]
    pub since: Option<String>,
    /// One record a place, with exact spans and no text clipped
    #[arg(long)]
    pub full: bool,
    /// Add the explanation of each listed code
    #[arg(long)]
    pub explain: bool,
    /// Ask rust-analyzer about changed files, and about packages behind a failed one
    #[arg(long)]
    pub analyzer: bool,
    /// Exit with 1 if a warning passes the filters
    #[arg(long)]
    pub deny_warnings: bool,
    /// Apply the `auto` fixes that pass the filters, and check again
    #[arg(long)]
    pub fix: bool,
    /// Apply this fix at all its places, and check again
    #[arg(long, value_name = "ID")]
    pub apply: Vec<String>,
    /// With --fix or --apply: show the diff and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Read saved cargo or rustc JSON instead of running cargo; `-` is standard input
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["fix", "apply", "dry_run", "analyzer"])]
    pub from: Vec<PathBuf>,
    #[command(flatten)]
    pub budget: BudgetFlags,
    #[command(flatten)]
    pub cargo: CargoArgs,
}
