//! Child processes. This file chooses each child's toolchain and environment, and runs short ones
//! to their end. A long-lived child is owned by a [`ProcessTree`].

mod detached;
mod lines;
mod tree;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::sync::OnceLock;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
pub use detached::spawn_detached;
pub use lines::{LineReader, MAX_LINE_BYTES};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
pub use tree::{
    Exit, InterruptListener, ProcessTree, Termination, allow_prompts, announce_interruption,
    is_interrupted, is_terminal_lent,
};

use crate::log::OrLog;

/// The directory in which the inherited toolchain is known to be the right one.
static START_DIR: OnceLock<PathBuf> = OnceLock::new();

/// Returns a command that runs in `dir`, reads nothing, and has its output captured.
pub fn command(program: impl AsRef<OsStr>, dir: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(dir).kill_on_drop(true);
    command.stdin(Stdio::null());
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    // Build scripts and tests have no business with the HTTP server's secret.
    command.env_remove("CARGO_DIAG_TOKEN");
    if needs_toolchain_lookup(dir) {
        for name in ["RUSTUP_TOOLCHAIN", "RUSTUP_TOOLCHAIN_SOURCE", "CARGO"] {
            command.env_remove(name);
        }
    }
    command
}

/// Returns a [`command`] for the cargo that `$CARGO` names, or else the one on the PATH.
pub fn cargo(dir: &Path) -> Command {
    // Cargo sets the variable for its subcommands, so it may only be rustup's choice for the start
    // directory.
    match cargo_from_env() {
        Some(path) if !needs_toolchain_lookup(dir) || !is_in_toolchain(&path) => command(path, dir),
        _ => command("cargo", dir),
    }
}

/// Returns what a user would type to start the same cargo, such as `cargo +nightly`.
pub fn cargo_command_line() -> Vec<String> {
    if let Some(path) = cargo_from_env()
        && !is_in_toolchain(&path)
    {
        return vec![path.to_string_lossy().into_owned()];
    }
    let mut args = vec!["cargo".to_owned()];
    if let Ok(toolchain) = std::env::var("RUSTUP_TOOLCHAIN")
        && !has_inherited_toolchain()
    {
        args.push(format!("+{toolchain}"));
    }
    args
}

fn cargo_from_env() -> Option<PathBuf> {
    let path = std::env::var_os("CARGO").filter(|path| !path.is_empty())?;
    Some(path.into())
}

/// Whether this is one of rustup's, such as `toolchains/stable/bin/cargo`.
fn is_in_toolchain(cargo: &Path) -> bool {
    let toolchains = cargo.ancestors().nth(3);
    toolchains.is_some_and(|dir| dir.ends_with("toolchains"))
}

/// Lets commands in `start_dir` use the inherited toolchain. That is safe for a process that ends
/// soon, and asking rustup again would take a third of a check that compiles nothing.
pub fn keep_toolchain_in(start_dir: &Path) {
    START_DIR.get_or_init(|| start_dir.to_owned());
}

/// Whether rustup has to choose the toolchain for a command in `dir`.
fn needs_toolchain_lookup(dir: &Path) -> bool {
    has_inherited_toolchain() && START_DIR.get().is_none_or(|start| start != dir)
}

/// Whether our toolchain is only what rustup chose for the start directory, and not the user's
/// explicit choice. Another workspace may pin another one, which the inherited variable would
/// override: <https://github.com/rust-lang/cargo/issues/12292>.
fn has_inherited_toolchain() -> bool {
    let source = std::env::var("RUSTUP_TOOLCHAIN_SOURCE").unwrap_or_default();
    matches!(&*source, "default" | "toolchain-file" | "path-override")
}

/// Runs the rustc of the toolchain for `dir`, and returns what it prints.
pub async fn rustc_output(dir: &Path, args: Vec<String>) -> Result<String> {
    rustc_output_with_env(dir, args, &[]).await
}

/// Like [`rustc_output`], with extra environment variables.
pub async fn rustc_output_with_env(
    dir: &Path,
    args: Vec<String>,
    env: &[(&str, &str)],
) -> Result<String> {
    let rustc = std::env::var_os("RUSTC").unwrap_or("rustc".into());
    let output = output(command(rustc, dir).args(args).envs(env.iter().copied())).await;
    let output = output.context("cannot start rustc")?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "rustc failed: {}", stderr.trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Runs a short-lived child to its end.
pub async fn output(command: &mut Command) -> io::Result<Output> {
    let started = Instant::now();
    let output = command.output().await;
    log_end(command, started, &output);
    output
}

/// Like [`output`], with `input` on the child's stdin.
pub async fn output_with_stdin(command: &mut Command, input: &[u8]) -> io::Result<Output> {
    let started = Instant::now();
    let mut child = command.stdin(Stdio::piped()).spawn()?;
    let stdin = child.stdin.take();
    let feed = async move { stdin?.write_all(input).await.or_log("write to a child") };
    let (_, output) = tokio::join!(feed, child.wait_with_output());
    log_end(command, started, &output);
    output
}

fn log_end(command: &Command, started: Instant, output: &io::Result<Output>) {
    let time = started.elapsed();
    match output {
        Ok(output) => tracing::info!("{} took {time:.0?}, {}", describe(command), output.status),
        Err(error) => tracing::info!("{} did not start: {error}", describe(command)),
    }
}

/// Describes a command for the log, without its environment, which may hold secrets.
fn describe(command: &Command) -> String {
    let command = command.as_std();
    let args = std::iter::once(command.get_program()).chain(command.get_args());
    let args: Vec<_> = args.map(OsStr::to_string_lossy).collect();
    let dir = command.get_current_dir().unwrap_or(Path::new("."));
    format!("`{}` in {}", args.join(" "), dir.display())
}
