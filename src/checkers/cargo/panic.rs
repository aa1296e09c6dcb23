//! Reads a panic out of what a test or a build script printed.

use std::ops::Range;

use crate::text::split_place;

const TAIL_LINES: usize = 30;

pub struct Panic<'a> {
    pub file: &'a str,
    pub line: u32,
    pub column: u32,
    pub message: Vec<&'a str>,
    /// The output before and after the panic, without backtraces.
    pub rest: Vec<&'a str>,
}

/// The panic that ended `thread`, or else the last one. An earlier one may have been caught.
pub fn find<'a>(output: &[&'a str], thread: &str) -> Option<Panic<'a>> {
    let lines = without_backtraces(output);
    let own = format!("thread '{thread}' ");
    let starts: Vec<usize> = (0..lines.len()).rev().filter(|index| after_header(lines[*index]).is_some()).collect();
    let mut likeliest = starts.iter().filter(|index| lines[**index].starts_with(&own)).chain(&starts);
    likeliest.find_map(|start| panic_at(&lines, *start).or_else(|| older_panic_at(&lines, *start)))
}

fn after_header(line: &str) -> Option<&str> {
    Some(line.strip_prefix("thread '")?.split_once(" panicked at ")?.1)
}

fn panic_at<'a>(lines: &[&'a str], start: usize) -> Option<Panic<'a>> {
    let (file, line, column) = split_place(after_header(lines[start])?.strip_suffix(':')?)?;
    let after = &lines[start + 1..];
    let is_end = |line: &&str| *line == BACKTRACE || line.starts_with("note: panic did not");
    let length = after.iter().position(is_end).unwrap_or(after.len());
    let rest = around(lines, start..start + 1 + length);
    Some(Panic { file, line, column, message: trimmed(&after[..length]).to_vec(), rest })
}

/// Before Rust 1.73, the message came first and in quotes: `panicked at 'text', src/lib.rs:1:2`.
fn older_panic_at<'a>(lines: &[&'a str], start: usize) -> Option<Panic<'a>> {
    let mut message = vec![after_header(lines[start])?.strip_prefix('\'')?];
    loop {
        let last = message.last_mut()?;
        if let Some((text, (file, line, column))) =
            last.rsplit_once("', ").and_then(|(text, place)| Some((text, split_place(place)?)))
        {
            *last = text;
            let rest = around(lines, start..start + message.len());
            return Some(Panic { file, line, column, message, rest });
        }
        message.push(lines.get(start + message.len()).filter(|line| after_header(line).is_none())?);
    }
}

fn around<'a>(lines: &[&'a str], panic: Range<usize>) -> Vec<&'a str> {
    lines[..panic.start].iter().chain(&lines[panic.end..]).copied().filter(|line| *line != BACKTRACE).collect()
}

/// Stands where a backtrace, or the advice to get one, has been cut out.
const BACKTRACE: &str = "stack backtrace:";

fn without_backtraces<'a>(output: &[&'a str]) -> Vec<&'a str> {
    let mut kept = Vec::new();
    for line in output {
        let is_frame = line.starts_with(' ') || line.starts_with("note: Some details are omitted");
        if line.starts_with("note: run with `RUST_BACKTRACE=1`") || line.eq_ignore_ascii_case(BACKTRACE) {
            kept.push(BACKTRACE);
        } else if !(is_frame && kept.last() == Some(&BACKTRACE)) {
            kept.push(*line);
        }
    }
    kept
}

fn trimmed<'a, 'b>(lines: &'b [&'a str]) -> &'b [&'a str] {
    let has_text = |line: &&str| !line.trim().is_empty();
    let start = lines.iter().position(has_text).unwrap_or(lines.len());
    &lines[start..lines.iter().rposition(has_text).map_or(start, |last| last + 1)]
}

/// The last lines that have text, without backtraces and without thread ids, which differ in every run.
pub fn tail(output: &[&str]) -> Option<String> {
    let lines = without_backtraces(output);
    let lines: Vec<_> = lines.into_iter().filter(|line| *line != BACKTRACE && !line.trim().is_empty()).collect();
    let shown: Vec<_> =
        lines[lines.len().saturating_sub(TAIL_LINES)..].iter().map(|line| without_thread_id(line)).collect();
    let cut = if lines.len() > TAIL_LINES { "…" } else { "" };
    (!shown.is_empty()).then(|| format!("{cut}{}", shown.join("\n")))
}

fn without_thread_id(line: &str) -> String {
    let parts = line.split_once("' (").and_then(|(thread, rest)| Some((thread, rest.split_once(')')?)));
    match parts {
        Some((thread, (id, rest))) if thread.contains("thread '") && id.parse::<u64>().is_ok() => {
            format!("{thread}'{rest}")
        }
        _ => line.to_owned(),
    }
}
