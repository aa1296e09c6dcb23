//! Gives a failure what its test's code says: the lines that make its input, and the fix that
//! expects the new value.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::assertions::PanicMessage;
use super::doctests::DocLine;
use crate::diagnostic::{
    Diagnostic, Edit, InputLine, Relevance, Safety, SourceFile, Span, Suggestion, TestInput,
    kept_ends,
};
use crate::syntax::{InputPart, TestBodies};

/// A longer statement loses its middle.
const MAX_PART_LINES: usize = 40;
/// With this many lines, the statements that are further from the failure are left out.
const MAX_LINES: usize = 40;

/// A Rust file, or the code of one doctest. Offsets are those of [`TestCode::text`].
pub struct TestCode {
    pub source: Arc<SourceFile>,
    /// A doctest's lines without the markers of comments.
    doctest: Option<String>,
    /// Where each of those lines starts, in the doctest and in the file.
    line_starts: Vec<(usize, usize)>,
}

impl TestCode {
    pub fn from_file(source: SourceFile) -> TestCode {
        TestCode {
            source: source.into(),
            doctest: None,
            line_starts: vec![(0, 0)],
        }
    }

    /// Takes a code block from its fence on. Each line has the indentation that rustdoc gives it.
    pub fn from_doctest(block: &[DocLine]) -> Option<TestCode> {
        let source = block.first()?.source.clone();
        let written = block.iter().filter(|line| !line.text.trim().is_empty());
        let indent = |line: &DocLine| line.text.len() - line.text.trim_start_matches(' ').len();
        let margin = written.map(indent).min()?;
        let has_fence = ["```", "~~~"].map(|it| block[0].code().starts_with(it));
        let mut text = String::new();
        let mut line_starts = Vec::new();
        for line in &block[usize::from(has_fence.contains(&true))..] {
            let code = match line.text.trim() {
                "#" => "",
                trimmed => trimmed
                    .strip_prefix("# ")
                    .or(line.text.get(margin..))
                    .unwrap_or(""),
            };
            if line.source.name != source.name {
                return None;
            }
            let start = source.line_bytes(line.number)?.start;
            line_starts.push((text.len(), start + source.line(line.number)?.rfind(code)?));
            text.extend([code, "\n"]);
        }
        Some(TestCode {
            source,
            doctest: Some(text),
            line_starts,
        })
    }

    pub fn text(&self) -> &str {
        self.doctest.as_ref().unwrap_or(&self.source.text)
    }

    pub fn span(&self, bytes: &Range<usize>) -> Option<Span> {
        self.source
            .span(self.in_source(bytes.start)?..self.in_source(bytes.end)?)
    }

    fn in_source(&self, offset: usize) -> Option<usize> {
        let count = self
            .line_starts
            .partition_point(|(start, _)| *start <= offset);
        let (own, in_source) = self.line_starts[..count].last()?;
        Some(offset - own + in_source)
    }

    /// Gives a failure the lines of `body` that lead to `offset`, or to anywhere in it.
    /// `more` are other bytes that belong to its input.
    pub fn add_input(
        &self,
        failure: &mut Diagnostic,
        bodies: &TestBodies,
        (body, offset): (&Range<usize>, Option<usize>),
        more: &[Range<usize>],
    ) {
        let message = PanicMessage::new(&failure.message);
        let mut parts: Vec<InputPart> = more.iter().cloned().map(Into::into).collect();
        parts.extend(bodies.inputs(body, offset, &|code| message.count_values(code)));
        let mut lines = BTreeMap::new();
        for part in parts {
            if lines.len() >= MAX_LINES {
                break;
            }
            for line in self.lines_of(&part, bodies) {
                lines.entry(line.number).or_insert(line);
            }
        }
        failure.input = Some(Arc::new(TestInput {
            file: self.source.name.clone(),
            lines: lines.into_values().collect(),
        }));
    }

    fn lines_of(&self, part: &InputPart, bodies: &TestBodies) -> Vec<InputLine> {
        let numbers = |bytes: &Range<usize>| {
            let line_at = |offset| Some(self.source.line_at(self.in_source(offset)?));
            Some(line_at(bytes.start)?..=line_at(bytes.end)?)
        };
        let mut kept: Vec<u32> = part.0.iter().filter_map(numbers).flatten().collect();
        kept.dedup();
        if kept.len() > MAX_PART_LINES {
            let (head, tail) = kept_ends(MAX_PART_LINES);
            kept.drain(head..kept.len() - tail);
        }
        let strings = part.0.iter().flat_map(|bytes| bodies.long_strings(bytes));
        let strings: Vec<_> = strings.filter_map(|bytes| numbers(&bytes)).collect();
        let line = |(index, &number): (usize, &u32)| {
            Some(InputLine {
                number,
                text: self.source.line(number)?.into(),
                is_verbatim: strings.iter().any(|lines| lines.contains(&number)),
                follows_cut: index > 0 && kept[index - 1] + 1 < number,
            })
        };
        kept.iter().enumerate().filter_map(line).collect()
    }

    /// Offers to make the `assert_eq!` at `offset` expect the value that it got. In a loop, it may
    /// have passed with the old one.
    pub fn offer_new_literal(
        &self,
        failure: &mut Diagnostic,
        bodies: &TestBodies,
        (body, offset): (&Range<usize>, usize),
    ) {
        let message = PanicMessage::new(&failure.message);
        if !bodies.is_in_loop(body, offset)
            && let Some(call) = bodies.macro_call_at(offset)
            && let Some((bytes, new)) =
                message.new_literal(&call, self.text(), self.doctest.is_some())
            && let Some(edit) = self.edit(&bytes, &new)
        {
            let fix = requested_fix("if the new value is right, expect it", vec![edit]);
            failure.suggestions.push(fix);
        }
    }

    pub fn edit(&self, bytes: &Range<usize>, new: &str) -> Option<Edit> {
        let span = self.span(bytes)?;
        let old = self.source.text[span.bytes()].replace("\r\n", "\n");
        Some(Edit {
            span,
            old: old.into(),
            new: new.into(),
        })
    }
}

/// Makes a fix that is never `auto`: only a reader can tell whether the code or the test is wrong.
pub fn requested_fix(help: &str, edits: Vec<Edit>) -> Suggestion {
    Suggestion {
        help: help.into(),
        safety: Safety::NeedsReview,
        edits,
        relevance: Relevance::Useful,
    }
}
