//! The state of every file that a check can depend on, so that a change is never missed.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::Metadata;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::files::{
    CONFIG_FILES, MANIFEST, cargo_home, is_cargo_configuration, is_ignored_dir, is_rust, is_source, read_text,
    rustup_home,
};
use super::git;
use super::metadata::{Workspace, dir_of};
use super::paths;
use super::stamp::{Stamp, content_hash, nanos};
use crate::log::OrLog;

/// Past this many other files than sources, they are left out and no result is kept.
const MAX_OTHER_FILES: usize = 20_000;
/// Larger files are told apart by their stamps.
const MAX_HASHED_BYTES: u64 = 32 << 20;
/// Two writes closer than this can leave the same stamp on a coarse file system.
const STAMP_GRAIN: i64 = 2_000_000_000;

/// What runs have shown a workspace to depend on, beyond what its manifests say.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Inputs {
    /// Folders of path dependencies.
    pub packages: BTreeSet<PathBuf>,
    /// Files that were included, or that a build script watches.
    pub files: BTreeSet<PathBuf>,
}

/// An editor's text for each of some files.
pub type Unsaved = BTreeMap<PathBuf, Arc<str>>;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Source {
    stamp: Stamp,
    hash: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// Rust files, manifests, configuration and known inputs.
    sources: BTreeMap<PathBuf, Source>,
    /// Whatever else a build script or a macro might read, the toolchain and git's state.
    others: BTreeMap<PathBuf, Stamp>,
    /// The folders that were looked through.
    pub folders: BTreeSet<PathBuf>,
    /// These stand in for their files.
    unsaved: Unsaved,
    taken: i64,
}

impl Snapshot {
    /// Knows no file, and vouches for any that is not written from now on.
    pub fn empty() -> Snapshot {
        Snapshot { taken: nanos(SystemTime::now()), ..Snapshot::default() }
    }

    /// `earlier` spares reading the files whose stamps are unchanged.
    pub fn take(workspace: &Workspace, dir: &Path, inputs: &Inputs, earlier: &Snapshot) -> Snapshot {
        let mut snapshot = Snapshot::empty();
        let dependencies = workspace.packages.iter().flat_map(|package| &package.dependencies);
        let mut packages: HashSet<&Path> = dependencies.filter_map(|d| Some(d.path.as_ref()?.as_std_path())).collect();
        packages.extend(workspace.packages.iter().map(dir_of));
        packages.extend(inputs.packages.iter().map(PathBuf::as_path));
        packages.insert(&workspace.root);

        let mut pending: Vec<PathBuf> = packages.iter().map(|dir| dir.to_path_buf()).collect();
        let mut links = HashSet::new();
        while let Some(folder) = pending.pop() {
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                let path = entry.path();
                let Ok(kind) = entry.file_type() else { continue };
                let is_folder = if kind.is_symlink() { path.is_dir() } else { kind.is_dir() };
                if !is_folder {
                    snapshot.add(path, inputs, earlier);
                    continue;
                }
                if packages.contains(&*path) || workspace.is_output(&path) || is_ignored_dir(&path) {
                    continue;
                }
                if workspace.rejection.is_none() && path.join(MANIFEST).exists() {
                    // Not ours, but a glob in `members` may be about to take it in.
                    snapshot.add(path.join(MANIFEST), inputs, earlier);
                } else if !kind.is_symlink() || is_new_source_link(&path, workspace, &mut links) {
                    pending.push(path);
                }
            }
            snapshot.folders.insert(folder);
        }

        let above: BTreeSet<&Path> = dir.ancestors().chain(workspace.root.ancestors()).collect();
        let mut settings: Vec<PathBuf> =
            above.iter().flat_map(|dir| CONFIG_FILES.iter().map(|name| dir.join(name))).collect();
        // One configuration may include another.
        for folder in above.iter().map(|dir| dir.join(".cargo")).chain([cargo_home()]) {
            let files = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
            settings.extend(files.filter(|file| is_cargo_configuration(file)));
        }
        // A path dependency may inherit from a workspace of its own.
        let outside = packages.iter().filter(|dir| !dir.starts_with(&workspace.root));
        settings.extend(outside.flat_map(|dir| dir.ancestors()).map(|dir| dir.join(MANIFEST)));
        for path in settings.into_iter().chain(inputs.files.iter().cloned()) {
            if !snapshot.sources.contains_key(&path) {
                snapshot.add_source(path, earlier);
            }
        }
        for path in toolchain_files().chain(workspace.repository.iter().flat_map(|top| git::state_files(top))) {
            snapshot.others.extend(Stamp::of(&path).map(|stamp| (path, stamp)));
        }
        snapshot
    }

    pub fn with_unsaved(&self, unsaved: Unsaved) -> Snapshot {
        let mut snapshot = self.clone();
        for (path, text) in &unsaved {
            snapshot.sources.entry(path.clone()).and_modify(|source| source.hash = content_hash(text.as_bytes()));
        }
        Snapshot { unsaved, ..snapshot }
    }

    fn add(&mut self, path: PathBuf, inputs: &Inputs, earlier: &Snapshot) {
        if is_source(&path) || inputs.files.contains(&path) {
            self.add_source(path, earlier);
        } else if self.others.len() < MAX_OTHER_FILES {
            self.others.extend(Stamp::of(&path).map(|stamp| (path, stamp)));
        }
    }

    fn add_source(&mut self, path: PathBuf, earlier: &Snapshot) {
        let Some(metadata) = path.metadata().ok().filter(Metadata::is_file) else { return };
        let stamp = Stamp::new(&path, &metadata);
        let known = earlier.sources.get(&path).filter(|known| known.stamp == stamp && is_settled(stamp, earlier.taken));
        let hash = known.map_or_else(|| hash_file(&path, stamp), |known| known.hash);
        self.sources.insert(path, Source { stamp, hash });
    }

    pub fn hash(&self, path: &Path) -> Option<u64> {
        self.sources.get(path).map(|source| source.hash)
    }

    pub fn stamp(&self, path: &Path) -> Option<Stamp> {
        self.sources.get(path).map(|source| source.stamp)
    }

    /// Like [`Snapshot::hash`], asking the disk about a file that is not in the snapshot.
    pub fn hash_or_read(&self, path: &Path) -> Option<u64> {
        self.hash(path)
            .or_else(|| Some(hash_file(path, Stamp::new(path, &path.metadata().ok().filter(Metadata::is_file)?))))
    }

    /// The file's text, unless it has changed since the snapshot.
    pub fn text(&self, path: &Path) -> Option<String> {
        if let Some(text) = self.unsaved.get(path) {
            return Some(text.to_string());
        }
        let text = read_text(path)?;
        match self.hash(path) {
            Some(hash) => (hash == content_hash(text.as_bytes())).then_some(text),
            None => (Stamp::of(path)?.changed <= self.taken).then_some(text),
        }
    }

    pub fn sources(&self) -> impl Iterator<Item = &Path> {
        self.sources.keys().map(PathBuf::as_path)
    }

    pub fn configurations(&self) -> impl Iterator<Item = &Path> {
        self.sources().filter(|file| !is_rust(file) && is_cargo_configuration(file))
    }

    /// Every file under `dir`.
    pub fn files_under<'a>(&'a self, dir: &'a Path) -> impl Iterator<Item = &'a Path> {
        let sources =
            self.sources.range(dir.to_owned()..).map(|(path, _)| path).take_while(move |path| path.starts_with(dir));
        let others =
            self.others.range(dir.to_owned()..).map(|(path, _)| path).take_while(move |path| path.starts_with(dir));
        sources.chain(others).map(PathBuf::as_path)
    }

    /// Whether every source was written well before `time`.
    pub fn is_older_than(&self, time: i64) -> bool {
        self.sources.values().all(|source| is_settled(source.stamp, time))
    }

    pub fn last_source_change(&self) -> i64 {
        self.sources.values().map(|source| source.stamp.changed).max().unwrap_or(0)
    }

    /// The sources whose content differs, or with `even_rewritten` those that were written at all.
    /// A file that only became known in between counts if it was written in between.
    pub fn changes_since(&self, earlier: &Snapshot, even_rewritten: bool) -> Vec<PathBuf> {
        let differs = |path: &Path, now: &Source| match earlier.sources.get(path) {
            Some(then) => then.hash != now.hash || (even_rewritten && then.stamp != now.stamp),
            None => match earlier.others.get(path) {
                Some(then) => *then != now.stamp,
                None => now.stamp.changed >= earlier.taken || (is_source(path) && earlier.looked_at(path)),
            },
        };
        let changed = self.sources.iter().filter(|(path, now)| differs(path, now)).map(|(path, _)| path);
        let removed = earlier.sources.keys().filter(|path| !self.sources.contains_key(*path) && !path.exists());
        changed.chain(removed).cloned().collect()
    }

    fn looked_at(&self, path: &Path) -> bool {
        path.parent().is_some_and(|folder| self.folders.contains(folder))
    }

    /// Whether nothing at all differs, so that cargo would say the same again.
    pub fn is_identical(&self, other: &Snapshot) -> bool {
        self.sources == other.sources && self.others == other.others && self.others.len() < MAX_OTHER_FILES
    }

    /// Whether the files that are not known as sources stayed as they were.
    pub fn has_others_of(&self, earlier: &Snapshot) -> bool {
        let same = |(path, stamp): (&PathBuf, &Stamp)| {
            earlier.others.get(path).map_or(stamp.changed < earlier.taken, |then| then == stamp)
        };
        self.others.iter().all(same)
            && earlier.others.keys().all(|path| self.others.contains_key(path) || self.sources.contains_key(path))
    }

    /// Changes whenever `cargo metadata` could: with the manifests, or with the set of Rust files.
    pub fn shape(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        for (path, source) in self.sources.iter().filter(|(path, _)| is_source(path) && !path.ends_with("Cargo.lock")) {
            hasher.write(path.as_os_str().as_encoded_bytes());
            if !is_rust(path) {
                hasher.write_u64(source.hash);
            }
        }
        hasher.finish()
    }
}

/// Whether a later write was bound to leave another stamp.
fn is_settled(stamp: Stamp, seen: i64) -> bool {
    const FINE_GRAIN: i64 = 20_000_000;
    let is_coarse = stamp.changed % 1_000_000 == 0;
    stamp.changed.saturating_add(if is_coarse { STAMP_GRAIN } else { FINE_GRAIN }) < seen
}

fn hash_file(path: &Path, stamp: Stamp) -> u64 {
    if stamp.length <= MAX_HASHED_BYTES
        && let Some(bytes) = std::fs::read(path).or_log(format_args!("hash {}", path.display()))
    {
        return content_hash(&bytes);
    }
    content_hash(format!("{stamp:?}").as_bytes())
}

/// Follows a link to a folder once, and only inside `src`: other links lead to build outputs.
fn is_new_source_link(link: &Path, workspace: &Workspace, followed: &mut HashSet<PathBuf>) -> bool {
    let is_in_src = link.strip_prefix(&workspace.root).is_ok_and(|inside| inside.iter().any(|name| name == "src"));
    match paths::real(link) {
        Ok(target) if is_in_src && !link.starts_with(&target) => followed.insert(target),
        _ => false,
    }
}

fn toolchain_files() -> impl Iterator<Item = PathBuf> {
    let rustup = rustup_home();
    let toolchains = rustup.join("toolchains").read_dir().into_iter().flatten().flatten();
    let on_path: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let rustc = on_path.into_iter().map(|dir| dir.join("rustc")).find(|rustc| rustc.exists());
    toolchains.map(|toolchain| toolchain.path().join("lib/rustlib")).chain([rustup.join("settings.toml")]).chain(rustc)
}
