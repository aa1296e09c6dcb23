//! Plain lines for a model: all that a repair needs, in few tokens.

use super::MAX_ERROR_BYTES;
use super::listing::{ARROW, Listing, Row};
use super::source::{Hunk, changed_line, hunks};
use super::summary::{self, ANALYZER_NAME};
use crate::diagnostic::{Level, NoteKind, SourceLocation, Span, Status, Text, is_error_code};
use crate::json_report::Fixed;
use crate::report::notes::RecordNote;
use crate::report::record::{Applicability, Clipping, OtherLocation, Quotation, Record, RecordFix};
use crate::report::test_cases::{INPUT_NOTE, OTHER_TEST_NOTE};
use crate::report::{BriefWarnings, Report, nonzero_counts};
use crate::text::{clip, printable};

/// These say how cargo goes about it, not what it checks.
const MECHANICAL_FLAGS: &[&str] = &["--keep-going", "--no-fail-fast", "--locked"];

pub fn render(report: &Report) -> String {
    let mut writer = TextWriter::default();
    writer.line(&verdict(report));
    if let Some(fixed) = &report.fixed {
        writer.fixed(fixed);
    }
    for record in &report.diagnostics {
        writer.record(record);
    }
    for warnings in &report.brief_warnings {
        writer.brief_warnings(warnings);
    }
    for (title, text) in summary::test_outputs(report) {
        writer.line(&format!("{title}:\n{text}"));
    }
    // The verdict of a pass lists the steps itself.
    for (title, text) in summary::remarks(report, report.status != Status::Ok) {
        writer.line(&format!("{title}: {text}"));
    }
    for (code, text) in &report.explain {
        writer.line(&format!("about {code}:\n{}", text.trim_end()));
    }
    writer.lines.join("\n")
}

pub fn error(message: &str) -> String {
    let text = as_one_entry(&format!("error: {message}"));
    let fitting = &text[..text.floor_char_boundary(MAX_ERROR_BYTES)];
    clip(&text, fitting.chars().count()).into()
}

/// Makes text safe to print. Lines after the first are indented, so none can pass for one of ours.
fn as_one_entry(text: &str) -> String {
    printable(text).replace('\n', "\n ")
}

/// Writes the first line: the status, the counts, and for a pass what was checked.
fn verdict(report: &Report) -> String {
    let counts = nonzero_counts(&[(report.errors, "error"), (report.warnings, "warning")]);
    let mut parts = vec![counts.join(", ")];
    parts.extend(summary::test_totals(report));
    if report.status == Status::Ok && !report.steps.is_empty() {
        parts.push(summary::passed_steps(report));
    }
    parts.retain(|part| !part.is_empty());
    match report.status {
        Status::Ok if report.steps.is_empty() => {
            parts.extend(report.ran.as_deref().map(without_mechanical_flags));
        }
        Status::Running if parts.is_empty() => parts.push("nothing so far".to_owned()),
        Status::Running => parts[0] += " so far",
        Status::Ok | Status::Failed => {}
    }
    if parts.is_empty() {
        parts.push("no errors or warnings".to_owned());
    }
    format!("{}: {}", report.status.name(), parts.join("; "))
}

fn without_mechanical_flags(command: &str) -> String {
    let args = command
        .split(' ')
        .filter(|arg| !MECHANICAL_FLAGS.contains(arg));
    args.collect::<Vec<_>>().join(" ")
}

#[derive(Default)]
struct TextWriter {
    lines: Vec<String>,
    /// The file that a bare line number refers to.
    file: Option<Text>,
}

impl TextWriter {
    /// Adds a line. All text passes through here.
    fn line(&mut self, text: &str) {
        self.lines.push(as_one_entry(text));
    }

    /// Adds a source line after its number and `sign`. The file is named if it has changed.
    fn source_line(&mut self, file: &Text, number: u32, sign: &str, text: &str) {
        if self.file.as_ref() == Some(file) {
            self.line(&format!("{number}{sign} {text}"));
        } else {
            self.file = Some(file.clone());
            self.line(&format!("{file}:{number}{sign} {text}"));
        }
    }

    fn record(&mut self, record: &Record) {
        self.line(&heading(record));
        self.file = record.span.as_ref().map(|span| span.file.clone());

        let has_line = |span: &&Span| span.line.is_some() && record.clipping != Clipping::NoSource;
        let lead = record.span.as_ref().filter(has_line);
        let mut listing = Listing::default();
        if let Some(span) = lead {
            listing.add(span, &record.quotation, record.label.clone());
        }
        let mut unlisted_notes = Vec::new();
        for note in &record.notes {
            if let Some(input) = &note.input
                && note.text == INPUT_NOTE
            {
                listing.add_input(input);
                continue;
            }
            match note.span.as_ref().filter(has_line) {
                Some(span) => {
                    let quotation = Quotation::for_note(note, record.clipping);
                    listing.add(span, &quotation, note.text.clone());
                }
                None => unlisted_notes.push(note),
            }
        }
        let mut unquoted = Vec::new();
        for other in &record.others {
            match &other.quotation {
                Some(quotation) if has_line(&&other.span) => {
                    let is_marked = listing.can_mark(&other.span, quotation);
                    listing.add(
                        &other.span,
                        quotation,
                        other_label(other, record, is_marked),
                    );
                }
                _ if is_shown_elsewhere(other, record) => {}
                _ => unquoted.push(other.span.location()),
            }
        }

        self.listing(&listing, record.clipping);
        if lead.is_none() && !record.label.is_empty() {
            self.line(&format!("note: {}", record.label));
        }
        for note in unlisted_notes {
            if note.text.starts_with(OTHER_TEST_NOTE) {
                self.other_test(note, record.clipping);
            } else {
                self.note(note);
            }
        }
        self.fixes(&record.fixes, record.clipping);
        self.other_locations(record, &unquoted);
    }

    fn listing(&mut self, listing: &Listing, clipping: Clipping) {
        for row in listing.rows(clipping) {
            match row {
                Row::Source { file, number, text } => self.source_line(file, number, "", &text),
                Row::Gap(text) => self.line(&text),
            }
        }
    }

    /// Adds a further test of a record, and then the lines of its input.
    fn other_test(&mut self, note: &RecordNote, clipping: Clipping) {
        self.line(&note.text);
        if let Some(input) = &note.input {
            let mut listing = Listing::default();
            listing.add_input(input);
            self.listing(&listing, clipping);
        }
    }

    /// Adds a note that is not a label on a source line.
    fn note(&mut self, note: &RecordNote) {
        let title = match note.kind {
            NoteKind::Help => "help",
            _ => "note",
        };
        let text = if note.kind == NoteKind::Output {
            note.text.clone()
        } else {
            // rustc pads a note's lines to align them.
            let lines: Vec<&str> = note.text.lines().map(str::trim).collect();
            lines.join("\n")
        };
        self.line(&match (note.location(), &note.quote) {
            (Some(location), Some(quote)) => format!("{location} {quote}{ARROW}{text}"),
            (Some(location), None) => format!("{title}: {text} ({location})"),
            (None, Some(quote)) => format!("{title}: {text}: {quote}"),
            (None, None) if note.kind == NoteKind::Output => text,
            (None, None) => format!("{title}: {text}"),
        });
    }

    fn fixes(&mut self, fixes: &[RecordFix], clipping: Clipping) {
        let mut previous_help = None;
        for fix in fixes {
            let how = match fix.applicability {
                Applicability::Auto => " (auto)",
                Applicability::OnRequest => "",
                Applicability::ByHand => " (by hand)",
            };
            if previous_help == Some(&fix.help) && fix.is_alternative {
                self.line(&format!("or {}{how}", fix.id));
            } else {
                self.line(&format!("fix {}{how}: {}", fix.id, fix.help));
            }
            previous_help = Some(&fix.help);
            for hunk in hunks(&fix.edits) {
                self.hunk(&hunk, clipping);
            }
        }
    }

    /// Adds each line as changed (`=`), added (`+`) or removed (`-`).
    fn hunk(&mut self, hunk: &Hunk, clipping: Clipping) {
        let mut add = |index: usize, sign: &str, line: &str, old: &str| {
            let number = hunk.line.saturating_add(index as u32);
            self.source_line(&hunk.file, number, sign, &changed_line(line, old, clipping));
        };
        let new: Vec<&String> = hunk
            .new
            .iter()
            .filter(|line| !line.trim().is_empty())
            .collect();
        for (index, line) in new.iter().enumerate() {
            match hunk.old.get(index) {
                Some(old) => add(index, "=", line, old),
                None => add(hunk.old.len(), "+", line, ""),
            }
        }
        for (index, line) in hunk.old.iter().enumerate().skip(new.len()) {
            add(index, "-", line, "");
        }
    }

    /// Lists the locations that have no lines above, and counts those that are not listed.
    fn other_locations(&mut self, record: &Record, unquoted: &[SourceLocation]) {
        let mut parts = record.unlisted_text();
        if !unquoted.is_empty() {
            parts.insert(0, location_list(unquoted));
        }
        if !parts.is_empty() {
            self.line(&format!("also {}", parts.join(" and ")));
        }
    }

    fn brief_warnings(&mut self, warnings: &BriefWarnings) {
        let mut text = format!("warning {}", warnings.code);
        if !warnings.locations.is_empty() {
            text += &format!(" {}", location_list(&warnings.locations));
        }
        if warnings.count > warnings.locations.len().max(1) {
            text += &format!(" ({} in all)", warnings.count);
        }
        if let Some(message) = &warnings.message {
            text += &format!(": {message}");
        }
        self.line(&text);
    }

    fn fixed(&mut self, fixed: &Fixed) {
        let (verb, rest) = summary::applied_fixes(fixed);
        self.line(format!("{verb} {rest}\n{}", fixed.diff).trim_end());
        for skipped in &fixed.skipped {
            self.line(&format!("skipped {}: {}", skipped.id, skipped.reason));
        }
    }
}

fn heading(record: &Record) -> String {
    let mut parts = Vec::new();
    // One of rustc's codes says by itself that it is an error.
    if record.level == Level::Warning || !is_error_code(&record.code) {
        parts.push(record.level.name().to_owned());
    }
    if !record.code.is_empty() {
        parts.push(record.code.clone());
    }
    parts.extend(record.span.as_ref().map(Span::to_string));
    if record.count > 1 {
        parts.push(format!("×{}", record.count));
    }
    if record.is_known {
        parts.push("(known)".to_owned());
    }
    if record.is_from_analyzer {
        parts.push(format!("by {ANALYZER_NAME}"));
    }
    parts.extend(record.item.as_ref().map(|item| format!("in {item}")));
    parts.extend(summary::under_flags(record).map(|flags| format!("({flags})")));
    format!("{}: {}", parts.join(" "), record.message)
}

/// Whether a variant's note or a line of the fix for all locations shows this one.
fn is_shown_elsewhere(other: &OtherLocation, record: &Record) -> bool {
    let fixes = record.fixes.iter().filter(|fix| fix.repairs_all);
    let mut edits = fixes.flat_map(|fix| &fix.edits);
    other.variant_at == Some(other.span.location())
        || edits.any(|edit| edit.span.encloses(&other.span) || other.span.encloses(&edit.span))
}

/// Labels another location. Its mark alone says that it has the same error.
fn other_label(other: &OtherLocation, record: &Record, is_marked: bool) -> String {
    let mut parts = Vec::new();
    match &other.variant_at {
        None if is_marked => {}
        None => parts.push("also".to_owned()),
        // The variant's note is its label.
        Some(location) if *location == other.span.location() => {}
        Some(location) if location.file == other.span.file => {
            parts.push(format!("as at {}", location.within_file()));
        }
        Some(location) => parts.push(format!("as at {location}")),
    }
    if let Some(item) = &other.item
        && other.item != record.item
    {
        parts.push(format!("in {item}"));
    }
    parts.join(" ")
}

/// Writes locations, which are in source order, as `a.rs:1:2 3:4 b.rs:5:6`.
fn location_list(locations: &[SourceLocation]) -> String {
    let mut parts = Vec::new();
    for in_file in locations.chunk_by(|a, b| a.file == b.file) {
        parts.push(in_file[0].to_string());
        parts.extend(in_file[1..].iter().map(SourceLocation::within_file));
    }
    parts.join(" ")
}
