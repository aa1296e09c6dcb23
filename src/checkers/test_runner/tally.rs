//! Counts test results and collects the failures, whichever runner reported them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::doctests;
use super::failure::{self, Cause, TestOutput};
use crate::checkers::cargo::panic;
use crate::diagnostic::{
    Blocked, Diagnostic, Level, NoteKind, Reporter, Span, StrayOutput, TestResults, Text,
};
use crate::text::clip;
use crate::workspace::{MANIFEST, WorkspaceState, find_remapped_source, is_rust, paths};

/// The limit on all output outside diagnostics. Past it, only the start of each printout is stored.
const MAX_PRINTOUT_BYTES: usize = 64 << 20;
const MIN_PRINTOUT_CHARS: usize = 200;

/// A suite's root file, and whether it is doctests.
pub type SuiteKey = (String, bool);

/// The tests of one binary, or the doctests of one library.
#[derive(Clone)]
pub struct Suite {
    /// The target's root file.
    pub root: Text,
    /// The directory in which the tests run.
    pub package_dir: PathBuf,
    /// If these are doctests, the name of their library's crate.
    pub doctests_of: Option<String>,
}

impl Suite {
    pub fn new(root: &Path, manifest: &Path, state: &WorkspaceState) -> Suite {
        Suite {
            root: state.workspace.relative(&paths::normalize(root)).into(),
            package_dir: manifest.parent().unwrap_or(manifest).to_owned(),
            doctests_of: None,
        }
    }

    /// Returns a stand-in for output that belongs to no known binary.
    pub fn unknown() -> Suite {
        Suite {
            root: MANIFEST.into(),
            package_dir: PathBuf::new(),
            doctests_of: None,
        }
    }

    pub fn is_doctests(&self) -> bool {
        self.doctests_of.is_some()
    }

    fn key(&self) -> SuiteKey {
        (self.root.to_string(), self.is_doctests())
    }

    /// Returns the root file, unless these are doctests.
    fn binary(&self) -> Option<Text> {
        if self.is_doctests() {
            return None;
        }
        Some(self.root.clone())
    }

    /// Returns the location of a failure that has no better one.
    pub fn span(&self) -> Span {
        Span::point(self.root.clone(), 0, 0)
    }

    /// Resolves a file name that the compiler wrote, as in a panic, if the file is the user's.
    /// Such names are relative to the workspace root.
    pub fn user_file(&self, name: &str, state: &WorkspaceState) -> Option<String> {
        let mut path = state.workspace.absolute(name);
        if !path.exists() {
            if Path::new(name).is_absolute() || name.starts_with("library/") {
                return None;
            }
            path = find_remapped_source(Path::new(name), &self.package_dir, None, &state.snapshot)
                .unwrap_or(path);
        }
        if state.workspace.is_foreign(&path) {
            return None;
        }
        Some(state.workspace.relative(&path))
    }

    /// Resolves a file name in a backtrace, if the file is the user's. Such names are relative to
    /// the directory in which the test ran.
    pub fn user_file_of_frame(&self, name: &str, state: &WorkspaceState) -> Option<String> {
        let path = paths::normalize(&self.package_dir.join(name));
        if !is_rust(&path) || !path.is_file() || state.workspace.is_foreign(&path) {
            return None;
        }
        Some(state.workspace.relative(&path))
    }
}

/// Why tests were stopped before their end.
#[derive(Clone, Copy)]
pub enum Stop {
    Timeout(Duration),
    Signal,
}

impl Stop {
    fn message(self, subject: &str) -> String {
        match self {
            Stop::Timeout(time) => {
                format!("{subject} had not ended after {} s", time.as_secs_f64())
            }
            Stop::Signal => format!("{subject} had not ended when the run was interrupted"),
        }
    }
}

/// The results of a test run.
#[derive(Clone)]
pub struct Tally<'a> {
    pub state: &'a WorkspaceState,
    pub results: TestResults,
    pub failures: Vec<Diagnostic>,
    /// The suites and tests that never started.
    pub unreached: Vec<Blocked>,
    pub failed_suites: BTreeSet<SuiteKey>,
    /// The suites whose tests an earlier stage has counted.
    pub repeated: BTreeSet<SuiteKey>,
    /// The names of the doctests that ran to their end, by the root file of their library.
    pub doctests: BTreeMap<String, Vec<String>>,
    /// Whether the caller asked for the output of passing tests.
    shows_output: bool,
    is_stop_reported: bool,
    printout_bytes: usize,
}

impl<'a> Tally<'a> {
    pub fn new(state: &'a WorkspaceState, shows_output: bool) -> Tally<'a> {
        Tally {
            state,
            results: TestResults::default(),
            failures: Vec::new(),
            unreached: Vec::new(),
            failed_suites: BTreeSet::new(),
            repeated: BTreeSet::new(),
            doctests: BTreeMap::new(),
            shows_output,
            is_stop_reported: false,
            printout_bytes: 0,
        }
    }

    pub fn count(&mut self, suite: &Suite, passed: usize, ignored: usize) {
        if !self.repeated.contains(&suite.key()) {
            self.results.passed += passed;
            self.results.ignored += ignored;
        }
    }

    /// Counts a failed test whose output has the reason.
    pub fn add_failed(&mut self, test: &str, output: TestOutput, suite: &Suite) {
        self.results.failed += 1;
        self.failed_suites.insert(suite.key());
        self.failures.extend(self.diagnose(test, output, suite));
    }

    /// Makes the diagnostic for a failed test. A doctest that does not compile has one per error.
    pub fn diagnose(&self, test: &str, output: TestOutput, suite: &Suite) -> Vec<Diagnostic> {
        let (text, extra) = output.into_main_and_extra();
        let mut diagnostics = if suite.is_doctests() {
            doctests::diagnostics(test, &text, suite, self.state)
        } else {
            vec![Cause::parse(&text, test).into_diagnostic(test, suite, self.state)]
        };
        if let Some(first) = diagnostics.first_mut() {
            first.span.get_or_insert_with(|| suite.span());
            first.suite = suite.binary();
            let note = failure::output_note(NoteKind::UncapturedOutput, &extra);
            first.notes.extend(note);
        }
        diagnostics
    }

    /// Counts a failure that the test's output does not explain.
    pub fn add_broken(&mut self, message: &str, test: Option<&str>, suite: &Suite, output: &str) {
        self.results.failed += 1;
        self.add_error(message, test, suite, output);
    }

    /// Adds a test that has not ended. `stop` is `None` while it still may.
    pub fn add_running(&mut self, test: &str, stop: Option<Stop>, suite: &Suite, output: &str) {
        self.results.running.push(test.to_owned());
        match stop {
            Some(stop) => self.add_stopped(stop, Some(test), suite, output),
            None => self.add_printout(Some(test), suite, output),
        }
    }

    /// Adds the error for a test that was stopped, or without a test for its whole suite.
    pub fn add_stopped(&mut self, stop: Stop, test: Option<&str>, suite: &Suite, output: &str) {
        let subject = match test {
            Some(_) => "the test",
            None if suite.is_doctests() => "the doctests",
            None => "the test binary",
        };
        self.is_stop_reported = true;
        self.add_error(&stop.message(subject), test, suite, output);
    }

    /// Adds an error for the whole run, unless a test or a suite has one for being stopped.
    pub fn ensure_stop_is_reported(&mut self, stop: Stop) {
        if !self.is_stop_reported {
            let error = Diagnostic::new(Reporter::Cargo, Level::Error, stop.message("the run"));
            self.failures.push(error);
        }
    }

    /// Adds an error at the suite or the doctest, without counting a failed test.
    pub fn add_error(&mut self, message: &str, test: Option<&str>, suite: &Suite, output: &str) {
        let span = match test {
            Some(test) if suite.is_doctests() => doctests::start_span(test, self.state),
            _ => None,
        };
        let mut error = failure::error(message, test, span.or_else(|| Some(suite.span())));
        error.suite = suite.binary();
        self.failed_suites.insert(suite.key());
        error
            .notes
            .extend(failure::output_note(NoteKind::Output, output));
        self.failures.push(error);
    }

    pub fn add_warning(&mut self, message: &str, test: &str, suite: &Suite) {
        self.failures.push(Diagnostic {
            level: Level::Warning,
            suite: suite.binary(),
            ..failure::error(message, Some(test), Some(suite.span()))
        });
    }

    /// Stores output that is in no diagnostic, if the caller asked for it.
    pub fn add_printout(&mut self, test: Option<&str>, suite: &Suite, output: &str) {
        if self.shows_output {
            self.store_printout(test, suite, output);
        }
    }

    /// Stores output that is in no diagnostic, even unasked, since it may explain a failure.
    pub fn store_printout(&mut self, test: Option<&str>, suite: &Suite, output: &str) {
        let Some(text) = panic::clean_output(output) else {
            return;
        };
        let room = MAX_PRINTOUT_BYTES.saturating_sub(self.printout_bytes);
        let text = clip(&text, room.max(MIN_PRINTOUT_CHARS));
        self.printout_bytes += text.len();
        self.results.output.push(StrayOutput {
            test: test.map(str::to_owned),
            file: suite.root.clone(),
            text: text.into(),
            is_wanted: self.shows_output,
        });
    }
}
