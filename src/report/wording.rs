//! Words one entry as a record.

use super::excerpt::{Excerpt, compared_values};
use super::record::{EditText, Extent, Fix, NoteText, Point, Record};
use super::{Context, Entry, Findings};
use crate::diagnostic::words::{clip, clip_start, counted, is_word_char};
use crate::diagnostic::{Diagnostic, Edit, Note, NoteKind, Position, Safety, Span, Suggestion, Tool};
use std::collections::HashSet;

const MESSAGE_CHARS: usize = 600;
const NOTE_CHARS: usize = 400;
const FIX_CHARS: usize = 500;
const MAX_NOTES: usize = 6;
const MAX_FIXES: usize = 12;
const MAX_CALLS: usize = 4;

/// How much of a record to show. The budget turns these down.
#[derive(Clone, Copy, Debug)]
pub struct Detail {
    pub places: usize,
    pub notes: usize,
    pub fixes: usize,
    /// Overrides `full`, for the one record that would not fit otherwise.
    pub text_chars: usize,
}

impl Detail {
    pub const ALL: Detail = Detail { places: usize::MAX, notes: usize::MAX, fixes: usize::MAX, text_chars: usize::MAX };
}

/// Words the records of one report, remembering what needs saying only once.
pub struct Writer<'a> {
    pub findings: &'a Findings,
    pub context: &'a Context,
    pub full: bool,
    pub said: HashSet<&'a Note>,
}

impl<'a> Writer<'a> {
    pub fn record(&mut self, entry: &Entry<'a>, detail: Detail) -> Record {
        let lead = entry.lead();
        let chars = self.unless_full(MESSAGE_CHARS).min(detail.text_chars);
        let is_whole = self.full && detail.text_chars == usize::MAX;
        let source =
            lead.span.as_ref().and_then(|span| Excerpt::of(span, is_whole)).filter(|_| chars >= MESSAGE_CHARS / 4);
        let listed = entry.places[1..].iter().take(detail.places).filter_map(|place| place.span.as_ref());
        let also = by_file(listed.filter(|span| span.start.line > 0));
        let (fixes, unlisted_fixes) = self.fixes(entry, source.as_ref(), detail);
        let mut notes = self.notes(entry, detail);
        if unlisted_fixes > 0 && detail.notes > 0 {
            notes.push(NoteText::plain(format!("{} not shown", counted(unlisted_fixes, "more fix"))));
        }
        Record {
            id: entry.problem.id.clone(),
            level: lead.level,
            code: lead.code().to_owned(),
            message: compared_values(&lead.message, chars).unwrap_or_else(|| clip(&lead.message, chars).into()),
            label: clip(lead.label.as_deref().unwrap_or_default(), chars).into(),
            at: lead.span.as_ref().map(Span::to_string),
            item: (lead.test.as_deref().or_else(|| Some(self.context.items.get(lead.span.as_ref()?)?)))
                .map(|item| clip(item, chars).into()),
            span: lead.span.as_ref().and_then(|span| self.extent(span)),
            source,
            notes,
            fixes,
            count: entry.places.len(),
            more: entry.places.len() - 1 - also.iter().map(|(_, places)| places.len()).sum::<usize>(),
            also,
            by: (lead.tool == Tool::Analyzer).then_some("rust-analyzer"),
        }
    }

    fn unless_full(&self, limit: usize) -> usize {
        if self.full { usize::MAX } else { limit }
    }

    fn extent(&self, span: &Span) -> Option<Extent> {
        let point = |Position { line, column, byte }| Point { line, column, byte };
        (self.full && span.exact).then(|| Extent {
            file: span.file.to_string(),
            start: point(span.start),
            end: point(span.end),
        })
    }

    fn notes(&mut self, entry: &Entry<'a>, detail: Detail) -> Vec<NoteText> {
        let lead = entry.lead();
        let causes = self.context.causes.get(&entry.problem.id).into_iter().flatten();
        let causes: Vec<&Note> = causes.filter(|cause| self.said.insert(cause)).collect();
        let is_replaced = |note: &Note| {
            let same_line =
                |cause: &&Note| cause.span.as_ref().zip(note.span.as_ref()).is_some_and(|(a, b)| a.on_line_of(b));
            // Once the cause is known, other definitions are bystanders.
            causes.iter().any(same_line)
                || (!causes.is_empty() && note.kind == NoteKind::Note && note.text.ends_with("defined here"))
        };
        let own: Vec<&Note> = lead
            .notes
            .iter()
            .filter(|note| !is_replaced(note) && (note.kind != NoteKind::LintLevel || self.said.insert(note)))
            .collect();

        let mut notes: Vec<NoteText> = causes.iter().map(|cause| self.note(cause, None)).collect();
        notes.extend(self.calls_note(lead));
        let shown = self.unless_full(MAX_NOTES);
        notes.extend(own.iter().take(shown).map(|note| self.note(note, lead.span.as_ref())));
        if own.len() > shown {
            notes.push(NoteText::plain(format!("{} not shown", counted(own.len() - shown, "more note"))));
        }
        notes.truncate(detail.notes);
        // These stand for places, and shrink with them.
        let tests: Vec<&str> =
            entry.places[1..].iter().take(detail.places).filter_map(|place| place.test.as_deref()).collect();
        if !tests.is_empty() {
            notes.insert(0, NoteText::plain(format!("also in {}", tests.join(", "))));
        }
        notes
    }

    fn note(&self, note: &Note, lead: Option<&Span>) -> NoteText {
        let chars = self.unless_full(NOTE_CHARS);
        let text = match note.kind {
            NoteKind::Output => format!("output: {}", clip_start(&note.text, chars)).into(),
            _ if note.text.is_empty() => "and here".into(),
            _ => clip(&note.text, chars),
        };
        match &note.span {
            Some(span) if lead.is_some_and(|lead| lead.on_line_of(span)) && !self.full => {
                // The line is already shown, so quoting the spot is enough.
                let marked = span.marked();
                let is_clear = marked.is_empty()
                    || lead.is_some_and(|lead| lead.bytes() == span.bytes())
                    || text.starts_with("argument #")
                    || text.contains(&format!("`{marked}`"));
                NoteText::plain(if is_clear { text.into() } else { format!("`{}`: {text}", clip(marked, 40)) })
            }
            Some(span) => self.placed(text.into(), span),
            None => NoteText::plain(text.into()),
        }
    }

    fn placed(&self, text: String, span: &Span) -> NoteText {
        NoteText { text, at: Some(span.to_string()), source: Excerpt::of(span, self.full), span: self.extent(span) }
    }

    fn calls_note(&self, lead: &Diagnostic) -> Option<NoteText> {
        let first = lead.calls.first()?;
        let name = first
            .marked()
            .split('!')
            .next()
            .filter(|name| !name.is_empty() && name.chars().all(|c| is_word_char(c) || c == ':'));
        let name = name.map_or("the macro".to_owned(), |name| format!("`{name}!`"));
        if lead.is_lint() && !self.full {
            return Some(NoteText::plain(format!(
                "in {} of {name}, first at {first}",
                counted(lead.calls.len(), "call")
            )));
        }
        if lead.calls.len() == 1 {
            return Some(self.placed(format!("in this call of {name}"), first));
        }
        let shown = self.unless_full(MAX_CALLS);
        let others: Vec<String> = lead.calls.iter().take(shown).skip(1).map(Span::to_string).collect();
        let cut = if lead.calls.len() > shown { ", …" } else { "" };
        Some(
            self.placed(
                format!("in {} calls of {name}: this one, {}{cut}", lead.calls.len(), others.join(", ")),
                first,
            ),
        )
    }

    /// Each kind of fix, at the first place that has it, and how many kinds are left out.
    fn fixes(&self, entry: &Entry, source: Option<&Excerpt>, detail: Detail) -> (Vec<Fix>, usize) {
        let (mut fixes, mut seen) = (Vec::new(), HashSet::new());
        let lead = entry.lead().span.as_ref();
        let marked = lead.zip(source.and_then(|source| source.marked.as_deref()));
        for place in &entry.places {
            for (id, suggestion) in entry.problem.fix_ids(place).into_iter().zip(&place.suggestions) {
                if seen.insert(id.clone()) && fixes.len() < detail.fixes.min(self.unless_full(MAX_FIXES)) {
                    fixes.push(self.fix(id, place, suggestion, marked, detail));
                }
            }
        }
        let unlisted = seen.len() - fixes.len();
        (fixes, unlisted)
    }

    fn fix(
        &self,
        id: String,
        place: &Diagnostic,
        suggestion: &Suggestion,
        marked: Option<(&Span, &str)>,
        detail: Detail,
    ) -> Fix {
        let edit_text = |edit: &Edit| {
            let is_marked = marked.is_some_and(|(span, text)| {
                span.file == edit.span.file && span.bytes() == edit.span.bytes() && *text == *edit.old
            });
            let is_short_form = is_marked && !self.full;
            EditText {
                at: (!is_short_form).then(|| edit.span.to_string()),
                old: if is_short_form { String::new() } else { edit.old.to_string() },
                new: edit.new.to_string(),
                span: self.extent(&edit.span),
            }
        };
        let edits: Vec<EditText> = suggestion.edits.iter().map(edit_text).collect();
        let length: usize =
            edits.iter().map(|edit| edit.at.as_ref().map_or(0, String::len) + edit.old.len() + edit.new.len()).sum();
        Fix {
            id,
            help: clip(&suggestion.help, self.unless_full(NOTE_CHARS).min(detail.text_chars)).into(),
            edits: if length <= self.unless_full(FIX_CHARS).min(detail.text_chars) { edits } else { Vec::new() },
            auto: self.findings.is_auto(place, suggestion),
            has_placeholders: suggestion.safety == Safety::HasPlaceholders,
            preview: match suggestion.edits.as_slice() {
                [edit] if !edit.old.contains('\n') && !edit.new.contains('\n') && length <= FIX_CHARS => {
                    Excerpt::of(&edit.span, false)
                        .map(|line| (edit.span.to_string(), Excerpt { marked: Some(edit.new.to_string()), ..line }))
                }
                _ => None,
            },
        }
    }
}

impl NoteText {
    fn plain(text: String) -> NoteText {
        NoteText { text, at: None, source: None, span: None }
    }
}

/// `spans` are in source order.
fn by_file<'a>(spans: impl Iterator<Item = &'a Span>) -> Vec<(String, Vec<String>)> {
    let mut files: Vec<(String, Vec<String>)> = Vec::new();
    for span in spans {
        let place = span.to_string().split_off(span.file.len() + 1);
        match files.last_mut() {
            Some((file, places)) if **file == *span.file => places.push(place),
            _ => files.push((span.file.to_string(), vec![place])),
        }
    }
    files
}
