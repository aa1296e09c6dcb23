//! For a person at a terminal: each problem once, as a snippet with all its labels, with each fix
//! as a diff and a list of its other locations.

use std::collections::BTreeMap;
use std::ops::Range;

use annotate_snippets::{self as snippets, Annotation, AnnotationKind, Origin, Renderer, Snippet};
use anstyle::{AnsiColor, Style};

use super::source::{changed_line, hunks};
use super::summary::{self, ANALYZER_NAME, KNOWN_NOTE};
use crate::diagnostic::{Level, NoteKind, Position, Span, Status, Text};
use crate::enrich::SourcesByName;
use crate::json_report::Fixed;
use crate::report::Report;
use crate::report::record::{Applicability, Clipping, Record, RecordFix};
use crate::text::{char_offset, printable};

const RED: Style = AnsiColor::BrightRed.on_default().bold();
const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
const GREEN: Style = AnsiColor::Green.on_default().bold();
const BLUE: Style = AnsiColor::BrightBlue.on_default().bold();
const REMOVED: Style = AnsiColor::Red.on_default();
const ADDED: Style = AnsiColor::Green.on_default();
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const PLAIN: Style = Style::new();
const SNIPPET_WIDTH: usize = 120;
/// A list of locations goes on in a new line once it is this long.
const LIST_WIDTH: usize = 88;

pub fn render(report: &Report) -> String {
    let mut writer = StyledWriter::default();
    for record in &report.diagnostics {
        writer.record(record, &report.sources);
    }
    for (code, text) in &report.explain {
        writer.line(&[(BOLD, code)]);
        writer.line(&[(PLAIN, text.trim_end())]);
        writer.line(&[]);
    }
    if let Some(fixed) = &report.fixed {
        writer.fixed(fixed);
    }
    writer.summary(report);
    writer.text.trim_end().to_owned()
}

pub fn error(message: &str) -> String {
    format!("{RED}error{RED:#}: {}", printable(message))
}

#[derive(Default)]
struct StyledWriter {
    text: String,
}

impl StyledWriter {
    /// Adds a line, escaped so that none of the user's text can act on the terminal.
    fn line(&mut self, parts: &[(Style, &str)]) {
        for (style, text) in parts.iter().filter(|(_, text)| !text.is_empty()) {
            self.text += &format!("{style}{}{style:#}", printable(text));
        }
        self.text.push('\n');
    }

    fn record(&mut self, record: &Record, sources: &SourcesByName) {
        self.text += &draw(record, sources);
        self.text.push('\n');
        if let Some(flags) = summary::under_flags(record) {
            self.line(&[(BOLD, "only "), (BOLD, &flags)]);
        }
        for fix in &record.fixes {
            self.fix(fix, record);
        }
        self.other_locations(record);
        let mut footer = format!("record {}", record.id);
        footer.extend(record.item.as_ref().map(|item| format!(", in {item}")));
        if record.is_from_analyzer {
            footer += &format!(", by {ANALYZER_NAME}");
        }
        self.line(&[(DIM, &footer)]);
        self.line(&[]);
    }

    fn fix(&mut self, fix: &RecordFix, record: &Record) {
        let how = match fix.applicability {
            Applicability::Auto => "  --fix",
            Applicability::OnRequest => &format!("  --apply {}", fix.id),
            Applicability::ByHand => "",
        };
        self.line(&[
            (GREEN, "fix"),
            (PLAIN, ": "),
            (PLAIN, &fix.help),
            (DIM, how),
        ]);

        let hunks = hunks(&fix.edits);
        let ends = hunks
            .iter()
            .map(|hunk| hunk.line as usize + hunk.old.len().max(hunk.new.len()));
        let width = ends.max().unwrap_or(0).saturating_sub(1).to_string().len();
        let mut file = record.span.as_ref().map(|span| &span.file);
        for hunk in &hunks {
            if file != Some(&hunk.file) {
                file = Some(&hunk.file);
                let location = format!("{}:{}", hunk.file, hunk.line);
                self.line(&[(BLUE, " --> "), (PLAIN, &location)]);
            }
            for (style, sign, lines, others) in [
                (REMOVED, '-', &hunk.old, &hunk.new),
                (ADDED, '+', &hunk.new, &hunk.old),
            ] {
                for (index, line) in lines.iter().enumerate() {
                    let number = format!("{:>width$} ", hunk.line as usize + index);
                    let indentation = &line[..line.len() - line.trim_start().len()];
                    let other = others.get(index).map_or("", String::as_str);
                    let code = changed_line(line, other, record.clipping);
                    let text = format!("{sign} {indentation}{code}").replace('\t', "    ");
                    self.line(&[(BLUE, &number), (style, text.trim_end())]);
                }
            }
        }
    }

    /// Lists the other locations. Each line starts with a whole one, for terminals to link.
    fn other_locations(&mut self, record: &Record) {
        let mut lines: Vec<String> = Vec::new();
        for in_file in record.other_locations().chunk_by(|a, b| a.file == b.file) {
            for (index, location) in in_file.iter().enumerate() {
                match lines.last_mut() {
                    Some(line) if index > 0 && line.len() < LIST_WIDTH => {
                        *line += &format!(", {}", location.within_file());
                    }
                    _ => lines.push(location.to_string()),
                }
            }
        }
        lines.extend(record.unlisted_text());
        if !lines.is_empty() {
            let list = lines.join("\n      ");
            self.line(&[(BOLD, "also"), (PLAIN, ": "), (PLAIN, &list)]);
        }
    }

    fn fixed(&mut self, fixed: &Fixed) {
        for line in fixed.diff.lines() {
            let style = match line.chars().next() {
                Some('+') => ADDED,
                Some('-') => REMOVED,
                Some('@') => BLUE,
                _ => PLAIN,
            };
            self.line(&[(style, line)]);
        }
        let (verb, rest) = summary::applied_fixes(fixed);
        self.line(&[(GREEN, verb), (PLAIN, " "), (PLAIN, &rest)]);
        for skipped in &fixed.skipped {
            let text = format!(" {}: {}", skipped.id, skipped.reason);
            self.line(&[(YELLOW, "skipped"), (PLAIN, &text)]);
        }
    }

    fn summary(&mut self, report: &Report) {
        for (title, text) in summary::test_outputs(report) {
            let text = text.replace('\n', "\n  ");
            self.line(&[(BOLD, &title), (PLAIN, ":\n  "), (PLAIN, &text)]);
        }
        for (title, text) in summary::remarks(report, true) {
            self.line(&[(BOLD, title), (PLAIN, ": "), (PLAIN, &text)]);
        }
        let mut counts = format!(": {}", summary::diagnostic_counts(report));
        counts.extend(summary::test_totals(report).map(|totals| format!("; {totals}")));
        let verdict = match report.status {
            Status::Ok => (GREEN, "ok"),
            _ => (RED, "failed"),
        };
        self.line(&[verdict, (BOLD, &counts)]);
    }
}

struct LabeledSpan<'a> {
    span: &'a Span,
    label: &'a str,
    kind: AnnotationKind,
}

/// Draws a record's message, source and notes in rustc's style.
fn draw(record: &Record, sources: &SourcesByName) -> String {
    let level = match record.level {
        Level::Error => snippets::Level::ERROR,
        Level::Warning => snippets::Level::WARNING,
    };
    let (headline, rest) = record
        .message
        .split_once('\n')
        .unwrap_or((&record.message, ""));
    let mut headline = escape(headline);
    if record.count > 1 {
        headline += &format!(" (×{})", record.count);
    }
    let mut title = level.primary_title(headline);
    if !record.code.is_empty() {
        title = title.id(escape(&record.code));
    }
    let mut group = snippets::Group::with_title(title);

    let is_drawable = |span: &&Span| {
        span.line.is_some() && span.start.line > 0 && record.clipping != Clipping::NoSource
    };
    let note = |text: &str| snippets::Level::NOTE.message(escape(text));
    let mut labeled = Vec::new();
    let mut add_label = |span, label, kind| labeled.push(LabeledSpan { span, label, kind });
    let mut messages = Vec::new();
    if let Some(span) = record.span.as_ref().filter(is_drawable) {
        add_label(span, &record.label, AnnotationKind::Primary);
    } else {
        if let Some(span) = &record.span {
            group = group.element(Origin::path(escape(&span.to_string())));
        }
        if !record.label.is_empty() {
            messages.push(note(&record.label));
        }
    }
    if !rest.is_empty() {
        messages.push(snippets::Level::NOTE.no_name().message(escape(rest)));
    }
    if record.is_known {
        messages.push(note(KNOWN_NOTE));
    }
    for own in &record.notes {
        if let Some(span) = own.span.as_ref().filter(is_drawable) {
            add_label(span, &own.text, AnnotationKind::Context);
            if let Some(quote) = &own.quote {
                let line = span.start.line;
                messages.push(note(&format!("line {line} is part of `{quote}`")));
            }
            continue;
        }
        let mut text = own.text.clone();
        text.extend(own.location().map(|location| format!(" ({location})")));
        text.extend(own.quote.as_ref().map(|quote| format!("\n{quote}")));
        messages.push(match own.kind {
            NoteKind::Help => snippets::Level::HELP.message(escape(&text)),
            _ => note(&text),
        });
    }

    while let Some(first) = labeled.first() {
        let file = &first.span.file;
        let in_file: Vec<_> = labeled
            .extract_if(.., |other| other.span.file == *file)
            .collect();
        group = group.elements(file_snippets(file, &in_file, sources));
    }
    let renderer = Renderer::styled().term_width(SNIPPET_WIDTH);
    renderer.render(&[group.elements(messages)])
}

fn escape(text: &str) -> String {
    printable(text).into_owned()
}

/// Makes one snippet if the file's text is at hand and unchanged, and else one for each run of
/// lines that the compiler quoted.
fn file_snippets(
    file: &Text,
    labeled: &[LabeledSpan],
    sources: &SourcesByName,
) -> Vec<Snippet<'static, Annotation<'static>>> {
    let mut lines: BTreeMap<u32, &str> = labeled
        .iter()
        .flat_map(|label| label.span.lines())
        .collect();
    if let Some(source) = sources.get(file)
        && lines.iter().all(|(n, text)| source.line(*n) == Some(text))
        && let (Some(&first), Some(&last)) = (lines.keys().next(), lines.keys().next_back())
    {
        lines.extend((first..=last).filter_map(|number| Some((number, source.line(number)?))));
    }
    let one_line = |text: &str| escape(text).replace('\n', " ");
    let lines: Vec<(u32, String)> = lines.into_iter().map(|(n, it)| (n, one_line(it))).collect();

    let mut snippets = Vec::new();
    for run in lines.chunk_by(|a, b| a.0 + 1 == b.0) {
        let numbers = run[0].0..=run[run.len() - 1].0;
        let mut annotations = Vec::new();
        let mut index = snippets.len();
        for LabeledSpan { span, label, kind } in labeled {
            if !numbers.contains(&span.start.line) {
                continue;
            }
            let label = Some(one_line(label)).filter(|label| !label.is_empty());
            annotations.push(kind.span(bytes_in_run(run, span)).label(label));
            // A terminal links the first snippet's location as the error's.
            if *kind == AnnotationKind::Primary {
                index = 0;
            }
        }
        if !annotations.is_empty() {
            let text: String = run.iter().map(|(_, line)| format!("{line}\n")).collect();
            let snippet = Snippet::source(text).line_start(run[0].0 as usize);
            snippets.insert(index, snippet.path(escape(file)).annotations(annotations));
        }
    }
    snippets
}

/// Finds a span's bytes in a run of numbered lines. A span that goes past the run ends with its
/// first line, and one without a column covers the line.
fn bytes_in_run(run: &[(u32, String)], span: &Span) -> Range<usize> {
    let offset = |at: Position| {
        let index = run.iter().position(|(number, _)| *number == at.line)?;
        let line_start: usize = run[..index].iter().map(|(_, line)| line.len() + 1).sum();
        Some(line_start + char_offset(&run[index].1, at.column.saturating_sub(1) as usize))
    };
    let start = offset(span.start).unwrap_or(0);
    let line_end = Position {
        column: u32::MAX,
        ..span.start
    };
    let end = match offset(span.end) {
        Some(end) if span.start.column > 0 => end,
        _ => offset(line_end).unwrap_or(start),
    };
    start..end.max(start)
}
