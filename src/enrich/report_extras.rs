//! Looks up what a report shows of the code around its records. This is done for each report, since
//! it depends on the format and on which records are listed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::parse_concurrently;
use crate::diagnostic::{
    ChangedLines, Diagnostic, Filter, Level, Note, Problem, RecordGroup, SourceFile, Span, Text,
    phrases, ranked,
};
use crate::options::{Format, View};
use crate::runs::Outcome;
use crate::syntax::{ParsedFile, Parser, Surroundings};
use crate::workspace::{MemoTopic, uncommitted_lines};

/// Of a record's locations, the later ones show only their marked code.
const MAX_LOCATIONS_WITH_CONTEXT: usize = 40;
/// The code of a `match` that lacks an arm.
const MISSING_ARM: &str = "E0004";

/// The title of the item around each span, such as `Parser::next`.
pub type EnclosingItems = HashMap<Span, String>;
pub type ContextLines = HashMap<Span, Context>;
/// Source files by their names.
pub type SourcesByName = HashMap<Text, Arc<SourceFile>>;

/// The code that belongs with a span: its statement, or its `match`.
pub struct Context {
    /// Each line with its number.
    pub lines: Vec<(u32, Text)>,
    /// Whether the span's own lines are too little to edit from.
    pub is_needed: bool,
}

/// Finds the item around each record that the report may list, and around each `match` that lacks
/// an arm. Each file costs a parse.
pub async fn enclosing_items(
    problems: &[Problem],
    filter: &Filter,
    view: &View,
    outcome: &Outcome,
    parser: &Parser,
) -> EnclosingItems {
    let mut by_file: BTreeMap<&str, Vec<&Span>> = BTreeMap::new();
    for group in listed(problems, filter, view) {
        let others = group.innermost().take(MAX_LOCATIONS_WITH_CONTEXT);
        let matches = others.filter(|other| other.code() == MISSING_ARM);
        for span in matches.chain([group.lead()]).filter_map(own_rust_span) {
            by_file.entry(&span.file).or_default().push(span);
        }
    }
    if by_file.is_empty() {
        return EnclosingItems::new();
    }
    let work = async {
        let files = by_file.iter();
        let parses = files.map(|(file, spans)| items_in(file, spans, outcome, parser));
        let found = parse_concurrently(parses.collect()).await;
        found.into_iter().flatten().collect()
    };
    let memo = &outcome.memo;
    memo.get_or_compute(MemoTopic::Items, &by_file, work).await
}

/// Names the items around spans of one file, except those whose extent a syntax error obscures.
async fn items_in(
    file: &str,
    spans: &[&Span],
    outcome: &Outcome,
    parser: &Parser,
) -> Option<EnclosingItems> {
    let source = outcome.state.source(file)?;
    let outline = parser.outline(&source.text, &[]).await?;
    let file = ParsedFile::new(source.into(), parser);
    let mut items = EnclosingItems::new();
    for span in spans
        .iter()
        .filter(|span| span.matches_text(&file.source.text))
    {
        if let Some(item) = file.item_at(span.start.byte as usize)
            && !outline.has_error_in(&item.range)
        {
            items.insert((*span).clone(), item.title());
        }
    }
    Some(items)
}

/// Finds the lines that the text format shows around each compile error or panic that it may list.
pub fn context_lines(outcome: &Outcome, filter: &Filter, view: &View) -> ContextLines {
    let mut context = ContextLines::new();
    if view.format != Format::Text {
        return context;
    }
    let mut by_file: BTreeMap<&str, Vec<(&Span, &str)>> = BTreeMap::new();
    for group in listed(&outcome.findings.problems, filter, view) {
        let is_in_code = |it: &&Diagnostic| it.is_compile_error() || it.suite.is_some();
        let errors = group.innermost().filter(is_in_code);
        for error in errors.take(MAX_LOCATIONS_WITH_CONTEXT) {
            // Where a delimiter is missing, the brackets say nothing of the statements.
            if let Some(span) = own_rust_span(error)
                && !phrases::is_about_delimiters(&error.message)
            {
                let in_file = by_file.entry(&span.file).or_default();
                in_file.push((span, error.code()));
            }
        }
    }
    for (file, mut errors) in by_file {
        let Some(source) = outcome.state.source(file) else {
            continue;
        };
        let surroundings = Surroundings::new(&source);
        errors.retain(|(span, _)| span.matches_text(&source.text));
        for (span, code) in errors {
            let arms = match code {
                MISSING_ARM => surroundings.match_lines(&span.bytes()),
                _ => None,
            };
            let is_needed = arms.is_some() || !surroundings.is_in_whole_call(&span.bytes());
            let numbers = arms.unwrap_or_else(|| surroundings.statement_lines(&span.bytes()));
            let with_text = |number| Some((number, source.line(number)?.into()));
            let lines = numbers.into_iter().filter_map(with_text).collect();
            context.insert(span.clone(), Context { lines, is_needed });
        }
    }
    context
}

/// Returns a diagnostic's span if its bytes are known and it is in one of the user's Rust files.
pub(super) fn own_rust_span(diagnostic: &Diagnostic) -> Option<&Span> {
    let span = diagnostic.span.as_ref();
    span.filter(|span| span.exact && !span.foreign && span.file.ends_with(".rs"))
}

/// The uncommitted lines, if work is in progress. The text format then gives only the warnings on
/// these lines in full. With `None` it gives all of them in full.
pub async fn lines_in_progress(
    outcome: &Outcome,
    filter: &Filter,
    view: &View,
) -> Option<ChangedLines> {
    let findings = &outcome.findings;
    let may_shorten = view.format == Format::Text && !view.full && !filter.is_set();
    if !may_shorten || findings.count(Level::Warning) == 0 {
        return None;
    }
    let keys: Vec<u64> = findings.diagnostics().map(Diagnostic::key).collect();
    let work = uncommitted_lines(findings, &outcome.state.workspace);
    let memo = &outcome.memo;
    let changed = memo.get_or_compute(MemoTopic::Lines, keys, work).await;
    let is_in_progress = findings.count(Level::Error) > 0
        || !outcome.uncommitted.is_empty()
        || !changed.0.is_empty();
    if is_in_progress { Some(changed) } else { None }
}

/// Reads the files of the listed records for the human format, which also shows the lines between
/// a record's spans.
pub fn sources_for_snippets(outcome: &Outcome, filter: &Filter, view: &View) -> SourcesByName {
    if view.format != Format::Human {
        return SourcesByName::new();
    }
    let mut files = BTreeSet::new();
    for lead in listed(&outcome.findings.problems, filter, view).map(|group| group.lead()) {
        let of_notes = lead.notes.iter().filter_map(Note::own_span);
        let spans = lead.span.iter().chain(of_notes);
        files.extend(spans.filter(|it| !it.foreign).map(|it| &it.file));
    }
    let read = |file: &Text| Some((file.clone(), Arc::new(outcome.state.source(file)?)));
    files.into_iter().filter_map(read).collect()
}

/// The records that may fit the budget.
pub(super) fn listed<'a>(
    problems: &'a [Problem],
    filter: &Filter,
    view: &View,
) -> impl Iterator<Item = RecordGroup<'a>> {
    let groups = ranked(problems, filter, view.full).into_iter();
    groups.take(view.budget.max_fitting_records())
}
