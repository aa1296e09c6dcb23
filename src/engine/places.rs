//! Completes the places that cargo and tests give only in part.

use std::collections::HashMap;

use super::Engine;
use super::enrich::rust_sources;
use super::survey::Survey;
use crate::diagnostic::words::{bom_length, char_offset, tokens, without_bom};
use crate::diagnostic::{Diagnostic, Span, Text};
use crate::syntax::Kind;

/// Cargo and panics give only a line and column. This adds the line's text, and marks the word there.
pub fn complete_spans(diagnostics: &mut [Diagnostic], survey: &Survey) {
    let mut texts: HashMap<Text, Option<String>> = HashMap::new();
    for span in diagnostics
        .iter_mut()
        .filter_map(|diagnostic| diagnostic.span.as_mut())
        .filter(|span| !span.exact && span.start.line > 0)
    {
        let path = survey.workspace.absolute(&span.file);
        let text = texts
            .entry(span.file.clone())
            .or_insert_with(|| survey.snapshot.hash(&path).and(survey.snapshot.text(&path)));
        if let Some(completed) = text.as_deref().and_then(|text| completed(span, text)) {
            *span = completed;
        }
    }
}

fn completed(span: &Span, text: &str) -> Option<Span> {
    let body = without_bom(text);
    let lines_before = body.split_inclusive('\n').take(span.start.line as usize - 1);
    let line_start = bom_length(text) + lines_before.map(str::len).sum::<usize>();
    let line = text[line_start..].lines().next()?;
    if span.start.column == 0 {
        return Some(Span { line: Some(line.into()), ..span.clone() });
    }
    let offset = char_offset(line, span.start.column as usize - 1);
    let word = tokens(&line[offset..]).next().filter(|word| line[offset..].starts_with(word)).unwrap_or_default();
    let start = line_start + offset;
    Span::of_bytes(span.file.clone(), text, start..start + word.len())
        .filter(|completed| completed.start.column == span.start.column)
}

impl Engine {
    /// A test that returns `Err` or crashes has no panic to give it a place, so it gets its function's.
    pub(super) async fn place_tests(&self, diagnostics: &mut [Diagnostic], survey: &Survey) {
        let is_unplaced = |diagnostic: &&mut Diagnostic| {
            diagnostic.test.is_some() && diagnostic.span.as_ref().is_some_and(|span| span.start.line == 0)
        };
        let mut unplaced = diagnostics.iter_mut().filter(is_unplaced).peekable();
        if unplaced.peek().is_none() {
            return;
        }
        let sources = rust_sources(&survey.workspace, &survey.snapshot);
        for diagnostic in unplaced {
            let (Some(test), Some(root)) = (&diagnostic.test, &diagnostic.span) else { continue };
            let (modules, name) = test.rsplit_once("::").unwrap_or(("", test));
            let files = self.files_defining(&["fn"], name, &sources).await.unwrap_or_default();
            let definitions = files
                .iter()
                .flat_map(|parsed| parsed.outline.definitions.iter().map(move |definition| (parsed, definition)));
            let mut matches = definitions.filter(|(parsed, definition)| {
                definition.kind == Kind::Function
                    && definition.name == name
                    && definition.owner.is_none()
                    && is_module(modules, &root.file, &parsed.file, &definition.scope)
            });
            if let (Some((parsed, definition)), None) = (matches.next(), matches.next()) {
                diagnostic.span = parsed.span_of(definition);
            }
        }
        diagnostics.sort_unstable();
    }
}

/// Whether inline modules `scope` of `file` are the module `path` of the crate whose root file is `root`.
fn is_module(path: &str, root: &str, file: &str, scope: &str) -> bool {
    let folder = root.rsplit_once('/').map_or(String::new(), |(folder, _)| format!("{folder}/"));
    let Some(within) = (if file == root { Some("") } else { file.strip_prefix(&folder) }) else { return false };
    let of_file = within.trim_end_matches(".rs").trim_end_matches("/mod").split('/');
    of_file
        .chain(scope.split("::"))
        .filter(|name| !name.is_empty())
        .eq(path.split("::").filter(|name| !name.is_empty()))
}
