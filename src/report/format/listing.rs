//! The source lines of one record in the text format: each once and in source order, with their
//! marks and labels.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::source::{Mark, SpanLine, drop_middle, gap_line, mark_line, needs_clipping, span_lines};
use crate::diagnostic::{Span, TestInput, Text};
use crate::report::record::{Clipping, Quotation};
use crate::text::clip;

/// Stands before a label. Rust has nothing like it, so a label cannot pass for the user's comment.
pub const ARROW: &str = " ← ";
/// How much of its span a label quotes, if that cannot be marked.
const QUOTED_SPAN_CHARS: usize = 30;

/// The first file is the record's own.
#[derive(Default)]
pub struct Listing(Vec<ListedFile>);

/// A line of a [`Listing`] as it is printed.
pub enum Row<'a> {
    Source {
        file: &'a Text,
        number: u32,
        text: String,
    },
    /// Counts the lines that are left out of long code.
    Gap(String),
}

impl Listing {
    /// Adds a span's lines, with a label on the first. Of two spans that overlap on a line, the
    /// earlier is marked, and the label of the later quotes its own.
    pub fn add(&mut self, span: &Span, quotation: &Quotation, mut label: String) {
        let file = self.file(&span.file);
        let start = span.split_line().map_or(0, |(before, ..)| before.len());
        if let Some(signature) = &quotation.signature {
            let line = file.line(span.start.line, signature);
            line.text = signature.to_string();
            line.is_signature = true;
            line.add_label(start, label);
            return;
        }

        let lines = span_lines(span, quotation.max_lines);
        let can_mark = lines.iter().all(|line| file.can_mark(line));
        for SpanLine { number, text, mark } in lines {
            let line = file.line(number, text);
            if can_mark && let Some(mark) = mark.filter(|mark| !line.marks.contains(mark)) {
                line.marks.push(mark);
            }
        }
        file.extents.push(span.start.line..=span.end.line);
        file.add_context(quotation);

        let code = span.covered_text();
        if !can_mark && !label.is_empty() && !label.contains(&format!("`{code}`")) {
            label = format!("`{}`: {label}", clip(code, QUOTED_SPAN_CHARS));
        }
        // Without a column nothing is marked, and the label comes last.
        let order = match span.start.column {
            0 => usize::MAX,
            _ => start,
        };
        file.line(span.start.line, "").add_label(order, label);
    }

    /// Adds the lines of a test, which are clipped already.
    pub fn add_input(&mut self, input: &TestInput) {
        let file = self.file(&input.file);
        let mut previous = 0;
        for own in &input.lines {
            if own.follows_cut {
                file.extents.push(previous..=own.number);
            }
            previous = own.number;
            let line = file.line(own.number, &own.text);
            line.is_verbatim = own.is_verbatim;
            line.is_input = line.text.trim() == own.text.trim();
        }
    }

    /// Whether [`Listing::add`] would mark a span.
    pub fn can_mark(&mut self, span: &Span, quotation: &Quotation) -> bool {
        let file = self.file(&span.file);
        let first = file.lines.get(&span.start.line);
        let is_signature = quotation.signature.is_some() || first.is_some_and(|it| it.is_signature);
        let lines = span_lines(span, quotation.max_lines);
        !is_signature && span.start.column > 0 && lines.iter().all(|line| file.can_mark(line))
    }

    pub fn rows(&self, clipping: Clipping) -> Vec<Row<'_>> {
        let mut rows = Vec::new();
        for file in &self.0 {
            let mut previous = None;
            for (&number, line) in &file.lines {
                if let Some(previous) = previous.replace(number) {
                    let spans_gap =
                        |it: &RangeInclusive<u32>| it.contains(&previous) && it.contains(&number);
                    if file.extents.iter().any(spans_gap) {
                        rows.extend(gap_line(previous, number).map(Row::Gap));
                    }
                }
                let text = line.render(clipping);
                if !text.is_empty() || line.is_verbatim {
                    let file = &file.name;
                    rows.push(Row::Source { file, number, text });
                }
            }
        }
        rows
    }

    fn file(&mut self, name: &Text) -> &mut ListedFile {
        let known = self.0.iter().position(|file| file.name == *name);
        let index = known.unwrap_or(self.0.len());
        if known.is_none() {
            self.0.push(ListedFile {
                name: name.clone(),
                ..ListedFile::default()
            });
        }
        &mut self.0[index]
    }
}

#[derive(Default)]
struct ListedFile {
    name: Text,
    lines: BTreeMap<u32, ListedLine>,
    /// Within these, the lines that are not listed are counted.
    extents: Vec<RangeInclusive<u32>>,
}

impl ListedFile {
    /// Returns the line of this number, which gets `text` if it is new.
    fn line(&mut self, number: u32, text: &str) -> &mut ListedLine {
        self.lines.entry(number).or_insert_with(|| ListedLine {
            text: text.to_owned(),
            ..ListedLine::default()
        })
    }

    /// Whether a line's mark would overlap no other.
    fn can_mark(&self, new: &SpanLine) -> bool {
        let (Some(line), Some(mark)) = (self.lines.get(&new.number), &new.mark) else {
            return true;
        };
        let overlaps = |other: &Mark| {
            other != mark
                && other.bytes.start < mark.bytes.end
                && mark.bytes.start < other.bytes.end
        };
        // The line of a saved report's note may be clipped in another way.
        let is_same_text = line.text.get(..mark.bytes.end) == new.text.get(..mark.bytes.end);
        line.is_signature || (is_same_text && !line.marks.iter().any(overlaps))
    }

    fn add_context(&mut self, quotation: &Quotation) {
        let mut context: Vec<_> = quotation.context.iter().collect();
        if let Some(head) = drop_middle(&mut context, quotation.max_lines) {
            self.extents.push(context[head - 1].0..=context[head].0);
        }
        for (number, text) in context {
            self.line(*number, text);
        }
    }
}

#[derive(Default)]
struct ListedLine {
    text: String,
    /// Whether the text is a whole signature, in which nothing is marked.
    is_signature: bool,
    /// Whether it is a test's, and short enough for that to be shown whole.
    is_input: bool,
    /// Whether the white space at its ends is part of a string.
    is_verbatim: bool,
    marks: Vec<Mark>,
    /// Each label with the byte at which its span starts.
    labels: Vec<(usize, String)>,
}

impl ListedLine {
    fn add_label(&mut self, start: usize, label: String) {
        if !label.is_empty() && self.labels.iter().all(|(_, other)| *other != label) {
            let index = self.labels.partition_point(|(other, _)| *other <= start);
            self.labels.insert(index, (start, label));
        }
    }

    fn render(&self, clipping: Clipping) -> String {
        let mut text = if self.is_signature {
            self.text.trim().to_owned()
        } else {
            let mut marks = self.marks.clone();
            marks.sort_by_key(|mark| (mark.bytes.start, mark.bytes.end));
            let is_clipped = !self.is_input && needs_clipping(self.text.trim(), clipping);
            mark_line(&self.text, &marks, is_clipped)
        };
        if self.is_verbatim {
            let content = self.text.trim_start();
            let (indent, _) = self.text.split_at(self.text.len() - content.len());
            text = format!("{indent}{text}{}", &content[content.trim_end().len()..]);
        }
        for (_, label) in &self.labels {
            text.extend([ARROW, label]);
        }
        text
    }
}
