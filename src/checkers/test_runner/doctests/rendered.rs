//! Parses the compiler's errors from their rendered text, which is all that rustdoc passes on.

use std::ops::Range;

use crate::diagnostic::NoteKind;
use crate::text::split_location;

pub struct RenderedError<'a> {
    pub code: Option<&'a str>,
    pub message: String,
    pub quote: Option<Quote<'a>>,
    pub label: Option<&'a str>,
    pub notes: Vec<RenderedNote<'a>>,
}

/// A note, a help or a secondary label.
pub struct RenderedNote<'a> {
    pub kind: NoteKind,
    pub text: String,
    pub quote: Option<Quote<'a>>,
}

impl<'a> RenderedNote<'a> {
    /// Makes a note of a label. A short help is rendered as a label too.
    fn from_label(label: &str, quote: Option<Quote<'a>>) -> RenderedNote<'a> {
        let (kind, text, quote) = match label.strip_prefix("help: ") {
            Some(help) => (NoteKind::Help, help.to_owned(), None),
            None => (NoteKind::Label, label.to_owned(), quote),
        };
        RenderedNote { kind, text, quote }
    }
}

/// A source line as a snippet shows it.
#[derive(Clone, Default)]
pub struct Quote<'a> {
    pub file: &'a str,
    pub line: u32,
    /// Without its indentation.
    pub text: &'a str,
    /// A range of the characters of `text`. It is empty if no underline is known.
    pub underlined: Range<usize>,
    /// For a primary span of several lines, the last. Its underline ends where the span does.
    pub last: Option<Box<Quote<'a>>>,
}

/// A run of `^` or `-` in a snippet.
struct Underline<'a> {
    quote: Quote<'a>,
    is_primary: bool,
    /// Where it starts in its row.
    column: usize,
    label: Option<&'a str>,
}

/// One row of a snippet, such as `12 |     let x = 1;`.
struct Row<'a> {
    /// The line number, if the row shows source code.
    number: Option<u32>,
    /// `|`, or in a suggestion also `+`, `-` or `~`.
    sign: char,
    text: &'a str,
}

impl Row<'_> {
    fn parse(line: &str) -> Option<Row<'_>> {
        let line = line.trim_start();
        let (number, rest) = line.split_at(line.find(|c: char| !c.is_ascii_digit())?);
        let mut chars = rest.trim_start().chars();
        let sign = chars.next()?;
        if sign != '|' && (number.is_empty() || !"+-~".contains(sign)) {
            return None;
        }
        let text = chars.as_str().strip_prefix(' ').unwrap_or(chars.as_str());
        let number = number.parse().ok();
        Some(Row { number, sign, text })
    }
}

/// Parses all errors in a text, and skips the warnings.
pub fn parse_errors(text: &str) -> Vec<RenderedError<'_>> {
    let lines: Vec<&str> = text.lines().collect();
    let is_heading = |line| {
        parse_heading(line, "error")
            .or(parse_heading(line, "warning"))
            .is_some()
    };
    let messages = lines.chunk_by(|_, next| !is_heading(*next));
    messages.filter_map(parse_error).collect()
}

/// Returns the code and the message of a line such as `error[E0425]: …`.
fn parse_heading<'a>(line: &'a str, level: &str) -> Option<(Option<&'a str>, &'a str)> {
    let rest = line.strip_prefix(level)?;
    if let Some(message) = rest.strip_prefix(": ") {
        return Some((None, message));
    }
    let (code, message) = rest.strip_prefix('[')?.split_once("]: ")?;
    Some((Some(code), message))
}

/// Parses one error, from its heading to the first empty line.
fn parse_error<'a>(lines: &[&'a str]) -> Option<RenderedError<'a>> {
    let (code, message) = parse_heading(lines.first()?, "error")?;
    if message.starts_with("aborting due") {
        return None;
    }
    let mut error = RenderedError {
        code,
        message: message.to_owned(),
        quote: None,
        label: None,
        notes: Vec::new(),
    };
    let lines = lines.split(|line| line.is_empty()).next()?;
    for section in lines.chunk_by(|_, next| parse_note_heading(next).is_none()) {
        let (heading, rest) = section.split_first()?;
        // A text of several lines goes on until the snippet starts.
        let is_text = |line: &&&str| Row::parse(line).is_none() && parse_arrow(line).is_none();
        let (text, snippet) = rest.split_at(rest.iter().take_while(is_text).count());
        let more_text: String = text
            .iter()
            .map(|line| format!("\n{}", line.trim()))
            .collect();
        let (quote, mut underlines) = parse_snippet(snippet);
        let labelled = underlines
            .iter_mut()
            .find(|line| line.is_primary && line.label.is_some());
        let label = labelled.and_then(|underline| underline.label.take());
        if let Some((kind, text)) = parse_note_heading(heading) {
            let mut text = format!("{text}{more_text}");
            if quote.is_none() {
                text += &describe_suggestion(snippet);
            }
            error.notes.push(RenderedNote { kind, text, quote });
        } else {
            error.message += &more_text;
            error.quote = quote;
            error.label = label;
        }
        for Underline { quote, label, .. } in underlines {
            if let Some(label) = label {
                error
                    .notes
                    .push(RenderedNote::from_label(label, Some(quote)));
            }
        }
    }
    if let Some(help) = error.label.take_if(|label| label.starts_with("help: ")) {
        error.notes.push(RenderedNote::from_label(help, None));
    }
    Some(error)
}

fn parse_note_heading(line: &str) -> Option<(NoteKind, &str)> {
    let line = line.trim_start().strip_prefix("= ").unwrap_or(line);
    [("note: ", NoteKind::Note), ("help: ", NoteKind::Help)]
        .iter()
        .find_map(|(start, kind)| Some((*kind, line.strip_prefix(start)?)))
}

/// Returns the file and the line of `--> src/lib.rs:1:2`, or of `:::` for another file.
fn parse_arrow(line: &str) -> Option<(&str, u32)> {
    let line = line.trim_start();
    let (file, number, _) =
        split_location(line.strip_prefix("--> ").or(line.strip_prefix("::: "))?)?;
    Some((file, number))
}

/// Writes the code that a suggestion's snippet adds or removes, to follow the text of its help.
fn describe_suggestion(lines: &[&str]) -> String {
    let mut rows: Vec<Row> = lines.iter().copied().filter_map(Row::parse).collect();
    rows.retain(|row| row.number.is_some());
    let is_diff = rows.iter().any(|row| row.sign != '|');
    let new: Vec<&str> = rows
        .iter()
        .filter(|row| !is_diff || matches!(row.sign, '+' | '~'))
        .map(|row| row.text.trim())
        .filter(|text| !text.is_empty())
        .collect();
    match rows.first() {
        None => String::new(),
        Some(old) if new.is_empty() => format!(": remove `{}`", old.text.trim()),
        Some(_) => format!(": `{}`", new.join("\n")),
    }
}

/// Returns the line that a snippet's arrow points at, and all its underlines.
fn parse_snippet<'a>(lines: &[&'a str]) -> (Option<Quote<'a>>, Vec<Underline<'a>>) {
    let Some((file, line)) = lines.first().and_then(|line| parse_arrow(line)) else {
        return (None, Vec::new());
    };
    // A span of several lines is drawn in a margin of its own, left of the code.
    let mut rows = lines.iter().copied().filter_map(Row::parse);
    let has_margin = rows.any(|row| row.number.is_none() && row.text.contains("|_"));
    let mut target = Quote {
        file,
        line,
        ..Quote::default()
    };
    let mut underlines: Vec<Underline> = Vec::new();
    // The last row of code, its indentation, and the index of its first underline.
    let mut quote = target.clone();
    let mut indent = 0;
    let mut first_underline = 0;
    for line in lines {
        if let Some((file, _)) = parse_arrow(line) {
            quote.file = file;
        }
        let Some(Row { number, text, .. }) = Row::parse(line) else {
            continue;
        };
        if let Some(number) = number {
            let mut code = text.trim_start_matches(' ');
            while has_margin && let Some(rest) = code.strip_prefix("| ").or(code.strip_prefix("/ "))
            {
                code = rest.trim_start_matches(' ');
            }
            quote.line = number;
            quote.text = code.trim_end();
            indent = text.len() - code.len();
            first_underline = underlines.len();
            if quote.file == target.file && quote.line == target.line {
                target.text = quote.text;
            }
            continue;
        }
        let (drawing, label) = split_off_label(text, first_underline == underlines.len());
        underlines.extend(parse_underlines(
            drawing,
            text.contains("|_"),
            &quote,
            indent,
        ));
        // A label comes after the last underline, or below its own.
        let is_owner = |line: &&mut Underline| line.label.is_none() && line.column <= drawing.len();
        if !label.is_empty()
            && let Some(owner) = underlines[first_underline..].iter_mut().rfind(is_owner)
        {
            owner.label = Some(label.trim_end());
        }
    }
    let mut primaries = underlines.iter().filter(|line| line.is_primary);
    let first = primaries.clone().find(|it| it.quote.line == target.line);
    let mut quote = first.map_or(target, |line| line.quote.clone());
    let is_open = first.is_none() || quote.underlined.end > quote.text.len();
    if has_margin && is_open {
        let last = primaries.find(|line| line.quote.line > quote.line);
        quote.last = last.map(|line| Box::new(line.quote.clone()));
    }
    (Some(quote), underlines)
}

/// Splits a row below code into its drawing and its label. Underlines can only be in the first such
/// row, or in one that draws a span of several lines.
fn split_off_label(row: &str, is_first_row: bool) -> (&str, &str) {
    let has_underlines = is_first_row || row.contains('_');
    let is_drawing = |c: char| " |_".contains(c) || (has_underlines && "^-".contains(c));
    match row.find(|c| !is_drawing(c)) {
        // A label may itself start with such a character, so it starts after a space.
        Some(end) => row.split_at(row[..end].rfind(' ').map_or(0, |space| space + 1)),
        None => (row, ""),
    }
}

/// Finds the underlines in the drawing below `quote`, which is indented by `indent`. `closes_span`
/// says whether the row ends a span of several lines.
fn parse_underlines<'a>(
    drawing: &str,
    closes_span: bool,
    quote: &Quote<'a>,
    indent: usize,
) -> Vec<Underline<'a>> {
    let mut underlines = Vec::new();
    let mut column = 0;
    for run in drawing.as_bytes().chunk_by(|a, b| a == b) {
        if matches!(run[0], b'^' | b'-') {
            let opens_span = drawing[..column].ends_with('_') && !closes_span;
            let end = if opens_span {
                usize::MAX
            } else {
                column + run.len()
            };
            let mut quote = quote.clone();
            quote.underlined = column.saturating_sub(indent)..end.saturating_sub(indent);
            underlines.push(Underline {
                quote,
                is_primary: run[0] == b'^',
                column,
                label: None,
            });
        }
        column += run.len();
    }
    underlines
}
