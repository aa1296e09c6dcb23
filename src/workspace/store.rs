//! Everything that cargo-diag writes for itself: each entry's name, its limit, and its lock.
//!
//! All of it is a cache, and what cannot be read is rebuilt. The one exception is the fix journal,
//! which may hold the only copy of a user's file. Nothing here ever removes that.

use std::convert::Infallible;
use std::fs;
use std::hash::Hash;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use futures::FutureExt;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::files::{Stamp, cargo_home, content_hash, hash_of, remove};
use super::state::WorkspaceState;
use crate::file_lock::FileLock;
use crate::log::OrLog;
use crate::tasks::blocking;

/// The name of our directory in a build directory, and in `CARGO_HOME`.
pub const STORE_DIR: &str = "cargo-diag";
/// See [`CacheKind::compatibility`].
const SHARED_FORMAT: u64 = 1;

/// The caches. Each is a directory with a file for each entry.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum CacheKind {
    /// The last `cargo metadata` and snapshot, for each directory that was checked.
    States,
    /// What each of cargo's units was built from.
    Ledger,
    /// The last failure of each plan.
    Failures,
    /// See [`Memo`].
    Memos,
    /// The dependency graph, and the index of each dependency's items.
    Api,
    /// What test runs have shown of each target, and the features of sets of members.
    Tests,
    /// The diagnostics of git revisions.
    Baselines,
    /// The item names and the token hashes around diagnostics, as the last comparison computed
    /// them.
    Excerpts,
    /// What the hook has reported to each agent about a workspace.
    Sessions,
    /// The projects that each agent session has worked in. This one is in the user's store.
    SessionProjects,
}

impl CacheKind {
    /// The directory's name, and the number of entries past which the oldest are removed.
    fn dir_and_limit(self) -> (&'static str, Option<usize>) {
        match self {
            CacheKind::States => ("states", Some(64)),
            CacheKind::Ledger => ("ledger", None),
            CacheKind::Failures => ("failures", Some(16)),
            CacheKind::Memos => ("memos", Some(32)),
            CacheKind::Api => ("api", None),
            CacheKind::Tests => ("tests", Some(128)),
            CacheKind::Baselines => ("baselines", Some(32)),
            CacheKind::Excerpts => ("excerpts", Some(8)),
            CacheKind::Sessions => ("sessions", Some(64)),
            CacheKind::SessionProjects => ("session-projects", Some(64)),
        }
    }

    /// What must be the same in the program that wrote an entry and the one that reads it.
    ///
    /// Another build of cargo-diag may compute or encode an entry differently, so for most caches
    /// this is the executable. But losing the ledger makes cargo compile again, and losing a session
    /// blames an agent for old errors. Those have a format number, to be raised when their types or
    /// their hashes change.
    fn compatibility(self) -> u64 {
        static EXECUTABLE: LazyLock<u64> = LazyLock::new(|| {
            let program = std::env::current_exe().or_log("find this program");
            hash_of(program.and_then(|program| Stamp::read(&program)))
        });
        match self {
            CacheKind::Ledger | CacheKind::Sessions | CacheKind::SessionProjects => SHARED_FORMAT,
            _ => *EXECUTABLE,
        }
    }
}

/// The locks that belong to the store as a whole. The mirror and the fix journal have their own.
#[derive(Clone, Copy)]
pub enum LockKind {
    /// Held while cargo builds, so that the units found afterwards are that run's work.
    Build,
    /// Held while the plan with this key runs, so that a second process can share its failure.
    Plan(u64),
    /// Held while a hook reads and writes sessions.
    Sessions,
    /// Held while a hook checks for the session with this hash.
    Turn(u64),
}

/// Our directory under one build directory, or under `CARGO_HOME`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Store {
    dir: PathBuf,
    build_dir: Option<PathBuf>,
}

impl Store {
    pub fn in_build_dir(build_dir: &Path) -> Store {
        Store {
            dir: build_dir.join(STORE_DIR),
            build_dir: Some(build_dir.to_owned()),
        }
    }

    /// The store for what belongs to no workspace.
    pub fn in_cargo_home() -> Store {
        Store {
            dir: cargo_home().join(STORE_DIR),
            build_dir: None,
        }
    }

    /// The one entry of a cache for `key`, a hash of all that its value depends on.
    pub fn entry(&self, kind: CacheKind, key: u64) -> CacheEntry {
        self.named_entry(kind, &format!("{key:016x}"), key)
    }

    /// An entry that replaces any other of the same name, and is found only with the same `key`.
    pub fn named_entry(&self, kind: CacheKind, name: &str, key: u64) -> CacheEntry {
        CacheEntry {
            store: self.clone(),
            kind,
            path: self.cache_dir(kind).join(name),
            key,
        }
    }

    /// The names of a cache's entries.
    pub fn names(&self, kind: CacheKind) -> impl Iterator<Item = String> {
        let entries = self
            .cache_dir(kind)
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok())
    }

    fn cache_dir(&self, kind: CacheKind) -> PathBuf {
        self.dir.join(kind.dir_and_limit().0)
    }

    pub async fn lock(&self, kind: LockKind, on_wait: impl Fn()) -> io::Result<FileLock> {
        let name = match kind {
            LockKind::Build => "lock".to_owned(),
            // Two plans that share a file only wait for each other, and the files stay few.
            LockKind::Plan(key) => format!("plan-locks/{:02x}", key % 256),
            LockKind::Sessions => "sessions.lock".to_owned(),
            LockKind::Turn(key) => format!("turn-locks/{:02x}", key % 256),
        };
        blocking(|| self.create())?;
        FileLock::acquire(&self.dir.join(name), on_wait).await
    }

    /// The directory in which the units of another worktree are gathered.
    pub fn seeding_dir(&self) -> PathBuf {
        self.dir.join("seeding")
    }

    /// The file that exists once a file has changed that a proc macro may read.
    pub fn macro_input_marker(&self) -> PathBuf {
        self.dir.join("macro-input-changed")
    }

    /// The file to which the output of a running cargo is copied, for the hook to follow.
    pub fn run_log(&self) -> PathBuf {
        self.dir.join("run-log")
    }

    /// The directory with the files of the hook's background check of the workspace at `root`.
    pub fn worker_dir(&self, root: &Path) -> PathBuf {
        self.dir.join(format!("worker-{:x}", path_hash(root) >> 32))
    }

    /// The directory in which insta stores new snapshots, during a run that is to accept some.
    pub fn pending_snapshots(&self) -> PathBuf {
        self.dir.join("pending-snapshots")
    }

    /// The directory with the copy of the workspace at `root`.
    pub fn mirror_dir(&self, root: &Path) -> PathBuf {
        self.dir.join(format!("mirror-{:x}", path_hash(root) >> 32))
    }

    /// The directory with the files' texts from before an unverified fix. Later releases must find
    /// it under this name.
    pub fn fix_journal_dir(&self, root: &Path) -> PathBuf {
        self.dir.join(format!("fix-{:08x}", path_hash(root) as u32))
    }

    /// Creates the store's directory, and the build directory around it.
    pub fn create(&self) -> io::Result<()> {
        if let Some(build_dir) = &self.build_dir
            && !build_dir.exists()
        {
            // Cargo marks the directory for backup tools only if it is the one to create it.
            const TAG: &str =
                "Signature: 8a477f597d28d172789f06886806bc55\n# A cache of cargo's.\n";
            fs::create_dir_all(build_dir)?;
            fs::write(build_dir.join("CACHEDIR.TAG"), TAG)?;
        }
        fs::create_dir_all(&self.dir)?;
        self.remove_outdated_caches()
            .or_log("remove an earlier release's caches");
        Ok(())
    }

    /// Removes, once, the caches of version 0.1. Some may hold secrets, from files that git ignores
    /// and from the output of build scripts.
    fn remove_outdated_caches(&self) -> io::Result<()> {
        const OUTDATED: &[&str] = &[
            "mirror-",
            "failures",
            "memos",
            "baselines",
            "journal",
            "turns",
            "ledger.json",
            "conversations",
        ];
        let marker = self.dir.join("cleaned");
        let is_clean = || marker.metadata().is_ok_and(|marker| marker.len() > 0);
        if is_clean() {
            return Ok(());
        }
        let _lock = FileLock::acquire_blocking(&marker.with_extension("lock"))?;
        if is_clean() {
            return Ok(());
        }
        for entry in self.dir.read_dir()? {
            let entry = entry?;
            let name = entry.file_name();
            if OUTDATED
                .iter()
                .any(|outdated| name.to_string_lossy().starts_with(outdated))
            {
                remove(&entry.path())?;
            }
        }
        fs::write(&marker, "1\n")
    }
}

fn path_hash(path: &Path) -> u64 {
    content_hash(path.as_os_str().as_encoded_bytes())
}

/// One file of a cache. It ends in a checksum of its body, its key and its writer, and an entry
/// with the wrong checksum counts as absent.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct CacheEntry {
    store: Store,
    kind: CacheKind,
    path: PathBuf,
    key: u64,
}

impl CacheEntry {
    pub fn load<T: DeserializeOwned>(&self) -> Option<T> {
        postcard::from_bytes(&self.body()?).or_log(format_args!("decode {}", self.path.display()))
    }

    pub fn exists(&self) -> bool {
        self.body().is_some()
    }

    /// Replaces the entry in one step. A failure is only logged.
    pub fn store(&self, value: &impl Serialize) {
        // A cache is no reason to create a build directory.
        if self.store.build_dir.as_deref().is_none_or(Path::is_dir) {
            self.write(value)
                .or_log(format_args!("write {}", self.path.display()));
        }
    }

    pub fn remove(&self) {
        remove(&self.path).or_log(format_args!("remove {}", self.path.display()));
    }

    fn body(&self) -> Option<Vec<u8>> {
        let mut bytes = match fs::read(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return None,
            read => read.or_log(format_args!("read {}", self.path.display()))?,
        };
        match bytes.split_last_chunk() {
            Some((body, checksum)) if *checksum == self.checksum(body) => {
                bytes.truncate(body.len());
                Some(bytes)
            }
            _ => {
                tracing::debug!("ignored: {} is outdated or damaged", self.path.display());
                None
            }
        }
    }

    fn checksum(&self, body: &[u8]) -> [u8; 8] {
        hash_of((self.kind.compatibility(), self.key, content_hash(body))).to_le_bytes()
    }

    fn write(&self, value: &impl Serialize) -> Result<()> {
        let mut bytes = postcard::to_allocvec(value)?;
        bytes.extend(self.checksum(&bytes));
        let dir = self.store.cache_dir(self.kind);
        fs::create_dir_all(&dir)?;
        let mut draft = tempfile::NamedTempFile::new_in(&dir)?;
        draft.write_all(&bytes)?;
        draft.persist(&self.path)?;
        if let Some(limit) = self.kind.dir_and_limit().1 {
            remove_oldest(&dir, limit)?;
        }
        Ok(())
    }
}

fn remove_oldest(dir: &Path, limit: usize) -> io::Result<()> {
    let mut by_age = Vec::new();
    for entry in dir.read_dir()?.flatten() {
        if let Ok(modified) = entry.metadata().and_then(|metadata| metadata.modified()) {
            by_age.push((modified, entry.path()));
        }
    }
    by_age.sort();
    for (_, old) in by_age.iter().rev().skip(limit) {
        fs::remove_file(old)?;
    }
    Ok(())
}

/// What is memoized. Each topic saves more than a twentieth of a check that has nothing to
/// compile; docs/performance.md has the measurements.
#[derive(Clone, Copy, Debug)]
pub enum MemoTopic {
    /// The notes and causes that are added to errors.
    Notes,
    /// Which fixes are withheld.
    Objections,
    /// The item around each diagnostic.
    Items,
    /// Which diagnostics are on uncommitted lines.
    Lines,
    /// The changed code that lies behind a `cfg`.
    TouchedCode,
    /// Whether the files are those of HEAD, so that their diagnostics were stored as its baseline.
    IsHead,
}

/// Caches what was worked out about one state of the files, for every process that meets the same
/// state. The default caches nothing.
#[derive(Clone, Default)]
pub struct Memo(Option<MemoScope>);

#[derive(Clone)]
struct MemoScope {
    store: Store,
    /// What the answers are about, such as one plan. Each topic has one entry for each subject.
    subject: u64,
    /// A hash of the files and of HEAD.
    state: u64,
}

impl Memo {
    /// Makes a memo for the files of `state`. `heads` is a hash of the commit at each HEAD. The
    /// entries of a later state replace those with the same `subject`.
    pub fn new(state: &WorkspaceState, subject: u64, heads: u64) -> Memo {
        Memo(state.snapshot.full_hash().map(|files| MemoScope {
            store: state.workspace.store(),
            subject,
            state: hash_of((files, heads)),
        }))
    }

    /// The cached answer, or else that of `work`. `question` is all that the answer depends on,
    /// besides the subject and the files.
    pub async fn get_or_compute<T: Serialize + DeserializeOwned>(
        &self,
        topic: MemoTopic,
        question: impl Hash,
        work: impl Future<Output = T>,
    ) -> T {
        // Boxed, or each layer here would hold a copy of a large future.
        let work = Box::pin(work).map(Ok::<T, Infallible>);
        let Ok(answer) = self.get_or_try(topic, question, work).await;
        answer
    }

    /// Like [`Memo::get_or_compute`], for work that can fail. An error is not cached.
    pub async fn get_or_try<T: Serialize + DeserializeOwned, E>(
        &self,
        topic: MemoTopic,
        question: impl Hash,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let Some(scope) = &self.0 else {
            return work.await;
        };
        let name = format!("{topic:?}-{:016x}", scope.subject);
        let entry =
            scope
                .store
                .named_entry(CacheKind::Memos, &name, hash_of((scope.state, question)));
        if let Some(answer) = blocking(|| entry.load()) {
            return Ok(answer);
        }
        let answer = work.await?;
        blocking(|| entry.store(&answer));
        Ok(answer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_found_only_whole_and_with_its_key() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::in_build_dir(dir.path());
        let entry = store.named_entry(CacheKind::Api, "serde", 1);
        entry.store(&"index");
        assert_eq!(entry.load::<String>().unwrap(), "index");
        assert!(!store.named_entry(CacheKind::Api, "serde", 2).exists());

        let mut bytes = fs::read(&entry.path).unwrap();
        bytes[1] ^= 1;
        fs::write(&entry.path, bytes).unwrap();
        assert!(!entry.exists());
    }

    #[test]
    fn a_cache_stays_within_its_limit_and_creates_no_build_directory() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::in_build_dir(&dir.path().join("target"));
        store.entry(CacheKind::Excerpts, 0).store(&());
        assert!(!dir.path().join("target").exists());

        store.create().unwrap();
        for key in 0..20 {
            store.entry(CacheKind::Excerpts, key).store(&());
        }
        assert_eq!(store.names(CacheKind::Excerpts).count(), 8);
    }

    #[test]
    fn the_fix_journal_keeps_its_released_name_and_outlives_the_clean_up() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::in_build_dir(dir.path());
        let journal = store.fix_journal_dir(Path::new("/demo"));
        assert_eq!(journal.file_name().unwrap(), "fix-279f8332");

        let outdated = store.dir.join("failures");
        fs::create_dir_all(&journal).unwrap();
        fs::create_dir_all(&outdated).unwrap();
        store.create().unwrap();
        assert!(journal.exists());
        assert!(!outdated.exists());
    }
}
