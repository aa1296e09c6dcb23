//! Turns one of rustc's JSON messages into a diagnostic, with the file names that reports use.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::corrections::correct_pattern_fixes;
use super::wire;
use crate::checkers::cargo::panic;
use crate::diagnostic::{
    Diagnostic, Edit, Level, Note, NoteKind, Position, Relevance, Reporter, Safety, Span,
    Suggestion, Text, phrases, rate_relevance,
};
use crate::text::{char_offset, is_word_char, last_segment, quoted};
use crate::workspace::{WorkspaceState, find_remapped_source, paths};

/// Each level of a macro backtrace is parsed with all that it contains, so their sum is capped.
const MAX_EXPANSION_BYTES: usize = 64 << 20;
/// The errors about a name that cannot be found or is private.
const NAME_ERRORS: &[&str] = &[
    "E0405", "E0412", "E0423", "E0425", "E0433", "E0599", "E0603",
];

/// How lld, mold, GNU ld, Apple's ld and MSVC's link introduce a name, and what we call the fault.
const LINKER_COMPLAINTS: &[(&str, &str)] = &[
    ("undefined symbol: ", "undefined symbol"),
    ("undefined reference to ", "undefined symbol"),
    ("unresolved external symbol ", "undefined symbol"),
    ("unable to find library -l", "missing library"),
    ("cannot find -l", "missing library"),
    ("library not found for -l", "missing library"),
    ("library not found: ", "missing library"),
    ("ld: library '", "missing library"),
    ("cannot open input file ", "missing library"),
    ("duplicate symbol: ", "duplicate symbol"),
    ("multiple definition of ", "duplicate symbol"),
];

/// A line's number and its text, as the compiler quotes it.
type QuotedLine<'a> = (u32, &'a str);

pub struct Converter {
    state: WorkspaceState,
    /// Saved output may come from another machine, with its own directories and separators.
    is_saved: bool,
    /// The manifest of the package being compiled.
    manifest: PathBuf,
    /// The directory of the package that the current message is about, if that is no member. Its
    /// own files are not foreign to that message.
    outside_package: Option<Text>,
    /// The resolved files, by the package's manifest and the compiler's name for them.
    files: HashMap<PathBuf, HashMap<String, ResolvedFile>>,
    /// Each distinct text is allocated once.
    texts: HashSet<Text>,
}

#[derive(Clone)]
struct ResolvedFile {
    name: Text,
    is_foreign: bool,
    /// The directory of its package, if that is on this machine and is no member.
    outside_package: Option<Text>,
}

impl Converter {
    pub fn new(state: WorkspaceState, is_saved: bool) -> Converter {
        Converter {
            state,
            is_saved,
            manifest: PathBuf::new(),
            outside_package: None,
            files: HashMap::new(),
            texts: HashSet::new(),
        }
    }

    /// Says which package the next messages are from.
    pub fn enter_package(&mut self, manifest: &Path) {
        manifest.clone_into(&mut self.manifest);
    }

    /// Converts a message, unless it is only a note or a summary.
    pub fn diagnostic(&mut self, message: &wire::Message) -> Option<Diagnostic> {
        let level = parse_level(&message.level)?;
        if message.spans.is_empty() && phrases::is_summary(&message.message) {
            return None;
        }
        let text = self.intern(&message.message);
        let mut diagnostic = Diagnostic::new(Reporter::Compiler, level, text);
        if message.spans.is_empty() && phrases::is_linker_failure(&message.message) {
            self.explain_linker_failure(message, &mut diagnostic);
            return Some(diagnostic);
        }
        diagnostic.code = message.code.as_ref().map(|code| self.intern(&code.code));

        let primary = message.spans.iter().position(|span| span.is_primary);
        if let Some(span) = primary.map(|index| &message.spans[index]) {
            // The outermost macro call is in a file of the crate being compiled.
            let call = expansions(span).last();
            let outermost = call.as_ref().map_or(span, |call| &call.span);
            let file = self.file(&outermost.file_name, quoted_line(outermost));
            self.outside_package = file.outside_package;
        }
        for (index, span) in message.spans.iter().enumerate() {
            let label = span.label.as_deref().unwrap_or_default();
            if Some(index) == primary {
                let (location, call) = self.location_and_call(span);
                diagnostic.span = Some(location);
                diagnostic.macro_calls.extend(call);
                if !label.is_empty() {
                    diagnostic.label = Some(self.intern(label));
                }
            } else {
                let mut note = self.note(NoteKind::Label, label, span);
                if span.is_primary {
                    note.kind = NoteKind::AlsoPrimary;
                }
                diagnostic.notes.push(note);
            }
        }
        for child in &message.children {
            self.add_child(child, &mut diagnostic);
        }
        repair_edits_in_literal(&mut diagnostic);
        correct_pattern_fixes(&mut diagnostic);
        rate_relevance(&mut diagnostic);
        Some(diagnostic)
    }

    /// Adds a child message as suggestions if it has any, and else as notes.
    fn add_child(&mut self, child: &wire::Message, diagnostic: &mut Diagnostic) {
        let suggestions = self.suggestions(child);
        if !suggestions.is_empty() {
            diagnostic.suggestions.reserve_exact(suggestions.len());
            diagnostic.suggestions.extend(suggestions);
            return;
        }
        let notes = &mut diagnostic.notes;
        let kind = match &*child.level {
            "help" => NoteKind::Help,
            _ => NoteKind::Note,
        };
        let Some(primary) = child.spans.iter().position(|span| span.is_primary) else {
            notes.push(Note::plain(kind, self.intern(child.message.trim_end())));
            return;
        };
        let text = match child.spans[primary].label.as_deref() {
            Some(label) if !label.is_empty() && !phrases::is_bound_label(label) => {
                &format!("{}: {label}", child.message)
            }
            _ => &*child.message,
        };
        notes.push(self.note(kind, text, &child.spans[primary]));
        for (index, span) in child.spans.iter().enumerate() {
            if index != primary {
                let label = span.label.as_deref().unwrap_or_default();
                notes.push(self.note(NoteKind::Label, label, span));
            }
        }
    }

    /// Makes a note at a span, or at the user's macro call if the span is in foreign code.
    pub fn note(&mut self, kind: NoteKind, text: &str, span: &wire::Span) -> Note {
        let mut location = self.span(span);
        if location.foreign {
            location = self.location_and_call(span).0;
        }
        Note::new(kind, self.intern(text), Some(location))
    }

    /// Returns the innermost location in the user's code and, if that is in a macro's body, the
    /// outermost call of the macro.
    fn location_and_call(&mut self, span: &wire::Span) -> (Span, Option<Span>) {
        let mut inner = self.span(span);
        let mut call = None;
        for expansion in expansions(span) {
            let site = self.span(&expansion.span);
            let is_argument =
                site.file == inner.file && site.start <= inner.start && inner.end <= site.end;
            if !site.foreign && inner.foreign {
                inner = site;
            } else if !site.foreign && expansion.macro_decl_name.ends_with('!') && !is_argument {
                call = Some(site);
            }
        }
        (inner, call)
    }

    /// Converts the replacements in a child message, unless one of them is in foreign code.
    fn suggestions(&mut self, child: &wire::Message) -> Vec<Suggestion> {
        let mut safety = Safety::MachineApplicable;
        let mut edits = Vec::new();
        for span in &child.spans {
            let Some(new) = &span.suggested_replacement else {
                continue;
            };
            safety = safety.max(match span.suggestion_applicability.as_deref() {
                Some("MachineApplicable") => Safety::MachineApplicable,
                Some("HasPlaceholders") => Safety::HasPlaceholders,
                _ => Safety::NeedsReview,
            });
            edits.push(Edit {
                span: self.span(span),
                old: self.intern(&covered_text(span)),
                new: self.intern(new),
            });
        }
        if edits.iter().any(|edit| edit.span.foreign) {
            return Vec::new();
        }
        let alternatives = split_alternatives(edits);
        if alternatives.len() > 1 {
            safety = safety.max(Safety::NeedsReview);
        }
        let help = self.intern(&child.message);
        let suggestion = |edits| Suggestion {
            help: help.clone(),
            safety,
            edits,
            relevance: Relevance::Useful,
        };
        alternatives.into_iter().map(suggestion).collect()
    }

    fn span(&mut self, span: &wire::Span) -> Span {
        let file = self.file(&span.file_name, quoted_line(span));
        let is_in_empty_file = span.line_start == 0;
        let column = if is_in_empty_file {
            0
        } else {
            span.column_start
        };
        let text_of = |line: u32| Some(&*span.text.get((line - span.line_start) as usize)?.text);
        let later_lines = Span::join_later_lines(span.line_start, span.line_end, text_of);
        Span {
            file: file.name,
            start: Position {
                line: span.line_start,
                column,
                byte: span.byte_start,
            },
            end: Position {
                line: span.line_end,
                column: span.column_end,
                byte: span.byte_end.max(span.byte_start),
            },
            line: span.text.first().map(|line| self.intern(&line.text)),
            later_lines: later_lines.map(|lines| self.intern(&lines)),
            exact: true,
            foreign: file.is_foreign,
        }
    }

    fn intern(&mut self, text: &str) -> Text {
        if let Some(known) = self.texts.get(text) {
            return known.clone();
        }
        let text = Text::from(text);
        self.texts.insert(text.clone());
        text
    }

    /// Sums up a linker's failure by the names at fault, and drops its page-long command line.
    fn explain_linker_failure(&mut self, message: &wire::Message, diagnostic: &mut Diagnostic) {
        let mut output = Vec::new();
        for text in message.children.iter().map(|child| &child.message) {
            if !text.contains("\" \"") && !text.starts_with("some arguments are omitted") {
                output.extend(text.lines());
            }
        }
        let faults: BTreeSet<String> = output.iter().copied().filter_map(linker_fault).collect();
        if faults.is_empty() {
            let note = panic::output_note(&output.join("\n"));
            diagnostic.notes.extend(note);
            return;
        }
        let faults = Vec::from_iter(faults).join(", ");
        diagnostic.message = format!("linking failed: {faults}").into();
        for (name, line) in output.into_iter().filter_map(linker_reference) {
            let file = self.file(name, None);
            if !file.is_foreign {
                diagnostic.span = Some(Span::point(file.name, line, 0));
                break;
            }
        }
    }

    /// Looks up the file that the compiler means by a name.
    fn file(&mut self, name: &str, line: Option<QuotedLine>) -> ResolvedFile {
        let known = self.files.get(&self.manifest).and_then(|it| it.get(name));
        let mut file = if let Some(file) = known {
            file.clone()
        } else {
            let file = self.resolve(name, line);
            let files = self.files.entry(self.manifest.clone()).or_default();
            files.insert(name.to_owned(), file.clone());
            file
        };
        file.is_foreign |=
            file.outside_package.is_some() && file.outside_package != self.outside_package;
        file
    }

    fn resolve(&self, name: &str, line: Option<QuotedLine>) -> ResolvedFile {
        let workspace = &self.state.workspace;
        let snapshot = &self.state.snapshot;
        let root = &workspace.root;
        let mut name = name.to_owned();
        if self.is_saved {
            name = name.replace('\\', "/");
        }
        let given = Path::new(&name);
        let mut path = workspace.absolute(&name);
        let has_drive_letter = self.is_saved && name.get(1..3) == Some(":/");
        let full_path = if has_drive_letter { given } else { &path };
        let is_foreign = name.starts_with('<') || paths::is_foreign(full_path, root);
        if is_foreign || (self.is_saved && given.is_absolute() && !path.starts_with(root)) {
            return ResolvedFile {
                name: paths::slashed(&paths::normalize(given)).into(),
                is_foreign,
                outside_package: None,
            };
        }
        if self.is_saved {
            path = self.find_in_nested_workspace(&name).unwrap_or(path);
        } else if !path.exists() && !snapshot.contains(&path) {
            let package_dir = self.manifest.parent().unwrap_or(root);
            path = find_remapped_source(given, package_dir, line, snapshot).unwrap_or(path);
        } else {
            path = paths::in_stored_case(path);
        }
        let outside_package = workspace
            .non_member_out_dir(&path)
            .or_else(|| workspace.non_member_dir(&path));
        ResolvedFile {
            name: workspace.relative(&path).into(),
            is_foreign: false,
            outside_package: outside_package.map(|dir| paths::slashed(dir).into()),
        }
    }

    /// Finds a file of saved output. Its name is relative to the root of its own workspace, which
    /// may be any directory between our root and the package's manifest.
    fn find_in_nested_workspace(&self, name: &str) -> Option<PathBuf> {
        let root = &self.state.workspace.root;
        let saved = self.manifest.to_string_lossy().replace('\\', "/");
        let tails = saved
            .match_indices('/')
            .map(|(slash, _)| &saved[slash + 1..]);
        let manifest = tails.map(|tail| root.join(tail)).find(|it| it.is_file())?;
        let dirs = manifest.ancestors().skip(1);
        dirs.take_while(|dir| dir.starts_with(root))
            .map(|dir| paths::normalize(&dir.join(name)))
            .find(|file| file.is_file())
    }
}

/// Parses a message's level. Returns `None` for those that make no diagnostic of their own.
pub fn parse_level(name: &str) -> Option<Level> {
    let is_error = ["error", "fatal", "bug"].iter().any(|it| name.contains(it));
    match name {
        "failure-note" | "note" | "help" => None,
        _ if is_error => Some(Level::Error),
        _ => Some(Level::Warning),
    }
}

/// Repairs the edits of a path that a macro made of a string, as in `#[serde(default = "a::b")]`.
/// Each segment then has the span of the whole literal, so the compiler's edit of one would replace
/// the quotes and the other segments too.
fn repair_edits_in_literal(diagnostic: &mut Diagnostic) {
    if !NAME_ERRORS.contains(&diagnostic.code()) {
        return;
    }
    let (Some(literal), Some(name)) = (&diagnostic.span, quoted(&diagnostic.message).next()) else {
        return;
    };
    let after_quote = literal.covered_text().strip_prefix('"');
    let Some(path) = after_quote.and_then(|rest| rest.strip_suffix('"')) else {
        return;
    };
    let segments: Vec<&str> = path.split("::").collect();
    let name = last_segment(name);
    let Some(missing) = segments.iter().rposition(|segment| *segment == name) else {
        return;
    };
    for suggestion in &mut diagnostic.suggestions {
        for edit in &mut suggestion.edits {
            let span = &edit.span;
            if span.file != literal.file || span.start > literal.end || span.end < literal.start {
                continue;
            }
            let is_path =
                !edit.new.is_empty() && edit.new.chars().all(|c| is_word_char(c) || c == ':');
            if span.bytes() != literal.bytes() || !is_path {
                suggestion.relevance = Relevance::Misleading;
                continue;
            }
            let first = if edit.new.contains("::") { 0 } else { missing };
            let mut replaced = segments.clone();
            replaced.splice(first..=missing, [&*edit.new]);
            edit.new = format!("\"{}\"", replaced.join("::")).into();
        }
    }
}

/// Lists the macro calls that lead to a span, from the innermost.
fn expansions<'a>(span: &wire::Span<'a>) -> impl Iterator<Item = wire::Expansion<'a>> {
    let mut next = span.expansion;
    let mut parsed = 0;
    std::iter::from_fn(move || {
        if parsed >= MAX_EXPANSION_BYTES {
            return None;
        }
        let raw = next?;
        parsed += raw.get().len();
        let expansion: wire::Expansion = serde_json::from_str(raw.get()).ok()?;
        next = expansion.span.expansion;
        Some(expansion)
    })
}

fn quoted_line<'a>(span: &'a wire::Span) -> Option<QuotedLine<'a>> {
    span.text.first().map(|line| (span.line_start, &*line.text))
}

/// Returns the source text of a span, from the lines that the compiler quotes.
fn covered_text(span: &wire::Span) -> String {
    let line_count = span.line_end.saturating_sub(span.line_start) as usize + 1;
    let mut covered = String::new();
    for (index, wire::SourceLine { text }) in span.text.iter().take(line_count).enumerate() {
        let offset = |column: u32| char_offset(text, column.saturating_sub(1) as usize);
        let is_last = index + 1 == line_count;
        let mut bytes = 0..text.len();
        if index == 0 {
            bytes.start = offset(span.column_start);
        }
        if is_last {
            bytes.end = offset(span.column_end);
        }
        covered.push_str(text.get(bytes).unwrap_or_default());
        // The end of a file is on its last line, one column past the line feed.
        let is_past_line_feed = || span.column_end as usize > text.chars().count() + 1;
        if !is_last || (is_past_line_feed() && span.byte_end > span.byte_start) {
            covered.push('\n');
        }
    }
    covered
}

/// Splits edits into alternative fixes. Rustc lists alternatives and the parts of one fix in the
/// same shape (<https://github.com/rust-lang/rust/issues/53934>), so an alternative shows only by
/// starting over at the first edit's location.
fn split_alternatives(edits: Vec<Edit>) -> Vec<Vec<Edit>> {
    let collide = |a: &Span, b: &Span| {
        a.file == b.file
            && (a.bytes() == b.bytes() || (a.start.byte < b.end.byte && b.start.byte < a.end.byte))
    };
    let mut groups: Vec<Vec<Edit>> = Vec::new();
    for edit in edits {
        match groups.last_mut() {
            Some(group) if !collide(&group[0].span, &edit.span) => group.push(edit),
            _ => groups.push(vec![edit]),
        }
    }
    for group in &mut groups {
        group.sort_by_key(|Edit { span, .. }| (span.file.clone(), span.start, span.end));
        group.shrink_to_fit();
    }
    groups.dedup();
    groups
}

/// Describes the symbol or the library that a line of a linker's output complains of.
fn linker_fault(line: &str) -> Option<String> {
    if let Some(symbol) = line.trim().strip_suffix(", referenced from:") {
        return Some(format!("undefined symbol `{}`", symbol.trim_matches('"')));
    }
    LINKER_COMPLAINTS.iter().find_map(|(phrase, fault)| {
        let rest = line.split_once(phrase)?.1.trim_start_matches(['`', '\'']);
        let name = rest.split(['\'', ' ']).next()?;
        Some(format!("{fault} `{}`", name.trim_end_matches(':')))
    })
}

/// Reads the file and the line from lld's `>>> referenced by main.rs:3 (src/main.rs:3)`, or from
/// GNU ld's `/p/src/main.rs:3: undefined reference …`.
fn linker_reference(line: &str) -> Option<(&str, u32)> {
    let location = if let Some(rest) = line.strip_prefix(">>> referenced by ") {
        rest.rsplit_once('(')?.1.strip_suffix(')')?
    } else {
        let (before, _) = line.split_once(" undefined reference")?;
        before.rsplit(": ").next()?
    };
    let (stem, rest) = location.split_once(".rs:")?;
    let number = rest.split(':').next()?.parse().ok()?;
    Some((&location[..stem.len() + ".rs".len()], number))
}
