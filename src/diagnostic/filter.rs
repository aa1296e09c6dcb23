//! Selects the diagnostics that a caller has asked about, and ranks them. Reports show these, and
//! fixing touches only these.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use std::ptr;

use serde::{Deserialize, Serialize};

use super::fold::Problem;
use super::hints::Hint;
use super::model::{Diagnostic, FMT_CODE, Level, canonical_code};
use super::span::Span;

#[derive(Clone, Default)]
pub struct Filter {
    /// The ids, codes and levels to show. If there are none, all pass.
    pub only: Vec<String>,
    /// The files and directories to show, named as spans name them. If there are none, all pass.
    pub files: Vec<String>,
    pub since: Option<GitTree>,
    /// The lines that differ from `since`. They are looked up after the check.
    pub changed_lines: Option<ChangedLines>,
    pub baseline: Option<BaselineRevision>,
    /// The [`Diagnostic::key`] of each diagnostic that was there before.
    pub known: HashSet<u64>,
    /// The keys of diagnostics that are left out, whatever their level.
    pub hidden: Option<HashSet<u64>>,
    /// Why a part of the filter could not be applied.
    pub hint: Option<Hint>,
}

/// What a git revision was resolved to.
#[derive(Clone)]
pub struct GitTree {
    /// The tree's id, or `None` before the first commit.
    pub tree: Option<String>,
}

/// The revision whose diagnostics count as known.
#[derive(Clone)]
pub struct BaselineRevision {
    /// The revision as the caller named it.
    pub revision: String,
    /// The id of its tree, or `None` before the first commit.
    pub tree: Option<String>,
    /// How many of its problems are gone.
    pub resolved: usize,
}

impl Filter {
    /// Whether it may leave out any diagnostic.
    pub fn is_set(&self) -> bool {
        self.narrows() || self.hidden.is_some()
    }

    /// Whether it asks for certain problems, as opposed to leaving old ones out.
    pub fn narrows(&self) -> bool {
        !self.only.is_empty() || !self.files.is_empty() || self.changed_lines.is_some()
    }

    pub fn is_known(&self, diagnostic: &Diagnostic) -> bool {
        !self.known.is_empty() && self.known.contains(&diagnostic.key())
    }

    /// Returns those of a problem's diagnostics that pass.
    pub fn matching<'a>(&self, problem: &'a Problem) -> Vec<&'a Diagnostic> {
        let passes = |diagnostic: &&Diagnostic| {
            let names_it = |name: &String| *name == problem.id || has_name(diagnostic, name);
            let hides_it = |hidden: &HashSet<u64>| hidden.contains(&diagnostic.key());
            (self.only.is_empty() || self.only.iter().any(names_it))
                && self.passes_files(diagnostic)
                && self.passes_changed_lines(diagnostic)
                && !self.hidden.as_ref().is_some_and(hides_it)
        };
        problem.diagnostics.iter().filter(passes).collect()
    }

    fn passes_files(&self, diagnostic: &Diagnostic) -> bool {
        match &diagnostic.span {
            Some(span) => self.passes_file(&span.file),
            None => self.files.is_empty(),
        }
    }

    pub fn passes_file(&self, file: &str) -> bool {
        let contains_it = |wanted: &String| match file.strip_prefix(wanted) {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => true,
            _ => wanted == "." && !file.starts_with("../") && !file.starts_with('/'),
        };
        self.files.is_empty() || self.files.iter().any(contains_it)
    }

    fn passes_changed_lines(&self, diagnostic: &Diagnostic) -> bool {
        // Any error but one of formatting may come from a change elsewhere.
        let always_passes = diagnostic.level == Level::Error && diagnostic.code() != FMT_CODE;
        let changed = self.changed_lines.as_ref();
        always_passes || changed.is_none_or(|changed| changed.overlaps(diagnostic))
    }
}

/// Whether `name` is the diagnostic's level, its code, or the tool or the lint in `tool::lint`.
fn has_name(diagnostic: &Diagnostic, name: &str) -> bool {
    let wanted = canonical_code(name);
    let without_dash = |byte| if byte == b'-' { b'_' } else { byte };
    let is_wanted = |code: &str| code.bytes().map(without_dash).eq(wanted.bytes());
    let code = diagnostic.code();
    let parts = code.split_once("::");
    name.trim_end_matches('s') == diagnostic.level.name()
        || (!code.is_empty() && is_wanted(code))
        || parts.is_some_and(|(tool, lint)| tool == wanted || is_wanted(lint))
}

/// The ranges of changed lines in each changed file, which is named as spans name it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ChangedLines(pub HashMap<String, Vec<RangeInclusive<u32>>>);

impl ChangedLines {
    /// Whether the diagnostic, or a macro call that causes it, is on a changed line. One without a
    /// line counts if its file has changed.
    pub fn overlaps(&self, diagnostic: &Diagnostic) -> bool {
        diagnostic
            .span
            .iter()
            .chain(&diagnostic.macro_calls)
            .any(|span| {
                let overlaps = |lines: &RangeInclusive<u32>| {
                    span.start.line <= *lines.end() && *lines.start() <= span.end.line
                };
                let ranges = self.0.get(&*span.file);
                ranges.is_some_and(|ranges| span.start.line == 0 || ranges.iter().any(overlaps))
            })
    }
}

/// Those of a problem's diagnostics that one record of a report stands for.
pub struct RecordGroup<'a> {
    pub problem: &'a Problem,
    /// Never empty. They are in source order, and the tests of one place from the shortest.
    pub diagnostics: Vec<&'a Diagnostic>,
    /// Only compile errors have any but 0.
    lead_index: usize,
}

impl<'a> RecordGroup<'a> {
    /// Takes some of a problem's diagnostics, in its order. The first leads, unless it encloses
    /// another, or a saved report has the source line of another one.
    fn new(problem: &'a Problem, diagnostics: Vec<&'a Diagnostic>) -> Self {
        let first = diagnostics[0];
        let mut group = RecordGroup {
            problem,
            diagnostics,
            lead_index: 0,
        };
        if group.is_one_failed_place() {
            group.diagnostics.sort_by_cached_key(|test| case_size(test));
            return group;
        }
        if !first.is_compile_error() {
            return group;
        }
        let start = |each: &&Diagnostic| each.span.as_ref().map(Span::location);
        group.diagnostics.sort_by_cached_key(start);
        let has_line = |each: &&Diagnostic| each.span.as_ref().is_some_and(|it| it.line.is_some());
        let candidates = group.innermost().filter(has_line);
        let lead = candidates.min_by_key(|each| !ptr::eq(*each, first));
        let is_lead = |each: &&Diagnostic| ptr::eq(*each, lead.unwrap_or(first));
        group.lead_index = group.diagnostics.iter().position(is_lead).unwrap_or(0);
        group
    }

    /// Whether it is about tests that all fail at one place.
    pub fn is_one_failed_place(&self) -> bool {
        let place = self.diagnostics[0].failed_place();
        let is_there = |each: &&Diagnostic| each.saved.is_none() && each.failed_place() == place;
        place.is_some() && self.diagnostics.iter().all(is_there)
    }

    /// Returns the diagnostic that the record shows in full.
    pub fn lead(&self) -> &'a Diagnostic {
        self.diagnostics[self.lead_index]
    }

    /// Lists the first diagnostic of each site that encloses no other.
    pub fn innermost(&self) -> impl Iterator<Item = &'a Diagnostic> {
        let sites = self.sites().filter(|site| !site.is_enclosing);
        sites.map(|site| site.diagnostics[0])
    }

    /// Splits the diagnostics by where they start.
    pub fn sites(&self) -> impl Iterator<Item = Site<'_, 'a>> {
        let start_together = |a: &&Diagnostic, b: &&Diagnostic| match (&a.span, &b.span) {
            (Some(a), Some(b)) => a.starts_on_line_of(b) && a.start.column == b.start.column,
            _ => false,
        };
        let mut chunks = self.diagnostics.chunk_by(start_together).peekable();
        std::iter::from_fn(move || {
            let diagnostics = chunks.next()?;
            // Spans nest, so one that encloses any later span encloses the next.
            let inner = chunks.peek().and_then(|next| next[0].span.as_ref());
            let encloses = |each: &&Diagnostic| {
                let spans = each.span.as_ref().zip(inner);
                spans.is_some_and(|(outer, inner)| outer.encloses(inner))
            };
            let spreads = |each: &&Diagnostic| matches!(each.code(), "E0271" | "E0277");
            Some(Site {
                diagnostics,
                is_enclosing: diagnostics.iter().all(spreads) && diagnostics.iter().any(encloses),
            })
        })
    }
}

/// Measures how much there is to read about a failed test.
fn case_size(test: &Diagnostic) -> usize {
    let lines = test.input.iter().flat_map(|input| &input.lines);
    let texts = lines.map(|line| &line.text).chain(test.outputs());
    test.message.len() + texts.map(|text| text.len()).sum::<usize>()
}

/// Those of a record's diagnostics that start at one location.
pub struct Site<'g, 'a> {
    pub diagnostics: &'g [&'a Diagnostic],
    /// Whether they only repeat an error within them. The compiler reports an unmet bound again at
    /// each call around it. Any other error needs its own edit, nested or not.
    pub is_enclosing: bool,
}

/// Groups what passes the filter into records, in the order in which they deserve attention.
///
/// Errors come before warnings, and within a level new records before known ones. Then the codes
/// take turns, the most frequent first, so that a flood of one code cannot hide another.
/// `unfolds_all` gives each diagnostic a record of its own, as naming a problem's id does.
pub fn ranked<'a>(
    problems: &'a [Problem],
    filter: &Filter,
    unfolds_all: bool,
) -> Vec<RecordGroup<'a>> {
    #[derive(Default)]
    struct CodeCounts {
        records: usize,
        diagnostics: usize,
    }

    let mut by_code: HashMap<(Level, &str), CodeCounts> = HashMap::new();
    let mut turns = Vec::new();
    for problem in problems {
        let matching = filter.matching(problem).into_iter();
        let parts: Vec<Vec<&Diagnostic>> = if unfolds_all || filter.only.contains(&problem.id) {
            matching.map(|diagnostic| vec![diagnostic]).collect()
        } else {
            // A record is marked as known, so all its diagnostics must be.
            let (known, new) = matching.partition(|diagnostic| filter.is_known(diagnostic));
            vec![new, known]
        };
        for diagnostics in parts {
            if diagnostics.is_empty() {
                continue;
            }
            let group = RecordGroup::new(problem, diagnostics);
            let lead = group.lead();
            let counts = by_code.entry((lead.level, lead.code())).or_default();
            counts.records += 1;
            counts.diagnostics += group.diagnostics.len();
            turns.push((counts.records, group));
        }
    }
    turns.sort_by_cached_key(|(turn, group)| {
        let lead = group.lead();
        let frequency = by_code[&(lead.level, lead.code())].diagnostics;
        (lead.level, filter.is_known(lead), *turn, Reverse(frequency))
    });
    turns.into_iter().map(|(_, group)| group).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostic::fold;
    use crate::testing::{diagnostics, locations};

    fn problems() -> Vec<Problem> {
        fold(diagnostics(
            "
            warning dead-code a.rs:1:1 function `f` is never used
            error E0308 a.rs:2:1 mismatched types
            error E0425 a.rs:3:1 cannot find value `x`
            error E0425 a.rs:4:1 cannot find value `y`
            error E0425 src/b.rs:5:1 cannot find value `x`
            ",
        ))
    }

    /// Lists the locations of each record.
    fn records(filter: &Filter, unfolds_all: bool) -> Vec<String> {
        let problems = problems();
        let groups = ranked(&problems, filter, unfolds_all).into_iter();
        groups.map(|group| locations(group.diagnostics)).collect()
    }

    fn only(name: &str) -> Filter {
        Filter {
            only: vec![name.to_owned()],
            ..Filter::default()
        }
    }

    #[test]
    fn errors_come_first_and_codes_take_turns_starting_with_the_most_frequent() {
        assert_eq!(
            records(&Filter::default(), false),
            ["a.rs:3:1 src/b.rs:5:1", "a.rs:2:1", "a.rs:4:1", "a.rs:1:1"]
        );
    }

    #[test]
    fn a_known_diagnostic_gets_its_own_record_after_the_new_ones_of_its_level() {
        let mut filter = Filter::default();
        filter.known.insert(problems()[2].lead().key());
        assert_eq!(
            records(&filter, false),
            [
                "src/b.rs:5:1",
                "a.rs:2:1",
                "a.rs:4:1",
                "a.rs:3:1",
                "a.rs:1:1"
            ]
        );
    }

    #[test]
    fn a_problem_is_unfolded_on_request_or_when_its_id_is_named() {
        assert_eq!(
            records(&only("E0425"), true),
            ["a.rs:3:1", "src/b.rs:5:1", "a.rs:4:1"]
        );
        assert_eq!(
            records(&only(&problems()[2].id), false),
            ["a.rs:3:1", "src/b.rs:5:1"]
        );
    }

    #[test]
    fn codes_and_levels_are_accepted_in_several_spellings() {
        for (name, expected) in [
            ("308", "a.rs:2:1"),
            ("e0308", "a.rs:2:1"),
            ("dead_code", "a.rs:1:1"),
            ("warnings", "a.rs:1:1"),
        ] {
            assert_eq!(records(&only(name), false), [expected], "{name}");
        }
    }

    #[test]
    fn a_directory_matches_by_whole_components() {
        for (dir, expected) in [("src", &["src/b.rs:5:1"][..]), ("sr", &[])] {
            let mut filter = Filter::default();
            filter.files.push(dir.to_owned());
            assert_eq!(records(&filter, false), expected, "{dir}");
        }
    }
}
