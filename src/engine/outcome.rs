//! Runs cargo until its answer is about the files as they are, and holds that answer.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};

use super::runs::Run;
use super::survey::Survey;
use super::{Engine, lock};
use crate::cargo::{self, Finished, Invocation};
use crate::diagnostic::words::{bom_length, char_offset, tokens};
use crate::diagnostic::{Diagnostic, Level, Span, Text, Tool, fold};
use crate::options::{Checker, Job};
use crate::report::{Findings, Status, Unchecked};
use crate::workspace::{Snapshot, Stamp, Workspace, content_hash, dir_of, git, is_rust};

/// How often a check starts over because files changed under it.
const MAX_RESTARTS: usize = 2;
/// Each round discards all stale units that it meets, so more than a few means a fight over them.
const MAX_STALE_ROUNDS: usize = 8;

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
    fn new(findings: Findings, Survey { workspace, snapshot }: Survey) -> Outcome {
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

fn findings(status: Status, diagnostics: Vec<Diagnostic>, is_own: impl Fn(&str) -> bool) -> Findings {
    let edits =
        diagnostics.iter().flat_map(|diagnostic| &diagnostic.suggestions).flat_map(|suggestion| &suggestion.edits);
    let mut own_files: HashSet<Text> = HashSet::new();
    edits.for_each(|edit| _ = own_files.insert(edit.span.file.clone()));
    own_files.retain(|file| is_own(file));
    let has_hard_errors = diagnostics.iter().any(Diagnostic::is_hard_error);
    Findings { status, own_files, has_hard_errors, problems: fold(diagnostics), ..Findings::default() }
}

impl Engine {
    pub(super) async fn produce(&self, job: &Job, run: &Run) -> Result<Outcome> {
        let (mut restarts, mut stale_rounds) = (0, 0);
        loop {
            let before = lock(&run.survey).clone();
            let workspace = &before.workspace;
            let invocation = Invocation::plan(job, workspace)?;
            let uncommitted = async {
                match &workspace.repository {
                    Some(top) => git::changed_sources(top, &workspace.root).await,
                    None => BTreeSet::new(),
                }
            };
            let (finished, uncommitted) =
                tokio::join!(cargo::run(&invocation, workspace, &before.snapshot, &run.live), uncommitted);
            if let Some(finished) = finished? {
                self.surveys.learn(workspace, &finished.inputs);
                let after = self.surveys.again(job, &before).await?;
                // A file that was changed and changed back has its old content, but the compiler may
                // have seen the other. A build script that rewrites one does so every time.
                let mut changed = after.snapshot.changes_since(&before.snapshot, restarts == 0);
                changed.retain(|file| !(file.ends_with("Cargo.lock") && invocation.may_write_lock_file()));
                if changed.is_empty() || restarts == MAX_RESTARTS {
                    let is_quiet = after.snapshot.has_others_of(&before.snapshot);
                    let mut outcome = self.conclude(finished, &invocation, after, uncommitted, &changed).await;
                    outcome.is_durable &= is_quiet;
                    return Ok(outcome);
                }
                restarts += 1;
            } else if stale_rounds == MAX_STALE_ROUNDS {
                bail!(
                    "another cargo keeps building other sources into {}; use a target directory of this checkout's own",
                    workspace.build_dir.display()
                );
            } else {
                stale_rounds += 1;
            }
            let survey = self.surveys.take(job).await?;
            *lock(&run.survey) = survey;
        }
    }

    async fn conclude(
        &self,
        mut finished: Finished,
        invocation: &Invocation,
        survey: Survey,
        uncommitted: BTreeSet<PathBuf>,
        changed: &[PathBuf],
    ) -> Outcome {
        let (workspace, snapshot) = (&survey.workspace, &survey.snapshot);
        let mut diagnostics = std::mem::take(&mut finished.diagnostics);
        self.place_tests(&mut diagnostics, &survey).await;
        if changed.is_empty() {
            complete_spans(&mut diagnostics, &survey);
        }
        let is_durable = changed.is_empty()
            && invocation.checker != Checker::Test
            && !diagnostics.iter().any(may_pass_unchanged)
            && finished.inputs.files.iter().all(|input| !input.is_dir() || snapshot.folders.contains(input));

        let status = if finished.exit_code == 0 { Status::Ok } else { Status::Failed };
        let mut findings = findings(status, diagnostics, |file| workspace.owns(&workspace.absolute(file)));
        let is_blocked =
            |file: &Path| finished.coverage.is_behind_failure(file, workspace) && !finished.inputs.files.contains(file);
        let blocked_files =
            snapshot.sources().filter(|file| is_rust(file) && is_blocked(file)).map(Path::to_owned).collect();

        let mut files: BTreeSet<&PathBuf> = changed.iter().collect();
        if finished.knows_inputs {
            // A module is the same file under any name that links give it.
            let compiled: HashSet<PathBuf> = match uncommitted.iter().all(|file| finished.inputs.files.contains(file)) {
                true => HashSet::new(),
                false => finished.inputs.files.iter().filter_map(|file| file.canonicalize().ok()).collect(),
            };
            files.extend(uncommitted.iter().filter(|file| {
                let may_be_read =
                    workspace.package_of(file).is_some_and(|package| finished.unlisted.contains(dir_of(package)));
                !finished.inputs.files.contains(*file)
                    && !compiled.contains(*file)
                    && file.is_file()
                    && !workspace.is_output(file)
                    && !is_blocked(file)
                    && !may_be_read
            }));
        }
        let files = files.into_iter().map(|file| workspace.relative(file)).collect();
        findings.unchecked =
            Unchecked { blocked: finished.coverage.blocked, features: finished.coverage.features, files, more: 0 };
        if let Some(file) = changed.first() {
            findings.hints.push(format!(
                "{} kept changing during the check, so this may be about its older text: check again",
                workspace.relative(file)
            ));
        }
        if findings.problems.iter().any(|problem| problem.places[0].code() == "E0432") {
            findings.hints.push("an unresolved import hides the errors at its uses".to_owned());
        }
        if finished.tests.is_some_and(|tests| status == Status::Ok && tests.passed + tests.failed + tests.ignored == 0)
        {
            findings.hints.push(
                if invocation.args.trailing.is_empty() { "no test ran" } else { "no test matches the filter" }
                    .to_owned(),
            );
        }
        (findings.tests, findings.ran, findings.cargo_exit) =
            (finished.tests, Some(invocation.shell_text()), Some(finished.exit_code));
        let passed_files = finished.passed_files;
        Outcome {
            uncommitted,
            blocked_files,
            passed_files,
            is_settled: changed.is_empty(),
            is_durable,
            ..Outcome::new(findings, survey)
        }
    }
}

/// Whether an error's cause may lie outside every snapshot: the network, the system, a file that is missing.
fn may_pass_unchanged(diagnostic: &Diagnostic) -> bool {
    diagnostic.level == Level::Error
        && (diagnostic.tool == Tool::Cargo
            || diagnostic.span.is_none()
            || diagnostic.code() == "E0583"
            || ["couldn't read", "linking ", "proc macro panicked", "proc-macro derive panicked"]
                .iter()
                .any(|start| diagnostic.message.starts_with(start)))
}

/// Cargo and panics give only a line and column. This adds the line's text, and marks the word there.
fn complete_spans(diagnostics: &mut [Diagnostic], survey: &Survey) {
    let mut texts: HashMap<Text, Option<String>> = HashMap::new();
    for span in diagnostics
        .iter_mut()
        .filter_map(|diagnostic| diagnostic.span.as_mut())
        .filter(|span| !span.exact && span.start.line > 0)
    {
        let path = survey.workspace.absolute(&span.file);
        let text = texts
            .entry(span.file.clone())
            .or_insert_with(|| survey.snapshot.hash(&path).and(survey.snapshot.text(&path)));
        if let Some(completed) = text.as_deref().and_then(|text| completed(span, text)) {
            *span = completed;
        }
    }
}

fn completed(span: &Span, text: &str) -> Option<Span> {
    let body = &text[bom_length(text)..];
    let lines_before = body.split_inclusive('\n').take(span.start.line as usize - 1);
    let line_start = bom_length(text) + lines_before.map(str::len).sum::<usize>();
    let line = text[line_start..].lines().next()?;
    if span.start.column == 0 {
        return Some(Span { line: Some(line.into()), ..span.clone() });
    }
    let offset = char_offset(line, span.start.column as usize - 1);
    let word = tokens(&line[offset..]).next().filter(|word| line[offset..].starts_with(word)).unwrap_or_default();
    let start = line_start + offset;
    Span::of_bytes(span.file.clone(), text, start..start + word.len())
        .filter(|completed| completed.start.column == span.start.column)
}
