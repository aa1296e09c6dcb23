//! Judges fixes by the checks before and after them.

use std::collections::{HashMap, HashSet};

use super::candidate::{Candidate, edits_by_file};
use super::files::Files;
use super::splice::moved;
use crate::diagnostic::{Diagnostic, Findings, Level, Reporter, Text, phrases};
use crate::text::{clip, unqualified};

/// What stays the same of an error when the text around it is edited.
#[derive(PartialEq, Eq, Hash)]
struct ErrorKey {
    code: Option<Text>,
    message: String,
    file: Option<Text>,
}

impl ErrorKey {
    fn of(error: &Diagnostic) -> ErrorKey {
        let file = error.span.as_ref().map(|span| span.file.clone());
        ErrorKey { code: error.code.clone(), message: unqualified(&error.message).into_owned(), file }
    }
}

/// Why `group` must be rolled back, if it must. `written` is all that the files hold, `group` included.
pub fn fault_of(
    group: &[Candidate],
    written: &[&Candidate],
    files: &Files,
    before: &Findings,
    after: &Findings,
) -> Option<String> {
    let new_errors = new_errors(before, after);
    if !group[0].repairs_error() {
        return new_errors.first().map(|error| caused(error));
    }
    // A manifest that cargo rejects, or a new syntax error, hides the old error without repairing it.
    if let Some(error) = new_errors.iter().find(|error| error.reporter == Reporter::Cargo) {
        return Some(caused(error));
    }
    if !errors(before).any(is_syntax_error)
        && let Some(error) = new_errors.into_iter().find(|error| is_syntax_error(error))
    {
        return Some(caused(error));
    }
    any_error_remains(group, written, files, after).then(|| "rolled back, because the error remains".to_owned())
}

fn errors(findings: &Findings) -> impl Iterator<Item = &Diagnostic> {
    findings.diagnostics().filter(|diagnostic| diagnostic.level == Level::Error)
}

fn is_syntax_error(error: &Diagnostic) -> bool {
    error.code.is_none() && phrases::is_syntax_error(&error.message)
}

fn caused(error: &Diagnostic) -> String {
    let file = error.span.as_ref().map(|span| format!(" in {}", span.file)).unwrap_or_default();
    format!("rolled back, because it causes an error{file}: {}", clip(&error.message, 120))
}

fn new_errors<'a>(before: &Findings, after: &'a Findings) -> Vec<&'a Diagnostic> {
    let mut known: HashMap<ErrorKey, usize> = HashMap::new();
    for error in errors(before) {
        *known.entry(ErrorKey::of(error)).or_default() += 1;
    }
    let mut new = Vec::new();
    for error in errors(after) {
        match known.get_mut(&ErrorKey::of(error)) {
            Some(left @ 1..) => *left -= 1,
            _ => new.push(error),
        }
    }
    new
}

fn any_error_remains(group: &[Candidate], written: &[&Candidate], files: &Files, after: &Findings) -> bool {
    let start_of = |error: &Diagnostic| error.span.as_ref().map_or(0, |span| span.start.byte as usize);
    let remaining: HashSet<(ErrorKey, usize)> =
        errors(after).map(|error| (ErrorKey::of(error), start_of(error))).collect();
    let edits = edits_by_file(written.iter().copied());
    group.iter().any(|Candidate { target, .. }| {
        let (start, file) = (start_of(target), target.span.as_ref().map(|span| &span.file));
        let text = file.and_then(|file| files.checked_text(file)).unwrap_or_default();
        let edits = file.and_then(|file| edits.get(file)).map_or(&[][..], Vec::as_slice);
        // Text that is inserted at the start may or may not become part of the span.
        let starts =
            [moved(start, text, edits), start.checked_sub(1).map_or(0, |before| moved(before, text, edits) + 1)];
        starts.into_iter().any(|start| remaining.contains(&(ErrorKey::of(target), start)))
    })
}
