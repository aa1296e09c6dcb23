//! What a step hands back, whichever checker runs it: its progress, and in the end its output.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use tokio::sync::watch;

use crate::diagnostic::{
    Blocked, Diagnostic, DiagnosticSet, Hint, MissingFeatures, TargetName, TestResults,
};
use crate::tasks::lock;
use crate::workspace::{Config, Inputs, Profile, Workspace, manifest_dir};

#[derive(Default)]
pub struct StepOutput {
    /// The verdict: 0 is a pass.
    pub exit_code: i32,
    /// In source order. After a failure, there is an error among them.
    pub diagnostics: Vec<Diagnostic>,
    pub coverage: Coverage,
    pub files_read: FilesRead,
    pub tests: Option<TestResults>,
    pub hints: Vec<Hint>,
    /// `None` unless a build began.
    pub configuration: Option<LazyConfiguration>,
    /// Whether its tests did not all get to run, because the build failed or they were stopped.
    pub has_ended_early: bool,
    /// Why the step did not run, and so says nothing about the code.
    pub skipped: Option<String>,
}

impl StepOutput {
    pub fn skipped(reason: String) -> StepOutput {
        StepOutput {
            skipped: Some(reason),
            ..StepOutput::default()
        }
    }
}

/// Working out a [`Configuration`] reads files, and most runs never ask for one.
pub type LazyConfiguration = LazyLock<Configuration, Box<dyn FnOnce() -> Configuration + Send>>;

/// All that decided which `cfg`s held in a step.
#[derive(Clone, Debug, Default)]
pub struct Configuration {
    /// The target triples. It is empty for the host.
    pub target_triples: Vec<String>,
    /// Cargo's configuration, which has the user's flags for rustc.
    pub config: Arc<Config>,
    /// The step's profile, without what it overrides for single packages.
    pub profile: Profile,
    /// What cargo sets for a library under that profile.
    pub plain_cfgs: UnitCfgs,
    /// The members that were selected or compiled, by their directories.
    pub packages: HashMap<PathBuf, PackageConfiguration>,
}

#[derive(Clone, Debug, Default)]
pub struct PackageConfiguration {
    /// Each set of features with which it was compiled. There is at least one.
    pub feature_sets: BTreeSet<BTreeSet<String>>,
    /// The `cfg`s that its build script set.
    pub script_cfgs: Vec<String>,
    /// Whether it has a build script that has not run, so that those are unknown.
    pub awaits_script: bool,
    /// Each compilation that the step asked for, by the root file of its target.
    pub units: HashMap<PathBuf, Vec<UnitCfgs>>,
    pub is_selected: bool,
}

/// The `cfg`s that cargo sets for one run of the compiler, such as `test`, without the features.
pub type UnitCfgs = BTreeSet<&'static str>;

pub const PANIC_ABORT: &str = "panic=\"abort\"";

/// Which files the compilers of a step read.
#[derive(Default)]
pub struct FilesRead {
    /// Every file that a compiler read, and every local package.
    pub inputs: Inputs,
    /// False if the compiler wrote no list of what it read, as for documentation.
    pub is_complete: bool,
    /// The files of the units that passed, except those that a failed unit read too.
    pub passed: HashSet<PathBuf>,
    /// The directories of the packages that failed before the compiler listed what it read.
    pub unlisted_packages: BTreeSet<PathBuf>,
}

/// Which targets a step reached. A target is reached if it passed or failed.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    /// The packages and targets that were not compiled, since one that they need failed.
    pub blocked: Vec<Blocked>,
    /// The targets whose required features are off.
    pub missing_features: Vec<MissingFeatures>,
    /// For a stage, the test targets of its step that it did not ask for.
    pub untested: BTreeSet<TargetName>,
    /// The reached targets that have required features.
    pub reached: HashSet<TargetName>,
    /// The root file of each blocked target.
    pub blocked_roots: HashSet<PathBuf>,
    /// The directories that hold the root file of a blocked target, and those of a reached one.
    pub blocked_dirs: HashSet<PathBuf>,
    pub reached_dirs: HashSet<PathBuf>,
}

impl Coverage {
    /// Whether `file` would be part of a blocked target, judging by its directory.
    pub fn is_blocked(&self, file: &Path, workspace: &Workspace) -> bool {
        let package = workspace.member_containing(file).map(manifest_dir);
        let is_in_package = |dir: &&Path| package.is_none_or(|package| dir.starts_with(package));
        let mut dirs = file.ancestors().take_while(is_in_package);
        self.blocked_roots.contains(file)
            || dirs.any(|dir| self.blocked_dirs.contains(dir) && !self.reached_dirs.contains(dir))
    }
}

pub const WAITING_FOR_LOCK: &str =
    "waiting for the lock on the build directory, which another check holds";

/// What a progress bar shows of a run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Progress {
    /// Such as `checking demo` or `waiting for file lock on build directory`.
    pub activity: String,
    /// The number of distinct diagnostics so far.
    pub found: usize,
}

/// The progress and the diagnostics of a run, which other tasks can read while it lasts.
#[derive(Default)]
pub struct RunProgress {
    pub progress: watch::Sender<Progress>,
    found: Mutex<DiagnosticSet>,
    /// What the steps before the current one found.
    earlier: Mutex<Vec<Diagnostic>>,
    /// The results of the tests so far, and their failures.
    tests: Mutex<Option<(TestResults, Vec<Diagnostic>)>>,
}

impl RunProgress {
    /// Locks the compiler's diagnostics of the current step.
    pub fn found(&self) -> MutexGuard<'_, DiagnosticSet> {
        lock(&self.found)
    }

    /// Returns all diagnostics in source order, and the results of the tests if they have started.
    pub fn so_far(&self) -> (Vec<Diagnostic>, Option<TestResults>) {
        let mut found = self.found().clone();
        let (results, failures) = lock(&self.tests).clone().unzip();
        let earlier = lock(&self.earlier).clone();
        for diagnostic in failures.into_iter().flatten().chain(earlier) {
            found.add(diagnostic);
        }
        (found.into_sorted(), results)
    }

    pub fn set_earlier(&self, diagnostics: Vec<Diagnostic>) {
        *lock(&self.earlier) = diagnostics;
    }

    pub fn set_tests(&self, results: TestResults, failures: Vec<Diagnostic>) {
        *lock(&self.tests) = Some((results, failures));
    }

    /// Forgets what the current step has found.
    pub fn clear(&self) {
        *lock(&self.tests) = None;
        *self.found() = DiagnosticSet::default();
        self.publish(|progress| progress.found = 0);
    }

    pub fn add(&self, diagnostic: Diagnostic) {
        let mut found = self.found();
        found.add(diagnostic);
        self.publish(|progress| progress.found = found.len());
    }

    pub fn announce(&self, activity: &str) {
        self.publish(|progress| activity.clone_into(&mut progress.activity));
    }

    /// Applies `change`, and wakes the watchers if it made a difference.
    fn publish(&self, change: impl FnOnce(&mut Progress)) {
        self.progress.send_if_modified(|progress| {
            let before = progress.clone();
            change(progress);
            *progress != before
        });
    }
}
