//! For a person at a terminal: each problem once, with its source, its fixes and its other places.

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use crate::diagnostic::{Level, Place, Status};
use crate::report::excerpt::Excerpt;
use crate::report::record::{ANALYZER_NAME, EditText, Fix, Record};
use crate::report::shape::{Fixed, Report};
use crate::text::{counted, printable};

const RED: Style = AnsiColor::BrightRed.on_default().bold();
const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
const GREEN: Style = AnsiColor::Green.on_default().bold();
const BLUE: Style = AnsiColor::BrightBlue.on_default().bold();
const REMOVED: Style = AnsiColor::Red.on_default();
const ADDED: Style = AnsiColor::Green.on_default();
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const PLAIN: Style = Style::new();
const GUTTER: usize = 5;
const WIDTH: usize = 100;

pub fn render(report: &Report) -> String {
    let mut page = Page::default();
    for record in &report.diagnostics {
        page.record(record);
    }
    for (code, text) in &report.explain {
        page.line(&[(BOLD, code)]);
        page.line(&[(PLAIN, text.trim_end())]);
        page.line(&[]);
    }
    if let Some(fixed) = &report.fixed {
        page.fixed(fixed);
    }
    page.summary(report);
    page.text.trim_end().to_owned()
}

pub fn error(message: &str) -> String {
    format!("{RED}error{RED:#}: {}", printable(message))
}

#[derive(Default)]
struct Page {
    text: String,
}

impl Page {
    /// All text passes through here, so none of the user's can act on the terminal.
    fn line(&mut self, parts: &[(Style, &str)]) {
        for (style, text) in parts.iter().filter(|(_, text)| !text.is_empty()) {
            self.text += &format!("{style}{}{style:#}", printable(text));
        }
        self.text.push('\n');
    }

    fn field(&mut self, style: Style, name: &str, text: &str, trailer: &str) {
        let text = text.replace('\n', &format!("\n{:GUTTER$}  ", ""));
        self.line(&[(style, &format!("{name:>GUTTER$}")), (PLAIN, ": "), (PLAIN, &text), (DIM, trailer)]);
    }

    fn record(&mut self, record: &Record) {
        let style = if record.level == Level::Error { RED } else { YELLOW };
        let code = if record.code.is_empty() { String::new() } else { format!("[{}]", record.code) };
        let (headline, rest) = record.message.split_once('\n').unwrap_or((&record.message, ""));
        let count = if record.count > 1 { format!(" (×{})", record.count) } else { String::new() };
        let tag = format!(
            "  {}{}",
            record.id,
            if record.is_analyzers { format!(", by {ANALYZER_NAME}") } else { String::new() }
        );
        self.line(&[
            (style, record.level.name()),
            (style, &code),
            (BOLD, ": "),
            (BOLD, headline),
            (style, &count),
            (DIM, &tag),
        ]);
        rest.lines().for_each(|line| self.line(&[(PLAIN, line)]));
        if let Some(at) = &record.at {
            let item = record.item.as_ref().map(|item| format!("  in {item}")).unwrap_or_default();
            self.line(&[(BLUE, &format!("{:>GUTTER$}  ", "-->")), (PLAIN, &at.to_string()), (DIM, &item)]);
        }
        match record.at.as_ref().zip(record.source.as_ref()) {
            Some((at, source)) => self.snippet(at, source, style, '^', &record.label),
            None if !record.label.is_empty() => self.field(BOLD, "note", &record.label, ""),
            None => {}
        }
        for note in &record.notes {
            self.field(BOLD, "note", &note.text, &note.at.as_ref().map(|at| format!("  {at}")).unwrap_or_default());
            if let Some((at, source)) = note.at.as_ref().zip(note.source.as_ref()) {
                self.snippet(at, source, BLUE, '-', "");
            }
        }
        record.fixes.iter().for_each(|fix| self.fix(fix, record));
        self.other_places(record);
        self.line(&[]);
    }

    fn snippet(&mut self, at: &Place, source: &Excerpt, style: Style, underline: char, label: &str) {
        let shown = |text: &str| printable(text).replace('\t', "    ");
        let (before, marked) = (shown(&source.before), shown(source.marked.as_deref().unwrap_or_default()));
        let number = format!("{:>GUTTER$} | ", at.line);
        self.line(&[(BLUE, &number), (PLAIN, &before), (style, &marked), (PLAIN, &shown(&source.after))]);
        let bar = format!("{:>width$}", "| ", width = number.len());
        if source.marked.is_some() {
            let marks = format!(
                "{}{} {label}",
                " ".repeat(before.width()),
                underline.to_string().repeat(marked.width().max(1))
            );
            self.line(&[(BLUE, &bar), (style, marks.trim_end())]);
        } else if !label.is_empty() {
            self.line(&[(BLUE, &bar), (style, label)]);
        }
    }

    fn fix(&mut self, fix: &Fix, record: &Record) {
        let how = match (fix.auto, fix.has_placeholders) {
            (true, _) => "  --fix".to_owned(),
            (_, true) => String::new(),
            _ => format!("  --apply {}", fix.id),
        };
        let is_elsewhere =
            |at: &&Place| record.at.as_ref().is_none_or(|own| (&own.file, own.line) != (&at.file, at.line));
        let place =
            fix.preview.as_ref().map(|(at, _)| at).filter(is_elsewhere).map(|at| format!("  {at}")).unwrap_or_default();
        self.field(GREEN, "fix", &fix.help, &format!("{place}{how}"));
        match &fix.preview {
            Some((at, line)) => {
                let number = format!("{:>GUTTER$} ~ ", at.line);
                self.line(&[
                    (GREEN, &number),
                    (PLAIN, &line.before),
                    (GREEN, line.marked.as_deref().unwrap_or_default()),
                    (PLAIN, &line.after),
                ]);
            }
            None => fix.edits.iter().for_each(|edit| self.edit(edit, record)),
        }
    }

    fn edit(&mut self, edit: &EditText, record: &Record) {
        let margin = format!("{:GUTTER$}  ", "");
        let source = record.source.as_ref().filter(|_| edit.at.is_none());
        let old = source.and_then(|source| source.marked.as_deref()).unwrap_or(&edit.old);
        let mut place = edit.at.as_ref().map(|at| format!("  {at}")).unwrap_or_default();
        for (style, sign, text) in [(REMOVED, "- ", old), (ADDED, "+ ", &edit.new)] {
            for line in text.lines().filter(|line| !line.trim().is_empty()) {
                self.line(&[(PLAIN, &margin), (style, sign), (style, line), (DIM, &std::mem::take(&mut place))]);
            }
        }
    }

    fn other_places(&mut self, record: &Record) {
        let mut lines: Vec<String> = Vec::new();
        for places in record.also.chunk_by(|a, b| a.file == b.file) {
            // Each line starts with a whole place, which terminals make a link of.
            for (index, whole) in places.iter().enumerate() {
                let place = whole.within_file();
                match lines.last_mut() {
                    Some(line) if index > 0 && line.len() + place.len() < WIDTH - GUTTER => {
                        *line += &format!(", {place}")
                    }
                    _ => lines.push(whole.to_string()),
                }
            }
        }
        lines.extend((record.more > 0).then(|| format!("{} more", record.more)));
        if !lines.is_empty() {
            self.field(BOLD, "also", &lines.join("\n"), "");
        }
    }

    fn fixed(&mut self, fixed: &Fixed) {
        for line in fixed.diff.lines() {
            let style =
                [('+', ADDED), ('-', REMOVED), ('@', BLUE)].into_iter().find(|(sign, _)| line.starts_with(*sign));
            self.line(&[(style.map_or(PLAIN, |(_, style)| style), line)]);
        }
        let verb = if fixed.is_dry_run { "would apply" } else { "applied" };
        let files = if fixed.files.is_empty() { String::new() } else { format!(" in {}", fixed.files.join(", ")) };
        self.line(&[(GREEN, verb), (PLAIN, &format!(" {}{files}", counted(fixed.applied, "fix")))]);
        for skipped in &fixed.skipped {
            self.line(&[(YELLOW, "skipped"), (PLAIN, &format!(" {}: {}", skipped.id, skipped.reason))]);
        }
    }

    fn summary(&mut self, report: &Report) {
        let tally = |counts: &[(String, usize)]| {
            counts.iter().map(|(code, count)| format!("{count} {code}")).collect::<Vec<_>>()
        };
        let unchecked = &report.unchecked;
        let lists = [
            ("errors not shown", &tally(&report.omitted.errors)),
            ("warnings not shown", &tally(&report.omitted.warnings)),
            ("other failed tests", &report.tests.as_ref().map(|tests| tests.unlisted.clone()).unwrap_or_default()),
            ("not checked, behind a failure", &unchecked.blocked),
            ("not checked, feature off", &unchecked.features),
            ("not checked, nothing compiles it", &unchecked.files),
            ("not checked", &(unchecked.more > 0).then(|| format!("{} more", unchecked.more)).into_iter().collect()),
            (
                "paths are relative to",
                &report.root.iter().filter(|_| !report.diagnostics.is_empty()).cloned().collect(),
            ),
            ("hint", &(!report.hint.is_empty()).then(|| report.hint.clone()).into_iter().collect()),
        ];
        for (name, list) in lists.iter().filter(|(_, list)| !list.is_empty()) {
            self.line(&[(BOLD, name), (PLAIN, ": "), (PLAIN, &list.join(", "))]);
        }
        let mut counts = format!(": {}, {}", counted(report.errors, "error"), counted(report.warnings, "warning"));
        if let Some(tests) = &report.tests {
            counts += &format!("; tests: {} passed, {} failed, {} ignored", tests.passed, tests.failed, tests.ignored);
        }
        let verdict = if report.status == Status::Ok { (GREEN, "ok") } else { (RED, "failed") };
        self.line(&[verdict, (BOLD, &counts)]);
    }
}
