//! A running rust-analyzer.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::Value;
use tokio::io::BufReader;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::frames::{self, Frame};
use crate::process::{self, Tree};

const VARIABLE: &str = "CARGO_DIAG_ANALYZER";
const VERSION_TIMEOUT: Duration = Duration::from_secs(10);

/// The program to run. One on the PATH is often a rustup proxy with nothing behind it, so each is tried.
pub async fn find(dir: &Path) -> Result<PathBuf> {
    if let Some(chosen) = std::env::var_os(VARIABLE).filter(|chosen| !chosen.is_empty()).map(PathBuf::from) {
        let program = if chosen.components().count() > 1 { std::path::absolute(&chosen)? } else { chosen };
        let version = version_of(&program, dir).await;
        return version
            .map(|_| program.clone())
            .with_context(|| format!("rust-analyzer does not run from {VARIABLE}={}", program.display()));
    }
    let folders: Vec<PathBuf> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    for folder in folders.into_iter().filter(|folder| folder.is_absolute()) {
        let program = folder.join("rust-analyzer").with_extension(std::env::consts::EXE_EXTENSION);
        if program.is_file()
            && version_of(&program, dir).await.is_some_and(|version| version.starts_with("rust-analyzer"))
        {
            return Ok(program);
        }
    }
    bail!("rust-analyzer is not installed (`rustup component add rust-analyzer rust-src`)")
}

async fn version_of(program: &Path, dir: &Path) -> Option<String> {
    let output =
        tokio::time::timeout(VERSION_TIMEOUT, process::output(program, &["--version"], dir)).await.ok()?.ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Dropping this ends rust-analyzer and all that it started.
pub struct Connection {
    outgoing: UnboundedSender<Value>,
    incoming: UnboundedReceiver<Value>,
    tree: Tree,
}

impl Connection {
    pub fn start(program: &Path, dir: &Path) -> Result<Connection> {
        let mut command = process::command(program, dir);
        command.stdin(Stdio::piped()).stderr(Stdio::null());
        let mut tree = Tree::spawn(command).context("cannot start rust-analyzer")?;
        let (mut stdin, stdout) =
            tree.child.stdin.take().zip(tree.child.stdout.take()).context("rust-analyzer has no pipes")?;
        let ((outgoing, mut to_send), (received, incoming)) = (unbounded_channel::<Value>(), unbounded_channel());
        tokio::spawn(async move {
            while let Some(message) = to_send.recv().await
                && frames::write(&mut stdin, message.to_string().as_bytes()).await.is_ok()
            {}
        });
        tokio::spawn(async move {
            let mut stdout = BufReader::new(stdout);
            while let Ok(Some(frame)) = frames::read(&mut stdout).await {
                let message = match &frame {
                    Frame::Message(bytes) => serde_json::from_slice(bytes).ok(),
                    Frame::TooLarge(_) => None,
                };
                // Whoever asked must still get an answer.
                let _ = message.or_else(|| frame.refusal()).map(|message| received.send(message));
            }
        });
        Ok(Connection { outgoing, incoming, tree })
    }

    pub fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let _ = self.outgoing.send(message);
    }

    /// `None` once rust-analyzer has gone. Safe to cancel.
    pub async fn receive(&mut self) -> Option<Value> {
        tokio::select! {
            biased;
            message = self.incoming.recv() => message,
            // Its own children may keep the pipe open.
            _ = self.tree.child.wait() => None,
        }
    }
}
