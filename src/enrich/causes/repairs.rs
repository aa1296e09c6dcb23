//! Writes the edits that carry a rename or a move through to the code that has not followed it.
//!
//! Only what the compiler marks is edited, since a method of the same name may be another type's.
//! The exception is what a marked import binds: the compiler is silent about its uses.

use std::collections::HashMap;

use super::changes::{ItemChange, ItemRef};
use super::hazards::Replacement;
use crate::diagnostic::{Diagnostic, Edit, Findings, Text};
use crate::enrich::editor::{Editors, FileEditor, edit, old_name_at, without_overlaps};
use crate::enrich::errors::FailingCode;
use crate::syntax::{Form, ItemKind, Mention, ParsedFile, Tokens, start_with_preamble};

/// The help and the edits that finish a rename or a move at these errors.
pub fn repair(
    editors: &mut Editors,
    change: &ItemChange,
    errors: &[Diagnostic],
    replacement: &Replacement,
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
    if !has_moved {
        edits.extend(rename_hidden_uses(editors, errors, replacement, &now.name));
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

/// Renames the uses of the imports that fail with these errors, within their own files.
fn rename_hidden_uses(
    editors: &mut Editors,
    errors: &[Diagnostic],
    replacement: &Replacement,
    new_name: &str,
) -> Vec<Edit> {
    let mut edits = Vec::new();
    for at in replacement.hidden_uses() {
        let is_in_file = |it: &&Diagnostic| it.span.iter().any(|it| it.file == at.source.name);
        if let Some(editor) = errors.iter().find(is_in_file).and_then(|it| editors.at(it))
            && !is_plain_word(&editor, &at.mention)
            && !replacement
                .variables(at.mention.name, at)
                .any(|variable| may_shadow(&editor, variable, &at.mention))
        {
            edits.extend(editor.rename(at.mention.bytes.clone(), new_name, false));
        }
    }
    edits
}

/// Whether a name is no path: in an attribute or `stringify!`, or as a macro's named argument.
fn is_plain_word(editor: &FileEditor, mention: &Mention) -> bool {
    let tokens = editor.tokens;
    let index = editor.token_from(mention.bytes.end).saturating_sub(1);
    let is_argument_name = matches!(tokens.text_before(index, 1), "(" | ",")
        && tokens.text(index + 1) == "="
        && tokens.text(index + 2) != "=";
    let mut openers = (0..index).filter(|it| tokens.after(*it) > index);
    is_argument_name
        || openers.any(|it| {
            let before = [tokens.text_before(it, 2), tokens.text_before(it, 1)];
            matches!(before, [_, "#"] | ["#" | "stringify", "!"])
        })
}

/// Whether what looks like a variable's declaration may be in scope at a mention of its name.
fn may_shadow(editor: &FileEditor, variable: &Mention, at: &Mention) -> bool {
    let tokens = editor.tokens;
    let index = editor.token_from(variable.bytes.end).saturating_sub(1);
    let block = variable.blocks.last().copied().unwrap_or_default();
    let is_field = variable.form == Form::Label
        && tokens.text_before(block, 1).starts_with(char::is_uppercase)
        && matches!(tokens.text_before(index, 1), "{" | ",")
        && tokens.level_from(block + 1).any(|it| it == index);
    if is_field || at.bytes.start < variable.bytes.start {
        return false;
    }
    let keyword = if tokens.text_before(index, 1) == "mut" {
        2
    } else {
        1
    };
    let is_let_statement = tokens.text_before(index, keyword) == "let"
        && matches!(tokens.text_before(index, keyword + 1), "{" | "}" | ";");
    if !is_let_statement || at.bytes == variable.bytes {
        return true;
    }
    // Its scope runs from the end of the statement to the end of the block.
    let end = tokens.level_from(index).find(|it| tokens.text(*it) == ";");
    at.blocks.starts_with(&variable.blocks)
        && end.is_none_or(|it| tokens[it].start < at.bytes.start)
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
