//! Operations on plain text, which know nothing of compilers or protocols: words, lines,
//! clipping, and escaping for terminals.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::fmt::Display;
use std::ops::Range;

use memchr::memmem;

pub fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Lists the names and numbers in a text.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_word_char(c))
        .filter(|word| !word.is_empty())
}

/// Lists the ranges at which `name` is a whole word.
pub fn word_ranges<'a>(text: &'a str, name: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let ranges = memmem::find_iter(text.as_bytes(), name).map(|start| start..start + name.len());
    ranges.filter(|it| {
        !it.is_empty()
            && !text[..it.start].ends_with(is_word_char)
            && !text[it.end..].starts_with(is_word_char)
    })
}

/// Whether `name` is one of the names in a list that white space separates.
pub fn is_listed(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|listed| listed == name)
}

/// Returns what follows the last `::` of a path, or else all of it.
pub fn last_segment(path: &str) -> &str {
    path.rsplit("::").next().unwrap_or(path)
}

/// Whether the text has `phrase`, and not only as the start of a longer word.
pub fn has_phrase(text: &str, phrase: &str) -> bool {
    let mut after_each = text.split(phrase).skip(1);
    after_each.any(|rest| !rest.starts_with(is_word_char))
}

/// Lists the parts of a message that stand between backticks.
pub fn quoted(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

/// Shortens each path to its last name, as `hir::HirKind::Look` to `Look`. A library and its test
/// build qualify names differently.
pub fn unqualified(text: &str) -> Cow<'_, str> {
    if !text.contains("::") {
        return text.into();
    }
    let mut plain = String::new();
    for part in text.split("::") {
        plain.truncate(plain.trim_end_matches(is_word_char).len());
        plain.push_str(part);
    }
    plain.into()
}

/// Splits a text into names and single punctuation marks, and drops white space.
pub fn tokens(text: &str) -> impl Iterator<Item = &str> {
    tokens_and_spaces(text).filter(|token| !token.starts_with(char::is_whitespace))
}

/// Splits a text into whole names, and every other character on its own.
pub fn tokens_and_spaces(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let first = rest.chars().next()?;
        let name = rest.find(|c| !is_word_char(c)).unwrap_or(rest.len());
        let (token, tail) = rest.split_at(name.max(first.len_utf8()));
        rest = tail;
        Some(token)
    })
}

/// Splits `src/a.rs:3:5` into its file, line and column.
pub fn split_location(text: &str) -> Option<(&str, u32, u32)> {
    let (rest, column) = text.rsplit_once(':')?;
    let (file, line) = rest.rsplit_once(':')?;
    Some((file, line.parse().ok()?, column.parse().ok()?))
}

/// Returns a span's file relative to the top of the repository, since CI services know no other
/// paths. `prefix` leads from there to the workspace root.
pub fn path_from(prefix: &str, file: &str) -> String {
    if std::path::Path::new(file).is_absolute() {
        return file.to_owned();
    }
    let mut parts: Vec<&str> = Vec::new();
    for part in prefix.split('/').chain(file.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => {
                parts.pop();
            }
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

/// Writes a count with its noun, as in `1 test` and `2 tests`.
pub fn counted(count: usize, noun: &str) -> String {
    let ending = match (count, noun.ends_with("ch") || noun.ends_with('x')) {
        (1, _) => "",
        (_, true) => "es",
        (_, false) => "s",
    };
    format!("{count} {noun}{ending}")
}

/// Joins the first entries with commas, and counts the rest, as in `1, 2 and 5 more`.
pub fn joined_list(entries: impl IntoIterator<Item = impl Display>, max: usize) -> String {
    let mut entries = entries.into_iter();
    let listed: Vec<String> = entries
        .by_ref()
        .take(max)
        .map(|it| it.to_string())
        .collect();
    match entries.count() {
        0 => listed.join(", "),
        more => format!("{} and {more} more", listed.join(", ")),
    }
}

/// Quotes the first entries, and counts the rest. `None` if there are none.
pub fn quoted_list(mut entries: Vec<String>, max: usize) -> Option<String> {
    entries.dedup();
    let unlisted = entries.len().saturating_sub(max);
    entries.truncate(max);
    entries.first()?;
    let mut text = format!("`{}`", entries.join("`, `"));
    if unlisted > 0 {
        text += &format!(" and {}", counted(unlisted, "other"));
    }
    Some(text)
}

/// Finds the byte offset after `chars` characters, or the end.
pub fn char_offset(text: &str, chars: usize) -> usize {
    match text.get(..chars) {
        Some(head) if head.is_ascii() => chars,
        _ => text
            .char_indices()
            .nth(chars)
            .map_or(text.len(), |(offset, _)| offset),
    }
}

/// Keeps the first `chars` characters, and adds `…` if there were more.
pub fn clip(text: &str, chars: usize) -> Cow<'_, str> {
    let end = char_offset(text, chars);
    if end == text.len() {
        text.into()
    } else {
        format!("{}…", &text[..end]).into()
    }
}

/// Keeps the last `chars` characters, and puts `…` before them if there were more.
pub fn clip_start(text: &str, chars: usize) -> Cow<'_, str> {
    match text.char_indices().rev().nth(chars) {
        Some((offset, c)) => format!("…{}", &text[offset + c.len_utf8()..]).into(),
        None => text.into(),
    }
}

pub fn bom_length(text: &str) -> usize {
    text.len() - without_bom(text).len()
}

pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// Where each line of a text starts. Lines count from 0.
pub struct LineStarts(Vec<usize>);

impl LineStarts {
    /// Counts as rustc and rust-analyzer do: only a line feed ends a line.
    pub fn new(text: &str) -> LineStarts {
        LineStarts::after(memchr::memchr_iter(b'\n', text.as_bytes()))
    }

    /// Counts as editors do: a lone carriage return ends a line too.
    pub fn for_editor(text: &str) -> LineStarts {
        let bytes = text.as_bytes();
        let ends = memchr::memchr2_iter(b'\n', b'\r', bytes)
            .filter(|end| !bytes[*end..].starts_with(b"\r\n"));
        LineStarts::after(ends)
    }

    fn after(ends: impl Iterator<Item = usize>) -> LineStarts {
        LineStarts(std::iter::once(0).chain(ends.map(|end| end + 1)).collect())
    }

    pub fn line_at(&self, offset: usize) -> usize {
        self.0.partition_point(|start| *start <= offset) - 1
    }

    /// Finds the bytes of a line of `text`, without its ending.
    pub fn bytes_of(&self, line: usize, text: &str) -> Option<Range<usize>> {
        let start = *self.0.get(line)?;
        let whole = &text[start..self.0.get(line + 1).copied().unwrap_or(text.len())];
        let content = whole.strip_suffix('\n').unwrap_or(whole);
        Some(start..start + content.strip_suffix('\r').unwrap_or(content).len())
    }
}

/// Gives `new` the line ending that `text` has at `offset`. The compiler writes bare line feeds.
pub fn with_line_endings_at<'a>(new: &'a str, text: &str, offset: usize) -> Cow<'a, str> {
    if !new.contains('\n') {
        return new.into();
    }
    let line_end = text[offset..].find('\n').map(|length| offset + length);
    match line_end.or_else(|| text[..offset].rfind('\n')) {
        Some(end) if text[..end].ends_with('\r') => {
            new.replace("\r\n", "\n").replace('\n', "\r\n").into()
        }
        _ => new.into(),
    }
}

/// Makes control and direction characters visible, so that they cannot act on a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(acts_on_terminal) {
        return text.into();
    }
    let visible = |c: char| match c as u32 {
        _ if !acts_on_terminal(c) => c,
        code @ 0..0x20 => char::from_u32(0x2400 + code).unwrap_or(char::REPLACEMENT_CHARACTER),
        _ => char::REPLACEMENT_CHARACTER,
    };
    text.chars().map(visible).collect()
}

pub fn acts_on_terminal(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Defuses what CI services would obey in a log: a line that starts with `::`, and `##[` or
/// `##vso[` anywhere.
pub fn without_ci_commands(text: &str) -> String {
    let defuse = |line: &str| {
        let plain = anstream::adapter::strip_str(line).to_string();
        match plain.trim_start().strip_prefix("::") {
            Some(rest) if rest.contains("::") => format!("│{line}"),
            _ => line.to_owned(),
        }
    };
    let lines: Vec<String> = text.split('\n').map(defuse).collect();
    let text = lines.join("\n").replace("##[", "##\u{200b}[");
    text.replace("##vso[", "##\u{200b}vso[")
}

pub fn without_colors(line: &str) -> Cow<'_, str> {
    if line.contains('\x1b') {
        anstream::adapter::strip_str(line).to_string().into()
    } else {
        line.into()
    }
}

/// The last lines of a program's output, within a limit on memory.
pub struct LineTail {
    lines: VecDeque<String>,
    bytes: usize,
    max_bytes: usize,
}

impl LineTail {
    pub fn new(max_bytes: usize) -> LineTail {
        LineTail {
            lines: VecDeque::new(),
            bytes: 0,
            max_bytes,
        }
    }

    pub fn push(&mut self, line: &str) {
        const MAX_LINE_CHARS: usize = 100_000;
        let line = clip(line, MAX_LINE_CHARS).into_owned();
        self.bytes += memory_size(&line);
        self.lines.push_back(line);
        while self.bytes > self.max_bytes
            && let Some(oldest) = self.lines.pop_front()
        {
            self.bytes -= memory_size(&oldest);
        }
    }

    pub fn lines(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.lines.iter().map(String::as_str)
    }

    pub fn drain(&mut self) -> Vec<String> {
        self.bytes = 0;
        std::mem::take(&mut self.lines).into()
    }
}

fn memory_size(line: &str) -> usize {
    line.len() + size_of::<String>()
}

/// A growing text that keeps its start and its end, and drops the middle past a limit.
#[derive(Default)]
pub struct BoundedText {
    text: String,
    /// The offset in `text` at which the middle was.
    gap: Option<usize>,
    dropped_bytes: usize,
}

impl BoundedText {
    /// Appends a line. The text may grow to 1.5 times `max_bytes`, so that cutting is rare.
    pub fn push_line(&mut self, line: &str, max_bytes: usize) {
        self.text.push_str(line);
        self.text.push('\n');
        if self.text.len() > max_bytes + max_bytes / 2 {
            self.shrink_to(max_bytes);
        }
    }

    /// Drops enough of the middle to leave about `max_bytes`.
    pub fn shrink_to(&mut self, max_bytes: usize) {
        if self.text.len() <= max_bytes {
            return;
        }
        let mut start = self.line_start_near(max_bytes / 2);
        let mut end = self.line_start_near(self.text.len() - max_bytes / 2);
        if let Some(gap) = self.gap {
            start = start.min(gap);
            end = end.max(gap);
        }
        self.text.drain(start..end.max(start));
        self.text.shrink_to(max_bytes + max_bytes / 2);
        self.gap = Some(start);
        self.dropped_bytes += end.saturating_sub(start);
    }

    /// Finds the start of the line around `offset`. A very long line is cut at `offset` instead.
    fn line_start_near(&self, offset: usize) -> usize {
        const LONGEST_LINE: usize = 1_000;
        let before = &self.text.as_bytes()[offset.saturating_sub(LONGEST_LINE)..offset];
        match memchr::memrchr(b'\n', before) {
            Some(end) => offset - before.len() + end + 1,
            None => self.text.floor_char_boundary(offset),
        }
    }

    pub fn len(&self) -> usize {
        self.text.len()
    }

    /// Returns the text, with a line in the middle that says how much was dropped.
    pub fn text(&self) -> Cow<'_, str> {
        let Some(gap) = self.gap else {
            return Cow::Borrowed(&self.text);
        };
        let (head, tail) = self.text.split_at(gap);
        let head = head.trim_end_matches('\n');
        let bytes = self.dropped_bytes;
        format!("{head}\n[{bytes} bytes past the size limit are cut]\n{tail}").into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_word_has_a_range() {
        let ranges: Vec<_> = word_ranges("it item éit it", "it").collect();
        assert_eq!(ranges, [0..2, 13..15]);
        assert_eq!(word_ranges("é + ", "").count(), 0);
    }

    #[test]
    fn a_joined_list_counts_what_it_leaves_out() {
        assert_eq!(joined_list(1..=2, 2), "1, 2");
        assert_eq!(joined_list(1..=7, 2), "1, 2 and 5 more");
    }

    #[test]
    fn a_bounded_text_keeps_both_ends_and_counts_all_that_was_cut() {
        let mut text = BoundedText::default();
        for number in 100..200 {
            text.push_line(&number.to_string(), 16);
        }
        text.shrink_to(16);
        assert_eq!(
            text.text(),
            "100\n101\n[384 bytes past the size limit are cut]\n198\n199\n"
        );
    }
}
