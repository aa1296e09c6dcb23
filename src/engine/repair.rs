//! The fix loop: check, apply, check again, and keep only what helped.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context as _, Result, bail, ensure};

use super::{Call, Engine, Outcome, filter};
use crate::diagnostic::words::{clip, unqualified};
use crate::diagnostic::{Diagnostic, Level, Problem, Safety, Text};
use crate::fix::{self, Candidate, Files};
use crate::options::Repair;
use crate::report::{Context, Filter, Fixed, Report, Skipped, Status};

/// A fix that overlaps another, or that another uncovers, waits for the next round.
const MAX_ROUNDS: usize = 8;
/// Finding the one bad fix among many takes a check for each halving.
const MAX_CHECKS: usize = 40;

type Signature = (String, Vec<(Text, Option<Text>)>);

struct Session<'a> {
    engine: &'a Arc<Engine>,
    call: &'a Call<'a>,
    repair: &'a Repair,
    /// The check of the files as they stand.
    outcome: Arc<Outcome>,
    filter: Filter,
    fixed: Fixed,
    changed_files: BTreeSet<String>,
    /// Candidates that are not to be tried again.
    settled: HashSet<Signature>,
    /// Of the ids asked for, those with places still to do.
    open_ids: Vec<String>,
    /// Of the record ids that filter, those that have had their turn.
    spent_ids: Vec<String>,
    checks: usize,
    hints: Vec<String>,
}

impl Engine {
    pub async fn fix(self: &Arc<Self>, call: &Call<'_>, repair: &Repair) -> Result<Report> {
        let _turn = match call.deadline {
            Some(deadline) => tokio::time::timeout_at(deadline, self.repairing.lock())
                .await
                .ok()
                .context("another fix is still running; call again")?,
            None => self.repairing.lock().await,
        };
        let (outcome, filter) = self.filtered_outcome(call).await?;
        let mut session = Session {
            engine: self,
            call,
            repair,
            outcome,
            filter,
            fixed: Fixed { is_dry_run: repair.dry_run, ..Fixed::default() },
            changed_files: BTreeSet::new(),
            settled: HashSet::new(),
            open_ids: repair.ids.clone(),
            spent_ids: Vec::new(),
            checks: 0,
            hints: Vec::new(),
        };
        if session.outcome.findings.status != Status::Running {
            ensure!(session.outcome.is_settled, "files keep changing during the check, so nothing was fixed");
            session.verify_ids()?;
            session.run().await?;
        }
        let fixed = Fixed { files: session.changed_files.into_iter().collect(), ..session.fixed };
        let context = Context { fixed: Some(fixed), hints: session.hints, ..Context::default() };
        // A filter that matches nothing any more has done its work, and the rest is what remains.
        let is_spent =
            session.outcome.findings.problems.iter().all(|problem| session.filter.places(problem).is_empty());
        let filter =
            if is_spent && session.checks > 0 { Filter { only: Vec::new(), ..session.filter } } else { session.filter };
        Ok(self.report(&session.outcome, &filter, call, context).await)
    }
}

impl Session<'_> {
    fn verify_ids(&self) -> Result<()> {
        let problems = &self.outcome.findings.problems;
        let offered = problems.iter().flat_map(|problem| {
            problem.places.iter().flat_map(move |place| problem.fix_ids(place).into_iter().zip(&place.suggestions))
        });
        let safety: HashMap<String, Safety> = offered.map(|(id, suggestion)| (id, suggestion.safety)).collect();
        for id in &self.repair.ids {
            match safety.get(id) {
                Some(Safety::HasPlaceholders) => {
                    bail!("fix `{id}` has placeholders to fill in, so it must be applied by hand; nothing was written")
                }
                Some(_) => {}
                None if problems.iter().any(|problem| problem.id == *id) => {
                    bail!("`{id}` is a record's id; pass the id of one of its `fixes`")
                }
                None => {
                    bail!("no fix has the id `{id}`; ids are in the `fixes` of a check with the same checker and flags")
                }
            }
        }
        Ok(())
    }

    fn candidates(&self) -> Vec<Candidate> {
        let findings = &self.outcome.findings;
        let mut candidates = Vec::new();
        for problem in findings.problems.iter().filter(|problem| !self.spent_ids.contains(&problem.id)) {
            for place in self.filter.places(problem) {
                let offered: Vec<_> = problem.fix_ids(place).into_iter().zip(&place.suggestions).collect();
                let asked = offered.iter().find(|(id, suggestion)| {
                    self.open_ids.contains(id) && suggestion.safety != Safety::HasPlaceholders
                });
                let auto =
                    || offered.iter().find(|(_, suggestion)| self.repair.auto && findings.is_auto(place, suggestion));
                let candidate = asked.or_else(auto).map(|(id, suggestion)| Candidate {
                    id: id.clone(),
                    target: place.clone(),
                    edits: suggestion.edits.clone(),
                });
                candidates.extend(candidate.filter(|candidate| !self.settled.contains(&candidate.signature())));
            }
        }
        candidates.sort_by_key(|candidate| {
            (candidate.target.level, candidate.target.span.as_ref().map(|span| (span.file.clone(), span.start)))
        });
        candidates
    }

    fn skip(&mut self, candidate: &Candidate, reason: String) {
        self.settled.insert(candidate.signature());
        let skipped = Skipped { id: candidate.id.clone(), reason };
        if !self.fixed.skipped.contains(&skipped) {
            self.fixed.skipped.push(skipped);
        }
    }

    fn count(&mut self, applied: &[Candidate]) {
        self.fixed.applied += applied.len();
        self.changed_files
            .extend(applied.iter().flat_map(|candidate| &candidate.edits).map(|edit| edit.span.file.to_string()));
    }

    async fn run(&mut self) -> Result<()> {
        for round in 0..=MAX_ROUNDS {
            let (mut files, outcome) = (Files::default(), self.outcome.clone());
            let mut admitted = Vec::new();
            for candidate in self.candidates() {
                match files.admit(&candidate, &outcome.workspace, &outcome.snapshot, |path| self.call.view.allows(path))
                {
                    Ok(()) if round < MAX_ROUNDS => admitted.push(candidate),
                    Ok(()) => self.skip(&candidate, format!("the limit of {MAX_ROUNDS} rounds was reached; fix again")),
                    Err(reason) => self.skip(&candidate, format!("{reason:#}")),
                }
            }
            let (mut batch, mut deferred) = fix::compatible(admitted);
            if self.repair.dry_run {
                self.fixed.diff = files.diff(&batch);
                self.count(&batch);
                deferred.iter().for_each(|later| {
                    self.skip(later, "it overlaps another fix, and a real run takes it in a later round".to_owned())
                });
                return Ok(());
            }
            let Some(first) = batch.first() else { break };
            // An error's fix may uncover errors and a warning's may not, so they are judged apart.
            let is_for_errors = first.repairs_error();
            deferred.extend(batch.extract_if(.., |candidate| candidate.repairs_error() != is_for_errors));
            self.open_ids.retain(|id| deferred.iter().any(|candidate| candidate.id == *id));
            if !self.apply(batch, &mut files).await? {
                return Ok(());
            }
            // Once a record is gone, its id passes to the next one that collided with it.
            let is_repaired = |id: &String| {
                let waits = |problem: &Problem| deferred.iter().any(|later| problem.places.contains(&later.target));
                outcome.findings.problems.iter().any(|problem| problem.id == *id && !waits(problem))
            };
            self.spent_ids.extend(self.call.view.only.iter().filter(|id| is_repaired(id)).cloned());
            if self.call.view.since.is_some() {
                self.filter = filter::resolve(self.call, &self.outcome.workspace, filter::Missing::Accept).await?;
            }
        }
        if self.fixed.applied == 0
            && self.fixed.skipped.is_empty()
            && self.outcome.findings.diagnostics().any(|place| !place.suggestions.is_empty())
        {
            self.hints.push(format!(
                "no fix that passes the filters is `auto`: choose one by its id with {}",
                self.call.view.spelling.of("apply")
            ));
        }
        Ok(())
    }

    /// Applies as much of the batch as holds, halving it to find what does not.
    /// Returns false if the caller's time ran out.
    async fn apply(&mut self, batch: Vec<Candidate>, files: &mut Files) -> Result<bool> {
        let base = self.outcome.clone();
        let (mut kept, mut pending) = (Vec::<Candidate>::new(), vec![batch]);
        while let Some(mut group) = pending.pop() {
            let tried: Vec<&Candidate> = kept.iter().chain(&group).collect();
            let fault = if self.checks == MAX_CHECKS {
                group.iter().for_each(|candidate| {
                    self.skip(candidate, format!("the limit of {MAX_CHECKS} checks was reached; fix again"))
                });
                continue;
            } else if let Err(error) = files.write(tried.iter().copied()) {
                format!("{error:#}")
            } else {
                self.checks += 1;
                let outcome = self.engine.start(self.call.job).await?.wait(self.call).await?;
                if outcome.findings.status == Status::Running {
                    self.hints.push("time ran out and the fixes not yet verified were undone, so raise the server's --wait or run `cargo diag --fix`".to_owned());
                    files.undo();
                    self.outcome = Arc::new(Outcome::running(
                        Vec::new(),
                        self.engine.surveys.take(self.call.job).await?,
                        base.findings.ran.as_deref().unwrap_or_default(),
                        "fixing",
                    ));
                    return Ok(false);
                }
                let Some(fault) = fault_of(&group, &tried, files, &base, &outcome) else {
                    files.commit();
                    self.count(&group);
                    self.outcome = outcome;
                    kept.append(&mut group);
                    continue;
                };
                fault
            };
            match group.as_slice() {
                [culprit] => self.skip(culprit, fault),
                _ => pending.extend([group.split_off(group.len() / 2), group]),
            }
        }
        files.undo();
        let now = self.engine.surveys.take(self.call.job).await?;
        if !now.snapshot.changes_since(&self.outcome.snapshot, false).is_empty() {
            self.outcome = self.engine.start(self.call.job).await?.wait(self.call).await?;
        }
        Ok(self.outcome.findings.status != Status::Running)
    }
}

fn errors(outcome: &Outcome) -> impl Iterator<Item = &Diagnostic> {
    outcome.findings.diagnostics().filter(|diagnostic| diagnostic.level == Level::Error)
}

/// What is wrong with the code once `tried`, which ends with `group`, is applied.
fn fault_of(
    group: &[Candidate],
    tried: &[&Candidate],
    files: &Files,
    before: &Outcome,
    after: &Outcome,
) -> Option<String> {
    let what = |error: &Diagnostic| {
        (
            error.code.clone(),
            unqualified(&error.message).into_owned(),
            error.span.as_ref().map(|span| span.file.clone()),
        )
    };
    let mut known: HashMap<_, usize> = HashMap::new();
    errors(before).for_each(|error| *known.entry(what(error)).or_default() += 1);
    let mut new_errors = errors(after).filter(|error| {
        known.get_mut(&what(error)).and_then(|left| left.checked_sub(1).map(|fewer| *left = fewer)).is_none()
    });
    let describe = |error: &Diagnostic| {
        let file = error.span.as_ref().map(|span| format!(" in {}", span.file)).unwrap_or_default();
        format!("rolled back, because it causes an error{file}: {}", clip(&error.message, 120))
    };
    if !group[0].repairs_error() {
        return new_errors.next().map(describe);
    }
    // A new syntax error hides the old error without repairing it.
    let is_syntax = |error: &&Diagnostic| {
        error.code.is_none() && (error.message.starts_with("expected ") || error.message.contains("delimiter"))
    };
    if let Some(error) = new_errors.find(is_syntax).filter(|_| !errors(before).any(|error| is_syntax(&error))) {
        return Some(describe(error));
    }
    let edits = fix::edits_by_file(tried.iter().copied());
    let remaining: HashSet<_> = errors(after)
        .map(|error| {
            (
                error.code.clone(),
                error.span.as_ref().map(|span| (span.file.clone(), span.start.byte as usize)),
                what(error).1,
            )
        })
        .collect();
    let remains = |candidate: &Candidate| {
        let target = &candidate.target;
        let Some(span) = &target.span else { return remaining.contains(&(target.code.clone(), None, what(target).1)) };
        let (start, text) = (span.start.byte as usize, files.checked_text(&span.file).unwrap_or_default());
        let edits = edits.get(&span.file).map_or(&[][..], Vec::as_slice);
        // Text that is inserted at the start may or may not become part of the span.
        let starts = [
            fix::moved(start, text, edits),
            start.checked_sub(1).map_or(0, |before| fix::moved(before, text, edits) + 1),
        ];
        starts
            .into_iter()
            .any(|start| remaining.contains(&(target.code.clone(), Some((span.file.clone(), start)), what(target).1)))
    };
    group.iter().any(remains).then(|| "rolled back, because the error remains".to_owned())
}
