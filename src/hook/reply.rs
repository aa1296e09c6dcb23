//! Decides what an agent needs to hear about one check, given what it has been told before.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::authors::Attribution;
use super::event::{Event, EventKind};
use super::tool_calls::SeenReport;
use crate::baseline::compare;
use crate::diagnostic::{
    Diagnostic, ExtraMembers, Filter, Hint, Level, Reporter, Status, Unchecked, UncheckedCfg,
    phrases,
};
use crate::engine::Engine;
use crate::json_report::Omitted;
use crate::options::{Call, Format, Frontend};
use crate::report::{CfgSummary, Extras, Report, brief_cfg_text, cfg_text, format};
use crate::runs::Outcome;
use crate::session::{Author, SessionFile, SessionState, TrackedDiagnostic};
use crate::tasks::blocking;
use crate::text::counted;
use crate::workspace::{is_rust, uncommitted_lines};

/// The most `cfg` conditions, or locations of errors reported earlier, that a reply lists.
const MAX_LISTED: usize = 5;

/// The most files that a reply names as part of no target.
const MAX_FILES: usize = 10;
const OVERDUE: &str =
    "the check has not ended and goes on in the background: `cargo diag` waits for it";

pub enum HookReply {
    News(Report),
    /// With a sentence that says why the agent may not stop.
    Block(Report, String),
    /// A stop's check has not ended, and no error of the agent's is known.
    Unverified,
}

/// What a reply says besides its records.
#[derive(Default)]
struct Remarks {
    hints: Vec<String>,
    /// The files and `cfg` conditions that the agent has not heard of.
    unchecked: Unchecked,
}

impl Remarks {
    /// Lists at most `max` of each kind, and counts the rest.
    fn add_unchecked(&self, report: &mut Report, max: usize) {
        let Unchecked { files, cfg, .. } = &self.unchecked;
        let max_cfgs = max.min(MAX_LISTED);
        report.unchecked.files = files.iter().take(max).cloned().collect();
        report.unchecked.cfg = cfg.iter().take(max_cfgs).map(cfg_text).collect();
        report.unchecked.more =
            files.len().saturating_sub(max) + cfg.len().saturating_sub(max_cfgs);
        let cfgs = Unchecked {
            cfg: cfg.clone(),
            ..Unchecked::default()
        };
        report.cfg_summary = CfgSummary::new(&cfgs, max_cfgs, false, Frontend::Cli);
    }
}

pub struct ReplyBuilder<'a> {
    pub engine: &'a Engine,
    pub call: &'a Call<'a>,
    pub event: &'a Event,
    /// The files that the event's tool calls have written.
    pub edited: Vec<PathBuf>,
    pub outcome: Arc<Outcome>,
    /// Whether the deadline came before the check had an answer.
    pub is_overdue: bool,
    pub session: &'a mut SessionState,
    pub file: Option<&'a SessionFile>,
}

impl ReplyBuilder<'_> {
    /// Records the check in the session, and returns a reply if there is anything to say.
    pub async fn build(mut self) -> Option<HookReply> {
        let was_overdue = self.session.overdue.take().is_some();
        let mut resolved = 0;
        if self.is_overdue {
            self.session.mark_overdue(&self.outcome.state);
        }
        if self.is_overdue && self.outcome.findings.count(Level::Error) == 0 {
            // Too little is known to call anything new or resolved.
            self.outcome = Arc::new(Outcome::unfinished(self.outcome.state.clone()));
        } else {
            resolved = self.record_check().await;
        }
        if !self.session.has_own_error() {
            self.session.has_just_blocked = false;
        }
        let reply = match self.event.kind {
            EventKind::Stop => self.at_stop().await,
            _ if self.is_overdue && self.outcome.is_running() => Some(self.still_running().await),
            _ => self.after_edit(resolved, was_overdue).await,
        };
        if !self.is_overdue {
            self.session.note_verdict(&self.outcome);
        }
        reply
    }

    /// Returns how many of the reported diagnostics are gone.
    async fn record_check(&mut self) -> usize {
        let mut goes_by_baseline = false;
        if let Some(start) = self.session.unchecked_start()
            && let Some(tree) = &self.session.start_tree
            && start.is_at(tree)
            && !self.session.has_passed_once
        {
            let baseline = self
                .engine
                .cached_baseline(tree, &self.outcome, self.call.job);
            goes_by_baseline = baseline.await.is_some();
        }
        let attribution = Attribution {
            file: self.file,
            tasks_at_stop: match self.event.kind {
                EventKind::Stop => &self.event.running_tasks,
                _ => &[],
            },
            goes_by_baseline,
        };
        attribution.record_check(self.session, &self.outcome).await
    }

    /// Says that an edit has no answer yet, since silence would mean that it compiles.
    async fn still_running(&mut self) -> HookReply {
        HookReply::News(self.report(|_| false, Remarks::default()).await)
    }

    /// The check's diagnostics, each with what the session knows of it. `record_check` has put the
    /// tracked ones in the same order.
    fn current(&self) -> impl Iterator<Item = (&Diagnostic, &TrackedDiagnostic)> {
        self.outcome
            .findings
            .diagnostics()
            .zip(&self.session.tracked)
    }

    fn count(&self, matches: impl Fn(&TrackedDiagnostic) -> bool) -> usize {
        self.current()
            .filter(|(_, tracked)| matches(tracked))
            .count()
    }

    /// Takes the blame off the agent for diagnostics that the session's first commit already had.
    ///
    /// This matters until a check has passed, since a diagnostic may only now have come out from
    /// behind an error. It goes by that commit's baseline if that is cached, and else by the
    /// changed lines. No other revision is ever compiled unasked.
    async fn excuse_what_predates_session(&mut self, level: Level) {
        let is_in_doubt = |(found, tracked): (&Diagnostic, &TrackedDiagnostic)| {
            found.level == level
                && !tracked.is_foreign()
                && (level == Level::Error || !tracked.is_reported)
        };
        if self.session.has_passed_once || !self.current().any(is_in_doubt) {
            return;
        }
        let outcome = &self.outcome;
        let baseline = match &self.session.start_tree {
            Some(tree) => {
                self.engine
                    .cached_baseline(tree, outcome, self.call.job)
                    .await
            }
            None => None,
        };
        let predates: Vec<bool> = match baseline {
            Some(baseline) => {
                let old: Vec<_> = baseline.entries.iter().collect();
                blocking(|| compare(&old, outcome))
                    .earlier
                    .iter()
                    .map(Option::is_some)
                    .collect()
            }
            // An edit often breaks lines that it does not touch, so the lines excuse no error.
            None if level == Level::Error => return,
            // The lines that changed since the start have told already, and more exactly.
            None if self.session.unchecked_start().is_some() => return,
            None => {
                let changed = uncommitted_lines(&outcome.findings, &outcome.state.workspace).await;
                let is_untouched =
                    |found: &Diagnostic| found.level == Level::Warning && !changed.overlaps(found);
                outcome.findings.diagnostics().map(is_untouched).collect()
            }
        };
        for (tracked, predates) in self.session.tracked.iter_mut().zip(predates) {
            if predates {
                tracked.author = Author::Other;
            }
        }
    }

    /// Marks as reported what the agent has just read in the results of our MCP tools.
    async fn mark_seen(&mut self, seen: &[&SeenReport]) {
        if seen.is_empty() || self.current().all(|(_, tracked)| tracked.is_reported) {
            return;
        }
        // Their records were made of the enriched problems.
        let enriched = self
            .engine
            .enrich(self.outcome.clone(), &Filter::default(), self.call.job)
            .await;
        let listed = seen
            .iter()
            .flat_map(|report| report.listed(&enriched.findings.problems));
        self.mark_reported(listed.flat_map(|problem| &problem.diagnostics));
    }

    fn mark_reported<'a>(&mut self, reported: impl Iterator<Item = &'a Diagnostic>) {
        let keys: HashSet<u64> = reported.map(Diagnostic::key).collect();
        for (found, tracked) in self
            .outcome
            .findings
            .diagnostics()
            .zip(&mut self.session.tracked)
        {
            if keys.contains(&found.key()) {
                tracked.is_reported = true;
            }
        }
    }

    /// Reports what is new after an edit, that the code is still broken, or that it has recovered.
    /// If the last check `was_overdue`, the agent also hears that this one found no error.
    async fn after_edit(&mut self, resolved: usize, was_overdue: bool) -> Option<HookReply> {
        self.excuse_what_predates_session(Level::Warning).await;
        let mut seen: Vec<&SeenReport> = self.event.tool_calls.seen_reports.iter().collect();
        seen.retain(|report| report.is_about(&self.outcome.state.workspace.root));
        self.mark_seen(&seen).await;
        let mut files = self.take_unreported_files();
        let mut cfgs = self.take_unreported_cfgs();
        let is_seen = |text: &str| seen.iter().any(|report| report.mentions(text));
        files.retain(|file| !is_seen(file));
        cfgs.retain(|cfg| !is_seen(&cfg_text(cfg)) && !is_seen(&brief_cfg_text(cfg)));

        // An error is worth reporting whoever caused it, but a warning only if it is not foreign.
        let is_new = |tracked: &TrackedDiagnostic| {
            !tracked.is_reported && (tracked.is_error() || !tracked.is_foreign())
        };
        let new = self.count(is_new);
        let unchanged = self.count(|tracked| tracked.is_reported);
        let unconfirmed = self.errors_not_checked_again();
        let is_broken = self.outcome.findings.status == Status::Failed || unconfirmed > 0;
        let has_recovered = self.session.was_told_of_errors && !is_broken;
        self.session.was_told_of_errors = is_broken;
        let is_worth_saying = match seen.last() {
            // The agent has just read a failed report from an MCP tool. Such a report only points
            // at warnings, so they wait until the code compiles.
            Some(report) if report.has_failed && is_broken => {
                self.count(|tracked| tracked.is_error() && !tracked.is_reported) > 0
            }
            Some(report) if !report.has_failed && !is_broken => new > 0,
            _ => new > 0 || is_broken || has_recovered || was_overdue,
        };
        if !is_worth_saying && files.is_empty() && cfgs.is_empty() {
            return None;
        }

        let mut remarks = Vec::new();
        if (has_recovered || (was_overdue && !is_broken)) && self.outcome.is_early_answer() {
            remarks.push("the edited targets have no errors".to_owned());
        } else if has_recovered {
            remarks.push("the code compiles again".to_owned());
        } else if was_overdue && !is_broken {
            remarks.push("the check has ended, and the code compiles".to_owned());
        }
        if self.event.agent.is_some() && new + unchanged + resolved > 0 {
            remarks.push(format!(
                "{new} new, {unchanged} unchanged, {resolved} resolved"
            ));
        }
        if unconfirmed > 0 {
            remarks.push(format!(
                "{} not checked again",
                counted(unconfirmed, "earlier error")
            ));
        }
        let remarks = Remarks {
            hints: remarks,
            unchecked: Unchecked {
                files,
                cfg: cfgs,
                ..Unchecked::default()
            },
        };
        Some(HookReply::News(self.report(is_new, remarks).await))
    }

    /// The number of reported errors in targets that an early answer has not got to.
    fn errors_not_checked_again(&self) -> usize {
        if !self.outcome.is_early_answer() {
            return 0;
        }
        let hidden = &self.session.tracked[self.current().count()..];
        hidden
            .iter()
            .filter(|tracked| tracked.is_reported && tracked.is_error())
            .count()
    }

    /// Blocks the stop if there are errors that this agent is responsible for: its own, and those
    /// of its subagents that have ended.
    async fn at_stop(&mut self) -> Option<HookReply> {
        if self.event.agent.is_some() {
            self.excuse_what_predates_session(Level::Error).await;
        }
        let running = &self.event.running_tasks;
        let is_own_error = |tracked: &TrackedDiagnostic| match &tracked.author {
            Author::Own | Author::Unknown => tracked.is_error(),
            Author::Subagent(id) => tracked.is_error() && !running.contains(id),
            Author::Other => false,
        };
        let mut errors: Vec<_> = self.current().collect();
        errors.retain(|(error, tracked)| is_own_error(tracked) && !is_disk_error(error));
        if errors.is_empty() && self.is_overdue {
            let hidden = &self.session.tracked[self.current().count()..];
            let known = hidden.iter().filter(|it| is_own_error(it)).count();
            return Some(self.at_overdue_stop(known).await);
        }
        if errors.is_empty() {
            return None;
        }
        let is_outside_default_members = self.outcome.findings.hints.iter().any(|hint| {
            matches!(
                hint,
                Hint::OnlyExtraMembersFailed {
                    reason: ExtraMembers::NotDefaultMembers,
                    ..
                }
            )
        });
        let mut reason = String::from(if errors.iter().all(|(error, _)| error.is_stale_lock()) {
            "Cargo.lock is out of date: `cargo diag --fix` updates it."
        } else if is_outside_default_members {
            "A member outside `default-members` has errors."
        } else {
            "The Rust code does not compile."
        });
        if errors.iter().any(|(_, it)| it.author == Author::Unknown) {
            reason.push_str(
                " Errors on lines that you have not changed may be older than this conversation.",
            );
        }

        // The errors that the agent has already read are only pointed at.
        errors.retain(|(_, tracked)| tracked.is_reported);
        let mut remarks = Vec::new();
        if !errors.is_empty() {
            let spans = errors.iter().filter_map(|(error, _)| error.span.as_ref());
            let locations: Vec<String> = spans.take(MAX_LISTED).map(ToString::to_string).collect();
            let more = if errors.len() > locations.len() {
                " …"
            } else {
                ""
            };
            remarks.push(format!(
                "{} unchanged: {}{more}",
                errors.len(),
                locations.join(" ")
            ));
        }
        self.session.has_just_blocked = true;
        self.session.was_told_of_errors = true;
        let is_wanted = |tracked: &TrackedDiagnostic| is_own_error(tracked) && !tracked.is_reported;
        let remarks = Remarks {
            hints: remarks,
            ..Remarks::default()
        };
        let report = self.report(is_wanted, remarks).await;
        for tracked in &mut self.session.tracked {
            if tracked.author == Author::Unknown && tracked.is_reported {
                tracked.author = Author::Other;
            }
        }
        Some(HookReply::Block(report, reason))
    }

    /// Answers a stop whose check has found none of the agent's errors so far. It is blocked if the
    /// check has yet to get to some that are `known` from an earlier one.
    async fn at_overdue_stop(&mut self, known: usize) -> HookReply {
        if known == 0 {
            return HookReply::Unverified;
        }
        self.session.has_just_blocked = true;
        let remarks = Remarks {
            hints: vec![format!(
                "{} not checked again",
                counted(known, "earlier error")
            )],
            ..Remarks::default()
        };
        let reason = "The Rust code had errors at its last check.".to_owned();
        HookReply::Block(self.report(|_| false, remarks).await, reason)
    }

    /// The edited files that are part of no target. Each is returned once, until it has compiled.
    fn take_unreported_files(&mut self) -> Vec<String> {
        let outcome = &self.outcome;
        let workspace = &outcome.state.workspace;
        // `unchecked.files` has uncommitted files only. Without git, a pass tells what was read.
        let goes_by_inputs = workspace.git_root.is_none()
            && outcome.findings.status == Status::Ok
            && !outcome.passed_files.is_empty();
        let reported = &mut self.session.reported_files;
        reported.retain(|name| !outcome.passed_files.contains(&workspace.absolute(name)));
        let mut names = BTreeSet::new();
        for file in self.edited.iter().filter(|file| is_rust(file)) {
            let name = workspace.relative(file);
            let is_unread = goes_by_inputs
                && file.starts_with(&workspace.root)
                && file.exists()
                && !outcome.passed_files.contains(file);
            if (is_unread || outcome.findings.unchecked.files.contains(&name))
                && !reported.contains(&name)
            {
                reported.insert(name.clone());
                names.insert(name);
            }
        }
        names.into_iter().collect()
    }

    /// The entries of `unchecked.cfg`. Each condition is returned once for as long as it stays
    /// there.
    fn take_unreported_cfgs(&mut self) -> Vec<UncheckedCfg> {
        let entries = &self.outcome.findings.unchecked.cfg;
        let reported = &mut self.session.reported_conditions;
        // A mere count of doubtful lines must not hide a later edit behind the same condition.
        let key = |entry: &UncheckedCfg| {
            let mark = if entry.lines.is_empty() { "?" } else { "" };
            format!("{}{mark}", entry.condition)
        };
        reported.retain(|condition| entries.iter().any(|entry| key(entry) == *condition));
        let mut unreported = Vec::new();
        for entry in entries {
            if !reported.contains(&key(entry)) {
                reported.insert(key(entry));
                unreported.push(entry.clone());
            }
        }
        unreported
    }

    /// Makes a report of the wanted diagnostics, and marks those that fit in it as reported.
    async fn report(
        &mut self,
        is_wanted: impl Fn(&TrackedDiagnostic) -> bool,
        remarks: Remarks,
    ) -> Report {
        let mut filter = Filter::default();
        let hidden = filter.hidden.insert(HashSet::new());
        for (found, tracked) in self.current() {
            if !is_wanted(tracked) {
                hidden.insert(found.key());
            }
            if tracked.is_foreign() {
                filter.known.insert(found.key());
            }
        }
        let outcome = self.outcome.clone();
        let outcome = self.engine.enrich(outcome, &filter, self.call.job).await;
        let report = self.fitted_report(&outcome, &filter, &remarks).await;
        let is_listed = |id: &str| report.diagnostics.iter().any(|record| record.id == id);
        let listed = outcome
            .findings
            .problems
            .iter()
            .filter(|problem| is_listed(&problem.id));
        self.mark_reported(listed.flat_map(|problem| filter.matching(problem)));
        report
    }

    /// Makes the fullest report that is within the budget as the host gets it, remarks and all.
    async fn fitted_report(
        &mut self,
        outcome: &Outcome,
        filter: &Filter,
        remarks: &Remarks,
    ) -> Report {
        let mut view = self.call.view.clone();
        let reported_blocked = self.session.reported_blocked.clone();
        let mut max_listed = MAX_FILES;
        loop {
            let call = Call {
                view: &view,
                ..*self.call
            };
            let mut report = self
                .engine
                .report(outcome, filter, &call, Extras::default())
                .await;
            report.root = outcome.state.workspace.root_to_report(&self.event.dirs[0]);
            self.session.reported_blocked.clone_from(&reported_blocked);
            self.drop_repetition(&mut report, remarks.hints.clone());
            remarks.add_unchecked(&mut report, max_listed);
            let text = format::render(view.format, &report, "");
            let length = self.event.protect(&text, view.format).len();
            if length <= self.call.view.budget.bytes || max_listed == 0 {
                return report;
            }
            view.budget.bytes = view.budget.bytes * 3 / 4;
            max_listed = max_listed * 3 / 4;
            if max_listed == 0 {
                view.budget.records = 0;
            }
        }
    }

    /// Removes from a report all that would be the same after each edit, and adds the remarks.
    fn drop_repetition(&mut self, report: &mut Report, mut remarks: Vec<String>) {
        let has_records = !report.diagnostics.is_empty();
        if (has_records || self.outcome.is_early_answer()) && !report.hint.is_empty() {
            remarks.push(report.hint.clone());
        }
        if self.is_overdue {
            remarks.push(OVERDUE.to_owned());
        }
        report.hint = remarks.join("; ");
        let blocked = std::mem::take(&mut report.unchecked).blocked;
        if (has_records || blocked.is_empty()) && blocked != self.session.reported_blocked {
            self.session.reported_blocked.clone_from(&blocked);
            report.unchecked.blocked = blocked;
        }
        if !has_records {
            report.ran = None;
            report.cargo_exit = None;
            report.steps.clear();
        }
        if self.call.view.format == Format::Text && self.event.agent.is_some() {
            report.omitted = Omitted::default();
        }
    }
}

/// Whether cargo or the compiler could not write its output, which says nothing about the code.
pub fn is_disk_error(error: &Diagnostic) -> bool {
    let mut texts =
        std::iter::once(&error.message).chain(error.notes.iter().map(|note| &note.text));
    match &error.span {
        None => {
            texts.any(|text| phrases::says_disk_is_full(text) || phrases::says_system_refuses(text))
        }
        Some(_) => {
            error.reporter == Reporter::Cargo && texts.any(|text| phrases::says_disk_is_full(text))
        }
    }
}
