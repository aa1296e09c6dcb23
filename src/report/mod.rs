//! Filters, words and budgets a run's findings. Pure: all that it needs arrives as data.

mod budget;
mod excerpt;
pub mod format;
mod record;
mod select;
mod wording;

use std::collections::{BTreeMap, HashMap, HashSet};

pub use record::Record;
pub use select::{Entry, Filter, Selection};
use serde::{Serialize, Serializer};

use crate::diagnostic::{Diagnostic, Level, Note, Problem, Safety, Span, Suggestion, TestTotals, Text};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    Failed,
    #[default]
    Running,
}

/// All that a run found, before any filter or budget.
#[derive(Debug, Default)]
pub struct Findings {
    pub status: Status,
    pub problems: Vec<Problem>,
    pub unchecked: Unchecked,
    pub tests: Option<TestTotals>,
    pub ran: Option<String>,
    pub cargo_exit: Option<i32>,
    pub hints: Vec<String>,
    /// The files that suggestions touch and that are the members' own.
    pub own_files: HashSet<Text>,
    pub has_hard_errors: bool,
}

impl Findings {
    pub fn diagnostics(&self) -> impl Iterator<Item = &Diagnostic> {
        self.problems.iter().flat_map(|problem| &problem.places)
    }

    pub fn count(&self, level: Level) -> usize {
        self.problems
            .iter()
            .filter(|problem| problem.places[0].level == level)
            .map(|problem| problem.places.len())
            .sum()
    }

    /// Whether a plain fix run applies this suggestion.
    pub fn is_auto(&self, diagnostic: &Diagnostic, suggestion: &Suggestion) -> bool {
        // While code does not compile, what is unused is most likely about to be used.
        let is_premature = self.has_hard_errors && matches!(diagnostic.code(), "unused_imports" | "unused_variables");
        suggestion.safety == Safety::MachineApplicable
            && !is_premature
            && suggestion.edits.iter().all(|edit| self.own_files.contains(&edit.span.file))
    }
}

/// What the engine looked up for the records that were selected. All of it is optional.
#[derive(Default)]
pub struct Context {
    /// The item around each place.
    pub items: HashMap<Span, String>,
    /// Notes on the cause, by problem id.
    pub causes: HashMap<String, Vec<Note>>,
    pub explanations: BTreeMap<String, String>,
    pub analyzer: Option<AnalyzerSummary>,
    pub fixed: Option<Fixed>,
    pub root: Option<String>,
    pub hints: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Unchecked {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blocked: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub features: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    #[serde(skip_serializing_if = "is_zero")]
    pub more: usize,
}

impl Unchecked {
    fn is_empty(&self) -> bool {
        self.blocked.len() + self.features.len() + self.files.len() + self.more == 0
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct AnalyzerSummary {
    pub state: &'static str,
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
    fn is_empty(&self) -> bool {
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

/// The report as readers see it. Its fields, in this order, are the JSON.
#[derive(Debug, Serialize)]
pub struct Report {
    pub status: Status,
    pub errors: usize,
    pub warnings: usize,
    pub diagnostics: Vec<Record>,
    #[serde(skip_serializing_if = "Omitted::is_empty")]
    pub omitted: Omitted,
    #[serde(skip_serializing_if = "Unchecked::is_empty")]
    pub unchecked: Unchecked,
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

fn is_zero(number: &usize) -> bool {
    *number == 0
}

fn as_map<S: Serializer, V: Serialize>(pairs: &[(String, V)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(key, value)| (key, value)))
}

#[cfg(test)]
mod tests;
