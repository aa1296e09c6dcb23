//! Reads a panic out of what a test or a build script printed.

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
    let start = (lines.iter().rposition(|line| line.starts_with(&own) && header(line).is_some()))
        .or_else(|| lines.iter().rposition(|line| header(line).is_some()))?;
    let (file, line, column) = header(lines[start])?;
    let after = &lines[start + 1..];
    let length = after
        .iter()
        .position(|line| *line == BACKTRACE || line.starts_with("note: panic did not"))
        .unwrap_or(after.len());
    let rest = lines[..start].iter().chain(&after[length..]).copied().filter(|line| *line != BACKTRACE).collect();
    Some(Panic { file, line, column, message: trimmed(&after[..length]).to_vec(), rest })
}

fn header(line: &str) -> Option<(&str, u32, u32)> {
    split_place(line.strip_prefix("thread '")?.split_once(" panicked at ")?.1.strip_suffix(':')?)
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
