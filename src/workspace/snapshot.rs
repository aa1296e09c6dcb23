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
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::env;
use std::fs::{self, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use ignore::{IncrementalIgnore, WalkBuilder};
use serde::{Deserialize, Serialize};

use super::files::{
    CONFIG_FILES, LOCK_FILE, MANIFEST, Stamp, cargo_home, content_hash, dir_entries, hash_of,
    is_cargo_config, is_ignored_dir, is_rust, is_source, read_text, tool_home, unix_nanos,
};
use super::metadata::{Workspace, manifest_dir};
use super::paths;
use crate::log::OrLog;

/// Past this many files that are no sources, the rest are left out and no result is reused.
const MAX_OTHER_FILES: usize = 20_000;
/// Larger files are told apart by their stamps.
const MAX_HASHED_BYTES: u64 = 32 << 20;
const GITIGNORE: &str = ".gitignore";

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

/// The listing of each scanned directory, without what git ignores.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DirTree(BTreeMap<PathBuf, Arc<DirListing>>);

impl DirTree {
    pub fn contains(&self, dir: &Path) -> bool {
        self.0.contains_key(dir)
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.keys().map(PathBuf::as_path)
    }

    /// Whether it has the very listings of `earlier`, so that no directory was read for it.
    fn is_reused_from(&self, earlier: &DirTree) -> bool {
        let mut pairs = self.0.values().zip(earlier.0.values());
        self.0.len() == earlier.0.len() && pairs.all(|(now, then)| Arc::ptr_eq(now, then))
    }
}

/// The names in one directory. They are reused while `stamp` and `rules` stay the same.
#[derive(Debug, Default, Serialize, Deserialize)]
struct DirListing {
    /// `None` if it was so recent that a later write might not change it.
    stamp: Option<Stamp>,
    /// A hash of all that decides what is ignored here.
    rules: u64,
    files: Vec<PathBuf>,
    subdirs: Vec<Subdir>,
    ignored_subdirs: Vec<PathBuf>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Subdir {
    name: PathBuf,
    is_link: bool,
}

/// One pass through the local packages, and the directories that build scripts watch.
struct Walk<'a> {
    workspace: &'a Workspace,
    packages: HashSet<&'a Path>,
    watched: &'a BTreeSet<PathBuf>,
    /// Git's ignore rules, for each package that has needed them.
    matchers: HashMap<&'a Path, Option<IncrementalIgnore>>,
    followed_links: HashSet<PathBuf>,
    /// Every file that was found, and the paths at which a new one would matter.
    files: Vec<PathBuf>,
}

impl<'a> Walk<'a> {
    fn new(workspace: &'a Workspace, inputs: &'a Inputs) -> Walk<'a> {
        let mut packages = HashSet::from([workspace.root.as_path()]);
        packages.extend(inputs.packages.iter().map(PathBuf::as_path));
        for member in &workspace.members {
            packages.insert(manifest_dir(member));
            for dependency in &member.dependencies {
                packages.extend(dependency.path.as_ref().map(|dir| dir.as_std_path()));
            }
        }
        Walk {
            workspace,
            packages,
            watched: &inputs.dirs,
            matchers: HashMap::new(),
            followed_links: HashSet::new(),
            files: Vec::new(),
        }
    }

    /// Lists all directories, and fills `files`. Reuses those listings of `earlier` that hold.
    fn run(&mut self, earlier: &DirTree, now: i64) -> DirTree {
        let mut roots = self.packages.clone();
        roots.extend(self.watched.iter().map(PathBuf::as_path));
        let mut pending = self.with_inherited_rules(&roots);
        let mut tree = DirTree::default();
        while let Some((dir, inherited_rules)) = pending.pop() {
            let stamp = Stamp::read(&dir).filter(|stamp| stamp.is_settled(now));
            let is_unchanged = |old: &&Arc<DirListing>| stamp.is_some() && old.stamp == stamp;
            let unchanged = earlier.0.get(&dir).filter(is_unchanged);
            let own_rules = match unchanged {
                Some(old) if !old.files.iter().any(|name| name == GITIGNORE) => None,
                _ => Stamp::read(&dir.join(GITIGNORE)),
            };
            let rules = hash_of((inherited_rules, own_rules));
            let listing = if let Some(old) = unchanged.filter(|old| old.rules == rules) {
                old.clone()
            } else if roots.contains(&*dir) {
                self.read(&dir, stamp, rules)
            } else if is_ignored_dir(&dir) {
                continue;
            } else if self.workspace.manifest_error.is_none() && dir.join(MANIFEST).exists() {
                // It is another package's, but a glob in `members` may be about to take it in.
                self.files.push(dir.join(MANIFEST));
                continue;
            } else {
                self.read(&dir, stamp, rules)
            };
            let files = listing.files.iter().map(|name| dir.join(name));
            self.files.extend(files);
            for name in &listing.ignored_subdirs {
                // It may become a member or a target.
                self.files.push(dir.join(name).join(MANIFEST));
                self.files.push(dir.join(name).join("main.rs"));
            }
            for subdir in &listing.subdirs {
                let path = dir.join(&subdir.name);
                if roots.contains(&*path) || self.workspace.is_build_output(&path) {
                    continue;
                }
                if subdir.is_link {
                    let Some(target) = self.source_link_target(&path) else {
                        continue;
                    };
                    if !self.followed_links.insert(target) {
                        continue;
                    }
                }
                pending.push((path, rules));
            }
            tree.0.insert(dir, listing);
        }
        tree
    }

    /// Pairs each root with a hash of all that decides, from outside it, what is ignored in it.
    fn with_inherited_rules(&self, roots: &HashSet<&Path>) -> Vec<(PathBuf, u64)> {
        let repository = self.workspace.git_root.as_ref();
        let excludes = repository.and_then(|repo| Stamp::read(&repo.join(".git/info/exclude")));
        let has_metadata = self.workspace.manifest_error.is_none();
        let global_rules = hash_of((excludes, roots.len(), self.watched, has_metadata));
        let mut gitignores = HashMap::new();
        let mut pairs = Vec::new();
        for root in roots {
            let mut hasher = DefaultHasher::new();
            hasher.write_u64(global_rules);
            for dir in root.ancestors().skip(1) {
                let read = || Stamp::read(&dir.join(GITIGNORE));
                gitignores.entry(dir).or_insert_with(read).hash(&mut hasher);
            }
            pairs.push((root.to_path_buf(), hasher.finish()));
        }
        pairs
    }

    fn read(&mut self, dir: &Path, stamp: Option<Stamp>, rules: u64) -> Arc<DirListing> {
        let is_watched = self.watched.iter().any(|watched| dir.starts_with(watched));
        let mut ancestors = dir.ancestors();
        let package = ancestors.find_map(|dir| self.packages.get(dir).copied());
        let mut listing = DirListing {
            stamp,
            rules,
            ..DirListing::default()
        };
        for entry in dir_entries(dir) {
            let Ok(kind) = entry.file_type() else {
                continue;
            };
            let path = entry.path();
            let name = PathBuf::from(entry.file_name());
            let is_link = kind.is_symlink();
            let is_dir = kind.is_dir() || (is_link && path.is_dir());
            let is_ignored = match package {
                Some(package) if !is_watched => self.is_ignored(&path, is_dir, package),
                _ => false,
            };
            match (is_dir, is_ignored) {
                (true, true) => listing.ignored_subdirs.push(name),
                (true, false) => listing.subdirs.push(Subdir { name, is_link }),
                (false, true) => {}
                (false, false) => listing.files.push(name),
            }
        }
        Arc::new(listing)
    }

    /// Whether git ignores the path, and it is none that a build is likely to read all the same.
    fn is_ignored(&mut self, path: &Path, is_dir: bool, package: &'a Path) -> bool {
        const TARGET_DIRS: &[&str] = &["tests", "examples", "benches"];
        let Ok(relative) = path.strip_prefix(package) else {
            return false;
        };
        let is_exempt = if is_dir {
            // Cargo finds targets and packages whatever git thinks of them.
            relative.starts_with("src")
                || TARGET_DIRS.iter().any(|name| relative == Path::new(name))
                || self.workspace.is_build_output(path)
                || path.ends_with(".git")
                || self.packages.iter().any(|other| other.starts_with(path))
        } else {
            // Macros read their settings from `.env` files, which git usually ignores.
            is_source(path)
                || path.ends_with(GITIGNORE)
                || relative.to_string_lossy().starts_with(".env")
        };
        if is_exempt {
            return false;
        }
        let build = || ignore_matcher(package, self.workspace);
        match self.matchers.entry(package).or_insert_with(build) {
            Some(matcher) => matcher.matched(relative, is_dir).is_ignore(),
            None => false,
        }
    }

    /// Resolves a link to a directory, if it is inside `src` and does not lead to a directory above
    /// it. Other links usually lead to build outputs.
    fn source_link_target(&self, link: &Path) -> Option<PathBuf> {
        let relative = link.strip_prefix(&self.workspace.root).ok()?;
        if !relative.iter().any(|name| name == "src") {
            return None;
        }
        let target = paths::real(link).ok();
        target.filter(|target| !link.starts_with(target))
    }
}

fn ignore_matcher(package: &Path, workspace: &Workspace) -> Option<IncrementalIgnore> {
    let mut builder = WalkBuilder::new(package);
    builder.standard_filters(false).parents(true);
    builder.git_ignore(true).git_exclude(true);
    // In a repository, the rules above its root do not count.
    builder.require_git(workspace.git_root.is_some());
    builder.build_matchers().pop()
}

#[cfg(test)]
mod tests {
    use super::*;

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
            write(&root, GITIGNORE, "*.log\ngenerated.rs\n.env");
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
