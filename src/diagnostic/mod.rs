//! The model that every source produces and every output reads. No I/O.

mod fold;
mod merge;
mod noise;
pub mod words;

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

pub use fold::{Problem, fold};
pub use merge::Merged;
pub use noise::prune;

/// Shared, because a flood repeats the same few strings thousands of times.
pub type Text = Arc<str>;

/// The code of a failed test's record.
pub const TEST_CODE: &str = "test";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    Error,
    Warning,
}

impl Level {
    pub fn name(self) -> &'static str {
        match self {
            Level::Error => "error",
            Level::Warning => "warning",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tool {
    Compiler,
    Cargo,
    Analyzer,
}

/// As rustc counts: line and column from 1, the column in characters, 0 where unknown.
/// `byte` indexes the file on disk, with its BOM and carriage returns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub line: u32,
    pub column: u32,
    pub byte: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    /// Normalized, with `/`, and relative to the workspace root unless it is foreign.
    pub file: Text,
    pub start: Position,
    pub end: Position,
    /// The text of the first line when the span was made.
    pub line: Option<Text>,
    /// Whether the byte offsets are known.
    pub exact: bool,
    /// In the standard library or a downloaded crate.
    pub foreign: bool,
}

impl Span {
    /// A place of which no more than file, line and column is known.
    pub fn point(file: impl Into<Text>, line: u32, column: u32) -> Span {
        let start = Position { line, column, byte: 0 };
        Span { file: file.into(), start, end: start, line: None, exact: false, foreign: false }
    }

    /// The span over `bytes` of a file whose whole text is at hand.
    pub fn of_bytes(file: Text, text: &str, bytes: Range<usize>) -> Option<Span> {
        let locate = |byte: usize| {
            let before = text.get(..byte)?;
            let line_start = before.rfind('\n').map_or(words::bom_length(before), |newline| newline + 1);
            let position = Position {
                line: u32::try_from(memchr::memchr_iter(b'\n', before.as_bytes()).count() + 1).ok()?,
                column: u32::try_from(before[line_start..].chars().count() + 1).ok()?,
                byte: u32::try_from(byte).ok()?,
            };
            Some((position, line_start))
        };
        let ((start, line_start), (end, _)) = (locate(bytes.start)?, locate(bytes.end)?);
        let line = text[line_start..].lines().next().map(Text::from);
        Some(Span { file, start, end, line, exact: true, foreign: false })
    }

    pub fn bytes(&self) -> Range<usize> {
        self.start.byte as usize..self.end.byte as usize
    }

    pub fn on_line_of(&self, other: &Span) -> bool {
        self.file == other.file && self.start.line == other.start.line
    }

    /// The first line as the text before, inside and after the span.
    pub fn split_line(&self) -> Option<(&str, &str, &str)> {
        let line = self.line.as_deref()?;
        let offset = |column: u32| words::char_offset(line, column.saturating_sub(1) as usize);
        let start = offset(self.start.column);
        let end = if self.end.line > self.start.line { line.len() } else { offset(self.end.column).max(start) };
        Some((&line[..start], &line[start..end], &line[end..]))
    }

    pub fn marked(&self) -> &str {
        self.split_line().map_or("", |(_, marked, _)| marked)
    }

    /// Whether `text` still has this span's line at this span's bytes.
    pub fn holds_in(&self, text: &str) -> bool {
        if !self.exact || text.get(self.bytes()).is_none() {
            return false;
        }
        let Some((before, marked, after)) = self.split_line() else { return true };
        let (head, tail) = text.split_at(self.start.byte as usize);
        head.ends_with(before) && tail.strip_prefix(marked).is_some_and(|rest| rest.starts_with(after))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.start.line, self.start.column) {
            (0, _) => write!(f, "{}", self.file),
            (line, 0) => write!(f, "{}:{line}", self.file),
            (line, column) => write!(f, "{}:{line}:{column}", self.file),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum NoteKind {
    /// A secondary span's label.
    Label,
    /// A further primary span.
    AlsoPrimary,
    Note,
    Help,
    /// Why a lint is an error. Worth saying once a report.
    LintLevel,
    /// The tail of what a program printed.
    Output,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Note {
    pub kind: NoteKind,
    pub text: Text,
    pub span: Option<Span>,
}

impl Note {
    pub fn plain(kind: NoteKind, text: impl Into<Text>) -> Note {
        Note { kind, text: text.into(), span: None }
    }
}

/// Ordered from the safest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Safety {
    MachineApplicable,
    NeedsReview,
    HasPlaceholders,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Edit {
    pub span: Span,
    /// With bare line feeds, whatever the file uses.
    pub old: Text,
    pub new: Text,
}

/// Edits that only make sense together, in source order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Suggestion {
    pub help: Text,
    pub safety: Safety,
    pub edits: Vec<Edit>,
}

/// One problem at one place.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    pub span: Option<Span>,
    pub level: Level,
    pub code: Option<Text>,
    pub message: Text,
    pub label: Option<Text>,
    /// A failed test's name.
    pub test: Option<Text>,
    pub notes: Vec<Note>,
    pub suggestions: Vec<Suggestion>,
    /// For a place in a macro's body, the calls that fail.
    pub calls: BTreeSet<Span>,
    pub tool: Tool,
}

impl Diagnostic {
    pub fn new(tool: Tool, level: Level, message: impl Into<Text>) -> Diagnostic {
        Diagnostic {
            span: None,
            level,
            code: None,
            message: message.into(),
            label: None,
            test: None,
            notes: Vec::new(),
            suggestions: Vec::new(),
            calls: BTreeSet::new(),
            tool,
        }
    }

    pub fn code(&self) -> &str {
        self.code.as_deref().unwrap_or_default()
    }

    pub fn is_lint(&self) -> bool {
        !matches!(self.code(), "" | TEST_CODE) && !words::is_error_code(self.code())
    }

    /// An error that is more than a denied lint.
    pub fn is_hard_error(&self) -> bool {
        self.level == Level::Error && !self.is_lint()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TestTotals {
    pub passed: usize,
    pub failed: usize,
    pub ignored: usize,
}
