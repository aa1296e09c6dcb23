//! The hover over a diagnostic: the explanation of its code. Editors show the message themselves.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use lsp_types::{Position, Range};
use serde::Deserialize;
use serde_json::{Value, json};

use super::diagnostics::AnchoredDiagnostic;
use super::documents::Documents;
use super::tracking::CurrentFiles;
use crate::analyzer::code_of;
use crate::engine::Engine;
use crate::tasks::lock;

/// The diagnostics under the cursor.
pub struct HoverTarget {
    /// The range of the narrowest of them.
    range: Range,
    codes: Vec<String>,
    /// The directory whose toolchain explains the codes.
    dir: PathBuf,
}

impl HoverTarget {
    pub fn find(
        path: &Path,
        position: Position,
        dir: &Path,
        diagnostics: &[&AnchoredDiagnostic],
        documents: &Documents,
    ) -> Option<HoverTarget> {
        let mut hovered = CurrentFiles::new(documents).diagnostics_in(path, diagnostics);
        hovered.retain(|it| (it.lsp.range.start..=it.lsp.range.end).contains(&position));
        let mut seen = HashSet::new();
        let codes = hovered.iter().filter_map(|it| code_of(&it.lsp));
        let codes = codes.filter(|code| seen.insert(*code));
        Some(HoverTarget {
            range: hovered.iter().min_by_key(|it| it.bytes.len())?.lsp.range,
            codes: codes.map(str::to_owned).collect(),
            dir: dir.to_owned(),
        })
    }

    /// Builds the hover. `from_analyzer` is rust-analyzer's hover at the same position, or null.
    pub async fn render(
        &self,
        explanations: &Explanations,
        from_analyzer: &Value,
        is_markdown: bool,
    ) -> Value {
        let mut sections = Vec::new();
        for code in &self.codes {
            if let Some(explanation) = explanations.get(&self.dir, code).await {
                let mark = if is_markdown { "**" } else { "" };
                sections.push(format!("{mark}{code}{mark}: {}", explanation.trim_start()));
            }
        }
        if sections.is_empty() {
            return from_analyzer.clone();
        }
        // An item's documentation may run to many screens, so it comes last.
        let contents = &from_analyzer["contents"];
        let documentation = contents["value"].as_str().or(contents.as_str());
        sections.extend(documentation.map(str::to_owned));
        let kind = if is_markdown { "markdown" } else { "plaintext" };
        json!({
            "contents": {"kind": kind, "value": sections.join("\n\n---\n\n")},
            "range": Range::deserialize(&from_analyzer["range"]).unwrap_or(self.range),
        })
    }
}

/// Caches explanations by directory and code, since each costs a process or two.
pub struct Explanations {
    engine: Arc<Engine>,
    cache: Mutex<HashMap<(PathBuf, String), String>>,
}

impl Explanations {
    pub fn new(engine: Arc<Engine>) -> Explanations {
        let cache = Mutex::default();
        Explanations { engine, cache }
    }

    async fn get(&self, dir: &Path, code: &str) -> Option<String> {
        let key = (dir.to_owned(), code.to_owned());
        if let Some(cached) = lock(&self.cache).get(&key) {
            return Some(cached.clone());
        }
        let text = self.engine.explain_code(code, dir).await?;
        lock(&self.cache).insert(key, text.clone());
        Some(text)
    }
}
