//! Records the state of every file that a check can depend on, so that no change is missed.
//!
//! A snapshot has the stamp and content hash of each *source*: the Rust files, manifests, lock file
//! and configuration, and what a run has said that it read. Of each *other* file, which a build
//! script or a macro might read without saying so, it has only the stamp.
//!
//! "Are the files the same?" has several answers, since a wrong "yes" gives a stale verdict and a
//! wrong "no" only costs time. From the strictest:
//!
//! | method | notices | decides whether |
//! |---|---|---|
//! | `full_hash` | any write to any file, and the toolchain | a finished result may be reused |
//! | `has_other_writes_since` | any write to a file that is no source | an agent may have broken a build |
//! | `writes_since` | any write to a source | a run must start over |
//! | `edits_since` | edits to sources | a run may be joined |
//! | `source_hash` | edits to sources but for extra inputs | another process checks the same text |
//! | `metadata_hash` | manifests, Rust files' names, toolchain | cached metadata still holds |
//! | `is_older_than` | recent writes to sources | cargo read the files that we see |
//! | `text` | an edit to one file | a span still fits that file |
//!
//! A run under way ignores the other files, since builds and tests often write such files.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::env;
use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::files::{
    CONFIG_FILES, LOCK_FILE, MANIFEST, Stamp, cargo_home, content_hash, dir_entries, hash_of,
    is_cargo_config, is_rust, is_source, read_text, tool_home, unix_nanos,
};
use super::metadata::Workspace;
use super::walk::{DirTree, Walk};
use crate::log::OrLog;

/// Past this many files that are no sources, the rest are left out and no result is reused.
const MAX_OTHER_FILES: usize = 20_000;
/// Larger files are told apart by their stamps.
const MAX_HASHED_BYTES: u64 = 32 << 20;

/// What runs have shown a workspace to depend on, beyond what its manifests say.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inputs {
    /// The directories of path dependencies.
    pub packages: BTreeSet<PathBuf>,
    /// Files that were included, or that a build script watches.
    pub files: BTreeSet<PathBuf>,
    /// Directories that a build script watches. Nothing in them is ignored.
    pub dirs: BTreeSet<PathBuf>,
}

/// The text of an editor's buffers that differ from their files.
pub type UnsavedBuffers = BTreeMap<PathBuf, Arc<str>>;

#[derive(Clone, Copy, Debug, Hash, Serialize, Deserialize)]
struct SourceVersion {
    stamp: Stamp,
    hash: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Snapshot {
    sources: BTreeMap<PathBuf, SourceVersion>,
    others: BTreeMap<PathBuf, Stamp>,
    /// The directories that were scanned.
    pub dirs: DirTree,
    /// See [`toolchain_hash`].
    toolchain: u64,
    /// Whether a file or directory had to be read, which saving it would spare the next process.
    #[serde(skip)]
    pub needs_saving: bool,
    #[serde(skip)]
    unsaved: UnsavedBuffers,
    /// The inputs that were known when it was taken.
    #[serde(skip)]
    inputs: Arc<Inputs>,
    /// When the scan began, in the unit of a [`Stamp`].
    taken_at: i64,
}

impl Snapshot {
    /// Makes a snapshot without files. It gives the text of any file that is not written later.
    pub fn empty() -> Snapshot {
        Snapshot {
            taken_at: unix_nanos(SystemTime::now()),
            ..Snapshot::default()
        }
    }

    /// Scans the files on which a cargo started in `dir` depends. Files and directories that have
    /// the same stamp as in `earlier` are not read again.
    pub fn scan(
        workspace: &Workspace,
        dir: &Path,
        inputs: &Arc<Inputs>,
        earlier: &Snapshot,
    ) -> Snapshot {
        let mut snapshot = Snapshot::empty();
        snapshot.inputs = inputs.clone();
        let mut walk = Walk::new(workspace, inputs);
        snapshot.dirs = walk.run(&earlier.dirs, snapshot.taken_at);
        snapshot.needs_saving = !snapshot.dirs.is_reused_from(&earlier.dirs);
        for path in walk.files {
            if is_source(&path) || inputs.files.contains(&path) {
                snapshot.add_source(path, earlier);
            } else if snapshot.others.len() < MAX_OTHER_FILES
                && let Some(stamp) = Stamp::read(&path)
            {
                snapshot.others.insert(path, stamp);
            }
        }
        let config_files = possible_config_files(workspace, dir, &walk.packages);
        for path in config_files.into_iter().chain(inputs.files.iter().cloned()) {
            if !snapshot.sources.contains_key(&path) {
                snapshot.add_source(path, earlier);
            }
        }
        snapshot.toolchain = toolchain_hash();
        snapshot
    }

    fn add_source(&mut self, path: PathBuf, earlier: &Snapshot) {
        let Some(stamp) = regular_file_stamp(&path) else {
            return;
        };
        let hash = match earlier.sources.get(&path) {
            Some(then) if then.stamp == stamp && stamp.is_settled(earlier.taken_at) => then.hash,
            _ => {
                self.needs_saving = true;
                hash_file(&path, stamp)
            }
        };
        self.sources.insert(path, SourceVersion { stamp, hash });
    }

    /// Returns a copy in which an editor's buffers stand in for their files.
    pub fn with_unsaved(&self, unsaved: UnsavedBuffers) -> Snapshot {
        let mut snapshot = self.clone();
        for (path, text) in &unsaved {
            let stamp = self.stamp(path).unwrap_or_default();
            let hash = content_hash(text.as_bytes());
            let version = SourceVersion { stamp, hash };
            snapshot.sources.insert(path.clone(), version);
        }
        snapshot.unsaved = unsaved;
        snapshot
    }

    pub fn unsaved(&self) -> &UnsavedBuffers {
        &self.unsaved
    }

    /// Hashes all that the snapshot knows, so two results are equal only if no file was touched.
    /// Returns `None` if there were too many files to record.
    pub fn full_hash(&self) -> Option<u64> {
        if self.others.len() >= MAX_OTHER_FILES {
            return None;
        }
        let dirs: Vec<&Path> = self.dirs.paths().collect();
        Some(hash_of((&self.sources, &self.others, dirs, self.toolchain)))
    }

    /// Lists the sources that were added, removed or edited since `earlier`.
    pub fn edits_since(&self, earlier: &Snapshot) -> Vec<PathBuf> {
        self.changes_since(earlier, false)
    }

    /// Like [`Snapshot::edits_since`], with the sources that were written but have their old content
    /// again. That matters if a compiler ran in between, since it may have seen other text.
    pub fn writes_since(&self, earlier: &Snapshot) -> Vec<PathBuf> {
        self.changes_since(earlier, true)
    }

    /// Whether a file that is no source was added, removed or written since `earlier`.
    pub fn has_other_writes_since(&self, earlier: &Snapshot) -> bool {
        let differs = |one: &Snapshot, other: &Snapshot| {
            let mut files = one.others.iter();
            // A file may have become known as an input in between.
            files.any(|(path, stamp)| {
                other.others.get(path).copied().or(other.stamp(path)) != Some(*stamp)
            })
        };
        self.others.len() >= MAX_OTHER_FILES || differs(self, earlier) || differs(earlier, self)
    }

    fn changes_since(&self, earlier: &Snapshot, include_rewritten: bool) -> Vec<PathBuf> {
        let has_changed = |path: &Path, now: &SourceVersion| {
            if let Some(then) = earlier.sources.get(path) {
                return then.hash != now.hash || (include_rewritten && then.stamp != now.stamp);
            }
            // A file that only became known as an input counts if it was written in between.
            if let Some(then) = earlier.others.get(path) {
                return *then != now.stamp;
            }
            let was_scanned = |dir| earlier.dirs.contains(dir);
            now.stamp.changed >= earlier.taken_at
                || (is_source(path) && path.parent().is_some_and(was_scanned))
        };
        let mut changed = Vec::new();
        for (path, now) in &self.sources {
            if has_changed(path, now) {
                changed.push(path.clone());
            }
        }
        let is_removed = |path: &&PathBuf| !self.sources.contains_key(*path) && !path.exists();
        changed.extend(earlier.sources.keys().filter(is_removed).cloned());
        changed
    }

    /// Hashes the names and text of the Rust files, manifests, lock file and configuration. The
    /// extra inputs are left out, since two processes may know different ones.
    pub fn source_hash(&self) -> u64 {
        let sources = self.sources.iter().filter(|(path, _)| is_source(path));
        let hashes: Vec<_> = sources.map(|(path, source)| (path, source.hash)).collect();
        hash_of(hashes)
    }

    /// Hashes what `cargo metadata --no-deps` depends on: the toolchain, the text of manifests and
    /// configuration, and the names of the Rust files, from which cargo infers targets.
    pub fn metadata_hash(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        hasher.write_u64(self.toolchain);
        for (path, source) in &self.sources {
            if is_source(path) && !path.ends_with(LOCK_FILE) {
                hasher.write(path.as_os_str().as_encoded_bytes());
                if !is_rust(path) {
                    hasher.write_u64(source.hash);
                }
            }
        }
        hasher.finish()
    }

    /// Hashes the toolchain, and the text of manifests and configuration.
    pub fn settings_hash(&self) -> u64 {
        let is_setting =
            |path: &Path| is_source(path) && !is_rust(path) && !path.ends_with(LOCK_FILE);
        let settings = self
            .sources
            .iter()
            .filter(|(path, _)| is_setting(path) || is_cargo_config(path));
        let hashes: Vec<_> = settings.map(|(path, source)| (path, source.hash)).collect();
        hash_of((self.toolchain, hashes))
    }

    /// Whether every source was last written well before `time`.
    pub(super) fn is_older_than(&self, time: i64) -> bool {
        let mut sources = self.sources.values();
        sources.all(|source| source.stamp.is_settled(time))
    }

    /// Reads a file or its unsaved buffer, unless the file has changed since the snapshot.
    pub fn text(&self, path: &Path) -> Option<String> {
        if let Some(text) = self.unsaved.get(path) {
            return Some(text.to_string());
        }
        let text = read_text(path)?;
        let is_unchanged = match self.file_hash(path) {
            Some(hash) => hash == content_hash(text.as_bytes()),
            None => Stamp::read(path)?.changed <= self.taken_at,
        };
        if is_unchanged { Some(text) } else { None }
    }

    /// Returns the content hash of a source.
    pub fn file_hash(&self, path: &Path) -> Option<u64> {
        self.sources.get(path).map(|source| source.hash)
    }

    /// Returns the content hash of a source, or hashes any other file as it is now.
    pub fn hash_or_read(&self, path: &Path) -> Option<u64> {
        let read = || Some(hash_file(path, regular_file_stamp(path)?));
        self.file_hash(path).or_else(read)
    }

    /// Returns the stamp of a source.
    pub fn stamp(&self, path: &Path) -> Option<Stamp> {
        self.sources.get(path).map(|source| source.stamp)
    }

    /// Returns the change time of a source or of any other file.
    pub fn change_time(&self, file: &Path) -> Option<i64> {
        let stamp = self.stamp(file).or_else(|| self.others.get(file).copied());
        Some(stamp?.changed)
    }

    pub fn contains(&self, file: &Path) -> bool {
        self.sources.contains_key(file) || self.others.contains_key(file)
    }

    /// Whether some run has said that it read the file.
    pub fn is_known_input(&self, file: &Path) -> bool {
        self.inputs.files.contains(file)
    }

    pub fn sources(&self) -> impl Iterator<Item = &Path> {
        self.sources.keys().map(PathBuf::as_path)
    }

    /// Lists cargo's configuration files.
    pub fn cargo_config_files(&self) -> impl Iterator<Item = &Path> {
        let is_config = |file: &&Path| !is_rust(file) && is_cargo_config(file);
        self.sources().filter(is_config)
    }

    pub fn sources_under(&self, dir: &Path) -> impl Iterator<Item = &Path> + use<'_> {
        paths_under(&self.sources, dir.to_owned())
    }

    /// Lists the sources under `dir`, and then the other files.
    pub fn files_under(&self, dir: &Path) -> impl Iterator<Item = &Path> + use<'_> {
        let others = paths_under(&self.others, dir.to_owned());
        self.sources_under(dir).chain(others)
    }
}

/// Finds the source to which `--remap-path-prefix` has given another name. `near` is the directory
/// of the package being compiled, and `line` the number and text of a line that the file must have.
pub fn find_remapped_source(
    name: &Path,
    near: &Path,
    line: Option<(u32, &str)>,
    snapshot: &Snapshot,
) -> Option<PathBuf> {
    let mut candidates: Vec<&Path> = snapshot.sources().collect();
    candidates.retain(|file| file.file_name() == name.file_name());
    candidates.sort_by_key(|file| {
        let from_end = file.iter().rev().zip(name.iter().rev());
        let shared = from_end.take_while(|(a, b)| a == b).count();
        let depth = file.iter().count();
        (Reverse(shared), !file.starts_with(near), depth)
    });
    let has_line = |file: &&Path| {
        line.is_none_or(|(number, text)| {
            let source = read_text(file).unwrap_or_default();
            let mut lines = source.trim_start_matches('\u{feff}').lines();
            lines.nth(number.saturating_sub(1) as usize) == Some(text)
        })
    };
    candidates.into_iter().find(has_line).map(Path::to_owned)
}

fn paths_under<T>(files: &BTreeMap<PathBuf, T>, dir: PathBuf) -> impl Iterator<Item = &Path> {
    let from_dir = files.range(dir.clone()..).map(|(path, _)| path.as_path());
    from_dir.take_while(move |path| path.starts_with(&dir))
}

fn regular_file_stamp(path: &Path) -> Option<Stamp> {
    let metadata = path.metadata().ok().filter(Metadata::is_file)?;
    Some(Stamp::new(path, &metadata))
}

/// Hashes a file's content, or its stamp if the file is too large or cannot be read.
fn hash_file(path: &Path, stamp: Stamp) -> u64 {
    if stamp.length <= MAX_HASHED_BYTES
        && let Some(bytes) = fs::read(path).or_log(format_args!("hash {}", path.display()))
    {
        return content_hash(&bytes);
    }
    content_hash(format!("{stamp:?}").as_bytes())
}

/// Lists the paths, existing or not, at which cargo looks for settings that the walk may not see.
fn possible_config_files(
    workspace: &Workspace,
    dir: &Path,
    packages: &HashSet<&Path>,
) -> Vec<PathBuf> {
    let mut files = vec![workspace.lock_file().to_owned()];
    let mut cargo_dirs = vec![cargo_home()];
    let above: BTreeSet<&Path> = dir.ancestors().chain(workspace.root.ancestors()).collect();
    for dir in above {
        files.extend(CONFIG_FILES.iter().map(|name| dir.join(name)));
        cargo_dirs.push(dir.join(".cargo"));
    }
    // One configuration file may include another.
    for dir in cargo_dirs {
        let paths = dir_entries(&dir).map(|entry| entry.path());
        files.extend(paths.filter(|file| is_cargo_config(file)));
    }
    // A path dependency may inherit from a workspace of its own.
    for package in packages {
        if !package.starts_with(&workspace.root) {
            files.extend(package.ancestors().map(|dir| dir.join(MANIFEST)));
        }
    }
    files
}

/// Hashes the stamps of the files that change when a toolchain is installed, updated or chosen.
fn toolchain_hash() -> u64 {
    let rustup = tool_home("RUSTUP_HOME", ".rustup");
    let mut files = vec![rustup.join("settings.toml")];
    for toolchain in dir_entries(&rustup.join("toolchains")) {
        files.push(toolchain.path().join("lib/rustlib"));
    }
    let path = env::var_os("PATH").unwrap_or_default();
    let rustc = format!("rustc{}", env::consts::EXE_SUFFIX);
    let mut on_path = env::split_paths(&path).map(|dir| dir.join(&rustc));
    files.extend(on_path.find(|rustc| rustc.exists()));
    for name in ["RUSTC", "RUSTC_WRAPPER", "RUSTC_WORKSPACE_WRAPPER"] {
        files.extend(env::var_os(name).map(PathBuf::from));
    }
    hash_of(
        files
            .iter()
            .map(|file| Stamp::read(file))
            .collect::<Vec<_>>(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workspace::paths;

    fn write(root: &Path, file: &str, text: &str) {
        fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
        fs::write(root.join(file), text).unwrap();
    }

    fn scan(root: &Path, inputs: Inputs, earlier: &Snapshot) -> Snapshot {
        let workspace = Workspace::without_members(root.to_owned());
        Snapshot::scan(&workspace, root, &Arc::new(inputs), earlier)
    }

    #[test]
    fn each_comparison_notices_its_own_kind_of_change() {
        for (file, expected) in [
            ("Cargo.toml", "full changes source metadata"),
            ("src/new.rs", "full changes source metadata"),
            ("src/lib.rs", "full changes source"),
            ("Cargo.lock", "full changes source"),
            ("included.txt", "full changes"),
            ("README.md", "full"),
            ("ignored.log", ""),
            ("generated.rs", "full changes source metadata"),
            (".env", "full"),
            ("other/src/lib.rs", ""),
        ] {
            let dir = tempfile::tempdir().unwrap();
            let root = paths::real(dir.path()).unwrap();
            write(&root, ".gitignore", "*.log\ngenerated.rs\n.env");
            for file in [MANIFEST, "src/lib.rs", "included.txt", "other/Cargo.toml"] {
                write(&root, file, "old");
            }
            let mut inputs = Inputs::default();
            inputs.files.insert(root.join("included.txt"));
            let before = scan(&root, inputs.clone(), &Snapshot::default());
            write(&root, file, "edited");
            let after = scan(&root, inputs, &before);

            let comparisons = [
                ("full", after.full_hash() != before.full_hash()),
                ("changes", !after.edits_since(&before).is_empty()),
                ("source", after.source_hash() != before.source_hash()),
                ("metadata", after.metadata_hash() != before.metadata_hash()),
            ];
            let noticed = comparisons.iter().filter(|(_, differs)| *differs);
            let noticed: Vec<&str> = noticed.map(|(name, _)| *name).collect();
            assert_eq!(noticed.join(" "), expected, "{file}");
        }
    }

    #[test]
    fn a_file_that_was_only_touched_counts_on_request() {
        let dir = tempfile::tempdir().unwrap();
        let root = paths::real(dir.path()).unwrap();
        write(&root, "lib.rs", "same");
        let before = scan(&root, Inputs::default(), &Snapshot::default());
        let file = fs::File::options().write(true).open(root.join("lib.rs"));
        let long_ago = SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(1 << 30);
        file.unwrap().set_modified(long_ago).unwrap();
        let after = scan(&root, Inputs::default(), &before);
        assert!(after.edits_since(&before).is_empty());
        assert_eq!(after.writes_since(&before), [root.join("lib.rs")]);
    }
}
