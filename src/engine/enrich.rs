//! Looks up what the compiler does not say: enclosing items, causes and explanations.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::{StreamExt, stream};

use super::{Call, Engine, Outcome, explain};
use crate::diagnostic::words::is_word_char;
use crate::diagnostic::{Diagnostic, NoteKind, Span, TEST_CODE, Text};
use crate::report::{Context, Entry};
use crate::syntax::{Definition, Outline, Reference};
use crate::workspace::{Snapshot, Workspace, is_rust};

/// How many of a problem's places are examined for its cause.
const PLACES_PROBED: usize = 4;
/// A name that so many files define is ambiguous anyway.
const MAX_DEFINING_FILES: usize = 24;
const AT_ONCE: usize = 4;

/// A file as it was checked, with its syntax.
pub struct Parsed {
    pub file: Text,
    pub text: String,
    pub outline: Arc<Outline>,
}

impl Parsed {
    pub fn span_of(&self, definition: &Definition) -> Option<Span> {
        Span::of_bytes(self.file.clone(), &self.text, definition.name_range.clone())
    }
}

impl Engine {
    pub(super) async fn enrich(
        &self,
        outcome: &Outcome,
        entries: &[Entry<'_>],
        call: &Call<'_>,
        context: &mut Context,
    ) {
        let mut spans: BTreeMap<&Text, BTreeSet<&Span>> = BTreeMap::new();
        for entry in entries {
            let secondary = probed_places(entry).flat_map(probed_spans);
            for span in entry
                .lead()
                .span
                .iter()
                .chain(secondary)
                .filter(|span| span.exact && !span.foreign && span.file.ends_with(".rs"))
            {
                spans.entry(&span.file).or_default().insert(span);
            }
        }
        let wanted: BTreeSet<&Span> =
            entries.iter().flat_map(|entry| probed_places(entry)).flat_map(probed_spans).collect();
        let mut references: BTreeMap<&Span, Vec<Reference>> = BTreeMap::new();
        let examinations: Vec<_> =
            spans.into_iter().map(|(file, spans)| self.examine(outcome, file, spans, &wanted)).collect();
        let mut examined = stream::iter(examinations).buffer_unordered(AT_ONCE);
        while let Some(found) = examined.next().await {
            for (span, item, probed) in found.into_iter().flatten() {
                context.items.extend(item.map(|item| (span.clone(), item)));
                references.insert(span, probed);
            }
        }
        if outcome.findings.ran.is_some() {
            context.causes = self.causes(outcome, entries, &references).await;
        }
        if call.view.explain {
            let codes: BTreeSet<&str> = entries
                .iter()
                .map(|entry| entry.lead().code())
                .filter(|code| !matches!(*code, "" | TEST_CODE))
                .collect();
            let explained = |code: &str| {
                let code = code.to_owned();
                async move { Some((code.clone(), explain(&code, &call.job.dir).await.ok()?)) }
            };
            let lookups: Vec<_> = codes.into_iter().map(explained).collect();
            context.explanations =
                stream::iter(lookups).buffer_unordered(AT_ONCE).filter_map(std::future::ready).collect().await;
        }
    }

    /// The item around each span of one file, and for the `wanted` ones what they refer to.
    async fn examine<'a>(
        &self,
        outcome: &Outcome,
        file: &str,
        spans: BTreeSet<&'a Span>,
        wanted: &BTreeSet<&Span>,
    ) -> Option<Vec<(&'a Span, Option<String>, Vec<Reference>)>> {
        let text = outcome.text_of(file)?;
        let (probed, others): (Vec<&Span>, Vec<&Span>) =
            spans.into_iter().filter(|span| span.holds_in(&text)).partition(|span| wanted.contains(span));
        let outline = self.outlines.of(&text, &probed.iter().map(|span| span.bytes()).collect::<Vec<_>>()).await?;
        let references = outline.references.iter().take(probed.len()).cloned().chain(std::iter::repeat(Vec::new()));
        let spans = probed.iter().chain(&others).zip(references);
        Some(
            spans
                .map(|(span, references)| (*span, outline.item_around(span.start.byte as usize), references))
                .collect(),
        )
    }

    /// The members' files in which one of `keywords` is followed by `name`. `None` if that is too
    /// many, or if one cannot be parsed: the list would then pass an ambiguous name as unique.
    pub(super) async fn files_defining(
        &self,
        keywords: &[&str],
        name: &str,
        sources: &[(Text, String)],
    ) -> Option<Vec<Parsed>> {
        let finder = memchr::memmem::Finder::new(name);
        let defines = |text: &str| {
            finder.find_iter(text.as_bytes()).any(|start| {
                let before = &text[..start];
                !before.ends_with(is_word_char)
                    && !text[start + name.len()..].starts_with(is_word_char)
                    && keywords.iter().any(|keyword| before.trim_end().ends_with(keyword))
            })
        };
        let files: Vec<&(Text, String)> = sources.iter().filter(|(_, text)| defines(text)).collect();
        if files.len() > MAX_DEFINING_FILES {
            return None;
        }
        let parse = async |(file, text): &(Text, String)| {
            Some(Parsed { outline: self.outlines.of(text, &[]).await?, file: file.clone(), text: text.clone() })
        };
        let parsing: Vec<_> = files.into_iter().map(parse).collect();
        futures::future::join_all(parsing).await.into_iter().collect()
    }
}

/// Every Rust file of the snapshot that still has its text.
pub fn rust_sources(workspace: &Workspace, snapshot: &Snapshot) -> Vec<(Text, String)> {
    let files = snapshot.sources().filter(|file| is_rust(file));
    files.filter_map(|file| Some((workspace.relative(file).into(), snapshot.text(file)?))).collect()
}

pub fn probed_places<'a>(entry: &Entry<'a>) -> impl Iterator<Item = &'a Diagnostic> {
    entry.places.iter().copied().take(PLACES_PROBED).filter(|place| place.is_hard_error() && place.test.is_none())
}

pub fn probed_spans(place: &Diagnostic) -> impl Iterator<Item = &Span> {
    let labels = place.notes.iter().filter(|note| note.kind == NoteKind::Label).filter_map(|note| note.span.as_ref());
    place.span.iter().chain(labels)
}
