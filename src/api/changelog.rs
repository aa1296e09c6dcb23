//! Reads what a package's changelog says of a name.

use std::path::{Path, PathBuf};

use cargo_metadata::semver::Version;

use crate::text::{is_word_char, quoted, tokens, words};
use crate::workspace::read_text;

const FILE_PREFIXES: [&str; 7] = [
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
/// Signs of an entry in which the old name comes first.
const OLD_FIRST_CUES: [&str; 13] = [
    "renam", "replac", "instead", "favo", "move", " now ", " use ", "->", "=>", "→", "|",
    "deprecat", "split",
];
/// Signs of any other entry that code may have to follow.
const BREAKING_CUES: [&str; 7] = [
    "breaking",
    "no longer",
    "chang",
    "drop",
    "delet",
    "takes",
    "returns",
];

/// The entries of a package's changelogs, in the order of the files, and so mostly the newest first.
#[derive(Default)]
pub struct Changelog(Vec<ChangelogEntry>);

/// A list item, a table row or a paragraph, on one line.
#[derive(Clone, Debug)]
pub struct ChangelogEntry {
    pub text: String,
    pub file: PathBuf,
    pub line: u32,
    /// The release under whose heading it stands.
    version: Option<Version>,
}

impl Changelog {
    /// Reads the changelogs in a package's directory.
    pub fn read(dir: &Path) -> Changelog {
        let is_changelog = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let name = name.to_lowercase();
            FILE_PREFIXES.iter().any(|it| name.starts_with(it))
        };
        let entries = dir.read_dir().into_iter().flatten().flatten();
        let mut files: Vec<PathBuf> = entries.map(|it| it.path()).filter(is_changelog).collect();
        files.sort();
        let mut all = Changelog::default();
        for file in files {
            let text = read_text(&file).unwrap_or_default();
            all.0.extend(Changelog::parse(&text, &file).0);
        }
        all
    }

    pub fn parse(markdown: &str, file: &Path) -> Changelog {
        let mut entries: Vec<ChangelogEntry> = Vec::new();
        let mut version = None;
        let mut is_in_entry = false;
        let mut is_in_code = false;
        let mut lines = (1..).zip(markdown.lines().map(str::trim)).peekable();
        while let Some((number, line)) = lines.next() {
            let is_underlined = lines.peek().is_some_and(|(_, next)| is_underline(next));
            if line.starts_with("```") {
                is_in_code = !is_in_code;
                is_in_entry = false;
            } else if is_in_code || line.is_empty() || is_underline(line) {
                is_in_entry = false;
            } else if line.starts_with('#') || is_underlined {
                version = version_in(line).or(version);
                is_in_entry = false;
            } else if let Some(entry) = entries.last_mut()
                && is_in_entry
                && !line.starts_with(['-', '*', '+', '|'])
            {
                entry.text.extend([" ", line]);
            } else {
                let parts: Vec<&str> = line.split_whitespace().collect();
                let has_bullet = matches!(parts[0], "-" | "*" | "+");
                entries.push(ChangelogEntry {
                    text: parts[usize::from(has_bullet)..].join(" "),
                    file: file.to_owned(),
                    line: number,
                    version: version.clone(),
                });
                is_in_entry = true;
            }
        }
        Changelog(entries)
    }

    /// Keeps the entries of the releases after `old`, up to `new`.
    pub fn between(mut self, old: &str, new: &str) -> Changelog {
        let (Ok(old), Ok(new)) = (Version::parse(old), Version::parse(new)) else {
            return self;
        };
        // A history may end in releases that were numbered otherwise.
        let is_earlier = |it: &ChangelogEntry| it.version.as_ref().is_some_and(|it| *it <= old);
        if let Some(first_old) = self.0.iter().position(is_earlier)
            && first_old > 0
        {
            let file = self.0[first_old].file.clone();
            let line = self.0[first_old].line;
            self.0.retain(|it| it.file != file || it.line < line);
        }
        let is_later = |it: &ChangelogEntry| it.version.as_ref().is_some_and(|it| *it > new);
        self.0.retain(|it| !is_earlier(it) && !is_later(it));
        self
    }

    /// Finds the first entry that tells of a change to the item `name`. One that names a successor
    /// is preferred. `parent` is the path of its module or type, or empty if any will do.
    pub fn entry_about(&self, parent: &str, name: &str) -> Option<&ChangelogEntry> {
        let about = || self.0.iter().filter(|it| it.mentions(parent, name));
        let tells_of_change = |it: &&ChangelogEntry| {
            it.starts_with(name)
                && (has_cue(&it.text, &OLD_FIRST_CUES) || has_cue(&it.text, &BREAKING_CUES))
        };
        let naming = about().find(|it| !it.successors(name).is_empty());
        naming.or_else(|| about().find(tells_of_change))
    }

    /// Lists the names that are put in the place of `name`. If there is only one, its own
    /// successors follow, since a name may have changed twice. They need not exist.
    pub fn successors(&self, parent: &str, name: &str) -> Vec<String> {
        let of = |parent, name: &str| {
            let entry = self.entry_about(parent, name);
            let mut names = entry.map(|it| it.successors(name)).unwrap_or_default();
            // Another type's member is no successor here, whatever else has its name.
            let is_member = words(parent).any(|it| it.starts_with(char::is_uppercase));
            names.retain(|other| !is_member || entry.is_some_and(|it| it.mentions(parent, other)));
            names
        };
        let mut names = of(parent, name);
        if let [only] = names.as_slice() {
            names.extend(of("", only));
        }
        names.retain(|it| it != name);
        names
    }

    /// Lists every name that the entries quote.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let quotes = self.0.iter().flat_map(|entry| quoted(&entry.text));
        quotes.flat_map(quoted_names).map(|it| it.name)
    }
}

impl ChangelogEntry {
    /// Whether it quotes the name, and not as part of another type or module than `parent`.
    fn mentions(&self, parent: &str, name: &str) -> bool {
        let fits =
            |it: &str| parent.is_empty() || it == "Self" || words(parent).any(|own| own == it);
        let mut names = quoted(&self.text).flat_map(quoted_names);
        self.text.contains(name) && names.any(|it| it.name == name && it.qualifier.is_none_or(fits))
    }

    /// Whether the name is in its first quote, and so is what it is about.
    pub fn starts_with(&self, name: &str) -> bool {
        let mut names = quoted(&self.text).take(1).flat_map(quoted_names);
        names.any(|it| it.name == name)
    }

    fn successors(&self, name: &str) -> Vec<String> {
        let quotes: Vec<Vec<QuotedName>> = quoted(&self.text).map(quoted_names).collect();
        let has_name = |quote: &Vec<QuotedName>| quote.iter().any(|it| it.name == name);
        let Some(old) = quotes.iter().position(has_name) else {
            return Vec::new();
        };
        let before: String = self.text.split('`').take(2 * old + 1).collect();
        let others = if has_cue(&before, &NEW_FIRST_CUES) {
            &quotes[..old]
        } else if has_cue(&self.text, &OLD_FIRST_CUES) {
            &quotes[old + 1..]
        } else {
            &[]
        };
        let names = others.iter().flatten().map(|it| it.name);
        names.filter(|it| *it != name).map(str::to_owned).collect()
    }
}

/// Lists the names that the quoted code in a text ends with, such as `b` for "use `a::b()`".
pub fn names_in(text: &str) -> Vec<String> {
    let names = quoted(text).flat_map(quoted_names);
    names.map(|it| it.name.to_owned()).collect()
}

/// The end of a path in quoted code.
struct QuotedName<'a> {
    name: &'a str,
    /// The segment before it.
    qualifier: Option<&'a str>,
}

fn quoted_names(code: &str) -> Vec<QuotedName<'_>> {
    let mut names = Vec::new();
    let mut qualifier = None;
    let mut is_in_list = false;
    let mut tokens = tokens(code).peekable();
    while let Some(token) = tokens.next() {
        if !token.starts_with(is_word_char) {
            is_in_list = token == "{" || (is_in_list && token != "}");
        } else if tokens.peek() == Some(&":") {
            qualifier = Some(token);
        } else if tokens.peek() != Some(&".") {
            names.push(QuotedName {
                name: token,
                qualifier,
            });
            // The names of `Type::{a, b}` share it.
            if !is_in_list {
                qualifier = None;
            }
        }
    }
    names
}

fn has_cue(text: &str, cues: &[&str]) -> bool {
    // To remove is not to move.
    let lower = text.to_lowercase().replace("remove", "drop");
    cues.iter().any(|cue| lower.contains(cue))
}

fn is_underline(line: &str) -> bool {
    line.len() > 2 && line.chars().all(|c| c == '-' || c == '=')
}

fn version_in(heading: &str) -> Option<Version> {
    let mut parts = heading.split(|c: char| !c.is_ascii_alphanumeric() && c != '.' && c != '-');
    parts.find_map(|word| {
        let word = word.trim_start_matches('v');
        let short = || Version::parse(&format!("{word}.0"));
        Version::parse(word).or_else(|_| short()).ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changelog() -> Changelog {
        let markdown = "
            ## [0.9.0] - 2025-01-27
            ### Changed
            - Renamed `Rng::gen` to
              `Rng::random`.
            - Use `sleep` instead of `delay_for`.
            - Fixed `close` for a full `Pipe`.
            - `Pipe::{read, write}` no longer block.
            ```
            # `close` is now `shut`
            ```

            Version 0.8
            -----------
            * Deprecated `gen` in favour of `next`.
            * `pause` is now `delay_for`.";
        Changelog::parse(markdown, Path::new("CHANGELOG.md"))
    }

    #[test]
    fn a_changelog_names_the_successor_in_either_order() {
        for (name, expected) in [
            ("gen", "random"),
            ("delay_for", "sleep"),
            ("pause", "delay_for sleep"),
            ("close", ""),
            ("Rng", ""),
        ] {
            let successors = changelog().successors("", name);
            assert_eq!(successors.join(" "), expected, "{name}");
        }
    }

    #[test]
    fn an_entry_counts_for_its_own_type_and_release() {
        let changelog = changelog().between("0.8.5", "0.9.0");
        let line = |owner, name| Some(changelog.entry_about(owner, name)?.line);
        assert_eq!(line("rand::Rng", "gen"), Some(4));
        assert_eq!(line("io::Pipe", "write"), Some(8));
        assert_eq!(line("io::File", "write"), None);
        assert_eq!(line("", "pause"), None);

        let markdown = "- `Bucket::read` => Use `Table::remove` instead.";
        let changelog = Changelog::parse(markdown, Path::new(""));
        assert_eq!(changelog.successors("Bucket", "read"), [""; 0]);
        assert_eq!(changelog.successors("Bucket Table", "read"), ["remove"]);
    }
}
