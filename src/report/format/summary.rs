//! The sentences and lists that several formats share: what they say around the records, and a
//! record as the plain text of a CI annotation.

use crate::diagnostic::{Status, StepEnd, StepSummary, TEST_CODE};
use crate::json_report::Fixed;
use crate::report::Report;
use crate::report::record::Record;
use crate::text::counted;

pub const ANALYZER_NAME: &str = "rust-analyzer";
pub const KNOWN_NOTE: &str = "the baseline has this error too";
/// The title of the root, in a report with paths and in one without.
pub const ROOT_TITLES: [&str; 2] = ["paths are relative to", "root"];
/// If the titles of the steps take more, a checker's steps are only counted.
const MAX_TITLES_BYTES: usize = 200;

/// Lists the steps' results, all that was left out or not checked, and the hint, each with its
/// title. `lists_passed` tells whether that includes the steps that passed.
pub fn remarks(report: &Report, lists_passed: bool) -> Vec<(&'static str, String)> {
    let mut remarks = Vec::new();
    if lists_passed {
        remarks.push(("passed", passed_steps(report)));
    }
    remarks.push(("failed steps", step_titles(report, StepSummary::has_failed)));
    remarks.push(("skipped", skipped_steps(report)));
    if let Some(tests) = &report.tests {
        remarks.push(("not ended", tests.running.join(", ")));
    }
    remarks.push(("errors not shown", tally(&report.omitted.errors)));
    remarks.push(("warnings not shown", tally(&report.omitted.warnings)));
    if let Some(tests) = &report.tests {
        remarks.push(("other failed tests", tests.unlisted.join(", ")));
    }

    let unchecked = &report.unchecked;
    let blocked_title = match report.status {
        Status::Ok => "not checked",
        _ => "not checked, behind a failure",
    };
    // An entry of `cfg` that covers a file says more about it.
    let mut files = unchecked.files.clone();
    files.retain(|file| !report.cfg_summary.files.contains(file));
    remarks.push((blocked_title, unchecked.blocked.join(", ")));
    remarks.push(("not checked, feature off", unchecked.features.join(", ")));
    remarks.push(("tests not run", unchecked.tests.join(", ")));
    remarks.push(("not checked, nothing compiles it", files.join(", ")));
    remarks.push(("not checked, cfg off", report.cfg_summary.line.clone()));
    let more = unchecked.more.saturating_sub(report.cfg_summary.unlisted);
    if more > 0 {
        remarks.push(("not checked", format!("{more} more")));
    }
    remarks.push(("baseline", baseline_counts(report).unwrap_or_default()));

    // A failure without records has its paths in the hint.
    let has_paths = !report.diagnostics.is_empty()
        || !report.brief_warnings.is_empty()
        || !unchecked.files.is_empty()
        || !unchecked.cfg.is_empty()
        || report.status == Status::Failed;
    match &report.root {
        Some(root) if has_paths => remarks.push((ROOT_TITLES[0], root.clone())),
        Some(root) if report.has_other_worktrees => remarks.push((ROOT_TITLES[1], root.clone())),
        _ => {}
    }
    remarks.push(("hint", report.hint.clone()));
    remarks.retain(|(_, text)| !text.is_empty());
    remarks
}

fn tally(counts: &[(String, usize)]) -> String {
    let parts = counts.iter().map(|(code, count)| format!("{count} {code}"));
    parts.collect::<Vec<_>>().join(", ")
}

pub fn passed_steps(report: &Report) -> String {
    step_titles(report, |step| step.exit_code() == Some(0))
}

/// Lists the skipped steps with their reasons. Neighbours with the same reason share it.
pub fn skipped_steps(report: &Report) -> String {
    let mut parts = Vec::new();
    for steps in report.steps.chunk_by(|a, b| a.end == b.end) {
        if let StepEnd::Skipped(reason) = &steps[0].end {
            let titles: Vec<&str> = steps.iter().map(|step| step.title.as_str()).collect();
            parts.push(format!("{} ({reason})", titles.join(", ")));
        }
    }
    parts.join("; ")
}

fn step_titles(report: &Report, is_listed: fn(&StepSummary) -> bool) -> String {
    fn checker(title: &str) -> &str {
        title.split(' ').next().unwrap_or_default()
    }
    let steps = report.steps.iter().filter(|step| is_listed(step));
    let mut titles: Vec<&str> = steps.map(|step| step.title.as_str()).collect();
    titles.dedup();
    let bytes: usize = titles.iter().map(|title| title.len() + ", ".len()).sum();
    if bytes <= MAX_TITLES_BYTES {
        return titles.join(", ");
    }
    let by_checker = titles.chunk_by(|a, b| checker(a) == checker(b));
    let parts = by_checker.map(|titles| match titles {
        [title] => (*title).to_owned(),
        _ => format!("{} in {} configurations", checker(titles[0]), titles.len()),
    });
    parts.collect::<Vec<_>>().join(", ")
}

/// Returns what tests printed outside the records, each output with its title.
pub fn test_outputs(report: &Report) -> impl Iterator<Item = (String, &str)> {
    let outputs = report.tests.iter().flat_map(|tests| &tests.output);
    outputs.map(|output| {
        let title = match &output.test {
            Some(test) => format!("output of {test}"),
            None => format!("uncaptured output of the tests in {}", output.at),
        };
        (title, output.text.as_str())
    })
}

/// Writes `1 error, 0 warnings`.
pub fn diagnostic_counts(report: &Report) -> String {
    let errors = counted(report.errors, "error");
    format!("{errors}, {}", counted(report.warnings, "warning"))
}

pub fn test_totals(report: &Report) -> Option<String> {
    let tests = report.tests.as_ref()?;
    Some(format!(
        "tests: {} passed, {} failed, {} ignored",
        tests.passed, tests.failed, tests.ignored
    ))
}

pub fn baseline_counts(report: &Report) -> Option<String> {
    let baseline = report.baseline.as_ref()?;
    Some(format!(
        "{} known from {}, {} resolved",
        baseline.known, baseline.rev, baseline.resolved
    ))
}

/// Says what fixing did, as a verb and the rest of the sentence.
pub fn applied_fixes(fixed: &Fixed) -> (&'static str, String) {
    let mut text = counted(fixed.applied, "fix");
    if !fixed.files.is_empty() {
        text += &format!(" in {}", fixed.files.join(", "));
    }
    if fixed.more > 0 {
        text += &format!("; {} files or skipped fixes are not listed", fixed.more);
    }
    if fixed.is_dry_run {
        ("would apply", text)
    } else {
        ("applied", text)
    }
}

/// Says under which flags a record arose, unless the plain ones were among them.
pub fn under_flags(record: &Record) -> Option<String> {
    if record.under.is_empty() {
        return None;
    }
    Some(format!("under {}", record.under.join("; ")))
}

/// Writes a record's message with its label, notes and fixes, for the formats of CI services, which
/// have one text for each location.
pub fn annotation_text(record: &Record) -> String {
    let mut lines = vec![record.message.clone()];
    if !record.label.is_empty() {
        lines.push(record.label.clone());
    }
    if let (TEST_CODE, Some(test)) = (record.code.as_str(), &record.item) {
        lines.push(format!("in test {test}"));
    }
    if record.is_known {
        lines.push(KNOWN_NOTE.to_owned());
    }
    lines.extend(under_flags(record));
    for note in &record.notes {
        let mut line = format!("note: {}", note.text);
        line.extend(note.quote.as_ref().map(|quote| format!(": `{quote}`")));
        line.extend(note.location().map(|location| format!(" ({location})")));
        lines.push(line);
    }
    lines.extend(record.fixes.iter().map(|fix| match fix.edits.as_slice() {
        [edit] if !edit.new.trim().is_empty() => {
            format!("help: {}: `{}`", fix.help, edit.new.trim())
        }
        _ => format!("help: {}", fix.help),
    }));
    lines.join("\n")
}
