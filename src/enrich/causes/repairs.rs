//! Writes the edits that carry a rename or a move through to the code that has not followed it.
//!
//! Only what the compiler marks is edited: a method of the same name may be another type's.

use std::collections::HashMap;

use super::changes::{ItemChange, ItemRef};
use crate::diagnostic::{Diagnostic, Edit, Findings, Text};
use crate::enrich::editor::{Editors, edit, old_name_at, without_overlaps};
use crate::enrich::errors::FailingCode;
use crate::syntax::{ItemKind, ParsedFile, start_with_preamble};

/// The help and the edits that finish a rename or a move at these errors.
pub fn repair(
    editors: &mut Editors,
    change: &ItemChange,
    errors: &[Diagnostic],
) -> Option<(String, Vec<Edit>)> {
    let (before, now) = change.relocation()?;
    let has_moved = matches!(change, ItemChange::Moved { .. });
    let mut edits = Vec::new();
    for error in errors {
        if let Some(editor) = editors.at(error)
            && let Some(name) = old_name_at(error, &before.name, &editor.file.source)
        {
            if has_moved {
                edits.extend(
                    editor
                        .redirect(&name, |first| new_path(now, first, error))
                        .unwrap_or_default(),
                );
            } else {
                edits.extend(editor.rename(name, &now.name, now.kind == ItemKind::Field));
            }
        }
    }
    let edits = without_overlaps(edits);
    if edits.is_empty() {
        return None;
    }
    let help = if has_moved {
        let old = before.path_seen_from(now);
        let new = now.path_seen_from(before);
        format!("use `{new}` for `{old}` at all its uses")
    } else {
        let old = before.title();
        format!("rename `{old}` to `{}` at all its uses", now.name)
    };
    Some((help, edits))
}

/// The path to a moved item, for failing code whose old path starts with `first_segment`.
fn new_path(now: &ItemRef, first_segment: &str, error: &Diagnostic) -> Option<String> {
    let module = &now.file.module;
    let origin = error.origins.first();
    let is_same_dir = origin.is_none_or(|it| it.target.parent() == Some(&module.crate_dir));
    // A binary beside its library names that library.
    if is_same_dir && module.library.as_deref() != Some(first_segment) {
        return Some(format!("crate::{}", now.path()));
    }
    Some(format!("{}::{}", module.library.as_ref()?, now.path()))
}

/// Moves each import that the compiler inserts above the comments and attributes of the next item.
/// For attributes, see <https://github.com/rust-lang/rust/issues/69733>.
pub fn lift_imports_above_comments(findings: &mut Findings, failing: &FailingCode) {
    let mut starts: HashMap<(&Text, usize), usize> = HashMap::new();
    let errors = findings
        .problems
        .iter_mut()
        .flat_map(|it| &mut it.diagnostics);
    let fixes = errors.flat_map(|error| &mut error.suggestions);
    for insertion in fixes.filter_map(|fix| fix.edits.first_mut()) {
        if let Some(ParsedFile { source, .. }) = failing.files.get(&insertion.span.file)
            && insertion.old.is_empty()
            && insertion.new.starts_with("use ")
            && insertion.span.matches_text(&source.text)
        {
            let byte = insertion.span.bytes().start;
            let entry = starts.entry((&source.name, byte));
            let start = *entry.or_insert_with(|| start_with_preamble(&source.text, byte));
            if let Some(lifted) = edit(source, start..start, &insertion.new) {
                *insertion = lifted;
            }
        }
    }
}
