//! A diagnostic and its parts: all that a checker said about one location, with nothing left out.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::phrases;
use super::span::{SourceLocation, Span, Text};
use crate::text::{is_word_char, tokens};

// The codes of diagnostics that do not come from the compiler.
pub const TEST_CODE: &str = "test";
pub const FMT_CODE: &str = "fmt";
pub const MACHETE_CODE: &str = "machete";
/// Cargo-deny's own code follows it after `::`.
pub const DENY_CODE: &str = "deny";

/// The compiler's code for a call of what is no function. It marks the callee.
pub const NOT_CALLABLE_CODE: &str = "E0618";

/// The message that replaces cargo's when `--locked` stops it.
pub const STALE_LOCK: &str =
    "Cargo.lock is missing or out of date, and the check may not write the lock file";

/// One error or warning at one location. The derived order is source order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Diagnostic {
    pub span: Option<Span>,
    pub level: Level,
    pub code: Option<Text>,
    pub message: Text,
    /// What the compiler writes under the primary span.
    pub label: Option<Text>,
    pub label_relevance: Relevance,
    /// See [`Note::quote`].
    pub quote: Option<Text>,
    /// A failed test's name.
    pub test: Option<Text>,
    /// The root file of a failed test's binary. A doctest has none.
    pub suite: Option<Text>,
    pub input: Option<Arc<TestInput>>,
    pub notes: Vec<Note>,
    /// Sorted with the likeliest first.
    pub suggestions: Vec<Suggestion>,
    /// If the span is in a macro's body, the calls of that macro which fail.
    pub macro_calls: BTreeSet<Span>,
    pub reporter: Reporter,
    /// The compilations that reported it, sorted. Empty unless it is from a compiler under cargo.
    pub origins: Vec<Arc<Origin>>,
    /// The extra flags of each step that reported it. Empty if one of those steps had none.
    pub extra_flags: BTreeSet<Text>,
    pub agreement: FixAgreement,
    pub saved: Option<Arc<SavedDetails>>,
}

impl Diagnostic {
    pub fn new(reporter: Reporter, level: Level, message: impl Into<Text>) -> Diagnostic {
        Diagnostic {
            span: None,
            level,
            code: None,
            message: message.into(),
            label: None,
            label_relevance: Relevance::Useful,
            quote: None,
            test: None,
            suite: None,
            input: None,
            notes: Vec::new(),
            suggestions: Vec::new(),
            macro_calls: BTreeSet::new(),
            reporter,
            origins: Vec::new(),
            extra_flags: BTreeSet::new(),
            agreement: FixAgreement::Unknown,
            saved: None,
        }
    }

    /// Makes a diagnostic of rustfmt, cargo-deny or cargo-machete.
    pub fn from_tool(code: &str, level: Level, message: impl Into<Text>) -> Diagnostic {
        Diagnostic {
            code: Some(code.into()),
            ..Diagnostic::new(Reporter::Tool, level, message)
        }
    }

    /// Returns the code, or an empty string.
    pub fn code(&self) -> &str {
        self.code.as_deref().unwrap_or_default()
    }

    /// Hashes what tells it from the other diagnostics of its run.
    pub fn key(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        let span = self.span.as_ref();
        let location = span.map(|span| (&span.file, span.start, span.end));
        (location, &self.code, &self.message, &self.label, &self.test).hash(&mut hasher);
        hasher.finish()
    }

    pub fn is_stale_lock(&self) -> bool {
        self.reporter == Reporter::Cargo && *self.message == *STALE_LOCK
    }

    /// Whether it has a code by name, as the lints of rustc, clippy and other tools do.
    pub fn is_lint(&self) -> bool {
        !matches!(self.code(), "" | TEST_CODE) && !is_error_code(self.code())
    }

    /// Whether it is an error, and more than a denied lint.
    pub fn is_hard_error(&self) -> bool {
        self.level == Level::Error && !self.is_lint()
    }

    pub fn is_compile_error(&self) -> bool {
        self.is_hard_error() && self.reporter == Reporter::Compiler
    }

    pub fn useful_label(&self) -> Option<&Text> {
        match self.label_relevance {
            Relevance::Useful => self.label.as_ref(),
            _ => None,
        }
    }

    pub fn useful_notes(&self) -> impl Iterator<Item = &Note> {
        self.notes
            .iter()
            .filter(|note| note.relevance == Relevance::Useful)
    }

    /// Lists what the program behind it printed.
    pub fn outputs(&self) -> impl Iterator<Item = &Text> {
        let notes = self.useful_notes().filter(|note| note.kind.is_output());
        notes.map(|note| &note.text)
    }

    /// Returns where a test failed, if that is known to the line.
    pub fn failed_place(&self) -> Option<SourceLocation> {
        if self.code() != TEST_CODE {
            return None;
        }
        let span = self.span.as_ref().filter(|span| span.start.line > 0)?;
        Some(span.location())
    }

    /// Lists the suggestions that may be offered and applied.
    pub fn fixes(&self) -> impl Iterator<Item = &Suggestion> {
        let suggestions = self.suggestions.iter();
        suggestions.filter(|suggestion| suggestion.relevance == Relevance::Useful)
    }

    /// Joins the message and the label, if that says more.
    pub fn headline(&self) -> String {
        let label = self.useful_label().map_or("", |label| label);
        format!("{} {label}", self.message)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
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

/// The program that a diagnostic comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Reporter {
    Compiler,
    Cargo,
    Analyzer,
    /// Rustfmt, cargo-deny or cargo-machete.
    Tool,
}

/// The lines of a test that lead to its failure, in source order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TestInput {
    pub file: Text,
    pub lines: Vec<InputLine>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct InputLine {
    pub number: u32,
    pub text: Text,
    /// Whether it has part of a string of several lines, so that its white space counts.
    pub is_verbatim: bool,
    /// Whether lines of its statement are left out before it.
    pub follows_cut: bool,
}

/// A compilation in which a diagnostic arose.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Origin {
    /// An index into `Findings::steps`, which has the checker and its flags.
    pub step: usize,
    /// Cargo's id of the package.
    pub package: String,
    /// The target's root file, which tells a library from a binary of the same name.
    pub target: std::path::PathBuf,
}

/// What a part of a message adds to the rest of it. Each view decides what to show by this.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Relevance {
    Useful,
    /// It says again what another part says, or is a detail that a repair seldom needs.
    Minor,
    /// It sends an obedient reader the wrong way.
    Misleading,
    /// The same words come with every such message.
    Boilerplate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum NoteKind {
    /// A secondary span's label.
    Label,
    /// A primary span other than the first.
    AlsoPrimary,
    Note,
    Help,
    /// Why a lint is an error, which a report says only once.
    LintLevel,
    /// What a program printed.
    Output,
    /// What a test printed past libtest's capture, as its child processes do.
    UncapturedOutput,
}

impl NoteKind {
    pub fn is_output(self) -> bool {
        matches!(self, NoteKind::Output | NoteKind::UncapturedOutput)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Note {
    pub kind: NoteKind,
    pub text: Text,
    pub span: Option<Span>,
    /// The whole signature or `impl` header at the span, on one line. It replaces the span's line.
    pub quote: Option<Text>,
    pub relevance: Relevance,
}

impl Note {
    pub fn new(kind: NoteKind, text: impl Into<Text>, span: Option<Span>) -> Note {
        Note {
            kind,
            text: text.into(),
            span,
            quote: None,
            relevance: Relevance::Useful,
        }
    }

    /// Makes a note without a span.
    pub fn plain(kind: NoteKind, text: impl Into<Text>) -> Note {
        Note::new(kind, text, None)
    }

    /// Returns the span, unless it is in the standard library or a downloaded crate.
    pub fn own_span(&self) -> Option<&Span> {
        self.span.as_ref().filter(|span| !span.foreign)
    }
}

/// How far a suggestion can be trusted, ordered from the safest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Safety {
    MachineApplicable,
    NeedsReview,
    HasPlaceholders,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Edit {
    pub span: Span,
    /// The text that is replaced. Both texts have bare line feeds, whatever the file uses.
    pub old: Text,
    pub new: Text,
}

/// Edits that only make sense together, in source order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Suggestion {
    pub help: Text,
    pub safety: Safety,
    pub edits: Vec<Edit>,
    pub relevance: Relevance,
}

impl Suggestion {
    /// Returns the help, without a tail that describes what the edits show.
    pub fn title(&self) -> &str {
        phrases::shorter_help(&self.help)
    }

    /// Counts how many more times the code has this token after the edits.
    pub fn net_added(&self, word: &str) -> isize {
        let count = |text: &str| tokens(text).filter(|token| *token == word).count();
        let growth = |edit: &Edit| count(&edit.new).cast_signed() - count(&edit.old).cast_signed();
        self.edits.iter().map(growth).sum()
    }
}

/// Whether the builds of one target, with and without its unit tests, all suggest a diagnostic's
/// first fix. Of several steps' answers, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum FixAgreement {
    Unknown,
    /// They all do, and one of them has the tests.
    WithTests,
    /// A build that succeeded does not, so the fix may break that one.
    Split,
}

/// What a saved report says of a diagnostic, and cannot be found out again without the sources.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SavedDetails {
    pub id: String,
    /// The item that encloses it.
    pub item: Option<String>,
    /// Whether the baseline had it too.
    pub is_known: bool,
    /// Each suggestion's id.
    pub fix_ids: Vec<String>,
}

/// Whether a code has the form `E0308`.
pub fn is_error_code(code: &str) -> bool {
    code.strip_prefix('E')
        .is_some_and(|digits| digits.len() == 4 && digits.bytes().all(|b| b.is_ascii_digit()))
}

/// Spells a code such as `308`, `e0308` or `dead-code` as the compiler does.
pub fn canonical_code(code: &str) -> String {
    let code = code.trim();
    let digits = code.strip_prefix(['E', 'e']).unwrap_or(code);
    if (1..=4).contains(&digits.len()) && digits.bytes().all(|b| b.is_ascii_digit()) {
        return format!("E{digits:0>4}");
    }
    code.to_ascii_lowercase().replace('-', "_")
}

/// Returns the address of a code's documentation.
pub fn documentation_url(code: &str) -> Option<String> {
    const UNDOCUMENTED: &[&str] = &["", TEST_CODE, FMT_CODE, MACHETE_CODE, DENY_CODE, "other"];
    if UNDOCUMENTED.contains(&code) || !code.chars().all(|c| is_word_char(c) || c == ':') {
        return None;
    }
    Some(match code.split_once("::") {
        Some(("clippy", lint)) => {
            format!("https://rust-lang.github.io/rust-clippy/master/index.html#{lint}")
        }
        Some(("rustdoc", lint)) => format!("https://doc.rust-lang.org/rustdoc/lints.html#{lint}"),
        Some(_) => return None,
        None if is_error_code(code) => format!("https://doc.rust-lang.org/error_codes/{code}.html"),
        // Which listing has a lint depends on its default level, which a diagnostic does not tell.
        None => format!("https://doc.rust-lang.org/rustc/?search={code}"),
    })
}
