//! What a report tells besides the run's own findings.

use std::collections::BTreeMap;

use crate::analyzer::SecondSource;
use crate::diagnostic::ChangedLines;
use crate::enrich::{Items, Sources};
use crate::fix::FixSummary;

#[derive(Default)]
pub struct Extras {
    pub items: Items,
    pub sources: Sources,
    /// If set, warnings away from these lines are only pointed at.
    pub uncommitted: Option<ChangedLines>,
    /// By code.
    pub explanations: BTreeMap<String, String>,
    pub analyzer: Option<SecondSource>,
    pub fixed: Option<FixSummary>,
    /// The workspace root, unless it is the folder asked about.
    pub root: Option<String>,
    pub has_other_worktrees: bool,
    pub hints: Vec<String>,
}
