//! The record of what each unit was built from, and the lock under which units are built.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, TryLockError};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::log::OrLog;
use crate::tasks::blocking;
use crate::workspace::{Workspace, nanos};

#[derive(Serialize, Deserialize, Default, Clone, PartialEq)]
pub struct Entries {
    /// Every workspace that was checked into this build directory.
    pub roots: BTreeSet<PathBuf>,
    /// By fingerprint.
    pub units: BTreeMap<PathBuf, BuiltFrom>,
}

#[derive(Serialize, Deserialize, Clone, PartialEq)]
pub struct BuiltFrom {
    pub started: i64,
    /// `None` when a source changed while the unit was being built.
    pub content: Option<u64>,
    /// Tells this build from another where their times cannot.
    pub product: u64,
    /// For a unit that may read any file of its package, those that are not Rust.
    pub others: BTreeMap<PathBuf, OtherFile>,
}

#[derive(Serialize, Deserialize, Clone, Copy, PartialEq)]
pub struct OtherFile {
    /// While the inode's change time is the same, the file is not read again.
    pub changed: i64,
    pub hash: Option<u64>,
}

/// The right to build in a build directory, so that what a run finds there is its own work.
pub struct Ledger {
    file: PathBuf,
    lock: Option<File>,
    /// When the lock was taken, by the file system's clock.
    pub opened: i64,
}

impl Ledger {
    pub async fn open(workspace: &Workspace, on_wait: impl Fn()) -> Ledger {
        let folder = workspace.build_dir.join("cargo-diag");
        // Where we cannot write, cargo cannot either, and its error names the cause.
        let lock = workspace
            .rejection
            .is_none()
            .then(|| blocking(|| create_lock(workspace)).or_log("create the ledger's lock"))
            .flatten();
        while let Some(Err(TryLockError::WouldBlock)) = lock.as_ref().map(File::try_lock) {
            on_wait();
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let mut ledger = Ledger { file: folder.join("ledger.json"), lock, opened: 0 };
        ledger.opened = ledger.now();
        ledger
    }

    /// By the file system's clock.
    pub fn now(&self) -> i64 {
        let touch = |lock: &File| lock.set_len(0).and_then(|()| lock.metadata()).or_log("touch the lock");
        self.lock.as_ref().and_then(touch).and_then(|metadata| metadata.modified().ok()).map_or(i64::MAX, nanos)
    }

    /// A ledger that is lost or torn reads as empty, which errs towards compiling again.
    pub fn load(&self) -> Entries {
        let read = || -> Result<Entries> { Ok(serde_json::from_slice(&fs::read(&self.file)?)?) };
        read().or_log("read the ledger").unwrap_or_default()
    }

    pub fn store(&self, mut entries: Entries) {
        if self.lock.is_some() {
            entries.units.retain(|fingerprint, _| fingerprint.exists());
            let write = || -> Result<()> { Ok(fs::write(&self.file, serde_json::to_vec(&entries)?)?) };
            write().or_log("write the ledger");
        }
    }
}

fn create_lock(workspace: &Workspace) -> std::io::Result<File> {
    File::create(workspace.create_own_dir()?.join("lock"))
}
