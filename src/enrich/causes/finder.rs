//! The sources and changes in which a cause is looked for.

use std::sync::{Arc, OnceLock};

use super::changes::{ChangedFile, Versions};
use crate::diagnostic::{Diagnostic, Note, NoteKind, SourceFile, Span};
use crate::runs::Outcome;
use crate::syntax::{Definition, ParsedFile, Parser, files_defining};

pub const TYPE_KEYWORDS: &[&str] = &["struct", "enum", "union", "type", "trait"];

pub struct CauseFinder<'a> {
    parser: &'a Parser,
    outcome: &'a Outcome,
    pub versions: Versions,
    sources: OnceLock<Vec<Arc<SourceFile>>>,
}

impl<'a> CauseFinder<'a> {
    pub async fn new(outcome: &'a Outcome, parser: &'a Parser) -> CauseFinder<'a> {
        CauseFinder { parser, outcome, versions: Versions::read(outcome).await, sources: OnceLock::new() }
    }

    pub async fn defining(&self, keywords: &[&str], name: &str) -> Vec<ParsedFile> {
        let sources = self.sources.get_or_init(|| self.outcome.state.rust_sources());
        files_defining(keywords, name, sources, self.parser).await.unwrap_or_default()
    }

    pub async fn changed(&self, word: &str) -> Vec<ChangedFile> {
        self.versions.changed_files(word, self.parser).await
    }
}

pub fn note(text: String, parsed: &ParsedFile, definition: &Definition) -> Option<Note> {
    Some(Note::new(NoteKind::Note, text, parsed.span_of(definition)))
}

pub fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

pub fn definitions(files: &[ParsedFile]) -> impl Iterator<Item = (&ParsedFile, &Definition)> {
    files.iter().flat_map(|parsed| parsed.outline.definitions.iter().map(move |definition| (parsed, definition)))
}

/// Whether the compiler already shows this line.
pub fn is_shown(error: &Diagnostic, span: Option<&Span>) -> bool {
    let mut shown = error.useful_notes().filter_map(|note| note.span.as_ref()).chain(&error.span);
    span.is_some_and(|span| shown.any(|shown| shown.on_line_of(span)))
}

/// A note that a definition is here, unless the compiler says so itself.
pub fn defined_here(text: String, parsed: &ParsedFile, definition: &Definition, error: &Diagnostic) -> Option<Note> {
    note(text, parsed, definition).filter(|note| !is_shown(error, note.span.as_ref()))
}
