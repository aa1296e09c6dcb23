//! What a run found, with the files as they were then.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::survey::Survey;
use crate::diagnostic::{Diagnostic, Level, Span, Text, fold};
use crate::report::{Findings, Status};
use crate::workspace::{Snapshot, Stamp, Workspace, content_hash};

pub struct Outcome {
    pub findings: Findings,
    pub workspace: Arc<Workspace>,
    /// The files as they were checked.
    pub snapshot: Arc<Snapshot>,
    /// Rust files that differ from git's HEAD.
    pub uncommitted: BTreeSet<PathBuf>,
    /// Files of targets that the compiler never got to.
    pub blocked_files: Vec<PathBuf>,
    /// Files that a compiler read and found no error in.
    pub passed_files: HashSet<PathBuf>,
    /// False if files kept changing, so that the findings may be about older text.
    pub is_settled: bool,
    /// Whether cargo would say the same again for as long as the snapshot holds.
    pub is_durable: bool,
}

impl Outcome {
    pub fn new(findings: Findings, Survey { workspace, snapshot }: Survey) -> Outcome {
        Outcome {
            findings,
            workspace,
            snapshot,
            uncommitted: BTreeSet::new(),
            blocked_files: Vec::new(),
            passed_files: HashSet::new(),
            is_settled: true,
            is_durable: false,
        }
    }

    pub fn running(found: Vec<Diagnostic>, survey: Survey, ran: &str, activity: &str) -> Outcome {
        let mut findings =
            findings(Status::Running, found, |file| survey.workspace.owns(&survey.workspace.absolute(file)));
        let activity = if activity.is_empty() { "starting cargo" } else { activity };
        findings.hints.push(format!("still {activity}: call again with the same arguments to keep waiting"));
        findings.ran = Some(ran.to_owned());
        Outcome::new(findings, survey)
    }

    pub fn saved(diagnostics: Vec<Diagnostic>, workspace: Workspace) -> Outcome {
        let has_errors = diagnostics.iter().any(|diagnostic| diagnostic.level == Level::Error);
        let is_own = |file: &str| !["/", "../", "target/"].iter().any(|start| file.starts_with(start));
        let findings = findings(if has_errors { Status::Failed } else { Status::Ok }, diagnostics, is_own);
        Outcome::new(findings, Survey { workspace: Arc::new(workspace), snapshot: Arc::new(Snapshot::empty()) })
    }

    /// Whether a span is about other text than its file has now.
    pub fn is_outdated(&self, span: &Span) -> bool {
        let path = self.workspace.absolute(&span.file);
        // A run under way may be replaying what cargo stored for another text.
        self.findings.status == Status::Running
            || self.snapshot.stamp(&path).is_some_and(|then| Stamp::of(&path) != Some(then))
    }

    /// Whether `text`, as an editor holds it, is what the file had when it was checked.
    pub fn has_checked(&self, file: &Path, text: &str) -> bool {
        let spellings = [text, text.strip_suffix('\n').unwrap_or(text), &format!("\u{feff}{text}")];
        spellings.iter().any(|text| self.snapshot.hash(file) == Some(content_hash(text.as_bytes())))
    }

    /// Whether the package in this folder is among those checked, or may be.
    pub fn covers(&self, package: &Path) -> bool {
        self.snapshot.folders.contains(package)
    }

    /// The text of a span's file, if it is still the text that was checked.
    pub fn text_of(&self, file: &str) -> Option<String> {
        self.snapshot.text(&self.workspace.absolute(file))
    }
}

pub fn findings(status: Status, diagnostics: Vec<Diagnostic>, is_own: impl Fn(&str) -> bool) -> Findings {
    let edits =
        diagnostics.iter().flat_map(|diagnostic| &diagnostic.suggestions).flat_map(|suggestion| &suggestion.edits);
    let mut own_files: HashSet<Text> = HashSet::new();
    edits.for_each(|edit| _ = own_files.insert(edit.span.file.clone()));
    own_files.retain(|file| is_own(file));
    let has_hard_errors = diagnostics.iter().any(Diagnostic::is_hard_error);
    Findings { status, own_files, has_hard_errors, problems: fold(diagnostics), ..Findings::default() }
}
