//! One file for each way to write a report.

pub mod github;
pub mod human;
pub mod json;
pub mod sarif;

use std::path::Path;

/// A span's file as seen from the top of the repository, which `prefix` leads from to the
/// workspace root. CI services know no other paths.
fn from_repository(prefix: &str, file: &str) -> String {
    if Path::new(file).is_absolute() {
        return file.to_owned();
    }
    let mut parts: Vec<&str> = Vec::new();
    for part in prefix.split('/').chain(file.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

/// A record's message with its label and notes, for formats that have one text a place.
fn plain_text(record: &super::Record) -> String {
    let mut lines = vec![record.message.clone()];
    lines.extend((!record.label.is_empty()).then(|| record.label.clone()));
    lines.extend(
        record
            .item
            .iter()
            .filter(|_| record.code == crate::diagnostic::TEST_CODE)
            .map(|test| format!("in test {test}")),
    );
    lines.extend(record.notes.iter().map(|note| match &note.at {
        Some(at) => format!("note: {} ({at})", note.text),
        None => format!("note: {}", note.text),
    }));
    lines.extend(record.fixes.iter().map(|fix| match fix.edits.as_slice() {
        [edit] if !edit.new.trim().is_empty() => format!("help: {}: `{}`", fix.help, edit.new.trim()),
        _ => format!("help: {}", fix.help),
    }));
    lines.join("\n")
}

/// The line and column in a record's `at`, each 0 where unknown.
fn split_at(at: &str) -> (&str, u32, u32) {
    let line_only = || at.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?, 0)));
    crate::diagnostic::words::split_place(at).or_else(line_only).unwrap_or((at, 0, 0))
}
