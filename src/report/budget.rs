//! Builds the report, and shrinks it until it fits its bytes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use super::wording::{Detail, Writer};
use super::{Context, Entry, Fixed, Omitted, Report, Selection, Tests, Unchecked, format};
use crate::diagnostic::words::{clip, counted};
use crate::diagnostic::{Level, Tool};
use crate::options::Spelling;

const NAMES_A_LIST: usize = 10;
/// So many places of a warning are worth more than a further warning.
const SAMPLE_PLACES: usize = 10;

/// How much of each part a report shows.
#[derive(Clone, Copy)]
struct Shape {
    explanation_chars: usize,
    diff_lines: usize,
    records: usize,
    warning_places: usize,
    detail: Detail,
    test_names: usize,
    names: usize,
    frame_chars: usize,
}

type Knob = fn(&mut Shape) -> &mut usize;

impl Selection<'_> {
    pub fn report(&self, context: &Context) -> Report {
        let mut shape = Shape {
            explanation_chars: usize::MAX,
            diff_lines: usize::MAX,
            records: self.entries.len(),
            warning_places: usize::MAX,
            detail: Detail::ALL,
            test_names: usize::MAX,
            names: usize::MAX,
            frame_chars: usize::MAX,
        };
        let limit = self.view.budget.bytes;
        let whole = self.build(context, shape, false);
        if limit == usize::MAX || format::json::render(&whole).len() <= limit {
            return whole;
        }

        let is_error = |entry: &&Entry| entry.lead().level == Level::Error && entry.lead().tool != Tool::Analyzer;
        let errors = self.entries.iter().filter(is_error).count();
        // A failed test's name outlasts its record, so test records go before their names do.
        let keep = if self.findings.tests.is_some_and(|tests| tests.failed > 0) { 1 } else { errors.max(1) };
        let steps: [(Knob, usize); 16] = [
            (|shape| &mut shape.explanation_chars, 0),
            (|shape| &mut shape.diff_lines, 0),
            (|shape| &mut shape.warning_places, SAMPLE_PLACES),
            (|shape| &mut shape.records, keep),
            (|shape| &mut shape.test_names, NAMES_A_LIST),
            (|shape| &mut shape.names, NAMES_A_LIST),
            (|shape| &mut shape.detail.places, 0),
            (|shape| &mut shape.detail.notes, 0),
            (|shape| &mut shape.detail.fixes, 1),
            (|shape| &mut shape.records, 1),
            (|shape| &mut shape.test_names, 0),
            (|shape| &mut shape.names, 1),
            (|shape| &mut shape.detail.text_chars, 60),
            (|shape| &mut shape.records, 0),
            (|shape| &mut shape.names, 0),
            (|shape| &mut shape.frame_chars, 0),
        ];
        let fits = |shape: Shape| format::json::render(&self.build(context, shape, true)).len() <= limit;
        for (knob, least) in steps {
            let turned = |value: usize| {
                let mut turned = shape;
                *knob(&mut turned) = value;
                turned
            };
            // No part can show more things than the report has bytes.
            let mut high = (*knob(&mut { shape })).min(limit);
            let mut low = least.min(high);
            if !fits(turned(low)) {
                shape = turned(low);
                continue;
            }
            while low < high {
                let middle = high - (high - low) / 2;
                if fits(turned(middle)) { low = middle } else { high = middle - 1 }
            }
            shape = turned(low);
            break;
        }
        self.build(context, shape, true)
    }

    fn build(&self, context: &Context, shape: Shape, is_shrunk: bool) -> Report {
        let findings = self.findings;
        let mut shown: Vec<&Entry> = self.entries.iter().take(shape.records).collect();
        shown.sort_by_key(|entry| (entry.lead().tool == Tool::Analyzer, entry.lead().level, entry.lead()));
        let mut writer = Writer { findings, context, full: self.view.full, said: HashSet::new() };
        let record = |entry: &&_| {
            let entry: &Entry = entry;
            let places = if entry.lead().level == Level::Warning { shape.warning_places } else { usize::MAX };
            writer.record(entry, Detail { places: places.min(shape.detail.places), ..shape.detail })
        };
        let diagnostics: Vec<_> = shown.iter().map(record).collect();

        let is_listed =
            |code: &&String| shape.explanation_chars > 0 && diagnostics.iter().any(|record| record.code == **code);
        let explained = context.explanations.iter().filter(|(code, _)| is_listed(code));
        let explain =
            explained.map(|(code, text)| (code.clone(), clip(text, shape.explanation_chars).into())).collect();
        let names = shape.names.min(NAMES_A_LIST);
        let fitting = |text: &Option<String>| text.clone().filter(|text| text.len() <= shape.frame_chars);
        Report {
            status: findings.status,
            errors: findings.count(Level::Error),
            warnings: findings.count(Level::Warning),
            omitted: Omitted {
                errors: self.omitted(&shown, Level::Error, names),
                warnings: self.omitted(&shown, Level::Warning, names),
            },
            unchecked: shortened_unchecked(&findings.unchecked, names),
            analyzer: context.analyzer,
            explain,
            fixed: context.fixed.as_ref().map(|fixed| shortened_fixed(fixed, shape)),
            tests: self.tests(&shown, shape),
            hint: clip(&self.hint(context, shown.len(), is_shrunk), shape.frame_chars.max(1)).into(),
            root: fitting(&context.root),
            ran: fitting(&findings.ran),
            cargo_exit: findings.cargo_exit,
            matching_warnings: self.matching_warnings,
            diagnostics,
        }
    }

    /// The places of a level that no shown record counts, by code, the most frequent first.
    fn omitted(&self, shown: &[&Entry], level: Level, codes: usize) -> Vec<(String, usize)> {
        let mut left: BTreeMap<&str, usize> = BTreeMap::new();
        for problem in self.findings.problems.iter().filter(|problem| problem.places[0].level == level) {
            *left.entry(problem.places[0].code()).or_default() += problem.places.len();
        }
        for entry in shown.iter().filter(|entry| entry.lead().level == level && entry.lead().tool != Tool::Analyzer) {
            left.entry(entry.lead().code()).and_modify(|count| *count -= entry.places.len());
        }
        let total: usize = left.values().sum();
        let named = left.into_iter().filter(|(code, count)| !matches!(*code, "" | "other") && *count > 0);
        let mut named: Vec<(String, usize)> = named.map(|(code, count)| (code.to_owned(), count)).collect();
        named.sort_by_key(|(_, count)| Reverse(*count));
        named.truncate(codes);
        let other = total - named.iter().map(|(_, count)| count).sum::<usize>();
        named.extend((other > 0).then(|| ("other".to_owned(), other)));
        named
    }

    fn tests(&self, shown: &[&Entry], shape: Shape) -> Option<Tests> {
        let totals = self.findings.tests?;
        let listed = shown.iter().flat_map(|entry| entry.places.iter().take(shape.detail.places.saturating_add(1)));
        let named: HashSet<*const _> = listed.map(|place| std::ptr::from_ref(*place)).collect();
        let unlisted = self.findings.diagnostics().filter(|place| !named.contains(&std::ptr::from_ref(*place)));
        let wanted = if self.view.budget.records == 0 { 0 } else { shape.test_names };
        let unlisted = unlisted.filter_map(|place| place.test.as_deref()).take(wanted).map(str::to_owned).collect();
        Some(Tests { passed: totals.passed, failed: totals.failed, ignored: totals.ignored, unlisted })
    }

    fn hint(&self, context: &Context, shown: usize, is_shrunk: bool) -> String {
        let (spelling, budget) = (self.view.spelling, self.view.budget);
        let mut hints: Vec<String> = self.findings.hints.iter().chain(&context.hints).cloned().collect();
        // The `test` tool has no filters and no byte limit to offer.
        let can_filter = self.findings.tests.is_none() || spelling == Spelling::Flags;
        let narrow = if can_filter {
            format!("pick an id or code with {}", spelling.of("only"))
        } else {
            "name fewer tests".to_owned()
        };
        if self.filtered_all {
            hints.push("no diagnostic matches the filter".to_owned());
        } else if context.fixed.is_some() && spelling == Spelling::Arguments && (is_shrunk || shown < self.matching) {
            hints.push("shortened to fit: call check for the rest".to_owned());
        } else if is_shrunk {
            let raise = if can_filter { format!("raise {} or ", spelling.of("max_bytes")) } else { String::new() };
            hints.push(format!("shortened to {} bytes: {raise}{narrow}", budget.bytes));
        } else if shown < self.matching && budget.records > 0 {
            hints.push(format!(
                "{} not shown: raise {} or {narrow}",
                counted(self.matching - shown, "record"),
                spelling.of("max_diagnostics")
            ));
        }
        hints.join("; ")
    }
}

/// The first `names` of a list, adding the rest to `more`.
fn first<T: Clone>(list: &[T], names: usize, more: &mut usize) -> Vec<T> {
    *more += list.len().saturating_sub(names);
    list.iter().take(names).cloned().collect()
}

fn shortened_unchecked(unchecked: &Unchecked, names: usize) -> Unchecked {
    let mut more = 0;
    let [blocked, features, files] =
        [&unchecked.blocked, &unchecked.features, &unchecked.files].map(|list| first(list, names, &mut more));
    Unchecked { blocked, features, files, more }
}

fn shortened_fixed(fixed: &Fixed, shape: Shape) -> Fixed {
    let mut more = 0;
    let (files, skipped) = (first(&fixed.files, shape.names, &mut more), first(&fixed.skipped, shape.names, &mut more));
    let mut diff: String = fixed.diff.split_inclusive('\n').take(shape.diff_lines).collect();
    if diff.len() < fixed.diff.len() {
        diff.push('…');
    }
    Fixed { files, skipped, more, diff, ..*fixed }
}
