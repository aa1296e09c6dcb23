//! Owning a child process and its whole tree.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::process::{Output, Stdio};

use tokio::io::{AsyncBufRead, AsyncBufReadExt};
use tokio::process::{Child, Command};

/// A command that runs in `dir`, reads nothing and whose output is captured.
pub fn command(program: impl AsRef<OsStr>, dir: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(dir).kill_on_drop(true);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // Build scripts and tests have no business with the HTTP server's secret.
    command.env_remove("CARGO_DIAG_TOKEN");
    // Started as `cargo diag`, we inherit the toolchain that rustup chose for the start folder.
    // Another workspace may pin another one, so only a deliberate choice is handed on.
    let source = std::env::var("RUSTUP_TOOLCHAIN_SOURCE").unwrap_or_default();
    if matches!(source.as_str(), "default" | "toolchain-file" | "path-override") {
        command.env_remove("RUSTUP_TOOLCHAIN").env_remove("RUSTUP_TOOLCHAIN_SOURCE");
    }
    command
}

/// Runs a short helper to its end.
pub async fn output(program: impl AsRef<OsStr>, args: &[&str], dir: &Path) -> io::Result<Output> {
    command(program, dir).args(args).output().await
}

/// A child with everything that it starts. Dropping this ends them all.
pub struct Tree {
    pub child: Child,
    /// Leads the process group, and kills it once its stdin closes. That covers our own death by
    /// SIGKILL, where no destructor runs.
    #[cfg(unix)]
    leader: Child,
}

impl Tree {
    #[cfg(unix)]
    pub fn spawn(mut command: Command) -> io::Result<Tree> {
        let leader = Command::new("/bin/sh")
            .args(["-c", "read _; kill -9 0"])
            .current_dir("/")
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let group = leader.id().ok_or_else(|| io::Error::other("the process group ended early"))?;
        let child = command.process_group(group.cast_signed()).spawn()?;
        Ok(Tree { child, leader })
    }

    #[cfg(not(unix))]
    pub fn spawn(mut command: Command) -> io::Result<Tree> {
        Ok(Tree { child: command.spawn()? })
    }
}

impl Drop for Tree {
    #[cfg(unix)]
    fn drop(&mut self) {
        if let Some(group) = self.leader.id() {
            // SAFETY: plain system call. The leader is not yet reaped, so the id is still ours.
            unsafe { libc::killpg(group.cast_signed(), libc::SIGKILL) };
        }
    }

    #[cfg(not(unix))]
    fn drop(&mut self) {
        if let Some(id) = self.child.id() {
            let _ = std::process::Command::new("taskkill").args(["/F", "/T", "/PID", &id.to_string()]).output();
        }
    }
}

/// The longest line of a child's output that is kept whole.
pub const MAX_LINE: usize = 64 << 20;

/// Splits a stream into lines without ever holding more than [`MAX_LINE`] of one.
pub struct Lines<R> {
    reader: R,
    line: Vec<u8>,
    handed_out: bool,
}

impl<R: AsyncBufRead + Unpin> Lines<R> {
    pub fn new(reader: R) -> Self {
        Lines { reader, line: Vec::new(), handed_out: false }
    }

    /// The next line without its ending, cut to [`MAX_LINE`]. Safe to cancel.
    pub async fn next(&mut self) -> io::Result<Option<&[u8]>> {
        if std::mem::take(&mut self.handed_out) {
            self.line.clear();
        }
        loop {
            let chunk = self.reader.fill_buf().await?;
            if chunk.is_empty() && self.line.is_empty() {
                return Ok(None);
            }
            let end = memchr::memchr(b'\n', chunk);
            let (length, finished) = (end.unwrap_or(chunk.len()), end.is_some() || chunk.is_empty());
            self.line.extend_from_slice(&chunk[..length.min(MAX_LINE - self.line.len())]);
            self.reader.consume(length + usize::from(end.is_some()));
            if finished {
                self.handed_out = true;
                return Ok(Some(self.line.strip_suffix(b"\r").unwrap_or(&self.line)));
            }
        }
    }
}
