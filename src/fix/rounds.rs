//! The fix loop: apply, check again, and keep only what helped.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;

use super::choose::{Candidate, CandidateKey, Chooser, compatible};
use super::files::Files;
use super::fixer::{FixSummary, SkippedFix};
use super::verify;
use super::verify::Trial;
use crate::baseline::Baseline;
use crate::diagnostic::{Hint, Text, UnverifiedFile};
use crate::enrich::enrich;
use crate::options::Call;
use crate::runs::{Outcome, Scheduler};
use crate::tasks::blocking;
use crate::workspace::find_changed_lines;

/// A fix that overlaps another, or that another uncovers, waits for the next round.
const MAX_ROUNDS: usize = 8;
/// Finding the one bad fix among many takes a check for each halving.
const MAX_CHECKS: usize = 40;

/// The state of the fix loop. A round applies one batch of fixes that do not overlap, which may
/// take several checks.
pub struct Rounds<'a> {
    scheduler: &'a Arc<Scheduler>,
    call: &'a Call<'a>,
    files: Files,
    /// The hash of each changed file's text before the first round.
    originals: HashMap<Text, u64>,
    /// Whether time has run out, or someone else is writing the files.
    must_stop: bool,
    /// The check of the files as they stand.
    pub outcome: Arc<Outcome>,
    /// If that is a test run, the check without the tests. It may have built other targets.
    pub compiled: Option<Arc<Outcome>>,
    pub chooser: Chooser,
    /// The baseline that the chooser's filter goes by.
    pub baseline: Option<Arc<Baseline>>,
    pub summary: FixSummary,
    /// The fixes that could not be written, or were rolled back.
    pub failed: HashSet<CandidateKey>,
    pub checks: usize,
    pub hints: Vec<Hint>,
}

enum Verdict {
    /// The fixes stay, and this is the check that confirmed them.
    Held(Arc<Outcome>),
    /// The text completes "rolled back, because".
    Failed(String),
    OutOfTime,
}

impl<'a> Rounds<'a> {
    pub fn new(
        scheduler: &'a Arc<Scheduler>,
        call: &'a Call<'a>,
        outcome: Arc<Outcome>,
        chooser: Chooser,
        files: Files,
        summary: FixSummary,
    ) -> Rounds<'a> {
        Rounds {
            scheduler,
            call,
            files,
            originals: HashMap::new(),
            must_stop: false,
            outcome,
            compiled: None,
            chooser,
            baseline: None,
            summary,
            failed: HashSet::new(),
            checks: 0,
            hints: Vec::new(),
        }
    }

    /// Fills in the summary with what the first round would write.
    pub fn preview(&mut self) {
        let (batch, deferred) = compatible(self.admit());
        self.summary.diff += &self.files.diff(&batch);
        self.summary.applied += batch.len();
        let edits = batch.iter().flat_map(|fix| &fix.edits);
        let files = edits.map(|edit| edit.span.file.to_string());
        self.summary.files.extend(files);
        self.skip(
            &deferred,
            "it overlaps another fix, and a real run takes it in a later round",
        );
    }

    pub async fn run(&mut self) -> Result<()> {
        let mut rounds = 0;
        while rounds < MAX_ROUNDS {
            let (mut batch, mut deferred) = compatible(self.admit());
            let Some(first) = batch.first() else {
                return Ok(());
            };
            // An error's fix may uncover errors and a warning's may not, so they are judged apart.
            let is_for_errors = first.repairs_error();
            deferred.extend(
                batch.extract_if(.., |candidate| candidate.repairs_error() != is_for_errors),
            );
            // The checks between rounds run no tests, so no later round has their fixes.
            let of_tests: Vec<_> = deferred
                .extract_if(.., |it| it.target.test.is_some())
                .collect();
            self.skip(
                &of_tests,
                "another fix had to come first; apply the id of the new report",
            );
            // A round with a fix that was chosen by id does not count, since a rename takes two
            // rounds for each crate that it reaches. `MAX_CHECKS` still limits those.
            if !batch.iter().any(|candidate| candidate.is_chosen) {
                rounds += 1;
            }
            self.chooser.end_round(&self.outcome.findings, &deferred);
            self.apply(batch).await?;
            self.compiled = None;
            self.note_changes();
            if self.must_stop {
                return Ok(());
            }
        }
        let rest = self.admit();
        self.skip(
            &rest,
            &format!("the limit of {MAX_ROUNDS} rounds was reached; fix again"),
        );
        Ok(())
    }

    /// Starts a round, with the candidates that may be written.
    fn admit(&mut self) -> Vec<Candidate> {
        self.files.start_round();
        let outcome = self.outcome.clone();
        let mut admitted = Vec::new();
        for candidate in blocking(|| self.chooser.candidates(&outcome.findings)) {
            let objection =
                match blocking(|| self.files.admit(&candidate, &outcome.state, self.call.view)) {
                    Ok(()) => candidate.objection.clone(),
                    Err(reason) => Some(format!("{reason:#}")),
                };
            match objection {
                Some(reason) => self.reject(&[candidate], &reason),
                None => admitted.push(candidate),
            }
        }
        for file in blocking(|| verify::damaged_files(&admitted, &outcome.findings, &self.files)) {
            let partial: Vec<Candidate> = admitted
                .extract_if(.., |fix| verify::formats(fix, &file))
                .collect();
            self.reject(
                &partial,
                &format!("formatting only a part of {file} would lose code; format all of it"),
            );
        }
        admitted
    }

    /// Applies as much of the batch as holds, halving it to find what does not.
    async fn apply(&mut self, batch: Vec<Candidate>) -> Result<()> {
        let before = self.outcome.clone();
        let mut verified = Vec::new();
        let mut pending = vec![batch];
        while let Some(mut group) = pending.pop() {
            if self.must_stop {
                self.skip(&group, "someone else is changing the files; fix again");
                continue;
            }
            if self.checks == MAX_CHECKS {
                self.skip(
                    &group,
                    &format!("the limit of {MAX_CHECKS} checks was reached; fix again"),
                );
                continue;
            }
            match self.try_group(&group, &verified, &before).await? {
                Verdict::Held(outcome) => {
                    blocking(|| self.files.commit());
                    self.summary.applied += group.len();
                    self.outcome = outcome;
                    verified.append(&mut group);
                }
                Verdict::Failed(reason) => {
                    let conflicts: Vec<String> = self
                        .undo()
                        .iter()
                        .map(UnverifiedFile::describe_conflict)
                        .collect();
                    if !conflicts.is_empty() {
                        self.skip(
                            &group,
                            &format!("not undone, although {reason}: {}", conflicts.join("; ")),
                        );
                    } else if group.len() == 1 {
                        self.reject(&group, &format!("rolled back, because {reason}"));
                    } else {
                        let second_half = group.split_off(group.len() / 2);
                        pending.extend([second_half, group]);
                    }
                }
                Verdict::OutOfTime => return self.stop_at_deadline().await,
            }
        }
        let now = self.scheduler.states.current(self.call.job).await?;
        if !now
            .snapshot
            .edits_since(&self.outcome.state.snapshot)
            .is_empty()
        {
            self.outcome = self.check().await?;
            self.must_stop |= self.outcome.is_running();
        }
        find_changed_lines(
            &mut self.chooser.filter,
            &self.outcome.findings,
            &self.outcome.state.workspace,
        )
        .await;
        if let Some(baseline) = &self.baseline {
            blocking(|| baseline.apply(&self.outcome, &mut self.chooser.filter));
        }
        Ok(())
    }

    /// Writes `group` together with the round's `verified` fixes, checks the code, and judges the
    /// result against the check from `before` the round.
    async fn try_group(
        &mut self,
        group: &[Candidate],
        verified: &[Candidate],
        before: &Outcome,
    ) -> Result<Verdict> {
        let written: Vec<&Candidate> = verified.iter().chain(group).collect();
        if let Err(error) = self.write(&written, group, before).await {
            return Ok(Verdict::Failed(format!("{error:#}")));
        }
        self.checks += 1;
        let after = self.check().await?;
        if after.is_running() {
            return Ok(Verdict::OutOfTime);
        }
        if !self.files.are_as_written(&after.state) {
            return Ok(Verdict::Failed("the check was about other text".to_owned()));
        }
        let trial = Trial {
            group,
            written: &written,
            files: &self.files,
            before,
            known: &self.compiled.as_deref().unwrap_or(before).findings,
            after: &after,
        };
        let fault = trial.fault(&self.scheduler.parser).await;
        Ok(fault.map_or(Verdict::Held(after), Verdict::Failed))
    }

    async fn write(
        &mut self,
        written: &[&Candidate],
        group: &[Candidate],
        before: &Outcome,
    ) -> Result<()> {
        blocking(|| self.files.write(written))?;
        if group.iter().any(Candidate::edits_manifest) {
            self.files
                .update_lock_file(&before.state.workspace, self.call.job)
                .await?;
        }
        Ok(())
    }

    async fn check(&self) -> Result<Arc<Outcome>> {
        let ticket = self.scheduler.join(self.call.job).await?;
        let outcome = ticket.wait(self.call).await?;
        Ok(enrich(outcome, self.call.job, &self.scheduler.parser).await)
    }

    /// Undoes the fixes that are not verified, and returns the files in which it could not.
    fn undo(&mut self) -> Vec<UnverifiedFile> {
        let mut not_undone = Vec::new();
        for conflict in blocking(|| self.files.undo()) {
            let unverified = conflict.relative_to(&self.outcome.state.workspace);
            self.must_stop = true;
            self.summary.files.insert(unverified.file.clone());
            not_undone.push(unverified);
        }
        not_undone
    }

    async fn stop_at_deadline(&mut self) -> Result<()> {
        let not_undone = self.undo();
        self.hints.push(Hint::FixOutOfTime { not_undone });
        let now = self.scheduler.states.current(self.call.job).await?;
        self.outcome = Arc::new(self.outcome.out_of_time(now, "fixing"));
        self.must_stop = true;
        Ok(())
    }

    /// Skips fixes that another attempt would skip too, and remembers them as failed.
    fn reject(&mut self, candidates: &[Candidate], reason: &str) {
        self.failed.extend(candidates.iter().map(Candidate::key));
        self.skip(candidates, reason);
    }

    fn skip(&mut self, candidates: &[Candidate], reason: &str) {
        for candidate in candidates {
            self.chooser.give_up(candidate);
            let skipped = SkippedFix {
                id: candidate.id.clone(),
                reason: reason.to_owned(),
            };
            if !self.summary.skipped.contains(&skipped) {
                self.summary.skipped.push(skipped);
            }
        }
    }

    /// Updates the summary's list of files. One fix may take back another, which leaves no change.
    fn note_changes(&mut self) {
        for (name, [before, after]) in self.files.changes() {
            if *self.originals.entry(name.clone()).or_insert(before) == after {
                self.summary.files.remove(&**name);
            } else {
                self.summary.files.insert(name.to_string());
            }
        }
        if self.summary.files.is_empty() {
            self.summary.applied = 0;
        }
    }
}
