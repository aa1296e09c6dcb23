//! One request to fix: waits for any other, undoes what a killed one has left, and runs the rounds.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};

use super::choose::{
    CandidateKey, Chooser, ChosenRename, candidate_key, fixes_by_id, offered_fixes,
};
use super::files::{Files, NewTexts};
use super::journal::Journal;
use super::rounds::Rounds;
use crate::baseline::ComparedOutcome;
use crate::checkers::Plan;
use crate::diagnostic::{Filter, Hint, edits_key};
use crate::options::{Call, CheckerName, FixRequest, Job, View};
use crate::runs::{Outcome, Scheduler};
use crate::tasks::blocking;
use crate::workspace::{Workspace, WorkspaceState};

/// The job whose steps find the fixes of `job` and verify them.
pub fn job_for_fixing(job: &Job) -> Result<Job> {
    ensure!(job.checker != Some(CheckerName::Deny), "deny does not fix");
    let mut job = job.clone();
    job.scope.is_for_fixing = true;
    Ok(job)
}

/// Returns the job that also runs the tests, if the request has an id that only they can show.
/// `compiled` is the outcome of the job for fixing.
pub fn job_for_test_fixes(
    job: &Job,
    request: &FixRequest,
    compiled: &Outcome,
) -> Result<Option<Job>> {
    let offered = fixes_by_id(&request.ids, &compiled.findings);
    if request.ids.iter().all(|id| offered.contains_key(id))
        || compiled.is_running()
        || !Plan::new(job, &compiled.state.workspace)?.runs_tests()
    {
        return Ok(None);
    }
    let mut job = job.clone();
    job.scope.is_for_test_fixes = true;
    Ok(Some(job))
}

/// A request that holds the workspace's fix journal, and has yet to check the code.
pub struct Fixer<'a> {
    scheduler: &'a Arc<Scheduler>,
    call: &'a Call<'a>,
    request: FixRequest,
    /// `None` if nothing will be written.
    journal: Option<Journal>,
    hints: Vec<Hint>,
    /// Made from the first check, which the ids are for.
    chooser: Option<Chooser>,
    /// The stable keys of the renames that [`Fixer::next_rename`] has returned.
    tried_renames: Vec<String>,
    summary: FixSummary,
}

impl<'a> Fixer<'a> {
    pub async fn begin(
        scheduler: &'a Arc<Scheduler>,
        call: &'a Call<'a>,
        request: &FixRequest,
    ) -> Result<Fixer<'a>> {
        let mut fixer = Fixer {
            scheduler,
            call,
            request: request.clone(),
            journal: None,
            hints: Vec::new(),
            chooser: None,
            tried_renames: Vec::new(),
            summary: FixSummary {
                is_dry_run: request.dry_run,
                ..FixSummary::default()
            },
        };
        // A compiler runs beside cargo-machete only to verify, so its fixes are not wanted.
        fixer.request.auto &= call.job.checker != Some(CheckerName::Machete);
        let workspace = scheduler.states.current(call.job).await?.workspace;
        if !request.dry_run && workspace.manifest_error.is_none() {
            let mut journal = open_journal(&workspace, call).await?;
            fixer.hints = blocking(|| undo_interrupted_fix(&mut journal, &workspace));
            fixer.journal = Some(journal);
        }
        Ok(fixer)
    }

    /// Returns each chosen fix that finishes a rename, once. The caller may make it through
    /// [`Fixer::begin_rename`]; otherwise [`Fixer::apply`] follows the compiler's errors.
    pub fn next_rename(&mut self, checked: &ComparedOutcome) -> Result<Option<ChosenRename>> {
        if checked.outcome.is_running() || !checked.outcome.is_settled() {
            return Ok(None);
        }
        let findings = &checked.outcome.findings;
        let chooser = match &mut self.chooser {
            Some(chooser) => chooser,
            none => none.insert(Chooser::new(
                &self.request,
                checked.filter.clone(),
                findings,
            )?),
        };
        let rename = chooser.chosen_rename(findings, &self.tried_renames);
        self.tried_renames
            .extend(rename.iter().map(|it| it.stable_key.clone()));
        Ok(rename)
    }

    /// Lends the journal for a rename, until [`Fixer::end_rename`].
    pub fn begin_rename(&mut self) -> Transaction {
        Transaction::new(self.journal.take(), Vec::new())
    }

    /// Keeps what a rename has written, or else undoes that and notes why it was refused.
    pub fn end_rename(
        &mut self,
        rename: ChosenRename,
        mut transaction: Transaction,
        result: Result<()>,
    ) {
        if let Some(chooser) = &mut self.chooser {
            chooser.close(&rename.stable_key);
        }
        match result {
            Ok(()) => {
                transaction.commit_into(&mut self.summary);
                self.summary.applied += 1;
                self.hints.append(&mut transaction.hints);
            }
            Err(reason) => self.summary.skipped.push(SkippedFix {
                id: rename.id,
                reason: format!("{reason:#}"),
            }),
        }
        self.journal = blocking(|| transaction.files.into_journal());
    }

    /// Applies the chosen fixes of a check that was made after [`Fixer::begin`]. If that has run
    /// tests, `compiled` is the check that has only built them.
    pub async fn apply(
        self,
        ComparedOutcome {
            outcome,
            filter,
            baseline,
        }: ComparedOutcome,
        compiled: Option<Arc<Outcome>>,
    ) -> Result<Repaired> {
        let Fixer {
            scheduler,
            call,
            request,
            journal,
            mut hints,
            chooser,
            summary,
            ..
        } = self;
        if outcome.is_running() {
            return Ok(Repaired {
                outcome,
                filter,
                summary,
                hints,
                failed: HashSet::new(),
            });
        }
        ensure!(
            outcome.is_settled(),
            "files keep changing during the check, so nothing was fixed"
        );
        let has_renamed = summary.applied > 0;
        let mut chooser = match chooser {
            Some(chooser) => chooser,
            None => Chooser::new(&request, filter.clone(), &outcome.findings)?,
        };
        chooser.filter = filter;
        // A fix must hold in the configurations that were checked, whichever its own edits would
        // lead to.
        let job = outcome.pinned_job(call.job);
        let pinned = Call { job: &job, ..*call };
        let mut rounds = Rounds::new(
            scheduler,
            &pinned,
            outcome,
            chooser,
            Files::new(journal),
            summary,
        );
        rounds.baseline = baseline;
        rounds.compiled = compiled;
        if request.dry_run {
            rounds.preview();
        } else {
            rounds.run().await?;
        }

        let Rounds {
            outcome,
            summary,
            failed,
            ..
        } = rounds;
        let findings = &outcome.findings;
        hints.extend(rounds.hints);
        let did_nothing = summary.applied == 0 && summary.skipped.is_empty() && !summary.is_dry_run;
        if did_nothing
            && findings
                .diagnostics()
                .any(|found| found.fixes().next().is_some())
        {
            hints.push(Hint::NoAutomaticFix);
        }
        // A filter that matches nothing any more has done its work, and the rest is what remains.
        let mut filter = rounds.chooser.filter;
        if (rounds.checks > 0 || has_renamed)
            && findings
                .problems
                .iter()
                .all(|problem| filter.matching(problem).is_empty())
        {
            filter.only.clear();
        }
        Ok(Repaired {
            outcome,
            filter,
            summary,
            hints,
            failed,
        })
    }
}

/// The writing of one rename or rewrite. All files stay written or none: dropping it before
/// [`Transaction::commit`] puts every text back.
pub struct Transaction {
    files: Files,
    is_dry_run: bool,
    pub hints: Vec<Hint>,
    /// What was left as it is, and why.
    pub skipped: Vec<SkippedFix>,
}

impl Transaction {
    /// Waits for any other fix, and undoes what a killed one has left. Read the files after this.
    pub async fn begin(
        workspace: &Workspace,
        call: &Call<'_>,
        is_dry_run: bool,
    ) -> Result<Transaction> {
        let mut journal = None;
        let mut hints = Vec::new();
        if !is_dry_run {
            let journal = journal.insert(open_journal(workspace, call).await?);
            hints = blocking(|| undo_interrupted_fix(journal, workspace));
        }
        Ok(Transaction::new(journal, hints))
    }

    /// Without a journal, it is a dry run.
    fn new(journal: Option<Journal>, hints: Vec<Hint>) -> Transaction {
        Transaction {
            is_dry_run: journal.is_none(),
            files: Files::new(journal),
            hints,
            skipped: Vec::new(),
        }
    }

    pub fn is_dry_run(&self) -> bool {
        self.is_dry_run
    }

    /// Writes texts that were made from those of `state`. A later call may write the files again.
    pub fn write(&mut self, texts: &NewTexts, state: &WorkspaceState, view: &View) -> Result<()> {
        blocking(|| self.files.write_texts(texts, state, view))
    }

    /// Puts every text back, and adds to the error the files in which that has failed.
    pub fn abort(&mut self, mut error: anyhow::Error, workspace: &Workspace) -> anyhow::Error {
        for conflict in blocking(|| self.files.undo()) {
            let conflict = conflict.relative_to(workspace).describe_conflict();
            error = anyhow!("{error:#}; {conflict}");
        }
        error
    }

    /// Each file's name, the text that it had, and the one that was written.
    pub fn texts(&self) -> impl Iterator<Item = (&str, &str, &str)> {
        self.files.texts()
    }

    /// Keeps what was written. `applied` is the number of locations that have changed.
    pub fn commit(mut self, applied: usize) -> (FixSummary, Vec<Hint>) {
        let mut summary = FixSummary {
            applied,
            is_dry_run: self.is_dry_run,
            ..FixSummary::default()
        };
        self.commit_into(&mut summary);
        (summary, self.hints)
    }

    fn commit_into(&mut self, summary: &mut FixSummary) {
        if self.is_dry_run {
            summary.diff += &self.files.written_diff();
        }
        blocking(|| self.files.commit());
        let changed = self.files.changes().map(|(name, _)| name.to_string());
        summary.files.extend(changed);
        summary.skipped.append(&mut self.skipped);
    }
}

/// Waits for any other fix to end: two at once would roll back each other's edits.
async fn open_journal(workspace: &Workspace, call: &Call<'_>) -> Result<Journal> {
    let Some(deadline) = call.deadline else {
        return Journal::open(workspace).await;
    };
    let opened = tokio::time::timeout_at(deadline, Journal::open(workspace)).await;
    opened
        .ok()
        .context("another fix is still running; call again")?
}

fn undo_interrupted_fix(journal: &mut Journal, workspace: &Workspace) -> Vec<Hint> {
    let mut files = journal.paths();
    let mut hints = Vec::new();
    for conflict in journal.restore() {
        files.retain(|file| *file != conflict.path);
        hints.push(Hint::InterruptedFixNotUndone(
            conflict.relative_to(workspace),
        ));
    }
    if !files.is_empty() {
        let files = files.iter().map(|file| workspace.relative(file)).collect();
        hints.push(Hint::InterruptedFixUndone { files });
    }
    hints
}

/// What a request to fix has done, and what remains.
pub struct Repaired {
    /// The check of the files as they stand.
    pub outcome: Arc<Outcome>,
    pub filter: Filter,
    pub summary: FixSummary,
    pub hints: Vec<Hint>,
    failed: HashSet<CandidateKey>,
}

impl Repaired {
    /// Whether the caller's job must run for the report, because fixing ran other steps, or because
    /// the fixes may have touched code behind a `cfg`. `checked` is the job of the outcome.
    pub fn needs_final_check(&self, asked: &Job, checked: &Job) -> Result<bool> {
        let workspace = &self.outcome.state.workspace;
        let plan = Plan::new(asked, workspace)?;
        let has_written = self.summary.applied > 0 && !self.summary.is_dry_run;
        let follows_cfgs = plan.steps.iter().any(|step| step.args.cfgs.is_some());
        let differs = plan != Plan::new(checked, workspace)?;
        Ok((differs || (has_written && follows_cfgs)) && !self.outcome.is_running())
    }

    /// Marks the fixes that were rejected or rolled back, so that the report does not offer them as
    /// `auto` again.
    pub fn mark_failed_fixes(&mut self) {
        if self.failed.is_empty() {
            return;
        }
        let findings = &mut Arc::make_mut(&mut self.outcome).findings;
        let mut keys = HashSet::new();
        for problem in &findings.problems {
            for fix in offered_fixes(findings, problem) {
                if self
                    .failed
                    .contains(&candidate_key(&fix.stable_key, &fix.suggestion.edits))
                {
                    keys.insert(edits_key(&fix.suggestion.edits));
                }
            }
        }
        findings.fixes.failed = keys;
    }
}

/// The `fixed` part of a report.
#[derive(Clone, Debug, Default)]
pub struct FixSummary {
    pub applied: usize,
    pub files: BTreeSet<String>,
    pub skipped: Vec<SkippedFix>,
    /// On a dry run, what would change.
    pub diff: String,
    pub is_dry_run: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SkippedFix {
    pub id: String,
    pub reason: String,
}
