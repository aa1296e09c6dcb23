//! What the formats that are read, not parsed, say around the records.

use crate::diagnostic::{Place, Status};
use crate::report::shape::{Fixed, Report};
use crate::text::counted;

/// All that was left out or not checked, and the hint, each under its title.
pub fn remarks(report: &Report) -> Vec<(&'static str, String)> {
    let tally = |counts: &[(String, usize)]| {
        counts.iter().map(|(code, count)| format!("{count} {code}")).collect::<Vec<_>>().join(", ")
    };
    let unchecked = &report.unchecked;
    let has_places = !report.diagnostics.is_empty() || !report.brief_warnings.is_empty();
    let mut remarks = vec![
        ("not ended", report.tests.as_ref().map(|tests| tests.running.join(", ")).unwrap_or_default()),
        ("errors not shown", tally(&report.omitted.errors)),
        ("warnings not shown", tally(&report.omitted.warnings)),
        ("other failed tests", report.tests.as_ref().map(|tests| tests.unlisted.join(", ")).unwrap_or_default()),
        (
            if report.status == Status::Ok { "not checked" } else { "not checked, behind a failure" },
            unchecked.blocked.join(", "),
        ),
        ("not checked, feature off", unchecked.features.join(", ")),
        ("not checked, nothing compiles it", unchecked.files.join(", ")),
        ("not checked", if unchecked.more > 0 { format!("{} more", unchecked.more) } else { String::new() }),
        ("baseline", baseline_counts(report).unwrap_or_default()),
        ("paths are relative to", report.root.clone().filter(|_| has_places).unwrap_or_default()),
        ("hint", report.hint.clone()),
    ];
    remarks.retain(|(_, text)| !text.is_empty());
    remarks
}

/// What tests printed outside the records, each under its title.
pub fn printouts(report: &Report) -> impl Iterator<Item = (String, &str)> {
    report.tests.iter().flat_map(|tests| &tests.output).map(|output| match &output.test {
        Some(test) => (format!("output of {test}"), &*output.text),
        None => (format!("uncaptured output of the tests in {}", output.at), &*output.text),
    })
}

pub fn baseline_counts(report: &Report) -> Option<String> {
    let baseline = report.baseline.as_ref()?;
    Some(format!("{} known from {}, {} resolved", baseline.known, baseline.rev, baseline.resolved))
}

pub fn test_totals(report: &Report) -> Option<String> {
    let tests = report.tests.as_ref()?;
    Some(format!("tests: {} passed, {} failed, {} ignored", tests.passed, tests.failed, tests.ignored))
}

/// The verb, and what was applied where.
pub fn applied(fixed: &Fixed) -> (&'static str, String) {
    let files = if fixed.files.is_empty() { String::new() } else { format!(" in {}", fixed.files.join(", ")) };
    let more =
        if fixed.more > 0 { format!("; {} files or skipped fixes are not listed", fixed.more) } else { String::new() };
    (
        if fixed.is_dry_run { "would apply" } else { "applied" },
        format!("{}{files}{more}", counted(fixed.applied, "fix")),
    )
}

/// `a.rs:1:2 3:4 b.rs:5:6`, for places in source order.
pub fn place_list(places: &[Place]) -> String {
    let mut words = Vec::new();
    for in_file in places.chunk_by(|a, b| a.file == b.file) {
        words.push(in_file[0].to_string());
        words.extend(in_file[1..].iter().map(Place::within_file));
    }
    words.join(" ")
}
