//! GitHub Actions workflow commands, with an annotation for each location.

use std::collections::HashMap;

use super::summary::{self, ANALYZER_NAME};
use crate::diagnostic::{Span, Status};
use crate::report::Report;
use crate::report::record::Record;
use crate::text::{clip, path_from, printable};

const MESSAGE_CHARS: usize = 4_000;
/// GitHub shows this many annotations of each level for one step.
const SHOWN_PER_LEVEL: usize = 10;

/// Writes an unfolded report. `prefix` leads from the repository's top to the workspace root.
pub fn render(report: &Report, prefix: &str) -> String {
    let mut lines = Vec::new();
    for record in by_importance(&report.diagnostics) {
        lines.push(annotation(record, prefix));
    }
    for (title, text) in summary::test_outputs(report) {
        let text = escape(&format!("{title}:\n{text}"));
        lines.push(format!("::notice title=cargo diag::{text}"));
    }
    let verdict = match report.status {
        Status::Ok => "ok",
        _ => "failed",
    };
    // The counts alone are not worth an annotation.
    lines.push(match summary_parts(report).as_slice() {
        [counts] => format!("cargo diag {verdict}: {counts}"),
        parts => {
            let text = escape(&parts.join("; "));
            format!("::notice title=cargo diag {verdict}::{text}")
        }
    });
    lines.join("\n")
}

pub fn error(message: &str) -> String {
    format!("::error title=cargo diag::{}", escape(message))
}

/// Returns the counts, and then all else that the last line has to say.
fn summary_parts(report: &Report) -> Vec<String> {
    let mut parts = vec![summary::diagnostic_counts(report)];
    parts.extend(summary::test_totals(report));
    parts.extend(summary::baseline_counts(report));
    let omitted = report.omitted.errors.iter().chain(&report.omitted.warnings);
    let omitted: usize = omitted.map(|(_, count)| count).sum();
    if omitted > 0 {
        parts.push(format!("{omitted} left out"));
    }
    if report.diagnostics.len() > SHOWN_PER_LEVEL {
        parts.push(format!(
            "GitHub shows {SHOWN_PER_LEVEL} of a level and the log has the rest"
        ));
    }
    let skipped = summary::skipped_steps(report);
    if !skipped.is_empty() {
        parts.push(format!("skipped: {skipped}"));
    }
    let lists = &report.unchecked;
    let mut unchecked = [
        &*lists.blocked,
        &lists.features,
        &lists.tests,
        &lists.files,
        &lists.cfg,
    ]
    .concat();
    if lists.more > 0 {
        unchecked.push(format!("{} more", lists.more));
    }
    if !unchecked.is_empty() {
        parts.push(format!("not checked: {}", unchecked.join(", ")));
    }
    let hint = report.whole_hint();
    if !hint.is_empty() {
        parts.push(hint);
    }
    parts
}

/// Orders records so that each problem's first location comes before any problem's second.
fn by_importance(records: &[Record]) -> Vec<&Record> {
    let mut seen: HashMap<&str, usize> = HashMap::new();
    let mut turns = Vec::new();
    for record in records {
        let turn = seen.entry(&record.id).or_default();
        turns.push((*turn, record));
        *turn += 1;
    }
    turns.sort_by_key(|(turn, record)| (record.is_from_analyzer, record.level, *turn));
    turns.into_iter().map(|(_, record)| record).collect()
}

fn annotation(record: &Record, prefix: &str) -> String {
    let span = record.span.as_ref();
    let location = span.map_or(String::new(), |span| location_properties(span, prefix));
    let title = if record.is_from_analyzer {
        &format!("{} {ANALYZER_NAME}", record.code)
    } else if record.code.is_empty() {
        "cargo"
    } else {
        &record.code
    };
    let title = escape_property(title.trim());
    let mut text = clip(&summary::annotation_text(record), MESSAGE_CHARS).into_owned();
    // The log has the message alone, and is all that there is past the tenth annotation.
    if let Some(mut place) = span.map(Span::location) {
        place.file = path_from(prefix, &place.file).into();
        text += &format!("\nat {place}");
    }
    let text = escape(&text);
    format!("::{} {location}title={title}::{text}", record.level.name())
}

/// Writes as much of a span as is known, with a comma after each property.
fn location_properties(span: &Span, prefix: &str) -> String {
    let Span { start, end, .. } = span;
    let has_end = span.exact && start.line > 0;
    let file = path_from(prefix, &span.file);
    let mut text = format!("file={},", escape_property(&file));
    if start.line > 0 {
        text += &format!("line={},", start.line);
    }
    if has_end {
        text += &format!("endLine={},", end.line);
    }
    // GitHub refuses columns on an annotation of several lines.
    if start.column > 0 && !has_end {
        text += &format!("col={},", start.column);
    } else if start.column > 0 && end.line == start.line {
        text += &format!("col={},endColumn={},", start.column, end.column);
    }
    text
}

fn escape(text: &str) -> String {
    let text = text.replace('%', "%25");
    printable(&text.replace('\r', "%0D").replace('\n', "%0A")).into_owned()
}

fn escape_property(text: &str) -> String {
    escape(text).replace(':', "%3A").replace(',', "%2C")
}
