//! Selects the records that a view shows, puts a report together under given limits, and counts all
//! that those leave out.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::budget::{Limits, Part};
use super::digest::DigestCache;
use super::hints::{CfgSummary, hint_text, unchecked_lists};
use super::record::{Record, RecordBuilder};
use super::{BriefWarnings, Extras, Report, nonzero_counts};
use crate::analyzer::{AnalyzerFindings, AnalyzerState};
use crate::diagnostic::{
    BaselineCounts, ChangedLines, Diagnostic, Filter, Findings, Level, RecordGroup, Reporter, Span,
    Status, StepSummary, StrayOutput, TEST_CODE, TestResults, ranked,
};
use crate::fix::FixSummary;
use crate::json_report::{
    AnalyzerSummary, BaselineSummary, Fixed, JsonSkippedFix, Omitted, TestOutput, TestSummary,
};
use crate::options::{Frontend, View};
use crate::text::{clip, counted};

/// How many entries most lists around the records have at most.
pub const MAX_NAMES: usize = 10;
const REVISION_CHARS: usize = 64;
const BRIEF_MESSAGE_CHARS: usize = 300;

/// Holds what stays the same while the budget tries one set of limits after another.
pub struct Assembler<'a> {
    pub findings: &'a Findings,
    pub extras: &'a Extras,
    pub filter: &'a Filter,
    pub view: &'a View,
    pub digests: DigestCache,
    /// The candidates for records, the most important first: cargo's errors, its warnings, and then
    /// what rust-analyzer adds.
    pub groups: Vec<RecordGroup<'a>>,
    /// The warnings that are listed only by their locations, by code, the most frequent first.
    brief: Vec<Vec<&'a Diagnostic>>,
    /// How many groups passed the filters, before the budget.
    matching_groups: usize,
    matching_warnings: usize,
}

impl<'a> Assembler<'a> {
    pub fn new(
        findings: &'a Findings,
        extras: &'a Extras,
        filter: &'a Filter,
        view: &'a View,
    ) -> Self {
        let mut groups = ranked(&findings.problems, filter, view.full);
        let warnings = groups
            .iter()
            .filter(|group| group.lead().level == Level::Warning);
        let matching_warnings = warnings.map(|group| group.diagnostics.len()).sum();
        let brief = match &extras.uncommitted {
            Some(changed) => extract_distant_warnings(&mut groups, changed),
            None => Vec::new(),
        };
        if let Some(analyzer) = &extras.analyzer {
            groups.extend(ranked(&analyzer.problems, filter, view.full));
        }
        let matching_groups = groups.len();
        groups.truncate(view.budget.max_fitting_records());
        Assembler {
            findings,
            extras,
            filter,
            view,
            digests: DigestCache::default(),
            groups,
            brief,
            matching_groups,
            matching_warnings,
        }
    }

    pub fn report(&self, limits: Limits) -> Report {
        let Self {
            findings, extras, ..
        } = self;
        let mut shown: Vec<&RecordGroup> = self.groups.iter().take(limits[Part::Records]).collect();
        shown.sort_by_key(|group| {
            let lead = group.lead();
            (lead.reporter == Reporter::Analyzer, lead.level, lead)
        });
        let mut builder = RecordBuilder::new(self, limits);
        let diagnostics: Vec<Record> = shown.iter().map(|group| builder.record(group)).collect();
        let tests = findings.tests.as_ref();
        let tests = tests.map(|results| self.tests(results, &shown, limits, &mut builder));

        let max_codes = self.unless_counts_only(limits[Part::BriefCodes]);
        let brief = &self.brief[..self.brief.len().min(max_codes)];
        let in_records = shown.iter().flat_map(|group| &group.diagnostics);
        let listed: Vec<&Diagnostic> = in_records.chain(brief.iter().flatten()).copied().collect();

        let mut hints = Vec::new();
        let steps = self.steps(limits[Part::Steps], &mut hints);
        hints.extend(self.standing_hints());
        hints.extend(self.limit_hint(shown.len(), limits, builder.has_cut_output));
        if let (Some(results), Some(tests)) = (&findings.tests, &tests) {
            hints.extend(unshown_tests_hint(results, tests));
        }

        let max_names = limits[Part::Names].min(MAX_NAMES);
        let footer_chars = limits[Part::FooterChars];
        let fits_footer = |text: &String| text.len() <= footer_chars;
        let step = findings.deciding_step();
        let mut unchecked = unchecked_lists(&findings.unchecked, max_names);
        // Saved reports have left out some already.
        unchecked.more += findings.unlisted.unchecked;
        Report {
            status: findings.status,
            errors: findings.count(Level::Error),
            warnings: findings.count(Level::Warning),
            brief_warnings: brief
                .iter()
                .map(|warnings| brief_warnings(warnings))
                .collect(),
            omitted: Omitted {
                errors: self.omitted(&listed, Level::Error, max_names),
                warnings: self.omitted(&listed, Level::Warning, max_names),
            },
            cfg_summary: CfgSummary::new(
                &findings.unchecked,
                max_names,
                self.view.full,
                self.view.frontend,
            ),
            unchecked,
            analyzer: extras.analyzer.as_ref().map(analyzer_summary),
            explain: self.explanations(&diagnostics, limits[Part::ExplanationChars]),
            fixed: extras.fixed.as_ref().map(|summary| fixed(summary, limits)),
            tests,
            baseline: self.baseline(),
            steps,
            hint: clip(&hints.join("; "), footer_chars.max(1)).into(),
            root: extras.root.clone().filter(fits_footer),
            folder: findings.folder.as_ref().unwrap_or(&extras.folder).clone(),
            has_other_worktrees: extras.has_other_worktrees,
            ran: step
                .map(|step| step.command_line.clone())
                .filter(fits_footer),
            cargo_exit: step.and_then(StepSummary::exit_code),
            matching_warnings: self.matching_warnings,
            is_full: self.view.full,
            sources: extras.sources.clone(),
            diagnostics,
        }
    }

    /// Returns `limit`, or 0 if the caller wants only the verdict and the counts.
    fn unless_counts_only(&self, limit: usize) -> usize {
        match self.view.budget.records {
            0 => 0,
            _ => limit,
        }
    }

    /// Counts by code the diagnostics of a level that are not `listed`, the most frequent first.
    /// Those without a code, and those past `max_codes`, count as `other`.
    fn omitted(
        &self,
        listed: &[&Diagnostic],
        level: Level,
        max_codes: usize,
    ) -> Vec<(String, usize)> {
        let mut counts: BTreeMap<&str, usize> = self.findings.unlisted_by_code(level).collect();
        for diagnostic in self
            .findings
            .diagnostics()
            .filter(|each| each.level == level)
        {
            *counts.entry(diagnostic.code()).or_default() += 1;
        }
        for diagnostic in listed {
            if diagnostic.level == level && diagnostic.reporter != Reporter::Analyzer {
                counts
                    .entry(diagnostic.code())
                    .and_modify(|count| *count -= 1);
            }
        }
        let total: usize = counts.values().sum();
        let mut named: Vec<(String, usize)> = counts
            .into_iter()
            .filter(|(code, count)| !matches!(*code, "" | "other") && *count > 0)
            .map(|(code, count)| (code.to_owned(), count))
            .collect();
        named.sort_by_key(|(_, count)| Reverse(*count));
        named.truncate(max_codes);
        let other = total - named.iter().map(|(_, count)| count).sum::<usize>();
        if other > 0 {
            named.push(("other".to_owned(), other));
        }
        named
    }

    fn explanations(&self, records: &[Record], max_chars: usize) -> BTreeMap<String, String> {
        let mut explanations = BTreeMap::new();
        for (code, text) in &self.extras.explanations {
            if max_chars > 0 && records.iter().any(|record| record.code == *code) {
                explanations.insert(code.clone(), clip(text, max_chars).into());
            }
        }
        explanations
    }

    /// Sums up the call's own baseline, or else that of the saved reports.
    fn baseline(&self) -> Option<BaselineSummary> {
        let counts = match &self.filter.baseline {
            Some(own) => BaselineCounts {
                revision: own.revision.clone(),
                known: self.filter.known.len(),
                resolved: own.resolved,
            },
            None => self.findings.unlisted.baseline.clone()?,
        };
        Some(BaselineSummary {
            rev: clip(&counts.revision, REVISION_CHARS).into(),
            known: counts.known,
            resolved: counts.resolved,
        })
    }

    fn tests(
        &self,
        results: &TestResults,
        shown: &[&RecordGroup],
        limits: Limits,
        builder: &mut RecordBuilder,
    ) -> TestSummary {
        let mut outputs: Vec<&StrayOutput> = results.output.iter().collect();
        // Output that belongs to no passed test goes first, since it may be about a failure.
        outputs.sort_by_key(|output| output.test.is_some());
        let max_outputs = limits[Part::TestOutputs].min(self.view.budget.bytes);
        outputs.truncate(self.unless_counts_only(max_outputs));
        let outputs = outputs.into_iter().map(|output| TestOutput {
            test: output.test.clone(),
            at: output.file.to_string(),
            text: builder.shorten_output(&output.text, output.is_wanted),
        });
        let running = results.running.iter().take(limits[Part::Names]);
        TestSummary {
            passed: results.passed,
            failed: results.failed,
            ignored: results.ignored,
            unlisted: self.unlisted_tests(results, shown, limits),
            running: running.cloned().collect(),
            output: outputs.collect(),
        }
    }

    /// Names the failed tests that no shown record names.
    fn unlisted_tests(
        &self,
        results: &TestResults,
        shown: &[&RecordGroup],
        limits: Limits,
    ) -> Vec<String> {
        let per_record = limits[Part::Locations].saturating_add(1);
        let listed: BTreeSet<&Diagnostic> = shown
            .iter()
            .flat_map(|group| group.diagnostics.iter().copied().take(per_record))
            .collect();
        let max_names = self.unless_counts_only(limits[Part::TestNames]);
        let mut names = Vec::new();
        let mut doctests = BTreeSet::new();
        for diagnostic in self.findings.diagnostics() {
            if names.len() == max_names {
                break;
            }
            if let Some(test) = diagnostic.test.as_deref()
                && diagnostic.level == Level::Error
                && !listed.contains(diagnostic)
                && !results.running.iter().any(|running| running == test)
                && !doctests.contains(test)
            {
                // A doctest that does not compile has a diagnostic for each error.
                if test.contains("(line ") {
                    doctests.insert(test);
                }
                names.push(test.to_owned());
            }
        }
        names
    }

    /// Lists the steps in the order in which they ran, and adds a hint if there are more than
    /// `max`. The skipped ones are the last to be cut, and before them those that failed.
    fn steps(&self, max: usize, hints: &mut Vec<String>) -> Vec<StepSummary> {
        let steps = &self.findings.steps;
        let is_worth_listing = steps.len() > 1 || steps.iter().any(StepSummary::is_skipped);
        if self.findings.status == Status::Running || !is_worth_listing {
            return Vec::new();
        }
        let mut listed: Vec<(usize, &StepSummary)> = steps.iter().enumerate().collect();
        listed.sort_by_key(|(_, step)| (!step.is_skipped(), !step.has_failed()));
        if listed.len() > max {
            let cut = listed.split_off(max);
            let mut hint = format!("{} not shown", counted(cut.len(), "step"));
            let skipped = cut.iter().filter(|(_, step)| step.is_skipped()).count();
            if skipped > 0 {
                hint += &format!(", {skipped} of them skipped");
            }
            hints.push(hint);
        }
        listed.sort_by_key(|(index, _)| *index);
        listed.into_iter().map(|(_, step)| step.clone()).collect()
    }

    /// Returns the hints that do not depend on the limits.
    fn standing_hints(&self) -> Vec<String> {
        let of_analyzer = self
            .extras
            .analyzer
            .iter()
            .flat_map(|analyzer| &analyzer.hints);
        let all = self
            .findings
            .hints
            .iter()
            .chain(&self.extras.hints)
            .chain(of_analyzer);
        all.map(|hint| hint_text(hint, self.view.frontend))
            .collect()
    }

    /// Says which filter or limit has cut the report the most, and how to see the rest.
    fn limit_hint(&self, shown: usize, limits: Limits, has_cut_output: bool) -> Option<String> {
        let View {
            frontend: spelling,
            budget,
            ..
        } = self.view;
        let option = |name| spelling.option_name(name);
        let is_shrunk = limits != Limits::NONE;
        let unshown = self.matching_groups - shown;
        let is_all_filtered = self.filter.narrows()
            && self.matching_groups == 0
            && (!self.findings.problems.is_empty() || !self.filter.only.is_empty());
        // The `fix` tool has no arguments for the budget.
        let is_fix_tool = self.extras.fixed.is_some() && *spelling == Frontend::Mcp;
        let narrow = format!("pick an id or code with {}", option("only"));
        Some(if is_all_filtered {
            "no diagnostic matches the filter".to_owned()
        } else if is_fix_tool && (is_shrunk || unshown > 0) {
            "shortened to fit: call check for the rest".to_owned()
        } else if is_shrunk {
            let limit = option("max_bytes");
            format!(
                "shortened to {} bytes: raise {limit} or {narrow}",
                budget.bytes
            )
        } else if unshown > 0 && budget.records > 0 {
            let limit = option("max_diagnostics");
            let records = counted(unshown, "record");
            format!("{records} not shown: raise {limit} or {narrow}")
        } else if has_cut_output && self.view.full {
            format!("output is cut: raise {}", option("max_bytes"))
        } else if has_cut_output {
            format!("output is cut: {} has all", option("full"))
        } else {
            return None;
        })
    }
}

/// Moves the warnings that are away from the changed lines out of `groups`, and returns them by
/// code, the most frequent first.
fn extract_distant_warnings<'a>(
    groups: &mut Vec<RecordGroup<'a>>,
    changed: &ChangedLines,
) -> Vec<Vec<&'a Diagnostic>> {
    // What a test run warns of has happened just now, so it is never distant.
    let is_distant = |each: &mut &Diagnostic| {
        each.level == Level::Warning && each.code() != TEST_CODE && !changed.overlaps(each)
    };
    let mut by_code: BTreeMap<_, Vec<&Diagnostic>> = BTreeMap::new();
    for group in groups.iter_mut() {
        for warning in group.diagnostics.extract_if(.., is_distant) {
            let code = warning.code.as_deref().unwrap_or(&warning.message);
            let key = (code, deprecation(warning));
            by_code.entry(key).or_default().push(warning);
        }
    }
    groups.retain(|group| !group.diagnostics.is_empty());
    let mut brief: Vec<Vec<&Diagnostic>> = by_code.into_values().collect();
    for warnings in &mut brief {
        warnings.sort_by_key(|warning| &warning.span);
    }
    brief.sort_by_key(|warnings| Reverse(warnings.len()));
    brief
}

/// Returns the message of a deprecation. Nothing at its location says what to use instead.
fn deprecation(warning: &Diagnostic) -> Option<&str> {
    match warning.code() {
        "deprecated" | "deprecated_in_future" => Some(&warning.message),
        _ => None,
    }
}

fn brief_warnings(warnings: &[&Diagnostic]) -> BriefWarnings {
    let spans = warnings.iter().filter_map(|warning| warning.span.as_ref());
    let code = warnings[0].code.as_deref().unwrap_or(&warnings[0].message);
    BriefWarnings {
        code: clip(code, BRIEF_MESSAGE_CHARS).into(),
        message: deprecation(warnings[0]).map(|it| clip(it, BRIEF_MESSAGE_CHARS).into()),
        count: warnings.len(),
        locations: spans.take(MAX_NAMES).map(Span::location).collect(),
    }
}

fn unshown_tests_hint(all: &TestResults, shown: &TestSummary) -> Option<String> {
    let counts = nonzero_counts(&[
        (all.running.len() - shown.running.len(), "running test"),
        (all.output.len() - shown.output.len(), "output"),
    ]);
    if counts.is_empty() {
        return None;
    }
    Some(format!("{} not shown", counts.join(" and ")))
}

fn analyzer_summary(analyzer: &AnalyzerFindings) -> AnalyzerSummary {
    AnalyzerSummary {
        state: match analyzer.state {
            AnalyzerState::Ready => "ready",
            AnalyzerState::Loading => "loading",
            AnalyzerState::Unavailable => "unavailable",
        },
        files: analyzer.file_count,
        found: analyzer
            .problems
            .iter()
            .map(|problem| problem.diagnostics.len())
            .sum(),
    }
}

fn fixed(summary: &FixSummary, limits: Limits) -> Fixed {
    let max_names = limits[Part::Names];
    let diff_lines = summary.diff.split_inclusive('\n');
    let mut diff: String = diff_lines.take(limits[Part::DiffLines]).collect();
    if diff.len() < summary.diff.len() {
        diff.push('…');
    }
    let skipped = summary.skipped.iter().map(|fix| JsonSkippedFix {
        id: fix.id.clone(),
        reason: fix.reason.clone(),
    });
    Fixed {
        applied: summary.applied,
        files: summary.files.iter().take(max_names).cloned().collect(),
        skipped: skipped.take(max_names).collect(),
        more: summary.files.len().saturating_sub(max_names)
            + summary.skipped.len().saturating_sub(max_names),
        diff,
        is_dry_run: summary.is_dry_run,
    }
}
