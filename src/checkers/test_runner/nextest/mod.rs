//! Reads cargo-nextest: the outcomes from its events on stdout, and the tests' output from its text
//! on stderr.
//!
//! The events have some output too, but lose it at a crash, at a timeout and with libtest-mimic.
//! Their format is unfinished: <https://github.com/nextest-rs/nextest/issues/1152>.

mod stderr;

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use stderr::{Stderr, has_passed, split_remark};

use super::failure::TestOutput;
use super::tally::{Suite, Tally};
use super::{LineKind, RunState, Runner};
use crate::checkers::cargo::{Artifacts, panic};
use crate::diagnostic::{Blocked, Level};
use crate::text::without_colors;

/// These only repeat what the records say.
const VERDICTS: [&str; 2] = ["error: test run failed", "error: setup script failed"];
const LEAK: &str = "a process that it started outlived it and kept its output open";
const GLOBAL_TIMEOUT: &str = "the test was still running at nextest's `global-timeout`";

/// A line of libtest's JSON, which nextest prints too.
#[derive(Deserialize)]
pub struct Event {
    #[serde(rename = "type")]
    pub subject: String,
    pub event: String,
    /// From nextest, `package::binary$test`, with `#2` after a second try.
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub stdout: String,
}

impl Event {
    fn parse(line: &str) -> Option<Event> {
        if let Ok(event) = serde_json::from_str(line) {
            return Some(event);
        }
        // Nextest does not escape the quotes that libtest-mimic allows in a name.
        let rest = line.strip_prefix(r#"{"type":"test","event":""#)?;
        let (event, rest) = rest.split_once(r#"","name":""#)?;
        let name = match rest.split_once(r#"","exec_time":"#) {
            Some((name, _)) => name,
            None => rest.strip_suffix("\"}")?,
        };
        Some(Event {
            subject: "test".to_owned(),
            event: event.to_owned(),
            name: name.to_owned(),
            stdout: String::new(),
        })
    }
}

#[derive(PartialEq)]
enum TestState {
    /// An ignored test has this event too, and not always another.
    Started,
    Passed {
        tries: u32,
    },
    Failed {
        /// The event's own copy.
        output: String,
        tries: u32,
    },
    Ignored,
    /// It failed after we had asked nextest to stop.
    Stopped,
}

/// The reader of `cargo nextest run`.
pub struct Nextest<'a> {
    /// By `package::binary` as in events, each with its binary id on stderr. A library and a binary
    /// may share the name in events.
    suites: HashMap<String, BTreeMap<String, Suite>>,
    /// By `package::binary` and test.
    states: BTreeMap<(String, String), Vec<TestState>>,
    events: usize,
    is_stopping: bool,
    stderr: Stderr,
    tally: Tally<'a>,
}

impl<'a> Nextest<'a> {
    pub fn new(artifacts: &Artifacts, tally: Tally<'a>) -> Nextest<'a> {
        let mut suites: HashMap<_, BTreeMap<_, _>> = HashMap::new();
        for artifact in artifacts.passed.iter().filter(|artifact| artifact.is_test) {
            let Some(package) = tally.state.workspace.member_containing(&artifact.manifest) else {
                continue;
            };
            let name = format!("{}::{}", package.name, artifact.target.name);
            let id = match artifact.target.kind.first().map_or("", String::as_str) {
                "test" => name.clone(),
                kind @ ("bin" | "bench" | "example") => {
                    format!("{}::{kind}/{}", package.name, artifact.target.name)
                }
                _ => package.name.to_string(),
            };
            let suite = Suite::new(&artifact.target.src_path, &artifact.manifest, tally.state);
            suites.entry(name).or_default().insert(id, suite);
        }
        Nextest {
            suites,
            states: BTreeMap::new(),
            events: 0,
            is_stopping: false,
            stderr: Stderr::default(),
            tally,
        }
    }

    /// Records an event. If it starts a test, this returns the name of the test's binary.
    fn read_event(&mut self, line: &str) -> Option<String> {
        let event = Event::parse(line).filter(|event| event.subject == "test")?;
        let (binary, test) = event.name.split_once('$')?;
        let retried = test
            .rsplit_once('#')
            .and_then(|(test, tries)| Some((test, tries.parse().ok()?)));
        let (test, tries) = retried.unwrap_or((test, 1));
        let state = match event.event.as_str() {
            "started" => TestState::Started,
            "ok" => TestState::Passed { tries },
            "failed" if self.is_stopping => TestState::Stopped,
            "failed" => TestState::Failed {
                output: event.stdout,
                tries,
            },
            "ignored" => TestState::Ignored,
            _ => return None,
        };
        self.events += 1;
        let key = (binary.to_owned(), test.to_owned());
        let states = self.states.entry(key).or_default();
        if state == TestState::Started {
            states.push(state);
            return Some(binary.to_owned());
        }
        match states
            .iter_mut()
            .find(|known| **known == TestState::Started)
        {
            Some(started) => *started = state,
            None => states.push(state),
        }
        None
    }

    /// Whether stderr shows the test `key` in this state.
    fn is_on_stderr(&self, key: &str, state: &TestState) -> bool {
        match state {
            TestState::Failed { .. } | TestState::Stopped | TestState::Passed { tries: 2.. } => {
                self.stderr.failed.contains_key(key)
            }
            TestState::Passed { .. } => has_passed(self.stderr.last_status(key)),
            TestState::Started | TestState::Ignored => self.stderr.skipped.contains(key),
        }
    }

    /// Adds the tests of one name. There are two if a library and a binary both have it.
    fn add_tests(
        &self,
        tally: &mut Tally,
        binary: &str,
        test: &str,
        states: &[TestState],
        run: RunState,
    ) {
        let suites = self.suites.get(binary).into_iter().flatten();
        let mut unmatched: Vec<_> = suites
            .map(|(id, suite)| (format!("{id} {test}"), suite))
            .collect();
        let unknown = Suite::unknown();
        let fallback = unmatched.first().map_or(&unknown, |(_, suite)| *suite);
        for state in states {
            let index = unmatched
                .iter()
                .position(|(key, _)| self.is_on_stderr(key, state));
            let (key, suite) = match index {
                Some(index) => unmatched.remove(index),
                None => (String::new(), fallback),
            };
            let failure = self.stderr.failed.get(&key);
            match (state, run) {
                (TestState::Passed { tries }, _) => {
                    tally.count(suite, 1, 0);
                    if let Some(output) = self.stderr.passed.get(&key) {
                        tally.add_printout(Some(test), suite, &output.joined());
                    }
                    if *tries > 1 {
                        let output = failure.cloned().unwrap_or_default();
                        add_flaky(tally, test, *tries, output, suite, Level::Warning);
                    }
                    if self.stderr.last_status(&key).ends_with("LEAK") {
                        tally.add_warning(&format!("the test passed, but {LEAK}"), test, suite);
                    }
                }
                (TestState::Failed { output, tries }, _) => {
                    let output = failure
                        .cloned()
                        .unwrap_or_else(|| TestOutput::captured(output));
                    let status = self.stderr.last_status(&key);
                    if has_passed(status) {
                        tally.results.failed += 1;
                        add_flaky(tally, test, *tries, output, suite, Level::Error);
                    } else if status.ends_with("LEAK-FAIL") || status.ends_with("LKFAIL") {
                        let message =
                            format!("the test leaked, which nextest is set to fail: {LEAK}");
                        tally.add_broken(&message, Some(test), suite, "");
                    } else if self.stderr.cancelled.contains(&key) {
                        let (text, _) = split_remark(&output.uncaptured);
                        tally.add_broken(GLOBAL_TIMEOUT, Some(test), suite, text);
                    } else {
                        add_failed(tally, test, output, suite);
                    }
                }
                (TestState::Ignored, _) => tally.count(suite, 0, 1),
                (TestState::Started, _) if self.stderr.skipped.contains(&key) => {
                    tally.count(suite, 0, 1);
                }
                (TestState::Started | TestState::Stopped, RunState::Stopped(stop)) => {
                    let output = failure.map_or("", |output| split_remark(&output.uncaptured).0);
                    tally.add_running(test, Some(stop), suite, output);
                }
                (TestState::Started | TestState::Stopped, _) => {
                    tally.add_running(test, None, suite, "");
                }
            }
        }
    }
}

impl Runner for Nextest<'_> {
    fn read<'a>(&mut self, line: &'a str, is_stderr: bool) -> LineKind<'a> {
        if !is_stderr {
            return self
                .read_event(line)
                .map_or(LineKind::Test, LineKind::SuiteStart);
        }
        let is_about_test = self.stderr.read(&without_colors(line));
        if is_about_test || VERDICTS.contains(&line) {
            return LineKind::Test;
        }
        // It indents the details of a wrong filter.
        let unindented = line
            .strip_prefix("  ")
            .filter(|line| line.starts_with("error: "));
        LineKind::Tool(unindented.unwrap_or(line))
    }

    fn progress(&self) -> usize {
        self.events
    }

    fn expect_stop(&mut self) {
        self.is_stopping = true;
    }

    fn tally(&self, run: RunState) -> Tally<'_> {
        let mut tally = self.tally.clone();
        for ((binary, test), states) in &self.states {
            self.add_tests(&mut tally, binary, test, states, run);
        }
        if let Some(script) = self.stderr.script.as_ref().filter(|it| it.has_failed) {
            tally.failures.push(script.failure());
        }
        tally
            .unreached
            .extend(self.stderr.not_run.map(Blocked::SomeTests));
        tally
    }
}

fn add_failed(tally: &mut Tally, test: &str, mut output: TestOutput, suite: &Suite) {
    let (text, remark) = split_remark(&output.uncaptured);
    match remark {
        Some(_) if text.contains(" has overflowed its stack") => {
            tally.add_broken("stack overflow", Some(test), suite, text);
        }
        // With `panic = "abort"`, an ordinary panic ends in a signal too.
        Some(remark) if remark.contains("timed out") || panic::find_all(text).is_empty() => {
            tally.add_broken(&format!("the {remark}"), Some(test), suite, text);
        }
        _ => {
            output.uncaptured = format!("{text}\n");
            tally.add_failed(test, output, suite);
        }
    }
}

/// Adds a test that passed on a retry, from the output of its last failure.
fn add_flaky(
    tally: &mut Tally,
    test: &str,
    tries: u32,
    output: TestOutput,
    suite: &Suite,
    level: Level,
) {
    let mut verdict = format!("the test passed only on try {tries}");
    if level == Level::Error {
        verdict += ", which nextest is set to fail as flaky";
    }
    for mut failure in tally.diagnose(test, output, suite) {
        failure.message = format!("{verdict}, after: {}", failure.message).into();
        failure.level = level;
        tally.failures.push(failure);
    }
}
