//! Which problems and places a view shows, and in what order of importance.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::RangeInclusive;

use super::Findings;
use crate::diagnostic::words::canonical_code;
use crate::diagnostic::{Diagnostic, Level, Problem};
use crate::options::View;

/// No record is shorter, which bounds how many can fit a number of bytes.
const MIN_RECORD_BYTES: usize = 40;

/// A view's filters, with paths spelled as spans spell them.
#[derive(Default)]
pub struct Filter {
    pub only: Vec<String>,
    pub files: Vec<String>,
    pub changed_lines: Option<HashMap<String, Vec<RangeInclusive<u32>>>>,
}

impl Filter {
    /// The places of a problem that pass.
    pub fn places<'a>(&self, problem: &'a Problem) -> Vec<&'a Diagnostic> {
        let lead = &problem.places[0];
        let is_named = |name: &String| {
            let (wanted, code) = (canonical_code(name), lead.code());
            *name == problem.id
                || name.trim_end_matches('s') == lead.level.name()
                || (!code.is_empty()
                    && (wanted == code || code.split_once("::").is_some_and(|(_, lint)| lint == wanted)))
        };
        if !self.only.is_empty() && !self.only.iter().any(is_named) {
            return Vec::new();
        }
        problem.places.iter().filter(|place| self.is_in_files(place) && self.is_new(place)).collect()
    }

    fn is_in_files(&self, place: &Diagnostic) -> bool {
        let holds = |wanted: &String, file: &str| {
            (wanted == "." && !file.starts_with("../") && !file.starts_with('/'))
                || file.strip_prefix(wanted.as_str()).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        self.files.is_empty()
            || place.span.as_ref().is_some_and(|span| self.files.iter().any(|wanted| holds(wanted, &span.file)))
    }

    fn is_new(&self, place: &Diagnostic) -> bool {
        let Some(changed) = self.changed_lines.as_ref().filter(|_| place.level == Level::Warning) else { return true };
        place.span.iter().chain(&place.calls).any(|span| {
            let touches =
                |lines: &RangeInclusive<u32>| span.start.line <= *lines.end() && *lines.start() <= span.end.line;
            changed.get(&*span.file).is_some_and(|ranges| span.start.line == 0 || ranges.iter().any(touches))
        })
    }

    fn is_set(&self) -> bool {
        !self.only.is_empty() || !self.files.is_empty() || self.changed_lines.is_some()
    }
}

/// What becomes one record.
pub struct Entry<'a> {
    pub problem: &'a Problem,
    /// Never empty.
    pub places: Vec<&'a Diagnostic>,
}

impl<'a> Entry<'a> {
    pub fn lead(&self) -> &'a Diagnostic {
        self.places[0]
    }
}

pub struct Selection<'a> {
    pub(super) findings: &'a Findings,
    pub(super) view: &'a View,
    /// The most important first: cargo's errors, its warnings, then rust-analyzer's advice.
    pub entries: Vec<Entry<'a>>,
    /// How many entries passed the filters, before the budget.
    pub(super) matching: usize,
    pub(super) matching_warnings: usize,
    pub(super) filtered_all: bool,
}

impl<'a> Selection<'a> {
    pub fn new(findings: &'a Findings, advice: &'a [Problem], filter: &Filter, view: &'a View) -> Selection<'a> {
        let entries_of = |problems: &'a [Problem]| {
            let mut entries = Vec::new();
            for problem in problems {
                let places = filter.places(problem);
                if view.full || filter.only.contains(&problem.id) {
                    entries.extend(places.into_iter().map(|place| Entry { problem, places: vec![place] }));
                } else if !places.is_empty() {
                    entries.push(Entry { problem, places });
                }
            }
            ranked(entries)
        };
        let mut entries = entries_of(&findings.problems);
        let warnings = entries.iter().filter(|entry| entry.lead().level == Level::Warning);
        let matching_warnings = warnings.map(|entry| entry.places.len()).sum();
        entries.extend(entries_of(advice));
        let matching = entries.len();
        entries.truncate(view.budget.records.min(view.budget.bytes / MIN_RECORD_BYTES));
        let filtered_all =
            filter.is_set() && matching == 0 && (!findings.problems.is_empty() || !filter.only.is_empty());
        Selection { findings, view, entries, matching, matching_warnings, filtered_all }
    }
}

/// Errors first. Within a level the codes take turns, the most frequent first, so that a flood of
/// one code cannot hide another.
fn ranked(entries: Vec<Entry<'_>>) -> Vec<Entry<'_>> {
    let mut tallies: HashMap<(Level, &str), (usize, usize)> = HashMap::new();
    let mut turns: Vec<(usize, Entry)> = Vec::with_capacity(entries.len());
    for entry in entries {
        let (records, places) = tallies.entry((entry.lead().level, entry.lead().code())).or_default();
        (*records, *places) = (*records + 1, *places + entry.places.len());
        turns.push((*records, entry));
    }
    turns.sort_by_cached_key(|(turn, entry)| {
        let lead = entry.lead();
        (lead.level, *turn, Reverse(tallies[&(lead.level, lead.code())].1))
    });
    turns.into_iter().map(|(_, entry)| entry).collect()
}
