//! Converts a check's outcome to LSP diagnostics, each tied to the text that was checked.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use lsp_types::{CodeDescription, DiagnosticSeverity, DiagnosticTag, NumberOrString, Url};

use super::documents::real_path;
use crate::analyzer::code_of;
use crate::diagnostic::{
    Diagnostic, Edit, Level, Problem, Reporter, Safety, SourceFile, Span, Suggestion, Text,
    documentation_url, is_error_code, phrases,
};
use crate::runs::Outcome;
use crate::syntax::unpaired_quote;
use crate::text::{bom_length, clip, is_word_char, quoted, without_bom};
use crate::workspace::manifest::Manifest;
use crate::workspace::{LOCK_FILE, MANIFEST, read_text};

/// Only [`for_own_error`] has this source. The VS Code extension relies on that.
pub const OWN_SOURCE: &str = "cargo-diag";
const MAX_MESSAGE_CHARS: usize = 4_000;
const MAX_TITLE_CODE_CHARS: usize = 60;
const MAX_RELATED: usize = 20;
const UNTERMINATED_STRING_CODES: &[&str] = &["E0765", "E0766"];
/// The lints whose code an editor should dim.
const UNNECESSARY_LINTS: &[&str] = &[
    "dead_code",
    "unreachable_code",
    "unreachable_patterns",
    "unused_attributes",
    "unused_braces",
    "unused_extern_crates",
    "unused_imports",
    "unused_labels",
    "unused_macro_rules",
    "unused_macros",
    "unused_mut",
    "unused_parens",
    "unused_unsafe",
    "unused_variables",
];

/// A range of one version of a file. The text has no byte order mark, as in an editor's buffer.
#[derive(Clone)]
pub struct Anchor {
    pub path: Arc<Path>,
    pub text: Arc<str>,
    pub bytes: Range<usize>,
}

impl Anchor {
    /// The start of a file that cannot be read.
    fn without_text(path: &Path) -> Anchor {
        Anchor {
            path: path.into(),
            text: "".into(),
            bytes: 0..0,
        }
    }
}

/// An LSP diagnostic whose locations are anchors, which `tracking` turns into present positions.
pub struct AnchoredDiagnostic {
    pub anchor: Anchor,
    pub level: Level,
    /// The whole diagnostic but for its range and related information.
    pub lsp: lsp_types::Diagnostic,
    /// The related locations, each with its message.
    pub related: Vec<(Anchor, String)>,
    pub fixes: Vec<QuickFix>,
    /// Whether it is about a missing bracket or quote.
    pub is_unbalanced: bool,
}

pub struct QuickFix {
    pub title: String,
    /// Whether it is safe to apply unseen.
    pub is_preferred: bool,
    /// The ranges to replace, each with its new text.
    pub edits: Vec<(Anchor, Text)>,
    /// The item whose rename it carries through, if it does that.
    pub renamed: Option<RenamedDefinition>,
}

#[derive(Clone)]
pub struct RenamedDefinition {
    pub old_name: String,
    /// The new name in the definition.
    pub name: Anchor,
}

impl RenamedDefinition {
    /// Tells it from the other renames of a check. It is the `data` of its code action.
    pub fn key(&self) -> String {
        let Anchor { path, bytes, .. } = &self.name;
        format!("{}:{}:{}", path.display(), bytes.start, self.old_name)
    }
}

impl AnchoredDiagnostic {
    pub fn is_in(&self, path: &Path) -> bool {
        *self.anchor.path == *path
    }

    pub fn has_related_in(&self, path: &Path) -> bool {
        self.related.iter().any(|(at, _)| *at.path == *path)
    }

    /// Its code, if that names a lint.
    pub fn lint(&self) -> Option<&str> {
        code_of(&self.lsp).filter(|code| !is_error_code(code))
    }

    pub fn preferred_fix(&self) -> Option<&QuickFix> {
        self.fixes.iter().find(|fix| fix.is_preferred)
    }
}

/// Converts at most `limit` of an outcome's wanted diagnostics, errors first.
pub fn from_outcome(
    outcome: &Outcome,
    limit: usize,
    is_wanted: impl Fn(&Diagnostic) -> bool,
) -> Vec<AnchoredDiagnostic> {
    let mut wanted = Vec::new();
    for problem in &outcome.findings.problems {
        let diagnostics = problem.diagnostics.iter().filter(|it| is_wanted(it));
        wanted.extend(diagnostics.map(|diagnostic| (diagnostic, problem)));
    }
    wanted.sort_by_key(|(diagnostic, _)| (diagnostic.level, *diagnostic));

    // A missing bracket or quote is one mistake, whatever rustc makes of the rest of its file.
    let file_of = |diagnostic: &Diagnostic| diagnostic.span.as_ref().map(|span| span.file.clone());
    let mut first_unbalanced = HashMap::new();
    for (index, (diagnostic, _)) in wanted.iter().enumerate() {
        if is_unbalanced(diagnostic) {
            first_unbalanced.entry(file_of(diagnostic)).or_insert(index);
        }
    }

    let files = HashMap::new();
    let mut converter = Converter { outcome, files };
    let mut converted = Vec::new();
    for (index, (diagnostic, problem)) in wanted.into_iter().enumerate() {
        if converted.len() == limit {
            break;
        }
        let unbalanced = first_unbalanced.get(&file_of(diagnostic));
        if unbalanced.is_none_or(|first| *first == index) {
            converted.extend(converter.convert(diagnostic, problem));
        }
    }
    converted
}

/// The diagnostic for a check that was not made as asked, without which the code would look clean.
/// It stands at the setting that the message quotes, or else at the start of the nearest manifest.
pub fn for_own_error(message: String, dir: &Path) -> AnchoredDiagnostic {
    let names: Vec<&str> = quoted(&message).collect();
    let anchor_in = |dir: &Path| {
        let path = real_path(&dir.join(MANIFEST));
        let text: Arc<str> = without_bom(&read_text(&path)?).into();
        let setting = Manifest::parse(&*text).and_then(|manifest| manifest.find_setting(&names));
        Some(Anchor {
            path: path.into(),
            bytes: setting.unwrap_or_default(),
            text,
        })
    };
    let anchors = dir.ancestors().filter_map(anchor_in);
    let anchor = anchors.min_by_key(|anchor| anchor.bytes.is_empty());
    AnchoredDiagnostic {
        anchor: anchor.unwrap_or_else(|| Anchor::without_text(&dir.join(MANIFEST))),
        level: Level::Error,
        lsp: lsp_types::Diagnostic {
            severity: Some(DiagnosticSeverity::ERROR),
            source: Some(OWN_SOURCE.to_owned()),
            message,
            ..lsp_types::Diagnostic::default()
        },
        related: Vec::new(),
        fixes: Vec::new(),
        is_unbalanced: false,
    }
}

/// Converts the diagnostics of one outcome, and reads each of their files once.
struct Converter<'a> {
    outcome: &'a Outcome,
    files: HashMap<Text, Option<CheckedFile>>,
}

struct CheckedFile {
    path: Arc<Path>,
    source: SourceFile,
    /// The source's text without a byte order mark, which all anchors in the file share.
    text: Arc<str>,
}

impl Converter<'_> {
    fn convert(
        &mut self,
        diagnostic: &Diagnostic,
        problem: &Problem,
    ) -> Option<AnchoredDiagnostic> {
        let mut lines = vec![diagnostic.message.to_string()];
        lines.extend(diagnostic.useful_label().map(ToString::to_string));
        if let Some(flags) = diagnostic.extra_flags.first() {
            lines.push(format!("under {flags}"));
        }
        let anchor = self.primary_anchor(diagnostic, &mut lines)?;

        // A note with a location becomes related information, and any other a line of the message.
        let mut related = Vec::new();
        let notes = problem.causes.iter().chain(&problem.api_notes);
        for note in notes.chain(diagnostic.useful_notes()) {
            let text = note.text.to_string();
            match (note.own_span().and_then(|it| self.anchor(it)), &note.quote) {
                (Some(anchor), _) if text.is_empty() => related.push((anchor, "and here".into())),
                (Some(anchor), _) => related.push((anchor, text)),
                (None, Some(quote)) => lines.push(format!("{text}: `{quote}`")),
                (None, None) => lines.push(text),
            }
        }
        for call in diagnostic.macro_calls.iter().take(MAX_RELATED) {
            if let Some(anchor) = self.anchor(call) {
                related.push((anchor, "in this macro call".to_owned()));
            }
        }
        related.truncate(MAX_RELATED);

        Some(AnchoredDiagnostic {
            anchor,
            level: diagnostic.level,
            lsp: to_lsp(diagnostic, &lines.join("\n")),
            related,
            fixes: self.quick_fixes(diagnostic, problem),
            is_unbalanced: is_unbalanced(diagnostic),
        })
    }

    /// Chooses where a diagnostic is shown. A location that cannot be shown is added to the `lines`
    /// of the message. Returns `None` if the file has changed, and so will be checked again.
    fn primary_anchor(
        &mut self,
        diagnostic: &Diagnostic,
        lines: &mut Vec<String>,
    ) -> Option<Anchor> {
        if let Some(span) = primary_span(diagnostic) {
            if let Some(mut anchor) = self.anchor(span) {
                if is_unbalanced(diagnostic) {
                    anchor.bytes = delimiter_bytes(diagnostic, &anchor);
                }
                return Some(anchor);
            }
            if self.outcome.is_outdated(span) {
                return None;
            }
            // A span such as the end of a file is on no line, but still belongs in that file.
            if !span.foreign && span.exact && self.file(span).is_some() {
                return self.anchor(&Span::point(span.file.clone(), span.start.line, 0));
            }
            lines.push(format!("at {span}"));
        }
        // A failure without a file to show it in must still be seen.
        let manifest = self.outcome.state.workspace.absolute(MANIFEST);
        let anchor = self.anchor(&Span::point(MANIFEST, 0, 0));
        Some(anchor.unwrap_or_else(|| Anchor::without_text(&real_path(&manifest))))
    }

    /// Anchors a span, unless its file is foreign, unreadable or has other text there.
    fn anchor(&mut self, span: &Span) -> Option<Anchor> {
        let CheckedFile { path, source, text } = self.file(span)?;
        let bytes = if !span.exact {
            source.line_bytes(span.start.line).unwrap_or_default()
        } else if span.matches_text(&source.text) {
            span.bytes()
        } else {
            return None;
        };
        let bom = bom_length(&source.text);
        Some(Anchor {
            path: path.clone(),
            text: text.clone(),
            bytes: bytes.start.saturating_sub(bom)..bytes.end.saturating_sub(bom),
        })
    }

    fn file(&mut self, span: &Span) -> Option<&CheckedFile> {
        let state = &self.outcome.state;
        let read = || {
            if span.foreign {
                return None;
            }
            let source = state.source(&span.file)?;
            Some(CheckedFile {
                path: real_path(&state.workspace.absolute(&span.file)).into(),
                text: without_bom(&source.text).into(),
                source,
            })
        };
        let cached = self.files.entry(span.file.clone());
        cached.or_insert_with(read).as_ref()
    }

    /// The fixes of a diagnostic that are not withheld, and whose edits can all be anchored.
    fn quick_fixes(&mut self, diagnostic: &Diagnostic, problem: &Problem) -> Vec<QuickFix> {
        let outcome = self.outcome;
        let policy = &outcome.findings.fixes;
        let mut offered = policy.offered_for(problem, diagnostic);
        offered.retain(|fix| fix.objection.is_none() && policy.may_apply(fix.suggestion));
        let suggestions: Vec<_> = offered.iter().map(|fix| fix.suggestion).collect();
        let mut fixes = Vec::new();
        for fix in &offered {
            let mut renamed = None;
            if let Some(item) = &problem.renamed
                && problem.repairs.first() == Some(fix.suggestion)
            {
                renamed = self.anchor(&item.name).map(|name| RenamedDefinition {
                    old_name: item.old_name.clone(),
                    name,
                });
            }
            let anchor_edit = |edit: &Edit| Some((self.anchor(&edit.span)?, edit.new.clone()));
            if let Some(edits) = fix.suggestion.edits.iter().map(anchor_edit).collect() {
                fixes.push(QuickFix {
                    title: fix_title(fix.suggestion, &suggestions),
                    // Unsafe fixes are withheld only once the run has ended.
                    is_preferred: fix.is_auto() && !outcome.is_running(),
                    edits,
                    renamed,
                });
            }
        }
        fixes
    }
}

/// Fills in all of an LSP diagnostic that does not depend on a location.
fn to_lsp(diagnostic: &Diagnostic, message: &str) -> lsp_types::Diagnostic {
    let code = diagnostic.code();
    let severity = match diagnostic.level {
        Level::Error => DiagnosticSeverity::ERROR,
        Level::Warning => DiagnosticSeverity::WARNING,
    };
    let source = match diagnostic.reporter {
        Reporter::Cargo => "cargo",
        _ if code.starts_with("clippy::") => "clippy",
        _ => "rustc",
    };
    let href = documentation_url(code).and_then(|url| Url::parse(&url).ok());
    lsp_types::Diagnostic {
        severity: Some(severity),
        code: match code {
            "" => None,
            _ => Some(NumberOrString::String(code.to_owned())),
        },
        code_description: href.map(|href| CodeDescription { href }),
        source: Some(source.to_owned()),
        message: clip(message, MAX_MESSAGE_CHARS).into(),
        tags: match code {
            "deprecated" | "deprecated_in_future" => Some(vec![DiagnosticTag::DEPRECATED]),
            _ if UNNECESSARY_LINTS.contains(&code) => Some(vec![DiagnosticTag::UNNECESSARY]),
            _ => None,
        },
        ..lsp_types::Diagnostic::default()
    }
}

/// Words the title of one among `all` the fixes of a diagnostic. Alternatives share their help
/// message, so the title adds the new code that distinguishes them.
fn fix_title(fix: &Suggestion, all: &[&Suggestion]) -> String {
    let mut title = fix.title().to_string();
    let mut alternatives = all.to_vec();
    alternatives.retain(|other| other.title() == fix.title() && *other != fix);
    let is_distinctive = |edit: &&Edit| {
        let lacks_it = |other: &&Suggestion| other.edits.iter().all(|it| it.new != edit.new);
        alternatives.iter().any(lacks_it)
    };
    // The pieces of several edits mean nothing side by side, so at most one is shown.
    let shown = match fix.edits.as_slice() {
        [only] => Some(only),
        edits => edits
            .iter()
            .filter(is_distinctive)
            .max_by_key(|edit| edit.new.matches(is_word_char).count()),
    };
    // The help of a lock file's fix names the packages, and its text is for cargo alone.
    let shown = shown.filter(|edit| !edit.span.file.ends_with(LOCK_FILE));
    let new = shown.map_or("", |edit| &edit.new);
    let code = new.split_whitespace().collect::<Vec<_>>().join(" ");
    let is_redundant = alternatives.is_empty() && title.contains(&format!("`{code}`"));
    if !code.is_empty() && !is_redundant {
        title += &format!(": `{}`", clip(&code, MAX_TITLE_CODE_CHARS));
    }
    if fix.safety == Safety::HasPlaceholders {
        title += " (with placeholders)";
    }
    title
}

/// Whether a diagnostic is about a missing bracket or quote.
fn is_unbalanced(diagnostic: &Diagnostic) -> bool {
    UNTERMINATED_STRING_CODES.contains(&diagnostic.code())
        || (diagnostic.code.is_none() && phrases::is_about_delimiters(&diagnostic.message))
}

/// The span at which to show a diagnostic. For a missing bracket, rustc's is where it noticed,
/// which may be the end of the file. The bracket likeliest to have lost its partner is better.
fn primary_span(diagnostic: &Diagnostic) -> Option<&Span> {
    if !is_unbalanced(diagnostic) {
        return diagnostic.span.as_ref();
    }
    let note_spans = |matches: fn(&str) -> bool| {
        let notes = diagnostic.notes.iter().filter(move |it| matches(&it.text));
        notes.filter_map(|note| note.own_span())
    };
    let clue = note_spans(phrases::is_delimiter_clue).min();
    let innermost = note_spans(phrases::is_unclosed_delimiter).max();
    clue.or(innermost).or(diagnostic.span.as_ref())
}

/// Narrows the anchor of a missing delimiter to the bracket, or to the rest of the line from the
/// quote that is likeliest to be unpaired.
fn delimiter_bytes(diagnostic: &Diagnostic, Anchor { text, bytes, .. }: &Anchor) -> Range<usize> {
    let rest_of_line = |start: usize| text[start..].lines().next().unwrap_or_default();
    if UNTERMINATED_STRING_CODES.contains(&diagnostic.code()) {
        let start = unpaired_quote(text).unwrap_or(bytes.start);
        return start..start + rest_of_line(start).len();
    }
    let bracket = rest_of_line(bytes.start).chars().next();
    bytes.start..bytes.start + bracket.map_or(0, char::len_utf8)
}
