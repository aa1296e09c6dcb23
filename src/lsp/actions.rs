//! The code actions for cargo's diagnostics: each one's quick fixes, and many fixes at once.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, bail};
use lsp_types::{
    CodeAction, CodeActionKind, CodeActionParams, Diagnostic, DocumentChanges, OneOf,
    OptionalVersionedTextDocumentIdentifier, TextDocumentEdit, TextEdit, WorkspaceEdit,
};
use serde_json::{Value, json};

use super::diagnostics::{AnchoredDiagnostic, QuickFix};
use super::documents::Documents;
use super::renames::{Completion, Completions};
use super::settings::EditorCapabilities;
use super::tracking::{CurrentDiagnostic, CurrentFiles, FileEdit};

/// The field of an action's `data` that has its rename's key.
const RENAME_KEY: &str = "cargo-diag/rename";

/// The actions that we offer for a request.
pub fn code_actions(
    params: &CodeActionParams,
    diagnostics: &[&AnchoredDiagnostic],
    documents: &Documents,
    capabilities: EditorCapabilities,
) -> Vec<CodeAction> {
    let Some(path) = documents.path_of(&params.text_document.uri) else {
        return Vec::new();
    };
    let mut list = ActionList::new(documents, capabilities);
    let mut in_file = diagnostics.to_vec();
    in_file.retain(|diagnostic| diagnostic.is_in(&path));
    let only = params.context.only.as_deref();
    let wants_any = only.is_none_or(|kinds| kinds.contains(&CodeActionKind::EMPTY));
    if wants_any || names_kind(only, &CodeActionKind::QUICKFIX) {
        let mut lints = BTreeSet::new();
        for current in list.files.diagnostics_in(&path, &in_file) {
            if is_asked_about(&current.lsp, params) {
                list.add_quick_fixes(&current);
                lints.extend(current.anchored.lint());
            }
        }
        for lint in lints {
            list.add_lint_fix(lint, &in_file, "this file");
            list.add_lint_fix(lint, diagnostics, "the workspace");
        }
    }
    if names_kind(only, &CodeActionKind::SOURCE_FIX_ALL) {
        // An error's fix may be wrong, and editors run this action unseen at each save.
        let fixes = list.preferred_fixes(&in_file, |it| it.lint().is_some());
        let mut action = quick_fix("Fix all lints in this file".to_owned());
        action.kind = Some(CodeActionKind::SOURCE_FIX_ALL);
        list.add(action, fixes.concat());
    }
    list.actions
}

/// The key of the rename that an action with this `data` carries through.
pub fn rename_key(data: Option<&Value>) -> Option<&str> {
    data?[RENAME_KEY].as_str()
}

/// The fix that carries the rename with this key through.
pub fn rename_fix<'a>(key: &str, diagnostics: &[&'a AnchoredDiagnostic]) -> Option<&'a QuickFix> {
    let mut fixes = diagnostics.iter().flat_map(|diagnostic| &diagnostic.fixes);
    fixes.find(|fix| fix.renamed.as_ref().is_some_and(|it| it.key() == key))
}

/// The whole edit of a rename's action, with a warning for the user if it leaves any use.
pub fn rename_edit(
    key: &str,
    completions: &Completions,
    diagnostics: &[&AnchoredDiagnostic],
    documents: &Documents,
    capabilities: EditorCapabilities,
) -> Result<(WorkspaceEdit, Option<String>)> {
    const CHANGED: &str = "the code has changed meanwhile; choose the fix again";
    let mut warning = None;
    let anchored = match completions.get(key).context(CHANGED)? {
        Completion::Whole { edits, left } => {
            if !left.is_empty() {
                warning = Some(format!(
                    "the rename may have left uses: {}",
                    left.join("; ")
                ));
            }
            edits
        }
        Completion::Unavailable(error) => {
            warning = Some(format!(
                "{error:#}; the rename covers only the code that the compiler has reached"
            ));
            &rename_fix(key, diagnostics).context(CHANGED)?.edits
        }
        Completion::Refused(error) => bail!("the rename is refused: {error:#}"),
    };
    let mut list = ActionList::new(documents, capabilities);
    let edits = list.files.edits(anchored).context(CHANGED)?;
    Ok((list.workspace_edit(edits), warning))
}

/// Whether a request's `only` has this kind or a more general one, as `source` for `source.fixAll`.
fn names_kind(only: Option<&[CodeActionKind]>, kind: &CodeActionKind) -> bool {
    let kind = format!("{}.", kind.as_str());
    let mut named = only.into_iter().flatten();
    named.any(|named| kind.starts_with(&format!("{}.", named.as_str())))
}

/// Whether a request names this diagnostic, or has a range that touches it.
fn is_asked_about(diagnostic: &Diagnostic, params: &CodeActionParams) -> bool {
    let range = diagnostic.range;
    let mut named = params.context.diagnostics.iter();
    named.any(|named| named.range == range && named.message == diagnostic.message)
        || (params.range.start <= range.end && range.start <= params.range.end)
}

fn quick_fix(title: String) -> CodeAction {
    CodeAction {
        title,
        kind: Some(CodeActionKind::QUICKFIX),
        ..CodeAction::default()
    }
}

struct ActionList<'a> {
    files: CurrentFiles<'a>,
    is_versioned: bool,
    actions: Vec<CodeAction>,
}

impl<'a> ActionList<'a> {
    fn new(documents: &'a Documents, capabilities: EditorCapabilities) -> ActionList<'a> {
        ActionList {
            files: CurrentFiles::new(documents),
            is_versioned: capabilities.has_versioned_edits,
            actions: Vec::new(),
        }
    }

    fn add_quick_fixes(&mut self, current: &CurrentDiagnostic) {
        for fix in &current.anchored.fixes {
            let mut action = quick_fix(fix.title.clone());
            action.diagnostics = Some(vec![current.lsp.clone()]);
            action.is_preferred = Some(fix.is_preferred);
            let edits = self.files.edits(&fix.edits).unwrap_or_default();
            action.data = fix.renamed.as_ref().map(|it| json!({RENAME_KEY: it.key()}));
            self.add(action, edits);
        }
    }

    /// Adds the action that fixes a lint in all of `diagnostics`, if it occurs more than once.
    fn add_lint_fix(&mut self, lint: &str, diagnostics: &[&AnchoredDiagnostic], scope: &str) {
        let fixes = self.preferred_fixes(diagnostics, |it| it.lint() == Some(lint));
        if fixes.len() > 1 {
            let title = format!("Fix all {} of `{lint}` in {scope}", fixes.len());
            self.add(quick_fix(title), fixes.concat());
        }
    }

    /// The edits of the preferred fix of each wanted diagnostic that still holds. Of two fixes that
    /// overlap, only the first is taken.
    fn preferred_fixes(
        &mut self,
        diagnostics: &[&AnchoredDiagnostic],
        is_wanted: impl Fn(&AnchoredDiagnostic) -> bool,
    ) -> Vec<Vec<FileEdit>> {
        let mut by_file: BTreeMap<&Path, Vec<_>> = BTreeMap::new();
        for &diagnostic in diagnostics {
            if is_wanted(diagnostic) && diagnostic.preferred_fix().is_some() {
                let in_file = by_file.entry(&diagnostic.anchor.path).or_default();
                in_file.push(diagnostic);
            }
        }
        let mut fixes: Vec<Vec<FileEdit>> = Vec::new();
        for (path, in_file) in by_file {
            for current in self.files.diagnostics_in(path, &in_file) {
                let mut taken = fixes.iter().flatten();
                if let Some(fix) = current.anchored.preferred_fix()
                    && let Some(edits) = self.files.edits(&fix.edits)
                    && !taken.any(|other| edits.iter().any(|edit| edit.overlaps(other)))
                {
                    fixes.push(edits);
                }
            }
        }
        fixes
    }

    /// Adds an action, unless it has no edits or an earlier one of its kind has the same.
    fn add(&mut self, mut action: CodeAction, edits: Vec<FileEdit>) {
        if edits.is_empty() {
            return;
        }
        action.edit = Some(self.workspace_edit(edits));
        let is_same = |other: &CodeAction| other.edit == action.edit && other.kind == action.kind;
        if !self.actions.iter().any(is_same) {
            self.actions.push(action);
        }
    }

    fn workspace_edit(&self, edits: Vec<FileEdit>) -> WorkspaceEdit {
        let documents = self.files.documents;
        let mut by_file: BTreeMap<_, Vec<TextEdit>> = BTreeMap::new();
        for FileEdit { path, edit } in edits {
            by_file.entry(path).or_default().push(edit);
        }
        let files = by_file
            .into_iter()
            .filter_map(|(path, edits)| Some((documents.uri_of(&path)?, path, edits)));
        if !self.is_versioned {
            return WorkspaceEdit::new(files.map(|(uri, _, edits)| (uri, edits)).collect());
        }
        let changes = files.map(|(uri, path, edits)| {
            let version = documents.open.get(&*path).map(|open| open.version);
            TextDocumentEdit {
                text_document: OptionalVersionedTextDocumentIdentifier { uri, version },
                edits: edits.into_iter().map(OneOf::Left).collect(),
            }
        });
        WorkspaceEdit {
            document_changes: Some(DocumentChanges::Edits(changes.collect())),
            ..WorkspaceEdit::default()
        }
    }
}
