//! The way from a request to a report, which all interfaces share.
//!
//! [`Engine::check`] is the main path: run the plan, compare with the baseline, enrich, report.
//! Fixing, the hook and watching vary those four stages. Explanations and the list of members
//! need no run.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use tokio::sync::mpsc::unbounded_channel;

use crate::analyzer::{self, AnalyzerPool, Lease};
use crate::baseline::{Baseline, Baselines, ComparedOutcome};
use crate::checkers::{self, Plan};
use crate::diagnostic::{Filter, Hint, RenamedItem, Status};
use crate::fix::{self, Fixer, Transaction};
use crate::log::OrLog;
use crate::options::{Call, CargoArgs, FixRequest, Job, Refactoring, View};
use crate::report::{self, Extras, Report};
use crate::runs::{self, EditScope, Outcome, Scheduler, Ticket, Update, Watch, WatchMode};
use crate::syntax::Parser;
use crate::tasks::{blocking, catch_panic};
use crate::workspace::{
    MissingFiles, UnsavedBuffers, WorkspaceState, WorkspaceSummary, find_changed_lines, git,
    resolve_filter,
};
use crate::{enrich, explain, refactor};

/// The entry point of all interfaces. It holds what the calls of one process share.
pub struct Engine {
    parser: Arc<Parser>,
    scheduler: Arc<Scheduler>,
    baselines: Arc<Baselines>,
    analyzers: AnalyzerPool,
}

/// What a run has found when the hook leaves it.
pub struct HookCheck {
    pub outcome: Arc<Outcome>,
    /// Whether the deadline came before an answer. The outcome is then never `ok`.
    pub is_overdue: bool,
}

impl Engine {
    pub fn new() -> Arc<Engine> {
        let scheduler = Arc::new(Scheduler::default());
        Arc::new(Engine {
            parser: scheduler.parser.clone(),
            baselines: Baselines::new(scheduler.clone()),
            analyzers: AnalyzerPool::default(),
            scheduler,
        })
    }

    /// Checks the code and reports on it. `Err` means that no check could be made: broken code is
    /// a report.
    pub async fn check(&self, call: &Call<'_>) -> Result<Report> {
        if let Some(report) = self.report_from_last_failure(call).await? {
            return Ok(report);
        }
        let ComparedOutcome {
            outcome, filter, ..
        } = self.run_and_compare(call).await?;
        let outcome = self.enrich(outcome, &filter, call.job).await;
        Ok(self
            .report(&outcome, &filter, call, Extras::default())
            .await)
    }

    /// The first two stages: starts or joins a run, and compares its outcome with the baseline.
    pub async fn run_and_compare(&self, call: &Call<'_>) -> Result<ComparedOutcome> {
        let ticket = self.scheduler.join(call.job).await?;
        self.wait_and_compare(ticket, call).await
    }

    async fn wait_and_compare(&self, ticket: Ticket, call: &Call<'_>) -> Result<ComparedOutcome> {
        let asked = ticket.asked;
        // A bad filter is refused now rather than after the build.
        let workspace = ticket.run.planned().state.workspace;
        let filter = resolve_filter(call, &workspace, MissingFiles::Refuse).await?;
        let outcome = ticket.wait(call).await?;
        Ok(self.compare(outcome, filter, call, asked).await)
    }

    /// Completes the filter with what git tells: the changed lines, and the baseline's diagnostics.
    async fn compare(
        &self,
        outcome: Arc<Outcome>,
        mut filter: Filter,
        call: &Call<'_>,
        asked: Instant,
    ) -> ComparedOutcome {
        find_changed_lines(&mut filter, &outcome.findings, &outcome.state.workspace).await;
        self.baselines.compare(outcome, filter, call, asked).await
    }

    /// The third stage: adds causes, signatures and APIs to the errors, and withholds unsafe fixes.
    /// It is skipped if the filter hides every diagnostic as old.
    pub async fn enrich(&self, outcome: Arc<Outcome>, filter: &Filter, job: &Job) -> Arc<Outcome> {
        let mut problems = outcome.findings.problems.iter();
        if filter.hidden.is_some() && problems.all(|problem| filter.matching(problem).is_empty()) {
            return outcome;
        }
        enrich::enrich(outcome, job, &self.parser).await
    }

    /// The last stage: looks up what only the listed records need, and fits them to the budget.
    pub async fn report(
        &self,
        outcome: &Outcome,
        filter: &Filter,
        call: &Call<'_>,
        mut extras: Extras,
    ) -> Report {
        let workspace = &outcome.state.workspace;
        extras.analyzer = analyzer::extra_findings(outcome, call, &self.analyzers).await;
        let analyzer_problems = extras
            .analyzer
            .as_ref()
            .map_or(&[][..], |analyzer| &analyzer.problems);
        for problems in [&outcome.findings.problems[..], analyzer_problems] {
            let items = enrich::enclosing_items(problems, filter, call.view, outcome, &self.parser);
            extras.items.extend(items.await);
            let explanations = explain::explain_listed(problems, filter, call);
            extras.explanations.extend(explanations.await);
        }
        extras.uncommitted = enrich::lines_in_progress(outcome, filter, call.view).await;
        extras.context = blocking(|| enrich::context_lines(outcome, filter, call.view));
        extras.rewrite_patterns = blocking(|| enrich::rewrite_patterns(outcome, filter, call.view));
        extras.sources = enrich::sources_for_snippets(outcome, filter, call.view);
        extras.hints.extend(filter.hint.clone());
        extras
            .hints
            .extend(blocking(|| fix::interrupted_fix(workspace)));
        extras.root = workspace.root_to_report(&call.job.dir);
        extras.folder = git::path_in_repository(&workspace.root);
        extras.has_other_worktrees = workspace.has_other_worktrees();
        blocking(|| report::build(&outcome.findings, &extras, filter, call.view))
    }

    /// Answers `--only ID` without running cargo, if the last failure has all those records.
    async fn report_from_last_failure(&self, call: &Call<'_>) -> Result<Option<Report>> {
        let asked = Instant::now();
        if call.view.only.is_empty() {
            return Ok(None);
        }
        let Some(outcome) = runs::last_failure(&self.scheduler, call.job).await else {
            return Ok(None);
        };
        // The ids are final only after enrichment, so here it comes before the comparison.
        let outcome = enrich::enrich(outcome.into(), call.job, &self.parser).await;
        let has_record = |id: &String| {
            outcome
                .findings
                .problems
                .iter()
                .any(|problem| problem.id == *id)
        };
        if !call.view.only.iter().all(has_record) {
            return Ok(None);
        }
        tracing::info!("answering from the last failure");
        let filter = resolve_filter(call, &outcome.state.workspace, MissingFiles::Refuse).await?;
        let ComparedOutcome {
            outcome, filter, ..
        } = self.compare(outcome, filter, call, asked).await;
        Ok(Some(
            self.report(&outcome, &filter, call, Extras::default())
                .await,
        ))
    }

    /// Checks, applies and verifies fixes, and reports on what remains.
    pub async fn fix(&self, call: &Call<'_>, request: &FixRequest) -> Result<Report> {
        let job = fix::job_for_fixing(call.job)?;
        let fixing = Call { job: &job, ..*call };
        let mut fixer = Fixer::begin(&self.scheduler, &fixing, request).await?;
        let mut before = self.run_compare_and_enrich(&fixing).await?;
        let with_tests = fix::job_for_test_fixes(call.job, request, &before.outcome)?;
        // This one finds the fixes. They are verified without the tests, whose next run is the answer.
        let finding = Call {
            job: with_tests.as_ref().unwrap_or(&job),
            ..*call
        };
        let mut compiled = None;
        if with_tests.is_some() {
            compiled = Some(before.outcome);
            before = self.run_compare_and_enrich(&finding).await?;
        }
        let context = self.refactor_context(&fixing);
        let mut left_to_compiler = Vec::new();
        while let Some(rename) = fixer.next_rename(&before)? {
            let state = &before.outcome.state;
            // If it is missing, or still loading at the deadline, the compiler's errors lead the way.
            let Some(mut analyzer) = context.analyzer(state).await.or_log("finish a rename") else {
                left_to_compiler.push(rename.item.old_name);
                continue;
            };
            let mut transaction = fixer.begin_rename();
            let result = refactor::finish_rename(
                &rename.item,
                state,
                &mut analyzer,
                &mut transaction,
                &context,
            )
            .await;
            let result = result.map_err(|error| transaction.abort(error, &state.workspace));
            fixer.end_rename(rename, transaction, result);
            before = self.run_compare_and_enrich(&finding).await?;
        }
        let found = Arc::downgrade(&before.outcome);
        let mut repaired = fixer.apply(before, compiled).await?;
        if repaired.summary.applied == 0 {
            left_to_compiler.clear();
        }
        for old_name in left_to_compiler {
            let left = blocking(|| refactor::left_by_compiler(&old_name, &repaired.outcome.state));
            repaired.summary.skipped.extend(left);
        }
        let is_rechecked = !found.ptr_eq(&Arc::downgrade(&repaired.outcome));
        if repaired.needs_final_check(call.job, if is_rechecked { &job } else { finding.job })? {
            let after = self.run_compare_and_enrich(call).await?;
            if after.outcome.is_running() && repaired.summary.applied > 0 && !request.dry_run {
                repaired.hints.push(Hint::FixedBeforeResult);
            }
            repaired.outcome = after.outcome;
            repaired.filter = Filter {
                only: repaired.filter.only,
                ..after.filter
            };
        }
        repaired.mark_failed_fixes();
        let extras = Extras {
            fixed: Some(repaired.summary),
            hints: repaired.hints,
            ..Extras::default()
        };
        Ok(self
            .report(&repaired.outcome, &repaired.filter, call, extras)
            .await)
    }

    /// Renames or rewrites, and reports on the code afterwards.
    pub async fn refactor(
        &self,
        call: &Call<'_>,
        request: &Refactoring,
        is_dry_run: bool,
    ) -> Result<Report> {
        let context = self.refactor_context(call);
        let workspace = context.state().await?.workspace;
        let mut transaction = Transaction::begin(&workspace, call, is_dry_run).await?;
        let applied = match request {
            Refactoring::Rename { name, new_name } => {
                refactor::rename(name, new_name, &mut transaction, &context).await
            }
            Refactoring::Rewrite(rewrite) => {
                refactor::rewrite(rewrite, &mut transaction, &context).await
            }
        };
        let applied = applied.map_err(|error| transaction.abort(error, &workspace))?;
        let (summary, hints) = transaction.commit(applied);
        // The filters chose what to change, and the answer is about all that remains.
        let view = View {
            only: Vec::new(),
            files: Vec::new(),
            ..call.view.clone()
        };
        let call = &Call {
            view: &view,
            ..*call
        };
        let after = self.run_compare_and_enrich(call).await?;
        let extras = Extras {
            fixed: Some(summary),
            hints,
            ..Extras::default()
        };
        Ok(self
            .report(&after.outcome, &after.filter, call, extras)
            .await)
    }

    /// Waits for a rust-analyzer that knows these files.
    pub async fn analyzer(&self, state: &WorkspaceState, call: &Call<'_>) -> Result<Lease> {
        self.refactor_context(call).analyzer(state).await
    }

    /// Carries a report's rename through as a dry run. `state` may hold an editor's buffers.
    pub async fn plan_rename(
        &self,
        item: &RenamedItem,
        state: &WorkspaceState,
        mut analyzer: Lease,
        call: &Call<'_>,
    ) -> Result<Transaction> {
        let context = self.refactor_context(call);
        let mut transaction = Transaction::begin(&state.workspace, call, true).await?;
        refactor::finish_rename(item, state, &mut analyzer, &mut transaction, &context).await?;
        Ok(transaction)
    }

    /// Lists an item's uses, in the view's format and within its budget.
    pub async fn uses(&self, name: &str, call: &Call<'_>) -> Result<String> {
        let context = self.refactor_context(call);
        let state = context.state().await?;
        let mut analyzer = context.analyzer(&state).await?;
        let uses = refactor::find_uses(name, &state, &mut analyzer, &context).await?;
        Ok(report::format::uses::render(&uses, call.view))
    }

    /// Shows what the macro call or derive at `FILE:LINE` expands to.
    pub async fn expand(&self, at: &str, call: &Call<'_>) -> Result<String> {
        let expansions = refactor::expand(at, &self.refactor_context(call)).await?;
        Ok(report::format::expansions::render(&expansions, call.view))
    }

    fn refactor_context<'a>(&'a self, call: &'a Call<'a>) -> refactor::Context<'a> {
        refactor::Context {
            call,
            scheduler: &self.scheduler,
            analyzers: &self.analyzers,
        }
    }

    /// The first three stages, for fixing. Unlike [`Engine::enrich`], it never skips the third.
    async fn run_compare_and_enrich(&self, call: &Call<'_>) -> Result<ComparedOutcome> {
        let mut checked = self.run_and_compare(call).await?;
        checked.outcome = enrich::enrich(checked.outcome, call.job, &self.parser).await;
        Ok(checked)
    }

    /// Reports on saved compiler output and saved reports, in place of a run.
    pub async fn report_saved(&self, streams: &[PathBuf], call: &Call<'_>) -> Result<Report> {
        let state = WorkspaceState::without_members(call.job.dir.clone());
        let mut filter = resolve_filter(call, &state.workspace, MissingFiles::Accept).await?;
        let findings = checkers::merge_saved(streams, &state).await?;
        let mut outcome = Outcome::from_findings(findings, state);
        let objections = enrich::review_fixes(&outcome, call.job).await;
        outcome.findings.finalize_fixes(objections);
        find_changed_lines(&mut filter, &outcome.findings, &outcome.state.workspace).await;
        Ok(self
            .report(&outcome, &filter, call, Extras::default())
            .await)
    }

    /// Runs the job for the hook until its end, the deadline, or the moment when the targets that
    /// `edit` can reach are checked. Our cargo is then stopped, while that of another process goes on.
    ///
    /// `edit` was worked out from `state`. If a file has changed since, only the whole run answers.
    pub async fn run_for_hook(
        &self,
        call: &Call<'_>,
        state: &WorkspaceState,
        edit: Option<&EditScope>,
        deadline: tokio::time::Instant,
    ) -> Result<HookCheck> {
        let ticket = self.scheduler.join(call.job).await?;
        let mut planned = ticket.run.planned();
        planned.state = state.clone();
        let early = async { runs::early_answer(&self.scheduler, call.job, &planned, edit?).await };
        let overdue = async {
            tokio::time::sleep_until(deadline).await;
            let so_far = runs::answer_so_far(&self.scheduler, call.job, &planned).await;
            so_far.unwrap_or_else(|| Outcome::unfinished(state.clone()))
        };
        let (outcome, is_overdue) = tokio::select! {
            biased;
            checked = self.wait_and_compare(ticket, call) => (checked?.outcome, false),
            Some(outcome) = early => (outcome.into(), false),
            outcome = overdue => (outcome.into(), true),
        };
        Ok(HookCheck {
            outcome,
            is_overdue,
        })
    }

    /// The job's last failure in any process, if no file has been touched since.
    pub async fn last_failure(&self, job: &Job) -> Option<Outcome> {
        runs::last_failure(&self.scheduler, job).await
    }

    /// The baseline of a git tree, if it can be had without compiling anything.
    pub async fn cached_baseline(
        &self,
        tree: &str,
        outcome: &Outcome,
        job: &Job,
    ) -> Option<Arc<Baseline>> {
        self.baselines.without_compiling(tree, outcome, job).await
    }

    /// The job's workspace and its files as they are now.
    pub async fn state(&self, job: &Job) -> Result<WorkspaceState> {
        self.scheduler.states.current(job).await
    }

    /// The flags that the job would compile with, its settings and our defaults included.
    pub async fn compile_args(&self, job: &Job) -> Result<CargoArgs> {
        Ok(self.scheduler.plan(job).await?.plan.compile_args())
    }

    /// Checks after each change, so that the next call finds its run finished. Returns `None` for
    /// a job that may not run unasked.
    pub fn watch_ahead(self: &Arc<Self>, job: Job, view: View) -> Option<Watch> {
        if !Plan::is_repeatable_for(&job) {
            return None;
        }
        let (sender, mut updates) = unbounded_channel();
        let watch = Watch::start(&self.scheduler, job.clone(), WatchMode::Ahead, sender);
        let engine = self.clone();
        tokio::spawn(async move {
            let call = Call {
                job: &job,
                view: &view,
                deadline: None,
                on_progress: &|_| {},
            };
            let filter = Filter::default();
            while let Some(update) = updates.recv().await {
                if let Update::Done(Ok(outcome)) = update
                    && outcome.findings.status == Status::Failed
                {
                    // Nobody reads this report, but making it fills the memos for the call to come.
                    let outcome = engine.enrich(outcome, &filter, &job).await;
                    engine
                        .report(&outcome, &filter, &call, Extras::default())
                        .await;
                }
            }
        });
        Some(watch)
    }

    /// Checks now and after each change, and passes each update to `listener`.
    pub fn watch(&self, job: Job, listener: impl Fn(Update) + Send + Sync + 'static) -> Watch {
        let (sender, mut updates) = unbounded_channel();
        let watch = Watch::start(&self.scheduler, job.clone(), WatchMode::Streaming, sender);
        let parser = self.parser.clone();
        tokio::spawn(async move {
            while let Some(mut update) = updates.recv().await {
                if let Update::Done(Ok(outcome)) = update {
                    update = Update::Done(Ok(enrich::enrich(outcome, &job, &parser).await));
                }
                listener(update);
            }
        });
        watch
    }

    /// Checks the workspace as it would be with an editor's buffers saved. `listener` gets the
    /// updates before the last.
    pub async fn check_unsaved(
        &self,
        job: &Job,
        unsaved: UnsavedBuffers,
        listener: &(dyn Fn(Update) + Sync),
    ) -> Result<Arc<Outcome>> {
        let outcome =
            catch_panic(runs::check_unsaved(&self.scheduler, job, unsaved, listener)).await?;
        Ok(enrich::enrich(outcome.into(), job, &self.parser).await)
    }

    pub async fn explain(
        &self,
        name: &str,
        dir: &Path,
        is_full: bool,
        max_bytes: usize,
    ) -> Result<String> {
        explain::explain(name, dir, is_full, max_bytes).await
    }

    pub async fn explain_code(&self, code: &str, dir: &Path) -> Option<String> {
        explain::explain_code(code, dir).await
    }

    /// Lists the workspace's members and targets.
    pub async fn members(&self, dir: &Path, args: &CargoArgs, max_bytes: usize) -> Result<String> {
        let members = WorkspaceSummary::load(dir, args).await?;
        Ok(report::format::members::render(&members, max_bytes))
    }
}
