//! Counts test results, and words the failures that belong to no single assertion.

use std::collections::HashSet;

use super::failure;
use super::libtest::{Summary, announced_count, is_result_line, last_summary};
use crate::checkers::cargo::panic;
use crate::diagnostic::{Diagnostic, Level, Note, NoteKind, Reporter, Span, TEST_CODE, TestTotals};
use crate::text::counted;
use crate::workspace::Workspace;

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
        for (name, output) in failure::outputs(&summary.failed, summary.body) {
            self.failures.push(failure::diagnostic(name, output, fallback, self.workspace));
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
            for run in earlier.iter().chain([&last]) {
                self.add_run(run, &fallback);
            }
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
        if is_libtest {
            let ended = self.add_result_lines(lines, listed, &place);
            unfinished.retain(|name| !ended.contains(name));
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
                self.failures.push(failure::diagnostic(&place.file, &said, &place, self.workspace));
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

    /// Counts the tests that ended before their binary did, and returns their names.
    fn add_result_lines<'l>(&mut self, lines: &[&'l str], listed: &[String], place: &Span) -> HashSet<&'l str> {
        let mut ended = HashSet::new();
        for (name, result) in lines.iter().filter_map(|line| line.strip_prefix("test ")?.split_once(" ... ")) {
            let name = name.trim_end_matches(" - should panic");
            let is_result = matches!(result, "ok" | "FAILED") || result.starts_with("ignored");
            let is_test = listed.is_empty() || listed.iter().any(|test| test == name);
            if !is_result || !is_test || ended.contains(name) {
                continue;
            }
            ended.insert(name);
            match result {
                "ok" => self.totals.passed += 1,
                "FAILED" => {
                    let message = "the test failed, and its output was lost with the test binary".to_owned();
                    self.add_record(Level::Error, message, Some(name), place.clone(), &[]);
                }
                _ => self.totals.ignored += 1,
            }
        }
        ended
    }

    fn add_record(&mut self, level: Level, message: String, test: Option<&str>, place: Span, output: &[&str]) {
        self.totals.failed += usize::from(level == Level::Error);
        self.failures.push(Diagnostic {
            code: Some(TEST_CODE.into()),
            span: Some(place),
            test: test.map(Into::into),
            notes: panic::tail(output).map(|tail| Note::plain(NoteKind::Output, tail)).into_iter().collect(),
            ..Diagnostic::new(Reporter::Cargo, level, message)
        });
    }
}
