//! Positions and ranges in source files.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::text::{LineStarts, bom_length, char_offset};

/// A shared string. A flood of diagnostics repeats the same few thousands of times.
pub type Text = Arc<str>;

/// A span of up to this many lines is stored whole. See [`kept_ends`] for a longer one.
pub const MAX_SPAN_LINES: usize = 16;

/// How many lines stay at the start and at the end of code that has more than `max_lines`.
pub fn kept_ends(max_lines: usize) -> (usize, usize) {
    ((max_lines / 2).max(1), (max_lines / 4).max(1))
}

/// A position as rustc counts: line and column from 1, or 0 if unknown, and columns in characters.
/// `byte` indexes the file on disk, with its BOM and carriage returns.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Position {
    pub line: u32,
    pub column: u32,
    pub byte: u32,
}

/// Where a span starts. It is written `file:line:column`, as far as those are known.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceLocation {
    pub file: Text,
    pub line: u32,
    pub column: u32,
}

impl SourceLocation {
    /// Writes `line:column`, or the line alone.
    pub fn within_file(&self) -> String {
        if self.column == 0 {
            self.line.to_string()
        } else {
            format!("{}:{}", self.line, self.column)
        }
    }
}

impl fmt::Display for SourceLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.line == 0 {
            write!(f, "{}", self.file)
        } else {
            write!(f, "{}:{}", self.file, self.within_file())
        }
    }
}

/// A range of a file, with the text that its lines had when it was checked.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Span {
    /// Normalized, with `/`, and relative to the workspace root unless it is foreign.
    pub file: Text,
    pub start: Position,
    pub end: Position,
    /// The text of the first line.
    pub line: Option<Text>,
    /// The other lines, without the middle if there are over [`MAX_SPAN_LINES`] in all.
    pub later_lines: Option<Text>,
    /// Whether the byte offsets are known.
    pub exact: bool,
    /// Whether it is in the standard library or a dependency.
    pub foreign: bool,
}

impl Span {
    /// Makes an empty span of which only the file, line and column are known.
    pub fn point(file: impl Into<Text>, line: u32, column: u32) -> Span {
        let start = Position {
            line,
            column,
            byte: 0,
        };
        Span {
            file: file.into(),
            start,
            end: start,
            line: None,
            later_lines: None,
            exact: false,
            foreign: false,
        }
    }

    pub fn location(&self) -> SourceLocation {
        SourceLocation {
            file: self.file.clone(),
            line: self.start.line,
            column: self.start.column,
        }
    }

    /// Joins the lines after the first as a span from line `first` to line `last` stores them.
    pub fn join_later_lines<'a>(
        first: u32,
        last: u32,
        text_of: impl Fn(u32) -> Option<&'a str>,
    ) -> Option<String> {
        if last <= first {
            return None;
        }
        let lines: Option<Vec<_>> = later_line_numbers(first, last).map(text_of).collect();
        Some(lines?.join("\n"))
    }

    /// Lists each line whose text is known, with its number.
    pub fn lines(&self) -> Vec<(u32, &str)> {
        let first = self.line.as_deref().map(|text| (self.start.line, text));
        let later_texts = self.later_lines.iter().flat_map(|text| text.split('\n'));
        let later = later_line_numbers(self.start.line, self.end.line).zip(later_texts);
        first.into_iter().chain(later).collect()
    }

    /// Whether it is in the standard library, or in a crate that comes with it.
    pub fn is_in_std(&self) -> bool {
        let prefixes = ["/rustc/", "/rust/deps/", "<"];
        let is_built_in = prefixes.iter().any(|prefix| self.file.starts_with(prefix));
        self.foreign && (is_built_in || self.file.contains("/lib/rustlib/"))
    }

    pub fn bytes(&self) -> Range<usize> {
        self.start.byte as usize..self.end.byte as usize
    }

    /// Whether both spans start on the same line.
    pub fn starts_on_line_of(&self, other: &Span) -> bool {
        self.file == other.file && self.start.line == other.start.line
    }

    /// Whether all of `other` lies within it.
    pub fn encloses(&self, other: &Span) -> bool {
        self.exact && self.file == other.file && self.start <= other.start && other.end <= self.end
    }

    /// Splits the first line into the text before, inside and after the span.
    pub fn split_line(&self) -> Option<(&str, &str, &str)> {
        let line = self.line.as_deref()?;
        let offset = |column: u32| char_offset(line, column.saturating_sub(1) as usize);
        let start = offset(self.start.column);
        let end = if self.end.line > self.start.line {
            line.len()
        } else {
            offset(self.end.column).max(start)
        };
        Some((&line[..start], &line[start..end], &line[end..]))
    }

    /// Returns the text that the span covers on its first line, or nothing if that is unknown.
    pub fn covered_text(&self) -> &str {
        self.split_line().map_or("", |(_, marked, _)| marked)
    }

    /// Whether `text` still has this span's line at this span's bytes.
    pub fn matches_text(&self, text: &str) -> bool {
        if !self.exact || text.get(self.bytes()).is_none() {
            return false;
        }
        let Some((before, marked, after)) = self.split_line() else {
            return true;
        };
        let (head, tail) = text.split_at(self.start.byte as usize);
        let rest = tail.strip_prefix(marked);
        head.ends_with(before) && rest.is_some_and(|rest| rest.starts_with(after))
    }
}

/// Lists the lines after the first that a span from line `first` to line `last` stores.
fn later_line_numbers(first: u32, last: u32) -> impl Iterator<Item = u32> {
    let later = (first..=last).skip(1);
    let count = last.saturating_sub(first) as usize;
    let (head, tail) = kept_ends(MAX_SPAN_LINES);
    let left_out = if count < MAX_SPAN_LINES {
        0
    } else {
        count + 1 - head - tail
    };
    let end = later.clone().skip(head - 1 + left_out);
    later.take(head - 1).chain(end)
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.location().fmt(f)
    }
}

/// A file whose whole text is at hand, for making spans in it.
pub struct SourceFile {
    pub name: Text,
    /// The text as it is on disk, with any BOM.
    pub text: String,
    lines: LineStarts,
}

impl SourceFile {
    pub fn new(name: impl Into<Text>, text: String) -> SourceFile {
        SourceFile {
            name: name.into(),
            lines: LineStarts::new(&text),
            text,
        }
    }

    /// Finds the bytes of a line, counted from 1, without a BOM and without its ending.
    pub fn line_bytes(&self, line: u32) -> Option<Range<usize>> {
        let index = line.checked_sub(1)? as usize;
        let bytes = self.lines.bytes_of(index, &self.text)?;
        Some(bytes.start.max(bom_length(&self.text))..bytes.end)
    }

    pub fn line(&self, line: u32) -> Option<&str> {
        self.text.get(self.line_bytes(line)?)
    }

    /// Finds the line of a byte, counted from 1.
    pub fn line_at(&self, offset: usize) -> u32 {
        u32::try_from(self.lines.line_at(offset) + 1).unwrap_or(u32::MAX)
    }

    /// Makes the span of these bytes. Returns `None` if an end is no boundary of a character.
    pub fn span(&self, bytes: Range<usize>) -> Option<Span> {
        let start = self.position(bytes.start)?;
        let end = self.position(bytes.end)?;
        let later_lines = Span::join_later_lines(start.line, end.line, |line| self.line(line));
        Some(Span {
            file: self.name.clone(),
            start,
            end,
            line: self.line(start.line).map(Text::from),
            later_lines: later_lines.map(Text::from),
            exact: true,
            foreign: false,
        })
    }

    fn position(&self, byte: usize) -> Option<Position> {
        let line = self.line_at(byte);
        let line_start = self.line_bytes(line)?.start.min(byte);
        let column = u32::try_from(self.text.get(line_start..byte)?.chars().count() + 1).ok()?;
        let byte = u32::try_from(byte).ok()?;
        Some(Position { line, column, byte })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_span_keeps_both_ends_with_their_numbers() {
        let stored = |count: u32| {
            let lines: Vec<String> = (1..=count).map(|number| number.to_string()).collect();
            let file = SourceFile::new("a.rs", lines.join("\n"));
            let span = file.span(0..file.text.len()).unwrap();
            for (number, text) in span.lines() {
                assert_eq!(number.to_string(), text);
            }
            let numbers = span.lines().into_iter().map(|(number, _)| number);
            numbers.collect::<Vec<_>>()
        };
        for count in [1, 2, 9, 16] {
            assert_eq!(stored(count), (1..=count).collect::<Vec<_>>());
        }
        assert_eq!(stored(17), [1, 2, 3, 4, 5, 6, 7, 8, 14, 15, 16, 17]);
    }
}
