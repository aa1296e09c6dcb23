//! The cargo workspaces that the editor has open, each checked again whenever it changes.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lsp_types::request::WorkDoneProgressCreate;
use lsp_types::{
    MessageType, ProgressToken, WorkDoneProgress, WorkDoneProgressBegin, WorkDoneProgressCreateParams,
    WorkDoneProgressReport,
};
use tokio::sync::mpsc::UnboundedSender;

use super::documents::{Documents, Folder};
use super::editor::Editor;
use super::marks::{self, Mark};
use super::settings::EditorSettings;
use crate::engine::Engine;
use crate::log::OrLog;
use crate::options::Job;
use crate::runs::{Outcome, Update, Watch};
use crate::workspace::{is_rust, projects_at};

struct Project {
    /// Tells this watch's updates from those of one that it replaced.
    generation: u64,
    job: Job,
    watch: Watch,
    outcome: Option<Arc<Outcome>>,
    marks: Vec<Mark>,
    /// How many places the limit left without a mark.
    unmarked: usize,
    progress: Option<ProgressToken>,
}

pub struct Projects {
    engine: Arc<Engine>,
    editor: Editor,
    updates: UnboundedSender<(u64, Update)>,
    by_dir: BTreeMap<PathBuf, Project>,
    generations: u64,
    pub shows_progress: bool,
}

impl Projects {
    pub fn new(engine: Arc<Engine>, editor: Editor, updates: UnboundedSender<(u64, Update)>) -> Projects {
        Projects { engine, editor, updates, by_dir: BTreeMap::new(), generations: 0, shows_progress: false }
    }

    /// Watches the projects of the workspace folders and of the open files, and no others.
    pub fn arrange(&mut self, documents: &Documents, settings: &EditorSettings) {
        let of_folder = |folder: &PathBuf| {
            let projects = projects_at(folder);
            // Cargo runs in the folder that was opened, whose configuration may differ from its package's.
            if projects.iter().any(|project| folder.starts_with(project)) { vec![folder.clone()] } else { projects }
        };
        let mut wanted: BTreeSet<PathBuf> =
            documents.folders.iter().flat_map(|folder| of_folder(&folder.real)).collect();
        let is_inside = |path: &Path| {
            documents.folders.is_empty() || documents.folders.iter().any(|folder| path.starts_with(&folder.real))
        };
        wanted.extend(self.by_dir.keys().filter(|dir| is_inside(dir) && dir.join("Cargo.toml").exists()).cloned());
        for file in documents.open.keys().filter(|file| is_inside(file) && is_rust(file)) {
            let Some(package) =
                file.parent().and_then(|dir| projects_at(dir).into_iter().find(|package| file.starts_with(package)))
            else {
                continue;
            };
            // Until a project around it has been checked, its members are not known.
            let may_cover = |dir: &PathBuf| match self.by_dir.get(dir).and_then(|project| project.outcome.as_ref()) {
                Some(outcome) => outcome.covers(&package),
                None => package.starts_with(dir) || dir.starts_with(&package),
            };
            if !wanted.iter().any(may_cover) {
                wanted.insert(package);
            }
        }

        let mut earlier = std::mem::take(&mut self.by_dir);
        for dir in wanted {
            let job = Job::new(dir.clone(), settings.checker, settings.args.clone());
            let project = match earlier.remove(&dir) {
                Some(project) if project.job == job => project,
                Some(project) => Project { marks: project.marks, progress: project.progress, ..self.start(job) },
                None => self.start(job),
            };
            self.by_dir.insert(dir, project);
        }
        for project in earlier.values_mut() {
            project.end_progress(&self.editor);
        }
    }

    fn start(&mut self, job: Job) -> Project {
        self.generations += 1;
        let (generation, updates) = (self.generations, self.updates.clone());
        let listener = move |update| {
            updates.send((generation, update)).or_log("pass on a check's update");
        };
        let watch = self.engine.watch(job.clone(), listener);
        Project { generation, job, watch, outcome: None, marks: Vec::new(), unmarked: 0, progress: None }
    }

    pub fn stop(&mut self) {
        self.by_dir.clear();
    }

    /// Stops watching what lies in these folders.
    pub fn forget(&mut self, folders: &[Folder]) {
        let gone = self.by_dir.extract_if(.., |dir, _| folders.iter().any(|folder| dir.starts_with(&folder.real)));
        for (_, mut project) in gone {
            project.end_progress(&self.editor);
        }
    }

    /// Comes after the marks, so that an editor that sees the end has them all.
    pub fn end_progress(&mut self, generation: u64) {
        for project in self.by_dir.values_mut().filter(|project| project.generation == generation) {
            project.end_progress(&self.editor);
        }
    }

    pub fn watches(&self) -> impl Iterator<Item = &Watch> {
        self.by_dir.values().map(|project| &project.watch)
    }

    /// Marks each project's last outcome again, under a new limit.
    pub fn mark_again(&mut self, limit: usize) {
        for project in self.by_dir.values_mut() {
            project.mark(limit);
        }
    }

    pub fn take(&mut self, generation: u64, update: Update, limit: usize) {
        let Some(project) = self.by_dir.values_mut().find(|project| project.generation == generation) else { return };
        match update {
            Update::Activity(activity) if self.shows_progress => project.report_progress(&activity, &self.editor),
            Update::Activity(_) | Update::Started => {}
            Update::Partial(outcome) => {
                // A file keeps its marks until the run has news of it, or ends.
                let found = marks::of(&outcome, limit);
                let files: HashSet<_> = found.iter().map(|mark| mark.anchor.path.clone()).collect();
                project.marks.retain(|mark| !files.contains(&mark.anchor.path));
                project.marks.extend(found);
            }
            Update::Done(result) => {
                (project.marks, project.unmarked) = (Vec::new(), 0);
                if let Err(error) = &result {
                    self.editor.show(MessageType::ERROR, &format!("{error:#}"));
                }
                project.outcome = result.ok();
                project.mark(limit);
            }
        }
    }

    /// The first `limit` marks, errors first, and how many places there are in all.
    pub fn marks(&self, limit: usize) -> (Vec<&Mark>, usize) {
        let mut marks: Vec<&Mark> = self.by_dir.values().flat_map(|project| &project.marks).collect();
        let total = marks.len() + self.by_dir.values().map(|project| project.unmarked).sum::<usize>();
        marks.sort_by_key(|mark| mark.level());
        marks.truncate(limit);
        (marks, total)
    }

    /// Whether cargo has passed this very text. `None` until it has said anything.
    pub fn has_passed(&self, file: &Path, text: &str) -> Option<bool> {
        let mut outcomes = self.by_dir.values().filter_map(|project| project.outcome.as_ref()).peekable();
        outcomes.peek()?;
        Some(outcomes.any(|outcome| outcome.has_passed(file) && outcome.has_checked(file, text)))
    }

    /// Where to ask for an explanation, so that it comes from the right toolchain.
    pub fn dir_for(&self, file: &Path) -> Option<&PathBuf> {
        self.by_dir.keys().rfind(|dir| file.starts_with(dir)).or(self.by_dir.keys().next())
    }
}

impl Project {
    fn mark(&mut self, limit: usize) {
        let Some(outcome) = &self.outcome else { return };
        self.marks = marks::of(outcome, limit);
        self.unmarked = outcome.findings.diagnostics().count().saturating_sub(limit);
    }

    fn report_progress(&mut self, activity: &str, editor: &Editor) {
        let message = Some(activity.to_owned());
        if let Some(token) = self.progress.clone() {
            return editor
                .progress(token, WorkDoneProgress::Report(WorkDoneProgressReport { message, ..Default::default() }));
        }
        let token = ProgressToken::String(format!("cargo-diag/check/{}", editor.next_number()));
        editor.request::<WorkDoneProgressCreate>(WorkDoneProgressCreateParams { token: token.clone() });
        let begin = WorkDoneProgressBegin { title: "cargo diag".to_owned(), message, ..Default::default() };
        editor.progress(token.clone(), WorkDoneProgress::Begin(begin));
        self.progress = Some(token);
    }

    fn end_progress(&mut self, editor: &Editor) {
        if let Some(token) = self.progress.take() {
            editor.end_progress(token);
        }
    }
}
