//! What a run found, and how the outputs of its steps become that.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::scheduler::PlannedJob;
use super::steps::FinishedSteps;
use crate::checkers::{Plan, RunProgress, StepOutput};
use crate::diagnostic::{
    Diagnostic, DiagnosticSet, Findings, Hint, Level, Reporter, SourceFile, Span, Status, StepEnd,
    StepSummary, TestResults, Text, Unchecked, UncheckedCfg,
};
use crate::options::{CfgStep, Cfgs, CheckerName, Job};
use crate::text::{char_offset, tokens};
use crate::workspace::{
    MANIFEST, Memo, Stamp, WorkspaceState, content_hash, is_rust, linked_worktree_of, manifest_dir,
    paths,
};

/// A run's findings, with the files that they are about.
#[derive(Clone)]
pub struct Outcome {
    pub findings: Findings,
    /// The files as they were checked.
    pub state: WorkspaceState,
    /// The plan as it was made before the run. It has no steps if the findings are from saved
    /// output.
    pub plan: Arc<Plan>,
    /// The steps that `--cfgs` added to the plan and that ran.
    pub cfg_steps: Vec<CfgStep>,
    pub completeness: Completeness,
    /// Rust files that differ from git's HEAD.
    pub uncommitted: BTreeSet<PathBuf>,
    /// Whether a manifest or a lock file differs from git's HEAD.
    pub has_uncommitted_manifest: bool,
    /// Files of targets that the compiler never got to. In an early answer, these are all sources
    /// that are not yet fully checked.
    pub blocked_files: Vec<PathBuf>,
    /// Files that a compiler read and found no error in.
    pub passed_files: Arc<HashSet<PathBuf>>,
    /// Caches what is worked out about these findings, for the next caller.
    pub memo: Memo,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Completeness {
    Whole,
    /// Files changed during the last pass, so the findings may be about older text.
    FilesChanged,
    /// It was given before the run's end. Its status is never `ok`.
    EarlyAnswer,
}

impl Outcome {
    /// An outcome with nothing known beyond its findings.
    pub fn from_findings(findings: Findings, state: WorkspaceState) -> Outcome {
        Outcome {
            findings,
            state,
            plan: Arc::default(),
            cfg_steps: Vec::new(),
            completeness: Completeness::Whole,
            uncommitted: BTreeSet::new(),
            has_uncommitted_manifest: false,
            blocked_files: Vec::new(),
            passed_files: Arc::default(),
            memo: Memo::default(),
        }
    }

    /// Folds diagnostics, which must be in source order, into an outcome's problems.
    fn from_diagnostics(
        status: Status,
        diagnostics: Vec<Diagnostic>,
        state: WorkspaceState,
    ) -> Outcome {
        let workspace = &state.workspace;
        let mut findings = Findings::new(status, diagnostics, |file| {
            workspace.owns(&workspace.absolute(file))
        });
        if let Some(worktree) = linked_worktree_of(&workspace.root) {
            findings.fixes.worktree = paths::slashed(worktree);
        }
        Outcome::from_findings(findings, state)
    }

    /// What a run that is still under way has found.
    pub(super) fn so_far(
        progress: &RunProgress,
        PlannedJob { state, plan }: PlannedJob,
        activity: &str,
    ) -> Outcome {
        let (mut found, tests) = progress.so_far();
        complete_spans(&mut found, &state);
        let mut outcome = Outcome::from_diagnostics(Status::Running, found, state);
        outcome.findings.hints.push(Hint::StillRunning {
            activity: activity.to_owned(),
        });
        outcome.findings.steps = plan
            .steps
            .iter()
            .map(|step| step.summary(StepEnd::NotYet))
            .collect();
        outcome.findings.tests = tests;
        Outcome { plan, ..outcome }
    }

    /// The outcome of a run of which nothing is known yet.
    pub fn unfinished(state: WorkspaceState) -> Outcome {
        Outcome::from_diagnostics(Status::Running, Vec::new(), state)
    }

    /// Makes an outcome of status `running` without diagnostics. It is for a call whose deadline
    /// passed after this run, during a later `activity` such as checking the baseline.
    pub fn out_of_time(&self, state: WorkspaceState, activity: &str) -> Outcome {
        let mut outcome = Outcome::from_diagnostics(Status::Running, Vec::new(), state);
        outcome.findings.hints.push(Hint::StillRunning {
            activity: activity.to_owned(),
        });
        for step in &self.findings.steps {
            outcome.findings.steps.push(StepSummary {
                end: StepEnd::NotYet,
                ..step.clone()
            });
        }
        outcome
    }

    /// Returns `job` with exactly the extra steps that `--cfgs` added in this run, so that another
    /// run checks the same configurations instead of choosing its own.
    pub fn pinned_job(&self, job: &Job) -> Job {
        let mut job = job.clone();
        job.scope.cfg_steps = Some(self.cfg_steps.clone());
        job
    }

    /// Returns the plan with exactly the extra steps that `--cfgs` added in this run.
    pub fn pinned_plan(&self) -> Plan {
        Plan::clone(&self.plan).with_cfg_steps(&self.cfg_steps)
    }

    pub fn is_running(&self) -> bool {
        self.findings.status == Status::Running
    }

    /// Whether the files held still while they were checked.
    pub fn is_settled(&self) -> bool {
        self.completeness != Completeness::FilesChanged
    }

    /// Whether a test run left some of its targets unbuilt, and so knows none of their warnings.
    pub fn skips_test_targets(&self) -> bool {
        !self.findings.unchecked.tests.is_empty()
    }

    pub fn is_early_answer(&self) -> bool {
        self.completeness == Completeness::EarlyAnswer
    }

    /// Whether the findings are free of what a test or a build script printed, which may be a
    /// secret. A script's output reaches us in cargo's own messages and in the linker's command.
    pub fn may_be_stored(&self) -> bool {
        // A cargo new enough to know `build-dir` starts a build script's warning with
        // `package@version:`. For a member, such a warning then has a span in the script.
        let marks_script_warnings = self.state.workspace.supports_build_dir;
        let is_cargos_own = |warning: &Diagnostic| {
            if let Some(span) = &warning.span {
                return span.file.ends_with(MANIFEST);
            }
            let first_word = warning.message.split(' ').next().unwrap_or_default();
            marks_script_warnings && !first_word.contains('@')
        };
        let is_safe = |diagnostic: &Diagnostic| match diagnostic.reporter {
            Reporter::Cargo => diagnostic.level == Level::Warning && is_cargos_own(diagnostic),
            _ => diagnostic.span.is_some(),
        };
        self.findings.tests.is_none() && self.findings.diagnostics().all(is_safe)
    }

    /// Whether a span may be about other text than its file has now.
    pub fn is_outdated(&self, span: &Span) -> bool {
        let path = self.state.workspace.absolute(&span.file);
        let checked = self.state.snapshot.stamp(&path);
        // A run under way may be replaying what cargo stored for another text.
        self.is_running() || (checked.is_some() && Stamp::read(&path) != checked)
    }

    /// Whether the compiler has accepted this file, which then overrules rust-analyzer.
    pub fn has_passed(&self, file: &Path) -> bool {
        self.findings.status == Status::Ok || self.passed_files.contains(file)
    }

    /// Whether `text` is what the file had when it was checked. An editor may add a last line feed
    /// to its buffer, and hide a byte order mark.
    pub fn has_checked(&self, file: &Path, text: &str) -> bool {
        let checked = self.state.snapshot.file_hash(file);
        let on_disk = [
            text,
            text.strip_suffix('\n').unwrap_or(text),
            &format!("\u{feff}{text}"),
        ];
        on_disk
            .iter()
            .any(|text| checked == Some(content_hash(text.as_bytes())))
    }

    /// Whether the package in this directory is among those checked, or may be.
    pub fn covers(&self, package: &Path) -> bool {
        self.state.snapshot.dirs.contains(package)
    }
}

/// All that goes into the outcome of a run whose steps have ended.
pub struct Conclusion {
    pub plan: Arc<Plan>,
    pub steps: FinishedSteps,
    /// The files after the last step.
    pub state: WorkspaceState,
    /// The files that differ from git's HEAD.
    pub uncommitted: BTreeSet<PathBuf>,
    /// The sources that changed while the steps ran.
    pub changed: Vec<PathBuf>,
    pub unchecked_cfgs: Vec<UncheckedCfg>,
}

impl Conclusion {
    pub fn new(plan: &Arc<Plan>, steps: FinishedSteps, state: WorkspaceState) -> Conclusion {
        Conclusion {
            plan: plan.clone(),
            steps,
            state,
            uncommitted: BTreeSet::new(),
            changed: Vec::new(),
            unchecked_cfgs: Vec::new(),
        }
    }

    pub fn into_outcome(mut self) -> Outcome {
        let has_uncommitted_manifest = self.uncommitted.iter().any(|file| !is_rust(file));
        self.uncommitted.retain(|file| is_rust(file));
        let mut diagnostics = self.take_diagnostics();
        let mut completeness = Completeness::FilesChanged;
        if self.changed.is_empty() {
            completeness = Completeness::Whole;
            complete_spans(&mut diagnostics, &self.state);
        }
        let has_passed = self
            .steps
            .outputs
            .iter()
            .all(|output| output.exit_code == 0);
        let status = if has_passed {
            Status::Ok
        } else {
            Status::Failed
        };

        let mut outcome = Outcome::from_diagnostics(status, diagnostics, self.state.clone());
        outcome.findings.unchecked = self.unchecked();
        outcome.findings.hints = self.hints();
        outcome.findings.steps = self.summaries();
        let tests = self
            .steps
            .outputs
            .iter_mut()
            .filter_map(|output| output.tests.take());
        outcome.findings.tests = tests.reduce(TestResults::plus);

        let rust_files = self.state.snapshot.sources().filter(|file| is_rust(file));
        outcome.blocked_files = rust_files
            .filter(|file| self.is_blocked(file))
            .map(Path::to_owned)
            .collect();
        outcome.cfg_steps = self.cfg_steps();
        let passed = self
            .steps
            .outputs
            .into_iter()
            .flat_map(|output| output.files_read.passed);
        Outcome {
            plan: self.plan,
            completeness,
            uncommitted: self.uncommitted,
            has_uncommitted_manifest,
            passed_files: Arc::new(passed.collect()),
            ..outcome
        }
    }

    /// Takes the diagnostics of all steps, in source order. What several found counts once.
    fn take_diagnostics(&mut self) -> Vec<Diagnostic> {
        if let [output] = self.steps.outputs.as_mut_slice() {
            return std::mem::take(&mut output.diagnostics);
        }
        let mut merged = DiagnosticSet::default();
        // Rustfmt meets the compiler's syntax errors too, and says less about them.
        let mut secondhand = Vec::new();
        for (step, output) in self.steps.plan.steps.iter().zip(&mut self.steps.outputs) {
            for diagnostic in std::mem::take(&mut output.diagnostics) {
                if step.checker.compiles() || diagnostic.reporter == Reporter::Tool {
                    merged.add(diagnostic);
                } else {
                    secondhand.push(diagnostic);
                }
            }
        }
        let line_of = |error: &Diagnostic| {
            error
                .span
                .as_ref()
                .map(|span| (span.file.clone(), span.start.line))
        };
        let errors = merged.iter().filter(|error| error.is_hard_error());
        let lines_with_errors: HashSet<_> = errors.filter_map(line_of).collect();
        for error in secondhand {
            if line_of(&error).is_none_or(|line| !lines_with_errors.contains(&line)) {
                merged.add(error);
            }
        }
        merged.into_sorted()
    }

    fn summaries(&self) -> Vec<StepSummary> {
        let end = |output: &StepOutput| match &output.skipped {
            Some(reason) => StepEnd::Skipped(reason.clone()),
            None => StepEnd::Exited(output.exit_code),
        };
        self.steps
            .iter()
            .map(|(step, output)| step.summary(end(output)))
            .collect()
    }

    fn cfg_steps(&self) -> Vec<CfgStep> {
        let mut cfg_steps = Vec::new();
        for (step, output) in self.steps.iter() {
            if step.role.is_cfg_step && output.skipped.is_none() {
                cfg_steps.push(CfgStep {
                    step_number: step.role.step_number,
                    checker: step.checker,
                    args: step.args.clone(),
                    extra_flags: step.role.extra_flags.clone(),
                });
            }
        }
        cfg_steps
    }

    fn unchecked(&self) -> Unchecked {
        let mut unchecked = Unchecked {
            cfg: self.unchecked_cfgs.clone(),
            offers_cfgs: true,
            ..Unchecked::default()
        };
        unchecked
            .blocked
            .extend(self.steps.plan.left_out.iter().cloned());
        for (step, output) in self.steps.iter() {
            let is_cfg_step = step.role.is_cfg_step;
            for blocked in &output.coverage.blocked {
                if is_cfg_step && !unchecked.blocked.contains(blocked) {
                    unchecked
                        .blocked
                        .insert(blocked.clone().under(&step.role.extra_flags));
                } else {
                    unchecked.blocked.insert(blocked.clone());
                }
            }
            if !is_cfg_step {
                unchecked
                    .features
                    .extend(output.coverage.missing_features.iter().cloned());
            }
            unchecked.offers_cfgs &= CheckerName::CONFIGURABLE.contains(&step.checker)
                && step.args.cfgs.is_none()
                && !is_cfg_step;
        }
        let steps: Vec<_> = self.steps.iter().collect();
        for stages in steps.chunk_by(|a, b| a.0.role.step_number == b.0.role.step_number) {
            let sets = stages
                .iter()
                .map(|(_, output)| output.coverage.untested.clone());
            let untested = sets.reduce(|a, b| &a & &b).unwrap_or_default();
            unchecked.tests.extend(untested);
        }
        // Another step may have had the features.
        for output in &self.steps.outputs {
            unchecked
                .features
                .retain(|missing| !output.coverage.reached.contains(&missing.target));
        }
        let files: BTreeSet<&PathBuf> =
            self.changed.iter().chain(self.uncompiled_files()).collect();
        unchecked.files = files
            .into_iter()
            .map(|file| self.state.workspace.relative(file))
            .collect();
        unchecked
    }

    /// Whether the file lies behind a failure in some step, and no step has read it.
    fn is_blocked(&self, file: &Path) -> bool {
        let outputs = &self.steps.outputs;
        outputs
            .iter()
            .any(|output| output.coverage.is_blocked(file, &self.state.workspace))
            && !outputs
                .iter()
                .any(|output| output.files_read.inputs.files.contains(file))
    }

    /// The uncommitted files that are known to be part of no target.
    fn uncompiled_files(&self) -> Vec<&PathBuf> {
        let workspace = &self.state.workspace;
        let reads = || self.steps.outputs.iter().map(|output| &output.files_read);
        if !reads().any(|read| read.is_complete) {
            return Vec::new();
        }
        let may_be_read = |file: &Path| {
            let package = workspace.member_containing(file).map(manifest_dir);
            reads().any(|read| {
                read.inputs.files.contains(file)
                    || package.is_some_and(|dir| read.unlisted_packages.contains(dir))
            })
        };
        let mut files: Vec<&PathBuf> = self.uncommitted.iter().collect();
        files.retain(|file| {
            !may_be_read(file)
                && file.is_file()
                && !workspace.is_build_output(file)
                && !self.is_blocked(file)
        });
        if !files.is_empty() {
            // A module is the same file under any name that links give it.
            let inputs = reads().flat_map(|read| &read.inputs.files);
            let compiled: HashSet<PathBuf> =
                inputs.filter_map(|file| paths::real(file).ok()).collect();
            files.retain(|file| !compiled.contains(*file));
        }
        files
    }

    fn hints(&self) -> Vec<Hint> {
        let steps = &self.steps.plan.steps;
        let mut hints = Vec::new();
        if let Some(file) = self.changed.first() {
            let file = self.state.workspace.relative(file);
            if self.steps.plan.is_repeatable() {
                hints.push(Hint::FileKeptChanging { file });
            } else {
                hints.push(Hint::FileChangedDuringTests { file });
            }
        }
        if self.state.workspace.git_root.is_none()
            && steps.iter().any(|step| step.role.is_cfg_step)
            && steps
                .iter()
                .any(|step| step.args.cfgs == Some(Cfgs::Touched))
        {
            hints.push(Hint::AllCodeCountsAsChanged);
        }
        let outputs = &self.steps.outputs;
        let mut results = outputs.iter().filter_map(|output| output.tests.as_ref());
        let has_run_tests = results.any(|tests| tests.total() > 0);
        for hint in outputs.iter().flat_map(|output| &output.hints) {
            let is_outdated = has_run_tests && matches!(hint, Hint::NoTestRan { .. });
            if !hints.contains(hint) && !is_outdated {
                hints.push(hint.clone());
            }
        }
        hints
    }
}

/// Cargo and panics give only a line and a column. This adds the line's text to such spans, and
/// makes them cover the word there.
fn complete_spans(diagnostics: &mut [Diagnostic], state: &WorkspaceState) {
    let mut sources: HashMap<Text, Option<SourceFile>> = HashMap::new();
    for diagnostic in diagnostics {
        let of_notes = diagnostic.notes.iter_mut().flat_map(|note| &mut note.span);
        for span in diagnostic.span.iter_mut().chain(of_notes) {
            if span.exact
                || span.start.line == 0
                || state
                    .snapshot
                    .file_hash(&state.workspace.absolute(&span.file))
                    .is_none()
            {
                continue;
            }
            let source = sources
                .entry(span.file.clone())
                .or_insert_with(|| state.source(&span.file));
            if let Some(completed) = source
                .as_ref()
                .and_then(|source| completed_span(span, source))
            {
                *span = completed;
            }
        }
    }
}

fn completed_span(span: &Span, source: &SourceFile) -> Option<Span> {
    let bytes = source
        .line_bytes(span.start.line)
        .filter(|bytes| bytes.start < source.text.len())?;
    let line = &source.text[bytes.clone()];
    if span.start.column == 0 {
        return Some(Span {
            line: Some(line.into()),
            ..span.clone()
        });
    }
    let offset = char_offset(line, span.start.column as usize - 1);
    let rest = &line[offset..];
    let word = tokens(rest).next().filter(|word| rest.starts_with(word));
    let start = bytes.start + offset;
    let completed = source.span(start..start + word.map_or(0, str::len));
    completed.filter(|completed| completed.start.column == span.start.column)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checkers::replay::{self, Program};
    use crate::options::CargoArgs;
    use crate::workspace::{Snapshot, Workspace};

    fn message(level: &str, text: &str) -> String {
        let message = format!(r#"{{"message":"{text}","level":"{level}"}}"#);
        format!(r#"{{"reason":"compiler-message","package_id":"demo","message":{message}}}"#)
    }

    fn output(step: usize, lines: &[String], exit_code: i32) -> StepOutput {
        let mut diagnostics: Vec<_> =
            replay::cargo_output(Program::Build, &lines.join("\n"), exit_code)
                .diagnostics()
                .cloned()
                .collect();
        for origin in diagnostics
            .iter_mut()
            .flat_map(|diagnostic| &mut diagnostic.origins)
        {
            Arc::make_mut(origin).step = step;
        }
        StepOutput {
            exit_code,
            diagnostics,
            ..StepOutput::default()
        }
    }

    #[test]
    fn several_steps_give_one_verdict_and_count_what_they_share_once() {
        let workspace = Workspace::without_members("/demo".into());
        let steps_of = |checker| {
            let job = Job::new("/demo".into(), Some(checker), CargoArgs::default());
            Plan::new(&job, &workspace).unwrap().steps
        };
        let plan = Plan {
            steps: [steps_of(CheckerName::Check), steps_of(CheckerName::Doc)].concat(),
            ..Plan::default()
        };
        let outputs = vec![
            output(0, &[message("warning", "shared")], 0),
            output(
                1,
                &[message("warning", "shared"), message("error", "own")],
                101,
            ),
        ];
        let state = WorkspaceState {
            workspace: workspace.into(),
            snapshot: Snapshot::empty().into(),
        };
        let steps = FinishedSteps { plan, outputs };

        let findings = Conclusion::new(&Arc::default(), steps, state)
            .into_outcome()
            .findings;
        assert_eq!(
            (
                findings.status,
                findings.count(Level::Error),
                findings.count(Level::Warning)
            ),
            (Status::Failed, 1, 1)
        );
        assert!(
            findings
                .deciding_step()
                .unwrap()
                .command_line
                .starts_with("cargo doc")
        );
        let steps = |diagnostic: &Diagnostic| {
            diagnostic
                .origins
                .iter()
                .map(|origin| origin.step)
                .collect::<Vec<_>>()
        };
        assert_eq!(
            findings.diagnostics().map(steps).collect::<Vec<_>>(),
            [vec![1], vec![0, 1]]
        );
    }
}
