//! One line of JSON. The format itself is declared in `json_report`.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::json;

use super::MAX_ERROR_BYTES;
use super::source::Excerpt;
use super::summary::ANALYZER_NAME;
use crate::diagnostic::{
    Edit, Position, SourceLocation, Span, Status, StepEnd, StepSummary, phrases,
};
use crate::json_report::{
    JsonEdit, JsonFix, JsonNote, JsonPosition, JsonRecord, JsonReport, JsonSpan, JsonStatus,
    JsonStep,
};
use crate::report::Report;
use crate::report::notes::RecordNote;
use crate::report::record::{Applicability, Clipping, Quotation, Record, RecordFix};
use crate::text::{acts_on_terminal, clip};

/// How much of its span a note quotes, if that is on the record's own line.
const QUOTED_SPAN_CHARS: usize = 40;

pub fn render(report: &Report) -> String {
    let records = report.diagnostics.iter();
    let hint = report.whole_hint();
    to_safe_line(&JsonReport {
        status: match report.status {
            Status::Ok => JsonStatus::Ok,
            Status::Failed => JsonStatus::Failed,
            Status::Running => JsonStatus::Running,
        },
        message: None,
        errors: report.errors,
        warnings: report.warnings,
        diagnostics: records.map(|each| record(each, report.is_full)).collect(),
        omitted: Cow::Borrowed(&report.omitted),
        unchecked: Cow::Borrowed(&report.unchecked),
        analyzer: report.analyzer.as_ref(),
        explain: Cow::Borrowed(&report.explain),
        fixed: report.fixed.as_ref(),
        tests: report.tests.as_ref().map(Cow::Borrowed),
        baseline: report.baseline.as_ref().map(Cow::Borrowed),
        steps: report.steps.iter().map(step).collect(),
        hint: non_empty(&hint),
        root: report.root.as_deref(),
        folder: if report.is_full {
            non_empty(&report.folder)
        } else {
            None
        },
        ran: report.ran.as_deref().map(Cow::Borrowed),
        cargo_exit: report.cargo_exit,
    })
}

/// Writes the answer for when no check could be made. Escapes make its size hard to foresee, so the
/// message is clipped further until it fits.
pub fn error(message: &str) -> String {
    const STEP_CHARS: usize = 50;
    (STEP_CHARS..=MAX_ERROR_BYTES)
        .rev()
        .step_by(STEP_CHARS)
        .map(|chars| {
            to_safe_line(&json!({"status": JsonStatus::Error, "message": clip(message, chars)}))
        })
        .find(|answer| answer.len() <= MAX_ERROR_BYTES)
        .unwrap_or_default()
}

/// Serializes any value as one line that is safe to print to a terminal or a CI log.
pub fn to_safe_line(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).unwrap_or_else(|error| self::error(&error.to_string()));
    // A CI service would obey these in a log.
    let json = json.replace("##[", "#\\u0023[");
    let json = json.replace("##vso[", "#\\u0023vso[");
    if !json.contains(acts_on_terminal) {
        return json;
    }
    // JSON lets DEL, the C1 controls and direction marks through, and terminals act on them.
    let mut safe = String::new();
    for c in json.chars() {
        if acts_on_terminal(c) {
            safe += &format!("\\u{:04x}", c as u32);
        } else {
            safe.push(c);
        }
    }
    safe
}

pub fn step(step: &StepSummary) -> JsonStep<'_> {
    let (status, reason) = match &step.end {
        StepEnd::Skipped(reason) => ("skipped", Some(reason.into())),
        _ if step.has_failed() => ("failed", None),
        _ => ("ok", None),
    };
    JsonStep {
        ran: Cow::Borrowed(&step.command_line),
        status: status.into(),
        reason,
    }
}

/// Converts a record. With `is_full`, every location has its exact span, and no note or edit is in
/// its short form.
fn record(record: &Record, is_full: bool) -> JsonRecord<'_> {
    let span = record.span.as_ref();
    let quotation = &record.quotation;
    let excerpt = span.and_then(|span| Excerpt::new(span, quotation.max_lines, record.clipping));
    let (source, marked) = match (excerpt, &quotation.signature) {
        (None, _) => (None, None),
        (Some(_), Some(quote)) => (Some(quote.to_string()), None),
        (Some(excerpt), None) => (Some(excerpt.text), excerpt.marked),
    };
    let writer = PartWriter {
        span,
        marked,
        is_full,
    };
    let also = record.other_locations();
    let also = also.chunk_by(|a, b| a.file == b.file).map(|in_file| {
        let positions = in_file.iter().map(SourceLocation::within_file).collect();
        (in_file[0].file.clone(), positions)
    });
    let mut json = JsonRecord {
        id: Cow::Borrowed(&record.id),
        level: record.level.name().into(),
        code: non_empty(&record.code),
        message: Cow::Borrowed(&record.message),
        label: non_empty(&record.label),
        at: span.map(Span::to_string),
        item: record.item.as_deref().map(Cow::Borrowed),
        source,
        span: span.and_then(|span| writer.exact_span(span)),
        notes: record.notes.iter().map(|note| writer.note(note)).collect(),
        fixes: record.fixes.iter().map(|fix| writer.fix(fix)).collect(),
        count: Some(record.count).filter(|count| *count > 1),
        also: also.collect(),
        more: record.unlisted_locations(),
        by: None,
        known: record.is_known,
        under: Cow::Borrowed(&record.under),
    };
    if record.is_from_analyzer {
        json.by = Some(ANALYZER_NAME.into());
    }
    json
}

fn non_empty(text: &str) -> Option<Cow<'_, str>> {
    Some(Cow::Borrowed(text)).filter(|text| !text.is_empty())
}

/// Converts the notes and fixes of one record, which leave out what the record itself shows.
struct PartWriter<'a> {
    /// The record's own span.
    span: Option<&'a Span>,
    /// What the record's `source` has between `«` and `»`.
    marked: Option<Cow<'a, str>>,
    is_full: bool,
}

impl<'a> PartWriter<'a> {
    fn exact_span(&self, span: &Span) -> Option<JsonSpan> {
        if !self.is_full || !span.exact {
            return None;
        }
        let position = |Position { line, column, byte }| JsonPosition { line, column, byte };
        Some(JsonSpan {
            file: span.file.clone(),
            start: position(span.start),
            end: position(span.end),
        })
    }

    fn note(&self, note: &'a RecordNote) -> JsonNote<'a> {
        let mut json = JsonNote {
            text: Cow::Borrowed(&note.text),
            from: note.from.as_deref().map(Cow::Borrowed),
            source: note.quote.as_deref().map(str::to_owned),
            ..JsonNote::default()
        };
        let Some(span) = &note.span else {
            return json;
        };
        if let Some(lead) = self.span
            && lead.starts_on_line_of(span)
            && !self.is_full
        {
            // The line is shown already, so it is enough to quote the spot.
            json.source = None;
            let marked = span.covered_text();
            let is_spot_clear = marked.is_empty()
                || lead.bytes() == span.bytes()
                || phrases::counts_arguments(&note.text)
                || note.text.contains(&format!("`{marked}`"));
            if !is_spot_clear {
                json.text = format!("`{}`: {}", clip(marked, QUOTED_SPAN_CHARS), note.text).into();
            }
            return json;
        }
        let clipping = if self.is_full {
            Clipping::Whole
        } else {
            Clipping::AroundSpan
        };
        json.at = Some(span.to_string());
        json.span = self.exact_span(span);
        if json.source.is_none() {
            let max_lines = Quotation::for_note(note, clipping).max_lines;
            json.source = Excerpt::new(span, max_lines, clipping).map(|excerpt| excerpt.text);
        }
        json
    }

    fn fix(&self, fix: &'a RecordFix) -> JsonFix<'a> {
        JsonFix {
            id: Cow::Borrowed(&fix.id),
            help: Cow::Borrowed(&fix.help),
            edits: fix.edits.iter().map(|edit| self.edit(edit)).collect(),
            auto: fix.applicability == Applicability::Auto,
        }
    }

    /// Converts an edit. One that replaces just the record's marked text has only its new text.
    fn edit(&self, edit: &'a Edit) -> JsonEdit<'a> {
        let mut json = JsonEdit {
            new: Cow::Borrowed(&edit.new),
            ..JsonEdit::default()
        };
        let is_at = |span: &Span| span.file == edit.span.file && span.bytes() == edit.span.bytes();
        let replaces_marked =
            self.span.is_some_and(is_at) && self.marked.as_deref() == Some(&edit.old);
        if self.is_full || !replaces_marked {
            json.at = Some(edit.span.to_string());
            json.old = Cow::Borrowed(&edit.old);
            json.span = self.exact_span(&edit.span);
        }
        json
    }
}
