//! The notes of a record: which of the compiler's it shows, how they are worded, and the notes that
//! say how its locations differ.

use std::collections::HashSet;

use crate::diagnostic::{
    Diagnostic, Note, NoteKind, Relevance, Span, Suggestion, TestInput, Text, phrases,
};
use crate::options::Format;
use crate::text::{clip, counted, is_word_char, quoted, unqualified};

const NOTE_CHARS: usize = 400;
const MAX_NOTES: usize = 8;
const MAX_MACRO_CALLS: usize = 4;
const MAX_VARIANT_LOCATIONS: usize = 6;
const MAX_VARIANTS: usize = 6;
/// If the variants that differ only in their types take more, the types are not the point.
const MAX_TYPE_VARIANT_BYTES: usize = 240;

/// A note, worded and clipped, as every format gets it.
pub struct RecordNote {
    pub kind: NoteKind,
    pub text: String,
    /// Its location, if that is in the user's code.
    pub span: Option<Span>,
    /// Its location, if that is in the standard library or a dependency.
    pub from: Option<String>,
    /// Shown in place of the source line.
    pub quote: Option<Text>,
    /// The lines of a test that `quote` joins.
    pub input: Option<TestInput>,
}

impl RecordNote {
    pub fn plain(text: String) -> RecordNote {
        RecordNote {
            kind: NoteKind::Note,
            text,
            span: None,
            from: None,
            quote: None,
            input: None,
        }
    }

    /// Says how many of something the record leaves out.
    pub fn not_shown(count: usize, noun: &str) -> RecordNote {
        RecordNote::plain(format!("{} not shown", counted(count, noun)))
    }

    pub fn from_note(note: &Note, is_full: bool) -> RecordNote {
        let chars = if is_full { usize::MAX } else { NOTE_CHARS };
        let mut worded = RecordNote::plain(match &*note.text {
            "" => "and here".to_owned(),
            text => clip(text, chars).into(),
        });
        worded.kind = note.kind;
        let Some(span) = foreign_span(note) else {
            worded.span.clone_from(&note.span);
            worded.quote.clone_from(&note.quote);
            return worded;
        };
        let mut source = foreign_source(note);
        if is_full {
            source = source.or(span.line.as_deref().map(str::trim));
        }
        worded.quote = source.map(|source| clip(source, chars.saturating_mul(2)).into());
        if source.is_some() || is_full || !span.is_in_std() {
            worded.from = Some(foreign_location(span));
        }
        worded
    }

    /// Shows what a program printed. `text` is shortened already.
    pub fn from_output(kind: NoteKind, text: &str) -> RecordNote {
        let title = match kind {
            NoteKind::UncapturedOutput => "uncaptured output",
            _ => "output",
        };
        RecordNote {
            kind: NoteKind::Output,
            ..RecordNote::plain(format!("{title}: {text}"))
        }
    }

    /// Gives the compiler's words at a variant's first location, and lists or counts its others.
    pub fn from_variant(variant: &Variant, format: Format) -> RecordNote {
        let mut text = clip(&variant.text, NOTE_CHARS).into_owned();
        let first = variant.first_span();
        let rest = &variant.diagnostics[1..];
        let location = |span: &Span| match first {
            Some(first) if first.file == span.file => span.location().within_file(),
            _ => span.to_string(),
        };
        // The text format says so at each of them.
        if rest.len() > MAX_VARIANT_LOCATIONS || (format == Format::Text && !rest.is_empty()) {
            text += &format!(" (so at {})", counted(rest.len(), "more place"));
        } else if !rest.is_empty() {
            let spans = rest.iter().filter_map(|other| other.span.as_ref());
            let locations: Vec<String> = spans.map(location).collect();
            text += &format!(" (so at {})", locations.join(", "));
        }
        RecordNote {
            kind: NoteKind::AlsoPrimary,
            span: first.cloned(),
            ..RecordNote::plain(text)
        }
    }

    /// Lists the calls that fail, for a diagnostic in a macro's body.
    pub fn from_macro_calls(lead: &Diagnostic, is_full: bool) -> Option<RecordNote> {
        let first = lead.macro_calls.first()?;
        let count = lead.macro_calls.len();
        let path = first.covered_text().split('!').next().unwrap_or_default();
        let mut name = "the macro".to_owned();
        if !path.is_empty() && path.chars().all(|c| is_word_char(c) || c == ':') {
            name = format!("`{path}!`");
        }
        if lead.is_lint() && !is_full {
            let text = format!("in {} of {name}, first at {first}", counted(count, "call"));
            return Some(RecordNote::plain(text));
        }
        let max = if is_full { count } else { MAX_MACRO_CALLS };
        let mut text = match count {
            1 => format!("in this call of {name}"),
            _ => format!("in {count} calls of {name}: this one"),
        };
        for call in lead.macro_calls.iter().take(max).skip(1) {
            text += &format!(", {call}");
        }
        if count > max {
            text += ", …";
        }
        Some(RecordNote {
            span: Some(first.clone()),
            ..RecordNote::plain(text)
        })
    }

    /// Writes its location, in whoever's code that is.
    pub fn location(&self) -> Option<String> {
        let own = self.span.as_ref().map(Span::to_string);
        own.or_else(|| self.from.clone())
    }
}

/// Returns a note's span if it is in the standard library or a dependency.
fn foreign_span(note: &Note) -> Option<&Span> {
    note.span.as_ref().filter(|span| span.foreign)
}

/// Returns what to quote for a note in foreign code. Of the standard library, only signatures say
/// anything new.
fn foreign_source(note: &Note) -> Option<&str> {
    let span = note.span.as_ref().filter(|span| !span.is_in_std());
    let line = span.and_then(|span| span.line.as_deref());
    note.quote.as_deref().or(line.map(str::trim))
}

/// Whether a note points into foreign code with nothing there to quote.
fn is_unquotable(note: &Note) -> bool {
    foreign_span(note).is_some() && foreign_source(note).is_none()
}

/// Writes `rand-0.10.5/src/rng.rs:120` or `core/src/option.rs:9`, without the directories that
/// depend on the machine.
fn foreign_location(span: &Span) -> String {
    // Each root comes with the number of directories after it that say nothing of the package.
    let roots = if span.is_in_std() {
        [("/library/", 0), ("/rust/deps/", 0)]
    } else {
        [("/registry/src/", 1), ("/git/checkouts/", 0)]
    };
    let path = roots.iter().find_map(|(root, skipped)| {
        let (_, below) = span.file.split_once(root)?;
        below.splitn(skipped + 1, '/').last()
    });
    format!("{}:{}", path.unwrap_or(&span.file), span.start.line)
}

/// Returns all notes but boilerplate. A suggestion that is not offered as a fix becomes a note.
pub fn all_notes(diagnostic: &Diagnostic) -> Vec<Note> {
    let has_content = |note: &&Note| {
        note.relevance != Relevance::Boilerplate
            && (!note.text.is_empty() || note.kind == NoteKind::AlsoPrimary)
    };
    let notes = diagnostic.notes.iter().filter(has_content).cloned();
    let suggestions = diagnostic.suggestions.iter();
    let unoffered = suggestions.filter(|suggestion| suggestion.relevance != Relevance::Useful);
    notes.chain(unoffered.map(suggestion_note)).collect()
}

fn suggestion_note(suggestion: &Suggestion) -> Note {
    let new_texts = suggestion.edits.iter().map(|edit| edit.new.trim());
    let new_texts: Vec<&str> = new_texts.filter(|new| !new.is_empty()).collect();
    let mut text = suggestion.help.to_string();
    if !new_texts.is_empty() {
        text += &format!(": `{}`", new_texts.join(" … "));
    }
    Note::plain(NoteKind::Help, text)
}

/// Returns the notes that help with a repair, in the order in which to read them. `causes` are our
/// own notes, which will stand before them.
pub fn useful_notes(diagnostic: &Diagnostic, causes: &[Note]) -> Vec<Note> {
    let is_shown = |note: &&Note| {
        let points_at_nothing =
            is_unquotable(note) && (note.text.is_empty() || phrases::only_points(&note.text));
        !points_at_nothing && !phrases::is_paraphrase(&note.text) && !is_superseded(note, causes)
    };
    let mut notes: Vec<Note> = Vec::new();
    for note in join_containing_types(diagnostic.useful_notes().filter(is_shown)) {
        // A list of impls in the standard library comes as one label each.
        if let Some(list) = notes.last_mut()
            && note.kind == NoteKind::Label
            && is_unquotable(&note)
            && is_unquotable(list)
        {
            list.text = format!("{}, {}", list.text, note.text).into();
        } else if let Some(ty) = phrases::type_lacking_conversion(&note.text)
            && diagnostic.useful_label().is_some()
        {
            // The label names the missing conversion.
            let text = format!("`{ty}` is defined here").into();
            notes.push(Note { text, ..note });
        } else {
            notes.push(note);
        }
    }
    notes.sort_by_key(|note| !phrases::is_delimiter_clue(&note.text));
    notes
}

/// Tells for each note whether it is general advice or part of a list of implementors, which say
/// little about the code at hand.
pub fn find_stock(notes: &[Note]) -> Vec<bool> {
    let mut is_in_list = false;
    let mut stock = Vec::new();
    for note in notes {
        // Such a list may go on as a label for each `impl`.
        is_in_list =
            phrases::lists_implementors(&note.text) || (is_in_list && note.kind == NoteKind::Label);
        stock.push(is_in_list || phrases::advises_own_impl(&note.text));
    }
    stock
}

/// Whether our notes on the cause make one of the compiler's needless.
fn is_superseded(note: &Note, causes: &[Note]) -> bool {
    // Once the cause is known, other definitions are beside the point.
    if !causes.is_empty() && note.kind == NoteKind::Note && phrases::is_definition(&note.text) {
        return true;
    }
    let mut cause_spans = causes.iter().filter_map(|cause| cause.span.as_ref());
    let span = note.own_span();
    span.is_some_and(|span| cause_spans.any(|cause| cause.starts_on_line_of(span)))
}

/// Joins the notes that rustc writes for each type that holds the offending one. The result names
/// them all, from the inside out.
fn join_containing_types<'a>(notes: impl Iterator<Item = &'a Note>) -> Vec<Note> {
    let mut joined: Vec<Note> = Vec::new();
    let mut chain_index: Option<usize> = None;
    for note in notes {
        let Some(ty) = phrases::containing_type(&note.text) else {
            joined.push(note.clone());
            continue;
        };
        let mut link = format!("within `{ty}`");
        if let Some(span) = note.own_span() {
            link += &format!(" ({}:{})", span.file, span.start.line);
        }
        if let Some(index) = chain_index {
            joined[index].text = format!("{}, {link}", joined[index].text).into();
        } else {
            chain_index = Some(joined.len());
            joined.push(Note::plain(NoteKind::Note, format!("it is {link}")));
        }
    }
    joined
}

/// Cuts the notes to [`MAX_NOTES`], and returns how many were past that.
pub fn limit(notes: &mut Vec<Note>) -> usize {
    let excess = notes.len().saturating_sub(MAX_NOTES);
    if excess == 0 {
        return 0;
    }
    // A chain of bounds ends with who requires the bound, which matters more than its middle.
    let names_requirer = |note: &Note| phrases::names_requirer(&note.text);
    if let Some(index) = notes.iter().rposition(names_requirer) {
        notes.swap(index, index.min(MAX_NOTES - 1));
    }
    // A deep backtrace must not push a test's output out.
    let outputs: Vec<Note> = notes.extract_if(.., |note| note.kind.is_output()).collect();
    notes.truncate(MAX_NOTES.saturating_sub(outputs.len()));
    notes.extend(outputs);
    excess
}

/// Those diagnostics of a record that name the same things as each other, but other things than its
/// first. A note shows each variant, so that folding hides no other type.
pub struct Variant<'a> {
    /// The compiler's words at the first of them.
    text: String,
    /// Never empty.
    pub diagnostics: Vec<&'a Diagnostic>,
    names: Vec<String>,
    /// Whether the record has its message already, but for the names and types in it.
    repeats_wording: bool,
}

impl Variant<'_> {
    pub fn first_span(&self) -> Option<&Span> {
        self.diagnostics[0].span.as_ref()
    }
}

/// Keeps up to `max` variants that are worth a note, and counts the diagnostics of the others.
pub fn limit_variants(variants: &mut Vec<Variant>, max: usize) -> usize {
    let count = |all: &[Variant]| -> usize { all.iter().map(|it| it.diagnostics.len()).sum() };
    let before = count(variants);
    let by_type = variants.iter().filter(|variant| variant.repeats_wording);
    if by_type.map(|variant| variant.text.len()).sum::<usize>() > MAX_TYPE_VARIANT_BYTES {
        variants.retain(|variant| !variant.repeats_wording);
    }
    variants.truncate(max.min(MAX_VARIANTS));
    before - count(variants)
}

/// Groups the `others` that differ from `lead`, in the order of each variant's first diagnostic.
pub fn variants<'a>(lead: &Diagnostic, others: &[&'a Diagnostic]) -> Vec<Variant<'a>> {
    let headline_names = quoted_names(&lead.headline());
    let note_names = lead
        .useful_notes()
        .flat_map(|note| quoted_names(&note.text));
    let known: HashSet<String> = headline_names.iter().cloned().chain(note_names).collect();
    let mut wordings = HashSet::from([phrases::wording(&lead.message)]);
    let mut variants: Vec<Variant> = Vec::new();
    for other in others {
        let mut texts = differing_headline(other, lead, &headline_names);
        let has_own_headline = !texts.is_empty();
        for note in other.useful_notes() {
            let is_about_values =
                note.kind == NoteKind::Label || phrases::compares_types(&note.text);
            if is_about_values
                && foreign_span(note).is_none()
                && quoted_names(&note.text)
                    .iter()
                    .any(|name| !known.contains(name))
            {
                texts.push(&note.text);
            }
        }
        if texts.is_empty() {
            continue;
        }
        let names: Vec<String> = texts.iter().flat_map(|text| quoted_names(text)).collect();
        let is_same = |variant: &&mut Variant| {
            variant.names == names && variant.diagnostics[0].code == other.code
        };
        if let Some(variant) = variants.iter_mut().find(is_same) {
            variant.diagnostics.push(other);
            continue;
        }
        let is_new_wording = wordings.insert(phrases::wording(&other.message));
        let repeats_wording = !is_new_wording && texts[0] == &*other.message;
        let mut text = texts.join("; ");
        if repeats_wording && let Some(names) = new_names(&text, &headline_names) {
            text = format!("also for {names}");
        }
        if other.code != lead.code {
            text = format!("{} {text}", other.code());
        } else if !has_own_headline {
            text = format!("also: {text}");
        }
        variants.push(Variant {
            text,
            diagnostics: vec![*other],
            names,
            repeats_wording,
        });
    }
    variants
}

/// Quotes each name of `text` that is not `known`, once.
fn new_names(text: &str, known: &[String]) -> Option<String> {
    let mut names = Vec::new();
    for name in quoted(text) {
        let is_known = known.iter().any(|known| *known == unqualified(name));
        if !is_known && !names.contains(&name) {
            names.push(name);
        }
    }
    if names.is_empty() {
        return None;
    }
    Some(format!("`{}`", names.join("`, `")))
}

/// Returns the message and the label of `other`, if they name something that `lead`'s do not.
fn differing_headline<'a>(
    other: &'a Diagnostic,
    lead: &Diagnostic,
    lead_names: &[String],
) -> Vec<&'a str> {
    let mut texts: Vec<&str> = Vec::new();
    let is_same = other.message == lead.message && other.label == lead.label;
    if !is_same && !is_subsequence(&quoted_names(&other.headline()), lead_names) {
        if other.message != lead.message {
            texts.push(&other.message);
        }
        texts.extend(other.useful_label().map(|label| &**label));
    }
    texts
}

/// Returns the names between backticks, without their paths: a library and its test build qualify
/// one type differently.
fn quoted_names(text: &str) -> Vec<String> {
    quoted(text).map(|name| unqualified(name).into()).collect()
}

fn is_subsequence(part: &[String], whole: &[String]) -> bool {
    let mut rest = whole.iter();
    part.iter().all(|name| rest.any(|other| other == name))
}
