//! rust-analyzer's answers to `textDocument/diagnostic`.

use std::ops::Range;

use lsp_types::{DiagnosticSeverity, NumberOrString};
use serde_json::Value;

use super::positions::{Encoding, LineIndex};
use crate::diagnostic::words::bom_length;
use crate::diagnostic::{Diagnostic, Level, Span, Text, Tool};

/// These tell of rust-analyzer's own trouble, such as a proc macro that could not be built.
const NOT_ABOUT_THE_CODE: &[&str] =
    &["unresolved-proc-macro", "proc-macro-disabled", "proc-macros-disabled", "proc-macro-srv-error"];

#[derive(Clone)]
pub struct Finding {
    pub bytes: Range<usize>,
    pub raw: lsp_types::Diagnostic,
}

/// Whether a request failed only because rust-analyzer's state moved on, and can be made again.
pub fn is_worth_retrying(response: &Value) -> bool {
    matches!(response["error"]["code"].as_i64(), Some(-32802..=-32800))
}

/// `text` is what rust-analyzer was given.
pub fn read(response: &Value, text: &str, encoding: Encoding) -> Vec<Finding> {
    let lines = LineIndex::of_analyzer(text.into(), encoding);
    let items = response["result"]["items"].as_array().into_iter().flatten();
    let raws = items.filter_map(|item| serde_json::from_value::<lsp_types::Diagnostic>(item.clone()).ok());
    let findings = raws.map(|raw| Finding { bytes: lines.bytes(raw.range), raw });
    findings.filter(|finding| !NOT_ABOUT_THE_CODE.contains(&finding.code())).collect()
}

impl Finding {
    pub fn code(&self) -> &str {
        match &self.raw.code {
            Some(NumberOrString::String(code)) => code,
            _ => "",
        }
    }

    /// `None` for a hint.
    pub fn level(&self) -> Option<Level> {
        match self.raw.severity {
            Some(DiagnosticSeverity::ERROR) | None => Some(Level::Error),
            Some(DiagnosticSeverity::WARNING) => Some(Level::Warning),
            _ => None,
        }
    }

    /// `text` is the file's, with the BOM that rust-analyzer was not given.
    pub fn diagnostic(&self, file: Text, text: &str) -> Option<Diagnostic> {
        let bytes = self.bytes.start + bom_length(text)..self.bytes.end + bom_length(text);
        Some(Diagnostic {
            span: Some(Span::of_bytes(file, text, bytes)?),
            code: Some(self.code()).filter(|code| !code.is_empty()).map(Into::into),
            ..Diagnostic::new(Tool::Analyzer, self.level()?, self.raw.message.as_str())
        })
    }
}

/// Whether the compiler's mark and a finding are about one mistake. Neither their codes nor their
/// ranges need match, so it is enough that they share a statement.
pub fn is_same_mistake(mark: &Range<usize>, finding: &Range<usize>, statement: Option<&Range<usize>>) -> bool {
    let touches = |other: &Range<usize>| mark.start <= other.end && other.start <= mark.end;
    touches(finding) || statement.is_some_and(|statement| statement.start <= mark.start && mark.start < statement.end)
}
