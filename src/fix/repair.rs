//! The fix loop: check, apply, check again, and keep only what helped.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::candidate::{Candidate, compatible};
use super::choose::Chooser;
use super::files::Files;
use super::lock_file::{self, LOCK_FILE};
use super::summary::{FixSummary, SkippedFix};
use super::verify::fault_of;
use crate::checkers::Plan;
use crate::diagnostic::Filter;
use crate::enrich::Enricher;
use crate::options::{Call, Repair};
use crate::runs::{self, Outcome, Scheduler};
use crate::tasks::blocking;
use crate::workspace::{MissingFiles, resolve_filter};

/// A fix that overlaps another, or that another uncovers, waits for the next round.
const MAX_ROUNDS: usize = 8;
/// Finding the one bad fix among many takes a check for each halving.
const MAX_CHECKS: usize = 40;

pub struct Fixer {
    scheduler: Arc<Scheduler>,
    enricher: Arc<Enricher>,
    /// Two repairs at once would roll back each other's edits.
    turn: tokio::sync::Mutex<()>,
}

pub struct Repaired {
    /// The check of the files as they stand.
    pub outcome: Arc<Outcome>,
    /// For the report of what remains.
    pub filter: Filter,
    pub summary: FixSummary,
    pub hints: Vec<String>,
}

impl Fixer {
    pub fn new(scheduler: Arc<Scheduler>, enricher: Arc<Enricher>) -> Fixer {
        Fixer { scheduler, enricher, turn: tokio::sync::Mutex::default() }
    }

    pub async fn fix(&self, call: &Call<'_>, repair: &Repair) -> Result<Repaired> {
        ensure!(Plan::is_repeatable_for(call.job), "test does not fix; use `cargo diag --fix`");
        let _turn = match call.deadline {
            Some(deadline) => tokio::time::timeout_at(deadline, self.turn.lock())
                .await
                .ok()
                .context("another fix is still running; call again")?,
            None => self.turn.lock().await,
        };
        let (outcome, filter) = runs::check_with_filter(&self.scheduler, call).await?;
        let mut fixing = FixLoop {
            scheduler: &self.scheduler,
            enricher: &self.enricher,
            call,
            outcome: self.enricher.enrich(outcome, call.job).await,
            chooser: Chooser::new(repair, filter),
            summary: FixSummary { is_dry_run: repair.dry_run, ..FixSummary::default() },
            checks: 0,
            hints: Vec::new(),
        };
        if !fixing.outcome.is_running() {
            ensure!(fixing.outcome.is_settled, "files keep changing during the check, so nothing was fixed");
            fixing.chooser.refuse_unknown_ids(&fixing.outcome.findings)?;
            if repair.dry_run {
                fixing.preview()
            } else {
                fixing.run().await?
            }
            fixing.hint_at_ids();
        }
        Ok(fixing.finish())
    }
}

struct FixLoop<'a> {
    scheduler: &'a Arc<Scheduler>,
    enricher: &'a Enricher,
    call: &'a Call<'a>,
    /// The check of the files as they stand.
    outcome: Arc<Outcome>,
    chooser: Chooser,
    summary: FixSummary,
    checks: usize,
    hints: Vec<String>,
}

enum Trial {
    Held(Arc<Outcome>),
    Failed(String),
    OutOfTime,
}

impl FixLoop<'_> {
    fn preview(&mut self) {
        let mut files = Files::default();
        let (batch, deferred) = compatible(self.admit(&mut files));
        self.summary.diff = files.diff(&batch);
        self.count(&batch);
        self.skip(&deferred, "it overlaps another fix, and a real run takes it in a later round");
    }

    async fn run(&mut self) -> Result<()> {
        for _ in 0..MAX_ROUNDS {
            let mut files = Files::default();
            let (mut batch, mut deferred) = compatible(self.admit(&mut files));
            let Some(first) = batch.first() else { return Ok(()) };
            // An error's fix may uncover errors and a warning's may not, so they are judged apart.
            let is_for_errors = first.repairs_error();
            deferred.extend(batch.extract_if(.., |candidate| candidate.repairs_error() != is_for_errors));
            self.chooser.end_round(&self.outcome.findings, &deferred);
            self.apply(batch, &mut files).await?;
            if self.outcome.is_running() {
                return Ok(());
            }
            if self.call.view.since.is_some() {
                self.chooser.filter =
                    resolve_filter(self.call, &self.outcome.state.workspace, MissingFiles::Accept).await?;
            }
        }
        let rest = self.admit(&mut Files::default());
        self.skip(&rest, &format!("the limit of {MAX_ROUNDS} rounds was reached; fix again"));
        Ok(())
    }

    /// The candidates whose files can be written.
    fn admit(&mut self, files: &mut Files) -> Vec<Candidate> {
        blocking(|| {
            let mut admitted = Vec::new();
            for candidate in self.chooser.candidates(&self.outcome.findings) {
                match files.admit(&candidate, &self.outcome.state, self.call.view) {
                    Ok(()) => admitted.push(candidate),
                    Err(reason) => self.skip(&[candidate], &format!("{reason:#}")),
                }
            }
            admitted
        })
    }

    /// Applies as much of the batch as holds, halving it to find what does not.
    async fn apply(&mut self, batch: Vec<Candidate>, files: &mut Files) -> Result<()> {
        let before = self.outcome.clone();
        let (mut kept, mut pending) = (Vec::new(), vec![batch]);
        while let Some(mut group) = pending.pop() {
            if self.checks == MAX_CHECKS {
                self.skip(&group, &format!("the limit of {MAX_CHECKS} checks was reached; fix again"));
                continue;
            }
            match self.try_group(&group, &kept, files, &before).await? {
                Trial::Held(outcome) => {
                    files.commit();
                    self.count(&group);
                    self.summary.files.extend(files.has_changed(LOCK_FILE).then(|| LOCK_FILE.to_owned()));
                    self.outcome = outcome;
                    kept.append(&mut group);
                }
                Trial::Failed(reason) if group.len() == 1 => self.skip(&group, &reason),
                Trial::Failed(_) => {
                    let second_half = group.split_off(group.len() / 2);
                    pending.extend([second_half, group]);
                }
                Trial::OutOfTime => return self.abandon(files).await,
            }
        }
        blocking(|| files.undo());
        let now = self.scheduler.states.take(self.call.job).await?;
        if !now.snapshot.changes_since(&self.outcome.state.snapshot, false).is_empty() {
            self.outcome = self.check().await?;
        }
        Ok(())
    }

    async fn try_group(
        &mut self,
        group: &[Candidate],
        kept: &[Candidate],
        files: &mut Files,
        before: &Outcome,
    ) -> Result<Trial> {
        let written: Vec<&Candidate> = kept.iter().chain(group).collect();
        if let Err(error) = blocking(|| files.write(&written)) {
            return Ok(Trial::Failed(format!("{error:#}")));
        }
        if written.iter().any(|candidate| candidate.edits_manifest()) {
            let updated = lock_file::update(&before.state.workspace, self.call.job).await;
            blocking(|| files.adopt_lock_file());
            if let Err(error) = updated {
                return Ok(Trial::Failed(format!("{error:#}")));
            }
        }
        self.checks += 1;
        let after = self.check().await?;
        if after.is_running() {
            return Ok(Trial::OutOfTime);
        }
        let fault = fault_of(group, &written, files, &before.findings, &after.findings);
        Ok(fault.map_or(Trial::Held(after), Trial::Failed))
    }

    async fn check(&self) -> Result<Arc<Outcome>> {
        Ok(self.enricher.enrich(runs::check(self.scheduler, self.call).await?, self.call.job).await)
    }

    async fn abandon(&mut self, files: &mut Files) -> Result<()> {
        let hint = "time ran out and the fixes not yet verified were undone, so raise the server's --wait or run `cargo diag --fix`";
        self.hints.push(hint.to_owned());
        blocking(|| files.undo());
        let now = self.scheduler.states.take(self.call.job).await?;
        self.outcome = Arc::new(Outcome::running(Vec::new(), now, &self.outcome.findings.steps, "fixing"));
        Ok(())
    }

    fn skip(&mut self, candidates: &[Candidate], reason: &str) {
        for candidate in candidates {
            self.chooser.give_up(candidate);
            let skipped = SkippedFix { id: candidate.id.clone(), reason: reason.to_owned() };
            if !self.summary.skipped.contains(&skipped) {
                self.summary.skipped.push(skipped);
            }
        }
    }

    fn count(&mut self, applied: &[Candidate]) {
        self.summary.applied += applied.len();
        let edits = applied.iter().flat_map(|candidate| &candidate.edits);
        self.summary.files.extend(edits.map(|edit| edit.span.file.to_string()));
    }

    fn hint_at_ids(&mut self) {
        let did_nothing = self.summary.applied == 0 && self.summary.skipped.is_empty() && !self.summary.is_dry_run;
        if did_nothing && self.outcome.findings.diagnostics().any(|place| place.fixes().next().is_some()) {
            let apply = self.call.view.spelling.of("apply");
            self.hints.push(format!("no fix that passes the filters is `auto`: choose one by its id with {apply}"));
        }
    }

    fn finish(self) -> Repaired {
        let mut filter = self.chooser.filter;
        // A filter that matches nothing any more has done its work, and the rest is what remains.
        if self.checks > 0 && self.outcome.findings.problems.iter().all(|problem| filter.places(problem).is_empty()) {
            filter.only.clear();
        }
        Repaired { outcome: self.outcome, filter, summary: self.summary, hints: self.hints }
    }
}
