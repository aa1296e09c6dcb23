//! Source lines as the formats show them: clipped around their marked spans, and as a fix would
//! change them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use crate::diagnostic::{Edit, Position, Span, Text, kept_ends};
use crate::report::record::Clipping;
use crate::text::{char_offset, clip, clip_start, counted};

/// A line of up to this length is shown whole.
const WHOLE_LINE_CHARS: usize = 140;
/// What stays of a longer line beside each marked span, and of the span itself.
const SIDE_CHARS: usize = 50;
const MARKED_CHARS: usize = 90;

/// Whether a line is too long to be shown whole.
pub fn needs_clipping(line: &str, clipping: Clipping) -> bool {
    clipping != Clipping::Whole && line.chars().nth(WHOLE_LINE_CHARS).is_some()
}

/// The part of one line that a span covers.
#[derive(Clone, PartialEq)]
pub struct Mark {
    pub bytes: Range<usize>,
    /// Whether the span starts on this line, and whether it ends there.
    pub opens: bool,
    pub closes: bool,
}

/// Trims a line and puts `«»` around each of `marks`, which are in order and do not overlap. With
/// `is_clipped`, only their surroundings stay, or the line's start if there are none.
pub fn mark_line(line: &str, marks: &[Mark], is_clipped: bool) -> String {
    let limit = |chars: usize| if is_clipped { chars } else { usize::MAX };
    let Some(first) = marks.first() else {
        return clip(line.trim(), limit(WHOLE_LINE_CHARS)).into();
    };
    let before = line[..first.bytes.start].trim_start();
    let mut text = clip_start(before, limit(SIDE_CHARS)).into_owned();
    for (index, mark) in marks.iter().enumerate() {
        let after = match marks.get(index + 1) {
            Some(next) => &line[mark.bytes.end..next.bytes.start],
            None => line[mark.bytes.end..].trim_end(),
        };
        if mark.opens {
            text.push('«');
        }
        text += &clip(&line[mark.bytes.clone()], limit(MARKED_CHARS));
        if mark.closes {
            text.push('»');
        }
        text += &clip(after, limit(SIDE_CHARS));
    }
    text
}

/// A line of a span. Only the first and the last have a mark, and only if the column is known.
pub struct SpanLine<'a> {
    pub number: u32,
    pub text: &'a str,
    pub mark: Option<Mark>,
}

/// Lists the known lines of a span, without the middle if it has more than `max_lines`.
pub fn span_lines(span: &Span, max_lines: usize) -> Vec<SpanLine<'_>> {
    let Some((before, marked, _)) = span.split_line() else {
        return Vec::new();
    };
    let mut known = span.lines();
    // A span that ends with a line break has nothing of the next line.
    if known.len() > 1 && span.end.column <= 1 {
        known.pop();
    }
    drop_middle(&mut known, max_lines);
    let unmarked = |(number, text)| SpanLine {
        number,
        text,
        mark: None,
    };
    let mut lines: Vec<SpanLine> = known.into_iter().map(unmarked).collect();
    if span.start.column == 0 {
        return lines;
    }
    lines[0].mark = Some(Mark {
        bytes: before.len()..before.len() + marked.len(),
        opens: true,
        closes: lines.len() == 1,
    });
    if let [_, .., last] = &mut lines[..] {
        let mut end = last.text.len();
        if last.number == span.end.line {
            end = char_offset(last.text, span.end.column.saturating_sub(1) as usize);
        }
        last.mark = Some(Mark {
            bytes: end - last.text[..end].trim_start().len()..end,
            opens: false,
            closes: true,
        });
    }
    lines
}

/// Keeps only both ends of more than `max_lines` lines, and then returns how many the first has.
pub fn drop_middle<T>(lines: &mut Vec<T>, max_lines: usize) -> Option<usize> {
    let (head, tail) = kept_ends(max_lines);
    // Saying that one line is left out takes a line too.
    if lines.len() <= max_lines.max(head + tail + 1) {
        return None;
    }
    lines.drain(head..lines.len() - tail);
    Some(head)
}

/// Counts the lines between two that are shown, if there are any.
pub fn gap_line(before: u32, after: u32) -> Option<String> {
    match after.saturating_sub(before) {
        0 | 1 => None,
        distance => Some(format!("… {}", counted(distance as usize - 1, "line"))),
    }
}

/// The lines of one span, as [`mark_line`] writes them.
pub struct Excerpt<'a> {
    pub text: String,
    /// What stands between `«` and `»`. `None` if that is unknown or has several lines.
    pub marked: Option<Cow<'a, str>>,
}

impl<'a> Excerpt<'a> {
    /// Returns `None` if the code is unknown, blank or not to be shown.
    pub fn new(span: &'a Span, max_lines: usize, clipping: Clipping) -> Option<Excerpt<'a>> {
        let lines = span_lines(span, max_lines);
        if clipping == Clipping::NoSource || lines.iter().all(|line| line.text.trim().is_empty()) {
            return None;
        }
        let mut texts = Vec::new();
        let mut marked = None;
        let mut previous = span.start.line;
        for line in &lines {
            let is_clipped = needs_clipping(line.text.trim(), clipping);
            texts.extend(gap_line(previous, line.number));
            texts.push(mark_line(line.text, line.mark.as_slice(), is_clipped));
            previous = line.number;
            if let Some(mark) = line.mark.as_ref().filter(|mark| mark.opens && mark.closes) {
                let chars = if is_clipped { MARKED_CHARS } else { usize::MAX };
                marked = Some(clip(&line.text[mark.bytes.clone()], chars));
            }
        }
        let text = texts.join("\n");
        Some(Excerpt { text, marked })
    }
}

/// Trims a line of a [`Hunk`]. If it is long, it is cut to where it starts to differ from `other`.
pub fn changed_line(line: &str, other: &str, clipping: Clipping) -> String {
    const MAX_CHARS: usize = 2 * WHOLE_LINE_CHARS;
    let line = line.trim();
    if clipping == Clipping::Whole || line.chars().nth(MAX_CHARS).is_none() {
        return line.to_owned();
    }
    let pairs = line.chars().zip(other.trim().chars());
    let same = pairs.take_while(|(a, b)| a == b).count();
    let (before, after) = line.split_at(char_offset(line, same));
    format!(
        "{}{}",
        clip_start(before, SIDE_CHARS),
        clip(after, MAX_CHARS)
    )
}

/// Consecutive lines before and after a fix, without those at either end that stay as they are.
pub struct Hunk {
    pub file: Text,
    /// The number of the first old line, or of the line that the new ones go before.
    pub line: u32,
    pub old: Vec<String>,
    pub new: Vec<String>,
}

/// Turns edits, which are in source order, into whole lines.
pub fn hunks(edits: &[Edit]) -> Vec<Hunk> {
    let shares_line =
        |a: &Edit, b: &Edit| a.span.file == b.span.file && a.span.end.line >= b.span.start.line;
    edits.chunk_by(shares_line).filter_map(hunk).collect()
}

fn hunk(edits: &[Edit]) -> Option<Hunk> {
    let lines: BTreeMap<u32, &str> = edits.iter().flat_map(|edit| edit.span.lines()).collect();
    let split_line = |at: Position| {
        let line = lines.get(&at.line).copied().unwrap_or_default();
        line.split_at(char_offset(line, at.column.saturating_sub(1) as usize))
    };
    let first = &edits.first()?.span;
    let mut old = split_line(first.start).0.to_owned();
    let mut new = old.clone();
    for (index, edit) in edits.iter().enumerate() {
        let (before, mut unchanged) = split_line(edit.span.end);
        if let Some(next) = edits.get(index + 1) {
            let next_start = split_line(next.span.start).0.len();
            unchanged = unchanged.get(..next_start.checked_sub(before.len())?)?;
        }
        old.extend([&edit.old, unchanged]);
        new.extend([&edit.new, unchanged]);
    }

    let mut old: Vec<String> = old.split('\n').map(str::to_owned).collect();
    let mut new: Vec<String> = new.split('\n').map(str::to_owned).collect();
    // An inserted line often pushes its indentation over to the next, so white space is ignored.
    let is_same = |(old, new): &(&String, &String)| old.trim() == new.trim();
    let from_the_end = old.iter().rev().zip(new.iter().rev());
    let same_at_end = from_the_end.take_while(is_same).count();
    old.truncate(old.len() - same_at_end);
    new.truncate(new.len() - same_at_end);
    let same_at_start = old.iter().zip(&new).take_while(is_same).count();
    Some(Hunk {
        file: first.file.clone(),
        line: first.start.line.saturating_add(same_at_start as u32),
        old: old.split_off(same_at_start),
        new: new.split_off(same_at_start),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostic::SourceFile;

    #[test]
    fn a_long_line_is_clipped_around_its_span() {
        let [before, marked, after] = ["a", "b", "c"].map(|letter| letter.repeat(100));
        let file = SourceFile::new("a.rs", format!("    {before}{marked}{after}  "));
        let span = file.span(104..204).unwrap();
        let excerpt = |clipping| Excerpt::new(&span, 1, clipping).map(|excerpt| excerpt.text);

        let clipped = format!("…{}«{}…»{}…", &before[..50], &marked[..90], &after[..50]);
        assert_eq!(excerpt(Clipping::AroundSpan), Some(clipped));
        let whole = format!("{before}«{marked}»{after}");
        assert_eq!(excerpt(Clipping::Whole), Some(whole));
        assert_eq!(excerpt(Clipping::NoSource), None);
    }

    #[test]
    fn marked_code_is_whole_or_counts_the_lines_that_it_lacks() {
        let file = SourceFile::new("a.rs", "x = f(\n  1,\n  2,\n  3,\n  4,\n  )(i);\ny".into());
        let excerpt = |end: &str, max_lines| {
            let span = file.span(4..file.text.find(end).unwrap()).unwrap();
            let excerpt = Excerpt::new(&span, max_lines, Clipping::AroundSpan);
            excerpt.unwrap().text
        };
        assert_eq!(excerpt("(i)", 6), "x = «f(\n1,\n2,\n3,\n4,\n)»(i);");
        assert_eq!(excerpt("(i)", 4), "x = «f(\n1,\n… 3 lines\n)»(i);");
        assert_eq!(excerpt("y", 2), "x = «f(\n… 4 lines\n)(i);»");
        assert_eq!(excerpt("  1", 2), "x = «f(»");
    }
}
