//! What test runs have shown of each target: the files that it read, the names of its tests, and
//! whether it failed. A list of names holds only while nothing has changed that could add one.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use cargo_metadata::DependencyKind;
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use super::TargetSet;
use crate::checkers::cargo::{Artifacts, ReadByUnit, UnitRole};
use crate::checkers::interface::Step;
use crate::checkers::test_runner::libtest::list_tests;
use crate::checkers::test_runner::tally::SuiteKey;
use crate::diagnostic::{BUILT_EXAMPLE, DOCTESTS, TargetName};
use crate::options::{CargoArgs, trailing};
use crate::syntax::TestOutline;
use crate::tasks::{blocking, cores, lock};
use crate::workspace::manifest::Manifest;
use crate::workspace::{
    CacheEntry, CacheKind, Package, Target, TargetKind, WorkspaceState, build_env_hash,
    full_env_hash, hash_of, is_rust, is_source, manifest_dir, paths, read_text,
};

/// A test with one of these may run a program that cargo builds only for another target.
const PROGRAM_WORDS: [&str; 5] = [
    "current_exe",
    "cargo_bin",
    "CARGO_TARGET",
    "target/",
    "\"target\"",
];

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    /// By the root file of the target.
    units: BTreeMap<(PathBuf, UnitRole), StoredUnit>,
    lists: BTreeMap<TargetName, NameList>,
}

#[derive(Serialize, Deserialize)]
struct StoredUnit {
    files: Vec<PathBuf>,
    /// The outlines of those files. With others, it may read other files.
    outline: Option<u64>,
}

#[derive(Serialize, Deserialize)]
struct NameList {
    /// See [`TestIndex::list_key`].
    key: u64,
    names: Vec<String>,
}

/// What one command has shown.
pub struct Witnessed<'a> {
    pub args: &'a CargoArgs,
    /// The targets that it asked for.
    pub targets: &'a TargetSet,
    pub artifacts: &'a Artifacts,
    pub units: &'a [ReadByUnit],
    pub failed: &'a BTreeSet<SuiteKey>,
    /// The names of the doctests that ran to their end, by the root file of their library.
    pub doctests: &'a BTreeMap<String, Vec<String>>,
    /// Whether everything was built, and no test was stopped.
    pub is_complete: bool,
}

/// The index of one set of flags, held against the files as they are.
pub struct TestIndex<'a> {
    state: &'a WorkspaceState,
    entry: CacheEntry,
    /// The targets that failed last time, under any flags.
    failed_entry: CacheEntry,
    stored: Stored,
    outlines: Mutex<HashMap<PathBuf, Option<TestOutline>>>,
    shared_key: OnceLock<Option<u64>>,
}

impl<'a> TestIndex<'a> {
    /// `whole` are the flags of the step before it was split into stages.
    pub fn load(step: &Step, whole: &CargoArgs, state: &'a WorkspaceState) -> TestIndex<'a> {
        let workspace = &state.workspace;
        let packages = (&whole.packages, &whole.exclude, whole.workspace);
        let settings: Vec<_> = state.snapshot.cargo_config_files().collect();
        // Under resolver 1, feature flags are for the package in the current directory.
        let current = if whole.cfg_flags().is_empty() {
            None
        } else {
            workspace.member_containing(&step.dir).map(manifest_dir)
        };
        let flags = (whole.cfg_flags(), whole.passthrough.global_args(), current);
        let key = hash_of((&workspace.root, packages, flags, settings, build_env_hash()));
        let store = workspace.store();
        let entry = store.entry(CacheKind::Tests, key);
        TestIndex {
            state,
            stored: entry.load().unwrap_or_default(),
            entry,
            failed_entry: store.entry(CacheKind::Tests, hash_of(&workspace.root)),
            outlines: Mutex::default(),
            shared_key: OnceLock::new(),
        }
    }

    pub fn failed(&self) -> TargetSet {
        self.failed_entry.load().unwrap_or_default()
    }

    /// Whether a target may have a test that one of the names selects. Lines move, so the digits in
    /// a doctest's name do not count. Rustdoc splits a name at its spaces.
    pub fn may_have_test(&self, target: &TargetName, filters: &[&str]) -> bool {
        if target.kind == BUILT_EXAMPLE {
            return false;
        }
        let list = self.stored.lists.get(target);
        let Some(list) = list.filter(|list| Some(list.key) == self.list_key(target)) else {
            return true;
        };
        let matches = |name: &str, filter: &str| {
            if target.kind != DOCTESTS {
                return name.contains(filter);
            }
            let without_digits = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
            let name = without_digits(name);
            filter
                .split(' ')
                .any(|part| name.contains(&without_digits(part)))
        };
        let mut names = list.names.iter();
        names.any(|name| filters.iter().any(|filter| matches(name, filter)))
    }

    /// Whether one of the `wanted` targets may run a binary or an example that is built only with
    /// `all`. Cargo builds a package's binaries for its own integration tests.
    pub fn needs_other_programs(&self, wanted: &TargetSet, all: &TargetSet) -> bool {
        wanted.iter().any(|target| {
            let is_built =
                |member: &Package| target.kind == "test" && *member.name == target.package;
            let mut members = self.state.workspace.members.iter();
            let has_others = all.iter().any(|other| other.kind == BUILT_EXAMPLE)
                || members.any(|it| !is_built(it) && it.targets.iter().any(Target::is_bin));
            has_others && self.may_run_programs(target)
        })
    }

    /// Whether a target's code looks for programs in the target directory.
    pub fn may_run_programs(&self, name: &TargetName) -> bool {
        let Some((package, _)) = self.find(name) else {
            return true;
        };
        let has_word = |file: &Path| {
            let text = read_text(file).unwrap_or_default();
            is_rust(file) && PROGRAM_WORDS.iter().any(|word| text.contains(word))
        };
        match self.files_of(name) {
            Some(files) => files.iter().any(|file| has_word(file)),
            None => self
                .state
                .snapshot
                .sources_under(manifest_dir(package))
                .any(has_word),
        }
    }

    /// Returns the files that a target reads, if they are known.
    pub fn files_of(&self, name: &TargetName) -> Option<&[PathBuf]> {
        let role = match &*name.kind {
            DOCTESTS | BUILT_EXAMPLE => UnitRole::Plain,
            _ => UnitRole::Tests,
        };
        self.files_of_unit(self.find(name)?.1, role)
    }

    pub fn files_of_unit(&self, target: &Target, role: UnitRole) -> Option<&[PathBuf]> {
        let unit = self
            .stored
            .units
            .get(&(target.src_path.clone().into(), role))?;
        Some(&*unit.files)
            .filter(|files| unit.outline.is_some() && self.outline_of(files) == unit.outline)
    }

    fn find(&self, name: &TargetName) -> Option<(&'a Package, &'a Target)> {
        let mut members = self.state.workspace.members.iter();
        let package = members.find(|member| *member.name == name.package)?;
        Some((package, name.find_in(package)?))
    }

    /// Returns `None` for a file that has changed since the snapshot.
    fn outline(&self, file: &Path) -> Option<TestOutline> {
        let mut outlines = lock(&self.outlines);
        *outlines.entry(file.to_owned()).or_insert_with(|| {
            let text = self.state.snapshot.text(file)?;
            Some(TestOutline::new(&text))
        })
    }

    fn outline_of(&self, files: &[PathBuf]) -> Option<u64> {
        let workspace = &self.state.workspace;
        let sources = files
            .iter()
            .filter(|it| is_rust(it) && !workspace.is_build_output(it));
        let outlines = sources.map(|file| Some(self.outline(file)?.items));
        Some(hash_of(outlines.collect::<Option<Vec<_>>>()?))
    }

    /// Hashes all that decides the names of a target's tests. Returns `None` if that is unknown, as
    /// it is for generated code, and for a harness of the project's own.
    fn list_key(&self, name: &TargetName) -> Option<u64> {
        let (package, target) = self.find(name)?;
        let snapshot = &self.state.snapshot;
        let mut files = self.files_of(name)?.to_vec();
        if files
            .iter()
            .any(|it| self.state.workspace.is_build_output(it))
        {
            return None;
        }
        if name.kind == DOCTESTS {
            // Rustdoc also reads the modules behind `cfg(doctest)`.
            let dir = target.src_path.parent()?.as_std_path();
            files.extend(snapshot.sources_under(dir).map(Path::to_owned));
        }
        let data = files.iter().filter(|file| !is_rust(file));
        let data: Vec<_> = data.map(|file| snapshot.hash_or_read(file)).collect();
        let shared = *self.shared_key.get_or_init(|| self.shared_key());
        Some(hash_of((
            self.outline_of(&files)?,
            data,
            self.other_files(package),
            shared?,
        )))
    }

    /// Hashes what can add a test to any target: the settings, each library's macros, and all code
    /// that runs while compiling.
    fn shared_key(&self) -> Option<u64> {
        let WorkspaceState {
            workspace,
            snapshot,
        } = self.state;
        let at_build_time = build_time_members(self.state);
        let mut hashes = vec![
            snapshot.settings_hash(),
            hash_of(read_text(workspace.lock_file())),
        ];
        for ((root, role), unit) in &self.stored.units {
            let member = workspace.member_containing(root);
            let is_library = |package: &Package| {
                let mut own = package.targets.iter().filter(|it| it.src_path == *root);
                own.any(|target| TargetKind::from_target(target) == TargetKind::Lib)
            };
            let files = unit
                .files
                .iter()
                .filter(|it| !workspace.is_build_output(it));
            match member {
                Some(member) if *role == UnitRole::Plain && !is_library(member) => {}
                _ if *role == UnitRole::Tests => {}
                Some(member)
                    if *role == UnitRole::Plain && !at_build_time.contains(&**member.name) =>
                {
                    for file in files.filter(|file| is_rust(file) && file.exists()) {
                        hashes.push(self.outline(file)?.macros);
                    }
                }
                _ => {
                    hashes.extend(files.map(|file| hash_of(snapshot.hash_or_read(file))));
                    hashes.extend(member.map(|member| self.other_files(member)));
                    // A build script may turn a variable into a `cfg`.
                    if *role == UnitRole::Script {
                        hashes.push(full_env_hash());
                    }
                }
            }
        }
        Some(hash_of(hashes))
    }

    /// Hashes the files of a package that a macro could make tests of: the names of those that are
    /// no target's root, and the times of those that are not Rust.
    fn other_files(&self, package: &Package) -> u64 {
        let WorkspaceState {
            workspace,
            snapshot,
        } = self.state;
        let mut files = BTreeMap::new();
        for file in snapshot.files_under(manifest_dir(package)) {
            // A failed snapshot leaves such a file in every run.
            let is_pending = file
                .extension()
                .is_some_and(|it| it == "new" || it == "pending-snap");
            let is_root = package.targets.iter().any(|target| target.src_path == file);
            let is_own = workspace
                .member_containing(file)
                .is_some_and(|it| it.id == package.id);
            if is_own && !is_pending && !is_root && (is_rust(file) || !is_source(file)) {
                let time = if is_rust(file) {
                    None
                } else {
                    snapshot.change_time(file)
                };
                files.insert(file, time);
            }
        }
        hash_of(files)
    }

    /// Stores what a command has shown, and lists the tests of each binary whose list is outdated.
    pub async fn record(mut self, run: &Witnessed<'_>) {
        let outdated = blocking(|| {
            self.record_failed(run);
            self.record_units(run.units);
            self.outdated_lists(run)
        });
        let lists = outdated.into_iter().map(|(name, key, source)| async move {
            let names = match source {
                ListSource::Known(names) => names,
                ListSource::Binary { path, dir } => list_tests(&path, &dir, &[]).await?,
            };
            Some((name, NameList { key, names }))
        });
        let lists: Vec<_> = stream::iter(lists)
            .buffer_unordered(cores())
            .collect()
            .await;
        self.stored.lists.extend(lists.into_iter().flatten());
        blocking(|| self.entry.store(&self.stored));
    }

    fn record_units(&mut self, units: &[ReadByUnit]) {
        let mut files: BTreeMap<_, BTreeSet<PathBuf>> = BTreeMap::new();
        for unit in units {
            let known = files.entry((unit.root.clone(), unit.role)).or_default();
            known.extend(unit.files.iter().cloned());
        }
        for (key, files) in files {
            let files = Vec::from_iter(files);
            let outline = self.outline_of(&files);
            self.stored.units.insert(key, StoredUnit { files, outline });
        }
        self.stored.units.retain(|(root, _), _| root.exists());
    }

    /// A target stays among the failed ones until all of its tests have passed.
    fn record_failed(&self, run: &Witnessed) {
        let known = self.failed();
        let mut failed = known.clone();
        if run.is_complete && runs_every_test(run.args) {
            failed = &failed - run.targets;
        }
        for name in run.targets {
            let Some((_, target)) = self.find(name) else {
                continue;
            };
            let mut broken = run.artifacts.failed.iter();
            let suite = self.suite_key(name, target);
            if run.failed.contains(&suite) || (!suite.1 && broken.any(|it| it.target.is(target))) {
                failed.insert(name.clone());
            }
        }
        if failed != known {
            self.failed_entry.store(&failed);
        }
    }

    pub fn suite_keys(&self, names: &TargetSet) -> BTreeSet<SuiteKey> {
        let key = |name| Some(self.suite_key(name, self.find(name)?.1));
        names.iter().filter_map(key).collect()
    }

    fn suite_key(&self, name: &TargetName, target: &Target) -> SuiteKey {
        let root = paths::normalize(target.src_path.as_std_path());
        (self.state.workspace.relative(&root), name.kind == DOCTESTS)
    }

    fn outdated_lists(&self, run: &Witnessed) -> Vec<(TargetName, u64, ListSource)> {
        let mut manifests = HashMap::new();
        let mut outdated = |name: &TargetName| {
            let key = self.list_key(name)?;
            if self
                .stored
                .lists
                .get(name)
                .is_some_and(|list| list.key == key)
            {
                return None;
            }
            let (package, target) = self.find(name)?;
            if name.kind == DOCTESTS {
                if !runs_every_test(run.args) {
                    return None;
                }
                let names = run.doctests.get(&self.suite_key(name, target).0)?;
                return Some((name.clone(), key, ListSource::Known(names.clone())));
            }
            let manifest = manifests
                .entry(&package.id)
                .or_insert_with(|| Manifest::read(package.manifest_path.as_std_path()));
            let mut built = run
                .artifacts
                .passed
                .iter()
                .filter(|it| it.is_test && it.target.is(target));
            // Each platform has a binary of its own.
            let (Some(binary), None) = (built.next(), built.next()) else {
                return None;
            };
            if manifest.as_ref()?.has_own_harness(&name.kind, &name.name) {
                return None;
            }
            let source = ListSource::Binary {
                path: binary.executable.clone()?,
                dir: manifest_dir(package).to_owned(),
            };
            Some((name.clone(), key, source))
        };
        run.targets.iter().filter_map(&mut outdated).collect()
    }
}

enum ListSource {
    Known(Vec<String>),
    Binary { path: PathBuf, dir: PathBuf },
}

fn runs_every_test(args: &CargoArgs) -> bool {
    trailing::selects_all(&args.trailing) && !args.testing.nextest_flags.is_partial()
}

/// Names the members whose code runs while others compile: proc macros, build dependencies, and
/// what those use.
fn build_time_members(state: &WorkspaceState) -> HashSet<&str> {
    let members = &state.workspace.members;
    let mut pending: Vec<&str> = Vec::new();
    for member in members {
        if member.targets.iter().any(Target::is_proc_macro) {
            pending.push(&member.name);
        }
        let for_script = member
            .dependencies
            .iter()
            .filter(|it| it.kind == DependencyKind::Build);
        pending.extend(for_script.map(|it| &*it.name));
    }
    let mut names = HashSet::new();
    while let Some(name) = pending.pop() {
        if let Some(member) = members.iter().find(|member| *member.name == name)
            && names.insert(name)
        {
            let used = member
                .dependencies
                .iter()
                .filter(|it| it.kind != DependencyKind::Development);
            pending.extend(used.map(|it| &*it.name));
        }
    }
    names
}
