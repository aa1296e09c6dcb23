//! Splits the output of `cargo test` by test binary and reads each one's result.
//!
//! Stable Rust has only libtest's text, and a test can print anything. So a section starts only at
//! the name of a binary that cargo built, which has a hash in it. Only the section's last summary
//! counts, and only with the list of failures just before it. Cargo's word on the binary overrules it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::libtest::{Summary, VERDICTS, announced_count, last_summary, split_verdict};
use super::tally::Tally;
use crate::checkers::cargo::{Artifacts, selected};
use crate::diagnostic::{Diagnostic, Span, TestTotals};
use crate::options::CargoArgs;
use crate::text::Tail;
use crate::workspace::{Workspace, paths};

/// How much of one binary's output is kept. Past it the middle goes, and the results at the end stay.
const MAX_SECTION_BYTES: usize = 64 << 20;
const HEAD_LINES: usize = 8;

/// What one test binary printed, or rustdoc for one library.
struct Section {
    /// The test binary and its root file.
    binary: Option<(PathBuf, PathBuf)>,
    /// For doctests, their library.
    library: Option<String>,
    head: Tail,
    tail: Tail,
}

pub struct TestOutput {
    /// Binaries that have not started yet, each with its root file.
    waiting: Vec<(PathBuf, PathBuf)>,
    /// The libraries whose doctests cargo will run.
    libraries: HashSet<String>,
    sections: Vec<Section>,
}

impl TestOutput {
    pub fn new(artifacts: &Artifacts, args: &CargoArgs, workspace: &Workspace) -> TestOutput {
        let binaries = artifacts.passed.iter().filter(|artifact| artifact.is_test);
        let libraries = selected(args, workspace).flat_map(|package| &package.targets);
        let has_doctests = args.targets.is_empty() || args.targets.doc;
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
            self.sections.push(Section::new(Some(self.waiting.swap_remove(index)), None));
            return header.split(" (").next().map(str::to_owned);
        }
        if let Some((before, library)) = line.rsplit_once("   Doc-tests ")
            && self.waiting.is_empty()
            && self.libraries.contains(library)
            && self.may_start_doctests(library)
        {
            self.push(before);
            self.sections.push(Section::new(None, Some(library.to_owned())));
            return Some(format!("the doctests of {library}"));
        }
        match VERDICTS.iter().find_map(|verdict| line.find(verdict)).filter(|start| *start > 0) {
            Some(start) => {
                self.push(&line[..start]);
                self.push(&line[start..]);
            }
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
                for line in section.lines() {
                    self.push(line);
                }
            }
        }
        !was_real
    }

    fn push(&mut self, line: &str) {
        let Some(section) = self.sections.last_mut() else { return };
        if section.head.len() < HEAD_LINES { section.head.push(line) } else { section.tail.push(line) }
    }

    /// The libtest binaries that did not report as they should. Only a list of their tests tells which did not end.
    pub fn binaries_that_broke_off(&self, cargo_passed: bool) -> Vec<&Path> {
        let mut binaries = Vec::new();
        for section in &self.sections {
            let Some((binary, _)) = &section.binary else { continue };
            let lines = section.lines();
            let (lines, exit) = without_verdict(&lines, cargo_passed);
            let is_libtest = lines.iter().any(|line| announced_count(line).is_some());
            if is_libtest && !complete_summary(lines).is_some_and(|summary| agrees(&summary, exit.as_deref())) {
                binaries.push(binary.as_path());
            }
        }
        binaries
    }

    /// `listings` has the tests of each binary that broke off.
    pub fn tally(
        &self,
        listings: &HashMap<PathBuf, Vec<String>>,
        workspace: &Workspace,
        cargo_passed: bool,
    ) -> (TestTotals, Vec<Diagnostic>) {
        let mut tally = Tally { workspace, totals: TestTotals::default(), failures: Vec::new() };
        for section in &self.sections {
            let lines = section.lines();
            let (lines, exit) = without_verdict(&lines, cargo_passed);
            let Some((binary, root)) = &section.binary else {
                tally.add_doctests(lines, exit.is_some());
                continue;
            };
            let place = Span::point(workspace.relative(&paths::normalize(root)), 0, 0);
            match complete_summary(lines) {
                Some(summary) if agrees(&summary, exit.as_deref()) => tally.add_run(&summary, &place),
                summary => {
                    let listed = listings.get(binary).map_or(&[][..], Vec::as_slice);
                    tally.add_abnormal(lines, summary.is_some(), exit.as_deref(), listed, place);
                }
            }
        }
        (tally.totals, tally.failures)
    }
}

/// When cargo passed, any words of failure are a test's own.
fn without_verdict<'a, 'b>(lines: &'b [&'a str], cargo_passed: bool) -> (&'b [&'a str], Option<String>) {
    if cargo_passed { (lines, None) } else { split_verdict(lines) }
}

fn complete_summary<'a, 'b>(lines: &'b [&'a str]) -> Option<Summary<'a, 'b>> {
    let announced = lines.iter().find_map(|line| announced_count(line))?;
    last_summary(lines).filter(|summary| summary.total == announced)
}

/// Whether cargo's word on a binary fits its summary.
fn agrees(summary: &Summary, exit: Option<&str>) -> bool {
    if summary.failed.is_empty() { exit.is_none() } else { exit == Some("") }
}

impl Section {
    fn new(binary: Option<(PathBuf, PathBuf)>, library: Option<String>) -> Section {
        Section { binary, library, head: Tail::new(usize::MAX), tail: Tail::new(MAX_SECTION_BYTES) }
    }

    fn lines(&self) -> Vec<&str> {
        self.head.lines().chain(self.tail.lines()).collect()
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
