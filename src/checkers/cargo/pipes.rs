//! A running cargo, as the lines that it prints.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::io::{AsyncRead, BufReader};
use tokio::process::Command;

use crate::process::{Exit, Lines, Tree};

/// How long a pipe may stay silent after cargo's exit. A daemon that a build started can hold it
/// open for good.
const DRAIN: Duration = Duration::from_millis(200);
const PIPE_BUFFER: usize = 64 << 10;

type Pipe = Box<dyn AsyncRead + Send + Unpin>;

pub struct Pipes {
    tree: Tree,
    stdout: Lines<BufReader<Pipe>>,
    stderr: Lines<BufReader<Pipe>>,
    is_stdout_open: bool,
    is_stderr_open: bool,
    status: Option<ExitStatus>,
}

impl Pipes {
    /// With `in_one_stream`, all lines come as stderr's, in the order in which they were written.
    pub fn start(mut command: Command, in_one_stream: bool) -> io::Result<Pipes> {
        let (reader, writer) = io::pipe()?;
        if in_one_stream {
            command.stdout(writer.try_clone()?);
        }
        command.stderr(writer);
        let mut tree = Tree::spawn(command)?;
        #[cfg(unix)]
        let handle = std::os::fd::OwnedFd::from(reader);
        #[cfg(windows)]
        let handle = std::os::windows::io::OwnedHandle::from(reader);
        let stderr: Pipe = Box::new(tokio::process::ChildStderr::from_std(handle.into())?);
        let stdout: Pipe = match tree.child.stdout.take() {
            Some(stdout) => Box::new(stdout),
            None => Box::new(tokio::io::empty()),
        };
        let [stdout, stderr] = [stdout, stderr].map(|pipe| Lines::new(BufReader::with_capacity(PIPE_BUFFER, pipe)));
        Ok(Pipes { tree, stdout, stderr, is_stdout_open: true, is_stderr_open: true, status: None })
    }

    /// Hands the next line, and whether it is stderr's, to `read`. Returns false after the last.
    pub async fn next_line(&mut self, read: impl FnOnce(&str, bool)) -> Result<bool> {
        while self.is_stdout_open || self.is_stderr_open {
            let (line, is_stderr) = tokio::select! {
                biased;
                line = self.stdout.next(), if self.is_stdout_open => (line, false),
                line = self.stderr.next(), if self.is_stderr_open => (line, true),
                status = self.tree.child.wait(), if self.status.is_none() => {
                    self.status = Some(status.context("cannot wait for cargo")?);
                    continue;
                }
                () = tokio::time::sleep(DRAIN), if self.status.is_some() => break,
            };
            match line.context("cannot read cargo's output")? {
                Some(line) => {
                    read(&String::from_utf8_lossy(line), is_stderr);
                    return Ok(true);
                }
                None if is_stderr => self.is_stderr_open = false,
                None => self.is_stdout_open = false,
            }
        }
        (self.is_stdout_open, self.is_stderr_open) = (false, false);
        Ok(false)
    }

    /// Waits for cargo, and ends whatever it has left running.
    pub async fn exit(mut self) -> Result<Exit> {
        Ok(self.tree.child.wait().await.context("cannot wait for cargo")?.into())
    }
}
