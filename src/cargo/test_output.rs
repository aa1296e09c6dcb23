//! Splits the output of `cargo test` by test binary and reads each one's result.
//!
//! Stable Rust has only libtest's text, and a test can print anything. So a section starts only at
//! the name of a binary that cargo built, which has a hash in it. Only the section's last summary
//! counts, and only with the list of failures just before it. Cargo's word on the binary overrules it.

use std::collections::{HashSet, VecDeque};
use std::path::PathBuf;

use super::command::{Invocation, selected};
use super::libtest::{VERDICTS, announced_count, last_summary, split_verdict};
use super::reader::Build;
use super::test_tally::{Tally, list_tests};
use crate::diagnostic::words::clip;
use crate::diagnostic::{Diagnostic, Span, TestTotals};
use crate::workspace::{Workspace, paths};

/// How much of one binary's output is kept. Past it the middle goes, and the results at the end stay.
const MAX_SECTION_BYTES: usize = 64 << 20;
const MAX_LINE_CHARS: usize = 100_000;
const HEAD_LINES: usize = 8;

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
