//! The notes of a failed test's record: its input, and the other tests that fail in the same place.

use super::notes::RecordNote;
use super::record::RecordBuilder;
use crate::diagnostic::{Diagnostic, Note, RecordGroup, Span, Text, kept_ends};
use crate::options::Format;
use crate::report::budget::Part;
use crate::report::format::gap_line;
use crate::text::{clip, counted};

/// The text of the note with the first test's input, and the start of those on the other tests.
pub const INPUT_NOTE: &str = "input";
pub const OTHER_TEST_NOTE: &str = "also in ";

const LINE_CHARS: usize = 400;
/// The share of the budget that the further tests of one record may take.
const CASES_PER_BUDGET: (usize, usize) = (2, 5);
/// How many of them come whole although their message is that of the first.
const MAX_ALIKE_CASES: usize = 2;

impl RecordBuilder<'_> {
    /// Returns the note with the lines that make a test's input, if its place does not show them all.
    pub fn input_note(&self, lead: &Diagnostic) -> Option<RecordNote> {
        let mut shown = Vec::new();
        // The text format lists each line once by itself.
        if self.view.format != Format::Text {
            shown.extend(&lead.span);
            shown.extend(lead.useful_notes().filter_map(Note::own_span));
        }
        let shown: Vec<_> = shown.into_iter().flat_map(numbered_lines).collect();
        let note = self.with_input(INPUT_NOTE.to_owned(), lead, &shown);
        Some(note).filter(|note| note.input.is_some())
    }

    /// Returns notes on the other tests of a record. Those that fail in its place come whole, the
    /// shortest first, while there is room. The rest are named.
    pub fn other_tests(&mut self, group: &RecordGroup) -> Vec<RecordNote> {
        let lead = group.lead();
        let mut others = group.diagnostics.clone();
        others.retain(|other| !std::ptr::eq(*other, lead));
        others.truncate(self.max_others(lead.level));
        others.retain(|other| other.test.is_some() && other.test != lead.test);
        others.dedup_by_key(|other| &other.test);

        let (share, of) = CASES_PER_BUDGET;
        let mut room = self.view.budget.bytes / of * share;
        let mut alike = 0;
        let mut notes = Vec::new();
        let mut named = Vec::new();
        for other in others {
            let is_alike = other.message == lead.message && other.outputs().eq(lead.outputs());
            alike += usize::from(is_alike);
            let is_wanted = !is_alike || (alike <= MAX_ALIKE_CASES && other.input != lead.input);
            let has_room = room > 0 && notes.len() < self.limits[Part::TestCases];
            if is_wanted && has_room && group.is_one_failed_place() {
                let note = self.case(other, lead);
                let lines = note.input.iter().flat_map(|input| &input.lines);
                let bytes = note.text.len() + lines.map(|line| line.text.len()).sum::<usize>();
                room = room.saturating_sub(bytes);
                if room > 0 || notes.is_empty() {
                    notes.push(note);
                    continue;
                }
            }
            named.push((other.test.as_deref().unwrap_or_default(), is_alike));
        }
        if !named.is_empty() {
            let names: Vec<&str> = named.iter().map(|(name, _)| *name).collect();
            let mut text = format!("{OTHER_TEST_NOTE}{}", names.join(", "));
            if named.iter().any(|(_, is_alike)| !is_alike) {
                let tests = counted(named.len(), "test");
                text += &format!(" ({tests} not shown: see {})", self.unfold_option(group));
            }
            notes.push(RecordNote::plain(text));
        }
        notes
    }

    /// Words a further test: its name, what its message adds to the first one's, its output and its
    /// input.
    fn case(&mut self, test: &Diagnostic, lead: &Diagnostic) -> RecordNote {
        let mut text = format!(
            "{OTHER_TEST_NOTE}{}",
            test.test.as_deref().unwrap_or_default()
        );
        if test.message != lead.message {
            let message = self.shorten_output(&test.message, false);
            text += &match message.split_once('\n') {
                Some((first, rest)) if lead.message.lines().next() == Some(first) => {
                    format!(":\n{rest}")
                }
                _ => format!(": {message}"),
            };
        }
        if !test.outputs().eq(lead.outputs()) {
            for output in test.outputs() {
                text += &format!("\noutput: {}", self.shorten_output(output, false));
            }
        }
        let mut shown = Vec::new();
        if let Some(input) = &lead.input {
            shown.extend(input.lines.iter().map(|line| (&input.file, line.number)));
        }
        self.with_input(text, test, &shown)
    }

    /// Makes a note with a test's input, without the lines that are `shown` elsewhere.
    fn with_input(&self, text: String, test: &Diagnostic, shown: &[(&Text, u32)]) -> RecordNote {
        let mut note = RecordNote::plain(text);
        let Some(mut input) = test.input.as_deref().cloned() else {
            return note;
        };
        let file = input.file.clone();
        input.lines.retain(|line| {
            let is_blank = !line.is_verbatim && line.text.trim().is_empty();
            !is_blank && !shown.contains(&(&file, line.number))
        });
        let max_lines = self.limits[Part::InputLines];
        let (head, tail) = kept_ends(max_lines);
        if max_lines == 0 {
            return note;
        } else if input.lines.len() > max_lines.max(head + tail) {
            input.lines.drain(head..input.lines.len() - tail);
            input.lines[head].follows_cut = true;
        }
        let Some(first) = input.lines.first() else {
            return note;
        };
        note.span = Some(Span::point(input.file.clone(), first.number, 0));
        let mut quote = Vec::new();
        let mut previous = first.number;
        for line in &mut input.lines {
            let text = if line.is_verbatim {
                &line.text
            } else {
                line.text.trim()
            };
            line.text = clip(text, self.max_chars(LINE_CHARS)).into();
            if line.follows_cut {
                quote.extend(gap_line(previous, line.number));
            }
            quote.push(line.text.to_string());
            previous = line.number;
        }
        note.quote = Some(quote.join("\n").into());
        note.input = Some(input);
        note
    }
}

fn numbered_lines(span: &Span) -> impl Iterator<Item = (&Text, u32)> {
    let lines = span.lines().into_iter();
    lines.map(|(number, _)| (&span.file, number))
}
