//! Turns a run's findings into a [`Report`] that fits its budget, and writes that in each format.
//! It does no I/O: all that it needs arrives as data.
//!
//! `budget` searches for the limits that fit. For each try, `assemble` puts a report together from
//! the records that `record` builds, and `format` renders it to measure its size.

mod assemble;
mod budget;
mod digest;
pub mod format;
mod hints;
mod notes;
mod record;
mod test_cases;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use budget::build;
pub use hints::{CfgSummary, brief_cfg_text, cfg_text};

use self::record::Record;
use crate::analyzer::AnalyzerFindings;
use crate::diagnostic::{ChangedLines, Hint, SourceLocation, Status, StepSummary};
use crate::enrich::{ContextLines, EnclosingItems, RewritePatterns, SourcesByName};
use crate::fix::FixSummary;
use crate::json_report::{
    AnalyzerSummary, BaselineSummary, Fixed, Omitted, TestSummary, UncheckedLists,
};

/// What a report needs besides the run's own findings.
#[derive(Default)]
pub struct Extras {
    /// The name of the item around each span.
    pub items: EnclosingItems,
    pub context: ContextLines,
    pub rewrite_patterns: RewritePatterns,
    /// The files that the human format draws.
    pub sources: SourcesByName,
    /// If set, warnings away from these lines become [`BriefWarnings`].
    pub uncommitted: Option<ChangedLines>,
    /// The explanation of each code.
    pub explanations: BTreeMap<String, String>,
    pub analyzer: Option<AnalyzerFindings>,
    pub fixed: Option<FixSummary>,
    /// The workspace root, unless it is the directory asked about.
    pub root: Option<String>,
    pub folder: String,
    pub has_other_worktrees: bool,
    pub hints: Vec<Hint>,
}

/// A report as every format gets it. docs/report.md describes the fields that JSON has too.
pub struct Report {
    pub status: Status,
    pub errors: usize,
    pub warnings: usize,
    pub diagnostics: Vec<Record>,
    pub brief_warnings: Vec<BriefWarnings>,
    pub omitted: Omitted,
    pub unchecked: UncheckedLists,
    pub cfg_summary: CfgSummary,
    pub analyzer: Option<AnalyzerSummary>,
    pub explain: BTreeMap<String, String>,
    pub fixed: Option<Fixed>,
    pub tests: Option<TestSummary>,
    pub baseline: Option<BaselineSummary>,
    /// Empty unless there were several, or one was skipped.
    pub steps: Vec<StepSummary>,
    /// Without that of `cfg_summary`.
    pub hint: String,
    pub root: Option<String>,
    /// The path from the repository's root to the workspace's.
    pub folder: String,
    /// If so, the root matters even to a report without a path.
    pub has_other_worktrees: bool,
    pub ran: Option<String>,
    pub cargo_exit: Option<i32>,
    /// How many warnings pass the filters, listed or not.
    pub matching_warnings: usize,
    pub is_full: bool,
    pub sources: SourcesByName,
}

impl Report {
    /// Returns all hints, for a format that does not have the line of [`CfgSummary`].
    fn whole_hint(&self) -> String {
        let mut hints = vec![self.hint.as_str(), &self.cfg_summary.hint];
        hints.retain(|hint| !hint.is_empty());
        hints.join("; ")
    }
}

/// The warnings of one code that are listed only by their locations.
pub struct BriefWarnings {
    /// The message, if they have no code.
    pub code: String,
    /// The message that they share, if their code and locations say too little.
    pub message: Option<String>,
    pub count: usize,
    pub locations: Vec<SourceLocation>,
}

/// Writes each count that is not zero with its noun, as in `2 errors`.
fn nonzero_counts(counts: &[(usize, &str)]) -> Vec<String> {
    let nonzero = counts.iter().filter(|(count, _)| *count > 0);
    nonzero
        .map(|(count, noun)| crate::text::counted(*count, noun))
        .collect()
}
