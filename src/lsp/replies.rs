//! Quick fixes and hovers for cargo's marks.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use lsp_types::{CodeActionParams, Position, TextEdit};
use serde_json::{Value, json};

use super::board::{Present, Shown};
use super::documents::Documents;
use super::marks::Mark;
use crate::diagnostic::words::printable;
use crate::engine::{explain, lock};

fn shown_in<'m>(path: &Path, marks: &[&'m Mark], present: &mut Present) -> Vec<Shown<'m>> {
    present.marks(&marks.iter().copied().filter(|mark| *mark.anchor.path == path).collect::<Vec<_>>())
}

/// With `is_versioned`, the editor itself refuses an action once the buffer has moved on.
pub fn code_actions(
    params: &CodeActionParams,
    marks: &[&Mark],
    documents: &Documents,
    is_versioned: bool,
) -> Vec<Value> {
    let is_wanted = params
        .context
        .only
        .as_ref()
        .is_none_or(|kinds| kinds.iter().any(|kind| matches!(kind.as_str(), "" | "quickfix")));
    let Some(path) = documents.path_of(&params.text_document.uri).filter(|_| is_wanted) else { return Vec::new() };
    let (mut present, mut actions) = (Present::new(documents), Vec::<Value>::new());
    for shown in shown_in(&path, marks, &mut present) {
        let (range, asked) = (shown.diagnostic.range, params.range);
        let is_named = params
            .context
            .diagnostics
            .iter()
            .any(|named| named.range == range && named.message == shown.diagnostic.message);
        if !is_named && (range.end < asked.start || asked.end < range.start) {
            continue;
        }
        for fix in &shown.mark.fixes {
            let Some(edit) = present.edits(fix).map(|edits| workspace_edit(edits, documents, is_versioned)) else {
                continue;
            };
            if !actions.iter().any(|action| action["edit"] == edit) {
                actions.push(json!({"title": fix.title, "kind": "quickfix", "diagnostics": [shown.diagnostic], "isPreferred": fix.is_preferred, "edit": edit}));
            }
        }
    }
    actions
}

fn workspace_edit(edits: Vec<(PathBuf, TextEdit)>, documents: &Documents, is_versioned: bool) -> Value {
    let mut by_file: BTreeMap<PathBuf, Vec<TextEdit>> = BTreeMap::new();
    edits.into_iter().for_each(|(path, edit)| by_file.entry(path).or_default().push(edit));
    let files = by_file.iter().filter_map(|(path, edits)| {
        Some((documents.uri_of(path)?, documents.open.get(path).map(|open| open.version), edits))
    });
    match is_versioned {
        true => {
            json!({"documentChanges": files.map(|(uri, version, edits)| json!({"textDocument": {"uri": uri, "version": version}, "edits": edits})).collect::<Vec<_>>()})
        }
        false => json!({"changes": files.map(|(uri, _, edits)| (uri.to_string(), json!(edits))).collect::<Value>()}),
    }
}

/// The marks under the cursor, as far as a hover needs them.
pub struct Hovered {
    range: lsp_types::Range,
    /// Each one's code and message.
    marks: Vec<(Option<String>, String)>,
}

pub fn hovered(path: &Path, position: Position, marks: &[&Mark], documents: &Documents) -> Option<Hovered> {
    let mut shown = shown_in(path, marks, &mut Present::new(documents));
    shown.retain(|shown| shown.diagnostic.range.start <= position && position <= shown.diagnostic.range.end);
    let range = shown.iter().min_by_key(|shown| shown.bytes.len())?.diagnostic.range;
    Some(Hovered {
        range,
        marks: shown
            .into_iter()
            .map(|shown| (shown.mark.code().map(str::to_owned), shown.diagnostic.message))
            .collect(),
    })
}

/// Explanations by project and code. Each costs a process or two.
#[derive(Clone, Default)]
pub struct Explanations(Arc<Mutex<HashMap<(PathBuf, String), String>>>);

impl Explanations {
    async fn get(&self, dir: &Path, code: &str) -> Option<String> {
        let key = (dir.to_owned(), code.to_owned());
        if let Some(known) = lock(&self.0).get(&key) {
            return Some(known.clone());
        }
        let text = explain(code, dir).await.ok()?;
        lock(&self.0).insert(key, text.clone());
        Some(text)
    }

    /// `other` is rust-analyzer's hover at the same spot, or null.
    pub async fn hover(&self, hovered: Hovered, dir: &Path, other: &Value, is_markdown: bool) -> Value {
        let mut sections: Vec<String> =
            other["contents"]["value"].as_str().or(other["contents"].as_str()).map(str::to_owned).into_iter().collect();
        let mut explained: Vec<&String> = Vec::new();
        for (code, message) in &hovered.marks {
            let title = code.as_ref().map_or(message.clone(), |code| format!("{code}: {message}"));
            let mut section = if is_markdown { fenced(&printable(&title)) } else { printable(&title).into_owned() };
            if let Some(code) = code.as_ref().filter(|code| !explained.contains(code)) {
                explained.push(code);
                section.extend(self.get(dir, code).await.map(|text| format!("\n\n{text}")));
            }
            sections.push(section);
        }
        let kind = if is_markdown { "markdown" } else { "plaintext" };
        json!({"contents": {"kind": kind, "value": sections.join("\n\n---\n\n")}, "range": other.get("range").unwrap_or(&json!(hovered.range))})
    }
}

/// A message can hold any text of the user's. Inside a fence that it cannot close, it stays text.
fn fenced(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}text\n{text}\n{fence}")
}
