//! What a fix run did.

use std::collections::BTreeSet;

#[derive(Clone, Debug, Default)]
pub struct FixSummary {
    pub applied: usize,
    pub files: BTreeSet<String>,
    pub skipped: Vec<SkippedFix>,
    /// On a dry run, what would change.
    pub diff: String,
    pub is_dry_run: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SkippedFix {
    pub id: String,
    pub reason: String,
}
