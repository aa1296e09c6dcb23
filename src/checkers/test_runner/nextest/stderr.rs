//! Reads nextest's stderr, which has a status line for each try of a test and for each setup
//! script, and the output indented below it.

use std::collections::{HashMap, HashSet};

use crate::checkers::test_runner::failure::{self, TestOutput};
use crate::checkers::test_runner::libtest::{Log, single_test_output};
use crate::diagnostic::{Diagnostic, NoteKind};
use crate::text::BoundedText;

/// The indent of a test's output on stderr.
const INDENT: &str = "    ";
/// The width of the status before its bracket. In a line that a test prints, the indent moves the
/// bracket to the right.
const STATUS_WIDTH: usize = 12;
const OUTPUT_HEADINGS: [&str; 4] = ["  output ", "  stdout ", "  stderr ", "  execfail "];
const MAX_SCRIPT_BYTES: usize = 1 << 20;

/// What stderr has said so far. Tests are keyed by `binary-id name`.
#[derive(Default)]
pub struct Stderr {
    pub skipped: HashSet<String>,
    /// The output of the last try that failed.
    pub failed: HashMap<String, TestOutput>,
    pub passed: HashMap<String, TestOutput>,
    /// The tests that nextest ended at its time limit for the whole run.
    pub cancelled: HashSet<String>,
    /// How many tests it never started.
    pub not_run: Option<usize>,
    /// The last setup script that it started.
    pub script: Option<SetupScript>,
    statuses: HashMap<String, String>,
    is_out_of_time: bool,
    last_test: String,
    /// The output of `last_test`, while it is being read.
    block: Option<Log>,
}

pub struct SetupScript {
    /// Its name and its command.
    title: String,
    output: BoundedText,
    pub has_failed: bool,
    has_ended: bool,
}

impl SetupScript {
    pub fn failure(&self) -> Diagnostic {
        let (name, command) = self.title.split_once(": ").unwrap_or((&self.title, ""));
        let output = self.output.text();
        let (output, remark) = split_remark(&output);
        let how = remark.map_or("failed", |it| it.trim_start_matches("script "));
        let message = format!("nextest's setup script `{name}` {how}: {command}");
        let mut error = failure::error(&message, None, None);
        error
            .notes
            .extend(failure::output_note(NoteKind::Output, output));
        error
    }
}

impl Stderr {
    /// Reads a line, and returns whether it was about a test or a script.
    pub fn read(&mut self, line: &str) -> bool {
        let status = parse_status(line);
        if self.read_script(line, status) {
            return true;
        }
        if let Some((status, test)) = status {
            self.end_block();
            if status == "SKIP" {
                self.skipped.insert(test.to_owned());
            } else if status == "Summary" {
                self.not_run = parse_not_run(test);
            } else if self.is_out_of_time && (status.contains("SIG") || status.contains("ABORT")) {
                self.cancelled.insert(test.to_owned());
            }
            self.statuses.insert(test.to_owned(), status.to_owned());
            test.clone_into(&mut self.last_test);
        } else if is_output_heading(line) {
            self.block.get_or_insert_default();
        } else if let Some(block) = &mut self.block
            && (line.is_empty() || line.starts_with(INDENT))
        {
            block.push(line.strip_prefix(INDENT).unwrap_or(line));
        } else {
            self.end_block();
            self.is_out_of_time |= line.starts_with("  Cancelling due to global timeout");
            // The summary has this number too.
            return line.starts_with("warning: ") && line.contains(" not run due to ");
        }
        true
    }

    /// Takes the lines from a script's start to its end. Its output may pass through unindented.
    fn read_script(&mut self, line: &str, status: Option<(&str, &str)>) -> bool {
        if let Some(("SETUP", title)) = status {
            self.script = Some(SetupScript {
                title: title.to_owned(),
                output: BoundedText::default(),
                has_failed: false,
                has_ended: false,
            });
            return true;
        }
        let Some(script) = self.script.as_mut().filter(|script| !script.has_ended) else {
            return false;
        };
        match status {
            Some(("SETUP PASS" | "SETUP LEAK", _)) => script.has_ended = true,
            Some((status, _)) if status == "SETUP SLOW" || status == "TERMINATING" => {}
            Some((status, _)) if status.starts_with("SETUP") => script.has_failed = true,
            // At our status level, a script that passes has no line for its end.
            Some(_) => {
                script.has_ended = true;
                return false;
            }
            None if !script.has_failed => script.output.push_line(line, MAX_SCRIPT_BYTES),
            None if is_output_heading(line) => {}
            None if line.is_empty() || line.starts_with(INDENT) => {
                let text = line.strip_prefix(INDENT).unwrap_or(line);
                script.output.push_line(text, MAX_SCRIPT_BYTES);
            }
            None => script.has_ended = true,
        }
        true
    }

    /// Returns the status of a test's last try, or an empty string.
    pub fn last_status(&self, test: &str) -> &str {
        self.statuses.get(test).map_or("", String::as_str)
    }

    fn end_block(&mut self) {
        let Some(block) = self.block.take() else {
            return;
        };
        let output = single_test_output(&block);
        if has_passed(self.last_status(&self.last_test)) {
            self.passed.insert(self.last_test.clone(), output);
        } else {
            self.failed.insert(self.last_test.clone(), output);
        }
    }
}

fn is_output_heading(line: &str) -> bool {
    OUTPUT_HEADINGS.iter().any(|start| line.starts_with(start))
}

pub fn has_passed(status: &str) -> bool {
    (status.ends_with("PASS") || status.ends_with("LEAK")) && !status.contains("FAIL")
}

/// Reads how many tests are missing from a summary such as `1/3 tests run: 1 failed`.
fn parse_not_run(summary: &str) -> Option<usize> {
    let (run, all) = summary.split(' ').next()?.split_once('/')?;
    all.parse::<usize>().ok()?.checked_sub(run.parse().ok()?)
}

/// Splits off the last line if it is nextest's remark, in brackets, on a process that did not fail
/// in the usual way.
pub fn split_remark(output: &str) -> (&str, Option<&str>) {
    let output = output.trim_end();
    let (before, last) = output.rsplit_once('\n').unwrap_or(("", output));
    match last
        .strip_prefix('(')
        .and_then(|last| last.strip_suffix(')'))
    {
        Some(remark) if remark.starts_with("test ") || remark.starts_with("script ") => {
            (before, Some(remark))
        }
        _ => (output, None),
    }
}

/// Returns the status and the test of `  TRY 2 FAIL [   0.025s] ( 2/10) demo::cli parses`.
fn parse_status(line: &str) -> Option<(&str, &str)> {
    let (status, rest) = line.split_at_checked(STATUS_WIDTH)?;
    let (_, test) = rest.strip_prefix(" [")?.split_once("] ")?;
    let counted = test
        .strip_prefix('(')
        .and_then(|rest| rest.split_once(") "));
    Some((status.trim(), counted.map_or(test, |(_, test)| test)))
}
