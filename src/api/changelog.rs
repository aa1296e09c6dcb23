//! Reads what a package's changelog says of a name.

use std::path::{Path, PathBuf};

use crate::text::{is_word_char, quoted, tokens};
use crate::workspace::read_text;

const CHANGELOG_PREFIXES: [&str; 7] = [
    "change", "release", "history", "news", "upgrad", "migrat", "breaking",
];
/// Phrases that stand between a new name and the old one.
const NEW_FIRST_CUES: [&str; 5] = [
    "instead of",
    "replaces",
    "replacing",
    "formerly",
    "renamed from",
];
/// Signs of any other entry about a change, in which the old name comes first.
const OLD_FIRST_CUES: [&str; 11] = [
    "renam", "replac", "instead", "favo", "moved", " now ", "->", "=>", "→", "|", "deprecat",
];

/// Lists the names that the changelogs in `dir` put in the place of `name`. If there is only one,
/// its own successors follow, since a name may have changed twice.
pub fn successors(dir: &Path, name: &str) -> Vec<String> {
    let is_changelog = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let name = name.to_lowercase();
        CHANGELOG_PREFIXES.iter().any(|it| name.starts_with(it))
    };
    let entries = dir.read_dir().into_iter().flatten().flatten();
    let mut files: Vec<PathBuf> = entries.map(|it| it.path()).filter(is_changelog).collect();
    files.sort();
    let texts: Vec<String> = files.iter().filter_map(|file| read_text(file)).collect();
    let changelog = texts.join("\n\n");
    let mut names = successors_in(&changelog, name);
    if let [only] = names.as_slice() {
        names.extend(successors_in(&changelog, only));
    }
    names
}

/// Lists the names that the newest entry about a change to `name` puts in its place.
pub fn successors_in(changelog: &str, name: &str) -> Vec<String> {
    let entries = changelog_entries(changelog);
    for entry in entries.iter().filter(|entry| entry.contains(name)) {
        let quotes: Vec<Vec<&str>> = quoted(entry).map(last_segments).collect();
        let Some(old) = quotes.iter().position(|names| names.contains(&name)) else {
            continue;
        };
        let before: String = entry.split('`').take(2 * old + 1).collect();
        let has_cue = |text: &str, cues: &[&str]| {
            let lower = text.to_lowercase();
            cues.iter().any(|cue| lower.contains(cue))
        };
        let mut names = if has_cue(&before, &NEW_FIRST_CUES) {
            quotes[..old].concat()
        } else if has_cue(entry, &OLD_FIRST_CUES) {
            quotes[old + 1..].concat()
        } else {
            continue;
        };
        names.retain(|other| *other != name);
        if !names.is_empty() {
            return names.into_iter().map(str::to_owned).collect();
        }
    }
    Vec::new()
}

/// Splits Markdown into list items, table rows and paragraphs, each on one line.
fn changelog_entries(changelog: &str) -> Vec<String> {
    let mut entries: Vec<String> = Vec::new();
    for line in changelog.lines().map(str::trim) {
        let continues = !line.is_empty() && !line.starts_with(['-', '*', '+', '|', '#']);
        match entries.last_mut() {
            Some(entry) if continues => entry.extend([" ", line]),
            _ => entries.push(line.to_owned()),
        }
    }
    entries
}

/// Lists the names in a piece of code that do not only qualify another.
fn last_segments(code: &str) -> Vec<&str> {
    let mut names = Vec::new();
    let mut tokens = tokens(code).peekable();
    while let Some(token) = tokens.next() {
        if token.starts_with(is_word_char) && !matches!(tokens.peek(), Some(&(":" | "."))) {
            names.push(token);
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changelog_names_the_successor_in_either_order() {
        let changelog = "
            - Renamed `Rng::gen` to
              `Rng::random`.
            - Use `sleep` instead of `delay_for`.
            - Fixed `close` for a full `Pipe`.
            - Deprecated `gen` in favour of `next`.";
        for (name, expected) in [
            ("gen", "random"),
            ("delay_for", "sleep"),
            ("close", ""),
            ("Rng", ""),
        ] {
            assert_eq!(successors_in(changelog, name).join(" "), expected, "{name}");
        }
    }
}
