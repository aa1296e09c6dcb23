//! Finds and hashes the files that a unit depends on, including those that cargo overlooks.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::ledger::{OtherFile, UnitRecord};
use super::units::{Unit, UnitKind};
use crate::checkers::cargo::Build;
use crate::log::OrLog;
use crate::syntax::included_paths;
use crate::workspace::{
    LOCK_FILE, Stamp, WorkspaceState, hash_of, is_rust, manifest_dir, paths, read_text,
};

/// How much of each product is hashed. A library's metadata has its sources' hash near its start.
const PRODUCT_BYTES: u64 = 4_096;

/// Lists the files whose content decides a unit's result, except those that a build generates.
pub fn source_files(unit: &Unit, state: &WorkspaceState) -> BTreeSet<PathBuf> {
    let snapshot = &state.snapshot;
    let mut files = BTreeSet::new();
    if let Some(inputs) = &unit.inputs {
        for input in inputs {
            files.insert(input.clone());
            if snapshot.dirs.contains(input) {
                files.extend(snapshot.files_under(input).map(Path::to_owned));
            }
            // `m.rs` and `m/mod.rs` together are an error, but cargo watches only the one it knows.
            let rival = match input.parent() {
                Some(module) if input.ends_with("mod.rs") => module.with_extension("rs"),
                _ => input.with_extension("").join("mod.rs"),
            };
            if snapshot.file_hash(&rival).is_some() {
                files.insert(rival);
            }
        }
        if unit.is_clippy {
            files.extend(clippy_configs(unit));
        }
    } else {
        let sources = package_files(unit, state).filter(|file| is_rust(file));
        files.extend(sources.map(Path::to_owned));
        if unit.kind == UnitKind::Documentation {
            add_included_files(&mut files, unit, state);
        }
    }
    files.retain(|file| !state.workspace.is_build_output(file));
    files
}

/// Lists the configuration files that clippy may read. Cargo does not notice a new one:
/// <https://github.com/rust-lang/rust-clippy/issues/9928>.
fn clippy_configs(unit: &Unit) -> Vec<PathBuf> {
    let start = std::env::var_os("CLIPPY_CONF_DIR").map_or(unit.package_dir.clone(), PathBuf::from);
    let configs_in = |dir: &Path| ["clippy.toml", ".clippy.toml"].map(|name| dir.join(name));
    let configs = start.ancestors().flat_map(configs_in);
    configs.filter(|config| config.is_file()).collect()
}

/// Adds what `files` include. Rustdoc writes no list of what it read, and cargo looks only at the
/// package's directory: <https://github.com/rust-lang/cargo/issues/12266>.
fn add_included_files(files: &mut BTreeSet<PathBuf>, unit: &Unit, state: &WorkspaceState) {
    let member = state.workspace.member_in(&unit.package_dir);
    let variable = |name: &str| match name {
        "CARGO_MANIFEST_DIR" => Some(paths::slashed(&unit.package_dir)),
        "CARGO_PKG_README" => Some(member?.readme.as_ref()?.to_string()),
        _ => std::env::var(name).ok(),
    };
    let mut pending: Vec<PathBuf> = files.iter().cloned().collect();
    while let Some(file) = pending.pop() {
        for included in included_paths(&read_text(&file).unwrap_or_default(), &variable) {
            let included = paths::normalize(&file.with_file_name(included));
            let is_new = files.insert(included.clone());
            if is_new && is_rust(&included) {
                pending.push(included);
            }
        }
    }
}

/// Lists the files of a unit's package, without those of the members inside its directory.
fn package_files<'a>(unit: &'a Unit, state: &'a WorkspaceState) -> impl Iterator<Item = &'a Path> {
    let is_in_inner_member = |file: &Path| {
        let member = state.workspace.member_containing(file).map(manifest_dir);
        member.is_some_and(|dir| dir.starts_with(&unit.package_dir) && dir != unit.package_dir)
    };
    let files = state.snapshot.files_under(&unit.package_dir);
    files.filter(move |file| !is_in_inner_member(file) && !file.iter().any(|part| part == ".git"))
}

/// Hashes the paths and contents of a unit's sources.
pub fn hash_sources(unit: &Unit, sources: &BTreeSet<PathBuf>, state: &WorkspaceState) -> u64 {
    let mut hasher = DefaultHasher::new();
    unit.package_dir.hash(&mut hasher);
    for file in sources {
        (file, state.snapshot.hash_or_read(file)).hash(&mut hasher);
    }
    hasher.finish()
}

/// Hashes the start and the length of each file that a unit wrote.
pub fn hash_products(unit: &Unit) -> u64 {
    let mut hasher = DefaultHasher::new();
    for file in unit.products.iter().filter(|file| file.is_file()) {
        let mut start = Vec::new();
        File::open(file)
            .and_then(|file| file.take(PRODUCT_BYTES).read_to_end(&mut start))
            .or_log("read a product");
        (start, Stamp::read(file).map(|stamp| stamp.length)).hash(&mut hasher);
    }
    hasher.finish()
}

/// Computes [`UnitRecord::other_files`], with the hashes of `known` for the unchanged files.
pub fn hash_other_files(
    unit: &Unit,
    known: Option<&UnitRecord>,
    state: &WorkspaceState,
) -> BTreeMap<PathBuf, OtherFile> {
    let mut others = BTreeMap::new();
    if unit.inputs.is_some() {
        return others;
    }
    for path in package_files(unit, state).filter(|it| !is_rust(it) && !it.ends_with(LOCK_FILE)) {
        let Some(Stamp { changed, .. }) = Stamp::read(path) else {
            continue;
        };
        let hash = match known.and_then(|known| known.other_files.get(path)) {
            Some(old) if old.changed == changed => old.hash,
            _ => state.snapshot.hash_or_read(path),
        };
        others.insert(path.to_owned(), OtherFile { changed, hash });
    }
    others
}

/// Finds the files that a proc macro may have read. A macro has no stable way to tell cargo
/// (<https://github.com/rust-lang/rust/issues/99515>), so every file of a package that uses one
/// counts, unless some unit has declared it.
pub struct UndeclaredFiles<'a> {
    build: Build<'a>,
    /// The files and directories that a unit of this build has named, and the members' root files.
    declared: HashSet<&'a Path>,
    /// The results of [`Self::summary`], by the package's directory and the paths outside it.
    summaries: HashMap<(&'a Path, BTreeSet<PathBuf>), FilesSummary>,
    macro_users: OnceCell<Option<HashSet<String>>>,
}

/// The state of one package's undeclared files.
#[derive(Clone, Copy)]
pub struct FilesSummary {
    /// A hash of their paths, which shows when one is removed or moved.
    pub listing: u64,
    pub last_change: i64,
}

impl<'a> UndeclaredFiles<'a> {
    pub fn new(build: Build<'a>, units: &'a [Unit]) -> UndeclaredFiles<'a> {
        let inputs = units.iter().flat_map(Unit::listed_inputs);
        let targets = build.workspace.members.iter().flat_map(|it| &it.targets);
        let roots = targets.map(|target| target.src_path.as_std_path());
        UndeclaredFiles {
            build,
            declared: inputs.chain(roots).collect(),
            summaries: HashMap::new(),
            macro_users: OnceCell::new(),
        }
    }

    /// Lists what a unit's macros may read outside its package: each `.env` up to the workspace's
    /// root, and what its code names, as in `migrate!("../migrations")` or
    /// `include_dir!("$CARGO_MANIFEST_DIR/../assets")`.
    pub fn outside_package(&self, unit: &Unit) -> BTreeSet<PathBuf> {
        let snapshot = &self.build.state.snapshot;
        let parents = unit.package_dir.ancestors().skip(1);
        let parents = parents.take_while(|dir| dir.starts_with(&self.build.workspace.root));
        let mut outside: BTreeSet<PathBuf> = parents.map(|dir| dir.join(".env")).collect();
        let sources = unit.listed_inputs().filter(|file| is_rust(file));
        for text in sources.filter_map(read_text) {
            for start in memchr::memmem::find_iter(text.as_bytes(), "../") {
                let before = &text[..start];
                if !before.ends_with(['"', '/']) || before.ends_with("../") {
                    continue;
                }
                let literal = text[start..].split(['"', '\n']).next().unwrap_or_default();
                let path = paths::normalize(&unit.package_dir.join(literal));
                let exists = snapshot.contains(&path) || snapshot.dirs.contains(&path);
                if exists && !unit.package_dir.starts_with(&path) {
                    outside.insert(path);
                }
            }
        }
        outside
    }

    /// Sums up the undeclared files in a unit's package and under the `outside` paths.
    pub fn summary(&mut self, unit: &'a Unit, outside: &BTreeSet<PathBuf>) -> FilesSummary {
        let key = (unit.package_dir.as_path(), outside.clone());
        if let Some(summary) = self.summaries.get(&key) {
            return *summary;
        }
        let snapshot = &self.build.state.snapshot;
        let mut failed = self.build.artifacts.failed.iter();
        let has_failed = failed.any(|failed| failed.manifest.parent() == Some(&unit.package_dir));
        let mut files: Vec<&Path> = package_files(unit, self.build.state).collect();
        files.extend(outside.iter().flat_map(|path| snapshot.files_under(path)));
        files.retain(|file| {
            // A unit that fails has not declared its modules.
            let may_be_module = has_failed && is_rust(file);
            !snapshot.is_known_input(file) && !file.ends_with(LOCK_FILE) && !may_be_module
        });
        files.retain(|file| !file.ancestors().any(|path| self.declared.contains(path)));
        let changes = files.iter().filter_map(|it| snapshot.change_time(it));
        let last_change = changes.max().unwrap_or(0);
        // Which Rust files are modules depends on the targets of the run, and the listing must not.
        files.retain(|file| !is_rust(file));
        files.sort_unstable();
        *self.summaries.entry(key).or_insert(FilesSummary {
            listing: hash_of(files),
            last_change,
        })
    }

    /// Whether the unit's package may use a proc macro, directly or through a library.
    pub fn uses_proc_macro(&self, unit: &Unit) -> bool {
        match self.macro_users.get_or_init(|| macro_users(self.build)) {
            Some(users) => users.contains(&unit.package),
            None => true,
        }
    }
}

/// Names the packages that are or depend on a proc macro, taking all versions of a package as one.
/// Returns `None` if the lock file cannot be read.
fn macro_users(build: Build) -> Option<HashSet<String>> {
    let packages = build.workspace.locked_packages()?;
    let mut dependents: HashMap<&str, Vec<&String>> = HashMap::new();
    for package in &packages {
        for name in package.dependency_names() {
            dependents.entry(name).or_default().push(&package.name);
        }
    }
    let mut users = HashSet::new();
    let mut pending = Vec::from_iter(&build.artifacts.proc_macros);
    while let Some(name) = pending.pop() {
        users.insert(name.clone());
        pending.extend(dependents.remove(name.as_str()).unwrap_or_default());
    }
    Some(users)
}
