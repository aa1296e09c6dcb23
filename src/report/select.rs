//! Which records a view shows, in their order of importance.

use crate::diagnostic::{Filter, Findings, Group, Level, Problem, ranked};
use crate::options::View;

pub struct Selection<'a> {
    /// Cargo's errors, its warnings, then what rust-analyzer adds.
    pub groups: Vec<Group<'a>>,
    /// How many groups passed the filters, before the budget.
    pub matching: usize,
    pub matching_warnings: usize,
    pub is_all_filtered: bool,
}

impl<'a> Selection<'a> {
    pub fn new(findings: &'a Findings, of_analyzer: &'a [Problem], filter: &Filter, view: &View) -> Selection<'a> {
        let mut groups = ranked(&findings.problems, filter, view.full);
        let warnings = groups.iter().filter(|group| group.lead().level == Level::Warning);
        let matching_warnings = warnings.map(|group| group.places.len()).sum();
        groups.extend(ranked(of_analyzer, filter, view.full));
        let matching = groups.len();
        groups.truncate(view.budget.most_records());
        let is_all_filtered =
            filter.is_set() && matching == 0 && (!findings.problems.is_empty() || !filter.only.is_empty());
        Selection { groups, matching, matching_warnings, is_all_filtered }
    }
}
