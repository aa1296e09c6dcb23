//! Counts test results, and words the failures that belong to no single assertion.

use super::command::Invocation;
use super::libtest::{Summary, announced_count, is_result_line, last_summary};
use super::{panic, test_failure};
use crate::diagnostic::words::counted;
use crate::diagnostic::{Diagnostic, Level, Note, NoteKind, Span, TEST_CODE, TestTotals, Tool};
use crate::process;
use crate::workspace::Workspace;
use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

/// The tests that a binary would run, for naming the one that took it down.
pub async fn list_tests(binary: &Path, invocation: &Invocation) -> Vec<String> {
    let mut command = process::command(binary, &invocation.dir);
    let listing = command.args(["--list", "--format=terse"]).args(&invocation.args.trailing).output();
    let Ok(Ok(output)) = tokio::time::timeout(Duration::from_secs(5), listing).await else { return Vec::new() };
    String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(|line| Some(line.strip_suffix(": test")?.to_owned()))
        .collect()
}

pub struct Tally<'a> {
    pub workspace: &'a Workspace,
    pub totals: TestTotals,
    pub failures: Vec<Diagnostic>,
}

impl Tally<'_> {
    pub fn add_run(&mut self, summary: &Summary, fallback: &Span) {
        self.totals.passed += summary.passed;
        self.totals.ignored += summary.ignored;
        self.totals.failed += summary.failed.len();
        for (name, output) in test_failure::outputs(&summary.failed, summary.body) {
            self.failures.push(test_failure::diagnostic(name, output, fallback, self.workspace));
        }
    }

    /// rustdoc runs libtest twice when some doctests are merged into one binary and others are not.
    pub fn add_doctests(&mut self, lines: &[&str], cargo_says_failed: bool) {
        let failures_before = self.failures.len();
        let fallback = Span::point("Cargo.toml", 0, 0);
        if let Some(last) = last_summary(lines) {
            let has_merged = lines[last.body.len()..].iter().any(|line| line.starts_with("all doctests ran in"));
            let announced = lines.iter().find_map(|line| announced_count(line));
            let starts =
                (0..last.body.len()).filter(|index| has_merged && announced_count(lines[*index]) == Some(last.total));
            let earlier =
                starts.filter_map(|start| last_summary(&lines[..start])).find(|run| Some(run.total) == announced);
            earlier.iter().chain([&last]).for_each(|run| self.add_run(run, &fallback));
        }
        if cargo_says_failed && self.failures.len() == failures_before {
            self.add_record(Level::Error, "the doctests could not be run".to_owned(), None, fallback, lines);
        }
    }

    /// A binary that crashed, exited on its own, or has a harness of its own.
    pub fn add_abnormal(
        &mut self,
        lines: &[&str],
        has_summary: bool,
        exit: Option<&str>,
        listed: &[String],
        place: Span,
    ) {
        let is_libtest = lines.iter().any(|line| announced_count(line).is_some());
        let mut unfinished: Vec<&str> = listed.iter().map(String::as_str).collect();
        let mut seen = HashSet::new();
        for (name, result) in lines.iter().filter_map(|line| line.strip_prefix("test ")?.split_once(" ... ")) {
            let name = name.trim_end_matches(" - should panic");
            let is_result = matches!(result, "ok" | "FAILED") || result.starts_with("ignored");
            if !is_libtest || !is_result || !(listed.is_empty() || unfinished.contains(&name)) || !seen.insert(name) {
                continue;
            }
            unfinished.retain(|other| *other != name);
            match result {
                "ok" => self.totals.passed += 1,
                "FAILED" => {
                    let message = "the test failed, and its output was lost with the test binary".to_owned();
                    self.add_record(Level::Error, message, Some(name), place.clone(), &[]);
                }
                _ => self.totals.ignored += 1,
            }
        }

        let said: Vec<&str> =
            lines.iter().copied().filter(|line| announced_count(line).is_none() && !is_result_line(line)).collect();
        let ending = exit.filter(|exit| !exit.is_empty()).unwrap_or("the process ended with exit status: 101");
        let overflowed =
            said.iter().find_map(|line| line.strip_suffix(" has overflowed its stack")?.split('\'').nth(1));
        // With one thread, libtest prints a test's name before it starts.
        let started =
            lines.iter().rev().find_map(|line| line.strip_prefix("test ")?.split_once(" ... ")).map(|(name, _)| name);
        let culprit = (overflowed.filter(|name| listed.is_empty() || unfinished.contains(name)))
            .or(started.filter(|name| unfinished.contains(name)))
            .or(unfinished.first().copied().filter(|_| unfinished.len() == 1));
        let (level, message) = match (exit, is_libtest) {
            (None, false) => return,
            (None, true) => {
                (Level::Warning, "the test binary exited with success before it reported its results".to_owned())
            }
            (Some(_), _) if overflowed.is_some() => (Level::Error, "stack overflow".to_owned()),
            (Some(_), true) if has_summary && unfinished.is_empty() => {
                (Level::Error, format!("the test binary failed after its tests: {ending}"))
            }
            (Some(_), true) => (Level::Error, format!("the test binary died: {ending}")),
            (Some(_), false) if panic::find(&said, "main").is_some() => {
                self.totals.failed += 1;
                self.failures.push(test_failure::diagnostic(&place.file, &said, &place, self.workspace));
                return;
            }
            (Some(_), false) => (Level::Error, format!("the test harness failed: {ending}")),
        };
        self.add_record(level, message, culprit, place, &said);
        unfinished.retain(|name| Some(*name) != culprit);
        if let Some(record) = self.failures.last_mut().filter(|_| !unfinished.is_empty()) {
            // libtest starts tests in this order, so the culprit is among the first.
            let text = format!("{} did not finish: {}", counted(unfinished.len(), "test"), unfinished.join(", "));
            record.notes.insert(0, Note::plain(NoteKind::Note, text));
        }
    }

    fn add_record(&mut self, level: Level, message: String, test: Option<&str>, place: Span, output: &[&str]) {
        self.totals.failed += usize::from(level == Level::Error);
        self.failures.push(Diagnostic {
            code: Some(TEST_CODE.into()),
            span: Some(place),
            test: test.map(Into::into),
            notes: panic::tail(output).map(|tail| Note::plain(NoteKind::Output, tail)).into_iter().collect(),
            ..Diagnostic::new(Tool::Cargo, level, message)
        });
    }
}
