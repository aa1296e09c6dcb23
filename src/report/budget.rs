//! Shrinks a report, one part after another, until it fits its bytes.

use std::ops::Index;

use super::assemble::{Assembler, MAX_NAMES};
use super::record::OUTPUT_CHARS;
use super::{Extras, Report, format};
use crate::diagnostic::{Filter, Findings, Level, RecordGroup, Reporter};
use crate::options::{Format, View};

/// This many locations of a warning are worth more than another warning.
const SAMPLE_LOCATIONS: usize = 10;
/// This many further tests of a record, and lines of each one's input, are worth more than long values.
const SAMPLE_CASES: usize = 2;
const SAMPLE_INPUT_LINES: usize = 16;
/// Marked code keeps its first and its last line.
const MIN_LINES: usize = 2;
/// The shortest that a message is clipped to before its record goes.
const MIN_TEXT_CHARS: usize = 60;

/// Builds the fullest report that fits the view's budget.
pub fn build(findings: &Findings, extras: &Extras, filter: &Filter, view: &View) -> Report {
    let assembler = Assembler::new(findings, extras, filter, view);
    let bytes = view.budget.bytes;
    // Only text and JSON are for a model. The other formats take what would fit as JSON.
    let measured_as = match view.format {
        Format::Text => Format::Text,
        _ => Format::Json,
    };
    let length = |report: &Report| format::render(measured_as, report, "").len();
    let whole = assembler.report(Limits::NONE);
    if bytes == usize::MAX || length(&whole) <= bytes {
        return whole;
    }

    let fits = |limits: Limits| length(&assembler.report(limits)) <= bytes;
    let mut limits = Limits::NONE.with(Part::Records, assembler.groups.len());
    for (part, min) in cuts(findings, &assembler.groups) {
        // No part can show more things than the report has bytes.
        let max = limits[part].min(bytes);
        let min = min.min(max);
        limits = limits.with(part, min);
        if fits(limits) {
            let best = largest_fitting(min, max, |limit| fits(limits.with(part, limit)));
            return assembler.report(limits.with(part, best));
        }
    }
    assembler.report(limits)
}

/// Lists the parts in the order in which they shrink, each with how far it may.
fn cuts(findings: &Findings, groups: &[RecordGroup]) -> [(Part, usize); 36] {
    let errors = groups
        .iter()
        .map(RecordGroup::lead)
        .filter(|lead| lead.level == Level::Error && lead.reporter != Reporter::Analyzer);
    let min_records = match &findings.tests {
        // A failed test's name outlasts its record, so test records go before their names do.
        Some(tests) if tests.failed > 0 => 1,
        _ => errors.count().max(1),
    };
    // Output that belongs to no passed test may be about a failure.
    let outputs = findings.tests.iter().flat_map(|tests| &tests.output);
    let uncaptured = outputs.filter(|output| output.test.is_none()).count();
    let skipped_steps = findings.steps.iter().filter(|step| step.is_skipped());
    [
        (Part::ExplanationChars, 0),
        (Part::DiffLines, 0),
        (Part::OutputChars, OUTPUT_CHARS),
        (Part::Steps, MAX_NAMES),
        (Part::StockNotes, 0),
        (Part::QuotedWarnings, 0),
        (Part::WarningLocations, SAMPLE_LOCATIONS),
        (Part::BriefCodes, 0),
        (Part::TestOutputs, uncaptured.min(MAX_NAMES)),
        (Part::TestCases, SAMPLE_CASES),
        (Part::InputLines, SAMPLE_INPUT_LINES),
        (Part::OutputChars, OUTPUT_CHARS / 2),
        (Part::TestCases, 0),
        (Part::Records, min_records),
        (Part::TestNames, MAX_NAMES),
        (Part::Names, MAX_NAMES),
        (Part::TestOutputs, 0),
        (Part::OtherLines, MIN_LINES),
        (Part::QuotedErrors, 0),
        (Part::InputLines, MIN_LINES),
        (Part::LeadLines, MIN_LINES),
        (Part::Locations, 0),
        (Part::OutputChars, OUTPUT_CHARS / 6),
        (Part::Steps, skipped_steps.count().min(MAX_NAMES)),
        (Part::InputLines, 0),
        (Part::Notes, 0),
        (Part::Fixes, 1),
        (Part::AddedNotes, 0),
        (Part::Records, 1),
        (Part::TestNames, 0),
        (Part::Steps, 0),
        (Part::Names, 1),
        (Part::TextChars, MIN_TEXT_CHARS),
        (Part::Records, 0),
        (Part::Names, 0),
        (Part::FooterChars, 0),
    ]
}

/// Finds the largest number from `low` to `high` that fits, given that `low` does.
pub(super) fn largest_fitting(
    mut low: usize,
    mut high: usize,
    fits: impl Fn(usize) -> bool,
) -> usize {
    while low < high {
        let middle = low.midpoint(high + 1);
        if fits(middle) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    low
}

/// A part of a report that the budget can limit.
#[derive(Clone, Copy)]
pub enum Part {
    ExplanationChars,
    DiffLines,
    /// The length of each thing that a program printed.
    OutputChars,
    /// The outputs of tests that belong to no record.
    TestOutputs,
    /// The further tests of a record that come with their values and their input.
    TestCases,
    /// The lines of each failed test's input.
    InputLines,
    Records,
    /// The codes of the warnings that are listed only by their locations.
    BriefCodes,
    WarningLocations,
    /// The other locations of a record, whatever its level.
    Locations,
    /// The other locations of a warning that come with their lines.
    QuotedWarnings,
    QuotedErrors,
    /// The lines of a record's first location, and those of each other one.
    LeadLines,
    OtherLines,
    /// The compiler's general advice, and its notes that an earlier record has too.
    StockNotes,
    /// All notes but our own on the cause and on a dependency's API.
    Notes,
    AddedNotes,
    Fixes,
    /// The length of each text in a record. It overrides `full`, for the one record that would not
    /// fit otherwise.
    TextChars,
    /// The failed tests that no listed record names.
    TestNames,
    Steps,
    /// The entries of each list around the records.
    Names,
    /// The length of the hint, the root and the command.
    FooterChars,
}

/// How much of each part a report shows.
#[derive(Clone, Copy, PartialEq)]
pub struct Limits([usize; Part::FooterChars as usize + 1]);

impl Limits {
    pub const NONE: Limits = Limits([usize::MAX; _]);

    fn with(mut self, part: Part, limit: usize) -> Limits {
        self.0[part as usize] = limit;
        self
    }
}

impl Index<Part> for Limits {
    type Output = usize;

    fn index(&self, part: Part) -> &usize {
        &self.0[part as usize]
    }
}
