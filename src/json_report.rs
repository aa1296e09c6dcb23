//! The JSON report, as `report` writes it and as `--from` reads it. Each type's fields, in their
//! order, are the format that docs/report.md describes.
//!
//! Text is borrowed for writing, since the budget renders a report many times, and owned after
//! reading. The reader must open the reports of any release, so it ignores unknown fields, and
//! skips those that a merge has no use for.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::diagnostic::Text;

#[derive(Serialize, Deserialize)]
pub struct JsonReport<'a> {
    pub status: JsonStatus,
    /// Why no check could be made, if the status is `error`.
    #[serde(skip_serializing)]
    pub message: Option<String>,
    #[serde(skip_deserializing)]
    pub errors: usize,
    #[serde(skip_deserializing)]
    pub warnings: usize,
    #[serde(default)]
    pub diagnostics: Vec<JsonRecord<'a>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub omitted: Cow<'a, Omitted>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub unchecked: Cow<'a, UncheckedLists>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub analyzer: Option<&'a AnalyzerSummary>,
    #[serde(skip_deserializing, skip_serializing_if = "BTreeMap::is_empty")]
    pub explain: Cow<'a, BTreeMap<String, String>>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub fixed: Option<&'a Fixed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tests: Option<Cow<'a, TestSummary>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Cow<'a, BaselineSummary>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<JsonStep<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<Cow<'a, str>>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub root: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ran: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cargo_exit: Option<i32>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum JsonStatus {
    Ok,
    Failed,
    Running,
    Error,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct JsonRecord<'a> {
    pub id: Cow<'a, str>,
    pub level: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<Cow<'a, str>>,
    pub message: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<String>,
    #[serde(rename = "in", skip_serializing_if = "Option::is_none")]
    pub item: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub span: Option<JsonSpan>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<JsonNote<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fixes: Vec<JsonFix<'a>>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub count: Option<usize>,
    /// The other locations: each file with its `line:column` pairs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[serde(serialize_with = "write_map", deserialize_with = "read_map")]
    pub also: Vec<(Text, Vec<String>)>,
    #[serde(skip_serializing_if = "is_default", deserialize_with = "read_count")]
    pub more: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "is_default")]
    pub known: bool,
    #[serde(skip_serializing_if = "<[Text]>::is_empty")]
    pub under: Cow<'a, [Text]>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct JsonNote<'a> {
    pub text: Cow<'a, str>,
    /// Stands in for `at` if the location is in the standard library or a dependency.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub span: Option<JsonSpan>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct JsonFix<'a> {
    pub id: Cow<'a, str>,
    pub help: Cow<'a, str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<JsonEdit<'a>>,
    #[serde(skip_serializing_if = "is_default")]
    pub auto: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct JsonEdit<'a> {
    /// Without it, the edit replaces the marked text of the record's `source`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<String>,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub old: Cow<'a, str>,
    pub new: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub span: Option<JsonSpan>,
}

#[derive(Serialize, Deserialize)]
pub struct JsonSpan {
    pub file: Text,
    pub start: JsonPosition,
    pub end: JsonPosition,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct JsonPosition {
    pub line: u32,
    pub column: u32,
    pub byte: u32,
}

#[derive(Serialize, Deserialize)]
pub struct JsonStep<'a> {
    pub ran: Cow<'a, str>,
    /// `ok`, `failed` or `skipped`.
    pub status: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Cow<'a, str>>,
}

/// How many diagnostics of each code the filters and the budget left out, the most frequent first.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Omitted {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[serde(serialize_with = "write_map", deserialize_with = "read_counts")]
    pub errors: Vec<(String, usize)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[serde(serialize_with = "write_map", deserialize_with = "read_counts")]
    pub warnings: Vec<(String, usize)>,
}

/// The start of each list of [`Unchecked`](crate::diagnostic::Unchecked).
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct UncheckedLists {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blocked: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub features: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cfg: Vec<String>,
    /// How many entries the lists leave out.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "read_count")]
    pub more: usize,
}

#[derive(Serialize)]
pub struct AnalyzerSummary {
    pub state: &'static str,
    pub files: usize,
    pub found: usize,
}

#[derive(Serialize)]
pub struct Fixed {
    pub applied: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<JsonSkippedFix>,
    /// How many files and skipped fixes are not listed.
    #[serde(skip_serializing_if = "is_default")]
    pub more: usize,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub diff: String,
    #[serde(skip)]
    pub is_dry_run: bool,
}

#[derive(Serialize)]
pub struct JsonSkippedFix {
    pub id: String,
    pub reason: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TestSummary {
    #[serde(deserialize_with = "read_count")]
    pub passed: usize,
    #[serde(deserialize_with = "read_count")]
    pub failed: usize,
    #[serde(deserialize_with = "read_count")]
    pub ignored: usize,
    /// The failed tests that no listed record names.
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    pub unlisted: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub running: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub output: Vec<TestOutput>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TestOutput {
    /// Absent if any test of the binary may have printed it.
    #[serde(rename = "in", skip_serializing_if = "Option::is_none")]
    pub test: Option<String>,
    /// The binary's root file.
    pub at: String,
    pub text: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct BaselineSummary {
    pub rev: String,
    #[serde(deserialize_with = "read_count")]
    pub known: usize,
    #[serde(deserialize_with = "read_count")]
    pub resolved: usize,
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Writes pairs as an object, in their order.
fn write_map<S: Serializer>(
    pairs: &[(impl Serialize, impl Serialize)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(key, value)| (key, value)))
}

fn read_map<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<(Text, Vec<String>)>, D::Error> {
    Ok(BTreeMap::deserialize(input)?.into_iter().collect())
}

/// Reads a count as 32 bits, so that no file can make the sums of a merge overflow.
fn read_count<'de, D: Deserializer<'de>>(input: D) -> Result<usize, D::Error> {
    Ok(u32::deserialize(input)? as usize)
}

fn read_counts<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<(String, usize)>, D::Error> {
    let counts = BTreeMap::<String, u32>::deserialize(input)?.into_iter();
    Ok(counts.map(|(key, count)| (key, count as usize)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_of_the_first_release_is_written_again_as_it_was_read() {
        let saved = include_str!("../fixtures/first-release/report.json").trim_end();
        let mut report: JsonReport = serde_json::from_str(saved).unwrap();
        // The reader skips these, since a merge counts anew.
        report.errors = 4;
        report.warnings = 1;
        report.diagnostics[0].count = Some(4);
        assert_eq!(serde_json::to_string(&report).unwrap(), saved);
    }

    #[test]
    fn what_a_later_release_may_add_is_ignored() {
        let saved = r#"{
            "status": "ok",
            "novel": [1],
            "analyzer": {"state": "asleep"},
            "diagnostics": [{"level": "advice", "novel": {}}]
        }"#;
        let report: JsonReport = serde_json::from_str(saved).unwrap();
        assert_eq!(report.diagnostics[0].level, "advice");
    }

    #[test]
    fn a_count_that_could_overflow_a_sum_is_refused() {
        let read = |count: u64| {
            let saved = format!(r#"{{"status": "ok", "omitted": {{"errors": {{"x": {count}}}}}}}"#);
            serde_json::from_str::<JsonReport>(&saved).is_ok()
        };
        assert!(read(u32::MAX.into()));
        assert!(!read(u64::MAX));
    }
}
