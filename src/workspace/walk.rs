//! Lists the files that a build may read, and reads only the directories that have changed.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::{IncrementalIgnore, WalkBuilder};
use serde::{Deserialize, Serialize};

use super::files::{MANIFEST, Stamp, dir_entries, hash_of, is_ignored_dir, is_source};
use super::metadata::{Workspace, manifest_dir};
use super::paths;
use super::snapshot::Inputs;

const GITIGNORE: &str = ".gitignore";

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
    pub(super) fn is_reused_from(&self, earlier: &DirTree) -> bool {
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
pub(super) struct Walk<'a> {
    workspace: &'a Workspace,
    pub packages: HashSet<&'a Path>,
    watched: &'a BTreeSet<PathBuf>,
    /// Git's ignore rules, for each package that has needed them.
    matchers: HashMap<&'a Path, Option<IncrementalIgnore>>,
    followed_links: HashSet<PathBuf>,
    /// Every file that was found, and the paths at which a new one would matter.
    pub files: Vec<PathBuf>,
}

impl<'a> Walk<'a> {
    pub(super) fn new(workspace: &'a Workspace, inputs: &'a Inputs) -> Walk<'a> {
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
    pub(super) fn run(&mut self, earlier: &DirTree, now: i64) -> DirTree {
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
