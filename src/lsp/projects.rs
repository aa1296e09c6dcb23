//! The cargo workspaces that the editor has open, each checked again whenever it changes.
//!
//! A project's diagnostics come from the watch of its files. With the setting `live`, and while
//! buffers are unsaved, they come from a check of those buffers instead.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use lsp_types::MessageType;
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::AbortHandle;

use super::diagnostics::{self, AnchoredDiagnostic, RenamedDefinition};
use super::documents::{Document, Documents, WorkspaceFolder};
use super::editor::{Editor, ProgressBar};
use super::renames::RenameJob;
use super::settings::EditorSettings;
use crate::diagnostic::{Diagnostic, Level};
use crate::engine::Engine;
use crate::log::OrLog;
use crate::options::{CargoArgs, Job};
use crate::runs::{Outcome, Update, Watch};
use crate::text::{counted, without_bom};
use crate::workspace::{
    MANIFEST, UnsavedBuffers, WorkspaceState, cargo_home, is_rust, paths, projects_at, read_text,
};

/// How long a live check waits to start. It is longer than most people take between two keys.
const TYPING_PAUSE: Duration = Duration::from_millis(300);

/// An update from a watch or a live check.
pub struct CheckUpdate {
    /// The number of that watch or check. Late updates from one that was replaced match no project.
    pub generation: u64,
    pub update: Update,
}

pub struct Projects {
    launcher: Launcher,
    editor: Editor,
    by_dir: BTreeMap<PathBuf, Project>,
    pub shows_progress: bool,
    /// Why the editor's settings are not in use, if they are not.
    pub settings_error: Option<String>,
    /// That error, on the manifest of each project.
    settings_marks: Vec<AnchoredDiagnostic>,
}

impl Projects {
    pub fn new(engine: Arc<Engine>, editor: Editor, updates: UnboundedSender<CheckUpdate>) -> Self {
        Projects {
            launcher: Launcher {
                engine,
                updates,
                last_generation: 0,
            },
            editor,
            by_dir: BTreeMap::new(),
            shows_progress: false,
            settings_error: None,
            settings_marks: Vec::new(),
        }
    }

    /// Watches the projects of the workspace folders and of the open files, and no others.
    pub fn sync(&mut self, documents: &Documents, settings: &EditorSettings) {
        let wanted = self.wanted_dirs(documents);
        let mut earlier = std::mem::take(&mut self.by_dir);
        for dir in wanted {
            let job = Job::new(dir.clone(), settings.checker, settings.args.clone());
            let project = match earlier.remove(&dir) {
                Some(project) if project.job == job => project,
                Some(replaced) => Project {
                    diagnostics: replaced.diagnostics,
                    progress: replaced.progress,
                    ..self.launcher.start_project(job)
                },
                None => self.launcher.start_project(job),
            };
            self.by_dir.insert(dir, project);
        }
        self.settings_marks.clear();
        if let Some(error) = &self.settings_error {
            let mark = |dir: &PathBuf| diagnostics::for_own_error(error.clone(), dir);
            self.settings_marks.extend(self.by_dir.keys().map(mark));
        }
    }

    /// The directories in which cargo should run.
    fn wanted_dirs(&self, documents: &Documents) -> BTreeSet<PathBuf> {
        let folders = &documents.folders;
        let mut wanted = BTreeSet::new();
        for folder in folders {
            let projects = projects_at(&folder.real);
            // Cargo runs in the opened directory, whose configuration may not be its package's.
            if projects.iter().any(|dir| folder.real.starts_with(dir)) {
                wanted.insert(folder.real.clone());
            } else {
                wanted.extend(projects);
            }
        }
        let is_inside =
            |path: &Path| folders.is_empty() || folders.iter().any(|it| path.starts_with(&it.real));
        for dir in self.by_dir.keys() {
            if is_inside(dir) && dir.join(MANIFEST).exists() {
                wanted.insert(dir.clone());
            }
        }
        for file in documents.open.keys() {
            if is_inside(file)
                && is_rust(file)
                && let Some(package) = package_of(file)
                && !is_downloaded(&package)
                && !wanted.iter().any(|dir| self.may_cover(dir, &package))
            {
                wanted.insert(package);
            }
        }
        wanted
    }

    /// Whether a check in `dir` may include `package`. The members are known only after the first.
    fn may_cover(&self, dir: &Path, package: &Path) -> bool {
        match self.by_dir.get(dir).and_then(|it| it.saved.as_ref()) {
            Some(outcome) => outcome.covers(package),
            None => package.starts_with(dir) || dir.starts_with(package),
        }
    }

    /// Brings the live checks in line with the buffers, and returns whether diagnostics may have
    /// changed. `finished` is the generation of a check that has just ended.
    pub fn sync_live_checks(
        &mut self,
        documents: &Documents,
        settings: &EditorSettings,
        finished: Option<u64>,
    ) -> bool {
        let mut has_changed = false;
        for project in self.by_dir.values_mut() {
            let is_new = finished == Some(project.generation);
            has_changed |= project.sync_live_check(&mut self.launcher, documents, settings, is_new);
        }
        has_changed
    }

    pub fn stop(&mut self) {
        self.by_dir.clear();
    }

    /// Stops watching the projects in these workspace folders.
    pub fn stop_in(&mut self, folders: &[WorkspaceFolder]) {
        self.by_dir
            .retain(|dir, _| !folders.iter().any(|folder| dir.starts_with(&folder.real)));
    }

    pub fn watches(&self) -> impl Iterator<Item = &Watch> {
        self.by_dir.values().map(|project| &project.watch)
    }

    pub fn apply_update(&mut self, generation: u64, update: Update, limit: usize) {
        let Some(project) = self.by_dir.values_mut().find(|it| it.owns(generation)) else {
            return;
        };
        let is_live = generation != project.generation;
        match update {
            Update::Started => project.started = Instant::now(),
            Update::Activity(activity) if self.shows_progress => match &project.progress {
                Some(bar) => bar.report(&activity),
                None => project.progress = Some(ProgressBar::begin(self.editor.clone(), &activity)),
            },
            Update::Partial(outcome) if is_live || project.live.is_none() => {
                project.show_partial(&outcome, limit);
            }
            Update::Done(result) => project.finish_check(result, is_live, limit, &self.editor),
            Update::Activity(_) | Update::Partial(_) => {}
        }
    }

    pub fn end_progress(&mut self, generation: u64) {
        if let Some(project) = self.by_dir.values_mut().find(|it| it.owns(generation)) {
            project.progress = None;
        }
    }

    /// Converts each project's last outcome again, under a new limit.
    pub fn apply_limit(&mut self, limit: usize) {
        for project in self.by_dir.values_mut() {
            if let Some(shown) = project.shown.clone() {
                project.show(shown, limit);
            }
        }
    }

    /// The first `limit` diagnostics of all projects, errors first.
    pub fn diagnostics(&self, limit: usize) -> Vec<&AnchoredDiagnostic> {
        let found = self.by_dir.values().flat_map(|it| &it.diagnostics);
        let mut all: Vec<_> = self.settings_marks.iter().chain(found).collect();
        all.sort_by_key(|diagnostic| diagnostic.level);
        all.truncate(limit);
        all
    }

    /// How many diagnostics there would be without a limit.
    pub fn diagnostic_count(&self) -> usize {
        let projects = self.by_dir.values();
        projects.map(|it| it.diagnostics.len() + it.omitted).sum()
    }

    /// Whether cargo has passed this very text of a file, or `None` until a check has ended.
    pub fn has_passed(&self, file: &Path, text: &str) -> Option<bool> {
        let outcomes = self.by_dir.values().filter_map(|it| it.shown.as_ref());
        let mut outcomes = outcomes.peekable();
        outcomes.peek()?;
        Some(outcomes.any(|outcome| outcome.has_passed(file) && outcome.has_checked(file, text)))
    }

    /// What it takes to complete a rename in the innermost project around its definition, or else
    /// in any project that has checked that file.
    pub fn rename_job(
        &self,
        definition: &RenamedDefinition,
        documents: &Documents,
    ) -> Option<RenameJob> {
        let file = &definition.name.path;
        let (project, saved) = self
            .by_dir
            .values()
            .filter_map(|project| Some((project, project.saved.as_ref()?)))
            .filter(|(_, saved)| saved.state.snapshot.file_hash(file).is_some())
            .max_by_key(|(project, _)| file.starts_with(&project.job.dir))?;
        let mut unsaved = unsaved_buffers(documents, &saved.state);
        // rust-analyzer would load anew for a file that is not on disk.
        unsaved.retain(|file, _| file.exists());
        Some(RenameJob {
            definition: definition.clone(),
            job: project.job.clone(),
            unsaved,
        })
    }

    /// The last outcome for the files of the project with this generation.
    pub fn saved_outcome(&self, generation: u64) -> Option<&Outcome> {
        let project = self.by_dir.values().find(|it| it.generation == generation);
        project?.saved.as_deref()
    }

    /// The flags that cargo has checked with, if they select the same `cfg`s in all projects.
    pub fn common_flags(&self) -> Option<CargoArgs> {
        let outcomes = self.by_dir.values().filter_map(|it| it.saved.as_ref());
        let mut flags = outcomes.map(|outcome| outcome.plan.compile_args());
        let first = flags.next()?;
        if flags.all(|other| other.cfg_flags() == first.cfg_flags()) {
            return Some(first);
        }
        Some(CargoArgs::default())
    }

    /// The directory of the innermost project around a file, or else that of any project.
    pub fn dir_for(&self, file: &Path) -> Option<&PathBuf> {
        let innermost = self.by_dir.keys().rfind(|dir| file.starts_with(dir));
        innermost.or(self.by_dir.keys().next())
    }
}

fn package_of(file: &Path) -> Option<PathBuf> {
    let mut packages = projects_at(file.parent()?).into_iter();
    packages.find(|package| file.starts_with(package))
}

/// Whether a package is a copy that cargo has downloaded or vendored, or is part of the toolchain.
/// A check would leave a lock file and a target directory in it.
fn is_downloaded(package: &Path) -> bool {
    let cargo_home = paths::real(&cargo_home()).unwrap_or_else(|_| cargo_home());
    package.starts_with(cargo_home.join("registry"))
        || package.starts_with(cargo_home.join("git"))
        || package.ancestors().any(|dir| dir.ends_with("lib/rustlib"))
        || package.join(".cargo-checksum.json").exists()
}

/// One cargo workspace, with its checks and their diagnostics.
struct Project {
    job: Job,
    watch: Watch,
    /// The generation of the watch.
    generation: u64,
    /// Present while buffers are unsaved, also after the check has ended.
    live: Option<LiveCheck>,
    /// The last outcome for the files on disk.
    saved: Option<Arc<Outcome>>,
    /// The outcome that the diagnostics are from.
    shown: Option<Arc<Outcome>>,
    diagnostics: Vec<AnchoredDiagnostic>,
    /// How many diagnostics the limit has left out.
    omitted: usize,
    progress: Option<ProgressBar>,
    /// When the last check began.
    started: Instant,
}

impl Project {
    /// Whether this is the generation of its watch or of its live check.
    fn owns(&self, generation: u64) -> bool {
        let live = self.live.as_ref();
        self.generation == generation || live.is_some_and(|live| live.generation == generation)
    }

    /// Shows what a run has found so far. Other files keep their diagnostics until the run ends.
    fn show_partial(&mut self, outcome: &Outcome, limit: usize) {
        let found = diagnostics::from_outcome(outcome, limit, |_| true);
        let files: HashSet<_> = found.iter().map(|it| it.anchor.path.clone()).collect();
        self.diagnostics
            .retain(|earlier| !files.contains(&earlier.anchor.path));
        self.diagnostics.extend(found);
    }

    fn show(&mut self, outcome: Arc<Outcome>, limit: usize) {
        self.diagnostics = diagnostics::from_outcome(&outcome, limit, |_| true);
        // A live check runs in the mirror, which updates its lock file and so never finds it stale.
        if let Some(saved) = &self.saved
            && !Arc::ptr_eq(saved, &outcome)
        {
            let stale_lock = diagnostics::from_outcome(saved, limit, Diagnostic::is_stale_lock);
            self.diagnostics.extend(stale_lock);
        }
        self.omitted = outcome.findings.diagnostics().count().saturating_sub(limit);
        self.shown = Some(outcome);
    }

    /// Records the end of a check. An outcome for the files on disk is only stored: whether it is
    /// shown is for [`Project::sync_live_check`] to decide.
    fn finish_check(
        &mut self,
        result: Result<Arc<Outcome>>,
        is_live: bool,
        limit: usize,
        editor: &Editor,
    ) {
        let dir = self.job.dir.display();
        editor.log(&match &result {
            Ok(outcome) => self.summary(outcome, is_live),
            Err(error) => format!("nothing was checked in {dir}: {error:#}"),
        });
        match result {
            Ok(outcome) if is_live => self.show(outcome, limit),
            Ok(outcome) => self.saved = Some(outcome),
            Err(error) if is_live => {
                let message = format!("unsaved text is not checked: {error:#}");
                editor.show(MessageType::WARNING, &message);
            }
            Err(error) => {
                editor.show(MessageType::ERROR, &format!("{error:#}"));
                self.saved = None;
                self.shown = None;
                self.live = None;
                let message = format!("nothing was checked: {error:#}");
                self.diagnostics = vec![diagnostics::for_own_error(message, &self.job.dir)];
                self.omitted = 0;
            }
        }
    }

    /// Words the line for the editor's log about a check that has just ended.
    fn summary(&self, Outcome { findings, .. }: &Outcome, is_live: bool) -> String {
        format!(
            "`{}` on {} in {}: {}, {}, {}, after {:.1?}",
            findings
                .deciding_step()
                .map_or("cargo", |step| &step.command_line),
            if is_live { "unsaved text" } else { "the files" },
            self.job.dir.display(),
            findings.status.name(),
            counted(findings.count(Level::Error), "error"),
            counted(findings.count(Level::Warning), "warning"),
            self.started.elapsed(),
        )
    }

    /// Starts, replaces or ends the live check, and returns whether the diagnostics have gone back
    /// to those of the files. `is_saved_new` says that the check of the files has just ended.
    fn sync_live_check(
        &mut self,
        launcher: &mut Launcher,
        documents: &Documents,
        settings: &EditorSettings,
        is_saved_new: bool,
    ) -> bool {
        let Some(saved) = self.saved.clone() else {
            return false;
        };
        let is_enabled = settings.is_live && saved.state.workspace.manifest_error.is_none();
        let mut unsaved = UnsavedBuffers::new();
        if is_enabled {
            unsaved = unsaved_buffers(documents, &saved.state);
        }
        if !unsaved.is_empty() {
            if is_saved_new || self.live.as_ref().is_none_or(|it| it.unsaved != unsaved) {
                self.live = Some(launcher.start_live_check(self.job.clone(), unsaved));
            }
            // Until the first outcome for the buffers, that for the files is the best there is.
            if is_saved_new && self.shown.is_none() {
                self.show(saved, settings.max_diagnostics);
            }
            return false;
        }

        let was_live = self.live.take().is_some();
        if !is_saved_new {
            if !was_live {
                return false;
            }
            self.progress = None;
            if is_enabled && !has_checked_buffers(&saved, documents) {
                // The buffers were saved. Their diagnostics hold until the files have been checked.
                self.watch.force_check();
                return false;
            }
        }
        self.show(saved, settings.max_diagnostics);
        true
    }
}

fn unsaved_buffers(documents: &Documents, state: &WorkspaceState) -> UnsavedBuffers {
    let mut unsaved = UnsavedBuffers::new();
    for (file, document) in &documents.open {
        if is_rust(file) && is_unsaved(file, document, state) {
            unsaved.insert(file.clone(), document.text.clone());
        }
    }
    unsaved
}

/// Whether a buffer of this workspace differs from its file, or has none yet.
fn is_unsaved(file: &Path, document: &Document, state: &WorkspaceState) -> bool {
    if state.snapshot.file_hash(file).is_some() {
        // Line endings and a byte order mark can differ without anyone typing.
        return read_text(file)
            .is_some_and(|on_disk| !without_bom(&on_disk).lines().eq(document.text.lines()));
    }
    let is_new = document.was_edited && !document.has_had_file && !file.exists();
    is_new
        && state.workspace.member_containing(file).is_some()
        && !state.workspace.is_foreign(file)
        && !state.workspace.is_build_output(file)
}

/// Whether an outcome is about the text that each open buffer of its workspace has now.
fn has_checked_buffers(outcome: &Outcome, documents: &Documents) -> bool {
    documents.open.iter().all(|(file, document)| {
        outcome.state.snapshot.file_hash(file).is_none()
            || outcome.has_checked(file, &document.text)
    })
}

/// A check of unsaved buffers. Dropping this ends the check, or keeps it from starting.
struct LiveCheck {
    generation: u64,
    unsaved: UnsavedBuffers,
    task: AbortHandle,
}

impl Drop for LiveCheck {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Starts watches and live checks, and gives each a generation of its own.
struct Launcher {
    engine: Arc<Engine>,
    updates: UnboundedSender<CheckUpdate>,
    last_generation: u64,
}

impl Launcher {
    fn start_project(&mut self, job: Job) -> Project {
        let listener = self.next_listener();
        Project {
            watch: self.engine.watch(job.clone(), listener),
            job,
            generation: self.last_generation,
            live: None,
            saved: None,
            shown: None,
            diagnostics: Vec::new(),
            omitted: 0,
            progress: None,
            started: Instant::now(),
        }
    }

    fn start_live_check(&mut self, job: Job, unsaved: UnsavedBuffers) -> LiveCheck {
        let listener = self.next_listener();
        let engine = self.engine.clone();
        let texts = unsaved.clone();
        let task = tokio::spawn(async move {
            tokio::time::sleep(TYPING_PAUSE).await;
            listener(Update::Started);
            let result = engine.check_unsaved(&job, texts, &listener).await;
            listener(Update::Done(result));
        });
        LiveCheck {
            generation: self.last_generation,
            unsaved,
            task: task.abort_handle(),
        }
    }

    /// Begins a new generation, and returns the listener that stamps updates with it.
    fn next_listener(&mut self) -> impl Fn(Update) + Send + Sync + use<> {
        self.last_generation += 1;
        let generation = self.last_generation;
        let updates = self.updates.clone();
        move |update| {
            let stamped = CheckUpdate { generation, update };
            updates.send(stamped).or_log("pass on a check's update");
        }
    }
}
