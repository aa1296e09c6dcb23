//! Makes one run's findings of several saved reports, by turning their records back into
//! diagnostics.
//!
//! The saved format is fixed, and has a few facts only as text: a command's flags, the kind of a
//! note or a hint, and whether a fix has placeholders. Those are recovered from the text here.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::{CUT_OFF, error};
use crate::diagnostic::{
    BaselineCounts, Diagnostic, DiagnosticSet, Edit, Findings, Hint, Level, Note, NoteKind,
    Position, Relevance, Reporter, Safety, SavedDetails, SavedUnchecked, Span, Status, StepEnd,
    StepSummary, StrayOutput, Suggestion, TEST_CODE, TestResults, Text, Unchecked, UnlistedCounts,
};
use crate::json_report::{
    JsonEdit, JsonFix, JsonNote, JsonPosition, JsonRecord, JsonReport, JsonSpan, JsonStatus,
    TestSummary,
};
use crate::options::CheckerName;
use crate::text::{char_offset, path_from};

/// A hint with one of these is about how one report was shown, and not about the code.
const DISPLAY_HINTS: [&str; 6] = [
    " not shown",
    "shortened to ",
    "output is cut",
    "no diagnostic matches",
    "still ",
    " those cfgs",
];
/// A saved line has lost its indentation, which is restored up to this many columns.
const MAX_INDENTATION: usize = 1_000;

#[derive(Default)]
pub struct SavedReports {
    reports: Vec<JsonReport<'static>>,
    /// An error for each report that gives no verdict, or fails without saying why.
    faults: Vec<Diagnostic>,
}

impl SavedReports {
    /// Adds a report from the file that messages call `name`.
    pub fn read(&mut self, json: &str, name: &str) -> Result<()> {
        let mut add_fault = |fault: &str| self.faults.push(error(format!("{name} {fault}")));
        let mut report: JsonReport = match serde_json::from_str(json) {
            Ok(report) => report,
            Err(error) if error.is_eof() => {
                add_fault(CUT_OFF);
                return Ok(());
            }
            Err(error) => bail!("it is no report of ours: {error}"),
        };
        // What rust-analyzer adds is no part of a verdict.
        report.diagnostics.retain(|record| record.by.is_none());
        let message = report.message.as_deref().unwrap_or_default();
        match report.status {
            JsonStatus::Error => add_fault(&format!("has no result: {message}")),
            JsonStatus::Running => add_fault("is from a run that had not ended"),
            JsonStatus::Failed if !has_errors(&report) => {
                add_fault("tells of a failure, but of no error");
            }
            JsonStatus::Ok | JsonStatus::Failed => {}
        }
        self.reports.push(report);
        Ok(())
    }

    /// Merges the reports with the diagnostics of cargo's saved output, which are in source order.
    pub fn finish(mut self, mut diagnostics: Vec<Diagnostic>) -> Findings {
        let has_failed = !self.faults.is_empty()
            || self
                .reports
                .iter()
                .any(|report| report.status != JsonStatus::Ok)
            || diagnostics
                .iter()
                .any(|diagnostic| diagnostic.level == Level::Error);
        let status = if has_failed {
            Status::Failed
        } else {
            Status::Ok
        };
        let carried = self.unlisted_counts();
        let folder = self.common_folder();
        if !self.reports.is_empty() || !self.faults.is_empty() {
            diagnostics = self.merge(diagnostics);
        }
        let outside = ["/", "../", "target/"];
        let is_own = |file: &str| !outside.iter().any(|start| file.starts_with(start));

        let mut findings = Findings::new(status, diagnostics, is_own);
        findings.hints = self.hints(&carried);
        findings.unlisted = carried;
        findings.folder = folder;
        findings.unchecked = self.unchecked();
        findings.steps = self.reports.iter().flat_map(steps).collect();
        let tests = self.reports.into_iter().filter_map(|report| report.tests);
        let results = tests.map(|tests| test_results(tests.into_owned()));
        findings.tests = results.reduce(TestResults::plus);
        findings
    }

    /// Returns the folder that the reports' paths start from, if any report names one. If they
    /// differ, this makes all paths start from the repository's root.
    fn common_folder(&mut self) -> Option<String> {
        // A report without a verdict has no folder either.
        let mut reports: Vec<_> = self.reports.iter_mut().collect();
        reports.retain(|report| report.status != JsonStatus::Error);
        let first = reports.first()?.folder.clone();
        if reports.iter().all(|report| report.folder == first) {
            return first.map(Into::into);
        }
        for report in reports {
            if let Some(folder) = report.folder.take() {
                start_paths_at_root(report, &folder);
            }
        }
        Some(String::new())
    }

    /// Moves the records and the faults out, and merges them with `others`. Each record is labelled
    /// with the flags that set its report apart from the rest.
    fn merge(&mut self, others: Vec<Diagnostic>) -> Vec<Diagnostic> {
        let all_flags: Vec<Vec<String>> = self.reports.iter().filter_map(report_flags).collect();
        let mut merged = DiagnosticSet::default();
        for report in &mut self.reports {
            let mut flags = report_flags(report).unwrap_or_default();
            flags.retain(|flag| !all_flags.iter().all(|flags| flags.contains(flag)));
            for mut diagnostic in report.diagnostics.drain(..).flat_map(parse_record) {
                if !flags.is_empty() {
                    diagnostic.extra_flags.insert(flags.join(" ").into());
                }
                merged.add(diagnostic);
            }
        }
        for diagnostic in others.into_iter().chain(self.faults.drain(..)) {
            merged.add(diagnostic);
        }
        merged.into_sorted()
    }

    /// Adds up what the reports count and do not list.
    fn unlisted_counts(&self) -> UnlistedCounts {
        let mut carried = UnlistedCounts::default();
        for report in &self.reports {
            let mut add = |level: Level, code: &str, count: usize| {
                if count > 0 {
                    *carried.omitted.entry((level, code.to_owned())).or_default() += count;
                }
            };
            for (code, count) in &report.omitted.errors {
                add(Level::Error, code, *count);
            }
            for (code, count) in &report.omitted.warnings {
                add(Level::Warning, code, *count);
            }
            for record in &report.diagnostics {
                let code = record.code.as_deref().unwrap_or_default();
                add(level(record), code, record.more);
            }
            carried.unchecked += report.unchecked.more;
            if let Some(baseline) = &report.baseline {
                let counts = carried.baseline.get_or_insert(BaselineCounts {
                    revision: baseline.rev.clone(),
                    ..BaselineCounts::default()
                });
                counts.known += baseline.known;
                counts.resolved += baseline.resolved;
            }
        }
        carried
    }

    fn hints(&self, carried: &UnlistedCounts) -> Vec<Hint> {
        let mut hints = Vec::new();
        let saved = self
            .reports
            .iter()
            .filter_map(|report| report.hint.as_deref());
        for text in saved.flat_map(|hints| hints.split("; ")) {
            let hint = Hint::Saved(text.to_owned());
            if !DISPLAY_HINTS.iter().any(|part| text.contains(part)) && !hints.contains(&hint) {
                hints.push(hint);
            }
        }
        if !carried.omitted.is_empty() && self.reports.len() > 1 {
            hints.push(Hint::SavedCountsAdded);
        }
        hints
    }

    fn unchecked(&self) -> Unchecked {
        let mut saved = SavedUnchecked::default();
        let mut files = BTreeSet::new();
        for lists in self.reports.iter().map(|report| &report.unchecked) {
            saved.blocked.extend(lists.blocked.iter().cloned());
            saved.features.extend(lists.features.iter().cloned());
            saved.tests.extend(lists.tests.iter().cloned());
            saved.cfg.extend(lists.cfg.iter().cloned());
            files.extend(lists.files.iter().cloned());
        }
        let is_gated = |file: &&String| {
            saved
                .cfg
                .iter()
                .any(|entry| entry.contains(&format!(" {file}:")))
        };
        saved.gated_files = files.iter().filter(is_gated).cloned().collect();
        Unchecked {
            files: files.into_iter().collect(),
            saved,
            ..Unchecked::default()
        }
    }
}

fn start_paths_at_root(report: &mut JsonReport, folder: &str) {
    let moved = |path: &str| path_from(folder, path);
    let move_place = |at: &mut Option<String>, span: &mut Option<JsonSpan>| {
        *at = at.as_deref().map(moved);
        if let Some(span) = span {
            span.file = moved(&span.file).into();
        }
    };
    for record in &mut report.diagnostics {
        move_place(&mut record.at, &mut record.span);
        for note in &mut record.notes {
            move_place(&mut note.at, &mut note.span);
        }
        for edit in record.fixes.iter_mut().flat_map(|fix| &mut fix.edits) {
            move_place(&mut edit.at, &mut edit.span);
        }
        for (file, _) in &mut record.also {
            *file = moved(file).into();
        }
    }
    for file in &mut report.unchecked.to_mut().files {
        *file = moved(file);
    }
}

fn has_errors(report: &JsonReport) -> bool {
    report
        .diagnostics
        .iter()
        .any(|record| level(record) == Level::Error)
        || report.omitted.errors.iter().any(|(_, count)| *count > 0)
}

/// Returns the [`cfg_flags`] of a report that stands for one compiling command. A report of several
/// steps says itself under which flags each record arose.
fn report_flags(report: &JsonReport) -> Option<Vec<String>> {
    let command = report.ran.as_deref()?;
    let checker = CheckerName::parse(subcommand(command), CheckerName::ALL);
    if !report.steps.is_empty() || checker.is_ok_and(|checker| !checker.compiles()) {
        return None;
    }
    Some(cfg_flags(command))
}

fn subcommand(command: &str) -> &str {
    let mut args = command.split(' ').skip(1);
    args.find(|arg| !arg.starts_with('+')).unwrap_or(command)
}

/// Returns the flags of a command that decide which `cfg`s hold, each with its value.
fn cfg_flags(command: &str) -> Vec<String> {
    let mut flags = Vec::new();
    let mut args = command.split(' ').take_while(|arg| *arg != "--");
    while let Some(arg) = args.next() {
        match arg {
            "--all-features" | "--no-default-features" | "--release" => flags.push(arg.to_owned()),
            "--features" | "--profile" | "--target" => {
                let value = args.next().unwrap_or_default().trim_matches('\'');
                flags.push(format!("{arg} {value}"));
            }
            _ => {}
        }
    }
    flags
}

/// Returns the steps that a report lists, or else its one command as a step.
fn steps(report: &JsonReport) -> Vec<StepSummary> {
    let summary = |command: &str, end| {
        let mut title = vec![subcommand(command).to_owned()];
        title.extend(cfg_flags(command));
        StepSummary {
            command_line: command.to_owned(),
            title: title.join(" "),
            end,
        }
    };
    if report.steps.is_empty()
        && let Some(command) = &report.ran
        && let Some(code) = report.cargo_exit
    {
        return vec![summary(command, StepEnd::Exited(code))];
    }
    let mut steps = Vec::new();
    for step in &report.steps {
        let end = match &*step.status {
            "ok" => StepEnd::Exited(0),
            "skipped" => StepEnd::Skipped(step.reason.as_deref().unwrap_or_default().to_owned()),
            // A report has the exit code only of the first step that failed.
            _ => StepEnd::Exited(report.cargo_exit.filter(|code| *code != 0).unwrap_or(1)),
        };
        steps.push(summary(&step.ran, end));
    }
    steps
}

fn test_results(tests: TestSummary) -> TestResults {
    let output = tests.output.into_iter().map(|output| StrayOutput {
        is_wanted: output.test.is_some(),
        test: output.test,
        file: output.at.into(),
        text: output.text.into(),
    });
    TestResults {
        passed: tests.passed,
        failed: tests.failed,
        ignored: tests.ignored,
        running: tests.running,
        output: output.collect(),
    }
}

fn level(record: &JsonRecord) -> Level {
    match &*record.level {
        "warning" => Level::Warning,
        _ => Level::Error,
    }
}

/// Returns a diagnostic for each location that a record lists. The notes, the fixes and the
/// enclosing item belong to the first location alone.
fn parse_record(record: JsonRecord) -> Vec<Diagnostic> {
    let mut lead = Diagnostic::new(Reporter::Compiler, level(&record), record.message);
    lead.code = record.code.map(Into::into);
    lead.label = record.label.map(Into::into);
    lead.extra_flags = record.under.iter().cloned().collect();
    lead.span = parse_span(record.at.as_deref(), record.span.as_ref());
    if let (Some(span), Some(source)) = (&mut lead.span, &record.source) {
        lead.quote = attach_source(span, source);
    }
    let mut saved = SavedDetails {
        id: record.id.into(),
        item: None,
        is_known: record.known,
        fix_ids: Vec::new(),
    };
    lead.saved = Some(Arc::new(saved.clone()));

    let mut diagnostics = Vec::new();
    for (file, positions) in &record.also {
        diagnostics.extend(positions.iter().map(|position| Diagnostic {
            span: Some(parse_location(&format!("{file}:{position}"))),
            ..lead.clone()
        }));
    }

    if lead.code() == TEST_CODE {
        lead.test = record.item.map(Into::into);
    } else {
        saved.item = record.item.map(Into::into);
    }
    lead.notes = record.notes.into_iter().map(parse_note).collect();
    for fix in record.fixes {
        lead.suggestions.push(parse_fix(&fix, &lead));
        saved.fix_ids.push(fix.id.into());
    }
    lead.saved = Some(Arc::new(saved));
    diagnostics.push(lead);
    diagnostics
}

fn parse_note(saved: JsonNote) -> Note {
    if let Some(text) = saved.text.strip_prefix("output: ") {
        return Note::plain(NoteKind::Output, text);
    }
    if let Some(text) = saved.text.strip_prefix("uncaptured output: ") {
        return Note::plain(NoteKind::UncapturedOutput, text);
    }
    let mut note = Note::plain(NoteKind::Note, saved.text);
    note.quote = saved.source.as_deref().map(Into::into);
    if let Some(from) = &saved.from {
        note.span = Some(Span {
            foreign: true,
            ..parse_location(from)
        });
    } else if saved.at.is_some() {
        note.span = parse_span(saved.at.as_deref(), saved.span.as_ref());
        if let (Some(span), Some(source)) = (&mut note.span, &saved.source) {
            note.quote = attach_source(span, source);
        }
    }
    note
}

fn parse_fix(fix: &JsonFix, lead: &Diagnostic) -> Suggestion {
    // The format says whether a fix is `auto`, and has no field for placeholders. Yet a fix with
    // one must not be offered as ready to apply, and rustc writes them as comments: `/* u32 */`.
    let adds_placeholder = |edit: &JsonEdit| edit.new.contains("/* ") && !edit.old.contains("/* ");
    let safety = if fix.auto {
        Safety::MachineApplicable
    } else if fix.edits.iter().any(adds_placeholder) {
        Safety::HasPlaceholders
    } else {
        Safety::NeedsReview
    };
    let edits: Option<Vec<Edit>> = fix
        .edits
        .iter()
        .map(|edit| parse_edit(edit, lead))
        .collect();
    Suggestion {
        help: fix.help.as_ref().into(),
        safety,
        edits: edits.unwrap_or_default(),
        relevance: Relevance::Useful,
    }
}

fn parse_edit(edit: &JsonEdit, lead: &Diagnostic) -> Option<Edit> {
    let new = edit.new.as_ref().into();
    if edit.at.is_none() {
        let span = lead.span.clone()?;
        let old = span.covered_text().into();
        return Some(Edit { span, old, new });
    }
    let mut span = parse_span(edit.at.as_deref(), edit.span.as_ref())?;
    extend_over(&mut span, &edit.old);
    // An edit is saved without its line, which the record or one of its notes may have.
    let note_spans = lead.notes.iter().filter_map(|note| note.span.as_ref());
    let known = lead.span.iter().chain(note_spans);
    span.line = known
        .filter(|other| other.starts_on_line_of(&span))
        .find_map(|other| other.line.clone());
    let old = edit.old.as_ref().into();
    Some(Edit { span, old, new })
}

/// Returns the exact span if one was saved, and else the point that `at` names.
fn parse_span(at: Option<&str>, exact: Option<&JsonSpan>) -> Option<Span> {
    let Some(exact) = exact else {
        return at.map(parse_location);
    };
    let position = |JsonPosition { line, column, byte }| Position { line, column, byte };
    Some(Span {
        start: position(exact.start),
        end: position(exact.end),
        exact: true,
        ..Span::point(exact.file.clone(), 0, 0)
    })
}

/// Parses `file`, `file:line` or `file:line:column`.
fn parse_location(at: &str) -> Span {
    fn split_number(text: &str) -> Option<(&str, u32)> {
        let (rest, number) = text.rsplit_once(':')?;
        Some((rest, number.parse().ok()?))
    }
    let Some((rest, last)) = split_number(at) else {
        return Span::point(at, 0, 0);
    };
    match split_number(rest) {
        Some((file, line)) => Span::point(file, line, last),
        None => Span::point(rest, last, 0),
    }
}

/// Restores a span's line from the saved `source`. If that has no `«»` although the column is
/// known, it is a signature that was quoted in place of the line, and is returned. So is marked code
/// of several lines, of which the span gets only the first.
fn attach_source(span: &mut Span, source: &str) -> Option<Text> {
    if let Some((first, _)) = source.split_once('\n') {
        attach_source(span, &format!("{first}»"));
        return Some(source.into());
    }
    if let Some((line, marked)) = remove_marks(source, span) {
        span.line = Some(line.into());
        extend_over(span, marked);
        return None;
    }
    span.line = Some(source.into());
    if span.start.column == 0 {
        return None;
    }
    Some(source.into())
}

/// Returns the line without its `«»` and indented to fit the span's column, and the marked text.
/// The code may have such characters of its own, so each `«` is tried, from the last.
fn remove_marks<'a>(source: &'a str, span: &Span) -> Option<(String, &'a str)> {
    let openers: Vec<_> = source.match_indices('«').take(MAX_INDENTATION).collect();
    openers.into_iter().rev().find_map(|(start, opener)| {
        let before = &source[..start];
        let rest = &source[start + opener.len()..];
        let indentation = (span.start.column as usize).checked_sub(before.chars().count() + 1)?;
        if indentation > MAX_INDENTATION {
            return None;
        }
        let length = if span.exact && span.end.line == span.start.line {
            let columns = span.end.column.saturating_sub(span.start.column);
            char_offset(rest, columns as usize)
        } else {
            rest.rfind('»')?
        };
        let (marked, after) = rest.split_at(length);
        let after = after.strip_prefix('»')?;
        Some((
            format!("{:indentation$}{before}{marked}{after}", ""),
            marked,
        ))
    })
}

/// Moves the end of a span of which only the start is known, so that it covers `text`.
fn extend_over(span: &mut Span, text: &str) {
    if span.exact {
        return;
    }
    let to_u32 = |count: usize| u32::try_from(count).unwrap_or(u32::MAX);
    let (column, last_line) = match text.rsplit_once('\n') {
        Some((_, last_line)) => (1, last_line),
        None => (span.start.column, text),
    };
    let line_breaks = to_u32(text.matches('\n').count());
    span.end.line = span.start.line.saturating_add(line_breaks);
    span.end.column = column.saturating_add(to_u32(last_line.chars().count()));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_saved_record_gives_back_its_line_and_the_safety_of_its_fixes() {
        let saved = r#"{
            "id": "a3610", "level": "error", "message": "this function takes 2 arguments",
            "at": "src/lib.rs:16:9", "source": "x = «new»(1);", "also": {"src/b.rs": ["3:4"]},
            "fixes": [
                {"edits": [{"new": "old"}], "auto": true},
                {"edits": [{"at": "src/lib.rs:16:12", "old": "(1)", "new": "(1, 2)"}]},
                {"edits": [{"at": "src/lib.rs:16:12", "old": "(1)", "new": "(1, /* u32 */)"}]}
            ]
        }"#;
        let diagnostics = parse_record(serde_json::from_str(saved).unwrap());
        let [other, lead] = diagnostics.as_slice() else {
            panic!("{diagnostics:?}");
        };
        assert_eq!(other.span, Some(Span::point("src/b.rs", 3, 4)));
        let line = lead.span.as_ref().unwrap().split_line();
        assert_eq!(line, Some(("    x = ", "new", "(1);")));
        let fixes = lead.suggestions.iter();
        let fixes: Vec<_> = fixes
            .map(|fix| (fix.safety, fix.edits[0].span.covered_text()))
            .collect();
        let expected = [
            (Safety::MachineApplicable, "new"),
            (Safety::NeedsReview, "(1)"),
            (Safety::HasPlaceholders, "(1)"),
        ];
        assert_eq!(fixes, expected);
    }
}
