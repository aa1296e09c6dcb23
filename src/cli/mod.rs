//! The command line: parses a request, calls the engine, and prints the answer.

mod args;
mod check;
mod hook;

use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
pub use args::Command;
use args::{Cli, Format};
use clap::{Parser, ValueEnum};

use crate::diagnostic::words::printable;
use crate::engine::{self, guarded};
use crate::options::{Budget, CargoArgs, Checker};
use crate::report::format::{github, human, json};

const EXIT_ERROR: u8 = 2;

/// `Err` holds the exit code, after help or an error has been printed.
pub fn parse(words: &[OsString]) -> Result<Command, u8> {
    match Cli::try_parse_from(std::iter::once("cargo-diag".into()).chain(words.iter().cloned())) {
        Ok(cli) => Ok(cli.command.unwrap_or(Command::Default(cli.check))),
        Err(error) if !error.use_stderr() => {
            let _ = error.print();
            Err(0)
        }
        Err(error) => Err(match words.first().and_then(|word| word.to_str()) {
            Some("hook") => hook_exit(Err(CargoArgs::refusal(&error))),
            Some("mcp" | "lsp") => {
                server_exit(Err(anyhow::anyhow!("{}", error.to_string().trim_start_matches("error: ").trim_end())))
            }
            _ => fail(&CargoArgs::refusal(&error), format_among(words)),
        }),
    }
}

pub async fn run(command: Command) -> u8 {
    let (checker, options) = match command {
        Command::Default(options) => (None, options),
        Command::Check(options) => (Some(Checker::Check), options),
        Command::Clippy(options) => (Some(Checker::Clippy), options),
        Command::Doc(options) => (Some(Checker::Doc), options),
        Command::Build(options) => (Some(Checker::Build), options),
        Command::Test { names, mut options } => {
            options.cargo.trailing.splice(0..0, names);
            (Some(Checker::Test), options)
        }
        Command::Explain { code, format } => {
            return answer(
                guarded(async { Ok((printable(&engine::explain(&code, &here()?).await?).into(), 0)) }).await,
                format,
            );
        }
        Command::Workspace { manifest_path, max_bytes, format } => {
            let overview = async {
                let bytes = Budget::DEFAULT.with(None, max_bytes)?.bytes;
                Ok((engine::overview(&here()?, &CargoArgs { manifest_path, ..CargoArgs::default() }, bytes).await?, 0))
            };
            return answer(guarded(overview).await, format);
        }
        Command::Hook => {
            let reply = guarded(hook::reply()).await;
            reply.iter().flatten().for_each(|reply| print(reply));
            return hook_exit(reply.map(drop));
        }
        Command::Mcp(_) | Command::Lsp(_) => unreachable!("servers are started by main"),
    };
    let format = options.format;
    answer(guarded(check::run(checker, options)).await, format)
}

/// A server's stdout belongs to its protocol, so its errors go to stderr.
pub fn server_exit(result: Result<()>) -> u8 {
    let Err(error) = result else { return 0 };
    let _ = writeln!(anstream::stderr(), "{}", human::error(&format!("{error:#}")));
    EXIT_ERROR
}

/// Hosts take exit code 2 from a hook as an order to block, so a hook's errors are only printed.
fn hook_exit(result: Result<()>) -> u8 {
    server_exit(result);
    0
}

fn here() -> Result<PathBuf> {
    std::env::current_dir().context("cannot read the current folder")
}

fn answer(result: Result<(String, u8)>, format: Option<Format>) -> u8 {
    match result {
        Ok((text, exit)) => {
            print(&text);
            exit
        }
        Err(error) => fail(&error, format),
    }
}

fn fail(error: &anyhow::Error, format: Option<Format>) -> u8 {
    let message = format!("{error:#}");
    match format_or_default(format) {
        Format::Human => return server_exit(Err(anyhow::anyhow!(message))),
        Format::Github => print(&github::error(&message)),
        Format::Json | Format::Sarif => print(&json::error(&message)),
    }
    EXIT_ERROR
}

/// A reader that has gone away is no error, and must not change the verdict's exit code.
fn print(text: &str) {
    let _ = match text.contains('\x1b') {
        true => writeln!(anstream::stdout().lock(), "{text}"),
        false => writeln!(std::io::stdout().lock(), "{text}"),
    };
}

fn format_or_default(format: Option<Format>) -> Format {
    format.unwrap_or(if std::io::stdout().is_terminal() { Format::Human } else { Format::Json })
}

/// The format that a command line asks for, even if the rest of it cannot be parsed.
fn format_among(words: &[OsString]) -> Option<Format> {
    let words: Vec<_> = words.iter().flat_map(|word| word.to_str().unwrap_or_default().splitn(2, '=')).collect();
    words.windows(2).rfind(|pair| pair[0] == "--format").and_then(|pair| Format::from_str(pair[1], false).ok())
}
