//! Merges saved cargo or rustc JSON, a line at a time, without cargo and without the sources.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::de::IgnoredAny;
use tokio::io::{AsyncRead, BufReader};

use super::messages::{Artifacts, Line, Reader, StreamFacts};
use super::stderr;
use crate::diagnostic::{Diagnostic, Level, Merged, Reporter};
use crate::process::Lines;
use crate::workspace::{Workspace, WorkspaceState};

const BUFFER: usize = 1 << 20;

/// The diagnostics of all streams in source order. If any stream failed, there is an error among them.
pub async fn merge_saved(streams: &[PathBuf], state: &WorkspaceState) -> Result<Vec<Diagnostic>> {
    let (mut reader, mut merged) = (Reader::for_saved(state), Merged::default());
    for path in streams {
        let name = if path == Path::new("-") { "standard input".into() } else { path.to_string_lossy() };
        let read = async {
            let stream: Box<dyn AsyncRead + Send + Unpin> = match path == Path::new("-") {
                true => Box::new(tokio::io::stdin()),
                false => Box::new(tokio::fs::File::open(path).await?),
            };
            read_stream(stream, &name, &mut reader, &mut merged, &state.workspace).await
        };
        read.await.with_context(|| format!("cannot read {name}"))?;
    }
    Ok(reader.finish(merged))
}

async fn read_stream(
    stream: impl AsyncRead + Unpin,
    name: &str,
    reader: &mut Reader,
    merged: &mut Merged,
    workspace: &Workspace,
) -> Result<()> {
    let mut lines = Lines::new(BufReader::with_capacity(BUFFER, stream));
    let (mut has_errors, mut has_text, mut is_torn) = (false, false, false);
    reader.facts = StreamFacts::default();
    while let Some(line) = lines.next().await? {
        // The lossy decoder is several times slower on the valid text that nearly every line is.
        let line = str::from_utf8(line).map_or_else(|_| String::from_utf8_lossy(line), Into::into);
        let line = line.trim_start_matches('\u{feff}');
        match reader.read(line) {
            Line::Diagnostic(diagnostic) => {
                has_errors |= diagnostic.level == Level::Error;
                merged.add(*diagnostic);
            }
            Line::OtherJson => {}
            Line::Text => {
                has_text |= !line.trim().is_empty();
                is_torn |= is_torn_json(line);
                reader.keep_text(line);
            }
        }
        reader.artifacts = Artifacts::default();
    }

    // The text is there if stderr was saved too, and then it names what the JSON does not.
    let stderr_reader = stderr::StderrReader {
        workspace,
        dir: &workspace.root,
        has_compiler_errors: has_errors,
        has_stray_errors: has_errors && reader.facts.has_compiler_lines,
    };
    let from_text = stderr::diagnostics(&reader.take_text(), &stderr_reader);
    let facts = &reader.facts;
    let is_json = facts.has_cargo_lines || facts.has_compiler_lines || is_torn;
    ensure!(
        is_json || !has_text || !from_text.is_empty(),
        "it is not the output of `cargo --message-format=json` or `rustc --error-format=json`"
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
