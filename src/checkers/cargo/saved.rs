//! Merges saved cargo or rustc JSON, a line at a time, without cargo and without the sources.

use anyhow::{Result, ensure};
use serde::de::IgnoredAny;

use super::messages::{Artifacts, Line, Reader, StreamFacts};
use super::stderr;
use crate::diagnostic::{Diagnostic, Level, Merged, Reporter};
use crate::workspace::{Workspace, WorkspaceState};

pub struct CargoStreams<'a> {
    reader: Reader,
    merged: Merged,
    workspace: &'a Workspace,
    stream: Stream,
}

/// What the stream that is being read has had so far.
#[derive(Default)]
struct Stream {
    has_errors: bool,
    has_text: bool,
    is_torn: bool,
}

impl<'a> CargoStreams<'a> {
    pub fn new(state: &'a WorkspaceState) -> CargoStreams<'a> {
        let (reader, workspace) = (Reader::for_saved(state), &state.workspace);
        CargoStreams { reader, merged: Merged::default(), workspace, stream: Stream::default() }
    }

    pub fn read(&mut self, line: &str) {
        match self.reader.read(line) {
            Line::Diagnostic(diagnostic) => {
                self.stream.has_errors |= diagnostic.level == Level::Error;
                self.merged.add(*diagnostic);
            }
            Line::OtherJson => {}
            Line::Text => {
                self.stream.has_text |= !line.trim().is_empty();
                self.stream.is_torn |= is_torn_json(line);
                self.reader.keep_text(line);
            }
        }
        self.reader.artifacts = Artifacts::default();
    }

    /// If the stream failed, there is now an error among the diagnostics. `has_reports` if it held reports of ours.
    pub fn end_stream(&mut self, name: &str, has_reports: bool) -> Result<()> {
        let (stream, facts) = (std::mem::take(&mut self.stream), std::mem::take(&mut self.reader.facts));
        let text = self.reader.take_text();
        if has_reports && !facts.has_cargo_lines && !facts.has_compiler_lines && !stream.is_torn {
            return Ok(());
        }
        conclude(name, stream, &facts, &text, self.workspace, &mut self.merged)
    }

    /// In source order.
    pub fn finish(self) -> Vec<Diagnostic> {
        self.reader.finish(self.merged)
    }
}

fn conclude(
    name: &str,
    stream: Stream,
    facts: &StreamFacts,
    text: &[String],
    workspace: &Workspace,
    merged: &mut Merged,
) -> Result<()> {
    let Stream { mut has_errors, has_text, is_torn } = stream;
    // The text is there if stderr was saved too, and then it names what the JSON does not.
    let stderr_reader = stderr::StderrReader {
        workspace,
        dir: &workspace.root,
        has_compiler_errors: has_errors,
        has_stray_errors: has_errors && facts.has_compiler_lines,
    };
    let from_text = stderr::diagnostics(text, &stderr_reader);
    let is_json = facts.has_cargo_lines || facts.has_compiler_lines || is_torn;
    ensure!(
        is_json || !has_text || !from_text.is_empty(),
        "it is no report of ours, and not the output of `cargo --message-format=json` or `rustc --error-format=json`"
    );
    let has_passed = facts.success == Some(true) && !facts.has_failed_build;
    for diagnostic in from_text.into_iter().filter(|diagnostic| diagnostic.level == Level::Warning || !has_passed) {
        has_errors |= diagnostic.level == Level::Error;
        merged.add(diagnostic);
    }
    let fault = if is_torn || (facts.has_cargo_lines && facts.success.is_none()) {
        "was cut off, so what it reports is incomplete"
    } else if !is_json && !has_errors {
        "holds no JSON: cargo failed before the build, or the output was lost"
    } else if facts.has_failed_build && !has_errors {
        "ends in failure without a compiler error; the cause is in cargo's stderr"
    } else {
        return Ok(());
    };
    merged.add(Diagnostic::new(Reporter::Cargo, Level::Error, format!("{name} {fault}")));
    Ok(())
}

fn is_torn_json(line: &str) -> bool {
    let is_message =
        ["{\"reason\":\"compiler-message\"", "{\"$message_type\":"].iter().any(|start| line.starts_with(start));
    is_message || (line.starts_with('{') && serde_json::from_str::<IgnoredAny>(line).is_err_and(|error| error.is_eof()))
}
