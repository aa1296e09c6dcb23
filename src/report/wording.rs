//! Words one group of places as a record.

use std::collections::HashSet;

use super::excerpt::{Excerpt, compared_values};
use super::limits::{Limits, Part};
use super::prune;
use super::record::{EditText, Extent, Fix, NoteText, Point, Record};
use crate::diagnostic::{
    Diagnostic, Edit, Findings, Group, Level, Note, NoteKind, Position, Reporter, Safety, Span, Suggestion, phrases,
};
use crate::enrich::Items;
use crate::text::{clip, clip_start, counted, is_word_char};

const MESSAGE_CHARS: usize = 600;
const NOTE_CHARS: usize = 400;
const FIX_CHARS: usize = 500;
const MAX_NOTES: usize = 6;
const MAX_FIXES: usize = 12;
const MAX_CALLS: usize = 4;

/// Words the records of one report, remembering what needs saying only once.
pub struct RecordWriter<'a> {
    findings: &'a Findings,
    items: &'a Items,
    full: bool,
    limits: Limits,
    said: HashSet<&'a Note>,
}

impl<'a> RecordWriter<'a> {
    pub fn new(findings: &'a Findings, items: &'a Items, full: bool, limits: Limits) -> RecordWriter<'a> {
        RecordWriter { findings, items, full, limits, said: HashSet::new() }
    }

    pub fn record(&mut self, group: &Group<'a>) -> Record {
        let lead = group.lead();
        let chars = self.unless_full(MESSAGE_CHARS).min(self.limits.of(Part::TextChars));
        let is_whole = self.full && self.limits.of(Part::TextChars) == usize::MAX;
        let source =
            lead.span.as_ref().and_then(|span| Excerpt::of(span, is_whole)).filter(|_| chars >= MESSAGE_CHARS / 4);
        let listed = self.other_places(group).filter_map(|place| place.span.as_ref());
        let also = listed.filter(|span| span.start.line > 0).map(Span::place).collect::<Vec<_>>();
        let (fixes, unlisted_fixes) = self.fixes(group, source.as_ref());
        let mut notes = self.notes(group);
        if unlisted_fixes > 0 && self.limits.of(Part::Notes) > 0 {
            notes.push(NoteText::plain(format!("{} not shown", counted(unlisted_fixes, "more fix"))));
        }
        Record {
            id: group.problem.id.clone(),
            level: lead.level,
            code: lead.code().to_owned(),
            message: compared_values(&lead.message, chars).unwrap_or_else(|| clip(&lead.message, chars).into()),
            label: clip(lead.useful_label().map_or("", |label| label), chars).into(),
            at: lead.span.as_ref().map(Span::place),
            item: (lead.test.as_deref().or_else(|| Some(self.items.get(lead.span.as_ref()?)?)))
                .map(|item| clip(item, chars).into()),
            span: lead.span.as_ref().and_then(|span| self.extent(span)),
            source,
            notes,
            fixes,
            count: group.places.len(),
            more: group.places.len() - 1 - also.len(),
            also,
            is_analyzers: lead.reporter == Reporter::Analyzer,
        }
    }

    fn other_places(&self, group: &Group<'a>) -> impl Iterator<Item = &'a Diagnostic> {
        let of_level =
            if group.lead().level == Level::Warning { self.limits.of(Part::WarningPlaces) } else { usize::MAX };
        group.places[1..].iter().copied().take(of_level.min(self.limits.of(Part::Places)))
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

    fn notes(&mut self, group: &Group<'a>) -> Vec<NoteText> {
        let lead = group.lead();
        let causes: Vec<&Note> = group.problem.causes.iter().filter(|cause| !self.said.contains(cause)).collect();
        let mut own = prune::notes(lead, &causes);
        own.retain(|note| !self.said.contains(note));
        self.said.extend(&causes);
        self.said.extend(own.iter().filter(|note| note.kind == NoteKind::LintLevel));

        let mut notes: Vec<NoteText> = causes.iter().map(|cause| self.note(cause, None)).collect();
        notes.extend(group.problem.api_notes.iter().map(|note| self.note(note, None)));
        notes.extend(self.calls_note(lead));
        let shown = self.unless_full(MAX_NOTES);
        notes.extend(own.iter().take(shown).map(|note| self.note(note, lead.span.as_ref())));
        if own.len() > shown {
            notes.push(NoteText::plain(format!("{} not shown", counted(own.len() - shown, "more note"))));
        }
        notes.truncate(self.limits.of(Part::Notes));
        // These stand for places, and shrink with them.
        let tests: Vec<&str> = self.other_places(group).filter_map(|place| place.test.as_deref()).collect();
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
        match note.own_span() {
            Some(span) if lead.is_some_and(|lead| lead.on_line_of(span)) && !self.full => {
                // The line is already shown, so quoting the spot is enough.
                let marked = span.marked();
                let is_clear = marked.is_empty()
                    || lead.is_some_and(|lead| lead.bytes() == span.bytes())
                    || phrases::counts_arguments(&text)
                    || text.contains(&format!("`{marked}`"));
                NoteText::plain(if is_clear { text.into() } else { format!("`{}`: {text}", clip(marked, 40)) })
            }
            Some(span) => self.placed(text.into(), span),
            None => NoteText {
                from: note.span.as_ref().map(foreign_place),
                source: note.quote.as_deref().map(Excerpt::whole),
                ..NoteText::plain(text.into())
            },
        }
    }

    fn placed(&self, text: String, span: &Span) -> NoteText {
        NoteText {
            text,
            from: None,
            at: Some(span.place()),
            source: Excerpt::of(span, self.full),
            span: self.extent(span),
        }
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
    fn fixes(&self, group: &Group, source: Option<&Excerpt>) -> (Vec<Fix>, usize) {
        let (mut fixes, mut seen) = (Vec::new(), HashSet::new());
        let lead = group.lead().span.as_ref();
        let marked = lead.zip(source.and_then(|source| source.marked.as_deref()));
        for place in &group.places {
            for (id, suggestion) in group.problem.fixes_at(place) {
                let is_new = seen.insert(id.clone());
                if is_new && fixes.len() < self.limits.of(Part::Fixes).min(self.unless_full(MAX_FIXES)) {
                    fixes.push(self.fix(id, place, suggestion, marked));
                }
            }
        }
        let unlisted = seen.len() - fixes.len();
        (fixes, unlisted)
    }

    fn fix(&self, id: String, place: &Diagnostic, suggestion: &Suggestion, marked: Option<(&Span, &str)>) -> Fix {
        let edit_text = |edit: &Edit| {
            let is_marked = marked.is_some_and(|(span, text)| {
                span.file == edit.span.file && span.bytes() == edit.span.bytes() && *text == *edit.old
            });
            let is_short_form = is_marked && !self.full;
            EditText {
                at: (!is_short_form).then(|| edit.span.place()),
                old: if is_short_form { String::new() } else { edit.old.to_string() },
                new: edit.new.to_string(),
                span: self.extent(&edit.span),
            }
        };
        let edits: Vec<EditText> = suggestion.edits.iter().map(edit_text).collect();
        let length: usize = edits
            .iter()
            .map(|edit| edit.at.as_ref().map_or(0, |at| at.to_string().len()) + edit.old.len() + edit.new.len())
            .sum();
        Fix {
            id,
            help: clip(suggestion.title(), self.unless_full(NOTE_CHARS).min(self.limits.of(Part::TextChars))).into(),
            edits: if length <= self.unless_full(FIX_CHARS).min(self.limits.of(Part::TextChars)) {
                edits
            } else {
                Vec::new()
            },
            auto: self.findings.is_auto(place, suggestion),
            has_placeholders: suggestion.safety == Safety::HasPlaceholders,
            preview: match suggestion.edits.as_slice() {
                [edit] if !edit.old.contains('\n') && !edit.new.contains('\n') && length <= FIX_CHARS => {
                    Excerpt::of(&edit.span, false)
                        .map(|line| (edit.span.place(), Excerpt { marked: Some(edit.new.to_string()), ..line }))
                }
                _ => None,
            },
        }
    }
}

impl NoteText {
    fn plain(text: String) -> NoteText {
        NoteText { text, from: None, at: None, source: None, span: None }
    }
}

/// `rand-0.10.5/src/rng.rs:120` or `core/src/option.rs:9`, without the folders of this machine.
fn foreign_place(span: &Span) -> String {
    let file = &*span.file;
    // After each of these come so many folders that say nothing of the package.
    let marks = [("/registry/src/", 1), ("/git/checkouts/", 0), ("/library/", 0), ("/rust/deps/", 0)];
    let within = marks.iter().find_map(|(mark, skipped)| file.split_once(mark)?.1.splitn(skipped + 1, '/').last());
    format!("{}:{}", within.unwrap_or(file), span.start.line)
}
