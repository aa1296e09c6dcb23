//! Catches cargo calling a unit fresh when its sources have other content.
//!
//! Cargo trusts modification times, so a file that is moved in, or a second checkout that shares
//! the target directory, passes unread. The ledger records the content that each unit was built
//! from. A unit that does not match loses its fingerprint, and cargo compiles it again.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, TryLockError};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::units::Unit;
use crate::log::OrLog;
use crate::tasks::blocking;
use crate::workspace::{Snapshot, Stamp, Workspace, dir_of, is_rust};

#[derive(Serialize, Deserialize, Default, Clone, PartialEq)]
struct Stored {
    /// Every workspace that was checked into this build directory.
    roots: BTreeSet<PathBuf>,
    units: BTreeMap<PathBuf, BuiltFrom>,
}

#[derive(Serialize, Deserialize, Clone, Copy, PartialEq)]
struct BuiltFrom {
    started: i64,
    /// `None` when a source changed while the unit was being built.
    content: Option<u64>,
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
            .then(|| blocking(|| create_lock(&folder)).or_log("create the ledger's lock"))
            .flatten();
        while let Some(Err(TryLockError::WouldBlock)) = lock.as_ref().map(File::try_lock) {
            on_wait();
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let touched =
            lock.as_ref().and_then(|lock| lock.set_len(0).and_then(|()| lock.metadata()).or_log("touch the lock"));
        let opened = touched.map_or(i64::MAX, |metadata| Stamp::from(&metadata).modified);
        Ledger { file: folder.join("ledger.json"), lock, opened }
    }

    /// Records the units that this run built and discards those that are falsely fresh.
    /// Returns whether there were any, in which case cargo's answer does not count.
    pub fn audit(self, units: &[Unit], workspace: &Workspace, snapshot: &Snapshot, had_to_wait: bool) -> Result<bool> {
        let stored = self.load().or_log("read the ledger").unwrap_or_default();
        let mut entries = stored.clone();
        entries.roots.insert(workspace.root.clone());
        let is_private = workspace.build_dir.canonicalize().is_ok_and(|dir| dir.starts_with(&workspace.root))
            && entries.roots.iter().all(|root| *root == workspace.root || !root.exists());

        let mut any_stale = false;
        for unit in units {
            let files = files_of(unit, workspace, snapshot);
            let content = content_of(unit, &files, workspace, snapshot);
            // After a wait for cargo's lock, a new fingerprint may be the other cargo's.
            let is_ours = unit.rebuilt.unwrap_or(unit.started >= self.opened && !had_to_wait);
            let is_true = match entries.units.get(&unit.fingerprint) {
                _ if is_ours => true,
                Some(entry) if entry.started == unit.started => {
                    entry.content == Some(content) && !hides_change(unit, workspace, snapshot)
                }
                // Someone else built it, although nothing here has changed since we did.
                Some(entry) if snapshot.last_source_change() < entry.started => false,
                _ => is_private && files.iter().all(|file| is_older(file, unit.started, workspace)),
            };
            if is_true {
                let was_edited =
                    is_ours && files.iter().any(|file| is_written_since(file, unit.started, workspace, snapshot));
                entries.units.insert(
                    unit.fingerprint.clone(),
                    BuiltFrom { started: unit.started, content: (!was_edited).then_some(content) },
                );
            } else {
                tracing::info!("discarding {}: it may be for other sources", unit.fingerprint.display());
                entries.units.remove(&unit.fingerprint);
                for file in unit.evidence.iter().chain([&unit.fingerprint]) {
                    any_stale |= discard(file)?;
                }
            }
        }
        if entries != stored && self.lock.is_some() {
            entries.units.retain(|fingerprint, _| fingerprint.exists());
            // A ledger that is lost or torn reads as empty, which errs towards compiling again.
            self.store(&entries).or_log("write the ledger");
        }
        Ok(any_stale)
    }

    fn store(&self, stored: &Stored) -> Result<()> {
        Ok(fs::write(&self.file, serde_json::to_vec(stored)?)?)
    }

    fn load(&self) -> Result<Stored> {
        Ok(serde_json::from_slice(&fs::read(&self.file)?)?)
    }
}

fn create_lock(folder: &Path) -> std::io::Result<File> {
    if let Some(build_dir) = folder.parent().filter(|dir| !dir.exists()) {
        // Cargo marks the directory for backup tools only if it is the one to create it.
        fs::create_dir_all(build_dir)?;
        fs::write(
            build_dir.join("CACHEDIR.TAG"),
            "Signature: 8a477f597d28d172789f06886806bc55\n# A cache of cargo's.\n",
        )?;
    }
    fs::create_dir_all(folder)?;
    File::create(folder.join("lock"))
}

fn discard(file: &Path) -> Result<bool> {
    match fs::remove_file(file) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(false),
        removed => removed
            .map(|()| true)
            .with_context(|| format!("cargo's result is stale, and {} cannot be removed", file.display())),
    }
}

/// The unit's inputs, with the files whose appearance cargo overlooks.
fn files_of(unit: &Unit, workspace: &Workspace, snapshot: &Snapshot) -> BTreeSet<PathBuf> {
    let Some(inputs) = &unit.inputs else {
        return files_of_package(unit, workspace, snapshot).filter(|file| is_rust(file)).map(Path::to_owned).collect();
    };
    let mut files: BTreeSet<PathBuf> = inputs.iter().cloned().collect();
    for input in inputs {
        if snapshot.folders.contains(input) {
            files.extend(snapshot.files_under(input).map(Path::to_owned));
        }
        // `m.rs` and `m/mod.rs` together are an error.
        let rival = match input.parent().filter(|_| input.ends_with("mod.rs")) {
            Some(module) => module.with_extension("rs"),
            None => input.with_extension("").join("mod.rs"),
        };
        files.extend(snapshot.hash(&rival).map(|_| rival));
    }
    if unit.is_clippy {
        let start = std::env::var_os("CLIPPY_CONF_DIR").map_or(unit.package_dir.clone(), PathBuf::from);
        let configs = start.ancestors().flat_map(|dir| ["clippy.toml", ".clippy.toml"].map(|name| dir.join(name)));
        files.extend(configs.filter(|config| config.is_file()));
    }
    files
}

fn content_of(unit: &Unit, files: &BTreeSet<PathBuf>, workspace: &Workspace, snapshot: &Snapshot) -> u64 {
    let mut hasher = DefaultHasher::new();
    unit.package_dir.hash(&mut hasher);
    for file in files.iter().filter(|file| !workspace.is_output(file)) {
        (file, snapshot.hash_or_read(file)).hash(&mut hasher);
    }
    hasher.finish()
}

/// For a unit that may read any file of its package: whether one was replaced by an older one.
fn hides_change(unit: &Unit, workspace: &Workspace, snapshot: &Snapshot) -> bool {
    let is_hidden = |stamp: Stamp| stamp.modified <= unit.started && stamp.changed > unit.started;
    let unhashed = || files_of_package(unit, workspace, snapshot).filter(|file| !is_rust(file));
    unit.inputs.is_none() && unhashed().filter_map(Stamp::of).any(is_hidden)
}

/// Without the files of the members that lie inside its folder.
fn files_of_package<'a>(
    unit: &'a Unit,
    workspace: &'a Workspace,
    snapshot: &'a Snapshot,
) -> impl Iterator<Item = &'a Path> {
    let inner: Vec<&Path> = workspace
        .packages
        .iter()
        .map(dir_of)
        .filter(|dir| dir.starts_with(&unit.package_dir) && *dir != unit.package_dir)
        .collect();
    let files = snapshot.files_under(&unit.package_dir);
    files.filter(move |file| !inner.iter().any(|dir| file.starts_with(dir)) && !file.iter().any(|part| part == ".git"))
}

/// Whether the file has been where it is since before `time`. Moving a folder leaves its files'
/// change times alone, so the folders and links on the way count too.
fn is_older(file: &Path, time: i64, workspace: &Workspace) -> bool {
    let way = file.ancestors().take_while(|path| !workspace.root.starts_with(path));
    let mut stamps = way
        .filter_map(|path| path.symlink_metadata().ok())
        .map(|metadata| Stamp::from(&metadata))
        .chain(Stamp::of(file));
    workspace.is_output(file) || stamps.all(|stamp| stamp.changed <= time)
}

/// Whether the compiler may have read other content than the snapshot's.
fn is_written_since(file: &Path, time: i64, workspace: &Workspace, snapshot: &Snapshot) -> bool {
    let now = Stamp::of(file);
    !workspace.is_output(file)
        && snapshot.stamp(file).map_or(now.is_some_and(|now| now.changed > time), |then| now != Some(then))
}
