//! SARIF 2.1.0, with a result for each location.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::json;
use super::summary::annotation_text;
use crate::diagnostic::{Edit, Span, Status, documentation_url};
use crate::report::Report;
use crate::report::record::{Applicability, Record};
use crate::text::{clip, path_from};

const SCHEMA: &str = "https://json.schemastore.org/sarif-2.1.0.json";
/// GitHub's limit for a rule's descriptions, less the ellipsis.
const DESCRIPTION_CHARS: usize = 1_023;
const URI_ESCAPES: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

/// Writes an unfolded report. `prefix` leads from the repository's top to the workspace root.
pub fn render(report: &Report, prefix: &str) -> String {
    let mut by_rule: Vec<&Record> = report.diagnostics.iter().collect();
    by_rule.sort_by_key(|record| rule_id(record));
    by_rule.dedup_by_key(|record| rule_id(record));
    let rules: Value = by_rule.iter().map(|record| rule(record, report)).collect();
    let results: Value = report
        .diagnostics
        .iter()
        .map(|record| result(record, prefix))
        .collect();
    let mut properties = json!({
        "status": report.status.name(), "errors": report.errors, "warnings": report.warnings,
        "omitted": report.omitted, "unchecked": report.unchecked,
    });
    if !report.steps.is_empty() {
        properties["steps"] = json!(report.steps.iter().map(json::step).collect::<Vec<_>>());
    }
    let mut invocation = json!({"executionSuccessful": report.status != Status::Running});
    if let (Some(ran), Some(exit)) = (&report.ran, report.cargo_exit) {
        invocation["commandLine"] = json!(ran);
        invocation["exitCode"] = json!(exit);
    }
    let driver = json!({
        "name": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION"), "rules": rules,
    });
    let run = json!({
        "tool": {"driver": driver}, "invocations": [invocation], "columnKind": "unicodeCodePoints",
        "results": results, "properties": properties,
    });
    json::to_safe_line(&json!({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}))
}

fn rule_id(record: &Record) -> &str {
    match record.code.as_str() {
        "" => "other",
        code => code,
    }
}

fn rule(record: &Record, report: &Report) -> Value {
    let id = rule_id(record);
    let explanation = match report.explain.get(id) {
        Some(text) => text,
        None if record.code.is_empty() => "A problem that the compiler or cargo gives no code.",
        None => id,
    };
    let summary = first_paragraph(explanation).unwrap_or_else(|| id.to_owned());
    let mut rule = json!({
        "id": id,
        "shortDescription": {"text": clip(&summary, DESCRIPTION_CHARS)},
        "fullDescription": {"text": clip(explanation, DESCRIPTION_CHARS)},
        "help": {"text": explanation, "markdown": explanation},
    });
    if let Some(url) = documentation_url(id) {
        rule["helpUri"] = json!(url);
    }
    rule
}

/// Returns the first paragraph of Markdown that is more than headings, on one line.
fn first_paragraph(markdown: &str) -> Option<String> {
    for paragraph in markdown.split("\n\n") {
        let lines: Vec<&str> = paragraph
            .lines()
            .filter(|line| !line.starts_with('#'))
            .collect();
        if !lines.is_empty() {
            return Some(lines.join(" "));
        }
    }
    None
}

fn result(record: &Record, prefix: &str) -> Value {
    // Code scanning hides a result without a location, so those go to the manifest.
    let manifest = Span::point("Cargo.toml", 0, 0);
    let span = record.span.as_ref().unwrap_or(&manifest);
    let mut result = json!({
        "ruleId": rule_id(record), "level": record.level.name(),
        "message": message(&annotation_text(record)),
        "locations": [{"physicalLocation": location(span, prefix)}],
    });
    let mut related = Vec::new();
    for (id, note) in record.notes.iter().enumerate() {
        if let Some(span) = &note.span {
            related.push(json!({
                "id": id, "message": message(&note.text),
                "physicalLocation": location(span, prefix),
            }));
        }
    }
    let mut fixes = Vec::new();
    for fix in &record.fixes {
        if !fix.edits.is_empty() && fix.applicability != Applicability::ByHand {
            let by_file = fix.edits.chunk_by(|a, b| a.span.file == b.span.file);
            let changes: Value = by_file.map(|edits| file_change(edits, prefix)).collect();
            fixes.push(json!({"description": message(&fix.help), "artifactChanges": changes}));
        }
    }
    fixes.dedup();
    for (key, list) in [("relatedLocations", related), ("fixes", fixes)] {
        if !list.is_empty() {
            result[key] = Value::Array(list);
        }
    }
    result
}

/// Escapes a message. SARIF reads `[text](target)` in one as a link, and braces as a placeholder.
fn message(text: &str) -> Value {
    let mut text = text.replace('{', "{{").replace('}', "}}");
    if text.contains("](") {
        text = text
            .replace('\\', r"\\")
            .replace('[', r"\[")
            .replace(']', r"\]");
    }
    json!({"text": if text.is_empty() { "(no message)" } else { &text }})
}

fn location(span: &Span, prefix: &str) -> Value {
    json!({"artifactLocation": artifact(&span.file, prefix), "region": region(span)})
}

/// Converts the edits that a fix makes in one file.
fn file_change(edits: &[Edit], prefix: &str) -> Value {
    let replacement = |edit: &Edit| {
        let deleted = region(&edit.span);
        json!({"deletedRegion": deleted, "insertedContent": {"text": edit.new}})
    };
    let replacements: Value = edits.iter().map(replacement).collect();
    json!({"artifactLocation": artifact(&edits[0].span.file, prefix), "replacements": replacements})
}

fn artifact(file: &str, prefix: &str) -> Value {
    let path = path_from(prefix, file);
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    json!({"uri": format!("{scheme}{}", utf8_percent_encode(&path, URI_ESCAPES))})
}

fn region(Span { start, end, .. }: &Span) -> Value {
    json!({
        "startLine": start.line.max(1), "startColumn": start.column.max(1),
        "endLine": end.line.max(1), "endColumn": end.column.max(1),
    })
}
