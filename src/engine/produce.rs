//! Runs cargo until its answer is about the files as they are.

use super::outcome::{Outcome, findings};
use super::places::complete_spans;
use super::runs::Run;
use super::survey::Survey;
use super::{Engine, lock};
use crate::cargo::{self, Finished, Invocation};
use crate::diagnostic::{Diagnostic, Level, Tool};
use crate::options::{Checker, Job};
use crate::report::{Status, Unchecked};
use crate::workspace::{dir_of, git, is_rust};
use anyhow::{Result, bail};
use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

/// How often a check starts over because files changed under it.
const MAX_RESTARTS: usize = 2;
/// Each round discards all stale units that it meets, so more than a few means a fight over them.
const MAX_STALE_ROUNDS: usize = 8;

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
