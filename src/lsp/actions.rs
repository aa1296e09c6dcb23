//! Quick fixes for cargo's marks.

use std::collections::BTreeMap;
use std::path::PathBuf;

use lsp_types::{
    CodeAction, CodeActionKind, CodeActionParams, Diagnostic, DocumentChanges, OneOf,
    OptionalVersionedTextDocumentIdentifier, TextDocumentEdit, TextEdit, WorkspaceEdit,
};

use super::current::CurrentFiles;
use super::documents::Documents;
use super::marks::Mark;

/// With `is_versioned`, the editor itself refuses an action once the buffer has moved on.
pub fn quick_fixes(
    params: &CodeActionParams,
    marks: &[&Mark],
    documents: &Documents,
    is_versioned: bool,
) -> Vec<CodeAction> {
    let is_quick_fix = |kind: &CodeActionKind| [CodeActionKind::EMPTY, CodeActionKind::QUICKFIX].contains(kind);
    let is_wanted = params.context.only.as_ref().is_none_or(|kinds| kinds.iter().any(is_quick_fix));
    let Some(path) = documents.path_of(&params.text_document.uri).filter(|_| is_wanted) else { return Vec::new() };
    let (mut files, mut actions) = (CurrentFiles::new(documents), Vec::<CodeAction>::new());
    for current in files.marks_in(&path, marks) {
        if !is_asked_about(&current.diagnostic, params) {
            continue;
        }
        for fix in &current.mark.fixes {
            let edit = files.edits(fix).map(|edits| workspace_edit(edits, documents, is_versioned));
            if edit.is_none() || actions.iter().any(|action| action.edit == edit) {
                continue;
            }
            actions.push(CodeAction {
                title: fix.title.clone(),
                kind: Some(CodeActionKind::QUICKFIX),
                diagnostics: Some(vec![current.diagnostic.clone()]),
                is_preferred: Some(fix.is_preferred),
                edit,
                ..CodeAction::default()
            });
        }
    }
    actions
}

fn is_asked_about(mark: &Diagnostic, params: &CodeActionParams) -> bool {
    let is_named =
        params.context.diagnostics.iter().any(|named| named.range == mark.range && named.message == mark.message);
    is_named || (params.range.start <= mark.range.end && mark.range.start <= params.range.end)
}

fn workspace_edit(edits: Vec<(PathBuf, TextEdit)>, documents: &Documents, is_versioned: bool) -> WorkspaceEdit {
    let mut by_file: BTreeMap<PathBuf, Vec<TextEdit>> = BTreeMap::new();
    for (path, edit) in edits {
        by_file.entry(path).or_default().push(edit);
    }
    let files = by_file.into_iter().filter_map(|(path, edits)| Some((documents.uri_of(&path)?, path, edits)));
    if !is_versioned {
        return WorkspaceEdit::new(files.map(|(uri, _, edits)| (uri, edits)).collect());
    }
    let changes = files.map(|(uri, path, edits)| TextDocumentEdit {
        text_document: OptionalVersionedTextDocumentIdentifier {
            uri,
            version: documents.open.get(&path).map(|open| open.version),
        },
        edits: edits.into_iter().map(OneOf::Left).collect(),
    });
    WorkspaceEdit { document_changes: Some(DocumentChanges::Edits(changes.collect())), ..WorkspaceEdit::default() }
}
