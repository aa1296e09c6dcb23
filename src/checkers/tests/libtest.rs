//! Reads libtest's summaries, and cargo's word on a test binary.

use crate::checkers::cargo::stderr;

pub const VERDICTS: &[&str] = &["error: test failed, to rerun pass", "error: doctest failed, to rerun pass"];

/// Cuts cargo's closing words off a section. The second part is present if cargo says that the
/// binary failed, and holds how it ended unless that was libtest's ordinary way to fail.
pub fn split_verdict<'a, 'b>(lines: &'b [&'a str]) -> (&'b [&'a str], Option<String>) {
    let is_verdict = |line: &&str| VERDICTS.iter().any(|verdict| line.starts_with(verdict));
    let is_cargos = |line: &&str| {
        line.is_empty()
            || line.starts_with("  ")
            || ["Caused by:", "note: ", "error: "].iter().any(|start| line.starts_with(start))
    };
    match lines.iter().rposition(is_verdict).filter(|index| lines[index + 1..].iter().all(is_cargos)) {
        Some(index) => {
            let cause = lines[index..].iter().skip_while(|line| **line != "Caused by:").nth(1);
            (&lines[..index], Some(cause.map(|line| stderr::without_command(line.trim())).unwrap_or_default()))
        }
        None => (lines, None),
    }
}

pub fn announced_count(line: &str) -> Option<usize> {
    line.strip_prefix("running ")?.trim_end_matches('s').strip_suffix(" test")?.parse().ok()
}

/// One run of libtest that reached its end.
pub struct Summary<'a, 'b> {
    pub passed: usize,
    pub ignored: usize,
    pub total: usize,
    pub failed: Vec<&'a str>,
    /// Everything before the list of failures.
    pub body: &'b [&'a str],
}

pub fn last_summary<'a, 'b>(lines: &'b [&'a str]) -> Option<Summary<'a, 'b>> {
    let index = lines.iter().rposition(|line| line.starts_with("test result: "))?;
    let count =
        |what: &str| lines[index].split(what).next()?.rsplit(' ').next()?.parse::<u32>().ok().map(|n| n as usize);
    let (passed, failures, ignored, measured) =
        (count(" passed;")?, count(" failed;")?, count(" ignored;")?, count(" measured;")?);
    let (mut body, mut failed) = (&lines[..index], Vec::new());
    if failures > 0 {
        let list = body.iter().rposition(|line| *line == "failures:")?;
        failed = body[list..].iter().filter_map(|line| line.strip_prefix("    ")).collect();
        body = &body[..list];
    }
    (failed.len() == failures).then_some(Summary {
        passed,
        ignored,
        total: passed + failures + ignored + measured,
        failed,
        body,
    })
}

pub fn is_result_line(line: &str) -> bool {
    line.starts_with("test result: ")
        || (line.starts_with("test ")
            && [" ... ", " ... ok", " ... FAILED", " ... ignored"].iter().any(|end| line.ends_with(end)))
}
