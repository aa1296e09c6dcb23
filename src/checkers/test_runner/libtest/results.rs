//! Tallies one run of libtest, or of a custom harness, however it ended.

use std::collections::HashSet;

use super::log::{Marker, TestOutcome};
use super::parse::{Outputs, Summary, TestRun};
use crate::checkers::cargo::panic;
use crate::checkers::test_runner::failure::TestOutput;
use crate::checkers::test_runner::tally::{Stop, Suite, Tally};
use crate::diagnostic::{Blocked, Level, Note, NoteKind};
use crate::text::counted;

const OUTPUT_HELD: &str = "the test failed, and libtest holds its output until the other tests end; with `--nocapture` it does not";
const OUTPUT_LOST: &str =
    "the test failed, and its output was lost with the test binary; `--nocapture` keeps it";

/// What is known about a run that has not ended, besides its output.
#[derive(Clone, Copy)]
pub struct Unfinished<'a> {
    /// The test named in a last line that has no line break yet.
    pub begun: Option<&'a str>,
    pub threads: usize,
    pub stop: Option<Stop>,
}

/// Adds one run to a tally.
pub struct Recorder<'a, 'state> {
    tally: &'a mut Tally<'state>,
    run: &'a TestRun<'a>,
    suite: &'a Suite,
    /// The run's tests in the order in which they start, or none if they are unknown.
    listed: &'a [String],
    /// The output that no diagnostic has used yet.
    outputs: Outputs,
}

impl<'a, 'state> Recorder<'a, 'state> {
    pub fn new(
        tally: &'a mut Tally<'state>,
        run: &'a TestRun<'a>,
        suite: &'a Suite,
        listed: &'a [String],
    ) -> Self {
        let outputs = Outputs::new(run);
        Recorder {
            tally,
            run,
            suite,
            listed,
            outputs,
        }
    }

    /// Adds a test binary that has exited.
    pub fn add_exited(self) {
        let run = self.run;
        match run.regular_end() {
            Some(summary) => self.add_complete(summary),
            None if run.announced.is_some() => self.add_crashed(),
            None => self.add_custom_harness(),
        }
    }

    pub fn add_complete(mut self, summary: &Summary) {
        self.tally
            .count(self.suite, summary.counts.passed, summary.counts.ignored);
        for test in &summary.failed {
            self.tally
                .add_failed(test, self.outputs.remove(test), self.suite);
        }
        self.add_unused_output(!summary.failed.is_empty());
    }

    /// Adds a run that is still going, or that we have stopped.
    pub fn add_unfinished(mut self, state: Unfinished) {
        let run = self.run;
        let ended = self.add_ended_tests(OUTPUT_HELD);
        let left = run.announced.unwrap_or(0).saturating_sub(ended.len());
        let mut running = Vec::new();
        if let Some(test) = state.begun.or(run.open_test()) {
            running.push(test);
        } else if self.listed.is_empty() {
            for chunk in run.chunks {
                if let Marker::Slow(test) = &chunk.marker
                    && !ended.contains(test.as_str())
                {
                    running.push(test);
                }
            }
        } else {
            running = self.listed_except(&ended);
            running.truncate(state.threads.min(left));
        }
        for test in &running {
            let mut output = self.outputs.remove(test).uncaptured;
            if run.announced == Some(1) {
                output += &std::mem::take(&mut self.outputs.unowned);
            }
            self.tally
                .add_running(test, state.stop, self.suite, &output);
        }
        if let Some(stop) = state.stop {
            if running.is_empty() {
                let output = std::mem::take(&mut self.outputs.unowned);
                self.tally.add_stopped(stop, None, self.suite, &output);
            }
            if left > running.len() {
                self.tally.unreached.push(Blocked::Tests {
                    root: self.suite.root.to_string(),
                    count: Some(left - running.len()),
                });
            }
        }
        self.add_unused_output(state.stop.is_some());
    }

    /// Adds a binary that crashed, or that a test made exit.
    pub fn add_crashed(mut self) {
        let run = self.run;
        let ended = self.add_ended_tests(OUTPUT_LOST);
        let mut unfinished = self.listed_except(&ended);
        let may_be_running = |test: &&str| self.listed.is_empty() || unfinished.contains(test);
        let open = run.open_test().filter(may_be_running);
        let mut output = String::new();
        if let Some(test) = open {
            output = self.outputs.remove(test).uncaptured;
        }
        output += &std::mem::take(&mut self.outputs.unowned);
        if let Some(summary) = &run.summary {
            // What came after the summary, such as a sanitizer's report.
            output += &run.chunks[summary.index].body.text();
        }

        let overflowed = output.lines().find_map(|line| {
            let thread = line.strip_suffix(" has overflowed its stack")?;
            thread.split('\'').nth(1)
        });
        let mut culprit = overflowed.filter(may_be_running).or(open);
        if let [only] = unfinished[..] {
            culprit.get_or_insert(only);
        }
        let message = match &run.exit {
            None => "the test binary exited with success before it reported its results".to_owned(),
            Some(_) if overflowed.is_some() => "stack overflow".to_owned(),
            Some(exit) if run.summary.is_some() && unfinished.is_empty() => {
                format!("the test binary failed after its tests: {}", describe(exit))
            }
            Some(exit) => format!("the test binary died: {}", describe(exit)),
        };
        // Among several tests, the last output may be anyone's.
        if culprit.is_none() || open.is_some() || overflowed.is_some() || run.announced == Some(1) {
            self.tally.add_error(&message, culprit, self.suite, &output);
        } else {
            self.tally.add_error(&message, culprit, self.suite, "");
            self.outputs.unowned.clone_from(&output);
        }
        self.tally.results.failed += usize::from(run.exit.is_some());
        unfinished.retain(|test| Some(*test) != culprit);
        if let Some(error) = self.tally.failures.last_mut() {
            if run.exit.is_none() {
                error.level = Level::Warning;
            }
            if !unfinished.is_empty() {
                // libtest starts tests in this order, so the culprit is among the first.
                let mut text = format!("{} did not finish", counted(unfinished.len(), "test"));
                if culprit.is_none() {
                    text += " (`--nocapture` runs them in turn, and so tells which did it)";
                }
                text += &format!(": {}", unfinished.join(", "));
                error.notes.insert(0, Note::plain(NoteKind::Note, text));
            }
        }
        self.add_unused_output(true);
    }

    /// Adds a harness that does not print libtest's text. Only cargo's verdict on it counts.
    fn add_custom_harness(self) {
        let Recorder {
            tally, run, suite, ..
        } = self;
        let output = &run.opening;
        match &run.exit {
            None => tally.add_printout(None, suite, output),
            Some(_) if panic::find_all(output).iter().any(|at| at.thread == "main") => {
                tally.add_failed(&suite.root, TestOutput::captured(output), suite);
            }
            Some(exit) => {
                let message = format!("the test harness failed: {}", describe(exit));
                tally.add_broken(&message, None, suite, output);
            }
        }
    }

    /// Counts the tests that ended before their binary did, and returns them. A failure whose
    /// output has no reason gets the message `no_reason`.
    fn add_ended_tests(&mut self, no_reason: &str) -> HashSet<&'a str> {
        let ended = self.run.ended(self.listed);
        for (test, outcome) in &ended {
            match outcome {
                TestOutcome::Passed => self.tally.results.passed += 1,
                TestOutcome::Ignored => self.tally.results.ignored += 1,
                TestOutcome::Failed => {
                    let output = self.outputs.remove(test);
                    let text = &output.uncaptured;
                    if output.captured.is_empty()
                        && panic::find_all(text).is_empty()
                        && !text.contains("Error: ")
                    {
                        self.tally
                            .add_broken(no_reason, Some(test), self.suite, text);
                    } else {
                        self.tally.add_failed(test, output, self.suite);
                    }
                }
            }
        }
        ended.into_iter().map(|(test, _)| test).collect()
    }

    fn listed_except(&self, ended: &HashSet<&str>) -> Vec<&'a str> {
        let listed = self.listed.iter().map(String::as_str);
        listed.filter(|test| !ended.contains(test)).collect()
    }

    fn add_unused_output(self, has_failed: bool) {
        let Recorder {
            tally,
            suite,
            outputs,
            ..
        } = self;
        for (test, output) in outputs.by_test {
            tally.add_printout(Some(&test), suite, &output.joined());
        }
        if has_failed {
            tally.store_printout(None, suite, &outputs.unowned);
            tally.add_printout(None, suite, &outputs.unowned_later);
        } else {
            tally.add_printout(None, suite, &(outputs.unowned + &outputs.unowned_later));
        }
    }
}

/// Words a [`TestRun::exit`]. Cargo says nothing about libtest's ordinary exit status.
fn describe(exit: &str) -> &str {
    match exit {
        "" => "the process ended with exit status: 101",
        _ => exit,
    }
}
