//! Splits the output of `cargo test` by test binary and reads each one's result.
//!
//! Stable Rust has only libtest's text, and a test can print anything. So a section starts only at
//! the name of a binary that cargo built, which has a hash in it. Only the section's last summary
//! counts, and only with the list of failures just before it. Cargo's word on the binary overrules it.

use std::collections::{HashSet, VecDeque};
use std::path::PathBuf;
use std::time::Duration;

use super::command::{Invocation, selected};
use super::reader::Build;
use super::{panic, stderr, test_failure};
use crate::diagnostic::words::{clip, counted};
use crate::diagnostic::{Diagnostic, Level, Note, NoteKind, Span, TEST_CODE, TestTotals, Tool};
use crate::process;
use crate::workspace::{Workspace, paths};

/// How much of one binary's output is kept. Past it the middle goes, and the results at the end stay.
const MAX_SECTION_BYTES: usize = 64 << 20;
const MAX_LINE_CHARS: usize = 100_000;
const HEAD_LINES: usize = 8;
const VERDICTS: &[&str] = &["error: test failed, to rerun pass", "error: doctest failed, to rerun pass"];

#[derive(Default)]
struct Section {
    /// The test binary and its root file.
    binary: Option<(PathBuf, PathBuf)>,
    /// For doctests, their library.
    library: Option<String>,
    head: Vec<String>,
    tail: VecDeque<String>,
    tail_bytes: usize,
}

pub struct TestOutput {
    /// Binaries that have not started yet, each with its root file.
    waiting: Vec<(PathBuf, PathBuf)>,
    /// The libraries whose doctests cargo will run.
    libraries: HashSet<String>,
    sections: Vec<Section>,
}

impl TestOutput {
    pub fn new(build: &Build, invocation: &Invocation, workspace: &Workspace) -> TestOutput {
        let binaries = build.artifacts.iter().filter(|artifact| artifact.is_test);
        let libraries = selected(&invocation.args, workspace).flat_map(|package| &package.targets);
        let has_doctests = invocation.args.targets.is_empty() || invocation.args.targets.doc;
        TestOutput::expecting(
            binaries
                .filter_map(|artifact| Some((artifact.executable.clone()?, artifact.target.src_path.clone())))
                .collect(),
            libraries.filter(|target| has_doctests && target.doctest).map(|target| target.name.clone()).collect(),
        )
    }

    pub fn expecting(binaries: Vec<(PathBuf, PathBuf)>, libraries: HashSet<String>) -> TestOutput {
        TestOutput { waiting: binaries, libraries, sections: Vec::new() }
    }

    /// Returns what is being tested, if this line starts a section.
    pub fn read(&mut self, line: &str) -> Option<String> {
        // A binary that ends without a newline leaves its text in front of cargo's.
        if let Some((before, header)) = line.rsplit_once("     Running ")
            && let Some(index) = self.waiting.iter().position(|(binary, _)| {
                header.ends_with(&format!("{})", binary.file_name().unwrap_or_default().to_string_lossy()))
            })
        {
            self.push(before);
            self.sections.push(Section { binary: Some(self.waiting.swap_remove(index)), ..Section::default() });
            return header.split(" (").next().map(str::to_owned);
        }
        if let Some((before, library)) = line.rsplit_once("   Doc-tests ")
            && self.waiting.is_empty()
            && self.libraries.contains(library)
            && self.may_start_doctests(library)
        {
            self.push(before);
            self.sections.push(Section { library: Some(library.to_owned()), ..Section::default() });
            return Some(format!("the doctests of {library}"));
        }
        match VERDICTS.iter().find_map(|verdict| line.find(verdict)).filter(|start| *start > 0) {
            Some(start) => [&line[..start], &line[start..]].into_iter().for_each(|part| self.push(part)),
            None => self.push(line),
        }
        None
    }

    /// This heading has no hash, so a test can print it. Cargo prints it once for each library,
    /// after the last binary: a second one shows that the first was a test's, unless a doctest printed it.
    fn may_start_doctests(&mut self, library: &str) -> bool {
        let Some(first) = self.sections.iter().position(|section| section.library.as_deref() == Some(library)) else {
            return true;
        };
        let was_real =
            first == 0 || (self.sections[first - 1].has_ended() && self.sections[first].has_failed_doctest());
        if !was_real {
            for section in self.sections.split_off(first) {
                section.lines().into_iter().for_each(|line| self.push(line));
            }
        }
        !was_real
    }

    fn push(&mut self, line: &str) {
        let Some(section) = self.sections.last_mut() else { return };
        let line = clip(line, MAX_LINE_CHARS).into_owned();
        if section.head.len() < HEAD_LINES {
            section.head.push(line);
            return;
        }
        section.tail_bytes += line.len() + size_of::<String>();
        section.tail.push_back(line);
        while section.tail_bytes > MAX_SECTION_BYTES {
            section.tail_bytes -=
                section.tail.pop_front().map_or(section.tail_bytes, |line| line.len() + size_of::<String>());
        }
    }

    pub async fn finish(
        self,
        invocation: &Invocation,
        workspace: &Workspace,
        cargo_passed: bool,
    ) -> (TestTotals, Vec<Diagnostic>) {
        let mut tally = Tally { workspace, totals: TestTotals::default(), failures: Vec::new() };
        for section in &self.sections {
            let lines = section.lines();
            let (lines, exit) = if cargo_passed { (&lines[..], None) } else { split_verdict(&lines) };
            match &section.binary {
                Some((binary, root)) => {
                    let place = Span::point(workspace.relative(&paths::normalize(root)), 0, 0);
                    let announced = lines.iter().find_map(|line| announced_count(line));
                    let summary = last_summary(lines).filter(|summary| Some(summary.total) == announced);
                    match (summary, &exit) {
                        (Some(summary), None) if summary.failed.is_empty() => tally.add_run(&summary, &place),
                        (Some(summary), Some(exit)) if !summary.failed.is_empty() && exit.is_empty() => {
                            tally.add_run(&summary, &place)
                        }
                        (summary, _) => {
                            let listed =
                                if announced.is_some() { list_tests(binary, invocation).await } else { Vec::new() };
                            tally.add_abnormal(lines, summary.is_some(), exit.as_deref(), &listed, place);
                        }
                    }
                }
                None => tally.add_doctests(lines, exit.is_some()),
            }
        }
        (tally.totals, tally.failures)
    }
}

impl Section {
    fn lines(&self) -> Vec<&str> {
        self.head.iter().chain(&self.tail).map(String::as_str).collect()
    }

    fn has_failed_doctest(&self) -> bool {
        self.lines().iter().any(|line| line.starts_with("---- ") && line.contains("(line "))
    }

    fn has_ended(&self) -> bool {
        let lines = self.lines();
        let announced = lines.iter().find_map(|line| announced_count(line));
        let (lines, exit) = split_verdict(&lines);
        let is_complete = self.binary.is_none() || announced == last_summary(lines).map(|summary| summary.total);
        is_complete || exit.is_some_and(|exit| !exit.is_empty())
    }
}

/// Cuts cargo's closing words off a section. The second part is present if cargo says that the
/// binary failed, and holds how it ended unless that was libtest's ordinary way to fail.
fn split_verdict<'a, 'b>(lines: &'b [&'a str]) -> (&'b [&'a str], Option<String>) {
    let is_verdict = |line: &&str| VERDICTS.iter().any(|verdict| line.starts_with(verdict));
    let is_cargos = |line: &&str| {
        line.is_empty()
            || line.starts_with("  ")
            || ["Caused by:", "note: ", "error: "].iter().any(|start| line.starts_with(start))
    };
    match lines.iter().rposition(is_verdict).filter(|index| lines[index + 1..].iter().all(is_cargos)) {
        Some(index) => {
            let cause = lines[index..].iter().skip_while(|line| **line != "Caused by:").nth(1);
            (&lines[..index], Some(cause.map(|line| stderr::without_command(line.trim())).unwrap_or_default()))
        }
        None => (lines, None),
    }
}

fn announced_count(line: &str) -> Option<usize> {
    line.strip_prefix("running ")?.trim_end_matches('s').strip_suffix(" test")?.parse().ok()
}

/// One run of libtest that reached its end.
struct Summary<'a, 'b> {
    passed: usize,
    ignored: usize,
    total: usize,
    failed: Vec<&'a str>,
    /// Everything before the list of failures.
    body: &'b [&'a str],
}

fn last_summary<'a, 'b>(lines: &'b [&'a str]) -> Option<Summary<'a, 'b>> {
    let index = lines.iter().rposition(|line| line.starts_with("test result: "))?;
    let count =
        |what: &str| lines[index].split(what).next()?.rsplit(' ').next()?.parse::<u32>().ok().map(|n| n as usize);
    let (passed, failures, ignored, measured) =
        (count(" passed;")?, count(" failed;")?, count(" ignored;")?, count(" measured;")?);
    let (mut body, mut failed) = (&lines[..index], Vec::new());
    if failures > 0 {
        let list = body.iter().rposition(|line| *line == "failures:")?;
        failed = body[list..].iter().filter_map(|line| line.strip_prefix("    ")).collect();
        body = &body[..list];
    }
    (failed.len() == failures).then_some(Summary {
        passed,
        ignored,
        total: passed + failures + ignored + measured,
        failed,
        body,
    })
}

/// The tests that a binary would run, for naming the one that took it down.
async fn list_tests(binary: &PathBuf, invocation: &Invocation) -> Vec<String> {
    let mut command = process::command(binary, &invocation.dir);
    let listing = command.args(["--list", "--format=terse"]).args(&invocation.args.trailing).output();
    let Ok(Ok(output)) = tokio::time::timeout(Duration::from_secs(5), listing).await else { return Vec::new() };
    String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(|line| Some(line.strip_suffix(": test")?.to_owned()))
        .collect()
}

struct Tally<'a> {
    workspace: &'a Workspace,
    totals: TestTotals,
    failures: Vec<Diagnostic>,
}

impl Tally<'_> {
    fn add_run(&mut self, summary: &Summary, fallback: &Span) {
        self.totals.passed += summary.passed;
        self.totals.ignored += summary.ignored;
        self.totals.failed += summary.failed.len();
        for (name, output) in test_failure::outputs(&summary.failed, summary.body) {
            self.failures.push(test_failure::diagnostic(name, output, fallback, self.workspace));
        }
    }

    /// rustdoc runs libtest twice when some doctests are merged into one binary and others are not.
    fn add_doctests(&mut self, lines: &[&str], cargo_says_failed: bool) {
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
    fn add_abnormal(&mut self, lines: &[&str], has_summary: bool, exit: Option<&str>, listed: &[String], place: Span) {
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

fn is_result_line(line: &str) -> bool {
    line.starts_with("test result: ")
        || (line.starts_with("test ")
            && [" ... ", " ... ok", " ... FAILED", " ... ignored"].iter().any(|end| line.ends_with(end)))
}
