//! The subcommands and their flags. Clap prints the doc comments as the help.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::anyhow;
use clap::error::{ContextKind, ErrorKind};
use clap::{Args, Parser, Subcommand, ValueEnum};
use clap_complete::Shell;

use super::{finish, finish_hook, finish_server, help, print};
use crate::log::OrLog;
use crate::options::{
    AgentFormat, BudgetOptions, CargoArgs, Format, LspOptions, McpOptions, ReportOptions,
    one_line_error,
};

/// Parses the arguments after the program's name. `Err` holds the exit code, after the help or an
/// error has been printed.
pub fn parse(args: &[OsString]) -> Result<Command, u8> {
    let command_line = std::iter::once("cargo-diag".into()).chain(args.iter().cloned());
    let error = match Cli::try_parse_from(command_line) {
        Ok(cli) => return Ok(cli.command.unwrap_or(Command::Default(cli.check))),
        Err(error) => error,
    };
    let word = |index: usize| args.get(index).and_then(|arg| arg.to_str());
    if !error.use_stderr() {
        let text = match (error.kind(), word(0)) {
            (ErrorKind::DisplayVersion, _) => error.render(),
            (_, Some("help")) => help::render(word(1).unwrap_or_default(), true),
            (_, first) => help::render(first.unwrap_or_default(), false),
        };
        print(text.ansi().to_string().trim_end()).or_log("print the help");
        return Err(0);
    }
    Err(match word(0) {
        Some("hook") => finish_hook(Err(one_line_error(&error))),
        Some("mcp" | "lsp") => {
            let text = error.to_string();
            let text = text.trim_start_matches("error: ").trim_end();
            finish_server(Err(anyhow!("{text}")))
        }
        first => {
            let error = match stray_word(&error) {
                Some(word) if !first.is_some_and(help::is_command) => help::unknown_command(&word),
                _ => one_line_error(&error),
            };
            finish(Err(error), requested_format(args))
        }
    })
}

/// Returns the argument that clap did not expect, unless that is a flag.
fn stray_word(error: &clap::Error) -> Option<String> {
    let word = match error.kind() {
        ErrorKind::UnknownArgument => error.get(ContextKind::InvalidArg),
        _ => error.get(ContextKind::InvalidSubcommand),
    };
    Some(word?.to_string()).filter(|word| !word.starts_with('-'))
}

/// Finds the format that a command line asks for, even if the rest of it cannot be parsed.
fn requested_format(args: &[OsString]) -> Option<Format> {
    let parts: Vec<&str> = args
        .iter()
        .flat_map(|arg| arg.to_str().unwrap_or_default().splitn(2, '='))
        .collect();
    let pair = parts.windows(2).rfind(|pair| pair[0] == "--format")?;
    Format::from_str(pair[1], false).ok()
}

/// Runs cargo and prints a short report, without duplicates, for coding agents, editors and CI.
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
    command: Option<Command>,
    #[command(flatten)]
    check: CheckOptions,
}

// Setting up every subcommand's flags would be a good part of a call that compiles nothing.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    #[command(skip)]
    Default(CheckOptions),
    /// Find compile errors and warnings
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
    /// Find code that rustfmt would write differently
    Fmt(CheckOptions),
    /// Find banned dependencies, licences, sources and advisories, with cargo-deny
    Deny(CheckOptions),
    /// Find unused dependencies, with cargo-machete
    Machete(CheckOptions),
    /// Run all checks for a change: fmt, clippy, doc, test and deny, or those in Cargo.toml
    Ready(CheckOptions),
    /// List an item's definition and all its uses, with rust-analyzer
    Uses {
        /// A path or its end, such as Span::new, or FILE:LINE:COLUMN
        #[expect(clippy::doc_markdown, reason = "clap prints this as it is")]
        name: String,
        #[command(flatten)]
        options: LookupOptions,
    },
    /// Rename an item at all its uses, with rust-analyzer, and check
    Rename {
        /// A path or its end, such as Span::new, or FILE:LINE:COLUMN
        #[expect(clippy::doc_markdown, reason = "clap prints this as it is")]
        name: String,
        /// The new name
        new: String,
        #[command(flatten)]
        options: CheckOptions,
    },
    /// Replace all code that matches a pattern, and check
    Rewrite {
        /// Such as `f($a, $$$rest)`: `$a` is one expression, type, pattern or name, and `$$$rest`
        /// any number of them
        #[arg(allow_hyphen_values = true)]
        pattern: String,
        /// Such as `g($$$rest, $a)`
        #[arg(allow_hyphen_values = true)]
        template: String,
        /// Change only the uses of this item, with rust-analyzer
        #[arg(long, value_name = "NAME")]
        of: Option<String>,
        #[command(flatten)]
        options: CheckOptions,
    },
    /// Show what a macro call or a derive expands to, with rust-analyzer
    Expand {
        /// Where it is, as FILE:LINE or FILE:LINE:COLUMN
        #[expect(clippy::doc_markdown, reason = "clap prints this as it is")]
        at: String,
        #[command(flatten)]
        options: LookupOptions,
    },
    /// Explain an error code, a lint, an item or a package, offline
    Explain {
        /// Such as E0308, dead_code, clippy::ptr_arg, Vec::retain, rand::Rng or rand
        #[expect(clippy::doc_markdown, reason = "clap prints this as it is")]
        name: String,
        /// Show an item's whole documentation, or the source of one of the workspace
        #[arg(long)]
        full: bool,
        /// At most N bytes on an item or a package [default: 10000]
        #[arg(long, value_name = "N")]
        max_bytes: Option<usize>,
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
    Hook {
        /// How a report is written for the model
        #[arg(long, value_enum, default_value_t)]
        format: AgentFormat,
    },
    /// Print a script that completes cargo-diag's commands and flags
    Completions {
        /// The shell that will read it
        shell: Shell,
    },
    /// Go on with a hook's check in the background
    #[command(hide = true)]
    InternalHookWorker { project: PathBuf, dir: PathBuf },
}

#[derive(Args)]
pub struct CheckOptions {
    /// How to print [default: human on a terminal, else json]
    #[arg(long)]
    pub format: Option<Format>,
    #[command(flatten)]
    pub report: ReportOptions,
    /// Exit with 1 if a warning passes the filters
    #[arg(long)]
    pub deny_warnings: bool,
    /// Apply the safe (`auto`) fixes that pass the filters, and check again
    #[arg(long, help_heading = "Fixing")]
    pub fix: bool,
    /// Merge saved reports, or cargo or rustc JSON, instead of running cargo; `-` is standard
    /// input
    #[arg(long, value_name = "FILE", num_args = 1..)]
    #[arg(conflicts_with_all = ["fix", "apply", "dry_run", "analyzer", "baseline"])]
    pub from: Vec<PathBuf>,
    #[command(flatten)]
    pub budget: BudgetOptions,
    #[command(flatten)]
    pub cargo: CargoArgs,
}

#[derive(Args)]
pub struct LookupOptions {
    /// How to print [default: human on a terminal, else json]
    #[arg(long)]
    pub format: Option<Format>,
    #[command(flatten)]
    pub budget: BudgetOptions,
    #[command(flatten)]
    pub cargo: CargoArgs,
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_flags_are_consistent() {
        Cli::command().debug_assert();
    }

    #[test]
    fn the_last_format_is_found_on_a_bad_command_line() {
        for (line, expected) in [
            ("--nope --format text", Some(Format::Text)),
            ("--format=json --nope --format=github", Some(Format::Github)),
            ("--format yaml", None),
            ("--format", None),
        ] {
            let args: Vec<OsString> = line.split(' ').map(Into::into).collect();
            assert_eq!(requested_format(&args), expected, "{line}");
        }
    }
}
