//! Between byte offsets and the protocol's lines and characters.

use std::ops::Range;
use std::sync::Arc;

use lsp_types::Position;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Encoding {
    Utf8,
    #[default]
    Utf16,
    Utf32,
}

impl Encoding {
    pub fn named(name: &str) -> Option<Encoding> {
        [Encoding::Utf8, Encoding::Utf16, Encoding::Utf32].into_iter().find(|encoding| encoding.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Encoding::Utf8 => "utf-8",
            Encoding::Utf16 => "utf-16",
            Encoding::Utf32 => "utf-32",
        }
    }

    fn width(self, c: char) -> usize {
        match self {
            Encoding::Utf8 => c.len_utf8(),
            Encoding::Utf16 => c.len_utf16(),
            Encoding::Utf32 => 1,
        }
    }
}

pub struct LineIndex {
    text: Arc<str>,
    starts: Vec<usize>,
    encoding: Encoding,
}

impl LineIndex {
    /// As editors count: a lone carriage return ends a line too.
    pub fn new(text: Arc<str>, encoding: Encoding) -> LineIndex {
        let bytes = text.as_bytes();
        let ends = memchr::memchr2_iter(b'\n', b'\r', bytes).filter(|end| !bytes[*end..].starts_with(b"\r\n"));
        LineIndex::with_ends(text.clone(), ends, encoding)
    }

    /// As rust-analyzer counts: only a line feed does.
    pub fn of_analyzer(text: Arc<str>, encoding: Encoding) -> LineIndex {
        LineIndex::with_ends(text.clone(), memchr::memchr_iter(b'\n', text.as_bytes()), encoding)
    }

    fn with_ends(text: Arc<str>, ends: impl Iterator<Item = usize>, encoding: Encoding) -> LineIndex {
        LineIndex { text, starts: std::iter::once(0).chain(ends.map(|end| end + 1)).collect(), encoding }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    fn line(&self, index: usize) -> &str {
        let line = &self.text[self.starts[index]..self.starts.get(index + 1).copied().unwrap_or(self.text.len())];
        let line = line.strip_suffix('\n').unwrap_or(line);
        line.strip_suffix('\r').unwrap_or(line)
    }

    /// An offset inside a character or a line ending counts as its start.
    pub fn position(&self, offset: usize) -> Position {
        let index = self.starts.partition_point(|start| *start <= offset) - 1;
        let line = self.line(index);
        let before = &line[..line.floor_char_boundary(offset - self.starts[index])];
        let character =
            if before.is_ascii() { before.len() } else { before.chars().map(|c| self.encoding.width(c)).sum() };
        Position::new(index as u32, character as u32)
    }

    /// A position past the end of its line, or of the text, counts as that end.
    pub fn offset(&self, position: Position) -> usize {
        let index = position.line as usize;
        let Some(start) = self.starts.get(index) else { return self.text.len() };
        let (line, mut left) = (self.line(index), position.character as usize);
        let is_past = |c: char| left.checked_sub(self.encoding.width(c)).map(|rest| left = rest).is_none();
        start + line.find(is_past).unwrap_or(line.len())
    }

    pub fn range(&self, bytes: &Range<usize>) -> lsp_types::Range {
        lsp_types::Range::new(self.position(bytes.start), self.position(bytes.end))
    }

    pub fn bytes(&self, range: lsp_types::Range) -> Range<usize> {
        let start = self.offset(range.start);
        start..self.offset(range.end).max(start)
    }
}
