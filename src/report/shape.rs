//! The report as readers see it. Each type's fields, in their order, are the JSON.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::record::{Record, as_map, is_zero};
use crate::analyzer::AnalyzerState;
use crate::diagnostic::Status;

#[derive(Clone, Debug, Default, Serialize)]
pub struct UncheckedLists {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blocked: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub features: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    #[serde(skip_serializing_if = "is_zero")]
    pub more: usize,
}

impl UncheckedLists {
    pub fn is_empty(&self) -> bool {
        self.blocked.len() + self.features.len() + self.files.len() + self.more == 0
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct AnalyzerSummary {
    pub state: AnalyzerState,
    pub files: usize,
    pub found: usize,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Fixed {
    pub applied: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<Skipped>,
    /// How many files and skipped fixes are not listed.
    #[serde(skip_serializing_if = "is_zero")]
    pub more: usize,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub diff: String,
    #[serde(skip)]
    pub is_dry_run: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Skipped {
    pub id: String,
    pub reason: String,
}

#[derive(Debug, Default, Serialize)]
pub struct Omitted {
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "as_map")]
    pub errors: Vec<(String, usize)>,
    #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "as_map")]
    pub warnings: Vec<(String, usize)>,
}

impl Omitted {
    pub fn is_empty(&self) -> bool {
        self.errors.is_empty() && self.warnings.is_empty()
    }
}

#[derive(Debug, Serialize)]
pub struct Tests {
    pub passed: usize,
    pub failed: usize,
    pub ignored: usize,
    /// Failed tests that no listed record names.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unlisted: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Report {
    #[serde(serialize_with = "status_name")]
    pub status: Status,
    pub errors: usize,
    pub warnings: usize,
    pub diagnostics: Vec<Record>,
    #[serde(skip_serializing_if = "Omitted::is_empty")]
    pub omitted: Omitted,
    #[serde(skip_serializing_if = "UncheckedLists::is_empty")]
    pub unchecked: UncheckedLists,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub analyzer: Option<AnalyzerSummary>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub explain: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fixed: Option<Fixed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tests: Option<Tests>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub hint: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub root: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ran: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cargo_exit: Option<i32>,
    /// Warning places that pass the filters, listed or not.
    #[serde(skip)]
    pub matching_warnings: usize,
}

fn status_name<S: Serializer>(status: &Status, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(status.name())
}
